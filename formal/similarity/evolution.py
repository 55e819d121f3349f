"""Sequences of states, and what a recorded tail suggests about their limit (§4).

Every notion here is about an infinite sequence, and any finite record can be continued either way. So each result is
evidence from the last part of the record, and none is a proof.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from formal.runtime.errors import InputError
from formal.similarity.comparisons import Floats
from formal.similarity.fields import Entity, SimilarityField

MIN_TAIL = 4

Readout = Callable[[Floats], float]
Region = Callable[[Floats], bool]


@dataclass(frozen=True)
class State:
    """Z = (X, S) of Definition 6."""

    entities: tuple[Entity, ...]
    field: SimilarityField

    def fibre(self, concept: Entity, alpha: float) -> frozenset[Entity]:
        """The fibre within this state. Unlike the whole fibre, which holds the concept itself, it can be empty."""
        return self.field.fibre(concept, alpha, among=self.entities)


@dataclass(frozen=True)
class Confinement:
    """How a record behaves towards a set that might absorb it."""

    since: int | None  # the step from which it stays inside to the end
    exits: int  # the steps of the tail that lie outside
    tail: range

    @property
    def seems_confined(self) -> bool:
        return not self.exits

    def __str__(self) -> str:
        seen = f"inside from step {self.since} on" if self.seems_confined else f"outside at {self.exits} steps"
        return _evidence(self.tail, seen)


@dataclass(frozen=True, eq=False)
class Stability:
    level: float  # the candidate limit c: the middle of the readout's range on the tail
    spread: float  # the least ε whose tube about c holds the tail
    tube: Confinement  # for the tube of the given tolerance
    anchors: dict[int, float]  # the coordinates that stay as still, and their values
    cluster_points: Floats

    @property
    def seems_stable(self) -> bool:
        return self.tube.seems_confined

    def __str__(self) -> str:
        seen = f"the readout stays within {self.spread:.2g} of {self.level:.4g}"
        if not self.seems_stable:
            seen = f"the readout does not settle: it strays {self.spread:.2g} from {self.level:.4g}"
        elif self.anchors:
            seen += f", and the coordinates {list(self.anchors)} look like anchors"
        else:
            seen += f", with no anchor and {len(self.cluster_points)} recurring points"
        return _evidence(self.tube.tail, seen)


@dataclass(frozen=True)
class Separation:
    """Lemma 1: a sequence that keeps visiting two sets, on which the readout differs by a gap, cannot be stable."""

    visits: tuple[int, int]
    recurring: bool  # whether both halves of the tail visit both sets
    gap: float  # between the readouts of the visits; 0 if a set is never visited
    tail: range

    @property
    def seems_unstable(self) -> bool:
        return self.recurring and self.gap > 0

    def __str__(self) -> str:
        return _evidence(self.tail, f"{self.visits[0]} and {self.visits[1]} visits, with readouts {self.gap:.2g} apart")


def _evidence(tail: range, seen: str) -> str:
    return f"Evidence from steps {tail[0]} to {tail[-1]}, not proof: {seen}."


def trajectory(states: Sequence[State], pairs: Sequence[tuple[Entity, Entity]]) -> Floats:
    """The determining vectors vₚ, one a row: the similarity of each pair at each step."""
    return np.array([[state.field(*pair) for pair in pairs] for state in states])


def stability(vectors: ArrayLike, readout: Readout, tolerance: float = 0.01, tail: float = 0.5) -> Stability:
    """The parts of Theorem 2, as the last fraction `tail` of the record shows them to within `tolerance`."""
    points = _points(vectors)
    steps = _tail(len(points), tail)
    values, late = _read(points, readout), points[steps.start :]
    low, high = values[steps.start :].min(), values[steps.start :].max()
    level, centres = float(low + high) / 2, (late.min(axis=0) + late.max(axis=0)) / 2
    anchors = {int(i): float(centres[i]) for i in np.flatnonzero(np.ptp(late, axis=0) <= 2 * tolerance)}
    inside = _confinement((np.abs(values - level) <= tolerance).tolist(), tail)
    return Stability(level, float(high - low) / 2, inside, anchors, cluster_points(points, 2 * tolerance, tail))


def tube(vectors: ArrayLike, readout: Readout, level: float, epsilon: float, tail: float = 0.5) -> Confinement:
    """Whether the record stays in N_ε(c). Exits that never cease would rule out stability at c (Corollary 1)."""
    return _confinement((np.abs(_read(_points(vectors), readout) - level) <= epsilon).tolist(), tail)


def cluster_points(vectors: ArrayLike, radius: float = 0.02, tail: float = 0.5) -> Floats:
    """Candidates for the ω-limit set: points that both halves of the tail come within `radius` of, in each coordinate.

    They are over `radius` apart, and each is the latest visit to its neighbourhood.
    """
    if not radius > 0:
        raise InputError("the tolerance is not positive", "Give one such as 0.01.")
    points = _points(vectors)
    late = points[_tail(len(points), tail).start :]
    early, left, found = late[: len(late) // 2], late[len(late) // 2 :], []
    while len(left):
        point = left[-1]
        if (np.abs(early - point).max(axis=1) <= radius).any():
            found.append(point)
        left = left[np.abs(left - point).max(axis=1) > radius]
    return np.array(found).reshape(-1, points.shape[1])


def separation(vectors: ArrayLike, readout: Readout, one: Region, other: Region, tail: float = 0.5) -> Separation:
    points = _points(vectors)
    steps = _tail(len(points), tail)
    late = points[steps.start :]
    values = _read(late, readout)
    a, b = (np.array([bool(region(point)) for point in late]) for region in (one, other))
    recurring = all(half.any() for visits in (a, b) for half in np.array_split(visits, 2))
    gap = 0.0
    if a.any() and b.any():
        marks = np.concatenate([[-np.inf], np.sort(values[b]), [np.inf]])
        above = np.searchsorted(marks, values[a])
        gap = float(np.minimum(marks[above] - values[a], values[a] - marks[above - 1]).min())
    return Separation((int(a.sum()), int(b.sum())), recurring, gap, steps)


def confinement(
    states: Sequence[State], concept: Entity, alpha: float, entities: Sequence[Entity] | None = None, tail: float = 0.5
) -> Confinement:
    """Whether `entities`, or else all those of each state, come to stay in the fibre of `concept`."""
    watched = [set(state.entities if entities is None else entities) for state in states]
    inside = [state.field.fibre(concept, alpha, among) == among for state, among in zip(states, watched, strict=True)]
    return _confinement(inside, tail)


def _confinement(inside: Sequence[bool], tail: float) -> Confinement:
    steps = _tail(len(inside), tail)
    outside = [step for step, within in enumerate(inside) if not within]
    since = max(outside, default=-1) + 1 if inside[-1] else None
    return Confinement(since, sum(step in steps for step in outside), steps)


def _tail(length: int, fraction: float) -> range:
    if not 0 < fraction <= 1:
        raise InputError(f"the tail is {fraction}", "Give the fraction of the record to judge by, such as 0.5.")
    if (size := math.ceil(length * fraction)) < MIN_TAIL:
        raise InputError(f"a tail of {size} steps is no evidence", f"Record enough for a tail of {MIN_TAIL} or more.")
    return range(length - size, length)


def _points(vectors: ArrayLike) -> Floats:
    points = np.asarray(vectors, float)
    points = points[:, None] if points.ndim == 1 else points
    if points.ndim != 2 or not points.size or not ((points >= 0) & (points <= 1)).all():
        raise InputError("these are no determining vectors", "Give one row a step, with values in [0, 1].")
    return points


def _read(points: Floats, readout: Readout) -> Floats:
    values = np.array([readout(point) for point in points], float).reshape(len(points), -1)
    if values.shape[1] != 1 or not ((values >= 0) & (values <= 1)).all():
        raise InputError("the readout is not a number in [0, 1] at every step", "Rescale it.")
    return values[:, 0]
