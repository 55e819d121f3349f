"""That a polynomial lies in an ideal: it is a sum of multiples of the generators."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from math import comb
from typing import Any

from flint import fmpq, fmpq_mpoly_ctx

from formal.language.tree import Expr

Polynomial = Any  # an `fmpq_mpoly`
_MAX_TERMS, _MAX_DEGREE, _MAX_BITS = 20_000, 5000, 200_000


class TooLarge(Exception):
    pass


def operands(e: Expr) -> tuple[Expr, ...] | None:
    """The arguments, if `e` is an operation of a field; else it is an atom."""
    if (
        e.op == "pow"
        and e.args[1].op == "num"
        and e.args[1].data.denominator == 1
        and abs(e.args[1].data) <= _MAX_DEGREE
    ):
        return e.args[:1]
    return e.args if e.op in ("num", "add", "sub", "neg", "mul", "div", "integer", "complex") else None


def atoms_of(*terms: Expr) -> list[Expr]:
    def visit(e: Expr) -> Iterator[Expr]:
        if e not in seen:
            seen.add(e)
            inner = operands(e)
            yield from [e] if inner is None else (atom for arg in inner for atom in visit(arg))

    seen: set[Expr] = set()
    return [atom for e in terms for atom in visit(e)]


class Ring:
    """Polynomials over the rationals in some atoms."""

    def __init__(self, atoms: Iterable[Expr]) -> None:
        self.atoms = tuple(dict.fromkeys(atoms))
        self.context = fmpq_mpoly_ctx.get(("x", max(len(self.atoms), 1)), "degrevlex")
        self.one = self.context.constant(1)
        self._known = {atom: (x, self.one) for atom, x in zip(self.atoms, self.context.gens(), strict=False)}

    def fraction(self, e: Expr) -> tuple[Polynomial, Polynomial]:
        """Wherever `e` is defined, the second is not 0 and `e` is the quotient."""
        if e not in self._known:
            above, below = self._fraction(e)
            if not below or len(above) + len(below) > _MAX_TERMS:
                raise TooLarge
            common = above.gcd(below)
            common *= below.leading_coefficient() / common.leading_coefficient()
            self._known[e] = above / common, below / common
        return self._known[e]

    def numerator(self, e: Expr) -> Polynomial:
        return self.fraction(e)[0]

    def _fraction(self, e: Expr) -> tuple[Polynomial, Polynomial]:
        if e.op == "num":
            return self.one * fmpq(e.data.numerator, e.data.denominator), self.one
        a, b = self.fraction(e.args[0])
        if e.op == "pow":
            n = int(e.args[1].data)
            degree = abs(n) * int(max(a.total_degree(), b.total_degree()))
            bits = abs(n) * max(c.height_bits() for c in (*a.coeffs(), *b.coeffs()))
            terms = min(comb(abs(n) + max(len(a), len(b)) - 1, abs(n)), comb(degree + len(self.atoms), degree))
            if degree > _MAX_DEGREE or bits > _MAX_BITS or terms > _MAX_TERMS:
                raise TooLarge
            return (a**n, b**n) if n >= 0 else (b**-n, a**-n)
        if len(e.args) == 1:
            return (-a if e.op == "neg" else a), b
        c, d = self.fraction(e.args[1])
        if max(len(a), len(b)) * max(len(c), len(d)) > 50 * _MAX_TERMS:
            raise TooLarge
        if e.op in ("mul", "div"):
            return (a * c, b * d) if e.op == "mul" else (a * d, b * c)
        return a * d + (b * c if e.op == "add" else -b * c), b * d


@dataclass(frozen=True)
class Cofactors:
    """Wherever all of `zeros` are defined and 0, `target` is 0 or undefined."""

    atoms: tuple[Expr, ...]
    zeros: tuple[Expr, ...]
    cofactors: tuple[Polynomial, ...]
    target: Expr

    def check(self) -> bool:
        if not set(atoms_of(self.target, *self.zeros)) <= set(self.atoms) or len(self.zeros) != len(self.cofactors):
            return False
        ring = Ring(self.atoms)
        total = sum(c * ring.numerator(zero) for c, zero in zip(self.cofactors, self.zeros, strict=True))
        return bool(ring.numerator(self.target) == total)
