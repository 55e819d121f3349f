"""The value algebra (§3): real numbers with a blank and a preserving value, under any pair of operations.

>>> x = Values.of([1, 2])
>>> MAX_PLUS.matrix(x, Values.of([[0, BLANK], [5, KEEP]])).tolist()
[7.0, 2.0]
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Operation = Callable[[Array, Array], Array]


class Special(Enum):
    BLANK = "blank"  # no contribution; not the number 0 (§3.1)
    KEEP = "keep"  # the preserving value, which only a parameter may hold (§3.2)

    def __repr__(self) -> str:
        return self.name


BLANK, KEEP = Special.BLANK, Special.KEEP


@dataclass(frozen=True)
class Values:
    """A generalised array. Where it is blank or preserving, its number means nothing."""

    numbers: Array
    blank: Array
    keep: Array

    @classmethod
    def of(cls, entries: Any) -> "Values":
        """From an array of numbers, or nested lists of numbers, `BLANK` and `KEEP`."""
        array = np.asarray(entries)
        if array.dtype != object:
            return cls.real(array.astype(float))
        blank, keep = array == BLANK, array == KEEP
        return cls(np.where(blank | keep, 0, array).astype(float), blank, keep)

    @classmethod
    def real(cls, numbers: Array, blank: Array | bool = False) -> "Values":
        return cls(numbers, np.broadcast_to(blank, numbers.shape), np.broadcast_to(False, numbers.shape))

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.numbers.shape)

    def route(self, move: Callable[[Array], Array]) -> "Values":
        """The same values in other places (§3.4)."""
        return Values(move(self.numbers), move(self.blank), move(self.keep))

    def __getitem__(self, index: Any) -> "Values":
        return self.route(lambda array: np.asarray(array[index]))

    def tolist(self) -> Any:
        entries = self.numbers.astype(object)
        entries[self.blank], entries[self.keep] = BLANK, KEEP
        return entries.tolist()


def _where(operation: Operation, x: Values, y: Values, defined: Array) -> Array:
    """The operation where both operands are numbers, since a user's own need not accept anything else."""
    left, right = np.broadcast_arrays(x.numbers, y.numbers)
    if defined.all():
        return np.asarray(operation(left, right), float)
    numbers = np.zeros(left.shape)
    if defined.any():
        numbers[defined] = operation(left[defined], right[defined])
    return numbers


def additive(operation: Operation, x: Values, y: Values) -> Values:
    """ω⁺, for which the blank is neutral (§3.1)."""
    if x.keep.any() or y.keep.any():
        raise ValueError("only a parameter can hold the preserving value")
    numbers = _where(operation, x, y, ~(x.blank | y.blank))
    return Values.real(np.where(x.blank, y.numbers, np.where(y.blank, x.numbers, numbers)), x.blank & y.blank)


def multiplicative(operation: Operation, x: Values, parameter: Values) -> Values:
    """ω^×, for which the blank absorbs and the preserving value is a right identity (§3.1, §3.2)."""
    if x.keep.any():
        raise ValueError("only a parameter can hold the preserving value")
    blank = x.blank | parameter.blank
    numbers = _where(operation, x, parameter, ~(blank | parameter.keep))
    return Values.real(np.where(parameter.keep, x.numbers, numbers), blank)


def diagonal(v: Values) -> Values:
    """D(v), with blanks and not zeros off the diagonal (§3.2)."""
    on = np.eye(v.shape[-1], dtype=bool)
    row = v[..., None, :]
    return Values(row.numbers * on, row.blank | ~on, row.keep & on)


@dataclass(frozen=True)
class Algebra:
    """A model of the value algebra. Its operations work on arrays, and need not be associative or commutative."""

    star: Operation  # combines contributions
    diamond: Operation  # makes one

    def componentwise(self, x: Values, v: Values) -> Values:
        """C_v(x)."""
        return multiplicative(self.diamond, x, v)

    def matrix(self, x: Values, m: Values) -> Values:
        """L_M on each row of x, summing from the left. Leading axes broadcast, which makes an operation (§3.3)."""
        if x.shape[-1] != m.shape[-2] or not x.shape[-1]:
            raise ValueError(f"a matrix with {m.shape[-2]} rows cannot transform a vector of {x.shape[-1]}")
        if len(x.shape) == 1:
            return self.matrix(x[None], m)[..., 0, :]
        if self == ORDINARY and not (x.keep.any() or m.blank.any() or m.keep.any()):
            return Values.real(np.where(x.blank, 0, x.numbers) @ m.numbers, np.asarray(x.blank.all(-1, keepdims=True)))
        total = self.componentwise(x[..., :1], m[..., :1, :])
        for i in range(1, x.shape[-1]):
            total = additive(self.star, total, self.componentwise(x[..., i : i + 1], m[..., i : i + 1, :]))
        return total


ORDINARY = Algebra(np.add, np.multiply)
MAX_PLUS = Algebra(np.maximum, np.add)
LOG_SUM_EXP = Algebra(np.logaddexp, np.add)
