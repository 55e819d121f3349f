"""Real expressions in the few operations for which enclosures are written, and formulas about their signs."""

from collections.abc import Callable
from fractions import Fraction
from functools import lru_cache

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


def rational(q: Fraction) -> fmpq:
    return fmpq(q.numerator, q.denominator)


def number(q: fmpq) -> Expr:
    return num(Fraction(int(q.numerator), int(q.denominator)))


@lru_cache(maxsize=4096)
def margin(comparison: Expr) -> Expr:
    """What a comparison `lt` or `le` says is positive or not negative, in primitive operations."""
    return primitive(comparison.args[1] - comparison.args[0])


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
