"""The layout of a formula, from the LaTeX that `latex_printer` writes: what HTML and PDF set, and where lines break.

General converters lose TeX's spacing (a minus sign, the bars of a norm) and cannot break a line. This reads only our
own small vocabulary, and raises `ValueError` on any other command.
"""

import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache

from formal.language.latex_names import GREEK


@dataclass(slots=True)
class Box:
    """`kind` is TeX's class of a sign, or a structure.

    Signs: letter (italic), upright, number, word (italic), text, operator (a function's name), big (takes limits),
    binary, relation, connective, open, close, punctuation, space (`text` is its width in ems).
    Structures, with their `rows`: fenced (inside; `text` holds both fences), script (base, below, above), fraction and
    binomial (above, below), root, accent (`text` is the combining mark), matrix and cases (cells; `columns` of them).
    """

    kind: str
    text: str = ""
    rows: tuple["Row", ...] = ()
    source: str = ""
    columns: int = 0
    grows: bool = False  # of fences: to the height of what they hold
    width: float = 0.0  # an estimate, in ems


Row = tuple[Box, ...]


def _table(kind: str, entries: str) -> dict[str, tuple[str, str]]:
    return {name: (kind, sign) for name, sign in zip(entries.split()[::2], entries.split()[1::2], strict=True)}


def _greek(name: str) -> str:
    special = {"epsilon": "ϵ", "varepsilon": "ε", "phi": "ϕ", "varphi": "φ", "vartheta": "ϑ", "ell": "ℓ"}
    case = "CAPITAL" if name[0].isupper() else "SMALL"
    return special.get(name) or unicodedata.lookup(f"GREEK {case} LETTER {name.upper().replace('MBD', 'MD')}")


SIGNS = {
    **{f"\\{name}": ("upright" if name[0].isupper() else "letter", _greek(name)) for name in GREEK},
    **_table("letter", r"\partial ∂"),
    **_table("upright", r"\infty ∞ \top ⊤ \nabla ∇ \emptyset ∅ \forall ∀ \exists ∃ \neg ¬ ! ! / / . . \dots … \_ _"),
    **_table("binary", r"+ + - − \cdot ⋅ \times × \otimes ⊗ \odot ⊙ \oslash ⊘ \oplus ⊕ \ominus ⊖ \cup ∪ \cap ∩"),
    **_table("binary", r"\setminus ∖ \bmod mod \circ ∘ \star ⋆ \diamond ⋄ \pm ±"),
    **_table("relation", r"= = < < > > : : := ≔ \ne ≠ \le ≤ \ge ≥ \approx ≈ \in ∈ \ni ∋ \subseteq ⊆ \mid ∣ \sim ∼"),
    **_table("relation", r"\succ ≻ \succeq ⪰ \to → \mapsto ↦ \parallel ∥ \equiv ≡ \preceq ⪯ \notin ∉ \subset ⊂"),
    **_table("connective", r"\iff ⟺ \implies ⟹ \land ∧ \lor ∨"),
    **_table("big", r"\sum ∑ \prod ∏ \int ∫ \lim lim \max max \min min"),
    **_table("open", r"( ( [ [ \{ { \lvert | \lVert ‖ \lfloor ⌊ \lceil ⌈ \langle ⟨"),
    **_table("close", r") ) ] ] \} } \rvert | \rVert ‖ \rfloor ⌋ \rceil ⌉ \rangle ⟩ | |"),
    **_table("punctuation", r", , ; ; \colon :"),
    **_table("space", r"\, 0.17 \; 0.28 \quad 1"),
    **{
        f"\\{name}": ("operator", name)
        for name in (
            "sin",
            "cos",
            "tan",
            "sinh",
            "cosh",
            "tanh",
            "arcsin",
            "arccos",
            "arctan",
            "exp",
            "log",
            "det",
            "gcd",
        )
    },
}
_ACCENTS = {"tilde": "\u0303", "hat": "\u0302", "bar": "\u0304", "dot": "\u0307", "ddot": "\u0308", "check": "\u030c"}
_ACCENTS["overline"] = "\u0305"
_FONTS = {"mathit": "word", "mathrm": "upright", "operatorname": "operator", "text": "text"}
_ALPHABETS = {"mathbb": "DOUBLE-STRUCK", "mathcal": "SCRIPT", "mathbf": "BOLD"}
_TOKEN = re.compile(r"\\(?:begin|end)\{\w+\}|\\[a-zA-Z]+|\\.|:=|[0-9]+(?:\.[0-9]+)?|\S")
_WIDTHS = {"binary": 1.2, "relation": 1.35, "connective": 1.7, "open": 0.4, "close": 0.4, "punctuation": 0.45}
_PAGE_EMS = 34
_NO_OPERAND = ("binary", "relation", "connective", "open", "punctuation", "big", "operator")


