"""Symbolic axes: what each factor of a tensor's index stands for. Nothing here knows a number, so it holds for all."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest
from typing import NamedTuple

from formal.runtime.errors import InputError
from formal.systems import rules
from formal.systems.specs.sizes import FEATURE, ITEM, MAX_ATOMS, TOKEN, Atom, Size, written

NORMALISED = "weights sum to one along it"
MASKED = "a mask varies along it"
PAST = "along it, all that comes after the query is blank"
SHARED = "heads along it share their keys"

_NONE: frozenset[str] = frozenset()
_ROLES = {role: frozenset([role]) for role in (ITEM, TOKEN, FEATURE)}


class Factor(NamedTuple):
    size: str
    roles: frozenset[str]  # none for a copy; several after a reshape that cut across factors
    identity: object  # factors that count the same things in the same order have the same
    sequence: str = ""
    marks: frozenset[str] = _NONE

    @classmethod
    def of(cls, atom: Atom, role: str, owner: object) -> "Factor":
        if role == FEATURE:
            return cls(atom.size, _ROLES[role], owner)
        sequence = atom.sequence or atom.size
        return cls(atom.size, _ROLES[role], (sequence, atom.part), sequence)

    @property
    def tangled(self) -> bool:
        return TOKEN in self.roles and FEATURE in self.roles


Axis = tuple[Factor, ...]
Axes = tuple[Axis, ...]


def flat(axes: Iterable[Axis]) -> Axis:
    return tuple(factor for axis in axes for factor in axis)


def has(factors: Iterable[Factor], role: str) -> bool:
    return any(role in factor.roles for factor in factors)


def marked(factors: Iterable[Factor], mark: str) -> bool:
    return any(mark in factor.marks for factor in factors)


def mark(axis: Axis, added: str) -> Axis:
    return tuple(factor._replace(marks=factor.marks | {added}) for factor in axis)


def unmark(axes: Axes, *removed: str) -> Axes:
    return tuple(tuple(f._replace(marks=f.marks.difference(removed)) if f.marks else f for f in axis) for axis in axes)


def summed_out(rest: Axes, summed: Axis) -> Axes:
    """The axes that a sum leaves. A sum over tokens may take away the queries that a mask was laid against."""
    return unmark(rest, NORMALISED, PAST) if has(summed, TOKEN) else unmark(rest, NORMALISED)


def in_order(axis: Axis) -> bool:
    """Whether an axis counts tokens of one sequence, from earlier to later."""
    natural: Iterator[object] = iter([(axis[0].sequence, part) for part in range(MAX_ATOMS)] if axis else [])
    return all(factor.identity in natural for factor in axis)


def length(axis: Axis | Size) -> list[str]:
    return sorted(factor.size for factor in axis)


def size_of(axis: Axis | Size) -> str:
    return written(factor.size for factor in axis)


def layout(axes: Axes) -> str:
    return "(" + ", ".join(size_of(axis) + "?" * any(len(f.roles) > 1 for f in axis) for axis in axes) + ")"


def described(axes: Axes) -> str:
    """The layout with the role of each axis, for findings."""
    roles = ("×".join(dict.fromkeys(role for f in axis for role in sorted(f.roles, reverse=True))) for axis in axes)
    return "(" + ", ".join(f"{role} {size_of(axis)}".strip() for role, axis in zip(roles, axes, strict=True)) + ")"


def tokens(factors: Iterable[Factor]) -> list[Factor]:
    return [factor for factor in factors if TOKEN in factor.roles]


def in_pairs(factors: Iterable[Factor]) -> bool:
    own = tokens(factors)
    return len({factor.identity for factor in own}) < len(own) or len({factor.sequence for factor in own}) > 1


def find(axes: Axes, wanted: int | Size) -> int:
    """An axis, by position or by size."""
    if isinstance(wanted, int):
        if not -len(axes) <= wanted < len(axes):
            raise InputError(f"{layout(axes)} has no axis {wanted}", "Axes count from 0, or from -1 at the end.")
        return wanted % len(axes)
    found = [index for index, axis in enumerate(axes) if length(axis) == length(wanted)]
    if len(found) != 1:
        cause = f"{layout(axes)} has {'several axes' if found else 'no axis'} of size {size_of(wanted)}"
        raise InputError(cause, "Give the axis by position, as in -1 for the last.")
    return found[0]


class Reshaper:
    """A reshape that cuts across factors tangles them. It is remembered, since the opposite reshape undoes it."""

    def __init__(self) -> None:
        self.numbers: dict[object, int] = {}
        self.origins: dict[object, tuple[Axis, int]] = {}  # by the first of the new factors: the old, and how many

    def __call__(self, axes: Axes, shape: Sequence[Size]) -> Axes:
        old, sizes = self._untangled(flat(axes)), [atom.size for axis in shape for atom in axis]
        if length(old) != sorted(sizes):
            wanted = ", ".join(map(size_of, shape))
            raise InputError(
                f"{layout(axes)} cannot be reshaped to ({wanted}) for all sizes", "Keep the product of the sizes."
            )
        new: list[Factor] = []
        while len(new) < len(old):
            start = len(new)
            end = next(
                end for end in range(start + 1, len(old) + 1) if length(old[start:end]) == sorted(sizes[start:end])
            )
            new += old[start:end] if end == start + 1 else self._tangle(old[start:end], sizes[start:end])
        rest = iter(new)
        return tuple(tuple(next(rest) for _ in axis) for axis in shape)

    def _tangle(self, old: Axis, sizes: list[str]) -> list[Factor]:
        number = self.numbers.setdefault((tuple(f.identity for f in old), tuple(sizes)), len(self.numbers))
        self.origins[number, 0] = unmark((old,), NORMALISED, MASKED, PAST)[0], len(sizes)
        roles, marks = _NONE.union(*(f.roles for f in old)), _NONE.union(*(f.marks for f in old)) - {PAST}
        sequence = next((factor.sequence for factor in tokens(old)), "")
        return [Factor(size, roles, (number, part), sequence, marks) for part, size in enumerate(sizes)]

    def _untangled(self, factors: Axis) -> Axis:
        for start, first in enumerate(factors):
            old, count = self.origins.get(first.identity, ((), 0))
            run = factors[start : start + count]
            if old and [factor.identity for factor in run] == [(first.identity[0], part) for part in range(count)]:  # type: ignore[index]
                restored = tuple(f._replace(marks=f.marks | first.marks - {PAST}) for f in old)
                return factors[:start] + restored + self._untangled(factors[start + count :])
        return factors


def digits(axis: Axis) -> dict[object, Factor]:
    """Each factor by its size and stride: two axes agree on a factor exactly if they agree on both."""
    return {(factor.size, *length(axis[index + 1 :])): factor for index, factor in enumerate(axis)}


def _align(left: Axis, right: Axis) -> tuple[Axis, rules.Breach | None]:
    """Two axes that run side by side."""
    if left == right:
        return left, None
    if length(left) != length(right):
        cause = f"an axis of size {size_of(left)} meets one of size {size_of(right)}"
        raise InputError(cause, "They must be equal for all sizes, or one must be 1.")
    if not all(factor.roles for factor in right):
        left, right = right, left  # the side with copies knows which heads share
    ours, theirs, result, breach = digits(left), digits(right), [], None
    for own, partners, first in ((ours, theirs, True), (theirs, ours, False)):
        others = _NONE.union(*(factor.roles for key, factor in partners.items() if key not in own))
        for key, factor in own.items():
            partner = partners.get(key, Factor(factor.size, others, None))
            if factor.roles and partner.roles and factor.identity != partner.identity:
                roles = factor.roles | partner.roles
                meeting = rules.Meeting(same=TOKEN not in roles, on_property=FEATURE in roles)
                breach = breach or rules.batch(ITEM in roles) or rules.pairing(meeting)
            if first:
                kept = factor if factor.roles else partner
                shared = {SHARED} if FEATURE in kept.roles and not (factor.roles and partner.roles) else _NONE
                result.append(kept._replace(marks=factor.marks | partner.marks | shared))
    return tuple(result), breach


def meet(left: Axes, right: Axes) -> tuple[Axes, rules.Breach | None]:
    """Broadcasts two lists of axes from the right."""
    result, breach = [], None
    for ours, theirs in zip_longest(reversed(left), reversed(right), fillvalue=()):
        axis, found = _align(ours, theirs) if ours and theirs else (ours or theirs, None)
        result.append(axis)
        breach = breach or found
    return tuple(reversed(result)), breach or crossed_items(flat(result))


def crossed_items(factors: Axis) -> rules.Breach | None:
    counts = Counter(factor.identity for factor in factors if ITEM in factor.roles)
    return rules.batch(any(count > 1 for count in counts.values()))


def measure(axes: Axes, summed: int, normalised: bool, everywhere: bool = False, views: Axis = ()) -> rules.Operand:
    along, rest = axes[summed], flat(axes[:summed] + axes[summed + 1 :])
    return rules.Operand(
        has_tokens=has(along + rest, TOKEN),
        pairs=in_pairs(along + rest) and bool(tokens(rest)),
        tokens=has(along, TOKEN),
        properties=has(along, FEATURE),
        alike=not any(factor.tangled for factor in along) and not (everywhere and has(rest, FEATURE)),
        uniform=not has(views, FEATURE),
        normalised=normalised and marked(along, NORMALISED),
        stray=normalised and not marked(along, NORMALISED),
    )


def heads(axes: Axes) -> set[object]:
    """The digits of the leading axes on which a tensor's properties depend."""
    return {
        (index, key)
        for index, axis in enumerate(reversed(axes))
        for key, factor in digits(axis).items()
        if FEATURE in factor.roles and SHARED not in factor.marks
    }
