"""Pairs the brackets and bars of a row into fences."""

from dataclasses import replace

from formal.language.latex.atoms import CLOSING, CONNECTIVES, RELATIONS, SUMS, Atom, Row, has, walk
from formal.language.latex.symbols import TIGHT
from formal.runtime.errors import InputError, Place

MAX_NESTING = 255  # as in TeX

_OPENING = {closing: opening for opening, closing in CLOSING.items() if opening not in ("|", "\\|", "{", ".")}
_OPENING["\\right|"] = "\\left."
_NAMES = {"\\lvert": "|", "\\lVert": "\\|", "\\left.": "."}
_BARS = ("|", "\\|")
_BREAKS = RELATIONS | CONNECTIVES | {",", ";"}  # no pair of plain bars reaches across these


def too_deep(place: Place) -> InputError:
    return InputError(f"this is nested more than {MAX_NESTING} deep", "Name some of its parts with `def`.", place)


def paired(flat: list[Atom]) -> Row:
    stack: list[tuple[Atom, list[Atom]]] = []
    row: list[Atom] = []
    for atom in flat:
        if atom.sign in _OPENING.values():
            if len(stack) >= MAX_NESTING:
                raise too_deep(atom.place)
            stack.append((atom, row))
            row = []
        elif atom.sign in _OPENING:
            if not stack:
                raise atom.error(f"this `{atom.text}` closes nothing", "Check that the brackets pair up.")
            (opening, outer), inner = stack.pop(), row
            row = outer
            row.append(_fence(opening, _bars(_unbroken(inner)), atom, _name(opening, atom)))
        else:
            row.append(atom)
    if stack:
        return _left_brace(*stack[-1], row, len(stack))
    return _bars(row)


def _name(opening: Atom, closing: Atom) -> str:
    if _OPENING[closing.text] == opening.text:
        return _NAMES.get(opening.text, opening.text)
    if opening.text + closing.text not in ("(]", "[)"):
        cause = f"this `{closing.text}` does not close the `{opening.text}` of line {opening.place.line}"
        raise closing.error(cause, "Check that the brackets pair up.")
    return opening.text + closing.text


def _left_brace(opening: Atom, before: list[Atom], after: list[Atom], depth: int) -> Row:
    """An array with a brace on its left alone gives cases."""
    if depth > 1 or opening.text != "\\{" or not after or after[0].kind != "grid":
        raise opening.error(f"this `{opening.text}` is never closed", "Check that the brackets pair up.")
    return _bars([*before, replace(after[0], text="cases"), *after[1:]])


def _unbroken(row: list[Atom]) -> list[Atom]:
    return [atom for atom in row if atom.sign not in ("&", "\\\\")]


def _fence(opening: Atom, inner: Row, closing: Atom, name: str) -> Atom:
    if opening.sub or opening.sup:
        raise opening.error("an opening bracket has a script", "Put the script after what it belongs to.")
    is_double = len(inner) == 1 and inner[0].fence == name == "|" and inner[0].is_plain
    if is_double and inner[0].font == opening.font == "bar":
        name, inner = "\\|", inner[0].body
    return replace(opening, kind="fence", text=name, args=(inner,), sub=closing.sub, sup=closing.sup)


def _ends_operand(atom: Atom) -> bool:
    return (atom.kind != "sign" and atom.font != "operator") or atom.sign in ("!", "\\infty")


def _bars(flat: list[Atom]) -> Row:
    """A plain bar closes if it follows an operand and one of its kind is open. One that is left over separates."""
    row: list[Atom] = []
    opened: list[int] = []
    for k, atom in enumerate(flat):
        if atom.sign in _BREAKS:
            opened.clear()
        if atom.sign not in _BARS:
            row.append(atom)
        elif opened and row[opened[-1]].text == atom.text and _ends_operand(row[-1]):
            start = opened.pop()
            row[start:] = [_fence(row[start], tuple(_unbroken(row[start + 1 :])), atom, atom.text)]
        elif atom.text == "|" and (has(atom.sub, ("=",)) or (atom.sub and atom.sup)):
            _evaluate(row, atom)
            opened.clear()
        else:
            before_sign = k + 1 < len(flat) and flat[k + 1].sign in SUMS
            if before_sign and row and _ends_operand(row[-1]) and any(it.fence == atom.text for it in row[-3:]):
                raise atom.error("bars inside bars have two readings", r"Write `\lvert … \rvert` or `\lVert … \rVert`.")
            if len(opened) >= MAX_NESTING:
                raise too_deep(atom.place)
            opened.append(len(row))
            row.append(atom)
    return _separators(row)


def _evaluate(row: list[Atom], bar: Atom) -> None:
    """A bar such as `|_{t=0}` acts on the term before it."""
    side = max((k + 1 for k, atom in enumerate(row) if atom.sign in _BREAKS), default=0)
    start = max((k + 1 for k in range(side, len(row)) if row[k].sign in SUMS), default=side)
    if start > side + 1 and (not has(bar.sub, ("=",)) or bar.sub[0].bare in map(_bare, walk(tuple(row[side:start])))):
        raise bar.error("it is not clear how far back this bar reaches", r"Write `\left. … \right|`.")
    row[start:] = [replace(bar, kind="fence", text=".", args=(tuple(_unbroken(row[start:])),))]


def _bare(atom: Atom) -> Atom:
    return atom.bare


def _separators(row: list[Atom]) -> Row:
    found: list[Atom] = []
    for atom in row:
        if atom.sign == "|" and atom.gap == TIGHT and found and found[-1].sign == "\\mid":
            found[-1] = replace(found[-1], text="\\parallel")
        else:
            found.append(
                replace(atom, text="\\mid" if atom.sign == "|" else "\\parallel") if atom.sign in _BARS else atom
            )
    return tuple(found)
