"""What a rule of calculus may ask about its parameters, and the splitting into cases when the facts do not say."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from copy import copy
from dataclasses import replace
from fractions import Fraction
from itertools import combinations
from math import ceil
from typing import TypeVar

from formal import values
from formal.kernel.evidence import ClosedForm, Prove
from formal.kernel.goal import Goal
from formal.language import operations
from formal.language.build import build, eq, ite, le, lt, ne, negate
from formal.language.definedness import definedness, evident_sign
from formal.language.substitution import canonical, instantiate, rename, substitute, transform
from formal.language.tree import FALSE, TRUE, ZERO, Expr, conjuncts, num, variables
from formal.methods.argument import Argument
from formal.methods.calculus.forms.constants import vanishes
from formal.methods.calculus.forms.polynomials import Ring, atoms, coefficients, rank
from formal.methods.calculus.forms.simplify import Simplifier, size, with_atoms
from formal.symbolic.folding import minus, negative, plus, power, product, product_of, quotient
from formal.symbolic.series import Stuck

T = TypeVar("T")
_DEEPEST_SPLIT = 7
_SAMPLES = range(6)
_SAMPLE_VALUES = tuple(map(Fraction, ("1/3", "-12/5", "16/5", "-2/7", "5", "-13/2", "3/2")))


class Undecided(Stuck):
    """The work could go on in either case, if it were known whether `condition` holds."""

    def __init__(self, condition: Expr) -> None:
        self.condition = condition


class NoValue(Exception):
    """The term has been shown to be undefined wherever the facts hold."""


class Context(Argument):
    """An argument that can simplify and find signs. Every expression that it is asked about is taken to be defined."""

    def __init__(self, goal: Goal, prove: Prove, parameters: frozenset[Expr] = frozenset()) -> None:
        super().__init__(goal, prove)
        self.parameters = parameters  # the variables on which the work may be split into cases
        self._forget()

    def _forget(self) -> None:
        self._shown: dict[tuple[Expr, ...], bool] = {}
        self._signs: dict[Expr, int] = {}
        self._simplifier = Simplifier(self)

    def given(self, *formulas: Expr) -> Context:
        """The same argument, with more facts."""
        return self.within(self.goal.assuming(*formulas))

    def within(self, goal: Goal) -> Context:
        other = copy(self)
        other.goal = goal
        other._forget()
        return other

    def firm(self) -> Context:
        """The same argument, which is not to be split into cases."""
        other = copy(self)
        other.parameters = frozenset()
        return other

    def simplify(self, e: Expr) -> Expr:
        return self._simplifier(e)

    def tidiest(self, e: Expr) -> Expr:
        """`e` simplified, unless that makes it much longer."""
        try:
            plain = self.simplify(e)
        except Stuck:
            return e
        return plain if size(plain) <= size(e) + 2 else e

    def rationalised(self, e: Expr) -> Expr:
        """A guess at `e` without sums of square roots in its denominator."""
        return self._simplifier.once(e, conjugating=True)

    def holds(self, condition: Expr, *where: Expr) -> bool:
        key = (condition, *where)
        if key not in self._shown:
            if condition is TRUE or condition in self.goal.facts:
                verdict: bool | None = True
            elif condition.op == "and":
                parts = conjuncts(condition)
                verdict = all(self.holds(part, *where) for part in parts)
            else:
                verdict = None if condition.free or where else values.truth(condition, steps=20_000)
            self._shown[key] = super().holds(condition, *where) if verdict is None else verdict
        return self._shown[key]

    def require(self, condition: Expr, *where: Expr) -> None:
        if not self.holds(condition, *where):
            raise Stuck

    def split(self, condition: Expr) -> Stuck:
        possible = condition.free and condition.free <= self.parameters and "defined" not in condition.ops
        return Undecided(condition) if possible and self.holds(definedness(condition)) else Stuck()

    def decide(self, formula: Expr) -> bool:
        op, args = formula.op, formula.args
        if formula in (TRUE, FALSE):
            return formula is TRUE
        if op == "not":
            return not self.decide(args[0])
        if op in ("and", "or") and not self.holds(formula):
            return (all if op == "and" else any)(map(self.decide, args))
        if op == "implies" and not self.holds(formula):
            return not self.decide(args[0]) or self.decide(args[1])
        if op == "eq" and args[0].type.is_number:
            return self.is_zero(minus(*args))
        if op in ("lt", "le"):
            gap = self.simplify(minus(args[1], args[0]))
            if gap.free and self.holds(formula):
                return True
            if gap.free and self.holds(negate(formula)):
                return False
            return self.sign(gap) >= (op == "lt")
        if self.holds(formula):
            return True
        if self.holds(negate(formula)):
            return False
        raise self.split(formula)

    def is_zero(self, e: Expr) -> bool:
        e = self.simplify(e)
        if e.op == "num" or evident_sign(e) == 1:
            return e is ZERO
        if e.op in ("neg", "div", "sqrt", "abs") or (e.op == "pow" and e.args[1].value):
            return self.is_zero(e.args[0])
        if e.op == "mul":
            return any(map(self.is_zero, e.args))
        if e.op in ("gamma", "exp"):
            return False
        if e.op == "log":
            return self.is_zero(minus(e.args[0], 1))
        if not e.free and e.type.is_real:
            return not self.sign(e)
        if self.holds(ne(e, 0)):
            return False
        if self.holds(eq(e, 0)):
            return True
        raise self.split(self._equation(e))

    def _equation(self, e: Expr) -> Expr:
        """That `e` is 0, solved for a variable where that is plain."""
        for x in sorted(e.free, key=lambda v: (v.type.kind == "int", v.name)):
            line = coefficients(e, x) if x.type.is_real else None
            if line and len(line) == 2 and line[1].value:
                root = self.simplify(quotient(negative(line[0]), line[1]))
                if x.type.kind == "real" or root.type.kind == "int":
                    return eq(x, root)
        return eq(e, 0)

    def sign(self, e: Expr) -> int:
        e = self.simplify(e)
        if e not in self._signs:
            self._signs[e] = self._sign(e)
        return self._signs[e]

    def known_sign(self, e: Expr) -> int | None:
        """The sign of `e` if the facts give it, with no split into cases."""
        try:
            return self.firm().sign(e)
        except Stuck:
            return None

    def is_positive(self, e: Expr) -> bool:
        return self.weak_sign(e) > 0 and (evident_sign(e) == 1 or self._shown_sign(e) == 1 or self._is_power(e))

    def _is_power(self, e: Expr) -> bool:
        return e.op in ("sqrt", "pow", "gamma") and self.is_positive(e.args[0])

    def weak_sign(self, e: Expr) -> int:
        """1 if `e` is shown to be at least 0, -1 if at most 0, and otherwise 0. It does not simplify."""
        if evident_sign(e) is not None or self._is_power(e):
            return 1
        if not e.type.is_real:
            return 0
        if not e.free:
            return self._shown_sign(e)
        return next((sign for sign in self._likely_signs(e) if self.holds(le(*(ZERO, e)[::sign]))), 0)

    def _likely_signs(self, e: Expr) -> list[int]:
        """The signs that a few points do not rule out, which spares the prover most of the hopeless questions."""
        xs, signs = variables(e), [1, -1]
        facts = [fact for fact in self.goal.facts if not fact.free.isdisjoint(xs)]
        if not all(x.type.is_real for x in xs) or not e.ops.isdisjoint(operations.OPAQUE):
            return signs
        for sample in _SAMPLES if all(fact.free <= e.free and "forall" not in fact.ops for fact in facts) else ():
            point = {x: _sample(x, sample + j) for j, x in enumerate(xs)}
            if all(values.truth(fact, point, steps=500) for fact in facts):
                signs = [sign for sign in signs if not values.truth(lt(*(e, ZERO)[::sign]), point, steps=500)]
            if not signs:
                break
        return signs

    def _sign(self, e: Expr) -> int:
        op, args = e.op, e.args
        if op == "num":
            return int(e.data > 0) - int(e.data < 0)
        if not e.type.is_real:
            raise Stuck
        if evident_sign(e) == 1:
            return 1
        if op in ("mul", "div"):
            if e.free and (whole := self._shown_sign(e, cheaply=True)):
                return whole
            return (first := self.sign(args[0])) and first * self.sign(args[1])
        if op in ("neg", "sinh", "tanh", "asinh", "atanh", "atan", "asin", "erf", "sign"):
            return self.sign(args[0]) * (-1 if op == "neg" else 1)
        if op in ("sqrt", "abs") or (op == "pow" and args[1].value and args[1].value % 2 != 1):
            return int(not self.is_zero(args[0]))
        if op == "pow" and args[1].value:
            return self.sign(args[0])
        if op in ("pow", "gamma") and self.known_sign(args[0]) == 1:
            return 1
        if op == "log":
            return self.sign(minus(args[0], 1))
        if sign := self._shown_sign(e):
            return sign
        if not e.free:
            return self._vanishes(e)
        if self.is_zero(e):
            return 0
        raise self.split(lt(0, e))

    def _shown_sign(self, e: Expr, cheaply: bool = False) -> int:
        if cheaply and not self.goal.facts:
            return 0
        if not e.free:
            return next((sign for sign, fact in ((1, lt(0, e)), (-1, lt(e, 0))) if values.truth(fact)), 0)
        return next((sign for sign in self._likely_signs(e) if self.holds(lt(*(ZERO, e)[::sign]))), 0)

    def _vanishes(self, e: Expr) -> int:
        if vanishes(e):
            return 0
        raise Stuck

    def compare(self, a: Expr, b: Expr) -> int:
        """The sign of a - b, where either may be infinite."""
        if "inf" in (a.op, b.op):
            gap = (a.data if a.op == "inf" else 0) - (b.data if b.op == "inf" else 0)
            return int(gap > 0) - int(gap < 0)
        return self.sign(minus(a, b))

    def equal(self, a: Expr, b: Expr, *where: Expr) -> bool:
        """Whether two expressions are shown to be equal wherever both are defined."""
        here = self.given(*where) if where else self
        gap = here.simplify(minus(a, b))
        roots = sorted((atom for atom in atoms(gap) if atom.op == "sqrt" and atom.type.is_real), key=rank)
        if same := {s: r for r, s in combinations(roots[:6], 2) if here.simplify(r.args[0] - s.args[0]) is ZERO}:
            gap = here.simplify(with_atoms(gap, same))
        if gap is ZERO or gap.op == "num":
            return gap is ZERO
        return _has_vanishing_coefficients(gap) or self.holds(eq(gap, 0), *where, definedness(gap))

    def attempt(self, rules: Iterable[Callable[..., T]], *args: object) -> T:
        """The result of the first rule that applies. What the others wrote is struck out."""
        for rule in rules:
            steps, textbook = len(self.steps), len(self.textbook)
            try:
                return rule(*args)
            except Stuck as stuck:
                del self.steps[steps:], self.textbook[textbook:]
                if isinstance(stuck, Undecided):
                    raise
        raise Stuck

    def each(self, works: Iterable[Callable[[], T]]) -> list[T]:
        """The results of all the works. After one is stuck, a later one may still show that there is no value."""
        results, is_stuck = [], False
        for work in works:
            try:
                results.append(work())
            except Undecided:
                raise
            except Stuck:
                is_stuck = True
        if is_stuck:
            raise Stuck
        return results

    def cites(self, theorem: str) -> None:
        if theorem not in self.textbook:
            self.textbook.append(theorem)

    def with_values(self, e: Expr) -> Expr:
        """`e` with the constants that the facts give for its real variables."""
        pairs = (pair for fact in self.goal.facts if fact.op == "eq" for pair in (fact.args, fact.args[::-1]))
        return substitute(
            e, {x: c for x, c in pairs if x.op == "var" and x.type.kind == "real" and c.type.is_real and not c.free}
        )

    def with_definitions(self, e: Expr) -> Expr:
        """`e` with the formulas that the facts give, at every argument, for unknown functions of one real number."""
        if "apply" not in e.ops:
            return e
        formulas = {}
        for fact in self.goal.facts:
            if fact.op == "forall" and fact.body.op == "eq" and "sg" not in fact.ops:
                call, formula = fact.body.args
                whole = call.op == "apply" and call.args[1:] == fact.bound and call.args[0].op == "var"
                if whole and fact.bound[0].type == call.args[0].type.parts[0] and call.args[0] not in formula.free:
                    formulas[call.args[0]] = build("fun", formula, bound=fact.bound)

        def unfold(node: Expr) -> Expr:
            if node.op != "apply" or node.args[0] not in formulas or node.args[0].type.parts[0].refinement:
                return node
            value = instantiate(formulas[node.args[0]], node.args[1])
            # A formula that need not read its argument would be defined in more places than the call.
            return value if set(conjuncts(definedness(node))) <= set(conjuncts(definedness(value))) else node

        # Renamed binders cannot capture the parameters of a formula.
        return transform(_renamed(e), unfold) if formulas else e


def _sample(x: Expr, place: int) -> Expr:
    value = _SAMPLE_VALUES[place % len(_SAMPLE_VALUES)]
    value = abs(value) if x.type.refinement else value
    return num(ceil(value) if x.type.kind == "int" else value)


def _has_vanishing_coefficients(e: Expr) -> bool:
    ring, groups = Ring(e), dict[Expr, Expr]()
    if all(atom.free for atom in ring.atoms):
        return False
    for c, powers in ring.monomials(ring.fraction(e)[0]):
        fixed, moving = (
            product_of(power(a, k) for a, k in powers.items() if bool(a.free) == kind) for kind in (False, True)
        )
        groups[moving] = plus(groups.get(moving, ZERO), product(c, fixed))
    return all(map(vanishes, groups.values()))


def _renamed(e: Expr) -> Expr:
    return transform(e, lambda node: rename(node) if node.bound else node)


Work = Callable[[Expr, Context], Expr]
Rule = Callable[[Expr, Goal, Prove], ClosedForm | None]


def by_cases(work: Work, term: Expr, context: Context, depth: int = 0) -> Expr | None:
    """What `work` makes of `term`, in as many cases as it asks for; None if the term is undefined in all of them."""
    try:
        return context.attempt([work], term, context if depth < _DEEPEST_SPLIT else context.firm())
    except NoValue:
        return None
    except Undecided as question:
        condition = question.condition
    point = {condition.args[0]: condition.args[1]} if condition.op == "eq" and condition.args[0].op == "var" else {}
    cases = [(negate(condition), term), (condition, substitute(term, point))]
    results = []
    for case, special in cases:
        context.step("In the case", case)
        results.append(by_cases(work, special, context.given(case), depth + 1))
        if (results[0] is None) != (results[-1] is None):
            raise Stuck
    general, special_value = results
    if general is None or special_value is None or general is special_value:
        return general
    if point and "inf" not in (general.op, special_value.op) and general.type.is_number:
        there, limit = context.given(condition).firm(), substitute(general, point)
        if there.holds(definedness(limit)) and there.equal(limit, special_value):
            return general
    return ite(condition, special_value, general)


def rule(method: str, work: Work, term: Expr, goal: Goal, prove: Prove) -> ClosedForm | None:
    """The closed form that `work` finds, once it is shown to be defined."""
    # That other explicit limits exist is of no use here, and would slow each side condition down.
    facts = tuple(fact for fact in goal.facts if "escape" not in fact.ops or "apply" in fact.ops)
    context = Context(replace(goal, facts=facts), prove, term.free)
    try:
        value = by_cases(work, context.with_definitions(context.with_values(term)), context)
        if value is not None and value.op == term.op and canonical(value) is canonical(term):
            # The term is its own plainest form, and what has been shown is that it is defined.
            value = term
        elif value is not None:
            context.require(definedness(value))
    except Stuck:
        return None
    return context.closed_form(method, value)


def in_range(low: Expr, x: Expr, high: Expr, strictly: bool = False) -> tuple[Expr, ...]:
    """The facts that put `x` between two bounds, which may be infinite."""
    order = lt if strictly else le
    return tuple(order(a, b) for a, b in ((low, x), (x, high)) if "inf" not in (a.op, b.op))
