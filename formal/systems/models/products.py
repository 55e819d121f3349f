"""Matrix-parameterised transformations (§3.2). MatMul and Einsum are one contraction, in which blanks add nothing."""

from dataclasses import replace
from string import ascii_letters

import numpy as np

from formal.systems import rules
from formal.systems.graph import ROUTING, TRANSFORMATION
from formal.systems.models.componentwise import by_item, multiply
from formal.systems.models.labels import (
    NONE,
    SPACE,
    Array,
    Axes,
    Labels,
    Tensor,
    compact,
    counting,
    distinct,
    either,
    highest,
    lift,
    long_axes,
    mix,
    named,
    present,
    signature,
    varies,
)
from formal.systems.models.reductions import summed
from formal.systems.models.steps import Step, Undecided, handles
from formal.systems.models.tokens import measure, meet, pooled, remaining, same_for_each, weights_left, without_context

_BROADCAST = "".join(map(chr, range(0x3B1, 0x3B1 + 64)))  # letters for the axes that an ellipsis stands for


@handles("MatMul")
def matmul(step: Step) -> list[Labels]:
    left, right = ("..." + matrix if step[i].value.ndim > 1 else "k" for i, matrix in enumerate(("ik", "kj")))
    return [_contract(step, [left, right], "..." + "i" * (left != "k") + "j" * (right != "k"))]


@handles("Gemm")
def gemm(step: Step) -> list[Labels]:
    terms = ["ki" if step.attributes.get("transA") else "ik", "jk" if step.attributes.get("transB") else "kj"]
    labels = _contract(step, terms, "ij")
    if bias := step.optional(2):
        labels = labels._replace(taint=labels.taint | by_item(step, lift(bias.value, 2), labels.item, step[0]))
    return [labels]


@handles("Einsum")
def einsum(step: Step) -> list[Labels]:
    return [_contract(step, *equation(step.attributes["equation"]))]


@handles("com.microsoft.MatMulNBits com.microsoft.MatMulBnb4")
def packed_matmul(step: Step) -> list[Labels]:
    step.only(0)
    weights = np.broadcast_to(np.float32(1), (step.attributes["K"], step.attributes["N"]))
    step.inputs = [step[0], Tensor.constant(step[1].name, weights)]
    return matmul(step)


def equation(text: bytes) -> tuple[list[str], str]:
    given, arrow, result = text.decode().replace(" ", "").partition("->")
    if not arrow:
        result = "..." + "".join(sorted(letter for letter in ascii_letters if given.count(letter) == 1))
    return given.split(","), result


def _contract(step: Step, terms: list[str], result: str) -> Labels:
    """Lays the operands out on common axes, those of the result first and the summed ones last."""

    def spelt(term: str, rank: int) -> str:
        return term.replace("...", _BROADCAST[: rank - len(term) + 3][::-1])

    terms = [spelt(term, step[slot].value.ndim) for slot, term in enumerate(terms)]
    result = spelt(result, len(step.shape))
    if len(terms) > 2 or any(len(set(term)) < len(term) for term in terms):
        raise Undecided("`Einsum` with a diagonal has no rule")
    letters = result + "".join(sorted(set("".join(terms)) - set(result)))
    axes = tuple(range(len(result), len(letters)))
    operands = [_spread(step[slot], term, letters) for slot, term in enumerate(terms)]
    step.kind, step.form = TRANSFORMATION, "matrix"
    if len(operands) == 1:
        step.kind, step.form = (TRANSFORMATION, "vector") if axes else (ROUTING, "")
        labels = summed(step, step[0], operands[0].labels, axes) if axes else operands[0].labels
    elif not all(x.computed for x in operands):
        x, weights = sorted(operands, key=lambda x: not x.computed)
        labels = learned(step, x, weights, axes, shown=step[0] if step[0].computed else step[1])
    elif not axes:
        (labels,) = multiply(replace(step, inputs=[*operands]))
        step.form, step.parameter = "vector", step[1]
    else:
        labels = _dynamic(step, operands[0], operands[1], axes)
    return labels.map(lambda label: label.reshape(label.shape[: len(result)]))


