"""Making nodes: the type of each operation, and shorthands for the common ones."""

from collections.abc import Callable, Hashable, Iterable
from functools import lru_cache, reduce

from formal.language import operations
from formal.language.sizes import at_least, size
from formal.language.tree import (
    BOOL,
    COMPLEX,
    FALSE,
    INT,
    NOTHING,
    ONE,
    REAL,
    TRUE,
    ZERO,
    Expr,
    Operand,
    Type,
    conjuncts,
    fresh,
    num,
)
from formal.runtime.errors import InputError

# The arguments that must be integers.
_INTEGER_PLACES = {
    **dict.fromkeys(("factorial", "eye"), (0,)),
    **dict.fromkeys(("binomial", "matpow", "iid", "diff"), (1,)),
    **dict.fromkeys(("mod", "gcd", "divides", "zeros", "ones", "array", "vector_of"), (0, 1)),
    **dict.fromkeys(("sum", "prod", "max_over", "min_over", "series", "infinite_prod"), (0, 1)),
    "entry": (1, 2),
    "matrix_of": (0, 1, 2, 3),
    "slice": (1, 2, 3, 4),
}


def build(op: str, *operands: Operand, data: Hashable = None, bound: tuple[Expr, ...] = ()) -> Expr:
    """The node `op(operands)`, with its type inferred. Shapes that do not fit raise `InputError`."""
    return _typed(op, operands, data, bound)


@lru_cache(maxsize=16384)  # the normal forms spell the same terms over and over
def _typed(op: str, operands: tuple[Operand, ...], data: Hashable, bound: tuple[Expr, ...]) -> Expr:
    args = tuple(arg if isinstance(arg, Expr) else num(arg) for arg in operands)
    if op in _INTEGER_PLACES:
        args = tuple(build("integer", arg) if k in _INTEGER_PLACES[op] else arg for k, arg in enumerate(args))
    elif op in ("integer", "complex"):
        if args[0].type.kind == ("int" if op == "integer" else op) or args[0].op == "inf":
            return args[0]
    elif op == "apply":
        args = (args[0], *map(convert, args[1:], args[0].type.parts))
    return Expr(op, args, data, bound, _RULES[op](args, data, bound))


def rebuild(e: Expr, args: Iterable[Expr], bound: tuple[Expr, ...] | None = None) -> Expr:
    """`e` with other arguments."""
    args, bound = tuple(args), e.bound if bound is None else bound
    if args == e.args and bound == e.bound:
        return e
    if e.op == "construct":
        return construct(e.type, e.data, *args)
    return build(e.op, *args, data=e.data, bound=bound)


def convert(e: Expr, type: Type) -> Expr:
    """`e` where a value of `type` is needed: a real as an integer or a complex number, `{}` as a set of that kind."""
    if type.kind == "int" and e.type.kind == "real":
        return build("integer", e)
    if type.kind == "complex" and e.type.is_real:
        return build("complex", e)
    if type.kind == "set" and e.type.parts == (NOTHING,):
        if e.op == "set":
            return empty_set(type.parts[0])
        return rebuild(e, (convert(arg, type) for arg in e.args))
    return e


def array_type(rows: Operand, columns: Operand = ONE, refinement: str = "") -> Type:
    return Type("array", refinement, tuple(size(n) if isinstance(n, Expr) else num(n) for n in (rows, columns)))


def function_type(*parts: Type) -> Type:
    return Type("function", parts=parts)


def set_type(element: Type) -> Type:
    return Type("set", parts=(element,))


def join(*types: Type) -> Type:
    """The least type, without refinement, that holds all of `types`."""
    first = types[0].base
    for other in (type.base for type in types[1:]):
        if first.is_number and other.is_number:
            first = max(first, other, key=(INT, REAL, COMPLEX).index)
        elif first.kind == other.kind == "set":
            first = set_type(join(first.parts[0], other.parts[0]))
        elif NOTHING in (first, other):
            first = other if first == NOTHING else first
        elif first != other:
            raise InputError(f"{first} does not fit {other}", "Both must have one type and one shape.")
    return first


Args = tuple[Expr, ...]
Rule = Callable[[Args, Hashable, Args], Type]


def _joined(args: Args, *_: object) -> Type:
    return join(*(arg.type for arg in args))


def _field(args: Args, *_: object) -> Type:
    return join(REAL, *(arg.type for arg in args))


def _product(args: Args, *_: object) -> Type:
    return next((arg.type.base for arg in args if arg.type.is_array), None) or _joined(args)


def _matmul(args: Args, *_: object) -> Type:
    left, right = args
    if left.columns is not right.rows:
        raise InputError(f"{left.columns} columns against {right.rows} rows")
    return Type("array", "", (left.rows, right.columns))


