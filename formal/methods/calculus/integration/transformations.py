"""Turning an integral into others that are known: substitutions, symmetry, parts, and a parameter."""

from functools import partial

from formal.language.build import all_of, build, eq, ite, negate
from formal.language.definedness import definedness
from formal.language.substitution import replace, substitute
from formal.language.tree import INF, ONE, PI, POSITIVE, ZERO, Expr, fresh, variables
from formal.methods.calculus.beyond import CONTINUOUS, has_moving_power
from formal.methods.calculus.context import Context, NoValue, Undecided, in_range
from formal.methods.calculus.forms.gammas import gamma_normal
from formal.methods.calculus.forms.polynomials import atoms, coefficients, linear, rank
from formal.methods.calculus.forms.simplify import size, with_atoms
from formal.methods.calculus.forms.terms import Terms, natural
from formal.methods.calculus.integration import families
from formal.methods.calculus.integration.antiderivatives import Guesser
from formal.methods.calculus.integration.fundamental import Rule, by_antiderivative, by_plain_antiderivative, piecewise
from formal.methods.calculus.integration.mellin import mellin
from formal.methods.calculus.integration.pieces import Cut, Piece, pieces
from formal.methods.calculus.limits import converges, one_sided
from formal.symbolic.derivative import NoDerivative, differentiate
from formal.symbolic.folding import minus, plus, power, product, total
from formal.symbolic.series import Stuck


def cautious(rule: Rule) -> Rule:
    """What a rule meets on its way, such as a part that diverges, says nothing of the integral itself."""

    def guarded(f: Expr, piece: Piece) -> Expr:
        try:
            return rule(f, piece)
        except (Cut, NoValue, NoDerivative):
            raise Stuck from None

    return guarded


def _is_bounded(piece: Piece) -> bool:
    return "inf" not in (piece.low.op, piece.high.op)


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
    rules = [
        cautious(rule) for rule in (mellin, families.exponential_series, families.even_function, families.schlomilch)
    ]
    half = Piece(t, ZERO, INF, context)
    return total(context.attempt(rules, half.smooth(substitute(f, {x: move})), half) for move in moves)


def _centre(f: Expr, piece: Piece) -> Expr:
    for p in Terms(piece.x, piece.context, piece.steady_sign).of(f):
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


def _by_tangent(f: Expr, piece: Piece) -> Expr:
    context, x, t = piece.context, piece.x, fresh("t")
    scaled = context.simplify(f * (1 + x**2))
    if f.ops.isdisjoint(("log", "atan", "pow")) or size(scaled) >= size(f):
        raise Stuck
    low, high = (
        context.simplify(end.data * PI / 2 if end.op == "inf" else build("atan", end))
        for end in (piece.low, piece.high)
    )
    context.step("Substitute", eq(x, build("tan", t)))
    g = substitute(replace(scaled, {build("atan", x): t}), {x: build("tan", t)})
    g = context.given(*in_range(low, t, high, strictly=True)).simplify(g)
    return piecewise(
        g, Piece(t, low, high, context), [*DIRECT, cautious(by_symmetry), cautious(partial(_by_parts, again=False))]
    )


def by_symmetry(f: Expr, whole: Piece) -> Expr:
    """An integrand that converges absolutely has the same integral as its mean with its mirror image."""
    context, x = whole.context, whole.x
    slope = ONE
    if _is_bounded(whole) or whole.low.op == whole.high.op:
        mirror = context.simplify(whole.low + whole.high - x) if _is_bounded(whole) else -x
    elif whole.low is ZERO:
        mirror, slope = 1 / x, 1 / x**2
    else:
        raise Stuck
    if not all(converges(g, end, context) for piece, g in pieces(f, whole) for end in piece.ends):
        raise Stuck
    mean = _joined(f + product(substitute(f, {x: mirror}), slope), whole) / 2
    if size(mean) > size(f) + 6:
        raise Stuck
    context.step(f"Take the mean of the integrand and its image under {x} -> {mirror}", mean)
    return piecewise(mean, whole, [*DIRECT, cautious(_termwise), by_antiderivative])


def _joined(e: Expr, piece: Piece) -> Expr:
    """`e`, simplified, with the logarithms that have the same cofactor made one."""
    here = piece.context.given(*piece.facts).firm()
    e = here.simplify(e)
    marks = {log: fresh("l") for log in sorted(atoms(e), key=rank) if log.op == "log" and piece.x in log.free}
    rest, groups = with_atoms(e, marks), dict[Expr, Expr]()
    for log, mark in marks.items():
        slope, rest = linear(rest, mark)
        if not slope.free.isdisjoint(marks.values()):
            raise Stuck
        slope = here.simplify(slope)
        groups[slope] = product(groups.get(slope, ONE), log.args[0])
    parts = (product(slope, build("log", gamma_normal(argument, here))) for slope, argument in groups.items())
    return plus(here.simplify(rest), total(parts))


