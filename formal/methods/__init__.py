"""The ways to prove and refute, and when each is tried. A module is imported only when its method is first called."""

from collections.abc import Callable
from typing import NamedTuple

from formal.kernel.goal import Goal
from formal.language import operations
from formal.language.tree import Expr, subterms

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


def _has(names: str | frozenset[str]) -> Callable[[Goal], bool]:
    wanted = frozenset(names.split()) if isinstance(names, str) else names
    return lambda goal: not wanted.isdisjoint(goal.ops)


def _shows(names: str) -> Callable[[Goal], bool]:
    tops = names.split()
    return lambda goal: goal.statement.op in tops


def _equates(names: str | frozenset[str]) -> Callable[[Goal], bool]:
    """Whether the statement is an equation of numbers with one of these operations."""
    wanted = frozenset(names.split()) if isinstance(names, str) else names
    return lambda goal: (
        goal.statement.op == "eq"
        and goal.statement.args[0].type.is_number
        and not wanted.isdisjoint(goal.statement.ops)
    )


def _defines(names: str) -> Callable[[Goal], bool]:
    ops = names.split()
    return lambda goal: goal.statement.op == "defined" and goal.statement.body.op in ops


def _is_discrete(goal: Goal) -> bool:
    return all(x.type.kind in ("int", "bool", "data") for x in goal.statement.free)


def _compares(goal: Goal) -> bool:
    """Whether the statement is about the order of numbers, or that two differ."""
    return bool(goal.statement.free) and not goal.statement.ops.isdisjoint(("lt", "le", "not"))


def _is_analytic(goal: Goal) -> bool:
    return _compares(goal) and not goal.statement.ops.isdisjoint(operations.ANALYTIC | {"pow", "pi", "e"})


def _is_complex(goal: Goal) -> bool:
    kinds = {x.type.kind for x in goal.statement.free}
    return _compares(goal) and ("complex" in kinds or "imaginary" in goal.statement.ops)


_SPECIAL = frozenset(("factorial", "binomial", "pow", "pi", "series"))


def _denies(names: str) -> Callable[[Goal], bool]:
    tops = names.split()
    return lambda goal: goal.statement.op == "not" and goal.statement.body.op in tops


_OVER_SETS = "sum_in prod_in sum_subsets prod_subsets"
_FOLDS = operations.FINITE | {"apply"}


def _says_exists(goal: Goal) -> bool:
    return {"exists", "apply"} <= goal.ops or {"exists", "forall"} <= goal.statement.ops


def _is_logical(goal: Goal) -> bool:
    """Whether the goal is about functions, sorts, sets or data, rather than about arrays and numbers."""
    kinds = {x.type.kind for x in goal.variables}
    return "array" not in kinds and ("rec" in goal.ops or not kinds.isdisjoint(("function", "sort", "set", "data")))


def _is_equational(goal: Goal) -> bool:
    """Whether the goal is one equation that is to follow from laws about sorts, for which completion is complete."""
    types = (part for x in goal.variables for part in x.type.parts or (x.type,))
    is_plain = goal.ops <= {"forall", "eq", "apply", "var"} and not goal.lemmas
    return is_plain and "forall" in goal.ops and all(type.kind == "sort" for type in types)


def _is_unevaluated(goal: Goal) -> bool:
    return not goal.statement.ops.isdisjoint(operations.OPAQUE | {"sg"})


def _is_of_arrays(goal: Goal) -> bool:
    return goal.statement.args[0].type.is_array


def _is_equation(goal: Goal) -> bool:
    return goal.statement.op == "eq" and (_is_of_arrays(goal) or goal.statement.args[0].type.is_number)


_BULKY = frozenset("matmul tr det norm spectral rank array table scale sum prod sum_in diag ones".split())


def _is_about_definiteness(goal: Goal) -> bool:
    e = goal.statement.args[0] if goal.statement.op == "not" else goal.statement
    compared = e.op in (("lt", "le") if e is goal.statement else ("eq",)) and any(it.op == "det" for it in e.args)
    return compared or goal.statement.op in ("is_psd", "is_spd")


def _is_large_equation(goal: Goal) -> bool:
    if not _is_equation(goal) or _is_of_arrays(goal):
        return False
    exponents = (it.args[1].value for it in subterms(goal.statement) if it.op == "pow" and it.args[0].args)
    return goal.statement.depth > 24 or any(k and abs(k) > 4 for k in exponents)


