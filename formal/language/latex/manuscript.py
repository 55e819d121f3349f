"""A `.tex` file, with the files that it inputs, as its `% formal:` comments and its displays in reading order."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from formal.language.latex import macros
from formal.language.latex.macros import DEFINERS, Macro
from formal.language.latex.tokens import MAX_TOKENS, Stream, Token, spelt, tokenise
from formal.language.layout import statements
from formal.language.syntax import Source
from formal.runtime.errors import InputError, Place
from formal.runtime.files import read_text

MAX_INPUTS = 1000  # files read for one manuscript
MAX_INPUT_DEPTH = 15  # as in TeX
INLINE = "math"

_DISPLAYS = frozenset("equation align gather multline flalign alignat eqnarray displaymath dmath IEEEeqnarray".split())
_INPUTS = ("\\input", "\\include", "\\subfile", "\\import", "\\subimport")
_STRUCTURAL = DEFINERS | {"\\[", "\\]", "\\begin", "\\end", *_INPUTS}
_OF_TEX = ("glyphtounicode", "epsf", "xy", "xypic", "pdfcolor", "pdf-trans")  # files that TeX itself supplies
_CLAIM = re.compile(r"[^:]*:\s*(claim|textbook)\b")


class Display(NamedTuple):
    environment: str
    tokens: list[Token]
    place: Place
    error: InputError | None = None  # why it has no end


Event = Source | Display | InputError


@dataclass
class Manuscript:
    """`macros` are those in force at the event that was last given."""

    path: Path
    with_inline: bool = False  # whether formulas in the text are given too, as displays of the environment INLINE
    macros: dict[str, Macro] = field(default_factory=dict)
    inputs: list[Path] = field(default_factory=list)
    _open: list[Path] = field(default_factory=list)
    _groups: list[dict[str, Macro]] = field(default_factory=list)  # what each open group has redefined
    _work: int = 0

    def events(self) -> Iterator[Event]:
        yield from self._file(self.path)

    def _file(self, path: Path) -> Iterator[Event]:
        stream = Stream(tokenise(read_text(path), Place(str(path), 1)))
        self._open.append(path.resolve())
        inline: list[Token] = []  # the formula in the text that is open, from its dollar sign
        for token in stream:
            try:
                if token.is_remark:
                    inline = []
                    yield from _statements(_remarks(token, stream))
                elif token.text in ("\\(", "\\)") or (token.text == "$" and (inline or not _is_doubled(stream))):
                    if inline and self.with_inline:
                        yield Display(INLINE, inline[1:], inline[0].place)
                    inline = [] if inline else [token]
                elif inline and self.with_inline and token.text not in ("\\begin", "\\["):
                    inline.append(token)
                elif token.text[0] in "\\{}$" and not self._expanded(token, stream):
                    yield from self._command(token, stream)
            except InputError as error:
                yield error.at(token.place)
        self._open.pop()

    def _expanded(self, token: Token, stream: Stream, wanted: frozenset[str] = _STRUCTURAL) -> bool:
        """Expands a macro that starts or ends a display, defines macros or inputs a file. Others are left alone."""
        if token.text not in ("\\begin", "\\end"):
            macro = self.macros.get(token.text)
            if not macro or wanted.isdisjoint(it.text for it in macro.body):
                self._work = max(0, self._work - 1)
                return False
        if not (macro := macros.called(token, stream, self.macros)):
            return False
        body = macros.replacement(token, macro, stream)
        self._work += len(body) + 10
        if self._work > MAX_TOKENS:
            del self.macros[next(name for name, it in self.macros.items() if it is macro)]
            self._work = 0
            raise macros.runaway(token)
        stream.push(body)
        return True

    def _command(self, token: Token, stream: Stream) -> Iterator[Event]:
        text = token.text
        name = stream.word(token) if text in ("\\begin", "\\end") else ""
        if text in ("$", "\\[") or (text == "\\begin" and name.rstrip("*") in _DISPLAYS):
            yield from self._display(token, name, stream)
        elif text == "\\endinput" or (text, name) == ("\\end", "document"):
            for _ in stream:
                pass
        elif text in ("{", "\\begin", "\\begingroup"):
            self._groups.append({})
        elif text in ("}", "\\end", "\\endgroup"):
            self.macros |= self._groups.pop() if self._groups else {}
        elif text in DEFINERS:
            found = macros.definitions(token, stream, self.macros)
            if self._groups and text not in ("\\gdef", "\\xdef"):
                self._groups[-1] = {name: self.macros[name] for name in found if name in self.macros} | self._groups[-1]
            self.macros |= found
        elif text == "\\iffalse":
            _skip_branch(stream)
        elif text in _INPUTS:
            yield from self._input(token, stream)
        elif text in ("\\usepackage", "\\RequirePackage"):
            stream.optional()
            for package in stream.word(token).split(","):
                yield from self._package(package.strip(), token)

    def _display(self, opening: Token, name: str, stream: Stream) -> Iterator[Event]:
        """Comments inside a display count as standing before it."""
        if name.rstrip("*") in ("alignat", "IEEEeqnarray"):
            stream.argument(opening)
        closing = {"$": "$", "\\[": "\\]"}.get(opening.text, "\\end")
        tokens: list[Token] = []
        for token in stream:
            if token.is_remark and (not _CLAIM.match(token.text) or all(it.text == "}" for it in tokens[-1:])):
                yield from _statements(_remarks(token, stream))
            elif token.is_remark or len(tokens) > MAX_TOKENS:
                stream.push([token])
                break
            elif token.text[0] == "\\" and self._ends(token, stream):
                continue
            elif token.text == closing and _closes(token, name, stream):
                yield Display(name.rstrip("*"), tokens, opening.place)
                return
            else:
                tokens.append(token)
        end = f"\\end{{{name}}}" if name else closing * (1 + (closing == "$"))
        cause = (
            f"this display has more than {MAX_TOKENS:,} tokens"
            if len(tokens) > MAX_TOKENS
            else "this display is never closed"
        )
        yield Display(name, [], opening.place, InputError(cause, f"End it with `{end}`.", opening.place))

    def _ends(self, token: Token, stream: Stream) -> bool:
        """Expands a macro such as `\\ee` that may end a display. One that fails is left to fail with its formula."""
        macro = self.macros.get(token.text)
        if macro and (macro.parameters or any(it.text in (token.text, "\\begin") for it in macro.body)):
            return False
        try:
            return token.text != "\\begin" and self._expanded(token, stream, frozenset(("\\end", "\\]")))
        except InputError:
            return False

    def _inside(self, name: str) -> Path | None:
        """The file of this name, unless it lies outside the manuscript's folder, as a link may."""
        path = self.path.parent / name
        return (
            path
            if "\0" not in name and Path(os.path.realpath(path)).is_relative_to(os.path.realpath(self.path.parent))
            else None
        )

    def _package(self, name: str, token: Token) -> Iterator[Event]:
        path = self._inside(name + ".sty")
        if path and os.path.isfile(path) and path not in self.inputs:
            # A style file may hold any TeX at all. Only the macros that can be understood are wanted.
            yield from (event for event in self._nested(path, token) if isinstance(event, Source))

    def _input(self, token: Token, stream: Stream) -> Iterator[Event]:
        if stream.sees("{"):
            name = os.path.join(*(stream.word(token) for _ in range(1 + ("import" in token.text))))
        else:
            name = stream.take(token).text
            while (following := stream.peek()) and not following.is_spaced and len(following.text) == 1:
                name += stream.take(token).text
        name = spelt(macros.expand(list(tokenise(name, token.place)), self.macros)).strip('"')
        options = [self._inside(name + ".tex"), self._inside(name)]
        path = next((it for it in options if it and os.path.isfile(it)), None)
        if path:
            yield from self._nested(path, token)
        elif None in options:
            raise InputError(
                f"`{name}` is outside the manuscript's folder, and is not read", "Copy it into the folder."
            )
        elif name not in _OF_TEX and Path(name).suffix in ("", ".tex"):
            assert options[0]
            yield from self._nested(options[bool(Path(name).suffix)] or options[0], token)

    def _nested(self, path: Path, token: Token) -> Iterator[Event]:
        if Path(os.path.realpath(path)) in self._open:
            raise InputError(f"`{path.name}` inputs itself", "Remove this line.")
        if len(self._open) > MAX_INPUT_DEPTH or len(self.inputs) >= MAX_INPUTS:
            cause = f"files are input more than {MAX_INPUT_DEPTH} deep, or more than {MAX_INPUTS:,} times"
            raise InputError(cause, "Join some of them.")
        self.inputs.append(path)
        try:
            yield from self._file(path)
        except InputError as error:
            raise InputError(f"`{path.name}`: {error.cause}", error.remedy, token.place) from None


