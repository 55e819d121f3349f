"""The claim language: what it accepts, what it refuses and with which words, and what names mean where."""

import time

import pytest

from formal.language.reader import read_expression, read_path, read_text
from formal.language.substitution import canonical
from formal.prover.decide import decide
from formal.prover.sources import gather
from formal.runtime.errors import InputError

DECLARED = """\
let m, n: dim
let a, b: real
let z: complex
let x, y: vector(n)
let A, B: matrix(n, n)
let W: matrix(m, n)
let S: set(int)
"""


def claim_of(*lines, before=DECLARED):
    return read_text(before + "claim c:\n" + "".join(f"  {line}\n" for line in lines))[-1]


def tree(text):
    claim = claim_of(f"show defined({text})")
    assert not claim.error
    return canonical(claim.lines[0].statement)


def verdict(*lines, before=""):
    claim = claim_of(*lines, before=before)
    assert not claim.error
    return decide(claim, 20).verdict


@pytest.mark.parametrize(
    ("typed", "plain"),
    [
        ("2a + 3(a + b)", "2 * a + 3 * (a + b)"),
        ("a**2 == a²", "a^2 = a^2"),
        ("-a^2", "-(a^2)"),
        ("a^b^2", "a^(b^2)"),
        ("A^T + A^-1 @ Bᵀ", "A.T + A^(-1) * B.T"),
        ("|a| + ||x|| + |S|", "abs(a) + norm(x) + card(S)"),
        ("ln(a) + trace(A)", "log(a) + tr(A)"),
        ("A + 2 * I", "A + 2 * eye(n)"),
        ("W * W.T = I", "W * W.T = eye(m)"),
        ("A * x = 0", "A * x = zeros(n)"),
        ("a ≤ b ∧ ¬(a ≠ π) ⇒ a·b ≥ −1", "a <= b and not (a != pi) => a * b >= -1"),
        ("∀ v: R^n. ∃ k: ℤ. k ∈ S", "forall v: vector(n). exists k: int. k in S"),
        ("0 <= a < b", "0 <= a and a < b"),
        ("forall i in 1..n. x[i] > 0", "forall i: int. 1 <= i and i <= n => x[i] > 0"),
        ("hadamard(x, y)", "x .* y"),
        ("$\\frac{a}{b}$ * 2", "(a / b) * 2"),
    ],
)
def test_a_newcomers_form_is_the_plain_one(typed, plain):
    assert tree(typed) is tree(plain)


@pytest.mark.parametrize(
    ("line", "cause", "remedy"),
    [
        # Two readings
        ("show x' * y = 0", "`'` cannot stand here", "`x.T`"),
        ("show x[0] = 1", "counted from 1", "`x[1]`"),
        ("show A > 0", "two readings", "is_spd(A)"),
        ("show W * x + 1 = W * x", "the scalar `1` meets", "`.+`"),
        ("show exp(A) = A", "two readings", "expm(A)"),
        ("show log(A) = A", "two readings", "log.(A)"),
        ("show sqrt(A) = A", "two readings", "sqrtm(A)"),
        ("show |A| = 1", "two readings", "det(A)"),
        ("show A^(1/2) = A", "an integer is needed", "sqrtm(A)"),
        ("show 1/2a = b", "two readings", "brackets"),
        # Syntax
        ("show (a + b = 1", "ends too early", "Close the `(`"),
        ("show a b = 1", "`b` cannot stand here", "write `*`"),
        ("show a! = 1", "`!` cannot stand here", "factorial(n)"),
        ("show \\frac{a}{b} = 1", "cannot stand here", "dollar signs"),
        ("shwo a = b", "not a statement", "`show`"),
        ("expect true", "not a verdict", "refuted"),
        ("use algebra", "inside a claim", "left margin"),
        # Shapes and types
        ("show W * W = W", "n columns against m rows", "`W * W.T`"),
        ("show W = W.T", "is of type matrix(m, n)", ".T"),
        ("show a + b", "a statement is needed", "`a = b`"),
        ("show z < 1", "a real number is needed", "`abs`"),
        ("show inv(W) = W", "a square matrix", "square"),
        ("show a = inf + 1", "not a number", "bound"),
        ("show diff(norm(x), x) = 0", "a scalar variable", "grad(E, x)"),
        ("show sum(i in 1..n, ones(i)) = x", "changes with `i`", "one shape"),
        ("let v: vector(0)", "at least 1", "larger"),
        ("let v: vectr(n)", "not a type", "`vector`"),
        # Names
        ("show ab = 1", "`ab` is not declared", "`a * b`"),
        ("show sqr(a) = 1", "`sqr` is not declared", "`sqrt`"),
        ("let u, u: real", "declared twice", "Rename"),
        ("let by: real", "reserved", "another name"),
        ("show a = a using nothing", "no claim `nothing`", "`use`"),
        ("show a = a by induction on a", "no induction on `a`", "nat"),
        # Recursion and data
        ("def f(k: nat): real = f(k)", "loops", "smaller"),
        ("def f(k: nat): real = f(k + 1)", "loops", "smaller"),
        ("def f(t: real): real = f(t - 1)", "loops", "smaller"),
        ("def f(k: nat) = f(k - 1)", "its own definition", "result type"),
        ("def g = g + 1", "its own definition", "result type"),
        ("data D = more(next: D)", "has no values", "constructor"),
        ("data D = none | some(f: D -> real)", "functions or sets of itself", "field"),
    ],
)
def test_an_error_has_its_place_cause_and_remedy_and_stops_no_other_claim(line, cause, remedy):
    bad, good = read_text(f"{DECLARED}claim bad:\n  {line}\n  show true\nclaim good:\n  show a = a")
    assert cause in bad.error.cause and remedy in bad.error.remedy
    assert bad.error.place.line == 9 and bad.error.place.column
    assert not good.error


