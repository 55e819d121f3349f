"""What is printed, as text or as LaTeX, reads back as the same tree, up to the names of bound variables."""

import random
from pathlib import Path
from runpy import run_path

import pytest
from hypothesis import given, reject, settings
from hypothesis import strategies as st

from formal import values
from formal.language import build, functions, operations
from formal.language.elaboration import expression
from formal.language.latex import read_latex
from formal.language.latex_printer import latex
from formal.language.layout import blocks
from formal.language.lowering import _OF_ARGUMENTS, _OF_NODE, conditions, lower
from formal.language.reader import Document, bundled, read_blocks, read_path
from formal.language.substitution import canonical
from formal.language.syntax import Source, parse
from formal.runtime.errors import InputError, Place

trees = run_path(str(Path(__file__).with_name("trees.py")))
CONTEXT = read_blocks(blocks(trees["DECLARATIONS"], "<text>"), Document(Path())).context
# Only the lowering makes these.
INTERNAL = {"given", "escape", "array", "scale"}


def read(text, scope=None):
    return expression(parse(Source("<text>", 1, ("?" + text,))), scope or CONTEXT.for_claim().scope)


def assert_reads_back(e):
    scope = trees["scope_of"](e)
    assert canonical(read(str(e), scope)) is canonical(e)
    assert canonical(read_latex(latex(e), Place("<latex>", 1, 1), scope)) is canonical(e), latex(e)


@settings(max_examples=250, derandomize=True, deadline=None, database=None)
@given(st.randoms(use_true_random=False), st.sampled_from(trees["KINDS"]), st.integers(1, 3))
def test_random_trees_read_back(rng, kind, depth):
    try:
        e = read(trees["random_text"](rng, kind, depth))
    except InputError:  # such as an index below 1
        reject()
    assert_reads_back(e)


@pytest.mark.parametrize("path", sorted(bundled().rglob("*.claims")), ids=lambda path: path.stem)
def test_the_bundled_proofs_read_back(path):
    claims = read_path(path)
    statements = [it.statement for claim in claims for it in (*claim.assumptions, *claim.lines)]
    bodies = [it.body for claim in claims for it in claim.definitions if it.body.op != "rec"]
    for e in dict.fromkeys(statements + bodies):
        assert_reads_back(e)


@pytest.fixture(scope="module")
def one_of_each():
    """An expression for each operation, from each form of the generator once."""
    rng, found = random.Random(0), {}
    for leaves, forms in trees["GRAMMAR"].values():
        for form in (*leaves.split("|"), *forms.split("|")):
            e = read(trees["filled"](rng, form, 0))
            found |= dict.fromkeys(e.ops - set(found), e)
    return found


def test_the_generator_makes_every_operation(one_of_each):
    """So a new operation fails here until `trees.py` has it, and then below wherever it has no rule."""
    assert set(one_of_each) == (operations.CORE | operations.DERIVED) - INTERNAL


def test_every_operation_has_a_type_a_lowering_and_a_value():
    leaves = {"num", "var", "pi", "e", "imaginary", "inf", "true", "false", "construct"}
    assert (operations.CORE | operations.DERIVED) - leaves == set(build._RULES)
    assert set(_OF_ARGUMENTS) | set(_OF_NODE) == operations.DERIVED
    assert set(values.compiler.RULES) >= operations.CORE | operations.DERIVED
    assert set(functions.SCALAR) <= operations.CORE | operations.DERIVED


def test_every_operation_prints_and_lowers(one_of_each):
    for op, e in one_of_each.items():
        assert lower(e).ops | conditions(e).ops <= operations.CORE, op
        assert_reads_back(e)
