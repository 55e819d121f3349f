"""That an integral, a series or a limit has a value, where no closed form says so."""

from formal.kernel.evidence import Proof, Prove
from formal.kernel.goal import Goal
from formal.language.build import all_of, build, le
from formal.language.definedness import definedness, unguarded
from formal.language.substitution import rename
from formal.language.tree import INF, TRUE, Expr
from formal.methods.calculus.beyond import is_continuous
from formal.methods.calculus.context import Context, by_cases, in_range
from formal.methods.calculus.integration.pieces import Piece, pieces
from formal.methods.calculus.limits import approaches, converges, require_defined
from formal.methods.calculus.summation.infinite_sums import in_pairs
from formal.symbolic.series import Stuck
from formal.symbolic.series_expansion import Approach


def exists(goal: Goal, prove: Prove) -> Proof | None:
    term = goal.statement.body
    context = Context(goal, prove, term.free)
    if not term.body.type.is_real or not context.holds(all_of(*map(definedness, term.args[:-1]))):
        return None
    work = {"integral": _integral, "series": _series}.get(term.op, _limit)
    try:
        found = by_cases(lambda it, case: work(rename(it), case), term, context)
    except Stuck:
        return None
    return context.proof("convergence") if found is TRUE else None


def _integral(term: Expr, context: Context) -> Expr:
    (x,), (low, high, f) = term.bound, term.args
    if "inf" not in (low.op, high.op) and is_continuous(f, x, context):
        closed = build("or", all_of(*in_range(low, x, high)), all_of(*in_range(high, x, low)))
        if context.holds(definedness(f), closed):
            context.step("The integrand is continuous on the closed range")
            return TRUE
    for piece, g in pieces(f, Piece.between(x, low, high, context)):
        if not all(converges(g, end, context, absolutely=False) for end in piece.ends):
            raise Stuck
    context.step(
        "The integrand is smooth but for a few points, and converges at each by comparison or by Dirichlet's test"
    )
    return TRUE


def _series(term: Expr, context: Context) -> Expr:
    (k,), (low, high, body) = term.bound, term.args
    if low.op == "inf" or high is not INF:
        raise Stuck
    context.require(definedness(body), le(low, k))

    def as_they_are(terms: Expr, j: Expr) -> Expr:
        if not converges(terms, Approach(j, INF, -1), context, absolutely=False):
            raise Stuck
        context.step("By the asymptotic series of the term, the sum converges by comparison or by Dirichlet's test")
        return TRUE

    def paired(terms: Expr, j: Expr) -> Expr:
        return as_they_are(*in_pairs(terms, j, low, context))

    return context.attempt([as_they_are, paired], unguarded(body), k)


def _limit(term: Expr, context: Context) -> Expr:
    """The conditions that a limit's body came with need hold only near the target."""
    if "given" not in term.ops:
        raise Stuck
    for approach in approaches(term):
        require_defined(term.body, approach, context)
    context.require(build("defined", unguarded(term)))
    return TRUE
