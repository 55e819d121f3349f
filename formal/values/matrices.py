"""Matrices whose entries are numbers of any kind."""

from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from operator import add, mul, sub

from flint import arb, arb_mat, fmpq, fmpq_mat

from formal.values.jets import Jet, split
from formal.values.numbers import (
    RATIONAL,
    Extended,
    apply,
    compare,
    divide,
    is_exactly_zero,
    is_zero,
    maximum,
    reciprocal,
    sign,
    tamed,
)
from formal.values.outcomes import Kink, Tie, Undefined, Unknown, Value, every, now, spend


class Matrix:
    """Never changed once made. `is_simplex` records that the entries sum to 1, which balls could not show."""

    __slots__ = ("is_simplex", "rows")

    def __init__(self, rows: Sequence[Sequence[Value]], is_simplex: bool = False) -> None:
        self.rows, self.is_simplex = rows, is_simplex

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), len(self.rows[0])

    @property
    def entries(self) -> list[Value]:
        return [x for row in self.rows for x in row]

    @property
    def is_exact(self) -> bool:
        return all(type(x) in RATIONAL for row in self.rows for x in row)

    @property
    def T(self) -> "Matrix":
        return Matrix(list(zip(*self.rows, strict=True)))

    def map(self, f: Callable[..., Value], *others: "Matrix") -> "Matrix":
        return Matrix([list(map(f, *rows)) for rows in zip(self.rows, *(m.rows for m in others), strict=True)])

    def scaled(self, c: Value) -> "Matrix":
        return Matrix([[c * x for x in row] for row in self.rows])

    def __add__(self, other: "Matrix") -> "Matrix":
        return self.map(add, other)

    def __sub__(self, other: "Matrix") -> "Matrix":
        return self.map(sub, other)

    def __neg__(self) -> "Matrix":
        return self.scaled(-1)

    def __mul__(self, other: "Matrix") -> "Matrix":
        columns = list(zip(*other.rows, strict=True))
        spend(len(self.rows) * len(columns) * len(other.rows) // 16)
        return Matrix([[sum(map(mul, row, column)) for column in columns] for row in self.rows])

    def __repr__(self) -> str:
        return f"Matrix({[list(row) for row in self.rows]})"


def column(entries: Iterable[Value], is_simplex: bool = False) -> Matrix:
    return Matrix([(x,) for x in entries], is_simplex)


def tabulate(rows: int, columns: int, f: Callable[[int, int], Value]) -> Matrix:
    """The matrix of `f(i, j)`, counting from 0."""
    if rows < 1 or columns < 1:
        raise Undefined
    spend(rows * columns)
    return Matrix([[f(i, j) for j in range(columns)] for i in range(rows)])


def identity(n: int) -> Matrix:
    return tabulate(n, n, lambda i, j: int(i == j))


def diagonal(entries: Sequence[Value]) -> Matrix:
    return tabulate(len(entries), len(entries), lambda i, j: entries[i] if i == j else 0)


def beside(*blocks: Matrix) -> Matrix:
    return Matrix([[x for row in rows for x in row] for rows in zip(*(block.rows for block in blocks), strict=True)])


def above(*blocks: Matrix) -> Matrix:
    return Matrix([row for block in blocks for row in block.rows])


def part(a: Matrix, top: int, bottom: int, left: int, right: int) -> Matrix:
    """Counting from 1, with both ends."""
    if not (1 <= top <= bottom <= a.shape[0] and 1 <= left <= right <= a.shape[1]):
        raise Undefined
    return Matrix([row[left - 1 : right] for row in a.rows[top - 1 : bottom]])


def kronecker(a: Matrix, b: Matrix) -> Matrix:
    spend(len(a.entries) * len(b.entries))
    return Matrix([[x * y for x in left for y in right] for left in a.rows for right in b.rows])


def trace(a: Matrix) -> Value:
    return sum(row[i] for i, row in enumerate(a.rows))


def dot(a: Matrix, b: Matrix) -> Value:
    return sum(map(mul, a.entries, b.entries))


def length(a: Matrix) -> Value:
    square = dot(a, a)
    # A ball around a sum of squares may reach below zero, though the sum does not.
    return square.nonnegative_part().sqrt() if type(square) is arb else apply("sqrt", square)


def _characteristic(a: Matrix) -> tuple[list[Value], Matrix]:
    """The sums of the principal minors of each size, and the adjugate, by Faddeev and LeVerrier: no entry divides."""
    n = len(a.rows)
    sums, adjugate = [trace(a)], identity(n)
    product = a
    for k in range(2, n + 1):
        adjugate = identity(n).scaled(sums[-1]) - product
        product = a * adjugate
        sums.append(trace(product) * fmpq(1, k))
    return sums, adjugate


def _is_pivot(x: Value) -> bool:
    try:
        return bool(x != 0) if not isinstance(x, Extended) else not is_zero(x)
    except Unknown:
        return False


def _eliminate(a: Matrix, right: Matrix | None) -> tuple[Value, Matrix] | None:
    """The determinant and `inv(a) * right`; None if some column has no entry that is certainly not zero."""
    n = len(a.rows)
    spend(n**3 // 8)
    rows, det = [list(row) for row in (beside(a, right) if right else a).rows], 1
    for k in range(n):
        at = next((i for i in range(k, n) if _is_pivot(rows[i][0])), None)
        if at is None:
            return None
        rows[k], rows[at] = rows[at], rows[k]
        pivot, *rest = rows[k]
        det, inverse = det * pivot * (1 if at == k else -1), reciprocal(pivot)
        rows[k] = [x * inverse for x in rest]
        for i in range(0 if right else k + 1, n):
            if i != k:
                rows[i] = [x - rows[i][0] * y for x, y in zip(rows[i][1:], rows[k], strict=True)]
    return det, Matrix(rows)


def _flint(a: Matrix) -> fmpq_mat:
    spend(len(a.rows) ** 3 // 64)
    return fmpq_mat(*a.shape, a.entries)


def determinant(a: Matrix) -> Value:
    if a.is_exact:
        return _flint(a).det()
    try:
        done = _eliminate(a, None)
    except Unknown:
        done = None
    return done[0] if done else _characteristic(a)[0][-1]


def inverse(a: Matrix) -> Matrix:
    if a.is_exact:
        try:
            return Matrix(_flint(a).inv().tolist())
        except ZeroDivisionError:
            raise Undefined from None
    done = _eliminate(a, identity(len(a.rows)))
    if done:
        return done[1]
    sums, adjugate = _characteristic(a)
    return adjugate.scaled(reciprocal(sums[-1]))


def power(a: Matrix, k: int) -> Matrix:
    if k <= 0:
        return power(inverse(a), -k) if k else identity(len(a.rows))
    result = a
    for digit in bin(k)[3:]:
        result = (result * result * a if digit == "1" else result * result).map(tamed)
    return result


def rank(a: Matrix) -> int:
    if a.is_exact:
        return int(_flint(a).rank())
    rows, found = [list(row) for row in a.rows], 0
    while True:
        at = next(((i, j) for i, row in enumerate(rows) for j, x in enumerate(row) if _is_pivot(x)), None)
        if at is None:
            every(is_zero, [x for row in rows for x in row])  # raises unless the rest is known to vanish
            return found
        top, j, found = rows.pop(at[0]), at[1], found + 1
        rows = [[x - divide(row[j], top[j]) * top[k] for k, x in enumerate(row) if k != j] for row in rows]


def is_symmetric(a: Matrix) -> bool:
    n = len(a.rows)
    pairs = [(a.rows[i][j], a.rows[j][i]) for i in range(n) for j in range(i)]
    return a.shape[1] == n and every(lambda pair: compare(*pair) == 0, pairs)


def is_positive(a: Matrix, strictly: bool) -> bool:
    """Whether `a` is symmetric and positive (semi)definite.

    Positive pivots pass the question to their Schur complement. In what is left, no sum of the principal minors of one
    size may be negative.
    """

    def minors() -> bool:
        rows = a.rows
        spend(len(rows) ** 3 // 16)
        while rows and _is_pivot(rows[0][0]):
            if sign(rows[0][0]) < 0:
                return False
            (pivot, *top), *rest = rows
            rows = [
                [x - share * y for x, y in zip(row[1:], top, strict=True)]
                for row in rest
                for share in [divide(row[0], pivot)]
            ]
        return not rows or every(lambda total: sign(total) >= strictly, _characteristic(Matrix(rows))[0])

    return a.shape[0] == a.shape[1] and every(lambda test: test(), (lambda: is_symmetric(a), minors))


def _balls(a: Matrix) -> arb_mat:
    if any(isinstance(x, Extended) for x in a.entries):
        raise Unknown("a function of a matrix that varies")
    spend(len(a.rows) ** 3)
    return arb_mat(*a.shape, [arb(x) for x in a.entries])


def _with_jets(a: Matrix, f: Callable[[Matrix], Matrix], slope: Callable[[Matrix, Matrix], Matrix]) -> Matrix | None:
    """`f(a)` if the outermost entries of `a` are jets, given the derivative of `f` at a matrix in a direction."""
    top = max((x for x in a.entries if isinstance(x, Extended)), key=lambda x: x.tag, default=None)
    if not isinstance(top, Jet):
        return None
    parts = a.map(lambda x: split(x, top.tag))
    at = parts.map(lambda pair: pair[0])
    value, directions = f(at), sorted({k for _, slopes in parts.entries for k in slopes})
    slopes = {k: slope(at, parts.map(lambda pair, k=k: pair[1].get(k, 0))) for k in directions}
    return tabulate(*a.shape, lambda i, j: Jet(top.tag, value.rows[i][j], {k: d.rows[i][j] for k, d in slopes.items()}))


def _is_diagonal(a: Matrix) -> bool:
    return all(is_exactly_zero(x) for i, row in enumerate(a.rows) for j, x in enumerate(row) if i != j)


def exponential(a: Matrix) -> Matrix:
    n = len(a.rows)
    if _is_diagonal(a):
        return diagonal([apply("exp", a.rows[i][i]) for i in range(n)])

    def slope(at: Matrix, direction: Matrix) -> Matrix:
        return part(exponential(above(beside(at, direction), beside(at.scaled(0), at))), 1, n, n + 1, 2 * n)

    return _with_jets(a, exponential, slope) or Matrix(_balls(a).exp().tolist())


def square_root(a: Matrix) -> Matrix:
    """Found by iteration, and enclosed by ‖√A − X‖ ≤ √‖A − X²‖, which holds for positive semidefinite A and X."""
    n = len(a.rows)
    if not is_positive(a, strictly=False):
        raise Undefined
    if _is_diagonal(a):
        return diagonal([apply("sqrt", a.rows[i][i]) for i in range(n)])
    target, one = _balls(a), _balls(identity(n))
    y, z = (target + one * arb(2) ** (-now.run.bits // 2)).mid(), one
    try:
        for _ in range(now.run.bits):
            y, z, before = ((y + z.inv()) / 2).mid(), ((z + y.inv()) / 2).mid(), y
            if all(abs(x) < arb(2) ** (-now.run.bits // 2) for x in (y - before).entries()):
                break
    except ZeroDivisionError:
        raise Tie from None
    x = Matrix((y + y.transpose()).mid().tolist()).map(lambda entry: entry.fmpq() / 2)
    if not is_positive(x, strictly=False):
        raise Tie
    error = arb(0, arb(length(a - x * x)).abs_upper().sqrt().abs_upper())
    return x.map(lambda entry: error + entry)


def spectral_norm(a: Matrix) -> Value:
    if 1 in a.shape:
        return length(a)
    if not a.is_exact:
        balls = _balls(a)
        if not all(
            x.is_finite() and abs(x) < 2**1000 and (x.mid() == 0 or abs(x.mid()) > 2**-1000) for x in balls.entries()
        ):
            raise Tie
        centre = Matrix(balls.mid().tolist()).map(arb.fmpq)
        return arb(0, arb(length(a - centre)).abs_upper()) + spectral_norm(centre)
    polynomial = _flint(a.T * a).charpoly()
    roots = [root.real for root, _ in polynomial.complex_roots()]
    for root, _ in polynomial.roots():
        if sum(not other < root for other in roots) == 1:
            return apply("sqrt", root)
    return apply("sqrt", reduce(maximum, roots))


def softmax(scores: Sequence[Value], mask: Sequence[Value] | None = None) -> list[Value]:
    kept = [True] * len(scores) if mask is None else [not is_zero(x) for x in mask]
    if not any(kept):
        raise Undefined
    first = kept.index(True)
    # Relative to one of the scores, so that equal scores give exact weights.
    weights = [1 if k == first else apply("exp", x - scores[first]) if kept[k] else 0 for k, x in enumerate(scores)]
    share = reciprocal(sum(weights))
    return [weight * share if keep else 0 for weight, keep in zip(weights, kept, strict=True)]


def logsumexp(scores: Sequence[Value]) -> Value:
    return scores[0] + apply("log", 1 + sum(apply("exp", x - scores[0]) for x in scores[1:]))


def is_simplex(p: Matrix) -> bool:
    if p.is_simplex:
        return True
    total = sum(p.entries)
    while isinstance(total, Jet):
        # Off the simplex there is no law to differentiate.
        if not every(is_zero, total.slopes.values()):
            raise Kink
        total = total.value
    return every(lambda test: test(), (lambda: every(lambda x: sign(x) >= 0, p.entries), lambda: is_zero(total - 1)))


def stays_symmetric(a: Matrix) -> bool:
    """Whether the derivatives that a symmetric matrix carries are symmetric too, as far as balls show."""

    def vanishes(x: Value) -> bool:
        if isinstance(x, Jet):
            return all(map(vanishes, (x.value, *x.slopes.values())))
        return not _is_pivot(x)

    return all(map(vanishes, (a - a.T).entries))
