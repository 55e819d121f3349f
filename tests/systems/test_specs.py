import json
import random
from pathlib import Path

import numpy as np
import pytest
import yaml
from click.testing import CliRunner

import formal
from formal.cli import main
from formal.systems.specs import format
from formal.systems.specs.instantiations import Instantiation
from formal.systems.values import BLANK, Algebra
from formal.systems.waivers import Waiver

EXAMPLES = Path(__file__).parents[2] / "examples" / "architectures"
SLIPS = {
    "heads_merged_by_reshape": "glue",
    "heads_split_by_reshape": "uniformity",
    "mask_off_by_one": "causal",
    "mask_on_queries": "mask",
    "mixer_returns_by_reshape": "pairing",
    "norm_across_batch": "batch",
    "softmax_over_queries": "attention",
    "values_tiled": "groups",
}
HEAD = "version: 1\nsizes: {b: 2, n: 3, d: 4}\ntokens: n\nbatch: b\ninputs: {x: b n d}\n"


@pytest.fixture
def spec(tmp_path):
    def write(text, name="spec.yaml"):
        (tmp_path / name).write_text(text, encoding="utf-8", newline="")
        return tmp_path / name

    return write


def cli(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.yaml")), ids=lambda path: path.stem)
def test_examples_are_coordinated_and_run(path):
    assert formal.check(path).verdict == "coordinated"
    for algebra in ("ordinary", "max-plus", "log-sum-exp"):
        (y,) = formal.run(path, instantiation={"algebra": algebra}).outputs.values()
        assert np.isfinite(y.values.numbers).all() and np.shape(y.properties) == y.values.shape


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("faulty/*.yaml")), ids=lambda path: path.stem)
def test_each_slip_breaks_its_rule(path):
    reply = cli("check", path, "--json")
    finding = json.loads(reply.stdout)["findings"][0]
    assert (reply.exit_code, finding["rule"]) == (1, SLIPS[path.stem])
    assert finding["place"].startswith(str(path)) and finding["repair"] and finding["section"]
    assert formal.compare_specs(path, EXAMPLES / path.read_text().split()[1])


def test_schema_accepts_the_examples_and_no_misspelt_key():
    jsonschema = pytest.importorskip("jsonschema")
    validator = jsonschema.Draft202012Validator(json.loads(cli("check", "--schema").stdout))
    validator.check_schema(format.schema())
    for path in EXAMPLES.rglob("*.yaml"):
        validator.validate(yaml.safe_load(path.read_text(encoding="utf-8")))
    assert not validator.is_valid(yaml.safe_load(HEAD + "nodes: {y: {matrix: x, too: d}}"))


def test_graph_has_every_kind_of_interconnection():
    graph = formal.check(EXAMPLES / "attention_head.yaml").graph
    kinds = {(source, target): kind for source, target, kind in graph.edges(data="kind")}
    assert [kinds[edge] for edge in (("x", "q"), ("key", "scores:2"), ("weights", "z"), ("v", "z"))] == [
        "direct", "routing", "operational", "output-parameter",
    ]  # fmt: skip
    z = graph.nodes["z"]
    assert (z["interpretation"], z["referent"], z["genesis"], z["invariant"]) == ("P[v]", "a token of n", "E/E", False)


@pytest.mark.parametrize(
    ("text", "rule"),
    [
        ("nodes: {f: {matrix: x, to: d}, y: {add: [x, f]}}\nexpect: {invariant: y}", "invariance"),
        ("nodes: {f: {matrix: x, to: d, read_as: x}, y: {add: [x, f]}}\nexpect: {invariant: y}", None),
        ("nodes: {f: {matrix: x, to: d}, y: {add: [f, x]}}\nexpect: {read_as: {y: f}}", "interpretation"),
        ("nodes: {y: {bias: x}}\nexpect: {changing: y}", "invariance"),
        ("nodes: {y: {bias: x}}\nexpect: {read_as: {y: [a]}}", "unknown"),
        ("nodes: {y: {bias: x}}\nexpect: {heads: 1}", "attention"),
        ("nodes: {y: {activation: x, to: 2*d}}", "block"),
        ("nodes: {y: {position: x, along: b}}", "batch"),
        ("nodes: {y: {product: [x, {transpose: x}], read_as: keep}}", "attention"),
        ("nodes: {y: {matrix: {concat: [x, {matrix: x, to: d}], along: n}, to: d}}", "uniformity"),
        ("nodes: {y: {matrix: {concat: [x, {bias: x}], along: n}, to: d}}", None),
        ("nodes: {y: {add: [x, {reshape: {reshape: x, to: d b n}, to: b n d}]}}", None),
        ("nodes: {y: {reshape: {transpose: x, axes: [b, n]}, to: b n d}}", "batch"),
        ("nodes: {y: {norm: x, along: n}}\nexpect: {causal: true}", "causal"),
        ("nodes: {y: {pool: x}}\nexpect: {causal: true}", "unknown"),
        ("nodes: {y: {bias: x}}\nproperties: {names: [p, q], sum: {p: {q: p}}}", "property-sum"),
    ],
)
def test_rules_and_declarations(spec, text, rule):
    assert [finding.rule for finding in formal.check(spec(HEAD + text)).findings] == [rule] * bool(rule)


