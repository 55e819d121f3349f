"""Asymptotic series in a variable X that tends to infinity, with error terms.

A monomial is a product of real powers of X, of its iterated logarithms, and of exponentials of large monomials, so any
two can be compared. Coefficients are expressions in the parameters. They may also hold `Wobbles`: quantities that vary
with X but stay bounded. Nothing divides by a coefficient, or takes its sign, before `Scalars` has shown that sign.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from fractions import Fraction
from functools import cmp_to_key
from math import factorial
from typing import NamedTuple, Protocol

from formal.language.build import between, build, lt
from formal.language.substitution import replace
from formal.language.tree import ONE, ZERO, Expr, fresh, num, subterms
from formal.symbolic.folding import negative, plus, power, product, quotient, total


class Stuck(Exception):
    """A rule does not apply, or one of its conditions could not be shown."""


class Imprecise(Stuck):
    """The terms that were kept have cancelled. More of them may help."""


class Scalars(Protocol):
    """What is known of the parameters. `sign` and `decide` raise `Stuck` rather than guess."""

    def simplify(self, e: Expr) -> Expr: ...

    def sign(self, e: Expr) -> int: ...

    def is_zero(self, e: Expr) -> bool: ...

    def decide(self, formula: Expr) -> bool: ...

    def holds(self, formula: Expr, *where: Expr) -> bool: ...


# The exponent of each generator: an integer k stands for the k-th iterated logarithm of X, a monomial for its exp.
Monomial = frozenset[tuple["int | Monomial", Expr]]
Term = tuple[Monomial, Expr]
UNIT: Monomial = frozenset()


def iterated_log(k: int, exponent: Expr = ONE) -> Monomial:
    """A power of the k-th iterated logarithm of X, which for k = 0 is X."""
    return UNIT if exponent is ZERO else frozenset({(k, exponent)})


def _logarithm(generator: int | Monomial) -> Monomial:
    return iterated_log(generator + 1) if isinstance(generator, int) else generator


class Series(NamedTuple):
    """The sum of the terms, the largest first, plus O(error). Without an error it is exact."""

    terms: tuple[Term, ...]
    error: Monomial | None = None

    @property
    def is_zero(self) -> bool:
        return not self.terms and self.error is None

    @property
    def bound(self) -> Monomial | None:
        """A monomial that the series is O of."""
        return self.terms[0][0] if self.terms else self.error


def constant(c: Expr) -> Series:
    return Series(() if c is ZERO else ((UNIT, c),))


class Wobbles:
    """Variables that stand for bounded functions of X, and for phases, which occur only inside sines and cosines."""

    def __init__(self) -> None:
        self.ranges: dict[Expr, Expr] = {}
        self.vanishing: list[Expr] = []  # those that tend to 0
        self.sweeping: list[Expr] = []  # fractional parts of what tends to infinity and is continuous up to o(1)
        self.phases: dict[Monomial, Expr] = {}  # each is equal to its monomial

    def bounded(self, low: int = -1) -> Expr:
        theta = fresh("theta")
        self.ranges[theta] = between(low, theta, 1)
        return theta

    def small(self) -> Expr:
        self.vanishing.append(self.bounded())
        return self.vanishing[-1]

    def phase(self, monomial: Monomial) -> Expr:
        return self.phases.setdefault(monomial, fresh("phi"))

    def within(self, c: Expr) -> bool:
        return not (c.free.isdisjoint(self.ranges) and c.free.isdisjoint(self.phases.values()))

    def boxed(self, formula: Expr) -> tuple[Expr, ...]:
        """`formula` over a compact box, and the bounds of the box. What is strict there holds with a margin."""
        phases = set(self.phases.values())
        waves = [e for e in subterms(formula) if e.op in ("sin", "cos") and not e.free.isdisjoint(phases)]
        formula = replace(formula, {wave: self.bounded() for wave in waves})
        if not formula.free.isdisjoint(phases):
            raise Stuck
        return formula, *(bounds for theta, bounds in self.ranges.items() if theta in formula.free)


class Arithmetic:
    """The operations on series, which keep at most `size` terms."""

    def __init__(self, scalars: Scalars, size: int) -> None:
        self.scalars, self.size = scalars, size
        self.wobbles = Wobbles()
        self._orders: dict[tuple[Monomial, Monomial], int] = {}

    def tidy(self, c: Expr) -> Expr:
        return c if c.op == "num" else self.scalars.simplify(c)

    def sign_of(self, c: Expr) -> int:
        """The sign of a coefficient. One that wobbles must stay away from 0."""
        if not self.wobbles.within(c):
            return self.scalars.sign(c)
        for sign, formula in ((1, lt(0, c)), (-1, lt(c, 0))):
            if self.scalars.holds(*self.wobbles.boxed(formula)):
                return sign
        raise Stuck

    # Monomials

    def join(self, m: Monomial, n: Monomial, exponent: Expr = ONE) -> Monomial:
        """The product of `m` and a power of `n`."""
        if not n or (not m and exponent is ONE):
            return m or n
        powers = dict(m)
        for generator, k in n:
            powers[generator] = self.tidy(plus(powers.get(generator, ZERO), product(k, exponent)))
        return frozenset(pair for pair in powers.items() if pair[1] is not ZERO)

    def compare(self, m: Monomial, n: Monomial = UNIT) -> int:
        """1, 0 or -1, as m/n tends to infinity, is 1, or tends to 0: the sign of the largest term of its logarithm."""
        if m == n:
            return 0
        if (m, n) not in self._orders:
            signs = (self.scalars.sign(k) for _, k in self.log_terms(self.join(m, n, num(-1))))
            order = next(filter(None, signs), 0)
            self._orders.update({(m, n): order, (n, m): -order})
        return self._orders[m, n]

    def log_terms(self, m: Monomial) -> list[Term]:
        def order(first: tuple[int | Monomial, Expr], second: tuple[int | Monomial, Expr]) -> int:
            g, h = first[0], second[0]
            found = g - h if isinstance(g, int) and isinstance(h, int) else self.compare(*map(_logarithm, (h, g)))
            if not found:
                raise Stuck
            return found

        return [(_logarithm(generator), k) for generator, k in sorted(m, key=cmp_to_key(order))]

    def exponential(self, m: Monomial, c: Expr) -> Monomial:
        """exp(c m), for a large monomial `m`."""
        (generator, k), *others = m
        if not others and isinstance(generator, int) and generator and k is ONE:
            return iterated_log(generator - 1, c)
        return frozenset({(m, c)})

    # Sums and products

    def series(self, terms: Iterable[Term], *errors: Monomial | None) -> Series:
        order = cmp_to_key(self.compare)
        error = max((bound for bound in errors if bound is not None), key=order, default=None)
        parts: dict[Monomial, list[Expr]] = {}
        for m, c in terms:
            parts.setdefault(m, []).append(c)
        groups: list[tuple[Monomial, list[Expr]]] = []
        for m in sorted((m for m in parts if error is None or self.compare(m, error) > 0), key=order, reverse=True):
            if groups and not self.compare(groups[-1][0], m):
                groups[-1][1].extend(parts[m])
            else:
                groups.append((m, parts[m]))
        kept: list[Term] = []
        for m, coefficients in groups:
            if (c := self.tidy(total(coefficients))) is not ZERO:
                if len(kept) == self.size:
                    return Series(tuple(kept), m)
                kept.append((m, c))
        return Series(tuple(kept), error)

    def add(self, *parts: Series) -> Series:
        return self.series((term for part in parts for term in part.terms), *(part.error for part in parts))

    def scale(self, s: Series, c: Expr, m: Monomial = UNIT) -> Series:
        return self.multiply(s, Series(((m, c),))) if c is not ZERO else Series(())

    def subtract(self, s: Series, t: Series) -> Series:
        return self.add(s, Series(tuple((m, negative(c)) for m, c in t.terms), t.error))

    def multiply(self, s: Series, t: Series) -> Series:
        if s.bound is None or t.bound is None:
            return Series(())
        errors = [self.join(e, bound) for e, bound in ((s.error, t.bound), (t.error, s.bound)) if e is not None]
        return self.series(((self.join(m, n), product(c, d)) for m, c in s.terms for n, d in t.terms), *errors)

    # The leading term

    def stripped(self, s: Series) -> Series:
        """`s` with a first coefficient that is not 0. It has no terms only if it is exactly 0."""
        terms = s.terms
        while terms and not self.wobbles.within(terms[0][1]) and self.scalars.is_zero(terms[0][1]):
            terms = terms[1:]
        if not terms and s.error is not None:
            raise Imprecise
        return Series(terms, s.error)

    def sign(self, s: Series) -> int:
        """The sign that the series has in the end."""
        s = self.stripped(s)
        return self.sign_of(s.terms[0][1]) if s.terms else 0

    def factored(self, s: Series) -> tuple[Expr, Monomial, Series]:
        """c, m and a small series u with s = c m (1 + u), where c stays away from 0."""
        s = self.stripped(s)
        if not s.terms:
            raise Stuck
        m, c = s.terms[0]
        if self.wobbles.within(c):
            self.sign_of(c)
        return c, m, self.scale(Series(s.terms[1:], s.error), quotient(1, c), self.join(UNIT, m, num(-1)))

    def split(self, s: Series) -> tuple[list[Term], Expr, Series]:
        """The large terms, the constant one, and the rest, which tends to 0."""
        if s.error is not None and self.compare(s.error) >= 0:
            raise Imprecise
        orders = [(self.compare(term[0]), term) for term in s.terms]
        middle = next((term[1] for order, term in orders if not order), ZERO)
        small = Series(tuple(term for order, term in orders if order < 0), s.error)
        return [term for order, term in orders if order > 0], middle, small

    def is_large(self, s: Series) -> bool:
        """Whether the series tends to inf or -inf. If not, it is bounded."""
        while s.bound is not None and self.compare(s.bound) > 0:
            if not s.terms:
                raise Imprecise
            if self.sign_of(s.terms[0][1]):
                return True
            s = Series(s.terms[1:], s.error)
        return False

    # Functions

    def compose(self, coefficient: Callable[[int], Expr], small: Series) -> Series:
        """f(small), for a function f that has these Taylor coefficients at 0."""
        if small.bound is None:
            return constant(self.tidy(coefficient(0)))
        parts, raised = [constant(coefficient(0))], small
        for j in range(1, self.size + 1):
            parts.append(self.scale(raised, coefficient(j)))
            raised = self.multiply(raised, small) if j < self.size else raised
        return self.add(*parts, Series((), self.join(UNIT, small.bound, num(self.size + 1))))

    def power(self, s: Series, k: Expr) -> Series:
        """A constant power, of a series that is positive in the end unless the exponent is an integer."""
        if k.value is not None and k.value.denominator == 1 and k.value >= 0:
            half = self.power(s, num(k.value // 2)) if k.value > 1 else constant(ONE)
            square = self.multiply(half, half)
            return self.multiply(square, s) if k.value % 2 else square
        if not s.terms and self.scalars.sign(k) > 0:
            return Series((), None if s.error is None else self.join(UNIT, s.error, k))
        c, m, small = self.factored(s)
        if k.type.kind != "int" and self.sign_of(c) < 0:
            raise Stuck
        binomials = [ONE]
        for j in range(self.size if small.bound is not None else 0):
            binomials.append(self.tidy(product(binomials[-1], quotient(plus(k, -j), j + 1))))
        return self.scale(self.compose(binomials.__getitem__, small), power(c, k), self.join(UNIT, m, k))

    def exp(self, s: Series) -> Series:
        rough = s.error is not None and self.compare(s.error) >= 0
        if rough or any(self.wobbles.within(c) and self.compare(m) > 0 for m, c in s.terms):
            # All that is known is an upper bound: half of a negative leading term outweighs the rest.
            if not self.is_large(s) or self.sign(s) > 0:
                raise Imprecise
            m, c = self.stripped(s).terms[0]
            if self.wobbles.within(c):
                raise Stuck
            return Series((), self.exponential(m, self.tidy(quotient(c, 2))))
        large, middle, small = self.split(s)
        scale = UNIT
        for m, c in large:
            scale = self.join(scale, self.exponential(m, c))
        series = self.compose(lambda j: num(Fraction(1, factorial(j))), small)
        return self.scale(series, ONE if middle is ZERO else build("exp", middle), scale)

    def log(self, s: Series) -> Series:
        c, m, small = self.factored(s)
        if self.sign_of(c) < 0:
            raise Stuck
        first = ZERO if c is ONE else build("log", c)
        series = self.compose(lambda j: num(Fraction((-1) ** (j + 1), j)) if j else first, small)
        return self.add(Series(tuple(self.log_terms(m))), series)
