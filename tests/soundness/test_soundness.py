import os
from collections import Counter
from unittest.mock import patch

import pytest

from formal.kernel.evidence import Proof
from formal.language.reader import read_text
from formal.methods.argument import Argument
from formal.prover import schedule
from formal.symbolic.algebra.field import Field
from tests.soundness import hunt
from tests.soundness.random_claims import LAWS, random_claim

EACH = int(os.environ.get("FORMAL_RANDOM_CLAIMS", "60")) // len(hunt.TOPICS)


@pytest.mark.parametrize("topic", hunt.TOPICS)
def test_nothing_false_is_proved(topic):
    outcomes = Counter(hunt.check(topic, seed, seconds=0.15) for seed in range(EACH))
    assert outcomes.total() == EACH


@pytest.mark.parametrize("topic", LAWS)
def test_lowering_agrees_with_the_evaluator(topic):
    compared = sum(hunt.check_lowering(*random_claim(topic, seed)) for seed in range(4 * EACH))
    assert compared > 8 * EACH


@pytest.mark.parametrize("goal", ["sqrt(x^2) = x", "x / x = 1"])
def test_a_method_that_proves_anything_is_caught(goal):
    text = f"claim a:\n  let x: real\n  show {goal}"
    with patch.object(schedule, "_load", lambda _: lambda *_: Proof("wishing")), pytest.raises(AssertionError):
        hunt.check_claim(text, *read_text(text), seconds=1)


@pytest.mark.parametrize(
    ("owner", "check", "topic"), [(Field, "ordered", "matrices"), (Argument, "holds", "expectations")]
)
def test_a_side_condition_that_is_taken_out_is_caught(monkeypatch, owner, check, topic):
    monkeypatch.setattr(owner, check, lambda *_: True)
    with pytest.raises(AssertionError):
        for seed in range(100):
            hunt.check(topic, seed, seconds=0.5)
