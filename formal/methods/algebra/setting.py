"""A normal form that knows the facts of a goal."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace as changed
from functools import partial, wraps
from typing import ParamSpec, TypeVar

from formal.kernel.goal import Goal
from formal.language import operations
from formal.language.build import build, eq
from formal.language.definedness import has, type_facts
from formal.language.sizes import size
from formal.language.substitution import canonical, replace, transform
from formal.language.tree import Expr, conjuncts, subterms
from formal.methods.argument import Argument
from formal.symbolic import linear
from formal.symbolic.algebra.entries import Entries
from formal.symbolic.algebra.folds import with_tidy_indices
from formal.symbolic.algebra.forms import Stuck
from formal.symbolic.algebra.words import Words

P = ParamSpec("P")
T = TypeVar("T")
Algebra = TypeVar("Algebra", bound=Entries | Words)

# What only the non-commutative form can reason about, and what only the index form can.
WHOLE = frozenset("inv det kron vec matpow expm sqrtm".split())
ENTRYWISE = frozenset("array table diag above beside".split())
_DEEPEST = 3
_depth = 0


def bounded(method: Callable[P, T | None]) -> Callable[P, T | None]:
    """Normal forms ask the prover about signs, and it answers with normal forms: this keeps that from going deep."""

    @wraps(method)
    def limited(*args: P.args, **kwargs: P.kwargs) -> T | None:
        try:
            return method(*args, **kwargs) if _depth < _DEEPEST else None
        except Stuck:
            return None

    return limited


def depth() -> int:
    """How many normal forms are waiting for the answer to the present question."""
    return _depth


def ask(argument: Argument, condition: Expr, *where: Expr) -> bool:
    """`argument.holds`, for a guess that may well be false and is not worth much time."""
    global _depth
    before = _depth
    try:
        _depth += 1
        return argument.holds(condition, *where)
    finally:
        _depth = before


def related(goal: Goal, e: Expr) -> list[Expr]:
    """The facts that share a variable, other than a size, with `e` or with another such fact."""
    wanted, found = set(e.free), set()
    for _ in range(3):
        for fact in goal.facts:
            proper = [x for x in fact.free if x.type.refinement != "dim"] or fact.free
            if fact not in found and not wanted.isdisjoint(proper):
                found.add(fact)
                wanted.update(fact.free)
    return [fact for fact in goal.facts if fact in found or not fact.free]


def _equations(goal: Goal, e: Expr, kind: type) -> Iterator[Expr]:
    facts = related(goal, e)
    for fact in facts:
        if fact.op in ("is_psd", "is_spd") and not has(fact.body, "symmetric") and fact.body.op in ("var", "apply"):
            yield eq(fact.body.T, fact.body)
        elif fact.op == "eq" or (fact.op == "forall" and "sg" not in fact.ops):  # a law may be used under a derivative
            yield fact
        elif (bound := fact.body if fact.op == "not" else fact).op in ("lt", "le") and all(
            it.type.kind == "int" for it in bound.args
        ):
            # An integer that is bounded from both sides may have one value left.
            low, high = bound.args if bound is fact else bound.args[::-1]
            tight = eq(low + 1 if (bound.op == "lt") == (bound is fact) else low, high)
            if fact.depth < 6 and linear.follows(goal.facts, tight):
                yield tight
    for x in (
        it
        for it in subterms(e, *facts)
        if it.op in ("var", "apply") and it.type.is_array and it.free <= {*goal.variables, *e.free}
    ):
        if has(x, "simplex"):
            yield conjuncts(type_facts(x))[-1]
        elif has(x, "orthogonal") and kind is Entries and x.op == "var":
            yield from (eq(square, build("eye", x.rows)) for square in (x.T * x, x * x.T))


def algebra_for(kind: type[Algebra], argument: Argument, e: Expr) -> Algebra:
    """A normal form in which the equations among the facts that bear on `e` are rules."""
    algebra = kind(argument.goal.facts, partial(ask, argument))
    starts = (it.args[0] for it in subterms(e) if it.op == "prod" and it.args[0].free and it.free <= e.free)
    algebra.landmarks = tuple(dict.fromkeys(size(start - 1) for start in starts))
    # Rules for variables come first, as they change the atoms of which the other facts speak.
    for fact in sorted(
        _equations(argument.goal, e, kind),
        key=lambda it: (it.op != "forall", not it.ops <= operations.NUMBERS | {"eq"}),
    ):
        with suppress(Stuck):
            if fact.op == "forall":
                algebra.learn_law(fact)
            elif fact.args[0].type.is_array:
                algebra.learn_array(fact)
            elif fact.args[0].type.is_real and fact.args[1].type.is_real:
                algebra.learn(fact)
    algebra.splits.clear()
    return algebra


def kinds_for(e: Expr) -> tuple[type[Entries] | type[Words], ...]:
    """The normal forms to try on `e`, the more promising first."""
    if not any(node.type.is_array for node in subterms(e)):
        return (Entries,)
    explicit = "table" in e.ops or any(x.type.is_array and not x.type.free for x in e.free)
    indexed = any(node.op == "entry" and node.args[0].type.sizes != node.args[1:] for node in subterms(e))
    if e.ops.isdisjoint(WHOLE) and (explicit or indexed or not e.ops.isdisjoint(ENTRYWISE)):
        return (Entries, Words)
    return (Words, Entries)


def _tidy_calls(e: Expr) -> Expr:
    return transform(with_tidy_indices(e), lambda node: canonical(node) if node.op == "rec" else node)


def substituted(argument: Argument) -> Argument:
    """The argument, for its goal with each array that a fact gives outright replaced by what it equals."""
    goal = argument.goal
    for position in range(len(goal.facts)):
        fact = goal.facts[position]
        if fact.op != "eq" or not fact.args[0].type.is_array:
            continue
        sides = sorted(map(_tidy_calls, fact.args), key=lambda side: "rec" not in side.ops)
        for name, value in (sides, sides[::-1]):
            if name.op in ("var", "apply") and not name.type.refinement and name not in subterms(value):
                rest = [
                    it if k == position else replace(_tidy_calls(it), {name: value}) for k, it in enumerate(goal.facts)
                ]
                statement = replace(_tidy_calls(goal.statement), {name: value})
                if statement is not _tidy_calls(goal.statement):
                    argument.step("by assumption", fact)
                rest[position] = build("eq", value, value)
                goal = changed(goal, statement=statement, facts=tuple(rest))
                break
    argument.goal = changed(goal, facts=tuple(it for it in goal.facts if it.op != "eq" or it.args[0] is not it.args[1]))
    return argument
