"""Limits, read off the leading term of an asymptotic series."""

from fractions import Fraction
from functools import partial
from itertools import combinations

from formal.kernel.evidence import ClosedForm, Prove
from formal.kernel.goal import Goal
from formal.language import operations
from formal.language.build import build, eq, lt, ne
from formal.language.definedness import definedness, evident_sign
from formal.language.substitution import rename, substitute
from formal.language.tree import (
    HALF,
    IMAGINARY,
    INF,
    INT,
    MINUS_INF,
    ONE,
    PI,
    ZERO,
    Expr,
    fresh,
    num,
    subterms,
)
from formal.methods.calculus.beyond import Beyond
from formal.methods.calculus.context import Context, NoValue, in_range, rule
from formal.methods.calculus.forms.parts import has_complex_parts, in_real_terms, parts_of
from formal.methods.calculus.forms.polynomials import linear
from formal.methods.calculus.forms.terms import Terms
from formal.symbolic.folding import minus, plus, product, quotient, total
from formal.symbolic.series import UNIT, Imprecise, Monomial, Series, Stuck, iterated_log
from formal.symbolic.series_expansion import Approach, Expansion, monomial_of, with_enough_terms

_PHASES = (ZERO, HALF, ONE, num(Fraction(3, 2)), num(2), num(3), num(5), PI)


def evaluate(term: Expr, goal: Goal, prove: Prove) -> ClosedForm | None:
    """The rule for `limit` and `escape`."""
    return rule("asymptotic series", limit_of, term, goal, prove) if term.body.type.is_number else None


def approaches(term: Expr) -> list[Approach]:
    """The one or two ways in which the variable of a limit nears its target."""
    (x,), target = term.bound, term.args[0]
    if not target.type.is_real or (x.type.kind != "real" and target.op != "inf"):
        raise Stuck
    sides = [-target.data] if target.op == "inf" else [term.data] if term.data else [1, -1]
    return [Approach(x, target, side) for side in sides]


def limit_of(term: Expr, context: Context) -> Expr:
    """The value of a `limit` or an `escape`. Raises `NoValue` if it has none."""
    term = rename(term)
    context.require(definedness(term.args[0]))
    found = context.each(partial(_explained, term.body, approach, context) for approach in approaches(term))
    value = found[0]
    if value is not found[-1] and (
        context.compare(*found) if value.type.is_real else not context.is_zero(minus(*found))
    ):
        context.step("The limits from the two sides differ", ne(*found))
        raise NoValue
    if term.op == "escape":
        return num(value.data) if value.op == "inf" else ZERO
    if value.op == "inf":
        raise NoValue
    return value


def _explained(body: Expr, approach: Approach, context: Context) -> Expr:
    body = _evaluated_nearby(body, approach, context)
    if has_complex_parts(body):
        require_defined(body, approach, context)
        real, imaginary = (one_sided(in_real_terms(part), approach, context) for part in parts_of(body, True))
        if body.type.kind == "complex" and "inf" in (real.op, imaginary.op):
            raise Stuck
        return plus(real, product(imaginary, IMAGINARY))
    value = context.attempt([_by_parity, _whole], body, approach, context)
    side = approach.side if approach.target.op != "inf" else 0
    context.step("So", eq(build("limit", approach.target, body, data=side, bound=(approach.x,)), value))
    return value


def _whole(body: Expr, approach: Approach, context: Context) -> Expr:
    require_defined(body, approach, context)
    return one_sided(body, approach, context, explain=True)


def _by_parity(body: Expr, approach: Approach, context: Context) -> Expr:
    """A sequence with signs that alternate has a limit just if its even and odd terms have the same one."""
    x = approach.x
    if x.type.kind != "int" or not any(alternates(node, x) for node in subterms(body)):
        raise Stuck
    j = fresh("j", INT)
    halves = [substitute(body, {x: 2 * j + r}) for r in (0, 1)]
    context.step("Take the terms of even and of odd index apart")
    for half in halves:
        require_defined(half, approach._replace(x=j), context)
    even, odd = (one_sided(context.simplify(half), approach._replace(x=j), context, explain=True) for half in halves)
    if even is not odd and context.compare(even, odd):
        context.step("Their limits differ", ne(even, odd))
        raise NoValue
    return even


def alternates(e: Expr, k: Expr) -> bool:
    if k not in e.free:
        return False
    if e.op == "pow":
        return k in e.args[1].free and e.args[1].type.kind == "int" and evident_sign(e.args[0]) is None
    return e.op in ("mod", "floor", "ceil") or (e.op in ("sin", "cos") and "pi" in e.ops)


def _evaluated_nearby(body: Expr, approach: Approach, context: Context) -> Expr:
    """`body` with closed forms for its sums, integrals and limits, which need hold only near the target."""
    if body.ops.isdisjoint(operations.LIMITS | operations.FINITE | {"expect"}):
        return body
    x, target, side = approach
    if target.op == "inf":
        near: tuple[Expr, ...] = (lt(10, product(target.data, x)),)
    else:
        low, high = (target, plus(target, Fraction(side, 10)))[::side]
        near = in_range(low, x, high, strictly=True)
    found = context.prove.closed_form(body, context.goal.assuming(*near))
    if found is None or found.value is None:
        return body
    context.include(found.proof)
    return found.value


def require_defined(e: Expr, approach: Approach, context: Context) -> None:
    condition = in_real_terms(definedness(e)) if has_complex_parts(e) else definedness(e)
    if not with_enough_terms(lambda near: near.eventually(condition), approach, context, Beyond(context)):
        context.step("The expression is not defined near the point", e)
        raise NoValue


