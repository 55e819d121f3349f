"""That an equation has a solution, by the intermediate value theorem."""

from collections.abc import Iterator
from itertools import combinations, islice

from formal.kernel.evidence import Proof, Prove
from formal.kernel.goal import Goal
from formal.language.build import all_of, any_of, between, eq, le
from formal.language.definedness import definedness, type_facts
from formal.language.substitution import rename, substitute
from formal.language.tree import ZERO, Expr, conjuncts, fresh
from formal.methods.calculus.beyond import is_continuous
from formal.methods.calculus.context import Context
from formal.methods.integers.roots import brackets
from formal.symbolic.unrolling import open_subterms

_MOST_INTERVALS = 4


def by_intermediate_value(goal: Goal, prove: Prove) -> Proof | None:
    statement, t = rename(goal.statement), fresh("t")
    (x,) = statement.bound
    if x.type.kind != "real":
        return None
    # A plain real variable, since the type of x is a part of what is to be shown.
    parts = conjuncts(substitute(all_of(type_facts(x), statement.body), {x: t}))
    equations = [e for e in parts if e.op == "eq" and t in e.free and all(side.type.is_real for side in e.args)]
    if len(equations) != 1:
        return None
    gap = equations[0].args[0] - equations[0].args[1]
    for low, high in islice(_intervals(goal, t, parts), _MOST_INTERVALS):
        context, inside = Context(goal, prove), between(low, t, high)
        first, last = (substitute(gap, {t: end}) for end in (low, high))
        changes = any_of(between(first, ZERO, last), between(last, ZERO, first))
        context.step("this is continuous, and changes its sign", gap)
        if (
            context.holds(le(low, high))
            and is_continuous(gap, t, context)
            and context.holds(definedness(gap), inside)
            and context.holds(changes)
            and context.shows(all_of(*parts), inside, equations[0])
        ):
            context.step("so it has a zero, by the intermediate value theorem, with", all_of(inside, eq(gap, 0)))
            context.textbook.append("intermediate_value_theorem")
            return context.proof("intermediate values")
    return None


def _intervals(goal: Goal, t: Expr, parts: list[Expr]) -> Iterator[tuple[Expr, Expr]]:
    """Guesses: around a solution in floats; between the bounds that are asked for; between arguments in the facts."""
    if all_of(*parts).free == {t}:
        yield from islice(brackets(t, parts), 2)
    ends = [side for e in parts if e.op in ("lt", "le") and t in e.args for side in e.args if t not in side.free]
    ends += [e.body for e in open_subterms(*goal.facts) if e.op == "apply" and e.body.type.is_real]
    for a, b in combinations(dict.fromkeys(ends), 2):
        yield from ((a, b), (b, a))
