import pytest
import sympy

from formal import values
from formal.language.build import build, lt
from formal.language.reader import read_text
from formal.language.tree import DIM, POSITIVE, REAL, num
from formal.prover.lemmas import goal_of
from formal.runtime.errors import InputError
from formal.symbolic.sympy_bridge import assumptions_of, from_sympy, to_sympy


@pytest.mark.parametrize(
    "text",
    [
        "sqrt(x) / (1 + x^3) - exp(-x) * erf(x)",
        "(if x < 3 then abs(x - 5) else floor(x)) + max(x, 1)",
        "sum(k in 1..3, x^k) + integral(t in 0..x, t^2) + prod(k in 1..2, k + x)",
        "norm([x, 1]) * x",
    ],
)
def test_a_round_trip_keeps_the_value(text):
    (claim,) = read_text(f"claim c:\n  let x: positive\n  show {text} = 0\n")
    e, symbols = goal_of(claim).statement.args[0], {}
    back = from_sympy(to_sympy(e, symbols), symbols)
    assert values.truth(lt(build("abs", back - e), num(1) / 10**12), {claim.variables[0]: num(2)})


def test_assumptions_become_types_and_facts():
    p, n, y = (
        sympy.Symbol("p", positive=True),
        sympy.Symbol("n", integer=True, positive=True),
        sympy.Symbol("y", negative=True),
    )
    symbols = {}
    relation = from_sympy(sympy.Gt(sympy.sin(p) ** n, y), symbols)
    assert relation.op == "lt"
    assert [symbols[symbol].type for symbol in (p, n, y)] == [POSITIVE, DIM, REAL]
    assert assumptions_of(symbols) == [lt(symbols[y], 0)]


def test_symbols_of_one_name_stay_apart():
    assert len(from_sympy(sympy.Symbol("x") - sympy.Symbol("x", positive=True)).free) == 2


@pytest.mark.parametrize(
    "foreign", [sympy.besselj(0, sympy.Symbol("x")), sympy.Integral(sympy.Symbol("x")), "x + 1", sympy.nan]
)
def test_what_has_no_counterpart_is_refused(foreign):
    with pytest.raises(InputError):
        from_sympy(foreign)
