"""Special values and symmetries of the elementary functions: each atom as arithmetic in plainer atoms."""

from collections.abc import Callable
from fractions import Fraction
from itertools import product as grid
from math import ceil, factorial, floor

from formal import values
from formal.language.build import all_of, build, le, lt, negate
from formal.language.substitution import canonical
from formal.language.tree import EULER, HALF, IMAGINARY, ONE, PI, ZERO, Expr, num, variables
from formal.methods.calculus.forms.parts import parts_of, times
from formal.methods.calculus.forms.polynomials import Ring, atoms, factorised, is_arithmetic, split_constant
from formal.methods.calculus.forms.powers import Powers, square_root, summands
from formal.symbolic.folding import minus, negative, plus, power, product, product_of, quotient, span, total
from formal.symbolic.series import Stuck

_LARGEST_FACTORIAL = 400
_ODD = frozenset(("sinh", "asin", "atan", "asinh", "atanh", "erf"))


# The cosine of each of these multiples of pi.
_COSINES = {
    Fraction(0): ONE,
    Fraction(1, 12): (square_root(6) + square_root(2)) / 4,
    Fraction(1, 6): square_root(3) / 2,
    Fraction(1, 5): (square_root(5) + 1) / 4,
    Fraction(1, 4): square_root(2) / 2,
    Fraction(1, 3): HALF,
    Fraction(2, 5): (square_root(5) - 1) / 4,
    Fraction(5, 12): (square_root(6) - square_root(2)) / 4,
    Fraction(1, 2): ZERO,
}
_TANGENTS = {
    Fraction(1, 12): 2 - square_root(3),
    Fraction(1, 8): square_root(2) - 1,
    Fraction(1, 6): square_root(3) / 3,
    Fraction(1, 4): ONE,
    Fraction(1, 3): square_root(3),
    Fraction(3, 8): square_root(2) + 1,
    Fraction(5, 12): 2 + square_root(3),
}


