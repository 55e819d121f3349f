"""Expectations: finite laws as sums, Gaussian moments, densities as integrals, and samples by joint cumulants."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from math import factorial, prod
from typing import TypeVar

from formal.kernel.evidence import ClosedForm, Prove, Theorem
from formal.kernel.goal import Goal
from formal.kernel.theorem import LOGIC
from formal.language.build import (
    add_all,
    all_of,
    apply,
    between,
    build,
    entry,
    eq,
    ite,
    lt,
    multiply_all,
    rebuild,
    zero_like,
)
from formal.language.definedness import definedness, evident_sign, scope
from formal.language.lowering import density
from formal.language.substitution import rename, replace, substitute, transform
from formal.language.tree import INF, MINUS_INF, ONE, ZERO, Expr, fresh, subterms
from formal.methods.algebra.calculus import by_index
from formal.methods.algebra.gaussians import polynomial_mean, through_pairing
from formal.methods.algebra.setting import ENTRYWISE, algebra_for, bounded
from formal.methods.algebra.statistics import by_projections, by_successes, with_products
from formal.methods.argument import Argument
from formal.methods.closed_forms import support
from formal.symbolic.algebra.entries import Entries, from_general_entry, general_index
from formal.symbolic.algebra.field import has_poles
from formal.symbolic.algebra.forms import Form, Monomial, Stuck, collect, term, total
from formal.symbolic.algebra.spelling import spell, spell_term
from formal.symbolic.algebra.sums import Ranges
from formal.symbolic.algebra.words import Words
from formal.symbolic.growth import grows_slowly

T = TypeVar("T")
_MOST_DRAWS = 6


def partitions(items: list[T]) -> Iterator[list[list[T]]]:
    if not items:
        yield []
        return
    for rest in partitions(items[1:]):
        yield [items[:1], *rest]
        yield from ([*rest[:k], items[:1] + rest[k], *rest[k + 1 :]] for k in range(len(rest)))


def _unnested(entries: Entries, form: Form, x: Expr, ranges: Ranges = ()) -> Iterator[tuple[Ranges, Form, Monomial]]:
    """A form as sums of a coefficient times a monomial in which no sum hides `x`."""
    for monomial, c in collect(form, x).items():
        atom, k = next(((it, k) for it, k in monomial if it.kind == "sum"), (None, 0))
        if atom is None:
            yield ranges, c, monomial
        elif k.denominator > 1 or not 0 < k <= _MOST_DRAWS or any(x in high.free for _, high in atom.data.ranges):
            raise Stuck
        else:
            inner, body = entries.opened(atom)
            with entries.within(*(between(1, i, high) for i, high in inner)):
                found = list(_unnested(entries, c * body * term(1, {**dict(monomial), atom: k - 1}), x, ranges + inner))
            yield from found


class _Expectation:
    def __init__(self, argument: Argument, law: Expr, x: Expr) -> None:
        self.argument, self.law, self.x = argument, law, x

    def finite(self, body: Expr) -> Expr:
        x, (p,) = self.x, self.law.args
        if self.law.op == "categorical":
            terms, ends = [(entry(p, x), body, between(1, x, p.rows))], (ONE, p.rows)
        else:
            terms, ends = (
                [(p, substitute(body, {x: ONE}), all_of()), (1 - p, substitute(body, {x: ZERO}), all_of())],
                None,
            )
        parts = []
        for mass, value, region in terms:
            everywhere = self.argument.holds(definedness(value), region)
            parts.append(mass * value if everywhere else ite(lt(0, mass), mass * value, zero_like(body.type)))
        return build("sum", *ends, parts[0], bound=(x,)) if ends else add_all(parts)

    def by_entries(self, body: Expr) -> Expr:
        """By the index normal form, for a sample or for a polynomial in the entries of a Gaussian vector."""
        if body.type.is_array:
            i, j, region = general_index(body)
            inner = _Expectation(Argument(self.argument.goal.assuming(region), self.argument.prove), self.law, self.x)
            value = inner.by_entries(entry(body, i, j))
            self.argument.include(inner.argument.proof(""))
            return by_index(
                self.argument,
                from_general_entry(body, i, j, value),
            )
        if self.law.op == "normal":
            body = substitute(body, {self.x: self.law.args[0] + self.x})
        drawn = Argument(self.argument.goal.assuming(support(self.law, self.x)), self.argument.prove)
        entries = algebra_for(Entries, drawn, body)
        parts = []
        for ranges, c, monomial in _unnested(entries, entries.normal(body), self.x):
            regions = [between(1, i, high) for i, high in ranges]
            # The factor may be read only for outcomes that have no mass.
            if has_poles(spell(c)) and not self.argument.holds(definedness(spell(c)), *regions):
                raise Stuck
            value = spell(c) * (
                self._of_draws(monomial, regions) if self.law.op == "iid" else self._of_entries(monomial)
            )
            for i, high in reversed(ranges):
                value = build("sum", 1, high, value, bound=(i,))
            parts.append(entries.normal(value))
        self.argument.include(drawn.proof(""))
        return spell(total(parts))

    def _of_entries(self, monomial: Monomial) -> Expr:
        """Isserlis's theorem: the sum over pairings of products of covariances."""
        if any(
            atom.expr.op != "entry" or atom.expr.args[0] is not self.x or k.denominator > 1 or k < 0
            for atom, k in monomial
        ):
            raise Stuck
        indices = [atom.expr.args[1] for atom, k in monomial for _ in range(int(min(k, 10)))]
        if len(indices) > 8 or any(self.x in i.free for i in indices):
            raise Stuck
        pairings = (it for it in partitions(indices) if all(len(block) == 2 for block in it))
        return add_all(multiply_all(entry(self.law.args[1], *pair) for pair in pairing) for pairing in pairings)

    def _of_draws(self, monomial: Monomial, regions: list[Expr]) -> Expr:
        """A moment is the sum over partitions of products of joint cumulants, and those of different draws are 0."""
        single = self.law.args[0]
        y = fresh("y", single.type.parts[0])
        factors: dict[Expr, list[Expr]] = {}
        whole = spell_term(monomial)
        if whole.op == "exp" and whole.body.op == "sum":
            whole = build("prod", *whole.body.args[:2], build("exp", whole.body.body), bound=whole.body.bound)
        if whole.op == "prod" and not any(self.x in end.free for end in whole.args[:2]):
            return self._of_product(rename(whole), y, regions)
        for power in monomial:
            draws = [it for it in subterms(power[0].expr) if self.x in it.args]
            if (
                len(draws) != 1
                or draws[0].op != "apply"
                or not draws[0].free <= power[0].expr.free
                or self.x in draws[0].args[1].free
            ):
                raise Stuck
            factors.setdefault(draws[0].args[1], []).append(replace(spell_term((power,)), {draws[0]: y}))
        if len(factors) > _MOST_DRAWS:
            raise Stuck

        def mean(block: list[Expr]) -> Expr:
            return self._single(multiply_all(it for index in block for it in factors[index]), y, regions)

        def cumulant(block: list[Expr]) -> Expr:
            terms = (
                (-1) ** (len(it) - 1) * factorial(len(it) - 1) * multiply_all(map(mean, it)) for it in partitions(block)
            )
            return (
                ite(all_of(*(eq(block[0], index) for index in block[1:])), add_all(terms), 0)
                if block[1:]
                else mean(block)
            )

        return add_all(multiply_all(map(cumulant, blocks)) for blocks in partitions(list(factors)))

    def _of_product(self, whole: Expr, y: Expr, regions: list[Expr]) -> Expr:
        """Each factor holds a draw of its own, and so they are independent."""
        body = replace(whole.body, {apply(self.x, whole.bound[0]): y})
        if self.x in body.free:
            raise Stuck
        return rebuild(whole, (*whole.args[:2], self._single(body, y, (*regions, scope(whole)))))

    def _single(self, body: Expr, y: Expr, where: Iterable[Expr]) -> Expr:
        """The expectation over one draw. Its steps would only clutter the argument."""
        whole = build("expect", self.law.args[0], body, bound=(y,))
        found = self.argument.prove.by_rule(whole, self.argument.goal.assuming(*where))
        if not found or found.value is None:
            raise Stuck
        self.argument.conditions[Theorem(self.argument.goal.showing(eq(whole, found.value)), found.proof)] = None
        return found.value

    def gaussian_vector(self, body: Expr) -> Expr:
        words = algebra_for(Words, self.argument, body)
        mean, covariance = self.law.args

        def as_words() -> Expr:
            spread = words.matrix(covariance)
            return through_pairing(words, body, lambda it: polynomial_mean(words, it, self.x, mean, spread))

        ways: list[Callable[[], Expr]] = [as_words, lambda: self.by_entries(body)]
        ways = ways[:: -1 if "inv" not in body.ops and not body.ops.isdisjoint(ENTRYWISE) else 1]
        ways.append(lambda: by_projections(self.argument, self.law, self.x, body))
        for way in ways:
            with suppress(Stuck):
                return way()
        return self.by_integral(body)

    def on_the_line(self, body: Expr) -> Expr:
        """A normal or uniform number: by its moments if the body is a polynomial."""
        if body.type.is_array:
            i, j, region = general_index(body)
            found = self.argument.prove.by_rule(
                build("expect", self.law, entry(body, i, j), bound=(self.x,)), self.argument.goal.assuming(region)
            )
            if not found or found.value is None:
                raise Stuck
            self.argument.include(found.proof)
            value = found.value
            return from_general_entry(body, i, j, value)
        drawn = Argument(self.argument.goal.assuming(support(self.law, self.x)), self.argument.prove)
        entries, (a, b) = algebra_for(Entries, drawn, body), self.law.args
        form = entries.normal(substitute(body, {self.x: a + self.x}) if self.law.op == "normal" else body)
        parts = []
        for monomial, c in collect(form, self.x).items():
            k = monomial[0][1] if monomial else 0
            if (
                len(monomial) > 1
                or any(atom.expr is not self.x for atom, _ in monomial)
                or k.denominator > 1
                or not 0 <= k < 40
            ):
                return self.by_integral(body)
            if self.law.op == "normal":
                parts.append(c * entries.normal(b) ** int(k // 2) * (0 if k % 2 else prod(range(1, int(k), 2))))
            else:
                parts.append(c * entries.normal(add_all(a**j * b ** (k - j) for j in range(int(k) + 1)) / (k + 1)))
        self.argument.include(drawn.proof(""))
        return spell(total(parts))

    def by_integral(self, body: Expr) -> Expr:
        x, law = self.x, self.law
        curved = (it for it in subterms(body) if it.op in ("tanh", "atan", "div") and x in it.args[-1].free)
        if law.op == "normal" and any(
            it.op != "div" or ("add" in it.body.ops and "pi" not in it.body.ops) for it in curved
        ):
            raise Stuck  # these have no closed form against a Gaussian, and looking for one takes seconds
        if x.type.is_array:
            integral = build("space_integral", density(law, x) * body, bound=(x,))
        elif law.op == "uniform":
            integral = build("integral", *law.args, body / (law.args[1] - law.args[0]), bound=(x,))
        else:
            integral = build("integral", MINUS_INF, INF, density(law, x) * body, bound=(x,))
        # An improper integral may converge where the expectation, which must do so absolutely, does not exist.
        one_signed = evident_sign(body) is not None or self.argument.holds(build("le", body, 0), support(law, x))
        if "sg" in integral.ops or not (
            x.type.is_array
            or grows_slowly(body, x)
            or one_signed
            or self.argument.holds(build("le", 0, body), support(law, x))
        ):
            raise Stuck
        found = self.argument.prove.by_rule(integral, self.argument.goal)
        if not found or found.value is None:
            raise Stuck
        self.argument.step("by the density", integral)
        self.argument.include(found.proof)
        return found.value


_RULES = {
    "categorical": "sum over the outcomes",
    "bernoulli": "sum over the outcomes",
    "iid": "by linearity, and as the draws are independent and alike",
    "normal": "by linearity and the moments of a Gaussian",
    "uniform": "by linearity and the moments of a uniform law",
}


@bounded
def expectation(whole: Expr, goal: Goal, prove: Prove) -> ClosedForm | None:
    e, argument = rename(whole), Argument(goal, prove)
    (x,), (law, body) = e.bound, e.args
    if law.op not in _RULES or e.type.kind == "complex" or not argument.holds(definedness(law)):
        return None
    if law.op == "categorical":
        in_range = between(1, x, law.args[0].rows)
        body = transform(body, lambda it: it.args[1] if it.op == "if" and it.args[0] is in_range else it)
    if not argument.holds(definedness(body), support(law, x)):
        return None
    mean = _Expectation(argument, law, x)
    if x not in body.free:
        value = body
    elif law.op in ("categorical", "bernoulli"):
        value = mean.finite(body)
    elif law.op == "iid":
        try:
            value = mean.by_entries(with_products(argument, body, x))
        except Stuck:
            value = by_successes(argument, law, x, body)
    else:
        try:
            value = mean.gaussian_vector(body) if x.type.is_array else mean.on_the_line(body)
        except Stuck:
            # It has no closed form that we know, but it exists.
            exists = x.type.is_real and grows_slowly(body, x)
            return Argument(goal, prove).closed_form(LOGIC, whole) if exists else None
    argument.step(_RULES[law.op], eq(whole, value))
    return argument.closed_form("expectation", value)
