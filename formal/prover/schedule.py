"""Trying the methods on a goal, cheapest first, each under a budget, and remembering what came of it."""

import os
import sys
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from importlib import import_module
from typing import Any, TypeVar

from formal.kernel import theorem as kernel
from formal.kernel.evidence import ClosedForm, Theorem
from formal.kernel.goal import Goal, Lemma
from formal.language import operations
from formal.language.definedness import definedness
from formal.language.substitution import canonical, substitute
from formal.language.tree import INT, TRUE, Expr, conjuncts, var
from formal.methods import CHEAP, CLOSED_FORMS, DEAR, METHODS, Entry, closed_forms
from formal.methods.search import plausible
from formal.prover.lemmas import textbook_lemmas
from formal.runtime import clock

T = TypeVar("T")

_MAX_NESTING = 24
_SIDE_CONDITION_SECONDS = 0.5
_RULE_SECONDS = 1.5
_DEBUG, _TRACE = "FORMAL_DEBUG" in os.environ, "FORMAL_TRACE" in os.environ


@cache
def _load(name: str) -> Callable[..., Any]:
    module, _, function = name.partition(":")
    loaded: Callable[..., Any] = getattr(import_module(f"formal.methods.{module}"), function)
    return loaded


def _but_for_indices(goal: Goal) -> Hashable:
    """Alike for goals that differ only in what their indices are called: each normal form makes up its own."""
    sizes = frozenset().union(*(x.type.free for x in goal.variables))
    indices = (x for x in goal.variables if x.type == INT and x not in sizes)
    names = {x: var(f"index#{k}", INT) for k, x in enumerate(indices)}
    return goal.lemmas, goal.induction, *(canonical(substitute(e, names)) for e in (goal.statement, *goal.facts))


