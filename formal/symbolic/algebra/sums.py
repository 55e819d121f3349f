"""Sums of symbolic length.

A sum is linear, so only sums of monomials are atoms. Each runs from 1: the sum from a to b is F(b) - F(a - 1), and
F(t + 1) is F(t) + f(t + 1), which gives splitting, shifting and telescoping at once. Nested sums are one atom over
several indices, labelled canonically, which lets their order change. F may read an entry that is out of range; any
value will do there, since it cancels. It never reads a quotient, root or logarithm where that may be undefined.
"""

from collections.abc import Iterator
from fractions import Fraction
from functools import partial
from itertools import groupby, permutations
from itertools import product as choices
from math import comb, factorial, prod
from typing import Any, NamedTuple

from formal.language.build import between, build, le, negate, rebuild
from formal.language.definedness import definedness
from formal.language.sizes import polynomial, size
from formal.language.substitution import canonical, instantiate, substitute
from formal.language.tree import INT, ONE, TRUE, ZERO, Expr, fresh, subterms, var
from formal.symbolic.algebra.field import has_poles, is_integral
from formal.symbolic.algebra.forms import (
    INDICATORS,
    ONE_FORM,
    ZERO_FORM,
    Atom,
    Form,
    Monomial,
    Stuck,
    collect,
    is_masked,
    product,
    rank,
    term,
    total,
)
from formal.symbolic.algebra.scalars import Scalars
from formal.symbolic.algebra.spelling import spell, spell_term

MOST_TERMS = 200
MOST_PEELED = 4
_MOST_LABELLINGS = 120
_BLANK = var("blank#", INT)

Ranges = tuple[tuple[Expr, Expr], ...]  # each index, which runs from 1, with its upper bound; outermost first


class Network(NamedTuple):
    """What a `sum` atom adds up."""

    ranges: Ranges
    body: Monomial
    level: int  # its indices are named after this, which exceeds the level of every sum inside it


def offset(n: Expr) -> int:
    """The constant term of an integer."""
    return polynomial(n).get((), 0)


def solved(gap: Expr, i: Expr) -> tuple[int, Expr] | None:
    """(s, u) if the integer `gap` is s * (i - u), with s = ±1 and u free of i."""
    sign = polynomial(gap).get((i,), 0)
    root = size(i - sign * gap)
    return (sign, root) if abs(sign) == 1 and i not in root.free else None


def _root(indicator: Atom, i: Expr) -> tuple[int, Expr] | None:
    return solved(indicator.data.args[1] - indicator.data.args[0], i)


def _level(index: Expr) -> int:
    level, dot, _ = index.name.partition("#")[2].partition(".")
    return int(level) if dot and index.name.startswith("k#") else 0


def _in_range(ranges: Ranges) -> tuple[Expr, ...]:
    return tuple(between(1, i, high) for i, high in ranges)


def _power_sum(k: int, n: Form) -> Form:
    """1^k + ... + n^k."""
    lower = total(_power_sum(j, n) * comb(k + 1, j) for j in range(k))
    return ((n + 1) ** (k + 1) - 1 - lower) * Fraction(1, k + 1)


