"""The tree: types, expressions, and ways to look at them. `operations.py` lists what each `op` means."""

from __future__ import annotations

import os
import time
from collections.abc import Hashable, Iterator
from fractions import Fraction
from functools import cache, lru_cache
from importlib import import_module
from itertools import count
from types import ModuleType
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

from formal.runtime.depth import allow_deep_trees as allow_deep_trees


class Type(NamedTuple):
    """A type. Only variables, and the results of applying them, carry a refinement; `definedness.member` spells it out.

    Kinds are bool, int, real, complex, array, set, function, law (a distribution), sort and data. A vector is an
    array with one column. A scalar is never an array: a 1×1 product is read through `entry`.
    """

    kind: str
    refinement: str = (
        ""  # nat dim; positive nonneg; symmetric spd psd orthogonal diagonal invertible permutation simplex
    )
    sizes: tuple[Expr, ...] = ()  # rows and columns, in the normal form of `sizes.size`
    parts: tuple[Type, ...] = ()  # of a set, its element; of a law, its outcome; of a function, parameters then result
    name: str = ""  # of a sort or data type
    constructors: tuple[tuple[str, tuple[tuple[str, Type], ...]], ...] = ()  # a field of the type itself is `ITSELF`

    @property
    def base(self) -> Type:
        """This type without refinements, except on a function, whose domain they define."""
        if self.kind == "set":
            return self._replace(parts=(self.parts[0].base,))
        return self._replace(refinement="") if self.refinement else self

    @property
    def is_number(self) -> bool:
        return self.kind in ("int", "real", "complex")

    @property
    def is_real(self) -> bool:
        return self.kind in ("int", "real")

    @property
    def is_array(self) -> bool:
        return self.kind == "array"

    @property
    def is_vector(self) -> bool:
        return self.kind == "array" and self.sizes[1] is ONE

    @property
    def is_square(self) -> bool:
        return self.kind == "array" and self.sizes[0] is self.sizes[1]

    def fields(self, constructor: str) -> tuple[tuple[str, Type], ...]:
        """The selectors of a constructor of this data type, with their types."""

        def resolved(part: Type) -> Type:
            return self if part == ITSELF else part._replace(parts=tuple(map(resolved, part.parts)))

        return tuple((name, resolved(part)) for name, part in dict(self.constructors)[constructor])

    @property
    def free(self) -> frozenset[Expr]:
        inner: list[Expr | Type] = [
            *self.sizes,
            *self.parts,
            *(part for _, fields in self.constructors for _, part in fields),
        ]
        return frozenset().union(*(part.free for part in inner)) if inner else _NONE

    def __str__(self) -> str:
        from formal.language.printer import show_type

        return show_type(self)


BOOL, INT, REAL, COMPLEX = Type("bool"), Type("int"), Type("real"), Type("complex")
NAT, DIM = Type("int", "nat"), Type("int", "dim")
POSITIVE, NONNEG = Type("real", "positive"), Type("real", "nonneg")
ITSELF = Type("itself")
UNREADABLE = Type("unreadable")  # of the name of a definition that is in error
NOTHING = Type("nothing")  # the element type of `{}` until its place gives it one

_NONE: frozenset[Expr] = frozenset()
_NODES: WeakValueDictionary[Hashable, Expr] = WeakValueDictionary()


