"""An author's macros: how they are defined, and their expansion."""

from collections.abc import Mapping
from functools import cache
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from formal.language.latex.symbols import FONTS
from formal.language.latex.tokens import MAX_TOKENS, Stream, Token, Tokens, spelt, tokenise
from formal.runtime.errors import InputError, Place

_NEW = ("\\newcommand", "\\renewcommand", "\\providecommand", "\\DeclareRobustCommand", "\\newrobustcmd")
_DEF = ("\\def", "\\gdef", "\\edef", "\\xdef")
_DOCUMENT = tuple(f"\\{verb}DocumentCommand" for verb in ("New", "Renew", "Provide", "Declare"))
_PAIRED = ("\\DeclarePairedDelimiter", "\\DeclarePairedDelimiterX", "\\DeclarePairedDelimiterXPP")
_ENVIRONMENT = ("\\newenvironment", "\\renewenvironment")
_ALPHABET = "\\DeclareMathAlphabet"
DEFINERS = frozenset((*_NEW, *_DEF, *_DOCUMENT, *_PAIRED, *_ENVIRONMENT, "\\let", "\\DeclareMathOperator", _ALPHABET))

_ABSENT = "\\NoValue"
# Each test of xparse, with whether its branches are for an argument that is present.
_TESTS = {
    f"\\If{test}{branches}": tuple((branch == "T") == (test != "NoValue") for branch in branches)
    for test in ("Boolean", "Value", "NoValue")
    for branches in ("TF", "T", "F")
}


class Parameter(NamedTuple):
    kind: str  # mandatory, optional, flag or delimited; or literal or size, which are skipped and give no argument
    marks: tuple[str, ...] = ()
    default: Tokens | None = None


class Macro(NamedTuple):
    parameters: tuple[Parameter, ...]
    body: Tokens


Macros = Mapping[str, Macro]
_MANDATORY = Parameter("mandatory")


def _text(source: str, at: Token) -> list[Token]:
    return [token._replace(place=at.place) for token in tokenise(source, at.place)]


def definitions(command: Token, stream: Stream, macros: Macros) -> dict[str, Macro]:
    """What the definition that starts with `command` defines."""
    word = command.text
    stream.accept("*")
    name = stream.word(command)
    if word in _DEF:
        return {name: Macro(_pattern(command, stream), stream.argument(command))}
    if word == "\\let":
        stream.accept("=")
        other = stream.take(command)
        return {name: macros.get(other.text) or Macro((), [other._replace(is_primitive=True)])}
    if word == "\\DeclareMathOperator":
        return {name: Macro((), [*_text("\\operatorname{", command), *stream.argument(command), *_text("}", command)])}
    if word == _ALPHABET:
        _, _, series, _ = (stream.word(command) for _ in range(4))
        font = "\\mathbb" if "bb" in name else "\\mathbf" if series.startswith("b") else "\\mathcal"
        return {} if name in FONTS else {name: Macro((), _text(font, command))}
    if word in _PAIRED:
        return {name: _paired(command, stream)}
    parameters = _signature(command, stream) if word in _DOCUMENT else _counted(command, stream)
    macro = Macro(parameters, stream.argument(command))
    if word in _ENVIRONMENT:
        return {f"\\begin{{{name}}}": macro, f"\\end{{{name}}}": Macro((), stream.argument(command))}
    return {} if "provide" in word.lower() and name in macros else {name: macro}


def _counted(command: Token, stream: Stream) -> tuple[Parameter, ...]:
    count, default = spelt(stream.optional() or ()) or "0", stream.optional()
    if count not in tuple("0123456789"):
        raise InputError(f"a macro cannot take `{count[:20]}` arguments", "Give a number up to 9.", command.place)
    first = () if default is None else (Parameter("optional", ("[", "]"), default),)
    return first + (_MANDATORY,) * (int(count) - len(first))


def _pattern(command: Token, stream: Stream) -> tuple[Parameter, ...]:
    """The parameter text of `\\def`, such as `(#1,#2)`."""
    runs: list[list[str]] = [[]]
    while not stream.sees("{"):
        token = stream.take(command)
        if token.text != "#":
            runs[-1].append(token.text)
        elif not stream.sees("{"):
            stream.take(command)
            runs.append([])
    lead = (Parameter("literal", tuple(runs[0])),) if runs[0] else ()
    return lead + tuple(Parameter("delimited", tuple(run)) if run else _MANDATORY for run in runs[1:])


