"""Walks a model once: evaluates each node, labels its results, and adds it to the system's graph."""

from collections import ChainMap
from collections.abc import Iterable, MutableMapping, Sequence
from dataclasses import replace
from itertools import count, pairwise
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import helper

from formal.runtime.errors import Place
from formal.systems import rules
from formal.systems.findings import UNKNOWN, Finding
from formal.systems.memory import require_elements, require_memory
from formal.systems.models import fused, windows  # noqa: F401  (importing the rules registers them)
from formal.systems.models.labels import NONE, SPACE, Array, Kind, Labels, Tensor, unlabelled
from formal.systems.models.lifting import Lifter
from formal.systems.models.loading import Model, domain, needs
from formal.systems.models.machine import Failed, Kernel, Machine, Unrunnable
from formal.systems.models.probes import SMALLER, Probe
from formal.systems.models.steps import HANDLERS, Book, Step, Undecided

_DEFINED_BY_ONNX = {"Attention", "RotaryEmbedding", "GroupNormalization", "MeanVarianceNormalization"}
_RANDOM = {"Bernoulli", "Multinomial", "RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike"}

Opsets = dict[str, int]
Scope = MutableMapping[str, Tensor]


class Call(NamedTuple):
    """One line of the tape, from which the model is run again on other inputs."""

    kernel: Kernel
    operands: list[str | Array | None]  # the name of a computed tensor, or a constant's value
    results: list[str]


