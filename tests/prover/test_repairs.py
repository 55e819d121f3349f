"""Each kind of slip is undone, and nothing is offered that is not a proved, honest claim."""

from contextlib import suppress
from dataclasses import replace

import pytest

from formal.language.claims import Assumption
from formal.language.reader import read_text
from formal.prover import repairs
from formal.prover.decide import decide
from formal.prover.slips import slips, with_at
from formal.runtime.errors import InputError

DECLARED = """\
let m, n: dim
let a, b: real
let s: positive
let x, y: vector(n)
let A, B: matrix(n, n)
let P: spd(n)
"""


def refuted(*lines):
    (claim,) = read_text(DECLARED + "claim c:\n" + "".join(f"  {line}\n" for line in lines))
    result = decide(claim, 20)
    assert "refuted" in {it.verdict for it in result.lines}
    return result


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("(a - b)^2 = a^2 + 2 * a * b + b^2", "`a^2 - 2 * a * b` in place of `a^2 + 2 * a * b`"),
        ("grad(x.T * P * x, x) = P * x", "`2 * (P * x)` in place of `P * x`"),
        ("grad(y.T * A * x, x) = A * y", "`A.T * y` in place of `A * y`"),
        ("grad(log(det(P)), P) = P", "inv(P)"),
        ("(A * B).T = A.T * B.T", "`B.T * A.T` in place of `A.T * B.T`"),
        ("sum(i in 1..n, 2 * i + 1) = (n + 1)^2", "0..n"),
        ("exp(a) <= 1 + a", "`>=` in place of `<=`"),
        ("a^2 > 0", "`>=` in place of `>`"),
        ("sqrt(a^2) = a", "holds if `a >= 0`"),
        ("grad(x.T * A * x, x) = 2 * A * x", "holds if `A = A.T`"),
        ("diff(cos(3 * a), a) = 3 * cos(3 * a)", "sin(3 * a)"),
        ("Var(t ~ Normal(a, s), b * t) = b * s", "b^2"),
    ],
)
def test_a_slip_is_undone(line, words):
    result = refuted(f"show {line}")
    found = repairs.repair(result, 30)
    assert words in found.description
    added = tuple(Assumption(it, result.claim.place) for it in found.assumptions)
    mended = replace(
        result.claim, assumptions=added, lines=(replace(result.claim.lines[0], statement=found.statement),)
    )
    assert decide(mended, 20).verdict == "proved"


def test_a_slip_in_a_definition_is_named_there():
    result = refuted("def w = P * y", "show w.T * P * w = y.T * inv(P) * y")
    assert "in the definition of `w`" in repairs.repair(result, 30).description


def test_a_wrong_step_is_repaired_although_the_goal_stands():
    result = refuted("have (a + 1)^2 = a^2 + a + 1", "show a^2 >= 0")
    assert result.verdict == "proved" and "2 * a" in repairs.repair(result, 30).description


def test_no_slip_changes_a_shape():
    result = refuted("show KL(Normal(x, eye(n)), Normal(y, eye(n))) = norm(x - y)^2 + m")
    statement = result.claim.lines[0].statement
    for slip in slips(statement, result.claim.variables):
        with suppress(InputError):
            assert "eye(m)" not in str(with_at(statement, slip.path, slip.new))


def test_no_repair_is_vacuous():
    found = repairs.repair(refuted("assume a < 0", "show sqrt(a^2) = a"), 30)
    assert not found.assumptions


def test_no_repair_pins_a_variable():
    found = repairs.repair(refuted("assume 0 < a <= 1", "show log(a) * exp(a) = sin(a - 1)"), 1)
    assert found is None or not found.assumptions


def test_no_repair_says_only_that_a_thing_is_itself():
    found = repairs.repair(refuted("show A * B = B * A"), 2)
    assert found is None or found.assumptions or found.statement.args[0] is not found.statement.args[1]


def test_no_repair_assumes_the_claim():
    found = repairs.repair(refuted("show A * B = B * A"), 2)
    assert found is None or all("A * B" not in str(it) for it in found.assumptions)


def test_what_is_not_proved_is_not_offered(monkeypatch):
    result = refuted("show (a - b)^2 = a^2 + 2 * a * b + b^2")
    monkeypatch.setattr(
        repairs, "decide", lambda *_: replace(result, outcome=replace(result.outcome, verdict="unknown"))
    )
    assert repairs.repair(result, 0.5) is None
