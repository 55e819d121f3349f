"""What methods offer. None of it is a verdict: `theorem.py` and `witness.py` decide what it is worth."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Protocol

from formal.kernel.goal import Goal, Lemma
from formal.language.tree import Expr, Type


@dataclass(frozen=True)
class Step:
    """One line of a derivation that a referee reads: the rule in words, and the formula that it gives."""

    rule: str
    formula: Expr | None = None


class Certificate(Protocol):
    """Data that `kernel/certificates` checks again in exact or ball arithmetic, with none of the code that found it."""

    def check(self) -> bool: ...


@dataclass(frozen=True)
class Proof:
    """An argument for a goal. What no certificate and no premise covers rests on the word of `method`."""

    method: str
    steps: tuple["Step | Theorem", ...] = ()  # in reading order; a theorem is a subgoal, shown with its own steps
    conditions: tuple["Theorem", ...] = ()  # side conditions, which a reader need not see
    certificates: tuple[Certificate, ...] = ()
    solvers: tuple[str, ...] = ()  # outside programs whose word is taken, such as "Z3"
    lemmas: tuple[str, ...] = ()  # the claims used, by name
    textbook: tuple[str, ...] = ()  # the `textbook` claims used, by name: each must stand in proofs/textbook


@dataclass(frozen=True, eq=False)
class Theorem:
    """A goal whose proof the kernel accepted. Only `theorem.accept` makes one; Python cannot enforce that."""

    goal: Goal
    proof: Proof


@dataclass(frozen=True)
class ClosedForm:
    """Wherever the facts hold, a term is defined and equal to `value`; or, if that is None, it is not defined."""

    value: Expr | None
    proof: Proof


@dataclass(frozen=True)
class Point:
    """A proposed value, without free variables, for each variable by name, and a type for each sort."""

    values: Mapping[str, Expr]
    sorts: Mapping[str, Type] = field(default_factory=dict)  # a data type of constants for a finite one, or nat, int...
    near: tuple[str, ...] = ()  # real variables whose values only lie near a solution of the assumed equations


class Prove(Protocol):
    """The prover, as a method sees it. None means only that no proof was found."""

    def __call__(self, goal: Goal) -> Theorem | None:
        """Shows the statement defined and true, by any method, in what is left of the caller's time."""

    def quickly(self, goal: Goal) -> Theorem | None:
        """The same with the cheap methods alone, for side conditions and for guesses that may well be false."""

    def where_defined(self, goal: Goal) -> Theorem | None:
        """Shows only that the statement is true wherever it is defined."""

    def closed_form(self, term: Expr, goal: Goal) -> ClosedForm | None:
        """Evaluates the derivatives, sums, integrals, limits and expectations in `term`, from the facts of `goal`."""

    def by_rule(self, term: Expr, goal: Goal) -> ClosedForm | None:
        """Evaluates the top operation of `term` alone, by the first of its `methods.CLOSED_FORMS` that applies."""

    def textbook(self) -> tuple[Lemma, ...]:
        """The bundled textbook theorems."""


Method = Callable[[Goal, Prove], Proof | None]
