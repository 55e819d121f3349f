"""Runs NumPy code on symbols, down each of its branches."""

import math
from collections.abc import Callable
from functools import partial
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from formal.conformance.calls import Array
from formal.conformance.symbols import Recording, Symbol, Untraceable, expression, plain, scalar, traced
from formal.language.build import build, ite
from formal.language.tree import FALSE, ZERO, Expr

_MAX_PATHS = 70
_UNDEFINED = build("given", FALSE, ZERO)


def _float(x: Any = 0.0) -> Any:
    x = x.item() if isinstance(x, np.ndarray) and x.size == 1 else x
    return x if isinstance(x, Symbol) else float(x)


_float.stands_for = float  # type: ignore[attr-defined]
_FLOATS = (None, _float, float, np.float64, "float64")


def _maker(make: Callable[..., Array]) -> Callable[..., Any]:
    """`np.zeros` and its like, for arrays of floats that may come to hold symbols."""

    def made(*args: Any, dtype: Any = None, **options: Any) -> Any:
        if len(args) > 1 and any(args[-1] is kind for kind in _FLOATS[1:]):
            args, dtype = args[:-1], float
        if dtype not in _FLOATS:
            return make(*args, dtype=dtype, **options)
        array = make(*args, **options)
        return traced(array.astype(object)) if array.dtype.kind in "fO" or dtype is not None else array

    return made


def _logsumexp(x: Any, axis: Any = None, keepdims: bool = False) -> Any:
    return np.log(np.sum(np.exp(x), axis=axis, keepdims=keepdims))


_SPECIAL: dict[str, Callable[..., Any]] = {
    "logsumexp": _logsumexp,
    "softmax": lambda x, axis=None: np.exp(x) / np.sum(np.exp(x), axis=axis, keepdims=True),
    "log_softmax": lambda x, axis=None: x - _logsumexp(x, axis, keepdims=True),
}
_MAKERS = ("array", "asarray", "zeros", "ones", "full", "eye", "identity")
_MATH_NAMES = {"pow": "power", "lgamma": "gammaln"}


def _of_math(function: Callable[..., Any], *xs: Any) -> Any:
    name = _MATH_NAMES.get(function.__name__, function.__name__)
    return scalar(name, *xs) if any(isinstance(x, Symbol) for x in xs) else function(*xs)


def _stand_in(value: Any) -> Any:
    """What the traced copy of a function sees in place of a library that would force symbols into floats."""
    if isinstance(value, ModuleType):
        return _Library(value) if value.__name__.partition(".")[0] in ("numpy", "math", "scipy") else value
    name, module = getattr(value, "__name__", ""), getattr(value, "__module__", None) or ""
    if value is np.float64 or value is np.empty:
        return _float if value is np.float64 else _maker(np.zeros)
    if isinstance(name, str) and name in _MAKERS and value is getattr(np, name):
        return _maker(value)
    if module == "math" and value is getattr(math, name, None):
        return partial(_of_math, getattr(math, name))
    return _SPECIAL.get(name, value) if module.startswith("scipy.special") else value


class _Library:
    def __init__(self, module: ModuleType) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        return _stand_in(getattr(self._module, name))


def _copy(function: Any) -> Any:
    """The function, and those of its module, with globals of their own. The user's module is left as it is."""
    if not isinstance(function, FunctionType):
        return function
    names: dict[str, Any] = {"float": _float}

    def rebound(value: Any) -> Any:
        if not isinstance(value, FunctionType) or value.__globals__ is not function.__globals__:
            return _stand_in(value)
        copy = FunctionType(value.__code__, names, value.__name__, value.__defaults__, value.__closure__)
        copy.__kwdefaults__ = value.__kwdefaults__
        return copy

    names.update({name: rebound(value) for name, value in function.__globals__.items()})
    return rebound(function)


def trace(
    function: Callable[..., Any], arguments: Callable[[], list[Any]], entries: Callable[[Array], Array]
) -> list[Expr]:
    """The entries of the result, each with an `if` for every branch on the way. A branch that raises is undefined."""
    recording, copy, paths = Recording.current, _copy(function), 0

    def explore(script: list[bool]) -> list[Expr] | None:
        nonlocal paths
        paths += 1
        if paths > _MAX_PATHS:
            raise Untraceable
        recording.script, recording.taken = script, {}
        try:
            result = list(map(expression, entries(np.asarray(plain(copy(*arguments())), object))))
        except (AssertionError, ValueError, ArithmeticError):
            if not recording.taken:
                raise
            result = None
        taken = list(recording.taken)
        for k in reversed(range(len(script), len(taken))):
            other = explore([*script, *[True] * (k - len(script)), False])
            if result or other:
                blank = [_UNDEFINED] * len(result or other or ())
                result = [
                    x if x is y else ite(taken[k], x, y) for x, y in zip(result or blank, other or blank, strict=True)
                ]
        return result

    found = explore([])
    if found is None:
        raise Untraceable
    return found
