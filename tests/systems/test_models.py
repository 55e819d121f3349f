import json

import numpy as np
import pytest
from click.testing import CliRunner

import formal
from formal.cli import main

onnx = pytest.importorskip("onnx")
pytest.importorskip("onnxruntime")


@pytest.fixture
def model(tmp_path):
    """Writes a model from ONNX's own text. Keyword arguments are the shapes of random weights."""

    def write(body, inputs="float[batch,sequence,8] x", opset=18, name="model.onnx", outputs="float[] y", **weights):
        header = f'<ir_version: 10, opset_import: ["": {opset}, "com.microsoft": 1, "own": 1]>'
        proto = onnx.parser.parse_model(f"{header} g ({inputs}) => ({outputs}) {{ {body} }}")
        rng = np.random.default_rng(0)
        for key, shape in weights.items():
            array = shape if isinstance(shape, np.ndarray) else rng.standard_normal(shape).astype(np.float32) / 2
            proto.graph.initializer.append(onnx.numpy_helper.from_array(array, key))
        onnx.save(proto, tmp_path / name)
        return tmp_path / name

    return write


def cli(*arguments):
    return CliRunner().invoke(main, ["check", *map(str, arguments)], catch_exceptions=False)


QKV = "q = MatMul(x, wq) k = MatMul(x, wk) v = MatMul(x, wv) "
LENGTHS = {"lengths": np.full(3, 6, np.int32), "total": np.array(7, np.int32)}
FUSED = {
    "standard": ("y = Attention<q_num_heads=2, kv_num_heads=2, is_causal=%d>(q, k, v)", {"opset": 23}),
    "multi-head": ("y = com.microsoft.MultiHeadAttention<num_heads=2, unidirectional=%d>(q, k, v)", {}),
    "packed": ("y = com.microsoft.Attention<num_heads=2, unidirectional=%d>(v, w, b)", {"w": (8, 24), "b": (24,)}),
}


@pytest.mark.parametrize("kind", FUSED)
@pytest.mark.parametrize("masked", [False, True])
def test_fused_attention(model, kind, masked):
    body, options = FUSED[kind]
    result = formal.check(model(QKV + body % masked, wq=(8, 8), wk=(8, 8), wv=(8, 8), **options), causal=True)
    assert (result.verdict, result.attention_heads) == ("coordinated" if masked else "faulty", 2), result.findings


@pytest.mark.parametrize("rotary", [0, 1])
def test_fused_grouped_attention(model, rotary):
    attributes = f"num_heads=4, kv_num_heads=2, do_rotary={rotary}"
    body = f'y, pk, pv = com.microsoft.GroupQueryAttention<{attributes}>(q, k, v, "", "", lengths, total, cos, sin)'
    shapes = {"wq": (8, 64), "wk": (8, 32), "wv": (8, 32), "cos": (16, 8), "sin": (16, 8)}
    result = formal.check(model(QKV + body, **shapes, **LENGTHS), causal=True)
    assert (result.verdict, result.attention_heads) == ("coordinated", 4), result.findings


def test_wiring_around_fused_attention_is_checked(model):
    body = QKV + "r = Gather<axis=1>(v, order) y = com.microsoft.MultiHeadAttention<num_heads=2>(q, k, r)"
    result = formal.check(model(body, wq=(8, 8), wk=(8, 8), wv=(8, 8), order=np.roll(np.arange(7), 1)))
    assert [finding.rule for finding in result.findings] == ["attention"]


