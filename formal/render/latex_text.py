"""Users' text in LaTeX: it stays text, and compiles with any engine and any font encoding."""

import re
import unicodedata
from collections.abc import Callable

from formal.render import boxes
from formal.render.document import printable

_CHARACTERS = {
    **{sign: f"${name}$" for name, (kind, sign) in boxes.SIGNS.items() if kind != "space" and not sign.isascii()},
    **{character: "\\" + character for character in "#%&"},
    "$": r"\symbol{36}",
    "{": r"\{",
    "}": r"\}",
    "_": r"\_",
    "\\": r"\textbackslash{}",
    "^": r"\^{}",
    "~": r"\~{}",
    "`": r"\`{}",
    "<": "$<$",
    ">": "$>$",
    "|": "$|$",
    "[": "{[}",
    "]": "{]}",
    '"': "''",
    "“": "``",
    "”": "''",
    "‘": "`",
    "’": "'",
    "–": "--",
    "—": "---",
    "…": r"\dots{}",
    "§": r"\S{}",
    "·": r"$\cdot$",
    "√": r"$\surd$",
    "°": r"$^\circ$",
    "ß": r"\ss{}",
    "ø": r"\o{}",
    "Ø": r"\O{}",
    "ł": r"\l{}",
    "Ł": r"\L{}",
    "æ": r"\ae{}",
    "′": "$'$",
    "≔": "$:=$",
    "⇒": r"$\Rightarrow$",
    "⇔": r"$\Leftrightarrow$",
    "←": r"$\leftarrow$",
    "↔": r"$\leftrightarrow$",
    "½": "1/2",
    "✗": r"$\times$",
    "\u2002": r"\enskip{} ",
    "\u2003": r"\quad{} ",
    **{letter: rf"$\mathbb{{{unicodedata.normalize('NFKC', letter)}}}$" for letter in "ℝℕℤℂℚ"},
}
_MARKS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327", "`'^~=u.\"rHvc", strict=True)
)


def spelt(character: str) -> str:
    if character in _CHARACTERS or character.isascii():
        return _CHARACTERS.get(character, character)
    kind, parts = unicodedata.decomposition(character).partition(" ")[0], unicodedata.normalize("NFKD", character)
    if kind in ("<super>", "<sub>"):
        return rf"\text{kind[1:-1]}script{{{escaped(parts)}}}"
    if len(parts) == 2 and parts[0].isascii() and parts[1] in _MARKS:
        return rf"\{_MARKS[parts[1]]}{{{parts[0]}}}"
    return escaped(parts) if kind.startswith("<") else rf"\texttt{{U+{ord(character):04X}}}"


def _breakable(text: str, spell: Callable[[str], str]) -> str:
    """A long word, such as the path of a node, may break after its punctuation, and at worst anywhere."""
    text = unicodedata.normalize("NFC", printable(text))
    marked = re.sub(
        r"\S{12,}", lambda word: re.sub(r"[_/.:,](?=\w)|[a-z](?=[A-Z])|[^_/.:,]{24}", "\\g<0>\0", word[0]), text
    )
    return "".join(r"\allowbreak{}" if character == "\0" else spell(character) for character in marked)


def escaped(text: str) -> str:
    return _breakable(text, spelt)


def typewriter(text: str) -> str:
    """The typewriter font has all of ASCII in its usual places."""
    inner = _breakable(text, lambda it: rf"\symbol{{{ord(it)}}}" if it in '\\{}^~_"<>|' else spelt(it))
    return rf"\texttt{{{inner}}}"
