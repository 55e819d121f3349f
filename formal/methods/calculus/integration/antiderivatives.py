"""Guessing antiderivatives. Nothing here is trusted: whoever uses a guess differentiates it back."""

from collections.abc import Callable
from fractions import Fraction
from functools import partial
from math import lcm

from formal.language.build import build
from formal.language.definedness import evident_sign
from formal.language.substitution import replace, substitute, transform
from formal.language.tree import HALF, ONE, PI, POSITIVE, REAL, ZERO, Expr, fresh, num, subterms
from formal.methods.calculus.context import Context
from formal.methods.calculus.forms.angles import CIRCULAR, commensurate, turned
from formal.methods.calculus.forms.partial_fractions import Hump, partial_fractions
from formal.methods.calculus.forms.parts import Pair, over, times
from formal.methods.calculus.forms.polynomials import (
    atoms,
    coefficients,
    factorised,
    from_coefficients,
    is_arithmetic,
    is_rational_in,
    linear,
    rank,
)
from formal.methods.calculus.forms.powers import summands
from formal.methods.calculus.forms.terms import Product, Terms, natural
from formal.symbolic.derivative import NoDerivative, derivative
from formal.symbolic.folding import minus, negative, plus, power, product, product_of, quotient, total
from formal.symbolic.series import Stuck

_DEEPEST = 6
_INVERSE_FUNCTIONS = frozenset(("log", "atan", "asin", "acos", "asinh", "acosh", "atanh", "erf"))
_UNDONE = {"log": "exp", "atan": "tan", "asin": "sin", "acos": "cos", "asinh": "sinh"}


def _log(u: Expr) -> Expr:
    return build("log", u if evident_sign(u) == 1 else build("abs", u))


def _sqrt(u: Expr) -> Expr:
    return build("sqrt", u)


