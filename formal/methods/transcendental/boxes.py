"""Several variables: branch and bound on boxes."""

import math
from collections import Counter
from fractions import Fraction
from functools import partial
from itertools import islice, product

from flint import fmpq

from formal.kernel.certificates.constants import Undecided, as_rational, ball, precisely
from formal.kernel.certificates.covers import BoxCover, Cut, Point, halves, is_stationary, on_box
from formal.kernel.certificates.expansions import value
from formal.kernel.certificates.intervals import Box, Range, positive_on_box
from formal.kernel.certificates.primitives import comparisons, margin, number, settled
from formal.kernel.evidence import Proof, Prove, Step
from formal.kernel.goal import Goal
from formal.language.build import all_of, any_of, build, eq, le
from formal.language.substitution import substitute
from formal.language.tree import ONE, PI, TRUE, Expr, variables
from formal.methods.argument import Argument
from formal.methods.real_goals import TooManyCases, as_one_formula, real_argument, summands, untyped
from formal.symbolic import folding

_DEPTH_PER_VARIABLE = 26
_FARTHEST = 2**24
_UNITS = ((1.0, ONE), (math.pi, PI), (2**0.5, build("sqrt", 2)), (3**0.5, build("sqrt", 3)))


def few_boxes(goal: Goal, prove: Prove) -> Proof | None:
    return branch_and_bound(goal, prove, 150)


def branch_and_bound(goal: Goal, prove: Prove, most: int = 200_000) -> Proof | None:
    argument = real_argument(goal, prove)
    return argument.proof("branch and bound") if on_boxes(argument, most) else None


def on_boxes(argument: Argument, most: int) -> bool:
    """Completes an argument for a real goal, with at most so many boxes."""
    goal, steps = _without_equations(argument)
    minima: list[Point] = []
    try:
        with precisely():
            formula, box = confined(as_one_formula(goal))
            cuts = _cuts(formula, box, most, minima) if len(box) > 1 else None
    except (Undecided, TooManyCases):
        return False
    if cuts is None:
        return False
    argument.steps += steps
    argument.certificates.append(BoxCover(formula, tuple(box.items()), tuple(cuts), tuple(minima)))
    for point in minima:
        rule = "the gradient is 0, and the Hessian positive definite nearby, at"
        argument.step(rule, all_of(*(eq(x, c) for x, c in point)))
    bounds = [le(number(low), x) for x, (low, _) in box.items() if low is not None]
    bounds += [le(x, number(high)) for x, (_, high) in box.items() if high is not None]
    if bounds:
        argument.step("the assumptions give", all_of(*bounds))
    rule = f"by interval arithmetic and the mean value theorem, on {cuts.count(None)} boxes that cover the region"
    argument.step(rule, goal.statement)
    return True


def _without_equations(argument: Argument) -> tuple[Goal, list[Step]]:
    """No box lies on the surface of an equation, so each is solved for a variable that stands alone in it."""
    goal, steps = Goal(untyped(argument.goal.statement), tuple(map(untyped, argument.goal.facts))), []
    for place in range(len(goal.facts)):
        fact = goal.facts[place]
        terms = summands(fact.args[0] - fact.args[1]) if fact.op == "eq" else []
        for weight, x in reversed(terms):
            if x.op == "var" and weight and sum(x in term.free for _, term in terms) == 1:
                solved = {x: folding.total(folding.product(-c / weight, term) for c, term in terms if term is not x)}
                steps.append(Step("the assumptions give", eq(x, solved[x])))
                facts = tuple(TRUE if other is fact else substitute(other, solved) for other in goal.facts)
                goal = Goal(substitute(goal.statement, solved), facts)
                break
    return (goal if steps else argument.goal), steps


def confined(formula: Expr) -> tuple[Expr, dict[Expr, Range]]:
    """A box outside which one of the alternatives of `formula` is true, and the alternatives that may help inside."""
    box: dict[Expr, Range] = {x: (None, None) for x in variables(formula) if x.type.is_real}
    rest = []
    for part in formula.args if formula.op == "or" else [formula]:
        below = part.op in ("lt", "le") and part.args[0] in box and not part.args[1].free
        above = part.op in ("lt", "le") and part.args[1] in box and not part.args[0].free
        if below or above:
            x, bound = part.args if below else part.args[::-1]
            end, (low, high) = _outer(bound, below), box[x]
            low, high = (
                (end if low is None else max(low, end), high)
                if below
                else (low, end if high is None else min(high, end))
            )
            if low is not None and high is not None and low > high:
                raise Undecided
            box[x] = low, high
        else:
            rest.append(part)
    return any_of(*rest), box


