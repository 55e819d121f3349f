"""The methods for algebraic inequalities: reduce to the positive orthant, then cover it by cones or by cells."""

from collections.abc import Callable, Iterator
from functools import partial

from flint import fmpq

from formal.kernel.certificates.cells import Cells
from formal.kernel.certificates.constants import Undecided
from formal.kernel.certificates.intervals import enclose
from formal.kernel.certificates.primitives import comparisons, margin
from formal.kernel.certificates.radicals import radicands
from formal.kernel.evidence import Proof, Prove, Step
from formal.kernel.goal import Goal
from formal.language.build import lt
from formal.language.definedness import definedness
from formal.language.tree import Expr
from formal.methods.polynomial import subdivision
from formal.methods.polynomial.problems import Problem, is_algebraic
from formal.methods.polynomial.reduction import Chart, Finish, Reduction, charts
from formal.methods.real_goals import PIECEWISE, TooManyCases, real_argument
from formal.runtime import clock

_MOST_VARIABLES = 9


def briefly(goal: Goal, prove: Prove) -> Proof | None:
    return _prove(goal, prove, partial(_finish, seconds=0.1))


def by_bounds(goal: Goal, prove: Prove) -> Proof | None:
    """Bounds radicals by fewer or none, and then goes on as usual."""
    from formal.methods.polynomial.bounds import by_fudging, by_holder
    from formal.methods.polynomial.means import by_geometric_means, by_rational_bounds
    from formal.methods.sampling import draw, with_edges

    def finish(problem: Problem) -> Proof | None:
        statement, rest = problem.statement, partial(_finish, seconds=0.2)
        if not statement.ops.isdisjoint(PIECEWISE) or not radicands(margin(statement)):
            return None
        samples = with_edges(draw(problem.goal.facts, statement, most=800), problem.goal.facts)
        if samples.count < 50 or not prove.quickly(problem.goal.showing(definedness(statement))):
            return None
        ways = (by_geometric_means, by_holder, by_rational_bounds, by_fudging)
        return next(filter(None, (way(problem, prove, rest, samples) for way in ways)), None)

    return _prove(goal, prove, finish)


def at_length(goal: Goal, prove: Prove) -> Proof | None:
    return _prove(goal, prove, partial(_finish, seconds=clock.remaining() / 2))


def _prove(goal: Goal, prove: Prove, finish: Finish) -> Proof | None:
    argument = real_argument(goal, prove)
    statement = argument.goal.statement
    if not is_algebraic(statement) or not statement.free or any(not x.type.is_real for x in statement.free):
        return None
    sides = statement.body.args if statement.op == "not" and statement.body.op == "eq" else ()
    for enough in (lt(*sides), lt(*sides[::-1])) if sides else [statement] * (statement.op in ("lt", "le")):
        try:
            problem = Problem.of(argument.goal.showing(enough))
            proof = Reduction(prove, finish).solve(problem) if len(problem.variables) <= _MOST_VARIABLES else None
        except (Undecided, TooManyCases):
            return None
        if proof:
            argument.include(proof)
            return argument.proof(proof.method)
    return None


def _finish(problem: Problem, seconds: float) -> Proof | None:
    for share, attempt in _attempts(list(charts(problem))) if problem.variables else ():
        try:
            if proof := clock.within(share * seconds, attempt):
                return proof
        except Undecided:
            continue
    return None


def _attempts(forms: list[Chart]) -> Iterator[tuple[float, Callable[[], Proof | None]]]:
    """What to try, with its share of the time."""
    whole = [chart for chart in forms if chart.surface is None]
    weak = [chart for chart in forms if not chart.problem.is_strict and len(chart.problem.variables) <= 4]
    weak.sort(key=lambda chart: len(radicands(*map(margin, comparisons(chart.problem.formula)))))
    yield from ((0.15, partial(by_cones, chart)) for chart in whole)
    yield from ((1.5, partial(by_cells, chart, True)) for chart in weak if _is_symmetric(chart))
    yield from ((1.5, partial(by_cells, chart, False)) for chart in weak if len(chart.problem.variables) <= 3)
    yield from ((1.5, partial(by_cones, chart)) for chart in whole)
    yield from ((1, partial(by_cells, chart, False)) for chart in weak if len(chart.problem.variables) == 4)


def by_cones(chart: Chart) -> Proof | None:
    certificate = subdivision.cover(chart.problem.formula, chart.problem.variables)
    if certificate is None:
        return None
    count = certificate.moves.count(())
    rule = "with denominators cleared, no coefficient of the difference of the sides is negative"
    if len(certificate.moves) > 1:
        cones = f"each of {count} cones that cover" if count > 1 else "one cone that covers"
        rule += f" after difference substitution, on {cones} the positive values up to symmetry"
    return Proof("", (*chart.steps, Step(rule, _shown(chart))), certificates=(certificate,))


def by_cells(chart: Chart, symmetric: bool) -> Proof | None:
    certificate = Cells(chart.problem.formula, chart.problem.variables, chart.surface, symmetric)
    if not certificate.check():
        return None
    steps = [Step("pass to the elementary symmetric functions of the three variables")] * symmetric
    rule = (
        "the sides can cross only where a conjugate of their difference is 0; this cuts the region into"
        f" cells, and it holds at a point of each ({certificate.count} points), hence everywhere by continuity"
    )
    return Proof("", (*chart.steps, *steps, Step(rule, _shown(chart))), certificates=(certificate,))


def _shown(chart: Chart) -> Expr | None:
    """The statement, unless a change of variables has made it too long to be worth reading."""
    return None if chart.steps else chart.problem.statement


def _is_symmetric(chart: Chart) -> bool:
    """A guess from a few values, which only chooses what to try."""
    names = chart.problem.variables
    if len(names) != 3:
        return False
    terms = [*map(margin, comparisons(chart.problem.formula)), *([chart.surface] if chart.surface else [])]

    def sizes(*point: fmpq) -> list[float]:
        box = {x: (c, c) for x, c in zip(names, point, strict=True)}
        return sorted(abs(float(enclose(f, box)[f][0])) for f in terms)

    a, b, c = fmpq(3, 11), fmpq(5, 13), fmpq(8, 17)
    first, *others = sizes(a, b, c), sizes(b, a, c), sizes(b, c, a)
    return all(u == v or abs(u - v) <= 1e-9 * (u + v) for other in others for u, v in zip(first, other, strict=True))
