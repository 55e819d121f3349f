"""Generative operators, learning and re-contextualisation (§5)."""

from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from formal.runtime.errors import InputError
from formal.similarity.comparisons import Floats
from formal.similarity.evolution import State
from formal.similarity.fields import Entity, SimilarityField, check_threshold

Operator = Callable[[tuple[Any, ...]], Iterable[Entity]]


class Generation(NamedTuple):
    """One step's output, measured against a concept. With nothing new there is no coverage and no fidelity."""

    new: tuple[Entity, ...]
    examples: int  # the entities in the fibre beforehand: the definition of intelligence presumes some
    coverage: float | None  # the fraction of the new entities that lie in the fibre
    fidelity: float | None  # their mean similarity to the concept


class Recontextualisation(NamedTuple):
    step: int
    entity: Entity
    similarity: float  # to the target


def evolve(
    state: State, operator: Operator, steps: int, learn: Callable[[State], SimilarityField] | None = None
) -> list[State]:
    """Z₀ to Z_steps, where X grows by G(X) (Definition 7). `learn` gives the next field from the grown state."""
    states = [state]
    for _ in range(steps):
        state = State(tuple(dict.fromkeys([*state.entities, *operator(state.entities)])), state.field)
        state = State(state.entities, learn(state)) if learn else state
        states.append(state)
    return states


def intelligence(state: State, generated: Iterable[Entity], concept: Entity, alpha: float) -> Generation:
    """Scores what an operator made from `state`. Entities that the state had already earn nothing: they are copies."""
    check_threshold(alpha)
    old = set(state.entities)
    new = tuple(entity for entity in dict.fromkeys(generated) if entity not in old)
    examples = len(state.fibre(concept, alpha))
    if not new:
        return Generation(new, examples, None, None)
    values = state.field.values(new, [concept])
    return Generation(new, examples, float((values >= alpha).mean()), float(values.mean()))


def generations(states: Sequence[State], concept: Entity, alpha: float) -> list[Generation]:
    """Each step's new entities, under the field of the state that they were made from."""
    return [intelligence(before, after.entities, concept, alpha) for before, after in pairwise(states)]


def learning_rate(history: Sequence[Generation], index: Sequence[float] | None = None) -> Floats:
    """The difference quotients of fidelity (§5.1) over `index`, by default 0, 1, 2…; NaN beside a barren step."""
    gaps = np.diff(np.arange(len(history)) if index is None else np.asarray(index, float))
    if (index is not None and len(index) != len(history)) or not (gaps > 0).all():
        raise InputError("the index does not fit the history", "Give one increasing number for each generation.")
    return np.asarray(np.diff(np.array([step.fidelity for step in history], float)) / gaps)


def recontextualisations(
    states: Sequence[State], source: Entity, target: Entity, alpha: float, beta: float
) -> list[Recontextualisation]:
    """The members of F_α(source) that give F_β(target) its first instances, in a system where it had none (§5.2).

    The target is no instance of itself here, or its fibre could never be empty.
    """
    for step, state in enumerate(states):
        if members := state.fibre(target, beta) - {target}:
            known = states[step - 1].fibre(source, alpha) if step else frozenset()
            founders = [entity for entity in state.entities if entity in members and entity in known]
            return [Recontextualisation(step, entity, state.field(entity, target)) for entity in founders]
    return []
