"""Partial fractions over the real numbers, with coefficients that may hold parameters."""

from fractions import Fraction
from itertools import zip_longest
from math import gcd
from typing import NamedTuple

from flint import fmpz_poly

from formal.language.build import build
from formal.language.tree import ONE, PI, ZERO, Expr, num
from formal.methods.calculus.context import Context
from formal.methods.calculus.forms.polynomials import Ring, from_coefficients, is_rational_in
from formal.symbolic.folding import minus, negative, plus, power, product, quotient, total
from formal.symbolic.series import Stuck

Coefficients = list[Expr]  # from the constant one up


class Pole(NamedTuple):
    """weight / (x + shift)^order"""

    weight: Expr
    shift: Expr
    order: int


class Hump(NamedTuple):
    """(odd * (x + shift) + even) / ((x + shift)^2 + width^2)^order, with a positive width."""

    odd: Expr
    even: Expr
    shift: Expr
    width: Expr
    order: int


class PartialFractions(NamedTuple):
    polynomial: Coefficients
    poles: list[Pole]
    humps: list[Hump]

    def terms(self, x: Expr) -> list[Expr]:
        poles = [quotient(p.weight, power(plus(x, p.shift), p.order)) for p in self.poles]
        humps = [
            quotient(plus(product(h.odd, u), h.even), power(u**2 + power(h.width, 2), h.order))
            for h in self.humps
            for u in [plus(x, h.shift)]
        ]
        return [term for term in (from_coefficients(self.polynomial, x), *poles, *humps) if term is not ZERO]


def partial_fractions(e: Expr, x: Expr, context: Context) -> PartialFractions:
    """The rational function `e`, taken apart. Each division by a coefficient is first shown to be allowed."""
    if not is_rational_in(e, x):
        raise Stuck
    field, ring = _Field(context), Ring(e)
    top, bottom = ring.fraction(e)
    content, irreducibles = ring.factors(bottom)
    scale, factors = num(content), dict[tuple[Expr, ...], int]()
    for irreducible, order in irreducibles:
        cs = [context.simplify(ring.expanded(c)) for c in ring.coefficients(irreducible, x)]
        while len(cs) > 1 and context.is_zero(cs[-1]):
            cs.pop()
        scale = product(scale, power(cs[-1], order))
        for factor in field.real_factors(field.scaled(cs, quotient(1, cs[-1]))):
            factors[tuple(factor)] = factors.get(tuple(factor), 0) + order
    numerator = field.scaled([ring.expanded(c) for c in ring.coefficients(top, x)], quotient(1, scale))
    poles, humps = [], []
    while factors:
        key, highest = factors.popitem()
        factor, rest = list(key), [ONE]
        for other, order in factors.items():
            for _ in range(order):
                rest = field.times(rest, list(other))
        inverse = field.inverse(rest, factor)
        for order in range(highest, 0, -1):
            part = field.divide(field.times(field.divide(numerator, factor)[1], inverse), factor)[1]
            numerator = field.divide(field.minus(numerator, field.times(part, rest)), factor)[0]
            if len(factor) == 2 and part[0] is not ZERO:
                poles.append(Pole(part[0], factor[0], order))
            elif len(factor) == 3 and part != [ZERO, ZERO]:
                shift = context.simplify(factor[1] / 2)
                width = context.simplify(build("sqrt", context.simplify(factor[0] - shift**2)))
                humps.append(Hump(part[1], context.simplify(part[0] - part[1] * shift), shift, width, order))
    while numerator and numerator[-1] is ZERO:
        numerator.pop()
    return PartialFractions(numerator, poles, humps)