class Expr:
    """An immutable typed expression, made by `build.build` and its shorthands.

    Equal trees are one object, so `is`, `==` and hashing cost nothing. Hashes differ between runs: never let the order
    of a set of expressions decide anything (`variables` sorts). Trees that differ in the names of bound variables are
    different until `substitution.canonical` is applied. `Claim.places` keeps where each was written.

    The variables in `bound` are in scope in the last argument alone, and in all arguments of `rec`.
    The operators `+ - * / **` build nodes and simplify nothing.
    """

    __slots__ = ("__weakref__", "args", "bound", "data", "depth", "free", "op", "ops", "type")
    op: str
    args: tuple[Expr, ...]
    data: Any
    bound: tuple[Expr, ...]
    type: Type
    free: frozenset[Expr]  # the free variables, with those in the sizes of their types
    ops: frozenset[str]  # every `op` in the tree
    depth: int

    def __new__(cls, op: str, args: tuple[Expr, ...], data: Hashable, bound: tuple[Expr, ...], type: Type) -> Expr:
        key = (op, args, data, bound, type)
        node = _NODES.get(key)
        if node is not None:
            return node
        node = _NODES[key] = object.__new__(cls)
        node.op, node.args, node.data, node.bound, node.type = key
        free = type.free if op in ("var", "set", "construct") else _NONE
        ops, depth = frozenset((op,)), 0
        for position, arg in enumerate(args):
            inner = arg.free
            if bound and (op == "rec" or position == len(args) - 1):
                inner = inner.union(*(variable.type.free for variable in bound)).difference(bound)
            free = free if inner <= free else free | inner if free else inner
            ops = arg.ops if ops <= arg.ops else ops | arg.ops
            depth = max(depth, arg.depth)
        node.free, node.ops, node.depth = free | {node} if op == "var" else free, ops, depth + 1
        return node

    def __reduce__(self) -> tuple[Any, ...]:
        return Expr, (self.op, self.args, self.data, self.bound, self.type)

    @property
    def body(self) -> Expr:
        return self.args[-1]

    @property
    def name(self) -> str:
        """The name of a variable, constant or definition."""
        return str(self.data)

    @property
    def value(self) -> Fraction | None:
        """The number, if this is a literal."""
        return self.data if self.op == "num" else None

    @property
    def rows(self) -> Expr:
        return self.type.sizes[0]

    @property
    def columns(self) -> Expr:
        return self.type.sizes[1]

    @property
    def T(self) -> Expr:
        return _node("transpose", self)

    def __add__(self, other: Operand) -> Expr:
        return _node("add", self, other)

    def __radd__(self, other: Operand) -> Expr:
        return _node("add", other, self)

    def __sub__(self, other: Operand) -> Expr:
        return _node("sub", self, other)

    def __rsub__(self, other: Operand) -> Expr:
        return _node("sub", other, self)

    def __mul__(self, other: Operand) -> Expr:
        return _node("times", self, other)

    def __rmul__(self, other: Operand) -> Expr:
        return _node("times", other, self)

    def __truediv__(self, other: Operand) -> Expr:
        return _node("times", ONE / other, self) if self.type.is_array else _node("div", self, other)

    def __rtruediv__(self, other: Operand) -> Expr:
        return _node("div", other, self)

    def __pow__(self, other: Operand) -> Expr:
        return _node("matpow" if self.type.is_array else "pow", self, other)

    def __rpow__(self, other: Operand) -> Expr:
        return _node("pow", other, self)

    def __neg__(self) -> Expr:
        return num(-self.data) if self.op == "num" else _node("neg", self)

    def __repr__(self) -> str:
        from formal.language.printer import show

        return show(self)


Operand = Expr | int | Fraction


@lru_cache(maxsize=1024)
def num(value: int | Fraction) -> Expr:
    value = Fraction(value)
    return Expr("num", (), value, (), INT if value.denominator == 1 else REAL)


def var(name: str, type: Type = REAL) -> Expr:
    return Expr("var", (), name, (), type)


def _start_serials() -> None:
    # Trees travel between processes. Each starts counting far beyond any number that an earlier one can have reached.
    global _serial
    _serial = count(time.time_ns() * 1000)


_serial: Iterator[int]
_start_serials()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_serials)


def fresh(name: str, type: Type = REAL) -> Expr:
    """A variable that occurs nowhere yet. It prints as `name`, with a suffix only where two would clash."""
    return var(f"{name.partition('#')[0]}#{next(_serial)}", type)


ZERO, ONE, TWO, HALF = num(0), num(1), num(2), num(Fraction(1, 2))
TRUE, FALSE = Expr("true", (), None, (), BOOL), Expr("false", (), None, (), BOOL)
PI, EULER = Expr("pi", (), None, (), REAL), Expr("e", (), None, (), REAL)
IMAGINARY = Expr("imaginary", (), None, (), COMPLEX)
INF, MINUS_INF = Expr("inf", (), 1, (), REAL), Expr("inf", (), -1, (), REAL)


def subterms(*roots: Expr) -> Iterator[Expr]:
    """Each distinct subterm once, parents first. Those under a binder may mention its variable."""
    seen, stack = set(), list(reversed(roots))
    while stack:
        node = stack.pop()
        if node not in seen:
            seen.add(node)
            yield node
            stack.extend(reversed(node.args))


def variables(*roots: Expr) -> list[Expr]:
    """The free variables, integers first (so that sizes precede what they measure), then by name."""
    found = _NONE.union(*(root.free for root in roots))
    return sorted(found, key=lambda variable: (variable.type.kind != "int", variable.data))


def conjuncts(formula: Expr) -> list[Expr]:
    if formula.op == "and":
        return [part for arg in formula.args for part in conjuncts(arg)]
    return [] if formula is TRUE else [formula]


@cache
def _builders() -> ModuleType:
    # The operators of `Expr` need the typing rules, which need `Expr`.
    return import_module("formal.language.build")


def _node(op: str, *operands: Operand) -> Expr:
    node: Expr = _builders().times(*operands) if op == "times" else _builders().build(op, *operands)
    return node
