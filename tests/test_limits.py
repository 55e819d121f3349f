"""Limits that the manual states, each tried just past it. The others are tested beside their packages."""

import os

import numpy as np
import pytest

import formal
from formal import InputError
from formal.fields import evaluation, model
from formal.fields.complexes import complete
from formal.fields.datasets import read_examples
from formal.fields.lexicon import read_lexicon
from formal.fields.residuals import check_runs
from formal.language.reader import read_path
from formal.similarity import SimilarityField

SPEC = "version: 1\nsizes: {n: 3, d: 4}\ntokens: n\ninputs: {x: n d}\n"


@pytest.fixture
def write(tmp_path):
    def write(name, text, size=None):
        """A file that is made longer by a hole, which takes no room."""
        (tmp_path / name).write_text(text, encoding="utf-8")
        if size:
            os.truncate(tmp_path / name, size)
        return tmp_path / name

    return write


def error_of(read, path):
    """Whether it stops the file or only one claim."""
    try:
        return "".join(str(claim.error) for claim in read(path) if claim.error)
    except InputError as error:
        return str(error)


@pytest.mark.skipif(os.name == "nt", reason="files with holes are written in full")
@pytest.mark.parametrize(
    ("read", "name", "limit", "said"),
    [
        (read_path, "a.claims", 64 * 2**20, "64 MiB"),
        (formal.check, "a.yaml", 16 * 2**20, "16 MiB"),
        (formal.rank, "a.csv", 512 * 2**20, "512 MiB"),
        (read_lexicon, "a.txt", 8 * 2**30, "8 GiB"),
        (formal.check, "a.onnx", 2 * 2**30, "2 GiB"),
    ],
)
def test_files_that_are_too_large(write, read, name, limit, said):
    if name.endswith(".onnx"):
        pytest.importorskip("onnxscript")
    with pytest.raises(InputError, match=said):
        read(write(name, "sun 1 2\n", limit + 1))


@pytest.mark.parametrize(("depth", "said"), [(99, ""), (100, "more than 100 deep")])
def test_files_that_use_each_other(write, depth, said):
    for k in range(1, depth):
        write(f"f{k}.claims", f'use "f{k + 1}.claims"\n')
    write(f"f{depth}.claims", "def one = 1\n")
    error = error_of(read_path, write("f0.claims", 'use "f1.claims"\nclaim c:\n  show one = 1\n'))
    assert said in error and bool(error) == bool(said)


@pytest.mark.parametrize(("depth", "times", "said"), [(15, 1, ""), (16, 1, "15 deep"), (1, 1001, "1,000 times")])
def test_manuscripts_that_input_each_other(write, depth, times, said):
    for k in range(1, depth):
        write(f"f{k}.tex", f"\\input{{f{k + 1}}}\n")
    write(f"f{depth}.tex", "Some text.\n")
    error = error_of(formal.verify, write("f0.tex", "\\input{f1}\n" * times + "% formal: claim c\n\\[ 1 = 1 \\]\n"))
    assert said in error and bool(error) == bool(said)


def nested_modules(depth):
    inner = [f"m{k}: {{inputs: x, nodes: {{y: {{use: m{k + 1}, with: x}}}}}}" for k in range(1, depth)]
    modules = ", ".join([*inner, f"m{depth}: {{inputs: x, nodes: {{y: {{bias: x}}}}}}"])
    return f"{SPEC}modules: {{{modules}}}\nnodes: {{y: {{use: m1, with: x}}}}"


def test_modules_at_the_limit(write):
    assert formal.check(write("a.yaml", nested_modules(20))).verdict == "coordinated"


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (nested_modules(21), "nested over 20 deep"),
        (SPEC.replace("x: n d", "x: n" + " d" * 12) + "nodes: {y: {bias: x}}", "1 to 12 axes"),
        (SPEC.replace("x: n d", "x: n d" + "*d" * 32) + "nodes: {y: {bias: x}}", "32"),
        (SPEC.replace("d: 4", "d: 10000001") + "nodes: {y: {bias: x}}", "10,000,000"),
    ],
    ids=["modules", "axes", "factors", "size"],
)
def test_specs(write, text, said):
    with pytest.raises(InputError, match=said):
        formal.check(write("a.yaml", text))


def test_runs_of_subsequences():
    check_runs(complete(31, 3))  # 4,991 subsets
    for complex in (complete(32, 3), complete(6, 6)):
        with pytest.raises(InputError, match="order 5 and 5,000"):
            check_runs(complex)


def test_labels(write):
    with pytest.raises(InputError, match="1001 labels"):
        read_examples(write("a.csv", "sentence,label\n" + "".join(f"helios,c{k}\n" for k in range(1001)))).labels()


def test_training(write):
    pytest.importorskip("torch")
    rows = "sentence,score\n" + "".join(f"helios {word},{k}\n" for k, word in enumerate(["zesti", "thalassa"] * 9))
    with pytest.raises(InputError, match="200,000 at most"):
        formal.fit(write("a.csv", rows + "helios " * 107 + ",1\n"), lexicon="summer-day")
    with pytest.raises(InputError, match="over 50,000,000 parameters"):
        formal.fit(write("a.csv", rows), lexicon="summer-day", hidden=10**7)


def test_a_model_that_unpacks_to_too_much(tmp_path, monkeypatch):
    np.savez_compressed(tmp_path / "a.npz", header=np.zeros(2000, np.uint8))
    monkeypatch.setattr(model, "MAX_FILE_BYTES", 1000)
    with pytest.raises(InputError, match="unpacks to more than"):
        model.read_archive(tmp_path / "a.npz")


def test_translations(write, formal_command):
    write("a.csv", "one,two\n" + "helios,zesti\n" * (evaluation.MAX_TRANSLATIONS + 1))
    assert "more than 10,000 rows" in formal_command("evaluate", "languages", "a.csv", "--lexicon", "summer-day").stderr


def test_a_matrix_of_similarities():
    field = SimilarityField.from_embeddings(range(10_001), np.ones((10_001, 2)))
    with pytest.raises(InputError, match="at most 10,000"):
        field.matrix  # noqa: B018
