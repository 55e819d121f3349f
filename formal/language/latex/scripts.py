"""Subscripts and superscripts on a value: entries, members of families, powers, transposes and inverses."""

from __future__ import annotations

from dataclasses import replace
from fractions import Fraction
from typing import TYPE_CHECKING

from formal.language import functions, operators
from formal.language.latex import names
from formal.language.latex.atoms import Atom, Row, find, has, only, split, written
from formal.language.latex.symbols import THIN, TIGHT
from formal.language.tree import EULER, ONE, TWO, ZERO, Expr, num

if TYPE_CHECKING:
    from formal.language.latex.parser import Parser

BRACKETS = ("(", "[", "\\{")
_ALL = (":", "\\cdot", "*")


def scripted(p: Parser, e: Expr, atom: Atom) -> Expr:
    """`e` under the scripts of `atom`. A transpose with a subscript, as in `A^T_{ij}`, is taken first."""
    if atom.sub and atom.sup and e.type.is_array and not e.type.is_vector and _is_whole_matrix_mark(atom.sup):
        if only(atom.sup[-1:]) in ("T", "\\top") and not any(only(it) in _ALL for it in indices(atom.sub, 2)):
            return subscripted(p, raised(p, e, atom.sup), atom.sub)
        if only(atom.sup[-1:]) == "1" and p.reading.fork(atom, "this may be an entry of the inverse"):
            return subscripted(p, raised(p, e, atom.sup), atom.sub)
    return raised(p, subscripted(p, e, atom.sub), atom.sup)


def _is_whole_matrix_mark(sup: Row) -> bool:
    return "".join(atom.text for atom in sup) in ("T", "\\top", "-1", "-T", "-\\top")


def indices(row: Row, wanted: int) -> list[Row]:
    """Commas part indices. Without them, `ij` and `12` are two indices where two are wanted."""
    parts = split(row, (",",))
    if len(parts) > 1 or wanted < 2:
        return parts
    if len(only(row)) == wanted and only(row).isalnum() and row[0].kind != "letter":
        kind = "number" if row[0].kind == "number" else "letter"
        return [(replace(row[0], kind=kind, text=character),) for character in row[0].text]
    if len(row) == wanted and all(not atom.sign or atom.sign in _ALL for atom in row):
        return [(atom,) for atom in row]
    return parts


def subscripted(p: Parser, e: Expr, sub: Row) -> Expr:
    if not sub:
        return e
    if only(sub) == "+":
        return functions.builtin("max", [p.quantity(e), ZERO])
    is_single = e.type.is_real and e.op == "entry" and e.args[0].type.sizes == (ONE, ONE)
    operators.need(e, e.type.is_array or is_single, "a vector or matrix", "Only those and families take a subscript.")
    return _entries(p, e, indices(sub, 1 if is_single or ONE in e.type.sizes else 2))


def _entries(p: Parser, e: Expr, parts: list[Row]) -> Expr:
    if len(parts) == 1 and e.type.is_array and ONE not in e.type.sizes:
        cause = f"one subscript on the matrix `{operators.brief(e)}` may pick a row or a column"
        raise p.last.error(cause, "Write `A_{i,:}` or `A_{:,j}`, or declare a family of vectors.")
    ends = [() if only(part) in _ALL else tuple(p.value(end) for end in split(part, (":",))) for part in parts]
    if any(len(pair) > 2 for pair in ends):
        raise p.last.error("a range has two ends", "Write `x_{a:b}`.")
    return operators.subscript(p.reading.known(e), ends)


def raised(p: Parser, e: Expr, sup: Row) -> Expr:
    """A second superscript, as in `{A^{-1}}^T`, follows the sign `^`."""
    for part in split(sup, ("^",)) if sup else ():
        e = _power(p, p.quantity(e), part)
    return e


