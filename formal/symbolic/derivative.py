"""The one table of derivatives, and the chain rule over it.

`differentiate(e, x)` gives a formula and a condition. Where `e` is defined and the condition is true, `e` is defined
near that value of `x`, is differentiable there, and the formula is its derivative. A condition without `defined` atoms,
which speak of unknown functions, is open in `x`, and `e` is smooth where it holds.
"""

from collections.abc import Callable
from fractions import Fraction
from functools import lru_cache
from math import factorial
from typing import NamedTuple

from formal.language.build import all_of, any_of, build, forall, implies, ite, le, lt, ne, negate, over, rebuild
from formal.language.definedness import definedness, evident_sign, scope
from formal.language.sizes import at_least
from formal.language.substitution import instantiate, rename, substitute, transform
from formal.language.tree import EULER, ONE, PI, TRUE, ZERO, Expr, conjuncts, fresh, num
from formal.symbolic.folding import minus, plus, power, product, product_of, quotient
from formal.symbolic.unrolling import opened

_MOST_STEPS = 64


class NoDerivative(Exception):
    """No rule covers a subterm. That does not mean that its derivative does not exist."""


class Derivative(NamedTuple):
    value: Expr
    condition: Expr = TRUE


# `hook(e, x)` is asked first about each subterm that varies with x, and gives None to leave it to the table. With a
# hook that knows what `x` itself gives, `x` may be an array and the derivative a differential.
Hook = Callable[[Expr, Expr], Derivative | None]


def _sqrt(u: Expr) -> Expr:
    return build("sqrt", u)


def _positive(u: Expr) -> Expr:
    if u.type.kind == "complex":  # off the branch cut
        return any_of(ne(build("im", u), 0), lt(0, build("re", u)))
    return TRUE if evident_sign(u) == 1 else lt(0, u)


def _nonzero(u: Expr) -> Expr:
    return TRUE if evident_sign(u) == 1 or u.value else ne(u, 0)


def _inside(u: Expr) -> Expr:
    return all_of(lt(-1, u), lt(u, 1))


def _fractional(u: Expr) -> Expr:
    return ne(build("floor", u), u)


def _gamma_prime(u: Expr) -> Expr:
    t = fresh("t", u.type.base if u.type.kind == "complex" else PI.type)
    return build("diff", u, ONE, build("gamma", t), bound=(t,))


def _everywhere(_: Expr) -> Expr:
    return TRUE


# For each function of one number: its derivative, and the open set on which it is smooth.
TABLE: dict[str, tuple[Callable[[Expr], Expr], Callable[[Expr], Expr]]] = {
    "neg": (lambda u: num(-1), _everywhere),
    "complex": (lambda u: ONE, _everywhere),
    "sqrt": (lambda u: 1 / (2 * _sqrt(u)), _positive),
    "exp": (lambda u: build("exp", u), _everywhere),
    "log": (lambda u: 1 / u, _positive),
    "sin": (lambda u: build("cos", u), _everywhere),
    "cos": (lambda u: -build("sin", u), _everywhere),
    "tan": (lambda u: 1 / build("cos", u) ** 2, lambda u: ne(build("cos", u), 0)),
    "asin": (lambda u: 1 / _sqrt(1 - u**2), _inside),
    "acos": (lambda u: -(1 / _sqrt(1 - u**2)), _inside),
    "atan": (lambda u: 1 / (1 + u**2), _everywhere),
    "sinh": (lambda u: build("cosh", u), _everywhere),
    "cosh": (lambda u: build("sinh", u), _everywhere),
    "tanh": (lambda u: 1 - build("tanh", u) ** 2, lambda u: _nonzero(build("cosh", u))),
    "asinh": (lambda u: 1 / _sqrt(1 + u**2), _everywhere),
    "acosh": (lambda u: 1 / _sqrt(u**2 - 1), lambda u: lt(1, u)),
    "atanh": (lambda u: 1 / (1 - u**2), _inside),
    "erf": (lambda u: 2 * build("exp", -(u**2)) / _sqrt(PI), _everywhere),
    "gamma": (_gamma_prime, lambda u: any_of(_positive(u), _fractional(u))),
    "abs": (lambda u: build("sign", u), _nonzero),
    "sign": (lambda u: ZERO, _nonzero),
    "floor": (lambda u: ZERO, _fractional),
    "ceil": (lambda u: ZERO, _fractional),
}
_HOLOMORPHIC = frozenset(("neg", "complex", "sqrt", "exp", "log", "sin", "cos", "tan", "sinh", "cosh", "tanh", "erf"))


@lru_cache(maxsize=16384)
def varies(e: Expr, x: Expr) -> bool:
    """Whether `x` occurs in `e` outside every `sg`."""
    if x not in e.free or e.op == "sg":
        return False
    if "sg" not in e.ops:
        return True
    return any(varies(arg, x) for arg in (e.args[:-1] if x in e.bound else e.args))


def derivative(e: Expr, x: Expr, hook: Hook | None = None) -> Expr:
    """The formula of `differentiate`, without its condition."""
    return differentiate(e, x, hook).value


