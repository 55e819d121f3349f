"""Models in which each operation is affine, as x ∘ y = a x + b y + c, on vectors of residues.

An equation between affine maps holds everywhere if it holds at zero and on a basis, so thousands of choices of
coefficients are tested at once, at a few points each.
"""

from collections.abc import Iterator
from itertools import product
from math import prod

import numpy as np

from formal.language.tree import Expr
from formal.methods.equational.clauses import Array, Theory
from formal.methods.equational.finite import Model

_BATCH = 4096
_MAX_BATCHES = 6
_MAX_POINTS = 50_000  # at which the kernel must confirm a law
_SPACES = sorted(
    [(m, 1) for m in range(2, 48)] + [(2, 2), (2, 3), (3, 2), (2, 4), (4, 2), (5, 2), (3, 3), (2, 5)],
    key=lambda space: space[0] ** space[1],
)


def _vectors(modulus: int, dimension: int) -> Array:
    return np.array(list(product(range(modulus), repeat=dimension)))


def _rings(modulus: int, dimension: int) -> Iterator[tuple[Array, Array]]:
    """Choices for the first coefficient and for the others: fields and their like, then all small matrices."""
    vectors = _vectors(modulus, dimension)
    if dimension == 1:
        yield vectors[:, :, None], vectors[:, :, None]
        return
    companions = np.tile(np.eye(dimension, k=-1, dtype=np.int64), (len(vectors), 1, 1))
    companions[:, :, -1] = vectors
    if modulus ** (dimension**2) <= 700:
        # A change of basis makes the first a companion matrix, or one with a fixed block.
        matrices = _vectors(modulus, dimension**2).reshape(-1, dimension, dimension)
        yield (matrices if len(matrices) < 100 else companions), matrices
        return
    for generator in companions:
        powers = np.array([np.linalg.matrix_power(generator, k) for k in range(dimension)])
        polynomials = np.tensordot(vectors, powers, 1) % modulus
        yield generator[None], polynomials
        yield polynomials, generator[None]


class _Algebras:
    """A batch of algebras. An operation is a list of matrices, one for each argument, and then a column."""

    def __init__(self, modulus: int, operations: dict[Expr, list[Array]]) -> None:
        self.modulus, self.operations = modulus, operations

    def value(self, e: Expr, points: dict[Expr, Array]) -> Array:
        if e in points:
            return points[e]
        *matrices, total = self.operations[e.args[0] if e.args else e]
        for matrix, arg in zip(matrices, e.args[1:], strict=True):
            x = self.value(arg, points)
            total = total + (matrix * x if matrix.shape[-1] == 1 else matrix @ x)
        return total % self.modulus

    def keep(self, law: Expr, points: dict[Expr, Array], truth: bool) -> None:
        """Keeps the algebras in which the law holds at all of the points, or those in which it does not."""
        holds = (self.value(law.args[0], points) == self.value(law.args[1], points)).all(axis=(-1, -2))
        for f, coefficients in self.operations.items():
            self.operations[f] = [c[np.broadcast_to(holds == truth, len(c))] for c in coefficients]


def _basis(xs: list[Expr], dimension: int) -> dict[Expr, Array]:
    columns = np.eye(len(xs) * dimension, len(xs) * dimension + 1, 1, dtype=np.int64)
    return {x: columns[k * dimension : (k + 1) * dimension] for k, x in enumerate(xs)}


def _batches(choices: list[Array], rng: np.random.Generator) -> Iterator[list[Array]]:
    """All the ways to choose, or a sample if they are too many."""
    counts = list(map(len, choices))
    total = prod(counts)
    for start in range(0, min(total, _BATCH * _MAX_BATCHES), _BATCH):
        if total <= _BATCH * _MAX_BATCHES:
            picks = list(np.unravel_index(np.arange(start, min(start + _BATCH, total)), counts))
        else:
            picks = [rng.integers(count, size=_BATCH) for count in counts]
        yield [choice[pick] for choice, pick in zip(choices, picks, strict=True)]


def _is_equation(e: Expr) -> bool:
    return e.op == "eq" and e.ops <= {"eq", "apply", "var"}


def models(theory: Theory, sort: str) -> Iterator[Model | None]:
    """For theories of equations, of which one is to fail."""
    laws = [e for e in theory.formulas if _is_equation(e) and e.free <= {*theory.fixed, *theory.variables(e)}]
    others = [e for e in theory.formulas if e not in laws]
    if len(others) != 1 or others[0].op != "not" or not _is_equation(false := others[0].body):
        return
    if theory.variables(false) or any(t.kind != "sort" for x in theory.symbols for t in x.type.parts or (x.type,)):
        return
    symbols, loose = ([x for x in theory.symbols if (x in theory.fixed) == kind] for kind in (True, False))
    arities = [max(len(f.type.parts) - 1, 0) for f in symbols]
    rng, widest = np.random.default_rng(0), max((len(theory.variables(law)) for law in laws), default=0)
    for modulus, dimension in _SPACES if symbols else ():
        if (modulus**dimension) ** max(widest, *arities) > _MAX_POINTS:
            return
        vectors = _vectors(modulus, dimension)
        for first, rest in _rings(modulus, dimension):
            choices = [choice for k in arities for choice in (*[rest] * k, vectors[[0, 1, -1], :, None])]
            choices[0] = first if arities[0] else choices[0]
            for batch in map(iter, _batches(choices, rng)):
                operations = {f: [next(batch) for _ in range(k + 1)] for f, k in zip(symbols, arities, strict=True)}
                algebras = _Algebras(modulus, operations)
                for law in laws:
                    algebras.keep(law, _basis(theory.variables(law), dimension), True)
                algebras.keep(false, _basis(loose, dimension), False)
                yield (
                    ({sort: len(vectors)}, _tables(algebras, false, loose)) if len(operations[symbols[0]][0]) else None
                )


def _tables(algebras: _Algebras, false: Expr, loose: list[Expr]) -> dict[Expr, Array]:
    """The first algebra, with its vectors numbered, and a place where the equation fails."""
    modulus, operations = algebras.modulus, {f: [c[0] for c in cs] for f, cs in algebras.operations.items()}
    dimension = len(next(iter(operations.values()))[-1])
    vectors, digits = _vectors(modulus, dimension), modulus ** np.arange(dimension)[::-1]
    points, first = _basis(loose, dimension), _Algebras(modulus, operations)
    column = (first.value(false.args[0], points) != first.value(false.args[1], points)).any(axis=0).argmax()
    tables = {x: points[x][:, column] @ digits for x in loose}
    for f, (*matrices, constant) in operations.items():
        total = constant[:, 0]
        for matrix in matrices:
            total = total[..., None, :] + vectors @ matrix.T
        tables[f] = total % modulus @ digits
    return tables
