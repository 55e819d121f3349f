"""Fused and quantised operators, written out in simpler ones so that they need no rules of their own.

The tracer accepts an expansion only if it computes what the runtime's own kernel does.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from onnx import TensorProto

from formal.systems.models.labels import Tensor
from formal.systems.models.products import equation
from formal.systems.models.steps import Undecided

OPSETS = {"": 21, "com.microsoft": 1}


@dataclass(frozen=True)
class Fused:
    """A node to write out. Calling it applies one operator; operands that are not tensors become constants."""

    op: str
    inputs: list[Any]  # tensors, and None for those left out
    attributes: dict[str, Any]
    emit: Callable[[str, list[Any], dict[str, Any]], list[Tensor]]

    def __call__(self, op: str, *operands: Any, **attributes: Any) -> Tensor:
        return self.emit(op, list(operands), attributes)[0]

    def take(self, count: int) -> list[Any]:
        return (self.inputs + [None] * count)[:count]

    def plus(self, x: Tensor, bias: Tensor | None) -> Tensor:
        return self("Add", x, bias) if bias else x

    def times(self, x: Tensor, factor: float) -> Tensor:
        return x if factor == 1 else self("Mul", x, np.asarray(factor, x.value.dtype))

    def columns(self, x: Tensor, *widths: int) -> list[Tensor]:
        ends = np.cumsum(widths)
        return [self("Slice", x, [end - width], [end], [-1]) for width, end in zip(widths, ends, strict=True)]

    def heads(self, x: Tensor, count: int) -> Tensor:
        return self("Transpose", self("Reshape", x, [0, 0, count, -1]), perm=[0, 2, 1, 3])

    def merged(self, x: Tensor) -> Tensor:
        return self("Reshape", self("Transpose", x, perm=[0, 2, 1, 3]), [0, 0, -1])

    def real(self, x: Tensor, scale: Tensor | None, zero: Tensor | None, axis: int = -1) -> Tensor:
        """A quantised tensor's numbers."""
        unit = np.ones(zero.value.shape if zero else (), np.float32)
        return self("DequantizeLinear", x, scale or unit, zero, axis=axis)


Expansion = Callable[[Fused], list[Tensor | None]]
_EXPANSIONS: dict[str, Expansion] = {}


def _expands(operators: str) -> Callable[[Expansion], Expansion]:
    def register(expansion: Expansion) -> Expansion:
        _EXPANSIONS.update({name.replace("ms.", "com.microsoft."): expansion for name in operators.split()})
        return expansion

    return register


def expansion(op: str, inputs: list[Tensor | None]) -> Expansion | None:
    """Some operators have a rule of their own for their usual case."""
    computed = [slot for slot, x in enumerate(inputs) if x and x.computed]
    usual = {"Gemm": 2 not in computed, "Einsum": len(inputs) < 3, "LayerNormalization": computed == [0]}
    return None if usual.get(op) else _EXPANSIONS.get(op)


@_expands("Gemm")
def _gemm(f: Fused) -> list[Tensor | None]:
    product = f("Gemm", *f.take(2), **f.attributes)
    return [f("Add", product, f.times(f.inputs[2], f.attributes.get("beta", 1)))]


@_expands("Einsum")
def _einsum(f: Fused) -> list[Tensor | None]:
    terms, result = equation(f.attributes["equation"])
    later = "".join(terms[2:]) + result
    kept = "..." * ("..." in terms[0] + terms[1]) + "".join(sorted(set(terms[0] + terms[1]) & set(later) - {"."}))
    first = f("Einsum", *f.inputs[:2], equation=f"{terms[0]},{terms[1]}->{kept}")
    return [f("Einsum", first, *f.inputs[2:], equation=",".join([kept, *terms[2:]]) + "->" + result)]


@_expands("LayerNormalization")
def _adaptive_norm(f: Fused) -> list[Tensor | None]:
    x, gain, bias = f.take(3)
    ones = np.ones(x.value.shape[f.attributes.get("axis", -1) :], x.value.dtype)
    return [f.plus(f("Mul", f("LayerNormalization", x, ones, **f.attributes), gain), bias)]


