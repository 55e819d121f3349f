"""A core expression at fixed sizes, written out entry by entry in scalar variables."""

from collections.abc import Callable
from functools import reduce
from itertools import chain

from formal.language.build import add_all, all_of, build, multiply_all, rebuild
from formal.language.substitution import instantiate, unroll
from formal.language.tree import ONE, TRUE, ZERO, Expr, fresh, num
from formal.values import Undefined, Unknown, evaluate

Rows = list[list[Expr]]

_MAX_ORDER = 4


class TooHard(Exception):
    pass


def determinant(a: Rows) -> Expr:
    if len(a) > _MAX_ORDER:
        raise TooHard
    return a[0][0] if len(a) == 1 else add_all(a[0][j] * _cofactor(a, 0, j) for j in range(len(a)))


def _cofactor(a: Rows, i: int, j: int) -> Expr:
    minor = determinant([row[:j] + row[j + 1 :] for k, row in enumerate(a) if k != i]) if len(a) > 1 else ONE
    return -minor if (i + j) % 2 else minor


def inverse(a: Rows) -> Rows:
    return _grid(len(a), len(a), lambda i, j: _cofactor(a, j, i) / determinant(a))


def _grid(rows: int, columns: int, f: Callable[[int, int], Expr]) -> Rows:
    return [[f(i, j) for j in range(columns)] for i in range(rows)]


def _identity(n: int) -> Rows:
    return _grid(n, n, lambda i, j: num(int(i == j)))


def _product(a: Rows, b: Rows) -> Rows:
    return _grid(len(a), len(b[0]), lambda i, j: add_all(x * row[j] for x, row in zip(a[i], b, strict=True)))


def _sum(a: Rows, b: Rows) -> Rows:
    return _grid(len(a), len(a[0]), lambda i, j: a[i][j] + b[i][j])


def table(rows: Rows) -> Expr:
    return build("table", *chain(*rows), data=(len(rows), len(rows[0])))


_OF_ARRAYS: dict[str, Callable[..., Rows]] = {
    "add": _sum,
    "sub": lambda a, b: _grid(len(a), len(a[0]), lambda i, j: a[i][j] - b[i][j]),
    "neg": lambda a: [[-x for x in row] for row in a],
    "scale": lambda c, a: [[c[0][0] * x for x in row] for row in a],
    "matmul": _product,
    "transpose": lambda a: list(map(list, zip(*a, strict=True))),
    "inv": inverse,
    "kron": lambda a, b: [[x * y for x in left for y in right] for left in a for right in b],
    "vec": lambda a: [[x] for column in zip(*a, strict=True) for x in column],
    "diag": lambda x: _grid(len(x), len(x), lambda i, j: x[i][0] if i == j else ZERO),
    "beside": lambda *blocks: [list(chain(*rows)) for rows in zip(*blocks, strict=True)],
    "above": lambda *blocks: list(chain(*blocks)),
    "det": lambda a: [[determinant(a)]],
    "tr": lambda a: [[add_all(row[i] for i, row in enumerate(a))]],
    "norm": lambda a: [[build("sqrt", add_all(x**2 for x in chain(*a)))]],
    "eq": lambda a, b: [[all_of(*(build("eq", x, y) for x, y in zip(chain(*a), chain(*b), strict=True)))]],
}


def _closed(e: Expr) -> int:
    try:
        return int(evaluate(e))
    except (Undefined, Unknown):
        raise TooHard from None


