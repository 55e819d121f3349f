"""Inequalities between sums, one term at a time, and other ways to restate an inequality more simply."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from formal.kernel.evidence import Proof, Prove
from formal.kernel.goal import Goal
from formal.language.build import all_of, between, build, entry, eq, forall, implies, le, lt, ne, negate
from formal.language.definedness import definedness, scope
from formal.language.substitution import canonical, instantiate, rename, replace, substitute
from formal.language.tree import Expr, subterms
from formal.methods.algebra.bounds import inner
from formal.methods.algebra.definite import Closure
from formal.methods.algebra.gaussians import quadratic
from formal.methods.algebra.order import gap_of
from formal.methods.algebra.setting import algebra_for, bounded, substituted
from formal.methods.argument import Argument
from formal.methods.shape import parts_arrays, positive_sum
from formal.runtime import clock
from formal.symbolic.algebra.entries import Entries, general_index
from formal.symbolic.algebra.forms import INDICATORS, Form, Stuck, term
from formal.symbolic.algebra.letters import Matrix
from formal.symbolic.algebra.merging import merged
from formal.symbolic.algebra.spelling import spell
from formal.symbolic.algebra.sums import Ranges
from formal.symbolic.algebra.words import Words


def _in_turn(argument: Argument, statement: Expr, *where: Expr) -> bool:
    """A guess gets a share of the time, so that the next guess gets its turn."""
    return bool(clock.within(clock.remaining() / 3, lambda: argument.shows(statement, *where)))


def _weights(body: Form) -> Iterator[Form]:
    """What multiplies each logarithm in a term."""
    for log in (atom for atom in body.atoms if atom.kind == "log"):
        weight = Form({tuple(p for p in m if p[0] is not log): c for m, c in body if (log, 1) in m})
        yield from (weight, -weight)


@bounded
def term_by_term(goal: Goal, prove: Prove) -> Proof | None:
    start = substituted(Argument(goal, prove))
    entries = algebra_for(Entries, start, start.goal.statement)
    gap, op = gap_of(entries, start.goal.statement), goal.statement.op
    for i, high, body in islice(merged(entries, gap), 6):
        region, whole = between(1, i, high), build("sum", 1, high, spell(body), bound=(i,))
        argument = Argument(start.goal, prove)
        argument.step("write the difference of the two sides as one sum", whole)
        if op == "lt" and not argument.holds(le(1, high)):
            continue
        termwise, weights = build(op, 0, spell(body)), dict.fromkeys(_weights(body)) if op == "le" else {}
        shown = argument.uses(prove.quickly(argument.goal.showing(termwise).assuming(region)))
        shown = shown or any(_by_tangent(argument, entries, body, weight, ((i, high),)) for weight in weights)
        shown = shown or (op == "le" and "log" in whole.ops and _by_inner_tangent(argument, entries, body, i, high))
        # What still compares whole sums was seldom meant to hold term by term.
        if not shown and not any(atom.kind == "sum" and i in atom.expr.free for atom in body.atoms):
            shown = _in_turn(argument, termwise, region)
        if shown:
            start.include(argument.proof(""))
            return start.proof("term by term")
    return None


def _by_inner_tangent(argument: Argument, entries: Entries, body: Form, i: Expr, high: Expr) -> bool:
    """For a double sum, such as a mutual information."""
    with entries.within(between(1, i, high)):
        inner_sums = list(islice(merged(entries, body), 2))
    return any(
        _by_tangent(argument, entries, it.body, weight, ((i, high), (it.i, it.high)))
        for it in inner_sums
        for weight in dict.fromkeys(_weights(it.body))
    )


def _by_tangent(argument: Argument, entries: Entries, body: Form, weight: Form, ranges: Ranges) -> bool:
    """t >= w (1 - exp(-t / w)) for w > 0 is log u <= u - 1 restated. It gives Gibbs's inequality, and its kin."""
    region = all_of(*(between(1, i, high) for i, high in ranges))
    flags = [atom for atom in weight.atoms if atom.kind in INDICATORS]
    where = (region, *(flag.data for flag in flags))
    inside, w = body, weight
    for flag in flags:
        inside, w = inside.at(flag, Form.of(1)), w.at(flag, Form.of(1))
    if not w or not argument.holds(lt(0, spell(w)), *where):
        return False
    with suppress(Stuck):
        with entries.within(*where, guarded=bool(flags)):
            lower = w * (1 - entries.exp(-entries.cancel(inside * entries.inverse(w))))
        all_flags = term(1, dict.fromkeys(flags, 1))
        without_weight = negate(all_of(*where[1:]))
        if not (flags and argument.holds(le(spell(lower), spell(body)), region, without_weight)):
            lower = all_flags * lower + (body - all_flags * inside)
        whole = spell(lower)
        for i, high in reversed(ranges):
            whole = build("sum", 1, high, whole, bound=(i,))
        if any(
            atom.kind == "log" or (atom.kind == "exp" and "log" in atom.expr.ops) for atom in lower.atoms
        ) or not argument.holds(definedness(spell(body)), region):
            return False
        attempt = Argument(argument.goal, argument.prove)
        attempt.step("by log(u) <= u - 1, each term is at least", spell(lower))
        if _in_turn(attempt, le(0, whole)):
            argument.include(attempt.proof(""))
            return True
    return False


