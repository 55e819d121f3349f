"""Asking a judge about every pair of items (§7.2, §7.3), with a journal so that nothing is asked twice."""

import hashlib
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import combinations, permutations
from os import PathLike
from pathlib import Path
from typing import NamedTuple, Protocol

from formal.runtime.errors import InputError, Place
from formal.runtime.files import read_text
from formal.runtime.tables import csv_text, parse_table, read_table, write_table
from formal.similarity.comparisons import Comparisons
from formal.similarity.names import index_names
from formal.similarity.reading import NAME_COLUMNS, comparisons_in
from formal.similarity.templates import (
    ANSWERS,
    CHOICE,
    CHOICE_TEMPLATES,
    YES_NO,
    YES_NO_TEMPLATES,
    Answers,
    complete,
    fill,
)

MAX_PROMPTS = 1_000_000
JOURNAL_HEADER = "formal probe journal 1"

Scores = tuple[float, float]


class Judge(Protocol):
    name: str

    @property
    def identity(self) -> str:
        """Equal only for judges that give the same answers."""

    def judge(self, prompts: Sequence[str], answers: Answers) -> Iterator[tuple[int, float, float]]:
        """In any order, the index of each prompt and the log-probabilities of its two answers (NaN if unknown)."""


class Answer(NamedTuple):
    left: str
    right: str
    question: str
    template: int  # counted from 1 within each kind of question
    probability: float | None  # of "A" or "yes", given that one of the two answers comes
    answer_mass: float | None  # the probability that one of the two answers comes


@dataclass(frozen=True)
class Probe:
    model: str
    category: str
    answers: tuple[Answer, ...]
    asked: int  # the other answers came from the journal

    @property
    def answer_mass(self) -> float:
        """The mean probability of "A" or "B" at all. Near 0, the model was not answering the question."""
        masses = [answer.answer_mass or 0.0 for answer in self.answers if answer.question == CHOICE]
        return sum(masses) / len(masses)

    def rows(self) -> list[tuple[object, ...]]:
        return [(*Answer._fields, "category", "model"), *((*row, self.category, self.model) for row in self.answers)]

    def comparisons(self) -> Comparisons:
        """What `rank` reads from this probe's file."""
        return comparisons_in(parse_table(csv_text(self.rows()), "probe"))


def probe(
    category: str,
    items: Sequence[str],
    model: str | Judge,
    *,
    output: str | PathLike[str] | None = None,
    templates: Sequence[str] = CHOICE_TEMPLATES,
    yes_no_templates: Sequence[str] = YES_NO_TEMPLATES,
    both_orders: bool = True,
    progress: Callable[[int, int], object] = lambda done, total: None,
) -> Probe:
    """Asks `model` (a hub name, a folder or a judge) which of each two `items` is the more typical of `category`.

    With `output`, the answers are written there for `rank`, and each is added to `OUTPUT.journal` as it arrives.
    `both_orders=False` is the paper's design, in which a liking for "A" looks like knowledge of the items.
    """
    if isinstance(items, str) or len(items) < 2:
        raise InputError("a probe needs at least two items", "List the items to compare.")
    if not category.strip():
        raise InputError("the category is empty", "Name what the items are examples of.")
    if isinstance(templates, str) or isinstance(yes_no_templates, str) or not templates:
        raise InputError("a probe needs a list of templates", "Give at least one A/B template, in a list.")
    index_names(items)
    wordings = {
        CHOICE: [complete(template, CHOICE) for template in templates],
        YES_NO: [complete(template, YES_NO) for template in yes_no_templates],
    }
    total = math.comb(len(items), 2) * ((1 + both_orders) * len(templates) + 2 * len(yes_no_templates))
    if total > MAX_PROMPTS:
        raise InputError(f"that makes {total:,} prompts, over {MAX_PROMPTS:,}", "Use fewer items or templates.")
    if output is not None and Path(output).is_dir():
        raise InputError("the output is a folder", "Name a file.", Place(str(output)))
    if isinstance(model, str):
        from formal.similarity.language_model import LanguageModel

        model = LanguageModel(model)

    answers: list[Answer] = []
    asked, identity = 0, model.identity
    with _journal(None if output is None else Path(f"{Path(output)}.journal")) as (known, record):
        for question, texts in wordings.items():
            pairs = list((permutations if both_orders or question == YES_NO else combinations)(items, 2))
            for number, template in enumerate(texts, 1):
                prompts = [fill(template, category, *pair) for pair in pairs]
                keys = [hashlib.sha256(repr((identity, question, text)).encode()).hexdigest()[:32] for text in prompts]
                new = [index for index, key in enumerate(keys) if key not in known]
                done = len(answers) + len(keys) - len(new)
                progress(done, total)
                replies = model.judge([prompts[index] for index in new], ANSWERS[question])
                for count, (index, first, second) in enumerate(replies, 1):
                    record(keys[new[index]], (first, second))
                    progress(done + count, total)
                asked += len(new)
                answers += [
                    Answer(*pair, question, number, *normalised(*known[key]))
                    for pair, key in zip(pairs, keys, strict=True)
                ]
    result = Probe(model.name, category, tuple(answers), asked)
    if output is not None:
        write_table(Path(output), result.rows())
    return result


