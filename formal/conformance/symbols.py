"""Numbers and arrays that record what NumPy code does to them, as expressions."""

import math
import operator
from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import reduce
from typing import Any

import numpy as np

from formal.conformance.calls import Array
from formal.conformance.unrolling import determinant, inverse
from formal.language import operations
from formal.language.build import build, ite, negate
from formal.language.tree import FALSE, HALF, ONE, PI, TRUE, ZERO, Expr, num
from formal.values import evaluate


class Untraceable(Exception):
    pass


class Recording:
    """What one tracing knows: the constants that it may meet, and the branches that it is to take."""

    current: "Recording"

    def __init__(self, constants: list[Expr]) -> None:
        known = (*constants, PI, build("sqrt", PI), build("log", 2), build("log", 2 * PI), build("sqrt", 2 * PI))
        self.constants = [(e, value) for e in known if (value := float(evaluate(e)))]
        self.script: list[bool] = []
        self.taken: dict[Expr, bool] = {}

    def decide(self, test: Expr) -> bool:
        if test not in self.taken:
            if len(self.taken) > 24:
                raise Untraceable
            self.taken[test] = self.script[len(self.taken)] if len(self.taken) < len(self.script) else True
        return self.taken[test]

    def constant(self, x: float) -> Expr:
        """The number that a float stands for: a short decimal, or the simple form that rounds to it."""
        if not math.isfinite(x):
            raise Untraceable
        if float(f"{x:.10g}") == x:
            return num(Fraction(repr(x)))
        return next(self._forms(x), None) or num(Fraction(repr(x)))

    def _forms(self, x: float) -> Iterator[Expr]:
        tolerance, limit = (2e-7, 40) if float(np.float32(x)) == x else (1e-15, 1000)

        def ratio(y: float) -> Expr | None:
            near = Fraction(y).limit_denominator(limit) if abs(y) < limit else 0
            return num(near) if abs(near - y) <= tolerance * abs(y) else None

        if factor := ratio(x):
            yield factor
        for e, value in self.constants:
            if factor := ratio(x / value):
                yield e if factor is ONE else factor * e
            if factor := ratio(x * value):
                yield factor / e
        if square := ratio(x * x):
            yield build("sqrt", square) if x > 0 else -build("sqrt", square)


def expression(x: Any) -> Expr:
    """As a number: a truth value counts as 0 or 1."""
    if isinstance(x, Symbol):
        return ite(x.e, 1, 0) if x.e.type.kind == "bool" else x.e
    if isinstance(x, bool | int | np.integer | np.bool_):
        return num(int(x))
    if isinstance(x, float | np.floating):
        return Recording.current.constant(float(x))
    if isinstance(x, np.ndarray) and x.size == 1:
        return expression(x.item())
    raise Untraceable


def _test(x: Any) -> Expr:
    if not isinstance(x, Symbol):
        return TRUE if x else FALSE
    return x.e if x.e.type.kind == "bool" else negate(build("eq", x.e, 0))


def _op(name: str, swap: bool = False) -> Callable[..., Expr]:
    return lambda *xs: build(name, *(xs[::-1] if swap else xs))


def _log_sum(x: Expr, y: Expr) -> Expr:
    return build("log", build("exp", x) + build("exp", y))


def _power(x: Expr, y: Expr) -> Expr:
    return build("sqrt", x) if y is HALF else x**y


# By the names of the universal functions of NumPy and SciPy.
_NUMERIC: dict[str, Callable[..., Expr]] = {
    **{name: _op(name) for name in (*operations.ANALYTIC, "floor", "ceil", "sign")},
    **{"arc" + name[1:]: _op(name) for name in operations.ANALYTIC if name.startswith("a")},
    **dict.fromkeys(("absolute", "fabs"), _op("abs")),
    **dict.fromkeys(("maximum", "fmax"), _op("max")),
    **dict.fromkeys(("minimum", "fmin"), _op("min")),
    **dict.fromkeys(("power", "float_power"), _power),
    **dict.fromkeys(("positive", "conjugate"), lambda x: x),
    "add": lambda x, y: y if x is ZERO else x if y is ZERO else x + y,
    "subtract": operator.sub,
    "multiply": lambda x, y: y if x is ONE else x if y is ONE else x * y,
    "divide": operator.truediv,
    "negative": operator.neg,
    "reciprocal": lambda x: ONE / x,
    "square": lambda x: x**2,
    "log1p": lambda x: build("log", 1 + x),
    "log2": lambda x: build("log", x) / build("log", 2),
    "log10": lambda x: build("log", x) / build("log", 10),
    "expm1": lambda x: build("exp", x) - 1,
    "logaddexp": _log_sum,
    "hypot": lambda x, y: build("sqrt", x**2 + y**2),
    "clip": lambda x, low, high: build("min", build("max", x, low), high),
    "expit": lambda x: ONE / (1 + build("exp", -x)),
    "log_expit": lambda x: -_log_sum(ZERO, -x),
    "erfc": lambda x: 1 - build("erf", x),
    "ndtr": lambda x: (1 + build("erf", x / build("sqrt", 2))) / 2,
    "gammaln": lambda x: build("log", build("abs", build("gamma", x))),
    "xlogy": lambda x, y: ite(build("eq", x, 0), 0, x * build("log", y)),
    "less": _op("lt"),
    "less_equal": _op("le"),
    "greater": _op("lt", swap=True),
    "greater_equal": _op("le", swap=True),
    "equal": _op("eq"),
    "not_equal": lambda x, y: negate(build("eq", x, y)),
}
_LOGICAL = {f"{kind}_{op}": op for kind in ("logical", "bitwise") for op in ("and", "or", "not")} | {"invert": "not"}
_OF_REALS = {"isfinite": True, "isnan": False, "isinf": False}
# With an infinity, as in a mask, these do not depend on the finite operand, or just pass it on.
_WITH_INFINITY = ("add", "subtract", "less", "less_equal", "greater", "greater_equal", "equal", "not_equal")


