import itertools
import json
import runpy
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linprog, minimize

from formal import InputError
from formal.similarity import Comparisons, linear, locks, rank, read_comparisons
from formal.similarity import bradley_terry as bt
from formal.similarity.calibration import held_out_gammas, spearman

ROOT = Path(__file__).parents[2]
MATRIX, SHARES = ROOT / "examples/ranking/pythia_matrix.csv", ROOT / "examples/ranking/soft_drinks.csv"
SIMULATION = runpy.run_path(str(ROOT / "tests/benchmarks/similarity_coverage.py"))


def in_order(ranking, key="strength"):
    values = {item.name: getattr(item, key) for item in ranking.items}
    return np.array([values[name] for name in ranking.data.names])


def from_matrix(wins):
    return Comparisons.from_matrix([f"i{k}" for k in range(len(wins))], wins)


@pytest.mark.parametrize("paper", [True, False])
def test_appendix_a2_gives_the_pythia_table(paper):
    ranking = rank(MATRIX, shares=SHARES, gamma=1.1166, paper=paper)
    strengths = [0.2288, 0.1567, 0.1457, 0.0898, 0.0765, 0.0744, 0.0866, 0.0613, 0.0452, 0.0350]
    table = [24.722, 16.203, 14.929, 8.699, 7.269, 7.055, 8.358, 5.677, 4.042, 3.044]
    assert in_order(ranking) == pytest.approx(strengths, abs=5e-5)
    assert 100 * in_order(ranking, "predicted") == pytest.approx(table, abs=0.01)
    assert ranking.calibration.spearman == pytest.approx(53 / 55)


def test_the_papers_gamma_is_the_best_in_sample_and_holding_out_costs():
    paper, ours = rank(MATRIX, shares=SHARES, paper=True), rank(MATRIX, shares=SHARES)
    assert paper.calibration.gammas == pytest.approx(1.1166, abs=1e-4)
    assert ours.calibration.mae > paper.calibration.mae + 0.1
    assert "44 of 45" in ours.notes[0]


def test_a_share_has_no_say_in_its_own_gamma():
    random = np.random.default_rng(0)
    theta, shares = random.normal(size=8), random.dirichlet(np.ones(8))
    changed = shares * np.where(np.arange(8) == theta.argmax(), 30, 1)
    before, after = held_out_gammas(theta, shares), held_out_gammas(theta, changed / changed.sum())
    assert before[theta.argmax()] == after[theta.argmax()]
    assert (before != after).any()


def test_a_blind_judge_tops_the_papers_method_and_gets_nothing_from_ours():
    names = read_comparisons(MATRIX).names
    blind = Comparisons.from_rows(*zip(*itertools.combinations(names, 2), strict=True), [0.689] * 45)
    paper, ours = rank(blind, shares=SHARES, paper=True), rank(blind, shares=SHARES)
    assert (paper.calibration.spearman, paper.calibration.mae) == pytest.approx((1, 1.68), abs=0.002)
    assert paper.baseline.mae == pytest.approx(paper.calibration.mae)
    assert in_order(ours) == pytest.approx(0.1)
    assert ours.calibration.spearman is None
    assert {item.rank for item in ours.items} == {1}


@pytest.mark.parametrize("n", [2, 12, 150])
def test_strengths_agree_with_choix(n):
    choix = pytest.importorskip("choix")
    wins = np.random.default_rng(n).gamma(1, 3, (n, n)) * np.exp(np.linspace(-2, 2, n))[:, None] * (1 - np.eye(n))
    assert in_order(rank(from_matrix(wins))) == pytest.approx(bt.softmax(choix.ilsr_pairwise_dense(wins)), rel=1e-6)


def test_strengths_with_ties_agree_with_evalica():
    evalica = pytest.importorskip("evalica")
    data = read_comparisons(ROOT / "examples/ranking/summaries.csv")
    outcome = {1: evalica.Winner.X, 0: evalica.Winner.Y, 0.5: evalica.Winner.Draw}
    sides = ([data.names[i] for i in side] for side in (data.left, data.right))
    scores = evalica.bradley_terry(*sides, [outcome[s] for s in data.score], tolerance=1e-10, limit=1000).scores
    assert rank(data, position=False).strengths == pytest.approx((scores / scores.sum()).to_dict(), abs=1e-6)


def test_the_position_fit_is_the_maximum_of_the_likelihood():
    data = read_comparisons(ROOT / "examples/ranking/summaries.csv")

    def loss(x):
        z = x[data.left] - x[data.right] + x[-1]
        return np.mean(data.score * np.logaddexp(0, -z) + (1 - data.score) * np.logaddexp(0, z))

    best, ranking = minimize(loss, np.zeros(6), tol=1e-9), rank(data)
    assert in_order(ranking) == pytest.approx(bt.softmax(best.x[:5]), abs=1e-5)
    assert ranking.position.effect == pytest.approx(best.x[5], abs=1e-4)
    assert ranking.baseline.fitted_log_loss == pytest.approx(best.fun)


@pytest.mark.parametrize(("n", "odds"), [(6, 99), (200, 3), (200, 1e3), (3, 1e14)])
def test_a_steep_ladder_converges(n, odds):
    ranking = rank(from_matrix(odds * np.eye(n, k=1) + np.eye(n, k=-1)))
    assert np.diff(in_order(ranking, "log_strength")) == pytest.approx(-np.log(odds), rel=1e-7)
    json.dumps(ranking.to_json(), allow_nan=False)


def test_the_papers_steps_say_when_they_fall_short():
    assert "not converged" in rank(from_matrix(99 * np.eye(6, k=1) + np.eye(6, k=-1)), paper=True).notes[0]


