"""Labels for the elements of a tensor.

A label array has the rank of its tensor but length 1 along every axis on which it is constant, so the labels of a long
sequence cost little more than those of a short one. `NONE` means "no label", and agrees with any.
"""

import zlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Axes = Sequence[int]

NONE = -1
_TOP = np.iinfo(np.int64).max
SPACE = 32  # a token is its sequence's number, shifted by this many bits, plus its position


class Labels(NamedTuple):
    item: Array  # of the batch
    token: Array  # the referent (§4.3)
    other: Array  # the second token of a score (§8.1)
    prop: Array  # the property (§4.2), as a hash: properties are told apart, never named
    latest: Array  # the last position of the causal sequence that the value has read
    taint: Array  # a bit for each breach that has reached the value
    fixed: Array  # the value is the same for all inputs; a fixed zero is a blank (§3.1)
    group: Array  # the row in which a weight was normalised
    hider: Array  # the tokens whose masks were laid on the value

    def map(self, function: Callable[[Array], Array]) -> "Labels":
        return Labels(*(function(label) for label in self))

    def lifted(self, rank: int) -> "Labels":
        return self if self.item.ndim == rank else self.map(lambda label: lift(label, rank))

    def slots(self) -> list[Array]:
        """The token labels that are in use: none, one, or the two of a pair."""
        return [label for label in (self.token, self.other) if present(label)]

    def with_slots(self, slots: Sequence[Array]) -> "Labels":
        none = unlabelled(self.item.ndim).token
        token, other = (*slots, none, none)[:2]
        return self._replace(token=token, other=other)

    def settled(self) -> "Labels":
        """Compact, and with no history on fixed values: they have read nothing."""
        labels = self
        if self.fixed.any():
            latest, taint = np.where(self.fixed, NONE, self.latest), np.where(self.fixed, 0, self.taint)
            labels = self._replace(latest=latest, taint=taint)
        return labels.map(compact)


@cache
def unlabelled(rank: int, fixed: bool = False) -> Labels:
    none = np.full((1,) * rank, NONE)
    return Labels(none, none, none, none, none, np.zeros_like(none), np.full(none.shape, fixed), none, none)


class Kind(Enum):
    CONSTANT = "depends on the inputs through their shapes at most"
    SWITCH = "computed from masks and indices alone"
    DATA = "a representation"
    OPAQUE = "behind an operator that has no rule"


@dataclass(frozen=True, eq=False)
class Tensor:
    name: str
    value: Array
    labels: Labels
    kind: Kind
    node: str = ""  # the node of the lifted graph that made it
    evaluated: bool = True
    parts: tuple["Tensor", ...] = ()  # of an ONNX sequence

    @classmethod
    def constant(cls, name: str, value: Array) -> "Tensor":
        return cls(name, value, unlabelled(value.ndim, fixed=True), Kind.CONSTANT)

    @property
    def computed(self) -> bool:
        return self.kind is not Kind.CONSTANT

    def fixed_where(self, test: Callable[[Array], Array]) -> Array:
        """The elements that pass `test` for all inputs."""
        fixed = self.labels.fixed
        return compact(fixed & test(self.value)) if fixed.any() else fixed

    def blank(self) -> Array:
        return self.fixed_where(lambda value: value == 0)


def lift(array: Array, rank: int) -> Array:
    return np.reshape(array, (1,) * (rank - np.ndim(array)) + np.shape(array))


def compact(array: Array) -> Array:
    array = np.asarray(array)
    if array.size <= 1:
        return array
    for axis, length in enumerate(array.shape):
        if length > 1:
            before = (slice(None),) * axis
            first = array[(*before, slice(1))]
            if not array.strides[axis] or (
                (first == array[(*before, slice(-1, None))]).all() and (first == array).all()
            ):
                array = first
    return array.copy()


def present(label: Array) -> bool:
    return bool(label.max() != NONE)


def long_axes(array: Array, axes: Iterable[int] | None = None) -> tuple[int, ...]:
    return tuple(axis for axis in (range(array.ndim) if axes is None else axes) if array.shape[axis] > 1)


