"""Exact Gram matrices from a semidefinite solver.

The solver looks for matrices that are as far inside the cone as can be, so that rounding does no harm. Points of
equality make all solutions singular; their kernel is then read off in rationals and imposed, and the solver runs again.
"""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import clarabel
import numpy as np
from flint import fmpq, fmpq_mat
from scipy import sparse

from formal.kernel.certificates.primitives import rational
from formal.kernel.certificates.radicals import Polynomial
from formal.runtime import clock

_MOST_WORK = 3 * 10**9  # the cubes of the blocks' numbers of entries, added up: about a second of the solver
_MOST_EQUATIONS = 1200
_ROUNDS = 4


class Block(NamedTuple):
    """factor · basisᵀ Q basis, for a positive semidefinite Q."""

    key: tuple[int, ...]
    factor: Polynomial
    basis: list[Polynomial]

    def entries(self) -> Iterator[tuple[int, int]]:
        return ((i, j) for j in range(len(self.basis)) for i in range(j + 1))


class Decomposition(NamedTuple):
    squares: list[tuple[fmpq, tuple[int, ...], Polynomial]]  # weight, key of the block, base
    multiples: list[fmpq]  # of the free polynomials


Rows = dict[Any, dict[int, fmpq]]  # for each monomial, its coefficient in each unknown's polynomial


