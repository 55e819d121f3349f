"""Users' text in LaTeX: it stays text, and compiles with any engine and any font encoding."""

import unicodedata

from formal.render import boxes
from formal.render.document import printable

_CHARACTERS = {
    **{sign: f"${name}$" for name, (kind, sign) in boxes.SIGNS.items() if kind != "space" and not sign.isascii()},
    **{character: "\\" + character for character in "#%&"},
    "$": r"$\$$",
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


def escaped(text: str) -> str:
    return "".join(map(spelt, unicodedata.normalize("NFC", printable(text))))


def typewriter(text: str) -> str:
    """The typewriter font has all of ASCII in its usual places."""
    pieces = (rf"\symbol{{{ord(c)}}}" if c in '\\{}^~_"<>|' else escaped(c) for c in text)
    broken = (
        piece + r"\allowbreak{}" * (c in "_/" or k % 30 == 29)
        for k, (c, piece) in enumerate(zip(text, pieces, strict=True))
    )
    return rf"\texttt{{{''.join(broken)}}}"
