"""One variable: sweep the real line with Taylor models, and expand at the points of equality and at infinity."""

import math
from collections.abc import Iterator
from fractions import Fraction

from flint import fmpq

from formal.kernel.certificates.constants import Undecided, as_rational, ball, precisely, sign
from formal.kernel.certificates.covers import LineCover, Neighbourhood, Span
from formal.kernel.certificates.expansions import value
from formal.kernel.certificates.primitives import READABLE, comparisons, margin, turns
from formal.kernel.evidence import Proof, Prove
from formal.kernel.goal import Goal
from formal.language.build import all_of, any_of, build, eq, le, lt
from formal.language.definedness import definedness
from formal.language.tree import FALSE, INF, MINUS_INF, PI, TRUE, ZERO, Expr, num, subterms
from formal.methods.argument import Argument
from formal.methods.real_goals import TooManyCases, as_one_formula, connected, known_of, real_argument
from formal.symbolic.folding import product

_RADII = [fmpq(1, 2**bits) for bits in (2, 4, 7, 12, 20, 34, 64)]
_FINEST = fmpq(1, 2**40)  # the least width of a span, relative to its place
_FAR = 30
_PROBES = (fmpq(37, 101), fmpq(-43, 103), fmpq(211, 97), fmpq(-223, 89))

Cell = Span | Neighbourhood


def at_once(goal: Goal, prove: Prove) -> Proof | None:
    """The sweep with few cells and short expansions, which is enough for side conditions."""
    return _proof(goal, prove, 60, (3,))


def sweep(goal: Goal, prove: Prove) -> Proof | None:
    return _proof(goal, prove)


def _proof(goal: Goal, prove: Prove, most: int = 20_000, lengths: tuple[int, ...] = (3, 6, 12)) -> Proof | None:
    argument = real_argument(goal, prove)
    return argument.proof("Taylor models") if on_line(argument, most, lengths) else None


def on_line(argument: Argument, most: int = 20_000, lengths: tuple[int, ...] = (3, 6, 12)) -> bool:
    """Completes an argument for a real goal whose statement has one variable."""
    goal = argument.goal
    if len(goal.statement.free) != 1 or not (x := next(iter(goal.statement.free))).type.is_real:
        return False
    facts = connected(goal.statement, goal.facts)
    own = [fact for fact in facts if fact.free == {x}]
    if len(own) < len(facts):
        own += known_of(argument.holds, x, x)
    try:
        with precisely():
            formula = _without_identities(argument, as_one_formula(Goal(goal.statement, tuple(own))), x)
            period = _period(formula)
            formula = any_of(lt(x, -period), lt(period, x), formula) if period else formula
            cells = _Sweep(formula, x, most, lengths).cells()
    except (Undecided, TooManyCases):
        return False
    if period:
        argument.step("all is periodic, so it is enough to take", le(build("abs", x), period))
    argument.certificates.append(LineCover(formula, x, tuple(cells)))
    for cell in cells:
        if isinstance(cell, Neighbourhood):
            argument.step(*_described(cell, x))
    spans = sum(isinstance(cell, Span) for cell in cells)
    where = "all other values" if spans < len(cells) else "all values"
    argument.step(
        f"by interval arithmetic and Taylor's theorem, on {spans} intervals that cover {where}", goal.statement
    )
    return True


def _period(formula: Expr) -> Expr | None:
    """A number whose range from minus to plus holds a whole period of the formula, if that is periodic."""
    counts = [turns(margin(comparison)) for comparison in comparisons(formula)]
    return num(4 * math.lcm(*filter(None, counts))) if counts and None not in counts else None


def _described(cell: Neighbourhood, x: Expr) -> tuple[str, Expr]:
    reach = Fraction(int(cell.radius.q))
    if cell.point.op == "inf":
        region = build("le", reach, x) if cell.point is INF else build("le", x, -reach)
    else:
        region = build("le", build("abs", x if cell.point is ZERO else x - cell.point), 1 / reach)
    return "the leading term of an expansion with a bounded remainder decides it where", region


def _without_identities(argument: Argument, formula: Expr, x: Expr) -> Expr:
    """Settles the comparisons whose sides are equal, as when cases of `abs` meet: no enclosure would."""
    if formula.op in ("and", "or"):
        return (all_of if formula.op == "and" else any_of)(*(_without_identities(argument, p, x) for p in formula.args))
    if formula.op != "le" or x not in formula.free:
        return formula
    for probe in _PROBES:
        try:
            difference = ball(value(margin(formula), {x: ball(probe)}))
        except Undecided:
            continue
        if difference.is_finite():
            same = eq(*formula.args)
            return TRUE if difference.contains(0) and argument.holds(same, definedness(same)) else formula
    return formula


