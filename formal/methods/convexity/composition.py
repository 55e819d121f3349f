"""What can be told of a formula in one variable from how it is built. It must be defined all over a convex domain."""

from collections.abc import Iterator
from contextlib import contextmanager

from formal.language import operations
from formal.language.build import build, le, lt, rebuild
from formal.language.definedness import definedness, scope
from formal.language.substitution import rename
from formal.language.tree import ONE, ZERO, Expr, conjuncts, fresh
from formal.methods.argument import Argument
from formal.methods.convexity import properties
from formal.methods.convexity.properties import Function, opened, same
from formal.methods.search import plausible
from formal.symbolic.derivative import NoDerivative
from formal.symbolic.differential import differential

ON_A_SEGMENT = "second_order_test_on_a_segment"

_SUMS = ("sum", "sum_in", "sum_subsets")
_ADDITIVE = frozenset("add sub neg transpose tr vec diag table above beside".split())
# Each is continuous wherever it is defined.
_CONTINUOUS = _ADDITIVE | operations.ANALYTIC | frozenset("mul div abs min max scale matmul kron inv det norm".split())


def terms(e: Expr, x: Expr) -> Iterator[Expr]:
    """Terms that add up to `e`, with constant factors multiplied in."""
    if e.op in ("add", "sub"):
        yield from terms(e.args[0], x)
        yield from (it if e.op == "add" else -it for it in terms(e.args[1], x))
    elif e.op == "neg":
        yield from (-it for it in terms(e.body, x))
    elif e.op in ("mul", "div") and x not in e.args[1].free:
        yield from (rebuild(e, (it, e.args[1])) for it in terms(e.args[0], x))
    elif e.op == "mul" and x not in e.args[0].free:
        yield from (e.args[0] * it for it in terms(e.args[1], x))
    else:
        yield e


