"""Derivatives of Python functions on values: by jets, and where those meet a kink, by the limits of the definition."""

from collections.abc import Callable
from functools import partial

from formal.values import limits
from formal.values.jets import Jet, split
from formal.values.matrices import Matrix, tabulate
from formal.values.numbers import new_tag, whole
from formal.values.objects import each_number
from formal.values.outcomes import Kink, Undefined, Value, spend

Function = Callable[[Value], Value]


def diff(x: Value, order: Value, f: Function, at_kinks: bool) -> Value:
    order = whole(order)
    if order < 0:
        raise Undefined
    spend(3 ** min(order, 64) // 4)
    for _ in range(order):
        f = partial(_first, f, at_kinks)
    return f(x)


def _first(f: Function, at_kinks: bool, x: Value) -> Value:
    tag = new_tag()
    try:
        return each_number(lambda y: split(y, tag)[1].get(0, 0), f(Jet(tag, x, {0: 1})))
    except Kink:
        return _at_kink(f, x, at_kinks)


def _at_kink(f: Function, x: Value, at_kinks: bool) -> Value:
    value = f(x)  # where the body is undefined, so is the derivative
    if not at_kinks:
        raise Kink
    return limits.slope(f, x, value)


def _partials(x: Matrix, f: Function, at_kinks: bool) -> Callable[[int, int], Value]:
    """The derivative of the i-th entry of `f(x)` by the k-th entry of `x`, counting along rows from 0."""
    tag, (m, n) = new_tag(), x.shape
    spend(2 * (m * n) ** 2 if min(m, n) > 1 else (m * n) ** 2)
    try:
        y = f(tabulate(m, n, lambda i, j: Jet(tag, x.rows[i][j], {i * n + j: 1})))
    except Kink:

        def along(k: int, t: Value) -> Value:
            return f(tabulate(m, n, lambda i, j: t if i * n + j == k else x.rows[i][j]))

        # A partial derivative that does not exist settles it. If all exist, they need not make a derivative.
        found = [_at_kink(partial(along, k), entry, at_kinks) for k, entry in enumerate(x.entries)]
        if len(found) > 1:
            raise
        return lambda i, _: found[0].entries[i] if isinstance(found[0], Matrix) else found[0]
    slopes = [split(entry, tag)[1] for entry in (y.entries if isinstance(y, Matrix) else [y])]
    return lambda i, k: slopes[i].get(k, 0)


def grad(x: Value, f: Function, at_kinks: bool) -> Value:
    if not isinstance(x, Matrix):
        return _first(f, at_kinks, x)
    partials, (m, n) = _partials(x, f, at_kinks), x.shape
    return tabulate(m, n, lambda i, j: partials(0, i * n + j))


def jacobian(x: Matrix, f: Function, at_kinks: bool) -> Matrix:
    heights = []

    def measured(at: Matrix) -> Value:
        y = f(at)
        heights.append(len(y.rows) if isinstance(y, Matrix) else 1)
        return y

    partials = _partials(x, measured, at_kinks)
    return tabulate(heights[0], len(x.rows), partials)


def hessian(x: Matrix, f: Function, at_kinks: bool) -> Matrix:
    return jacobian(x, lambda at: grad(at, f, at_kinks), at_kinks)
