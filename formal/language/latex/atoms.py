"""A formula as it stands on the page: a row of atoms, each with its scripts. Nothing here knows what they mean."""

from collections.abc import Container, Iterator
from dataclasses import dataclass, field, replace
from itertools import count, pairwise

from formal.language.latex.symbols import BLANK
from formal.runtime.errors import InputError, Place

RELATIONS = frozenset(
    r"= \ne < > \le \ge \approx \in \notin \subseteq \subset \succ \succeq \prec \preceq \mid".split()
    + r"\sim \propto \ll \gg \simeq \cong \gets".split()
)
CONNECTIVES = frozenset((r"\implies", r"\iff", r"\land", r"\lor"))
SUMS = frozenset(("+", "-", r"\oplus", r"\ominus", r"\cup", r"\cap", r"\setminus", r"\pm", r"\mp"))
CIRCLED = frozenset((r"\odot", r"\oslash", r"\otimes"))
PRODUCTS = CIRCLED | {r"\cdot", r"\times", "*", "/"}
ENDS_TERM = SUMS | RELATIONS | CONNECTIVES | {",", r"\bmod"}
BIG = frozenset((r"\sum", r"\prod", r"\int", r"\lim"))
CLOSING = {"(": ")", "[": "]", "\\{": "\\}", "|": "|", "\\|": "\\|", "{": "}", ".": "|"}
CLOSING |= {rf"\l{name}": rf"\r{name}" for name in ("angle", "floor", "ceil", "vert", "Vert")}


@dataclass(frozen=True)
class Atom:
    """Atoms that look the same are equal, wherever they stand.

    A `fence` is named by its opening bracket: `{` groups without showing, `.` is a bar that evaluates, and an interval
    that is half open has both of its brackets. A `grid` is named by its environment, and holds `&` and `\\\\` as signs.
    """

    kind: str  # letter, number, word, prose, sign, command, fence or grid
    text: str
    place: Place = field(compare=False)
    args: tuple["Row", ...] = ()
    sub: "Row" = ()
    sup: "Row" = ()
    accents: tuple[str, ...] = ()
    font: str = field(default="", compare=False)  # of a sign, how it was typed: "bar" for `|`, "naming" for `:=`
    gap: int = field(default=BLANK, compare=False)
    serial: int = field(default_factory=count().__next__, compare=False)  # shared by the copies that `replace` makes

    @property
    def sign(self) -> str:
        return self.text if self.kind == "sign" else ""

    @property
    def fence(self) -> str:
        return self.text if self.kind == "fence" else ""

    @property
    def body(self) -> "Row":
        return self.args[0]

    @property
    def is_name(self) -> bool:
        return self.kind in ("letter", "word")

    @property
    def is_plain(self) -> bool:
        return not (self.sub or self.sup or self.accents)

    @property
    def bare(self) -> "Atom":
        return replace(self, sub=(), sup=())

    def error(self, cause: str, remedy: str) -> InputError:
        return InputError(cause, remedy, self.place)


Row = tuple[Atom, ...]


def split(row: Row, signs: Container[str]) -> list[Row]:
    cuts = [-1, *(k for k, atom in enumerate(row) if atom.sign in signs), len(row)]
    return [row[start + 1 : end] for start, end in pairwise(cuts)]


def find(row: Row, signs: Container[str], start: int = 0) -> int:
    """The position of the first of these signs, or the length of the row."""
    return next((k for k in range(start, len(row)) if row[k].sign in signs), len(row))


def has(row: Row, signs: Container[str]) -> bool:
    return find(row, signs) < len(row)


def only(row: Row) -> str:
    """The text of a row that is one plain symbol."""
    return row[0].text if len(row) == 1 and row[0].is_plain and not row[0].args else ""


def walk(row: Row) -> Iterator[Atom]:
    """Every atom at every depth, in reading order."""
    stack = list(reversed(row))
    while stack:
        atom = stack.pop()
        yield atom
        for part in (atom.sup, atom.sub, *reversed(atom.args)):
            stack.extend(reversed(part))


def cells(grid: Atom) -> list[list[Row]]:
    return [split(line, ("&",)) for line in split(grid.body, ("\\\\",)) if line]


def written(*row: Atom) -> str:
    """LaTeX for a message, cut short if it is long."""
    text = _latex(row)
    return text if len(text) <= 60 else text[:57] + "..."


def _latex(row: Row) -> str:
    return " ".join(map(_atom, row)).replace(" ,", ",").replace("^{- ", "^{-")


def _atom(atom: Atom) -> str:
    text = atom.text
    if atom.kind == "fence":
        text = f"{text[0] if text in ('(]', '[)') else text}{_latex(atom.body)}{CLOSING.get(text, text[-1])}"
    elif atom.kind == "grid":
        text = rf"\begin{{{text}}}"
    elif atom.kind == "letter" and len(text) > 1:
        text = "\\" + text
    else:
        text += "".join(f"{{{_latex(arg)}}}" for arg in atom.args if arg)
    for accent in atom.accents:
        text = rf"\{accent}{{{text}}}"
    for mark, script in (("_", atom.sub), ("^", atom.sup)):
        inner = _latex(script)
        text += mark + (inner if len(inner) == 1 else f"{{{inner}}}") if script else ""
    return text
