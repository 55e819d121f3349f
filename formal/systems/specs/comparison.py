"""Whether two specs are one abstract architecture (§7.1, §7.3), or where they first differ.

Names, modules, example sizes, the numbers in scales and the instantiation do not count. The kinds and arities of the
nodes, their roles, what their parameters do to interpretations, and the interconnections do.
"""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from formal.systems.specs import axes as ax
from formal.systems.specs.builder import Spec
from formal.systems.specs.coordination import Checker
from formal.systems.specs.reader import Node, read_spec
from formal.systems.specs.sizes import written

_ALONG = {"position": -2, "pool": -2, "normalise": -1, "norm": -1, "concat": -1, "repeat": 0}


class Difference(NamedTuple):
    first: str  # a node of the first spec, with its place
    second: str
    message: str


class _Side:
    def __init__(self, spec: str | os.PathLike[str] | Spec) -> None:
        self.system = read_spec(spec if isinstance(spec, Spec) else Path(spec))
        self.views = Checker(self.system).views
        self.nodes = {node.name: node for node in self.system.nodes}
        self.numbers: dict[object, int] = {}  # nodes, sizes and roles, in the order in which they are met

    def number(self, *key: object) -> int:
        return self.numbers.setdefault(key, len(self.numbers))

    def walk(self) -> Iterator[Node]:
        """Depth first from the outputs, sources before their users: an order that the wiring alone decides."""
        seen, stack = set(), [(name, False) for name in reversed(self.system.outputs.values())]
        while stack:
            name, ready = stack.pop()
            if ready:
                yield self.nodes[name]
            elif name not in seen:
                seen.add(name)
                stack += [(name, True), *((source, False) for source in reversed(self.nodes[name].sources))]

    def traits(self, node: Node) -> Iterator[tuple[str, Any, str]]:
        """What makes a node the one it is: for each trait its name, its canonical form and its words."""
        op, options, view = "reshape" if node.op == "merge" else node.op, node.options, self.views[node.name]
        self.number("node", node.name)
        yield "is", op, f"`{op}`"
        yield (
            "reads",
            [self.number("node", source) for source in node.sources],
            ", ".join(f"`{s}`" for s in node.sources),
        )
        argument = self.views[node.sources[0]].axes if node.sources else ()
        if op in _ALONG:
            along = ax.find(argument, options.get("along", _ALONG[op])) - len(argument)
            yield "works along", along, f"axis {along}"
        if op == "transpose":
            pair = sorted(ax.find(argument, wanted) - len(argument) for wanted in options.get("axes", (-2, -1)))
            yield "swaps", pair, f"axes {pair[0]} and {pair[1]}"
        for option, default in (("hide", "later"), ("offset", 0), ("order", "each")):
            yield f"has the {option}", options.get(option, default), f"`{options.get(option, default)}`"
        yield "has the role", self.number("role", options.get("role", op)), f"`{options.get('role', op)}`"
        shape = [
            (
                written(f.size for f in axis if f.size.isdecimal()),
                [self.number("size", f.size) for f in axis if not f.size.isdecimal()],
            )
            for axis in view.axes
        ]
        yield (
            "gives",
            (shape, [{role for f in axis for role in f.roles} for axis in view.axes]),
            ax.described(view.axes),
        )
        yield "is read as", self.number("reading", view.reading.name), str(view.reading)


def compare_specs(first: str | os.PathLike[str] | Spec, second: str | os.PathLike[str] | Spec) -> Difference | None:
    """None if the two are the same abstract architecture; else their difference that is nearest the inputs."""
    sides = _Side(first), _Side(second)

    def shown(node: Node) -> str:
        return f"{node.name} ({node.place})" if node.place else node.name

    walks = [list(side.walk()) for side in sides]
    for ours, theirs in zip(*walks, strict=False):
        for (verb, form, words), (_, other, others) in zip(sides[0].traits(ours), sides[1].traits(theirs), strict=True):
            if form != other:
                return Difference(shown(ours), shown(theirs), f"the first {verb} {words}; the second {verb} {others}")
    outputs = [[side.number("node", node) for node in side.system.outputs.values()] for side in sides]
    if len(walks[0]) != len(walks[1]):
        common, longer = min(map(len, walks)), int(len(walks[1]) > len(walks[0]))
        ends = [shown(walk[min(common, len(walk) - 1)]) for walk in walks]
        which = ("first", "second")
        return Difference(
            *ends, f"the {which[1 - longer]} ends here; the {which[longer]} goes on with `{walks[longer][common].op}`"
        )  # type: ignore[call-arg]
    if outputs[0] != outputs[1]:
        return Difference(
            ", ".join(sides[0].system.outputs), ", ".join(sides[1].system.outputs), "the outputs are other nodes"
        )
    return None