def test_equal_example_sizes_hide_nothing(spec):
    with pytest.raises(formal.InputError, match="size d meets one of size n"):
        formal.check(spec(HEAD.replace("d: 4", "d: 3") + "nodes: {y: {add: [x, {transpose: x}]}}"))


def test_a_mask_counts_only_while_its_queries_stand(spec):
    square = "nodes:\n  s: {product: [x, {transpose: x}]}\n  up: {mask: s, hide: earlier}\n"
    path = spec(HEAD + square + "  y: {product: [{transpose: {product: [up, {mask: s}]}}, x]}")
    assert formal.check(path, causal=True).verdict == "faulty"


def test_a_mask_on_tokens_out_of_order_is_not_causal(spec):
    text = HEAD.replace("n: 3", "w: 2, c: 3, n: w*c") + "nodes:\n"
    text += "  p: {merge: {transpose: {reshape: x, to: b w c d}, axes: [w, c]}, along: 1}\n"
    text += "  z: {product: [{mask: {product: [p, {transpose: p}]}}, p]}\n"
    path = spec(text + "  y: {merge: {transpose: {reshape: z, to: b c w d}, axes: [w, c]}, along: 1}")
    assert [formal.check(path, causal=causal).verdict for causal in (False, True)] == ["coordinated", "faulty"]


def test_a_waived_leak_does_not_hide_the_next(spec):
    path = spec(HEAD + "nodes: {y: {norm: x, along: n}, z: {norm: y, along: n}}")
    result = formal.check(path, causal=True, waivers=[Waiver("causal", "y", "meant"), Waiver("glue", "*", "idle")])
    assert [(f.where, f.reason) for f in result.waived + result.findings] == [("y", "meant"), ("z", "")]
    assert "matches no finding" in result.notes[-1]


def random_spec(rng):
    """A few steps that fit together, chosen blindly, around the scores of an attention."""
    spec = formal.Spec(sizes={"b": 2, "n": 3, "d": 5}, tokens="n", batch="b")
    names = [spec.input("x", "b n d")]
    names.append(spec.node("s", product=["x", {"transpose": {"matrix": "x", "to": "d"}}]))
    for index in range(14):
        x, y, axis = rng.choice(names[-3:]), rng.choice(names), rng.choice([0, 1, -1, -1])
        shape = " ".join(rng.sample(["b", "n", rng.choice("nd")], 3))
        steps = [{"matrix": x, "to": rng.choice("nd")}, {"product": [x, y]}, {"product": [x, y]}, {"add": [x, y]}]
        steps += [{"multiply": [y, x]}, {"normalise": x, "along": axis}, {"transpose": x, "axes": [axis, -2]}]
        steps += [{"mask": x, "hide": rng.choice(["later", "earlier"]), "offset": rng.choice([0, 0, 1])}] * 3
        spec.node(f"n{index}", **rng.choice([*steps, {"reshape": x, "to": shape}, {"concat": [x, y], "along": axis}]))
        try:
            if formal.check(spec).findings:
                raise formal.InputError("")
            names.append(f"n{index}")
        except formal.InputError:
            del spec.document["nodes"][f"n{index}"]
    return spec, names


def test_no_spec_that_is_called_coordinated_leaks(seeds=range(40)):
    causal = 0
    for seed in seeds:
        spec, names = random_spec(random.Random(seed))
        x = np.random.default_rng(seed).standard_normal((2, 3, 5))
        other_item, later = x.copy(), x.copy()
        other_item[1] += 1
        later[:, -1] += 1
        for name in names[2:]:
            spec.document["outputs"] = [name]
            result = formal.check(spec, causal=True)
            if result.graph.nodes[name]["layout"] != "(b, n, d)" or not formal.check(spec):
                continue
            usual, *moved = (formal.run(spec, {"x": given}).outputs[name].values for given in (x, other_item, later))
            assert usual[0].tolist() == moved[0][0].tolist(), spec.to_yaml()
            if result:
                causal += 1
                assert usual[:, :-1].tolist() == moved[1][:, :-1].tolist(), spec.to_yaml()
    assert causal > 10


