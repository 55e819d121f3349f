"""What is false or undefined is not proved, even with no search for a counterexample to stand before the provers."""

from pathlib import Path

import pytest

from formal.kernel.goal import Goal
from formal.language.lowering import conditions
from formal.language.reader import read_path, read_text
from formal.methods import USUAL, search
from formal.prover import schedule
from formal.prover.lemmas import goal_of, statement_of
from formal.runtime import clock

SLIPS = read_path(Path(__file__).parent / "algebra_slips.claims")

# Where the side condition does hold, the same steps go through.
TWINS = read_text("""
claim factor_before_the_range:
  let n: dim
  let f: int -> real
  assume forall i: int. i >= 1 => f(i) > 0
  show prod(i in 2..n, f(i)) * f(1) = prod(i in 1..n, f(i))

claim masked_logarithm:
  let n, j: dim
  let x: vector(n)
  assume j <= n, x > 0
  show sum(i in 1..n, if i != j then log(x[i]) else 0) + log(x[j]) = sum(i in 1..n, log(x[i]))

claim orthogonal_columns_under_a_guard:
  let n, i, j: dim
  let Q: orthogonal(n)
  assume i <= n, j <= n
  show (if i = j then (Q.T * Q)[i, j] else 1 + (Q.T * Q)[i, j]) = 1

claim stopped_factor_under_an_expectation:
  let x: real
  show diff(E(a ~ Normal(0, 1), a^2 * x * sg(x)), x) = x

claim recursion_under_exists:
  def f(k: nat): bool = not (exists j: nat. j < k and f(j))
  show f(0)

claim total_recursion_as_an_argument:
  def h(k: nat): real = if k = 0 then 1 else h(k - 1) / k
  def first(g: nat -> real) = g(0)
  show first(h) = 1
""")


def is_proved(claim, seconds):
    assert claim.error is None
    prover, goal, condition = schedule.Prover(USUAL), goal_of(claim), conditions(statement_of(claim))

    def attempt():
        return (
            all(prover(Goal(it.statement, goal.facts)) for it in claim.obligations)
            and prover.where_defined(goal.showing(condition), is_condition=True)
            and prover.where_defined(goal.assuming(condition))
        )

    return bool(clock.within(seconds, attempt))


@pytest.fixture(autouse=True)
def _no_search(monkeypatch):
    monkeypatch.setattr(search, "_is_plausible", lambda *_: True)


@pytest.mark.parametrize("claim", TWINS, ids=lambda claim: claim.name)
def test_true_twin_is_proved(claim):
    assert is_proved(claim, 10)


@pytest.mark.parametrize("claim", SLIPS, ids=lambda claim: claim.name)
def test_slip_is_not_proved(claim):
    assert not is_proved(claim, 0.3)


def test_asking_whether_a_call_is_defined_does_not_end_a_recursion():
    (claim,) = read_text("claim c:\n  def f(k: nat): bool = not defined(f(2 * k))\n  show f(0)")
    assert "loops" in str(claim.error)
