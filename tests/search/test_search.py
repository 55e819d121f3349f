import subprocess
import sys

import pytest

from formal.kernel.evidence import Point
from formal.kernel.goal import Goal, Question
from formal.kernel.witness import judge
from formal.language.build import build, function_type
from formal.language.lowering import lower
from formal.language.reader import read_expression
from formal.language.tree import NAT, REAL, fresh, num, var
from formal.methods import numbers
from formal.methods.search import Search, plausible
from formal.prover.lemmas import facts_of
from formal.prover.schedule import Prover
from formal.runtime import clock
from formal.values import evaluate


def question(source):
    claim = read_expression(source)
    assert not claim.error, claim.error
    return Question(claim.variables, tuple(it.statement for it in claim.assumptions), claim.lines[-1].statement)


def goal(source):
    asked = question(source)
    return Goal(lower(asked.statement), facts_of(asked.assumptions))


def searched(source, seconds=3):
    search = Search(question(source), Prover())
    search.quick()
    for _ in range(int(seconds / 0.05) + 1):
        if not (search.refuted or search.undefined or search.exhausted):
            clock.within(0.05 if seconds < 1 else 0.25, search.thorough)
    return search


def shown(confirmed):
    return ", ".join(f"{name} = {value}" for name, value in confirmed.witness.values)


@pytest.mark.parametrize(
    ("source", "witness"),
    [
        ("sqrt(x^2) = x", "x = -1"),
        ("assume x > 0; x^2 >= x", "x = 1/2"),
        ("assume 0 < x <= 2.5001; x^2 <= 6.25", "x = 2.5001"),
        ("let n: dim; let A: matrix(n, n); det(-A) = -det(A)", "n = 2, A = [[1, 0], [0, 1]]"),
        ("let n: dim; let x: vector(n); sum(x)^2 <= 5 * norm(x)^2", "n = 6, x = [1, 1, 1, 1, 1, 1]"),
        ("let n: dim; let p: simplex(n); entropy(Categorical(p)) < log(2) + 0.1", "n = 3, p = [1/3, 1/3, 1/3]"),
        ("limit(y -> inf, ((3 * x - 17) * y + 1) / ((3 * x - 17) * y + 2)) = 1", "x = 17/3"),
        ("let f: real -> real; assume forall x: real. f(x + 1) = 2 * x; f(0) = 0", "f = fun(x: real, 2 * (x - 1))"),
        ("let S: set(int); assume forall k: int. k in S <=> k^2 = 9; card(S) = 1", "S = {-3, 3}"),
        ("assume x^5 = x + 1; x < 1.1", "x = 1.16730397826"),
    ],
)
def test_the_plainest_witness(source, witness):
    found = searched(source).refuted
    assert shown(found) == witness


@pytest.mark.parametrize(
    "source",
    [
        "assume x > 0; log(1 + x) <= x - 1e-9 * x",
        "assume 0 <= x <= 1; (x - 0.61803)^2 > 1e-12",
        "let a, b, c: positive; assume a * b * c = 1; a + b + 2 * c >= 3.79",
        "let a, b: real; assume a + b = 5, a * b = 6; a^2 + b^2 = 12",
        "let k: nat; assume mod(k, 17) = 3, mod(k, 19) = 5; k > 400",
        "let k: dim; sin(k) < 1 - 1e-12",
        "let n: dim; let A, B: spd(n); is_psd(A * B + B * A)",
        "let m, n: dim; let Q: matrix(m, n); assume Q.T * Q = eye(n); det(Q * Q.T) = 1",
        "let n: dim; let p: nat -> positive; assume sum(i in 1..n, p(i)) = 1; p(1) >= 1 / n",
        "let z, w: complex; assume z != 0, w != 0; log(z * w) = log(z) + log(w)",
        "let f: real -> real; assume convex(f); f(2) >= 2 * f(1)",
        "let f: nat -> real; assume f(0) = 1, forall k: nat. f(k + 1) - 3 * f(k) = 1; f(3) = 41",
        "let f: real -> real; assume forall x, y: real. f(x + y) = f(x) + f(y) + 2 * x * y; f(3) = 3 * f(1)",
        "sort G; let f: (G, G) -> G; assume forall x, y: G. f(x, y) = f(y, x); "
        "forall x, y, z: G. f(f(x, y), z) = f(x, f(y, z))",
        "sort S; let f: S -> S; assume forall x, y: S. f(x) = f(y) => x = y; forall y: S. exists x: S. f(x) = y",
        "let f, g: real -> real; assume forall x: real. g(f(x)) = x; assume f(1) = 5, g(7) = 5, f(2) = 3; f(f(1)) = 1",
        "data L = nil | cons(head: int, tail: L); let l: L; l != nil => tail(l) = nil",
    ],
)
def test_refuted(source):
    assert searched(source).refuted


@pytest.mark.parametrize(
    ("source", "part", "missing"),
    [
        ("(7 * x - 3) / (7 * x - 3) = 1", "(7 * x - 3) / (7 * x - 3)", "7 * x - 3 != 0"),
        ("exp(log(x)) > 0", "log(x)", "0 < x"),
        ("forall x: real. 1 / x > 0", "1 / x", "x != 0"),
    ],
)
def test_undefined(source, part, missing):
    search = searched(source)
    assert not search.refuted
    assert (str(search.undefined.witness.part), str(search.undefined.witness.missing)) == (part, missing)


