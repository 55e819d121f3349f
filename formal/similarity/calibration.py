"""Strengths against known shares (§7.2, step 7): the power map, its error and the rank correlation."""

from dataclasses import dataclass
from itertools import permutations

import numpy as np

from formal.similarity.bradley_terry import softmax
from formal.similarity.comparisons import Floats

GAMMAS = np.linspace(0.2, 5.0, 200)
MAX_FOLDS = 10


@dataclass(frozen=True, eq=False)
class Calibration:
    """Errors are mean absolute errors in percentage points."""

    shares: Floats
    predicted: Floats
    gammas: Floats  # the exponent that predicts each item
    method: str  # "held out", "in sample" or "given"
    mae: float
    spearman: float | None
    spearman_p: float | None
    best_gamma: float  # tuned on all the shares, so `best_mae` flatters
    best_mae: float


def predict(theta: Floats, gammas: Floats) -> Floats:
    """The share sᵢ^γ / Σ sₖ^γ of each item under its own γ. Leading axes of `theta` are separate rankings."""
    predicted = np.empty_like(theta)
    for gamma in np.unique(gammas):
        predicted[..., gammas == gamma] = softmax(gamma * theta)[..., gammas == gamma]
    return predicted


def mae(predicted: Floats, shares: Floats) -> Floats:
    return np.asarray(100 * np.abs(predicted - shares).mean(axis=-1))


def best_gamma(theta: Floats, shares: Floats) -> float:
    """The best exponent on the paper's grid. Only the ratios among the shares that are passed in can matter."""
    if not shares.any():
        return 1.0
    errors = mae(softmax(GAMMAS[:, None] * theta), shares / shares.sum())
    return 1.0 if np.ptp(errors) < 1e-7 else float(GAMMAS[errors.argmin()])


def held_out_gammas(theta: Floats, shares: Floats) -> Floats:
    """For each item, the exponent tuned without its fold. Folds are dealt in order of strength, so no seed is used."""
    folds = np.argsort(np.argsort(-theta, kind="stable")) % MAX_FOLDS
    tuned = [best_gamma(theta[folds != fold], shares[folds != fold]) for fold in range(folds.max() + 1)]
    return np.asarray(np.array(tuned)[folds])


def spearman(one: Floats, other: Floats) -> tuple[float | None, float | None]:
    """The rank correlation and its two-sided p-value, or None where one side is all ties."""
    from scipy import stats

    one, other = (stats.rankdata(values.round(9)) for values in (one, other))  # rounding error must not break ties
    if not np.ptp(one) or not np.ptp(other):
        return None, None
    found = stats.spearmanr(one, other)
    if len(one) > 7:
        return float(found.statistic), float(found.pvalue)
    # With so few items the usual approximation calls a perfect order impossible by chance; counting is cheap.
    centred = one - one.mean()
    chance = np.abs(np.array(list(permutations(other))) @ centred) >= abs(other @ centred) - 1e-9
    return float(found.statistic), float(chance.mean())


def calibrate(theta: Floats, shares: Floats, gamma: float | Floats | None = None, held_out: bool = True) -> Calibration:
    best = best_gamma(theta, shares)
    if gamma is not None:
        gammas, method = np.broadcast_to(gamma, theta.shape), "given"
    elif held_out:
        gammas, method = held_out_gammas(theta, shares), "held out"
    else:
        gammas, method = np.full(len(theta), best), "in sample"
    predicted = predict(theta, gammas)
    error, least = float(mae(predicted, shares)), float(mae(softmax(best * theta), shares))
    rho, p = spearman(theta, np.log(shares + 1e-300))
    return Calibration(shares, predicted, gammas, method, error, rho, p, best, least)
