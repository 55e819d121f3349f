"""Similarity fields and their fibres (§3)."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from formal.runtime.errors import InputError
from formal.similarity.comparisons import Floats
from formal.similarity.names import listed

if TYPE_CHECKING:
    import networkx as nx

SLACK = 1e-6  # values this near the axioms are taken as rounding, as from float32, and moved onto them
MAX_MATRIX = 10_000

Entity = Hashable
Block = Callable[[Sequence[Entity], Sequence[Entity]], ArrayLike]


class Incompatibility(NamedTuple):
    """Theorem 1 for one pair: `member` is in the fibre of `concept` at `backward`, not conversely at `forward`."""

    member: Entity
    concept: Entity
    forward: float  # S(member, concept)
    backward: float  # S(concept, member), which is smaller


def check_threshold(alpha: float) -> None:
    if not 0 <= alpha <= 1:
        raise InputError(f"the threshold is {alpha}", "Give one between 0 and 1.")


def check_weights(weights: ArrayLike, count: int | None = None) -> Floats:
    values = np.asarray(weights, float)
    if values.ndim != 1 or count not in (None, len(values)):
        raise InputError("the weights do not match what they weigh", "Give one weight for each.")
    if not ((values >= 0).all() and abs(values.sum() - 1) <= SLACK):
        raise InputError(f"the weights {values.tolist()} are not convex", "They must be non-negative and sum to 1.")
    return np.asarray(values / values.sum())


class SimilarityField:
    """A map S with values in [0, 1] and S(E, E) = 1 (Definition 4). It need not be symmetric or transitive.

    `entities` is the part of the universe that fibres and graphs range over. Every value is checked as it is made.
    """

    def __init__(self, entities: Iterable[Entity], block: Block) -> None:
        """`block(rows, columns)` gives the matrix of S(row, column)."""
        self.entities, self._block = tuple(entities), block
        if twice := [entity for entity, count in Counter(self.entities).items() if count > 1]:
            raise InputError(f"{listed(twice)} is listed twice", "Give each entity one entry.")

    @classmethod
    def from_matrix(cls, entities: Iterable[Entity], matrix: ArrayLike) -> "SimilarityField":
        """`matrix[i, j]` is S(entities[i], entities[j])."""
        listing, cells = tuple(entities), np.array(matrix, float)
        if cells.shape != (len(listing),) * 2:
            raise InputError(f"{len(listing)} entities do not fit a matrix of shape {cells.shape}", "Give a square.")
        find = _finder(listing)
        field = cls(listing, lambda rows, columns: cells[np.ix_(find(rows), find(columns))])
        field.values(listing, listing)
        return field

    @classmethod
    def from_embeddings(cls, entities: Iterable[Entity], vectors: ArrayLike) -> "SimilarityField":
        """S = (1 + cosine) / 2. The cosine itself, which §2.2 suggests, leaves [0, 1]."""
        listing, points = tuple(entities), np.asarray(vectors, float)
        if points.ndim != 2 or len(points) != len(listing):
            raise InputError(f"{len(listing)} entities do not fit vectors of shape {points.shape}", "Give one a row.")
        sizes = np.abs(points).max(axis=1, keepdims=True, initial=0)
        if bad := [entity for entity, size in zip(listing, sizes[:, 0], strict=True) if not 0 < size < np.inf]:
            raise InputError(f"the vector of {listed(bad)} has no direction", "Give finite vectors that are not 0.")
        units = points / sizes
        units /= np.linalg.norm(units, axis=1, keepdims=True)
        find = _finder(listing)
        # A matrix product may round (i, j) and (j, i) differently, which would pass for asymmetry.
        return cls(listing, lambda rows, columns: (1 + np.vecdot(units[find(rows), None], units[find(columns)])) / 2)

    @classmethod
    def from_function(cls, entities: Iterable[Entity], function: Callable[[Any, Any], float]) -> "SimilarityField":
        """Checked on all pairs of `entities` now, and on any other entities when they are first met."""
        field = cls(entities, lambda rows, columns: [[function(row, column) for column in columns] for row in rows])
        _ = field.matrix
        return field

    def values(self, rows: Sequence[Entity], columns: Sequence[Entity]) -> Floats:
        cells = np.array(self._block(rows, columns), float).reshape(len(rows), len(columns))
        ids: dict[Entity, int] = {}
        same = np.equal.outer(*([ids.setdefault(entity, len(ids)) for entity in side] for side in (rows, columns)))
        for faults, cause, remedy in (
            (~((cells >= -SLACK) & (cells <= 1 + SLACK)), "is outside [0, 1]", "Rescale the values."),
            (same & (cells < 1 - SLACK), "is not 1", "Everything is fully similar to itself. Is this a distance?"),
        ):
            if faults.any():
                i, j = np.argwhere(faults)[0]
                raise InputError(f"S({listed([rows[i], columns[j]])}) = {cells[i, j]:g} {cause}", remedy)
        cells[same] = 1
        return cells.clip(0, 1, out=cells)

    def __call__(self, entity: Entity, concept: Entity) -> float:
        return float(self.values([entity], [concept])[0, 0])

    def __repr__(self) -> str:
        return f"<SimilarityField on {listed(self.entities)}>"

    @cached_property
    def matrix(self) -> Floats:
        if len(self.entities) > MAX_MATRIX:
            raise InputError(
                f"a matrix of {len(self.entities):,} entities is too large", f"Use at most {MAX_MATRIX:,}."
            )
        cells = self.values(self.entities, self.entities)
        cells.flags.writeable = False
        return cells

    def __mul__(self, other: "SimilarityField") -> "SimilarityField":
        """The pointwise product, which is a field (Proposition 4)."""
        if not isinstance(other, SimilarityField):
            return NotImplemented
        return SimilarityField(
            shared_entities([self, other]), lambda *sides: self.values(*sides) * other.values(*sides)
        )

    def fibre(self, concept: Entity, alpha: float, among: Iterable[Entity] | None = None) -> frozenset[Entity]:
        """F_α(K): the entities E with S(E, K) ≥ α (Definition 5)."""
        check_threshold(alpha)
        entities = self.entities if among is None else tuple(among)
        return frozenset(entities[i] for i in np.flatnonzero(self.values(entities, [concept]) >= alpha))

    def incompatibilities(self, gap: float = 0) -> list[Incompatibility]:
        """The pairs to which Theorem 1 applies, and whose two values differ by more than `gap`; widest first."""
        S, entities = self.matrix, self.entities
        pairs = np.argwhere(max(gap, 0) < S - S.T).tolist()
        found = [Incompatibility(entities[i], entities[j], float(S[i, j]), float(S[j, i])) for i, j in pairs]
        return sorted(found, key=lambda pair: pair.backward - pair.forward)

    def graph(self, alpha: float) -> "nx.DiGraph":
        """An edge E → K, with the attribute `similarity`, whenever E lies in F_α(K). Loops are left out."""
        import networkx as nx

        check_threshold(alpha)
        S, entities, graph = self.matrix, self.entities, nx.DiGraph()
        graph.add_nodes_from(entities)
        edges = ((entities[i], entities[j], float(S[i, j])) for i, j in np.argwhere(alpha <= S).tolist() if i != j)
        graph.add_weighted_edges_from(edges, weight="similarity")
        return graph


def mixture(fields: Sequence[SimilarityField], weights: ArrayLike) -> SimilarityField:
    """The convex combination, which is a field (Proposition 5)."""
    parts = list(zip(check_weights(weights, len(fields)), fields, strict=True))
    return SimilarityField(shared_entities(fields), lambda *sides: sum(w * field.values(*sides) for w, field in parts))


def shared_entities(fields: Sequence[SimilarityField]) -> tuple[Entity, ...]:
    for field in fields:
        if odd := set(field.entities) ^ set(fields[0].entities):
            raise InputError(f"only some of the fields know {listed(sorted(map(str, odd)))}", "Use the same entities.")
    return fields[0].entities


def _finder(entities: Sequence[Entity]) -> Callable[[Sequence[Entity]], list[int]]:
    index = {entity: position for position, entity in enumerate(entities)}

    def find(wanted: Sequence[Entity]) -> list[int]:
        if unknown := [entity for entity in wanted if entity not in index]:
            raise InputError(f"the field does not know {listed(unknown)}", f"It knows {listed(entities)}.")
        return [index[entity] for entity in wanted]

    return find
