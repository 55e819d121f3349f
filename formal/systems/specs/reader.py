"""Reads a spec into a flat list of nodes, with its modules expanded (§8.4)."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any, NamedTuple

from formal.runtime.errors import InputError, Place, did_you_mean
from formal.systems import documents
from formal.systems.documents import listed, mapping, place, word
from formal.systems.specs import format
from formal.systems.specs.builder import Spec
from formal.systems.specs.instantiations import ALGEBRAS, FUNCTIONS
from formal.systems.specs.sizes import Sizes, name

SUFFIXES = (".yaml", ".yml")
MAX_NODES = 200_000
MAX_NESTING = 20


class Node(NamedTuple):
    name: str
    op: str
    sources: tuple[str, ...]
    options: Mapping[str, Any]
    place: Place | None
    module: tuple[str, ...] = ()


class Expectation(NamedTuple):
    claim: str  # read_as, invariant or changing
    node: str
    other: str | tuple[str, ...]  # the node to compare it with, or properties written out
    place: Place | None


@dataclass
class Architecture:
    name: str
    top: Mapping[str, Any]
    sizes: Sizes
    nodes: list[Node] = field(default_factory=list)  # in an order of evaluation
    outputs: dict[str, str] = field(default_factory=dict)  # each name, and the node that it stands for
    expectations: list[Expectation] = field(default_factory=list)
    instantiation: dict[str, str] = field(default_factory=dict)


class _Body(NamedTuple):
    """A spec's or a module's own nodes, checked once however often it is used."""

    inputs: list[str]
    steps: list[Node]
    last: str
    expectations: list[Expectation]


def read_spec(source: Path | str | Spec, sizes: Mapping[str, int] | None = None) -> Architecture:
    if isinstance(source, Spec):
        return read_document(source.document, "spec", sizes)
    return read_document(documents.load(Path(source)), str(source), sizes)


def read_document(document: Any, file: str, sizes: Mapping[str, int] | None = None) -> Architecture:
    top = documents.versioned(document, "a spec", file, format.TOP)
    title = word(top.get("name", Path(file).stem or "spec"), "`name`", place(top, "name"))
    return _Reader(Architecture(title, top, Sizes(top, sizes or {}))).read()


def _section(owner: Mapping[str, Any], key: str, what: str) -> Any:
    if not owner.get(key):
        raise InputError(f"{what} has no `{key}`", f"Add a section `{key}:`.", place(owner, key))
    return owner[key]


def names(value: Any, what: str, at: Place | None) -> tuple[str, ...]:
    """Python's None is YAML's null."""
    return tuple("null" if entry is None else word(entry, what, at) for entry in listed(value))


def _dangling(source: str, known: Any, at: Place | None) -> InputError:
    remedy = (
        did_you_mean(source, list(known)[:2000]) or "Define it under `nodes` or `inputs`; a module sees only its own."
    )
    return InputError(f"nothing here is called `{source}`", remedy, at)


class _Reader:
    def __init__(self, system: Architecture) -> None:
        self.system, self.top = system, system.top
        self.modules = mapping(self.top.get("modules", {}), "`modules`", place(self.top, "modules"))
        self.bodies: dict[str, _Body] = {}

    def read(self) -> Architecture:
        top, system = self.top, self.system
        inputs = mapping(_section(top, "inputs", "the spec"), "`inputs`", place(top, "inputs"))
        for key in inputs:
            system.nodes.append(self._input(inputs, key))
        for key, module in self.modules.items():
            at = place(self.modules, key)
            module = mapping(module, f"the module `{name(key, 'a module', at)}`", at, format.MODULE)
            ports = [name(port, "an input", at) for port in listed(_section(module, "inputs", f"the module `{key}`"))]
            self.bodies[key] = self._body(module, ports, f"the module `{key}`", format.EXPECT_LOCALLY)
        body = self._body(top, list(inputs), "the spec", format.EXPECT)
        scope = self._expand(body, list(inputs), "", (), ())
        for output in names(top.get("outputs") or body.last, "an output", place(top, "outputs")):
            if output not in scope:
                raise _dangling(output, scope, place(top, "outputs"))
            system.outputs[output] = scope[output]
        choices = mapping(top.get("instantiation", {}), "`instantiation`", place(top, "instantiation"))
        system.instantiation = instantiation_of(system, choices)
        return system

    def _input(self, inputs: Mapping[str, Any], key: str) -> Node:
        at, entry = place(inputs, key), inputs[key]
        entry = mapping(entry, f"the input `{key}`", at, format.INPUT) if isinstance(entry, dict) else {"shape": entry}
        options: dict[str, Any] = {"shape": self.system.sizes.shape(entry.get("shape", ""), at)}
        options |= {
            option: names(entry[option], f"`{option}`", at) for option in ("properties", "referents") if option in entry
        }
        if "read_as" in entry:
            options["read_as"] = word(entry["read_as"], "`read_as`", at, [node.name for node in self.system.nodes])
        return Node(name(key, "an input", at), "input", (), options, at)

    def _body(self, owner: Mapping[str, Any], inputs: list[str], what: str, claims: tuple[str, ...]) -> _Body:
        nodes = mapping(_section(owner, "nodes", what), "`nodes`", place(owner, "nodes"))
        steps: list[Node] = []
        for key, entry in nodes.items():
            at = place(nodes, key)
            if name(key, "a node", at) in inputs or key == "keep":
                raise InputError(f"the name `{key}` is taken", "Give the node another.", at)
            steps += self._steps(key, entry, at, 0)
        known = dict.fromkeys([*inputs, *(step.name for step in steps)])
        last = word(owner.get("output", list(nodes)[-1]), "`output`", place(owner, "output"), known)
        steps = _ordered(steps, inputs, known)
        expect = mapping(owner.get("expect", {}), "`expect`", place(owner, "expect"), claims)
        return _Body(inputs, steps, last, list(_expectations(expect, steps, known)))

    def _steps(self, key: str, entry: Any, at: Place | None, depth: int) -> Iterator[Node]:
        """A node, after the unnamed ones that are written inside it."""
        entry = mapping(entry, f"the node `{key}`", at)
        op = "use" if "use" in entry else next((op for op in format.OPS if op in entry), None)
        if op is None or depth > MAX_NESTING:
            first = str(next(iter(entry), ""))
            remedy = did_you_mean(first.lower(), [*format.OPS, "use"]) or f"Start it with use, {', '.join(format.OPS)}."
            cause = f"is nested over {MAX_NESTING} deep" if op else "does not say what it does"
            raise InputError(
                f"the node `{key}` {cause}", "Name its parts." if op else remedy, place(entry, first) or at
            )
        mapping(entry, f"`{op}`", at, format.USE if op == "use" else (op, *format.OPS[op].options))
        sources = []
        for index, operand in enumerate(listed(entry.get("with" if op == "use" else op, [])), 1):
            if isinstance(operand, dict):
                yield from self._steps(f"{key}:{index}", operand, at, depth + 1)
            sources.append(f"{key}:{index}" if isinstance(operand, dict) else name(operand, "an operand", at))
        if op == "use":
            times = documents.integer(entry.get("times", 1), "`times`", place(entry, "times"), 1, MAX_NODES)
            options = {
                "use": word(entry["use"], "the module to use", place(entry, "use"), self.modules),
                "times": times,
            }
        else:
            (least, most), required = format.OPS[op].operands, format.OPS[op].required
            if not least <= len(sources) <= most:
                count = str(least) if least == most else f"{least} to {most}"
                raise InputError(f"`{op}` takes {count} operand(s), not {len(sources)}", format.OPS[op].doc, at)
            if missing := [option for option in required if option not in entry]:
                raise InputError(f"`{op}` needs `{missing[0]}`", format.OPS[op].doc, at)
            options = {option: self._option(option, entry, place(entry, option)) for option in entry if option != op}
        yield Node(key, op, tuple(sources), options, at)

    def _option(self, option: str, entry: Mapping[str, Any], at: Place | None) -> Any:
        kind, value, what, sizes = format.OPTIONS[option], entry[option], f"`{option}`", self.system.sizes

        def axis(given: Any) -> Any:
            """A position, or the size of the axis."""
            text = word(given, "an axis", at)
            return documents.integer(text, what, at, -99, 99) if text.lstrip("-").isdecimal() else sizes.size(text, at)

        match kind:
            case "shape":
                return sizes.shape(value, at)
            case "size":
                return sizes.size(value, at)
            case "axis":
                return axis(value)
            case "axes":
                pair = value.split() if isinstance(value, str) else listed(value)
                if len(pair) != 2:
                    raise InputError("`axes` names two axes", "Write them as in [n, h] or [-3, -2].", at)
                return tuple(map(axis, pair))
            case "table":
                return tuple(names(row, "a property", at) for row in listed(value))
            case tuple():
                return word(value, what, at, kind)
        readers = {"number": documents.number, "integer": documents.integer, "flag": documents.flag, "name": name}
        return readers[kind](value, what, at)

    def _expand(
        self, body: _Body, operands: list[str], prefix: str, module: tuple[str, ...], open_: tuple[str, ...]
    ) -> dict[str, str]:
        scope, nodes = dict(zip(body.inputs, operands, strict=True)), self.system.nodes
        for step in body.steps:
            sources, full, options = [scope[source] for source in step.sources], prefix + step.name, step.options
            if len(nodes) > MAX_NODES:
                raise InputError(
                    f"the spec expands to over {MAX_NODES:,} nodes", "Repeat its modules less.", step.place
                )
            if step.op == "use":
                scope[step.name] = self._use(step, sources, prefix, module, open_)
                continue
            if options.get("read_as", "keep") != "keep":
                options = {**options, "read_as": scope[options["read_as"]]}
            nodes.append(Node(full, step.op, tuple(sources), options, step.place, module))
            for op in ("gain", "bias") if options.get("affine") else ("bias",) if options.get("bias") else ():
                covered = {"axes": len(options["to"])} if step.op == "matrix" else {}  # a bias for every column
                nodes.append(Node(f"{full}.{op}", op, (nodes[-1].name,), covered, step.place, module))
            scope[step.name] = nodes[-1].name
        for claim, node, other, at in body.expectations:
            self.system.expectations.append(
                Expectation(claim, scope[node], scope[other] if isinstance(other, str) else other, at)
            )
        return scope

    def _use(self, step: Node, sources: list[str], prefix: str, module: tuple[str, ...], open_: tuple[str, ...]) -> str:
        """Each repetition takes the result of the one before as its first input."""
        used, times = step.options["use"], step.options["times"]
        body = self.bodies[used]
        if used in open_ or len(open_) >= MAX_NESTING:
            cause = (
                f"the module `{used}` uses itself" if used in open_ else f"modules are nested over {MAX_NESTING} deep"
            )
            raise InputError(cause, "To repeat a module, use it once with `times`.", step.place)
        if len(sources) != len(body.inputs):
            cause = f"the module `{used}` takes {len(body.inputs)} input(s), not {len(sources)}"
            raise InputError(cause, f"Write `with: [{', '.join(body.inputs)}]`, with your own names.", step.place)
        for turn in range(1, times + 1):
            own = f"{step.name}.{turn}" if times > 1 else step.name
            sources[0] = self._expand(body, sources, f"{prefix}{own}.", (*module, own), (*open_, used))[body.last]
        return sources[0]


def _reads(step: Node) -> tuple[str, ...]:
    other = step.options.get("read_as", "keep")
    return step.sources if other == "keep" else (*step.sources, other)


def _ordered(steps: list[Node], inputs: list[str], known: Mapping[str, None]) -> list[Node]:
    """Nodes may be written in any order; if it is already one of evaluation, it is kept."""
    done, in_order = set(inputs), True
    for step in steps:
        for source in _reads(step):
            if source not in known:
                raise _dangling(source, known, step.place)
            in_order = in_order and source in done
        done.add(step.name)
    if in_order:
        return steps
    by_name = {step.name: step for step in steps}
    try:
        order = list(TopologicalSorter({step.name: _reads(step) for step in steps}).static_order())
    except CycleError as error:
        cycle = error.args[1]
        remedy = "A node cannot read its own result. To repeat a step, make it a module and use it with `times`."
        raise InputError(
            "these nodes form a cycle: " + " → ".join(cycle[:12]), remedy, by_name[cycle[0]].place
        ) from None
    return [by_name[key] for key in order if key in by_name]


def _expectations(expect: Mapping[str, Any], steps: list[Node], known: Mapping[str, None]) -> Iterator[Expectation]:
    readings = mapping(expect.get("read_as", {}), "`read_as`", place(expect, "read_as"))
    for key, other in readings.items():
        at = place(readings, key)
        other = names(other, "a property", at) if isinstance(other, list | tuple) else word(other, "a node", at, known)
        yield Expectation("read_as", word(key, "a node", at, known), other, at)
    arguments = {step.name: step.sources[0] for step in steps if step.sources}
    for claim in ("invariant", "changing"):
        for key in names(expect.get(claim, []), "a node", at := place(expect, claim)):
            yield Expectation(claim, word(key, "a node", at, arguments), arguments[key], at)


def instantiation_of(system: Architecture, choices: Mapping[str, Any]) -> dict[str, str]:
    """A choice of algebra, and of functions for the roles that the system has."""
    roles = {"algebra", "activation", "normalise", "norm"} | {
        node.options["role"] for node in system.nodes if "role" in node.options
    }
    mapping(choices, "the instantiation", place(choices), sorted(roles))
    return {
        role: word(choices[role], f"`{role}`", place(choices, role), ALGEBRAS if role == "algebra" else FUNCTIONS)
        for role in choices
    }
