import json
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from formal.cli import main
from formal.fields.gaussians import gaussian_fields


@pytest.fixture(params=["isotropic", "diagonal", "full"])
def kind(request):
    return request.param


@pytest.fixture
def random_fields(kind):
    def make(seed, m=4, n=3, spread=1.0):
        random = np.random.default_rng(seed)
        roots = random.normal(size=(m, n, n))
        covariances = {
            "isotropic": random.uniform(0.5, 2, m),
            "diagonal": random.uniform(0.5, 2, (m, n)),
            "full": roots @ roots.mT / n + np.eye(n) / 2,
        }
        return gaussian_fields(spread * random.normal(size=(m, n)), covariances[kind], random.uniform(0.5, 1.5, m))

    return make


@pytest.fixture
def examples():
    return Path(__file__).parents[2] / "examples" / "fields"


@pytest.fixture
def run():
    def invoke(*arguments, status=0):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        result.json = json.loads(result.stdout) if "--json" in arguments and result.stdout else None
        return result

    return invoke


@pytest.fixture
def toy(tmp_path):
    """A lexicon of 12 words, and tables whose targets depend on its first two coordinates only."""
    random = np.random.default_rng(0)
    vectors = random.normal(size=(12, 5)) * [1, 1, 2, 2, 2]
    words = [f"w{i}" for i in range(12)]
    lines = [",".join([word, *map(str, vector)]) for word, vector in zip(words, vectors, strict=True)]
    (tmp_path / "words.csv").write_text("\n".join(["word,a,b,c,d,e", *lines]))
    for name, count in (("train", 160), ("test", 60)):
        rows = ["sentence_a,sentence_b,score,label"]
        for pair in random.integers(12, size=(count, 2, 3)):
            a, b = vectors[pair].mean(axis=1)[:, :2]
            texts = [" ".join(words[i] for i in sentence) for sentence in pair]
            cosine = a @ b / np.linalg.norm(a) / np.linalg.norm(b)
            rows.append(",".join([*texts, str(cosine), "up" if a[0] > b[0] else "down"]))
        (tmp_path / f"{name}.csv").write_text("\n".join(rows))
    return tmp_path
