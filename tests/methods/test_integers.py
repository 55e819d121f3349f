"""Each method for integers, equations and sets proves its cases, and not their false twins.

A case is `declarations | assumptions | statement`. Methods are called alone, so no counterexample can cover for them.
"""

from dataclasses import replace
from itertools import product
from random import Random

import pytest
from flint import fmpq

from formal import values
from formal.language.lowering import lower
from formal.language.reader import read_text
from formal.language.tree import ONE
from formal.methods import USUAL
from formal.methods.integers import ranges
from formal.methods.integers.defining import by_definition
from formal.methods.integers.divisibility import by_common_divisors, by_induction, by_lowest_terms, by_quotient
from formal.methods.integers.enumeration import by_enumeration
from formal.methods.integers.ideals import by_ideal, by_sines
from formal.methods.integers.instances import by_instances
from formal.methods.integers.logarithms import by_logarithms
from formal.methods.integers.recurrences import by_unrolling
from formal.methods.integers.residues import by_residues
from formal.methods.integers.roots import by_roots
from formal.methods.integers.sets import by_members, is_listed
from formal.prover.decide import decide, goal_of
from formal.prover.schedule import Prover
from formal.runtime import clock

PRIME = "forall d: nat. 1 < d < p => mod(p, d) != 0"
DIVISORS = "sum(d in 1..n, if divides(d, n) then 1 else 0)"
FIBONACCI = "f: nat -> int | f(0) = 0 | f(1) = 1 | forall n: nat. f(n + 2) = f(n + 1) + f(n)"
SQUARES = "f: int -> int | forall n: int. f(n) + f(n - 1) = n^2 | f(3) = 1"
NESTED = "f: int -> int | forall n: int. n > 100 => f(n) = n - 10 | forall n: int. n <= 100 => f(n) = f(f(n + 11))"
REALS = "S: set(real) | forall x: real. x in S <=>"
NATURALS = "S: set(nat) | forall n: nat. n in S <=>"

