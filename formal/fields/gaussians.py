"""Gaussian fields and their algebra (§5, A.3)."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from formal.fields.arrays import Array, dot, join, like, mix, namespace
from formal.runtime.errors import InputError

# Within these, no product of up to MAX_ORDER fields, nor its squared gradient, overflows a float64.
MAX_CENTRE = 1e15
MAX_AMPLITUDE = 1e9
MAX_PRECISION = 1e12


class Fields(NamedTuple):
    """m fields aᵢ exp(−(x − cᵢ)ᵀPᵢ(x − cᵢ)/2) on ℝⁿ, equations (4) and (5), after any leading batch axes.

    The precisions are isotropic (..., m, 1), diagonal (..., m, n) or full (..., m, n, n).
    """

    log_amplitudes: Array  # (..., m)
    centres: Array  # (..., m, n)
    precisions: Array

    @property
    def dimension(self) -> int:
        return int(self.centres.shape[-1])

    @property
    def full(self) -> bool:
        return bool(self.precisions.ndim > self.centres.ndim)

    @property
    def isotropic(self) -> bool:
        return not self.full and self.precisions.shape[-1] == 1

    def take(self, index: object) -> "Fields":
        """The same index into the leading axes of each part."""
        return Fields(*(part[index] for part in self))

    def times_precisions(self, vectors: Array) -> Array:
        """Pᵢvᵢ for each field."""
        return (self.precisions @ vectors[..., None])[..., 0] if self.full else self.precisions * vectors

    def eigenvalues(self) -> Array:
        """Of each precision; an isotropic one lists its eigenvalue once."""
        return namespace(self.centres).linalg.eigvalsh(self.precisions) if self.full else self.precisions

    def log_determinants(self) -> Array:
        xp = namespace(self.centres)
        if self.full:
            return xp.linalg.slogdet(self.precisions)[1]
        return self.dimension * xp.log(self.precisions).mean(axis=-1)

    def log_values(self, x: Array) -> Array:
        """The logarithm of each field at x (..., n)."""
        offsets = x[..., None, :] - self.centres
        return self.log_amplitudes - dot(offsets, self.times_precisions(offsets)) / 2


def gaussian_fields(centres: ArrayLike, covariances: ArrayLike = 1.0, amplitudes: ArrayLike = 1.0) -> Fields:
    """Checked fields from m centres.

    `covariances` is one variance for all, one for each field (m), diagonals (m, n) or matrices (m, n, n).
    """
    c, sigma, a = (_numbers(value) for value in (centres, covariances, amplitudes))
    if c.ndim != 2 or not c.size:
        raise InputError("the centres must be a table with one row for each field", "Give an array of shape (m, n).")
    m, n = c.shape
    if sigma.shape not in {(), (m,), (m, n), (m, n, n)} or a.shape not in {(), (m,)}:
        remedy = f"Covariances have shape (), ({m},), ({m}, {n}) or ({m}, {n}, {n}); amplitudes () or ({m},)."
        raise InputError("the covariances or amplitudes do not fit the centres", remedy)
    check_centres(c)
    check_amplitudes(a)
    sigma = sigma if sigma.ndim > 1 else np.broadcast_to(sigma, (m,))[:, None]
    return Fields(np.log(np.broadcast_to(a, (m,))), c, np.array([inverse(one) for one in sigma]))


def _numbers(value: ArrayLike) -> Array:
    try:
        return np.asarray(value, dtype=float)
    except (TypeError, ValueError):
        raise InputError("the array is ragged or not numeric", "Give every row the same count of numbers.") from None


def check_centres(centres: Array) -> None:
    if not (np.abs(centres) <= MAX_CENTRE).all():
        raise InputError(
            f"a coordinate is not a finite number of size at most {MAX_CENTRE:g}", "Correct or rescale it."
        )


def check_amplitudes(amplitudes: Array) -> None:
    if not np.all((amplitudes > 0) & (amplitudes <= MAX_AMPLITUDE)):
        raise InputError(f"an amplitude must be above 0 and at most {MAX_AMPLITUDE:g}", "Correct or rescale it.")


def inverse(matrix: Array, name: str = "covariance") -> Array:
    """The inverse of a user's covariance or precision, a diagonal or a matrix, once it is seen to be one."""
    if not np.isfinite(matrix).all():
        raise InputError(f"the {name} is not finite", "Correct it.")
    if matrix.ndim == 2 and np.abs(matrix - matrix.T).max() > 1e-9 * np.abs(matrix).max():
        raise InputError(f"the {name} is not symmetric", "Give the same value above and below the diagonal.")
    values = np.linalg.eigvalsh(matrix) if matrix.ndim == 2 else matrix
    low, high = values.min(), values.max()
    if low <= (1e-12 * high if matrix.ndim == 2 else 0):
        cause = f"the {name} is not positive definite: its smallest eigenvalue is {low:.3g}"
        raise InputError(cause, "Correct it, or add a small positive number to its diagonal.")
    if not 1 / MAX_PRECISION <= low <= high <= MAX_PRECISION:
        raise InputError(f"the {name} must lie between {1 / MAX_PRECISION:g} and {MAX_PRECISION:g}", "Rescale it.")
    if matrix.ndim == 1:
        return 1 / matrix
    result = np.linalg.inv(matrix)
    return (result + result.T) / 2


