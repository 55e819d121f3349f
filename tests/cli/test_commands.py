"""What holds of every command: its help, odd pipes, missing extras, and being killed while it writes."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

from formal.cli import CLOSED_PIPE, COMMANDS, main
from formal.runtime.extras import install_line

EXAMPLES = Path(__file__).parents[2] / "examples"
SPEC = "architectures/faulty/softmax_over_queries.yaml"
RMS_NORM = "compare/layers.claims:rms_norm"
SUMMER = "'helios thalassa zesti' --lexicon summer-day"
FILES = {
    "greek.claims": 'claim one "Ω":\n  show 1 = 1\ndef f(x: real) = x  # Ω\n',
    "greek.csv": "left,right,winner\nΩ,Σ,Ω\nΣ,Ω,Σ\nΩ,Σ,Ω\n",
    "Ω.tex": "\\[ x = x \\]\n",
    "pairs.csv": "sentence_a,sentence_b,score\n"
    + "".join(f"helios{' zesti' * (k % 3)},thalassa{' helios' * (k % 2)},{k % 5}\n" for k in range(30)),
}
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX pipes and signals")


@pytest.fixture(autouse=True)
def examples(tmp_path, monkeypatch):
    shutil.copytree(EXAMPLES, tmp_path, dirs_exist_ok=True)
    for name, text in FILES.items():
        (tmp_path / name).write_text(text, encoding="utf-8")
    monkeypatch.chdir(tmp_path)


def run(line, before="", stdout=subprocess.PIPE):
    command = [sys.executable, "-B", "-c", f"{before}\nfrom formal.cli import main\nmain()", *shlex.split(line)]
    done = subprocess.run(command, stdout=stdout, stderr=subprocess.PIPE, encoding="latin-1", timeout=300)
    assert "Traceback" not in done.stderr and "Exception ignored" not in done.stderr, done.stderr
    return done


def all_commands(command, names=()):
    yield names
    if isinstance(command, click.Group):
        for name in command.list_commands(None):
            yield from all_commands(command.get_command(None, name), (*names, name))


@pytest.mark.parametrize("names", list(all_commands(main)), ids=" ".join)
def test_help_has_an_example(names):
    shown = CliRunner().invoke(main, [*names, "--help"]).output
    assert " ".join(["  formal", *names]) in shown.partition("Example")[2]


def test_the_list_of_commands_cuts_no_summary_short():
    listed = CliRunner().invoke(main, ["--help"]).output.partition("Commands:")[2].strip().splitlines()
    assert len(listed) == len(COMMANDS) and not any(line.endswith("...") for line in listed)


@pytest.mark.parametrize(
    ("line", "status", "shown"),
    [
        ("verify greek.claims", 0, r"\u03a9"),
        ("report greek.claims -o Ω.html", 0, r"\u03a9"),
        ("draft Ω.tex", 0, r"\u03a9"),
        (f"check {SPEC} --verbose", 1, "faulty"),
        ("run architectures/attention_head.yaml", 0, ""),
        (f"infer {SUMMER}", 0, r"\u03b2"),
        ("infer --help", 0, r"\u03bb"),
        ("rank greek.csv", 0, r"\u03a9"),
    ],
)
def test_a_pipe_that_has_no_greek(monkeypatch, line, status, shown):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    done = run(line)
    assert done.returncode == status and done.stdout and shown in done.stdout


@posix
@pytest.mark.parametrize(
    "line", ["verify greek.claims", "rank greek.csv", f"check {SPEC} --json", f"infer {SUMMER}", "-h"]
)
def test_a_closed_pipe_is_not_taken_for_a_false_claim(line):
    read, write = os.pipe()
    os.close(read)
    with open(write, "wb") as closed:
        done = run(line, stdout=closed)
    assert (done.returncode, done.stderr) == (CLOSED_PIPE, "")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_disk():
    with open("/dev/full", "wb") as full:
        done = run("rank greek.csv", stdout=full)
    assert done.returncode == 2 and "disk is full" in done.stderr


@pytest.mark.parametrize(
    ("line", "module", "extra"),
    [
        ("check model.onnx", "onnx", "onnx"),
        ("report greek.claims -o out.pdf", "typst", "pdf"),
        (f"compare {RMS_NORM} compare/layers.py:rms_norm --torch", "torch", "torch"),
        ("fit pairs.csv --lexicon summer-day -o out.npz", "torch", "torch"),
        (f"infer {SUMMER} --plot out.png", "matplotlib", "plot"),
        ("rank greek.csv --plot out.png", "matplotlib", "plot"),
        ("probe bird robin ostrich -m ./model -o out.csv", "torch", "lm"),
    ],
)
def test_a_missing_extra_gives_its_install_line(line, module, extra):
    Path("model.onnx").touch()
    done = run(line, before=f"import sys; sys.modules[{module!r}] = None")
    assert done.returncode == 2 and install_line(extra) in done.stderr


@pytest.mark.parametrize(
    ("origin", "line"),
    [
        ({"url": "file:///a/formal.whl", "archive_info": {}}, '"formal[pdf] @ file:///a/formal.whl"'),
        ({"url": "file:///a", "vcs_info": {"vcs": "git", "commit_id": "1f"}}, '"formal[pdf] @ git+file:///a@1f"'),
        ({"url": "file:///a%20b", "dir_info": {"editable": True}}, f'-e "{Path("/a b")}[pdf]"'),
    ],
)
def test_the_install_line_names_where_this_copy_came_from(origin, line, tmp_path, monkeypatch):
    (tmp_path / "formal-0.dist-info").mkdir()
    (tmp_path / "formal-0.dist-info/direct_url.json").write_text(json.dumps(origin))
    monkeypatch.syspath_prepend(tmp_path)
    assert install_line("pdf") == f"pip install {line}"


@pytest.mark.parametrize(
    "line",
    [
        "code greek.claims:f -o greek.claims",
        "rank greek.csv -o ./greek.csv",
        "fit pairs.csv -o pairs.csv",
        "probe bird --items greek.csv -m ./model -o greek.csv",
    ],
)
def test_no_output_replaces_an_input(line):
    done = CliRunner().invoke(main, shlex.split(line))
    assert done.exit_code == 2 and "would replace an input" in done.stderr
    assert all(Path(name).read_text(encoding="utf-8") == text for name, text in FILES.items())


# The system kills a process that writes past this size, so it dies in the middle of its output.
KILLED_AT_40_BYTES = """
import resource, signal
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (40, 40))
"""


@posix
@pytest.mark.parametrize(
    ("line", "needs"),
    [
        ("report greek.claims --no-cache -o out.html", None),
        ("verify greek.claims --no-cache --junit out.xml", None),
        (f"code {RMS_NORM} -o out.py", None),
        (f"check {SPEC} --picture out.svg", None),
        ("rank greek.csv -o out.csv", None),
        ("rank greek.csv --plot out.png", "matplotlib.font_manager"),  # which writes its own cache, the first time
        (f"infer {SUMMER} --plot out.svg", "matplotlib.font_manager"),
        ("fit pairs.csv --lexicon summer-day --epochs 1 -o out.npz", "torch"),
    ],
)
def test_a_command_killed_while_it_writes_leaves_the_old_file(line, needs):
    if needs:
        pytest.importorskip(needs)
    output = Path(line.split()[-1])
    output.write_text("the old result")
    assert run(line, before=KILLED_AT_40_BYTES).returncode == -signal.SIGXFSZ
    assert [draft.stat().st_size for draft in Path().glob(".out.*")] == [40]
    assert output.read_text() == "the old result"