def test_a_claim_needs_a_goal_and_a_name_of_its_own():
    first, second, empty = read_text("claim c:\n  show true\nclaim c:\n  show false\nclaim d:\n  have true")
    assert not first.error and "already a claim `c`, at <text>:1" in second.error.cause
    assert "no goal" in empty.error.cause


def test_claims_cannot_cite_each_other():
    claims = read_text("claim p:\n  show false using q\nclaim q:\n  show false using p\nclaim r:\n  show false using r")
    assert all("cite each other" in claim.error.cause for claim in claims)


def test_a_derivative_does_not_silently_ignore_an_assumption():
    assert "def b = a^2" in claim_of("assume b = a^2", "show diff(b, a) = 2 * a").error.remedy


def test_a_missing_file_and_a_run_without_claims_are_errors(tmp_path):
    (tmp_path / "empty.claims").write_text("# nothing yet\n")
    assert "cannot read it" in gather([tmp_path / "missing.claims"])[1][0].cause
    assert "no claims found" in gather([tmp_path])[1][0].cause


def test_undeclared_names_in_an_expression_are_real():
    claim = read_expression("assume u > 0; $\\log u^2 = 2 \\log u$")
    assert claim.notes == ("u is taken to be real",) and decide(claim, 20).verdict == "proved"


class TestScopes:
    def test_a_definition_is_not_captured_by_a_binder(self):
        lines = ("let i: nat", "def c = i")
        assert verdict(*lines, "show sum(i in 1..3, c) = 3 * i") == "proved"
        assert verdict(*lines, "show sum(i in 1..3, c) = 6") == "refuted"

    def test_an_argument_is_not_captured_by_the_body(self):
        assert verdict("let k: nat", "def f(t: nat) = sum(k in 1..2, t)", "show f(k) = 2 * k") == "proved"

    def test_a_claim_hides_a_name_but_not_the_axioms_about_the_old_one(self):
        before = "let t: real\nassume t > 0\ndef old = t\n"
        assert verdict("let t: real", "show old > 0", before=before) == "proved"
        assert verdict("let t: real", "show t > 0", before=before) == "refuted"

    def test_built_in_names_can_be_hidden(self):
        assert verdict("let e, I: real", "show e > 2 or I^2 = -1") == "refuted"
        assert verdict("def exp(t: real) = t", "show exp(0) = 0") == "proved"

    def test_declarations_stay_inside_their_claim(self):
        assert (
            "not declared" in read_text("claim p:\n  let t: real\n  show t = t\nclaim q:\n  show t = t")[1].error.cause
        )

    def test_latex_gives_a_definition_the_variable_that_is_drawn(self):
        claim = claim_of("def h = a + b", r"show $\mathbb{E}_{a \sim \mathcal{N}(0, 1)}[h] = b$")
        assert "takes the place" in claim.notes[0] and decide(claim, 20).verdict == "proved"

    def test_latex_does_not_guess_so_for_an_index(self):
        assert "hides" in claim_of("let i: nat", "def h = i", r"show $\sum_{i=1}^3 h = 6$").error.cause


