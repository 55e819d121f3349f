"""Several variables: branch and bound on boxes."""

from collections import Counter
from functools import partial

from flint import fmpq

from formal.kernel.certificates.constants import Undecided, ball, precisely
from formal.kernel.certificates.covers import BoxCover, Cut, halves
from formal.kernel.certificates.expansions import value
from formal.kernel.certificates.intervals import Box, Range, positive_on_box
from formal.kernel.certificates.primitives import number, settled
from formal.kernel.evidence import Proof, Prove
from formal.kernel.goal import Goal
from formal.language.build import all_of, any_of, le
from formal.language.tree import Expr, variables
from formal.methods.argument import Argument
from formal.methods.real_goals import TooManyCases, as_one_formula, real_argument

_DEPTH_PER_VARIABLE = 26
_FARTHEST = 2**24


def few_boxes(goal: Goal, prove: Prove) -> Proof | None:
    return branch_and_bound(goal, prove, 150)


def branch_and_bound(goal: Goal, prove: Prove, most: int = 200_000) -> Proof | None:
    argument = real_argument(goal, prove)
    return argument.proof("branch and bound") if on_boxes(argument, most) else None


def on_boxes(argument: Argument, most: int) -> bool:
    """Completes an argument for a real goal, with at most so many boxes."""
    try:
        with precisely():
            formula, box = confined(as_one_formula(argument.goal))
            cuts = _cuts(formula, box, most) if len(box) > 1 else None
    except (Undecided, TooManyCases):
        return False
    if cuts is None:
        return False
    argument.certificates.append(BoxCover(formula, tuple(box.items()), tuple(cuts)))
    bounds = [le(number(low), x) for x, (low, _) in box.items() if low is not None]
    bounds += [le(x, number(high)) for x, (_, high) in box.items() if high is not None]
    if bounds:
        argument.step("the assumptions give", all_of(*bounds))
    rule = f"by interval arithmetic and the mean value theorem, on {cuts.count(None)} boxes that cover the region"
    argument.step(rule, argument.goal.statement)
    return True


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
    if not ball(exact).is_finite():
        raise Undecided
    return (ball(exact).lower() if below else ball(exact).upper()).fmpq()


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


def _cuts(formula: Expr, whole: Box, most: int) -> list[Cut] | None:
    # Intervals lose nothing on a variable that occurs once, so cutting it helps less.
    counts = _occurrences(formula, {})
    free = [x for x in whole if counts[x] and (None in whole[x] or whole[x][0] != whole[x][1])]
    cuts: list[Cut] = []
    waiting = [(whole, 0)]
    while waiting:
        box, depth = waiting.pop()
        blame: dict[Expr, float] = {}
        if settled(formula, partial(positive_on_box, box=box, blame=blame)):
            cuts.append(None)
            continue
        middle = {x: _middle(ends) for x, ends in box.items()}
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


def _width(ends: Range, whole: Range) -> float:
    """The share of its range that is left to a variable, with infinite ranges drawn in by x / (1 + |x|)."""
    if whole[0] is not None and whole[1] is not None and ends[0] is not None and ends[1] is not None:
        return float((ends[1] - ends[0]) / (whole[1] - whole[0]))
    low, high = (side if end is None else float(end / (1 + abs(end))) for side, end in zip((-1, 1), ends, strict=True))
    return high - low
