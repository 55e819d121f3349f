"""Pairwise judgements, whatever their source."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from formal.runtime.errors import InputError
from formal.similarity.names import index_names, listed

MAX_ITEMS = 5_000  # the fit and its intervals hold a few square matrices of this side
MAX_COUNT = 1e15
ROUNDING = 0.011  # by how much two printed probabilities may miss a sum of 1

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class Comparisons:
    """Comparison k counts `weight[k]` times, and gives `score[k]` to item `left[k]` and the rest of 1 to `right[k]`."""

    names: tuple[str, ...]
    left: Indices
    right: Indices
    score: Floats
    weight: Floats
    ordered: bool  # whether `left` was really shown first
    soft: bool  # whether these are probabilities rather than counted outcomes
    template: Indices | None = None
    template_names: tuple[str, ...] = ()
    yes: Floats | None = None  # the probability of "yes, i is more typical than j"; NaN where it was not asked
    unanswered: int = 0

    @classmethod
    def from_rows(
        cls, left: Sequence[str], right: Sequence[str], score: ArrayLike, weight: ArrayLike = 1, *, ordered: bool = True
    ) -> Self:
        """A score is 1 if the left item won, 0 if it lost, 1/2 for a tie, or the probability that it wins."""
        scores, weights = np.asarray(score, float), np.asarray(weight, float)
        if not (len(left),) == (len(right),) == scores.shape or weights.shape not in ((), scores.shape):
            raise InputError("the columns differ in length", "Give one left, right, score and weight per comparison.")
        index = {name: position for position, name in enumerate(dict.fromkeys([*left, *right]))}
        names = checked_names([str(name) for name in index])
        i, j = (np.fromiter(map(index.__getitem__, side), np.intp) for side in (left, right))
        weights = np.broadcast_to(weights, scores.shape)
        if fault := first_fault(names, i, j, scores, weights):
            raise InputError(f"comparison {fault[0] + 1}: {fault[1]}", fault[2])
        return cls(names, i, j, scores, weights, ordered, is_soft(scores))

    @classmethod
    def from_matrix(cls, names: Sequence[str], wins: ArrayLike) -> Self:
        """`wins[i, j]` is how often, or how probably, i beats j, or NaN. The diagonal is ignored.

        Where the matrix holds probabilities, an empty cell is the complement of its mirror image; otherwise it is 0.
        The earlier item of each pair is its left one.
        """
        items, cells = checked_names(names), np.array(wins, float)
        if cells.shape != (len(items), len(items)):
            raise InputError(f"{len(items)} names do not fit a matrix of shape {cells.shape}", "Give one name a row.")
        np.fill_diagonal(cells, np.nan)
        if (bad := np.argwhere((cells < 0) | (cells > MAX_COUNT))).size:
            i, j = bad[0]
            cause = f"the wins of {listed([items[i]])} over {listed([items[j]])} are {cells[i, j]:g}"
            raise InputError(cause, "A cell is a count or a probability.")
        given = np.nan_to_num(cells)
        totals = (cells + cells.T)[(given + given.T) > 0]
        if given.max() <= 1 and (given % 1).any() and not (np.abs(totals - 1) > ROUNDING).any():
            given = np.nan_to_num(np.where(np.isnan(cells), 1 - cells.T, cells))
            soft = True
        else:
            soft = is_soft(given)
        if not soft:
            winner, loser = np.nonzero(given)
            left, right = np.minimum(winner, loser), np.maximum(winner, loser)
            return cls(items, left, right, (winner == left) * 1.0, given[winner, loser], ordered=False, soft=False)
        left, right = np.nonzero(np.triu(given + given.T))
        weight = given[left, right] + given[right, left]
        return cls(items, left, right, given[left, right] / weight, weight, ordered=False, soft=True)

    def total(self, values: Floats) -> Floats:
        """The sum of `values` over the comparisons with i on the left and j on the right, for all i and j."""
        n = len(self.names)
        return np.bincount(self.left * n + self.right, values, n * n).astype(float, copy=False).reshape(n, n)

    def tally(self) -> tuple[Floats, Floats]:
        """The wins and the losses of i on the left against j on the right."""
        return self.total(self.weight * self.score), self.total(self.weight * (1 - self.score))

    def win_rates(self) -> Floats:
        """The paper's matrix P, over both orders; NaN for pairs that never met."""
        won, lost = self.tally()
        wins = won + lost.T
        return np.divide(wins, wins + wins.T, out=np.full_like(wins, np.nan), where=wins + wins.T > 0)

    @property
    def left_share(self) -> float:
        return float(self.weight @ self.score / self.weight.sum())

    def only(self, rows: NDArray[np.bool_]) -> Self:
        left, right, score, weight = self.left[rows], self.right[rows], self.score[rows], self.weight[rows]
        template = None if self.template is None else self.template[rows]
        return replace(self, left=left, right=right, score=score, weight=weight, template=template)


def is_soft(values: Floats) -> bool:
    """Whether some value is no count of wins and half-wins."""
    return bool((2 * values != np.rint(2 * values)).any())


def checked_names(names: Sequence[str]) -> tuple[str, ...]:
    if len(names) > MAX_ITEMS:
        raise InputError(f"there are {len(names):,} items, over the limit of {MAX_ITEMS:,}", "Drop the rarest ones.")
    if not names:
        raise InputError("there are no comparisons", "Give at least one.")
    index_names(names)
    return tuple(names)


def first_fault(
    names: Sequence[str], left: Indices, right: Indices, score: Floats, weight: Floats
) -> tuple[int, str, str] | None:
    """The row, cause and remedy of a comparison that makes no sense, if there is one."""
    faults = (
        (left == right, "compares an item with itself", "Remove the row."),
        (~((score >= 0) & (score <= 1)), "has a score outside [0, 1]", "Give the probability that the left one wins."),
        (~((weight >= 0) & (weight <= MAX_COUNT)), "has a weight outside [0, 1e15]", "Give how often it counts."),
    )
    for rows, cause, remedy in faults:
        if rows.any():
            row = int(rows.argmax())
            return row, f"{listed([names[left[row]]])} against {listed([names[right[row]]])} {cause}", remedy
    return None
