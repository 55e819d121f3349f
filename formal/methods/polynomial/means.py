"""Rational bounds on radicals by the AM–GM inequality, made sharp at the point where all variables are equal."""

from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import partial

from flint import fmpq, fmpq_poly

from formal.kernel.certificates.constants import Undecided, precisely
from formal.kernel.certificates.expansions import value
from formal.kernel.certificates.primitives import margin, number
from formal.kernel.certificates.radicals import is_radical, radicands
from formal.kernel.evidence import Proof, Prove
from formal.language.build import build, le
from formal.language.tree import ONE, Expr, num
from formal.methods.argument import Argument
from formal.methods.polynomial.bounds import Powers, are_positive, as_powers, from_powers
from formal.methods.polynomial.problems import Problem, expression
from formal.methods.polynomial.reduction import Finish
from formal.methods.real_goals import summands
from formal.methods.sampling import Samples
from formal.symbolic import folding
from formal.symbolic.derivative import derivative

Centre = dict[Expr, fmpq]
# For a radicand u and an order k: something like the k-th root of u, up to a constant factor.
Guess = Callable[[Expr, int], Expr]


def by_geometric_means(problem: Problem, prove: Prove, finish: Finish, samples: Samples) -> Proof | None:
    return _bounded(problem, prove, finish, samples, lambda _: [None])


def by_rational_bounds(problem: Problem, prove: Prove, finish: Finish, samples: Samples) -> Proof | None:
    return _bounded(
        problem, prove, finish, samples, lambda c: [_constant, partial(_factor, problem), partial(_linear, c)]
    )


def _bounded(
    problem: Problem, prove: Prove, finish: Finish, samples: Samples, guesses: Callable[[Centre], list[Guess | None]]
) -> Proof | None:
    tried: set[Expr] = set()
    for centre in _centres(problem):
        for guess in guesses(centre):
            estimate = _Estimate(centre, guess)
            try:
                with precisely():
                    f = estimate.of(margin(problem.statement), False, True)
            except Undecided:
                continue
            argument, statement = Argument(problem.goal, prove), build(problem.statement.op, 0, f)
            if f in tried or not estimate.used or samples.sign(f) != 1 or not are_positive(argument, estimate.needs):
                continue
            tried.add(f)
            if proof := finish(Problem(statement, problem.constraints)):
                for bound in estimate.used:
                    argument.step("by the inequality of arithmetic and geometric means", bound)
                argument.step("so it is enough to show", statement)
                argument.include(proof)
                argument.textbook.append("arithmetic_and_geometric_means")
                return argument.proof("")
    return None


def _centres(problem: Problem) -> Iterator[Centre]:
    """The rational points of the diagonal at which a constraint is tight; without constraints, 1."""
    polynomials = [p for c in problem.constraints if not problem.is_sign(c) and (p := problem.polynomial(c))]
    for p in polynomials[:1]:
        diagonal = sum(fmpq_poly([0] * int(sum(m)) + [c]) for m, c in p.terms())
        yield from (dict.fromkeys(problem.variables, c) for c, _ in (diagonal.roots() if diagonal else []) if c > 0)
    if not polynomials:
        yield dict.fromkeys(problem.variables, fmpq(1))


def _exact(e: Expr, centre: Centre) -> Fraction:
    found = value(e, centre)
    if not isinstance(found, int | fmpq):
        raise Undecided
    result: Fraction = number(fmpq(found)).data
    return result


def _constant(u: Expr, order: int) -> Expr:
    return ONE


def _factor(problem: Problem, u: Expr, order: int) -> Expr:
    """Half of the factors of u, so that the bound is the mean of the two halves."""
    parts = problem.quotient(u)
    if parts is None or order != 2:
        raise Undecided
    factors = [p for p, count in parts[0].factor()[1] for _ in range(count)]
    return folding.product_of(expression(p, problem.variables) for p in factors[::2]) if factors[1:] else ONE


def _linear(centre: Centre, u: Expr, order: int) -> Expr:
    """The tangent plane of the root."""
    height = _exact(u, centre) * order
    slopes = {x: _exact(derivative(u, x), centre) for x in centre}
    start = height - sum(slope * number(centre[x]).data for x, slope in slopes.items())
    return folding.total([*(folding.product(slope, x) for x, slope in slopes.items()), start])


class _Estimate:
    """Bounds an expression from one side. Without a guess, it bounds each inner sum below by a geometric mean."""

    def __init__(self, centre: Centre, guess: Guess | None) -> None:
        self.centre, self.guess = centre, guess
        self.needs: list[Expr] = []  # what is multiplied, divided or raised, which must be positive
        self.used: list[Expr] = []

    def of(self, e: Expr, upper: bool, is_whole: bool = False) -> Expr:
        if not any(u.free for u in radicands(e)):
            return e
        terms = summands(e)
        if len(terms) == 1 and terms[0][1] is e:
            return from_powers([part for base, k in as_powers(e) for part in self.power(base, k, upper)])
        if self.guess is None and not upper and not is_whole and len(terms) > 1:
            return from_powers(self.geometric_mean(e))
        return folding.total(folding.product(c, self.of(term, upper == (c > 0))) for c, term in terms)

    def power(self, base: Expr, k: Fraction, upper: bool) -> Powers:
        if is_radical(base) or base.op not in ("num", "var", "add", "sub", "neg"):
            raise Undecided
        self.needs.append(base)
        inner = self.of(base, upper == (k > 0))
        self.needs.append(inner)
        if self.guess is None or not base.free or k.denominator == 1:
            return as_powers(inner, k) if inner is not base and self.guess is None else [(inner, k)]
        return [(self.root(inner, k.denominator, upper == (k > 0)), Fraction(k.numerator))]

    def root(self, u: Expr, order: int, upper: bool) -> Expr:
        """A root of w is the geometric mean of w/g^(k-1) and k - 1 copies of g, so lies between their other means."""
        height, g = _exact(u, self.centre), self.guess(u, order) if self.guess else ONE
        if height <= 0 or (at_centre := _exact(g, self.centre)) <= 0:
            raise Undecided
        g = folding.quotient(g, at_centre)
        self.needs.append(g)
        other = folding.quotient(folding.quotient(u, height), folding.power(g, order - 1))
        mean = ((order - 1) * g + other) / order if upper else order / ((order - 1) / g + 1 / other)
        bound, exact = folding.product(folding.power(height, Fraction(1, order)), mean), u ** Fraction(1, order)
        self.used.append(le(exact, bound) if upper else le(bound, exact))
        return bound

    def geometric_mean(self, e: Expr) -> Powers:
        """A sum of positive terms is at least the product of (term/share)^share, for any shares that add up to 1."""
        terms = [folding.product(c, term) for c, term in summands(e)]
        plain = [term for term in terms if not radicands(term)]
        parts = [*([folding.total(plain)] if plain else []), *(term for term in terms if term not in plain)]
        sizes = [_exact(part, self.centre) for part in parts]
        if min(sizes) <= 0:
            raise Undecided
        shares = [size / sum(sizes) for size in sizes]
        mean = [power for part, s in zip(parts, shares, strict=True) for power in (*as_powers(part, s), (num(s), -s))]
        self.needs += [base for base, _ in mean]
        self.used.append(le(from_powers(mean), e))
        return mean
