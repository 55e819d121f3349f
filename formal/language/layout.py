"""Where the statements and claims of a file start and end, by comments and indentation."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from formal.language.syntax import Source

_CODE = re.compile(r'(?:[^#"“$]+|["“][^"”]*["”]|\$[^$]*\$|["“$])*+')
# Such a line starts a statement however it is indented, so that a mix of tabs and spaces changes nothing.
_STARTS = re.compile(
    r"\s*(let|assume|def|have|show|derive|expect|covers|read|layout)\s+(?!(and|or|in|then|else|by|using)\b)[\w($]"
)
_HEADER = re.compile(r"\s*(claim|textbook)\b")

Action = Callable[[Any], None]  # what a display in a manuscript does to a `declarations.Context`
Statement = Source | Action


@dataclass
class Block:
    """A statement at file level, or the first line of a claim with the statements of its body."""

    head: Source
    body: list[Statement] = field(default_factory=list)
    action: Action | None = None  # what is done in place of reading `head`

    @property
    def is_claim(self) -> bool:
        return bool(_HEADER.match(self.head.lines[0]))


def keyword(source: Source) -> str:
    found = re.match(r"\s*(\w*)", source.lines[0])
    return found[1] if found else ""


def _indent(line: str) -> int:
    wide = line.expandtabs(4)
    return len(wide) - len(wide.lstrip())


def statements(text: str, file: str, first_line: int = 1) -> list[Source]:
    found: list[tuple[int, list[str]]] = []
    for number, whole in enumerate(text.split("\n"), first_line):
        code = _CODE.match(whole)
        line = code[0].rstrip() if code else ""
        if not line:
            continue
        start, lines = found[-1] if found else (0, [])
        if lines and _indent(line) > _indent(lines[0]) and not _HEADER.match(lines[0]) and not _STARTS.match(line):
            lines += [""] * (number - start - len(lines)) + [line]
        else:
            found.append((number, [line]))
    return [Source(file, start, tuple(lines)) for start, lines in found]


def blocks(text: str, file: str) -> list[Block]:
    found: list[Block] = []
    for source in statements(text, file):
        inside = found and found[-1].is_claim and _indent(source.lines[0]) > _indent(found[-1].head.lines[0])
        if inside and not _HEADER.match(source.lines[0]):
            found[-1].body.append(source)
        else:
            found.append(Block(source))
    return found
