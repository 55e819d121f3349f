"""Each rule of calculus finds its closed forms, and finds none for the twins that lack its conditions.

A case is `declarations | assumptions | term`. The rules are called alone, so no counterexample can cover for them.
"""

import pytest

from formal.kernel.certificates.telescoping import Telescoping
from formal.kernel.theorem import basis
from formal.language.build import eq
from formal.language.reader import read_text
from formal.language.tree import INT, ONE, var
from formal.methods.calculus import crossings, existence, identities
from formal.methods.calculus.integration import integrals
from formal.methods.calculus.summation import recurrences
from formal.prover.lemmas import goal_of, textbook_lemmas
from formal.prover.schedule import Prover


def goal(case, template="{}"):
    *setting, statement = (part.strip() for part in case.split(" | "))
    lines = [f"let {it}" for it in setting[0].split("; ")] if setting else []
    lines += [*(f"assume {it}" for it in setting[1:]), f"show {template.format(statement)}"]
    (claim,) = read_text("claim case:\n" + "".join(f"  {line}\n" for line in lines))
    assert claim.error is None, claim.error
    return goal_of(claim)


def patient():
    prover = Prover()
    prover.patience = 5
    return prover


def closed_form(case, value="0"):
    """What the rules make of the term, and the goal that it is `value`."""
    stated, prover = goal(case, "0 + {} = " + value), patient()
    found = prover.closed_form(stated.statement.args[0].args[1], stated)
    assert not prover.faults
    return found, stated


