"""A region given by facts, with the three views of it that a search needs: samples, a normal form, and cheap proofs."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from formal.kernel.evidence import Prove
from formal.kernel.goal import Goal
from formal.language.build import build
from formal.language.tree import TRUE, Expr, conjuncts
from formal.methods.argument import Argument
from formal.methods.polynomial.problems import is_algebraic
from formal.methods.sampling import Samples, draw
from formal.symbolic.algebra.forms import Form, Stuck, collect, term
from formal.symbolic.algebra.scalars import Scalars
from formal.symbolic.algebra.spelling import spell


class Region:
    def __init__(self, facts: tuple[Expr, ...], names: tuple[Expr, ...], prove: Prove) -> None:
        self.facts, self.names, self.prove = tuple(dict.fromkeys(facts)), names, prove
        self.sides = Argument(Goal(TRUE, self.facts), prove)  # keeps the side conditions that were shown

    @cached_property
    def samples(self) -> Samples:
        return draw(self.facts, *self.names, most=200)

    @cached_property
    def algebra(self) -> Scalars:
        return Scalars(self.facts, self.holds)

    @cached_property
    def guesses(self) -> Scalars:
        """A normal form that believes the samples, for finding candidates."""
        return Scalars(self.facts, self.seems)

    def where(self, *facts: Expr) -> "Region":
        return Region((*self.facts, *facts), self.names, self.prove)

    def seems(self, condition: Expr, *where: Expr) -> bool:
        if not condition.free <= set(self.samples.point):
            return True
        if condition.op in ("lt", "le") and not where:
            return self.samples.sign(condition.args[1] - condition.args[0]) in (0, 1)
        return True

    def holds(self, condition: Expr, *where: Expr) -> bool:
        parts = [part for part in conjuncts(condition) if part not in self.facts]
        return all(self.seems(part, *where) for part in parts) and all(self.sides.holds(part, *where) for part in parts)

    def is_finite(self, e: Expr) -> bool:
        return bool(np.isfinite(self.samples(e)).mean() > 0.8)

    def difficulty(self, f: Expr) -> tuple[int, int]:
        """How many variables a factor of f has both inside and outside a function, and how long the factors are."""
        form = self.guesses.normal(f)
        parts = [atom.arg for atom in self.guesses.factors(form)[1] if atom.kind == "base" and atom.arg] if form else []
        mixed = 0
        for part in parts:
            inside = {x for atom in part.atoms if not is_algebraic(atom.expr) for x in atom.expr.free}
            mixed += sum(atom.expr in inside for atom in part.atoms)
        return mixed, sum(map(len, parts))

    def roots(self, f: Expr, x: Expr) -> list[Expr]:
        """Guesses at the values of x that make f vanish."""
        try:
            form = self.guesses.normal(f)
            atoms = [atom for atom, k in self.guesses.factors(form)[1].items() if k > 0] if form else []
            return [root for atom in atoms for root in self._solved(Form.of(atom), x, 3)]
        except Stuck:
            return []

    def _solved(self, form: Form, x: Expr, depth: int) -> Iterator[Expr]:
        algebra, groups = self.guesses, list(collect(self.guesses.cleared(form)[0], x).items())
        if len(groups) != 2 or not depth:
            return
        (m, a), (n, b) = sorted(groups, key=lambda group: -sum(k for _, k in group[0]) - 9 * len(group[0]))
        ratio = term(1, dict(m)) * algebra.inverse(term(1, dict(n)))
        value, atom = algebra.cancel(-b * algebra.inverse(a)), ratio.single
        if atom and atom.expr is x:
            yield spell(value)
        elif atom and atom.kind == "log":
            yield from self._solved(algebra.normal(atom.expr.body - build("exp", spell(value))), x, depth - 1)
        elif self.samples.sign(spell(value)) == 1:
            yield from self._solved(algebra.log(ratio) - algebra.log(value), x, depth - 1)
