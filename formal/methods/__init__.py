"""The ways to prove and refute, and when each is tried. A module is imported only when its method is first called."""

from collections.abc import Callable
from typing import NamedTuple

from formal.kernel.goal import Goal
from formal.language import operations
from formal.methods import shape

CHEAP, USUAL, DEAR = range(3)


class Entry(NamedTuple):
    """`function(goal, prove) -> Proof | None`, as "module:function" under `formal.methods`.

    CHEAP methods also serve `prove.quickly`, thousands of times: they take milliseconds, most of all when they fail.
    DEAR methods wait until the others, and the first search for a counterexample, have failed. Each call runs under a
    budget (`runtime.clock`) that starts at `seconds`; one that was cut short is called again with more.
    """

    function: str
    cost: int
    seconds: float
    applies: Callable[[Goal], bool] = lambda goal: True
    final: bool = False  # it restates the goal with no loss, so that where it fails the others would too


# In the order in which they are tried.
METHODS = (
    Entry("structure:known", CHEAP, 0.2),
    Entry("numbers:compute", CHEAP, 0.2, lambda goal: not goal.statement.free),
    Entry("integers.sets:is_listed", CHEAP, 1e9, shape.lists_solutions, final=True),
    Entry(
        "logic.citation:cite_exactly",
        CHEAP,
        0.5,
        lambda goal: bool(goal.lemmas) and shape.shows("forall implies and")(goal),
    ),
    Entry("structure:introduce", CHEAP, 1e9, shape.shows("implies forall"), final=True),
    Entry("structure:split", CHEAP, 1e9, lambda goal: goal.statement.op in ("and", "iff") and not goal.induction),
    Entry("equational.rewriting:complete", CHEAP, 0.1, shape.is_equational, final=True),
    Entry("structure:linear_bounds", CHEAP, 0.1, shape.shows("le lt eq not")),
    Entry("convexity.instances:exists_there", CHEAP, 0.2, shape.defines("grad jacobian diff")),
    Entry("convexity.formulas:continuous", CHEAP, 0.5, shape.shows("exists")),
    Entry("convexity.formulas:attained", CHEAP, 1, shape.shows("exists")),
    Entry("convexity.formulas:coercive", CHEAP, 0.5, shape.shows("exists")),
    Entry("convexity.formulas:convex", CHEAP, 1, shape.is_chord),
    Entry("convexity.formulas:smooth", CHEAP, 1, shape.is_gradient_gap),
    Entry("integers.defining:by_definition", CHEAP, 0.1, shape.equates("rec")),
    Entry("rational:in_lowest_terms", CHEAP, 0.5, shape.is_large_equation),
    Entry(
        "algebra.identities:at_once",
        CHEAP,
        0.3,
        lambda goal: shape.is_equation(goal) and not shape.is_unevaluated(goal),
    ),
    Entry("algebra.definite:by_closure", CHEAP, 0.3, shape.is_about_definiteness),
    Entry("logic.smt:at_once", CHEAP, 0.25),
    Entry("closed_forms:evaluate", CHEAP, 1e9, shape.is_unevaluated),
    Entry("algebra.means:by_scatter", CHEAP, 0.3, lambda goal: shape.weighs(goal) and "exp" not in goal.statement.ops),
    Entry("algebra.exponentials:by_logarithms", CHEAP, 0.5, lambda goal: shape.weighs(goal) and shape.has_bells(goal)),
    Entry("algebra.termwise:by_one_term", CHEAP, 0.3, lambda goal: bool(shape.positive_sum(goal))),
    Entry("algebra.order:by_signs", CHEAP, 0.3, shape.is_order_with(shape.BULKY)),
    Entry("convexity.formulas:integrable", CHEAP, 0.5, shape.defines("space_integral integral")),
    Entry("convexity.formulas:integral_bound", USUAL, 1.5, shape.orders("space_integral")),
    Entry("algebra.subsets:by_rewriting", USUAL, 1.5, shape.folds_sets),
    Entry("convexity.instances:at_the_points", USUAL, 3, shape.has_unknown_field),
    Entry("algebra.exponentials:by_logarithms", USUAL, 1, shape.has_bells),
    Entry(
        "algebra.exponentials:by_bells", USUAL, 0.5, lambda goal: shape.has_bells(goal) and shape.orders("exp")(goal)
    ),
    Entry("algebra.means:by_scatter", USUAL, 1.5, lambda goal: shape.may_scatter(goal) and not shape.is_equation(goal)),
    Entry("logic.cases:without_negation", USUAL, 1e9, shape.denies("or implies forall"), final=True),
    Entry("logic.definitions:unfold", USUAL, 2, lambda goal: {"forall", "apply"} <= goal.ops),
    Entry(
        "logic.subsets:written_out",
        USUAL,
        1,
        lambda goal: "set" in goal.statement.ops and shape.has(shape.OVER_SETS)(goal),
    ),
    Entry(
        "logic.subsets:by_any_summand",
        USUAL,
        1,
        lambda goal: "sum_subsets" in goal.statement.ops and not goal.induction,
    ),
    Entry("logic.citation:cite", USUAL, 3, lambda goal: bool(goal.lemmas)),
    Entry(
        "logic.induction:induction", USUAL, 2, lambda goal: bool(goal.induction) or "sum_subsets" in goal.statement.ops
    ),
    Entry("logic.smt:prepared", USUAL, 1, lambda goal: shape.says_exists(goal) and "rec" not in goal.ops),
    Entry("logic.smt:prepared", USUAL, 1, shape.has_laws_of_numbers),
    Entry("algebra.blocks:by_blocks", USUAL, 1.5, shape.has("above beside")),
    Entry(
        "algebra.permutations:by_reordering", USUAL, 1, lambda goal: shape.is_equation(goal) and shape.is_turned(goal)
    ),
    Entry("algebra.definite:by_null_vector", USUAL, 0.5, shape.is_singularity),
    Entry("logic.induction:induction", USUAL, 1, shape.has_iterated_fact),
    Entry("algebra.identities:by_squares", USUAL, 1.5, shape.equates_lengths),
    Entry("algebra.identities:thoroughly", USUAL, 1.5, shape.is_equation),
    Entry("algebra.means:by_scatter", USUAL, 1.5, lambda goal: shape.may_scatter(goal) and shape.is_equation(goal)),
    Entry(
        "algebra.recurrences:by_solving",
        USUAL,
        0.6,
        lambda goal: "rec" in goal.statement.ops and shape.is_numeric(goal),
    ),
    Entry("algebra.recurrences:by_generalising", USUAL, 1.5, lambda goal: {"rec", "matmul"} <= goal.statement.ops),
    Entry("algebra.recurrences:by_solving_the_inner", USUAL, 2, lambda goal: "rec" in goal.statement.ops),
    Entry(
        "logic.invariants:by_invariant",
        USUAL,
        2,
        lambda goal: "rec" in goal.statement.ops and not goal.ops & {"scale", "matmul", "exp"},
    ),
    Entry(
        "logic.induction:induction", USUAL, 2, lambda goal: "rec" in goal.statement.ops and not shape.is_logical(goal)
    ),
    Entry("logic.induction:induction", USUAL, 1, shape.has_running_weights),
    Entry("algebra.termwise:by_extreme_index", USUAL, 1, lambda goal: shape.has("max_over min_over")(goal)),
    Entry("algebra.termwise:by_differing_entry", USUAL, 1.5, shape.may_differ_somewhere),
    Entry("algebra.stein:by_stein", USUAL, 1, lambda goal: shape.is_equation(goal) and "expect" in goal.statement.ops),
    Entry("algebra.definite:by_quadratic_form", USUAL, 2, shape.shows("is_psd is_spd")),
    Entry("algebra.termwise:by_completing_the_square", USUAL, 1, shape.orders("matmul norm")),
    Entry("algebra.order:by_squares", USUAL, 0.5, shape.orders("matmul norm")),
    Entry("algebra.termwise:by_squaring", USUAL, 1.5, shape.orders("sum matmul norm")),
    Entry(
        "algebra.spectral:by_eigenvalues", USUAL, 1.5, lambda goal: any(x.type.is_square for x in goal.statement.free)
    ),
    Entry("convexity.formulas:optimal", USUAL, 1, shape.may_be_least),
    Entry("algebra.termwise:term_by_term", USUAL, 1, shape.orders("sum matmul norm tr det")),
    Entry(
        "algebra.termwise:by_exponentials",
        USUAL,
        1,
        lambda goal: shape.orders("sum")(goal) and "log" in goal.statement.ops,
    ),
    Entry("algebra.order:by_inequalities", USUAL, 1, shape.is_order_with(shape.BULKY)),
    Entry(
        "algebra.order:by_inequalities",
        DEAR,
        0.5,
        lambda goal: shape.is_equation(goal) and shape.follows_from_order(goal),
    ),
    Entry("logic.recursion:defined", CHEAP, 1, lambda goal: goal.statement.op == "defined" and "rec" in goal.ops),
    Entry("integers.sets:by_members", USUAL, 3, lambda goal: {"forall", "iff", "in"} <= goal.ops),
    Entry("integers.recurrences:by_unrolling", USUAL, 1, lambda goal: {"forall", "apply", "num"} <= goal.ops),
    Entry("integers.residues:by_residues", USUAL, 0.5, shape.is_arithmetical),
    Entry(
        "integers.divisibility:by_quotient", USUAL, 0.3, lambda goal: shape.shows("eq if")(goal) and "mod" in goal.ops
    ),
    Entry("integers.divisibility:by_induction", USUAL, 0.5, lambda goal: {"mod", "pow"} <= goal.statement.ops),
    Entry(
        "integers.divisibility:by_common_divisors",
        USUAL,
        0.5,
        lambda goal: "gcd" in goal.ops and shape.shows("eq if")(goal),
    ),
    Entry(
        "calculus.crossings:by_intermediate_value",
        USUAL,
        1,
        lambda goal: goal.statement.op == "exists" and "eq" in goal.statement.ops,
    ),
    Entry("integers.divisibility:by_lowest_terms", USUAL, 1.5, shape.has("gcd")),
    Entry("integers.enumeration:by_enumeration", USUAL, 1, shape.is_arithmetical),
    Entry(
        "integers.ideals:by_ideal",
        USUAL,
        0.2,
        lambda goal: shape.has_equations(goal) and shape.shows("eq not false")(goal),
    ),
    Entry("integers.logarithms:by_logarithms", USUAL, 0.5, shape.has_logarithms),
    Entry(
        "integers.ideals:by_sines",
        USUAL,
        0.5,
        lambda goal: shape.has_equations(goal) and shape.has("sin cos tan")(goal),
    ),
    Entry("integers.roots:by_roots", USUAL, 1, shape.may_have_roots),
    Entry("equational.rewriting:complete", USUAL, 0.3, lambda goal: {"forall", "apply", "eq"} <= goal.ops),
    Entry(
        "logic.smt:term_by_term",
        USUAL,
        0.3,
        lambda goal: shape.is_logical(goal) and shape.has("sum sum_in sum_subsets")(goal),
    ),
    Entry("logic.smt:prepared", USUAL, 1, shape.is_logical),
    Entry("integers.instances:by_instances", USUAL, 0.4, lambda goal: {"forall", "apply", "num"} <= goal.ops),
    Entry(
        "logic.invariants:by_invariant", USUAL, 2, lambda goal: shape.is_logical(goal) and shape.has(shape.FOLDS)(goal)
    ),
    Entry("logic.induction:induction", USUAL, 2, lambda goal: "rec" in goal.statement.ops),
    Entry(
        "transcendental.line:at_once",
        CHEAP,
        0.05,
        lambda goal: shape.is_analytic(goal) and len(goal.statement.free) == 1,
    ),
    Entry("calculus.existence:exists", CHEAP, 0.5, shape.defines("integral series limit escape")),
    Entry("closed_forms:evaluate_all", USUAL, 1e9, shape.has(operations.OPAQUE | {"sum", "prod", "sg"})),
    Entry("calculus.identities:special_values", USUAL, 1, shape.equates(operations.ANALYTIC | shape.SPECIAL)),
    Entry("calculus.identities:equal_derivatives", USUAL, 1, shape.equates("asin acos atan asinh acosh atanh")),
    Entry("calculus.summation.recurrences:same_recurrence", USUAL, 1.5, shape.equates("sum")),
    Entry("numbers:compute_at_length", USUAL, 1, shape.is_discrete),
    Entry("transcendental.line:sweep", USUAL, 1, shape.compares),
    Entry(
        "transcendental.complex:by_majorants",
        USUAL,
        1,
        lambda goal: shape.is_complex(goal) and shape.shows("lt le")(goal),
    ),
    Entry("transcendental.complex:by_parts", USUAL, 1, shape.is_complex),
    Entry("transcendental.boxes:few_boxes", USUAL, 0.15, shape.compares),
    Entry(
        "polynomial.squaring:by_squaring", USUAL, 0.3, lambda goal: shape.shows("lt le")(goal) and "sqrt" in goal.ops
    ),
    Entry("polynomial.algebraic:briefly", USUAL, 0.6, shape.shows("lt le not")),
    Entry("polynomial.tangents:by_tangents", USUAL, 0.3, shape.shows("lt le")),
    Entry(
        "transcendental.descent:briefly",
        USUAL,
        0.6,
        lambda goal: shape.shows("lt le")(goal) and shape.is_analytic(goal),
    ),
    Entry(
        "transcendental.descent:at_length",
        DEAR,
        1.5,
        lambda goal: shape.shows("lt le")(goal) and shape.is_analytic(goal),
    ),
    Entry(
        "polynomial.algebraic:by_bounds", USUAL, 1, lambda goal: shape.shows("lt le")(goal) and shape.is_analytic(goal)
    ),
    Entry(
        "polynomial.squares:by_squares", DEAR, 0.8, lambda goal: shape.shows("lt le")(goal) and len(goal.variables) > 4
    ),
    Entry("polynomial.algebraic:at_length", DEAR, 2, shape.shows("lt le not")),
    Entry("polynomial.squares:by_squares", DEAR, 0.8, shape.shows("lt le")),
    Entry("transcendental.boxes:branch_and_bound", DEAR, 1, shape.compares),
    Entry("logic.smt:prepared", USUAL, 0.3),
    Entry("logic.cases:by_witness", USUAL, 1, shape.shows("exists")),
    Entry("logic.cases:by_cases", USUAL, 1),
    Entry("logic.invariants:by_invariant", DEAR, 0.5, shape.has(shape.FOLDS)),
    Entry(
        "logic.induction:induction",
        DEAR,
        1,
        shape.has(shape.FOLDS | {"pow", "matpow", "factorial", "binomial", "card"}),
    ),
    Entry("logic.citation:cite_textbook", DEAR, 1),
    Entry("logic.smt:at_length", DEAR, 1.5),
    Entry("calculus.integration.integrals:with_sympy", DEAR, 1.5, lambda goal: "integral" in goal.statement.ops),
    Entry("algebra.identities:by_entries", DEAR, 1, lambda goal: shape.is_equation(goal) and shape.is_of_arrays(goal)),
    Entry("structure:cases", USUAL, 0.5, shape.shows("or")),
)

# For each operation, the functions `(term, goal, prove) -> ClosedForm | None` that evaluate it, in order. The facts of
# `goal` are those that hold at the term, and its statement means nothing. Inner terms are evaluated first.
CLOSED_FORMS: dict[str, tuple[str, ...]] = {
    "diff": ("calculus.derivatives:evaluate", "algebra.calculus:derivative"),
    "grad": ("algebra.calculus:derivative",),
    "jacobian": ("algebra.calculus:derivative",),
    "expect": ("algebra.expectations:expectation",),
    "space_integral": ("algebra.gaussians:space_integral",),
    "sum": ("calculus.summation.sums:evaluate",),
    "prod": ("calculus.summation.products:evaluate",),
    "series": ("calculus.summation.infinite_sums:evaluate",),
    "infinite_prod": ("calculus.summation.products:evaluate",),
    "integral": (
        "calculus.integration.integrals:evaluate",
        "algebra.calculus:integral",
    ),
    "limit": (
        "calculus.limits:evaluate",
        "algebra.calculus:limit",
    ),
    "escape": (
        "calculus.limits:evaluate",
        "algebra.calculus:limit",
    ),
}
