"""CSV tables, read as spreadsheets save them and written so that a spreadsheet runs nothing in them."""

import csv
import io
import re
import struct
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count, islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from formal.runtime.errors import InputError, Place
from formal.runtime.files import read_text, write_text

MAX_TABLE_BYTES = 512 * 2**20
MAX_CELLS = 100_000_000

_SEPARATORS = "\t;,|"  # in order of preference: a comma may also be a decimal mark
_HEAD = 50  # the rows that decide on the separator and the header
_ROW_END = "\0"
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_NUMBER = {
    mark: re.compile(
        rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{group} '’]\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d+)? ?%?"
    )
    for mark, group in (".,", ",.")
}


def heading(text: str) -> str:
    """A column's name as it is compared: `Model A`, `model-a` and `MODEL_A` are all `model_a`."""
    return re.sub(r"[\s_-]+", "_", text.strip().casefold())


@dataclass(frozen=True, eq=False)
class Table:
    """The cell in data row r and column c is `texts[codes[r, c]]`, and code 0 is the empty cell.

    Each distinct text is held once, so whole columns can be compared and grouped as integers.
    """

    file: str
    separator: str
    header: tuple[str, ...]
    header_line: int
    texts: list[str]
    codes: NDArray[np.int32]
    lines: NDArray[np.intp]  # the line on which each data row starts

    def __len__(self) -> int:
        return len(self.codes)

    def place(self, row: int | None = None) -> Place:
        """The place of a data row, or of the header."""
        return Place(self.file, self.header_line if row is None else int(self.lines[row]))

    def find(self, *names: str) -> int | None:
        """The column headed by the first of `names` that heads one."""
        headings = [heading(text) for text in self.header]
        for name in map(heading, names):
            if headings.count(name) > 1:
                raise InputError(f"two columns are called `{name}`", "Rename or remove one.", self.place())
            if name in headings:
                return headings.index(name)
        return None

    def require(self, *names: str) -> int:
        column = self.find(*names)
        if column is None:
            found = ", ".join(f"`{text[:40]}`" for text in self.header[:12])
            raise InputError(f"there is no column `{names[0]}`", f"The header has {found}.", self.place())
        return column

    def cell(self, row: int, column: int) -> str:
        return self.texts[int(self.codes[row, column])]

    def strings(self, column: int) -> list[str]:
        return list(map(self.texts.__getitem__, self.codes[:, column].tolist()))

    def distinct(self, columns: int | Sequence[int]) -> NDArray[np.intp]:
        """The codes that occur in some columns."""
        present = np.zeros(len(self.texts), bool)
        present[self.codes[:, columns]] = True
        return np.flatnonzero(present)

    def numbers(
        self, columns: int | Sequence[int], blank: float | None = None, blanks: Collection[str] = ()
    ) -> NDArray[np.float64]:
        """One column as a vector, or several as a matrix, of finite numbers, with either decimal mark.

        An empty cell, or one of `blanks` (in lower case), is `blank`; without `blank` it is an error. `12%` is 0.12.
        """
        codes, used = self.codes[:, columns], self.distinct(columns).tolist()
        values = np.zeros(len(self.texts))
        if blank is not None:
            values[:] = blank
            used = [code for code in used if code and self.texts[code].casefold() not in blanks]
        try:
            values[used] = _numbers([self.texts[code] for code in used], self.separator)
        except _Unreadable as error:
            text, cause, remedy = error.args
            row, at = np.argwhere(codes.reshape(len(self), -1) == self.texts.index(text))[0]
            name = self.header[np.atleast_1d(columns)[at]]
            what = f"`{text[:40]}` in column `{name}` {cause}" if text else f"the cell in column `{name}` is empty"
            raise InputError(what, remedy, self.place(row)) from None
        return values[codes]


class _Unreadable(Exception):
    """A text that is no number, the cause and the remedy."""


