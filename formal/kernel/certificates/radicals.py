"""Algebraic expressions as quotients of polynomials, in which each radical is one more generator."""

from collections.abc import Sequence
from fractions import Fraction
from functools import lru_cache
from itertools import combinations_with_replacement
from math import comb, lcm
from typing import Any, NamedTuple

from flint import fmpq_mpoly_ctx

from formal.kernel.certificates.constants import Undecided
from formal.kernel.certificates.primitives import primitive, rational
from formal.language.build import multiply_all, rebuild
from formal.language.tree import Expr, subterms

Polynomial = Any  # fmpq_mpoly
Quotient = tuple[Polynomial, Polynomial]

# One call of FLINT cannot be interrupted, so work of more than a fraction of a second is refused.
_LARGEST_PRODUCT = 10**7
_MOST_TERMS = 60_000


def is_radical(e: Expr) -> bool:
    return e.op == "pow" and e.args[1].op == "num" and e.args[1].data.denominator > 1


def radicands(*expressions: Expr) -> list[Expr]:
    return [term.args[0] for term in subterms(*expressions) if is_radical(term)]


def plainly_positive(p: Polynomial) -> bool:
    """Whether p is positive wherever its generators are, as no coefficient is negative."""
    return bool(p) and min(p.coeffs()) > 0


def multiplied(p: Polynomial, q: Polynomial) -> Polynomial:
    if len(p) * len(q) > _LARGEST_PRODUCT or len(result := p * q) > _MOST_TERMS:
        raise Undecided
    return result


def raised(p: Polynomial, k: int) -> Polynomial:
    degrees = [int(d) for d in p.degrees() if d > 0]
    dense = comb(k * max(int(p.total_degree()), 0) + len(degrees), len(degrees))
    if k * max(degrees, default=1) > 1000 or min(dense, comb(k + len(p), k)) > 20 * _MOST_TERMS:
        raise Undecided
    return p**k


def factors(e: Expr, k: int = 1) -> list[tuple[Expr, int]]:
    """The factors of a product or quotient, each with its exponent 1 or -1."""
    if e.op in ("mul", "div"):
        return factors(e.args[0], k) + factors(e.args[1], k if e.op == "mul" else -k)
    return [(e, k)]


@lru_cache(maxsize=4096)
def _merged(e: Expr) -> Expr:
    """`e` with the radicals of each product under one root, which is the same wherever `e` is defined."""
    e = rebuild(e, map(_merged, e.args))
    roots = [(f.args[0], k * f.args[1].data) for f, k in factors(e) if is_radical(f)]
    if len(roots) < 2:
        return e
    order = lcm(*(k.denominator for _, k in roots))
    rest = [f**k for f, k in factors(e) if not is_radical(f)]
    return multiply_all([*rest, multiply_all(base ** (k * order) for base, k in roots) ** Fraction(1, order)])


class Root(NamedTuple):
    """`generator^order = radicand`, which has earlier generators only."""

    generator: Polynomial
    order: int
    radicand: Polynomial
    is_positive: bool  # whether the generator is known to be the root that is not negative


