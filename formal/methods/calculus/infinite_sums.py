"""Series: by their partial sums, by values of the zeta function, or as known power series; or that they diverge."""

from fractions import Fraction
from math import factorial

from formal.kernel.evidence import ClosedForm, Prove
from formal.kernel.goal import Goal
from formal.language.build import build, eq, le, lt
from formal.language.definedness import definedness
from formal.language.substitution import canonical, rename, replace, substitute
from formal.language.tree import HALF, INF, INT, MINUS_INF, ONE, PI, TWO, ZERO, Expr, fresh, num, subterms
from formal.methods.calculus.context import Context, NoValue, rule
from formal.methods.calculus.hypergeometric import POWER, Reader, Term, collected, geometric
from formal.methods.calculus.limits import converges, limit_of
from formal.methods.calculus.partial_fractions import Hump, Pole, partial_fractions
from formal.methods.calculus.polynomials import from_coefficients, linear, rank, split_constant
from formal.methods.calculus.power_series import by_table, root_of
from formal.methods.calculus.sums import MOST_TERMS_WRITTEN, by_antidifference, is_explicit
from formal.methods.calculus.terms import Terms
from formal.symbolic.derivative import derivative
from formal.symbolic.folding import minus, negative, plus, power, product, product_of, quotient, total
from formal.symbolic.series import Stuck
from formal.symbolic.series_expansion import Approach
from formal.symbolic.special import bernoulli_polynomial, cotangent_sum, zeta


def evaluate(term: Expr, goal: Goal, prove: Prove) -> ClosedForm | None:
    """The rule for `series`. Its value may hold the series that stand for zeta values, such as the term itself."""
    return rule("summation", _series, term, goal, prove) if is_explicit(term.body, term.bound[0]) else None


def _series(term: Expr, context: Context) -> Expr:
    apart = rename(term)
    (k,), (low, high, body) = apart.bound, apart.args
    if low is INF or high is MINUS_INF or not body.type.is_real:
        raise Stuck
    halves = [(body, ZERO if low.op == "inf" else low)] if high is INF else []
    if low is MINUS_INF:
        halves.append((substitute(body, {k: -k}), ONE if high is INF else context.simplify(-high)))
    for half, start in halves:
        context.require(definedness(start))
        _require_defined(half, k, start, context)
    value = context.simplify(total(sum_to_infinity(half, k, start, context) for half, start in halves))
    context.step(*(("The series converges", term) if canonical(value) is canonical(term) else ("So", eq(term, value))))
    return value


def _require_defined(body: Expr, k: Expr, low: Expr, context: Context) -> None:
    if context.holds(definedness(body), le(low, k)):
        return
    for j in range(12):
        if not context.decide(definedness(substitute(body, {k: plus(low, j)}))):
            context.step("A term is undefined", eq(k, plus(low, j)))
            raise NoValue
    raise Stuck


def sum_to_infinity(body: Expr, k: Expr, low: Expr, context: Context) -> Expr:
    """The sum of a real term that is defined from `low` on. Raises `NoValue` if it diverges."""
    rules = [_hypergeometric, _by_partial_sums, _fourier, _dirichlet, _diverges]
    return context.attempt(rules, body, k, context.simplify(low), context)


def _by_partial_sums(body: Expr, k: Expr, low: Expr, context: Context) -> Expr:
    n = fresh("n", INT)
    partial = by_antidifference(body, k, low, n, context.given(lt(plus(low, 100), n)))
    context.step("The partial sums are", eq(build("sum", low, n, body, bound=(k,)), partial))
    return limit_of(build("limit", INF, partial, data=0, bound=(n,)), context)


def _diverges(body: Expr, k: Expr, low: Expr, context: Context) -> Expr:
    end = Approach(k, INF, -1)

    def not_to_zero() -> bool:
        try:
            size = limit_of(build("limit", INF, body, data=0, bound=(k,)), context)
        except NoValue:
            return True
        if context.is_zero(size):
            raise Stuck
        return True

    if context.attempt([lambda: not converges(body, end, context), not_to_zero]):
        context.step("The series diverges, by the size of its terms")
        raise NoValue
    raise Stuck


