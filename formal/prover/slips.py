"""The slips that people make, as the changes that would undo them. The likelier a slip, the lower its cost."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial, reduce
from itertools import combinations, pairwise, product
from typing import NamedTuple

from formal.language import functions, operations, operators
from formal.language.build import build, rebuild
from formal.language.substitution import substitute
from formal.language.tree import ONE, TWO, ZERO, Expr, num, subterms, variables
from formal.runtime.errors import InputError

Path = tuple[int, ...]
Change = tuple[float, Callable[[], Expr]]

_PRODUCTS = ("mul", "matmul")
_OF_VALUES = ("sub", "div")  # a difference or quotient of equal things is no formula that anyone meant
_RELATIONS = {
    "eq": ((6, "le"), (6, "ge")),
    "lt": ((1, "le"), (2, "gt"), (3, "ge")),
    "gt": ((1, "ge"), (2, "lt"), (3, "le")),
    "le": ((1, "ge"),),
    "ge": ((1, "le"),),
    "iff": ((4, "implies"),),
    "is_spd": ((1, "is_psd"),),
}
_CONFUSED = [
    group.split()
    for group in (
        *("sin cos tan", "sinh cosh tanh", "exp log", "min max", "floor ceil", "tr det", "sigmoid softplus"),
        *("total mean", "greatest least", "max_over min_over", "sum prod", "and or"),
    )
]
_DERIVATIVES = operations.DERIVATIVES | {"hessian"}


class Slip(NamedTuple):
    """`new` belongs at `path`, a position among the arguments at each level."""

    cost: float
    path: Path
    new: Expr


def at(e: Expr, path: Path) -> Expr:
    return reduce(lambda node, k: node.args[k], path, e)


def with_at(e: Expr, path: Path, new: Expr) -> Expr:
    if not path:
        return new
    changed = rebuild(e, (with_at(arg, path[1:], new) if k == path[0] else arg for k, arg in enumerate(e.args)))
    if changed.type.sizes != e.type.sizes:  # as when the size of an identity is changed
        raise InputError("this change alters a shape")
    return changed


def slips(e: Expr, names: Sequence[Expr]) -> Iterator[Slip]:
    """Each change of one subterm of `e` that keeps its shape. `names` are the variables and definitions at hand."""
    for path, node, parent, bound in _places(e, (), None, ()):
        for cost, make in _changes(node, parent, [*bound, *names]):
            with suppress(InputError):
                new = make()
                new = operators.as_array(new) if node.type.is_array else new
                if new is not node and _is_alike(new, node) and not _is_degenerate(new):
                    yield Slip(cost, path, new)


def _places(
    e: Expr, path: Path, parent: Expr | None, bound: tuple[Expr, ...]
) -> Iterator[tuple[Path, Expr, Expr | None, tuple[Expr, ...]]]:
    if e.op != "integer" and e.type.kind != "function":
        yield path, e, parent, bound
    for k, arg in enumerate(() if e.op in ("def", "rec") else e.args):
        is_fixed = (e.op in _DERIVATIVES and k == 0) or (e.op == "entry" and k and e.args[0].type.sizes[k - 1] is ONE)
        if not (is_fixed or (e.op == "approx" and k)):
            yield from _places(arg, (*path, k), e, bound + e.bound * (k == len(e.args) - 1))


def _is_alike(a: Expr, b: Expr) -> bool:
    return a.type.base == b.type.base or (a.type.is_real and b.type.is_number)


def _is_degenerate(e: Expr) -> bool:
    return e.op in _OF_VALUES and e.args[0] is e.args[1]


def _changes(e: Expr, parent: Expr | None, names: Sequence[Expr]) -> Iterator[Change]:
    for cost, op in _RELATIONS.get(e.op, ()):
        if op in ("implies", "is_psd") or e.args[0].type.is_real:
            yield cost, partial(build, op, *e.args)
    if e.op in ("implies", "iff"):
        yield 4, partial(build, "implies", *e.args[::-1])
    for group in (group for group in _CONFUSED if e.op in group and not (e.bound and e.type.is_array)):
        yield from ((2.5, partial(build, op, *e.args, bound=e.bound)) for op in group)
    if not (e.type.is_number or e.type.is_array) or e.op == "inf":
        return
    value = operators.settled(e)
    is_term = not (parent and parent.op in (*_PRODUCTS, "div", "neg", "transpose", "inv")) and e is not ZERO
    yield from _of_operations(e)
    yield from _of_matrices(value) if value.type.is_array else _of_numbers(value, parent, names)
    yield from _of_names(value, names)
    if is_term and not (parent and parent.op in ("add", "sub") and parent.args[1] is e):
        yield 1.2, partial(operators.negative, value)
    if is_term or (parent and parent.op == "div" and parent.args[1] is e):
        yield from _of_factors(value, names)


def _of_operations(e: Expr) -> Iterator[Change]:
    """The wrong sign, order or brackets, or an operation that should not be there."""
    op, args = e.op, [operators.settled(arg) for arg in e.args]
    if op in ("neg", "transpose", "inv"):
        yield 1, lambda: args[0]
    elif len(args) == 1 and not e.bound and op != "def":
        yield 2.5, lambda: args[0]
    if op in ("add", "sub"):
        sign, other = ("+", "-") if op == "add" else ("-", "+")
        yield 1, partial(operators.add, other, *args)
        yield 0.9, partial(operators.add, sign, *args[:: -1 if op == "sub" else 1])
        yield 3, partial(operators.multiply, *args)
    if op in (*_PRODUCTS, "div"):
        yield from ((3, partial(operators.add, sign, *args)) for sign in "+-")
        yield 2, partial(operators.multiply if op == "div" else operators.divide, *args)
        yield 1.5 if op == "div" else 2.4, partial(operators.divide, *args[::-1])
        if op == "div":
            yield from _of_a_quotient(*args)
        for k in (k for k in (0, 1) if args[k].op in ("add", "sub") and (op != "div" or not k)):
            yield 3, partial(_unbracketed, e, k)
    if op in ("add", "sub", *_PRODUCTS, "div", "pow", "matpow"):
        yield 2.2 if op in ("add", "sub") else 1.8, lambda: args[0]
        yield 2.2 if op in ("add", "sub") else 1.8, lambda: operators.negative(args[1]) if op == "sub" else args[1]
    if op in ("add", "sub"):
        for k in (k for k in (0, 1) if args[k].op in (*_PRODUCTS, "div")):
            yield 3, partial(_bracketed, e, k)
    if op in _PRODUCTS:
        yield from _reordered(e)
    if op in ("apply", "kl", "kron", "binomial", "entry", "if"):
        for i, j in combinations(range(op in ("apply", "entry", "if"), len(args)), 2):
            if _is_alike(args[i], args[j]) and _is_alike(args[j], args[i]):
                yield 1.5, partial(rebuild, e, _swapped(e.args, i, j))


def _of_a_quotient(above: Expr, below: Expr) -> Iterator[Change]:
    """A factor on the wrong side of the bar."""
    if above is ONE:
        yield 1, lambda: below
    factors = [*_factors(above), *_factors(below)]
    cut = len(_factors(above))

    def quotient(order: list[Expr]) -> Expr:
        return operators.divide(reduce(operators.multiply, order[:cut]), reduce(operators.multiply, order[cut:]))

    for i, j in product(range(cut), range(cut, len(factors))) if 2 < len(factors) < 8 else ():
        yield 2.2, partial(quotient, _swapped(factors, i, j))


def _swapped(items: Sequence[Expr], i: int, j: int) -> list[Expr]:
    return [items[j if k == i else i if k == j else k] for k in range(len(items))]


def _unbracketed(e: Expr, k: int) -> Expr:
    """`a * b + c` for `a * (b + c)`."""
    inner = e.args[k]
    joined = rebuild(e, (inner.args[1 - k] if n == k else arg for n, arg in enumerate(e.args)))
    return rebuild(inner, (joined if n == 1 - k else arg for n, arg in enumerate(inner.args)))


def _bracketed(e: Expr, k: int) -> Expr:
    """`a * (b + c)` for `a * b + c`, and `(a + b) / c` for `a + b / c`."""
    return _unbracketed(e, k) if e.args[k].op != "div" or k else e


def _factors(e: Expr) -> list[Expr]:
    return [it for arg in e.args for it in _factors(arg)] if e.op in _PRODUCTS else [operators.settled(e)]


def _reordered(e: Expr) -> Iterator[Change]:
    factors = _factors(e)
    places = [k for k, it in enumerate(factors) if it.type.is_array]
    orders = [_swapped(factors, i, j) for i, j in (combinations(places, 2) if len(places) < 7 else pairwise(places))]
    for order in orders:
        yield 1.4, partial(reduce, operators.multiply, order)
    for i, j in pairwise(places):
        # `a * b.T` for `b * a.T`
        flipped = [_transposed(it) if k in (i, j) else it for k, it in enumerate(_swapped(factors, i, j))]
        yield 1.4, partial(reduce, operators.multiply, flipped)
    for k in places[1:-1]:
        yield 2.4, partial(reduce, operators.multiply, factors[:k] + factors[k + 1 :])
    if len(places) > 2:
        yield 1.6, partial(reduce, operators.multiply, factors[::-1])


def _transposed(e: Expr) -> Expr:
    return e.args[0] if e.op == "transpose" else e.T


def _of_matrices(e: Expr) -> Iterator[Change]:
    if not e.type.is_square or e.op in ("eye", "zeros"):
        return
    if e.op not in ("transpose", "inv"):
        yield 1.1, lambda: e.T
        yield 1.1, partial(functions.builtin, "inv", [e])
    yield 3, partial(operators.power, e, TWO)
    yield 3.5, partial(functions.builtin, "sqrtm", [e])
    yield 3.5, partial(operators.add, "-", build("eye", e.rows), e)
    yield 3.5, partial(operators.add, "+", e, build("eye", e.rows))
    yield 3, lambda: operators.divide(operators.add("+", e, e.T), TWO)
    if e.op == "mul" and e.args[0] is TWO:
        yield 2, partial(operators.add, "+", e.args[1], e.args[1].T)


def _of_numbers(e: Expr, parent: Expr | None, names: Sequence[Expr]) -> Iterator[Change]:
    sizes = [n for n in names if n.type.refinement == "dim"]
    is_bound = parent is not None and bool(parent.bound) and e in parent.args[:-1]
    if e.op == "num":
        near = (e.data + 1, e.data - 1, e.data * 2, e.data / 2, -e.data, e.data and 1 / e.data)
        yield from ((1.1 if is_bound else 1.5, partial(num, value)) for value in near if value or is_bound)
        yield from ((3, partial(num, value)) for value in range(1, 13) if e.data > 1)
        yield from ((2.5, partial(operators.settled, n)) for n in sizes)
        return
    if e.type.kind == "int":
        yield from (
            (1.1 if is_bound else 1.6 if e.depth < 3 else 2.6, partial(operators.add, sign, e, ONE)) for sign in "+-"
        )
    yield 2 if e.args else 1.8, partial(operators.power, e, TWO)
    yield 2.2, partial(functions.builtin, "sqrt", [e])
    yield 2, partial(operators.divide, ONE, e)
    yield 2.6, partial(operators.add, "-", ONE, e)
    yield from ((3.4, partial(functions.builtin, name, [e])) for name in ("abs", "log", "exp"))
    yield from ((3.2, partial(operators.add, sign, e, ONE)) for sign in "+-" if e.type.kind != "int")
    for n in sizes:
        yield 2.4, partial(operators.power, e, n)
        if e.op == "sqrt":
            yield 2.6, partial(operators.power, e.args[0], operators.divide(n, TWO))


def _of_factors(e: Expr, names: Sequence[Expr]) -> Iterator[Change]:
    """A factor or a term that was left out."""
    for cost, factor in ((1.3, TWO), *((1.9, it) for it in names if it.type.is_real), (4, functions.CONSTANTS["pi"])):
        yield cost, partial(operators.multiply, factor, e)
        yield cost, partial(operators.divide, e, factor)
        if factor.op != "num":
            yield cost + 1.6, partial(operators.multiply, operators.power(factor, TWO), e)
            yield cost + 1.6, partial(operators.divide, e, operators.power(factor, TWO))
    for other in names:
        if e.type.is_array and other.type.is_square:
            for factor in (other, other.T, build("inv", other)):
                yield 3.3, partial(operators.multiply, factor, e)
                yield 3.3, partial(operators.multiply, e, factor)
        if (other.type.is_number or other.type.is_array) and _is_alike(other, e) and other is not e:
            yield from ((3.8, partial(operators.add, sign, e, other)) for sign in "+-")


def _of_names(e: Expr, names: Sequence[Expr]) -> Iterator[Change]:
    """One symbol for another, or two that have changed places."""
    if e.op in ("var", "def"):
        for other in names:
            is_kin = (other.type.kind == "int") == (e.type.kind == "int")
            if is_kin and _is_alike(other, e):
                yield 1.7, partial(operators.settled, other)
    elif e.depth > 2 and not e.ops & (_DERIVATIVES | {"def"}):
        inside = [x for x in variables(e) if x.type.refinement != "dim" and x in subterms(e)]
        for x, y in combinations(inside[:6], 2):
            if x.type.base == y.type.base:
                yield 2.3, partial(substitute, e, {x: y, y: x})


def assumptions(xs: Sequence[Expr]) -> Iterator[tuple[float, Expr]]:
    """What an author may have taken for granted. None of these fixes a variable's value, except for a small size."""
    for x in xs:
        if x.type.refinement == "dim":
            yield from (
                (cost, build(op, x, n)) for cost, op, n in ((2, "ge", 2), (7, "le", 2), (7.1, "eq", 2), (7.2, "eq", 3))
            )
        elif x.type.is_real:
            for cost, op, bound in (
                (2, "ne", 0),
                (2.1, "ge", 0),
                (2.2, "gt", 0),
                (2.8, "le", 1),
                (2.8, "ge", 1),
                (2.9, "lt", 1),
            ):
                if x.type.refinement != "nat" or op not in ("le", "lt"):
                    yield cost, build(op, x, bound)
            if x.type.kind == "real":
                yield 3, build("and", build("le", ZERO, x), build("le", x, ONE))
        elif x.type.is_square:
            yield 2, build("eq", x, x.T)
            yield from ((cost, build(op, x)) for cost, op in ((2.8, "is_psd"), (2.9, "is_spd")))
            yield 4, build("gt", build("det", x), ZERO)
            yield 4.5, build("eq", x.T * x, build("eye", x.rows))
        elif x.type.is_vector:
            yield 3, build("each", x, ZERO, data="ge")
            yield from (
                (3.5, build("eq", build(op, x), value)) for op, value in (("total", 1), ("total", 0), ("norm", 1))
            )
    for x, y in combinations(xs, 2):
        if x.type.is_square and x.type.sizes == y.type.sizes:
            yield 3.6, build("eq", x * y, y * x)
        elif x.type.is_real and x.type.kind == y.type.kind:
            yield from ((3.6, build(op, x, y)) for op in ("le", "ge", "ne"))
        elif x.type.is_vector and x.type.sizes == y.type.sizes:
            yield 5, build("eq", build("dot", x, y), ZERO)