@_expands("ms.SkipLayerNormalization ms.SkipSimplifiedLayerNormalization")
def _skip_norm(f: Fused) -> list[Tensor | None]:
    x, skip, *weights, bias = f.take(4 if "Simplified" in f.op else 5)
    total = f("Add", skip, f.plus(x, bias))
    norm = f.op.removeprefix("Skip")
    return [f(norm, total, *weights, epsilon=f.attributes.get("epsilon", 1e-12)), None, None, total]


@_expands("ms.EmbedLayerNormalization")
def _embed_norm(f: Fused) -> list[Tensor | None]:
    ids, segment, words, places, segments, gain, bias, mask, positions = f.take(9)
    total = f("Add", f("Gather", words, ids), f("Gather", places, positions or np.arange(ids.value.shape[1])))
    total = f.plus(total, segment and f("Gather", segments, segment))
    normalised = f("LayerNormalization", total, gain, bias, epsilon=f.attributes.get("epsilon", 1e-12))
    return [normalised, mask and f("ReduceSum", mask, [1], keepdims=0), total]


@_expands("ms.QEmbedLayerNormalization")
def _quantised_embed_norm(f: Fused) -> list[Tensor | None]:
    given = f.take(18)
    tables = [x and f.real(x, *rest) for x, *rest in zip(given[2:7], given[8:13], given[13:], strict=True)]
    return _embed_norm(replace(f, inputs=[*given[:2], *tables, given[7]]))


@_expands("ms.FusedConv ms.FusedGemm")
def _with_activation(f: Fused) -> list[Tensor | None]:
    *operands, extra = f.take(4)
    attributes = {key: value for key, value in f.attributes.items() if not key.startswith("activation")}
    y = f.plus(f(f.op.removeprefix("Fused"), *operands, **attributes), extra)
    activation, numbers = (
        f.attributes.get("activation", b"Identity").decode(),
        f.attributes.get("activation_params", []),
    )
    if activation == "Clip":
        return [f("Clip", y, *np.asarray(numbers, y.value.dtype))]
    return [f(activation, y, **dict(zip(("alpha", "beta"), numbers, strict=False)))]


@_expands("ms.QLinearConcat")
def _quantised_concat(f: Fused) -> list[Tensor | None]:
    parts = [f.real(*f.inputs[start : start + 3]) for start in range(2, len(f.inputs), 3)]
    return [f("QuantizeLinear", f("Concat", *parts, **f.attributes), *f.take(2))]


@_expands("ms.BiasGelu ms.FastGelu")
def _bias_gelu(f: Fused) -> list[Tensor | None]:
    return [f("Gelu", f.plus(*f.take(2)), approximate="tanh" if f.op == "FastGelu" else "none")]


@_expands("ms.FusedMatMul")
def _fused_matmul(f: Fused) -> list[Tensor | None]:
    sides = []
    for x, name in zip(f.take(2), "AB", strict=True):
        order = list(range(x.value.ndim))
        if f.attributes.get(f"transBatch{name}"):
            order = [*order[1:-1], 0, order[-1]]
        if f.attributes.get(f"trans{name}"):
            order[-2:] = order[:-3:-1]
        sides.append(x if order == sorted(order) else f("Transpose", x, perm=order))
    return [f.times(f("MatMul", *sides), f.attributes.get("alpha", 1))]


@_expands("MatMulInteger ConvInteger")
def _integer_product(f: Fused) -> list[Tensor | None]:
    a, b, a_zero, b_zero = f.take(4)
    op = f.op.removesuffix("Integer")
    product = f(op, f.real(a, None, a_zero), f.real(b, None, b_zero, 0 if op == "Conv" else -1), **f.attributes)
    return [f("Cast", product, to=TensorProto.INT32)]


@_expands("ms.MatMulIntegerToFloat")
def _integer_matmul_to_float(f: Fused) -> list[Tensor | None]:
    a, b, a_scale, b_scale, a_zero, b_zero, bias = f.take(7)
    return [f.plus(f("MatMul", f.real(a, a_scale, a_zero), f.real(b, b_scale, b_zero)), bias)]


