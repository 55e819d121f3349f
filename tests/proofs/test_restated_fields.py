from pathlib import Path

import pytest

from formal.language.reader import read_path
from formal.prover.decide import decide


@pytest.mark.parametrize("claim", read_path(Path(__file__).parent / "restated-fields.claims"), ids=lambda it: it.name)
def test_is_decided_without_hints(claim):
    assert decide(claim, 20).verdict == claim.expect
