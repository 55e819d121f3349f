"""Several readings of one sentence (§8.1), the Gibbs distribution (§8.3) and the diagnostics of §11.4."""

from typing import NamedTuple

import numpy as np

from formal.fields.arrays import Array, dot, log_sum_exp
from formal.fields.certificates import certify
from formal.fields.energy import Energy
from formal.fields.solver import UNCONVERGED, solve
from formal.runtime.errors import InputError

STARTS = 64
SAMPLES = 4_000
MAX_COMPONENTS = 8
MIN_EFFECTIVE_SAMPLES = 100


class Reading(NamedTuple):
    state: Array
    energy: float
    gap: float  # above the lowest reading found
    basin: float  # the share of all starts that end here
    status: str
    weights: Array


def _one(energy: Energy) -> None:
    if energy.batch != 1:
        raise InputError("this is computed for one sentence at a time", "Pass energy.take([row]).")


def _nudges(energy: Energy, words: Array, random: np.random.Generator) -> Array:
    """For each of the words, a step of one width of its field in a random direction."""
    fields = energy.fields.take((0, words))
    directions = random.normal(size=fields.centres.shape)
    return directions / np.sqrt(dot(directions, fields.times_precisions(directions)))[:, None]


def _same(energy: Energy, states: Array, state: Array) -> Array:
    """Within a thousandth of a width, by the measure of the field nearest to `state`."""
    fields = energy.fields.take(0)
    nearest = fields.take([(fields.log_values(state) - fields.log_amplitudes).argmax()])
    return dot(states - state, nearest.times_precisions(states - state)) < 1e-6


