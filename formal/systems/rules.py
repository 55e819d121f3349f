"""What each rule of coordination means, said once.

A spec measures the facts below on symbolic axes, a model on labelled elements. Both bring them here to be judged.
In a message, {0} and {1} stand for the operands.
"""

from typing import NamedTuple

BEYOND = "beyond the paper"

SECTIONS = {
    "glue": "§6.2",
    "uniformity": "§6.1",
    "pairing": "§8.3",
    "attention": "§8.1, §8.2",
    "block": "§5.3",
    "invariance": "§5.4",
    "interpretation": "§5.2",
    "property-sum": "§5.1",
    "batch": BEYOND,
    "causal": BEYOND,
    "mask": BEYOND,
    "groups": BEYOND,
}


class Breach(NamedTuple):
    rule: str
    message: str
    repair: str


class Operand(NamedTuple):
    """How an operand behaves along the axes that are summed."""

    has_tokens: bool  # it refers to tokens at all
    pairs: bool  # each value belongs to two tokens, as a score does
    tokens: bool  # the token changes along the sum
    properties: bool  # the property changes along the sum
    alike: bool = True  # the pieces that come from different tokens have one interpretation
    uniform: bool = True  # its points of view have one interpretation
    normalised: bool = False  # along the sum
    stray: bool = False  # normalised, but along another axis

    @property
    def weights(self) -> bool:
        return self.pairs or self.normalised


class Meeting(NamedTuple):
    """How the tokens of two operands lie against each other."""

    same: bool  # each value meets one of its own token
    crossed: bool = False  # the tokens run along different axes, and form pairs
    on_property: bool = False  # the tokens of one run along the properties of the other
    window: bool = False  # neighbours at one distance, interpreted alike: a convolution written out


_REORDER = "A reshape keeps the order of the values: transpose first, so that each token's values are adjacent."


def vector(argument: Operand) -> Breach | None:
    """A vector has one referent (§6.2). Routing supplies none for pieces of several tokens; we do if all are alike."""
    if argument.tokens and argument.properties and not argument.alike and not argument.pairs:
        return Breach("glue", "one vector of {0} holds pieces of several tokens, interpreted differently", _REORDER)
    return None


def operation(uniform: bool) -> Breach | None:
    """The parallel transformations of one operation take arguments with one interpretation (§6.1)."""
    if uniform:
        return None
    repair = "Give the rows one interpretation first: transpose where you reshaped, or project each source alike."
    return Breach("uniformity", "the rows of {0} go through one operation but are interpreted differently", repair)


def pairing(meeting: Meeting) -> Breach | None:
    """Values that are joined belong to one token (§8.3), or two token axes cross to form pairs (§8.1)."""
    if meeting.same or meeting.window or (meeting.crossed and not meeting.on_property):
        return None
    if meeting.on_property:
        message = "a token axis meets a property axis where {0} is joined with {1}"
        return Breach("pairing", message, "Transpose one operand, or undo a transpose with a transpose, not a reshape.")
    repair = "Undo the routing of one operand before they are joined. Waive this if the shift is deliberate."
    return Breach("pairing", "values of {0} are joined with values of {1} that belong to other tokens", repair)


def product(left: Operand, right: Operand, same_tokens: bool) -> Breach | None:
    """One computed tensor is the parameter of the other (§6.4). Either may be, so both readings are tried."""
    if left.tokens and right.tokens:
        return _over_tokens(left, right, same_tokens)
    if left.tokens or right.tokens:
        return _tokens_against_properties(left, right)
    if left.has_tokens and right.has_tokens and not (left.uniform or right.uniform):
        message = (
            "neither {0} nor {1} has one interpretation for all its points of view: rows are slices of other heads"
        )
        return Breach("uniformity", message, "Split heads by reshaping to (token, head, width), then transposing.")
    return None


def _over_tokens(left: Operand, right: Operand, same_tokens: bool) -> Breach | None:
    for weights, values, (w, v) in ((left, right, ("{0}", "{1}")), (right, left, ("{1}", "{0}"))):
        if values.weights:
            continue
        if weights.stray and not values.stray:
            return _name(weighted_sum(stray=True, same_tokens=True), w)
        if weights.weights and values.properties:
            message = f"the values {v} that {w} weighs are not interpreted alike for all tokens"
            return Breach("uniformity", message, "Split the values' heads as the keys': reshape, then transpose.")
    if same_tokens:
        return vector(left) or _name(vector(right), "{1}")
    if left.weights or right.weights:
        return _name(weighted_sum(stray=False, same_tokens=False), "{0} against {1}")
    return pairing(Meeting(same=False))


