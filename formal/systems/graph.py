"""The one graph of a coordinated system (§3.3–3.6), whether it came from a spec or from a model.

It is a `networkx.MultiDiGraph` whose nodes, in the order of evaluation, have the attributes of `Vertex`. An edge has a
`kind`, the `slot` that it fills in its target, and the `interpretation` of what it carries.
"""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import networkx as nx

INPUT, TRANSFORMATION, BLOCK, ROUTING = "input", "transformation", "block", "routing"
DIRECT, OPERATIONAL, PARAMETER = "direct", "operational", "output-parameter"
MASKS = "masks and indices"  # the module of a model's nodes that carry no representation


class Vertex(NamedTuple):
    kind: str
    op: str
    layout: str  # the axes of the result
    referent: str  # what each resulting vector refers to (§4.3)
    interpretation: str  # a name for its tuple of properties (§4.2)
    module: tuple[str, ...] = ()  # outermost first (§8.4)
    form: str = ""  # a transformation's parameter: "matrix" or "vector"
    parallel: bool = False  # an operation: one transformation for each row (§3.3)
    invariant: bool = True  # §5.4
    genesis: str = ""  # of the parameter's values and of their interpretation (§5.5)
    provenance: str = ""  # the referent that a computed parameter came from (§6.4)
    pattern: str = ""  # "attention" or "residual" (§8)


def connect(graph: nx.MultiDiGraph, name: str, vertex: Vertex, sources: Iterable[tuple[str, bool]]) -> None:
    """Adds a node, with an edge from each (source, whether it serves as the parameter)."""
    graph.add_node(name, **vertex._asdict())
    for slot, (source, is_parameter) in enumerate(sources):
        origin = graph.nodes[source]
        ends = (origin["kind"], vertex.kind)
        kind = PARAMETER if is_parameter else OPERATIONAL if BLOCK in ends else ROUTING if ROUTING in ends else DIRECT
        graph.add_edge(source, name, slot, kind=kind, slot=slot, interpretation=origin["interpretation"])


def concepts(graph: nx.MultiDiGraph) -> Iterator[tuple[str, dict[str, Any]]]:
    """The transforming concepts. Blocks and routing are none (§5.3)."""
    return ((node, data) for node, data in graph.nodes(data=True) if data["kind"] == TRANSFORMATION)


def lead_up(graph: nx.MultiDiGraph, node: str, limit: int = 40) -> tuple[str, ...]:
    """The nodes that carry values to `node` since a matrix last transformed them, nearest last."""
    path = [node]
    for current in path:
        data = graph.nodes[current]
        if len(path) < limit and (current == node or (data["form"] != "matrix" and data["pattern"] != "residual")):
            path.extend(source for source in graph.predecessors(current) if source not in path)
    return tuple(reversed(path))


def branch(graph: nx.MultiDiGraph, skip: str, end: str, order: dict[str, int]) -> bool:
    """Whether `end` is computed from `skip` through a matrix, which makes their join a residual connection (§8.3).

    The search goes back no further than `skip` in the order of evaluation, so it stays inside the branch.
    """
    while graph.nodes[skip]["kind"] == ROUTING and graph.in_degree(skip) == 1:
        skip = next(graph.predecessors(skip))
    seen, stack = set(), [(end, False)]
    while stack:
        node, transformed = stack.pop()
        if node == skip and transformed:
            return True
        if order[node] > order[skip] and (node, transformed) not in seen:
            seen.add((node, transformed))
            transformed = transformed or graph.nodes[node]["form"] == "matrix"
            stack.extend((source, transformed) for source in graph.predecessors(node))
    return False
