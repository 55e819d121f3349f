"""Derivatives, limits, series, integrals and expectations."""

from collections.abc import Callable

from formal.language import operations
from formal.language.tree import Expr
from formal.values import derivatives, forms, integrals, laws, limits, matrices
from formal.values.compiler import Code, Compiler, Scope, rule, strict
from formal.values.matrices import Matrix
from formal.values.numbers import whole
from formal.values.objects import each_number, frozen
from formal.values.outcomes import Undefined, Unknown, Value, now

strict(
    {
        "normal": laws.Normal,
        "categorical": lambda p: laws.Finite(1, p),
        "bernoulli": laws.bernoulli,
        "uniform": laws.Uniform,
        "iid": lambda law, count: laws.Sample(law, whole(count)),
        "pdf": lambda law, x: law.density(x),
        "entropy": lambda law: law.entropy(),
    }
)

# Operations whose conditions are checked at the point of a derivative alone, so that a failure nearby shows nothing.
_CHECKED_AT_THE_POINT = operations.CHANCE | {"given", "pdf", "kl", "entropy", "variance", "sqrtm"}


def _refuse(reason: str) -> Code:
    def refuse(_: Scope) -> Value:
        raise Unknown(reason)

    return refuse


@rule("kl")
def _divergence(e: Expr, compile: Compiler) -> Code:
    if e.args[0].type != e.args[1].type:
        return _refuse("the divergence between a discrete and a continuous law")
    return compile.call(e, lambda p, q: p.divergence(q))


@rule("sg")
def _stop_gradient(e: Expr, compile: Compiler) -> Code:
    body = compile(e.body)

    def stop(scope: Scope) -> Value:
        now.run.stops += 1
        return body(scope | {x: frozen(scope[x]) for x in e.free})

    return stop


@rule("diff grad jacobian hessian")
def _derivative(e: Expr, compile: Compiler) -> Code:
    if e.bound[0].type.kind == "complex" and not e.body.ops.isdisjoint(("re", "im", "conj", "abs")):
        return _refuse("a complex derivative of a function that need not be analytic")
    at_kinks = e.body.ops.isdisjoint(_CHECKED_AT_THE_POINT) and e.bound[0].type.kind != "complex"
    function = getattr(derivatives, e.op)
    return compile.call(e, lambda *args: function(*args, at_kinks), *e.args[:-1], compile.function(e))


@rule("expect")
def _expectation(e: Expr, compile: Compiler) -> Code:
    return compile.call(e, lambda law, f: law.expect(f), e.args[0], compile.function(e))


@rule("variance")
def _variance(e: Expr, compile: Compiler) -> Code:
    def variance(law: laws.Law, f: Callable[[Value], Value]) -> Value:
        def square(y: Value) -> Value:
            return y * y.T if isinstance(y, Matrix) else y * y

        return law.expect(lambda x: square(f(x))) - square(law.expect(f))

    return compile.call(e, variance, e.args[0], compile.function(e))


@rule("integral")
def _integral(e: Expr, compile: Compiler) -> Code:
    return compile.call(e, integrals.integral, compile.function(e), *map(compile.bound, e.args[:2]))


@rule("space_integral")
def _space_integral(e: Expr, compile: Compiler) -> Code:
    def integral(n: int, f: Callable[[Value], Value]) -> Value:
        xs = forms.indeterminates(n)
        try:
            return each_number(lambda y: forms.over_space(forms.terms_of(y, xs[0]), n), f(matrices.column(xs)))
        except forms.NotAForm:
            if n > 1:
                raise
            infinity = float("inf")
            return integrals.numerically(lambda x: f(matrices.column([x])), -infinity, infinity)

    return compile.call(e, integral, e.bound[0].rows, compile.function(e))


@rule("series infinite_prod")
def _series(e: Expr, compile: Compiler) -> Code:
    function = limits.series if e.op == "series" else limits.product
    return compile.call(e, function, compile.function(e), *map(compile.bound, e.args[:2]))


def extended_limit(e: Expr, compile: Compiler) -> Code:
    """A limit that may be infinite."""
    if e.bound[0].type.kind == "complex":
        return _refuse("a limit in the complex plane")

    def limit(f: Callable[[Value], Value], target: Value) -> Value:
        return limits.limit(f, target, e.data, is_sequence=e.bound[0].type.kind == "int")

    return compile.call(e, limit, compile.function(e), compile.bound(e.args[0]))


@rule("limit escape")
def _limit(e: Expr, compile: Compiler) -> Code:
    def result(value: Value) -> Value:
        if e.op == "escape":
            return (1 if value > 0 else -1) if type(value) is float else 0
        if type(value) is float:
            raise Undefined
        return value

    return compile.call(e, result, extended_limit(e, compile))
