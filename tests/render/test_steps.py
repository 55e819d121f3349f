import pytest

from formal.kernel.evidence import Step
from formal.kernel.result import Derivation
from formal.language.lowering import lower
from formal.language.reader import read_text
from formal.language.substitution import canonical
from formal.language.tree import var
from formal.render.abbreviations import Abbreviations
from formal.render.wording import numbered

HEAD = """
let x, y: real
let n: nat
let g: nat -> real
def s = sigmoid(x)
def bump(t: real, w: positive) = exp(-t^2 / w)
def total(f: nat -> real, m: nat, c: real) = sum(i in 1..m, c * f(i)) + 1
def squares = fun(j: nat, j^2 / 2)
"""
CLAIM = read_text(HEAD + "claim c:\n  show s + bump(x, 2) = total(squares, n, 3)\n")[0]


def step(text):
    return lower(read_text(f"{HEAD}claim c:\n  show {text}\n")[0].lines[0].statement)


@pytest.mark.parametrize(
    "text",
    [
        "s * (1 - s) != bump(x + y, 3)",
        "bump(bump(y, 1), 2) < diff(s, x)",
        "total(g, n + 1, y) < total(squares, 7, s)",
    ],
)
def test_the_authors_notation_comes_back(text):
    assert str(Abbreviations(CLAIM).restored(step(text))) == text


@pytest.mark.parametrize(
    "text",
    [
        "exp(-x^2 / y) < 1",  # y need not be positive
        "forall x: real. 1 / (1 + exp(-x)) < 1",  # another x
        "sum(k in 1..n, k * g(k)) + 1 < 0",  # `c` cannot stand for the index
        "forall k: int. sum(i in 1..n, y * g(k)) + 1 < 0",
    ],
)
def test_what_only_looks_like_a_definition_is_left(text):
    restored = Abbreviations(CLAIM).restored(step(text))
    assert "def" not in restored.ops and canonical(restored) is canonical(step(text))


def test_unfolding_a_definition_still_says_something():
    assert str(Abbreviations(CLAIM).restored(step("s = s"))) == "s = 1 / (1 + exp(-x))"


def test_numbers_follow_subgoals_and_a_subgoal_of_one_step_is_that_step():
    a, b = step("x < 1"), step("y < 1")
    steps = [(0, "to show", a), (1, "evident", a), (0, "to show", b), (1, "we have", a), (1, "exp rises", b)]
    shown = numbered(Derivation(tuple((depth, Step(*rest)) for depth, *rest in steps)), CLAIM)
    assert [(it.number, *it.rule) for it in shown] == [
        ("1", "Evident"),
        ("2", "To show"),
        ("2.1", "We have"),
        ("2.2", "exp rises"),
    ]


def test_a_formula_that_would_fill_a_library_is_not_printed():
    e = var("u")
    for _ in range(60):
        e = e * e
    (shown,) = numbered(Derivation(((0, Step("square", e)),)), CLAIM)
    assert shown.formula is None and "too long" in shown.rule[-1]
