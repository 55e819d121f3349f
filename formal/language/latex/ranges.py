"""Sums, products, extrema, integrals and limits: their variables, their ranges, and how far their bodies reach."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from formal.language import binders, elaboration, operators
from formal.language.build import all_of, array_type, build, ite, one_like, set_type, zero_like
from formal.language.latex import logic, names, spaces
from formal.language.latex.atoms import (
    BIG,
    CONNECTIVES,
    ENDS_TERM,
    RELATIONS,
    Atom,
    Row,
    find,
    has,
    only,
    split,
    walk,
    written,
)
from formal.language.latex_names import COUNTERS
from formal.language.lowering import lower
from formal.language.scope import Scope, closed
from formal.language.sizes import size
from formal.language.substitution import substitute
from formal.language.tree import INF, INT, MINUS_INF, ONE, REAL, ZERO, Expr, subterms

if TYPE_CHECKING:
    from formal.language.latex.parser import Factor, Parser

_ORDER = ("<", "\\le", ">", "\\ge")
_RANGE = r"Write it as in `\sum_{i=1}^{n}`, `\sum_{1 \le i < j \le n}` or `\sum_{i \in S}`."


@dataclass
class Index:
    """A variable with its range. An end that is missing is that of the arrays which it indexes."""

    symbol: Atom
    x: Expr
    low: Expr | None = None
    high: Expr | None = None
    members: Expr | None = None
    relation: str = ""
    guards: list[Expr] = field(default_factory=list)


def big_operator(p: Parser, atom: Atom) -> Expr:
    if atom.text == "\\int":
        return _integral(p, atom)
    if atom.text == "\\lim":
        return _limit(p, atom)
    word, inner = atom.text.lstrip("\\"), p.scope.inner()
    found = _indices(p, atom, inner)
    e = body(p, atom, inner, [(index.symbol, index.x) for index in found], is_linear=word == "sum")
    for index in reversed(found):
        e = _over(p, atom, word, index, e)
    return e


def close(e: Expr) -> Expr:
    return operators.settled(closed(e if e.bound else e.args[0]))


def _over(p: Parser, atom: Atom, word: str, index: Index, e: Expr) -> Expr:
    e = captured(p, index.x, e)
    if index.guards and word not in ("sum", "prod"):
        raise atom.error(f"`{word}` runs over a whole range", r"Write `\max_{1 \le i \le n}`.")
    if index.guards:
        e = ite(all_of(*index.guards), e, (zero_like if word == "sum" else one_like)(binders.quantity(e).type))
    if index.members:
        return close(binders.over_set(word, index.relation, index.x, index.members, e))
    low, high = index.low or ONE, index.high
    if high is None or index.low is None:
        n = length_of(index.x, e)
        if n is None and high is None and word == "sum" and has(atom.sub, ("\\ge", ">")) and low.value is not None:
            n = INF
        if n is None:
            remedy = (
                _RANGE if word in ("sum", "prod") else r"Write `\max_{1 \le i \le n}`, or state a bound for all values."
            )
            raise atom.error(
                f"the range of `{written(index.symbol)}` is not given, and no vector's size shows it", remedy
            )
        high = high or n
    return close(binders.over_range(word, index.x, low, high, p.reading.known(e)))


def length_of(i: Expr, *roots: Expr) -> Expr | None:
    """The size of the arrays that `i` indexes, if they all have one."""
    for terms in (roots, map(lower, roots)):
        entries = [term for term in subterms(*terms) if term.op in ("entry", "slice")]
        sizes = {
            term.args[0].type.sizes[2 * k // (len(term.args) - 1)]
            for term in entries
            for k, arg in enumerate(term.args[1:])
            if arg is i
        }
        if sizes:
            return sizes.pop() if len(sizes) == 1 else None
    return None


def captured(p: Parser, x: Expr, e: Expr) -> Expr:
    """`e`, in which a `def` that mentions the declared variable of x's name now speaks of the bound `x`."""
    name = x.name.partition("#")[0]
    outer = p.scope.names.get(name)
    e = p.reading.known(e)
    if (
        not isinstance(outer, Expr)
        or outer.op != "var"
        or outer not in e.free
        or outer.type.kind == "int" != x.type.kind
    ):
        return e
    if any(outer in other.type.free for other in e.free):
        return e
    x = p.reading.known(x)
    if outer.type.kind == "int" or spaces.continuous(x.type) != outer.type.base:
        cause = f"a definition here mentions the declared `{name}`, which this `{name}` hides"
        raise p.last.error(cause, f"Give the definition `{name}` as a parameter, or use another letter.")
    p.reading.note(f"in the definitions under it, the bound `{name}` takes the place of the declared one")
    return substitute(e, {outer: x})


