"""What is said about a result, once for the terminal and for every kind of report."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import get_args

from formal.kernel.evidence import Step
from formal.kernel.result import Basis, Derivation, Outcome, Result, Verdict, Witness
from formal.language.build import build
from formal.language.claims import Claim, Line
from formal.language.tree import Type, var
from formal.render.abbreviations import Abbreviations, size_of
from formal.render.document import Code, Field, Inline, NumberedStep, Tone, joined, prose

MAX_SYMBOLS = 2000  # in the formula of one step
TONES: dict[str, Tone] = {
    "proved": "good",
    "trusted": "plain",
    "unknown": "doubt",
    **dict.fromkeys(("refuted", "undefined", "vacuous", "error"), "bad"),
}


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def is_expected_fault(result: Result) -> bool:
    """Whether this is an erratum that is kept on record with `expect`."""
    return result.claim.expect == result.verdict != "proved"


def tally(results: Sequence[Result]) -> str:
    """Such as "5 claims: 3 proved, 2 refuted (1 as expected)"."""
    verdicts = Counter(result.verdict for result in results)
    expected = Counter(result.verdict for result in results if is_expected_fault(result))
    parts = []
    for verdict in filter(verdicts.get, get_args(Verdict)):
        share = "" if expected[verdict] == verdicts[verdict] else f"{expected[verdict]:,} "
        parts.append(f"{verdicts[verdict]:,} {verdict}" + (f" ({share}as expected)" if expected[verdict] else ""))
    slips = sum(step.verdict in ("refuted", "undefined") for result in results for step in steps_of(result))
    ending = f"; {counted(slips, 'wrong step')}" if slips else ""
    return counted(len(results), "claim") + (": " if parts else "") + ", ".join(parts) + ending


def steps_of(result: Result) -> list[Outcome]:
    """The outcomes of the `have` lines."""
    return [outcome for outcome in result.lines if outcome.line and outcome.line.kind == "have"]


def goals_of(result: Result) -> list[Outcome]:
    """The outcomes of the `show` and `derive` lines: one for each if they were decided apart, else one for all."""
    return [it for it in result.lines if not (it.line and it.line.kind == "have")] or [result.outcome]


def remark(result: Result) -> str:
    """What must be known beside the verdict."""
    if is_expected_fault(result):
        return "as expected"
    if result.claim.expect != "proved" and result.verdict != "error":
        return f"expected {result.claim.expect}"
    verdicts = {outcome.verdict for outcome in steps_of(result)}
    if verdicts & {"refuted", "undefined"} and result.verdict in ("proved", "unknown"):
        return "a step is wrong, but the result stands" if result.verdict == "proved" else "a step is wrong"
    return "a step is unknown" if "unknown" in verdicts and result.verdict == "proved" else ""


def line_label(line: Line) -> str:
    return f"{line.kind} {line.name}".strip()


def sort_declaration(name: str, type: Type) -> str:
    """How a witness's choice for a sort is pasted back."""
    if type.kind != "data":
        return str(type)
    constructors = (
        constructor + (f"({', '.join(f'{s}: {part}' for s, part in type.fields(constructor))})" if fields else "")
        for constructor, fields in type.constructors
    )
    return f"data {name} = {' | '.join(constructors)}"


def evidence(outcome: Outcome, value: Callable[[str], Inline] = Code) -> Iterator[Field]:
    """What came with the verdict on one line, apart from its proof."""
    if outcome.witness:
        yield from _witness(outcome.witness, outcome, value)
    if outcome.conflict:
        ending = " can never hold" if len(outcome.conflict) == 1 else " cannot hold together"
        yield Field("conflict", [*joined(outcome.conflict, " and "), ending])
    if outcome.closed_form is not None:
        yield Field("closed form", [outcome.closed_form])
    for note in outcome.notes:
        yield Field("note", prose(note))


