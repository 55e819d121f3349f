"""The asymptotic series of an expression as its variable approaches a point from one side.

A series describes the expression at those places near the point where it is defined. That it is defined at all of them
is a separate question, which `eventually` answers.
"""

from __future__ import annotations

from collections.abc import Callable
from fractions import Fraction
from math import factorial, prod
from typing import NamedTuple, TypeVar

from formal.language.build import all_of, build
from formal.language.definedness import definedness
from formal.language.substitution import instantiate, substitute
from formal.language.tree import HALF, ONE, PI, TRUE, ZERO, Expr, fresh, num
from formal.symbolic.derivative import TABLE, NoDerivative, differentiate
from formal.symbolic.folding import minus, negative, plus, power, product, product_of, quotient, total
from formal.symbolic.series import UNIT, Arithmetic, Imprecise, Monomial, Scalars, Series, Stuck, constant, iterated_log
from formal.symbolic.special import bernoulli, polygamma

T = TypeVar("T")
_SIZES = (2, 4, 7, 12, 20)


class Approach(NamedTuple):
    """`x` tends to `target`, which may be infinite, from above (side 1) or below (side -1)."""

    x: Expr
    target: Expr
    side: int


# Gives the series of what the table does not cover, such as an unknown function, or raises `Stuck`.
Extension = Callable[["Expansion", Expr], Series]


def with_enough_terms(
    work: Callable[[Expansion], T], approach: Approach, scalars: Scalars, extension: Extension | None = None
) -> T:
    """The result of `work`, with as few terms as will do."""
    for size in _SIZES:
        try:
            return work(Expansion(approach, scalars, size, extension))
        except Imprecise:
            continue
    raise Imprecise


def taylor(e: Expr, t: Expr, degree: int, scalars: Scalars) -> dict[int, Expr]:
    """The Laurent coefficients of `e` at t = 0, up to this degree."""

    def work(expansion: Expansion) -> dict[int, Expr]:
        series, last = expansion.of(e), iterated_log(0, num(-degree))
        if series.error is not None and expansion.compare(series.error, last) >= 0:
            raise Imprecise
        found = {}
        for m, c in series.terms:
            if expansion.compare(m, last) >= 0:
                k = dict(m).get(0, ZERO)
                if m != iterated_log(0, k) or k.value is None or k.value.denominator > 1 or expansion.wobbles.within(c):
                    raise Stuck
                found[-int(k.value)] = c
        return found

    return with_enough_terms(work, Approach(t, ZERO, 1), scalars)


def _exp(u: Expr) -> Expr:
    return build("exp", u)


# Functions that are expanded through others.
_THROUGH: dict[str, Callable[..., Expr]] = {
    "integer": lambda u: u,
    "neg": lambda u: -1 * u,
    "sqrt": lambda u: u**HALF,
    "tan": lambda u: build("sin", u) / build("cos", u),
    "sinh": lambda u: (_exp(u) - _exp(-u)) / 2,
    "cosh": lambda u: (_exp(u) + _exp(-u)) / 2,
    "tanh": lambda u: 1 - 2 / (_exp(2 * u) + 1),
    "acosh": lambda u: build("log", u + build("sqrt", u**2 - 1)),
    "atanh": lambda u: (build("log", 1 + u) - build("log", 1 - u)) / 2,
    "factorial": lambda u: build("gamma", u + 1),
    "ceil": lambda u: -build("floor", -u),
    "min": lambda u, v: (u + v - build("abs", u - v)) / 2,
    "max": lambda u, v: (u + v + build("abs", u - v)) / 2,
    "mod": lambda u, v: u - build("abs", v) * build("floor", u / build("abs", v)),
}


