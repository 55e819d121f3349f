"""Exponentials of quadratic forms, taken as they are written: a normal form would multiply out the exponent."""

from formal.kernel.evidence import Proof, Prove
from formal.kernel.goal import Goal
from formal.language.build import build, eq, le
from formal.language.definedness import evident_sign
from formal.language.substitution import replace
from formal.language.tree import POSITIVE, Expr, fresh
from formal.methods.argument import Argument
from formal.symbolic.unrolling import open_subterms


def _logarithms(e: Expr) -> Expr:
    """A comparison of two positive products of exponentials, as one of their logarithms."""
    if e.op not in ("eq", "lt", "le") or "exp" not in e.ops or not all(evident_sign(it) == 1 for it in e.args):
        return e
    left, right = (_log(it) for it in e.args)
    return e if "exp" in left.ops | right.ops else build(e.op, left, right)


def _log(e: Expr) -> Expr:
    if e.op in ("mul", "div") and all(evident_sign(it) == 1 for it in e.args):
        return build("add" if e.op == "mul" else "sub", *map(_log, e.args))
    if e.op == "prod" and evident_sign(e.body) == 1:
        return build("sum", *e.args[:-1], _log(e.body), bound=e.bound)
    return e.body if e.op == "exp" else build("log", e)


def by_logarithms(goal: Goal, prove: Prove) -> Proof | None:
    argument = Argument(goal, prove)
    statement, *facts = after = tuple(map(_logarithms, (goal.statement, *goal.facts)))
    if after == (goal.statement, *goal.facts):
        return None
    argument.step("take logarithms, where both sides are positive", statement)
    rest = Goal(statement, (), goal.lemmas).assuming(*facts)
    return argument.proof("monotone map") if argument.uses(prove.where_defined(rest)) else None


def by_bells(goal: Goal, prove: Prove) -> Proof | None:
    """Of an exponential whose exponent is not positive, it is often enough that it lies in (0, 1]."""
    argument = Argument(goal, prove)
    found = (e for e in open_subterms(goal.statement) if e.op == "exp" and e.type.is_real and "matmul" in e.ops)
    names = {e: fresh("bell", POSITIVE) for e in found if argument.holds(le(e.body, 0))}
    if not names:
        return None
    for e, name in names.items():
        argument.step("this lies in (0, 1]; write", eq(name, e))
    rest = goal.showing(replace(goal.statement, names)).assuming(*(le(name, 1) for name in names.values()))
    return argument.proof("bounds on exponentials") if argument.uses(prove.quickly(rest)) else None
