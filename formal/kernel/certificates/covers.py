"""Certificates that a formula about real variables is true everywhere: cells that cover the space, each one settled."""

from dataclasses import dataclass
from functools import lru_cache, partial
from typing import NamedTuple

from flint import arb, fmpq

from formal.kernel.certificates.constants import Number, Undecided, ball, precisely, sign
from formal.kernel.certificates.expansions import UNIT, Expander, Expansion, beside, value
from formal.kernel.certificates.intervals import Box, Range, enclose, positive_on_box, positive_on_range, series
from formal.kernel.certificates.primitives import READABLE, comparisons, margin, settled, turns
from formal.language.tree import Expr, subterms


class Span(NamedTuple):
    """A closed interval, or a half-line."""

    low: fmpq | None
    high: fmpq | None

    def ends(self) -> tuple[Number, Number]:
        return self.low, self.high

    def settles(self, formula: Expr, x: Expr) -> bool:
        return settled(formula, lambda f, strictly: positive_on_range(f, strictly, x, (self.low, self.high)))


class Neighbourhood(NamedTuple):
    """All within `radius` of a point; or, of an infinite point, all from ±1/radius on."""

    point: Expr
    radius: fmpq
    length: int  # of the expansions

    def ends(self) -> tuple[Number, Number]:
        if self.point.op == "inf":
            return (1 / self.radius, None) if self.point.data > 0 else (None, -1 / self.radius)
        centre = value(self.point)
        return centre - self.radius, centre + self.radius

    def settles(self, formula: Expr, x: Expr) -> bool:
        if self.point.op != "inf" and not self.point.ops <= READABLE - {"var"}:
            return False
        try:
            known = _oscillations(formula, x) if self.point.op == "inf" else {}
            return all(
                settled(formula, Expander({x: beside(self.point, side), **known}, self.radius, self.length).positive)
                for side in ((0,) if self.point.op == "inf" else (0, 1, -1))
            )
        except Undecided:
            return False


@lru_cache(maxsize=64)
def _oscillations(formula: Expr, x: Expr) -> dict[Expr, Expansion]:
    """A ball for each periodic subterm that has several waves in it, from its values over one period."""
    found = {}
    for e in subterms(*(margin(c) for c in comparisons(formula) if c.ops <= READABLE | {c.op})):
        if e.free == {x} and e.op not in ("sin", "cos") and (k := turns(e)):
            ends = [end for j in range(101) for end in enclose(e, {x: (fmpq(j * k, 16), fmpq(j * k + k, 16))})[e]]
            found[e] = [(UNIT, min(ends).union(max(ends)))]
    return found


@dataclass(frozen=True)
class LineCover:
    """`formula` is true for every real `variable` at which it is defined."""

    formula: Expr
    variable: Expr
    cells: tuple[Span | Neighbourhood, ...]  # from left to right

    def check(self) -> bool:
        with precisely():
            if not self.cells or not all(cell.settles(self.formula, self.variable) for cell in self.cells):
                return False
            lows, highs = zip(*(cell.ends() for cell in self.cells), strict=True)
            if lows[0] is not None or highs[-1] is not None:
                return False
            try:
                pairs = zip(highs, lows[1:], strict=False)
                return all(high is None or low is None or sign(high - low) >= 0 for high, low in pairs)
            except Undecided:
                return False


Cut = tuple[Expr, fmpq] | None  # a variable and where its range is cut in two; None for a box that is settled


def halves(box: Box, x: Expr, at: fmpq) -> list[Box]:
    low, high = box[x]
    return [{**box, x: (at, high)}, {**box, x: (low, at)}]


Point = tuple[tuple[Expr, Expr], ...]  # a closed expression for each variable


@lru_cache(maxsize=256)
def is_stationary(f: Expr, point: Point) -> bool:
    """Whether f >= 0 at the point, with every partial derivative exactly 0."""
    try:
        if not f.free <= dict(point).keys() or any(not c.ops <= READABLE - {"var"} for _, c in point):
            return False
        for moving in f.free:
            terms = Expander({x: beside(c, int(x is moving)) for x, c in point}, fmpq(1, 2**64), 3).expand(f)
            if any(m <= (0, 0, 1, 0) and (m != UNIT or isinstance(c, arb) or sign(c) < 0) for m, c in terms):
                return False
    except Undecided:
        return False
    return bool(f.free)


def _is_convex(f: Expr, box: Box, point: Point) -> bool:
    """Whether the Hessian of f is positive definite on the least box that holds this one and the point."""
    names = [x for x, _ in point if x in f.free]
    if any(None in box.get(x, (None,)) for x in names):
        return False
    hull = {x: ball(value(c)).union(arb(box[x][0])).union(arb(box[x][1])) for x, c in point if x in f.free}

    def curvature(*moving: Expr) -> arb:
        return series(f, {x: [hull[x], arb(int(x in moving))] for x in names}, 2)[2]

    try:
        own = {x: curvature(x) for x in names}
        if not all(c > 0 for c in own.values()):
            return False
        rows = [[own[x] if x is y else (curvature(x, y) - own[x] - own[y]) / 2 for y in names] for x in names]
    except Undecided:
        return False
    while rows and rows[0][0] > 0:  # Cholesky's elimination
        (pivot, *top), *rest = rows
        rows = [[c - first * t / pivot for c, t in zip(row, top, strict=True)] for first, *row in rest]
    return not rows


def on_box(
    f: Expr, strictly: bool, box: Box, minima: tuple[Point, ...], blame: dict[Expr, float] | None = None
) -> bool:
    """Whether f is positive on a box: by enclosure, or as it is convex around a point of equality."""
    if positive_on_box(f, strictly, box, blame):
        return True
    return not strictly and any(is_stationary(f, point) and _is_convex(f, box, point) for point in minima)


@dataclass(frozen=True)
class BoxCover:
    """`formula` is true at every point of `box` at which it is defined."""

    formula: Expr
    box: tuple[tuple[Expr, Range], ...]
    cuts: tuple[Cut, ...]  # the tree of boxes, depth first
    minima: tuple[Point, ...] = ()  # points of equality

    def check(self) -> bool:
        waiting: list[Box] = [dict(self.box)]
        with precisely():
            for cut in self.cuts:
                if not waiting:
                    return False
                box = waiting.pop()
                if cut is None:
                    if not settled(self.formula, partial(on_box, box=box, minima=self.minima)):
                        return False
                    continue
                (x, at), (low, high) = cut, box[cut[0]]
                if (low is not None and at < low) or (high is not None and at > high):
                    return False
                waiting += halves(box, x, at)
        return not waiting
