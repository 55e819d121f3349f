"""The one model of a document, which is written as HTML, Markdown, LaTeX or PDF. A `str` in it is always plain text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Literal, NamedTuple

from formal.language.tree import Expr

_MAX_LATEX, _MAX_NESTING, _MAX_COLUMNS = 30_000, 24, 64
_WIDE_SPACES = "\u2002\u2003"

Tone = Literal["good", "bad", "doubt", "plain"]


@dataclass(frozen=True)
class Code:
    text: str


@dataclass(frozen=True)
class Math:
    """A formula that is no expression, in LaTeX of our own making."""

    latex: str


@dataclass(frozen=True)
class Link:
    """To the section with this anchor, if it has one."""

    text: str
    anchor: str


@dataclass(frozen=True)
class Badge:
    text: str
    tone: Tone


Inline = str | Expr | Code | Math | Link | Badge
Text = Sequence[Inline]


@dataclass(frozen=True)
class Paragraph:
    text: Text
    is_aside: bool = False


@dataclass(frozen=True)
class Display:
    """A formula on lines of its own."""

    formula: Expr | Math


class Field(NamedTuple):
    label: str
    text: Text


@dataclass(frozen=True)
class Fields:
    """Labelled lines."""

    rows: Sequence[Field]
    tone: Tone = "plain"


class NumberedStep(NamedTuple):
    number: str  # such as "2.1"
    depth: int
    rule: Text
    formula: Expr | None


@dataclass(frozen=True)
class Steps:
    steps: Sequence[NumberedStep]


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[Text]]

    def shares(self) -> list[float]:
        """The share of the width that each column gets, on a page that cannot scroll."""
        weights = []
        for k, title in enumerate(self.header):
            texts = [title, *("".join(getattr(part, "text", str(part)) for part in row[k]) for row in self.rows)]
            word = max(len(word) for text in texts for word in re.split(r"[\s_./]", text))
            weights.append(3 + min(word, 20) + min(max(map(len, texts)), 60) / 3)
        return [weight / sum(weights) for weight in weights]


@dataclass(frozen=True)
class Figure:
    """A picture of our own making, with users' text escaped, and the same in Mermaid for Markdown, if it can be."""

    svg: str
    mermaid: str = ""


class Node(NamedTuple):
    label: Link
    tone: Tone
    sources: tuple[int, ...]  # the earlier nodes that it rests on


@dataclass(frozen=True)
class Graph:
    """A graph without cycles, which each format draws by its own means."""

    nodes: Sequence[Node]


@dataclass(frozen=True)
class Section:
    heading: Text
    blocks: Sequence["Block"]
    anchor: str = ""  # ASCII letters, digits and hyphens
    badge: Badge | None = None  # a section that has one is set as a card


Block = Paragraph | Display | Fields | Steps | Table | Figure | Graph | Section


@dataclass(frozen=True)
class Document:
    title: str
    blocks: Sequence[Block]


def latex_of(formula: Expr | Math) -> str:
    """What is typeset for a formula. TeX, Typst and browsers each fail on one that no reader could follow either."""
    from formal.language.latex_printer import latex

    text = formula.latex if isinstance(formula, Math) else latex(formula)
    text = re.sub(r"\d{61,}", lambda it: rf"{it[0][:15]} \dots {it[0][-15:]} \text{{ ({len(it[0])} digits)}}", text)
    depths = accumulate(1 if sign in "({[" else -1 for sign in re.findall(r"[(){}\[\]]", text))
    is_wide = any(row.count("&") >= _MAX_COLUMNS for row in text.split("\\\\"))
    if len(text) > _MAX_LATEX or is_wide or max(depths, default=0) > _MAX_NESTING:
        return r"\text{(too large to typeset; formal verify --json has it)}"
    return text


def joined(parts: Sequence[Inline], separator: str = ", ") -> list[Inline]:
    return [piece for part in parts for piece in (separator, part)][1:]


def prose(text: str) -> list[Inline]:
    """One of our messages, with what stands between backticks as code."""
    pieces = text.split("`")
    if len(pieces) % 2 == 0:
        return [text]
    return [Code(piece) if k % 2 else piece for k, piece in enumerate(pieces) if piece]


def printable(text: str) -> str:
    """Without the control characters that a terminal would obey and a page cannot hold."""
    return text if text.isprintable() else "".join(c if c.isprintable() or c in _WIDE_SPACES else " " for c in text)
