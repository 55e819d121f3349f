"""Words and their fields from a file: a CSV table, or vectors in the text formats of word2vec and GloVe."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement, islice
from pathlib import Path

import numpy as np

from formal.fields.arrays import Array
from formal.fields.encoders import MAX_CHARACTERS, NOT_TEXT, Sentence, empty_sentence, not_text, spread
from formal.fields.gaussians import check_amplitudes, check_centres, inverse
from formal.runtime.errors import InputError, Place, did_you_mean
from formal.runtime.extras import install_line
from formal.runtime.files import reading
from formal.runtime.tables import Table, heading, read_table

SUMMER_DAY = "summer-day"
MAX_VECTOR_BYTES = 8 * 2**30
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?|[+-]?(nan|inf)", re.IGNORECASE)
_WIDTH = re.compile(r"(precision|variance|covariance)(_.+)?")


@dataclass(frozen=True, eq=False)
class Lexicon:
    """`rows` gives each word its row. A centre is an array, or the line of a vector file, read when it is needed."""

    name: str
    rows: Mapping[str, int]
    centres: Sequence[str] | Array
    amplitudes: Array = None
    precisions: Array = None

    @property
    def origin(self) -> dict[str, str]:
        return {"lexicon": str(Path(self.name).resolve()) if Path(self.name).is_file() else self.name}

    @cached_property
    def variance(self) -> float:
        return spread([self._vectors(range(min(len(self.centres), 2_000)))]) or 1.0

    @cached_property
    def _folded(self) -> dict[str, int]:
        return {_fold(word): row for word, row in reversed(list(self.rows.items()))}

    def _find(self, word: str) -> int | None:
        return self.rows[word] if word in self.rows else self._folded.get(_fold(word))

    def _vectors(self, rows: Sequence[int]) -> Array:
        if isinstance(self.centres, np.ndarray):
            return self.centres[list(rows)]
        try:
            vectors = np.array([self.centres[row].split() for row in rows], dtype=float)
            check_centres(vectors)
        except ValueError:
            raise InputError(f"a word's vector in {self.name} is not made of finite numbers", "Correct it.") from None
        return vectors

    def sentence(self, text: str) -> Sentence:
        """Words are parted by spaces. Case and punctuation around a word count only if the lexicon has them."""
        if NOT_TEXT.search(text):
            raise not_text()
        if len(text) > MAX_CHARACTERS:
            raise InputError(f"the sentence has more than {MAX_CHARACTERS:,} characters", "Split it.")
        tokens, rows = [], []
        for word in text.split():
            if (row := self._find(word)) is None:
                if not (word := word.strip("".join(c for c in set(word) if unicodedata.category(c)[0] == "P"))):
                    continue
                if (row := self._find(word)) is None:
                    raise InputError(f"`{word[:60]}` is not in the lexicon {self.name}", self._advice(word))
            tokens.append(word)
            rows.append(row)
        if not rows:
            raise empty_sentence()
        stated = (None if part is None else part[rows] for part in (self.amplitudes, self.precisions))
        return Sentence(tuple(tokens), self._vectors(rows), *stated)

    def _advice(self, word: str) -> str:
        if near := did_you_mean(word[:60].lower(), islice(self.rows, 20_000)):  # vector files list common words first
            return near
        if self.name == SUMMER_DAY:
            return (
                "It has helios, thalassa and zesti. Give --lexicon FILE, or for any text use an encoder, "
                f"which comes with the extra `text`: {install_line('text')}"
            )
        return "Add it to the lexicon, or leave it out."

    def encode(self, texts: Sequence[str]) -> list[Sentence | InputError]:
        results: list[Sentence | InputError] = []
        for text in texts:
            try:
                results.append(self.sentence(text))
            except InputError as error:
                results.append(error)
        return results


def _fold(word: str) -> str:
    return unicodedata.normalize("NFC", word).casefold()


def summer_day() -> Lexicon:
    """The paper's sun, sea and heat, (20) to (22)."""
    centres = np.array([[0.95, 0.70, 0.90], [0.85, 0.95, 0.45], [0.90, 0.45, 0.98]])
    return Lexicon(SUMMER_DAY, {"helios": 0, "thalassa": 1, "zesti": 2}, centres)


def read_lexicon(path: str | Path) -> Lexicon:
    """A table with a column `word`; else a file whose lines are a word and its numbers, parted by spaces."""
    if str(path) == SUMMER_DAY:
        return summer_day()
    path = Path(path)
    with reading(path), path.open(encoding="utf-8-sig") as file:
        first = next((parts for line in iter(lambda: file.readline(2**20), "") if (parts := line.split())), [])
    vectors = len(first) > 1 and _NUMBER.fullmatch(first[-1]) and _NUMBER.fullmatch(first[1])
    return _read_vectors(path) if vectors and path.suffix.lower() not in (".csv", ".tsv") else _read_table(path)


def _read_vectors(path: Path) -> Lexicon:
    """Checks each line's length and characters, which is ten times quicker than reading numbers that go unused."""
    rows: dict[str, int] = {}
    centres: list[str] = []
    n, promised = 0, None
    with reading(path), path.open(encoding="utf-8-sig") as file:
        if path.stat().st_size > MAX_VECTOR_BYTES:
            raise InputError("the file is larger than 8 GiB", "Keep the words that you need.", Place(str(path)))
        for number, raw in enumerate(file, 1):
            line = raw.replace("\t", " ").strip(" \n")
            if not line:
                continue
            line = re.sub(" +", " ", line) if "  " in line else line
            if not n and (counts := re.fullmatch(r"(\d{1,9}) (\d{1,6})", line)):
                promised, n = int(counts[1]), int(counts[2])
                continue
            n = n or line.count(" ")
            try:
                word, numbers = _vector_line(line, n)
                if rows.setdefault(word, len(centres)) == len(centres):
                    centres.append(numbers)
                elif numbers != centres[rows[word]]:
                    raise InputError(f"`{word}` has a second, different vector", "Keep one of the two.")
            except InputError as error:
                raise error.at(Place(str(path), number)) from None
    if not centres or (promised or 0) > len(centres):
        cause = f"the first line promises {promised} words, and the file has {len(centres)}"
        raise InputError(cause, "Download it again, or correct that line.", Place(str(path), 1))
    return Lexicon(str(path), rows, centres)


