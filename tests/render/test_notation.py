from pathlib import Path
from xml.etree import ElementTree

import pytest

from formal.language import operations
from formal.language.latex_names import latex_name
from formal.language.latex_printer import latex, latex_definition
from formal.language.lowering import conditions, lower
from formal.language.reader import read_expression, read_path
from formal.language.tree import subterms
from formal.render import boxes
from formal.render.mathml import mathml

CLAIMS = read_path(Path(__file__).with_name("notation.claims"))
WRITTEN = [line.statement for claim in CLAIMS for line in claim.lines]


def printed(text):
    claim = read_expression(f"let n: dim; let A, B: matrix(n, n); let v: vector(n); let v_1: real; {text}")
    return latex(claim.lines[0].statement)


def test_every_operation_is_printed_and_typeset():
    assert [str(claim.error) for claim in CLAIMS if claim.error] == []
    formulas = [*WRITTEN, *map(lower, WRITTEN), *map(conditions, WRITTEN)]
    assert {term.op for term in subterms(*formulas)} | {
        "given",
        "complex",
        "integer",
    } >= operations.CORE | operations.DERIVED
    for text in [*map(latex, formulas), *(latex_definition(it) for claim in CLAIMS for it in claim.definitions)]:
        ElementTree.fromstring(mathml(text).replace("&nbsp;", " "))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("(A * B).T = inv(A).T", r"(A B)^{\top} = (A^{-1})^{\top}"),
        ("a - (b - c) = -(a * b) * -c", r"a - (b - c) = -(a b) (-c)"),
        ("2 * 3 * (1 / 2) = 2 * (1 / 2)", r"2 \cdot 3 \cdot \frac{1}{2} = 2 \cdot \frac{1}{2}"),
        ("(a^b)^c = a^(b / 2)", r"(a^{b})^{c} = a^{b/2}"),
        ("sin(a)^2 = log(a)^2", r"\sin^{2}(a) = (\log(a))^{2}"),
        ("sum(i in 1..n, v[i]) * a = 0", r"\left(\sum_{i=1}^{n} v_{i}\right) a = 0"),
        ("sum(i in 1..n, v[i] + a) = 0", r"\sum_{i=1}^{n} (v_{i} + a) = 0"),
        ("v[1] = v_1", r"[v]_{1} = v_{1}"),
        ("0 < a <= b => (a = b => b = a)", r"0 < a \le b \implies (a = b \implies b = a)"),
    ],
)
def test_brackets_stand_where_there_would_be_two_readings(text, expected):
    assert printed(text) == expected


def test_names():
    names = ("mu_A", "c_tilde", "x0", "Σ", "prev", "W_out", "log_p", "_")
    expected = r"\mu_{A} \tilde{c} x_{0} \Sigma \mathit{prev} W_{\mathrm{out}} \mathit{log\_p} \mathit{\_}"
    assert " ".join(map(latex_name, names)) == expected


@pytest.mark.parametrize("limit", [12, 20, 35])
def test_breaking_lines_loses_no_letter_or_digit(limit):
    def signs(row):
        return [
            sign
            for box in row
            for sign in ([box.text] if box.kind in ("letter", "operator") else signs(sum(box.rows, ())))
        ]

    for formula in WRITTEN:
        row = boxes.parse(latex(formula))
        lines = boxes.lines(row, limit)
        assert signs(sum(lines, ())) == signs(row)
        assert max(map(boxes.width, lines)) <= 35


def test_an_unknown_command_is_refused():
    with pytest.raises(ValueError, match="input"):
        boxes.parse(r"\input{x}")
