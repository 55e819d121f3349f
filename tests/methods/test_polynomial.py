"""Each method on true inequalities and on false twins. No search for counterexamples stands between them."""

import re
from dataclasses import replace

import pytest

from formal.kernel.certificates.cells import Cells
from formal.kernel.certificates.cones import ConeCover
from formal.language.definedness import definedness
from formal.language.reader import read_text
from formal.language.tree import ONE
from formal.methods import CHEAP
from formal.methods.polynomial import algebraic, squares, squaring, tangents
from formal.prover.decide import goal_of
from formal.prover.schedule import Prover
from formal.runtime import clock


def goal(text):
    """`{...}` is a cyclic sum over the variables a, b, c... that the text names; a, b, c are positive, x, y, z any."""
    text = re.sub(r"\{(.*?)\}", lambda found: cyclic(found[1], "abcd" if re.search(r"\bd\b", text) else "abc"), text)
    assumptions, _, statement = text.rpartition("|-")
    assume = f"  assume {assumptions}\n" if assumptions else ""
    declarations = "let a, b, c, d: positive\nlet u, v, w: nonneg\nlet x, y, z, s, t: real\n"
    found = goal_of(read_text(f"{declarations}claim it:\n{assume}  show {statement}\n")[0])
    return found.assuming(definedness(found.statement))


def cyclic(term, names):
    def turned(k):
        return re.sub(rf"\b[{names}]\b", lambda x: names[(names.index(x[0]) + k) % len(names)], term)

    return "(" + " + ".join(turned(k) for k in range(len(names))) + ")"


def attempt(method, text, seconds=30):
    prover = Prover(CHEAP)
    proof = clock.within(seconds, lambda: method(goal(text), prover))
    assert not prover.faults
    assert proof is None or all(certificate.check() for certificate in proof.certificates)
    return proof


ALGEBRAIC = [
    ("{a / (b + c)} >= 3 / 2", "{a / (b + c)} > 3 / 2"),
    ("{a / (a + b)} > 1", "{a / (a + b)} > 1 + 1e-20"),
    ("{a} = 3 |- {a^2 * b} + a * b * c <= 4", "{a} <= 3.000000001 |- {a^2 * b} + a * b * c <= 4"),
    ("a * b * c = 1 |- {a^3} >= {a^2}", "a * b * c <= 1 |- {a^3} >= {a^2}"),
    ("{a^2} = 3 |- {a^3} >= {a}", "{a^2} <= 3 |- {a^3} >= {a}"),
    ("{a} = sqrt(6) |- {a * b} <= 2", "{a} = sqrt(6) |- {a * b} < 2"),
    ("{a / (b + c + d)} >= 4 / 3", "{a / (b + c + d)} >= 4 / 3 + 1e-20"),
    ("{sqrt(a^2 + b^2)} >= sqrt(2) * {a}", "{sqrt(a^2 + b^2)} >= 1.41421357 * {a}"),
    ("{a} = 3 |- {sqrt(a + 3 * b * c)} <= 6", "{a} = 3 |- {sqrt(a + 3 * b * c)} <= 6 - 1e-20"),
    ("{a * b} + a * b * c = 4 |- {a} >= {a * b}", "{a * b} + a * b * c = 4 |- {a} > {a * b}"),
    (
        "a + b > c, b + c > a, c + a > b |- {a / (b + c)} < 2",
        "a + b >= u, b + u >= a, u + a >= b |- a / (b + u) + b / (u + a) + u / (a + b) < 2",
    ),
    ("u <= 1, v <= 1 |- u / (1 + v) + v / (1 + u) <= 1", "u <= 1, v <= 2 |- u / (1 + v) + v / (1 + u) <= 1"),
    ("x^4 + y^4 + z^4 >= x * y * z * (x + y + z)", "x^3 + y^3 + z^3 >= 3 * x * y * z"),
    ("u + v > 0 |- u^3 + v^3 > u * v * (u + v) / 2", "u^3 + v^3 > u * v * (u + v) / 2"),
    # A constraint with a factor that is never 0.
    ("a * b * c + a * b = c + 1 |- a + b + c >= 2", "a * b * c + a * b = c + 1 |- a + c <= 10^9 * (b + 1)"),
    # Regions without an interior, on which anything holds at all interior points.
    ("(a - b)^2 <= 0 |- a^5 + b <= b^5 + a", "(a - b)^2 <= 0 |- a^5 + b <= b^5"),
    ("a <= b, b <= a |- a^7 / b^2 >= b^5", "a <= b, b <= a |- a^7 / b^2 >= 2 * b^5"),
    ("u * v = 0, u + v = 1 |- u^9 + v^9 >= 1", "u * v <= 0 |- u^9 + v^9 >= 1"),
    ("sqrt(a^2 - a * b + b^2) > 0", "sqrt(a^2 - 2 * a * b + b^2) > 0"),
    ("sqrt(a - b) + a >= b", "sqrt(-(a - b)^2) + a >= 2 * b"),
    ("a > b |- sqrt(a / (a - b)) >= 1", "sqrt((b - 2 * a) / (b - 3 * a)) >= 1"),
]
BOUNDED = [
    ("{a} = 4, d > 0 |- {a * (1 + b)^(1 / 3)} <= 4 * 3^(1 / 3)", "{a} = 4, d > 0 |- {a * (1 + b)^(1 / 3)} <= 5"),
    ("{a / sqrt(a^2 + 15 * b * c)} >= 3 / 4", "{a / sqrt(a^2 + 15 * b * c)} > 3 / 4"),
    (
        "{a} = 3 |- {1 / (a + 2 * sqrt(b))^3} <= {1 / (27 * a * b)}",
        "{a} = 3 |- {1 / (a + 2 * sqrt(b))^3} < {1 / (27 * a * b)}",
    ),
    (
        "a + b = 2 |- sqrt(3 + a) + (7 + b)^(1 / 3) <= 4 + (a - b) / 12",
        "a + b = 2 |- sqrt(3 + a) + (7 + b)^(1 / 3) <= 4",
    ),
]
TANGENTS = [
    ("{a} = 4, d > 0 |- {1 / (1 + 3 * a^2)} >= 1", "{a} = 4, d > 0 |- {1 / (1 + 3 * a^2)} >= 1 + 1e-20"),
    ("{a} = 1 |- {a * log(a)} >= -log(3)", "{a} <= 1 |- {a * log(a)} > -log(3)"),
    ("a * b * c >= 1 |- {a^2 - a} >= 0", "a * b * c <= 1 |- {a^2 - a} >= 0"),
]
SQUARES = [
    ("(x * s + y * t)^2 <= (x^2 + y^2 + z^2) * (s^2 + t^2)", "(x * s + y * t)^2 < (x^2 + y^2 + z^2) * (s^2 + t^2)"),
    ("x^4 + y^4 + s^4 + t^4 >= 4 * x * y * s * t", "x^4 + y^4 + s^4 + t^4 >= (4 + 1e-12) * x * y * s * t"),
    (
        "x^2 + y^2 + z^2 = 3 |- x * y + y * z + z * x >= -3 / 2",
        "x^2 + y^2 + z^2 >= 3 |- x * y + y * z + z * x >= -3 / 2",
    ),
    ("x^2 + y^2 <= 1 |- x^3 + x * y < 2", "x^2 + y^2 <= 1 |- x^3 < 1 - y^4"),
    ("x^4 * y^2 + x^2 * y^4 + 1 >= 3 * x^2 * y^2", "x^4 * y^2 + x^2 * y^4 + 1 > 3 * x^2 * y^2"),
    ("x^2 / a + y^2 / b >= (x + y)^2 / (a + b)", "x^2 / s + y^2 / t >= (x + y)^2 / (s + t)"),
]
SQUARING = [
    (
        "sqrt((x + s)^2 + (y + t)^2) <= sqrt(x^2 + y^2) + sqrt(s^2 + t^2)",
        "sqrt((x + s)^2 + (y + t)^2) < sqrt(x^2 + y^2) + sqrt(s^2 + t^2)",
    ),
    ("sqrt(a^2 + b^2) <= a + b", "x * y >= 0 |- sqrt(x^2 + y^2) <= x + y"),
    ("x <= sqrt(x^2 + y^2)", "x * sqrt(x^2 + y^2) >= y * x"),
]
PAIRS = [
    *((squaring.by_squaring, *pair) for pair in SQUARING),
    *((algebraic.at_length, *pair) for pair in ALGEBRAIC),
    *((algebraic.by_bounds, *pair) for pair in BOUNDED),
    *((tangents.by_tangents, *pair) for pair in TANGENTS),
    *((squares.by_squares, *pair) for pair in SQUARES),
]


