"""Draws a diagram as SVG. It uses no styles, scripts, ids or outside files, so it can go into any page."""

import re
from statistics import fmean
from typing import NamedTuple
from xml.sax.saxutils import escape

from formal.render.architecture_folding import MODULE, PORT, Arrow, Box, Diagram
from formal.systems.graph import BLOCK, DIRECT, INPUT, OPERATIONAL, PARAMETER, ROUTING, TRANSFORMATION

INK, GREY, RED, BLUE = "#1f2328", "#57606a", "#cf222e", "#0550ae"
HEIGHT, ROW, GAP, LANE, MARGIN, TITLE = 38, 78, 18, 11, 16, 34

_FILLS = {
    TRANSFORMATION: "#ddf4ff",
    BLOCK: "#dafbe1",
    MODULE: "#fff8c5",
    ROUTING: "#f6f8fa",
    INPUT: "#fff",
    PORT: "#fff",
}
_ITALIC = ' font-style="italic"'
_CORNERS = {BLOCK: 16, INPUT: 8, PORT: 8}
# Kinds differ in their dashes and heads too, so they can be told apart without colour.
_LINES = {
    DIRECT: (INK, "none"),
    ROUTING: (GREY, "6 3"),
    OPERATIONAL: ("#1a7f37", "1.5 2.5"),
    PARAMETER: ("#8250df", "none"),
}


class Drawing(NamedTuple):
    width: float
    height: float
    body: str

    def at(self, x: float, y: float) -> str:
        return f'<g transform="translate({x:.0f} {y:.0f})">{self.body}</g>'

    def svg(self, title: str) -> str:
        size = f'width="{self.width:.0f}" height="{self.height:.0f}"'
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" role="img" {size} '
            f'viewBox="0 0 {self.width:.0f} {self.height:.0f}" '
            f'font-family="Helvetica, Arial, DejaVu Sans, sans-serif"><title>{_safe(title)}</title>'
            f'<rect {size} fill="#fff"/>{self.body}</svg>'
        )


def _safe(text: str) -> str:
    return escape(re.sub(r"[\x00-\x1f\ud800-\udfff\ufffe\uffff]", " ", text))


