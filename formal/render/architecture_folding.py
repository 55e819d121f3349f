"""Folds a system's graph into a few small diagrams: the whole, and each different module once."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby, islice

import networkx as nx

from formal.systems.findings import Coordination
from formal.systems.graph import BLOCK, DIRECT, INPUT, MASKS, OPERATIONAL, PARAMETER, ROUTING

MODULE, PORT = "module", "port"
MAX_BOXES, MAX_DIAGRAMS = 48, 8

Path = tuple[str, ...]


@dataclass
class Box:
    kind: str
    title: str
    detail: str
    members: list[str]
    faulty: bool = False  # a finding is here
    on_path: bool = False  # values go through here to a finding
    interpretation: str = ""


@dataclass(frozen=True)
class Arrow:
    source: int
    target: int
    kind: str
    on_path: bool


@dataclass
class Diagram:
    title: str
    boxes: list[Box] = field(default_factory=list)  # sources before their targets
    arrows: list[Arrow] = field(default_factory=list)


def diagrams(result: Coordination) -> list[Diagram]:
    """The overview, then the modules: those with a finding first, if not all can be shown."""
    drawn = _Folder(result).draw((), result.name, list(result.graph))
    return list(islice((diagram for diagram in drawn if diagram.boxes), MAX_DIAGRAMS))


def _sources_first(boxes: list[Box], links: Iterable[tuple[int, int]]) -> list[Box]:
    """Folding can make two boxes feed each other; then they stay in the order of their last nodes."""
    position = {id(box): index for index, box in enumerate(boxes)}
    flow = nx.empty_graph(len(boxes), nx.DiGraph)
    flow.add_edges_from((position[source], position[target]) for source, target in links)
    if not nx.is_directed_acyclic_graph(flow):
        return boxes
    return [boxes[index] for index in nx.lexicographical_topological_sort(flow)]


class _Folder:
    def __init__(self, result: Coordination) -> None:
        self.graph, self.nodes = result.graph, dict(result.graph.nodes(data=True))
        self.order = {node: index for index, node in enumerate(self.nodes)}
        self.faults = {finding.path[-1]: finding.rule for finding in reversed(result.findings) if finding.path}
        self.path = {node for finding in result.findings for node in finding.path}
        self.drawn: set[object] = set()

    def _signature(self, members: list[str]) -> object:
        return tuple((self.nodes[node]["op"], self.faults.get(node)) for node in members)

    def draw(self, module: Path, title: str, members: list[str]) -> Iterator[Diagram]:
        depth = len(module)
        children: dict[str, list[str]] = {}
        for node in members:
            if len(self.nodes[node]["module"]) > depth:
                children.setdefault(self.nodes[node]["module"][depth], []).append(node)
        # A small module is shown whole; its own modules would be more boxes than they save.
        if module and sum(self.nodes[node]["kind"] != ROUTING for node in members) <= MAX_BOXES * 2 // 3:
            children = {}
        boxes, inner = [], []
        for signature, run in groupby(children, lambda child: self._signature(children[child])):
            names = list(run)
            label = names[0] if len(names) == 1 else f"{names[0]} … {names[-1]}"
            inside = [node for name in names for node in children[name]]
            boxes.append(
                Box(MODULE, label, f"{len(names)} × " * (len(names) > 1) + f"{len(children[names[0]])} nodes", inside)
            )
            inner.append((signature, names[0], label))
        folded = {node for box in boxes for node in box.members}
        boxes += self._boxes([node for node in members if node not in folded], module)
        yield self._wire(title, module, boxes, set(members))
        for signature, name, label in sorted(
            inner, key=lambda entry: self.faults.keys().isdisjoint(children[entry[1]])
        ):
            if signature not in self.drawn and not (name == MASKS and self.faults.keys().isdisjoint(children[name])):
                self.drawn.add(signature)
                yield from self.draw((*module, name), f"{title}: {label}" if module else label, children[name])

    def _passes(self, node: str) -> bool:
        """Plain routing is drawn as an arrow, unless it is on the way to a finding."""
        data = self.nodes[node]
        on_the_way = node in self.path and data["op"].lower() in ("reshape", "transpose", "tile", "repeat")
        plain = data["kind"] == ROUTING and self.graph.in_degree(node) == 1 and self.graph.out_degree(node) > 0
        return plain and not on_the_way and node not in self.faults

    def _origin(self, node: str, inside: set[str]) -> str:
        while node in inside and self._passes(node):
            node = next(self.graph.predecessors(node))
        return node

    def _boxes(self, members: list[str], module: Path) -> list[Box]:
        """One box a node; but steps that keep the interpretation join the box before them, as those of a norm do."""
        boxes: list[Box] = []
        home: dict[str, Box] = {}
        inputs: dict[int, set[str]] = {}
        inside, crowded = set(members), len(members) > MAX_BOXES // 3
        for node in (node for node in members if not self._passes(node)):
            data, sources = self.nodes[node], {self._origin(source, inside) for source in self.graph.predecessors(node)}
            box = home.get(max(sources, key=self.order.__getitem__, default=""))
            if box and crowded and self._joins(node, box, sources - inputs[id(box)]):
                box.members.append(node)
                box.detail = self._steps(box)
            else:
                name = node.removeprefix(".".join(module) + ".") if module else node
                box = Box(data["kind"], "/".join(name.split("/")[-2:]).lstrip("/"), "", [node])
                box.detail, inputs[id(box)] = self._steps(box), sources
                boxes.append(box)
            home[node] = box
        return boxes

    def _joins(self, node: str, box: Box, sources: set[str]) -> bool:
        data, first = self.nodes[node], self.nodes[box.members[0]]
        if not data["invariant"] or data["pattern"] or data["kind"] == INPUT or not sources <= set(box.members):
            return False
        if node in self.faults or box.members[0] in self.faults or len(box.members) > 24:
            return False
        is_bias = len(box.members) == 1 and data["form"] == "vector" and list(self.graph[box.members[0]]) == [node]
        return bool(first["kind"] == BLOCK and data["op"].lower() not in ("softmax", "normalise")) or (
            is_bias and not first["pattern"]
        )

    def _steps(self, box: Box) -> str:
        ops, last = [self.nodes[node]["op"] for node in box.members], self.nodes[box.members[-1]]
        steps = ", ".join(ops) if len(ops) < 3 else f"{ops[0]} … {ops[-1]}"
        return f"{last['pattern'] or steps} {last['layout']}"

    def _wire(self, title: str, module: Path, boxes: list[Box], inside: set[str]) -> Diagram:
        boxes = self._trimmed(sorted(boxes, key=lambda box: max(map(self.order.__getitem__, box.members))))
        home = {node: box for box in boxes for node in box.members}
        links: dict[tuple[int, int], tuple[str, bool]] = {}
        ports: list[Box] = []
        for node, box in list(home.items()):
            box.faulty |= node in self.faults
            box.on_path |= node in self.path
            for source, _, kind in self.graph.in_edges(node, data="kind"):
                origin = source
                while origin not in home and origin in inside:
                    origin = next(self.graph.predecessors(origin))
                if origin not in home:
                    home[origin] = Box(
                        PORT, "/".join(origin.split("/")[-2:]).lstrip("/"), self.nodes[origin]["layout"], [origin]
                    )
                    ports.append(home[origin])
                if home[origin] is not box:
                    home[origin].interpretation = self.nodes[origin]["interpretation"]
                    kind = ROUTING if origin != source and kind != PARAMETER else kind
                    if MODULE in (box.kind, home[origin].kind) and kind != PARAMETER:
                        kind = OPERATIONAL if self.nodes[origin]["kind"] == BLOCK else DIRECT
                    links.setdefault((id(home[origin]), id(box)), (kind, source in self.path and node in self.path))
        for box in boxes:
            box.interpretation = box.interpretation or self.nodes[box.members[-1]]["interpretation"]
        boxes = _sources_first(ports + boxes, links)
        for box in boxes:
            box.interpretation = box.interpretation.replace(f"[{'.'.join(module)}.", "[")
        index = {id(box): position for position, box in enumerate(boxes)}
        return Diagram(title, boxes, [Arrow(index[a], index[b], *link) for (a, b), link in links.items()])

    def _trimmed(self, boxes: list[Box]) -> list[Box]:
        """Of too many boxes, those around the first finding."""
        if len(boxes) <= MAX_BOXES:
            return boxes
        first = next((index for index, box in enumerate(boxes) if not self.faults.keys().isdisjoint(box.members)), 0)
        start = max(0, first - MAX_BOXES // 2)

        def rest(part: list[Box]) -> list[Box]:
            members = [node for box in part for node in box.members]
            return [Box(MODULE, "…", f"{len(members)} more nodes", members)] if part else []

        return rest(boxes[:start]) + boxes[start : start + MAX_BOXES] + rest(boxes[start + MAX_BOXES :])
