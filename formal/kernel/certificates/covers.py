"""Certificates that a formula about real variables is true everywhere: cells that cover the space, each one settled."""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from flint import fmpq

from formal.kernel.certificates.constants import Number, Undecided, precisely, sign
from formal.kernel.certificates.expansions import UNIT, Expander, Expansion, beside, value
from formal.kernel.certificates.intervals import Box, Range, enclose, positive_on_box, positive_on_range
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


@dataclass(frozen=True)
class BoxCover:
    """`formula` is true at every point of `box` at which it is defined."""

    formula: Expr
    box: tuple[tuple[Expr, Range], ...]
    cuts: tuple[Cut, ...]  # the tree of boxes, depth first

    def check(self) -> bool:
        waiting: list[Box] = [dict(self.box)]
        with precisely():
            for cut in self.cuts:
                if not waiting:
                    return False
                box = waiting.pop()
                if cut is None:
                    if not settled(self.formula, lambda f, strictly: positive_on_box(f, strictly, box)):  # noqa: B023
                        return False
                    continue
                (x, at), (low, high) = cut, box[cut[0]]
                if (low is not None and at < low) or (high is not None and at > high):
                    return False
                waiting += halves(box, x, at)
        return not waiting
