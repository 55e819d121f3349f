"""An algebraic formula is true on a dense set if it is true at one point of each piece on which no sign changes.

An algebraic function can change its sign, or cease to be defined, only where the product of its conjugates, or of those
of a divisor or a radicand, is 0. These polynomials cut the orthant into finitely many pieces.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import permutations

from flint import fmpq, fmpq_mpoly_ctx, fmpq_poly

from formal.kernel.certificates.constants import Undecided, precisely
from formal.kernel.certificates.cylinders import irreducible, samples
from formal.kernel.certificates.intervals import Box, Range, enclose
from formal.kernel.certificates.primitives import comparisons, margin, settled
from formal.kernel.certificates.radicals import (
    Polynomial,
    Tower,
    is_homogeneous,
    is_radical,
    multiplied,
    radicands,
    without_roots,
)
from formal.language.tree import Expr

_MOST_DIMENSIONS = 3


def permuted(p: Polynomial, order: Sequence[int]) -> Polynomial:
    return p.compose(*(p.context().gen(k) for k in order))


def elementary(f: Polynomial) -> Polynomial:
    """A symmetric polynomial in a, b, c as one in p = a + b + c, q = ab + bc + ca and r = abc."""
    a, b, c = f.context().gens()
    p, q, terms = a + b + c, a * b + b * c + c * a, {}
    while f:
        (i, j, k), coefficient = f.monomial(0), f.leading_coefficient()
        if not i >= j >= k:
            raise Undecided
        terms[i - j, j - k, k] = coefficient
        f -= p ** (i - j) * q ** (j - k) * ((a * b * c) ** k * coefficient)
    return f.context().from_dict(terms)


def _symmetrised(curves: Sequence[Polynomial]) -> Iterator[Polynomial]:
    """Symmetric polynomials that vanish on the curves, and on their images under permutations of the variables."""
    done: list[Polynomial] = []
    for curve in curves:
        product = curve.context().constant(1)
        for order in permutations(range(3)):
            image = permuted(curve, order)
            if image not in done and -image not in done:
                done.append(image)
                product = multiplied(product, image)
        yield product if permuted(product, (1, 0, 2)) == product else multiplied(product, product)


def _on_graph(p: Polynomial, place: int, above: Polynomial, below: Polynomial) -> Polynomial:
    """p where the variable at `place` is above/below, with its denominator cleared."""
    z, total, scale = p.context().gen(place), p * 0, p * 0 + 1
    while p:
        p, rest = divmod(p, z)
        total, scale = total * below + rest * scale, scale * above
    return total


def _points(curves: list[Polynomial], surface: Polynomial | None, count: int) -> Iterator[list[fmpq]]:
    """A positive point in each piece of the orthant, or of a surface."""
    # Solving a product for a variable would lose the factors that do not hold it.
    for component in [None] if surface is None else irreducible([surface]):
        yield from _on_component(curves, component, count)


def _on_component(curves: list[Polynomial], surface: Polynomial | None, count: int) -> Iterator[list[fmpq]]:
    """The same for an irreducible surface, which must be linear in some variable."""
    kept, solved = list(range(count)), None
    if surface is not None:
        linear = [k for k in kept if surface.degrees()[k] == 1]
        if not linear:
            raise Undecided
        solved = min(linear, key=lambda k: (len(surface.derivative(k)), -k))
        above, below = -surface.subs({solved: 0}), surface.derivative(solved)
        curves = [above, below, *(_on_graph(p, solved, above, below) for p in curves)]
        kept.remove(solved)
    if len(kept) > _MOST_DIMENSIONS:
        raise Undecided
    kept.sort(key=lambda k: max((p.degrees()[k] for p in curves), default=0))
    ring = fmpq_mpoly_ctx.get(("x", len(kept)), "lex")
    images = [ring.gen(kept.index(k)) if k in kept else ring.constant(0) for k in range(count)]
    for sample in samples([p.compose(*images, ctx=ring) for p in curves] if kept else [], len(kept)):
        point = [sample[kept.index(k)] if k in kept else fmpq(0) for k in range(count)]
        if solved is not None:
            point[solved] = above(*point) / below(*point)
        if min(point) > 0:
            yield point


def _roots(p: fmpq, q: fmpq, r: fmpq) -> Iterator[Sequence[Range]]:
    """Each order of the numbers with these elementary symmetric functions, if they are real."""
    cubic = fmpq_poly([-r, q, -p, 1])
    if cubic.discriminant() > 0:
        roots = [root.real for root, _ in cubic.complex_roots()]
        yield from permutations([(root.lower().fmpq(), root.upper().fmpq()) for root in roots])


def _positive(f: Expr, strictly: bool, box: Box) -> bool:
    """Whether f is defined and positive at a point that is known to lie in a tiny box."""
    found = enclose(f, box)
    if not all(found[e.args[0]][0] > 0 for e in found if is_radical(e)) or not found[f][1].is_finite():
        return False
    return bool(found[f][0] > 0)


@dataclass(frozen=True)
class Cells:
    """`formula` is true on a dense set of the positive points, or of those where the polynomial `surface` is 0.

    There is nothing to search for, so the check is the whole computation. With `symmetric`, there are three variables
    and the pieces are found in their elementary symmetric functions, which lowers the degrees of symmetric formulas.
    """

    formula: Expr
    variables: tuple[Expr, ...]
    surface: Expr | None = None
    symmetric: bool = False

    def check(self) -> bool:
        return self.count is not None

    @cached_property
    def count(self) -> int | None:
        """The number of points that were tried, if the formula is true at all of them."""
        tried = 0
        try:
            with precisely():
                for box in self._boxes():
                    tried += 1
                    if not settled(self.formula, partial(_positive, box=box)):
                        return None
        except Undecided:
            return None
        return tried

    def _boxes(self) -> Iterator[Box]:
        count, margins = len(self.variables), [margin(comparison) for comparison in comparisons(self.formula)]
        margins += radicands(*margins)
        tower = Tower(self.variables, margins)
        critical = [tower.quotient(f)[0] for f in margins] + tower.divisors
        norms = [norm for p in critical if not tower.is_positive(p) for norm in tower.norms(p)]
        curves = irreducible([without_roots(norm, count, tower.spare) for norm in norms])
        if self.surface is not None:
            surface, below = Tower(self.variables, []).quotient(self.surface)
            if not below.is_constant() or not surface:
                raise Undecided
        elif all(map(is_homogeneous, curves)):  # each piece is a cone, and so meets this plane
            gens = fmpq_mpoly_ctx.get(("x", count), "lex").gens()
            surface = (sum(gens) if self.symmetric else gens[-1]) - 1
        else:
            surface = None
        if not self.symmetric:
            for point in _points(curves, surface, count):
                yield {x: (c, c) for x, c in zip(self.variables, point, strict=True)}
            return
        if count != 3:
            raise Undecided
        a, b, _ = fmpq_mpoly_ctx.get(("x", 3), "lex").gens()
        curves = [elementary(p) for p in _symmetrised([a - b, *curves])]
        for point in _points(curves, None if surface is None else elementary(surface), 3):
            yield from (dict(zip(self.variables, roots, strict=True)) for roots in _roots(*point))
