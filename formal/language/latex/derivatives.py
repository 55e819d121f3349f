"""Derivatives as papers write them: by a variable, an entry, a member of a family or a defined quantity."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from formal.language import binders, functions, operators, substitution
from formal.language.build import all_of, apply, build, eq, ite
from formal.language.latex import names, scripts, spaces
from formal.language.latex.atoms import PRODUCTS, Atom, Row, find, only, split, written
from formal.language.scope import closed
from formal.language.substitution import substitute
from formal.language.tree import ONE, TWO, Expr, fresh, subterms, variables
from formal.runtime.errors import InputError

if TYPE_CHECKING:
    from formal.language.latex.parser import Factor, Parser

_VARIABLE = r"Name a variable, an entry such as `x_i`, or a quantity that is defined with `def`."


def derivative(p: Parser, atom: Atom) -> Expr | None:
    """The derivative that starts with `atom`, if one does."""
    if atom.sign == "\\nabla" or (atom.text == "J" and atom.font == "operator" and atom.sub):
        return _nabla(p, atom)
    if atom.sign == "\\partial" and atom.sub:
        return _acting(p, atom, [(atom.sub, p.value(atom.sup) if atom.sup else ONE)])
    if atom.text == "\\frac" and _is_quotient(p, above := _parted(atom.args[0]), below := _parted(atom.args[1])):
        return _quotient(p, atom, above, below)
    if _is_d(atom) and p.next and (atom.sign or atom.font or "d" not in p.scope.names):
        slash = find(p.row[p.at : p.at + 3], ("/",)) + p.at
        below = p.row[slash + 1 : slash + 3]
        if only(p.row[slash : slash + 1]) == "/" and len(below) == 2 and _is_d(below[0]):
            above, p.at = p.row[p.at - 1 : slash], slash + 3
            return _quotient(p, atom.bare, above, below)
    if atom.sign == "\\partial":
        raise atom.error("`\\partial` has no variable here", r"Write `\frac{\partial f}{\partial x}`.")
    return None


def _is_d(atom: Atom) -> bool:
    return atom.sign == "\\partial" or ((atom.kind, atom.text) == ("letter", "d") and not (atom.sub or atom.accents))


def _parted(row: Row) -> Row:
    """`\\mathrm{dx}` as two letters."""
    if row and row[0].kind == "word" and row[0].font == "rm" and len(row[0].text) == 2 and row[0].text[0] == "d":
        first = replace(row[0], kind="letter")
        return (replace(first.bare, text="d"), replace(first, text=first.text[1], font=""), *row[1:])
    return row


def _is_quotient(p: Parser, above: Row, below: Row) -> bool:
    """Nobody writes a size `d` as the first factor both above and below."""
    if not (above and len(below) > 1 and _is_d(above[0]) and _is_d(below[0]) and below[0].is_plain):
        return False
    is_marked = bool(above[0].sign or above[0].font) or "d" not in p.scope.names
    return is_marked or (len(below) in (2, 4) and all(it.is_name for it in below))


def _quotient(p: Parser, atom: Atom, above: Row, below: Row) -> Expr:
    starts = [k for k, it in enumerate(below) if it.text == below[0].text and (k == 0 or len(below) > 2)]
    parts = [below[start + 1 : end] for start, end in zip(starts, [*starts[1:], len(below)], strict=True)]
    if not all(parts):
        raise atom.error("this derivative has no variable", _VARIABLE)
    order = p.value(above[0].sup) if above[0].sup else ONE
    if len(parts) == 1 and above[0].sup:
        last = parts[0][-1]
        *kept, power = split(last.sup, ("^",))
        if power != above[0].sup or len(kept) > 1:
            raise atom.error("the orders above and below differ", r"Write `\frac{\partial^2 f}{\partial x^2}`.")
        steps = [((*parts[0][:-1], replace(last, sup=kept[0] if kept else ())), order)]
    elif order.value == len(parts):
        steps = [(part, ONE) for part in reversed(parts)]
    else:
        raise atom.error("the orders above and below differ", r"Write `\frac{\partial^2 f}{\partial x \partial y}`.")
    if len(above) == 1:
        return scripts.scripted(p, _acting(p, atom, steps), atom)
    if len(steps) == 1 and order is ONE and (e := _named(p, above[1:], steps[0][0])):
        return scripts.scripted(p, e, atom)
    e = p.value(above[1:])
    if e.type.kind == "function" and p.fence == "(" and atom.is_plain and len(e.type.parts) == 2 and len(steps) == 1:
        word = "grad" if e.type.parts[0].is_array else "diff"
        return scripts.scripted(p, names.derivative_at(e, p.value(p.take().body), word, order), p.last)
    if e.op == "var" and e.type.kind != "function" and not any(e in p.value(row).free for row, _ in steps):
        name = f"d{e.name}_d{'_'.join(it.text for it in steps[0][0])}"
        cause = f"`{e}` is a variable of its own, so this derivative is 0"
        raise atom.error(cause, f"Say with `def` what `{e}` depends on, or declare the derivative itself, as `{name}`.")
    return scripts.scripted(p, _stepwise(p, p.quantity(e), steps), atom)


def _named(p: Parser, above: Row, below: Row) -> Expr | None:
    """∂L/∂y, where `dL_dy` is declared."""
    if len(above) != 1 or len(below) != 1 or not below[0].is_name or not (top := next(names.spelling(above[0]), "")):
        return None
    for symbol, rest in ((below[0], below[0].bare), (replace(below[0], sub=()), replace(below[0], sup=()))):
        for name in (f"d{top}_d{it}" for it in names.spelling(symbol)):
            if isinstance(meaning := p.scope.names.get(name), Expr):
                return scripts.applied(p.on(()), operators.settled(meaning), rest)
    return None


def _stepwise(p: Parser, e: Expr, steps: list[tuple[Row, Expr]]) -> Expr:
    rows = [row for row, _ in steps]
    plain = [(*row[:-1], replace(row[-1], sup=())) if only(row[-1].sup) in ("T", "\\top") else row for row in rows]
    if plain[0] == plain[-1] and (len(steps) == 2 or steps[0][1] is TWO) and p.value(plain[0]).type.is_vector:
        return _by(p, "hessian", e, p.value(plain[0]), ONE)
    for row, bare, (_, order) in zip(rows, plain, steps, strict=True):
        x = p.value(bare)
        if not x.type.is_array:
            e = _by(p, "diff", e, p.value(row), order)
            continue
        operators.need(x, order is ONE, "a number or a vector", "A matrix has only a first derivative here.")
        e = _laid_out(p, e, x, is_row=row != bare)
    return e


def _laid_out(p: Parser, e: Expr, x: Expr, is_row: bool = False, is_fraction: bool = True) -> Expr:
    """Unless a layout says otherwise, a gradient is shaped like its variable, and a Jacobian has a row an entry."""
    layout = p.reading.layout
    if not e.type.is_array:
        p.reading.has_layout |= is_fraction and not is_row
        if is_fraction and x.type.is_square and not p.scope.notation.layout and layout == "mixed":
            p.reading.note("a derivative by a matrix is shaped like it; `layout numerator` would transpose it")
        e = _by(p, "grad", e, x, ONE)
        return operators.transpose(e) if is_row or (is_fraction and layout == "numerator") else e
    if e.rows is ONE:
        return operators.transpose(_by(p, "jacobian", operators.transpose(e), x, ONE))
    p.reading.has_layout |= not is_row
    e = _by(p, "jacobian", e, x, ONE)
    if e.type.is_square and not p.scope.notation.layout and layout == "mixed" and not is_row:
        p.reading.note("a Jacobian has a row for each entry; `layout denominator` would transpose it")
    return operators.transpose(e) if layout == "denominator" and not is_row else e


def through(word: str, body: Callable[[Expr], Expr], point: Expr, name: str, order: Expr) -> Expr:
    """The derivative of `body` as a function of its argument, at `point`."""
    x = fresh(name, spaces.continuous(point.type))
    e = body(x)
    if point.op == "var" and point not in e.free and point.type.kind != "int":
        return binders.derivative(word, substitute(e, {x: point}), point, order)
    e = binders.derivative(word, e, x, order)
    e = e if e.bound else e.args[0]
    return operators.settled(closed(build(e.op, point, *e.args[1:], bound=e.bound)))


def _by(p: Parser, word: str, e: Expr, x: Expr, order: Expr) -> Expr:
    e = p.reading.known(e)
    if x.op == "var" or (x.op == "entry" and x.args[0].op == "var" and x.args[0].type.sizes == (ONE, ONE)):
        if x.op == "var" and x not in e.free and e.free:
            p.reading.note(f"`{operators.brief(e)}` does not depend on `{x}`; say with `def` if it should")
        return binders.derivative(word, e, x, order)
    if x.op == "entry" and order.value in (1, 2):
        return _by_entry(p, _by_entry(p, e, x), x) if order is TWO else _by_entry(p, e, x)
    if x.op == "apply" and x.args[0].op in ("var", "def") and all(arg.type.kind == "int" for arg in x.args[1:]):
        return through(word, lambda t: _with_member(e, x, t), x, "t", order)
    return through(word, lambda t: _in_terms_of(e, x, t), x, x.name if x.op == "def" else "t", order)


def _by_entry(p: Parser, e: Expr, x: Expr) -> Expr:
    whole, i, j = x.args
    if not e.type.is_array:
        return operators.subscript(_by(p, "grad", e, whole, ONE), [(i,), (j,)])
    return operators.subscript(_by(p, "jacobian", e, whole, ONE), [(), (i,)])


def _with_member(e: Expr, member: Expr, t: Expr) -> Expr:
    """`e`, with `t` for one member of a family."""
    family, *at = member.args
    ks = tuple(fresh("k", part) for part in family.type.parts[:-1])
    changed = build("fun", ite(all_of(*map(eq, ks, at)), t, apply(family, *ks)), bound=ks)
    if family not in subterms(e):
        raise InputError(f"`{operators.brief(e)}` does not mention `{family}`", _VARIABLE)
    return substitute(e, {family: changed}) if family.op == "var" else substitution.replace(e, {family: changed})


def _in_terms_of(e: Expr, x: Expr, t: Expr) -> Expr:
    """`e` as a function of `t`, which stands for a defined quantity, a square such as σ², or an inverse."""
    changed = substitution.replace(e, {x: t})
    if x.op == "def" and t in changed.free:
        return changed
    inner = x.args[0] if x.args else x
    is_square = x.op == "pow" and x.args[1] is TWO
    if inner.op == "var" and (is_square or x.op == "inv"):
        if inner not in changed.free or x.op == "inv" or inner.type.refinement == "positive":
            return substitute(changed, {inner: functions.builtin("sqrt" if is_square else "inv", [t])})
        raise InputError(f"`{inner}` is not determined by its square", f"Declare it with `let {inner}: positive`.")
    raise InputError(f"`{operators.brief(e)}` is not written as a function of `{operators.brief(x)}`", _VARIABLE)


def is_operator(p: Parser, row: Row) -> bool:
    """Whether the row is a derivative that still lacks what it acts on."""
    return len(row) == 1 and _starts_derivative(p.on(row)) and (not row[0].args or len(row[0].body) == 1)


def _starts_derivative(p: Parser) -> bool:
    following = p.row[p.at + (p.sign in PRODUCTS) :][:1]
    return any(
        it.sign in ("\\nabla", "\\partial") or (it.text == "\\frac" and _is_quotient(p, *map(_parted, it.args)))
        for it in following
    )


def _ends_in_transpose(p: Parser) -> bool:
    mark = only(p.last.sup)
    return mark == "\\top" or (mark == "T" and ("T" not in p.scope.names or bool(p.last.sup[0].font)))


def _operand(p: Parser, atom: Atom, x: Expr) -> tuple[Expr, bool]:
    """What an operator such as `\\nabla_x` acts on, and whether a transpose after that is the derivative's.

    That is the rest of the term. A call or a bracket may also end it, which matters if what follows depends on `x`.
    """
    moving = {x} if x.op == "var" else {it for it in x.free if it.type.kind != "int"}
    is_transposed = False

    def stops(found: list[Factor]) -> bool:
        nonlocal is_transposed
        depending = [it for it in found if not it.value.free.isdisjoint(moving)]
        if not depending:
            return False
        value, last = p.product(found), p.last
        is_transposed = _ends_in_transpose(p) and not found[-1].value.type.is_array
        if is_transposed or not (p.sign in PRODUCTS or p.sees_factor) or _starts_derivative(p):
            return True
        is_closed = found[-1].value.op == "def" or (last.fence in scripts.BRACKETS and not last.sup)
        if depending[0] is not found[-1] or not (is_closed or p.sign == "\\cdot"):
            return False
        if value.type.is_array and not value.type.is_vector:
            return False
        start = p.at
        following = [p.following()]
        while (p.sign in PRODUCTS or p.sees_factor) and not _starts_derivative(p):
            following.append(p.following())
        p.at = start
        if all(it.value.free.isdisjoint(moving) for it in following):
            return True
        return is_closed and not p.reading.fork(atom, "it is not clear what this derivative acts on")

    found = p.factors(stops)
    if not is_transposed and not (p.sign in PRODUCTS or p.sees_factor):
        stops(found)
    return p.quantity(p.product(found)), is_transposed


def _acting(p: Parser, atom: Atom, steps: list[tuple[Row, Expr]]) -> Expr:
    row = steps[0][0]
    e, is_transposed = _operand(p, atom, p.value(row))
    e = _stepwise(p, e, steps)
    return operators.transpose(e) if is_transposed else e


def _nabla(p: Parser, atom: Atom) -> Expr:
    if atom.sup and only(atom.sup) != "2":
        raise atom.error(f"`{written(atom)}` has no one reading", r"Write `\nabla_x f` or `\nabla_x^2 f`.")
    word = "jacobian" if atom.text == "J" else "hessian" if atom.sup else "grad"
    below = atom.sub[:1] if atom.sup and len(atom.sub) == 2 and atom.sub[0] == atom.sub[1] else atom.sub
    if word != "jacobian" and (e := _of_a_function(p, word, below)):
        return e
    if not below:
        e = p.quantity(p.factor())
        options = [x for x in variables(e) if x.type.kind in ("real", "array")]
        if len(options) != 1:
            raise atom.error("this gradient does not name its variable", r"Write `\nabla_x`.")
        return binders.derivative(word, e, options[0])
    x = p.value(below)
    e, is_transposed = _operand(p, atom, x)
    if word == "hessian" and [it.text for it in p.last.sup] == ["-", "1"] and p.last.fence == "(":
        raise atom.error("the inverse may be of the Hessian, or of the function", "Add brackets.")
    if not x.type.is_array and word != "jacobian":
        e = _by(p, "diff", e, x, TWO if word == "hessian" else ONE)
    else:
        e = _laid_out(p, e, x, is_fraction=False) if word == "grad" else _by(p, word, e, x, ONE)
    return operators.transpose(e) if is_transposed else e


def _of_a_function(p: Parser, word: str, below: Row) -> Expr | None:
    """`\\nabla f(y)`, and `\\nabla_x f(y)` where `x` only names the argument: the derivative of f, taken at y."""
    head, fence = (*p.row[p.at : p.at + 2], None, None)[:2]
    found = names.resolve(p, head) if head and head.is_name and fence and fence.fence == "(" else None
    f = p.scope.names[found[0]] if found else None
    if not (found and fence and isinstance(f, Expr) and f.type.kind == "function") or found[1].sup:
        return None
    given = [p.value(part) for part in split(found[1].sub, (",",)) if part]
    known, args = names.parameters(f), given + names.arguments(p, fence)
    if len(args) != len(f.type.parts) - 1:
        return None
    k, name = len(given), names.name_of(p, below, fence) if len(below) == 1 and below[0].is_name else ""
    if below:
        x = p.scope.names.get(name)
        is_inside = isinstance(x, Expr) and (x.op != "var" or any(x in it.free for it in (f, *args)))
        if is_inside or (name not in known and (x is not None or len(args) > 1 or below[0].sub or not name)):
            return None
        k = known.index(name) if name in known else 0
    elif len(args) > k + 1:
        raise fence.error("this gradient does not name its variable", r"Write `\nabla_x`.")
    p.at += 2
    point = operators.fit(args[k], f.type.parts[k].base) if f.type.parts[k].free <= f.free else args[k]
    word = "jacobian" if word == "grad" and f.type.parts[-1].is_array and point.type.is_array else word
    e = through(
        word, lambda t: names.call(p, f, [*args[:k], t, *args[k + 1 :]]), point, (*known, "x")[k * bool(known)], ONE
    )
    return scripts.scripted(p, e, fence)


def _at(e: Expr, x: Expr, point: Expr) -> Expr:
    if point.op != "inf":
        return substitute(e, {x: operators.fit(point, x.type)})
    t = fresh(x.name)
    return closed(binders.limit(t, point, 0, substitute(e, {operators.real(x): t})))


def evaluated(p: Parser, atom: Atom) -> Expr:
    """`F|_{x = a}`, or the difference `[F]_a^b`."""
    (symbol, low), (_, high) = scripts.evaluation_point(atom.sub), scripts.evaluation_point(atom.sup)
    options = {it.text for it in names.letters(atom.body) if it.text in p.reading.integrated}
    if not low or not (symbol or (high and len(options) == 1)):
        raise atom.error("this evaluation does not name its variable", r"Write `\left. F \right|_{x = a}`.")
    name, points = (
        names.name_of(p, symbol, atom) if symbol else options.pop(),
        [p.extended(it) for it in (high, low) if it],
    )
    outer, inner = p.scope.names.get(name), p.scope.inner()
    is_declared = isinstance(outer, Expr) and outer.op == "var"
    if isinstance(outer, Expr) and is_declared and (outer.type.sizes == points[0].type.sizes or points[0].value == 0):
        x = outer
    else:
        x = inner.bind(name, spaces.continuous(points[0].type))
    e = p.on((), inner).quantity(p.value(atom.body, inner))
    values = [_at(e, x, point) for point in points]
    return operators.add("-", *values) if high else values[0]
