"""Functions that equations on the integers determine, worked out at the arguments that the goal mentions."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from fractions import Fraction
from typing import NamedTuple

from formal import values
from formal.kernel.certificates.cofactors import Ring, TooLarge, atoms_of
from formal.kernel.certificates.primitives import folded as folded_node
from formal.kernel.evidence import Proof, Prove
from formal.kernel.goal import Goal
from formal.language.build import all_of, eq, rebuild
from formal.language.definedness import member
from formal.language.sizes import at_least
from formal.language.substitution import instantiate, rename, substitute
from formal.language.tree import FALSE, TRUE, Expr, num, subterms
from formal.methods.argument import Argument
from formal.methods.integers import polynomials
from formal.methods.search.definitions import isolate
from formal.symbolic import folding
from formal.values.folding import folded

_MAX_CALLS = 12_000
_MAX_TERMS = 3000  # of a sum that is written out
_MAX_DEPTH = 40  # of a value
_MAX_SHOWN = 8
_FAR = 10**9


def calls(*roots: Expr) -> list[Expr]:
    return [e for e in subterms(*roots) if e.op == "apply" and e.args[0].op == "var" and e.type.is_number]


def is_ground(e: Expr) -> bool:
    return e.op == "apply" and all(arg.op == "num" for arg in e.args[1:])


def _key(call: Expr) -> tuple[Fraction, ...]:
    numbers = [arg.data for arg in call.args[1:]]
    return sum(numbers, Fraction()), *numbers


class Law(NamedTuple):
    fact: Expr
    bound: tuple[Expr, ...]
    guard: Expr
    equation: Expr


def laws_of(fact: Expr, part: Expr, bound: tuple[Expr, ...] = (), guard: Expr = TRUE) -> Iterator[Law]:
    if part.op == "forall" and part.bound[0].type.is_real:
        inner = rename(part)
        yield from laws_of(fact, inner.body, (*bound, *inner.bound), guard)
    elif part.op == "implies":
        yield from laws_of(fact, part.body, bound, all_of(guard, part.args[0]))
    elif part.op == "and":
        yield from (law for arg in part.args for law in laws_of(fact, arg, bound, guard))
    elif part.op == "eq" and bound and part.args[0].type.is_number and calls(part) and "sg" not in part.ops:
        yield Law(fact, bound, guard, part)


def fitted(call: Expr, target: Expr, bound: tuple[Expr, ...], found: dict[Expr, Expr]) -> bool:
    """Adds values, within their types, for the variables of `call` that make it the ground `target`."""
    for pattern, wanted in zip(call.args[1:], target.args[1:], strict=True) if call.args[0] is target.args[0] else ():
        pattern = substitute(pattern, found)
        unknown = [x for x in bound if x in pattern.free]
        value = isolate(unknown[0], pattern, wanted) if len(unknown) == 1 else None
        if value is not None:
            x, value = unknown[0], _number(value)
            if value.op != "num" or (x.type.kind == "int" != value.type.kind) or member(value, x.type) is not TRUE:
                return False
            found[x] = value
        if _number(substitute(pattern, found)) is not wanted:
            return False
    return call.args[0] is target.args[0]


class _Missing(Exception):
    pass


class _Way:
    """A law, read as a rule for one of its calls."""

    def __init__(self, law: Law, call: Expr) -> None:
        self.law, self.call = law, call
        self.others = [other for other in calls(law.equation) if other is not call]
        self.is_side = call in law.equation.args
        # With a call in an argument or a sum, it cannot be told beforehand that the rule leads downwards.
        self.is_opaque = any(
            calls(*other.args) or not other.free <= law.fact.free | {*law.bound} for other in self.others
        )

    def is_below_another(self) -> bool:
        """Whether the law always calls the same function further on, so that this way is not worth trying."""
        call = self.call
        same = [other for other in self.others if other.args[0] is call.args[0] and not self.is_opaque]
        return len(call.args) == 2 and any(
            at_least(other.body - call.body, 1)
            for other in same
            if other.body.type.kind == call.body.type.kind == "int"
        )

    def values(self, target: Expr) -> dict[Expr, Expr] | None:
        """The values of the law's variables at which the call is the target and the guard holds."""
        found: dict[Expr, Expr] = {}
        if not fitted(self.call, target, self.law.bound, found):
            return None
        if not (self.law.guard.free | self.law.equation.free).intersection(self.law.bound) <= found.keys():
            return None
        return found if self.law.guard is TRUE or values.truth(self.law.guard, found) else None


def _number(e: Expr) -> Expr:
    return folded_node(rebuild(e, map(_number, e.args))) if e.args and not e.bound else e


