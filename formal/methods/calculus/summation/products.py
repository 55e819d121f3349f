"""Finite and infinite products with explicit factors: powers, ratios that telescope, and gamma functions."""

from fractions import Fraction

from formal.kernel.evidence import ClosedForm, Prove
from formal.kernel.goal import Goal
from formal.language.build import all_of, build, eq, le, lt, ne, rebuild
from formal.language.definedness import definedness
from formal.language.substitution import rename, replace, substitute
from formal.language.tree import HALF, IMAGINARY, INF, INT, ONE, PI, ZERO, Expr, fresh, num, subterms
from formal.methods.calculus.context import Context, NoValue, in_range, rule
from formal.methods.calculus.forms.gammas import gamma_normal
from formal.methods.calculus.forms.hypergeometric import factorial_of
from formal.methods.calculus.forms.parts import parts_of
from formal.methods.calculus.forms.polynomials import Ring, atoms, coefficients, factorised, is_rational_in, linear
from formal.methods.calculus.limits import alternates, one_sided
from formal.methods.calculus.summation.power_series import root_of
from formal.methods.calculus.summation.sums import MOST_TERMS_WRITTEN, add_up, is_explicit
from formal.methods.calculus.summation.telescoping import shift_between
from formal.symbolic.folding import negative, plus, power, product, product_of, quotient, span, total
from formal.symbolic.series import Stuck
from formal.symbolic.series_expansion import Approach

_MOST_FACTORS = 120
Powers = list[tuple[Expr, int]]


def evaluate(term: Expr, goal: Goal, prove: Prove) -> ClosedForm | None:
    """The rule for `prod` and `infinite_prod`."""
    return rule("products", _product, term, goal, prove) if is_explicit(term.body, term.bound[0]) else None


def _product(term: Expr, context: Context) -> Expr:
    term = rename(term)
    (k,), (low, high, body) = term.bound, term.args
    if term.op == "prod":
        context.require(definedness(term))
        value = multiply_out(body, k, low, high, context)
    elif low.op == "inf" or high is not INF:
        raise Stuck
    else:
        context.require(definedness(low))
        context.require(definedness(body), le(low, k))
        value = multiply_to_infinity(body, k, low, context)
    context.step("So", eq(term, value))
    return value


def multiply_out(body: Expr, k: Expr, low: Expr, high: Expr, context: Context) -> Expr:
    """The product of a factor that is defined over the range."""
    count = context.simplify(high - low + 1)
    if count.value is not None and count.value <= (MOST_TERMS_WRITTEN if is_rational_in(body, k) else _MOST_FACTORS):
        value = product_of(substitute(body, {k: plus(low, j)}) for j in range(int(count.value)))
        return value if value.free else context.tidiest(value)
    if context.holds(le(0, count)):
        try:
            # The formulas hold for an empty range too, provided that they are defined there.
            value = _over_range(body, k, low, high, context.firm())
            context.require(definedness(value))
            return value
        except Stuck:
            pass
    return _over_range(body, k, low, high, context) if context.sign(count) > 0 else ONE


def _over_range(body: Expr, k: Expr, low: Expr, high: Expr, context: Context) -> Expr:
    count, op, args = context.simplify(high - low + 1), body.op, body.args
    if k not in body.free:
        return power(body, count)
    if op == "exp" or (op == "pow" and k not in args[0].free):
        if op == "pow" and args[1].type.kind != "int":
            context.require(lt(0, args[0]))
        exponent = add_up(args[-1], k, low, high, context)
        if op == "exp":
            return build("exp", exponent)
        return args[0] ** exponent
    if op == "sqrt" or (op == "pow" and k not in args[1].free):
        if op == "pow" and args[1].type.kind != "int":
            context.require(le(0, args[0]), *in_range(low, k, high))
        if args[0].type.is_real:
            return power(_over_range(args[0], k, low, high, context), args[1] if op == "pow" else HALF)
    if any(e.op in ("sin", "cos") and k in e.free and "pi" in e.ops for e in atoms(body)):
        return _around_the_circle(body, k, low, high, context)
    value, rest = _telescoped(_powers(body, k, context), k, low, high, context)
    for factor, order in rest:
        if k in factor.free and is_rational_in(factor, k):
            value = product(value, power(_linear(factor, k, low, high, context), order))
        elif factor is body:
            return _doubling(body, k, low, high, context)
        else:
            value = product(value, power(_over_range(factor, k, low, high, context), order))
    value = gamma_normal(value, context)
    context.step("Multiply the factors out", eq(build("prod", low, high, body, bound=(k,)), value))
    return value


def _powers(body: Expr, k: Expr, context: Context) -> Powers:
    return [pair for pair in factorised(body) if pair[0] is not ONE]


