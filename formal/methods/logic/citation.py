"""Citing proved claims and textbook theorems: an instance whose hypotheses are shown becomes a fact."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, product
from typing import NamedTuple

from formal.kernel.evidence import Proof, Prove
from formal.kernel.goal import Goal, Lemma
from formal.language.build import all_of, build, forall, implies, negate
from formal.language.definedness import definedness, member
from formal.language.lowering import conditions, lower
from formal.language.substitution import canonical, substitute, substitute_type
from formal.language.tree import Expr, Type, conjuncts, fresh, subterms
from formal.methods.argument import Argument
from formal.methods.logic import smt
from formal.methods.logic.matching import Match, Matcher
from formal.runtime.errors import InputError
from formal.symbolic.unrolling import open_subterms

_MAX_INSTANCES = 6
_CONNECTIVES = frozenset(("and", "or", "not", "implies", "iff"))
_ARITHMETIC = frozenset("var num add sub neg mul div pow eq le lt".split()) | _CONNECTIVES


class _Instance(NamedTuple):
    typed: Expr  # that the values are defined, and have the types of the variables
    hypotheses: tuple[Expr, ...]
    statement: Expr
    general: tuple[Expr, ...]  # the variables that got no value


def _instance(lemma: Lemma, match: Match) -> _Instance | None:
    values: dict[Expr, Expr] = {}
    general, typed = [], []
    try:
        for x in lemma.variables:  # sizes come first
            type = substitute_type(x.type, values, match.sorts)
            values[x] = value = match.values.get(x) or fresh(x.name, type)
            if x not in match.values:
                general.append(value)
            elif _fits(value, type) and "sg" not in value.ops and not _widens(value, type, x, lemma):
                typed += [definedness(value), member(value, type)]
            else:
                return None
        parts = [all_of(*typed), *(substitute(e, values, match.sorts) for e in (*lemma.hypotheses, lemma.statement))]
    except InputError:
        return None
    if any(value.op == "fun" for value in values.values()):
        if any("limit" in e.ops for e in parts[1:-1]):
            return None  # reading a limit a second time would let it be infinite
        parts = [*(all_of(conditions(e), lower(e)) for e in parts[:-1]), lower(parts[-1])]
    if not parts[0].free.isdisjoint(general):
        return None
    return _Instance(parts[0], tuple(conjuncts(all_of(*parts[1:-1]))), parts[-1], tuple(general))


def _fits(value: Expr, type: Type) -> bool:
    """Whether a value has the kind and shape of a type, so that `member` says the rest."""

    def within(inner: Type, outer: Type) -> bool:
        if inner.kind == outer.kind == "function" and len(inner.parts) == len(outer.parts):
            return all(map(within, (*outer.parts[:-1], inner.parts[-1]), (*inner.parts[:-1], outer.parts[-1])))
        return inner.base == outer.base or (inner.kind, outer.kind) == ("int", "real")

    return within(value.type, type) or (value.type.is_real and type.kind == "complex")


def _widens(value: Expr, type: Type, x: Expr, lemma: Lemma) -> bool:
    """Whether `value` has a larger domain than the function `x`, and the lemma asks what is defined with `x` in it."""
    if type.kind != "function" or value.type.parts[:-1] == type.parts[:-1]:
        return False
    return any(e.op == "defined" and x in e.free for e in subterms(lemma.statement, *lemma.hypotheses))


def _patterns(lemma: Lemma) -> list[Expr]:
    """The parts of the conclusion that say most, largest first."""
    parts = [e for e in open_subterms(lemma.statement) if e.args and e.free and e.op not in _CONNECTIVES]
    return sorted(parts, key=lambda e: (-len(e.free), -e.depth))[:12]


def _completed(matcher: Matcher, lemma: Lemma, match: Match, goal: Goal, terms: list[Expr]) -> Match:
    """More values: from the hypotheses, the rest of the conclusion, and at last the variables' names and types."""
    sources = [*((e, goal.facts) for e in lemma.hypotheses), *((e, terms) for e in _patterns(lemma))]
    for pattern, targets in sorted(sources, key=lambda source: source[0].ops <= _ARITHMETIC):
        if not pattern.free <= set(match.values):
            match = next((found for e in targets for found in matcher.terms(pattern, e, match)), match)
    for x in lemma.variables:
        namesakes = [y for y in goal.variables if y.name == x.name]
        others = [y for y in goal.variables if y.type.kind == "function"] if x.type.kind == "function" else []
        if x not in match.values:
            match = next((found for y in (*namesakes, *others) for found in matcher.assign(x, y, match)), match)
    return match


def _matches(lemma: Lemma, goal: Goal) -> Iterator[Match]:
    matcher, empty = Matcher(lemma.variables), Match({}, {})
    terms = list(islice(open_subterms(goal.statement, *goal.facts), 400))
    shared = Match({x: x for x in lemma.variables if x in goal.variables}, {})
    for pattern in (lemma.statement, *conjuncts(lemma.statement)):
        for match in islice(matcher.terms(pattern, goal.statement, empty), 1):
            yield _completed(matcher, lemma, match, goal, terms)
    if shared.values:
        yield _completed(matcher, lemma, shared, goal, terms)
    for pattern in _patterns(lemma):
        if pattern.depth > 2 or not pattern.ops <= _ARITHMETIC:
            for match in islice((found for e in terms for found in islice(matcher.terms(pattern, e, empty), 1)), 4):
                yield _completed(matcher, lemma, match, goal, terms)
    yield _completed(matcher, lemma, empty, goal, terms)


