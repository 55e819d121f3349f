"""Taking a statement apart by its connectives and quantifiers."""

from dataclasses import replace

from formal.kernel.evidence import Proof, Prove, Step
from formal.kernel.goal import Goal
from formal.kernel.theorem import LOGIC
from formal.language.build import build, negate
from formal.language.definedness import member
from formal.language.substitution import canonical, instantiate
from formal.language.tree import FALSE, TRUE, Expr, fresh
from formal.methods.argument import Argument
from formal.symbolic import linear


def _evident(e: Expr) -> bool:
    """Whether the types of its variables, or its form, make a formula true wherever it is defined."""
    if e.op in ("is_spd", "is_psd"):
        return member(e.args[0], e.args[0].type._replace(refinement=e.op[3:])) is TRUE
    if e.op in ("lt", "le") and e.args[0].value == 0:
        return (
            member(e.args[1], e.args[1].type._replace(kind="real", refinement="positive" if e.op == "lt" else "nonneg"))
            is TRUE
        )
    if e.op == "not" and e.args[0].op == "eq" and e.args[0].args[1].value == 0:
        x = e.args[0].args[0]
        if x.op == "det":
            return member(x.args[0], x.args[0].type._replace(refinement="invertible")) is TRUE
        return x.type.is_real and _evident(build("lt", 0, x))
    return e is TRUE or (e.op in ("eq", "le", "iff", "subset") and canonical(e.args[0]) is canonical(e.args[1]))


def known(goal: Goal, prove: Prove) -> Proof | None:
    statement, facts = goal.statement, goal.facts
    if statement in facts or FALSE in facts:
        return Proof(LOGIC, (Step("by assumption", statement),))
    if _evident(statement):
        return Proof(LOGIC, (Step("evident from its form and the types", statement),))
    if any(fact.op == statement.op and canonical(fact) is canonical(statement) for fact in facts):
        return Proof(LOGIC, (Step("by assumption", statement),))
    return None


def linear_bounds(goal: Goal, prove: Prove) -> Proof | None:
    """Ranges of indices, which most side conditions are, without waking a solver."""
    shown = linear.follows(goal.facts, goal.statement)
    return Proof("linear arithmetic", (Step("by linear arithmetic", goal.statement),)) if shown else None


def introduce(goal: Goal, prove: Prove) -> Proof | None:
    """Shows `forall x. P => Q` for an arbitrary x, from P."""
    argument, statement = Argument(goal, prove), goal.statement
    taken = {variable.name for variable in goal.variables}
    while statement.op in ("forall", "implies"):
        if statement.op == "implies":
            argument.step("suppose", statement.args[0])
            goal, statement = goal.assuming(statement.args[0]), statement.args[1]
            continue
        (x,) = statement.bound
        arbitrary = fresh(x.name, x.type) if x.name in taken or x.name.startswith("#") else x
        taken.add(x.name)
        goal = replace(goal, induction=arbitrary) if goal.induction is x else goal
        statement = instantiate(statement, arbitrary)
    return argument.proof(LOGIC) if argument.uses(prove.where_defined(replace(goal, statement=statement))) else None


def split(goal: Goal, prove: Prove) -> Proof | None:
    """Shows each part of a conjunction, from those before it, or both directions of an equivalence."""
    argument, parts = Argument(goal, prove), goal.statement.args
    if goal.statement.op == "iff":
        ways = (goal.showing(then).assuming(given) for given, then in (parts, parts[::-1]))
        return argument.proof(LOGIC) if all(argument.uses(prove.where_defined(way)) for way in ways) else None
    for part in parts:
        if not argument.uses(prove.where_defined(goal.showing(part))):
            return None
        # A quantified part would slow a solver down far more often than it would help.
        goal = goal if "forall" in part.ops else goal.assuming(part)
    return argument.proof(LOGIC)


def cases(goal: Goal, prove: Prove) -> Proof | None:
    """Shows a disjunction by its last part, from the negations of the others, or by its first part alone."""
    argument, (*others, last) = Argument(goal, prove), goal.statement.args
    for attempt in (goal.showing(others[0]), goal.showing(last).assuming(*map(negate, others))):
        if argument.uses(prove.where_defined(attempt)):
            return argument.proof(LOGIC)
    return None
