import os
import shlex
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest
import yaml
from pygments.lexers import get_lexer_by_name, get_lexer_for_filename
from pygments.token import Comment, Keyword, Name, Text

from formal.language.reader import bundled

ROOT = Path(__file__).parents[2]
CLAIMS = "let x: real\nclaim good:\n  show x^2 >= 0\nclaim bad:\n  show x^2 > 0\n"


def test_the_example_notebook(tmp_path):
    nbformat, nbclient = pytest.importorskip("nbformat"), pytest.importorskip("nbclient")
    notebook = nbformat.read(ROOT / "examples" / "notebook.ipynb", as_version=4)
    sources = (
        "%%formal\nclaim c:\n  show 1 in {1, 2}",
        "%formal {1} subset {1, 2}",
        "%%formal\nlet x real\nclaim c:\n  show x = x",
    )
    notebook.cells += [nbformat.v4.new_code_cell(source) for source in sources]
    nbclient.NotebookClient(
        notebook, timeout=120, allow_errors=True, resources={"metadata": {"path": tmp_path}}
    ).execute()
    _, cell, line, python, *sets, faulty = (it.outputs[-1:] for it in notebook.cells if it.cell_type == "code")
    assert all(part in cell[0].data["text/html"] for part in (">proved<", ">refuted<", "<math"))
    assert line[0].data["text/plain"].startswith("undefined")
    assert python[0].data["text/plain"] == "('refuted', {'x': '1'})"
    assert [it[0].data["text/plain"].split()[0] for it in sets] == ["proved", "proved"]
    assert faulty[0].text.startswith("UsageError: <cell>:1:")


def test_pytest_collects_a_test_for_each_claim(tmp_path):
    (tmp_path / "paper.claims").write_text(CLAIMS)
    (tmp_path / "broken.claims").write_text("let x real\n")
    command = [sys.executable, "-m", "pytest", "-v", "-p", "formal.integrations.pytest_plugin"]
    environment = {**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    done = subprocess.run(
        [*command, "--continue-on-collection-errors"], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    for expected in ("paper.claims::good PASSED", "paper.claims::bad FAILED", "x = 0", "broken.claims:1:"):
        assert expected in done.stdout
    assert "1 failed, 1 passed, 1 error" in done.stdout


@pytest.mark.skipif(os.name != "posix", reason="sends Ctrl-C")
def test_watch_checks_again_when_a_used_file_is_saved(tmp_path):
    (tmp_path / "terms.claims").write_text("let x: real\n")
    (tmp_path / "paper.claims").write_text('use "terms.claims"\nclaim sign:\n  show x >= 0\n')
    command = [sys.executable, "-m", "formal", "verify", "paper.claims", "--watch", "--no-repair"]
    with subprocess.Popen(
        command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as process:
        guard = threading.Timer(60, process.kill)
        guard.start()

        def output_after(text):
            if text:
                (tmp_path / "terms.claims").write_text(text)
            lines = []
            while (line := process.stdout.readline()) and not line.startswith("Watching"):
                lines.append(line)
            return "".join(lines)

        outputs = [output_after(text) for text in ("", "let x: positve\n", "let x: positive\n")]
        process.send_signal(signal.SIGINT)
        assert process.wait() == 130
        guard.cancel()
    assert [output.split()[0] for output in outputs] == ["refuted", "error:", "proved"]


def test_the_pre_commit_hook(formal_command, tmp_path):
    (hook,) = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    (tmp_path / "terms.claims").write_text("let x: real\n")
    (tmp_path / "paper.claims").write_text(CLAIMS)
    (tmp_path / "README.md").write_text("# Notes\n\nNo claims here.\n")
    arguments = shlex.split(hook["entry"])[1:]
    assert formal_command(*arguments, "terms.claims", "README.md").returncode == 0
    done = formal_command(*arguments, "paper.claims")
    assert done.returncode == 1 and done.stdout.startswith("paper.claims:5:3: error: bad is refuted")


def test_the_lexer_knows_every_token_of_the_bundled_proofs():
    lexer = get_lexer_by_name("claims")
    assert type(get_lexer_for_filename("paper.claims")) is type(lexer)
    tokens = set(lexer.get_tokens("claim c:\n  let A: spd(n)  # note\n  show det(A) > 0\n"))
    assert {(Name.Class, "c"), (Keyword.Type, "spd"), (Comment.Single, "# note"), (Keyword, "show")} <= tokens
    for path in bundled().rglob("*.claims"):
        assert not [text for kind, text in lexer.get_tokens(path.read_text(encoding="utf-8")) if kind is Text], path
