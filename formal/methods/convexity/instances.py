"""Using what is assumed of a function for all vectors: at the points that the goal mentions, it is about numbers."""

from collections import Counter
from collections.abc import Iterator
from itertools import combinations, permutations, product

from formal.kernel.evidence import Proof, Prove
from formal.kernel.goal import Goal
from formal.language import operations
from formal.language.build import all_of, between, build, eq, le, lt, zero_like
from formal.language.definedness import definedness, member, unguarded
from formal.language.substitution import canonical, replace, substitute, transform
from formal.language.tree import HALF, TRUE, ZERO, Expr, conjuncts, fresh, subterms, variables
from formal.methods.argument import Argument
from formal.methods.closed_forms import ANALYSIS, Evaluation
from formal.methods.convexity import properties
from formal.methods.convexity.properties import Function, inner, length, opened, same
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

    def monotonicity(self, f: Function, modulus: Expr) -> Iterator[Instance]:
        points = self.within(f.x) if f.is_global and self.argument.holds(le(0, modulus)) else []
        for p, q in combinations((it for it in points if self.argument.holds(definedness(f.gradient(it)))), 2):
            rise = le(modulus * length(p - q) ** 2, inner(f.gradient(p) - f.gradient(q), p - q))
            yield "add the tangent inequalities at two points", rise, "first_order_test"

    def of_convex(self, f: Function, modulus: Expr) -> Iterator[Instance]:
        for gap, square in self.tangents(f) if self.argument.holds(le(0, modulus)) else ():
            least = ZERO if modulus is ZERO else modulus / 2 * square
            yield "a convex function lies above its tangents", le(least, gap), "first_order_test"
        points = self.within(f.x)
        for p, q in permutations(points, 2) if f.is_global and self.argument.holds(lt(0, modulus)) else ():
            slope = length(f.gradient(p))
            if canonical(slope) in subterms(canonical(self.goal.statement)) and self.argument.holds(definedness(slope)):
                least = f.at(p) - slope**2 / (2 * modulus)
                yield "it lies above a parabola, whose least value this is", le(least, f.at(q)), "first_order_test"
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
        """Few instances first, for others are in a solver's way: of slopes alone, of values, the definitions."""
        slopes: list[Instance] = []
        values: list[Instance] = []
        definitions: list[Instance] = []
        for f, p in self.minima:
            if f.is_global and self.argument.holds(definedness(f.gradient(p))):
                slopes.append(("the gradient vanishes at a minimum", eq(f.gradient(p), zero_like(p.type)), "fermat"))
        monotone: list[Instance] = []
        for fact in self.goal.facts:
            if found := properties.convexity(fact):
                monotone += self.monotonicity(*found)
                values += self.of_convex(*found)
            elif found := properties.smoothness(fact):
                values += self.of_smooth(*found)
                definitions += self.of_any(fact)
            else:
                (values if properties.minimum(fact) else slopes).extend(self.of_any(fact))
        is_of_values = any(e.op == "apply" and e.type.is_real for e in open_subterms(self.goal.statement))
        yield from [slopes + monotone] * bool(monotone and not is_of_values)
        yield slopes + values
        yield from [slopes + values + definitions] * bool(definitions)


def _without_zeros(formulas: list[Expr], names: set[Expr]) -> list[Expr]:
    """A statement and its facts, with 0 put in for each of `names` that a fact says is the zero vector."""
    equations = (fact.args for fact in formulas[1:] if fact.op == "eq")
    zeros = {name: value for name, value in equations if name in names and value.op == "zeros"}

    def tidy(e: Expr) -> Expr:
        if e.op == "sub" and "zeros" in (e.args[0].op, e.body.op):
            return e.args[0] if e.body.op == "zeros" else -e.body
        if e.op == "eq" and e.args[0].op == e.body.op == "zeros":
            return TRUE
        return build("norm", e.body.body) if e.op == "norm" and e.body.op == "neg" else e

    return [transform(substitute(e, zeros), tidy) for e in formulas] if zeros else formulas


def _relevant(statement: Expr, facts: list[Expr], names: set[Expr]) -> list[Expr]:
    """The facts, less those that are alone in speaking of one of `names`, and so can hardly bear on the rest."""
    while True:
        counts = Counter(x for e in (statement, *facts) for x in e.free & names)
        kept = [fact for fact in facts if all(counts[x] > 1 for x in fact.free & names)]
        if kept == facts:
            return facts
        facts = kept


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
    statement, *facts = _without_zeros([statement, *facts], set(names.values()))
    facts = _relevant(statement, facts, {it for it in names.values() if it.type.is_array})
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
