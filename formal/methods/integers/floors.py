"""Floors of polynomials in integers, which are polynomials themselves once the remainders of the integers are known."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import product
from math import lcm

from formal.kernel.certificates.cofactors import Ring, TooLarge, atoms_of
from formal.language.definedness import type_facts
from formal.language.substitution import substitute, transform
from formal.language.tree import INT, Expr, fresh, num, subterms, variables
from formal.methods.integers.polynomials import spelt

_MAX_CASES = 64


def over_denominator(e: Expr) -> tuple[Expr, int] | None:
    """A polynomial with rational coefficients as one with whole coefficients, and a denominator."""
    ring = Ring(atoms_of(e))
    with suppress(TooLarge):
        p, below = ring.fraction(e)
        denominator = lcm(*(int(c.q) for c in p.coeffs()))
        return (spelt(ring, p * denominator), denominator) if below.is_one() else None
    return None


def _is_rounding(e: Expr) -> bool:
    return e.op in ("floor", "ceil") and bool(e.free) and all(atom.type.kind == "int" for atom in atoms_of(e.body))


def _resolved(e: Expr) -> Expr:
    """Without its floor or ceiling, if only the constant term is fractional."""
    if _is_rounding(e):
        ring = Ring(atoms_of(e.body))
        with suppress(TooLarge):
            p, below = ring.fraction(e.body)
            constant = p(*[0] * p.context().nvars())
            if below.is_one() and all(c.q == 1 for c in (p - constant).coeffs()):
                return spelt(ring, p - constant + getattr(constant, e.op)())
    return e


def by_remainders(constraints: list[Expr]) -> tuple[int, Iterator[list[Expr]]] | None:
    """A modulus, and for each choice of remainders, constraints that have a solution if these have one with it."""
    constraints = [e for e in constraints if "defined" not in e.ops]
    roundings = list(filter(_is_rounding, subterms(*constraints)))
    modulus = lcm(*(found[1] for e in roundings if (found := over_denominator(e.body))))
    xs = [x for x in variables(*constraints) if any(x in e.free for e in roundings) and x.type.kind == "int"]
    if not 1 < modulus ** len(xs) <= _MAX_CASES:
        return None

    def case(rests: tuple[int, ...]) -> list[Expr]:
        values = {x: modulus * fresh(x.name, INT) + num(rest) for x, rest in zip(xs, rests, strict=True)}
        return [transform(substitute(e, values), _resolved) for e in (*map(type_facts, xs), *constraints)]

    return modulus, map(case, product(range(modulus), repeat=len(xs)))
