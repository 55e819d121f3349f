"""`formal.compare`: whether a function computes a formula."""

from collections.abc import Callable, Mapping
from contextlib import closing, nullcontext
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from time import process_time
from types import MappingProxyType
from typing import Any, Literal

import numpy as np

from formal.conformance.calls import (
    Array,
    Hangs,
    Runner,
    as_array,
    check_signature,
    double_precision,
    numbers_in,
    shaped,
    tensors,
)
from formal.conformance.formula import Formula, name_of, read_formula
from formal.conformance.gradients import gradient_judge
from formal.conformance.inputs import WITHOUT_TIES, Inputs
from formal.conformance.judging import Finding, Judge
from formal.conformance.tracing import Tracer
from formal.methods.search.problem import BITS, Candidate
from formal.methods.search.shrinking import shrunk
from formal.runtime.errors import InputError
from formal.values import Run, compiled, literal
from formal.values.compiler import Scope

Verdict = Literal["proved", "agrees", "unstable", "differs", "unknown"]

_INPUTS, _LEAST_INPUTS = 400, 60
_SAMPLING_SECONDS, _SHRINKING_SECONDS, _PROVING_SECONDS = 0.6, 0.4, 0.5
_NEEDED = 5  # inputs, for `agrees`


@dataclass(frozen=True)
class Comparison:
    """True if the verdict is `proved` or `agrees`, so that a test can say `assert formal.compare(...)`."""

    verdict: Verdict
    message: str
    witness: Mapping[str, str] = field(default_factory=dict)  # the arguments, in the claim language
    arguments: tuple[Any, ...] = ()  # the same, as NumPy takes them
    expected: str = ""
    actual: str = ""
    inputs: int = 0  # at how many the two were compared
    sizes: tuple[str, ...] = ()  # at which they were proved equal

    def __bool__(self) -> bool:
        return self.verdict in ("proved", "agrees")

    @property
    def status(self) -> int:
        return 0 if self else 3 if self.verdict == "unknown" else 1

    def details(self) -> list[tuple[str, str]]:
        at = ", ".join(f"{name} = {value}" for name, value in self.witness.items())
        return [pair for pair in (("at", at), ("formula", self.expected), ("code", self.actual)) if pair[1]]

    def __repr__(self) -> str:
        return "\n".join((f"{self.verdict}: {self.message}", *(f"  {label:8}{text}" for label, text in self.details())))

    def to_json(self) -> dict[str, object]:
        return {
            "verdict": self.verdict,
            "witness": dict(self.witness) or None,
            "message": self.message,
            "expected": self.expected or None,
            "actual": self.actual or None,
            "inputs": self.inputs,
            "sizes": list(self.sizes),
        }


def compare(
    formula: str | Path, function: Callable[..., Any], *, name: str = "", torch: bool = False, timeout: float = 5.0
) -> Comparison:
    """Whether `function` computes a `def`, given as `"FILE.claims:NAME"` or as text in the claim language.

    Without a name, the last `def` is meant. Arguments are passed in order, as float64 arrays, floats and ints, or with
    `torch` as tensors, and then gradients are compared too. `timeout` is the seconds that one call may take.
    """
    return compare_read(read_formula(formula, name), function, torch, timeout)


def compare_read(formula: Formula, function: Callable[..., Any], uses_torch: bool, timeout: float) -> Comparison:
    check_signature(formula, function)
    if not 0 < timeout <= 10**6:
        raise InputError(f"the timeout is {timeout}", "Give a positive number of seconds, such as 5.")
    with double_precision() if uses_torch else nullcontext(), closing(Runner(timeout)) as runner:
        session = _Session(formula, function, runner, uses_torch)
        try:
            return Run(BITS, 10**12).do(session.run)
        except Hangs as error:
            return session.report("unknown", str(error), session.last)


