"""Integrals over an interval: cut it where the integrand is not smooth, and find each piece by some rule.

The main rule is the fundamental theorem. Its certificate is an antiderivative that is smooth inside the piece and
differentiates back; the limits at the ends then give the value, or show that there is none.
"""

from collections.abc import Callable

from formal.kernel.evidence import ClosedForm, Prove
from formal.kernel.goal import Goal
from formal.language.build import all_of, build, eq
from formal.language.definedness import definedness
from formal.language.substitution import rename, substitute
from formal.language.tree import IMAGINARY, INF, ONE, POSITIVE, ZERO, Expr, fresh, variables
from formal.methods.calculus import families
from formal.methods.calculus.antiderivatives import Guesser
from formal.methods.calculus.beyond import CONTINUOUS
from formal.methods.calculus.context import Context, NoValue, Undecided, in_range, rule
from formal.methods.calculus.limits import converges, one_sided
from formal.methods.calculus.mellin import mellin
from formal.methods.calculus.parts import parts_of
from formal.methods.calculus.pieces import Cut, Piece, pieces
from formal.methods.calculus.polynomials import coefficients
from formal.methods.calculus.terms import Terms
from formal.runtime.clock import remaining, within
from formal.symbolic.derivative import NoDerivative, differentiate
from formal.symbolic.folding import minus, negative, plus, product, total
from formal.symbolic.series import Stuck

Rule = Callable[[Expr, Piece], Expr]


def evaluate(term: Expr, goal: Goal, prove: Prove) -> ClosedForm | None:
    """The rule for `integral`."""
    return rule("integration", _integral, term, goal, prove) if term.body.type.is_number else None


def evaluate_with_sympy(term: Expr, goal: Goal, prove: Prove) -> ClosedForm | None:
    """The same, with antiderivatives that SymPy guesses."""

    def work(term: Expr, context: Context) -> Expr:
        return _integral(term, context, [_by_sympy])

    return rule("integration", work, term, goal, prove) if term.body.type.is_real else None


def _integral(term: Expr, context: Context, rules: list[Rule] | None = None) -> Expr:
    term = rename(term)
    (x,), (low, high, body) = term.bound, term.args
    context.require(all_of(definedness(low), definedness(high)))
    if body.type.kind == "complex":
        _require_defined(body, x, low, high, context)
        real, imaginary = (integrate(part, x, low, high, context) for part in parts_of(body))
        return plus(real, product(imaginary, IMAGINARY))
    value = integrate(body, x, low, high, context, rules)
    context.step("So", eq(term, value))
    return value


def _require_defined(f: Expr, x: Expr, low: Expr, high: Expr, context: Context) -> None:
    """`f` is defined in the range, but for isolated points."""
    if context.compare(low, high) >= 0:
        raise Stuck
    for _ in pieces(build("if", _real_condition(definedness(f)), 0, build("log", -1)), Piece(x, low, high, context)):
        pass


def _real_condition(formula: Expr) -> Expr:
    if formula.op == "eq":
        return all_of(*(eq(part, 0) for part in parts_of(minus(*formula.args))))
    return build(formula.op, *map(_real_condition, formula.args)) if formula.op in ("not", "and", "or") else formula


def integrate(f: Expr, x: Expr, low: Expr, high: Expr, context: Context, rules: list[Rule] | None = None) -> Expr:
    """The integral of the real `f`. Raises `NoValue` if there is none."""
    bounded = "inf" not in (low.op, high.op)
    if bounded and (cs := coefficients(f, x)) is not None and context.holds(definedness(f)):
        context.step("Integrate the polynomial term by term")
        return context.simplify(total(c * (high ** (k + 1) - low ** (k + 1)) / (k + 1) for k, c in enumerate(cs)))
    order = context.compare(high, low)
    if not order:
        if not bounded:
            raise Stuck
        return ZERO
    if order < 0:
        return context.simplify(negative(integrate(f, x, high, low, context, rules)))
    whole = Piece(x, low, high, context)
    if rules:
        return _piecewise(f, whole, rules)
    return context.simplify(context.attempt([families.gaussian, _piecewise, families.fourier], f, whole))


def _piecewise(f: Expr, whole: Piece, rules: list[Rule] | None = None) -> Expr:
    context, parts, failure = whole.context, [], None
    cut = list(pieces(f, whole))
    for piece, formula in cut:
        if len(cut) > 1:
            context.step("Take the piece where", all_of(*piece.facts))
        try:
            parts.append(context.attempt(rules or _RULES, formula, piece))
        except Stuck as stuck:
            # Another piece may still show that the integral diverges.
            if isinstance(stuck, Undecided):
                raise
            failure = stuck
    if failure:
        raise failure
    return context.simplify(total(parts))