def _tokens_against_properties(left: Operand, right: Operand) -> Breach | None:
    tokens, features = (left, right) if left.tokens else (right, left)
    if breach := _name(vector(tokens), "{0}" if left.tokens else "{1}"):
        return breach
    # Weights that were normalised along the sum are one for each token, whatever made them (dynamic convolution).
    flattened = tokens.properties and not tokens.pairs and not features.has_tokens
    if features.normalised:
        return _name(operation(tokens.uniform), "{0}" if left.tokens else "{1}")
    if tokens.pairs and tokens.normalised and features.has_tokens and not features.properties:
        return _name(weighted_sum(stray=False, same_tokens=False), "{0} against {1}")  # one value gets every weight
    if flattened or not features.properties:
        return None
    return pairing(Meeting(same=False, on_property=True))


def _name(breach: Breach | None, operand: str) -> Breach | None:
    return breach and breach._replace(message=breach.message.replace("{0}", operand))


def weighted_sum(stray: bool, same_tokens: bool) -> Breach | None:
    """Weights are normalised along the summed axis (§8.1), and token j's weight meets token j's value (§8.2)."""
    if stray:
        message = "the weights {0} are normalised along one axis but summed along another"
        return Breach("attention", message, "Normalise along the keys, and do not transpose the weights afterwards.")
    if not same_tokens:
        message = "in {0}, the weight of one token meets the value of another"
        return Breach("attention", message, "Route the values exactly as the keys are routed.")
    return None


def ordinary(preserving: bool) -> Breach | None:
    """Keys and values are interpreted by ordinary properties (§8.1, §8.2)."""
    if not preserving:
        return None
    message = "{1} is read as the preserving property, so it passes on the interpretation of {0} and supplies none"
    return Breach("attention", message, "Remove `read_as: keep` from this product.")


def block(keeps_size: bool) -> Breach | None:
    """An operational block keeps the ordered interpretation, and so the dimension (§5.3)."""
    if keeps_size:
        return None
    message = "a block changes the dimension of {0}, so it cannot keep its interpretation"
    return Breach("block", message, "Change the dimension with a `matrix`, before or after the block.")


def batch(joins_items: bool) -> Breach | None:
    """No value joins two items."""
    if not joins_items:
        return None
    repair = "Check the order of the axes (batch first or sequence first), and what is broadcast or tiled."
    return Breach("batch", "values of different batch items are joined in {all}", repair)


def placement(misplaced: bool) -> Breach | None:
    """The batch rule, for an output whose rows will be read as the items, in order."""
    if not misplaced:
        return None
    return Breach(
        "batch", "the output {0} does not keep each item in its own row", "Undo a transpose with a transpose."
    )


def constant(varies_with_item: bool) -> Breach | None:
    """No constant varies with the item."""
    if not varies_with_item:
        return None
    message = "a constant that meets {0} varies with the batch item, so a result depends on its place in the batch"
    return Breach("batch", message, "Lay the table along the token axis, and broadcast it over the batch.")


def quantisation(joins_items: bool) -> Breach | None:
    """The batch rule, for a scale that is computed from a whole tensor."""
    if not joins_items:
        return None
    message = "dynamic quantisation of {0} takes one scale from the whole batch, so items leak into each other"
    return Breach("batch", message, "Quantise statically or only the weights, or run one item at a time.")


def causal(reads_ahead: bool) -> Breach | None:
    """No output depends on a later token."""
    if not reads_ahead:
        return None
    repair = "Hide every key after the query before normalising; pad convolutions on the left; pool only the past."
    return Breach("causal", "a token reads a later token through {all}", repair)


def mask(masked: bool, along_normalised: bool) -> Breach | None:
    """A mask that is constant along the normalised axis hides nothing."""
    if not masked or along_normalised:
        return None
    message = "the mask on {0} is constant along the normalised axis, so it hides no key"
    return Breach(
        "mask", message, "Lay the mask along the keys, as in mask[:, None, None, :], and normalise along them."
    )


def groups(keys_fix_values: bool, values_fix_keys: bool) -> Breach | None:
    """Of the two groupings of heads, by shared keys and by shared values, one refines the other."""
    if keys_fix_values or values_fix_keys:
        return None
    message = "heads share keys in one grouping and values in another, where {0} meets {1}"
    return Breach("groups", message, "Repeat the key heads and the value heads in the same way.")
