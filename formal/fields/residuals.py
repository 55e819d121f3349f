"""Möbius inversion on the lattice of subsets (§7), for any set function."""

from collections.abc import Callable, Iterable
from functools import cache
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from formal.fields.arrays import Array, log_abs, log_sum_exp
from formal.fields.complexes import Complex
from formal.fields.energy import Energy
from formal.fields.gaussians import Fields, log_inner_products, product
from formal.fields.spectrum import by_order
from formal.runtime.errors import InputError

Subset = tuple[int, ...]
MAX_RUNS = 5_000


def moebius(values: ArrayLike) -> Array:
    """Δ_A of (30) for all subsets at once. Row A holds the value of the subset whose members are the bits of A."""
    return _transform(values, -1)


def zeta(residuals: ArrayLike) -> Array:
    """The sums (33) over the parts of each subset: the inverse of `moebius`."""
    return _transform(residuals, 1)


def _transform(values: ArrayLike, sign: int) -> Array:
    """Yates's method, one member at a time: m·2ᵐ additions instead of 3ᵐ."""
    result = np.array(values, order="C", ndmin=1)
    result = result.astype(np.int64) if result.dtype.kind in "bu" else result
    if len(result).bit_count() != 1:
        raise InputError(f"{len(result)} values are not one for each subset", "Give 2^m, with the empty set first.")
    for bit in range(len(result).bit_length() - 1):
        halves = result.reshape(-1, 2, 2**bit, *result.shape[1:])
        halves[:, 1] += sign * halves[:, 0]
    return result


def _signed_parts(subset: Subset) -> list[tuple[int, Subset]]:
    sizes = range(1, len(subset) + 1)
    return [((-1) ** (len(subset) - k), part) for k in sizes for part in combinations(subset, k)]


def residuals(function: Callable[[Subset], Any], subsets: Complex | Iterable[Subset]) -> dict[Subset, Any]:
    """Δ_A of (30) for some subsets. `function` is called once for each part, and counts as 0 on the empty set.

    Its values may be numbers, fractions or arrays. A residual far below them is lost to their rounding.
    """
    once = cache(function)
    chosen = subsets.subsets() if isinstance(subsets, Complex) else [tuple(sorted(subset)) for subset in subsets]
    return {subset: sum(sign * once(part) for sign, part in _signed_parts(subset)) for subset in chosen}


def check_runs(complex: Complex) -> None:
    if len(complex) > MAX_RUNS or complex.order > 5:
        cause = (
            f"running the model again is limited to order 5 and {MAX_RUNS:,} subsequences; this has {len(complex):,}"
        )
        raise InputError(cause, "Lower --order, or keep fewer subsets with --complex window:5.")


def rerun_log_spectrum(
    run: Callable[[Subset], Energy],
    complex: Complex,
    norm: str = "l2",
    states: Array = None,
    width: float | None = None,
) -> Array:
    """log R₁ … log R_p when `run` gives each subsequence a model of its own, so that Proposition 2 does not apply.

    A residual is then a signed sum of Gaussians, whose norm follows from their inner products (A.3). The empirical
    norm is taken over `states` (count, n).
    """
    check_runs(complex)
    if norm not in ("l2", "kernel", "empirical"):
        raise InputError(f"a sum of Gaussians has no closed {norm} norm", "Choose l2, empirical or kernel.")
    subsets = complex.subsets()
    terms = {subset: _gaussians(run(subset)) for subset in subsets}
    if norm == "kernel" and width is None:
        width = float(max(fields.eigenvalues().max() for _, fields in terms.values()) ** -0.5)
    norms = []
    for subset in subsets:
        signs, fields = _merged([(sign, *terms[part]) for sign, part in _signed_parts(subset)])
        if not len(signs):
            norms.append(-np.inf)
        elif norm == "empirical":
            norms.append(_log_empirical_norm(signs, fields, states))
        else:
            norms.append(_log_norm(signs, log_inner_products(fields, width or 0 if norm == "kernel" else 0)))
    return by_order(np.array(norms), complex)


def _gaussians(energy: Energy) -> tuple[Array, Fields]:
    """The coefficients, and the products that they multiply."""
    products = [product(energy.fields.take((0, rows))) for rows in energy.complex.members if len(rows)]
    return energy.coefficients[0], Fields(*map(np.concatenate, list(zip(*products, strict=True))[:3]))


def _merged(sums: list[tuple[int, Array, Fields]]) -> tuple[Array, Fields]:
    """Adds up equal Gaussians first, so that what the context leaves alone cancels exactly."""
    found: dict[bytes, tuple[Fields, list[tuple[float, float]]]] = {}
    for sign, coefficients, fields in sums:
        for row, coefficient in enumerate(coefficients):
            one = fields.take(row)
            heights = found.setdefault(one.centres.tobytes() + one.precisions.tobytes(), (one, []))[1]
            heights.append((sign * coefficient, one.log_amplitudes))
    signs, kept = [], []
    for one, heights in found.values():
        factors, logs = np.array(heights).T
        shares = factors * np.exp(logs - logs.max())
        if abs(total := shares.sum()) > 1e-14 * np.abs(shares).sum():
            signs.append(np.sign(total))
            kept.append(one._replace(log_amplitudes=logs.max() + np.log(abs(total))))
    return np.array(signs), Fields(*(np.array([one[part] for one in kept]) for part in range(3)))


def _log_norm(signs: Array, inner: Array) -> float:
    """−∞ if the terms cancel to within their rounding."""
    shares = np.exp(inner - inner.max())
    square = signs @ shares @ signs
    return float(inner.max() + np.log(square)) / 2 if square > 1e-12 * shares.sum() else -np.inf


def _log_empirical_norm(signs: Array, fields: Fields, states: Array) -> float:
    logs = fields.log_values(states)
    top = logs.max(axis=1)
    values = top + log_abs(np.exp(logs - top[:, None]) @ signs)
    return float(log_sum_exp(2 * values) - np.log(len(states))) / 2
