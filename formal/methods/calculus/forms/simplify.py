"""Tidy forms for the values that calculus produces.

The result is defined, and equal to the expression, wherever that is defined. Functions get their special values
(`elementary`); powers of one base become powers of one generator; the rational function in what is left is reduced by
the relations of roots and of sines, and is written in factors. It is no decision procedure: equal things may differ.
"""

from collections import defaultdict
from fractions import Fraction
from math import gcd, lcm

from formal.language.build import build
from formal.language.tree import EULER, HALF, IMAGINARY, ONE, ZERO, Expr, num, subterms
from formal.methods.calculus.forms.elementary import Elementary
from formal.methods.calculus.forms.polynomials import Poly, Ring, atoms, is_arithmetic, rank
from formal.methods.calculus.forms.powers import Power, Signs
from formal.symbolic.folding import negative, power, product, product_of, quotient, total
from formal.symbolic.series import Stuck

_HIGHEST_MULTIPLE = 120
_SQUARES = {"sin": ("cos", 1, -1), "cos": ("sin", 1, -1), "sinh": ("cosh", -1, 1), "cosh": ("sinh", 1, 1)}
Relation = tuple[Expr, int, Expr]  # an atom, a power of it, and the value of that power


def size(e: Expr) -> int:
    return sum(1 for _ in subterms(e))


def with_atoms(e: Expr, formulas: dict[Expr, Expr]) -> Expr:
    """`e` with formulas for its atoms, which are not looked into."""
    if not is_arithmetic(e):
        return formulas.get(e, e)
    if atoms(e).isdisjoint(formulas):
        return e
    return build(e.op, *(with_atoms(arg, formulas) for arg in e.args))


class Simplifier:
    def __init__(self, signs: Signs) -> None:
        self.elementary = Elementary(self, signs)
        self.signs = signs
        self.done: dict[Expr, Expr] = {}

    def __call__(self, e: Expr) -> Expr:
        if not e.args:
            return e
        if e not in self.done:
            first = self.once(e)
            # Joining the powers in a product may have given a new special value.
            result = self.once(first) if first is not e and not first.ops.isdisjoint(("exp", "sqrt", "pow")) else first
            self.done[e] = self.done[result] = result
        return self.done[e]

    def once(self, e: Expr, conjugating: bool = False) -> Expr:
        """With `conjugating`, square roots leave all denominators, and the result may be defined in fewer places."""
        if not e.type.is_number:
            raise Stuck
        e = self.elementary.expand(e)
        if e.op in ("num", "var"):
            return e
        generators = _Generators(e, self.elementary)
        ring = Ring(generators.expression, *(part for relation in generators.relations for part in relation[::2]))
        top, bottom = _reduce(*ring.fraction(generators.expression), generators.relations, ring, conjugating)
        forms = [(top, bottom)]
        for relation in _pythagoras(ring) if not top.is_zero() else ():
            forms.append(_reduce(*forms[-1], [relation], ring))
        top, bottom = min(forms, key=lambda form: len(form[0]) + len(form[1]) if not form[0].is_zero() else 0)
        return _Writer(ring, generators, self).fraction(top, bottom)


class _Generators:
    """Writes all powers of one base, with proportional exponents, as whole powers of one of them."""

    def __init__(self, e: Expr, elementary: Elementary) -> None:
        self.powers: dict[Expr, Power] = {}
        self.relations: list[Relation] = []
        bases, groups = self._collect(e, elementary)
        formulas = elementary.least_offsets(e)
        for (base, line), members in groups.items():
            shares = [elementary.powers[atom].share for atom in members]
            is_root = line is ONE and base is not EULER
            shares += [Fraction(1)] * is_root
            unit = Fraction(gcd(*(q.numerator for q in shares)), lcm(*(q.denominator for q in shares)))
            if max(map(abs, shares)) > _HIGHEST_MULTIPLE * unit:
                self.powers.update({atom: elementary.powers[atom] for atom in members})
                continue
            generator = elementary.power_atom(base, line, unit)
            self.powers[generator] = Power(base, line, unit)
            formulas.update({atom: power(generator, q / unit) for atom, q in zip(members, shares, strict=False)})
            if is_root and bases[base] is base and atoms(base) == {base} and base not in elementary.powers:
                formulas[base] = power(generator, 1 / unit)
            elif is_root:
                self.relations.append((generator, int(1 / unit), bases[base]))
            elif base.value == -1:
                self.relations.append((generator, 2, ONE))
        self.expression = with_atoms(with_atoms(e, elementary.least_offsets(e)), formulas)
        self.relations = [(g, d, with_atoms(value, formulas)) for g, d, value in self.relations]
        self.relations.sort(key=lambda relation: rank(relation[0]), reverse=True)
        self.relations.sort(key=lambda relation: -relation[0].depth)
        if IMAGINARY in atoms(e):
            self.relations.append((IMAGINARY, 2, num(-1)))

    @staticmethod
    def _collect(e: Expr, elementary: Elementary) -> tuple[dict[Expr, Expr], dict[tuple[Expr, Expr], list[Expr]]]:
        bases, groups, waiting, seen = {}, defaultdict(list), sorted(atoms(e), key=rank), set(atoms(e))
        while waiting:
            atom = waiting.pop()
            if atom in elementary.powers:
                base, line, _ = elementary.powers[atom]
                groups[base, line].append(atom)
                if line is ONE and base is not EULER:
                    bases[base] = elementary.expand(base)
                    waiting += sorted(atoms(bases[base]) - seen, key=rank)
                    seen |= atoms(bases[base])
        return bases, groups