class _Sweep:
    def __init__(self, formula: Expr, x: Expr, most: int, lengths: tuple[int, ...]) -> None:
        self.formula, self.x, self.most, self.lengths = formula, x, most, lengths
        self.constants = _constants(formula)

    def cells(self) -> list[Cell]:
        if self.formula is FALSE:
            raise Undecided
        if self.settles(Span(None, None)):
            return [Span(None, None)]
        ends = [
            side
            for term in subterms(self.formula)
            if term.op in ("lt", "le") and self.x in term.args
            for side in term.args
        ]
        points = [point for point in dict.fromkeys([ZERO, *ends]) if not point.free]
        places = {point: as_rational(ball(value(point))) for point in points}
        # Far out, exponentials cancel beyond any fixed precision, and only an expansion at infinity sees through that.
        far = any(abs(place) > _FAR for place in places.values())
        left, right = self.tail(MINUS_INF, far), self.tail(INF, far)
        inner = sorted((p for p in points if _inside(left, 1) < places[p] < _inside(right, 0)), key=places.__getitem__)
        hairs = {p: Span(places[p] - _RADII[-1], places[p] + _RADII[-1]) for p in inner}
        fixed = [left, *(self.around(p) for p in inner if not self.settles(hairs[p])), right]
        cells, reach = fixed[:1], _inside(fixed[0], 1)
        for cell in fixed[1:]:
            cells += [*self.between(reach, _inside(cell, 0)), cell]
            reach = _inside(cell, 1) if cell is not fixed[-1] else reach
        return cells

    def settles(self, cell: Cell) -> bool:
        self.most -= 1
        if self.most < 0:
            raise Undecided
        return cell.settles(self.formula, self.x)

    def tail(self, end: Expr, far: bool) -> Cell:
        if far and self.settles(widest := Neighbourhood(end, _RADII[1], self.lengths[0])):
            return widest
        for radius in _RADII[:4]:
            span = Span(1 / radius, None) if end is INF else Span(None, -1 / radius)
            if self.settles(span):
                return span
        return self.around(end)

    def around(self, point: Expr) -> Neighbourhood:
        for length in self.lengths:
            widest, *narrower, least = (Neighbourhood(point, radius, length) for radius in _RADII)
            if self.settles(widest):
                return widest
            if self.settles(least):
                return next(filter(self.settles, narrower), least)
        raise Undecided

    def between(self, start: fmpq, stop: fmpq) -> Iterator[Cell]:
        width = stop - start
        while start < stop:
            width = min(width, stop - start)
            if self.settles(span := Span(start, start + width)):
                yield span
                start, width = start + width, width * 2
            elif width > _FINEST * max(abs(start), _RADII[-1]):
                width = _dyadic(width / 2)
            else:
                cell = self.obstacle(start)
                yield cell
                start, width = _inside(cell, 1), cell.radius

    def obstacle(self, place: fmpq) -> Neighbourhood:
        """The neighbourhood of the point of equality at which the sweep came to a halt."""
        for point in (*self.constants, *closed_forms(float(ball(place)))):
            try:
                if abs(ball(value(point)) - place) < abs(place) / 10**7:
                    cell = self.around(point)
                    if _inside(cell, 0) <= place < _inside(cell, 1):
                        return cell
            except Undecided:
                continue
        raise Undecided


def _constants(formula: Expr) -> list[Expr]:
    closed = [term for term in subterms(formula) if not term.free and term.type.is_real and term.ops <= READABLE]
    return [*closed, *(-term for term in closed)]


def _dyadic(q: fmpq) -> fmpq:
    """The greatest power of 2 that is at most the positive q: such widths keep the ends of spans short."""
    power = fmpq(2) ** (q.p.bit_length() - q.q.bit_length())
    return power if power <= q else power / 2


def _inside(cell: Cell, which: int) -> fmpq:
    """A rational at or just inside the left (0) or right (1) end of a cell."""
    end = cell.ends()[which]
    if isinstance(end, fmpq) or isinstance(cell, Span):
        return end
    grid = cell.radius / 4
    near = ((as_rational(ball(end)) / grid).floor() + (-1 if which else 2)) * grid
    if sign(end - near) != (1 if which else -1):
        raise Undecided
    return near


def closed_forms(v: float) -> Iterator[Expr]:
    """Simple expressions whose value may be `v`."""

    def near(w: float) -> Expr:
        return num(Fraction(w).limit_denominator(720))

    if 1e-9 < abs(v) < 1e9:
        side = 1 if v > 0 else -1
        yield from (near(v), product(near(v / math.pi), PI), product(side, build("sqrt", near(v * v))))
        yield product(side, build("exp", near(math.log(abs(v)))))
        if abs(v) < 6:
            yield build("log", near(math.exp(v)))
            yield build("atan", near(math.tan(v)))
