"""Real expressions in the few operations for which enclosures are written, and formulas about their signs."""

from collections.abc import Callable
from fractions import Fraction
from functools import lru_cache
from math import lcm

from flint import fmpq

from formal.language import operations
from formal.language.build import build, rebuild
from formal.language.tree import HALF, ONE, PI, Expr, num

ARITHMETIC = frozenset(("num", "var", "add", "sub", "neg", "mul", "div", "pow"))
READABLE = ARITHMETIC | operations.ANALYTIC | {"pi", "e"}


def _exp(u: Expr) -> Expr:
    return build("exp", u)


def _asin(u: Expr) -> Expr:
    return 2 * build("atan", u / (1 + (1 - u**2) ** HALF))


# Each is defined, and equal to the function, on all of the function's domain.
_DEFINITIONS: dict[str, Callable[..., Expr]] = {
    "e": lambda: _exp(ONE),
    "sqrt": lambda u: u**HALF,
    "tan": lambda u: build("sin", u) / build("cos", u),
    "asin": _asin,
    "acos": lambda u: PI / 2 - _asin(u),
    "sinh": lambda u: (_exp(u) - _exp(-u)) / 2,
    "cosh": lambda u: (_exp(u) + _exp(-u)) / 2,
    "tanh": lambda u: 1 - 2 / (1 + _exp(2 * u)),
    "asinh": lambda u: build("log", u + (u**2 + 1) ** HALF),
    "acosh": lambda u: build("log", u + (u**2 - 1) ** HALF),
    "atanh": lambda u: (build("log", 1 + u) - build("log", 1 - u)) / 2,
}


def folded(e: Expr) -> Expr:
    """The number, if the top operation of `e` is arithmetic on numbers with a rational result of moderate size."""
    if not e.args or e.op not in ARITHMETIC or any(arg.op != "num" for arg in e.args):
        return e
    a, b = e.args[0].data, e.args[-1].data
    if e.op == "pow":
        bits = abs(b) * (a.numerator.bit_length() + a.denominator.bit_length())
        return num(a ** int(b)) if b.denominator == 1 and (a or b >= 0) and bits < 2**14 else e
    if e.op == "div":
        return num(a / b) if b else e
    return num({"add": a + b, "sub": a - b, "mul": a * b, "neg": -a}[e.op])


@lru_cache(maxsize=16384)
def primitive(e: Expr) -> Expr:
    """A readable expression by arithmetic, π, exp, log, sin, cos, atan, erf and gamma alone."""
    args = tuple(map(primitive, e.args))
    if e.op in _DEFINITIONS:
        return _DEFINITIONS[e.op](*args)
    if e.op == "mul" and args[0] is args[1]:
        return folded(args[0] ** 2)
    if e.op == "pow" and args[0] is _exp(ONE):
        return _exp(args[1])
    return folded(rebuild(e, args))


def _slope(e: Expr) -> Fraction | None:
    """The derivative of a primitive expression in one variable, if it is plainly a rational constant."""
    if not e.free or e.op == "var":
        return Fraction(bool(e.free))
    slopes = [_slope(arg) for arg in e.args]
    a, b, factor = slopes[0], slopes[-1], e.args[0].value if e.args[-1].free else e.args[-1].value
    if a is None or b is None:
        return None
    if e.op in ("add", "sub", "neg"):
        return a + b if e.op == "add" else a - b if e.op == "sub" else -a
    return (a + b) * factor if e.op == "mul" and factor else a / factor if e.op == "div" and factor and not b else None


@lru_cache(maxsize=4096)
def turns(e: Expr) -> int | None:
    """A k such that 2πk is a period of a primitive expression in one variable, if it plainly has one."""
    if e.op in ("sin", "cos") and (slope := _slope(e.body)) is not None:
        return slope.denominator
    parts = [turns(arg) for arg in e.args]
    return None if e.op == "var" or None in parts else lcm(*filter(None, parts))


def rational(q: Fraction) -> fmpq:
    return fmpq(q.numerator, q.denominator)


def number(q: fmpq) -> Expr:
    return num(Fraction(int(q.numerator), int(q.denominator)))


@lru_cache(maxsize=4096)
def margin(comparison: Expr) -> Expr:
    """What a comparison `lt` or `le` says is positive or not negative, in primitive operations."""
    return primitive(comparison.args[1] - comparison.args[0])


def comparisons(formula: Expr) -> list[Expr]:
    if formula.op in ("and", "or"):
        return [comparison for part in formula.args for comparison in comparisons(part)]
    return [formula] if formula.op in ("lt", "le") else []


def settled(formula: Expr, positive: Callable[[Expr, bool], bool]) -> bool:
    """Whether a formula of `and`, `or`, `lt` and `le` is true on a cell, wherever it is defined.

    `positive(f, strictly)` may say yes only if f > 0, or f >= 0, at each point of the cell where f is defined. What it
    says of other points does no harm, since a defined formula does not depend on its undefined parts.
    """
    if formula.op in ("and", "or"):
        return (all if formula.op == "and" else any)(settled(part, positive) for part in formula.args)
    if formula.op in ("lt", "le") and all(side.ops <= READABLE for side in formula.args):
        return positive(margin(formula), formula.op == "lt")
    return formula.op == "true"
