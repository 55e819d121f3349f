"""Closed forms: evaluate what can be, tidy the result, and prove it equal to the question."""

from formal.kernel.evidence import Proof, Prove, Step, Theorem
from formal.kernel.goal import Goal
from formal.kernel.theorem import LOGIC, defined_and_true
from formal.language import operations
from formal.language.build import eq
from formal.language.lowering import conditions, lower
from formal.language.tree import TRUE, Expr
from formal.methods.algebra.tidying import shortest_forms
from formal.methods.argument import Argument
from formal.runtime import clock

_TRIED = 3


def derive(e: Expr, goal: Goal, prove: Prove) -> tuple[Expr, Theorem] | None:
    """A closed form of `e`, and the theorem that `e` is defined and equal to it wherever the facts of `goal` hold."""
    condition, term = conditions(e), lower(e)
    defined = None if condition is TRUE else prove(goal.showing(condition))
    if condition is not TRUE and not defined:
        return None
    argument = Argument(goal.assuming(condition), prove)
    found = prove.closed_form(term, argument.goal)
    value = found.value if found and found.value else term
    if not value.ops.isdisjoint(operations.LIMITS | {"expect"}):
        return None
    if found:
        argument.include(found.proof)
    # An expectation may have left a sum over its outcomes.
    if (
        "expect" in term.ops
        and "sum" in value.ops
        and (again := prove.closed_form(value, argument.goal))
        and again.value
    ):
        argument.include(again.proof)
        value = again.value
    for tidy in shortest_forms(argument, value)[:_TRIED]:
        same = argument.goal.showing(eq(value, lower(tidy)))
        if tidy is value or (theorem := clock.within(clock.remaining() / 2, lambda same=same: prove(same))):  # type: ignore[misc]
            if tidy is not value and theorem:
                argument.steps += [Step("simplify", eq(value, tidy))]
                argument.conditions[theorem] = None
            value = tidy
            break
    if not argument.steps:
        argument.step("this is already as simple as it was found to get", value)
    proof: Proof = argument.proof(found.proof.method if found else LOGIC)
    whole = goal.showing(eq(term, lower(value)))
    return value, defined_and_true(whole, defined, Theorem(whole, proof))
