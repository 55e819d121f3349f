"""Operators that work element by element: blocks (§3.5) and vector-parameterised transformations (§3.2)."""

from functools import reduce

import numpy as np

from formal.systems import rules
from formal.systems.graph import ROUTING, TRANSFORMATION
from formal.systems.models.labels import (
    NONE,
    Array,
    Kind,
    Labels,
    Tensor,
    compact,
    counting,
    either,
    lift,
    long_axes,
    mix,
    present,
    unlabelled,
    varies,
    varying_axes,
)
from formal.systems.models.steps import Step, handles
from formal.systems.models.tokens import meet

HIDDEN = -1000.0  # added to a score, this makes its exponential exactly 0, even in double precision

# The two low bits of a group tell whether its weights have been multiplied by values, and by whose.
STAGES, WEIGHED, MISWEIGHED = 4, 1, 2


@handles("""Abs Acos Acosh Asin Asinh Atan Atanh BitwiseNot Ceil Celu Cos Cosh Elu Erf Exp Floor Gelu HardSigmoid
    HardSwish IsInf IsNaN LeakyRelu Log Mish Neg Not Reciprocal Relu Round Selu Shrink Sigmoid Sign Sin Sinh Softplus
    Softsign Sqrt Swish Tan Tanh ThresholdedRelu com.microsoft.Gelu com.microsoft.QuickGelu""")
def block(step: Step) -> list[Labels]:
    return [step[0].labels]


@handles("Identity Cast CastLike Dropout")
def unchanged(step: Step) -> list[Labels]:
    step.kind = ROUTING
    if step.op == "Dropout":
        step.only(0)
    return [step[0].labels] * len(step.results)


@handles("QuantizeLinear DequantizeLinear com.microsoft.QuantizeLinear com.microsoft.DequantizeLinear")
def quantise(step: Step) -> list[Labels]:
    step.kind = ROUTING
    labels = step[0].labels
    for scale in step.inputs[1:]:
        if scale and scale.computed:
            if scale.value.size > 1:
                step.only(0)
            labels = step.join(labels, scale.labels.map(np.squeeze).lifted(len(step.shape)), [step[0], scale])
    return [labels]


def by_item(step: Step, constant: Array, item: Array, operand: Tensor) -> Array:
    """The taint from a constant that offers different values to different items."""
    if not set(long_axes(constant)) & set(long_axes(item)):
        return np.zeros((), np.int64)
    bits = mix((constant.astype(np.float64) + 0.0).view(np.int64))
    bits, item = np.broadcast_arrays(compact(bits), item)
    offered = {int(bits[item == one].sum()) for one in np.unique(item) if one != NONE}
    return step.charge(rules.constant(len(offered) > 1), [operand])


def _combine(step: Step, operands: list[Tensor], labels: list[Labels]) -> Labels:
    """The labels of a value made from one element of each operand."""
    rank = len(step.shape)
    computed = [(x, own.lifted(rank)) for x, own in zip(operands, labels, strict=True) if x.computed]
    (first, result), *rest = computed
    for tensor, own in rest:
        slots, taint = meet(step, result, own, [first, tensor])
        joined = step.join(result, own, [first, tensor]).with_slots(slots)
        result = joined._replace(taint=joined.taint | taint, prop=either(result.prop, own.prop))
    if rest:
        # Masks and biases on scores keep the interpretation (§5.5, §8.1).
        data = [(x, own) for x, own in computed if x.kind is Kind.DATA] or computed
        scores = [own for x, own in data if len(own.slots()) == 2 and x.value.shape == step.shape]
        prop = reduce(either, [own.prop for own in scores or [own for _, own in data]])
        hider = reduce(either, [own.hider for _, own in computed])
        group = next((own.group for own in scores if present(own.group)), unlabelled(rank).group)
        result = result._replace(prop=prop, hider=hider, group=data[0][1].group if len(data) == 1 else group)
    for tensor in operands:
        if not tensor.computed:
            result = result._replace(taint=result.taint | by_item(step, lift(tensor.value, rank), result.item, first))
    step.kind, step.form = TRANSFORMATION, "vector"
    if rest:
        step.parameter = next((x for x, _ in computed if x.kind is Kind.SWITCH), rest[-1][0])
    return result


@handles("""Pow Mod Min Max Mean Xor Equal Less LessOrEqual Greater GreaterOrEqual BitShift BitwiseOr BitwiseXor PRelu
    Clip""")