def _witness(witness: Witness, outcome: Outcome, value: Callable[[str], Inline]) -> Iterator[Field]:
    for name, type in witness.sorts:
        text = sort_declaration(name, type)
        yield Field("with", [Code(text)] if type.kind == "data" else [Code(name), " as ", Code(text)])
    if witness.values:
        yield Field(
            "at",
            joined(
                [build("approx" if name in witness.near else "eq", var(name, x.type), x) for name, x in witness.values]
            ),
        )
    if witness.part is not None and outcome.verdict == "undefined":
        yield Field("undefined", [witness.part])
    elif witness.part is not None and not (outcome.line and witness.part is outcome.line.statement):
        yield Field("false", [witness.part])
    labels = ("left side", "right side") if len(witness.sides) == 2 else ("value",) * len(witness.sides)
    for label, side in zip(labels, witness.sides, strict=True):
        yield Field(label, [value(side)])
    if witness.missing is not None:
        yield Field("remedy", ["assume ", witness.missing])


def repair_fields(result: Result, step: Outcome | None = None) -> list[Field]:
    """The repair, if it is of this `have` line, or else of the goal. It is of the goal whenever that is refuted."""
    wrong = [] if result.verdict == "refuted" else [it for it in steps_of(result) if it.verdict == "refuted"]
    repair = result.repair
    if repair is None or step is not next(iter(wrong), None):
        return []
    condition: list[Inline] = [" if ", *joined(repair.assumptions)] if repair.assumptions else []
    return [Field("repair", prose(repair.description)), Field("proved", [repair.statement, *condition])]


def fault_field(fault: str) -> Field:
    return Field("our fault", [*prose(fault), ". This is a fault in formal, and says nothing of the claim."])


def is_typeset(result: Result) -> bool:
    """Whether the claim was read from LaTeX, so that its author must see how."""
    return result.claim.place.file.lower().endswith(".tex") or any("$" in it.place.text for it in result.claim.lines)


def basis_parts(basis: Basis) -> list[tuple[str, tuple[str, ...]]]:
    """Each kind of thing that a verdict rests on, with their names."""
    kinds = (
        ("axiom", basis.axioms),
        ("claim", basis.claims),
        ("textbook theorem", basis.textbook),
        ("solver", basis.solvers),
        ("procedure", basis.procedures),
    )
    return [(kind + "s" * (len(names) > 1), names) for kind, names in kinds if names]


def _sentence(rule: str) -> str:
    """With a capital letter, unless it starts with a formula or the name of a function."""
    is_formula = re.match(r"(?!a [a-z]{2})\w\b|\w+[(^_]|(exp|log|sin|cos|tan|sqrt|det|tr|erf|gcd)h?\b", rule)
    return rule if is_formula or not rule[:1].isascii() else rule[:1].upper() + rule[1:]


def numbered(derivation: Derivation, claim: Claim) -> list[NumberedStep]:
    """Steps 1, 2, 3, in the claim's own notation, with those of a subgoal numbered under the step that states it."""
    notation = _notation(claim)
    counters: list[int] = []
    steps = []
    for depth, step in _condensed(derivation.steps):
        depth = min(depth, len(counters))
        counters[depth:] = [counters[depth] + 1 if depth < len(counters) else 1]
        rule, formula = prose(_sentence(step.rule)), step.formula and notation.restored(step.formula)
        if len(derivation.steps) == 1 and any(formula is line.statement for line in claim.lines):
            formula = None  # it stands just above
        if formula and size_of(formula) > MAX_SYMBOLS:
            rule, formula = [*rule, f" (a formula of {size_of(formula):,} symbols, too long to print)"], None
        steps.append(NumberedStep(".".join(map(str, counters)), depth, rule, formula))
    return steps


@lru_cache(maxsize=1)
def _notation(claim: Claim) -> Abbreviations:
    return Abbreviations(claim)


def _condensed(steps: Sequence[tuple[int, Step]]) -> Iterator[tuple[int, Step]]:
    """A subgoal that takes one step is that step."""
    k = 0
    while k < len(steps):
        (depth, step), following = steps[k], steps[k + 1 : k + 3]
        is_alone = [other > depth for other, _ in following] in ([True], [True, False])
        if step.rule == "to show" and is_alone and following[0][1].formula is step.formula:
            step, k = following[0][1], k + 1
        yield depth, step
        k += 1