def _obstacles(form: Form) -> int:
    return sum(it.op in ("log", "sqrt", "norm", "abs") and it.depth > 2 for it in subterms(spell(form)))


def _restated(argument: Argument, entries: Entries, rule: str, left: Expr, right: Expr) -> Proof | None:
    """Goes on with new sides, if they hold fewer roots and logarithms than the old."""
    restated = build(argument.goal.statement.op, left, right)
    if _obstacles(gap_of(entries, restated)) >= _obstacles(gap_of(entries, argument.goal.statement)):
        return None
    argument.step(rule, restated)
    return argument.proof("monotone map") if argument.shows(restated) else None


@bounded
def by_squaring(goal: Goal, prove: Prove) -> Proof | None:
    argument, (left, right) = Argument(goal, prove), goal.statement.args
    if goal.statement.ops.isdisjoint(("norm", "sqrt", "abs")) or not argument.holds(le(0, right)):
        return None
    entries = algebra_for(Entries, argument, goal.statement)
    if any(
        k.denominator == 2 and "sum" in atom.expr.ops for m, _ in entries.normal(right**2 - left**2) for atom, k in m
    ):
        return None
    sides = (spell(entries.normal(side**2)) if "sum" in goal.statement.ops else side**2 for side in (left, right))
    return _restated(argument, entries, "square both sides, of which the larger is not negative", *sides)


@bounded
def by_exponentials(goal: Goal, prove: Prove) -> Proof | None:
    argument = Argument(goal, prove)
    entries = algebra_for(Entries, argument, goal.statement)
    gap = gap_of(entries, goal.statement)
    divisors = {atom: -k for m, _ in gap if any(it.kind == "log" for it, _ in m) for atom, k in m if k < 0}
    gap *= term(1, {atom: k for atom, k in divisors.items() if entries.evident(atom) == 1})
    below = Form({m: -c for m, c in gap if c < 0 and any(atom.kind == "log" for atom, _ in m)})
    sides = (spell(entries.exp(side)) for side in (below, gap + below))
    return _restated(argument, entries, "take the exponential of both sides", *sides)


def by_one_term(goal: Goal, prove: Prove) -> Proof | None:
    """A sum is positive if one term is and none is negative: a row of a mask needs only one entry."""
    argument, e = Argument(goal, prove), rename(positive_sum(goal) or goal.statement)
    if not argument.holds(le(0, e.body), scope(e)):
        return None
    indices = [k for k in goal.variables if k.type.kind == "int" and k in e.body.free - {*e.bound} - e.args[1].free]
    for k in (*indices, *e.args[:2]):
        if argument.holds(all_of(between(e.args[0], k, e.args[1]), lt(0, instantiate(e, k)))):
            argument.step("no term is negative, and this one is positive", instantiate(e, k))
            return argument.proof("signs")
    return None


