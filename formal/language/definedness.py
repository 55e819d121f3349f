"""The exact condition under which a core expression is defined, and what refinements of types say."""

from collections.abc import Callable
from functools import lru_cache
from itertools import product
from math import prod

from formal.language import operations
from formal.language.build import (
    all_of,
    any_of,
    apply,
    array,
    between,
    build,
    entry,
    eq,
    forall,
    implies,
    le,
    lt,
    ne,
    negate,
    over,
    rebuild,
)
from formal.language.sizes import at_least, polynomial
from formal.language.substitution import instantiate, rename
from formal.language.tree import FALSE, INT, ONE, TRUE, Expr, Operand, Type, conjuncts, fresh, num

_WIDER = {
    "dim": {"nat", "positive", "nonneg"},
    "nat": {"nonneg"},
    "positive": {"nonneg"},
    "spd": {"psd", "symmetric", "invertible"},
    "psd": {"symmetric"},
    "diagonal": {"symmetric"},
    "orthogonal": {"invertible"},
    "permutation": {"orthogonal", "invertible"},
}


def has(e: Expr, refinement: str) -> bool:
    """Whether the type of `e` gives it this refinement."""
    return e.type.refinement == refinement or refinement in _WIDER.get(e.type.refinement, ())


def every_entry(a: Expr, formula: Callable[[Expr], Expr]) -> Expr:
    i, j = fresh("i", INT), fresh("j", INT)
    if a.type.is_vector:
        return forall([i], implies(between(1, i, a.rows), formula(entry(a, i))))
    return forall([i, j], implies(all_of(between(1, i, a.rows), between(1, j, a.columns)), formula(entry(a, i, j))))


_REFINEMENTS: dict[str, Callable[[Expr], Expr]] = {
    "nat": lambda x: le(0, x),
    "dim": lambda x: le(1, x),
    "nonneg": lambda x: le(0, x),
    "positive": lambda x: lt(0, x),
    "symmetric": lambda a: eq(a.T, a),
    "spd": lambda a: build("is_spd", a),
    "psd": lambda a: build("is_psd", a),
    "orthogonal": lambda a: eq(a.T * a, build("eye", a.rows)),
    "diagonal": lambda a: eq(a, build("diag", array(a.rows, 1, lambda i, _: entry(a, i, i)))),
    "invertible": lambda a: ne(build("det", a), 0),
    "permutation": lambda a: all_of(_REFINEMENTS["orthogonal"](a), every_entry(a, lambda x: eq(x * x, x))),
    "simplex": lambda p: all_of(
        every_entry(p, lambda x: le(0, x)), eq(over("sum", 1, p.rows, lambda i: entry(p, i)), 1)
    ),
}


def _spelt_out(e: Expr, type: Type, inner: Callable[[Expr, Type], Expr]) -> Expr:
    if type.kind == "set":
        x = fresh("x", e.type.parts[0].base)
        return forall([x], implies(build("in", x, e), inner(x, type.parts[0])))
    if type.kind == "function":
        xs = [fresh("x", part) for part in type.parts[:-1]]
        call = apply(e, *xs)
        return forall(xs, all_of(definedness(call), inner(call, type.parts[-1])))
    if type.kind == "int" and e.type.kind == "real":
        return all_of(eq(build("floor", e), e), inner(build("floor", e), type))
    return _REFINEMENTS[type.refinement](e) if type.refinement else TRUE


def type_facts(e: Expr) -> Expr:
    """What its type says of a variable, a selected field or the result of a function, as a formula."""
    return _unabridged(e, e.type)


def _unabridged(e: Expr, type: Type) -> Expr:
    return _spelt_out(e, type, _unabridged)


def member(e: Expr, type: Type) -> Expr:
    """That `e`, which has the right kind and shape, belongs to `type`; `true` where that is evident."""
    # A function that is given by a formula may be undefined somewhere, whatever its type says.
    if e.type == type and not (type.kind == "function" and e.op in ("fun", "rec", "if")):
        return TRUE
    if e.type.kind == type.kind or type.kind == "real":
        if has(e, type.refinement) and type.refinement:
            return TRUE
        if type.refinement in ("spd", "psd", "symmetric", "invertible") and _evidently_definite(e):
            return TRUE
        if type.refinement in ("nat", "nonneg"):
            return _nonnegative(e)
        if type.refinement in ("dim", "positive") and evident_sign(e) == 1:
            return TRUE
    return _spelt_out(e, type, member)


