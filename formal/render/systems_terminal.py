"""Checks and runs of coordinated systems, for the terminal."""

import math
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from rich.console import Console
from rich.text import Text

from formal.systems.findings import UNKNOWN, Coordination, Finding
from formal.systems.values import Special

if TYPE_CHECKING:
    from formal.systems.specs.running import Run

_COLOURS = {"coordinated": "bold green", "faulty": "bold red", UNKNOWN: "bold yellow"}
_FEW, _ROWS, _COLUMNS = 3, 12, 6


def _plain(text: str, style: str = "") -> Text:
    """Names come from the user's file, so they are neither markup nor control codes."""
    return Text(re.sub(r"[\x00-\x1f\x7f-\x9f]", "�", text), style)


def _show_table(console: Console, rows: Sequence[Sequence[str]]) -> None:
    """Lines are never wrapped, so that a name can be searched for and copied."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [_plain("  ".join(map(str.ljust, row, widths)).rstrip()) for row in rows]
    lines[0].stylize("bold")
    console.print(Text("\n").join(lines), soft_wrap=True)


def _show_finding(console: Console, finding: Finding) -> None:
    label = "waived" if finding.reason else UNKNOWN if finding.rule == UNKNOWN else "fault"
    rule = "" if finding.rule == UNKNOWN else f": {finding.rule} ({finding.section})"
    heading = _plain(f"{finding.place}: " * bool(finding.place))
    heading += _plain(label, _COLOURS["faulty" if label == "fault" else UNKNOWN]) + _plain(f" at {finding.where}{rule}")
    console.print(heading, soft_wrap=True)
    advice = ("reason", finding.reason) if finding.reason else ("repair", finding.repair)
    for prefix, text in (("", finding.message), ("witness", finding.witness), advice):
        if text:
            console.print(_plain("  " + f"{prefix}: " * bool(prefix) + text), soft_wrap=True)


def show_coordination(result: Coordination, verbose: bool = False, console: Console | None = None) -> None:
    console = console or Console(highlight=False)
    if verbose:
        _show_table(console, result.table())
        console.print()
    for findings in (result.findings, result.waived):
        for finding in findings if verbose else findings[:_FEW]:
            _show_finding(console, finding)
        if len(findings) > _FEW and not verbose:
            console.print(f"and {len(findings) - _FEW} more; --verbose lists them")
    for note in result.notes:
        console.print(_plain(f"note: {note}", "dim"), soft_wrap=True)
    # A rule that a spec breaks for sizes in general may hold by luck where two of them are equal.
    scope = result.scope if result or not result.scope.startswith("for all") else ""
    verdict = _plain(f"{result.name}: ") + _plain(result.verdict, _COLOURS[result.verdict])
    console.print(verdict + _plain(f" {scope}".rstrip()), soft_wrap=True)
    if result:
        console.print("  " + result.summary, soft_wrap=True)


def _entry(value: Any) -> Any:
    if isinstance(value, list):
        return [_entry(part) for part in value]
    return value.value if isinstance(value, Special) else value if math.isfinite(value) else str(value)


def run_to_json(run: "Run") -> dict[str, Any]:
    outputs = {
        name: {"values": _entry(y.values.tolist()), "properties": y.properties, "referents": y.referents}
        for name, y in run.outputs.items()
    }
    return {"verdict": run.coordination.verdict, "outputs": outputs, "drawn": list(run.drawn)}


def show_run(run: "Run", console: Console | None = None) -> None:
    console = console or Console(highlight=False)
    for name, y in run.outputs.items():
        width = y.values.shape[-1]
        readings = np.array(y.properties, object).reshape(-1, width)[:_ROWS, :_COLUMNS].tolist()
        room = console.width - max(map(len, [name, *y.referents[:_ROWS]]))
        shown = max(1, min(_COLUMNS, room // (2 + max(8, *(len(text) for row in readings for text in row)))))
        numbers = y.values.route(lambda array: array.reshape(-1, array.shape[-1])[:_ROWS]).tolist()
        rows: list[Sequence[str]] = []
        for index, (referent, row) in enumerate(zip(y.referents, numbers, strict=False)):
            if not index or readings[index] != readings[index - 1]:
                rows.append(["" if index else name, *readings[index][:shown]])
            rows.append([referent, *("—" if isinstance(value, Special) else f"{value:.4g}" for value in row[:shown])])
        _show_table(console, rows)
        if len(y.referents) > _ROWS or width > shown:
            console.print(f"of {len(y.referents)} rows and {width} columns; --json gives them all")
    if run.drawn:
        names = ", ".join(run.drawn[:6]) + f" and {len(run.drawn) - 6} more" * (len(run.drawn) > 6)
        console.print(_plain(f"not given, so drawn from the seed: {names}", "dim"), soft_wrap=True)
    if not run.coordination:
        show_coordination(run.coordination, console=console)
