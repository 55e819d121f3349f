"""One claim, from its tree to its result: when to search for a counterexample, and when to try for a proof."""

import time
from collections.abc import Callable, Mapping
from dataclasses import astuple, replace
from functools import partial
from typing import Literal, TypeVar

from formal.kernel import theorem as kernel
from formal.kernel.evidence import Theorem
from formal.kernel.goal import Goal, Question
from formal.kernel.result import Basis, Outcome, Result
from formal.language.build import build
from formal.language.claims import Claim, Line
from formal.language.lowering import conditions, lower
from formal.language.tree import FALSE, TRUE, Expr, allow_deep_trees, conjuncts, subterms
from formal.methods import CHEAP, DEAR, USUAL
from formal.methods.search import Search
from formal.prover.lemmas import facts_of, goal_of, lemma_of
from formal.prover.schedule import Prover
from formal.runtime import clock

__all__ = ["decide", "goal_of"]

T = TypeVar("T")
Lane = Literal["both", "prove", "refute"]

_VACUITY_SECONDS = 0.08


class Inquiry:
    """The evidence on one `have` line, or on all the `show` lines of a claim together."""

    def __init__(self, session: "Session", lines: list[Line]) -> None:
        self.session, self.lines, self.prover = session, lines, session.prover
        shown = [line.statement for line in lines]
        self.statement = build("and", *shown) if len(shown) > 1 else shown[0] if shown else TRUE
        self.search = Search(Question(session.claim.variables, session.assumptions, self.statement), self.prover)
        self.theorems: list[Theorem] = []  # of the first lines
        self.together: Theorem | None = None
        self.contradiction: Theorem | None = None

    @property
    def proved(self) -> tuple[Theorem, ...]:
        if self.together:
            return (self.together,)
        return tuple(self.theorems) if len(self.theorems) == len(self.lines) else ()

    @property
    def settled(self) -> bool:
        return bool(self.proved or self.search.refuted or self.contradiction)

    def spend(self, seconds: float, ceiling: int, patience: float, work: Callable[[], T]) -> T | None:
        with self.prover.effort(ceiling, patience):
            try:
                return clock.within(seconds, work)
            except Exception as error:
                self.prover.blame("the search", error)
                return None

    def _theorem(self, statement: Expr, lines: list[Line], before: list[Line]) -> Theorem | None:
        """Definedness is that of the statement as it was written, of which its core form may have lost a part."""
        facts = (*self.session.facts, *facts_of(line.statement for line in before))
        cited = dict.fromkeys(name for line in lines for name in line.using if name in self.session.lemmas)
        induction = next((line.induction for line in lines if line.induction), None)
        goal = Goal(
            lower(statement), tuple(dict.fromkeys(facts)), tuple(map(self.session.lemmas.__getitem__, cited)), induction
        )
        condition, defined = conditions(statement), None
        if condition is not TRUE:
            defined = self.prover.where_defined(goal.showing(condition), is_condition=True)
            if not defined:
                return None
        true = self.prover.where_defined(
            replace(goal, facts=tuple(dict.fromkeys((*goal.facts, *conjuncts(condition)))))
        )
        return true and kernel.defined_and_true(goal, defined, true)

    def _true_where_defined(self) -> Theorem | None:
        return self.prover.where_defined(
            Goal(lower(self.statement), (*self.session.facts, *conjuncts(conditions(self.statement))))
        )

    def _prove(self) -> None:
        for k in range(len(self.theorems), len(self.lines)):
            theorem = self._theorem(self.lines[k].statement, self.lines[k : k + 1], self.lines[:k])
            if not theorem:
                # Lines about coupled states may need each other as induction hypotheses.
                coupled = len(self.lines) > 1 and "rec" in self.statement.ops
                self.together = self._theorem(self.statement, self.lines, []) if coupled else None
                return
            self.theorems.append(theorem)

    def prove(self, seconds: float, ceiling: int, patience: float = 1) -> None:
        if not (self.settled or self.search.undefined or self.session.lane == "refute"):
            self.spend(seconds, ceiling, patience, self._prove)

    def refute(self, seconds: float, ceiling: int, patience: float, stage: Callable[[], None]) -> None:
        if not (self.settled or self.session.lane == "prove"):
            self.spend(seconds, ceiling, patience, stage)

    def test_assumptions(self, seconds: float, patience: float = 1) -> None:
        if self.session.assumptions and not (self.search.satisfied or self.contradiction):
            goal = Goal(FALSE, facts_of(self.session.assumptions))
            self.contradiction = self.spend(seconds, USUAL, patience, lambda: self.prover(goal))

    def run(self) -> None:
        whole = clock.remaining()
        self.spend(0.3, CHEAP, 1, self.search.quick)
        if self.search.undefined and not self.settled and self.spend(0.15, USUAL, 0.3, self._true_where_defined):
            return  # no point can refute it, so `undefined` is the first verdict that holds
        start = time.process_time()
        # A first round with small budgets gives every method a turn before any takes its time.
        self.prove(0.25 * whole, USUAL, 0.3)
        if not self.proved:
            self.refute(0.8, USUAL, 1, self.search.usual)
            self.test_assumptions(0.2)
        patience = 1.0
        while not self.settled and patience < 1e4:
            if self.search.is_close:
                self.refute(min(0.7 * patience, clock.remaining() / 5), DEAR, patience, self.search.thorough)
            limits = self.prover.limits, clock.cuts()
            start = time.process_time()
            self.prove(clock.remaining() * (0.7 if self.session.lane == "both" else 1), DEAR, patience)
            exhausted = limits == (self.prover.limits, clock.cuts())
            seconds = 0.4 * clock.remaining()
            if exhausted:
                seconds = 0.5 * clock.remaining()
            elif self.session.lane == "both":
                # Provers that only lacked time need not wait for a share of a long timeout.
                seconds = min(seconds, max(time.process_time() - start, patience))
            self.refute(0.3 if self.search.undefined else seconds, DEAR, patience, self.search.thorough)
            if self.search.undefined or (exhausted and (self.search.exhausted or self.session.lane == "prove")):
                break
            if not self.settled:
                self.test_assumptions(clock.remaining() / 4, patience)
            patience *= 3
        if self.proved:
            # What proved the goal from contradictory assumptions would prove `false` about as quickly.
            self.test_assumptions(max(_VACUITY_SECONDS, min(time.process_time() - start, 0.5)))
        elif (found := self.search.refuted) and found.premises:
            # This refutation leans on the provers, so they are asked the opposite question too.
            self.spend(0.05, CHEAP, 1, self._prove)

    def outcome(self) -> Outcome:
        search = self.search
        outcome = kernel.verdict(
            contradiction=self.contradiction,
            refuted=search.refuted,
            undefined=search.undefined,
            proof=self.proved,
            satisfied=search.satisfied,
        )
        line, notes = self.lines[-1] if self.lines else None, []
        if outcome.witness and outcome.witness.part:
            line = next((it for it in self.lines if outcome.witness.part in subterms(it.statement)), line)
        if outcome.verdict == "unknown":
            line = self.lines[len(self.theorems)] if self.lines else None
            tried = dict.fromkeys(
                name.partition(":")[0].partition(".")[0].replace("_", " ") for name in self.prover.tried
            )
            notes = [search.evidence, tried and f"no proof by: {', '.join(tried)}", *dict.fromkeys(self.prover.faults)]
        elif outcome.verdict == "proved" and self.session.assumptions and not search.satisfied:
            notes = ["no point was found that meets the assumptions"]
        return replace(outcome, line=line, notes=tuple(note for note in notes if note))