def torch_weights(attention, prefixes):
    weights = {}
    for prefix, matrix, bias in zip(
        prefixes, attention.in_proj_weight.chunk(3), attention.in_proj_bias.chunk(3), strict=True
    ):
        weights |= {prefix: matrix.T, f"{prefix}.bias": bias}
    return weights


@pytest.mark.parametrize("name", ["encoder", "decoder"])
def test_transformer_specs_equal_pytorch(name):
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    kind = torch.nn.TransformerEncoderLayer if name == "encoder" else torch.nn.TransformerDecoderLayer
    layers = [kind(8, 2, 16, dropout=0, batch_first=True, dtype=torch.float64) for _ in range(2)]
    x, memory = torch.randn(2, 5 if name == "encoder" else 4, 8).double(), torch.randn(2, 5, 8).double()
    padding = torch.tensor([[1, 1, 1, 1, 1], [1, 1, 1, 0, 0]])
    given = {"x": x, "padding": padding[:, None, None]} if name == "encoder" else {"x": x, "memory": memory}
    for number, layer in enumerate(layers, 1):
        for parameter in layer.parameters():
            torch.nn.init.normal_(parameter, std=0.5)
        if name == "encoder":
            own = torch_weights(layer.self_attn, ["q.all", "key.all", "v.all"])
            linear, norms = {"out": layer.self_attn.out_proj}, {"middle": layer.norm1, "result": layer.norm2}
            x = layer(x, src_key_padding_mask=padding == 0)
        else:
            own = torch_weights(layer.self_attn, ["own.q.all", "own.key.all", "first.v.all"])
            own |= torch_weights(layer.multihead_attn, ["cross.q.all", "cross.key.all", "second.v.all"])
            linear = {"first.out": layer.self_attn.out_proj, "second.out": layer.multihead_attn.out_proj}
            norms = {"first.result": layer.norm1, "second.result": layer.norm2, "result": layer.norm3}
            x = layer(x, memory, tgt_mask=torch.ones(4, 4).triu(1).bool())
        for key, part in (linear | {"up": layer.linear1, "down": layer.linear2}).items():
            own |= {key: part.weight.T, f"{key}.bias": part.bias}
        for key, part in norms.items():
            own |= {f"{key}.gain": part.weight, f"{key}.bias": part.bias}
        given |= {f"{name[:-1]}d.{number}.{key}": value for key, value in own.items()}
    result = formal.run(EXAMPLES / f"{name}.yaml", {key: value.detach().numpy() for key, value in given.items()})
    (y,) = result.outputs.values()
    assert not result.drawn and np.abs(y.values.numbers - x.detach().numpy()).max() < 1e-10


def test_run_on_values_and_properties():
    reply = json.loads(cli("run", EXAMPLES / "fruit.yaml", "--values", EXAMPLES / "fruit_values.json", "--json").stdout)
    assert reply["outputs"]["judged"] == {
        "values": [[0.65, 0.9], [0.1, 0.1]],
        "properties": [["edible", "red"]] * 2,
        "referents": ["apple", "lemon"],
    }


def test_any_instantiation_gives_the_same_properties():
    own = Instantiation(Algebra(lambda a, b: a - b / 2, np.minimum), {"normalise": lambda x, live: x / 3})
    usual, odd = (formal.run(EXAMPLES / "attention_head.yaml", None, choice).outputs["z"] for choice in (None, own))
    assert usual.properties == odd.properties == [["v[0]", "v[1]"]] * 3
    assert usual.values.tolist() != odd.values.tolist()


def test_a_masked_score_is_blank_and_null(spec):
    y = formal.run(spec(HEAD + "nodes: {y: {mask: {product: [x, {transpose: x}]}}}")).outputs["y"]
    assert (y.values[0, 0, 1:].tolist(), y.properties[0][0][1:]) == ([BLANK, BLANK], ["null", "null"])