def _numbers(texts: list[str], separator: str) -> NDArray[np.float64]:
    """The values of texts that share one decimal mark."""
    try:
        if separator == ";" or any("_" in text for text in texts):  # `float` would misread 1.234 here, and take 1_0
            raise ValueError
        values = np.array(texts, dtype=float)
    except ValueError:
        plain = [unicodedata.normalize("NFKC", text).replace("−", "-") for text in texts]
        mark = _decimal_mark(texts, plain, separator)
        digits = str.maketrans({mark: ".", **dict.fromkeys(" '’%" + ".,".replace(mark, ""))})
        values = np.array([float(text.translate(digits)) / (100 if "%" in text else 1) for text in plain])
    if not np.isfinite(values).all():
        raise _Unreadable(texts[np.argmin(np.isfinite(values))], "is not a finite number", "Write a number there.")
    return values


def _decimal_mark(texts: list[str], plain: list[str], separator: str) -> str:
    """The mark that some number settles, as `0,5` does; failing that, the one that goes with the separator."""
    settled: dict[str, str] = {}
    for text, number in zip(texts, plain, strict=True):
        marks = [mark for mark, pattern in _NUMBER.items() if pattern.fullmatch(number)]
        if not marks:
            raise _Unreadable(text, "is not a number", "Write a number there.")
        if len(marks) == 1:
            settled.setdefault(marks[0], text)
        if len(settled) == 2:
            other = next(iter(settled.values()))
            raise _Unreadable(text, f"has another decimal mark than `{other}`", "Use one mark throughout.")
    if settled:
        return next(iter(settled))
    usual = "," if separator == ";" else "."
    for text, number in zip(texts, plain, strict=True):
        if usual not in number and _GROUPED.match(number):
            remedy = f"Write it without a thousands separator, or with `{usual}` as the decimal mark."
            raise _Unreadable(text, "could be a decimal or a number of thousands", remedy)
    return usual


def read_table(path: Path, known: Collection[str] = ()) -> Table:
    """The table in a UTF-8 file whose cells are separated by commas, semicolons, tabs or bars.

    Titles above the header, empty rows and columns, and spaces around cells are dropped. `known` names columns that
    the caller looks for, which helps to tell the header from a title as wide as the table.
    """
    return parse_table(read_text(path, MAX_TABLE_BYTES), str(path), known)


def parse_table(text: str, file: str = "table", known: Collection[str] = ()) -> Table:
    """As `read_table`, for text whose lines end with a line feed."""
    if _ROW_END in text:
        raise InputError("this is not UTF-8 text", "Save the table as CSV in UTF-8.", Place(file))
    separator = _separator(text)
    texts, codes, lines = _grid(text, separator, file)
    if not len(codes):
        raise InputError("the table is empty", "Give it a header and at least one row.", Place(file))
    top = _header_row(texts, codes[:_HEAD], {heading(name) for name in known})
    codes, lines = codes[top:], lines[top:]
    width = np.flatnonzero(codes[0])[-1] + 1
    if (beyond := np.flatnonzero(codes[:, width:].any(axis=1))).size:
        remedy = f"Name every column, and put quotes around a cell that contains {separator!r}."
        raise InputError("this row has more cells than the header", remedy, Place(file, int(lines[beyond[0]])))
    used = [column for column in range(width) if codes[0, column] or codes[:, column].any()]
    codes = codes if len(used) == codes.shape[1] else codes[:, used]
    return Table(file, separator, tuple(texts[code] for code in codes[0]), int(lines[0]), texts, codes[1:], lines[1:])


def _separator(text: str) -> str:
    """The separator that cuts most of the first rows into the same number of cells."""
    unquoted = re.sub(r'"[^"]*"', "_", text[: 2**20])
    head = list(islice(filter(str.strip, io.StringIO(unquoted)), _HEAD))

    def agreement(separator: str) -> tuple[int, int]:
        counts = [line.count(separator) for line in head]
        return max(Counter(filter(None, counts)).values(), default=0), sum(map(bool, counts))

    best = max(_SEPARATORS, key=agreement)
    return best if 2 * agreement(best)[1] >= len(head) > 0 else ","


