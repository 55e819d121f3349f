import json
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import formal
from formal.cli import main
from formal.language.reader import read_text
from formal.values import evaluate
from tests.conformance import pairs

CLAIMS = Path(pairs.__file__).with_suffix(".claims")
EXAMPLE = Path(__file__).parents[2] / "examples" / "compare" / "layers"
SQUARE = "let n: dim\ndef f(x: vector(n)) = x .* x"


@pytest.fixture
def no_proofs(monkeypatch):
    monkeypatch.setattr("formal.conformance.tracing.Tracer.proves", lambda *_: False)
    monkeypatch.setattr("formal.conformance.comparison._INPUTS", 130)


def verdict(name, function, **options):
    result = formal.compare(f"{CLAIMS}:{name}", function, **options)
    return "right" if result else result.verdict


@pytest.mark.parametrize(("name", "function", "deserved"), pairs.PAIRS)
def test_each_pair_gets_its_verdict(name, function, deserved, no_proofs):
    assert verdict(name, function) == deserved


@pytest.mark.parametrize(("name", "function", "deserved"), [pair for pair in pairs.PAIRS if pair[2] != "right"][::2])
def test_slips_and_lost_digits_are_told_apart_without_a_trace(name, function, deserved, no_proofs):
    assert verdict(name, pairs.opaque(function)) == deserved


def test_values_and_gradients_in_torch(no_proofs):
    torch = pytest.importorskip("torch")
    cases = [case for case in pairs.torch_pairs() if case[0] not in ("causal", "attention", "ridge", "log_det")]
    assert [verdict(name, f, torch=True) for name, f, _ in cases] == [deserved for _, _, deserved in cases]
    assert torch.get_default_dtype() == torch.float32


def test_traced_code_is_proved_at_the_sizes_named():
    result = formal.compare(SQUARE, lambda x: np.array([float(v) ** 2 for v in x]))
    assert (result.verdict, result.sizes[0]) == ("proved", "n = 2")
    assert formal.compare(SQUARE, pairs.opaque(np.square)).verdict == "agrees"


def test_traced_torch_code_is_proved():
    torch = pytest.importorskip("torch")

    def square(x):
        y = torch.zeros(len(x))
        y[:] = x
        return y.mul_(x)

    assert formal.compare(SQUARE, square, torch=True).verdict == "proved"


@pytest.mark.parametrize("function", [lambda x: x * x + 1e-30, lambda x: 0 if x * 7 == 12345.678 else x * x])
def test_code_that_is_only_nearly_the_formula_is_not_proved(function):
    assert formal.compare("def f(x: real) = x^2", function).verdict == "agrees"


def test_the_witness_is_small_and_pastes_back():
    result = formal.compare(f"{CLAIMS}:variance", lambda x: np.var(x) * 1.5)
    assert not result and "x = [" in repr(result)
    assert sorted(result.arguments[0]) == [0, 1]
    (claim,) = read_text(
        f"claim a:\n  def x = {result.witness['x']}\n  show mean((x .- mean(x)) .^ 2) = {result.expected}"
    )
    assert evaluate(claim.lines[0].statement) is True


def test_assumptions_limit_the_inputs_and_fix_constants():
    text = "let p, eps: real\nassume 0 < p < 1, eps = 1e-8\ndef f = abs(p) + abs(1 - p) + eps"
    assert formal.compare(text, lambda p: 1 + 1e-8)
    assert not formal.compare(text, lambda p: 1)


def test_a_formula_that_is_defined_nowhere_gives_unknown():
    assert formal.compare("def f(x: real) = log(-x^2)", lambda x: 0).verdict == "unknown"


def spin(x):
    while len(x) == 3:
        pass
    return x * x


def overwrite(x):
    x *= x
    return x


@pytest.mark.parametrize(
    ("function", "expected", "words"),
    [
        (lambda x: x[1] * 0 + x * x, "differs", "raises IndexError"),
        (lambda x: sys.exit(3), "differs", "raises SystemExit"),
        (lambda x: np.outer(x, x), "differs", "shape (2, 2)"),
        (lambda x: None, "differs", "returns None"),
        (lambda x: (x, [x]), "differs", "not numbers"),
        (spin, "unknown", "does not return"),
        (lambda x: time.sleep(2), "unknown", "does not return"),
    ],
)
def test_a_function_that_misbehaves_is_reported_with_its_input(function, expected, words):
    result = formal.compare(SQUARE, function, timeout=0.5)
    assert result.verdict == expected and words in result.message and result.witness["x"].startswith("[")


def test_a_function_may_overwrite_its_arguments():
    assert formal.compare(SQUARE, overwrite)


def run(*arguments):
    return CliRunner().invoke(main, ["compare", *map(str, arguments)])


@pytest.mark.parametrize(("name", "expected", "status"), [("rms_norm", "differs", 1), ("probabilities", "unstable", 1)])
def test_the_command_writes_json(name, expected, status):
    result = run(f"{EXAMPLE}.claims:{name}", f"{EXAMPLE}.py:{name}", "--json")
    document = json.loads(result.stdout)
    assert (result.exit_code, document["verdict"]) == (status, expected) and "x" in document["witness"]


def test_what_the_code_prints_stays_out_of_the_json(tmp_path):
    (tmp_path / "f.claims").write_bytes(b"\xef\xbb\xbfdef f(x: real) = 2 * x\r\n")
    (tmp_path / "f.py").write_text("print('loading')\ndef f(x):\n    print(x)\n    return x + x\n")
    result = run(tmp_path / "f.claims:f", tmp_path / "f.py:f", "--json")
    assert (result.exit_code, json.loads(result.stdout)["verdict"]) == (0, "proved")


@pytest.mark.parametrize(
    ("claims", "code", "words"),
    [
        ("def g(x: real) = x", "def f(x): return x", "there is no `def f`"),
        ("def f(x: real) = x", "def g(x): return x", "there is no function `f`"),
        ("def f(x: real) = x", "f = 3", "is not a function"),
        ("def f(x: real) = x", "def f(x, y): return x", "cannot be called as f(x)"),
        ("def f(x: real) = x", "\ndef f(x:", "f.py:2"),
        ("def f(x: real) = x", "\n\nimport no_such_module_here", "f.py:3"),
        ("def f(g: nat -> real) = g(0)", "def f(g): return 0", "write a family as a matrix"),
        ("def f(A: matrix(2, 2)) = exp(A)", "raise SystemExit", "expm"),
    ],
)
def test_bad_input_gets_a_clear_error(tmp_path, claims, code, words):
    (tmp_path / "f.claims").write_text(claims)
    (tmp_path / "f.py").write_text(code)
    result = run(tmp_path / "f.claims:f", tmp_path / "f.py:f")
    assert result.exit_code == 2 and words in result.stderr


@pytest.mark.parametrize("timeout", [0, -1, float("nan"), float("inf")])
def test_a_timeout_is_a_positive_number(timeout):
    with pytest.raises(formal.InputError, match="positive number of seconds"):
        formal.compare("def f(x: real) = x", lambda x: x, timeout=timeout)
