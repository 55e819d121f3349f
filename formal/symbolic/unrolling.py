"""Folds, which are recursive calls and finite sums, products and extrema, and how to take one step of them."""

from collections.abc import Callable, Iterator
from functools import lru_cache

from formal.language.build import all_of, build, empty_set, eq, le, lt, negate, one_like, rebuild, times, zero_like
from formal.language.definedness import definedness, domain
from formal.language.lowering import reduced
from formal.language.sizes import at_least, size
from formal.language.substitution import canonical, instantiate, rename, substitute, transform, unroll
from formal.language.tree import FALSE, TRUE, Expr, subterms

RANGES = ("sum", "prod", "max_over", "min_over")
OVER_SETS = ("sum_in", "prod_in", "sum_subsets", "prod_subsets")


def is_call(e: Expr) -> bool:
    return e.op == "apply" and e.args[0].op == "rec"


def _applied(e: Expr) -> Expr:
    def visit(node: Expr) -> Expr:
        if node.op == "rec" or "fun" not in node.ops:
            return node
        if node.op == "apply" and node.args[0].op in ("fun", "if"):
            return reduced(node)
        if node not in done:
            done[node] = rebuild(node, map(visit, node.args))
        return done[node]

    done: dict[Expr, Expr] = {}
    return visit(e)


def body_of(call: Expr) -> Expr:
    """A call with its definition put in once, and any functions among its arguments applied. It may hold `given`."""
    return _applied(unroll(call))


def may_call(call: Expr) -> Expr:
    """That the arguments of a call are defined, and have the types of the parameters."""
    return _applied(all_of(*map(definedness, call.args[1:]), domain(call)))


def open_subterms(*roots: Expr, definitions: bool = False) -> Iterator[Expr]:
    """The subterms that mention no variable of a binder around them, parents first, and in `definitions` if asked."""
    seen: set[tuple[Expr, frozenset[Expr]]] = set()
    stack = [(root, frozenset[Expr]()) for root in reversed(roots)]
    while stack:
        node, bound = place = stack.pop()
        if place in seen:
            continue
        seen.add(place)
        if node.free.isdisjoint(bound):
            yield node
        if node.op != "rec" or definitions:
            inside = bound.union(node.bound)
            stack += [(arg, inside if arg is node.body or node.op == "rec" else bound) for arg in reversed(node.args)]


def apart(e: Expr) -> Expr:
    """`e` with new bound variables throughout, which can capture nothing."""
    return transform(e, lambda node: rename(node) if node.bound else node)


def opened(e: Expr, quantifier: str) -> tuple[tuple[Expr, ...], Expr]:
    """New variables for the leading quantifiers of this kind, and the body about them."""
    bound: tuple[Expr, ...] = ()
    while e.op == quantifier:
        inner = rename(e)
        bound, e = bound + inner.bound, inner.body
    return bound, e


def inner_calls(rec: Expr) -> list[tuple[Expr, Expr]]:
    """Each call within a recursive definition, with the `fun` that makes it."""
    return [(fun, e) for fun in rec.args for e in subterms(fun) if e.op == "apply" and e.args[0] in rec.bound]


def descent(arg: Expr, parameter: Expr) -> int | None:
    """How much smaller than a parameter an argument evidently is."""
    if parameter.type.kind == "int":
        gap = size(parameter - arg).value
        return None if gap is None else int(gap)
    depth = 0
    while arg.op == "select":
        arg, depth = arg.args[0], depth + 1
    return depth if arg is parameter else None


@lru_cache(maxsize=1024)
def descents(rec: Expr) -> tuple[tuple[int | None, ...], ...]:
    """For each parameter, its descent in each inner call."""
    calls = inner_calls(rec)
    places = range(len(rec.args[0].bound))
    return tuple(tuple(descent(call.args[1 + k], fun.bound[k]) for fun, call in calls) for k in places)


