"""Proofs on the word of Z3: the facts and the negated statement have no model."""

from collections.abc import Iterable

from formal.kernel.evidence import Proof, Prove, Step
from formal.kernel.goal import Goal
from formal.language.build import negate
from formal.language.definedness import definedness
from formal.language.tree import Expr, conjuncts
from formal.symbolic.smt import elementary
from formal.symbolic.smt.solver import check, with_facts

_CHEAP_EFFORT = 25_000
_CHEAP_OPTIONS = {"mbqi": False, "qi.max_instances": 200}


def denial(goal: Goal) -> list[Expr]:
    """What holds at a counterexample, where the statement is defined and false."""
    return list(dict.fromkeys([*goal.facts, *conjuncts(definedness(goal.statement)), negate(goal.statement)]))


def proof(goal: Goal, core: Iterable[Expr], method: str = "Z3") -> Proof:
    """The proof that lists what Z3 needed."""
    given, denied = set(goal.facts), set(denial(goal))
    steps = [
        Step("we have" if fact in given else "an elementary fact", fact)
        for fact in core
        if (fact in given or fact not in denied) and not elementary.is_internal(fact)
    ]
    rule = "from these, by arithmetic and logic" if steps else "by arithmetic and logic"
    return Proof(method, (*steps, Step(rule, goal.statement)), solvers=("Z3",))


def at_once(goal: Goal, prove: Prove) -> Proof | None:
    """A few milliseconds of Z3, with nothing prepared."""
    answer = check(with_facts(denial(goal)), _CHEAP_EFFORT, options=_CHEAP_OPTIONS, track=True)
    return proof(goal, answer.core) if answer.status == "unsat" else None
