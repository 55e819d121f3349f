"""A row of atoms to a typed tree, by precedence. What a factor means is in the modules beside this one."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from typing import NamedTuple

from formal.language import binders, functions, operators
from formal.language.build import build, ite
from formal.language.latex import dots, factors, logic, names, scripts
from formal.language.latex.atoms import BIG, CIRCLED, PRODUCTS, SUMS, Atom, Row, only, written
from formal.language.latex.brackets import MAX_NESTING, too_deep
from formal.language.latex.reading import MAX_STEPS, Reading
from formal.language.scope import Scope
from formal.language.syntax import MAX_DEPTH
from formal.language.tree import ONE, ZERO, Expr
from formal.runtime.errors import InputError

_OF_SETS = {"\\cup": "union", "\\cap": "inter", "\\setminus": "minus"}
_OPERANDS = BIG | {"\\infty", "\\partial", "\\nabla", "\\emptyset", "\\dots"}
_TIMES = ("\\cdot", "\\times")
_NO_MEANING = {
    "\\dots": r"Write it with `\sum` or `\prod`.",
    "\\pm": "State each sign by itself.",
    "\\mp": "State each sign by itself.",
}


class Factor(NamedTuple):
    sign: str  # that stands before it; "" if it is only set beside the last
    value: Expr
    at: Atom


class Parser:
    """A position in a row, with the names that are in scope there."""

    def __init__(self, reading: Reading, scope: Scope, row: Row, near: Atom) -> None:
        self.reading, self.scope, self.row, self.near = reading, scope, row, near
        self.at = 0

    def on(self, row: Row, scope: Scope | None = None) -> "Parser":
        return Parser(self.reading, scope or self.scope, row, self.last)

    @property
    def next(self) -> Atom | None:
        return self.row[self.at] if self.at < len(self.row) else None

    @property
    def last(self) -> Atom:
        return self.row[self.at - 1] if self.at else self.near

    @property
    def sign(self) -> str:
        return self.row[self.at].sign if self.at < len(self.row) else ""

    @property
    def fence(self) -> str:
        return self.row[self.at].fence if self.at < len(self.row) else ""

    @property
    def rest(self) -> Row:
        return self.row[self.at :]

    @property
    def sees_factor(self) -> bool:
        atom = self.next
        return atom is not None and (atom.sign in _OPERANDS or atom.kind not in ("sign", "prose"))

    def take(self) -> Atom:
        if self.at >= len(self.row):
            raise self.last.error("an expression is missing here", "Finish the formula.")
        self.at += 1
        return self.row[self.at - 1]

    def end(self) -> None:
        if self.next:
            raise self.misplaced(self.next)

    def misplaced(self, atom: Atom) -> InputError:
        if atom.kind == "prose":
            return atom.error(f"the words `{atom.text}` are not understood", "State this with signs, or by `assume`.")
        return atom.error(
            f"`{written(atom)}` cannot be read here", _NO_MEANING.get(atom.sign, "Check what is before it.")
        )

    @contextmanager
    def within(self, scope: Scope) -> Iterator[None]:
        outer, self.scope = self.scope, scope
        try:
            yield
        finally:
            self.scope = outer

    @contextmanager
    def placed(self, atom: Atom) -> Iterator[None]:
        """Gives the place of `atom` to errors that have none, and keeps count of the depth and the work."""
        reading = self.reading
        reading.steps, reading.depth = reading.steps + 1, reading.depth + 1
        try:
            if reading.depth > 3 * MAX_NESTING:
                raise too_deep(atom.place)
            if reading.steps > MAX_STEPS:
                raise InputError("this formula takes too long to read", "Add brackets, or split it.")
            yield
        except InputError as error:
            raise error.at(atom.place) from None
        finally:
            reading.depth -= 1

    def made(self, e: Expr, atom: Atom) -> Expr:
        if e.depth > 2 * MAX_DEPTH:
            raise atom.error(f"this is nested, or chained, more than {2 * MAX_DEPTH:,} deep", "Split it with `def`.")
        self.scope.places.setdefault(e, atom.place)
        return e

    def extended(self, row: Row, scope: Scope | None = None) -> Expr:
        """What a whole row stands for, which may be infinite."""
        inner = self.on(row, scope)
        e = logic.formula(inner)
        inner.end()
        return self.reading.known(e)

    def value(self, row: Row, scope: Scope | None = None) -> Expr:
        return finite(self.extended(row, scope))

    def quantity(self, e: Expr) -> Expr:
        """An operand of arithmetic. There braces are brackets, a statement is 1 or 0, and a function is applied."""
        e = e.args[0] if e.op == "set" and len(e.args) == 1 else e
        e = names.at_usual_arguments(self, finite(e))
        return ite(e, ONE, ZERO) if e.type.kind == "bool" else self.reading.known(e)

    def sum(self) -> Expr:
        e = self.terms(self.term(), lambda: True)
        if self.sign == "\\bmod":
            with self.placed(self.take()):
                return functions.builtin(
                    "mod", [self.quantity(e), self.quantity(self.terms(self.term(), lambda: True))]
                )
        return e

    def terms(self, e: Expr, goes_on: Callable[[], bool]) -> Expr:
        found = [Factor("+", e, self.last)]
        while self.sign in SUMS and goes_on():
            with self.placed(sign := self.take()):
                if self.sign == "\\dots":
                    found = self._dotted_sum(found, sign)
                else:
                    found.append(Factor(sign.text, self.term(), sign))
        e = found[0].value
        for _, term, sign in found[1:]:
            with self.placed(sign):
                e = self.made(self.add(sign, e, term), sign)
        return e

    def _dotted_sum(self, found: list[Factor], sign: Atom) -> list[Factor]:
        mark = self.take()
        if sign.text not in ("+", "-") or not sign.is_plain or self.next != sign:
            raise self.misplaced(mark)
        self.take()
        return self._dotted(found, mark, self.term(), "sum", (sign.text,))

    def _dotted(self, found: list[Factor], mark: Atom, after: Expr, word: str, signs: Sequence[str]) -> list[Factor]:
        """`found`, with one sum or product for the run that goes from its end, through the dots, to `after`."""
        joinable = next((k for k, it in enumerate(reversed(found)) if it.sign not in signs), len(found))
        run = dots.run(mark, [self.reading.known(it.value) for it in found], self.reading.known(after), joinable)
        e = run.joined(word)
        self.reading.note(f"the dots are read as `{operators.brief(e)}`")
        return [*found[: -run.shown], found[-run.shown]._replace(value=e)]

    def add(self, sign: Atom, left: Expr, right: Expr) -> Expr:
        if sign.text in _OF_SETS:
            return functions.builtin(_OF_SETS[sign.text], [left, right])
        if sign.text in _NO_MEANING or sign.sup or (sign.sub and sign.sub[0].sign != "\\odot"):
            raise self.misplaced(sign)
        left, right = self.reading.alike(self.quantity(left), self.quantity(right))
        is_mixed, symbol = left.type.is_array != right.type.is_array, "+" if sign.text in ("+", "\\oplus") else "-"
        if sign.text != symbol and not is_mixed:
            raise sign.error(f"`{sign.text}` is read only between an array and a number", f"Write `{symbol}`.")
        if sign.text != symbol or sign.sub:
            return operators.infix("." + symbol, left, right)
        if is_mixed and ZERO not in (left, right):
            whole, scalar = (left, right) if left.type.is_array else (right, left)
            if whole.type.is_square or not self.is_entrywise:
                cause = f"the scalar `{operators.brief(scalar)}` meets `{operators.brief(whole)}`, a {whole.type.base}"
                raise sign.error(cause, r"Multiply it by `\mathbf{1}` for every entry, or by `I` for the diagonal.")
            self.reading.note("beside `\\odot`, a number is added to every entry of a vector")
            return operators.infix("." + symbol, left, right)
        return operators.add(symbol, left, right)

    @property
    def is_entrywise(self) -> bool:
        """Whether the formula shows that its author computes entry by entry."""
        return not self.reading.symbols.isdisjoint(("\\odot", "\\oslash"))

    def term(self) -> Expr:
        return self.product(self.factors())

    def factors(
        self, stops: Callable[[list[Factor]], bool] = lambda _: False, first: Expr | None = None
    ) -> list[Factor]:
        """The factors of a term, up to where `stops` says so of those that have been read."""
        found = [Factor("", first or self.signed(), self.last)]
        while (self.sign in PRODUCTS or self.sees_factor) and not stops(found):
            if only(self.row[(k := self.at + (self.sign in _TIMES)) : k + 1]) == "\\dots":
                self.at = k
                mark = self.take()
                self.at += self.sign in _TIMES
                if not self.sees_factor:
                    raise self.misplaced(mark)
                found = self._dotted(found, mark, self.factor(), "prod", ("", *_TIMES))
            else:
                found.append(self.following())
        return found

    def following(self) -> Factor:
        at = self.row[self.at]
        if at.sign not in PRODUCTS:
            if self.last.kind == "number" and self.last.is_plain and _looks_like_digits(at):
                raise at.error("a number beside a number has two readings", r"Put `\cdot` or `+` between them.")
            return Factor("", self.factor(), at)
        if not self.take().is_plain:
            raise self.misplaced(at)
        e = self.signed()
        is_open = at.sign == "/" and self.sees_factor and self.sign not in BIG
        if is_open and self.reading.fork(
            at, "it is not clear where the divisor ends", r"Write `\frac`, or add brackets."
        ):
            while self.sees_factor:
                e = self.multiply(e, self.factor())
        return Factor(at.sign, e, at)

    def product(self, found: Sequence[Factor]) -> Expr:
        """`\\otimes` binds loosely. `\\odot` beside a product of matrices may bind either way."""
        starts = [0, *(k for k in range(1, len(found)) if found[k].sign in CIRCLED), len(found)]
        runs = [found[start:end] for start, end in pairwise(starts)]
        entrywise = next((run[0] for run in runs[1:] if run[0].sign != "\\otimes"), None)
        has_products = any(sum(it.value.type.is_array for it in run) > 1 for run in runs)
        if (
            entrywise
            and has_products
            and self.reading.fork(entrywise.at, f"it is not clear what `{entrywise.sign}` joins")
        ):
            tight = [found[0]]
            for it in found[1:]:
                if it.sign in CIRCLED:
                    tight[-1] = tight[-1]._replace(value=self._fold([tight[-1], it]))
                else:
                    tight.append(it)
            return self._fold(tight)
        return self._fold([run[0]._replace(value=self._fold(run)) for run in runs])

    def _fold(self, found: Sequence[Factor]) -> Expr:
        e, k = found[0].value, 1
        while k < len(found):
            (sign, right, at), end = found[k], k + 1
            with self.placed(at):
                if not sign and e.type.is_array and e.columns is not ONE:
                    end = _end_of_scalar(found, k)
                    right = self._fold(found[k:end])
                if sign == "\\cdot" and e.type.is_vector and right.type.is_array and ONE not in right.type.sizes:
                    return self._times(sign, e, self._fold(found[k:]))  # x · A y
                e = self.made(self._times(sign, self.quantity(e), self.quantity(right)), at)
            k = end
        return e

    def _times(self, sign: str, left: Expr, right: Expr) -> Expr:
        if sign == "/":
            return self.divide(left, right)
        if sign == "\\otimes":
            return operators.infix("⊗", left, right)
        if sign in CIRCLED:
            return operators.infix(".*" if sign == "\\odot" else "./", *self.reading.alike(left, right))
        if sign == "\\cdot" and left.type.is_vector and right.type.is_vector:
            return functions.builtin("dot", self.reading.alike(left, right))
        return self.multiply(left, right)

    def multiply(self, left: Expr, right: Expr) -> Expr:
        if left.type.is_array and right.type.is_array:
            self.reading.agree([left.columns], [right.rows])
        return operators.multiply(self.quantity(left), self.quantity(right))

    def divide(self, above: Expr, below: Expr) -> Expr:
        above, below = self.quantity(above), self.quantity(below)
        if below.type.is_vector:
            self.reading.note("a division by a vector is entry by entry")
            return operators.infix("./", *self.reading.alike(above, below))
        return operators.divide(above, below)

    def signed(self) -> Expr:
        if self.sign not in ("+", "-"):
            return self.factor()
        with self.placed(sign := self.take()):
            e = self.signed()
            e = e if e.op == "inf" else self.quantity(e)
            return operators.negative(e) if sign.text == "-" else binders.quantity(e)

    def factor(self) -> Expr:
        atom = self.take()
        with self.placed(atom):
            e = factors.factor(self, atom)
            while self.sign == "!":
                mark = self.take()
                if self.sign == "!":
                    raise mark.error("`!!` has two readings", "Write `(n!)!`, or the product.")
                e = scripts.scripted(self, build("factorial", operators.real(finite(e))), mark)
            return self.made(e, atom)


def finite(e: Expr) -> Expr:
    if e.op == "inf":
        raise InputError("`\\infty` is not a number", "Use it as a bound, as a target, or as the value of a limit.")
    return e


def _end_of_scalar(found: Sequence[Factor], start: int) -> int:
    """In `A x^T y` the row cannot meet the matrix: it makes a number with the factors up to the next column."""
    first = found[start].value
    if first.type.is_array and first.rows is ONE:
        for k in range(start + 1, len(found)):
            if found[k].sign:
                break
            if found[k].value.type.is_array and found[k].value.columns is ONE:
                return k + 1
    return start + 1


def _looks_like_digits(atom: Atom) -> bool:
    if atom.text == "\\frac":
        return all(len(part) == 1 and part[0].kind == "number" and part[0].is_plain for part in atom.args)
    return atom.kind == "number" and atom.font not in ("bf", "bb") and not atom.sup
