"""What is found for one sentence, and the same as JSON."""

from dataclasses import dataclass, field
from math import exp, isfinite
from typing import Any, NamedTuple

from formal.fields.arrays import Array
from formal.fields.energy import Energy
from formal.fields.readings import Diagnostics, Reading
from formal.fields.spectrum import log_rho3


class Interaction(NamedTuple):
    tokens: tuple[str, ...]
    positions: tuple[int, ...]  # from 0
    focus: Array
    tension: float
    coefficient: float
    log_strength: float  # of |Φ_A| at its focus

    @property
    def compatibility(self) -> float:
        return exp(-self.tension / 2)


@dataclass(frozen=True, eq=False)
class Interpretation:
    tokens: tuple[str, ...]
    state: Array
    energy: float
    status: str
    gradient_norm: float
    evaluations: int
    weights: Array  # how much each word's field holds the state
    log_spectrum: Array  # in the L² norm
    log_spectra: dict[str, Array]  # in each norm that was asked for; `rerun_` before a norm marks a model run again
    interactions: list[Interaction]  # by size, and strongest first
    landscape: Energy = field(repr=False)
    readings: list[Reading] | None = None
    diagnostics: Diagnostics | None = None

    def rho3(self, norm: str = "l2") -> float:
        return exp(log_rho3(self.log_spectra[norm]))

    def to_json(self) -> dict[str, Any]:
        """−∞, the logarithm of an order without subsets, is null."""
        complex = self.landscape.complex
        document = {
            "tokens": self.tokens,
            "state": self.state.tolist(),
            "energy": self.energy,
            "status": self.status,
            "gradient_norm": self.gradient_norm,
            "evaluations": self.evaluations,
            "weights": self.weights.tolist(),
            "beta": self.landscape.beta,
            "complex": {
                "rule": complex.rule,
                "order": complex.order,
                "subsets": len(complex),
                "density": complex.density,
            },
            "log_spectrum": _logs(self.log_spectrum.tolist()),
            "spectra": {
                norm: {"log_spectrum": _logs(logs.tolist()), "log_rho3": _logs([float(log_rho3(logs))])[0]}
                for norm, logs in self.log_spectra.items()
            },
            "interactions": [
                one._asdict()
                | {"focus": one.focus.tolist(), "compatibility": one.compatibility}
                | {"log_strength": _logs([one.log_strength])[0]}
                for one in self.interactions
            ],
            "interactions_omitted": len(complex) - complex.words - len(self.interactions),
        }
        if self.readings is not None:
            document["readings"] = [
                one._asdict() | {"state": one.state.tolist(), "weights": one.weights.tolist()} for one in self.readings
            ]
        if self.diagnostics:
            found, gibbs = self.diagnostics._asdict(), self.diagnostics.gibbs
            del found["readings"]
            found["gibbs"] = dict(list(gibbs._asdict().items())[:5], reliable=bool(gibbs.reliable))
            document["diagnostics"] = found
        return document


def _logs(values: list[float]) -> list[float | None]:
    return [value if isfinite(value) else None for value in values]
