"""Checked systems as sections of a document: the verdict, the findings, the drawings and the table of nodes."""

from collections.abc import Iterator, Sequence

from formal.render.architecture import architecture_report
from formal.render.architecture_drawing import RED
from formal.render.architecture_folding import MODULE, Diagram, diagrams
from formal.render.document import Badge, Block, Code, Field, Fields, Figure, Paragraph, Section, Table, Tone, prose
from formal.render.markdown import mermaid_text
from formal.systems.findings import UNKNOWN, Coordination, Finding
from formal.systems.graph import BLOCK, DIRECT, OPERATIONAL, PARAMETER, ROUTING

_TONES: dict[str, Tone] = {"coordinated": "good", "faulty": "bad", UNKNOWN: "doubt"}
_ARROWS = {DIRECT: "-->", ROUTING: "-.->", OPERATIONAL: "--o", PARAMETER: "==>"}
_SHAPES = {BLOCK: ("([", "])"), MODULE: ("[[", "]]")}


def system_sections(systems: Sequence[Coordination]) -> list[Block]:
    return [Section([system.name], list(_blocks(system)), f"system-{k}") for k, system in enumerate(systems, 1)]


def _blocks(system: Coordination) -> Iterator[Block]:
    report = architecture_report(system)
    yield Paragraph([Badge(report.verdict, _TONES[report.verdict]), " ", report.summary])
    yield from (Paragraph(prose(note), is_aside=True) for note in report.notes)
    yield from map(_finding, report.findings + report.waived)
    charts = [*map(_mermaid, diagrams(system)), ""]  # the last figure is the legend
    figures = [Figure(figure.svg, chart) for figure, chart in zip(report.figures, charts, strict=True)]
    yield Section(["The system"], [figures[0], figures[-1], *figures[1:-1]])
    rest = [Paragraph(prose(f"{report.rows_left_out:,} more are in `formal check --json`."), True)] * bool(
        report.rows_left_out
    )
    rows = [[[Code(name)], *([cell] for cell in cells)] for name, *cells in report.rows]
    yield Section(["Nodes"], [Table(report.columns, rows), *rest])  # type: ignore[arg-type]


def _finding(finding: Finding) -> Section:
    texts = {
        "finding": finding.message,
        "place": finding.place,
        "witness": finding.witness,
        "repair": finding.repair,
        "waived": finding.reason,
    }
    rows = [
        Field("where", [Code(finding.where)]),
        *(Field(label, prose(text)) for label, text in texts.items() if text),
    ]
    badge = Badge("undecided", "doubt") if finding.rule == UNKNOWN else Badge("fault", "bad")
    heading = finding.rule + (f" ({finding.section})" if finding.section else "")
    return Section([heading], [Fields(rows)], badge=Badge("waived", "plain") if finding.reason else badge)


def _mermaid(diagram: Diagram) -> str:
    lines = ["flowchart TD", f'  subgraph all["{mermaid_text(diagram.title)}"]', "  direction TB"]
    for k, box in enumerate(diagram.boxes):
        opening, closing = _SHAPES.get(box.kind, ("[", "]"))
        label = f"{mermaid_text(box.title)}<br>{mermaid_text(box.detail)}"
        lines.append(f'  n{k}{opening}"{label}"{closing}')
        lines += [f"  style n{k} stroke:{RED},stroke-width:3px"] * box.faulty
    for k, arrow in enumerate(diagram.arrows):
        label = mermaid_text(diagram.boxes[arrow.source].interpretation)
        lines.append(f"  n{arrow.source} {_ARROWS[arrow.kind]}" + f'|"{label}"|' * bool(label) + f" n{arrow.target}")
        lines += [f"  linkStyle {k} stroke:{RED}"] * arrow.on_path
    return "\n".join([*lines, "  end"])
