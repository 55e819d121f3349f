"""Networks as composed similarity fields (§6)."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from formal.runtime.errors import InputError
from formal.similarity.comparisons import Floats
from formal.similarity.fields import SLACK, SimilarityField, check_threshold, check_weights, shared_entities
from formal.similarity.language_model import LanguageModel

TRIALS = 256


@dataclass(frozen=True)
class CalibratedReadout:
    """φ(r) = σ((r − centre) / scale), a strictly increasing bijection from the reals onto (0, 1)."""

    centre: float = 0.0
    scale: float = 1.0

    def __post_init__(self) -> None:
        if not (np.isfinite(self.centre) and 0 < self.scale < np.inf):
            raise InputError("the readout is not strictly increasing", "Give a finite centre and a positive scale.")

    @classmethod
    def fit(cls, activations: ArrayLike) -> "CalibratedReadout":
        """Centred on the mean of some activations, and scaled by their standard deviation."""
        values = _activations(activations)
        return cls(float(values.mean()), float(values.std()) or 1.0)

    def __call__(self, activations: ArrayLike) -> Floats:
        return np.asarray(np.exp(-np.logaddexp(0, (self.centre - _activations(activations)) / self.scale)))

    def inverse(self, similarity: ArrayLike) -> Floats:
        """The raw activation. The ends 0 and 1, which φ never takes, give −∞ and ∞."""
        values = _similarities(similarity)
        with np.errstate(divide="ignore"):
            return np.asarray(self.centre + self.scale * (np.log(values) - np.log1p(-values)))


class Aggregator:
    """A monotone g: [0, 1]^m → [0, 1] with g(1, …, 1) = 1, so that a layer made of it keeps prototypes at 1.

    `function` reduces the last axis. Its anchor is checked; its range and monotonicity can only be sampled.
    """

    def __init__(self, function: Callable[[Floats], ArrayLike], arity: int) -> None:
        self.function, self.arity = function, arity
        if (anchor := float(self(np.ones((1, arity)))[0])) < 1 - SLACK:
            raise InputError(f"the aggregator gives {anchor:g} when all inputs are 1", "It must give 1 there.")
        random = np.random.default_rng(0)
        low = (1.2 * random.random((TRIALS, arity)) - 0.1).clip(0, 1)
        high, raised = low.copy(), (np.arange(TRIALS), np.arange(TRIALS) % arity)
        high[raised] += (1 - low[raised]) * random.random(TRIALS)
        if (falls := np.flatnonzero(self(high) < self(low) - SLACK)).size:
            where = f"from {low[falls[0]].round(3).tolist()} to {high[falls[0]].round(3).tolist()}"
            raise InputError(f"the aggregator falls {where}", "It must not fall when an input rises.")

    @classmethod
    def average(cls, weights: ArrayLike) -> "Aggregator":
        convex = check_weights(weights)
        return cls(lambda values: values @ convex, len(convex))

    @classmethod
    def product(cls, arity: int) -> "Aggregator":
        return cls(lambda values: values.prod(axis=-1), arity)

    @classmethod
    def minimum(cls, arity: int) -> "Aggregator":
        return cls(lambda values: values.min(axis=-1), arity)

    @classmethod
    def maximum(cls, arity: int) -> "Aggregator":
        return cls(lambda values: values.max(axis=-1), arity)

    def __call__(self, similarities: ArrayLike) -> Floats:
        values = _similarities(similarities)
        if values.shape[-1:] != (self.arity,) or not self.arity:
            raise InputError(f"the aggregator takes {self.arity} inputs, not shape {values.shape}", "Put them last.")
        result = np.asarray(self.function(values), float)
        if result.shape != values.shape[:-1]:
            raise InputError("the aggregator does not reduce the last axis", "Reduce with `axis=-1`.")
        return _similarities(result)

    def compose(self, fields: Sequence[SimilarityField]) -> SimilarityField:
        """The next layer's field."""
        return SimilarityField(
            shared_entities(fields), lambda *sides: self(np.stack([field.values(*sides) for field in fields], axis=-1))
        )


