"""What assumptions say outright, such as `x = E`, `forall x. f(x) = E` or a recurrence."""

from collections.abc import Callable, Sequence
from itertools import product

from formal.language.build import all_of, build, convert, eq, function_type, ite, le
from formal.language.sizes import polynomial
from formal.language.substitution import replace, substitute
from formal.language.tree import FALSE, ONE, TRUE, ZERO, Expr, Type, conjuncts, fresh, subterms
from formal.values.compiler import unwrapped

_INVERSES = {"exp": "log", "log": "exp", "sinh": "asinh", "asinh": "sinh", "tanh": "atanh", "atanh": "tanh"}
_INVERSES |= {"sin": "asin", "asin": "sin", "cos": "acos", "acos": "cos", "tan": "atan", "atan": "tan", "cosh": "acosh"}

# For `left OP right = y`: the left operand from y and the right one, and the right from y and the left.
_UNDO: dict[str, tuple[Callable[[Expr, Expr], Expr], Callable[[Expr, Expr], Expr]]] = {
    "add": (lambda y, b: y - b, lambda y, a: y - a),
    "sub": (lambda y, b: y + b, lambda y, a: a - y),
    "mul": (lambda y, b: y / b, lambda y, a: y / a),
    "div": (lambda y, b: y * b, lambda y, a: a / y),
    "pow": (lambda y, b: build("sqrt", y) if b.value == 2 else y ** (ONE / b), lambda y, a: build("log_base", y, a)),
    "log_base": (lambda y, b: b**y, lambda y, a: a ** (ONE / y)),
}


def isolate(x: Expr, side: Expr, value: Expr, flip: bool = False) -> Expr | None:
    """One solution for `x` of `side = value`, if it occurs once; with `flip`, the negative one of an even root."""
    while side is not x:
        places = [k for k, arg in enumerate(side.args) if x in arg.free]
        if len(places) != 1 or x in value.free or side.bound:
            return None
        (k,) = places
        if side.op in _UNDO and (side.op in ("add", "sub") or side.args[1 - k].type.is_number):
            value = _UNDO[side.op][k](value, side.args[1 - k])
        elif side.op in _INVERSES:
            value = build(_INVERSES[side.op], value)
        elif side.op in ("neg", "sqrt", "transpose"):
            value = -value if side.op == "neg" else value**2 if side.op == "sqrt" else value.T
        elif side.op not in ("def", "abs", "integer", "complex"):
            return None
        if flip and (side.op == "abs" or (side.op == "pow" and k == 0 and (side.args[1].value or 1) % 2 == 0)):
            value = -value
        side = side.args[k]
    return None if value.type.kind == "complex" != x.type.kind or x in value.free else value


def stripped(formula: Expr) -> tuple[list[Expr], Expr, Expr]:
    """The variables, the guard and the conclusion of `forall xs. guard => conclusion`."""
    bound: list[Expr] = []
    guards: list[Expr] = []
    while (formula := unwrapped(formula)).op in ("forall", "implies"):
        bound += formula.bound
        guards += formula.args[:-1]
        formula = formula.body
    return bound, all_of(*guards), formula


def _solved_for_a_call(f: Expr, law: Expr) -> tuple[Expr, Expr] | None:
    """A call of `f`, for a sequence the latest, and what the equation says that it is."""
    calls = [e for e in subterms(law) if e.op == "apply" and e.args[0] is f and e.free <= law.free]
    if calls and f.type.parts[0].refinement in ("nat", "dim"):
        calls = [max(calls, key=lambda call: polynomial(call.args[1]).get((), 0))]
    for call, (left, right) in product(calls, (law.args, law.args[::-1])):
        if left is call:
            return call, right
    for call, (left, right) in product(calls if law.op == "eq" else (), (law.args, law.args[::-1])):
        y = fresh("y", call.type)
        if value := isolate(y, replace(left, {call: y}), replace(right, {call: y})):
            return call, value
    return None


