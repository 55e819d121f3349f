"""Operators that read a neighbourhood: convolution, pooling, resizing and recurrence."""

from dataclasses import replace

import numpy as np

from formal.systems.graph import TRANSFORMATION
from formal.systems.models.labels import (
    NONE,
    Array,
    Labels,
    Tensor,
    compact,
    counting,
    highest,
    mix,
    present,
    signature,
    unlabelled,
    varies,
)
from formal.systems.models.products import learned
from formal.systems.models.reductions import running
from formal.systems.models.routing import route
from formal.systems.models.steps import Step, Undecided, handles


def _taps(step: Step, axis: int, size: int) -> Array:
    """For each position of the result along a spatial axis, the positions of the input that its kernel lies on."""
    before, after, spatial = step[0].value.shape[axis], step.shape[axis], axis - 2
    stride, dilation, pad = (
        step.attributes[key][spatial] if key in step.attributes else default
        for key, default in (("strides", 1), ("dilations", 1), ("pads", 0))
    )
    transposed, mode = step.op == "ConvTranspose", step.attributes.get("auto_pad", b"NOTSET")
    if transposed and (mode.startswith(b"SAME") or "output_shape" in step.attributes):
        raise Undecided("`ConvTranspose` with automatic padding has no rule")
    if mode.startswith(b"SAME"):
        total = max(0, (after - 1) * stride + (size - 1) * dilation + 1 - before)
        pad = total // 2 if mode == b"SAME_UPPER" else total - total // 2
    positions, offsets = np.arange(after)[:, None], np.arange(size) * dilation
    if not transposed:
        return np.asarray(positions * stride - pad + offsets)
    source, rest = np.divmod(positions + pad - offsets, stride)
    return np.where(rest == 0, source, NONE)


def _slide(step: Step, labels: Labels, axis: int, taps: Array) -> Labels:
    """Each position reads its taps. It keeps its token if the result is as long as the sequence, less any padding."""
    length = step[0].value.shape[axis]
    inside = (taps >= 0) & (taps < length)

    def windows(label: Array, padding: Array) -> Array:
        if label.shape[axis] == 1:
            return label[..., None]
        taken = np.moveaxis(np.moveaxis(label, axis, -1)[..., np.where(inside, taps, 0)], -2, axis)
        return np.where(inside.reshape(len(taps), *(1,) * (label.ndim - axis - 1), -1), taken, padding)

    spread = Labels(*map(windows, labels, unlabelled(0, fixed=True)))
    last = (labels.item.ndim,)
    result = step.gather(spread, last, [step[0]])._replace(prop=signature(spread.prop, last))
    slots = []
    for slot in labels.slots():
        real = np.flatnonzero(np.moveaxis(slot != NONE, axis, 0).reshape(slot.shape[axis], -1).any(axis=1))
        if not varies(slot, (axis,)):
            slots.append(highest(slot, (axis,)))
        elif len(taps) in (length, len(real)) and (step.attributes.get("strides") or [1] * axis)[axis - 2] == 1:
            slots.append(slot if len(taps) == length else slot.take(real, axis))
        else:
            parents = windows(slot, np.asarray(NONE))
            hashes = mix(signature(parents, last), counting(parents.shape, (axis,)))
            slots.append(step.book.sequences.fresh(hashes, parents, last)[..., 0])
    return result.map(lambda label: compact(label[..., 0])).with_slots(slots)