def width(row: Row) -> float:
    return sum(box.width for box in row)


def role(box: Box) -> str:
    """The kind that decides the space around a box: a script does not change it."""
    return role(box.rows[0][-1]) if box.kind == "script" and box.rows[0] else box.kind


def _measured(box: Box) -> Box:
    inner = [width(row) for row in box.rows]
    if box.kind == "script":
        limits = 0.65 * max(inner[1:])
        size = max(inner[0], limits) + 0.2 if role(box) == "big" else inner[0] + limits
    elif box.columns:
        size = 1 + sum(max(inner[k :: box.columns]) + 1 for k in range(box.columns))
    elif inner:
        size = max(inner) + {"fenced": 0.8 + 0.6 * box.grows, "root": 1, "binomial": 1.5, "fraction": 0.3}.get(
            box.kind, 0
        )
    elif box.kind == "space":
        size = float(box.text)
    else:
        size = _WIDTHS.get(box.kind) or (
            1.5 if box.kind == "big" else 0.1 + 0.15 * box.text.isupper() + 0.47 * len(box.text)
        )
    box.width = size
    return box


def _alphabet(style: str, character: str) -> str:
    name = unicodedata.name(character).removeprefix("LATIN ").replace("LETTER ", "")
    try:
        return unicodedata.lookup(f"MATHEMATICAL {style} {name}")
    except KeyError:  # the oldest of these letters stand elsewhere in Unicode
        return unicodedata.lookup(f"{style} {name}")


class _Parser:
    def __init__(self, source: str) -> None:
        self.source = source
        self.move(0)

    def move(self, position: int) -> None:
        found = _TOKEN.search(self.source, position)
        self.position, self.next, self.end = position, found[0] if found else "", found.end() if found else position

    def take(self) -> str:
        token = self.next
        if not token:
            raise ValueError(f"unfinished formula: {self.source}")
        self.move(self.end)
        return token

    def row(self) -> Row:
        boxes: list[Box] = []
        before = "open"
        while (token := self.next) not in ("", "}", "&", r"\\", r"\right") and not token.startswith(r"\end"):
            if SIGNS.get(token, ("",))[0] == "close":
                break
            start = self.position
            box = self.scripted(self.nucleus())
            is_lone = box.kind == "binary" and (before in _NO_OPERAND or self.next == "}")
            box.kind, box.source = "upright" if is_lone else box.kind, self.source[start : self.position].strip()
            boxes.append(_measured(box))
            before = before if box.kind == "space" else role(box)
        return tuple(boxes)

    def group(self) -> Row:
        self.take()
        row = self.row()
        self.take()
        return row

    def word(self) -> str:
        start, end = self.source.index("{", self.position), self.source.index("}", self.position)
        self.move(end + 1)
        return self.source[start + 1 : end].replace(r"\_", "_")

    def scripted(self, base: Box) -> Box:
        scripts: dict[str, Row] = {}
        while self.next in ("_", "^"):
            mark = self.take()
            scripts[mark] = self.group()
        if not scripts:
            return Box("operator", base.text) if base.kind == "big" and base.text.isalpha() else base
        return Box("script", rows=((_measured(base),), scripts.get("_", ()), scripts.get("^", ())))

    def nucleus(self) -> Box:
        if self.next == "{":
            return Box("fenced", "  ", (self.group(),))
        token = self.take()
        kind, sign = SIGNS.get(token, ("", ""))
        name = token[1:] if token[0] == "\\" else ""
        if kind == "open" or name == "left":
            opening = self.fence(self.take()) if name == "left" else sign
            inside = self.row()
            closing = self.take() if (last := self.take()) == r"\right" else last
            return Box("fenced", opening + self.fence(closing), (inside,), grows=name == "left")
        if kind:
            return Box(kind, sign)
        if name in _FONTS:
            return Box(_FONTS[name], self.word())
        if name in _ALPHABETS:
            return Box("upright", "".join(_alphabet(_ALPHABETS[name], character) for character in self.word()))
        if name in _ACCENTS or name == "sqrt":
            return Box("root" if name == "sqrt" else "accent", _ACCENTS.get(name, ""), (self.group(),))
        if name in ("frac", "binom"):
            return Box("fraction" if name == "frac" else "binomial", rows=(self.group(), self.group()))
        if name in ("begin{bmatrix}", "begin{cases}"):
            return self.grid("cases" if "cases" in name else "matrix")
        if name or not (token[0].isdigit() or token.isalpha()):
            raise ValueError(f"`{token}` cannot be typeset")
        return Box("letter" if token.isalpha() else "number", token)

    def fence(self, token: str) -> str:
        return " " if token == "." else SIGNS[token][1]

    def grid(self, kind: str) -> Box:
        lines, mark = [[self.row()]], self.take()
        while not mark.startswith(r"\end"):
            lines += [[]] * (mark != "&")
            lines[-1] = [*lines[-1], self.row()]
            mark = self.take()
        columns = max(map(len, lines))
        cells = tuple(cell for line in lines for cell in (*line, *[()] * (columns - len(line))))
        return Box(kind, rows=cells, columns=columns)


