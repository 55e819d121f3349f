"""Evaluates a spec on values and on properties, under an instantiation (§7.2)."""

import os
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from formal.runtime.errors import InputError, Place, did_you_mean
from formal.runtime.files import reading
from formal.systems import documents
from formal.systems.concepts import require_compatible
from formal.systems.findings import Coordination
from formal.systems.memory import BYTES_AN_ELEMENT, require_elements, require_memory
from formal.systems.properties import NULL, PRESERVE, Properties
from formal.systems.specs import axes as ax
from formal.systems.specs.builder import Spec
from formal.systems.specs.coordination import Checker
from formal.systems.specs.instantiations import FUNCTIONS, POINTWISE, Instantiation
from formal.systems.specs.reader import Node, instantiation_of, read_spec
from formal.systems.specs.sizes import FEATURE, ITEM, TOKEN
from formal.systems.values import Array, Special, Values, multiplicative

_SMALLER = "Run it at smaller sizes, as in --size n=8."


class State(NamedTuple):
    values: Values
    ids: Array  # the property at each position

    def route(self, move: Callable[[Array], Array]) -> "State":
        return State(self.values.route(move), move(self.ids))


@dataclass(frozen=True)
class Output:
    values: Values
    properties: Any  # names, in the shape of the values
    referents: list[str]  # of each row


@dataclass(frozen=True)
class Run:
    outputs: dict[str, Output]
    drawn: tuple[str, ...]  # the inputs and parameters that were not given, and so are random
    coordination: Coordination


def run(
    spec: str | os.PathLike[str] | Spec,
    values: Mapping[str, Any] | str | os.PathLike[str] | None = None,
    instantiation: Instantiation | Mapping[str, str] | None = None,
    *,
    sizes: Mapping[str, int] | None = None,
    seed: int = 0,
) -> Run:
    """Evaluates a spec. `values` gives inputs and parameters by node name; the rest are drawn from `seed`.

    A mapping for `instantiation`, such as {"algebra": "max-plus", "activation": "gelu"}, amends the spec's own.
    """
    system = read_spec(spec if isinstance(spec, Spec) else Path(spec), sizes)
    if not isinstance(instantiation, Instantiation):
        instantiation = Instantiation.named(**system.instantiation | instantiation_of(system, instantiation or {}))
    given = read_values(Path(values)) if isinstance(values, str | os.PathLike) else values or {}
    with np.errstate(all="ignore"):
        return _Runner(Checker(system), instantiation, given, seed).run()


def read_values(path: Path) -> Mapping[str, Any]:
    """From NumPy's .npz, or from YAML or JSON with nested lists of numbers, `blank` and `keep`."""
    at = Place(str(path))
    if path.suffix.lower() != ".npz":
        return documents.mapping(documents.load(path), "a file of values", at)
    try:
        with reading(path), zipfile.ZipFile(path) as archive:
            require_memory(
                2 * sum(entry.file_size for entry in archive.infolist()), "reading these values", _SMALLER, at
            )
            return dict(np.load(path, allow_pickle=False))
    except InputError:
        raise
    except (ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error):
        raise InputError("this is not an .npz file of numbers", "Write it with numpy.savez.", at) from None


def _values(entries: Any, name: str, at: Place | None) -> Values:
    def entry(text: Any) -> Any:
        if isinstance(text, list):
            return [entry(part) for part in text]
        if isinstance(text, str) and text.lower() in ("blank", "keep"):
            return Special(text.lower())
        return text if isinstance(text, Special) else documents.number(text, f"each entry of `{name}`", at)

    try:
        values = (
            entries
            if isinstance(entries, Values)
            else Values.of(entry(entries) if isinstance(entries, list) else entries)
        )
    except InputError:
        raise
    except (ValueError, TypeError):
        raise InputError(f"`{name}` is not an array of numbers", "Give rows of equal length.", at) from None
    if not np.isfinite(values.numbers).all():
        raise InputError(f"`{name}` holds a number that is not finite", "Write `blank` for no contribution.", at)
    return values