def one_sided(e: Expr, approach: Approach, context: Context, explain: bool = False) -> Expr:
    """The limit of `e`, which is defined near the point; it may be infinite. Raises `NoValue` if there is none."""

    def of(form: Expr) -> Expr:
        def work(expansion: Expansion) -> Expr:
            value = _leading_value(expansion, expansion.of(form), context)
            if explain:
                _explain(expansion, expansion.of(form), context)
            return value

        return with_enough_terms(work, approach, context, Beyond(context))

    def through_logarithm() -> Expr:
        if e.op not in ("exp", "pow", "mul", "div") or evident_sign(e) != 1:
            raise Stuck
        value = of(context.simplify(build("log", e)))
        return INF if value is INF else ZERO if value is MINUS_INF else context.simplify(build("exp", value))

    def simplified() -> Expr:
        if context.simplify(e) is e:
            raise Stuck
        return of(context.simplify(e))

    if approach.x not in e.free:
        return context.simplify(e)
    return context.attempt([lambda: of(e), simplified, through_logarithm])


def _explain(expansion: Expansion, s: Series, context: Context) -> None:
    x, target, side = expansion.approach
    big = product(target.data, x) if target.op == "inf" else quotient(1, product(side, minus(x, target)))
    if s.terms and not expansion.wobbles.within(s.terms[0][1]):
        m, c = s.terms[0]
        context.step("Expand in an asymptotic series; the leading term is", product(c, monomial_of(m, big)))
    elif s.bound is not None:
        context.step("Expand in an asymptotic series; it is at most a constant times", monomial_of(s.bound, big))


def _leading_value(expansion: Expansion, s: Series, context: Context) -> Expr:
    wobbles = expansion.wobbles
    if s.terms and expansion.compare(s.terms[0][0]) > 0 and wobbles.within(c := s.terms[0][1]):
        signs = {context.known_sign(sample) for sample in _samples(expansion, c)}
        if {1, -1} <= signs:
            context.step("The expression keeps changing its sign, and is unbounded")
            raise NoValue
    if expansion.is_large(s):
        return INF if expansion.sign(s) > 0 else MINUS_INF
    middle = context.simplify(substitute(expansion.split(s)[1], dict.fromkeys(wobbles.vanishing, ZERO)))
    if not wobbles.within(middle):
        return middle
    if any(context.known_sign(minus(a, b)) for a, b in combinations(_samples(expansion, middle), 2)):
        context.step("The expression keeps returning to two different values")
        raise NoValue
    raise Stuck


def _samples(expansion: Expansion, c: Expr) -> list[Expr]:
    """Values that `c` comes close to again and again: it is almost periodic in a phase that grows without end."""
    wobbles = expansion.wobbles
    phases = [phase for phase in wobbles.phases.values() if phase in c.free]
    bounded = [theta for theta in wobbles.ranges if theta in c.free]
    if expansion.x.type.kind == "real" and not phases and len(bounded) == 1 and bounded[0] in wobbles.sweeping:
        return [substitute(c, {bounded[0]: num(Fraction(j, 4))}) for j in (1, 2, 3)]
    if len(phases) != 1 or expansion.x.type.kind != "real" or bounded:
        return []
    # A product of waves of several frequencies is almost periodic; a phase in any other place is not.
    wobbles.boxed(lt(0, c))
    return [substitute(c, {phases[0]: value}) for value in _PHASES]


def _depth(m: Monomial) -> int:
    return max((g if isinstance(g, int) else _depth(g) for g, _ in m), default=0)


def converges(e: Expr, approach: Approach, context: Context, absolutely: bool = True) -> bool:
    """True if the integral of `e`, or its sum, converges at this end; False if it diverges there.

    `e` is defined near the end, and continuous if it is to be integrated. Conditional convergence is `Stuck`, unless
    `absolutely` is false.
    """

    def work(expansion: Expansion) -> bool:
        s = expansion.of(e)
        level = UNIT if approach.target.op == "inf" else iterated_log(0, num(2))  # at which it does not tend to 0
        while s.bound is not None:
            edge = level
            for k in range(_depth(s.bound) + 2):
                edge = expansion.join(edge, iterated_log(k, num(-1)))
            if expansion.compare(s.bound, edge) < 0:
                break
            if not s.terms:
                raise Imprecise
            c = s.terms[0][1]
            if not absolutely and expansion.compare(s.bound, level) < 0:
                c = _without_waves(c, expansion, context)
            if expansion.sign_of(c):
                return False
            s = Series(s.terms[1:], s.error)
        return True

    return with_enough_terms(work, approach, context, Beyond(context))


def _without_waves(c: Expr, expansion: Expansion, context: Context) -> Expr:
    """The mean of a sum of steady waves. By Dirichlet's test they converge against a monomial that tends to 0."""
    phase = expansion.wobbles.phases.get(iterated_log(0))
    if phase is None or phase not in c.free or expansion.wobbles.within(substitute(c, {phase: ZERO})):
        return c
    mean = []
    for p, wave in Terms(phase, context).with_waves(c):
        if p.powers or p.exponent is not ZERO:
            return c
        if wave is None:
            mean.append(p.coefficient)
            continue
        speed = linear(wave.args[0], phase)[0]
        if context.is_zero(build("sin", speed / 2) if expansion.x.type.kind == "int" else speed):
            return c
    return total(mean)