@lru_cache(maxsize=16384)
def evident_sign(e: Expr) -> int | None:
    """1 if the form of `e` shows that it is positive where defined, 0 if it shows `e >= 0`, else None."""
    if not e.type.is_real:
        return None
    if e.op == "num":
        return 1 if e.data > 0 else 0 if e.data == 0 else None
    if has(e, "positive") or e.op in ("exp", "cosh", "pi", "e", "factorial") or at_least(e, 1):
        return 1
    if e.op == "det" and _evidently_definite(e.args[0]):
        return 1
    if has(e, "nonneg") or e.op in ("abs", "norm", "spectral", "card", "rank", "mod", "gcd") or at_least(e, 0):
        return 0
    if e.op == "pow":
        even = e.args[1].op == "num" and e.args[1].data % 2 == 0
        return evident_sign(e.args[0]) or (0 if even else evident_sign(e.args[0]))
    if e.op == "sqrt":
        return evident_sign(e.args[0]) or 0
    if e.op == "entry":
        return _sign_of_entries(e.args[0])
    if e.op in ("sum", "prod", "integer", "sg"):
        sign = evident_sign(e.body)
        return 0 if sign == 1 and e.op == "sum" and not at_least(e.args[1] - e.args[0], 0) else sign
    if e.op in ("add", "mul", "div"):
        left, right = map(evident_sign, e.args)
        if left is not None and right is not None:
            return max(left, right) if e.op == "add" else left if e.op == "div" else min(left, right)
    return None


def _sign_of_entries(a: Expr) -> int | None:
    if a.op in ("ones", "eye", "zeros"):
        return int(a.op == "ones")
    if a.op in ("array", "transpose"):
        return evident_sign(a.body) if a.op == "array" else _sign_of_entries(a.body)
    if a.op not in ("add", "scale", "matmul"):
        return None
    left, right = (_sign_of_entries(it) if it.type.is_array else evident_sign(it) for it in a.args)
    return None if left is None or right is None else max(left, right) if a.op == "add" else min(left, right)


def _evidently_definite(a: Expr) -> bool:
    if a.op == "scale":
        return evident_sign(a.args[0]) == 1 and _evidently_definite(a.body)
    if a.op == "diag":
        return a.body.op == "array" and evident_sign(a.body.body) == 1
    return has(a, "spd") or a.op == "eye" or (a.op in ("add", "inv") and all(map(_evidently_definite, a.args)))


def _positive(e: Expr) -> Expr:
    return TRUE if evident_sign(e) == 1 else FALSE if e.op == "num" else lt(0, e)


def _nonnegative(e: Expr) -> Expr:
    return TRUE if evident_sign(e) is not None else FALSE if e.op == "num" else le(0, e)


def _nonzero(e: Expr) -> Expr:
    return TRUE if evident_sign(e) == 1 or e.value else ne(e, 0)


def _ordered(low: Operand, high: Expr) -> Expr:
    """That one integer is at most another."""
    return TRUE if at_least(high - low, 0) else le(low, high)


def _whole(x: Expr) -> Expr:
    if x.type.kind == "int" or x.op == "num":
        return TRUE if x.type.kind == "int" else FALSE
    return TRUE if _is_whole_polynomial(x) else eq(build("floor", x), x)


def _is_whole_polynomial(x: Expr) -> bool:
    """Such as n (n + 1) / 2: a polynomial in integers, over a small literal that divides it at each residue."""
    if x.op != "div" or x.args[0].type.kind != "int" or x.args[1].value not in range(1, 31) or len(x.free) > 2:
        return False
    modulus, terms, ns = int(x.args[1].data), polynomial(x.args[0]), list(x.free)
    if any(atom.op != "var" for monomial in terms for atom in monomial):
        return False
    points = (dict(zip(ns, point, strict=True)) for point in product(range(modulus), repeat=len(ns)))
    return all(sum(c * prod(map(at.__getitem__, m)) for m, c in terms.items()) % modulus == 0 for at in points)


