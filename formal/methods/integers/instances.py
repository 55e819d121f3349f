"""Functional equations, at the values that make their calls those of the goal, or at a few small numbers."""

from collections.abc import Iterator
from itertools import islice, permutations, product

from formal.kernel.evidence import Proof, Prove
from formal.kernel.goal import Goal
from formal.language.build import all_of, implies
from formal.language.definedness import member
from formal.language.substitution import substitute
from formal.language.tree import Expr, num
from formal.methods.argument import Argument
from formal.methods.integers.recurrences import Law, calls, fitted, is_ground, laws_of
from formal.values import truth
from formal.values.folding import folded

_MAX_INSTANCES = 120


def _matches(law: Law, mentioned: list[Expr]) -> Iterator[dict[Expr, Expr]]:
    for patterns in islice(permutations(calls(law.equation), len(law.bound)), 12):
        for targets in islice(product(mentioned, repeat=len(patterns)), 64):
            found: dict[Expr, Expr] = {}
            if all(
                fitted(pattern, target, law.bound, found) for pattern, target in zip(patterns, targets, strict=True)
            ):
                yield found


def _instances(law: Law, mentioned: list[Expr]) -> Iterator[Expr]:
    small = product(map(num, (0, 1, 2, -1, 3)[: 7 - len(law.bound)]), repeat=len(law.bound))
    for at in (*_matches(law, mentioned), *(dict(zip(law.bound, values, strict=True)) for values in small)):
        if len(at) == len(law.bound) and truth(all_of(*(member(value, x.type) for x, value in at.items()))):
            yield folded(substitute(implies(law.guard, law.equation), at))


def by_instances(goal: Goal, prove: Prove) -> Proof | None:
    laws = [law for fact in goal.facts for law in laws_of(fact, fact) if len(law.bound) <= 3]
    plain = tuple(folded(fact) for fact in goal.facts if "forall" not in fact.ops)
    statement = folded(goal.statement)
    mentioned = list(filter(is_ground, calls(statement, *plain)))
    found = [e for law in laws if mentioned for e in islice(_instances(law, mentioned), _MAX_INSTANCES)]
    argument = Argument(goal, prove)
    for fact in dict.fromkeys(law.fact for law in laws):
        argument.step("put particular numbers into", fact)
    is_shown = found and argument.uses(prove.quickly(Goal(statement, plain).assuming(*found)))
    return argument.proof("instances") if is_shown else None
