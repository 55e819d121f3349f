"""Asymptotic series of what the table of functions does not cover: unknown functions, sums and integrals."""

from fractions import Fraction
from math import factorial, prod

from formal.language import operations
from formal.language.build import build, lt
from formal.language.definedness import definedness, evident_sign
from formal.language.lowering import lower
from formal.language.substitution import canonical, instantiate, rename, substitute
from formal.language.tree import (
    INF,
    ONE,
    POSITIVE,
    REAL,
    ZERO,
    Expr,
    fresh,
    num,
    subterms,
)
from formal.methods.calculus.context import Context, in_range
from formal.methods.calculus.forms.partial_fractions import partial_fractions
from formal.symbolic.derivative import NoDerivative, derivative, differentiate
from formal.symbolic.folding import minus, plus, product, quotient
from formal.symbolic.series import Series, Stuck, constant
from formal.symbolic.series_expansion import Approach, Expansion, monomial_of, taylor, with_enough_terms
from formal.symbolic.special import bernoulli, bernoulli_polynomial, zeta


class Beyond:
    """The series of unknown functions, sums and integrals. Where it gives one, the term is defined near the point."""

    def __init__(self, context: Context) -> None:
        self.context = context

    def __call__(self, expansion: Expansion, e: Expr) -> Series:
        rules = {
            "sum": [self.harmonic, self.riemann, self.settling, self.growing],
            "integral": [self.short_integral, self.settling, self.growing],
            "apply": [self.unknown],
        }
        return self.context.attempt([*rules.get(e.op, []), self.assumed], expansion, rename(e) if e.bound else e)

    def assumed(self, expansion: Expansion, e: Expr) -> Series:
        """A term whose limit the facts say exists."""
        x, target, side = expansion.approach
        for sides in dict.fromkeys((0, side)):
            limit = canonical(build("limit", target, e, data=sides, bound=(x,)))
            for fact in self.context.goal.facts:
                if fact.op == "defined" and canonical(fact.body) is limit:
                    return constant(fact.body + expansion.wobbles.small())
        raise Stuck

    def unknown(self, expansion: Expansion, e: Expr) -> Series:
        """Taylor's formula with Peano's remainder, to the highest order that the facts allow."""
        f, *args = e.args
        if (
            len(args) != 1
            or f.op != "var"
            or f.type.parts[0].kind != "real"
            or expansion.is_large(expansion.of(args[0]))
        ):
            raise Stuck
        (c, small), t = expansion.finite(expansion.of(args[0])), fresh("t")
        slopes = [build("apply", f, c)]
        while not expansion.wobbles.within(c) and len(slopes) < 5:
            slope = build("diff", c, len(slopes), build("apply", f, t), bound=(t,))
            if not self.context.holds(definedness(slope)):
                break
            slopes.append(quotient(slope, factorial(len(slopes))))
        if len(slopes) == 1 and (expansion.wobbles.within(c) or not is_continuous(e, expansion.x, self.context)):
            raise Stuck
        slopes[-1] += expansion.wobbles.small()
        return expansion.add(*(expansion.scale(expansion.power(small, num(j)), a) for j, a in enumerate(slopes)))

    def short_integral(self, expansion: Expansion, e: Expr) -> Series:
        """An integral whose bounds meet at a point where the integrand is smooth: its series is integrated."""
        (t,), context = e.bound, self.context
        if expansion.x in e.body.free or any(
            end.op == "inf" or expansion.is_large(expansion.of(end)) for end in e.args[:2]
        ):
            raise Stuck
        (c, below), (other, above) = (expansion.finite(expansion.of(end)) for end in e.args[:2])
        if expansion.wobbles.within(c + other) or not context.is_zero(minus(c, other)):
            raise Stuck
        try:
            smooth = differentiate(e.body, t).condition
        except NoDerivative:
            raise Stuck from None
        if "defined" in smooth.ops:
            raise Stuck
        context.require(substitute(build("and", definedness(e.body), smooth), {t: c}))
        slopes = taylor(instantiate(e, plus(c, t)), t, expansion.size - 1, context)
        ends = (expansion.compose(lambda j: quotient(slopes.get(j - 1, ZERO), j or 1), end) for end in (above, below))
        return expansion.subtract(*ends)

    def harmonic(self, expansion: Expansion, e: Expr) -> Series:
        """A sum of simple fractions: a difference of values of the zeta function, by Euler and Maclaurin."""
        (k,), (low, high, body) = e.bound, e.args
        context = self.context.firm().given(lt(10, expansion.x)) if expansion.approach.target is INF else self.context
        polynomial, poles, humps = partial_fractions(body, k, context)
        if humps or not expansion.eventually(build("le", low, high)):
            raise Stuck
        powers = (
            c * (bernoulli_polynomial(j + 1, high + 1) - bernoulli_polynomial(j + 1, low)) / (j + 1)
            for j, c in enumerate(polynomial)
        )
        parts = [expansion.of(part) for part in powers]
        for weight, shift, order in poles:
            if not expansion.eventually(lt(0, low + shift)):
                raise Stuck
            ends = (self.zeta(expansion, order, end + shift) for end in (low, high + 1))
            parts.append(expansion.multiply(expansion.of(weight), expansion.subtract(*ends)))
        return expansion.add(*parts)

    def zeta(self, expansion: Expansion, s: int, a: Expr) -> Series:
        u = expansion.of(a)
        if expansion.x not in a.free:
            return constant(expansion.tidy(zeta(num(s), expansion.tidy(a))))
        if not expansion.is_large(u):
            raise Stuck

        def coefficient(j: int) -> Fraction:
            return Fraction((-1) ** j * bernoulli(j) * prod(range(s, s + j - 1)), factorial(j)) if j else Fraction(0)

        rest = expansion.multiply(expansion.asymptotic(coefficient, u), expansion.power(u, num(1 - s)))
        return expansion.add(expansion.of(-build("log", a) if s == 1 else a ** (1 - s) / (s - 1)), rest)

    def settling(self, expansion: Expansion, e: Expr) -> Series:
        """A sum or an integral whose upper bound tends to infinity nears the series or the improper integral."""
        low, high, body = e.args
        if expansion.x in low.free | body.free or high.op == "inf" or not expansion.is_large(expansion.of(high)):
            raise Stuck
        whole = build("series" if e.op == "sum" else e.op, low, INF, body, bound=e.bound)
        found = self.context.prove.closed_form(whole, self.context.goal)
        if expansion.sign(expansion.of(high)) < 0 or found is None or found.value is None:
            raise Stuck
        self.context.include(found.proof)
        return constant(found.value + expansion.wobbles.small())

    def growing(self, expansion: Expansion, e: Expr) -> Series:
        """A sum or an integral that diverges is about any G whose steps or slope are about its terms.

        That is the theorem of Stolz and Cesàro, or l'Hôpital's rule. G is guessed from the leading term.
        """
        (t,), (low, high, body), context = e.bound, e.args, self.context
        if expansion.x in low.free | body.free or "inf" in (low.op, high.op):
            raise Stuck
        if not expansion.is_large(expansion.of(high)) or expansion.sign(expansion.of(high)) < 0:
            raise Stuck
        if e.op == "integral" and not is_continuous(body, t, context):
            raise Stuck
        context.require(definedness(low))
        context.require(definedness(body), build("le", low, t))

        def primitive(far: Expansion) -> Expr:
            c, m, _ = far.factored(far.of(body))
            lead = product(c, monomial_of(m, t))
            for guess in (lead * t, lead * t * build("log", t), lead**2 / derivative(lead, t), lead):
                change = derivative(guess, t) if e.op == "integral" else guess - substitute(guess, {t: t - 1})
                if far.eventually(definedness(guess)) and far.is_large(far.of(guess)) and not far.wobbles.within(c):
                    ratio, order, _ = far.factored(far.of(body / change))
                    if not far.compare(order) and not far.wobbles.within(ratio):
                        return product(ratio, guess)
            raise Stuck

        size = substitute(with_enough_terms(primitive, Approach(t, INF, -1), context), {t: high})
        context.step("By the rule of l'Hôpital, or of Stolz and Cesàro, this grows like", size)
        return expansion.multiply(expansion.of(size), constant(1 + expansion.wobbles.small() / 2))

    def riemann(self, expansion: Expansion, e: Expr) -> Series:
        """A sum of n^p f(k/n) up to about n, for f continuous on [0, 1], is n^(p + 1) times its integral, nearly."""
        (k,), (low, high, body), n, context = e.bound, e.args, expansion.x, self.context
        if expansion.approach.target is not INF or low not in (ZERO, ONE) or high not in (n, n - 1):
            raise Stuck
        t, size, index = fresh("t", POSITIVE), fresh("n", POSITIVE), fresh("k", POSITIVE)
        general = _over_reals(body, {k: t * size, n: size})
        f = substitute(general, {size: ONE})
        scale = context.simplify(quotient(general, f))
        if t in scale.free or not f.ops <= CONTINUOUS:
            raise Stuck
        s = fresh("t")
        f = substitute(_over_reals(body, {k: index, n: ONE}), {index: s})
        context.require(definedness(f), *in_range(ZERO, s, ONE))
        context.require(definedness(body), lt(10, n), *in_range(low, k, high))
        area = context.prove.closed_form(build("integral", ZERO, ONE, f, bound=(s,)), context.goal)
        if area is None or area.value is None:
            raise Stuck
        context.step("The sum is a Riemann sum of", f)
        context.include(area.proof)
        context.cites("riemann_sums")
        growth = expansion.of(product(n, substitute(scale, {size: n})))
        return expansion.multiply(growth, constant(area.value + expansion.wobbles.small()))


