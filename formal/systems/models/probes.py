"""The inputs on which a model is run: their sizes, their layouts, their values and their labels."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from math import prod

import numpy as np
import onnx

from formal.runtime.errors import InputError, Place, did_you_mean
from formal.systems.memory import require_elements
from formal.systems.models.labels import NONE, Array, Kind, Tensor, counting, mix, named, unlabelled
from formal.systems.models.loading import Model
from formal.systems.models.machine import elements
from formal.systems.models.steps import Book

BATCH, TOKEN, FEATURE = ROLES = "batch", "token", "feature"
SMALLER = "Export it with dynamic axes, or with a smaller batch and a shorter sequence."

# Distinct primes come first, as they let no two axes be mistaken for each other. Windows and patches need the rest.
_LENGTHS = ((7, 5, 11, 13), (7,), (8,), (12,), (16,), (32,), (60,), (64,), (224,), (1024,))
_BATCH_NAME = re.compile(r"batch|^(b|bs|bsz)$", re.IGNORECASE)
_TOKEN_NAME = re.compile(r"seq|token|time|length|frame|height|^(t|l)$", re.IGNORECASE)
_FEATURE_NAME = re.compile(r"channel|feature|hidden|embed|^(c|d)$", re.IGNORECASE)
_TARGET_NAME = re.compile(r"decoder|tgt")
_SOURCE_NAME = re.compile(r"enc|mem|context|src|source")
_PASSING = {"Cast", "Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose", "Slice", "Pad", "Expand"}

Dim = int | str


@dataclass(frozen=True)
class Port:
    """One input of the model."""

    name: str
    dtype: np.dtype[np.generic]
    dims: tuple[Dim, ...]
    roles: tuple[str, ...]
    vocabulary: int  # how many different integers it may hold
    pairwise: bool  # it has a value for each two tokens of an earlier input, as a bias on scores or an adjacency does

    @property
    def is_mask(self) -> bool:
        return self.dtype.kind == "b" or "mask" in self.name.lower()

    @property
    def side(self) -> int:
        """By its name: 0 for a decoder's input, 2 for what a decoder attends to, and 1 for any other."""
        return 0 if _TARGET_NAME.match(self.name) else 2 if _SOURCE_NAME.match(self.name) else 1

    def axes(self, role: str) -> list[int]:
        return [axis for axis, own in enumerate(self.roles) if own == role]

    @property
    def image(self) -> bool:
        """Whether its token axes together make one grid, where those of a square mask make pairs."""
        return len(self.axes(TOKEN)) > 1 and not (self.is_mask or self.pairwise)


def ports(model: Model, layouts: Mapping[str, Sequence[str]]) -> list[Port]:
    at = Place(str(model.path))
    inputs = [value for value in model.graph.input if value.name not in model.weights]
    if not inputs:
        raise InputError("the model has no inputs", "Export it with the tensors that it is called on.", at)
    for name in layouts.keys() - {value.name for value in inputs}:
        known = [value.name for value in inputs]
        raise InputError(f"there is no input `{name}`", did_you_mean(name, known) or f"It has: {', '.join(known)}.", at)
    found: list[Port] = []
    for value in inputs:
        tensor = value.type.tensor_type
        known_type = tensor.elem_type in onnx.helper.get_all_tensor_dtypes()
        dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type) if known_type else np.dtype(object)
        if not tensor.HasField("shape") or dtype.kind in "OUSc":
            cause = f"the input `{value.name}` is not a tensor of numbers with a declared rank"
            raise InputError(cause, "Export the model from its first tensor on, with example inputs.", at)
        dims = tuple(
            dim.dim_value if dim.dim_value > 0 else str(dim.dim_param) or f"axis {axis}"
            for axis, dim in enumerate(tensor.shape.dim)
        )
        users = _users(model, value.name)
        pairwise = _pairwise(dims, found)
        roles = tuple(
            layouts.get(value.name)
            or _roles(value.name, dtype, dims, users, found, _convolved(model, value.name, users), pairwise)
        )
        if len(roles) != len(dims) or not set(roles) <= set(ROLES) or roles.count(BATCH) > 1:
            remedy = f"Give {len(dims)} of batch, token and feature, with commas between them and at most one batch."
            raise InputError(f"`{','.join(roles)}` is no layout for the input `{value.name}`", remedy, at)
        tables = [model.weights[n.input[0]] for n in users if n.op_type == "Gather" and n.input[0] in model.weights]
        vocabulary = min((len(table) for table in tables if table.ndim), default=2 if "type" in value.name else 8)
        found.append(Port(value.name, dtype, dims, roles, vocabulary, pairwise))
    return found