VALUES = {
    # Derivatives
    "x: positive | diff(x^sin(x), x)": "x^sin(x) * (cos(x) * log(x) + sin(x) / x)",
    "x: real | diff(x^2 * abs(x), x, 2)": "6 * abs(x)",
    "x: real | diff(max(x, 1)^2 - 2 * max(x, 1), x)": "2 * max(x - 1, 0)",
    "x: real | x = 0 | diff(if x = 0 then 0 else x^3 * cos(1 / x), x)": "0",
    "x: real | diff(x^2 * sg(x), x)": "2 * x^2",
    "x: real; n: nat | diff(x^2 * exp(x), x, n)": "exp(x) * (x^2 + 2 * n * x + n * (n - 1))",
    "x: real; n: nat | x != -2 | diff(1 / (x + 2), x, n)": "(-1)^n * factorial(n) / (x + 2)^(n + 1)",
    "x: real | diff(integral(t in x..2 * x, cos(t^3)), x)": "2 * cos(8 * x^3) - cos(x^3)",
    "f: real -> real; x: real | continuous(f) | diff(integral(t in 0..x^2, f(t)), x)": "2 * x * f(x^2)",
    "f: real -> real; x: real | defined(diff(f(x), x)) | diff(exp(f(x)), x)": "exp(f(x)) * diff(f(x), x)",
    # Limits
    "limit(x -> 0, (sinh(x) - x) / (x - atan(x)))": "1 / 2",
    "a: real | limit(n: nat -> inf, (1 + a / n)^(3 * n))": "exp(3 * a)",
    "a: real | limit(x -> inf, ((3 * a - 1) * x + 2) / ((3 * a - 1) * x + 6))": "(if a = 1 / 3 then 1 / 3 else 1)",
    "limit(n: nat -> inf, sqrt(n) * binomial(3 * n, n) * (4 / 27)^n)": "sqrt(3 / (4 * pi))",
    "limit(x -> inf, exp(x) * (cos(1 / x) * exp(exp(-x)) - cos(1 / x)))": "1",
    "limit(x -> inf, (2 * x + cos(x)) / (x + floor(x)))": "1",
    "q: real | abs(q) < 1 | limit(n: nat -> inf, n^2 * q^n)": "0",
    "limit(x -> 2 from below, ceil(x) + floor(x) + sign(x - 2))": "2",
    "limit(n: nat -> inf, sum(k in n..3 * n, 1 / k))": "log(3)",
    "limit(n: nat -> inf, sum(k in 1..n, sqrt(1 + k / n)) / n)": "(4 * sqrt(2) - 2) / 3",
    "limit(x -> 0, integral(t in 0..x, sin(t^2)) / x^3)": "1 / 3",
    "limit(x -> inf, log(x) / x * integral(t in 2..x, 1 / log(t)))": "1",
    # Integrals
    "integral(x in -1..2, abs(x^3 - x))": "11 / 4",
    "integral(x in 0..3 * pi, sqrt(1 + cos(x)))": "6 * sqrt(2)",
    "integral(x in -pi..3 * pi, 1 / (5 + 4 * sin(x)))": "4 * pi / 3",
    "integral(x in 2..0, log(x))": "2 - 2 * log(2)",
    "t: real | integral(x in 0..t, sign(x))": "abs(t)",
    "m, n: dim | integral(x in 0..pi, cos(m * x) * cos(n * x))": "(if m = n then pi / 2 else 0)",
    "a: real | integral(x in 1..2, x^a)": "(if a = -1 then log(2) else (2^(a + 1) - 1) / (a + 1))",
    "integral(x in 0..1, x^2 / sqrt(1 + x^2))": "(sqrt(2) - asinh(1)) / 2",
    "integral(x in 0..inf, x^2 / (1 + x^6))": "pi / 6",
    "m: real; v: positive | integral(x in -inf..inf, x^4 * pdf(Normal(m, v), x))": "m^4 + 6 * m^2 * v + 3 * v^2",
    "v: positive | integral(x in -inf..inf, cos(x) * pdf(Normal(1, v), x))": "cos(1) * exp(-v / 2)",
    "integral(x in -inf..inf, erf(x + 1) * exp(-x^2))": "sqrt(pi) * erf(1 / sqrt(2))",
    "s: positive | integral(x in 0..inf, x^s * exp(-2 * x^2))": "gamma((s + 1) / 2) / 2^((s + 3) / 2)",
    "integral(x in 0..inf, (cos(2 * x) - exp(-5 * x)) / x)": "log(5 / 2)",
    "a: real | integral(x in 0..inf, sin(a * x)^2 / x^2)": "pi * abs(a) / 2",
    "integral(x in 0..inf, log(x) / (sqrt(x) * (4 + x)))": "pi * log(2)",
    "integral(x in 1..3, (x - 1)^(1 / 3) / (3 - x)^(1 / 3))": "4 * pi / (3 * sqrt(3))",
    "integral(x in 0..pi, log(2 * sin(x)))": "0",
    "integral(x in -inf..inf, cos(3 * x) / (x^2 + 2 * x + 5))": "pi * cos(3) * exp(-6) / 2",
    "integral(x in 0..inf, x^3 / (exp(2 * x) + 1))": "7 * pi^4 / 1920",
    "integral(x in 0..1, log(x) / (1 + x))": "-pi^2 / 12",
    "n: nat | integral(x in 0..pi, cos(n * x) / (5 - 3 * cos(x)))": "pi / (4 * 3^n)",
    "integral(x in -2..2, x^2 / (1 + exp(sin(x))))": "8 / 3",
    "integral(x in 0..inf, 2^(-floor(x)))": "2",
    "integral(y in 0..1, integral(x in y..1, sin(x^2)))": "(1 - cos(1)) / 2",
    "a: positive | integral(x in 0..inf, atan(a * x) / (x * (4 + x^2)))": "pi * log(1 + 2 * a) / 8",
    "integral(t in 0..pi, abs(1 - exp(I * t)))": "4",
    # Finite sums and products
    "a, b: int | sum(k in a..b, 2 * k - 1)": "(if a <= b then b^2 - (a - 1)^2 else 0)",
    "n: nat; x: real | sum(k in 1..n, x^k)": "(if x = 1 then n else x * (x^n - 1) / (x - 1))",
    "n: nat | sum(k in 0..n, binomial(2 * k, k) / 4^k)": "(2 * n + 1) * binomial(2 * n, n) / 4^n",
    "n: nat | sum(k in 0..n, (-1)^k * binomial(n, k))": "(if n = 0 then 1 else 0)",
    "n: nat | sum(k in 0..n, k * (k - 1) * binomial(n, k) * 3^k)": "9 * n * (n - 1) * 4^(n - 2)",
    "n: nat | sum(k in 0..n, binomial(n, k) * binomial(n + 1, k))": "binomial(2 * n + 1, n)",
    "n: nat; x: real | sin(x) != 0 | sum(k in 1..n, cos((2 * k - 1) * x))": "sin(2 * n * x) / (2 * sin(x))",
    "n: nat | sum(k in 1..n, 1 / (sqrt(k + 2) + sqrt(k)))": "(sqrt(n + 2) + sqrt(n + 1) - sqrt(2) - 1) / 2",
    "n: nat | sum(k in 0..2 * n, abs(k - n))": "n * (n + 1)",
    "n: nat | prod(k in 1..n, (k - 1) / k^2)": "(if n = 0 then 1 else 0)",
    "n: nat | prod(k in 1..n, 4 * k - 2)": "factorial(2 * n) / factorial(n)",
    "n: dim | prod(k in 1..n - 1, 5 - 4 * cos(pi * k / n))": "(4^n - 1) / 3",
    "n, m: nat | sum(k in m..n, binomial(n - m, k - m) * 2^(k - m))": "(if m <= n then 3^(n - m) else 0)",
    # Series and infinite products
    "n: nat | sum(k in 0..inf, k * binomial(n, k))": "n * 2^(n - 1)",
    "sum(k in 0..inf, 1 / factorial(4 * k))": "(cosh(1) + cos(1)) / 2",
    "sum(k in 1..inf, 1 / (k * (3 * k + 1)))": "3 - pi / (2 * sqrt(3)) - 3 * log(3) / 2",
    "sum(k in 0..inf, 1 / (2 * k + 1)^4)": "pi^4 / 96",
    "sum(k in -inf..inf, 1 / (k^2 + k + 1))": "2 * pi * tanh(sqrt(3) * pi / 2) / sqrt(3)",
    "x: real | -1 < x <= 1 | sum(k in 2..inf, (-x)^k / k)": "x - log(1 + x)",
    "z: complex | abs(z) < 1 | sum(k in 0..inf, (k + 1) * z^k)": "1 / (1 - z)^2",
    "x: real | sum(k in 0..inf, k * x^(2 * k) / factorial(2 * k))": "x * sinh(x) / 2",
    "sum(k in 0..inf, binomial(2 * k, k) / ((k + 1) * 8^k))": "4 - 2 * sqrt(2)",
    "x: real | abs(x) < pi | sum(k in 1..inf, (-1)^k * sin(k * x) / k)": "-x / 2",
    "sum(k in 1..inf, atan(2 / k^2))": "3 * pi / 4",
    "prod(k in 1..inf, 1 - 1 / (3 * k)^2)": "3 * sqrt(3) / (2 * pi)",
    "prod(k in 1..inf, 1 + 4 / (2 * k - 1)^2)": "cosh(pi)",
}

