"""A value as a list of numbers that can be changed one by one."""

from collections.abc import Iterator

from formal.language.tree import Expr, Type
from formal.methods.search.problem import Candidate, Problem, Table
from formal.values import Complex, Data, Matrix, Value, matrices
from formal.values.numbers import divide

_SYMMETRIC = ("symmetric", "spd", "psd")


def _places(a: Matrix, type: Type) -> list[tuple[int, int]]:
    rows, columns = a.shape
    if type.refinement in ("orthogonal", "permutation"):
        return []
    if type.refinement == "diagonal":
        return [(i, i) for i in range(rows)]
    return [(i, j) for i in range(rows) for j in range(i if type.refinement in _SYMMETRIC else 0, columns)]


def coordinates(x: Value, type: Type) -> list[tuple[Value, bool]]:
    """Each number, and whether it must be an integer."""
    if isinstance(x, Complex):
        return [(x.re, False), (x.im, False)]
    if type.is_number:
        return [(x, type.kind == "int")]
    if isinstance(x, Matrix):
        return [(x.rows[i][j], False) for i, j in _places(x, type)]
    if isinstance(x, Table):
        return [pair for _, y in x.cells.values() for pair in coordinates(y, type.parts[-1])]
    if isinstance(x, Data):
        parts = zip(x.fields, type.fields(x.constructor), strict=True)
        return [pair for y, (_, part) in parts for pair in coordinates(y, part)]
    return []


def assembled(like: Value, type: Type, numbers: Iterator[Value]) -> Value:
    """`like` with other coordinates. It need not lie in the type."""
    if isinstance(like, Complex):
        return next(numbers) + Complex(0, 1) * next(numbers)
    if type.is_number:
        return next(numbers)
    if isinstance(like, Matrix):
        rows = [list(row) for row in like.rows]
        for i, j in _places(like, type):
            rows[i][j] = next(numbers)
            if type.refinement in _SYMMETRIC:
                rows[j][i] = rows[i][j]
        if type.refinement == "simplex":
            return matrices.column(divide(x, sum(Matrix(rows).entries)) for (x,) in rows)
        return Matrix(rows)
    if isinstance(like, Table):
        cells = {at: (args, assembled(y, type.parts[-1], numbers)) for at, (args, y) in like.cells.items()}
        return Table(like.choose, cells)
    if isinstance(like, Data):
        parts = zip(like.fields, like.fields and type.fields(like.constructor), strict=True)
        return Data(like.constructor, tuple(assembled(y, part, numbers) for y, (_, part) in parts))
    return like


def movable(problem: Problem, candidate: Candidate) -> list[Expr]:
    """The variables whose coordinates may change."""
    fixed = {*problem.sizes, *problem.definitions, *candidate.written}
    return [x for x in problem.variables if x not in fixed]
