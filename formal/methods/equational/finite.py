"""Finite models from a SAT solver: of each size, and with prescribed symmetries, which reach much larger sizes."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import product
from time import process_time

import numpy as np
from pycryptosat import Solver

from formal.language.tree import Expr
from formal.methods.equational.clauses import Array, Encoding, Shape, Theory

Model = tuple[dict[str, int], dict[Expr, Array]]

_LARGEST = 16
_MAX_CLAUSES = 1_500_000
_SECONDS_A_CLAUSE = 1.5e-6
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
        yield Shape(dict(zip(sorts, sizes, strict=True))), 1.3 ** (sum(sizes) / len(sorts))


def symmetric_shapes(sorts: list[str]) -> Iterator[tuple[Shape, float]]:
    """One orbit makes a model invariant under translation. Several make it extend a smaller model by the group."""
    groups = [(_translations(*space), 2.0) for space in ((2, 3), (3, 2), (2, 4))]
    for order, orbits, fixed in product(range(2, _LARGEST + 2), range(1, 7), range(3)):
        if 7 <= order * orbits + fixed <= _LARGEST + 1:
            groups.append((_rotations(order, orbits, fixed), (1 + fixed / 2) * (orbits + 1)))
    for group, weight in groups if len(sorts) == 1 else ():
        yield Shape({sorts[0]: len(group[0])}, group), weight


class _Attempt:
    """The search in one shape. The clock may cut any step short, which then is merely taken again."""

    def __init__(self, theory: Theory, shape: Shape, weight: float, cost: int) -> None:
        self.theory, self.shape, self.weight = theory, shape, weight
        self.start_up = 0.001 * max(shape.sizes.values()) + _SECONDS_A_CLAUSE * cost
        self.seconds, self.conflicts = 0.0, 200

    @cached_property
    def _state(self) -> tuple[Encoding, Solver, list[Array]]:
        encoding = Encoding(self.theory, self.shape)
        chunks = [block[k : k + _CHUNK] for block in encoding.blocks for k in range(0, len(block), _CHUNK)]
        encoding.blocks.clear()
        return encoding, Solver(), chunks[::-1]

    def step(self) -> Model | bool | None:
        """A model, False if there is none, or None if that is not yet known."""
        (encoding, solver, waiting), began = self._state, process_time()
        if waiting:
            solver.add_clauses(np.pad(waiting[-1].astype(np.int32), ((0, 0), (0, 1))).ravel())  # a 0 ends each clause
            waiting.pop()
            return None
        answer, truths = solver.solve(confl_limit=self.conflicts)
        self.conflicts *= 2 if process_time() - began < _TURN_SECONDS else 1
        if not answer:
            return None if answer is None else False
        return self.shape.sizes, encoding.decoded([k for k, truth in enumerate(truths) if truth])


class Finder:
    """Shares the time among the shapes."""

    def __init__(self, theory: Theory, shapes: Iterable[tuple[Shape, float]]) -> None:
        costs = ((shape, weight, theory.cost(shape)) for shape, weight in shapes)
        self.attempts = [_Attempt(theory, shape, weight, cost) for shape, weight, cost in costs if cost <= _MAX_CLAUSES]

    def models(self) -> Iterator[Model | None]:
        while self.attempts:
            attempt = min(self.attempts, key=lambda it: max(it.seconds, it.start_up) * it.weight)
            began = process_time()
            found = attempt.step()
            attempt.seconds += process_time() - began
            if found is not None:
                self.attempts.remove(attempt)
            yield found if isinstance(found, tuple) else None
