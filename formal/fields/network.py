"""The learned model: lifting (1)–(3), deformation (6)–(10), coefficients (13) and the head of (44).

Parameters are a dictionary of NumPy arrays or of torch tensors.
"""

from dataclasses import dataclass, replace
from math import prod

import numpy as np

from formal.fields.arrays import Array, dot, join, like, namespace, softplus
from formal.fields.complexes import Complex, Selection
from formal.fields.energy import Energy, check_beta
from formal.fields.gaussians import Fields
from formal.fields.spectrum import log_spectrum
from formal.runtime.errors import InputError

Parameters = dict[str, Array]

COVARIANCES = ("isotropic", "diagonal", "full")
DELTA = 0.05  # the floor of (3), in units of the starting variance
POSITIONS = 8
MAX_PARAMETERS = 50_000_000
COSINE_WEIGHT = 4.0


@dataclass(frozen=True)
class Architecture:
    """The sizes and constants of a model. A `plain` one has no fields: it is mean pooling and a hidden layer."""

    inputs: int  # the length of a word vector
    dimension: int  # of the semantic space
    hidden: int = 16
    order: int = 3
    rule: str = "complete"
    covariance: str = "diagonal"
    variance: float = 1.0  # of every field, before training
    beta: float = 0.1
    unit: float = 1.0  # the typical size of one entry of a word vector
    sentences: int = 1  # that the head reads at once
    classes: int = 0  # 0 for a similarity score
    plain: bool = False

    def __post_init__(self) -> None:
        sizes = (self.inputs, self.dimension, self.hidden, self.classes + 1, self.order)
        if not all(isinstance(size, int) and size > 0 for size in sizes) or self.sentences not in (1, 2):
            raise InputError("the sizes of a model must be positive whole numbers", "Check --dimension and --hidden.")
        if self.covariance not in COVARIANCES:
            raise InputError(f"there is no covariance `{self.covariance}`", f"Choose {', '.join(COVARIANCES)}.")
        if not (0 < self.variance < np.inf and 0 < self.unit < np.inf):
            raise InputError("the word vectors do not differ from each other", "Check the lexicon or the model.")
        Selection(self.rule, self.order)
        check_beta(self.beta)
        if self.size > MAX_PARAMETERS:
            raise InputError(f"the model would have over {MAX_PARAMETERS:,} parameters", "Lower --hidden.")

    @property
    def selection(self) -> Selection:
        return Selection(self.rule, self.order)

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """Named as in the paper, but transposed, since vectors are rows here."""
        d, n, h = self.inputs, self.dimension, self.hidden
        extras = 0 if self.plain else self.order + 1
        features = n + extras if self.sentences == 1 else 1 + 2 * (n + extras) + (n + extras) * (self.classes > 0)
        outputs = max(self.classes, 1)
        shapes: dict[str, tuple[int, ...]] = {"W_c": (d, n), "W_head": (features, outputs), "b_head": (outputs,)}
        if self.plain:
            return shapes | {"W_dc": (d, h), "W_d": (h, n)}
        context, widths = 2 * d + POSITIONS, 1 if self.covariance == "isotropic" else n
        shapes |= {"w_a": (d,), "b_a": (1,), "W_sigma": (d, widths)}
        shapes |= {"W_g": (context, h), "u_g": (h,), "b_g": (1,), "W_dc": (context, h), "W_d": (h, n)}
        shapes |= {"W_rc": (context, h), "W_r": (h, widths)}
        for k in range(2, self.order + 1):
            shapes |= {f"W_{k}": (context, h), f"v_{k}": (h,), f"b_{k}": (1,)}
        return shapes

    @property
    def size(self) -> int:
        return sum(map(prod, self.shapes.values()))

    def matched(self, budget: int) -> "Architecture":
        """With the hidden width that brings the number of parameters nearest to `budget` (§11.1)."""
        one, two = (replace(self, hidden=hidden).size for hidden in (1, 2))
        return replace(self, hidden=max(1, 1 + round((budget - one) / (two - one))))


def initial_parameters(architecture: Architecture, projection: Array, seed: int = 0) -> Parameters:
    """Parameters at which the model is the untrained one, in the space of `projection`, read by the cosine."""
    random = np.random.default_rng(seed)
    one = np.log(np.e - 1)  # softplus(one) = 1
    parameters = {name: np.zeros(shape) for name, shape in architecture.shapes.items()}
    for name, value in parameters.items():
        if name in ("W_g", "W_dc", "W_rc") or name.removeprefix("W_").isdecimal():
            value += random.normal(size=value.shape) / np.sqrt(len(value))
        elif name in ("b_a", "b_g"):
            value += one
        elif name.removeprefix("b_").isdecimal():
            value += 1
        elif name == "W_r" and architecture.covariance == "full":
            value += random.normal(size=value.shape) / 100  # rrᵀ has no gradient at r = 0
    parameters["W_c"] += projection
    if architecture.sentences == 2 and not architecture.classes:
        parameters["W_head"][0] = 1
    return parameters


