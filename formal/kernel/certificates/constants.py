"""Real constants in a form that can tell when they cancel: rationals, sums of products of atoms such as π, and balls.

A ball can show that a number is positive, but never that it is 0, and that is what a point of equality needs. Only
identities are applied here, so a constant that is called zero is zero; one that is not recognised stays undecided.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, cached_property
from math import prod
from typing import Any

from flint import arb, ctx, fmpq

Number = Any  # int, fmpq or Constant, which are exact; or arb
Atom = tuple[str, Any]  # ("pi", None), ("exp", product), ("base", nonzero number), or (function, exact argument)
Product = frozenset[tuple[Atom, fmpq]]  # an exponent is fractional only on a positive atom

_BITS = 192
_LONGEST = 24  # a sum of more terms gives way to its ball


class Undecided(Exception):
    """The arithmetic cannot tell: the cell is too wide, the order too low, or the expression undefined in it."""


@contextmanager
def precisely() -> Iterator[None]:
    """The precision, and the room for series, with which enclosures are computed."""
    saved = ctx.prec, ctx.cap
    try:
        ctx.prec, ctx.cap = _BITS, 32
        yield
    finally:
        ctx.prec, ctx.cap = saved


class Constant:
    """A sum of rational multiples of products of powers of atoms, which is not plainly rational."""

    def __init__(self, terms: dict[Product, fmpq]) -> None:
        self.terms = terms

    @cached_property
    def ball(self) -> arb:
        return sum(q * prod(_raised(_enclose(atom), k) for atom, k in product) for product, q in self.terms.items())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Constant) and self.terms == other.terms

    def __hash__(self) -> int:
        return hash(frozenset(self.terms.items()))

    def __lt__(self, other: Number) -> bool:
        return _apart(self, other) < 0

    def __gt__(self, other: Number) -> bool:
        return _apart(self, other) > 0

    def __add__(self, other: Number) -> Number:
        if isinstance(other, arb):
            return self.ball + other
        terms = dict(self.terms)
        for product, q in _terms(other).items():
            terms[product] = terms.get(product, 0) + q
        return _sum(terms)

    def __mul__(self, other: Number) -> Number:
        if isinstance(other, arb):
            return self.ball * other
        if not isinstance(other, Constant):
            return _sum({product: q * other for product, q in self.terms.items()})
        return sum(_term(p * q, *a, *b) for a, p in self.terms.items() for b, q in other.terms.items())

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Number:
        return self * -1

    def __sub__(self, other: Number) -> Number:
        return self + -other

    def __rsub__(self, other: Number) -> Number:
        return -self + other


def _terms(x: Number) -> dict[Product, fmpq]:
    return x.terms if isinstance(x, Constant) else {frozenset(): fmpq(x)}


def _sum(terms: dict[Product, fmpq]) -> Number:
    terms = {product: q for product, q in terms.items() if q}
    if not any(terms):
        return terms.get(frozenset(), fmpq(0))
    return Constant(terms) if len(terms) <= _LONGEST else Constant(terms).ball


def _term(q: Number, *factors: tuple[Atom, Number]) -> Number:
    exponents: dict[Atom, fmpq] = {}
    for atom, k in factors:
        exponents[atom] = exponents.get(atom, fmpq(0)) + k
    for atom, k in exponents.items():
        if atom[0] == "base" and not isinstance(atom[1], Constant):
            q, exponents[atom] = q * fmpq(atom[1]) ** int(k.floor()), k - k.floor()
    return _sum({frozenset((atom, k) for atom, k in exponents.items() if k): fmpq(q)})


def _enclose(atom: Atom) -> arb:
    name, argument = atom
    if name == "pi":
        return arb.pi()
    if name == "exp":
        return ball(_term(1, *argument)).exp()
    return ball(argument) if name == "base" else getattr(ball(argument), name)()


def _raised(x: arb, k: Number) -> arb:
    if isinstance(k, int | fmpq) and k.denominator == 1 and x.contains(0) and 0 <= k <= 64:
        return prod([x] * int(k), start=arb(1))  # Arb's power of such a ball is indeterminate
    return x ** ball(k)


PI = _term(1, (("pi", None), 1))


def ball(x: Number) -> arb:
    return x.ball if isinstance(x, Constant) else arb(x)


def as_rational(x: arb) -> fmpq:
    """The middle of a ball, if it can be written down."""
    if not x.is_finite() or abs(x.mid().man_exp()[1]) > 4000:
        raise Undecided
    return x.mid().fmpq()


def is_zero(x: Number) -> bool:
    """True only if `x` is 0. Denominators are cleared and whole powers of sums multiplied out, one sum at a time."""
    if not isinstance(x, Constant):
        return bool(x == 0)
    if not x.ball.contains(0):
        return False
    atom = next((a for product in x.terms for a, k in product if a[0] == "base" and k.floor()), None)
    if atom is None:
        return False
    wholes = {product: int(dict(product).get(atom, fmpq(0)).floor()) for product in x.terms}
    least = min(wholes.values())
    return is_zero(sum(_term(x.terms[p], *p, (atom, -k)) * prod([atom[1]] * (k - least)) for p, k in wholes.items()))


def sign(x: Number) -> int:
    value = x.ball if isinstance(x, Constant) else x
    if value > 0 or value < 0:
        return 1 if value > 0 else -1
    if is_zero(x):
        return 0
    raise Undecided


def _apart(x: Number, y: Number) -> int:
    """The order of two numbers that are written differently, which must not be equal."""
    order = sign(x - y)
    if not order and x != y:
        raise Undecided
    return order


def _factors(x: Number) -> list[tuple[Atom, Number]]:
    """The positive `x` as a product of powers of positive atoms."""
    (product, q), *others = _terms(x).items()
    if others or not all(_enclose(atom) > 0 for atom, _ in product):
        return [(("base", x), 1)]
    primes = [
        (("base", fmpq(p)), side * k)
        for n, side in ((q.p, 1), (q.q, -1))
        for p, k in (n.factor() if n.bit_length() < 64 else [(n, 1)])
    ]
    return [*product, *primes]


def power(x: Number, k: Number) -> Number:
    """x^k, for x > 0 unless k is an integer."""
    if not isinstance(k, int | fmpq):
        return exp(k * log(x))
    if isinstance(x, arb) or abs(k) > 4096:
        if k.denominator != 1 and not ball(x) > 0:
            raise Undecided
        return _raised(ball(x), k)
    if k.denominator != 1:
        if sign(x) <= 0:
            raise Undecided
        return _term(1, *((atom, j * k) for atom, j in _factors(x)))
    if k < 0 and not sign(x):
        raise Undecided
    (product, q), *others = _terms(x).items()
    if others:
        return prod([x] * int(k)) if k >= 0 else _term(1, (("base", x), k))
    if q.height_bits() * abs(k) > 2**16:
        return _raised(ball(x), k)
    return _term(q ** int(k), *((atom, j * k) for atom, j in product))


def exp(x: Number) -> Number:
    if isinstance(x, arb):
        return x.exp()
    result = fmpq(1)
    for product, q in _terms(x).items():
        atom, k = next(iter(product)) if len(product) == 1 else (("", None), 0)
        result *= power(atom[1], q) if atom[0] == "log" and k == 1 else _term(1, (("exp", product), q))
    return result


def log(x: Number) -> Number:
    if sign(x) <= 0:
        raise Undecided
    if isinstance(x, arb):
        return x.log()
    total = fmpq(0)
    for atom, k in _factors(x):
        inner = atom[1] if atom[0] == "base" else _term(1, (atom, 1))
        total += _term(k, *atom[1]) if atom[0] == "exp" else _term(k, (("log", inner), 1))
    return total


@cache
def _sine(twelfths: int) -> Number:
    """sin(twelfths · π/12)."""
    k = twelfths % 24
    if k > 6:
        return -_sine(k - 12) if k >= 12 else _sine(12 - k)
    two, three, six = (power(fmpq(n), fmpq(1, 2)) for n in (2, 3, 6))
    return (0, six - two, 2, 2 * two, 2 * three, six + two, 4)[k] * fmpq(1, 4)


def _twelfths(angle: Number) -> int | None:
    k = angle * power(PI, -1) * 12
    return int(k) if isinstance(k, fmpq) and k.q == 1 else None


def _applied(name: str, x: Number) -> Number:
    return getattr(x, name)() if isinstance(x, arb) else _term(1, ((name, x), 1))


def sin(x: Number) -> Number:
    k = _twelfths(x)
    return _applied("sin", x) if k is None else _sine(k)


def cos(x: Number) -> Number:
    k = _twelfths(x)
    return _applied("cos", x) if k is None else _sine(k + 6)


def atan(x: Number) -> Number:
    if not isinstance(x, arb):
        k = (ball(x).atan() * 12 / arb.pi()).unique_fmpz()
        if k is not None and abs(k) < 6 and is_zero(_sine(int(k)) - x * _sine(int(k) + 6)):
            return PI * fmpq(k, 12)
    return _applied("atan", x)


def erf(x: Number) -> Number:
    return fmpq(0) if is_zero(x) else _applied("erf", x)


def gamma(x: Number) -> Number:
    """Γ(x), for x > 0."""
    if sign(x) <= 0:
        raise Undecided
    if isinstance(x, int | fmpq) and x.denominator <= 2 and x <= 64:
        return 1 if x == 1 else power(PI, fmpq(1, 2)) if 2 * x == 1 else (x - 1) * gamma(x - 1)
    return _applied("gamma", x)
