"""The search for counterexamples. Proposers guess freely; `witness.judge` decides."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from time import process_time

from formal.kernel.evidence import Point, Prove
from formal.kernel.goal import Goal, Question
from formal.kernel.witness import Confirmed, judge, satisfies
from formal.language.lowering import lower
from formal.language.tree import TRUE, Expr
from formal.methods.search.problem import BITS, Candidate, Problem, Status, Trial
from formal.methods.search.proposers import PROPOSERS, QUICK, THOROUGH, USUAL, Proposals, Proposer
from formal.methods.search.shrinking import shrunk
from formal.methods.search.workshop import Workshop
from formal.runtime import clock
from formal.values import Run, Undefined, Unknown
from formal.values.objects import keys

__all__ = ["Search", "plausible"]

# For each stage: the steps of one evaluation, and the seconds for shrinking.
_STEPS = (1500, 30_000, 200_000)
_SHRINKING = (0.03, 0.1, 0.2)
_QUICK_POINTS, _QUICK_SECONDS, _USUAL_SECONDS = 120, 0.006, 0.3
_PATIENCE = 1.0  # seconds of looking for a false point, once an undefined one is known
_MAX_DOUBTS = 8  # of each kind
_MAX_REPEATS = 300


@dataclass
class _Running:
    proposer: Proposer
    proposals: Proposals | None = None
    seconds: float = 0.0
    repeats: int = 0
    is_done: bool = False


@dataclass
class _Doubt:
    """A point that only a proof can confirm. The less it promises, the higher its `rank`."""

    point: Point
    status: Status
    rank: int
    seconds: float = 0.15


class Search:
    def __init__(self, question: Question, prove: Prove | None = None) -> None:
        self.question, self.prove = question, prove
        self.refuted: Confirmed | None = None
        self.undefined: Confirmed | None = None
        self.satisfied = False  # some point certainly met the assumptions
        self.exhausted = False
        self._problem = Problem(question)
        self._running = [_Running(proposer, seconds=proposer.delay) for proposer in PROPOSERS]
        self._stage, self._holds, self._tried = QUICK, 0, 0
        self._sizes: dict[Expr, set[int]] = {}
        self._seen: set[object] = set()
        self._postponed: list[Candidate] = []
        self._doubts: list[_Doubt] = []
        self._counts = dict.fromkeys(Status, 0)
        self._proving, self._judging, self._searching, self._undefined_at = 0.0, 0.0, 0.0, 0.0

    @cached_property
    def _shop(self) -> Workshop:
        return Workshop(self._problem)

    @property
    def evidence(self) -> str:
        if not self._holds:
            return "the claim could not be computed at any point" if self._counts[Status.UNKNOWN] else ""
        if not self._problem.variables:
            return "holds to the precision that was tried"
        spans = (f"{n.name} = {min(seen)}" + f"..{max(seen)}" * (len(seen) > 1) for n, seen in self._sizes.items())
        return ", ".join((f"holds at {self._holds:,} point{'s' * (self._holds > 1)}", *spans))

    @property
    def is_close(self) -> bool:
        """Whether a point only waits for a proof: the goal fails there, or there is no other point."""
        return any(doubt.status is Status.FALSE or not self._problem.variables for doubt in self._doubts)

    def quick(self) -> None:
        """A few milliseconds, with no solver and no proof."""
        end = process_time() + _QUICK_SECONDS
        self._search(QUICK, lambda: self._tried < 4 or (self._tried < _QUICK_POINTS and process_time() < end))

    def _evaluate(self) -> None:
        statement, prove = self.question.statement, self.prove
        if prove and self._problem.variables and not statement.ops.isdisjoint(("limit", "integral", "series")):
            goal = Goal(TRUE).assuming(*map(lower, self.question.assumptions))
            found = clock.within(_USUAL_SECONDS, lambda: prove.closed_form(lower(statement), goal))
            self._shop.evaluated = found.value if found and found.value and "if" in found.value.ops else None

    def usual(self) -> None:
        self._evaluate()
        end = process_time() + _USUAL_SECONDS
        clock.within(4 * _USUAL_SECONDS, lambda: self._search(USUAL, lambda: process_time() < end))

    def thorough(self) -> None:
        """Goes on from where it was, until the budget of the clock is spent or nothing is left to try."""
        self._search(THOROUGH, lambda: clock.remaining() > 0.005 and not self._is_content())
        self.exhausted |= self._is_content()

    def _is_content(self) -> bool:
        return self.undefined is not None and self._searching > self._undefined_at + _PATIENCE

    def _search(self, stage: int, goes_on: Callable[[], bool]) -> None:
        if stage > self._stage:
            self._stage, self._problem.steps = stage, _STEPS[stage]
            retries, self._postponed = self._postponed, []
        else:
            retries = []
        active = [r for r in self._running if r.proposer.stage <= stage and r.proposer.applies(self._problem)]
        while self.refuted is None and goes_on():
            active = [running for running in active if not running.is_done]
            doubts = self._doubts if stage > QUICK and self.prove else []
            if retries:
                self._consider(retries.pop(0))
            elif doubts and (not active or self._proving <= self._searching):
                self._settle(min(doubts, key=lambda doubt: (max(doubt.rank, 0.2) * doubt.seconds, doubt.rank)))
            elif active:
                self._turn(min(active, key=lambda running: running.seconds / running.proposer.share))
            else:
                self.exhausted = stage == THOROUGH or (stage == USUAL and not self._postponed)
                return

    def _turn(self, running: _Running) -> None:
        start = process_time()
        # A generator that the clock interrupts is dead, so it is put back only after its turn.
        proposals, running.proposals = running.proposals or running.proposer.start(self._shop), None
        try:
            for _ in range(1 if self._stage == QUICK else 8):
                proposal = Run(BITS, 10**7, lenient=True).do(next, proposals, running)
                self._tried += 1
                if isinstance(proposal, Candidate):
                    running.repeats = 0 if self._consider(proposal) else running.repeats + 1
                elif isinstance(proposal, Point) and not self._confirm(proposal, Status.FALSE, may_wait=False):
                    self._favour(proposal)
                running.is_done = proposal is running or running.repeats > _MAX_REPEATS
                if running.is_done or self.refuted or process_time() > start + 0.002:
                    break
            running.proposals = proposals
        except (Undefined, Unknown):
            running.is_done = True
        except Exception:
            running.is_done = True  # its fault is reported once, and the others go on
            raise
        finally:
            running.seconds += process_time() - start
            self._searching += process_time() - start

    def _consider(self, candidate: Candidate) -> bool:
        """Tries a point, and tells whether it was new."""
        problem = self._problem
        name = None if problem.sorts else keys(candidate.values[x] for x in problem.variables)
        if name is not None and name in self._seen:
            return False
        trial = problem.test(candidate)
        status = trial.status
        self.satisfied |= trial.is_inside
        self._counts[status] += 1
        if status is Status.TOO_LONG and self._stage < THOROUGH:
            self._postponed += [candidate][: len(self._postponed) < 3]
            return True
        if len(self._seen) < 50_000:
            self._seen.add(name)
        if status is Status.HOLDS:
            self._holds += 1
            for n in problem.sizes:
                self._sizes.setdefault(n, set()).add(candidate.values[n])
        if self._is_worth_judging(trial):
            start = process_time()
            self._pursue(candidate, trial)
            self._judging += process_time() - start
        return True

    def _is_worth_judging(self, trial: Trial) -> bool:
        status, count = trial.status, self._counts[trial.status]
        if status is Status.OUTSIDE or (status is Status.UNDEFINED and self.undefined):
            return False
        if status is Status.HOLDS:
            return trial.is_guess and count == 1  # higher precision may yet tell the sides apart
        if status in (Status.UNKNOWN, Status.TOO_LONG):
            return count <= _MAX_DOUBTS
        return count <= _MAX_DOUBTS or self._judging < self._searching / (4 if trial.is_guess else 2)

    def _pursue(self, candidate: Candidate, trial: Trial) -> None:
        problem, is_failure = self._problem, trial.status in (Status.FALSE, Status.UNDEFINED)
        try:
            point = problem.point(candidate)
        except Unknown:
            return
        if not is_failure:
            self._doubt(point, trial.status)
        elif self._confirm(point, trial.status, may_wait=False) or self._counts[trial.status] <= 3:
            # A point that needs a proof is shrunk first too, since plain numbers make that proof easier.
            if not self._confirm(self._shrunk(candidate, trial), trial.status):
                self._doubt(point, trial.status)
        else:
            self._doubt(point, trial.status)

    def _shrunk(self, candidate: Candidate, trial: Trial) -> Point:
        problem, end = self._problem, process_time() + _SHRINKING[self._stage]

        def accept(other: Candidate) -> Candidate | None:
            settled = self._shop.settled(other) if process_time() < end else None
            found = settled and problem.test(settled)
            return settled if found and found.status is trial.status and found.is_guess <= trial.is_guess else None

        try:
            return problem.point(Run(BITS, 10**7, lenient=True).do(shrunk, problem, candidate, accept))
        except Unknown:
            return problem.point(candidate)

    def _confirm(self, point: Point, status: Status, may_wait: bool = True) -> bool:
        """By the evaluator alone. If that is not enough, the point may wait for a proof."""
        is_confirmed = self._record(judge(self.question, point))
        if may_wait and not is_confirmed:
            self._doubt(point, status)
        return is_confirmed

    def _record(self, confirmed: Confirmed | None) -> bool:
        if confirmed is None:
            return False
        self.satisfied = True
        if confirmed.verdict == "refuted":
            self.refuted = confirmed
        else:
            self.undefined, self._undefined_at = confirmed, self._searching
        return True

    def _doubt(self, point: Point, status: Status) -> None:
        alike = [doubt.point for doubt in self._doubts if doubt.status is status]
        if len(alike) < _MAX_DOUBTS and point not in alike:
            rank = {Status.FALSE: 1, Status.UNDEFINED: 2, Status.HOLDS: 1}.get(status, 3) + len(alike)
            self._doubts.append(_Doubt(point, status, rank))

    def _favour(self, point: Point) -> None:
        """A solver's point promises more than any that only samples speak for, and the first is looked into at once."""
        before = sum(doubt.rank == 0 for doubt in self._doubts)
        if before < _MAX_DOUBTS:
            self._doubts.append(_Doubt(point, Status.FALSE, 0, 0.5))
            if self.prove and not self._proving:
                self._settle(self._doubts[-1])

    def _settle(self, doubt: _Doubt) -> None:
        """Tries to prove what could not be computed. A point comes back with more time, if time was what it lacked."""
        start, cuts, seconds, point = process_time(), clock.cuts(), doubt.seconds, doubt.point
        doubt.seconds *= 4
        try:
            if doubt.status is Status.HOLDS:
                clock.within(seconds, lambda: self._record(judge(self.question, point)))
                self.satisfied = self.satisfied or bool(
                    clock.within(seconds, lambda: satisfies(self.question, point, self.prove))
                )
            elif doubt.status is not Status.UNDEFINED or self.undefined is None:
                self._record(clock.within(seconds, lambda: judge(self.question, point, self.prove)))
            if clock.cuts() == cuts or seconds > 2:
                self._doubts.remove(doubt)
        finally:
            self._proving += process_time() - start


@lru_cache(maxsize=4096)
def _is_plausible(statement: Expr, facts: tuple[Expr, ...]) -> bool:
    question = Question(tuple(Goal(statement, facts).variables), facts, statement)
    problem, end = Problem(question), process_time() + 0.008
    proposals = PROPOSERS[0].start(Workshop(problem))
    for _, candidate in zip(range(100), proposals, strict=False):
        if isinstance(candidate, Candidate) and problem.test(candidate) == Trial(Status.FALSE, False, True):
            return False
        if process_time() > end:
            break
    return True


def plausible(goal: Goal) -> bool:
    """False only if a point shows the goal false. It takes a few milliseconds."""
    return _is_plausible(goal.statement, goal.facts)
