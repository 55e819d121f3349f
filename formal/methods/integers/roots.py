"""Conditions on one real variable with finitely many solutions: each is written out, or isolated in an interval."""

from fractions import Fraction
from typing import NamedTuple

from formal.kernel.evidence import Proof, Prove, Theorem
from formal.kernel.goal import Goal
from formal.language.build import all_of, any_of, between, build, eq, lt
from formal.language.definedness import definedness, type_facts
from formal.language.operations import DERIVATIVES
from formal.language.substitution import substitute
from formal.language.tree import TRUE, Expr, conjuncts, fresh, num
from formal.methods.argument import Argument
from formal.methods.integers import guesses
from formal.methods.integers.constraints import listed, opened
from formal.methods.real_goals import connected
from formal.methods.transcendental.line import sweep
from formal.symbolic.derivative import NoDerivative, differentiate

_MAX_CASES = 24


class Root(NamedTuple):
    """A number, or a new variable for the one zero of `zero` between `low` and `high`."""

    value: Expr
    low: Expr
    high: Expr
    zero: Expr

    def place(self, x: Expr) -> Expr:
        return eq(x, self.value) if self.low is self.high else between(self.low, x, self.high)


def _root(guess: guesses.Guess) -> Root:
    if guess.exact:
        return Root(guess.exact, guess.exact, guess.exact, guess.zero)
    unit = Fraction(10) ** (int(f"{guess.near:e}".partition("e")[2]) - 5)
    centre = round(guess.near / unit) * unit
    return Root(fresh("r"), num(centre - unit), num(centre + unit), guess.zero)


def brackets(x: Expr, conditions: list[Expr]) -> list[tuple[Expr, Expr]]:
    """Guesses at short intervals that each hold a solution."""
    roots = (_root(guess._replace(exact=None)) for guess in guesses.solutions(x, conditions) or ())
    return [(root.low, root.high) for root in roots]


def _on_line(argument: Argument, goal: Goal) -> bool:
    """Shows a goal in one real variable, where it is defined."""
    theorem = argument.prove.quickly(goal)
    if theorem is None and (proof := sweep(goal, argument.prove)):
        argument.include(proof)
        return True
    return argument.uses(theorem or argument.prove.where_defined(goal))


def confined(argument: Argument, x: Expr, conditions: list[Expr], exactly: bool = False) -> list[Root] | None:
    """Roots, at or near one of which `x` is shown to lie wherever the conditions are defined and true."""
    found = guesses.solutions(x, [*conditions, *conjuncts(type_facts(x))])
    if found is None or (exactly and not (0 < len(found) <= _MAX_CASES and all(guess.exact for guess in found))):
        return None
    roots = list(map(_root, found))
    places = any_of(*(root.place(x) for root in roots))
    argument.step(f"solve for {x}", places)
    return roots if _on_line(argument, Goal(places).assuming(*conditions)) else None


def is_solution(argument: Argument, root: Root, x: Expr, condition: Expr) -> bool:
    """Shows that the condition holds at a number, or at just one point of an interval, where a sign changes."""
    if root.low is root.high:
        return argument.uses(argument.prove(Goal(substitute(all_of(type_facts(x), condition), {x: root.value}))))
    try:
        slope = differentiate(root.zero, x)
    except NoDerivative:
        return False
    ends = [substitute(root.zero, {x: end}) for end in (root.low, root.high)]
    rises = guesses.seems(lt(0, root.zero), x, root.high)
    crossing = all_of(lt(ends[not rises], 0), lt(0, ends[rises]))
    monotone = all_of(definedness(root.zero), slope.condition, lt(0, slope.value) if rises else lt(slope.value, 0))
    # A plain real variable, since the type of x is a part of what is to be shown.
    t = fresh(x.name)
    same = build("iff", all_of(type_facts(x), condition), eq(root.zero, 0))
    inside = Goal(TRUE).assuming(root.place(t))
    goals = [Goal(crossing), *(inside.showing(substitute(e, {x: t})) for e in (monotone, same))]
    theorems: list[Theorem] = []
    for goal in goals:
        if not (theorem := argument.prove(goal)):
            return False
        theorems.append(theorem)
    argument.conditions.update(dict.fromkeys(theorems))
    argument.step(
        f"{root.zero} is monotone and changes sign, so there is one solution {root.value} with", root.place(root.value)
    )
    return True


def by_roots(goal: Goal, prove: Prove) -> Proof | None:
    """Solves the facts about one variable, and puts each solution in."""
    facts = [part for fact in goal.facts for part in opened(listed(fact))]
    if not goal.ops.isdisjoint(DERIVATIVES | {"defined", "sg"}):
        return None
    for x in (x for x in goal.variables if x.type.kind == "real"):
        own = [fact for fact in facts if fact.free == {x} and fact.ops.isdisjoint(("forall", "exists"))]
        is_wanted = any(x in e.free for e in (goal.statement, *connected(goal.statement, facts)))
        argument = Argument(goal, prove)
        if is_wanted and (roots := confined(argument, x, own, exactly=True)):
            for root in roots:
                argument.step("in the case", eq(x, root.value))
                statement, *rest = (substitute(e, {x: root.value}) for e in (listed(goal.statement), *facts))
                if not argument.uses(prove.where_defined(Goal(statement, tuple(e for e in rest if e.free)))):
                    return None
            return argument.proof("solving")
    return None