class Sums(Scalars):
    landmarks: tuple[Expr, ...] = ()  # the places just before those where products of the goal start

    def _is_partial(self, monomial: Monomial) -> bool:
        """Whether a monomial is more than an arbitrary number where it is undefined: one may cancel against it."""
        roots = any((k < 0 or k.denominator > 1) and self.evident(atom) != 1 for atom, k in monomial)
        return roots or any(
            atom.kind in ("log", "power") and definedness(atom.expr) is not TRUE for atom, _ in monomial
        )

    def leaves_mask(self, coefficient: Form, monomial: Monomial) -> bool:
        """Whether a factor may be taken out of a sum whose mask could leave no term, and so never read it."""
        if not is_masked(monomial):
            return True
        doubts = (atom in self.doubtful or has_poles(atom.expr) for atom in coefficient.atoms)
        return not any(doubts) or self.readable(spell(coefficient))

    def bounds(self, e: Expr) -> tuple[Expr, Expr, list[Expr], list[Expr]]:
        """The range of a sum or product, less the indices before 1 and past a plain upper bound, and those indices."""
        low, high = self.tidy(e.args[0]), self.tidy(e.args[1])
        count = size(high - low + 1).value
        if count is not None and count <= MOST_TERMS:
            return ONE, ZERO, [size(low + k) for k in range(int(count))], []
        first: list[Expr] = []
        last: list[Expr] = []
        while high.free and 0 < offset(high) <= MOST_PEELED and self.ordered(low, high):
            last.insert(0, high)
            high = size(high - 1)
        while e.op != "sum" or e.type.is_array:
            if not (-MOST_PEELED <= offset(low) < 1 and self.ordered(low, high)):
                break
            first.append(low)
            low = size(low + 1)
        return (ONE, ZERO, first, last) if self.ordered(high + 1, low) else (low, high, first, last)

    def body(self, e: Expr, low: Expr, high: Expr) -> tuple[Expr, Form]:
        i = fresh(e.bound[0].name, INT)
        with self.within(between(low, i, high), guarded=not self.ordered(low, high)):
            return i, self.normal(instantiate(e, i))

    def at_landmark(self, e: Expr) -> tuple[Expr, Expr] | None:
        """A sum or product in two pieces, if another starts inside its range, as one over a later chunk does."""
        low, high = self.tidy(e.args[0]), self.tidy(e.args[1])
        for cut in self.landmarks:
            apart = size(cut - low).free and size(high - cut).free
            if apart and self.ordered(low, cut + 1) and self.ordered(cut, high):
                return rebuild(e, (low, cut, e.body)), rebuild(e, (size(cut + 1), high, e.body))
        return None

    def _by_residues(self, e: Expr) -> Form | None:
        """A sum over whole periods of a body that tells indices apart by their remainder, one period at a time."""
        tests = (
            it.body if it.op == "mod" else it.body.body if it.body.op == "div" else ONE
            for it in subterms(e.body)
            if it.op in ("mod", "floor", "ceil")
        )
        period = max((int(it.data) for it in tests if it.op == "num" and it.type.kind == "int"), default=1)
        low, count = self.tidy(e.args[0]), self.normal(e.args[1] - e.args[0] + 1) * Fraction(1, max(period, 1))
        if not 1 < period <= 8 or not count.atoms or not is_integral(count):
            return None
        k, periods = fresh("k", INT), size(spell(count))
        with self.within(between(1, k, periods), guarded=not self.ordered(ONE, periods)):
            body = total(self.normal(instantiate(e, size(low + period * (k - 1) + rest))) for rest in range(period))
        return self.summed(body, k, ONE, periods)

    def _of_sum(self, e: Expr) -> Form:
        if "prod" in e.ops and (pieces := self.at_landmark(e)):
            return total(map(self.normal, pieces))
        if not e.ops.isdisjoint(("mod", "floor", "ceil")) and (whole := self._by_residues(e)) is not None:
            return whole
        low, high, first, last = self.bounds(e)
        ends = total(self.normal(instantiate(e, k)) for k in (*first, *last))
        if (low, high) == (ONE, ZERO):
            return ends
        i, form = self.body(e, low, high)
        return ends + self.summed(form, i, low, high)

    def summed(self, form: Form, i: Expr, low: Expr, high: Expr) -> Form:
        """The sum of a form that is valid for `i` in this range."""
        for atom in form.atoms:
            if atom.kind == "step" and (found := _root(atom, i)):
                sign, root = found
                inside = self._narrowed(form.at(atom, ONE_FORM), i, low, high, sign, size(root + sign))
                return inside + self._narrowed(form.at(atom, ZERO_FORM), i, low, high, -sign, root)
        parts = []
        nonempty = self.ordered(low, high)
        for monomial, coefficient in collect(self._reduced(form, i, low, high), i).items():
            sifted = any(atom.kind == "delta" and _root(atom, i) for atom, _ in monomial)
            if not self.leaves_mask(coefficient, tuple(it for it in monomial if not sifted or it[0].kind != "delta")):
                whole = build("sum", low, high, spell(coefficient * Form({monomial: 1})), bound=(i,))
                parts.append(self.named(canonical(whole)))
                continue
            value = self._sum(monomial, i, low, high)
            if not nonempty and any(self._is_partial(free) for free, _ in coefficient):
                value *= self.single(self.truth(le(low, high)), le(low, high))
            parts.append(coefficient * value)
        return total(parts)

    def _reduced(self, form: Form, i: Expr, low: Expr, high: Expr) -> Form:
        for sine in (it for it in form.atoms if it.kind == "sin" and i in it.expr.free):
            form = self._by_pythagoras(form, sine)
        if any(atom.kind in INDICATORS for atom in form.atoms):
            return form
        with self.within(between(low, i, high)):
            lowest = self.cancel(form)
        return lowest if len(lowest) < len(form) else form

    def _by_pythagoras(self, form: Form, sine: Atom) -> Form:
        """Sums of sin^2 and of cos^2 would be unrelated atoms."""
        square = 1 - self.wave("cos", sine.arg or ZERO_FORM) ** 2
        terms = []
        for monomial, c in form:
            k = dict(monomial).get(sine, 0)
            pairs = int(k) // 2 if k > 0 and k.denominator == 1 else 0
            terms.append(term(c, {**dict(monomial), sine: k - 2 * pairs}) * square**pairs)
        return total(terms)

    def _sum(self, monomial: Monomial, i: Expr, low: Expr, high: Expr) -> Form:
        """The sum of a monomial, each of whose factors mentions `i`."""
        for atom, _ in monomial:
            if atom.kind == "delta" and (found := _root(atom, i)):
                return self._at(tuple(power for power in monomial if power[0] is not atom), i, low, high, found[1])
        if self.ordered(high + 1, low):
            return ZERO_FORM
        if not self.ordered(low, high + 1):
            with self.within(le(low, high), guarded=True):
                value = self._sum(monomial, i, low, high)
            return self.guarding(self.truth(le(low, high)), le(low, high), value)
        count = size(high - low + 1).value
        if count is not None and count <= MOST_PEELED:
            return total(self.moved(monomial, {i: size(low + k)}) for k in range(int(count)))
        if all(atom.expr is i and k.denominator == 1 and 0 < k < 16 for atom, k in monomial):
            k = int(monomial[0][1]) if monomial else 0
            return _power_sum(k, self.normal(high)) - _power_sum(k, self.normal(low) - 1)
        geometric = self._geometric(monomial, i, low, high)
        return self.irreducible_sum(monomial, i, low, high) if geometric is None else geometric

    def _geometric(self, monomial: Monomial, i: Expr, low: Expr, high: Expr) -> Form | None:
        if not all(
            atom.kind in ("exp", "power") and atom.expr.ops.isdisjoint(("entry", "apply")) for atom, _ in monomial
        ):
            return None
        with self.within(between(low, i, high), guarded=True):
            step = self.moved(monomial, {i: size(i + 1)})
        ratio = step * Form({tuple((atom, -k) for atom, k in monomial): 1})
        if ratio.mentions(i) or not self.nonzero(ratio - 1):
            return None
        with self.within(guarded=True):
            ends = self.moved(monomial, {i: size(high + 1)}) - self.moved(monomial, {i: low})
        return ends * self.inverse(ratio - 1)

    def _at(self, monomial: Monomial, i: Expr, low: Expr, high: Expr, point: Expr) -> Form:
        flag = self.truth(between(low, point, high))
        with self.within(between(low, point, high), guarded=flag != ONE_FORM):
            value = flag and self.moved(monomial, {i: point})
        return self.guarding(flag, between(low, point, high), value)

    def _narrowed(self, form: Form, i: Expr, low: Expr, high: Expr, sign: int, edge: Expr) -> Form:
        """The sum over the indices with sign * (i - edge) >= 0."""
        binding = le(low, edge) if sign > 0 else le(edge, high)
        parts = []
        for condition, ends in ((binding, (edge, high) if sign > 0 else (low, edge)), (negate(binding), (low, high))):
            flag, j = self.truth(condition), fresh(i.name, INT)
            if flag and form:
                with self.within(*(() if flag == ONE_FORM else (condition,)), guarded=flag != ONE_FORM):
                    # The terms may simplify in the narrower range.
                    with self.within(between(ends[0], j, ends[1]), guarded=not self.ordered(*ends)):
                        body = total(self.moved(m, {i: j}) * c for m, c in collect(form, i).items())
                    value = self.summed(body, j, *ends)
                parts.append(self.guarding(flag, condition, value))
        return total(parts)

    def irreducible_sum(self, monomial: Monomial, i: Expr, low: Expr, high: Expr) -> Form:
        sign, root = self._origin(monomial, i, low, high)
        j = fresh(i.name, INT)
        ends = (size(low - root), size(high - root)) if sign > 0 else (size(root - high), size(root - low))
        # The first index is the canonical one. The second starts at 1, and so reads nothing outside the range.
        for value, (first, last) in ((root + sign * j, ends), (low + j - 1, (ONE, size(high - low + 1)))):
            try:
                with self.within(between(first, j, last), guarded=not self.ordered(low, high)):
                    form = Form({monomial: 1}) if size(value) is j else self.moved(monomial, {i: size(value)})
                index = i if size(value) is j else j
                parts = collect(form, index).items()
                prefix = partial(self._prefix, i=index, read=(first, last))
                return total(c * (prefix(m, high=last) - prefix(m, high=size(first - 1))) for m, c in parts)
            except Stuck:
                continue
        return self.named(canonical(build("sum", low, high, spell_term(monomial), bound=(i,))))

    def _origin(self, monomial: Monomial, i: Expr, low: Expr, high: Expr) -> tuple[int, Expr]:
        """(s, u) such that putting u + s * j for i gives the one monomial that stands for all shifts of this one."""
        found: dict[tuple[int, Expr], None] = {}
        plain: set[tuple[int, Expr]] = set()  # those that read some family or vector at the index itself
        for atom, _ in monomial:
            for node in subterms(atom.expr):
                places = (
                    node.args[1:]
                    if node.op in ("entry", "apply")
                    else node.args[:2]
                    if node.op in ("sum", "prod")
                    else ()
                )
                for place in (
                    it for it in places if it.type.kind == "int" and i in it.free and it.free <= atom.expr.free
                ):
                    found.update(dict.fromkeys(filter(None, [solved(place, i)])))
                    plain.update(filter(None, [None if node.bound else solved(place, i)]))
                    if node.op == "prod" or (node.bound and atom.kind == "exp"):
                        # A running sum may have given up its last term, which hides a shift by one.
                        found.update(dict.fromkeys(filter(None, [solved(place + 1, i), solved(place - 1, i)])))
        near = [(sign, root) for sign, root in found if size((low if sign > 0 else high) - root).value is not None]
        found, region = dict.fromkeys(near or found), between(low, i, high)
        if len(found) < 2:
            return next(iter(found), (1, ZERO))
        ranked = []
        mark = var(f"marked#{len(self.where)}", INT)
        for position, (sign, root) in enumerate(found):
            try:
                with self.within(substitute(region, {i: size(root + sign * mark)}), guarded=True):
                    form = self.moved(monomial, {i: size(root + sign * mark)})
                ranked.append(
                    (
                        (
                            len(form),
                            sum(len(m) for m, _ in form),
                            (sign, root) not in plain,
                            sorted(rank(m) for m, _ in form),
                        ),
                        position,
                    )
                )
            except Stuck:
                continue
        return list(found)[min(ranked)[1]] if ranked else (1, ZERO)

    def _may_read(self, monomial: Monomial, i: Expr, wanted: tuple[Expr, Expr], read: tuple[Expr, Expr]) -> bool:
        """Whether a monomial that is read in one range may be read in another."""
        (low, high), (first, last), e = wanted, read, spell_term(monomial)
        if not has_poles(e) or self.ordered(high + 1, low):
            return True
        beyond = [] if self.ordered(first, low) else [le(i + 1, first)]
        beyond += [] if self.ordered(high, last) else [le(last + 1, i)]
        for side in beyond:
            with self.within(between(low, i, high), side):
                if not self.readable(e):
                    return False
        return True

    def _prefix(self, monomial: Monomial, i: Expr, high: Expr, read: tuple[Expr, Expr]) -> Form:
        """F(high), where F(0) = 0 and F(k) - F(k - 1) is the monomial at k, which the sum reads in the range `read`."""
        if not monomial:
            return self.normal(high)
        shift = offset(high)
        plain = size(high - shift)
        if (
            abs(shift) > (MOST_TERMS if plain is ZERO else MOST_PEELED)
            or not self.ordered(ZERO, plain)
            or (shift < 0 and not self._may_read(monomial, i, (size(high + 1), plain), read))
        ):
            if not self.ordered(ZERO, high):
                raise Stuck
            shift, plain = 0, high
        if not self._may_read(monomial, i, (ONE, high), read):
            raise Stuck
        with self.within(guarded=True):
            ends = total(
                self.moved(monomial, {i: size(plain + k)}) for k in range(min(shift, 0) + 1, max(shift, 0) + 1)
            )
        return (ZERO_FORM if plain is ZERO else self._network(monomial, i, plain)) + (ends if shift > 0 else -ends)

    def opened(self, atom: Atom) -> tuple[Ranges, Form]:
        """The ranges and the body of a `sum` atom, with fresh indices."""
        values = {i: fresh("j", INT) for i, _ in atom.data.ranges}
        ranges = tuple((values[i], substitute(high, values)) for i, high in atom.data.ranges)
        with self.within(*_in_range(ranges), guarded=True):
            return ranges, self.moved(atom.data.body, values)

    def over(self, form: Form, ranges: Ranges) -> Form:
        for depth in reversed(range(len(ranges))):
            with self.within(*_in_range(ranges[:depth])):
                form = self.summed(form, ranges[depth][0], ONE, ranges[depth][1])
        return form

    def _network(self, monomial: Monomial, i: Expr, high: Expr) -> Form:
        inner: Ranges = ()
        factors = []
        with self.within(between(1, i, high)):
            for atom, k in monomial:
                nested = atom.kind == "sum" and k.denominator == 1 and 0 < k <= 4
                for ranges, body in (self.opened(atom) for _ in range(int(k) if nested else 0)):
                    inner += ranges
                    factors.append(body)
                factors += [] if nested else [term(1, {atom: k})]
        whole = product(factors)
        if len(whole) != 1:
            return self._labelled(monomial, ((i, high),))
        ((joined, c),) = whole
        if inner and not any(i in bound.free for _, bound in inner):
            # Summing over the outer index first may cancel against a denominator, or meet a fact.
            ((dependent, rest),) = collect(whole, i).items()
            with self.within(*_in_range(inner)):
                closed = self._sum(dependent, i, ONE, high)
            alone = closed.single
            if not alone or alone.kind != "sum" or any(other is alone and k < 0 for other, k in joined):
                return self.over(closed * rest, inner)
        return self._oriented(joined, ((i, high), *inner)) * c

    def _oriented(self, monomial: Monomial, ranges: Ranges) -> Form:
        """The two triangles of a square, less their diagonal, make up the square: so only one of them needs an atom."""
        (i, high), others = ranges[0], ranges[1:]
        below = [j for j, bound in others if bound is i]
        if len(below) != 1 or any(bound.free & {i, *below} for j, bound in others if j not in below):
            return self._labelled(monomial, ranges)
        (j,), rest = below, tuple(pair for pair in others if pair[0] not in below)
        if _colour(monomial, i) >= _colour(monomial, j):
            return self._labelled(monomial, ranges)
        with self.within(*_in_range((ranges[0], (j, high), *rest))):
            if not self.readable(spell_term(monomial)):
                return self._labelled(monomial, ranges)
        body = Form({monomial: 1})
        with self.within(*_in_range((ranges[0], *rest)), guarded=True):
            diagonal = self.moved(monomial, {j: i})
        square, flipped = (
            self.over(body, (ranges[0], (j, high), *rest)),
            self.over(body, ((j, high), (i, j), *rest)),
        )
        return square - flipped + self.over(diagonal, (ranges[0], *rest))

    def _labelled(self, monomial: Monomial, ranges: Ranges) -> Form:
        """The atom for a sum, whatever its indices are called and in whichever order they come."""
        e = spell_term(monomial)
        inner = [_level(x) for node in subterms(e) for x in node.bound]
        level = 1 + max(inner, default=0)
        while any(_level(x) == level for part in (e, *self.where, *(high for _, high in ranges)) for x in part.free):
            level += 1
        names = [var(f"k#{level}.{k}", INT) for k in range(len(ranges))]
        options: list[tuple[Any, Any, int, Ranges, Form]] = []
        for order in self._orders(monomial, ranges):
            values = {i: name for (i, _), name in zip(order, names, strict=True)}
            named = tuple((values[i], size(substitute(high, values))) for i, high in order)
            with self.within(*_in_range(named), guarded=True):
                form = self.moved(monomial, values)
            options.append(
                (sorted((rank(m), c) for m, c in form), [str(high) for _, high in named], len(options), named, form)
            )
        *_, named, form = min(options)

        def atom(body: Monomial) -> Form:
            def expr() -> Expr:
                e = spell_term(body)
                for i, high in reversed(named):
                    e = build("sum", 1, high, e, bound=(i,))
                return e

            return self.value(self.atom("sum", (named, body), expr, data=Network(named, body, level)))

        return total(c * atom(body) for body, c in collect(form, *names).items())

    def _orders(self, monomial: Monomial, ranges: Ranges) -> Iterator[Ranges]:
        """The orders of the indices that agree with what can be told of each without naming the others."""
        if len(ranges) == 1:
            yield ranges
            return
        depth: dict[Expr, int] = {}
        for i, high in ranges:
            depth[i] = 1 + max((depth[j] for j in depth if j in high.free), default=0)

        def colour(pair: tuple[Expr, Expr]) -> tuple[int, str, list[tuple[str, Fraction | int]]]:
            blanks = dict.fromkeys(depth, _BLANK)
            return depth[pair[0]], str(substitute(pair[1], blanks)), _colour(monomial, pair[0])

        classes = [list(members) for _, members in groupby(sorted(ranges, key=colour), key=colour)]
        if prod(factorial(len(members)) for members in classes) > _MOST_LABELLINGS:
            yield tuple(pair for members in classes for pair in members)
            return
        for choice in choices(*map(permutations, classes)):
            yield tuple(pair for members in choice for pair in members)

    def evident(self, atom: Atom) -> int | None:
        if atom.kind != "sum":
            return super().evident(atom)
        sign = self.evident_sign(Form({atom.data.body: 1}))
        ranges = atom.data.ranges
        for depth, (_, high) in enumerate(ranges if sign else ()):
            with self.within(*_in_range(ranges[:depth])):
                sign = sign if self.ordered(ONE, high) else 0
        return sign


def _colour(monomial: Monomial, i: Expr) -> list[tuple[str, Fraction | int]]:
    """What can be told of an index without naming the others. One that a denominator depends on ranks last."""
    return sorted(
        (("~" if k < 0 and atom.kind == "sum" else _shape(atom, i), k) for atom, k in monomial if i in atom.expr.free),
        reverse=True,
    )


def _shape(atom: Atom, i: Expr) -> str:
    """What an atom is, and for an entry of an unsymmetric array where `i` stands in it."""
    e = atom.expr
    if e.op not in ("entry", "apply") or e.args[0].op != "var":
        return atom.kind
    places = [] if e.args[0].type.refinement else [i in arg.free for arg in e.args[1:]]
    return f"{e.args[0].name}{places}"