class Prover:
    """The `Prove` that methods are given. One serves one claim."""

    def __init__(self, ceiling: int = DEAR) -> None:
        self.ceiling = ceiling  # the dearest methods that may be used
        self.patience = 1.0  # by which every budget is multiplied
        self.faults: list[str] = []
        self.tried: dict[str, None] = {}
        self.limits = 0  # counts the failures that more time, or dearer methods, might mend
        self._theorems: dict[Hashable, list[tuple[frozenset[Expr], Theorem]]] = {}
        self._closed_forms: dict[Expr, list[tuple[frozenset[Expr], ClosedForm]]] = {}
        self._answers: dict[Hashable, Theorem | None] = {}  # those of `quickly`
        # The effort that was not enough, or None if none is.
        self._failures: dict[Hashable, tuple[int, float] | None] = {}
        self._used_up: dict[Hashable, float] = {}  # a budget that ran out, and would run out again
        self._open: list[Hashable] = []

    @contextmanager
    def effort(self, ceiling: int, patience: float | None = None) -> Iterator[None]:
        before = self.ceiling, self.patience
        try:
            self.ceiling, self.patience = ceiling, patience or self.patience
            yield
        finally:
            self.ceiling, self.patience = before

    def __call__(self, goal: Goal) -> Theorem | None:
        condition = definedness(goal.statement)
        defined = None
        if condition is not TRUE and not set(conjuncts(condition)) <= set(goal.facts):
            defined = self.where_defined(goal.showing(condition), is_condition=True)
            if not defined:
                return None
        true = self.where_defined(goal)
        return true and kernel.defined_and_true(goal, defined, true)

    def quickly(self, goal: Goal) -> Theorem | None:
        key = _but_for_indices(goal)
        if key in self._answers:
            known = self._answers[key]
            return known if known is None or known.goal == goal else Theorem(goal, known.proof)
        limits, cuts = self.limits, clock.cuts()
        with self.effort(CHEAP, max(self.patience, 1)):
            found = clock.within(_SIDE_CONDITION_SECONDS * self.patience, lambda: self(goal))
        if found or cuts == clock.cuts():
            self._answers[key] = found
        # Dearer methods would never be used here, so their absence is no reason to try the caller again.
        self.limits = limits
        return found

    def where_defined(self, goal: Goal, is_condition: bool = False) -> Theorem | None:
        if stray := goal.ops & operations.DERIVED:
            # The methods would take it for a term that is defined everywhere.
            raise ValueError(f"a goal holds `{min(stray)}`, which is not a core operation")
        if not is_condition:
            goal = replace(goal, facts=tuple(dict.fromkeys((*goal.facts, *conjuncts(definedness(goal.statement))))))
        facts, proved = frozenset(goal.facts), self._theorems.setdefault((canonical(goal.statement), goal.lemmas), [])
        for needed, theorem in proved:
            if needed <= facts:
                return theorem if theorem.goal == goal else Theorem(goal, theorem.proof)
        doubted = False
        for entry in _by_cost():
            if entry.cost > self.ceiling:
                self.limits += 1
                break
            if entry.cost > CHEAP and self._open and not doubted:
                # Methods guess at subgoals, and a false one would take all the time that it is given.
                doubted = True
                if not plausible(goal):
                    break
            if not entry.applies(goal):
                continue
            self.tried[entry.function] = None
            found = self._attempt(
                (entry.function, goal),
                entry.seconds / min(self.patience, 1) if entry.cost == CHEAP else entry.seconds,
                partial(self._prove_by, entry.function, goal),
            )
            if found:
                proved.append((facts, found))
                return found
            if entry.final:
                break
        return None

    def _prove_by(self, name: str, goal: Goal) -> Theorem | None:
        proof = _load(name)(goal, self)
        return kernel.accept(goal, proof, self.textbook) if proof else None

    def closed_form(self, term: Expr, goal: Goal) -> ClosedForm | None:
        return closed_forms.closed_form(term, goal, self)

    def by_rule(self, term: Expr, goal: Goal) -> ClosedForm | None:
        key, facts = canonical(term), frozenset(goal.facts)
        for needed, found in self._closed_forms.get(key, ()):
            if needed <= facts:
                return found
        for name in CLOSED_FORMS.get(term.op, ()):
            form = self._attempt((name, key, facts), _RULE_SECONDS, partial(self._evaluate_by, name, term, goal))
            if form:
                self._closed_forms.setdefault(key, []).append((facts, form))
                return form
        return None

    def _evaluate_by(self, name: str, term: Expr, goal: Goal) -> ClosedForm | None:
        found: ClosedForm | None = _load(name)(term, goal, self)
        if found:
            kernel.check(goal, found.proof, self.textbook)
        return found

    def textbook(self) -> tuple[Lemma, ...]:
        return textbook_lemmas()

    def blame(self, name: str, error: Exception) -> None:
        """A method's bug costs a proof, and no more. A library that was interrupted may raise anything."""
        clock.tick()
        if _DEBUG and not isinstance(error, RecursionError):
            raise error
        self.faults.append(f"{name} failed: {type(error).__name__}: {error}"[:300])

    def _attempt(self, key: tuple[Any, ...], seconds: float, work: Callable[[], T | None]) -> T | None:
        effort = self.ceiling, self.patience
        if key in self._failures:
            spent = self._failures[key]
            if spent is None or (spent[0] >= effort[0] and spent[1] >= effort[1]):
                self.limits += spent is not None
                return None
        if seconds * self.patience <= self._used_up.get(key, 0):
            self.limits += 1
            return None
        depth = len(self._open)
        if key in self._open or depth >= _MAX_NESTING:
            return None
        before, start, found = (self.limits, clock.cuts()), clock.now(), None
        try:
            self._open.append(key)
            found = clock.within(seconds * self.patience, work)
        except Exception as error:
            self.blame(key[0], error)
        finally:
            del self._open[depth:]
            self.ceiling, self.patience = effort
            if _TRACE:
                what = str(key[1].statement if isinstance(key[1], Goal) else key[1])[:200]
                took = 1000 * (clock.now() - start)
                print(f"{'  ' * depth}{'ok' if found else '--'} {key[0]} {took:.0f} ms: {what}", file=sys.stderr)
        if found is None:
            if clock.now() - start >= seconds * self.patience:
                self._used_up[key] = 1.01 * seconds * self.patience
            limited = before != (self.limits, clock.cuts())
            self.limits += limited
            self._failures[key] = effort if limited else None
        return found


@cache
def _by_cost() -> list[Entry]:
    return sorted(METHODS, key=lambda entry: entry.cost)
