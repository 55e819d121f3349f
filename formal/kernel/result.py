"""Verdicts, with all that they rest on. Pages and JSON are rendered from these records alone."""

from dataclasses import dataclass
from typing import Literal

from formal.kernel.evidence import Step
from formal.language.claims import Claim, Line
from formal.language.tree import Expr, Type
from formal.runtime.errors import InputError

# A textbook claim that no search could fault is `trusted`. `error` is bad input, or a fault of ours.
Verdict = Literal["proved", "refuted", "undefined", "vacuous", "unknown", "trusted", "error"]


@dataclass(frozen=True)
class Witness:
    """A confirmed point where the assumptions hold and the goal is false or undefined."""

    values: tuple[tuple[str, Expr], ...]  # in the order of the declarations
    sorts: tuple[tuple[str, Type], ...] = ()
    part: Expr | None = None  # the comparison that fails there, or the subterm that is undefined
    sides: tuple[str, ...] = ()  # the values of that comparison's sides, as text
    missing: Expr | None = None  # for `undefined`, the assumption that would exclude the point
    near: tuple[str, ...] = ()  # the values that are rounded: a point that cannot be written was shown to lie there


@dataclass(frozen=True)
class Basis:
    """All that a verdict rests on, beside our own code."""

    axioms: tuple[str, ...] = ()
    claims: tuple[str, ...] = ()
    textbook: tuple[str, ...] = ()
    solvers: tuple[str, ...] = ()
    procedures: tuple[str, ...] = ()  # our methods, whose word is taken for whatever no certificate covers


@dataclass(frozen=True)
class Derivation:
    """Steps in reading order, each with its depth among the subgoals."""

    steps: tuple[tuple[int, Step], ...] = ()


@dataclass(frozen=True)
class Outcome:
    """The verdict on one line of a claim."""

    line: Line | None
    verdict: Verdict
    method: str = ""
    derivation: Derivation = Derivation()
    basis: Basis = Basis()
    witness: Witness | None = None
    conflict: tuple[Expr, ...] = ()  # for `vacuous`, the assumptions that cannot all hold
    closed_form: Expr | None = None
    notes: tuple[str, ...] = ()  # for `unknown`, what was tried and what the evidence is


@dataclass(frozen=True)
class Repair:
    """A proved claim that is one slip away from a refuted one."""

    description: str
    statement: Expr
    assumptions: tuple[Expr, ...] = ()  # those that it adds


@dataclass(frozen=True)
class Result:
    claim: Claim
    outcome: Outcome  # of the goal: all `show` and `derive` lines together, with the line that fails first, if one does
    lines: tuple[Outcome, ...] = ()  # one for each line of the claim that was reached
    seconds: float = 0.0
    error: InputError | None = None
    fault: str = ""  # a fault of ours, such as two methods that contradict each other
    repair: Repair | None = None
    is_cached: bool = False  # it was decided in an earlier run, which `seconds` is of

    @property
    def name(self) -> str:
        return self.claim.name

    @property
    def verdict(self) -> Verdict:
        return self.outcome.verdict

    @property
    def status(self) -> int:
        """The exit status that this claim asks for."""
        if self.verdict == "error":
            return 2
        if self.verdict == "unknown":
            slipped = any(step.verdict in ("refuted", "undefined") for step in self.lines)
            return 1 if slipped and self.claim.expect == "proved" else 3
        if self.claim.expect != "proved":
            return int(self.verdict != self.claim.expect)
        verdicts = {self.verdict, *(step.verdict for step in self.lines)}
        return 1 if verdicts & {"refuted", "undefined", "vacuous"} else 3 if "unknown" in verdicts else 0
