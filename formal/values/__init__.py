"""The value of a tree at a point: exact where it can be, and else a ball that is certain to hold it.

The evaluator knows every operation itself, derived ones too, and shares no code with the provers, so it can judge them.
"""

from collections.abc import Mapping
from functools import lru_cache

from formal.language.tree import Expr
from formal.values import rules
from formal.values.compiler import Code, Compiler
from formal.values.literals import literal, text
from formal.values.matrices import Matrix
from formal.values.numbers import Complex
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

    def work() -> Value:
        scope = {x: compiled(y)({}) if isinstance(y, Expr) else y for x, y in (point or {}).items() if x in e.free}
        if len(scope) < len(e.free):
            raise Unknown("a variable has no value")
        return compiled(e)(scope)

    for bits in precisions[:-1]:
        try:
            return Run(bits, steps).do(work)
        except Tie:
            continue
    return Run(precisions[-1], steps).do(work)


def truth(formula: Expr, point: Mapping[Expr, Value] | None = None, steps: int = 2_000_000) -> bool | None:
    """True if a formula is defined and true, False if it is false or undefined, and None if we cannot tell."""
    try:
        return bool(evaluate(formula, point, steps=steps))
    except Undefined:
        return False
    except Unknown:
        return None
