"""Enclosures of primitive expressions on boxes: by intervals, by the mean value theorem and by Taylor's theorem.

An interval is a pair of exact Arb numbers, which may be infinite; unlike a ball, it stays tight when it is wide. It
holds the values at those points of the box where the expression is defined.
"""

from collections.abc import Callable, Mapping
from functools import lru_cache

from flint import arb, arb_series, fmpq

from formal.kernel.certificates.constants import Undecided, sign
from formal.kernel.certificates.expansions import value
from formal.kernel.certificates.primitives import rational
from formal.language.tree import Expr

Interval = tuple[arb, arb]
Range = tuple[fmpq | None, fmpq | None]  # None where there is no bound
Box = Mapping[Expr, Range]

_ZERO, _ONE, _INF = arb(0), arb(1), arb.pos_inf()
_ALL = (-_INF, _INF)
_ORDER = 10


def _outward(low: arb, high: arb) -> Interval:
    return low.lower() if low.is_finite() else -_INF, high.upper() if high.is_finite() else _INF


def _interval(ends: Range) -> Interval:
    return _outward(*(_INF if end is None else arb(end) for end in ends))


def _add(x: Interval, y: Interval) -> Interval:
    return _outward(x[0] + y[0], x[1] + y[1])


def _neg(x: Interval) -> Interval:
    return _outward(-x[1], -x[0])


def _mul(x: Interval, y: Interval) -> Interval:
    (a, b), (c, d) = x, y
    if a >= 0:
        if c >= 0:
            return _outward(a * c, b * d if b > 0 and d > 0 else _ZERO)
        return _outward(b * c if b > 0 else _ZERO, a * d if d <= 0 else b * d)
    if c >= 0:
        return _mul(y, x)
    if b <= 0 or d <= 0:
        return _mul(_neg(x), _neg(y))
    one, other = _outward(a * d, a * c), _outward(b * c, b * d)
    return min(one[0], other[0]), max(one[1], other[1])


def _inverse(x: Interval) -> Interval:
    if x[0] < 0 < x[1]:
        return _ALL
    return _outward(1 / x[1], 1 / x[0])


def _exp(x: Interval) -> Interval:
    low, high = _outward(x[0].exp(), x[1].exp())
    return max(low, _ZERO), high


def _log(x: Interval) -> Interval:
    return _outward(x[0].log(), x[1].log())


def _power(x: Interval, k: fmpq) -> Interval:
    if k <= 0:
        return _inverse(_power(x, -k)) if k else (_ONE, _ONE)
    low, high = x
    if k.q != 1:
        low, high = max(low, _ZERO), max(high, _ZERO)
    elif k.p % 2 == 0:
        low, high = max(low, (-high).lower(), _ZERO), max((-low).upper(), high)
    return _outward(low**k, high**k)


def _sin(x: Interval, quarters: int = 0) -> Interval:
    """sin(x + quarters · π/2), for `quarters` 0 or 1."""
    if not x[1] - x[0] < 7:
        return -_ONE, _ONE
    ends = [end.cos() if quarters else end.sin() for end in x]
    turns = (x[0].union(x[1]) * 2 / arb.pi() + quarters) / 4
    low = -_ONE if (turns + 0.25).contains_integer() else max(min(end.lower() for end in ends), -_ONE)
    return low, _ONE if (turns - 0.25).contains_integer() else min(max(end.upper() for end in ends), _ONE)


def _erf(x: Interval) -> Interval:
    low, high = _outward(x[0].erf(), x[1].erf())
    return max(low, -_ONE), min(high, _ONE)


def _gamma(x: Interval) -> Interval:
    if x[0] >= 2:
        return _outward(x[0].gamma(), x[1].gamma())
    whole = x[0].union(x[1]).gamma()
    return _outward(whole, whole)


