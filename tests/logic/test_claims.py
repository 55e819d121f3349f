"""The logical methods on whole claims."""

from pathlib import Path

import pytest

from formal.kernel.goal import Goal
from formal.language.lowering import conditions
from formal.language.reader import read_path, read_text
from formal.methods.logic import cases, citation, definitions, induction, invariants, recursion, smt, subsets
from formal.prover.decide import decide
from formal.prover.lemmas import goal_of, lemma_of, statement_of
from formal.prover.schedule import Prover
from formal.runtime import clock

HERE = Path(__file__).parent
LEMMAS = ("roots_multiply", "terms_are_small", "no_limit_at_the_edge")


def claims_in(*names, where=lambda claim: True):
    found = (claim for name in names for claim in read_path(HERE / f"{name}.claims"))
    return [pytest.param(claim, id=claim.name) for claim in found if where(claim)]


def decided(text):
    results = {}
    for claim in read_text(text):
        results[claim.name] = result = decide(claim, 20, results)
    return result


@pytest.mark.parametrize("claim", claims_in("induction", "restated"))
def test_verdict(claim):
    assert decide(claim, 20).verdict == claim.expect


@pytest.mark.parametrize("claim", claims_in("slips", where=lambda claim: claim.name not in LEMMAS))
def test_slip_is_not_proved(claim):
    """Each method is asked directly, so that no counterexample and no other method stands before it."""
    assert claim.error is None
    plain, prover, statement = goal_of(claim), Prover(0), statement_of(claim)
    goal = Goal(plain.statement, plain.facts, tuple(map(lemma_of, claim.cited.values())), claim.lines[0].induction)
    methods = [smt.at_once, smt.term_by_term, smt.prepared, invariants.by_invariant, induction.induction]
    methods += [
        definitions.unfold,
        cases.by_cases,
        citation.cite,
        citation.cite_exactly,
        subsets.written_out,
        subsets.by_any_summand,
    ]

    def shown(goal):
        asked = methods + {"exists": [cases.by_witness], "defined": [recursion.defined]}.get(goal.statement.op, [])
        return any(clock.within(0.1, lambda method=method: method(goal, prover)) for method in asked)

    condition = goal.showing(conditions(statement))
    assert not ((prover.where_defined(condition, is_condition=True) or shown(condition)) and shown(goal))


def test_citation_matches_sorts_functions_and_sizes():
    result = decided("""
textbook injective_on_the_left "A test":
  sort S
  let n: dim
  let f: S -> vector(n)
  let a, b: S
  assume a != b
  show f(a) = f(b) or gamma(norm(f(a) - f(b)) + 1) > 0.88

claim instance:
  let k: dim
  let g: nat -> vector(2 * k)
  let i: nat
  assume g(i) != g(i + 1)
  show gamma(norm(g(i) - g(i + 1)) + 1) > 0.88 using injective_on_the_left
""")
    assert result.verdict == "proved"


def test_steps_name_only_the_facts_that_were_needed():
    claim = read_text("claim c:\n  let x, y, z: real\n  assume x * x < y, z > 3\n  show exp(y) > 1")[0]
    steps = [str(step.formula) for step in smt.at_once(goal_of(claim), Prover()).steps]
    assert steps[0] == "x * x < y"
    assert not any("z" in step for step in steps)


def test_the_invariant_is_shown():
    claim = next(claim for claim in read_path(HERE / "restated.claims") if claim.name == "diagonal_from_zero")
    invariant = next(
        str(step.formula) for _, step in decide(claim, 20).outcome.derivation.steps if "invariant" in step.rule
    )
    assert "m < j => L(m, j) = blank" in invariant
