"""A checked system as a picture, and as all that a report on it shows."""

from dataclasses import dataclass
from typing import NamedTuple

from formal.render.architecture_drawing import Drawing, draw, legend
from formal.render.architecture_folding import diagrams
from formal.systems.findings import Coordination, Finding

SHEET = 1500  # the width at which a new row of diagrams begins
MAX_ROWS = 200


class Figure(NamedTuple):
    title: str
    svg: str  # self-contained, with a white ground; scale it down with `max-width: 100%; height: auto`


@dataclass(frozen=True)
class ArchitectureReport:
    """All text is plain, and holds names from the user's file: escape it. Only the figures are markup."""

    name: str
    verdict: str
    scope: str
    summary: str
    findings: tuple[Finding, ...]  # rule, section, where, place, message, witness, repair
    waived: tuple[Finding, ...]  # each with its reason
    notes: tuple[str, ...]
    figures: tuple[Figure, ...]  # the overview, each different module once, and the legend
    columns: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]  # one for each node, up to MAX_ROWS
    rows_left_out: int


def architecture_report(result: Coordination) -> ArchitectureReport:
    figures = [Figure(diagram.title, draw(diagram).svg(diagram.title)) for diagram in diagrams(result)]
    columns, *rows = result.table()
    return ArchitectureReport(
        result.name,
        result.verdict,
        result.scope,
        result.summary,
        result.findings,
        result.waived,
        result.notes,
        (*figures, Figure("Legend", legend().svg("Legend"))),
        columns,
        tuple(rows[:MAX_ROWS]),
        max(0, len(rows) - MAX_ROWS),
    )


def architecture_svg(result: Coordination) -> str:
    """All the figures on one sheet, with the legend under the overview."""
    overview, *modules = [*map(draw, diagrams(result))] or [Drawing(0, 0, "")]
    key = legend()
    width = max(overview.width, key.width)
    first = Drawing(
        width, overview.height + key.height, overview.at((width - overview.width) / 2, 0) + key.at(0, overview.height)
    )
    parts, x, y, right, bottom = [], 0.0, 0.0, 0.0, 0.0
    for drawing in (first, *modules):
        if x and x + drawing.width > SHEET:
            x, y = 0, bottom
        parts.append(drawing.at(x, y))
        x += drawing.width
        right, bottom = max(right, x), max(bottom, y + drawing.height)
    return Drawing(right, bottom, "".join(parts)).svg(f"{result.name}: {result.verdict}")