def _mentions(row: Row, symbols: Sequence[Atom]) -> bool:
    """Whether one of these symbols is in the row, before an operator binds it again."""
    texts = {symbol.text for symbol in symbols}
    for atom in walk(row):
        if atom.sign in BIG or atom.text in ("max", "min", "E", "Var"):
            bound = atom.sub[: find(atom.sub, ("=", "\\in", "\\sim", "\\to"))]
            texts -= {it.text for it in (row if atom.sign == "\\int" else bound) if it.is_name}
        elif atom.is_name and atom.text in texts:
            return True
    return False


def body(p: Parser, atom: Atom, inner: Scope, bound: Sequence[tuple[Atom, Expr]], is_linear: bool) -> Expr:
    """The term that follows, and further terms as long as they can be read only inside.

    Unless the operator is linear, it matters whether the last factors, which lack its variable, are inside.
    """
    symbols, xs = [symbol for symbol, _ in bound], [x for _, x in bound]

    def stops(found: list[Factor]) -> bool:
        if is_linear or _mentions(p.row[p.at : find(p.row, ENDS_TERM, p.at)], symbols):
            return False
        if all(it.value.free.isdisjoint(xs) for it in found):
            return False
        following = p.row[p.at + (p.sign in ("\\cdot", "\\times", "/")) :][:1]
        if following and (following[0].sign in BIG or following[0].text in ("max", "min")):
            return True
        return not p.reading.fork(atom, f"it is not clear where `{written(atom)}` ends")

    def goes_on() -> bool:
        start = p.at
        if not _mentions(p.row[start + 1 : find(p.row, ENDS_TERM, start + 1)], symbols):
            return False
        p.take()
        is_inside = not p.term().free.isdisjoint(xs)
        p.at = start
        if is_inside and any(x.name.partition("#")[0] in outer.names for x in xs):
            return p.reading.fork(p.row[start], f"it is not clear where `{written(atom)}` ends")
        return is_inside

    outer = p.scope
    with p.within(inner):
        return p.quantity(p.terms(p.product(p.factors(stops)), goes_on))


def _indices(p: Parser, atom: Atom, inner: Scope) -> list[Index]:
    if not atom.sub:
        raise atom.error(f"`{atom.text}` has no index", _RANGE)
    below = atom.sub[0].body if atom.sub[0].kind == "grid" else atom.sub
    if len(below) == 2 and all(it.kind == "letter" for it in below):
        below = (below[0], replace(below[0], kind="sign", text=",").bare, below[1])
    top = operators.real(p.extended(atom.sup)) if atom.sup else None
    found: list[Index] = []
    waiting: list[Row] = []
    for part in filter(None, split(below, (",", "\\\\", ":", ";"))):
        at = find(part, RELATIONS)
        if at == len(part) or (part[0].is_name and at == 1):
            waiting.append(part[:at])
        if at == len(part):
            continue
        if found and all(it.text in {index.symbol.text for index in found} for it in part[:1]) and len(waiting) < 2:
            found[-1].guards.append(operators.formula(p.value(part, inner)))
        elif part[at].sign in _ORDER and (has(part[at + 1 :], _ORDER) or _is_pair(p, part)):
            found += _ordered(p, part, inner)
        else:
            found += [_index(p, symbol, part[at:], top, inner) for symbol in waiting or [part[:at]]]
        waiting = []
    found += [_index(p, symbol, (), top, inner) for symbol in waiting]
    if not found:
        raise atom.error(f"`{atom.text}` has no index", _RANGE)
    return found


def _is_pair(p: Parser, part: Row) -> bool:
    """Whether both sides of `i < j` are new."""
    return len(part) == 3 and part[2].kind == "letter" and not names.resolve(p, part[2])


