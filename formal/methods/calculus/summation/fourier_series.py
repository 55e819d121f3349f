"""Series of waves over powers of the index: Bernoulli's polynomials, and the parts of the logarithmic series."""

from fractions import Fraction
from math import factorial

from formal.language.build import build, le, lt
from formal.language.tree import (
    HALF,
    ONE,
    PI,
    TWO,
    ZERO,
    Expr,
    num,
)
from formal.methods.calculus.context import Context
from formal.methods.calculus.forms.hypergeometric import Term, geometric
from formal.methods.calculus.forms.partial_fractions import partial_fractions
from formal.methods.calculus.forms.polynomials import linear
from formal.symbolic.folding import minus, negative, power, product, product_of, total
from formal.symbolic.series import Stuck
from formal.symbolic.special import bernoulli_polynomial


def fourier_series(term: Term, wave: Expr, k: Expr, low: Expr, context: Context) -> Expr:
    """The sum of a hypergeometric term times a sine or a cosine."""
    polynomial, poles, humps = partial_fractions(term.rational, k, context)
    front, z = geometric(term, k, context)
    if polynomial or humps or context.is_zero(z):
        raise Stuck
    (step, phase), parts = linear(wave.args[0], k), []
    if z.value == -1:
        z, step = ONE, step + PI
    for weight, shift, order in poles:
        start = context.simplify(low + shift).value
        if start is None or shift.value is None or start.denominator > (2 if z is ONE else 1) or not 0 < start < 20:
            raise Stuck
        # With m = d (k + shift), the terms are those of a series over all m, less the even ones if d = 2.
        d, turn = start.denominator, phase - step * shift

        def over_all(angle: Expr, order: int = order, turn: Expr = turn) -> Expr:
            weights = build(wave.op, turn), build(wave.op, turn + PI / 2)
            pairs = zip(("cos", "sin"), map(context.simplify, weights), strict=True)
            return total(product(w, _clausen(op, order, z, angle, context)) for op, w in pairs if w is not ZERO)

        whole = over_all(step) if d == 1 else 2**order * over_all(step / 2) - over_all(step)
        head = (start - j for j in range(1, int(start - HALF.data / 2) + 1))
        early = total(power(z, m) * build(wave.op, step * m + turn) / m**order for m in head)
        parts.append(product_of((weight, power(z, negative(shift)), minus(whole, early))))
    context.cites("logarithmic_series")
    context.step("These are known Fourier series")
    return product(front, total(parts))


def _clausen(op: str, order: int, z: Expr, angle: Expr, context: Context) -> Expr:
    """The sum of z^m op(m angle) / m^order over m >= 1."""
    if z is not ONE:
        if order > 1 or context.sign(1 - z**2) <= 0:
            raise Stuck
        cosine = z * build("cos", angle)
        return (
            -build("log", 1 - 2 * cosine + z**2) / 2
            if op == "cos"
            else build("atan", z * build("sin", angle) / (1 - cosine))
        )
    share = context.simplify(angle / (2 * PI))
    whole = context.simplify(build("floor", share))
    if whole.op != "num":
        whole = num(next((j for j in (0, -1, 1) if context.decide(build("and", le(j, share), lt(share, j + 1)))), 2))
        if whole is TWO:
            raise Stuck
    share = minus(share, whole)
    if order == 1 and context.is_zero(share):
        if op == "cos":
            raise Stuck
        return ZERO
    if order == 1 and op == "cos":
        return -build("log", 2 * build("sin", PI * share))
    if (order % 2 == 0) != (op == "cos"):
        raise Stuck
    return (
        Fraction((-1) ** (order // 2 + 1), 2 * factorial(order))
        * (2 * PI) ** order
        * bernoulli_polynomial(order, share)
    )
