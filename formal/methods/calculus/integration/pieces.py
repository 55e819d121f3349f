"""Cutting an interval where a function may fail to be smooth.

Each operation is smooth where a few guards, such as a denominator, are not 0. Working outwards, a guard is continuous
on the piece; if it has no zero there, it has one sign, which a single point shows. So all rests on finding every zero.
Finding too many only cuts finer.
"""

from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import cmp_to_key
from itertools import pairwise

from formal import values
from formal.language.build import build, lt, rebuild
from formal.language.definedness import definedness, evident_sign
from formal.language.substitution import replace, substitute
from formal.language.tree import HALF, ONE, PI, ZERO, Expr, fresh, num
from formal.methods.calculus.context import Context, NoValue, in_range
from formal.methods.calculus.forms.angles import CIRCULAR, in_one_angle
from formal.methods.calculus.forms.polynomials import Ring, atoms, coefficients, factorised, linear, rank
from formal.methods.calculus.limits import one_sided
from formal.runtime.clock import within
from formal.symbolic.derivative import NoDerivative, derivative
from formal.symbolic.folding import minus, negative, plus, power, product, product_of, quotient
from formal.symbolic.series import Stuck
from formal.symbolic.series_expansion import Approach

_MOST_PIECES = 120
_ENTIRE = frozenset(("add", "sub", "neg", "mul", "exp", "sin", "cos", "atan", "sinh", "cosh", "tanh", "asinh", "erf"))
_INVERSES: dict[str, Callable[[Expr], Expr]] = {
    "exp": lambda r: build("log", r),
    "log": lambda r: build("exp", r),
    "sqrt": lambda r: r**2,
    "sinh": lambda r: build("asinh", r),
    "asinh": lambda r: build("sinh", r),
    "tanh": lambda r: build("atanh", r),
    "atanh": lambda r: build("tanh", r),
    "acosh": lambda r: build("cosh", r),
    "asin": lambda r: build("sin", r),
    "acos": lambda r: build("cos", r),
    "atan": lambda r: build("tan", r),
}


class Cut(Exception):
    """The piece must be cut at these inner points."""

    def __init__(self, points: list[Expr]) -> None:
        self.points = points


