"""A claim, as it was read."""

from dataclasses import dataclass, field
from typing import Literal

from formal.language.tree import Expr
from formal.runtime.errors import InputError, Place


@dataclass(frozen=True)
class Assumption:
    statement: Expr
    place: Place
    name: str = ""
    is_axiom: bool = False  # it stands at file level


@dataclass(frozen=True)
class Line:
    """A `have`, `show` or `derive` line."""

    kind: Literal["have", "show", "derive"]
    statement: Expr  # of `derive`, the expression
    place: Place
    name: str = ""
    induction: Expr | None = None  # the variable of `by induction on`
    using: tuple[str, ...] = ()  # names of claims, each a key of `Claim.cited`


@dataclass(frozen=True)
class Obligation:
    """What a recursive definition needs in order to mean anything. If it is not proved, the claim is in error."""

    statement: Expr
    error: InputError


@dataclass(frozen=True, eq=False)
class Claim:
    """Expressions are as the user wrote them, with each `def` inside the node that names it."""

    name: str
    place: Place
    title: str = ""
    variables: tuple[Expr, ...] = ()  # those that occur, in the order of their declarations
    definitions: tuple[Expr, ...] = ()  # the `def` nodes that occur, in the order of their declarations
    assumptions: tuple[Assumption, ...] = ()
    lines: tuple[Line, ...] = ()
    obligations: tuple[Obligation, ...] = ()
    cited: dict[str, "Claim"] = field(default_factory=dict)
    expect: str = "proved"
    is_textbook: bool = False
    ledger: tuple[str, ...] = ()  # from `covers id, id`
    notes: tuple[str, ...] = ()  # on how it was read, such as "x is taken to be real"
    places: dict[Expr, Place] = field(default_factory=dict)  # where each subterm was first written
    error: InputError | None = None  # why it could not be read; then only the name and place are set