def _invertible(a: Expr) -> Expr:
    return TRUE if has(a, "invertible") or _evidently_definite(a) else ne(build("det", a), 0)


def _power(x: Expr, y: Expr) -> Expr:
    if y.type.kind == "int":
        return any_of(_nonnegative(y), _nonzero(x))
    if "complex" in (x.type.kind, y.type.kind):
        return any_of(_nonzero(x), eq(y, 0), lt(0, build("re", y)))
    if y.op == "num":
        return _nonnegative(x) if y.data > 0 else _positive(x)
    return any_of(_positive(x), all_of(eq(x, 0), _nonnegative(y)), all_of(lt(x, 0), _whole(y)))


def _gamma(x: Expr) -> Expr:
    if x.type.kind == "complex":
        return any_of(ne(build("im", x), 0), _gamma(build("re", x)))
    return any_of(_positive(x), negate(_whole(x)))


def _members(args: tuple[Expr, ...], types: list[Type] | tuple[Type, ...]) -> Expr:
    return all_of(*map(member, args, types))


def _normal(_: Expr, variance: Expr) -> Expr:
    return member(variance, variance.type._replace(refinement="spd")) if variance.type.is_array else _positive(variance)


# What an operation needs of its arguments, once they are defined.
_DOMAINS: dict[str, Callable[..., Expr]] = {
    "div": lambda _, y: _nonzero(y),
    "mod": lambda _, y: _nonzero(y),
    "pow": _power,
    "sqrt": _nonnegative,
    "log": _positive,
    "tan": lambda x: ne(build("cos", x), 0),
    "asin": lambda x: between(-1, x, 1),
    "acos": lambda x: between(-1, x, 1),
    "acosh": lambda x: le(1, x),
    "atanh": lambda x: all_of(lt(-1, x), lt(x, 1)),
    "gamma": _gamma,
    "factorial": _nonnegative,
    "integer": _whole,
    "inv": _invertible,
    "matpow": lambda a, k: any_of(_nonnegative(k), _invertible(a)),
    "sqrtm": lambda a: member(a, a.type._replace(refinement="psd")),
    "eye": lambda n: _ordered(1, n),
    "zeros": lambda m, n: all_of(_ordered(1, m), _ordered(1, n)),
    "ones": lambda m, n: all_of(_ordered(1, m), _ordered(1, n)),
    "entry": lambda a, i, j: all_of(_within(i, a.rows), _within(j, a.columns)),
    "apply": lambda f, *args: _members(args, f.type.parts),
    "normal": _normal,
    "categorical": lambda p: member(p, p.type._replace(refinement="simplex")),
    "bernoulli": lambda p: between(0, p, 1),
    "uniform": lt,
    "iid": lambda _, count: _ordered(1, count),
}
_COMPLEX_DOMAINS: dict[str, Callable[..., Expr]] = {
    **dict.fromkeys(("sqrt", "asin", "acos", "acosh"), lambda _: TRUE),
    "log": _nonzero,
    "tanh": lambda z: ne(build("cosh", z), 0),
    "atan": lambda z: ne(z * z, -1),
    "atanh": lambda z: ne(z * z, 1),
}


def _within(i: Expr, n: Expr) -> Expr:
    # An array that is defined has a first row and a first column.
    return TRUE if i is ONE else all_of(_ordered(1, i), _ordered(i, n))


def domain(e: Expr) -> Expr:
    """What the top operation of `e`, which binds nothing, needs of its arguments, once they are defined."""
    if e.op == "construct":
        return _members(e.args, [part for _, part in e.type.fields(e.data)])
    if e.op == "select":
        return build("is", e.args[0], data=e.data[0])
    rule = (e.type.kind == "complex" and _COMPLEX_DOMAINS.get(e.op)) or _DOMAINS.get(e.op)
    return rule(*map(unguarded, e.args)) if rule else TRUE


