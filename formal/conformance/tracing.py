"""A user's function as exact arithmetic at fixed sizes, and the proof that this is the formula."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from itertools import chain
from typing import Any

from formal.conformance import numpy_tracing
from formal.conformance.calls import Array, Raises, Runner, as_array, shaped, tensors
from formal.conformance.formula import Formula
from formal.conformance.symbols import Recording, Symbol, traced
from formal.conformance.unrolling import Rows, TooHard, Unroller, determinant, table
from formal.kernel.goal import Goal
from formal.language.build import add_all, all_of, build, eq, le, lt
from formal.language.definedness import definedness
from formal.language.lowering import conditions, lower
from formal.language.substitution import substitute
from formal.language.tree import TRUE, ZERO, Expr, subterms, var
from formal.methods import USUAL
from formal.prover.schedule import Prover
from formal.runtime import clock
from formal.values import Matrix, Undefined, Unknown, compiled, evaluate, literal
from formal.values.compiler import Code, Scope

_MAX_ENTRIES = 150


@dataclass(frozen=True)
class Trace:
    entries: list[Expr]  # of the code's result
    values: dict[Expr, Expr]  # for each variable of the formula, a number, a scalar variable or a table of them
    unrolled: list[Expr] | None  # the entries of the formula

    def code(self) -> Code:
        whole = compiled(table([self.entries]))

        def at(scope: Scope) -> Any:
            inner: Scope = {}
            for x, e in self.values.items():
                inner.update(zip(e.args, scope[x].entries, strict=True) if e.op == "table" else [(e, scope[x])])
            return whole(inner)

        return at


def _entries(x: Expr, value: Matrix) -> Rows:
    def entry(i: int, j: int) -> Expr:
        if x.type.refinement in ("symmetric", "spd", "psd"):
            i, j = min(i, j), max(i, j)
        return ZERO if x.type.refinement == "diagonal" and i != j else var(f"{x.name}[{i + 1},{j + 1}]")

    return [[entry(i, j) for j in range(value.shape[1])] for i in range(value.shape[0])]


def _facts(x: Expr, e: Expr) -> list[Expr]:
    """What the type of an array says of its entries."""
    if not x.type.is_array:
        return []
    rows = Unroller()(e)
    if x.type.refinement == "simplex":
        return [*(le(0, entry) for entry in e.args), eq(add_all(e.args), 1)]
    if x.type.refinement == "spd":
        return [lt(0, determinant([row[:k] for row in rows[:k]])) for k in range(1, len(rows) + 1)]
    if x.type.refinement in ("orthogonal", "permutation"):
        return [Unroller().scalar(eq(e.T * e, build("eye", len(rows))))]
    return []


class Tracer:
    def __init__(self, formula: Formula, function: Callable[..., Any], runner: Runner, uses_torch: bool) -> None:
        self.formula, self.function, self.runner, self.uses_torch = formula, function, runner, uses_torch
        self._traces: dict[Hashable, Trace | None] = {}
        self._failures = 0

    def fixed(self, scope: Scope) -> dict[Expr, Any]:
        """What a trace holds fixed: sizes, and other integers and truth values."""
        return {x: scope[x] for x in self.formula.variables if x.type.kind in ("int", "bool")}

    def trace(self, scope: Scope) -> Trace | None:
        at = tuple(self.fixed(scope).values())
        if at not in self._traces:
            size = sum(len(value.entries) for value in scope.values() if isinstance(value, Matrix))
            is_hopeless = self._failures > 3 and not any(self._traces.values())
            self._traces[at] = None if size > _MAX_ENTRIES or is_hopeless else self._traced(scope)
            self._failures += self._traces[at] is None
        return self._traces[at]

    def code(self, scope: Scope) -> Code | None:
        found = self.trace(scope)
        return found.code() if found else None

    def _traced(self, scope: Scope) -> Trace | None:
        formula, values = self.formula, {}
        if any(e.type.kind == "complex" for e in (formula.body, *formula.variables)):
            return None
        try:
            for x in formula.variables:
                if x.type.is_array:
                    values[x] = table(_entries(x, scope[x]))
                else:
                    values[x] = x if x.type.kind == "real" and x in formula.arguments else literal(scope[x], x.type)
            value = evaluate(formula.body, scope)
        except (Undefined, Unknown):
            return None
        try:
            unrolled = list(chain(*Unroller()(substitute(lower(formula.body), values))))
        except TooHard:
            unrolled = None
        shape = value.shape if isinstance(value, Matrix) else (1, 1)
        try:
            Recording.current = Recording(_irrational_constants(unrolled or [substitute(formula.body, values)]))
            entries = self.runner(lambda: self._run(scope, values, lambda y: shaped(y, formula.body.type, shape)))
        except Raises:
            return None
        return Trace(entries, values, unrolled)

    def _run(self, scope: Scope, values: dict[Expr, Expr], entries: Callable[[Array], Array]) -> list[Expr]:
        def symbolic(x: Expr) -> Any:
            value = (
                Matrix(Unroller()(values[x])) if x.type.is_array else values[x] if x.type.kind == "real" else scope[x]
            )
            return traced(as_array(value, x.type, Symbol, object))

        def arguments() -> list[Any]:
            return list(map(symbolic, self.formula.arguments))

        if not self.uses_torch:
            return numpy_tracing.trace(self.function, arguments, entries)
        from formal.conformance import torch_tracing

        real = tensors([as_array(scope[x], x.type) for x in self.formula.arguments])
        return torch_tracing.trace(self.function, real, arguments(), entries)

    def proves(self, scope: Scope, seconds: float) -> bool:
        """Whether the trace is defined and equal to the formula wherever that is defined, at these sizes."""
        found = self.trace(scope)
        if found is None or found.unrolled is None:
            return False
        prover, goal = Prover(USUAL), Goal(TRUE)
        try:
            goal = goal.assuming(*(fact for x, e in found.values.items() for fact in _facts(x, e)))
            goal = goal.assuming(*(_assumed(part, found.values) for part in self.formula.assumptions))
        except TooHard:
            return False
        numbers = [build("if", e, 1, 0) if e.type.kind == "bool" else e for e in found.unrolled]
        pairs = [(code, wanted) for code, wanted in zip(found.entries, numbers, strict=True) if code is not wanted]

        def shows(code: Expr, wanted: Expr) -> bool:
            claim = all_of(conditions(code), eq(lower(code), wanted))
            return prover(goal.assuming(definedness(wanted)).showing(claim)) is not None

        return bool(clock.within(seconds, lambda: all(shows(*pair) for pair in pairs)))


def _assumed(part: Expr, values: dict[Expr, Expr]) -> Expr:
    """An assumption in the scalar variables; `true` if it cannot be written in them."""
    if part.op == "each":
        sides = [Unroller()(substitute(lower(side), values)) for side in part.args]
        return all_of(*(lower(build(part.data, x, y)) for x in chain(*sides[0]) for y in chain(*sides[1])))
    try:
        return Unroller().scalar(substitute(lower(part), values))
    except TooHard:
        return TRUE


def _irrational_constants(roots: list[Expr]) -> list[Expr]:
    found: list[Expr] = []
    for e in subterms(*roots):
        if e.args and not e.free and e.type.kind == "real" and len(found) < 20:
            try:
                found += [lower(e)] if 1e-100 < abs(float(evaluate(e))) < 1e100 else []
            except (Undefined, Unknown, OverflowError):
                continue
    return found
