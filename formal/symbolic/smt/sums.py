"""Facts about finite sums and products that follow from their terms. They are true in the total reading."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial

from formal.language.build import all_of, any_of, build, eq, forall, implies, ite, le, lt, negate
from formal.language.definedness import scope
from formal.language.sizes import size
from formal.language.substitution import instantiate, rename, substitute
from formal.language.tree import ONE, Expr, Type, fresh
from formal.symbolic.smt.elementary import some_term

SUMS = ("sum", "sum_in", "sum_subsets")
Combination = list[tuple[Expr, Expr]]  # coefficients, each with a sum or a cardinality


def bounds_of_sum(e: Expr) -> Iterator[Expr]:
    """A sum lies between its least and its largest term, times their number; and without negative terms, above each."""
    if e.op == "sum_subsets":
        yield some_term(e, lambda t: all_of(implies(le(t, 0), le(e, 0)), implies(lt(t, 0), lt(e, 0))))
    else:
        count = size(e.args[1] - e.args[0] + 1) if e.op == "sum" else build("card", e.args[0])
        yield some_term(e, lambda t: le(count * t, e))
        yield some_term(e, lambda t: le(e, count * t))
    inner = rename(e)
    yield some_term(e, lambda t: implies(le(0, t), forall(inner.bound, implies(scope(inner), le(inner.body, e)))))


def bounds_of_product(e: Expr) -> Iterator[Expr]:
    yield some_term(e, lambda t: implies(le(build("abs", t), 1), le(build("abs", e), 1)))
    yield some_term(e, lambda t: implies(le(1, t), le(1, e)))


def termwise(s: Expr, t: Expr) -> Iterator[Expr]:
    """Two binders over one range compare as all their terms do."""
    inner = rename(s)
    a, b = inner.body, instantiate(t, *inner.bound)
    ordered = s.op in (*SUMS, "max_over", "min_over") and s.type.is_real
    for terms, wholes in [(le(a, b), le(s, t)), (le(b, a), le(t, s))] if ordered else [(eq(a, b), eq(s, t))]:
        exception = build("exists", all_of(scope(inner), negate(terms)), bound=inner.bound)
        yield implies(all_of(*map(eq, s.args[:-1], t.args[:-1])), any_of(wholes, exception))


def _index_type(e: Expr) -> Type:
    return e.args[0].type.parts[0].base if e.op == "card" else e.bound[0].type.base


@lru_cache(maxsize=4096)
def combination(e: Expr) -> tuple[tuple[Expr, Expr], ...]:
    """The sums and cardinalities in which `e` is linear, with their coefficients. Other terms are left out."""

    def scaled(factor: Expr, part: Expr) -> Combination:
        return [(factor if c is ONE else factor * c, total) for c, total in combination(part)]

    op, args = e.op, e.args
    if op in (*SUMS, "card"):
        return ((ONE, e),) if e.type.is_real else ()
    if not e.type.is_real or e.ops.isdisjoint((*SUMS, "card")):
        return ()
    if op in ("add", "sub"):
        return (*combination(args[0]), *(combination(args[1]) if op == "add" else scaled(-ONE, args[1])))
    if op == "mul":
        left_is_sum = not combination(args[1]) or (combination(args[0]) and args[0].depth > args[1].depth)
        return tuple(scaled(*(args[::-1] if left_is_sum else args)))
    return tuple(scaled(-ONE, args[0]) if op == "neg" else scaled(1 / args[1], args[0]) if op == "div" else ())


def _summand(total: Expr, k: Expr) -> tuple[Expr, Expr]:
    """Whether an index lies in the range of a sum, and the term there."""
    if total.op == "card":
        return build("in", k, total.args[0]), ONE
    inner = rename(total)
    return substitute(scope(inner), {inner.bound[0]: k}), instantiate(inner, k)


def _linear(coefficients: Sequence[Expr], terms: Sequence[Expr]) -> Expr:
    total = terms[0] if coefficients[0] is ONE else coefficients[0] * terms[0]
    for c, term in zip(coefficients[1:], terms[1:], strict=True):
        total = total + term if c is ONE else total - term if c.value == -1 else total + c * term
    return total


def _is_nonzero(e: Expr) -> Expr:
    return negate(eq(e, 0))


@lru_cache(maxsize=1024)
def combined(difference: Expr, is_equation: bool) -> tuple[Expr, ...]:
    """A linear combination of sums is one sum, over all indices, and so has a sign only if one of its terms has."""
    parts = [(c, total) for c, total in combination(difference)]
    sums = [total for _, total in parts if total.op != "card"]
    parts = [(c, total) for c, total in parts if sums and _index_type(total) == _index_type(sums[0])]
    if not 2 <= len(parts) <= 8:
        return ()
    k = fresh("k", _index_type(sums[0]))
    ranges, terms = zip(*(_summand(total, k) for _, total in parts), strict=True)
    shared = len(set(ranges)) == 1
    coefficients, totals = zip(*parts, strict=True)
    term = _linear(coefficients, [t if shared else ite(inside, t, 0) for inside, t in zip(ranges, terms, strict=True)])
    whole = _linear(coefficients, totals)
    signs: list[Callable[[Expr], Expr]] = [_is_nonzero] if is_equation else [partial(lt, 0), lambda x: lt(x, 0)]
    return tuple(
        implies(sign(whole), build("exists", all_of(any_of(*ranges), sign(term)), bound=(k,))) for sign in signs
    )
