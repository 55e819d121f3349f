"""Successive difference substitution: the positive orthant is cut into cones, on each of which signs are plain.

Sorting some variables, x >= y >= z, and writing z = w, y = v + w, x = u + v + w, turns a cone into the orthant again. A
polynomial with no negative coefficient in the new variables is not negative on that cone.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations, pairwise, permutations
from typing import NamedTuple

from formal.kernel.certificates.constants import Undecided
from formal.kernel.certificates.primitives import comparisons, margin
from formal.kernel.certificates.radicals import (
    Polynomial,
    Tower,
    is_homogeneous,
    multiplied,
    radicands,
    raised,
    without_roots,
)
from formal.language.tree import Expr


class Signs(NamedTuple):
    """`and` or `or` of its parts; or that the polynomial at `place` is positive (`lt`) or not negative (`le`)."""

    op: str
    parts: tuple["Signs", ...] = ()
    place: int = 0


class Cone(NamedTuple):
    polynomials: tuple[Polynomial, ...]  # homogeneous, in the cone's own variables
    # For each variable of the orthant, those of the cone in which it increases. Empty unless a sign must be strict.
    supports: frozenset[frozenset[int]]

    def meets(self, signs: Signs) -> bool:
        """Whether the formula plainly holds at all points of the closed cone that lie in the open orthant."""
        if signs.op in ("and", "or"):
            return (all if signs.op == "and" else any)(self.meets(part) for part in signs.parts)
        p = self.polynomials[signs.place]
        if min(p.coeffs(), default=0) < 0 or (signs.op == "lt" and not p):
            return False
        return signs.op == "le" or all(p.subs(dict.fromkeys(zeros, 0)) for zeros in self._faces(p.context().nvars()))

    def _faces(self, count: int) -> Iterator[tuple[int, ...]]:
        for size in range(count):
            yield from (
                zeros for zeros in combinations(range(count), size) if not any(s <= set(zeros) for s in self.supports)
            )

    def sorted_by(self, places: Sequence[int]) -> list["Cone"]:
        """The cone for each order of these variables, leaving out those that symmetry makes the same."""
        gens = self.polynomials[0].context().gens()
        distinct: list[Cone] = []
        symmetric = all(self.renamed({i: j, j: i}) == self for i, j in pairwise(places))
        for order in [places] if symmetric else permutations(places):
            if (image := self.renamed(dict(zip(order, places, strict=True)))) not in distinct:
                distinct.append(image)
        sums = {i: places[k:] for k, i in enumerate(places)}
        return [cone._substituted({i: sums.get(i, [i]) for i in range(len(gens))}) for cone in distinct]

    def renamed(self, names: dict[int, int]) -> "Cone":
        return self._substituted({i: [names.get(i, i)] for i in range(self.polynomials[0].context().nvars())})

    def _substituted(self, sums: dict[int, Sequence[int]]) -> "Cone":
        gens = self.polynomials[0].context().gens()
        images = [sum(gens[j] for j in sums[i]) for i in range(len(gens))]
        supports = frozenset(frozenset(j for i in support for j in sums[i]) for support in self.supports)
        return Cone(tuple(p.compose(*images) for p in self.polynomials), supports)


class _Translation:
    def __init__(self, formula: Expr, variables: Sequence[Expr]) -> None:
        margins = [margin(comparison) for comparison in comparisons(formula)]
        self.tower = Tower(variables, [*margins, *radicands(*margins)])
        self.polynomials: list[Polynomial] = []
        self.signs = self.formula(formula)

    def formula(self, e: Expr) -> Signs:
        if e.op in ("and", "or"):
            return Signs(e.op, tuple(map(self.formula, e.args)))
        if e.op not in ("lt", "le"):
            return Signs("and" if e.op == "true" else "or")
        # A root counts as positive, and so a strict sign needs radicands that are.
        return Signs("and", tuple(self.sign(f, e.op) for f in (*radicands(margin(e)), margin(e))))

    def sign(self, f: Expr, op: str) -> Signs:
        """A quotient has the sign of the product of its parts, less the factors that cannot change it."""
        above, below = self.tower.quotient(f)
        product = self.tower.one
        for p, may_vanish in ((above, op == "lt"), (below, False)):
            constant, factors = p.factor_squarefree()
            product *= constant
            for factor, count in factors:
                if not self.tower.is_positive(factor):
                    product = multiplied(product, factor ** (count % 2 or 2 * may_vanish))
        return self.polynomial(self.tower.reduced(product), op)

    def polynomial(self, p: Polynomial, op: str) -> Signs:
        """For a root s >= 0: a + b·s >= 0 if neither is negative, or if the one that is not outweighs the other."""
        root = next((root for root in reversed(self.tower.roots) if p.derivative(self.tower.place(root))), None)
        if root is None:
            if p not in self.polynomials:
                self.polynomials.append(p)
            return Signs(op, place=self.polynomials.index(p))
        a, *rest = self.tower.by_powers(p, root)
        if not root.is_positive or sum(map(bool, rest)) > 1 or len(self.polynomials) > 24:
            raise Undecided
        j, b = next((j, b) for j, b in enumerate(rest, 1) if b)
        k, w = root.order, raised(root.radicand, j)
        first, second = self.polynomial(a, op), self.polynomial(b, "le")
        outweighs = (raised(a, k) - multiplied(raised(-b, k), w), multiplied(raised(b, k), w) - raised(-a, k))
        by_a, by_b = (self.polynomial(self.tower.reduced(q), op) for q in outweighs)
        return Signs("or", tuple(Signs("and", pair) for pair in ((first, second), (first, by_a), (second, by_b))))


@lru_cache(maxsize=16)
def orthant(formula: Expr, variables: tuple[Expr, ...]) -> tuple[Cone, Signs]:
    """Signs of forms that imply `formula` where it is defined. Forms get one more variable if they need it."""
    translation = _Translation(formula, variables)
    polynomials = translation.polynomials or [translation.tower.one]
    count = len(variables) + (not all(map(is_homogeneous, polynomials)))
    forms = tuple(_homogenised(without_roots(p, count, translation.tower.spare)) for p in polynomials)
    strict = any(comparison.op == "lt" for comparison in comparisons(formula))
    return Cone(forms, frozenset(frozenset([i]) for i in range(count) if strict)), translation.signs


def _homogenised(p: Polynomial) -> Polynomial:
    degree = p.total_degree()
    return p.context().from_dict({(*m[:-1], m[-1] + degree - sum(m)): c for m, c in p.terms()})


Move = tuple[int, ...]  # the variables to sort; none for a cone on which the signs are plain


@dataclass(frozen=True)
class ConeCover:
    """For positive `variables`, `formula` is true wherever it is defined; and it is so on a dense set."""

    formula: Expr
    variables: tuple[Expr, ...]
    moves: tuple[Move, ...]  # the tree of cones, depth first

    def check(self) -> bool:
        try:
            whole, signs = orthant(self.formula, self.variables)
        except Undecided:
            return False
        waiting = [whole]
        for move in self.moves:
            if (
                not waiting
                or len(set(move)) < len(move)
                or not set(move) <= set(range(whole.polynomials[0].context().nvars()))
            ):
                return False
            cone = waiting.pop()
            if move:
                waiting += cone.sorted_by(move)
            elif not cone.meets(signs):
                return False
        return not waiting
