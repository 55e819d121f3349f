"""Functions of a large X, as a few leading terms and a bound on the rest that holds from a stated start on.

They give limits, derivatives at kinks, and the tails of series and integrals. Every decision about a germ holds for
all X from the start on, so a body that evaluates to a germ is defined and enclosed there.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cmp_to_key

from flint import arb, fmpq

from formal.values.jets import Jet, split
from formal.values.numbers import (
    HALF,
    RATIONAL,
    Extended,
    apply,
    binomial,
    check_domain,
    divide,
    floor,
    integer_power,
    is_exactly_zero,
    new_tag,
    power,
    reciprocal,
    sign,
)
from formal.values.outcomes import Tie, Unknown, Value, now, spend
from formal.values.scales import ONE, Scale, TooNear

Term = tuple[Scale, Value]


@dataclass
class Frame:
    """What the germs of one variable share."""

    start: int
    is_whole: bool = False  # X takes integer values only
    is_derivative: bool = False  # X serves a derivative, to which `sg` would have to be constant
    is_sided: bool = False  # something was decided that may be different for -X
    oscillates: bool = False
    tag: int = field(default_factory=new_tag)
    length: int = field(default_factory=lambda: 6 if now.run.lenient else min(16, 3 + now.run.bits // 32))

    def variable(self) -> "Germ":
        return Germ(self, [(Scale(1), 1)], None)

    def bound(self, terms: list[Term]) -> Term:
        """The largest scale, and a ball that holds the sum of the terms divided by it."""
        top = max(terms, key=_BY_SCALE)[0]
        return top, sum(c * (1 if scale is top else scale.over(top).range_from(self.start)) for scale, c in terms)

    def germ(self, terms: list[Term], rests: list[Term]) -> Value:
        """The sum of `terms`, whose coefficients are constants, and of `rests`, whose balls hold values that vary."""
        spend(len(terms) + len(rests))
        merged: list[Term] = []
        for scale, c in sorted(terms, key=_BY_SCALE, reverse=True):
            if merged and not merged[-1][0].compare(scale):
                c += merged.pop()[1]
            merged.append((scale, c))
        merged = [term for term in merged if not _vanishes(term[1])]
        kept = merged[: self.length]
        if rests:
            top = max(rests, key=_BY_SCALE)[0]
            kept = [term for term in kept if term[0].compare(top) > 0]
        rests = rests + merged[len(kept) :]
        if not rests and all(not scale.trend for scale, _ in kept):
            return sum(c for _, c in kept)
        return Germ(self, kept, self.bound(rests) if rests else None)

    def varying(self, ball: Value, scale: Scale = ONE) -> "Germ":
        return Germ(self, [], (scale, arb(ball)))


_BY_SCALE = cmp_to_key(lambda s, t: s[0].compare(t[0]))  # type: ignore[index]


def _vanishes(c: Value) -> bool:
    try:
        return sign(c) == 0
    except Tie:
        return False


def _plain(constant: Value) -> Value:
    if isinstance(constant, Extended):
        raise Unknown("a limit that depends on something else that varies")
    return constant


class Germ(Extended):
    __slots__ = ("frame", "rest", "terms")

    def __init__(self, frame: Frame, terms: list[Term], rest: Term | None) -> None:
        self.tag, self.frame, self.terms, self.rest = frame.tag, frame, terms, rest

    @property
    def rests(self) -> list[Term]:
        return [self.rest] if self.rest else []

    @property
    def scale(self) -> Scale:
        return (self.terms or self.rests)[0][0]

    def bound(self) -> Term:
        return self.frame.bound(self.terms + self.rests)

    def range(self) -> arb:
        """A ball that holds all values of a germ that does not grow."""
        scale, ball = self.bound()
        return arb(ball) * scale.range_from(self.frame.start)

    def plus(self, other: "Germ") -> Value:
        return self.frame.germ(self.terms + other.terms, self.rests + other.rests)

    def shifted(self, constant: Value) -> Value:
        return (
            self if is_exactly_zero(constant) else self.frame.germ([*self.terms, (ONE, _plain(constant))], self.rests)
        )

    def times(self, other: "Germ") -> Value:
        def products(left: list[Term], right: list[Term]) -> list[Term]:
            return [(s.times(t), a * b) for s, a in left for t, b in right]

        rests = products(self.rests, [other.bound()] if self.rest else [])
        rests += products([self.frame.bound(self.terms)] if self.terms and other.rest else [], other.rests)
        return self.frame.germ(products(self.terms, other.terms), rests)

    def scaled(self, constant: Value) -> Value:
        if _vanishes(_plain(constant)):
            return 0
        return Germ(
            self.frame,
            [(s, c * constant) for s, c in self.terms],
            self.rest and (self.rest[0], self.rest[1] * constant),
        )

    def _side(self) -> int:
        ball = self.bound()[1]
        if not (ball > 0 or ball < 0):
            raise TooNear
        return 1 if ball > 0 else -1

    def sign(self) -> int:
        self.frame.is_sided |= bool(self.scale.trend)
        return self._side()

    def is_zero(self) -> bool:
        return not self._side()

    def stopped(self) -> Value:
        if self.frame.is_derivative:
            raise Unknown("a stop-gradient or the type of a parameter, at a kink")
        return self

    def is_whole(self) -> bool:
        def is_integer(x: Value) -> bool:
            return type(x) in RATIONAL and x == floor(x)

        powers = all(s == Scale(s.p) and s.p >= 0 and is_integer(s.p) and is_integer(c) for s, c in self.terms)
        return self.frame.is_whole and not self.rest and powers

    def parity(self) -> int:
        if not self.is_whole() or any(scale.trend and floor(c) % 2 for scale, c in self.terms):
            raise Unknown("a sign that alternates")
        return int(sum(floor(c) for _, c in self.terms) % 2)

    def floor(self) -> Value:
        self.frame.is_sided = True
        if self.scale.trend > 0:
            return self if self.is_whole() else self - self.frame.varying(arb(HALF, HALF))
        nearest = floor(self.range().mid() + HALF)
        if not abs(self.range() - nearest) < 1:
            raise TooNear
        return nearest - (sign(self - nearest) < 0)

    def _factored(self) -> tuple[Value, Scale, Value]:
        """c, m and a small s, where this is c m (1 + s)."""
        scale, c = self.terms[0]
        others = [[(s.over(scale), divide(a, c)) for s, a in terms] for terms in (self.terms[1:], self.rests)]
        return c, scale, self.frame.germ(*others)

    def reciprocal(self) -> Value:
        return self.root(-1)

    def root(self, exponent: Value) -> Value:
        if type(exponent) not in RATIONAL:
            return super().root(exponent)
        self._side()
        if not self.terms and self.rest:
            return self.frame.varying(power(self.rest[1], exponent), self.rest[0].power(exponent))
        c, scale, small = self._factored()
        series = _taylor(small, 1, lambda x, k: binomial(exponent, k) * power(x, exponent - k))
        return self.frame.germ([(scale.power(exponent), power(c, exponent))], []) * series

    def apply(self, name: str) -> Value:
        check_domain(name, self)
        self.frame.is_sided |= self.scale.trend > 0
        if name in _IN_GENERAL:
            return _IN_GENERAL[name](self)
        if self.scale.trend > 0:
            if name not in _FAR_OUT:
                raise Unknown(f"{name} far out")
            return _FAR_OUT[name](self)
        if not self.terms and not self.scale.trend:
            return self.frame.varying(apply(name, self.range()))
        centre = sum(c for scale, c in self.terms if not scale.trend)
        if name == "gamma" and sign(centre) <= 0:
            return divide(apply(name, self + 1), self)
        return _taylor(self._below(ONE), centre, lambda x, k: _coefficient(name, x, k), name not in ("sin", "cos"))

    def _below(self, scale: Scale) -> Value:
        return self.frame.germ([term for term in self.terms if term[0].compare(scale) < 0], self.rests)


def _taylor(small: Value, centre: Value, coefficient: Callable[[Value, int], Value], is_dear: bool = False) -> Value:
    """f(centre + small), from the Taylor coefficients of f, with Lagrange's remainder."""
    if not isinstance(small, Germ):
        return coefficient(centre, 0)
    order = min(small.frame.length, 5) if is_dear else small.frame.length
    try:
        last = arb(coefficient((centre + small.range()).union(arb(centre)), order))
    except Tie:
        raise TooNear from None
    if not last.is_finite():
        raise TooNear
    total: Value = small.frame.varying(last)
    for k in reversed(range(order)):
        total = total * small + coefficient(centre, k)
    return total