def _users(model: Model, name: str) -> list[onnx.NodeProto]:
    """The nodes that read an input, directly or after routing."""
    names, users = {name}, []
    for node in model.graph.node:
        if names.intersection(node.input):
            users.append(node)
            if node.op_type in _PASSING and node.input[0] in names:
                names.update(node.output)
    return users


def _convolved(model: Model, name: str, users: list[onnx.NodeProto]) -> bool:
    """Whether a window slides over an input as it comes, which shows that its channels are first."""
    same = {
        name,
        *(out for node in users if node.op_type in ("Pad", "Cast") and name in node.input for out in node.output),
    }
    sliding = [node for node in users if node.op_type.endswith(("Conv", "Pool")) and node.input[0] in same]
    return any(
        model.weights[x].shape[2:] != (1,) if x in model.weights else True
        for n in sliding
        for x in n.input[1:2] or [""]
    )


def _pairwise(dims: tuple[Dim, ...], earlier: list[Port]) -> bool:
    """Whether the last two axes have the length of an earlier sequence, which is no number of items or of features."""
    lengths = {port.dims[axis] for port in earlier if not port.image for axis in port.axes(TOKEN)}
    lengths -= {port.dims[axis] for port in earlier for axis in port.axes(FEATURE)}
    lengths -= {port.dims[axis] for port in earlier for axis in port.axes(BATCH) if len(dims) == 2}
    return len(dims) > 1 and dims[-1] == dims[-2] and dims[-1] in lengths


def _roles(
    name: str,
    dtype: np.dtype[np.generic],
    dims: tuple[Dim, ...],
    users: list[onnx.NodeProto],
    earlier: list[Port],
    convolved: bool,
    pairwise: bool,
) -> list[str]:
    """(batch, token, features…), unless the names of the axes, the first input or a convolution say otherwise."""
    roles = [FEATURE] * len(dims)
    names = [dim if isinstance(dim, str) else "" for dim in dims]
    batch = next((axis for axis, own in enumerate(names) if _BATCH_NAME.search(own)), 0)
    first = earlier[0] if earlier else None
    sequences = {port.dims[axis] for port in earlier for axis in port.axes(TOKEN)}
    items = [first.dims[axis] for axis in first.axes(BATCH)] if first else []
    state = any(node.op_type in ("RNN", "GRU", "LSTM") and name in node.input[5:7] for node in users)
    if state and len(dims) == 3:
        return [FEATURE, BATCH, FEATURE]
    unbatched = first and dims and dims[batch] not in items and (dims[batch] in sequences or not names[batch])
    if dims and not unbatched:
        roles[batch] = BATCH
    rest = [axis for axis, role in enumerate(roles) if role != BATCH]
    is_mask = dtype.kind == "b" or "mask" in name.lower()
    # Three axes are read with the sequence second wherever that can be meant.
    convolved = convolved and (len(dims) > 3 or (len(dims) == 3 and not names[1] and dims[1] != dims[2]))
    tokens = [axis for axis in rest if _TOKEN_NAME.search(names[axis]) or (names[axis] and dims[axis] in sequences)]
    if is_mask:
        tokens = [axis for axis in rest if dims[axis] != 1 and (names[axis] or dims[axis] in sequences)][-2:] or rest[
            -1:
        ]
    elif pairwise:
        tokens = rest[-2:]
    elif len(dims) > 2 and (convolved or _FEATURE_NAME.search(names[1]) or (len(dims) > 3 and dims[1] in (1, 3))):
        tokens = tokens if "past" in name else rest[1:]
    elif len(dims) == 4 and dims[3] in (1, 3):
        tokens = rest[:-1]
    elif not tokens and rest and not (unbatched and dims[0] not in sequences):
        flat_features = len(dims) == 2 and dtype.kind == "f" and not names[rest[0]] and dims[rest[0]] not in sequences
        tokens = [] if flat_features and not any(node.op_type == "Conv" for node in users) else rest[:1]
    return [TOKEN if axis in tokens else role for axis, role in enumerate(roles)]


