"""Positive definite systems. NumPy solves them as general ones, and importing SciPy takes longer than it would save."""

import numpy as np

from formal.similarity.comparisons import Floats

SMALL = 128
MAX_ITERATIONS = 40


def solve(matrix: Floats, vector: Floats) -> Floats:
    """A large, well-mixed tournament yields to a few conjugate gradients. Anything else is solved directly."""
    if matrix.ndim == 2 and len(matrix) > SMALL and (diagonal := matrix.diagonal()).all():
        solution, residual = np.zeros_like(vector), vector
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
    return np.asarray(np.linalg.solve(matrix, vector[..., None])[..., 0], float, order="F")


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
