"""From what a user wrote to the core operations that provers see.

Each derived operation is defined here by simpler ones. What unfolding would forget, such as the type of a parameter, is
kept as a `given` condition until `definedness` has recorded it.
"""

from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import lru_cache

from formal.language import operations
from formal.language.build import (
    all_of,
    any_of,
    apply,
    array,
    between,
    build,
    entry,
    eq,
    exists,
    forall,
    implies,
    ite,
    le,
    lt,
    ne,
    negate,
    over,
    rebuild,
    times,
)
from formal.language.definedness import definedness, every_entry, member, unguarded
from formal.language.sizes import at_least, size
from formal.language.substitution import instantiate, rename, substitute, substitute_type, transform
from formal.language.tree import INT, ONE, PI, POSITIVE, TRUE, ZERO, Expr, conjuncts, fresh, num, subterms, var

_AT_THE_POINT = "at the point"  # marks a `given` that a derivative around it does not need nearby
_INDEX = var("index#", INT)


def lower(e: Expr) -> Expr:
    """`e` in core operations. It is equal to `e` wherever `e` is defined, and may be defined in more places."""
    return unguarded(_guarded(e))


def conditions(e: Expr) -> Expr:
    """The core formula that is true exactly where `e` is defined."""
    return definedness(_guarded(e))


def _given(condition: Expr, value: Expr, kind: str | None = None) -> Expr:
    """`condition` is core, and defined everywhere."""
    return value if condition is TRUE else build("given", condition, value, data=kind)


@lru_cache(maxsize=16384)
def _guarded(e: Expr) -> Expr:
    if e.op == "defined":
        return definedness(_guarded(e.body))
    if e.op == "given":
        return rebuild(e, (e.args[0], _guarded(e.args[1]))) if e.args[0] is not TRUE else _guarded(e.args[1])
    if e.op in _RELATIONS and any(_extended(side) for side in e.args):
        return _guarded_limits(e)
    if e.op in operations.DERIVED:
        return _guarded(expand(e))
    if not e.args:
        return e
    if e.op == "apply":
        return _call(e.args[0], e.args[1:])
    if e.op == "rec":
        e = _with_calls_needed(e)
    if e.op == "eq" and e.args[0].type.kind == "function":
        xs = [fresh("x", part) for part in e.args[0].type.parts[:-1]]
        return _guarded(forall(xs, eq(*(apply(side, *xs) for side in e.args))))
    if e.op == "expect" and e.bound[0].type.kind == "function":
        e = _sample_in_range(e)
    return _tidy(rebuild(e, map(_guarded, e.args)))


def _with_calls_needed(rec: Expr) -> Expr:
    """A recursive call that is passed to a `def` must be defined, even where unfolding that `def` would drop it."""
    calls = [e for e in subterms(*rec.args) if e.op == "apply" and e.args[0].op != "var"]
    passed = {e for call in calls for e in subterms(*call.args[1:]) if e.op == "apply" and e.args[0] in rec.bound}

    def visit(e: Expr) -> Expr:
        inner = rebuild(e, map(visit, e.args)) if not e.free.isdisjoint(rec.bound) else e
        return build("given", build("defined", lower(e)), inner) if e in passed else inner

    return rebuild(rec, map(visit, rec.args)) if passed else rec


def _tidy(e: Expr) -> Expr:
    """The core form of a node whose arguments are core."""
    op, args = e.op, e.args
    if op == "mul" and e.type.is_array:
        return times(*args)
    if op == "div" and e.type.is_array:
        return args[0] / args[1]
    if op in ("neg", "div") and all(arg.op == "num" for arg in args) and args[-1].data:
        return num(-args[0].data if op == "neg" else args[0].data / args[1].data)
    if op in ("entry", "eq") and (simpler := _looked_up(unguarded(e))):
        return (
            build("given", definedness(e), simpler, data=True)
            if definedness(e) is not TRUE or definedness(simpler) is not TRUE
            else simpler
        )
    if op == "exists":
        return rebuild(e, [all_of(definedness(e.body), unguarded(e.body))])
    if op in operations.DERIVATIVES:
        # Types of parameters are checked at the point alone, and there the body must be defined.
        at_point = definedness(instantiate(e, args[0]))
        derivative = rebuild(e, [*args[:-1], _with_its_edges(e)])
        return _given(all_of(definedness(args[0]), at_point), derivative, _AT_THE_POINT)
    return e


