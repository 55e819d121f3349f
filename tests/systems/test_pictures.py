from pathlib import Path
from xml.etree import ElementTree

import formal
from formal.render.architecture import architecture_report, architecture_svg
from formal.render.architecture_folding import MAX_BOXES, diagrams

EXAMPLES = Path(__file__).parents[2] / "examples" / "architectures"


def texts(svg):
    return [element.text for element in ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")]


def test_twelve_layers_are_drawn_once(tmp_path):
    text = (EXAMPLES / "encoder.yaml").read_text(encoding="utf-8").replace("times: 2", "times: 12")
    (tmp_path / "deep.yaml").write_text(text.split("\nexpect:")[0], encoding="utf-8")
    overview, layer = diagrams(formal.check(tmp_path / "deep.yaml"))
    assert [box.title for box in overview.boxes] == ["x", "padding", "encoded.1 … encoded.12"]
    assert {arrow.kind for arrow in layer.arrows} == {"direct", "routing", "operational", "output-parameter"}
    assert "P[v.all]" in [box.interpretation for box in layer.boxes]


def test_the_faulty_path_is_marked():
    result = formal.check(EXAMPLES / "faulty" / "heads_merged_by_reshape.yaml")
    layer = diagrams(result)[1]
    assert [box.title for box in layer.boxes if box.on_path] == ["z", "joined", "out"]
    assert "✗ out" in texts(architecture_svg(result))
    assert all(texts(figure.svg) for figure in architecture_report(result).figures)


def test_names_stay_text_and_a_long_chain_is_cut():
    spec = formal.Spec(name="<script>&\x07", sizes={"d": 2})
    last = spec.input("x", "d")
    for index in range(500):
        last = spec.node(f"m{index}", matrix=last, to="d")
    result = formal.check(spec)
    assert "<script>& " in texts(architecture_svg(result))
    assert len(diagrams(result)[0].boxes) <= MAX_BOXES + 2
