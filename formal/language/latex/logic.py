"""Statements: comparisons and their chains, connectives and quantifiers."""

from __future__ import annotations

from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

from formal.language import functions, operators
from formal.language.build import all_of, between, build, le, lt
from formal.language.latex import spaces
from formal.language.latex.atoms import CONNECTIVES, RELATIONS, Atom, Row, find, only, split, written
from formal.language.latex.names import name_of
from formal.language.scope import closed
from formal.language.substitution import substitute
from formal.language.tree import ONE, ZERO, Expr

if TYPE_CHECKING:
    from formal.language.latex.parser import Parser

_PLAIN = {"=": "=", "\\ne": "!=", "<": "<", ">": ">", "\\le": "<=", "\\ge": ">=", "\\subseteq": "subset"}
_LOEWNER = {"\\succ": "is_spd", "\\succeq": "is_psd", "\\prec": "is_spd", "\\preceq": "is_psd"}
_OPTIMA = ("argmin", "argmax")
_UNCHECKED = {
    "\\propto": "Write the equation with its constant.",
    "\\subset": r"It may or may not allow equality: write `\subseteq`.",
    "\\sim": r"State an expectation or a density, such as `\mathbb{E}_{x \sim p}[x] = \mu`.",
    "\\gets": "Give the new value a name of its own, and write `=`.",
}


class Link(NamedTuple):
    """One step of a chain, at its sign."""

    statement: Expr
    at: Atom


def formula(p: Parser) -> Expr:
    return _joined(links(p))


def _joined(found: list[Link]) -> Expr:
    return build("and", *(link.statement for link in found)) if len(found) > 1 else found[0].statement


def links(p: Parser) -> list[Link]:
    """The links of a chain of comparisons or of implications; of anything else, the one expression."""
    found = _connected(p, "\\lor")
    if p.sign not in ("\\implies", "\\iff"):
        return found
    left, found = _joined(found), []
    while p.sign in ("\\implies", "\\iff"):
        with p.placed(sign := p.take()):
            right = _joined(_connected(p, "\\lor"))
            found.append(
                Link(p.made(operators.infix("<=>" if sign.text == "\\iff" else "=>", left, right), sign), sign)
            )
            left = right
    return found


def _connected(p: Parser, sign: str) -> list[Link]:
    def operand() -> list[Link]:
        return _connected(p, "\\land") if sign == "\\lor" else _negation(p)

    def is_joined() -> bool:
        return p.sign == sign or (p.next is not None and (p.next.kind, p.next.text) == ("prose", word))

    word, parts = sign[2:], [operand()]
    while is_joined():
        at = p.take()
        parts.append(operand())
    if len(parts) == 1:
        return parts[0]
    with p.placed(at):
        return [Link(build(word, *(operators.formula(_joined(part)) for part in parts)), at)]


def _negation(p: Parser) -> list[Link]:
    if p.sign in ("\\neg", "\\forall", "\\exists"):
        with p.placed(at := p.take()):
            e = build("not", operators.formula(_joined(_negation(p)))) if at.sign == "\\neg" else _quantifier(p, at)
            return [Link(e, at)]
    if p.fence == "(" and p.row[p.at + 1 : p.at + 2] and p.row[p.at + 1].sign == "\\mapsto":
        inner, head = p.scope.inner(), p.take()
        parameters = tuple(x for x, _ in spaces.declared(p, head.body, inner, guarded=False))
        p.take()
        with p.within(inner):
            return [Link(closed(build("fun", p.reading.known(formula(p)), bound=parameters)), head)]
    return _chain(p)


def _quantifier(p: Parser, at: Atom) -> Expr:
    end, inner = find(p.row, (".", ":"), p.at), p.scope.inner()
    if end >= len(p.row) - 1:
        raise at.error("it is not clear where this quantifier ends", r"Write `\forall x \in \mathbb{R}: P`.")
    bound = spaces.declared(p, p.row[p.at : end], inner)
    p.at = end + 1
    with p.within(inner):
        body = operators.formula(p.reading.known(formula(p)))
    for x, guard in reversed(bound):
        body = build("implies" if at.sign == "\\forall" else "and", guard, body) if guard else body
        body = closed(build(at.sign[1:], body, bound=(x,)))
    return body


def _chain(p: Parser) -> list[Link]:
    first = p.next or p.last
    end = find(p.row, CONNECTIVES, p.at) if first.text in _OPTIMA else p.at
    sides = split(p.row[p.at : end], ("=",))
    if len(sides) == 2 and sides[1] and sides[1][0].text not in _OPTIMA:
        turned = p.on((*sides[1], p.row[p.at + len(sides[0])], *sides[0]))
        found, p.at = _chain(turned), end
        turned.end()
        return found
    left, found = p.sum(), []
    while p.sign in RELATIONS:
        with p.placed(sign := p.take()):
            if sign.text in _UNCHECKED or sign.text in ("\\ll", "\\gg", "\\simeq", "\\cong") or not sign.is_plain:
                remedy = _UNCHECKED.get(sign.text, "Write an equation or an inequality.")
                raise sign.error(f"`{written(sign)}` has no exact meaning that could be checked", remedy)
            if sign.text in ("\\in", "\\notin") and (e := _in_interval(p, left)):
                e = e if sign.text == "\\in" else build("not", e)
            elif sign.text in ("=", "\\in") and p.next and p.next.text in _OPTIMA:
                e = _optimal(p, left)
            else:
                right = p.sum()
                e, left = _compare(p, sign.text, left, right), right
            found.append(Link(p.made(e, sign), sign))
    return found or [Link(left, first)]


