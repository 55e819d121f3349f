"""The examples of the README and the manual run.

Each page runs in a scratch folder with a copy of examples/. A block with `file=NAME` is written to that file first;
`python` blocks share one namespace; `claims` blocks must verify as expected; and `$ formal` lines of `console` blocks
must end without a traceback, in an error only if the page shows one, and with the verdicts that the page shows.
"""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import formal

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^(`{3,})(\w*)([^\n]*)\n(.*?)^\1$", re.MULTILINE | re.DOTALL)
VERDICT = re.compile(r"^(proved|refuted|undefined|vacuous|coordinated|faulty|agrees|differs|unstable)\b", re.MULTILINE)
MISSING_EXTRA = "which comes with the extra"


def run_console(text):
    for command, shown in re.findall(r"^\$ (formal (?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", text, re.MULTILINE):
        words = shlex.split(command.replace("\\\n", " "), comments=True)
        words, target = (words[:-2], words[-1]) if words[-2:-1] == [">"] else (words, None)
        done = subprocess.run([sys.executable, "-m", *words], capture_output=True, encoding="utf-8", check=False)
        if MISSING_EXTRA in done.stderr:
            pytest.skip(done.stderr)
        if target:
            Path(target).write_text(done.stdout, encoding="utf-8")
        assert "Traceback" not in done.stderr, command
        assert (done.returncode == 2) == bool(re.search(r"^error", shown, re.MULTILINE)), (command, done.stderr)
        assert set(VERDICT.findall(shown)) <= set(VERDICT.findall(done.stdout)), (command, done.stdout)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "page"}
    for _, language, options, text in BLOCK.findall(page.read_text(encoding="utf-8")):
        if named := re.search(r"file=(\S+)", options):
            Path(named[1]).write_text(text, encoding="utf-8")
        if language == "console":
            run_console(text)
        elif language == "claims" and not named:
            assert [result.name for result in formal.verify(text, timeout=30) if result.status] == []
        elif language == "python" and not named:
            try:
                exec(compile(text, str(page), "exec"), namespace)
            except (ModuleNotFoundError, formal.InputError) as error:
                if isinstance(error, formal.InputError) and MISSING_EXTRA not in str(error):
                    raise
                pytest.skip(str(error))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = BLOCK.sub("", page.read_text(encoding="utf-8"))
    targets = re.findall(r"\]\((?!https?:)([^)#\s]+)[^)]*\)", re.sub(r"`[^`\n]*`", "", prose))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []


def test_the_map_of_the_papers_names_real_claims():
    proofs = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "proofs").rglob("*.claims"))
    last_cells = re.findall(r"([^|]*)\|$", (ROOT / "docs/papers.md").read_text(encoding="utf-8"), re.MULTILINE)
    assert set(re.findall(r"`(\w+)`", "".join(last_cells))) <= set(re.findall(r"claim (\w+)", proofs))
