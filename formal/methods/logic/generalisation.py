"""Putting the variable of an induction in the place of another."""

from weakref import WeakSet

from formal.language.build import rebuild
from formal.language.substitution import rename
from formal.language.tree import Expr, Type, fresh
from formal.runtime.errors import InputError

_step_variables: WeakSet[Expr] = WeakSet()
_SIZES = {"eye": 1, "zeros": 2, "ones": 2, "array": 2}  # how many of the first arguments are sizes


def step_variable(name: str, type: Type) -> Expr:
    """A new variable for an induction. No induction starts inside its cases, where it would only repeat itself."""
    variable = fresh(name, type)
    _step_variables.add(variable)
    return variable


def is_step_variable(variable: Expr) -> bool:
    return variable in _step_variables


def moved(e: Expr, n: Expr, m: Expr) -> Expr:
    """`e` with the new variable `m` for `n`, except in shapes and definitions. Putting `n` for `m` gives `e` back."""
    done: dict[Expr, Expr] = {}

    def visit(node: Expr) -> Expr:
        if node is n or n not in node.free or node.op in ("var", "rec"):
            return m if node is n else node
        if node not in done:
            inner = rename(node) if n in node.bound else node
            kept = _SIZES.get(node.op, 0)
            done[node] = rebuild(inner, (*inner.args[:kept], *map(visit, inner.args[kept:])))
        return done[node]

    try:
        return visit(e)
    except InputError:
        return e
