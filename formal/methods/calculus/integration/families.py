"""Standard families of definite integrals, each a textbook theorem whose conditions are checked."""

from math import factorial

from formal.language.build import build, eq, le, lt
from formal.language.substitution import replace, substitute, transform
from formal.language.tree import INF, INT, MINUS_INF, ONE, PI, POSITIVE, ZERO, Expr, fresh, subterms
from formal.methods.calculus.context import Context, NoValue
from formal.methods.calculus.forms.partial_fractions import Hump, partial_fractions
from formal.methods.calculus.forms.parts import Pair, exponential, times
from formal.methods.calculus.forms.polynomials import coefficients, linear, rank
from formal.methods.calculus.forms.terms import Product, Terms, natural
from formal.methods.calculus.integration.mellin import Z, finite_part
from formal.methods.calculus.integration.pieces import Cut, Piece, pieces
from formal.methods.calculus.limits import converges
from formal.methods.calculus.summation.infinite_sums import sum_to_infinity
from formal.symbolic.derivative import derivative
from formal.symbolic.folding import minus, negative, plus, power, product, product_of, quotient, total
from formal.symbolic.series import Stuck
from formal.symbolic.series_expansion import Approach


def _sqrt(u: Expr) -> Expr:
    return build("sqrt", u)


def _smooth(f: Expr, piece: Piece) -> Expr:
    try:
        return piece.smooth(f)
    except (Cut, NoValue):
        raise Stuck from None


def gaussian(f: Expr, piece: Piece) -> Expr:
    """Polynomials and waves against a bell, over the whole line: moments of a normal law, with a complex mean."""
    context, x = piece.context, piece.x
    if piece.low is not MINUS_INF or piece.high is not INF or f.ops.isdisjoint(("exp", "pow")):
        raise Stuck
    parts = []
    for p, wave in Terms(x, context, piece.steady_sign).with_waves(_smooth(f, piece)):
        degree, cs = natural(p.powers.get(x, ZERO)), coefficients(p.exponent, x)
        if degree is None or cs is None or len(cs) != 3 or context.sign(cs[2]) >= 0:
            raise Stuck
        c, b, variance = cs[0], cs[1], context.simplify(-1 / (2 * cs[2]))
        speed, phase = (ZERO, ZERO) if wave is None else linear(wave.args[0], x)
        mean = context.simplify(b * variance), context.simplify(speed * variance)
        height = context.simplify(c + (b**2 - speed**2) * variance / 2), plus(phase, product(speed, mean[0]))
        if p.without(x).powers:
            if degree or wave is not None:
                raise Stuck
            moment = _mean_of_erf(p, x, mean[0], variance), ZERO
        else:
            moment = _moment(degree, mean, variance, context)
        value = times(exponential(height), moment)[wave is not None and wave.op == "sin"]
        parts.append(product_of((p.coefficient, _sqrt(2 * PI * variance), value)))
    context.cites("gaussian_integral_on_the_line")
    context.step("Complete the square, and take the moments of a normal law")
    return total(parts)


def _moment(degree: int, mean: Pair, variance: Expr, context: Context) -> Pair:
    moments = [(ZERO, ZERO), (ONE, ZERO)]
    for k in range(degree):
        shifted = times(mean, moments[-1])
        real, imaginary = (context.simplify(shifted[j] + k * variance * moments[-2][j]) for j in (0, 1))
        moments.append((real, imaginary))
    return moments[-1]


def _mean_of_erf(p: Product, x: Expr, mean: Expr, variance: Expr) -> Expr:
    """The difference of two normal variables is normal."""
    (base, k), *others = p.powers.items()
    if others or base.op != "erf" or k is not ONE:
        raise Stuck
    slope, intercept = linear(base.args[0], x)
    return build("erf", (slope * mean + intercept) / _sqrt(1 + 2 * slope**2 * variance))


