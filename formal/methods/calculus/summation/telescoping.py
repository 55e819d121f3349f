"""Gosper's algorithm, with several right-hand sides as Zeilberger uses it.

Let B(k + 1) v(k) = B(k) u(k), for polynomials u and v. If x(k + 1) u(k) - x(k) v(k - 1) = P(k), then P(k) B(k) is the
difference of x(k) v(k - 1) B(k), and so its sum telescopes. That identity of rational functions is the certificate.
"""

from collections.abc import Sequence
from typing import NamedTuple

from formal.kernel.certificates.telescoping import Telescoping
from formal.language.build import ne
from formal.language.substitution import substitute
from formal.language.tree import Expr
from formal.methods.calculus.context import Context
from formal.methods.calculus.forms.hypergeometric import Term, common_base
from formal.methods.calculus.forms.polynomials import Poly, Ring, as_fraction, factorised, kernel_vector
from formal.symbolic.folding import minus, plus, product, total
from formal.symbolic.series import Stuck

_HIGHEST_DEGREE = 40


class Telescope(NamedTuple):
    """The combination of the terms by `weights` is the difference of a multiple of `base`."""

    weights: list[Expr]
    base: Term
    k: Expr
    x: Expr
    u: Expr
    p: Expr

    def before(self, k: Expr) -> Term:
        """The antidifference at `k`, found from the next one, since x may have a pole that v cancels."""
        multiple = minus(product(substitute(self.x, {self.k: plus(self.k, 1)}), self.u), self.p)
        return self.base.at({self.k: k}).times(Term(substitute(multiple, {self.k: k})))

    def after(self, k: Expr) -> Term:
        """The antidifference at `k` + 1, which needs the base only at `k`."""
        multiple = product(substitute(self.x, {self.k: plus(k, 1)}), substitute(self.u, {self.k: k}))
        return self.base.at({self.k: k}).times(Term(multiple))

    def require_defined(self, context: Context, *where: Expr) -> None:
        """`where` puts k in the range of the sum."""
        for factor, order in factorised(self.x):
            if order < 0 and self.k not in factor.free and context.is_zero(factor):
                raise Stuck
            if order < 0 and self.k in factor.free:
                context.require(ne(substitute(factor, {self.k: plus(self.k, 1)}), 0), *where)


def shift_between(f: Poly, g: Poly, k: Expr, ring: Ring) -> int | None:
    """The integer h for which g(k + h) is a multiple of f(k), if there is one."""
    fs, gs = ring.coefficients(f, k), ring.coefficients(g, k)
    if len(fs) != len(gs) or len(fs) < 2:
        return None
    gap, rest = divmod(fs[-2] * gs[-1] - gs[-2] * fs[-1], fs[-1] * gs[-1] * (len(fs) - 1))
    if not rest.is_zero() or not gap.is_constant():
        return None
    h = 0 if gap.is_zero() else as_fraction(gap.leading_coefficient())
    return int(h) if h.denominator == 1 and ring.shifted(g, k, int(h)) * fs[-1] == f * gs[-1] else None


def _gosper_form(u: Poly, v: Poly, k: Expr, ring: Ring) -> tuple[Poly, Poly, Poly]:
    """a, b and c with u/v = a(k) c(k + 1) / (b(k) c(k)), where no factor of a is one of b moved to the left."""
    c = ring.one
    tops, bottoms = ([f for f, order in ring.factors(p)[1] for _ in range(order)] for p in (u, v))
    for f in tops:
        shifts = [(h, j) for j, g in enumerate(bottoms) if (h := shift_between(f, g, k, ring)) is not None and h >= 0]
        if shifts and min(shifts)[0] <= _HIGHEST_DEGREE:
            h, j = min(shifts)
            if not divmod(v, ring.shifted(f, k, -h))[1].is_zero():
                continue
            bottoms.pop(j)
            u, v = u / f, v / ring.shifted(f, k, -h)
            for step in range(1, h + 1):
                c *= ring.shifted(f, k, -step)
    return u, v, c


def _degree_bound(a: list[Poly], b: list[Poly], degree: int) -> int:
    if len(a) != len(b) or a[-1] != b[-1]:
        return degree - max(len(a), len(b)) + 1
    special = 0
    if len(a) > 1:
        gap, rest = divmod(b[-2] - a[-2], a[-1])
        if rest.is_zero() and gap.is_constant() and not gap.is_zero():
            special = int(as_fraction(gap.leading_coefficient()))
    return max(degree - len(a) + 2, special)


def telescope(terms: Sequence[Term], k: Expr, context: Context) -> Telescope:
    """Weights, free of `k` and the last not 0, under which terms of one shape telescope."""
    base, multiples = common_base(terms)
    _, (v, u) = common_base([base, base.at({k: plus(k, 1)})])
    ring = Ring(k, u, v, *multiples)
    if not ring.is_only_in(k):
        raise Stuck
    (u_top, u_bottom), (v_top, v_bottom) = ring.fraction(u), ring.fraction(v)
    up, down = u_top * v_bottom, v_top * u_bottom
    if up.is_zero() or down.is_zero():
        raise Stuck
    a, b, c = _gosper_form(up, down, k, ring)
    b, variable = ring.shifted(b, k, -1), ring.generators[k]
    fractions, scale = [ring.fraction(multiple) for multiple in multiples], ring.one
    for _, bottom in fractions:
        scale *= bottom / scale.gcd(bottom)
    sides = [-c * top * (scale / bottom) for top, bottom in fractions]
    degree = _degree_bound(ring.coefficients(a, k), ring.coefficients(b, k), max(ring.degree(p, k) for p in sides))
    if degree > _HIGHEST_DEGREE or ring.degree(scale * u_bottom * v_bottom, k):
        raise Stuck
    unknowns = [a * (variable + 1) ** j - b * variable**j for j in range(degree + 1)]
    columns = [ring.coefficients(p, k) for p in (*unknowns, *sides)]
    rows = [
        [column[j] if j < len(column) else ring.zero for column in columns] for j in range(max(1, *map(len, columns)))
    ]
    vector = kernel_vector(rows, ring)
    if vector is None:
        raise Stuck
    y = sum((coefficient * variable**j for j, coefficient in enumerate(vector[: len(unknowns)])), ring.zero)
    weights = vector[len(unknowns) :]
    if len(weights) == 1:
        scale, weights = scale * weights[0], [ring.one]
    x = ring.factored(*ring.reduced(b * y * v_bottom, c * ring.shifted(v_top, k, -1) * scale))
    weights = [ring.factored(weight) for weight in weights]
    combination = total(map(product, weights, multiples))
    context.certificates.append(Telescoping(k, x, u, v, combination))
    return Telescope(weights, base, k, x, u, combination)