class Expansion(Arithmetic):
    def __init__(self, approach: Approach, scalars: Scalars, size: int, extension: Extension | None = None) -> None:
        super().__init__(scalars, size)
        self.approach, self.extension = approach, extension
        self.x, target, side = approach
        if target.op == "inf":
            variable = Series(((iterated_log(0), num(target.data)),))
        else:
            variable = self.series([(UNIT, target), (iterated_log(0, num(-1)), num(side))])
        if self.x.type.kind == "int":
            self.wobbles.phases[iterated_log(0)] = fresh("phi", self.x.type.base)
        self.done: dict[Expr, Series] = {self.x: variable}

    def of(self, e: Expr) -> Series:
        if e not in self.done:
            if not e.type.is_real:
                raise Stuck
            if self.x not in e.free:
                self.done[e] = constant(self.tidy(e))
            elif e.op in _THROUGH:
                self.done[e] = self.of(_THROUGH[e.op](*e.args))
            elif e.op in _RULES:
                self.done[e] = _RULES[e.op](self, e)
            elif self.extension:
                self.done[e] = self.extension(self, e)
            else:
                raise Stuck
        return self.done[e]

    def eventually(self, formula: Expr) -> bool:
        """Whether a formula is true near the point, or else false near it. If it is neither, this is `Stuck`."""
        op, args = formula.op, formula.args
        if self.x not in formula.free:
            return formula is TRUE or self.scalars.decide(formula)
        if op == "not":
            return not self.eventually(args[0])
        if op == "implies":
            return self.eventually(build("or", build("not", args[0]), args[1]))
        if op == "iff":
            return self.eventually(args[0]) == self.eventually(args[1])
        if op in ("and", "or"):
            failure = None
            for arg in args:
                try:
                    if self.eventually(arg) == (op == "or"):
                        return op == "or"
                except Stuck as stuck:
                    failure = failure or stuck
            if failure:
                raise failure
            return op == "and"
        if op == "defined":
            # These terms get a series only where they are defined.
            return self.of(args[0]) is not None
        if op == "forall":
            return self.for_large(formula)
        if op not in ("eq", "lt", "le"):
            raise Stuck
        sign = self.final_sign(minus(*args))
        return sign == 0 if op == "eq" else sign < 0 or (sign == 0 and op == "le")

    def for_large(self, formula: Expr) -> bool:
        """True for a formula that the facts give beyond some point."""
        target = self.approach.target
        if target.op != "inf" or not self.scalars.holds(formula, build("lt", 100, product(target.data, self.x))):
            raise Stuck
        return True

    def final_sign(self, e: Expr) -> int:
        try:
            return self.sign(self.of(e))
        except Imprecise:
            return self.sign(self.of(self.scalars.simplify(e)))

    def settled(self, formula: Expr) -> bool | None:
        """Like `eventually`, but None where the formula may keep changing."""
        try:
            return self.eventually(formula)
        except Stuck as stuck:
            if type(stuck) is not Stuck:
                raise
            return None

    def taylor_at(self, op: str, c: Expr, small: Series) -> Series:
        """A function of the table near a point where it is smooth, by integrating the series of its derivative."""
        slope, smooth = TABLE[op]
        if self.wobbles.within(c):
            if not self.scalars.holds(*self.wobbles.boxed(smooth(c))):
                raise Stuck
            # Its derivative is bounded over the box.
            return self.add(constant(build(op, c)), Series((), small.bound))
        t = fresh("t")
        slopes = taylor(slope(plus(c, t)), t, self.size - 1, self.scalars) if small.bound is not None else {}
        return self.compose(lambda j: quotient(slopes.get(j - 1, ZERO), j) if j else build(op, c), small)

    def finite(self, s: Series) -> tuple[Expr, Series]:
        """The constant term and the rest, of a series that is bounded."""
        if self.is_large(s):
            raise Stuck
        _, middle, small = self.split(s)
        return middle, small

    def asymptotic(self, coefficient: Callable[[int], Fraction], s: Series) -> Series:
        """A series in the powers of 1/s, which need not converge: its error is of the order of the next term."""
        return self.compose(lambda j: num(coefficient(j)), self.power(s, num(-1)))

    def log_gamma(self, s: Series) -> Series:
        """Stirling's series, for `s` that tends to infinity."""
        main = self.subtract(self.multiply(self.subtract(s, constant(HALF)), self.log(s)), s)
        rest = self.asymptotic(lambda j: bernoulli(j + 1) / (j * (j + 1)) if j else Fraction(0), s)
        return self.add(main, constant(build("log", 2 * PI) / 2), rest)


def _arithmetic(expansion: Expansion, e: Expr) -> Series:
    s, t = map(expansion.of, e.args)
    if e.op == "add":
        return expansion.add(s, t)
    if e.op == "sub":
        return expansion.subtract(s, t)
    return expansion.multiply(s, t if e.op == "mul" else expansion.power(t, num(-1)))


def _power(expansion: Expansion, e: Expr) -> Series:
    base, k = e.args
    s = expansion.of(base)
    if expansion.x not in k.free:
        return expansion.power(s, expansion.tidy(k))
    sign = expansion.sign(s)
    if not sign:
        return constant(ZERO if expansion.final_sign(k) else ONE)
    size = expansion.of(_exp(k * build("log", base if sign > 0 else -base)))
    return size if sign > 0 else expansion.scale(size, expansion.wobbles.bounded())