def counter(rec: Expr) -> int:
    """The position of the parameter that the recursion runs on."""

    def merit(k: int) -> tuple[bool, ...]:
        type, gaps = rec.type.parts[k], descents(rec)[k]
        ordered = type.kind == "data" or type.refinement in ("nat", "dim")
        return ordered, all(gap is None or gap > 0 for gap in gaps), None not in gaps, any(gaps)

    return max(range(len(descents(rec))), key=merit)


def index(fold: Expr) -> Expr | None:
    """The term that a fold runs up to, if this is a fold."""
    if is_call(fold):
        return fold.args[1 + counter(fold.args[0])]
    return fold.args[1] if fold.op in RANGES else fold.args[0] if fold.op in OVER_SETS else None


def end_of(e: Expr) -> Expr | None:
    """The same for all that `ways` can take a step of: also the exponent of a power, and the like."""
    if e.op in ("pow", "matpow"):
        return e.args[1] if e.args[1].type.kind == "int" and e.args[1].free else None
    if e.op in ("factorial", "binomial"):
        return e.args[0] if e.args[0].type.kind == "int" and e.args[0].free else None
    return e.args[0] if e.op == "card" else index(e)


def with_index(fold: Expr, value: Expr) -> Expr:
    place = 1 + counter(fold.args[0]) if is_call(fold) else int(fold.op in RANGES)
    return rebuild(fold, (value if k == place else arg for k, arg in enumerate(fold.args)))


def _compared(e: Expr) -> Expr:
    gap = e.args[1] - e.args[0]
    if e.op == "eq":
        return TRUE if size(gap).value == 0 else FALSE if at_least(gap, 1) or at_least(-gap, 1) else e
    strict = int(e.op == "lt")
    return TRUE if at_least(gap, strict) else FALSE if at_least(-gap, 1 - strict) else e


def _tidy_node(e: Expr) -> Expr:
    op, args = e.op, e.args
    if e.type.kind == "int" and op in ("add", "sub", "neg") and "given" not in e.ops:
        return size(e)
    if op in ("eq", "lt", "le") and args[0].type.kind == args[1].type.kind == "int" and "given" not in e.ops:
        return _compared(e)
    if op == "if" and args[0] in (TRUE, FALSE):
        branch = args[1 if args[0] is TRUE else 2]
        return branch if branch.type.base == e.type.base or e.type.kind == "real" else e
    if op == "union" and args[0].op == args[1].op == "set" and args[1].args and args[0].type == args[1].type:
        return build("set", *args[0].args, *args[1].args)
    if op == "not":
        return negate(args[0])
    if op == "is" and args[0].op == "construct":
        return TRUE if args[0].data == e.data else FALSE
    if op == "eq" and args[0].op == args[1].op == "construct":
        return FALSE if args[0].data != args[1].data else e if args[0].args else TRUE
    if op == "select" and args[0].op == "construct" and args[0].data == e.data[0]:
        return args[0].args[e.data[1]]  # type: ignore[no-any-return]
    return e


def _is_plain_call(e: Expr) -> bool:
    return is_call(e) and all(definedness(arg) is TRUE for arg in e.args[1:])


def outside_definitions(e: Expr, rule: Callable[[Expr], Expr]) -> Expr:
    """`transform`, but recursive definitions stay the objects that they are, and so does what `defined` asks about."""
    if "rec" not in e.ops and "defined" not in e.ops:
        return transform(e, rule)
    done: dict[Expr, Expr] = {}

    def visit(node: Expr) -> Expr:
        if node not in done:
            closed = node.op == "rec" or (node.op == "defined" and not _is_plain_call(node.body))
            done[node] = node if closed else rule(rebuild(node, map(visit, node.args)))
        return done[node]

    return visit(e)


@lru_cache(maxsize=4096)
def tidy(e: Expr) -> Expr:
    """`e` with its integers in normal form and its evident tests decided: defined and equal wherever `e` is defined."""
    return outside_definitions(e, _tidy_node)


def combine(op: str, left: Expr, right: Expr) -> Expr:
    if op.startswith("prod"):
        return times(left, right)
    return left + right if op.startswith("sum") else build(op.removesuffix("_over"), left, right)


def neutral(fold: Expr) -> Expr:
    return (one_like if fold.op.startswith("prod") else zero_like)(fold.type)