class Guesser:
    """`resolve` rewrites a formula in the first variable for the piece in hand, as by taking |x| to be x."""

    def __init__(self, context: Context, effort: int, resolve: Callable[[Expr], Expr] = lambda e: e) -> None:
        self.context, self.tidy, self.resolve = context, context.simplify, resolve
        self.calls, self.effort = 0, effort
        self.open: list[Expr] = []
        self.known: dict[Expr, Expr | None] = {}

    def guess(self, f: Expr, x: Expr) -> Expr:
        if x not in f.free:
            return product(f, x)
        if f not in self.known:
            self.calls += 1
            if f in self.open or len(self.open) > _DEEPEST or self.calls > self.effort:
                raise Stuck
            self.open.append(f)
            rules = [self.rational, self.by_terms, self.inner_derivative, self.radical, self.by_parts]
            rules += [self.circular, self.conjugated, self.substitution]
            try:
                self.known[f] = self.context.attempt([*rules, self.simplified], f, x)
            except Stuck as stuck:
                if type(stuck) is not Stuck:
                    raise
                self.known[f] = None
            finally:
                self.open.pop()
        if (found := self.known[f]) is None:
            raise Stuck
        return found

    def slope(self, e: Expr, x: Expr) -> Expr:
        try:
            return derivative(e, x)
        except NoDerivative:
            raise Stuck from None

    def simplified(self, f: Expr, x: Expr) -> Expr:
        return self.guess(self.tidy(f), x)

    def conjugated(self, f: Expr, x: Expr) -> Expr:
        if not any(k < 0 and factor.op in ("add", "sub") and "sqrt" in factor.ops for factor, k in factorised(f)):
            raise Stuck
        return self.guess(self.context.rationalised(f), x)

    def rational(self, f: Expr, x: Expr) -> Expr:
        polynomial, poles, humps = partial_fractions(f, x, self.context)
        parts = [from_coefficients([ZERO, *(quotient(c, k + 1) for k, c in enumerate(polynomial))], x)]
        for weight, shift, order in poles:
            u = plus(x, shift)
            parts.append(product(weight, _log(u) if order == 1 else quotient(1, (1 - order) * power(u, order - 1))))
        return total((*parts, *(_of_hump(hump, x) for hump in humps)))

    def by_terms(self, f: Expr, x: Expr) -> Expr:
        algebra = Terms(x, self.context)
        products = algebra.of(f)
        if len(products) == 1 and products[0].coefficient is ONE:
            return total(self.elementary(p, wave, x) for p, wave in self._waves(algebra, products[0]))
        return total(product(p.coefficient, self.guess(p.varying, x)) for p in products)

    def _waves(self, algebra: Terms, p: Product) -> list[tuple[Product, Expr | None]]:
        others = [base for base in p.powers if base is not algebra.x and base.op not in ("sin", "cos")]
        return [(p, None)] if others else algebra.waves(p)

    def elementary(self, p: Product, wave: Expr | None, x: Expr) -> Expr:
        """A power of a linear function, or a polynomial times an exponential and a wave."""
        if len(p.powers) == 1 and p.exponent is ZERO and wave is None:
            ((base, k),) = p.powers.items()
            slope = linear(base, x)[0]
            if self.context.is_zero(slope):
                raise Stuck
            raised = _log(base) if self.context.is_zero(plus(k, 1)) else power(base, plus(k, 1)) / plus(k, 1)
            return product(quotient(p.coefficient, slope), raised)
        degree, cs = natural(p.powers.get(x, ZERO)), coefficients(p.exponent, x)
        if degree is None or p.without(x).powers or cs is None or len(cs) > (3 if wave is None else 2):
            raise Stuck
        if len(cs) == 3:
            return product(p.coefficient, self.gaussian(degree, cs, x))
        rate = (linear(p.exponent, x)[0], ZERO if wave is None else linear(wave.args[0], x)[0])
        if all(self.context.is_zero(part) for part in rate):
            return product_of((p.whole, wave or ONE, quotient(x, degree + 1)))
        return product_of((p.coefficient, build("exp", p.exponent), self.spiral(degree, rate, wave, x)))

    def spiral(self, degree: int, rate: Pair, wave: Expr | None, x: Expr) -> Expr:
        """Integrates x^degree exp(rate x) by parts in complex numbers, and leaves out the real exponential."""
        weight = inverse = over((ONE, ZERO), rate) if rate[0] is not ZERO else (ZERO, quotient(-1, rate[1]))
        real = imaginary = ZERO
        for k in range(degree, -1, -1):
            real, imaginary = (
                plus(part, product(w, power(x, k))) for part, w in zip((real, imaginary), weight, strict=True)
            )
            following = times(weight, inverse)
            weight = self.tidy(product(-k, following[0])), self.tidy(product(-k, following[1]))
        if wave is None:
            return real
        return times((real, imaginary), (build("cos", wave.args[0]), build("sin", wave.args[0])))[wave.op == "sin"]

    def gaussian(self, degree: int, cs: tuple[Expr, ...], x: Expr) -> Expr:
        c, b, a = cs[0], cs[1], negative(cs[2])
        bell, root = build("exp", from_coefficients(cs, x)), self.tidy(_sqrt(build("abs", a)))
        if self.context.is_zero(a):
            raise Stuck
        area = _sqrt(PI) / (2 * root) * build("exp", self.tidy(c + b**2 / (4 * a)))
        step = area * build("erf", self.tidy(root * (x - b / (2 * a))))
        # Each moment is a multiple of the step plus a polynomial times the bell.
        moments = [(ZERO, ZERO), (ONE, ZERO)]
        for k in range(degree):
            (s0, p0), (s1, p1) = moments[-2:]
            moments.append((self.tidy((b * s1 + k * s0) / (2 * a)), self.tidy((b * p1 + k * p0 - x**k) / (2 * a))))
        if moments[-1][0] is not ZERO and self.context.sign(a) < 0:
            raise Stuck
        return plus(product(moments[-1][0], step), product(moments[-1][1], bell))

    def through(self, g: Expr, t: Expr, u: Expr, x: Expr) -> Expr:
        """The antiderivative of g(t), at t = u."""
        g = self.tidy(g)
        if x in g.free:
            raise Stuck
        return substitute(self.guess(g, t), {t: u})

    def inner_derivative(self, f: Expr, x: Expr) -> Expr:
        """g(u) u', for a part u of the integrand."""
        inner = sorted((e for e in subterms(f) if x in e.free and e is not x), key=rank, reverse=True)
        calls = [e for e in inner if not is_arithmetic(e) and not _is_root(e)]
        arguments = [arg for e in inner if not is_arithmetic(e) or e.op == "pow" for arg in e.args]
        parts = dict.fromkeys((*arguments, *calls, *(e.args[1] for e in inner if e.op == "div")))
        return self.context.attempt(partial(self.chain, f, x, u) for u in parts if x in u.free and u is not x)

    def substitution(self, f: Expr, x: Expr) -> Expr:
        inner = sorted((e for e in subterms(f) if x in e.free and e is not x), key=rank)
        bases = list(dict.fromkeys(e.args[0] for e in inner if _is_root(e)))
        rules = [partial(self.exponential, f, x)]
        rules += [partial(self.root, f, x, base) for base in bases if _can_undo(base, bases, x)]
        rules += [partial(self.power_of_x, f, x, k) for k in (2, 3, 4)]
        rules += [partial(self.undone, f, x, e) for e in inner if e.op in _UNDONE]
        return self.context.attempt(rules)

    def chain(self, f: Expr, x: Expr, u: Expr) -> Expr:
        t = fresh("t", POSITIVE if evident_sign(u) == 1 else REAL)
        slope = self.slope(u, x)
        if x not in slope.free and (x in replace(f, {u: t}).free or self.context.is_zero(slope)):
            raise Stuck
        g = replace(f, {u: t}) / replace(slope, {u: t})
        if not all(
            atom is x or x not in atom.free or atom in atoms(slope) or atom.op == "exp" or _is_root(atom)
            for atom in atoms(g)
        ):
            raise Stuck
        return self.through(g, t, u, x)

    def undone(self, f: Expr, x: Expr, u: Expr) -> Expr:
        """An inverse function of a linear argument becomes the variable."""
        t, (slope, intercept) = fresh("t"), linear(u.args[0], x)
        if self.context.is_zero(slope):
            raise Stuck
        old = quotient(minus(build(_UNDONE[u.op], t), intercept), slope)
        g = self.tidy(substitute(replace(f, {u: t}), {x: old}) * self.slope(old, t))
        if any(_is_root(e) and t in e.free for e in subterms(g)):
            raise Stuck
        return self.through(g, t, u, x)

    def power_of_x(self, f: Expr, x: Expr, k: int) -> Expr:
        p, t = Terms(x, self.context).single(f), fresh("t", POSITIVE)
        rest, j = p.without(x).whole, p.powers.get(x, ZERO).value
        multiples = [e for e in subterms(rest) if e.op == "pow" and e.args[0] is x and (e.args[1].value or 1) % k == 0]
        if j is None or (j + 1) % k or not multiples:
            raise Stuck
        g = replace(rest, {e: power(t, e.args[1].data / k) for e in multiples})
        if x in g.free:
            raise Stuck
        return self.through(g * power(t, (j + 1) / k - 1) / k, t, x**k, x)

    def exponential(self, f: Expr, x: Expr) -> Expr:
        f = transform(f, lambda e: _linear_part_apart(e, x))
        calls = [
            e
            for e in subterms(f)
            if e.op in ("exp", "sinh", "cosh", "tanh") and len(coefficients(e.args[0], x) or ()) == 2
        ]
        if not calls:
            raise Stuck
        unit, multiples = commensurate([linear(call.args[0], x)[0] for call in calls], self.context)
        t, formulas = fresh("t", POSITIVE), {}
        for call, k in zip(calls, multiples, strict=True):
            up = product(self.tidy(build("exp", linear(call.args[0], x)[1])), power(t, k))
            forms = {"sinh": (up - 1 / up) / 2, "cosh": (up + 1 / up) / 2, "tanh": (up**2 - 1) / (up**2 + 1)}
            formulas[call] = forms.get(call.op, up)
        if self.context.is_zero(unit):
            raise Stuck
        return self.through(replace(f, formulas) / (unit * t), t, build("exp", product(unit, x)), x)

    def root(self, f: Expr, x: Expr, base: Expr) -> Expr:
        """Roots of one ratio of linear functions become powers of a new variable."""
        roots = {
            e: e.args[1].data if e.op == "pow" else HALF.data for e in subterms(f) if _is_root(e) and e.args[0] is base
        }
        degree, t = lcm(*(k.denominator for k in roots.values())), fresh("t", POSITIVE)
        top, bottom = base.args if base.op == "div" else (base, ONE)
        (a, b), (c, d) = linear(top, x), linear(bottom, x)
        if self.context.is_zero(a * d - b * c):
            raise Stuck
        old = self.tidy((d * t**degree - b) / (a - c * t**degree))
        g = substitute(replace(f, {e: power(t, k * degree) for e, k in roots.items()}), {x: old})
        return self.through(g * self.slope(old, t), t, power(base, Fraction(1, degree)), x)

    def circular(self, f: Expr, x: Expr) -> Expr:
        """A function of sines and cosines alone, by Bioche's rules."""
        calls = sorted((e for e in subterms(f) if e.op in CIRCULAR and x in e.free), key=rank)
        if not calls:
            raise Stuck
        unit, multiples = commensurate([linear(call.args[0], x)[0] for call in calls], self.context)
        if self.context.is_zero(unit):
            raise Stuck
        c, s, t, angle = fresh("c"), fresh("s"), fresh("t"), product(unit, x)
        formulas = {}
        for call, k in zip(calls, multiples, strict=True):
            start = linear(call.args[0], x)[1]
            formulas[call] = turned(
                call.op, (self.tidy(build("cos", start)), self.tidy(build("sin", start))), (c, s), k
            )
        g = replace(f, formulas) / unit
        if x in g.free:
            raise Stuck
        w = fresh("w", POSITIVE)
        flat = self.tidy(substitute(g, {s: build("sin", angle), c: build("cos", angle)}) * unit)
        if (
            flat is not f
            and all(k >= 0 or x not in factor.free for factor, k in factorised(flat))
            and "tan" not in flat.ops
        ):
            return self.guess(flat, x)

        def even_in_w(h: Expr, square: Expr, u: Expr) -> Expr:
            if self.tidy(h - substitute(h, {w: -w})) is not ZERO:
                raise Stuck
            return self.through(substitute(self.tidy(h), {w: _sqrt(square)}), t, u, x)

        half = {c: (1 - t**2) / (1 + t**2), s: 2 * t / (1 + t**2)}
        return self.context.attempt(
            [
                lambda: even_in_w(substitute(-g / s, {c: t, s: w}), 1 - t**2, build("cos", angle)),
                lambda: even_in_w(substitute(g / c, {s: t, c: w}), 1 - t**2, build("sin", angle)),
                lambda: even_in_w(substitute(g, {c: 1 / w, s: t / w}) / (1 + t**2), 1 + t**2, build("tan", angle)),
                lambda: self.through(substitute(g, half) * 2 / (1 + t**2), t, build("tan", angle / 2), x),
            ]
        )

    def radical(self, f: Expr, x: Expr) -> Expr:
        """A rational function of x and of the square root of one quadratic."""
        roots = [e for e in atoms(f) if x in e.free and e is not x]
        if not roots or not all(_is_root(e) and (e.op == "sqrt" or e.args[1].data.denominator == 2) for e in roots):
            raise Stuck
        bases = sorted({e.args[0] for e in roots}, key=rank)
        square, y = product_of(bases), fresh("y", POSITIVE)
        cs = coefficients(square, x)
        if cs is None or len(cs) != 3 or self.context.is_zero(cs[2]):
            raise Stuck
        first = fresh("r", POSITIVE) if len(bases) > 1 else y
        halves = {e: int(2 * e.args[1].data) if e.op == "pow" else 1 for e in roots}
        g = replace(
            f,
            {e: power(e.args[0], k // 2) * (first if e.args[0] is bases[0] else y / first) for e, k in halves.items()},
        )
        g = self.tidy(substitute(self.tidy(g), {first: _sqrt(bases[0])}) if first is not y else g)
        other, root = substitute(g, {y: -y}), _sqrt(square)
        even, odd = (self.tidy(substitute(self.tidy(h), {y: root})) for h in ((g + other) / 2, y * (g - other) / 2))
        if not is_rational_in(even + odd, x):
            raise Stuck
        fractions = partial_fractions(odd, x, self.context)
        rest = total(fractions._replace(polynomial=[]).terms(x))
        return total(
            (self.guess(even, x), self.over_root(fractions.polynomial, cs, x), self.fraction_over_root(rest, cs, x))
        )

    def over_root(self, polynomial: list[Expr], cs: tuple[Expr, ...], x: Expr) -> Expr:
        """A polynomial over the root of a quadratic: each step takes off the derivative of a power times the root."""
        (c, b, a), rest, parts = cs, list(polynomial), []
        root = _sqrt(from_coefficients(cs, x))
        while len(rest) > 1:
            k = len(rest) - 1
            weight = self.tidy(rest.pop() / (k * a))
            parts.append(product(weight, power(x, k - 1)))
            rest[-1] = self.tidy(rest[-1] - weight * b * Fraction(2 * k - 1, 2))
            if k > 1:
                rest[-2] = self.tidy(rest[-2] - weight * c * (k - 1))
        if not rest or rest[0] is ZERO:
            return product(total(parts), root)
        sign, discriminant = self.context.sign(a), self.tidy(b**2 - 4 * a * c)
        scale = self.tidy(_sqrt(sign * a))
        if sign < 0:
            angle = build("asin", self.tidy(-(2 * a * x + b) / _sqrt(discriminant)))
        else:
            angle = _log(self.tidy(scale * (x + b / (2 * a))) + root)
        return plus(product(total(parts), root), product(quotient(rest[0], scale), angle))

    def fraction_over_root(self, r: Expr, cs: tuple[Expr, ...], x: Expr) -> Expr:
        """r / sqrt(a u^2 + m), where u = x + b/2a: its odd part by the root, its even part by u over the root."""
        if r is ZERO:
            return ZERO
        (c, b, a), u, t = cs, fresh("u", POSITIVE), fresh("t", POSITIVE)
        shift, root = self.tidy(b / (2 * a)), _sqrt(from_coefficients(cs, x))
        m = self.tidy(c - a * shift**2)
        if self.context.is_zero(m):
            raise Stuck
        here, there = (substitute(r, {x: side - shift}) for side in (u, -u))
        odd = substitute(self.tidy((here - there) / (2 * a * u)), {u: _sqrt((t**2 - m) / a)})
        even = substitute(self.tidy((here + there) / 2), {u: _sqrt(m * t**2 / (1 - a * t**2))}) / (1 - a * t**2)
        return plus(self.through(odd, t, root, x), self.through(even, t, plus(x, shift) / root, x))

    def by_parts(self, f: Expr, x: Expr) -> Expr:
        p = Terms(x, self.context).single(f)
        inverses = [base for base, k in p.powers.items() if base.op in _INVERSE_FUNCTIONS and natural(k)]
        if not inverses and not (natural(p.powers.get(x, ZERO)) and (len(p.powers) > 1 or p.exponent is not ZERO)):
            raise Stuck
        base = max(inverses, key=rank) if inverses else x
        u, v = power(base, p.powers[base]), self.guess(p.without(base).whole, x)
        rest = self.tidy(v * self.slope(u, x))
        rest = self.tidy(self.resolve(rest)) if not rest.ops.isdisjoint(("abs", "sign", "sqrt")) else rest
        rest = transform(rest, _without_abs)
        ratio = self.tidy(rest / f)
        if x not in ratio.free and not self.context.is_zero(plus(ratio, 1)):
            return u * v / plus(ratio, 1)
        return minus(product(u, v), self.guess(rest, x))


def _can_undo(base: Expr, bases: list[Expr], x: Expr) -> bool:
    """Whether making the root of `base` the variable leaves no root worse than that of a quadratic."""
    others = [other for other in bases if other is not base]
    return sum(len(coefficients(other, x) or (ONE,)) - 1 for other in others) <= 1


def _linear_part_apart(e: Expr, x: Expr) -> Expr:
    if e.op != "exp" or is_rational_in(e.args[0], x):
        return e
    line = total(product(c, part) for c, part in summands(e.args[0]) if coefficients(part, x) is not None)
    rest = total(product(c, part) for c, part in summands(e.args[0]) if coefficients(part, x) is None)
    return e if line is ZERO else build("exp", line) * build("exp", rest)


def _without_abs(e: Expr) -> Expr:
    return e.args[0] if e.op == "abs" else ONE if e.op == "sign" else e


def _is_root(e: Expr) -> bool:
    return e.op == "sqrt" or (e.op == "pow" and e.args[1].value is not None and e.args[1].data.denominator > 1)


def _of_hump(hump: Hump, x: Expr) -> Expr:
    odd, even, shift, width, order = hump
    u = plus(x, shift)
    base, flat = u**2 + power(width, 2), build("atan", quotient(u, width)) / width
    for k in range(1, order):
        flat = (u / power(base, k) + (2 * k - 1) * flat) / (2 * k * width**2)
    steep = build("log", base) / 2 if order == 1 else 1 / (num(2 - 2 * order) * power(base, order - 1))
    return plus(product(odd, steep), product(even, flat))
