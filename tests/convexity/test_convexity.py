from pathlib import Path

import pytest

from formal.language.build import all_of
from formal.language.lowering import conditions
from formal.language.reader import read_path
from formal.methods import USUAL
from formal.prover.decide import decide, goal_of
from formal.prover.lemmas import statement_of
from formal.prover.schedule import Prover
from formal.runtime import clock

FUNCTIONS, SLIPS = (
    {claim.name: claim for claim in read_path(Path(__file__).parent / name)}
    for name in ("functions.claims", "slips.claims")
)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_is_proved_without_hints(name):
    assert decide(FUNCTIONS[name], 20).verdict == "proved"


@pytest.mark.parametrize("name", SLIPS)
def test_slip_is_not_proved(name):
    """The provers alone are asked, for a counterexample found first would hide a wrong proof."""
    claim, prover = SLIPS[name], Prover(USUAL)
    assert claim.error is None
    goal = goal_of(claim)
    whole = goal.showing(all_of(conditions(statement_of(claim)), goal.statement))
    assert clock.within(0.25, lambda: prover.where_defined(whole)) is None
    assert prover.faults == []


@pytest.mark.parametrize(
    ("name", "theorem"),
    [("best_step", "descent_lemma"), ("tangent", "first_order_test"), ("elastic_net", "extreme_value_theorem")],
)
def test_names_its_textbook_theorem(name, theorem):
    assert theorem in decide(FUNCTIONS[name], 20).outcome.basis.textbook
