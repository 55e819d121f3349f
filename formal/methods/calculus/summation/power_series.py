"""Series with factorials, reduced to a few known power series by telescoping.

The ratio of successive terms is z times linear factors. Up to whole shifts these are the factors of a kernel in the
table, so the term is a rational multiple of that kernel. Gosper's algorithm then writes it as a combination of the
kernel's known series plus a difference.
"""

from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import partial
from typing import NamedTuple

from formal.language.build import build, le, lt, ne
from formal.language.definedness import definedness
from formal.language.substitution import substitute
from formal.language.tree import HALF, INF, ONE, PI, ZERO, Expr, num
from formal.methods.calculus.context import Context, NoValue
from formal.methods.calculus.forms.hypergeometric import Term, common_base, written
from formal.methods.calculus.forms.polynomials import coefficients, factorised
from formal.methods.calculus.limits import limit_of
from formal.methods.calculus.summation.telescoping import telescope
from formal.symbolic.folding import minus, negative, plus, power, product, product_of, quotient, span, total
from formal.symbolic.series import Stuck

_LATEST_START = 30
Known = Iterator[tuple[Expr, Expr]]  # a weight, and the sum from 0 of the kernel times that weight


def root_of(square: Expr, context: Context) -> Expr:
    """A square root of either sign, for use in an even function."""
    factors = factorised(context.simplify(square))
    outside = product_of(power(f, order // 2) for f, order in factors[1:])
    return context.simplify(outside * build("sqrt", context.simplify(square / outside**2)))


def _signed_root(z: Expr, context: Context) -> tuple[Expr, str]:
    """w with z = w^2 or -w^2, and the suffix that makes a circular function hyperbolic in the first case."""
    sign = context.sign(z)
    return root_of(sign * z, context), "h" * (sign > 0)


def _exponential(z: Expr, _: list[Expr], k: Expr, context: Context) -> Known:
    yield ONE, build("exp", z)
    if context.known_sign(z) == -1:
        w = root_of(-z, context)
        yield 1 / (2 * k + 1), build("sqrt", PI) * build("erf", w) / (2 * w)


def _cosine(z: Expr, _: list[Expr], k: Expr, context: Context) -> Known:
    w, suffix = _signed_root(4 * z, context)
    yield ONE, build("cos" + suffix, w)
    yield 1 / (2 * k + 1), build("sin" + suffix, w) / w


def _every_mth(m: int, z: Expr, _: list[Expr], k: Expr, context: Context) -> Known:
    """The terms of the exponential series whose index leaves one remainder, picked out by the m-th roots of unity."""
    sign = context.sign(z)
    w = context.simplify(m * power(context.simplify(sign * z), Fraction(1, m)))
    angles = [Fraction(2 * j + (sign < 0), m) * PI for j in range(m)]
    for r in range(m):
        waves = (build("exp", w * build("cos", a)) * build("cos", w * build("sin", a) - r * a) for a in angles)
        yield quotient(1, product_of(m * k + j + 1 for j in range(r))), total(waves) / (m * power(w, r))


def _binomial(z: Expr, tops: list[Expr], k: Expr, context: Context) -> Known:
    size = context.sign(1 - z**2)
    if size > 0 or (not size and context.holds(lt(tops[0], 1 if context.sign(z) < 0 else 0))):
        yield ONE, power(1 - z, negative(tops[0]))
    if tops[0] is HALF and size >= 0:
        yield 1 / (k + 1), 2 / (1 + build("sqrt", 1 - z))
        w, suffix = _signed_root(z, context)
        yield 1 / (2 * k + 1), build("asin" if suffix else "asinh", w) / w


def _arcsine(z: Expr, _: list[Expr], k: Expr, context: Context) -> Known:
    size, (w, suffix) = context.sign(1 - z**2), _signed_root(z, context)
    ratio = build("asin" if suffix else "asinh", w) / w
    if size > 0:
        yield 1 / (2 * k + 1), ratio / build("sqrt", 1 - z)
    if size >= 0:
        yield 1 / ((2 * k + 1) * (k + 1)), ratio**2


class Kernel(NamedTuple):
    """h(0) = 1, and h(k + 1)/h(k) is z times the product of k + a over `tops`, over that of k + b over `bottoms`."""

    tops: list[Expr | None]  # None stands for any number
    bottoms: list[Expr]
    known: Callable[[Expr, list[Expr], Expr, Context], Known]
    theorem: str


_KERNELS = (
    Kernel([], [ONE], _exponential, "exponential_series"),
    Kernel([], [ONE, HALF], _cosine, "exponential_series"),
    *(
        Kernel([], [num(Fraction(j, m)) for j in range(1, m + 1)], partial(_every_mth, m), "exponential_series")
        for m in (3, 4)
    ),
    Kernel([ONE], [HALF], _arcsine, "arcsine_series"),
    Kernel([None], [ONE], _binomial, "binomial_series"),
)


def _ratio(term: Term, k: Expr, context: Context) -> tuple[Expr, list[Expr], list[Expr]]:
    """z and the two lists of shifts, for the factors of the term."""
    bare = Term(ONE, term.factors)
    _, (v, u) = common_base([bare, bare.at({k: plus(k, 1)})])
    z, shifts = ONE, (list[Expr](), list[Expr]())
    for factor, order in factorised(u / v):
        cs = coefficients(factor, k) or ()
        if len(cs) > 2 or (len(cs) == 2 and cs[1].value is None):
            raise Stuck
        z = product(z, power(cs[-1], order))
        if len(cs) == 2:
            shifts[order < 0].extend([context.simplify(cs[0] / cs[1])] * abs(order))
    return context.simplify(z), *shifts


def _multiple(a: Expr, b: Expr, k: Expr, context: Context) -> Expr | None:
    """w with w(k + 1)/w(k) = (k + a)/(k + b), if a - b is an integer."""
    h = context.simplify(minus(a, b)).value
    if h is None or h.denominator > 1 or abs(h) > _LATEST_START:
        return None
    return power(product_of(plus(k + b, j) for j in span(int(h))), 1 if h > 0 else -1)


def _matched(
    kernel: Kernel, tops: list[Expr], bottoms: list[Expr], k: Expr, context: Context
) -> tuple[Expr, list[Expr]]:
    """The rational function that takes the kernel to the factors of the term, up to a constant; and its own tops."""
    tops, bottoms, multiple = [*tops, *kernel.bottoms], [*bottoms, *(a for a in kernel.tops if a)], ONE
    left = []
    for a in tops:
        found = next(((b, w) for b in bottoms if (w := _multiple(a, b, k, context))), None)
        if found:
            bottoms.remove(found[0])
            multiple = product(multiple, found[1])
        else:
            left.append(a)
    if bottoms or len(left) != kernel.tops.count(None):
        raise Stuck
    if left and (left[0].value or 0) % 1 == HALF.data:
        return product(multiple, _multiple(left[0], HALF, k, context) or ZERO), [HALF]
    return multiple, left or [a for a in kernel.tops if a]


def by_table(term: Term, k: Expr, low: Expr, context: Context) -> Expr:
    if low.value is None:
        raise Stuck
    z, tops, bottoms = _ratio(term, k, context)

    def by_kernel(kernel: Kernel) -> Expr:
        multiple, own = _matched(kernel, tops, bottoms, k, context)
        return _reduced(term, k, int(low.data), z, kernel, multiple, own, context)

    return context.attempt(partial(by_kernel, kernel) for kernel in _KERNELS)


def _start(low: int, k: Expr, parts: list[Expr], context: Context) -> int:
    """An index from which on no factor of these rational functions is 0."""
    start = max(low, 0)
    factors = {factor: None for part in parts for factor, _ in factorised(part) if k in factor.free}
    for factor in factors:
        cs = coefficients(factor, k) or ()
        root = context.simplify(-cs[0] / cs[1]).value if len(cs) == 2 else None
        start = max(start, int(root) + 1) if root is not None and root.denominator == 1 else start
    if start - low > _LATEST_START or start > _LATEST_START:
        raise Stuck
    for factor in factors:
        context.require(ne(factor, 0), le(start, k))
    return start


def _reduced(
    term: Term, k: Expr, low: int, z: Expr, kernel: Kernel, multiple: Expr, tops: list[Expr], context: Context
) -> Expr:
    context.require(definedness(z))
    if multiple is ZERO or context.is_zero(z):
        raise Stuck
    known = list(kernel.known(z, tops, k, context))
    bare = Term(ONE, term.factors)
    _, (v, _) = common_base([bare, bare.at({k: plus(k, 1)})])
    # Each known series, and the term, as a rational multiple of the term's own factors.
    found = telescope([*(Term(weight / multiple, term.factors) for weight, _ in known), term], k, context)
    *weights, scale = found.weights
    if context.is_zero(scale):
        raise Stuck
    below = product_of(factor for factor, order in factorised(found.x) if order < 0)
    start = _start(low, k, [multiple, v, below], context)
    found.require_defined(context, le(start, k))
    step = product(z, quotient(product_of(k + a for a in tops), product_of(k + b for b in kernel.bottoms)))
    heights = [product_of(substitute(step, {k: num(i)}) for i in range(j)) for j in range(start + 1)]
    if context.is_zero(heights[-1]):
        raise Stuck
    # The factors over the multiple meet the kernel's recurrence, so from the start on they are a constant times it.
    constant = written([bare.at({k: num(start)})], context) / (substitute(multiple, {k: num(start)}) * heights[-1])
    tails = (
        minus(value, total(substitute(weight, {k: num(j)}) * heights[j] for j in range(start)))
        for weight, value in known
    )
    rest = product(constant, total(map(product, weights, tails)))
    at_infinity = ZERO
    if found.x is not ZERO and len(tops) == len(kernel.bottoms) and context.sign(1 - z**2) <= 0:
        try:
            far = written([found.before(k)], context.given(lt(100, k)))
            at_infinity = limit_of(build("limit", INF, far, data=0, bound=(k,)), context)
        except NoValue:
            raise Stuck from None
    difference = minus(at_infinity, written([found.before(num(start))], context))
    head = written((term.at({k: num(j)}) for j in range(low, start)), context)
    context.cites(kernel.theorem)
    context.step("Up to a sum that telescopes, this is a known power series")
    return plus(head, quotient(minus(difference, rest), scale))
