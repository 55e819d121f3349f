"""Numbers, and finite sums, products and extrema."""

import math
import operator
from collections.abc import Callable, Iterable
from fractions import Fraction
from functools import partial, reduce

from flint import arb, fmpq, fmpz

from formal.language import operations
from formal.language.build import build
from formal.language.lowering import expand
from formal.language.tree import Expr, subterms
from formal.values import matrices, numbers
from formal.values.compiler import Code, Compiler, Scope, rule, strict, unwrapped
from formal.values.matrices import Matrix
from formal.values.numbers import Complex, apply, divide, maximum, minimum, reciprocal, tamed, whole
from formal.values.objects import each_number
from formal.values.outcomes import Undefined, Unknown, Value, spend


def rational(x: Fraction) -> Value:
    return x.numerator if x.denominator == 1 else fmpq(x.numerator, x.denominator)


def _sigmoid(x: Value) -> Value:
    return reciprocal(1 + apply("exp", -x))


def _divides(d: Value, a: Value) -> bool:
    return whole(a) == 0 if whole(d) == 0 else whole(a) % whole(d) == 0


# The operations on numbers, which `map` applies to entries too.
SCALAR: dict[str, Callable[..., Value]] = {
    **{name: partial(apply, name) for name in operations.ANALYTIC},
    "add": operator.add,
    "sub": operator.sub,
    "neg": operator.neg,
    "mul": operator.mul,
    "div": divide,
    "pow": numbers.power,
    "abs": numbers.absolute,
    "sign": numbers.sign,
    "floor": numbers.floor,
    "ceil": lambda x: -numbers.floor(-x),
    "re": numbers.real_part,
    "im": numbers.imaginary_part,
    "conj": lambda z: 2 * numbers.real_part(z) - z if numbers.is_complex(z) else z,
    "factorial": lambda n: numbers.factorial(numbers.as_integer(n)),
    "min": minimum,
    "max": maximum,
    "binomial": numbers.binomial,
    "mod": numbers.modulo,
    "gcd": lambda a, b: math.gcd(whole(a), whole(b)),
    "divides": _divides,
    "integer": numbers.as_integer,
    "complex": numbers.as_complex,
    "log_base": numbers.logarithm,
    "sigmoid": _sigmoid,
    "softplus": lambda x: apply("log", 1 + apply("exp", x)),
    "relu": lambda x: maximum(x, 0),
    "clip": lambda x, low, high: minimum(maximum(x, low), high),
}
strict(SCALAR)


@rule("num decimal")
def _literal(e: Expr, _: Compiler) -> Code:
    value = rational(Fraction(e.data))
    return lambda _: value


@rule("var")
def _variable(e: Expr, _: Compiler) -> Code:
    return operator.itemgetter(e)


@rule("def")
def _definition(e: Expr, compile: Compiler) -> Code:
    body = compile(e.body)
    return lambda scope: tamed(body(scope))


@rule("pi e imaginary inf")
def _constant(e: Expr, _: Compiler) -> Code:
    def infinity() -> Value:
        raise Unknown("infinity as a number")

    make = {"pi": arb.pi, "e": arb.const_e, "imaginary": lambda: Complex(0, 1), "inf": infinity}[e.op]
    return lambda _: make()


@rule("add sub mul")
def _ring(e: Expr, compile: Compiler) -> Code:
    left, right = map(compile, e.args)
    if e.op == "add":
        return lambda scope: left(scope) + right(scope)
    if e.op == "sub":
        return lambda scope: left(scope) - right(scope)
    arrays = [arg.type.is_array for arg in e.args]
    if arrays[0] != arrays[1]:
        return compile.call(e, Matrix.scaled, *(e.args if arrays[0] else e.args[::-1]))
    if e.args[0] is e.args[1]:
        return lambda scope: tamed(left(scope) * right(scope))
    return lambda scope: left(scope) * right(scope)


@rule("div")
def _quotient(e: Expr, compile: Compiler) -> Code:
    if e.type.is_array:
        return compile.call(e, lambda a, c: a.scaled(reciprocal(c)))
    if all(arg.op == "log" and arg.type.is_real for arg in e.args):
        # The logarithms come first, so that each is blamed for its own argument.
        return compile.call(e, lambda _, __, *xs: numbers.logarithm(*xs), *e.args, *(arg.body for arg in e.args))
    return compile.call(e, divide)


@rule(" ".join(operations.ANALYTIC) + " log_base sigmoid softplus")
def _analytic(e: Expr, compile: Compiler) -> Code:
    function, inner = SCALAR[e.op], unwrapped(e.args[0])
    if e.type.kind == "complex":
        # An argument that is real as written stays in the real domain.
        kinds = [arg.type.kind == "complex" for arg in e.args]
        return compile.call(
            e, lambda *xs: function(*(numbers.as_complex(x) if kinds[k] else x for k, x in enumerate(xs)))
        )
    if e.op == "log" and inner.op == "pdf":
        return compile.call(e, lambda law, x: law.log_density(x), *inner.args)
    return compile.call(e, function)