def _hypergeometric(body: Expr, k: Expr, low: Expr, context: Context) -> Expr:
    terms = collected(Reader([k], context.given(le(low, k))).terms(body))
    if any(f.kind == POWER and context.is_zero(f.base) for term in terms for f in term.factors):
        return _cut_short(body, k, low, context)
    try:
        return total(_one_term(term, k, low, context) for term in terms)
    except NoValue:
        if len(terms) > 1:
            raise Stuck from None
        raise


def _cut_short(body: Expr, k: Expr, low: Expr, context: Context) -> Expr:
    """A series of powers of 0, whose terms soon vanish."""
    context.require(eq(body, 0), le(plus(low, 4), k))
    return total(substitute(body, {k: plus(low, j)}) for j in range(4))


def _one_term(term: Term, k: Expr, low: Expr, context: Context) -> Expr:
    if any(f.kind != POWER and k in f.line.free for f in term.factors):
        return by_table(term, k, low, context)
    front, z = geometric(term, k, context)
    return product(front, _geometric(term.rational, z, k, low, context))


def _geometric(rational: Expr, z: Expr, k: Expr, low: Expr, context: Context) -> Expr:
    """A rational function times z^k, for z that is not 0."""
    polynomial, poles, humps = partial_fractions(rational, k, context)
    size = context.sign(1 - z**2)
    if size < 0 or (not size and polynomial):
        raise Stuck
    if size > 0:
        if humps:
            raise Stuck
        growing = from_coefficients(polynomial, k)
        first = _by_partial_sums(growing * z**k, k, low, context) if polynomial else ZERO
        if poles:
            context.cites("logarithmic_series")
        return plus(first, _lerch(poles, z, low, context))
    if context.sign(z) < 0:
        j = fresh("j", INT)
        context.step("The terms tend to 0, so they may be taken in pairs")
        pair = minus(*(substitute(rational, {k: plus(low + 2 * j, r)}) for r in (0, 1)))
        return product(power(-1, low), _geometric(pair, ONE, j, ZERO, context))
    balance = total((*(p.weight for p in poles if p.order == 1), *(h.odd for h in humps if h.order == 1)))
    if not context.is_zero(balance):
        raise Stuck
    context.cites("cotangent_series")
    if any(pole.order == 1 for pole in poles):
        context.cites("gauss_digamma_theorem")
    context.step("Take partial fractions, whose sums are values of the zeta and digamma functions")
    parts = [product(p.weight, _zeta(p.order, context.simplify(low + p.shift), context)) for p in poles]
    return total((*parts, *(_hump(hump, low, context) for hump in humps)))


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
    between = total(quotient(1, power(plus(start, j), order)) for j in range(min(steps, 0), max(steps, 0)))
    if steps > 0 and any(context.is_zero(plus(start, j)) for j in range(steps)):
        raise Stuck
    return (minus if steps > 0 else plus)(zeta(num(order), start), between)


def _hump(hump: Hump, low: Expr, context: Context) -> Expr:
    """A term that is symmetric about an integer or a half: half of its sum over all integers, less a few terms."""
    start = context.simplify(low + hump.shift).value
    if hump.odd is not ZERO or start is None or start.denominator > 2 or abs(start) > MOST_TERMS_WRITTEN:
        raise Stuck
    q = fresh("q")
    tangent = build("sinh", PI * q) / build("cosh", PI * q)
    value = PI * tangent / (2 * q) if start.denominator == 2 else PI / (2 * q * tangent) + 1 / (2 * q**2)
    first = start % 1
    between = total(
        1 / ((first + j) ** 2 + q**2) for j in range(min(int(start - first), 0), max(int(start - first), 0))
    )
    value = (minus if start > first else plus)(value, between)
    for j in range(1, hump.order):
        value = -derivative(value, q) / (2 * j * q)
    return product(hump.even, substitute(value, {q: hump.width}))