def decompose(target: Polynomial, blocks: list[Block], free: Sequence[Polynomial]) -> Decomposition | None:
    """Writes `target` as a sum of the blocks and of multiples of the free polynomials."""
    scale = max(map(abs, target.coeffs()), default=fmpq(1))
    wanted = (target / scale).to_dict()
    for _ in range(_ROUNDS):
        blocks, rows = _pruned(blocks, free, wanted)
        sizes = [len(block.basis) * (len(block.basis) + 1) // 2 for block in blocks]
        if not blocks or not wanted.keys() <= rows.keys():
            return None
        if sum(size**3 for size in sizes) > _MOST_WORK or len(rows) > _MOST_EQUATIONS:
            return None
        depth, x = _solve(blocks, rows, wanted, sum(sizes) + len(free))
        if depth < -1e-6:
            return None
        if depth > 1e-7:
            exact = _corrected(x, rows, wanted, depth)
            return None if exact is None else _squares(blocks, [scale * c for c in exact])
        smaller = [_on_range(block, gram) for block, gram in zip(blocks, _matrices(blocks, x), strict=True)]
        if all(len(new.basis) == len(old.basis) for new, old in zip(smaller, blocks, strict=True)):
            return None
        blocks = smaller
    return None


def _pruned(blocks: list[Block], free: Sequence[Polynomial], wanted: dict[Any, fmpq]) -> tuple[list[Block], Rows]:
    """Drops each element of a basis whose square has a monomial that nothing else could cancel."""
    while True:
        blocks = [block for block in blocks if block.basis]
        unknowns = [(k, i, j) for k, block in enumerate(blocks) for i, j in block.entries()]
        columns = [blocks[k].factor * blocks[k].basis[i] * blocks[k].basis[j] * (2 - (i == j)) for k, i, j in unknowns]
        rows: Rows = {}
        for place, column in enumerate([*columns, *free]):
            for monomial, c in column.terms():
                rows.setdefault(monomial, {})[place] = c
        diagonal = {place: (k, i) for place, (k, i, j) in enumerate(unknowns) if i == j}
        useless = {
            diagonal[place]
            for monomial, row in rows.items()
            if monomial not in wanted and row.keys() <= diagonal.keys() and len({c > 0 for c in row.values()}) == 1
            for place in row
        }
        if not useless:
            return blocks, rows
        blocks = [
            block._replace(basis=[b for i, b in enumerate(block.basis) if (k, i) not in useless])
            for k, block in enumerate(blocks)
        ]


def _solve(blocks: list[Block], rows: Rows, wanted: dict[Any, fmpq], count: int) -> tuple[float, Any]:
    """The greatest t <= 1 for which each Q - t·I can be positive semidefinite, and the unknowns there."""
    cells = [(r, place, float(c)) for r, row in enumerate(rows.values()) for place, c in row.items()]
    cells.append((len(rows), count, 1.0))
    entries = [entry for block in blocks for entry in block.entries()]
    for place, (i, j) in enumerate(entries):
        r = len(rows) + 1 + place
        cells += [(r, place, -1.0), (r, count, 1.0)] if i == j else [(r, place, -(2**0.5))]
    right = np.array([*(float(wanted.get(monomial, 0)) for monomial in rows), 1.0, *[0.0] * len(entries)])
    row_places, column_places, values = zip(*cells, strict=True)
    matrix = sparse.csc_matrix((values, (row_places, column_places)), shape=(len(right), count + 1))
    cones = [clarabel.ZeroConeT(len(rows)), clarabel.NonnegativeConeT(1)]
    cones += [clarabel.PSDTriangleConeT(len(block.basis)) for block in blocks]
    settings = clarabel.DefaultSettings()
    settings.verbose, settings.max_threads, settings.time_limit = False, 1, max(clock.remaining(), 0.01)
    settings.tol_feas = settings.tol_gap_abs = settings.tol_gap_rel = 1e-10
    cost = np.array([0.0] * count + [-1.0])
    solution = clarabel.DefaultSolver(sparse.csc_matrix((count + 1,) * 2), cost, matrix, right, cones, settings).solve()
    x = np.array(solution.x)
    is_usable = "Infeasible" not in str(solution.status) and np.isfinite(x).all()
    return (x[-1] if is_usable else -1.0), x[:-1]


def _matrices(blocks: list[Block], x: Sequence[Any]) -> Iterator[list[list[Any]]]:
    values = iter(x)
    for block in blocks:
        gram: list[list[Any]] = [[0] * len(block.basis) for _ in block.basis]
        for i, j in block.entries():
            gram[i][j] = gram[j][i] = next(values)
        yield gram


def _on_range(block: Block, gram: list[list[float]]) -> Block:
    """The block with a basis for the range of its Gram matrix, if that seems to have one in small rationals."""
    sizes, vectors = np.linalg.eigh(np.array(gram))
    span = vectors[:, sizes > 1e-5].T
    if len(span) == len(gram):
        return block
    for r in range(len(span)):  # Gauss–Jordan elimination with full pivoting
        i, j = np.unravel_index(np.abs(span[r:]).argmax(), span[r:].shape)
        span[[r, r + i]] = span[[r + i, r]]
        pivot = span[r] / span[r, j]
        span -= np.outer(span[:, j], pivot)
        span[r] = pivot
    return block._replace(basis=[sum(_simplest(c) * b for c, b in zip(row, block.basis, strict=True)) for row in span])


def _simplest(x: float) -> fmpq:
    guesses = (Fraction(x).limit_denominator(most) for most in (1, 4, 12, 40, 150, 1000))
    return rational(
        next((q for q in guesses if abs(q - x) < 0.01 / q.denominator**1.5), Fraction(round(x * 4096), 4096))
    )


def _corrected(x: Any, rows: Rows, wanted: dict[Any, fmpq], depth: float) -> list[fmpq] | None:
    """The unknowns rounded, and then moved by the least amount that meets the equations exactly."""
    grid = 2 ** max(3, int(np.ceil(np.log2(len(x) ** 0.5 * 4 / depth))))
    start = fmpq_mat(len(x), 1, [fmpq(round(c * grid), grid) for c in x])
    matrix = fmpq_mat(len(rows), len(x))
    for r, row in enumerate(rows.values()):
        for place, c in row.items():
            matrix[r, place] = c
    residual = fmpq_mat(len(rows), 1, [wanted.get(monomial, 0) for monomial in rows]) - matrix * start
    normal = (matrix * matrix.transpose()).tolist()
    reduced, rank = fmpq_mat([[*line, residual[r, 0]] for r, line in enumerate(normal)]).rref()
    y = fmpq_mat(len(rows), 1)
    for line in reduced.tolist()[:rank]:
        pivot = next(k for k, c in enumerate(line) if c)
        if pivot == len(rows):
            return None
        y[pivot, 0] = line[-1]
    return list((start + matrix.transpose() * y).entries())


def _squares(blocks: list[Block], x: list[fmpq]) -> Decomposition | None:
    """Completes the squares, which is the LDLᵀ factorisation."""
    squares = []
    for block, gram in zip(blocks, _matrices(blocks, x), strict=True):
        for k, line in enumerate(gram):
            if line[k] <= 0:
                return None
            squares.append(
                (line[k], block.key, sum(c / line[k] * b for c, b in zip(line[k:], block.basis[k:], strict=True)))
            )
            for i in range(k + 1, len(gram)):
                gram[i] = [c - line[i] / line[k] * d for c, d in zip(gram[i], line, strict=True)]
    return Decomposition(squares, x[sum(1 for block in blocks for _ in block.entries()) :])
