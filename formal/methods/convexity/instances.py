"""Using what is assumed of a function for all vectors: at the points that the goal mentions, it is about numbers."""

from collections.abc import Iterator
from itertools import permutations, product

from formal.kernel.evidence import Proof, Prove
from formal.kernel.goal import Goal
from formal.language import operations
from formal.language.build import all_of, between, eq, le, lt, zero_like
from formal.language.definedness import definedness, member, unguarded
from formal.language.substitution import canonical, replace, substitute
from formal.language.tree import HALF, ZERO, Expr, conjuncts, fresh, variables
from formal.methods.argument import Argument
from formal.methods.closed_forms import ANALYSIS, Evaluation
from formal.methods.convexity import properties
from formal.methods.convexity.properties import Function, inner, opened, same
from formal.methods.logic.matching import Match, Matcher
from formal.symbolic.unrolling import open_subterms

_MOST_POINTS = 4
_UNREADABLE = frozenset(("forall", "exists", "defined", "sg"))

Instance = tuple[str, Expr, str]  # the rule in words, the formula, and the textbook theorem if it needs one


def _fits(point: Expr, x: Expr) -> bool:
    return point.type.base == x.type.base or (point.type.kind, x.type.kind) == ("int", "real")


def _belongs(argument: Argument, point: Expr, x: Expr) -> bool:
    return _fits(point, x) and argument.holds(all_of(definedness(point), member(point, x.type)))


def exists_there(goal: Goal, prove: Prove) -> Proof | None:
    """A derivative that is assumed to exist at all points exists at this one."""
    argument, wanted = Argument(goal, prove), goal.statement.body
    for fact in (it for it in goal.facts if "defined" in it.ops):
        bound, body = opened(fact)
        if any(not x.type.free.isdisjoint(bound) or x.type.kind not in ("real", "array") for x in bound):
            continue
        for term in (it.body for it in conjuncts(body) if it.op == "defined" and it.body.op == wanted.op):
            for match in Matcher(bound).terms(term, wanted, Match({}, {})):
                values = {x: value for x, value in match.values.items() if "sg" not in value.ops}
                if all(_belongs(argument, value, x) for x, value in values.items()) and same(
                    substitute(term, values), wanted
                ):
                    argument.step("by assumption", fact)
                    return argument.proof("instances")
    return None


def _is_unknown(e: Expr) -> bool:
    """Whether a term is a derivative, or the value of a function variable at a real number or an array."""
    is_call = e.op == "apply" and e.args[0].op == "var" and any(it.kind != "int" for it in e.args[0].type.parts[:-1])
    return (is_call or e.op in operations.DERIVATIVES) and (e.type.is_real or e.type.is_array)


def _points(formulas: list[Expr]) -> list[Expr]:
    found: list[Expr] = []
    for e in open_subterms(*formulas):
        found += e.args[1:] if e.op == "apply" else e.args[:1] if e.op in operations.DERIVATIVES else ()
    return list(dict.fromkeys(map(canonical, found)))


