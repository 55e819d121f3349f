"""Each method on true inequalities and on false twins. No search for counterexamples stands between them."""

from dataclasses import replace

import pytest
from flint import fmpq

from formal.kernel.certificates.covers import BoxCover, LineCover, Neighbourhood, Span
from formal.language.definedness import definedness
from formal.language.reader import read_text
from formal.language.tree import ONE, ZERO
from formal.methods import CHEAP
from formal.methods.transcendental import boxes, descent, line
from formal.methods.transcendental import complex as complex_numbers
from formal.prover.decide import decide, goal_of
from formal.prover.schedule import Prover
from formal.runtime import clock

DECLARATIONS = "let x, y, t: real\nlet p, q: positive\nlet z: complex\nlet n: nat\n"


def claim(text):
    assumptions, _, statement = text.rpartition("|-")
    assume = f"  assume {assumptions}\n" if assumptions else ""
    return read_text(f"{DECLARATIONS}claim c:\n{assume}  show {statement}\n")[0]


def attempt(method, text, seconds=20):
    goal = goal_of(claim(text))
    prover = Prover() if method is complex_numbers.by_parts else Prover(CHEAP)
    proof = clock.within(seconds, lambda: method(goal.assuming(definedness(goal.statement)), prover))
    assert not prover.faults
    assert proof is None or all(certificate.check() for certificate in proof.certificates)
    return proof


ON_THE_LINE = [
    ("0 <= x <= 3 |- exp(x) <= 1 + 6.362 * x", "0 <= x <= 3 |- exp(x) <= 1 + 6.361 * x"),
    ("x > 0 |- x - x^3 / 6 < sin(x)", "x >= 0 |- x - x^3 / 6 < sin(x)"),
    ("x >= 0 |- exp(x) >= 1 + x + x^2 / 2", "x >= 0 |- exp(x) >= 1 + x + (1 / 2 + 1e-15) * x^2"),
    ("0 <= x <= pi / 2 |- sin(x) >= 2 * x / pi", "0 <= x <= 1.5708 |- sin(x) >= 2 * x / pi"),
    ("0 <= x <= 1 |- exp(x) <= 1 + (e - 1) * x", "0 <= x <= 1 |- exp(x) < 1 + (e - 1) * x"),
    ("log(p) <= p / e", "log(p) < p / e"),
    ("p * log(p) >= -1 / e", "p * log(p) >= -0.36787944"),
    ("(1 + 1 / p)^p < e", "(1 + 1 / p)^p < e - 1e-30"),
    ("p^20 < 1e19 * exp(p)", "p^20 < 1e17 * exp(p)"),
    ("atan(p) < pi / 2 - p / (1 + p^2)", "atan(p) < pi / 2 - 1 / p"),
    ("1 - erf(p) < exp(-p^2) / (p * sqrt(pi))", "1 - erf(p) < 0.999999 * exp(-p^2) / (p * sqrt(pi))"),
    ("0 <= x <= 1 |- acos(x) >= sqrt(2 - 2 * x)", "0 <= x <= 1 |- acos(x) >= 1.000001 * sqrt(2 - 2 * x)"),
    ("0 < x < pi / 2 |- tan(x) < 1 / (pi / 2 - x)", "0 < x < pi / 2 |- tan(x) < 0.99999 / (pi / 2 - x)"),
    ("sin(x) + cos(x) <= sqrt(2)", "sin(x) + cos(x / 50) <= 1.99"),
    ("x >= 3 |- sin(x) * cos(x) < 1 - 1 / x", "x >= 3 |- sin(x) * cos(x) < 1 / 2 - 1 / x"),
    ("x >= 4 |- 2^x >= x^2", "x >= 2 |- 2^x >= x^2"),
    ("abs(exp(x) - 1) <= exp(abs(x)) - 1", "abs(exp(x) - 1) >= exp(abs(x)) - 1"),
    ("abs(x) <= 1.5 |- cos(x) != 0", "abs(x) <= pi / 2 |- cos(x) != 0"),
    ("x < -1 or x > 2 |- exp(x) > 1.3 + x", "x < -1 or x > 0 |- exp(x) > 1.3 + x"),
    ("softplus(x) <= relu(x) + log(2)", "softplus(x) < relu(x) + log(2)"),
    ("500 <= x <= 900 |- tanh(x) < 1", "500 <= x <= 900 |- tanh(x) < 1 - exp(-1200)"),
    ("n > 0 |- log(n + 1) >= log(2)", "n >= 0 |- log(n + 1) >= log(2)"),
    ("x > 0 |- x^x > 0", "x < 0 |- x^x > 0"),
    ("1 <= x <= 2 |- gamma(x) <= 1", "1 <= x <= 2.001 |- gamma(x) <= 1"),
]
ON_BOXES = [
    (
        "1 <= x <= 2, 0 <= y <= 1 |- exp(x * y) - x * sin(3 * y) >= -0.03",
        "1 <= x <= 2, 0 <= y <= 1 |- exp(x * y) - x * sin(3 * y) >= 0.4",
    ),
    ("x^2 + y^2 <= 1 |- exp(x) + y < 2.91", "x^2 + y^2 <= 1 |- exp(x) + y < 2.8"),
    (
        "x > 0, y > 0, t > 0, x + y + t = pi |- cos(x) + cos(y) + cos(t) <= 3 / 2",
        "x > 0, y > 0, t > 0, x + y + t = pi |- cos(x) + cos(y) + cos(t) < 3 / 2",
    ),
    (
        "abs(x) <= 1, abs(y) <= 1 |- cosh(x) + cosh(y) + x * y / 2 >= 2",
        "abs(x) <= 1, abs(y) <= 1 |- cosh(x) + cosh(y) + x * y / 2 + x / 10^12 >= 2",
    ),
]
BY_DESCENT = [
    ("p * log(p / q) >= p - q", "p * log(p / q) > p - q"),
    ("x * p <= exp(x) + p * log(p) - p", "x * p <= exp(x) + p * log(p) - (1 + 1e-14) * p"),
    ("x > -1, t >= 1 |- (1 + x)^t >= 1 + t * x", "x > -1, t >= 1 - 1e-14 |- (1 + x)^t >= 1 + t * x"),
    ("0 <= t <= 1 |- p^t * q^(1 - t) <= t * p + (1 - t) * q", "0 < t < 1 |- p^t * q^(1 - t) < t * p + (1 - t) * q"),
    ("abs(tanh(x) - tanh(y)) <= abs(x - y)", "abs(tanh(x) - tanh(y)) <= (1 - 1e-14) * abs(x - y)"),
    ("x != y |- exp(y) > exp(x) * (1 + y - x)", "exp(y) > exp(x) * (1 + y - x)"),
    (
        "0 <= t <= 1 |- log(1 - t + t * exp(x)) <= t * x + x^2 / 8",
        "0 <= t <= 1 |- log(1 - t + t * exp(x)) < t * x + x^2 / 8",
    ),
    ("log(exp(x) + exp(y)) > x", "log(exp(x) + exp(y)) > x + 1e-40"),
    # The derivative has the right sign on both sides of a pole that no sample meets.
    ("x >= y, y > 0 |- exp(x) - 1e-30 / x >= exp(y) - 1e-30 / y", "x >= y |- exp(x) - 1e-30 / x >= exp(y) - 1e-30 / y"),
]
BY_MAJORANTS = [
    ("abs(sin(z) - z) <= sinh(abs(z)) - abs(z)", "abs(sin(z) - z) <= abs(z) - sin(abs(z))"),
    ("abs(z) <= 1 / 2 |- abs(log(1 + z)) >= abs(z) / 2", "abs(z) <= 4 |- abs(log(1 + z)) >= abs(z) / 2"),
    ("abs(z) < 1 |- abs(1 / (1 - z)) <= 1 / (1 - abs(z))", "abs(z) != 1 |- abs(1 / (1 - z)) <= 1 / (1 - abs(z))"),
]
BY_PARTS = [
    ("abs(exp(z)) <= exp(abs(re(z)))", "abs(exp(z)) <= exp(abs(im(z)))"),
    ("abs(cosh(z)) <= cosh(re(z))", "abs(cosh(z)) < cosh(re(z))"),
    ("abs(exp(I * x) - 1) <= abs(x)", "abs(exp(I * x) - 1) <= abs(sin(x))"),
]
PAIRS = [
    *((line.sweep, *pair) for pair in ON_THE_LINE),
    *((boxes.branch_and_bound, *pair) for pair in ON_BOXES),
    *((descent.at_length, *pair) for pair in BY_DESCENT),
    *((complex_numbers.by_majorants, *pair) for pair in BY_MAJORANTS),
    *((complex_numbers.by_parts, *pair) for pair in BY_PARTS),
]


