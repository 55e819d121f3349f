"""Representational vectors (§4) and the concepts that transform them (§5.3–5.5)."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from formal.systems.properties import NULL, PRESERVE, Properties
from formal.systems.values import ORDINARY, Algebra, Array, Values

# The genesis of a parameter's values and of their interpretation, from the environment or from theory (§5.5).
GENESIS = {
    "E/E": "learned or computed, with an interpretation of its own",
    "E/T": "learned, with an interpretation that the design fixes",
    "T/T": "fixed by the design",
}


def require_compatible(values: Values, ids: Array) -> None:
    """§4.4: null goes with the blank and with nothing else, and the preserving value needs the preserving property."""
    if ids.shape != values.shape:
        raise ValueError(f"values of shape {values.shape} cannot have properties of shape {ids.shape}")
    if ((ids == NULL) != values.blank).any():
        raise ValueError("a position has the null property exactly if its value is blank")
    if (values.keep & (ids != PRESERVE)).any():
        raise ValueError("the preserving value needs the preserving property")


@dataclass(frozen=True)
class Representation:
    """A vector with a first-level interpretation, which refers to one object (§4.2, §4.3)."""

    values: Values
    interpretation: tuple[str, ...]
    referent: Hashable

    @classmethod
    def of(cls, entries: Any, interpretation: Sequence[str], referent: Hashable) -> "Representation":
        values = Values.of(entries)
        if "keep" in interpretation:
            raise ValueError("only a parameter can have the preserving property")
        require_compatible(values, Properties().ids(list(interpretation)))
        return cls(values, tuple(interpretation), referent)

    def features(self) -> list[tuple[str, Any]]:
        """Each property, with the value that it takes for the referent in that position."""
        return list(zip(self.interpretation, self.values.tolist(), strict=True))

    def extension(self, position: int) -> dict[Hashable, Any]:
        """Ext_{v,i}(P_i): a function on the referent alone, which may differ between occurrences of one property."""
        return {self.referent: self.values.tolist()[position]}

    def through(self, block: Callable[[Array], Array]) -> "Representation":
        """An operational block changes the numbers, and keeps the referent, the properties and the blanks (§5.3)."""
        numbers, live = self.values.numbers.copy(), ~self.values.blank
        result = np.asarray(block(numbers[live]))
        if result.shape != numbers[live].shape:
            raise ValueError("an operational block keeps the dimension")
        numbers[live] = result
        return Representation(Values.real(numbers, self.values.blank), self.interpretation, self.referent)


@dataclass(frozen=True)
class Concept:
    """A transforming concept: a matrix or a vector of values, with its second-level interpretation (§5.3)."""

    parameter: Values
    interpretation: Any  # names of properties, in the parameter's shape
    algebra: Algebra = ORDINARY
    properties: Properties = field(default_factory=Properties)
    genesis: str = "E/E"
    provenance: tuple[Hashable, ...] = ()  # the referents that a computed parameter came from; it has none of its own

    def __post_init__(self) -> None:
        if len(self.parameter.shape) not in (1, 2) or self.genesis not in GENESIS:
            raise ValueError(f"a parameter is a vector or a matrix, and its genesis one of {', '.join(GENESIS)}")
        require_compatible(self.parameter, self.properties.ids(self.interpretation))

    @classmethod
    def from_outputs(cls, vectors: Sequence[Representation], columns: bool = False, **options: Any) -> "Concept":
        """An output–parameter interconnection (§6.4): the vectors become rows, as in V, or `columns`, as in Kᵀ."""
        if len({vector.interpretation for vector in vectors}) != 1:
            raise ValueError("the vectors of one parameter must share an interpretation")
        entries, names = (
            np.array(rows, object)
            for rows in ([v.values.tolist() for v in vectors], [v.interpretation for v in vectors])
        )
        entries, names = (entries.T, names.T) if columns else (entries, names)
        return cls(Values.of(entries), names.tolist(), provenance=tuple(v.referent for v in vectors), **options)

    def interpret(self, interpretation: Sequence[str]) -> tuple[str, ...]:
        """The map on properties, P ↦ R."""
        if len(interpretation) != self.parameter.shape[0]:
            raise ValueError(f"this concept takes {self.parameter.shape[0]} positions, not {len(interpretation)}")
        p, q = self.properties.ids(list(interpretation)), self.properties.ids(self.interpretation)
        return tuple(
            self.properties.names((self.properties.matrix if q.ndim == 2 else self.properties.componentwise)(p, q))
        )

    def is_invariant(self, interpretation: Sequence[str]) -> bool:
        """Whether R = P (§5.4)."""
        return self.interpret(interpretation) == tuple(interpretation)

    def __call__(self, x: Representation) -> Representation:
        interpretation = self.interpret(x.interpretation)
        transform = self.algebra.matrix if len(self.parameter.shape) == 2 else self.algebra.componentwise
        return Representation(transform(x.values, self.parameter), interpretation, x.referent)
