"""Sums and products over finite sets: listed sets are written out, and sums over subsets are exchanged and summed."""

from collections.abc import Iterator
from itertools import combinations

from formal.kernel.evidence import Proof, Prove
from formal.kernel.goal import Goal
from formal.language import operations
from formal.language.build import (
    add_all,
    all_of,
    build,
    empty_set,
    eq,
    ite,
    le,
    lt,
    multiply_all,
    ne,
    negate,
    rebuild,
)
from formal.language.definedness import definedness, member, scope
from formal.language.sizes import polynomial, size
from formal.language.substitution import instantiate, rename, replace, substitute
from formal.language.tree import ZERO, Expr, fresh, num, subterms
from formal.methods.argument import Argument
from formal.symbolic import unrolling

_MOST_LISTED = 5
_MOST_TERMS = 32
_MINUS_ONE = num(-1)
_ENTERED = operations.FINITE | {"array"}

Where = tuple[Expr, ...]


def _listed(elements: tuple[Expr, ...] | list[Expr], like: Expr) -> Expr:
    return build("set", *sorted(dict.fromkeys(elements), key=str)) if elements else empty_set(like.type.parts[0])


def _emptiness(test: Expr, s: Expr) -> bool | None:
    """True if `test` says that `s` is empty, and False if it says that it is not."""
    if test.op == "not":
        return None if (inner := _emptiness(test.body, s)) is None else not inner
    card, nothing = build("card", s), _listed((), s)
    if test in (eq(s, nothing), eq(nothing, s), eq(card, 0), eq(0, card), lt(card, 1), le(card, 0)):
        return True
    return False if test in (lt(0, card), le(1, card)) else None


def _products(e: Expr, s: Expr) -> list[list[Expr]]:
    """`e` multiplied out as far as it depends on `s`: the factors of each term, of which at most one is an array."""
    if s not in e.free:
        return [[e]]
    if e.op in ("add", "sub", "neg"):
        negated = [[_MINUS_ONE, *it] if e.op != "add" else it for it in _products(e.body, s)]
        return [*(_products(e.args[0], s) if e.op != "neg" else ()), *negated]
    if e.op in ("mul", "scale"):
        left, right = (_products(arg, s) for arg in e.args)
        if len(left) * len(right) <= _MOST_TERMS:
            return [a + b for a in left for b in right]
    return [[e]]


def _alternation(factors: list[Expr], s: Expr) -> tuple[list[Expr], int] | None:
    """Factors that are free of `s`, and the r = ±1 for which the product is theirs times r^card(s)."""
    card, fixed, ratio = build("card", s), [], 1
    for factor in factors:
        if s in factor.free:
            if factor.op != "pow" or factor.args[0] is not _MINUS_ONE or factor.args[1].type.kind != "int":
                return None
            turns = polynomial(factor.args[1]).get((card,), 0)
            factor, ratio = _MINUS_ONE ** size(factor.args[1] - turns * card), ratio * (-1) ** (turns % 2)
            if s in factor.free:
                return None
        fixed.append(factor)
    return fixed, ratio


