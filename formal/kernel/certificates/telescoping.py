"""The certificate of Gosper's and Zeilberger's algorithms."""

from dataclasses import dataclass
from functools import cache
from typing import Any

from flint import fmpq, fmpq_mpoly_ctx

from formal.language.tree import Expr


def _operands(e: Expr) -> tuple[Expr, ...] | None:
    if e.op == "pow" and e.args[1].op == "num" and e.args[1].data.denominator == 1 and abs(e.args[1].data) <= 200:
        return e.args[:1]
    return e.args if e.op in ("add", "sub", "mul", "div", "neg", "num") else None


def _atoms(e: Expr) -> set[Expr]:
    operands = _operands(e)
    return {e} if operands is None else set().union(*map(_atoms, operands))


@dataclass(frozen=True)
class Telescoping:
    """x(k + 1) u(k) - x(k) v(k - 1) = p(k), as rational functions of `k` and of terms that do not hold it."""

    k: Expr
    x: Expr
    u: Expr
    v: Expr
    p: Expr

    def check(self) -> bool:
        atoms = list({self.k}.union(*map(_atoms, (self.x, self.u, self.v, self.p))))
        if any(atom is not self.k and self.k in atom.free for atom in atoms):
            return False
        ring = fmpq_mpoly_ctx.get(("x", len(atoms)), "lex")
        generators, one = dict(zip(atoms, ring.gens(), strict=True)), ring.constant(1)

        @cache
        def fraction(e: Expr, shift: int) -> tuple[Any, Any]:
            if e in generators:
                return generators[e] + (shift if e is self.k else 0), one
            if e.op == "num":
                return one * fmpq(e.data.numerator, e.data.denominator), one
            a, b = fraction(e.args[0], shift)
            if e.op in ("neg", "pow"):
                n = int(e.args[1].data) if e.op == "pow" else 1
                return (-a, b) if e.op == "neg" else (a**n, b**n) if n >= 0 else (b**-n, a**-n)
            c, d = fraction(e.args[1], shift)
            if e.op in ("mul", "div"):
                return (a * c, b * d) if e.op == "mul" else (a * d, b * c)
            return a * d + (b * c if e.op == "add" else -b * c), b * d

        parts = [fraction(*pair) for pair in ((self.x, 1), (self.u, 0), (self.x, 0), (self.v, -1), (self.p, 0))]
        (a, b), (c, d), (e, f), (g, h), (i, j) = parts
        return bool((a * c * f * h - e * g * b * d) * j == i * b * d * f * h and not (b * d * f * h * j).is_zero())