def _signature(command: Token, stream: Stream) -> tuple[Parameter, ...]:
    """The argument specification of xparse. One that is not understood fails only where the macro is used."""
    letters, found = Stream(stream.argument(command)), []
    for letter in letters:
        kind = letter.text.lower()
        if kind in ("o", "g", "d", "r"):
            marks = {"o": "[]", "g": "{}"}.get(kind) or [letters.take(command).text for _ in range(2)]
            default = letters.argument(command) if letter.text.isupper() else None
            found.append(Parameter("optional", tuple(marks), default))
        elif kind in ("s", "t"):
            found.append(Parameter("flag", ("*" if kind == "s" else letters.take(command).text,)))
        elif kind not in ("+", "!"):
            found.append(_MANDATORY if kind == "m" else Parameter("literal", (f"an argument of kind {letter.text}",)))
    return tuple(found)


def _paired(command: Token, stream: Stream) -> Macro:
    extra = command.text.removeprefix("\\DeclarePairedDelimiter")
    parameters = _counted(command, stream) if extra else (_MANDATORY,)
    before = stream.argument(command) if extra == "XPP" else []
    left, right = stream.argument(command), stream.argument(command)
    after = stream.argument(command) if extra == "XPP" else []
    inner = stream.argument(command) if extra else _text("#1", command)
    body = [*before, *_text("\\left", command), *left, *inner, *_text("\\right", command), *right, *after]
    return Macro((Parameter("size"), *parameters), body)


def _arguments(call: Token, macro: Macro, stream: Stream) -> list[Tokens]:
    found: list[Tokens] = []
    absent = [call._replace(text=_ABSENT)]
    for kind, marks, default in macro.parameters:
        if kind == "size":
            _ = stream.accept("*") or stream.optional()
        elif kind == "literal":
            if not all(stream.accept(mark) for mark in marks):
                cause = f"`{call.text}` must be followed by `{''.join(marks)}`"
                raise InputError(cause, "Use it as it was defined, or write the formula without it.", call.place)
        elif kind == "optional":
            given = stream.optional(marks)
            fallback = absent if default is None else [token._replace(place=call.place) for token in default]
            found.append(fallback if given is None else given)
        elif kind == "flag":
            found.append([call._replace(text="*")] if stream.accept(*marks) else absent)
        else:
            found.append(stream.until(marks, call) if marks else stream.argument(call))
    return found


def replacement(call: Token, macro: Macro, stream: Stream) -> list[Token]:
    """What a call stands for. Faults in the macro's own text are reported at the call."""
    arguments, body = _arguments(call, macro, stream), Stream(macro.body)
    found: list[Token] = []
    for token in body:
        number = body.accept(*"123456789"[: len(arguments)]) if token.text == "#" else None
        if number:
            found += arguments[int(number.text) - 1]
        elif token.text != "#" or not body.sees("#"):
            found.append(token._replace(place=call.place))
        if len(found) > MAX_TOKENS:
            raise runaway(call)
    return [found[0]._replace(is_spaced=True), *found[1:]] if found else []


def runaway(call: Token) -> InputError:
    cause = f"`{call.text}` loops, or expands to more than {MAX_TOKENS:,} tokens"
    return InputError(cause, "Check that no macro uses itself.", call.place)


def called(token: Token, stream: Stream, macros: Macros) -> Macro | None:
    """The macro that `token` calls. Of an environment that the author defined, the name is taken from the stream."""
    if token.text not in ("\\begin", "\\end") or not stream.sees("{"):
        return None if token.is_primitive else macros.get(token.text)
    name = stream.argument(token)
    macro = macros.get(f"{token.text}{{{spelt(name)}}}")
    if not macro:
        stream.push([token._replace(text="{"), *name, token._replace(text="}")])
    return macro


def expand(tokens: Tokens, macros: Macros) -> list[Token]:
    stream, known, work = Stream(tokens), {**packages(), **macros}, 0
    found: list[Token] = []
    for token in stream:
        if macro := called(token, stream, known):
            body = replacement(token, macro, stream)
            work += len(body) + 1
            if work > 2 * MAX_TOKENS:
                raise runaway(token)
            stream.push(body)
        elif token.text in _TESTS:
            is_present = spelt(stream.argument(token)) != _ABSENT
            branches = {wanted: stream.argument(token) for wanted in _TESTS[token.text]}
            stream.push(branches.get(is_present, ()))
        elif token.text == "\\ifmmode":
            stream.push(list(takewhile(lambda it: it.text != "\\else", stream.until(("\\fi",), token))))
        elif token.text in DEFINERS:
            known |= definitions(token, stream, known)
        elif not token.is_remark:
            found.append(token)
        if len(found) > MAX_TOKENS:
            raise InputError(f"this formula has more than {MAX_TOKENS:,} tokens", "Split it.", tokens[0].place)
    return found


@cache
def packages() -> Macros:
    path = Path(__file__).with_name("packages.tex")
    stream, found = Stream(tokenise(path.read_text(encoding="utf-8"), Place(path.name, 1))), dict[str, Macro]()
    for command in stream:
        found |= definitions(command, stream, found)
    return found
