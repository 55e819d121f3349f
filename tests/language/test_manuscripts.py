"""`.tex` and `.md` files: what is read, where faults are placed, and what the examples come to."""

import json
import time
from pathlib import Path

import pytest
from click.testing import CliRunner

from formal.cli import main
from formal.language.reader import read_path
from formal.prover.cache import key_of
from formal.prover.decide import decide
from formal.prover.repairs import repair
from formal.prover.sources import gather
from formal.runtime import files
from formal.runtime.errors import InputError

HERE = Path(__file__).parent / "manuscripts"
EXAMPLES = Path(__file__).parents[2] / "examples" / "manuscripts"
GOOD = "% formal: claim good\n\\[ 1 + 1 = 2 \\]\n"


def result_of(claim):
    return decide(claim, 20, {name: result_of(other) for name, other in claim.cited.items()})


def named(path):
    return {claim.name: claim for claim in read_path(path)}


@pytest.fixture
def read(tmp_path):
    def write(text, name="paper.tex"):
        (tmp_path / name).write_bytes(text.encode())
        return named(tmp_path / name)

    return write


def every_claim(*paths):
    return [pytest.param(claim, id=f"{path.stem}-{claim.name}") for path in paths for claim in read_path(path)]


@pytest.mark.parametrize(
    "claim",
    every_claim(
        HERE / "diffusion" / "main.tex",
        HERE / "notes" / "notes.tex",
        *(EXAMPLES / f"{name}.tex" for name in ("gaussian_process", "batch_norm", "gradient_descent")),
    ),
)
def test_each_claim_gets_the_verdict_that_it_expects(claim):
    assert not claim.error
    assert result_of(claim).verdict == claim.expect


def test_hidden_text_holds_no_claims():
    assert not {"in_verbatim", "switched_off", "after_the_end"} & set(named(HERE / "diffusion" / "main.tex"))


def test_the_planted_slip_is_found_at_its_line_and_mended():
    results = {name: result_of(claim) for name, claim in named(EXAMPLES / "ridge.tex").items()}
    assert [result.verdict for result in results.values()] == ["proved", "proved", "refuted"]
    place = results["residual"].outcome.line.place
    assert place.text.strip().startswith(r"&= \lambda") and place.text[place.column - 1] == "="
    assert "`lambda * inv(X * X.T + lambda * eye(n))` in place of" in repair(results["residual"], 20).description


def test_the_first_false_link_is_named():
    claim = named(HERE / "notes" / "notes.tex")["two_slips"]
    assert len(claim.lines) == 3 and result_of(claim).outcome.line is claim.lines[1]


def test_a_transposed_derivative_is_remarked_on():
    claims = named(HERE / "notes" / "notes.tex")
    assert "only the transpose" in claims["only_the_transpose_fits"].notes[0]
    assert "layout numerator" in claims["transposed"].notes[0]
    assert "only the transpose holds" in repair(result_of(claims["transposed"]), 20).description
    assert not claims["numerator"].notes


@pytest.mark.parametrize(
    ("formula", "note"),
    [(r"1 + \dots + n = y", "are read as `sum(k in 1..n, k)`"), (r"\nabla_w y = 2 w", "does not depend on `w`")],
)
def test_a_reading_that_may_surprise_is_remarked_on(read, formula, note):
    claims = read(f"% formal: let w, y: real\n% formal: let n: dim\n% formal: claim c\n\\[ {formula} \\]")
    assert note in claims["c"].notes[0]


def test_a_folder_reads_each_part_once_through_its_main_file():
    claims, errors = gather([HERE / "diffusion"])
    assert not errors and [it.name for it in claims] == list(named(HERE / "diffusion" / "main.tex"))


def test_the_cache_and_the_watcher_see_an_input_file(read, tmp_path):
    def key(body):
        (tmp_path / "macros.tex").write_text(f"\\def\\two{{{body}}}")
        return key_of(read("\\input{macros}\n% formal: claim c\n\\[ \\two = 2 \\]")["c"], {})

    seen = []
    with files.observing(seen.append):
        assert key("2") == key("2") != key("3")
    assert tmp_path / "macros.tex" in seen


