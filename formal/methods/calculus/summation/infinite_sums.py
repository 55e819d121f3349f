"""Series: by their partial sums, by values of the zeta function, or as known power series; or that they diverge."""

from formal.kernel.evidence import ClosedForm, Prove
from formal.kernel.goal import Goal
from formal.language.build import build, eq, le, lt
from formal.language.definedness import definedness
from formal.language.substitution import canonical, rename, replace, substitute
from formal.language.tree import (
    COMPLEX,
    IMAGINARY,
    INF,
    INT,
    MINUS_INF,
    ONE,
    ZERO,
    Expr,
    fresh,
    subterms,
)
from formal.methods.calculus.context import Context, NoValue, rule
from formal.methods.calculus.forms.hypergeometric import POWER, RECIPROCAL, Reader, Term, collected, geometric
from formal.methods.calculus.forms.parts import exponential, parts_of, times
from formal.methods.calculus.forms.polynomials import is_rational_in, linear
from formal.methods.calculus.forms.terms import Terms
from formal.methods.calculus.limits import alternates, converges, limit_of, one_sided
from formal.methods.calculus.summation.fourier_series import fourier_series
from formal.methods.calculus.summation.power_series import by_table
from formal.methods.calculus.summation.products import multiply_to_infinity
from formal.methods.calculus.summation.rational_series import rational_series
from formal.methods.calculus.summation.sums import add_up, by_antidifference, is_explicit, with_waves
from formal.symbolic.folding import minus, negative, plus, power, product, product_of, total
from formal.symbolic.series import Stuck
from formal.symbolic.series_expansion import Approach
from formal.symbolic.special import zeta


def evaluate(term: Expr, goal: Goal, prove: Prove) -> ClosedForm | None:
    """The rule for `series`. Its value may hold the series that stand for zeta values, such as the term itself."""
    return rule("summation", _series, term, goal, prove) if is_explicit(term.body, term.bound[0]) else None


def _series(term: Expr, context: Context) -> Expr:
    apart = rename(term)
    (k,), (low, high, body) = apart.bound, apart.args
    if low is INF or high is MINUS_INF:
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
    """The sum of a term that is defined from `low` on. Raises `NoValue` if it diverges."""
    real = (
        [_by_partial_sums, _with_waves, _dirichlet, _diverges, _by_pairs, _of_logarithms, _simplified]
        if body.type.is_real
        else []
    )
    return context.attempt([_cut_short, _hypergeometric, _terminating, *real], body, k, context.simplify(low), context)


def _simplified(body: Expr, k: Expr, low: Expr, context: Context) -> Expr:
    """The same series, counted from 0 if its start is not a number, and simplified for its range."""
    moved, start = (body, low) if low.op == "num" else (substitute(body, {k: k + low}), ZERO)
    plain = context.given(le(start, k)).simplify(moved)
    if start is low and body.ops - plain.ops <= {"add", "sub", "mul", "div", "neg", "num", "pow"}:
        raise Stuck
    return sum_to_infinity(plain, k, start, context)


def _by_partial_sums(body: Expr, k: Expr, low: Expr, context: Context) -> Expr:
    n = fresh("n", INT)
    first_terms = by_antidifference(body, k, low, n, context.given(lt(plus(low, 100), n)))
    context.step("The partial sums are", eq(build("sum", low, n, body, bound=(k,)), first_terms))
    return limit_of(build("limit", INF, first_terms, data=0, bound=(n,)), context)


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

    if context.attempt([lambda: not converges(body, end, context, absolutely=False), not_to_zero]):
        context.step("The series diverges, by the size of its terms")
        raise NoValue
    raise Stuck


def _cut_short(body: Expr, k: Expr, low: Expr, context: Context) -> Expr:
    """A series of powers of 0, whose terms soon vanish."""
    bases = [e.args[0] for e in subterms(body) if e.op == "pow" and k in e.args[1].free and k not in e.args[0].free]
    if not any(context.holds(definedness(base)) and context.is_zero(base) for base in bases):
        raise Stuck
    context.require(eq(body, 0), le(plus(low, 4), k))
    return total(substitute(body, {k: plus(low, j)}) for j in range(4))


