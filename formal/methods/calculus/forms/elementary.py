"""Special values and symmetries of the elementary functions: each atom as arithmetic in plainer atoms."""

from collections.abc import Callable
from fractions import Fraction
from functools import cache
from itertools import product as grid
from math import ceil, factorial, floor
from typing import NamedTuple, Protocol

from flint import fmpz

from formal import values
from formal.language.build import all_of, build, le, lt, ne, negate
from formal.language.definedness import evident_sign
from formal.language.substitution import canonical
from formal.language.tree import EULER, HALF, IMAGINARY, ONE, PI, ZERO, Expr, num, variables
from formal.methods.calculus.forms.parts import parts_of, times
from formal.methods.calculus.forms.polynomials import Ring, atoms, factorised, is_arithmetic, split_constant
from formal.symbolic.folding import minus, negative, plus, power, product, product_of, quotient, span, total
from formal.symbolic.series import Stuck

_LARGEST_FACTORIAL = 400
_ODD = frozenset(("sinh", "asin", "atan", "asinh", "atanh", "erf"))


class Signs(Protocol):
    """What the facts show, with no split into cases. Each expression is taken to be defined."""

    def known_sign(self, e: Expr) -> int | None: ...

    def weak_sign(self, e: Expr) -> int: ...

    def is_positive(self, e: Expr) -> bool: ...

    def holds(self, formula: Expr, *where: Expr) -> bool: ...


class Power(NamedTuple):
    """base^(share * line)"""

    base: Expr
    line: Expr
    share: Fraction


def _sqrt(u: Expr | int) -> Expr:
    return build("sqrt", u)


# The cosine of each of these multiples of pi.
_COSINES = {
    Fraction(0): ONE,
    Fraction(1, 12): (_sqrt(6) + _sqrt(2)) / 4,
    Fraction(1, 6): _sqrt(3) / 2,
    Fraction(1, 5): (_sqrt(5) + 1) / 4,
    Fraction(1, 4): _sqrt(2) / 2,
    Fraction(1, 3): HALF,
    Fraction(2, 5): (_sqrt(5) - 1) / 4,
    Fraction(5, 12): (_sqrt(6) - _sqrt(2)) / 4,
    Fraction(1, 2): ZERO,
}
_TANGENTS = {
    Fraction(1, 12): 2 - _sqrt(3),
    Fraction(1, 8): _sqrt(2) - 1,
    Fraction(1, 6): _sqrt(3) / 3,
    Fraction(1, 4): ONE,
    Fraction(1, 3): _sqrt(3),
    Fraction(3, 8): _sqrt(2) + 1,
    Fraction(5, 12): 2 + _sqrt(3),
}


@cache
def _primes(n: int) -> tuple[tuple[int, int], ...]:
    """Coprime factors with their multiplicities: primes, unless the number is large."""
    found = fmpz(n).factor() if n.bit_length() <= 80 else fmpz(n).factor_smooth(16)
    return tuple((int(p), int(k)) for p, k in found)


def _prime_powers(c: Fraction) -> list[tuple[Expr, int]]:
    return [(num(p), side * k) for side, n in ((1, abs(c.numerator)), (-1, c.denominator)) for p, k in _primes(n)]


def summands(e: Expr) -> list[tuple[Fraction, Expr]]:
    """`e` as a sum of rational multiples of monomials, over one denominator."""
    ring = Ring(e)
    top, bottom = ring.fraction(e)
    found = []
    for c, powers in ring.monomials(top):
        monomial = product_of(power(atom, k) for atom, k in powers.items())
        found.append(
            (c, monomial if bottom.is_one() else ring.factored(*ring.reduced(ring.polynomial(monomial), bottom)))
        )
    return found


