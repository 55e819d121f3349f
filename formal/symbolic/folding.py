"""Arithmetic that folds literals, 0 and 1 as it builds. Each result equals the plain node wherever that is defined."""

from collections.abc import Iterable
from fractions import Fraction
from functools import reduce

from formal.language.build import build
from formal.language.tree import ONE, ZERO, Expr, Operand, num

_LARGEST_FOLDED_BITS = 20_000


def as_expr(e: Operand) -> Expr:
    return e if isinstance(e, Expr) else num(e)


def _is_negated(e: Expr) -> bool:
    return e.op == "neg" or (e.op == "num" and e.data < 0) or (e.op in ("mul", "div") and _is_negated(e.args[0]))


def negative(e: Expr) -> Expr:
    if e.op == "neg":
        return e.args[0]
    if e.op in ("mul", "div"):
        first = negative(e.args[0])
        return e.args[1] if first is ONE and e.op == "mul" else build(e.op, first, e.args[1])
    return -e


def plus(left: Operand, right: Operand) -> Expr:
    a, b = as_expr(left), as_expr(right)
    if a.op == b.op == "num":
        return num(a.data + b.data)
    if a is ZERO or b is ZERO:
        return b if a is ZERO else a
    if b.op == "num" and a.op in ("add", "sub") and a.args[1].op == "num":
        return plus(a.args[0], b.data + (a.args[1].data if a.op == "add" else -a.args[1].data))
    return a - negative(b) if _is_negated(b) else a + b


def minus(left: Operand, right: Operand) -> Expr:
    return ZERO if left is right else plus(left, negative(as_expr(right)))


def product(left: Operand, right: Operand) -> Expr:
    a, b = as_expr(left), as_expr(right)
    if b.op == "num":
        a, b = b, a
    if a.op == "num":
        if b.op == "num":
            return num(a.data * b.data)
        if b.op == "mul" and b.args[0].op == "num":
            return product(a.data * b.args[0].data, b.args[1])
        if a.data in (0, 1, -1):
            return ZERO if a is ZERO else b if a is ONE else negative(b)
    if b.op == "neg":
        return product(negative(a), b.args[0])
    if a.op == "div" and a.args[0] is ONE:
        return quotient(b, a.args[1])
    return quotient(a, b.args[1]) if b.op == "div" and b.args[0] is ONE else a * b


def quotient(left: Operand, right: Operand) -> Expr:
    a, b = as_expr(left), as_expr(right)
    if a.op == b.op == "num" and b.data:
        return num(a.data / b.data)
    return a if a is ZERO or b is ONE else negative(a) if b.value == -1 else a / b


def power(base: Operand, exponent: Operand) -> Expr:
    a, b = as_expr(base), as_expr(exponent)
    if b is ZERO or b is ONE or a is ONE:
        return ONE if b is ZERO else a
    if a.op == b.op == "num" and b.data.denominator == 1 and (a.data or b.data > 0):
        bits = a.data.numerator.bit_length() + a.data.denominator.bit_length()
        if bits * abs(b.data) < _LARGEST_FOLDED_BITS:
            return num(a.data**b.data)
    return build("sqrt", a) if b.value == Fraction(1, 2) else a**b


def total(terms: Iterable[Operand]) -> Expr:
    return reduce(plus, terms, ZERO)


def product_of(factors: Iterable[Operand]) -> Expr:
    return reduce(product, factors, ONE)


def span(steps: int) -> range:
    """The integers that are passed in going so many steps from 0, up or down, with the lower end and not the upper."""
    return range(min(steps, 0), max(steps, 0))
