"""Interval arithmetic with floors, remainders, factorials and sums. It speaks only of where a term is defined."""

from collections.abc import Callable, Mapping
from functools import lru_cache, reduce

from flint import arb, fmpq

from formal import values
from formal.kernel.certificates.constants import precisely
from formal.kernel.certificates.intervals import Range, enclose
from formal.kernel.certificates.primitives import READABLE, primitive
from formal.language.build import build, rebuild
from formal.language.substitution import instantiate, rename
from formal.language.tree import Expr, fresh

Box = Mapping[Expr, Range]
ANYTHING: Range = (None, None)
_HUGE = 2**200
_MAX_TERMS = 3000
_LEAST = {"nat": 0, "dim": 1, "nonneg": 0, "positive": 0}


def by_type(e: Expr) -> Range:
    return (fmpq(_LEAST[e.type.refinement]), None) if e.type.refinement in _LEAST else ANYTHING


@lru_cache(maxsize=2048)
def _skeleton(e: Expr) -> tuple[Expr, dict[Expr, Expr]]:
    """`e` with a variable for each term that the intervals of the kernel do not know."""
    holes: dict[Expr, Expr] = {}

    def read(term: Expr) -> Expr:
        if term.op == "integer":
            return read(term.body)
        if term.op in READABLE and term.op != "var" and all(arg.type.is_real for arg in term.args):
            return rebuild(term, map(read, term.args))
        return holes.setdefault(term, fresh("u"))

    return primitive(read(e)), holes


def _exact(end: arb, side: int) -> fmpq | None:
    """An end as a rational of modest size, moved outwards if need be. `side` is -1 for the lower one."""
    if not end * side < _HUGE:
        return None
    if abs(end) * _HUGE < 1:
        return fmpq(side, _HUGE) if end * side > 0 else fmpq(0)
    return end.fmpq() if abs(end) < _HUGE else fmpq(-side * _HUGE)


def span(e: Expr, box: Box) -> Range:
    """Bounds on a real term."""
    skeleton, holes = _skeleton(e)
    inner = {name: _special(term, box) for term, name in holes.items()}
    if skeleton.op == "var":
        low, high = inner[skeleton]
    else:
        with precisely():
            low, high = map(_exact, enclose(skeleton, inner)[skeleton], (-1, 1))
    return (_rounded(low, "ceil"), _rounded(high, "floor")) if e.type.kind == "int" else (low, high)


def _rounded(end: fmpq | None, way: str) -> fmpq | None:
    return None if end is None else fmpq(getattr(end, way)())


def _both(choose: Callable[..., fmpq], a: fmpq | None, b: fmpq | None) -> fmpq | None:
    return None if a is None or b is None else choose(a, b)


def _either(choose: Callable[..., fmpq], a: fmpq | None, b: fmpq | None) -> fmpq | None:
    return b if a is None else a if b is None else choose(a, b)


def _hull(x: Range, y: Range) -> Range:
    return _both(min, x[0], y[0]), _both(max, x[1], y[1])


def _absolute(x: Range) -> Range:
    low, high = x
    nearest = max(fmpq(0), fmpq(0) if low is None else low, fmpq(0) if high is None else -high)
    return nearest, _both(lambda a, b: max(-a, b), low, high)