@pytest.mark.parametrize(("method", "true", "false"), PAIRS, ids=[true for _, true, _ in PAIRS])
def test_proves_the_true_and_not_its_twin(method, true, false):
    assert attempt(method, true)
    assert attempt(method, false, seconds=0.3) is None


@pytest.mark.parametrize(
    "text",
    [
        "0 < x < pi / 2 |- 3 * x < 2 * sin(x) + tan(x)",
        "p < 1, q < 1 |- p * log(p / q) + (1 - p) * log((1 - p) / (1 - q)) >= 2 * (p - q)^2",
    ],
)
def test_whole_claims_with_their_side_conditions(text):
    assert decide(claim(text), 30).verdict == "proved"


def test_terms_of_other_kinds_stand_as_variables():
    text = "let k: dim\nlet v: vector(k)\nclaim c:\n  show log(1 + norm(v)) >= norm(v) / (1 + norm(v))\n"
    assert line.sweep(goal_of(read_text(text)[0]), Prover(CHEAP))


def test_a_tampered_cover_of_the_line_fails():
    (cover,) = attempt(line.sweep, "cos(x) >= 1 - x^2 / 2").certificates
    (other,) = attempt(line.sweep, "x > 0 |- sin(x) >= x - x^2").certificates
    assert isinstance(cover, LineCover)
    for k in range(len(cover.cells)):
        assert not replace(cover, cells=cover.cells[:k] + cover.cells[k + 1 :]).check()
    moved = tuple(cell._replace(point=ONE) if getattr(cell, "point", None) is ZERO else cell for cell in cover.cells)
    assert not replace(cover, cells=moved).check()
    assert not replace(cover, cells=(Span(None, None),)).check()
    assert not replace(cover, formula=goal_of(claim("cos(x) > 1 - x^2 / 2")).statement).check()
    assert not replace(other, formula=other.formula.args[-1]).check()
    assert not Neighbourhood(ZERO, fmpq(1000), 3).settles(goal_of(claim("cos(x) >= 0")).statement, cover.variable)


def test_a_tampered_cover_by_boxes_fails():
    (cover,) = attempt(boxes.branch_and_bound, ON_BOXES[3][0]).certificates
    assert isinstance(cover, BoxCover)
    assert cover.minima
    assert not replace(cover, minima=()).check()
    assert not replace(cover, cuts=cover.cuts[:-1]).check()
    assert not replace(cover, cuts=(None,), minima=()).check()
    assert not replace(cover, formula=goal_of(claim("cosh(x) + cosh(y) + 2 * x * y >= 2")).statement).check()
