"""Distributions as values: densities, expectations, divergences and entropies."""

import math
from collections.abc import Callable, Sequence
from functools import reduce
from itertools import product
from operator import add

from flint import arb, fmpq

from formal.values import forms, integrals, matrices
from formal.values.forms import NotAForm
from formal.values.matrices import Matrix
from formal.values.numbers import HALF, apply, compare, divide, integer_power, is_zero, reciprocal, sign
from formal.values.objects import each_number, frozen
from formal.values.outcomes import Undefined, Unknown, Value, spend

Body = Callable[[Value], Value]


class Law:
    def density(self, x: Value) -> Value:
        raise NotImplementedError

    def log_density(self, x: Value) -> Value:
        return apply("log", self.density(x))

    def expect_sample(self, count: int, body: Callable[[Sequence[Value]], Value]) -> Value:
        """The mean of `body` at a list of independent draws. Draws carry no derivative: the density does."""
        raise Unknown("a sample of samples")

    def expect(self, body: Body) -> Value:
        return self.expect_sample(1, lambda draws: body(draws[0]))

    def entropy(self) -> Value:
        return -self.expect(self.log_density)

    def divergence(self, other: "Law") -> Value:
        return self.expect(lambda x: self.log_density(x) - other.log_density(x))


class Finite(Law):
    def __init__(self, first: int, masses: Matrix) -> None:
        if not matrices.is_simplex(masses):
            raise Undefined
        self.masses = dict(enumerate(masses.entries, first))

    def density(self, x: Value) -> Value:
        return next((mass for outcome, mass in self.masses.items() if compare(x, outcome) == 0), 0)

    def expect_sample(self, count: int, body: Callable[[Sequence[Value]], Value]) -> Value:
        support = [outcome for outcome, mass in self.masses.items() if not is_zero(mass)]
        spend(count * len(support) ** min(count, 64))

        def term(draws: Sequence[int]) -> Value:
            mass = math.prod(self.masses[outcome] for outcome in draws)
            return each_number(lambda y: mass * y, body(draws))

        return reduce(add, map(term, product(support, repeat=count)))


def bernoulli(p: Value) -> Finite:
    if sign(p) < 0 or sign(1 - p) < 0:
        raise Undefined
    return Finite(0, matrices.column((1 - p, p), is_simplex=True))


def _numerically(count: int, weight: Body, low: Value, high: Value, body: Callable[[Sequence[Value]], Value]) -> Value:
    if count > 1:
        raise NotAForm

    def integrand(x: Value) -> Value:
        return each_number(lambda y: weight(x) * y, body([x]))

    return integrals.numerically(integrand, low, high)


class Normal(Law):
    def __init__(self, mean: Value, variance: Value) -> None:
        self.is_scalar = not isinstance(mean, Matrix)
        self.mean: Matrix = Matrix([[mean]]) if self.is_scalar else mean
        self.covariance: Matrix = variance if isinstance(variance, Matrix) else Matrix([[variance]])
        if not matrices.is_positive(frozen(self.covariance), strictly=True):
            raise Undefined
        if not matrices.stays_symmetric(self.covariance):
            raise Unknown("a derivative that leaves the symmetric matrices")

    def log_density(self, x: Value) -> Value:
        gap = (x if isinstance(x, Matrix) else Matrix([[x]])) - self.mean
        volume = (2 * arb.pi()) ** len(gap.rows) * matrices.determinant(self.covariance)
        return -HALF * (matrices.dot(gap, matrices.inverse(self.covariance) * gap) + apply("log", volume))

    def density(self, x: Value) -> Value:
        return apply("exp", self.log_density(x))

    def expect_sample(self, count: int, body: Callable[[Sequence[Value]], Value]) -> Value:
        n = len(self.mean.rows)
        xs = forms.indeterminates(n * count)
        draws = xs if self.is_scalar else [matrices.column(xs[k * n : k * n + n]) for k in range(count)]
        blocks = matrices.kronecker(matrices.identity(count), self.covariance)
        moment = forms.gaussian_moments(self.mean.entries * count, blocks)

        def mean(y: Value) -> Value:
            terms = forms.terms_of(y, xs[0])
            if not any(q for _, q in terms):
                return sum(forms.weighted(p, moment) for p, _ in terms)
            return forms.over_space(forms.terms_of(y * math.prod(map(self.density, draws)), xs[0]), len(xs))

        try:
            return each_number(mean, body(draws))
        except NotAForm:
            single = body if self.is_scalar else lambda draws: body([matrices.column(draws)])
            return _numerically(n * count, self.density, -math.inf, math.inf, single)

    def divergence(self, other: Law) -> Value:
        if not isinstance(other, Normal):
            raise Undefined  # the other law has no mass on most of the line
        precision, gap = matrices.inverse(other.covariance), self.mean - other.mean
        ratio = precision * self.covariance
        spread = matrices.trace(ratio) - len(gap.rows) - apply("log", matrices.determinant(ratio))
        return HALF * (spread + matrices.dot(gap, precision * gap))


class Uniform(Law):
    def __init__(self, low: Value, high: Value) -> None:
        if compare(low, high) >= 0:
            raise Undefined
        self.low, self.high, self.height = low, high, reciprocal(high - low)

    def density(self, x: Value) -> Value:
        return self.height if compare(self.low, x) <= 0 and compare(x, self.high) <= 0 else 0

    def _moment(self, k: int) -> Value:
        return sum(integer_power(self.low, j) * integer_power(self.high, k - j) for j in range(k + 1)) * fmpq(1, k + 1)

    def expect_sample(self, count: int, body: Callable[[Sequence[Value]], Value]) -> Value:
        xs = forms.indeterminates(count)

        def mean(y: Value) -> Value:
            terms = forms.terms_of(y, xs[0])
            if any(q for _, q in terms):
                raise NotAForm
            return sum(forms.weighted(p, lambda powers: math.prod(map(self._moment, powers))) for p, _ in terms)

        try:
            return each_number(mean, body(xs))
        except NotAForm:
            return _numerically(count, lambda _: self.height, self.low, self.high, body)

    def entropy(self) -> Value:
        return apply("log", self.high - self.low)

    def divergence(self, other: Law) -> Value:
        if not isinstance(other, Uniform):
            return -self.entropy() - self.expect(other.log_density)
        if compare(other.low, self.low) > 0 or compare(self.high, other.high) > 0:
            raise Undefined
        return apply("log", divide(self.height, other.height))


class Sample(Law):
    """Independent draws, as a function on 1..count."""

    def __init__(self, law: Law, count: int) -> None:
        if count < 1:
            raise Undefined
        spend(count)
        self.law, self.count = law, count

    def density(self, x: Value) -> Value:
        return math.prod(self.law.density(x(i + 1)) for i in range(self.count))

    def expect(self, body: Body) -> Value:
        def at(draws: Sequence[Value]) -> Value:
            def draw(i: int) -> Value:
                if not 1 <= i <= self.count:
                    raise Undefined
                return draws[i - 1]

            return body(draw)

        return self.law.expect_sample(self.count, at)

    def entropy(self) -> Value:
        return self.count * self.law.entropy()

    def divergence(self, other: Law) -> Value:
        if not isinstance(other, Sample) or other.count != self.count:
            raise Unknown("the divergence between samples of different sizes")
        return self.count * self.law.divergence(other.law)