def by_extreme_index(goal: Goal, prove: Prove) -> Proof | None:
    """A maximum over a range is its term at some index, and is at least all the others."""
    argument, variables = Argument(goal, prove), set(goal.variables)
    terms = [
        it for it in subterms(goal.statement, *goal.facts) if it.op in ("max_over", "min_over") and it.free <= variables
    ]
    same: dict[Expr, Expr] = {}
    facts = []
    for e in (it for it in terms if argument.holds(definedness(it))):
        if canonical(e) not in same:
            chosen, other = rename(e), rename(e)
            same[canonical(e)] = chosen.body
            pair = (other.body, chosen.body) if e.op == "max_over" else (chosen.body, other.body)
            facts += [scope(chosen), forall(other.bound, implies(scope(other), le(*pair)))]
            argument.step("let an index be chosen at which this is reached", eq(e, chosen.body))
        same[e] = same[canonical(e)]
    if not same:
        return None
    restated = Goal(replace(goal.statement, same), tuple(replace(it, same) for it in goal.facts), goal.lemmas)
    return argument.proof("extreme index") if argument.uses(prove.where_defined(restated.assuming(*facts))) else None


def by_differing_entry(goal: Goal, prove: Prove) -> Proof | None:
    """Arrays that differ do so at some entry."""
    argument, apart = Argument(goal, prove), list(filter(parts_arrays, goal.facts))
    restated = Goal(goal.statement, tuple(it for it in goal.facts if it not in apart), goal.lemmas)
    for fact in apart:
        i, j, region = general_index(fact.body.body)
        there = ne(*(entry(side, i, j) for side in fact.body.args))
        argument.step("let an entry be chosen with", there)
        restated = restated.assuming(region, there)
    return argument.proof("differing entry") if argument.uses(prove.where_defined(restated)) else None


def _minimisers(argument: Argument, words: Words, w: Expr, curvature: Matrix, slope: Matrix) -> Iterator[Expr]:
    """Guesses at a u with curvature * u + slope = 0."""
    if not slope.terms:
        yield build("zeros", w.rows, 1)
    if len(curvature.terms) == 1:
        ((word, c),) = curvature
        if all(other[: len(word)] == word and len(other) > len(word) for other in slope.terms):
            yield words.lowest(Matrix(slope.sizes, {v[len(word) :]: -a * words.inverse(c) for v, a in slope})).spelt()
    variables = set(argument.goal.variables) - {w}
    yield from (it for it in subterms(argument.goal.statement) if it.type.base == w.type.base and it.free <= variables)
    if Closure(argument).definite(curvature.spelt(), True):
        yield -(build("inv", curvature.spelt()) * slope.spelt())


@bounded
def by_completing_the_square(goal: Goal, prove: Prove) -> Proof | None:
    """A quadratic in a vector, with a semidefinite matrix, is least where its gradient vanishes."""
    start = substituted(Argument(goal, prove))
    statement = start.goal.statement
    words = algebra_for(Words, start, statement)
    gap_of(words, statement)
    words.complete(16)
    gap = gap_of(words, statement)
    for w in (x for x in start.goal.variables if x.type.is_vector and gap.mentions(x)):
        argument = Argument(start.goal, prove)
        with suppress(Stuck):
            curvature, slope = quadratic(words, gap, w)
            if not curvature.terms or not argument.holds(build("is_psd", curvature.spelt())):
                continue
            for u in islice(_minimisers(argument, words, w, curvature, slope), 12):
                if (
                    argument.holds(definedness(u))
                    and not words.lowest(words.times(curvature, words.matrix(u)) + slope).terms
                ):
                    rest = spell(words.normal(substitute(spell(gap), {w: u})))
                    square = inner(w - u, w - u, curvature.spelt())
                    argument.step("complete the square", eq(statement.args[1] - statement.args[0], square + rest))
                    if argument.shows(build(statement.op, 0, rest)):
                        start.include(argument.proof(""))
                        return start.proof("completing the square")
                    return None
    return None