class Piece:
    """The open interval from `low` to `high`, which is not empty."""

    def __init__(self, x: Expr, low: Expr, high: Expr, context: Context) -> None:
        self.x, self.low, self.high, self.context = x, low, high, context
        self.facts = in_range(low, x, high, strictly=True)
        self._smooth: dict[Expr, Expr] = {x: x}
        self._signs: dict[Expr, int] = {}
        self._depth = 0

    @staticmethod
    def between(x: Expr, a: Expr, b: Expr, context: Context) -> "Piece":
        """The interval between two different points, in whichever order they come."""
        order = context.compare(b, a)
        if not order:
            raise Stuck
        return Piece(x, a, b, context) if order > 0 else Piece(x, b, a, context)

    @property
    def ends(self) -> tuple[Approach, Approach]:
        return Approach(self.x, self.low, 1), Approach(self.x, self.high, -1)

    @property
    def middle(self) -> Expr:
        if self.low.op == "inf":
            return ZERO if self.high.op == "inf" else minus(self.high, 1)
        return plus(self.low, 1) if self.high.op == "inf" else self.context.simplify((self.low + self.high) / 2)

    def smooth(self, e: Expr) -> Expr:
        """A smooth formula for `e` on this piece. Raises `Cut`, or `NoValue` if `e` is nowhere defined on it."""
        if e not in self._smooth:
            if not e.type.is_real:
                raise Stuck
            if self.x not in e.free:
                if not self.context.decide(definedness(e)):
                    raise NoValue
                self._smooth[e] = e
            elif e.op == "if":
                self._smooth[e] = self.smooth(e.args[1] if self.truth(e.args[0]) else e.args[2])
            elif e.bound or e.op == "apply":
                raise Stuck
            else:
                plain = rebuild(e, map(self.smooth, e.args))
                self._smooth[e] = self._operation(plain) if self.x in plain.free else self.smooth(plain)
        return self._smooth[e]

    def truth(self, formula: Expr) -> bool:
        op, args = formula.op, formula.args
        if self.x not in formula.free:
            if not self.context.decide(definedness(formula)):
                raise NoValue
            return self.context.decide(formula)
        if op in ("and", "or"):
            return (all if op == "and" else any)(map(self.truth, args))
        if op in ("not", "implies"):
            return not self.truth(args[0]) or (op == "implies" and self.truth(args[1]))
        if op not in ("eq", "lt", "le"):
            raise Stuck
        sign = self.sign(minus(*map(self.smooth, args)))
        return sign == 0 if op == "eq" else sign < 0 or (sign == 0 and op == "le")

    def _need(self, *guards: Expr) -> None:
        """Each guard must be positive."""
        for guard in guards:
            sign = self.sign(guard)
            if sign <= 0:
                raise NoValue if sign else Stuck

    def _operation(self, e: Expr) -> Expr:
        op, args = e.op, e.args
        u = args[0]
        if op in ("asin", "acos", "atan") and u.op in ("sin", "cos", "tan") and (op == "atan") == (u.op == "tan"):
            return self._straightened(e)
        if op in _ENTIRE:
            return e
        if op in ("div", "tan"):
            if not self.sign(args[1] if op == "div" else build("cos", u)):
                raise NoValue
            return e
        if op in ("sqrt", "pow"):
            return self._power(e, u, args[1] if op == "pow" else HALF)
        if op in ("abs", "sign"):
            return product(self.sign(u), u if op == "abs" else ONE)
        if op in ("min", "max"):
            return args[(self.sign(minus(*args)) > 0) == (op == "min")]
        if op in ("floor", "ceil"):
            return self._floor(u) if op == "floor" else negative(self._floor(negative(u)))
        if op == "gamma":
            if self.sign(u) <= 0:
                raise Stuck
        elif op in ("asin", "acos", "atanh"):
            self._need(plus(u, 1), minus(1, u))
        elif op in ("log", "acosh"):
            self._need(u if op == "log" else minus(u, 1))
        else:
            raise Stuck
        return e

    def _straightened(self, e: Expr) -> Expr:
        """asin(sin(u)) and the like, which between their turning points follow u or -u."""
        wave = e.args[0]
        (u,), turning = wave.args, build("sin" if wave.op == "cos" else "cos", *wave.args)
        slope = 1 if e.op == "atan" else self.sign(turning) * (1 if e.op[1:] == wave.op else -1)
        if not slope:
            raise Stuck
        offset = substitute(minus(e, product(slope, u)), {self.x: self.middle})
        return plus(product(slope, u), self.context.simplify(offset))

    def _power(self, e: Expr, base: Expr, k: Expr) -> Expr:
        if k.type.kind == "int" and self.x not in k.free and self.context.holds(build("le", 0, k)):
            return e
        sign = self.sign(base)
        if sign and k.type.kind == "int" and self.x not in k.free:
            return e
        if sign <= 0:
            if not sign and (k.value or 0) > 0:
                return ZERO
            raise NoValue if k.value else Stuck
        return self._root(e, base, k) if k.value and k.value.denominator == 2 else e

    def _root(self, e: Expr, base: Expr, k: Expr) -> Expr:
        """Takes the squares out from under a square root."""
        if base.op == "var":
            return e
        parts = self._squares(base)
        if not parts and (plain := self.context.simplify(base)).ops.isdisjoint(("abs", "sqrt")):
            parts = self._squares(plain) if plain.ops <= base.ops | _ENTIRE | {"num", "div", "pow"} else []
        if not parts:
            return e
        outside = product_of(power(product(self.sign(f), f), j // 2 * 2 * k.data) for f, j in parts if j % 2 == 0)
        return product(outside, power(product_of(power(f, j) for f, j in parts if j % 2), k))

    def _squares(self, e: Expr) -> list[tuple[Expr, int]]:
        """The factors of `e` that are powers with an even exponent, and the rest; or nothing, if there are none."""
        powers = dict(factorised(e)[1:])
        parts = [factorised(e)[0]]
        for wave in sorted((a for a in atoms(e) if a.op in ("sin", "cos", "cosh") and self.x in a.free), key=rank):
            ends = {side: next((f for f in powers if f is factorised(wave + side)[1][0]), None) for side in (1, -1)}
            counts = {side: powers.pop(f) if f else 0 for side, f in ends.items()}
            parts += _half_angles(wave, counts[1], counts[-1])
        parts += powers.items()
        parts = [(f, part) for f, j in parts for part in ((j - j % 2, j % 2) if self.x in f.free else (j,)) if part]
        if not any(self.x in f.free and j % 2 == 0 for f, j in parts):
            return []
        return [(f, j) if self.x in f.free else (power(f, j), 1) for f, j in parts]

    def _floor(self, u: Expr) -> Expr:
        whole = self.context.simplify(build("floor", substitute(u, {self.x: self.middle})))
        if self.sign(minus(u, whole)) < 0 or self.sign(minus(u, plus(whole, 1))) >= 0:
            raise Stuck
        return whole

    def sign(self, g: Expr) -> int:
        """The one sign that the smooth function `g` has on this piece; 0 only if it vanishes throughout."""
        if g not in self._signs:
            self._signs[g] = self._sign(g)
        return self._signs[g]

    def steady_sign(self, g: Expr) -> int:
        """The same, for a caller that will not have the piece cut."""
        try:
            return self.sign(g)
        except (Cut, NoValue):
            raise Stuck from None

    def _sign(self, g: Expr) -> int:
        op, args = g.op, g.args
        if self.x not in g.free:
            return self.context.sign(g)
        if evident_sign(g) == 1 or op in ("sqrt", "gamma", "acos", "acosh") or (op == "pow" and args[1] is ZERO):
            return 1
        if op in ("mul", "div"):
            return (first := self.sign(args[0])) and first * self.sign(args[1])
        if op in ("neg", "sinh", "tanh", "asinh", "atanh", "atan", "asin", "erf"):
            return self.sign(args[0]) * (-1 if op == "neg" else 1)
        if op == "log":
            return self.sign(minus(args[0], 1))
        if op == "tan":
            return self.sign(build("sin", args[0]) / build("cos", args[0]))
        if op == "pow" and (args[1].value or args[1].type.kind != "int" or self.sign(args[0]) > 0):
            return self.sign(args[0]) if (args[1].value or 0) % 2 == 1 else abs(self.sign(args[0]))
        if op not in ("add", "sub", "var", "sin", "cos", "pow"):
            raise Stuck
        parts = factorised(g)
        if len(parts) != 2 or parts[1] != (g, 1):
            result = 1
            for factor, k in parts:
                result *= self._irreducible(factor) ** abs(k)
            return result
        return self._irreducible(g)

    def _irreducible(self, g: Expr) -> int:
        if g.op not in ("add", "sub", "var", "sin", "cos") and (g.op != "pow" or g.args[1].type.kind != "int"):
            return self.sign(g)
        line = coefficients(g, self.x)
        plain = g.free == {self.x} or (line is not None and len(line) == 2 and line[1].value is not None)
        rules = [self._by_zeros, self._by_facts] if plain else [self._by_facts, self._by_zeros]
        return self.context.attempt([*rules, self._simplified, self._by_monotony, self._by_prover], g)

    def _by_facts(self, g: Expr) -> int:
        for sign in (1, -1):
            if self.context.holds(lt(0, product(sign, g)), *self.facts):
                return sign
        raise Stuck

    def _by_prover(self, g: Expr) -> int:
        sign = self.context.sign(substitute(g, {self.x: self.middle}))
        if self._depth or not within(0.5, lambda: self.context.shows(lt(0, product(sign, g)), *self.facts)):
            raise Stuck
        return sign

    def _simplified(self, g: Expr) -> int:
        other = self.context.simplify(g)
        if factorised(other) == factorised(g) or not other.ops <= g.ops | {
            "mul",
            "div",
            "neg",
            "add",
            "sub",
            "pow",
            "num",
        }:
            raise Stuck
        return self._deeper(other)

    def _deeper(self, g: Expr) -> int:
        if self._depth > 3:
            raise Stuck
        self._depth += 1
        try:
            return self.sign(self.smooth(g))
        except NoValue:
            raise Stuck from None
        finally:
            self._depth -= 1

    def _by_monotony(self, g: Expr) -> int:
        """A strictly monotonic function lies strictly between its limits at the ends."""
        try:
            slope = self._deeper(self.context.simplify(derivative(g, self.x)))
            if not slope:
                return self.context.sign(substitute(g, {self.x: self.middle}))
            least, greatest = self.ends[::slope]
            for sign, end in ((1, least), (-1, greatest)):
                if sign * self.context.compare(one_sided(g, end, self.context), ZERO) >= 0:
                    return sign
        except (NoDerivative, NoValue):
            raise Stuck from None
        for guess in (ZERO, ONE, num(-1)):
            if self._is_inside(guess) and self.context.simplify(substitute(g, {self.x: guess})) is ZERO:
                raise Cut([guess])
        raise Stuck

    def _is_inside(self, point: Expr) -> bool:
        return self.context.compare(point, self.low) > 0 and self.context.compare(self.high, point) > 0

    def _by_zeros(self, g: Expr) -> int:
        if inside := [point for point in self.zeros(g) if self._is_inside(point)]:
            raise Cut(inside)
        if sign := self.context.sign(substitute(g, {self.x: self.middle})):
            return sign
        raise Stuck

    def zeros(self, g: Expr, depth: int = 0) -> list[Expr]:
        """Points among which are all the zeros of `g` in this piece."""
        if depth > 8:
            raise Stuck
        found = []
        for factor, k in factorised(g):
            kernels = sorted((atom for atom in atoms(factor) if self.x in atom.free), key=rank)
            if k < 0:
                continue
            if len(kernels) > 1:
                found += self.zeros(self._eliminated(factor, kernels), depth + 1)
            elif kernels:
                t = fresh("t")
                for root in self._roots(coefficients(replace(factor, {kernels[0]: t}), t) or ()):
                    found += self._solutions(kernels[0], self.context.simplify(root), depth + 1)
            elif self.context.is_zero(factor):
                raise Stuck
        return found

    def _eliminated(self, g: Expr, kernels: list[Expr]) -> Expr:
        """A multiple of `g` without one root or sine, of which only the square is left."""
        angles = {kernel.args[0] for kernel in kernels if kernel.op in CIRCULAR}
        for kernel in reversed(kernels) if len(angles) < 2 else ():
            u = kernel.args[0] if kernel.args else kernel
            if kernel.op == "sqrt" or (kernel.op == "sin" and build("cos", u) in kernels):
                square = u if kernel.op == "sqrt" else 1 - build("cos", u) ** 2
                ring = Ring(g)
                cs = [ring.expanded(c) for c in ring.coefficients(ring.fraction(g)[0], kernel)]
                even, odd = (sum((c * square**j for j, c in enumerate(cs[i::2])), ZERO) for i in (0, 1))
                return even**2 - odd**2 * square
        return in_one_angle(g, self.context)

    def _roots(self, cs: tuple[Expr, ...]) -> list[Expr]:
        context = self.context
        while cs and context.is_zero(cs[-1]):
            cs = cs[:-1]
        degree = len(cs) - 1
        if degree < 0:
            raise Stuck
        if degree < 2:
            return [-cs[0] / cs[1]] if degree else []
        if degree == 2:
            discriminant = context.simplify(cs[1] ** 2 - 4 * cs[0] * cs[2])
            if context.sign(discriminant) < 0:
                return []
            return [(side * build("sqrt", discriminant) - cs[1]) / (2 * cs[2]) for side in (-1, 1)]
        for step in range(degree, 1, -1):
            if all(c is ZERO for j, c in enumerate(cs) if j % step):
                return [point for root in self._roots(cs[::step]) for point in self._radicals(root, Fraction(step))]
        raise Stuck

    def _radicals(self, r: Expr, k: Fraction) -> list[Expr]:
        sign = self.context.sign(r)
        size = power(self.context.simplify(product(sign, r)), 1 / k) if sign else ZERO
        return [product(sign, size)] if k % 2 == 1 else [negative(size), size] if sign >= 0 else []

    def _solutions(self, kernel: Expr, r: Expr, depth: int) -> list[Expr]:
        if kernel is self.x:
            return [r]
        op, u = kernel.op, kernel.args[0]
        if op in ("sin", "cos", "tan"):
            return self._periodic(op, u, r)
        if op == "pow":
            k = kernel.args[1]
            if self.sign(u) <= 0:
                raise Stuck
            return self.zeros(k * build("log", u) - build("log", r), depth) if self.context.sign(r) > 0 else []
        if op not in (*_INVERSES, "cosh"):
            raise Stuck
        inverse = build("acosh", r) if op == "cosh" else _INVERSES[op](r)
        if not self.context.decide(definedness(inverse)):
            return []
        inverse = self.context.simplify(inverse)
        return self.zeros((u - inverse) * (u + inverse) if op == "cosh" else u - inverse, depth)

    def _periodic(self, op: str, u: Expr, r: Expr) -> list[Expr]:
        context, angle = self.context, build("a" + op, r)
        if not context.decide(definedness(angle)):
            return []
        (slope, intercept), found = linear(u, self.x), []
        if "inf" in (self.low.op, self.high.op) or context.is_zero(slope):
            raise Stuck
        reach = [context.simplify((slope * end + intercept) / (2 * PI)) for end in (self.low, self.high)]
        turns = self._turns(reach)
        for start in (angle, {"sin": PI - angle, "cos": -angle, "tan": PI + angle}[op]):
            found += [context.simplify(quotient(start + 2 * j * PI - intercept, slope)) for j in turns]
        return found

    def _turns(self, reach: list[Expr]) -> range:
        """Integers that come within 1 of every number between the two of `reach`, and of their neighbours."""
        if any(end.free for end in reach):
            for end in reach:
                self.context.require(build("le", build("abs", end), 1))
            return range(-2, 3)
        bounds = [_rough(end) for end in reach]
        if max(bounds) - min(bounds) > _MOST_PIECES:
            raise Stuck
        return range(min(bounds) - 2, max(bounds) + 4)


def _rough(e: Expr) -> int:
    """An integer within 1 of a constant."""
    for shift in (ZERO, num(Fraction(1, 7))):
        try:
            return int(values.evaluate(build("floor", e + shift)))
        except (values.Unknown, values.Undefined):
            continue
    raise Stuck


def _half_angles(wave: Expr, above: int, below: int) -> list[tuple[Expr, int]]:
    """(wave + 1)^above (wave - 1)^below, as squares and constants."""
    u = wave.args[0]
    sign = num(1 if wave.op == "cosh" else -1)
    if above == below:
        return [(sign, above), (build({"sin": "cos", "cos": "sin", "cosh": "sinh"}[wave.op], u), 2 * above)]
    half = minus(PI / 4, u / 2) if wave.op == "sin" else u / 2
    even, odd = (build(op + "h" * (wave.op == "cosh"), half) for op in ("cos", "sin"))
    return [(num(2), above + below), (sign, below), (even, 2 * above), (odd, 2 * below)]


def pieces(e: Expr, piece: Piece) -> Iterator[tuple[Piece, Expr]]:
    """Consecutive pieces of `piece`, each with a smooth formula for `e`."""
    waiting, count, context = [piece], 0, piece.context
    while waiting:
        piece = waiting.pop()
        try:
            formula = piece.smooth(e)
        except Cut as cut:
            points = sorted(dict.fromkeys(cut.points), key=cmp_to_key(context.compare))
            points = [piece.low, *points[:1], *(b for a, b in pairwise(points) if context.compare(a, b)), piece.high]
            waiting += [Piece(piece.x, a, b, context) for a, b in pairwise(points)][::-1]
            count += len(points) - 2
            if count > _MOST_PIECES:
                raise Stuck from None
        else:
            yield piece, formula
