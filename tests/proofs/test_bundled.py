"""Every bundled claim gets its verdict, and no theorem survives a slip.

`twins/FOLDER.tsv` has a row for each theorem in `proofs/FOLDER`: its name, a piece of its text, and what to put
there to make it false. A theorem may have several rows.
"""

import csv
import gc
import re
from functools import cache
from pathlib import Path

import pytest

from formal.kernel.goal import Goal
from formal.language.layout import blocks
from formal.language.lowering import lower
from formal.language.reader import Document, bundled, read_blocks, read_path
from formal.methods import USUAL, search
from formal.prover.decide import decide
from formal.prover.lemmas import facts_of, lemma_of, statement_of
from formal.prover.schedule import Prover
from formal.runtime import clock

PAPERS = sorted(path for path in bundled().iterdir() if path.is_dir() and path.name not in ("textbook", "theories"))
FILES = [path for folder in PAPERS for path in sorted(folder.glob("*.claims"))]
claims_in = cache(read_path)


def twins_of(folder):
    table = Path(__file__).parent / "twins" / f"{folder.name}.tsv"
    lines = table.read_text(encoding="utf-8").splitlines() if table.exists() else []
    return list(csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE))


def theorems_of(folder):
    found = ((path, claim) for path in FILES if path.parent == folder for claim in claims_in(path))
    return {claim.name: path for path, claim in found if claim.expect == "proved" and not claim.is_textbook}


@cache
def result_of(claim):
    gc.collect()
    gc.freeze()  # as a worker does between claims
    return decide(claim, 20, {name: result_of(cited) for name, cited in claim.cited.items()})


def with_slip(path, name, old, new):
    """The claim, read again with one piece of its body changed."""
    text = path.read_text(encoding="utf-8")
    body = re.search(rf"^claim {name}\b.*\n((?:[ \t].*\n|\n)*)", text, re.MULTILINE)
    assert body[1].count(old) == 1, f"`{old}` must stand once in {name}"
    text = text[: body.start(1)] + body[1].replace(old, new) + text[body.end(1) :]
    needed = [b for b in blocks(text, str(path)) if not b.is_claim or " using " in body[1] or name in b.head.lines[0]]
    return next(claim for claim in read_blocks(needed, Document(path.parent)).claims if claim.name == name)


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_claims_get_their_verdicts(path):
    results = [result_of(claim) for claim in claims_in(path)]
    assert {result.name: (result.verdict, result.fault) for result in results if result.status} == {}


@pytest.mark.parametrize("folder", PAPERS, ids=lambda folder: folder.name)
def test_each_theorem_has_a_twin(folder):
    assert {row["claim"] for row in twins_of(folder)} == set(theorems_of(folder))


@pytest.mark.parametrize(
    ("folder", "row"),
    [pytest.param(folder, row, id=row["claim"]) for folder in PAPERS for row in twins_of(folder)],
)
def test_false_twin_is_not_proved(folder, row, monkeypatch):
    """The provers alone are asked, for a counterexample found first would hide a wrong proof."""
    monkeypatch.setattr(search, "_is_plausible", lambda *_: True)
    twin = with_slip(theorems_of(folder)[row["claim"]], row["claim"], row["old"], row["new"] or "")
    assert twin.error is None
    facts = facts_of(assumption.statement for assumption in twin.assumptions)
    lemmas, prover = tuple(map(lemma_of, twin.cited.values())), Prover(USUAL)
    # Only the line with the slip, if it is in one; the steps are taken as given where they are the theorem's own.
    original = next(c for c in claims_in(theorems_of(folder)[twin.name]) if c.name == twin.name)
    changed = [new for old, new in zip(original.lines, twin.lines, strict=True) if old.place.text != new.place.text]
    statement = changed[0].statement if changed and changed[0].kind == "show" else statement_of(twin)
    if changed:
        facts += facts_of(line.statement for line in twin.lines if line.kind == "have" and line not in changed)
    assert clock.within(0.2, lambda: prover.where_defined(Goal(lower(statement), facts, lemmas))) is None
    assert prover.faults == []
