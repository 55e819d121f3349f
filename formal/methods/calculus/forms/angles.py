"""Sines and cosines of whole multiples of one angle."""

from math import lcm

from formal.language.build import build
from formal.language.substitution import replace
from formal.language.tree import Expr, subterms
from formal.methods.calculus.context import Context
from formal.methods.calculus.forms.parts import Pair, times
from formal.methods.calculus.forms.polynomials import rank
from formal.symbolic.folding import quotient
from formal.symbolic.series import Stuck

CIRCULAR = ("sin", "cos", "tan")
_HIGHEST_MULTIPLE = 24


def commensurate(rates: list[Expr], context: Context) -> tuple[Expr, list[int]]:
    """A unit of which all the rates are whole multiples, and those multiples."""
    ratios = [context.simplify(quotient(rate, rates[0])).value for rate in rates]
    if None in ratios:
        raise Stuck
    scale = lcm(*(ratio.denominator for ratio in ratios if ratio))
    return context.simplify(rates[0] / scale), [int((ratio or 0) * scale) for ratio in ratios]


def turned(op: str, start: Pair, step: Pair, count: int) -> Expr:
    """A circular function of start + count * step, where each angle is given by its cosine and sine."""
    if abs(count) > _HIGHEST_MULTIPLE:
        raise Stuck
    for _ in range(abs(count)):
        start = times(start, (step[0], step[1] if count > 0 else -step[1]))
    return start[1] / start[0] if op == "tan" else start[op == "sin"]


def in_one_angle(e: Expr, context: Context) -> Expr:
    """`e`, whose angles are all rational multiples of one, in the sine and cosine of their common measure."""
    calls = sorted((node for node in subterms(e) if node.op in CIRCULAR and node.free <= e.free), key=rank)
    if len({call.args[0] for call in calls}) < 2 or not all(call.type.is_real for call in calls):
        raise Stuck
    unit, multiples = commensurate([call.args[0] for call in calls], context)
    step = build("cos", unit), build("sin", unit)
    return replace(e, {call: turned(call.op, step, step, k - 1) for call, k in zip(calls, multiples, strict=True)})
