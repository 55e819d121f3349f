"""Points near the solutions of equations that we cannot solve exactly. The judge shows that a solution is there."""

from collections.abc import Sequence

from flint import arb, fmpq

from formal.kernel.evidence import Point
from formal.language.tree import Expr
from formal.methods.search.problem import Candidate, Problem, Status
from formal.methods.search.proposers import Proposals
from formal.methods.search.workshop import Workshop
from formal.values import Undefined, Unknown, Value, compiled
from formal.values.roots import System, newton_step

_STARTS = 300


def _root(f: System, xs: list[Value]) -> list[Value]:
    for _ in range(40):
        steps = newton_step(f, xs)
        if not all(abs(step) < 1e9 for step in steps):
            break
        if all(abs(step) < 1e-45 * (abs(x) + arb(1e-9)) for x, step in zip(xs, steps, strict=True)):
            return [arb(x).mid().fmpq() if abs(arb(x)) > 1e-30 else 0 for x in xs]
        for share in (1, fmpq(1, 2), fmpq(1, 8), fmpq(1, 64)):
            moved = [(x - share * step).mid() for x, step in zip(xs, steps, strict=True)]
            try:
                f(moved)
                break
            except Undefined:
                continue
        xs = moved
    raise Unknown("no convergence")


def _near(problem: Problem, equations: list[Expr], unknowns: list[Expr], start: Candidate) -> Point | None:
    gaps = [compiled(e.args[0] - e.args[1]) for e in equations]

    def f(xs: Sequence[Value]) -> list[Value]:
        scope = start.values | dict(zip(unknowns, xs, strict=True))
        return [problem.run().do(gap, scope) for gap in gaps]

    root = dict(zip(unknowns, _root(f, [start.values[x] for x in unknowns]), strict=True))
    blurred = {x: arb(value) + arb(0, 1e-30) for x, value in root.items()}
    if problem.test(start._replace(values=start.values | blurred)).status not in (Status.FALSE, Status.UNDEFINED):
        return None
    point = problem.point(start._replace(values=start.values | root))
    return Point(point.values, point.sorts, tuple(x.name for x in unknowns))


def roots(shop: Workshop) -> Proposals:
    problem, rng = shop.problem, shop.rng
    settled = {x for x, value in problem.definitions.items() if not value.free}
    reals = [x for x in problem.variables if x.type.kind == "real" and x not in settled]
    equations = [
        e for e in problem.assumptions if e.op == "eq" and e.args[0].type.is_real and not e.free.isdisjoint(reals)
    ]
    reals = [x for x in reals if any(x in e.free for e in equations)]
    for turn in range(_STARTS if 0 < len(equations) <= len(reals) else 0):
        unknowns = sorted(rng.sample(reals, len(reals)), key=lambda x: x not in problem.definitions)[: len(equations)]
        try:
            start = problem.run().do(shop.sampler.draw, ("plain", "fine", "unit", "small", "extreme")[turn % 5], 2)
            yield _near(problem, equations, unknowns, start)
        except (Undefined, Unknown):
            yield None