class TestUse:
    @pytest.fixture
    def read(self, tmp_path):
        def write(**files):
            for name, text in files.items():
                (tmp_path / f"{name}.claims").write_text(text)
            return read_path(tmp_path / "main.claims")

        return write

    def test_declarations_axioms_and_claims_come_along_once(self, read):
        base = "let t: real\nassume t > 1\nclaim lemma:\n  show t > 0"
        main = 'use "left.claims"\nuse "base.claims"\nclaim c:\n  show t != 0 using lemma'
        (claim,) = read(base=base, left='use "base.claims"', main=main)
        assert [str(it.statement) for it in claim.assumptions] == ["t > 1"] and list(claim.cited) == ["lemma"]

    @pytest.mark.parametrize(
        ("main", "other", "cause"),
        [
            ('use "main.claims"', "", "uses itself"),
            ('use "other.claims"', 'use "main.claims"', "uses itself"),
            ('use "missing.claims"', "", "there is no `missing.claims`"),
            ("use no_such_theory", "", "there is no `no_such_theory`"),
            ('let t: int\nuse "other.claims"', "let t: real", "declared both here and in"),
        ],
    )
    def test_faults(self, read, main, other, cause):
        with pytest.raises(InputError, match=cause) as error:
            read(main=main, other=other)
        assert error.value.place.line and error.value.remedy


class TestRecursion:
    def test_a_recurrence_couples_its_states(self):
        before = "recurrence:\n  f(0) = 0\n  g(0) = 1\n  f(t + 1) = g(t)\n  g(t) = f(t - 1) + g(t - 1)\n"
        assert verdict("show f(10) = 55", before=before) == "proved"
        assert verdict("show f(10) = 89", before=before) == "refuted"

    @pytest.mark.parametrize(
        ("equations", "cause"),
        [
            (["h(t) = h(t - 1)"], "a start and a step"),
            (["h(0) = 0", "h(0) = 1", "h(t) = 1"], "given twice"),
            (["h(2) = 0", "h(t) = 1"], "from 0 or from 1"),
            (["h(0) = 0", "h(2 * t) = 1"], "`t + 1`"),
            (["h(0) = 0", "g(0) = 0", "h(t) = g(t)", "g(t) = h(t)"], "loops"),
        ],
    )
    def test_faults_in_a_recurrence(self, equations, cause):
        assert cause in claim_of("recurrence:", *("  " + it for it in equations), "show true").error.cause

    @pytest.mark.parametrize(
        ("body", "cause"),
        [("if k = 0 then 0 else f(k - 1) - 1", "keep its result type"), ("f(floor(k / 2))", "terminate")],
    )
    def test_what_a_definition_owes_must_be_proved(self, body, cause):
        assert cause in decide(claim_of(f"def f(k: nat): nat = {body}", "show f(1) >= 0"), 4).error.cause

    def test_halving_terminates(self):
        assert verdict("def f(k: nat): nat = if k = 0 then 0 else 1 + f(floor(k / 2))", "show f(8) = 4") == "proved"


CLEAN = 'let t: real\n\nclaim c "A # title":  # remark\n    assume t > 0\n    show t\n        + 1 > 1\n'


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("    ", "\t"),
        CLEAN.replace("    show", "\tshow"),
        CLEAN.replace("\n", "  \n").rstrip(),
        CLEAN.replace(" ", "\u00a0").replace("A\u00a0#\u00a0title", "A # title"),
        CLEAN.replace('"A # title"', "“A # title”"),
    ],
    ids=["bom", "crlf", "cr", "tabs", "mixed", "trailing", "no-break", "quotes"],
)
def test_a_file_as_it_is_saved_reads_as_the_clean_one(tmp_path, saved):
    (tmp_path / "a.claims").write_bytes(saved.encode())
    for (claim,) in (read_path(tmp_path / "a.claims"), read_text(saved)):
        assert (claim.title, str(claim.lines[0].statement), claim.lines[0].place.line) == ("A # title", "t + 1 > 1", 5)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("(" * 50_000 + "1" + ")" * 50_000, "nested"),
        ("(" * 5_000, "ends too early"),
        ("-" * 5_000 + "1", "nested"),
        ("1 + " * 5_000 + "1", "chained"),
        ("9" * 5_000, "digits"),
        ("1e999999999", "digits"),
    ],
    ids=lambda text: text[:12],
)
def test_past_a_limit_the_answer_is_quick_and_clear(text, cause):
    start = time.process_time()
    assert cause in claim_of(f"show 1 = {text}").error.cause
    assert time.process_time() - start < 20


def test_below_the_limits_large_input_is_read():
    assert not claim_of("show 1 = " + "(" * 400 + "a + " * 500 + "1" + ")" * 400).error
    assert len(read_text("".join(f"claim c{k}:\n  show {k} >= 0\n" for k in range(1000)))) == 1000


def test_a_tower_of_powers_ends():
    assert decide(claim_of("show 9^9^9^9 > 0", before=""), 5).verdict in ("proved", "unknown")