def _with_its_edges(derivative: Expr) -> Expr:
    """The core body of a derivative. A root that lowering dropped, as in `sqrt(x)[1]`, still ends its domain."""
    (x,), body, plain = derivative.bound, derivative.body, unguarded(derivative.body)
    if body is plain:
        return plain

    def bounds(condition: Expr) -> set[Expr]:
        """Those that may be met with equality, whatever their indices are called."""
        found = (it for it in subterms(condition) if it.op == "le")
        return {substitute(it, {k: _INDEX for k in it.free - body.free if k.type.kind == "int"}) for it in found}

    def unconditional(formula: Expr) -> Iterator[Expr]:
        """The bounds that nothing guards, other than the range of a whole array."""
        for part in conjuncts(formula):
            if part.op == "le":
                yield from bounds(part)
            elif part.op == "forall" and part.body.op != "implies":
                yield from unconditional(part.body)
            elif part.op == "forall" and bounds(part.body.args[0]) <= dropped:
                yield from unconditional(part.body.body)

    checks = (it.args[0] for it in subterms(body) if it.op == "given" and it.data != _AT_THE_POINT)
    dropped = set[Expr]().union(*map(bounds, checks))
    lost = {it for it in dropped if x in it.free and any(side.type.kind == "real" for side in it.args)}
    lost.difference_update(unconditional(definedness(plain)) if lost else ())
    needed = [it for it in conjuncts(definedness(body)) if bounds(it) & lost] if lost else []
    return ite(all_of(*needed), plain, build("log", 0) * plain) if needed else plain


def _looked_up(e: Expr) -> Expr | None:
    """An entry of an array by formula, or a test of a mask, with the formula put in."""
    first = e.args[0]
    if e.op == "entry":
        return instantiate(first, *e.args[1:]) if first.op == "array" else ONE if first.op == "ones" else None
    return negate(first.args[0]) if first.op == "if" and (*first.args[1:], e.args[1]) == (ONE, ZERO, ZERO) else None


def _call(function: Expr, args: tuple[Expr, ...]) -> Expr:
    while function.op == "def":
        function = function.body
    if function.op == "if":
        return ite(_guarded(function.args[0]), *(_call(branch, args) for branch in function.args[1:]))
    if function.op != "fun":
        function = _guarded(function)
    if function.op == "given":
        return _given(function.args[0], _call(function.args[1], args))
    call = apply(function, *args)
    lowered = tuple(map(_guarded, call.args[1:]))
    if function.op != "fun":
        return apply(function, *lowered)
    values = dict(zip(function.bound, map(unguarded, lowered), strict=True))
    checks, types = [], []
    for parameter, arg in zip(function.bound, lowered, strict=True):
        kept = arg if arg.type.kind == "function" and arg.op in ("fun", "if") else values[parameter]
        checks.append(definedness(arg))
        types.append(reduced(member(kept, substitute_type(parameter.type, values))))
    # The body is lowered first: an argument must not change how it reads, as a limit or `inf` beside `=` would.
    value = reduced(substitute(_guarded(function.body), values))
    return _given(all_of(*checks), _given(all_of(*types), value, _AT_THE_POINT))


def reduced(e: Expr) -> Expr:
    """A core expression again, after a `fun` took the place of a function variable."""

    def beta(node: Expr) -> Expr:
        if node.op == "apply" and node.args[0].op in ("fun", "if"):
            return _call(node.args[0], node.args[1:])
        return definedness(node.body) if node.op == "defined" else node

    return transform(e, beta) if "fun" in e.ops else e


