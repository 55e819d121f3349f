"""The value of a tree at a point: exact where it can be, and else a ball that is certain to hold it.

The evaluator knows every operation itself, derived ones too, and shares no code with the provers, so it can judge them.
"""

from collections.abc import Mapping
from functools import lru_cache

from flint import arb

from formal.language.tree import Expr
from formal.values import rules
from formal.values.compiler import Code, Compiler
from formal.values.literals import literal, text
from formal.values.matrices import Matrix
from formal.values.numbers import RATIONAL, Complex
from formal.values.objects import Data, Set
from formal.values.outcomes import Run, Tie, Undefined, Unknown, Value

__all__ = [
    "Complex",
    "Data",
    "Matrix",
    "Run",
    "Set",
    "Undefined",
    "Unknown",
    "Value",
    "compiled",
    "evaluate",
    "literal",
    "rules",
    "text",
    "told_apart",
    "truth",
]

PRECISIONS = (96, 192, 512, 2048)


@lru_cache(maxsize=1024)
def compiled(e: Expr) -> Code:
    """A function from the values of the variables to the value of `e`, to be called through `Run.do`."""
    return Compiler(e)(e)


def evaluate(
    e: Expr,
    point: Mapping[Expr, Value] | None = None,
    precisions: tuple[int, ...] = PRECISIONS,
    steps: int = 2_000_000,
) -> Value:
    """The value of `e`, where each free variable has the value, or the closed expression, that `point` gives it.

    Values are `bool`, `int`, `fmpq`, `arb`, `Complex`, `Matrix`, `Set`, `Data` or Python functions. Raises `Undefined`
    if there certainly is none, and `Unknown` if so many steps cannot tell at any of the precisions, which are in bits.
    """
    if e.free and not e.free.issubset(point or ()):
        raise Unknown("a variable has no value")
    for bits in precisions[:-1]:
        try:
            return Run(bits, steps).do(_at, compiled(e), e, point or {})
        except Tie:
            continue
    return Run(precisions[-1], steps).do(_at, compiled(e), e, point or {})


def _at(code: Code, e: Expr, point: Mapping[Expr, Value]) -> Value:
    return code({x: compiled(y)({}) if isinstance(y := point[x], Expr) else y for x in e.free})


def told_apart(sides: tuple[Expr, ...], point: Mapping[Expr, Value]) -> tuple[str, ...]:
    """The values of the sides of a comparison as text, with the digits that it takes to see them differ; or nothing."""
    codes = [rules.logic.side(side, Compiler(side)) for side in sides]
    shown: tuple[str, ...] = ()
    for digits, bits in ((6, 96), (14, 224), (32, 384), (60, 512)):
        run = Run(bits, 100_000)
        try:
            found = [run.do(_at, code, side, point) for code, side in zip(codes, sides, strict=True)]
        except Tie:
            continue
        except (Undefined, Unknown):
            break
        texts = tuple(run.do(text, value, digits) for value in found)
        if not any(mark in side for side in texts for mark in ".e"):
            return texts
        texts = tuple(run.do(text, value, digits, True) for value in found)
        if "…" not in "".join(texts) or run.do(_look_different, *found, digits):
            return texts
        shown = shown or texts
    return shown


def truth(formula: Expr, point: Mapping[Expr, Value] | None = None, steps: int = 2_000_000) -> bool | None:
    """True if a formula is defined and true, False if it is false or undefined, and None if we cannot tell."""
    try:
        return bool(evaluate(formula, point, steps=steps))
    except Undefined:
        return False
    except Unknown:
        return None


def _look_different(x: Value, y: Value, digits: int) -> bool:
    if isinstance(x, Matrix) and isinstance(y, Matrix):
        return any(_look_different(a, b, digits) for a, b in zip(x.entries, y.entries, strict=True))
    if not all(type(side) in (*RATIONAL, arb) for side in (x, y)):
        return True
    return bool(abs(x - y) * 10 ** (digits - 2) > abs(x) + abs(y))
