"""The table of atoms; what is known of signs; and quotients, roots, exponentials and logarithms of forms."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from functools import lru_cache, partial
from math import ceil, floor
from typing import Any, Protocol

from formal.language.build import all_of, build, eq, implies, ite, le, lt, ne, negate
from formal.language.definedness import definedness, domain, evident_sign
from formal.language.sizes import size
from formal.language.substitution import canonical
from formal.language.tree import IMAGINARY, TRUE, Expr, conjuncts, num
from formal.symbolic import linear
from formal.symbolic.algebra.forms import (
    INDICATORS,
    ONE_FORM,
    ZERO_FORM,
    Atom,
    DivisionByZero,
    Form,
    Monomial,
    Rational,
    Stuck,
    content,
    irreducible_factors,
    product,
    term,
    total,
)
from formal.symbolic.algebra.spelling import spell

Factors = tuple[Rational, dict[Atom, Rational]]


class Oracle(Protocol):
    def __call__(self, condition: Expr, /, *where: Expr) -> bool:
        """Whether the condition is surely defined and true, given the facts and `where`."""


@lru_cache(maxsize=16384)
def bearing_on(where: tuple[Expr, ...], variables: frozenset[Expr]) -> tuple[Expr, ...]:
    """The conditions, less the ranges of indices that have nothing to do with these variables."""
    kept, wanted = [], set(variables)
    for condition in reversed(where):
        ends = list(condition.args) if condition.op == "and" and len(condition.args) == 2 else []
        is_range = ends and ends[0].op == ends[1].op == "le" and ends[0].args[1] is ends[1].args[0]
        if not (is_range and ends[0].args[1].op == "var" and ends[0].args[1] not in wanted):
            kept.append(condition)
            wanted.update(condition.free)
    return tuple(reversed(kept))


_PARTIAL = frozenset("div pow sqrt log tan asin acos acosh atanh gamma factorial inv matpow sqrtm".split())


@lru_cache(maxsize=16384)
def has_poles(e: Expr) -> bool:
    """Whether a part of `e` may be undefined in a way that the normal forms draw conclusions from."""
    if e.ops.isdisjoint(_PARTIAL):
        return False
    return (e.op in _PARTIAL and domain(e) is not TRUE) or any(map(has_poles, e.args))


class Field:
    """Forms over one table of atoms, and under one set of facts."""

    def __init__(self, facts: tuple[Expr, ...], oracle: Oracle) -> None:
        self.facts, self.oracle = facts, oracle
        self._integer_facts = tuple(fact for fact in facts if fact.op in ("lt", "le", "eq", "not") and fact.depth < 8)
        self.where: tuple[Expr, ...] = ()  # the ranges and conditions around the subterm at hand
        self.guarded = False  # whether the subterm at hand might never be read, and so need not be defined
        self.splits: dict[Expr, None] = {}  # conditions that would have helped, had they been known either way
        self.atoms: dict[Hashable, Atom] = {}
        self.doubtful: set[Atom] = set()  # divisors that are known not to be 0 only under some guard
        self.guards: set[Atom] = set()  # indicators that must stay one term
        self._answers: dict[tuple[Expr, tuple[Expr, ...]], bool] = {}
        self._factors: dict[tuple[Form, tuple[Expr, ...] | None], Factors] = {}

    @contextmanager
    def within(self, *conditions: Expr, guarded: bool = False) -> Iterator[None]:
        before = self.where, self.guarded
        self.where = (*self.where, *(it for it in conditions if it is not TRUE and it not in self.where))
        self.guarded |= guarded
        try:
            yield
        finally:
            self.where, self.guarded = before

    @contextmanager
    def only(self, *conditions: Expr) -> Iterator[None]:
        """For finding a rule that will be used in other places too, where these conditions alone are known."""
        before, self.where = self.where, conditions
        try:
            yield
        finally:
            self.where = before

    def ordered(self, low: Expr, high: Expr) -> bool:
        """Whether one integer is at most another, by linear arithmetic alone."""
        return linear.ordered((*self._integer_facts, *bearing_on(self.where, low.free | high.free)), low, high)

    def linearly(self, condition: Expr) -> bool:
        return linear.follows((*self._integer_facts, *bearing_on(self.where, condition.free)), condition)

    def holds(self, condition: Expr) -> bool:
        if condition is TRUE or condition in self.facts or condition in self.where:
            return True
        where = bearing_on(self.where, condition.free)
        key = (condition, where)
        if key not in self._answers:
            self._answers[key] = self.oracle(condition, *where)
        return self._answers[key]

    def atom(self, kind: str, key: Hashable, expr: Callable[[], Expr], **fields: Any) -> Atom:
        found = self.atoms.get((kind, key))
        if found is None:
            e = expr()
            found = self.atoms[kind, key] = Atom(len(self.atoms), kind, e, **fields)
        return found

    def value(self, atom: Atom) -> Form:
        """The form of an atom. A later layer puts what the facts say in its place."""
        return Form.of(atom)

    def base(self, polynomial: Form) -> Atom:
        return self.atom("base", polynomial, lambda: spell(polynomial), arg=polynomial, period=1, wrap=polynomial)

    def imaginary(self) -> Form:
        return Form.of(self.atom("other", IMAGINARY, lambda: IMAGINARY, period=2, wrap=-ONE_FORM))

    # Signs

    def evident(self, atom: Atom) -> int | None:
        """1 if an atom is plainly positive, 0 if plainly not negative."""
        if atom.kind == "base" and atom.arg:
            return self.evident_sign(atom.arg)
        return 0 if atom.kind in INDICATORS else evident_sign(atom.expr)

    def evident_sign(self, form: Form) -> int | None:
        best = 0
        for monomial, c in form:
            if c < 0:
                return None
            strict = 1
            for atom, exponent in monomial:
                sign = self.evident(atom)
                if not atom.real or (sign is None and exponent.denominator == 1 and exponent % 2):
                    return None
                if sign != 1 and (exponent > 0 or atom in self.doubtful):
                    strict = 0
            best = max(best, strict)
        return best

    def positive(self, form: Form) -> bool:
        return self.evident_sign(form) == 1 or (form.constant is None and self.holds(lt(0, spell(form))))

    def nonzero(self, form: Form) -> bool:
        if form.constant is not None or 1 in (self.evident_sign(form), self.evident_sign(-form)):
            return bool(form)
        return self.holds(ne(spell(form), 0))

    def direction(self, atom: Atom) -> int:
        """1 if a real atom is at least 0, -1 if it is at most 0, and 0 if neither is known."""
        if self.evident(atom) is not None:
            return 1
        if atom.kind == "base" and atom.arg and self.evident_sign(-atom.arg) is not None:
            return -1
        if atom.expr.type.kind == "int" and self.linearly(le(0, atom.expr)):
            return 1
        return 1 if self.holds(le(0, atom.expr)) else -1 if self.holds(le(atom.expr, 0)) else 0

    # Quotients

    def cleared(self, form: Form) -> tuple[Form, dict[Atom, Rational]]:
        """A numerator in which no polynomial divides, and the powers by which `form` was multiplied to get it."""
        multiplier: dict[Atom, Rational] = {}
        while True:
            divisors = [(atom, k) for monomial, _ in form for atom, k in monomial if k < 0 and atom.wrap is not None]
            if not divisors:
                return form, multiplier
            atom = max(divisors, key=lambda power: power[0].serial)[0]
            if atom in self.doubtful and not self.holds(ne(atom.expr, 0)):
                raise Stuck
            k = ceil(-min(exponent for other, exponent in divisors if other is atom))
            multiplier[atom] = multiplier.get(atom, 0) + k
            form = total(term(c, {**dict(m), atom: dict(m).get(atom, 0) + k}) for m, c in form)

    def factors(self, form: Form) -> Factors:
        """`form` as a constant times powers of atoms, among which are its irreducible polynomials."""
        if len(form) == 1:
            ((monomial, c),) = form
            return c, dict(monomial)
        key = (form, self.where if any(k.denominator > 1 for m, _ in form for _, k in m) else None)
        if key not in self._factors:
            numerator, multiplier = self.cleared(form)
            # A root that is never read says nothing of the sign of x, so x is not the square of that root.
            if any(self.direction(atom) != 1 for atom in _rooted_and_whole(numerator, self.doubtful)):
                raise Stuck
            powers = content(numerator)
            rest = Form({_without(monomial, powers): c for monomial, c in numerator})
            constant, found = (rest.constant, []) if rest.constant is not None else irreducible_factors(rest)
            for atom, k in (*((self.base(it), k) for it, k in found), *((it, -k) for it, k in multiplier.items())):
                powers[atom] = powers.get(atom, 0) + k
            self._factors[key] = constant, {atom: k for atom, k in powers.items() if k}
        return self._factors[key]

    def cancel(self, form: Form) -> Form:
        """`form` over one denominator, in lowest terms."""
        if len(form) < 2 or not any(k < 0 and atom.wrap is not None for monomial, _ in form for atom, k in monomial):
            return form
        try:
            return term(*self.factors(form))
        except Stuck:
            return form

    def inverse(self, form: Form) -> Form:
        return self.by_cases(form, self._inverse)

    def _inverse(self, form: Form) -> Form:
        c, powers = self.factors(form) if form else (0, {})
        if not c:
            raise DivisionByZero
        self._note_divisors(powers)
        return term(1 / Fraction(c), {atom: -k for atom, k in powers.items()})

    def _note_divisors(self, powers: dict[Atom, Rational]) -> None:
        if self.guarded:
            self.doubtful.update(atom for atom in powers if self.evident(atom) != 1)

    # Conditions

    def indicator(self, kind: str, condition: Expr) -> Form:
        self.splits[condition] = None
        return Form.of(self.atom(kind, condition, lambda: ite(condition, 1, 0), data=condition))

    def surely(self, condition: Expr) -> bool:
        return all(self.linearly(part) or self.holds(part) for part in conjuncts(condition))

    def readable(self, e: Expr) -> bool:
        """Whether `e` may be read here. An entry out of range is an arbitrary number, but 1 / 0 or log(-1) is not."""
        return not has_poles(e) or self.surely(definedness(e))

    def single(self, weight: Form, condition: Expr) -> Form:
        """The indicator of a condition as one term. In (1 - flag) * log(x), a term would read log(x) everywhere."""
        if len(weight) < 2:
            return weight
        opposite = (1 - weight).single
        if opposite and opposite.kind == "step":
            flag = self.indicator("step", lt(opposite.data.args[1], size(opposite.data.args[0] + 1)))
        else:
            flag = self.indicator("test", negate(opposite.data) if opposite else canonical(condition))
        self.guards.update(flag.atoms)
        return flag

    def guarding(self, weight: Form, condition: Expr, value: Form) -> Form:
        """The product of the indicator of a condition with a value that is defined where that holds."""
        needed = len(weight) > 1 and not self.readable(spell(value))
        return (self.single(weight, condition) if needed else weight) * value

    def by_cases(self, form: Form, function: Callable[[Form], Form]) -> Form:
        """`function` of a form, with the form's indicators taken outside."""
        flag = next((atom for atom in form.atoms if atom.kind in INDICATORS), None)
        if flag is None:
            return function(form)
        # An indicator that is only read under another may have a condition that is undefined elsewhere.
        parts, needs = [], conjuncts(definedness(flag.data))
        defined = all_of(*(it for it in needs if not self.surely(it)))
        for weight, value, condition in (
            (Form.of(flag), ONE_FORM, flag.data),
            (1 - Form.of(flag), ZERO_FORM, negate(flag.data)),
        ):
            try:
                with self.within(implies(defined, condition), guarded=True):
                    result = self.by_cases(form.at(flag, value), function)
            except DivisionByZero:
                # The whole is defined, so this case never occurs.
                continue
            parts.append(self.guarding(weight, condition, result))
        return total(parts)

    # Roots, exponentials and logarithms of real forms

    def _magnitudes(self, form: Form, whole_is_nonnegative: bool) -> dict[Atom, Rational]:
        """|form| as a product of powers of atoms that are not negative."""
        c, powers = self.factors(form)
        if not c or not all(atom.real for atom in powers):
            raise Stuck if c else DivisionByZero
        result = self._primes(max(c, -c))
        unclear = [atom for atom, k in powers.items() if self.evident(atom) != 1 and k > 0]
        unclear += [atom for atom, k in powers.items() if self.evident(atom) is None and k < 0]
        for atom, k in powers.items():
            if k.denominator > 1:
                sign = 1
            elif whole_is_nonnegative and unclear == [atom] and k % 2 and self.evident(atom) is None:
                sign = 1 if c > 0 else -1
            else:
                sign = self.direction(atom)
            magnitude = atom if sign > 0 else self.base(-Form.of(atom)) if sign else self._absolute(atom)
            result[magnitude] = result.get(magnitude, 0) + k
            if atom in self.doubtful:
                self.doubtful.add(magnitude)
        return result

    def _primes(self, c: Rational) -> dict[Atom, Rational]:
        if c == 1:
            return {}
        from flint import fmpz

        powers: dict[Atom, Rational] = {}
        for n, side in ((c.numerator, 1), (c.denominator, -1)):
            for p, k in fmpz(n).factor() if n.bit_length() < 100 else fmpz(n).factor_smooth(16):
                powers[self.base(Form.of(int(p)))] = side * int(k)
        return powers

    def _absolute(self, atom: Atom) -> Atom:
        self.splits[le(0, atom.expr)] = None
        inside = Form.of(atom)
        return self.atom("abs", atom, lambda: build("abs", atom.expr), arg=inside, period=2, wrap=inside * inside)

    def absolute(self, form: Form) -> Form:
        if self.evident_sign(form) is not None:
            return form
        return self.by_cases(form, lambda it: term(1, self._magnitudes(it, False)) if self.cancel(it) else ZERO_FORM)

    def power(self, form: Form, exponent: Rational) -> Form:
        """A fractional power must be of a real form that is not negative."""
        if exponent.denominator == 1:
            return (form if exponent >= 0 else self.inverse(form)) ** abs(int(exponent))

        def root(it: Form) -> Form:
            if exponent > 0 and not self.cancel(it):
                return ZERO_FORM
            powers = self._magnitudes(it, True)
            self._note_divisors(powers)
            return term(1, {atom: k * exponent for atom, k in powers.items()})

        return self.by_cases(form, root)

    def log(self, form: Form) -> Form:
        def logarithm(it: Form) -> Form:
            if not it:
                raise DivisionByZero
            return total(self._log(atom) * k for atom, k in self._magnitudes(it, True).items())

        return self.by_cases(form, logarithm)

    def _log(self, atom: Atom) -> Form:
        if atom.kind == "exp" and atom.arg:
            return atom.arg
        return self.value(self.atom("log", atom, lambda: build("log", atom.expr), data=atom))

    def exp(self, form: Form) -> Form:
        return self.by_cases(form, lambda it: product(self._exp(monomial, c) for monomial, c in self._spread(it)))

    def _spread(self, form: Form) -> Form:
        """An exponent in lowest terms, if that makes it no longer."""
        lowest = self.cancel(form)
        return lowest if len(lowest) <= len(form) else form

    def _exp(self, monomial: Monomial, c: Rational) -> Form:
        if len(monomial) == 1 and monomial[0][0].kind == "log" and monomial[0][1] == 1:
            inside = monomial[0][0].data
            self._note_divisors({inside: c})
            return term(1, {inside: c})
        inner = Form({monomial: 1})
        return term(1, {self.atom("exp", monomial, lambda: build("exp", spell(inner)), arg=inner): c})

    def alternating(self, exponent: Form) -> Form:
        """(-1) to a polynomial in integers that has integer coefficients."""
        signs = []
        for monomial, c in exponent:
            parity = Form({tuple((atom, 1) for atom, _ in monomial): 1})
            if c % 2 and monomial:
                made = self.atom(
                    "other", (-1, parity), partial(build, "pow", -1, spell(parity)), period=2, wrap=ONE_FORM
                )
                signs.append(Form.of(made))
            elif c % 2:
                signs.append(-ONE_FORM)
        return product(signs)

    def integer_power(self, form: Form, exponent: Form) -> Form:
        """A form of any sign, to a polynomial in integers that has integer coefficients."""
        c, powers = self.factors(form) if form else (0, {})
        if not c:
            return self.is_equal_to_zero(exponent)
        parts = [self.alternating(exponent)] if c < 0 else []
        parts.append(self.exp(exponent * self.log(Form.of(max(c, -c)))))
        for atom, k in powers.items():
            if atom.real and (self.evident(atom) == 1 or self.holds(lt(0, atom.expr))):
                parts.append(self.exp(exponent * k * self._log(atom)))
            else:
                parts.append(
                    self._raised(
                        term(1, {atom: k}) if k.denominator > 1 else atom, exponent * (1 if k.denominator > 1 else k)
                    )
                )
        return product(parts)

    def _raised(self, what: Atom | Form, exponent: Form) -> Form:
        base = Form.of(what) if isinstance(what, Atom) else what

        def atom(power: Form) -> Atom:
            return self.atom("power", (base, power), lambda: build("pow", spell(base), spell(power)))

        if self.nonzero(base):
            return product(term(1, {atom(Form({m: 1})): c}) if m else self.power(base, c) for m, c in exponent)
        self.splits[eq(spell(base), 0)] = None
        # A base that may be 0 is never divided by: only whole factors come off, while the exponent stays at least 0.
        lowered = 0
        while lowered < 8 + abs(int(exponent.terms.get((), 0))) and self.ordered(num(lowered + 1), spell(exponent)):
            lowered += 1
        return self.value(atom(exponent - lowered)) * base**lowered

    def is_equal_to_zero(self, form: Form) -> Form:
        """The indicator of `form = 0`."""
        return self.by_cases(form, lambda it: self._comparison("eq", it))

    def is_positive(self, form: Form) -> Form:
        """The indicator of `form > 0`."""
        return self.by_cases(form, lambda it: self._comparison("lt", it))

    def _comparison(self, op: str, form: Form) -> Form:
        if form.constant is not None:
            return Form.of(int(form.constant > 0 if op == "lt" else form.constant == 0))
        if not is_integral(form):
            form = form * (1 / abs(Fraction(form.lead)) if op == "lt" else 1 / Fraction(form.lead))
            if self.evident_sign(form) == 1 or self.evident_sign(-form) == 1:
                return Form.of(int(op == "lt" and self.evident_sign(form) == 1))
            condition = lt(0, spell(form)) if op == "lt" else eq(spell(form), 0)
            decided = ONE_FORM if self.holds(condition) else ZERO_FORM if self.holds(negate(condition)) else None
            return self.indicator("test", condition) if decided is None else decided
        if form.lead < 0:
            return self._comparison("eq", -form) if op == "eq" else 1 - self._comparison("lt", 1 - form)
        above, below = (spell(Form({m: c for m, c in side if c > 0})) for side in (form, -form))
        condition = eq(above, below) if op == "eq" else lt(below, above)
        if self.linearly(condition) or self.linearly(negate(condition)):
            return Form.of(int(self.linearly(condition)))
        return self.indicator("delta" if op == "eq" else "step", condition)


def is_integral(form: Form) -> bool:
    """Whether a form is a polynomial in integers with integer coefficients."""
    whole = all(atom.expr.type.kind == "int" and k > 0 and k == floor(k) for m, _ in form for atom, k in m)
    return whole and all(c.denominator == 1 for _, c in form)


def _rooted_and_whole(form: Form, atoms: set[Atom]) -> list[Atom]:
    """Those of `atoms` that have a fractional exponent in one term and a whole one in another."""
    found = {(atom, k.denominator == 1) for monomial, _ in form for atom, k in monomial if atom in atoms}
    return [atom for atom in form.atoms if (atom, True) in found and (atom, False) in found] if found else []


def _without(monomial: Monomial, powers: dict[Atom, Rational]) -> Monomial:
    left = dict(monomial)
    for atom, k in powers.items():
        left[atom] = left.get(atom, 0) - k
    return tuple(sorted(((atom, k) for atom, k in left.items() if k), key=lambda power: power[0].serial))