def _coefficient(name: str, x: Value, k: int) -> Value:
    if name in ("sin", "cos"):
        turns = k + (name == "cos")
        value = apply("cos" if turns % 2 else "sin", x) * (-1 if turns % 4 > 1 else 1)
    else:
        tags = [new_tag() for _ in range(k)]
        for tag in tags:
            x = Jet(tag, x, {0: 1})
        value = apply(name, x)
        for tag in reversed(tags):
            value = split(value, tag)[1].get(0, 0)
    return value * fmpq(1, math.factorial(k))


def _exponential(x: Germ) -> Value:
    frame = x.frame
    if x.rest and x.rest[0].trend >= 0:
        scale, ball = x.rest
        known = apply("exp", frame.germ(x.terms, []))
        if not scale.trend:
            return known * frame.varying(apply("exp", ball))
        return known * frame.varying(arb(HALF, HALF), _exponential_of(scale, ball.upper().fmpq()))
    whole = ONE
    for scale, c in x.terms:
        if scale.rates and scale.trend > 0 and x.sign() < 0:
            # exp(-y) is below 1 / y^8 times its greatest value, 8^8 / e^8.
            return frame.varying(arb(2815, 2815)) * integer_power(x, -8)
        whole = whole.times(_exponential_of(scale, c)) if scale.trend > 0 else whole
    centre = sum(c for scale, c in x.terms if not scale.trend)
    series = _taylor(x._below(ONE), 0, lambda y, k: apply("exp", y) * fmpq(1, math.factorial(k)))
    return frame.germ([(whole, apply("exp", centre))], []) * series


