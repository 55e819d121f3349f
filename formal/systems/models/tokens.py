"""Measures how tokens meet and how they are glued, for `rules` to judge."""

import numpy as np

from formal.systems import rules
from formal.systems.models.labels import (
    NONE,
    SPACE,
    Array,
    Axes,
    Labels,
    Tensor,
    changes,
    compact,
    counting,
    distinct,
    highest,
    long_axes,
    mix,
    present,
    signature,
    unlabelled,
    varies,
    varying_axes,
)
from formal.systems.models.steps import Book, Step, Undecided


def _finer(first: Array, second: Array) -> Array:
    """One label for two that correspond: the one that tells more tokens apart, or else the newer."""
    if first is second or (first.shape == second.shape and (first == second).all()):
        return first
    if first.max() >> SPACE == second.max() >> SPACE:
        return np.where(first == NONE, second, first) if first.min() == NONE else first
    return max(first, second, key=lambda label: (len(distinct(label)), label.max()))


def _lone(token: Array) -> bool:
    """One token that stands beside all others, as a class token does, is context and not a partner."""
    return not varies(token, range(token.ndim))


def meet(step: Step, left: Labels, right: Labels, operands: list[Tensor]) -> tuple[list[Array], Array]:
    """The token labels of a value made from one of `left` and one of `right`, and its taint."""
    taint: Array = np.zeros((), np.int64)
    slots, others = left.slots(), right.slots()
    if len(slots) == len(others) == 1:
        return _meet_singly(step, left, right, operands)
    if len(slots) < len(others):
        slots, others = others, slots
    free = list(range(len(slots)))
    for token in others:
        live = np.where(left.fixed | right.fixed, NONE, token)  # what lies under a blank does no harm
        partner = next(
            (i for own in (token, live) for i in free if step.book.sequences.correspond(slots[i], own)), None
        )
        if partner is not None:
            free.remove(partner)
            slots[partner] = _finer(
                slots[partner], token if step.book.sequences.correspond(slots[partner], token) else live
            )
        elif varying_axes(token) - varying_axes(slots[0]) - varying_axes(slots[1]) and _on_no_property(left, right):
            raise Undecided(f"`{step.op}` makes values that belong to three tokens at once")
        elif not _lone(token):
            # Only the strays are tainted: the skew of relative positions leaves some, which a mask then hides.
            strays = min(((token != slots[i]) & (token != NONE) for i in free), key=np.mean)
            taint = taint | step.charge(rules.pairing(rules.Meeting(same=False)), operands, strays)
    return slots, taint


def _on_no_property(left: Labels, right: Labels) -> bool:
    """Whether neither's tokens run along a property axis of the other.

    Properties that each token picks anew along the other's tokens, as by relative position, make no property axis.
    """
    ours, theirs = (set().union(*map(varying_axes, side.slots())) for side in (left, right))
    return not any(
        varies(side.prop, list(across - own)) and (own & across or not varies(side.prop, list(own)))
        for side, own, across in ((left, ours, theirs), (right, theirs, ours))
    )


def _dealt_out(left: Labels, right: Labels) -> bool:
    """Whether tokens that are all interpreted alike offer different properties to different partners."""
    (first,), (second,) = left.slots(), right.slots()
    pair = np.where((first == NONE) | (second == NONE), NONE, mix(first, second))
    return any(
        varies(prop, list(varying_axes(first) | varying_axes(second)))
        and same_for_each(token, prop)
        and not same_for_each(pair, prop)
        for token, prop in ((first, left.prop), (second, right.prop))
    )


def side_by_side(parts: list[Labels], axis: int) -> list[Array]:
    """The two token labels of vectors that are concatenated along `axis` to form pairs; none if they form no pairs."""
    found: dict[frozenset[int], Array] = {}
    for slot in (slot for part in parts for slot in part.slots() if not _lone(slot)):
        known = found.setdefault(frozenset(varying_axes(slot)), slot)
        if varies(slot, (axis,)) or (known != slot).any():
            return []
    crossed = len(found) == 2 and not any(varies(part.prop, list(axes)) for part in parts for axes in found)
    return list(found.values()) if crossed else []


def _meet_singly(step: Step, left: Labels, right: Labels, operands: list[Tensor]) -> tuple[list[Array], Array]:
    (first,), (second,), clean = left.slots(), right.slots(), np.zeros((), np.int64)
    if step.book.sequences.correspond(first, second):
        return [_finer(first, second)], clean
    if _lone(first) or _lone(second):
        return [
            np.maximum(first, second) if _lone(first) and _lone(second) else second if _lone(first) else first
        ], clean
    crossed = varying_axes(first) != varying_axes(second)
    pairs, readings = distinct(first, second), distinct(left.prop, right.prop)
    distances = np.setdiff1d(pairs[:, 0] - pairs[:, 1], [0])  # at a clamped edge, a token is its own neighbour
    window = not crossed and len(distances) == 1 and (readings[:, 0] == readings[:, 1]).all()
    # Two halves of a sequence are no neighbours: that is a split of the features, taken along the wrong axis.
    window = window and max(own[own != NONE].min() for own in (first, second)) <= min(first.max(), second.max())
    on_property = not _on_no_property(left, right) or (crossed and _dealt_out(left, right))
    meeting = rules.Meeting(False, crossed, on_property, bool(window))
    if breach := rules.pairing(meeting):
        return [], step.charge(breach, operands, (first != second) & (first != NONE) & (second != NONE))
    if window:
        anchor = np.where(first != NONE, first, second + distances[0])
        hashes = np.where((first == NONE) & (second == NONE), NONE, mix(anchor))
        return [step.book.sequences.fresh(hashes, np.maximum(first, second))], clean
    return [first, second], clean


