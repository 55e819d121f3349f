"""For a manuscript without comments: its equations, and a draft of the declarations for its author to confirm.

This is the one place that guesses. Nothing here gives a verdict, and each guess is marked as one.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from formal.language import functions
from formal.language.declarations import Context, declare
from formal.language.latex import chance, claims, named, names, spaces
from formal.language.latex.atoms import BIG, RELATIONS, Atom, Row, find, has, only, split, walk, written
from formal.language.latex.displays import pieces
from formal.language.latex.manuscript import INLINE, Display, Manuscript
from formal.language.latex.parser import Parser
from formal.language.latex.reading import Reading
from formal.language.latex.tokens import Stream
from formal.language.latex.typesetting import typeset
from formal.language.latex_names import COUNTERS
from formal.language.scope import Scope
from formal.language.syntax import Source, parse
from formal.language.tree import DIM, allow_deep_trees, var
from formal.runtime.errors import InputError, Place

_BOUNDS = {">0": "positive", "\\ge0": "nonneg"}
_CONVENTIONAL = ("e", "pi", "I", "d")
_INDICES = COUNTERS | {"t"}


@dataclass(frozen=True)
class Declaration:
    name: str
    type: str
    source: Place | None = None  # where the text states the type; without one, it is a guess


@dataclass(frozen=True)
class Equation:
    place: Place
    label: str
    latex: str
    comments: tuple[str, ...]  # to put before it
    readings: tuple[str, ...] = ()  # under the drafted declarations
    error: InputError | None = None


@dataclass
class Draft:
    declarations: dict[str, Declaration] = field(default_factory=dict)
    equations: list[Equation] = field(default_factory=list)
    errors: list[InputError] = field(default_factory=list)

    def lines(self) -> list[str]:
        """The `let` statements, sizes first."""
        groups: dict[tuple[str, bool], list[str]] = {}
        for it in sorted(self.declarations.values(), key=lambda it: (it.type != "dim", it.source is None)):
            groups.setdefault((it.type, it.source is None), []).append(it.name)
        return [f"let {', '.join(same)}: {type}{'  # a guess' * guess}" for (type, guess), same in groups.items()]


def draft(path: Path) -> Draft:
    allow_deep_trees()
    found, manuscript = Draft(), Manuscript(path, with_inline=True)
    displays: list[tuple[Display, Row | InputError, Scope]] = []
    for event in manuscript.events():
        if isinstance(event, InputError):
            found.errors.append(event)
        elif isinstance(event, Display):
            try:
                row: Row | InputError = event.error or typeset(event.tokens, manuscript.macros)
            except InputError as error:
                row = error
            _stated(row, found) if isinstance(row, tuple) else None
            if event.environment != INLINE:
                scope = Scope()
                scope.notation.macros.update(manuscript.macros)
                displays.append((event, row, scope))
    defined = _definitions(displays, found)
    for _, row, _ in displays:
        _guess(row, found, {name for heads in defined.values() for name in heads}) if isinstance(row, tuple) else None
    context = Context()
    for line in found.lines():
        with suppress(InputError):
            declare(parse(_source(line.partition("#")[0])), context)
    for number, (display, row, scope) in enumerate(displays, 1):
        context.scope.notation = scope.notation
        found.equations.append(_equation(display, row, number, defined.get(number, {}), context))
    return found


def _source(line: str) -> Source:
    return Source("<draft>", 1, (line,))


def _name(atom: Atom) -> str:
    """A symbol's name, with the scripts that are labels and not indices or powers."""
    is_label = all(it.sign == "*" or (it.is_name and it.text not in _INDICES) for it in atom.sub)
    marks = tuple(it for it in atom.sup[:1] if it.sign in ("*", "\\prime"))
    return next(names.spelling(replace(atom, sub=atom.sub * is_label, sup=marks)), atom.text)


def _stated(row: Row, found: Draft) -> None:
    """Takes the types from formulas such as `x, y \\in \\mathbb{R}^n` and `\\lambda > 0`."""
    waiting: list[Row] = []
    for part in split(row, (",", ";", ".")):
        at = find(part, RELATIONS | {":", "\\colon"})
        waiting.append(part[:at])
        if at == len(part):
            continue
        symbols, waiting = [it[0] for it in waiting if len(it) == 1 and it[0].is_name and it[0].font != "bb"], []
        type = _BOUNDS.get("".join(it.text for it in part[at:])) or _space(part[at + 1 :], found)
        for symbol in symbols:
            name = _name(symbol)
            known = found.declarations.get(name, Declaration(name, "matrix(n, n)"))
            if only(part[at + 1 :]) == "0" and part[at].sign in ("\\succ", "\\succeq") and "matrix" in known.type:
                size = known.type.removeprefix("matrix(").partition(",")[0]
                found.declarations.setdefault(size, Declaration(size, "dim"))
                kind = "spd" if part[at].sign == "\\succ" else "psd"
                found.declarations[name] = Declaration(name, f"{kind}({size})", symbol.place)
            elif type:
                is_family = bool(symbol.sub or symbol.sup) and name == _name(symbol.bare)
                found.declarations.setdefault(name, Declaration(name, "nat -> " * is_family + type, symbol.place))


def _space(row: Row, found: Draft) -> str:
    if not row or row[0].font != "bb":
        return ""
    scope = Scope()
    sizes = {next(names.spelling(it), it.text) for atom in row for it in atom.sup if it.is_name}
    scope.names.update({n: var(n, DIM) for n in sizes})
    with suppress(InputError):
        if type := spaces.space(Parser(Reading(scope, frozenset(), "", {}), scope, row, row[0]), row):
            found.declarations |= {n: Declaration(n, "dim", row[0].place) for n in sorted(sizes)}
            return str(type)
    return ""