@_expands("ms.DynamicQuantizeMatMul")
def _dynamic_matmul(f: Fused) -> list[Tensor | None]:
    a, b, scale, zero, bias = f.take(5)
    a, a_scale, a_zero = f.emit("DynamicQuantizeLinear", [a], {})
    return [f.plus(f("MatMul", f.real(a, a_scale, a_zero), f.real(b, scale, zero)), bias)]


@_expands("QLinearMatMul QLinearConv ms.QLinearAdd ms.QLinearMul")
def _quantised_pair(f: Fused) -> list[Tensor | None]:
    a, a_scale, a_zero, b, b_scale, b_zero, scale, zero, bias = f.take(9)
    op = f.op.removeprefix("QLinear")
    operands = [f.real(a, a_scale, a_zero), f.real(b, b_scale, b_zero, 0 if op == "Conv" else -1)]
    if bias:
        operands.append(f.real(bias, f("Mul", a_scale, b_scale), None))
    return [f("QuantizeLinear", f(op, *operands, **f.attributes), scale, zero or np.zeros((), a.value.dtype))]


@_expands("ms.QGemm")
def _quantised_gemm(f: Fused) -> list[Tensor | None]:
    a, a_scale, a_zero, b, b_scale, b_zero, bias, scale, zero = f.take(9)
    weights = f.real(b, b_scale, b_zero, 0 if f.attributes.get("transB") else 1)
    bias = bias and f.real(bias, f("Mul", a_scale, b_scale), None)
    product = f("Gemm", f.real(a, a_scale, a_zero), weights, bias, **f.attributes)
    return [f("QuantizeLinear", product, scale, zero) if scale else product]


@_expands("""ms.QLinearSigmoid ms.QLinearLeakyRelu ms.QLinearSoftmax ms.QLinearGlobalAveragePool
    ms.QLinearAveragePool""")
def _quantised_block(f: Fused) -> list[Tensor | None]:
    x, x_scale, x_zero, scale, zero = f.take(5)
    attributes = {key: value for key, value in f.attributes.items() if key not in ("opset", "channels_last")}
    return [f("QuantizeLinear", f(f.op.removeprefix("QLinear"), f.real(x, x_scale, x_zero), **attributes), scale, zero)]


def _attend(
    f: Fused, q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None, bias: Tensor | None, causal: bool
) -> Tensor:
    """Attention on (batch, head, token, width). A mask holds 1 for the keys to read, or else their number."""
    scores = f("MatMul", q, f("Transpose", k, perm=[0, 1, 3, 2]))
    scores = f.times(scores, f.attributes.get("scale") or q.value.shape[-1] ** -0.5)
    if cap := f.attributes.get("softcap"):
        scores = f.times(f("Tanh", f.times(scores, 1 / cap)), cap)
    scores = f.plus(scores, bias)
    queries, keys = scores.value.shape[-2:]
    lowest = np.asarray(np.finfo(scores.value.dtype).min)
    if mask and mask.value.ndim == 1:
        mask = f("Less", np.arange(keys, dtype=mask.value.dtype), f("Unsqueeze", mask, [1]))
    if mask:
        allowed = f("Unsqueeze", f("Cast", mask, to=TensorProto.BOOL), [1, 2] if mask.value.ndim == 2 else [1])
        scores = f("Where", allowed, scores, lowest)
    if causal:
        behind = np.arange(keys - queries, keys)[:, None] - np.arange(keys)
        window = f.attributes.get("local_window_size", -1)
        scores = f("Where", (behind >= 0) & (behind < (window if window > 0 else keys)), scores, lowest)
    return f.merged(f("MatMul", f("Softmax", scores, axis=-1), v))


def _no_past(*pasts: Tensor | None) -> None:
    if any(past and past.value.size for past in pasts):
        raise Undecided("fused attention is checked with an empty key-value cache only")


