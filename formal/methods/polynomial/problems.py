"""An algebraic inequality with its constraints, and what can be read off their polynomials."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, product
from typing import NamedTuple

from flint import fmpq

from formal.kernel.certificates.constants import Undecided
from formal.kernel.certificates.primitives import ARITHMETIC, comparisons, number, primitive
from formal.kernel.certificates.radicals import Polynomial, Tower, plainly_positive
from formal.kernel.goal import Goal
from formal.language.build import any_of, build, le
from formal.language.substitution import substitute
from formal.language.tree import Expr, subterms, variables
from formal.methods.real_goals import PIECEWISE, by_signs, untyped
from formal.symbolic import folding


def is_algebraic(e: Expr) -> bool:
    if not e.ops <= ARITHMETIC | PIECEWISE | {"sqrt", "lt", "le", "eq", "not", "and", "or"}:
        return False
    return all(term.args[1].op == "num" for term in subterms(e) if term.op == "pow")


def expression(p: Polynomial, names: Sequence[Expr]) -> Expr:
    """The polynomial as a tree, which is balanced if it is long."""
    terms = [
        folding.product(number(c), folding.product_of(folding.power(x, int(k)) for x, k in zip(names, m, strict=True)))
        for m, c in p.terms()
    ]
    while len(terms) > 8:
        terms = [folding.total(terms[k : k + 8]) for k in range(0, len(terms), 8)]
    return folding.total(terms)


class Constraint(NamedTuple):
    """That 0 is less than (`lt`), at most (`le`) or equal to (`eq`) a term."""

    op: str
    term: Expr

    @property
    def formula(self) -> Expr:
        return build(self.op, self.term, 0) if self.op == "eq" else build(self.op, 0, self.term)


@dataclass(frozen=True)
class Problem:
    """A real goal, whose statement need only be shown where it is defined."""

    statement: Expr
    constraints: tuple[Constraint, ...]

    @staticmethod
    def of(goal: Goal) -> "Problem":
        found = []
        for fact in goal.facts:
            if not is_algebraic(fact):
                continue
            if fact.op == "eq" and fact.ops.isdisjoint(PIECEWISE):
                found.append(Constraint("eq", primitive(folding.minus(*fact.args))))
                continue
            denial = by_signs(fact, False)
            for part in denial.args if denial.op == "or" else [denial]:
                if part.op in ("lt", "le"):
                    found.append(Constraint("le" if part.op == "lt" else "lt", primitive(folding.minus(*part.args))))
        return Problem(untyped(goal.statement), tuple(dict.fromkeys(Constraint(op, untyped(f)) for op, f in found)))

    @property
    def goal(self) -> Goal:
        return Goal(self.statement).assuming(*(constraint.formula for constraint in self.constraints))

    @cached_property
    def variables(self) -> tuple[Expr, ...]:
        return tuple(variables(self.statement, *(constraint.term for constraint in self.constraints)))

    @cached_property
    def is_strict(self) -> bool:
        return any(comparison.op == "lt" for comparison in comparisons(by_signs(self.statement)))

    @property
    def formula(self) -> Expr:
        """The problem in one formula, for positive variables and strict constraints."""
        failures = [le(term, 0) for op, term in self.constraints if op == "lt" and term.op != "var"]
        return any_of(*failures, by_signs(self.statement))

    def where(self, *constraints: Constraint, without: Iterable[Constraint] = ()) -> "Problem":
        dropped = set(without)
        return Problem(
            self.statement, tuple(dict.fromkeys((*(c for c in self.constraints if c not in dropped), *constraints)))
        )

    def substituted(self, values: Mapping[Expr, Expr]) -> "Problem":
        constraints = (Constraint(op, primitive(substitute(term, values))) for op, term in self.constraints)
        return Problem(substitute(self.statement, values), tuple(constraints))

    def quotient(self, term: Expr) -> tuple[Polynomial, Polynomial] | None:
        """A term without radicals as a quotient of polynomials."""
        tower = Tower(self.variables, [term])
        try:
            return None if tower.spare else tower.quotient(term)
        except Undecided:
            return None

    def polynomial(self, constraint: Constraint) -> Polynomial | None:
        """A polynomial that has the sign of the constraint's term, wherever the problem's bounds hold."""
        found = self.quotient(constraint.term)
        if found is None:
            return None
        above, below = found
        if below.is_constant() or constraint.op == "eq":
            return above
        positive = all(low is not None and low >= 0 for low, _ in map(self.bounds, constraint.term.free))
        return above if positive and plainly_positive(below) else None

    @cached_property
    def _bounds(self) -> dict[Constraint, tuple[Expr, int, fmpq]]:
        found = {}
        for constraint in self.constraints:
            if constraint.op != "eq" and len(constraint.term.free) == 1 and (parts := self.quotient(constraint.term)):
                (p, below), (x,) = parts, constraint.term.free
                if below.is_constant() and p.total_degree() == 1:
                    slope = p.leading_coefficient()
                    found[constraint] = x, 1 if slope > 0 else -1, -p(*[0] * len(self.variables)) / slope
        return found

    def is_bound(self, constraint: Constraint) -> bool:
        return constraint in self._bounds

    def is_upper_bound(self, constraint: Constraint) -> bool:
        return constraint in self._bounds and self._bounds[constraint][1] < 0

    def is_sign(self, constraint: Constraint) -> bool:
        """Whether the constraint says that a variable is positive, or not negative."""
        return constraint in self._bounds and self._bounds[constraint][1:] == (1, 0)

    def bounds(self, x: Expr) -> tuple[fmpq | None, fmpq | None]:
        lows, highs = ([c for y, s, c in self._bounds.values() if y is x and s == side] for side in (1, -1))
        return max(lows, default=None), min(highs, default=None)

    @property
    def in_orthant(self) -> bool:
        """Whether it is among the constraints that no variable is negative."""
        return {self._bounds[c][0] for c in self.constraints if self.is_sign(c)} == set(self.variables)

    def is_positive(self, x: Expr) -> bool:
        return any(c.op == "lt" and self.is_sign(c) and x in c.term.free for c in self.constraints)


def by_degree(p: Polynomial) -> list[Polynomial]:
    """The homogeneous parts of p, lowest first."""
    parts: dict[int, dict[tuple[int, ...], fmpq]] = {}
    for monomial, c in p.terms():
        parts.setdefault(int(sum(monomial)), {})[monomial] = c
    return [p.context().from_dict(parts[degree]) for degree in sorted(parts)]


def is_radial(problem: Problem, constraint: Constraint) -> bool:
    """Whether, in the orthant, a constraint's polynomial changes its sign once along each ray through one of its zeros.

    By Descartes' rule it does if its low parts have coefficients of one sign and its high parts of the other, unless
    all vanish on the ray. Then the constraint's points are limits of those at which no variable is 0.
    """
    p = problem.polynomial(constraint)
    if not p or not problem.in_orthant:
        return False
    signs = [1 if plainly_positive(part) else -1 if plainly_positive(-part) else 0 for part in by_degree(p)]
    if 0 in signs or sum(a != b for a, b in pairwise(signs)) != 1:
        return False
    return by_degree(p)[0].is_constant() or all(map(problem.is_positive, problem.variables))


def has_interior(polynomials: Sequence[Polynomial]) -> bool:
    """Whether linear polynomials are all positive somewhere, by Fourier–Motzkin elimination."""
    rows = list(polynomials)
    for k in range(rows[0].context().nvars() if rows else 0):
        slopes = [(p, p.derivative(k).leading_coefficient()) for p in rows]
        pairs = product([p / s for p, s in slopes if s > 0], [p / -s for p, s in slopes if s < 0])
        rows = [*(p for p, s in slopes if not s), *(p + q for p, q in pairs)]
        if len(rows) > 500:
            return False
    return all(map(plainly_positive, rows))
