"""Reads an ONNX file: its structure is checked, none of it is run, and no file outside its folder is opened."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import networkx as nx
import numpy as np
import onnx
import onnx.inliner
from google.protobuf.message import DecodeError

from formal.runtime.errors import InputError, Place
from formal.runtime.files import reading
from formal.systems.memory import require_memory
from formal.systems.models.labels import Array

MAX_FILE_BYTES = 2**31  # the format's own limit: larger models keep their weights in other files
MAX_NODES = 200_000
OLDEST_OPSET = 7

_AGAIN = "Export or download the model again."


@dataclass(frozen=True)
class Model:
    path: Path
    proto: onnx.ModelProto  # without its weights
    weights: dict[str, Array]

    @property
    def graph(self) -> onnx.GraphProto:
        return self.proto.graph

    @property
    def opsets(self) -> dict[str, int]:
        return {domain(entry.domain): entry.version for entry in self.proto.opset_import}

    def array(self, tensor: onnx.TensorProto) -> Array:
        return read_tensor(tensor, self.path)


def domain(name: str) -> str:
    return "" if name == "ai.onnx" else name


def load(path: Path) -> Model:
    at = Place(str(path))
    with reading(path):
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError("an ONNX file cannot exceed 2 GiB", "Save the weights as external data.", at)
        require_memory(3 * path.stat().st_size, "reading this model", "Check a smaller model with the same wiring.", at)
        try:
            proto = onnx.load_model_from_string(path.read_bytes())
        except DecodeError:
            raise InputError("this is not an ONNX model, or it is cut short", _AGAIN, at) from None
    if not (proto.graph.output and proto.opset_import):
        raise InputError("this is not an ONNX model, or it is cut short: it has no outputs or no opset", _AGAIN, at)
    weights = {tensor.name: read_tensor(tensor, path) for tensor in proto.graph.initializer}
    proto.graph.ClearField("initializer")
    proto = onnx.ModelProto.FromString(proto.SerializeToString())  # only a fresh message gives the memory back
    if proto.functions:
        proto = _inlined(proto, at)
    model = Model(path, proto, weights)
    if model.opsets.get("", OLDEST_OPSET) < OLDEST_OPSET:
        raise InputError(f"opset {model.opsets['']} is too old", f"Export with opset {OLDEST_OPSET} or later.", at)
    _arrange(model, at)
    return model


def _inlined(proto: onnx.ModelProto, at: Place) -> onnx.ModelProto:
    """Functions may call each other, so what they expand to is counted first."""
    bodies = {(function.domain, function.name): function for function in proto.functions}
    calls = nx.DiGraph((key, (node.domain, node.op_type)) for key, body in bodies.items() for node in _all(body))
    if not nx.is_directed_acyclic_graph(calls):
        raise InputError("the model's functions call each other in a cycle", _AGAIN, at)
    sizes: dict[tuple[str, str], int] = {}
    for key in reversed(list(nx.topological_sort(calls))):
        if key in bodies:
            sizes[key] = sum(sizes.get((node.domain, node.op_type), 1) for node in _all(bodies[key]))
    if sum(sizes.get((node.domain, node.op_type), 1) for node in _all(proto.graph)) > MAX_NODES:
        raise InputError(f"the model has over {MAX_NODES:,} nodes", "Check one with fewer layers.", at)
    try:
        return onnx.inliner.inline_local_functions(proto)
    except (RuntimeError, onnx.checker.ValidationError) as error:
        raise InputError(f"the model's functions are broken: {error}", _AGAIN, at) from None


def _all(body: onnx.GraphProto | onnx.FunctionProto) -> Iterator[onnx.NodeProto]:
    for node in body.node:
        yield node
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from _all(attribute.g)


def needs(node: onnx.NodeProto) -> list[str]:
    """The tensors that a node reads, with those that its subgraphs take from outside."""
    names = [name for name in node.input if name]
    for graph in (attribute.g for attribute in node.attribute if attribute.HasField("g")):
        own = {value.name for value in graph.input} | {tensor.name for tensor in graph.initializer}
        own.update(name for inner in graph.node for name in inner.output)
        read = [name for inner in graph.node for name in needs(inner)] + [value.name for value in graph.output]
        names += [name for name in read if name not in own]
    return names


def _arrange(model: Model, at: Place) -> None:
    """Gives each node a name of its own, and puts those that the outputs need in an order of evaluation."""
    graph, taken = model.graph, {value.name for value in model.graph.input}
    if len(graph.node) > MAX_NODES:
        raise InputError(f"the model has over {MAX_NODES:,} nodes", "Check one with fewer layers.", at)
    nodes, makers = list(graph.node), dict.fromkeys([*taken, *model.weights], -1)
    for index, node in enumerate(nodes):
        if not all(isinstance(text, str) for text in (node.name, node.op_type, node.domain, *node.input, *node.output)):
            raise InputError(f"node {index} has a name that is not text", _AGAIN, at)
        if not node.name or node.name in taken:
            node.name = f"{node.name or node.op_type}_{index}"
        taken.add(node.name)
        for name in filter(None, node.output):
            if makers.setdefault(name, index) != index:
                raise InputError(f"node `{node.name}` makes `{name}`, which already exists", _AGAIN, at)
    flow, end = nx.DiGraph(), len(nodes)
    readers = [(f"node `{node.name}`", needs(node)) for node in nodes]
    for index, (reader, names) in enumerate([*readers, ("an output", [value.name for value in graph.output])]):
        flow.add_node(index)
        for name in names:
            if name not in makers:
                raise InputError(f"{reader} reads `{name}`, which nothing makes", _AGAIN, at)
            flow.add_edge(makers[name], index)
    if not nx.is_directed_acyclic_graph(flow):
        cycle = " → ".join(nodes[source].name for source, _ in nx.find_cycle(flow)[:8])
        raise InputError(f"the graph has a cycle: {cycle}", _AGAIN, at)
    needed = nx.ancestors(flow, end) - {-1}
    ordered = [nodes[index] for index in nx.lexicographical_topological_sort(flow) if index in needed]
    graph.ClearField("node")
    graph.node.extend(ordered)


def read_tensor(tensor: onnx.TensorProto, model: Path) -> Array:
    try:
        if tensor.data_location == onnx.TensorProto.EXTERNAL:
            array = _external(tensor, model)
        else:
            array = onnx.numpy_helper.to_array(tensor)
    except InputError:
        raise
    except (ValueError, TypeError, KeyError, OverflowError):
        cause = f"the weights `{tensor.name}` do not match their shape or type: their data is broken or cut short"
        raise InputError(cause, _AGAIN, Place(str(model))) from None
    # NumPy has no 4-bit integers to hand to the runtime; dequantising their 8-bit copies gives the same numbers.
    return array.astype(array.dtype.name[:-1] + "8") if array.dtype.name in ("int4", "uint4") else array


def _external(tensor: onnx.TensorProto, model: Path) -> Array:
    """Weights in another file are mapped, not read, so a model may be larger than memory."""
    entries = {entry.key: entry.value for entry in tensor.external_data}
    location = entries.get("location", "")
    file = (model.parent / location).resolve()
    # A model that is itself a link, as in a hub's cache, has its weights beside its target.
    if not any(file.is_relative_to(folder) for folder in (model.parent.resolve(), model.resolve().parent)):
        cause = f"the weights `{tensor.name}` are said to be in `{location}`, outside the model's folder"
        raise InputError(cause, "Only files in that folder are read: save the weights there.", Place(str(model)))
    if not file.is_file():
        cause = f"the weights `{tensor.name}` should be in `{location}`, which is missing"
        raise InputError(cause, "Copy that file beside the model.", Place(str(model)))
    dtype, shape = onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type), tuple(tensor.dims)
    offset = int(entries.get("offset", 0))
    with reading(file):
        if dtype.kind in "fiub" and dtype.isbuiltin == 1 and shape and all(shape):
            return np.asarray(np.memmap(file, dtype, "r", offset, shape))
        data = np.fromfile(file, np.uint8, min(int(entries.get("length", -1)), file.stat().st_size), offset=offset)
    return onnx.numpy_helper.to_array(onnx.TensorProto(dims=shape, data_type=tensor.data_type, raw_data=data.tobytes()))
