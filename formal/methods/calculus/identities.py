"""Identities that no normal form sees: between gamma functions, between constants, and by equal derivatives."""

from collections import defaultdict
from fractions import Fraction
from functools import partial
from math import gcd, lcm

from formal.kernel.evidence import Proof, Prove
from formal.kernel.goal import Goal
from formal.language.build import build, eq
from formal.language.definedness import definedness, type_facts
from formal.language.substitution import replace, substitute
from formal.language.tree import INF, MINUS_INF, ONE, TRUE, ZERO, Expr, fresh, num, subterms, variables
from formal.methods.calculus.beyond import CONTINUOUS, has_moving_power
from formal.methods.calculus.context import Context, NoValue, Work, by_cases
from formal.methods.calculus.forms.angles import in_one_angle
from formal.methods.calculus.forms.constants import vanishes
from formal.methods.calculus.forms.gammas import gamma_normal
from formal.methods.calculus.forms.parts import has_complex_parts, in_real_terms, parts_of
from formal.methods.calculus.forms.polynomials import Ring, atoms, rank
from formal.methods.calculus.forms.powers import exp_of
from formal.methods.calculus.integration.pieces import Cut, Piece
from formal.methods.calculus.limits import one_sided
from formal.symbolic.derivative import NoDerivative, derivative
from formal.symbolic.folding import minus, power, product_of
from formal.symbolic.series import Stuck

_HIGHEST_POWER = 16
_INVERSES = frozenset(("asin", "acos", "atan", "asinh", "acosh", "atanh"))


def _method(name: str, work: Work, goal: Goal, prove: Prove) -> Proof | None:
    if not goal.statement.args[0].type.is_number:
        return None
    context = Context(goal, prove, goal.statement.free)
    try:
        return context.proof(name) if by_cases(work, goal.statement, context) is TRUE else None
    except Stuck:
        return None


def special_values(goal: Goal, prove: Prove) -> Proof | None:
    """An equation that holds by special values, by the relations of the gamma function, or in algebraic numbers."""

    def work(statement: Expr, context: Context) -> Expr:
        return context.attempt([_vanishes, _by_multiple_angles, _by_exponentials, _by_parts], statement, context)

    return _method("special values", work, goal, prove)


def _by_parts(statement: Expr, context: Context) -> Expr:
    """A complex constant, by its real and its imaginary part."""
    gap = minus(*statement.args)
    if gap.free or not has_complex_parts(gap):
        raise Stuck
    context.step("Take the real and the imaginary parts")
    for part in parts_of(gap, True):
        _vanishes(eq(in_real_terms(part), 0), context)
    return TRUE


def _by_exponentials(statement: Expr, context: Context) -> Expr:
    """Whole multiples of logarithms add up to 0 if the product of the powers of their arguments is 1."""
    gap = context.simplify(minus(*statement.args))
    ring = Ring(gap)
    logarithms = [atom for atom in ring.atoms if atom.op in ("log", "asinh", "acosh", "atanh") and atom.type.is_real]
    groups: dict[Expr, list[tuple[Fraction, Expr]]] = defaultdict(list)
    for c, powers in ring.monomials(ring.fraction(gap)[0]):
        call = next((atom for atom in logarithms if atom in powers), None)
        if call is None:
            raise Stuck
        groups[product_of(power(atom, k - (atom is call)) for atom, k in powers.items())].append((c, call))
    for group in groups.values():
        unit = Fraction(gcd(*(c.numerator for c, _ in group)), 2 * lcm(*(c.denominator for c, _ in group)))
        left, right = (
            product_of(exp_of(call) ** abs(c / unit) for c, call in group if side * c > 0) for side in (1, -1)
        )
        if any(abs(c / unit) > _HIGHEST_POWER for c, _ in group) or not context.equal(left, right):
            raise Stuck
        context.step("Take exponentials", eq(left, right))
    return TRUE


def _by_multiple_angles(statement: Expr, context: Context) -> Expr:
    """Under a root, the formulas for multiple angles may show a square."""
    if statement.ops.isdisjoint(("sqrt", "pow")):
        raise Stuck
    statement = in_one_angle(statement, context)
    context.step("By the formulas for multiple angles, this is", statement)
    return _vanishes(statement, context)