def _outer(bound: Expr, below: bool) -> fmpq:
    exact = value(bound)
    if isinstance(exact, int | fmpq):
        return fmpq(exact)
    return as_rational(ball(exact).lower() if below else ball(exact).upper())


def _middle(ends: Range) -> fmpq:
    low, high = ends
    if low is None:
        return fmpq(0) if high is None or high > 0 else 4 * high - 1
    return (low + high) / 2 if high is not None else fmpq(0) if low < 0 else 4 * low + 1


def _occurrences(e: Expr, seen: dict[Expr, Counter[Expr]]) -> Counter[Expr]:
    if e not in seen:
        parts = [_occurrences(arg, seen) for arg in e.args]
        merge = Counter.__or__ if e.op in ("and", "or") else Counter.__add__
        seen[e] = Counter([e] if e.op == "var" else [])
        for part in parts:
            seen[e] = merge(seen[e], part)
    return seen[e]


def _cuts(formula: Expr, whole: Box, most: int, minima: list[Point]) -> list[Cut] | None:
    # Intervals lose nothing on a variable that occurs once, so cutting it helps less.
    counts = _occurrences(formula, {})
    free = [x for x in whole if counts[x] and (None in whole[x] or whole[x][0] != whole[x][1])]
    cuts: list[Cut] = []
    waiting = [(whole, 0)]
    while waiting:
        box, depth = waiting.pop()
        blame: dict[Expr, float] = {}
        if settled(formula, partial(on_box, box=box, minima=tuple(minima), blame=blame)):
            cuts.append(None)
            continue
        middle = {x: _middle(ends) for x, ends in box.items()}
        if depth and depth % (4 * len(whole)) == 0 and (point := _minimum(formula, box)) and point not in minima:
            minima.append(point)
            waiting.append((box, depth))
            continue
        if not free or len(cuts) > most or depth > _DEPTH_PER_VARIABLE * len(free):
            return None
        if depth % 4 == 0 and not settled(
            formula, partial(positive_on_box, box={x: (m, m) for x, m in middle.items()})
        ):
            return None
        if blame and all(None not in box[x] for x in free) and (formula.op != "or" or depth % 3):
            x = max(blame, key=lambda x: blame[x] * (1 if counts[x] > 1 else 0.1))
        else:
            x = max(free, key=lambda x: _width(box[x], whole[x]))
        if None in box[x] and abs(middle[x]) > _FARTHEST:
            return None
        cuts.append((x, middle[x]))
        waiting += [(half, depth + 1) for half in halves(box, x, middle[x])]
    return cuts


def _minimum(formula: Expr, box: Box) -> Point | None:
    """A point in or beside the box, with simple coordinates, at which the statement is stationary."""
    choices = []
    for x, (low, high) in box.items():
        if low is None or high is None or max(-low, high) > _FARTHEST:
            return None
        middle, reach = float((low + high) / 2), float(high - low)
        guesses = (
            folding.product(Fraction(round(middle / unit * q), q), c) for q in (1, 2, 3, 4, 6) for unit, c in _UNITS
        )
        near = [c for c in dict.fromkeys(guesses) if abs(ball(value(c)) - middle) <= 2 * reach]
        choices.append([(x, c) for c in near[:2]])
    margins = [margin(comparison) for comparison in comparisons(formula)[-2:]]
    points = islice(product(*choices), 8)
    return next((point for point in points if any(is_stationary(f, point) for f in margins)), None)


def _width(ends: Range, whole: Range) -> float:
    """The share of its range that is left to a variable, with infinite ranges drawn in by x / (1 + |x|)."""
    if whole[0] is not None and whole[1] is not None and ends[0] is not None and ends[1] is not None:
        return float((ends[1] - ends[0]) / (whole[1] - whole[0]))
    low, high = (side if end is None else float(end / (1 + abs(end))) for side, end in zip((-1, 1), ends, strict=True))
    return high - low
