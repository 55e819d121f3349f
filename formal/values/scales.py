"""Rates of growth as X tends to infinity: exp(Σ a X^r log^s X) · X^p · log^q X."""

from typing import NamedTuple

from flint import arb

from formal.values.numbers import is_exactly_zero, sign
from formal.values.outcomes import Tie, Value


class TooNear(Tie):
    """What holds far out cannot be shown to hold from this start on."""


Rates = tuple[tuple[Value, Value, Value], ...]  # each (r, s, a), fastest first, and all faster than log X

# Adding the same balls again would give a ball that is not known to be the same number.
_sums: dict[tuple[int, int], tuple[Rates, Rates, Rates]] = {}


def _added(left: Rates, right: Rates) -> Rates:
    known = _sums.get((id(left), id(right)))
    if known is None:
        rates = {(r, s): a for r, s, a in left}
        for r, s, a in right:
            rates[r, s] = rates.get((r, s), 0) + a
        kept = sorted((at for at, a in rates.items() if not is_exactly_zero(a)), reverse=True)
        if len(_sums) > 1000:
            _sums.clear()
        known = _sums[id(left), id(right)] = left, right, tuple((*at, rates[at]) for at in kept)
    return known[2]


class Scale(NamedTuple):
    p: Value = 0  # rational, as are q, r and s
    q: Value = 0
    rates: Rates = ()

    def times(self, other: "Scale") -> "Scale":
        rates = _added(self.rates, other.rates) if self.rates and other.rates else self.rates or other.rates
        return Scale(self.p + other.p, self.q + other.q, rates)

    def power(self, k: Value) -> "Scale":
        return Scale(self.p * k, self.q * k, tuple((r, s, a * k) for r, s, a in self.rates))

    def over(self, other: "Scale") -> "Scale":
        shared = 0
        for mine, theirs in zip(self.rates, other.rates, strict=False):
            if mine != theirs:  # one ball is equal to itself, though subtraction would not show it
                break
            shared += 1
        return self._replace(rates=self.rates[shared:]).times(other._replace(rates=other.rates[shared:]).power(-1))

    @property
    def trend(self) -> int:
        """1 if it tends to infinity, -1 if to zero, and 0 if it is 1."""
        return next((side for a in (*(a for _, _, a in self.rates), self.p, self.q) if (side := sign(a))), 0)

    def compare(self, other: "Scale") -> int:
        if self.rates or other.rates:
            return self.over(other).trend
        return 0 if self == other else 1 if self > other else -1

    def at(self, x: Value) -> arb:
        log = arb(x).log()
        exponent = self.p * log + self.q * log.log()
        return (exponent + sum(a * arb(x) ** arb(r) * log ** arb(s) for r, s, a in self.rates)).exp()

    def range_from(self, start: Value) -> arb:
        """A ball that holds all its values from `start` on, for a scale that does not grow."""
        if not self.trend:
            return arb(1)
        return arb(0).union(self._greatest_from(start))

    def _greatest_from(self, start: Value) -> arb:
        if not self.rates:
            peak = self.q / arb(-self.p) if self.q > 0 else arb(0)  # the logarithm of where it is greatest
            return self.at(start) if peak < arb(start).log() else self.at(peak.exp())
        # It decreases if, in X times the derivative of its logarithm, the first term outweighs all that are positive.
        terms = [term for r, s, a in self.rates for term in ((r, s, a * r), (r, s - 1, a * s))]
        (r0, s0, first), *others = sorted(
            (term for term in (*terms, (0, 0, self.p), (0, -1, self.q)) if not is_exactly_zero(term[2])),
            key=lambda term: term[:2],
            reverse=True,
        )
        if not first + sum(a * Scale(r - r0, s - s0).range_from(start) for r, s, a in others) < 0:
            raise TooNear
        return self.at(start)


ONE = Scale()
