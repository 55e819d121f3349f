"""The bridge to Z3, against the evaluator."""

import random

import pytest

from formal.kernel.evidence import Point
from formal.kernel.goal import Question
from formal.kernel.witness import judge
from formal.language.build import negate
from formal.language.lowering import conditions
from formal.language.reader import read_text
from formal.language.tree import conjuncts
from formal.methods.logic import smt
from formal.prover.lemmas import goal_of
from formal.prover.schedule import Prover
from formal.symbolic.smt.instances import Problem
from formal.symbolic.smt.models import models

UNARY = "sqrt exp log sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh erf gamma abs sign floor ceil"
REALS = ["0", "1", "-1", "2", "-2", "1/2", "-1/2", "3", "8/5", "-7/2"]


def whole(rng, depth):
    if depth == 0:
        return rng.choice(["k", "k", "n", "1", "2", "0"])
    a, b = whole(rng, depth - 1), whole(rng, depth - 1)
    return rng.choice([f"({a} - {b})", f"mod({a}, {b})", f"gcd({a}, {b})", f"factorial({a})", f"binomial({a}, {b})", a])


def real(rng, depth):
    if depth == 0:
        return rng.choice("xyxy20")
    a, b, k = real(rng, depth - 1), real(rng, rng.randrange(depth)), whole(rng, 1)
    body = rng.choice(["i", "x / i", "sqrt(i - 1)", "1 / (x - i)^2", "exp(i * y)", "x^i"])
    folds = [f"{op}(i in k..n, {body})" for op in ("sum", "prod", "max", "min")]
    forms = [f"({a} {op} {b})" for op in "+-*/^"] + [f"({a})^{k}", f"({a})^(-2/3)", f"max({a}, {b})", k]
    return f"{rng.choice(UNARY.split())}({a})" if rng.random() < 0.4 else rng.choice(forms + folds)


@pytest.mark.parametrize("seed", range(6))
def test_facts_hold_at_every_point_defined_or_not(seed):
    """All that is told to Z3 about some terms leaves their variables free: undefined terms must constrain nothing."""
    rng = random.Random(seed)
    for _ in range(15):
        point = f"x = {rng.choice(REALS)}, y = {rng.choice(REALS)}, k = {rng.randint(-2, 3)}, n = {rng.randint(0, 3)}"
        text = f"claim c:\n let x, y, u, w: real\n let k: int\n let n: nat\n assume {point}\n"
        (claim,) = read_text(f"{text} show u = {real(rng, 2)} and w = {real(rng, 2)}")
        if claim.error:
            continue
        goal, problem = goal_of(claim), Problem()
        for e in (*goal.facts, goal.statement):
            problem.add(e)
        assert smt.refute(problem, 1, 50_000) is None, claim.lines[0].statement


@pytest.mark.parametrize(
    "body",
    [
        "let x, y: real\n assume x * x = 2, y > x + 3\n show y > 2",
        "let z: complex\n assume z * z = -4\n show im(z) > 0",
        "let A, B: set(nat)\n assume 3 in A, A subset B\n show 4 in B",
        "data V = none | some(value: real)\n let f: V -> V\n let v: V\n assume f(v) != v\n show f(f(v)) = v",
        "sort S\n let f: (S, S) -> S\n assume forall a: S. f(a, a) = a\n show forall a, b: S. f(a, b) = f(b, a)",
        "let n: nat\n let a: nat -> positive\n def s(k: nat): real = if k = 0 then 0 else s(k - 1) + a(k)"
        "\n show s(n) != 7",
    ],
)
def test_models_are_counterexamples(body):
    (claim,) = read_text(f"claim c:\n {body}")
    goal = goal_of(claim)
    model = next(models([*goal.facts, *conjuncts(conditions(claim.lines[0].statement)), negate(goal.statement)]))
    question = Question(claim.variables, tuple(it.statement for it in claim.assumptions), claim.lines[0].statement)
    assert judge(question, Point(*model), Prover()).verdict == "refuted"