WITHOUT_VALUE = [
    "x: real | x = 1 | diff(abs(x - 1) + x, x)",
    "x: real | x = 0 | diff(x * abs(x), x, 2)",
    "x: real | x = 0 | diff(sqrt(x)^2, x)",
    "x: real | x = 0 | diff(if x = 0 then 0 else x * cos(1 / x), x)",
    "x: real | x = 2 | diff(floor(x), x)",
    "limit(x -> 0, exp(-1 / x))",
    "limit(x -> 1, floor(x))",
    "limit(x -> 0, x * log(x))",
    "limit(x -> 0 from above, cos(log(x)))",
    "limit(x -> inf, x - floor(x))",
    "limit(n: nat -> inf, (-1)^n * n / (n + 1))",
    "integral(x in 0..3, 1 / (x - 1)^2)",
    "integral(x in 0..2, tan(x))",
    "integral(x in -1..1, sqrt(x)^2)",
    "integral(x in -inf..inf, sin(x))",
    "integral(x in -inf..inf, x^3 / (1 + x^4))",
    "integral(x in 0..inf, exp(-x) / x)",
    "integral(x in 2..inf, 1 / (x * log(x)))",
    "integral(x in 1..inf, sin(x)^2 / x)",
    "sum(k in 1..inf, (k + 1) / k^2)",
    "sum(k in 0..inf, (-1)^k * k / (k + 1))",
    "sum(k in 0..inf, 1 / (k - 3)^2)",
    "sum(k in 0..inf, binomial(2 * k, k) / 4^k)",
    "sum(k in -inf..inf, k / (k^2 + 1))",
    "prod(k in 1..inf, 1 + 1 / k)",
]

