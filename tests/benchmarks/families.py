"""Tiny random models of transformers' families, as they are and with one wiring fault planted in the ONNX graph.

python tests/benchmarks/families.py [FOLDER] [FAMILY…]     (FOLDER keeps the exports for the next run)
"""

import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import torch
import transformers
from onnx import helper, numpy_helper

import formal
from formal.systems.graph import MASKS
from formal.systems.models.exporting import export

BATCH, LENGTH = 3, 8  # the length equals the width of a head, so that forgotten transposes still run
TEXT = {
    "vocab_size": 64, "hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4, "intermediate_size": 48,
    "use_cache": False, "pad_token_id": 1, "bos_token_id": 0, "eos_token_id": 2,
}  # fmt: skip
GROUPED = {"num_key_value_heads": 2, "head_dim": 8}
RELATIVE = {"relative_attention": True, "pos_att_type": ["p2c", "c2p"]}
ENCODERS = {
    "roberta": {}, "distilbert": {}, "albert": {}, "electra": {}, "deberta": RELATIVE, "deberta-v2": RELATIVE,
    "convbert": {"embedding_size": 32, "conv_kernel_size": 3}, "mpnet": {}, "roformer": {}, "xlm": {},
    "mobilebert": {"embedding_size": 16, "intra_bottleneck_size": 16}, "squeezebert": {"embedding_size": 32},
    "modernbert": {"local_attention": 4, "cls_token_id": 0, "sep_token_id": 2}, "xlnet": {"d_head": 8},
    "esm": {"position_embedding_type": "rotary"}, "nystromformer": {"conv_kernel_size": 3},
}  # fmt: skip
DECODERS = {
    "gpt_neox": {}, "gptj": {"rotary_dim": 4}, "opt": {}, "bloom": {}, "falcon": {}, "phi": {}, "phi3": {}, "mpt": {},
    "mistral": {"sliding_window": 4, **GROUPED}, "qwen2": GROUPED, "qwen3": GROUPED, "gemma2": GROUPED, "olmo2": {},
    "gpt_neo": {"attention_types": [[["global", "local"], 1]], "window_size": 4}, "gpt_bigcode": {}, "xglm": {},
    "codegen": {"rotary_dim": 4}, "rwkv": {},
}  # fmt: skip


class First(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, input_ids, attention_mask):
        return self.model(input_ids=input_ids, attention_mask=attention_mask)[0]


def build(family, path):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(family, **TEXT | (ENCODERS | DECODERS)[family])
    mask = torch.ones(BATCH, LENGTH, dtype=torch.long)
    mask[-1, -2:] = 0
    module = First(transformers.AutoModel.from_config(config))
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(onnx.load(export(module, (torch.randint(3, 64, mask.shape), mask), Path(folder)).path), path)


def instead(model, name, *steps):
    """A copy of the model in which the node `name` is replaced: each step is (operator, constants, attributes)."""
    copy = onnx.ModelProto.FromString(model.SerializeToString())
    node = next(node for node in copy.graph.node if node.name == name)
    original, current = onnx.NodeProto.FromString(node.SerializeToString()), node.input[0]
    copy.graph.node.remove(node)
    for index, (op, constants, attributes) in enumerate(steps):
        names = [f"slip{index}.{slot}" for slot in range(len(constants))]
        copy.graph.initializer.extend(map(numpy_helper.from_array, map(np.array, constants), names))
        operands = original.input[1:] if op == "MatMul" else names
        result = original.output[0] if index == len(steps) - 1 else f"slip{index}"
        copy.graph.node.append(helper.make_node(op, [current, *operands], [result], **attributes))
        current = result
    return copy


def planted(model, graph, causal):
    """Each kind of fault at each place of the last attention where it fits. Places are found by operator and shape."""
    nodes = {node.name: node for node in model.graph.node}
    outputs = [node.output[0] for node in nodes.values() if node.op_type in ("Transpose", "Softmax")]
    shapes = run_for_shapes(model, outputs)
    softmaxes = [name for name in graph if name in nodes and nodes[name].op_type == "Softmax"]
    if not softmaxes:
        return
    softmax, names = softmaxes[-1], list(nodes)
    shape = shapes[nodes[softmax].output[0]]
    rank, usual = len(shape), ("Softmax", [], {"axis": -1})
    swap = ("Transpose", [], {"perm": [*range(rank - 2), rank - 1, rank - 2]})
    yield "softmax over the queries", instead(model, softmax, ("Softmax", [], {"axis": -2}))
    yield "softmax over the first axis", instead(model, softmax, ("Softmax", [], {"axis": 0}))
    yield "weights transposed", instead(model, softmax, usual, swap)
    yield "keys rotated", instead(model, softmax, usual, ("Gather", [np.roll(np.arange(shape[-1]), 1)], {"axis": -1}))
    yield "queries reversed", instead(model, softmax, usual, ("Gather", [np.arange(shape[-2])[::-1]], {"axis": -2}))
    yield "first axis reversed", instead(model, softmax, usual, ("Gather", [np.arange(shape[0])[::-1]], {"axis": 0}))
    if causal:
        yield "mask transposed", instead(model, softmax, swap, usual)
    for name in names[names.index(softmaxes[0]) + 1 :]:
        if name in graph and nodes[name].op_type == "Transpose" and MASKS not in graph.nodes[name]["module"]:
            shape = shapes[nodes[name].output[0]]
            moved = [axis for axis, length in zip(nodes[name].attribute[0].ints, shape, strict=True) if length > 1]
            if moved != sorted(moved):  # else the reshape is the same function
                yield "reshape for a transpose", instead(model, name, ("Reshape", [shape], {}))


def run_for_shapes(model, names):
    import onnxruntime

    copy = onnx.ModelProto.FromString(model.SerializeToString())
    copy.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    feeds = {value.name: np.ones((BATCH, LENGTH), np.int64) for value in copy.graph.input}
    results = onnxruntime.InferenceSession(copy.SerializeToString()).run(names, feeds) if names else []
    return {name: result.shape for name, result in zip(names, results, strict=True)}


def main(folder, families):
    accepted, caught, tried = 0, Counter(), Counter()
    for family in families:
        path, causal = folder / f"{family}.onnx", family in DECODERS
        if not path.exists():
            build(family, path)
        result = formal.check(path, causal=causal)
        accepted += bool(result)
        missed = []
        for fault, model in planted(onnx.load(path), result.graph, causal):
            onnx.save(model, folder / "planted.onnx")
            verdict = formal.check(folder / "planted.onnx", causal=causal).verdict
            tried[fault] += 1
            caught[fault] += verdict == "faulty"
            missed += [f"{fault} at {model.graph.node[-1].output[0]}: {verdict}"] * (verdict != "faulty")
        print(f"{family:14} {result.verdict:12}", *missed, sep="\n    ", flush=True)
    print(f"accepted {accepted} of {len(families)}; caught {caught.total()} of {tried.total()} planted faults")
    for fault, count in tried.items():
        print(f"  {fault}: {caught[fault]} of {count}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if sys.argv[1:] else scratch), sys.argv[2:] or [*ENCODERS, *DECODERS])
