"""Formulas about finite carriers as propositional clauses, made an array at a time.

Each subterm has a literal for each value that it may take at each value of its variables. Subterms that differ only in
the names of variables share them. A formula is a term with two values; a connective is an operation with a known table.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import combinations
from math import prod
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from formal.language.build import negate, rebuild
from formal.language.substitution import instantiate, rename, substitute
from formal.language.tree import Expr, Type, fresh, subterms, var

Array = NDArray[np.int64]
YES = 1  # the literal that is always true

_CONNECTIVES: dict[str, Callable[..., object]] = {
    "true": lambda: 1,
    "false": lambda: 0,
    "not": lambda p: 1 - p,
    "and": lambda *ps: np.minimum.reduce(ps),
    "or": lambda *ps: np.maximum.reduce(ps),
    "implies": np.less_equal,
    "iff": np.equal,
    "eq": np.equal,
    "if": np.where,
}
OPERATIONS = frozenset(("var", "apply", "construct", "forall", "exists", *_CONNECTIVES))


def is_carrier(type: Type) -> bool:
    return type.kind in ("sort", "bool") or (type.kind == "data" and not any(f for _, f in type.constructors))


def parts(type: Type) -> tuple[Type, ...]:
    return type.parts if type.kind == "function" else (type,)


class Shape(NamedTuple):
    """The size of each sort, and a group of permutations, the identity first, that are to be automorphisms."""

    sizes: dict[str, int]
    group: tuple[tuple[int, ...], ...] = ()

    def size(self, type: Type) -> int:
        return self.sizes[type.name] if type.kind == "sort" else len(type.constructors) or 2


def opened(formula: Expr, named: list[Expr]) -> Iterator[Expr]:
    """Formulas whose free variables are new and universal, but for the witnesses, which are added to `named`."""
    denied = formula.body if formula.op == "not" else None
    if formula.op == "exists" or (denied and denied.op == "forall"):
        binder = denied or formula
        named.append(fresh(binder.bound[0].name, binder.bound[0].type))
        body = instantiate(binder, named[-1])
        yield from opened(negate(body) if denied else body, named)
    elif denied and denied.op in ("implies", "or"):
        for k, arg in enumerate(denied.args):
            yield from opened(arg if denied.op == "implies" and not k else negate(arg), named)
    elif formula.op == "and":
        for arg in formula.args:
            yield from opened(arg, named)
    else:
        yield from _universal(formula)


def _universal(formula: Expr) -> Iterator[Expr]:
    if formula.op in ("forall", "and"):
        for arg in rename(formula).args if formula.bound else formula.args:
            yield from _universal(arg)
    else:
        yield formula


class Theory:
    """Formulas that are to hold for all values of the variables that are not `symbols`."""

    def __init__(self, formulas: Sequence[Expr], symbols: Sequence[Expr]) -> None:
        self.symbols = list(symbols)
        self.holes: dict[Expr, Expr] = {}  # a variable to stand for each term
        self.formulas = [part for formula in formulas for part in opened(formula, self.symbols)]
        laws = [formula for formula in self.formulas if self.variables(formula)]
        # The other constants only name a place where something fails, and no symmetry need fix them.
        self.fixed = {x for x in self.symbols if x.type.kind == "function" or any(x in law.free for law in laws)}

    def variables(self, *roots: Expr) -> list[Expr]:
        free = frozenset().union(*(root.free for root in roots)).difference(self.symbols)
        return [e for e in subterms(*roots) if e in free]

    def general(self, e: Expr) -> Expr:
        """`e` with its variables numbered."""
        return substitute(e, {x: var(f"#{k}", x.type) for k, x in enumerate(self.variables(e))})

    def unknowns(self, e: Expr) -> list[Expr]:
        """The arguments that are not variables."""
        return [arg for arg in dict.fromkeys(e.args[e.op == "apply" :]) if arg.op != "var" or arg in self.symbols]

    def halved(self, e: Expr, spared: int) -> tuple[Expr, Expr] | None:
        """An argument, and `e` with a hole for it, if two steps take fewer axes than one, less those spared."""
        unknowns = self.unknowns(e) if e.op == "apply" else []
        for arg in unknowns if len(unknowns) > 1 else ():
            rest = rebuild(
                e, (self.holes.setdefault(arg, fresh("u", arg.type)) if other is arg else other for other in e.args)
            )
            if len(self.variables(rest)) + spared <= len(self.variables(e)):
                return arg, rest
        return None

    @cached_property
    def _axes(self) -> list[list[Type]]:
        """The axes of each large block of clauses."""
        found: dict[Expr, list[Type]] = {}

        def visit(e: Expr, result: Expr | None = None) -> None:
            halves = self.halved(e, result is not None)
            unknowns = [halves[0]] if halves else self.unknowns(e)
            if unknowns:
                found[self.general(e)] = [x.type for x in (*self.variables(e), *unknowns, *[e] * (result is None))]
            for part in halves or unknowns:
                visit(part)

        for formula in self.formulas:
            if formula.op == "eq":
                for side, other in (formula.args, formula.args[::-1]):
                    visit(side, other if other.op == "var" else None)
            else:
                visit(formula)
        return list(found.values())

    def cost(self, shape: Shape) -> int:
        """Roughly, the number of clauses."""
        return sum(prod(map(shape.size, axes)) for axes in self._axes) * 3 // 2 // max(len(shape.group), 1)

    def bijections(self) -> Iterator[tuple[Expr, int]]:
        """The operations that, in a finite model, permute one argument, and the place of that argument.

        If x = f(y, t) for all x and y, then f(y, ·) is onto. If x occurs in a law x = t just within f(x, y), then
        f(·, y) is one to one. Solvers cannot count, so they would not see that each implies the other.
        """
        for formula in self.formulas:
            for x, t in (formula.args, formula.args[::-1]) if formula.op == "eq" else ():
                if x not in self.variables(x) or x not in t.free:
                    continue
                for call in (e for e in subterms(t) if e.op == "apply" and set(e.args[0].type.parts) == {x.type}):
                    f, *args = call.args
                    inside = [k for k, arg in enumerate(args) if x in arg.free]
                    others = [arg for arg in args if x not in arg.free]
                    is_general = len(set(others)) == len(others) and all(y in self.variables(y) for y in others)
                    if len(inside) == 1 and is_general and _only_within(x, call, t):
                        yield f, inside[0]


def _only_within(x: Expr, call: Expr, t: Expr) -> bool:
    return t is call or (t is not x and all(_only_within(x, call, arg) for arg in t.args))


class Encoding:
    def __init__(self, theory: Theory, shape: Shape) -> None:
        self.theory, self.shape = theory, shape
        self.count = YES
        self.blocks: list[Array] = [np.array([[YES]])]  # each row is a clause
        self._shared: dict[Expr, Array] = {}
        self.tables = {x: self._new(parts(x.type), x in theory.fixed) for x in theory.symbols}
        for formula in theory.formulas:
            self._require(formula)
        for f, place in dict.fromkeys(theory.bijections()):
            self._one_of(np.moveaxis(self.tables[f], place, -1))
        if not shape.group:
            for name in shape.sizes:
                self._least_numbers(Type("sort", name=name))

    def _new(self, types: Sequence[Type], is_invariant: bool) -> Array:
        """The table of a new function. Cells that a symmetry exchanges share their literal."""
        sizes = [self.shape.size(type) for type in types]
        numbers = least = np.arange(prod(sizes)).reshape(sizes)
        for move in self.shape.group[1:] if is_invariant else ():
            moves = (move if type.kind == "sort" else range(n) for type, n in zip(types, sizes, strict=True))
            least = np.minimum(least, numbers[np.ix_(*moves)])
        distinct, ranks = np.unique(least, return_inverse=True)
        table = ranks.reshape(sizes) + self.count + 1
        self.count += len(distinct)
        self._one_of(table[self._orbits(types[0])] if is_invariant and len(types) > 1 else table)
        return table

    def _orbits(self, type: Type) -> Array:
        """One element of each orbit."""
        if type.kind == "sort" and self.shape.group:
            return np.unique(np.min(self.shape.group, axis=0))
        return np.arange(self.shape.size(type))

    def _one_of(self, table: Array) -> None:
        rows = table.reshape(-1, table.shape[-1])
        self.blocks.append(rows)
        self.blocks.append(-rows[:, list(combinations(range(rows.shape[1]), 2))].reshape(-1, 2))

    def _clauses(self, *literals: Array) -> None:
        rows = np.stack(np.broadcast_arrays(*literals), axis=-1).reshape(-1, len(literals))
        self.blocks.append(rows[(rows != YES).all(axis=1)])

    def _is_invariant(self, *roots: Expr) -> bool:
        return all(x in self.theory.fixed for root in roots for x in root.free if x in self.theory.symbols)

    def _known(self, values: Array, type: Type) -> Array:
        return np.where(np.asarray(values)[..., None] == np.arange(self.shape.size(type)), YES, -YES)

    def _operation(self, e: Expr) -> tuple[Array, tuple[Expr, ...]]:
        if e.op in ("var", "apply"):
            return self.tables[e.args[0] if e.args else e], e.args[1:]
        if e.op == "construct":
            return self._known(np.array([name for name, _ in e.type.constructors].index(e.data)), e.type), ()
        grid = np.indices([self.shape.size(arg.type) for arg in e.args])
        return self._known(np.array(_CONNECTIVES[e.op](*grid), dtype=np.int64), e.type), e.args

    def _literals(self, e: Expr, at: dict[Expr, Array], value: Array) -> Array:
        """That `e` has this value, where its variables have those."""
        if e in at:
            return np.where(at[e] == value, YES, -YES)
        xs = self.theory.variables(e)
        key = self.theory.general(e)
        if not e.bound and all(arg in xs for arg in e.args[e.op == "apply" :]):
            table, args = self._operation(e)
            return table[*(at[x] for x in args), value]  # type: ignore[no-any-return]
        if key not in self._shared:
            table = self._shared[key] = self._new([*(x.type for x in xs), e.type], self._is_invariant(e))
            (self._quantify if e.bound else self._define)(e, xs, table)
        return self._shared[key][*(at[x] for x in xs), value]  # type: ignore[no-any-return]

    def _grid(self, xs: list[Expr], others: Sequence[Expr], *about: Expr) -> tuple[dict[Expr, Array], list[Array]]:
        """An axis for each variable and for the value of each of the others. Symmetry spares most of the first."""
        ranges = [np.arange(self.shape.size(e.type)) for e in (*xs, *others)]
        if xs and self._is_invariant(*about):
            ranges[0] = self._orbits(xs[0].type)
        axes = np.ix_(*ranges)
        return dict(zip(xs, axes, strict=False)), list(axes[len(xs) :])

    def _define(self, e: Expr, xs: list[Expr], result: Array | Expr) -> None:
        """Makes `e` equal to a function of `xs`, or to a variable."""
        is_variable = isinstance(result, Expr)
        halves = self.theory.halved(e, is_variable)
        unknowns = [halves[0]] if halves else self.theory.unknowns(e)
        at, axes = self._grid(self.theory.variables(e, *xs), [*unknowns, *[e] * (not is_variable)], e)
        value = at[result] if isinstance(result, Expr) else axes[-1]
        premises = [-self._literals(arg, at, axis) for arg, axis in zip(unknowns, axes, strict=False)]
        if halves:
            cell = self._literals(halves[1], at | {self.theory.holes[halves[0]]: axes[0]}, value)
        else:
            (table, args), chosen = self._operation(e), at | dict(zip(unknowns, axes, strict=False))
            cell = table[*map(chosen.__getitem__, args), value]
        if isinstance(result, Expr):
            self._clauses(*premises, cell)
        else:
            self._clauses(*premises, -cell, result[*map(at.__getitem__, xs), value])

    def _quantify(self, e: Expr, xs: list[Expr], result: Array) -> None:
        e, usual = rename(e), np.array(int(e.op == "forall"))
        at, _ = (
            self._grid([*xs, *e.bound], [], e)
            if xs
            else ({e.bound[0]: np.arange(self.shape.size(e.bound[0].type))}, [])
        )
        whole, cases = result[*map(at.__getitem__, xs), usual], self._literals(e.body, at, usual)
        whole, cases, _ = np.broadcast_arrays(whole, cases, at[e.bound[0]])
        self._clauses(-whole, cases)
        self._clauses(whole[..., 0], *np.moveaxis(-cases, -1, 0))

    def _require(self, formula: Expr) -> None:
        xs = self.theory.variables(formula)
        if formula.op == "eq" and not any(side.bound for side in formula.args):
            s, t = sorted(formula.args, key=lambda side: (side not in xs, side.depth))
            if s in xs and t not in xs:
                self._define(t, [s], s)
                return
            if s not in xs and self._is_invariant(formula):
                # The common value depends only on the variables that both sides have.
                shared = [x for x in xs if x in s.free and x in t.free]
                common = self._new([*(x.type for x in shared), s.type], True)
                self._define(s, shared, common)
                self._define(t, shared, common)
                return
        at, _ = self._grid(xs, [], formula)
        self._clauses(self._literals(formula, at, np.array(1)))

    def _least_numbers(self, sort: Type) -> None:
        """Elements have no names, so each new one that a list of terms and cells meets may be taken to be the next."""
        size, theory = self.shape.size(sort), self.theory
        ground = [e for e in subterms(*theory.formulas) if e.type == sort and not theory.variables(e)]
        rows = [(-1, self._literals(e, {}, np.arange(size))) for e in sorted(ground, key=lambda e: e.depth)]
        inner = [x for x in theory.symbols if x.type.kind == "function" and set(x.type.parts) == {sort}]
        cells = [(max(at), self.tables[f][at]) for f in inner for at in np.ndindex(self.tables[f].shape[:-1])]
        rows += sorted(cells, key=lambda cell: cell[0])[: 4 * size]
        for k, (greatest, row) in enumerate(rows):
            if greatest + 2 < size:
                self._clauses(-row[greatest + 2 :], *(before[greatest + 1 : -1] for _, before in rows[:k]))

    def decoded(self, model: Sequence[int]) -> dict[Expr, Array]:
        truth = np.zeros(self.count + 1, dtype=bool)
        truth[[literal for literal in model if literal > 0]] = True
        return {x: truth[table].argmax(axis=-1) for x, table in self.tables.items()}
