"""Types as a paper writes them, and the variables that are said to range over them."""

from __future__ import annotations

from typing import TYPE_CHECKING

from formal.language import operators
from formal.language.build import array_type, function_type, set_type
from formal.language.latex.atoms import RELATIONS, Atom, Row, find, split, written
from formal.language.latex.names import name_of, spelling
from formal.language.latex_names import COUNTERS
from formal.language.scope import Scope
from formal.language.sizes import at_least
from formal.language.tree import BOOL, COMPLEX, DIM, INT, NAT, NONNEG, ONE, POSITIVE, REAL, Expr, Type

if TYPE_CHECKING:
    from formal.language.latex.parser import Parser

_NUMBERS = {"R": REAL, "Z": INT, "N": NAT, "C": COMPLEX, "B": BOOL}
_NUMBERS |= {"R>0": POSITIVE, "R++": POSITIVE, "R\\ge0": NONNEG, "R+": NONNEG}
_NUMBERS |= {"N>0": DIM, "N+": DIM, "Z>0": DIM, "N0": NAT, "Z\\ge0": NAT}
_CONES = {"S": "symmetric", "S+": "psd", "S++": "spd"}
_SHAPES = ("symmetric", "spd", "psd", "orthogonal", "diagonal", "invertible", "permutation", "simplex")


def continuous(type: Type) -> Type:
    return REAL if type.kind == "int" else type.base


def shape(p: Parser, row: Row) -> list[Expr]:
    sizes = [p.value(part) for part in split(row, ("\\times", ","))]
    if len(sizes) > 2:
        raise row[0].error("an array has at most two sizes", "Use a family of matrices.")
    return [operators.need(n, n.type.kind == "int", "an integer size", "Declare it as a `dim`.") for n in sizes]


def space(p: Parser, row: Row) -> Type | None:
    """The type that `row` names, if it names one."""
    arrow = find(row, ("\\to",))
    if arrow < len(row):
        parts = [space(p, part) for part in (*split(row[:arrow], ("\\times",)), row[arrow + 1 :])]
        return function_type(*filter(None, parts)) if all(parts) else None
    if len(row) == 2 and row[0].kind == "word" and row[1].fence == "(":
        if row[0].text == "set":
            element = space(p, row[1].body)
            return element and set_type(element)
        if row[0].text in _SHAPES:
            n = _sizes(p, row[1].body)[0]
            return array_type(n, ONE if row[0].text == "simplex" else n, row[0].text)
    if len(row) != 1:
        return None
    if row[0].fence == "(":
        return space(p, row[0].body)
    if row[0].font == "bb" and row[0].kind == "letter":
        return _blackboard(p, row[0])
    meanings = (p.scope.names.get(name) for name in spelling(row[0]) if row[0].is_name)
    return next((meaning for meaning in meanings if isinstance(meaning, Type)), None)


def _sizes(p: Parser, row: Row) -> list[Expr]:
    return [operators.need(n, at_least(n, 1), "a size of at least 1", "Use a `dim`.") for n in shape(p, row)]


def _blackboard(p: Parser, atom: Atom) -> Type | None:
    is_marked = bool(atom.sup) and all(it.sign == "+" for it in atom.sup)
    name = atom.text + "".join(it.text for it in (atom.sub + atom.sup if is_marked else atom.sub))
    if is_marked or not atom.sup:
        return _NUMBERS.get(name)
    if name != "R" and name not in _CONES:
        return None
    sizes = _sizes(p, atom.sup)
    return (
        array_type(sizes[0], sizes[1] if sizes[1:] else ONE)
        if name == "R"
        else array_type(sizes[0], sizes[0], _CONES[name])
    )


def declared(p: Parser, row: Row, inner: Scope, guarded: bool = True) -> list[tuple[Expr, Expr | None]]:
    """Binds the variables of `x, y \\in \\mathbb{R}, z > 0`, each with the condition that it must meet."""
    found: list[tuple[Expr, Expr | None]] = []
    waiting: list[Row] = []
    p = p.on(row, inner)
    for part in split(row, (",",)):
        at = find(part, RELATIONS | {"\\colon"})
        waiting.append(part[:at])
        if at == len(part):
            continue
        type = space(p, part[at + 1 :]) if part[at].sign in ("\\in", "\\colon") else None
        if not (type or guarded):
            raise part[at].error(f"`{written(*part[at + 1 :])}` is not a type", r"Write one such as `\mathbb{R}^n`.")
        for symbol in waiting:
            name = name_of(p, symbol, part[at])
            x = inner.bind(name, type or type_under(p, name, part[at:]))
            found.append((x, None if type else operators.formula(p.value(symbol + part[at:], inner))))
        waiting = []
    for symbol in waiting:
        name = name_of(p, symbol, p.near)
        found.append((inner.bind(name, type_under(p, name, ())), None))
    return found


def type_under(p: Parser, name: str, condition: Row) -> Type:
    """The type of a variable that is given with a condition alone, such as `> 0` or `\\in S`."""
    from formal.language.latex.logic import integer_range

    outer = p.scope.names.get(name)
    if isinstance(outer, Expr) and outer.op == "var":
        return outer.type
    if len(condition) == 2 and condition[0].sign == "\\in" and condition[1].fence:
        if integer_range(p, condition[1]):
            return INT
        if condition[1].fence != "\\{":
            return REAL
    if condition and condition[0].sign in ("\\in", "\\subseteq"):
        members = p.value(condition[1:])
        operators.need(members, members.type.kind == "set", "a set")
        return members.type.parts[0].base if condition[0].sign == "\\in" else members.type.base
    if not condition or name in COUNTERS:
        raise p.near.error(f"the type of `{name}` is not given", rf"Declare it, or write `{name} \in \mathbb{{R}}`.")
    return REAL