def _vector_line(line: str, n: int) -> tuple[str, str]:
    spaces = line.count(" ")
    *word, numbers = line.split(" ", max(spaces - n, 0) + 1)  # GloVe has a few words with spaces, such as ". . ."
    if spaces < n or (len(word) > 1 and _NUMBER.fullmatch(word[-1])):
        raise InputError(f"this line has {spaces} numbers, not {n}", "Give every word the same number of coordinates.")
    if numbers.encode().translate(None, b"0123456789+-.eE "):
        bad = next(part for part in numbers.split(" ") if part.strip("0123456789+-.eE"))
        raise InputError(f"`{bad[:40]}` is not a finite number", "Write a number there, with a decimal point.")
    return " ".join(word), numbers


def _read_table(path: Path) -> Lexicon:
    table = read_table(path, ("word", "amplitude", "precision", "variance"))
    word, amplitude = table.require("word"), table.find("amplitude")
    names = [heading(text) for text in table.header]
    widths = [column for column, name in enumerate(names) if _WIDTH.fullmatch(name)]
    axes = [column for column in range(len(names)) if column not in {word, amplitude, *widths}]
    axes = [column for column in axes if not _is_prose(table, column)]
    if not axes or not len(table):
        raise InputError(
            "the lexicon has no coordinates", "Add a column for each, and a row for each word.", table.place()
        )
    for column in axes:
        if names[column] in ("", "id", "index", "unnamed:_0"):  # as pandas writes its row numbers
            cause = f"the column `{table.header[column]}` looks like row numbers, not a coordinate"
            raise InputError(cause, "Remove it, or give it a coordinate's name.", table.place())
        table.find(names[column])
    centres = table.numbers(axes)
    amplitudes = None if amplitude is None else table.numbers(amplitude, blank=1)
    kind, stated = _widths(table, [names[column] for column in axes], widths)
    rows: dict[str, int] = {}
    precisions = []
    for row, text in enumerate(table.strings(word)):
        try:
            if not text or rows.setdefault(text, row) != row:
                cause = f"`{text}` is on line {table.place(rows[text]).line} too" if text else "this row has no word"
                raise InputError(cause, "Give each word one row.")
            check_centres(centres[row])
            if amplitudes is not None:
                check_amplitudes(amplitudes[row])
            if kind:
                inverted = inverse(stated[row], f"{kind} of `{text}`")
                precisions.append(stated[row] if kind == "precision" else inverted)
        except InputError as error:
            raise error.at(table.place(row)) from None
    return Lexicon(str(path), rows, centres, amplitudes, np.array(precisions) if kind else None)


def _is_prose(table: Table, column: int) -> bool:
    """A column of glosses or notes: words, and nothing like a number or the mark of a missing one."""
    cells = [table.texts[code] for code in table.distinct(column) if code]
    return bool(cells) and all(
        cell[0].isalpha() and cell.casefold() not in ("nan", "inf", "na", "n/a") for cell in cells
    )


def _widths(table: Table, axes: list[str], columns: list[int]) -> tuple[str, Array]:
    """The kind and the numbers of columns such as `variance`, `precision_x` or `covariance_x_y`."""
    if not columns:
        return "", None
    names = [heading(table.header[column]) for column in columns]
    kinds = {"precision" if name.startswith("precision") else "covariance" for name in names}
    if len(kinds) > 1:
        raise InputError("the lexicon has both precisions and variances", "Keep one of the two.", table.place())
    suffixes, n = [name.partition("_")[2] for name in names], len(axes)
    if suffixes == [""]:
        return kinds.pop(), table.numbers(columns, blank=1)
    entries = {axis: (i, i) for i, axis in enumerate(axes)}
    for i, j in combinations_with_replacement(range(n), 2):
        entries |= {f"{axes[i]}_{axes[j]}": (i, j), f"{axes[j]}_{axes[i]}": (j, i)}
    cells: dict[tuple[int, int], int] = {}
    for suffix, name, column in zip(suffixes, names, columns, strict=True):
        if suffix not in entries or cells.setdefault(entries[suffix], column) != column:
            remedy = f"Write `variance`, or one of `variance_{axes[0]}` and `covariance_{axes[0]}_{axes[-1]}` for each."
            raise InputError(f"the column `{name}` names no coordinates, or repeats some", remedy, table.place())
    if missing := [axis for i, axis in enumerate(axes) if (i, i) not in cells]:
        raise InputError(f"the coordinate `{missing[0]}` has no width", "Give one for each coordinate.", table.place())
    if len(cells) == n:
        return kinds.pop(), table.numbers([cells[i, i] for i in range(n)], blank=1)
    matrices = np.zeros((len(table), n, n))
    for (i, j), column in cells.items():
        matrices[:, i, j] = table.numbers(column, blank=float(i == j))
        if (j, i) not in cells:
            matrices[:, j, i] = matrices[:, i, j]
    return kinds.pop(), matrices