def _spread(x: Tensor, term: str, letters: str) -> Tensor:
    order = [term.index(letter) for letter in letters if letter in term]
    missing = tuple(axis for axis, letter in enumerate(letters) if letter not in term)

    def move(array: Array) -> Array:
        return np.expand_dims(array.transpose(order), missing)

    return replace(x, value=move(x.value), labels=x.labels.map(move))


def _own_axes(x: Tensor, partner: Tensor, summed_axes: Axes) -> list[int]:
    return [axis for axis in long_axes(x.value) if partner.value.shape[axis] == 1 and axis not in summed_axes]


def learned(step: Step, x: Tensor, weights: Tensor, axes: Axes, shown: Tensor) -> Labels:
    """A constant matrix. Its columns are new properties (§5.2) or, if it mixes tokens, new tokens."""
    labels, columns = x.labels, _own_axes(weights, x, axes)
    history_varies = any(long_axes(label, axes) for label in (labels.item, labels.latest, labels.taint))
    result = step.gather(labels, axes, [shown], compact(weights.value != 0) if history_varies else None)
    shared = [axis for axis in long_axes(weights.value) if axis not in axes and axis not in columns]
    if long_axes(labels.item, shared):
        totals = weights.value.sum((*axes, *columns), keepdims=True, dtype=np.float64).astype(np.float32)
        result = result._replace(taint=result.taint | by_item(step, totals, result.item, shown))
    heads = [axis for axis in shared if not any(varies(label, (axis,)) for label in (labels.item, labels.token))]
    prop = mix(named(weights.name), counting(weights.value.shape, [*heads, *columns]))
    facts = measure(labels, axes, everywhere=True)
    if breach := rules.vector(facts):
        return result._replace(prop=prop, taint=result.taint | step.charge(breach, [shown]))
    if not facts.tokens or facts.pairs:
        return result._replace(prop=prop, group=weights_left(labels, axes)).with_slots(remaining(labels, axes))
    (token,) = labels.slots()
    if not facts.properties and varies(labels.prop, range(token.ndim)):
        mixed = _mix_tokens(step, token, weights.value.shape, axes, columns)
        if mixed is not None:
            return result._replace(prop=highest(labels.prop, axes)).with_slots([mixed])
    glued = labels.with_slots([without_context(token, labels.prop, axes)])
    return result._replace(prop=prop).with_slots(pooled(step.book, glued, axes))


def _mix_tokens(step: Step, token: Array, shape: tuple[int, ...], axes: Axes, columns: list[int]) -> Array | None:
    """The tokens after a matrix on the token axis, or None if it rather turns each patch of tokens into features."""
    along = long_axes(token, axes)
    if len(along) == len(columns) == 1 and token.shape[along[0]] == shape[columns[0]]:
        return token.swapaxes(along[0], columns[0])
    sources = compact(signature(token, axes))
    return step.book.sequences.fresh(mix(sources, counting(shape, columns)), token, axes) if sources.size == 1 else None