def _case(f: Expr, xs: Sequence[Expr], bound: list[Expr], guard: Expr, law: Expr) -> tuple[Expr, Expr] | None:
    """When, and to what, the conclusion `law` sets `f(xs)`."""
    if law.op not in ("eq", "iff"):
        return None
    solved = _solved_for_a_call(f, law)
    if solved is None:
        return None
    call, value = solved
    found: dict[Expr, Expr] = {}
    tests = []
    for x, arg in zip(xs, call.args[1:], strict=True):
        unknown = [y for y in bound if y in arg.free and y not in found]
        solution = isolate(unknown[0], arg, x) if len(unknown) == 1 else None
        if solution is not None:
            if unknown[0].type.kind == "int" != solution.type.kind:
                tests.append(eq(build("floor", solution), solution))
                solution = build("floor", solution)
            found[unknown[0]] = solution
            if unknown[0].type.refinement in ("nat", "dim") and (solution is not x or unknown[0].type != x.type):
                tests.append(le(int(unknown[0].type.refinement == "dim"), solution))
        elif unknown or f in arg.free:
            return None
        else:
            tests.append(eq(x, arg))
    if any(y not in found and y in value.free | guard.free for y in bound):
        return None
    return substitute(all_of(*tests, guard), found), substitute(value, found)


def _plain(type: Type) -> Expr | None:
    """Some value of a type."""
    if type.is_array:
        return build("eye", type.sizes[0]) if type.refinement and type.is_square else build("zeros", *type.sizes)
    return (
        (ONE if type.refinement in ("dim", "positive") else ZERO)
        if type.is_number
        else FALSE
        if type.kind == "bool"
        else None
    )


def _function(f: Expr, assumptions: list[Expr]) -> Expr | None:
    laws = [(bound, guard, part) for bound, guard, body in map(stripped, assumptions) for part in conjuncts(body)]
    names = [x.name for bound, _, law in laws if f in law.free for x in bound]
    xs = tuple(map(fresh, [*names, *"x" * len(f.type.parts)], f.type.parts[:-1]))
    general = [case for law in laws if law[0] and (case := _case(f, xs, *law))]
    special = [case for law in laws if not law[0] and (case := _case(f, xs, *law)) and f not in case[1].free]
    explicit = [case for case in general if f not in case[0].free | case[1].free]
    is_recursive = len(explicit) < len(general) and f.type.parts[0].refinement in ("nat", "dim")
    is_recursive &= not any(test is TRUE for test, _ in explicit)
    cases, body = general if is_recursive else explicit, _plain(f.type.parts[-1])
    if not cases:
        return None
    # A recursion that halves its argument would never leave 0.
    cases = special + cases if is_recursive and any("floor" in test.ops for test, _ in cases) else cases
    for test, value in reversed(cases if any(test is TRUE for test, _ in cases) else cases + special):
        if test is not TRUE and body is None:
            return None
        body = value if test is TRUE or body is None else ite(test, value, body)
    function = build("fun", convert(body or ZERO, f.type.parts[-1]), bound=xs)
    if not is_recursive:
        return function
    itself = fresh(f.name, function_type(*f.type.parts[:-1], f.type.parts[-1].base))
    return build("rec", substitute(function, {f: itself}), data=0, bound=(itself,))


def definitions(variables: Sequence[Expr], assumptions: list[Expr]) -> dict[Expr, Expr]:
    """The variables whose values follow from the others', without a cycle."""
    found: dict[Expr, Expr] = {}

    def needs(e: Expr, x: Expr) -> bool:
        return x in e.free or any(needs(found[other], x) for other in e.free if other in found)

    equations = [sides for part in assumptions if part.op == "eq" for sides in (part.args, part.args[::-1])]
    for x, value in equations:
        if (
            x in variables
            and x not in found
            and not needs(value, x)
            and (x.type.kind == "complex" or value.type.kind != "complex")
        ):
            found[x] = value
    for f in variables:
        if f.type.kind == "function" and f not in found and any("forall" in part.ops for part in assumptions):
            function = _function(f, assumptions)
            if function is not None and not needs(function, f):
                found[f] = function
    return found
