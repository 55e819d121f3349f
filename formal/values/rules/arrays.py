"""Vectors and matrices."""

import operator
from collections.abc import Callable
from functools import reduce
from itertools import accumulate

from flint import fmpq

from formal.language.tree import Expr
from formal.values import matrices
from formal.values.compiler import Code, Compiler, rule, strict
from formal.values.matrices import Matrix, column, tabulate
from formal.values.numbers import absolute, maximum, minimum, whole
from formal.values.outcomes import Undefined, Value
from formal.values.rules.arithmetic import SCALAR
from formal.values.rules.logic import checked


def _entry(a: Matrix, i: Value, j: Value) -> Value:
    if type(i) is not int or type(j) is not int:
        i, j = whole(i), whole(j)
    if not (1 <= i <= len(a.rows) and 1 <= j <= len(a.rows[0])):
        raise Undefined
    return a.rows[i - 1][j - 1]


def _softmax(x: Matrix, mask: Matrix | None = None) -> Matrix:
    return column(matrices.softmax(x.entries, mask.entries if mask else None), is_simplex=True)


def _softmax_rows(a: Matrix, mask: Matrix | None = None) -> Matrix:
    return Matrix([matrices.softmax(row, mask.rows[i] if mask else None) for i, row in enumerate(a.rows)])


strict(
    {
        "scale": lambda c, a: a.scaled(c),
        "matmul": operator.mul,
        "transpose": lambda a: a.T,
        "inv": matrices.inverse,
        "det": matrices.determinant,
        "tr": matrices.trace,
        "kron": matrices.kronecker,
        "vec": lambda a: column(a.T.entries),
        "diag": lambda x: matrices.diagonal(x.entries),
        "expm": matrices.exponential,
        "sqrtm": matrices.square_root,
        "rank": matrices.rank,
        "matpow": lambda a, k: matrices.power(a, whole(k)),
        "norm": matrices.length,
        "spectral": matrices.spectral_norm,
        "eye": lambda n: matrices.identity(whole(n)),
        "zeros": lambda m, n: tabulate(whole(m), whole(n), lambda i, j: 0),
        "ones": lambda m, n: tabulate(whole(m), whole(n), lambda i, j: 1),
        "entry": _entry,
        "beside": matrices.beside,
        "above": matrices.above,
        "is_psd": lambda a: matrices.is_positive(a, strictly=False),
        "is_spd": lambda a: matrices.is_positive(a, strictly=True),
        "dot": matrices.dot,
        "slice": lambda a, *ends: matrices.part(a, *map(whole, ends)),
        "total": lambda a: sum(a.entries),
        "mean": lambda a: sum(a.entries) * fmpq(1, len(a.entries)),
        "greatest": lambda a: reduce(maximum, a.entries),
        "least": lambda a: reduce(minimum, a.entries),
        "norm_1": lambda a: sum(map(absolute, a.entries)),
        "norm_inf": lambda a: reduce(maximum, map(absolute, a.entries)),
        "cumsum": lambda x: column(accumulate(x.entries)),
        "cumprod": lambda x: column(accumulate(x.entries, operator.mul)),
        "tril": lambda a: tabulate(*a.shape, lambda i, j: a.rows[i][j] if j <= i else 0),  # type: ignore[call-arg]
        "softmax": _softmax,
        "softmax_rows": _softmax_rows,
        "logsumexp": lambda x: matrices.logsumexp(x.entries),
        "logsumexp_rows": lambda a: column(map(matrices.logsumexp, a.rows)),
    }
)


@rule("table")
def _table(e: Expr, compile: Compiler) -> Code:
    width = e.data[1]
    return compile.call(e, lambda *xs: Matrix([xs[k : k + width] for k in range(0, len(xs), width)]))


def _by_formula(top: Value, bottom: Value, left: Value, right: Value, f: Callable[[int, int], Value]) -> Matrix:
    top, bottom, left, right = map(whole, (top, bottom, left, right))
    return tabulate(bottom - top + 1, right - left + 1, lambda i, j: f(top + i, left + j))


@rule("array vector_of matrix_of")
def _array(e: Expr, compile: Compiler) -> Code:
    functions: dict[str, Callable[..., Matrix]] = {
        "array": lambda m, n, f: _by_formula(1, m, 1, n, f),
        "vector_of": lambda low, high, f: _by_formula(low, high, 1, 1, lambda i, _: f(i)),
        "matrix_of": _by_formula,
    }
    return compile.call(e, functions[e.op], *e.args[:-1], compile.function(e))


@rule("map")
def _map(e: Expr, compile: Compiler) -> Code:
    function = checked(e.args[0]) if e.data == "apply" else SCALAR[e.data]

    def entrywise(*values: Value) -> Matrix:
        rows, columns = next(x.shape for x in values if isinstance(x, Matrix))
        return tabulate(
            rows, columns, lambda i, j: function(*[x.rows[i][j] if isinstance(x, Matrix) else x for x in values])
        )

    return compile.call(e, entrywise)