def _short(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit // 3] + "…" + text[-(limit - limit // 3 - 1) :]


def _text(x: float, y: float, text: str, size: float, fill: str = INK, anchor: str = "middle", more: str = "") -> str:
    look = f'font-size="{size}" fill="{fill}" text-anchor="{anchor}"{more}'
    return f'<text x="{x:.0f}" y="{y:.0f}" {look}>{_safe(text)}</text>'


def _words(box: Box) -> tuple[str, str]:
    return "✗ " * box.faulty + _short(box.title, 28), _short(box.detail, 44)


def _width(box: Box) -> float:
    title, detail = _words(box)
    return max(7.2 * len(title), 5.4 * len(detail), 50) + 20


def _box(box: Box, x: float, y: float) -> str:
    width, (title, detail) = _width(box), _words(box)
    stroke, weight = (RED, 2.5) if box.faulty else (RED, 1) if box.on_path else (GREY, 1)
    frame = f'width="{width:.0f}" height="{HEIGHT}" rx="{_CORNERS.get(box.kind, 2)}"'
    frame += f' stroke="{stroke}" stroke-width="{weight}"'
    frame += f' fill="{"#ffebe9" if box.faulty else _FILLS[box.kind]}"' + ' stroke-dasharray="3 3"' * (box.kind == PORT)
    shifts = (3, 0) if box.kind == MODULE else (0,)
    frames = "".join(f'<rect x="{x - width / 2 + shift:.0f}" y="{y - shift:.0f}" {frame}/>' for shift in shifts)
    words = _text(x, y + 16, title, 12, more=' font-weight="bold"') + _text(x, y + 30, detail, 10, GREY)
    return f"<g><title>{_safe(box.members[0] + ': ' + box.detail)}</title>{frames}{words}</g>"


def _line(path: str, x: float, y: float, kind: str, on_path: bool, turn: int = 0) -> str:
    colour, dashes = _LINES[kind]
    glow = f'<path d="{path}" fill="none" stroke="{RED}" stroke-opacity="0.3" stroke-width="7"/>' * on_path
    head = "l4 -5l-4 -5l-4 5z" if kind == PARAMETER else "l4 -7h-8z"
    return (
        f'{glow}<path d="{path}" fill="none" stroke="{colour}" stroke-width="{2.2 if kind == PARAMETER else 1.4}" '
        f'stroke-dasharray="{dashes}"/>'
        f'<path d="M{x:.0f} {y:.0f}{head}" fill="{colour}" transform="rotate({turn} {x:.0f} {y:.0f})"/>'
    )


def _rows(diagram: Diagram) -> list[int]:
    """Each box stands just above the first that reads it."""
    heights = [0] * len(diagram.boxes)
    for arrow in sorted(diagram.arrows, key=lambda arrow: -arrow.source):
        if arrow.source < arrow.target:
            heights[arrow.source] = max(heights[arrow.source], heights[arrow.target] + 1)
    return [max(heights) - height for height in heights]


def _columns(diagram: Diagram, rows: list[int]) -> list[float]:
    """From the bottom up, each box goes above the middle of its nearest readers, as far as its neighbours allow."""
    xs = [0.0] * len(rows)
    for row in sorted(set(rows), reverse=True):
        members = [index for index, own in enumerate(rows) if own == row]
        for index in members:
            below = [xs[a.target] for a in diagram.arrows if a.source == index and rows[a.target] == row + 1]
            xs[index] = fmean(below or [0])
        members.sort(key=lambda index: xs[index])
        wanted, edge = fmean(xs[index] for index in members), -1e9
        for index in members:
            half = _width(diagram.boxes[index]) / 2
            xs[index] = max(xs[index], edge + half)
            edge = xs[index] + half + GAP
        shift = 0.6 * wanted - fmean(xs[index] for index in members)  # drifts back to the middle
        for index in members:
            xs[index] += shift
    return xs


def draw(diagram: Diagram) -> Drawing:
    boxes, rows = diagram.boxes, _rows(diagram)
    xs = _columns(diagram, rows)
    spans = [(x - _width(box) / 2, x + _width(box) / 2) for x, box in zip(xs, boxes, strict=True)]
    lanes: list[tuple[float, int, int, int]] = []  # x, first row, last row, source

    def lane(arrow: Arrow) -> float:
        """A free vertical line for an arrow that skips rows, as near its ends as can be."""
        top, bottom = sorted((rows[arrow.source], rows[arrow.target]))
        taken = [span for span, row in zip(spans, rows, strict=True) if top < row < bottom]
        taken += [
            (x, x) for x, first, last, source in lanes if first < bottom and top < last and source != arrow.source
        ]
        options = [xs[arrow.source], *(x for left, right in taken for x in (left - LANE, right + LANE))]
        free = [x for x in options if not any(left - LANE + 1 < x < right + LANE - 1 for left, right in taken)]
        best = min(free, key=lambda x: abs(x - xs[arrow.source]) + abs(x - xs[arrow.target]))
        lanes.append((best, top, bottom, arrow.source))
        return best

    long = sorted(
        (a for a in diagram.arrows if rows[a.target] != rows[a.source] + 1),
        key=lambda a: rows[a.target] - rows[a.source],
    )
    vias, parts = {arrow: lane(arrow) for arrow in long}, []
    bends: dict[int, float] = {}
    for arrow in diagram.arrows:
        into = sorted((a for a in diagram.arrows if a.target == arrow.target), key=lambda a: vias.get(a, xs[a.source]))
        step = min(44, _width(boxes[arrow.target]) / (len(into) + 1))
        end_x, end_y = xs[arrow.target] + step * (into.index(arrow) - (len(into) - 1) / 2), rows[arrow.target] * ROW
        x, y, gap = xs[arrow.source], rows[arrow.source] * ROW + HEIGHT, ROW - HEIGHT
        path = f"M{x:.0f} {y}"
        bends[arrow.source] = bends.get(arrow.source, 0) + vias.get(arrow, end_x) - x
        if arrow in vias:
            path += f"C{x:.0f} {y + gap - 12} {vias[arrow]:.0f} {y + 12} {vias[arrow]:.0f} {y + gap}V{end_y - gap}"
            x, y = vias[arrow], end_y - gap
        path += f"C{x:.0f} {y + gap - 14} {end_x:.0f} {y + 12} {end_x:.0f} {end_y - 6}"
        parts.append(_line(path, end_x, end_y, arrow.kind, arrow.on_path))
    for index, (box, x, row) in enumerate(zip(boxes, xs, rows, strict=True)):
        # The interpretation stands on the side that the box's arrows bend away from.
        label, side = _short(box.interpretation, 26), -1 if bends.get(index, 0) > 10 else 1
        anchor = "start" if side > 0 else "end"
        parts += _box(box, x, row * ROW), _text(x + 7 * side, row * ROW + HEIGHT + 12, label, 10, BLUE, anchor, _ITALIC)
        spans.append((x, x + side * (7 + 5.6 * len(label))))
    edges = [x for span in spans for x in span] + list(vias.values())
    title = _short(diagram.title, 60)
    width = max(max(edges) - min(edges), 8.4 * len(title)) + 2 * MARGIN
    body = Drawing(0, 0, "".join(parts)).at((width - max(edges) - min(edges)) / 2, TITLE + 8)
    return Drawing(
        width, TITLE + max(rows) * ROW + HEIGHT + 30, _text(width / 2, 22, title, 14, more=' font-weight="bold"') + body
    )


def legend() -> Drawing:
    parts: list[str] = []
    for row, kind in enumerate(_LINES):
        y = 18 + 18 * row
        parts += (
            _line(f"M16 {y}H56", 62, y, kind, False, -90),
            _text(70, y + 4, kind.replace("-", "–"), 11, anchor="start"),
        )
    names = {
        TRANSFORMATION: "transforming concept",
        BLOCK: "operational block",
        MODULE: "module, folded",
        ROUTING: "routing",
    }
    for row, (kind, name) in enumerate(names.items()):
        frame = f'width="26" height="12" rx="{6 * (kind == BLOCK)}" fill="{_FILLS[kind]}" stroke="{GREY}"'
        parts += f'<rect x="190" y="{12 + 18 * row}" {frame}/>', _text(224, 22 + 18 * row, name, 11, anchor="start")
    parts += _line("M16 90H56", 62, 90, DIRECT, True, -90), _text(70, 94, "path to a finding", 11, anchor="start")
    parts += (
        _text(203, 94, "P", 11, BLUE, more=_ITALIC),
        _text(224, 94, "interpretation", 11, anchor="start"),
    )
    return Drawing(350, 108, "".join(parts))