class _Field:
    """Polynomials in one variable over the parameters."""

    def __init__(self, context: Context) -> None:
        self.context, self.tidy = context, context.simplify

    def scaled(self, p: Coefficients, c: Expr) -> Coefficients:
        return [self.tidy(product(a, c)) for a in p]

    def minus(self, p: Coefficients, q: Coefficients) -> Coefficients:
        return [self.tidy(minus(a, b)) for a, b in zip_longest(p, q, fillvalue=ZERO)]

    def times(self, p: Coefficients, q: Coefficients) -> Coefficients:
        return [
            self.tidy(total(product(a, q[k - j]) for j, a in enumerate(p) if 0 <= k - j < len(q)))
            for k in range(len(p) + len(q) - 1)
        ]

    def divide(self, p: Coefficients, monic: Coefficients) -> tuple[Coefficients, Coefficients]:
        degree = len(monic) - 1
        rest, result = [*p, *[ZERO] * (degree - len(p))], list[Expr]()
        while len(rest) > degree:
            result.insert(0, rest.pop())
            rest[-degree:] = self.minus(rest[-degree:], [product(result[0], c) for c in monic[:-1]])
        return result, rest

    def inverse(self, p: Coefficients, factor: Coefficients) -> Coefficients:
        """The inverse of `p` modulo a monic factor of degree 1 or 2."""
        b, a = (*self.divide(p, factor)[1], ZERO)[:2]
        linear = len(factor) == 2
        norm = b if linear else b * b - a * b * factor[1] + a * a * factor[0]
        if self.context.is_zero(norm):
            raise Stuck
        return self.scaled([ONE] if linear else [b - a * factor[1], -a], quotient(1, self.tidy(norm)))

    def root(self, e: Expr, degree: int = 2) -> Expr:
        return self.tidy(power(self.tidy(e), Fraction(1, degree)))

    def real_factors(self, p: Coefficients) -> list[Coefficients]:
        """Monic factors that are linear, or quadratic without real roots."""
        degree = len(p) - 1
        if degree < 2:
            return [p] * degree
        if degree == 2:
            return [[negative(root), ONE] for root in self.quadratic_roots(p)] or [p]
        if all(c.value is not None and c.value.denominator == 1 for c in p):
            order = int(fmpz_poly([int(c.data) for c in p]).is_cyclotomic())
            if order:
                return [
                    self.circle(ONE, Fraction(2 * j, order)) for j in range(1, (order + 1) // 2) if gcd(j, order) == 1
                ]
        if all(c is ZERO for c in p[1:-1]):
            return self.binomial_factors(p[0], degree)
        if degree == 4 and p[1] is p[3] is ZERO:
            return [part for factor in self.biquadratic_factors(p[0], p[2]) for part in self.real_factors(factor)]
        if degree == 4 and p[0] is ONE and p[1] is p[3]:
            sums = self.quadratic_roots([plus(p[2], -2), p[1], ONE])
            if sums:
                return [part for s in sums for part in self.real_factors([ONE, self.tidy(-s), ONE])]
        raise Stuck

    def quadratic_roots(self, p: Coefficients) -> list[Expr]:
        discriminant = p[1] ** 2 / 4 - p[0]
        sign = self.context.sign(discriminant)
        gap = self.root(discriminant) if sign > 0 else ZERO
        return [self.tidy(side * gap - p[1] / 2) for side in (-1, 1) if sign >= 0]

    def circle(self, radius: Expr, turn: Fraction) -> Coefficients:
        return [self.tidy(radius**2), self.tidy(-2 * radius * build("cos", turn * PI)), ONE]

    def binomial_factors(self, c: Expr, degree: int) -> list[Coefficients]:
        sign = self.context.sign(c)
        if not sign:
            return [[ZERO, ONE]] * degree
        radius = self.root(sign * c, degree)
        turns = [Fraction(j, degree) for j in range(sign > 0, degree + 1, 2)]
        return [
            self.circle(radius, turn) if 0 < turn < 1 else [radius if turn else negative(radius), ONE] for turn in turns
        ]

    def biquadratic_factors(self, c: Expr, b: Expr) -> list[Coefficients]:
        if squares := self.quadratic_roots([c, b, ONE]):
            return [[self.tidy(-square), ZERO, ONE] for square in squares]
        radius = self.root(c)
        middle = self.root(2 * radius - b)
        return [[radius, middle, ONE], [radius, self.tidy(-middle), ONE]]
