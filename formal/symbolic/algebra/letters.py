"""Words in letters that do not commute, and the completion of the relations between them."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from formal.language.build import build, multiply_all
from formal.language.tree import ONE, Expr
from formal.symbolic.algebra.forms import ONE_FORM, Form, total
from formal.symbolic.algebra.spelling import spell

_LONGEST_OVERLAP = 12


@dataclass(eq=False, slots=True)
class Letter:
    """A matrix that words do not look into. `data` is what its kind needs, such as the matrix that it inverts."""

    serial: int
    kind: str
    expr: Expr
    data: Any = None
    T: Letter = field(init=False)
    inverse: Letter | None = None

    def __repr__(self) -> str:
        return f"<{self.expr}>"


Word = tuple[Letter, ...]  # the empty word is the identity
Terms = dict[Word, Form]


def weight(word: Word) -> tuple[int, tuple[int, ...]]:
    """Shorter words first. Multiplying by a word keeps this order, so rewriting downwards ends."""
    return len(word), tuple(letter.serial for letter in word)


def transposed(word: Word) -> Word:
    return tuple(letter.T for letter in reversed(word))


def cuts(word: Word) -> list[int]:
    """The places in a word, its ends included, where the size is 1. Between two of them lies a number."""
    sizes = [word[0].expr.rows, *(letter.expr.columns for letter in word)] if word else []
    return [place for place, n in enumerate(sizes) if n is ONE]


def gather(terms: Iterable[tuple[Word, Form]]) -> Terms:
    parts: dict[Word, list[Form]] = {}
    for word, c in terms:
        parts.setdefault(word, []).append(c)
    return {word: c for word, forms in parts.items() if (c := forms[0] if len(forms) == 1 else total(forms))}


def spell_word(word: Word, n: Expr) -> Expr:
    """`n` is the size of the identity, should the word be empty."""
    return multiply_all(letter.expr for letter in word) if word else build("eye", n)


@dataclass(frozen=True)
class Matrix:
    sizes: tuple[Expr, ...]
    terms: Terms

    def __iter__(self) -> Iterator[tuple[Word, Form]]:
        return iter(self.terms.items())

    def __add__(self, other: Matrix) -> Matrix:
        return Matrix(self.sizes, gather((*self, *other)))

    def __sub__(self, other: Matrix) -> Matrix:
        return self + other.scaled(-ONE_FORM)

    def scaled(self, c: Form) -> Matrix:
        return Matrix(self.sizes, gather((word, c * a) for word, a in self))

    @property
    def key(self) -> frozenset[tuple[Word, Form]]:
        return frozenset(self)

    def spelt(self) -> Expr:
        e = None
        for word, c in sorted(self, key=lambda it: (all(k < 0 for _, k in it[1]), weight(it[0]))):
            negative = all(k < 0 for _, k in c)
            magnitude, part = -c if negative else c, spell_word(word, self.sizes[0])
            part = part if magnitude == ONE_FORM else spell(magnitude) * part
            e = (-part if negative else part) if e is None else e - part if negative else e + part
        return e or build("zeros", *self.sizes)


class Relations:
    """Rules that rewrite a word into lower ones, and the consequences that are still to be looked at."""

    def __init__(self) -> None:
        self.rules: dict[Word, Terms] = {}
        self.basis: list[Word] = []  # the rules that hold everywhere, and so may be combined
        self.used: dict[Word, Terms] = {}
        self._lengths: set[int] = set()
        self._pending: list[tuple[int, int, Terms]] = []
        self._serial = count()

    def step(self, word: Word) -> Terms | None:
        """The word rewritten once, if a rule applies."""
        for length in sorted(self._lengths):
            for start in range(len(word) - length + 1):
                lead = word[start : start + length]
                if lead in self.rules:
                    self.used[lead] = self.rules[lead]
                    return {word[:start] + other + word[start + length :]: c for other, c in self.rules[lead].items()}
        return None

    def add(self, lead: Word, rest: Terms, everywhere: bool) -> None:
        self.rules[lead] = rest
        self._lengths.add(len(lead))
        if not everywhere or lead in self.basis:
            return
        for old in [old for old in self.basis if _contains(old, lead)]:
            self.basis.remove(old)
            self.queue(gather([(old, -ONE_FORM), *self.rules.pop(old).items()]))
        self.basis.append(lead)
        for other in self.basis:
            self._overlap(lead, other)
            if other != lead:
                self._overlap(other, lead)

    def _overlap(self, left: Word, right: Word) -> None:
        """Where the end of one lead is the start of another, the two rewritings of the whole are equal."""
        for shared in range(1, min(len(left), len(right))):
            if left[-shared:] == right[:shared] and len(left) + len(right) - shared <= _LONGEST_OVERLAP:
                first = ((word + right[shared:], c) for word, c in self.rules[left].items())
                second = ((left[:-shared] + word, -c) for word, c in self.rules[right].items())
                self.queue(gather((*first, *second)))

    def queue(self, relation: Terms) -> None:
        if relation:
            heapq.heappush(self._pending, (max(map(len, relation)), next(self._serial), relation))

    def complete(self, most_rules: int, orient: Callable[[Terms], bool]) -> bool:
        """Turns pending consequences into rules, the shortest first. Tells whether it found any."""
        found = 0
        while self._pending and found < most_rules:
            found += orient(heapq.heappop(self._pending)[2])
        return found > 0


def _contains(word: Word, part: Word) -> bool:
    return any(word[start : start + len(part)] == part for start in range(len(word) - len(part) + 1))
