"""Proof by cases, for goals whose cases need more than Z3, and witnesses for statements that something exists."""

from collections.abc import Iterator
from functools import partial
from itertools import islice, product

from formal.kernel.evidence import Proof, Prove
from formal.kernel.goal import Goal
from formal.kernel.theorem import LOGIC
from formal.language import operations
from formal.language.build import all_of, between, build, construct, convert, eq, le, negate
from formal.language.definedness import definedness, member
from formal.language.lowering import conditions, lower
from formal.language.substitution import replace, substitute
from formal.language.tree import ONE, ZERO, Expr, conjuncts, num, subterms
from formal.methods.argument import Argument
from formal.methods.search import plausible
from formal.methods.search.definitions import isolate
from formal.runtime import clock
from formal.symbolic import unrolling
from formal.symbolic.smt.models import models

_MAX_VALUES = 64
_MAX_SPLITS = 4
_WITNESS_SECONDS = 0.15
# Equal values may be exchanged anywhere but in these.
_RIGID = operations.DERIVATIVES | {"defined"}


def _branches(e: Expr) -> tuple[Expr, ...]:
    """A test, and what `e` is where it holds and where it fails."""
    if e.op == "if":
        return e.args[0], e.args[1], e.args[2]
    if e.op == "abs" and e.args[0].type.is_real:
        return le(0, e.args[0]), e.args[0], -e.args[0]
    if e.op in ("min", "max"):
        return le(*e.args), *(e.args if e.op == "min" else e.args[::-1])
    return ()


def _by_branches(goal: Goal, prove: Prove) -> Proof | None:
    forks = [e for e in unrolling.open_subterms(goal.statement) if _branches(e) and e.free]
    if not 0 < len(forks) <= _MAX_SPLITS or not goal.statement.ops.isdisjoint(_RIGID):
        return None
    argument, fork = Argument(goal, prove), forks[-1]
    test, *values = _branches(fork)
    if not argument.holds(definedness(test)):
        return None
    for condition, value in zip((test, negate(test)), values, strict=True):
        if not argument.holds(negate(condition)):
            argument.step("in the case", condition)
            rest = replace(goal.statement, {fork: convert(value, fork.type)})
            if not argument.uses(prove.where_defined(goal.showing(rest).assuming(condition))):
                return None
    return argument.proof("cases")


def _by_disjunction(goal: Goal, prove: Prove) -> Proof | None:
    facts = [fact for fact in goal.facts if fact.op == "or" and not fact.free.isdisjoint(goal.statement.free)]
    if not 0 < len(facts) <= _MAX_SPLITS:
        return None
    argument, others = Argument(goal, prove), tuple(fact for fact in goal.facts if fact is not facts[0])
    for part in facts[0].args:
        argument.step("in the case", part)
        if not argument.uses(prove.where_defined(Goal(goal.statement, others, goal.lemmas).assuming(part))):
            return None
    return argument.proof("cases")


def _few_values(x: Expr, argument: Argument) -> list[Expr]:
    if x.type.kind == "data" and not any(fields for _, fields in x.type.constructors):
        return [construct(x.type, name) for name, _ in x.type.constructors]
    if x.type.kind != "int":
        return []
    facts = [fact for fact in argument.goal.facts if fact.op in ("le", "lt")]
    lows = [fact.args[0].data + (fact.op == "lt") for fact in facts if fact.args[1] is x and fact.args[0].op == "num"]
    highs = [fact.args[1].data - (fact.op == "lt") for fact in facts if fact.args[0] is x and fact.args[1].op == "num"]
    lows += [int(x.type.refinement == "dim")] * bool(x.type.refinement)
    if not (lows and highs) or not 0 <= (high := int(min(highs))) - (low := int(max(lows))) < _MAX_VALUES:
        return []
    return list(map(num, range(low, high + 1))) if argument.holds(between(low, x, high)) else []


