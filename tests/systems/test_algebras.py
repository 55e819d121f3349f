import doctest
import itertools
import random

import numpy as np
import pytest

from formal.systems import properties, sums, values
from formal.systems.concepts import Concept, Representation
from formal.systems.properties import Properties
from formal.systems.specs import builder
from formal.systems.sums import solve_sum
from formal.systems.values import BLANK, KEEP, LOG_SUM_EXP, MAX_PLUS, ORDINARY, Algebra, Values

LOPSIDED = Algebra(lambda a, b: 2 * a - b, lambda a, b: a * a + 3 * b)  # neither associative nor commutative


def entries(rng, count, *special):
    return [rng.choice([*special, rng.randint(-3, 3), rng.randint(-3, 3)]) for _ in range(count)]


@pytest.mark.parametrize("module", [values, properties, sums, builder])
def test_examples_in_docstrings(module):
    assert doctest.testmod(module).failed == 0


@pytest.mark.parametrize("algebra", [ORDINARY, MAX_PLUS, LOG_SUM_EXP, LOPSIDED])
def test_diagonal_representation(algebra):
    rng = random.Random(0)
    for _ in range(50):
        x, v = Values.of(entries(rng, 4, BLANK)), Values.of(entries(rng, 4, BLANK, KEEP))
        expected = algebra.componentwise(x, v).tolist()
        assert algebra.matrix(x, values.diagonal(v)).tolist() == expected
        assert Algebra(algebra.diamond, algebra.diamond).matrix(x, values.diagonal(v)).tolist() == expected


@pytest.mark.parametrize(
    ("algebra", "star", "diamond"),
    [(ORDINARY, "a + b", "a * b"), (MAX_PLUS, "max(a, b)", "a + b"), (LOPSIDED, "2*a - b", "a*a + 3*b")],
)
def test_what_runs_is_what_the_claims_define(algebra, star, diamond):
    """The claims define C by `contribution`, and L as the `aggregate` of the contributions."""
    from formal.language.reader import read_text
    from formal.values import evaluate

    def value(x):
        return "blank" if x is BLANK else f"number({int(x)})"

    rng, lines, truths = random.Random(1), ["use algebra_terms", "claim agrees:"], []
    for case in range(12):
        x, column = entries(rng, 3, BLANK), entries(rng, 3, *[BLANK, KEEP] * (case % 3))
        (y,) = algebra.matrix(Values.of(x), Values.of([[entry] for entry in column])).tolist()
        parts = [value(z) for z in algebra.componentwise(Values.of(x), Values.of(column)).tolist()]
        for entry, weight, part in zip(x, column, parts, strict=True):
            weight = "keep" if weight is KEEP else f"weight({value(weight)})"
            lines.append(f"  show contribution(fun(a, b: real, {diamond}), {value(entry)}, {weight}) = {part}")
        terms = "fun(i: dim, if i = 1 then {} else if i = 2 then {} else {})".format(*parts)
        lines += [f"  show aggregate(fun(a, b: real, {star}), {terms}, 3) = {value(total)}" for total in (y, 1000)]
        truths += [True] * 4 + [False]
    (claim,) = read_text("\n".join(lines))
    assert [evaluate(line.statement) for line in claim.lines] == truths


def test_a_users_operation_never_sees_a_special_value():
    def divide(a, b):
        assert (b != 0).all()
        return a / b

    assert Algebra(np.add, divide).matrix(Values.of([6, 1]), Values.of([[2, KEEP], [BLANK, BLANK]])).tolist() == [3, 6]
    with pytest.raises(ValueError, match="only a parameter"):
        ORDINARY.componentwise(Values.of([KEEP]), Values.of([1]))


def test_property_sum_is_idempotent_and_not_associative():
    algebra = Properties()
    a, b, null = algebra.ids(["a", "b", "null"])
    assert algebra.add(a, a) == algebra.add(a, null) == algebra.add(null, a) == a
    assert algebra.add(a, b) not in (a, b, null)
    assert algebra.add(algebra.add(a, a), b) != algebra.add(a, algebra.add(a, b))
    p, q = algebra.ids(["a", "b", "a"]), algebra.ids(["keep", "null", "c"])
    assert (
        algebra.names(algebra.matrix(p, properties.diagonal(q)))
        == algebra.names(algebra.componentwise(p, q))
        == ["a", "null", "c"]
    )


def test_z3_accepts_exactly_the_64_sums_on_four_elements():
    pairs = list(itertools.permutations("abc", 2))
    rng, domain = random.Random(0), ["null", *"abc"]
    lawful = [
        t for t in itertools.product(domain, repeat=6) if all(s not in pair for s, pair in zip(t, pairs, strict=True))
    ]
    assert len(lawful) == 64
    for table in rng.sample(lawful, 10) + [tuple(rng.choices(domain, k=6)) for _ in range(10)]:
        assert bool(solve_sum("abc", dict(zip(pairs, table, strict=True))).table) == (table in lawful)


def test_two_properties_can_only_sum_to_null():
    assert solve_sum("ab", {}).table["a", "b"] == "null"
    assert "is not null" in solve_sum("ab", {}, never_null=True).conflict[-1]
    assert solve_sum("ab", {("a", "a"): "b"}).conflict == ("a ⊕ a = b, as given", "a ⊕ a = a, since ⊕ is idempotent")


def test_attention_is_read_as_its_values():
    keys = [Representation.of(row, "kl", token) for row, token in (([1, 0], "the"), ([0, 2], "cat"))]
    contents = [Representation.of(row, "vw", token) for row, token in (([1, 2], "the"), ([3, 4], "cat"))]
    scores = Concept.from_outputs(keys, columns=True)(Representation.of([1, 1], "pq", "cat"))
    assert scores.features() == [("(k ⊕ l)", 1), ("(k ⊕ l)", 2)]
    assert scores.extension(0) != scores.extension(1)
    read = Concept.from_outputs(contents)
    z = read(scores.through(lambda row: row / row.sum()))
    assert (z.interpretation, z.referent, read.provenance) == (("v", "w"), "cat", ("the", "cat"))
    assert z.values.tolist() == pytest.approx([7 / 3, 10 / 3])


def test_invariance_does_not_mean_equal_values():
    bias = Concept(Values.of([1, 1]), ["keep", "keep"], MAX_PLUS, genesis="E/T")
    assert bias.is_invariant("ab") and bias(Representation.of([0, 1], "ab", 0)).values.tolist() == [1, 2]
    assert not Concept(Values.of([1, 1]), ["b", "a"]).is_invariant("ab")


def test_null_stays_with_the_blank():
    x = Representation.of([BLANK, 1], ["null", "a"], 0)
    assert Concept(Values.of([1, 1]), ["q", "q"])(x).features() == [("null", BLANK), ("q", 1)]
    for parameter, reading in (([BLANK], ["a"]), ([1], ["null"]), ([KEEP], ["a"])):
        with pytest.raises(ValueError):
            Concept(Values.of(parameter), reading)
