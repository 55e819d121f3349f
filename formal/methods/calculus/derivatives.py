"""Derivatives of numbers by numbers: by the table where the function is smooth, else by the difference quotient."""

from math import factorial

from formal.kernel.evidence import ClosedForm, Prove
from formal.kernel.goal import Goal
from formal.language.build import all_of, build, eq, implies, ite, le, lt, ne, rebuild
from formal.language.definedness import definedness
from formal.language.substitution import instantiate, rename, substitute
from formal.language.tree import ONE, PI, TRUE, ZERO, Expr, num
from formal.methods.calculus.beyond import is_continuous
from formal.methods.calculus.context import Context, NoValue, in_range, rule
from formal.methods.calculus.forms.partial_fractions import partial_fractions
from formal.methods.calculus.forms.polynomials import coefficients, is_rational_in, linear
from formal.methods.calculus.forms.terms import Terms, natural
from formal.methods.calculus.limits import limit_of
from formal.symbolic.derivative import Derivative, NoDerivative, derivative, differentiate, varies
from formal.symbolic.folding import minus, plus, power, product, product_of, quotient, total
from formal.symbolic.series import Stuck

_HIGHEST_ORDER = 64


def evaluate(term: Expr, goal: Goal, prove: Prove) -> ClosedForm | None:
    """The rule for `diff`."""
    if not (term.body.type.is_number and term.bound[0].type.is_number):
        return None
    return rule("differentiation", _derivative, term, goal, prove)


def _derivative(term: Expr, context: Context) -> Expr:
    term = rename(term)
    (t,), (point, order, body) = term.bound, term.args
    if body.op == "apply" and [arg for arg in body.args if t in arg.free] == [t] and order is not ZERO:
        raise Stuck
    at_point = instantiate(term, point)
    if not context.decide(all_of(definedness(point), le(0, order) if order.value is None else TRUE)):
        raise NoValue
    if not context.decide(definedness(at_point)):
        context.step("The function is not defined at the point", at_point)
        raise NoValue
    order = context.simplify(order)
    if order.value is None:
        value = substitute(_any_order(body, t, order, point, context), {t: point})
        context.step("By induction on the order", eq(term, value))
        return value
    if not 0 <= order.value <= _HIGHEST_ORDER:
        raise Stuck
    return _at(body, t, point, int(order.value), context)


def _formula(body: Expr, t: Expr, order: int, context: Context) -> Derivative:
    def hook(e: Expr, x: Expr) -> Derivative | None:
        return _under_the_integral(rename(e), x, context) if e.op == "integral" and order == 1 else None

    try:
        if order <= 3 or not body.ops.isdisjoint(("apply", "if", "sg", "diff")):
            return differentiate(body, t, hook, order)
        # Where a formula is smooth so are its derivatives, which stay short only if they are simplified.
        value, condition = differentiate(body, t)
        for _ in range(order - 1):
            value = derivative(context.simplify(value), t)
        return Derivative(value, condition)
    except NoDerivative:
        raise Stuck from None


def _at(body: Expr, t: Expr, point: Expr, order: int, context: Context) -> Expr:
    slope, smooth = (substitute(part, {t: point}) for part in _formula(body, t, order, context))
    term = build("diff", point, order, body, bound=(t,))
    if "defined" in smooth.ops or "forall" in smooth.ops:
        context.require(smooth)
    elif not context.decide(smooth):
        return _by_quotient(body, t, point, order, context)
    # What the facts say of a term under `sg` is true only at the point, and a derivative further out looks around it.
    value = slope if "sg" in slope.ops else context.tidiest(slope)
    context.step("By the rules of differentiation", eq(term, value))
    return value


def _by_quotient(body: Expr, t: Expr, point: Expr, order: int, context: Context) -> Expr:
    if t.type.kind != "real" or not body.type.is_real or "sg" in body.ops:
        raise Stuck
    at_point = substitute(body, {t: point}) if order == 1 else _at(body, t, point, order - 1, context)
    nearby = body if order == 1 else build("diff", t, order - 1, body, bound=(t,))
    limit = build("limit", point, (nearby - at_point) / (t - point), data=0, bound=(t,))
    context.step("The rules do not apply at this point, so take the limit of the difference quotient", limit)
    return limit_of(limit, context)


