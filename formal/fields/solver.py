"""Stabilisation (§8): from a start to a local minimum of the energy, for many sentences at once.

The iteration of A.4 stops wherever the gradient vanishes, which can be a maximum. Here a state is `converged`
only once the Hessian there is positive definite.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from formal.fields.arrays import Array, dot
from formal.fields.energy import Energy, Point, divide
from formal.fields.gaussians import precision_sum

CONVERGED, COLLAPSED, UNCONVERGED = "converged", "collapsed", "unconverged"

MEMORY = 3
ACCURACY = 1e-8  # of the state, in field widths
MAX_EVALUATIONS = 2_000
MAX_ESCAPES = 20
CHUNK_NUMBERS = 100_000
EPSILON = np.finfo(float).eps

Watcher = Callable[[Array, Array, Array], None]  # is shown the states, energies and gradients after each step


class Solution(NamedTuple):
    """One row for each start. `collapsed` is a minimum too, but one that β alone makes, near the origin."""

    states: Array
    energies: Array
    gradient_norms: Array
    evaluations: Array
    statuses: Array
    weights: Array  # how much each word's field holds the state


def solve(
    energy: Energy,
    start: Array = None,
    tolerance: float | None = None,
    max_evaluations: int = MAX_EVALUATIONS,
    watch: Watcher | None = None,
) -> Solution:
    """A local minimum for each sentence from its pooled centre, or from each row of `start`.

    `tolerance` bounds the norm of the gradient, as in A.4. Without it the test is free of units: the state is
    within about 1e-8 field widths of the minimum.
    """
    start = energy.pooled() if start is None else np.array(start, dtype=float, ndmin=2)
    numbers = max(energy.fields.centres[0].size, len(energy.complex), energy.complex.words**2)
    step = max(CHUNK_NUMBERS // numbers, 16 if numbers < CHUNK_NUMBERS else 1)
    chunks = [slice(first, first + step) for first in range(0, len(start), step)]
    parts = [_solve(energy.take(rows), start[rows], tolerance, max_evaluations, watch) for rows in chunks]
    return Solution(*map(np.concatenate, zip(*parts, strict=True)))


def _solve(energy: Energy, start: Array, tolerance: float | None, budget: int, watch: Watcher | None) -> Solution:
    x, evaluations, stationary = _minimise(energy, start, tolerance, budget, watch)
    point = energy.at(x)
    minimal = stationary & _clearly_minimal(energy, point)
    for row in np.flatnonzero(stationary & ~minimal):
        one = slice(row, row + 1)
        own, own_point = energy.take(one), point.take(one)
        for _ in range(MAX_ESCAPES):
            lower, minimal[row] = escape(own, x[one], own_point)
            if lower is None:
                break
            x[one], more, stopped = _minimise(own, lower, tolerance, budget - evaluations[row], watch)
            evaluations[one] += more
            own_point = own.at(x[one])
            for whole, part in zip(point, own_point, strict=True):
                whole[one] = part
            if not stopped[0]:
                break
    return solution(energy, x, point, evaluations, minimal)


def solution(energy: Energy, x: Array, point: Point, evaluations: Array, minimal: Array) -> Solution:
    """At a minimum x = (βI + Σ wᵢPᵢ)⁻¹ Σ wᵢPᵢcᵢ. It has collapsed if β outweighs the fields a hundredfold."""
    collapsed = dot(np.abs(point.weights), _sharpness(energy)) < energy.beta / 100
    statuses = np.where(minimal, np.where(collapsed, COLLAPSED, CONVERGED), UNCONVERGED)
    return Solution(x, point.value, np.sqrt(dot(point.gradient, point.gradient)), evaluations, statuses, point.weights)


def _sharpness(energy: Energy) -> Array:
    """The mean eigenvalue of each precision."""
    P = energy.fields.precisions
    return np.einsum("bmii->bm" if energy.fields.full else "bmi->bm", P) / P.shape[-1]


class _Walk(NamedTuple):
    """What L-BFGS knows of each row that is still moving."""

    rows: Array
    x: Array
    value: Array
    gradient: Array
    distances: Array
    weights: Array
    sharpness: Array
    stride: Array  # the multiple of the quasi-Newton step to try next


def _minimise(
    energy: Energy, start: Array, tolerance: float | None, budget: int, watch: Watcher | None
) -> tuple[Array, Array, Array]:
    """Preconditioned L-BFGS. Returns the states, the evaluations spent and which states are stationary.

    Each round evaluates every row once. A row whose step fails Armijo's test stays and tries a shorter one in
    the next round, so that no row waits for another's line search.
    """
    count = len(start)
    states, evaluations, stationary = start.copy(), np.zeros(count, dtype=int), np.zeros(count, dtype=bool)
    point = energy.at(start)
    sharpness = np.broadcast_to(_sharpness(energy), point.weights.shape)
    walk = _Walk(
        np.arange(count), start, point.value, point.gradient, point.distances, point.weights, sharpness, np.ones(count)
    )
    history: list[tuple[Array, Array, Array]] = []
    moving = np.ones(count, dtype=bool)
    for spent in range(1, max(budget, 1) + 1):
        if watch:
            watch(walk.x, walk.value, walk.gradient)
        D = precision_sum(energy.fields, np.maximum(walk.weights, 0), energy.beta)  # weights are signed
        arrived = _arrived(walk, D, energy.beta, tolerance)
        ending = moving & (arrived | (walk.stride < 1e-14) | (spent >= budget))
        if ending.any():
            rows = walk.rows[ending]
            states[rows], evaluations[rows], stationary[rows] = walk.x[ending], spent, arrived[ending]
            moving &= ~ending
            if not moving.any():
                break
            if moving.mean() < 0.6:  # dropping rows copies the rest, which costs about one evaluation
                energy, walk, D = energy.take(moving), _Walk(*(part[moving] for part in walk)), D[moving]
                history = [(s[moving], y[moving], rho[moving]) for s, y, rho in history]
                moving = moving[moving]
        walk, memory = _step(energy, walk, _direction(walk.gradient, D, history))
        history = [*history[1 - MEMORY :], memory]
    return states, evaluations, stationary


def _arrived(walk: _Walk, D: Array, beta: float, tolerance: float | None) -> Array:
    """Whether gᵀD⁻¹g, the energy still to gain, is negligible beside the depth of the well, or is only rounding."""
    g = walk.gradient
    if tolerance is not None:
        return dot(g, g) <= tolerance**2
    weights = np.abs(walk.weights)
    depth = weights.sum(axis=-1) + beta / walk.sharpness.max(axis=-1)
    rounding = (beta + dot(weights, walk.sharpness)) * dot(walk.x, walk.x) * (4 * EPSILON) ** 2
    return dot(g, divide(g[:, None], D)[:, 0]) <= ACCURACY**2 * depth + rounding


def _direction(gradient: Array, D: Array, history: list[tuple[Array, Array, Array]]) -> Array:
    """The two-loop recursion, starting from D⁻¹. A pair with ρ = 0 has no effect."""
    q, alphas = -gradient, []
    for s, y, rho in reversed(history):
        alphas.append(rho * dot(s, q))
        q -= alphas[-1][:, None] * y
    q = divide(q[:, None], D)[:, 0]
    for (s, y, rho), alpha in zip(history, reversed(alphas), strict=True):
        q += (alpha - rho * dot(y, q))[:, None] * s
    return q


def _step(energy: Energy, walk: _Walk, direction: Array) -> tuple[_Walk, tuple[Array, Array, Array]]:
    stride = np.minimum(walk.stride, _longest_stride(energy, walk, direction))
    s = stride[:, None] * direction
    x = walk.x + s
    trial = energy.at(x)
    slope, y = dot(walk.gradient, s), trial.gradient - walk.gradient
    bend = dot(s, y)
    # Near the minimum the gain is below the rounding of U, and the gradients judge the step instead.
    rounding = 1e-12 * (np.abs(walk.value) + np.abs(walk.weights).sum(axis=-1))
    gain = trial.value - walk.value
    accepted = np.where(np.abs(gain) > rounding, gain, slope + bend / 2) <= 1e-4 * slope
    convex = bend > 1e-10 * np.abs(slope) + 1e-300
    rho = np.divide(1, bend, out=np.zeros_like(bend), where=accepted & convex)
    stride = np.where(accepted, np.where(convex, 1, np.clip(2 * stride, 2, 1e12)), stride / 4)
    after = _Walk(walk.rows, x, trial.value, trial.gradient, trial.distances, trial.weights, walk.sharpness, stride)
    if not accepted.all():
        for new, old in zip(after[1:6], walk[1:6], strict=True):
            new[~accepted] = old[~accepted]
    return after, (s, y, rho)


def _longest_stride(energy: Energy, walk: _Walk, direction: Array) -> Array:
    """No step jumps a well: by each field's own measure it is at most one width, or half the way to its centre."""
    fields = energy.fields
    largest = walk.sharpness.max() * fields.precisions.shape[-1]  # a trace bounds the largest eigenvalue
    if largest * (dot(direction, direction) * walk.stride**2).max() <= 1:
        return walk.stride
    rows = direction[:, None, :]
    lengths = dot(rows, fields.times_precisions(rows)) / np.maximum(1, walk.distances / 4)
    return 1 / np.sqrt(lengths.max(axis=-1) + 1e-300)