class Product(NamedTuple):
    """The product of fields, Proposition 1: its precision (14), focus (16) and tension (19)."""

    log_peak: Array  # log of κ Π aᵢ, the value at the focus
    focus: Array
    precision: Array
    tension: Array

    @property
    def compatibility(self) -> Array:
        return namespace(self.focus).exp(-self.tension / 2)


def product(fields: Fields) -> Product:
    """Multiplies the m fields.

    The tension is Σ (cᵢ − μ)ᵀPᵢ(cᵢ − μ), in coordinates centred on the first field. That equals (19), but has no
    difference of large numbers, so it is never negative and does not change when all centres move together.
    """
    xp = namespace(fields.centres)
    origin = fields.centres[..., 0, :]
    centred = fields.centres - origin[..., None, :]
    precision = fields.precisions.sum(axis=-3 if fields.full else -2)
    pull = fields.times_precisions(centred).sum(axis=-2)
    focus = xp.linalg.solve(precision, pull[..., None])[..., 0] if fields.full else pull / precision
    offsets = centred - focus[..., None, :]
    tension = dot(offsets, fields.times_precisions(offsets)).sum(axis=-1)
    return Product(fields.log_amplitudes.sum(axis=-1) - tension / 2, origin + focus, precision, tension)


def log_l2_norm(log_peak: Array, log_determinant: Array, n: int) -> Array:
    """Equation (52): ‖C exp(−xᵀPx/2)‖² = C² π^(n/2) / √det P."""
    return log_peak + (n * np.log(np.pi) - log_determinant) / 4


def log_inner_products(fields: Fields, kernel_width: float = 0.0) -> Array:
    """log ⟨fᵢ, fⱼ⟩ for all pairs of m fields (A.3): the overlap integrals ∫ fᵢfⱼ.

    With a width s, the product is that of the reproducing-kernel space of exp(−‖x − y‖²/2s²). By Plancherel's
    theorem both are a Gaussian in cᵢ − cⱼ of covariance Σᵢ + Σⱼ − s²I, which must be positive definite.
    """
    n, s2 = fields.dimension, kernel_width**2
    if s2 * fields.eigenvalues().max() >= 2:
        raise too_wide(fields.eigenvalues().max())
    sigma = np.linalg.inv(fields.precisions) if fields.full else 1 / fields.precisions
    own = fields.log_amplitudes - fields.log_determinants() / 2
    rows = []
    for centre, covariance in zip(fields.centres, sigma, strict=True):
        spread = covariance + sigma - s2 * (np.eye(n) if fields.full else 1)
        joint = Fields(own, fields.centres, np.linalg.inv(spread) if fields.full else 1 / spread)
        rows.append(joint.log_values(centre) + joint.log_determinants() / 2)
    return own[:, None] + np.array(rows) + n / 2 * (-np.log(s2) if s2 else np.log(2 * np.pi))


def too_wide(precision: float) -> InputError:
    remedy = f"Choose a kernel width below {np.sqrt(2 / precision):.3g}."
    return InputError("the kernel is so wide that a field has no finite norm in its space", remedy)


def log_overlaps(fields: Fields) -> Array:
    """log of ∫ fᵢfⱼ / ‖fᵢ‖‖fⱼ‖, which is 0 only for fields of one shape. Unlike κ, it sees a difference in width."""
    inner = log_inner_products(fields)
    return np.minimum(inner - (inner.diagonal()[:, None] + inner.diagonal()) / 2, 0)


def stack(batch: list[Fields], axis: int = 0) -> Fields:
    """Joins fields along an axis that they already have."""
    return Fields(*(join(list(parts), axis) for parts in zip(*batch, strict=True)))


def precision_sum(fields: Fields, weights: Array, beta: float) -> Array:
    """βI + Σ wᵢPᵢ, stored as the precisions are."""
    if not fields.full:
        return beta + mix(weights, fields.precisions)
    n = fields.dimension
    total = mix(weights, fields.precisions.reshape(*fields.precisions.shape[:-2], n * n))
    return total.reshape(*total.shape[:-1], n, n) + beta * like(np.eye(n), weights)
