"""Distributions, densities, expectations and divergences."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from formal.language import binders, functions, operators
from formal.language.latex import names, ranges, scripts
from formal.language.latex.atoms import BIG, Atom, Row, find, has, only, split, walk, written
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
    if text in _LAWS and (is_free or len(parts) > 1) and (not atom.sub or (text == "N" and atom.font == "cal")):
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
    below = p.value(atom.sub) if atom.sub else None
    if below and below.type.kind != "int":  # N_x(m, Σ) is the density at x, and N_n only recalls the size
        point = operators.need(below, point is None, "a size")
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
    for part in filter(None, split(_as_sample(atom.sub), (",", ";", "\\\\"))):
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
            pairs.append((_drawn_letter(p, atom, law_of(p, part, inner) if not pairs else None), part))
    if not atom.sub:
        pairs = [((Atom("word", name, atom.place),), law) for name, law in p.reading.laws.items()]
    if not pairs:
        raise atom.error(f"`{written(atom)}` does not say what is drawn, and from what", _DRAW)
    found = []
    for symbol, source in pairs:
        law = source if isinstance(source, Expr) else law_of(p, source, inner)
        symbol, count = _sample(p, symbol, atom)
        name, law = names.name_of(p, symbol, atom), functions.builtin("iid", [law, count]) if count else law
        if isinstance(outer := p.scope.names.get(name), Expr):
            p.reading.agree(law.type.parts[0].sizes, outer.type.sizes)
        law = p.reading.known(law)
        found.append((symbol[0], inner.bind(name, law.type.parts[0]), law))
    return found


def _as_sample(row: Row) -> Row:
    """`x_1, \\dots, x_n \\sim p` as `x_{1:n} \\sim p`."""
    at = find(row, ("\\sim",))
    parts = split(row[:at], (",",))
    if len(parts) < 3 or any(len(it) != 1 for it in parts):
        return row
    *first, dots, last = (it[0] for it in parts)
    if dots.text != "\\dots" or any(it.bare != last.bare or only(it.sub) != str(k) for k, it in enumerate(first, 1)):
        return row
    return (replace(last, sub=(*first[0].sub, replace(dots, text=":"), *last.sub)), *row[at:])


def _sample(p: Parser, symbol: Row, atom: Atom) -> tuple[Row, Expr | None]:
    """Of independent draws, the name and the number: `x_{1:n}`, `\\{x_i\\}_{i=1}^n`, or `x_i` with a sum over `i`."""
    if len(symbol) != 1:
        return symbol, None
    x, over = symbol[0], [symbol[0]]
    if [it.text for it in x.sub[:2]] == ["1", ":"] and not x.sup:
        return (x.bare,), p.value(x.sub[2:])
    if x.fence == "\\{" and len(x.body) == 1:
        x = x.body[0]
    else:
        over = [it for it in walk(p.rest[:1] if p.fence else p.rest) if it.sign in BIG or it.text in ("max", "min")]
    stem, _, index = next(names.spelling(x), "").rpartition("_")
    over = [it for it in over if stem and only(it.sub[:1]) == index]
    if not over:
        return symbol, None
    if any([it.text for it in sign.sub[1:]] != ["=", "1"] or not sign.sup or sign.sup != over[0].sup for sign in over):
        raise atom.error(f"it is not clear how many `{written(x)}` are drawn", r"Write `\mathbb{E}_{x_{1:n} \sim p}`.")
    p.reading.note(f"the `{written(x)}` are drawn independently")
    return (Atom("word", stem, x.place),), p.value(over[0].sup)


def _drawn_letter(p: Parser, atom: Atom, law: Expr | None) -> Row:
    """Of `\\mathbb{E}_q[…]`, the one symbol in the brackets that has no other meaning, or else that `q` could draw."""
    inside = p.row[p.at].body if p.fence else ()
    unknown = {it.bare: it for it in names.letters(inside) if it.kind == "letter" and not names.resolve(p, it)}
    options = [it for it in unknown if it.text not in ("e", "pi", "I", "N") and it.font != "rm"]
    if not options and law:
        declared = {found[0]: it for it in names.letters(inside) if (found := names.resolve(p, it))}
        fitting = [name for name in declared if _could_draw(law, p.scope.names[name])]
        options = [Atom("word", name, atom.place) for name in fitting]
        p.reading.drawn.update(fitting)
    if len(options) != 1:
        raise atom.error(f"`{written(atom)}` does not say what is drawn, and from what", _DRAW)
    return (options[0],)


def _could_draw(law: Expr, x: object) -> bool:
    is_variable = isinstance(x, Expr) and x.op == "var" and x not in law.free
    return is_variable and isinstance(x, Expr) and x.type.base == law.type.parts[0].base and x.type.kind != "int"


def _moment(p: Parser, atom: Atom) -> Expr:
    word, inner = _MOMENTS[atom.text], p.scope.inner()
    draws, fence = _draws(p, atom, inner), p.next
    if fence and fence.fence == "(" and word == "E":
        is_continued = p.on(p.row[p.at + 1 :]).sees_factor and p.row[p.at + 1].font != "bb"
        is_open = (fence.sup and only(fence.sup) not in ("T", "\\top")) or is_continued
        fence = None if is_open and p.reading.fork(atom, "it is not clear where the expectation ends") else fence
    if fence and fence.fence in scripts.BRACKETS:
        if atom.text.lower() == "cov" and len(pair := split(fence.body, (",",))) == 2 and atom.sub and not atom.sup:
            p.take()
            a, b = (p.on((), inner).quantity(p.value(part, inner)) for part in pair)
            return scripts.scripted(p, _covariance(p, draws, a, b), fence)
        if has(fence.body, ("\\mid", ",")):
            remedy = r"Write it with `\mathbb{E}_{x \sim p}[…]` alone."
            raise atom.error("a conditional expectation, or one of two terms, is not read", remedy)
        e = p.on((), inner).quantity(p.value(p.take().body, inner))
    else:
        e, fence = ranges.body(p, atom, inner, [draw[:2] for draw in draws], is_linear=word == "E"), None
    if not atom.sub:
        draws = [draw for draw in draws if draw[1] in ranges.captured(p, draw[1], e).free] or draws[:1]
    e = _covariance(p, draws, e, e) if word == "Var" and len(draws) > 1 else _mean(p, draws, e, word)
    e = scripts.raised(p, e, atom.sup)
    return scripts.scripted(p, e, fence) if fence else e


def _covariance(p: Parser, draws: list[tuple[Atom, Expr, Expr]], a: Expr, b: Expr) -> Expr:
    together = _mean(p, draws, p.multiply(a, operators.transpose(b)))
    return operators.add("-", together, p.multiply(_mean(p, draws, a), operators.transpose(_mean(p, draws, b))))


def _mean(p: Parser, draws: list[tuple[Atom, Expr, Expr]], e: Expr, word: str = "E") -> Expr:
    for _, x, law in reversed(draws):
        e = ranges.captured(p, x, e)
        e = ranges.close(binders.expectation(word, p.reading.known(x), p.reading.known(law), e))
    return e
