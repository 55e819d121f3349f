"""Tests of the outline of a goal, by which the methods are chosen. They look, and prove nothing."""

from collections.abc import Callable

from formal.kernel.goal import Goal
from formal.language import operations
from formal.language.tree import Expr, subterms


def has(names: str | frozenset[str]) -> Callable[[Goal], bool]:
    wanted = frozenset(names.split()) if isinstance(names, str) else names
    return lambda goal: not wanted.isdisjoint(goal.ops)


def shows(names: str) -> Callable[[Goal], bool]:
    tops = names.split()
    return lambda goal: goal.statement.op in tops


def equates(names: str | frozenset[str]) -> Callable[[Goal], bool]:
    """Whether the statement is an equation of numbers with one of these operations."""
    wanted = frozenset(names.split()) if isinstance(names, str) else names
    return lambda goal: (
        goal.statement.op == "eq"
        and goal.statement.args[0].type.is_number
        and not wanted.isdisjoint(goal.statement.ops)
    )


def defines(names: str) -> Callable[[Goal], bool]:
    ops = names.split()
    return lambda goal: goal.statement.op == "defined" and goal.statement.body.op in ops


def is_discrete(goal: Goal) -> bool:
    return all(x.type.kind in ("int", "bool", "data") for x in goal.statement.free)


def compares(goal: Goal) -> bool:
    """Whether the statement is about the order of numbers, or that two differ."""
    return bool(goal.statement.free) and not goal.statement.ops.isdisjoint(("lt", "le", "not"))


def is_analytic(goal: Goal) -> bool:
    return compares(goal) and not goal.statement.ops.isdisjoint(operations.ANALYTIC | {"pow", "pi", "e"})


def is_complex(goal: Goal) -> bool:
    kinds = {x.type.kind for x in goal.statement.free}
    return compares(goal) and ("complex" in kinds or "imaginary" in goal.statement.ops)


SPECIAL = frozenset(("factorial", "binomial", "pow", "pi", "series"))


def denies(names: str) -> Callable[[Goal], bool]:
    tops = names.split()
    return lambda goal: goal.statement.op == "not" and goal.statement.body.op in tops


OVER_SETS = "sum_in prod_in sum_subsets prod_subsets"
FOLDS = operations.FINITE | {"apply"}


def says_exists(goal: Goal) -> bool:
    return {"exists", "apply"} <= goal.ops or {"exists", "forall"} <= goal.statement.ops


def is_logical(goal: Goal) -> bool:
    """Whether the goal is about functions, sorts, sets or data, rather than about arrays and numbers."""
    kinds = {x.type.kind for x in goal.variables}
    return "array" not in kinds and ("rec" in goal.ops or not kinds.isdisjoint(("function", "sort", "set", "data")))


def is_equational(goal: Goal) -> bool:
    """Whether the goal is one equation that is to follow from laws about sorts, for which completion is complete."""
    types = (part for x in goal.variables for part in x.type.parts or (x.type,))
    is_plain = goal.ops <= {"forall", "eq", "apply", "var"} and not goal.lemmas
    return is_plain and "forall" in goal.ops and all(type.kind == "sort" for type in types)


def is_unevaluated(goal: Goal) -> bool:
    return not goal.statement.ops.isdisjoint(operations.OPAQUE | {"sg"})


def is_of_arrays(goal: Goal) -> bool:
    return goal.statement.args[0].type.is_array


def is_equation(goal: Goal) -> bool:
    return goal.statement.op == "eq" and (is_of_arrays(goal) or goal.statement.args[0].type.is_number)


BULKY = frozenset("matmul inv tr det norm spectral rank array table scale sum prod sum_in diag ones".split())


def is_about_definiteness(goal: Goal) -> bool:
    e = goal.statement.args[0] if goal.statement.op == "not" else goal.statement
    compared = e.op in (("lt", "le") if e is goal.statement else ("eq",)) and any(it.op == "det" for it in e.args)
    return compared or goal.statement.op in ("is_psd", "is_spd")


def is_large_equation(goal: Goal) -> bool:
    if not is_equation(goal) or is_of_arrays(goal):
        return False
    exponents = (it.args[1].value for it in subterms(goal.statement) if it.op == "pow" and it.args[0].args)
    return goal.statement.depth > 24 or any(k and abs(k) > 4 for k in exponents)


def is_turned(goal: Goal) -> bool:
    return any(x.type.refinement in ("orthogonal", "permutation") for x in goal.statement.free)


def is_numeric(goal: Goal) -> bool:
    return goal.statement.op in ("lt", "le", "not") or is_equation(goal)


def follows_from_order(goal: Goal) -> bool:
    """Whether an equation might hold because something is least, as a vector is 0 if its length is."""
    return "rec" not in goal.ops and any(fact.op in ("le", "eq") and fact.ops & BULKY for fact in goal.facts)


def is_order_with(ops: frozenset[str]) -> Callable[[Goal], bool]:
    tops = ("lt", "le", "not", "or", "false")
    return lambda goal: goal.statement.op in tops and not ops.isdisjoint(goal.ops) and not is_unevaluated(goal)


def orders(names: str) -> Callable[[Goal], bool]:
    """Whether the statement is an inequality with one of these operations."""
    wanted = frozenset(names.split())
    return lambda goal: goal.statement.op in ("lt", "le") and not wanted.isdisjoint(goal.statement.ops)


def _is_scalar(goal: Goal) -> bool:
    return goal.ops.isdisjoint(operations.ARRAYS | operations.OPAQUE | {"sg", "rec", "defined"})


