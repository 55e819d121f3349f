"""Integrals in one variable: exact for the forms of `forms.py`, and else enclosed.

If f is analytic and at most M in the Bernstein ellipse ρ, Gauss–Legendre quadrature with n + 1 nodes on [-1, 1] errs by
at most 64 M / (15 (ρ² - 1) ρ^2n). Near a singular point or infinity, the germ of f gives the tail or shows divergence.
Arb's own integrator would do the first, but takes no matrices or jets and does not tell where it failed.
"""

from collections.abc import Callable, Iterator
from functools import lru_cache, reduce
from itertools import pairwise
from operator import add

from flint import acb, arb, fmpq

from formal.values import forms, limits
from formal.values.germs import Frame
from formal.values.jets import Jet
from formal.values.matrices import Matrix
from formal.values.numbers import (
    HALF,
    Complex,
    Extended,
    absolute,
    check_domain,
    compare,
    floor,
    of_ball,
    reciprocal,
)
from formal.values.objects import each_number
from formal.values.outcomes import Tie, TooLong, Undefined, Unknown, Value, now, spend
from formal.values.scales import TooNear

Function = Callable[[Value], Value]

_RHO = 4  # the ellipse around each piece: its half-axes are (ρ ± 1/ρ) / 2 times half the length
_DEGREES = (4, 8, 12, 16, 24, 32, 48, 64)


class Region(Extended):
    """A function that is analytic on a box of the complex plane, real on its real part, and has values in `ball`."""

    __slots__ = ("ball",)

    def __init__(self, ball: acb) -> None:
        if not ball.is_finite():
            raise Tie
        self.tag, self.ball = -2, ball

    def plus(self, other: "Region") -> "Region":
        return Region(self.ball + other.ball)

    def shifted(self, constant: Value) -> "Region":
        return Region(self.ball + constant)

    def times(self, other: "Region") -> "Region":
        return Region(self.ball * other.ball)

    def scaled(self, constant: Value) -> "Region":
        return Region(self.ball * constant)

    def reciprocal(self) -> "Region":
        return Region(1 / self.ball)

    def sign(self) -> int:
        if not (self.ball.real > 0 or self.ball.real < 0):
            raise Tie
        return 1 if self.ball.real > 0 else -1

    def floor(self) -> Value:
        return floor(self.ball.real)

    def apply(self, name: str) -> "Region":
        check_domain(name, self)  # on the real part, which keeps the box off the cuts along the real axis
        if name in ("atan", "asinh") and not abs(self.ball.imag) < 1:
            self.sign()
        return Region(of_ball(name, self.ball))


def _components(f: Function, y: Value) -> Value:
    """`f` of each real number that `y` is made of."""
    if isinstance(y, Matrix):
        return y.map(lambda entry: _components(f, entry))
    if isinstance(y, Jet):
        return Jet(y.tag, _components(f, y.value), {k: _components(f, d) for k, d in y.slopes.items()})
    if isinstance(y, Complex):
        return Complex(f(y.re), f(y.im))
    if isinstance(y, Extended) and not isinstance(y, Region):
        raise Unknown("an integral that depends on something else that varies")
    return f(y)


def _largest(measure: Function, y: Value) -> arb:
    found = [arb(0)]
    _components(lambda x: found.append(measure(x)) or 0, y)  # type: ignore[func-returns-value]
    return reduce(arb.max, found)


def _size(x: Value) -> arb:
    return (x.ball if isinstance(x, Region) else arb(x)).abs_upper()


def _times(c: Value, y: Value) -> Value:
    return each_number(lambda entry: c * entry, y)


@lru_cache(maxsize=64)
def _nodes(degree: int, bits: int) -> list[tuple[arb, arb]]:
    return [arb.legendre_p_root(degree, k, weight=True) for k in range(degree)]


def _quadrature(f: Function, low: Value, high: Value, goal: arb) -> Value:
    centre, half = arb(low + high) / 2, arb(high - low) / 2
    box = acb(centre + half * arb(0, (_RHO + 1 / _RHO) / 2), half * arb(0, (_RHO - 1 / _RHO) / 2))
    bound = f(Region(box))
    size = _largest(_size, bound)
    factors = ((n, abs(half) * 64 / (15 * (_RHO**2 - 1) * _RHO ** (2 * n - 2))) for n in _DEGREES)
    degree, factor = next((pair for pair in factors if pair[1] * size < goal), (0, 0))
    if not degree:
        raise Tie
    spend(4 * degree)
    terms = (_times(half * weight, f(centre + half * x)) for x, weight in _nodes(degree, now.run.bits))
    return reduce(add, terms) + _components(lambda y: arb(0, (factor * _size(y)).abs_upper()), bound)


def _enclosure(f: Function, low: Value, high: Value, goal: arb) -> Value:
    """The length times a ball that holds all values: enough for a short piece around a kink."""
    value = _times(high - low, f(arb(low).union(arb(high))))
    if not _largest(lambda y: arb(y).rad(), value) < goal:
        raise Tie
    return value


class _Singular(Exception):
    def __init__(self, place: Value) -> None:
        self.place = place


