"""Bounds that leave at most one radical in place of a cyclic sum. Samples choose them; what is left is proved.

Hölder's inequality (Cauchy–Schwarz for square roots) is sharp when its weights are in proportion to the terms, so the
weights are made of the terms' own factors and a small form. Isolated fudging bounds each term by a share of the total.
"""

from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from itertools import product
from math import ceil, floor, gcd, lcm

import numpy as np

from formal.kernel.certificates.primitives import margin
from formal.kernel.certificates.radicals import factors, radicands
from formal.kernel.evidence import Proof, Prove
from formal.language.build import build, le, lt
from formal.language.definedness import definedness, evident_sign
from formal.language.substitution import substitute, transform
from formal.language.tree import ONE, POSITIVE, TRUE, ZERO, Expr, var
from formal.methods.argument import Argument
from formal.methods.polynomial.problems import Problem
from formal.methods.polynomial.reduction import Finish
from formal.methods.real_goals import summands
from formal.methods.sampling import Samples, Values
from formal.symbolic import folding

Powers = list[tuple[Expr, Fraction]]
_MOST_TRIES = 3


def by_holder(problem: Problem, prove: Prove, finish: Finish, samples: Samples) -> Proof | None:
    sums, rest = _cyclic_sums(margin(problem.statement), problem.variables)
    return _Search(problem, prove, finish, samples).by_holder(sums, rest) if sums else None


def by_fudging(problem: Problem, prove: Prove, finish: Finish, samples: Samples) -> Proof | None:
    sums, rest = _cyclic_sums(margin(problem.statement), problem.variables)
    return _Search(problem, prove, finish, samples).by_fudging(sums[0], rest) if len(sums) == 1 else None


def are_positive(argument: Argument, terms: Iterable[Expr]) -> bool:
    """Whether terms in positive variables are positive. Most are so by their form, which saves a proof."""

    def typed(node: Expr) -> Expr:
        return var(node.name, POSITIVE) if node.op == "var" else node

    def is_evident(e: Expr) -> bool:
        return evident_sign(e) == 1 and definedness(e) is TRUE

    return all(is_evident(transform(e, typed)) or argument.holds(lt(0, e)) for e in terms)


def _rotations(e: Expr, names: Sequence[Expr]) -> list[Expr]:
    return [substitute(e, dict(zip(names, (*names[k:], *names[:k]), strict=True))) for k in range(len(names))]


def _cyclic_sums(f: Expr, names: Sequence[Expr]) -> tuple[list[tuple[Fraction, list[Expr]]], Expr]:
    """The sums of radicals in f whose terms seem to be the rotations of the first, and the rest of f."""
    generic = Samples({x: np.array([1 + 0.13 * k + 0.01 * k * k]) for k, x in enumerate(names)})
    terms, sums, rest = summands(f), [], ZERO
    while terms:
        weight, first = terms.pop(0)
        found = [(weight, first)]
        for image in _rotations(first, names)[1:] if radicands(first) and first.free else ():
            alike = (
                t for t in terms if t[0] == weight and t not in found and np.isclose(generic(t[1]), generic(image))
            )
            found += [match] if (match := next(alike, None)) else []
        if 3 <= len(found) == len(names) <= 5:
            sums.append((weight, [term for _, term in found]))
            for match in found[1:]:
                terms.remove(match)
        else:
            rest = folding.plus(rest, folding.product(weight, first))
    return sums, rest


def as_powers(term: Expr, exponent: Fraction = Fraction(1)) -> Powers:
    """A term as a product of powers, which it is if all the bases are positive."""
    found: Powers = []
    for factor, k in factors(term):
        is_power = factor.op == "pow" and factor.args[1].op == "num"
        found += as_powers(factor.args[0], exponent * k * factor.args[1].data) if is_power else [(factor, exponent * k)]
    return found


def from_powers(powers: Powers) -> Expr:
    above, below = (folding.product_of(folding.power(f, s * k) for f, k in powers if s * k > 0) for s in (1, -1))
    return folding.quotient(above, below)


def _forms(names: Sequence[Expr]) -> Iterator[tuple[Sequence[int], Sequence[Expr]]]:
    """Small positive combinations of the variables, simplest first."""
    top = {3: 5, 4: 3}.get(len(names), 2)
    for weights in sorted(product(range(top + 1), repeat=len(names)), key=sum):
        if gcd(*weights) == 1 and len(set(weights)) > 1:
            yield weights, names
    for x in names:
        yield from ((weights, (x, ONE)) for weights in ((1, 1), (1, 2), (2, 1), (1, 3), (3, 1)))