class Session:
    """What the lines of one claim share."""

    def __init__(self, claim: Claim, cited: Mapping[str, Result], lane: Lane) -> None:
        self.claim, self.cited, self.lane, self.prover = claim, cited, lane, Prover()
        self.assumptions = tuple(it.statement for it in claim.assumptions)
        self.facts: tuple[Expr, ...] = ()
        usable = [name for name, result in cited.items() if result.verdict in ("proved", "trusted")]
        self.lemmas = {name: lemma_of(claim.cited[name]) for name in usable if name in claim.cited}
        self.outcomes: list[Outcome] = []

    def inquire(self, lines: list[Line], share: float) -> Outcome:
        inquiry = Inquiry(self, lines)
        _within(share * clock.remaining(), inquiry.run)
        outcome = inquiry.outcome()
        while outcome.verdict == "refuted" and outcome.line and outcome.line in lines[1:]:
            # The point that breaks one link of a chain may happen to meet an earlier link that is false too.
            earlier = Inquiry(self, lines[: lines.index(outcome.line)])
            _within(0.2, partial(earlier.refute, 0.2, CHEAP, 1, earlier.search.quick))
            _within(0.15, partial(earlier.refute, 0.15, USUAL, 1, earlier.search.usual))
            if not earlier.search.refuted:
                break
            outcome = earlier.outcome()
        if outcome.verdict == "vacuous":
            outcome = replace(outcome, conflict=_within(0.5, self.conflict) or self.assumptions)
        if len(lines) > 1 and outcome.verdict == "proved" and not inquiry.together:
            for line, theorem in zip(lines, inquiry.theorems, strict=True):
                self.outcomes.append(replace(kernel.proved(theorem), line=line))
        else:
            self.outcomes.append(outcome)
        return outcome

    def conflict(self) -> tuple[Expr, ...]:
        """Drops each assumption that the contradiction does not need."""
        needed = list(self.assumptions)
        for assumption in self.assumptions[: 0 if len(needed) == 1 else None]:
            rest = [it for it in needed if it is not assumption]
            with self.prover.effort(USUAL):
                if clock.within(0.4 / len(self.assumptions), partial(self.prover, Goal(FALSE, facts_of(rest)))):
                    needed = rest
        return tuple(needed)

    def unmet_obligation(self) -> Result | None:
        # An assumption about a recursive function cannot help to show that there is such a function.
        facts = facts_of(it for it in self.assumptions if "rec" not in it.ops)
        for obligation in self.claim.obligations:
            with self.prover.effort(USUAL):
                if not _within(clock.remaining() / 2, partial(self.prover, Goal(obligation.statement, facts))):
                    return Result(self.claim, Outcome(None, "error"), error=obligation.error)
        return None

    def trust(self) -> Outcome:
        inquiry = Inquiry(self, [line for line in self.claim.lines if line.kind == "show"])
        inquiry.spend(0.1, CHEAP, 1, inquiry.search.quick)
        outcome = inquiry.outcome()
        if outcome.verdict != "unknown":
            return outcome
        notes = (inquiry.search.evidence,) if inquiry.search.evidence else ()
        return Outcome(outcome.line, "trusted", "textbook", basis=Basis(textbook=(self.claim.name,)), notes=notes)

    def goal(self) -> Outcome:
        self.facts = facts_of(self.assumptions)
        for line in (line for line in self.claim.lines if line.kind == "have"):
            step = self.inquire([line], 0.55)
            if step.verdict == "vacuous":
                return step
            if step.verdict == "proved":
                self.facts = tuple(dict.fromkeys((*self.facts, *facts_of([line.statement]))))
        goals = [self.derive(line) for line in self.claim.lines if line.kind == "derive"]
        shown = [line for line in self.claim.lines if line.kind == "show"]
        goals += [self.inquire(shown, 1)] if shown else []
        order = ("vacuous", "refuted", "undefined", "unknown", "proved")
        outcome = min(goals, key=lambda it: order.index(it.verdict))
        return replace(outcome, basis=self.basis(outcome))

    def derive(self, line: Line) -> Outcome:
        from formal.prover.derive import derive

        goal = Goal(TRUE, self.facts, tuple(self.lemmas[name] for name in line.using if name in self.lemmas))
        found = _within(0.7 * clock.remaining(), lambda: derive(line.statement, goal, self.prover))
        # The search tells whether the expression is defined, and whether the assumptions can hold.
        value = found[0] if found else line.statement
        inquiry = Inquiry(self, [replace(line, statement=build("eq", line.statement, value))])
        inquiry.theorems += found[1:] if found else ()
        inquiry.spend(0.3, CHEAP, 1, inquiry.search.quick)
        inquiry.refute(0.5, USUAL, 1, inquiry.search.usual)
        inquiry.test_assumptions(_VACUITY_SECONDS)
        outcome = replace(inquiry.outcome(), line=line)
        self.outcomes.append(replace(outcome, closed_form=value) if outcome.verdict == "proved" else outcome)
        return self.outcomes[-1]

    def basis(self, outcome: Outcome) -> Basis:
        """What the goal rests on, with its steps and all that the claims which it cites rest on."""
        parts = [outcome.basis]
        if outcome.verdict == "proved":
            parts += [step.basis for step in self.outcomes if step.verdict == "proved"]
            parts += [self.cited[name].outcome.basis for part in parts[:] for name in part.claims if name in self.cited]
            parts.append(Basis(tuple(it.name or str(it.statement) for it in self.claim.assumptions if it.is_axiom)))
        columns = zip(*map(astuple, parts), strict=True)
        return Basis(*(tuple(dict.fromkeys(name for names in column for name in names)) for column in columns))