@pytest.mark.parametrize(
    ("body", "opset"),
    [
        ("y = com.microsoft.RotaryEmbedding<interleaved=1>(x, start, cos, sin)", 18),
        ("y = com.microsoft.RotaryEmbedding(x, start, cos, sin)", 18),
        ("y = RotaryEmbedding<num_heads=2>(x, cos, sin, positions)", 23),
        ("y, a, b, c = com.microsoft.SkipSimplifiedLayerNormalization<epsilon=0.001>(x, x, g)", 18),
        ("h = com.microsoft.BiasGelu(x, g) y = com.microsoft.FusedMatMul<transB=1, alpha=2.0>(h, w)", 18),
        ("q = QuantizeLinear(x, s, z) p = QLinearMatMul(q, s, z, wq, s, z, s, z) y = DequantizeLinear(p, s, z)", 18),
        ("y = LayerNormalization(x, x)", 18),
        ('y = Einsum<equation="btd,de,bte->bte">(x, w, x)', 18),
        ("parts = SplitToSequence<axis=2>(x, four) a = SequenceAt(parts, one) y = Mul(a, a)", 18),
        (
            "y = If(yes) <then_branch = a () => (float[] p) { p = Relu(x) },"
            " else_branch = b () => (float[] n) { n = own.Odd(x) }>",
            18,
        ),
    ],
)
def test_other_operators(model, body, opset):
    numbers = {"start": np.array([0]), "four": np.array(4), "one": np.array(1), "yes": np.array(True)}
    numbers |= {
        "s": np.array(0.05, np.float32),
        "z": np.array(128, np.uint8),
        "wq": np.arange(100, 164, dtype=np.uint8).reshape(8, 8),
    }
    path = model(
        body, opset=opset, cos=(9, 2), sin=(9, 2), g=(8,), w=(8, 8), positions=np.tile(np.arange(7), (3, 1)), **numbers
    )
    assert not formal.check(path, causal=True).findings


def test_dynamic_quantisation_leaks_and_can_be_waived(model, tmp_path):
    body = "q, s, z = DynamicQuantizeLinear(x) p = MatMulInteger(q, w, z) f = Cast<to=1>(p) y = Mul(f, s)"
    path = model(body, w=np.arange(64, dtype=np.uint8).reshape(8, 8))
    (finding,) = formal.check(path).findings
    assert finding.rule == "batch" and "one scale" in finding.message and finding.witness.startswith("changing item")
    (tmp_path / "w.yaml").write_text("version: 1\nwaive:\n- {rule: batch, where: DynamicQuant*, reason: one at a time}")
    reply = cli(path, "--waivers", tmp_path / "w.yaml")
    assert reply.exit_code == 0 and "reason: one at a time" in reply.stdout
    (tmp_path / "w.yaml").write_text("version: 1\nwaive:\n- {rule: batch, where: '*'}")
    assert "w.yaml:3:3: this waiver has no `reason`" in cli(path, "--waivers", tmp_path / "w.yaml").stderr


@pytest.mark.parametrize(
    ("body", "named"),
    [
        ("y = own.Mystery(x)", "own.Mystery"),
        ("y, i = TopK(x, two)", "TopK"),
        ("i = ArgMax<axis=1>(x) y = GatherElements<axis=1>(x, i)", "GatherElements"),
        ("n = RandomNormalLike(x) y = Add(x, n)", "RandomNormalLike"),
        (
            'y = Loop("", yes, x) <body = b (int64 i, bool c, float[] a)'
            " => (bool d, float[] e) { d = Identity(c) e = Relu(a) }>",
            "Loop",
        ),
    ],
)
def test_an_operator_without_a_rule_is_unknown(model, body, named):
    reply = cli(model(body, two=np.array([2]), yes=np.array(True)), "--json")
    assert reply.exit_code == 3 and named in json.loads(reply.stdout)["findings"][0]["message"]


def test_a_witness_sees_past_an_operator_without_a_rule(model):
    result = formal.check(model("y, i = TopK<axis=0>(x, three)", three=np.array([3])))
    assert result.verdict == "faulty" and result.findings[0].witness


def test_a_leak_that_nothing_shows_is_unknown(model):
    assert formal.check(model("m = ReduceMean(x) d = Sub(m, m) y = Add(x, d)")).verdict == "unknown"


def test_a_square_output_with_swapped_axes_is_unknown(model):
    body = "y = Transpose<perm=[1,0,2]>(x)"
    assert [formal.check(model(body, f"float[4,{n},8] x")).verdict for n in (4, 5)] == ["unknown", "coordinated"]


def test_softmax_flattens_before_opset_13(model):
    verdicts = [formal.check(model("y = Softmax<axis=0>(x)", opset=opset), causal=True).findings for opset in (12, 13)]
    assert [{finding.rule for finding in findings} for findings in verdicts] == [{"batch", "causal"}, {"batch"}]


def test_layouts_and_sizes(model):
    body, first = "y = CumSum(x, zero)", np.array(0)
    assert formal.check(model(body, "float[time,batch,8] x", zero=first), causal=True)
    unnamed = model(body, "float[5,3,8] x", zero=first)
    assert cli(unnamed).exit_code == 1 and cli(unnamed, "--layout", "x=token,batch,feature").exit_code == 0
    windows = model("y = Reshape(x, shape)", shape=np.array([0, -1, 72]))
    assert cli(windows).exit_code == 2 and "token 18" in cli(windows, "--size", "sequence=18").stdout
    assert "one item" in formal.check(model("y = Relu(x)", "float[1,4,8] x")).notes[0]


