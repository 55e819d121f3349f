"""The lines and columns of a display, parted into its equations, their conditions, and remarks."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from formal.language.latex import symbols
from formal.language.latex.atoms import CONNECTIVES, PRODUCTS, RELATIONS, SUMS, Atom, Row, has, only, split
from formal.language.latex.symbols import WIDE

_PUNCTUATION = (",", ";", ".")
_JOINS = RELATIONS | CONNECTIVES
_OPERATORS = _JOINS | SUMS | PRODUCTS
_CONDITION = re.compile(
    r"(and )?(for( all| any| every| each)?|if|when(ever)?|provided( that)?|where|with|assuming|given|as long as)"
)
_CONSEQUENCE = re.compile(r"(and )?(and|so( that)?|hence|thus|therefore|i\.e|that is|then|while)")
# A remark with one of these words may change what is claimed, so it is never passed over.
_WEIGHTY = re.compile(
    r"\b(if|iff|only|unless|not|some|exists?|or|when(ever)?|for|where|assum\w+|up to|s\.t|otherwise)\b"
)
_REASON = re.compile(r"\(|(by|since|because|using|from|as)\b")


@dataclass
class Piece:
    """An equation, or a condition if it has a `word`."""

    atoms: list[Atom] = field(default_factory=list)
    word: str = ""
    is_closed: bool = False  # by punctuation
    has_left_column: bool = False

    @property
    def row(self) -> Row:
        return tuple(self.atoms)

    @property
    def is_unfinished(self) -> bool:
        return not self.is_closed and (not has(self.row, _JOINS) or self.atoms[-1].sign in _OPERATORS)


def pieces(row: Row, environment: str = "") -> list[Piece]:
    while row and row[-1].sign in (*_PUNCTUATION, "\\\\"):
        row = row[:-1]
    if len(row) == 1 and row[0].kind == "grid" and row[0].is_plain and _is_layout(row[0]):
        return pieces(row[0].body, row[0].text)
    found: list[Piece] = []
    current: dict[int, Piece] = {}  # the last equation in each pair of columns
    for line in split(_flattened(row), ("\\\\",)):
        cells = split(line, ("&",))
        width = 3 if environment in ("eqnarray", "array", "IEEEeqnarray") else 2
        for column in range(0, len(cells), width):
            left, right = cells[column], tuple(atom for cell in cells[column + 1 : column + width] for atom in cell)
            right = (replace(right[0], gap=symbols.BLANK), *right[1:]) if left and right else right
            for k, piece in enumerate(_cut(left + right, is_apart=column > 0)):
                piece.has_left_column = bool(left) and len(cells) > column + 1 and not k
                before = current.get(column) if not k else found[-1] if found else None
                before = before or (found[-1] if found else None)
                if before and _continues(before, piece, environment, is_new_line=not k and not column):
                    before.atoms += piece.atoms
                    before.is_closed = piece.is_closed
                else:
                    found.append(piece)
                    current |= {} if piece.word else {column: piece}
    return [piece for piece in found if piece.atoms]


def _is_layout(grid: Atom) -> bool:
    return grid.text in symbols.LINES or (grid.text == "array" and has(grid.body, _JOINS))


def _flattened(row: Row) -> Row:
    """The row with the lines of each `split` in it."""
    return tuple(it for atom in row for it in (atom.body if atom.text == "split" and atom.kind == "grid" else (atom,)))


def _continues(before: Piece, piece: Piece, environment: str, is_new_line: bool) -> bool:
    if not before.atoms:
        return not piece.word
    if piece.word or not piece.atoms:
        return False
    first = piece.atoms[0]
    if first.sign in _JOINS or before.is_unfinished:
        return True
    if before.is_closed or (piece.has_left_column and has(piece.row, _JOINS)):
        return False
    if not has(piece.row, _JOINS):
        return is_new_line or first.sign in _OPERATORS
    if first.sign != "-":
        return first.sign in _OPERATORS or (is_new_line and environment in ("multline", "multlined"))
    if is_new_line and (environment in ("multline", "multlined") or before.has_left_column or first.gap == WIDE):
        return True
    cause = "this may continue the last equation, or start another"
    raise first.error(cause, r"End the last one with a comma, or indent this line with `\quad`.")


def _words(atom: Atom) -> str:
    return atom.text.lower().strip(" ,.;:") if atom.kind == "prose" or atom.font == "text" else ""


def _opened(row: Row, is_apart: bool) -> Row:
    """The row with `(x > 0)` or `(\\text{for } x > 0)` at its end out of the brackets, and without remarks."""
    for k, atom in enumerate(row):
        is_set_off = atom.gap == WIDE or (row[k - 1].sign in _PUNCTUATION if k else is_apart)
        rest = row[k + 1 :]
        is_last = all(it.sign in _PUNCTUATION for it in rest)
        if atom.fence in ("(", "[") and atom.body and atom.is_plain and is_last:
            words = _words(atom.body[0])
            if atom.body[0].kind == "prose" or (is_set_off and words):
                return row[:k] + _opened(atom.body, True)
            if is_set_off and (has(atom.body, RELATIONS) or atom.body[0].sign == "\\forall"):
                return (*row[:k], Atom("prose", "(", atom.place, font="bracket"), *atom.body)
        if atom.kind == "prose" and _CONDITION.fullmatch(_words(atom).lstrip("(")):
            return (
                *row[:k],
                replace(atom, text=_words(atom).lstrip("(")),
                *(it for it in rest if it.text[0] != ")" or it.kind != "prose"),
            )
        if _is_remark(atom, is_set_off, is_last):
            return row[:k] + (rest if is_last else ())
    return row


def _is_remark(atom: Atom, is_set_off: bool, is_last: bool) -> bool:
    words = _words(atom)
    if len(words) < 2 or _CONSEQUENCE.fullmatch(words) or _WEIGHTY.search(words):
        return False
    return (atom.kind == "prose" and bool(_REASON.match(words))) or (is_set_off and is_last and len(words) > 4)


def _ranges(row: Row) -> Row:
    """`i = 1, \\dots, n` as `i \\in \\{1, \\dots, n\\}`."""
    for k, atom in enumerate(row):
        if atom.sign != "\\dots" or not k or row[k - 1].sign != ",":
            continue
        start = max((j for j in range(k) if row[j].sign in RELATIONS), default=0)
        if row[start].sign == "=":
            end = k + 1 + (only(row[k + 1 : k + 2]) == ",")
            while end < len(row) and row[end].sign not in _PUNCTUATION and row[end].kind != "prose":
                end += 1
            listed = Atom("fence", "\\{", atom.place, (row[start + 1 : end],))
            return (*row[:start], replace(row[start], text="\\in"), listed, *_ranges(row[end:]))
    return row


def _cut(row: Row, is_apart: bool) -> Iterator[Piece]:
    """The pieces of one line of one pair of columns."""
    row, piece = _ranges(_opened(row, is_apart)), Piece()
    for k, atom in enumerate(row):
        words, rest = _words(atom) if atom.kind == "prose" else "", row[k + 1 :]
        if atom.sign in ("\\forall", "\\exists") and has(rest[:-1], (".", ":")):
            piece.atoms += row[k:]
            break
        word = "(" if atom.font == "bracket" else "for" if atom.sign == "\\forall" else ""
        word = words.removeprefix("and ").split()[0] if _CONDITION.fullmatch(words) else word
        is_list = atom.sign == "," and piece.word and piece.atoms and not has(piece.row, RELATIONS)
        is_list = is_list and bool(rest) and rest[0].gap < WIDE
        if word or _CONSEQUENCE.fullmatch(words) or (atom.sign in _PUNCTUATION and not is_list):
            piece.is_closed = True
            if piece.atoms or not (k or word):
                yield piece
            goes_on = words in ("", "and") and piece.word not in ("", "if")
            piece = Piece(word=word or (piece.word if goes_on or (piece.word == "if" and words == "and") else ""))
        elif atom.gap == WIDE and piece.atoms and _OPERATORS.isdisjoint((atom.sign, piece.atoms[-1].sign)):
            is_complete = piece.word or has(piece.row, _JOINS)
            if is_complete and (has(row[k:], _JOINS) or piece.word):
                piece.is_closed = True
                yield piece
                piece = Piece(word=piece.word)
            piece.atoms.append(atom)
        else:
            piece.atoms.append(atom)
    if piece.atoms:
        yield piece
