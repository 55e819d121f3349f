import numpy as np
import pytest
from scipy.stats import spearmanr

from formal import InputError
from formal.fields.datasets import Examples
from formal.fields.evaluation import alignment, substitution, third_order
from formal.fields.inference import interpreter
from formal.fields.lexicon import Lexicon
from formal.fields.statistics import bootstrap, spearman


def reader(centres, precisions=None):
    return interpreter(lexicon=Lexicon("test", {f"w{i}": i for i in range(len(centres))}, centres, None, precisions))


def test_spearman_with_ties():
    a, b = np.random.default_rng(0).integers(5, size=(2, 50))
    assert spearman(a, b) == pytest.approx(spearmanr(a, b).statistic)


def test_intervals_draw_whole_groups():
    values = np.random.default_rng(1).normal(size=400)
    [single] = bootstrap(lambda rows: {"mean": values[rows].mean()}, range(400))
    [repeated] = bootstrap(lambda rows: {"mean": values[rows // 4].mean()}, np.arange(1600) // 4)
    assert single.high - single.low == pytest.approx(2 * 1.96 * values.std() / 20, rel=0.1)
    assert repeated == pytest.approx(single)


def test_rho3_is_compared_at_equal_length_only():
    close_far = reader(np.array([[0.0], [0.1], [0.2], [3.0]]))
    rows = [("w0 w1 w2", "w0 w1 w3")] * 5 + [("w0 w1 w3", "w0 w1 w2 w2")]
    found = third_order(close_far, Examples(rows))
    assert (found.rows, found["ρ₃, l2 norm"].value, found["spread of the vectors"].value) == (5, 1, 0)
    with pytest.raises(InputError, match="only 4 rows"):
        third_order(close_far, Examples(rows[1:]))


def test_overlap_differs_from_distance_when_widths_do():
    narrow_neighbour = reader(np.array([[1.0], [1.5], [1.1]]), np.array([[1.0], [1.0], [1e4]]))
    found = substitution(narrow_neighbour, Examples([("w0 w0", "w0 w1", "w0 w2")] * 5 + [("w0 w0", "w1 w1", "w0 w2")]))
    assert (found.rows, found["overlap"].value, found["centre distance"].value) == (5, 1, 0)


def test_a_rotated_language_aligns_only_after_rotation():
    random = np.random.default_rng(2)
    centres, rotation = random.normal(size=(40, 6)), np.linalg.qr(random.normal(size=(6, 6)))[0]
    rows = Examples([(f"w{i}", f"w{i + 40}") for i in range(40)])
    found = alignment(reader(np.vstack([centres, centres @ rotation])), rows)
    assert found["centres, rotated"].value == 1
    assert found["centres"].value < 0.2
    assert alignment(reader(random.normal(size=(80, 6))), rows)["centres, rotated"].value < 0.2


@pytest.mark.parametrize(
    ("test", "header", "row"),
    [
        ("residuals", "figurative,literal", "w0 w1 w{0},w0 w1 w9"),
        ("overlap", "sentence,better,worse", "w0 w{0},w0 w8,w0 w9"),
        ("languages", "english,german", "w{0},w{0}"),
        ("score", "sentence_a,sentence_b,score", "w0 w{0},w1,{0}"),
    ],
)
def test_commands(run, toy, test, header, row):
    (toy / "t.csv").write_text("\n".join([header, *map(row.format, range(2, 8))]))
    arguments = ["evaluate", test, toy / "t.csv", "--lexicon", toy / "words.csv"]
    found = run(*arguments, "--json").json
    assert found["rows"] == 6
    assert all(e["low"] <= e["value"] <= e["high"] for e in found["estimates"])
    assert "95% interval" in run(*arguments).stdout
