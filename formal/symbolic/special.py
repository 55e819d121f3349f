"""Values of the zeta and polygamma functions, which the language has no names for.

What has no elementary value is written as a series or as a derivative of gamma, always in the same way, so that it
cancels where it should.
"""

from fractions import Fraction
from functools import cache
from math import ceil, comb, factorial

from formal.language.build import build
from formal.language.substitution import substitute
from formal.language.tree import HALF, INF, INT, ONE, PI, ZERO, Expr, num, var
from formal.symbolic.derivative import derivative
from formal.symbolic.folding import minus, negative, plus, power, product, quotient, span, total

_K, _T = var("k#zeta", INT), var("t#gamma")
_LONGEST_SHIFT = 500
EULER_GAMMA = negative(build("diff", ONE, ONE, build("gamma", _T), bound=(_T,)))


@cache
def bernoulli(n: int) -> Fraction:
    """The Bernoulli numbers, with B(1) = -1/2."""
    return -sum((comb(n + 1, j) * bernoulli(j) for j in range(n)), Fraction(0)) / (n + 1) if n else Fraction(1)


def bernoulli_polynomial(n: int, x: Expr) -> Expr:
    return total(product(comb(n, j) * bernoulli(j), power(x, n - j)) for j in range(n + 1))


def _series(s: Expr, a: Expr) -> Expr:
    if a is ONE:
        return build("series", ONE, INF, 1 / _K**s, bound=(_K,))
    return build("series", ZERO, INF, 1 / (_K + a) ** s, bound=(_K,))


def cotangent_sum(s: int, a: Expr) -> Expr:
    """The sum of 1/(k + a)^s over all integers k, taken symmetrically: a derivative of pi cot(pi a)."""
    c = var("c#cot")
    polynomial = c
    for j in range(1, s):
        polynomial = product(quotient(derivative(polynomial, c), j), 1 + c**2)
    return product(power(PI, s), substitute(polynomial, {c: build("cos", PI * a) / build("sin", PI * a)}))


def zeta(s: Expr, a: Expr = ONE) -> Expr:
    """The sum of 1/(k + a)^s over k >= 0, for s > 1. For s = 1 it is -digamma(a), which keeps the same differences.

    `a` is no integer below 1, and is positive unless `s` is an integer.
    """
    if a.value is None or abs(a.value) > _LONGEST_SHIFT:
        return (
            _series(s, a)
            if s is not ONE
            else -build("diff", a, ONE, build("gamma", _T), bound=(_T,)) / build("gamma", a)
        )
    steps = ceil(a.value) - 1
    if steps:
        r = a.value - steps
        between = total(quotient(1, power(r + j, s)) for j in span(steps))
        return (minus if steps > 0 else plus)(zeta(s, num(r)), between)
    if s is ONE:
        return negative(_digamma(a.value))
    if a is HALF:
        return product(minus(power(2, s), 1), zeta(s))
    n = int(s.value) if s.value is not None and s.value.denominator == 1 and s.value < 200 else None
    if n is not None and a is ONE and n % 2 == 0:
        return product(abs(bernoulli(n)) * 2 ** (n - 1) / factorial(n), power(PI, n))
    if n is not None and n % 2 and a.value.denominator in (3, 4) and a.value < HALF.data:
        # The distribution relation gives the sum of the values at a and 1 - a, and reflection their difference.
        both = 3**n - 1 if a.value.denominator == 3 else 4**n - 2**n
        return quotient(plus(product(both, zeta(s)), cotangent_sum(n, a)), 2)
    if n is not None and HALF.data < a.value < 1:
        return plus(cotangent_sum(n, a), product((-1) ** (n + 1), zeta(s, num(1 - a.value))))
    return _series(s, a)


def _digamma(r: Fraction) -> Expr:
    """Gauss's theorem, for 0 < r <= 1."""
    if r == 1:
        return negative(EULER_GAMMA)
    q = r.denominator
    logs = total(
        2 * build("cos", num(2 * n * r) * PI) * build("log", build("sin", num(Fraction(n, q)) * PI))
        for n in range(1, (q + 1) // 2)
    )
    return logs - EULER_GAMMA - build("log", 2 * q) - cotangent_sum(1, num(r)) / 2


def polygamma(order: int, a: Expr) -> Expr:
    """The derivative of log gamma of order `order` + 1."""
    return product((-1) ** (order + 1) * factorial(order), zeta(num(order + 1), a))