def _lerch(poles: list[Pole], z: Expr, low: Expr, context: Context) -> Expr:
    """The sum of weight z^k / (k + shift)^order, for 0 < |z| < 1 and rational shifts."""
    from formal.methods.calculus.integrals import integrate

    parts, t, integrands = [], fresh("t"), dict[int, Expr]()
    for weight, shift, order in poles:
        start = context.simplify(low + shift).value
        if start is None or abs(start) > MOST_TERMS_WRITTEN or (start <= 0 and start.denominator == 1):
            raise Stuck
        a = start % 1 or Fraction(1)
        steps = int(start - a)
        weight = product(weight, power(z, minus(low, steps)))
        between = total(power(z, j) / (a + j) ** order for j in range(min(steps, 0), max(steps, 0)))
        parts.append(product(weight, negative(between) if steps > 0 else between))
        if order == 1 and a == 1:
            parts.append(-weight * build("log", 1 - z) / z)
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
    parts += [integrate(top / (1 - z * t**degree), t, ZERO, ONE, context) for degree, top in integrands.items()]
    context.step("Take partial fractions, whose sums are logarithms and arctangents")
    return total(parts)


def _dirichlet(body: Expr, k: Expr, low: Expr, context: Context) -> Expr:
    """Real powers of a linear function, with or without alternating signs."""
    sign = next((e for e in subterms(body) if e.op == "pow" and e.args[0].value == -1 and k in e.args[1].free), None)
    if sign is not None:
        slope = linear(sign.args[1], k)[0].value
        if slope is None or slope % 2 != 1 or sign.args[1].type.kind != "int":
            raise Stuck
        mark, j = fresh("sign"), fresh("j", INT)
        size, other = linear(replace(body, {sign: mark}), mark)
        if other is not ZERO:
            raise Stuck
        even, odd = (_dirichlet(substitute(size, {k: plus(low + 2 * j, r)}), j, ZERO, context) for r in (0, 1))
        return product(substitute(sign, {k: low}), minus(even, odd))
    inside = context.given(le(low, k)).firm()
    parts = []
    for p in Terms(k, context, inside.sign).of(body):
        if len(p.powers) != 1 or p.exponent is not ZERO:
            raise Stuck
        ((base, order),) = p.powers.items()
        (slope, intercept), s = linear(base, k), context.simplify(negative(order))
        if any(context.sign(e) <= 0 for e in (slope, slope * low + intercept, s - 1)):
            raise Stuck
        parts.append(
            product_of((p.coefficient, power(slope, order), zeta(s, context.simplify(low + intercept / slope))))
        )
    return total(parts)


def _fourier(body: Expr, k: Expr, low: Expr, context: Context) -> Expr:
    """Waves over powers of the index: Bernoulli's polynomials, and the parts of the logarithmic series."""
    if not any(e.op in ("sin", "cos") and k in e.free for e in subterms(body)):
        raise Stuck
    marks = {e: fresh("g") for e in subterms(body) if e.op in ("pow", "exp") and k in e.args[-1].free}
    parts, reader = [], Reader([k], context.given(le(low, k)))
    for p, wave in Terms(k, context).with_waves(replace(body, marks)):
        amplitude = substitute(p.whole, {mark: e for e, mark in marks.items()})
        try:
            if wave is None:
                parts.append(_hypergeometric(amplitude, k, low, context))
            else:
                parts += [_wave(term, wave, k, low, context) for term in reader.terms(amplitude)]
        except NoValue:
            raise Stuck from None
    context.cites("logarithmic_series")
    context.step("These are known Fourier series")
    return total(parts)


def _wave(term: Term, wave: Expr, k: Expr, low: Expr, context: Context) -> Expr:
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