def _log(expansion: Expansion, e: Expr) -> Series:
    """Products and powers are taken apart first, which spares the exponential of an inexact series."""
    (u,) = e.args
    if u.op == "exp":
        return expansion.of(u.args[0])
    if u.op in ("gamma", "factorial"):
        s = expansion.of(u.args[0] if u.op == "gamma" else u.args[0] + 1)
        if expansion.is_large(s) and expansion.sign(s) > 0:
            return expansion.log_gamma(s)
    if u.op == "pow" and expansion.x in u.args[1].free and expansion.final_sign(u.args[0]) > 0:
        return expansion.of(u.args[1] * build("log", u.args[0]))
    return expansion.log(expansion.of(u))


def _wave(expansion: Expansion, e: Expr) -> Series:
    s, wobbles = expansion.of(e.args[0]), expansion.wobbles
    vague = s.error is not None and expansion.compare(s.error) >= 0
    if vague or any(wobbles.within(c) and expansion.compare(m) > 0 for m, c in s.terms):
        if vague and expansion.size < _SIZES[2]:
            raise Imprecise
        return constant(wobbles.bounded())
    large, middle, small = expansion.split(s)
    angle = total((*(product(c, wobbles.phase(m)) for m, c in large), middle))
    sine, cosine = (expansion.tidy(build(op, angle)) for op in ("sin", "cos"))
    cycle = (sine, cosine, negative(sine), negative(cosine))
    return expansion.compose(lambda j: product(cycle[(j + (e.op == "cos")) % 4], Fraction(1, factorial(j))), small)


