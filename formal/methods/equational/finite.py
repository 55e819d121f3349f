"""Finite models from a SAT solver: of each size, and with prescribed symmetries, which reach much larger sizes."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import product
from time import process_time

import numpy as np
from pycryptosat import Solver

from formal.language.tree import Expr
from formal.methods.equational.clauses import Array, Encoding, Shape, Theory

Model = tuple[dict[str, int], dict[Expr, Array]]

_LARGEST = 16
_MAX_CLAUSES = 1_500_000
_SECONDS_A_CLAUSE = 1e-6
_CHUNK = 8000  # clauses that are handed over between two pauses
_TURN_SECONDS = 0.02


def _rotations(order: int, orbits: int, fixed: int) -> tuple[tuple[int, ...], ...]:
    """A cyclic group that turns so many orbits freely, and fixes so many points."""
    moved = order * orbits
    return tuple(
        tuple(x - x % order + (x + k) % order if x < moved else x for x in range(moved + fixed)) for k in range(order)
    )


def _translations(p: int, dimension: int) -> tuple[tuple[int, ...], ...]:
    points = list(product(range(p), repeat=dimension))
    return tuple(
        tuple(points.index(tuple((a + b) % p for a, b in zip(x, shift, strict=True))) for x in points)
        for shift in points
    )


def plain_shapes(sorts: list[str]) -> Iterator[tuple[Shape, float]]:
    """What to try, and how many times dearer each second spent on it counts."""
    largest = min(_LARGEST, max(2, int(300 ** (1 / len(sorts)))))
    for sizes in product(range(1, largest + 1), repeat=len(sorts)) if len(sorts) <= 8 else ():
        yield Shape(dict(zip(sorts, sizes, strict=True))), 1.2 ** (sum(sizes) / len(sorts))


def symmetric_shapes(sorts: list[str]) -> Iterator[tuple[Shape, float]]:
    """One orbit makes a model invariant under translation. Several make it extend a smaller model by the group."""
    groups = [(_translations(*space), 2.0) for space in ((2, 3), (3, 2), (2, 4))]
    for order, orbits, fixed in product(range(2, _LARGEST + 2), range(1, 7), range(3)):
        if 7 <= order * orbits + fixed <= _LARGEST + 1:
            groups.append((_rotations(order, orbits, fixed), (1 + fixed / 2) * (orbits + 1)))
    for group, weight in groups if len(sorts) == 1 else ():
        yield Shape({sorts[0]: len(group[0])}, group), weight


@dataclass
class _Attempt:
    shape: Shape
    weight: float
    start_up: float  # the seconds that it will take to begin
    seconds: float = 0.0
    steps: Iterator[Model | None] | None = None


def _solved(theory: Theory, shape: Shape) -> Iterator[Model | None]:
    encoding, solver = Encoding(theory, shape), Solver()
    for block in encoding.blocks:
        for start in range(0, len(block), _CHUNK):
            clauses = block[start : start + _CHUNK]
            ended = np.zeros((len(clauses), block.shape[1] + 1), np.int32)  # a 0 ends each clause
            ended[:, :-1] = clauses
            solver.add_clauses(ended.ravel())
            yield None
    encoding.blocks.clear()
    conflicts, answer = 200, None
    while answer is None:
        began = process_time()
        answer, truths = solver.solve(confl_limit=conflicts)
        conflicts = conflicts * 2 if process_time() - began < _TURN_SECONDS else conflicts
        yield None
    if answer:
        yield shape.sizes, encoding.decoded([k for k, truth in enumerate(truths) if truth])


class Finder:
    """Shares the time among the shapes. A shape in which the clock cuts a step short is begun again."""

    def __init__(self, theory: Theory, shapes: Iterable[tuple[Shape, float]]) -> None:
        self.theory = theory
        costs = ((shape, weight, theory.cost(shape)) for shape, weight in shapes)
        self.attempts = [
            _Attempt(shape, weight, 0.001 * max(shape.sizes.values()) + _SECONDS_A_CLAUSE * cost)
            for shape, weight, cost in costs
            if cost <= _MAX_CLAUSES
        ]

    def models(self) -> Iterator[Model | None]:
        while self.attempts:
            attempt = min(self.attempts, key=lambda it: max(it.seconds, it.start_up) * it.weight)
            start, steps = process_time(), attempt.steps or _solved(self.theory, attempt.shape)
            attempt.steps = None
            try:
                found = next(steps)
            except StopIteration:
                self.attempts.remove(attempt)
                continue
            finally:
                attempt.seconds += process_time() - start
            attempt.steps = steps
            yield found