def is_arithmetical(goal: Goal) -> bool:
    """Whether the goal is about whole numbers alone, or about reals by way of their floors."""
    kinds = {x.type.kind for x in goal.statement.free or goal.variables}
    return _is_scalar(goal) and (kinds == {"int"} or (kinds <= {"int", "real"} and has("floor mod")(goal)))


def has_equations(goal: Goal) -> bool:
    return _is_scalar(goal) and any(fact.op == "eq" and fact.args[0].type.is_number for fact in goal.facts)


def may_have_roots(goal: Goal) -> bool:
    is_plain = all(x.type.kind not in ("array", "sort", "data") for x in goal.statement.free)
    return is_plain and "rec" not in goal.ops and any(not fact.ops.isdisjoint(("eq", "in")) for fact in goal.facts)


def lists_solutions(goal: Goal) -> bool:
    e = goal.statement
    return e.op == "forall" and e.body.op == "iff" and not e.free and {"in", "set"} <= e.ops


def _is_exponential(fact: Expr) -> bool:
    powers = (e for e in subterms(fact) if e.op in ("log", "exp", "pow"))
    return fact.op == "eq" and any(e.op != "pow" or e.args[1].type.kind != "int" or e.args[1].free for e in powers)


def has_logarithms(goal: Goal) -> bool:
    return has_equations(goal) and shows("eq lt le")(goal) and any(map(_is_exponential, goal.facts))


def is_chord(goal: Goal) -> bool:
    """Whether the statement has the outline of the definition of convexity."""
    if goal.statement.op != "le":
        return False
    line = goal.statement.body.args[0] if goal.statement.body.op == "sub" else goal.statement.body
    return line.op == "add" and all(it.op == "mul" for it in line.args) and line.body.args[0].op == "sub"


def may_be_least(goal: Goal) -> bool:
    """Whether the larger side of an inequality has a real or an array to itself."""
    left, right = goal.statement.args if goal.statement.op == "le" else (goal.statement,) * 2
    return any(x.type.kind in ("real", "array") for x in right.free - left.free)


def is_gradient_gap(goal: Goal) -> bool:
    return orders("grad diff")(goal) and goal.statement.args[0].op in ("norm", "abs")


def has_unknown_field(goal: Goal) -> bool:
    """Whether there is a law or a derivative of an unknown function of vectors, or a law like convexity on the line."""
    domains = {x.type.parts[0].kind for x in goal.variables if x.type.kind == "function"}
    if "array" in domains:
        return not goal.ops.isdisjoint(operations.DERIVATIVES | {"forall"})
    laws = (fact for fact in goal.facts if fact.op == "forall" and "le" in fact.ops)
    return "real" in domains and any("diff" in it.ops or {"implies", "and", "sub", "mul"} <= it.ops for it in laws)


def _is_ordered(goal: Goal) -> bool:
    """Whether the statement is an inequality, or an equation that may follow from something being least."""
    if goal.statement.op != "eq":
        return goal.statement.op in ("lt", "le", "not") and not is_unevaluated(goal)
    return follows_from_order(goal) or {"inv", "forall"} <= goal.ops


def has_bells(goal: Goal) -> bool:
    return {"exp", "matmul"} <= goal.ops and _is_ordered(goal)


def positive_sum(goal: Goal) -> Expr | None:
    """The sum with a mask that is to be shown positive, or not 0."""
    e = goal.statement
    pair = e.args if e.op == "lt" else e.body.args[::-1] if e.op == "not" and e.body.op == "eq" else ()
    return pair[1] if pair and pair[0].value == 0 and pair[1].op == "sum" and pair[1].body.op == "if" else None


def is_singularity(goal: Goal) -> bool:
    sides = goal.statement.args if goal.statement.op == "eq" else ()
    return any(it.op == "det" for it in sides) and any(it.value == 0 for it in sides)


def has_iterated_fact(goal: Goal) -> bool:
    """Whether a symbolic power of a matrix meets an equation, which one factor at a time may use."""
    powers = (it for it in subterms(goal.statement) if it.op == "matpow" and it.args[1].free)
    return is_equation(goal) and any(powers) and any(fact.op == "eq" for fact in goal.facts)


def equates_lengths(goal: Goal) -> bool:
    return goal.statement.op == "eq" and any(side.op in ("norm", "sqrt") for side in goal.statement.args)


def parts_arrays(fact: Expr) -> bool:
    return fact.op == "not" and fact.body.op == "eq" and fact.body.body.type.is_array


def may_differ_somewhere(goal: Goal) -> bool:
    return shows("lt not")(goal) and "sum" in goal.statement.ops and any(map(parts_arrays, goal.facts))


def has_running_weights(goal: Goal) -> bool:
    """Whether the statement is an equation with sums, and with products or powers of symbolic length."""
    powers = (it for it in subterms(goal.statement) if it.op == "pow" and it.args[1].free)
    is_weighted = "prod" in goal.statement.ops or ("apply" in goal.statement.ops and any(powers))
    is_weighted |= {"matpow", "inv"} <= goal.statement.ops
    return is_equation(goal) and "sum" in goal.statement.ops and is_weighted


def may_scatter(goal: Goal) -> bool:
    return has("inv norm matmul")(goal) and _is_ordered(goal)


def has_laws_of_numbers(goal: Goal) -> bool:
    return any(fact.op == "forall" for fact in goal.facts) and all(x.type.is_number for x in goal.variables)


def weighs(goal: Goal) -> bool:
    return orders("inv")(goal) and "matmul" in goal.statement.ops and not is_unevaluated(goal)


def folds_sets(goal: Goal) -> bool:
    ops = goal.statement.ops
    return "sum_subsets" in ops or (not ops.isdisjoint(("sum_in", "prod_in")) and "set" in ops)
