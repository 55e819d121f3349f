"""Powers, roots, exponentials and logarithms, taken apart as far as the signs of their factors allow."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from fractions import Fraction
from functools import cache
from math import floor
from typing import NamedTuple, Protocol

from flint import fmpz

from formal.language.build import build, ne
from formal.language.definedness import evident_sign
from formal.language.tree import EULER, HALF, ONE, ZERO, Expr, num
from formal.methods.calculus.forms.polynomials import Ring, atoms, factorised, is_arithmetic, split_constant
from formal.symbolic.folding import power, product, product_of, quotient, total
from formal.symbolic.series import Stuck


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


def square_root(u: Expr | int) -> Expr:
    return build("sqrt", u)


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


def exp_of(call: Expr) -> Expr:
    """The exponential of a logarithm or of an inverse hyperbolic function."""
    (u,) = call.args
    if call.op == "atanh":
        return square_root((1 + u) / (1 - u))
    return u if call.op == "log" else u + square_root(u**2 + (1 if call.op == "asinh" else -1))


class Powers(ABC):
    def __init__(self, simplify: Callable[[Expr], Expr], signs: Signs) -> None:
        self.simplify, self.signs = simplify, signs
        self.powers: dict[Expr, Power] = {}
        self.done: dict[Expr, Expr] = {}

    def expand(self, e: Expr) -> Expr:
        if e not in self.done:
            self.done[e] = self._expand(e)
        return self.done[e]

    @abstractmethod
    def _expand(self, e: Expr) -> Expr:
        """`e` as arithmetic in plainer atoms. Each power among them is entered in `powers`."""

    def power_atom(self, base: Expr, line: Expr, share: Fraction) -> Expr:
        exponent = product(share, line)
        atom = build("exp", exponent) if base is EULER else square_root(base) if exponent is HALF else base**exponent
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