def fourier(f: Expr, piece: Piece) -> Expr:
    """Rational functions times waves, over the whole line, by residues.

    At a real pole each term is taken at its finite part. That is linear, and is the integral if the whole converges.
    """
    context, x = piece.context, piece.x
    if piece.low is not MINUS_INF or piece.high is not INF or f.ops.isdisjoint(("sin", "cos")):
        raise Stuck
    cut = list(pieces(f, piece))
    if any(formula is not f for _, formula in cut):
        raise Stuck
    if not all(converges(f, end, context) for part, _ in cut for end in part.ends if end.target.op != "inf"):
        raise Stuck
    groups: dict[Expr | None, Expr] = {}
    for p, wave in Terms(x, context).with_waves(f):
        groups[wave] = plus(groups.get(wave, ZERO), p.whole)
    parts = []
    for wave, rational in groups.items():
        polynomial, poles, humps = partial_fractions(rational, x, context)
        speed, phase = (ZERO, ZERO) if wave is None else linear(wave.args[0], x)
        sign = context.sign(speed)
        if polynomial or (not sign and not all(converges(rational, end, context) for end in piece.ends)):
            raise Stuck
        residues = [(hump.shift, _transform_of_hump(hump, speed, sign)) for hump in humps]
        for weight, shift, order in poles:
            size = product(weight, sign * PI * power(speed, order - 1) / factorial(order - 1))
            residues.append((shift, times((size, ZERO), exponential((ZERO, order * PI / 2)))))
        for shift, value in residues:
            turned = times(exponential((ZERO, minus(phase, product(speed, shift)))), value)
            parts.append(turned[wave is not None and wave.op == "sin"])
    context.cites("fourier_transform_of_a_hump")
    context.step("Take partial fractions, whose Fourier transforms are known")
    return total(parts)


def _transform_of_hump(hump: Hump, speed: Expr, sign: int) -> Pair:
    w, q = fresh("w"), fresh("q")
    even = PI * build("exp", -w * q) / q
    for k in range(1, hump.order):
        even = -derivative(even, q) / (2 * k * q)
    point = {w: product(sign, speed), q: hump.width}
    odd = product(-sign, derivative(even, w))
    return product(hump.even, substitute(even, point)), product(hump.odd, substitute(odd, point))


def even_function(f: Expr, piece: Piece) -> Expr:
    """Half of the integral over the whole line."""
    context, x = piece.context, fresh("x")
    g = substitute(f, {piece.x: x})
    if "abs" in f.ops or not context.equal(g, substitute(g, {x: -x})):
        raise Stuck
    context.step("The integrand is even")
    try:
        return context.attempt([gaussian, fourier], g, Piece(x, MINUS_INF, INF, context)) / 2
    except NoValue:
        raise Stuck from None


def schlomilch(f: Expr, piece: Piece) -> Expr:
    """exp(-a x^2 - b/x^2) over the positive numbers."""
    context, x = piece.context, piece.x
    (p, *others) = Terms(x, context, piece.steady_sign).of(f) or [Product(ZERO)]
    cs = coefficients(context.simplify(p.exponent * x**2), x) or ()
    if others or p.powers or len(cs) != 5 or cs[1] is not ZERO or cs[3] is not ZERO:
        raise Stuck
    b, a = negative(cs[0]), negative(cs[4])
    if context.sign(a) <= 0 or context.sign(b) <= 0:
        raise Stuck
    context.cites("gaussian_integral_on_the_line")
    context.step("Substitute the difference of the two square roots, which gives a Gaussian integral")
    return p.coefficient * _sqrt(PI / a) / 2 * build("exp", cs[2] - 2 * _sqrt(a * b))


def beta(f: Expr, piece: Piece) -> Expr:
    """Powers of the distances to the two ends, and powers of the logarithm of one of them."""
    context, u = piece.context, fresh("u", POSITIVE)
    if "inf" in (piece.low.op, piece.high.op):
        raise Stuck
    length, unit = context.simplify(piece.high - piece.low), Piece(u, ZERO, ONE, context)
    g = _smooth(substitute(f, {piece.x: plus(piece.low, product(length, u))}), unit)
    algebra = Terms(u, context, unit.steady_sign)
    value = total(_beta_term(p, algebra) for p in algebra.of(g))
    context.cites("beta_integral")
    context.step("Each term is a beta integral")
    return product(length, value)


