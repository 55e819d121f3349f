"""The energy of a sentence, (11), (12) and (37), and its derivatives (A.1), for NumPy and torch alike."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from formal.fields.arrays import Array, dot, like, mix, namespace
from formal.fields.complexes import Complex, complete
from formal.fields.gaussians import Fields, precision_sum
from formal.runtime.errors import InputError


class Point(NamedTuple):
    """The energy at a batch of states, with the parts that its second derivative is made of."""

    value: Array  # (batch)
    gradient: Array  # (batch, n)
    distances: Array  # (batch, m): (x − cᵢ)ᵀPᵢ(x − cᵢ)
    pulls: Array  # (batch, m, n): Pᵢ(x − cᵢ)
    terms: Array  # (batch, subsets): Φ_A(x)
    weights: Array  # (batch, m): the sum of the terms that hold word i

    def take(self, index: object) -> "Point":
        return Point(*(part[index] for part in self))


class Energy(NamedTuple):
    """U(x) = β‖x‖²/2 − Σ_A λ_A Π_{i ∈ A} Lᵢ(x), for a batch of sentences that share a complex.

    A batch of one sentence can be evaluated at any number of states.
    """

    fields: Fields  # with one batch axis
    complex: Complex
    coefficients: Array  # (batch, subsets)
    beta: float

    @property
    def batch(self) -> int:
        return len(self.coefficients)

    def take(self, index: object) -> "Energy":
        if self.batch == 1:
            return self
        return self._replace(fields=self.fields.take(index), coefficients=self.coefficients[index])

    def pooled(self) -> Array:
        """The mean of the centres, weighted by amplitude: the start of A.4."""
        xp, logs = namespace(self.coefficients), self.fields.log_amplitudes
        weights = xp.exp(logs - xp.amax(logs, axis=-1, keepdims=True))
        return mix(weights / weights.sum(axis=-1, keepdims=True), self.fields.centres)

    def at(self, x: Array) -> Point:
        """U is a polynomial in the m fields, so only they are evaluated, and never a Gaussian for each subset.

        Collecting (50) by word gives ∇U = βx + Σᵢ wᵢPᵢ(x − cᵢ).
        """
        offsets = x[:, None, :] - self.fields.centres
        pulls = self.fields.times_precisions(offsets)
        distances = dot(offsets, pulls)
        logs = self.complex.over_subsets(self.fields.log_amplitudes - distances / 2)
        terms = namespace(x).exp(logs) * self.coefficients
        weights = self.complex.over_words(terms)
        value = self.beta / 2 * dot(x, x) - terms.sum(axis=-1)
        return Point(value, self.beta * x + mix(weights, pulls), distances, pulls, terms, weights)

    def curvature(self, point: Point) -> tuple[Array, Array]:
        """D = βI + Σ wᵢPᵢ and Wᵢⱼ = Σ_{A ∋ i, j} Φ_A. With G the pulls, the Hessian is D − GᵀWG."""
        return precision_sum(self.fields, point.weights, self.beta), self.complex.over_pairs(point.terms)

    def hessian(self, point: Point) -> Array:
        D, W = self.curvature(point)
        dense = D if self.fields.full else D[..., None] * like(np.eye(self.fields.dimension), D)
        return dense - point.pulls.mT @ W @ point.pulls


def divide(rows: Array, D: Array) -> Array:
    """D⁻¹v for each of the rows (batch, k, n), with D stored as precisions are."""
    return namespace(D).linalg.solve(D, rows.mT).mT if D.ndim == 3 else rows / D[:, None, :]


def sentence_energy(
    fields: Fields, complex: Complex | int = 3, coefficients: ArrayLike = 1.0, beta: float = 0.1
) -> Energy:
    """The energy of one sentence's fields, or of a batch, on a complex or on the complete one of a given order.

    `coefficients` is one number for all subsets, or one for each.
    """
    fields = fields.take(None) if fields.centres.ndim == 2 else fields
    batch, m = fields.log_amplitudes.shape
    complex = complete(m, complex) if isinstance(complex, int) else complex
    values = np.asarray(coefficients, dtype=float)
    if complex.words != m or values.shape not in {(), (len(complex),), (batch, len(complex))}:
        remedy = f"The complex has {complex.words} words and {len(complex)} subsets."
        raise InputError(f"{m} fields and coefficients of shape {values.shape} do not fit the complex", remedy)
    if not (np.abs(values) <= 1e9).all():
        raise InputError("a coefficient is not a finite number of size at most 1e9", "Correct it.")
    check_beta(beta)
    return Energy(fields, complex, np.broadcast_to(values, (batch, len(complex))), beta)


def check_beta(beta: float) -> None:
    if not 1e-30 <= beta <= 1e30:
        raise InputError(f"β must be positive, between 1e-30 and 1e30, not {beta:g}", "Try 0.1 over the variance.")
