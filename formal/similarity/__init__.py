"""Similarity Field Theory: fields and fibres, their evolution, networks as fields, and rankings from pairs."""

from importlib import import_module
from typing import Any

# Each module is imported on first use, so that a command loads only what it runs.
_MODULES = {
    "comparisons": ["Comparisons"],
    "endpoint": ["Endpoint"],
    "evolution": ["State", "cluster_points", "confinement", "separation", "stability", "trajectory", "tube"],
    "fields": ["SimilarityField", "mixture"],
    "generation": ["evolve", "generations", "intelligence", "learning_rate", "recontextualisations"],
    "language_model": ["LanguageModel"],
    "networks": [
        "Aggregator",
        "CalibratedReadout",
        "module_activations",
        "neuron_fibre",
        "next_token_fibre",
        "token_fibre",
    ],
    "probing": ["Probe", "probe"],
    "ranking": ["rank"],
    "reading": ["read_comparisons"],
    "results": ["Ranking"],
}
_PUBLIC = {name: module for module, names in _MODULES.items() for name in names}

__all__ = sorted(_PUBLIC)


def __getattr__(name: str) -> Any:
    if name not in _PUBLIC:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_PUBLIC[name]}"), name)


def __dir__() -> list[str]:
    return __all__
