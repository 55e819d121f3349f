"""The property algebra (§5.1, §5.2), on arrays of numbered properties.

>>> algebra = Properties()
>>> algebra.names(algebra.matrix(algebra.ids(["a", "b"]), algebra.ids([["keep", "c"], ["keep", "c"]])))
['(a ⊕ b)', 'c']
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from formal.systems.values import Array

NULL, PRESERVE = 0, -1  # written "null" and "keep"

SumTable = Mapping[tuple[str, str], str]


class Properties:
    """A domain of properties. A sum that `table` does not give is a further property, equal to no other."""

    def __init__(self, table: SumTable | None = None) -> None:
        self._names = ["null"]
        self._ids = {"null": NULL, "keep": PRESERVE}
        self._sums = {(self._id(p), self._id(q)): self._id(total) for (p, q), total in (table or {}).items()}

    def _id(self, name: str) -> int:
        if name not in self._ids:
            self._ids[name] = len(self._names)
            self._names.append(name)
        return self._ids[name]

    def ids(self, names: Any) -> Array:
        return np.asarray(np.frompyfunc(self._id, 1, 1)(np.asarray(names, object)), np.int64)

    def names(self, ids: Array) -> Any:
        return np.array([*self._names, "keep"], object)[np.atleast_1d(ids)].reshape(np.shape(ids)).tolist()

    def _sum(self, p: int, q: int) -> int:
        if (p, q) not in self._sums:
            written = f"({self._names[p]} ⊕ {self._names[q]})"
            self._sums[p, q] = self._id(written if len(written) < 60 else f"(⊕ {len(self._names)})")
        return self._sums[p, q]

    def add(self, p: Array, q: Array) -> Array:
        """P ⊕ Q: idempotent, with null neutral, and neither associative nor commutative."""
        p, q = np.broadcast_arrays(p, q)
        total = np.where(p == NULL, q, p)
        further = (p != q) & (p != NULL) & (q != NULL)
        if further.any():
            pairs, which = np.unique(p[further] << 32 | q[further], return_inverse=True)
            total[further] = np.array([self._sum(*divmod(pair, 2**32)) for pair in pairs.tolist()])[which]
        return total

    @staticmethod
    def project(p: Array, q: Array) -> Array:
        """P ⊙ Q, exactly as §5.1 has it."""
        return np.where(q == PRESERVE, p, q)

    def componentwise(self, p: Array, q: Array) -> Array:
        """C_Q(P). Null absorbs on the left, as the blank does: else a blank result could have an ordinary property."""
        return np.where(p == NULL, NULL, self.project(p, q))

    def matrix(self, p: Array, pi: Array) -> Array:
        """L_Π on each row of P, summing from the left."""
        if p.ndim == 1:
            return self.matrix(p[None], pi)[..., 0, :]
        if (pi == pi[..., :1, :]).all() and (pi != PRESERVE).all():  # Q ⊕ … ⊕ Q = Q
            return self.componentwise(p.max(-1, keepdims=True), pi[..., :1, :])
        total = self.componentwise(p[..., :1], pi[..., :1, :])
        for i in range(1, p.shape[-1]):
            total = self.add(total, self.componentwise(p[..., i : i + 1], pi[..., i : i + 1, :]))
        return total


def diagonal(q: Array) -> Array:
    """D(Q), with the null property off the diagonal."""
    return np.where(np.eye(q.shape[-1], dtype=bool), q[..., None, :], NULL)
