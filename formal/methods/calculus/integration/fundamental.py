"""The fundamental theorem, piece by piece.

Its certificate is an antiderivative that is smooth inside a piece and differentiates back. The limits at the ends then
give the value, or show that there is none.
"""

from collections.abc import Callable
from functools import partial

from formal.language.build import all_of, build, eq
from formal.language.definedness import definedness, evident_sign
from formal.language.substitution import substitute, transform
from formal.language.tree import POSITIVE, Expr, fresh
from formal.methods.calculus.beyond import CONTINUOUS, has_moving_power
from formal.methods.calculus.context import NoValue
from formal.methods.calculus.integration.antiderivatives import Guesser
from formal.methods.calculus.integration.pieces import Cut, Piece, pieces
from formal.methods.calculus.limits import converges, one_sided
from formal.runtime.clock import remaining, within
from formal.symbolic.derivative import NoDerivative, differentiate
from formal.symbolic.folding import minus, product, total
from formal.symbolic.series import Stuck

# Gives the integral of a smooth formula over a piece.
Rule = Callable[[Expr, Piece], Expr]


def piecewise(f: Expr, whole: Piece, rules: list[Rule]) -> Expr:
    context, cut = whole.context, list(pieces(f, whole))

    def over(piece: Piece, formula: Expr) -> Expr:
        if len(cut) > 1:
            context.step("Take the piece where", all_of(*piece.facts))
        return context.attempt(rules, formula, piece)

    return context.simplify(total(context.each(partial(over, *pair) for pair in cut)))


def by_plain_antiderivative(f: Expr, piece: Piece) -> Expr:
    return by_antiderivative(f, piece, effort=8)


def by_antiderivative(f: Expr, piece: Piece, effort: int = 50) -> Expr:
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
    guesser = Guesser(context, effort, lambda e: substitute(resolve(substitute(e, back)), there))
    try:
        guess = guesser.guess(product(sign or 1, substitute(f, there)), t)
    except Cut as cut:
        return _across(f, piece, cut)
    return fundamental_theorem(f, transform(substitute(guess, back), _with_absolute_logarithm), piece)


def _across(f: Expr, piece: Piece, cut: Cut) -> Expr:
    point, context = cut.points[0], piece.context
    halves = (Piece(piece.x, piece.low, point, context), Piece(piece.x, point, piece.high, context))
    return total(piecewise(f, half, [by_antiderivative]) for half in halves)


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
        if not (context.equal(slope, f, *piece.facts) or _equal_with_roots_taken(slope, f, piece)):
            raise Stuck
        claim = eq(build("diff", x, 1, context.tidiest(antiderivative), bound=(x,)), context.tidiest(f))
        context.step("An antiderivative, which differentiates back", build("implies", all_of(*piece.facts), claim))
        start, end = (_at_end(antiderivative, piece, k) for k in (0, 1))
        parts.append(minus(end, start))
        context.step("Its limit at the upper end, less that at the lower end, is", end - start)
    context.cites("fundamental_theorem_of_calculus")
    return total(parts)


def _equal_with_roots_taken(slope: Expr, f: Expr, piece: Piece) -> bool:
    try:
        plain = piece.smooth(slope)
    except (Cut, NoValue):
        return False
    return plain is not slope and piece.context.equal(plain, f, *piece.facts)


def _at_end(antiderivative: Expr, piece: Piece, which: int) -> Expr:
    approach, context = piece.ends[which], piece.context
    if approach.target.op != "inf" and antiderivative.ops <= CONTINUOUS - {"gamma"}:
        value = substitute(antiderivative, {piece.x: approach.target})
        if not has_moving_power(antiderivative, piece.x) and context.holds(definedness(value)):
            return context.simplify(value)
    value = one_sided(antiderivative, approach, context)
    if value.op == "inf":
        context.step("The antiderivative is unbounded, so the integral diverges, at", approach.target)
        raise NoValue
    return value


def diverges(f: Expr, piece: Piece) -> Expr:
    context = piece.context.firm()
    for end in piece.ends:
        try:
            if converges(f, end, context, absolutely=False):
                continue
        except Stuck:
            continue
        context.step("By comparison with its leading term, the integral diverges at", end.target)
        raise NoValue
    raise Stuck


def by_sympy(f: Expr, piece: Piece) -> Expr:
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
        return fundamental_theorem(f, transform(guess, _with_absolute_logarithm), piece)

    return piece.context.attempt([lambda: by(manualintegrate), lambda: by(sympy.integrate)])


def _with_absolute_logarithm(e: Expr) -> Expr:
    return build("log", build("abs", e.args[0])) if e.op == "log" and evident_sign(e.args[0]) is None else e