def _sample_in_range(e: Expr) -> Expr:
    """An expectation over a sample, whose draws are undefined past its size."""
    law, (draws,) = lower(e.args[0]), e.bound
    i = fresh("i", INT)
    guarded = build("fun", build("given", between(1, i, law.args[1]), apply(draws, i)), bound=(i,))
    return rebuild(e, [e.args[0], substitute(e.body, {draws: guarded})])


_RELATIONS = ("eq", "ne", "lt", "le", "gt", "ge")


def _extended(side: Expr) -> Expr | None:
    """The limit or infinity that a side of a comparison is, if it is one."""
    while side.op == "def":
        side = side.body
    return side if side.op in ("limit", "inf") and side.type.is_real else None


def _guarded_limits(e: Expr) -> Expr:
    """A comparison of extended reals, by the signs of their infinite parts and then by their finite parts."""
    signs, values, needs = [], [], []
    for side in e.args[::-1] if e.op in ("gt", "ge") else e.args:
        values.append(_guarded(side))
        if not _extended(side):
            signs.append(ZERO)
            needs.append(definedness(values[-1]))
        elif values[-1].op == "inf":
            signs.append(num(values[-1].data))
        else:
            signs.append(build("escape", *values[-1].args, data=values[-1].data, bound=values[-1].bound))
    op = {"ne": "eq", "gt": "lt", "ge": "le"}.get(e.op, e.op)
    if any(value.op == "inf" for value in values):
        result = build(op, *signs)
    else:
        infinite = [] if ZERO in signs else [ne(signs[0], 0)]
        finite = build(op, *values)
        rest = all_of(*map(negate, infinite), finite) if op == "lt" else any_of(*infinite, finite)
        level = all_of(eq(*signs), rest)
        result = level if op == "eq" else any_of(lt(*signs), level)
    return _given(all_of(*needs), negate(result) if e.op == "ne" else result)


def half_unit(literal: Expr) -> Fraction:
    """Half a unit of the last digit of a literal, as it was written."""
    if literal.op == "neg":
        return half_unit(literal.args[0])
    digits, _, exponent = (literal.data.lower() if literal.op == "decimal" else "").partition("e")
    return Fraction(10) ** (int(exponent or 0) - len(digits.partition(".")[2])) / 2


