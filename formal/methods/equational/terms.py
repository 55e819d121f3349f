"""First-order terms, made for speed: equal terms are one object, which remembers what it was rewritten to."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

VARIABLE = -1
Path = tuple[int, ...]


class Term:
    __slots__ = ("args", "checked", "head", "index", "link", "reason", "size", "sort", "variables")
    size: int
    variables: int  # a bit for each

    def __init__(self, head: int, args: tuple[Term, ...], sort: int, index: int = -1) -> None:
        self.head, self.args, self.sort, self.index = head, args, sort, index
        size, variables = 1, 1 << index if index >= 0 else 0
        for arg in args:
            size += arg.size
            variables |= arg.variables
        self.size, self.variables = size, variables
        self.link: Term | None = None
        self.reason: Any = None  # of the link: a rule at the top, or None if the arguments were rewritten
        self.checked = -1  # how many rules there were when it was last found irreducible


class Bank:
    """The terms over a signature. Symbols are numbers, in their order of precedence."""

    def __init__(self, sorts: Sequence[int], least: Sequence[int]) -> None:
        """`sorts` gives the sort of each symbol's result, and `least` the first constant of each sort."""
        self.sorts = sorts
        self._terms: dict[tuple[Any, ...], Term] = {}
        self.least = [self.make(head, ()) for head in least]

    def __len__(self) -> int:
        return len(self._terms)

    def make(self, head: int, args: tuple[Term, ...]) -> Term:
        term = self._terms.get((head, args))
        if term is None:
            term = self._terms[head, args] = Term(head, args, self.sorts[head])
        return term

    def variable(self, index: int, sort: int) -> Term:
        term = self._terms.get((VARIABLE, index, sort))
        if term is None:
            term = self._terms[VARIABLE, index, sort] = Term(VARIABLE, (), sort, index)
        return term

    def instance(self, t: Term, values: Sequence[Term]) -> Term:
        """`t` with a value for each variable, by its index."""
        if t.head == VARIABLE:
            return values[t.index]
        if not t.variables:
            return t
        return self.make(t.head, tuple([self.instance(arg, values) for arg in t.args]))

    def renamed(self, t: Term, bindings: dict[Term, Term], names: dict[Term, Term], start: int = 0) -> Term:
        """`t` under a unifier, with its variables numbered in the order in which they occur. `names` collects them."""
        if t.head != VARIABLE:
            if not t.variables:
                return t
            return self.make(t.head, tuple([self.renamed(arg, bindings, names, start) for arg in t.args]))
        name = names.get(t)
        if name is None:
            if t in bindings:
                name = self.renamed(bindings[t], bindings, names, start)
            else:
                used = 0
                for other in names.values():
                    used |= other.variables
                name = self.variable(max(used.bit_length(), start), t.sort)
            names[t] = name
        return name

    def without(self, t: Term, variables: int) -> Term:
        """`t` with the least constants in place of these variables."""
        if not t.variables & variables:
            return t
        if t.head == VARIABLE:
            return self.least[t.sort]
        return self.make(t.head, tuple(self.without(arg, variables) for arg in t.args))

    def replaced(self, t: Term, path: Path, new: Term) -> Term:
        if not path:
            return new
        k = path[0]
        return self.make(t.head, (*t.args[:k], self.replaced(t.args[k], path[1:], new), *t.args[k + 1 :]))

    def greater(self, s: Term, t: Term) -> bool:
        """Knuth and Bendix's order with unit weights, in which a variable is above the least constant."""
        if s is t or s.size < t.size or t.variables & ~s.variables:
            return False
        if t.variables and not _has_as_many(s, t):
            return False
        if s.size > t.size or t is self.least[t.sort]:
            return True
        if s.head != t.head:
            return s.head > t.head != VARIABLE
        return self.greater(*next(pair for pair in zip(s.args, t.args, strict=True) if pair[0] is not pair[1]))


def _has_as_many(s: Term, t: Term) -> bool:
    """Whether each variable occurs in `s` at least as often as in `t`."""
    balance: dict[Term, int] = {}
    for side, step in ((s, 1), (t, -1)):
        stack = [side]
        while stack:
            u = stack.pop()
            if u.head == VARIABLE:
                balance[u] = balance.get(u, 0) + step
            elif u.variables:
                stack += u.args
    return min(balance.values()) >= 0


def places(t: Term, path: Path = ()) -> Iterator[tuple[Path, Term]]:
    """The subterms that are not variables."""
    if t.head != VARIABLE:
        yield path, t
        for k, arg in enumerate(t.args):
            yield from places(arg, (*path, k))


def matches(pattern: Term, t: Term, values: dict[int, Term]) -> bool:
    if pattern.head == VARIABLE:
        return values.setdefault(pattern.index, t) is t and pattern.sort == t.sort
    if pattern.head != t.head or pattern.size > t.size:
        return False
    for k, arg in enumerate(pattern.args):  # noqa: SIM110
        if not matches(arg, t.args[k], values):
            return False
    return True


def unify(s: Term, t: Term, bindings: dict[Term, Term]) -> bool:
    """Extends `bindings`, whose values may hold bound variables, to a most general unifier of two terms of one sort."""
    while s in bindings:
        s = bindings[s]
    while t in bindings:
        t = bindings[t]
    if s is t:
        return True
    if t.head == VARIABLE:
        s, t = t, s
    if s.head == VARIABLE:
        stack = list(t.args)
        while stack:
            u = stack.pop()
            if u is s:
                return False
            if u.args:
                stack += u.args
            elif u in bindings:
                stack.append(bindings[u])
        bindings[s] = t
        return True
    if s.head != t.head:
        return False
    for k, arg in enumerate(s.args):  # noqa: SIM110
        if not unify(arg, t.args[k], bindings):
            return False
    return True


class Index:
    """A perfect discrimination tree: it finds the patterns of which a term is an instance.

    The variables of a pattern must be numbered in the order in which they occur.
    """

    __slots__ = ("entries", "heads", "new", "repeats")

    def __init__(self) -> None:
        self.heads: dict[int, Index] = {}
        self.new: Index | None = None  # past a variable's first occurrence
        self.repeats: dict[int, Index] = {}
        self.entries: list[Any] = []

    def leaf(self, pattern: Term) -> list[Any]:
        """The entries that are filed under a pattern, to be changed in place."""
        node, stack, count = self, [pattern], 0
        while stack:
            t = stack.pop()
            stack += reversed(t.args)
            if t.head != VARIABLE:
                node = node.heads.setdefault(t.head, Index())
            elif t.index < count:
                node = node.repeats.setdefault(t.index, Index())
            else:
                node.new = node.new or Index()
                node, count = node.new, count + 1
        return node.entries

    def generalising(self, t: Term) -> Iterator[tuple[list[Any], tuple[Term, ...]]]:
        """The entries of each pattern that matches, but for sorts, with the values of its variables."""
        stack: list[tuple[Index, Any, tuple[Term, ...]]] = [(self, (t, None), ())]
        while stack:
            node, todo, values = stack.pop()
            while todo:
                u, todo = todo
                if node.repeats:
                    for k, child in node.repeats.items():
                        if values[k] is u:
                            stack.append((child, todo, values))
                below = node.heads.get(u.head)
                if below is not None:
                    if node.new is not None:
                        stack.append((node.new, todo, (*values, u)))
                    node = below
                    for arg in u.args[::-1]:
                        todo = arg, todo
                elif node.new is not None:
                    node, values = node.new, (*values, u)
                else:
                    break
            else:
                if node.entries:
                    yield node.entries, values
