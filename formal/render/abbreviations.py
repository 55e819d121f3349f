"""Puts an author's own notation back into the steps of a proof, which methods write with all definitions unfolded.

A subterm is replaced only by a term that unfolds to it, so each step says what it said before.
"""

from collections.abc import Sequence
from functools import lru_cache

from formal.language import operations
from formal.language.build import apply, build, rebuild
from formal.language.claims import Claim
from formal.language.definedness import member
from formal.language.lowering import lower
from formal.language.substitution import canonical, rename, substitute
from formal.language.tree import TRUE, Expr, subterms
from formal.runtime.errors import InputError

_LEAST_SIZE = 5  # a shorter term, such as 2 x, is more often itself than an instance of a definition
_PLAIN = frozenset(("ne", "gt", "ge", "decimal"))  # as readable when lowered


@lru_cache(maxsize=16384)
def size_of(e: Expr) -> int:
    """About how many symbols it prints as."""
    return 1 if e.op in ("def", "rec") else 1 + sum(map(size_of, e.args))


class Abbreviations:
    def __init__(self, claim: Claim) -> None:
        self._variables = frozenset(claim.variables)
        self._done: dict[Expr, Expr] = {}
        self._written: dict[Expr, Expr] = {}
        roots = [it.statement for it in claim.lines] + [it.statement for it in claim.assumptions]
        for term in subterms(*roots):
            is_call = term.op == "apply" and term.args[0].op == "def"
            is_derived = term.op in operations.DERIVED - _PLAIN and term.type.kind != "function"
            if (is_call or is_derived) and term.free <= self._variables and size_of(core := lower(term)) >= _LEAST_SIZE:
                self._written.setdefault(canonical(core), term)
        calls = [term.args for term in subterms(*roots) if term.op == "apply" and term.args[0].op == "def"]
        special = [call for call in map(self._fixed, calls) if call[1]]
        general = [(definition, ()) for definition in reversed(claim.definitions)]
        patterns = (self._pattern(*call) for call in dict.fromkeys((*special, *general)))
        self._patterns = [pattern for pattern in patterns if pattern and size_of(pattern[2]) >= _LEAST_SIZE]

    def _fixed(self, call: Sequence[Expr]) -> tuple[Expr, tuple[tuple[int, Expr], ...]]:
        """A definition, and its arguments that are functions: unfolding leaves nothing of those to match."""
        is_fixed = [arg.type.kind == "function" and arg.op != "var" and arg.free <= self._variables for arg in call]
        return call[0], tuple((k - 1, arg) for k, arg in enumerate(call) if k and is_fixed[k])

    @staticmethod
    def _pattern(definition: Expr, fixed: tuple[tuple[int, Expr], ...]) -> tuple[Expr, tuple[Expr, ...], Expr] | None:
        """A call, its parameters, and what it unfolds to."""
        if definition.body.op != "fun":
            return None
        parameters, given = rename(definition.body).bound, dict(fixed)
        call = apply(definition, *(given.get(k, parameter) for k, parameter in enumerate(parameters)))
        return call, tuple(x for k, x in enumerate(parameters) if k not in given), lower(call)

    def restored(self, formula: Expr) -> Expr:
        """An equation that only unfolds a definition keeps its right side unfolded."""
        try:
            short = self._visit(formula)
        except InputError:  # a size was abbreviated, and the shapes no longer fit
            return formula
        if short.op == formula.op == "eq" and short.args[0] is short.args[1]:
            return rebuild(formula, (short.args[0], self._inside(formula.args[1])))
        return short

    def _visit(self, e: Expr) -> Expr:
        if e not in self._done:
            is_long = size_of(e) >= _LEAST_SIZE
            known = is_long and ((self._written and self._written.get(canonical(e))) or self._call(e))
            short = known or (e if e.op in ("def", "rec") else self._inside(e))
            self._done[e] = build("ne", *short.body.args) if short.op == "not" and short.body.op == "eq" else short
        return self._done[e]

    def _inside(self, e: Expr) -> Expr:
        if e.op in operations.DERIVATIVES and e.args[0] in self._variables:
            point, (x,) = e.args[0], e.bound
            if point is x or point not in e.body.free:  # it prints as the derivative by that variable
                body = self._visit(substitute(e.body, {x: point}))
                return rebuild(e, (*e.args[:-1], substitute(body, {point: x})))
        if not self._variables.isdisjoint(e.bound):
            e = rename(e)
        return rebuild(e, map(self._visit, e.args))

    def _call(self, e: Expr) -> Expr | None:
        for call, parameters, pattern in self._patterns:
            values: dict[Expr, Expr] = {}
            if pattern.op == e.op and _matches(pattern, e, parameters, values, {}) and len(values) == len(parameters):
                return substitute(call, {parameter: self._visit(value) for parameter, value in values.items()})
        return None


def _fits(value: Expr, parameter: Expr) -> bool:
    type = parameter.type
    if value.type.base != type.base and (value.type.kind, type.kind) != ("int", "real"):
        return False
    return type.kind in ("int", "function") or member(value, type) is TRUE


def _matches(
    pattern: Expr, e: Expr, parameters: tuple[Expr, ...], values: dict[Expr, Expr], bound: dict[Expr, Expr]
) -> bool:
    """Whether `e` is `pattern` at some `values` of the parameters. `bound` pairs the variables of binders around."""
    if pattern in bound or e in bound.values():
        return bound.get(pattern) is e
    if pattern in parameters:
        return e.free.isdisjoint(bound.values()) and _fits(e, pattern) and values.setdefault(pattern, e) is e
    if not pattern.args or (pattern is e and pattern.free.isdisjoint((*parameters, *bound))):
        return pattern is e and e.free.isdisjoint(bound.values())
    if (pattern.op, pattern.data, len(pattern.args)) != (e.op, e.data, len(e.args)):
        return False
    if [x.type for x in pattern.bound] != [x.type for x in e.bound] or not {*e.bound}.isdisjoint(bound.values()):
        return False
    inner = bound | dict(zip(pattern.bound, e.bound, strict=True))
    scopes = [inner if pattern.op == "rec" else bound] * (len(e.args) - 1) + [inner]
    return all(
        _matches(part, arg, parameters, values, scope)
        for part, arg, scope in zip(pattern.args, e.args, scopes, strict=True)
    )
