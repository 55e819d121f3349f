"""The picture of a `Graph`: a row for each node, and for each a lane that runs down to those that rest on it.

It stays narrow however deep the graph is, so it can be read on a phone and on a page.
"""

from html import escape
from typing import NamedTuple

from formal.render.document import Graph, printable

ROW, LANE, BEND, RADIUS = 22, 14, 7, 4  # in pixels
COLOURS = {"good": "#1a7f4b", "bad": "#c0362c", "doubt": "#a86400", "plain": "#5b6b8c"}
_CHARACTER = 7.3


class Layout(NamedTuple):
    dots: list[tuple[int, int]]  # of each node
    edges: list[tuple[tuple[int, int], tuple[int, int]]]  # each goes down, and then across
    labels: int  # where they start
    width: int
    height: int


def layout(graph: Graph) -> Layout:
    last_use = {source: row for row, node in enumerate(graph.nodes) for source in node.sources}
    lanes: list[int] = []
    for row, node in enumerate(graph.nodes):
        taken = {lanes[other] for other in range(row) if last_use.get(other, 0) >= row}
        start = max((lanes[source] + 1 for source in node.sources), default=0) % 12
        lanes.append(next(lane for lane in range(start, start + row + 1) if lane not in taken))
    dots = [(LANE * lane + LANE // 2, ROW * row + ROW // 2) for row, lane in enumerate(lanes)]
    edges = [(dots[source], dots[row]) for row, node in enumerate(graph.nodes) for source in node.sources]
    labels = LANE * (max(lanes) + 1) + 6
    longest = max(len(node.label.text) for node in graph.nodes)
    return Layout(dots, edges, labels, labels + int(_CHARACTER * longest) + 6, ROW * len(lanes))


def svg(graph: Graph) -> str:
    dots, edges, labels, width, height = layout(graph)
    parts = []
    for (x, y), (to_x, to_y) in edges:
        bend = BEND if to_x > x else -BEND
        parts.append(f'<path d="M{x} {y}V{to_y - BEND}q0 {BEND} {bend} {BEND}H{to_x}" fill="none" stroke="#8a93a3"/>')
    for (x, y), node in zip(dots, graph.nodes, strict=True):
        text = f'<text x="{labels}" y="{y + 4}" fill="currentColor">{escape(printable(node.label.text))}</text>'
        parts.append(f'<circle class="{node.tone}" cx="{x}" cy="{y}" r="{RADIUS}" fill="{COLOURS[node.tone]}"/>')
        parts.append(f'<a href="#{node.label.anchor}">{text}</a>' if node.label.anchor else text)
    size = f'width="{width}" height="{height}" viewBox="0 0 {width} {height}"'
    font = 'font-family="DejaVu Sans Mono, Menlo, Consolas, monospace" font-size="12"'
    return f'<svg xmlns="http://www.w3.org/2000/svg" {size} {font} stroke-width="1.3">{"".join(parts)}</svg>'
