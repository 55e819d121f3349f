"""Definite sums by creative telescoping: Zeilberger's algorithm gives a recurrence, and induction solves it."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

from formal.kernel.evidence import Proof, Prove
from formal.kernel.goal import Goal
from formal.language.build import build, eq, ite, le, lt, ne
from formal.language.definedness import definedness
from formal.language.substitution import rename, substitute
from formal.language.tree import INT, ONE, ZERO, Expr, fresh, num, variables
from formal.methods.calculus.context import Context, Undecided, in_range
from formal.methods.calculus.forms.gammas import gamma_normal
from formal.methods.calculus.forms.hypergeometric import Reader, Term, by_shape, collected, written
from formal.methods.calculus.forms.polynomials import factorised, linear
from formal.methods.calculus.summation.products import multiply_out
from formal.methods.calculus.summation.sums import add_up, by_antidifference, is_explicit
from formal.methods.calculus.summation.telescoping import Telescope, telescope
from formal.symbolic.folding import minus, negative, plus, product, quotient, total
from formal.symbolic.series import Stuck

_HIGHEST_ORDER = 4
_LATEST_START = 6


class Sum(NamedTuple):
    body: Expr
    k: Expr
    low: Expr
    high: Expr

    def at(self, n: Expr, value: Expr) -> "Sum":
        return Sum(substitute(self.body, {n: value}), self.k, *(substitute(e, {n: value}) for e in self[2:]))

    @property
    def whole(self) -> Expr:
        return build("sum", self.low, self.high, self.body, bound=(self.k,))


class Recurrence(NamedTuple):
    """The sum of weights[j] S(n + j) is `right`, for each n from `start` on, and the last weight is not 0 there."""

    weights: list[Expr]
    right: Expr
    start: int
    context: Context  # has what is known for every such n


def _general(context: Context, old: Expr, n: Expr, start: int) -> Context:
    """Induction passes through other values of the variable, where the facts about it need not hold."""
    facts = tuple(fact for fact in context.goal.facts if old not in fact.free)
    general = context.within(replace(context.goal, facts=facts).assuming(le(start, n)))
    general.parameters = context.parameters - {old}
    return general


def _least(n: Expr, context: Context) -> int:
    found = next((start for start in (3, 2, 1, 0) if context.holds(le(start, n))), None)
    if found is None:
        raise Stuck
    return found


def _recurrence(s: Sum, old: Expr, n: Expr, order: int, context: Context) -> Recurrence:
    for start in range(_least(old, context), _LATEST_START):
        general = _general(context, old, n, start)
        try:
            weights, right = _telescoped(s, n, order, general)
            for factor, _ in factorised(weights[-1]):
                if n in factor.free:
                    _eventually(ne(factor, 0), general)
                elif general.is_zero(factor):
                    raise Stuck
            return Recurrence(weights, right, start, general)
        except _TooEarly:
            continue
    raise Stuck


class _TooEarly(Stuck):
    """A condition may hold from a later start on."""


def _eventually(condition: Expr, context: Context, *where: Expr) -> None:
    if not context.holds(condition, *where):
        raise _TooEarly


def _telescoped(s: Sum, n: Expr, order: int, context: Context) -> tuple[list[Expr], Expr]:
    """Telescopes over the range that the shifted sums share, and adds the few terms that lie outside it."""
    k, sums = s.k, [s.at(n, plus(n, j)) for j in range(order + 1)]
    slopes = [linear(end, n)[0].value for end in (s.low, s.high)]
    if slopes[0] is None or slopes[1] is None or max(abs(slopes[0]), abs(slopes[1])) > 4:
        raise Stuck
    low, high = sums[-1 if slopes[0] > 0 else 0].low, sums[0 if slopes[1] > 0 else -1].high
    _eventually(le(low, high), context)
    _eventually(definedness(s.whole), context)
    (term, *others) = collected(Reader([k, n], context.given(*in_range(s.low, k, s.high))).terms(s.body)) or [
        Term(ZERO)
    ]
    if others:
        raise Stuck
    shifted = [term.at({n: plus(n, j)}) for j in range(order + 1)]
    found = telescope(shifted, k, context)
    low, high = _clear_range(found, low, high, context)
    ends = [found.after(high), found.before(low).times(Term(num(-1)))]
    for weight, part, other in zip(found.weights, shifted, sums, strict=True):
        places = [plus(other.low, j) for j in range(int(context.simplify(low - other.low).data))]
        places += [minus(other.high, j) for j in range(int(context.simplify(other.high - high).data))]
        ends += [part.at({k: place}).times(Term(weight)) for place in places]
    weights, right = found.weights, context.simplify(written(ends, context))
    context.require(definedness(right))
    claim = eq(total(product(weight, other.whole) for weight, other in zip(weights, sums, strict=True)), right)
    context.step("Zeilberger's algorithm gives the recurrence", claim)
    return weights, right


def _clear_range(found: Telescope, low: Expr, high: Expr, context: Context) -> tuple[Expr, Expr]:
    """The range, less an end where the certificate has a pole."""
    for a, b in ((low, high), (low, minus(high, 1)), (plus(low, 1), high), (plus(low, 1), minus(high, 1))):
        try:
            found.require_defined(context, *in_range(a, found.k, b))
        except Undecided:
            raise
        except Stuck:
            continue
        _eventually(le(a, b), context)
        return a, b
    raise _TooEarly


def _value_at(s: Sum, n: Expr, place: int, context: Context) -> Expr:
    first = s.at(n, num(place))
    context.require(definedness(first.whole))
    return add_up(first.body, first.k, first.low, first.high, context)


def _candidates(s: Sum) -> list[Expr]:
    return [n for n in variables(s.high, s.low) if n.type.kind == "int" and n in s.body.free]


def by_recurrence(body: Expr, k: Expr, low: Expr, high: Expr, context: Context) -> Expr:
    """A sum whose recurrence has the first order, as a product and a sum that telescopes."""
    whole = Sum(body, k, low, high)
    groups = by_shape(Reader([k], context.given(*in_range(low, k, high))).terms(body))
    if len(groups) > 1:
        inside = context.given(*in_range(low, k, high))
        return total(add_up(written(group, inside), k, low, high, context) for group in groups)
    return context.attempt(
        partial(rule, whole, old, context) for rule in (_solved, _by_length) for old in _candidates(whole)
    )


def _by_length(whole: Sum, old: Expr, context: Context) -> Expr:
    """By induction on the number of terms, which takes the place of a variable in the upper bound."""
    length, span = fresh("N", INT), context.simplify(whole.high - whole.low)
    if not whole.low.free or old in whole.low.free or linear(span, old)[0] is not ONE:
        raise Stuck
    other = whole.at(old, plus(length, context.simplify(old - span)))
    return substitute(
        _solved(other._replace(high=whole.low + length), length, context.given(le(0, length))), {length: span}
    )


def _solved(whole: Sum, old: Expr, context: Context) -> Expr:
    n, j = fresh(old.name, INT), fresh("j", INT)
    s = whole.at(old, n)
    (before, after), right, start, general = _recurrence(s, old, n, 1, context)
    ratio, outer = general.simplify(quotient(negative(before), after)), _general(context, old, n, start)
    if right is not ZERO:
        general.require(ne(ratio, 0))
    growth = multiply_out(substitute(ratio, {n: j}), j, num(start), minus(n, 1), outer)
    value = _value_at(s, n, start, general)
    if right is not ZERO:
        source = substitute(quotient(right, product(after, substitute(growth, {n: plus(n, 1)}))), {n: j})
        later = general.given(le(start + 1, n))
        added = by_antidifference(source, j, num(start), minus(n, 1), later)
        first = substitute(added, {n: num(start)})
        value = plus(
            value,
            added if general.holds(definedness(first)) and general.equal(first, ZERO) else ite(le(n, start), 0, added),
        )
    value = gamma_normal(product(growth, value), general)
    for place in reversed(range(_least(old, context), start)):
        early, formula = _value_at(s, n, place, context), substitute(value, {n: num(place)})
        if not (context.holds(definedness(formula)) and context.equal(formula, early)):
            value = ite(eq(n, place), early, value)
    context.step("By induction, the sum is", value)
    return substitute(value, {n: old})


def same_recurrence(goal: Goal, prove: Prove) -> Proof | None:
    """A sum equals what meets its recurrence and has its first values."""
    context = Context(goal, prove)
    for side, other in (goal.statement.args, goal.statement.args[::-1]):
        if side.op == "sum" and is_explicit(side.body, side.bound[0]):
            apart = rename(side)
            whole = _widened(Sum(apart.body, apart.bound[0], apart.args[0], apart.args[1]), context)
            tries = [(old, order) for order in range(1, _HIGHEST_ORDER + 1) for old in _candidates(whole)]
            try:
                context.attempt([partial(_matches, whole, other, *pair, context) for pair in tries])
            except Stuck:
                continue
            return context.proof("creative telescoping")
    return None


def _widened(s: Sum, context: Context) -> Sum:
    """The sum up to n rather than floor(n/2), if the further terms are 0."""
    for n in variables(s.high) if "floor" in s.high.ops else ():
        if (
            n.type.kind == "int"
            and context.holds(le(s.high, n))
            and context.holds(eq(s.body, 0), lt(s.high, s.k), le(s.k, n))
        ):
            return s._replace(high=n)
    return s


def _matches(whole: Sum, other: Expr, old: Expr, order: int, context: Context) -> None:
    n = fresh(old.name, INT)
    s, other = whole.at(old, n), substitute(other, {old: n})
    weights, right, start, general = _recurrence(s, old, n, order, context)
    if other.op == "sum" and is_explicit(other.body, other.bound[0]):
        apart = rename(other)
        found, again = _telescoped(Sum(apart.body, apart.bound[0], apart.args[0], apart.args[1]), n, order, general)
        pairs = zip((*weights, right), (*found, again), strict=True)
        if not all(general.equal(a * found[-1], b * weights[-1]) for a, b in pairs):
            raise Stuck
        general.require(ne(found[-1], 0))
    else:
        combination = total(product(w, substitute(other, {n: plus(n, j)})) for j, w in enumerate(weights))
        general.require(definedness(other))
        if "sum" in other.ops or not general.shows(eq(combination, right)):
            raise Stuck
    base = _general(context, old, n, start)
    for place in range(_least(old, context), start + order):
        if not base.shows(eq(_value_at(s, n, place, base), substitute(other, {n: num(place)}))):
            raise Stuck
    context.step("Both sides meet the recurrence and start alike, so they are equal by induction")
