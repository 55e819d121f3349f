"""Sets, data and functions as values; equality; and whether a value lies in a type."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from itertools import combinations
from typing import NamedTuple

from flint import arb

from formal.language.tree import Type
from formal.values import matrices
from formal.values.matrices import Matrix
from formal.values.numbers import RATIONAL, Complex, Extended, as_integer, is_zero, sign, stopped, tamed
from formal.values.outcomes import Undefined, Unknown, Value, every, spend


class Data(NamedTuple):
    constructor: str
    fields: tuple[Value, ...] = ()


class Set:
    """A finite set. Its members are known to be distinct, and may be balls."""

    __slots__ = ("keys", "members")

    def __init__(self, members: Iterable[Value] = ()) -> None:
        self.members: list[Value] = []
        self.keys: set[Hashable] | None = set()  # while all members are exact
        for x in members:
            if x not in self:
                self.members.append(x)
                known = key(x)
                if known is None:
                    self.keys = None
                elif self.keys is not None:
                    self.keys.add(known)

    def __contains__(self, x: Value) -> bool:
        known = None if self.keys is None else key(x)
        if known is not None and self.keys is not None:
            return known in self.keys
        return not every(lambda member: not equal(x, member), self.members)

    def __le__(self, other: "Set") -> bool:
        return every(other.__contains__, self.members)

    def subsets(self) -> Iterator["Set"]:
        spend(2 ** min(len(self.members), 64))
        return (Set(chosen) for size in range(len(self.members) + 1) for chosen in combinations(self.members, size))

    def __repr__(self) -> str:
        return f"Set({self.members})"


def key(x: Value) -> Hashable | None:
    """For an exact value, something hashable that is equal for equal values of one type; else None."""
    if type(x) in RATIONAL or type(x) is bool:
        return x  # type: ignore[no-any-return]
    if isinstance(x, Data):
        return (x.constructor, inner) if (inner := keys(x.fields)) is not None else None
    if isinstance(x, Matrix):
        return keys([*x.shape, *x.entries])
    if isinstance(x, Set):
        return None if x.keys is None else frozenset(x.keys)
    if isinstance(x, Complex):
        return key(x.re) if key(x.im) == 0 else keys((x.re, x.im))
    return None


def keys(values: Iterable[Value]) -> tuple[Hashable, ...] | None:
    found = tuple(map(key, values))
    return None if any(part is None for part in found) else found


def equal(x: Value, y: Value) -> bool:
    if type(x) in RATIONAL and type(y) in RATIONAL:
        return bool(x == y)
    if isinstance(x, Matrix):
        return x.shape == y.shape and every(equal, x.entries, y.entries)
    if isinstance(x, Data):
        return x.constructor == y.constructor and every(equal, x.fields, y.fields)
    if isinstance(x, Set):
        return len(x.members) == len(y.members) and x <= y
    if type(x) is bool:
        return x is y
    if type(x) in RATIONAL or isinstance(x, arb | Extended):
        return x is y or is_zero(x - y)
    raise Unknown("whether two functions are equal")


def each_number(f: Callable[[Value], Value], x: Value) -> Value:
    """`f` of a number, or of each entry of a matrix."""
    return x.map(f) if isinstance(x, Matrix) else f(x)


def frozen(x: Value) -> Value:
    """`x` as a constant to every derivative."""
    if isinstance(x, Matrix):
        return Matrix(x.map(stopped).rows, x.is_simplex)
    if isinstance(x, Data):
        return Data(x.constructor, tuple(map(frozen, x.fields)))
    if isinstance(x, Set):
        return Set(map(frozen, x.members))
    if callable(x):
        return lambda *args: frozen(x(*args))
    return stopped(x)


def _is_orthogonal(a: Matrix) -> bool:
    return equal(a.T * a, matrices.identity(len(a.rows)))


_REFINEMENTS: dict[str, Callable[[Value], bool]] = {
    "nat": lambda x: sign(x) >= 0,
    "dim": lambda x: sign(x) > 0,
    "nonneg": lambda x: sign(x) >= 0,
    "positive": lambda x: sign(x) > 0,
    "symmetric": matrices.is_symmetric,
    "spd": lambda a: matrices.is_positive(a, strictly=True),
    "psd": lambda a: matrices.is_positive(a, strictly=False),
    "orthogonal": _is_orthogonal,
    "diagonal": lambda a: every(is_zero, [x for i, row in enumerate(a.rows) for j, x in enumerate(row) if i != j]),
    "invertible": lambda a: not is_zero(matrices.determinant(a)),
    "permutation": lambda a: every(lambda x: is_zero(x * x - x), a.entries) and _is_orthogonal(a),
    "simplex": matrices.is_simplex,
}


def is_refined(type: Type) -> bool:
    """Whether a value of the right kind and shape may still lie outside `type`."""
    if type.kind == "set":
        return type.parts[0].kind == "int" or is_refined(type.parts[0])
    return bool(type.refinement) or type.kind == "function"


def belongs(x: Value, type: Type) -> bool:
    """Whether a value of the right kind and shape lies in `type`. Under a derivative, only the point counts."""
    if type.kind == "function":
        raise Unknown("whether a function is total")
    if type.kind == "set":
        return every(lambda member: belongs(member, type.parts[0]), x.members)
    if type.kind == "int" and not isinstance(x, int):
        try:
            as_integer(x)
        except Undefined:
            return False
    if not type.refinement:
        return True
    return _REFINEMENTS[type.refinement](frozen(x) if isinstance(x, Matrix | Extended) else x)


class _Deeper(Exception):
    """Unwinds the stack, so that the outermost call can work out this one first."""

    def __init__(self, function: "Recursive", arguments: tuple[Value, ...]) -> None:
        self.function, self.arguments = function, arguments


class Recursive:
    """A recursive function that remembers its values, and whose depth Python's stack does not limit."""

    _MAX_DEPTH = 16
    body: Callable[..., Value]

    def __init__(self, depth: list[int]) -> None:
        self.depth = depth  # shared by the functions that are defined together
        self.known: dict[Hashable, Value] = {}

    def __call__(self, *args: Value) -> Value:
        at = keys(args)
        if at is None:
            if any(isinstance(x, Extended) and x.is_whole() for x in args):
                raise Unknown("a recursion without end")
            spend(4)
            return self.body(*args)
        if at not in self.known:
            if self.depth[0] >= self._MAX_DEPTH:
                raise _Deeper(self, args)
            (self._compute if self.depth[0] else self._drive)(args)
        value = self.known[at]
        if isinstance(value, Undefined):
            raise value.with_traceback(None)
        return value

    def _compute(self, args: tuple[Value, ...]) -> None:
        spend(2)
        self.depth[0] += 1
        try:
            value = self.body(*args)
            self.known[keys(args)] = value.map(tamed) if isinstance(value, Matrix) and not value.is_simplex else value
        except Undefined as error:
            self.known[keys(args)] = error
        finally:
            self.depth[0] -= 1

    def _drive(self, args: tuple[Value, ...]) -> None:
        pending = [(self, args)]
        while pending:
            try:
                pending[-1][0]._compute(pending[-1][1])
                pending.pop()
            except _Deeper as deeper:
                if deeper.function.depth is not self.depth:
                    raise
                pending.append((deeper.function, deeper.arguments))