def _telescoped(powers: Powers, k: Expr, low: Expr, high: Expr, context: Context) -> tuple[Expr, Powers]:
    """The product of the ratios g(k + h)/g(k) that can be paired off, and the factors that are left."""
    orders, value = dict(powers), ONE
    for g in [g for g, order in powers if order < 0 and k in g.free]:
        for f in [f for f, order in powers if order > 0 and k in f.free]:
            times = min(orders[f], -orders[g])
            found = _shift(f, g, k, context) if times else None
            if found:
                h, scale = found
                steps = span(h)
                last, first = (
                    product_of(substitute(g, {k: plus(end, j)}) for j in steps) for end in (plus(high, 1), low)
                )
                ratio = last / first if h > 0 else first / last
                if context.holds(definedness(ratio)):
                    value = product(value, power(product(ratio, power(scale, context.simplify(high - low + 1))), times))
                    orders[f] -= times
                    orders[g] += times
    return value, [(factor, order) for factor, order in orders.items() if order]


def _shift(f: Expr, g: Expr, k: Expr, context: Context) -> tuple[int, Expr] | None:
    """h and a number c with f(k) = c g(k + h)."""
    shifts: list[int | None] = [1, -1, 2, -2]
    if is_rational_in(f + g, k):
        ring = Ring(f, g)
        shifts = [shift_between(ring.polynomial(f), ring.polynomial(g), k, ring)]
    for h in shifts:
        if h and abs(h) <= MOST_TERMS_WRITTEN:
            scale = context.simplify(f / substitute(g, {k: plus(k, h)}))
            if scale.value:
                return h, scale
    return None


def _linear(factor: Expr, k: Expr, low: Expr, high: Expr, context: Context) -> Expr:
    cs, count = coefficients(factor, k) or (), context.simplify(high - low + 1)
    if len(cs) != 2 or context.is_zero(cs[1]):
        raise Stuck
    first, last = (context.simplify(end + cs[0] / cs[1]) for end in (low, high))
    if not first.type.is_real:
        raise Stuck
    for sign, least, most in ((1, first, last), (-1, negative(last), negative(first))):
        if context.holds(lt(0, least)):
            rising = factorial_of(context.simplify(most)) / factorial_of(context.simplify(least - 1))
            return product(power(context.simplify(sign * cs[1]), count), rising)
    sign, top = (1, last) if count.free.isdisjoint(last.free) or not count.free.isdisjoint(first.free) else (-1, -first)
    falling = build("binomial", context.simplify(top), count) * build("factorial", count)
    return product(power(context.simplify(sign * cs[1]), count), falling)


def _around_the_circle(body: Expr, k: Expr, low: Expr, high: Expr, context: Context) -> Expr:
    """Linear functions of the cosines of equally spaced angles, as factors of P^n - Q^n and the like."""
    (wave, *others), c = [e for e in atoms(body) if k in e.free], fresh("c")
    if others or not body.type.is_real:
        raise Stuck
    (step, phase), (b, a) = linear(wave.args[0], k), linear(replace(body, {wave: c}), c)
    count = context.simplify(high - low + 1)
    inner = low is ONE and phase is ZERO and context.simplify(step * (count + 1)) is PI
    context.cites("roots_of_unity_product")
    if inner and wave.op == "sin" and a is ZERO:
        return (count + 1) * (b / 2) ** count
    if wave.op != "cos":
        raise Stuck
    context.require(le(b**2, a**2))
    gap = root_of(a**2 - b**2, context)
    p, q = (context.simplify((a + side * gap) / 2) for side in (1, -1))
    if inner:
        return (count + 1) * p**count if context.is_zero(gap) else (p ** (count + 1) - q ** (count + 1)) / gap
    context.require(lt(0, count))
    if context.simplify(step * count / 2) is not PI:
        raise Stuck
    return p**count + q**count - 2 * (-b / 2) ** count * build("cos", count * phase)


def _doubling(body: Expr, k: Expr, low: Expr, high: Expr, context: Context) -> Expr:
    """Viète's products: cos(u) = sin(2u) / (2 sin u), where the angles halve or double."""
    if body.op != "cos":
        raise Stuck
    (u,), count = body.args, context.simplify(high - low + 1)
    ratio = context.simplify(substitute(u, {k: plus(k, 1)}) / u).value
    if ratio not in (2, HALF.data):
        raise Stuck
    least, most = (substitute(u, {k: end}) for end in (low, high)[:: 1 if ratio == 2 else -1])
    context.require(ne(build("sin", least), 0))
    return build("sin", 2 * most) / (num(2) ** count * build("sin", least))


def multiply_to_infinity(body: Expr, k: Expr, low: Expr, context: Context) -> Expr:
    """The limit of the partial products. One that tends to 0 has that value."""
    if not body.type.is_real:
        return _in_polar_form(body, k, low, context)
    if any(alternates(e, k) for e in subterms(body)):
        if one_sided(body, Approach(k, INF, -1), context) is not ONE:
            raise Stuck
        j = fresh("j", INT)
        pair = context.simplify(product_of(substitute(body, {k: plus(low + 2 * j, r)}) for r in (0, 1)))
        if any(alternates(e, j) for e in subterms(pair)):
            raise Stuck
        context.step("The factors tend to 1, so they may be taken in pairs", pair)
        return multiply_to_infinity(pair, j, ZERO, context)
    return context.attempt([_by_exponents, _by_partial_products, _by_sines, _viete], body, k, low, context)