@rule("pow")
def _power(e: Expr, compile: Compiler) -> Code:
    base, exponent = unwrapped(e.args[0]), e.args[1].value
    if exponent and exponent % 2 == 0 and base.op in ("norm", "abs", "sqrt") and base.type.is_real:
        # An even power of a length is smooth and exact, which the length is not.
        half = int(exponent) // 2
        square = {"norm": lambda a: matrices.dot(a, a), "abs": _square, "sqrt": _radicand}[base.op]
        if base.body.type.kind == "complex":
            square = numbers.square_modulus
        return compile.call(e, lambda x: numbers.integer_power(x, half), compile.call(base, square))
    if e.type.kind == "complex":
        return compile.call(e, lambda x, y: numbers.power(numbers.as_complex(x), y))
    return compile.call(e, numbers.power)


def _square(x: Value) -> Value:
    return x * x


def _radicand(x: Value) -> Value:
    numbers.check_domain("sqrt", x)
    return x


class _Fractional(Exception):
    """A part of a whole number need not be whole."""


def _residue(e: Expr, compile: Compiler) -> Callable[[Scope, int], int]:
    """A term modulo m, without ever writing out a power that is in it."""
    e = unwrapped(e)
    if e.op == "integer":
        return _residue(e.body, compile)
    if "pow" in e.ops and e.op in ("add", "sub", "mul"):
        left, right, combine = _residue(e.args[0], compile), _residue(e.args[1], compile), SCALAR[e.op]
        return lambda scope, m: int(combine(left(scope, m), right(scope, m))) % m
    base, code = (_residue(e.args[0], compile), compile(e.args[1])) if e.op == "pow" else (None, compile(e))

    def residue(scope: Scope, m: int) -> int:
        k = code(scope)
        if type(k) is not int or (base and k < 0):
            raise _Fractional
        spend(k.bit_length() * (m.bit_length() // 64 + 1) ** 2 // 64)  # nothing can interrupt `pow`
        return pow(base(scope, m), k, m) if base else k % m

    return residue


@rule("mod divides")
def _remainder(e: Expr, compile: Compiler) -> Code:
    value, divisor = e.args if e.op == "mod" else e.args[::-1]
    plain = compile.call(e, SCALAR[e.op])
    if "pow" not in value.ops:
        return plain
    residue = _residue(value, compile)

    def reduced(scope: Scope, m: Value) -> Value:
        try:
            rest = residue(scope, abs(whole(m))) if whole(m) else None
        except _Fractional:
            rest = None
        return plain(scope) if rest is None else rest if e.op == "mod" else not rest

    return compile.call(e, reduced, lambda scope: scope, divisor)


def integers(low: Value, high: Value) -> range:
    low, high = whole(low), whole(high)
    spend(max(0, high - low + 1))
    return range(low, high + 1)


def _fold(e: Expr, compile: Compiler, terms: Callable[..., Iterable[Value]], *ends: Expr) -> Code:
    kind = e.op.partition("_")[0]
    sizes = [compile(n) for n in e.type.sizes]

    def product(x: Value, y: Value) -> Value:
        return each_number(tamed, x * y)

    combine = {"sum": operator.add, "prod": product, "max": maximum, "min": minimum}[kind]
    body = compile(e.body)
    (index,) = e.bound

    def fold(scope: Scope, *limits: Value) -> Value:
        inner, values = scope.copy(), []
        for inner[index] in terms(*limits):
            values.append(body(inner))
        if values:
            return reduce(combine, values)
        if kind in ("max", "min"):
            raise Undefined
        if not sizes:
            return int(kind == "prod")
        return matrices.tabulate(*(n(scope) for n in sizes), lambda i, j: int(kind == "prod" and i == j))  # type: ignore[call-arg]

    return compile.call(e, fold, lambda scope: scope, *(ends or e.args[:-1]))


@rule("sum prod max_over min_over")
def _over_range(e: Expr, compile: Compiler) -> Code:
    multiple = _multiple(e)
    if multiple is None:
        return _fold(e, compile, integers)
    return _fold(e, compile, _divisors, e.args[0], e.args[1], build("if", build("le", *e.args[:2]), multiple, 0))


def _multiple(e: Expr) -> Expr | None:
    """The n, if only the divisors of n count in a sum or product: it is of `if divides(d, n) then … else 0`, or 1."""
    body, (d,) = unwrapped(e.body), e.bound
    if e.op not in ("sum", "prod") or body.op != "if" or body.args[2].value != (e.op == "prod"):
        return None
    test = body.args[0]
    for n in (n for n in subterms(test) if n.type.kind == "int" and d not in n.free and n.free <= test.free):
        if test in (division := build("divides", d, n), expand(division), build("eq", build("mod", n, d), 0)):
            return n
    return None


def _divisors(low: Value, high: Value, n: Value) -> Iterable[int]:
    if whole(low) < 1 or not 0 < abs(whole(n)) < 2**64:
        return integers(low, high)
    found = [1]
    for prime, count in fmpz(abs(whole(n))).factor():
        found = [d * int(prime) ** k for k in range(count + 1) for d in found]
    spend(len(found))
    return sorted(d for d in found if low <= d <= high)


@rule("sum_in prod_in sum_subsets prod_subsets")
def _over_set(e: Expr, compile: Compiler) -> Code:
    return _fold(e, compile, (lambda s: s.members) if e.op.endswith("_in") else lambda s: s.subsets())
