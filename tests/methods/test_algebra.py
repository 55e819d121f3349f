"""Matrices, sums, expectations and recurrences in every dimension; and `derive`."""

from pathlib import Path

import pytest

from formal.language.reader import read_path, read_text
from formal.prover.decide import decide

CLAIMS = [claim for path in sorted((Path(__file__).parent / "algebra").glob("*.claims")) for claim in read_path(path)]
SETTING = """
let m, n, G: dim
let x, a, b, z: vector(n)
let P, Q: spd(n)
let X: matrix(m, n)
let y: vector(m)
let p: real
assume 0 < p < 1
def field(v: vector(n), c: vector(n), S: spd(n)) = exp(-(v - c).T * S * (v - c) / 2)
recurrence:
  average(0) = 0
  average(t) = p * average(t - 1) + (1 - p)
claim it:
"""
OVERLAP = "integral(v: vector(n), field(v, a, P) * field(v, b, Q))"


def result_of(line):
    return decide(read_text(f"{SETTING}  {line}")[0], 20)


@pytest.mark.parametrize("claim", CLAIMS, ids=lambda claim: claim.name)
def test_is_proved(claim):
    assert decide(claim, 20).verdict == "proved"


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("integral(v: vector(n), field(v, a, P)^2)", "pi^(n / 2) / sqrt(det(P))"),
        ("grad(norm(X * x - y)^2, x)", "2 * X.T * (X * x - y)"),
        ("grad(log(det(P)), P)", "inv(P)"),
        ("grad(logsumexp(z), z)", "softmax(z)"),
        ("jacobian(softmax(z), z)", "diag(softmax(z)) - softmax(z) * softmax(z).T"),
        ("sum(i in 1..n, i^2)", "n * (2 * n + 1) * (n + 1) / 6"),
        ("average(n)", "1 - p^n"),
    ],
)
def test_derive_prints_what_a_paper_would(question, answer):
    assert str(result_of(f"derive {question}").outcome.closed_form) == answer


@pytest.mark.parametrize(
    ("question", "textbook"),
    [
        (OVERLAP, "sqrt((2 * pi)^n / det(P + Q)) * exp(-(a - b).T * P * inv(P + Q) * Q * (a - b) / 2)"),
        ("hessian(field(x, a, P), x)", "field(x, a, P) * (P * (x - a) * (x - a).T * P - P)"),
        ("E(d ~ iid(Bernoulli(p), G), (sum(i in 1..G, d(i)) / G)^2) - p^2", "p * (1 - p) / G"),
    ],
)
def test_a_derived_form_pastes_back_and_equals_the_textbook_one(question, textbook):
    found = result_of(f"derive {question}").outcome.closed_form
    assert result_of(f"show {found} = {textbook}").verdict == "proved"


def test_derive_reports_what_is_undefined():
    assert result_of("derive grad(norm(x), x)").verdict == "undefined"


def test_a_result_names_the_textbook_theorem_that_it_rests_on():
    assert result_of(f"derive {OVERLAP}").outcome.basis.textbook == ("gaussian_integral",)


@pytest.mark.parametrize(("slip", "verdict"), [("", "proved"), (" + u^39 * v", "refuted")])
def test_a_large_rational_identity(slip, verdict):
    line = f"show (u + v + w + 1)^30 * (u - v)^10 = ((u + v + w + 1)^3 * (u - v))^10{slip}"
    assert result_of(f"let u, v, w: real\n  {line}").verdict == verdict
