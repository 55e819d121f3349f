import math
from random import Random

import pytest
from flint import arb, fmpq

from formal.language import operations
from formal.language.reader import read_expression
from formal.values import Run, Undefined, Unknown, compiled, evaluate, text
from formal.values.compiler import RULES
from tests.soundness.random_claims import expression


def read(source):
    claim = read_expression(source)
    assert not claim.error, claim.error
    return claim.lines[-1].statement


def value(source):
    *before, last = source.split(";")
    return evaluate(read(";".join((*before, f"derive {last}"))), precisions=(96, 192))


def test_every_operation_has_a_rule():
    assert RULES.keys() == operations.CORE | operations.DERIVED


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("0.1 + 0.7 - 4 / 5", "0"),
        ("0^0 + (-8)^(6 / 3) + (8 / 27)^(2 / 3)", "589/9"),
        ("log(32, 4) + log(81) / log(3)", "13/2"),
        ("mod(-7, -3) + mod(3^(10^30), 10)", "3"),
        ("binomial(1 / 2, 2) + binomial(-2, 3) + binomial(5, -1)", "-33/8"),
        ("(1 + I)^8 / (3 - 4 * I) * 25", "48 + 64 * I"),
        ("sum(i in 5..2, i) + prod(i in 5..2, i)", "1"),
        ("prod(k in 1..2, [[1, k], [k - 1, 1]])", "[[2, 3], [1, 1]]"),
        ("inv([[2, 1], [1, 1]]) * [1, 0]", "[1, -1]"),
        ("vec([[1, 2], [3, 4]])", "[1, 3, 2, 4]"),
        ("norm([[3, 0], [0, -4]], 2) + rank([[1, 2], [2, 4]])", "5"),
        ("softmax([[5, 7], [2, 2]], tril(ones(2, 2)))", "[[1, 0], [1/2, 1/2]]"),
        ("sum(B subset {1, 2, 2, 3}, card(B))", "12"),
        ("def f(k: nat): int = if k <= 1 then k else f(k - 1) + f(k - 2); mod(f(5000), 1000)", "125"),
        ("E(x ~ Normal(1, 4), x^4)", "73"),
        ("Var(a ~ iid(Uniform(0, 6), 3), a(1) + a(2) * a(3))", "66"),
        ("E(k ~ Categorical([1, 0]), 1 / (k - 2))", "-1"),
        ("integral(x in 2..0, x^2) + integral(x in 0..inf, x^3 * exp(-x))", "10/3"),
        ("limit(x -> 0, (x - sin(x)) / x^3)", "1/6"),
        ("limit(x -> -inf, sqrt(x^2 + 6 * x) + x)", "-3"),
        ("limit(k: nat -> inf, (-1)^k / k)", "0"),
    ],
)
def test_exact_values(source, expected):
    assert text(value(source)) == expected


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("sqrtm([[2, 1], [1, 2]])[1, 2]", (math.sqrt(3) - 1) / 2),
        ("expm([[0, 1], [-1, 0]])[1, 2]", math.sin(1)),
        ("norm([[1, 1], [0, sqrt(2)]], 2)", math.sqrt(2 + math.sqrt(2))),
        ("im(log(-1 + 0 * I))", math.pi),
        ("E(x ~ Normal(1, 2), exp(x))", math.exp(2)),
        ("E(x ~ Normal(0, 1), abs(x))", math.sqrt(2 / math.pi)),
        ("KL(Uniform(0, 1), Normal(0, 1))", math.log(2 * math.pi) / 2 + 1 / 6),
        ("entropy(Normal([0, 0], [[2, 1], [1, 2]]))", math.log(2 * math.pi * math.e) + math.log(3) / 2),
        ("integral(x in 0..1, log(x)^2 / sqrt(x))", 16),
        ("integral(x in -1..8, 1 / abs(x)^(2 / 3))", 9),
        ("integral(x in -inf..inf, 1 / (1 + x^4))", math.pi / math.sqrt(2)),
        ("integral(x in 0..4, abs(sin(x)))", 3 + math.cos(4)),
        ("sum(k in 1..inf, (-1)^(k + 1) / k^2)", math.pi**2 / 12),
        ("sum(k in 0..inf, (-3)^k / factorial(k))", math.exp(-3)),
        ("prod(k in 2..inf, 1 - 1 / k^2)", 0.5),
        ("limit(x -> inf, (1 + 2 / x)^x)", math.exp(2)),
    ],
)
def test_balls_hold_the_value_and_are_narrow(source, expected):
    ball = arb(value(source))
    assert ball.overlaps(arb(expected, 1e-14)) and ball.rad() < 1e-6


@pytest.mark.parametrize(
    ("source", "culprit"),
    [
        ("1 + 0 * (1 / (2 - 2))", "1 / (2 - 2)"),
        ("(-8)^(1 / 3)", "(-8)^(1/3)"),
        ("log(2, 1)", "log(2, 1)"),
        ("2 * gamma(-1)", "gamma(-1)"),
        ("[1, 2][3]", "[1, 2][3]"),
        ("def f(x: positive) = 1; f(0)", "f(0)"),
        ("max(i in 1..0, i)", None),
        ("softmax([1, 2], [0, 0])", None),
        ("KL(Bernoulli(1 / 2), Bernoulli(1))", None),
        ("E(a ~ iid(Bernoulli(1 / 2), 1), a(2))", "a(2)"),
        ("E(x ~ Normal(0, 1), exp(x^2 / 2))", None),
        ("integral(x in -1..2, 1 / x)", None),
        ("integral(x in -inf..inf, x / (1 + x^2))", None),
        ("sum(k in 1..inf, 1 / sqrt(k))", None),
        ("sum(k in 1..inf, (-1)^k)", None),
        ("limit(x -> 0, abs(x) / x)", None),
        ("limit(x -> 0, sqrt(x))", None),
        ("limit(k: nat -> inf, (-1)^k)", None),
        ("1 + limit(x -> inf, x)", None),
    ],
)
def test_undefined(source, culprit):
    with pytest.raises(Undefined) as raised:
        value(source)
    assert culprit is None or str(raised.value.term).replace("1 / 3", "1/3") == culprit