def scalar(name: str, *xs: Any) -> Any:
    """A universal function of symbols or plain numbers."""
    if not any(isinstance(x, Symbol) for x in xs) and hasattr(np, name):
        return getattr(np, name)(*xs).item()
    infinite = [x for x in xs if isinstance(x, float) and math.isinf(x)]
    if infinite and name in _WITH_INFINITY:
        return scalar(name, *(0.0 if isinstance(x, Symbol) else x for x in xs))
    if infinite and name in ("maximum", "minimum", "logaddexp") and (infinite[0] < 0) == (name != "minimum"):
        return next(x for x in xs if isinstance(x, Symbol))
    if name in _OF_REALS:
        return _OF_REALS[name]
    if name in _LOGICAL:
        return Symbol(build(_LOGICAL[name], *map(_test, xs)))
    if name not in _NUMERIC:
        raise Untraceable
    return Symbol(_NUMERIC[name](*map(expression, xs)))


def choose(test: Any, then: Any, otherwise: Any) -> Any:
    if isinstance(test, Symbol) and not any(isinstance(x, float) and math.isinf(x) for x in (then, otherwise)):
        return Symbol(ite(_test(test), expression(then), expression(otherwise)))
    return then if test else otherwise


def plain(x: Any) -> Any:
    """Symbols as arrays that NumPy takes for its own."""
    if isinstance(x, Symbol):
        box = np.empty((), object)
        box[()] = x
        return box
    return x.view(np.ndarray) if isinstance(x, Traced) else type(x)(map(plain, x)) if type(x) in (list, tuple) else x


def traced(x: Any) -> Any:
    if type(x) in (list, tuple):
        return type(x)(map(traced, x))
    if not isinstance(x, np.ndarray) or x.dtype != object:
        return x
    if x.size and all(type(entry) is bool for entry in x.flat):
        return x.astype(bool)
    return x.view(Traced) if x.ndim else x.item()


def entrywise(function: Callable[..., Any], *xs: Any) -> Any:
    return traced(np.frompyfunc(function, len(xs), 1)(*map(plain, xs)))


def _ufunc(_: object, ufunc: np.ufunc, method: str, *xs: Any, out: Any = None, **options: Any) -> Any:
    name = ufunc.__name__.lstrip("_")
    if method == "__call__" and not any(isinstance(x, np.ndarray | list | tuple) for x in xs):
        return scalar(name, *xs)
    options = {key: value for key, value in options.items() if key not in ("dtype", "casting", "subok")}
    if options.pop("where", True) is not True:
        raise Untraceable
    each = ufunc if name == "matmul" else np.frompyfunc(lambda *ys: scalar(name, *ys), ufunc.nin, 1, identity=None)
    result = getattr(each, method)(*(np.asarray(plain(x), object) for x in xs), **options)
    if out and isinstance(out[0], np.ndarray):
        plain(out[0])[...] = result
        return out[0]
    return traced(result)