def _vanishes(statement: Expr, context: Context, halvings: int = 3) -> Expr:
    plain = _without_branches(minus(*statement.args), context)
    gap = gamma_normal(plain, context, thorough=True)
    if gap is ZERO:
        if plain is ZERO:
            return TRUE
        context.step("By special values and the relations between these functions, the difference of the sides is 0")
        return TRUE
    if gap.op == "num":
        raise Stuck
    if not gap.free:
        if vanishes(gap):
            context.step("In exact arithmetic with algebraic numbers and their logarithms", eq(gap, 0))
            return TRUE
    elif halvings and (n := _parity(gap)) is not None:
        for rest in (0, 1):
            j = fresh("j", n.type.base)
            values = {n: 2 * j + rest}
            facts = (substitute(fact, values) for fact in (*context.goal.facts, type_facts(n)))
            context.step("In the case", eq(n, values[n]))
            _vanishes(substitute(eq(gap, 0), values), context.within(Goal(TRUE).assuming(*facts)).firm(), halvings - 1)
        return TRUE
    elif context.holds(eq(gap, 0), definedness(gap)):
        context.step("By special values and the relations between these functions, this is", eq(gap, 0))
        return TRUE
    raise Stuck


def _parity(e: Expr) -> Expr | None:
    """An integer variable that decides a sign in `e`."""
    for node in subterms(e):
        if (node.op == "pow" and node.args[0].value == -1) or (node.op in ("sin", "cos") and "pi" in node.ops):
            for n in variables(node.args[-1]):
                if n.type.kind == "int" and n in e.free and not any(n in v.type.free for v in e.free):
                    return n
    return None


def _without_branches(e: Expr, context: Context) -> Expr:
    """`e` with each `if`, absolute value and sign that it always reads decided, in as many cases as that takes."""
    for atom in sorted(atoms(e), key=rank):
        if atom.op == "if":
            return _without_branches(replace(e, {atom: atom.args[1 if context.decide(atom.args[0]) else 2]}), context)
        if atom.op in ("abs", "sign") and atom.args[0].type.is_real:
            sign = num(context.sign(atom.args[0]))
            return _without_branches(replace(e, {atom: sign * atom.args[0] if atom.op == "abs" else sign}), context)
    return e


def equal_derivatives(goal: Goal, prove: Prove) -> Proof | None:
    """A difference that has the derivative 0 all the way from some point keeps the value that it has there."""
    return _method("equal derivatives", _constant, goal, prove)


def _constant(statement: Expr, context: Context) -> Expr:
    gap = _without_branches(minus(*statement.args), context)
    inside = [x for e in subterms(gap) if e.op in _INVERSES for x in variables(e) if x.type.kind == "real"]
    if not inside:
        return _vanishes(statement, context)
    if not gap.type.is_real or not gap.ops <= CONTINUOUS:
        raise Stuck
    x = inside[0]
    if not context.sign(x):
        return _constant(substitute(statement, {x: ZERO}), context)
    starts = (ZERO, num(context.sign(x)), INF if context.sign(x) > 0 else MINUS_INF)
    return context.attempt(partial(_from, gap, x, start, context) for start in starts)


def _from(gap: Expr, x: Expr, start: Expr, context: Context) -> Expr:
    side, t = context.compare(x, start), fresh("t")
    if not side:
        return _constant(eq(substitute(gap, {x: start}), 0), context)
    if has_moving_power(gap, x):
        raise Stuck
    # Being defined at x, and made of continuous operations, the difference is continuous up to there.
    piece, g = Piece.between(t, start, x, context), substitute(gap, {x: t})
    try:
        g = piece.smooth(g)
        slope = piece.smooth(derivative(g, t))
        if not context.equal(slope, ZERO, *piece.facts):
            raise Stuck
        value = one_sided(g, piece.ends[side < 0], context)
    except Cut as cut:
        point = cut.points[0]
        if not context.compare(x, point) or point.free or start.free:
            raise Stuck from None
        return _from(gap, x, point, context)
    except (NoValue, NoDerivative):
        raise Stuck from None
    if value.op == "inf":
        raise Stuck
    context.step(
        f"Between {start} and {x}, the difference of the sides has the derivative 0",
        eq(build("diff", t, ONE, context.tidiest(g), bound=(t,)), 0),
    )
    context.step("So it is equal to its limit at the start", value)
    return _constant(eq(value, 0), context)
