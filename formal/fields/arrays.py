"""The model is written once, in the operations that NumPy and torch spell alike."""

import sys
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = Any  # a NumPy array or a torch tensor


def namespace(array: Array) -> Any:
    """The module that `array` belongs to. Whoever has a tensor has imported torch already."""
    return np if isinstance(array, (np.ndarray, np.generic)) else sys.modules["torch"]


def like(values: Any, array: Array) -> Array:
    """`values` in the library, type and device of `array`."""
    return namespace(array).asarray(values, dtype=array.dtype, device=array.device)


def dot(a: Array, b: Array) -> Array:
    """Inner products along the last axis."""
    return np.vecdot(a, b) if isinstance(a, np.ndarray) else namespace(a).linalg.vecdot(a, b)


def mix(weights: Array, rows: Array) -> Array:
    """Σᵢ weightsᵢ rowsᵢ, for weights (..., m) and rows (..., m, n)."""
    return (weights[..., None, :] @ rows)[..., 0, :]


def join(arrays: list[Array], axis: int = -1) -> Array:
    return arrays[0] if len(arrays) == 1 else namespace(arrays[0]).concatenate(arrays, axis=axis)


def softplus(x: Array) -> Array:
    xp = namespace(x)
    return xp.logaddexp(x, xp.zeros_like(x))


def log_abs(x: Array) -> Array:
    """log |x|, which is −∞ at 0 and has a finite derivative there, so that a zero coefficient can be trained."""
    xp = namespace(x)
    if xp is np:
        with np.errstate(divide="ignore"):
            return np.log(np.abs(x))
    return xp.where(x == 0, -np.inf, xp.log(xp.where(x == 0, 1, xp.abs(x))))


def log_sum_exp(x: Array) -> Array:
    """log Σ exp x along the last axis; −∞ for an empty sum."""
    xp = namespace(x)
    if x.shape[-1] == 0:
        return like(np.full(x.shape[:-1], -np.inf), x)
    top = xp.amax(x, axis=-1)
    top = xp.where(xp.isfinite(top), top, 0)
    return top + log_abs(xp.exp(x - top[..., None]).sum(axis=-1))