def _is_doubled(stream: Stream) -> bool:
    following = stream.peek()
    return bool(following and not following.is_spaced and stream.accept("$"))


def _closes(token: Token, name: str, stream: Stream) -> bool:
    if token.text != "\\end":
        return token.text != "$" or _is_doubled(stream)
    found = stream.argument(token) if stream.sees("{") else []
    if spelt(found) != name:
        stream.push([token._replace(text="{"), *found, token._replace(text="}")])
    return spelt(found) == name


def _skip_branch(stream: Stream) -> None:
    depth = 0
    for token in stream:
        if not depth and token.text in ("\\fi", "\\else"):
            return
        depth += (token.text.startswith("\\if") and token.text not in ("\\iff", "\\ifthenelse")) - (
            token.text == "\\fi"
        )


def _remarks(first: Token, stream: Stream) -> list[Token]:
    """This comment, and those on the lines that follow it."""
    found = [first]
    while (token := stream.peek()) and token.is_remark and token.place.line == found[-1].place.line + 1:
        found.append(next(iter(stream)))
    return found


def _statements(remarks: list[Token]) -> Iterator[Source]:
    """Indentation counts from the colon, and columns from the start of the line."""
    first = remarks[0].place
    margins = [token.place.column + token.text.index(":") for token in remarks]
    text = "\n".join(token.text.partition(":")[2] for token in remarks)
    for source in statements(text, first.file, first.line):
        yield source._replace(lines=tuple(" " * margins[source.line - first.line] + line for line in source.lines))
