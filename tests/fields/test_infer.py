import io
import pickle
import tracemalloc
from itertools import chain

import numpy as np
import pytest
from numpy.testing import assert_allclose

import formal
from formal import InputError
from formal.fields import inference
from formal.fields.lexicon import read_lexicon, summer_day
from formal.fields.streaming import ChunkReader, chunks, stream
from formal.runtime.extras import install_line

TRIPLE = "helios thalassa zesti"
VECTORS = "helios 0.95 0.70 0.90\nthalassa 0.85 0.95 0.45\nzesti 0.90 0.45 0.98\n"


def written(tmp_path, text, name="words.csv"):
    (tmp_path / name).write_bytes(text.encode())
    return tmp_path / name


def test_the_summer_day(run, examples):
    [sentence] = run("infer", TRIPLE, "--lexicon", examples / "summer-day.csv", "--json").json["sentences"]
    assert run("infer", *TRIPLE.split(), "--json").json["sentences"] == [sentence]
    triple = sentence["interactions"][-1]
    assert (round(triple["tension"], 6), round(triple["compatibility"], 6)) == (0.293267, 0.863611)
    assert sentence["complex"] == {"rule": "complete", "order": 3, "subsets": 7, "density": 1}
    assert sentence["log_spectrum"][0] == pytest.approx(np.log(3 * np.pi**1.5) / 2)
    shown = run("infer", TRIPLE, "--diagnostics", "--rerun").stdout
    assert all(text in shown for text in ("0.293267", "0.863611", "converged", "density 1", "entropy", "rerun l2"))


def test_orders_beyond_the_length_are_null(run):
    [sentence] = run("infer", "Helios!", "--diagnostics", "--norm", "kernel", "--rerun", "--json").json["sentences"]
    assert (sentence["tokens"], sentence["log_spectrum"][1:], sentence["interactions"]) == (["Helios"], [None] * 2, [])


def test_the_top_interactions_are_those_of_the_whole_list(toy):
    text = " ".join(f"w{i}" for i in range(9))
    some, every = (formal.infer(text, lexicon=toy / "words.csv", top=top) for top in (2, 0))
    assert len(every.interactions) == 36 + 84 == len(some.interactions) + some.to_json()["interactions_omitted"]
    triples = sorted(every.interactions[36:], key=lambda one: one.tension)
    assert {one.tokens for one in some.interactions[4:]} == {one.tokens for one in triples[:2] + triples[-2:]}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("glove.txt", VECTORS),
        ("glove.txt", "\ufeff" + VECTORS.replace("\n", " \r\n\r\n").replace(" 0", "\t0")),
        ("glove.txt", VECTORS + ". . . 1 2 3\n"),
        ("word2vec.vec", "3 3\n" + VECTORS),
        ("words.csv", "Summer\n\nWord;x;y;z\n" + VECTORS.replace(" ", ";").replace(".", ",")),
        ("words.csv", "word,x,y,z,gloss\n" + VECTORS.replace(" ", ",").replace("\n", ",a note\n")),
        ("words.txt", "word\t1\t2\t3\n" + VECTORS.replace(" ", "\t")),
    ],
)
def test_lexicon_formats(tmp_path, name, text):
    assert_allclose(read_lexicon(written(tmp_path, text, name)).sentence(TRIPLE).vectors, summer_day().centres)


@pytest.mark.parametrize(
    ("columns", "cells", "precision"),
    [
        ("variance", "4", [0.25]),
        ("precision", "4", [4]),
        ("variance_y,variance_x", "4,2", [0.5, 0.25]),
        ("variance_x,variance_y,covariance_x_y", "2,1,1", [[1, -1], [-1, 2]]),
    ],
)
def test_stated_widths(tmp_path, columns, cells, precision):
    path = written(tmp_path, f"word,x,y,amplitude,{columns}\na,0,1,3,{cells}\n")
    fields = formal.infer("a a", lexicon=path).landscape.fields
    assert_allclose(fields.precisions[0, 0], precision)
    assert_allclose(fields.log_amplitudes, np.log(3))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("w.csv", "word,x,y\na,1,2\nb,1\n", ":3: the cell in column `y` is empty"),
        ("w.csv", "word,x,y\na,1,2\nb,1,2,3\nc,1,2\n", ":3: this row has more cells"),
        ("w.csv", "word,x\na,nan\n", ":2: `nan` .* not a finite number"),
        ("w.csv", "word,x\na,1e200\n", ":2: a coordinate"),
        ("w.csv", "word,x\na,1\na,2\n", ":3: `a` is on line 2 too"),
        ("w.csv", "word,x,variance\na,1,-1\n", ":2: the covariance of `a` is not positive definite"),
        ("w.csv", "word,x,y,variance_x,variance_y,covariance_x_y\na,0,0,1,1,2\n", ":2: .* not positive definite"),
        ("w.csv", "word,x,y,variance_x\na,0,0,1\n", "`y` has no width"),
        ("w.csv", "word,x,amplitude\na,1,0\n", ":2: an amplitude"),
        ("w.csv", ",word,x\n0,a,1\n1,b,2\n", "row numbers"),
        ("w.csv", "", "empty"),
        ("w.txt", "a 1 2\nb 1\n", ":2: this line has 1 numbers, not 2"),
        ("w.txt", "a 1 2\nb 1 2 3\n", ":2: this line has 3 numbers, not 2"),
        ("w.txt", "a 1 2\nb 1 inf\n", ":2: `inf` is not a finite number"),
        ("w.txt", "a 1 1e999\n", "finite numbers"),
        ("w.txt", "5 2\na 1 2\n", "promises 5 words"),
    ],
)
def test_bad_lexicons(tmp_path, name, text, message):
    with pytest.raises(InputError, match=message):
        formal.infer("a", lexicon=written(tmp_path, text, name))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([" "], "no words"),
        ([""], "no words"),
        (["helios thalasa", "--lexicon", "summer-day"], "Did you mean `thalassa`?"),
        (["helios " * 300], "limit for memory"),
        (["helios " * 40, "--rerun"], "5,000 subsequences"),
        ([TRIPLE, "--beta", "nan"], "β must be positive"),
        ([TRIPLE, "--variance", "0"], "not positive definite"),
        ([TRIPLE, "--variance", "wide"], "no number"),
        ([TRIPLE, "--order", "0"], "between 1 and 12"),
        ([TRIPLE, "--complex", "complet"], "Did you mean `complete`?"),
        ([TRIPLE, "--temperature", "0"], "temperature"),
        ([TRIPLE, "--model", "./nowhere"], "not a folder"),
        (["--input", "nowhere.txt"], "cannot read it"),
        ([], "SENTENCE or --input"),
    ],
)
def test_bad_requests(run, arguments, message):
    if "--model" in arguments:
        pytest.importorskip("tokenizers")
    assert message in run("infer", *arguments, status=2).stderr


