"""Operators that move values without changing them (§3.4, §6.2). Routing is never a fault: the labels move too."""

import numpy as np

from formal.systems.graph import ROUTING, TRANSFORMATION
from formal.systems.models.labels import Array, Labels, compact, counting, mix, named, unlabelled
from formal.systems.models.steps import Step, Undecided, handles
from formal.systems.models.tokens import side_by_side


@handles("Reshape Flatten Squeeze Unsqueeze")
def reshape(step: Step) -> list[Labels]:
    step.only(0)
    step.kind, old, new = ROUTING, step[0].value.shape, step.shape

    def move(label: Array) -> Array:
        return label.reshape((1,) * len(new)) if label.size == 1 else np.broadcast_to(label, old).reshape(new)

    return [step[0].labels.map(move).map(compact)]


@handles("Transpose")
def transpose(step: Step) -> list[Labels]:
    step.kind = ROUTING
    return [step[0].labels.map(lambda label: label.transpose(step.attributes.get("perm")))]


@handles("Expand")
def expand(step: Step) -> list[Labels]:
    step.only(0)
    step.kind = ROUTING
    return [step[0].labels.lifted(len(step.shape))]


@handles("""Concat Split Slice Tile Pad Trilu GatherND ScatterND ScatterElements DepthToSpace
    SpaceToDepth Compress ReverseSequence CenterCropPad""")
def route(step: Step) -> list[Labels]:
    """Runs the operator itself on the numbers of the elements, so that no attribute of it can be misread."""
    if step.attributes.get("reduction", b"none") != b"none":
        raise Undecided(f"`{step.op}` with a reduction has no rule")
    slots = range(len(step.inputs)) if step.op == "Concat" else (0, 2) if step.op.startswith("Scatter") else (0,)
    step.only(*slots)
    step.kind, sources = ROUTING, [step[slot] for slot in slots]
    starts = np.cumsum([1, *(x.value.size for x in sources)])  # number 0 is the padding
    exact = np.float32 if starts[-1] < 2**24 else np.float64
    values = [x.value if x else None for x in step.inputs]
    for slot, x, start in zip(slots, sources, starts, strict=False):
        values[slot] = np.arange(start, start + x.value.size, dtype=exact).reshape(x.value.shape)
    if step.op == "Pad" and step.optional(2):
        values[2] = np.zeros((), exact)
    if step.op == "Pad" and step.attributes.get("value"):
        raise Undecided("`Pad` with a value as an attribute has no rule")
    origins = [np.asarray(numbers, np.intp) for numbers in step.rerun(values)]
    padded = any((origin == 0).any() for origin in origins)

    def move(field: int, padding: Array) -> list[Array]:
        own = [x.labels[field] for x in sources]
        seen = [*own, padding] if padded else own
        if all(label.size == 1 and label.item() == own[0].item() for label in seen):
            return [own[0].reshape((1,) * origin.ndim) for origin in origins]
        spread = (np.broadcast_to(label, x.value.shape).ravel() for label, x in zip(own, sources, strict=True))
        table = np.concatenate([padding.ravel(), *spread])
        return [compact(table[origin]) if origin.size else padding for origin in origins]

    moved = [move(field, padding) for field, padding in enumerate(unlabelled(0, fixed=True))]
    results = [Labels(*fields) for fields in zip(*moved, strict=True)]
    if step.op == "Concat" and (
        pair := side_by_side([x.labels for x in sources], step.attributes["axis"] % len(step.shape))
    ):
        return [results[0].with_slots(pair)]
    return results


@handles("Gather")
def gather(step: Step) -> list[Labels]:
    """By a constant index this is routing. From a constant table it is an embedding: a matrix on a one-hot vector."""
    table, index = step[0], step[1]
    if table.computed:
        return route(step)
    step.kind, step.form = TRANSFORMATION, "matrix"
    before = step.attributes.get("axis", 0) % table.value.ndim
    after = table.value.ndim - before - 1
    labels = index.labels.map(lambda label: label.reshape((1,) * before + label.shape + (1,) * after))
    columns = counting(step.shape, [*range(before), *range(len(step.shape) - after, len(step.shape))])
    return [labels._replace(prop=mix(named(table.name), columns))]


@handles("OneHot")
def one_hot(step: Step) -> list[Labels]:
    """An embedding whose table is the identity."""
    step.only(0)
    step.kind, step.form = TRANSFORMATION, "matrix"
    axis = step.attributes.get("axis", -1) % len(step.shape)
    labels = step[0].labels.map(lambda label: np.expand_dims(label, axis))
    return [labels._replace(prop=mix(labels.prop, counting(step.shape, (axis,))))]


@handles("GatherElements")
def gather_elements(step: Step) -> list[Labels]:
    """From a constant table, each index picks one number, as a function of it would."""
    return route(step) if step[0].computed else [step[1].labels]
