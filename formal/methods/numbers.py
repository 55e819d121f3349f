"""Proof by computation: of a statement without variables, or with finitely many cases."""

from formal import values
from formal.kernel.evidence import Proof, Prove, Step
from formal.kernel.goal import Goal
from formal.language.build import all_of, forall, implies
from formal.language.operations import LIMITS
from formal.language.tree import Expr, conjuncts, variables
from formal.values.compiler import unwrapped

_METHOD = "exact and ball arithmetic"
_ORDERS = ("lt", "le")


def compute(goal: Goal, _: Prove) -> Proof | None:
    """In milliseconds."""
    return _computed(goal, (96, 512), 3000)


def compute_at_length(goal: Goal, _: Prove) -> Proof | None:
    return _computed(goal, values.PRECISIONS, 3_000_000)


def _computed(goal: Goal, precisions: tuple[int, ...], steps: int) -> Proof | None:
    statement = goal.statement
    if statement.op == "eq" and not statement.free and not LIMITS.isdisjoint(statement.ops):
        precisions = precisions[:1]  # either both sides come out exact, or no precision will show them equal
    whole = _cases(goal) if statement.free else statement
    try:
        if whole is None or whole.free or not values.evaluate(whole, None, precisions, steps):
            return None
    except (values.Undefined, values.Unknown):
        return None
    if statement.free:
        return Proof(_METHOD, (Step("check each of the finitely many cases that the assumptions leave", statement),))
    sides = values.told_apart(statement.args, {}) if statement.op in _ORDERS else ()
    found = f": the sides are {sides[0]} and {sides[1]}" if sides else ""
    return Proof(_METHOD, (Step("compute, exactly or with bounds on every rounding" + found, statement),))


def _cases(goal: Goal) -> Expr | None:
    """The goal as one closed formula, whose quantifiers are guarded by the facts about the statement's variables.

    Facts are left out or reordered. That can only add cases, or make the formula undefined; it cannot make it true.
    """
    wanted = set(goal.statement.free)
    facts = [part for fact in goal.facts for part in conjuncts(fact)]
    bounds = [fact for fact in facts if unwrapped(fact).op in (*_ORDERS, "eq", "in") and _bounds_a_variable(fact)]
    for fact in bounds * 2:
        if not wanted.isdisjoint(fact.args):
            wanted |= fact.free
    order = _bounded_in_turn(variables(*wanted), bounds)
    if order is None:
        return None
    formula, seen = implies(all_of(*(fact for fact in facts if fact.free <= wanted)), goal.statement), set(order)
    for x in reversed(order):
        guards = all_of(*(fact for fact in bounds if x in fact.args and fact.free <= seen))
        formula = forall([x], implies(guards, formula))
        seen.remove(x)
    return formula


def _bounds_a_variable(fact: Expr) -> bool:
    return any(side.op == "var" and side not in other.free for side, other in (fact.args, fact.args[::-1]))


def _bounded_in_turn(left: list[Expr], bounds: list[Expr]) -> list[Expr] | None:
    """The variables in an order in which each may have few values, given those before it."""
    order: list[Expr] = []

    def is_bounded(x: Expr) -> bool:
        usable = [fact for fact in bounds if x in fact.args and fact.free <= {x, *order}]
        if x.type.kind in ("bool", "data") or any(fact.op in ("eq", "in") for fact in usable):
            return True
        return x.type.kind == "int" and any(fact.args[0] is x for fact in usable)

    while left:
        x = next(filter(is_bounded, left), None)
        if x is None:
            return None
        order.append(x)
        left.remove(x)
    return order