def _pythagoras(ring: Ring) -> list[Relation]:
    found = []
    for atom in ring.atoms:
        if atom.op in _SQUARES:
            op, a, b = _SQUARES[atom.op]
            if (other := build(op, *atom.args)) in ring.generators:
                found.append((atom, 2, a + b * other**2))
    return sorted(found, key=lambda relation: relation[0].op.startswith("cos"))


def _reduce(
    top: Poly, bottom: Poly, relations: list[Relation], ring: Ring, conjugating: bool = False
) -> tuple[Poly, Poly]:
    for atom, degree, value in relations:
        a, b = ring.fraction(value)
        generator = ring.generators[atom]
        if atom.op not in _SQUARES:
            # A root leaves the denominator where that cannot bring a zero into it.
            cs = ring.coefficients(_lowered(bottom, atom, degree, a, b, ring)[0], atom)
            lowest = next((j for j, c in enumerate(cs) if not c.is_zero()), 0)
            if lowest and lowest == len(cs) - 1:
                top, bottom = (p * generator ** (degree - lowest) for p in (top, bottom))
            elif degree == 2 and len(cs) == 2 and (conjugating or _is_over_rationals(bottom, relations, ring)):
                top, bottom = (p * (cs[0] - cs[1] * generator) for p in (top, bottom))
        (top, up), (bottom, down) = (_lowered(p, atom, degree, a, b, ring) for p in (top, bottom))
        top, bottom = ring.reduced(top * b**down, bottom * b**up)
    return top, bottom


def _is_over_rationals(p: Poly, relations: list[Relation], ring: Ring) -> bool:
    """Whether `p` is a number made of roots of distinct primes, whose conjugates are then not 0 either."""
    plain = {atom for atom, degree, value in relations if degree == 2 and value.op == "num" and not atom.free}
    return all(atom in plain for atom in ring.atoms if ring.degree(p, atom) > 0)