def _dynamic(step: Step, left: Tensor, right: Tensor, axes: Axes) -> Labels:
    """A product of two computed tensors: an output–parameter interconnection (§6.4)."""
    left, right = _without_blanks(left), _without_blanks(right)
    shown, sides = [step[0], step[1]], (left, right)
    live = ~left.blank() & ~right.blank()
    result = step.join(step.gather(left.labels, axes, shown, live), step.gather(right.labels, axes, shown, live), shown)
    views = [_own_axes(left, right, axes), _own_axes(right, left, axes)] if long_axes(left.value, axes) else [[], []]
    facts = [measure(x.labels, axes, False, own) for x, own in zip(sides, views, strict=True)]
    over_tokens = facts[0].tokens and facts[1].tokens
    if facts[0].tokens != facts[1].tokens:  # then the points of view are the other side's tokens
        side = int(facts[1].tokens)
        uniform = all(same_for_each(token, sides[side].labels.prop) for token in sides[1 - side].labels.slots())
        summaries = all(int(token.max()) >> SPACE in step.book.sequences.slots for token in sides[side].labels.slots())
        facts[side] = facts[side]._replace(uniform=uniform, tokens=not summaries)
    breach = rules.product(facts[0], facts[1], not over_tokens or _same_tokens(step, left, right, axes))
    for gate, options in ((0, 1), (1, 0)):  # one weight for each of a token's own vectors, as for its experts
        if views[options] and not views[gate] and not over_tokens and facts[options].has_tokens:
            breach = breach or rules.weighted_sum(facts[gate].stray, same_tokens=True)
    readings = [signature(x.labels.prop, axes, ordered=True) for x in sides]
    prop = mix(*readings)
    step.parameter = step[1]
    if any(own.tokens for own in facts) and facts[0].weights != facts[1].weights:
        w = int(facts[1].weights)
        step.parameter, prop = step[1 - w], readings[1 - w]
        if facts[w].pairs and over_tokens:
            step.pattern = "attention"
            breach = breach or _heads(step, sides[w], signature(prop, views[1 - w], ordered=True), axes)
    if breach:
        return result._replace(prop=prop, taint=result.taint | step.charge(breach, shown))
    kept = [
        result._replace(prop=reading).with_slots(remaining(x.labels, axes))
        for x, reading in zip(sides, readings, strict=True)
    ]
    slots, taint = meet(step, kept[0], kept[1], shown)
    if not slots and not taint.any():
        slots = _summaries(step, sides, facts, views, axes)
    if len(slots) == 2 and not over_tokens:
        step.book.scores.update({score: (first, second) for score, first, second in distinct(prop, *readings).tolist()})
    hider = either(*(highest(x.labels.hider, axes) for x in sides)) if not long_axes(left.value, axes) else result.hider
    return result._replace(prop=prop, taint=result.taint | taint, hider=hider).with_slots(slots)


def _without_blanks(x: Tensor) -> Tensor:
    """A blank refers to no token. Banded attention leaves stray scores under its blanks."""
    if not (blank := x.blank()).any():
        return x
    return replace(x, labels=x.labels.with_slots([compact(np.where(blank, NONE, slot)) for slot in x.labels.slots()]))


def _same_tokens(step: Step, left: Tensor, right: Tensor, axes: Axes) -> bool:
    ours, theirs = ([slot for slot in x.labels.slots() if varies(slot, axes)] for x in (left, right))
    return any(step.book.sequences.correspond(first, second) for first in ours for second in theirs)


def _summaries(
    step: Step, sides: tuple[Tensor, Tensor], facts: list[rules.Operand], views: list[list[int]], axes: Axes
) -> list[Array]:
    """The tokens of a sum that leaves none: one for each window and for each learned query."""
    for x, own, partner, rows in zip(sides, facts, facts[::-1], views, strict=True):
        if own.tokens and own.normalised and not partner.normalised and rows:
            token = x.labels.slots()[0]
            slots = step.book.sequences.fresh(mix(signature(token, axes), counting(x.value.shape, rows)), token, axes)
            if varies(x.labels.prop, rows):
                step.book.sequences.slots.add(int(slots.max()) >> SPACE)
            return [slots]
    return next((pooled(step.book, x.labels, axes) for x, own in zip(sides, facts, strict=True) if own.tokens), [])


def _heads(step: Step, x: Tensor, values: Array, axes: Axes) -> rules.Breach | None:
    """Counts the heads, which are the rows of weights that one query has, and compares their groupings."""
    weights, shape = x.labels, [1 if axis in axes else length for axis, length in enumerate(x.value.shape)]
    for query in remaining(weights, axes):
        item = highest(weights.item, axes)
        step.book.heads += int(np.broadcast_to((query == query.max()) & (item == item.max()), shape).sum())
    heads = distinct(highest(weights.prop, axes), values).tolist()
    key_side = int(present(weights.other) and varies(weights.other, axes))
    pairs = {(step.book.scores[score][key_side], value) for score, value in heads if score in step.book.scores}
    return rules.groups(*(len({pair[side] for pair in pairs}) == len(pairs) for side in (0, 1)))