def _hypergeometric(body: Expr, k: Expr, low: Expr, context: Context) -> Expr:
    terms = collected(Reader([k], context.given(le(low, k))).terms(body))
    return total(_one_term(term, k, low, context) for term in terms)


def _terminating(body: Expr, k: Expr, low: Expr, context: Context) -> Expr:
    """A binomial coefficient that is 0 from some index on leaves a finite sum."""
    terms = Reader([k], context.given(le(low, k))).terms(body)
    lines = [linear(factor.argument, k) for factor in terms[0].factors if factor.kind == RECIPROCAL]
    high = next((start for slope, start in lines if (slope.value or 0) < 0 and start.type.kind == "int"), None)
    if len(terms) > 1 or high is None or not context.holds(le(0, low)):
        raise Stuck
    finite = build("sum", low, high, body, bound=(k,))
    context.step("The later terms are 0, which leaves", finite)
    return context.attempt([add_up, lambda *_: finite], body, k, low, high, context)


def _one_term(term: Term, k: Expr, low: Expr, context: Context) -> Expr:
    if any(f.kind != POWER and k in f.line.free for f in term.factors):
        return by_table(term, k, low, context)
    front, z = geometric(term, k, context)
    if context.is_zero(z):
        raise Stuck
    return product(front, rational_series(term.rational, z, k, low, context))


def _with_waves(body: Expr, k: Expr, low: Expr, context: Context) -> Expr:
    parts = []
    for term, wave in with_waves(body, k, context.given(le(low, k))):
        rules = [fourier_series, _as_complex_part]
        parts.append(context.attempt(rules, term, wave, k, low, context) if wave else _one_term(term, k, low, context))
    return total(parts)


def _as_complex_part(term: Term, wave: Expr, k: Expr, low: Expr, context: Context) -> Expr:
    """The real or the imaginary part of a power series on the unit circle."""
    (step, phase), w = linear(wave.args[0], k), fresh("w", COMPLEX)
    circle = context.given(eq(build("abs", w), 1))
    value = _one_term(term.times(Reader([k], circle).single(w**k)), k, low, circle)
    value = substitute(value, {w: build("exp", IMAGINARY * step)})
    return times(parts_of(value), exponential((ZERO, phase)))[wave.op == "sin"]


def _by_pairs(body: Expr, k: Expr, low: Expr, context: Context) -> Expr:
    return sum_to_infinity(*in_pairs(body, k, low, context), ZERO, context)


def in_pairs(body: Expr, k: Expr, low: Expr, context: Context) -> tuple[Expr, Expr]:
    """The term, and its index from 0, of a series that has the same sum or none, and does not alternate."""
    if not any(alternates(e, k) for e in subterms(body)) or one_sided(body, Approach(k, INF, -1), context) is not ZERO:
        raise Stuck
    j = fresh("j", INT)
    pair = context.given(le(0, j)).simplify(total(substitute(body, {k: plus(low + 2 * j, r)}) for r in (0, 1)))
    if any(alternates(e, j) for e in subterms(pair)):
        raise Stuck
    context.step("The terms tend to 0, so they may be taken in pairs", pair)
    return pair, j


def _of_logarithms(body: Expr, k: Expr, low: Expr, context: Context) -> Expr:
    """The logarithm of a product that converges to a positive number."""
    factor = context.given(le(low, k)).simplify(build("exp", body)) if "log" in body.ops else body
    if "log" not in body.ops or not is_rational_in(factor, k):
        raise Stuck
    value = multiply_to_infinity(factor, k, low, context)
    if context.sign(value) <= 0:
        raise Stuck
    return build("log", value)


def _dirichlet(body: Expr, k: Expr, low: Expr, context: Context) -> Expr:
    """Real powers of a linear function, with or without alternating signs."""
    sign = next((e for e in subterms(body) if e.op == "pow" and e.args[0].value == -1 and k in e.args[1].free), None)
    if sign is not None:
        step = linear(sign.args[1], k)[0].value
        if step is None or step % 2 != 1 or sign.args[1].type.kind != "int":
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