def _index(p: Parser, symbol: Row, rest: Row, top: Expr | None, inner: Scope) -> Index:
    name, sign = names.name_of(p, symbol, p.last), rest[0].sign if rest else ""
    ends = logic.integer_range(p.on((), inner), rest[1]) if sign == "\\in" and len(rest) == 2 else None
    other = p.extended(rest[1:], inner) if rest and not ends else ZERO
    if sign in ("\\in", "\\subseteq") and not ends:
        relation = "in" if sign == "\\in" else "subset"
        element = elaboration.member_type("in", other)
        x = inner.bind(name, element if relation == "in" else set_type(element))
        return Index(symbol[0], x, members=operators.fit(other, set_type(element)), relation=relation)
    index = Index(symbol[0], inner.bind(name, INT), *(ends or (None, top)))
    if sign in ("=", "\\ge", ">"):
        index.low = _beside(other, sign == ">")
        if sign == "=" and top is None:
            raise rest[0].error(f"the upper bound of `{name}` is not given", _RANGE)
    elif sign in ("<", "\\le") and top is None:
        index.high = _beside(other, -(sign == "<"))
    elif sign == "\\ne":
        index.guards.append(operators.compare("!=", index.x, other))
    elif sign and not ends:
        raise rest[0].error("this range cannot be read", _RANGE)
    return index


def _beside(end: Expr, step: int) -> Expr:
    if not step or end.op == "inf":
        return operators.real(end)
    return size(operators.need(end, end.type.kind == "int", "an integer") + step)


def _ordered(p: Parser, part: Row, inner: Scope) -> list[Index]:
    """`a \\le i < j \\le b`, or `i < j`."""
    sides, signs = split(part, _ORDER), [it.sign for it in part if it.sign in _ORDER]
    if not set(signs) <= {"<", "\\le"}:
        raise part[0].error("this range cannot be read", _RANGE)
    has_ends = len(sides) > 2
    low = _beside(p.extended(sides[0], inner), signs[0] == "<") if has_ends else None
    high = _beside(p.extended(sides[-1], inner), -(signs[-1] == "<")) if has_ends else None
    found: list[Index] = []
    for side, sign in zip(sides[1:-1] if has_ends else sides, signs if has_ends else ["", *signs], strict=False):
        start = _beside(found[-1].x, sign == "<") if found else low
        name = names.name_of(p, side, part[0])
        found.append(Index(side[0], inner.bind(name, INT), start, high))
    return found


def array_by_formula(p: Parser, atom: Atom) -> Expr:
    """`[E]_{1 \\le i \\le m, 1 \\le j \\le n}`."""
    inner, ends, xs = p.scope.inner(), list[Expr](), list[Expr]()
    for part in split(atom.sub, (",",)):
        sides = split(part, ("\\le",))
        if len(sides) != 3 or len(xs) == 2:
            raise atom.error("this range cannot be read", r"Write `[E]_{1 \le i \le m, 1 \le j \le n}`.")
        ends += [operators.real(p.value(side)) for side in sides[::2]]
        xs.append(inner.bind(names.name_of(p, sides[1], atom), INT))
    e = operators.real(p.quantity(p.value(atom.body, inner)))
    return close(build("vector_of" if len(xs) == 1 else "matrix_of", *ends, e, bound=tuple(xs)))


def _differential(p: Parser, row: Row, k: int) -> tuple[Atom, int] | None:
    """The variable of the `dx` that starts at position k, and where that ends."""
    atom = row[k]
    if atom.kind == "word" and atom.font in ("rm", "text") and len(atom.text) == 2 and atom.text[0] == "d":
        return replace(atom, kind="letter", text=atom.text[1], font=""), k + 1
    if atom.kind != "letter" or atom.text != "d" or atom.sub or atom.accents or not row[k + 1 :]:
        return None
    x, following = row[k + 1], row[k + 2 : k + 4]
    if not x.is_name or x.text == "d" or (x.sup and x.sup[0].sign != "\\prime"):
        return None
    is_last = not following or bool(following[0].sign) or following[0].text[0] == "d" or k == 0
    return (x, k + 2) if atom.font or is_last or "d" not in p.scope.names else None


