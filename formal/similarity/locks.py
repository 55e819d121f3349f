"""Locked pairs (§7.3): pairs in which a judge calls each item more typical than the other."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import combinations, islice

import numpy as np

from formal.runtime.errors import InputError
from formal.similarity.calibration import Calibration, mae, predict
from formal.similarity.comparisons import Floats, Indices

LOCK_WEIGHT, DRAWS, SEED = 0.01, 10_000, 123
EXACT_CELLS = 2e7  # all sets of pairs are tried while their matrices have no more cells than this in all
MAX_CELLS = 5e9
BATCH_CELLS = 2**16  # so that a batch of refits stays in the processor's cache

Refit = Callable[[Floats], Floats]  # from a stack of weight matrices to a stack of log-strengths


@dataclass(frozen=True)
class PermutationTest:
    """How often down-weighting as many unlocked pairs, chosen blindly, helps at least as much as the locks do."""

    p: float
    draws: int
    exact: bool


def locked_pairs(yes: Floats, threshold: float) -> Indices:
    """The rows (i, j), with i < j, for which min(Yᵢⱼ, Yⱼᵢ) ≥ τ."""
    return np.argwhere(np.triu(np.minimum(yes, yes.T) >= threshold, 1))


def lock_weights(n: int, pairs: Indices, weight: float) -> Floats:
    """The factor on each count: `weight` for the pairs, 1 elsewhere. A stack of lists of pairs gives a stack."""
    factors = np.ones((*pairs.shape[:-2], n, n), order="F")
    stack = np.indices(pairs.shape[:-1], sparse=True)[:-1]
    factors[*stack, pairs[..., 0], pairs[..., 1]] = factors[*stack, pairs[..., 1], pairs[..., 0]] = weight
    return factors


def permutation_test(
    refit: Refit,
    locked: Indices,
    others: Indices,
    baseline: Calibration,
    weight: float = LOCK_WEIGHT,
    draws: int | None = None,
    seed: int = SEED,
) -> PermutationTest | None:
    """The paper's test, with γ frozen; None if nothing is locked, or too little is not.

    Without `draws`, every set of unlocked pairs is tried where that is cheap. The locked set counts as one more.
    """
    n, k = len(baseline.shares), len(locked)
    if not 0 < k <= len(others):
        return None
    sets = math.comb(len(others), k)
    exact = sets <= (draws or max(DRAWS, int(EXACT_CELLS) // n**2))
    count = sets if exact else draws or DRAWS
    if count * n**2 > MAX_CELLS:
        remedy = f"Ask for at most {int(MAX_CELLS / n**2):,} draws, or 0 to skip the test."
        raise InputError(f"{count:,} refits of {n:,} items would take too long", remedy)

    def error(pairs: Indices) -> Floats:
        return mae(predict(refit(lock_weights(n, pairs, weight)), baseline.gammas), baseline.shares)

    observed = error(locked[None])[0] + 1e-8  # a tie must not be lost to rounding
    size = max(1, BATCH_CELLS // n**2)
    batches = _all_sets(len(others), k, size) if exact else _random_sets(len(others), k, size, count, seed)
    as_good = sum(int((error(others[batch]) <= observed).sum()) for batch in batches)
    return PermutationTest((1 + as_good) / (1 + count), count, exact)


def _all_sets(m: int, k: int, size: int) -> Iterator[Indices]:
    sets = combinations(range(m), k)
    while batch := list(islice(sets, size)):
        yield np.array(batch)


def _random_sets(m: int, k: int, size: int, count: int, seed: int) -> Iterator[Indices]:
    random = np.random.default_rng(seed)
    for start in range(0, count, size):
        yield random.random((min(size, count - start), m)).argpartition(k - 1, axis=1)[:, :k]
