"""Induction over integers, finite sets and data values, with each case left to the other methods.

The variable keeps its value and its facts, and a new one runs up to it. So a vector with n entries stays what it is,
while a sum over its first m entries grows.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from math import ceil
from typing import NamedTuple

from formal.kernel.evidence import Proof, Prove
from formal.kernel.goal import Goal
from formal.language.build import (
    all_of,
    between,
    build,
    construct,
    empty_set,
    forall,
    implies,
    le,
    negate,
    rebuild,
)
from formal.language.definedness import definedness, scope, unguarded
from formal.language.sizes import least, size
from formal.language.substitution import canonical, rename, substitute
from formal.language.substitution import replace as replace_terms
from formal.language.tree import DIM, INT, NAT, TRUE, Expr, conjuncts, fresh, num, subterms, variables
from formal.methods.argument import Argument
from formal.methods.logic.generalisation import is_step_variable, moved, step_variable
from formal.methods.logic.invariants import folds_by_end
from formal.methods.search import plausible
from formal.symbolic import unrolling


class Case(NamedTuple):
    title: str
    value: Expr
    context: tuple[Expr, ...] = ()
    smaller: tuple[Expr, ...] = ()  # the values at which the hypothesis is had
    every_smaller: Expr | None = None  # or, if this is set, for all integers from it up to the last of those


def _lower_bound(n: Expr, argument: Argument) -> int | None:
    """The largest number that the type or a fact plainly makes `n` reach."""
    bounds = [least(n)]
    for fact in argument.goal.facts:
        if fact.op in ("le", "lt") and fact.args[1] is n and (value := fact.args[0].value) is not None:
            bounds.append(ceil(value) if fact.op == "le" else int(value // 1) + 1)
    known = max((bound for bound in bounds if bound is not None), default=None)
    return next((k for k in (1, 0) if (known is None or k > known) and argument.holds(le(k, n))), known)


def _integer_cases(n: Expr, argument: Argument) -> list[Case]:
    start, goal = _lower_bound(n, argument), argument.goal
    if start is None:
        return []
    recs = [e for e in subterms(goal.statement) if e.op == "rec"]
    gaps = [gap for rec in recs for gap in unrolling.descents(rec)[unrolling.counter(rec)]]
    depth = min(max([1, *filter(None, gaps)]), 3)
    m = step_variable(n.name, DIM if start > 0 else NAT if start == 0 else INT)
    cases = [Case(f"for {k}", num(k), (le(k, n),) * (k > start)) for k in range(start, start + depth)]
    context = (*[le(start, m)] * (start not in (0, 1)), le(m + depth, n))
    earlier = tuple(size(m + k) for k in range(depth))
    step = Case(f"from {earlier[-1]} to {m + depth}", m + depth, context, earlier, num(start) if None in gaps else None)
    return [*cases, step]


def _set_cases(s: Expr) -> list[Case]:
    part, element = step_variable(s.name, s.type), fresh("a", s.type.parts[0])
    larger = build("union", part, build("set", element))
    context = negate(build("in", element, part)), build("subset", larger, s)
    return [Case("for the empty set", empty_set(element.type)), Case(f"with {element} added", larger, context, (part,))]


def _data_cases(x: Expr) -> Iterator[Case]:
    for name, _ in x.type.constructors:
        fields = [step_variable(selector, part) for selector, part in x.type.fields(name)]
        yield Case(f"for {name}", construct(x.type, name, *fields), (), tuple(y for y in fields if y.type == x.type))


def _accumulators(goal: Goal, n: Expr) -> list[Expr]:
    """The variables at whose other values the hypothesis may be needed: changing arguments of calls, and sets."""
    changing = []
    for call in filter(unrolling.is_call, subterms(goal.statement)):
        inner = unrolling.inner_calls(call.args[0])
        for k, arg in enumerate(call.args[1:]):
            changing += [arg] * any(e.args[1 + k] is not fun.bound[k] for fun, e in inner)
    if n.type.kind == "set":
        changing += [x for x in goal.variables if x.type.base == n.type.base]
    sizes = frozenset().union(*(e.type.free for e in subterms(goal.statement, *goal.facts)))
    found = (x for x in variables(*changing) if x in goal.statement.free and x.type.kind != "function")
    plain = all(e.ops.isdisjoint(("rec", "defined")) for e in (goal.statement, *goal.facts))
    on_sets = [x for x in goal.variables if plain and x.type.parts[:-1] == (n.type,) and _is_only_called(x, goal)]
    return [*(x for x in found if x is not n and x not in sizes), *(on_sets if n.type.kind == "set" else ())]


def _is_only_called(f: Expr, goal: Goal) -> bool:
    return not any(f in e.args[e.op == "apply" :] for e in subterms(goal.statement, *goal.facts))


class _Unrolling:
    """Takes one step of each fold that ends at the value of a case, wherever the facts at its place allow it."""

    def __init__(self, argument: Argument, case: Case) -> None:
        self.argument, self.case = argument, case

    def visit(self, e: Expr, where: tuple[Expr, ...] = (), depth: int = 0) -> Expr:
        if not e.args or e.op in ("rec", "defined", "exists", "fun") or (e.bound and e.op not in _ENTERED):
            return e
        if self._is_due(e, depth):
            for condition, value in self._ways(e):
                if self.argument.holds(unrolling.tidy(condition), *where):
                    return self.visit(unrolling.tidy(unguarded(value)), where, depth + 1)
        if e.op == "if":
            test = self.visit(e.args[0], where, depth)
            for condition, branch in zip((test, negate(test)), e.args[1:], strict=True):
                if depth and branch.type.base == e.type.base and self.argument.holds(condition, *where):
                    return self.visit(branch, where, depth)
            branches = (
                self.visit(e.args[1], (*where, test), depth),
                self.visit(e.args[2], (*where, negate(test)), depth),
            )
            return rebuild(e, (test, *branches))
        if e.bound:
            e = rename(e)
            inside = where if e.op == "forall" else (*where, scope(e))
            return rebuild(e, (*e.args[:-1], self.visit(e.body, inside, depth)))
        if e.op == "implies":
            return rebuild(e, (e.args[0], self.visit(e.args[1], (*where, e.args[0]), depth)))
        return rebuild(e, (self.visit(arg, where, depth) for arg in e.args))

    def _is_due(self, e: Expr, depth: int) -> bool:
        end = unrolling.end_of(e)
        if end is None or depth > 12:
            return False
        if end.type.kind != "int":
            if e.op == "card" and end.op == "minus":
                return True
            return end.op == "construct" or (end.op == "set" and not end.args) or self._is_enlarged(end)
        if not self.case.smaller:
            if self.case.value.op != "num":
                return False
            span = size(end - e.args[0]) if e.op in unrolling.RANGES else end
            return span.value is not None and span.value <= self.case.value.data + 2
        # What the hypothesis speaks of is left as it is.
        return not self.case.value.free.isdisjoint(end.free) and (not depth or end is size(self.case.value))

    def _is_enlarged(self, s: Expr) -> bool:
        return s.op == self.case.value.op == "union" and s.args[1] is self.case.value.args[1]

    def _ways(self, e: Expr) -> list[tuple[Expr, Expr]]:
        if self.case.smaller and e.op in unrolling.RANGES:
            (m,) = self.case.value.free
            ways = unrolling.ways(e)
            apart = unrolling.first_apart(e) if unrolling.moves_with(e, m) else ways[-1]
            return [*ways[:-2], apart]
        return unrolling.ways(e)


_ENTERED = frozenset((*unrolling.RANGES, *unrolling.OVER_SETS, "array", "forall"))


def _with_hypotheses_put_in(statement: Expr, hypotheses: list[Expr]) -> Expr:
    """A hypothesis that says what a fold is replaces it."""
    for fact in hypotheses:
        for fold, value in (fact.args, fact.args[::-1]) if fact.op == "eq" else ():
            if unrolling.index(fold) and fold not in subterms(value) and "defined" not in statement.ops:
                same = (e for e in subterms(statement) if e.op == fold.op and canonical(e) is canonical(fold))
                statement = replace_terms(statement, dict.fromkeys(same, value))
                break
    return statement


def _is_spent(fact: Expr, hypotheses: list[Expr], rest: Expr) -> bool:
    folds = [side for side in fact.args if unrolling.index(side)] if fact.op == "eq" and fact in hypotheses else []
    return bool(folds) and all(fold.op not in rest.ops for fold in folds)


def _enlarged_argument(f: Expr, added: Expr, e: Expr) -> Expr:
    return rebuild(e, (f, build("union", e.args[1], added))) if e.op == "apply" and e.args[0] is f else e


class _Induction:
    """Shows, for each value `m` up to `n`, that the premises at `m` make the statement at `m` defined and true."""

    def __init__(self, goal: Goal, prove: Prove, n: Expr) -> None:
        self.goal, self.prove, self.n = goal, prove, n
        self.argument = Argument(goal, prove)
        self.m = fresh(n.name, n.type)
        self.general = _accumulators(goal, n)
        # The hypothesis must come in the form that the cases are brought into.
        plain = (
            _Unrolling(self.argument, Case("", TRUE)).visit(goal.statement)
            if "minus" in goal.statement.ops and n.type.kind == "set"
            else goal.statement
        )
        self.statement = moved(plain, n, self.m)
        needs = set(conjuncts(definedness(goal.statement)))
        self.context = tuple(fact for fact in goal.facts if fact.free.isdisjoint(self.general))
        varying = (fact for fact in goal.facts if n in fact.free or fact not in self.context)
        self.premises = [moved(fact, n, self.m) for fact in varying if fact not in needs or "defined" not in fact.ops]

    def _at(self, e: Expr, value: Expr) -> Expr:
        return unrolling.tidy(substitute(e, {self.m: value}))

    def _defined_at(self, e: Expr, value: Expr) -> Expr:
        return unrolling.tidy(definedness(substitute(e, {self.m: value})))

    def _premise(self, premises: list[Expr], value: Expr) -> Expr:
        return all_of(*(part for e in premises for part in (self._defined_at(e, value), self._at(e, value))))

    def _hypotheses(self, case: Case, premises: list[Expr], argument: Argument) -> list[Expr]:
        found = []
        for value in case.smaller:
            premise, statement = self._premise(premises, value), self._at(self.statement, value)
            found += conjuncts(statement) if argument.holds(premise) else [implies(premise, statement)]
            if others := [y for y in self.general if y.type.kind != "function"]:
                found.append(forall(others, implies(premise, statement)))
            if case.value.op == "union":
                found += self._shifted(implies(premise, statement), case.value.args[1])
        if case.every_smaller:
            j = fresh("j", INT)
            claim = implies(self._premise(premises, j), self._at(self.statement, j))
            found.append(forall([j, *self.general], implies(between(case.every_smaller, j, case.smaller[-1]), claim)))
        return found

    def _shifted(self, hypothesis: Expr, added: Expr) -> Iterator[Expr]:
        """The hypothesis for the other sets with the new element in them, and for functions that put it in."""
        for y in self.general:
            if y.type == self.n.type:
                yield substitute(hypothesis, {y: build("union", y, added)})
            elif y.type.kind == "function" and y.type.parts[:-1] == (self.n.type,):
                yield unrolling.outside_definitions(hypothesis, partial(_enlarged_argument, y, added))

    def _case(self, case: Case, premises: list[Expr]) -> tuple[Argument, Goal]:
        goal = Goal(TRUE, self.context, self.goal.lemmas).assuming(*case.context, self._premise(premises, case.value))
        argument = Argument(goal, self.prove)
        hypotheses = self._hypotheses(case, premises, argument)
        argument.goal = goal = goal.assuming(*hypotheses)
        whole = self._at(self.statement, case.value)
        argument.step(case.title, whole)
        return argument, goal.showing(whole)

    def attempt(self, cases: list[Case], premises: list[Expr]) -> Proof | None:
        argument = Argument(self.goal, self.prove)
        argument.include(self.argument.proof(""))
        argument.step(f"by induction on {self.n}")
        prepared = [(case, *self._case(case, premises)) for case in cases]
        if not all(plausible(goal) for _, _, goal in prepared):
            return None
        for case, inner, goal in prepared:
            condition = self._defined_at(self.statement, case.value)
            defined = self.prove.where_defined(goal.showing(condition))
            if not defined:
                return None
            inner.conditions[defined] = None
            inner.goal = goal = goal.assuming(condition)
            hypotheses = [fact for fact in goal.facts if case.smaller and not fact.free.isdisjoint(case.value.free)]
            unrolled = _Unrolling(inner, case).visit(goal.statement)
            rest = _with_hypotheses_put_in(unrolled, hypotheses)
            if rest is not goal.statement:
                inner.step("by the definitions" + " and the hypothesis" * (rest is not unrolled) + ", this is", rest)
            if rest is not unrolled and rest.op == "eq" and "inv" in rest.ops:
                # As one more relation, a hypothesis that has done its work would only lead completion astray.
                goal = replace(goal, facts=tuple(it for it in goal.facts if not _is_spent(it, hypotheses, rest)))
            if not inner.uses(self.prove.where_defined(goal.showing(rest))):
                return None
            argument.include(inner.proof(""))
        return argument.proof("induction")

    def run(self) -> Proof | None:
        kind = self.n.type.kind
        if self.m not in self.statement.free:
            return None
        cases = (
            _integer_cases(self.n, self.argument)
            if kind == "int"
            else _set_cases(self.n)
            if kind == "set"
            else list(_data_cases(self.n))
        )
        if not cases:
            return None
        # Without premises the hypothesis is stronger, and so is what must be shown.
        unmoved = [e for e in self.premises if self.m not in e.free and e not in self.context]
        choices = dict.fromkeys(((), tuple(unmoved), tuple(self.premises)))
        return next(filter(None, (self.attempt(cases, list(premises)) for premises in choices)), None)


def _candidates(goal: Goal) -> list[Expr]:
    if goal.induction:
        return [goal.induction]
    if any(map(is_step_variable, goal.variables)):
        return []
    ends = [end for e in subterms(goal.statement) if (end := unrolling.end_of(e))]
    found = [*folds_by_end(goal), *(x for end in ends for x in variables(end) if x.type.kind == end.type.kind)]
    return [x for x in dict.fromkeys(found) if x in goal.statement.free][:3]


def induction(goal: Goal, prove: Prove) -> Proof | None:
    plain = replace(goal, induction=None)
    for n in _candidates(goal):
        if n.type.kind in ("int", "set", "data") and (proof := _Induction(plain, prove, n).run()):
            return proof
    return None
