"""Integrals over an interval: cut it where the integrand is not smooth, and find each piece by some rule."""

from functools import partial

from formal.kernel.evidence import ClosedForm, Proof, Prove
from formal.kernel.goal import Goal
from formal.language.build import all_of, build, eq, le
from formal.language.definedness import definedness
from formal.language.substitution import rename, replace, substitute
from formal.language.tree import IMAGINARY, INF, INT, ONE, PI, TRUE, ZERO, Expr, fresh, subterms
from formal.methods.argument import Argument
from formal.methods.calculus.beyond import CONTINUOUS, has_moving_power
from formal.methods.calculus.context import Context, in_range, rule
from formal.methods.calculus.forms.parts import has_complex_parts, in_real_terms, parts_of
from formal.methods.calculus.forms.polynomials import coefficients, linear
from formal.methods.calculus.integration import families
from formal.methods.calculus.integration.fundamental import Rule, by_antiderivative, by_sympy, diverges, piecewise
from formal.methods.calculus.integration.pieces import Piece, pieces
from formal.methods.calculus.integration.transformations import DIRECT, INDIRECT, by_symmetry, cautious
from formal.methods.calculus.limits import converges
from formal.methods.calculus.summation.infinite_sums import sum_to_infinity
from formal.methods.calculus.summation.sums import MOST_TERMS_WRITTEN, add_up
from formal.symbolic.folding import negative, plus, product, total
from formal.symbolic.series import Stuck

_RULES: list[Rule] = [DIRECT[0], diverges, *DIRECT[1:], by_antiderivative, *INDIRECT]


def evaluate(term: Expr, goal: Goal, prove: Prove) -> ClosedForm | None:
    """The rule for `integral`."""
    return rule("integration", _integral, term, goal, prove) if term.body.type.is_number else None


def with_sympy(goal: Goal, prove: Prove) -> Proof | None:
    """Evaluates the integrals that are left by antiderivatives that SymPy guesses, which are checked like any other."""
    argument, formulas = Argument(goal, prove), {}
    for term in subterms(goal.statement):
        if term.op == "integral" and term.type.is_real and term.free <= goal.statement.free and "given" not in term.ops:
            found = rule("integration", partial(_integral, rules=[*_RULES[:2], by_sympy]), term, goal, prove)
            if found and found.value is not None:
                argument.include(found.proof)
                formulas.update({term: found.value, build("defined", term): TRUE})
    if not formulas or not goal.statement.ops.isdisjoint(("diff", "grad", "jacobian")):
        return None
    return argument.proof("integration") if argument.shows(replace(goal.statement, formulas)) else None


def _integral(term: Expr, context: Context, rules: list[Rule] | None = None) -> Expr:
    term = rename(term)
    (x,), (low, high, body) = term.bound, term.args
    context.require(all_of(definedness(low), definedness(high)))
    if has_complex_parts(body):
        _require_defined(body, x, low, high, context)
        real, imaginary = (integrate(in_real_terms(part), x, low, high, context) for part in parts_of(body, True))
        return plus(real, product(imaginary, IMAGINARY))
    if body.op == "integral":
        body, x, low, high = _swapped(rename(body), x, low, high, context)
    value = integrate(body, x, low, high, context, rules)
    context.step("So", eq(term, value))
    return value


def _swapped(inner: Expr, y: Expr, low: Expr, high: Expr, context: Context) -> tuple[Expr, Expr, Expr, Expr]:
    """The other order, for a continuous integrand over a rectangle or a triangle: the new integrand and its range."""
    (x,), (a, b, f) = inner.bound, inner.args
    if "inf" in {low.op, high.op, a.op, b.op} or not f.ops <= CONTINUOUS or has_moving_power(f, x, y):
        raise Stuck
    if y not in a.free | b.free:
        across, outer = (low, high), (a, b)
    elif (a, b) in ((y, high), (low, y)):
        across, outer = (low, x) if a is y else (x, high), (low, high)
    else:
        raise Stuck
    context.require(all_of(le(low, high), le(*outer)))
    context.require(definedness(f), *in_range(low, y, high), *in_range(a, x, b))
    context.step("Exchange the order of integration")
    context.cites("fubini_on_a_rectangle")
    return integrate(f, y, *across, context.given(*in_range(outer[0], x, outer[1], strictly=True))), x, *outer


def _require_defined(f: Expr, x: Expr, low: Expr, high: Expr, context: Context) -> None:
    """`f` is defined in the range, but for isolated points."""
    if context.compare(low, high) >= 0:
        raise Stuck
    for _ in pieces(build("if", in_real_terms(definedness(f)), 0, build("log", -1)), Piece(x, low, high, context)):
        pass


def _by_pieces(f: Expr, whole: Piece) -> Expr:
    return piecewise(f, whole, _RULES)


def _by_cells(f: Expr, whole: Piece) -> Expr:
    """Steps or kinks without number: the integral over the j-th period, summed over j."""
    context, x, j, t = whole.context, whole.x, fresh("j", INT), fresh("t")
    steps = [(e.args[0], ONE) for e in subterms(f) if e.op in ("floor", "ceil") and x in e.free]
    kinks = [(e.args[0].args[0], PI) for e in subterms(f) if e.op == "abs" and e.args[0].op in ("sin", "cos")]
    if not (steps or kinks) or whole.low.op == "inf":
        raise Stuck
    argument, period = (steps or kinks)[0]
    slope = linear(argument, x)[0]
    if context.sign(slope) <= 0:
        raise Stuck
    period = context.simplify(period / slope)
    count = INF if whole.high is INF else context.simplify((whole.high - whole.low) / period)
    is_long = count.type.kind == "int" and (count.value is None or count.value > MOST_TERMS_WRITTEN)
    if not (converges(f, whole.ends[1], context) if count is INF else is_long):
        raise Stuck
    cell = context.given(*in_range(ZERO, j, count if count is INF else count - 1)).firm()
    g = substitute(f, {x: whole.low + period * j + t})
    inside = in_range(ZERO, t, period, strictly=True)
    cell.require(definedness(g), *inside)
    term = integrate(cell.given(*inside).simplify(g), t, ZERO, period, cell)
    cell.require(definedness(term))
    context.step("Cut the range into periods. The integral over the j-th of them is", term)
    return sum_to_infinity(term, j, ZERO, context) if count is INF else add_up(term, j, ZERO, count - 1, context)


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
        return piecewise(f, whole, rules)
    first: list[Rule] = [cautious(family) for family in (families.gaussian, families.fourier, _by_cells)]
    return context.simplify(context.attempt([*first, _by_pieces, cautious(by_symmetry)], f, whole))