class Tracer:
    def __init__(self, model: Model, probe: Probe, book: Book, machine: Machine, causal: bool) -> None:
        self.model, self.probe, self.book, self.machine, self.causal = model, probe, book, machine, causal
        self.lifter = Lifter()
        self.tape: list[Call] = []
        self.doubts: list[Finding] = []
        self.repeatable = True
        self.rounds = False  # whether values are quantised on the way
        self.ahead = 0  # the bits of the places where a token first reads a later one
        self.where = ""  # the model's own node that is being traced
        self.serial = count()

    def run(self) -> dict[str, Tensor]:
        scope = {name: Tensor.constant(name, value) for name, value in self.model.weights.items()}
        for tensor in self.probe.tensors(self.book):
            scope[tensor.name] = tensor
            self.lifter.add_input(tensor)
        graph = self.model.graph
        outputs = [value.name for value in graph.output]
        last_use = {name: index for index, node in enumerate(graph.node) for name in needs(node)}
        for index, node in enumerate(graph.node):
            self.where = node.name
            self._block([node], scope, self.model.opsets)
            for name in needs(node):
                if last_use[name] == index and name not in outputs:
                    scope.pop(name, None)
        return {name: scope[name] for name in outputs}

    def _block(self, nodes: Iterable[onnx.NodeProto], scope: Scope, opsets: Opsets) -> None:
        for node in nodes:
            node.domain = domain(node.domain)
            if missing := [name for name in needs(node) if name not in scope]:
                raise Failed(f"it reads `{missing[0]}`, which nothing has made")
            if any(attribute.HasField("g") for attribute in node.attribute):
                results = self._control(node, scope, opsets)
            else:
                results = self._apply(node, [scope[name] if name else None for name in node.input], opsets)
            scope.update(zip(node.output, results, strict=False))

    def _control(self, node: onnx.NodeProto, scope: Scope, opsets: Opsets) -> list[Tensor]:
        """A branch that the sizes decide is followed. Loops are never run: they need not end."""
        inputs: list[Tensor | None] = [scope[name] for name in needs(node)]
        branches = {attribute.name: attribute.g for attribute in node.attribute}
        condition = inputs[0] if node.op_type == "If" and inputs else None
        if not condition or condition.computed or branches.keys() != {"then_branch", "else_branch"}:
            return self._opaque(node, inputs, None, f"`{node.op_type}` on the data has no rule")
        branch = branches["then_branch" if condition.value.any() else "else_branch"]
        own = {tensor.name: Tensor.constant(tensor.name, self.model.array(tensor)) for tensor in branch.initializer}
        inner = ChainMap(own, scope)
        self._block(branch.node, inner, opsets)
        return [inner[value.name] for value in branch.output]

    def _name(self) -> str:
        return f"{self.where}#{next(self.serial)}"

    def _apply(self, node: onnx.NodeProto, inputs: list[Tensor | None], opsets: Opsets) -> list[Tensor]:
        op, given = f"{node.domain}.{node.op_type}".lstrip("."), [x for x in inputs if x]
        if not all(x.evaluated for x in given):
            return self._opaque(node, inputs, None, "")
        if op == "Constant" and node.attribute and node.attribute[0].HasField("t"):
            return [Tensor.constant(self._name(), self.model.array(node.attribute[0].t))]
        if op in ("SplitToSequence", "SequenceAt"):
            return self._sequence(node, inputs)
        values = [x.value if x else None for x in inputs]
        try:
            if node.domain and op not in HANDLERS and not fused.expansion(op, inputs):
                raise Unrunnable("it is not one of ONNX's own operators")
            if any(x.parts for x in given) or any(a.t.external_data for a in node.attribute):
                raise Unrunnable("it works on something other than plain tensors")
            kernel = self.machine.kernel(node, opsets, values)
            self._make_room(self.machine.foresee(node, opsets, values), any(x.computed for x in given))
            results = kernel(values)
        except Unrunnable as reason:
            return self._opaque(node, inputs, None, f"`{op}` has no rule: {reason}")
        opaque = any(x.kind is Kind.OPAQUE for x in given)
        if op in _RANDOM or (op == "Dropout" and len(values) > 2 and values[2]):
            self.repeatable = False
            return self._opaque(node, inputs, results, f"`{op}` is random; export the model in evaluation mode")
        read = [] if op in ("Shape", "Size") else given[:1] if op == "CastLike" else given
        if not opaque and not any(x.computed for x in read):
            return [Tensor.constant(self._name(), result) for result in results]
        # Fully padded rows give NaN, which would spread and hide the blanks of later layers.
        results = [
            np.nan_to_num(y, nan=0, posinf=np.inf, neginf=-np.inf) if y.dtype.kind == "f" and np.isnan(y).any() else y
            for y in results
        ]
        taped = len(self.tape)
        self.rounds |= "QuantizeLinear" in op
        try:
            tensors = (
                self._opaque(node, inputs, results, "") if opaque else self._label(op, node, inputs, results, opsets)
            )
        except Undecided as reason:
            tensors = self._opaque(node, inputs, results, str(reason))
        operands = [None if x is None else x.name if x.computed else x.value for x in inputs]
        self.tape[taped:] = [Call(kernel, operands, [y.name for y in tensors])]
        return tensors

    def _make_room(self, elements: int, labelled: bool) -> None:
        what, at = f"the result of `{self.where}`", Place(str(self.model.path))
        if labelled:
            require_elements(elements, what, SMALLER, at)
        else:
            require_memory(16 * elements, what, SMALLER, at)

    def _label(
        self, op: str, node: onnx.NodeProto, inputs: list[Tensor | None], results: list[Array], opsets: Opsets
    ) -> list[Tensor]:
        attributes = {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}
        if not any(result.size for result in results):
            return [Tensor.constant(self._name(), result) for result in results]
        if expansion := fused.expansion(op, inputs):
            try:
                parts = expansion(fused.Fused(node.op_type, list(inputs), attributes, self._emit))
            except Failed:
                raise Undecided(f"`{op}` is used in a way that has no rule") from None
            return self._adopt(op, node, parts, results)
        if op in _DEFINED_BY_ONNX:
            return self._adopt(op, node, self._definition(node, inputs, opsets), results)
        if op not in HANDLERS:
            raise Undecided(f"`{op}` has no rule")
        name = self.lifter.unused(self.where, node.op_type)

        def rerun(values: list[Array | None]) -> list[Array]:
            return self.machine.kernel(node, opsets, values)(values)

        step = Step(
            node.op_type, self.where, name, attributes, opsets.get("", 1), list(inputs), results, self.book, rerun
        )
        found = [self._look_ahead(step, labels.settled()) for labels in HANDLERS[op](step)]
        embeds = step.form == "matrix" and not step.parameter
        switch = not embeds and all(x.kind is not Kind.DATA for x in inputs if x)
        tensors = [
            Tensor(self._name(), value, labels, Kind.SWITCH if switch else Kind.DATA, name)
            if value.size
            else Tensor.constant(self._name(), value)
            for value, labels in zip(step.results, found, strict=True)
        ]
        self.lifter.add(step, [x for x in inputs if x and x.computed], tensors[0])
        return tensors

    def _look_ahead(self, step: Step, labels: Labels) -> Labels:
        """Marks where a token first reads a later one. That is a fault only if an output does so too."""
        if not self.causal or len(slots := labels.slots()) != 1:
            return labels
        own = slots[0] >> SPACE == self.probe.start(self.book) >> SPACE
        position = slots[0] & (2**SPACE - 1)
        ahead = own & (labels.latest > position) & (labels.taint & self.ahead == 0) & (slots[0] != NONE)
        if not ahead.any():
            return labels
        taint = step.charge(rules.causal(True), [x for x in step.inputs if x and x.computed], ahead)
        self.ahead |= int(taint.max())
        if taint.any():
            return labels._replace(taint=labels.taint | taint)
        return labels._replace(latest=np.where(ahead, position, labels.latest))  # waived

    def _emit(self, op: str, operands: list[Any], attributes: dict[str, Any]) -> list[Tensor]:
        inputs = [
            x if x is None or isinstance(x, Tensor) else Tensor.constant(self._name(), np.asarray(x)) for x in operands
        ]
        node = helper.make_node(op, [], ["y"] * (3 if op == "DynamicQuantizeLinear" else 1), **attributes)
        return self._apply(node, inputs, fused.OPSETS)

    def _definition(self, node: onnx.NodeProto, inputs: list[Tensor | None], opsets: Opsets) -> list[Tensor | None]:
        """Traces the body by which ONNX itself defines an operator."""
        schema: Any = onnx.defs.get_schema(node.op_type, opsets[""])
        if schema.has_context_dependent_function:
            types = [
                helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(x.value.dtype), x.value.shape)
                if x
                else onnx.TypeProto()
                for x in inputs
            ]
            text = schema.get_context_dependent_function(
                node.SerializeToString(), [t.SerializeToString() for t in types]
            )
            body = onnx.FunctionProto.FromString(text)
        else:
            body = schema.function_body
        actual = {name: spec.default_value for name, spec in schema.attributes.items() if spec.default_value.type}
        actual |= {attribute.name: attribute for attribute in node.attribute}
        for attribute in (a for inner in body.node for a in inner.attribute if a.ref_attr_name in actual):
            name = attribute.name
            attribute.CopyFrom(actual[attribute.ref_attr_name])
            attribute.name = name
        scope = {name: x for name, x in zip(body.input, inputs, strict=False) if x}
        self._block(body.node, scope, {"": opsets[""]})
        return [scope.get(name) for name in body.output]

    def _adopt(
        self, op: str, node: onnx.NodeProto, parts: Sequence[Tensor | None], results: list[Array]
    ) -> list[Tensor]:
        """The kernel's own values with the labels of its expansion, if they agree on the item without padding."""
        if (
            not parts
            or not parts[0]
            or parts[0].value.shape != results[0].shape
            or not _close(parts[0].value, results[0])
        ):
            raise Undecided(f"`{op}` computes something other than its rule expects")
        tensors = []
        for slot, (part, value) in enumerate(zip([*parts, *[None] * len(results)], results, strict=False)):
            if part and part.value.shape == value.shape:
                tensors.append(replace(part, name=self._name(), value=value))
            else:
                tensors.append(Tensor(self._name(), value, unlabelled(value.ndim), Kind.OPAQUE, parts[0].node))
                if node.output[slot]:
                    self.doubts.append(Finding(UNKNOWN, self.where, f"result {slot} of `{op}` has no rule"))
        return tensors

    def _sequence(self, node: onnx.NodeProto, inputs: list[Tensor | None]) -> list[Tensor]:
        """A sequence that is split from a tensor is kept as its slices."""
        whole, by = (*inputs, None, None)[:2]
        attributes = {attribute.name: attribute.i for attribute in node.attribute}
        if whole and by and not by.computed and whole.parts and by.value.size == 1:
            if not -len(whole.parts) <= by.value.item() < len(whole.parts):
                raise Failed("the position is outside the sequence")
            return [whole.parts[by.value.item()]]
        if not whole or node.op_type == "SequenceAt" or (by and (by.computed or (by.value < 1).any())):
            return self._opaque(node, inputs, None, f"`{node.op_type}` is used in a way that has no rule")
        axis = attributes.get("axis", 0)
        if not -whole.value.ndim <= axis < whole.value.ndim:
            raise Failed("the axis is outside the tensor")
        length, size = whole.value.shape[axis], by.value if by else np.asarray(1)
        edges = np.cumsum([0, *size.ravel()]).tolist() if size.ndim else [*range(0, length, size.item()), length]
        parts = [self._emit("Slice", [whole, [a], [b], [axis]], {})[0] for a, b in pairwise(edges)]
        if not by and not attributes.get("keepdims", 1):
            parts = [self._emit("Squeeze", [part, [axis]], {})[0] for part in parts]
        return [replace(whole, parts=tuple(parts))]

    def _opaque(
        self, node: onnx.NodeProto, inputs: list[Tensor | None], results: list[Array] | None, reason: str
    ) -> list[Tensor]:
        """Results about which nothing is known, save the breaches that came before them."""
        sources = [x for x in inputs if x and x.computed]
        name = self.lifter.add_opaque(self.where, node.op_type, sources)
        if reason:
            repair = (
                "The wiring from here on is not checked. Check the parts before and after it as models of their own."
            )
            self.doubts.append(Finding(UNKNOWN, self.where, reason, repair, (name,)))
        taint = np.bitwise_or.reduce([0, *(np.bitwise_or.reduce(x.labels.taint, None) for x in sources)])
        return [
            Tensor(
                self._name(),
                value,
                unlabelled(value.ndim)._replace(taint=np.full((1,) * value.ndim, taint)),
                Kind.OPAQUE,
                name,
                results is not None,
            )
            for value in results or [np.zeros(())] * len(node.output)
        ]


def _close(ours: Array, theirs: Array) -> bool:
    """Quantised numbers may differ by a step or two."""
    ours, theirs = (np.atleast_1d(x)[0].astype(np.float64) for x in (ours, theirs)) if theirs.size else (ours, theirs)
    return bool(
        np.abs(ours - theirs).max(initial=0) <= 0.02 * np.abs(theirs).max(initial=0) + 2 * (theirs % 1 == 0).all()
    )