def position_features(m: int) -> Array:
    """eᵢ of (9): waves over a word's relative position. They alone make the model see word order in a lexicon."""
    angles = np.outer((np.arange(m) + 0.5) / m, np.pi * np.arange(1, POSITIONS // 2 + 1))
    return np.hstack([np.sin(angles), np.cos(angles)])


def lift(theta: Parameters, architecture: Architecture, z: Array) -> tuple[Array, Array, Array]:
    """The amplitudes (2), centres (1) and variances (3) of word vectors (batch, m, inputs)."""
    small = z / (architecture.unit * architecture.inputs**0.5)
    variances = softplus(small @ theta["W_sigma"]) + DELTA
    return softplus(small @ theta["w_a"] + theta["b_a"]), z @ theta["W_c"], variances


def learned_energy(theta: Parameters, architecture: Architecture, z: Array, complex: Complex) -> Energy:
    """Steps 1 to 6 of A.4, for word vectors (batch, m, inputs). The context q is their mean."""
    xp, m, d = namespace(z), z.shape[1], architecture.inputs
    amplitudes, centres, variances = lift(theta, architecture, z)
    z = z / architecture.unit
    q, e = z.mean(axis=1, keepdims=True), like(position_features(m), z)

    def in_context(name: str) -> Array:
        """W[zᵢ; q; eᵢ]."""
        W = theta[name]
        return z @ W[:d] + q @ W[d : 2 * d] + e @ W[2 * d :]

    gate = softplus(xp.tanh(in_context("W_g")) @ theta["u_g"] + theta["b_g"]) / m
    centres = centres + xp.tanh(in_context("W_dc")) @ theta["W_d"] * architecture.unit
    r = xp.tanh(in_context("W_rc")) @ theta["W_r"]
    if architecture.covariance == "full":
        precisions = _rank_one_inverse(variances, r) * (np.log(2) + DELTA)
    else:  # (8), with R positive so that the sum is positive definite
        precisions = (2 * np.log(2) + DELTA) / (variances + softplus(r))
    coefficients = [xp.ones_like(gate)]
    for k, span in enumerate(complex.spans[1:], 2):
        pooled = complex.over_subsets(in_context(f"W_{k}").mT, span).mT / k  # W commutes with mean pooling
        coefficients.append(xp.tanh(pooled) @ theta[f"v_{k}"] + theta[f"b_{k}"])
    fields = Fields(xp.log(amplitudes * gate + 1e-30), centres, precisions / architecture.variance)
    return Energy(fields, complex, join(coefficients), architecture.beta)


def _rank_one_inverse(variances: Array, r: Array) -> Array:
    """(diag(variances) + rrᵀ)⁻¹, by Sherman and Morrison."""
    u = r / variances
    outer = u[..., :, None] * u[..., None, :] / (1 + dot(r, u))[..., None, None]
    return like(np.eye(r.shape[-1]), r) / variances[..., None] - outer


def field_features(energy: Energy, states: Array, energies: Array) -> Array:
    """χ = [x*; Spec; U(x*)]. The spectrum is in the peak norm, as the L² norm soon leaves the range of a float.

    Rₖ is multiplied by the root of its number of subsets, which keeps it near 1 at any length.
    """
    counts = like([len(rows) ** 0.5 for rows in energy.complex.members], states)
    return join([states, namespace(states).exp(log_spectrum(energy, "peak")) * counts, energies[:, None]])


def plain_features(theta: Parameters, architecture: Architecture, z: Array) -> Array:
    q = z.mean(axis=1)
    hidden = namespace(z).tanh(q / architecture.unit @ theta["W_dc"])
    return q @ theta["W_c"] + hidden @ theta["W_d"] * architecture.unit


def head(theta: Parameters, architecture: Architecture, features: list[Array]) -> Array:
    """F_ψ: a score or class logits, linear in χ, or for a pair in its cosine, differences and products."""
    n, xp = architecture.dimension, namespace(features[0])
    unit = [join([x[:, :n] / xp.sqrt(dot(x[:, :n], x[:, :n]) + 1e-24)[:, None], x[:, n:]]) for x in features]
    if len(unit) == 2:
        a, b = unit
        cosine = COSINE_WEIGHT * dot(a[:, :n], b[:, :n])[:, None]
        unit = [cosine, xp.abs(a - b), a * b, *([a - b] if architecture.classes else [])]
    return join(unit) @ theta["W_head"] + theta["b_head"]
