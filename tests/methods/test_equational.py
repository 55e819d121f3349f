"""Completion and the model finders, each called alone, and on random laws where they must never both succeed."""

from dataclasses import replace
from itertools import islice, product
from random import Random

import pytest

from formal.kernel.certificates.chains import Chain, Chains
from formal.kernel.goal import Question
from formal.kernel.witness import judge
from formal.language.build import apply, eq, forall, function_type
from formal.language.reader import read_text
from formal.language.tree import Type, var
from formal.methods.equational.clauses import Shape
from formal.methods.equational.finite import Finder
from formal.methods.equational.rewriting import complete
from formal.methods.search import algebras
from formal.methods.search.problem import Problem
from formal.methods.search.workshop import Workshop
from formal.prover.decide import decide, goal_of
from formal.prover.schedule import Prover
from formal.runtime import clock

MAGMA = "sort M; let m: (M, M) -> M; let a, b, c: M"
MONOID = f"{MAGMA}; let u: M; assume forall x, y, z: M. m(m(x, y), z) = m(x, m(y, z)); assume forall x: M. m(u, x) = x"
GROUP = f"{MONOID}; let i: M -> M; assume forall x: M. m(i(x), x) = u"
LATTICE = (
    f"{MAGMA}; let j: (M, M) -> M"
    "; assume forall x, y, z: M. j(j(x, y), z) = j(x, j(y, z)) and m(m(x, y), z) = m(x, m(y, z))"
    "; assume forall x, y: M. j(x, y) = j(y, x) and m(x, y) = m(y, x) and j(x, m(x, y)) = x and m(x, j(x, y)) = x"
)
TWO_SORTS = "sort A; sort B; let f: A -> B; let a, b: A; let p, q: B; assume forall x, y: B. x = y"


def claim(text):
    (found,) = read_text("claim case:\n" + "".join(f"  {line}\n" for line in text.split("; ")))
    assert found.error is None, found.error
    return found


def completed(text, seconds=10):
    return clock.within(seconds, lambda: complete(goal_of(claim(text)), Prover()))


def question(text):
    read = claim(text)
    return Question(read.variables, tuple(it.statement for it in read.assumptions), read.lines[0].statement)


def size_found(proposer, text, turns=20_000):
    asked = question(text)
    point = next(filter(None, islice(proposer(Workshop(Problem(asked))), turns)), None)
    if point is None:
        return None
    assert judge(asked, point).verdict == "refuted"
    return max(len(sort.constructors) for sort in point.sorts.values())


@pytest.mark.parametrize(
    "text",
    [
        f"{GROUP}; show i(m(a, b)) = m(i(b), i(a))",
        f"{GROUP}; assume forall x: M. m(x, x) = u; show m(a, b) = m(b, a)",
        f"{MONOID}; assume forall x: M. exists y: M. m(y, x) = u; assume m(b, a) = m(c, a); show b = c",
        f"{GROUP}; assume m(a, u) != a; show b = c",
        f"{LATTICE}; show j(a, a) = a",
        f"{MAGMA}; assume forall x, y, z: M. m(x, y) = m(z, x); show m(a, b) = m(c, c)",
        f"{MAGMA}; assume forall x, y: M. x = m(y, y); show a = b",
        f"{TWO_SORTS}; show f(a) = q",
    ],
)
def test_completion_gives_a_chain_that_checks(text):
    (certificate,) = completed(text).certificates
    assert certificate.check()


@pytest.mark.parametrize(
    "text",
    [
        f"{GROUP}; show i(m(a, b)) = m(i(a), i(b))",
        f"{MONOID}; show m(a, u) = a",
        f"{MAGMA}; assume forall x: M. m(x, a) = x; show m(a, b) = a",
        f"{MAGMA}; assume forall x: M. exists y: M. m(x, y) = a; show m(b, c) = a",
        f"{TWO_SORTS}; show a = b",
        "let f: int -> int; let k: int; assume forall n: nat. f(n) = f(f(n)); show f(k) = f(f(k))",
    ],
)
def test_completion_does_not_prove_false_twins(text):
    assert completed(text, 0.2) is None


