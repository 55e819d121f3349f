"""Weighted means of vectors: what is left when a square is completed is the scatter about the mean.

For semidefinite M_k with an invertible sum M, vectors c_k, b = sum M_k c_k and the mean u = inv(M) b,
sum c_k.T M_k c_k - b.T u = sum (c_k - u).T M_k (c_k - u). That is not negative, and is 0 if every c_k is u;
where the M_k are definite, only then.
"""

from collections.abc import Iterator
from itertools import permutations
from typing import NamedTuple

from formal.kernel.evidence import Proof, Prove
from formal.kernel.goal import Goal
from formal.language.build import add_all, all_of, build, eq, forall, implies, le, lt, negate, rebuild
from formal.language.definedness import definedness, scope
from formal.language.substitution import canonical, instantiate, rename, replace, substitute
from formal.language.tree import NONNEG, TRUE, Expr, fresh, subterms
from formal.methods.algebra.bounds import inner
from formal.methods.algebra.setting import algebra_for, bounded
from formal.methods.argument import Argument
from formal.symbolic.algebra.forms import Form, Stuck
from formal.symbolic.algebra.spelling import spell
from formal.symbolic.algebra.words import Words
from formal.symbolic.unrolling import open_subterms

_MOST_MEANS = 4
_SUMS = ("sum", "sum_in")
_CONNECTIVES = ("not", "and", "or", "implies", "iff")


class _Part(NamedTuple):
    """M_k and M_k c_k, for one k or for each k over which `binder` runs."""

    weight: Expr
    pull: Expr
    binder: Expr | None = None

    @property
    def where(self) -> tuple[Expr, ...]:
        return (scope(self.binder),) if self.binder else ()

    @property
    def centre(self) -> Expr:
        return self.pull.body if _is_pull_of(self.weight, self.pull) else build("inv", self.weight) * self.pull

    def total(self, e: Expr) -> Expr:
        return rebuild(self.binder, (*self.binder.args[:-1], e)) if self.binder else e

    def always(self, formula: Expr) -> Expr:
        return forall(self.binder.bound, implies(scope(self.binder), formula)) if self.binder else formula


def _is_pull_of(weight: Expr, pull: Expr) -> bool:
    return pull.op == "matmul" and pull.args[0] is weight


def _summands(e: Expr) -> list[Expr]:
    return [*_summands(e.args[0]), *_summands(e.args[1])] if e.op == "add" else [e]


def _paired(weight: Expr, pull: Expr) -> _Part:
    if weight.op == pull.op and weight.op in _SUMS and weight.args[:-1] == pull.args[:-1]:
        weight = rename(weight)
        return _Part(weight.body, instantiate(pull, *weight.bound), weight)
    return _Part(weight, pull)


def _means(formulas: list[Expr]) -> Iterator[tuple[Expr, Expr]]:
    """Each M and b of a product inv(M) * b; and for a sum of vectors, the sum of its scalar weights."""
    for e in open_subterms(*formulas):
        if e.op == "matmul" and e.body.type.is_vector:
            left = e.args[0].body if e.args[0].op == "matmul" else e.args[0]
            if left.op == "inv":
                yield left.body, e.body
        elif e.op in _SUMS and e.type.is_vector and e.body.op in ("apply", "scale"):
            unit = build("eye", e.rows)
            yield rebuild(e, (*e.args[:-1], e.body.args[0] * unit if e.body.op == "scale" else unit)), e


def _partitions(words: Words, means: list[tuple[Expr, Expr]]) -> Iterator[tuple[Expr, Expr, list[_Part]]]:
    for (m, b), (smaller, rest) in permutations(means, 2):
        if m.type.base == smaller.type.base:
            extra = words.matrix(m - smaller).spelt(), words.matrix(b - rest).spelt()
            yield m, b, [_Part(smaller, rest), _Part(*extra)]
    for m, b in means:
        if len(weights := _summands(m)) == len(pulls := _summands(b)):
            pulls.sort(key=lambda pull: [_is_pull_of(it, pull) for it in weights], reverse=True)
            parts = list(map(_paired, weights, pulls if all(map(_is_pull_of, weights, pulls)) else _summands(b)))
            yield from [(m, b, parts)] * (len(parts) > 1 or parts[0].binder is not None)


class _Renaming:
    """Writes `name` for the scatter, in each number whose normal form gets shorter by that."""

    def __init__(self, words: Words, scatter: Expr, name: Expr) -> None:
        self.words, self.scatter, self.name = words, words.normal(scatter), name

    def _number(self, e: Expr) -> Expr | None:
        form = self.words.normal(e)
        for monomial, c in self.scatter:
            share = Form.of(form.terms.get(monomial, 0)) * self.words.inverse(Form.of(c))
            rest = form - self.scatter * share
            if share and 2 * (len(form) - len(rest)) > len(self.scatter):
                return spell(share) * self.name + spell(rest)
        return None

    def visit(self, e: Expr) -> Expr:
        if e.op in _CONNECTIVES:
            with self.words.within(guarded=e.op != "not"):
                return rebuild(e, map(self.visit, e.args))
        if e.op not in ("eq", "lt", "le", "add", "sub", "mul", "div", "neg", "exp", "sqrt", "pow", "abs"):
            return e
        if not all(it.type.is_real for it in e.args) or e.ops.isdisjoint(("inv", *_SUMS)):
            return e
        if e.type.is_real:
            return self._number(e) or rebuild(e, map(self.visit, e.args))
        gap = self._number(e.args[1] - e.args[0])
        return build(e.op, 0, gap) if gap else rebuild(e, map(self.visit, e.args))