@dataclass
class Probe:
    """The inputs at one choice of sizes."""

    ports: list[Port]
    sizes: dict[str, int]
    notes: list[str] = field(default_factory=list)

    def shape(self, port: Port) -> tuple[int, ...]:
        return tuple(self.sizes[dim] if isinstance(dim, str) else dim for dim in port.dims)

    def __str__(self) -> str:
        """Each different shape, with the first input that has it."""
        shapes: dict[str, str] = {}
        for port in self.ports:
            shapes.setdefault(", ".join(map("{} {}".format, port.roles, self.shape(port))), port.name)
        return ", ".join(f"{name} ({axes})" for axes, name in shapes.items())

    @property
    def lead(self) -> Port:
        """The input whose sequence is the causal one: the decoder's, or else the first that has tokens."""
        candidates = [port for port in self.ports if port.axes(TOKEN) and 0 not in self.shape(port)] or self.ports
        return min(candidates, key=lambda port: (port.is_mask, port.side))

    @property
    def items(self) -> int:
        return next((self.shape(port)[axis] for port in self.ports for axis in port.axes(BATCH)), 1)

    @property
    def length(self) -> int:
        return prod(self.shape(self.lead)[axis] for axis in self.lead.axes(TOKEN))

    def grids(self, port: Port) -> list[tuple[tuple[int, ...], Array]]:
        """For each token label of an input, the sizes that name its sequence, and the positions in it.

        Dynamic axes are bound to different sizes wherever the model allows it, so equal sizes mean one sequence.
        """
        shape, axes = self.shape(port), port.axes(TOKEN)
        groups = [axes] if port.image or len(axes) > 2 else [[axis] for axis in axes]
        return [(tuple(shape[axis] for axis in group), counting(shape, group)) for group in groups]

    def position(self, port: Port) -> Array:
        """For each element, its place in the causal sequence, or `NONE`."""
        causal = [key for key, _ in self.grids(self.lead)[:1]]
        # An encoder's input of the decoder's length is still another sequence.
        apart = port.side > self.lead.side and (port.side == 2 or self.lead is not self.ports[0])
        own = [grid for key, grid in self.grids(port) if key in causal and not apart]
        return own[0] if own else unlabelled(len(port.dims)).latest

    def item(self, port: Port) -> Array:
        return counting(self.shape(port), port.axes(BATCH)) if port.axes(BATCH) else unlabelled(len(port.dims)).item

    def values(self, seed: int) -> dict[str, Array]:
        """Masks pad on the right only: a row that is hidden whole would read every token, later ones too."""
        random = np.random.default_rng(seed)
        return {port.name: self._draw(port, random, seed).astype(port.dtype) for port in self.ports}

    def _draw(self, port: Port, random: np.random.Generator, seed: int) -> Array:
        shape, grids = self.shape(port), [grid for _, grid in self.grids(port)]
        if port.is_mask and len(grids) == 2:
            return np.broadcast_to(grids[1] <= grids[0], shape)
        if port.is_mask and grids:
            padding = (np.maximum(self.item(port), 0) + seed) % 3
            return np.broadcast_to(grids[0] < np.maximum(grids[0].size - padding, 1), shape)
        if port.dtype.kind == "b":
            return np.zeros(shape)
        if port.dtype.kind not in "iu":
            return np.asarray(random.standard_normal(shape))
        if "position" in port.name and grids:
            return np.broadcast_to(grids[0], shape)
        if "len" in port.name and not grids:
            return np.broadcast_to(np.maximum(self.length - (np.maximum(self.item(port), 0) + seed) % 3, 1), shape)
        return np.asarray(random.integers(max(1, min(port.vocabulary, 1000)), size=shape))

    def tensors(self, book: Book) -> Iterator[Tensor]:
        values = self.values(seed=0)
        for port in self.ports:
            value = values[port.name]
            if not value.size:
                yield Tensor.constant(port.name, value)
                continue
            slots = [book.sequences.start(key) + grid for key, grid in self.grids(port)]
            prop = mix(named(port.name), counting(value.shape, port.axes(FEATURE)))
            labels = unlabelled(value.ndim)._replace(item=self.item(port), prop=prop, latest=self.position(port))
            kind = Kind.SWITCH if port.is_mask or port.dtype.kind == "i" else Kind.DATA
            yield Tensor(port.name, value, labels.with_slots(slots), kind, port.name)

    def start(self, book: Book) -> int:
        """The label of the causal sequence's first token."""
        return next((book.sequences.start(key) for key, _ in self.grids(self.lead)), NONE)


