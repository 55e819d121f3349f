"""Equations in logarithms and powers, which become polynomial once logarithms are taken and expanded."""

from contextlib import suppress

from formal.kernel.evidence import Proof, Prove
from formal.kernel.goal import Goal
from formal.language.build import lt, ne, rebuild
from formal.language.tree import Expr
from formal.methods.argument import Argument
from formal.methods.integers.ideals import in_ideal
from formal.symbolic.algebra.forms import Stuck
from formal.symbolic.algebra.scalars import Scalars
from formal.symbolic.algebra.spelling import spell


def _versions(equation: Expr, argument: Argument, algebra: Scalars) -> list[Expr]:
    """Equivalents of a comparison that is defined: its expansion, and those of its exponential and its logarithms."""
    found = []
    with suppress(Stuck):
        forms = list(map(algebra.normal, equation.args))
        found.append(rebuild(equation, map(spell, forms)))
        if (
            "log" in equation.ops
            and "exp" not in (raised := rebuild(equation, map(spell, map(algebra.exp, forms)))).ops
        ):
            found += [raised] * ("log" not in raised.ops)
        sides = equation.args
        for _ in range(2):
            if not all(side.op not in ("add", "sub") and argument.holds(lt(0, side)) for side in sides):
                break
            sides = tuple(spell(algebra.log(algebra.normal(side))) for side in sides)
            found.append(rebuild(equation, sides))
    return found


def _is_real(e: Expr) -> bool:
    return e.op == "eq" and all(side.type.is_real for side in e.args)


def by_logarithms(goal: Goal, prove: Prove) -> Proof | None:
    if not all(side.type.is_real for side in goal.statement.args):
        return None
    argument = Argument(goal, prove)
    algebra = Scalars(goal.facts, argument.holds)
    facts = [version for fact in goal.facts if _is_real(fact) for version in _versions(fact, argument, algebra)]
    statements = _versions(goal.statement, argument, algebra)
    logarithms = [atom.expr for atom in algebra.atoms.values() if atom.kind == "log"]
    nonzero = [ne(e, 0) for e in logarithms if argument.holds(ne(e, 0))]
    for fact in facts:
        if fact not in goal.facts:
            argument.step("take and expand logarithms in an assumption", fact)
    for statement in reversed(statements) if facts else ():
        attempt = Argument(goal, prove)
        attempt.include(argument.proof(""))
        attempt.step("likewise, it is enough to show", statement)
        rest = Goal(statement, (*facts, *nonzero, *(fact for fact in goal.facts if fact.op != "eq")))
        if in_ideal(attempt, rest) or attempt.uses(prove.quickly(rest)):
            return attempt.proof("logarithms")
    return None