def _by_values(goal: Goal, prove: Prove) -> Proof | None:
    argument = Argument(goal, prove)
    for x in (x for x in goal.variables if x in goal.statement.free):
        if values := _few_values(x, argument):
            for value in values:
                argument.step("in the case", eq(x, value))
                facts = tuple(substitute(fact, {x: value}) for fact in goal.facts)
                if not argument.uses(
                    prove.where_defined(Goal(substitute(goal.statement, {x: value}), facts, goal.lemmas))
                ):
                    return None
            return argument.proof("cases")
    return None


def by_cases(goal: Goal, prove: Prove) -> Proof | None:
    if not plausible(goal):
        return None
    return _by_branches(goal, prove) or _by_values(goal, prove) or _by_disjunction(goal, prove)


def without_negation(goal: Goal, prove: Prove) -> Proof | None:
    """Moves a `not` into a formula that can then be taken apart."""
    inner, argument = goal.statement.body, Argument(goal, prove)
    if inner.op in ("or", "implies"):
        *others, last = inner.args
        rest = all_of(*(map(negate, others) if inner.op == "or" else others), negate(last))
    else:
        rest = build("exists", negate(inner.body), bound=inner.bound)
    return argument.proof(LOGIC) if argument.uses(prove.where_defined(goal.showing(rest))) else None


def _solutions(x: Expr, body: Expr, bound: tuple[Expr, ...]) -> Iterator[Expr]:
    """Guesses at `x` from the equations in which it occurs once."""
    for e in conjuncts(body) if x.type.is_number else ():
        for side, other in (e.args, e.args[::-1]) if e.op == "eq" and x not in e.args else ():
            if (value := isolate(x, side, other)) and value.free.isdisjoint(bound):
                yield lower(value)


def _witnesses(goal: Goal, bound: tuple[Expr, ...], body: Expr) -> Iterator[tuple[Expr, ...]]:
    if body.free <= set(bound):
        for model in islice(models(conjuncts(all_of(definedness(body), body)), bound), 3):
            yield from [tuple(model.values[x.name] for x in bound)] * (not model.sorts)
    terms = [e for e in unrolling.open_subterms(body, *goal.facts) if e.free.isdisjoint(bound)]

    def candidates(x: Expr) -> list[Expr]:
        sides = [e.args[e.args[0] is x] for e in subterms(body) if e.op in ("eq", "le") and x in e.args]
        known = [
            *(e for e in sides if e in terms),
            *_solutions(x, body, bound),
            *(e for e in terms if e.op == "var"),
            ZERO,
            ONE,
            *terms,
        ]
        if x.type.is_real and {"forall", "apply"} <= body.ops:
            known = [e for e in sides if e in terms]  # a threshold for an unknown function is Z3's to find
        fitting = (e for e in known if e.type.base == x.type.base or (e.type.kind, x.type.kind) == ("int", "real"))
        return list(dict.fromkeys(fitting))[:8]

    yield from islice(product(*map(candidates, bound)), 24)


def by_witness(goal: Goal, prove: Prove) -> Proof | None:
    bound, body = unrolling.opened(goal.statement, "exists")
    if any(not x.type.free.isdisjoint(bound) for x in bound):
        return None
    for values in _witnesses(goal, bound, body):
        instance = substitute(body, dict(zip(bound, values, strict=True)))
        typed = [
            part for x, value in zip(bound, values, strict=True) for part in (definedness(value), member(value, x.type))
        ]
        whole = all_of(*typed, instance)
        if "fun" in whole.ops:
            whole = all_of(conditions(whole), lower(whole))
        argument = Argument(goal, prove)
        if plausible(goal.showing(whole)):
            for x, value in zip(bound, values, strict=True):
                argument.step(f"take {x} to be", value)
            if clock.within(_WITNESS_SECONDS, partial(argument.shows, whole)):
                return argument.proof(LOGIC)
    return None
