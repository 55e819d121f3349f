"""Pieces of SMT-LIB, with the sorts and symbols that they need. No name that a user wrote goes into the text."""

from collections.abc import Callable, Hashable, Iterable
from fractions import Fraction
from itertools import count
from typing import NamedTuple

from formal.language.tree import ITSELF, NOTHING, Expr, Type


class Piece(NamedTuple):
    text: str
    needs: frozenset[tuple[int, str]] = frozenset()  # declarations, each numbered after those that it needs itself
    atoms: tuple[Expr, ...] = ()  # the subterms of which `elementary` may know more than the text says


_symbols: dict[Hashable, Piece] = {}
_serial = count()


def form(template: str, *parts: Piece) -> Piece:
    """`template` with the parts in its braces."""
    return _joined(template.format(*(part.text for part in parts)), parts)


def call(head: str | Piece, *args: Piece) -> Piece:
    parts = (Piece(head) if isinstance(head, str) else head, *args)
    return _joined(f"({' '.join([part.text for part in parts])})", parts) if args else parts[0]


def group(parts: Iterable[Piece]) -> Piece:
    parts = tuple(parts)
    return _joined(f"({' '.join([part.text for part in parts])})", parts)


def _joined(text: str, parts: tuple[Piece, ...]) -> Piece:
    needs, atoms = parts[0].needs if parts else frozenset(), parts[0].atoms if parts else ()
    for part in parts[1:]:
        needs = needs if part.needs <= needs else needs | part.needs
        if part.atoms:
            atoms = tuple(dict.fromkeys(atoms + part.atoms)) if atoms else part.atoms
    return Piece(text, needs, atoms)


def declare(key: Hashable, declaration: Callable[[Piece], Piece]) -> Piece:
    """The one symbol for `key`. The first time, `declaration` is given its name."""
    if key not in _symbols:
        name = Piece(f"s{next(_serial)}")
        command = declaration(name)
        _symbols[key] = Piece(name.text, command.needs | {(next(_serial), command.text)})
    return _symbols[key]


def symbol(key: Hashable, parameters: Iterable[Type], result: Type) -> Piece:
    """An uninterpreted function, or a constant."""
    types = (*(parameter.base for parameter in parameters), result.base)
    return declare((key, types), lambda name: call("declare-fun", name, group(map(sort, types[:-1])), sort(types[-1])))


def number(value: Fraction, is_int: bool) -> Piece:
    top = abs(value.numerator)
    text = f"{top}" if is_int else f"{top}.0" if value.denominator == 1 else f"(/ {top}.0 {value.denominator}.0)"
    return Piece(f"(- {text})" if value < 0 else text)


_BUILT_IN = {"bool": Piece("Bool"), "int": Piece("Int"), "real": Piece("Real"), NOTHING.kind: Piece("Int")}
_PAIR = "(declare-datatypes (({0} 0)) (((cx (real_part Real) (imaginary_part Real)))))"


def sort(type: Type) -> Piece:
    """Each shape of array, and each type of function, is a sort of its own that Z3 knows nothing of."""
    if type.kind in _BUILT_IN:
        return _BUILT_IN[type.kind]
    if type.kind == "set":
        return form("(Array {} Bool)", sort(type.parts[0]))
    if type.kind == "complex":
        return declare("complex", lambda name: form(_PAIR, name))
    if type.kind == "data":
        return declare(type, lambda name: _datatype(type, name))
    return declare(type.base, lambda name: form("(declare-sort {} 0)", name))


def _datatype(type: Type, name: Piece) -> Piece:
    def constructor(k: int, fields: tuple[tuple[str, Type], ...]) -> Piece:
        sorts = (name if part == ITSELF else sort(part) for _, part in fields)
        return group([Piece(f"{name.text}c{k}"), *(call(f"{name.text}c{k}f{j}", s) for j, s in enumerate(sorts))])

    constructors = group(constructor(k, fields) for k, (_, fields) in enumerate(type.constructors))
    return form("(declare-datatypes (({} 0)) ({}))", name, constructors)


def constructor(type: Type, name: str) -> Piece:
    return form(f"{{}}c{[other for other, _ in type.constructors].index(name)}", sort(type))