@handles("Conv ConvTranspose")
def convolve(step: Step) -> list[Labels]:
    """A matrix on the channels of each group, at each position, and then a window over the positions."""
    step.only(0)
    step.kind, step.form = TRANSFORMATION, "matrix"
    x, kernel, groups = step[0], step[1].value, step.attributes.get("group", 1)
    (_, channels, *space), width = x.value.shape, step.shape[1] // groups

    def split(array: Array) -> Array:  # to (item, group, column, channel, positions…)
        shape = (groups, 1, channels // groups) if array.shape[1] > 1 else (1, 1, 1)
        return array.reshape(len(array), *shape, *array.shape[2:])

    def merge(label: Array) -> Array:
        if label.shape[1:3] != (1, 1):
            label = np.broadcast_to(label, (len(label), groups, width, *label.shape[3:]))
        return compact(label.reshape(len(label), -1, *label.shape[4:]))

    grouped = replace(x, value=split(x.value), labels=x.labels.map(split).map(compact))
    matrix = np.broadcast_to(np.float32(1), (1, groups, width, channels // groups, *(1,) * len(space)))
    labels = learned(step, grouped, Tensor.constant(step[1].name, matrix), (3,), shown=x).map(merge)
    if not any(varies(slot, range(2, x.value.ndim)) for slot in labels.slots()):  # the positions are features too
        labels = labels._replace(prop=mix(labels.prop, counting(x.value.shape, range(2, x.value.ndim))))
    for axis in range(2, x.value.ndim):
        used = np.moveaxis(kernel != 0, axis, 0).reshape(kernel.shape[axis], -1).any(axis=1)
        labels = _slide(step, labels, axis, np.where(used | ~used.any(), _taps(step, axis, len(used)), NONE))
    return [labels]


@handles("MaxPool AveragePool LpPool")
def pool(step: Step) -> list[Labels]:
    labels = step[0].labels
    for axis, size in enumerate(step.attributes["kernel_shape"], 2):
        labels = _slide(step, labels, axis, _taps(step, axis, size))
    return [labels] * len(step.results)


@handles("Resize Upsample")
def resize(step: Step) -> list[Labels]:
    """Interpolation is taken to read every position that any of its modes could."""
    step.only(0)
    if step.attributes.get("coordinate_transformation_mode") == b"tf_crop_and_resize":
        raise Undecided("`Resize` with cropping has no rule")
    if step.attributes.get("mode", b"nearest") == b"nearest":
        return route(step)
    labels = step[0].labels
    for axis, (before, after) in enumerate(zip(step[0].value.shape, step.shape, strict=True)):
        if before != after:
            reach = 3 * -(-before // after)
            taps = (np.arange(after) * before // after)[:, None] + np.arange(-reach, reach + 1)
            labels = _slide(step, labels, axis, taps)
    return [labels]


@handles("RNN GRU LSTM")
def recur(step: Step) -> list[Labels]:
    """A matrix on the features of each token, and a running sum along the first axis in each direction."""
    step.only(0, 5, 6)
    if step.attributes.get("layout"):
        raise Undecided(f"`{step.op}` with the batch first has no rule")
    step.kind, step.form = TRANSFORMATION, "matrix"
    x, hidden = step[0], step[2].value.shape[-1]
    spread = replace(x, value=x.value[:, None, :, None], labels=x.labels.map(lambda label: label[:, None, :, None]))
    directions = {b"forward": [False], b"reverse": [True]}.get(
        step.attributes.get("direction", b"forward"), [False, True]
    )
    matrix = np.broadcast_to(np.float32(1), (1, len(directions), 1, hidden, x.value.shape[2]))
    labels = learned(step, spread, Tensor.constant(step[1].name, matrix), (4,), shown=x).map(
        lambda label: label[..., 0]
    )
    for state in step.inputs[5:7]:
        if state and state.computed:
            labels = step.join(labels, step.gather(state.labels.lifted(4), (3,), [state]), [x, state])
    runs = [running(step, labels, 0, backwards) for backwards in directions]
    first = counting((1, len(runs), 1, 1), (1,)) == 0
    states = Labels(*(np.where(first, one, other) for one, other in zip(runs[0], runs[-1], strict=True)))
    final = step.gather(states, (0,), [x])._replace(prop=labels.prop)
    final = final.with_slots([highest(s, (0,)) for s in labels.slots() if present(s) and not varies(s, (0,))])
    return [states, *[final.map(lambda label: label[0])] * 2][: len(step.results)]
