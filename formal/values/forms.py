"""Sums of terms p(x) exp(q(x)), with polynomials p and q in drawn or integrated variables, and their integrals.

A body that evaluates to a form is that function for all real x, since no decision about a form depends on x.
"""

from collections.abc import Callable, Sequence
from functools import cache
from operator import add

from flint import arb, fmpq

from formal.values import matrices
from formal.values.matrices import Matrix
from formal.values.numbers import (
    HALF,
    Extended,
    apply,
    integer_power,
    is_complex,
    is_exactly_zero,
    is_zero,
    new_tag,
    power,
    reciprocal,
    sign,
    stopped,
)
from formal.values.outcomes import Undefined, Unknown, Value, every, spend

Powers = tuple[int, ...]
Polynomial = dict[Powers, Value]
Term = tuple[Polynomial, Polynomial]  # p and q; q has no constant term


class NotAForm(Unknown):
    pass


def _plus(p: Polynomial, q: Polynomial) -> Polynomial:
    total = p.copy()
    for powers, c in q.items():
        total[powers] = total[powers] + c if powers in total else c
        if is_exactly_zero(total[powers]):
            del total[powers]
    return total


def _times(p: Polynomial, q: Polynomial) -> Polynomial:
    spend(len(p) * len(q) // 4)
    product: Polynomial = {}
    for m, a in p.items():
        for n, b in q.items():
            powers = tuple(map(add, m, n))
            product[powers] = product[powers] + a * b if powers in product else a * b
    return product


def _scaled(p: Polynomial, c: Value) -> Polynomial:
    return {} if is_exactly_zero(c) else {powers: c * a for powers, a in p.items()}


def _same(p: Polynomial, q: Polynomial) -> bool:
    return p is q or (p.keys() == q.keys() and all(is_exactly_zero(p[powers] - q[powers]) for powers in p))


class Form(Extended):
    __slots__ = ("origin", "terms")

    def __init__(self, tag: int, origin: Powers, terms: list[Term]) -> None:
        self.tag, self.origin, self.terms = tag, origin, terms  # `origin` is the powers of a constant

    def _like(self, terms: Sequence[Term]) -> Value:
        if any(is_complex(c) for p, _ in terms for c in p.values()):
            raise NotAForm
        spend(len(terms) ** 2 // 4)
        merged: list[Term] = []
        for p, q in terms:
            at = next((k for k, (_, other) in enumerate(merged) if _same(q, other)), None)
            if at is None:
                merged.append((p, q))
            else:
                merged[at] = _plus(merged[at][0], p), q
        merged = [term for term in merged if term[0]]
        if all(not q and p.keys() == {self.origin} for p, q in merged):
            return sum(p[self.origin] for p, _ in merged)
        return Form(self.tag, self.origin, merged)

    def plus(self, other: "Form") -> Value:
        return self._like(self.terms + other.terms)

    def shifted(self, constant: Value) -> Value:
        return self if is_exactly_zero(constant) else self._like([*self.terms, ({self.origin: constant}, {})])

    def times(self, other: "Form") -> Value:
        return self._like([(_times(p, r), _plus(q, s)) for p, q in self.terms for r, s in other.terms])

    def scaled(self, constant: Value) -> Value:
        return self._like([(_scaled(p, constant), q) for p, q in self.terms])

    def _exponential(self) -> tuple[Value, Polynomial]:
        """c and q, if this is c exp(q)."""
        if len(self.terms) > 1 or self.terms[0][0].keys() != {self.origin}:
            raise NotAForm
        return self.terms[0][0][self.origin], self.terms[0][1]

    def reciprocal(self) -> Value:
        c, q = self._exponential()
        return self._like([({self.origin: reciprocal(c)}, _scaled(q, -1))])

    def root(self, exponent: Value) -> Value:
        c, q = self._exponential()
        return self._like([({self.origin: power(c, exponent)}, _scaled(q, exponent))])

    def sign(self) -> int:
        return sign(self._exponential()[0])

    def floor(self) -> Value:
        raise NotAForm

    def apply(self, name: str) -> Value:
        if name == "exp" and len(self.terms) == 1 and not self.terms[0][1]:
            q = self.terms[0][0].copy()
            return self._like([({self.origin: apply("exp", q.pop(self.origin, 0))}, q)])
        if name in ("log", "sqrt") and self.sign() > 0:
            c, q = self._exponential()
            return self._like([(q, {})]) + apply("log", c) if name == "log" else self.root(HALF)
        raise NotAForm

    def stopped(self) -> Value:
        return self._like([tuple({k: stopped(c) for k, c in p.items()} for p in term) for term in self.terms])  # type: ignore[misc]


def terms_of(x: Value, like: Form) -> list[Term]:
    return x.terms if isinstance(x, Form) and x.tag == like.tag else [({like.origin: x}, {})]


def indeterminates(n: int) -> list[Form]:
    spend(n * n // 16)
    tag, origin = new_tag(), (0,) * n
    return [Form(tag, origin, [({(*origin[:i], 1, *origin[i + 1 :]): 1}, {})]) for i in range(n)]


def gaussian_moments(mean: Sequence[Value], covariance: Matrix) -> Callable[[Powers], Value]:
    """By Stein's identity: E[x_i g] = mean_i E[g] + Σ_j covariance_ij E[∂g/∂x_j]."""

    def lowered(powers: Powers, i: int) -> Powers:
        return (*powers[:i], powers[i] - 1, *powers[i + 1 :])

    @cache
    def moment(powers: Powers) -> Value:
        i = next((i for i, k in enumerate(powers) if k), None)
        if i is None:
            return 1
        spend(1)
        rest, row = lowered(powers, i), covariance.rows[i]
        return mean[i] * moment(rest) + sum(k * row[j] * moment(lowered(rest, j)) for j, k in enumerate(rest) if k)

    return moment


def weighted(p: Polynomial, moment: Callable[[Powers], Value]) -> Value:
    return sum(c * moment(powers) for powers, c in p.items())


def _diverges(terms: list[Term]) -> Exception:
    """For a term that cannot be integrated. Several such terms might cancel."""
    if len(terms) == 1 and not every(is_zero, terms[0][0].values()):
        return Undefined()
    return NotAForm()


def over_space(terms: list[Term], n: int) -> Value:
    """The integral over all n variables, by completing the square."""
    total = 0
    for p, q in terms:
        if all(map(is_exactly_zero, p.values())):
            continue
        if any(sum(powers) > 2 for powers in q):
            raise NotAForm

        def coefficient(*at: int, q: Polynomial = q) -> Value:
            return q.get(tuple(at.count(i) for i in range(n)), 0)

        precision = matrices.tabulate(n, n, lambda i, j: -coefficient(i, j) * (2 if i == j else 1))
        if not every(
            lambda k, a=precision: sign(matrices.determinant(matrices.part(a, 1, k, 1, k))) > 0, range(1, n + 1)
        ):
            raise _diverges(terms)
        covariance, linear = matrices.inverse(precision), matrices.column(map(coefficient, range(n)))
        mean = covariance * linear
        volume = apply("sqrt", (2 * arb.pi()) ** n * reciprocal(matrices.determinant(precision)))
        height = apply("exp", HALF * matrices.dot(mean, linear))
        total += volume * height * weighted(p, gaussian_moments(mean.entries, covariance))
    return total


def over_interval(terms: list[Term], low: Value, high: Value) -> Value:
    """The integral in one variable of terms p(x) exp(ax). None stands for an infinite bound."""
    if low is None and high is None:
        return over_space(terms, 1)
    total = 0
    for p, q in terms:
        if all(map(is_exactly_zero, p.values())):
            continue
        if q.keys() - {(1,)}:
            raise NotAForm
        rate = q.get((1,), 0)
        for end, direction in ((high, 1), (low, -1)):
            if end is not None:
                total += direction * sum(c * _antiderivative(k, rate, end) for (k,), c in p.items())
            elif sign(rate) != -direction:
                raise _diverges(terms)
    return total


def _antiderivative(k: int, rate: Value, x: Value) -> Value:
    """Of x^k exp(rate x)."""
    if is_zero(rate):
        return integer_power(x, k + 1) * fmpq(1, k + 1)
    total, factor = 0, reciprocal(rate)
    for j in range(k, -1, -1):
        total, factor = total + factor * integer_power(x, j), -j * factor * reciprocal(rate)
    return total * apply("exp", rate * x)
