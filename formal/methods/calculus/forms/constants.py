"""Showing that a constant is exactly 0: a polynomial in angles and logarithms, with algebraic coefficients.

An angle or a logarithm whose exponential is algebraic is a *period* here. Linear relations between periods are guessed
from their digits, and are then confirmed by multiplying out the exponentials in FLINT's exact algebraic numbers.
"""

from fractions import Fraction
from functools import lru_cache
from typing import Any

from flint import fmpq, fmpz_mat
from flint.types._gr import gr_complex_qqbar_ctx

from formal import values
from formal.language.build import build, lt
from formal.language.tree import HALF, ONE, PI, Expr
from formal.methods.calculus.forms.elementary import legs
from formal.methods.calculus.forms.polynomials import Ring, atoms, rank
from formal.methods.calculus.forms.powers import exp_of, summands
from formal.methods.calculus.forms.simplify import with_atoms
from formal.symbolic.folding import power, product, product_of, total
from formal.symbolic.series import Stuck

Algebraic = Any  # an element of FLINT's field of algebraic numbers

_FIELD = gr_complex_qqbar_ctx.new()
_ANGLES = frozenset(("pi", "atan", "asin", "acos"))
_LOGARITHMS = frozenset(("log", "asinh", "acosh", "atanh"))
# Arithmetic in FLINT cannot be interrupted, so the degrees that it meets are bounded.
_HIGHEST_DEGREE = 1200
_LARGEST_WEIGHT = 400
_DIGITS = 40


def vanishes(e: Expr) -> bool:
    """Whether the constant `e`, which is defined, is shown to be 0."""
    if not values.truth(lt(build("abs", e), Fraction(1, 10**20))):
        return False
    try:
        e = with_atoms(e, _relations(e))
        ring = Ring(e)
        groups: dict[Expr, list[Expr]] = {}
        for c, powers in ring.monomials(ring.fraction(e)[0]):
            parts = [
                product_of(power(a, k) for a, k in powers.items() if _is_algebraic(a) == kind) for kind in (False, True)
            ]
            groups.setdefault(parts[0], []).append(product(c, parts[1]))
        return all(_FIELD.is_zero(_algebraic(total(group))) is True for group in groups.values())
    except Stuck:
        return False


def _is_algebraic(e: Expr) -> bool:
    try:
        _algebraic(e)
    except Stuck:
        return False
    return True


def _degree(z: Algebraic) -> int:
    """The degree of its minimal polynomial, which FLINT prints."""
    polynomial = repr(z).partition(" of ")[2]
    return int(_leading_digits(polynomial.partition("^")[2]) or 1)


def _leading_digits(text: str) -> str:
    return text[: len(text) - len(text.lstrip("0123456789"))]


def _afford(*degrees: int) -> None:
    size = 1
    for degree in degrees:
        size *= degree
    if size > _HIGHEST_DEGREE:
        raise Stuck


def _combined(op: str, z: Algebraic, w: Algebraic) -> Algebraic:
    _afford(_degree(z), _degree(w))
    if op == "div" and _FIELD.is_zero(w) is not False:
        raise Stuck
    return getattr(_FIELD, op)(z, w)


def _raised(z: Algebraic, k: Fraction) -> Algebraic:
    """The principal power."""
    _afford(_degree(z), k.denominator, 4)
    if abs(k.numerator) > _LARGEST_WEIGHT or (k <= 0 and _FIELD.is_zero(z) is not False):
        raise Stuck
    return _FIELD.pow(z, _FIELD(fmpq(k.numerator, k.denominator)))


@lru_cache(maxsize=1024)
def _algebraic(e: Expr) -> Algebraic:
    op, args = e.op, e.args
    if op == "num":
        return _FIELD(fmpq(e.data.numerator, e.data.denominator))
    if op == "imaginary":
        return _FIELD.i()
    if op in ("complex", "integer"):
        return _algebraic(args[0])
    if op in ("add", "sub", "mul", "div"):
        return _combined(op, *map(_algebraic, args))
    if op in ("neg", "abs", "re", "im", "conj"):
        _afford(*[_degree(_algebraic(args[0]))] * (1 if op in ("neg", "conj") or args[0].type.is_real else 2))
        return getattr(_FIELD, op)(_algebraic(args[0]))
    if op == "sqrt" or (op == "pow" and args[1].value is not None):
        return _raised(_algebraic(args[0]), args[1].data if op == "pow" else HALF.data)
    if op in ("sin", "cos", "tan") and e.type.is_real:
        z = _FIELD(1)
        for c, angle in summands(args[0]):
            if angle.op not in _ANGLES:
                raise Stuck
            z = _combined("mul", z, _raised(_exponential(angle), c))
        _afford(_degree(z), _degree(z))
        cosine, sine = _FIELD.re(z), _FIELD.im(z)
        return _combined("div", sine, cosine) if op == "tan" else sine if op == "sin" else cosine
    raise Stuck


def _exponential(period: Expr) -> Algebraic:
    """exp of a logarithm, or of i times an angle. Each angle lies in (-pi, pi], as principal powers need."""
    if period is PI:
        return _FIELD(-1)
    if not period.type.is_real:
        raise Stuck
    if period.op in _LOGARITHMS:
        return _algebraic(exp_of(period))
    cosine, sine = map(_algebraic, legs(period))
    return _combined("add", cosine, _combined("mul", _FIELD.i(), sine))


def _relations(e: Expr) -> dict[Expr, Expr]:
    """Each period of `e` that is a rational combination of earlier ones, as that combination."""
    formulas = {}
    for kind in (_ANGLES, _LOGARITHMS):
        basis = [PI] if kind is _ANGLES else []
        for period in sorted((a for a in atoms(e) if a.op in kind and a is not PI), key=rank):
            weights = _confirmed([*basis, period])
            if weights:
                formulas[period] = total(
                    product(Fraction(-w, weights[-1]), b) for w, b in zip(weights, basis, strict=False)
                )
            else:
                basis.append(period)
    return formulas


def _confirmed(periods: list[Expr]) -> list[int] | None:
    """Whole weights, the last not 0, under which the periods add up to 0."""
    try:
        exponentials = [_exponential(period) for period in periods]
        digits = [int(values.evaluate(build("floor", period * 10**_DIGITS + Fraction(1, 7)))) for period in periods]
        rows = [[*(int(i == j) for j in range(len(digits))), digit] for i, digit in enumerate(digits)]
        *weights, _ = map(int, fmpz_mat(rows).lll().tolist()[0])
        if not weights[-1] or max(map(abs, weights)) > _LARGEST_WEIGHT:
            return None
        z = _FIELD(1)
        for w, exponential in zip(weights, exponentials, strict=True):
            z = _combined("mul", z, _raised(exponential, Fraction(w)))
    except (Stuck, values.Unknown, values.Undefined):
        return None
    # An angle whose exponential is 1 is a multiple of 2 pi, and so is 0 if it is small.
    small = values.truth(lt(build("abs", total(map(product, weights, periods))), ONE))
    return weights if _FIELD.is_one(z) is True and small else None