def _is_turned(goal: Goal) -> bool:
    return any(x.type.refinement in ("orthogonal", "permutation") for x in goal.statement.free)


def _is_numeric(goal: Goal) -> bool:
    return goal.statement.op in ("lt", "le", "not") or _is_equation(goal)


def _follows_from_order(goal: Goal) -> bool:
    """Whether an equation might hold because something is least, as a vector is 0 if its length is."""
    return "rec" not in goal.ops and any(fact.op in ("le", "eq") and fact.ops & _BULKY for fact in goal.facts)


def _is_order_with(ops: frozenset[str]) -> Callable[[Goal], bool]:
    tops = ("lt", "le", "not", "or", "false")
    return lambda goal: goal.statement.op in tops and not ops.isdisjoint(goal.ops) and not _is_unevaluated(goal)


def _orders(names: str) -> Callable[[Goal], bool]:
    """Whether the statement is an inequality with one of these operations."""
    wanted = frozenset(names.split())
    return lambda goal: goal.statement.op in ("lt", "le") and not wanted.isdisjoint(goal.statement.ops)


def _is_scalar(goal: Goal) -> bool:
    return goal.ops.isdisjoint(operations.ARRAYS | operations.OPAQUE | {"sg", "rec", "defined"})


def _is_arithmetical(goal: Goal) -> bool:
    """Whether the goal is about whole numbers alone, or about reals by way of their floors."""
    kinds = {x.type.kind for x in goal.statement.free or goal.variables}
    return _is_scalar(goal) and (kinds == {"int"} or (kinds <= {"int", "real"} and _has("floor mod")(goal)))


def _has_equations(goal: Goal) -> bool:
    is_equation = (fact.op == "eq" and fact.args[0].type.is_number for fact in goal.facts)
    return _is_scalar(goal) and any(is_equation)


def _lists_solutions(goal: Goal) -> bool:
    e = goal.statement
    return e.op == "forall" and e.body.op == "iff" and not e.free and {"in", "set"} <= e.ops


def _is_exponential(fact: Expr) -> bool:
    powers = (e for e in subterms(fact) if e.op in ("log", "exp", "pow"))
    return fact.op == "eq" and any(e.op != "pow" or e.args[1].type.kind != "int" or e.args[1].free for e in powers)


def _has_logarithms(goal: Goal) -> bool:
    return _has_equations(goal) and _shows("eq lt le")(goal) and any(map(_is_exponential, goal.facts))


def _is_chord(goal: Goal) -> bool:
    """Whether the statement has the outline of the definition of convexity."""
    if goal.statement.op != "le":
        return False
    line = goal.statement.body.args[0] if goal.statement.body.op == "sub" else goal.statement.body
    return line.op == "add" and all(it.op == "mul" for it in line.args) and line.body.args[0].op == "sub"


def _may_be_least(goal: Goal) -> bool:
    """Whether the larger side of an inequality has a real or an array to itself."""
    left, right = goal.statement.args if goal.statement.op == "le" else (goal.statement,) * 2
    return any(x.type.kind in ("real", "array") for x in right.free - left.free)


def _is_gradient_gap(goal: Goal) -> bool:
    return _orders("grad diff")(goal) and goal.statement.args[0].op in ("norm", "abs")


def _has_unknown_field(goal: Goal) -> bool:
    """Whether there is a law or a derivative of an unknown function of vectors, or a law like convexity on the line."""
    domains = {x.type.parts[0].kind for x in goal.variables if x.type.kind == "function"}
    if "array" in domains:
        return not goal.ops.isdisjoint(operations.DERIVATIVES | {"forall"})
    laws = (fact for fact in goal.facts if fact.op == "forall" and "le" in fact.ops)
    return "real" in domains and any("diff" in it.ops or {"implies", "and", "sub", "mul"} <= it.ops for it in laws)


def _is_ordered(goal: Goal) -> bool:
    """Whether the statement is an inequality, or an equation that may follow from something being least."""
    if goal.statement.op != "eq":
        return goal.statement.op in ("lt", "le", "not") and not _is_unevaluated(goal)
    return _follows_from_order(goal) or {"inv", "forall"} <= goal.ops


