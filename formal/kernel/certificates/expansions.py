"""Expansions with rigorous remainders beside a point or towards infinity: Taylor models with a wider scale.

The variable is p + t, p - t or ±1/t, for 0 < t <= radius. An expansion is a sum of terms c · m(t), largest first. The
monomial (a, b, c, d) is exp(-a/t² - b/t) · t^c · log(1/t)^(-d), so a greater tuple is a smaller function. A coefficient
is exact, or else a ball that holds some function of t: that is how remainders, and sin(1/t), are kept.
"""

from math import factorial
from typing import Any

from flint import arb, arb_series, fmpq

from formal.kernel.certificates import constants
from formal.kernel.certificates.constants import PI, Number, Undecided, ball, is_zero, sign
from formal.kernel.certificates.primitives import primitive, rational
from formal.language.tree import Expr

Monomial = tuple[Any, Any, Any, Any]
Expansion = list[tuple[Monomial, Number]]

UNIT: Monomial = (0, 0, 0, 0)
_LOGARITHM: Monomial = (0, 0, 0, -1)
_EXPONENTIALS = {(0, 0, -2, 0): 0, (0, 0, -1, 0): 1, _LOGARITHM: 2}  # the place in a monomial that exp(m) fills
_HALF = fmpq(1, 2)
_LONGEST = 24  # well within the room that `precisely` gives to series


def _times(m: Monomial, n: Monomial, k: Number = 1) -> Monomial:
    """m · n^k."""
    return m[0] + k * n[0], m[1] + k * n[1], m[2] + k * n[2], m[3] + k * n[3]


def _plain(k: Number) -> Number:
    """An exponent, which must be exact; as an `int` if it can be, for speed."""
    if isinstance(k, arb):
        raise Undecided
    return int(k) if isinstance(k, fmpq) and k.q == 1 else k


def _constant(c: Number) -> Expansion:
    return [] if is_zero(c) else [(UNIT, c)]


def _scaled(u: Expansion, c: Number, m: Monomial = UNIT) -> Expansion:
    return [(_times(n, m), c * a) for n, a in u]


def _taylor(function: str, c: Number, count: int, k: Number = None) -> list[Number]:
    """The first Taylor coefficients of a function at c; `k` is the exponent of "pow"."""
    if function == "exp":
        value = constants.exp(c)
        return [value * fmpq(1, factorial(j)) for j in range(count)]
    if function in ("sin", "cos"):
        sine, cosine = constants.sin(c), constants.cos(c)
        cycle = sine, cosine, -sine, -cosine
        return [cycle[(j + (function == "cos")) % 4] * fmpq(1, factorial(j)) for j in range(count)]
    if function == "pow":
        found, inverse = [constants.power(c, k)], constants.power(c, -1)
        for j in range(1, count):
            found.append(found[-1] * inverse * (k - (j - 1)) * fmpq(1, j))
        return found
    if function == "gamma":
        return [constants.gamma(c), *(arb_series([ball(c), 1], prec=count).gamma()[j] for j in range(1, count))]
    if function == "log":
        slope = _taylor("pow", c, count, -1)
    elif function == "atan":  # (1 + x²) g = 1
        inverse = constants.power(1 + constants.power(c, 2), -1)
        slope = [inverse, -2 * c * inverse * inverse]
        while len(slope) < count:
            slope.append(-(2 * c * slope[-1] + slope[-2]) * inverse)
    else:  # the derivative of erf has g' = -2 x g
        slope = [2 * constants.power(PI, -_HALF) * constants.exp(-c * c)]
        for j in range(1, count):
            slope.append((c * slope[-1] + (slope[-2] if j > 1 else 0)) * fmpq(-2, j))
    return [getattr(constants, function)(c), *(slope[j - 1] * fmpq(1, j) for j in range(1, count))]


