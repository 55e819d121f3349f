"""One operator at work, and the book in which all operators of a probe write."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from formal.systems import rules
from formal.systems.findings import Finding
from formal.systems.graph import BLOCK
from formal.systems.models.labels import (
    NONE,
    Array,
    Axes,
    Labels,
    Tensor,
    changes,
    fold,
    highest,
    layout,
    unlabelled,
)
from formal.systems.models.sequences import Sequences
from formal.systems.rules import Breach
from formal.systems.waivers import Waivers


class Undecided(Exception):
    """The rules do not reach this use of an operator."""


@dataclass
class Book:
    waivers: Waivers
    suspects: list[Finding] = field(default_factory=list)  # reported only if their taint reaches an output
    sequences: Sequences = field(default_factory=Sequences)
    heads: int = 0
    scores: dict[int, tuple[int, int]] = field(default_factory=dict)  # a score's property, and those of its two sides

    def bit(self, index: int) -> int:
        """Suspects beyond the 63rd share bits, which can only add to a list of findings that is not empty."""
        return 1 << (index % 63)


@dataclass
class Step:
    op: str
    where: str
    node: str
    attributes: dict[str, Any]
    opset: int
    inputs: list[Tensor | None]
    results: list[Array]
    book: Book
    rerun: Callable[[list[Array | None]], list[Array]]  # this operator on other values
    kind: str = BLOCK
    form: str = ""
    pattern: str = ""
    parameter: Tensor | None = None  # a computed tensor that serves as the parameter (§6.4)

    def __getitem__(self, slot: int) -> Tensor:
        tensor = self.optional(slot)
        if tensor is None:
            raise Undecided(f"`{self.op}` lacks an operand")
        return tensor

    def optional(self, slot: int) -> Tensor | None:
        return self.inputs[slot] if slot < len(self.inputs) else None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.results[0].shape

    def only(self, *slots: int) -> None:
        """Insists that no other operand depends on the inputs."""
        if any(tensor and tensor.computed and slot not in slots for slot, tensor in enumerate(self.inputs)):
            raise Undecided(f"`{self.op}` is steered by the data, so its wiring is not fixed")

    def charge(self, breach: Breach | None, operands: list[Tensor], at: Array | bool = True) -> Array:
        """Books a breach, and gives the taint for the elements `at` which it happened."""
        if breach:
            shown = [f"`{x.node}` {layout(x.labels, x.value.shape)}" if x.computed else "a constant" for x in operands]
            finding = Finding.of(breach, self.where, shown, (self.node,))
            if not self.book.waivers.excuse(finding):
                self.book.suspects.append(finding)
                return np.where(at, self.book.bit(len(self.book.suspects) - 1), 0)
        return np.zeros((), np.int64)

    def gather(self, labels: Labels, axes: Axes, operands: list[Tensor], live: Array | None = None) -> Labels:
        """The history of a value that reads a whole fibre. Tokens and properties are left to the caller."""
        mixed = changes(labels.item, axes, live)
        taint = self.charge(rules.batch(bool(mixed.any())), operands, mixed)
        return unlabelled(mixed.ndim)._replace(
            item=np.where(mixed, NONE, highest(labels.item, axes, live)),
            latest=highest(labels.latest, axes, live),
            taint=fold(np.bitwise_or, labels.taint, axes, 0, live) | taint,
            fixed=fold(np.logical_and, labels.fixed, axes, True, live),
        )

    def join(self, first: Labels, second: Labels, operands: list[Tensor]) -> Labels:
        """`first`, having also read `second`."""
        mixed = (first.item != second.item) & (first.item != NONE) & (second.item != NONE)
        return first._replace(
            item=np.where(mixed, NONE, np.maximum(first.item, second.item)),
            latest=np.maximum(first.latest, second.latest),
            taint=first.taint | second.taint | self.charge(rules.batch(bool(mixed.any())), operands, mixed),
            fixed=first.fixed & second.fixed,
        )


Handler = Callable[[Step], list[Labels]]
HANDLERS: dict[str, Handler] = {}


def handles(operators: str) -> Callable[[Handler], Handler]:
    """Registers the rule of some operators: it gives the labels of their results."""

    def register(handler: Handler) -> Handler:
        HANDLERS.update(dict.fromkeys(operators.split(), handler))
        return handler

    return register