def is_transpose(p: Parser, e: Expr, mark: Atom) -> bool:
    if mark.sign == "\\top":
        return True
    if (mark.kind, mark.text) != ("letter", "T") or not mark.is_plain:
        return False
    meaning = p.scope.names.get("T")
    if mark.font in ("rm", "sf", "text", "operator"):
        return True
    if not (isinstance(meaning, Expr) and meaning.type.is_number):
        return e.type.is_array or not p.scope.undeclared
    if "\\top" in p.reading.symbols:
        return e.type.is_array and not e.type.is_square
    is_product = e.op == "entry" and e.args[0].type.sizes == (ONE, ONE)
    return (e.type.is_array or is_product) and not p.reading.fork(
        mark, "`T` is declared, so `^T` may be a power", r"Write `^\top`, or `^{(T)}` for the power.", "T"
    )


def _power(p: Parser, e: Expr, sup: Row) -> Expr:
    if not sup:
        raise p.last.error("a superscript is missing", "Finish the formula.")
    first, last = sup[0], sup[-1]
    if len(sup) <= 2 and (len(sup) == 1 or first.sign == "-") and is_transpose(p, e, last):
        return operators.transpose(e if len(sup) == 1 else _inverse(p, e))
    if e.type.is_square and "".join(it.text for it in sup) in ("-1\\top", "\\top-1"):
        return operators.transpose(_inverse(p, e))
    if first.sign == "\\odot":
        return operators.infix(".^", *p.reading.alike(e, p.value(sup[1:])))
    if first.sign in ("*", "\\prime", "\\dagger") or only(sup) == "+":
        if only(sup) == "*" and e.type.kind == "complex":
            return functions.builtin("conj", [e])
        remedy = r"For a transpose write `^\top`; for another variable, declare a name such as `x_star` or `x_prime`."
        raise first.error(f"`^{{{written(*sup)}}}` has no one reading on `{operators.brief(e)}`", remedy)
    is_bracketed = len(sup) == 1 and first.fence in names.LABELS and first.is_plain
    if is_bracketed and only(first.body) and e is not EULER and not (e.type.is_square and only(first.body) == "T"):
        raise first.error(
            "a superscript in brackets may be a label or a power", "Declare a family, or drop the brackets."
        )
    exponent = p.quantity(p.value(sup))
    if exponent.type.is_array and e is EULER:
        return functions.builtin("exp", [exponent])
    if not e.type.is_array:
        return operators.power(e, exponent)
    if not e.type.is_square and e.columns is not ONE:
        p.reading.agree([e.rows], [e.columns])
        e = p.reading.known(e)
    if e.type.is_vector and p.is_entrywise:
        p.reading.note("beside `\\odot`, a power of a vector is entry by entry")
        return operators.infix(".^", e, exponent)
    remedy = r"For each entry write `x^{\odot 2}`; for a squared length, `\|x\|^2`."
    operators.need(e, e.type.is_square, "a square matrix", remedy)
    if exponent.value in (Fraction(1, 2), Fraction(-1, 2)):
        root = functions.builtin("sqrtm", [e])
        return root if exponent.data > 0 else _inverse(p, root)
    return _inverse(p, e) if exponent.value == -1 and not is_bracketed else operators.power(e, exponent)


def _inverse(p: Parser, e: Expr) -> Expr:
    return functions.builtin("inv", [p.reading.known(e)]) if e.type.is_array else operators.power(e, num(-1))


def applied(p: Parser, e: Expr, atom: Atom) -> Expr:
    """A declared name or a bracket, with its scripts and with the brackets after it that are its arguments."""
    _check_scripts_and_brackets(p, e, atom)
    if e.type.kind == "function" and (atom.sub or atom.sup or p.fence in BRACKETS[:2]):
        return _function(p, e, atom)
    if e.type.kind == "law" and p.fence == "(" and atom.is_plain:
        return applied(p, names.call(p, e, names.arguments(p, p.take())), p.last)
    following = p.next
    if atom.is_name and not atom.sup and p.fence == "(" and (found := _as_if_called(p, e, atom)):
        return found
    if e.type.is_array and atom.is_plain and following and following.fence == "[" and following.gap == TIGHT:
        parts = split(following.body, (",",))
        if not following.sub and (len(parts) > 1 or (e.type.is_vector and p.value(parts[0]).type.kind == "int")):
            return raised(p, _entries(p, e, parts), p.take().sup)
    return scripted(p, e, atom)