# `[[true~false]]` marks where a case and its twin differ.
CASES = {
    by_residues: [
        "n: nat | divides(19, 7^(3 * n) - [[1~7]])",
        "n: nat | [[n >= 3~n >= 2]] | divides(8, 6^n)",
        "n: nat | divides(5, 3^n - 1) | divides([[4~8]], n)",
        "n: int | gcd(7 * n + [[3~4]], 5 * n + 2) = 1",
        "x, y: int | x^2 + y^2 != [[4003~4001]]",
        "n: [[nat~int]] | mod(n, 7) = 3 | n >= 3",
        f"p: nat | p >= [[5~3]] | {PRIME} | mod(p^2, 6) = 1",
        "n: nat | n >= [[5~4]] | divides(10, factorial(n))",
        "n: nat | mod(sum(k in 1..n, k), 5) != [[2~3]]",
        "n: nat | mod(floor(n^2 / 2), [[2~4]]) = 0",
    ],
    by_enumeration: [
        "a, b: [[nat~int]] | a * b + 2 * a + 3 * b = 29 | a >= 2",
        "n: nat | divides(n + 3, n^2 + 40) | n <= [[46~45]]",
        "x, y: nat | x^2 - y^2 = 105 | x <= [[53~52]]",
        "n, k: int | n^2 + 3 * n + 20 = k^2 | n <= [[16~15]]",
        f"n: nat | {DIVISORS} = 10 | n >= [[48~49]]",
        "n: nat | sum(k in 1..n, floor(sqrt(k))) = 125 | n = [[35~36]]",
        "n: nat | divides(2^n, factorial(40)) | n <= [[38~37]]",
        "n: [[nat~int]] | factorial(n + 2) - factorial(n + 1) <= 1 | n = 0",
        "x: real | floor(x) + floor(x + 1/3) + floor(x + 2/3) = 11 | floor([[3~6]] * x) = [[11~22]]",
        "n: nat; x: real | 2 * x = n + 1 | mod(n, 7) = 3 | n < [[10~11]] | x = 2",
        "a, b: nat | a^2 - 9 * a = b^2 - 9 * b | a != [[b~b + 1]] | a < 10",
        "x: real | floor(x) + floor(x + 1 / [[2~3]]) = floor(2 * x)",
        "m: int | floor(m^2 / 4) = floor(m / 2) * [[ceil~floor]](m / 2)",
        "a, b: int | a^3 = [[2~8]] * b^3 | b = 0",
        "n: nat | n < 50 | (forall k: nat. k^2 != n) | n != [[49~48]]",
    ],
    by_quotient: [
        "a, b, n: int | divides(n, a + b) | divides(n, a^3 [[+~-]] b^3)",
        "a, n: int | divides(n, [[a~2 * a]]) | divides(n, a^2)",
        "a: int; n: nat | divides(2^n, a - 1) | divides(2^n, a^2 - [[1~2]])",
        "a, n: int | n > [[1~0]] | mod(a, n) = mod(-1, n) | mod(a^2, n) = 1",
    ],
    by_induction: [
        "n: nat | divides(5^(n + [[1~2]]), 4^(5^n) + 1)",
        "n: nat | [[n >= 1~true]] | divides(2^(n + 2), 7^(2^n) - 1)",
    ],
    by_common_divisors: [
        "a, b: int | gcd(a, b) = gcd([[a~2 * a]] + 3 * b, b)",
        "a, b: int | b != 0 | gcd(a, b) = gcd([[b~a]], mod(a, b))",
        "n: [[nat~int]] | gcd(n, n^2) = n",
        "a, b: int | divides(gcd(a, b), 3 * a - [[b~1]])",
        "a, b, d: int | divides(d, a) | divides(d, [[b~2 * b]]) | divides(d, gcd(a, b))",
        "a, b, c: int | gcd(a, [[b~c]]) = 1 | divides(a, b * c) | divides(a, c)",
    ],
    by_lowest_terms: [
        "a, b: [[nat~int]] | gcd(a, b) = 1 | a / b = 1/2 + 1/5 | a + b = 17",
        "a, b: nat; x: real | gcd(a, b) = 1 | x + 1/x = 5/2 | a / b = x^2[[ + 1 / x^2~]] | a = [[17~4]]",
    ],
    by_unrolling: [
        f"{FIBONACCI} | f(90) = 288006719437081612[[0~1]]",
        f"{SQUARES} | f(40) = [[825~824]]",
        f"{NESTED} | f(12) = [[91~92]]",
        "f: nat -> real | f(0) = 1 | forall n: nat. n [[>= 0~!= 4]] => f(n + 1) = 2 * f(n) | f(9) = 512",
        "f: int -> int | f(-2) = 0 | forall n: [[int~nat]]. f(n + 1) = f(n) + 1 | f(5) = 7",
        "f: nat -> real | forall n: nat. f(n + 1) = f(n) + 3 | sum(k in 1..10, f(k)) = 155 | f(1) = [[2~3]]",
    ],
    by_instances: [
        "f: real -> real | forall x, y: real. x > 0 and y > [[0~2]] => f(x * y) = y * f(x) | f(4) = 6 | f(6) = 9",
    ],
    by_ideal: [
        "x, y, z: complex | x + y + z = 0 | x * y * z = 2 | x^3 + y^3 + z^3 = [[6~3]]",
        "a, b: real | a^2 = a + 3 | b^2 = b + 3 | [[a != b~true]] | a * b = -3",
        "x, y: real | x * y = x | [[1 / x = y~true]] | y = 1",
        "x: real | sqrt(x^2) = 2 | [[x^2 = 4~x = 2]]",
        "a, b: real | sin(a) + sin(b) = 1 | cos(a) + cos(b) = 1/2 | cos(a [[-~+]] b) = -3/8",
    ],
    by_sines: ["x: real | 0 < x < [[pi / 2~pi]] | sin(x) = 5/13 | sin(2 * x) = 120/169"],
    by_logarithms: [
        "x: real | log(x) + log(x - 3) = log(10) | x = [[5~4]]",
        "a, b: real | 2^a = 5 | 5^b = 8 | a * b = [[3~4]]",
        "x, y: real | [[y > 0~y != 0]] | log(x) + log(y^2) = log(12) | log(x) = log(3) | y = 2",
    ],
    by_roots: [
        "x: real | 9^x - 6 * 3^x = 27 | x = [[2~3]]",
        "x: real | 0 <= x <= [[pi~2 * pi]] | sin(x) = cos(x) | x = pi / 4",
    ],
    by_members: [
        f"{REALS} abs(abs(x) - 3) = 1 | card(S) = [[4~2]]",
        f"{REALS} x >= -2 and sqrt(x + 2) = x | sum(x in S, x) = [[2~1]]",
        f"{REALS} x^3 - 5 * x + 1 = 0 | sum(x in S, x^2) = [[10~5]]",
        f"{REALS} 0 < x < 10 and 10 * sin(x) = x | card(S) = [[3~2]]",
        f"{REALS} 0 <= x <= 7 and cos(x) = 1 | card(S) = [[2~1]]",
        f"{NATURALS} divides(n, 60) | sum(n in S, n) = [[168~167]]",
        "S: set([[nat~int]]) | forall n: nat. n in S <=> n < 5 | card(S) = 5",
        "S: set(complex) | forall z: complex. z in S <=> (z^3 - 1) * (z - [[2~1]]) = 0 | card(S) = 4",
    ],
    is_listed: ["y: real | forall n: int. n in {[[-3, ~]]3} <=> n^2 = 9"],
}