_RULES: dict[str, Callable[..., Interval]] = {
    "pi": lambda: _outward(arb.pi(), arb.pi()),
    "add": _add,
    "neg": _neg,
    "sub": lambda x, y: _add(x, _neg(y)),
    "mul": _mul,
    "div": lambda x, y: _mul(x, _inverse(y)),
    "pow": lambda x, y: _exp(_mul(y, _log(x))) if x[0] > 0 or (x[0] >= 0 and y[0] > 0 and x[1] > 0) else _ALL,
    "exp": _exp,
    "log": _log,
    "sin": _sin,
    "cos": lambda x: _sin(x, 1),
    "atan": lambda x: _outward(x[0].atan(), x[1].atan()),
    "erf": _erf,
    "gamma": _gamma,
}


@lru_cache(maxsize=4096)
def _literal(e: Expr) -> tuple[fmpq, Interval]:
    q = rational(e.data)
    return q, _interval((q, q))


@lru_cache(maxsize=1024)
def _program(f: Expr) -> list[Expr]:
    """The distinct subterms of f, each after its arguments."""
    order: dict[Expr, None] = {}

    def visit(e: Expr) -> None:
        if e not in order:
            for arg in e.args:
                visit(arg)
            order[e] = None

    visit(f)
    return list(order)


def enclose(f: Expr, box: Box) -> dict[Expr, Interval]:
    """An interval for each subterm of f."""
    found: dict[Expr, Interval] = {}
    for e in _program(f):
        if e.op == "num":
            found[e] = _literal(e)[1]
        elif e.op == "var":
            found[e] = _interval(box.get(e, (None, None)))
        elif e.op == "pow" and e.args[1].op == "num":
            found[e] = _power(found[e.args[0]], _literal(e.args[1])[0])
        else:
            found[e] = _RULES[e.op](*[found[arg] for arg in e.args])
    return found


def _partials(e: Expr, found: dict[Expr, Interval]) -> tuple[Interval, ...]:
    """The derivatives of `e` by its arguments. It must be differentiable on all of the box."""
    x, y, one = found[e.args[0]], found[e.args[-1]], (_ONE, _ONE)
    match e.op:
        case "add":
            return one, one
        case "sub":
            return one, (-_ONE, -_ONE)
        case "neg":
            return ((-_ONE, -_ONE),)
        case "mul":
            return y, x
        case "div" if y[0] > 0 or y[1] < 0:
            return _inverse(y), _neg(_mul(found[e], _inverse(y)))
        case "pow" if e.args[1].op == "num":
            k = _literal(e.args[1])[0]
            if x[0] > 0 or (k.q == 1 and (k > 0 or x[1] < 0)):
                return _mul(y, _power(x, k - 1)), one
        case "pow" if x[0] > 0:
            return _mul(_mul(y, found[e]), _inverse(x)), _mul(found[e], _log(x))
        case "exp":
            return (found[e],)
        case "log" if x[0] > 0:
            return (_inverse(x),)
        case "sin":
            return (_sin(x, 1),)
        case "cos":
            return (_neg(_sin(x)),)
        case "atan":
            return (_inverse(_add(one, _power(x, fmpq(2)))),)
        case "erf":
            scale = 2 / arb.pi().sqrt()
            return (_mul(_outward(scale, scale), _exp(_neg(_power(x, fmpq(2))))),)
    raise Undecided


def gradient(f: Expr, found: dict[Expr, Interval]) -> dict[Expr, Interval]:
    """The derivative of f by each of its variables, in reverse mode, from the result of `enclose`."""
    adjoints = {f: (_ONE, _ONE)}
    for e in reversed(_program(f)):
        if e.args and e.free:
            for arg, partial in zip(e.args, _partials(e, found), strict=True):
                if arg.free:
                    share = adjoints[e] if partial[0] is _ONE is partial[1] else _mul(adjoints[e], partial)
                    adjoints[arg] = _add(adjoints[arg], share) if arg in adjoints else share
    return {x: adjoints[x] for x in _program(f) if x.op == "var"}


def _enough(low: arb, strictly: bool) -> bool:
    return bool(low > 0 if strictly else low >= 0)


