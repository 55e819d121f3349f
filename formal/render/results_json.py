"""Results as JSON. Every formula is in the claim language, so that it can be pasted back."""

from collections.abc import Sequence
from typing import Any

from formal.kernel.result import Outcome, Result, Witness
from formal.language.printer import show
from formal.language.tree import Expr
from formal.render import wording
from formal.runtime.errors import InputError, Place

VERSION = 1


def _shown(e: Expr | None) -> str | None:
    return None if e is None else show(e)


def _place(place: Place | None) -> dict[str, Any]:
    file, line, column, _ = place or Place("")
    return {"file": file or None, "line": line or None, "column": column or None}


def _error(error: InputError) -> dict[str, Any]:
    return {**_place(error.place), "cause": error.cause, "remedy": error.remedy}


def witness_json(witness: Witness) -> dict[str, str]:
    sorts = {name: wording.sort_declaration(name, type) for name, type in witness.sorts}
    return sorts | {name: show(value) for name, value in witness.values}


def _outcome(outcome: Outcome, explain: bool) -> dict[str, Any]:
    witness = outcome.witness
    fields: dict[str, Any] = {
        "verdict": outcome.verdict,
        "method": outcome.method,
        "witness": witness and witness_json(witness),
        "failure": witness
        and {
            "part": _shown(witness.part),
            "sides": witness.sides,
            "assume": _shown(witness.missing),
            "rounded": witness.near,
        },
        "conflict": [show(assumption) for assumption in outcome.conflict],
        "closed_form": _shown(outcome.closed_form),
        "rests_on": dict(vars(outcome.basis)),
        "notes": outcome.notes,
    }
    if explain:
        steps = outcome.derivation.steps
        fields["steps"] = [{"depth": depth, "rule": s.rule, "formula": _shown(s.formula)} for depth, s in steps]
    return fields


def result_json(result: Result, explain: bool = False) -> dict[str, Any]:
    claim, repair = result.claim, result.repair
    outcomes = {outcome.line: outcome for outcome in result.lines}
    lines = [
        {"kind": line.kind, "name": line.name, **_place(line.place), "statement": show(line.statement)}
        | (_outcome(outcomes[line], explain) if line in outcomes else {"verdict": None})
        for line in claim.lines
    ]
    return {
        "name": claim.name,
        "title": claim.title,
        **_place(claim.place),
        **_outcome(result.outcome, explain),
        "expected": claim.expect,
        "status": result.status,
        "seconds": round(result.seconds, 6),
        "cached": result.is_cached,
        "ledger": list(dict.fromkeys(claim.ledger)),
        "reading": claim.notes,
        "lines": lines,
        "repair": repair
        and {
            "description": repair.description,
            "statement": show(repair.statement),
            "assumptions": [show(assumption) for assumption in repair.assumptions],
        },
        "error": _error(result.error) if result.error else None,
        "fault": result.fault or None,
    }


def run_json(
    results: Sequence[Result], errors: Sequence[InputError], status: int, explain: bool = False
) -> dict[str, Any]:
    return {
        "version": VERSION,
        "status": status,
        "claims": [result_json(result, explain) for result in results],
        "errors": [_error(error) for error in errors],
    }
