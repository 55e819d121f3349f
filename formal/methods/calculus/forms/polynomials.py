"""Expressions as formal rational functions of their atoms: whatever is not a sum, product, quotient or literal power.

Nothing is known here of the atoms. So an identity that holds formally holds for their values, wherever the expressions
are defined, while a polynomial that is not formally 0 may still have the value 0.
"""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import lru_cache, reduce
from typing import Any

from flint import fmpq, fmpq_mpoly_ctx

from formal.language.tree import ZERO, Expr, num
from formal.symbolic.folding import negative, power, product, product_of, quotient, total
from formal.symbolic.series import Stuck

Poly = Any  # flint.fmpq_mpoly
_HIGHEST_POWER = 200
_HIGHEST_DEGREE = 500
_MOST_TERMS = 20_000
_MOST_BITS = 200_000


def is_arithmetic(e: Expr) -> bool:
    if e.op == "pow":
        k = e.args[1].value
        return k is not None and k.denominator == 1 and abs(k) <= _HIGHEST_POWER
    return e.op in ("add", "sub", "mul", "div", "neg", "num")


@lru_cache(maxsize=16384)
def atoms(e: Expr) -> frozenset[Expr]:
    return frozenset().union(*map(atoms, e.args)) if is_arithmetic(e) else frozenset((e,))


@lru_cache(maxsize=16384)
def rank(e: Expr) -> tuple[Any, ...]:
    """A key that orders expressions alike in every run: constants, then variables, then the rest by depth."""
    return (e.depth > 1, bool(e.free), e.depth, e.op, str(e.data), tuple(map(rank, e.args)))


def as_fraction(c: Any) -> Fraction:
    return Fraction(int(c.numerator), int(c.denominator))


class Ring:
    """The polynomials in the atoms of some expressions."""

    def __init__(self, *expressions: Expr) -> None:
        self.atoms = sorted(frozenset().union(*map(atoms, expressions)), key=rank)
        self.flint = fmpq_mpoly_ctx.get(("x", max(1, len(self.atoms))), "degrevlex")
        self.one, self.zero = self.flint.constant(1), self.flint.constant(0)
        self.generators = dict(zip(self.atoms, self.flint.gens(), strict=False))
        self._fractions = {atom: (generator, self.one) for atom, generator in self.generators.items()}

    def fraction(self, e: Expr) -> tuple[Poly, Poly]:
        """A numerator and a denominator without a common factor."""
        if e not in self._fractions:
            self._fractions[e] = self.reduced(*self._fraction(e))
        return self._fractions[e]

    def reduced(self, top: Poly, bottom: Poly) -> tuple[Poly, Poly]:
        if bottom.is_zero() or len(top) + len(bottom) > _MOST_TERMS:
            raise Stuck
        if bottom.is_one():
            return top, bottom
        common = top.gcd(bottom) * bottom.leading_coefficient()
        return top / common, bottom / common

    def _fraction(self, e: Expr) -> tuple[Poly, Poly]:
        if e.op == "num":
            return self.flint.constant(fmpq(e.data.numerator, e.data.denominator)), self.one
        a, b = self.fraction(e.args[0])
        if e.op == "neg":
            return -a, b
        if e.op == "pow":
            k = int(e.args[1].data)
            # FLINT cannot be interrupted, so what it is asked to multiply out is bounded.
            if (
                abs(k) * max(c.height_bits() + p.total_degree() for p in (a, b) for c in [*p.coeffs(), fmpq(1)])
                > _MOST_BITS
            ):
                raise Stuck
            if min(max(len(a), len(b)) - 1, len(self.atoms)) * abs(k) > _HIGHEST_POWER:
                raise Stuck
            return (a**k, b**k) if k >= 0 else (b**-k, a**-k)
        c, d = self.fraction(e.args[1])
        if e.op in ("mul", "div"):
            if max(len(a), len(b)) * max(len(c), len(d)) > 50 * _MOST_TERMS:
                raise Stuck
            return (a * c, b * d) if e.op == "mul" else (a * d, b * c)
        c = c if e.op == "add" else -c
        return (a + c, b) if b == d else (a * d + c * b, b * d)

    def polynomial(self, e: Expr) -> Poly:
        top, bottom = self.fraction(e)
        if not bottom.is_one():
            raise Stuck
        return top

    def monomials(self, p: Poly) -> Iterator[tuple[Fraction, dict[Expr, int]]]:
        for exponents, c in p.terms():
            yield as_fraction(c), {atom: int(k) for atom, k in zip(self.atoms, exponents, strict=False) if k}

    def expanded(self, p: Poly) -> Expr:
        terms = [(c, product_of(power(atom, k) for atom, k in powers.items())) for c, powers in self.monomials(p)]
        first = next((term for term in terms if term[0] > 0), None)
        ordered = terms if first is None else [first, *(term for term in terms if term is not first)]
        return total(product(c, monomial) for c, monomial in ordered)

    def factors(self, p: Poly) -> tuple[Fraction, list[tuple[Poly, int]]]:
        """The content, and the irreducible factors in a fixed order."""
        if p.total_degree() > _HIGHEST_DEGREE and len(p) > 1:
            raise Stuck
        content, found = p.factor()
        ordered = sorted(found, key=lambda pair: (len(pair[0]), [-d for d in pair[0].degrees()], str(pair[0])))
        return as_fraction(content), [(factor, int(k)) for factor, k in ordered]

    def factored(self, top: Poly, bottom: Poly | None = None) -> Expr:
        if top.is_zero():
            return ZERO
        (c, above), (d, below) = self.factors(top), self.factors(self.one if bottom is None else bottom)
        c /= d
        upper, lower = ([power(self.expanded(f), k) for f, k in part] for part in (above, below))
        value = quotient(product_of([abs(c.numerator), *upper]), product_of([c.denominator, *lower]))
        return value if c > 0 else negative(value)

    def degree(self, p: Poly, x: Expr) -> int:
        if p.is_zero() or x not in self.generators:
            return -1 if p.is_zero() else 0
        return int(p.degrees()[self.atoms.index(x)])

    def coefficients(self, p: Poly, x: Expr) -> list[Poly]:
        """The coefficients of the powers of the atom `x`, from the constant one up."""
        if self.degree(p, x) < 1:
            return [] if p.is_zero() else [p]
        place, parts = self.atoms.index(x), [dict[Any, Any]() for _ in range(self.degree(p, x) + 1)]
        for exponents, c in p.terms():
            parts[exponents[place]][(*exponents[:place], 0, *exponents[place + 1 :])] = c
        return [self.flint.from_dict(part) for part in parts]

    def shifted(self, p: Poly, x: Expr, by: int) -> Poly:
        if self.degree(p, x) < 1 or not by:
            return p
        return p.compose(*(g + by if atom is x else g for atom, g in self.generators.items()))

    def is_only_in(self, x: Expr) -> bool:
        """Whether `x` occurs in no other atom."""
        return all(atom is x or x not in atom.free for atom in self.atoms)