def differ(prop: Array, token: Array, axes: Axes) -> bool:
    """Whether tokens of one sequence have different properties along `axes`.

    Sequences from different sources (a prefix, an image beside a text) may each have their own interpretation.
    """
    if not varies(prop, axes):
        return False
    sequences = token >> SPACE
    return any(varies(np.where(sequences == one, prop, NONE), axes) for one in np.unique(sequences) if one != NONE)


def _fibres(axes: Axes, *labels: Array) -> list[Array]:
    """Each label as a matrix with one row for each fibre."""
    moved = [np.moveaxis(label, list(axes), range(-len(axes), 0)) for label in np.broadcast_arrays(*labels)]
    return [label.reshape(-1, np.prod(label.shape[-len(axes) :], dtype=int)) for label in moved]


def without_context(token: Array, prop: Array, axes: Axes) -> Array:
    """`token`, less the positions that hold the same token and property in every vector."""
    rows = [axis for axis in range(token.ndim) if axis not in axes]
    return compact(np.where(changes(token, rows) | changes(prop, rows), token, NONE))


def alike(token: Array, prop: Array, axes: Axes, everywhere: bool) -> bool:
    """Whether all tokens in a fibre bring the same properties; `everywhere`, the same in all fibres too."""
    token = without_context(token, prop, axes)
    if not varies(token, axes):
        return True
    tokens, props = _fibres(axes, token, prop)
    entries = distinct(counting(tokens.shape, (0,)), tokens, props)
    _, first, piece = np.unique(mix(entries[:, 0], entries[:, 1]), return_index=True, return_inverse=True)
    if not everywhere and len(first) == len(entries):
        return True  # one value from each token, as in pooling over sources of several kinds
    readings = np.zeros(len(first), np.int64)
    np.add.at(readings, piece, mix(entries[:, 2]))
    fibre, sequence = entries[first, 0], entries[first, 1] >> SPACE
    _, owner, pieces = np.unique(mix(fibre, sequence), return_inverse=True, return_counts=True)
    glued = pieces[owner] > 1
    scope = (sequence if everywhere else owner)[glued]
    return len(distinct(scope, mix(readings[glued]))) == len(np.unique(scope))


def measure(labels: Labels, axes: Axes, everywhere: bool, views: Axes = ()) -> rules.Operand:
    """The facts about an operand that is summed along `axes`, with its points of view along `views`."""
    slots = labels.slots()
    moving = [slot for slot in slots if varies(slot, axes)]
    properties = differ(labels.prop, moving[0], axes) if moving else varies(labels.prop, axes)
    glued = bool(moving) and properties and len(slots) == 1
    uniform = (
        len(slots) != 1 or not views or not differ(signature(labels.prop, axes, True), highest(slots[0], axes), views)
    )
    grouped, long = present(labels.group), [axis for slot in moving for axis in long_axes(slot, axes)]
    stray = grouped and (all(varies(labels.group, (axis,)) for axis in long) if long else varies(labels.group, axes))
    return rules.Operand(
        has_tokens=bool(slots),
        pairs=len(slots) == 2,
        tokens=bool(moving),
        properties=properties,
        alike=not glued or alike(moving[0], labels.prop, axes, everywhere),
        uniform=uniform,
        normalised=grouped and not stray,
        stray=stray,
    )


def same_for_each(token: Array, prop: Array) -> bool:
    """Whether every token has the same set of properties."""
    entries = distinct(token, prop)
    readings = np.zeros(len(entries), np.int64)
    owners = np.unique(entries[:, 0], return_inverse=True)[1]
    np.add.at(readings, owners, mix(entries[:, 1]))
    return len(np.unique(readings[owners])) <= 1


def weights_left(labels: Labels, axes: Axes) -> Array:
    """The groups after a sum: weights that are mixed over their heads are weights still."""
    mixed = len(labels.slots()) == len(remaining(labels, axes)) == 2
    return highest(labels.group, axes) if mixed else unlabelled(labels.group.ndim).group


def remaining(labels: Labels, axes: Axes) -> list[Array]:
    """The token labels that a sum along `axes` leaves as they are."""
    return [highest(slot, axes) for slot in labels.slots() if not varies(slot, axes)]


def pooled(book: Book, labels: Labels, axes: Axes) -> list[Array]:
    """The token labels after a sum along `axes`. Each window of tokens becomes a token; the whole sequence, none."""
    slots, kept = labels.slots(), remaining(labels, axes)
    return kept if kept or len(slots) != 1 else [book.sequences.fresh(signature(slots[0], axes), slots[0], axes)]