class _Session:
    def __init__(self, formula: Formula, function: Callable[..., Any], runner: Runner, uses_torch: bool) -> None:
        self.formula, self.function, self.runner, self.uses_torch = formula, function, runner, uses_torch
        self.inputs = Inputs(formula, function)
        self.tracer = Tracer(formula, function, runner, uses_torch)
        self.judge = Judge(self.inputs, compiled(formula.body), self._code, self.tracer.code)
        self.last: Scope = {}
        self.ordinary: list[Candidate] = []  # generic inputs on which the two agree

    def arguments(self, scope: Scope) -> list[Any]:
        self.last = scope
        return [as_array(scope[x], x.type) for x in self.formula.arguments]

    def _code(self, scope: Scope, shape: tuple[int, int]) -> Array:
        arguments = self.arguments(scope)
        result = self.runner(lambda: self.function(*(tensors(arguments) if self.uses_torch else arguments)))
        return shaped(numbers_in(result), self.formula.body.type, shape)

    def run(self) -> Comparison:
        found = self._values()
        judge, what = self.judge, ""
        if self.uses_torch and (found is None or found[0].verdict == "unstable"):
            gradients = gradient_judge(self.inputs, self.function, self.runner, self.arguments)
            worse = gradients and self._gradients(gradients)
            if gradients and worse and (found is None or worse[0].verdict == "differs"):
                found, judge, what = worse, gradients, f"in the gradient {gradients.subject}, "
        if found:
            finding = self._shrunk(judge, *found)
            return self.report(finding.verdict, what + finding.reason, finding.scope, finding)
        count = self.judge.compared
        if count < (_NEEDED if self.formula.arguments else 1):
            reason = "hardly any input was found that meets the assumptions and at which the formula can be computed"
            return Comparison("unknown", reason, inputs=count)
        agreement = f"at all {count} inputs tried" + ", and so do the gradients" * self.uses_torch
        if (sizes := self._proof()) is not None:
            where = f" for {'; and for '.join(sizes)}" if sizes else ""
            return Comparison(
                "proved", f"equal as real arithmetic{where}. The values agree {agreement}", inputs=count, sizes=sizes
            )
        return Comparison("agrees", f"the values agree {agreement}", inputs=count)

    def _values(self) -> tuple[Finding, Candidate] | None:
        """The first difference; or else the first instability."""
        unstable, start = None, process_time()
        for turn, (style, candidate) in enumerate(self.inputs):
            spent = process_time() - start
            if turn >= _INPUTS or spent > _SAMPLING_SECONDS * (1 if turn >= _LEAST_INPUTS else 10):
                break
            before = self.judge.compared
            finding = candidate and self.judge.finding(candidate.values, "differs" if unstable else None)
            if candidate and finding:
                if finding.verdict == "differs":
                    return finding, candidate
                unstable = finding, candidate
            elif candidate and style == "generic" and self.judge.compared > before:
                self.ordinary.append(candidate)
            if not self.formula.arguments:
                break
        return unstable

    def _gradients(self, judge: Judge) -> tuple[Finding, Candidate] | None:
        """Away from ties, where a gradient is a convention. Only an infinity or a NaN counts as an instability."""
        unstable, start = None, process_time()
        drawn = (candidate for style, candidate in islice(self.inputs, _INPUTS // 2) if style in WITHOUT_TIES)
        for turn, candidate in enumerate(filter(None, drawn)):
            finding = judge.finding(candidate.values)
            if finding and finding.verdict == "differs":
                return finding, candidate
            if finding and finding.actual is not None and not np.isfinite(finding.actual).all():
                unstable = unstable or (finding, candidate)
            if turn > 4 and process_time() > start + _SAMPLING_SECONDS / 2:
                break
        return unstable

    def _shrunk(self, judge: Judge, finding: Finding, candidate: Candidate) -> Finding:
        end, findings = process_time() + _SHRINKING_SECONDS, {id(candidate.values): finding}

        def accept(other: Candidate) -> Candidate | None:
            settled = self.inputs.shop.settled(other) if process_time() < end else None
            if settled is None or not self.inputs.is_allowed(settled.values):
                return None
            new = judge.finding(settled.values, finding.verdict)
            if new is None or (new.verdict, new.is_failure) != (finding.verdict, finding.is_failure):
                return None
            findings[id(settled.values)] = new
            return settled if new.clarity >= min(finding.clarity, 1e-3) / 2 else None

        return findings[id(shrunk(self.inputs.problem, candidate, accept).values)]

    def _proof(self) -> tuple[str, ...] | None:
        """The sizes at which equality was proved: the least of which all differ and exceed 1, and then others."""

        def order(candidate: Candidate) -> tuple[int, int]:
            fixed = list(self.tracer.fixed(candidate.values).values())
            return -len({n for n in fixed if n > 1}), sum(map(abs, fixed))

        least = dict(zip(self.inputs.sizes, range(2, 99), strict=False))
        drawn = [
            candidate
            for candidate in [self.inputs.draw("generic", least)]
            if candidate and self.judge.truth(candidate.values)
        ]
        end, sizes = process_time() + _PROVING_SECONDS, dict[str, None]()
        for candidate in [*drawn, *sorted(self.ordinary, key=order)][:8]:
            fixed = self.tracer.fixed(candidate.values)
            label = ", ".join(f"{name_of(x)} = {str(value).lower()}" for x, value in fixed.items())
            if label not in sizes:
                if len(sizes) > 1 or not self.tracer.proves(
                    candidate.values, (end - process_time()) / (1 + 3 * len(sizes))
                ):
                    break
                sizes[label] = None
        return tuple(filter(None, sizes)) if sizes else None

    def report(self, verdict: Verdict, message: str, scope: Scope, finding: Finding | None = None) -> Comparison:
        witness = {name_of(x): str(literal(scope[x], x.type.base, decimals=True)) for x in self.formula.arguments}
        expected, actual = finding.texts() if finding else ("", "")
        arguments = tuple(self.arguments(scope))
        return Comparison(verdict, message, MappingProxyType(witness), arguments, expected, actual, self.judge.compared)