class _Runner:
    def __init__(self, checker: Checker, instantiation: Instantiation, given: Mapping[str, Any], seed: int) -> None:
        self.checker, self.system, self.views = checker, checker.system, checker.views
        self.instantiation, self.algebra, self.given, self.seed = instantiation, instantiation.algebra, given, seed
        self.properties = Properties(checker.solution.table)
        self.interpretations: dict[str, Array] = {}  # of the features of each node that another is read as
        self.drawn: list[str] = []

    def _shape(self, axes: ax.Axes) -> tuple[int, ...]:
        return tuple(self.system.sizes.count(factor.size for factor in axis) for axis in axes)

    def _stored(self, node: Node) -> tuple[int, ...] | None:
        """The shape of an input or of a stored parameter. A matrix has a row for each position of its argument."""
        own = self._shape(self.views[node.name].axes)
        if node.op == "matrix":
            argument = self._shape(self.views[node.sources[0]].axes)
            return argument[-1], prod(own[len(argument) - 1 :])
        if node.op == "position":
            return own[self._axis(node, "along", -2)], own[-1]
        if node.op in ("bias", "gain"):
            return (prod(own[-node.options.get("axes", 1) :]),)
        return own if node.op == "input" else None

    def _axis(self, node: Node, option: str, default: int) -> int:
        return ax.find(self.views[node.sources[0]].axes, node.options.get(option, default))

    def run(self) -> Run:
        system, coordination = self.system, self.checker.check(causal=False)
        for finding in coordination.findings:
            if finding.rule in ("block", "property-sum"):
                raise InputError(
                    f"the spec has no instantiation: at `{finding.where}`, {finding.message}", finding.repair
                )
        stored = {node.name: shape for node in system.nodes if (shape := self._stored(node))}
        for name in self.given.keys() - stored.keys():
            remedy = (
                did_you_mean(name, stored) or "Its inputs and parameters are: " + ", ".join(list(stored)[:12]) + "."
            )
            raise InputError(f"the spec has no input or parameter `{name}`", remedy, documents.place(self.given, name))
        last_use = {source: node.name for node in system.nodes for source in node.sources}
        last_use |= dict.fromkeys(system.outputs.values(), "")
        self._foresee(stored, last_use)
        self.masks = self._masks()
        borrowed = {node.options.get("read_as") for node in system.nodes}
        states: dict[str, State] = {}
        for node in system.nodes:
            state = self._evaluate(node, [states[source] for source in node.sources], stored.get(node.name))
            states[node.name] = state.route(lambda array: array.reshape(self._shape(self.views[node.name].axes)))  # noqa: B023
            if node.name in borrowed:
                self.interpretations[node.name] = self._features(node.name, states[node.name].ids)
            for name in (*node.sources, node.name):
                if last_use.get(name, node.name) == node.name:
                    states.pop(name, None)
        outputs = {
            name: Output(states[node].values, self.properties.names(states[node].ids), list(self._referents(node)))
            for name, node in system.outputs.items()
        }
        return Run(outputs, tuple(self.drawn), coordination)

    def _foresee(self, stored: Mapping[str, tuple[int, ...]], last_use: Mapping[str, str]) -> None:
        alive: dict[str, int] = {}
        for node in self.system.nodes:
            alive[node.name] = prod(self._shape(self.views[node.name].axes))
            require_elements(
                max(alive[node.name], prod(stored.get(node.name, ()))), f"`{node.name}`", _SMALLER, node.place
            )
            require_memory(BYTES_AN_ELEMENT * sum(alive.values()), f"evaluating `{node.name}`", _SMALLER, node.place)
            for name in (*node.sources, node.name):
                if last_use.get(name, node.name) == node.name:
                    alive.pop(name, None)

    def _masks(self) -> set[str]:
        """The nodes that masks are made from."""
        masks: set[str] = set()
        for node in reversed(self.system.nodes):
            masks.update(node.sources if node.name in masks else node.sources[1:] if node.op == "mask" else ())
        return masks

    def _parameter(self, node: Node, shape: tuple[int, ...]) -> Values:
        if node.name not in self.given:
            self.drawn.append(node.name)
            numbers = np.random.default_rng([self.seed, zlib.crc32(node.name.encode())]).standard_normal(shape)
            scale = {"matrix": shape[0] ** -0.5, "input": 1}.get(node.op, 0.1)
            return Values.real(np.ones(shape) if node.name in self.masks else numbers * scale + (node.op == "gain"))
        at = documents.place(self.given, node.name)
        values = _values(self.given[node.name], node.name, at)
        if values.shape != shape:
            remedy = "Set the sizes with --size. A matrix has one row for each position of its argument."
            raise InputError(f"`{node.name}` has shape {values.shape}, where the spec has {shape}", remedy, at)
        if node.op == "input" and values.keep.any():
            raise InputError(f"the input `{node.name}` holds `keep`", "Only a parameter can.", at)
        return values

    def _by_factor(self, name: str) -> tuple[list[int], list[int]]:
        """A node's shape with an axis for each factor, and the same with 1 for each that is no feature."""
        factors = self.views[name].factors
        sizes = [self.system.sizes.count([factor.size]) for factor in factors]
        return sizes, [size if FEATURE in factor.roles else 1 for size, factor in zip(sizes, factors, strict=True)]

    def _features(self, name: str, ids: Array) -> Array:
        sizes, features = self._by_factor(name)
        return np.ravel(ids.reshape(sizes).max(tuple(axis for axis, size in enumerate(features) if size == 1)))

    def _own_properties(self, node: Node, count: int) -> Array:
        if "read_as" in node.options:
            return self.interpretations[node.options["read_as"]]
        return self.properties.ids(node.options.get("properties") or [f"{node.name}[{j}]" for j in range(count)])

    def _evaluate(self, node: Node, operands: list[State], stored: tuple[int, ...] | None) -> State:
        if stored and node.op == "input":
            (sizes, features), values = self._by_factor(node.name), self._parameter(node, stored)
            ids = np.broadcast_to(self._own_properties(node, prod(features)).reshape(features), sizes).reshape(stored)
            return self._compatible(node, values, ids)
        x, options = operands[0], node.options
        match node.op:
            case "matrix" if stored:
                keeps = options.get("read_as") == "keep"
                pi = np.asarray(PRESERVE) if keeps else self._own_properties(node, stored[1])
                if "read_as" in options and not keeps and pi.size != stored[1]:
                    raise InputError(
                        f"`{node.name}` cannot be run",
                        "With `read_as`, its columns must be all its features.",
                        node.place,
                    )
                return self._matrix(
                    x, self._compatible(node, self._parameter(node, stored), np.broadcast_to(pi, stored))
                )
            case "product" | "add" | "multiply":
                m = self._keeping(operands[1].values) if "read_as" in options else operands[1]
                return self._matrix(x, m) if node.op == "product" else self._componentwise(node, x, m)
            case "bias" | "gain" | "position" if stored:
                v = self._parameter(node, stored)
                if node.op == "position":
                    between = range(1, x.ids.ndim - self._axis(node, "along", -2) - 1)
                    v = v.route(lambda array: np.expand_dims(array, tuple(between)))
                else:
                    v = v.route(lambda array: array.reshape(x.ids.shape[-options.get("axes", 1) :]))
                return self._componentwise(node, x, self._keeping(v))
            case "scale":
                factor = (
                    options.get("by", 1.0)
                    / self.system.sizes.count(atom.size for atom in options.get("root", ())) ** 0.5
                )
                return self._componentwise(node, x, self._keeping(Values.of(factor)))
            case "mask":
                hidden = self._hidden(node, x, *operands[1:])
                return self._componentwise(node, x, self._keeping(Values(np.zeros(hidden.shape), hidden, ~hidden)))
            case "pool":
                x = x.route(lambda array: np.moveaxis(array, self._axis(node, "along", -2), -1))
                keep = np.ones((x.ids.shape[-1], 1), bool)
                return self._matrix(x, self._keeping(Values(np.zeros(keep.shape), ~keep, keep)))
            case "activation" | "normalise" | "norm":
                return self._block(node, x)
        return self._route(node, operands)

    def _compatible(self, node: Node, values: Values, ids: Array) -> State:
        """Properties that the spec does not write out follow the special values; so do values that are drawn."""
        if "properties" not in node.options:
            return State(values, np.where(values.blank, NULL, np.where(values.keep, PRESERVE, ids)))
        if node.name in self.drawn:
            values = Values.real(values.numbers, ids == NULL)
        try:
            require_compatible(values, ids)
        except ValueError as error:
            raise InputError(
                f"in `{node.name}`, {error}", "Make its values agree with its properties.", node.place
            ) from None
        return State(values, ids)

    @staticmethod
    def _keeping(values: Values) -> State:
        return State(values, np.where(values.blank, NULL, PRESERVE))

    def _matrix(self, x: State, m: State) -> State:
        return State(self.algebra.matrix(x.values, m.values), self.properties.matrix(x.ids, m.ids))

    def _componentwise(self, node: Node, x: State, v: State) -> State:
        operation = self.algebra.star if node.op in ("add", "bias", "position") else self.algebra.diamond
        return State(multiplicative(operation, x.values, v.values), self.properties.componentwise(x.ids, v.ids))

    def _hidden(self, node: Node, x: State, padding: State | None = None) -> Array:
        if padding:
            return np.asarray(padding.values.blank | (padding.values.numbers == 0))
        queries, keys = x.ids.shape[-2:]
        distance = np.arange(keys) - np.arange(queries)[:, None]
        return np.asarray(
            distance * (1 if node.options.get("hide", "later") == "later" else -1) > node.options.get("offset", 0)
        )

    def _block(self, node: Node, x: State) -> State:
        function, axis = (
            self.instantiation.function(node.op, node.options.get("role", node.op)),
            self._axis(node, "along", -1),
        )
        if node.op == "activation" and function in FUNCTIONS.values() and function not in POINTWISE.values():
            raise InputError(
                f"`{node.name}` is an activation, which reads one value",
                f"Choose from: {', '.join(POINTWISE)}.",
                node.place,
            )
        rows = x.values.route(lambda array: np.moveaxis(array, axis, -1))
        numbers = np.asarray(function(rows.numbers, ~rows.blank), float)
        if numbers.shape != rows.shape:
            raise InputError(
                f"the function for `{node.name}` changes the shape", "A block keeps it (§5.3).", node.place
            )
        return State(Values.real(np.moveaxis(numbers, -1, axis), x.values.blank), x.ids)

    def _route(self, node: Node, operands: list[State]) -> State:
        x, options = operands[0], node.options
        if node.op == "transpose":
            pair = [ax.find(self.views[node.sources[0]].axes, wanted) for wanted in options.get("axes", (-2, -1))]
            return x.route(lambda array: array.swapaxes(*pair))
        if node.op == "repeat":
            axis, copies = (
                self._axis(node, "along", 0),
                self.system.sizes.count(atom.size for atom in options["copies"]),
            )
            return x.route(lambda array: np.stack([array] * copies, axis + (options.get("order", "each") == "each")))
        if node.op == "concat":
            parts = zip(*((y.values.numbers, y.values.blank, y.ids) for y in operands), strict=True)
            numbers, blank, ids = (np.concatenate(part, self._axis(node, "along", -1)) for part in parts)
            return State(Values.real(numbers, blank), ids)
        return x  # a reshape: every result is given its shape afterwards

    def _referents(self, name: str) -> Iterator[str]:
        """For each row: its item, its token (by the name that an input gives it, if any) and its head."""
        words = {}
        for node in self.system.nodes:
            if "referents" in node.options and (own := ax.tokens(self.views[node.name].factors)):
                if len(node.options["referents"]) != (count := self._shape((tuple(own),))[0]):
                    raise InputError(f"`{node.name}` has {count} tokens", "Give one referent for each.", node.place)
                words[own[0].sequence] = node.options["referents"]
        rows = self.views[name].axes[:-1]
        for index in np.ndindex(*self._shape(rows)):
            parts = []
            for axis, position in zip(rows, index, strict=True):
                roles = {role for factor in axis for role in factor.roles}
                whole = (
                    roles == {TOKEN}
                    and axis == tuple(ax.tokens(axis))
                    and len(words.get(axis[0].sequence, ())) == self._shape((axis,))[0]
                )
                label = {(ITEM,): "item", (TOKEN,): "token"}.get(tuple(roles), "row")  # type: ignore[arg-type]
                parts += [words[axis[0].sequence][position] if whole else f"{label} {position + 1}"] * bool(axis)
            yield ", ".join(parts) or "the whole item"