def readings(energy: Energy, starts: int = STARTS, seed: int = 0) -> list[Reading]:
    """The distinct minima, lowest first, from the pooled centre, each word's centre, and random points near those.

    This is a search. Only a positive `certify(energy).convexity` shows that there is no other.
    """
    _one(energy)
    centres = energy.fields.centres[0]
    words = np.resize(np.arange(len(centres)), -(-starts // len(centres)) * len(centres))  # each equally often
    around = centres[words] + _nudges(energy, words, np.random.default_rng(seed))
    found = solve(energy, np.vstack([energy.pooled(), centres, around]))
    left, result = found.statuses != UNCONVERGED, []
    lowest = found.energies[left].min(initial=np.inf)
    for row in np.argsort(found.energies):
        if left[row]:
            basin, value = left & _same(energy, found.states, found.states[row]), float(found.energies[row])
            left &= ~basin
            status, share = str(found.statuses[row]), float(basin.mean())
            result.append(Reading(found.states[row], value, float(value - lowest), share, status, found.weights[row]))
    return result


def in_pieces(energy: Energy, states: Array) -> tuple[Array, Array, Array]:
    """Energies, gradients and summed weights of many states, in bounded memory."""
    step = max(1, 200_000 // max(energy.fields.centres.size, len(energy.complex)))
    points = (energy.at(states[first : first + step]) for first in range(0, len(states), step))
    values, gradients, weights = zip(*((p.value, p.gradient, p.weights.sum(axis=1)) for p in points), strict=True)
    return np.concatenate(values), np.concatenate(gradients), np.concatenate(weights)


class Gibbs(NamedTuple):
    """Equation (43), by importance sampling. The samples with their weights stand for the distribution."""

    temperature: float
    log_partition: float
    entropy: float
    standard_error: float  # of the entropy
    effective_samples: float
    samples: Array
    weights: Array

    @property
    def reliable(self) -> bool:
        return self.effective_samples >= MIN_EFFECTIVE_SAMPLES


class _Normal(NamedTuple):
    mean: Array
    axes: Array
    precisions: Array  # along the axes

    def draw(self, count: int, random: np.random.Generator) -> Array:
        return self.mean + (random.normal(size=(count, len(self.mean))) / np.sqrt(self.precisions)) @ self.axes.T

    def log_density(self, x: Array) -> Array:
        return (np.log(self.precisions / (2 * np.pi)).sum() - ((x - self.mean) @ self.axes) ** 2 @ self.precisions) / 2


def gibbs(
    energy: Energy, temperature: float, minima: list[Reading] | None = None, samples: int = SAMPLES, seed: int = 0
) -> Gibbs:
    """The proposal mixes two Gaussians for each minimum with exp(−β‖x‖²/2τ), which keeps the weights bounded."""
    _one(energy)
    check_temperature(temperature)
    random, n = np.random.default_rng(seed), energy.fields.dimension
    parts = [_Normal(np.zeros(n), np.eye(n), np.full(n, energy.beta / temperature))]
    for reading in (readings(energy) if minima is None else minima)[:MAX_COMPONENTS]:
        parts += _around(energy, reading.state, temperature, random)
    x = np.vstack([part.draw(-(-samples // len(parts)), random) for part in parts])
    heights = in_pieces(energy, x)[0] / temperature
    logs = -heights - log_sum_exp(np.stack([part.log_density(x) for part in parts], axis=-1)) + np.log(len(parts))
    total = log_sum_exp(logs)
    weights, log_partition = np.exp(logs - total), float(total - np.log(len(x)))
    weights /= weights.sum()
    mean = weights @ heights
    error = np.linalg.norm(weights * (heights - mean + 1) - 1 / len(x))  # the delta method
    return Gibbs(
        temperature, log_partition, log_partition + float(mean), float(error), 1 / (weights @ weights), x, weights
    )


def check_temperature(temperature: float) -> None:
    if not 1e-12 <= temperature <= 1e12:
        raise InputError(f"the temperature must be between 1e-12 and 1e12, not {temperature:g}", "Try 0.001.")


def _around(energy: Energy, minimum: Array, temperature: float, random: np.random.Generator) -> list[_Normal]:
    """Laplace's Gaussian, and one fitted to the mean slope and curvature that its own samples meet.

    In many dimensions the samples lie on a shell far from the minimum, where the fields are weaker.
    """
    point = energy.at(minimum[None])
    curvatures, axes = np.linalg.eigh(energy.hessian(point)[0])
    curvatures = np.maximum(curvatures, energy.beta / 10)
    laplace = fitted = _Normal(minimum, axes, curvatures / temperature)
    for _ in range(12):
        half = fitted.draw(16, random)
        _, gradients, weights = in_pieces(energy, np.vstack([half, 2 * fitted.mean - half]))
        share = np.clip(weights.mean() / (point.weights.sum() or 1), 0, 1)
        bend = share * curvatures + (1 - share) * energy.beta
        fitted = _Normal(fitted.mean - axes @ (gradients.mean(axis=0) @ axes / bend) / 2, axes, bend / temperature)
    return [laplace, fitted]


class Diagnostics(NamedTuple):
    gradient_norms: list[float]  # after each evaluation; their number is the time to converge
    flatness: float  # the smallest eigenvalue of the Hessian at the reading
    sensitivity: float  # the share of starts one width from the pooled centre that end in another reading
    gap: float | None  # between the two lowest readings
    convexity: float  # β − M of Proposition 5
    safe_step: float  # 1/L of Proposition 4
    readings: list[Reading]
    gibbs: Gibbs


def diagnose(energy: Energy, temperature: float | None = None, seed: int = 0) -> Diagnostics:
    """By default the temperature is the depth of the well over 10 n, at which the samples stay within the well."""
    _one(energy)
    norms: list[float] = []
    found = solve(energy, watch=lambda _x, _value, gradient: norms.append(float(np.linalg.norm(gradient))))
    point, minima, certificate = energy.at(found.states), readings(energy, seed=seed), certify(energy)
    words = np.resize(np.arange(energy.complex.words), STARTS)
    moved = solve(energy, energy.pooled() + _nudges(energy, words, np.random.default_rng(seed)))
    if temperature is None:
        temperature = float(np.clip(np.abs(point.terms).sum() / (10 * energy.fields.dimension), 1e-12, 1e12))
    return Diagnostics(
        norms,
        float(np.linalg.eigvalsh(energy.hessian(point)[0])[0]),
        float(1 - _same(energy, moved.states, found.states[0]).mean()),
        minima[1].gap if len(minima) > 1 else None,
        float(certificate.convexity[0]),
        float(1 / certificate.lipschitz[0]),
        minima,
        gibbs(energy, temperature, minima, seed=seed),
    )
