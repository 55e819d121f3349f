"""From a tree to a Python closure that evaluates it. The rules for each operation are in `rules/`."""

import math
from collections import Counter
from collections.abc import Callable
from operator import itemgetter
from typing import Any

from formal.language.tree import Expr, subterms
from formal.values.outcomes import Undefined, Value, now

# The value of each variable; and under the name of each sort, the list of its elements, or None for `nat`.
Scope = dict[Any, Value]
Code = Callable[[Scope], Value]
Rule = Callable[[Expr, "Compiler"], Code]

RULES: dict[str, Rule] = {}


def rule(names: str) -> Callable[[Rule], Rule]:
    def register(function: Rule) -> Rule:
        RULES.update(dict.fromkeys(names.split(), function))
        return function

    return register


def strict(functions: dict[str, Callable[..., Value]]) -> None:
    """Registers operations that are functions of the values of all their arguments."""
    for name, function in functions.items():
        RULES[name] = lambda e, compile, function=function: compile.call(e, function)  # type: ignore[misc]


def unwrapped(e: Expr) -> Expr:
    while e.op == "def":
        e = e.body
    return e


class Compiler:
    def __init__(self, *roots: Expr) -> None:
        self.uses = Counter(arg for node in subterms(*roots) for arg in node.args)
        self.done: dict[Expr, Code] = {}

    def __call__(self, e: Expr) -> Code:
        if e not in self.done:
            code = RULES[e.op](e, self)
            dear = e.bound or e.type.kind in ("array", "law") or e.op == "def" or (self.uses[e] > 1 and e.depth > 2)
            self.done[e] = _remembering(code, e) if dear and e.args else code
        return self.done[e]

    def call(self, e: Expr, function: Callable[..., Value], *args: Expr | Code) -> Code:
        """Applies `function` to the values of `args`, by default those of `e`, which is blamed if that is undefined."""
        codes = [self(arg) if isinstance(arg, Expr) else arg for arg in args or e.args]
        if len(codes) == 1:
            (only,) = codes

            def unary(scope: Scope) -> Value:
                try:
                    return function(only(scope))
                except Undefined as error:
                    raise error.at(e) from None

            return unary
        if len(codes) == 2:
            left, right = codes

            def binary(scope: Scope) -> Value:
                try:
                    return function(left(scope), right(scope))
                except Undefined as error:
                    raise error.at(e) from None

            return binary

        def general(scope: Scope) -> Value:
            try:
                return function(*[code(scope) for code in codes])
            except Undefined as error:
                raise error.at(e) from None

        return general

    def function(self, binder: Expr, body: Expr | None = None) -> Code:
        """Code whose value is the body of `binder`, as a Python function of the bound variables."""
        code, bound = self(body or binder.body), binder.bound

        def close(scope: Scope) -> Callable[..., Value]:
            outer = scope.copy()
            if len(bound) == 1:
                (x,) = bound
                return lambda value: code({**outer, x: value})
            return lambda *values: code(outer | dict(zip(bound, values, strict=True)))

        return close

    def bound(self, e: Expr) -> Code:
        """Code for a bound or a target, whose value may be the float `inf` or `-inf`."""
        inner, direction = unwrapped(e), 1
        while inner.op in ("neg", "integer"):
            inner, direction = unwrapped(inner.body), -direction if inner.op == "neg" else direction
        return (lambda _: math.inf * direction * inner.data) if inner.op == "inf" else self(e)


def _remembering(code: Code, e: Expr) -> Code:
    """Keeps the last value for as long as the run and the variables stay the same: across a loop, or a second use."""
    read = itemgetter(*e.free) if e.free else lambda _: None
    last: tuple[object, Value] = (None, None)

    def remembered(scope: Scope) -> Value:
        nonlocal last
        state = now.run, read(scope)
        if state != last[0]:
            last = state, code(scope)
        return last[1]

    return remembered