def _compare(p: Parser, sign: str, left: Expr, right: Expr) -> Expr:
    if "inf" in (left.op, right.op):
        operators.need(left, sign in _PLAIN, "a finite number")
        return operators.compare(_PLAIN[sign], operators.real(left), operators.real(right))
    if left.type.kind != right.type.kind and (left.type.is_number or left.type.is_array or right.type.is_number):
        left, right = (p.quantity(it) if it.type.kind in ("function", "bool") else it for it in (left, right))
    left, right = p.reading.alike(left, right)
    if sign in _LOEWNER:
        greater, less = (left, right) if "succ" in sign else (right, left)
        return functions.builtin(_LOEWNER[sign], [greater if less is ZERO else operators.add("-", greater, less)])
    if sign == "\\mid":
        for side in (left, right):
            operators.need(side, side.type.is_real, "an integer", "A bar is read as `divides`, or between arguments.")
        return functions.builtin("divides", [left, right])
    if sign == "\\notin":
        return build("not", operators.compare("in", left, right))
    return operators.compare({"\\approx": "~=", "\\in": "in"}.get(sign) or _PLAIN[sign], left, right)


def integer_range(p: Parser, atom: Atom) -> tuple[Expr, Expr] | None:
    """The ends of `[n]` or of `\\{1, \\dots, n\\}`."""
    parts = split(atom.body, (",",)) if atom.fence and atom.is_plain else []
    if atom.fence == "[" and len(parts) == 1:
        return ONE, operators.real(p.value(parts[0]))
    dots = next((k for k, part in enumerate(parts) if only(part) == "\\dots"), 0)
    if atom.fence != "\\{" or not dots or len(parts) > dots + 2:
        return None
    first = [operators.real(p.value(part)) for part in parts[:dots]]
    if any(b.value is None or a.value is None or b.data != a.data + 1 for a, b in pairwise(first)):
        raise atom.error("only a range with steps of 1 is read", r"Write `1, \dots, n`.")
    return first[0], operators.real(p.value(parts[-1])) if parts[dots + 1 :] else functions.CONSTANTS["inf"]


def _in_interval(p: Parser, x: Expr) -> Expr | None:
    atom = p.next
    if atom is None or not atom.fence:
        return None
    if ends := integer_range(p, atom):
        p.take()
        operators.need(x, x.type.kind == "int", "an integer", "Declare it as `nat` or `int`.")
        return le(ends[0], x) if ends[1].op == "inf" else between(ends[0], x, ends[1])
    parts = split(atom.body, (",",))
    if atom.fence not in ("(", "[", "(]", "[)") or len(parts) != 2 or not atom.is_plain:
        return None
    p.take()
    low, high = (operators.real(p.extended(part)) for part in parts)
    above = [(le if atom.fence[0] == "[" else lt)(low, operators.real(x))] if low.op != "inf" else []
    below = [(le if atom.fence in ("[", "(]") else lt)(operators.real(x), high)] if high.op != "inf" else []
    return all_of(*above, *below)


def _optimal(p: Parser, point: Expr) -> Expr:
    """`a = \\arg\\min_x f(x)`: no x does better than a."""
    relation, at, inner = p.last, p.take(), p.scope.inner()
    name = name_of(p, at.sub[:1], at)
    outer = p.scope.names.get(name)
    if len(at.sub) > 1:
        ((x, guard),) = spaces.declared(p, at.sub, inner)[:1]
    elif isinstance(outer, Expr) and outer.op == "var":
        x, guard = inner.bind(name, outer.type), None
    else:
        x, guard = inner.bind(name, spaces.continuous(point.type)), None
    end = find(p.row, RELATIONS | CONNECTIVES, p.at)
    row: Row = p.row[p.at : end]
    p.at = end
    cost = operators.real(p.quantity(p.value(row, inner)))
    cost = substitute(cost, {outer: x}) if isinstance(outer, Expr) and outer.type == x.type else cost
    best = build("apply", closed(build("fun", cost, bound=(x,))), operators.fit(point, x.type))
    beaten = le(best, cost) if at.text == "argmin" else le(cost, best)
    if relation.text == "=":
        p.reading.note(f"`{at.text}` is read as an optimum, which need not be the only one")
    e = closed(build("forall", build("implies", guard, beaten) if guard else beaten, bound=(x,)))
    return build("and", substitute(guard, {x: point}), e) if guard else e
