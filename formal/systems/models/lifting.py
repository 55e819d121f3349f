"""Builds a model's graph as a coordinated system, and finds its residual connections and its layers."""

import networkx as nx

from formal.systems.graph import BLOCK, INPUT, MASKS, ROUTING, TRANSFORMATION, Vertex, branch, connect
from formal.systems.models.labels import Kind, Labels, Tensor, distinct, layout, present
from formal.systems.models.steps import Step

_REFERENTS = ("the whole item", "a token", "a token, seen from each other token")


def _referent(labels: Labels) -> str:
    slots = len(labels.slots())
    return _REFERENTS[slots] if slots or present(labels.item) else "no one item"


def _fewer(part: Tensor, whole: Tensor) -> bool:
    return len(distinct(part.labels.prop)) < len(distinct(whole.labels.prop))


class Lifter:
    def __init__(self) -> None:
        self.graph = nx.MultiDiGraph()
        self.order: dict[str, int] = {}
        self.residuals: list[tuple[str, str]] = []  # the argument of each, and its node
        self.switches: list[str] = []
        self.readings = {"P": 0, "A": 0}

    def unused(self, where: str, op: str) -> str:
        """A node's own name; the parts of a fused node get longer ones."""
        return f"{where}/{op}.{len(self.order)}" if where in self.order else where

    def _connect(self, name: str, vertex: Vertex, sources: list[tuple[str, bool]]) -> None:
        self.order[name] = len(self.order)
        connect(self.graph, name, vertex, sources)

    def _new(self, letter: str) -> str:
        self.readings[letter] += 1
        return f"{letter}{self.readings[letter]}"

    def _reading(self, tensor: Tensor) -> str:
        return str(self.graph.nodes[tensor.node]["interpretation"])

    def add_input(self, x: Tensor) -> None:
        if x.computed:
            vertex = Vertex(INPUT, "input", layout(x.labels, x.value.shape), _referent(x.labels), f"P[{x.name}]")
            self._connect(x.node, vertex, [])

    def add_opaque(self, where: str, op: str, sources: list[Tensor]) -> str:
        name = self.unused(where, op)
        self._connect(name, Vertex(BLOCK, op, "?", "?", "?"), [(x.node, False) for x in sources])
        return name

    def add(self, step: Step, sources: list[Tensor], result: Tensor) -> None:
        data = [x for x in sources if x.kind is Kind.DATA] or sources
        argument, parameter, pattern = data[0], step.parameter, step.pattern
        if step.form == "vector" and len(data) == 2:
            argument, parameter = sorted(data, key=lambda x: self.order[x.node])
            if step.op == "Add" and result.kind is Kind.DATA:
                for skip, end in ((argument, parameter), (parameter, argument)):
                    if not pattern and branch(self.graph, skip.node, end.node, self.order):
                        argument, parameter, pattern = skip, end, "residual"
                        self.residuals.append((skip.node, step.node))
        elif parameter is argument and len(data) == 2:
            argument = data[1]
        supplies = parameter is not None and parameter.kind is Kind.DATA
        if step.form == "matrix" and pattern != "attention":
            reading = self._new("A" if parameter and len(result.labels.slots()) == 2 else "P")
        else:
            reading = self._reading(parameter if parameter and supplies else argument)
        if step.kind == ROUTING and len(readings := dict.fromkeys(map(self._reading, data))) > 1:
            reading = self._new("P") if len(readings) > 2 else "|".join(readings)[:40]
        elif step.kind == ROUTING and step.op in ("Split", "Slice", "Gather") and _fewer(result, argument):
            reading = "part of " + reading.removeprefix("part of ")
        learned = any(x and not x.computed and x.value.size > 1 and x.value.ndim == 1 for x in step.inputs)
        genesis = "E/E" if step.form == "matrix" or supplies else "E/T" if learned else "T/T"
        concept = step.kind == TRANSFORMATION
        vertex = Vertex(
            step.kind,
            step.op,
            layout(result.labels, result.value.shape),
            _referent(result.labels),
            reading,
            form=step.form,
            parallel=concept and result.value.ndim > 1,
            invariant=not concept or reading == self._reading(argument),
            genesis=genesis if concept else "",
            provenance=_referent(parameter.labels) if parameter else "",
            pattern=pattern,
        )
        self._connect(step.node, vertex, [(x.node, x is parameter and x is not argument) for x in sources])
        if result.kind is Kind.SWITCH:
            self.switches.append(step.node)

    def finish(self) -> nx.MultiDiGraph:
        """Sorts the nodes into modules (§8.4). A sublayer is what a residual connection spans, whatever its name."""
        nodes, placed = self.graph.nodes, {node for node, kind in self.graph.nodes(data="kind") if kind == INPUT}

        def claim(end: str) -> list[str]:
            found, stack = [], [end]
            while stack:
                if (node := stack.pop()) not in placed:
                    placed.add(node)
                    found.append(node)
                    stack.extend(self.graph.predecessors(node))
            return found

        def assign(members: list[str], module: tuple[str, ...]) -> None:
            for node in members:
                nodes[node]["module"] = module

        if not self.residuals:
            return self.graph
        assign([node for node in self.switches if nodes[node]["pattern"] == ""], (MASKS,))
        placed.update(self.switches)
        module: tuple[str, ...] = ("embedding",)
        layers, attended = 0, False
        for skip, join in self.residuals:
            assign(claim(skip), module)
            members = claim(join)
            attends = any(nodes[node]["pattern"] == "attention" for node in members)
            layers += attends or not attended
            module, attended = (f"layer {layers}", "attention" if attends else "feed-forward"), attends
            assign(members, module)
        rest = [node for node in nodes if node not in placed]
        # What follows the last residual before any matrix is that sublayer's own normalisation, if the others have one.
        own = any(
            nodes[skip]["pattern"] != "residual" and nodes[skip]["kind"] != ROUTING for skip, _ in self.residuals[1:]
        )
        for node in rest:
            follows = all(nodes[source]["module"] == module for source in self.graph.predecessors(node))
            nodes[node]["module"] = module if own and follows and nodes[node]["form"] != "matrix" else ("head",)
        return self.graph
