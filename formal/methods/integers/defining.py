"""The equation that defines a recursive function, which is what a proposed sequence must be shown to meet."""

from contextlib import suppress

from formal.kernel.certificates.cofactors import Ring, TooLarge, atoms_of
from formal.kernel.evidence import Proof, Prove
from formal.kernel.goal import Goal
from formal.language.build import eq, negate
from formal.language.definedness import unguarded
from formal.language.tree import Expr
from formal.methods.argument import Argument
from formal.symbolic import unrolling


def _branch(e: Expr, argument: Argument) -> Expr:
    if e.op == "if" and argument.holds(negate(e.args[0])):
        return _branch(e.args[2], argument)
    return _branch(e.args[1], argument) if e.op == "if" and argument.holds(e.args[0]) else e


def by_definition(goal: Goal, prove: Prove) -> Proof | None:
    """Unrolls one call once, and finds the two sides equal as polynomials in the other calls."""
    sides = [unrolling.tidy(side) for side in goal.statement.args]
    for call in filter(unrolling.is_call, atoms_of(*sides)):
        argument = Argument(goal, prove)
        value = unrolling.tidy(_branch(unguarded(unrolling.body_of(call)), argument))
        ring = Ring([call, *atoms_of(*sides, value)])
        with suppress(TooLarge):
            gap, zero = ring.numerator(sides[0] - sides[1]), ring.numerator(call - value)
            if zero and not gap % zero:
                argument.step("by the definition", eq(call, value))
                argument.step("so", goal.statement)
                return argument.proof("definitions")
    return None
