"""A view of one sentence's energy in one or two dimensions."""

from typing import NamedTuple

import numpy as np

from formal.fields.arrays import Array
from formal.fields.energy import Energy
from formal.fields.readings import in_pieces
from formal.fields.solver import solve

MAX_PATHS = 16


class Section(NamedTuple):
    """The energy on the plane through the reading that lies nearest to the centres. Points are projected onto it."""

    ticks: list[Array]  # along each axis
    energies: Array  # on their grid
    centres: Array
    reading: Array
    paths: list[Array]  # of the solver: from the pooled centre, then from words' centres
    path_energies: list[Array]
    kept: float  # the share of the centres' squared distance from the reading that lies in the plane


def section(energy: Energy, reading: Array) -> Section:
    centres, n = energy.fields.centres[0], energy.fields.dimension
    origin, axes, kept = np.zeros(n), np.eye(n), 1.0
    if n > 2:
        _, values, vectors = np.linalg.svd(np.vstack([centres - reading, np.zeros(n)]), full_matrices=False)
        origin, axes = reading, vectors[:2]
        kept = float((values[:2] ** 2).sum() / (values**2).sum()) if values[0] else 1.0
    walks = [_walk(energy, start) for start in [energy.pooled()[0], *centres[:MAX_PATHS]]]
    paths, flat = [(states - origin) @ axes.T for states, _ in walks], (centres - origin) @ axes.T
    points = np.vstack([flat, *paths])
    width = float(np.median(energy.fields.eigenvalues())) ** -0.5
    reach = np.ptp(points, axis=0).max() or width
    half = reach / 2 + (2 * width if n == 1 else reach / 5)
    count = 400 if n == 1 else 60 if len(energy.complex) < 20_000 else 20
    ticks = [np.linspace(middle - half, middle + half, count) for middle in (points.min(0) + points.max(0)) / 2]
    grid = np.stack(np.meshgrid(*ticks), axis=-1)
    energies = in_pieces(energy, origin + grid.reshape(-1, len(axes)) @ axes)[0].reshape(grid.shape[:-1])
    return Section(ticks, energies, flat, (reading - origin) @ axes.T, paths, [values for _, values in walks], kept)


def _walk(energy: Energy, start: Array) -> tuple[Array, Array]:
    steps = []
    solve(energy, start, watch=lambda x, value, _gradient: steps.append((x[0].copy(), value[0])))
    return np.array([x for x, _ in steps]), np.array([value for _, value in steps])