class Unroller:
    """Gives the entries of an expression whose sizes and ranges are numbers, and whose arrays are tables."""

    def __init__(self) -> None:
        self.done: dict[Expr, Rows] = {}

    def __call__(self, e: Expr) -> Rows:
        if e not in self.done:
            if len(self.done) > 20_000:
                raise TooHard
            self.done[e] = self._binder(e) if e.bound else self._plain(e)
        return self.done[e]

    def scalar(self, e: Expr) -> Expr:
        return self(e)[0][0]

    def _plain(self, e: Expr) -> Rows:
        op, args = e.op, e.args
        if not args or (e.type.kind == "int" and not e.free):
            return [[num(_closed(e)) if args else e]]
        if op == "table":
            return _grid(e.data[0], e.data[1], lambda i, j: self.scalar(args[i * e.data[1] + j]))
        if op == "eye":
            return _identity(_closed(args[0]))
        if op in ("zeros", "ones"):
            return _grid(_closed(args[0]), _closed(args[1]), lambda i, j: ONE if op == "ones" else ZERO)
        if op == "entry":
            i, j, rows = _closed(args[1]), _closed(args[2]), self(args[0])
            if not (1 <= i <= len(rows) and 1 <= j <= len(rows[0])):
                raise TooHard
            return [[rows[i - 1][j - 1]]]
        if op == "if":
            return self._choice(self.scalar(args[0]), *args[1:])
        if op == "implies" and not args[0].free:
            return self(args[1]) if _closed(args[0]) else [[TRUE]]
        if op == "matpow":
            a, k = self(args[0]), _closed(args[1])
            return reduce(_product, [a if k > 0 else inverse(a) for _ in range(abs(k))] or [_identity(len(a))])
        if op == "apply" and args[0].op == "rec":
            return self(
                unroll(
                    rebuild(e, [args[0], *(table(self(x)) if x.type.is_array else self.scalar(x) for x in args[1:])])
                )
            )
        if op == "sg":
            return [[build("sg", x) for x in row] for row in self(e.body)]
        if any(arg.type.is_array for arg in args):
            if op not in _OF_ARRAYS:
                raise TooHard
            return _OF_ARRAYS[op](*map(self, args))
        return [[rebuild(e, map(self.scalar, args))]]

    def _choice(self, test: Expr, then: Expr, otherwise: Expr) -> Rows:
        if not test.free:
            return self(then if _closed(test) else otherwise)
        a, b = self(then), self(otherwise)
        return _grid(len(a), len(a[0]), lambda i, j: build("if", test, a[i][j], b[i][j]))

    def _binder(self, e: Expr) -> Rows:
        if e.op == "array":
            return _grid(
                _closed(e.args[0]), _closed(e.args[1]), lambda i, j: self.scalar(instantiate(e, num(i + 1), num(j + 1)))
            )
        if e.op in ("grad", "jacobian"):
            return self._derivative(e)
        if e.op not in ("sum", "prod", "max_over", "min_over"):
            if e.type.is_array or any(x.type.is_array for x in e.bound):
                raise TooHard
            return [[e]]
        terms = [self(instantiate(e, num(k))) for k in range(_closed(e.args[0]), _closed(e.args[1]) + 1)]
        if e.type.is_array:
            if not terms:
                return self(build("zeros", *e.type.sizes) if e.op == "sum" else build("eye", e.rows))
            return reduce(_sum if e.op == "sum" else _product, terms)
        numbers = [term[0][0] for term in terms]
        if e.op in ("sum", "prod"):
            return [[(add_all if e.op == "sum" else multiply_all)(numbers)]]
        if not numbers:
            raise TooHard
        return [[reduce(lambda x, y: build(e.op[:3], x, y), numbers)]]

    def _derivative(self, e: Expr) -> Rows:
        at = self(e.args[0])

        def slopes(i: int, j: int) -> list[Expr]:
            t = fresh("t")
            body = self(
                instantiate(e, table(_grid(len(at), len(at[0]), lambda k, l: t if (k, l) == (i, j) else at[k][l])))
            )
            return [build("diff", at[i][j], 1, y, bound=(t,)) for y in chain(*body)]

        if e.op == "grad":
            return _grid(len(at), len(at[0]), lambda i, j: slopes(i, j)[0])
        return list(map(list, zip(*(slopes(i, 0) for i in range(len(at))), strict=True)))
