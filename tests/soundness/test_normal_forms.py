"""The normal forms agree with the evaluator on random terms."""

from formal.symbolic.algebra.field import Field
from tests.soundness.normal_forms import fault


def test_no_random_term_changes_its_value():
    assert [found for seed in range(50) if (found := fault(seed, 0.2))] == []


def test_a_missing_side_condition_is_noticed(monkeypatch):
    monkeypatch.setattr(Field, "direction", lambda self, atom: 1)
    assert any(fault(seed, 0.2) for seed in range(200))
