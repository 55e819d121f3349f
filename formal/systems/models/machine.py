"""Evaluates one operator at a time in onnxruntime.

So a tensor is freed after its last use, its size is known before it is made, and weights are never copied.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

import numpy as np
import onnx
import onnxruntime
from onnx import helper
from onnxruntime.capi import onnxruntime_pybind11_state as failures

from formal.systems.models.labels import Array

_FAILURES = (
    failures.Fail,
    failures.InvalidArgument,
    failures.InvalidGraph,
    failures.NotImplemented,
    failures.RuntimeException,
    RuntimeError,
    UnicodeDecodeError,
)
# The only standard operators whose result can be much larger than their operands.
_GROWING = set(
    """Add And Attention AveragePool BitShift BitwiseAnd BitwiseOr BitwiseXor BlackmanWindow CenterCropPad Col2Im
    Concat ConstantOfShape Conv ConvInteger ConvTranspose DFT Div Einsum Equal Expand Gather GatherND Gemm
    Greater GreaterOrEqual HammingWindow HannWindow Less LessOrEqual LpPool MatMul MatMulInteger Max MaxPool
    MaxUnpool Mean MelWeightMatrix Min Mod Mul OneHot Or Pad Pow QLinearConv QLinearMatMul RandomNormal
    RandomUniform Range Resize STFT Sub Sum Tile Upsample Where Xor""".split()
)


class Unrunnable(Exception):
    """The runtime has no kernel for this operator and these types."""


class Failed(Exception):
    """The operator rejects its operands."""


def _reason(error: Exception) -> str:
    """What onnxruntime says, less the C++ signature and assertion that come first."""
    return " ".join(str(error).split("Status Message:")[-1].split(" was false. ")[-1].split())[-240:]


@dataclass(frozen=True)
class Kernel:
    session: onnxruntime.InferenceSession

    def __call__(self, values: Sequence[Array | None]) -> list[Array]:
        feeds = {f"x{slot}": np.asarray(value) for slot, value in enumerate(values) if value is not None}
        try:
            results = self.session.run(None, feeds)
        except _FAILURES as error:
            raise Failed(_reason(error)) from None
        if not all(isinstance(result, np.ndarray) for result in results):
            raise Unrunnable("its result is no tensor")
        return list(results)


class Machine:
    def __init__(self) -> None:
        self.kernels: dict[object, Kernel] = {}
        self.sizes: dict[object, int] = {}
        self.options = onnxruntime.SessionOptions()
        self.options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        self.options.intra_op_num_threads = 1
        self.options.enable_cpu_mem_arena = False
        self.options.log_severity_level = 4

    def kernel(self, node: onnx.NodeProto, opsets: dict[str, int], values: Sequence[Array | None]) -> Kernel:
        key = _key(node, opsets), tuple(None if value is None else value.dtype for value in values)
        if key not in self.kernels:
            self.kernels[key] = self._build(node, opsets, values)
        return self.kernels[key]

    def _build(self, node: onnx.NodeProto, opsets: dict[str, int], values: Sequence[Array | None]) -> Kernel:
        given = {f"x{slot}": value.dtype for slot, value in enumerate(values) if value is not None}
        if odd := [dtype for dtype in given.values() if dtype.isbuiltin != 1]:
            raise Unrunnable(f"it works on {odd[0]}; export the model in float32")
        alone = _alone(node, values)
        inputs = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(t), None) for name, t in given.items()
        ]
        graph = helper.make_graph(
            [alone], "step", inputs, [onnx.ValueInfoProto(name=name) for name in alone.output if name]
        )
        imports = [helper.make_opsetid(domain, version) for domain, version in opsets.items()]
        model = helper.make_model(graph, opset_imports=imports, ir_version=10).SerializeToString()
        try:
            return Kernel(
                onnxruntime.InferenceSession(model, self.options, ["CPUExecutionProvider"], enable_fallback=0)
            )
        except _FAILURES as error:
            if isinstance(error, failures.InvalidGraph) and onnx.defs.has(node.op_type, opsets.get("", 1), node.domain):
                raise Failed(_reason(error)) from None
            raise Unrunnable("onnxruntime cannot run it") from None

    def foresee(self, node: onnx.NodeProto, opsets: dict[str, int], values: Sequence[Array | None]) -> int:
        """How many elements the largest result will have, if that can be many more than the operands have."""
        if node.domain or node.op_type not in _GROWING:
            return 0
        given = {f"x{slot}": value for slot, value in enumerate(values) if value is not None}
        small = {name: value for name, value in given.items() if value.size <= 16 and value.ndim <= 1}
        shapes = tuple(value.shape for value in given.values())
        key = _key(node, opsets), shapes, tuple(value.tobytes() for value in small.values())
        if key not in self.sizes:
            types = {
                name: helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(value.dtype), value.shape)
                for name, value in given.items()
            }
            data = {name: onnx.numpy_helper.from_array(value) for name, value in small.items()}
            try:
                schema = onnx.defs.get_schema(node.op_type, opsets[""])
                results = onnx.shape_inference.infer_node_outputs(schema, _alone(node, values), types, data)
            except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError) as error:
                raise Failed(_reason(error)) from None
            self.sizes[key] = max(map(elements, results.values()), default=0)
        return self.sizes[key]


def elements(type_: onnx.TypeProto) -> int:
    """At least how many elements a tensor of this type has."""
    return prod(dim.dim_value if dim.HasField("dim_value") else 1 for dim in type_.tensor_type.shape.dim)


def _key(node: onnx.NodeProto, opsets: dict[str, int]) -> object:
    attributes = tuple(attribute.SerializeToString() for attribute in node.attribute)
    return node.domain, node.op_type, opsets.get(node.domain), attributes, tuple(map(bool, node.output))


def _alone(node: onnx.NodeProto, values: Sequence[Array | None]) -> onnx.NodeProto:
    """The node with standard names. Results that it leaves out are asked for all the same, to keep their order."""
    inputs = ["" if value is None else f"x{slot}" for slot, value in enumerate(values)]
    outputs = [
        f"y{slot}" for slot in range(max((slot + 1 for slot, name in enumerate(node.output) if name), default=1))
    ]
    return onnx.NodeProto(
        op_type=node.op_type, domain=node.domain, attribute=node.attribute, input=inputs, output=outputs
    )