def _under_the_integral(e: Expr, x: Expr, context: Context) -> Derivative:
    """Leibniz's rule, for an integrand that is smooth in both variables on the closed range, or continuous all over."""

    (t,), (low, high, body) = e.bound, e.args
    if "inf" in (low.op, high.op) or "sg" in e.ops:
        raise NoDerivative(e.op)
    is_plain = x not in body.free and is_continuous(body, t, context) and context.holds(definedness(body))
    (slope, smooth), along = differentiate(body, x), TRUE if is_plain else differentiate(body, t).condition
    if "defined" in smooth.ops | along.ops:
        raise NoDerivative(e.op)
    ends = [differentiate(end, x) for end in (low, high)]
    inside = build("or", all_of(*in_range(low, t, high)), all_of(*in_range(high, t, low)))
    everywhere = build("forall", implies(inside, all_of(definedness(body), along, smooth)), bound=(t,))
    moving = [product(instantiate(e, end), speed) for end, (speed, _) in zip((low, high), ends, strict=True)]
    if varies(body, x):
        context.cites("differentiation_under_the_integral")
    inner = rebuild(e, (low, high, slope)) if varies(body, x) else ZERO
    return Derivative(plus(minus(moving[1], moving[0]), inner), all_of(*(end.condition for end in ends), everywhere))


def _any_order(body: Expr, t: Expr, n: Expr, point: Expr, context: Context) -> Expr:
    """The derivative of order n, by Leibniz's rule, of a polynomial times a wave, exponential, power or logarithm."""
    if "sg" in body.ops or not body.type.is_real or t.type.kind != "real":
        raise Stuck
    is_whole_power = body.op == "pow" and body.args[1].type.kind == "int" and t not in body.args[1].free
    context.require(substitute(_formula(body.args[0] if is_whole_power else body, t, 1, context).condition, {t: point}))
    algebra, parts = Terms(t, context), []
    pieces = [body]
    if is_rational_in(body, t) and coefficients(body, t) is None:
        pieces = partial_fractions(body, t, context).terms(t)
    for p, wave in (pair for piece in pieces for pair in algebra.with_waves(piece)):
        degree = natural(p.powers.get(t, ZERO)) or 0
        rest = p.without(t) if degree else p
        for j in range(degree + 1):
            weight = product_of((p.coefficient, factorial(degree) // factorial(degree - j), power(t, degree - j)))
            weight = product(weight, quotient(product_of(minus(n, i) for i in range(j)), factorial(j)))
            reached = le(j, n) if j else TRUE
            here = context if context.holds(reached) else context.given(reached)
            part = product(weight, _of_kernel(rest.powers, rest.exponent, wave, t, minus(n, j), point, here))
            parts.append(part if here is context else ite(reached, part, 0))
    return total(parts)


def _of_kernel(
    powers: dict[Expr, Expr], exponent: Expr, wave: Expr | None, t: Expr, n: Expr, point: Expr, context: Context
) -> Expr:
    if powers:
        if len(powers) > 1 or exponent is not ZERO or wave is not None:
            raise Stuck
        ((base, k),) = powers.items()
        return _of_power(base, k, t, n, point, context)
    growth, size = linear(exponent, t)[0], ONE if exponent is ZERO else build("exp", exponent)
    if wave is None:
        return product(power(growth, n), size)
    speed, turn = linear(wave.args[0], t)[0], PI / 2
    if growth is not ZERO:
        # The derivative multiplies by the complex number growth + i speed, here in polar form.
        sign = context.sign(growth)
        if not sign:
            raise Stuck
        turn = context.simplify(build("atan", speed / growth))
        speed = context.simplify(sign * build("sqrt", growth**2 + speed**2))
    return product_of((power(speed, n), size, build(wave.op, wave.args[0] + product(n, turn))))


def _of_power(base: Expr, k: Expr, t: Expr, n: Expr, point: Expr, context: Context) -> Expr:
    if base.op == "log" and k is ONE:
        slope = linear(base.args[0], t)[0]
        if context.is_zero(n):
            return base
        return -build("factorial", minus(n, 1)) * quotient(-slope, base.args[0]) ** n
    slope, there = linear(base, t)[0], substitute(base, {t: point})
    if k.type.kind == "int" and context.holds(le(0, k)):
        if not context.decide(le(n, k)):
            return ZERO
    else:
        context.require(ne(there, 0) if k.type.kind == "int" else lt(0, there))
    falling = build("binomial", k, n) * build("factorial", n)
    if k.value is not None and k.value.denominator == 1 and k.value < 0:
        falling = num(-1) ** n * quotient(build("factorial", plus(n, -k.value - 1)), factorial(int(-k.value) - 1))
    return product_of((falling, power(slope, n), power(base, context.simplify(minus(k, n)))))