def _by_antiderivative(f: Expr, piece: Piece) -> Expr:
    context, x = piece.context, piece.x

    def resolve(e: Expr) -> Expr:
        try:
            return piece.smooth(e) if x in e.free else e
        except NoValue:
            raise Stuck from None

    # The guess is plainer for a variable of one sign.
    sign = _side(piece)
    t = fresh(x.name, POSITIVE) if sign else x
    there, back = ({x: product(sign, t)}, {t: product(sign, x)}) if sign else ({}, {})
    guesser = Guesser(context, lambda e: substitute(resolve(substitute(e, back)), there))
    try:
        guess = guesser.guess(product(sign or 1, substitute(f, there)), t)
    except Cut as cut:
        return _across(f, piece, cut)
    return fundamental_theorem(f, substitute(guess, back), piece)


def _across(f: Expr, piece: Piece, cut: Cut) -> Expr:
    point, context = cut.points[0], piece.context
    halves = (Piece(piece.x, piece.low, point, context), Piece(piece.x, point, piece.high, context))
    return total(_piecewise(f, half, [_by_antiderivative]) for half in halves)


def _side(piece: Piece) -> int:
    for sign, end in ((1, piece.low), (-1, piece.high)):
        if end.op != "inf" and piece.context.known_sign(end) in (0, sign):
            return sign
    return 0


def fundamental_theorem(f: Expr, guess: Expr, whole: Piece) -> Expr:
    context, x, parts = whole.context, whole.x, []
    try:
        cut = list(pieces(guess, whole))
    except NoValue:
        raise Stuck from None
    for piece, antiderivative in cut:
        try:
            slope = differentiate(antiderivative, x).value
        except NoDerivative:
            raise Stuck from None
        if not context.equal(slope, f, *piece.facts):
            raise Stuck
        claim = eq(build("diff", x, 1, antiderivative, bound=(x,)), f)
        context.step("An antiderivative, which differentiates back", build("implies", all_of(*piece.facts), claim))
        start, end = (_at_end(antiderivative, piece, k) for k in (0, 1))
        parts.append(minus(end, start))
    context.cites("fundamental_theorem_of_calculus")
    return total(parts)


def _at_end(antiderivative: Expr, piece: Piece, which: int) -> Expr:
    approach, context = piece.ends[which], piece.context
    if approach.target.op != "inf" and antiderivative.ops <= CONTINUOUS - {"gamma"}:
        value = substitute(antiderivative, {piece.x: approach.target})
        if not families.has_moving_power(antiderivative, piece.x) and context.holds(definedness(value)):
            return context.simplify(value)
    value = one_sided(antiderivative, approach, context)
    if value.op == "inf":
        context.step("The antiderivative is unbounded, so the integral diverges, at", approach.target)
        raise NoValue
    return value


def _diverges(f: Expr, piece: Piece) -> Expr:
    for end in piece.ends:
        if piece.context.firm().attempt([lambda end=end: not converges(f, end, piece.context.firm()), lambda: False]):  # type: ignore[misc]
            piece.context.step("By comparison with its leading term, the integral diverges at", end.target)
            raise NoValue
    raise Stuck


def _on_half_line(f: Expr, piece: Piece) -> Expr:
    """Moves an infinite range to the positive numbers, for the rules that know that range."""
    context, x, t = piece.context, piece.x, fresh("t", POSITIVE)
    if piece.low.op == piece.high.op == "inf":
        centre = _centre(f, piece)
        moves = [minus(centre, t), plus(centre, t)]
    elif "inf" in (piece.low.op, piece.high.op):
        moves = [plus(piece.low, t) if piece.high is INF else minus(piece.high, t)]
    else:
        raise Stuck
    rules = [mellin, families.exponential_series, families.even_function, families.inverted]
    half = Piece(t, ZERO, INF, context)
    return total(context.attempt(rules, half.smooth(substitute(f, {x: move})), half) for move in moves)


def _centre(f: Expr, piece: Piece) -> Expr:
    for p in Terms(piece.x, piece.context, piece.sign).of(f):
        cs = coefficients(p.exponent, piece.x)
        if cs and len(cs) == 3 and not piece.context.is_zero(cs[2]):
            return piece.context.simplify(-cs[1] / (2 * cs[2]))
    return ZERO


