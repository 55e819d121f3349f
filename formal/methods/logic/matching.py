"""Values for a lemma's variables and sorts that make a part of it look like a part of the goal.

Nothing rests on a match being right: any values of the right types give a true instance.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from formal.language.build import build
from formal.language.sizes import size
from formal.language.substitution import canonical, rename, substitute
from formal.language.tree import Expr, Type, fresh

_COMMUTATIVE = frozenset(("add", "mul", "eq", "min", "max", "iff", "union", "inter"))


class Match(NamedTuple):
    values: Mapping[Expr, Expr]
    sorts: Mapping[str, Type]


class Matcher:
    def __init__(self, unknowns: Sequence[Expr]) -> None:
        self.unknowns = frozenset(unknowns)

    def terms(
        self, pattern: Expr, term: Expr, match: Match, bound: Mapping[Expr, Expr] | None = None
    ) -> Iterator[Match]:
        """`bound` pairs the variables of the binders around the pattern with those around the term."""
        bound = bound or {}
        if pattern in bound:
            yield from [match] * (bound[pattern] is term)
        elif pattern in self.unknowns:
            if term.free.isdisjoint(bound.values()):
                yield from self.assign(pattern, term, match)
        elif pattern.op == "integer" and term.op != "integer":
            yield from self.terms(pattern.body, term, match, bound)
        else:
            yield from self._alike(pattern, term, match, bound)
            yield from self._abstraction(pattern, term, match, bound)

    def _alike(self, pattern: Expr, term: Expr, match: Match, bound: Mapping[Expr, Expr]) -> Iterator[Match]:
        shapes = [(e.op, e.data, len(e.args), len(e.bound)) for e in (pattern, term)]
        if shapes[0] != shapes[1]:
            return
        if pattern.bound:
            term = rename(term)
            bound = {**bound, **dict(zip(pattern.bound, term.bound, strict=True))}
        yield from self._all(pattern.args, term.args, match, bound)
        if pattern.op in _COMMUTATIVE:
            yield from self._all(pattern.args, term.args[::-1], match, bound)

    def _abstraction(self, pattern: Expr, term: Expr, match: Match, bound: Mapping[Expr, Expr]) -> Iterator[Match]:
        """A function variable at bound variables stands for any term."""
        f, *args = pattern.args or (pattern,)
        if pattern.op != "apply" or f not in self.unknowns or len(set(args) & set(bound)) != len(args):
            return
        parameters = {bound[x]: fresh(x.name, part) for x, part in zip(args, f.type.parts, strict=False)}
        fits = all(old.type.base == new.type.base for old, new in parameters.items())
        if fits and term.free.isdisjoint(set(bound.values()) - set(parameters)):
            yield from self.assign(
                f, build("fun", substitute(term, parameters), bound=tuple(parameters.values())), match
            )

    def _all(
        self, patterns: Sequence[Expr], terms: Sequence[Expr], match: Match, bound: Mapping[Expr, Expr]
    ) -> Iterator[Match]:
        if not patterns:
            yield match
            return
        for first in self.terms(patterns[0], terms[0], match, bound):
            yield from self._all(patterns[1:], terms[1:], first, bound)

    def assign(self, unknown: Expr, term: Expr, match: Match) -> Iterator[Match]:
        if unknown in match.values:
            yield from [match] * (canonical(match.values[unknown]) is canonical(term))
        elif found := self._types(unknown.type, term.type, match):
            yield found._replace(values={**found.values, unknown: term})

    def _types(self, pattern: Type, type: Type, match: Match | None) -> Match | None:
        if match is None:
            return None
        if pattern.kind == "sort":
            known = match.sorts.get(pattern.name)
            if known is None and type.kind != "function":
                return match._replace(sorts={**match.sorts, pattern.name: type})
            return match if known and known.base == type.base else None
        if (pattern.kind, type.kind) in (("real", "int"), ("complex", "real"), ("complex", "int")):
            return match
        if pattern.kind != type.kind or len(pattern.parts) != len(type.parts) or pattern.name != type.name:
            return None
        for n, m in zip(pattern.sizes, type.sizes, strict=True):
            if n in self.unknowns and match:
                match = next(self.assign(n, m, match), None)
            elif n.op == "num" and size(m) is not n:
                return None
        for inner, part in zip(pattern.parts, type.parts, strict=True):
            match = self._types(inner, part, match)
        return match