def _beta_term(p: Product, algebra: Terms) -> Expr:
    context, u = algebra.context, algebra.x
    factor, degrees, q, near_one = p.coefficient, set[Expr](), ONE, 0
    near_zero = natural(p.powers.get(build("log", u), ZERO), 6)
    for base, k in p.without(u, build("log", u)).powers.items():
        a, b, degree = algebra.monomial(base.args[0] if base.op == "log" else base)
        degrees.add(degree)
        if not context.is_zero(plus(a, b)) or (base.op == "log" and (a is not ONE or near_one or not natural(k, 6))):
            raise Stuck
        if base.op == "log":
            near_one = int(k.data)
        else:
            factor, q = product(factor, power(a, k)), plus(q, k)
    degree = next(iter(degrees), ONE)
    if p.exponent is not ZERO or near_zero is None or (near_zero and near_one) or len(degrees) > 1:
        raise Stuck
    z, q = context.simplify(plus(p.powers.get(u, ZERO), 1) / degree), context.simplify(q)
    if any(context.sign(e) <= 0 for e in (degree, z, q)):
        raise Stuck
    moving, fixed = (q, z) if near_one else (z, q)
    transform = build("gamma", Z) * build("gamma", fixed) / build("gamma", Z + fixed)
    return product(
        quotient(factor, power(degree, near_zero + 1)), finite_part(transform, moving, near_zero + near_one, context)
    )


def quadrants(f: Expr, piece: Piece) -> Expr:
    """A function of the sine and cosine over whole quadrants, where u = sin^2 makes it a beta integral."""
    context, x, u = piece.context, piece.x, fresh("u", POSITIVE)
    calls = sorted((e for e in subterms(f) if e.op in ("sin", "cos", "tan") and x in e.free), key=rank)
    if len({call.args[0] for call in calls}) != 1 or "inf" in (piece.low.op, piece.high.op):
        raise Stuck
    angle = calls[0].args[0]
    slope = linear(angle, x)[0]
    first, last = (context.simplify(substitute(angle, {x: end}) * 2 / PI).value for end in (piece.low, piece.high))
    if first is None or last is None or first.denominator * last.denominator > 1 or not 0 < abs(last - first) <= 16:
        raise Stuck
    parts = []
    for quadrant in range(int(min(first, last)), int(max(first, last))):
        sine = product(1 if quadrant % 4 < 2 else -1, _sqrt(u))
        cosine = product(1 if quadrant % 4 in (0, 3) else -1, _sqrt(1 - u))
        g = replace(f, {call: {"sin": sine, "cos": cosine}.get(call.op, sine / cosine) for call in calls})
        if x in g.free:
            raise Stuck
        parts.append(beta(g / (2 * _sqrt(u) * _sqrt(1 - u)), Piece(u, ZERO, ONE, context)))
    context.step("In each quadrant, substitute", eq(u, build("sin", angle) ** 2))
    return quotient(total(parts), slope if last > first else negative(slope))


def periodic(f: Expr, piece: Piece) -> Expr:
    """cos(n x) against 1/(a + b cos x) or log(a + b cos x) over half periods: coefficients of Poisson's kernel."""
    context, x = piece.context, piece.x
    if "inf" in (piece.low.op, piece.high.op):
        raise Stuck
    halves = [context.simplify(end / PI).value for end in (piece.low, piece.high)]
    if any(half is None or half.denominator > 1 for half in halves):
        raise Stuck
    parts, c = [], fresh("c")
    for p, wave in Terms(x, context, piece.steady_sign).with_waves(f):
        n, phase = (ZERO, ZERO) if wave is None else linear(wave.args[0], x)
        if (
            len(p.powers) != 1
            or p.exponent is not ZERO
            or phase is not ZERO
            or n.type.kind != "int"
            or (wave and wave.op == "sin")
        ):
            raise Stuck
        ((base, k),) = p.powers.items()
        inner = replace(base.args[0] if base.op == "log" else base, {build("cos", x): c})
        b, a = linear(inner, c)
        if x in inner.free or k.value != (1 if base.op == "log" else -1) or context.sign(a) <= 0:
            raise Stuck
        if context.sign(a**2 - b**2) < (base.op != "log"):
            raise Stuck
        root, n = context.simplify(_sqrt(context.simplify(a**2 - b**2))), product(context.sign(n), n)
        radius = power(-b / (a + root), n)
        mean = radius / root if base.op != "log" else build("log", (a + root) / 2) if n is ZERO else -radius / n
        parts.append(product(p.coefficient, mean))
    context.cites("poisson_kernel")
    context.step("Read off the Fourier coefficients of Poisson's kernel")
    return product(minus(piece.high, piece.low), total(parts))