def _blocks(along: int) -> Rule:
    def rule(args: Args, *_: object) -> Type:
        across = args[0].type.sizes[1 - along]
        for block in args:
            if block.type.sizes[1 - along] is not across:
                what = "rows" if along else "columns"
                raise InputError(f"blocks with {across} and {block.type.sizes[1 - along]} {what} do not fit together")
        length = add_all(block.type.sizes[along] for block in args)
        return array_type(across, length) if along else array_type(length, across)

    return rule


def _outside(type: Type, bound: Args) -> Type:
    if not type.free.isdisjoint(bound):
        raise InputError(f"the shape of the body, {type}, changes with `{bound[0]}`", "Give all terms one shape.")
    return type.base


def _body(args: Args, _: Hashable, bound: Args) -> Type:
    return _outside(args[-1].type, bound)


def _continuous_body(args: Args, data: Hashable, bound: Args) -> Type:
    type = _body(args, data, bound)
    return REAL if type == INT else type


def _apply(args: Args, *_: object) -> Type:
    function = args[0]
    while function.op == "def":
        function = function.body
    result = function.type.parts[-1]
    if function.op == "fun" and not result.free.isdisjoint(function.bound):
        from formal.language.substitution import substitute_type

        return substitute_type(result, dict(zip(function.bound, args[1:], strict=True)))
    return result


def _law(outcome: Type) -> Type:
    return Type("law", parts=(outcome,))


def _variance(args: Args, *_: object) -> Type:
    return array_type(args[-1].rows, args[-1].rows) if args[-1].type.is_array else REAL


def _shape(rows: Callable[..., Operand], columns: Callable[..., Operand] = lambda *_: ONE) -> Rule:
    return lambda args, *_: array_type(rows(*args), columns(*args))


def _always(type: Type) -> Rule:
    return lambda *_: type


def _each(names: str | frozenset[str], rule: Rule) -> dict[str, Rule]:
    return dict.fromkeys(names.split() if isinstance(names, str) else names, rule)


_RULES: dict[str, Rule] = {
    **_each("add sub neg min max conj relu clip union inter minus", _joined),
    **_each(operations.ANALYTIC, _field),
    **_each("log_base sigmoid softplus", _field),
    **_each("sign floor ceil factorial mod gcd integer card rank escape", _always(INT)),
    **_each("re im det tr norm spectral entry dot total mean greatest least norm_1 norm_inf", _always(REAL)),
    **_each("logsumexp pdf kl entropy decimal", _always(REAL)),
    **_each("not and or implies iff eq ne lt le gt ge divides approx each forall exists defined", _always(BOOL)),
    **_each("is_psd is_spd in subset is convex continuous strongly_convex lipschitz_gradient minimises", _always(BOOL)),
    **_each("inv expm sqrtm matpow cumsum cumprod tril softmax softmax_rows sg", lambda args, *_: args[0].type.base),
    **_each("def", lambda args, *_: args[0].type),
    **_each("scale given", lambda args, *_: args[1].type.base),
    **_each(operations.FINITE, _body),
    **_each("diff series infinite_prod integral space_integral limit expect", _continuous_body),
    **_each("zeros ones array", _shape(lambda rows, *_: rows, lambda _, columns, *__: columns)),
    "complex": _always(COMPLEX),
    "mul": _product,
    "div": lambda args, *_: args[0].type.base if args[0].type.is_array else _field(args),
    "pow": lambda args, *_: INT if args[0].type.kind == "int" and at_least(args[1], 0) else _field(args),
    "abs": lambda args, *_: INT if args[0].type.kind == "int" else REAL,
    "binomial": _joined,
    "if": lambda args, *_: _joined(args[1:]),
    "apply": _apply,
    "fun": lambda args, _, bound: function_type(*(parameter.type for parameter in bound), args[0].type.base),
    "rec": lambda _, k, bound: bound[int(str(k))].type,
    "matmul": _matmul,
    "transpose": lambda args, *_: Type("array", "", args[0].type.sizes[::-1]),
    "kron": _shape(lambda a, b: a.rows * b.rows, lambda a, b: a.columns * b.columns),
    "vec": _shape(lambda a: a.rows * a.columns),
    "diag": _shape(lambda v: v.rows, lambda v: v.rows),
    "eye": _shape(lambda n: n, lambda n: n),
    "table": lambda _, shape, __: array_type(*shape),  # type: ignore[misc]
    "above": _blocks(0),
    "beside": _blocks(1),
    "set": lambda args, *_: set_type(join(NOTHING, *(arg.type for arg in args))),
    "select": lambda args, at, _: args[0].type.fields(at[0])[at[1]][1],  # type: ignore[index]
    "grad": lambda _, __, bound: bound[0].type,
    "jacobian": _shape(lambda point, body: body.rows, lambda point, body: point.rows),
    "hessian": _shape(lambda point, _: point.rows, lambda point, _: point.rows),
    "normal": lambda args, *_: _law(args[0].type.base if args[0].type.is_array else REAL),
    **_each("categorical bernoulli", _always(_law(INT))),
    "uniform": _always(_law(REAL)),
    "iid": lambda args, *_: _law(function_type(INT, args[0].type.parts[0])),
    "variance": _variance,
    "map": lambda args, *_: join(*(arg.type for arg in args if arg.type.is_array)),
    "vector_of": _shape(lambda low, high, _: high - low + 1),
    "matrix_of": _shape(lambda low, high, *_: high - low + 1, lambda _, __, low, high, ___: high - low + 1),
    "slice": _shape(lambda _, low, high, *__: high - low + 1, lambda _, __, ___, low, high: high - low + 1),
    "logsumexp_rows": _shape(lambda a: a.rows),
}