def _norm(x: Array, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    if ord not in (None, "fro") and axis is None and x.ndim > 1:
        raise Untraceable
    if ord in (1, math.inf):
        return (np.sum if ord == 1 else np.max)(abs(x), axis=axis, keepdims=keepdims)
    if ord not in (None, "fro", 2):
        raise Untraceable
    return np.sqrt(np.sum(x**2, axis=axis, keepdims=keepdims))


def _rows(a: Array) -> list[list[Expr]]:
    return [[expression(x) for x in row] for row in a]


def _inverse(a: Array) -> Any:
    return traced(np.array([[Symbol(e) for e in row] for row in inverse(_rows(a))], object))


def _clip(x: Any, low: Any = None, high: Any = None, **bounds: Any) -> Any:
    low, high = bounds.get("min", bounds.get("a_min", low)), bounds.get("max", bounds.get("a_max", high))
    x = x if low is None else np.maximum(x, low)
    return x if high is None else np.minimum(x, high)


def _variance(x: Array, axis: Any = None, ddof: float = 0, keepdims: bool = False, **_: Any) -> Any:
    total = np.sum((x - _mean(x, axis, keepdims=True)) ** 2, axis=axis, keepdims=keepdims)
    return total / (x.size // np.size(total) - ddof)


def _mean(x: Array, axis: Any = None, keepdims: bool = False, **_: Any) -> Any:
    total = np.sum(x, axis=axis, keepdims=keepdims)
    return total / (x.size // np.size(total))


def _log_determinant(a: Array) -> tuple[Any, Any]:
    value = Symbol(determinant(_rows(a)))
    return np.sign(value), np.log(abs(value))


_FUNCTIONS: dict[Any, Callable[..., Any]] = {
    np.where: lambda *xs: entrywise(choose, *xs),
    np.clip: _clip,
    np.mean: _mean,
    np.var: _variance,
    np.std: lambda *args, **options: np.sqrt(_variance(*args, **options)),
    np.sum: lambda x, axis=None, keepdims=False: np.add.reduce(x, axis, keepdims=keepdims),
    np.linalg.norm: _norm,
    np.linalg.det: lambda a: Symbol(determinant(_rows(a))),
    np.linalg.slogdet: _log_determinant,
    np.linalg.inv: _inverse,
    np.linalg.solve: lambda a, b: _inverse(a) @ b,
    np.linalg.matrix_power: lambda a, k: reduce(
        np.matmul, [a if k > 0 else _inverse(a) for _ in range(abs(k))], np.eye(len(a))
    ),
    **dict.fromkeys(
        (np.max, np.amax), lambda x, axis=None, keepdims=False: np.maximum.reduce(x, axis, keepdims=keepdims)
    ),
    **dict.fromkeys(
        (np.min, np.amin), lambda x, axis=None, keepdims=False: np.minimum.reduce(x, axis, keepdims=keepdims)
    ),
}


def _function(
    _: object, function: Callable[..., Any], __: object, args: tuple[Any, ...], options: dict[str, Any]
) -> Any:
    if function in _FUNCTIONS:
        return _FUNCTIONS[function](*args, **options)
    return traced(function(*plain(args), **{key: plain(value) for key, value in options.items() if key != "dtype"}))


class Symbol(np.lib.mixins.NDArrayOperatorsMixin):
    """A real number or a truth value. Asking whether it is true takes one of the two branches."""

    __array_ufunc__, __array_function__ = _ufunc, _function
    shape, ndim, size = (), 0, 1

    def __init__(self, e: Expr) -> None:
        self.e = e

    def __bool__(self) -> bool:
        return Recording.current.decide(_test(self))

    def __getattr__(self, name: str) -> Callable[..., Any]:
        """NumPy calls `x.exp()` for `exp` of an object; and code calls `item` or `sum` on its scalars."""
        if name in _NUMERIC:
            return lambda *others: scalar(name, self, *others)
        if name in ("item", "sum", "mean", "copy", "astype", "squeeze", "max", "min"):
            return lambda *_, **__: self
        raise AttributeError(name)


class Traced(np.ndarray[Any, Any]):
    """An array of symbols and plain numbers."""

    __array_ufunc__, __array_function__ = _ufunc, _function  # type: ignore[assignment]
    mean, var, clip = _mean, _variance, _clip  # type: ignore[assignment]

    def std(self, *args: Any, **options: Any) -> Any:
        return np.std(self, *args, **options)

    def astype(self, dtype: Any, *_: Any, **__: Any) -> Any:
        if getattr(dtype, "stands_for", dtype) not in (float, np.float64, np.float32, object):
            return _decided(self) if dtype is bool else plain(self).astype(dtype)
        return self + 0

    def __getitem__(self, index: Any) -> Any:
        return super().__getitem__(_decided(index))

    def __setitem__(self, index: Any, value: Any) -> None:
        super().__setitem__(_decided(index), value)


def _decided(index: Any) -> Any:
    """A mask with its entries decided, one branch for each."""
    if isinstance(index, tuple):
        return tuple(map(_decided, index))
    return np.array([bool(x) for x in index.flat]).reshape(index.shape) if isinstance(index, Traced) else index
