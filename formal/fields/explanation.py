"""The interpretable head of §10: a fitted model's decision, and the subsets and orders that it rests on."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from formal.fields.arrays import Array
from formal.fields.model import Fitted, energy_features
from formal.fields.results import Interpretation
from formal.runtime.errors import InputError

CANDIDATES = 40


class Contribution(NamedTuple):
    sentence: int  # from 0
    tokens: tuple[str, ...]
    effect: float  # the value, less the value without this subset's term


class Decision(NamedTuple):
    label: str | None
    value: float  # the score, or the probability of the label
    by_order: list[float]  # the value when only the orders up to 1, 2, … are kept
    contributions: list[Contribution]  # largest first


def explain(model: Fitted, sentences: Sequence[Interpretation], candidates: int = CANDIDATES) -> Decision:
    """Removes a term, solves again and asks the head again, for the terms that are largest at each reading."""
    if len(sentences) != model.architecture.sentences:
        remedy = "Give the second with --against." if len(sentences) == 1 else "Leave out --against."
        raise InputError(f"the model decides on {model.architecture.sentences} sentences at once", remedy)
    energies = [sentence.landscape for sentence in sentences]
    features = [energy_features(energy) for energy in energies]
    outputs = model.decide(features)[0]
    choice = int(outputs.argmax())

    def keeping(side: int, kept: Array) -> Array:
        return energy_features(energies[side]._replace(coefficients=energies[side].coefficients * kept))

    by_order = [
        float(model.decide([keeping(side, e.complex.sizes <= k) for side, e in enumerate(energies)])[0, choice])
        for k in range(1, model.architecture.order + 1)
    ]
    contributions = []
    for side, (sentence, energy) in enumerate(zip(sentences, energies, strict=True)):
        subsets, terms = energy.complex.subsets(), np.abs(energy.at(sentence.state[None]).terms[0])
        for span in energy.complex.spans:
            for index in span.start + np.argsort(-terms[span])[:candidates]:
                without = [*features[:side], keeping(side, np.arange(len(subsets)) != index), *features[side + 1 :]]
                effect = float(outputs[choice] - model.decide(without)[0, choice])
                contributions.append(Contribution(side, tuple(sentence.tokens[i] for i in subsets[index]), effect))
    contributions.sort(key=lambda one: -abs(one.effect))
    return Decision(model.labels[choice] if model.labels else None, float(outputs[choice]), by_order, contributions)