def _check_scripts_and_brackets(p: Parser, e: Expr, atom: Atom) -> None:
    """Catches the symbol that was meant to be another, or to be a function."""
    if not atom.is_name:
        return
    index = p.scope.names.get(only(atom.sub))
    index = index if index is p.reading.scope.names.get(only(atom.sub)) else None  # a limit finds its own type
    is_indexed = e.type.is_array or (e.type.kind == "function" and all(it.kind == "int" for it in e.type.parts[:-1]))
    if is_indexed and isinstance(index, Expr) and index.op == "var" and index.type.kind == "real":
        remedy = f"Declare `{e}_{index}` as a symbol of its own, or `{index}` as an integer."
        raise atom.error(f"`{index}` is a real number, and no index of `{e}`", remedy)


def _as_if_called(p: Parser, e: Expr, atom: Atom) -> Expr | None:
    """A value before a bracket is a factor. But a product needs no brackets around one symbol, and has no bar."""
    fence = p.row[p.at]
    if has(fence.body, ("\\mid",)) and (e.type.is_number or e.type.is_array):
        remedy = f"Define it with its parameters, as in `def {atom.text}(x: real, y: real) = …`."
        raise atom.error(f"`{operators.brief(e)}` is no function, so `{written(atom, fence)}` has no meaning", remedy)
    found = names.resolve(p, fence.body[0]) if len(fence.body) == 1 and fence.body[0].is_name else None
    inside = p.scope.names[found[0]] if found and found[1].is_plain else None
    if not isinstance(inside, Expr) or not atom.is_plain or fence.gap >= THIN:
        return None
    if e.type.is_vector and inside.type.kind == "int":
        is_law = e.type.refinement == "simplex" or (e.op == "def" and e.body.op == "softmax")
        if is_law or p.reading.fork(fence, "this may be an entry or a product", "Write `x_i`, or `i x`."):
            return scripted(p, _entries(p, e, [p.take().body]), fence)
    elif e.op == "def" and (e.type.is_number or e.type.is_array) and inside in e.free:
        remedy = f"Give the `def` of `{e}` a parameter, or drop the brackets."
        if p.reading.fork(fence, f"`{e}({inside})` may be `{e}` itself, or a product", remedy):
            return scripted(p, e, p.take())
    return None