class Expander:
    """Expands primitive expressions to `length` terms, given the expansions of their variables."""

    def __init__(self, known: dict[Expr, Expansion], radius: fmpq = fmpq(1, 4), length: int = 1) -> None:  # noqa: B008
        if not 0 < radius <= fmpq(1, 4) or not 1 <= length <= _LONGEST:
            raise Undecided
        self.known, self.length = dict(known), length
        self.t = arb(radius)
        self.log = -self.t.log()
        self.ranges: dict[Monomial, arb] = {}

    def positive(self, f: Expr, strictly: bool) -> bool:
        try:
            u = self.expand(f)
            return bool(self._folded(u) > 0) if u else not strictly
        except Undecided:
            return False

    def expand(self, e: Expr) -> Expansion:
        if e not in self.known:
            try:
                self.known[e] = self._node(e, *map(self.expand, e.args))
            except Undecided:
                if e.op != "div" or e.args[1].op != "add" or e.args[1].args[1].op != "exp":
                    raise
                self.known[e] = self._sigmoid(e.args[0], e.args[1].args[0], e.args[1].args[1].body)
        return self.known[e]

    def _sigmoid(self, a: Expr, b: Expr, u: Expr) -> Expansion:
        """a / (b + exp(u)), where the exponential may outgrow the scale while its reciprocal can still be bounded."""
        small = self._exp(_scaled(self.expand(u), -1))
        below = self._collected(_constant(1) + self._product(self.expand(b), small))
        return self._product(self._product(self.expand(a), small), self._power(below, -1))

    def _node(self, e: Expr, u: Expansion = [], v: Expansion = []) -> Expansion:  # noqa: B006
        match e.op:
            case "num":
                return _constant(rational(e.data))
            case "pi":
                return _constant(PI)
            case "neg":
                return _scaled(u, -1)
            case "add" | "sub":
                return self._collected(u + (v if e.op == "add" else _scaled(v, -1)))
            case "mul" | "div":
                return self._product(u, v if e.op == "mul" else self._power(v, -1))
            case "pow":
                if not v:
                    return _constant(1)
                if len(v) == 1 and v[0][0] == UNIT and not isinstance(v[0][1], arb):
                    return self._power(u, _plain(v[0][1]))
                return self._exp(self._product(v, self._log(u)))
            case "exp":
                return self._exp(u)
            case "log":
                return self._log(u)
            case "sin" | "cos" | "atan" | "erf" if u and u[0][0] < UNIT:
                return self._at_infinity(e.op, u)
            case "sin" | "cos" | "atan" | "erf" | "gamma":
                return self._composed(e.op, u)
        raise Undecided

    def _range(self, m: Monomial) -> arb:
        """The values of a monomial that tends to 0, once it is shown to increase with t.

        t · (log m)' is the sum of the four slopes below. As t falls, each shrinks in ratio to those before it.
        """
        if m not in self.ranges:
            a, b, c, d = map(ball, m)
            slopes = [2 * a / self.t**2, b / self.t, c, d / self.log]
            first = next(j for j, k in enumerate(m) if k != 0)
            if not slopes[first] + sum(slope.min(0) for slope in slopes[first + 1 :]) > 0:
                raise Undecided
            self.ranges[m] = (-a / self.t**2 - b / self.t - c * self.log - d * self.log.log()).exp().union(0)
        return self.ranges[m]

    def _folded(self, u: Expansion) -> arb:
        """A ball that holds u divided by its first monomial."""
        return sum((ball(c) * self._range(_times(m, u[0][0], -1)) for m, c in u[1:]), ball(u[0][1]))

    def _collected(self, terms: Expansion) -> Expansion:
        sums: dict[Monomial, Number] = {}
        for m, c in terms:
            sums[m] = sums[m] + c if m in sums else c
        u = sorted(((m, c) for m, c in sums.items() if not is_zero(c)), key=lambda term: term[0])
        # Nothing after a coefficient of unknown sign can decide a sign, so it joins that remainder.
        end = next(
            (j for j, (_, c) in enumerate(u[: self.length]) if isinstance(c, arb) and c.contains(0)), self.length
        )
        return [*u[:end], (u[end][0], self._folded(u[end:]))] if len(u) > end + 1 else u

    def _product(self, u: Expansion, v: Expansion) -> Expansion:
        return self._collected([(_times(m, n), a * b) for m, a in u for n, b in v])

    def _composed(self, function: str, u: Expansion, k: Number = None) -> Expansion:
        """A function of a bounded expansion c + s, by Taylor's theorem at c with Lagrange's remainder."""
        if u and u[0][0] < UNIT:
            raise Undecided
        c, small = (u[0][1], u[1:]) if u and u[0][0] == UNIT else (0, u)
        if not small:
            return _constant(_taylor(function, c, 1, k)[0])
        between = ball(c) + self._folded(small) * self._range(small[0][0])
        result = _constant(_taylor(function, between, self.length + 2, k)[-1])
        if result and not ball(result[0][1]).is_finite():
            raise Undecided
        for coefficient in reversed(_taylor(function, c, self.length + 1, k)):
            result = self._collected(_constant(coefficient) + self._product(result, small))
        return result

    def _power(self, u: Expansion, k: Number) -> Expansion:
        if not u:
            if sign(k) > 0:
                return []
            raise Undecided
        if isinstance(k, int) and 0 < k <= 16 and len(u) > 1:
            half = u if k < 4 else self._power(u, k // 2)
            square = self._product(half, half) if k > 1 else _constant(1)
            return self._product(square, u) if k % 2 else square
        m, c = u[0]
        if k == 2 and isinstance(c, arb):
            return [(_times(m, m), (c.abs_lower() * c.abs_lower()).union(c.abs_upper() * c.abs_upper()))]
        bounded = self._composed("pow", _scaled(u, 1, _times(UNIT, m, -1)), k)
        a, b, c, d = map(_plain, _times(UNIT, m, k))
        return _scaled(bounded, 1, (a, b, c, d))

    def _exp(self, u: Expansion) -> Expansion:
        exponents: list[Number] = [0, 0, 0, 0]
        large = [(m, c) for m, c in u if m < UNIT]
        if any(m not in _EXPONENTIALS or isinstance(c, arb) for m, c in large):
            # If u < -1/t, the value is at least known to lie below exp(-1/t).
            excess = self._collected([*u, ((0, 0, -1, 0), 1)])
            if excess and self._folded(excess) < 0:
                return [((0, 1, 0, 0), arb(0).union(1))]
            raise Undecided
        for m, c in large:
            exponents[_EXPONENTIALS[m]] = _plain(-c)
        return _scaled(self._composed("exp", u[len(large) :]), 1, (exponents[0], exponents[1], exponents[2], 0))

    def _log(self, u: Expansion) -> Expansion:
        if not u or u[0][0][3] != 0:
            raise Undecided
        m = u[0][0]
        large = [(n, -m[place]) for n, place in _EXPONENTIALS.items()]
        return self._collected(large + self._composed("log", _scaled(u, 1, _times(UNIT, m, -1))))

    def _at_infinity(self, function: str, u: Expansion) -> Expansion:
        if function in ("sin", "cos"):
            return _constant(arb(0, 1))
        side, inverse = sign(self._folded(u)), self._power(u, -1)
        if function == "atan":
            return self._collected(_constant(PI * fmpq(side, 2)) + _scaled(self._composed("atan", inverse), -1))
        # The asymptotic series of erfc errs by at most its first omitted term, and has that term's sign (DLMF 7.12.1).
        step, series = self._product(inverse, inverse), _constant(arb(0).union(1))
        for j in range(self.length, 0, -1):
            series = self._collected(_constant(1) + _scaled(self._product(series, step), fmpq(1 - 2 * j, 2)))
        tail = self._product(self._product(self._exp(_scaled(self._product(u, u), -1)), inverse), series)
        return self._collected(_constant(side) + _scaled(tail, -constants.power(PI, -_HALF)))


def value(e: Expr, point: dict[Expr, Number] | None = None) -> Number:
    """A readable expression at a point: exact if it can be, else a ball."""
    u = Expander({x: _constant(c) for x, c in (point or {}).items()}).expand(primitive(e))
    return u[0][1] if u else fmpq(0)


def beside(point: Expr, side: int) -> Expansion:
    """The variable to the right (1) or left (-1) of a point, or at it (0); or on its way to an infinite one."""
    if point.op == "inf":
        return [((0, 0, -1, 0), point.data)]
    return _constant(value(point)) + ([((0, 0, 1, 0), side)] if side else [])