def exponential_series(f: Expr, piece: Piece) -> Expr:
    """t^s exp(-a t) g(exp(-p t)) over the positive numbers, with the power series of g integrated term by term.

    Terms of one sign may be integrated so by monotone convergence, and alternating ones by Abel's theorem.
    """
    context, t, k = piece.context, piece.x, fresh("k", INT)
    algebra, parts = Terms(t, context, piece.steady_sign), []
    for p, wave in algebra.with_waves(transform(f, _through_exponentials)):
        s, rest = context.simplify(plus(p.powers.get(t, ZERO), 1)), p.without(t)
        if len(rest.powers) > 1 or context.sign(s) <= 0:
            raise Stuck
        front, step, weight = _power_series(rest, k, algebra) if rest.powers else (Product(), ZERO, ONE)
        rate, start = linear(context.simplify(p.exponent + front.exponent), t)
        if context.sign(rate) >= 0:
            raise Stuck
        factor = product_of((p.coefficient, front.coefficient, build("exp", start), build("gamma", s)))
        decay = minus(product(step, k), rate)
        body = weight / power(decay, s)
        if wave is not None:
            # The terms are at most those with t^s in place of the sine, or else they alternate.
            speed, phase = linear(wave.args[0], t)
            bounded = wave.op == "sin" and phase is ZERO and converges(weight / decay**2, Approach(k, INF, -1), context)
            if s is not ONE or not (bounded or context.holds(lt(substitute(weight, {k: ONE}), 0))):
                raise Stuck
            body = weight * times((decay, speed), exponential((ZERO, phase)))[wave.op == "sin"] / (decay**2 + speed**2)
        try:
            parts.append(product(factor, sum_to_infinity(body, k, ZERO, context) if rest.powers else body))
        except NoValue:
            raise Stuck from None
    context.cites("gamma_integral")
    context.step("Expand in powers of the exponential, and integrate term by term")
    return total(parts)


def _through_exponentials(e: Expr) -> Expr:
    if e.op not in ("sinh", "cosh", "tanh"):
        return e
    up, down = build("exp", e.args[0]), build("exp", -e.args[0])
    return (up - down) / (up + down if e.op == "tanh" else 2) if e.op != "cosh" else (up + down) / 2


def _power_series(p: Product, k: Expr, algebra: Terms) -> tuple[Product, Expr, Expr]:
    """A first exponential, the rate of the exponential y whose powers multiply it, and the coefficient of y^k."""
    context, t = algebra.context, algebra.x
    ((base, order),) = p.powers.items()
    inner = algebra.of(base.args[0] if base.op in ("log", "atan") else base)
    if any(q.powers for q in inner) or len(inner) != (1 if base.op == "atan" else 2):
        raise Stuck
    lines = [(*linear(q.exponent, t), q.coefficient) for q in inner]
    lines = [(ZERO, ZERO, ONE), *lines] if base.op == "atan" else lines[:: context.sign(lines[0][0] - lines[1][0]) or 1]
    (rate, start, c), (other_rate, other_start, d) = lines
    step, size = context.simplify(rate - other_rate), context.simplify(c * build("exp", start))
    if context.sign(step) <= 0 or context.is_zero(size):
        raise Stuck
    r = context.simplify(d * build("exp", other_start) / size)
    context.require(le(build("abs", r), 1))
    if base.op in ("log", "atan"):
        if order is not ONE or rate is not ZERO or size is not ONE:
            raise Stuck
        front = Product(r, {}, -step * t)
        return (
            (front, step, power(-r, k) / (k + 1))
            if base.op == "log"
            else (front, 2 * step, (-(r**2)) ** k / (2 * k + 1))
        )
    q = natural(negative(order), 8)
    if not q:
        raise Stuck
    count = product_of(quotient(plus(k, j), j) for j in range(1, q))
    return Product(power(size, order), {}, product(order, rate * t)), step, product(count, power(negative(r), k))