@pytest.mark.parametrize(("method", "true", "false"), PAIRS, ids=[true for _, true, _ in PAIRS])
def test_proves_the_true_and_not_its_twin(method, true, false, monkeypatch):
    for module in (squares, squaring):
        monkeypatch.setattr(module, "plausible", lambda _: True)
    assert attempt(method, true)
    assert attempt(method, false, seconds=0.25) is None


def test_a_tampered_cover_by_cones_fails():
    (cover,) = attempt(algebraic.at_length, "{a^3} + 3 * a * b * c >= {a * b * (a + b)}").certificates
    assert isinstance(cover, ConeCover)
    for moves in ((), ((),), cover.moves[:-1], (*cover.moves, ()), ((0, 0, 1), ()), ((0, 1, 7), ())):
        assert not replace(cover, moves=moves).check()
    # Without the symmetry, one order of the variables no longer stands for all.
    assert not replace(cover, formula=goal("a^3 + b * c^2 >= b^3 + b * c^2").statement).check()
    assert not replace(cover, formula=goal("{a^3} + 3 * a * b * c > {a * b * (a + b)}").statement).check()


@pytest.mark.parametrize("symmetric", [False, True])
def test_cells_find_a_narrow_failure(symmetric):
    def cells(text):
        found = goal(text)
        return Cells(found.statement, tuple(found.variables), None, symmetric)

    assert cells("{a^2}^2 >= 3 * {a^3 * b}").check()
    assert not cells("{a^2}^2 >= 3 * {a^3 * b} + {a^2}^2 / 10^20").check()
    assert not cells("{a^2} >= {a * b} + (a - b)^2 * 0.7500001").check()
    assert not cells("sqrt(a - b) + c >= 0").check()


def test_a_tampered_sum_of_squares_fails():
    (found,) = attempt(squares.by_squares, SQUARES[2][0]).certificates
    first, *rest = found.squares
    assert not replace(found, squares=tuple(rest)).check()
    assert not replace(
        found, squares=(first._replace(weight=2 * first.weight), first._replace(weight=-first.weight), *rest)
    ).check()
    assert not replace(found, multiples=(ONE,)).check()
    assert not replace(found, statement=goal("x * y + y * z + z * x > -3 / 2").statement).check()
