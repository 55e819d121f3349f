"""Unfailing completion (Bachmair, Dershowitz and Plaisted), in a loop that takes the lightest critical pair next."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from heapq import heappop, heappush
from itertools import count
from typing import Any, NamedTuple

from formal.methods.equational.terms import VARIABLE, Bank, Index, Path, Term, matches, places, unify

_APART = 40  # the first variable of a rule's second copy
_MAX_SIZE = 70  # of a side that is kept; the number of its variables stays below `_APART`
_MAX_TERMS = 1_500_000


@dataclass(eq=False)
class Law:
    """An axiom, by its number, or an equation whose proof can be spelt out when it is needed."""

    left: Term
    right: Term
    axiom: int | None = None
    origin: Overlap | Links | None = None  # a proof that two terms are equal, which rewrite to `left` and `right`
    is_alive: bool = True


class Links(NamedTuple):
    terms: list[Term]
    laws: list[Law]


class Rule:
    """One direction of a law. One that is not oriented applies only where it makes a term smaller."""

    __slots__ = ("apart", "is_oriented", "law", "left", "places", "right")

    def __init__(self, bank: Bank, law: Law, left: Term, right: Term) -> None:
        def copy(start: int) -> tuple[Term, Term]:
            names: dict[Term, Term] = {}
            return bank.renamed(left, {}, names, start), bank.renamed(right, {}, names, start)

        self.law, self.is_oriented = law, bank.greater(left, right)
        (self.left, self.right), self.apart = copy(0), copy(_APART)
        self.places = list(places(self.left))


class Overlap(NamedTuple):
    """The left side of `inner`, unified with the subterm at `path` of the left side of `outer`."""

    outer: Rule
    inner: Rule
    path: Path


class Completion:
    def __init__(self, bank: Bank, axioms: list[Law]) -> None:
        self.bank, self.index = bank, Index()
        self.rules: list[Rule] = []
        self.epoch = 0
        self.passive: list[tuple[int, int, Term, Term, Overlap | Links]] = []
        self.serial = count()
        self.rearranged: dict[int, set[str]] = {}
        for axiom in axioms:
            self._postpone(Links([axiom.left, axiom.right], [axiom]))

    def normal(self, t: Term) -> Term:
        """The normal form. The links that lead to it stay on the terms, and are its proof."""
        while True:
            while t.link is not None:
                t = t.link
            if t.checked == self.epoch:
                return t
            args = tuple([arg if arg.checked == self.epoch else self.normal(arg) for arg in t.args])
            if args != t.args:
                t.link = self.bank.make(t.head, args)
            elif not self._rewrites(t):
                t.checked = self.epoch
                return t

    def _rewrites(self, t: Term) -> bool:
        for rules, values in self.index.generalising(t):
            for rule in rules:
                if rule.left.sort == t.sort:
                    result = self.bank.instance(rule.right, values)
                    if result is not t and (rule.is_oriented or self.bank.greater(t, result)):
                        t.link, t.reason = result, rule.law
                        return True
        return False

    def run(self) -> Iterator[None]:
        """Pauses every millisecond or so, and ends if no critical pair is left or memory is used up."""
        while self.passive and len(self.bank) < _MAX_TERMS:
            _, _, left, right, origin = heappop(self.passive)
            if isinstance(origin, Overlap) and not (origin.outer.law.is_alive and origin.inner.law.is_alive):
                continue
            left, right = self.normal(left), self.normal(right)
            if left is not right and not self._is_redundant(left, right):
                yield from self._activate(Law(left, right, origin=origin))
            yield

    def _postpone(self, links: Links) -> None:
        left, right = links.terms[0], links.terms[-1]
        heappush(self.passive, (_weight(left, right) - 1000, next(self.serial), left, right, links))

    def _is_redundant(self, s: Term, t: Term) -> bool:
        """Whether the equation is a law that we have, in some context, or only rearranges sums of an AC operation."""
        heads = {head for head, laws in self.rearranged.items() if len(laws) == 3}
        if heads and s.size == t.size and _sorted(s, heads) == _sorted(t, heads):
            return True
        while True:
            for rules, values in self.index.generalising(s):
                if any(self.bank.instance(rule.right, values) is t for rule in rules):
                    return True
            changed = [pair for pair in zip(s.args, t.args, strict=False) if pair[0] is not pair[1]]
            if s.head != t.head or len(changed) != 1:
                return False
            s, t = changed[0]

    def _activate(self, law: Law) -> Iterator[None]:
        bank, s, t = self.bank, law.left, law.right
        ways = [(a, b) for a, b in ((s, t), (t, s)) if bank.greater(a, b)]
        if not ways and s.variables != t.variables:
            self._split(law)
            return
        new = [Rule(bank, law, *way) for way in ways or ((s, t), (t, s))]
        if len(new) == 2 and (new[0].left, new[0].right) == (new[1].left, new[1].right):
            del new[1]
        for rule in new:
            self._retire_by(rule)
        for rule in new:
            self.index.leaf(rule.left).append(rule)
            if kind := _rearrangement(rule.left, rule.right):
                self.rearranged.setdefault(rule.left.head, set()).add(kind)
        self.epoch += 1
        yield
        for rule in new:
            self.rules.append(rule)
            for other in self.rules:
                self._overlap(rule, other)
                if other is not rule:
                    self._overlap(other, rule)
                yield

    def _split(self, law: Law) -> None:
        """A side cannot depend on variables that the other lacks. That makes rules that can be oriented."""
        lonely = law.left.variables ^ law.right.variables
        s, t = self.bank.without(law.left, lonely), self.bank.without(law.right, lonely)
        for terms in ([law.left, t, s], [law.right, s, t], [s, t]):
            if terms[0] is not terms[-1]:
                self._postpone(Links(terms, [law] * (len(terms) - 1)))

    def _retire_by(self, new: Rule) -> None:
        """Takes out the laws whose left side the new rule rewrites. What is left of them is considered again."""
        bank, size = self.bank, new.left.size
        for old in self.rules:
            for path, u in old.places if old.left.size >= size and old.law.is_alive else ():
                values: Any = {}
                if u.size >= size and matches(new.left, u, values):
                    result = bank.instance(new.right, values)
                    if result is not u and (new.is_oriented or bank.greater(u, result)):
                        old.law.is_alive = False
                        terms = [bank.replaced(old.left, path, result), old.left, old.right]
                        self._postpone(Links(terms, [new.law, old.law]))
                        break
        for old in self.rules:
            if not old.law.is_alive:
                self.index.leaf(old.left).remove(old)
        self.rules = [old for old in self.rules if old.law.is_alive]

    def _overlap(self, outer: Rule, inner: Rule) -> None:
        pattern = inner.apart[0]
        for path, u in outer.places:
            bindings: dict[Term, Term] = {}
            if u.head != pattern.head or not unify(u, pattern, bindings):
                continue
            origin = Overlap(outer, inner, path)
            found = self._pair(origin, bindings, {})
            if found:
                left, right = self.normal(found[0]), self.normal(found[1])
                if left is not right and max(left.size, right.size) <= _MAX_SIZE:
                    heappush(self.passive, (_weight(left, right), next(self.serial), left, right, origin))

    def _pair(self, origin: Overlap, bindings: dict[Term, Term], names: dict[Term, Term]) -> tuple[Term, Term] | None:
        """The two results of an overlap, unless one of the rules would go upwards."""
        bank, (outer, inner, path) = self.bank, origin
        left = bank.renamed(bank.replaced(outer.left, path, inner.apart[1]), bindings, names)
        right = bank.renamed(outer.right, bindings, names)
        if left.size > 4 * _MAX_SIZE or (left.variables | right.variables) >> _APART:
            return None
        if not (outer.is_oriented and inner.is_oriented):
            peak = bank.renamed(outer.left, bindings, names)
            if bank.greater(left, peak) or bank.greater(right, peak):
                return None
        return left, right

    def proof(self, law: Law) -> Links:
        """The chain from the left side of a law to its right side."""
        origin = law.origin
        if isinstance(origin, Overlap):
            outer, inner, path = origin
            bindings: dict[Term, Term] = {}
            names: dict[Term, Term] = {}
            unify(dict(outer.places)[path], inner.apart[0], bindings)
            left, right = self._pair(origin, bindings, names) or ()  # type: ignore[misc]
            origin = Links([left, self.bank.renamed(outer.left, bindings, names), right], [inner.law, outer.law])
        assert origin is not None
        before, after = self.descent(origin.terms[0], law.left), self.descent(origin.terms[-1], law.right)
        return joined(backwards(before), origin, after)

    def descent(self, start: Term, end: Term) -> Links:
        """The rewriting that led from one term to another, a rule at a time."""
        terms, laws, t = [start], [], start
        while t is not end:
            assert t.link is not None
            if t.reason is not None:
                terms.append(t.link)
                laws.append(t.reason)
            else:
                for k, pair in enumerate(zip(t.args, t.link.args, strict=True)):
                    inner, around = self.descent(*pair), terms[-1]
                    terms += [self.bank.replaced(around, (k,), u) for u in inner.terms[1:]]
                    laws += inner.laws
            t = t.link
        return Links(terms, laws)


def backwards(links: Links) -> Links:
    return Links(links.terms[::-1], links.laws[::-1])


def joined(*parts: Links) -> Links:
    """Chains end to end, with any loop cut out."""
    terms, laws = parts[0].terms[:1], []
    for part in parts:
        for term, law in zip(part.terms[1:], part.laws, strict=True):
            terms.append(term)
            laws.append(law)
            first = terms.index(term)
            del terms[first + 1 :], laws[first:]
    return Links(terms, laws)


def _weight(s: Term, t: Term) -> int:
    return 2 * (s.size + t.size)


def _rearrangement(s: Term, t: Term) -> str | None:
    """Which of the three rules, that together sort the sums of an associative and commutative operation, this is."""

    def shape(u: Term) -> Any:
        return u.index if u.head == VARIABLE else tuple(map(shape, u.args)) if u.head == s.head else None

    known = {((0, 1), (1, 0)): "commute", (((0, 1), 2), (0, (1, 2))): "associate", ((0, (1, 2)), (1, (0, 2))): "swap"}
    return known.get((shape(s), shape(t)))


def _sorted(t: Term, heads: set[int]) -> tuple[Any, ...]:
    parts = [_sorted(arg, heads) for arg in t.args]
    if t.head in heads:
        parts = sorted(leaf for part in parts for leaf in (part[2:] if part[0] == t.head else [part]))
    return t.head, t.index, *parts