def is_rational_in(e: Expr, *xs: Expr) -> bool:
    return all(atom in xs or atom.free.isdisjoint(xs) for atom in atoms(e))


@lru_cache(maxsize=4096)
def coefficients(e: Expr, x: Expr) -> tuple[Expr, ...] | None:
    """The coefficients of `e` as a polynomial in the variable `x`, from the constant one up, if it is one."""
    if x not in e.free:
        return () if e is ZERO else (e,)
    if not is_rational_in(e, x):
        return None
    ring = Ring(e)
    top, bottom = ring.fraction(e)
    if ring.degree(bottom, x):
        return None
    return tuple(ring.factored(*ring.reduced(c, bottom)) for c in ring.coefficients(top, x))


def linear(e: Expr, x: Expr) -> tuple[Expr, Expr]:
    """The slope and the intercept of `e`, which must be of degree at most 1 in `x`."""
    found = coefficients(e, x)
    if found is None or len(found) > 2:
        raise Stuck
    intercept, slope = (*found, ZERO, ZERO)[:2]
    return slope, intercept


def from_coefficients(cs: Sequence[Expr], x: Expr) -> Expr:
    return total(product(c, power(x, k)) for k, c in reversed(list(enumerate(cs))))


@lru_cache(maxsize=4096)
def factorised(e: Expr) -> tuple[tuple[Expr, int], ...]:
    """The rational content of `e`, then its irreducible factors, each with its positive or negative multiplicity."""
    ring = Ring(e)
    top, bottom = ring.fraction(e)
    if top.is_zero():
        return ((ZERO, 1),)
    (c, above), (d, below) = ring.factors(top), ring.factors(bottom)
    parts = [(ring.expanded(f), sign * k) for sign, part in ((1, above), (-1, below)) for f, k in part]
    return ((num(c / d), 1), *parts)


def split_constant(e: Expr) -> tuple[Expr, Fraction]:
    """`e` as a part without a constant term, plus a rational number."""
    if e.op == "num":
        return ZERO, e.data
    ring = Ring(e)
    top, bottom = ring.fraction(e)
    if not bottom.is_one():
        return e, Fraction(0)
    offset = next((c for c, powers in ring.monomials(top) if not powers), Fraction(0))
    return ring.expanded(top - fmpq(offset.numerator, offset.denominator)), offset


def kernel_vector(rows: list[list[Poly]], ring: Ring) -> list[Poly] | None:
    """Polynomials, the last of them not 0, whose combination by each row is 0."""
    width = len(rows[0])
    pivots: list[tuple[int, list[Poly]]] = []
    for column in range(width):
        candidates = [row for row in rows if not row[column].is_zero()]
        if not candidates and column == width - 1:
            return _solution(pivots, column, width, ring)
        if candidates:
            pivot = min(candidates, key=lambda row: (len(row[column]), row[column].total_degree()))
            rows = [_eliminated(row, pivot, column) for row in rows if row is not pivot]
            pivots.append((column, pivot))
    return None


def _primitive(row: list[Poly]) -> list[Poly]:
    common = reduce(lambda a, b: a.gcd(b), row)
    return row if common.is_zero() or common.is_one() else [entry / common for entry in row]


def _eliminated(row: list[Poly], pivot: list[Poly], column: int) -> list[Poly]:
    if row[column].is_zero():
        return row
    return _primitive([a * pivot[column] - b * row[column] for a, b in zip(row, pivot, strict=True)])


def _solution(pivots: list[tuple[int, list[Poly]]], free: int, width: int, ring: Ring) -> list[Poly]:
    vector = [ring.one if column == free else ring.zero for column in range(width)]
    for column, row in reversed(pivots):
        rest = sum((a * b for a, b in zip(row, vector, strict=True)), ring.zero)
        vector = [entry * row[column] for entry in vector]
        vector[column] = -rest
        vector = _primitive(vector)
    return vector
