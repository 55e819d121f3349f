"""Untyped syntax to the typed tree, directed by the declarations in scope."""

from collections.abc import Callable

from formal.language import binders, functions, operators
from formal.language.build import array_type, between, build, construct, function_type, set_type
from formal.language.operators import brief, formula, need, real, settled
from formal.language.scope import DataFunction, Scope, closed
from formal.language.sizes import at_least, polynomial
from formal.language.syntax import MAX_DEPTH, Syntax
from formal.language.tree import (
    BOOL,
    COMPLEX,
    DIM,
    INT,
    NAT,
    NONNEG,
    ONE,
    POSITIVE,
    REAL,
    UNREADABLE,
    Expr,
    Type,
    num,
    var,
)
from formal.runtime.errors import InputError, did_you_mean

MAX_DIGITS = 4000

_TYPES = {"real": REAL, "positive": POSITIVE, "nonneg": NONNEG, "int": INT, "nat": NAT, "dim": DIM}
_TYPES |= {"complex": COMPLEX, "bool": BOOL, "R": REAL, "ℝ": REAL, "ℤ": INT, "ℂ": COMPLEX}
_SQUARE_TYPES = ("symmetric", "spd", "psd", "orthogonal", "diagonal", "invertible", "permutation")
_SIZES = {"vector": 1, "simplex": 1, "matrix": 2, **dict.fromkeys(_SQUARE_TYPES, 1)}
_BINDERS = ("sum", "prod", "max", "min", "integral", "limit", "fun", "vector", "matrix", "E", "Var")
_DERIVATIVES = ("diff", "grad", "jacobian", "hessian")
_DIGITS = str.maketrans("⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "-0123456789")


def expression(node: Syntax, scope: Scope, infinite: bool = False) -> Expr:
    """The typed expression. It may be `inf` only if `infinite` is set."""
    try:
        if node.kind not in _RULES:
            raise InputError("this form belongs in a binder", "Write, for instance, `sum(i in 1..n, E)`.")
        e = _RULES[node.kind](node, scope)
        if e.op == "inf" and not infinite:
            raise InputError("`inf` is not a number", "Use it as a bound, as a target, or as the value of a limit.")
        if e.depth > 2 * MAX_DEPTH:
            raise InputError(f"with its definitions, this is nested over {2 * MAX_DEPTH:,} deep", "Use a recurrence.")
    except InputError as error:
        raise error.at(node.place) from None
    scope.places.setdefault(e, node.place)
    return e


def statement(node: Syntax, scope: Scope) -> Expr:
    try:
        return formula(expression(node, scope))
    except InputError as error:
        raise error.at(node.place) from None


def type_of(node: Syntax, scope: Scope) -> Type:
    try:
        return _type(node, scope)
    except InputError as error:
        raise error.at(node.place) from None


def _type(node: Syntax, scope: Scope) -> Type:
    if node.kind == "function_type":
        return function_type(*(type_of(part, scope) for part in node.parts if part.kind != "ARROW"))
    if node.kind == "set_type":
        element = type_of(node.parts[0], scope)
        if element.kind == "function":
            raise InputError("a set cannot hold functions", "Use a family, such as `(nat, real) -> real`.")
        return set_type(element)
    name, sizes = node.parts[0].text, node.parts[1:]
    if node.kind == "space_type":
        by = sizes[0].parts[1].text if sizes[0].kind == "infix" else ""
        if name not in ("R", "ℝ", "real") or by == "*":
            raise InputError("this space has no one reading", "Write `vector(n)` or `matrix(m, n)`.")
        name, sizes = ("matrix", sizes[0].parts[::2]) if by == "×" else ("vector", sizes)
    meaning = scope.names.get(name)
    if not sizes and (isinstance(meaning, Type) or name in _TYPES):
        return meaning if isinstance(meaning, Type) else _TYPES[name]
    if name not in _SIZES:
        known = [*_TYPES, *_SIZES, "set", *(key for key, value in scope.names.items() if isinstance(value, Type))]
        remedy = did_you_mean(name.lower(), known) or "Declare it with `sort` or `data`."
        raise InputError(f"`{name}` is not a type{' with a size' * bool(sizes)}", remedy)
    if len(sizes) != _SIZES[name]:
        raise InputError(f"`{name}` needs its size", f"Write `{name}({'m, n' if name == 'matrix' else 'n'})`.")
    n = [_size(part, scope) for part in sizes]
    return array_type(
        n[0], n[-1] if name in ("matrix", *_SQUARE_TYPES) else ONE, "" if name in ("vector", "matrix") else name
    )


def _size(node: Syntax, scope: Scope) -> Expr:
    n = expression(node, scope)
    need(n, n.type.kind == "int", "an integer size", "Declare it with `let n: dim`.")
    if any(atom.op != "var" for monomial in polynomial(n) for atom in monomial):
        raise InputError(f"the size `{brief(n)}` is not a polynomial", "Declare a `dim`, and assume what it equals.")
    if not n.free and not at_least(n, 1):
        raise InputError("a size is at least 1", "Give a larger one.")
    return n


def sizes_in(type: Type) -> list[Expr]:
    return [*type.sizes, *(n for part in type.parts for n in sizes_in(part))]


def _inhabited(type: Type) -> Type:
    for n in sizes_in(type):
        if not at_least(n, 1):
            raise InputError(f"the size `{n}` may be less than 1", "Write sizes with variables of type `dim`.")
    return type


def bind_groups(groups: tuple[Syntax, ...], scope: Scope) -> tuple[Expr, ...]:
    return tuple(
        scope.bind(name.text, type_of(group.parts[1], scope)) for group in groups for name in group.parts[0].parts
    )


def lookup(name: str, scope: Scope) -> Expr:
    meaning = scope.names.get(name)
    if isinstance(meaning, Expr) and meaning.type == UNREADABLE:
        raise InputError(f"the definition of `{name}` could not be read", "Mend that first.")
    if isinstance(meaning, Expr):
        return settled(meaning)
    if meaning is not None:
        what = "a type" if isinstance(meaning, Type) else "a function of a data type"
        raise InputError(f"`{name}` is {what}, not a value", "Declare a variable with `let`, or give it arguments.")
    if name in functions.CONSTANTS:
        return functions.CONSTANTS[name]
    if scope.undeclared:
        return scope.undeclared(name)
    if name in functions.NAMES:
        remedy = f"Write `{name}(x)`; to use the name for a variable, declare it with `let {name}: real`."
        raise InputError(f"`{name}` is a function, and needs its arguments", remedy)
    raise _unknown(name, scope, f"Declare it, as in `let {name}: real`.")


def _unknown(name: str, scope: Scope, otherwise: str) -> InputError:
    product = len(name) > 1 and all(letter in scope.names for letter in name)
    near = did_you_mean(name, [*scope.names, *functions.NAMES, *_BINDERS, *_DERIVATIVES])
    return InputError(
        f"`{name}` is not declared", f"Did you mean `{' * '.join(name)}`?" if product else near or otherwise
    )


def numeral(text: str) -> Expr:
    digits, _, exponent = text.lower().partition("e")
    if len(text) > MAX_DIGITS or len(digits) + abs(int(exponent or 0)) > MAX_DIGITS:
        raise InputError(f"this number has more than {MAX_DIGITS:,} digits", "Write it as a power, such as `10^k`.")
    return num(int(text)) if text.isdigit() else build("decimal", data=text)


def _unsigned(node: Syntax) -> Syntax:
    return _unsigned(node.parts[1]) if node.kind == "prefix" else node


def _infix(node: Syntax, scope: Scope) -> Expr:
    symbol, operand = node.parts[1].text, _unsigned(node.parts[2])
    if symbol[-1] in "/^" and operand.kind == "multiple":
        raise InputError(f"a product without `*` after `{symbol}` has two readings", "Add brackets, or write the `*`.")
    left = expression(node.parts[0], scope)
    if symbol[-1] == "^" and operand.kind == "transpose":
        raise InputError("it is not clear what is transposed", "Add brackets, as in `(A^k).T`.")
    if symbol == "^" and operand.kind == "name" and operand.text == "T":
        undeclared = "T" not in scope.names and (left.type.is_array or not scope.undeclared)
        if undeclared or (left.type.is_array and not left.type.is_square):
            inverse = node.parts[2] is not operand and node.parts[2].parts[0].text == "-"
            return operators.transpose(functions.builtin("inv", [left]) if inverse else left)
    return operators.infix(symbol, left, expression(node.parts[2], scope))


def _prefix(node: Syntax, scope: Scope) -> Expr:
    symbol, e = node.parts[0].text, expression(node.parts[1], scope, infinite=True)
    return (
        build("not", formula(e)) if symbol == "not" else operators.negative(e) if symbol == "-" else binders.quantity(e)
    )


def _comparison(node: Syntax, scope: Scope) -> Expr:
    relations = node.parts[1::2]
    infinite = all(relation.text in operators.RELATIONS for relation in relations)
    sides = [expression(part, scope, infinite) for part in node.parts[::2]]
    links = []
    for relation, left, right in zip(relations, sides, sides[1:], strict=False):
        try:
            if "inf" in (left.op, right.op):
                real(left), real(right)
            links.append(operators.compare(relation.text, left, right))
        except InputError as error:
            raise error.at(relation.place) from None
        scope.places.setdefault(links[-1], relation.place)
    return build("and", *links) if len(links) > 1 else links[0]


def _connective(op: str) -> Callable[[Syntax, Scope], Expr]:
    return lambda node, scope: build(op, *(statement(part, scope) for part in node.parts[::2]))


def _bars(node: Syntax, scope: Scope) -> Expr:
    e = expression(node.parts[1], scope)
    if node.parts[0].text == "||":
        return functions.builtin("norm", [e])
    if e.type.is_array:
        remedy = f"Write `norm(A)`, or `abs(A)` for each entry{', or `det(A)`' * e.type.is_square}."
        raise InputError(f"`|{brief(e)}|` has two readings", remedy)
    return functions.builtin("card" if e.type.kind == "set" else "abs", [e])


def _list(node: Syntax, scope: Scope) -> Expr:
    items = node.parts[1:]
    if all(item.kind == "list" for item in items):
        return operators.literal([[expression(cell, scope) for cell in item.parts[1:]] for item in items])
    cells = [expression(item, scope) for item in items]
    for cell in cells:
        remedy = "Write `[[A, B]]` for side by side, or `[[A], [B]]` for one above the other."
        need(cell, not cell.type.is_array or cell.type.is_vector, "a number or vector", remedy)
    return operators.literal([[cell] for cell in cells])


def _set(node: Syntax, scope: Scope) -> Expr:
    return set_of([expression(item, scope) for item in node.parts[1:] if item])


def set_of(items: list[Expr]) -> Expr:
    for item in items:
        need(item, item.type.kind not in ("function", "law"), "a value that a set can hold")
    widest = build("set", *items).type.parts[0]
    return build("set", *(operators.fit(item, widest) if widest.kind == "set" else item for item in items))


def _subscript(node: Syntax, scope: Scope) -> Expr:
    ends = [
        () if index.kind == "all" else index.parts if index.kind == "range" else (index,) for index in node.parts[1:]
    ]
    indices = [tuple(expression(end, scope) for end in pair) for pair in ends]
    return operators.subscript(expression(node.parts[0], scope), indices)


def _if(node: Syntax, scope: Scope) -> Expr:
    branches = operators.common(*(expression(part, scope) for part in node.parts[2:]))
    return build("if", statement(node.parts[1], scope), *branches)


def _quantifier(node: Syntax, scope: Scope) -> Expr:
    word, inner = node.parts[0].text, scope.inner()
    bound: list[tuple[Expr, Expr | None]] = []
    for domain in node.parts[1:-1]:
        if domain.kind == "group":
            bound += [(x, None) for x in bind_groups((domain,), inner)]
            continue
        names, relation, first, last = domain.parts
        ends = [expression(end, inner) for end in (first, last) if end]
        for name in names.parts:
            if relation.text not in ("in", "subset") or (last and relation.text != "in"):
                raise InputError("a quantifier needs a type or a set", "Write `forall x: real. x > 0 => P`.")
            x = inner.bind(name.text, INT if last else member_type(relation.text, ends[0]))
            guard = between(real(ends[0]), x, real(ends[1])) if last else operators.compare(relation.text, x, ends[0])
            bound.append((x, guard))
    body = statement(node.parts[-1], inner)
    for x, condition in reversed(bound):
        _inhabited(x.type)
        body = build("implies" if word == "forall" else "and", condition, body) if condition else body
        body = closed(build(word, body, bound=(x,)))
    return body


def member_type(relation: str, members: Expr) -> Type:
    need(members, members.type.kind == "set", "a set", "For a range write `i in a..b`.")
    element = members.type.parts[0].base
    element = INT if element.kind == "nothing" else element
    return element if relation == "in" else set_type(element)


def _membership(node: Syntax) -> bool:
    is_link = node.kind == "comparison" and len(node.parts) == 3
    return is_link and node.parts[0].kind == "name" and node.parts[1].text in ("in", "subset")


def _binds(node: Syntax) -> bool:
    return node.kind in ("typed", "approach", "draw") or _membership(node.parts[0] if node.kind == "range" else node)


def _range(node: Syntax, outer: Scope, inner: Scope, type: Type) -> tuple[Expr, Expr, Expr]:
    name, relation, first = node.parts[0].parts
    if relation.text != "in":
        raise InputError("a range follows `in`", "Write `i in a..b`.")
    low, high = (expression(end, outer, infinite=True) for end in (first, node.parts[1]))
    return inner.bind(name.text, type), low, high


def _binder(word: str, heads: tuple[Syntax, ...], last: Syntax, scope: Scope) -> Expr:
    """`word(heads..., last)`. Several heads nest, except in `fun` and `matrix`."""
    head, inner = heads[0], scope.inner()

    def body() -> Expr:
        return _binder(word, heads[1:], last, inner) if heads[1:] else expression(last, inner)

    kinds = [part.kind if _binds(part) else "" for part in heads]
    if word == "fun" and set(kinds) == {"typed"}:
        parameters = tuple(inner.bind(part.parts[0].text, type_of(part.parts[1], inner)) for part in heads)
        e = build("fun", expression(last, inner), bound=parameters)
    elif word == "matrix" and kinds == ["range", "range"]:
        (i, *rows), (j, *columns) = (_range(part, scope, inner, INT) for part in heads)
        for end in (*rows, *columns):
            need(end, end.type.is_real and end.op != "inf", "a finite bound")
        e = build("matrix_of", *rows, *columns, real(expression(last, inner)), bound=(i, j))
    elif kinds[0] == "range" and word in ("sum", "prod", "max", "min", "integral", "vector"):
        e = binders.over_range(word, *_range(head, scope, inner, REAL if word == "integral" else INT), body())
    elif kinds[0] == "comparison":
        name, relation, members = head.parts[0].text, head.parts[1].text, expression(head.parts[2], scope)
        x = inner.bind(name, member_type(relation, members))
        e = binders.over_set(word, relation, x, operators.fit(members, set_type(member_type("in", members))), body())
    elif (word, kinds[0]) == ("integral", "typed"):
        e = _space_integral(inner.bind(head.parts[0].text, _inhabited(type_of(head.parts[1], scope))), body)
    elif word == "limit" and kinds[0] in ("typed", "approach"):
        e = _limit(head, scope, inner, body)
    elif word in ("E", "Var") and kinds[0] == "draw":
        law = functions.law(expression(head.parts[1], scope))
        if word == "Var" and heads[1:]:
            raise InputError("`Var` draws one variable", "Write it as `E(…, F^2) - E(…, F)^2`.")
        e = binders.expectation(word, inner.bind(head.parts[0].text, law.type.parts[0]), law, body())
    else:
        raise InputError(f"`{word}` is not written this way", f"Write `{_USAGE[word]}`.")
    return settled(closed(e)) if e.bound else settled(closed(e.args[0]))


_USAGE = {
    **{word: f"{word}(i in a..b, E)" for word in ("sum", "prod", "max", "min", "vector", "integral")},
    **{word: f"{word}(x ~ Normal(0, 1), F)" for word in ("E", "Var")},
    "matrix": "matrix(i in 1..m, j in 1..n, E)",
    "limit": "limit(x -> a, E)",
    "fun": "fun(k: nat, E)",
}


def _space_integral(x: Expr, body: Callable[[], Expr]) -> Expr:
    if x.type == REAL:
        infinity = functions.CONSTANTS["inf"]
        return binders.over_range("integral", x, operators.negative(infinity), infinity, body())
    need(
        x, x.type.is_vector and not x.type.refinement, "a vector(n)", "For an interval write `integral(x in a..b, E)`."
    )
    return build("space_integral", binders.quantity(body()), bound=(x,))


def _limit(head: Syntax, scope: Scope, inner: Scope, body: Callable[[], Expr]) -> Expr:
    if head.kind == "typed":
        words = [part.text for part in head.parts[1].parts]
        if words[:1] not in (["nat"], ["dim"], ["int"]) or words[2:] not in (["inf"], ["∞"]):
            raise InputError("this is not the limit of a sequence", "Write `limit(k: nat -> inf, E)`.")
        return binders.limit(inner.bind(head.parts[0].text, INT), functions.CONSTANTS["inf"], 0, body())
    name, _, target, side = head.parts
    if side and side.text not in ("above", "below"):
        raise InputError(f"`{side.text}` is not a side", "Write `from above` or `from below`.", side.place)
    point = expression(target, scope, infinite=True)
    return binders.limit(
        inner.bind(name.text, REAL), point, 0 if not side else 1 if side.text == "above" else -1, body()
    )


def _call(node: Syntax, scope: Scope) -> Expr:
    head, *parts = node.parts
    word = head.text if head.kind == "name" else ""
    for k in reversed(range(len(parts) - 2)) if word == "fun" else ():
        if parts[k].kind == "name" and parts[k + 1].kind == "typed":  # as in `fun(i, j: nat, E)`
            parts[k] = parts[k + 1]._replace(parts=(parts[k], parts[k + 1].parts[1]))
    if word in _BINDERS and len(parts) > 1 and _binds(parts[0]):
        return _binder(word, tuple(parts[:-1]), parts[-1], scope)
    args = [
        expression(part, scope, infinite=(word, k) == ("norm", 1) and word not in scope.names)
        for k, part in enumerate(parts)
    ]
    meaning = scope.names.get(word)
    if isinstance(meaning, DataFunction):
        return settled(data_function(word, meaning, args))
    if not word or meaning is not None or word in functions.CONSTANTS:
        return operators.call(expression(head, scope), args)
    if word in _DERIVATIVES:
        if not 2 <= len(args) <= 2 + (word == "diff"):
            raise InputError(f"`{word}` takes an expression and a variable", f"Write `{word}(E, x)`.")
        return binders.derivative(word, *args)
    if word in ("softmax", "logsumexp") and operators.as_array(args[0]).type.is_vector:
        return _of_a_column(word, args, scope)
    if word in functions.NAMES:
        return functions.builtin(word, args)
    if word in _BINDERS:
        raise InputError(f"`{word}` is not written this way", f"Write `{_USAGE[word]}`.")
    raise _unknown(word, scope, f"Define it with `def`, or declare it, as in `let {word}: real -> real`.")


def _of_a_column(word: str, args: list[Expr], scope: Scope) -> Expr:
    """A column is a vector, unless it was declared a matrix: then each of its rows has one entry."""
    e = functions.builtin(word, args)
    if e.op != word or not any(variable.name in scope.columns for variable in args[0].free):
        return e
    if args[0].op != "var":
        remedy = "Declare the one-column matrix as a vector, or give its size as a `dim` that is assumed to be 1."
        raise InputError(f"`{word}` may act on this column as a whole, or on each of its rows", remedy)
    return build(f"{word}_rows", *e.args)


def data_function(name: str, meaning: DataFunction, args: list[Expr]) -> Expr:
    op, type, constructor, position = meaning
    wanted = [part for _, part in type.fields(constructor)] if op == "construct" else [type]
    if len(args) != len(wanted):
        raise InputError(f"`{name}` takes {len(wanted)} argument(s), not {len(args)}", "See its `data` declaration.")
    args = list(map(operators.fit, args, wanted))
    if op == "construct":
        return construct(type, constructor, *args)
    return build(op, *args, data=(constructor, position) if op == "select" else constructor)


def _map(node: Syntax, scope: Scope) -> Expr:
    head, args = node.parts[0], [expression(part, scope) for part in node.parts[1:]]
    if head.kind == "name" and head.text not in scope.names:
        op = functions.ALIASES.get(head.text, head.text)
        op = "log_base" if (op, len(args)) == ("log", 2) else op
        if functions.SCALAR.get(op) != len(args):
            raise InputError(f"`{head.text}` is not a function of {len(args)} number(s)", "Leave out the dot.")
        return functions.scalar_function(op, *args)
    function = expression(head, scope)
    real(operators.call(function, [var("entry") if arg.type.is_array else arg for arg in args]))
    return operators.entrywise("apply", function, *args, scalar=lambda f, *xs: operators.call(f, list(xs)))


def _latex(node: Syntax, scope: Scope) -> Expr:
    from formal.language.latex import read_latex

    return read_latex(node.text[1:-1], node.place._replace(column=node.place.column + 1), scope)


_RULES: dict[str, Callable[[Syntax, Scope], Expr]] = {
    "name": lambda node, scope: lookup(node.text, scope),
    "number": lambda node, _: numeral(node.text),
    "brackets": lambda node, scope: expression(node.parts[0], scope, infinite=True),
    "multiple": lambda node, scope: operators.multiply(numeral(node.parts[0].text), expression(node.parts[1], scope)),
    "transpose": lambda node, scope: operators.transpose(expression(node.parts[0], scope)),
    "superscript": lambda node, scope: operators.power(
        expression(node.parts[0], scope), num(int(node.parts[1].text.translate(_DIGITS)[:MAX_DIGITS]))
    ),
    "conjunction": _connective("and"),
    "disjunction": _connective("or"),
    "infix": _infix,
    "prefix": _prefix,
    "comparison": _comparison,
    "bars": _bars,
    "list": _list,
    "set": _set,
    "subscript": _subscript,
    "if": _if,
    "quantifier": _quantifier,
    "call": _call,
    "map": _map,
    "latex": _latex,
    "display": lambda node, scope: node.parts[0](scope),  # of a manuscript, as a function that reads it
}
