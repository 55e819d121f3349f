"""Tables of sentences, with or without a score or a label for each row."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from formal.fields.arrays import Array
from formal.fields.complexes import Rule
from formal.fields.encoders import Sentence, Source
from formal.runtime.errors import InputError, Place, did_you_mean
from formal.runtime.tables import read_table

FIRST = ("sentence_a", "sentence1", "sentence_1", "text_a", "premise", "sentence", "text")
SECOND = ("sentence_b", "sentence2", "sentence_2", "text_b", "hypothesis")
SCORE = ("score", "relatedness_score", "similarity", "relatedness")
LABEL = ("label", "entailment_judgment", "gold_label", "class")
TASKS = ("similarity", "classification")
MAX_LABELS = 1_000


@dataclass(frozen=True, eq=False)
class Examples:
    """Rows of one sentence or more. The targets are numbers for similarity and texts for classification."""

    rows: Sequence[Sequence[str]]
    targets: Sequence[float] | Sequence[str] = ()
    places: Sequence[Place] = ()

    def __post_init__(self) -> None:
        if not len(self.rows):
            raise InputError("there are no examples", "Give at least one row.")
        if any(isinstance(row, str) or len(row) != len(self.rows[0]) for row in self.rows):
            raise InputError("each row must be a tuple of equally many sentences", 'Write [("one", "two"), …].')
        if len(self.targets) not in (0, len(self.rows)):
            raise InputError(f"there are {len(self.rows)} rows but {len(self.targets)} targets", "Give one for each.")

    @property
    def labelled(self) -> bool:
        return bool(len(self.targets)) and isinstance(self.targets[0], str)

    @property
    def task(self) -> str:
        return "classification" if self.labelled else "similarity"

    def place(self, row: int) -> Place | None:
        return self.places[row] if self.places else None

    def take(self, rows: Sequence[int]) -> "Examples":
        parts = ([part[row] for row in rows] if len(part) else [] for part in (self.rows, self.targets, self.places))
        return Examples(*parts)  # type: ignore[arg-type]

    def encode(self, source: Source, selection: Rule) -> tuple[list[Sentence], Array]:
        """Each distinct sentence once, and for each row the positions of its sentences among them."""
        positions: dict[str, int] = {}
        index = np.array([[positions.setdefault(text, len(positions)) for text in row] for row in self.rows])
        sentences = []
        for position, result in enumerate(source.encode(list(positions))):
            try:
                if isinstance(result, InputError):
                    raise result
                selection(result.tokens, result.vectors)
            except InputError as error:
                raise error.at(self.place(int((index == position).any(axis=1).argmax()))) from None
            sentences.append(result)
        return sentences, index

    def values(self, labels: Sequence[str] = ()) -> Array:
        """The scores, or the position of each row's label among `labels`."""
        if bool(labels) != self.labelled or not len(self.targets):
            raise InputError(f"the examples need {'labels' if labels else 'scores'}", "Check --task and --target.")
        if not labels:
            scores = np.array(self.targets, dtype=float)
            if not (np.abs(scores) < 1e100).all():
                raise InputError("a score is not a finite number", "Correct it.")
            return scores
        known = {label.casefold(): position for position, label in enumerate(labels)}
        for row, label in enumerate(map(str, self.targets)):
            if label.casefold() not in known:
                remedy = did_you_mean(label, labels) or f"The model knows {', '.join(labels[:10])}."
                raise InputError(f"the label `{label}` did not occur in training", remedy, self.place(row))
        return np.array([known[str(label).casefold()] for label in self.targets])

    def labels(self) -> tuple[str, ...]:
        """The distinct labels, without regard to case."""
        if not self.labelled:
            return ()
        labels = tuple(sorted({str(label).casefold(): str(label) for label in reversed(self.targets)}.values()))
        if not 2 <= len(labels) <= MAX_LABELS:
            raise InputError(f"there are {len(labels)} labels, not 2 to {MAX_LABELS}", "Check --target.")
        return labels


def read_examples(path: str | Path, task: str | None = None, target: str | None = None) -> Examples:
    """A table of `sentence`, or `sentence_a` and `sentence_b`, with a `score` or a `label`.

    Without `task`, a table with a score is for similarity. `target` names another column to learn.
    """
    if task not in (None, *TASKS):
        raise InputError(f"there is no task `{task}`", f"Choose {' or '.join(TASKS)}.")
    table = read_table(Path(path), (*FIRST, *SECOND, *SCORE, *LABEL, *([target] if target else [])))
    columns = [column for column in (table.require(*FIRST), table.find(*SECOND)) if column is not None]
    if task is None:
        named = table.require(target) if target else table.find(*SCORE)
        task = "classification" if named == table.find(*LABEL) is not None or named is None else "similarity"
        if named is None and table.find(*LABEL) is None:
            raise InputError("there is no column `score` or `label`", "Name yours with --target.", table.place())
    column = table.require(*([target] if target else SCORE + LABEL if task == "similarity" else LABEL))
    if not len(table):
        raise InputError("the table has no rows", "Add examples below the header.", table.place())
    targets = table.numbers(column).tolist() if task == "similarity" else table.strings(column)
    if "" in targets:
        raise InputError("this row has no label", "Label it or remove it.", table.place(targets.index("")))
    places = [table.place(row) for row in range(len(table))]
    return Examples(list(zip(*map(table.strings, columns), strict=True)), targets, places)


def read_columns(path: str | Path, names: Sequence[str] | None = None) -> Examples:
    """The named columns of a table, or the two that it has."""
    table = read_table(Path(path), names or ())
    if not names and len(table.header) != 2:
        raise InputError(f"there are {len(table.header)} columns, not 2", "Choose two with --columns.", table.place())
    if not len(table):
        raise InputError("the table has no rows", "Add examples below the header.", table.place())
    columns = [table.require(name) for name in names] if names else [0, 1]
    rows = list(zip(*map(table.strings, columns), strict=True))
    return Examples(rows, (), [table.place(row) for row in range(len(table))])