def _function(p: Parser, f: Expr, atom: Atom) -> Expr:
    wanted, sub, sup = f.type.parts[:-1], atom.sub, atom.sup
    if only(sub) == "\\odot" and p.fence == "(":
        return scripted(p, names.entrywise(p, f, names.arguments(p, p.take())), p.last)
    is_family = wanted[0].kind == "int"
    primes = next((k for k, it in enumerate(sup) if it.sign != "\\prime"), len(sup))
    if not is_family and not sub and p.fence == "(" and sup and (primes == len(sup) or sup[0].fence == "("):
        order = num(primes) if primes else p.value(sup)
        e = names.derivative_at(f, p.value(p.take().body), "diff", order)
        return scripted(p, e, p.last)
    given: list[Row] = []
    if sup and sup[0].fence in names.LABELS and any(part.kind == "int" for part in wanted):
        given, sup = split(sup[0].body, (",",)), sup[1 + (only(sup[1:2]) == "^") :]
    elif sup and not sub and is_family and p.fence != "(":
        if len(wanted) > 1 or not any(it.kind == "letter" and it.text != "T" for it in sup):
            raise atom.error(f"`{written(atom)}` does not say which member of the family is meant", "Add its index.")
        given, sup = [sup], ()  # an iterate, as in x^{k+1}
    entries: list[Row] = []
    if sub and len(given) < len(wanted):
        if given and not set(map(only, given)) & set(names.parameters(f)):
            cause = f"it is not clear which argument of `{f}` is the subscript, and which the superscript"
            raise atom.error(cause, "Write both as subscripts, or name the parameters of its `def` as here.")
        parts = _subscripts(p, f, atom, len(wanted) - len(given))
        given, entries, sub = given + parts[: len(wanted) - len(given)], parts[len(wanted) - len(given) :], ()
    if len(given) < len(wanted) or f.type.parts[-1].kind == "law":
        if p.fence in BRACKETS[:2] and not entries:
            return _called(p, f, given, sup, atom)
        if not given:
            return raised(p, names.at_usual_arguments(p, f), sup)
    is_named = set(map(only, given)) <= set(names.parameters(f))
    is_formula = f.type.parts[-1].is_array or any(has(part, ("+", "-")) and part[0].is_name for part in given)
    if not (is_named or is_formula) and all(part.kind in ("real", "complex", "array") for part in wanted):
        raise names.undeclared(p, atom)  # σ₀ is another symbol, and not the function σ at 0
    args = [p.value(part) for part in given]
    e = names.call(p, f, _in_order(f, given, args) if atom.sub and sup is not atom.sup else args)
    return applied(p, _entries(p, e, entries) if entries else e, replace(atom, sub=sub, sup=sup))


def _subscripts(p: Parser, f: Expr, atom: Atom, wanted: int) -> list[Row]:
    """The arguments in a subscript, then the indices of an entry of the result."""
    result = f.type.parts[-1]
    extra = sum(n is not ONE for n in result.sizes)
    if extra and len(atom.sub) == wanted + extra and all(it.kind == "letter" for it in atom.sub):
        return indices(atom.sub, wanted + extra)
    name = only(atom.sub)
    is_recalled = any(x.name == name and x.type.kind != "int" for x in f.free) and name not in names.parameters(f)
    if is_recalled and p.fence == "(" and len(split(p.row[p.at].body, (",", ";", "\\mid"))) >= wanted:
        return []  # in p_θ(x), the subscript only recalls what the definition depends on
    return indices(atom.sub, wanted - (p.fence == "(" and f.type.parts[-2].kind != "int"))


def _in_order(f: Expr, scripts: list[Row], args: list[Expr]) -> list[Expr]:
    """Scripts come first, unless they have the names of other parameters."""
    known = names.parameters(f)
    places = {known.index(only(row)): args[k] for k, row in enumerate(scripts) if only(row) in known}
    if len(args) != len(known) or len(places) != len(scripts):
        return args
    others = iter(args[len(scripts) :])
    return [places[k] if k in places else next(others) for k in range(len(known))]


def _called(p: Parser, f: Expr, given: list[Row], sup: Row, atom: Atom) -> Expr:
    fence = p.take()
    args = [p.value(part) for part in given]
    if len(given) == len(f.type.parts) - 1:
        e = names.call(p, names.call(p, f, args), names.arguments(p, fence))
    else:
        e = names.call(p, f, _in_order(f, given, args + names.arguments(p, fence)))
    if sup and only(sup) not in ("T", "\\top") and not (p.value(sup) is TWO or e.type.is_square):
        raise atom.error(f"`{written(atom)}` may be a power, an inverse or an iterate", "Put the power after the call.")
    return applied(p, raised(p, e, sup), fence)


def evaluation_point(sub: Row) -> tuple[Row, Row]:
    """The variable and the value in `x = a`; the first is empty if there is no `=`."""
    at = find(sub, ("=",))
    return (sub[:at], sub[at + 1 :]) if at < len(sub) else ((), sub)
