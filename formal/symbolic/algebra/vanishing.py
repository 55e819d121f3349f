"""Whether a form is 0, by the relations between atoms that the normal form leaves alone."""

from fractions import Fraction
from math import lcm

from formal.language.build import build
from formal.language.tree import PI
from formal.symbolic.algebra.field import is_integral
from formal.symbolic.algebra.forms import ONE_FORM, Atom, Form, Monomial, Rational, Stuck, product, rank, term, total
from formal.symbolic.algebra.scalars import Scalars

_HALF = Fraction(1, 2)
_MOST_DIVISIONS = 200


def vanishes(algebra: Scalars, form: Form) -> bool:
    """True only if the form is 0."""
    try:
        for simplify in (_numerator, _by_exponents, _by_relations, _by_euler, _by_exponents):
            form = form and simplify(algebra, form)
    except Stuck:
        return False
    return not form


def _numerator(algebra: Scalars, form: Form) -> Form:
    return algebra.cleared(form)[0]


def _by_exponents(algebra: Scalars, form: Form) -> Form:
    """Joins the terms whose exponents are equal as fractions, though not term by term."""
    fractional = {atom for atom in form.atoms if atom.kind == "exp" and atom.arg and _has_divisor(atom.arg)}
    if not fractional:
        return form
    classes: list[tuple[Form, list[Form]]] = []
    for monomial, c in form:
        exponent = total(atom.arg * k for atom, k in monomial if atom.kind == "exp" and atom.arg)
        rest = term(c, {atom: k for atom, k in monomial if atom.kind != "exp"})
        for known, members in classes:
            gap = algebra.cancel(exponent - known)
            if not _has_divisor(gap):
                members.append(rest * algebra.exp(gap))
                break
        else:
            classes.append((exponent, [rest]))
    sums = [(exponent, algebra.cleared(total(members))[0]) for exponent, members in classes]
    # Each class was scaled by its own denominator, which keeps only whether it is 0.
    return form if any(part for _, part in sums) else total(())


def _has_divisor(form: Form) -> bool:
    return any(k < 0 and atom.wrap is not None for monomial, _ in form for atom, k in monomial)


def _degree(monomial: Monomial) -> tuple[Rational, tuple[tuple[int, Rational], ...]]:
    return sum(k for _, k in monomial), rank(monomial)[::-1]


def _by_relations(algebra: Scalars, form: Form) -> Form:
    """The remainder on division by the facts."""
    for atom in form.atoms if algebra.relations else ():
        lowest = min(dict(monomial).get(atom, 0) for monomial, _ in form)
        if lowest < 0 and atom.wrap is None and (atom not in algebra.doubtful or algebra.nonzero(Form.of(atom))):
            form *= term(1, {atom: -lowest})
    leads = [(max(relation.terms, key=_degree), relation) for relation in algebra.relations]
    for _ in range(_MOST_DIVISIONS if leads else 0):
        for monomial, c in form:
            powers = dict(monomial)
            found = next(
                ((lead, it) for lead, it in leads if all(0 < k <= powers.get(atom, 0) for atom, k in lead)), None
            )
            if found and found[0]:
                lead, relation = found
                quotient = {atom: k - dict(lead).get(atom, 0) for atom, k in monomial}
                form -= term(c / Fraction(relation.terms[lead]), quotient) * relation
                break
        else:
            break
    return form


def _by_euler(algebra: Scalars, form: Form) -> Form:
    """The numerator once sin and cos are written with exponentials."""
    waves = [atom for atom in form.atoms if atom.kind in ("sin", "cos")]
    if not waves and all(atom.real for atom in form.atoms):
        return form
    for atom in waves:
        exponents = [k for monomial, _ in form for other, k in monomial if other is atom]
        if atom.arg is None or any(k.denominator > 1 for k in exponents):
            continue
        if min(exponents) < 0:
            if atom in algebra.doubtful and not algebra.nonzero(Form.of(atom)):
                raise Stuck
            form *= term(1, {atom: -min(exponents)})
        forward, back = _turn(algebra, atom.arg), _turn(algebra, -atom.arg)
        form = form.at(atom, (forward + back if atom.kind == "cos" else (back - forward) * algebra.imaginary()) * _HALF)
    return _by_roots_of_unity(algebra, algebra.cleared(form)[0])


def _turn(algebra: Scalars, angle: Form) -> Form:
    """exp(i angle)."""
    i, factors = algebra.imaginary(), []
    for monomial, c in angle:
        inner = Form({monomial: 1}).single
        if inner and inner.real and inner.expr.op in ("asin", "atan") and c.denominator == 1 and -64 < c < 64:
            x = inner.expr.body
            sine = i * algebra.normal(x) * (1 if c > 0 else -1)
            if inner.expr.op == "asin":
                unit = algebra.normal(build("sqrt", 1 - x**2)) + sine
            else:
                unit = (sine + 1) * algebra.normal(1 / build("sqrt", 1 + x**2))
            factors.append(unit ** abs(int(c)))
        else:
            factors.append(algebra.exp(i * Form({monomial: c})))
    return product(factors)


def _by_roots_of_unity(algebra: Scalars, form: Form) -> Form:
    """Reduces by exp(i pi n) = (-1)^n, and by the cyclotomic polynomial for rational multiples of pi."""
    i = algebra.imaginary()
    half_turn = i * algebra.normal(PI)
    multiples = {atom: atom.arg * algebra.inverse(half_turn) for atom in form.atoms if atom.kind == "exp" and atom.arg}
    turns = {atom: multiple for atom, multiple in multiples.items() if is_integral(multiple)}
    if not turns:
        return form
    unit = next((atom for atom, multiple in turns.items() if multiple == ONE_FORM), None)
    terms = []
    for monomial, c in form:
        powers, sign = dict(monomial), ONE_FORM
        for atom in turns.keys() & powers.keys() - {unit}:
            whole, powers[atom] = divmod(powers[atom], 1)
            sign *= algebra.alternating(turns[atom] * whole)
        terms.append(term(c, powers) * sign)
    return _cyclotomic(total(terms), unit, i.atoms[0]) if unit else total(terms)


def _cyclotomic(form: Form, unit: Atom, i: Atom) -> Form:
    from flint import fmpq, fmpq_poly, fmpz_poly

    order = 2 * lcm(2, *(k.denominator for monomial, _ in form for atom, k in monomial if atom is unit))
    if order > 2000:
        raise Stuck
    classes: dict[Monomial, fmpq_poly] = {}
    for monomial, c in form:
        powers = dict(monomial)
        degree = int((powers.pop(unit, 0) + powers.pop(i, 0) * _HALF) * order / 2) % order
        rest = tuple(powers.items())
        classes[rest] = classes.get(rest, fmpq_poly()) + fmpq_poly([0] * degree + [fmpq(c.numerator, c.denominator)])
    modulus = fmpq_poly(fmpz_poly.cyclotomic(order))
    return form if any(polynomial % modulus != 0 for polynomial in classes.values()) else total(())
