"""The sequences of tokens in a model: those of its inputs, and those that pooling, striding and mixing make."""

from typing import NamedTuple

import numpy as np

from formal.systems.models.labels import NONE, SPACE, Array, Axes, compact, distinct, highest, lowest, unlabelled


class _Derived(NamedTuple):
    positions: Array  # of the new tokens by the order of their hashes, numbered as they first occurred
    first: Array  # by position, the first and the last input token that went into each
    last: Array


class Sequences:
    def __init__(self) -> None:
        self.numbers: dict[object, int] = {}
        self.derived: dict[int, _Derived] = {}
        self.lines: set[int] = set()  # the inputs' sequences that have one axis, and so an order
        self.slots: set[int] = set()  # the sequences of summaries, which may be read as tokens or as properties

    def start(self, sizes: tuple[int, ...]) -> int:
        """The first token of the inputs' sequence that has these sizes."""
        number = self.numbers.setdefault(sizes, len(self.numbers))
        if len(sizes) == 1:
            self.lines.add(number)
        return number << SPACE

    def fresh(self, hashes: Array, parents: Array, axes: Axes = ()) -> Array:
        """A new token for each different hash, made from the `parents` along `axes`; none if there is one hash."""
        hashes = compact(hashes)
        kinds = np.unique(hashes[hashes != NONE])
        if len(kinds) < 2:
            return unlabelled(hashes.ndim).token
        number = self.numbers.setdefault(kinds.tobytes(), len(self.numbers))
        if number not in self.derived:
            first, last = self._extent(parents)
            arrays = [array.ravel() for array in np.broadcast_arrays(hashes, lowest(first, axes), highest(last, axes))]
            seen, index = np.unique(arrays[0], return_index=True)
            index = index[seen != NONE]
            self.derived[number] = _Derived(index.argsort().argsort(), *(own[np.sort(index)] for own in arrays[1:]))
        return np.where(
            hashes == NONE, NONE, (number << SPACE) + self.derived[number].positions[kinds.searchsorted(hashes)]
        )

    def _extent(self, token: Array) -> tuple[Array, Array]:
        first, last = token.copy(), token.copy()
        for number in self.derived.keys() & np.unique(token >> SPACE).tolist():
            own = token >> SPACE == number
            position = token[own] - (number << SPACE)
            first[own], last[own] = self.derived[number].first[position], self.derived[number].last[position]
        return first, last

    def correspond(self, ours: Array, theirs: Array) -> bool:
        """Tokens of one sequence must be equal. Across two, such as words and phrases, one must determine the other."""
        if ours.shape == theirs.shape and (ours == theirs).all():
            return True
        pairs = distinct(ours, theirs)
        akin = pairs[:, 0] >> SPACE == pairs[:, 1] >> SPACE
        if (pairs[akin, 0] != pairs[akin, 1]).any():
            return False
        return len(pairs) == max(len(np.unique(column)) for column in pairs.T) and not self._shuffled(pairs[~akin])

    def _shuffled(self, pairs: Array) -> bool:
        """Whether tokens that stem from one line are paired out of order, and with ones that they had no part in."""
        first, last = self._extent(pairs)
        roots = {*np.unique(first >> SPACE).tolist(), *np.unique(last >> SPACE).tolist()}
        if len(roots) != 1 or not roots <= self.lines or (first.max(axis=1) <= last.min(axis=1)).all():
            return False
        return bool((np.diff(first[np.lexsort(first.T), 0]) < 0).any())