class Tower:
    """A ring for expressions in positive variables. Each quotient equals its expression wherever that is defined."""

    def __init__(self, variables: Sequence[Expr], expressions: Sequence[Expr]) -> None:
        self.spare = sum(map(is_radical, subterms(*(_merged(primitive(e)) for e in expressions))))
        # Later roots come first in the order of monomials, so that division by a relation lowers the power of its root.
        self.ring = fmpq_mpoly_ctx.get(("x", self.spare + len(variables)), "lex")
        self.one = self.ring.constant(1)
        self.variables = self.ring.gens()[self.spare :]
        self.known = {x: (g, self.one) for x, g in zip(variables, self.variables, strict=True)}
        self.roots: list[Root] = []
        self.divisors: list[Polynomial] = []  # all by which something was divided, or whose root was taken

    def quotient(self, e: Expr) -> Quotient:
        return self._of(_merged(primitive(e)))

    def _of(self, e: Expr) -> Quotient:
        if e not in self.known:
            above, below = map(self.reduced, self._node(e))
            if not below:
                raise Undecided
            common = above.gcd(below) * below.leading_coefficient()
            self.known[e] = above / common, below / common
        return self.known[e]

    def _node(self, e: Expr) -> Quotient:
        if e.op == "num":
            return self.one * rational(e.data), self.one
        if e.op not in ("add", "sub", "neg", "mul", "div", "pow") or (e.op == "pow" and e.args[1].op != "num"):
            raise Undecided
        (a, b), (c, d) = self._of(e.args[0]), self._of(e.args[-1])
        if e.op == "neg":
            return -a, b
        if e.op in ("add", "sub"):
            common = b.gcd(d)
            left, right = multiplied(a, d / common), multiplied(c, b / common)
            return left + right if e.op == "add" else left - right, multiplied(b, d / common)
        if e.op == "mul":
            return multiplied(a, c), multiplied(b, d)
        if e.op == "div":
            self.divisors.append(c)
            return multiplied(a, d), multiplied(b, c)
        k = e.args[1].data
        if k < 0 or k.denominator > 1:
            self.divisors.append(a)
        if k.denominator > 1:
            a, b = self._root(a, b, k.denominator)
        return (
            (raised(a, k.numerator), raised(b, k.numerator))
            if k >= 0
            else (raised(b, -k.numerator), raised(a, -k.numerator))
        )

    def _root(self, above: Polynomial, below: Polynomial, order: int) -> Quotient:
        """The root of a/b is r/b, where r^k = a · b^(k-1) and r has the sign of b. Whole powers come out of it."""
        if not above or order > 12 or not self.spare:
            raise Undecided
        radicand, outside = self.reduced(multiplied(above, raised(below, order - 1))), self.one
        for factor, count in radicand.factor_squarefree()[1]:
            if count >= order and self.is_positive(factor):
                outside *= factor ** (count // order)
        radicand, positive = radicand / outside**order, self.is_positive(below)
        if positive and radicand.is_constant() and radicand.leading_coefficient() > 0:
            q = radicand.leading_coefficient()
            if q.p.root(order) ** order == q.p and q.q.root(order) ** order == q.q:
                return outside * q.p.root(order) / q.q.root(order), below
        root = next((root for root in self.roots if positive and root[1:] == (order, radicand, True)), None)
        if root is None:
            root = Root(self.ring.gen(self.spare - 1 - len(self.roots)), order, radicand, positive)
            self.roots.append(root)
        return outside * root.generator, below

    def is_positive(self, p: Polynomial) -> bool:
        """Whether p > 0 wherever the variables are positive and each radicand is."""
        return plainly_positive(p) and all(
            root.is_positive or not p.derivative(self.place(root)) for root in self.roots
        )

    def place(self, root: Root) -> int:
        return int(root.generator.degrees().index(1))

    def reduced(self, p: Polynomial) -> Polynomial:
        for root in reversed(self.roots):
            p %= root.generator**root.order - root.radicand
        return p

    def by_powers(self, p: Polynomial, root: Root) -> list[Polynomial]:
        """The coefficients of a reduced polynomial, as one in this root."""
        found = []
        for _ in range(root.order):
            p, rest = divmod(p, root.generator)
            found.append(rest)
        return found

    def norms(self, p: Polynomial) -> list[Polynomial]:
        """Polynomials in the variables alone, of which one is 0 wherever p is: the products of its conjugates."""
        pieces = [p]
        for root in reversed(self.roots):
            pieces = [factor for piece in pieces for factor in self._without(piece, root)]
        return pieces

    def _without(self, p: Polynomial, root: Root) -> list[Polynomial]:
        parts, w = self.by_powers(p, root), root.radicand
        if not any(parts[1:]):
            return [p]
        common = parts[0]
        for part in parts[1:]:
            common = common.gcd(part)
        norm = self._norm([part / common for part in parts], w)
        if not norm:
            raise Undecided
        return [common, *(factor for factor, _ in norm.factor_squarefree()[1])] if len(norm) < 3000 else [common, norm]

    def _norm(self, parts: list[Polynomial], w: Polynomial) -> Polynomial:
        """The product of the values of the polynomial with these k coefficients at all the roots of r^k = w."""
        order, present = len(parts), [j for j, part in enumerate(parts) if j and part]
        if not present:
            return parts[0]  # a power of it, which has the same zeros
        if order % 2 == 0:  # p(r) · p(-r) is a polynomial in r²
            halved = [w * 0] * (order // 2)
            for i, j in combinations_with_replacement(range(order), 2):
                if (i + j) % 2 == 0:
                    wraps, place = divmod((i + j) // 2, order // 2)
                    halved[place] += self._product([parts[i], parts[j], *[w] * wraps]) * (-1) ** i * (2 - (i == j))
            return self._norm(halved, w)
        if len(present) == 1:
            (j,) = present
            return self._product([parts[0]] * order) + self._product([*[parts[j]] * order, *[w] * j])
        if order != 3:
            raise Undecided
        a, b, c = parts
        return sum(map(self._product, ((a, a, a), (b, b, b, w), (c, c, c, w, w), (a, b, c, w * -3))))

    def _product(self, factors: Sequence[Polynomial]) -> Polynomial:
        result = self.one
        for factor in factors:
            result = self.reduced(multiplied(result, factor))
        return result


def is_homogeneous(p: Polynomial) -> bool:
    euler = sum(x * p.derivative(k) for k, x in enumerate(p.context().gens()))
    return bool(euler == p * p.total_degree())


def without_roots(p: Polynomial, count: int, spare: int) -> Polynomial:
    """A polynomial of a tower that has no root in it, in a ring of `count` variables."""
    ring = fmpq_mpoly_ctx.get(("x", count), "lex")
    return p.compose(*[ring.constant(0)] * spare, *ring.gens()[: p.context().nvars() - spare], ctx=ring)
