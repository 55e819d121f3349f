import shutil
import subprocess
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

import formal
from formal.kernel.result import Outcome, Result
from formal.language.reader import read_path, read_text
from formal.render import html

HOSTILE = r"<script>alert(1)</script> 50% & \input{x} $a_b$ #1 | *c* [d](e) `f` ~ ^ Σ⁻¹ é"
PAPER = f"""let a, b: real
sort S
let f: S -> S

# A private remark.
textbook involution "A book":
  assume forall s: S. f(f(s)) = s
  show forall s, t: S. f(s) = f(t) => s = t
textbook growth "Another book":
  show gamma(a^2 + 3) > a^2 + 1
claim lemma "{HOSTILE}":
  show gamma(b^2 + 3) > b^2 using growth
claim slip:
  have wrong: (a - b)^2 = a^2 - b^2
  show a^2 + b^2 >= 2 * a * b
claim partial:
  show a / a = 1
claim empty:
  assume a > 1, a < 0
  show a = 2
claim broken:
  show a + = 2
"""
HUGE = f"""let x: real
claim huge:
  show {"sin(" * 150}x{")" * 150} < {"9" * 4000}
  show {"1 / (1 + " * 11}x{")" * 11} < {"1 / (1 + " * 90}x{")" * 90}
  show {"exp(x + x^2 + " * 22}x{")" * 22} > 0
  show [{[*range(70)]}] = zeros(1, 70)
"""
CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
SYSTEM = sorted((Path(__file__).parents[2] / "examples" / "architectures" / "faulty").glob("*.yaml"))[0]


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    path = tmp_path_factory.mktemp("paper") / "paper.claims"
    path.write_text(PAPER, encoding="utf-8")
    notation = read_path(Path(__file__).with_name("notation.claims")) + read_text(HUGE)
    return [*formal.verify(path), *(Result(claim, Outcome(None, "unknown")) for claim in notation)]


def text_of(pdf):
    if not shutil.which("pdftotext"):
        pytest.skip("needs poppler")
    return " ".join(subprocess.run(["pdftotext", pdf, "-"], capture_output=True, encoding="utf-8").stdout.split())


@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
def test_html_is_typeset_fits_a_phone_and_fetches_nothing(results, tmp_path):
    playwright = pytest.importorskip("playwright.sync_api")
    url = formal.report(results, SYSTEM, output=tmp_path / "report.html", title=HOSTILE).as_uri()
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=CHROMIUM).new_page(viewport={"width": 360, "height": 700})
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(url)
        assert page.evaluate("document.fonts.ready.then(fonts => [...fonts].map(font => font.status))") == ["loaded"]
        assert [it for it in requests if not it.startswith("data:")] == [url]
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        above, below = (it.bounding_box() for it in page.locator("#claim-partial mfrac").first.locator("> *").all())
        assert above["y"] + above["height"] <= below["y"]
        assert page.locator("script").count() == 0
        assert page.title() == page.locator("#claim-lemma h3 span").first.inner_text() == HOSTILE
        assert page.evaluate(
            "[...document.querySelectorAll('a')].every(a => document.querySelector(a.getAttribute('href')))"
        )
        assert page.locator(".graph text").all_text_contents() == ["growth", "lemma"]
        assert page.locator(".picture svg").count() >= 2
        light = page.evaluate("getComputedStyle(document.documentElement).backgroundColor")
        page.emulate_media(color_scheme="dark")
        assert page.evaluate("getComputedStyle(document.documentElement).backgroundColor") != light


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
@pytest.mark.parametrize("subject", ["claims", "system"])
def test_latex_compiles_within_the_margins(results, tmp_path, subject):
    path = formal.report(results if subject == "claims" else SYSTEM, output=tmp_path / "report.tex", title=HOSTILE)
    assert path.read_text(encoding="utf-8").isascii()
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", path.name]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-1500:]
    assert [line for line in done.stdout.splitlines() if line.startswith("Overfull")] == []
    assert r"<script>alert(1)</script> 50% & \input{x}" in text_of(tmp_path / "report.pdf")


def test_pdf(results, tmp_path):
    pytest.importorskip("typst")
    text = text_of(formal.report(results, SYSTEM, output=tmp_path / "report.pdf"))
    assert HOSTILE[:-6] in text and "a step is wrong, but the result stands" in text


def test_markdown_keeps_a_title_as_text(results, tmp_path):
    source = formal.report(results, SYSTEM, output=tmp_path / "report.md").read_text(encoding="utf-8")
    inlines = [token.children for token in MarkdownIt("commonmark").enable("table").parse(source) if token.children]
    assert [HOSTILE] in [[part.content for part in parts] for parts in inlines]  # in the summary's table
    assert not [part for parts in inlines for part in parts if part.type == "html_inline" and "script" in part.content]
    assert r"$\frac{a}{a} = 1$" in source and "n0 --> n1" in source


def test_what_a_referee_needs_and_no_more(results, tmp_path):
    lemma = [result for result in results if result.name in ("lemma", "involution")]
    source = formal.report(lemma, output=tmp_path / "report.md").read_text(encoding="utf-8")
    assert "Cited results" in source and "Source: Another book" in source and r"\Gamma(a^{2} + 3)" in source
    assert "private" not in source and Path(lemma[0].claim.place.file).parent.name not in source
    assert "A private remark." in formal.report(lemma, output=tmp_path / "report.md", comments=True).read_text("utf-8")


def test_a_failure_while_writing_leaves_the_old_file(results, tmp_path, monkeypatch):
    (tmp_path / "report.html").write_text("old")
    monkeypatch.setattr(html, "mathml", lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        formal.report(results, output=tmp_path / "report.html")
    assert [(it.name, it.read_text()) for it in tmp_path.iterdir()] == [("report.html", "old")]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.claims", "-o", "old.html"], "cannot read it"),
        (["bad.claims", "-o", "old.html"], "bad.claims:2:"),
        (["good.claims", "-o", "old.docx"], "names no format"),
        (["good.claims", "-o", "nowhere/new.html"], "folder does not exist"),
        (["good.claims", "-o", "paper.tex"], "formal did not write"),
    ],
)
def test_the_command_loses_nothing_on_bad_input(formal_command, tmp_path, arguments, message):
    files = {"old.html": "old", "paper.tex": r"\documentclass{article}", "bad.claims": "claim c:\n  show 1 +\n"}
    files["good.claims"] = "claim c:\n  show 1 < 2\n"
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    done = formal_command("report", *arguments)
    assert done.returncode == 2 and message in done.stderr
    assert {it.name: it.read_text() for it in tmp_path.iterdir()} == files


def test_the_command_includes_cited_claims_and_replaces_its_own_report(formal_command, tmp_path):
    (tmp_path / "a.claims").write_text("claim base:\n  show 1 < 2\nclaim top:\n  show 2 < 1 using base\n")
    for _ in range(2):
        assert formal_command("report", "a.claims", "--only", "top", "--no-repair", "-o", "r.tex").returncode == 1
    assert "2 claims: 1 proved, 1 refuted" in (tmp_path / "r.tex").read_text()