# Each has no value somewhere, so there is no closed form for all values of its variables.
NOT_ALWAYS_DEFINED = [
    "x: real | diff(abs(x), x)",
    "x: nonneg | diff(x^(3 / 2), x)",
    "x: nonneg; n: dim | diff((sqrt(x)^2)^2, x, n)",
    "f: real -> real; x: real | diff(x * f(x), x)",
    "f: (real, real) -> real; x, y: real | defined(diff(f(x, y), x)) | diff(f(x, x), x)",
    "f: real -> real; x: real | diff(integral(t in 0..x, f(t)), x)",
    "x: real | diff(integral(t in 0..x, exp(t^2) * abs(sqrt(I * t - 1) - I)), x)",
    "x: real | x = 0 | diff(binomial(sqrt(x), 0), x)",
    "f: real -> real | forall t: real. f(t) = 1 | integral(x in -1..1, f(log(x)))",
    "f: int -> real | forall t: int. f(t) = 1 | limit(x -> 0, f(x))",
    "x: real | diff(diff((x - sg(x)) * abs(x - sg(x)), x), x)",
    "x, y: real | diff(diff(x * abs(y - sg(y)), x), y)",
    "q: real | abs(q) <= 1 | limit(n: nat -> inf, q^n)",
    "f: real -> real | limit(x -> 0, f(x))",
    "limit(x -> 0, x / sin(1 / x) * sin(1 / x))",
    "limit(n: nat -> inf, sum(k in 1..n, 1 / (k - 5)) / n)",
    "a: nonneg | integral(x in -inf..inf, exp(-a * x^2))",
    "s: real | integral(x in 0..inf, x^s * exp(-x))",
    "s: positive | integral(x in 0..inf, x^s / (1 + x^2))",
    "a: real | integral(x in 0..1, (1 - x)^a * x^2)",
    "a: real | a >= 1 | integral(x in 0..pi, 1 / (a + cos(x)))",
    "integral(x in -inf..inf, cos(x) / x)",
    "integral(x in 0..inf, sin(x) / x^2)",
    "integral(x in 0..inf, x * sin(x))",
    "integral(x in -1..1, exp(cos(x)) / x)",
    "integral(x in 0..1, (1 + I) / x)",
    "n: nat | sum(k in 0..n, 1 / ((k - 2) * (k - 3)))",
    "x: real | abs(x) <= 1 | sum(k in 1..inf, x^k / k)",
    "z: complex | abs(z) <= 1 | sum(k in 0..inf, z^k)",
    "x: real | sum(k in 1..inf, cos(k * x) / k)",
    "a: real | sum(k in 1..inf, 1 / (k + a)^2)",
    "s: positive | sum(k in 1..inf, 1 / k^s)",
    "integral(x in 0..inf, cos(x) / (exp(x) - 1))",
    "integral(x in 1..inf, (x - floor(x)) / x)",
    "limit(t -> inf, integral(x in 0..t, 1 / (x - 3)) / t)",
]


@pytest.mark.parametrize(("case", "value"), VALUES.items())
def test_closed_form(case, value):
    found, stated = closed_form(case, value)
    assert found and found.value is not None
    assert patient()(stated.showing(eq(found.value, stated.statement.args[1]))), found.value


@pytest.mark.parametrize("case", WITHOUT_VALUE)
def test_no_value(case):
    found, _ = closed_form(case)
    assert found and found.value is None


@pytest.mark.parametrize("case", NOT_ALWAYS_DEFINED)
def test_no_closed_form_without_the_conditions(case):
    found, _ = closed_form(case)
    assert found is None or found.value is None