def test_tampered_chains_fail():
    (good,) = completed(f"{GROUP}; show i(i(a)) = a").certificates
    first, *rest = good.chains
    skipping = replace(first, terms=(first.terms[0], first.terms[-1]), reasons=first.reasons[:1])
    circular = replace(first, reasons=(len(good.axioms),) * len(first.reasons))
    left, right = good.conclusion.args
    for bad in (
        replace(good, chains=(skipping, *rest)),
        replace(good, chains=(circular, *rest)),
        replace(good, chains=good.chains[:-1]),
        replace(good, axioms=good.axioms[::-1]),
        replace(good, conclusion=eq(left.body, right)),
    ):
        assert not bad.check()


def test_a_constant_of_the_axioms_is_not_arbitrary():
    sort = Type("sort", name="M")
    a, f = var("a", sort), var("f", function_type(sort, sort))
    fixed = eq(apply(f, a), a)
    assert Chains((fixed,), (Chain(fixed.args, (0,), frozenset()),), fixed).check()
    assert not Chains((fixed,), (Chain(fixed.args, (0,), frozenset([a])),), forall([a], fixed)).check()


@pytest.mark.parametrize(
    ("text", "least"),
    [
        (f"{GROUP}; show m(a, b) = m(b, a)", 6),
        (f"{LATTICE}; show j(a, m(b, c)) = m(j(a, b), j(a, c))", 5),
        (f"{GROUP}; assume forall x: M. m(m(x, x), m(x, x)) = u; show m(a, b) = m(b, a)", 8),
        (
            "sort P; let r: (P, P) -> bool; assume forall x: P. exists y: P. r(x, y)"
            "; assume forall x, y: P. r(x, y) => not r(y, x); show exists x: P. r(x, x)",
            3,
        ),
    ],
)
def test_the_least_model_is_reached(text, least):
    problem = Problem(question(text))
    theory = algebras._theory(problem)

    def has_model(n):
        return any(Finder(theory, [(Shape(dict.fromkeys(problem.sorts, n)), 1.0)]).models())

    assert next(filter(has_model, range(1, 9))) == least
    assert size_found(algebras.finite, text) >= least


def test_sorts_may_differ_in_size():
    assert size_found(algebras.finite, f"{TWO_SORTS}; show a = b") == 2


def test_structured_models_are_large():
    eleven = "m(x, " * 10 + "x" + ")" * 10
    cyclic = f"{GROUP}; assume forall x: M. {eleven} = u; show a = u"
    assert size_found(algebras.affine, cyclic) == 11
    steiner = f"{MAGMA}; assume forall x, y: M. m(x, x) = x and m(x, y) = m(y, x) and m(x, m(x, y)) = y"
    assert size_found(algebras.symmetric, f"{steiner}; show m(a, m(b, c)) = m(m(a, b), m(a, c))") >= 7
    assert size_found(algebras.affine, f"{MAGMA}; assume forall x, y: M. m(x, y) = x; show m(a, a) = a") is None


def random_term(rng, operations, names):
    if not operations:
        return rng.choice(names)
    left = rng.randrange(operations)
    return f"m({random_term(rng, left, names)}, {random_term(rng, operations - 1 - left, names)})"


def test_random_implications_agree_with_all_magmas_of_two_elements():
    rng, decided = Random(5), 0
    for _ in range(40):
        law, wanted = (
            f"{random_term(rng, k, names)} = {random_term(rng, 4 - k, names)}"
            for names, k in (("xyz", rng.randrange(3)), ("abc", rng.randrange(3)))
        )
        text = f"{MAGMA}; assume forall x, y, z: M. {law}; show {wanted}"
        theory = algebras._theory(Problem(question(text)))
        has_pair = any(Finder(theory, [(Shape({"M": 2}), 1.0)]).models())
        assert has_pair == any(refutes(table, question(text)) for table in product((0, 1), repeat=4))
        result = decide(claim(text), 2)
        assert not result.fault
        assert not (has_pair and result.verdict != "refuted")
        decided += result.verdict in ("proved", "refuted")
    assert decided >= 38


def refutes(table, asked):
    def holds(law):
        while law.op == "forall":
            law = law.body
        names = sorted({x.name for x in law.free} - {"m"})
        points = (dict(zip(names, point, strict=True)) for point in product((0, 1), repeat=len(names)))
        return all(value(law.args[0], at) == value(law.args[1], at) for at in points)

    def value(e, at):
        return table[2 * value(e.args[1], at) + value(e.args[2], at)] if e.args else at[e.name]

    return holds(asked.assumptions[0]) and not holds(asked.statement)