def positive_on_box(f: Expr, strictly: bool, box: Box, blame: dict[Expr, float] | None = None) -> bool:
    """Whether f is positive on a box. If that is not shown, `blame` gains the share of each variable in the doubt."""
    found = enclose(f, box)
    if _enough(found[f][0], strictly) or found[f][1] < 0:
        return _enough(found[f][0], strictly)
    try:
        slopes = gradient(f, found)
        # The least value is on the face towards which f falls.
        face = {x: box.get(x, (None, None)) for x in slopes}
        for x, (low, high) in slopes.items():
            end = face[x][0] if low >= 0 else face[x][1] if high <= 0 else None
            face[x] = face[x] if end is None else (end, end)
        if any(face[x] != box.get(x, (None, None)) for x in face):
            return positive_on_box(f, strictly, face, blame)
        if all(low is not None and low == high for low, high in face.values()):
            return sign(value(f, {x: ends[0] for x, ends in face.items()})) >= strictly
    except Undecided:
        return False
    centre = {x: ends if None in ends else ((ends[0] + ends[1]) / 2,) * 2 for x, ends in face.items()}  # type: ignore[operator]
    least = enclose(f, centre)[f]
    for x, slope in slopes.items():
        if None not in face[x]:
            doubt = _mul(slope, _add(found[x], _neg(_interval(centre[x]))))
            least = _add(least, doubt)
            if blame is not None and face[x][0] != face[x][1]:
                blame[x] = blame.get(x, 0.0) + float(doubt[1])
    return _enough(least[0], strictly)


def series(f: Expr, line: Mapping[Expr, list[arb]], order: int = _ORDER) -> arb_series:
    """The Taylor coefficients of f along a line, a place and a speed for each variable; f must be smooth there."""
    found: dict[Expr, arb_series] = {}
    for e in _program(f):
        u, v = (found[e.args[0]], found[e.args[-1]]) if e.args else (_ZERO, _ZERO)
        if not e.args:
            start = line[e] if e.op == "var" else [arb.pi() if e.op == "pi" else arb(_literal(e)[0])]
            result = arb_series(start, prec=order + 1)
        elif e.op in ("add", "sub", "neg", "mul"):
            result = u + v if e.op == "add" else u - v if e.op == "sub" else -u if e.op == "neg" else u * v
        elif e.op == "div":
            result = u * _reciprocal(v)
        elif e.op == "pow" and e.args[1].op == "num" and e.args[1].data.denominator == 1:
            result = _whole_power(u, int(e.args[1].data))
        elif e.op in ("pow", "log", "gamma") and not u[0] > 0:
            raise Undecided
        else:
            result = (u.log() * v).exp() if e.op == "pow" else getattr(u, e.op)()
        if not result[0].is_finite() or result.prec <= order:  # Arb gives 0 for the coefficients that it dropped
            raise Undecided
        found[e] = result
    return found[f]


def _reciprocal(u: arb_series) -> arb_series:
    if u[0].contains(0):
        raise Undecided
    return u.inv()


def _whole_power(u: arb_series, k: int) -> arb_series:
    if k < 2:
        return _whole_power(_reciprocal(u), -k) if k < 0 else u if k else arb_series([1], prec=u.prec)
    return _whole_power(u * u, k // 2) * u if k % 2 else _whole_power(u * u, k // 2)


def positive_on_range(f: Expr, strictly: bool, x: Expr, ends: Range) -> bool:
    """Whether a function of x alone is positive on a range, by intervals or by Taylor's theorem at the middle."""
    low, high = enclose(f, {x: ends})[f]
    if _enough(low, strictly) or high <= 0 or ends[0] is None or ends[1] is None or not f.free <= {x}:
        return _enough(low, strictly)
    middle, radius = arb((ends[0] + ends[1]) / 2), arb((ends[1] - ends[0]) / 2)
    try:
        centre = series(f, {x: [middle, _ONE]})
        if not centre[0] > 0:
            return False
        whole = series(f, {x: [arb(ends[0]).union(arb(ends[1])), _ONE]})
    except Undecided:
        return False
    least = centre[0]
    for k in range(1, _ORDER + 1):
        reach = radius**k
        last, term = ((-abs(c) if k % 2 else c.min(0)) * reach for c in (whole[k], centre[k]))
        if least + last > 0:
            return True
        least += term
    return False
