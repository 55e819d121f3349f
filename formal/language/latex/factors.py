"""What one factor is: a number, a symbol, a fraction, or something in brackets."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import TYPE_CHECKING

from formal.language import elaboration, functions, operators
from formal.language.build import build, eq, ite
from formal.language.latex import chance, derivatives, named, names, ranges, scripts, spaces, symbols
from formal.language.latex.atoms import (
    BIG,
    ENDS_TERM,
    RELATIONS,
    Atom,
    Row,
    cells,
    find,
    has,
    only,
    split,
    walk,
    written,
)
from formal.language.scope import DataFunction, closed
from formal.language.tree import EULER, FALSE, IMAGINARY, INF, INT, ONE, PI, REAL, TRUE, TWO, ZERO, Expr, fresh, num

if TYPE_CHECKING:
    from formal.language.latex.parser import Parser

_UPRIGHT = {"e": EULER, "i": IMAGINARY, "pi": PI, "true": TRUE, "false": FALSE}


def factor(p: Parser, atom: Atom) -> Expr:
    """The factor that starts with `atom`, which has been taken."""
    if e := derivatives.derivative(p, atom):
        return e
    if atom.is_name:
        return _symbol(p, atom)
    if atom.kind == "number":
        return _number(p, atom)
    if atom.kind == "fence":
        return _fence(p, atom)
    if atom.kind == "command":
        return scripts.scripted(p, _command(p, atom), atom)
    if atom.kind == "grid":
        return scripts.scripted(p, _grid(p, atom), atom)
    if atom.sign in BIG:
        return ranges.big_operator(p, atom)
    if atom.sign in ("\\infty", "\\emptyset") and atom.is_plain:
        return INF if atom.sign == "\\infty" else build("set")
    raise p.misplaced(atom)


def _number(p: Parser, atom: Atom) -> Expr:
    is_vector = atom.font in ("bf", "bb") or bool(atom.sup and _is_transposed_one(p, atom))
    if atom.text in ("0", "1") and (is_vector or atom.sub):
        if atom.text == "1" and (e := _indicator(p, atom)):
            return e
        if atom.sub or atom.text == "1":
            sizes = spaces.shape(p, atom.sub) if atom.sub else [p.reading.size_for(atom)]
            return scripts.raised(p, functions.builtin("ones" if atom.text == "1" else "zeros", sizes), atom.sup)
    if atom.text == ".":
        raise p.misplaced(atom)
    times, ten = (*p.row[p.at : p.at + 2], None, None)[:2]
    if atom.is_plain and times and ten and (times.sign, ten.kind, ten.text, ten.sub) == ("\\times", "number", "10", ()):
        exponent = "".join(it.text if it.is_plain else "?" for it in ten.sup)
        if re.fullmatch("[+-]?[0-9]{1,4}", exponent):
            p.at += 2
            return elaboration.numeral(f"{atom.text}e{exponent}")
    return scripts.scripted(p, elaboration.numeral(atom.text), atom)


def _is_transposed_one(p: Parser, atom: Atom) -> bool:
    """Nobody transposes the number 1, so in `1^\\top x` it is the vector."""
    return atom.text == "1" and (only(atom.sup) == "\\top" or (only(atom.sup) == "T" and p.sees_factor))


def _indicator(p: Parser, atom: Atom) -> Expr | None:
    """`\\mathbb{1}[P]` or `\\mathbb{1}_{P}`."""
    below = atom.sub[0].body if len(atom.sub) == 1 and atom.sub[0].fence else atom.sub
    if has(below, RELATIONS):
        return scripts.raised(p, ite(operators.formula(p.value(below)), ONE, ZERO), atom.sup)
    if atom.is_plain and p.fence in scripts.BRACKETS and has(p.row[p.at].body, RELATIONS):
        return scripts.scripted(p, ite(operators.formula(p.value(p.take().body)), ONE, ZERO), p.last)
    return None


def _symbol(p: Parser, atom: Atom) -> Expr:
    atom = _whole_word(p, atom)
    if e := chance.notation(p, atom) or (atom.text == "I" and _indicator(p, atom)):
        return e
    if atom.font == "rm" and atom.text in _UPRIGHT and not (atom.sub or atom.accents):
        return scripts.scripted(p, _UPRIGHT[atom.text], atom)
    found = names.resolve(p, atom)
    if found and not (atom.font == "operator" and named.is_hidden_by_a_value(p, found[0], atom)):
        return _declared(p, *found)
    if e := named.function(p, atom) or _conventional(p, atom):
        return e
    if atom.kind == "word" and atom.font in ("rm", "sf", "it") and all(it in p.scope.names for it in atom.text):
        letters = [replace(atom.bare, kind="letter", text=it, font="") for it in atom.text]
        return p.value((*letters[:-1], replace(letters[-1], sub=atom.sub, sup=atom.sup)))
    name = next(names.spelling(replace(atom, sup=())), None)
    if p.scope.undeclared and name and not (atom.kind == "word" and p.fence):
        return scripts.raised(p, p.scope.undeclared(name), atom.sup)
    raise names.undeclared(p, atom)


def _whole_word(p: Parser, atom: Atom) -> Atom:
    """Letters that are typed together are one word, if that is a name and their product is not also possible."""
    for word, more in names.run_of_letters(p, atom) if atom.kind == "letter" else ():
        following = p.row[p.at + more : p.at + more + 1]
        is_called = bool(following) and following[0].fence in scripts.BRACKETS
        if word.text in p.scope.names or (is_called and (named.is_known(word.text) or chance.is_known(word.text))):
            is_product = all(names.resolve(p, it) for it in (atom, *p.row[p.at : p.at + more]))
            remedy = rf"Write `\mathrm{{{word.text}}}`, or part the letters with a space."
            if not (is_product and p.reading.fork(atom, f"`{word.text}` may be a word or a product", remedy)):
                p.at += more
                return word
    return atom


def _declared(p: Parser, name: str, rest: Atom) -> Expr:
    meaning = p.scope.names[name]
    if isinstance(meaning, DataFunction) and p.fence == "(" and rest.is_plain:
        e = elaboration.data_function(name, meaning, names.arguments(p, p.take()))
        return scripts.applied(p, operators.settled(e), p.last)
    e = elaboration.lookup(name, p.scope)
    return scripts.applied(p, p.reading.known(e), rest)


def _conventional(p: Parser, atom: Atom) -> Expr | None:
    """What a symbol means by common usage, where it is not declared."""
    text = atom.text
    if atom.accents:
        return _accented(p, atom)
    if text in ("I", "Id"):
        n = spaces.shape(p, atom.sub) if atom.sub else [p.reading.size_for(atom)]
        operators.need(n[-1], n[0] is n[-1], "the same size twice")
        return scripts.raised(p, functions.builtin("eye", n[:1]), atom.sup)
    if text == "delta" and len(parts := scripts.indices(atom.sub, 2)) == 2:
        i, j = (operators.need(it, it.type.kind == "int", "an integer") for it in map(p.value, parts))
        return scripts.raised(p, ite(eq(i, j), ONE, ZERO), atom.sup)
    if text == "e" and atom.sub and not p.scope.undeclared:
        k, i = fresh("k", INT), operators.real(p.value(atom.sub))
        p.reading.note("`e_i` is the i-th unit vector")
        unit = closed(build("vector_of", ONE, p.reading.size_for(atom), ite(eq(k, i), ONE, ZERO), bound=(k,)))
        return scripts.raised(p, unit, atom.sup)
    if not atom.sub and (text in ("e", "pi", "imath", "true", "false") or (text == "i" and _is_complex(p))):
        return scripts.raised(p, _UPRIGHT.get(text, IMAGINARY), atom.sup)
    return _power_of_a_square(p, atom)


def _is_complex(p: Parser) -> bool:
    has_complex = any(isinstance(it, Expr) and it.type.kind == "complex" for it in p.scope.names.values())
    return has_complex or ({"e", "exp"} & p.reading.symbols and {"pi", "cos", "sin"} & p.reading.symbols) != set()


def _accented(p: Parser, atom: Atom) -> Expr | None:
    """The conjugate of a complex number, or a function's rate of change."""
    found = names.resolve(p, replace(atom, accents=atom.accents[:-1]))
    meaning = p.scope.names[found[0]] if found else None
    if not (found and isinstance(meaning, Expr)):
        return None
    if atom.accents[-1] == "bar" and meaning.type.kind == "complex":
        return scripts.scripted(p, functions.builtin("conj", [meaning]), found[1])
    if atom.accents[-1] in ("dot", "ddot") and meaning.type.kind == "function" and p.fence == "(" and found[1].is_plain:
        order = num(len(atom.accents[-1]) - 2)
        return scripts.scripted(p, names.derivative_at(meaning, p.value(p.take().body), "diff", order), p.last)
    return None