def _within(seconds: float, work: Callable[[], T]) -> T | None:
    """Like `clock.within`, but what was found so far is kept even if the claim's own time is over."""
    try:
        return clock.within(min(seconds, clock.remaining() - 0.03), work)
    except clock.OutOfTime:
        return None


def decide(claim: Claim, seconds: float, cited: Mapping[str, Result] | None = None, lane: Lane = "both") -> Result:
    """The result of a claim, in about `seconds` of processor time. `cited` holds the results of the claims it cites.

    A `lane` other than "both" does only half of the work, so that two workers can race on one claim.
    """
    if claim.error:
        return Result(claim, Outcome(None, "error"), error=claim.error)
    allow_deep_trees()
    start = time.perf_counter()

    def run() -> Result:
        session = Session(claim, cited or {}, lane)
        if unmet := session.unmet_obligation():
            return unmet
        outcome = session.trust() if claim.is_textbook else session.goal()
        return Result(
            claim, outcome, tuple(sorted(session.outcomes, key=lambda it: it.line.place.line if it.line else 0))
        )

    try:
        result = clock.within(seconds * 0.94, run) or Result(
            claim, Outcome(None, "unknown", notes=("the time ran out",))
        )
    except kernel.Fault as fault:
        result = Result(claim, Outcome(None, "error"), fault=str(fault))
    return replace(result, seconds=time.perf_counter() - start)