def test_a_false_point_outranks_an_undefined_one():
    search = Search(question("1 / x < 100"))
    search.quick()
    search.usual()
    assert search.refuted


@pytest.mark.parametrize(
    "source",
    [
        "assume x >= 900; tanh(x) < 1",
        "assume x > 0; exp(x + 1e-70) > exp(x)",
        "assume x = sqrt(3); x^2 = 3",
        "assume x^2 + 1e-40 = 0; false",
        "exists y: real. y > x^2 + 1e9",
        "let f: nat -> real; assume forall k: nat. f(k) = f(k) + 1; false",
        "let f: nat -> positive; assume forall k: nat. f(k) = 1000 - k; false",
        "let f: real -> real; assume forall x: real. f(x) = 1 / (x - 1234.5); false",
        "let f: bool -> positive; assume forall b: bool. f(b) = -1; false",
    ],
)
def test_what_only_looks_false_is_not_refuted(source):
    search = searched(source, seconds=0.2)
    assert not (search.refuted or search.undefined)
    assert search.satisfied is False or not source.endswith("false")


def test_a_witness_pastes_back():
    declarations, claim = "let n: dim; let f: nat -> vector(n); let A: spd(n)", "A * f(1) = f(2) or n = 1"
    pasted = "; ".join(
        f"def {name} = {value}" for name, value in searched(f"{declarations}; {claim}").refuted.witness.values
    )
    assert evaluate(question(f"{pasted}; {claim}").statement) is False


def literal(source):
    return read_expression(f"def g = {source}; g = g").lines[0].statement.args[0].body


@pytest.mark.parametrize(
    ("source", "values"),
    [
        ("let x: positive; x > 0", {"x": "0"}),
        ("let k: int; floor(k) = k", {"k": "1 / 2"}),
        ("let x: real; x^2 = abs(x)^2", {"x": "I"}),
        ("let n: dim; let v: vector(n); sum(v .* v) >= 0 and sum(ones(n)) = 1", {"n": "2", "v": "[1, 2, 3]"}),
        ("let P: spd(2); det(P) > 0", {"P": "[[1, 2], [2, 1]]"}),
        ("let f: nat -> positive; f(0) > 1", {"f": "fun(k: nat, 1 - k)"}),
        ("let f: real -> real; f(1) > 1", {"f": "fun(x: real, 1 / x)"}),
        ("let f: real -> real; f(1) > 1", {"f": "fun(x: positive, x)"}),
        ("assume x > 1; x > 1", {"x": "1"}),
        ("assume 1 / x = 1 / x; x != 0", {"x": "0"}),
        ("x = y", {"x": "1"}),
    ],
)
def test_the_judge_rejects_points_outside_the_types_or_the_assumptions(source, values):
    assert judge(question(source), Point({name: literal(text) for name, text in values.items()}), Prover()) is None


def test_the_judge_rejects_a_recursion_that_does_not_end():
    f, k = fresh("f", function_type(NAT, REAL)), var("k", NAT)
    endless = build("rec", build("fun", build("apply", f, k) + 1, bound=(k,)), data=0, bound=(f,))
    asked = question("let f: nat -> real; assume forall k: nat. f(k) = f(k) + 1; false")
    assert judge(asked, Point({"f": endless}), Prover()) is None


@pytest.mark.parametrize(
    "equation", ["x^2 + 1e-60 = 0", "x - sg(x) + 1e-60 = 0", "x + 1e-60 * (if x < 0 then -1 else 1) = 0"]
)
def test_the_judge_takes_no_near_miss_for_a_root(equation):
    assert judge(question(f"assume {equation}; false"), Point({"x": num(0)}, near=("x",))) is None


def test_evidence_names_the_sizes():
    search = Search(question("let n: dim; let x: vector(n); dot(x, x) >= 0"))
    search.quick()
    assert search.satisfied and search.evidence.startswith("holds at") and ", n = 1.." in search.evidence


def test_plausible():
    assert plausible(goal("assume x > 0; x + 1 / x >= 2")) and not plausible(goal("assume x > 0; x + 1 / x > 2"))


def test_the_quick_search_imports_nothing_heavy():
    script = "from formal.methods.search import Search; import sys; print({'z3', 'numpy', 'sympy'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "set()\n"


@pytest.mark.parametrize(
    ("source", "is_proved"),
    [
        ("exp(pi) > pi^e", True),
        ("exp(pi) - pi >= 20", False),
        ("let k: nat; assume k < 16; forall d: nat. 1 < d < k^2 + k + 17 => not divides(d, k^2 + k + 17)", True),
        ("let k: nat; assume k <= 16; forall d: nat. 1 < d < k^2 + k + 17 => not divides(d, k^2 + k + 17)", False),
        ("let j, k: nat; assume k <= 6, j <= k; binomial(k, j) <= 20", True),
        ("let j, k: nat; assume k <= 6; binomial(j, k) <= 20", False),
        ("let k: int; assume k <= 3; k^2 <= 9", False),
        ("let k: nat; assume k <= 3; 1 / k > 0", False),
        ("assume 0 <= x <= 1; x^2 = x", False),
    ],
)
def test_proof_by_computation(source, is_proved):
    assert bool(numbers.compute_at_length(goal(source), None)) is is_proved