def _convergent_sum(body: Expr, k: Expr, low: Expr, context: Context) -> Expr:
    from formal.methods.calculus.summation.infinite_sums import sum_to_infinity

    try:
        return sum_to_infinity(body, k, low, context)
    except NoValue:
        raise Stuck from None


def _by_exponents(body: Expr, k: Expr, low: Expr, context: Context) -> Expr:
    if body.op != "exp" and not (body.op == "pow" and k not in body.args[0].free and context.sign(body.args[0]) > 0):
        raise Stuck
    return rebuild(body, (*body.args[:-1], _convergent_sum(body.args[-1], k, low, context)))


def _in_polar_form(body: Expr, k: Expr, low: Expr, context: Context) -> Expr:
    """A ratio of factors in the right half plane: their sizes multiply, and their angles add."""
    inside = context.given(le(low, k))
    (a, b), (c, d) = map(parts_of, body.args if body.op == "div" else (body, ONE))
    inside.require(all_of(lt(0, a), lt(0, c)))
    size = multiply_to_infinity(inside.simplify((a**2 + b**2) / (c**2 + d**2)), k, low, context)
    angles = [(sign, inside.simplify(build("atan", y / x))) for sign, x, y in ((1, a, b), (-1, c, d))]
    angle = total(product(sign, _convergent_sum(term, k, low, context)) for sign, term in angles)
    return context.simplify(build("sqrt", size) * build("exp", IMAGINARY * angle))


def _by_partial_products(body: Expr, k: Expr, low: Expr, context: Context) -> Expr:
    n = fresh("n", INT)
    late = context.given(lt(plus(low, 100), n))
    partial = _over_range(body, k, low, n, late)
    late.require(definedness(partial))
    context.step("The partial products are", eq(build("prod", low, n, body, bound=(k,)), partial))
    value = one_sided(partial, Approach(n, INF, -1), context, explain=True)
    if value.op == "inf":
        raise NoValue
    return gamma_normal(value, context)


def _by_sines(body: Expr, k: Expr, low: Expr, context: Context) -> Expr:
    """Euler's products: each factor (k + p)^2 + c, with 2p an integer, is set against (k + p)^2."""
    if not is_rational_in(body, k) or low.value is None:
        raise Stuck
    value, rest, found = ONE, body, _quadratics(body, k, context)
    for order, p, c in found:
        start = low.value + p
        if start.denominator > 2 or not 0 < start < MOST_TERMS_WRITTEN:
            raise Stuck
        sign = context.sign(c)
        if not sign:
            continue
        angle = PI * context.simplify(build("sqrt", sign * c))
        whole = start.denominator == 1
        wave = build(("sin" if whole else "cos") + "h" * (sign > 0), angle)
        head = product_of(1 + c / (start - j) ** 2 for j in range(1, int(start - HALF.data / 2) + 1))
        if context.is_zero(head):
            raise Stuck
        value = product(value, power(quotient(wave / angle if whole else wave, head), order))
        rest = rest / power(1 + c / plus(k, p) ** 2, order)
    if not found:
        raise Stuck
    context.require(definedness(value))
    context.cites("sine_product")
    context.step("By Euler's product for the sine", value)
    ring = Ring(rest)
    try:
        return context.simplify(value * _by_partial_products(ring.factored(*ring.fraction(rest)), k, low, context))
    except NoValue:
        # A factor 0 would outweigh what diverges.
        raise Stuck from None


def _quadratics(body: Expr, k: Expr, context: Context) -> list[tuple[int, Fraction, Expr]]:
    """The multiplicity, p and c of each factor (k + p)^2 + c."""
    factors = [(f, order, coefficients(f, k) or ()) for f, order in factorised(body) if k in f.free]
    unsure = [(f, order) for f, order, cs in factors if len(cs) == 2 and context.simplify(cs[0] / cs[1]).value is None]
    if len(unsure) == 2 and unsure[0][1] == unsure[1][1]:
        both = unsure[0][0] * unsure[1][0]
        factors.append((both, unsure[0][1], coefficients(both, k) or ()))
    found = []
    for _, order, cs in factors:
        if len(cs) == 3 and not context.is_zero(cs[2]):
            p = context.simplify(cs[1] / (2 * cs[2]))
            if p.value is None:
                raise Stuck
            found.append((order, p.value, context.simplify(cs[0] / cs[2] - p**2)))
    return found


def _viete(body: Expr, k: Expr, low: Expr, context: Context) -> Expr:
    if body.op != "cos" or context.simplify(substitute(body.args[0], {k: plus(k, 1)}) / body.args[0]) is not HALF:
        raise Stuck
    angle = context.simplify(2 * substitute(body.args[0], {k: low}))
    context.step("The angles halve, so the partial products telescope by sin(2u) = 2 sin(u) cos(u)")
    return ONE if context.is_zero(angle) else build("sin", angle) / angle
