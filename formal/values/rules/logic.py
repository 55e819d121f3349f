"""Connectives, comparisons, functions, sets and data."""

import operator
from collections.abc import Callable
from fractions import Fraction
from functools import partial

from formal.language.build import apply, build, forall
from formal.language.lowering import expand
from formal.language.tree import Expr, Type, fresh
from formal.values.compiler import Code, Compiler, Scope, rule, strict, unwrapped
from formal.values.matrices import Matrix
from formal.values.numbers import RATIONAL, as_integer, compare, tamed
from formal.values.objects import Data, Recursive, Set, belongs, equal, is_refined
from formal.values.outcomes import Undefined, Value, every
from formal.values.rules.arithmetic import rational

ORDERS = {name: getattr(operator, name) for name in ("lt", "le", "gt", "ge", "eq", "ne")}

strict(
    {
        "true": lambda: True,
        "false": lambda: False,
        "not": operator.not_,
        "iff": operator.eq,
        "set": lambda *members: Set(members),
        "in": lambda x, s: x in s,
        "subset": operator.le,
        "union": lambda s, t: Set(s.members + t.members),
        "inter": lambda s, t: Set(x for x in s.members if x in t),
        "minus": lambda s, t: Set(x for x in s.members if x not in t),
        "card": lambda s: len(s.members),
    }
)


@rule("and or")
def _connective(e: Expr, compile: Compiler) -> Code:
    parts, fold = list(map(compile, e.args)), all if e.op == "and" else any
    return lambda scope: fold(part(scope) for part in parts)


@rule("implies")
def _implication(e: Expr, compile: Compiler) -> Code:
    premise, conclusion = map(compile, e.args)
    return lambda scope: not premise(scope) or conclusion(scope)


@rule("if")
def _choice(e: Expr, compile: Compiler) -> Code:
    test, then, otherwise = map(compile, e.args)
    if e.type.kind == "function":
        calls = [checked(branch) for branch in e.args[1:]]
        return lambda scope: partial(calls[0], then(scope)) if test(scope) else partial(calls[1], otherwise(scope))
    return lambda scope: then(scope) if test(scope) else otherwise(scope)


@rule("defined")
def _defined(e: Expr, compile: Compiler) -> Code:
    term = compile(e.body)

    def defined(scope: Scope) -> bool:
        try:
            term(scope)
        except Undefined:
            return False
        return True

    return defined


@rule("given")
def _given(e: Expr, compile: Compiler) -> Code:
    condition, value = map(compile, e.args)

    def given(scope: Scope) -> Value:
        if not condition(scope):
            raise Undefined().at(e)
        return value(scope)

    return given


def related(op: str) -> Callable[[Value, Value], bool]:
    """A comparison of two values, of which floats are the infinities."""
    order = ORDERS[op]

    def holds(x: Value, y: Value) -> bool:
        if type(x) in RATIONAL and type(y) in RATIONAL:
            return bool(order(x, y))
        if type(x) is float or type(y) is float:
            return bool(order(*(side if type(side) is float else 0 for side in (x, y))))
        return equal(x, y) == (op == "eq") if op in ("eq", "ne") else bool(order(compare(x, y), 0))

    return holds


def side(e: Expr, compile: Compiler) -> Code:
    """A side of a comparison, where a limit may be infinite."""
    inner = unwrapped(e)
    if inner.op == "limit" and inner.type.is_real:
        from formal.values.rules.analysis import extended_limit

        return extended_limit(inner, compile)
    return compile.bound(e)


@rule(" ".join(ORDERS))
def _comparison(e: Expr, compile: Compiler) -> Code:
    if e.args[0].type.kind == "function":
        xs = [fresh("x", part) for part in e.args[0].type.parts[:-1]]
        same = forall(xs, build("eq", *(apply(f, *xs) for f in e.args)))
        return compile(same if e.op == "eq" else build("not", same))
    return compile.call(e, related(e.op), *(side(arg, compile) for arg in e.args))


@rule("each")
def _each(e: Expr, compile: Compiler) -> Code:
    holds = related(e.data)

    def each(x: Value, y: Value) -> bool:
        if isinstance(x, Matrix):
            return every(lambda entry: holds(entry, y), x.entries)
        return every(lambda entry: holds(x, entry), y.entries)

    return compile.call(e, each)