def test_builder_and_yaml_give_one_architecture(spec):
    built = formal.Spec(sizes={"t": 9, "e": 2, "u": 2, "c": 2}, tokens="t")
    head = built.module("head", ["input"])
    q, k, v = (head.node(name, matrix="input", to=size) for name, size in zip("qkv", "uuc", strict=True))
    head.node("z", product=[{"normalise": {"scale": {"product": [q, {"transpose": k}]}, "by": 2}}, v])
    built.output(built.use("y", "head", built.input("words", "t e")))
    assert formal.compare_specs(built, EXAMPLES / "attention_head.yaml") is None
    assert formal.compare_specs(spec(built.to_yaml()), built) is None
    assert cli("diff", EXAMPLES / "encoder.yaml", EXAMPLES / "max_plus.yaml").exit_code == 0
    reply = cli("diff", EXAMPLES / "attention_head.yaml", EXAMPLES / "faulty" / "softmax_over_queries.yaml")
    assert reply.exit_code == 1 and "axis -1; the second works along axis -2" in reply.stdout


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}, *a{i}, *a{i}]\n" for i in range(30))
DOUBLING = (
    "modules:\n  m: {inputs: x, nodes: {y: {bias: x}}}\n  mm: {inputs: x, nodes: {y: {use: m, with: x, times: 1000}}}\n"
)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (HEAD + "nodes:\n  y: {matrix: x, too: d}", ":7:18: `matrix` has no key `too`\n  Did you mean `to`?"),
        (HEAD + "nodes:\n  y: {matirx: x, to: d}", "Did you mean `matrix`?"),
        (HEAD + "nodes:\n  y: {bias: xx}", ":7:3: nothing here is called `xx`"),
        (HEAD + "nodes:\n  y: {bias: z}\n  z: {bias: y}", "cycle: y → z → y"),
        (HEAD + "nodes:\n  y: {bias: x}\n  y: {gain: x}", "given twice; first on line 7"),
        (HEAD + "nodes:\n\ty: {bias: x}", "not tabs"),
        (HEAD + "nodes: {y: {matrix: x, to: e}}", "no size `e`"),
        (HEAD + "nodes: {y: {reshape: x, to: n d}}", "for all sizes"),
        (HEAD + "nodes: {y: !!python/object/apply:os.getcwd []}", "is not read"),
        (
            HEAD + "modules: {m: {inputs: x, nodes: {y: {use: m, with: x}}}}\nnodes: {y: {use: m, with: x}}",
            "uses itself",
        ),
        (HEAD + DOUBLING + "nodes: {y: {use: mm, with: x, times: 1000}}", "over 200,000 nodes"),
        (HEAD.replace("d: 4", "d: d*d") + "nodes: {y: {bias: x}}", "defined by itself"),
        (HEAD.replace(": 1", ": 2", 1), "reads version 1"),
        (BOMB, "aliases expanded"),
        ("[" * 41 + "]" * 41, "nested more than 40"),
        ("a: &a [*a]", "names nothing"),
        ("", "empty"),
        ("```yaml\n" + HEAD + "```", "Markdown fence"),
        (HEAD.replace(": ", ":\xa0", 1), "no-break spaces"),
    ],
    ids=lambda text: text[-24:],
)
def test_bad_specs(spec, text, said):
    reply = cli("check", spec(text))
    assert reply.exit_code == 2 and said in reply.stderr and "spec.yaml" in reply.stderr


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--size", "n=1000000"], "the limit is"),
        (["--size", "m=2"], "cannot be `m`"),
        (["--algebra", "maxplus"], "Did you mean `max-plus`?"),
        (["--values", EXAMPLES / "fruit_values.json"], "no input or parameter `judged`"),
    ],
)
def test_bad_runs(arguments, said):
    reply = cli("run", EXAMPLES / "attention_head.yaml", *arguments)
    assert reply.exit_code == 2 and said in reply.stderr


def test_pickled_values_are_not_loaded(tmp_path):
    np.savez(tmp_path / "values.npz", x=np.array([{}], object))
    with pytest.raises(formal.InputError, match=r"not an \.npz file of numbers"):
        formal.run(EXAMPLES / "attention_head.yaml", tmp_path / "values.npz")


def test_a_spec_as_windows_saves_it(spec):
    text = (EXAMPLES / "encoder.yaml").read_text(encoding="utf-8")
    assert formal.compare_specs(spec("\ufeff" + text.replace("\n", "\r\n"), "A.YML"), EXAMPLES / "encoder.yaml") is None


def test_depth_needs_no_recursion(spec):
    deep = spec((EXAMPLES / "encoder.yaml").read_text(encoding="utf-8").replace("times: 2", "times: 100"))
    assert formal.check(deep).attention_heads == 200 and formal.compare_specs(deep, deep) is None
