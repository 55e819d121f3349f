"""Products and traces of words: scalars come out, and the relations are applied."""

from fractions import Fraction
from typing import Any

from formal.language.build import build, entry, eq, ne
from formal.language.definedness import has
from formal.language.substitution import canonical
from formal.language.tree import ONE, Expr
from formal.symbolic.algebra.field import Oracle
from formal.symbolic.algebra.folds import Folds
from formal.symbolic.algebra.forms import ONE_FORM, ZERO_FORM, Atom, Form, Stuck, total
from formal.symbolic.algebra.letters import (
    Letter,
    Matrix,
    Relations,
    Terms,
    Word,
    cuts,
    gather,
    spell_word,
    transposed,
    weight,
)
from formal.symbolic.algebra.spelling import spell


class Products(Folds):
    def __init__(self, facts: tuple[Expr, ...], oracle: Oracle) -> None:
        super().__init__(facts, oracle)
        self.letters: dict[Expr, Letter] = {}
        self.identities = Relations()
        self._vanishing: set[Form] = set()  # the numbers that the relations make 0
        self._reductions: dict[tuple[Word, tuple[Expr, ...], bool], Terms] = {}
        self._brackets: dict[tuple[Word, tuple[Expr, ...], bool], Form] = {}
        self._matrices: dict[tuple[Expr, tuple[Expr, ...], bool], Matrix] = {}

    def forget(self) -> None:
        super().forget()
        self._reductions.clear()
        self._brackets.clear()
        self._matrices.clear()

    def matrix(self, e: Expr) -> Matrix:
        key = (e, self.where, self.guarded)
        if key not in self._matrices:
            rule = getattr(self, f"_matrix_{e.op}", None)
            self._matrices[key] = rule(e) if rule else self.alone(self.letter("other", e))
        return self._matrices[key]

    def letter(self, kind: str, e: Expr, data: Any = None, mirror: tuple[Expr, Any] | None = None) -> Letter:
        """The letter for `e`. `mirror` is its transpose with its data, where that has a form of its own."""
        e = canonical(e)
        if e in self.letters:
            return self.letters[e]
        letter = self.letters[e] = Letter(len(self.letters), kind, e, data)
        other = canonical(mirror[0]) if mirror else e if has(e, "symmetric") or e.type.sizes == (ONE, ONE) else e.T
        if other not in self.letters:
            self.letters[other] = Letter(
                len(self.letters), kind if mirror else "transpose", other, mirror and mirror[1]
            )
        letter.T = self.letters[other]
        letter.T.T = letter
        if has(e, "orthogonal"):
            self.pair(letter, letter.T, everywhere=True)
        return letter

    def pair(self, letter: Letter, inverse: Letter, everywhere: bool) -> None:
        for a, b in ((letter, inverse), (inverse, letter), (letter.T, inverse.T), (inverse.T, letter.T)):
            a.inverse = b
            self.identities.add((a, b), {(): ONE_FORM}, everywhere)

    def unconditional(self, e: Expr) -> bool:
        """Whether `e`, being defined here, is defined at every point of the goal."""
        indices = {x for condition in self.where for x in condition.free if "#" in x.name}
        return not self.guarded and indices.isdisjoint(e.free)

    def alone(self, letter: Letter) -> Matrix:
        return Matrix(letter.expr.type.sizes, self.reduced((letter,)))

    def scalar(self, c: Form, n: Expr) -> Matrix:
        return Matrix((n, n), gather([((), c)]))

    def of_terms(self, sizes: tuple[Expr, ...], terms: Terms) -> Matrix:
        return Matrix(sizes, gather((v, c * a) for word, c in terms.items() for v, a in self.reduced(word).items()))

    def times(self, a: Matrix, b: Matrix) -> Matrix:
        return self.of_terms((a.sizes[0], b.sizes[1]), gather((v + w, c * d) for v, c in a for w, d in b))

    def transpose(self, a: Matrix) -> Matrix:
        return self.of_terms(a.sizes[::-1], {transposed(word): c for word, c in a})

    def lowest(self, a: Matrix) -> Matrix:
        return Matrix(a.sizes, gather((word, self.cancel(c)) for word, c in a))

    def joined(self, a: Letter, b: Letter) -> Matrix | None:
        """The product of two letters, where their kinds give it another form."""
        return None

    def _step(self, word: Word) -> Terms | None:
        for place, (a, b) in enumerate(zip(word, word[1:], strict=False)):  # noqa: RUF007
            both = self.joined(a, b)
            if both is None and (mirrored := self.joined(b.T, a.T)) is not None and a.T.kind != "power" != b.T.kind:
                both = Matrix(mirrored.sizes[::-1], {transposed(v): c for v, c in mirrored})
            if both is not None:
                return {word[:place] + v + word[place + 2 :]: c for v, c in both}
        return self.identities.step(word)

    def reduced(self, word: Word) -> Terms:
        key = (word, self.where, self.guarded)
        if key not in self._reductions:
            places = cuts(word)
            if len(places) > 1:
                start, end = places[:2]
                step: Terms | None = {word[:start] + word[end:]: self.bracket(word[start:end])}
            else:
                step = self._step(word)
            self._reductions[key] = {word: ONE_FORM} if step is None else self.of_terms((), step).terms
        return self._reductions[key]

    def bracket(self, word: Word) -> Form:
        """The number that a word from size 1 to size 1 is. It equals its transpose, and their mean is canonical."""
        key = (word, self.where, self.guarded)
        if key not in self._brackets:
            self._brackets[key] = (self._linear(word) + self._linear(transposed(word))) * Fraction(1, 2)
        return self._brackets[key]

    def _linear(self, word: Word) -> Form:
        if len(cuts(word)) != 2:
            return self.reduced(word).get((), ZERO_FORM)
        step = self._step(word)
        if step is not None:
            return total(self._linear(other) * c for other, c in step.items())
        word = min(word, transposed(word), key=weight)
        return self.value(self.atom("trace", word, lambda: _spell_bracket(word), data=word))

    def trace(self, word: Word, n: Expr) -> Form:
        if not word:
            return self.normal(n)
        places = cuts(word)
        if places:
            return self.reduced(word[places[0] :] + word[: places[0]]).get((), ZERO_FORM)
        turns = _turns(word)
        least = min(turns, key=weight)
        for turn in turns:
            terms = self.reduced(turn)
            lower = {
                it: c for it, c in terms.items() if cuts(it) or weight(min(_turns(it), key=weight)) < weight(least)
            }
            # A trace that is a multiple of itself, as that of a skew matrix is, can be solved for.
            itself = total(c for it, c in terms.items() if it in turns).constant
            if itself not in (1, None) and all(it in lower or it in turns for it in terms):
                rest = total(self.trace(other, turn[0].expr.rows) * c for other, c in lower.items())
                return rest * (1 / Fraction(1 - (itself or 0)))
        if len(least) == 1 and (inner := self.trace_of_letter(least[0])) is not None:
            return inner
        return self.value(self.atom("trace", least, lambda: build("tr", spell_word(least, n)), data=least))

    def trace_of_letter(self, letter: Letter) -> Form | None:
        return None

    def evident(self, atom: Atom) -> int | None:
        if atom.kind != "trace":
            return super().evident(atom)
        for word in [atom.data] if cuts(atom.data) else _turns(atom.data):
            centre = word[len(word) // 2].expr
            positive = has(centre, "psd") or (centre.op == "inv" and has(centre.body, "psd"))
            if word == transposed(word) and (len(word) % 2 == 0 or positive):
                return int(len(word) == 1 and (has(centre, "spd") or centre.op == "inv"))
        return None

    def relate(self, relation: Terms, about: Letter | None = None) -> bool:
        """Makes a rule of a relation. One `about` a letter holds only where that is defined, and rewrites only it."""
        try:
            terms = self.lowest(self.of_terms((), relation)).terms
        except Stuck:
            return False
        lead = max(terms, key=weight, default=())
        if set(terms) == {()} and not about and not self.where and terms[()] not in self._vanishing:
            self._vanishing.add(terms[()])
            self.learn(eq(spell(terms[()]), 0))
            return True
        if not lead or (about and about not in lead and about.T not in lead):
            return False
        if not self.nonzero(terms[lead]):
            self.splits[ne(spell(terms[lead]), 0)] = None
            return False
        scale = -self.inverse(terms.pop(lead))
        self.identities.add(lead, {word: self.cancel(c * scale) for word, c in terms.items()}, everywhere=not about)
        self._reductions.clear()
        self._brackets.clear()
        return True

    def relate_both_ways(self, relation: Terms, about: Letter | None = None) -> None:
        for terms in (relation, {transposed(word): c for word, c in relation.items()}):
            with self.only(*(() if self.guarded else self.where)):
                self.relate(terms, about)

    def complete(self, most_rules: int) -> bool:
        """Finds more consequences of the relations, after which forms should be found again."""
        found = self.identities.complete(most_rules, self.relate)
        self.forget()
        self.identities.used.clear()
        return found


def _turns(word: Word) -> list[Word]:
    return [it[k:] + it[:k] for it in (word, transposed(word)) for k in range(len(word))] or [word]


def _spell_bracket(word: Word) -> Expr:
    """A unit vector at either end is written as an index."""
    i = j = ONE
    if len(word) > 1 and word[0].T.kind == "unit":
        i, word = word[0].T.data, word[1:]
    if len(word) > 1 and word[-1].kind == "unit":
        j, word = word[-1].data, word[:-1]
    if len(word) == 1 and word[0].kind == "transpose":
        return entry(word[0].T.expr, j, i)
    return entry(spell_word(word, ONE), i, j)