def claim(case, before=""):
    declarations, *facts, statement = case.split(" | ")
    lines = [*(f"let {it}" for it in declarations.split("; ")), *(f"assume {it}" for it in facts), f"show {statement}"]
    (found,) = read_text(before + "claim case:\n" + "".join(f"  {line}\n" for line in lines))
    assert found.error is None, found.error
    return found


def version(case, side):
    head, *marked = case.split("[[")
    return head + "".join(part.split("]]")[0].split("~")[side] + part.split("]]")[1] for part in marked)


def attempt(method, case, seconds, before=""):
    prover = Prover(USUAL)
    prover.patience = 5
    proof = clock.within(seconds, lambda: method(goal_of(claim(case, before)), prover))
    assert not prover.faults
    return proof


@pytest.mark.parametrize(("method", "case"), [(method, case) for method, cases in CASES.items() for case in cases])
def test_proves_the_case_and_not_its_twin(method, case):
    proof = attempt(method, version(case, 0), 20)
    assert proof
    assert all(certificate.check() for certificate in proof.certificates)
    assert attempt(method, version(case, 1), 0.3) is None


def test_a_recursion_meets_its_own_equation_only_past_its_start():
    definition = "def f(n: nat): int = if n < 2 then 5 else f(n - 1) - f(n - 2)\n"
    assert attempt(by_definition, "n: nat | f(n + 2) + f(n) = f(n + 1)", 5, definition)
    assert not attempt(by_definition, "n: nat | f(n + 2) - f(n) = f(n + 1)", 5, definition)
    assert not attempt(by_definition, "n: nat | f(n + 1) = 5", 5, definition)


def test_tampered_cofactors_fail():
    (good,) = attempt(by_ideal, "x, y: real | x + y = 3 | x * y = 1 | x^2 + y^2 = 7", 5).certificates
    assert good.check()
    assert not replace(good, cofactors=good.cofactors[::-1]).check()
    assert not replace(good, cofactors=tuple(2 * c for c in good.cofactors)).check()
    assert not replace(good, zeros=good.zeros[:1]).check()
    assert not replace(good, target=ONE).check()