def test_without_the_extra_the_lexicon_is_the_default(run, monkeypatch):
    monkeypatch.setattr(inference, "find_spec", lambda name: None)
    assert install_line("text") in run("infer", "a quiet morning", status=2).stderr


def test_one_bad_line_loses_no_other(run, tmp_path):
    path = tmp_path / "in.txt"
    lines = [b"\xef\xbb\xbfmoon", b"helios zesti", b"", b"hel\xffios", b"zesti " * 50_000, b"zesti " * 300, b"zesti"]
    path.write_bytes(b"\r\n".join(lines))
    result = run("infer", "--input", path, "--lexicon", "summer-day", "--json", status=2)
    assert ([one["line"] for one in result.json["sentences"]], result.json["bad_lines"]) == ([2, 7], 4)
    for message in (":1: `moon`", ":4: this is not UTF-8", ":5: the sentence has more than", ":6: 300 words"):
        assert message in result.stderr
    assert run("infer", "--input", path, "--lexicon", "summer-day", status=2).stdout.count("density 1") == 2
    path.write_text("moon")
    assert run("infer", "--input", path, "--lexicon", "summer-day", "--json", status=2).json["sentences"] == []


def test_workers_give_the_same_document(run, tmp_path):
    path = written(tmp_path, f"{TRIPLE}\nzesti\n" * 150 + "moon\nhelios zesti\n", "in.txt")
    arguments = ["infer", "--input", path, "--lexicon", "summer-day", "--json"]
    assert run(*arguments, "--jobs", 2, status=2).json == run(*arguments, status=2).json


def test_a_cluster_gives_the_same_document(run, tmp_path):
    distributed = pytest.importorskip("distributed")
    arguments = [
        "infer",
        "--input",
        written(tmp_path, f"{TRIPLE}\n" * 300, "in.txt"),
        "--lexicon",
        "summer-day",
        "--json",
    ]
    settings = {"host": "127.0.0.1", "protocol": "tcp", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=1, processes=False, **settings) as cluster:
        assert run(*arguments, "--cluster", cluster.scheduler_address).json == run(*arguments).json


def test_a_line_that_fails_in_a_worker_loses_no_other():
    reader = ChunkReader(inference.interpreter(lexicon="summer-day"), "in", "{1.tokens[1]}".format)
    first, second, third = chain.from_iterable(stream(reader, io.StringIO(f"{TRIPLE}\nzesti\nzesti helios"), jobs=2))
    assert (first.text, second.place.line, third.text) == ("thalassa", 2, "helios")


def test_a_stream_takes_constant_memory():
    reader = ChunkReader(pickle.loads(pickle.dumps(inference.interpreter(lexicon="summer-day"))), "in", lambda *_: "")

    def peak(lines):
        file = io.StringIO(f"{TRIPLE}\n" * lines)
        tracemalloc.start()
        assert sum(len(reader(chunk)) for chunk in chunks(file)) == lines
        highest = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return highest

    assert peak(2048) < 1.3 * peak(512)


@pytest.mark.parametrize(
    ("text", "ending"), [("word,x\n$a$,2\n<b>,-2\n", "svg"), ("word,x,y,z\n$a$,1,0,0\n<b>,0,1,0\n", "png")]
)
def test_plot(run, tmp_path, text, ending):
    pytest.importorskip("matplotlib")
    picture = tmp_path / f"p.{ending}"
    run("infer", "$a$ <b>", "--lexicon", written(tmp_path, text), "--plot", picture)
    assert b"$a$ &lt;b&gt;" in picture.read_bytes() if ending == "svg" else picture.read_bytes().startswith(b"\x89PNG")


@pytest.fixture
def encoder():
    for module in ("onnxruntime", "tokenizers", "huggingface_hub"):
        pytest.importorskip(module)
    return inference.open_source()


def test_real_text(encoder):
    texts = ["The unbundler is a shark.", "Rain", "word " * 600, "", "The small dog is a friend."]
    first, single, long, empty, _ = formal.infer(texts)
    assert (first.tokens, first.status, single.status) == (
        ("The", "unbundler", "is", "a", "shark", "."),
        *["converged"] * 2,
    )
    assert "longer than the 512 word pieces" in str(long)
    assert "no words" in str(empty)
    assert_allclose(formal.infer(texts[0]).state, first.state, atol=1e-5)
    assert np.isfinite(first.log_spectrum).all()
    assert formal.infer(texts[0], variance=1, beta=1).status == "collapsed"


def test_nothing_is_cut_off(encoder):
    assert len(encoder.encode(["word " * 300])[0].tokens) == 300
