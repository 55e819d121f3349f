"""Integrals over the positive numbers of x^s log(x)^m k(x^p), for a kernel k whose Mellin transform is known.

A power of the logarithm is a derivative in s. Terms may diverge at an end, provided that together they converge there.
For then the integral of x^ε times the whole is analytic at ε = 0, and on each side of x = 1 it is the sum of the
meromorphic continuations of the terms; the poles cancel, and the value is the sum of their finite parts. This gives
Frullani's integrals, and those of (sin x / x)^n.
"""

from functools import lru_cache
from math import factorial
from typing import NamedTuple

from formal.language.build import build, eq, lt
from formal.language.definedness import definedness
from formal.language.substitution import substitute
from formal.language.tree import INF, ONE, PI, ZERO, Expr, num, var
from formal.methods.calculus.context import Context
from formal.methods.calculus.forms.partial_fractions import partial_fractions
from formal.methods.calculus.forms.polynomials import coefficients, is_rational_in
from formal.methods.calculus.forms.terms import Product, Terms, natural
from formal.methods.calculus.integration.pieces import Piece
from formal.methods.calculus.limits import converges
from formal.symbolic.folding import minus, negative, plus, power, product, product_of, quotient, total
from formal.symbolic.series import Stuck
from formal.symbolic.series_expansion import taylor

Z = var("z#mellin")
_MOST_TERMS_SHOWN = 6
_EPSILON = var("epsilon#mellin")


class Kernel(NamedTuple):
    """The integral of y^(Z - 1) k(y) is `transform` / scale^Z, for Z between `low` and `high`; y is x^`degree`."""

    transform: Expr
    scale: Expr
    degree: Expr
    low: Expr
    high: Expr | None
    theorem: str
    oscillates: bool = False


def _gamma(u: Expr) -> Expr:
    return build("gamma", u)


@lru_cache(maxsize=8)  # the terms of a product of waves differ only in their scales
def _laurent(e: Expr, z: Expr, order: int, context: Context) -> dict[int, Expr]:
    return taylor(substitute(e, {Z: plus(z, _EPSILON)}), _EPSILON, order, context)


def finite_part(e: Expr, z: Expr, order: int, context: Context, scale: Expr = ONE) -> Expr:
    """The constant term at Z = z of a derivative of e / scale^Z."""
    there = substitute(e, {Z: z})
    if not order and context.holds(definedness(there)):
        return product(there, power(scale, negative(z)))
    series = _laurent(e, z, order, context)
    rate = negative(build("log", scale))
    parts = (product(c, quotient(power(rate, order - k), factorial(order - k))) for k, c in series.items())
    return product_of((factorial(order), power(scale, negative(z)), total(parts)))


def mellin(f: Expr, piece: Piece) -> Expr:
    context, x = piece.context, piece.x
    algebra = Terms(x, context, piece.steady_sign)
    parts, divergent, waving = [], [False, False], False
    rough_at_infinity = []
    for p, wave in (pair for whole in algebra.with_waves(f) for pair in _one_denominator(*whole, algebra)):
        logs, s = natural(p.powers.get(build("log", x), ZERO), 6), plus(p.powers.get(x, ZERO), 1)
        if logs is None:
            raise Stuck
        rest = p.without(x, build("log", x))
        if not rest.powers and rest.exponent is ZERO and wave is None:
            divergent = [True, True]
            rough_at_infinity.append(p.whole)
            continue
        factor, kernel = _kernel(rest, wave, algebra)
        z, direction = context.simplify(s / kernel.degree), context.sign(kernel.degree)
        inside = [context.holds(lt(kernel.low, z)), kernel.high is None or context.holds(lt(z, kernel.high))]
        if not direction or (kernel.oscillates and not (inside[1] and direction > 0)):
            raise Stuck
        waving |= kernel.oscillates
        for place, converging in enumerate(inside[::direction]):
            divergent[place] |= not converging
        if not inside[::direction][1]:
            rough_at_infinity.append(product(p.whole, wave or ONE))
        value = finite_part(kernel.transform, z, logs, context, kernel.scale)
        parts.append(product_of((p.coefficient, factor, value, quotient(direction, power(kernel.degree, logs + 1)))))
        context.cites(kernel.theorem)
        if len(parts) <= _MOST_TERMS_SHOWN:
            term = build("integral", ZERO, INF, product(p.whole, wave or ONE), bound=(x,))
            words = "By a known Mellin transform" + ("" if all(inside) else ", continued analytically, the finite part")
            context.step(words, eq(term, context.tidiest(parts[-1])))
    for needed, g, end in zip(divergent, (f, total(rough_at_infinity) if waving else f), piece.ends, strict=True):
        if needed and not converges(g, end, context):
            raise Stuck
    value = context.simplify(total(parts))
    context.step("The whole converges, so it is the sum of the finite parts" if any(divergent) else "Together", value)
    return value