class Elementary:
    def __init__(self, simplify: Callable[[Expr], Expr], signs: Signs) -> None:
        self.simplify, self.signs = simplify, signs
        self.powers: dict[Expr, Power] = {}
        self.done: dict[Expr, Expr] = {}

    def expand(self, e: Expr) -> Expr:
        if e not in self.done:
            self.done[e] = self._expand(e)
        return self.done[e]

    def _expand(self, e: Expr) -> Expr:
        op = e.op
        if is_arithmetic(e):
            args = [self.expand(arg) for arg in e.args]
            return power(*args) if op == "pow" else _FOLDED[op](*args) if args else e
        if op == "e":
            return self.power_atom(EULER, ONE, Fraction(1))
        if op in ("complex", "re", "im", "conj") or (op == "exp" and e.type.kind == "complex"):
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

    # Powers

    def power_atom(self, base: Expr, line: Expr, share: Fraction) -> Expr:
        exponent = product(share, line)
        atom = build("exp", exponent) if base is EULER else _sqrt(base) if exponent is HALF else base**exponent
        self.powers[atom] = Power(base, line, share)
        return atom

    def least_offsets(self, e: Expr) -> dict[Expr, Expr]:
        """Powers of a base that may be 0, by the lowest among them, which is defined since it occurs."""
        loose = {a: split_constant(a.args[1]) for a in atoms(e) if a.op == "pow" and a not in self.powers}
        formulas = {}
        for atom, (line, offset) in loose.items():
            alike = [
                (o, a)
                for a, (k, o) in loose.items()
                if k is line and a.args[0] is atom.args[0] and (offset - o) % 1 == 0
            ]
            least, lowest = min(alike, key=lambda pair: pair[0])
            if least != offset and atom.args[0].op in ("var", "num"):
                formulas[atom] = lowest * power(atom.args[0], offset - least)
        return formulas

    def _simple_power(self, base: Expr, k: Expr) -> Expr:
        """A power of a base that is not taken apart further, and for which exponents add."""
        parts = []
        for share, line in summands(k):
            if line is ONE and base is not EULER:
                whole = floor(share)
                parts += [
                    power(self.expand(base), whole),
                    *([self.power_atom(base, ONE, share - whole)] if share != whole else []),
                ]
            elif base.value == -1:
                parts.append(self.power_atom(base, line, Fraction(1)) if share % 2 else ONE)
            else:
                parts.append(power(self.power_atom(base, line, abs(share)), 1 if share > 0 else -1))
        return product_of(parts)

    def factors(self, e: Expr) -> tuple[list[tuple[Expr, int]], Expr]:
        """Factors of `e` that are not negative, with their multiplicities, and the rest."""
        (content, _), *others = factorised(e)
        found, rest = _prime_powers(content.data), [num(1 if content.data > 0 else -1)]
        for factor, k in others:
            sign = self.signs.weak_sign(factor)
            if sign:
                found.append((factor if sign > 0 else self._negated(factor), k))
                rest.append(num(sign ** (k % 2)))
            elif k % 2 == 0:
                found.append((build("abs", factor), k))
            else:
                rest.append(power(factor, k))
        return found, product_of(sorted(rest, key=lambda factor: factor.op != "num"))

    @staticmethod
    def _negated(e: Expr) -> Expr:
        ring = Ring(e)
        return ring.expanded(-ring.polynomial(e))

    def raised(self, _: str, base: Expr, k: Expr = HALF) -> Expr:
        if base is EULER or base.op == "exp":
            return self.exp("exp", self.simplify(k if base is EULER else base.args[0] * k))
        if base is ONE or is_arithmetic(base**k):
            return power(self.expand(base), k)
        if base is ZERO:
            return ZERO if self.signs.is_positive(k) else base**k
        if k.op == "num" and k.data.denominator == 1:
            return power(base, k)
        if k.type.kind == "int":
            return self._whole_power(base, k)
        found, rest = self.factors(base)
        if k.op != "num" and (rest is not ONE or not all(self.signs.is_positive(f) for f, _ in found)):
            return base**k
        if rest is not ONE and (rest.op == "num" or not all(self.signs.is_positive(f) for f, _ in found)):
            # Where a factor is 0, the rest may be negative.
            return self._simple_power(base, k)
        parts = [self._positive_power(factor, self.simplify(product(j, k))) for factor, j in found]
        return product_of((*parts, ONE if rest is ONE else self._simple_power(self._plain(rest), k)))

    @staticmethod
    def _plain(e: Expr) -> Expr:
        ring = Ring(e)
        top, bottom = ring.fraction(e)
        return quotient(ring.expanded(top), ring.expanded(bottom))

    def _positive_power(self, base: Expr, k: Expr) -> Expr:
        if base is EULER or base.op == "exp":
            return self.raised("pow", base, k)
        if base.op == "sqrt" or (base.op == "pow" and self.signs.is_positive(base.args[0])):
            return self.expand(base.args[0] ** (k * (base.args[1] if base.op == "pow" else HALF)))
        return self._simple_power(base, k)

    def _whole_power(self, base: Expr, k: Expr) -> Expr:
        natural = all(c > 0 and evident_sign(line) is not None for c, line in summands(k))
        if not natural and not (base.value or self.signs.holds(ne(base, 0))):
            return base**k
        (content, _), *others = factorised(base)
        parts = [self._simple_power(num(-1), k)] if content.data < 0 else []
        for factor, j in (*_prime_powers(content.data), *others):
            raised = self._positive_power if self.signs.is_positive(factor) else self._simple_power
            parts.append(power(raised(factor, k), j))
        return product_of(parts)

    def exp(self, _: str, u: Expr) -> Expr:
        parts = []
        for share, line in (pair for c, part in summands(u) for pair in summands(product(c, self.simplify(part)))):
            logs = [a for a in atoms(line) if a.op in ("log", "asinh", "acosh", "atanh")]
            k = self.simplify(share * line / logs[0]) if len(logs) == 1 else None
            if k is not None and logs[0] not in atoms(k) and (k.op == "num" or self.signs.is_positive(exp_of(logs[0]))):
                parts.append(self.expand(power(exp_of(logs[0]), k)))
            else:
                parts.append(power(self.power_atom(EULER, line, abs(share)), 1 if share > 0 else -1))
        return product_of(parts)

    def log(self, _: str, u: Expr) -> Expr:
        if u is ZERO:
            raise Stuck
        found, rest = self.factors(u)
        if rest.value == -1:
            raise Stuck
        parts = [ZERO if rest is ONE else build("log", self._plain(rest))]
        for factor, k in found:
            if factor is EULER or factor.op == "exp":
                parts.append(k * (ONE if factor is EULER else self.expand(factor.args[0])))
            elif factor.op == "sqrt" or (factor.op == "pow" and self.signs.is_positive(factor.args[0])):
                exponent = factor.args[1] if factor.op == "pow" else HALF
                parts.append(k * self.expand(exponent * build("log", factor.args[0])))
            else:
                parts.append(product(k, build("log", factor)))
        return total(parts)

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
                num(2) ** (1 - 2 * r) * _sqrt(PI) * build("gamma", 2 * r) / build("gamma", r + HALF.data)
            )
        if r < HALF.data:
            return product(moved, build("gamma", r))
        return moved * self.expand(_sqrt(PI) if r == HALF.data else PI / (build("sin", r * PI) * build("gamma", 1 - r)))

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


def exp_of(call: Expr) -> Expr:
    """The exponential of a logarithm or of an inverse hyperbolic function."""
    (u,) = call.args
    if call.op == "atanh":
        return _sqrt((1 + u) / (1 - u))
    return u if call.op == "log" else u + _sqrt(u**2 + (1 if call.op == "asinh" else -1))


def legs(angle: Expr) -> tuple[Expr, Expr]:
    """The cosine and the sine of an inverse circular function."""
    (u,) = angle.args
    if angle.op == "atan":
        return 1 / _sqrt(1 + u**2), u / _sqrt(1 + u**2)
    return (u, _sqrt(1 - u**2)) if angle.op == "acos" else (_sqrt(1 - u**2), u)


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
