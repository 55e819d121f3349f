"""Bounds that hold at every state: Propositions 4, 5 and 6, and the paper's fixed-step scheme.

For g = exp(−dᵀPd/2) and t = dᵀPd, the Hessian is g·(PddᵀP − P). So it lies between −λ and λ·max (t − 1)e^(−t/2)
= 2e^(−3/2) λ, where λ is the largest eigenvalue of P. The bounds are evaluated in floating point.
"""

from typing import NamedTuple

import numpy as np

from formal.fields.arrays import Array, dot, namespace
from formal.fields.energy import Energy
from formal.fields.gaussians import product
from formal.fields.solver import Solution, escape, solution
from formal.fields.spectrum import interaction_terms
from formal.runtime.errors import InputError

FLANK = 2 * np.exp(-1.5)
STEEPEST = np.exp(-0.5)  # the largest slope of a unit Gaussian


class Certificate(NamedTuple):
    """One entry for each sentence."""

    lipschitz: Array  # of ∇U, for Proposition 4
    M: Array  # ∇²L ⪯ M·I, for Proposition 5
    convexity: Array  # β − M. If it is positive, the minimum is unique; if not, nothing follows.


def certify(energy: Energy) -> Certificate:
    xp = namespace(energy.coefficients)
    sharpest = energy.complex.over_subsets(xp.amax(energy.fields.eigenvalues(), axis=-1))  # Weyl: at least λ of P_A
    bends = xp.exp(interaction_terms(energy).log_peaks) * sharpest
    wells, hills = ((bends * side).sum(axis=-1) for side in (energy.coefficients > 0, energy.coefficients < 0))
    M = FLANK * wells + hills
    return Certificate(xp.maximum(energy.beta + wells + FLANK * hills, M - energy.beta), M, energy.beta - M)


def unroll(energy: Energy, steps: int) -> Array:
    """The state after that many safe steps of (40) from the pooled centre. torch can differentiate it."""
    x, step = energy.pooled(), 1 / certify(energy).lipschitz[:, None]
    for _ in range(steps):
        x = x - step * energy.at(x).gradient
    return x


def descend(
    energy: Energy, start: Array = None, step: float | None = None, tolerance: float = 1e-8, max_steps: int = 20_000
) -> Solution:
    """The scheme of A.4, by default with the step 1/L for which Proposition 4 promises most.

    Where the printed scheme would stop at a saddle or a maximum, this one steps off it and goes on.
    """
    x = energy.pooled() if start is None else np.array(start, dtype=float, ndmin=2)
    lipschitz = certify(energy).lipschitz
    if step is not None and not 0 < step < 2 / lipschitz.max():
        raise InputError(f"a step of {step:g} is not known to descend", f"Take one below {2 / lipschitz.max():.3g}.")
    eta = 1 / lipschitz[:, None] if step is None else step
    moving, minimal, steps = np.ones(len(x), dtype=bool), np.zeros(len(x), dtype=bool), np.zeros(len(x), dtype=int)
    for _ in range(max_steps):
        point = energy.at(x)
        steps += moving
        for row in np.flatnonzero(moving & (dot(point.gradient, point.gradient) <= tolerance**2)):
            one = slice(row, row + 1)
            lower, minimal[row] = escape(energy.take(one), x[one], point.take(one))
            moving[row] = lower is not None
            x[one] = x[one] if lower is None else lower
        if not moving.any():
            break
        x = x - eta * point.gradient * moving[:, None]
    return solution(energy, x, energy.at(x), steps, minimal)


class Perturbation(NamedTuple):
    epsilon: float  # at least sup ‖∇U − ∇Û‖
    convexity: float  # μ of Û
    distance: float  # ε/μ, or ∞ if Û is not certified strongly convex


def perturbation(energy: Energy, other: Energy) -> Perturbation:
    """Proposition 6 for two sentences: how far any minimum of the first can lie from that of the second."""
    if energy.batch != 1 or other.batch != 1 or energy.fields.dimension != other.fields.dimension:
        raise InputError("Proposition 6 compares two single sentences in one space", "Pass one energy for each.")
    mine, theirs = _gaussians(energy), _gaussians(other)
    epsilon = sum(_gradient_gap(mine.get(key), theirs.get(key)) for key in mine.keys() | theirs.keys())
    epsilon = float(epsilon) if energy.beta == other.beta else np.inf  # (β − β̂)x is unbounded
    convexity = float(certify(other).convexity[0])
    return Perturbation(epsilon, convexity, epsilon / convexity if convexity > 0 else np.inf)


class _Term(NamedTuple):
    peak: float
    focus: Array
    precision: Array
    low: float  # the extreme eigenvalues of the precision
    high: float


def _gaussians(energy: Energy) -> dict[tuple[int, ...], _Term]:
    terms = {}
    for subset, coefficient in zip(energy.complex.subsets(), energy.coefficients[0], strict=True):
        one = product(energy.fields.take((0, list(subset))))
        values = np.linalg.eigvalsh(one.precision) if energy.fields.full else one.precision
        terms[subset] = _Term(coefficient * np.exp(one.log_peak), one.focus, one.precision, values.min(), values.max())
    return terms


def _gradient_gap(a: _Term | None, b: _Term | None) -> float:
    """Bounds sup ‖∇a − ∇b‖ by changing the height, the focus and the precision in turn, or by the two slopes.

    Along P + tE the gradient changes at the rate g·‖Ed − (dᵀEd/2)Pd‖, and u³e^(−u²/2) is at most (3/e)^(3/2).
    """
    apart = sum(abs(term.peak) * STEEPEST * term.high**0.5 for term in (a, b) if term)
    if a is None or b is None:
        return float(apart)
    low, high = min(a.low, b.low), max(a.high, b.high)
    if a.precision.ndim == b.precision.ndim == 1:
        change = np.abs(a.precision - b.precision).max()
    else:
        P, Q = (t.precision if t.precision.ndim == 2 else t.precision * np.eye(len(t.focus)) for t in (a, b))
        change = np.linalg.norm(P - Q, 2)
    reshaping = change * (STEEPEST / low**0.5 + (3 / np.e) ** 1.5 / 2 * high**0.5 / low)
    moving = high * np.linalg.norm(a.focus - b.focus)
    return float(min(apart, abs(a.peak - b.peak) * STEEPEST * high**0.5 + abs(b.peak) * (moving + reshaping)))
