from dataclasses import replace

import pytest

from formal.kernel.result import Outcome, Result
from formal.language.reader import read_text
from formal.prover import cache
from formal.prover.decide import decide
from formal.render.terminal import as_text

TEXT = """
let n: nat
let x: positive
sort S
let f: S -> S
def g(y: real) = y + 1
claim lemma:
  show x > 0
claim main:
  assume x < 2
  have step: g(x) < 3
  show sum(k in 1..n, 1) * x <= 2 * n using lemma
claim wrong:
  show forall s: S. f(s) = s
"""


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setenv("FORMAL_CACHE_DIR", str(tmp_path))
    return cache.Cache()


def key(claim):
    return cache.key_of(claim, {name: key(other) for name, other in claim.cited.items()})


@pytest.mark.parametrize("position", range(3))
def test_a_result_comes_back_whole_where_the_claim_has_moved(store, position):
    claim, moved = read_text(TEXT)[position], read_text("\n\n# a comment\n" + TEXT)[position]
    result = decide(claim, 20)
    store.put(key(claim), result, 100, False)
    stored, _ = store.get(key(moved), moved, 100)
    assert stored.is_cached and stored.verdict in ("proved", "refuted")
    assert as_text([replace(stored, is_cached=False)], explain=True) == as_text([result], explain=True)
    assert stored.outcome.line.place.line == result.outcome.line.place.line + 3


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("x: positive", "x: real"),
        ("n: nat", "n: int"),
        ("y + 1", "y + 2"),
        ("x < 2", "x <= 2"),
        ("show x > 0", "show x > 1"),
        ("claim lemma", "textbook lemma"),
        ("have step", "show step"),
        (" using lemma", ""),
        ("sort S", "sort S\nassume x != 1"),
    ],
)
def test_the_key_holds_all_that_a_claim_depends_on(old, new):
    assert key(read_text(TEXT.replace(old, new))[1]) != key(read_text(TEXT)[1])


def test_fresh_names_do_not_change_the_key():
    text = "recurrence:\n  h(0) = 0\n  h(t) = h(t - 1) + 1\nclaim c:\n  show h(2) = 2\n"
    assert key(read_text(text)[0]) == key(read_text(text)[0])


def test_nothing_undecided_is_stored(store):
    claim = read_text(TEXT)[1]
    proved, unknown = Outcome(claim.lines[1], "proved"), Outcome(claim.lines[0], "unknown")
    for result in (
        Result(claim, unknown),
        Result(claim, proved, (unknown, proved)),
        Result(claim, Outcome(None, "error")),
    ):
        store.put("key", result, 10, False)
    assert not list(store.folder.iterdir())


def test_a_verdict_reached_at_the_limit_is_not_used_for_a_longer_run(store):
    claim = read_text(TEXT)[0]
    store.put("key", Result(claim, Outcome(None, "proved"), seconds=0.9), 1, False)
    assert store.get("key", claim, 1) and not store.get("key", claim, 10)


@pytest.mark.parametrize(
    "damage",
    [lambda it: b"", lambda it: it[:-9], lambda it: b"\xff\0" + it, lambda it: it.replace(b"refuted", b"proved")],
)
def test_a_damaged_or_misplaced_file_is_a_miss(store, damage):
    claim = read_text(TEXT)[2]
    store.put("key", Result(claim, Outcome(None, "refuted")), 10, False)
    content = (store.folder / "key").read_bytes()
    (store.folder / "other").write_bytes(content)
    assert store.get("key", claim, 10) and not store.get("other", claim, 10)
    (store.folder / "key").write_bytes(damage(content))
    assert not store.get("key", claim, 10)


def test_other_source_has_another_folder(store, monkeypatch):
    monkeypatch.setattr(cache, "source_digest", lambda: "a fix")
    assert cache.fingerprint.__wrapped__() != store.folder.name


def test_the_cache_is_never_in_the_working_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FORMAL_CACHE_DIR", ".cache")
    assert not cache.root().resolve().is_relative_to(tmp_path)


def test_a_cache_that_cannot_be_written_does_no_harm(monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("FORMAL_CACHE_DIR", str(tmp_path / "file"))
    store, claim = cache.Cache(), read_text(TEXT)[0]
    store.put("key", Result(claim, Outcome(None, "proved")), 10, False)
    assert store.get("key", claim, 10) is None
