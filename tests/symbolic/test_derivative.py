from fractions import Fraction

import pytest

from formal import values
from formal.language import operations
from formal.language.build import build, lt
from formal.language.lowering import lower
from formal.language.reader import read_text
from formal.language.tree import ONE, num, var
from formal.symbolic.derivative import TABLE, Derivative, NoDerivative, derivative, differentiate

X = var("x")


def read(text):
    (claim,) = read_text(f"claim c:\n  let x: real\n  let v: vector(2)\n  show {text} = 0\n")
    return lower(claim.lines[0].statement).args[0]


def test_the_table_has_every_function():
    assert set(TABLE) >= operations.ANALYTIC


@pytest.mark.parametrize(
    "text",
    [
        *(f"{op}(x^2 / 3 + {int(op == 'acosh')})" for op in sorted(set(TABLE) - {"neg", "complex"})),
        "x^x / (1 + x)^(3 / 2) - 2^x",
        "min(x, 1 - x) * max(x^2, 1 / 2)",
        "(if x < 1 then x^3 else x)",
        "binomial(x, 3)",
        "sum(k in 1..4, x^k / k) * prod(k in 1..3, x + k)",
        "x * sg(x^2) + diff(sin(x) * sg(x), x)",
    ],
)
@pytest.mark.parametrize("order", [1, 2])
def test_the_derivative_is_that_of_the_evaluator(text, order):
    e, point = read(text), {X: num(Fraction(5, 7))}
    slope, condition = differentiate(e, X, order=order)
    assert values.truth(condition, point)
    gap = slope - build("diff", X, order, e, bound=(X,))
    assert values.truth(lt(build("abs", gap), Fraction(1, 10**15)), point)


@pytest.mark.parametrize(
    ("text", "place"),
    [
        ("abs(x)", 0),
        ("sqrt(x)", 0),
        ("x^(4 / 3)", 0),
        ("floor(x)", 2),
        ("max(x, 1)", 1),
        ("(if x <= 3 then x else 0)", 3),
    ],
)
def test_the_condition_fails_at_a_kink(text, place):
    assert values.truth(differentiate(read(text), X).condition, {X: num(place)}) is False


def test_a_hook_supplies_what_the_table_lacks():
    e = read("2 * norm(x * v)")
    with pytest.raises(NoDerivative):
        derivative(e, X)
    assert derivative(e, X, lambda node, _: Derivative(ONE) if node.op == "norm" else None) is num(2)
