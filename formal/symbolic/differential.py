"""Differentials with arrays. Numbers go through the table of `derivative`, with these rules as its hook."""

from functools import reduce

from formal.language.build import all_of, build, entry, forall, implies, ite, lt, negate, over, rebuild, zero_like
from formal.language.definedness import definedness, scope
from formal.language.substitution import instantiate, rename, substitute
from formal.language.tree import ZERO, Expr, fresh, num, subterms
from formal.symbolic.derivative import Derivative, NoDerivative, differentiate, steady, varies
from formal.symbolic.growth import grows_slowly

STANDARD_NORMAL = build("normal", 0, 1)
_LINEAR = ("neg", "transpose", "diag", "vec", "tr", "entry")
_BILINEAR = ("matmul", "scale", "kron")
_JUMPS = ("if", "sign", "floor", "ceil")
_BY_PARTS = ("add", "sub", "above", "beside", "table")


def differential(e: Expr, x: Expr, direction: Expr) -> Derivative:
    """The change of `e` as `x` moves in `direction`, under the same terms as `derivative.differentiate`."""
    return _Differential(x, direction).of(e)


def standardised(mean: Expr, z: Expr) -> Expr:
    """The body of an expectation over a normal number, in terms of the standard normal `z`."""
    centre, variance = mean.args[0].args
    return instantiate(mean, z if mean.args[0] is STANDARD_NORMAL else centre + build("sqrt", variance) * z)


def _is_zero(e: Expr) -> bool:
    return e is ZERO or e.op == "zeros"