def probes(model: Model, inputs: list[Port], given: Mapping[str, int]) -> Iterator[Probe]:
    """Choices of sizes, best first. Each is refused if it would not fit in memory."""
    at, roles = Place(str(model.path)), {}
    for port in reversed(inputs):
        roles.update({dim: role for dim, role in zip(port.dims, port.roles, strict=True) if isinstance(dim, str)})
    for name in given.keys() - roles.keys():
        remedy = did_you_mean(name, roles) or "Its dynamic axes are: " + (", ".join(roles) or "none") + "."
        raise InputError(f"the model has no dynamic axis `{name}`", remedy, at)
    caches = [name for name in roles if "past" in name and "+" not in name and name not in given]
    names = list(dict.fromkeys(dim for port in inputs for dim in port.dims if isinstance(dim, str)))
    sequences = [name for name in names if roles[name] == TOKEN and name not in caches]
    tried = []
    for lengths in _LENGTHS:
        sizes = dict.fromkeys(names, 3) | dict.fromkeys(caches, 0)
        sizes |= {name: lengths[index % len(lengths)] for index, name in enumerate(sequences)} | dict(given)
        if sizes not in tried:
            tried.append(sizes)
            probe = Probe(inputs, sizes, ["the key-value cache was probed empty"] if caches else [])
            _foresee(model, probe, at)
            yield probe


def _foresee(model: Model, probe: Probe, at: Place) -> None:
    """Sizes that shape inference cannot tell are checked again just before each node runs."""
    outline = onnx.ModelProto(ir_version=10, opset_import=model.proto.opset_import)
    outline.graph.node.extend(model.graph.node)
    for port in probe.ports:
        require_elements(prod(probe.shape(port)), f"the input `{port.name}`", SMALLER, at)
    arrays = [(port.name, port.dtype, probe.shape(port)) for port in probe.ports]
    for name, weights in model.weights.items():
        if weights.size <= 16:
            outline.graph.initializer.append(onnx.numpy_helper.from_array(weights, name))
        else:
            arrays.append((name, weights.dtype, weights.shape))
    for name, dtype, shape in arrays:
        outline.graph.input.append(
            onnx.helper.make_tensor_value_info(name, onnx.helper.np_dtype_to_tensor_dtype(dtype), shape)
        )
    try:
        inferred = onnx.shape_inference.infer_shapes(outline).graph.value_info
    except (onnx.shape_inference.InferenceError, ValueError):
        return
    largest_weight = max((weights.size for weights in model.weights.values()), default=0)
    for value in inferred:
        if elements(value.type) > largest_weight:
            require_elements(elements(value.type), f"the tensor `{value.name}`", SMALLER, at)
