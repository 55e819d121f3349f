"""The lines and columns of a display, parted into its equations, their conditions, and remarks."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from formal.language.latex import symbols
from formal.language.latex.atoms import CONNECTIVES, PRODUCTS, RELATIONS, SUMS, Atom, Row, find, has, only, split
from formal.language.latex.symbols import WIDE

_MAX_REMARK = 200  # atoms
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
_RESTRICTING = re.compile(r"\b(if|only|unless|when(ever)?|provided|assuming|up to)\b")
_LABEL = re.compile(r"[\d.]+[a-z]?|[a-z]|[ivx]+|\*+|\\dagger")
_CITING = re.compile(r"\(?(by|since|because|using|from)\b")


@dataclass
class Piece:
    """An equation, or a condition if it has a `word`."""

    atoms: list[Atom] = field(default_factory=list)
    word: str = ""
    is_carried: bool = False  # the word stands before an earlier piece
    is_closed: bool = False  # by punctuation
    has_left_column: bool = False
    is_stated: bool = False  # it has a relation or a connective
    is_names: bool = False  # it is a list of symbols so far, as in `x, y > 0`

    def add(self, *atoms: Atom) -> None:
        for atom in atoms:
            self.is_names = (self.is_names or not self.atoms) and (atom.is_name or atom.sign == ",")
            self.is_stated |= atom.sign in _JOINS
            self.atoms.append(atom)

    @property
    def row(self) -> Row:
        return tuple(self.atoms)

    @property
    def is_unfinished(self) -> bool:
        return not self.is_closed and (not self.is_stated or self.atoms[-1].sign in _OPERATORS)


def pieces(row: Row, environment: str = "") -> list[Piece]:
    while row and row[-1].sign in (*_PUNCTUATION, "\\\\"):
        row = row[:-1]
    if only(row[:1]) == "\\implies" and not has(row[1:], CONNECTIVES):
        row = row[1:]  # it only links the display to the text before it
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
                    before.add(*piece.atoms)
                    before.is_closed = piece.is_closed
                else:
                    found.append(piece)
                    current |= {} if piece.word else {column: piece}
    return [piece for piece in found if piece.atoms]


def _is_layout(grid: Atom) -> bool:
    """An array, or a brace, may hold equations as well as entries or cases."""
    is_stated = has(grid.body[: find(grid.body, ("&", "\\\\")) + 2], _JOINS)
    return grid.text in symbols.LINES or (grid.text in ("array", "cases") and is_stated)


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
    if before.is_closed or (piece.has_left_column and piece.is_stated):
        return False
    if not piece.is_stated:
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
    last = max((k for k, atom in enumerate(row) if atom.sign not in _PUNCTUATION), default=0)
    for k, atom in enumerate(row):
        is_set_off = atom.gap == WIDE or (row[k - 1].sign in _PUNCTUATION if k else is_apart)
        if k == last and atom.fence in ("(", "[") and atom.body and atom.is_plain:
            if atom.body[0].kind == "prose" or (is_set_off and _words(atom.body[0])):
                inner = _opened(atom.body, True)
                return row[:k] + (inner or row[k + 1 :])
            if is_set_off and _is_label(atom) and (not k or row[k - 1].sign not in _OPERATORS) and (k or is_apart):
                return row[:k] + row[k + 1 :]
            if is_set_off and (has(atom.body, RELATIONS) or atom.body[0].sign == "\\forall"):
                return (*row[:k], Atom("prose", "(", atom.place, font="bracket"), *atom.body)
        if atom.kind == "prose" and _CONDITION.fullmatch(word := _words(atom).lstrip("(")):
            rest = (it for it in row[k + 1 :] if it.kind != "prose" or it.text[0] != ")")
            return (*row[:k], replace(atom, text=word), *rest)
        if _words(atom) and _is_remark(atom, is_set_off, row[k + 1 : k + _MAX_REMARK]):
            return row[:k] + row[last + 1 :]
    return row


def _is_label(atom: Atom) -> bool:
    """Whether a bracket is such as `(2)`, `(a)`, `(ii)` or `(*)`. No factor is written so, and set apart too."""
    text = "".join(it.text if it.is_plain and not it.args else "?" for it in atom.body)
    return atom.fence == "(" and bool(_LABEL.fullmatch(text))


def _is_remark(atom: Atom, is_set_off: bool, rest: Row) -> bool:
    """Whether the line ends in a remark that starts here."""
    words = _words(atom)
    if len(words) < 2 or _CONSEQUENCE.fullmatch(words) or len(rest) >= _MAX_REMARK - 1:
        return False
    whole = " ".join((words, *map(_words, rest)))
    if atom.kind != "prose":
        return is_set_off and len(words) > 4 and all(it.sign in _PUNCTUATION for it in rest)
    if _CITING.match(words):
        return not _RESTRICTING.search(whole)
    return not _WEIGHTY.search(whole) and (words[0] == "(" or (is_set_off and not has(rest, _JOINS)))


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


def _word_of(atom: Atom) -> str:
    """The word with which `atom` starts a condition, if it does."""
    if atom.kind == "prose" and _CONDITION.fullmatch(_words(atom)):
        return _words(atom).removeprefix("and ").split()[0]
    return "(" if atom.font == "bracket" else "for" if atom.sign == "\\forall" else ""


def _cut(row: Row, is_apart: bool) -> Iterator[Piece]:
    """The pieces of one line of one pair of columns."""
    row, piece = _ranges(_opened(row, is_apart)), Piece()
    last_colon = max((k for k, atom in enumerate(row[:-1]) if atom.sign in (".", ":")), default=0)
    last_join = max((k for k, atom in enumerate(row) if atom.sign in _JOINS), default=0)
    for k, atom in enumerate(row):
        if atom.sign in ("\\forall", "\\exists") and k < last_colon:
            piece.add(*row[k:])
            break
        word, words = _word_of(atom), _words(atom) if atom.kind == "prose" else ""
        is_list = atom.sign == "," and piece.is_names and k < len(row) - 1 and row[k + 1].gap < WIDE
        if word or _CONSEQUENCE.fullmatch(words) or (atom.sign in _PUNCTUATION and not is_list):
            piece.is_closed = True
            if piece.atoms or not (k or word):
                yield piece
            carried = piece.word if words in ("", "and") and not word else ""
            piece = Piece(word=word or carried, is_carried=bool(carried and (piece.atoms or piece.is_carried)))
            continue
        is_apart = atom.gap == WIDE and bool(piece.atoms) and _OPERATORS.isdisjoint((atom.sign, piece.atoms[-1].sign))
        if is_apart and (piece.word or (piece.is_stated and k < last_join)):
            piece.is_closed = True
            yield piece
            piece = Piece(word=piece.word, is_carried=bool(piece.word))
        piece.add(atom)
    if piece.atoms:
        yield piece