def _power_of_a_square(p: Parser, atom: Atom) -> Expr | None:
    """σ⁴, where `sigma2` alone is declared."""
    exponent = "".join(it.text for it in atom.sup)
    if exponent not in ("4", "6", "8", "-2", "-4", "-6"):
        return None
    square = replace(atom, sup=(replace(atom.sup[-1], text="2"),))
    found = names.resolve(p, square)
    return operators.power(p.value((square,)), num(int(exponent) // 2)) if found and not found[1].sup else None


def _command(p: Parser, atom: Atom) -> Expr:
    first = p.quantity(p.value(atom.body))
    if atom.text == "\\frac":
        return p.divide(first, p.value(atom.args[1]))
    if atom.text == "\\binom":
        return functions.builtin("binomial", [first, p.value(atom.args[1])])
    if atom.text == "\\sqrt":
        if not atom.args[1]:
            return functions.builtin("sqrt", [first])
        degree = operators.real(p.value(atom.args[1]))
        root = operators.divide(ONE, degree)
        if degree.value is not None and degree.value % 2 == 1:  # an odd root has the sign of its argument
            size = operators.power(functions.builtin("abs", [operators.real(first)]), root)
            return operators.multiply(functions.builtin("sign", [first]), size)
        return operators.power(operators.number(first), root)
    if atom.text == "\\bar" and first.type.kind == "complex":
        return functions.builtin("conj", [first])
    raise atom.error(f"`{written(atom)}` has no one reading", "An accent is part of a name: put it on one letter.")


def _fence(p: Parser, atom: Atom) -> Expr:
    kind, parts = atom.text, split(atom.body, (",",))
    if kind == "." and derivatives.is_operator(p, atom.body):  # as in `\left. \frac{d}{dt} \right|_{t=0} f(t)`
        end = find(p.row, ENDS_TERM, p.at)
        atom, p.at = replace(atom, args=(atom.body + p.row[p.at : end],)), end
    if kind == "." or (kind == "[" and atom.sub and (atom.sup or has(atom.sub, ("=",))) and _is_evaluated(p, atom)):
        return derivatives.evaluated(p, atom)
    if kind == "[" and has(atom.sub, ("\\le",)):
        return scripts.raised(p, ranges.array_by_formula(p, atom), atom.sup)
    if (
        kind in ("\\|", "\\langle")
        and [it.text for it in walk(atom.sub)] == ["L", "2"]
        and len(parts) == 1 + (kind != "\\|")
    ):
        return _of_functions(p, atom, parts)
    if kind == "\\|":
        return _norm(p, p.quantity(p.value(atom.body)), atom)
    if kind == "\\langle":
        return _inner_product(p, atom)
    if kind == "\\{":
        return scripts.scripted(p, elaboration.set_of([p.value(part) for part in parts if atom.body]), atom)
    if (
        kind in ("(", "[")
        and (len(parts) > 1 or has(atom.body, (";",)))
        and not has(atom.body, ("\\forall", "\\exists"))
    ):
        return _tuple(p, atom)
    if len(kind) == 2 and kind[0] != "\\":
        raise atom.error("these brackets do not match", "Check that the brackets pair up.")
    e = p.extended(atom.body)
    if kind in ("\\lfloor", "\\lceil"):
        e = functions.builtin(kind[2:], [p.quantity(e)])
    return scripts.applied(p, _bars(p, e, atom) if kind == "|" else e, atom)


def _is_evaluated(p: Parser, atom: Atom) -> bool:
    """Whether this is `[F(x)]_a^b`, and not a power of an entry."""
    return has(atom.sub, ("=",)) or any(it.text in p.reading.integrated for it in names.letters(atom.body))


def _tuple(p: Parser, atom: Atom) -> Expr:
    """`[a; b]` is a column. `[a, b]` is a row if it is transposed or has blocks; else its shape must fit."""
    rows = [[p.quantity(p.value(cell)) for cell in split(line, (",",))] for line in split(atom.body, (";",))]
    if len(rows) == 1 and not atom.sup and not any(cell.type.is_array and not cell.type.is_vector for cell in rows[0]):
        remedy = r"Write it with `bmatrix`, or as `[a, b]^\top`."
        if not p.reading.fork(atom, "a list may be a row or a column", remedy, "list"):
            rows = [[cell] for cell in rows[0]]
    return scripts.scripted(p, _blocks(p, rows), atom)


def _bars(p: Parser, e: Expr, atom: Atom) -> Expr:
    if e.type.kind == "set":
        return functions.builtin("card", [e])
    e = p.quantity(e)
    if not e.type.is_array:
        return functions.builtin("abs", [e])
    remedy = r"Write `\det A`, `\|x\|`, or `\operatorname{abs}(A)` for each entry."
    if "jacobian" in e.ops:
        raise atom.error("bars around a Jacobian may or may not take the sign from its determinant", remedy)
    is_covariance = e.type.is_square and any(x.type.refinement in ("spd", "psd") for x in (e, *e.free))
    is_covariance &= e.type.refinement in ("spd", "psd") or not p.is_entrywise
    if not is_covariance and p.reading.fork(atom, "bars around an array may act on each entry", remedy, "bars"):
        return functions.builtin("abs", [e])
    return functions.builtin("norm" if ONE in e.type.sizes else "det", [e])


def _norm(p: Parser, e: Expr, atom: Atom) -> Expr:
    kind = "".join(it.text for it in atom.sub).removeprefix("ell")
    kind = only(atom.sub[0].sub) if atom.sub and not kind else kind
    is_matrix = e.type.is_array and ONE not in e.type.sizes
    if not kind and is_matrix:
        raise atom.error(
            "the norm of a matrix has two readings", r"Write `\|A\|_F`, or `\|A\|_2` for the spectral norm."
        )
    is_weight = kind == "F" and not is_matrix and isinstance(it := p.scope.names.get("F"), Expr) and it.type.is_square
    if kind in ("", "F", "Fro", "fro") and not (is_weight and e.type.is_vector):
        return scripts.raised(p, functions.builtin("norm", [e]), atom.sup)
    order = {"1": ONE, "2": TWO, "op": TWO, "\\infty": INF}.get(kind) or p.value(atom.sub)
    if order in (ONE, TWO, INF):
        return scripts.raised(p, functions.builtin("norm", [e, order]), atom.sup)
    if order.type.is_array:
        square = p.multiply(p.multiply(operators.transpose(operators.vector(e)), order), e)
        return square if only(atom.sup) == "2" else scripts.raised(p, functions.builtin("sqrt", [square]), atom.sup)
    powers = operators.infix(".^", functions.builtin("abs", [operators.vector(e)]), operators.real(order))
    total = functions.builtin("sum", [powers])
    if atom.sup == atom.sub:
        return total
    return scripts.raised(p, operators.power(total, operators.divide(ONE, order)), atom.sup)


def _of_functions(p: Parser, atom: Atom, parts: list[Row]) -> Expr:
    """The norm or the inner product of L², over the whole space."""
    found = [p.value(part) for part in parts]
    for f in found:
        is_field = f.type.kind == "function" and len(f.type.parts) == 2 and f.type.parts[1].is_real
        domain = f.type.parts[0] if is_field else INT
        fits = (domain == REAL or domain.is_vector) and not domain.refinement
        operators.need(f, fits, "a real function of a real or a vector", "Write the integral.")
    x = fresh(next(iter(names.parameters(found[0])), "x"), domain)
    e = p.multiply(names.call(p, found[0], [x]), names.call(p, found[-1], [x]))
    e = ranges.over_space(x, e)
    if atom.text == "\\langle":
        return scripts.raised(p, e, atom.sup)
    return e if only(atom.sup) == "2" else scripts.raised(p, functions.builtin("sqrt", [e]), atom.sup)


def _inner_product(p: Parser, atom: Atom) -> Expr:
    parts = split(atom.body, (",", "\\mid"))
    if len(parts) != 2:
        raise atom.error("an inner product has two arguments", r"Write `\langle x, y \rangle`.")
    x, y = p.reading.alike(*(p.quantity(p.value(part)) for part in parts))
    if atom.sub and not (only(atom.sub) == "2" or (only(atom.sub) == "F" and not x.type.is_vector)):
        y = p.multiply(operators.square(p.value(atom.sub)), y)
    return scripts.raised(p, functions.builtin("dot", [x, y]), atom.sup)


def _grid(p: Parser, atom: Atom) -> Expr:
    if atom.text in symbols.LINES:
        return p.extended(tuple(it for it in atom.body if it.sign not in ("&", "\\\\")))
    if not cells(atom):
        raise atom.error(f"this `{atom.text}` is empty", "Give it entries.")
    if atom.text in symbols.CASES:
        return _cases(p, atom)
    e = _blocks(p, [[p.quantity(p.value(cell)) for cell in line] for line in cells(atom)])
    return functions.builtin("det", [e]) if atom.text == "vmatrix" else e


def _blocks(p: Parser, rows: list[list[Expr]]) -> Expr:
    columns = [*map(list, zip(*rows, strict=True))] if len({len(row) for row in rows}) == 1 else []
    for along, strips in enumerate((rows, columns)):
        for strip in strips:
            sizes = [cell.type.sizes[along] for cell in strip if cell.type.is_array]
            p.reading.agree(sizes[1:], sizes)
    return operators.literal([[p.reading.known(cell) for cell in row] for row in rows])


def _trimmed(row: Row) -> Row:
    while row and row[-1].sign in (",", ".", ";"):
        row = row[:-1]
    return row


def _cases(p: Parser, atom: Atom) -> Expr:
    """Cases are tried from the top. Where none applies, the value is undefined."""
    branches: list[tuple[Expr | None, Expr]] = []
    for value, *rest in cells(atom):
        condition = _trimmed(tuple(it for cell in rest for it in cell))
        words = condition[0].text.strip(".,") if condition and condition[0].kind in ("prose", "word") else ""
        is_last = words in ("otherwise", "else", "o.w", "elsewhere") and len(condition) == 1
        if not condition or (branches and branches[-1][0] is None):
            raise atom.error("each case needs a condition", r"Write `a & \text{if } P \\ b & \text{otherwise}`.")
        test = None if is_last else operators.formula(p.value(condition[words in ("if", "for", "when") :]))
        branches.append((test, p.value(_trimmed(value))))
    test, e = branches.pop()
    if test and not any(_are_opposite(test, other) for other, _ in branches):
        # A division by 0 makes it undefined exactly where no case applies.
        e = operators.divide(p.quantity(e), ite(test, ONE, ZERO))
        p.reading.note("cases without `otherwise` are undefined where none applies")
    for test, then in reversed(branches):
        assert test
        e = build("if", test, *operators.common(*p.reading.alike(then, e)))
    return e


def _are_opposite(a: Expr, b: Expr | None) -> bool:
    return b is not None and a.args == b.args and {a.op, b.op} in ({"eq", "ne"}, {"lt", "ge"}, {"le", "gt"})
