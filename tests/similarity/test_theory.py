import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from formal import InputError
from formal import similarity as sft
from formal.similarity import Aggregator, CalibratedReadout, SimilarityField, State

unit = st.floats(0, 1)
fields = arrays(float, (3, 3), elements=unit).map(
    lambda S: SimilarityField.from_matrix("abc", np.maximum(S, np.eye(3)))
)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(fields, fields, unit, unit)
def test_the_propositions_hold(S, T, a, b):
    assert S.fibre("a", a) & S.fibre("a", b) == S.fibre("a", max(a, b))
    assert S.fibre("a", a) == {"a", *S.graph(a).predecessors("a")} == {e for e in "abc" if S(e, "a") >= a}
    assert (S * T).matrix == pytest.approx(S.matrix * T.matrix)
    assert sft.mixture([S, T], [a, 1 - a]).matrix == pytest.approx(a * S.matrix + (1 - a) * T.matrix)
    assert Aggregator.minimum(2).compose([S, T]).matrix == pytest.approx(np.minimum(S.matrix, T.matrix))
    assert len(S.incompatibilities()) == (S.matrix != S.matrix.T).sum() / 2
    for member, concept, x, y in S.incompatibilities():
        assert member in S.fibre(concept, y)
        assert concept not in S.fibre(member, x)


def test_fields_are_combined_by_name():
    S = SimilarityField.from_matrix("ab", [[1, 0.9], [0.2, 1]])
    T = SimilarityField.from_matrix("ba", [[1, 0.5], [0.1, 1]])
    assert (S * T)("a", "b") == pytest.approx(0.09)
    assert S.incompatibilities() == [("a", "b", 0.9, 0.2)]


def test_embeddings_give_a_symmetric_field_in_range():
    assert SimilarityField.from_embeddings("abc", [[1e200, 0], [-1, 0], [0, 3]]).matrix[0].tolist() == [1, 0, 0.5]
    S = SimilarityField.from_embeddings(range(70), np.random.default_rng(0).normal(size=(70, 33)))
    assert not S.incompatibilities()
    assert all(k in S.fibre(5, S(k, 5)) for k in range(70))


ONE = SimilarityField.from_matrix("a", [[1]])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: SimilarityField.from_matrix("ab", [[0, 0.1], [0.8, 0]]), "is not 1"),
        (lambda: SimilarityField.from_matrix("ab", [[1, -1], [0, 1]]), "`a`, `b`. = -1 is outside"),
        (lambda: SimilarityField.from_matrix("ab", [[1, np.nan], [0, 1]]), "outside"),
        (lambda: SimilarityField.from_matrix("aa", np.eye(2)), "twice"),
        (lambda: SimilarityField.from_embeddings("ab", [[1], [0]]), "`b` has no direction"),
        (lambda: SimilarityField.from_function([0], lambda x, y: 1 + x - y)(3, 0), "outside"),
        (lambda: SimilarityField.from_embeddings(range(10_001), np.ones((10_001, 1))).matrix, "too large"),
        (lambda: ONE("a", "z"), "does not know `z`"),
        (lambda: ONE * SimilarityField.from_matrix("b", [[1]]), "only some"),
        (lambda: sft.mixture([ONE, ONE], [1.5, -0.5]), "not convex"),
        (lambda: Aggregator(lambda v: v.mean(axis=-1) / 2, 2), "gives 0.5"),
        (lambda: Aggregator(lambda v: 1 - abs(v[..., 0] - v[..., 1]), 2), "falls"),
        (lambda: Aggregator(lambda v: v.sum(axis=-1), 2), "outside"),
        (lambda: sft.stability([0.5] * 4, np.mean), "no evidence"),
        (lambda: sft.token_fibre({"a": 1}, top_k=1, top_p=1), "one threshold"),
    ],
)
def test_what_breaks_an_axiom_is_refused(make, message):
    with pytest.raises(InputError, match=message):
        make()


P = np.arange(400)


