"""Results as lines of text. Colour is added by `click.style`, since importing rich takes longer than an easy proof."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import click

from formal.kernel.result import Outcome, Result
from formal.language.claims import Claim
from formal.language.printer import show
from formal.language.tree import Expr
from formal.render import wording
from formal.render.document import Field, Text, Tone, printable, prose
from formal.runtime.errors import InputError

_COLOURS: dict[Tone, str] = {"good": "green", "bad": "red", "doubt": "yellow", "plain": "cyan"}
_MARGIN = 11
_MAX_FORMULA = 2000  # characters; JSON has all


def plain(text: Text) -> str:
    return printable("".join(_inline(part) for part in text))


def _inline(part: Any) -> str:
    if isinstance(part, Expr):
        shown = show(part)
        return shown if len(shown) <= _MAX_FORMULA else shown[:_MAX_FORMULA] + " ..."
    return part if isinstance(part, str) else part.text


def _verdict(verdict: str, is_expected: bool = False) -> str:
    colour = _COLOURS["good" if is_expected else wording.TONES[verdict]]
    return click.style(verdict, fg=colour, bold=True) + " " * (_MARGIN - len(verdict))


def _dim(text: str) -> str:
    return click.style(printable(text), dim=True)


def _fields(fields: Iterable[Field], indent: int = 0) -> Iterator[str]:
    for label, text in fields:
        yield " " * (_MARGIN + indent) + _dim(f"{label:<11} ") + plain(text)


def result_lines(result: Result, explain: bool = False, brief: bool = False, with_error: bool = True) -> Iterator[str]:
    """With `brief`, a claim that is as expected takes one line."""
    claim, remark = result.claim, wording.remark(result)
    head = _verdict(result.verdict, wording.is_expected_fault(result)) + click.style(printable(claim.name), bold=True)
    title = f"  {printable(claim.title)}" if claim.title else ""
    yield head + title + (f"  ({remark})" if remark else "") + ("" if result.error else _dim(f"  {_time(result)}"))
    if result.error:
        yield from (" " * _MARGIN + printable(line) for line in str(result.error).split("\n") if with_error)
        return
    derives = any(line.kind == "derive" for line in claim.lines)
    if brief and not (result.status or explain or derives or wording.is_typeset(result)):
        return
    yield from _fields(Field("reading", prose(note)) for note in claim.notes)
    for outcome in wording.steps_of(result):
        yield from _step(outcome, claim, explain)
        yield from _fields(wording.repair_fields(result, outcome), _MARGIN + 1)
    yield from _goals(result, explain)
    if parts := wording.basis_parts(result.outcome.basis if explain else replace(result.outcome.basis, procedures=())):
        yield from _fields([Field("rests on", ["; ".join(f"{kind} {', '.join(names)}" for kind, names in parts)])])
    if result.fault:
        yield from _fields([wording.fault_field(result.fault)])
    yield from _fields(wording.repair_fields(result))


def _goals(result: Result, explain: bool) -> Iterator[str]:
    outcomes, is_typeset = wording.goals_of(result), wording.is_typeset(result)
    if not (explain or any(outcome.closed_form is not None for outcome in outcomes)):
        outcomes = [result.outcome]
    for outcome in outcomes:
        is_sound = outcome.verdict in ("proved", "trusted")
        lines = [line for line in result.claim.lines if line.kind != "have"]
        if outcome.line in lines and (len(outcomes) > 1 or not is_sound):
            lines = [outcome.line]
        if not (is_sound or result.claim.place.file.startswith("<")):
            yield from _fields([Field("where", [str(lines[0].place)])])
        if not is_sound or is_typeset or explain or len(outcomes) > 1:
            yield from _fields(Field("read as" if is_typeset else line.kind, [line.statement]) for line in lines)
        yield from _evidence(outcome, result.claim, explain)


def _step(outcome: Outcome, claim: Claim, explain: bool) -> Iterator[str]:
    line = outcome.line
    assert line
    text = plain([wording.line_label(line), ": " if line.name else " ", line.statement])
    yield " " * _MARGIN + _verdict(outcome.verdict) + " " + text
    if outcome.verdict != "proved":
        yield from _fields([Field("where", [str(line.place)])], _MARGIN + 1)
    if outcome.verdict != "proved" or explain:
        yield from _evidence(outcome, claim, explain, _MARGIN + 1)


def _evidence(outcome: Outcome, claim: Claim, explain: bool, indent: int = 0) -> Iterator[str]:
    yield from _fields(wording.evidence(outcome), indent)
    if outcome.method and (explain or outcome.verdict == "proved"):
        yield from _fields([Field("by", [outcome.method])], indent)
    for step in wording.numbered(outcome.derivation, claim) if explain else ():
        margin = " " * (_MARGIN + indent + 2 + 2 * step.depth)
        yield f"{margin}{_dim(step.number + '.')} {plain(step.rule)}"
        if step.formula is not None:
            yield f"{margin}{' ' * (len(step.number) + 4)}{plain([step.formula])}"


def _time(result: Result) -> str:
    if result.is_cached:
        return "cached"
    return f"{result.seconds * 1000:.0f} ms" if result.seconds < 0.9995 else f"{result.seconds:.1f} s"


def error_text(error: InputError, one_line: bool = False) -> str:
    if one_line:
        return printable(f"{error.place or 'formal'}: error: {error.cause}. {error.remedy}".rstrip())
    return "error: " + "\n".join(map(printable, str(error).split("\n")))


def messages(result: Result) -> Iterator[str]:
    """A line `file:line:column: level: message` for each thing that is not as expected, as compilers write them."""
    if result.error:
        yield error_text(result.error.at(result.claim.place), one_line=True)
        return
    is_expected = result.verdict in ("proved", "trusted") and result.claim.expect == "proved"
    steps = [outcome for outcome in wording.steps_of(result) if outcome.verdict != "proved"]
    for outcome in steps + [result.outcome] * (not is_expected) if result.status else ():
        is_goal = outcome is result.outcome
        fields = [*wording.evidence(outcome), *wording.repair_fields(result, None if is_goal else outcome)]
        what = result.name if is_goal else f"a step of {result.name}"
        remark = f" ({wording.remark(result)})" if is_goal and wording.remark(result) else ""
        details = "".join(f"; {label} {plain(text)}" for label, text in fields)
        place = outcome.line.place if outcome.line else result.claim.place
        level = "warning" if outcome.verdict == "unknown" else "error"
        yield printable(f"{place}: {level}: {what} is {outcome.verdict}{remark}{details}")


def summary(results: Sequence[Result], seconds: float) -> str:
    return click.style(wording.tally(results), bold=True) + _dim(f"  {seconds:.1f} s")


def as_text(results: Sequence[Result], explain: bool = False) -> str:
    """Without colour."""
    lines = [line for result in results for line in result_lines(result, explain, brief=len(results) > 20)]
    return "\n".join(click.unstyle(line).rstrip() for line in lines + [wording.tally(results)] * (len(results) != 1))