def _approx(value: Expr, literal: Expr) -> Expr:
    if literal.op != "table":
        return le(build("abs", value - literal), half_unit(literal))
    columns = literal.data[1]
    return all_of(*(_approx(entry(value, k // columns + 1, k % columns + 1), x) for k, x in enumerate(literal.args)))


def _shifted(i: Expr, low: Expr) -> Expr:
    return i if low is ONE else size(low + i - 1)


def _map(e: Expr) -> Expr:
    def at(i: Expr, j: Expr) -> Expr:
        return build(e.data, *(entry(arg, i, j) if arg.type.is_array else arg for arg in e.args))

    return array(e.rows, e.columns, at)


def _by_formula(e: Expr) -> Expr:
    lows = e.args[:-1:2]
    shape = array(e.rows, e.columns, lambda i, j: instantiate(e, *map(_shifted, (i, j), lows)))
    return _given(all_of(*map(conditions, e.args[:-1])), shape)


def _slice(e: Expr) -> Expr:
    a, top, _, left, _ = e.args
    part = array(e.rows, e.columns, lambda i, j: entry(a, _shifted(i, top), _shifted(j, left)))
    return _given(all_of(*map(conditions, e.args[1:])), part)


def _over_entries(op: str, a: Expr, formula: Callable[[Expr], Expr] = lambda x: x) -> Expr:
    if a.type.is_vector:
        whole = over(op, 1, a.rows, lambda i: formula(entry(a, i)), "i")
    else:
        whole = over(op, 1, a.rows, lambda i: over(op, 1, a.columns, lambda j: formula(entry(a, i, j)), "j"), "i")
    # An empty range would never look at the array, which is then undefined.
    return whole if at_least(a.rows, 1) and at_least(a.columns, 1) else _given(conditions(a), whole)


def _softmax(e: Expr) -> Expr:
    def weight(i: Expr, j: Expr) -> Expr:
        power = build("exp", entry(e.args[0], i, j))
        return ite(eq(entry(e.args[1], i, j), 0), 0, power) if len(e.args) > 1 else power

    if e.op == "softmax":
        result = array(e.rows, 1, lambda i, j: weight(i, j) / over("sum", 1, e.rows, lambda k: weight(k, j)))
    else:
        result = array(e.rows, e.columns, lambda i, j: weight(i, j) / over("sum", 1, e.columns, lambda k: weight(i, k)))
    return _given(conditions(e.args[0]), result)


def _hessian(e: Expr) -> Expr:
    inner = rename(e)
    gradient = build("grad", inner.bound[0], inner.body, bound=inner.bound)
    return build("jacobian", e.args[0], gradient, bound=inner.bound)


def _variance(e: Expr) -> Expr:
    def mean(body: Expr) -> Expr:
        return build("expect", e.args[0], body, bound=e.bound)

    f = e.body
    return mean(f * f.T) - mean(f) * mean(f).T if f.type.is_array else mean(f**2) - mean(f) ** 2


def density(law: Expr, x: Expr) -> Expr:
    """The density or mass at `x` of a core law."""
    args = law.args
    if law.op == "if":
        return ite(args[0], density(args[1], x), density(args[2], x))
    if law.op == "normal" and x.type.is_array:
        gap = x - args[0]
        volume = (2 * PI) ** x.rows * build("det", args[1])
        return build("exp", -entry(gap.T * build("inv", args[1]) * gap) / 2) / build("sqrt", volume)
    if law.op == "normal":
        return build("exp", -((x - args[0]) ** 2) / (2 * args[1])) / build("sqrt", 2 * PI * args[1])
    if law.op == "categorical":
        whole = TRUE if x.type.kind == "int" else eq(build("floor", x), x)
        return ite(all_of(whole, between(1, x, args[0].rows)), entry(args[0], x), 0)
    if law.op == "bernoulli":
        return ite(eq(x, 1), args[0], ite(eq(x, 0), 1 - args[0], 0))
    if law.op == "uniform":
        return ite(between(args[0], x, args[1]), 1 / (args[1] - args[0]), 0)
    return over("prod", 1, args[1], lambda i: density(args[0], apply(x, i)))


def _information(e: Expr) -> Expr:
    x = fresh("x", e.args[0].type.parts[0])
    p, *q = (density(lower(law), x) for law in e.args)
    mean = build("expect", e.args[0], build("log", p / q[0]) if q else -build("log", p), bound=(x,))
    return _given(conditions(e.args[-1]), mean)


def _length(x: Expr) -> Expr:
    return build("norm" if x.type.is_array else "abs", x)


def _property(e: Expr) -> Expr:
    f = e.args[e.op == "minimises"]
    x, y = (fresh(name, f.type.parts[0]) for name in "xy")
    if e.op == "minimises":
        return forall([y], le(apply(f, e.args[0]), apply(f, y)))
    if e.op == "continuous":
        epsilon, delta = fresh("epsilon", POSITIVE), fresh("delta", POSITIVE)
        near = implies(lt(_length(y - x), delta), lt(_length(apply(f, y) - apply(f, x)), epsilon))
        return _given(
            conditions(forall([x], eq(apply(f, x), apply(f, x)))),
            forall([x, epsilon], exists([delta], forall([y], near))),
        )
    if e.op == "lipschitz_gradient":
        z = fresh("z", x.type.base)
        op, order = ("grad", ()) if z.type.is_array else ("diff", (ONE,))
        at_x, at_y = (build(op, point, *order, apply(f, z), bound=(z,)) for point in (x, y))
        return forall([x, y], le(_length(at_x - at_y), e.args[1] * _length(x - y)))
    t = fresh("t")
    chord = t * apply(f, x) + (1 - t) * apply(f, y)
    if e.op == "strongly_convex":
        chord -= e.args[1] / 2 * t * (1 - t) * _length(x - y) ** 2
    return forall([x, y, t], implies(between(0, t, 1), le(apply(f, t * x + (1 - t) * y), chord)))


def _each(e: Expr) -> Expr:
    vector = next(side for side in e.args if side.type.is_array)
    every = every_entry(vector, lambda x: build(e.data, *(x if side is vector else side for side in e.args)))
    return _given(all_of(*map(conditions, e.args)), every)


def _running(op: str) -> Callable[[Expr], Expr]:
    return lambda x: array(x.rows, 1, lambda i, _: over(op, 1, i, lambda k: entry(x, k)))


_OF_ARGUMENTS: dict[str, Callable[..., Expr]] = {
    "def": lambda body: body,
    "ne": ne,
    "gt": lambda a, b: lt(b, a),
    "ge": lambda a, b: le(b, a),
    "divides": lambda d, a: (
        eq(build("mod", a, d), 0) if at_least(d, 1) else ite(eq(d, 0), eq(a, 0), eq(build("mod", a, d), 0))
    ),
    "approx": _approx,
    "log_base": lambda x, base: build("log", x) / build("log", base),
    "sigmoid": lambda x: 1 / (1 + build("exp", -x)),
    "softplus": lambda x: build("log", 1 + build("exp", x)),
    "relu": lambda x: build("max", x, 0),
    "clip": lambda x, low, high: build("min", build("max", x, low), high),
    "dot": lambda x, y: entry(x.T * y) if x.type.is_vector else build("tr", x.T * y),
    "total": lambda a: _over_entries("sum", a),
    "mean": lambda a: _over_entries("sum", a) / size(a.rows * a.columns),
    "greatest": lambda a: _over_entries("max_over", a),
    "least": lambda a: _over_entries("min_over", a),
    "norm_1": lambda x: _over_entries("sum", x, lambda xi: build("abs", xi)),
    "norm_inf": lambda x: _over_entries("max_over", x, lambda xi: build("abs", xi)),
    "cumsum": _running("sum"),
    "cumprod": _running("prod"),
    "tril": lambda a: _given(conditions(a), array(a.rows, a.columns, lambda i, j: ite(le(j, i), entry(a, i, j), 0))),
    "logsumexp": lambda x: build("log", _over_entries("sum", x, lambda xi: build("exp", xi))),
    "logsumexp_rows": lambda a: array(
        a.rows, 1, lambda i, _: build("log", over("sum", 1, a.columns, lambda j: build("exp", entry(a, i, j))))
    ),
    "pdf": lambda law, x: _given(all_of(conditions(law), conditions(x)), density(lower(law), x)),
}
_OF_NODE: dict[str, Callable[[Expr], Expr]] = {
    "decimal": lambda e: num(Fraction(e.data)),
    "each": _each,
    "map": _map,
    "vector_of": _by_formula,
    "matrix_of": _by_formula,
    "slice": _slice,
    "softmax": _softmax,
    "softmax_rows": _softmax,
    "hessian": _hessian,
    "variance": _variance,
    "kl": _information,
    "entropy": _information,
    **dict.fromkeys(("convex", "continuous", "strongly_convex", "lipschitz_gradient", "minimises"), _property),
}


def expand(e: Expr) -> Expr:
    """The definition of the derived operation at the top of `e`: defined in the same places, and equal."""
    return _OF_NODE[e.op](e) if e.op in _OF_NODE else _OF_ARGUMENTS[e.op](*e.args)