def _by_logarithm(f: Expr, piece: Piece) -> Expr:
    """From 0 to b, or from a to infinity, with x = b exp(-t) or a exp(t)."""
    context, t = piece.context, fresh("t", POSITIVE)
    inward = piece.low is ZERO and piece.high.op != "inf"
    if "log" not in f.ops or not (
        inward or (piece.high is INF and piece.low.op != "inf" and context.sign(piece.low) > 0)
    ):
        raise Stuck
    x = product(piece.high if inward else piece.low, build("exp", -t if inward else t))
    context.step("Substitute", eq(piece.x, x))
    half = Piece(t, ZERO, INF, context)
    g = half.smooth(substitute(f, {piece.x: x}) * x)
    return context.attempt([mellin, families.exponential_series], g, half)


def _reflected_logarithm(f: Expr, piece: Piece) -> Expr:
    if piece.low is not ZERO or piece.high is not ONE:
        raise Stuck
    piece.context.step("Reflect the range")
    return _by_logarithm(piece.smooth(substitute(f, {piece.x: 1 - piece.x})), piece)


def _by_symmetry(f: Expr, piece: Piece) -> Expr:
    """The mean of the integrand and its mirror image has the same integral, if that converges."""
    context, x = piece.context, piece.x
    if piece.low.op == piece.high.op == "inf":
        mirror = -x
    elif "inf" in (piece.low.op, piece.high.op):
        raise Stuck
    else:
        mirror = context.simplify(piece.low + piece.high - x)
    if not all(converges(f, end, context) for end in piece.ends):
        raise Stuck
    mean = families.joined(f, substitute(f, {x: mirror}), piece) / 2
    context.step("Take the mean of the integrand and its mirror image", mean)
    return _piecewise(mean, piece, [_by_antiderivative, families.quadrants, _termwise])


def _termwise(f: Expr, piece: Piece) -> Expr:
    products = Terms(piece.x, piece.context, piece.sign).of(f)
    if len(products) < 2:
        raise Stuck
    try:
        return total(product(p.coefficient, _piecewise(p.varying, piece, _RULES[:-2])) for p in products)
    except NoValue:
        # The sum may converge although a term does not.
        raise Stuck from None


def _by_parameter(f: Expr, piece: Piece) -> Expr:
    """Differentiates under the integral sign, where the integrand is smooth on a whole closed rectangle."""
    context, x = piece.context, piece.x
    if "inf" in (piece.low.op, piece.high.op) or f.ops.isdisjoint(("log", "atan")):
        raise Stuck
    fixed = piece.low.free | piece.high.free | {x}

    def from_start(p: Expr, start: Expr) -> Expr:
        side, t = context.compare(p, start), fresh(p.name)
        g, (a, b) = substitute(f, {p: t}), (start, p)[:: side or 1]
        (slope, smooth), (_, along) = differentiate(g, t), differentiate(g, x)
        context.require(all_of(definedness(g), smooth, along), *in_range(a, t, b), *in_range(piece.low, x, piece.high))
        context.step(f"Differentiate under the integral sign by {p}", slope)
        rate = integrate(slope, x, piece.low, piece.high, context.given(*in_range(a, t, b, strictly=True)), _RULES[:1])
        first = integrate(substitute(f, {p: start}), x, piece.low, piece.high, context, _RULES[:1])
        context.cites("differentiation_under_the_integral")
        return plus(first, integrate(rate, t, start, p, context, _RULES[:1]))

    parameters = [p for p in variables(f) if p.type.kind == "real" and p not in fixed]
    try:
        return context.attempt(lambda p=p: from_start(p, ZERO) for p in parameters)  # type: ignore[misc]
    except (NoValue, NoDerivative):
        raise Stuck from None


def _by_sympy(f: Expr, piece: Piece) -> Expr:
    import sympy
    from sympy.integrals.manualintegrate import manualintegrate

    from formal.symbolic.sympy_bridge import Symbols, Untranslatable, from_sympy, to_sympy

    symbols: Symbols = {}

    def by(integrator: Callable[..., object]) -> Expr:
        try:
            found = within(remaining() / 2, lambda: integrator(to_sympy(f, symbols), to_sympy(piece.x, symbols)))
            guess = from_sympy(found, symbols)
        except (Untranslatable, ArithmeticError, NotImplementedError, TypeError, ValueError, sympy.PolynomialError):
            raise Stuck from None
        return fundamental_theorem(f, families.with_absolute_logarithms(guess), piece)

    return piece.context.attempt([lambda: by(manualintegrate), lambda: by(sympy.integrate)])


_RULES: list[Rule] = [
    _by_antiderivative,
    _diverges,
    _on_half_line,
    families.beta,
    families.quadrants,
    families.periodic,
    _by_logarithm,
    _reflected_logarithm,
    _by_symmetry,
    _termwise,
    _by_parameter,
]