def _clearly_minimal(energy: Energy, point: Point) -> Array:
    """A condition that suffices for a positive definite Hessian D − GᵀWG, with m × m matrices only.

    If D is positive, the Hessian is so when the eigenvalues of W·GD⁻¹Gᵀ are below 1. By Cauchy–Schwarz, W is at most
    the diagonal matrix of Σ_{A ∋ i} |A| max(Φ_A, 0), which is cheaper and is tried first.
    """
    D = precision_sum(energy.fields, point.weights, energy.beta)
    if energy.fields.full:
        positive = np.array([_positive_definite(matrix) for matrix in D])
        D = np.where(positive[:, None, None], D, np.eye(D.shape[-1]))
    else:
        positive = (D > 0).all(axis=-1)
        D = np.where(positive[:, None], D, 1)
    S = divide(point.pulls, D) @ point.pulls.mT
    bound = energy.complex.over_words(np.maximum(point.terms, 0) * energy.complex.sizes)
    clear = _contracts(bound[:, :, None] * S)
    if not clear.all():
        clear[~clear] = _contracts(energy.complex.over_pairs(point.terms[~clear]) @ S[~clear])
    return positive & clear


def _contracts(M: Array) -> Array:
    """For matrices with real eigenvalues: whether the sum of their eighth powers is safely below 1."""
    with np.errstate(over="ignore", invalid="ignore"):
        square = M @ M
        fourth = square @ square
        return np.einsum("bij,bji->b", fourth, fourth) < 0.99


