"""Inputs for a comparison: exact values of the declared types, at unequal sizes, boundaries and extreme scales."""

from collections.abc import Callable, Iterator
from fractions import Fraction
from itertools import count
from types import CodeType
from typing import Any

from flint import fmpq

from formal.conformance.formula import Formula
from formal.kernel.goal import Question
from formal.language.build import build
from formal.language.tree import Expr
from formal.methods.search.coordinates import coordinates
from formal.methods.search.draws import Drawer
from formal.methods.search.problem import Candidate, Problem
from formal.methods.search.sampling import Sampler
from formal.methods.search.workshop import Workshop
from formal.values import Undefined, Unknown, Value
from formal.values.compiler import Scope
from formal.values.numbers import RATIONAL
from formal.values.rules.arithmetic import rational

SMALLEST, LARGEST = fmpq(1, 10**6), 1000

# Each argument is "generic", of size about 1; or has a scale of its own; or all share one; or the entries of each are
# "close" to one another, or those of all "together"; or they are "spread" over all scales, or all near the "largest".
# The other styles are those of the search.
_STYLES = (
    *("generic", "small", "generic", "own", "shared", "sparse", "own", "close", "special", "shared", "own", "equal"),
    *("spread", "generic", "close", "together", "special", "small", "own", "largest", "shared", "own", "generic"),
)
WITHOUT_TIES = ("generic", "own", "shared", "largest")
_EXPONENTS = (-6, -6, -5, -4, -3, -2, -1, 0, 1, 1, 2, 2, 2)


class _Drawer(Drawer):
    unit: Value = 1
    centre: Value = 0

    def restyle(self, style: str) -> None:
        super().restyle(style)
        self.scale = fmpq(1, 1000)  # how far from a boundary its neighbours lie
        self.unit, self.centre = fmpq(10) ** self.rng.choice(_EXPONENTS) if style == "shared" else 1, 0
        if style == "together":
            self.style = "shared"
            self._huddle()

    def _huddle(self) -> None:
        # No closer than this, or the mere subtraction of a mean, which is right, would lose half the digits.
        self.centre = self.rng.choice((1, 30, -30, 990, 990, -990))
        self.unit = fmpq(10) ** (len(str(abs(self.centre))) - self.rng.choice((3, 4, 5, 5)))

    def for_argument(self) -> None:
        if self.style == "own":
            self.unit = fmpq(10) ** self.rng.choice(_EXPONENTS if self.rng.random() < 0.7 else (0,))
        elif self.style == "close":
            self._huddle()

    def real(self) -> Value:
        rng = self.rng
        if self.style == "generic":
            return fmpq(rng.randint(-2500, 2500) or 1, 1000)
        if self.style == "largest":
            return rng.randint(750, LARGEST) * rng.choice((1, -1))
        if self.style not in ("own", "shared", "close", "spread"):
            return super().real()
        unit = fmpq(10) ** rng.choice(_EXPONENTS) if self.style == "spread" else self.unit
        return self.centre + unit * fmpq(rng.randint(100, 999) * rng.choice((1, -1)), 100)

    def integer(self) -> int:
        return self.rng.choice((20, 50, 200, -30)) if self.style == "shared" and self.unit > 1 else super().integer()

    def within(self, low: Value, high: Value, is_whole: bool = False) -> Value:
        if self.style in ("own", "shared") and self.unit < 1 and None not in (low, high) and not is_whole:
            return self.rng.choice((low + abs(self.real()) * (high - low), high - abs(self.real()) * (high - low)))
        return super().within(low, high, is_whole)


class _Sampler(Sampler):
    drawer: _Drawer

    def one(self, x: Expr, candidate: Candidate) -> None:
        self.drawer.for_argument()
        if x.type.refinement in ("spd", "psd") and (self.drawer.unit != 1 or self.drawer.centre):
            # The matrix is a product of two draws, so it takes its scale afterwards.
            unit, self.drawer.unit, self.drawer.centre = self.drawer.unit, 1, 0
            super().one(x, candidate)
            candidate.values[x], self.drawer.unit = candidate.values[x].scaled(unit / fmpq(1 + 99 * (unit > 1))), unit
        else:
            super().one(x, candidate)


def _thresholds(function: Callable[..., Any]) -> list[Value]:
    """The numbers written in the code, at which it may switch from one branch to another."""

    def constants(code: CodeType) -> Iterator[object]:
        for constant in code.co_consts:
            yield from constants(constant) if isinstance(constant, CodeType) else [constant]

    code = getattr(function, "__code__", None)
    found = [*(constants(code) if code else ()), *(getattr(function, "__defaults__", None) or ())]
    return [rational(Fraction(repr(x))) for x in found if type(x) in (int, float) and 1e-6 <= abs(x) <= LARGEST]


class Inputs:
    def __init__(self, formula: Formula, function: Callable[..., Any]) -> None:
        self.formula = formula
        self.problem = Problem(Question(formula.variables, formula.assumptions, build("defined", formula.body)))
        self.problem.steps = 100_000
        self.shop = shop = Workshop(self.problem)
        constants = [*shop.sampler.drawer.constants, *_thresholds(function)]
        shop.sampler = _Sampler(self.problem, shop.rng)
        shop.sampler.drawer, shop.sampler.has_angles = _Drawer(shop.rng, constants), False
        self._is_pinned = False  # the assumptions leave no point in the usual range
        self.sizes = [n for n in self.problem.sizes if n not in self.problem.definitions]

    def is_allowed(self, scope: Scope) -> bool:
        """Whether the assumptions hold, and every number is exact and is 0 or from 1e-6 to 1e3 in size."""
        numbers = (c for x in self.formula.arguments for c, _ in coordinates(scope[x], x.type))
        if not all(
            type(c) in RATIONAL and (c == 0 or SMALLEST <= abs(c) <= LARGEST or self._is_pinned) for c in numbers
        ):
            return False
        try:
            return all(self.problem.value(part, scope) for part in self.formula.assumptions)
        except (Undefined, Unknown):
            return False

    def draw(self, style: str, sizes: Scope | None) -> Candidate | None:
        for _ in range(12):
            candidate = self.shop.draw(style, 4, sizes)
            if candidate and self.is_allowed(candidate.values):
                return candidate
        return None

    def _sizes(self, turn: int) -> Scope | None:
        rng, count_ = self.shop.rng, len(self.sizes)
        if turn % 4 == 0:
            chosen = rng.sample(range(2, 3 + count_), count_)
        elif turn % 4 == 1:
            chosen = [rng.randint(1, 3) for _ in self.sizes]
        elif turn % 24 == 14:
            # One long axis, for code that works in blocks.
            is_dear = not self.formula.body.ops.isdisjoint(("diag", "eye", "inv", "det", "normal", "expm", "sqrtm"))
            length = (9, 17, 33, 6, 70, 130)[turn // 24 % 6]
            is_dear |= any(x.type.is_square for x in self.formula.arguments)
            chosen = rng.sample([min(length, 9) if is_dear else length, *[2] * count_][:count_], count_)
        else:
            return None
        return dict(zip(self.sizes, chosen, strict=True))

    def __iter__(self) -> Iterator[tuple[str, Candidate | None]]:
        """Each with its style."""
        misses = 0
        for turn in count():
            style, sizes = _STYLES[turn % len(_STYLES)], self._sizes(turn)
            candidate = self.draw(style, sizes) or (sizes and self.draw(style, None)) or None
            misses += candidate is None
            self._is_pinned |= misses > turn >= len(_STYLES)
            yield style, candidate
