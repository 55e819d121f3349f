import runpy
from pathlib import Path
from random import Random

import numpy as np
import pytest
from click.testing import CliRunner

import formal
from formal.cli import main
from tests.soundness.random_claims import DECLARATIONS, filled

CLAIMS = Path(__file__).with_name("pairs.claims")
HEAD = "let m, n, d: dim\n"


@pytest.fixture
def written(tmp_path, monkeypatch):
    monkeypatch.setattr("formal.conformance.tracing.Tracer.proves", lambda *_: False)
    monkeypatch.setattr("formal.conformance.comparison._INPUTS", 60)

    def load(formula, name="f"):
        (tmp_path / "written.py").write_text(formal.to_numpy(formula, name), encoding="utf-8")
        return runpy.run_path(str(tmp_path / "written.py"))[name]

    return load


@pytest.mark.parametrize("name", ["log_probabilities", "lse", "causal", "smooth_relu", "logistic", "huber", "ridge"])
def test_written_code_is_right_and_stable(name, written):
    assert formal.compare(CLAIMS, written(CLAIMS, name), name=name)


@pytest.mark.parametrize(
    "text",
    [
        "def f(A: matrix(m, n), x: vector(m)) = x.T * A",
        "def f(A: matrix(m, n), r: matrix(1, n)) = A * r.T * r",
        "def f(A: matrix(m, n)) = [[A[1, :]], [A[m, :]]] * A[1..m, 1..n].T * A[:, n]",
        "def f(A: matrix(m, n), x: vector(m)) = kron([[A, x]], x) * ones(n + 1)",
        "def f(A: matrix(n, n), k: nat) = prod(i in 1..k, A + i * eye(n)) + sum(i in 1..k, A.T / i)",
        "def f(A: matrix(m, n)) = vec(A) .- max(i in 1..m, A[i, 1])",
        "def f(x: vector(2 * d)) = [-x[d + 1..2 * d], x[1..d]]",
        "def f(x: vector(n)) = matrix(i in 1..n, j in 1..2, x[i]^j)",
        "def f(lambda: real, np: real) = -(-lambda)^2 - (np - lambda) / (2 / (1 + np^2))",
        "let x: vector(n)\ndef c = x .- mean(x)\ndef g(y: real) = y * c\ndef f = g(2) + g(norm(c))",
        "let a: real\ndef f(t: nat): real = if t = 0 then 1 else a * f(t - 1) + t",
        "let y: real\ndef q = 1 / y\ndef f = if y = 0 or not y < 5 then 0 else q",
        "def g(y: real) = if y > 0 then y else 0\ndef f(A: matrix(m, n)) = g.(A)",
        "def f(z: complex, k: int) = conj(z) * I + mod(k, 3) + floor(k / 2)",
    ],
)
def test_shapes_names_and_definitions(text, written):
    assert formal.compare(HEAD + text, written(HEAD + text)).verdict in ("agrees", "unstable")


@pytest.mark.parametrize("seed", range(30))
def test_random_formulas(seed, written):
    body = filled(Random(seed).choice(("<a> - <b>", "<A> * <u>", "<u>.T * <A>", "<A> * <P>")), Random(seed))
    text = f"{DECLARATIONS}  def f = {body}"
    assert formal.compare(text, written(text)).verdict in ("agrees", "unstable"), text


def test_a_derived_closed_form(written):
    f = written("claim f:\n  let a, x: real\n  derive diff(sin(a * x), x)")
    assert f(2.0, 0.5) == pytest.approx(2 * np.cos(1))


def test_the_command_prints_readable_code():
    result = CliRunner().invoke(main, ["code", f"{CLAIMS}:attention"])
    assert "    d = Q.shape[1]\n    return softmax(Q @ K.T / np.sqrt(d)) @ V\n" in result.stdout


def test_an_integral_is_refused_with_a_remedy():
    with pytest.raises(formal.InputError, match="derive"):
        formal.to_numpy("def f(a: real) = integral(x in 0..1, a * x)")