def _atan(expansion: Expansion, e: Expr) -> Series:
    s = expansion.of(e.args[0])
    if not expansion.is_large(s):
        return expansion.taylor_at("atan", *expansion.finite(s))
    rest = expansion.asymptotic(lambda j: Fraction((-1) ** (j // 2) * (j % 2), j or 1), s)
    return expansion.subtract(constant(expansion.sign(s) * PI / 2), rest)


def _asin(expansion: Expansion, e: Expr) -> Series:
    (u,) = e.args
    c, small = expansion.finite(expansion.of(u))
    if expansion.wobbles.within(c) or not expansion.scalars.is_zero(1 - c**2):
        return expansion.taylor_at(e.op, c, small)
    angle = expansion.scalars.sign(c) * (PI / 2 - build("asin", build("sqrt", 1 - u**2)))
    return expansion.of(angle if e.op == "asin" else PI / 2 - angle)


def _asinh(expansion: Expansion, e: Expr) -> Series:
    s = expansion.of(e.args[0])
    if not expansion.is_large(s):
        return expansion.taylor_at("asinh", *expansion.finite(s))
    sign = expansion.sign(s)
    return expansion.of(sign * build("log", sign * e.args[0] + build("sqrt", e.args[0] ** 2 + 1)))


def _erf(expansion: Expansion, e: Expr) -> Series:
    (u,) = e.args
    s = expansion.of(u)
    if not expansion.is_large(s):
        return expansion.taylor_at("erf", *expansion.finite(s))
    tail = expansion.asymptotic(lambda j: Fraction(prod(range(1, j - 1, 2)) * (j % 2), (-2) ** (j // 2)), s)
    tail = expansion.multiply(tail, expansion.of(_exp(-(u**2)) / build("sqrt", PI)))
    return expansion.subtract(constant(num(expansion.sign(s))), tail)


def _gamma(expansion: Expansion, e: Expr) -> Series:
    (u,) = e.args
    s = expansion.of(u)
    if expansion.is_large(s):
        if expansion.sign(s) < 0:
            raise Stuck
        return expansion.exp(expansion.log_gamma(s))
    c, small = expansion.finite(s)
    if expansion.wobbles.within(c):
        raise Stuck
    if c.value is not None and -200 < c.value <= 0:
        steps = 1 + int(-c.value)
        return expansion.of(build("gamma", u + steps) / product_of(plus(u, j) for j in range(steps)))
    if not expansion.scalars.decide(TABLE["gamma"][1](c)):
        raise Stuck
    logarithm = expansion.compose(lambda j: quotient(polygamma(j - 1, c), factorial(j)) if j else ZERO, small)
    return expansion.scale(expansion.exp(logarithm), build("gamma", c))


def _binomial(expansion: Expansion, e: Expr) -> Series:
    top, k = e.args
    if k.value is not None and 0 <= k.value <= 64:
        return expansion.of(product_of(minus(top, j) for j in range(int(k.value))) / factorial(int(k.value)))
    if expansion.final_sign(k) < 0:
        return constant(ZERO)
    if expansion.final_sign(top - k + 1) > 0:
        return expansion.of(build("gamma", top + 1) / build("gamma", k + 1) / build("gamma", top - k + 1))
    if expansion.x in top.free or not expansion.scalars.decide(TABLE["gamma"][1](-top)):
        raise Stuck
    return expansion.of(num(-1) ** k * build("gamma", k - top) / build("gamma", k + 1) / build("gamma", -top))


def _abs(expansion: Expansion, e: Expr) -> Series:
    s = expansion.of(e.args[0])
    if not s.terms:
        return s
    (m, c), rest = s.terms[0], Series(s.terms[1:], s.error)
    if expansion.wobbles.within(c):
        return Series(((m, build("abs", c)),), rest.bound)
    return expansion.scale(s, num(expansion.sign(s)))


def _sign(expansion: Expansion, e: Expr) -> Series:
    for value, formula in ((1, build("lt", 0, e.args[0])), (-1, build("lt", e.args[0], 0))):
        if (verdict := expansion.settled(formula)) is not False:
            return constant(num(value) if verdict else expansion.wobbles.bounded())
    return constant(ZERO)


def _floor(expansion: Expansion, e: Expr) -> Series:
    s = expansion.of(e.args[0])
    if e.args[0].type.kind == "int":
        return s
    if s.bound is not None and expansion.compare(s.bound) > 0:
        fraction = expansion.wobbles.bounded(0)
        steady = not any(expansion.wobbles.within(c) for _, c in s.terms)
        if steady and (s.error is None or expansion.compare(s.error) < 0) and expansion.is_large(s):
            expansion.wobbles.sweeping.append(fraction)
        return expansion.subtract(s, constant(fraction))
    c, small = expansion.finite(s)
    if expansion.wobbles.within(c):
        return expansion.subtract(s, constant(expansion.wobbles.bounded(0)))
    whole = expansion.tidy(build("floor", c))
    steps_down = expansion.scalars.is_zero(minus(c, whole)) and expansion.sign(small) < 0
    return constant(plus(whole, -1) if steps_down else whole)


def _branch(expansion: Expansion, e: Expr) -> Series:
    verdict = expansion.settled(e.args[0])
    if verdict is not None:
        return expansion.of(e.args[1] if verdict else e.args[2])
    share = expansion.wobbles.bounded(0)
    then, otherwise = map(expansion.of, e.args[1:])
    return expansion.add(expansion.scale(then, share), expansion.scale(otherwise, 1 - share))


def _derivative(expansion: Expansion, e: Expr) -> Series:
    (t,), (point, order, body) = e.bound, e.args
    if order.value is None or not 0 <= order.value <= 32 or "sg" in body.ops or body.op in ("gamma", "apply"):
        if expansion.extension:
            return expansion.extension(expansion, e)
        raise Stuck
    try:
        slope, condition = (substitute(part, {t: point}) for part in differentiate(body, t, order=int(order.value)))
    except NoDerivative:
        raise Stuck from None
    if not expansion.eventually(all_of(definedness(instantiate(e, point)), condition)):
        raise Stuck
    return expansion.of(slope)


_RULES: dict[str, Callable[[Expansion, Expr], Series]] = {
    **dict.fromkeys(("add", "sub", "mul", "div"), _arithmetic),
    **dict.fromkeys(("sin", "cos"), _wave),
    **dict.fromkeys(("asin", "acos"), _asin),
    "pow": _power,
    "exp": lambda expansion, e: expansion.exp(expansion.of(e.args[0])),
    "log": _log,
    "atan": _atan,
    "asinh": _asinh,
    "erf": _erf,
    "gamma": _gamma,
    "binomial": _binomial,
    "abs": _abs,
    "sign": _sign,
    "floor": _floor,
    "if": _branch,
    "diff": _derivative,
}


def monomial_of(m: Monomial, big: Expr) -> Expr:
    """A monomial as an expression, where `big` stands for X."""

    def factor(generator: int | Monomial, k: Expr) -> Expr:
        if not isinstance(generator, int):
            return _exp(product(k, monomial_of(generator, big)))
        base = big
        for _ in range(generator):
            base = build("log", base)
        return power(base, k)

    return product_of(sorted((factor(*pair) for pair in m), key=repr))
