import json
import subprocess
import sys
from xml.etree import ElementTree

import pytest

PAPER = """let a, b: real
claim square "A square":
  covers eq_1
  show (a + b)^2 = a^2 + 2 * a * b + b^2
claim slip:
  have wrong: (a - b)^2 = a^2 - b^2
  show a^2 + b^2 >= 2 * a * b
claim erratum:
  show a * b >= 0
  expect refuted
claim false_one:
  show a^2 > 0
"""


@pytest.fixture
def paper(tmp_path):
    (tmp_path / "paper.claims").write_text(PAPER)
    return "paper.claims"


def test_json_and_then_the_same_from_the_cache(formal_command, paper, tmp_path, monkeypatch):
    monkeypatch.setenv("FORMAL_CACHE_DIR", str(tmp_path / ".cache"))
    first, second = (formal_command("verify", paper, "--json", "--explain") for _ in range(2))
    claims = json.loads(first.stdout)["claims"]
    assert first.returncode == second.returncode == 1
    assert [(it["name"], it["verdict"], it["status"]) for it in claims] == [
        ("square", "proved", 0),
        ("slip", "proved", 1),
        ("erratum", "refuted", 0),
        ("false_one", "refuted", 1),
    ]
    assert claims[0]["ledger"] == ["eq_1"] and claims[0]["steps"] and claims[0]["witness"] is None
    assert [line["verdict"] for line in claims[1]["lines"]] == ["refuted", "proved"]
    assert claims[3]["witness"] == {"a": "0"}
    assert json.loads(second.stdout)["claims"] == [{**it, "cached": True} for it in claims]


def test_the_terminal_shows_the_place_and_both_sides_without_colour(formal_command, paper):
    lines = [line.split() for line in formal_command("verify", paper, "--no-repair").stdout.splitlines()]
    for expected in ("where paper.claims:12:3", "at a = 0", "left side 0", "right side 0", "show a^2 > 0"):
        assert expected.split() in lines
    assert ["refuted", "have", "wrong:"] in [line[:3] for line in lines]
    assert " ".join(lines[-1]).startswith("4 claims: 2 proved, 2 refuted (1 as expected); 1 wrong step")


def test_json_has_repairs_only_when_asked(formal_command, paper):
    def repair(*options):
        return json.loads(formal_command("verify", paper, "--only", "false_one", "--json", *options).stdout)["claims"][
            0
        ]["repair"]

    asked = repair("--repair")
    assert f"proved      {asked['statement']}" in formal_command("verify", paper, "--only", "false_one").stdout
    assert repair() is None


def test_messages_and_junit(formal_command, paper, tmp_path):
    done = formal_command("verify", paper, "missing.claims", "--messages", "--no-repair", "--junit", "out.xml")
    assert done.returncode == 2 and "missing.claims: error: cannot read it" in done.stderr
    assert [line.partition(";")[0] for line in done.stdout.splitlines()] == [
        "paper.claims:6:3: error: a step of slip is refuted",
        "paper.claims:12:3: error: false_one is refuted",
    ]
    root = ElementTree.parse(tmp_path / "out.xml").getroot()
    assert [root.get(name) for name in ("tests", "failures", "errors")] == ["5", "2", "1"]
    assert "a = 0" in root.find(".//testcase[@name='false_one']/failure").text


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["paper.claims", "--only", "sq*", "--only", "erratum"], 0, "2 claims"),
        (["-e", "(x+1)^2 = x^2 + 2x + 1"], 0, "x is taken to be real"),
        (["paper.claims", "--only", "sqare"], 2, "Did you mean `square`?"),
        (["-e", "1 +"], 2, "error: <expression>:1:"),
        (["-e", "(" * 50_000], 2, "error:"),
        (["empty"], 2, "no claims found"),
        (["empty", "--allow-empty"], 0, ""),
        (["-e", "1 = 1", "--timeout", "nan"], 2, "positive number of seconds"),
        (["--junit", "paper.claims"], 2, "would replace"),
    ],
)
def test_exit_status(formal_command, paper, tmp_path, arguments, status, message):
    (tmp_path / "empty" / ".hidden").mkdir(parents=True)
    (tmp_path / "empty" / ".hidden" / "other.claims").write_text(PAPER)
    done = formal_command("verify", *arguments)
    assert done.returncode == status and message in done.stdout + done.stderr


def test_a_faulty_claim_stops_no_other_and_json_stays_whole(formal_command, tmp_path):
    (tmp_path / "a.claims").write_text('claim bad:\n  show y = 1\nclaim good "\x1b[2J":\n  show 1 < 2\n')
    done = formal_command("verify", ".", "--json")
    bad, good = json.loads(done.stdout)["claims"]
    assert (done.returncode, bad["verdict"], good["verdict"]) == (2, "error", "proved")
    assert (bad["error"]["line"], bad["error"]["column"]) == (2, 8) and "a.claims:2:8" in done.stderr
    assert "\x1b" not in formal_command("verify", ".").stdout


def test_a_tower_of_powers_ends(formal_command):
    done = formal_command("verify", "-e", "mod(9^9^9^9, 10^9^9) = 7", "--timeout", "1", "--json", "--jobs", "1")
    assert json.loads(done.stdout)["claims"][0]["verdict"] in ("unknown", "refuted")


def test_the_command_itself_imports_no_solver():
    code = """import sys
from formal.cli import main
try:
    main(["verify", "--no-cache", "-e", "x = x"])
except SystemExit:
    print(sorted({"sympy", "numpy", "z3", "rich", "networkx"} & {*sys.modules}))"""
    output = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert output.stdout.endswith("[]\n")