def scope(binder: Expr) -> Expr:
    """The values of its variables at which a finite sum, product, extremum or array reads its body."""
    args = tuple(map(unguarded, binder.args[:-1]))
    x = binder.bound[0]
    if binder.op == "array":
        return all_of(between(1, x, args[0]), between(1, binder.bound[1], args[1]))
    if len(args) == 2:
        return all_of(*(le(*pair) for pair in ((args[0], x), (x, args[1])) if "inf" not in (pair[0].op, pair[1].op)))
    return build("in" if binder.op.endswith("_in") else "subset", x, args[0])


def _under(guard: Expr, condition: Expr) -> Expr:
    """That `guard` implies `condition`, less the parts that the guard states itself."""
    known = set(conjuncts(guard))
    known.update([le(num(0), part.args[1]) for part in known if part.op == "le" and part.args[0] is ONE])
    return implies(guard, all_of(*(part for part in conjuncts(condition) if part not in known)))


def _finite_binder(e: Expr) -> Expr:
    if any(not arg.free.isdisjoint(e.bound) for arg in e.args[:-1]):
        e = rename(e)
    outer, parts = [definedness(arg) for arg in e.args[:-1]], conjuncts(definedness(e.body))
    limits = tuple(map(unguarded, e.args[:-1]))
    if e.op == "array":
        outer += [_ordered(1, n) for n in limits]
    elif e.op in ("max_over", "min_over"):
        outer.append(_ordered(*limits))
    if e.op == "array" or (len(limits) == 2 and at_least(limits[1] - limits[0], 0)):
        # The range is not empty, so what the body needs first, whatever the index, is simply needed.
        while parts and parts[0].free.isdisjoint(e.bound):
            outer.append(parts.pop(0))
    bound, guard = e.bound, scope(e)
    if e.op == "array" and bound[1] not in e.body.free:
        bound, guard = bound[:1], between(1, bound[0], limits[0])
    return all_of(*outer, forall(bound, _under(guard, all_of(*parts))))


@lru_cache(maxsize=16384)
def definedness(e: Expr) -> Expr:
    """A core formula that is itself defined everywhere, and true exactly where the core expression `e` is defined."""
    op, args = e.op, e.args
    if not args or op in ("exists", "defined", "fun", "rec"):
        return TRUE
    if op == "given":
        return args[0] if e.data is True else all_of(args[0], definedness(args[1]))
    if op in ("and", "or", "implies"):
        condition = definedness(args[-1])
        for arg in reversed(args[:-1]):
            reached = negate(unguarded(arg)) if op == "or" else unguarded(arg)
            condition = all_of(definedness(arg), _under(reached, condition))
        return condition
    if op == "if":
        test = unguarded(args[0])
        branches = _under(test, definedness(args[1])), _under(negate(test), definedness(args[2]))
        return all_of(definedness(args[0]), *branches)
    if op == "forall":
        return forall(e.bound, definedness(e.body))
    if op in operations.OPAQUE:
        order = _nonnegative(unguarded(args[1])) if op == "diff" else TRUE
        return all_of(*map(definedness, args[:-1]), order, build("defined", e))
    if e.bound:
        return _finite_binder(e)
    unfolds = build("defined", e) if op == "apply" and args[0].op == "rec" else TRUE
    if op == "apply" and args[0].op == "fun":
        unfolds = definedness(instantiate(args[0], *map(unguarded, args[1:])))
    elif op == "apply" and args[0].op == "if":
        test, *functions = args[0].args
        unfolds = definedness(build("if", test, *(apply(it, *args[1:]) for it in functions)))
    return all_of(*map(definedness, args), domain(rebuild(e, map(unguarded, args))), unfolds)


@lru_cache(maxsize=16384)
def unguarded(e: Expr) -> Expr:
    """`e` without its `given` conditions: the same wherever `e` is defined."""
    if "given" not in e.ops or e.op == "defined":
        return e
    return unguarded(e.args[1]) if e.op == "given" else rebuild(e, map(unguarded, e.args))