def neuron_fibre(
    activations: ArrayLike, alpha: float, readout: CalibratedReadout | None = None, inputs: Sequence[Any] | None = None
) -> list[tuple[Any, float]]:
    """The inputs of a data set (or their indices) whose calibrated activation is at least α, strongest first.

    The readout defaults to the one fitted to these activations. The fibre at α = 1, by which §6.3 would characterise
    a neuron, is always empty. The test is made on the raw scale, where rounding cannot lift a value to 1.
    """
    check_threshold(alpha)
    raw = _activations(activations)
    labels = range(raw.size) if inputs is None else inputs
    if raw.shape != (len(labels),):
        raise InputError(f"the activations have shape {raw.shape}", "Give one number for each input.")
    readout = readout or CalibratedReadout.fit(raw)
    values, least = readout(raw), readout.inverse(alpha)
    inside = (raw >= least) | ((values >= alpha) & (alpha < 1))
    return [(labels[i], float(values[i])) for i in np.argsort(-raw, kind="stable").tolist() if inside[i]]


def module_activations(network: Any, module: str, batches: Iterable[Any]) -> Floats:
    """The outputs of a PyTorch network's submodule, joined over `batches`, in evaluation mode."""
    import torch

    try:
        layer = network.get_submodule(module)
    except AttributeError:
        raise InputError(f"the network has no module `{module}`", "See its `named_modules()`.") from None
    seen = []

    def keep(_layer: Any, _inputs: Any, output: Any) -> None:
        # Copied now, as a later layer may work in place.
        seen.append((output[0] if isinstance(output, tuple) else output).cpu().double().numpy().copy())

    modes, hook = {part: part.training for part in network.modules()}, layer.register_forward_hook(keep)
    try:
        network.eval()
        with torch.no_grad():
            for count, batch in enumerate(batches, 1):
                network(**batch) if isinstance(batch, Mapping) else network(batch)
                if len(seen) != count:
                    raise InputError(f"`{module}` does not run exactly once in a pass", "Choose a module that does.")
    finally:
        hook.remove()
        for part, training in modes.items():
            part.training = training
    return np.concatenate(seen)


def token_fibre(
    distribution: Mapping[Any, float],
    *,
    alpha: float | None = None,
    top_k: int | None = None,
    top_p: float | None = None,
) -> list[tuple[Hashable, float]]:
    """The tokens at or above a threshold, likeliest first (§6.2). The threshold is α, or set by a rank or a mass.

    A fibre is a superlevel set, so tokens that tie with the last one are all inside.
    """
    if [alpha, top_k, top_p].count(None) != 2 or (top_k is not None and top_k < 1) or not distribution:
        raise InputError("a fibre needs tokens and one threshold", "Give `alpha`, a positive `top_k`, or `top_p`.")
    ranked = sorted(distribution.items(), key=lambda entry: -entry[1])
    values = _similarities([value for _, value in ranked])
    if top_p is not None:
        check_threshold(top_p)
        top_k = int(np.searchsorted(np.cumsum(values), top_p - 1e-12)) + 1
    least = float(alpha or 0) if top_k is None else float(values[min(top_k, len(values)) - 1])
    check_threshold(least)
    return ranked[: np.count_nonzero(values >= least)]


def next_token_fibre(model: str | LanguageModel, prompt: str, **threshold: Any) -> list[tuple[Hashable, float]]:
    """`token_fibre` of what a causal language model expects after `prompt`."""
    judge = LanguageModel(model) if isinstance(model, str) else model
    return token_fibre(judge.next_tokens(prompt), **threshold)


def _activations(activations: ArrayLike) -> Floats:
    values = np.asarray(activations, float)
    if not values.size or not np.isfinite(values).all():
        raise InputError("the activations are missing or not finite", "Give finite numbers.")
    return values


def _similarities(similarities: ArrayLike) -> Floats:
    values = np.asarray(similarities, float)
    if not (inside := (values >= -SLACK) & (values <= 1 + SLACK)).all():
        raise InputError(f"the similarity {values[~inside][0]:g} is outside [0, 1]", "Calibrate or rescale it.")
    return values.clip(0, 1)
