"""The normal form of a number, with the facts as rewrite rules."""

from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import partial
from math import factorial, floor
from typing import ClassVar

from formal.language.build import build, negate, rebuild
from formal.language.definedness import definedness, member
from formal.language.sizes import size
from formal.language.substitution import canonical, rename, substitute, unroll
from formal.language.tree import PI, TRUE, ZERO, Expr, num, subterms
from formal.symbolic.algebra.field import Field, Oracle, bearing_on, has_poles, is_integral
from formal.symbolic.algebra.forms import (
    INDICATORS,
    ONE_FORM,
    ZERO_FORM,
    Atom,
    DivisionByZero,
    Form,
    Monomial,
    Stuck,
    is_masked,
    product,
    term,
    total,
)
from formal.symbolic.algebra.spelling import spell

_HALF = Fraction(1, 2)
_MOST_FACTORS = 40


class Scalars(Field):
    def __init__(self, facts: tuple[Expr, ...], oracle: Oracle) -> None:
        super().__init__(facts, oracle)
        self.rules: dict[Atom, Expr] = {}
        self.relations: list[Form] = []  # facts that are 0, but give no atom in terms of the others
        self.laws: list[tuple[tuple[Expr, ...], tuple[Expr, ...], Expr, Expr]] = []  # variables, guards, left, right
        self.used: dict[Expr, None] = {}  # the equations among the facts that were used
        self._sources: dict[Atom, Expr] = {}
        self._forms: dict[tuple[Expr, tuple[Expr, ...], bool], Form] = {}
        self._rewriting: list[object] = []

    def forget(self) -> None:
        """Drops the forms that were found before some rule was known."""
        self._forms.clear()

    def normal(self, e: Expr) -> Form:
        if e.op == "num":
            return Form.of(e.data)
        if self.rules or self.laws:  # they may bring in any variable
            key = (e, self.where, self.guarded)
        else:
            key = (e, bearing_on(self.where, e.free), self.guarded) if e.args else (e, (), False)
        if key not in self._forms:
            rule = getattr(self, f"_of_{e.op}", None)
            analytic = e.op in self._REAL_ONLY and (e.type.kind == "complex" or e.args[0].type.kind == "complex")
            self._forms[key] = rule(e) if rule and not analytic else self.opaque(e)
        return self._forms[key]

    _REAL_ONLY: ClassVar = frozenset("sqrt log asinh acosh atanh acos gamma".split())

    def tidy(self, e: Expr) -> Expr:
        """A number as the one expression that its normal form gives."""
        if e.type.kind == "int" and not self.rules and e.ops <= {"var", "num", "add", "sub", "mul"}:
            return size(e)
        result = spell(self.cancel(self.normal(e)))
        if e.type.kind == "int":
            return size(result if result.type.kind == "int" else e)
        return build("complex", result) if e.type.kind == "complex" else result

    def opaque(self, e: Expr) -> Form:
        """An atom for `e`, the same for all arguments that have the same normal forms."""
        if e.bound or e.op == "sg":
            return self.named(canonical(e))
        for position, arg in enumerate(e.args):
            if arg.type.is_number and any(atom.kind in INDICATORS for atom in self.normal(arg).atoms):
                return self.by_cases(self.normal(arg), partial(self._with_argument, e, position))
        return self.named(
            canonical(rebuild(e, (self.tidy(arg) if arg.type.is_number else self.argument(arg) for arg in e.args)))
        )

    def _with_argument(self, e: Expr, position: int, value: Form) -> Form:
        try:
            return self.normal(rebuild(e, (*e.args[:position], spell(value), *e.args[position + 1 :])))
        except DivisionByZero:
            # It may lie in a branch that is never read, and so does not rule this case out.
            raise Stuck from None

    def argument(self, e: Expr) -> Expr:
        """An argument that is not a number, in whatever normal form this layer has for it."""
        return e

    def named(self, e: Expr) -> Form:
        if e.type.kind == "complex" and e.op in ("var", "apply"):
            return self.named(build("re", e)) + self.imaginary() * self.named(build("im", e))
        return self.value(self.atom("other", e, lambda: e))

    # The facts

    def value(self, atom: Atom) -> Form:
        if atom in self._rewriting or len(self._rewriting) > 12:
            return Form.of(atom)
        replacement = self.rules.get(atom) or (self.laws and self._by_law(atom.expr))
        if not replacement:
            return Form.of(atom)
        if atom in self._sources:
            self.used[self._sources[atom]] = None
        self._rewriting.append(atom)
        try:
            return self.normal(replacement)
        finally:
            self._rewriting.pop()

    def _by_law(self, e: Expr) -> Expr | None:
        for bound, guards, left, right in self.laws:
            if left.op == e.op and len(left.args) == len(e.args):
                values = {x: arg for x, arg in zip(left.args, e.args, strict=True) if x in bound}
                if canonical(substitute(left, values)) is canonical(e) and self._admits(values, guards):
                    self.used[build("eq", left, right)] = None
                    return substitute(right, values)
        return None

    def _admits(self, values: Mapping[Expr, Expr], guards: tuple[Expr, ...]) -> bool:
        conditions = [
            *(member(value, x.type) for x, value in values.items()),
            *(substitute(it, values) for it in guards),
        ]
        return all(map(self.surely, conditions))

    def learn(self, equation: Expr) -> None:
        """Takes in a fact that equates numbers."""
        form = self.cleared(self.normal(equation.args[0]) - self.normal(equation.args[1]))[0]
        if any(atom.kind in INDICATORS or not atom.real or atom in self.doubtful for atom in form.atoms):
            return
        for atom in sorted(form.atoms, key=_eliminability, reverse=True):
            slope = Form({tuple(p for p in m if p[0] is not atom): c for m, c in form if (atom, 1) in m})
            rest = form - slope * Form.of(atom)
            if atom.wrap is not None or atom.kind == "exp" or not atom.expr.free or not slope:
                continue
            if any(atom.expr in subterms(other.expr) for other in (*rest.atoms, *slope.atoms)):
                continue
            if atom.expr.type.kind == "int" and (slope.constant not in (1, -1) or not is_integral(rest)):
                continue
            # Asking whether a sum of unknown sign is 0 takes long, and seldom succeeds.
            is_hopeless = any(it.kind == "sum" and self.evident(it) is None for it in slope.atoms) and len(slope) > 1
            if not is_hopeless and self.nonzero(slope):
                self.rules[atom], self._sources[atom] = spell(-rest * self.inverse(slope)), equation
                self.forget()
                return
        if form:
            self.relations.append(form)

    def learn_law(self, fact: Expr) -> None:
        """Takes in a fact `forall i. guards => f(i) = ...`, which then rewrites every such call or entry."""
        bound: list[Expr] = []
        guards: list[Expr] = []
        while fact.op in ("forall", "implies"):
            fact = rename(fact) if fact.bound else fact
            bound += fact.bound
            guards += fact.args[:-1]
            fact = fact.body
        if fact.op != "eq" or not (fact.args[0].type.is_real or fact.args[0].type.is_array):
            return
        for left, right in (fact.args, fact.args[::-1]):
            head = left.args[0] if left.op in ("apply", "entry") else None
            if (
                head
                and head.op == "var"
                and head not in right.free
                and head not in bound
                and set(bound) <= set(left.args)
            ):
                self.laws.append((tuple(bound), tuple(guards), canonical(left), right))
                self.forget()
                return

    def moved(self, monomial: Monomial, values: Mapping[Expr, Expr]) -> Form:
        """A monomial with other values for some variables."""
        result, flags = ONE_FORM, []
        for atom, k in sorted(monomial, key=lambda power: power[0].kind not in INDICATORS):
            if atom.kind in INDICATORS and not atom.expr.free.isdisjoint(values):
                condition = substitute(atom.data, values)
                with self.within(guarded=True):
                    flags.append((atom, self.truth(condition), condition))
                if not flags[-1][1]:
                    return ZERO_FORM
            elif atom.expr.free.isdisjoint(values):
                result *= term(1, {atom: k})
            elif atom.kind == "exp" and atom.arg:
                result *= self.exp(self.moved(next(iter(atom.arg))[0], values) * k)
            else:
                with self.within(guarded=atom in self.doubtful or (is_masked(monomial) and has_poles(atom.expr))):
                    result *= self.power(self.normal(substitute(atom.expr, values)), k)
            if not result:
                break
        for atom, weight, condition in flags:
            kept = atom in self.guards
            result = self.single(weight, condition) * result if kept else self.guarding(weight, condition, result)
        return result

    # Arithmetic

    def _of_add(self, e: Expr) -> Form:
        return self.normal(e.args[0]) + self.normal(e.args[1])

    def _of_sub(self, e: Expr) -> Form:
        return self.normal(e.args[0]) - self.normal(e.args[1])

    def _of_neg(self, e: Expr) -> Form:
        return -self.normal(e.body)

    def _of_mul(self, e: Expr) -> Form:
        left = self.normal(e.args[0])
        return left and left * self.normal(e.args[1])

    def _of_div(self, e: Expr) -> Form:
        return self.normal(e.args[0]) * self._reciprocal(e.args[1])

    def _reciprocal(self, e: Expr) -> Form:
        # Factors that are written apart need not be multiplied out and found again.
        if e.op == "mul":
            return self._reciprocal(e.args[0]) * self._reciprocal(e.args[1])
        if e.op == "pow" and e.args[1].op == "num" and e.args[1].type.kind == "int" and e.args[1].data > 0:
            return self._reciprocal(e.args[0]) ** int(e.args[1].data)
        return self.inverse(self.normal(e))

    def _of_complex(self, e: Expr) -> Form:
        return self.normal(e.body)

    _of_integer = _of_complex

    def _of_imaginary(self, _: Expr) -> Form:
        return self.imaginary()

    def _of_e(self, _: Expr) -> Form:
        return self.exp(ONE_FORM)

    def _of_pow(self, e: Expr) -> Form:
        base, exponent = e.args[0], self.normal(e.args[1])
        k = exponent.constant
        if k is not None and k.denominator == 1:
            if k and k % 2 == 0 and base.op in ("sqrt", "norm"):
                return self.power(self.normal(base.body) if base.op == "sqrt" else self.squared_norm(base.body), k // 2)
            return self.power(self.normal(base), k)
        if is_integral(exponent):
            return self.by_cases(
                self.normal(base), lambda it: self.by_cases(exponent, lambda y: self._to_integer(it, y))
            )
        if e.type.kind == "complex" and not (base.type.is_real and self.positive(self.normal(base))):
            return self.opaque(e)
        if k is not None:
            return self.power(self.normal(base), k)
        if self.positive(self.normal(base)):
            return self.exp(exponent * self.log(self.normal(base)))
        self.splits[build("lt", 0, base)] = None
        return self.opaque(e)

    def _to_integer(self, base: Form, exponent: Form) -> Form:
        """The exponent is whole, though its terms need not be, as in n (n + 1) / 2."""
        if exponent.constant is not None:
            return self.power(base, exponent.constant)
        if is_integral(exponent):
            return self.integer_power(base, exponent)
        return self.normal(build("pow", spell(base), spell(exponent)))

    def squared_norm(self, a: Expr) -> Form:
        return self.normal(build("tr", a.T * a))

    def _of_norm(self, e: Expr) -> Form:
        return self.power(self.squared_norm(e.body), _HALF)

    def _of_sqrt(self, e: Expr) -> Form:
        return self.power(self.normal(e.body), _HALF)

    def _of_exp(self, e: Expr) -> Form:
        return self.exp(self.normal(e.body))

    def _of_log(self, e: Expr) -> Form:
        return self.log(self.normal(e.body))

    def _of_abs(self, e: Expr) -> Form:
        if e.body.type.kind == "complex":
            return self.normal(build("sqrt", build("re", e.body) ** 2 + build("im", e.body) ** 2))
        return self.absolute(self.normal(e.body))

    def _of_max(self, e: Expr) -> Form:
        a, b = map(self.normal, e.args)
        if is_integral(a - b):
            return b + (a - b) * self.is_positive(a - b if e.op == "max" else b - a)
        gap = self.absolute(a - b)
        return (a + b + (gap if e.op == "max" else -gap)) * _HALF

    _of_min = _of_max

    def _of_sign(self, e: Expr) -> Form:
        form = self.normal(e.body)
        return self.is_positive(form) - self.is_positive(-form)

    def _of_floor(self, e: Expr) -> Form:
        form = self.normal(e.body) * (1 if e.op == "floor" else -1)
        whole = Form(
            {m: floor(c) for m, c in form if floor(c) and is_integral(Form({m: 1})) and (not m or c == floor(c))}
        )
        rest = form - whole
        result = whole if rest.constant is not None else whole + self.opaque(build("floor", spell(rest)))
        return result if e.op == "floor" else -result

    _of_ceil = _of_floor

    def _of_factorial(self, e: Expr) -> Form:
        n = self.normal(e.body)
        if n.constant is not None and 0 <= n.constant < 2000:
            return Form.of(factorial(int(n.constant)))
        lowered = 0
        while lowered < _MOST_FACTORS and n.constant is None and self.ordered(num(lowered + 1), self.tidy(e.body)):
            lowered += 1
        return product((self.opaque(build("factorial", e.body - lowered)), *(n - k for k in range(lowered))))

    def _of_binomial(self, e: Expr) -> Form:
        top, k = self.normal(e.args[0]), self.normal(e.args[1]).constant
        if k is None or k > _MOST_FACTORS:
            return self.opaque(e)
        return product(top - j for j in range(int(k))) * Fraction(1, factorial(int(k))) if k >= 0 else ZERO_FORM

    def _of_apply(self, e: Expr) -> Form:
        start = self.started(e)
        return self.normal(start) if start else self.opaque(e)

    def started(self, call: Expr) -> Expr | None:
        """A recursive function at 0 or 1, by its definition."""
        if call.op != "apply" or call.args[0].op != "rec" or len(call.args) != 2 or call.args[1].type.kind != "int":
            return None
        k, domain = self.tidy(call.args[1]), call.args[0].type.parts[0]
        return unroll(rebuild(call, (call.args[0], k))) if k.value in (0, 1) and member(k, domain) is TRUE else None

    def _of_mod(self, e: Expr) -> Form:
        whole, b = self.normal(e.args[0]), self.normal(e.args[1]).constant
        if not b or not is_integral(whole):
            return self.opaque(e)
        rest = Form({m: c % max(b, -b) for m, c in whole if c % b})
        return rest if rest.constant is not None else self.opaque(build("mod", spell(rest), b))

    # Complex numbers

    def conjugate(self, form: Form) -> Form:
        def of(atom: Atom) -> Form:
            if atom.real or atom.arg is None:
                return Form.of(atom) if atom.real else -Form.of(atom) if atom.expr.op == "imaginary" else _stuck()
            inside = self.conjugate(atom.arg)
            return inside if atom.kind == "base" else self.wave(atom.kind, inside)

        return total(
            product(
                self.exp(self.conjugate(a.arg) * k) if a.kind == "exp" and a.arg else self._whole(of(a), a, k)
                for a, k in m
            )
            * c
            for m, c in form
        )

    def _whole(self, value: Form, atom: Atom, k: Fraction | int) -> Form:
        return term(1, {atom: k}) if atom.real else self.power(value, k)

    def _of_conj(self, e: Expr) -> Form:
        form = self.normal(e.body)
        try:
            mirrored = self.conjugate(form)
        except Stuck:
            return self.opaque(e)
        if e.op == "conj":
            return mirrored
        return (form + mirrored if e.op == "re" else (mirrored - form) * self.imaginary()) * _HALF

    _of_re = _of_im = _of_conj

    # Circular and hyperbolic functions

    def wave(self, kind: str, angle: Form) -> Form:
        """sin or cos, less whole quarter turns, and of an angle whose leading coefficient is positive."""
        pi = self.normal(PI)
        turns = Form({m: c for m, c in angle * self.inverse(pi) if is_integral(Form({m: 1}))})
        quarters = floor(2 * turns.terms.get((), 0))
        halves = Form({m: c for m, c in turns if m and c.denominator == 1})
        rest = angle - (halves + Fraction(quarters, 2)) * pi
        quarters += kind == "cos"
        kind, sign = ("sin", "cos")[quarters % 2], self.alternating(halves) * (-1 if quarters % 4 > 1 else 1)
        if not rest:
            return sign if kind == "cos" else ZERO_FORM
        if rest.lead < 0:
            rest, sign = -rest, sign if kind == "cos" else -sign
        known = _SPECIAL.get((kind, (rest * self.inverse(pi)).constant))
        if known:
            return sign * self.power(Form.of(known), _HALF)
        return sign * self.value(self.atom(kind, rest, lambda: build(kind, spell(rest)), arg=rest))

    def _of_sin(self, e: Expr) -> Form:
        return self.by_cases(self.cancel(self.normal(e.body)), lambda angle: self.wave(e.op, angle))

    _of_cos = _of_sin

    def _of_atan(self, e: Expr) -> Form:
        form = self.cancel(self.normal(e.body))
        if not form or e.type.kind == "complex":
            return self.opaque(e) if form else ZERO_FORM
        return -self.opaque(build(e.op, spell(-form))) if form.lead < 0 else self.opaque(e)

    _of_asin = _of_erf = _of_atan

    def _defined_by(self, e: Expr) -> Form:
        return self.normal(_DEFINITIONS[e.op](e.body))

    _of_tan = _of_sinh = _of_cosh = _of_tanh = _of_asinh = _of_acosh = _of_atanh = _of_acos = _defined_by

    # Conditions

    def _of_if(self, e: Expr) -> Form:
        flag = self.truth(e.args[0])
        if flag.constant is not None:
            return self.normal(e.args[1] if flag else e.args[2])
        parts = []
        for weight, condition, branch in ((flag, e.args[0], e.args[1]), (1 - flag, negate(e.args[0]), e.args[2])):
            if branch is not ZERO:
                plain = plain_condition(weight)
                with self.within(plain if plain and self.surely(definedness(plain)) else condition, guarded=True):
                    value = self.normal(branch)
                parts.append(self.guarding(weight, condition, value))
        return self._unflagged(total(parts), flag.single)

    def _unflagged(self, form: Form, flag: Atom | None) -> Form:
        """For x >= 0, the indicator of x > 0 leaves a multiple of x as it is."""
        x = self.normal(flag.data.args[1]).single if flag and flag.kind == "test" and flag.data.op == "lt" else None
        if not (x and flag and flag.data.args[0] is ZERO and self.direction(x) == 1):
            return form

        def is_multiple(monomial: Monomial) -> bool:
            whole = all(k > 0 and k.denominator == 1 and atom.kind in ("other", "test") for atom, k in monomial)
            return (
                whole
                and x in dict(monomial)
                and all(atom is flag or atom.expr.op in ("var", "entry", "apply") for atom, _ in monomial)
            )

        return total(term(c, {a: k for a, k in m if a is not flag or not is_multiple(m)}) for m, c in form)

    def single(self, weight: Form, condition: Expr) -> Form:
        if len(weight) > 1 and condition.op == "and" and not has_poles(condition):
            return product(self.single(self.truth(part), part) for part in condition.args)
        return super().single(weight, condition)

    def truth(self, formula: Expr) -> Form:
        """1 where a formula is true, and 0 where it is false."""
        op, args = formula.op, formula.args
        if op in ("true", "false"):
            return Form.of(int(formula is TRUE))
        if op == "not":
            return 1 - self.truth(args[0])
        if op == "and":
            first = self.truth(args[0])
            with self.within(args[0], guarded=True):
                return first and first * self.truth(build("and", *args[1:]) if args[2:] else args[1])
        if op in ("or", "implies"):
            return 1 - self.truth(build("and", args[0] if op == "implies" else negate(args[0]), *map(negate, args[1:])))
        if op in ("eq", "lt", "le") and args[0].type.is_real and args[1].type.is_real:
            gap = self.normal(args[1]) - self.normal(args[0])
            return (
                self.is_equal_to_zero(gap)
                if op == "eq"
                else self.is_positive(gap)
                if op == "lt"
                else 1 - self.is_positive(-gap)
            )
        if self.holds(formula) or self.holds(negate(formula)):
            return Form.of(int(self.holds(formula)))
        return self.indicator("test", canonical(formula))


def plain_condition(flag: Form) -> Expr | None:
    """The condition of an indicator that is one atom, or 1 less one atom."""
    atom, opposite = flag.single, (1 - flag).single
    return atom.data if atom else negate(opposite.data) if opposite else None


def _stuck() -> Form:
    raise Stuck


def _eliminability(atom: Atom) -> tuple[bool, bool, bool, int]:
    """An induction hypothesis should give the recursive call, and any other fact a real variable, if it can."""
    e = atom.expr
    return "rec" in e.ops and atom.kind != "sum", e.type.kind != "int", e.op == "var" or atom.kind == "sum", atom.serial


def _exp(x: Expr) -> Expr:
    return build("exp", x)


_DEFINITIONS: dict[str, Callable[[Expr], Expr]] = {
    "tan": lambda x: build("sin", x) / build("cos", x),
    "sinh": lambda x: (_exp(x) - _exp(-x)) / 2,
    "cosh": lambda x: (_exp(x) + _exp(-x)) / 2,
    "tanh": lambda x: (_exp(2 * x) - 1) / (_exp(2 * x) + 1),
    "asinh": lambda x: build("log", x + build("sqrt", x**2 + 1)),
    "acosh": lambda x: build("log", x + build("sqrt", x**2 - 1)),
    "atanh": lambda x: build("log", (1 + x) / (1 - x)) / 2,
    "acos": lambda x: PI / 2 - build("asin", x),
}
# The squares of sin and cos at these multiples of pi.
_SPECIAL: dict[tuple[str, Fraction | int | None], Fraction] = {
    (kind, Fraction(1, k)): square if kind == "sin" else 1 - square
    for kind in ("sin", "cos")
    for k, square in ((6, Fraction(1, 4)), (4, Fraction(1, 2)), (3, Fraction(3, 4)))
}