def external(path, location):
    proto = onnx.load(path)
    (path.parent / "weights.bin").write_bytes(proto.graph.initializer[0].raw_data)
    onnx.external_data_helper.set_external_data(proto.graph.initializer[0], location)
    proto.graph.initializer[0].ClearField("raw_data")
    (path.parent / "inner").mkdir(exist_ok=True)
    (path.parent / "inner" / path.name).write_bytes(proto.SerializeToString())
    return path.parent / "inner" / path.name


def test_external_weights_stay_in_the_models_folder(model, tmp_path):
    path = model("y = MatMul(x, w)", w=(8, 8))
    assert "is missing" in cli(external(path, "own.bin")).stderr
    (tmp_path / "inner" / "link.bin").symlink_to(tmp_path / "weights.bin")
    for location in ("../weights.bin", str(tmp_path / "weights.bin"), "link.bin"):
        assert "outside the model's folder" in cli(external(path, location)).stderr
    (tmp_path / "inner" / "own.bin").write_bytes((tmp_path / "weights.bin").read_bytes())
    assert cli(external(path, "own.bin")).exit_code == 0
    (tmp_path / "inner" / "own.bin").write_bytes(b"short")
    assert "cut short" in cli(external(path, "own.bin")).stderr


@pytest.mark.parametrize(
    ("body", "inputs", "said"),
    [
        ("y = Add(x, z) z = Relu(y)", "float[b,t,8] x", "has a cycle"),
        ("y = Add(x, z)", "float[b,t,8] x", "node `Add_0` reads `z`, which nothing makes"),
        ("y = MatMul(x, x)", "float[2,3,8] x", "node `MatMul_0` does not run"),
        ("y = Relu(x)", "float[100000,100000,8] x", "the limit is"),
        ("t = Transpose<perm=[0,2,1]>(x) y = MatMul(x, t)", "float[2,100000,1] x", "the limit is"),
        ("s = Shape(x) m = Mul(s, big) y = ConstantOfShape(m)", "float[b,t,8] x", "GiB of memory"),
        ("y = Identity(x)", "string[b] x", "not a tensor of numbers"),
    ],
)
def test_bad_models(model, body, inputs, said):
    reply = cli(model(body, inputs, big=np.array([10**4])))
    assert reply.exit_code == 2 and said in reply.stderr and "model.onnx" in reply.stderr


def test_a_truncated_model_is_refused(model):
    path = model("y = MatMul(x, w)", w=(8, 8))
    whole = path.read_bytes()
    for length in range(0, len(whole) - 60, 23):
        path.write_bytes(whole[:length])
        assert "cut short" in cli(path).stderr
    assert "never loaded" in cli(path.with_suffix(".pt")).stderr


@pytest.mark.parametrize(("name", "verdict"), [("memory", "coordinated"), ("src", "coordinated"), ("z", "faulty")])
def test_a_decoder_may_read_all_of_a_memory_of_its_own_length(model, name, verdict):
    body = f"k = Transpose<perm=[0,2,1]>({name}) s = MatMul(x, k) w = Softmax(s) y = MatMul(w, {name})"
    assert formal.check(model(body, f"float[2,5,8] x, float[2,5,8] {name}"), causal=True).verdict == verdict


@pytest.mark.parametrize("length", ["5", "sequence"])
@pytest.mark.parametrize(("axis", "verdict"), [(2, "coordinated"), (1, "faulty")])
def test_an_input_with_a_value_for_each_two_tokens(model, length, axis, verdict):
    body = f"w = Softmax<axis={axis}>(edges) y = MatMul(w, x)"
    assert formal.check(model(body, f"float[2,{length},8] x, float[2,{length},{length}] edges")).verdict == verdict


def test_one_hot_vectors(model):
    constants = {"depth": np.array(9), "values": np.array([0, 1], np.float32)}
    path = model("h = OneHot(ids, depth, values) y = MatMul(h, w)", "int64[batch,sequence] ids", w=(9, 4), **constants)
    assert formal.check(path, causal=True).verdict == "coordinated"
