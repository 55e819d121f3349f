import runpy
from pathlib import Path

import pytest

import formal

torch = pytest.importorskip("torch")
pytest.importorskip("onnx")

from tests.systems import zoo  # noqa: E402


@pytest.mark.parametrize(
    ("function", "slip", "causal", "rules"), zoo.CASES, ids=[f"{c[0].__name__}-{c[1]}" for c in zoo.CASES]
)
def test_zoo(function, slip, causal, rules):
    result = formal.check(*zoo.build(function, slip), causal=causal)
    assert result.verdict == ("faulty" if rules else "coordinated"), result.findings
    if rules:
        finding = result.findings[0]
        assert finding.rule in rules and finding.repair and set(finding.path) <= set(result.graph)
        assert finding.witness or finding.rule not in ("batch", "causal")


def test_a_model_is_lifted_to_the_graph_of_a_spec():
    layer = torch.nn.TransformerEncoderLayer(16, 4, 32, batch_first=True)
    result = formal.check(layer, {"src": torch.randn(3, 7, 16), "src_key_padding_mask": torch.zeros(3, 7).bool()})
    assert (result.verdict, result.attention_heads, result.residuals, layer.training) == ("coordinated", 4, 2, True)
    spec = formal.check(Path(__file__).parents[2] / "examples/architectures/encoder.yaml")
    assert {kind for *_, kind in result.graph.edges(data="kind")} == {
        kind for *_, kind in spec.graph.edges(data="kind")
    }
    assert {frozenset(data) for graph in (result.graph, spec.graph) for data in graph.nodes.values()} == {
        frozenset(spec.graph.nodes["x"])
    }


def test_grouped_query_example_matches_its_spec():
    folder = Path(__file__).parents[2] / "examples/architectures"
    example, x = runpy.run_path(str(folder / "grouped_query.py"))["GroupedQuery"], torch.randn(2, 5, 16)
    for slip, spec in ((False, "grouped_query.yaml"), (True, "faulty/values_tiled.yaml")):
        module = example(slip=slip)
        found = formal.check(module, x, causal=True)
        assert (
            [f.rule for f in found.findings]
            == [f.rule for f in formal.check(folder / spec).findings]
            == ["groups"] * slip
        )
        weights = {name: part.weight.detach().numpy().T for name, part in module.named_children()}
        y = formal.run(folder / spec, {"x": x.numpy(), **weights}).outputs["result"]
        assert y.values.numbers == pytest.approx(module(x).detach().numpy(), abs=1e-5)


def test_a_module_is_not_judged_by_a_wrong_export():
    class TwoFaced(torch.nn.Module):
        def forward(self, x):
            return x + 1 if torch.onnx.is_in_onnx_export() else x - x.mean(0)

    assert formal.check(TwoFaced(), torch.randn(3, 4, 5)).verdict == "unknown"
    with pytest.raises(formal.InputError, match="does not run"):
        formal.check(torch.nn.Linear(2, 2), torch.randn(3, 4, 5))