@pytest.mark.parametrize(
    "source",
    [
        "sqrt(2)^3 = sqrt(8)",
        "tan(pi / 2) > 0",
        "floor(log(exp(3))) = 3",
        "9^9^9^9 > 9^9^9^8",
        "mod(factorial(10^12), 7) = 0",
        "sum(k in 1..10^12, k) > 0",
        "forall x: real. x^2 >= 0",
        "forall x: real. 1 / (x - pi) > 0",
        "exists k: nat. k^2 = 10^10",
        "limit(x -> inf, sin(x)) = 0",
        "sort S; exists x, y: S. x != y",
        "sort S; forall x, y: S. x = y",
        "exists x: real. x = I",
    ],
)
def test_what_cannot_be_told_is_not_guessed(source):
    with pytest.raises(Unknown):
        evaluate(read(source))


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("exp(1e-80) > 1", True),
        ("9^9^9 > 10^1000", True),
        ("forall k: dim. k <= 40 => floor(sqrt(k)^3 / sqrt(k) / k / 2 - exp(-70)) = 0", True),
        ("2 / 3 ~= 0.67 and not 2 / 3 ~= 0.670", True),
        ("0 != 0 and 1 / 0 = 1", False),
        ("forall k: int. -3 < k <= 2 => k^2 <= 4", True),
        ("forall i, j: nat. i <= 3 and j <= 2 => i * j < 6", False),
        ("exists x: real. 1 / x = 2", True),
        ("forall f: bool -> bool. f(f(f(true))) <=> f(true)", True),
        ("limit(x -> 0 from below, 1 / x) = -inf", True),
        ("is_psd([[0, 0], [0, -1]]) or is_psd([[1, 1], [0, 1]]) or is_spd([[1, 1], [1, 1]])", False),
    ],
)
def test_truth(source, expected):
    assert evaluate(read(source)) is expected


def at(source, x):
    e = read(f"derive {source}")
    return evaluate(e, dict.fromkeys(e.free, x))


@pytest.mark.parametrize(
    ("source", "x", "expected"),
    [
        ("diff(x^5, x, 3)", 2, 240),
        ("diff(sg(x) * x^2, x, 2)", 3, 6),
        ("diff(sg(abs(x)) + x, x)", 0, 1),
        ("diff(x * abs(x), x)", 0, 0),
        ("diff(if x < 1 then x^2 else 2 * x - 1, x)", 1, 2),
        ("diff(if x = 0 then 0 else x^2 * cos(1 / x), x)", 0, 0),
        ("diff(det([[x, 1], [1, x]]), x)", 1, 2),
        ("diff(E(y ~ Normal(x, 1), sg(y)^2), x)", 3, 6),
        ("diff(E(y ~ Normal(sg(x), 1), y), x)", 3, 0),
        ("diff(E(y ~ Uniform(0, x), sg(y)), x)", 3, fmpq(1, 2)),
        ("diff(integral(y in 0..x, x * y), x)", 2, 6),
    ],
)
def test_derivatives(source, x, expected):
    assert at(source, x) == expected


@pytest.mark.parametrize(
    "source", ["diff(abs(x), x)", "diff(x * abs(x), x, 2)", "diff(sqrt(x), x)", "diff(floor(x), x)", "diff(x / x, x)"]
)
def test_kinks_have_no_derivative(source):
    with pytest.raises(Undefined):
        at(source, 0)


def sample(source, h):
    try:
        return arb(Run(512).do(compiled(source), dict.fromkeys(source.free, h)))
    except (Undefined, Unknown):
        return None


def test_derivatives_limits_and_integrals_agree_with_values_nearby():
    """Each has its own arithmetic (jets, germs, quadrature), which plain evaluation checks."""
    compared = 0
    for seed in range(120):
        f = expression("f", 3, Random(seed)).replace("$", "x").replace("y", "(2 / 3)")
        body, point, step = read(f"derive {f} + 0 * x"), fmpq(7, 10), fmpq(1, 10**30)
        ends = [sample(body, point + side * step) for side in (1, -1)]
        cases = {
            f"diff({f} + 0 * x, x)": None not in ends and (ends[0] - ends[1]) / (2 * step),
            f"limit(x -> 0 from above, {f})": sample(body, step**4),
            f"limit(x -> inf, {f})": sample(body, 1 / step**4),
            f"integral(x in 0.7..0.70000001, {f}) * 10^8": sample(body, point + fmpq(5, 10**9)),
        }
        for source, nearby in cases.items():
            found = sample(read(f"derive {source}"), point) if isinstance(nearby, arb) else None
            if found is not None and "log" not in source * source.startswith("limit"):
                assert not abs(found - nearby) > 1e-6 * (1 + abs(found)), source
                compared += 1
    assert compared > 250
