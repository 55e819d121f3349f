"""The paper's formulas on plain arrays. Each calls the code that inference runs, so `formal compare` tests that code.

For m fields on ℝⁿ the amplitudes `a` are (m), the centres `c` are (m, n) and the precisions `P` are (m, n, n).
One field may leave out the first axis.
"""

import numpy as np

from formal.fields.arrays import Array
from formal.fields.energy import Point, sentence_energy
from formal.fields.gaussians import Fields, log_inner_products, product
from formal.fields.spectrum import interaction_terms, log_spectrum


def _fields(a: Array, c: Array, P: Array) -> Fields:
    m, n = (c := np.array(c, dtype=float, ndmin=2)).shape
    return Fields(np.log(np.broadcast_to(a, (m,))), c, np.array(P, dtype=float).reshape(m, n, n))


def focus(c: Array, P: Array) -> Array:
    """μ of (16)."""
    return product(_fields(1, c, P)).focus


def tension(c: Array, P: Array) -> float:
    """T of (19), as it is reported for an interaction."""
    return float(product(_fields(1, c, P)).tension)


def spectrum_tension(c: Array, P: Array) -> float:
    """T of (19) again, as the spectrum computes it for all subsets at once."""
    fields = _fields(1, c, P)
    return float(interaction_terms(sentence_energy(fields, len(fields.centres))).tensions[0, -1])


def compatibility(c: Array, P: Array) -> float:
    """κ of (17)."""
    return float(product(_fields(1, c, P)).compatibility)


def field_product(x: Array, a: Array, c: Array, P: Array) -> float:
    """The right side of (18): the product of the fields at x, computed as one Gaussian."""
    one = product(_fields(a, c, P))
    return float(np.exp(Fields(one.log_peak, one.focus, one.precision).take(None).log_values(np.asarray(x))[0]))


def _point(x: Array, a: Array, c: Array, P: Array, coefficients: Array, beta: float) -> Point:
    fields = _fields(a, c, P)
    return sentence_energy(fields, len(fields.centres), coefficients)._replace(beta=beta).at(np.array(x, ndmin=2))


def energy(x: Array, a: Array, c: Array, P: Array, coefficients: Array, beta: float) -> float:
    """U of (37) on all 2ᵐ − 1 subsets, whose coefficients are listed by size and then in lexical order."""
    return float(_point(x, a, c, P, coefficients, beta).value[0])


def energy_gradient(x: Array, a: Array, c: Array, P: Array, coefficients: Array, beta: float) -> Array:
    """∇U of (50)."""
    return _point(x, a, c, P, coefficients, beta).gradient[0]


def interaction_gradient(x: Array, a: Array, c: Array, P: Array, coefficient: float = 1.0) -> Array:
    """∇Φ of (49) for the product of all the fields; for one field, (48)."""
    others = [0.0] * (2 ** len(np.atleast_2d(c)) - 2)
    return -energy_gradient(x, a, c, P, [*others, coefficient], 0.0)


def squared_l2_norm(C: float, P: Array) -> float:
    """(52), for the Gaussian of height C and precision P."""
    return float(np.exp(2 * log_spectrum(sentence_energy(_fields(1, np.zeros(len(P)), P), 1, C))[0, 0]))


def cross_integral(a: Array, c: Array, P: Array) -> float:
    """∫ f₁f₂ of A.3, for two fields."""
    return float(np.exp(log_inner_products(_fields(a, c, P))[0, 1]))
