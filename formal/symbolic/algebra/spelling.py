"""From forms back to expressions."""

from fractions import Fraction

from formal.language.build import all_of, build, ite, multiply_all
from formal.language.tree import EULER, ONE, ZERO, Expr, num
from formal.symbolic.algebra.forms import INDICATORS, Atom, Form, Monomial, Rational, rank, term, total


def _raised(base: Expr, exponent: Rational) -> Expr:
    if exponent == Fraction(1, 2):
        return build("sqrt", base)
    return base if exponent == 1 else build("pow", base, exponent)


def _exponentials(exponent: Form) -> list[Expr]:
    """exp(exponent), with exp(y log x) written x^y."""
    powers: dict[Atom, list[Form]] = {}
    rest = []
    for monomial, c in exponent:
        logs = [atom for atom, _ in monomial if atom.kind == "log"]
        if len(logs) == 1 and (logs[0], 1) in monomial and all(atom.real for atom, _ in monomial):
            powers.setdefault(logs[0], []).append(term(c, {atom: k for atom, k in monomial if atom is not logs[0]}))
        else:
            rest.append(Form({monomial: c}))
    bases: dict[Form, list[Expr]] = {}
    for log, parts in powers.items():
        bases.setdefault(total(parts), []).append(log.expr.args[0])
    factors = [build("pow", multiply_all(same), spell(power)) for power, same in bases.items()]
    plain = spell(total(rest))
    return factors if plain is ZERO else [*factors, EULER if plain is ONE else build("exp", plain)]


def spell_term(monomial: Monomial, c: Rational = 1) -> Expr:
    above = [_raised(atom.expr, k) for atom, k in monomial if k > 0 and atom.kind not in ("exp", *INDICATORS)]
    below = [_raised(atom.expr, -k) for atom, k in monomial if k < 0 and atom.kind != "exp"]
    exponent = total(atom.arg * k for atom, k in monomial if atom.kind == "exp" and atom.arg)
    above += _exponentials(exponent) if exponent else []
    if not above and not below:
        e = num(c)
    else:
        if abs(c.numerator) != 1 or not above:
            above.insert(0, num(c.numerator))
        elif c < 0:
            above[0] = -above[0]
        below = [num(c.denominator), *below] if c.denominator > 1 else below
        e = multiply_all(above) / multiply_all(below) if below else multiply_all(above)
    # The rest of a term need not be defined where its indicators are 0.
    conditions = [atom.data for atom, _ in monomial if atom.kind in INDICATORS]
    return ite(all_of(*conditions), e, 0) if conditions else e


def spell(form: Form) -> Expr:
    terms = sorted(form, key=lambda item: (item[1] < 0, not item[0], -sum(k for _, k in item[0]), rank(item[0])))
    if not terms:
        return ZERO
    e = spell_term(*terms[0])
    for monomial, c in terms[1:]:
        e = e + spell_term(monomial, c) if c > 0 else e - spell_term(monomial, -c)
    return e
