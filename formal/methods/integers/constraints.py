"""What holds at a counterexample, as a list of formulas without a common solution; and trying values on them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from formal.kernel.goal import Goal
from formal.language.build import all_of, any_of, build, eq, ite, negate
from formal.language.substitution import instantiate, transform
from formal.language.tree import FALSE, TRUE, ZERO, Expr, fresh
from formal.values import Run, Undefined, Unknown, compiled

Scope = dict[Expr, int]


def listed(e: Expr) -> Expr:
    """`e` with membership of a listed set of reals spelt out; the same wherever `e` is defined."""

    def rule(node: Expr) -> Expr:
        if node.op == "in" and node.args[1].op == "set" and node.args[0].type.kind == "real":
            return any_of(*(eq(node.args[0], member) for member in node.args[1].args))
        return node

    return transform(e, rule) if {"in", "set"} <= e.ops and e.ops.isdisjoint(("defined", "escape")) else e


def opened(formula: Expr) -> Iterator[Expr]:
    """Formulas that are defined and true, for some values of new variables, wherever `formula` is."""
    denied = formula.body if formula.op == "not" else TRUE
    binder = formula if formula.op == "exists" else denied if denied.op == "forall" else None
    if binder and binder.bound[0].type.is_number:
        body = instantiate(binder, fresh(binder.bound[0].name, binder.bound[0].type))
        yield from opened(body if binder is formula else negate(body))
    elif formula.op == "and":
        yield from (part for arg in formula.args for part in opened(arg))
    elif formula.op == "if" and formula.args[0] in (TRUE, FALSE):
        yield from opened(formula.args[1 if formula.args[0] is TRUE else 2])
    elif formula.op == "if" and formula.args[1] is FALSE:
        yield from opened(all_of(negate(formula.args[0]), formula.args[2]))
    elif denied.op in ("or", "implies"):
        for k, arg in enumerate(denied.args):
            yield from opened(arg if denied.op == "implies" and not k else negate(arg))
    elif denied.op in ("lt", "le"):
        yield build("le" if denied.op == "lt" else "lt", *denied.args[::-1])
    elif formula is not TRUE:
        yield formula


def division(e: Expr) -> tuple[Expr, Expr] | None:
    """The a and d, if `e` is the core form of `divides(d, a)`."""
    remainder = e.args[-1] if e.op == "if" else e
    if remainder.op != "eq" or remainder.args[0].op != "mod" or remainder.args[1] is not ZERO:
        return None
    a, d = remainder.args[0].args
    return (a, d) if e is remainder or e is ite(eq(d, 0), eq(a, 0), remainder) else None


def constraints_of(goal: Goal) -> list[Expr]:
    return list(dict.fromkeys(part for e in (*goal.facts, negate(goal.statement)) for part in opened(listed(e))))


def impossible(constraints: Iterable[Expr]) -> Goal:
    return Goal(FALSE).assuming(*constraints)


def is_integral(e: Expr) -> bool:
    return all(x.type.kind == "int" for x in e.free)


def bounded_universals(formula: Expr, reach: int, truth: bool = True) -> Expr:
    """A consequence of `formula` in which what is said of all integers is said only of those up to `reach`."""
    op, args = formula.op, formula.args
    if op in ("not", "implies"):
        rest = (bounded_universals(arg, reach, truth) for arg in args[1:])
        return build(op, bounded_universals(args[0], reach, not truth), *rest)
    if op in ("and", "or"):
        return build(op, *(bounded_universals(arg, reach, truth) for arg in args))
    if op != ("forall" if truth else "exists") or formula.bound[0].type.kind != "int":
        return formula
    (x,), body = formula.bound, bounded_universals(args[0], reach, truth)
    near = all_of(build("le", -reach, x), build("le", x, reach))
    if not truth:
        return build(op, all_of(near, body), bound=(x,))
    guard, body = body.args if body.op == "implies" else (TRUE, body)
    return build(op, build("implies", all_of(near, guard), body), bound=(x,))


def survivors(
    constraints: Sequence[Expr], domains: Mapping[Expr, Sequence[int]], must_be_defined: bool = True
) -> Iterator[Scope]:
    """The points at which no constraint is seen to fail. Each is tested as soon as its variables have values."""
    order = list(domains)
    tests = [
        [(compiled(e), e) for e in sorted(constraints, key=lambda e: (_has_binder(e), e.depth)) if _last(e, order) == k]
        for k in range(-1, len(order))
    ]
    scope: Scope = {}

    def passes(level: int) -> bool:
        for test, e in tests[level]:
            try:
                if not test(scope):
                    return False
            except Undefined:
                # Bounding a quantifier may let a part be read that was not before.
                if must_be_defined and e.ops.isdisjoint(("forall", "exists")):
                    return False
            except Unknown:
                continue
        return True

    def passing(level: int, candidates: Iterator[int]) -> bool:
        return any(passes(level + 1) for scope[order[level]] in candidates)

    def extend(level: int) -> Iterator[Scope]:
        if level == len(order):
            yield scope.copy()
            return
        candidates = iter(domains[order[level]])
        while Run(128, 10**8).do(passing, level, candidates):
            yield from extend(level + 1)

    if Run(128, 10**6).do(passes, 0):
        yield from extend(0)


def _has_binder(e: Expr) -> bool:
    return not e.ops.isdisjoint(("sum", "prod", "forall", "exists"))


def _last(e: Expr, order: list[Expr]) -> int:
    return max(map(order.index, e.free), default=-1)