class Composition:
    """A `sign` of 1 asks about a formula, and -1 about its negative. What is shown of `x` holds all over."""

    def __init__(self, argument: Argument, x: Expr) -> None:
        self.argument, self.x = argument, x
        self.where: tuple[Expr, ...] = ()
        symmetric = x.type.refinement in ("symmetric", "spd", "psd", "diagonal")
        self.h = fresh("h", x.type._replace(refinement="symmetric" if symmetric else ""))

    def holds(self, condition: Expr) -> bool:
        return self.argument.holds(condition, *self.where)

    def shows(self, statement: Expr) -> bool:
        likely = plausible(self.argument.goal.showing(statement).assuming(*self.where))
        return likely and self.argument.shows(statement, *self.where)

    def is_fixed(self, *parts: Expr) -> bool:
        return all(self.x not in part.free for part in parts)

    @contextmanager
    def inside(self, binder: Expr) -> Iterator[Expr]:
        """The binder with fresh variables, which are known to be in its range meanwhile."""
        before, binder = self.where, rename(binder)
        try:
            self.where = (*before, scope(binder))
            yield binder
        finally:
            self.where = before

    def is_fold(self, e: Expr, ops: tuple[str, ...] | frozenset[str]) -> bool:
        return e.op in ops and self.is_fixed(*e.args[:-1])

    def weighted(self, e: Expr) -> tuple[Expr, Expr] | None:
        """A constant and the rest, if `e` is their product."""
        if e.op == "div" and self.is_fixed(e.args[1]):
            return 1 / e.args[1], e.args[0]
        pairs = (e.args, e.args[::-1]) if e.op == "mul" else ()
        return next(((c, rest) for c, rest in pairs if self.is_fixed(c)), None)

    def signs(self, c: Expr) -> Iterator[int]:
        """Each s for which s * c >= 0 is shown."""
        return (s for s in (1, -1) if self.holds(le(0, c) if s > 0 else le(c, 0)))

    def is_affine(self, e: Expr) -> bool:
        if e is self.x or self.is_fixed(e):
            return True
        if e.op in _ADDITIVE:
            return all(map(self.is_affine, e.args))
        if e.op in ("mul", "scale", "matmul", "kron"):
            return any(self.is_fixed(c) and self.is_affine(rest) for c, rest in (e.args, e.args[::-1]))
        if e.op in ("div", "entry"):
            return self.is_fixed(*e.args[1:]) and self.is_affine(e.args[0])
        return self.is_fold(e, (*_SUMS, "array")) and self.is_affine(rename(e).body)

    def change(self, e: Expr, order: int) -> Expr | None:
        """The derivative of this order in the direction `h`, if `e` is smooth all over."""
        try:
            for _ in range(order):
                e, condition = differential(e, self.x, self.h if self.x.type.is_array else ONE)
                if "defined" in condition.ops or not self.holds(condition):
                    return None
        except NoDerivative:
            return None
        return e

    def _assumed(self, e: Expr) -> Iterator[tuple[Function, Expr]]:
        """Each function of one argument that `e` may be, with that argument."""
        if e.op == "apply" and len(moving := [k for k, arg in enumerate(e.args) if not self.is_fixed(arg)]) == 1:
            (k,) = moving
            if k and e.args[0].op == "var":
                z = fresh("z", e.args[0].type.parts[k - 1])
                yield Function(z, rebuild(e, (*e.args[:k], z, *e.args[k + 1 :]))), e.args[k]
        yield Function(self.x, e), self.x

    # Convexity

    def is_convex(self, e: Expr, sign: int = 1) -> bool:
        if self.is_affine(e) or (sign > 0 and self._is_assumed_convex(e)):
            return True
        if self._by_rule(e, sign):
            return True
        is_leaf = e.op not in ("add", "sub", "neg", *_SUMS) and not self.weighted(e)
        bend = self.change(e, 2) if is_leaf else None
        if bend is None or not self.holds(le(0, bend) if sign > 0 else le(bend, 0)):
            return False
        self.argument.step("along any line, the second derivative of this term keeps its sign", e)
        self.argument.textbook.append(ON_A_SEGMENT)
        return True

    def _is_assumed_convex(self, e: Expr) -> bool:
        known = [found for fact in self.argument.goal.facts if (found := properties.convexity(fact))]
        return any(
            f.same_as(g) and self.is_affine(inner) and self.holds(le(0, modulus))
            for f, inner in (self._assumed(e) if known else ())
            for g, modulus in known
        )

    def _by_rule(self, e: Expr, sign: int) -> bool:
        op, args = e.op, e.args
        if op in ("add", "sub"):
            return self.is_convex(args[0], sign) and self.is_convex(args[1], sign if op == "add" else -sign)
        if op == "neg":
            return self.is_convex(e.body, -sign)
        if pair := self.weighted(e):
            return any(self.is_convex(pair[1], s * sign) for s in self.signs(pair[0]))
        if self.is_fold(e, (*_SUMS, "max_over" if sign > 0 else "min_over")):
            with self.inside(e) as fold:
                return self.is_convex(fold.body, sign)
        if op == ("max" if sign > 0 else "min") or (op == "if" and self.is_fixed(args[0])):
            return all(self.is_convex(it, sign) for it in args[-2:])
        if op in ("norm", "abs", "spectral"):
            return sign > 0 and e.body.type.kind != "complex" and self.is_affine(e.body)
        if op in ("exp", "log", "sqrt", "pow", "div") and args[0].type.is_real and self._through_curve(e, sign):
            self.argument.textbook.append(ON_A_SEGMENT)
            return True
        return False

    def _through_curve(self, e: Expr, sign: int) -> bool:
        """A monotone function that bends one way, of an argument that bends to suit."""
        u = e.args[0]
        if e.op == "exp":
            return sign > 0 and self.is_convex(u)
        if e.op == "log":
            return self._has_convex_log(u, sign) or (sign < 0 and self.is_convex(u, -1))
        if e.op == "sqrt":
            return sign < 0 and self.is_convex(u, -1)
        if e.op == "div":
            below = e.args[1]
            return self.is_fixed(u) and sign in self.signs(u) and self.holds(lt(0, below)) and self.is_convex(below, -1)
        k = e.args[1]
        if not self.is_fixed(k) or not k.type.is_real:
            return False
        if sign > 0 and k.value and k.value > 0 and k.value % 2 == 0 and self.is_affine(u):
            return True
        if sign > 0:
            return self.holds(le(1, k)) and self.holds(le(0, u)) and self.is_convex(u)
        return self.holds(build("and", le(0, k), le(k, 1), le(0, u))) and self.is_convex(u, -1)

    def _has_convex_log(self, e: Expr, sign: int) -> bool:
        """Whether `e` is positive with sign * log(e) convex. By Hölder's inequality, sums keep a convex logarithm."""
        if self.is_fixed(e):
            return self.holds(lt(0, e))
        if e.op == "exp":
            return self.is_convex(e.body, sign)
        if e.op in ("mul", "div") or (e.op == "add" and sign > 0):
            second = -sign if e.op == "div" else sign
            return self._has_convex_log(e.args[0], sign) and self._has_convex_log(e.args[1], second)
        if sign > 0 and self.is_fold(e, _SUMS) and self.holds(lt(0, e)):
            with self.inside(e) as fold:
                return self._has_convex_log(fold.body, sign)
        return False

    def greatest_bend(self, e: Expr) -> Expr | None:
        """An upper bound on the second derivative in the direction `h`, where possible the same at every point."""
        if e.op == "add":
            left, right = map(self.greatest_bend, e.args)
            return left and right and left + right
        if (pair := self.weighted(e)) and 1 in self.signs(pair[0]):
            return (rest := self.greatest_bend(pair[1])) and pair[0] * rest
        if self.is_fold(e, _SUMS):
            with self.inside(e) as fold:
                return (rest := self.greatest_bend(fold.body)) and rebuild(fold, (*fold.args[:-1], rest))
        return (self._variance_bound(e.body) if e.op == "log" else None) or self.change(e, 2)

    def _variance_bound(self, e: Expr) -> Expr | None:
        """The second derivative of log(sum of exp(affine)) is the variance of the slopes under the softmax."""
        if self.is_fold(e, ("sum",)) and e.body.op == "exp":
            with self.inside(e) as fold:
                slope = self.change(fold.body.body, 1) if self.is_affine(fold.body.body) else None
                # A variance is at most a quarter of the squared range, so at most half the sum of squares.
                return slope and rebuild(fold, (*fold.args[:-1], slope**2)) / 2
        exponents = [ZERO if it is ONE else it.body for it in e.args if it is ONE or it.op == "exp"]
        if e.op != "add" or len(exponents) != 2 or not all(map(self.is_affine, exponents)):
            return None
        slope = self.change(exponents[0] - exponents[1], 1)
        return slope and slope**2 / 4

    # Continuity and bounds

    def is_continuous(self, e: Expr) -> bool:
        if e is self.x or self.is_fixed(e):
            return True
        if e.type.kind == "complex":
            return False
        if e.op in _CONTINUOUS:
            return all(map(self.is_continuous, e.args))
        if e.op in ("entry", "matpow", "pow") and self.is_fixed(*e.args[1:]):
            return self.is_continuous(e.args[0])
        if e.op == "pow":
            return self.holds(lt(0, e.args[0])) and all(map(self.is_continuous, e.args))
        if self.is_fold(e, operations.FINITE | {"array"}):
            with self.inside(e) as fold:
                return self.is_continuous(fold.body)
        if e.op == "if" and self.is_fixed(e.args[0]):
            return all(map(self.is_continuous, e.args[1:]))
        known = [found for fact in self.argument.goal.facts if (found := properties.continuity(fact))]
        return any(f.same_as(g) and self.is_continuous(inner) for f, inner in self._assumed(e) for g in known)

    def is_bounded_below(self, e: Expr, sign: int = 1) -> bool:
        if self.is_fixed(e) or e.op in ("sin", "cos", "tanh", "atan", "erf"):
            return e.type.is_real
        if e.op in ("add", "sub"):
            second = sign if e.op == "add" else -sign
            return self.is_bounded_below(e.args[0], sign) and self.is_bounded_below(e.args[1], second)
        if e.op == "neg":
            return self.is_bounded_below(e.body, -sign)
        if e.op == "exp":
            return sign > 0 or self.is_bounded_below(e.body, -1)
        if self.is_fold(e, (*_SUMS, "prod", "prod_in")):
            with self.inside(e) as fold:
                return self.is_bounded_below(fold.body, sign) if e.op in _SUMS else self._is_bounded(fold.body)
        if (pair := self.weighted(e)) and any(self.is_bounded_below(pair[1], s * sign) for s in self.signs(pair[0])):
            return True
        if (pair or e.op == "mul") and all(map(self._is_bounded, pair or e.args)):
            return True
        return self._is_assumed_bounded(e, sign) or self.holds(le(0, e) if sign > 0 else le(e, 0))

    def _is_bounded(self, e: Expr) -> bool:
        return self.is_bounded_below(e) and self.is_bounded_below(e, -1)

    def _is_assumed_bounded(self, e: Expr, sign: int) -> bool:
        for bound, body in map(opened, self.argument.goal.facts):
            for part in conjuncts(body) if len(bound) == 1 and bound[0].type == self.x.type else ():
                if part.op in ("le", "lt"):
                    here = Function(bound[0], part).at(self.x)
                    limit, term = here.args if sign > 0 else here.args[::-1]
                    if (same(term, e) and self.is_fixed(limit)) or (
                        same(here.args[0], build("abs", e)) and self.is_fixed(here.args[1])
                    ):
                        return True
        return False


def composition_of(f: Function, argument: Argument) -> Composition | None:
    """The rules, if `f` is defined all over its domain."""
    return Composition(argument, f.x) if argument.holds(definedness(f.body)) else None
