from dataclasses import FrozenInstanceError

import pytest
import sympy

import formal

TEXT = """
    let x: real
    claim true_one:
      show x^2 >= 0
    claim false_one:
      show x^2 > 0
"""


def test_text_a_path_and_a_statement(tmp_path):
    results = formal.verify(TEXT)
    assert [it.verdict for it in results] == ["proved", "refuted"] and results.status == 1
    assert results["false_one"].witness == {"x": "0"} and "left side" in repr(results)
    (tmp_path / "a.claims").write_text("claim a:\n  show 1 < 2\n")
    assert [it.name for it in formal.verify(tmp_path, str(tmp_path / "a.claims"))] == ["a", "a"]
    assert formal.verify("let n: nat; show n >= 0").verdict == "proved"


def test_only_results_that_are_as_expected_are_true():
    results = formal.verify(TEXT)
    assert not results and not results[1] and results[0] and results[:1] and formal.verify(TEXT, only="true*")


def test_results_are_immutable():
    results = formal.verify(TEXT)
    with pytest.raises(FrozenInstanceError):
        results[1].outcome = results[0].outcome
    with pytest.raises(TypeError):
        results[1].witness["x"] = "1"


def test_a_sympy_relation_keeps_the_assumptions_of_its_symbols():
    x, p, n = sympy.Symbol("x"), sympy.Symbol("p", positive=True), sympy.Symbol("n", negative=True)
    verdicts = [formal.verify(sympy.Ge(y + y**3, y**2, evaluate=False)).verdict for y in (x, p)]
    assert verdicts == ["refuted", "proved"]
    assert formal.verify(sympy.Lt(n**3, n**2 + n**4, evaluate=False))


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ("missing.claims", "cannot read"),
        ("", "no claims"),
        (sympy.Symbol("x") + 1, "not a statement"),
        (sympy.Symbol("x") == 1, "already evaluated"),
        (3.5, "no counterpart"),
    ],
)
def test_bad_input(given, cause):
    with pytest.raises(formal.InputError, match=cause):
        formal.verify(given)