def fold(combine: np.ufunc, label: Array, axes: Axes, empty: Any, live: Array | None = None) -> Array:
    """`label` combined along `axes` by an idempotent operation, over the live elements only."""
    if not (long := long_axes(label, axes)):
        return label
    if live is None or live.all():
        return np.asarray(combine.reduce(label, long, keepdims=True))
    label, live = np.broadcast_arrays(label, live)
    return np.asarray(combine.reduce(label, tuple(axes), keepdims=True, where=live, initial=empty))


def highest(label: Array, axes: Axes, live: Array | None = None) -> Array:
    return fold(np.maximum, label, axes, NONE, live)


def lowest(label: Array, axes: Axes, live: Array | None = None) -> Array:
    """The least label of each fibre; a fibre without any gets one above all."""
    return fold(np.minimum, np.where(label == NONE, _TOP, label), axes, _TOP, live)


def changes(label: Array, axes: Axes, live: Array | None = None) -> Array:
    """For each fibre along `axes`, whether it holds two different labels."""
    if not long_axes(label, axes):
        return np.zeros((1,) * label.ndim, bool)
    return lowest(label, axes, live) < highest(label, axes, live)


def varies(label: Array, axes: Axes) -> bool:
    return bool(long_axes(label, axes)) and bool(changes(label, axes).any())


def varying_axes(label: Array) -> set[int]:
    return {axis for axis in long_axes(label) if varies(label, (axis,))}


def distinct(*labels: Array) -> Array:
    """The different combinations of labels that occur, one a row, leaving out those with a `NONE`."""
    rows = np.stack([label.ravel() for label in np.broadcast_arrays(*labels)], axis=1)
    rows = rows[(rows != NONE).all(axis=1)]
    return np.asarray(rows[np.unique(mix(*rows.T), return_index=True)[1]])


def mix(*labels: Array | int) -> Array:
    """A 62-bit hash of several labels, in order. A collision can only make two properties look alike."""
    state = np.zeros(1, np.uint64)
    for label in labels:
        state = (state + np.asarray(label).astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
        state = (state ^ (state >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9)
        state = state ^ (state >> np.uint64(32))
    return np.asarray(state >> np.uint64(2), np.int64).reshape(np.broadcast_shapes(*map(np.shape, labels)))


def named(name: str) -> int:
    return zlib.crc32(name.encode()) << 16 ^ zlib.adler32(name.encode())


def counting(shape: Sequence[int], axes: Iterable[int]) -> Array:
    """A different number for each position along `axes`."""
    kept = set(axes)
    lengths = [length if axis in kept else 1 for axis, length in enumerate(shape)]
    return np.arange(np.prod(lengths, dtype=int)).reshape(lengths)


def signature(label: Array, axes: Axes, ordered: bool = False) -> Array:
    """One hash for the labels of each fibre. A constant fibre keeps its label, as P ⊕ P = P (§5.1)."""
    if not (long := long_axes(label, axes)):
        return label
    hashed = mix(label, counting(label.shape, long)) if ordered else mix(label)
    total = np.where(label == NONE, 0, hashed).sum(long, keepdims=True) & (_TOP >> 1)
    return np.where(changes(label, long), total, highest(label, long))


def either(first: Array, second: Array) -> Array:
    """The property sum (§5.1): idempotent, with `NONE` for null, and otherwise a further property."""
    if first is second or not present(second):
        return first
    if not present(first):
        return second
    low, high = np.minimum(first, second), np.maximum(first, second)
    return np.where((low == NONE) | (low == high), high, mix(low, high))


def layout(labels: Labels, shape: Sequence[int]) -> str:
    """The axes in words, as in "(batch, feature×token, feature)", with the slowest factor of each first."""
    pairs = len(labels.slots()) == 2
    roles = [("batch", labels.item), ("token", labels.token), ("token′", labels.other)]
    roles.append(("head" if pairs else "feature", labels.prop))
    axes = []
    for axis, length in enumerate(shape):
        found = [(role, label) for role, label in roles if varies(label, (axis,))]
        if len(found) > 1:
            found.sort(key=lambda entry: np.count_nonzero(np.diff(entry[1], axis=axis)) / entry[1].size)
        axes.append("×".join(role for role, _ in found) or str(length))
    return "(" + ", ".join(axes) + ")"