class _Rewriting:
    """Each result is defined, and equal to its term, wherever that is defined and the facts and `where` hold."""

    def __init__(self, argument: Argument) -> None:
        self.argument = argument
        self.done: dict[tuple[Expr, Where], Expr] = {}

    def visit(self, e: Expr, where: Where = ()) -> Expr:
        if not e.args or e.op == "defined" or (e.bound and e.op not in _ENTERED):
            return e
        if (e, where) not in self.done:
            self.done[e, where] = self._visit(e, where)
        return self.done[e, where]

    def _visit(self, e: Expr, where: Where) -> Expr:
        if not e.bound:
            return self._of_sets(rebuild(e, (self.visit(arg, where) for arg in e.args)), where)
        inner = rename(e)
        inner = rebuild(inner, (*(self.visit(arg, where) for arg in inner.args[:-1]), inner.body))
        if e.op in unrolling.OVER_SETS and (value := self._written_out(inner, where)):
            return self.visit(value, where)
        whole = rebuild(inner, (*inner.args[:-1], self.visit(inner.body, (*where, scope(inner)))))
        value = self._over_subsets(whole, where) if e.op == "sum_subsets" else None
        return value or (e if whole is inner and inner.args[:-1] == e.args[:-1] else whole)

    def _distinct(self, s: Expr, where: Where) -> bool:
        pairs = combinations(s.args, 2)
        return s.op == "set" and all(self.argument.holds(ne(a, b), *where) for a, b in pairs)

    def _of_sets(self, e: Expr, where: Where) -> Expr:
        first = e.args[0]
        if e.op == "set":
            return _listed(e.args, e)
        if e.op == "card" and self._distinct(first, where):
            return num(len(first.args))
        if e.op == "card" and first.op == "minus" and self.argument.holds(build("subset", *first.args[::-1]), *where):
            return self.visit(build("card", first.args[0]) - build("card", first.args[1]), where)
        if e.op == "if" and first.ops <= {"not", "eq", "le", "lt", "set", "num", "var"}:
            lists = [it for it in subterms(first) if it.type.kind == "set"]
            for test, branch in zip((first, negate(first)), e.args[1:], strict=True):
                if (lists or not first.free) and all(it.op == "set" for it in lists) and self.argument.holds(test):
                    return branch
        return self._by_law(e, where) if e.op == "apply" and e.body.type.kind == "set" else e

    def _by_law(self, call: Expr, where: Where) -> Expr:
        """A function of sets that a fact gives as a sum over subsets, perhaps for the non-empty sets only."""
        s = call.body
        for fact in (it for it in self.argument.goal.facts if it.op == "forall" and "sum_subsets" in it.ops):
            if len(call.args) != 2 or fact.bound[0].type.base != s.type.base:
                continue
            law = instantiate(fact, s)
            guard, equation = law.args if law.op == "implies" else (all_of(), law)
            if equation.op != "eq" or equation.args[0] is not call or call.args[0] in equation.args[1].free:
                continue
            guard, nothing = all_of(member(s, fact.bound[0].type), guard), _listed((), s)
            if self.argument.holds(guard, *where):
                return self.visit(equation.args[1], where)
            if s.op == "var" and where and self.argument.holds(guard, *where, ne(s, nothing)):
                return ite(eq(s, nothing), rebuild(call, (call.args[0], nothing)), self.visit(equation.args[1], where))
        return call

    def _written_out(self, fold: Expr, where: Where) -> Expr | None:
        s = fold.args[0]
        if fold.op.startswith("prod") and fold.type.is_array:
            return None
        if len(s.args) <= _MOST_LISTED and self._distinct(s, where):
            subsets = (_listed(it, s) for k in range(len(s.args) + 1) for it in combinations(s.args, k))
            values = [instantiate(fold, it) for it in (s.args if fold.op.endswith("_in") else subsets)]
            return (
                (add_all if fold.op.startswith("sum") else multiply_all)(values) if values else unrolling.neutral(fold)
            )
        if s.op != "union" or not fold.op.endswith("_in") or any(it.type.base != s.type.base for it in s.args):
            return None
        x = fresh("x", s.type.parts[0])
        if not self.argument.holds(negate(build("in", x, s.args[0])), *where, build("in", x, s.args[1])):
            return None
        return unrolling.combine(fold.op, *(rebuild(fold, (part, fold.body)) for part in s.args))

    def _over_subsets(self, fold: Expr, where: Where) -> Expr | None:
        (part,), (whole, body) = fold.bound, fold.args
        for fork in (it for it in unrolling.open_subterms(body) if it.op == "if"):
            if fork is body and (value := self._over_supersets(fold, where)):
                return value
            if (is_empty := _emptiness(fork.args[0], part)) is not None:
                usual = rebuild(fold, (whole, replace(body, {fork: fork.args[2 if is_empty else 1]})))
                if not self.argument.holds(definedness(usual), *where):
                    return None
                self.argument.step("treat the empty set apart", fold)
                nothing = _listed((), part)
                correction = self.visit(instantiate(fold, nothing) - instantiate(usual, nothing), where)
                return (self._over_subsets(usual, where) or usual) + correction
        terms = [(factors, self._summed(factors, part, whole)) for factors in _products(body, part)]
        if not any(value for _, value in terms):
            return None
        result = add_all(value or rebuild(fold, (whole, multiply_all(factors))) for factors, value in terms)
        if not self.argument.holds(definedness(result), *where, definedness(fold)):
            return None
        self.argument.step("exchange the sums; the signs over the subsets of a non-empty set cancel", eq(fold, result))
        return result

    def _over_supersets(self, fold: Expr, where: Where) -> Expr | None:
        """Terms that are 0 unless the subset holds C: each other subset is C with a subset of the rest."""
        (part,), whole, (test, term, otherwise) = fold.bound, fold.args[0], fold.body.args
        if test.op != "subset" or test.args[1] is not part or part in test.args[0].free or otherwise is not ZERO:
            return None
        least, rest = test.args[0], fresh("D", part.type)
        if not self.argument.holds(build("subset", least, whole), *where):
            return None
        term = replace(term, {build("card", part): build("card", least) + build("card", rest)})
        term = substitute(term, {part: build("union", least, rest)})
        return self.visit(rebuild(fold, (build("minus", whole, least), term), (rest,)), where)

    def _summed(self, factors: list[Expr], part: Expr, whole: Expr) -> Expr | None:
        """The sum of a product over the subsets `part` of `whole`, by the binomial theorem."""
        card = build("card", whole)
        if found := _alternation(factors, part):
            return multiply_all((2**card if found[1] > 0 else ite(eq(card, 0), 1, 0), *found[0]))
        for k, inner in enumerate(factors):
            if inner.op in ("sum_subsets", "sum_in") and inner.args[0] is part:
                values = list(self._exchanged(rename(inner), factors[:k] + factors[k + 1 :], whole))
                return add_all(filter(None, values)) if all(values) else None
        return None

    def _exchanged(self, inner: Expr, others: list[Expr], whole: Expr) -> Iterator[Expr | None]:
        """The sets between C and A add up r^card to r^card(C) * (1 + r)^(card(A) - card(C))."""
        (x,), part, card = inner.bound, inner.args[0], build("card", whole)
        for factors in _products(inner.body, part):
            found = _alternation([*others, *factors], part)
            if not found:
                yield None
                continue
            term, alternates = multiply_all(found[0]), found[1] < 0
            if inner.op == "sum_in":
                weight = ite(eq(card, 1), -1, 0) if alternates else 2 ** (card - 1)
                yield weight * rebuild(inner, (whole, term))
            elif alternates:
                yield _MINUS_ONE**card * substitute(term, {x: whole})
            else:
                yield rebuild(inner, (whole, 2 ** (card - build("card", x)) * term))


def by_rewriting(goal: Goal, prove: Prove) -> Proof | None:
    argument = Argument(goal, prove)
    rewriting = _Rewriting(argument)
    statement = rewriting.visit(goal.statement)
    if statement is goal.statement:
        return None
    argument.step("it remains to show", statement)
    rest = Goal(statement, (), goal.lemmas).assuming(*map(rewriting.visit, goal.facts))
    return argument.proof("sums over sets") if argument.uses(prove.where_defined(rest)) else None
