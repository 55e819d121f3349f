"""Operators that read along an axis: sums, normalisations and running sums."""

import numpy as np

from formal.systems import rules
from formal.systems.graph import TRANSFORMATION
from formal.systems.models.componentwise import HIDDEN, MISWEIGHED, STAGES, masking, rows
from formal.systems.models.labels import (
    NONE,
    Array,
    Axes,
    Labels,
    Tensor,
    changes,
    compact,
    highest,
    signature,
    unlabelled,
    varies,
)
from formal.systems.models.steps import Step, Undecided, handles
from formal.systems.models.tokens import measure, pooled, weights_left


def summed(step: Step, x: Tensor, labels: Labels, axes: Axes) -> Labels:
    """The labels of a sum along `axes`, which stay as axes of length 1."""
    facts = measure(labels, axes, everywhere=False)
    breach = rules.vector(facts)
    stages = np.where(labels.group == NONE, 0, labels.group % STAGES)
    if stages.any() and (facts.tokens or (not facts.pairs and step.op in ("ReduceSum", "Einsum"))):
        breach = breach or rules.weighted_sum(facts.stray, same_tokens=not (stages == MISWEIGHED).any())
    result = step.gather(labels, axes, [x]).with_slots([] if breach else pooled(step.book, labels, axes))
    taint = result.taint | step.charge(breach, [x])
    return result._replace(prop=signature(labels.prop, axes), group=weights_left(labels, axes), taint=taint)


@handles("""ReduceSum ReduceMean ReduceMax ReduceMin ReduceProd ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp
    ReduceSumSquare ArgMax ArgMin GlobalAveragePool GlobalMaxPool GlobalLpPool""")
def reduce(step: Step) -> list[Labels]:
    step.only(0)
    x, rank = step[0], step[0].value.ndim
    if step.op.startswith("Global"):
        given = list(range(2, rank))
    elif step.op.startswith("Arg"):
        given = [step.attributes.get("axis", 0)]
    else:
        given = step[1].value.ravel().tolist() if step.optional(1) else step.attributes.get("axes", [])
        given = given or ([] if step.attributes.get("noop_with_empty_axes") else list(range(rank)))
    axes = tuple(sorted({axis % rank for axis in given}))
    result = summed(step, x, x.labels, axes)
    return [result if len(step.shape) == rank else result.map(lambda label: label.squeeze(axes))]


def _normalised(step: Step, labels: Labels, axes: Axes) -> Labels:
    """Each element keeps its referent and property (§6.3), and has read its whole fibre."""
    taint = step.charge(rules.vector(measure(labels, axes, everywhere=False)), [step[0]])
    read = step.gather(labels, axes, [step[0]])
    return read._replace(token=labels.token, other=labels.other, prop=labels.prop, taint=read.taint | taint)


@handles("Softmax LogSoftmax Hardmax")
def softmax(step: Step) -> list[Labels]:
    x, rank = step[0], len(step.shape)
    axis = step.attributes.get("axis", -1 if step.opset >= 13 else 1) % rank
    axes = (axis,) if step.opset >= 13 else tuple(range(axis, rank))
    result = _normalised(step, x.labels, axes)
    # A row that is hidden whole hides nothing: it is spread evenly, unless it has no value at all.
    hidden = x.fixed_where(lambda value: value <= HIDDEN / 10)
    blank = hidden
    if hidden.any():
        blank = compact(hidden & (~hidden.all(axes, keepdims=True) | (step.results[0] == 0)))
        step.results[0] = np.where(blank, -np.inf if step.op == "LogSoftmax" else 0, step.results[0]).astype(
            x.value.dtype
        )
    taint = step.charge(masking(x, axes), [x])
    return [result._replace(fixed=result.fixed | blank, group=rows(step.shape, axes), taint=result.taint | taint)]


@handles("LayerNormalization RMSNormalization SimplifiedLayerNormalization InstanceNormalization LpNormalization LRN")
def normalise(step: Step) -> list[Labels]:
    step.only(0)
    rank = len(step.shape)
    axis = {"InstanceNormalization": 2, "LRN": 1}.get(step.op, step.attributes.get("axis", -1)) % rank
    axes = (axis,) if step.op in ("LpNormalization", "LRN") else tuple(range(axis, rank))
    result = _normalised(step, step[0].labels, axes)
    statistics = result.with_slots([highest(slot, axes) for slot in result.slots() if not varies(slot, axes)])
    return [result, *[statistics._replace(prop=signature(result.prop, axes))] * (len(step.results) - 1)]


@handles("BatchNormalization")
def batch_normalise(step: Step) -> list[Labels]:
    step.only(0)
    if not step.attributes.get("training_mode") and len(step.results) == 1:
        step.kind, step.form = TRANSFORMATION, "vector"
        return [step[0].labels]
    result = _normalised(step, step[0].labels, (0, *range(2, len(step.shape))))
    return [result, *[unlabelled(1)._replace(taint=result.taint.max().reshape(1))] * (len(step.results) - 1)]


@handles("DynamicQuantizeLinear")
def quantise_dynamically(step: Step) -> list[Labels]:
    labels, axes = step[0].labels, range(len(step.shape))
    mixed = varies(labels.item, axes)
    read = step.gather(labels._replace(item=highest(labels.item, axes)), axes, [step[0]])
    taint = read.taint | step.charge(rules.quantisation(mixed), [step[0]])
    scale = read._replace(taint=taint, item=np.where(mixed, NONE, read.item)).map(np.squeeze)
    return [labels._replace(latest=read.latest, taint=taint, fixed=read.fixed), scale, scale]


def running(step: Step, labels: Labels, axis: int, backwards: bool, exclusive: bool = False) -> Labels:
    """Each element has read those before it along `axis`."""
    length = step[0].value.shape[axis]

    def scan(combine: np.ufunc, label: Array, empty: int) -> Array:
        line = np.moveaxis(label, axis, 0)
        line = np.broadcast_to(line, (length, *line.shape[1:]))[:: -1 if backwards else 1]
        line = combine.accumulate(line, axis=0)
        if exclusive:
            line = np.concatenate([np.full_like(line[:1], empty), line[:-1]])
        return np.moveaxis(line[:: -1 if backwards else 1], 0, axis)

    mixed = changes(labels.item, (axis,))
    taint = step.charge(rules.batch(bool(mixed.any())), [step[0]], mixed)
    return labels._replace(
        item=np.where(mixed, NONE, highest(labels.item, (axis,))),
        latest=scan(np.maximum, labels.latest, NONE),
        taint=scan(np.bitwise_or, labels.taint, 0) | taint,
        fixed=scan(np.logical_and, labels.fixed, True),
        group=unlabelled(labels.item.ndim).group,
    )


@handles("CumSum CumProd")
def running_sum(step: Step) -> list[Labels]:
    step.only(0)
    if not step.shape:
        raise Undecided(f"`{step.op}` of a scalar has no rule")
    axis, labels = step[1].value.item() % len(step.shape), step[0].labels
    taint = step.charge(rules.vector(measure(labels, (axis,), everywhere=False)), [step[0]])
    result = running(step, labels, axis, *(bool(step.attributes.get(key)) for key in ("reverse", "exclusive")))
    return [result._replace(taint=result.taint | taint)]
