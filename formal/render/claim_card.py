"""One claim as a section of a document: its statement, its verdict, the evidence, and what that rests on."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from formal.kernel.result import Outcome, Result
from formal.language.claims import Claim, Line
from formal.language.latex_printer import latex_declaration, latex_definition
from formal.language.reader import read_expression
from formal.language.tree import Expr, Type, subterms
from formal.render import wording
from formal.render.document import (
    Badge,
    Block,
    Code,
    Field,
    Fields,
    Inline,
    Link,
    Math,
    Paragraph,
    Section,
    Steps,
    joined,
    prose,
)

Linker = Callable[[str], Link]  # from the name of a claim

_PROOF_TITLES = {"proved": "Proof", "vacuous": "Why the assumptions cannot hold"}


def badge_of(result: Result) -> Badge:
    if wording.is_expected_fault(result):
        return Badge(f"{result.verdict}, as expected", "bad")
    return Badge(
        result.verdict, "doubt" if result.status and result.verdict == "proved" else wording.TONES[result.verdict]
    )


def heading_of(claim: Claim) -> list[Inline]:
    return [claim.title] if claim.title and not claim.is_textbook else [Code(claim.name)]


class Shared(NamedTuple):
    """Data types and definitions that are stated once, in the section `anchor`, for the claims that follow."""

    declarations: Collection[str] = ()
    definitions: Collection[Expr] = ()
    anchor: str = ""


def shared_by(claims: Sequence[Claim], anchor: str) -> Shared:
    """What several claims use, as long as its name means one thing among them."""
    declared = Counter(it for claim in claims for it in _type_declarations(claim).items())
    defined = Counter(it for claim in claims for it in claim.definitions)
    meanings = Counter([*(name for name, _ in declared), *(it.name for it in defined)])
    declarations = [text for (name, text), uses in declared.items() if uses > 1 and meanings[name] == 1]
    definitions = [it for it, uses in defined.items() if uses > 1 and meanings[it.name] == 1]
    # One that builds on a definition which stays with its claims must stay too.
    kept = {it.name for it in defined} - {it.name for it in definitions}
    definitions = [it for it in definitions if not any(t.op == "def" and t.name in kept for t in subterms(it))]
    return Shared(declarations, definitions, anchor) if definitions else Shared()


def shared_fields(shared: Shared) -> Fields:
    rows = [Field("given", [Code(text)]) for text in shared.declarations]
    return Fields(rows + [Field("define", [Math(latex_definition(it))]) for it in shared.definitions])


_NOTHING_SHARED = Shared()


def statement(claim: Claim, shared: Shared = _NOTHING_SHARED, with_goals: bool = True) -> Fields:
    """What the claim says, with all that it depends on."""
    declared = _type_declarations(claim)
    above = [name for name, text in declared.items() if text in shared.declarations]
    above += [it.name for it in claim.definitions if it in shared.definitions]
    rows = [Field("as above", joined([Link(name, shared.anchor) for name in above]))] if above else []
    rows += [Field("given", [Code(text)]) for text in declared.values() if text not in shared.declarations]
    if claim.variables:
        groups = groupby(claim.variables, lambda variable: variable.type)
        rows.append(Field("for all", joined([Math(latex_declaration([*same])) for _, same in groups], ",\u2002")))
    rows += [Field("with", [Math(latex_definition(it))]) for it in claim.definitions if it not in shared.definitions]
    for (name, is_axiom, _), same in groupby(claim.assumptions, lambda it: (it.name, it.is_axiom, it.place[:2])):
        text = joined([it.statement for it in same], ",\u2002") + (["\u2003", Code(name)] if name else [])
        rows.append(Field("axiom" if is_axiom else "assume", text))
    rows += [Field(line.kind, [line.statement]) for line in claim.lines if with_goals and line.kind != "have"]
    return Fields(rows)


def _type_declarations(claim: Claim) -> dict[str, str]:
    found: dict[str, str] = {}

    def visit(type: Type) -> None:
        if type.name and type.name not in found:
            found[type.name] = wording.sort_declaration(type.name, type) if type.kind == "data" else f"sort {type.name}"
        for part in (*type.parts, *(part for _, fields in type.constructors for _, part in fields)):
            visit(part)

    roots: list[Expr] = [it.statement for it in claim.assumptions] + [line.statement for line in claim.lines]
    for type in dict.fromkeys(variable.type for term in subterms(*roots) for variable in (term, *term.bound)):
        visit(type)
    return found


def card(
    result: Result, link: Linker, anchor: str = "", preface: Sequence[Block] = (), shared: Shared = _NOTHING_SHARED
) -> Section:
    claim, blocks = result.claim, list(preface)
    if result.error:
        error = result.error
        rows = [Field("error", prose(error.cause))]
        rows += [Field("in", [Code(error.place.text.strip())])] if error.place and error.place.text else []
        rows += [Field("remedy", prose(error.remedy))] if error.remedy else []
        return Section(heading_of(claim), [*blocks, Fields(rows, "bad")], anchor, badge_of(result))
    blocks += [Paragraph(["Source: ", claim.title])] if claim.is_textbook and claim.title else []
    haves, goals = wording.steps_of(result), wording.goals_of(result)
    is_told_by_goals = not haves and len(goals) == len(claim.lines) > 1
    blocks.append(statement(claim, shared, with_goals=not is_told_by_goals))
    blocks += [Paragraph(["How it was read: ", *prose(note)], True) for note in claim.notes]
    if wording.remark(result) and not wording.is_expected_fault(result):
        blocks.append(Fields([Field("note", [wording.remark(result)])], "doubt"))
    for number, outcome in enumerate(haves, 1):
        assert outcome.line
        name: list[Inline] = [" ", Code(outcome.line.name)] if outcome.line.name else []
        blocks.append(_part([f"Step {number}", *name], outcome, claim, outcome.line, *_repair(result, outcome)))
    for number, outcome in enumerate(goals, 1):
        is_one_of_several = len(goals) > 1 or (outcome.witness and sum(it.kind != "have" for it in claim.lines) > 1)
        if haves or is_one_of_several:
            title = f"Goal {number}" if len(goals) > 1 else "The goal"
            blocks.append(_part([title], outcome, claim, outcome.line if is_one_of_several else None))
        else:
            blocks += _evidence(outcome, claim)
    blocks += [Fields([wording.fault_field(result.fault)], "doubt")] if result.fault else []
    blocks += _repair(result)
    blocks += [] if result.verdict == "trusted" else _basis(result, link)
    return Section(heading_of(claim), blocks, anchor, badge_of(result))


def _part(heading: list[Inline], outcome: Outcome, claim: Claim, line: Line | None, *more: Block) -> Section:
    stated = [Fields([Field(line.kind, [line.statement])])] if line else []
    badge = Badge(outcome.verdict, wording.TONES[outcome.verdict])
    return Section(heading, [*stated, *_evidence(outcome, claim), *more], badge=badge)


def _repair(result: Result, step: Outcome | None = None) -> list[Block]:
    return [Fields(rows, "good")] if (rows := wording.repair_fields(result, step)) else []


def _typeset(value: str) -> Inline:
    """The value of a side, which comes as text, as a formula if it is one."""
    if digits := re.fullmatch(r"(-?[0-9]+\.[0-9]*)…(?:e\+?(-?[0-9]+))?", value):
        return Math(rf"{digits[1]} \dots" + (rf" \times 10^{{{digits[2]}}}" if digits[2] else ""))
    claim = read_expression(f"derive {value}")
    return Code(value) if claim.error or claim.variables or len(claim.lines) != 1 else claim.lines[0].statement


def _evidence(outcome: Outcome, claim: Claim) -> Iterator[Block]:
    if rows := list(wording.evidence(outcome, _typeset)):
        is_aside = outcome.verdict == "proved" and outcome.closed_form is None
        yield Fields(rows, "plain" if is_aside else wording.TONES[outcome.verdict])
    if outcome.derivation.steps or outcome.verdict == "proved":
        title = _PROOF_TITLES.get(outcome.verdict, "Proof of what could not be computed")
        yield Paragraph([f"{title} ({outcome.method})"], is_aside=True)
    if outcome.derivation.steps:
        yield Steps(wording.numbered(outcome.derivation, claim))


def _basis(result: Result, link: Linker) -> Iterator[Paragraph]:
    text: list[Inline] = []
    for kind, names in wording.basis_parts(result.outcome.basis):
        items: list[Inline] = list(names)
        if kind.startswith(("claim", "textbook")):
            items = [link(name) for name in names]
        elif kind.startswith("axiom"):
            items = [Code(name) for name in names]
        text += ["; " if text else "Rests on: ", f"{kind} ", *joined(items)]
    if text:
        yield Paragraph([*text, "."], is_aside=True)
