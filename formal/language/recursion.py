"""Recursive definitions: their nodes, and what must be shown for them to terminate and keep their types."""

from graphlib import CycleError, TopologicalSorter

from formal.language import operations
from formal.language.build import apply, build, convert, forall, implies, lt
from formal.language.claims import Obligation
from formal.language.definedness import member
from formal.language.lowering import conditions, lower
from formal.language.sizes import size
from formal.language.substitution import canonical, rename, substitute, transform
from formal.language.tree import TRUE, Expr, fresh, subterms
from formal.runtime.errors import InputError, Place

_REMEDY = "Every call must be on a smaller `nat`, such as `k - 1`, or on a field of a `data` value."
# These may be defined although a call in them is not, so their definedness says nothing of termination.
_HIDING = operations.DERIVATIVES | {"defined", "hessian"}


def _calls(fun: Expr, names: tuple[Expr, ...]) -> list[Expr]:
    terms = list(subterms(fun.body))
    for term in terms:
        passed = [arg for arg in term.args[term.op == "apply" :] if arg in names]
        if passed or term is fun.body in names:
            raise InputError("a recursive function is passed on inside its own definition", _REMEDY)
    return [term for term in terms if term.op == "apply" and term.args[0] in names]


def _descent(arg: Expr, parameter: Expr) -> int | None:
    """How much smaller than `parameter` an argument evidently is, or None if its form does not tell."""
    if parameter.type.kind == "int":
        gap = size(parameter - arg).value
        return None if gap is None else int(gap)
    depth = 0
    while arg.op == "select":
        arg, depth = arg.args[0], depth + 1
    return depth if arg is parameter else -1


def _checking_exists(e: Expr, name: Expr) -> Expr:
    """`e`, defined only if each `exists` that calls `name` has a body that is defined everywhere."""

    def rule(node: Expr) -> Expr:
        calls = node.op == "exists" and name in node.free
        return build("given", conditions(forall(node.bound, node.body)), node) if calls else node

    return transform(e, rule)


def _decreases(names: tuple[Expr, ...], funs: tuple[Expr, ...], position: int) -> Expr | None:
    """What is left to show for the parameter at `position` to decrease, or None if it does not."""
    same_step: dict[Expr, set[Expr]] = {name: set() for name in names}
    left = TRUE
    for name, fun in zip(names, funs, strict=True):
        k = fun.bound[position]
        if k.type.kind != "data" and k.type.refinement not in ("nat", "dim"):
            return None
        for call in _calls(fun, names):
            descent = _descent(call.args[1 + position], k)
            if descent is None and len(names) == 1:
                xs = tuple(fresh("x", part) for part in name.type.parts[:-1])
                smaller = build("fun", build("given", lt(xs[position], k), apply(name, *xs)), bound=xs)
                if any(name in it.free for it in subterms(fun.body) if it.op in _HIDING):
                    return None
                checked = _checking_exists(substitute(fun.body, {name: smaller}), name)
                left = forall(fun.bound, implies(conditions(fun.body), conditions(checked)))
            elif descent is None or descent < 0:
                return None
            elif descent == 0:
                same_step[name].add(call.args[0])
    try:
        TopologicalSorter(same_step).prepare()
    except CycleError:
        return None
    return left


def _apart(e: Expr) -> Expr:
    """`e` with no inner binder that hides one of its parameters."""
    return rename(canonical(e))


def recursive(names: tuple[Expr, ...], funs: tuple[Expr, ...], place: Place) -> tuple[list[Expr], list[Obligation]]:
    """The functions that `funs` define together, calling each other by `names`."""
    title = names[0].name.partition("#")[0]
    apart = tuple(map(_apart, funs))
    options = [left for k in range(len(funs[0].bound)) if (left := _decreases(names, apart, k))]
    if not options:
        raise InputError(f"the definition of `{title}` loops", _REMEDY)
    owed = [(TRUE if TRUE in options else options[0], f"`{title}` was not shown to terminate", _REMEDY)]
    for name, fun in zip(names, funs, strict=True):
        result = name.type.parts[-1]
        keeps = forall(fun.bound, implies(conditions(fun.body), member(lower(fun.body), result)))
        owed.append((keeps, f"`{title}` was not shown to keep its result type, {result}", "Give it a wider type."))
    bodies = [
        build("fun", convert(fun.body, name.type.parts[-1]), bound=fun.bound)
        for name, fun in zip(names, funs, strict=True)
    ]
    functions = [build("rec", *bodies, data=k, bound=names) for k in range(len(names))]
    return functions, [Obligation(e, InputError(cause, remedy, place)) for e, cause, remedy in owed if e is not TRUE]
