"""The model as a torch layer, with the regularisers of (44): a head to train, or a loss term for fine-tuning."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from formal.fields.arrays import Array, dot, like, mix
from formal.fields.certificates import unroll
from formal.fields.complexes import Complex, trainable
from formal.fields.encoders import Sentence
from formal.fields.energy import Energy, Point, divide
from formal.fields.gaussians import Fields, precision_sum
from formal.fields.model import batches, select
from formal.fields.network import (
    Architecture,
    Parameters,
    field_features,
    initial_parameters,
    learned_energy,
    plain_features,
)
from formal.fields.solver import UNCONVERGED, solve
from formal.runtime.extras import extra

with extra("torch"):
    import torch


class Output(NamedTuple):
    features: Array  # χ, one row for each sentence
    penalties: Array  # Ω_Σ, Ω_int and Ω_stab, each a mean over the sentences

    def loss(self, alpha: float = 0.01, rho: float = 0.01, zeta: float = 0.01) -> Array:
        """The regularisers of (44), to add to a task's loss."""
        return self.penalties @ like([alpha, rho, zeta], self.penalties)


class FieldLayer(torch.nn.Module):  # type: ignore[misc]
    """Maps token states to χ and the regularisers. Gradients reach the parameters and the states.

    With `steps` the minimiser is that many unrolled steps of (40); without, it is exact and differentiated
    implicitly.
    """

    def __init__(self, architecture: Architecture, parameters: Parameters | None = None, steps: int = 0) -> None:
        super().__init__()
        self.architecture, self.steps = architecture, steps
        parameters = parameters or initial_parameters(architecture, np.eye(architecture.inputs, architecture.dimension))
        self.theta = torch.nn.ParameterDict(
            {name: torch.nn.Parameter(torch.tensor(value, dtype=torch.float32)) for name, value in parameters.items()}
        )

    def forward(self, states: Array, mask: Array = None) -> Output:
        """`states` is (batch, length, inputs); `mask` is true or 1 for the tokens that count."""
        return self.read(
            list(states) if mask is None else [z[keep.bool()] for z, keep in zip(states, mask, strict=True)]
        )

    def read(self, sentences: Sequence[Array], complexes: Sequence[Complex] | None = None) -> Output:
        """The same for a list of tensors (m, inputs)."""
        plain = [Sentence(("",) * len(z), z.detach().cpu().float().numpy()) for z in sentences]
        complexes = complexes or select(self.architecture.selection, plain)
        theta, order, features, penalties = dict(self.theta), [], [], []
        for complex, rows in batches(plain, complexes, self.architecture.covariance == "full"):
            z = torch.stack([sentences[row] for row in rows]).to(theta["W_c"].dtype)
            own = self._batch(theta, z, trainable(complex))
            order += rows
            features.append(own.features)
            penalties.append(own.penalties * len(rows) / len(sentences))
        return Output(torch.cat(features)[np.argsort(order)], sum(penalties))

    def _batch(self, theta: Parameters, z: Array, complex: Complex) -> Output:
        if self.architecture.plain:
            return Output(plain_features(theta, self.architecture, z), z.new_zeros(3))
        energy = learned_energy(theta, self.architecture, z, complex)
        x, point = _unrolled(energy, self.steps) if self.steps else implicit_minimum(energy)
        penalties = [_degeneracy(energy.fields, self.architecture.variance), _density(energy), _flatness(energy, point)]
        return Output(field_features(energy, x, point.value), torch.stack(penalties))


def _unrolled(energy: Energy, steps: int) -> tuple[Array, Point]:
    x = unroll(energy, steps)
    return x, energy.at(x)


def implicit_minimum(energy: Energy) -> tuple[Array, Point]:
    """x* and the energy there, with the derivatives that the implicit function theorem gives them.

    The NumPy solver finds x*. One Newton step x* − H⁻¹∇U, with H held constant, then has the derivative
    −H⁻¹ ∂∇U/∂θ. By Woodbury's identity, H⁻¹ = (D − GᵀWG)⁻¹ needs only an m × m system.
    """
    fields = Fields(*(part.detach().cpu().double().numpy() for part in energy.fields))
    found = solve(Energy(fields, energy.complex, energy.coefficients.detach().cpu().double().numpy(), energy.beta))
    x = like(found.states, energy.coefficients)
    point = energy.at(x)
    with torch.no_grad():
        D, W = energy.curvature(point)
        scaled = divide(point.pulls, D)
        identity = like(np.eye(energy.complex.words), W)
        inner = torch.linalg.solve_ex(identity - W @ scaled @ point.pulls.mT, W).result.nan_to_num(0, 0, 0)
    g = point.gradient
    step = divide(g[:, None], D)[:, 0] + mix((inner @ (scaled @ g[..., None]))[..., 0], scaled)
    step = step * like(found.statuses != UNCONVERGED, x)[:, None]
    return x - (step - step.detach()), point


def _degeneracy(fields: Fields, variance: float) -> Array:
    """Ω_Σ: the divergence of each field's covariance from the starting one, by dimension. It is 0 only there."""
    P = fields.precisions
    trace = torch.einsum("bmii->bm", P) / fields.dimension if fields.full else P.mean(axis=-1)
    return (variance * trace - fields.log_determinants() / fields.dimension - np.log(variance) - 1).mean()


def _density(energy: Energy) -> Array:
    """Ω_int: the mean |λ_A| of the subsets of two words or more."""
    higher = energy.coefficients[:, energy.complex.words :]
    return higher.abs().sum() / max(higher.numel(), 1)


def _flatness(energy: Energy, point: Point) -> Array:
    """Ω_stab: the energy still to gain, plus the squared eigenvalues of D⁻¹GᵀWG, one of which is 1 where U is flat."""
    D = precision_sum(energy.fields, point.weights.abs(), energy.beta)
    softening = energy.complex.over_pairs(point.terms) @ divide(point.pulls, D) @ point.pulls.mT
    remaining = dot(point.gradient, divide(point.gradient[:, None], D)[:, 0])
    return ((softening * softening.mT).sum(axis=(1, 2)) + remaining).mean()
