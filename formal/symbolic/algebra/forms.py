"""Polynomials in atoms, with rational exponents."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from math import comb, lcm
from typing import Any

from formal.language.tree import Expr

Rational = int | Fraction
INDICATORS = ("step", "delta", "test")
_MOST_BITS = 200_000
_MOST_PRODUCTS = 300_000


class Stuck(Exception):
    """The normal form cannot go on. Nothing follows from that."""


class DivisionByZero(Stuck):
    pass


@dataclass(eq=False, slots=True)
class Atom:
    """What a form does not look into. Its kind says how it was made:

    base: the polynomial `arg`, under a negative or fractional exponent; abs, exp, log, sin, cos: that function;
    step, delta, test: 1 where the condition `data` holds and else 0; sum; trace; and other, of which nothing is known.
    """

    serial: int
    kind: str
    expr: Expr
    arg: Form | None = None
    data: Any = None
    period: int = 0  # if it is set, then the atom to this power is `wrap`
    wrap: Form | None = None

    @property
    def real(self) -> bool:
        return self.expr.type.is_real

    def __repr__(self) -> str:
        return f"<{self.expr}>"


Monomial = tuple[tuple[Atom, Rational], ...]


def _serial(power: tuple[Atom, Rational]) -> int:
    return power[0].serial


def rank(monomial: Monomial) -> tuple[tuple[int, Rational], ...]:
    """A key that orders monomials, the same way whenever they are met."""
    return tuple((atom.serial, exponent) for atom, exponent in monomial)


def _plain(q: Rational) -> Rational:
    return q.numerator if q.denominator == 1 else q


class Form:
    """An immutable sum of monomials with rational coefficients."""

    __slots__ = ("terms",)

    def __init__(self, terms: dict[Monomial, Rational]) -> None:
        self.terms = terms

    @staticmethod
    def of(value: Rational | Atom) -> Form:
        if isinstance(value, Atom):
            return term(1, {value: 1})
        return Form({(): _plain(value)} if value else {})

    def __bool__(self) -> bool:
        return bool(self.terms)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Form) and self.terms == other.terms

    def __hash__(self) -> int:
        return hash(frozenset(self.terms.items()))

    def __iter__(self) -> Iterator[tuple[Monomial, Rational]]:
        return iter(self.terms.items())

    def __len__(self) -> int:
        return len(self.terms)

    def __repr__(self) -> str:
        return " + ".join(f"{c}*{monomial}" for monomial, c in self) or "0"

    @property
    def constant(self) -> Rational | None:
        return self.terms.get((), 0) if len(self.terms) <= (() in self.terms) else None

    @property
    def atoms(self) -> list[Atom]:
        return sorted({atom for monomial in self.terms for atom, _ in monomial}, key=lambda atom: atom.serial)

    @property
    def single(self) -> Atom | None:
        """The atom, if that is all that this form is."""
        if len(self.terms) != 1:
            return None
        ((monomial, c),) = self.terms.items()
        return monomial[0][0] if c == 1 and len(monomial) == 1 and monomial[0][1] == 1 else None

    @property
    def lead(self) -> Rational:
        return self.terms[max(self.terms, key=rank)]

    def mentions(self, *variables: Expr) -> bool:
        return any(not atom.expr.free.isdisjoint(variables) for monomial in self.terms for atom, _ in monomial)

    def __add__(self, other: Form | Rational) -> Form:
        return total((self, other if isinstance(other, Form) else Form.of(other)))

    __radd__ = __add__

    def __neg__(self) -> Form:
        return self * -1

    def __sub__(self, other: Form | Rational) -> Form:
        return self + -other

    def __rsub__(self, other: Rational) -> Form:
        return -self + other

    def __mul__(self, other: Form | Rational) -> Form:
        if not isinstance(other, Form):
            return self if other == 1 else Form({m: _plain(c * other) for m, c in self.terms.items()} if other else {})
        terms: dict[Monomial, Rational] = {}
        for m, a in self.terms.items():
            for n, b in other.terms.items():
                if m and n:
                    powers = dict(m)
                    for atom, exponent in n:
                        powers[atom] = powers.get(atom, 0) + exponent
                    _add_to(terms, term(a * b, powers))
                else:
                    terms[m or n] = terms.get(m or n, 0) + a * b
        return Form({monomial: _plain(c) for monomial, c in terms.items() if c})

    __rmul__ = __mul__

    def __pow__(self, k: int) -> Form:
        if len(self.terms) == 1:
            ((monomial, c),) = self.terms.items()
            return term(exact_power(c, k), {atom: exponent * k for atom, exponent in monomial})
        if self and k * comb(k + min(len(self), 50) - 1, k) > _MOST_PRODUCTS:
            raise Stuck
        return product([self] * k if self else [self] * min(k, 1))

    def at(self, atom: Atom, value: Form) -> Form:
        """This form with `value` for an atom whose exponents in it are natural numbers."""
        parts = []
        for monomial, c in self:
            powers = dict(monomial)
            k = powers.pop(atom, 0)
            parts.append(term(c, powers) * value ** int(k) if k else Form({monomial: c}))
        return total(parts)


ZERO_FORM, ONE_FORM = Form({}), Form({(): 1})


def exact_power(c: Rational, k: int) -> Rational:
    if abs(k) * (max(c.numerator.bit_length(), c.denominator.bit_length()) - 1) > _MOST_BITS:
        raise Stuck
    return _plain(Fraction(c) ** k)


def _add_to(terms: dict[Monomial, Rational], form: Form) -> None:
    for monomial, c in form.terms.items():
        terms[monomial] = terms.get(monomial, 0) + c


def total(forms: Iterable[Form]) -> Form:
    terms: dict[Monomial, Rational] = {}
    for form in forms:
        _add_to(terms, form)
    return Form({monomial: _plain(c) for monomial, c in terms.items() if c})


def product(forms: Iterable[Form]) -> Form:
    result = ONE_FORM
    for form in forms:
        result = form if result is ONE_FORM else result * form
    return result


def term(c: Rational, powers: dict[Atom, Rational]) -> Form:
    """One term, with whole periods of its atoms multiplied out."""
    kept: list[tuple[Atom, Rational]] = []
    wrapped = []
    for atom, exponent in powers.items():
        if atom.wrap is not None:
            turns, unit = exponent // atom.period, atom.wrap.constant
            if turns > 0 or (turns and unit):
                exponent -= turns * atom.period
                wrapped.append(Form.of(exact_power(unit, turns)) if unit else atom.wrap**turns)
        elif atom.kind in INDICATORS:
            # Whatever is divided by is not 0.
            exponent = int(exponent > 0)
        if exponent:
            kept.append((atom, _plain(exponent)))
    form = Form({tuple(sorted(kept, key=_serial)): c} if c else {})
    return product((form, *wrapped)) if wrapped else form


def is_masked(monomial: Monomial) -> bool:
    return any(atom.kind in INDICATORS for atom, _ in monomial)


def split(monomial: Monomial, *variables: Expr) -> tuple[Monomial, Monomial]:
    """The factors that are free of `variables`, and the others."""
    free = tuple(power for power in monomial if power[0].expr.free.isdisjoint(variables))
    return free, tuple(power for power in monomial if power not in free)


def collect(form: Form, *variables: Expr) -> dict[Monomial, Form]:
    """The coefficient of each product of atoms that mention `variables`."""
    groups: dict[Monomial, dict[Monomial, Rational]] = {}
    for monomial, c in form:
        free, dependent = split(monomial, *variables)
        groups.setdefault(dependent, {})[free] = c
    return {dependent: Form(terms) for dependent, terms in groups.items()}


def content(form: Form) -> dict[Atom, Rational]:
    """The least exponent of each atom among the terms."""
    rows = [dict(monomial) for monomial in form.terms]
    least = {atom: min(row.get(atom, 0) for row in rows) for atom in form.atoms}
    return {atom: exponent for atom, exponent in least.items() if exponent}


def irreducible_factors(form: Form) -> tuple[Rational, list[tuple[Form, int]]]:
    """A constant and factors, each with a positive leading coefficient, of a form of several terms and no content."""
    atoms = form.atoms
    rows = [dict(monomial) for monomial in form.terms]
    scales = [lcm(*(row.get(atom, 0).denominator for row in rows)) for atom in atoms]
    vectors = [tuple(int(row.get(atom, 0) * scale) for atom, scale in zip(atoms, scales, strict=True)) for row in rows]
    degree = max(map(sum, vectors))
    if degree == 1 or degree > 48 or len(rows) > 400:
        return form.lead, [(form * (1 / Fraction(form.lead)), 1)]
    import flint

    ring = flint.fmpq_mpoly_ctx.get(("x", len(atoms)))
    coefficients = (flint.fmpq(c.numerator, c.denominator) for c in form.terms.values())
    unit, factors = ring.from_dict(dict(zip(vectors, coefficients, strict=True))).factor()
    constant, found = Fraction(int(unit.p), int(unit.q)), []
    for factor, multiplicity in factors:
        terms: dict[Monomial, Rational] = {}
        for vector, c in factor.to_dict().items():
            powers = zip(atoms, map(int, vector), scales, strict=True)
            terms[tuple((atom, _plain(Fraction(k, scale))) for atom, k, scale in powers if k)] = Fraction(
                int(c.p), int(c.q)
            )
        lead = Form(terms).lead
        constant *= lead ** int(multiplicity)
        found.append((Form(terms) * (1 / Fraction(lead)) + 0, int(multiplicity)))
    return constant, found