class _Search:
    def __init__(self, problem: Problem, prove: Prove, finish: Finish, samples: Samples) -> None:
        self.problem, self.prove, self.finish, self.samples = problem, prove, finish, samples
        self.names = problem.variables

    def around(self, e: Expr) -> Values:
        return np.stack([self.samples(image) for image in _rotations(e, self.names)])

    def concluded(self, argument: Argument, statement: Expr) -> bool:
        proof = self.finish(Problem(statement, self.problem.constraints))
        if proof:
            argument.step("so it is enough to show", statement)
            argument.include(proof)
        return proof is not None

    def by_holder(self, sums: list[tuple[Fraction, list[Expr]]], rest: Expr) -> Proof | None:
        bases = [base for _, terms in sums for term in terms for base, _ in as_powers(term)]
        for attempt in range(_MOST_TRIES):
            argument = Argument(self.problem.goal, self.prove)
            slack, total = self.samples(margin(self.problem.statement)), rest
            for position, (weight, terms) in enumerate(sums):
                found = self.weights(weight, terms, slack, position == len(sums) - 1)
                if len(found) <= attempt or not are_positive(argument, bases):
                    return None
                first, slack = found[attempt]
                weights = _rotations(first, self.names)
                bound = _holder(terms, weights, weight < 0)
                sides = (folding.total(terms), bound)[:: 1 if weight < 0 else -1]
                argument.step(f"by Hölder's inequality, with the weights {', '.join(map(str, weights))}", le(*sides))
                total = folding.plus(total, folding.product(weight, bound))
                if not are_positive(argument, weights):
                    return None
            if self.concluded(argument, build(self.problem.statement.op, 0, total)):
                argument.textbook.append("holder")
                return argument.proof("")
        return None

    def weights(self, weight: Fraction, terms: list[Expr], slack: Values, last: bool) -> list[tuple[Expr, Values]]:
        """First weights that keep the inequality true at the samples, best first, with the slack that is left."""
        powers, values = as_powers(terms[0]), np.stack([self.samples(term) for term in terms])
        k, scale = _order(terms), abs(float(weight))
        if k == 1:
            return []
        choices = [dict.fromkeys((0, floor(e), ceil(e)) if f.free else (0,)) for f, e in powers]
        stems = [[(f, Fraction(e)) for (f, _), e in zip(powers, es, strict=True)] for es in product(*choices)][:24]
        columns = {x: self.around(x) for x in (*self.names, ONE)}
        forms = [(sum(c * columns[x] for c, x in zip(*form, strict=True)), form) for form in _forms(self.names)]
        tried = [(1.0, ((1,), (ONE,)), 0), *((v**e, form, e) for v, form in forms for e in (1, -1))]
        found = []
        for stem in stems:
            start = self.around(from_powers(stem))
            for value, form, e in tried:
                with np.errstate(all="ignore"):
                    left = slack - scale * np.abs(_holder_values(values, start * value, k, weight < 0) - values.sum(0))
                    if (left >= -1e-10 * scale * values.sum(0)).all():
                        linear = folding.total(folding.product(c, x) for c, x in zip(*form, strict=True))
                        cost = sum(abs(j) for _, j in stem) + 2 * abs(e) if last else -np.median(left / slack)
                        found.append((cost, from_powers([*stem, (linear, Fraction(e))]), left))
                        if last:
                            break
        return [(first, left) for _, first, left in sorted(found, key=lambda choice: choice[0])]

    def by_fudging(self, cyclic: tuple[Fraction, list[Expr]], rest: Expr) -> Proof | None:
        """Each term, plus a share of the rest in proportion to a power of one variable, is not negative."""
        weight, terms = cyclic
        for x, r in product(
            self.names, sorted({Fraction(p, q) for p in range(-12, 25) for q in (1, 2, 3, 4)}, key=_height)
        ):
            shares = _rotations(folding.power(x, r), self.names)
            parts = [
                folding.plus(folding.product(weight, term), folding.product(rest, share / folding.total(shares)))
                for term, share in zip(terms, shares, strict=True)
            ]
            if self.samples.sign(parts[0]) == 1:
                argument = Argument(self.problem.goal, self.prove)
                argument.step(f"share the other side among the terms in proportion to {', '.join(map(str, shares))}")
                if all(self.concluded(argument, build(self.problem.statement.op, 0, part)) for part in parts):
                    return argument.proof("")
                return None
        return None


def _height(q: Fraction) -> tuple[int, Fraction]:
    return abs(q.numerator) + q.denominator, q


def _order(terms: list[Expr]) -> int:
    return lcm(*(e.denominator for term in terms for _, e in as_powers(term)))


def _holder(terms: list[Expr], weights: list[Expr], upper: bool) -> Expr:
    """A bound on a sum of positive terms t: the mean of t/w with weights w lies between its power means ±k."""
    k = _order(terms)
    sign = 1 if upper else -1
    parts = [
        from_powers([*((f, e * k * sign) for f, e in as_powers(term)), (w, Fraction(1 - k * sign))])
        for term, w in zip(terms, weights, strict=True)
    ]
    inside = from_powers([(folding.total(weights), Fraction(k - sign)), (folding.total(parts), Fraction(sign))])
    return folding.power(inside, Fraction(1, k))


def _holder_values(terms: Values, weights: Values, k: int, upper: bool) -> Values:
    total, p = weights.sum(0), k if upper else -k
    mean: Values = total * ((weights * (terms / weights) ** p).sum(0) / total) ** (1 / p)
    return mean
