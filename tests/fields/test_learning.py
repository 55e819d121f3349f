import json
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import formal
from formal import InputError
from formal.fields.complexes import complete
from formal.fields.model import Fitted, energy_features, read_archive, write_archive
from formal.fields.network import Architecture, initial_parameters, learned_energy

torch = pytest.importorskip("torch")

from formal.fields.layers import FieldLayer  # noqa: E402

QUICK = {"epochs": 3, "batch": 32, "learning_rate": 0.05, "hidden": 3}


@pytest.fixture(autouse=True)
def one_thread():
    torch.set_num_threads(1)


def shaken(kind):
    architecture, random = Architecture(4, 3, hidden=2, covariance=kind, variance=3.0), np.random.default_rng(0)
    start = initial_parameters(architecture, np.eye(4, 3))
    return architecture, {name: value + random.normal(size=value.shape) / 4 for name, value in start.items()}


def test_training_starts_at_the_untrained_model():
    architecture, z = Architecture(4, 4, variance=3.0), np.random.default_rng(0).normal(size=(2, 5, 4))
    energy = learned_energy(initial_parameters(architecture, np.eye(4)), architecture, z, complete(5, 3))
    for found, expected in zip((*energy.fields, energy.coefficients), (-np.log(5), z, 1 / 3, 1), strict=True):
        assert_allclose(found, expected)


def test_numpy_and_torch_agree_and_word_order_matters(kind):
    (architecture, theta), z = shaken(kind), np.random.default_rng(1).normal(size=(2, 4, 4))
    z[1] = z[0, ::-1]
    expected = energy_features(learned_energy(theta, architecture, z, complete(4, 3)))
    assert np.abs(expected[0] - expected[1]).max() > 1e-3
    for steps in (0, 200):
        found = FieldLayer(architecture, theta, steps)(torch.tensor(z)).features.detach()
        assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize("steps", [0, 4])
def test_gradients_through_the_minimiser(kind, steps):
    layer = FieldLayer(*shaken(kind), steps).double()
    torch.manual_seed(0)
    z, probe = torch.randn(2, 4, 4, dtype=torch.double, requires_grad=True), torch.randn(7, dtype=torch.double)
    mask = torch.tensor([[1, 1, 1, 1], [1, 1, 0, 0]])

    def loss():
        output = layer(z, mask)
        # With the implicit minimiser, Ω_stab is differentiated at a fixed state.
        return (output.features @ probe).sum() + output.loss(1, 1, 1 if steps else 0)

    loss().backward()
    assert not z.grad[1, 2:].any()
    for name, value in [("z", z), *layer.theta.items()]:
        if "head" not in name:
            direction = torch.randn_like(value) * 1e-4
            with torch.no_grad():
                value += direction
                above = loss()
                value -= 2 * direction
                below = loss()
                value += direction
            assert float((value.grad * direction).sum()) == pytest.approx(
                float(above - below) / 2, rel=2e-3, abs=2e-8
            ), name


@pytest.mark.parametrize("which", range(3))
def test_each_regulariser_can_be_lowered(which):
    layer, z = FieldLayer(*shaken("diagonal")), torch.randn(4, 4, 4, generator=torch.Generator().manual_seed(0))
    optimiser, before = torch.optim.Adam(layer.parameters(), 0.03), layer(z).penalties[which].item()
    for _ in range(15):
        optimiser.zero_grad()
        layer(z).penalties[which].backward()
        optimiser.step()
    assert 0 <= layer(z).penalties[which].item() < 0.7 * before


def test_one_budget_for_all_orders():
    full = Architecture(384, 128, sentences=2)
    for other in (replace(full, order=1), replace(full, order=2), replace(full, plain=True)):
        assert other.matched(full.size).size == pytest.approx(full.size, rel=0.01)


