"""Square roots removed as by hand: if P >= 0, then P² >= N² gives P >= N."""

from formal.kernel.evidence import Proof, Prove
from formal.kernel.goal import Goal
from formal.language.build import build, le
from formal.methods.polynomial.problems import is_algebraic
from formal.methods.real_goals import PIECEWISE, real_argument
from formal.methods.search import plausible
from formal.symbolic.algebra.forms import Form, Stuck
from formal.symbolic.algebra.scalars import Scalars
from formal.symbolic.algebra.spelling import spell, spell_term

_MOST_ROOTS, _LONGEST = 3, 60


def by_squaring(goal: Goal, prove: Prove) -> Proof | None:
    argument = real_argument(goal, prove)
    statement = argument.goal.statement
    if not is_algebraic(statement) or not statement.ops.isdisjoint(PIECEWISE):
        return None
    algebra = Scalars(argument.goal.facts, argument.holds)
    started = len(argument.steps)
    try:
        form = algebra.normal(statement.args[1] - statement.args[0])
        for _ in range(_MOST_ROOTS):
            roots = Form({m: c for m, c in form if any(k.denominator == 2 for _, k in m)})
            if not roots or len(roots) > _MOST_ROOTS or len(form) > _LONGEST:
                break
            gains = Form({m: c for m, c in roots if c > 0})
            big = gains or form - roots
            if algebra.evident_sign(big) is None and not argument.holds(le(0, spell(big))):
                return None
            argument.step("square both sides of", build(statement.op, spell(big - form), spell(big)))
            form = big * big - (big - form) * (big - form)
        if len(argument.steps) == started or not form or any(k.denominator > 1 for m, _ in form for _, k in m):
            return None
        c, powers = algebra.factors(form)
    except Stuck:
        return None
    if (
        statement.op == "le"
        and c > 0
        and all(k % 2 == 0 or algebra.evident(atom) is not None for atom, k in powers.items())
    ):
        argument.step("the difference of the sides is", spell_term(tuple(powers.items()), c))
        return argument.proof("squaring")
    rest = argument.goal.showing(build(statement.op, 0, spell(form)))
    return argument.proof("squaring") if plausible(rest) and argument.uses(prove(rest)) else None