def _instances(lemma: Lemma, goal: Goal) -> list[_Instance]:
    found: dict[Expr, _Instance] = {}
    for match in islice(_matches(lemma, goal), 4 * _MAX_INSTANCES):
        if instance := _instance(lemma, match):
            found.setdefault(canonical(forall(instance.general, instance.statement)), instance)
    return list(found.values())[:_MAX_INSTANCES]


def _general(lemma: Lemma, goal: Goal) -> _Instance | None:
    """The lemma for all values of its numbers and the like, so that Z3 may choose."""
    match = next(_matches(lemma, goal))
    kept = {x: value for x, value in match.values.items() if x.type.kind == "function"}
    sizes = frozenset().union(*(e.type.free for e in subterms(lemma.statement, *lemma.hypotheses)))
    return _instance(lemma, match._replace(values=kept | {x: match.values[x] for x in sizes if x in match.values}))


def _fact(instance: _Instance, name: str, argument: Argument, insist: bool) -> Expr | None:
    """What an instance gives: its statement, under those of its hypotheses that were not shown."""
    if not argument.holds(instance.typed):
        return None
    goal, left = argument.goal, list(instance.hypotheses)
    while left and left[0].free.isdisjoint(instance.general):
        theorem = (argument.prove if insist else argument.prove.quickly)(goal.showing(left[0]))
        if not theorem:
            break
        argument.conditions[theorem] = None
        goal = goal.assuming(left.pop(0))
    fact = forall(instance.general, implies(all_of(*left), instance.statement))
    argument.step(f"by {name}", fact)
    return fact


def _conclude(goal: Goal, prove: Prove, instances: list[tuple[Lemma, _Instance]], insist: bool) -> Proof | None:
    argument = Argument(replace(goal, lemmas=()), prove)
    for lemma, instance in instances:
        if fact := _fact(instance, lemma.name, argument, insist):
            argument.goal = argument.goal.assuming(fact)
            (argument.lemmas if lemma in goal.lemmas else argument.textbook).append(lemma.name)
    if argument.goal.facts == goal.facts or not argument.uses(prove.where_defined(argument.goal)):
        return None
    return argument.proof("citation")


def cite_exactly(goal: Goal, prove: Prove) -> Proof | None:
    """With a claim that says just this, before the statement is taken apart."""
    for lemma in goal.lemmas:
        matcher = Matcher(lemma.variables)
        for pattern in dict.fromkeys((lemma.statement, *conjuncts(lemma.statement))):
            for match in islice(matcher.terms(pattern, goal.statement, Match({}, {})), 1):
                instance = _instance(lemma, _completed(matcher, lemma, match, goal, []))
                argument = Argument(replace(goal, lemmas=()), prove)
                fact = instance and _fact(instance, lemma.name, argument, insist=False)
                if fact and canonical(goal.statement) in map(canonical, (fact, *conjuncts(fact))):
                    argument.lemmas.append(lemma.name)
                    return argument.proof("citation")
    return None


def cite(goal: Goal, prove: Prove) -> Proof | None:
    """With the claims that `using` names: first the best instance of each, then many, then their general forms too."""
    each = [[(lemma, instance) for instance in _instances(lemma, goal)] for lemma in goal.lemmas]
    best, many = [instances[0] for instances in each if instances], [pair for instances in each for pair in instances]
    general = [(lemma, instance) for lemma in goal.lemmas if (instance := _general(lemma, goal))]
    found = _conclude(goal, prove, best, insist=True)
    found = found or (_conclude(goal, prove, many, insist=False) if many != best else None)
    return found or _conclude(goal, prove, [*best, *general], insist=False)


def _denial(e: Expr) -> Expr:
    """The negation, with `not` moved inwards. It only serves to find a match."""
    if e.op in ("forall", "exists"):
        return build("forall" if e.op == "exists" else "exists", _denial(e.body), bound=e.bound)
    return build("and", e.args[0], _denial(e.args[1])) if e.op == "implies" else negate(e)


def _by_z3(goal: Goal, prove: Prove, lemma: Lemma, instance: _Instance) -> Proof | None:
    argument = Argument(goal, prove)
    fact = _fact(instance, lemma.name, argument, insist=False)
    proof = fact and smt.prepared(goal.assuming(fact), prove)
    if not proof:
        return None
    argument.include(proof)
    argument.textbook.append(lemma.name)
    return argument.proof("citation")


def cite_textbook(goal: Goal, prove: Prove) -> Proof | None:
    """With a textbook theorem, unasked, whose conclusion is the statement, or whose main hypothesis is at hand."""
    at_hand = [e for e in (_denial(goal.statement), *goal.facts) if {"forall", "exists"} <= e.ops]
    for lemma in prove.textbook():
        matcher = Matcher(lemma.variables)
        for pattern, e in product((h for h in lemma.hypotheses if "exists" in h.ops), at_hand):
            for match in islice(matcher.terms(pattern, e, Match({}, {})), 1):
                instance = _instance(lemma, _completed(matcher, lemma, match, goal, []))
                if instance and not instance.general and (proof := _by_z3(goal, prove, lemma, instance)):
                    return proof
        for pattern in dict.fromkeys((lemma.statement, *conjuncts(lemma.statement))):
            for match in islice(matcher.terms(pattern, goal.statement, Match({}, {})), 1):
                instance = _instance(lemma, _completed(matcher, lemma, match, goal, []))
                is_new = instance and not instance.general and not set(conjuncts(instance.statement)) <= set(goal.facts)
                if instance and is_new and (proof := _conclude(goal, prove, [(lemma, instance)], insist=True)):
                    return proof
    return None