def test_cancellation_is_stable_without_an_anchor():
    found = sft.stability(np.column_stack([1 + np.sin(P), 1 - np.sin(P)]) / 2, np.mean)
    assert found.seems_stable and not found.anchors
    assert len(found.cluster_points) > 10
    assert found.cluster_points.mean(axis=1) == pytest.approx(0.5)
    assert "steps 200 to 399, not proof" in str(found)


def test_an_anchor_and_two_cluster_points():
    vectors = np.column_stack([1 / (P + 1), 0.5 + (-1) ** P / 4])
    found = sft.stability(vectors, lambda v: v[0])
    assert found.anchors == pytest.approx({0: 0}, abs=0.005)
    assert sorted(found.cluster_points[:, 1]) == [0.25, 0.75]
    assert sft.tube(vectors, lambda v: v[0], 0, 0.1).since == 9
    assert not sft.stability(vectors, lambda v: v[1]).seems_stable
    apart = sft.separation(vectors, lambda v: v[1], lambda v: v[1] < 0.5, lambda v: v[1] > 0.5)
    assert (apart.seems_unstable, apart.gap, apart.visits) == (True, 0.5, (100, 100))
    assert not sft.separation(P / 400, np.mean, lambda v: v[0] < 0.6, lambda v: v[0] > 0.9).seems_unstable


NEAR = SimilarityField.from_function([0], lambda x, y: 1 / (1 + abs(x - y)))


def test_generation_and_learning():
    states = sft.evolve(State((8,), NEAR), lambda X: [min(X) / 2, X[0]], 8)
    history = sft.generations(states, 0, 0.5)
    assert [step.coverage for step in history[:4]] == [0, 0, 1, 1]
    assert [step.examples for step in history[:4]] == [0, 0, 0, 1]
    assert sft.learning_rate(history[:3], [0, 1, 3]) == pytest.approx([1 / 3 - 1 / 5, (1 / 2 - 1 / 3) / 2])
    assert sft.intelligence(states[0], [8], 0, 0.5).fidelity is None
    assert not sft.confinement(states, 0, 0.5).seems_confined
    assert sft.recontextualisations(states, 2, 0, 0.4, 0.5) == []  # 1 is new, so nothing was seen afresh


def test_a_changing_field():
    uses = ["formula", "rust guard", "lubricant"]
    states = [
        State(tuple(uses), SimilarityField.from_matrix(uses, [[1, 0.9, min(p / 4, 1)], [0, 1, 0], [0, 0, 1]]))
        for p in range(8)
    ]
    assert sft.recontextualisations(states, "rust guard", "lubricant", 0.8, 0.7) == [(3, "formula", 0.75)]
    assert sft.confinement(states, "lubricant", 0.7, ["formula"]).since == 3
    assert sft.trajectory(states, [("formula", "lubricant")])[:3, 0].tolist() == [0, 0.25, 0.5]


def test_readouts_and_the_fibre_of_a_neuron():
    readout = CalibratedReadout(1, 2)
    assert readout.inverse(readout([-30, 1, 9])) == pytest.approx([-30, 1, 9])
    assert sft.neuron_fibre([0, 3, 1], 0.5, readout, "abc") == [("b", pytest.approx(0.7310586)), ("c", 0.5)]
    assert sft.neuron_fibre([1e6], 1, readout) == []
    assert [index for index, _ in sft.neuron_fibre([10, 30, 11], 0.5)] == [1]
    assert Aggregator.average([0.25, 0.75])([[1, 0], [1, 1]]).tolist() == [0.25, 1]


def test_a_token_fibre_is_a_superlevel_set():
    tokens = {"c": 0.2, "a": 0.5, "b": 0.2, "d": 0.1}
    sizes = [
        len(sft.token_fibre(tokens, **cut)) for cut in ({"alpha": 0.3}, {"top_k": 2}, {"top_p": 0.5}, {"top_p": 1})
    ]
    assert sizes == [1, 3, 1, 4]