def _has_bells(goal: Goal) -> bool:
    return {"exp", "matmul"} <= goal.ops and _is_ordered(goal)


def _weighs(goal: Goal) -> bool:
    return _orders("inv")(goal) and "matmul" in goal.statement.ops and not _is_unevaluated(goal)


def _folds_sets(goal: Goal) -> bool:
    ops = goal.statement.ops
    return "sum_subsets" in ops or (not ops.isdisjoint(("sum_in", "prod_in")) and "set" in ops)


# In the order in which they are tried.
METHODS = (
    Entry("structure:known", CHEAP, 0.2),
    Entry("numbers:compute", CHEAP, 0.2, lambda goal: not goal.statement.free),
    Entry("integers.sets:is_listed", CHEAP, 1e9, _lists_solutions, final=True),
    Entry(
        "logic.citation:cite_exactly", CHEAP, 0.5, lambda goal: bool(goal.lemmas) and _shows("forall implies and")(goal)
    ),
    Entry("structure:introduce", CHEAP, 1e9, _shows("implies forall"), final=True),
    Entry("structure:split", CHEAP, 1e9, lambda goal: goal.statement.op in ("and", "iff") and not goal.induction),
    Entry("equational.rewriting:complete", CHEAP, 0.1, _is_equational, final=True),
    Entry("structure:linear_bounds", CHEAP, 0.1, _shows("le lt eq not")),
    Entry("convexity.instances:exists_there", CHEAP, 0.2, _defines("grad jacobian diff")),
    Entry("convexity.formulas:continuous", CHEAP, 0.5, _shows("exists")),
    Entry("convexity.formulas:attained", CHEAP, 1, _shows("exists")),
    Entry("convexity.formulas:coercive", CHEAP, 0.5, _shows("exists")),
    Entry("convexity.formulas:convex", CHEAP, 1, _is_chord),
    Entry("convexity.formulas:smooth", CHEAP, 1, _is_gradient_gap),
    Entry("integers.defining:by_definition", CHEAP, 0.1, _equates("rec")),
    Entry("rational:in_lowest_terms", CHEAP, 0.5, _is_large_equation),
    Entry("algebra.identities:at_once", CHEAP, 0.3, lambda goal: _is_equation(goal) and not _is_unevaluated(goal)),
    Entry("algebra.definite:by_closure", CHEAP, 0.3, _is_about_definiteness),
    Entry("logic.smt:at_once", CHEAP, 0.25),
    Entry("closed_forms:evaluate", CHEAP, 1e9, _is_unevaluated),
    Entry("algebra.means:by_scatter", CHEAP, 0.3, lambda goal: _weighs(goal) and "exp" not in goal.statement.ops),
    Entry("algebra.exponentials:by_logarithms", CHEAP, 0.5, lambda goal: _weighs(goal) and _has_bells(goal)),
    Entry("algebra.order:by_signs", CHEAP, 0.3, _is_order_with(_BULKY)),
    Entry("convexity.formulas:integrable", CHEAP, 0.5, _defines("space_integral integral")),
    Entry("convexity.formulas:integral_bound", USUAL, 1.5, _orders("space_integral")),
    Entry("algebra.subsets:by_rewriting", USUAL, 1.5, _folds_sets),
    Entry("convexity.instances:at_the_points", USUAL, 1.5, _has_unknown_field),
    Entry("algebra.exponentials:by_logarithms", USUAL, 1, _has_bells),
    Entry("algebra.exponentials:by_bells", USUAL, 0.5, lambda goal: _has_bells(goal) and _orders("exp")(goal)),
    Entry("algebra.means:by_scatter", USUAL, 1.5, lambda goal: _has("inv norm matmul")(goal) and _is_ordered(goal)),
    Entry("logic.cases:without_negation", USUAL, 1e9, _denies("or implies forall"), final=True),
    Entry("logic.definitions:unfold", USUAL, 2, lambda goal: {"forall", "apply"} <= goal.ops),
    Entry("logic.subsets:written_out", USUAL, 1, lambda goal: "set" in goal.statement.ops and _has(_OVER_SETS)(goal)),
    Entry(
        "logic.subsets:by_any_summand",
        USUAL,
        1,
        lambda goal: "sum_subsets" in goal.statement.ops and not goal.induction,
    ),
    Entry("logic.citation:cite", USUAL, 2, lambda goal: bool(goal.lemmas)),
    Entry(
        "logic.induction:induction", USUAL, 2, lambda goal: bool(goal.induction) or "sum_subsets" in goal.statement.ops
    ),
    Entry("logic.smt:prepared", USUAL, 0.5, lambda goal: _says_exists(goal) and "rec" not in goal.ops),
    Entry("algebra.blocks:by_blocks", USUAL, 1.5, _has("above beside")),
    Entry("algebra.permutations:by_reordering", USUAL, 1, lambda goal: _is_equation(goal) and _is_turned(goal)),
    Entry("algebra.identities:thoroughly", USUAL, 1.5, _is_equation),
    Entry("algebra.recurrences:by_solving", USUAL, 0.6, lambda goal: "rec" in goal.statement.ops and _is_numeric(goal)),
    Entry(
        "logic.invariants:by_invariant",
        USUAL,
        1,
        lambda goal: "rec" in goal.statement.ops and not goal.ops & {"scale", "matmul", "exp"},
    ),
    Entry("logic.induction:induction", USUAL, 2, lambda goal: "rec" in goal.statement.ops and not _is_logical(goal)),
    Entry(
        "logic.induction:induction",
        USUAL,
        0.6,
        lambda goal: _is_equation(goal) and {"sum", "prod"} <= goal.statement.ops,
    ),
    Entry("algebra.termwise:by_extreme_index", USUAL, 1, lambda goal: _has("max_over min_over")(goal)),
    Entry("algebra.stein:by_stein", USUAL, 1, lambda goal: _is_equation(goal) and "expect" in goal.statement.ops),
    Entry("algebra.definite:by_quadratic_form", USUAL, 2, _shows("is_psd is_spd")),
    Entry("algebra.termwise:by_completing_the_square", USUAL, 1, _orders("matmul norm")),
    Entry("algebra.order:by_squares", USUAL, 0.5, _orders("matmul norm")),
    Entry("algebra.termwise:by_squaring", USUAL, 1, _orders("sum matmul norm")),
    Entry(
        "algebra.spectral:by_eigenvalues", USUAL, 1.5, lambda goal: any(x.type.is_square for x in goal.statement.free)
    ),
    Entry("convexity.formulas:optimal", USUAL, 1, _may_be_least),
    Entry("algebra.termwise:term_by_term", USUAL, 1, _orders("sum matmul norm tr det")),
    Entry(
        "algebra.termwise:by_exponentials", USUAL, 1, lambda goal: _orders("sum")(goal) and "log" in goal.statement.ops
    ),
    Entry("algebra.order:by_inequalities", USUAL, 1, _is_order_with(_BULKY)),
    Entry("algebra.order:by_inequalities", DEAR, 0.5, lambda goal: _is_equation(goal) and _follows_from_order(goal)),
    Entry("logic.recursion:defined", CHEAP, 1, lambda goal: goal.statement.op == "defined" and "rec" in goal.ops),
    Entry("integers.sets:by_members", USUAL, 3, lambda goal: {"forall", "iff", "in"} <= goal.ops),
    Entry("integers.recurrences:by_unrolling", USUAL, 1, lambda goal: {"forall", "apply", "num"} <= goal.ops),
    Entry("integers.residues:by_residues", USUAL, 0.5, _is_arithmetical),
    Entry("integers.divisibility:by_quotient", USUAL, 0.3, lambda goal: _shows("eq if")(goal) and "mod" in goal.ops),
    Entry("integers.divisibility:by_induction", USUAL, 0.5, lambda goal: {"mod", "pow"} <= goal.statement.ops),
    Entry("integers.divisibility:by_lowest_terms", USUAL, 1.5, _has("gcd")),
    Entry("integers.enumeration:by_enumeration", USUAL, 0.6, _is_arithmetical),
    Entry("integers.ideals:by_ideal", USUAL, 0.2, lambda goal: _has_equations(goal) and _shows("eq not false")(goal)),
    Entry("integers.logarithms:by_logarithms", USUAL, 0.5, _has_logarithms),
    Entry("integers.ideals:by_sines", USUAL, 0.5, lambda goal: _has_equations(goal) and _has("sin cos tan")(goal)),
    Entry("integers.roots:by_roots", USUAL, 1, lambda goal: any("eq" in e.ops or "in" in e.ops for e in goal.facts)),
    Entry("equational.rewriting:complete", USUAL, 0.3, lambda goal: {"forall", "apply", "eq"} <= goal.ops),
    Entry(
        "logic.smt:term_by_term", USUAL, 0.3, lambda goal: _is_logical(goal) and _has("sum sum_in sum_subsets")(goal)
    ),
    Entry("logic.smt:prepared", USUAL, 0.5, _is_logical),
    Entry("integers.instances:by_instances", USUAL, 0.4, lambda goal: {"forall", "apply", "num"} <= goal.ops),
    Entry("logic.invariants:by_invariant", USUAL, 1, lambda goal: _is_logical(goal) and _has(_FOLDS)(goal)),
    Entry("logic.induction:induction", USUAL, 2, lambda goal: "rec" in goal.statement.ops),
    Entry(
        "transcendental.line:at_once", CHEAP, 0.05, lambda goal: _is_analytic(goal) and len(goal.statement.free) == 1
    ),
    Entry("calculus.existence:exists", CHEAP, 0.5, _defines("integral series limit escape")),
    Entry("closed_forms:evaluate_all", USUAL, 1e9, _has(operations.OPAQUE | {"sum", "prod", "sg"})),
    Entry("calculus.identities:special_values", USUAL, 1, _equates(operations.ANALYTIC | _SPECIAL)),
    Entry("calculus.identities:equal_derivatives", USUAL, 1, _equates("asin acos atan asinh acosh atanh")),
    Entry("calculus.summation.recurrences:same_recurrence", USUAL, 1.5, _equates("sum")),
    Entry("numbers:compute_at_length", USUAL, 1, _is_discrete),
    Entry("transcendental.line:sweep", USUAL, 1, _compares),
    Entry("transcendental.complex:by_majorants", USUAL, 1, lambda goal: _is_complex(goal) and _shows("lt le")(goal)),
    Entry("transcendental.complex:by_parts", USUAL, 1, _is_complex),
    Entry("transcendental.boxes:few_boxes", USUAL, 0.15, _compares),
    Entry("polynomial.squaring:by_squaring", USUAL, 0.3, lambda goal: _shows("lt le")(goal) and "sqrt" in goal.ops),
    Entry("polynomial.algebraic:briefly", USUAL, 0.6, _shows("lt le not")),
    Entry("polynomial.tangents:by_tangents", USUAL, 0.3, _shows("lt le")),
    Entry("transcendental.descent:briefly", USUAL, 0.6, lambda goal: _shows("lt le")(goal) and _is_analytic(goal)),
    Entry("transcendental.descent:at_length", DEAR, 1.5, lambda goal: _shows("lt le")(goal) and _is_analytic(goal)),
    Entry("polynomial.algebraic:by_bounds", USUAL, 1, lambda goal: _shows("lt le")(goal) and _is_analytic(goal)),
    Entry("polynomial.squares:by_squares", DEAR, 0.8, lambda goal: _shows("lt le")(goal) and len(goal.variables) > 4),
    Entry("polynomial.algebraic:at_length", DEAR, 2, _shows("lt le not")),
    Entry("polynomial.squares:by_squares", DEAR, 0.8, _shows("lt le")),
    Entry("transcendental.boxes:branch_and_bound", DEAR, 1, _compares),
    Entry("logic.smt:prepared", USUAL, 0.3),
    Entry("logic.cases:by_witness", USUAL, 1, _shows("exists")),
    Entry("logic.cases:by_cases", USUAL, 1),
    Entry("logic.invariants:by_invariant", DEAR, 0.5, _has(_FOLDS)),
    Entry("logic.induction:induction", DEAR, 1, _has(_FOLDS | {"pow", "matpow", "factorial", "binomial", "card"})),
    Entry("logic.citation:cite_textbook", DEAR, 1),
    Entry("logic.smt:at_length", DEAR, 1.5),
    Entry("calculus.integration.integrals:with_sympy", DEAR, 1.5, lambda goal: "integral" in goal.statement.ops),
    Entry("algebra.identities:by_entries", DEAR, 1, lambda goal: _is_equation(goal) and _is_of_arrays(goal)),
    Entry("structure:cases", USUAL, 0.5, _shows("or")),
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
