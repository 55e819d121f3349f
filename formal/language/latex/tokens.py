"""LaTeX source as TeX's tokens, each with its place, and a stream from which commands take their arguments."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from formal.runtime.errors import InputError, Place

MAX_TOKENS = 50_000  # in one formula or one argument, also once macros are expanded

_TOKEN = re.compile(
    r"""(?P<hidden> \\begin\{(?P<env>[vV]erbatim\*?|comment|lstlisting|minted)\} .*? (?:\\end\{(?P=env)\}|\Z)
                  | \\verb\*?(?P<mark>[^\sa-zA-Z*]) [^\n]*? (?P=mark) )
      | (?P<remark> %+[ \t]*(?i:formal)[ \t]*: [^\n]* )
      | (?P<comment> %[^\n]* )
      | \\[a-zA-Z@]+ | \\. | \S""",
    re.VERBOSE | re.DOTALL,
)


class Token(NamedTuple):
    """A character, a command, or a whole `% formal:` comment."""

    text: str
    place: Place
    is_spaced: bool = False  # white space comes before it
    is_primitive: bool = False  # it keeps its built-in meaning, even if a macro has taken its name

    @property
    def is_remark(self) -> bool:
        return self.text[0] == "%"


Tokens = Sequence[Token]


def tokenise(text: str, start: Place) -> Iterator[Token]:
    """The tokens of `text`, which begins at `start`."""
    lines = text.split("\n")
    row, origin, seen, end = 0, 1 - (start.column or 1), 0, 0
    for found in _TOKEN.finditer(text):
        at = found.start()
        if breaks := text.count("\n", seen, at):
            row, origin = row + breaks, text.rfind("\n", 0, at) + 1
        is_spaced, seen, end = at > end, at, found.end()
        if found.lastgroup not in ("hidden", "comment"):
            line = lines[row] if row or not start.text else start.text
            word = "\\ " if found[0][1:].isspace() else found[0]
            yield Token(word, Place(start.file, start.line + row, at - origin + 1, line), is_spaced)


def spelt(tokens: Iterable[Token]) -> str:
    return "".join(" " * token.is_spaced + token.text for token in tokens).strip()


class Stream:
    """Tokens that are read once, and before which others can be put back."""

    def __init__(self, tokens: Iterable[Token]) -> None:
        self._rest = iter(tokens)
        self._front: list[Token] = []

    def __iter__(self) -> Iterator[Token]:
        while self.peek():
            yield self._front.pop()

    def peek(self) -> Token | None:
        if not self._front and (token := next(self._rest, None)):
            self._front.append(token)
        return self._front[-1] if self._front else None

    def sees(self, *texts: str) -> bool:
        token = self.peek()
        return token is not None and token.text in texts

    def accept(self, *texts: str) -> Token | None:
        return self._front.pop() if self.sees(*texts) else None

    def push(self, tokens: Tokens) -> None:
        self._front.extend(reversed(tokens))

    def take(self, command: Token) -> Token:
        token = self.peek()
        if token is None or token.is_remark or token.text == "}":
            raise InputError(f"`{command.text}` lacks an argument", "Give it one, in braces.", command.place)
        return self._front.pop()

    def until(self, closing: Sequence[str], opening: Token) -> list[Token]:
        """The tokens before `closing`, outside all braces. If that never comes, nothing is taken."""
        found: list[Token] = []
        depth, n = 0, len(closing)
        for token in self:
            found.append(token)
            if not depth and token.text == closing[-1] and [it.text for it in found[-n:]] == list(closing):
                return found[:-n]
            depth += (token.text == "{") - (token.text == "}")
            if depth < 0 or token.is_remark or len(found) > MAX_TOKENS:
                break
        self.push(found)
        raise InputError(f"this `{opening.text}` is never closed", f"Add its `{''.join(closing)}`.", opening.place)

    def argument(self, command: Token) -> list[Token]:
        token = self.take(command)
        return self.until("}", token) if token.text == "{" else [token]

    def optional(self, brackets: Sequence[str] = "[]") -> list[Token] | None:
        opening = self.accept(brackets[0])
        return self.until(brackets[1:], opening) if opening else None

    def word(self, command: Token) -> str:
        return spelt(self.argument(command))