def empty_set(element: Type) -> Expr:
    return Expr("set", (), None, (), set_type(element.base))


def construct(type: Type, constructor: str, *fields: Expr) -> Expr:
    args = tuple(convert(arg, part) for arg, (_, part) in zip(fields, type.fields(constructor), strict=True))
    return Expr("construct", args, constructor, (), type)


def times(left: Operand, right: Operand) -> Expr:
    """The core product of numbers or arrays."""
    arrays = [isinstance(factor, Expr) and factor.type.is_array for factor in (left, right)]
    if arrays[0]:
        return build("matmul", left, right) if arrays[1] else build("scale", right, left)
    return build("scale" if arrays[1] else "mul", left, right)


def add_all(terms: Iterable[Expr]) -> Expr:
    terms = list(terms)
    return reduce(Expr.__add__, terms) if terms else ZERO


def multiply_all(factors: Iterable[Expr]) -> Expr:
    factors = list(factors)
    return reduce(times, factors) if factors else ONE


def zero_like(type: Type) -> Expr:
    return build("zeros", *type.sizes) if type.is_array else ZERO


def one_like(type: Type) -> Expr:
    return build("eye", type.sizes[0]) if type.is_array else ONE


def entry(array: Expr, i: Operand = ONE, j: Operand = ONE) -> Expr:
    return build("entry", array, i, j)


def array(rows: Operand, columns: Operand, formula: Callable[[Expr, Expr], Expr]) -> Expr:
    i, j = fresh("i", INT), fresh("j", INT)
    return build("array", rows, columns, formula(i, ONE if columns in (1, ONE) else j), bound=(i, j))


def over(op: str, low: Operand, high: Operand, formula: Callable[[Expr], Expr], name: str = "k") -> Expr:
    """A sum, product or extremum over a range of integers."""
    k = fresh(name, INT)
    return build(op, low, high, formula(k), bound=(k,))


def apply(function: Expr, *args: Operand) -> Expr:
    return build("apply", function, *args)


def eq(left: Operand, right: Operand) -> Expr:
    return build("eq", left, right)


def ne(left: Operand, right: Operand) -> Expr:
    return build("not", eq(left, right))


def lt(left: Operand, right: Operand) -> Expr:
    return build("lt", left, right)


def le(left: Operand, right: Operand) -> Expr:
    return build("le", left, right)


def ite(condition: Expr, then: Operand, otherwise: Operand) -> Expr:
    return build("if", condition, then, otherwise)


def between(low: Operand, x: Expr, high: Operand) -> Expr:
    return all_of(le(low, x), le(x, high))


# The shorthands below drop `true`, `false` and repeats. Where the plain formula is defined, theirs is too, and equal.


def negate(formula: Expr) -> Expr:
    if formula.op in ("true", "false"):
        return FALSE if formula is TRUE else TRUE
    return formula.args[0] if formula.op == "not" else build("not", formula)


def all_of(*formulas: Expr) -> Expr:
    parts = dict.fromkeys(part for formula in formulas for part in conjuncts(formula))
    return FALSE if FALSE in parts else build("and", *parts) if len(parts) > 1 else next(iter(parts), TRUE)


def any_of(*formulas: Expr) -> Expr:
    parts = dict.fromkeys(formula for formula in formulas if formula is not FALSE)
    return TRUE if TRUE in parts else build("or", *parts) if len(parts) > 1 else next(iter(parts), FALSE)


def implies(premise: Expr, conclusion: Expr) -> Expr:
    if premise is FALSE or conclusion is TRUE:
        return TRUE
    return conclusion if premise is TRUE else build("implies", premise, conclusion)


def forall(bound: Iterable[Expr], body: Expr) -> Expr:
    for variable in reversed(list(bound)):
        body = build("forall", body, bound=(variable,)) if variable in body.free else body
    return body


def exists(bound: Iterable[Expr], body: Expr) -> Expr:
    for variable in reversed(list(bound)):
        body = build("exists", body, bound=(variable,))
    return body
