"""A quantified problem made ground: constants for what exists, and chosen instances of what holds for all.

Z3 alone is lost where quantifiers alternate, where a variable occurs only in arithmetic or under a sum, and where the
instances are not linear. Each step here keeps a problem that has a model satisfiable, so `unsat` stays a proof.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import combinations, islice
from typing import NamedTuple

from formal.language.build import all_of, any_of, build, implies, negate
from formal.language.definedness import definedness
from formal.language.sizes import size
from formal.language.substitution import canonical, rename, substitute
from formal.language.tree import BOOL, TRUE, Expr, Type, conjuncts, fresh
from formal.symbolic import unrolling
from formal.symbolic.smt import elementary, relations
from formal.symbolic.smt.choices import Terms, halves, says_exists
from formal.symbolic.smt.numbers import constant
from formal.symbolic.smt.solver import atoms_of, with_facts

INSTANCE = "in particular"
_MAX_INSTANCES = 80  # of one formula in one round
_MAX_FORMULAS = 1200
_MAX_PAIRS = 16
_MAX_KNOWN_STEPS = 120  # of folds whose end is a number
_QUANTIFIERS = frozenset(("forall", "exists"))


class Reason(NamedTuple):
    """Why a formula holds, for a reader. One without a rule is bookkeeping."""

    rule: str = ""
    shown: Expr | None = None


_SILENT = Reason()


class _Source(NamedTuple):
    reason: Reason
    is_root: bool
    is_total: bool
    is_instance: bool


@dataclass
class _Universal:
    switch: Expr  # where this is true, the body holds for all values of the variables
    bound: tuple[Expr, ...]
    body: Expr
    source: _Source
    done: set[tuple[Expr, ...]] = field(default_factory=set)


class Problem:
    """Ground formulas, and the quantified ones from which `grow` draws more."""

    def __init__(self) -> None:
        self.ground: dict[Expr, Reason] = {}
        self.universals: list[_Universal] = []
        self._added: set[Expr] = set()
        self._sources: dict[Reason, Reason] = {}
        self._names: dict[Hashable, Expr] = {}
        self._counts: Counter[str] = Counter()
        self._unrolled: set[Expr] = set()
        self._roots: list[Expr] = []  # the ground formulas that were given, or are instances of those
        self._born: set[Expr] = set()  # the constants for what an instance says exists
        self._auxiliary: set[Expr] = set()  # the small and large numbers

    def add(self, e: Expr, reason: Reason = _SILENT, is_root: bool = True, is_total: bool = False) -> None:
        """Asserts a formula. The terms of a root are worth the dearer facts.

        In a total one, as the facts about atoms are, what is said to exist need not be defined.
        """
        if e not in self._added:
            self._added.add(e)
            source = _Source(reason, is_root, is_total, reason.rule == INSTANCE)
            self._assert(self._ground(e, True, source), source)

    def _assert(self, e: Expr, source: _Source, where: Expr = TRUE) -> None:
        for part in conjuncts(e):
            part = implies(where, part)
            if part not in self.ground:
                self.ground[part] = source.reason
                self._roots += [part] * source.is_root

    def _ground(self, e: Expr, asserted: bool, source: _Source) -> Expr:
        """A ground formula that is true where `e` has that truth value, given fitting values of new constants."""
        op, args = e.op, e.args
        if e.ops.isdisjoint(_QUANTIFIERS) or op not in ("not", "and", "or", "implies", "iff", *_QUANTIFIERS):
            return e if asserted else negate(e)
        if op == "not":
            return self._ground(args[0], not asserted, source)
        if op == "iff":
            return self._ground(all_of(implies(*args), implies(*args[::-1])), asserted, source)
        if op in _QUANTIFIERS:
            return self._named(e, asserted, source)
        signs = [not asserted, asserted] if op == "implies" else [asserted] * len(args)
        parts = [self._ground(arg, sign, source) for arg, sign in zip(args, signs, strict=True)]
        return all_of(*parts) if (op == "and") == asserted else any_of(*parts)

    def _named(self, e: Expr, asserted: bool, source: _Source) -> Expr:
        """A quantified formula stands as one boolean wherever it occurs, which is then tied to what it says."""
        key = (e, asserted) if source.is_total else canonical(e)
        if key not in self._names:
            self._names[key] = fresh("holds", BOOL)
        literal = self._names[key] if asserted else negate(self._names[key])
        if literal not in self._added:
            self._added.add(literal)
            bound, body = _opened(e, asserted, self._new if (e.op == "exists") == asserted else fresh)
            if (e.op == "exists") == asserted:
                self._witness(literal, bound, body, source)
            else:
                self._universal(literal, bound, body, source)
        return literal

    def _witness(self, switch: Expr, bound: tuple[Expr, ...], body: Expr, source: _Source) -> None:
        self._born.update(bound if source.is_instance else ())
        if source.reason.rule and not source.is_total:
            shown = Reason(f"if so, take {', '.join(map(str, bound))} with", body)
            self._sources[shown], source = source.reason, source._replace(reason=shown)
        self._assert(self._ground(body, True, source), source, switch)

    def _new(self, name: str, type: Type) -> Expr:
        """A constant that a reader can tell from the others."""
        name = name.partition("#")[0].rstrip("0123456789") or "t"
        self._counts[name] += 1
        return fresh(f"{name}{self._counts[name]}", type)

    def _universal(
        self, switch: Expr, bound: tuple[Expr, ...], body: Expr, source: _Source, premise: Expr = TRUE
    ) -> None:
        inner, asserted = (body.args[0], False) if body.op == "not" else (body, True)
        if inner.op == ("forall" if asserted else "exists"):
            more, body = _opened(inner, asserted)
            self._universal(switch, bound + more, body, source, premise)
        elif body.op == "implies" and "forall" in body.args[1].ops and body.args[0].ops.isdisjoint(_QUANTIFIERS):
            self._universal(switch, bound, body.args[1], source, all_of(premise, body.args[0]))
        elif body.op == "and":
            for part in body.args:
                self._universal(switch, bound, part, source, premise)
        else:
            body = implies(premise, body)
            self.universals.append(_Universal(switch, tuple(x for x in bound if x in body.free), body, source))
            for x, half in halves(bound, body):
                typed = all_of(elementary.may_stand_in(body, half), elementary.belongs(half, x.type))
                self._universal(
                    switch, tuple(y for y in bound if y is not x), substitute(body, {x: half}), source, typed
                )

    def formulas(self) -> list[Expr]:
        """The ground formulas, with the elementary facts about them."""
        for _ in range(3):
            new = [fact for fact in with_facts(self.ground) if fact not in self.ground and fact not in self._added]
            for fact in new:
                self.add(
                    fact,
                    Reason() if elementary.goes_without_saying(fact) else Reason("an elementary fact", fact),
                    _gives_a_sum(fact),
                    True,
                )
            if all(fact.ops.isdisjoint(_QUANTIFIERS) for fact in new):
                break
        return list(self.ground)

    def has_thresholds(self) -> bool:
        """Whether something is said to exist for every number, as in an ε-N formula."""
        return any(says_exists(u.body) and all(x.type.is_real for x in u.bound) for u in self.universals)

    def reasons(self, formulas: Iterable[Expr]) -> list[Reason]:
        """Why these ground formulas hold, each instance after what it is an instance of."""

        def lineage(reason: Reason) -> list[Reason]:
            return [*lineage(self._sources[reason]), reason] if reason in self._sources else [reason]

        return [reason for e in formulas if e in self.ground for reason in lineage(self.ground[e])]

    def quantified(self) -> dict[Expr, Reason]:
        """The formulas that are not ground, for Z3's own instantiation."""
        whole = {}
        for universal in self.universals:
            body = universal.body
            for x in reversed(universal.bound):
                body = build("forall", body, bound=(x,))
            whole[implies(universal.switch, body)] = universal.source.reason
        return whole

    def unroll(self, folds: Iterable[Expr]) -> None:
        """Takes one step of each fold, and all the steps of one whose end is a number or a constructor."""
        queue = list(folds)
        for fold in islice(queue, _MAX_KNOWN_STEPS):
            if fold not in self._unrolled:
                self._unrolled.add(fold)
                steps = relations.one_step(fold)
                for fact in steps:
                    shown = fact.body if fact.op == "implies" and "defined" in fact.ops else fact
                    self.add(
                        fact, Reason() if "defined" in shown.ops else Reason("by definition", shown), is_total=True
                    )
                queue += [e for e in unrolling.open_subterms(*steps) if _has_known_end(e) and e not in self._unrolled]

    def unroll_calls(self) -> None:
        self.unroll([e for e in atoms_of(self._roots) if _is_recursive(e) or _has_known_end(e)])

    def combine_sums(self) -> None:
        for fact in list(relations.comparisons(self._roots)):
            self.add(fact, Reason("term by term", fact), is_total=True)

    def relate(self) -> None:
        """Adds the dearer facts about the atoms so far."""
        atoms = atoms_of(self._roots)
        equations = [e for e in unrolling.open_subterms(*self._roots) if e.op == "eq" and e.args[0].type.is_array]
        entries = any("entry" in e.ops for e in (*self._roots, *(universal.body for universal in self.universals)))
        found = [fact for e in (*atoms, *equations[: _MAX_PAIRS * entries]) for fact in relations.facts(e)]
        found += relations.equal_entries(atoms, equations[:_MAX_PAIRS])
        pairs = combinations([e for e in atoms if e.op in relations.COMPARED][:24], 2)
        related = [(s, t) for s, t in pairs if s.op == t.op and relations.between_atoms(s, t)]
        for s, t in sorted(related, key=lambda pair: pair[0].args[:-1] != pair[1].args[:-1])[:_MAX_PAIRS]:
            found += relations.between_atoms(s, t)
            if s.op in unrolling.RANGES and (gap := size(s.args[1] - t.args[1]).value) in (1, -1):
                self.unroll([s if gap == 1 else t])
        for fact in found:
            self.add(fact, Reason("a standard fact", fact), is_total=True)
        for fact in relations.distances([e for e in atoms if e.op in ("norm", "entry")], equations):
            self.add(fact, Reason("a fact of distances", fact), False)

    def spell_out_limits(self, statement: Expr) -> None:
        is_asked = not statement.ops.isdisjoint(("limit", "escape"))
        for _ in range(2):
            for fact in [fact for e in atoms_of(self._roots) for fact in relations.of_limit(e, is_asked)]:
                self.add(fact, Reason("by the definition of a limit", fact))

    def grow(self, is_last: bool = False) -> bool:
        """One more round of facts and instances. False if there is nothing to add."""
        before = len(self.formulas())
        self.instantiate()
        if any(says_exists(universal.body) for universal in self.universals):
            # What was just said to exist is fed to the other facts at once.
            self.instantiate(plain=True)
            self.instantiate(plain=True)
        self.combine_sums()
        self.relate()
        self.unroll_calls()
        if self.universals and (is_last or len(self.ground) == before):
            self.instantiate(plain=is_last, guess=True)
        return before < len(self.ground) < _MAX_FORMULAS

    def instantiate(self, plain: bool = False, guess: bool = False) -> None:
        """Draws instances: if `plain`, none that bring new constants; if `guess`, also those that no term suggests."""
        if not self.universals or len(self.ground) > _MAX_FORMULAS:
            return
        bodies = [(universal.bound, universal.body) for universal in self.universals]
        terms = Terms(list(self.ground), self._roots, bodies, self._auxiliary, self._born, self._new, guess)
        for universal in self.universals[:]:
            bound, body = universal.bound, universal.body
            if any(not x.type.free.isdisjoint(bound) or x.type.kind == "function" for x in bound):
                continue
            if plain and says_exists(body):
                continue
            new = (values for values in terms.choices(bound, body, not universal.done) if values not in universal.done)
            for values in list(islice(_distinct(new), _MAX_INSTANCES)):
                universal.done.add(values)
                typed = (
                    elementary.belongs(t, x.type) for x, t in zip(bound, values, strict=True) if not _is_typed(t, x)
                )
                instance = substitute(body, dict(zip(bound, values, strict=True)))
                reason = Reason(INSTANCE, instance) if universal.source.reason.rule else _SILENT
                if reason.rule and reason not in self._sources and reason != universal.source.reason:
                    self._sources[reason] = universal.source.reason
                guard = all_of(universal.switch, elementary.may_stand_in(body, *values), *typed)
                self.add(implies(guard, instance), reason, is_total=universal.source.is_total)
        for rule, bound_on_it in terms.constraints:
            self.add(bound_on_it, Reason(rule, bound_on_it), False)