def _definitions(displays: list[tuple[Display, Row | InputError, Scope]], found: Draft) -> dict[int, dict[str, Row]]:
    """An equation whose left side is a symbol that no earlier display has, with the arguments of that symbol."""
    seen: set[str] = set()
    defined: dict[int, dict[str, Row]] = {}
    for number, (display, row, _) in enumerate(displays, 1):
        with suppress(InputError):
            for piece in pieces(row, display.environment) if isinstance(row, tuple) else ():
                left, *right = split(piece.row, ("=",))
                is_head = bool(left and right) and left[0].is_name and not piece.word and not _is_built_in(left[0])
                if is_head and not left[2:] and all(it.fence == "(" for it in left[1:]):
                    name, args = _name(left[0]), left[1].body[::2] if left[1:] else ()
                    name += "2" * (only(left[0].sup) == "2")
                    is_whole = names.is_spelt(left[0], name) and all(it.is_name for it in args)
                    if is_whole and _name(left[0]) not in seen | {_name(it) for it in names.letters(right[0])}:
                        defined.setdefault(number, {})[name] = args
                        found.declarations.pop(name, None)
                seen |= {_name(it) for it in names.letters(piece.row)}
    return defined


def _is_built_in(atom: Atom) -> bool:
    if atom.kind == "word":
        return named.is_known(atom.text) or chance.is_known(atom.text) or atom.font in ("operator", "text")
    return atom.font == "bb" or (atom.font, atom.text) in (("cal", "N"), ("cal", "U")) or atom.font == "rm"


def _uses(row: Row) -> Iterator[tuple[Atom, Atom | None]]:
    """Each symbol, with the atom after it. Labels in subscripts are no symbols."""
    for k, atom in enumerate(row):
        if atom.is_name and not _is_built_in(atom):
            yield atom, next(iter(row[k + 1 :]), None)
        is_label = atom.is_name and _name(atom) != _name(replace(atom, sub=()))
        transposed = only(atom.sup[-1:]) == "T" and atom.sign not in BIG
        for part in (*atom.args, atom.sub * (not is_label and atom.fence != "\\|"), atom.sup * (not transposed)):
            yield from _uses(part)


def _guess(row: Row, found: Draft, defined: set[str]) -> None:
    binders = [it for it in walk(row) if it.sign in BIG or it.text in ("max", "min") or has(it.sub, ("\\sim",))]
    bound = {it.text for atom in binders if atom.sign != "\\int" for it in atom.sub[:1]}
    sizes = [only(it.sup) for it in binders if it.sign in ("\\sum", "\\prod") and it.sup and it.sup[0].kind == "letter"]
    found.declarations |= {n: Declaration(n, "dim") for n in sizes if n and n not in found.declarations}
    n = next((it.name for it in found.declarations.values() if it.type == "dim"), "n")
    for atom, following in _uses(row):
        name = _name(atom)
        known = found.declarations.get(name)
        if (
            name in defined | bound
            or name + "2" in defined
            or (name in _CONVENTIONAL and not known)
            or name in functions.NAMES - {"gamma"}
        ):
            continue
        type = _guessed_type(atom, following, next(filter(None, sizes), n))
        if not known or (known.source is None and known.type == "real"):
            found.declarations[name] = Declaration(name, type)
            found.declarations |= {n: Declaration(n, "dim")} if f"({n}" in type and n not in found.declarations else {}


def _guessed_type(atom: Atom, following: Atom | None, n: str) -> str:
    is_indexed = bool(atom.sub) and _name(atom) == _name(replace(atom, sub=()))
    is_array = atom.font == "bf" or only(atom.sup[-1:]) in ("T", "\\top")
    if (
        atom.text in ("f", "g", "h", "p", "q", "phi", "ell", "L")
        and following
        and following.fence == "("
        and not is_array
    ):
        count = len(split(following.body, (",", ";", "\\mid")))
        return f"({', '.join(['real'] * count)}) -> real" if count > 1 else "real -> real"
    if atom.text[0].isupper() and (is_array or atom.text not in COUNTERS | {"L", "Z"}):
        return f"spd({n})" if atom.text == "Sigma" else f"matrix({n}, {n})"
    if is_array or is_indexed:
        return "nat -> " * (is_array and is_indexed) + f"vector({n})"
    return "nat" if atom.text in COUNTERS else "real"


def _label(display: Display) -> str:
    stream = Stream(display.tokens)
    with suppress(InputError):
        return next((stream.word(token) for token in stream if token.text == "\\label"), "")
    return ""


def _equation(
    display: Display, row: Row | InputError, number: int, defined: dict[str, Row], context: Context
) -> Equation:
    label = _label(display)
    name = "".join(it if it.isalnum() else "_" for it in label.rpartition(":")[2]) or f"equation_{number}"
    heads = [_head(symbol, args, context) for symbol, args in defined.items()]
    found = Equation(
        display.place, label, written(*row) if isinstance(row, tuple) else "", tuple(heads or [f"claim {name}"])
    )
    try:
        for head in heads:
            claims.take(_source(head), display, context)
        if heads:
            return replace(found, readings=tuple(f"{it.name} = {it.body}" for it in context.definitions[-len(heads) :]))
        inner = context.for_claim()
        claims.show(display, [], inner)
        return replace(found, readings=tuple(str(line.statement) for line in inner.lines))
    except InputError as error:
        return replace(found, error=error)


def _head(name: str, args: Row, context: Context) -> str:
    types = {x.name: x.type for x in context.variables}
    parameters = ", ".join(f"{_name(it)}: {types.get(_name(it), 'real')}" for it in args)
    return f"def {name}({parameters})" if args else f"def {name}"
