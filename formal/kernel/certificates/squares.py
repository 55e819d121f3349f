"""A Positivstellensatz certificate: an identity that writes a polynomial with terms that cannot be negative."""

from dataclasses import dataclass
from math import prod
from typing import NamedTuple

from flint import fmpq

from formal.kernel.certificates.constants import Undecided
from formal.kernel.certificates.radicals import Polynomial, Tower
from formal.language.tree import Expr, variables


class Square(NamedTuple):
    """weight · (the product of some constraints' terms) · base²."""

    weight: fmpq
    factors: tuple[int, ...]  # places among the inequalities
    base: Expr


@dataclass(frozen=True)
class SumOfSquares:
    """For all reals at which the polynomial `inequalities` and `equations` hold, so does `statement`."""

    statement: Expr
    inequalities: tuple[Expr, ...]
    equations: tuple[Expr, ...]
    squares: tuple[Square, ...]
    multiples: tuple[Expr, ...]  # one for each equation
    power: int = 0  # of 1 + the sum of the squares of the variables, by which the statement is multiplied first

    def check(self) -> bool:
        ordered = (self.statement, *self.inequalities)
        if any(e.op not in ("lt", "le") for e in ordered) or any(e.op != "eq" for e in self.equations):
            return False
        if self.power < 0 or len(self.multiples) != len(self.equations) or any(s.weight <= 0 for s in self.squares):
            return False
        tower = Tower(variables(*ordered, *self.equations, *self.multiples, *(s.base for s in self.squares)), [])

        def read(e: Expr) -> Polynomial:
            if e.op in ("lt", "le", "eq"):
                return read(e.args[1]) - read(e.args[0])
            above, _ = tower.quotient(e)
            if not all(divisor.is_constant() for divisor in tower.divisors):
                raise Undecided
            return above

        try:
            gaps = [read(e) for e in self.inequalities]
            total = sum(s.weight * prod(gaps[k] for k in s.factors) * read(s.base) ** 2 for s in self.squares)
            total += sum(read(m) * read(e) for m, e in zip(self.multiples, self.equations, strict=True))
            is_identity = total == read(self.statement) * (1 + sum(x * x for x in tower.variables)) ** self.power
        except Undecided:
            return False
        positive = (s for s in self.squares if s.base.value and all(self.inequalities[k].op == "lt" for k in s.factors))
        return bool(is_identity and (self.statement.op == "le" or any(positive)))
