"""Whether a gap between code and a formula is another formula, digits lost needlessly, or honest rounding."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from random import Random
from typing import Literal

import numpy as np
from flint import arb, fmpq

from formal.conformance.calls import Array, Raises, WrongShape
from formal.conformance.inputs import Inputs
from formal.language.tree import Expr
from formal.methods.search.coordinates import assembled, coordinates
from formal.values import Complex, Matrix, Run, Undefined, Unknown, Value
from formal.values.compiler import Code, Scope
from formal.values.numbers import RATIONAL
from formal.values.outcomes import Tie

EPSILON = 2.0**-52
SLIP = 1e-9  # a relative gap between two formulas that is larger than this is a difference
LOSS = 1e-8  # half the digits
# Equal ways to solve a system, such as the two forms of ridge regression, are not equally well conditioned.
SOLVING_LOSS = 1e-2
ROUNDINGS = 256  # by so many roundings of its inputs may honest code be off
_SOLVES = frozenset({"inv", "det", "matpow", "sqrtm", "expm", "normal"})
_STEPS = 300_000


@dataclass(frozen=True)
class Finding:
    verdict: Literal["differs", "unstable"]
    reason: str
    scope: Scope
    expected: "Truth"
    actual: Array | None  # None if the code gave no numbers to compare

    @property
    def is_failure(self) -> bool:
        return self.actual is None

    @property
    def clarity(self) -> float:
        """The relative size of the gap: how easily a reader sees it."""
        gap = math.inf if self.actual is None else _gap(self.actual, self.expected.entries)
        return gap / (self.expected.size or 1)

    def texts(self) -> tuple[str, str]:
        """What the formula gives and what the code gives, with digits enough to show the gap."""
        digits, (rows, columns) = min(17, max(6, 3 - int(math.log10(min(self.clarity, 1))))), self.expected.shape

        def text(entries: Array) -> str:
            lines = [
                ", ".join(f"{x + 0:.{digits}g}" for x in row)
                for row in entries.reshape(-1, columns if columns > 1 else rows)
            ]
            return (
                f"[[{'], ['.join(lines)}]]" if columns > 1 else f"[{lines[0]}]" if self.expected.is_array else lines[0]
            )

        return text(self.expected.entries), "" if self.actual is None or "raises" in self.reason else text(self.actual)


@dataclass(frozen=True)
class Truth:
    entries: Array
    shape: tuple[int, int]
    is_array: bool

    @property
    def size(self) -> float:
        return float(np.abs(self.entries).max())


def _numbers(value: Value) -> list[Value]:
    return (
        value.entries if isinstance(value, Matrix) else [value.re, value.im] if isinstance(value, Complex) else [value]
    )


def _nearest(x: Value) -> float:
    if type(x) is arb:
        return 0.0 if x.contains(0) else float(x)
    return float(x) if abs(x) < 10**300 else math.inf


def true_value(code: Code, scope: Scope) -> Truth | None:
    """Correct to double precision; None if it cannot be had, or does not fit a double. May raise `Undefined`."""
    for bits in (128, 768):
        try:
            value = Run(bits, _STEPS).do(code, scope)
        except Tie:
            continue
        except Unknown:
            return None
        balls = _numbers(value)
        entries = list(map(_nearest, balls))
        size = max(map(abs, entries))
        if not size < 1e300:
            return None
        if all(type(x) is not arb or x.rad() < max(size * 1e-16, 1e-30) for x in balls):
            array = np.array([complex(*entries)] if isinstance(value, Complex) else entries)
            return Truth(array, value.shape if isinstance(value, Matrix) else (1, 1), isinstance(value, Matrix))
    return None


def _gap(x: Array, y: Array) -> float:
    with np.errstate(all="ignore"):
        gap = float(np.abs(x - y).max())
    return gap if gap == gap else math.inf


class Judge:
    """Compares the user's `code` with the evaluator's, `exact`. `traced` gives the user's as exact arithmetic."""

    def __init__(
        self,
        inputs: Inputs,
        exact: Code,
        code: Callable[[Scope, tuple[int, int]], Array],
        traced: Callable[[Scope], Code | None] = lambda _: None,
        subject: str = "",
    ) -> None:
        self.subject = subject  # what is compared, if not the values
        self.inputs, self.exact, self.code, self.traced = inputs, exact, code, traced
        self.moving = [x for x in inputs.formula.arguments if x.type.kind not in ("int", "bool")]
        self.solves = not _SOLVES.isdisjoint(inputs.formula.body.ops)
        self.compared = 0

    def truth(self, scope: Scope) -> Truth | None:
        try:
            return true_value(self.exact, scope)
        except Undefined:
            return None

    def run(self, scope: Scope, truth: Truth) -> Array:
        """What the code gives, with NaN for an exception that stands for one."""
        try:
            return self.code(scope, truth.shape)
        except Raises as error:
            if not error.is_numerical:
                raise
            return np.full(truth.entries.shape, math.nan)

    def floor(self, scope: Scope) -> float:
        """Rounding among numbers as large as the inputs, or as 1, leaves this much even in a result that is tiny."""
        sizes = (abs(float(c)) for x in self.moving for c in _numbers(scope[x]))
        return 64 * EPSILON * max(1.0, max(sizes, default=1.0))

    def finding(self, scope: Scope, wanted: str | None = None) -> Finding | None:
        """What is wrong at this input. `wanted` saves the work of judging what could only give the other verdict."""
        truth = self.truth(scope)
        if truth is None:
            return None
        self.compared += 1
        reason = "it gives an infinity or NaN"
        try:
            actual = self.code(scope, truth.shape)
        except (Raises, WrongShape) as error:
            if isinstance(error, WrongShape) or not error.is_numerical:
                return Finding("differs", str(error), scope, truth, None)
            actual, reason = np.full(truth.entries.shape, math.nan), str(error)
        gap, floor = _gap(actual, truth.entries), self.floor(scope)
        if gap <= SLIP * truth.size + floor:
            return None
        if self._is_another_formula(scope, truth, actual, floor):
            return Finding("differs", "the values differ" if gap < math.inf else reason, scope, truth, actual)
        allowed = (SOLVING_LOSS if self.solves else LOSS) * truth.size + floor
        if (
            wanted == "differs"
            or gap <= allowed
            or min(gap, 1e3 * (truth.size + 1)) <= allowed + self._honest(scope, truth)
        ):
            return None
        if gap < math.inf:
            kept = max(0, int(-math.log10(gap / truth.size))) if truth.size else 0
            reason = f"it keeps {kept} of 16 digits, on an input that allows more"
        return Finding("unstable", reason, scope, truth, actual)

    def _changed(self, scope: Scope, change: Callable[[Expr, Value, Value], Value]) -> Scope:
        """`scope` with `change(x, c, largest)` for each coordinate c of each argument x."""
        new = scope.copy()
        for x in self.moving:
            numbers = [c for c, _ in coordinates(scope[x], x.type)]
            largest = max(map(abs, numbers), default=0)
            new[x] = assembled(scope[x], x.type, iter([change(x, c, largest) for c in numbers]))
        return new

    def _sensitivity(self, scope: Scope, truth: Truth, step: Value) -> float:
        """How far the true value moves when each argument moves by `step` times its size."""
        rng, found = Random(0), []
        for turn in range(6):

            def change(_: Expr, c: Value, largest: Value, turn: int = turn) -> Value:
                return c + step * (largest if turn % 2 else c) * fmpq(rng.randint(-64, 64), 64)

            if moved := self.truth(self._changed(scope, change)):
                found.append(_gap(moved.entries, truth.entries))
        return max(found) if len(found) > 1 else math.inf

    def _solving(self, scope: Scope) -> float:
        """The bound of ball arithmetic on the formula as written, whose systems may be ill-conditioned."""
        if not self.solves:
            return 0
        balls = self._changed(scope, lambda _, c, __: arb(c) * arb(1, EPSILON))
        try:
            value = Run(53, _STEPS, lenient=True).do(self.exact, balls)
        except (Undefined, Unknown):
            return math.inf
        radii = [float(x.rad()) if x.is_finite() else math.inf for x in _numbers(value) if type(x) is arb]
        return 16 * max(radii, default=0)

    def _honest(self, scope: Scope, truth: Truth) -> float:
        """The error that the problem itself brings, at this input."""
        sensitivity = self._sensitivity(scope, truth, fmpq(ROUNDINGS, 2**52))
        return 4 * sensitivity + self._solving(scope)

    def _is_another_formula(self, scope: Scope, truth: Truth, actual: Array, floor: float) -> bool:
        gap = _gap(actual, truth.entries)
        if traced := self.traced(scope):
            try:
                ideal = true_value(traced, scope)
            except Undefined:
                return gap == math.inf
            if ideal is not None:
                # A constant that the code rounds is off by as much as a rounded input.
                return _gap(ideal.entries, truth.entries) > max(SLIP * truth.size + floor, min(gap, truth.size) / 4)
        is_plain = all(_is_plain(c) for x in self.moving for c in _numbers(scope[x]))
        if gap == math.inf:
            return is_plain and self._solving(scope) < math.inf
        if is_plain and gap > 1e-4 * (truth.size + 1) and not self.solves:
            return True  # at a tie or a boundary, where rounding has nothing to work on
        return gap > SLIP * truth.size + floor + self._honest(scope, truth) and not self._is_rounding(scope)

    def _error(self, scope: Scope) -> tuple[Array, Truth] | None:
        truth = self.truth(scope)
        try:
            with np.errstate(all="ignore"):
                return truth and (self.run(scope, truth) - truth.entries, truth)  # type: ignore[return-value]
        except (Raises, WrongShape):
            return None

    def _is_rounding(self, scope: Scope) -> bool:
        """Without a trace: rounding errors are rough, and the gap between two formulas is smooth."""
        return self._is_rough(scope) or any(map(self._is_rough, self._onsets(scope)))

    def _stretched(self, scope: Scope, share: Value) -> Scope:
        """A point on one fixed line through `scope`."""
        rng = Random(1)
        return self._changed(
            scope, lambda _, c, __: c * (1 + share * fmpq(rng.randint(500, 1000), rng.choice((997, -997))))
        )

    def _is_rough(self, scope: Scope) -> bool:
        # Many lengths, since a sawtooth that is sampled at even steps may look smooth at any one of them.
        for step in (fmpq(1, 3**k) for k in (27, 21, 17, 14, 13, 12, 11, 10, 9, 8)):
            line = [found for k in range(9) if (found := self._error(self._stretched(scope, k * step)))]
            if len(line) < 9:
                continue
            errors, values = np.array([error for error, _ in line]), np.array([truth.entries for _, truth in line])
            if not np.isfinite(errors).all():
                return True
            size = np.median(np.abs(errors).max(axis=1))
            rough, bend = (np.median(np.abs(np.diff(y, 3, axis=0)).max(axis=1)) for y in (errors, values))
            if rough > size / 10 > 0 and bend < size / 1000 + 64 * EPSILON * np.abs(values).max():
                return True
        return False

    def _onsets(self, scope: Scope) -> Iterator[Scope]:
        """Where the error first shows on the way from an ordinary input: with every digit lost, it is smooth."""
        sizes = {x: value for x, value in scope.items() if x not in self.moving}
        ordinary = self.inputs.draw("generic", sizes)
        if ordinary is None or self._is_off(ordinary.values):
            return

        def between(share: Value) -> Scope:
            starts = {x: iter(coordinates(ordinary.values[x], x.type)) for x in self.moving}
            return self._changed(scope, lambda x, c, _: c + share * (next(starts[x])[0] - c))

        near, far = 0.0, 40.0  # the share of the ordinary input is 2 to the minus this
        for _ in range(16):
            middle = (near + far) / 2
            near, far = (near, middle) if self._is_off(between(_dyadic(2**-middle))) else (middle, far)
        yield from (between(_dyadic(2 ** -(far + more))) for more in (0, 0.05, 0.5))

    def _is_off(self, scope: Scope) -> bool:
        found = self._error(scope)
        return found is not None and not np.abs(found[0]).max() <= SLIP * found[1].size + self.floor(scope)


def _dyadic(x: float) -> Value:
    return fmpq(*x.as_integer_ratio())


def _is_plain(c: Value) -> bool:
    return type(c) in RATIONAL and fmpq(4 * c).q == 1 and abs(c) <= 16