def last_apart(fold: Expr) -> tuple[Expr, Expr]:
    """A condition, and what a fold over a range then is, with its last term apart."""
    low, high = fold.args[:2]
    rest = rebuild(fold, (low, size(high - 1), fold.body))
    return (lt if fold.op.endswith("_over") else le)(low, high), combine(fold.op, rest, instantiate(fold, high))


def first_apart(fold: Expr) -> tuple[Expr, Expr]:
    """The same with the first term apart, and the others counted from where that stood."""
    fold = rename(fold)
    (low, high, _), (k,) = fold.args, fold.bound
    rest = rebuild(fold, (low, size(high - 1), substitute(fold.body, {k: k + 1})))
    return last_apart(fold)[0], combine(fold.op, instantiate(fold, low), rest)


def added_element(s: Expr) -> tuple[Expr, Expr] | None:
    """The set and the element, if `s` is `union(set, {element})` or lists its elements."""
    if s.op == "set" and s.args:
        return build("set", *s.args[:-1]) if s.args[1:] else empty_set(s.type.parts[0]), s.args[-1]
    if s.op == "union" and s.args[1].op == "set" and len(s.args[1].args) == 1 and s.args[0].type.base == s.type.base:
        return s.args[0], s.args[1].args[0]
    return None


def element_apart(fold: Expr) -> tuple[Expr, Expr] | None:
    """The same for a fold over a set, or over its subsets, to which one element was added."""
    pair = added_element(fold.args[0])
    if pair is None or (fold.op.startswith("prod") and fold.type.is_array):
        return None
    fold, (rest, element) = rename(fold), pair
    if fold.op.endswith("_in"):
        new = instantiate(fold, element)
    else:
        new = rebuild(fold, (rest, instantiate(fold, build("union", fold.bound[0], build("set", element)))))
    return negate(build("in", element, rest)), combine(fold.op, rebuild(fold, (rest, fold.body)), new)


def ways(e: Expr) -> list[tuple[Expr, Expr]]:
    """Conditions, each with a value that is defined and equal to `e` wherever it holds and `e` is defined."""
    if is_call(e):
        return [(TRUE, body_of(e))]
    if e.op in RANGES:
        low, high = e.args[:2]
        ends = [(eq(low, high), instantiate(e, low)), last_apart(e)]
        return ends if e.op.endswith("_over") else [(lt(high, low), neutral(e)), *ends]
    if e.op in OVER_SETS and e.args[0].op == "set" and not e.args[0].args:
        return [(TRUE, neutral(e) if e.op.endswith("_in") else instantiate(e, e.args[0]))]
    if e.op in OVER_SETS:
        return [way] if (way := element_apart(e)) else []
    if e.op == "card" and e.body.op == "minus" and e.body.args[0].type.base == e.body.args[1].type.base:
        whole, part = e.body.args
        return [(build("subset", part, whole), build("card", whole) - build("card", part))]
    if e.op == "card" and (pair := added_element(e.args[0])):
        return [(negate(build("in", pair[1], pair[0])), build("card", pair[0]) + 1)]
    if e.op == "factorial":
        return [(le(1, e.args[0]), e.args[0] * build("factorial", size(e.args[0] - 1)))]
    if e.op in ("pow", "matpow") and e.args[1].type.kind == "int" and e.args[1].op != "num":
        x, k = e.args
        return [(le(1, k), times(x, x ** size(k - 1)))]
    if e.op == "binomial" and e.args[0].type.kind == "int":
        n, k = size(e.args[0] - 1), e.args[1]
        return [(TRUE, build("binomial", n, k) + build("binomial", n, size(k - 1)))]
    return []


def moves_with(fold: Expr, m: Expr) -> bool:
    """Whether the terms of a fold are counted back from its end, so that a larger `m` adds one at the front."""
    if fold.op not in RANGES or m not in fold.body.free:
        return False
    fold = rename(fold)
    shifted = substitute(fold.body, {m: m + 1, fold.bound[0]: fold.bound[0] + 1})
    return canonical(tidy(shifted)) is canonical(tidy(fold.body))
