"""Facts that cost more than the elementary ones: steps of folds, sums term by term, norms, and limits by ε and N.

Like those, they are true in the total reading, also where their terms are undefined.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache

from formal.language.build import (
    all_of,
    any_of,
    between,
    build,
    entry,
    eq,
    exists,
    forall,
    implies,
    le,
    lt,
    ne,
    over,
    rebuild,
)
from formal.language.definedness import definedness, unguarded
from formal.language.sizes import size
from formal.language.substitution import rename
from formal.language.tree import INT, ONE, POSITIVE, TRUE, Expr, fresh
from formal.symbolic import unrolling
from formal.symbolic.smt import sums
from formal.symbolic.smt.elementary import belongs, iff, may_stand_in


def _defined(e: Expr) -> Expr:
    return build("defined", e)


@lru_cache(maxsize=4096)
def one_step(e: Expr) -> tuple[Expr, ...]:
    """What one step of a fold says of it, or of its being defined."""
    if e.op == "defined":
        return (iff(e, all_of(unrolling.may_call(e.body), unrolling.tidy(definedness(unrolling.body_of(e.body))))),)
    if unrolling.is_call(e):
        # The result type was shown only for the definition as written, which is defined in fewer places than this.
        value = unrolling.tidy(unguarded(unrolling.body_of(e)))
        typed = TRUE if e.type == e.type.base else belongs(value, e.type)
        return implies(all_of(_defined(e), typed), eq(e, value)), *one_step(_defined(e))
    ends = may_stand_in(e, *e.args[:-1])
    return tuple(implies(all_of(ends, condition), eq(e, value)) for condition, value in unrolling.ways(e))


def _ends(a: Expr) -> tuple[Expr, Expr]:
    """The two points whose distance is the norm of `a`."""
    return (a.args[0], a.args[1]) if a.op == "sub" else (a, build("zeros", *a.type.sizes))


def distances(atoms: list[Expr], equations: list[Expr]) -> Iterator[Expr]:
    """The laws of a metric, on the norms among the atoms, and on the distances of the points in an equation."""
    norms = [e for e in atoms if e.op == "norm"]
    norms += [build("norm", e.args[0] - e.args[1]) for e in equations] if norms else []
    lengths: dict[Expr, dict[Expr, Expr]] = defaultdict(dict)
    for e in norms[:40]:
        a, b = _ends(e.args[0])
        if b in lengths[a]:
            yield from [eq(e, lengths[a][b])] * (e is not lengths[a][b])
            continue
        yield iff(eq(e, 0), eq(a, b))
        for c in (c for c in lengths[a] if c in lengths[b]):
            s, t = lengths[a][c], lengths[b][c]
            yield all_of(le(e, s + t), le(s, e + t), le(t, e + s))
        lengths[a][b] = lengths[b][a] = e
        for i, j in [*dict.fromkeys(x.args[1:] for x in atoms if x.op == "entry" and x.args[0] in (a, b))][:3]:
            yield le(build("abs", entry(e.args[0], i, j)), e)


def _norm(e: Expr) -> Iterator[Expr]:
    a = e.args[0]
    if a.op == "add":
        yield le(e, build("norm", a.args[0]) + build("norm", a.args[1]))
    elif a.op in ("scale", "neg"):
        yield eq(e, build("norm", a.body) * (build("abs", a.args[0]) if a.op == "scale" else ONE))


def _arrays_differ(e: Expr) -> Expr:
    a, b = e.args
    i, j = fresh("i", INT), ONE if a.type.is_vector else fresh("j", INT)
    differ = all_of(between(1, i, a.rows), between(1, j, a.columns), ne(entry(a, i, j), entry(b, i, j)))
    return any_of(e, exists([x for x in (i, j) if x.op == "var"], differ))


def equal_entries(atoms: list[Expr], equations: list[Expr]) -> Iterator[Expr]:
    """Z3 knows this already, but not the facts about the entries of the other side, until they are written."""
    for e in equations:
        for a, b in (e.args, e.args[::-1]):
            places = [x.args[1:] for x in atoms if x.op == "entry" and x.args[0] is a and b.op not in ("var", "apply")]
            yield from (implies(e, eq(entry(a, i, j), entry(b, i, j))) for i, j in places[:8])


def _entry(e: Expr) -> Iterator[Expr]:
    a, i, j = e.args
    inside = all_of(between(1, i, a.rows), between(1, j, a.columns))
    if a.op == "matmul":
        left, right = a.args
        yield implies(inside, eq(e, over("sum", 1, left.columns, lambda k: entry(left, i, k) * entry(right, k, j))))
    elif a.op in sums.SUMS:
        inner = rename(a)
        yield eq(e, rebuild(inner, (*inner.args[:-1], entry(inner.body, i, j))))


def tends_to(limit: Expr, value: Expr) -> Expr:
    """The definition of `limit = value`, for a finite value."""
    limit = rename(limit)
    (x,), target, epsilon = limit.bound, unguarded(limit.args[0]), fresh("ε", POSITIVE)
    if target.op == "inf":
        threshold = fresh("N", x.type.base)
        near = le(threshold, x) if target.data > 0 else le(x, -threshold)
    else:
        threshold = fresh("δ", POSITIVE)
        side = ne(x, target) if not limit.data else lt(target, x) if limit.data > 0 else lt(x, target)
        near = all_of(side, lt(build("abs", x - target), threshold))
    gap = build("norm" if limit.type.is_array else "abs", unguarded(limit.body) - value)
    close = forall([x], implies(near, all_of(definedness(limit.body), lt(gap, epsilon))))
    return all_of(definedness(limit.args[0]), forall([epsilon], exists([threshold], close)))


def _limit(e: Expr) -> Iterator[Expr]:
    limit = build("limit", *e.args, data=e.data, bound=e.bound)
    value, plain = fresh("c", limit.type), unguarded(limit)
    if not limit.bound[0].type.is_real or (limit.bound[0].type.kind == "int" and limit.args[0].op != "inf"):
        return
    if e.op == "escape":
        yield implies(_defined(limit), all_of(_defined(e), eq(unguarded(e), 0)))
        yield implies(all_of(_defined(e), eq(unguarded(e), 0)), _defined(limit))
    else:
        yield implies(_defined(e), tends_to(e, plain))
        yield forall([value], implies(tends_to(e, value), all_of(_defined(e), eq(plain, value))))


@lru_cache(maxsize=1024)
def of_limit(e: Expr, is_asked: bool) -> tuple[Expr, ...]:
    """What a limit of an unknown function says and, if it is asked for, what would show it. Calculus has the others."""
    inner = e.body if e.op == "defined" else e
    wanted = inner.op in ("limit", "escape") and "apply" in inner.ops and inner.body.type.kind != "complex"
    return tuple(_limit(inner))[: 2 if is_asked or inner.op == "escape" else 1] if wanted else ()


@lru_cache(maxsize=4096)
def facts(e: Expr) -> tuple[Expr, ...]:
    if e.op in sums.SUMS and e.type.is_real:
        return tuple(sums.bounds_of_sum(e))
    if e.op in ("prod", "prod_in") and e.type.is_real:
        return tuple(sums.bounds_of_product(e))
    if e.op == "eq" and e.args[0].type.is_array:
        return (_arrays_differ(e),)
    if e.op == "entry" and e.args[0].op == "matmul" and e.args[0].rows is e.args[0].columns is ONE:
        left, right = e.args[0].args
        return le(
            build("abs", e), build("norm", left.args[0] if left.op == "transpose" else left) * build("norm", right)
        ), *_entry(e)
    return tuple(_norm(e) if e.op == "norm" else _entry(e) if e.op == "entry" else ())


COMPARED = frozenset((*unrolling.RANGES, *unrolling.OVER_SETS, "pow"))


@lru_cache(maxsize=4096)
def between_atoms(s: Expr, t: Expr) -> tuple[Expr, ...]:
    """What relates two atoms with one operation."""
    if s.op == "pow":
        (x, p), (y, q) = s.args, t.args
        gap = size(p - q).value if x is y and p.type.kind == q.type.kind == "int" and s.type.is_real else None
        if not gap or abs(gap) > 8:
            return ()
        return (implies(any_of(ne(x, 0), le(0, q)), eq(s, t * x**gap)),) if gap > 0 else between_atoms(t, s)
    if s.bound[0].type != t.bound[0].type or s.type.is_real != t.type.is_real:
        return ()
    return tuple(sums.termwise(s, t)) if s.type.is_real or s.type == t.type else ()


def comparisons(formulas: list[Expr]) -> Iterator[Expr]:
    """That sums compare term by term: those in each comparison, and those of the first with those of an equation."""
    found = [e for e in unrolling.open_subterms(*formulas) if e.op in ("eq", "le", "lt") and e.args[0].type.is_real]
    gaps = [(gap, e.op == "eq") for e in found if sums.combination(gap := e.args[0] - e.args[1])]
    for gap, is_equation in gaps[:12]:
        yield from sums.combined(gap, is_equation)
    if gaps and found[0] in unrolling.open_subterms(formulas[0]):
        (first, is_equation), others = (
            gaps[0],
            [gap for gap, _ in gaps[1:] if gap.args[1].op != "num" or gap.args[1].data],
        )
        for other in others[:3]:
            yield from sums.combined(first - other, is_equation)
