"""One statement's text to untyped syntax, by `grammar.lark`."""

from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any, NamedTuple

from lark import Lark, Token, UnexpectedInput, UnexpectedToken

from formal.language import parse_tables
from formal.runtime.errors import InputError, Place

MAX_DEPTH = 1000

_SPELLINGS = {
    "==": "=",
    "≤": "<=",
    "≥": ">=",
    "≠": "!=",
    "≈": "~=",
    "∈": "in",
    "⊆": "subset",
    "∀": "forall",
    "∃": "exists",
    "¬": "not",
    "∧": "and",
    "∨": "or",
    "⇒": "=>",
    "⟹": "=>",
    "⇔": "<=>",
    "⟺": "<=>",
    "↔": "<=>",
    "<->": "<=>",
    "−": "-",
    ".−": ".-",
    "·": "*",
    "⋅": "*",
    "@": "*",
    "**": "^",
    ".**": ".^",
    "⊙": ".*",
    "‖": "||",
}


class Syntax(NamedTuple):
    """A rule of the grammar with its parts, or a token (then `kind` is in capitals). An absent part is None."""

    kind: str
    parts: tuple[Any, ...]
    text: str
    place: Place


class Source(NamedTuple):
    """The lines of one statement, without comments, and where the first of them is."""

    file: str
    line: int
    lines: tuple[str, ...]

    def place(self, line: int = 1, column: int = 0) -> Place:
        text = self.lines[line - 1]
        return Place(self.file, self.line + line - 1, column or len(text) - len(text.lstrip()) + 1, text)


class _Draft(NamedTuple):
    kind: str
    parts: list[Any]


class _Drafts:
    """Lark calls the attribute of a rule's name as it reduces that rule."""

    def __getattr__(self, kind: str) -> Callable[[list[Any]], _Draft]:
        if kind.isupper() or kind.startswith("_"):
            raise AttributeError(kind)
        name = str(kind)
        return lambda parts: _Draft(name, parts)


@cache
def _parser() -> Lark:
    return parse_tables.parser(_Drafts())


@lru_cache(maxsize=512)  # a theory is read again by each file that uses it
def parse(source: Source) -> Syntax:
    try:
        draft = _parser().parse("\n".join(source.lines))
    except UnexpectedInput as error:
        raise _explained(error, source) from None
    placed: Syntax = _placed(draft, source, 1)
    return placed


def _placed(draft: Any, source: Source, level: int) -> Any:
    if draft is None:
        return None
    if isinstance(draft, Token):
        place = source.place(draft.line or 1, draft.column or 0)
        return Syntax(draft.type, (), _SPELLINGS.get(draft.value, draft.value), place)
    if level > MAX_DEPTH:
        cause = f"this is nested, or chained, more than {MAX_DEPTH:,} deep"
        raise InputError(cause, "Name some of its parts with `def`.", source.place())
    parts = tuple([_placed(part, source, level + 1) for part in draft.parts])
    present = [part for part in parts if part is not None]
    # An operator is the best place for a caret.
    chief = present[1] if draft.kind in ("infix", "comparison") else present[0]
    return Syntax(draft.kind, parts, chief.text if not chief.parts else "", chief.place)


_REMEDIES = {
    "'": "For a transpose write `x.T`; for a derivative, `diff(f(x), x)`; for another variable, a name such as `x1`.",
    "!": "Write `factorial(n)`, `not P` or `a != b`.",
    "%": "Write `mod(a, b)`.",
    "&": "Write `and`.",
    "\\": "Put LaTeX between dollar signs.",
    "$": "Close the LaTeX with another `$`.",
    ";": "Write one statement a line.",
    "|": "Write `abs(x)`, `norm(x)` or `or`: bars inside bars have two readings.",
    "||": "Write `abs(x)`, `norm(x)` or `or`: bars inside bars have two readings.",
    ":": "A range is written `a..b`, and a quantifier `forall x: real. P`.",
    "√": "Write `sqrt(x)`.",
}


def _explained(error: UnexpectedInput, source: Source) -> InputError:
    text = "\n".join(source.lines)
    expected = error.expected if isinstance(error, UnexpectedToken) else set()
    if isinstance(error, UnexpectedToken) and error.token.type == "$END":
        unclosed = [opening for opening, closing in ("()", "[]", "{}") if text.count(opening) > text.count(closing)]
        remedy = (
            f"Close the `{unclosed[0]}`." if unclosed else "Finish it; a line that continues it is indented deeper."
        )
        last = len(source.lines)
        return InputError(
            "the statement ends too early", remedy, source.place(last, len(source.lines[-1].rstrip()) + 1)
        )
    found = str(error.token) if isinstance(error, UnexpectedToken) else text[error.pos_in_stream or 0]
    if "TIMES" in expected and (found[0].isalnum() or found == "(") and found not in ("then", "else"):
        remedy = "For a product write `*`; for a function, brackets, as in `log(x)`."
    elif found in (")", "]", "}") and "TIMES" in expected:
        remedy = "Check that the brackets pair up."
    else:
        wanted = sorted(_example(name) for name in expected)
        usual = (
            "Expected " + " or ".join(wanted) + "." if 0 < len(wanted) <= 5 else "Check the expression just before it."
        )
        remedy = _REMEDIES.get(found, usual)
    return InputError(f"`{found}` cannot stand here", remedy, source.place(error.line, error.column))


def _example(terminal: str) -> str:
    if terminal == "$END":
        return "the end of the line"
    pattern = _parser().get_terminal(terminal).pattern
    return f"`{pattern.value}`" if pattern.type == "str" else {"ARROW": "`->`"}.get(terminal, f"a {terminal.lower()}")