def _special(e: Expr, box: Box) -> Range:
    if e.op == "var":
        return box.get(e) or by_type(e)
    if not e.free and type(value := _value(e)) in (int, fmpq):
        return fmpq(value), fmpq(value)
    if e.op == "if":
        truth = verdict(e.args[0], box)
        return reduce(_hull, (span(e.args[k], box) for k in (1, 2) if truth != (k == 2)))
    if e.op in ("sum", "prod"):
        return _fold(rename(e), box)
    if e.bound or not e.args or not all(arg.type.is_real for arg in e.args):
        return by_type(e)
    x, y = span(e.args[0], box), span(e.args[-1], box)
    match e.op:
        case "floor" | "ceil":
            return _rounded(x[0], e.op), _rounded(x[1], e.op)
        case "abs":
            return _absolute(x)
        case "min":
            return _both(min, x[0], y[0]), _either(min, x[1], y[1])
        case "max":
            return _either(max, x[0], y[0]), _both(max, x[1], y[1])
        case "mod":
            if x[0] is not None and x[1] is not None and x[0] >= 0 and x[1] < _absolute(y)[0]:
                return x
            return fmpq(0), fmpq(0) if e.args[0] is e.args[1] else _both(fmpq.__sub__, _absolute(y)[1], fmpq(1))
        case "gcd":
            sizes = [high for low, high in map(_absolute, (x, y)) if low and high]
            return fmpq(0), min(sizes, default=None)
        case "factorial":
            low = fmpq(values.numbers.factorial(int(min(max(x[0] or 0, 0), 50))))
            return low, None if x[1] is None or not 0 <= x[1] <= 50 else fmpq(values.numbers.factorial(int(x[1])))
    return by_type(e)


def _value(e: Expr) -> values.Value:
    try:
        return values.evaluate(e, precisions=(96,), steps=4 * _MAX_TERMS)
    except (values.Undefined, values.Unknown):
        return None


def _fold(e: Expr, box: Box) -> Range:
    """If no term can lessen it, a sum or product is at least its last term, and the part that is always there."""
    (k,), first, last, neutral = e.bound, span(e.args[0], box), span(e.args[1], box), fmpq(e.op == "prod")
    low, high = span(e.body, {**box, k: (first[0], last[1])})
    if e.op == "sum" and e.args[0].op == e.args[1].op == "num":
        count = fmpq(max(int(e.args[1].data - e.args[0].data) + 1, 0))
        return _both(fmpq.__mul__, low, count), _both(fmpq.__mul__, high, count)
    if low is None or low < neutral:
        return ANYTHING
    lows, most = [neutral], None
    if first[1] is not None and last[0] is not None and first[1] <= last[0]:
        lows.append(span(instantiate(e, e.args[1]), box)[0] or neutral)
        lows.append(low * (last[0] - first[1] + 1) if e.op == "sum" else low)
        if e.body.free <= {k}:
            end = min(last[0], first[1] + _MAX_TERMS)
            part = _value(build(e.op, int(first[1]), int(end), e.body, bound=e.bound))
            lows.append((_exact(part.lower(), -1) if type(part) is arb else part) or neutral)
    if e.op == "sum" and high is not None and first[0] is not None and last[1] is not None:
        most = max(high, low) * max(last[1] - first[0] + 1, 0)
    return fmpq(max(lows)), most


def verdict(formula: Expr, box: Box) -> bool | None:
    """The truth value that a formula has at each point of the box where it is defined, if intervals show one."""
    op, args = formula.op, formula.args
    if op in ("true", "false"):
        return op == "true"
    if op == "not":
        return None if (truth := verdict(args[0], box)) is None else not truth
    if op == "implies":
        return verdict(build("or", build("not", args[0]), args[1]), box)
    if op in ("and", "or"):
        truths, decisive = {verdict(arg, box) for arg in args}, op == "or"
        return decisive if decisive in truths else None if None in truths else not decisive
    if op == "if":
        truths = {verdict(args[k], box) for k in (1, 2) if verdict(args[0], box) != (k == 2)}
        return truths.pop() if len(truths) == 1 else None
    if op not in ("eq", "lt", "le") or not all(arg.type.is_real for arg in args):
        return None
    low, high = span(args[1] - args[0], box)
    above, below = low is not None and low > 0, high is not None and high < 0
    if op == "eq":
        return False if above or below else True if low == 0 == high else None
    if op == "lt":
        return True if above else False if below or high == 0 else None
    return True if above or low == 0 else False if below else None