def test_two_items_get_the_textbook_interval():
    first = rank(from_matrix([[0, 30], [10, 0]])).items[0]
    margin = 1.959964 * (1 / 30 + 1 / 10) ** 0.5
    assert [first.low, first.high] == pytest.approx(1 / (1 + np.exp([margin, -margin]) / 3))


@pytest.mark.parametrize("judge", SIMULATION["JUDGES"])
def test_intervals_cover_the_truth_despite_a_biased_judge(judge):
    coverage, _, bias = SIMULATION["measure"](SIMULATION["JUDGES"][judge], 80)
    assert 0.92 < coverage < 0.98
    assert bias < 0.08


def test_ignoring_the_bias_misses_the_truth():
    assert SIMULATION["measure"](SIMULATION["votes"], 20, position=False)[0] < 0.7


game = st.tuples(st.integers(0, 3), st.integers(0, 3), st.sampled_from([0, 0.5, 1, 0.3])).filter(lambda g: g[0] != g[1])


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(game, min_size=1, max_size=9))
def test_small_tournaments_are_fitted_exactly_when_a_maximum_exists(games):
    data = Comparisons.from_rows(*zip(*games, strict=True))
    n = len(data.names)
    design = np.column_stack([np.eye(n)[data.left] - np.eye(n)[data.right], np.ones(len(games))])

    def has_maximum(columns):
        wins = np.vstack([design[data.score > 0], -design[data.score < 1]])[:, 1:columns]
        escape = linprog(-wins.sum(axis=0), -wins, np.zeros(len(wins)), bounds=(-1, 1))
        return np.linalg.matrix_rank(wins) == columns - 1 and escape.fun > -1e-7

    if not has_maximum(n):
        with pytest.raises(InputError, match="never"):
            rank(data)
        return
    ranking = rank(data, shares={name: 1 + k for k, name in enumerate(data.names)})
    assert (ranking.position is not None) == has_maximum(n + 1)
    x = np.append(in_order(ranking, "log_strength"), ranking.position.effect if ranking.position else 0)
    gradient = (data.score - 1 / (1 + np.exp(-design @ x))) @ design
    assert gradient[: n + bool(ranking.position)] == pytest.approx(0, abs=1e-8)
    json.dumps(ranking.to_json(), allow_nan=False)


@pytest.mark.parametrize("shape", [(300, 300), (200, 5, 5), (2, 5, 5)])
def test_linear_algebra_agrees_with_numpy(shape):
    random = np.random.default_rng(0)
    root, vector = random.normal(size=shape), random.normal(size=shape[:-1])
    for ridge in (1, 1e4):
        matrix = root @ root.swapaxes(-1, -2) + ridge * np.eye(shape[-1])
        assert (matrix @ linear.solve(matrix.copy(), vector.copy())[..., None])[..., 0] == pytest.approx(
            vector, abs=1e-8
        )
        if len(shape) == 2:
            np.testing.assert_allclose(linear.invert(matrix) @ matrix, np.eye(300), atol=1e-8)


def test_a_perfect_order_of_three_is_no_surprise():
    assert spearman(np.arange(3.0), np.arange(3.0)) == pytest.approx((1, 1 / 3))


def yes_matrix():
    """The four locks of appendix A4."""
    yes = np.full((10, 10), 0.5)
    for i, j, there, back in [
        (0, 2, 0.7247, 0.6784),
        (2, 3, 0.6808, 0.6857),
        (0, 6, 0.6839, 0.6758),
        (0, 9, 0.6763, 0.6759),
    ]:
        yes[i, j], yes[j, i] = there, back
    return yes


def test_the_sweep_finds_the_papers_locks():
    ranking = rank(MATRIX, shares=SHARES, yes=yes_matrix(), sweep=[0.67, 0.68, 0.69], lock=0.67)
    assert [len(row.locks) for row in ranking.sweep] == [4, 1, 0]
    assert [row.test and (row.test.draws, row.test.exact) for row in ranking.sweep] == [
        (101_270, True),
        (44, True),
        None,
    ]
    assert ranking.lock.locks[0].surplus == pytest.approx(0.4031)
    assert ranking.calibration.mae == pytest.approx(ranking.lock.mae)
    assert (ranking.calibration.gammas == rank(MATRIX, shares=SHARES).calibration.gammas).all()
    drawn = rank(MATRIX, shares=SHARES, yes=yes_matrix(), lock=0.67, draws=5000).lock.test
    assert not drawn.exact
    assert drawn.p == pytest.approx(ranking.lock.test.p, abs=0.025)


@pytest.mark.parametrize("paper", [True, False])
def test_the_exact_test_is_a_count_of_separate_refits(paper):
    data = read_comparisons(MATRIX)
    won, lost = data.tally()

    def error(i, j):
        wins = 11 * (won + lost.T)
        wins[[i, j], [j, i]] *= 0.01
        return rank(Comparisons.from_matrix(data.names, wins), shares=SHARES, gamma=1.1).calibration.mae

    as_good = sum(error(*pair) <= error(2, 3) for pair in itertools.combinations(range(10), 2))
    found = rank(data, shares=SHARES, gamma=1.1, yes=yes_matrix(), lock=0.68, paper=paper).lock
    assert (found.mae, found.test.p) == pytest.approx((error(2, 3), as_good / 45))


def test_limits(monkeypatch):
    with pytest.raises(InputError, match="5,001 items"):
        Comparisons.from_rows(range(5000), range(1, 5001), np.ones(5000))
    monkeypatch.setattr(locks, "MAX_CELLS", 1e5)
    with pytest.raises(InputError, match="at most 1,000 draws"):
        rank(MATRIX, shares=SHARES, yes=yes_matrix(), lock=0.67, draws=2000)