class Elementary(Powers):
    def _expand(self, e: Expr) -> Expr:
        op = e.op
        if is_arithmetic(e):
            args = [self.expand(arg) for arg in e.args]
            return power(*args) if op == "pow" else _FOLDED[op](*args) if args else e
        if op == "e":
            return self.power_atom(EULER, ONE, Fraction(1))
        if op in ("complex", "re", "im", "conj") or (op in ("exp", "pow") and e.type.kind == "complex"):
            return self._complex(e)
        if op == "if":
            test = e.args[0]
            branch = 1 if self.signs.holds(test) else 2 if self.signs.holds(negate(test)) else 0
            return self.expand(e.args[branch]) if branch else e
        if op not in _RULES or not all(arg.type.is_real for arg in e.args):
            return canonical(e)
        return _RULES[op](self, op, *map(self.simplify, e.args))

    def _complex(self, e: Expr) -> Expr:
        if e.op in ("re", "im") and e.args[0].op in ("var", "apply") and not e.args[0].type.is_real:
            return e
        try:
            real, imaginary = parts_of(e if e.type.kind == "complex" else e.args[0])
        except Stuck:
            return e
        return self.expand({"re": real, "im": imaginary}.get(e.op) or plus(real, product(imaginary, IMAGINARY)))

    # Waves

    def _is_negated(self, u: Expr) -> bool:
        return u is not ZERO and summands(u)[0][0] < 0

    def wave(self, op: str, u: Expr) -> Expr:
        if op == "tan":
            return self.wave("sin", u) / self.wave("cos", u)
        turn, signs, rest, rotation = Fraction(0), [], [], (ONE, ZERO)
        for c, line in summands(u):
            multiple = self.simplify(line / PI) if "pi" in line.ops else None
            if multiple is ONE:
                turn += c
            elif multiple is not None and multiple.type.kind == "int" and c.denominator == 1:
                signs.append(self._simple_power(num(-1), product(c, multiple)))
            elif line.op in ("atan", "asin", "acos") and c.denominator == 1 and abs(c) <= 8:
                cosine, sine = legs(line)
                for _ in range(abs(int(c))):
                    rotation = times(rotation, (cosine, product(1 if c > 0 else -1, sine)))
            else:
                rest.append(product(c, line))
        if op == "sin" and rest and self._is_always_whole(self.simplify(u / PI)):
            return ZERO
        if rest and turn.denominator not in (1, 2, 3, 4, 6):
            rest, turn = [*rest, product(turn % HALF.data, PI)], turn - turn % HALF.data
        angle = self.simplify(total(rest))
        side = -1 if self._is_negated(angle) else 1
        angle = self.simplify(product(side, angle))
        moving = (build("cos", angle), product(side, build("sin", angle))) if angle is not ZERO else (ONE, ZERO)
        fixed = self._cosine(turn), self._cosine(turn - HALF.data)
        value = times(times(moving, fixed), (self.expand(rotation[0]), self.expand(rotation[1])))[op == "sin"]
        return product_of((*signs, value))

    def _is_always_whole(self, e: Expr) -> bool:
        """A polynomial in integers that is whole at as many consecutive points as it has coefficients is always so."""
        ns = variables(e)
        if not 0 < len(ns) <= 2 or atoms(e) != set(ns) or any(n.type.kind != "int" for n in ns):
            return False
        ring = Ring(e)
        top, bottom = ring.fraction(e)
        points = grid(*(range(ring.degree(top, n) + 1) for n in ring.atoms))
        return bool(bottom.is_one()) and all(top(*point).denominator == 1 for point in points)

    def _cosine(self, turn: Fraction) -> Expr:
        turn = min(turn % 2, -turn % 2)
        if turn > HALF.data:
            return negative(self._cosine(1 - turn))
        if turn in _COSINES:
            return self.expand(_COSINES[turn])
        op, turn = ("cos", turn) if turn < Fraction(1, 4) else ("sin", HALF.data - turn)
        return build(op, quotient(product(turn.numerator, PI), turn.denominator))

    def hyperbolic(self, op: str, u: Expr) -> Expr:
        if op == "tanh":
            return self.hyperbolic("sinh", u) / self.hyperbolic("cosh", u)
        if u is ZERO or any(a.op in ("log", "asinh", "acosh", "atanh") for a in atoms(u)):
            up = self.exp("exp", u)
            return (up + 1 / up if op == "cosh" else up - 1 / up) / 2
        if self._is_negated(u):
            return product(-1 if op == "sinh" else 1, build(op, self.simplify(-u)))
        return build(op, u)

    def inverse(self, op: str, u: Expr) -> Expr:
        if u is (ZERO if op in _ODD else ONE):
            return ZERO
        if op in ("asin", "acos", "atan") and not u.free and u.ops <= _SURDS:
            for turn, value in (_TANGENTS if op == "atan" else _COSINES).items():
                for side in (1, -1):
                    if self.simplify(product(side, value)) is u:
                        angle = side * (HALF.data - turn if op != "atan" else turn)
                        return product(HALF.data - angle if op == "acos" else angle, PI)
        if op in ("asin", "acos", "atan") and (angle := self._undone(op, u)) is not None:
            return self.expand(angle)
        if op in ("asinh", "atanh") and u.op == op[1:]:
            return self.expand(u.args[0])
        if op == "acosh" and u.op == "cosh":
            return self.expand(build("abs", u.args[0]))
        return negative(build(op, self.simplify(-u))) if op in _ODD and self._is_negated(u) else build(op, u)

    def _undone(self, op: str, u: Expr) -> Expr | None:
        """asin(sin(w)) and the like, where the facts put w within one half turn."""
        side, wave = (-1, u.args[0]) if u.op == "neg" else (1, u)
        if wave.op not in (("tan",) if op == "atan" else ("sin", "cos")):
            return None
        w = PI / 2 - wave.args[0] if wave.op == "cos" else wave.args[0]
        for j in (0, 1, -1, 2, -2, 3, -3):
            rest = self.simplify(w - j * PI)
            if self.signs.holds(all_of(le(-PI / 2, rest), le(rest, PI / 2))):
                angle = product(side * (-1 if j % 2 and op != "atan" else 1), rest)
                return PI / 2 - angle if op == "acos" else angle
        return None

    # Gamma functions

    def gamma(self, op: str, u: Expr) -> Expr:
        if u.op != "num" or abs(u.data) > _LARGEST_FACTORIAL:
            line, offset = split_constant(u)
            return build(op, plus(self.simplify(line), offset))
        r = u.data + (op == "factorial")
        if r.denominator == 1:
            if r < 1:
                raise Stuck
            return num(factorial(int(r) - 1))
        steps, r = floor(r), r % 1
        moved = power(product_of(r + j for j in span(steps)), 1 if steps > 0 else -1)
        if r.denominator % 4 == 2 and r.denominator > 2:
            return moved * self.expand(
                num(2) ** (1 - 2 * r) * square_root(PI) * build("gamma", 2 * r) / build("gamma", r + HALF.data)
            )
        if r < HALF.data:
            return product(moved, build("gamma", r))
        return moved * self.expand(
            square_root(PI) if r == HALF.data else PI / (build("sin", r * PI) * build("gamma", 1 - r))
        )

    def binomial(self, _: str, n: Expr, k: Expr) -> Expr:
        if n.op == "num" and n.data in range(-8, 0) and k.op != "num" and self.signs.weak_sign(k) > 0:
            return self.expand(num(-1) ** k * build("binomial", k - n - 1, -n.data - 1))
        if n is k and self.signs.weak_sign(k) > 0:
            return ONE
        if k.op != "num" or k.data > (_LARGEST_FACTORIAL if n.op == "num" else 8):
            return build("binomial", n, k)
        return (
            product_of(quotient(minus(self.expand(n), j), j + 1) for j in range(int(k.data))) if k.data >= 0 else ZERO
        )

    # Steps and kinks

    def absolute(self, _: str, u: Expr) -> Expr:
        if u is ZERO:
            return u
        found, rest = self.factors(u)
        signs = {
            a: ONE for a in atoms(rest) if a.op == "pow" and a.args[0].value == -1 and a.args[1].type.kind == "int"
        }
        rest = self._plain(product_of(signs.get(f) or power(f, k) for f, k in factorised(rest)))
        size = ONE if rest.op == "num" else build("abs", self._plain(-rest) if self._is_negated(rest) else rest)
        parts = (power(self.expand(f.args[0] if f.op == "abs" and k % 2 == 0 else f), k) for f, k in found)
        return product_of((*parts, size))

    def sign(self, op: str, u: Expr) -> Expr:
        sign = self.signs.known_sign(u)
        return build(op, u) if sign is None else num(sign)

    def extreme(self, op: str, u: Expr, v: Expr) -> Expr:
        sign = self.signs.weak_sign(self.simplify(minus(u, v)))
        return self.expand(u if (sign > 0) == (op == "max") else v) if sign else build(op, u, v)

    def rounded(self, op: str, u: Expr) -> Expr:
        if u.type.kind == "int" or (op != "integer" and self._is_always_whole(u)):
            return self.expand(u)
        if u.op == "num" and op != "integer":
            return num((floor if op == "floor" else ceil)(u.data))
        parts = summands(u)
        whole = [product(c, line) for c, line in parts if c.denominator == 1 and line.type.kind == "int"]
        if whole and op != "integer":
            return self.expand(total(whole) + build(op, u - total(whole)))
        for n in (0, -1) if op != "integer" and u.free else ():
            rest = u - n if op == "floor" else n + 1 - u
            if self.signs.holds(all_of(le(0, rest), lt(rest, 1))):
                return num(n + (op == "ceil"))
        if not u.free:
            try:
                return num(int(values.evaluate(build(op, u))))
            except (values.Unknown, values.Undefined):
                pass
        return build(op, u)

    def modulo(self, op: str, u: Expr, m: Expr) -> Expr:
        if m.op != "num" or not m.data or u.type.kind != "int":
            return build(op, u, m)
        rest = total(product(c % abs(m.data), line) for c, line in summands(u))
        return rest if rest.op == "num" else build(op, rest, m)