def differentiate(e: Expr, x: Expr, hook: Hook | None = None, order: int = 1) -> Derivative:
    """The derivative of the core number `e` by the variable `x`, which keeps its `sg`. Raises `NoDerivative`."""
    rules, conditions = _Rules(x, hook), []
    for remaining in reversed(range(order)):
        e, condition = rules.of(e)
        conditions.append(rules.nearby(condition) if remaining else condition)
    return Derivative(e, all_of(*conditions))


def steady(formula: Expr, x: Expr) -> Expr:
    """A condition under which the truth of `formula` does not change near `x`."""
    return _Rules(x, None).steady(formula)


def over_a_range(formula: Expr) -> tuple[tuple[Expr, ...], Expr, Expr] | None:
    """The indices, their region and the body, if a formula is about finitely many integers that no real selects."""
    indices, body = opened(formula, "forall")
    if not indices or body.op != "implies" or any(x.type.kind != "int" for x in body.args[0].free):
        return None
    bounds = [it.args for it in conjuncts(body.args[0]) if it.op == "le"]
    lower = {high for low, high in bounds if low.free.isdisjoint(indices)}
    upper = {low for low, high in bounds if high.free.isdisjoint(indices)}
    return (indices, body.args[0], body.body) if set(indices) <= lower & upper else None