def _one_denominator(p: Product, wave: Expr | None, algebra: Terms) -> list[tuple[Product, Expr | None]]:
    """A product with several polynomial denominators, in partial fractions."""
    x = algebra.x
    bases = [b for b, k in p.powers.items() if b is not x and natural(negative(k)) and is_rational_in(b, x)]
    if wave is not None or p.exponent is not ZERO or len(bases) != len(p.without(x, build("log", x)).powers):
        return [(p, wave)]
    if not bases or (len(bases) == 1 and len([c for c in coefficients(bases[0], x) or () if c is not ZERO]) == 2):
        return [(p, wave)]
    rational = product_of(power(base, p.powers[base]) for base in bases)
    fractions = partial_fractions(rational, x, algebra.context).terms(x)
    return [(algebra.merged(p.without(*bases), q), None) for part in fractions for q in algebra.of(part)]


def _kernel(p: Product, wave: Expr | None, algebra: Terms) -> tuple[Expr, Kernel]:
    """A constant factor, and the kernel."""
    if not p.powers:
        return _damped(p.exponent, wave, algebra)
    if len(p.powers) > 1 or p.exponent is not ZERO or wave is not None:
        raise Stuck
    ((base, k),), context = p.powers.items(), algebra.context
    if base.op in ("log", "atan", "erf") and k is ONE:
        return _step(base, algebra)
    cs = coefficients(base, algebra.x) or ()
    if len(cs) == 3 and ZERO not in cs and k.value == -1:
        return _quadratic(cs, context)
    a, b, degree = algebra.monomial(base)
    q = context.simplify(negative(k))
    if context.sign(a) <= 0 or context.sign(b) <= 0 or context.sign(q) <= 0:
        raise Stuck
    transform = _gamma(Z) * _gamma(q - Z) / _gamma(q)
    if whole := natural(q):
        transform = PI / build("sin", PI * Z) * product_of(quotient(minus(j, Z), j) for j in range(1, whole))
    return power(a, k), Kernel(transform, context.simplify(b / a), degree, ZERO, q, "beta_integral")


def _quadratic(cs: tuple[Expr, ...], context: Context) -> tuple[Expr, Kernel]:
    c, b, a = cs
    if context.sign(c) <= 0 or context.sign(4 * a * c - b**2) <= 0:
        raise Stuck
    angle = context.simplify(build("acos", context.simplify(b / (2 * build("sqrt", a * c)))))
    transform = PI * build("sin", (1 - Z) * angle) / (build("sin", angle) * build("sin", PI * Z))
    return 1 / c, Kernel(transform, context.simplify(build("sqrt", a / c)), ONE, ZERO, num(2), "beta_integral")


def _step(base: Expr, algebra: Terms) -> tuple[Expr, Kernel]:
    """log(1 + y), atan(y) and erf(y), whose transforms follow from those of their derivatives."""
    a, b, degree = algebra.monomial(base.args[0])
    sign = algebra.context.sign(b)
    if a is not (ONE if base.op == "log" else ZERO) or not sign or (sign < 0 and base.op == "log"):
        raise Stuck
    transform, theorem = {
        "log": (PI / (Z * build("sin", PI * Z)), "beta_integral"),
        "atan": (-PI / (2 * Z * build("cos", PI * Z / 2)), "beta_integral"),
        "erf": (-_gamma((Z + 1) / 2) / (Z * build("sqrt", PI)), "gamma_integral"),
    }[base.op]
    return num(sign), Kernel(transform, algebra.tidy(sign * b), degree, num(-1), ZERO, theorem)


def _damped(exponent: Expr, wave: Expr | None, algebra: Terms) -> tuple[Expr, Kernel]:
    context = algebra.context
    start, rate, degree = algebra.monomial(exponent) if algebra.x in exponent.free else (exponent, ZERO, None)
    decay, factor = context.simplify(negative(rate)), build("exp", start)
    if degree is not None and context.sign(decay) <= 0:
        raise Stuck
    if wave is None:
        if degree is None:
            raise Stuck
        return factor, Kernel(_gamma(Z), decay, degree, ZERO, None, "gamma_integral")
    phase, speed, other = algebra.monomial(wave.args[0])
    if degree is not None and degree is not other:
        raise Stuck
    if degree is not None:
        angle, size = (context.simplify(e) for e in (build("atan", speed / decay), build("sqrt", decay**2 + speed**2)))
        transform = _gamma(Z) * build(wave.op, plus(Z * angle, phase))
        return factor, Kernel(transform, size, degree, ZERO, None, "gamma_integral")
    sign = context.sign(speed)
    if not sign:
        raise Stuck
    transform = _gamma(Z) * build(wave.op, plus(product(sign, Z * PI / 2), phase))
    return factor, Kernel(transform, context.simplify(sign * speed), other, ZERO, ONE, "fresnel_integrals", True)
