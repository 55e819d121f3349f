"""Time and memory of `formal check` as a command, on real models and on deep specs.

python tests/benchmarks/architectures.py [FOLDER]     (FOLDER keeps the export of GPT-2 for the next run)

It downloads all-MiniLM-L6-v2 and GPT-2 from the model hub. The peers are ONNX's own checker, strict shape inference and
one run in onnxruntime, which find none of these faults, and so give only the cost of reading a model.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ENCODER = (Path(__file__).parents[2] / "examples/architectures/encoder.yaml").read_text(encoding="utf-8")
CHECK = [sys.executable, "-m", "formal", "check", "--json"]
PEERS = """
import sys, numpy, onnx, onnxruntime
onnx.checker.check_model(sys.argv[1], full_check=True)
session = onnxruntime.InferenceSession(sys.argv[1])
session.run(None, {port.name: numpy.ones((3, 7), "int64") for port in session.get_inputs()})
"""
EXPORT = """
import sys, torch, transformers
class Logits(torch.nn.Module):
    def forward(self, input_ids, attention_mask):
        return self.model(input_ids=input_ids, attention_mask=attention_mask)[0]
module, names = Logits(), ["input_ids", "attention_mask"]
module.model = transformers.GPT2LMHeadModel.from_pretrained("openai-community/gpt2", use_cache=False)
inputs = torch.randint(999, (3, 7)), torch.ones(3, 7, dtype=torch.long).tril(4)
axes = {name: {0: "batch", 1: "sequence"} for name in names}
torch.onnx.export(module.eval(), inputs, sys.argv[1], input_names=names, dynamic_axes=axes, dynamo=False)
"""


def measure(label, *command):
    start = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE)
    output = process.stdout.read()
    usage = os.wait4(process.pid, 0)[2]
    cost = f"{time.perf_counter() - start:6.2f} s "
    cost += f"{usage.ru_utime + usage.ru_stime:6.2f} s CPU {usage.ru_maxrss / 1e6:5.2f} GB"
    said = ""
    if output:
        reply = json.loads(output)
        said = f"{reply['verdict']}, {len(reply['vectors'])} nodes, {reply['attention_heads']} heads, "
        said += f"{reply['residuals']} residuals " + "".join(finding["witness"] for finding in reply["findings"][:1])
    print(f"{label:32}{cost}  {said}", flush=True)


def written_out(count):
    """A spec with a line for each node."""
    lines = ["version: 1", "sizes: {b: 2, n: 3, d: 4}", "batch: b", "tokens: n", "inputs: {n0: b n d}", "nodes:"]
    steps = ["add: [n{1}, n{0}]", "matrix: n{0}, to: d", "activation: n{0}", "matrix: n{0}, to: d"]
    return "\n".join(lines + [f"  n{i}: {{{steps[i % 4].format(i - 1, i - 4)}}}" for i in range(1, count)])


def deep_model(layers, path):
    import numpy as np
    import onnx

    layer = "q{1} = MatMul(x{0}, w) t{1} = Transpose<perm=[0,2,1]>(x{0}) s{1} = MatMul(q{1}, t{1}) "
    layer += "a{1} = Softmax(s{1}) z{1} = MatMul(a{1}, x{0}) r{1} = Add(x{0}, z{1}) x{1} = LayerNormalization(r{1}, g) "
    body = "".join(layer.format(i, i + 1) for i in range(layers))
    header = f'<ir_version: 10, opset_import: ["": 18]> g (float[batch,sequence,16] x0) => (float[] x{layers})'
    model = onnx.parser.parse_model(f"{header} {{ {body} }}")
    weights = {"w": np.eye(16, dtype="f"), "g": np.ones(16, "f")}
    model.graph.initializer.extend(onnx.numpy_helper.from_array(array, name) for name, array in weights.items())
    onnx.save(model, path)


def main(folder):
    from huggingface_hub import hf_hub_download

    spec, gpt2 = folder / "spec.yaml", folder / "gpt2.onnx"
    for layers in (32, 323, 3230):
        spec.write_text(ENCODER.replace("times: 2", f"times: {layers}").split("\nexpect:")[0], encoding="utf-8")
        measure(f"encoder spec, {layers} layers", *CHECK, spec)
    spec.write_text(written_out(10_000), encoding="utf-8")
    measure("spec of 10,000 lines", *CHECK, spec)
    for layers in (100, 1000):
        deep_model(layers, folder / "deep.onnx")
        measure(f"model of {layers} layers", *CHECK, folder / "deep.onnx")
    minilm, quantised = (
        hf_hub_download("Xenova/all-MiniLM-L6-v2", f"onnx/model{end}.onnx") for end in ("", "_quantized")
    )
    measure("MiniLM", *CHECK, minilm)
    measure("MiniLM, the peers", sys.executable, "-c", PEERS, minilm)
    measure("MiniLM, quantised", *CHECK, quantised)
    if not gpt2.exists():
        subprocess.run([sys.executable, "-W", "ignore", "-c", EXPORT, gpt2], check=True)
    measure("GPT-2, causal", *CHECK, gpt2, "--causal")
    measure("GPT-2, the peers", sys.executable, "-c", PEERS, gpt2)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if sys.argv[1:] else scratch))