class _Rules:
    def __init__(self, x: Expr, hook: Hook | None) -> None:
        self.x, self.hook = x, hook
        self.done: dict[Expr, Derivative] = {}

    def of(self, e: Expr) -> Derivative:
        if not varies(e, self.x):
            return Derivative(ZERO)
        if e not in self.done:
            self.done[e] = (self.hook and self.hook(e, self.x)) or self.by_operation(e)
        return self.done[e]

    def by_operation(self, e: Expr) -> Derivative:
        rule = self.function if e.op in TABLE else _BY_OPERATION.get(e.op) and getattr(self, _BY_OPERATION[e.op])
        if not rule or not e.type.is_number:
            raise NoDerivative(e.op)
        return rule(e)

    def variable(self, _: Expr) -> Derivative:
        return Derivative(ONE)

    def function(self, e: Expr) -> Derivative:
        (u,), (slope, smooth) = e.args, TABLE[e.op]
        if u.type.kind == "complex" and e.op not in _HOLOMORPHIC:
            raise NoDerivative(e.op)
        du, condition = self.of(u)
        return Derivative(product(du, slope(u)), all_of(condition, smooth(u)))

    def part(self, e: Expr) -> Derivative:
        if self.x.type.kind == "complex":
            raise NoDerivative(e.op)
        du, condition = self.of(e.args[0])
        return Derivative(build(e.op, du), condition)

    def arithmetic(self, e: Expr) -> Derivative:
        u, v = e.args
        (du, left), (dv, right) = self.of(u), self.of(v)
        both = all_of(left, right)
        if e.op in ("add", "sub"):
            return Derivative((plus if e.op == "add" else minus)(du, dv), both)
        if e.op == "mul":
            return Derivative(plus(product(du, v), product(u, dv)), both)
        value = minus(quotient(du, v), quotient(product(u, dv), power(v, 2)))
        return Derivative(value, all_of(both, _nonzero(v)))

    def raised(self, e: Expr) -> Derivative:
        u, v = e.args
        (du, left), (dv, right) = self.of(u), self.of(v)
        if varies(v, self.x):
            logarithm = ONE if u is EULER else build("log", build("complex", u) if e.type.kind == "complex" else u)
            value = product(e, plus(product(dv, logarithm), quotient(product(v, du), u)))
            return Derivative(value, all_of(left, right, _positive(u)))
        if v.type.kind != "int":
            smooth = _positive(u)
        else:
            smooth = TRUE if v is ZERO or at_least(v, 1) else _nonzero(u) if v.value else any_of(_nonzero(u), le(1, v))
        return Derivative(product(product(v, du), power(u, minus(v, 1))), all_of(left, smooth))

    def extreme(self, e: Expr) -> Derivative:
        u, v = e.args
        (du, left), (dv, right) = self.of(u), self.of(v)
        return Derivative(ite(lt(u, v) if e.op == "min" else lt(v, u), du, dv), all_of(left, right, ne(u, v)))

    def binomial(self, e: Expr) -> Derivative:
        top, k = e.args
        if k.value is None or not 0 <= k.value <= _MOST_STEPS:
            raise NoDerivative(e.op)
        falling = product_of(minus(top, j) for j in range(int(k.value)))
        slope = self.of(product(Fraction(1, factorial(int(k.value))), falling)).value
        return Derivative(slope, self.of(top).condition)

    def branches(self, e: Expr) -> Derivative:
        test, (then, left), (otherwise, right) = e.args[0], self.of(e.args[1]), self.of(e.args[2])
        condition = all_of(self.steady(test), implies(test, left), implies(negate(test), right))
        return Derivative(then if then is otherwise else ite(test, then, otherwise), condition)

    def steady(self, formula: Expr) -> Expr:
        if not varies(formula, self.x):
            return TRUE
        if formula.op in ("not", "and", "or", "implies", "iff"):
            return all_of(*(all_of(definedness(arg), self.steady(arg)) for arg in formula.args))
        if found := over_a_range(formula):
            indices, region, body = found
            return forall(indices, implies(region, all_of(definedness(body), self.steady(body))))
        if formula.op not in ("eq", "lt", "le") or not formula.args[0].type.is_number:
            raise NoDerivative(formula.op)
        return all_of(*(self.of(side).condition for side in formula.args), ne(*formula.args))

    def finite(self, e: Expr) -> Derivative:
        if any(varies(arg, self.x) for arg in e.args[:-1]):
            raise NoDerivative(e.op)
        e = rename(e)
        slope, condition = self.of(e.body)
        condition = forall(e.bound, implies(scope(e), condition))
        if slope is ZERO:
            return Derivative(ZERO, condition)
        if not e.op.startswith("prod"):
            return Derivative(rebuild(e, (*e.args[:-1], slope)), condition)
        if rate := self.rate(e.body):
            return Derivative(e * build(e.op.replace("prod", "sum"), *e.args[:-1], rate, bound=e.bound), condition)
        if e.op == "prod_in":
            others = rename(e)
            others = rebuild(others, (build("minus", e.args[0], build("set", *e.bound)), others.body))
            return Derivative(build("sum_in", e.args[0], slope * others, bound=e.bound), condition)
        low, high, _ = e.args

        def term(j: Expr) -> Expr:
            before = over("prod", low, minus(j, 1), lambda i: instantiate(e, i), "i")
            after = over("prod", plus(j, 1), high, lambda i: instantiate(e, i), "i")
            return product_of((before, substitute(slope, {e.bound[0]: j}), after))

        return Derivative(over("sum", low, high, term, "j"), condition)

    def rate(self, e: Expr) -> Expr | None:
        """The r for which the derivative of a constant times exponentials is r times that function."""
        if not varies(e, self.x):
            return ZERO
        if e.op in ("mul", "div"):
            left, right = map(self.rate, e.args)
            return left and right and (plus if e.op == "mul" else minus)(left, right)
        return self.of(e.body).value if e.op == "exp" else None

    def unknown(self, e: Expr) -> Derivative:
        """The chain rule. Partial derivatives do not make a function differentiable, so only one argument may vary."""
        moving = [k for k, arg in enumerate(e.args) if varies(arg, self.x)]
        if len(moving) > 1 or not moving[0] or e.args[0].type.parts[moving[0] - 1].kind not in ("real", "complex"):
            raise NoDerivative(e.op)
        place = moving[0]
        t = fresh("t", e.args[0].type.parts[place - 1].base)
        body = rebuild(e, (*e.args[:place], t, *e.args[place + 1 :]))
        return self.chain(build("diff", e.args[place], ONE, body, bound=(t,)))

    def chain(self, outer: Expr) -> Derivative:
        du, condition = self.of(outer.args[0])
        exists = TRUE if outer.body.op == "gamma" else definedness(outer)
        return Derivative(product(du, outer), all_of(condition, exists))

    def again(self, e: Expr) -> Derivative:
        e = rename(e)
        (t,), (point, order, body) = e.bound, e.args
        if not varies(body, self.x) and body.op in ("apply", "gamma") and _is_plain_call(body, t):
            raised = self.chain(rebuild(e, (point, plus(order, 1), body)))
            domain = TABLE["gamma"][1](point) if body.op == "gamma" else TRUE
            return Derivative(raised.value, all_of(raised.condition, domain))
        if order.value is None or not 0 <= order.value <= _MOST_STEPS:
            raise NoDerivative(e.op)
        inner, condition = (substitute(part, {t: point}) for part in differentiate(body, t, None, int(order.value)))
        value, outer = self.of(inner)
        # The inner condition is open in all variables together only if the body is continuous in them.
        joint = self.of(instantiate(e, point)).condition
        return Derivative(value, all_of(self.of(point).condition, joint, self.nearby(condition), outer))

    def nearby(self, condition: Expr) -> Expr:
        """What makes `condition` true all around `x`: a derivative exists near where the next one does."""

        def stronger(atom: Expr) -> Expr:
            return all_of(atom, self.of(atom.body).condition) if atom.op == "defined" else atom

        return transform(condition, stronger) if "defined" in condition.ops else condition


def _is_plain_call(call: Expr, t: Expr) -> bool:
    return [arg for arg in call.args if t in arg.free] == [t]


_BY_OPERATION = {
    "var": "variable",
    **dict.fromkeys(("add", "sub", "mul", "div"), "arithmetic"),
    "pow": "raised",
    **dict.fromkeys(("re", "im", "conj"), "part"),
    **dict.fromkeys(("min", "max"), "extreme"),
    "binomial": "binomial",
    "if": "branches",
    **dict.fromkeys(("sum", "sum_in", "sum_subsets", "prod", "prod_in"), "finite"),
    "apply": "unknown",
    "diff": "again",
}
