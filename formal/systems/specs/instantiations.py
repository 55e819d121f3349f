"""Mathematical instantiations (§7.2): a model of the value algebra, and a function for each role of a block."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

from formal.systems.values import LOG_SUM_EXP, MAX_PLUS, ORDINARY, Algebra, Array

# A block's function takes rows along the last axis, and which entries are not blank. Blanks stay blank.
Function = Callable[[Array, Array], Array]

EPSILON = 1e-5


def _mean(x: Array, live: Array) -> Array:
    return np.asarray(x.sum(-1, keepdims=True, where=live) / np.maximum(live.sum(-1, keepdims=True), 1))


def _minus_max(x: Array, live: Array) -> Array:
    return np.where(live, x - x.max(-1, keepdims=True, where=live, initial=-np.inf), 0)


def _log_softmax(x: Array, live: Array) -> Array:
    x = _minus_max(x, live)
    return np.asarray(x - np.log(np.maximum(np.exp(x).sum(-1, keepdims=True, where=live), 1)))


def _rms(x: Array, live: Array) -> Array:
    return np.asarray(x / np.sqrt(_mean(x * x, live) + EPSILON))


def _sigmoid(x: Array) -> Array:
    return np.asarray(np.exp(-np.logaddexp(0, -x)))


def _gelu(x: Array, live: Array) -> Array:
    from scipy.special import ndtr

    return np.asarray(x * ndtr(x))


POINTWISE: dict[str, Function] = {
    "identity": lambda x, live: x,
    "relu": lambda x, live: np.maximum(x, 0),
    "gelu": _gelu,
    "silu": lambda x, live: x * _sigmoid(x),
    "sigmoid": lambda x, live: _sigmoid(x),
    "tanh": lambda x, live: np.tanh(x),
}
FUNCTIONS: dict[str, Function] = POINTWISE | {
    "softmax": lambda x, live: np.exp(_log_softmax(x, live)),
    "log-softmax": _log_softmax,
    "minus-max": _minus_max,
    "layer-norm": lambda x, live: _rms(x - _mean(x, live), live),
    "rms-norm": _rms,
}

# Each algebra, with the function that makes weights whose sum is its own unit.
ALGEBRAS = {
    "ordinary": (ORDINARY, "softmax"),
    "max-plus": (MAX_PLUS, "minus-max"),
    "log-sum-exp": (LOG_SUM_EXP, "log-softmax"),
}


@dataclass(frozen=True)
class Instantiation:
    """`add` and `bias` use the algebra's star; `multiply`, `gain` and `scale` its diamond."""

    algebra: Algebra = ORDINARY
    functions: Mapping[str, Function] = field(default_factory=dict)  # by role

    @classmethod
    def named(cls, algebra: str = "ordinary", **roles: str) -> "Instantiation":
        model, normalise = ALGEBRAS[algebra]
        return cls(model, {role: FUNCTIONS[name] for role, name in ({"normalise": normalise} | roles).items()})

    def function(self, op: str, role: str) -> Function:
        usual = FUNCTIONS[{"activation": "relu", "normalise": "softmax", "norm": "layer-norm"}[op]]
        return self.functions.get(role) or self.functions.get(op) or usual
