"""Distributions, densities, expectations and divergences."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from formal.language import binders, functions, operators
from formal.language.latex import names, ranges, scripts
from formal.language.latex.atoms import Atom, Row, find, has, only, split, written
from formal.language.scope import Scope
from formal.language.tree import ZERO, Expr

if TYPE_CHECKING:
    from formal.language.latex.parser import Parser

_LAWS = {
    **dict.fromkeys(("N", "Normal"), ("Normal", 2)),
    **dict.fromkeys(("U", "Unif", "Uniform"), ("Uniform", 2)),
    **dict.fromkeys(("Ber", "Bern", "Bernoulli"), ("Bernoulli", 1)),
    **dict.fromkeys(("Cat", "Categorical"), ("Categorical", 1)),
}
_MOMENTS = {"E": "E", "V": "Var", "Var": "Var", "var": "Var", "Cov": "Var", "cov": "Var"}
_DRAW = r"Write `\mathbb{E}_{x \sim p}[…]`, or add a condition such as `\quad x \sim p`."


def is_known(word: str) -> bool:
    return word in _LAWS or word in _MOMENTS or word == "KL"


def notation(p: Parser, atom: Atom) -> Expr | None:
    """These symbols keep their usual meaning unless a function has their name: `N` may also be a size."""
    text, below = atom.text, "".join(it.text for it in atom.sub)
    found = names.resolve(p, atom)
    meaning = p.scope.names[found[0]] if found else None
    is_free, is_called = meaning is None, p.fence in scripts.BRACKETS and not atom.accents
    if text in _MOMENTS and (has(atom.sub, ("\\sim",)) or (is_free and len(text) > 1 and (is_called or atom.sub))):
        return _moment(p, atom)
    if not is_free and not (isinstance(meaning, Expr) and meaning.type.kind not in ("function", "law")):
        return None
    if text in ("E", "V") and (atom.font == "bb" or (text == "E" and is_free and is_called)):
        return _moment(p, atom)
    if not is_called:
        return None
    parts = split(p.row[p.at].body, (",", ";", "\\mid", "\\parallel"))
    if text in _LAWS and not atom.sub and (is_free or len(parts) > 1):
        return _law(p, atom)
    if (text == "KL" or (text in ("D", "d") and below.upper() == "KL")) and len(parts) == 2:
        p.take()
        first, second = (law_of(p, part) for part in parts)
        p.reading.agree(first.type.parts[0].sizes, second.type.parts[0].sizes)
        e = functions.builtin("KL", [p.reading.known(first), p.reading.known(second)])
        return scripts.scripted(p, e, p.last)
    if text == "H" and (is_free or atom.font in ("bb", "cal")) and atom.is_plain and len(parts) == 1:
        return scripts.scripted(p, functions.builtin("entropy", [law_of(p, p.take().body)]), p.last)
    return None


def _law(p: Parser, atom: Atom) -> Expr:
    """A distribution; or its density, if a point comes before the parameters."""
    (name, count), args = _LAWS[atom.text], names.arguments(p, fence := p.take())
    point = args.pop(0) if len(args) == count + 1 else None
    if name == "Normal" and len(args) == 2:
        for array in (it for it in (args[0], point) if it and it.type.is_array and args[1].type.is_array):
            p.reading.agree(args[1].type.sizes, [array.rows] * 2)
        if point and point.type.is_array and args[0] is ZERO:
            args[0] = operators.fit(ZERO, point.type)
    law = functions.builtin(name, [p.reading.known(arg) for arg in args])
    return scripts.scripted(p, scripts.raised(p, names.call(p, law, [point]) if point else law, atom.sup), fence)


def law_of(p: Parser, row: Row, scope: Scope | None = None) -> Expr:
    """The distribution that is written as itself, as its density at a variable, or as a vector of probabilities."""
    variable, given = _point(row)
    if given:
        row = (row[0], replace(row[1], args=(given,)))
    if variable and (head := names.resolve(p, row[0])):
        meaning = p.scope.names[head[0]]
        is_complete = isinstance(meaning, Expr) and len(meaning.type.parts) - 1 == bool(head[1].sub)
        row = row[:1] if is_complete else row
    e = p.value(row, scope)
    if e.op == "pdf" and e.args[1].op == "var":
        return e.args[0]
    return functions.builtin("Categorical", [e]) if e.type.refinement == "simplex" else functions.law(e)


def _point(row: Row) -> tuple[Row, Row]:
    """Of `q(z \\mid x)` or `N(z; 0, 1)`, the variable and the parameters; of `q(z)`, the variable alone."""
    if len(row) != 2 or row[1].fence != "(":
        return (), ()
    inner = row[1].body
    at = find(inner, (";", "\\mid"))
    return (inner[:1], inner[2:]) if at == 1 and (inner[0].is_name or inner[0].sign == "\\cdot") else ((), ())


def _draws(p: Parser, atom: Atom, inner: Scope) -> list[tuple[Atom, Expr, Expr]]:
    """Binds each variable that is drawn, and gives it with its distribution."""
    pairs: list[tuple[Row, Row | Expr]] = []
    waiting: list[Row] = []
    for part in filter(None, split(atom.sub, (",", ";", "\\\\"))):
        at = find(part, ("\\sim",))
        waiting.append(part[:at])
        if at < len(part):
            pairs, waiting = pairs + [(symbol, part[at + 1 :]) for symbol in waiting], []
    for part in waiting:
        name = next(names.spelling(part[0]), "") if len(part) == 1 else ""
        if name in p.reading.laws:
            pairs.append((part, p.reading.laws[name]))
        elif variable := _point(part)[0]:
            pairs.append((variable, part))
        else:
            pairs.append((_drawn_letter(p, atom), part))
    if not atom.sub:
        pairs = [((Atom("word", name, atom.place),), law) for name, law in p.reading.laws.items()]
    if not pairs:
        raise atom.error(f"`{written(atom)}` does not say what is drawn, and from what", _DRAW)
    found = []
    for symbol, source in pairs:
        name, law = names.name_of(p, symbol, atom), source if isinstance(source, Expr) else law_of(p, source, inner)
        if isinstance(outer := p.scope.names.get(name), Expr):
            p.reading.agree(law.type.parts[0].sizes, outer.type.sizes)
        law = p.reading.known(law)
        found.append((symbol[0], inner.bind(name, law.type.parts[0]), law))
    return found


def _drawn_letter(p: Parser, atom: Atom) -> Row:
    """Of `\\mathbb{E}_q[…]`, the one symbol in the brackets that has no other meaning."""
    inside = p.row[p.at].body if p.fence else ()
    unknown = {it.bare: it for it in names.letters(inside) if it.kind == "letter" and not names.resolve(p, it)}
    options = [it for it in unknown if it.text not in ("e", "pi", "I", "N") and it.font != "rm"]
    if len(options) != 1:
        raise atom.error(f"`{written(atom)}` does not say what is drawn, and from what", _DRAW)
    return (options[0],)


def _moment(p: Parser, atom: Atom) -> Expr:
    word, inner = _MOMENTS[atom.text], p.scope.inner()
    draws, fence = _draws(p, atom, inner), p.next
    if fence and fence.fence == "(" and word == "E":
        is_continued = p.on(p.row[p.at + 1 :]).sees_factor and p.row[p.at + 1].font != "bb"
        is_open = (fence.sup and only(fence.sup) not in ("T", "\\top")) or is_continued
        fence = None if is_open and p.reading.fork(atom, "it is not clear where the expectation ends") else fence
    if fence and fence.fence in scripts.BRACKETS:
        if has(fence.body, ("\\mid", ",")):
            remedy = r"Write it with `\mathbb{E}_{x \sim p}[…]` alone."
            raise atom.error("a conditional expectation, or a covariance of two terms, is not read", remedy)
        e = p.on((), inner).quantity(p.value(p.take().body, inner))
    else:
        e, fence = ranges.body(p, atom, inner, [draw[:2] for draw in draws], is_linear=word == "E"), None
    if not atom.sub:
        draws = [draw for draw in draws if draw[1] in ranges.captured(p, draw[1], e).free] or draws[:1]
    if word == "Var" and len(draws) > 1:
        mean = _mean(p, draws, e)
        square = _mean(p, draws, p.multiply(e, operators.transpose(e)))
        e = operators.add("-", square, p.multiply(mean, operators.transpose(mean)))
    else:
        e = _mean(p, draws, e, word)
    e = scripts.raised(p, e, atom.sup)
    return scripts.scripted(p, e, fence) if fence else e


def _mean(p: Parser, draws: list[tuple[Atom, Expr, Expr]], e: Expr, word: str = "E") -> Expr:
    for _, x, law in reversed(draws):
        e = ranges.captured(p, x, e)
        e = ranges.close(binders.expectation(word, p.reading.known(x), p.reading.known(law), e))
    return e
