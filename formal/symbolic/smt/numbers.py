"""Constants folded, degrees counted, and complex numbers taken apart."""

import math
import operator
from collections.abc import Callable
from fractions import Fraction
from functools import lru_cache

from formal.language.build import build, ite
from formal.language.tree import IMAGINARY, ONE, ZERO, Expr

MAX_DEGREE = 48  # beyond it, Z3 ignores its limits of time and memory
MAX_BITS = 8192


def _power(x: Fraction, y: Fraction) -> Fraction | None:
    small = abs(y) * (x.numerator.bit_length() + x.denominator.bit_length()) <= 2 * MAX_BITS
    return x ** int(y) if y.denominator == 1 and small and (x or y >= 0) else None


def _binomial(x: Fraction, k: Fraction) -> Fraction | None:
    if k < 0:
        return Fraction(0)
    return math.prod(((x - j) / (j + 1) for j in range(int(k))), start=Fraction(1)) if k <= 200 else None


_FOLDS: dict[str, Callable[..., Fraction | int | None]] = {
    **{op: getattr(operator, op) for op in ("add", "sub", "mul", "neg", "abs")},
    "div": lambda x, y: x / y if y else None,
    "pow": _power,
    "min": min,
    "max": max,
    "floor": math.floor,
    "integer": math.floor,
    "ceil": math.ceil,
    "mod": lambda x, y: x % abs(y) if y else None,
    "gcd": lambda x, y: math.gcd(int(x), int(y)),
    "factorial": lambda n: math.factorial(int(n)) if 0 <= n <= 500 else None,
    "binomial": _binomial,
}


@lru_cache(maxsize=16384)
def constant(e: Expr) -> Fraction | None:
    """The value of a rational expression without variables, unless it is huge."""
    if e.op == "num":
        value = e.data
    elif e.free or e.op not in _FOLDS or not e.type.is_real:
        return None
    else:
        args = [constant(arg) for arg in e.args]
        value = None if None in args else _FOLDS[e.op](*args)
    if value is None or max(value.numerator.bit_length(), value.denominator.bit_length()) > MAX_BITS:
        return None
    return Fraction(value)


@lru_cache(maxsize=16384)
def degree(e: Expr) -> int:
    """A bound on the degree of `e` in its atoms. A product or power past `MAX_DEGREE` is itself an atom."""
    if constant(e) is not None:
        return 0
    if e.op in ("mul", "div", "pow"):
        return degree_of_product(e) if is_polynomial(e) else 1
    return max(map(degree, e.args)) if e.op in ("add", "sub", "neg", "abs", "min", "max", "if", "complex") else 1


def degree_of_product(e: Expr) -> int:
    if e.op != "pow":
        return sum(map(degree, e.args))
    k = constant(e.args[1])
    return MAX_DEGREE + 1 if k is None else max(abs(k.numerator), k.denominator) * max(1, degree(e.args[0]))


def is_polynomial(e: Expr) -> bool:
    """Whether this product, quotient or power is written out for Z3."""
    return degree_of_product(e) <= MAX_DEGREE


Pair = tuple[Expr, Expr]


def _plus(x: Expr, y: Expr) -> Expr:
    return y if x is ZERO else x if y is ZERO else x + y


def _minus(x: Expr, y: Expr) -> Expr:
    return x if y is ZERO else x - y


def _by(x: Expr, y: Expr) -> Expr:
    return ZERO if ZERO in (x, y) else y if x is ONE else x if y is ONE else x * y


def _product(z: Pair, w: Pair) -> Pair:
    return _minus(_by(z[0], w[0]), _by(z[1], w[1])), _plus(_by(z[0], w[1]), _by(z[1], w[0]))


def _quotient(z: Pair, w: Pair) -> Pair:
    top, bottom = (z, w[0]) if w[1] is ZERO else (_product(z, (w[0], -w[1])), w[0] ** 2 + w[1] ** 2)
    return top[0] / bottom, top[1] / bottom


@lru_cache(maxsize=4096)
def parts(e: Expr) -> Pair:
    """The real and the imaginary part; where nothing is known of them, `re(e)` and `im(e)`."""
    if e.type.is_real or e.op == "complex":
        return e if e.type.is_real else e.args[0], ZERO
    if e is IMAGINARY:
        return ZERO, ONE
    if e.op == "if":
        then, otherwise = map(parts, e.args[1:])
        return ite(e.args[0], then[0], otherwise[0]), ite(e.args[0], then[1], otherwise[1])
    if e.op in ("neg", "conj", "exp", "sg"):
        x, y = parts(e.args[0])
        if e.op == "exp":
            return build("exp", x) * build("cos", y), build("exp", x) * build("sin", y)
        return -x if e.op == "neg" else x, y if e.op == "sg" else -y
    if e.op in ("add", "sub", "mul", "div"):
        z, w = map(parts, e.args)
        if e.op in ("mul", "div"):
            return _product(z, w) if e.op == "mul" else _quotient(z, w)
        combine = _plus if e.op == "add" else _minus
        return combine(z[0], w[0]), combine(z[1], w[1])
    if e.op == "pow" and (k := constant(e.args[1])) is not None and k.denominator == 1 and is_polynomial(e):
        power = ONE, ZERO
        for _ in range(abs(int(k))):
            power = _product(power, parts(e.args[0]))
        return power if k >= 0 else _quotient((ONE, ZERO), power)
    return build("re", e), build("im", e)
