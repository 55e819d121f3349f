"""Series of rational functions times powers, by partial fractions: zeta and digamma values, and logarithms."""

from collections.abc import Iterator
from fractions import Fraction

from formal.language.build import build, eq
from formal.language.substitution import substitute
from formal.language.tree import (
    HALF,
    INT,
    ONE,
    PI,
    TWO,
    ZERO,
    Expr,
    fresh,
    num,
)
from formal.methods.calculus.context import Context
from formal.methods.calculus.forms.partial_fractions import Hump, Pole, partial_fractions
from formal.methods.calculus.forms.polynomials import from_coefficients, rank, split_constant
from formal.methods.calculus.summation.power_series import root_of
from formal.methods.calculus.summation.sums import MOST_TERMS_WRITTEN
from formal.symbolic.derivative import derivative
from formal.symbolic.folding import minus, negative, plus, power, product, quotient, span, total
from formal.symbolic.series import Stuck
from formal.symbolic.special import cotangent_sum, zeta


def rational_series(rational: Expr, z: Expr, k: Expr, low: Expr, context: Context) -> Expr:
    """The sum of a rational function times z^k, for z that is not 0."""
    if not rational.type.is_real:
        raise Stuck
    polynomial, poles, humps = fractions = partial_fractions(rational, k, context)
    if len(poles) + len(humps) > 1:
        context.step("In partial fractions", eq(rational, total(fractions.terms(k))))
    size = context.sign(1 - z**2 if z.type.is_real else 1 - build("abs", z))
    if size > 0 and not humps:
        return plus(_geometric(from_coefficients(polynomial, k), z, k, low, context), _lerch(poles, z, low, context))
    if size or polynomial or not z.type.is_real:
        raise Stuck
    if context.sign(z) < 0:
        j = fresh("j", INT)
        context.step("The terms tend to 0, so they may be taken in pairs")
        pair = minus(*(substitute(rational, {k: plus(low + 2 * j, r)}) for r in (0, 1)))
        return product(power(-1, low), rational_series(pair, ONE, j, ZERO, context))
    balance = total((*(p.weight for p in poles if p.order == 1), *(h.odd for h in humps if h.order == 1)))
    if not context.is_zero(balance):
        raise Stuck
    context.cites("cotangent_series")
    if any(pole.order == 1 for pole in poles):
        context.cites("gauss_digamma_theorem")
    context.step("The sums of such fractions are values of the zeta and digamma functions")
    parts = [product(p.weight, _zeta(p.order, context.simplify(low + p.shift), context)) for p in poles]
    return total((*parts, *_humps(humps, low, context)))


def _geometric(polynomial: Expr, z: Expr, k: Expr, low: Expr, context: Context) -> Expr:
    """Newton's formula writes the polynomial in binomial coefficients, whose sums are derivatives of 1/(1 - z)."""
    parts: list[Expr] = []
    while polynomial is not ZERO:
        parts.append(substitute(polynomial, {k: low}) * power(z, plus(low, len(parts))) / power(1 - z, len(parts) + 1))
        polynomial = context.simplify(substitute(polynomial, {k: k + 1}) - polynomial)
    if parts:
        context.step("By the geometric series and its derivatives", context.simplify(total(parts)))
    return total(parts)