def _agreement(words: Words, parts: list[_Part], point: Expr) -> Expr:
    found = []
    for part in parts:
        with words.within(*part.where, guarded=bool(part.binder)):
            found.append(part.always(eq(words.matrix(part.centre).spelt(), point)))
    return all_of(*found)


def _centres_agree(argument: Argument, words: Words, parts: list[_Part]) -> bool:
    first = parts[0]
    if first.binder and len(parts) > 1:
        return False  # its range may be empty
    if first.binder:
        first = _paired(first.total(first.weight), first.total(first.pull))
    with words.within(*first.where, guarded=bool(first.binder)):
        point = words.matrix(first.centre).spelt()
    return argument.holds(_agreement(words, parts, point), *first.where)


def _by_partition(argument: Argument, words: Words, m: Expr, b: Expr, parts: list[_Part]) -> bool:
    goal, mean, name = argument.goal, build("inv", m) * b, fresh("scatter", NONNEG)
    if not all(argument.holds(build("is_psd", it.weight), *it.where) for it in parts):
        return False
    scatter = add_all(it.total(inner(it.pull, it.centre)) for it in parts) - inner(b, mean)
    if not argument.holds(definedness(scatter)):
        return False
    renaming = _Renaming(words, scatter, name)
    statement = renaming.visit(goal.statement)
    facts = [renaming.visit(fact) for fact in goal.facts]
    if not any(name in e.free for e in (statement, *facts)):
        return False
    squares = add_all(it.total(inner(it.centre - mean, it.centre - mean, it.weight)) for it in parts)
    argument.step("complete the square about the weighted mean", eq(scatter, squares))
    argument.step(
        "this is not negative, and with definite weights is 0 just if the centres agree; write", eq(name, scatter)
    )
    changed = [new for old, new in zip(goal.facts, facts, strict=True) if new is not old]
    if not argument.holds(all_of(*map(definedness, changed))):
        return False
    argument.goal = Goal(statement, tuple(it for it in facts if it not in changed), goal.lemmas).assuming(*changed)
    if argument.uses(argument.prove.quickly(argument.goal)):
        return True
    is_definite = all(argument.holds(build("is_spd", it.weight), *it.where) for it in parts)
    if is_definite and argument.holds(le(name, 0)):
        point = fresh("u", mean.type)
        same = {e: point for e in subterms(statement) if canonical(e) is canonical(mean)}
        agreement = _agreement(words, parts, point)
        return argument.holds(definedness(agreement)) and argument.shows(replace(statement, same), agreement)
    if _centres_agree(argument, words, parts):
        return argument.shows(statement, eq(name, 0))
    if is_definite and not any(it.binder for it in parts):
        agreement = _agreement(words, parts[1:], words.matrix(parts[0].centre).spelt())
        if argument.holds(negate(agreement)):
            return argument.shows(statement, lt(0, name))
    return name in statement.free and argument.shows(statement)


def _solution(argument: Argument, fact: Expr) -> dict[Expr, Expr]:
    """The array variable that an equation gives outright, or as the solution of M * x = b."""
    for side, value in (fact.args, fact.args[::-1]) if fact.op == "eq" and fact.body.type.is_array else ():
        if side.op == "matmul" and side.args[0].type.is_square:
            side, value = side.body, build("inv", side.args[0]) * value
        if side.op == "var" and side not in value.free and argument.holds(definedness(value)):
            return {side: value}
    return {}


def _solve(argument: Argument) -> None:
    for position in range(len(argument.goal.facts)):
        goal = argument.goal
        if values := _solution(argument, goal.facts[position]):
            argument.step("by assumption", eq(*values, *values.values()))
            facts = (TRUE if k == position else substitute(it, values) for k, it in enumerate(goal.facts))
            argument.goal = Goal(substitute(goal.statement, values), tuple(facts), goal.lemmas)


@bounded
def by_scatter(goal: Goal, prove: Prove) -> Proof | None:
    start = Argument(goal, prove)
    _solve(start)
    goal = start.goal
    formulas = [goal.statement, *(fact for fact in goal.facts if fact.op in ("eq", "lt", "le"))]
    found = list(dict.fromkeys(_means(formulas)))[:_MOST_MEANS]
    means = [(m, b) for m, b in found if start.holds(definedness(build("inv", m) * b))]
    if not means:
        return None
    # No equation among the facts becomes a rule, or it would cancel itself when it is renamed.
    others = tuple(it for it in goal.facts if "eq" not in it.ops or it.op == "not")
    plain = Argument(Goal(goal.statement, others), prove)
    words = algebra_for(Words, plain, goal.statement)
    for m, b, parts in _partitions(words, means):
        argument = Argument(goal, prove)
        try:
            if _by_partition(argument, words, m, b, parts):
                start.include(plain.proof(""))
                start.include(argument.proof(""))
                return start.proof("scatter about a mean")
        except Stuck:
            continue
    return None
