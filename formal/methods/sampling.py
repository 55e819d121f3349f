"""Floating-point samples of a real goal's region. They only steer a search: nothing that is proved rests on them."""

import math
from collections.abc import Callable, Iterable, Mapping
from fractions import Fraction
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from formal.language.tree import Expr, variables

Values = NDArray[Any]
_NOISE = 1e-11  # relative to the size of the terms that were added up


def _gamma(x: float) -> float:
    return math.gamma(x) if 0 < x < 170 else math.nan


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{op: getattr(np, op) for op in ("add", "sqrt", "exp", "log", "abs", "sign", "floor", "sin", "cos", "tan")},
    **{op: getattr(np, op) for op in ("asin", "acos", "atan", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh")},
    "sub": np.subtract,
    "neg": np.negative,
    "mul": np.multiply,
    "div": np.divide,
    "pow": np.power,
    "min": np.minimum,
    "max": np.maximum,
    "if": np.where,
    "lt": np.less,
    "le": np.less_equal,
    "eq": lambda a, b: np.abs(a - b) <= 1e-12 * (np.abs(a) + np.abs(b)) + 1e-14,
    "integer": np.positive,
    "not": np.logical_not,
    "and": lambda *parts: reduce(np.logical_and, parts),
    "or": lambda *parts: reduce(np.logical_or, parts),
    "implies": lambda a, b: np.logical_or(np.logical_not(a), b),
    "iff": np.equal,
    "erf": np.vectorize(math.erf, otypes=[float]),
    "gamma": np.vectorize(_gamma, otypes=[float]),
}
_CONSTANTS = {"pi": math.pi, "e": math.e, "true": True, "false": False}


class Samples:
    """Values of variables at some points, and of expressions there."""

    def __init__(self, point: Mapping[Expr, Values]) -> None:
        self.point = dict(point)
        self.count = len(next(iter(point.values()), [0]))
        self._known: dict[Expr, Values] = dict(point)

    def __call__(self, e: Expr) -> Values:
        with np.errstate(all="ignore"):
            return self._value(e)

    def _value(self, e: Expr) -> Values:
        if e not in self._known:
            if e.args:
                self._known[e] = _FUNCTIONS[e.op](*map(self._value, e.args))
            else:
                number = float(min(max(e.data, -1e300), 1e300)) if e.op == "num" else _CONSTANTS[e.op]
                self._known[e] = np.full(self.count, number)
        return self._known[e]

    def where(self, mask: Values | slice) -> "Samples":
        return Samples({x: values[mask] for x, values in self.point.items()})

    def moved(self, values: Mapping[Expr, Values]) -> "Samples":
        return Samples({**self.point, **values})

    def signs(self, e: Expr) -> Values:
        """-1, 0 or 1 at each point, with 0 also where rounding or overflow leaves the sign in doubt."""
        with np.errstate(all="ignore"):
            value = self._value(e)
            return np.where(np.abs(value) > _NOISE * self._size(e, {}), np.sign(value), 0)

    def sign(self, e: Expr) -> int | None:
        """1 or -1 if `e` seems never to have the other sign, 0 if it seems to vanish, and None if it has both."""
        signs = self.signs(e)
        above, below = bool((signs > 0).any()), bool((signs < 0).any())
        return None if above and below else above - below

    def _size(self, e: Expr, done: dict[Expr, Values]) -> Values:
        """What the rounding error of `e` is proportional to."""
        if e not in done:
            sizes, size = [self._size(arg, done) for arg in e.args if arg.type.is_real], np.abs(self._value(e))
            if e.op in ("add", "sub", "neg", "abs", "min", "max", "if", "sin", "cos", "atan", "tanh", "erf"):
                size = size + sum(sizes)
            elif e.op == "mul":
                size = sizes[0] * np.abs(self._value(e.args[1])) + sizes[1] * np.abs(self._value(e.args[0]))
            elif e.op == "div":
                size = (sizes[0] + size * sizes[1]) / np.abs(self._value(e.args[1]))
            elif e.op in ("log", "pow", "sqrt"):
                relative = sizes[0] / (np.abs(self._value(e.args[0])) + 1e-300)
                size = size + relative if e.op == "log" else size * (1 + relative) * (1 + sum(sizes[1:]))
            elif sizes:
                size = size + (1 + size) * sizes[0] if e.op != "exp" else size * (1 + sizes[0])
            done[e] = size
        return done[e]


def draw(facts: Iterable[Expr], *others: Expr, most: int = 400) -> Samples:
    """Points that meet the facts, of all sizes, many of them near the diagonal or with two variables alike."""
    facts, random, count = list(facts), np.random.default_rng(0), 8 * most
    names = variables(*facts, *others)
    spread = random.choice([0.05, 0.4, 1.0, 2.5], count)
    common = np.exp(random.normal(0, 1, count) * random.choice([0.1, 1.0, 1.5], count))
    point: dict[Expr, Values] = {}
    for x in names:
        size = common * np.exp(spread * random.normal(0, 1, count))
        if point and x.type.kind == "real":
            size = np.where(random.random(count) < 0.1, np.abs(list(point.values())[-1]) * 1.01 + 1e-9, size)
        value = _between(*_bounds(x, facts), size, random.choice([-1, 1], count))
        point[x] = value < 0 if not x.type.is_real else np.round(value) if x.type.kind == "int" else value
    samples = _onto(Samples(point), [fact.args[0] - fact.args[1] for fact in facts if fact.op == "eq"])
    return samples.where(reduce(np.logical_and, map(samples, facts), np.ones(samples.count, bool))).where(slice(most))


def with_edges(samples: Samples, facts: Iterable[Expr]) -> Samples:
    """With more points, just inside the boundary of each inequality among the facts that relates several variables."""
    facts, groups = list(facts), [samples]
    for fact in facts:
        if fact.op in ("lt", "le") and len(fact.free) > 1:
            gap = fact.args[1] - fact.args[0] - Fraction(1, 10**6)
            edge = _onto(samples, [gap, *(other.args[0] - other.args[1] for other in facts if other.op == "eq")])
            groups.append(edge.where(reduce(np.logical_and, map(edge, facts))))
    return Samples({x: np.concatenate([group(x) for group in groups]) for x in samples.point})


def _bounds(x: Expr, facts: list[Expr]) -> tuple[float, float]:
    low, high, nowhere = -math.inf, math.inf, Samples({})
    for fact in facts:
        if fact.op in ("lt", "le") and fact.free == {x}:
            left, right = fact.args
            if right is x and not left.free:
                low = max(low, nowhere(left)[0])
            elif (left is x or (left.op == "abs" and left.body is x)) and not right.free:
                high = min(high, nowhere(right)[0])
                low = low if left is x else max(low, -high)
    return low, high


def _between(low: float, high: float, size: Values, side: Values) -> Values:
    if math.isinf(low) or math.isinf(high):
        return low + size if not math.isinf(low) else high - size if not math.isinf(high) else side * size
    return np.asarray(low + (high - low) * size / (1 + size))


def _onto(samples: Samples, zeros: list[Expr]) -> Samples:
    """Newton's method for the equations, with relative steps, so that each variable keeps its sign."""
    names = [x for x in variables(*zeros) if x.type.kind == "real"]
    for _ in range(24 if names else 0):
        with np.errstate(all="ignore"):
            residual = np.stack([samples(f) for f in zeros], 1)
            nudged = [samples.moved({x: samples(x) * (1 + 1e-7)}) for x in names]
            slopes = np.stack([(np.stack([near(f) for f in zeros], 1) - residual) / 1e-7 for near in nudged], 2)
            slopes, residual = (np.clip(np.nan_to_num(a), -1e60, 1e60) for a in (slopes, residual))
            gram = slopes @ slopes.transpose(0, 2, 1)
            gram += (1e-12 * np.trace(gram, axis1=1, axis2=2)[:, None, None] + 1e-100) * np.eye(len(zeros))
            step = (slopes.transpose(0, 2, 1) @ np.linalg.solve(gram, residual[:, :, None]))[:, :, 0]
            step /= np.maximum(1, np.abs(step).max(1, keepdims=True))
            samples = samples.moved({x: samples(x) * np.exp(-step[:, k]) for k, x in enumerate(names)})
    return samples
