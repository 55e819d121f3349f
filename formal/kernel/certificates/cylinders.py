"""A rational point in each piece into which polynomials cut the open positive orthant (open cylindrical decomposition).

Over a region where the leading and trailing coefficients, the discriminants and the resultants of some polynomials do
not vanish, their positive roots in the first variable are continuous, keep their number and never meet.
"""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import combinations, count, pairwise
from math import comb, lcm

from flint import fmpq, fmpq_mpoly_ctx, fmpq_poly, fmpz_poly

from formal.kernel.certificates.constants import Undecided
from formal.kernel.certificates.radicals import Polynomial, plainly_positive

_LONGEST = 6000  # the terms of a polynomial to be factored
_HIGHEST_DEGREE = 1200  # of a resultant in one variable
_HEAVIEST = 60_000  # a measure of the work of a resultant in more, which cannot be interrupted


def irreducible(polynomials: Sequence[Polynomial]) -> list[Polynomial]:
    """The distinct factors that may vanish at a positive point."""
    found: list[Polynomial] = []
    for p in polynomials:
        if not p:
            raise Undecided
        if plainly_positive(p) or plainly_positive(-p):
            continue
        if len(p) > _LONGEST:
            raise Undecided
        for factor, _ in p.factor()[1]:
            if not plainly_positive(factor) and factor not in found:
                found.append(factor)
    return found


def _coprime(polynomials: Sequence[Polynomial]) -> list[Polynomial]:
    """Polynomials with the same roots, each once. For high degrees this is much quicker than factoring."""
    found: list[Polynomial] = []
    for p in polynomials:
        if not p:
            raise Undecided
        for factor, _ in p.factor_squarefree()[1]:
            for other in found:
                factor /= factor.gcd(other)
            found += [] if factor.is_constant() else [factor]
    return found


def samples(polynomials: Sequence[Polynomial], dimension: int) -> Iterator[tuple[fmpq, ...]]:
    if not dimension:
        yield ()
        return
    factors = irreducible(polynomials) if dimension > 1 else _coprime(polynomials)
    lower = fmpq_mpoly_ctx.get(("x", dimension - 1), "lex")
    moving = [p for p in factors if p.degrees()[0]]
    columns = [_coefficients(p, lower) for p in moving]
    shadows = [_coefficients(p, lower)[0] for p in factors if not p.degrees()[0]]
    if dimension > 1:
        shadows += [column[end] for column in columns for end in (0, -1)]
        pairs = [*((p, p.derivative(0)) for p in moving if p.degrees()[0] > 1), *combinations(moving, 2)]
        shadows += [_resultant(p, q, lower) for p, q in pairs]
    for base in samples(shadows, dimension - 1):
        fibres = [fmpq_poly([c(*base) if base else c.leading_coefficient() for c in column]) for column in columns]
        yield from ((x, *base) for x in gaps(fibres))


def _coefficients(p: Polynomial, lower: fmpq_mpoly_ctx) -> list[Polynomial]:
    found: list[dict[tuple[int, ...], fmpq]] = [{} for _ in range(p.degrees()[0] + 1)]
    for monomial, c in p.terms():
        found[monomial[0]][monomial[1:]] = c
    return [lower.from_dict(terms) for terms in found]


def _resultant(p: Polynomial, q: Polynomial, lower: fmpq_mpoly_ctx) -> Polynomial:
    """Up to a constant factor. In two variables it is interpolated from its values, which is ten times faster."""
    m, n = int(p.degrees()[0]), int(q.degrees()[0])
    if lower.nvars() > 1:
        if min(m, n) > 1 and m * n * (len(p) + len(q)) * min(m, n) > _HEAVIEST:
            raise Undecided
        return _coefficients(p.resultant(q, 0), lower)[0] if p.gcd(q).is_constant() else lower.constant(0)

    def weighted(f: Polynomial, w: Fraction) -> Fraction:
        return Fraction(max(w.numerator * int(i) + w.denominator * int(j) for i, j in f.monoms()), w.denominator)

    # Any weight for the first variable bounds the degree of each term of Sylvester's determinant.
    degree = int(min(n * weighted(p, w) + m * weighted(q, w) - w * m * n for w in (Fraction(k, 2) for k in range(5))))
    if degree > _HIGHEST_DEGREE:
        raise Undecided
    f, g = _integer_columns(p), _integer_columns(q)
    start = next(k for k in count(1) if all(f[-1](t) and g[-1](t) for t in range(k, k + degree + 1)))
    terms = []
    for k, t in enumerate(range(start, start + degree + 1)):
        value = fmpz_poly([c(t) for c in f]).resultant(fmpz_poly([c(t) for c in g]))
        terms.append((fmpz_poly([value * (-1) ** k * comb(degree, k)]), fmpz_poly([-t, 1])))
    while len(terms) > 1:  # Lagrange's formula, as a sum of fractions taken in pairs
        sums = [(a * d + b * c, b * d) for (a, b), (c, d) in zip(terms[::2], terms[1::2], strict=False)]
        terms = sums + terms[2 * len(sums) :]
    return lower.from_dict({(k,): c for k, c in enumerate(terms[0][0].coeffs()) if c})


def _integer_columns(p: Polynomial) -> list[fmpz_poly]:
    scale = lcm(*(int(c.q) for c in p.coeffs()))
    rows = [[0] * (p.degrees()[1] + 1) for _ in range(p.degrees()[0] + 1)]
    for (i, j), c in p.terms():
        rows[i][j] = (c * scale).p
    return list(map(fmpz_poly, rows))


def _changes(coefficients: Sequence[fmpq]) -> int:
    signs = [c > 0 for c in coefficients if c]
    return sum(a != b for a, b in pairwise(signs))


def _at_most(p: fmpq_poly, low: fmpq, high: fmpq | None) -> int:
    """Descartes' bound on the number of roots of p in an open interval, which is exact if it is 0 or 1."""
    if high is None:
        return _changes(p(fmpq_poly([low, 1])).numer().coeffs())
    unit = p(fmpq_poly([low, high - low])).numer()
    return _changes(fmpz_poly(unit.coeffs()[::-1])(fmpz_poly([1, 1])).coeffs())


def gaps(polynomials: Sequence[fmpq_poly]) -> list[fmpq]:
    """A point in each gap between the positive roots of polynomials, all of which must be simple and distinct."""
    found: list[list[fmpq]] = [[]]  # for each gap, the points seen in it
    waiting: list[tuple[fmpq, fmpq | None, Sequence[fmpq_poly]]] = [(fmpq(0), None, polynomials)]
    while waiting:
        low, high, present = waiting.pop()
        bounds = [(p, _at_most(p, low, high)) for p in present]
        roots = sum(bound for _, bound in bounds)
        if roots > 1 or (roots and (not low or high is None)) or (not low and high is None):
            cut = _between(low, high)
            while not all(p(cut) for p in present):
                cut = (low + 3 * cut) / 4
            present = [p for p, bound in bounds if bound]
            waiting += [(cut, high, present), (low, cut, present)]
        else:
            found += [[]] * roots
            found[-1] = found[-1] + ([high] if high else [])
    return [min(points, key=fmpq.height_bits) for points in found]


def _between(low: fmpq, high: fmpq | None) -> fmpq:
    if high is None:
        return max(4 * low, fmpq(1))
    return high / 4 if not low else (low + high) / 2