def _zeta(order: int, a: Expr, context: Context) -> Expr:
    """`zeta`, with a symbolic argument moved to one place among those that shifts and reflection join."""
    line, offset = split_constant(a)
    if a.value is not None:
        if a.value <= 0 and a.value.denominator == 1:
            raise Stuck
        return zeta(num(order), a)
    mirrored = context.simplify(-line)
    if rank(mirrored) < rank(split_constant(line)[0]) and not context.is_zero(build("sin", PI * a)):
        other = _zeta(order, context.simplify(1 - a), context)
        return plus(cotangent_sum(order, a), product((-1) ** (order + 1), other))
    steps = int(offset // 1)
    if abs(steps) > MOST_TERMS_WRITTEN:
        raise Stuck
    start = plus(line, offset - steps)
    between = total(quotient(1, power(plus(start, j), order)) for j in span(steps))
    if steps > 0 and any(context.is_zero(plus(start, j)) for j in range(steps)):
        raise Stuck
    return (minus if steps > 0 else plus)(zeta(num(order), start), between)


def _humps(humps: list[Hump], low: Expr, context: Context) -> Iterator[Expr]:
    """Each hump is joined to its mirror image, which may be itself, in a sum over all integers."""
    waiting = []
    for hump in humps:
        start = context.simplify(low + hump.shift).value
        if start is None or abs(start) > MOST_TERMS_WRITTEN:
            raise Stuck
        waiting.append(hump._replace(shift=num(start % 1)))
        steps = int(start // 1)
        between = total(_value(hump, start % 1 + j) for j in span(steps))
        yield negative(between) if steps > 0 else between
    while waiting:
        hump = waiting.pop()
        mirror = hump._replace(odd=context.simplify(-hump.odd), shift=num(-hump.shift.data % 1))
        if mirror != hump and mirror not in waiting:
            raise Stuck
        whole = plus(_over_all_integers(hump), _value(hump, Fraction(0)) if hump.shift is ZERO else ZERO)
        yield whole / 2 if mirror == hump else whole
        if mirror != hump:
            waiting.remove(mirror)


def _value(hump: Hump, u: Fraction) -> Expr:
    return (hump.odd * u + hump.even) / power(u**2 + hump.width**2, hump.order)


def _over_all_integers(hump: Hump) -> Expr:
    q, turn = fresh("q"), 2 * PI * hump.shift
    value = PI * (hump.odd * build("sin", turn) + hump.even * build("sinh", 2 * PI * q) / q)
    value /= build("cosh", 2 * PI * q) - build("cos", turn)
    if hump.odd is ZERO and hump.shift in (ZERO, HALF):
        value = PI * hump.even / q * build("tanh", PI * q) ** (1 if hump.shift is HALF else -1)
    for j in range(1, hump.order):
        value = -derivative(value, q) / (2 * j * q)
    return substitute(value, {q: hump.width})


def _lerch(poles: list[Pole], z: Expr, low: Expr, context: Context) -> Expr:
    """The sum of weight z^k / (k + shift)^order, for 0 < |z| < 1 and rational shifts."""
    parts, t, integrands = [], fresh("t"), dict[int, Expr]()
    for weight, shift, order in poles:
        start = context.simplify(low + shift).value
        if start is None or abs(start) > MOST_TERMS_WRITTEN or (start <= 0 and start.denominator == 1):
            raise Stuck
        a = start % 1 or Fraction(1)
        steps = int(start - a)
        weight = product(weight, power(z, minus(low, steps)))
        between = total(power(z, j) / (a + j) ** order for j in span(steps))
        parts.append(product(weight, negative(between) if steps > 0 else between))
        if order == 1 and a == 1:
            parts.append(-weight * build("log", 1 - z) / z)
        elif not z.type.is_real:
            raise Stuck
        elif order == 1 and a == HALF.data:
            sign = context.sign(z)
            root = root_of(sign * z, context)
            parts.append(2 * weight * build("atanh" if sign > 0 else "atan", root) / root)
        elif order == 1:
            degree = max(p.shift.data.denominator for p in poles if p.shift.value is not None)
            degree = degree if degree % a.denominator == 0 else a.denominator
            integrands[degree] = plus(integrands.get(degree, ZERO), degree * weight * t ** (int(a * degree) - 1))
        elif order == 2 and a == 1 and z is HALF:
            parts.append(weight * (PI**2 / 6 - build("log", TWO) ** 2))
        else:
            raise Stuck
    for degree, top in integrands.items():
        from formal.methods.calculus.integration.integrals import integrate

        parts.append(integrate(top / (1 - z * t**degree), t, ZERO, ONE, context))
    if poles:
        context.cites("logarithmic_series")
        context.step("The sums of such fractions are logarithms and arctangents")
    return total(parts)