def combine(step: Step) -> list[Labels]:
    operands = [x for x in step.inputs if x]
    result = _combine(step, operands, [x.labels for x in operands])
    if step.op in ("Min", "Max") and len(operands) == 2:
        result = _clamp(step, result, operands)
    return [result]


def _clamp(step: Step, result: Labels, operands: list[Tensor]) -> Labels:
    """Masks are merged by their minimum, and masked scores are clamped from below: both stay hidden."""
    hidden = [x.fixed_where(lambda value: value <= HIDDEN) for x in operands]
    stays = hidden[0] | hidden[1] if step.op == "Min" else hidden[0] & hidden[1]
    return result._replace(fixed=result.fixed | stays)


def _hider(mask: Tensor, rank: int) -> Array:
    slots = mask.labels.lifted(rank).slots()
    return mix(*slots) if slots else unlabelled(rank).hider


def _hides(tensor: Tensor) -> Array:
    """The elements of an additive mask that always hide. A large offset on every element is no mask."""
    if tensor.value.dtype.kind != "f":
        return unlabelled(0).fixed
    hidden = tensor.fixed_where(lambda value: value <= HIDDEN)
    return tensor.fixed_where(lambda value: value <= -1e30) if hidden.all() else hidden


@handles("Add Sub Sum")
def add(step: Step) -> list[Labels]:
    operands = [x for x in step.inputs if x]
    labels = [x.labels for x in operands]
    for index, x in enumerate(operands):
        if x.kind is Kind.DATA and x.labels.fixed.any() and len(x.labels.slots()) == 1:
            labels[index] = x.labels._replace(token=compact(np.where(x.blank(), NONE, x.labels.token)))
    result = _combine(step, operands, labels)
    if step.op == "Sub":
        result = _by_hand(step, result, *operands) or result
    fixed, hider = result.fixed, result.hider
    for index, x in enumerate(operands):
        negated = step.op == "Sub" and index == 1 and x.value.dtype.kind == "f"
        fixed = fixed | _hides(Tensor(x.name, -x.value, x.labels, x.kind) if negated else x)
        if x.kind is Kind.SWITCH and (len(np.unique(x.value)) <= 2 or np.abs(x.value).max() >= -HIDDEN):
            hider = either(hider, _hider(x, len(step.shape)))
    on_data = any(x.kind is Kind.DATA for x in operands)
    return [result._replace(fixed=fixed, hider=hider if on_data else result.hider)]


@handles("Mul And BitwiseAnd")
def multiply(step: Step) -> list[Labels]:
    left, right = step[0], step[1]
    result = _combine(step, [left, right], [left.labels, right.labels])
    if left.kind is right.kind is Kind.DATA:
        weights = _by_hand(step, result, left, right) or _by_hand(step, result, right, left)
        result = weights or result._replace(group=_weigh(step, left, right))
    for scores, mask in ((left, right), (right, left)):
        if scores.kind is Kind.DATA and mask.kind is Kind.SWITCH and len(scores.labels.slots()) == 2:
            raw = not present(scores.labels.group) and np.isin(mask.value, (0, 1)).all()
            result = result._replace(hider=either(result.hider, _hider(mask, len(step.shape)))) if raw else result
    return [result._replace(fixed=result.fixed | left.blank() | right.blank())]


