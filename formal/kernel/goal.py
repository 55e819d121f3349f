"""What is to be shown."""

from dataclasses import dataclass, replace
from functools import cached_property

from formal.language.definedness import definedness
from formal.language.tree import Expr, conjuncts, variables


@dataclass(frozen=True)
class Lemma:
    """A proved or textbook claim, in core operations.

    For all values of `variables`, and for all sorts: where each hypothesis is defined and true, so is `statement`.
    """

    name: str
    variables: tuple[Expr, ...]
    hypotheses: tuple[Expr, ...]
    statement: Expr
    is_textbook: bool = False


@dataclass(frozen=True)
class Goal:
    """For all values of the free variables in their types: where every fact is defined and true, so is `statement`.

    All is in core operations. A method may take for granted that the statement is defined, for the prover shows that
    apart. What makes a fact defined is itself among the facts, as long as they were added by `assuming`.
    """

    statement: Expr
    facts: tuple[Expr, ...] = ()
    lemmas: tuple[Lemma, ...] = ()  # those that `using` names
    induction: Expr | None = None  # the variable that `by induction on` names

    def showing(self, statement: Expr) -> "Goal":
        """Another statement, from the same facts and lemmas."""
        return Goal(statement, self.facts, self.lemmas)

    def assuming(self, *formulas: Expr) -> "Goal":
        """This goal where each formula is defined and true."""
        new = (part for formula in formulas for whole in (definedness(formula), formula) for part in conjuncts(whole))
        return replace(self, facts=tuple(dict.fromkeys((*self.facts, *new))))

    @cached_property
    def ops(self) -> frozenset[str]:
        """Every operation in the statement and the facts."""
        return self.statement.ops.union(*(fact.ops for fact in self.facts))

    @cached_property
    def variables(self) -> list[Expr]:
        return variables(self.statement, *self.facts)


@dataclass(frozen=True)
class Question:
    """A goal as the user wrote it, derived operations and all: what a counterexample is judged against."""

    variables: tuple[Expr, ...]
    assumptions: tuple[Expr, ...]
    statement: Expr
