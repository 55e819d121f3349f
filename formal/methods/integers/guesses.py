"""Guesses at the real solutions of conditions on one variable. Nothing rests on them: `roots` proves each list."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from flint import fmpq_poly

from formal.kernel.certificates.cofactors import Ring, TooLarge, atoms_of
from formal.language.build import all_of, build, rebuild
from formal.language.tree import PI, TRUE, Expr, num, subterms
from formal.methods.integers import polynomials
from formal.methods.sampling import Samples
from formal.symbolic import folding
from formal.values import Run, Undefined, Unknown, compiled
from formal.values.literals import fraction

_MAX_ROOTS = 40
_GRID = np.unique(
    np.concatenate([np.sinh(np.linspace(-16, 16, 6001)), *(s * np.logspace(-9, -2, 200) for s in (1, -1))])
)


class Guess(NamedTuple):
    near: float
    exact: Expr | None
    zero: Expr  # what is 0 there


def zeros_of(formula: Expr) -> list[Expr] | None:
    """Terms of which one is 0 wherever the formula holds."""
    if formula.op == "eq" and formula.args[0].type.is_real and formula.args[1].type.is_real:
        return [folding.minus(*formula.args)]
    if formula.op == "and":
        return next(filter(None, map(zeros_of, formula.args)), None)
    parts = list(map(zeros_of, formula.args[formula.op == "if" :])) if formula.op in ("or", "if") else [None]
    return None if None in parts else [zero for part in parts for zero in part or ()]


def _branches(e: Expr) -> list[Expr]:
    fork = next((term for term in subterms(e) if term.op == "if" and term.type.is_real), None)
    if fork is None:
        return [e]

    def taking(term: Expr, k: int) -> Expr:
        return term.args[k] if term is fork else rebuild(term, (taking(arg, k) for arg in term.args))

    return [branch for k in (1, 2) for branch in _branches(taking(e, k))]


def eliminant(zero: Expr, x: Expr) -> fmpq_poly | None:
    """A polynomial in `x`, not 0, among whose roots are those of a term that is made of radicals."""
    known = polynomials.relations(zero)
    ring = Ring([x, *atoms_of(zero, *known)])
    if len(ring.atoms) != len(known) + 1 or len(known) > 5 or not zero.ops.isdisjoint(("sin", "cos")):
        return None
    with suppress(TooLarge):
        p = ring.numerator(zero)
        for atom in sorted(ring.atoms[1:], key=lambda atom: -atom.depth):
            p = p.resultant(ring.numerator(polynomials.relation(atom) or zero), ring.atoms.index(atom))
        return polynomials.univariate(p, 0) or None
    return None


def _algebraic(p: fmpq_poly, zero: Expr) -> Iterator[Guess]:
    for factor, _ in p.factor()[1]:
        c = [fraction(a / factor.leading_coefficient()) for a in factor.coeffs()]
        for root in (float(z.real) for z, _ in factor.complex_roots() if z.imag == 0):
            exact = num(-c[0]) if len(c) == 2 else None
            if len(c) == 3:
                radical = build("sqrt", num(c[1] ** 2 / 4 - c[0]))
                exact = (folding.plus if root > -c[1] / 2 else folding.minus)(-c[1] / 2, radical)
            elif len(c) > 3 and not any(c[1:-1]):
                exact = folding.product(int(math.copysign(1, root)), num(abs(c[0])) ** Fraction(1, len(c) - 1))
            yield Guess(root, exact, zero)


def _numeric(zero: Expr, x: Expr) -> Iterator[float]:
    """Where the sign changes, or the size has a minimum that may be 0. Each place is closed in on, a grid at a time."""
    sizes = np.abs(values := Samples({x: _GRID})(zero))
    inner, before, after = sizes[1:-1], np.nan_to_num(sizes[:-2], nan=np.inf), np.nan_to_num(sizes[2:], nan=np.inf)
    with np.errstate(all="ignore"):
        dips = np.flatnonzero((inner < before) & (inner <= after)) + 1
        changes = np.flatnonzero(values[:-1] * values[1:] < 0)
    lows, highs = _GRID[np.concatenate([dips - 1, changes])], _GRID[np.concatenate([dips + 1, changes + 1])]
    for _ in range(16):
        grid = np.linspace(lows, highs, 17, axis=1)
        found = np.nan_to_num(np.abs(Samples({x: grid.ravel()})(zero)), nan=np.inf).reshape(grid.shape)
        best, step = grid[np.arange(len(grid)), found.argmin(axis=1)], (highs - lows) / 16
        lows, highs = best - step, best + step
    scale = 1 + np.max([np.abs(Samples({x: best})(side)) for side in zero.args or (zero,)], axis=0)
    yield from best[found.min(axis=1) < 1e-7 * scale].tolist()


def _rational(y: float, tolerance: float) -> Iterator[Expr]:
    q = Fraction(y).limit_denominator(int(0.1 / tolerance**0.5) // 2 + 9)
    yield from [num(q)] * (abs(y - q) < tolerance * (1 + abs(y)))


def _surd(y: float, tolerance: float) -> Iterator[Expr]:
    yield from _rational(y, tolerance)
    for square in _rational(y * y, tolerance):
        yield folding.product(int(math.copysign(1, y)), build("sqrt", square))


def _closed_forms(y: float, zero: Expr) -> Iterator[Expr]:
    bases = dict.fromkeys(e for e in subterms(zero) if e.op == "num" and 1 < e.data < 1000)
    ways: list[tuple[Callable[[float], float], Callable[[Expr], Expr]]] = [
        (float, lambda e: e),
        (lambda y: y / math.pi, lambda e: folding.product(e, PI)),
        (math.log, lambda e: build("exp", e)),
        (math.exp, lambda e: build("log", e)),
    ]
    for b in sorted(bases, key=lambda b: b.data):
        ways.append((lambda y, b=b: math.log(y, b.data), lambda e, b=b: b**e))  # type: ignore[misc]
        ways.append((lambda y, b=b: float(b.data) ** y, lambda e, b=b: build("log", e) / build("log", b)))  # type: ignore[misc]
    # A multiple root is found to fewer digits.
    for tolerance in (1e-11, 1e-5):
        for undo, redo in ways:
            with suppress(ValueError, OverflowError):
                yield from map(redo, _surd(undo(y), tolerance))


def seems(formula: Expr, x: Expr, value: Expr) -> bool:
    try:
        return bool(Run(256, 20_000, lenient=True).do(lambda: compiled(formula)({x: compiled(value)({})})))
    except (Undefined, Unknown):
        return False


def _fits(condition: Expr, x: Expr, near: float) -> bool:
    """Whether the condition holds at a float, up to rounding."""

    def holds(e: Expr) -> bool:
        if e.op in ("and", "or"):
            return (all if e.op == "and" else any)(map(holds, e.args))
        if e.op in ("eq", "le") and e.args[0].type.is_real:
            a, b = (float(at(side)[0]) for side in e.args)
            return abs(a - b) < 1e-5 * (1 + abs(a)) or (e.op == "le" and a < b)
        return e is TRUE or bool(at(e)[0])

    at = Samples({x: np.array([near])})
    return holds(condition)


def solutions(x: Expr, conditions: list[Expr]) -> list[Guess] | None:
    """In ascending order. None if they do not seem to be few."""
    condition = all_of(*conditions)
    zeros = zeros_of(condition)
    if zeros is None:
        return None
    found: list[Guess] = []
    try:
        for zero in (branch for whole in zeros for branch in _branches(whole) if x in branch.free):
            if p := eliminant(zero, x):
                guesses = list(_algebraic(p, zero))
            else:
                guesses = [Guess(y, None, zero) for y in _numeric(zero, x) if _fits(condition, x, y)]
                if len(guesses) > 2 * _MAX_ROOTS:
                    return None
                is_root = build("eq", zero, 0)
                for k, guess in enumerate(guesses):
                    exact = next((e for e in _closed_forms(guess.near, zero) if seems(is_root, x, e)), None)
                    guesses[k] = guess._replace(exact=exact)
            for guess in guesses:
                is_new = all(abs(guess.near - other.near) > 1e-6 * abs(guess.near) + 1e-7 for other in found)
                if is_new and (seems(condition, x, guess.exact) if guess.exact else _fits(condition, x, guess.near)):
                    found.append(guess)
    except KeyError:  # an operation that floats do not know
        return None
    return sorted(found, key=lambda guess: guess.near)
