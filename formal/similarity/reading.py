"""Comparisons, matrices and shares from CSV tables."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from formal.runtime.errors import InputError, Place, did_you_mean
from formal.runtime.tables import Table, heading, read_table
from formal.similarity.comparisons import Comparisons, Floats, Indices, checked_names, first_fault, is_soft
from formal.similarity.names import folded, index_names, listed
from formal.similarity.templates import YES_NO

LEFT = ("left", "model_a", "item_a", "first", "home", "a")
RIGHT = ("right", "model_b", "item_b", "second", "away", "b")
NAME_COLUMNS = ("name", "item", "brand", "model", "product")

_TIES = ("tie", "tied", "draw", "equal", "both", "neither", "tie_(bothbad)", "both_bad")
_BLANKS = ("-", "–", "—", "na", "n/a", "nan", "x")
_FORMS = "Give the columns `left`, `right` and `winner`, or a matrix with the same names along the top and the side."


def read_comparisons(path: Path) -> Comparisons:
    """A win matrix, or one comparison a row."""
    return comparisons_in(read_table(path, (*LEFT[:3], *RIGHT[:3], "winner", "loser", "probability")))


def comparisons_in(table: Table) -> Comparisons:
    try:
        if not len(table):
            raise InputError("there is a header but no comparison", _FORMS)
        if {"winner", "probability"} & set(map(heading, table.header)) and not _is_square(table):
            return _rows(table)
        if {"left", "right"} <= set(map(heading, table.header)) and not _is_square(table):
            raise InputError("there is no column `winner` or `probability`", _FORMS, table.place())
        return Comparisons.from_matrix(*matrix_in(table))
    except InputError as error:
        raise error.at(Place(table.file)) from None


def _is_square(table: Table) -> bool:
    if len(table) != len(table.header) - 1:
        return False
    return sorted(map(folded, table.header[1:])) == sorted(map(folded, table.strings(0)))


def matrix_in(table: Table) -> tuple[list[str], Floats]:
    """The names down the side, and the square of numbers with its columns in that order. Empty cells are NaN."""
    headers = set(map(folded, table.header)) - {""}
    naming = np.array([folded(text) in headers for text in table.texts])
    label = int(naming[table.codes].sum(axis=0).argmax())
    side = table.strings(label)
    # A column without a digit is a remark. One with numbers but no row may be an item whose row was lost.
    numeric = np.array([any(map(str.isdigit, text)) for text in table.texts])[table.codes].sum(axis=0)
    items = set(map(folded, side))
    kept = [at for at, name in enumerate(table.header) if at != label and (numeric[at] or folded(name) in items)]
    top = [table.header[at] for at in kept]
    if not set(map(folded, top)) & items:
        cause = f"this is no table of comparisons: its header has {listed(table.header)}"
        raise InputError(cause, _FORMS, table.place())
    columns, rows = index_names(top, lambda _: table.place()), index_names(side, table.place)
    if stray := [row for name, row in rows.items() if name not in columns]:
        cause = f"there is a row but no column for {listed(side[row] for row in stray)}"
        raise InputError(cause, did_you_mean(side[stray[0]], top) or "Keep only the square.", table.place(stray[0]))
    if missing := [top[column] for name, column in columns.items() if name not in rows]:
        raise InputError(f"there is a column but no row for {listed(missing)}", "Keep only the square.", table.place())
    return side, table.numbers([kept[columns[name]] for name in rows], blank=np.nan, blanks=_BLANKS)


def _rows(table: Table) -> Comparisons:
    winner, loser = table.find("winner"), table.find("loser")
    ordered = winner is None or loser is None or table.find(*LEFT) is not None
    sides = [table.require(*LEFT), table.require(*RIGHT)] if ordered else list(map(table.require, ("winner", "loser")))
    used = table.distinct(sides)

    def place(position: int) -> Place:
        return table.place(int((table.codes[:, sides] == used[position]).any(axis=1).argmax()))

    texts = [table.texts[code] for code in used.tolist()]
    index, names = index_names(texts, place), checked_names(texts)
    item = np.zeros(len(table.texts), np.intp)
    item[used] = np.arange(len(used))
    left, right = item[table.codes[:, sides[0]]], item[table.codes[:, sides[1]]]

    if (probability := table.find("probability")) is None:
        score = _outcomes(table, table.require("winner"), index, left, right, sides)
    elif winner is None:
        score = table.numbers(probability, blank=np.nan)
    else:
        raise InputError("there is both a `winner` and a `probability`", "Rename the one to ignore.", table.place())
    counts = table.find("weight", "count")
    weight = np.ones(len(table)) if counts is None else table.numbers(counts)
    answered = ~np.isnan(score)
    if fault := first_fault(names, left, right, np.where(answered, score, 0), weight):
        raise InputError(fault[1], fault[2], table.place(fault[0]))

    data = Comparisons(names, left, right, score, weight, ordered, False, unanswered=int((~answered).sum()))
    asks_yes = _yes_no_rows(table) if probability is not None else np.zeros(len(table), bool)
    if (column := table.find("template")) is not None:
        codes = np.unique(table.codes[~asks_yes, column])
        labels = tuple(table.texts[code] for code in codes.tolist())
        data = replace(data, template=np.searchsorted(codes, table.codes[:, column]), template_names=labels)
    if asks_yes.any():
        replies = data.only(asks_yes & answered)
        yes, no = replies.tally()
        data = replace(data, yes=np.divide(yes, yes + no, out=np.full_like(yes, np.nan), where=yes + no > 0))
    if not (kept := answered & ~asks_yes & (weight > 0)).all():
        data = data.only(kept)
    if not kept.any():
        raise InputError("no comparison has an answer", "Use a judge that answers with one of the two options.")
    return replace(data, soft=probability is not None and is_soft(data.score))


def _outcomes(
    table: Table, column: int, index: Mapping[str, int], left: Indices, right: Indices, sides: Sequence[int]
) -> Floats:
    """The score of each left item. A winner is an item, or a side or a tie by a word that names no item."""
    words = {**dict.fromkeys(LEFT, 1.0), **dict.fromkeys(RIGHT, 0.0), **dict.fromkeys(_TIES, 0.5)}
    item, by_word = np.full(len(table.texts), -1), np.full(len(table.texts), np.nan)
    for code in table.distinct(column).tolist():
        item[code] = index.get(folded(table.texts[code]), -1)
        if item[code] < 0:
            by_word[code] = words.get(heading(table.texts[code]), np.nan)
    codes = table.codes[:, column]
    winners = item[codes]
    score = (winners == left).astype(float)
    others = np.flatnonzero((winners != left) & (winners != right))
    score[others] = by_word[codes[others]]
    if (unknown := others[np.isnan(score[others])]).size:
        row = int(unknown[0])
        one, other, named = (listed([table.cell(row, at)]) for at in (*sides, column))
        cause = (
            f"the winner {named} is neither {one} nor {other}" if codes[row] else f"{one} against {other} has no winner"
        )
        raise InputError(cause, "Write one of the two names, `left`, `right` or `tie`.", table.place(row))
    return np.asarray(score)


def _yes_no_rows(table: Table) -> NDArray[np.bool_]:
    """The rows of a probe's file that answer the yes/no question. Others' `question` columns hold no such kind."""
    kinds = np.zeros(len(table.texts), bool)
    if (column := table.find("question")) is None:
        return np.zeros(len(table), bool)
    for code in table.distinct(column).tolist():
        kinds[code] = heading(table.texts[code]) == YES_NO
    return kinds[table.codes[:, column]]


def read_yes(path: Path, names: Sequence[str]) -> Floats:
    """A matrix of the probability of "yes, the row is more typical than the column", in the order of `names`."""
    try:
        side, cells = matrix_in(read_table(path))
        order = _positions(side, names, "row")
        if ((cells < 0) | (cells > 1)).any():
            i, j = np.argwhere((cells < 0) | (cells > 1))[0]
            raise InputError(f"the cell for {listed([side[i], side[j]])} is outside [0, 1]", "Give probabilities.")
    except InputError as error:
        raise error.at(Place(str(path))) from None
    return cells[np.ix_(order, order)]


def read_shares(path: Path) -> dict[str, float]:
    """A table with the columns `name` and `share`, or with any two columns in that order."""
    table = read_table(path, (*NAME_COLUMNS, "share"))
    name, share = table.find(*NAME_COLUMNS), table.find("share")
    if len(table.header) == 2:
        name = (0 if share is None else 1 - share) if name is None else name
        share = 1 - name
    if name is None or share is None:
        raise InputError("shares need the columns `name` and `share`", "Name them in the header.", table.place())
    names = table.strings(name)
    index_names(names, table.place)
    return dict(zip(names, table.numbers(share).tolist(), strict=True))


def aligned_shares(shares: Mapping[str, float], names: Sequence[str]) -> Floats:
    """The shares of `names`, scaled to sum to 1."""
    values = np.array(list(shares.values()), float)[_positions(list(shares), names, "share")]
    if bad := [name for name, value in zip(names, values, strict=True) if not 0 <= value < np.inf]:
        raise InputError(f"the share of {listed(bad)} is negative or not finite", "Give each item its share.")
    if not values.any():
        raise InputError("all shares are 0", "Give each item its share.")
    return np.asarray(values / values.sum())


def _positions(given: Sequence[str], names: Sequence[str], what: str) -> list[int]:
    index = index_names(given)
    if missing := [name for name in names if folded(name) not in index]:
        raise InputError(f"there is no {what} for {listed(missing)}", did_you_mean(missing[0], given) or "Add it.")
    return [index[folded(name)] for name in names]