def _termwise(f: Expr, piece: Piece) -> Expr:
    products = Terms(piece.x, piece.context, piece.steady_sign).of(f)
    if len(products) < 2:
        raise Stuck
    return total(product(p.coefficient, piecewise(p.varying, piece, [*DIRECT, by_antiderivative])) for p in products)


def _by_parts(f: Expr, piece: Piece, again: bool = True) -> Expr:
    """Takes off a power of x, or an inverse function, where what is left has no antiderivative but a known integral."""
    context, x = piece.context, piece.x
    p = Terms(x, context).single(f)
    bases = [base for base, k in p.powers.items() if natural(k) and (base is x or base.op in ("log", "atan", "asin"))]
    if not bases or len(p.powers) < 2:
        raise Stuck
    base = max(bases, key=rank)
    u, rest = power(base, p.powers[base]), p.without(base).whole
    v = piece.smooth(Guesser(context, 8).guess(rest, x))
    if not context.equal(differentiate(v, x).value, rest, *piece.facts):
        raise Stuck
    start, end = (one_sided(u * v, approach, context) for approach in piece.ends)
    if "inf" in (start.op, end.op):
        raise Stuck
    remainder = v * differentiate(piece.smooth(u), x).value
    context.step("Integrate by parts, which leaves", remainder)
    further = [cautious(_by_tangent), cautious(partial(_by_parts, again=False))] if again else []
    return end - start - piecewise(context.simplify(remainder), piece, [*DIRECT, *further])


def _by_parameter(f: Expr, piece: Piece) -> Expr:
    """Writes the integrand as the integral of its derivative by a parameter, and exchanges the two integrals.

    That is allowed if the derivative is continuous on the closed rectangle (Fubini), or has one sign (Tonelli).
    """
    context, x = piece.context, piece.x
    if f.ops.isdisjoint(("log", "atan", "asin", "atanh", "asinh")):
        raise Stuck

    def from_zero(p: Expr) -> Expr:
        side, t = context.sign(p), fresh(p.name)
        g, (a, b) = substitute(f, {p: t}), (ZERO, p)[:: side or 1]
        slope, smooth = differentiate(g, t)
        context.require(all_of(definedness(g), smooth), *in_range(a, t, b), *piece.facts)
        first = piecewise(substitute(f, {p: ZERO}), piece, DIRECT)
        if not side:
            return first
        between = context.given(*in_range(a, t, b, strictly=True))
        inside = between.given(*piece.facts)
        slope = inside.simplify(slope)
        closed = *in_range(a, t, b), *in_range(piece.low, x, piece.high)
        is_tame = _is_bounded(piece) and slope.ops <= CONTINUOUS and not has_moving_power(slope, x, t)
        if not (is_tame and context.holds(definedness(slope), *closed)) and not inside.known_sign(slope):
            raise Stuck
        context.step(f"Differentiate under the integral sign by {p}", slope)
        rate = _almost_everywhere(slope, piece, t, between)
        context.cites("fubini_on_a_rectangle")
        return plus(first, product(side, piecewise(rate, Piece(t, a, b, context), [by_antiderivative])))

    parameters = [p for p in variables(f) if p.type.kind == "real" and p not in {x} | piece.low.free | piece.high.free]
    return context.attempt(partial(from_zero, p) for p in parameters)


def _almost_everywhere(f: Expr, piece: Piece, t: Expr, context: Context, splits: int = 4) -> Expr:
    """The integral for all values of the parameter `t` but a few, which do not matter to an integral over it."""
    context.parameters = frozenset({t} if splits else ())
    try:
        return piecewise(f, Piece(piece.x, piece.low, piece.high, context), [by_antiderivative])
    except Undecided as question:
        case = question.condition
    otherwise = _almost_everywhere(f, piece, t, context.given(negate(case)), splits - 1)
    if case.op == "eq" and case.args[0] is t:
        return otherwise
    value = _almost_everywhere(f, piece, t, context.given(case), splits - 1)
    return value if value is otherwise else ite(case, value, otherwise)


# The rules that lead to no further search.
DIRECT: list[Rule] = [
    by_plain_antiderivative,
    *map(cautious, (_on_half_line, families.beta, families.quadrants, families.periodic)),
    *map(cautious, (_by_logarithm, _reflected_logarithm)),
]
INDIRECT: list[Rule] = [cautious(rule) for rule in (_by_parameter, _by_tangent, by_symmetry, _by_parts, _termwise)]
