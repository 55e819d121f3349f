"""Machine-checks the mathematics and the wiring of machine-learning work."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Each public name and its module, which is imported on first use so that `import formal` stays quick.
_PUBLIC = {
    "InputError": "formal.runtime.errors",
    "Spec": "formal.systems.specs.builder",
    "check": "formal.systems.checking",
    "compare_specs": "formal.systems.specs.comparison",
    "run": "formal.systems.specs.running",
    "Results": "formal.api",
    "load_ipython_extension": "formal.integrations.jupyter",
    "report": "formal.reporting",
    "verify": "formal.api",
    "compare": "formal.conformance.comparison",
    "to_numpy": "formal.conformance.code",
    "SimilarityField": "formal.similarity.fields",
    "probe": "formal.similarity.probing",
    "rank": "formal.similarity.ranking",
    "fit": "formal.fields.fitting",
    "infer": "formal.fields.inference",
}

__all__ = sorted(_PUBLIC)


def __getattr__(name: str) -> Any:
    if name not in _PUBLIC:
        raise AttributeError(f"module 'formal' has no attribute {name!r}")
    return getattr(import_module(_PUBLIC[name]), name)


def __dir__() -> list[str]:
    return __all__
