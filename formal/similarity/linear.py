"""Positive definite systems. NumPy solves them as general ones, and importing SciPy takes longer than it would save."""

import numpy as np

from formal.similarity.comparisons import Floats

SMALL = 128
MAX_ITERATIONS = 40


def solve(matrix: Floats, vector: Floats) -> Floats:
    """One system, or a stack of them. Both arguments may be overwritten."""
    n = matrix.shape[-1]
    if matrix.ndim == 3 and len(matrix) > 20 * n:
        return _eliminated(matrix, vector)
    if matrix.ndim == 2 and n > SMALL and (solution := _conjugate_gradients(matrix, vector)) is not None:
        return solution
    return np.asarray(np.linalg.solve(matrix, vector[..., None])[..., 0], float)


def _eliminated(matrices: Floats, vectors: Floats) -> Floats:
    """Many tiny systems, eliminated in step: without pivots they all take the same path."""
    n = vectors.shape[-1]
    for k in range(n):
        factors = matrices[:, k + 1 :, k] / matrices[:, k, k, None]
        vectors[:, k + 1 :] -= factors * vectors[:, k, None]
        matrices[:, k + 1 :, k + 1 :] -= factors[:, :, None] * matrices[:, None, k, k + 1 :]
    for k in reversed(range(n)):
        vectors[:, k] /= matrices[:, k, k]
        vectors[:, :k] -= matrices[:, :k, k] * vectors[:, k, None]
    return vectors


def _conjugate_gradients(matrix: Floats, vector: Floats) -> Floats | None:
    """A large, well-mixed tournament needs a dozen steps. None if this one needs many."""
    solution, residual, diagonal = np.zeros_like(vector), vector, matrix.diagonal()
    direction = residual / diagonal
    first = size = residual @ direction
    for _ in range(MAX_ITERATIONS):
        if size <= 1e-24 * first:
            return solution
        image = matrix @ direction
        length = size / (direction @ image)
        solution, residual = solution + length * direction, residual - length * image
        size, before = residual @ (residual / diagonal), size
        direction = residual / diagonal + size / before * direction
    return None


def invert(matrix: Floats) -> Floats:
    """By Schur complements, which need no pivots here and leave the work to matrix products."""
    if len(matrix) <= SMALL:
        return np.asarray(np.linalg.inv(matrix), float)
    half = len(matrix) // 2
    head, side = invert(matrix[:half, :half]), matrix[:half, half:]
    lever = head @ side
    tail = invert(matrix[half:, half:] - side.T @ lever)
    cross = -lever @ tail
    return np.block([[head - cross @ lever.T, cross], [cross.T, tail]])
