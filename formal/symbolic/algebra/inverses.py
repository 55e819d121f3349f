"""Inverses and determinants of combinations of words."""

from collections.abc import Callable, Hashable
from typing import Any

from formal.language.build import build, entry, ne, over
from formal.language.definedness import has
from formal.language.tree import ONE, Expr
from formal.symbolic.algebra.field import Oracle
from formal.symbolic.algebra.forms import ONE_FORM, ZERO_FORM, DivisionByZero, Form, rank
from formal.symbolic.algebra.letters import Letter, Matrix, cuts, gather, spell_word, transposed, weight
from formal.symbolic.algebra.products import Products


def _is_square(letter: Letter) -> bool:
    return letter.expr.type.is_square


def _order(a: Matrix) -> list[tuple[object, object]]:
    return sorted(((weight(word), sorted((rank(m), k) for m, k in c)) for word, c in a), reverse=True)


class Inverses(Products):
    def __init__(self, facts: tuple[Expr, ...], oracle: Oracle) -> None:
        super().__init__(facts, oracle)
        self._determinants: dict[Hashable, Form] = {}

    def is_invertible(self, letter: Letter) -> bool:
        if not _is_square(letter):
            return False
        e = letter.T.expr if letter.kind == "transpose" else letter.expr
        return has(e, "invertible") or e.op in ("inv", "expm") or self.holds(ne(build("det", e), 0))

    def _peel(self, a: Matrix) -> tuple[Letter, Matrix, bool] | None:
        """A square letter with which every word starts, or else ends; the rest; and whether it was at the start."""
        for end, rest in ((0, slice(1, None)), (-1, slice(None, -1))):
            letters = {word[end] if word else None for word, _ in a}
            letter = letters.pop()
            if letter and not letters and _is_square(letter):
                return letter, Matrix(a.sizes, {word[rest]: c for word, c in a}), end == 0
        return None

    def _monic(self, a: Matrix) -> tuple[Form, Matrix]:
        """`a` as a number that is not 0 times a matrix which is the same for all such multiples of `a`."""
        for word in sorted(a.terms, key=weight):
            if len(a.terms) == 1 or self.nonzero(a.terms[word]):
                return a.terms[word], self.lowest(a.scaled(self.inverse(a.terms[word])))
        return ONE_FORM, a

    def rank_one(self, a: Matrix) -> tuple[Matrix, Matrix] | None:
        """A column and a row whose product is `a`."""
        if not a.terms or not all(cuts(word) for word in a.terms):
            return None
        table = {(word[: cuts(word)[0]], word[cuts(word)[0] :]): c for word, c in a}
        (left, right), corner = next(iter(table.items()))
        column = Matrix((a.sizes[0], ONE), {u: c for (u, v), c in table.items() if v == right})
        row = Matrix((ONE, a.sizes[1]), {v: c for (u, v), c in table.items() if u == left})
        if len(row.terms) == 1:
            row = Matrix(row.sizes, {right: ONE_FORM})
        elif len(column.terms) == 1:
            column = Matrix(column.sizes, {left: ONE_FORM})
        else:
            ratios = {v: self.cancel(c * self.inverse(corner)) for v, c in row}
            if not (all(c.constant for c in ratios.values()) or self.nonzero(corner)):
                return None
            row = Matrix(row.sizes, ratios)
        return None if self.lowest(self.times(column, row) - a).terms else (column, row)

    def _update(self, a: Matrix) -> tuple[Matrix, Matrix, Matrix] | None:
        """(Q, u, v) if `a` is Q + u v for an invertible Q, a column u and a row v."""
        rest = Matrix(a.sizes, {word: c for word, c in a if not cuts(word)})
        outer = self.rank_one(a - rest)
        return (rest, *outer) if outer and rest.terms and self.regular(rest) else None

    def regular(self, a: Matrix) -> bool:
        if len(a.terms) > 1:
            return self.holds(ne(build("det", a.spelt()), 0))
        ((word, c),) = a
        return all(map(self.is_invertible, word)) and self.nonzero(c)

    def number(self, a: Matrix) -> Form:
        return a.terms.get((), ZERO_FORM)

    def invert(self, a: Matrix) -> Matrix:
        """The inverse of a matrix that has one."""
        a = self.lowest(a)
        if not a.terms:
            raise DivisionByZero
        if set(a.terms) == {()}:
            return self.scalar(self.inverse(a.terms[()]), a.sizes[0])
        if peeled := self._peel(a):
            first, rest = self.invert_letter(peeled[0]), self.invert(peeled[1])
            return self.times(rest, first) if peeled[2] else self.times(first, rest)
        if update := self._update(a):
            # Sherman and Morrison's formula.
            inverse = self.invert(update[0])
            column, row = self.times(inverse, update[1]), self.times(update[2], inverse)
            return inverse - self.times(column, row).scaled(
                self.inverse(1 + self.number(self.times(update[2], column)))
            )
        c, monic = self._monic(a)
        return self.alone(self._quotient(monic)).scaled(self.inverse(c))

    def _quotient(self, a: Matrix) -> Letter:
        mirror = self.lowest(self.transpose(a))
        count = len(self.letters)
        letter = self.letter("quotient", build("inv", a.spelt()), a, (build("inv", mirror.spelt()), mirror))
        if len(self.letters) > count:
            about = None if self.unconditional(letter.expr) else letter
            for left, right in (((letter,), ()), ((), (letter,))):
                self.relate_both_ways(gather([((), -ONE_FORM), *((left + w + right, c) for w, c in a)]), about)
            # Cancelling an invertible factor is a step that completion can take only if it knows the inverse.
            for factor in (it for word in a.terms for it in word if has(it.expr, "invertible")):
                self.invert_letter(factor)
        return letter

    def invert_letter(self, letter: Letter) -> Matrix:
        if letter.kind == "quotient":
            return self.of_terms(letter.data.sizes, letter.data.terms)
        if letter.kind == "kron" and all(factor.type.is_square for factor in letter.data):
            return self.matrix(build("kron", *(build("inv", factor) for factor in letter.data)))
        if letter.kind == "power" and self.regular(letter.data[0]):
            return self.matrix(letter.expr.args[0] ** -letter.expr.args[1])
        if letter.kind == "expm":
            return self.matrix(build("expm", -letter.expr.body))
        if letter.inverse is None:
            plain = letter.T if letter.kind == "transpose" else letter
            e = build("inv", plain.expr)
            inverse = self.letter("inverse", e, mirror=(e, None) if letter.T is letter else None)
            self.pair(plain, inverse, has(plain.expr, "invertible") or self.unconditional(e))
        assert letter.inverse
        return self.alone(letter.inverse)

    def determinant(self, a: Matrix) -> Form:
        a, n = self.lowest(a), a.sizes[0]
        if not a.terms:
            return ZERO_FORM
        if set(a.terms) == {()}:
            return self._to_integer(a.terms[()], self.normal(n))
        if peeled := self._peel(a):
            return self._determinant_of_letter(peeled[0]) * self.determinant(peeled[1])
        if len(a.terms) == 1:
            ((word, c),) = a
            return self._to_integer(c, self.normal(n)) * self._named_determinant(Matrix(a.sizes, {word: ONE_FORM}))
        if update := self._update(a):
            solved = self.times(self.invert(update[0]), update[1])
            return self.determinant(update[0]) * (1 + self.number(self.times(update[2], solved)))
        return self._through_inverse(a) or self._determinant_of_sum(a)

    def _through_inverse(self, a: Matrix) -> Form | None:
        """The determinant, if multiplying by a matrix that is inverted somewhere leaves one word."""
        if not any(letter.kind == "quotient" for word in a.terms for letter in word):
            return None
        for letter in [it for it in self.letters.values() if it.kind == "quotient" and it.expr.type.sizes == a.sizes]:
            for whole in (self.times(a, letter.data), self.times(letter.data, a)):
                if len(self.lowest(whole).terms) == 1 and self.regular(letter.data):
                    return self.determinant(whole) * self.inverse(self.determinant(letter.data))
        return None

    def _determinant_of_sum(self, a: Matrix) -> Form:
        """det(T + R) is det(T) det(I + inv(T) R), and det(I + U V) is det(I + V U): the least names them all."""
        options: list[tuple[Any, int, Hashable, Form]] = []
        for word, c in a:
            pivot = Matrix(a.sizes, {word: c})
            if self.regular(pivot):
                rest = self._turned(self.lowest(self.times(self.invert(pivot), a - pivot)))
                options.append((_order(rest), len(options), rest.key, self.determinant(pivot)))
        if not options:
            c, monic = self._monic(a)
            return self._to_integer(c, self.normal(a.sizes[0])) * self._named_determinant(monic)
        *_, key, scale = min(options)
        if key not in self._determinants:
            if not self.unconditional(a.spelt()):
                return self._named_determinant(a)
            self._determinants[key] = self._named_determinant(a) * self.inverse(scale)
        return self._determinants[key] * scale

    def _turned(self, a: Matrix) -> Matrix:
        """The least matrix b, among the rotations and transposes of `a`, with det(I + b) = det(I + a)."""
        seen, stack = {a.key: a}, [a]
        while stack and len(seen) < 60:
            b = stack.pop()
            turns = [Matrix(b.sizes, {transposed(word): c for word, c in b})]
            if len({word[:1] for word, _ in b}) == 1 and () not in b.terms:
                turns.append(Matrix(b.sizes, {word[1:] + word[:1]: c for word, c in b}))
            for turn in (self.of_terms(b.sizes, it.terms) for it in turns):
                if turn.terms and () not in turn.terms and turn.key not in seen:
                    seen[turn.key] = turn
                    stack.append(turn)
        return min(seen.values(), key=_order)

    def _named_determinant(self, a: Matrix) -> Form:
        return self.named(build("det", min(a, self.transpose(a), key=_order).spelt()))

    def _determinant_of_letter(self, letter: Letter) -> Form:
        letter = letter.T if letter.kind == "transpose" else letter
        e = letter.expr
        if letter.kind == "quotient":
            return self.inverse(self.determinant(letter.data))
        if letter.kind == "kron" and letter.data[0].type.is_square:
            a, b = letter.data
            return self.normal(build("det", a) ** b.rows * build("det", b) ** a.rows)
        if e.op in _DETERMINANTS:
            return self.normal(_DETERMINANTS[e.op](e))
        if has(e, "orthogonal"):
            return self.value(self.atom("other", build("det", e), lambda: build("det", e), period=2, wrap=ONE_FORM))
        return self.named(build("det", spell_word(min((letter,), (letter.T,), key=weight), ONE)))

    def _of_det(self, e: Expr) -> Form:
        return self.determinant(self.matrix(e.body))


_DETERMINANTS: dict[str, Callable[[Expr], Expr]] = {
    "inv": lambda e: 1 / build("det", e.body),
    "expm": lambda e: build("exp", build("tr", e.body)),
    "sqrtm": lambda e: build("sqrt", build("det", e.body)),
    "matpow": lambda e: build("det", e.args[0]) ** e.args[1],
    "diag": lambda e: over("prod", 1, e.rows, lambda k: entry(e.body, k)),
}
