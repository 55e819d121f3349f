"""That a call of a recursive function is defined."""

from collections.abc import Callable, Iterator
from functools import lru_cache

from formal.kernel.evidence import Proof, Prove
from formal.kernel.goal import Goal
from formal.language.build import all_of, build, eq, implies, le, lt
from formal.language.definedness import definedness, unguarded
from formal.language.substitution import transform
from formal.language.tree import TRUE, Expr
from formal.methods.argument import Argument
from formal.runtime import clock
from formal.symbolic import unrolling

_SECONDS = 0.15  # what takes longer mostly needs an invariant, which another method finds
Arguments = tuple[Expr, ...]


def _closed_under_calls(rec: Expr, region: Callable[[Arguments], Expr]) -> Expr:
    """That in a region of arguments each body is defined, if the calls that it makes are, and makes them in the region.

    Nothing is known of the values of those calls but their type. By induction on what decreases, which is checked here
    too unless its form shows it, every call in the region is then defined.
    """
    k = unrolling.counter(rec)
    gaps = unrolling.descents(rec)[k]
    evident = len(rec.bound) > 1 or all(gap is not None and gap > 0 for gap in gaps)  # the reader checks coupled states
    rec = unrolling.apart(rec)

    def closed(fun: Expr) -> Expr:
        def guarded(e: Expr) -> Expr:
            if e.op == "defined" and e.body.op == "given" and e.body.body.args[:1] in [(f,) for f in rec.bound]:
                return definedness(e.body)  # a call that was passed to a `def`
            if e.op != "apply" or e.args[0] not in rec.bound:
                return e
            args = tuple(map(unguarded, e.args[1:]))
            return build("given", all_of(region(args), TRUE if evident else lt(args[k], fun.bound[k])), e)

        return implies(region(fun.bound), unguarded(definedness(transform(fun.body, guarded))))

    return all_of(*map(closed, rec.args))


@lru_cache(maxsize=256)
def _total(rec: Expr) -> Expr:
    return _closed_under_calls(rec, lambda _: TRUE)


def _regions(call: Expr) -> Iterator[Callable[[Arguments], Expr]]:
    """The calls with a counter up to this one's, from 0 or from 1, and the same arguments where those never change."""
    rec, *actual = unguarded(call).args
    k, calls = unrolling.counter(rec), unrolling.inner_calls(rec)
    fixed = [j for j in range(len(actual)) if all(inner.args[1 + j] is fun.bound[j] for fun, inner in calls)]

    def from_least(least: int) -> Callable[[Arguments], Expr]:
        def region(args: Arguments) -> Expr:
            same = (eq(args[j], actual[j]) for j in fixed if args[j].type.kind != "function")
            return all_of(*same, *((le(least, args[k]), le(args[k], actual[k])) if args[k].type.is_real else ()))

        return region

    yield from map(from_least, (0, 1))


def defined(goal: Goal, prove: Prove) -> Proof | None:
    call, argument = goal.statement.body, Argument(goal, prove)
    if not unrolling.is_call(call):
        return None
    rec = call.args[0]
    k = unrolling.counter(rec)
    if rec.type.parts[k].kind == "data" and not all(unrolling.descents(rec)[k]):
        return None

    def holds(condition: Expr) -> bool:
        theorem = clock.within(_SECONDS, lambda: prove.where_defined(Goal(condition, goal.facts)))
        if theorem:
            argument.conditions[theorem] = None
        return bool(theorem)

    def inside(region: Callable[[Arguments], Expr]) -> bool:
        return holds(region(unguarded(call).args[1:])) and holds(_closed_under_calls(rec, region))

    if not holds(unrolling.may_call(call)):
        return None
    total = prove.quickly(Goal(_total(rec)))
    if total:
        argument.conditions[total] = None
    elif not (any(map(inside, _regions(call))) or holds(_total(rec))):
        return None
    argument.step("each step of the recursion is defined, and so is the call", unguarded(call))
    return argument.proof("recursion")