@lru_cache(maxsize=1024)
def parse(latex: str) -> Row:
    parser = _Parser(latex)
    row = parser.row()
    if parser.next:
        raise ValueError(f"unbalanced formula: {latex}")
    return row


def source(row: Row) -> str:
    return " ".join(box.source for box in row)


def split(row: Row) -> list[Row]:
    """The row, cut at its weakest joints. One part means that it has none."""
    roles = [role(box) for box in row]
    is_declaration = any(box.source in (r"\in", r"\colon") for box in row)  # its commas bind more tightly
    candidates = (
        [k for k, box in enumerate(row) if box.source == r"\quad"],
        [k + 2 for k, box in enumerate(row) if box.source == "."],  # after a quantifier and its space
        [k for k, box in enumerate(row) if box.text in ("⟺", "⟹")],
        [k for k, kind in enumerate(roles) if kind == "connective"],
        [k + 1 for k, box in enumerate(row) if box.kind == "space" and roles[k - 1] == "punctuation"],
        [k + 1 for k, box in enumerate(row) if box.source == "," and not is_declaration],
        [k for k, kind in enumerate(roles) if kind == "relation"],
        [k for k, kind in enumerate(roles) if kind == "binary"],
        [k for k in range(1, len(row)) if _is_between_factors(row[k - 1], row[k])],
    )
    for joints in candidates:
        if joints := [k for k in joints if 0 < k < len(row)]:
            return [row[start:end] for start, end in zip([0, *joints], [*joints, len(row)], strict=True)]
    widest = max(range(len(row)), key=lambda k: row[k].width, default=0)
    parts = _opened(row[widest], len(row) > 1) if row else []
    if len(parts) < 2:
        return [row]
    return [(*row[:widest], *parts[0]), *parts[1:-1], (*parts[-1], *row[widest + 1 :])]


def _opened(box: Box, is_factor: bool) -> list[Row]:
    """The parts of a box. Only what no page could hold loses the shape of a fraction, a root or a power."""
    if box.kind == "fenced" and len(parts := split(box.rows[0])) > 1:
        opening, closing = _lone_fences(box)
        return [opening + parts[0], *parts[1:-1], parts[-1] + closing]
    if box.width < _PAGE_EMS:
        return []
    inner = [rf"\left( {source(row)} \right)" for row in box.rows]
    if box.kind == "fraction":
        opening, closing = _lone_fences(Box("fenced", "[]", grows=True)) if is_factor else ((), ())
        return [opening + parse(inner[0]), parse("/" + inner[1]) + closing]
    if box.kind == "root":
        return split(parse(inner[0] + "^{1/2}"))
    if box.kind == "script" and (parts := _opened(box.rows[0][0], is_factor)) and parts[-1][-1].kind == "close":
        fence, scripts = parts[-1][-1], box.rows[1:]
        text = fence.source + "".join(
            f"{mark}{{{source(row)}}}" for mark, row in zip("_^", scripts, strict=True) if row
        )
        return [*parts[:-1], (*parts[-1][:-1], Box("script", rows=((fence,), *scripts), source=text, width=1.5))]
    return []


def _is_between_factors(left: Box, right: Box) -> bool:
    is_whole = role(left) in ("fenced", "fraction", "matrix", "root", "binomial")
    return is_whole and role(right) not in ("close", "space", "upright") and left.width + right.width > 6


def _lone_fences(box: Box) -> list[Row]:
    """A pair of fences that can stand on different lines."""
    fences: list[Row] = []
    for kind, sign, big in zip(("open", "close"), box.text, (r"\biggl", r"\biggr"), strict=True):
        command = next((name for name, meaning in SIGNS.items() if meaning == (kind, sign)), "")
        fence = Box(kind, sign, source=big * box.grows + command, grows=box.grows, width=0.6)
        fences.append((fence,) if command else ())
    return fences


def lines(row: Row, limit: float) -> list[Row]:
    """Lines of about `limit` ems at most, broken at the weakest joints that will do."""
    filled: list[Row] = [()]

    def place(part: Row) -> None:
        used = width(filled[-1])
        if used + width(part) <= limit:
            filled[-1] += part
            return
        pieces = split(part) if width(part) > limit else [part]
        if used > (limit / 4 if len(pieces) > 1 else 0):
            filled.append(())
        if len(pieces) == 1:
            filled[-1] += part
            return
        for piece in pieces:
            place(piece)

    place(row)
    return filled