def _exponential_of(scale: Scale, c: Value) -> Scale:
    if is_exactly_zero(c):
        return ONE
    if scale == Scale(0, 1) and type(c) in RATIONAL:
        return Scale(c)
    if scale.rates or scale <= Scale(0, 1):
        raise Unknown("a rate of growth that we cannot write")
    return Scale(0, 0, ((scale.p, scale.q, c),))


def _logarithm(x: Germ) -> Value:
    frame, scale = x.frame, x.scale
    terms = [*((Scale(r, s), a) for r, s, a in scale.rates), (Scale(0, 1), scale.p)]
    # 0 < log log X < √(log X)
    rests = [(Scale(0, HALF), scale.q * arb(HALF, HALF))] if scale.q else []
    if not x.terms:
        return frame.germ(terms, [*rests, (ONE, arb(apply("log", x.bound()[1])))])
    c, _, small = x._factored()
    series = _taylor(small, 1, lambda y, k: -integer_power(-y, -k) * fmpq(1, k) if k else apply("log", y))
    return frame.germ(terms, rests) + apply("log", c) + series


def _gamma_far_out(x: Germ) -> Value:
    """Stirling's series, whose error is less than the first term left out."""
    if x.sign() < 0:
        raise Unknown("gamma far to the left")
    u = reciprocal(x)
    rest = u * (fmpq(1, 12) + u * u * (fmpq(-1, 360) + u * u * x.frame.varying(arb(0).union(arb(fmpq(1, 1260))))))
    return apply("exp", (x - HALF) * apply("log", x) - x + rest) * (2 * arb.pi()).sqrt()


def _erf_far_out(x: Germ) -> Value:
    """erfc(y) lies between exp(-y²) / (y √π) and that times 1 - 1 / (2y²)."""
    side, u = x.sign(), reciprocal(x * x.sign())
    factor = 1 - u * u * x.frame.varying(arb(HALF / 2, HALF / 2))
    return side * (1 - apply("exp", -x * x) * u * factor * (1 / arb.const_sqrt_pi()))


def _wave(x: Germ) -> Value:
    x.frame.oscillates = True
    return x.frame.varying(arb(0, 1))


def _inverse_sinh(x: Germ) -> Value:
    side = x.sign() if x.scale.trend > 0 else 1
    return side * apply("log", side * x + apply("sqrt", x * x + 1))


_IN_GENERAL: dict[str, Callable[[Germ], Value]] = {
    "exp": _exponential,
    "log": _logarithm,
    "sqrt": lambda x: x.root(HALF),
    "tan": lambda x: divide(apply("sin", x), apply("cos", x)),
    "sinh": lambda x: HALF * (apply("exp", x) - apply("exp", -x)),
    "cosh": lambda x: HALF * (apply("exp", x) + apply("exp", -x)),
    "tanh": lambda x: 1 - 2 * reciprocal(apply("exp", 2 * x) + 1),
    "asin": lambda x: apply("atan", divide(x, apply("sqrt", 1 - x * x))),
    "acos": lambda x: 2 * apply("atan", apply("sqrt", divide(1 - x, 1 + x))),
    "asinh": _inverse_sinh,
    "acosh": lambda x: apply("log", x + apply("sqrt", x * x - 1)),
    "atanh": lambda x: HALF * apply("log", divide(1 + x, 1 - x)),
}
_FAR_OUT: dict[str, Callable[[Germ], Value]] = {
    **dict.fromkeys(("sin", "cos"), _wave),
    "atan": lambda x: x.sign() * arb.pi() / 2 - apply("atan", reciprocal(x)),
    "erf": _erf_far_out,
    "gamma": _gamma_far_out,
}