def normalised(first: float, second: float) -> tuple[float | None, float | None]:
    """The probability of the first answer among the two, and of either. The shift by the maximum avoids 0/0."""
    top = max(first, second)
    if not math.isfinite(top) or math.isnan(second):
        return None, None
    a, b = math.exp(first - top), math.exp(second - top)
    return a / (a + b), math.exp(top) * (a + b)


@contextmanager
def _journal(path: Path | None) -> Iterator[tuple[dict[str, Scores], Callable[[str, Scores], None]]]:
    """The scores so far by the hash of judge and prompt, and a function that adds one."""
    known: dict[str, Scores] = {}
    if path is None:
        yield known, known.__setitem__
        return
    text = read_text(path, 2**30) if path.exists() else ""
    if text and not text.startswith(JOURNAL_HEADER + "\n"):
        raise InputError("this is no journal that this version reads", "Move it away.", Place(str(path), 1))
    for line in text.split("\n")[1:]:
        match line.split():
            case [key, first, second, "."]:  # the full stop shows that the line was not cut short
                try:
                    known[key] = float(first), float(second)
                except ValueError:
                    continue

    def record(key: str, scores: Scores) -> None:
        known[key] = scores
        file.write(f"{key} {scores[0]} {scores[1]} .\n")

    try:
        with path.open("a", encoding="utf-8", buffering=1) as file:
            file.write(JOURNAL_HEADER + "\n" if not text else "" if text.endswith("\n") else "\n")
            yield known, record
    except OSError as error:
        remedy = "Check that its folder exists and can be written to."
        raise InputError(f"cannot write it: {error.strerror or error}", remedy, Place(str(path))) from None


def read_items(path: Path) -> list[str]:
    """The names in a text file with one a line, or in a `.csv` or `.tsv` table under `name` or `item`."""
    if path.suffix.lower() in (".csv", ".tsv"):
        table = read_table(path, (*NAME_COLUMNS, "share"))
        names, lines = table.strings(table.require(*NAME_COLUMNS)), table.lines.tolist()
        if names and names[-1].casefold() in ("total", "grand total", "sum"):
            raise InputError(f"`{names[-1]}` looks like a total, not an item", "Remove the row.", table.place(-1))
    else:
        numbered = [(line.strip(), n) for n, line in enumerate(read_text(path).split("\n"), 1) if line.strip()]
        names, lines = [name for name, _ in numbered], [number for _, number in numbered]
    index_names(names, lambda position: Place(str(path), lines[position]))
    return names