@pytest.mark.parametrize("task", ["similarity", "classification"])
def test_fit_score_and_explain(run, toy, task):
    options = [f"--{name.replace('_', '-')}={value}" for name, value in (QUICK | {"epochs": 5}).items()]
    run("fit", toy / "train.csv", "-o", toy / "m.npz", "--lexicon", toy / "words.csv", "--task", task, *options)
    model, baseline, gain = run("evaluate", "score", toy / "test.csv", "--fitted", toy / "m.npz", "--json").json[
        "estimates"
    ]
    assert model["value"] > 0.75 > baseline["value"]
    assert 0 < gain["low"] < gain["value"] < gain["high"]
    asked = ["infer", "w1 w2 w3", "--fitted", toy / "m.npz", "--against", "w4 w5"]
    decision = run(*asked, "--json").json["decision"]
    assert decision["by_order"][-1] == pytest.approx(decision["value"])
    assert len(decision["contributions"]) == 7 + 3
    assert (decision["label"] in ("up", "down")) == (task == "classification")
    assert "largest contributions" in run(*asked).stdout
    assert "--against" in run(*asked[:4], "--explain", status=2).stderr


def test_a_killed_run_resumes_to_the_same_model(toy):
    def fit(name, report=None, **more):
        return formal.fit(toy / "train.csv", toy / name, lexicon=toy / "words.csv", report=report, **QUICK, **more)

    def kill(epoch):
        if epoch.number == 2:
            raise KeyboardInterrupt

    whole, epochs = fit("whole.npz"), []
    with pytest.raises(KeyboardInterrupt):
        fit("broken.npz", kill)
    with pytest.raises(InputError, match="other data or settings"):
        fit("broken.npz", seed=1)
    fit("broken.npz", epochs.append)
    assert [epoch.number for epoch in epochs] == [3]
    assert not (toy / "broken.npz.checkpoint").exists()
    resumed = Fitted.load(toy / "broken.npz")
    assert resumed.record == json.loads(json.dumps(whole.record))
    assert all(np.array_equal(value, resumed.parameters[name]) for name, value in whole.parameters.items())


def test_order_ablation(run, toy):
    options = ["--lexicon", toy / "words.csv", "--epochs", 1, "--complex", "window:2", "--json"]
    found = run("evaluate", "orders", toy / "train.csv", toy / "test.csv", *options).json
    assert [e["name"] for e in found["estimates"][:5]] == [
        "order 1",
        "order 2",
        "order 3",
        "plain head",
        "mean pooling",
    ]
    sizes = [int(note.split()[2].replace(",", "")) for note in found["notes"]]
    assert max(sizes) < 1.05 * min(sizes)


def test_single_sentences_with_full_covariances_and_nearest_neighbours(toy):
    rows = [line.split(",") for line in (toy / "train.csv").read_text().splitlines()[1:30]]
    (toy / "one.csv").write_text("\n".join(["text,label", *(f"{a},{label}" for a, _, _, label in rows)]))
    model = formal.fit(
        toy / "one.csv", lexicon=toy / "words.csv", epochs=1, covariance="full", complex="top:1", steps=3
    )
    result = formal.infer("w1 w2 w3 w4", fitted=model, rerun=True)
    assert (model.labels, result.status, result.landscape.complex.rule) == (("down", "up"), "converged", "top:1")
    assert result.landscape.fields.precisions.shape == (1, 4, 5, 5)


def test_bad_model_files(tmp_path):
    path = tmp_path / "m.npz"
    Fitted(*shaken("diagonal"), {"lexicon": "summer-day"}).save(path)
    header, arrays = read_archive(path)
    with pytest.raises(InputError, match="vectors of 4 numbers, not 3"):
        formal.infer("helios", fitted=path)
    for change, message in (
        (lambda: path.write_bytes(path.read_bytes()[:300]), "damaged"),
        (lambda: write_archive(path, header | {"version": 2}, arrays), "format version 2"),
        (lambda: write_archive(path, header, arrays | {"W_c": np.zeros(2)}), "damaged"),
        (lambda: write_archive(path, header, arrays | {"W_c": np.array([{}])}), "damaged"),
        (path.unlink, "cannot read"),
    ):
        change()
        with pytest.raises(InputError, match=message):
            Fitted.load(path)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [("score,label", "x,y", "no column `score` or `label`"), ("w3 ", "w33 ", r"train.csv:\d+: `w33` is not in")],
)
def test_bad_tables(toy, old, new, message):
    (toy / "train.csv").write_text((toy / "train.csv").read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        formal.fit(toy / "train.csv", lexicon=toy / "words.csv")
    with pytest.raises(InputError, match="would replace an input"):
        formal.fit(toy / "train.csv", toy / "train.csv")