@pytest.mark.parametrize(
    "case",
    [
        f"{SQUARES} | f(40) = 824",
        f"{FIBONACCI} | f(30) = 832041",
        "a, r: real; u: nat -> real | forall k: nat. u(k) = a * r^k | u(1) = 1 | u(3) = 5 | u(0) > 0",
        f"{NATURALS} n > 0 and divides(n + 1, n + 13) | card(S) = 6",
        f"{REALS} x^2 = 2 * x + 1 | sum(x in S, x) = 1",
        f"{REALS} x^5 - 4 * x + 2 = 0 | card(S) = 5",
        "x: real | sum(k in 1..9, floor(x + k / 10)) = 40 | floor(10 * x) = 45",
        "f, g: real -> real | forall x: real. g(f(x)) = x | forall x: real. f(x) = x^3 + 1 | g(9) = 3",
    ],
)
def test_solutions_refute(case):
    assert decide(claim(case), 20).verdict == "refuted"


@pytest.mark.parametrize(
    "formula",
    [
        "mod(3^(5^40) + 2^(10^30) * 7, 10) = 5",
        "divides(7, 2^(3 * 10^20) - 1) and not divides(0, 2^5)",
        "mod(6 * 2^(-1) + 4^(1/2), 3) = 2",
        "sum(d in 1..10^12, if divides(d, 10^12) then 1 else 0) = 169",
        "sum(d in 3..10, if mod(-12, d) = 0 then d else 0) = 13",
        "sum(d in -2..2, if divides(d, 4) then 1 else 0) = 4",
        "prod(d in 1..4, if divides(d, 0) then d else 1) = 24",
    ],
)
def test_huge_powers_and_sums_over_divisors_are_computed(formula):
    assert values.truth(claim(f"y: real | {formula}").lines[0].statement) is True


def random_term(rng, depth):
    if not depth or rng.random() < 0.15:
        return rng.choice(["a", "n", "a", "n", str(rng.randint(1, 9)), f"({rng.randint(-4, -1)})"])
    u, v, k = random_term(rng, depth - 1), random_term(rng, depth - 1), rng.randint(2, 6)
    return rng.choice(
        [
            *(f"({u} {op} {v})" for op in "+-*+-*"),
            *(f"mod({u}, {k})", f"mod({u}, {k})", f"gcd({u}, {k})", f"floor({u} / {k})", f"abs({u})", f"{u}^2"),
            *(f"min({u}, {v})", f"({u})^n", f"{k}^n", "factorial(n)", f"sum(k in 1..n, k * {k} - {rng.randint(0, 9)})"),
            f"(if {u} < {v} then {k} else {u})",
        ]
    ).replace("^2^", "^")


def test_intervals_hold_every_value():
    rng = Random(1)
    for _ in range(150):
        term = lower(claim(f"a: int; n: nat | {random_term(rng, 3)} = 0").lines[0].statement).args[0]
        starts = {x: rng.randint(0 if x.name == "n" else -6, 4) for x in sorted(term.free, key=str)}
        low, high = ranges.span(term, {x: (fmpq(k), rng.choice([fmpq(k + 2), None])) for x, k in starts.items()})
        for steps in product(range(3), repeat=len(starts)):
            value = values.evaluate(term, {x: k + step for (x, k), step in zip(starts.items(), steps, strict=True)})
            assert low is None or not value < low, term
            assert high is None or not value > high, term


@pytest.mark.parametrize("method", [by_residues, by_enumeration])
def test_what_is_proved_of_random_terms_holds_at_small_points(method):
    rng, proved = Random(2), 0
    for _ in range(70):
        u, v, w, m = random_term(rng, 2), random_term(rng, 2), random_term(rng, 1), rng.randint(2, 7)
        fact = rng.choice([f"mod({u}, {m}) = 1", f"{u} = {rng.randint(0, 30)}", f"abs(a) + n < {m}", f"{u} = {w}"])
        statement = rng.choice([f"mod({v}, {m}) != {rng.randrange(m)}", f"{v} != {w}", f"{w} < {rng.randint(0, 40)}"])
        case = f"a: int; n: nat | {fact} | {statement}"
        if attempt(method, case, 0.05):
            proved, read = proved + 1, claim(case)
            for point in product(range(-12, 13), range(9)):
                at = {x: point[x.name == "n"] for x in read.variables}
                holds = values.truth(read.assumptions[0].statement, at)
                assert not holds or values.truth(read.lines[0].statement, at) is not False, (case, point)
    assert proved >= 5
