"""What names mean at a place in a file."""

from collections import ChainMap
from collections.abc import Callable, MutableMapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from formal.language.substitution import rename
from formal.language.tree import Expr, Type, fresh, var
from formal.runtime.errors import InputError, Place

RESERVED = frozenset("not and or true false forall exists if then else in subset by using".split())


class DataFunction(NamedTuple):
    """A constructor with fields, a selector, or the test `is_<constructor>`."""

    op: str  # construct, select or is
    type: Type
    constructor: str
    position: int = 0


Meaning = Expr | Type | DataFunction


class Notation(NamedTuple):
    """How the LaTeX of a file is to be read."""

    macros: MutableMapping[str, Any]
    layout: str = ""  # of derivatives, if it is declared: numerator or denominator
    renamed: tuple[tuple[Any, str], ...] = ()  # from `read $…$ as name`


@dataclass
class Scope:
    names: ChainMap[str, Meaning] = field(default_factory=ChainMap)
    places: MutableMapping[Expr, Place] = field(default_factory=dict)  # where each subterm was first written
    undeclared: Callable[[str], Expr] | None = None  # what an unknown name means, if it is no error
    columns: set[str] = field(default_factory=set)  # names declared as a matrix with a size of 1
    notation: Notation = field(default_factory=lambda: Notation({}))
    notes: list[str] = field(default_factory=list)  # on how LaTeX was read, for its author to check

    def inner(self) -> "Scope":
        return Scope(self.names.new_child(), self.places, self.undeclared, self.columns, self.notation, self.notes)

    def declare(self, name: str, meaning: Meaning) -> None:
        if name in RESERVED:
            raise InputError(f"`{name}` is a reserved word", "Choose another name.")
        if name in self.names.maps[0]:
            raise InputError(f"`{name}` is declared twice", "Rename one of them, or remove one.")
        self.names[name] = meaning

    def bind(self, name: str, type: Type) -> Expr:
        """Declares a bound variable. If it hides a name, which a `def` may mention, it is fresh until `closed`."""
        variable = fresh(name, type) if name in self.names or self.undeclared else var(name, type)
        self.declare(name, variable)
        return variable


def closed(binder: Expr) -> Expr:
    """`binder` with the names that the user wrote, wherever they capture nothing."""
    if not any("#" in variable.name for variable in binder.bound):
        return binder
    taken = {variable.name for variable in binder.body.free.difference(binder.bound)}

    def written(name: str, type: Type) -> Expr:
        plain = name.partition("#")[0]
        return var(name if plain in taken else plain, type)

    return rename(binder, written)