@_expands("ms.Attention ms.QAttention")
def _packed_attention(f: Fused) -> list[Tensor | None]:
    if f.op == "QAttention":
        x, weights, bias, x_scale, scale, mask, x_zero, zero, past = f.take(9)
        x, weights, extra = f.real(x, x_scale, x_zero), f.real(weights, scale, zero), None
    else:
        x, weights, bias, mask, past, extra = f.take(6)
    _no_past(past)
    widths = f.attributes.get("qkv_hidden_sizes") or [weights.value.shape[1] // 3] * 3
    packed = f.plus(f("MatMul", x, weights), bias)
    q, k, v = (f.heads(part, f.attributes["num_heads"]) for part in f.columns(packed, *widths))
    present = f("Concat", f("Unsqueeze", k, [0]), f("Unsqueeze", v, [0]), axis=0) if widths[1] == widths[2] else None
    return [_attend(f, q, k, v, mask, extra, f.attributes.get("unidirectional", False)), present]


@_expands("ms.MultiHeadAttention")
def _multi_head_attention(f: Fused) -> list[Tensor | None]:
    *parts, bias, mask, extra, past_key, past_value = f.take(8)
    _no_past(past_key, past_value)
    if not all(parts):
        raise Undecided("`MultiHeadAttention` with packed keys has no rule")
    if bias:
        biases = f.columns(bias, *(x.value.shape[-1] for x in parts))
        parts = [f("Add", x, own) for x, own in zip(parts, biases, strict=True)]
    q, k, v = (f.heads(x, f.attributes["num_heads"]) if x.value.ndim == 3 else x for x in parts)
    return [_attend(f, q, k, v, mask, extra, f.attributes.get("unidirectional", False)), k, v]


@_expands("ms.GroupQueryAttention")
def _grouped_attention(f: Fused) -> list[Tensor | None]:
    """The lengths are left out: under the causal mask they hide only keys that no real token reads."""
    q, k, v, past_key, past_value, _, _, cos, sin, positions, extra = f.take(11)
    _no_past(past_key, past_value)
    heads, groups = f.attributes["num_heads"], f.attributes["kv_num_heads"]
    if not k:
        width = q.value.shape[-1] // (heads + 2 * groups)
        q, k, v = f.columns(q, heads * width, groups * width, groups * width)
    q, k, v = f.heads(q, heads), f.heads(k, groups), f.heads(v, groups)
    if f.attributes.get("do_rotary"):
        q, k = (_rotate(f, x, positions, cos, sin, f.attributes.get("rotary_interleaved", False)) for x in (q, k))
    keys, values = (f("Gather", x, np.arange(heads) // (heads // groups), axis=1) for x in (k, v))
    return [_attend(f, q, keys, values, None, extra, causal=True), k, v]


def _rotate(f: Fused, x: Tensor, positions: Tensor | None, cos: Tensor, sin: Tensor, interleaved: bool) -> Tensor:
    """Rotary positions on (batch, head, token, width)."""
    (length, width), half = x.value.shape[2:], cos.value.shape[1]
    if positions is None or positions.value.size == 1:
        steps = Tensor.constant("positions", np.arange(length)[None])
        positions = f.plus(steps, positions)
    cos, sin = (f("Unsqueeze", f("Gather", table, positions), [1]) for table in (cos, sin))
    order = np.arange(width)
    if interleaved:
        order[: 2 * half] = order[: 2 * half].reshape(half, 2).T.ravel()
    a, b, *rest = f.columns(f("Gather", x, order, axis=3), half, half, *[width - 2 * half] * (width > 2 * half))
    turned = f("Sub", f("Mul", a, cos), f("Mul", b, sin)), f("Add", f("Mul", b, cos), f("Mul", a, sin))
    return f("Gather", f("Concat", *turned, *rest, axis=3), np.argsort(order), axis=3)


@_expands("ms.RotaryEmbedding")
def _rotary(f: Fused) -> list[Tensor | None]:
    x, positions, cos, sin = f.take(4)
    flat = x.value.ndim == 3
    if flat:
        x = f.heads(x, f.attributes.get("num_heads") or x.value.shape[2] // (2 * cos.value.shape[1]))
    turned = _rotate(f, x, positions, cos, sin, f.attributes.get("interleaved", False))
    return [f.merged(turned) if flat else turned]
