import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from formal.cli import main

EXAMPLES = Path(__file__).parents[2] / "examples/ranking"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(text, *options):
        Path("in.csv").write_bytes(text.encode())
        return CliRunner().invoke(main, ["rank", "in.csv", *options], catch_exceptions=False)

    return run


@pytest.mark.parametrize(
    "text",
    [
        ",x,y\nx,0,3\ny,1,0\n",
        "name,y,x\nx,3,-\ny,-,1\n",
        "y,x,who,remark\n3,0,x,fine\n0,1,y,\n",
        ",x,y\nx,,0.75\ny,,\n",
        ",x,y\nx,,75%\ny,25%,\n",
        "\ufeffTaste test;;\r\n;;\r\n;X;Y\r\nx;0;0,75\r\n\r\ny;0,25;0\r\n",
        "left,right,winner\nx,y,x\nx,y,X\ny,x,tie\nx,y,Draw\n",
        "Votes, May, final\nWinner,LEFT,Right,Count\nleft,x,y,3\nright,x,y,1\n",
        "model_a,model_b,winner\nx,y,model_a\ny,x,model_b\nx,y,tie (bothbad)\nx,y,tie\n",
        "winner,loser,count\nx,y,3\ny,x,1\n",
        "left;right;probability\nx;y;0,75\ny;x;0,25\ny;x;\n",
    ],
)
def test_every_form_gives_three_to_one(run, text):
    items = json.loads(run(text, "--json", "--no-position").stdout)["items"]
    assert {item["name"]: item["strength"] for item in items} == pytest.approx({"x": 0.75, "y": 0.25})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("left,right,winner\np,q,tie\nr,s,tie\n", "never meet: `p`, `q`; `r`, `s`"),
        ("left,right,winner\np,q,p\nq,r,tie\n", "`p` never loses"),
        ("left,right,winner\np,q,q\nq,r,tie\n", "`p` never wins"),
        ("left,right,winner\np,q,tie\nr,s,tie\np,r,p\n", "`p`, `q` never lose to the rest"),
        ("left,right,winner\np,q,p\n\np,q,r\n", "in.csv:4: the winner `r` is neither `p` nor `q`"),
        ("left,right,winner\nA,B,A\nB,C,A\n", "the winner `A` is neither `B` nor `C`"),
        ("left,right,winner\np,q,\n", "`p` against `q` has no winner"),
        ("left,right,winner\np,,p\n", "in.csv:2: an item has no name"),
        ("left,right,winner\np,p,p\n", "itself"),
        ("left,right,winner\nCola,q,q\ncola,q,cola\n", "in.csv:3: `Cola` and `cola` differ only"),
        (",p,p\np,0,1\np,1,0\n", "`p` is listed twice"),
        (",p,q\np,0,1\nr,1,0\n", "in.csv:3: there is a row but no column for `r`"),
        (",p,q\np,0,-1\nq,1,0\n", "`p` over `q`"),
        (",p,q\np,0,0\nq,0,0\n", "no comparisons"),
        ("left,right,probability\np,q,70\n", "outside [0, 1]"),
        ("left,right,probability\np,q,\n", "no comparison has an answer"),
        ("left,right,result\np,q,p\n", "no column `winner`"),
        ("left,right,winner\n", "no comparison"),
        ("just some words\nand more\n", "no table of comparisons"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(run, text, message):
    result = run(text, "-o", "out.csv")
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr
    assert not Path("out.csv").exists()


@pytest.mark.parametrize(
    "options",
    [
        "-o in.csv",
        "-o out.xlsx",
        "-o nowhere/out.csv",
        "--plot out.bmp",
        "--lock 0.6",
        "--level 95",
        "--gamma 2",
        "--sweep a",
        "--position",
        "--shares missing.csv",
    ],
)
def test_bad_options(run, options):
    assert run(",x,y\nx,0,3\ny,1,0\n", *options.split()).exit_code == 2
    assert Path("in.csv").read_text() == ",x,y\nx,0,3\ny,1,0\n"


def test_names_stay_text_everywhere(run):
    pytest.importorskip("matplotlib")
    text = "left,right,winner\n=1+1,[red]$\\x$\x1b,tie\n"
    result = run(text, "-o", "out.csv", "--plot", "out.svg")
    assert "[red]$\\x$" in result.stdout
    assert "\x1b" not in result.stdout
    assert "\n'=1+1," in Path("out.csv").read_text()
    assert "<svg" in Path("out.svg").read_text()


def test_shares_and_a_yes_matrix_are_matched_by_name(run):
    Path("shares.csv").write_text("Drink;Sales\nZ;10,5\nx;60\ny;29,5\nw;4\n")
    Path("yes.csv").write_text(",z,y,x\nz,,0.1,0.8\ny,0.9,,0.2\nx,0.7,0.9,\n")
    text, options = (
        ",x,y,z\nx,0,6,1\ny,3,0,6\nz,9,2,0\n",
        ["--shares", "shares.csv", "--yes", "yes.csv", "--lock", "0.7"],
    )
    assert "x, z" in run(text, *options, "-o", "out.json").stdout
    document = json.loads(Path("out.json").read_text())
    assert [item["share"] for item in document["items"]] == pytest.approx([0.6, 0.295, 0.105])
    assert document["lock"]["improvement"] > 0
    assert "`w`" in document["notes"][0]
    Path("shares.csv").write_text("name,share\nx,1\ny,1\n")
    assert "shares.csv: there is no share for `z`" in run(text, *options).stderr