def _tolerance(literal: Expr) -> Value:
    while literal.op == "neg":
        literal = literal.body
    mantissa, _, exponent = literal.data.lower().partition("e") if literal.op == "decimal" else ("", "", "")
    return rational(Fraction(10) ** (int(exponent or 0) - len(mantissa.partition(".")[2])) / 2)


@rule("approx")
def _approximation(e: Expr, compile: Compiler) -> Code:
    literal = e.args[1]
    tolerances = list(map(_tolerance, literal.args if literal.op == "table" else [literal]))

    def near(x: Value, y: Value, tolerance: Value) -> bool:
        return every(lambda gap: compare(gap, tolerance) <= 0, (x - y, y - x))

    return compile.call(
        e, lambda *xs: every(near, *(x.entries if isinstance(x, Matrix) else [x] for x in xs), tolerances)
    )


@rule("convex continuous strongly_convex lipschitz_gradient minimises")
def _property(e: Expr, compile: Compiler) -> Code:
    return compile(expand(e))


def _converter(type: Type, given: Expr | None) -> Callable[[Value], Value] | None:
    """What checks that an argument lies in `type`, if anything must."""
    if type.kind == "function":
        if given is not None and _is_total_as(given, type):
            return None
    elif not is_refined(type) and (type.kind != "int" or (given is not None and given.type.kind == "int")):
        return None

    def convert(x: Value) -> Value:
        if not belongs(x, type):
            raise Undefined
        return as_integer(x) if type.kind == "int" else x

    return convert


def _is_total_as(function: Expr, type: Type) -> bool:
    from formal.values.rules.quantifiers import is_total

    function = unwrapped(function)
    result, wanted = function.type.parts[-1], type.parts[-1]
    pairs = zip(function.type.parts[:-1], type.parts[:-1], strict=True)
    covers = all(
        own == asked or (not own.refinement and (own.kind != "int" or asked.kind == "int")) for own, asked in pairs
    )
    fits = result == wanted or not (is_refined(wanted) or wanted.kind == "int" != result.kind)
    return covers and fits and (function.op == "var" or (function.op == "fun" and is_total(function.body)))


def _checking(types: tuple[Type, ...], given: tuple[Expr | None, ...]) -> Callable[..., tuple[Value, ...]] | None:
    converters = list(map(_converter, types, given))
    if not any(converters):
        return None
    return lambda *xs: tuple(f(x) if f else x for f, x in zip(converters, xs, strict=True))


def checked(function: Expr, *args: Expr) -> Callable[..., Value]:
    """Applies a value of `function` to values (of `args`, if given), which must lie in the types of its parameters."""
    parameters = function.type.parts[:-1]
    check = _checking(parameters, args or (None,) * len(parameters))
    return (lambda f, *xs: tamed(f(*check(*xs)))) if check else lambda f, *xs: tamed(f(*xs))


@rule("apply")
def _application(e: Expr, compile: Compiler) -> Code:
    return compile.call(e, checked(*e.args))


@rule("fun")
def _function(e: Expr, compile: Compiler) -> Code:
    return compile.function(e)


@rule("rec")
def _recursion(e: Expr, compile: Compiler) -> Code:
    bodies = list(map(compile, e.args))

    def define(scope: Scope) -> Recursive:
        depth = [0]
        functions = [Recursive(depth) for _ in bodies]
        inner = scope | dict(zip(e.bound, functions, strict=True))
        for function, body in zip(functions, bodies, strict=True):
            function.body = body(inner)
        return functions[e.data]  # type: ignore[no-any-return]

    return define


@rule("construct")
def _construction(e: Expr, compile: Compiler) -> Code:
    check = _checking(tuple(part for _, part in e.type.fields(e.data)), e.args)
    return compile.call(e, lambda *fields: Data(e.data, check(*fields) if check else fields))


@rule("select")
def _selection(e: Expr, compile: Compiler) -> Code:
    constructor, position = e.data

    def select(x: Data) -> Value:
        if x.constructor != constructor:
            raise Undefined
        return x.fields[position]

    return compile.call(e, select)


@rule("is")
def _test(e: Expr, compile: Compiler) -> Code:
    return compile.call(e, lambda x: x.constructor == e.data)