def legs(angle: Expr) -> tuple[Expr, Expr]:
    """The cosine and the sine of an inverse circular function."""
    (u,) = angle.args
    if angle.op == "atan":
        return 1 / square_root(1 + u**2), u / square_root(1 + u**2)
    return (u, square_root(1 - u**2)) if angle.op == "acos" else (square_root(1 - u**2), u)


_SURDS = frozenset(("num", "add", "sub", "mul", "div", "neg", "sqrt"))
_FOLDED: dict[str, Callable[..., Expr]] = {"add": plus, "sub": minus, "mul": product, "div": quotient, "neg": negative}
_RULES: dict[str, Callable[..., Expr]] = {
    **dict.fromkeys(("pow", "sqrt"), Elementary.raised),
    "exp": Elementary.exp,
    "log": Elementary.log,
    **dict.fromkeys(("sin", "cos", "tan"), Elementary.wave),
    **dict.fromkeys(("sinh", "cosh", "tanh"), Elementary.hyperbolic),
    **dict.fromkeys(("asin", "acos", "atan", "asinh", "acosh", "atanh", "erf"), Elementary.inverse),
    **dict.fromkeys(("gamma", "factorial"), Elementary.gamma),
    "binomial": Elementary.binomial,
    "abs": Elementary.absolute,
    "sign": Elementary.sign,
    **dict.fromkeys(("min", "max"), Elementary.extreme),
    **dict.fromkeys(("floor", "ceil", "integer"), Elementary.rounded),
    "mod": Elementary.modulo,
}