def _positive_definite(matrix: Array) -> bool:
    try:
        np.linalg.cholesky(matrix)
    except np.linalg.LinAlgError:
        return False
    return True


def escape(energy: Energy, x: Array, point: Point) -> tuple[Array, bool]:
    """For one stationary state: a state of lower energy nearby, or else None and whether it is a strict minimum.

    Where the Hessian is nearly singular the test of second order says little (a shoulder of x³ passes it), so the
    energy is also tried along the flattest direction.
    """
    H = energy.hessian(point)[0]
    scale = precision_sum(energy.fields, np.abs(point.weights), energy.beta)[0]
    scale = scale if energy.fields.full else scale * np.eye(len(H))
    if _positive_definite(H - 1e-3 * scale):
        return None, True
    whiten = np.linalg.inv(np.linalg.cholesky(scale))
    values, vectors = np.linalg.eigh(whiten @ H @ whiten.T)
    direction = vectors[:, 0] @ whiten
    direction *= np.sign(direction[np.abs(direction).argmax()])  # so that a tie breaks alike on every machine
    rows = direction[None, None]
    widths = np.sqrt(dot(rows, energy.fields.times_precisions(rows)) / np.maximum(1, point.distances / 4)).max()
    strides = np.outer(4.0 ** -np.arange(8), [1, -1]).ravel() / widths
    energies = np.array([energy.at(x + stride * direction).value[0] for stride in strides])
    rounding = 1e-13 * (abs(point.value[0]) + np.abs(point.terms).sum())
    if energies.min() < point.value[0] - rounding:
        return x + strides[(energies <= energies.min() + rounding).argmax()] * direction, False
    return None, bool(values[0] > 1e-12)