class Unrolling:
    """Each value is equal to its call by an instance of a law. A call that no law gives stands for itself."""

    def __init__(self, laws: list[Law], mentioned: list[Expr], given: dict[Expr, Expr]) -> None:
        self.known = dict(given)
        self.reasons: dict[Expr, Law] = {}
        self.choices: dict[Expr, list[tuple[_Way, dict[Expr, Expr]]]] = {}
        self.ways: list[_Way] = []
        for law in laws:
            inner = set(calls(*(arg for call in calls(law.equation) for arg in call.args)))
            self.ways += [_Way(law, call) for call in calls(law.equation) if call not in inner]
        self.ways = [way for way in self.ways if not way.is_below_another()]
        self.least = min(map(_key, mentioned), default=())

    def value(self, e: Expr) -> Expr:
        """Equal to `e` wherever that is defined. Raises `TooLarge`."""
        pending: dict[Expr, None] = {}
        while True:
            try:
                if not pending:
                    return self._evaluated(e)
                call = next(reversed(pending))
                self.known[call] = self._derived(call)
                del pending[call]
            except _Missing as missing:
                (call,) = missing.args
                if call in pending:
                    self.known[call] = call
                pending[call] = None
                if len(pending) + len(self.known) > _MAX_CALLS:
                    raise TooLarge from None

    def _derived(self, target: Expr) -> Expr:
        if target in self.known:
            return target
        if target not in self.choices:
            self.choices[target] = [
                (way, at) for way in self.ways if (at := way.values(target)) and self._leads_down(way, at, target)
            ]
        for way, at in self.choices[target]:
            if value := self._solved(way, at, target):
                self.reasons[target] = way.law
                if value.depth > _MAX_DEPTH:
                    raise TooLarge
                return value
        return target

    def _leads_down(self, way: _Way, at: dict[Expr, Expr], target: Expr) -> bool:
        if way.is_opaque:
            return way.is_side
        others = [_number(substitute(other, at)) for other in way.others]
        if not all(map(is_ground, others)):
            return False
        if way.is_side and not any(other.args[0] is target.args[0] for other in others):
            return all(_key(other) <= _key(target) for other in others) or way.call is way.law.equation.args[0]
        if not all(_key(other) < _key(target) for other in others):
            return False
        # A law that holds all the way down is followed only as far as the goal has need of.
        is_endless = len(target.args) == 2 and way.values(rebuild(target, (target.args[0], num(-_FAR)))) is not None
        return not is_endless or all(_key(other) >= self.least for other in others)

    def _solved(self, way: _Way, at: dict[Expr, Expr], target: Expr) -> Expr | None:
        left, right = way.law.equation.args
        if way.is_side:
            return _tidied(self._evaluated(substitute(right if left is way.call else left, at)))
        gap = self._evaluated(substitute(left - right, at), target)
        ring = Ring([target, *atoms_of(gap)])
        p = ring.numerator(gap)
        slope = p.derivative(0)
        if not slope or not slope.is_constant():
            return None
        return _tidied(polynomials.spelt(ring, ring.context.gen(0) - p / slope.leading_coefficient()))

    def _evaluated(self, e: Expr, kept: Expr | None = None) -> Expr:
        if not e.args or not e.ops.isdisjoint(("defined", "sg", "escape", "rec")):
            return e
        if e.op == "if" and (test := folded(self._evaluated(e.args[0], kept))) in (TRUE, FALSE):
            return self._evaluated(e.args[1 if test is TRUE else 2], kept)
        if e.op in ("sum", "prod") and e.type.is_number and calls(e):
            low, high = (self._evaluated(end, kept).value for end in e.args[:2])
            if low is not None and high is not None and high - low < _MAX_TERMS:
                return self._fold(e, range(int(low), int(high) + 1), kept)
        if e.bound:
            return e
        e = rebuild(e, [self._evaluated(arg, kept) for arg in e.args])
        if not is_ground(e) or e is kept or not e.type.is_number or e.args[0].op != "var":
            e = folded_node(e)
            return folded(e) if e.args and not e.free and e.type.is_number else e
        if e not in self.known:
            raise _Missing(e)
        return self.known[e]

    def _fold(self, e: Expr, indices: range, kept: Expr | None) -> Expr:
        terms = [instantiate(e, num(k)) for k in indices]
        terms = [self._evaluated(term, kept) if kept else self.value(term) for term in terms]
        combine = folding.total if e.op == "sum" else folding.product_of
        while len(terms) > 1:
            terms = [_tidied(combine(terms[k : k + 16])) for k in range(0, len(terms), 16)]
        return combine(terms)


def _tidied(e: Expr) -> Expr:
    if e.op == "num" and max(e.data.numerator.bit_length(), e.data.denominator.bit_length()) > 12_000:
        raise TooLarge
    return e if e.op == "num" else polynomials.simplified(e)


def given_values(facts: Iterable[Expr]) -> dict[Expr, Expr]:
    pairs = (sides for fact in facts if fact.op == "eq" for sides in (fact.args, fact.args[::-1]))
    return {
        call: folded(value) for call, value in pairs if is_ground(call) and not calls(value) and call.type.is_number
    }


def by_unrolling(goal: Goal, prove: Prove) -> Proof | None:
    laws = [law for fact in goal.facts for law in laws_of(fact, fact)]
    facts = [fact for fact in goal.facts if not any(law.fact is fact for law in laws)]
    mentioned = [call for call in map(_number, calls(goal.statement, *facts)) if is_ground(call)]
    mentioned += [
        first
        for fold in subterms(goal.statement, *facts)
        if fold.op in ("sum", "prod")
        for call in calls(instantiate(fold, fold.args[0]))
        if is_ground(first := _number(call))
    ]
    if not (laws and mentioned):
        return None
    given = given_values(facts)
    # Given values usually start a recurrence. Otherwise they are conditions on its first terms.
    for start in (given, {})[: 1 + bool(given)]:
        with suppress(TooLarge):
            unrolling, argument = Unrolling(laws, mentioned, start), Argument(goal, prove)
            statement, *rest = map(unrolling.value, (goal.statement, *facts))
            if not unrolling.reasons:
                continue
            for fact in dict.fromkeys(law.fact for law in unrolling.reasons.values()):
                argument.step("we have", fact)
            found = list(unrolling.reasons)
            for call in dict.fromkeys([*found[:_MAX_SHOWN], *(call for call in mentioned if call in found)]):
                rule = "in turn" if call in found[:_MAX_SHOWN] else f"and, within {len(found)} such steps"
                argument.step(rule, eq(call, unrolling.known[call]))
            reduced = Goal(statement, tuple(fact for fact in rest if folded(fact) is not TRUE))
            is_last = not start or not calls(statement)
            if argument.uses(prove.quickly(reduced) or (prove.where_defined(reduced) if is_last else None)):
                return argument.proof("unrolling")
    return None
