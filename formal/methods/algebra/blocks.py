"""Block matrices: sums, products, inverses and determinants, block by block."""

from functools import reduce

from formal.kernel.evidence import Proof, Prove
from formal.kernel.goal import Goal
from formal.language.build import add_all, all_of, build, eq, ne, rebuild
from formal.language.definedness import definedness
from formal.language.tree import Expr
from formal.methods.algebra.setting import ask, bounded
from formal.methods.argument import Argument

Grid = list[list[Expr]]
Partition = tuple[Expr, ...]


class _NoFit(Exception):
    """The blocks of two matrices are cut in different places."""


def _rows(grid: Grid) -> Partition:
    return tuple(row[0].rows for row in grid)


def _columns(grid: Grid) -> Partition:
    return tuple(block.columns for block in grid[0])


def _whole(grid: Grid) -> Expr:
    strips = [build("beside", *row) if row[1:] else row[0] for row in grid]
    return build("above", *strips) if strips[1:] else strips[0]


def _cut(grid: Grid, rows: Partition, columns: Partition) -> Grid:
    """The same matrix in these blocks."""
    if (_rows(grid), _columns(grid)) == (rows, columns):
        return grid
    e = _whole(grid)
    if e.op == "scale":
        return [[e.args[0] * it for it in row] for row in _cut([[e.body]], rows, columns)]
    if e.op in ("zeros", "ones") or (e.op == "eye" and rows == columns):
        filler = "zeros" if e.op == "eye" else e.op
        return [
            [build("eye", m) if e.op == "eye" and i == j else build(filler, m, n) for j, n in enumerate(columns)]
            for i, m in enumerate(rows)
        ]
    raise _NoFit


def _alike(a: Grid, b: Grid) -> tuple[Grid, Grid]:
    rows, columns = max(_rows(a), _rows(b), key=len), max(_columns(a), _columns(b), key=len)
    return _cut(a, rows, columns), _cut(b, rows, columns)


def _halves(grid: Grid) -> tuple[Expr, Expr, Expr, Expr]:
    if _rows(grid) != _columns(grid):
        raise _NoFit
    return (
        grid[0][0],
        _whole([grid[0][1:]]),
        _whole([row[:1] for row in grid[1:]]),
        _whole([row[1:] for row in grid[1:]]),
    )


class _Blocks:
    def __init__(self, argument: Argument) -> None:
        self.argument = argument

    def regular(self, a: Expr) -> bool:
        return ask(self.argument, ne(build("det", a), 0))

    def grid(self, e: Expr) -> Grid:
        if e.ops.isdisjoint(("above", "beside")) or e.bound:
            return [[e]]
        parts = [self.grid(arg) for arg in e.args if arg.type.is_array]
        if e.op == "above":
            columns = max(map(_columns, parts), key=len)
            return [row for part in parts for row in _cut(part, _rows(part), columns)]
        if e.op == "beside":
            rows = max(map(_rows, parts), key=len)
            return [
                [it for row in strip for it in row]
                for strip in zip(*(_cut(it, rows, _columns(it)) for it in parts), strict=True)
            ]
        if e.op in ("add", "sub"):
            return [
                [build(e.op, *pair) for pair in zip(*rows, strict=True)] for rows in zip(*_alike(*parts), strict=True)
            ]
        if e.op in ("neg", "scale"):
            return [[rebuild(e, (*map(self.plain, e.args[:-1]), it)) for it in row] for row in parts[0]]
        if e.op == "transpose":
            return [[it.T for it in column] for column in zip(*parts[0], strict=True)]
        if e.op == "matmul":
            a, b = parts
            inner = max(_columns(a), _rows(b), key=len)
            a = _cut(a, inner if len(a) == 1 and a[0][0].op == "eye" else _rows(a), inner)
            b = _cut(b, inner, inner if len(b) == 1 and b[0][0].op == "eye" else _columns(b))
            return [[add_all(map(Expr.__mul__, row, column)) for column in zip(*b, strict=True)] for row in a]
        if e.op == "matpow" and (k := e.args[1].value) and 0 < k <= 8:
            return self.grid(reduce(Expr.__mul__, [e.args[0]] * int(k)))
        if e.op == "inv" and len(parts[0]) > 1:
            return self.inverse(*_halves(parts[0]))
        return [[rebuild(e, map(self.plain, e.args))]]

    def inverse(self, a: Expr, b: Expr, c: Expr, d: Expr) -> Grid:
        """By the Schur complement, which is invertible because the whole and the pivot are."""
        swapped = not self.regular(a)
        if swapped:
            a, b, c, d = d, c, b, a
            if not self.regular(a):
                raise _NoFit
        p = build("inv", a)
        s = build("inv", d - c * p * b)
        grid = [[p + p * b * s * c * p, -(p * b * s)], [-(s * c * p), s]]
        return self.grid(_whole([row[::-1] for row in grid[::-1]] if swapped else grid))

    def plain(self, e: Expr) -> Expr:
        """`e` with the blocks taken out of its comparisons, traces and determinants."""
        if e.ops.isdisjoint(("above", "beside")) or e.bound or e.op in ("defined", "if", "or", "implies", "sg"):
            return e
        if e.type.is_array:
            return _whole(self.grid(e))
        if e.op == "eq" and e.args[0].type.is_array:
            left, right = _alike(*map(self.grid, e.args))
            return all_of(*(eq(*pair) for rows in zip(left, right, strict=True) for pair in zip(*rows, strict=True)))
        if e.op == "norm":
            return build("sqrt", add_all(build("norm", it) ** 2 for row in self.grid(e.body) for it in row))
        if e.op in ("tr", "det", "is_spd", "is_psd") and len(grid := self.grid(e.body)) > 1:
            return self.plain(self.of_square(e.op, *_halves(grid)))
        return rebuild(e, map(self.plain, e.args))

    def of_square(self, op: str, a: Expr, b: Expr, c: Expr, d: Expr) -> Expr:
        if op == "tr":
            return build("tr", a) + build("tr", d)
        if op != "det":
            if not ask(self.argument, build("is_spd", a)):
                raise _NoFit
            return all_of(eq(c, b.T), build(op, d - c * build("inv", a) * b))
        if any(ask(self.argument, eq(it, build("zeros", *it.type.sizes))) for it in (b, c)):
            return build("det", a) * build("det", d)
        for pivot, row, column, rest in ((a, b, c, d), (d, c, b, a)):
            if self.regular(pivot):
                return build("det", pivot) * build("det", rest - column * build("inv", pivot) * row)
        raise _NoFit


@bounded
def by_blocks(goal: Goal, prove: Prove) -> Proof | None:
    argument = Argument(goal, prove)
    blocks, facts = _Blocks(argument), []
    for fact in goal.facts:
        try:
            restated = blocks.plain(fact)
            facts += [restated] if restated is not fact and argument.holds(definedness(restated)) else []
        except _NoFit:
            continue
    try:
        statement = blocks.plain(goal.statement)
    except _NoFit:
        return None
    plain = tuple(it for it in goal.facts if it.ops.isdisjoint(("above", "beside")))
    if not statement.ops.isdisjoint(("above", "beside")) or (statement is goal.statement and not facts):
        return None
    argument.step("block by block, with Schur complements for inverses and determinants", statement)
    return (
        argument.proof("blocks") if argument.uses(prove(Goal(statement, plain, goal.lemmas).assuming(*facts))) else None
    )
