"""The order spectrum (§7.1), in logarithms.

With the context held fixed, the residual of a subset is its interaction term (Proposition 2). So no alternating
sum is taken here, which would lose every digit. `residuals` runs the model again on each subsequence instead.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from formal.fields.arrays import Array, dot, join, like, log_abs, log_sum_exp, namespace
from formal.fields.complexes import Complex
from formal.fields.energy import Energy
from formal.fields.gaussians import Fields, log_l2_norm, too_wide
from formal.runtime.errors import InputError

NORMS = ("l2", "empirical", "kernel", "peak")
CACHE_NUMBERS = 60_000  # arrays of this size stay in a core's own cache, which more than doubles the speed


class Terms(NamedTuple):
    """Each Φ_A as one scaled Gaussian (Proposition 1), without its focus. All are (batch, subsets)."""

    log_peaks: Array  # log |λ_A κ_A Π aᵢ|
    tensions: Array
    log_determinants: Array  # of P_A


def interaction_terms(energy: Energy) -> Terms:
    tensions, log_determinants = _products(energy.fields, energy.complex)
    log_amplitudes = energy.complex.over_subsets(energy.fields.log_amplitudes)
    return Terms(log_abs(energy.coefficients) + log_amplitudes - tensions / 2, tensions, log_determinants)


def _products(fields: Fields, complex: Complex) -> tuple[Array, Array]:
    """The tension and log det P_A of every subset."""
    xp = namespace(fields.centres)
    fields = fields._replace(centres=fields.centres - fields.centres[:, :1])
    if fields.isotropic:
        return _isotropic(fields, complex)
    tensions, log_determinants = (_full if fields.full else _diagonal)(fields, complex)
    return xp.clip(tensions, 0, None) * like(complex.sizes > 1, tensions), log_determinants


def _isotropic(fields: Fields, complex: Complex) -> tuple[Array, Array]:
    """T_A = Σ_{i < j} pᵢpⱼ‖cᵢ − cⱼ‖² / Σ pᵢ (Lagrange's identity), so a subset costs the same in any dimension."""
    xp, c, p = namespace(fields.centres), fields.centres, fields.precisions
    gram = c @ c.mT
    squares = xp.einsum("bii->bi", gram)
    distances = xp.clip(squares[:, :, None] + squares[:, None, :] - 2 * gram, 0, None)
    total = complex.over_subsets(p[..., 0])
    return complex.pairs_over_subsets(p * p.mT * distances) / total, fields.dimension * xp.log(total)


def _in_blocks(
    block: Callable[[slice, slice | None], tuple[Array, Array]], fields: Fields, complex: Complex, numbers: int
) -> list[Array]:
    """Calls `block` on a few sentences or a span of subsets at a time, when a subset needs that many numbers."""
    room = CACHE_NUMBERS if namespace(fields.centres) is np else 16 * CACHE_NUMBERS  # torch pays more for a call
    width = max(room // numbers, 8)
    spans = [slice(start, start + width) for start in range(0, len(complex), width)] if width < len(complex) else [None]
    step = max(width // len(complex), 1)
    grid = [[block(slice(row, row + step), span) for span in spans] for row in range(0, len(fields.centres), step)]
    return [join([join([cell[part] for cell in line]) for line in grid], 0) for part in (0, 1)]


def _diagonal(fields: Fields, complex: Complex) -> tuple[Array, Array]:
    """Equation (19), and a logarithm for as many precisions as can be multiplied without leaving the range."""
    xp, n = namespace(fields.centres), fields.dimension
    pulls = fields.precisions * fields.centres
    own = complex.over_subsets(dot(pulls, fields.centres))
    low, high = fields.precisions.min().item(), fields.precisions.max().item() * complex.order
    scale = (low * high) ** 0.5
    run = max(1, int(np.log(float(xp.finfo(pulls.dtype).max)) / (np.log(high / low) + 1)))

    def block(rows: slice, span: slice | None) -> tuple[Array, Array]:
        P = complex.over_subsets(fields.precisions[rows].mT.swapaxes(0, 1) / scale, span)
        h = complex.over_subsets(pulls[rows].mT.swapaxes(0, 1), span)
        logs = [xp.log(P[start : start + run].prod(axis=0)) for start in range(0, n, run)]
        return xp.einsum("nbk,nbk->bk", h, h / P), sum(logs[1:], logs[0])

    shared, logs = _in_blocks(block, fields, complex, n)
    return own - shared / scale, logs + n * np.log(scale)


def _full(fields: Fields, complex: Complex) -> tuple[Array, Array]:
    """One Cholesky factor of [[P, Pc], [cᵀP, cᵀPc]], summed over A, gives det P_A and, as its last pivot, T_A."""
    xp, n = namespace(fields.centres), fields.dimension
    pulls = fields.times_precisions(fields.centres)
    own = dot(pulls, fields.centres)
    slack = 1 + own  # keeps the pivot positive when T = 0
    edge = join([pulls, (own + slack)[..., None]])[..., None, :]
    bordered = join([join([fields.precisions, pulls[..., None]]), edge], -2)
    flat = bordered.reshape(*own.shape, -1).mT

    def block(rows: slice, span: slice | None) -> tuple[Array, Array]:
        sums = complex.over_subsets(flat[rows], span).mT
        diagonal = xp.einsum("bkii->bki", xp.linalg.cholesky(sums.reshape(*sums.shape[:2], n + 1, n + 1)))
        return diagonal[..., n] ** 2, 2 * xp.log(diagonal[..., :n]).sum(axis=-1)

    pivots, logs = _in_blocks(block, fields, complex, (n + 1) ** 2)
    return pivots - complex.over_subsets(slack), logs


def check_norm(norm: str) -> None:
    if norm not in NORMS:
        raise InputError(f"there is no norm `{norm}`", f"Choose one of {', '.join(NORMS)}.")


def log_norms(
    energy: Energy, norm: str = "l2", states: Array = None, width: float | None = None, terms: Terms | None = None
) -> Array:
    """log ‖Φ_A‖ for every subset.

    `l2` is (52), and `peak` the supremum. `empirical` is the root mean square over `states` (batch, count, n), by
    default the centres. `kernel` is the norm of the space of exp(−‖x − y‖²/2 width²); the default width is that
    of the narrowest product that the fields could have.
    """
    check_norm(norm)
    fields, complex = energy.fields, energy.complex
    if norm == "empirical":
        states = fields.centres if states is None else states
        total = np.full(energy.coefficients.shape, -np.inf)
        for x in states.swapaxes(0, 1):
            total = np.logaddexp(total, 2 * complex.over_subsets(fields.log_values(x)))
        return log_abs(energy.coefficients) + (total - np.log(states.shape[1])) / 2
    terms = interaction_terms(energy) if terms is None else terms
    if norm == "kernel":
        return terms.log_peaks - _kernel_determinants(energy, terms, width) / 4
    return terms.log_peaks if norm == "peak" else log_l2_norm(terms.log_peaks, terms.log_determinants, fields.dimension)


def _kernel_determinants(energy: Energy, terms: Terms, width: float | None) -> Array:
    """log det(s²P_A) + log det(2I − s²P_A): the diagonal case of `log_inner_products`."""
    fields, complex = energy.fields, energy.complex
    n, narrowest = fields.dimension, complex.order * fields.eigenvalues().max(axis=(1, 2))
    if width is not None and not 0 < width**2 * narrowest.max() < 2:
        raise too_wide(narrowest.max())
    s2 = 1 / narrowest if width is None else np.full(energy.batch, width**2)
    scaled = (fields.precisions.T * s2).T
    identity = np.eye(n) if fields.full else 1
    rest = []
    for k, span in enumerate(complex.spans, 1):
        step = max(1, 50 * CACHE_NUMBERS // scaled[:, 0].size)
        for start in range(0, span.stop - span.start, step):
            members = complex.members[k - 1][start : start + step]
            matrices = 2 * identity - scaled[:, members].sum(axis=2)
            rest.append(np.linalg.slogdet(matrices)[1] if fields.full else n * np.log(matrices).mean(axis=-1))
    return terms.log_determinants + n * np.log(s2)[:, None] + join(rest)


def by_order(log_norms: Array, complex: Complex) -> Array:
    """Equation (35): log R₁ … log R_p from the norm of each residual. An order without subsets has −∞."""
    return join([log_sum_exp(2 * log_norms[..., span])[..., None] / 2 for span in complex.spans])


def log_spectrum(energy: Energy, norm: str = "l2", states: Array = None, width: float | None = None) -> Array:
    """log R₁ … log R_p of each sentence, (batch, p). The norms are those of `log_norms`."""
    step = max(1, CACHE_NUMBERS // len(energy.complex))
    chunks = [slice(first, first + step) for first in range(0, energy.batch, step)]
    norms = (log_norms(energy.take(rows), norm, None if states is None else states[rows], width) for rows in chunks)
    return join([by_order(values, energy.complex) for values in norms], 0)


def log_rho3(log_spectrum: Array) -> Array:
    """The logarithm of (47) at ε = 0. In logarithms R₁ never vanishes, and a fixed ε would swamp small norms."""
    if log_spectrum.shape[-1] < 3:
        return np.full(log_spectrum.shape[:-1], -np.inf)
    third = log_spectrum[..., 2]
    return third - np.where(np.isfinite(third), log_sum_exp(log_spectrum[..., :3]), 0)
