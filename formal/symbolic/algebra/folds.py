"""Products and extremes of symbolic length, and sums over sets."""

from formal.language.build import build, le, lt, rebuild
from formal.language.definedness import scope
from formal.language.sizes import size
from formal.language.substitution import canonical, instantiate, rename, substitute, transform
from formal.language.tree import ONE, ZERO, Expr, subterms, var
from formal.symbolic.algebra.forms import (
    INDICATORS,
    ZERO_FORM,
    Form,
    Monomial,
    collect,
    product,
    term,
    total,
)
from formal.symbolic.algebra.spelling import spell, spell_term
from formal.symbolic.algebra.sums import MOST_PEELED, Sums, offset, solved


class Folds(Sums):
    def _of_prod(self, e: Expr) -> Form:
        e = aligned(rename(e))[0]
        if pieces := self.at_landmark(e):
            return product(map(self.normal, pieces))
        low, high, first, last = self.bounds(e)
        ends = product(self.normal(instantiate(e, k)) for k in (*first, *last))
        if (low, high) == (ONE, ZERO):
            return ends
        i, form = self.body(e, low, high)
        if not self.ordered(low, high + 1):
            self.splits[le(low, high)] = None
            return ends * self.named(canonical(build("prod", low, high, spell(form), bound=(i,))))
        return ends * self._product(form, build("prod", low, high, i, bound=(i,)), self.normal(high - low + 1))

    def _product(self, form: Form, binder: Expr, count: Form) -> Form:
        """The product of `form` over the range or set of `binder`, which has `count` members."""
        (i,), parts = binder.bound, []
        nonempty = binder.op == "prod" and self.ordered(*binder.args[:2])
        with self.within(scope(binder), guarded=not nonempty):
            c, powers = self.factors(form) if form and not any(it.kind in INDICATORS for it in form.atoms) else (0, {})
            if not c:
                return self.named(canonical(rebuild(binder, (*binder.args[:-1], spell(form)))))
            fixed = term(c, {atom: k for atom, k in powers.items() if i not in atom.expr.free})
            moving = {atom: k for atom, k in powers.items() if i in atom.expr.free}
            positive = [
                it for it in moving if it.real and (self.evident(it) == 1 or self.holds(build("lt", 0, it.expr)))
            ]
            exponent = total(self._log(atom) * moving.pop(atom) for atom in positive)
        if not nonempty and any(self._is_partial(monomial) for monomial, _ in fixed):
            self.splits[build("lt", 0, spell(count))] = None
            return self.named(canonical(rebuild(binder, (*binder.args[:-1], spell(form)))))
        for atom, k in moving.items():
            whole = k.denominator == 1
            body = atom.expr if whole else spell_term(((atom, k),))
            parts.append(
                self.power(self.named(canonical(rebuild(binder, (*binder.args[:-1], body)))), k if whole else 1)
            )
        logs = self.summed(exponent, i, *binder.args[:2]) if binder.op == "prod" else self.set_sum(exponent, binder)
        return product((self._to_integer(fixed, count), self.exp(logs), *parts))

    def _of_prod_in(self, e: Expr) -> Form:
        e = rename(e)
        with self.within(scope(e), guarded=True):
            form = self.normal(e.body)
        return self._product(form, e, self.normal(build("card", e.args[0])))

    def _of_sum_in(self, e: Expr) -> Form:
        e = rename(e)
        with self.within(scope(e), guarded=True):
            form = self.normal(e.body)
        return self.set_sum(form, e)

    _of_sum_subsets = _of_sum_in

    def set_sum(self, form: Form, binder: Expr) -> Form:
        (x,), members = binder.bound, binder.args[0]
        op, card = "sum_subsets" if binder.op == "sum_subsets" else "sum_in", build("card", members)
        parts = []
        for monomial, coefficient in collect(form, x).items():
            if not self.leaves_mask(coefficient, monomial):
                parts.append(
                    self.named(canonical(build(op, members, spell(coefficient * Form({monomial: 1})), bound=(x,))))
                )
                continue
            if op == "sum_in" and any(self._is_partial(free) for free, _ in coefficient):
                coefficient *= self.single(self.truth(lt(0, card)), lt(0, card))
            size_of = self.normal(card if op == "sum_in" else 2**card)
            whole = build(op, members, ordered_term(monomial, x), bound=(x,))
            parts.append(coefficient * (self.set_atom(monomial, whole) if monomial else size_of))
        return total(parts)

    def set_atom(self, monomial: Monomial, whole: Expr) -> Form:
        return self.named(canonical(whole))

    def _of_max_over(self, e: Expr) -> Form:
        low, high = self.tidy(e.args[0]), self.tidy(e.args[1])
        pair = e.op[:3]
        if low is high:
            return self.normal(instantiate(e, low))
        count = size(high - low).value
        if ((count is not None and 0 < count < 12) or 0 < offset(high) <= MOST_PEELED) and self.ordered(low + 1, high):
            return self.normal(build(pair, rebuild(e, (low, size(high - 1), e.body)), instantiate(e, high)))
        i, form = self.body(e, low, high)
        fixed = collect(form, i).get((), ZERO_FORM)
        rest = (form - fixed) * (1 if pair == "max" else -1)
        if not rest:
            return fixed
        largest = self.named(canonical(build("max_over", low, high, spell(rest), bound=(i,))))
        return fixed + (largest if pair == "max" else -largest)

    _of_min_over = _of_max_over


def ordered_term(monomial: Monomial, *bound: Expr) -> Expr:
    """A monomial, with its factors in an order that does not depend on what its bound variables are called."""
    mark = {x: var(f"marked{k}", x.type) for k, x in enumerate(bound)}
    return spell_term(tuple(sorted(monomial, key=lambda power: str(substitute(power[0].expr, mark)))))


def aligned(e: Expr) -> tuple[Expr, int]:
    """A sum or product that reads its first family or vector at the index itself, and -1 if that reverses it."""
    (i,) = e.bound
    places = (
        it
        for node in subterms(e.body)
        if node.op in ("entry", "apply")
        for it in node.args[1:]
        if it.type.kind == "int"
    )
    found = next(filter(None, (solved(it, i) for it in places if it.free <= e.body.free)), None)
    if e.op not in ("prod", "sum") or not found or found == (1, ZERO):
        return e, 1
    sign, root = found
    ends = (e.args[0] - root, e.args[1] - root) if sign > 0 else (root - e.args[1], root - e.args[0])
    return rebuild(e, (*map(size, ends), with_tidy_indices(substitute(e.body, {i: root + sign * i})))), sign


def with_tidy_indices(e: Expr) -> Expr:
    return transform(e, lambda node: size(node) if node.type.kind == "int" and node.op in ("add", "sub") else node)
