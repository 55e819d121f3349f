"""Proofs on the word of Z3: the facts and the negated statement have no model."""

from collections.abc import Iterable, Mapping

from formal.kernel.evidence import Proof, Prove, Step
from formal.kernel.goal import Goal
from formal.language.build import negate
from formal.language.definedness import definedness
from formal.language.tree import Expr, conjuncts
from formal.methods.search import plausible
from formal.symbolic.smt import elementary
from formal.symbolic.smt.instances import INSTANCE, Problem, Reason
from formal.symbolic.smt.polynomial import is_nonlinear, relaxed
from formal.symbolic.smt.predicates import with_predicates
from formal.symbolic.smt.solver import Session, check, with_facts

# In Z3's units of work, of which it does about five million a second.
_CHEAP_EFFORT, _USUAL_EFFORT, _DEAR_EFFORT = 25_000, 400_000, 3_000_000
_CHEAP_OPTIONS = {"mbqi": False, "qi.max_instances": 200}
_MAX_STEPS = 40


def givens(goal: Goal) -> dict[Expr, Reason]:
    """The facts, and that the statement is defined."""
    reasons = {fact: Reason() if "defined" in fact.ops else Reason("we have", fact) for fact in goal.facts}
    return reasons | dict.fromkeys(conjuncts(definedness(goal.statement)), Reason())


def problem_of(goal: Goal) -> Problem:
    """What holds at a counterexample."""
    problem = Problem()
    problem.add(negate(goal.statement), Reason("suppose not", negate(goal.statement)))
    for fact, reason in givens(goal).items():
        problem.add(fact, reason, is_root=fact.op != "defined" or "rec" not in fact.ops)
    if not goal.ops.isdisjoint(("limit", "escape")):
        problem.spell_out_limits(goal.statement)
    return problem


def steps_of(reasons: Iterable[Reason], conclusion: Expr) -> list[Step]:
    """What Z3 needed, for a reader."""
    needed = [reason for reason in dict.fromkeys(reasons) if reason.rule]
    if len(needed) > _MAX_STEPS:
        needed = [reason for reason in needed if reason.rule == "we have"][:_MAX_STEPS]
    if not any(reason.rule == INSTANCE for reason in needed):
        needed = [reason for reason in needed if reason.rule != "suppose not"]
    if any(reason.rule == "suppose not" for reason in needed):
        rule = "these contradict each other, so"
    else:
        rule = "from these, by arithmetic and logic" if needed else "by arithmetic and logic"
    return [*(Step(*reason) for reason in needed), Step(rule, conclusion)]


def _proof(goal: Goal, reasons: Iterable[Reason]) -> Proof:
    return Proof("Z3", tuple(steps_of(reasons, goal.statement)), solvers=("Z3",))


def at_once(goal: Goal, prove: Prove) -> Proof | None:
    """A millisecond or two of Z3, with nothing prepared."""
    reasons = givens(goal) | {negate(goal.statement): Reason()}
    answer = check(with_facts(reasons), _CHEAP_EFFORT, options=_CHEAP_OPTIONS)
    if answer.status != "unsat":
        return None
    shown = (fact for fact in answer.core if not elementary.goes_without_saying(fact))
    return _proof(goal, (reasons.get(fact, Reason("an elementary fact", fact)) for fact in shown))


def _by_core(formulas: Mapping[Expr, Reason], effort: int) -> list[Reason] | None:
    answer = check(list(formulas), effort)
    return [formulas[e] for e in answer.core] if answer.status == "unsat" else None


def _by_nlsat(formulas: Mapping[Expr, Reason], effort: int) -> list[Reason] | None:
    polynomials = relaxed(list(formulas))
    if check(polynomials, effort, "qfnra-nlsat").status != "unsat":
        return None
    return list(formulas.values())


def _by_default(formulas: Mapping[Expr, Reason], effort: int) -> list[Reason] | None:
    """Z3's own choice of tactics, which eliminates quantifiers over numbers."""
    return list(formulas.values()) if check(list(formulas), effort, "default").status == "unsat" else None


def _by_notions(goal: Goal) -> list[Reason] | None:
    reasons = givens(goal) | {negate(goal.statement): Reason()}
    formulas = with_predicates(list(reasons))
    if formulas is None:
        return None
    whole = dict.fromkeys(with_facts(formulas), Reason()) | dict(zip(formulas, reasons.values(), strict=True))
    return _by_core(whole, _USUAL_EFFORT // 8)


def refute(problem: Problem, rounds: int, effort: int) -> list[Reason] | None:
    """The reasons why a problem has no model. Each round adds instances and facts, and asks again."""
    session = Session(effort)
    problem.unroll_calls()
    for round in range(rounds + 1):
        formulas = problem.formulas()
        answer = session.check(formulas)
        if answer.status == "unsat":
            return problem.reasons(answer.core)
        found = None
        if answer.status == "unknown" and is_nonlinear(formulas):
            found = _by_nlsat(problem.ground, effort)
        if found is None and round == 0 and problem.universals and not problem.has_thresholds():
            found = _by_core(problem.ground | problem.quantified(), effort // 8)
        if found is not None or round == rounds or not problem.grow(round == rounds - 1):
            return found
    return None


def term_by_term(goal: Goal, prove: Prove) -> Proof | None:
    """Z3 with no more than that sums compare as their terms do, also where they are nested."""
    problem = problem_of(goal)
    for _ in range(3):
        before = len(problem.ground)
        problem.combine_sums()
        if len(problem.ground) == before:
            break
        problem.instantiate(plain=True)
        answer = check(problem.formulas(), _USUAL_EFFORT)
        if answer.status == "unsat":
            return _proof(goal, problem.reasons(answer.core))
    return None


def prepared(goal: Goal, prove: Prove) -> Proof | None:
    """Z3 with constants for what exists, chosen instances, folds unrolled, and the dearer facts."""
    problem = problem_of(goal)
    found = _by_notions(goal) if {"forall", "exists"} <= goal.ops else None
    found = found or refute(problem, 1 if "rec" in goal.statement.ops else 3, _USUAL_EFFORT)
    if found is None and not goal.ops.isdisjoint(("forall", "exists")) and "rec" not in goal.ops:
        whole = givens(goal) | {negate(goal.statement): Reason()}
        found = _by_default(dict.fromkeys(with_facts(whole), Reason()) | whole, _USUAL_EFFORT // 5)
    return None if found is None else _proof(goal, found)


def at_length(goal: Goal, prove: Prove) -> Proof | None:
    """The same with more rounds and more effort, and then Z3's other procedures."""
    if not plausible(goal):
        return None
    problem = problem_of(goal)
    if is_nonlinear(problem.formulas()) and (found := _by_nlsat(problem.ground, _DEAR_EFFORT)) is not None:
        return _proof(goal, found)
    found = refute(problem, 5, _DEAR_EFFORT // 2)
    if found is None and problem.universals:
        first = problem_of(goal)
        first.unroll_calls()
        first.formulas()
        found = _by_default(first.ground | first.quantified(), _DEAR_EFFORT)
    if found is None:
        found = _by_default(problem.ground | problem.quantified(), _DEAR_EFFORT)
    return None if found is None else _proof(goal, found)
