"""Between trees and FLINT's polynomials, and the polynomial equations that roots, branches and sines satisfy."""

from collections.abc import Iterator
from math import lcm

from flint import fmpq_poly, fmpz

from formal.kernel.certificates.cofactors import Polynomial, Ring, atoms_of
from formal.kernel.certificates.primitives import number
from formal.language.build import build
from formal.language.tree import Expr
from formal.methods.polynomial.problems import expression
from formal.symbolic import folding

_LARGEST_FACTORED = 10**24
_MAX_DIVISORS = 60_000


def relation(atom: Expr) -> Expr | None:
    """Something that is 0 wherever the atom is defined, and whose other atoms are then defined too."""
    u = atom.args[0] if atom.args else atom
    if atom.op == "imaginary":
        return atom**2 + 1
    if atom.op == "sqrt":
        return atom**2 - u
    if atom.op == "pow" and (k := atom.args[1].value) and 1 < k.denominator <= 24 and abs(k.numerator) <= 24:
        return atom**k.denominator - u**k.numerator
    if atom.op == "abs" and u.type.is_real:
        return atom**2 - u**2
    if atom.op in ("min", "max"):
        return (atom - u) * (atom - atom.args[1])
    if atom.op in ("sin", "cos"):
        return build("sin", u) ** 2 + build("cos", u) ** 2 - 1
    return None


def relations(*terms: Expr) -> list[Expr]:
    """The relations of the atoms of these terms, and of the atoms of those, outermost first."""
    found: dict[Expr, None] = {}
    atoms = atoms_of(*terms)
    for atom in atoms:
        if zero := relation(atom):
            found[zero] = None
            atoms += [inner for inner in atoms_of(zero) if inner not in atoms]
    return list(found)


def spelt(ring: Ring, p: Polynomial) -> Expr:
    return number(p.leading_coefficient()) if p.is_constant() else expression(p, ring.atoms)


def simplified(e: Expr) -> Expr:
    """One quotient of polynomials, without squares of square roots, that is equal to `e` wherever that is defined."""
    zeros = [atom**2 - atom.body for atom in atoms_of(e) if atom.op == "sqrt" and atom.body.op == "num"]
    ring = Ring(atoms_of(e))
    above, below = ring.fraction(e)
    for zero in map(ring.numerator, zeros):
        above, below = above % zero, below % zero
    return folding.quotient(spelt(ring, above), spelt(ring, below))


def cleared(p: Polynomial) -> Polynomial:
    """A multiple of `p` with whole coefficients."""
    return p * lcm(*(int(c.q) for c in p.coeffs()))


def by_monomials(p: Polynomial, place: int) -> dict[tuple[int, ...], fmpq_poly]:
    """`p` as a polynomial in the other atoms, whose coefficients are polynomials in the atom at this place."""
    parts: dict[tuple[int, ...], fmpq_poly] = {}
    for monomial, c in p.terms():
        others = (*monomial[:place], 0, *monomial[place + 1 :])
        parts[others] = parts.get(others, 0) + fmpq_poly([0] * int(monomial[place]) + [c])
    return parts


def univariate(p: Polynomial, place: int) -> fmpq_poly | None:
    parts = by_monomials(p, place)
    return None if any(map(any, parts)) else sum(parts.values(), fmpq_poly())


def common_bound(a: fmpq_poly, b: fmpq_poly) -> int | None:
    """A positive integer of which gcd(a(x), b(x)) is a divisor at every integer x: it is u a + v b, with u, v whole."""
    common, u, v = a.xgcd(b)
    return lcm(int(u.denom()), int(v.denom())) if common == 1 else None


def integer_roots(p: fmpq_poly) -> Iterator[int]:
    return (int(root) for root, _ in p.roots() if root.q == 1)


def divisors(n: int) -> list[int] | None:
    """All of them, negative ones too, unless they are too many or too hard to find."""
    if not 0 < abs(n) < _LARGEST_FACTORED:
        return None
    found = [1, -1]
    for prime, count in fmpz(abs(n)).factor():
        found = [d * int(prime) ** k for k in range(count + 1) for d in found]
        if len(found) > _MAX_DIVISORS:
            return None
    return found
