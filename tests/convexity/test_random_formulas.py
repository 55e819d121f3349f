"""Whatever the rules prove of a random formula, or make of a random sum over subsets, no point may contradict."""

import random

import pytest

from formal.language.reader import read_text
from formal.methods.algebra import subsets
from formal.methods.argument import Argument
from formal.methods.convexity import properties
from formal.methods.convexity.composition import composition_of
from formal.prover.decide import goal_of
from formal.prover.schedule import Prover
from formal.values import Set, evaluate

CURVES = "exp({}) -({}) abs({}) ({})^2 ({})^3 softplus({}) log({}) sqrt({}) 1/({}) -2*({}) ({})/3 ({})^1.5".split()
PAIRS = ("{} + {}", "{} - ({})", "max({}, {})", "min({}, {})", "({}) * ({})", "log(exp({}) + exp({}))")


def formula(rng, depth):
    if not depth:
        return rng.choice(("s", "s - 1", "2 - s", "1 + s^2", "exp(s)", "abs(s)"))
    if rng.random() < 0.6:
        return rng.choice(CURVES).format(formula(rng, depth - 1))
    return rng.choice(PAIRS).format(formula(rng, depth - 1), formula(rng, rng.randrange(depth)))


def test_composition_rules():
    rng, accepted = random.Random(0), 0
    for _ in range(120):
        text = formula(rng, 2)
        (claim,) = read_text(f"claim c:\n  let s: real\n  show 0 <= {text}")
        goal = goal_of(claim)
        (s,) = goal.variables
        f = properties.function_of(goal.statement.body, s)
        rules = composition_of(f, Argument(goal, Prover()))
        for sign in (1, -1):
            if rules and rules.is_convex(f.body, sign):
                accepted += 1
                values = [sign * float(evaluate(f.at(s / 4), {s: k})) for k in range(-7, 8)]
                bends = (a - 2 * b + c for a, b, c in zip(values, values[1:], values[2:], strict=False))
                assert min(bends) >= -1e-9, text
    assert accepted >= 30


SIGNS = ("1", "(-1)^card(B)", "(-1)^(card(A) - card(B))", "(-1)^card(minus(A, B))", "(-1)^(2 * card(B) + 1)")
TERMS = (
    "3",
    "sum(C subset B, F(C))",
    "sum(C subset B, (-1)^(card(B) - card(C)) * F(C))",
    "sum(C subset B, if C != {} then F(C) else 5)",
    "sum(i in B, F({i}))",
    "(if card(B) = 0 then 7 else sum(i in B, i) - 1)",
)


@pytest.mark.parametrize("sign", SIGNS)
@pytest.mark.parametrize("term", TERMS)
def test_sums_over_subsets(sign, term):
    text = f"claim c:\n  let A: set(int)\n  let F: set(int) -> real\n  show 0 = sum(B subset A, {sign} * {term})"
    goal = goal_of(read_text(text)[0])
    before = goal.statement.body
    after = subsets._Rewriting(Argument(goal, Prover())).visit(before)
    assert after is not before
    for members in ((), (2,), (1, 3), (1, 2, 5)):
        values = {"A": Set(members), "F": lambda s: 1 + sum(s.members) ** 3}
        point = {x: values[x.name] for x in before.free}
        assert evaluate(after, point) == evaluate(before, point)
