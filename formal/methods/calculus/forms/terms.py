"""An expression as a sum of products of powers: the shape in which integrands are recognised."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from fractions import Fraction

from formal.language.build import build
from formal.language.definedness import evident_sign
from formal.language.tree import EULER, HALF, ONE, ZERO, Expr, num
from formal.methods.calculus.context import Context
from formal.methods.calculus.forms.polynomials import coefficients, from_coefficients, rank
from formal.symbolic.folding import minus, negative, plus, power, product, product_of, quotient, total
from formal.symbolic.series import Stuck

_MOST_TERMS = 600


@dataclass(frozen=True)
class Product:
    """coefficient * exp(exponent) * each base to its power. Neither the coefficient nor a power holds the variable."""

    coefficient: Expr = ONE
    powers: dict[Expr, Expr] = field(default_factory=dict)
    exponent: Expr = ZERO

    @property
    def varying(self) -> Expr:
        factors = sorted(self.powers.items(), key=lambda pair: rank(pair[0]))
        above = product_of(power(base, k) for base, k in factors if (k.value or 0) >= 0)
        below = product_of(power(base, -k) for base, k in factors if (k.value or 0) < 0)
        return quotient(product(above, ONE if self.exponent is ZERO else build("exp", self.exponent)), below)

    @property
    def whole(self) -> Expr:
        return product(self.coefficient, self.varying)

    def without(self, *bases: Expr) -> "Product":
        return Product(self.coefficient, {b: k for b, k in self.powers.items() if b not in bases}, self.exponent)


def natural(e: Expr, most: int = 40) -> int | None:
    """The value of a small literal natural number."""
    return int(e.data) if e.op == "num" and e.data.denominator == 1 and 0 <= e.data <= most else None


class Terms:
    """Multiplies out. A real power is distributed only over factors whose constant signs `sign` gives."""

    def __init__(self, x: Expr, context: Context, sign: Callable[[Expr], int] | None = None) -> None:
        self.x, self.context, self.tidy, self._sign = x, context, context.simplify, sign

    def sign(self, e: Expr) -> int:
        if self.x not in e.free:
            return self.context.sign(e)
        if evident_sign(e) == 1:
            return 1
        if self._sign is None:
            raise Stuck
        return self._sign(e)

    def of(self, e: Expr) -> list[Product]:
        op, args = e.op, e.args
        if self.x not in e.free:
            return self.collected([Product(e)])
        if op in ("add", "sub"):
            return self.collected([*self.of(args[0]), *self.of(args[1] if op == "add" else -args[1])])
        if op in ("neg", "mul", "div"):
            left = self.of(args[0])
            right = [Product(num(-1))] if op == "neg" else self.of(args[1] if op == "mul" else args[1] ** -1)
            return self.times(left, right)
        if op in ("sinh", "cosh"):
            up, down = build("exp", args[0]), build("exp", -args[0])
            return self.of((up + down if op == "cosh" else up - down) / 2)
        if op == "log":
            return self.logarithm(args[0])
        if op == "pow" and (count := natural(args[1])) is not None:
            result, base = [Product()], self.of(args[0])
            for _ in range(count):
                result = self.times(result, base)
            return result
        return self.collected([self.single(e)])

    def times(self, left: list[Product], right: list[Product]) -> list[Product]:
        if len(left) * len(right) > _MOST_TERMS:
            raise Stuck
        return self.collected(self.merged(p, q) for p in left for q in right)

    def merged(self, p: Product, q: Product) -> Product:
        powers = dict(p.powers)
        for base, k in q.powers.items():
            powers[base] = self.tidy(plus(powers.get(base, ZERO), k))
        powers = {base: k for base, k in powers.items() if k is not ZERO}
        return Product(product(p.coefficient, q.coefficient), powers, plus(p.exponent, q.exponent))

    def collected(self, products: Iterable[Product]) -> list[Product]:
        groups: dict[tuple[frozenset[tuple[Expr, Expr]], Expr], list[Product]] = {}
        for p in products:
            groups.setdefault((frozenset(p.powers.items()), self.tidy(p.exponent)), []).append(p)
        sums = (
            Product(self.tidy(total(p.coefficient for p in group)), group[0].powers, exponent)
            for (_, exponent), group in groups.items()
        )
        return [p for p in sums if p.coefficient is not ZERO]

    def single(self, e: Expr) -> Product:
        """`e` as one product, with its sums left whole."""
        op, args = e.op, e.args
        if self.x not in e.free:
            return Product(e)
        if op == "neg":
            return self.merged(Product(num(-1)), self.single(args[0]))
        if op in ("mul", "div"):
            right = self.single(args[1])
            return self.merged(self.single(args[0]), right if op == "mul" else self.raised(right, num(-1)))
        if op == "exp":
            return self.exponential(args[0])
        if op == "tan":
            return Product(ONE, {build("sin", args[0]): ONE, build("cos", args[0]): num(-1)})
        if op == "pow" and self.x in args[1].free:
            if self.sign(args[0]) > 0:
                return self.exponential(args[1] if args[0] is EULER else args[1] * build("log", args[0]))
            raise Stuck
        if op in ("pow", "sqrt"):
            k = self.tidy(args[1]) if op == "pow" else HALF
            try:
                return self.raised(self.single(args[0]), k)
            except Stuck as stuck:
                if type(stuck) is not Stuck:
                    raise
                return Product(ONE, {args[0]: k})
        return self.factor(e)

    def factor(self, e: Expr) -> Product:
        if e.op == "log" and len(parts := self.logarithm(e.args[0])) == 1:
            return parts[0]
        cs = coefficients(e, self.x) if e.op in ("add", "sub") else None
        if not cs:
            return Product(ONE, {e: ONE})
        lowest = next(k for k, c in enumerate(cs) if c is not ZERO)
        powers = {self.x: num(lowest)} if lowest else {}
        if lowest == len(cs) - 1:
            return Product(cs[-1], powers)
        return Product(ONE, {**powers, from_coefficients(cs[lowest:], self.x): ONE})

    def exponential(self, u: Expr) -> Product:
        """exp(u), with the multiples of logarithms in `u` turned into powers."""
        if "log" not in u.ops:
            return Product(ONE, {}, u)
        result = Product()
        for p in self.of(u):
            bases = list(p.powers)
            if len(bases) == 1 and bases[0].op == "log" and p.powers[bases[0]] is ONE and p.exponent is ZERO:
                result = self.merged(result, Product(ONE, {bases[0].args[0]: p.coefficient}))
            else:
                result = self.merged(result, Product(ONE, {}, p.whole))
        return result

    def positive(self, p: Product) -> Product:
        """The absolute value of `p`, as a product of positive factors."""
        result = Product(self.tidy(product(self.sign(p.coefficient), p.coefficient)), {}, p.exponent)
        if result.coefficient is ZERO:
            raise Stuck
        for base, k in p.powers.items():
            sign = self.sign(base)
            if not sign:
                raise Stuck
            result = self.merged(result, Product(ONE, {base if sign > 0 else negative(base): k}))
        return result

    def raised(self, p: Product, k: Expr) -> Product:
        """A power of `p`, which must be positive unless the exponent is an integer."""
        p = p if k.type.kind == "int" else self.positive(p)
        powers = {base: self.tidy(product(j, k)) for base, j in p.powers.items()}
        return Product(power(p.coefficient, k), powers, product(k, p.exponent))

    def logarithm(self, u: Expr) -> list[Product]:
        try:
            p = self.positive(self.single(u))
        except Stuck as stuck:
            if type(stuck) is not Stuck:
                raise
            return [Product(ONE, {build("log", u): ONE})]
        logs = [Product(k, {build("log", base): ONE}) for base, k in p.powers.items()]
        return self.collected([Product(build("log", p.coefficient)), *logs, *self.of(p.exponent)])

    def waves(self, p: Product) -> list[tuple[Product, Expr | None]]:
        """`p` as a sum of products, each times at most one sine or cosine."""
        bases = [base for base, k in p.powers.items() if base.op in ("sin", "cos") and natural(k, 24)]
        combination: dict[tuple[str, Expr], Fraction] = {("cos", ZERO): Fraction(1)}
        for base in bases:
            for _ in range(int(p.powers[base].data)):
                combination = self._times_wave(combination, base)
        rest, found = p.without(*bases), list[tuple[Product, Expr | None]]()
        for (op, angle), weight in combination.items():
            wave = build(op, angle)
            c = self.tidy(product_of((weight, rest.coefficient, ONE if self.x in angle.free else wave)))
            if c is not ZERO:
                found.append((Product(c, rest.powers, rest.exponent), wave if self.x in angle.free else None))
        return found

    def _times_wave(self, waves: dict[tuple[str, Expr], Fraction], other: Expr) -> dict[tuple[str, Expr], Fraction]:
        result: dict[tuple[str, Expr], Fraction] = {}
        if len(waves) > _MOST_TERMS:
            raise Stuck
        for (op, angle), weight in waves.items():
            kind = "cos" if op == other.op else "sin"
            signs = (-1 if op == other.op == "sin" else 1, -1 if (op, other.op) == ("cos", "sin") else 1)
            for sign, combine in zip(signs, (plus, minus), strict=True):
                total_angle = self.tidy(combine(angle, other.args[0]))
                mirrored = self.tidy(negative(total_angle))
                if rank(mirrored) < rank(total_angle):
                    total_angle, sign = mirrored, -sign if kind == "sin" else sign
                result[kind, total_angle] = result.get((kind, total_angle), Fraction(0)) + sign * weight / 2
        return {key: weight for key, weight in result.items() if weight}

    def with_waves(self, e: Expr) -> list[tuple[Product, Expr | None]]:
        return [pair for p in self.of(e) for pair in self.waves(p)]

    def monomial(self, e: Expr) -> tuple[Expr, Expr, Expr]:
        """a, b and p with e = a + b x^p."""
        parts = self.of(e)
        moving = [p for p in parts if p.powers or p.exponent is not ZERO]
        if len(moving) != 1 or list(moving[0].powers) != [self.x] or moving[0].exponent is not ZERO:
            raise Stuck
        constant = total(p.coefficient for p in parts if p is not moving[0])
        return constant, moving[0].coefficient, moving[0].powers[self.x]