def _weigh(step: Step, left: Tensor, right: Tensor) -> Array:
    """The group of weights times values, so that the sum which follows can be judged as a product would be."""
    rank = len(step.shape)
    grouped = [x for x in (left, right) if present(x.labels.group)]
    if len(grouped) != 1:
        return unlabelled(rank).group
    weights, values = grouped[0].labels.lifted(rank), (right if grouped[0] is left else left).labels.lifted(rank)
    if grouped[0].value.shape == step.shape:  # a gate, which leaves scores as they were
        return weights.group if len(weights.slots()) == 2 else unlabelled(rank).group
    along = set().union(*map(varying_axes, weights.slots())) - varying_axes(weights.group)
    missed = len(weights.slots()) == 2 and along and present(values.token) and not along & varying_axes(values.token)
    stage = MISWEIGHED if missed else WEIGHED
    return np.where(weights.group == NONE, NONE, weights.group // STAGES * STAGES + stage)


@handles("Or")
def disjoin(step: Step) -> list[Labels]:
    result = _combine(step, [step[0], step[1]], [step[0].labels, step[1].labels])
    return [result._replace(fixed=result.fixed | step[0].fixed_where(np.asarray) | step[1].fixed_where(np.asarray))]


def rows(shape: tuple[int, ...], axes: tuple[int, ...]) -> Array:
    """The groups of weights that are normalised along `axes`."""
    return counting(shape, set(range(len(shape))) - set(axes)) * STAGES


def masking(x: Tensor, axes: tuple[int, ...]) -> rules.Breach | None:
    """Judges the masks on scores that are about to be normalised along `axes`."""
    if not any(varies(slot, axes) for slot in x.labels.slots()):
        return None
    if present(x.labels.hider):
        return rules.mask(varies(x.labels.hider, range(x.value.ndim)), varies(x.labels.hider, axes))
    hidden = compact(x.value <= HIDDEN)
    return rules.mask(bool(set(long_axes(hidden)) - set(long_axes(x.labels.item))), bool(long_axes(hidden, axes)))


def _by_hand(step: Step, result: Labels, scores: Tensor, total: Tensor) -> Labels | None:
    """The labels of a softmax that is written out, if this step completes one.

    It is known by what it does: the results, or for a difference their exponentials, sum to 1 along the short axes of
    `total`.
    """
    if not (scores.kind is total.kind is Kind.DATA and scores.value.shape == step.shape):
        return None
    short = compact(lift(total.value, len(step.shape)))
    axes = tuple(axis for axis in long_axes(step.results[0]) if short.shape[axis] == 1)
    if not axes:
        return None
    weights = np.exp(step.results[0]) if step.op == "Sub" else step.results[0]
    sums = weights.sum(axes, dtype=np.float64)
    if not (sums.any() and np.allclose(sums[sums != 0], 1, atol=1e-3)) and not _mislaid(step, scores, short, axes):
        return None
    taint = result.taint | step.charge(masking(scores, axes), [scores])
    return result._replace(group=rows(step.shape, axes), taint=taint, hider=unlabelled(len(step.shape)).hider)


def _mislaid(step: Step, scores: Tensor, total: Array, axes: tuple[int, ...]) -> bool:
    """Whether the totals of the rows of scores are laid along the rows, so that each divides a column."""
    across = set().union(*map(varying_axes, scores.labels.slots())) - set(axes)
    if step.op != "Div" or len(scores.labels.slots()) != 2 or len(axes) != 1 or len(across) != 1:
        return False
    sums = scores.value.sum(tuple(across), keepdims=True).swapaxes(axes[0], *across)
    return sums.shape == total.shape and np.allclose(sums, total, rtol=1e-4)


@handles("Div")
def divide(step: Step) -> list[Labels]:
    top, bottom = step[0], step[1]
    result = _combine(step, [top, bottom], [top.labels, bottom.labels])
    if bottom.kind is Kind.DATA:
        result = _by_hand(step, result, top, bottom) or result._replace(group=unlabelled(len(step.shape)).group)
    return [result._replace(fixed=result.fixed | top.blank())]


@handles("Where")
def choose(step: Step) -> list[Labels]:
    condition, yes, no = step[0], step[1], step[2]
    rank = len(step.shape)
    always, never = (lift(condition.fixed_where(test), rank) for test in (np.asarray, np.logical_not))
    labels = [x.labels.lifted(rank) for x in (yes, no)]
    if yes.computed and no.computed:
        labels = [_unless(dead, own) for dead, own in zip((never, always), labels, strict=True)]
    result = _combine(step, [yes, no, condition], [*labels, condition.labels])
    both = yes.labels.fixed & no.labels.fixed
    fixed = (always & yes.labels.fixed) | (never & no.labels.fixed)
    if both.any():
        fixed = fixed | (both & (yes.value == no.value))
    fills = [x for x in (yes, no) if not x.computed and x.value.dtype.kind == "f" and (x.value <= HIDDEN / 20).all()]
    if fills and Kind.DATA in (yes.kind, no.kind):
        result = result._replace(hider=either(result.hider, _hider(condition, rank)))
    return [result._replace(fixed=fixed)]


def _unless(dead: Array, labels: Labels) -> Labels:
    """The labels of a branch, less those of the elements that are never chosen."""
    if not dead.any():
        return labels
    return Labels(*(compact(np.where(dead, none, own)) for none, own in zip(unlabelled(0, True), labels, strict=True)))
