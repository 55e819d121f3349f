"""Scores and their intervals."""

from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

import numpy as np

from formal.fields.arrays import Array

RESAMPLES = 1_000


class Estimate(NamedTuple):
    """A figure and its 95% interval."""

    name: str
    value: float
    low: float
    high: float


def ranks(values: Array) -> Array:
    """Ties share their mean rank."""
    _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - (counts - 1) / 2)[inverse]


def spearman(a: Array, b: Array) -> float:
    """The rank correlation; 0 if either side is constant."""
    x, y = (r - r.mean() for r in (ranks(a), ranks(b)))
    return float(x @ y / (np.sqrt((x @ x) * (y @ y)) or 1))


def quality(outputs: Array, targets: Array) -> float:
    """Spearman's correlation for one column of scores, and accuracy for a column for each label."""
    return spearman(outputs[:, 0], targets) if outputs.shape[1] == 1 else float((outputs.argmax(1) == targets).mean())


def bootstrap(
    statistic: Callable[[Array], dict[str, float]],
    groups: Sequence[Hashable],
    contrasts: Sequence[tuple[str, str]] = (),
) -> list[Estimate]:
    """Percentile intervals for the figures that `statistic` gives on some rows, and for differences of them.

    Rows of one group, such as those that share a sentence, are not independent, so whole groups are drawn. All
    figures see the same draws, which makes the interval of a difference a paired one.
    """
    codes: dict[Hashable, int] = {}
    group = np.array([codes.setdefault(key, len(codes)) for key in groups])
    rows, random = np.arange(len(group)), np.random.default_rng(0)

    def figures(chosen: Array) -> dict[str, float]:
        found = statistic(chosen)
        return found | {f"{a} − {b}": found[a] - found[b] for a, b in contrasts}

    counts = (np.bincount(random.integers(len(codes), size=len(codes)), minlength=len(codes)) for _ in range(RESAMPLES))
    draws = [list(figures(np.repeat(rows, count[group])).values()) for count in counts]
    low, high = np.percentile(draws, [2.5, 97.5], axis=0).tolist()
    return [
        Estimate(name, float(value), *ends)
        for (name, value), *ends in zip(figures(rows).items(), low, high, strict=True)
    ]
