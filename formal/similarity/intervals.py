"""Confidence intervals for a Bradley–Terry fit.

Counted outcomes are taken as independent trials, so the Fisher information gives their covariance. A probability is
no trial: asking again returns the same number. Its error is read from how far pairs, and templates, disagree with the
fit, by a sandwich estimate clustered on both (Cameron, Gelbach and Miller 2011).
"""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from formal.similarity.bradley_terry import gram, information, logits, residuals, softmax
from formal.similarity.comparisons import Comparisons, Floats, Indices
from formal.similarity.linear import invert


class Margins(NamedTuple):
    """Half the widths of the intervals."""

    odds: Floats  # of log(s / (1 − s)) for each strength s: an interval on that scale stays inside (0, 1)
    log_strength: Floats
    position: float | None


def margins(data: Comparisons, won: Floats, lost: Floats, parameters: Floats, level: float) -> Margins:
    n, upper = len(data.names), (1 + level) / 2
    residual, variance = residuals(won, lost, parameters)
    inverse = invert(information(variance, len(parameters) > n))
    if data.soft:
        from scipy.special import stdtrit

        variances, freedom = _clustered(data, parameters, residual, variance, inverse)
        widths = stdtrit(freedom, upper) * np.sqrt(variances)
    else:
        # A tie is half a win for certain, which takes a quarter off the variance of its trial.
        ties = float(data.weight @ (data.score == 0.5))
        dispersion = max(1 - ties / (4 * variance.sum() + 2), 1 / (1 + data.weight.sum()))
        widths = NormalDist().inv_cdf(upper) * np.sqrt(dispersion * _variances(inverse, parameters[:n]))
    return Margins(widths[:n], widths[n : 2 * n], float(widths[-1]) if len(parameters) > n else None)


def _variances(covariance: Floats, theta: Floats) -> Floats:
    """The variances of the log-odds of the strengths, of the centred θ, and of h, in one vector."""
    n, top = len(theta), int(theta.argmax())
    block = covariance[:n, :n]

    def against(mixture: Floats) -> Floats:
        """The variance of each θᵢ less a weighted mean of all θ."""
        mean = block @ mixture
        return np.asarray(block.diagonal() - 2 * mean + mixture @ mean)

    # The strongest item may have nearly everything, so its odds are taken against the others directly.
    strength, first = softmax(theta), np.arange(n) == top
    odds = against(strength) / np.where(first, 1, 1 - strength) ** 2
    odds[top] = against(softmax(np.where(first, -np.inf, theta)))[top]
    return np.asarray(np.concatenate([odds, against(np.full(n, 1 / n)), covariance.diagonal()[n:]]).clip(0))


def _clustered(
    data: Comparisons, parameters: Floats, residual: Floats, variance: Floats, inverse: Floats
) -> tuple[Floats, Floats]:
    """The variances as `_variances` orders them, and their degrees of freedom."""
    n, position = len(data.names), len(parameters) > len(data.names)

    def sandwich(meat: Floats) -> Floats:
        return _variances(inverse @ meat @ inverse, parameters[:n])

    def by_pair(squares: Floats, cross: Floats, corner: Floats) -> Floats:
        return sandwich(gram(squares, cross if position else None, corner))

    # A pair pulls the fit towards itself, which shrinks its residual. Where it alone decides a difference it has
    # none, and takes the greatest variance that its numbers in [0, 1] could have.
    weight, own = np.triu(variance + variance.T), inverse.diagonal()[:n]
    free = 1 - weight * (own[:, None] + own - 2 * inverse[:n, :n])
    if position:
        lean, along = np.triu(variance - variance.T), inverse[:n, n]
        free -= 2 * lean * (along[:, None] - along) + lean**2 / np.where(weight > 0, weight, 1) * inverse[n, n]
    scale = np.where(free > 1e-6, 1 / np.maximum(free, 1e-6), 0)
    a, b = np.triu(residual - residual.T), np.triu(residual + residual.T)
    unchecked = weight * (scale == 0)
    pairs = by_pair(scale * a * a + unchecked, scale * a * b, scale * b * b + unchecked)
    met = np.count_nonzero(weight + weight.T, axis=1)
    freedom = np.maximum(np.concatenate([met, met, [np.count_nonzero(weight)] * position]) - 1.0, 1)

    count = 0 if data.template is None else len(np.unique(data.template))
    if data.template is None or count < 2:
        return pairs, freedom
    expected = (1 + np.tanh(logits(parameters, n)[data.left, data.right] / 2)) / 2
    errors = data.weight * (data.score - expected)
    templates = sandwich(_template_meat(data, data.template, errors, position)) * count / (count - 1)
    low, high = np.minimum(data.left, data.right), np.maximum(data.left, data.right)
    cells, cell = np.unique(data.template * n * n + low * n + high, return_inverse=True)
    a, b = _sums(cell, np.where(data.left == low, errors, -errors)), _sums(cell, errors)
    both = by_pair(*(_sums(cells % (n * n), terms, n * n).reshape(n, n) for terms in (a * a, a * b, b * b)))
    total = np.maximum.reduce([pairs + templates - both, pairs, templates])
    return total, np.where(templates > pairs, count - 1, freedom)


def _sums(groups: Indices, values: Floats, size: int = 0) -> Floats:
    return np.asarray(np.bincount(groups, values, size), float)


def _template_meat(data: Comparisons, template: Indices, errors: Floats, position: bool) -> Floats:
    """Σ g gᵀ over templates, where g is a template's part of the likelihood's gradient."""
    from scipy.sparse import coo_array

    n = len(data.names)
    columns = np.concatenate([data.left, data.right, np.full(len(errors), n)])
    parts = coo_array((np.concatenate([errors, -errors, errors]), (np.tile(template, 3), columns))).tocsr()
    return np.asarray((parts.T @ parts).toarray()[: n + position, : n + position])