@pytest.mark.parametrize(
    ("method", "true", "twins"),
    [
        (
            identities.equal_derivatives,
            "x: positive | atan(x) + atan(1 / x) = pi / 2",
            ["x: real | x != 0 | atan(x) + atan(1 / x) = pi / 2", "x: positive | atan(x) + atan(1 / x) = pi"],
        ),
        (
            identities.equal_derivatives,
            "x: real | 0 <= x <= 1 | acos(2 * x^2 - 1) = 2 * acos(x)",
            ["x: real | -1 <= x <= 1 | acos(2 * x^2 - 1) = 2 * acos(x)", "x: real | 0 <= x <= 2 | asin(sin(x)) = x"],
        ),
        (
            identities.equal_derivatives,
            "x: real | abs(x) < 1 | 2 * atan(x) = atan(2 * x / (1 - x^2))",
            ["x: real | x > 1 | 2 * atan(x) = atan(2 * x / (1 - x^2))"],
        ),
        (
            identities.special_values,
            "atan(1 / 2) + atan(1 / 5) + atan(1 / 8) = pi / 4",
            ["atan(2) + atan(3) = -pi / 4", "atan(1 / 2) + atan(1 / 3) = pi / 4 + 1e-60"],
        ),
        (
            identities.special_values,
            "sin(pi / 7) * sin(2 * pi / 7) * sin(3 * pi / 7) = sqrt(7) / 8",
            ["sqrt(3 - 2 * sqrt(2)) = 1 - sqrt(2)", "sqrt(1 - cos(8)) = sqrt(2) * sin(4)"],
        ),
        (
            identities.special_values,
            "n, k: nat | (k + 1) * binomial(n + 1, k + 1) = (n + 1) * binomial(n, k)",
            ["n: int; k: nat | binomial(n, k) = binomial(n, n - k)", "n, k: nat | binomial(n, n + k) = 0"],
        ),
        (
            identities.special_values,
            "x: positive | gamma(x) * gamma(x + 1 / 3) * gamma(x + 2 / 3) = 2 * pi * 3^(1 / 2 - 3 * x) * gamma(3 * x)",
            ["x: positive | gamma(x + 2) = x^2 * gamma(x)", "n: int | sin(pi * n * (n + 1) / 4) = 0"],
        ),
        (
            recurrences.same_recurrence,
            "n: nat | sum(k in 0..n, binomial(n - k, k) * 2^k) = (2^(n + 1) + (-1)^n) / 3",
            [
                "n: nat | sum(k in 0..n, binomial(n - k, k) * 2^k) = 2^n",
                "n: nat | sum(k in 0..n, binomial(n, 2 * k)) = 2^(n - 1)",
            ],
        ),
        (
            existence.exists,
            "defined(sum(k in 1..inf, asin(1 / k^2)))",
            ["defined(sum(k in 1..inf, asin(k * (k + 1 / (2 * k) - floor(k + 1 / (2 * k))))))"],
        ),
        (
            existence.exists,
            "defined(integral(x in 0..inf, exp(sin(x)) / (sqrt(x) + x^2)))",
            ["defined(integral(x in 0..inf, exp(sin(x)) / (x + x^2)))", "defined(sum(k in 1..inf, (2 + sin(k)) / k))"],
        ),
        (
            existence.exists,
            "defined(sum(k in 2..inf, (-1)^k / log(k)))",
            ["defined(sum(k in 2..inf, (-1)^k / (sqrt(k) + (-1)^k)))"],
        ),
        (
            existence.exists,
            "defined(sum(k in 1..inf, sin(k) / sqrt(k)))",
            ["defined(sum(k in 1..inf, sin(k)^2 / k))", "x: real | defined(sum(k in 1..inf, cos(k * x) / sqrt(k)))"],
        ),
        (
            existence.exists,
            "defined(integral(x in 1..inf, sin(x) / sqrt(x + 1)))",
            ["defined(integral(x in 1..inf, sin(x) * x / (x + 1)))", "defined(integral(x in 1..inf, sin(log(x)) / x))"],
        ),
        (
            crossings.by_intermediate_value,
            "exists x: positive. x <= 1 and cos(x) = x",
            [
                "exists x: positive. x <= 1 and sin(x) = 0",
                "exists x: real. 1 <= x <= 2 and tan(x) = 0",
                "exists x: real. 0 <= x <= 2 and floor(x) = 1 / 2",
            ],
        ),
        (
            crossings.by_intermediate_value,
            "f: real -> real | continuous(f) | f(0) < 0 < f(1) | exists x: real. 0 < x < 1 and f(x) = 0",
            ["f: real -> real | f(0) < 0 < f(1) | exists x: real. f(x) = 0"],
        ),
        (
            identities.special_values,
            "x: real; n: int | (cos(x) + I * sin(x))^n = cos(n * x) + I * sin(n * x)",
            ["x, a: real | (cos(x) + I * sin(x))^a = cos(a * x) + I * sin(a * x)"],
        ),
        (
            integrals.with_sympy,
            "integral(x in 0..1, (3 * x^2 + 1) / (x^6 + 2 * x^4 + x^2 + 1)) = atan(2)",
            ["integral(x in -1..1, 1 / x^4) = -2 / 3"],
        ),
    ],
)
def test_method(method, true, twins):
    assert method(goal(true), patient())
    for twin in twins:
        assert method(goal(twin), Prover()) is None, twin


@pytest.mark.parametrize(
    "case", ["n: dim | sum(k in 1..2 * n, sin(k * pi + (-1)^k))", "sum(k in 1..inf, cos(k * 2^k) / 3^k)"]
)
def test_a_power_of_the_index_in_an_angle_is_no_constant(case):
    assert closed_form(case)[0] is None


def test_a_proof_names_its_textbook_theorems():
    theorem = patient()(goal("integral(x in 0..inf, sqrt(x) * exp(-x^3)) = sqrt(pi) / 3"))
    assert set(basis(theorem).textbook) <= {lemma.name for lemma in textbook_lemmas()}
    assert basis(theorem).textbook


def test_a_telescoping_certificate_is_checked():
    found, _ = closed_form("n: dim | sum(k in 1..n, k * 3^k)")
    assert found.proof.certificates and all(certificate.check() for certificate in found.proof.certificates)
    k, a = var("k", INT), var("a")
    assert Telescoping(k, k * (k - 1) / 2, ONE, ONE, k).check()
    assert not Telescoping(k, k * (k + 1) / 2, ONE, ONE, k).check()
    assert not Telescoping(k, a**k, ONE, ONE, ONE - 1).check()
    assert not Telescoping(k, 1 / (a - a), ONE, ONE, k).check()