def _integrand(p: Parser, atom: Atom) -> tuple[Row, Atom]:
    """Takes the integrand and its variable. The differential may also come first, or be in a numerator."""
    row = p.row[p.at : find(p.row, RELATIONS | CONNECTIVES, p.at)]
    depth = 0
    for k, it in enumerate(row):
        depth += it.sign == "\\int"
        above = it.body if it.text == "\\frac" and not any(part.text == "d" for part in it.args[1][:1]) else ()
        in_numerator = _differential(p, above, len(above) - 2) if len(above) > 1 else None
        found = in_numerator or _differential(p, row, k)
        if not found or (depth := depth - 1) >= 0:
            continue
        if in_numerator:
            p.at += k + 1
            one = Atom("number", "1", it.place)
            return (*row[:k], replace(it, args=(above[:-2] or (one,), it.args[1]))), found[0]
        end = find(row, ENDS_TERM, found[1]) if k == 0 else found[1]
        p.at += end
        integrand = row[found[1] : end] if k == 0 else row[: k - (row[k - 1].sign == "\\cdot")]
        return integrand or (Atom("number", "1", it.place),), found[0]
    raise atom.error("this integral has no differential", r"End it with one, such as `\, dx`.")


def _integral(p: Parser, atom: Atom) -> Expr:
    row, symbol = _integrand(p, atom)
    name, inner = names.name_of(p, (symbol,), atom), p.scope.inner()
    outer, below = p.scope.names.get(name), atom.sub[2:] if has(atom.sub[1:2], ("=", "\\in")) else atom.sub
    p.reading.integrated[name] = atom
    type = spaces.space(p, below) if below else None
    if not (below or atom.sup):
        is_bold = symbol.font == "bf" and not isinstance(outer, Expr)
        type = outer.type if isinstance(outer, Expr) else array_type(p.reading.size_for(symbol)) if is_bold else REAL
        p.reading.note(f"an integral without bounds is over all values of `{name}`")
    if type and (atom.sup or type.refinement or not (type == REAL or type.is_vector)):
        raise atom.error(f"there is no integral over `{type}`", r"Give its bounds, or integrate over `\mathbb{R}^n`.")
    if not type and not (below and atom.sup):
        raise atom.error("this integral needs both of its bounds", r"Write `\int_a^b` or `\int_{\mathbb{R}^n}`.")
    ends = None if type else (p.extended(below), p.extended(atom.sup))
    x = inner.bind(name, type or REAL)
    e = binders.quantity(captured(p, x, p.on((), inner).quantity(p.value(row, inner))))
    return close(binders.over_range("integral", x, *ends, e)) if ends else over_space(p.reading.known(x), e)


def over_space(x: Expr, e: Expr) -> Expr:
    if x.type.is_array:
        return close(build("space_integral", e, bound=(x,)))
    return close(binders.over_range("integral", x, MINUS_INF, INF, e))


def _limit(p: Parser, atom: Atom) -> Expr:
    at, start = find(atom.sub, ("\\to", "\\downarrow", "\\uparrow")), p.at
    if at >= len(atom.sub) - 1 or atom.sup:
        raise atom.error("this limit has no target", r"Write `\lim_{x \to a}`.")
    *space, symbol = split(atom.sub[:at], ("\\ni",))
    row, side = atom.sub[at + 1 :], {"\\to": 0, "\\downarrow": 1, "\\uparrow": -1}[atom.sub[at].sign]
    if mark := only(row[-1].sup) if only(row[-1].sup) in ("+", "-") else "":
        row, side = (*row[:-1], replace(row[-1], sup=())), 1 if mark == "+" else -1
    elif len(row) > 1 and row[-1].sign in ("+", "-"):
        row, side = row[:-1], 1 if row[-1].sign == "+" else -1
    name, target = names.name_of(p, symbol, atom), p.extended(row)
    outer = p.scope.names.get(name)
    given = spaces.space(p, space[0]) if space else outer.type if isinstance(outer, Expr) else None
    if given and given.refinement in ("positive", "nonneg") and target is ZERO and not space:
        side = side or 1
    is_sequence = target is INF and (given.kind == "int" if given else name in COUNTERS)
    while True:
        inner = p.scope.inner()
        x = inner.bind(name, INT if is_sequence else REAL)
        e = captured(p, x, body(p, atom, inner, [(symbol[0], x)], is_linear=True))
        if (
            is_sequence
            or given
            or target is not INF
            or not any(it.op == "integer" and x in it.free for it in subterms(e))
        ):
            return close(binders.limit(x, target, side, e))
        is_sequence, p.at = True, start