@pytest.mark.parametrize(
    ("preamble", "formula", "cause"),
    [
        (r"\def\a{\a}", r"\a = 1", "loops"),
        (r"\def\a{\a\a}", r"\a = 1", "loops"),
        (r"\def\a#1{\a{#1#1}}", r"\a x = 1", "loops"),
        (r"\def\a{1+1+1+1+1+1+1+1+}\def\b{\a\a\a\a\a\a\a\a\a}\def\c{\b\b\b\b\b\b\b\b\b}", r"\c" * 900, "tokens"),
        ("", r"\frac{1}{2 = 1", "never closed"),
        ("", r"1} = 1", "closes nothing"),
        ("", r"\left( 1 = 1", "never closed"),
        ("", r"\nosuch = 1", r"`\nosuch` is not known"),
        ("", r"\begin{tikzcd} 1 \end{tikzcd}", "is not known"),
        ("", r"\frac{1}", "lacks an argument"),
        ("", "", "empty"),
        ("", "1 + 1", "states nothing"),
        ("", "(" * 5_000 + "1" + ")" * 5_000, "nested"),
        ("", "{" * 300 + "1" + "}" * 300, "nested"),
        ("", "-" * 2_000 + "1", "nested"),
        ("", r"\log" * 2_000 + "1", "nested"),
        ("", "1+" * 3_000 + "1", "chained"),
        ("", "1+" * 26_000 + "1", "tokens"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_formula_is_an_error_at_its_line_and_the_rest_runs(read, preamble, formula, cause):
    start = time.process_time()
    claims = read(f"{preamble}\n% formal: claim bad\n\\[ {formula} \\]\n{GOOD}")
    error = claims["bad"].error
    assert cause in error.cause and error.place.line == 3 and error.remedy
    assert not claims["good"].error
    assert time.process_time() - start < 20


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("\\newcommand{\\a}{\\frac{1}{2}", "never closed"),
        ("\\newcommand{\\a}[x]{1}", "cannot take"),
        ("\\def\\a{\\begin{a}\\a}\\a", "loops"),
        ("\\input{paper}", "inputs itself"),
        ("\\input{missing}", "cannot read"),
        ("\\input{../outside}", "outside the manuscript's folder"),
        ("\\input{link}", "outside the manuscript's folder"),
        ("\\input{OUTSIDE}", "outside the manuscript's folder"),
        ("% formal: def k = $\\nosuch$", "not known"),
        ("% formal: claim bad\n\\begin{equation} 1 = 1", "never closed"),
        ("% formal: claim bad", "no display follows"),
    ],
)
def test_a_fault_outside_a_formula_is_listed_and_the_rest_runs(tmp_path, text, cause):
    folder, outside = tmp_path / "paper", tmp_path / "outside.tex"
    folder.mkdir()
    outside.write_text("% formal: claim secret\n\\[ 1 = 1 \\]")
    (folder / "link.tex").symlink_to(outside)
    (folder / "paper.tex").write_text(f"\n{text.replace('OUTSIDE', str(outside))}\n{GOOD}")
    claims = named(folder / "paper.tex")
    (error,) = (claim.error for claim in claims.values() if claim.error)
    assert cause in error.cause and error.place.line in (2, 3) and error.remedy
    assert not claims["good"].error and "secret" not in claims


def test_a_definition_in_error_is_not_replaced_by_a_constant(read):
    assert (
        "could not be read" in read("% formal: def e = $\\nosuch$\n% formal: claim c\n\\[ e > 2 \\]")["c"].error.cause
    )


def test_an_assumption_in_error_stops_the_file(read):
    with pytest.raises(InputError, match="not declared"):
        read(f"% formal: assume x > 0\n{GOOD}")


def test_a_definition_must_be_the_one_that_is_displayed(read):
    claims = read("% formal: let y: real\n% formal: def f(x: real)\n\\[ f(y) = y^2 \\]\n" + GOOD)
    assert "has `f(x)` on its left" in claims["paper_line_3"].error.cause


def test_a_file_without_comments_may_hold_anything(read):
    assert read("\\input{missing} \\newcommand{\\a}{ $$ {{") == {}


def test_line_ends_tabs_and_a_byte_order_mark_change_nothing(read):
    text = (EXAMPLES / "ridge.tex").read_text()
    saved = "\ufeff" + text.replace("  ", "\t").replace("formal: ", "formal:\t").replace("\n", " \r\n")
    clean, other = (
        [[(it.statement, it.place.line) for it in c.lines] for c in read(t).values()] for t in (text, saved)
    )
    assert clean == other and len(clean) == 3


MARKDOWN = """\
# Notes
```claims
let x: real
```
````markdown
```claims
claim quoted:
  show false
```
````
1. In a list:
   ~~~claims
   claim square:
     show $x^2 \\ge 0$
   ~~~
> ```claims title="a"
> claim typo:
>   show y > 0
> ```
```python
claim = 1
```
"""


def test_fenced_blocks_are_one_file_with_their_own_line_numbers(read):
    claims = read(MARKDOWN, "notes.md")
    assert list(claims) == ["square", "typo"]
    assert claims["square"].lines[0].place.line == 14 and claims["typo"].error.place.line == 18


def test_a_claims_file_uses_the_macros_and_names_of_a_manuscript(read):
    read("\\newcommand{\\sq}[1]{#1^2}\n% formal: let x: real\n" + GOOD)
    claim = read('use "paper.tex"\nclaim c:\n  show $\\sq{x} \\ge 0$ using good', "more.claims")["c"]
    assert str(claim.lines[0].statement) == "x^2 >= 0"


@pytest.mark.parametrize("name", ["ridge", "batch_norm"])
def test_a_draft_pasted_into_the_bare_manuscript_reads(tmp_path, name):
    lines = [line for line in (EXAMPLES / f"{name}.tex").read_text().split("\n") if "% formal:" not in line]
    path = tmp_path / "bare.tex"
    path.write_text("\n".join(lines))
    draft = json.loads(CliRunner().invoke(main, ["draft", str(path), "--json"]).stdout)
    for equation in reversed(draft["equations"]):
        lines[equation["line"] - 1 : equation["line"] - 1] = [f"% formal: {it}" for it in equation["comments"]]
    path.write_text("\n".join([*(f"% formal: {it}" for it in draft["declarations"]), *lines]))
    claims = read_path(path)
    assert len(claims) == len(read_path(EXAMPLES / f"{name}.tex")) and not any(claim.error for claim in claims)


def test_a_draft_tells_what_the_text_states_from_what_it_guesses():
    output = CliRunner().invoke(main, ["draft", str(EXAMPLES / "ridge.tex")]).stdout
    assert "% formal: let X: matrix(n, d)\n" in output and "let w: vector(d)  # a guess" in output