class _Instances:
    def __init__(self, argument: Argument) -> None:
        self.argument, self.goal = argument, argument.goal
        self.ground = [fact for fact in self.goal.facts if fact.ops.isdisjoint(_UNREADABLE)]
        self.minima = list(filter(None, map(properties.minimum, self.goal.facts)))
        known = _points([self.goal.statement, *self.ground])
        self.points = list(dict.fromkeys((*known, *(canonical(point) for _, point in self.minima))))

    def within(self, x: Expr) -> list[Expr]:
        fitting = (it for it in self.points if (it.type.kind == x.type.kind or it.op == "num") and _fits(it, x))
        return [it for it in fitting if _belongs(self.argument, it, x)][:_MOST_POINTS]

    def tangents(self, f: Function) -> Iterator[tuple[Expr, Expr]]:
        """How far f(q) is above the tangent at p, and |q - p|^2, for the p at which the goal may need a gradient."""
        points = self.within(f.x) if f.is_global else []
        for p, q in permutations(points, 2):
            if self.argument.holds(definedness(f.gradient(p))):
                yield f.at(q) - f.at(p) - inner(f.gradient(p), q - p), inner(q - p, q - p)

    def of_convex(self, f: Function, modulus: Expr) -> Iterator[Instance]:
        for gap, square in self.tangents(f) if self.argument.holds(le(0, modulus)) else ():
            least = ZERO if modulus is ZERO else modulus / 2 * square
            yield "a convex function lies above its tangents", le(least, gap), "first_order_test"
        points = self.within(f.x)
        for g, p in self.minima:
            if f.same_as(g) and f.is_global and modulus is not ZERO and self.argument.holds(lt(0, modulus)):
                for q in (it for it in points if not same(it, p)):
                    growth = le(f.at(p) + modulus / 2 * inner(q - p, q - p), f.at(q))
                    yield "a strongly convex function grows away from its minimum", growth, "strongly_convex_minimum"
        for p, q, r in permutations(points, 3):
            for t in (HALF, *(x for x in variables(r) if x.type.kind == "real")) if r.args else ():
                if self.argument.holds(all_of(between(0, t, 1), eq(r, t * p + (1 - t) * q))):
                    sag = modulus / 2 * t * (1 - t) * inner(p - q, p - q)
                    yield "by convexity", le(f.at(r), t * f.at(p) + (1 - t) * f.at(q) - sag), ""

    def of_smooth(self, f: Function, constant: Expr) -> Iterator[Instance]:
        for gap, square in self.tangents(f):
            yield "by the descent lemma", between(-(constant / 2 * square), gap, constant / 2 * square), "descent_lemma"

    def of_any(self, fact: Expr) -> Iterator[Instance]:
        bound, body = opened(fact)
        if (
            0 < len(bound) <= 2
            and body.ops.isdisjoint(_UNREADABLE)
            and all(x.type.free.isdisjoint(bound) for x in bound)
        ):
            for values in product(*map(self.within, bound)):
                if len(set(values)) == len(values):
                    yield "by assumption", substitute(body, dict(zip(bound, values, strict=True))), ""

    def stages(self) -> Iterator[list[Instance]]:
        """What the theorems give comes first, for the definitions behind them would often be in the way."""
        first: list[Instance] = []
        second: list[Instance] = []
        for f, p in self.minima:
            if f.is_global and self.argument.holds(definedness(f.gradient(p))):
                first.append(("the gradient vanishes at a minimum", eq(f.gradient(p), zero_like(p.type)), "fermat"))
        for fact in self.goal.facts:
            if found := properties.convexity(fact):
                first += self.of_convex(*found)
            elif found := properties.smoothness(fact):
                first += self.of_smooth(*found)
                second += self.of_any(fact)
            else:
                first += self.of_any(fact)
        yield first
        yield from [first + second] * bool(second)


def _conclude(start: Argument, ground: list[Expr], instances: list[Instance]) -> Proof | None:
    goal, prove = start.goal, start.prove
    argument, evaluation = Argument(goal, prove), Evaluation(goal, prove, ANALYSIS)
    for rule, formula, source in instances:
        argument.step(rule, formula)
        argument.textbook += [source] if source else []
    formulas = [goal.statement, *ground, *(unguarded(formula) for _, formula, _ in instances)]
    formulas = [canonical(evaluation.visit(e)) for e in formulas]
    # Whatever values the unknown terms have, new variables can take them.
    names = {e: fresh("g" if e.type.is_array else "u", e.type) for e in open_subterms(*formulas) if _is_unknown(e)}
    statement, *facts = (replace(e, names) for e in formulas)
    if not names:
        return None
    argument.include(evaluation.proof())
    for e, name in names.items():
        if any(name in it.free for it in (statement, *facts)):
            argument.step("write", eq(name, e))
    if not argument.uses(prove.where_defined(Goal(statement).assuming(*facts))):
        return None
    start.include(argument.proof(""))
    return start.proof("instances")


def at_the_points(goal: Goal, prove: Prove) -> Proof | None:
    if not goal.statement.ops.isdisjoint(_UNREADABLE):
        return None
    argument = Argument(goal, prove)
    instances = _Instances(argument)
    for stage in instances.stages():
        is_new = stage or any(not e.ops.isdisjoint(operations.DERIVATIVES) for e in (goal.statement, *instances.ground))
        if is_new and (proof := _conclude(argument, instances.ground, stage)):
            return proof
    return None
