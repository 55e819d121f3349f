"""On random terms, whatever closed form the rules find has the value that mpmath computes."""

import operator
import random

import mpmath
import pytest

from formal.language.reader import read_text
from formal.methods.calculus.context import Context
from formal.prover.lemmas import goal_of
from formal.prover.schedule import Prover
from formal.symbolic.series import Stuck

POINTS = {"a": [0, 1, -1, 2, -0.5], "b": [1, 0.5, 3], "x": [0, 1, -1, 0.3125, -2.5], "n": [0, 1, 2, 5], "m": [0, 1, 3]}
OPERATIONS = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "neg", "abs", "lt", "le", "eq")},
    "div": operator.truediv,
    "pow": operator.pow,
    "not": operator.not_,
    "integer": mpmath.nint,
    "min": min,
    "max": max,
    "binomial": lambda n, k: mpmath.fprod((n - j) / (j + 1) for j in range(int(k))) if k >= 0 else 0,
    "log": lambda u: mpmath.log(u) if u else 1j,
}


def value(e, point):
    """Raises `ArithmeticError` where there is none."""
    if not e.args:
        return point[e] if e.op == "var" else mpmath.mpmathify(e.data) if e.op == "num" else +getattr(mpmath, e.op)
    if e.op == "if":
        return value(e.args[1 if value(e.args[0], point) else 2], point)
    if e.bound:
        return bound(e, lambda t: value(e.body, {**point, e.bound[0]: mpmath.mpf(t)}), point)
    try:
        result = OPERATIONS.get(e.op, getattr(mpmath, e.op, None))(*(value(arg, point) for arg in e.args))
    except ValueError:
        raise ArithmeticError from None
    if isinstance(result, complex | mpmath.mpc):
        raise ArithmeticError
    return result


def bound(e, f, point):
    if e.op == "limit":
        return f(value(e.args[0], point) + e.data * mpmath.mpf(10) ** -25)
    low, high = (value(arg, point) for arg in e.args[:2])
    if e.op == "integral":
        with mpmath.workdps(15):
            return mpmath.quad(f, mpmath.linspace(low, high, 7), maxdegree=4)
    return (mpmath.fsum if e.op == "sum" else mpmath.fprod)(map(f, range(int(low), int(high) + 1)))


class Draw(random.Random):
    def number(self):
        return self.choice(["1", "2", "(-1)", "(1/2)", "(-3/2)", "a", "b"])

    def line(self, x):
        return self.choice([x, f"({x} + {self.number()})", f"({self.number()} * {x})", f"({self.number()} - {x})"])

    def formula(self, depth):
        if not depth:
            return self.choice([self.line("x"), f"(x^2 + {self.number()})"])
        inner = self.formula(depth - 1)
        call = self.choice(["sin", "cos", "exp", "log", "sqrt", "abs", "atan", "cosh", "tanh"])
        power = self.choice(["2", "(-1)", "(1/2)", "(2/3)", "b"])
        both = f"({inner} {self.choice('+-*/')} {self.formula(depth - 1)})"
        return self.choice([f"{call}({inner})", f"{call}({inner})", f"({inner})^{power}", both, both])

    def term(self):
        shift = self.choice(["0", "1", "2", "m"])
        factors = [f"{self.number()}^k", self.line("k"), f"1 / (k + {shift} + 1)", f"binomial(n + {shift}, k)"]
        return " * ".join(self.sample([*factors, f"binomial(k + {shift}, 2)", "(n - k)"], self.choice([1, 2, 2])))

    def case(self, kind):
        low, high = self.choice(["0", "1", "m"]), self.choice(["n", "n - 1", "2 * n"])
        return {
            "simplify": self.formula(3),
            "limit": f"limit(x -> {self.choice('01a')} from {self.choice(['above', 'below'])}, {self.formula(2)})",
            "integral": f"integral(x in {self.choice(['0..3', '-1..2', '2..-1'])}, {self.formula(1)})",
            "sum": f"sum(k in {low}..{high}, {self.term()})",
            "prod": f"prod(k in {low}..{high}, {self.line('k')} {self.choice('*/')} (k + {self.choice('12b')}))",
        }[kind]


def found_for(kind, term, goal, prover):
    if kind != "simplify":
        found = prover.by_rule(term, goal)
        return found and found.value
    try:
        return Context(goal, prover).simplify(term)
    except Stuck:
        return None


@pytest.mark.parametrize(
    ("kind", "count", "tolerance"),
    [("simplify", 150, 1e-30), ("limit", 60, 1e-2), ("integral", 30, 1e-2), ("sum", 50, 1e-30), ("prod", 40, 1e-30)],
)
def test_closed_forms_agree_with_mpmath(kind, count, tolerance):
    draw, compared = Draw(kind), 0
    for _ in range(count):
        text = draw.case(kind)
        (claim,) = read_text(f"claim c:\n  let a, x: real\n  let b: positive\n  let m, n: nat\n  show 0 + {text} = 0\n")
        goal, prover = goal_of(claim), Prover()
        term = goal.statement.args[0].args[1]
        found = found_for(kind, term, goal, prover)
        assert not prover.faults, text
        points = [{x: mpmath.mpf(draw.choice(POINTS[x.name])) for x in claim.variables} for _ in range(3)]
        for point in points if found is not None else ():
            with mpmath.workdps(90):
                try:
                    expected = value(term, point)
                except ArithmeticError:
                    assert kind in ("simplify", "integral"), (text, point)
                    continue
                assert abs(value(found, point) - expected) <= tolerance * (1 + abs(expected)), (text, point, found)
            compared += 1
    assert compared > count
