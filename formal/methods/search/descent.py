"""Finds narrow counterexamples by walking downhill on the margin by which the goal holds."""

import math
from collections.abc import Callable, Iterator
from random import Random

from flint import arb, fmpq

from formal.language.tree import Expr
from formal.methods.search.coordinates import assembled, coordinates, movable
from formal.methods.search.draws import nearby
from formal.methods.search.equations import lies_in
from formal.methods.search.problem import Candidate
from formal.methods.search.workshop import Workshop
from formal.values import Matrix, Run, Undefined, Unknown, Value, compiled, matrices
from formal.values.compiler import Scope, unwrapped
from formal.values.literals import fraction
from formal.values.rules.arithmetic import rational

Margin = Callable[[Scope], float]  # positive where a formula holds, negative where it does not
Score = tuple[float, float]  # by how much the assumptions fail, and the margin of the goal

_SIDES = {"lt": 1, "le": 1, "gt": -1, "ge": -1}
_WORST = (math.inf, math.inf)


def _terms(e: Expr, side: int) -> list[tuple[int, Expr]]:
    if e.op in ("add", "sub"):
        return _terms(e.args[0], side) + _terms(e.args[1], side if e.op == "add" else -side)
    return [] if e.value == 0 else [(side, e)]


def _share(terms: list[Value]) -> float:
    """The sum against the sizes of its terms, so that shrinking all of them gains nothing."""
    total, size = arb(sum(terms)), arb(sum(map(abs, terms)))
    return float(total / size if len(terms) > 1 and size > 0 else total)


def margin(e: Expr) -> Margin:
    e = unwrapped(e)
    if e.op in ("and", "or"):
        parts, pick = list(map(margin, e.args)), min if e.op == "and" else max
        return lambda scope: pick(part(scope) for part in parts)
    if e.op == "not":
        inner = margin(e.body)
        return lambda scope: -inner(scope)
    if e.op == "implies":
        premise, conclusion = map(margin, e.args)
        return lambda scope: 2 - gap if (gap := premise(scope)) < 0 else conclusion(scope)
    if e.op in _SIDES and "inf" not in e.ops:
        terms = [
            (side, compiled(term)) for side, term in _terms(e.args[1], _SIDES[e.op]) + _terms(e.args[0], -_SIDES[e.op])
        ]
        return lambda scope: _share([side * term(scope) for side, term in terms])
    if e.op == "each" and e.data in _SIDES:
        low, high = map(compiled, e.args[:: _SIDES[e.data]])
        return lambda scope: min(_share([y, -x]) for x in _entries(low(scope)) for y in _entries(high(scope)))
    if e.op in ("is_psd", "is_spd"):
        return lambda scope: _least_minor(compiled(e.body)(scope))
    code = compiled(e)
    return lambda scope: 1.0 if code(scope) else -1.0


def _entries(x: Value) -> list[Value]:
    return x.entries if isinstance(x, Matrix) else [x]


def _least_minor(a: Matrix) -> float:
    size = matrices.length(a) or 1
    minors = (matrices.determinant(matrices.part(a, 1, k, 1, k)) / arb(size) ** k for k in range(1, len(a.rows) + 1))
    return min(map(float, minors))


class _Walk:
    def __init__(self, shop: Workshop, rng: Random) -> None:
        self.shop, self.rng = shop, rng
        self.needs, self.goal = list(map(margin, shop.problem.assumptions)), margin(shop.problem.goal)

    def score(self, candidate: Candidate | None) -> Score:
        if candidate is None:
            return _WORST
        try:
            return Run(128, self.shop.problem.steps, lenient=True).do(self._score, candidate.values)
        except (Undefined, Unknown):
            return _WORST

    def _score(self, scope: Scope) -> Score:
        excess = -sum(min(0.0, need(scope)) for need in self.needs)
        found = (excess, 0.0) if excess else (0.0, self.goal(scope))
        return _WORST if any(map(math.isnan, found)) else found

    def moved(self, start: Candidate, xs: list[Expr], numbers: list[Value]) -> Candidate | None:
        rest = iter(numbers)
        try:
            scope = start.values | {x: lies_in(assembled(start.values[x], x.type, rest), x.type) for x in xs}
        except (Undefined, Unknown):
            return None
        return self.shop.settled(Candidate(scope, {x: e for x, e in start.written.items() if x not in xs}, start.plan))

    def start(self, size: int) -> tuple[Score, Candidate | None]:
        styles = ("fine", "fine", "unit", "plain", "extreme", "mixed")
        drawn = [self.shop.draw(self.rng.choice(styles), size) for _ in range(self.rng.choice((3, 10, 30)))]
        return min(((self.score(candidate), candidate) for candidate in drawn), key=lambda pair: pair[0])

    def descend(self, score: Score, best: Candidate) -> Iterator[Candidate | None]:
        """A (1+1) evolution strategy that repeats a step which helped, at twice the length."""
        rng, problem = self.rng, self.shop.problem
        xs = movable(problem, best._replace(written={x: e for x, e in best.written.items() if not x.type.is_real}))
        reach, step = 0.3, None
        for turn in range(600):
            pairs = [pair for x in xs for pair in coordinates(best.values[x], x.type)]
            at = [float(nearby(c)) if abs(c) < 10**100 else 1e100 for c, _ in pairs]
            if not at or reach < 1e-7 or score < (0, -1e-25) or (turn > 150 and reach < 1e-3 * score[1]):
                break
            if step is None or len(step) != len(at):
                share, least = rng.choice((1, 1, 1.5 / len(at))), rng.choice((0, 0.3)) * max(map(abs, at)) or 1e-9
                step = [rng.gauss(0, reach) * max(abs(c), least) if rng.random() < share else 0.0 for c in at]
            numbers = [_stepped(*pair, c, d) for pair, c, d in zip(pairs, at, step, strict=True)]
            candidate = self.moved(best, xs, numbers)
            if candidate is not None and (new := self.score(candidate)) < score:
                score, best, reach, step = new, candidate, min(reach * 1.4, 2.0), [2 * d for d in step]
            else:
                reach, step = reach * 0.92, None
            if turn % 20 == 0:
                yield None
        yield best
        # Where the margin only touches zero, it mostly does so at a simple point.
        for denominator in (4, 30) if score < (1e-4, 1e-4) else ():
            exact = [fraction(nearby(c)) for x in xs for c, _ in coordinates(best.values[x], x.type)]
            yield self.moved(best, xs, [rational(c.limit_denominator(denominator)) for c in exact])


def _stepped(old: Value, is_whole: bool, at: float, step: float) -> Value:
    if not step or not math.isfinite(step):
        return nearby(old)
    if is_whole:
        return old + (round(step) or (1 if step > 0 else -1))
    mantissa, exponent = math.frexp(at + step)
    return round(mantissa * 2**36) * fmpq(2) ** (exponent - 36)


def descend(shop: Workshop) -> Iterator[Candidate | None]:
    walk = _Walk(shop, shop.rng)
    while True:
        score, start = walk.start(shop.rng.choice((1, 2, 2, 3, 3, 4)))
        yield start
        if start is not None:
            yield from walk.descend(score, start)
