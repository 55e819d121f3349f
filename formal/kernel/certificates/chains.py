"""Equational proofs: chains of terms in which each link replaces one instance of a known law."""

from dataclasses import dataclass

from formal.language.build import eq, forall
from formal.language.tree import Expr, variables


def is_term(e: Expr) -> bool:
    """Whether `e` only applies function variables to arguments of exactly their types, so that it is always defined."""
    if e.op == "apply":
        f, *args = e.args
        return f.op == "var" and tuple(arg.type for arg in args) == f.type.parts[:-1] and all(map(is_term, args))
    return e.op == "var" and e.type.kind != "function" and not e.type.free


def sides(law: Expr) -> tuple[frozenset[Expr], Expr, Expr] | None:
    """The bound variables and the two sides of `forall xs. left = right`, if it is an equation of terms."""
    bound: set[Expr] = set()
    while law.op == "forall" and is_term(law.bound[0]):
        bound.add(law.bound[0])
        law = law.body
    if law.op != "eq" or not all(map(is_term, law.args)) or law.args[0].type != law.args[1].type:
        return None
    return frozenset(bound), *law.args  # type: ignore[return-value]


def _matches(pattern: Expr, term: Expr, bound: frozenset[Expr], values: dict[Expr, Expr]) -> bool:
    if pattern in bound:
        return pattern.type == term.type and values.setdefault(pattern, term) is term
    if pattern.op != "apply" or term.op != "apply":
        return pattern is term
    pairs = zip(pattern.args[1:], term.args[1:], strict=True)
    return pattern.args[0] is term.args[0] and all(_matches(*pair, bound, values) for pair in pairs)


def _follows(s: Expr, t: Expr, law: Expr) -> bool:
    """Whether `s` and `t` differ in one place, where they hold the two sides of an instance of the law."""
    found = sides(law)
    if found is None:
        return False
    bound, left, right = found
    while True:
        for a, b in ((s, t), (t, s)):
            values: dict[Expr, Expr] = {}
            if _matches(left, a, bound, values) and _matches(right, b, bound, values):
                return True
        if s.op != "apply" or t.op != "apply" or s.args[0] is not t.args[0]:
            return False
        changed = [(a, b) for a, b in zip(s.args, t.args, strict=True) if a is not b]
        if len(changed) != 1:
            return False
        s, t = changed[0]


@dataclass(frozen=True)
class Chain:
    """The first term equals the last, for all values of `general`. Each link cites an axiom or chain by its place."""

    terms: tuple[Expr, ...]
    reasons: tuple[int, ...]
    general: frozenset[Expr]

    @property
    def law(self) -> Expr:
        equation = eq(self.terms[0], self.terms[-1])
        return forall([x for x in variables(equation) if x in self.general], equation)


@dataclass(frozen=True)
class Chains:
    """`conclusion` follows from `axioms`. No type is empty, so a chain may pass through variables of its own."""

    axioms: tuple[Expr, ...]
    chains: tuple[Chain, ...]
    conclusion: Expr

    def check(self) -> bool:
        laws, fixed = list(self.axioms), set(variables(*self.axioms))
        for chain in self.chains:
            if len(chain.terms) != len(chain.reasons) + 1 or not all(map(is_term, chain.terms)):
                return False
            links = zip(chain.terms, chain.terms[1:], chain.reasons, strict=False)
            if not all(0 <= k < len(laws) and _follows(s, t, laws[k]) for s, t, k in links):
                return False
            # A variable is arbitrary only if no axiom speaks of it.
            if not fixed.isdisjoint(chain.general):
                return False
            laws.append(chain.law)
        return bool(self.chains) and laws[-1] is self.conclusion
