"""The two ways in which an evaluation gives no value, and the settings of the evaluation that is running."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from flint import ctx

from formal.language.tree import Expr

T = TypeVar("T")

# An int, `fmpq`, `arb` or `Extended` number; a bool; a `Matrix`, `Set`, `Data` or law; or a callable, for a function.
Value = Any


class Undefined(Exception):
    """The expression certainly has no value. `term` is the subterm at fault."""

    term: Expr | None = None

    def at(self, term: Expr) -> "Undefined":
        self.term = self.term or term
        return self


class Unknown(Exception):
    """We cannot tell what the value is, or whether there is one."""


class Tie(Unknown):
    """Balls overlap where they must be told apart. More precision may help; it never does if they are equal."""


class Kink(Unknown):
    """A derivative meets a point where one of the operations in its body is not smooth."""


class TooLong(Unknown):
    """The evaluation has used up its steps."""


class Run:
    """The settings of one evaluation, and what it has used.

    A `lenient` run takes narrow balls that overlap for equal, and a sample of an infinite range for all of it. It
    serves searches, and never verdicts; `guessed` tells whether it did either.
    """

    __slots__ = ("bits", "guessed", "is_integrating", "lenient", "steps", "stops")

    def __init__(self, bits: int = 128, steps: int = 2_000_000, lenient: bool = False) -> None:
        self.bits, self.steps, self.lenient, self.guessed = bits, steps, lenient, False
        self.is_integrating, self.stops = False, 0  # `stops` counts the uses of `sg`

    def do(self, work: Callable[..., T], *args: object) -> T:
        """`work(*args)` under these settings. Like Arb's precision, they are global while it runs."""
        outer = now.run, ctx.prec
        try:
            now.run, ctx.prec = self, self.bits
            return work(*args)
        except RecursionError:
            raise Unknown("nested too deeply") from None
        finally:
            now.run, ctx.prec = outer


class _Now:
    run = Run(steps=10**18)


now = _Now()


def spend(steps: int) -> None:
    """Called before a loop of that many turns."""
    if steps > now.run.steps:
        raise TooLong("too many steps")
    now.run.steps -= steps


def guess() -> bool:
    """Whether this run may guess, noting that it did."""
    now.run.guessed |= now.run.lenient
    return now.run.lenient


def every(test: Callable[..., bool], *columns: Iterable[Value]) -> bool:
    """`all(map(test, *columns))`, where one certain failure settles it, whatever could not be told before."""
    doubt = None
    for row in zip(*columns, strict=True):
        try:
            if not test(*row):
                return False
        except Unknown as error:
            doubt = error
    if doubt:
        raise doubt
    return True