def _distinct(choices: Iterable[tuple[Expr, ...]]) -> Iterator[tuple[Expr, ...]]:
    seen = set()
    for values in choices:
        if values not in seen:
            seen.add(values)
            yield values


def _gives_a_sum(fact: Expr) -> bool:
    """Whether an elementary fact gives the value of a sum, as the type `simplex` does."""
    return any(part.op == "eq" and part.args[0].op == "sum" for part in conjuncts(fact))


def _is_typed(value: Expr, x: Expr) -> bool:
    """Whether the facts about a term already say that it has the type of `x`."""
    return value.type == x.type and value.op in ("var", "apply")


def _opened(
    quantifier: Expr, asserted: bool, make: Callable[[str, Type], Expr] = fresh
) -> tuple[tuple[Expr, ...], Expr]:
    """New variables, and what the quantifier then says of them."""
    e = rename(quantifier, make)
    if asserted:
        return e.bound, e.body
    return e.bound, negate(all_of(definedness(e.body), e.body) if e.op == "exists" else e.body)


def _is_recursive(e: Expr) -> bool:
    return unrolling.is_call(e.body if e.op == "defined" else e)


def _has_known_end(e: Expr) -> bool:
    e = e.body if _is_recursive(e) and e.op == "defined" else e
    if e.op in unrolling.RANGES:
        count = size(e.args[1] - e.args[0]).value
        return count is not None and -1 <= count <= 32
    end = unrolling.index(e)
    return end is not None and (
        unrolling.tidy(end).op in ("construct", "set") or (constant(end) or 0) > 0 or constant(end) == 0
    )