def _simplest(low: fmpq, high: fmpq) -> fmpq:
    """The rational of least denominator from `low` to `high`."""
    if low.ceil() <= high:
        return fmpq(low.ceil())
    return low.floor() + 1 / _simplest(1 / (high - low.floor()), 1 / (low - low.floor()))


def _pieces(f: Function, low: Value, high: Value, goal: arb, may_split: bool) -> Iterator[Value]:
    pending = [(low, high, 0)]
    while pending:
        a, b, depth = pending.pop()
        spend(16)
        for method in (_quadrature, _enclosure):
            try:
                yield method(f, a, b, goal)
                break
            except Tie:
                continue
        else:
            if depth == 24 and may_split:
                ends = arb(a).lower().fmpq(), arb(b).upper().fmpq()
                if (place := _simplest(*ends)).q < 100 and low < place < high:
                    raise _Singular(place)
            if depth > 40 + now.run.bits // 4:
                raise Unknown("an integrand with a singular point that we cannot place")
            middle = (a + b) * HALF
            middle = middle.mid() if type(middle) is arb and a < middle.mid() < b else middle
            pending += [(middle, b, depth + 1), (a, middle, depth + 1)]


def _end(f: Function, end: Value, inwards: int, reach: Value, goal: arb) -> tuple[Value, list[Value]]:
    """Where the regular part of the range begins, no further in than `reach`, and the integral up to there."""
    is_infinite = type(end) is float
    if not is_infinite:
        try:
            f(Region(acb(arb(end) + arb(0, 2.0**-60), arb(0, 2.0**-60))))
            return end, []
        except Tie:
            pass

    def place(x: Value) -> Value:
        return reach - inwards * x if is_infinite else end + inwards * reciprocal(x)

    def tail(start: int) -> Value:
        frame = Frame(start)
        x = frame.variable()
        y = f(place(x))
        if frame.oscillates and start > 512:
            raise TooNear  # the quadrature would have to follow every wave up to there
        return limits.tail(y if is_infinite else _times(reciprocal(x * x), y), frame)

    exponents = (3, 5, 7, 9, 12, 16, 24, 40) if is_infinite else (6, 9, 12, 24, 48)
    starts = [2**k for k in exponents if is_infinite or absolute(reach - end) * 2**k > 1]
    try:
        start, value = limits.best_tail(tail, starts, goal)
    except TooLong:
        raise
    except Unknown:
        if is_infinite:
            raise
        return end, []  # a kink there may still be enclosed
    return place(start), [value]


def _between(f: Function, low: Value, high: Value, goal: arb, splits: int = 6) -> Value:
    finite = [end for end in (low, high) if type(end) is not float]
    middle = (low + high) * HALF if len(finite) == 2 else sum(finite) + (type(high) is float) - (type(low) is float)
    (a, left), (b, right) = _end(f, low, 1, middle, goal), _end(f, high, -1, middle, goal)
    # Pieces that double in length keep a long range as cheap as a short one.
    far = [middle + side * 2**k for side in (-1, 1) for k in range(3, 40)] if len(finite) < 2 else []
    cuts = [a, *sorted(x for x in far if a < x < b), b]
    try:
        pieces = [piece for ends in pairwise(cuts) for piece in _pieces(f, *ends, goal, splits > 0)]
    except _Singular as singular:
        halves = (low, singular.place), (singular.place, high)
        pieces, left, right = [_between(f, *ends, goal, splits - 1) for ends in halves], [], []
    return reduce(add, left + pieces + right)


def numerically(f: Function, low: Value, high: Value) -> Value:
    """Whatever it encloses converges absolutely."""
    run = now.run
    if run.is_integrating:
        raise Unknown("one numerical integral inside another")
    if isinstance(low, Extended) or isinstance(high, Extended):
        if float in (type(low), type(high)):
            raise Unknown("the derivative of an improper integral")
        stops = run.stops
        value = numerically(lambda u: _times(high - low, f(low + (high - low) * u)), 0, 1)
        if run.stops > stops:
            raise Unknown("a stop-gradient in an integral whose bounds move")
        return value
    side = _direction(low, high)
    if side <= 0:
        return -numerically(f, high, low) if side else _times(0, f(low))
    try:
        run.is_integrating = True
        return _between(f, low, high, limits.tolerance(4) / 16)
    finally:
        run.is_integrating = False


def _direction(low: Value, high: Value) -> int:
    if float not in (type(low), type(high)):
        return compare(high, low)
    low, high = (end if type(end) is float else 0 for end in (low, high))
    if low == high:
        raise Unknown("a range at infinity")
    return 1 if low < high else -1


def integral(f: Function, low: Value, high: Value) -> Value:
    if float in (type(low), type(high)) and _direction(low, high) < 0:
        return -integral(f, high, low)
    (x,) = forms.indeterminates(1)
    ends = [None if type(end) is float else end for end in (low, high)]
    try:
        try:
            return each_number(lambda y: forms.over_interval(forms.terms_of(y, x), *ends), f(x))
        except forms.NotAForm:
            return numerically(f, low, high)
    except Undefined:
        if not _direction(low, high):
            raise Unknown("an integral over a single point, where its body is undefined") from None
        raise
