"""Interaction complexes (Definition 2): which subsets of a sentence's words interact."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import accumulate, chain, combinations, pairwise
from math import comb
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from formal.fields.arrays import Array, join, like, namespace
from formal.runtime.errors import InputError, did_you_mean

MAX_ORDER = 12
MAX_WORDS = 1_000
MAX_SUBSETS = 2_000_000
MAX_TRAINING_SUBSETS = 200_000
DENSE_ENTRIES = 1_000_000


@dataclass(frozen=True, eq=False)
class Complex:
    """A downward-closed family of subsets of m words that holds every single word.

    `members[k - 1]` lists the subsets of size k, one a row, in lexical order. An array with one entry for each
    subset runs through them by size.
    """

    members: tuple[Array, ...]
    rule: str

    @property
    def words(self) -> int:
        return len(self.members[0])

    @property
    def order(self) -> int:
        return len(self.members)

    def __len__(self) -> int:
        return self.spans[-1].stop  # type: ignore[no-any-return]

    @property
    def density(self) -> float:
        """The share of all subsets up to this order that are kept (§9)."""
        return len(self) / _count(self.words, self.order)

    @cached_property
    def spans(self) -> list[slice]:
        """Where the subsets of each size lie."""
        return [slice(*ends) for ends in pairwise(accumulate(map(len, self.members), initial=0))]

    @cached_property
    def sizes(self) -> Array:
        return np.repeat(np.arange(1, self.order + 1), [len(rows) for rows in self.members])

    def subsets(self) -> list[tuple[int, ...]]:
        return [tuple(row) for rows in self.members for row in rows.tolist()]

    @cached_property
    def incidence(self) -> Any:
        """1 where a word (row) lies in a subset (column); sparse when a dense matrix would be large."""
        where = join([rows.ravel() for rows in self.members]), np.repeat(np.arange(len(self)), self.sizes)
        if len(self) * self.words > DENSE_ENTRIES:
            from scipy.sparse import csc_array

            return csc_array((np.ones(len(where[0])), where), shape=(self.words, len(self)))
        matrix = np.zeros((self.words, len(self)))
        matrix[where] = 1
        return matrix

    def _incidence_for(self, array: Array) -> Any:
        if namespace(array) is np:
            return self.incidence
        return like(self.incidence if isinstance(self.incidence, np.ndarray) else self.incidence.toarray(), array)

    def over_subsets(self, values: Array, span: slice | None = None) -> Array:
        """Σ_{i ∈ A} valuesᵢ for each subset A, or each in `span`: (..., m) to (..., subsets)."""
        matrix = self._incidence_for(values)
        matrix = matrix if span is None else matrix[:, span]
        return (values.reshape(-1, self.words) @ matrix).reshape(*values.shape[:-1], matrix.shape[1])

    def over_words(self, terms: Array) -> Array:
        """Σ_{A ∋ i} terms_A for each word i: (batch, subsets) to (batch, m)."""
        return terms @ self._incidence_for(terms).T

    @cached_property
    def _pairs(self) -> list[list[Array]]:
        """For each size and each two places in a subset, the index of those two words in a flat m × m table."""
        return [
            [rows[:, a] * self.words + rows[:, b] for a, b in combinations(range(rows.shape[1]), 2)]
            for rows in self.members
        ]

    def pairs_over_subsets(self, table: Array) -> Array:
        """Σ_{i < j ∈ A} tableᵢⱼ for each subset A: (batch, m, m) to (batch, subsets)."""
        flat = table.reshape(len(table), -1)
        sums = [sum(flat[:, index] for index in pairs) for pairs in self._pairs[1:]]
        return join([namespace(table).zeros_like(table[:, 0]), *sums])

    def over_pairs(self, terms: Array) -> Array:
        """Σ_{A ∋ i, j} terms_A for all words i and j: (batch, subsets) to (batch, m, m)."""
        xp, m = namespace(terms), self.words
        flat = like(np.zeros(len(terms) * m * m), terms)
        for span, pairs in zip(self.spans, self._pairs, strict=True):
            values = terms[:, span].reshape(-1)
            for index in pairs:
                places = (np.arange(0, len(flat), m * m)[:, None] + index).ravel()
                if xp is np:
                    flat += np.bincount(places, values, len(flat))
                else:
                    flat = flat.index_add(0, xp.asarray(places, device=terms.device), values)
        upper = flat.reshape(-1, m, m)
        return upper + upper.mT + self.over_words(terms)[..., None] * like(np.eye(m), terms)


def _count(m: int, order: int) -> int:
    return sum(comb(m, k) for k in range(1, order + 1))


def _check(m: int, order: int, subsets: int) -> None:
    if not 1 <= order <= MAX_ORDER:
        raise InputError(f"the order must be between 1 and {MAX_ORDER}, not {order}", "The paper uses 3.")
    if not 1 <= m <= MAX_WORDS:
        raise InputError(f"a sentence has 1 to {MAX_WORDS:,} words, not {m:,}", "Split it into shorter sentences.")
    if subsets > MAX_SUBSETS:
        raise InputError(
            f"{m} words at order {order} give {subsets:,} subsets; the limit for memory is {MAX_SUBSETS:,}",
            "Lower --order, or keep fewer subsets with --complex window:5 or --complex top:4.",
        )


def trainable(complex: Complex) -> Complex:
    if len(complex) > MAX_TRAINING_SUBSETS:
        cause = f"{complex.words} words give {len(complex):,} subsets; training takes {MAX_TRAINING_SUBSETS:,} at most"
        raise InputError(cause, "Lower --order, or keep fewer subsets with --complex window:5.")
    return complex


def _choices(items: Iterable[int], k: int) -> Array:
    return np.fromiter(chain.from_iterable(combinations(items, k)), dtype=np.intp).reshape(-1, k)


def windowed(m: int, order: int, width: int) -> Complex:
    """All subsets that fit into `width` consecutive words."""
    _check(m, order, 0)
    if width < 1:
        raise InputError("a window holds at least one word", "Try window:5.")
    reach = min(width, m)
    subsets = _count(reach, order) + (m - reach) * (1 + _count(reach - 1, order - 1))
    _check(m, order, subsets)
    return (_window if subsets > 20_000 else _small_window)(m, order, width, f"window:{width}")


def complete(m: int, order: int) -> Complex:
    """All subsets of at most `order` words."""
    _check(m, order, 0)
    _check(m, order, subsets := _count(m, order))
    return (_window if subsets > 20_000 else _small_window)(m, order, m, "complete")


_in_use: WeakValueDictionary[tuple[int, int, str], Complex] = WeakValueDictionary()


def _window(m: int, order: int, width: int, rule: str) -> Complex:
    """Sentences of one length get the same object, which is how they come to share a batch."""
    if complex := _in_use.get((m, order, rule)):
        return complex
    members = [np.arange(m)[:, None]]
    for k in range(2, order + 1):
        offsets = np.pad(_choices(range(1, min(width, m)), k - 1), ((0, 0), (1, 0)))
        members.append(np.concatenate([first + offsets[offsets[:, -1] < m - first] for first in range(m)]))
    complex = _in_use[m, order, rule] = Complex(tuple(members), rule)
    return complex


_small_window = lru_cache(maxsize=64)(_window)


def closure(m: int, order: int, subsets: Iterable[Iterable[int]], rule: str = "given") -> Complex:
    """Every part of at most `order` words of one of the subsets, and every single word. Words count from 0."""
    given = {tuple(sorted(set(subset))) for subset in subsets}
    _check(m, order, 0)
    _check(m, order, sum(_count(len(subset), order) for subset in given))
    if any(not 0 <= word < m for subset in given for word in subset):
        raise InputError(f"a subset names a word outside the sentence of {m}", "Check the positions.")
    parts = [sorted({part for subset in given for part in combinations(subset, k)}) for k in range(2, order + 1)]
    members = [np.array(rows, dtype=np.intp).reshape(-1, k) for k, rows in enumerate(parts, 2)]
    return Complex((np.arange(m)[:, None], *members), rule)


def top_k(vectors: Array, order: int, k: int) -> Complex:
    """The subsets of each word together with the k others of highest cosine to it."""
    _check(len(vectors), order, 0)
    unit = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-30)
    distance = -unit @ unit.T
    np.fill_diagonal(distance, -np.inf)
    return closure(len(vectors), order, np.argsort(distance, kind="stable")[:, : k + 1].tolist(), f"top:{k}")


Rule = Callable[[Sequence[str], Array], Complex]  # from the words and their vectors


@dataclass(frozen=True)
class Selection:
    """A rule for choosing each sentence's complex.

    `complete`, `window:5`, `top:4`, or subsets by word or by position from 1, such as `sun sea; 2 3 4`.
    """

    rule: str = "complete"
    order: int = 3

    def __post_init__(self) -> None:
        _check(1, self.order, 0)
        if re.match(r"(window|top)(-?k)?([:=]|$)", self.rule) and not self._sized:
            raise InputError(f"cannot read the complex `{self.rule}`", "Write window:5 or top:4, with a size above 0.")

    @property
    def _sized(self) -> re.Match[str] | None:
        return re.fullmatch(r"(window|top):([1-9]\d{0,5})", self.rule)

    def __call__(self, tokens: Sequence[str], vectors: Array) -> Complex:
        m = len(tokens)
        if self.rule == "complete":
            return complete(m, self.order)
        if sized := self._sized:
            size = int(sized[2])
            return windowed(m, self.order, size) if sized[1] == "window" else top_k(vectors, self.order, size)
        subsets = [[_position(word, tokens) for word in re.findall(r"[^\s,]+", part)] for part in self.rule.split(";")]
        if max(map(len, subsets)) > self.order:
            raise InputError(f"a given subset has more words than the order, {self.order}", "Raise --order.")
        return closure(m, self.order, subsets)


def _position(word: str, tokens: Sequence[str]) -> int:
    if word.isdecimal() and len(word) < 5 and 1 <= int(word) <= len(tokens):
        return int(word) - 1
    places = [place for place, token in enumerate(tokens) if token.casefold() == word.casefold()]
    if len(places) > 1:
        remedy = f"Give its position: {' or '.join(str(place + 1) for place in places)}."
        raise InputError(f"the complex names `{word}`, which the sentence has more than once", remedy)
    if not places:
        remedy = did_you_mean(word, [*tokens, "complete"]) or "Write complete, window:5, top:4 or `1 2 3; 2 4`."
        raise InputError(f"the complex names `{word}`, which is no word or position of the sentence", remedy)
    return places[0]