def _cells(text: str, separator: str, file: str) -> Iterator[list[str]]:
    """All cells in order, with `_ROW_END` added to the last of each row, in blocks that fit the processor's cache."""
    if '"' not in text:
        # Without quotes a CSV reader only splits, and `str.split` does that in less than half the time.
        start = 0
        while start < len(text):
            end = text.find("\n", start + 2**16) + 1 or len(text)
            rows = text[start:end].removesuffix("\n") + "\n"
            yield rows.replace("\n", _ROW_END + separator).split(separator)[:-1]
            start = end
        return
    reader = csv.reader(io.StringIO(text + "\n" + _ROW_END), delimiter=separator, skipinitialspace=True)
    block: list[str] = []
    line = 1
    try:
        for row in reader:
            if row == [_ROW_END]:  # a quote left open would have swallowed this last line
                yield block
                return
            if row and row[-1].endswith(_ROW_END):
                break
            block += row or [""]
            block[-1] += _ROW_END
            line = reader.line_num + 1
            if len(block) > 2**13:
                yield block
                block = []
    except csv.Error:
        pass
    remedy = 'Close the quote, and write a quote inside a quoted cell as "".'
    raise InputError("a cell starts here that is never closed, or is over 128 KiB", remedy, Place(file, line))


def _grid(text: str, separator: str, file: str) -> tuple[list[str], NDArray[np.int32], NDArray[np.intp]]:
    """The distinct texts, the rows that are not empty as a rectangle of codes, and their lines."""
    raw: dict[str, int] = defaultdict(count().__next__)
    blocks = (struct.pack(f"{len(cells)}i", *map(raw.__getitem__, cells)) for cells in _cells(text, separator, file))
    flat = np.frombuffer(b"".join(blocks), np.intc)
    ends = np.flatnonzero(np.array([cell.endswith(_ROW_END) for cell in raw], bool)[flat])
    widths = np.diff(ends, prepend=-1)
    lines = np.arange(1, len(ends) + 1)
    if (breaks := np.array([cell.count("\n") for cell in raw])).any():
        lines[1:] += np.cumsum(breaks[flat])[ends[:-1]]
    width = int(widths.max(initial=1))
    if len(ends) * width > MAX_CELLS:
        raise InputError(f"the table has more than {MAX_CELLS:,} cells", "Split it.", Place(file))
    clean: dict[str, int] = defaultdict(count(1).__next__, {"": 0})
    flat = np.fromiter((clean[_cleaned(cell)] for cell in raw), np.int32, len(raw))[flat]
    if len(flat) == len(ends) * width:
        codes = flat.reshape(-1, width)
    else:
        codes = np.zeros((len(ends), width), np.int32)
        codes[np.arange(width) < widths[:, None]] = flat
    filled = codes[:, :1].any(axis=1)
    if not filled.all():
        filled = codes.any(axis=1)
        codes, lines = codes[filled], lines[filled]
    return list(clean), codes, lines


def _cleaned(cell: str) -> str:
    cell = unicodedata.normalize("NFC", cell.removesuffix(_ROW_END).strip())
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell, 1) else cell


def _header_row(texts: list[str], head: NDArray[np.int32], known: set[str]) -> int:
    """The first row that names two known columns, or else the first that is no title."""
    hits = [len(known.intersection(heading(texts[code]) for code in row)) if known else 0 for row in head.tolist()]
    if max(hits) >= 2:
        return next(row for row, found in enumerate(hits) if found >= 2)
    filled = np.count_nonzero(head, axis=1)
    extent = head.shape[1] - np.argmax(head[:, ::-1] != 0, axis=1)
    usual = np.sort(extent)[len(head) // 2]
    one_short = filled >= max(3, usual - 1)  # a header that lacks a name, which must not pass for a title
    fits = (filled >= min(2, filled.max())) & ((extent >= usual) | one_short | (np.array(hits) > 0))
    return int(np.argmax(fits))


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    """Rows as CSV. A text that a spreadsheet would run as a formula gets an apostrophe, which `read_table` removes."""
    out = io.StringIO()
    csv.writer(out, lineterminator="\n").writerows(
        ["'" + cell if isinstance(cell, str) and _FORMULA.match(cell.lstrip(" ")) else cell for cell in row]
        for row in rows
    )
    return out.getvalue()


def write_table(path: Path, rows: Iterable[Iterable[object]]) -> None:
    """Replaces `path` with the rows, header first."""
    write_text(path, csv_text(rows))