class _Differential:
    def __init__(self, x: Expr, direction: Expr) -> None:
        self.x, self.direction = x, direction
        self.done: dict[Expr, Derivative] = {}

    def of(self, e: Expr) -> Derivative:
        if not varies(e, self.x):
            return Derivative(zero_like(e.type))
        if e not in self.done:
            self.done[e] = self._array(e) if e.type.is_array else differentiate(e, self.x, self._number)
        return self.done[e]

    def _number(self, e: Expr, _: Expr) -> Derivative | None:
        if e.op == "tr" and e.body.op == "matpow" and not varies(e.body.args[1], self.x):
            return self._trace_of_power(*e.body.args)
        if e.op in ("entry", "tr"):
            return self._array(e)
        if e.op == "det" and e.body.op == "matpow" and not varies(e.body.args[1], self.x):
            return self.of(build("det", e.body.args[0]) ** e.body.args[1])
        if e.op == "det":
            # Jacobi's formula, in the form that needs an inverse.
            change, condition = self.of(e.body)
            inverse = build("inv", e.body)
            return Derivative(e * build("tr", inverse * change), all_of(condition, definedness(inverse)))
        if e.op == "pow" and e.args[0].op == "max" and ZERO in e.args[0].args and (e.args[1].value or 0) > 1:
            # A power of a hinge has the slope 0 on both sides of the kink.
            hinge, exponent = e.args
            change, condition = self.of(hinge.args[hinge.args[0] is ZERO])
            return Derivative(exponent * hinge ** num(exponent.data - 1) * change, condition)
        if e.op == "pow" and e.args[0].op == "norm" and (k := e.args[1].value) and k > 0 and k % 2 == 0:
            # An even power of a norm is a polynomial, and smooth at 0 too.
            a = e.args[0].body
            change, condition = self.of(a)
            return Derivative((k * e.args[0] ** (k - 2) if k > 2 else e.args[1]) * _inner(a, change), condition)
        if e.op == "expect" and e.args[0].op == "normal" and e.bound[0].type.is_real:
            return self._reparametrised(e)
        if e.op == "norm":
            change, condition = self.of(e.body)
            return Derivative(_inner(e.body, change) / e, all_of(condition, lt(0, e)))
        return self._unknown(e) if e.op == "apply" and self.x.type.is_array and self.x in e.args else None

    def _reparametrised(self, e: Expr) -> Derivative:
        """Dominated convergence lets the derivative inside, once the law no longer moves."""
        z = fresh("z")
        body = standardised(e, z)
        for part in (it for it in subterms(body) if it.args and z in it.args[0].free):
            # A stopped draw would no longer follow the law; and a jump may come in from the tails as x moves.
            stopped = part.op == "sg" and varies(e.args[0], self.x)
            if stopped or (part.op in _JUMPS and varies(part.args[0], self.x)):
                raise NoDerivative(e.op)
        change, condition = self.of(body)
        if "defined" in condition.ops or not (grows_slowly(body, z) and grows_slowly(change, z)):
            raise NoDerivative(e.op)
        smooth = forall([z], all_of(definedness(body), condition))
        return Derivative(build("expect", STANDARD_NORMAL, change, bound=(z,)), smooth)

    def _trace_of_power(self, a: Expr, k: Expr) -> Derivative:
        change, condition = self.of(a)
        value = k * build("tr", a ** (k - 1) * change)
        return Derivative(value if k.type.refinement == "dim" else ite(build("eq", k, 0), 0, value), condition)

    def _unknown(self, e: Expr) -> Derivative:
        """A function of which nothing is known, applied to x itself: this needs only its partial derivatives."""
        if [arg for arg in e.args if varies(arg, self.x)] != [self.x] or (e.type.is_array and not e.type.is_vector):
            raise NoDerivative(e.op)
        y = fresh("y", self.x.type)
        slope = build("jacobian" if e.type.is_array else "grad", self.x, substitute(e, {self.x: y}), bound=(y,))
        value = slope * self.direction if e.type.is_array else _inner(slope, self.direction)
        return Derivative(value, build("defined", slope))

    def _array(self, e: Expr) -> Derivative:
        if e is self.x:
            return Derivative(self.direction)
        if e.op in _LINEAR and not any(varies(arg, self.x) for arg in e.args[1:]):
            change, condition = self.of(e.args[0])
            return Derivative(zero_like(e.type) if _is_zero(change) else rebuild(e, (change, *e.args[1:])), condition)
        if e.op in _BILINEAR or e.op in _BY_PARTS:
            changes, conditions = zip(*map(self.of, e.args), strict=True)
            return Derivative(_combined(e, changes), all_of(*conditions))
        if e.op == "inv":
            change, condition = self.of(e.body)
            return Derivative(-(e * change * e), condition)
        if e.op == "matpow" and not varies(e.args[1], self.x):
            return self._power(e)
        if e.op == "expm" and e.body.op == "scale" and not varies(e.body.body, self.x):
            change, condition = self.of(e.body)
            return Derivative(change * e, condition)
        if e.op == "if":
            test, (then, left), (otherwise, right) = e.args[0], self.of(e.args[1]), self.of(e.args[2])
            condition = all_of(steady(test, self.x), implies(test, left), implies(negate(test), right))
            return Derivative(ite(test, then, otherwise), condition)
        if e.op in ("array", "sum", "sum_in", "sum_subsets") and not any(varies(arg, self.x) for arg in e.args[:-1]):
            e = rename(e)
            change, condition = self.of(e.body)
            return Derivative(rebuild(e, (*e.args[:-1], change)), forall(e.bound, implies(scope(e), condition)))
        if e.op in ("apply", "grad") and self.x.type.is_vector and self.x in e.args:
            return self._unknown(e)
        raise NoDerivative(e.op)

    def _power(self, e: Expr) -> Derivative:
        a, k = e.args
        if k.value is not None and abs(k.value) <= 16:
            factors = [a if k.value > 0 else build("inv", a)] * abs(int(k.value))
            return (
                self.of(reduce(Expr.__mul__, factors))
                if factors
                else Derivative(zero_like(e.type), self.of(a).condition)
            )
        change, condition = self.of(a)
        value = over("sum", 1, k, lambda j: a ** (j - 1) * change * a ** (k - j))
        return Derivative(value, all_of(condition, build("le", 0, k)))


def _inner(a: Expr, b: Expr) -> Expr:
    return entry(a.T * b) if a.type.is_vector else build("tr", a.T * b)


def _combined(e: Expr, changes: tuple[Expr, ...]) -> Expr:
    if e.op in _BILINEAR:
        terms = [rebuild(e, (*e.args[:k], it, *e.args[k + 1 :])) for k, it in enumerate(changes) if not _is_zero(it)]
        return reduce(Expr.__add__, terms) if terms else zero_like(e.type)
    if e.op in ("add", "sub") and any(map(_is_zero, changes)):
        return changes[0] if _is_zero(changes[1]) else changes[1] if e.op == "add" else -changes[1]
    return rebuild(e, changes)