# Operations that are continuous on the whole of their domain, except for 0^0.
CONTINUOUS = operations.ANALYTIC | frozenset("num var pi e add sub neg mul div pow abs min max".split())
# Of a complex number, the others jump across a branch cut.
_WITHOUT_CUTS = frozenset("add sub neg mul div exp sin cos tan sinh cosh tanh erf gamma".split())


def is_continuous(e: Expr, x: Expr, context: Context) -> bool:
    """Whether `e` is continuous in `x` on its domain, by its operations and by what the facts say of its functions."""
    if x not in e.free or e is x:
        return True
    if e.op == "apply":
        f = e.args[0]
        known = f.op == "var" and f.type.parts[:-1] == (REAL,) and context.holds(lower(build("continuous", f)))
        return known and f.type.parts[-1].is_real and is_continuous(e.args[1], x, context)
    if e.op not in CONTINUOUS or (e.op == "pow" and has_moving_power(e, x)):
        return False
    if e.type.kind == "complex" and e.op not in _WITHOUT_CUTS and (e.op != "pow" or e.args[1].type.kind != "int"):
        return False
    return all(is_continuous(arg, x, context) for arg in e.args)


def has_moving_power(e: Expr, *xs: Expr) -> bool:
    """Whether `e` has a power whose exponent varies while its base may be 0, which is where it would jump."""
    return any(
        n.op == "pow" and not n.args[1].free.isdisjoint(xs) and evident_sign(n.args[0]) != 1 for n in subterms(e)
    )


def _over_reals(e: Expr, values: dict[Expr, Expr]) -> Expr:
    """`e` with real numbers for integer variables, which must not be where an integer is needed."""
    if not e.ops <= CONTINUOUS or has_moving_power(e, *values):
        raise Stuck
    return with_reals(e, values)


def with_reals(e: Expr, values: dict[Expr, Expr]) -> Expr:
    if e in values or e.free.isdisjoint(values):
        return values.get(e, e)
    return build(e.op, *(with_reals(arg, values) for arg in e.args), data=e.data)