def _lowered(p: Poly, atom: Expr, degree: int, a: Poly, b: Poly, ring: Ring) -> tuple[Poly, int]:
    """`p` with a/b for each whole power of the atom, times a power of b; and that power."""
    most = ring.degree(p, atom) // degree
    if most < 1:
        return p, 0
    g, cs = ring.generators[atom], ring.coefficients(p, atom)
    parts = (c * g ** (j % degree) * a ** (j // degree) * b ** (most - j // degree) for j, c in enumerate(cs))
    return sum(parts, ring.zero), most


class _Writer:
    def __init__(self, ring: Ring, generators: _Generators, simplify: Simplifier) -> None:
        self.ring, self.generators, self.simplify = ring, generators, simplify

    def fraction(self, top: Poly, bottom: Poly) -> Expr:
        ring = self.ring
        if top.is_zero():
            return ZERO
        exponents: dict[Expr, int] = defaultdict(int)
        for atom, degree, value in self.generators.relations:
            # sqrt(u)/u is written 1/sqrt(u).
            (a, b), generator = ring.fraction(value), ring.generators[atom]
            if not a.is_constant() and divmod(top, generator)[1].is_zero() and divmod(bottom, a)[1].is_zero():
                top, bottom = ring.reduced(top, bottom / a * b)
                exponents[atom] -= degree
        c, sums = Fraction(1), list[tuple[Poly, int]]()
        for side, p in ((1, top), (-1, bottom)):
            content, factors = ring.factors(p)
            c *= content**side
            for factor, k in self._regrouped(factors):
                if len(factor) > 1:
                    sums.append((factor, side * k))
                else:
                    for atom, j in next(ring.monomials(factor))[1].items():
                        exponents[atom] += side * j * k
        for place, (factor, k) in enumerate(sums):
            if c < 0 and k % 2 and len({coefficient > 0 for coefficient in factor.coeffs()}) == 2:
                c, sums[place] = -c, (-factor, k)
        roots = [(atom, value.value) for atom, degree, value in self.generators.relations if degree == 2]
        if any(exponents[atom] < 0 for atom, it in self.generators.powers.items() if it.share == HALF.data):
            # sqrt(2) / (2 sqrt(u)) is written 1/sqrt(2 u).
            for atom, prime in roots:
                if prime and prime > 1 and exponents[atom] == 1 and c.denominator % prime == 0:
                    c, exponents[atom] = c * prime, -1
        above, below = self.monomial(exponents)
        upper, lower = ([power(self.polynomial(f), abs(k)) for f, k in sums if side * k > 0] for side in (1, -1))
        value = quotient(product_of([abs(c.numerator), *above, *upper]), product_of([c.denominator, *below, *lower]))
        return value if c > 0 else negative(value)

    def _regrouped(self, factors: list[tuple[Poly, int]]) -> list[tuple[Poly, int]]:
        """Joins again what only a generator splits, such as x - 1 beside sqrt(x)."""
        kept, joined = [], dict[int, Poly]()
        for factor, k in factors:
            if len(factor) > 1 and any(self.ring.degree(factor, g) > 0 for g in self.generators.powers):
                joined[k] = joined.get(k, self.ring.one) * factor
            else:
                kept.append((factor, k))
        return [*kept, *((factor, k) for k, factor in joined.items())]

    def polynomial(self, p: Poly) -> Expr:
        terms = [(c, self.monomial(powers)) for c, powers in self.ring.monomials(p)]
        first = next((term for term in terms if term[0] > 0), terms[0])
        ordered = [first, *(term for term in terms if term is not first)]
        return total(quotient(product_of((c, *above)), product_of(below)) for c, (above, below) in ordered)

    def monomial(self, exponents: dict[Expr, int]) -> tuple[list[Expr], list[Expr]]:
        """The factors above and below the line, with powers of one base joined, and then those with one exponent."""
        by_base: dict[Expr, list[Expr]] = defaultdict(list)
        exponents = dict(exponents)
        for atom, k in exponents.items():
            if (
                atom.op in ("sin", "sinh")
                and k
                and exponents.get(other := build("cos" + atom.op[3:], *atom.args)) == -k
            ):
                by_base[build("tan" + atom.op[3:], *atom.args)].append(num(k))
                exponents[atom] = exponents[other] = 0
        for atom, k in exponents.items():
            base, line, share = self.generators.powers.get(atom, (atom, ONE, Fraction(1)))
            if k:
                by_base[base].append(product(share * k, line))
        factors = [
            (base, parts[0] if len(parts) == 1 else min(total(parts), self.simplify(total(parts)), key=size))
            for base, parts in sorted(by_base.items(), key=lambda pair: (pair[0] is EULER, rank(pair[0])))
        ]
        above, below = [], []
        for base, exponent in self._joined([pair for pair in factors if pair[1] is not ZERO]):
            if base is EULER:
                above.append(EULER if exponent is ONE else build("exp", exponent))
            elif (exponent.value or 0) < 0:
                below.append(power(base, -exponent))
            else:
                above.append(power(base, exponent))
        return above, below

    def _joined(self, factors: list[tuple[Expr, Expr]]) -> list[tuple[Expr, Expr]]:
        """Positive bases go under the root, or the symbolic power, of another base."""
        groups: dict[Expr, list[Expr]] = defaultdict(list)
        whole = [(base, k) for base, k in factors if base is EULER or (k.value is not None and k.value % 1 == 0)]
        for base, k in factors:
            if (base, k) not in whole:
                groups[k].append(base)
        joined = []
        for k, bases in groups.items():
            unsure = [base for base in bases if len(bases) > 1 and not self.simplify.signs.is_positive(base)]
            alone = unsure[1:] if k.op == "num" else unsure
            if together := [base for base in bases if base not in alone]:
                base = product_of(together)
                joined.append((min(base, _multiplied_out(base), key=size) if len(together) > 1 else base, k))
            joined += [(base, k) for base in alone]
        return sorted(
            (*whole, *joined),
            key=lambda pair: (
                pair[0] is EULER,
                bool(pair[0].free | pair[1].free),
                pair[0].depth > 1 and pair in whole,
                pair in joined and bool(pair[0].free),
            ),
        )


def _multiplied_out(e: Expr) -> Expr:
    ring = Ring(e)
    top, bottom = ring.fraction(e)
    return ring.expanded(top) if bottom.is_one() else e
