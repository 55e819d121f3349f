"""A quantified problem made ground: constants for what exists, and chosen instances of what holds for all.

Z3 alone is lost where quantifiers alternate, where a variable occurs only in arithmetic or under a sum, and where the
instances are not linear. Each step here keeps a problem that has a model satisfiable, so `unsat` stays a proof.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import combinations, islice, product
from typing import NamedTuple

from formal.language.build import all_of, any_of, build, construct, implies, le, lt, ne, negate
from formal.language.definedness import definedness
from formal.language.sizes import size
from formal.language.substitution import rename, substitute
from formal.language.tree import BOOL, NAT, ONE, POSITIVE, TRUE, ZERO, Expr, Type, conjuncts, fresh, subterms, variables
from formal.symbolic import unrolling
from formal.symbolic.smt import elementary, relations
from formal.symbolic.smt.numbers import constant, degree
from formal.symbolic.smt.solver import atoms_of, with_facts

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


@dataclass
class _Universal:
    switch: Expr  # where this is true, the body holds for all values of the variables
    bound: tuple[Expr, ...]
    body: Expr
    reason: Reason
    done: set[tuple[Expr, ...]] = field(default_factory=set)


def _alternates(e: Expr, asserted: bool = True) -> bool:
    """Whether a formula says that something exists."""
    if e.ops.isdisjoint(_QUANTIFIERS):
        return False
    if e.op == "iff" or e.op == ("exists" if asserted else "forall"):
        return True
    return any(_alternates(arg, asserted != (e.op in ("not", "implies") and not k)) for k, arg in enumerate(e.args))


def _places(e: Expr) -> Iterator[tuple[Hashable, Expr]]:
    """The arguments of an uninterpreted term, each with a key that says where it stands."""
    if e.op == "apply":
        yield from (((e.args[0], k), arg) for k, arg in enumerate(e.args[1:]))
    elif e.op == "entry":
        for a in subterms(e.args[0]):
            if a.op in ("var", "apply") and a.type.is_array:
                yield (a if a.op == "var" else a.args[0], "of"), a
                yield from (((a if a.op == "var" else a.args[0], "index"), i) for i in e.args[1:] if i is not ONE)
        yield "index", e.args[1]
    elif e.op == "in":
        yield from ((("in", e.args[0].type.base), e.args[0]), (("set", e.args[1].type.base), e.args[1]))
    elif e.op in ("card", "select", "is", "det", "inv", "exp", "log", "sin", "cos", "sqrt", "factorial", "floor"):
        yield e.op, e.args[0]


def _solved(arg: Expr, x: Expr, value: Expr) -> Expr | None:
    """The `x` for which `arg` is `value`, if `arg` is `x` shifted or scaled."""
    while arg is not x:
        inside = [x in part.free for part in arg.args]
        if inside.count(True) != 1 or arg.op not in ("add", "sub", "neg", "mul", "div", "integer"):
            return None
        k = inside.index(True)
        other = arg.args[k - 1]
        if arg.op in ("mul", "div"):
            if not constant(other) or (arg.op, k) == ("div", 1) or arg.type.is_array:
                return None
            value = value / other if arg.op == "mul" else value * other
        elif arg.op != "integer":
            value = (
                -value
                if arg.op == "neg"
                else value - other
                if arg.op == "add"
                else other - value
                if k
                else value + other
            )
        arg = arg.args[k]
    return size(value) if value.type.kind == "int" and value.op in ("add", "sub") else value


def _fits(value: Expr, type: Type) -> bool:
    return value.type.base == type.base or (value.type.kind, type.kind) == ("int", "real")


class Problem:
    """Ground formulas, and the quantified ones from which `grow` draws more."""

    def __init__(self) -> None:
        self.ground: dict[Expr, Reason] = {}
        self.universals: list[_Universal] = []
        self.rounds = 0
        self._added: set[Expr] = set()
        self._sources: dict[Reason, Reason] = {}
        self._unrolled: set[Expr] = set()
        self._roots: list[Expr] = []  # the ground formulas that were given, or are instances of those
        self._auxiliary: set[Expr] = set()  # the small and large numbers

    def add(self, e: Expr, reason: Reason = _SILENT, is_root: bool = True) -> None:
        if e not in self._added:
            self._added.add(e)
            for part in conjuncts(self._ground(e, True, True, reason)):
                self.ground.setdefault(part, reason)
                self._roots += [part] * is_root

    def _ground(self, e: Expr, asserted: bool, certain: bool, reason: Reason) -> Expr:
        """A ground formula that is true where `e` has that truth value, given fitting values of new constants."""
        op, args = e.op, e.args
        if e.ops.isdisjoint(_QUANTIFIERS) or op not in ("not", "and", "or", "implies", "iff", *_QUANTIFIERS):
            return e if asserted else negate(e)
        if op == "not":
            return self._ground(args[0], not asserted, certain, reason)
        if op == "iff":
            return self._ground(all_of(implies(*args), implies(*args[::-1])), asserted, certain, reason)
        if op not in _QUANTIFIERS:
            both = (op == "and") == asserted
            signs = [not asserted, asserted] if op == "implies" else [asserted] * len(args)
            parts = [self._ground(arg, sign, certain and both, reason) for arg, sign in zip(args, signs, strict=True)]
            return all_of(*parts) if both else any_of(*parts)
        bound, body = _opened(e, asserted)
        if (op == "exists") == asserted:
            return self._ground(body, True, certain, reason)
        switch = TRUE if certain else fresh("holds", BOOL)
        self._universal(switch, bound, body, reason)
        return switch

    def _universal(
        self, switch: Expr, bound: tuple[Expr, ...], body: Expr, reason: Reason, premise: Expr = TRUE
    ) -> None:
        inner, asserted = (body.args[0], False) if body.op == "not" else (body, True)
        if inner.op == ("forall" if asserted else "exists"):
            more, body = _opened(inner, asserted)
            self._universal(switch, bound + more, body, reason, premise)
        elif body.op == "implies" and "forall" in body.args[1].ops and body.args[0].ops.isdisjoint(_QUANTIFIERS):
            self._universal(switch, bound, body.args[1], reason, all_of(premise, body.args[0]))
        elif body.op == "and":
            for part in body.args:
                self._universal(switch, bound, part, reason, premise)
        else:
            body = implies(premise, body)
            self.universals.append(_Universal(switch, tuple(x for x in bound if x in body.free), body, reason))

    def formulas(self) -> list[Expr]:
        """The ground formulas, with the elementary facts about them."""
        for _ in range(3):
            new = [fact for fact in with_facts(self.ground) if fact not in self.ground and fact not in self._added]
            for fact in new:
                self.add(fact, Reason() if elementary.is_internal(fact) else Reason("an elementary fact", fact), False)
            if all(fact.ops.isdisjoint(_QUANTIFIERS) for fact in new):
                break
        return list(self.ground)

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
            whole[implies(universal.switch, body)] = universal.reason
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
                    self.add(fact, Reason() if "defined" in shown.ops else Reason("by definition", shown))
                queue += [e for e in unrolling.open_subterms(*steps) if _has_known_end(e) and e not in self._unrolled]

    def unroll_calls(self) -> None:
        self.unroll([e for e in atoms_of(self._roots) if _is_recursive(e) or _has_known_end(e)])

    def relate(self) -> None:
        """Adds the dearer facts about the atoms so far."""
        atoms = atoms_of(self._roots)
        equations = [e for e in unrolling.open_subterms(*self._roots) if e.op == "eq" and e.args[0].type.is_array]
        found = [fact for e in (*atoms, *equations) for fact in relations.facts(e)]
        pairs = (pair for pair in combinations([e for e in atoms if e.op in relations.COMPARED], 2))
        related = [(s, t) for s, t in pairs if s.op == t.op and relations.between_atoms(s, t)]
        norms = [pair for pair in related if pair[0].op == "norm"]
        others = sorted(
            (pair for pair in related if pair[0].op != "norm"), key=lambda p: p[0].args[:-1] != p[1].args[:-1]
        )
        for s, t in (*norms[: 4 * _MAX_PAIRS], *others[:_MAX_PAIRS]):
            found += relations.between_atoms(s, t)
            if s.op in unrolling.RANGES and (gap := size(s.args[1] - t.args[1]).value) in (1, -1):
                self.unroll([s if gap == 1 else t])
        for fact in found:
            self.add(fact, Reason("a standard fact", fact), "norm" not in fact.ops or "limit" in fact.ops)

    def grow(self) -> bool:
        """One more round of facts and instances. False if there is nothing to add."""
        before = len(self.ground), len(self.universals)
        self.relate()
        self.instantiate()
        self.unroll_calls()
        return before != (len(self.ground), len(self.universals)) and len(self.ground) < _MAX_FORMULAS

    def instantiate(self) -> None:
        self.formulas()
        terms = _Terms(self)
        for universal in self.universals[:]:
            if any(not x.type.free.isdisjoint(universal.bound) or x.type.kind == "function" for x in universal.bound):
                continue
            new = (values for values in terms.choices(universal) if values not in universal.done)
            for values in list(islice(new, _MAX_INSTANCES)):
                universal.done.add(values)
                typed = all_of(*(elementary.belongs(t, x.type) for x, t in zip(universal.bound, values, strict=True)))
                instance = substitute(universal.body, dict(zip(universal.bound, values, strict=True)))
                reason = Reason("in particular", instance) if universal.reason.rule else Reason()
                if reason.rule and reason not in self._sources and reason != universal.reason:
                    self._sources[reason] = universal.reason
                self.add(
                    implies(
                        all_of(universal.switch, elementary.may_stand_in(universal.body, *values), typed), instance
                    ),
                    reason,
                )
        self.rounds += 1


def _opened(quantifier: Expr, asserted: bool) -> tuple[tuple[Expr, ...], Expr]:
    """New variables, and what the quantifier then says of them."""
    e = rename(quantifier)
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


class _Terms:
    """The ground terms of a problem, by the places where they stand, and the instances that they suggest."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.terms = list(dict.fromkeys(unrolling.open_subterms(*problem.ground, *problem.quantified())))
        self.variables = [e for e in self.terms if e.op == "var" and e not in problem._auxiliary]
        self.at: dict[Hashable, dict[Expr, None]] = defaultdict(dict)
        for e in self.terms:
            for place, arg in _places(e):
                self.at[place][arg] = None
        self.numbers: dict[str, Expr] = {}

    def choices(self, universal: _Universal) -> Iterator[tuple[Expr, ...]]:
        parts = list(subterms(universal.body))
        inner = {x for e in parts for x in e.bound}.union(universal.bound)
        for pattern in parts:
            if pattern.op == "apply" and len(universal.bound) > 1 and set(universal.bound) <= set(pattern.args):
                places = [pattern.args.index(x) for x in universal.bound]
                for e in self.terms:
                    if e.op == "apply" and e.args[0] is pattern.args[0]:
                        values = tuple(e.args[k] for k in places)
                        yield from [values] * all(map(_fits, values, (x.type for x in universal.bound)))
        domains = [self._domain(x, universal, parts, inner) for x in universal.bound]
        # The oldest terms first, and evenly for all the variables.
        for width in range(1, max(map(len, domains), default=1) + 1):
            if width ** len(domains) > 64 * _MAX_INSTANCES:
                return
            yield from product(*(domain[:width] for domain in domains))

    def _domain(self, x: Expr, universal: _Universal, parts: list[Expr], inner: set[Expr]) -> list[Expr]:
        found: list[Expr | None] = []
        places = [(place, arg) for e in parts for place, arg in _places(e) if arg.free & inner == {x}]
        for place, arg in places:
            found += [
                _solved(arg, x, value) for value in self.at.get(place, ()) if arg.type.is_array == value.type.is_array
            ]
        alternates = _alternates(universal.body)
        if x.type.is_real:
            sides = [e.args[e.args[0] is x] for e in parts if e.op in ("eq", "le", "lt") and x in e.args]
            sides = [side for side in sides if side.free.isdisjoint(inner)]
            if not places and alternates:
                found += [self._large() if x.type.kind == "int" else self._small()]
                found += [*sides, *self.variables][:6] if not self.problem.rounds else []
                found += [self._large()] if x.type.kind == "real" and not self._is_tolerance(x, parts) else []
            elif not places:
                found += [*sides, *self.variables, ZERO, ONE][:12]
            elif not any(found):
                found += sides or [ZERO, ONE]
            if x.type.kind == "int" and places and any(map(_alternates, (u.body for u in self.problem.universals))):
                found.append(self._large())
        elif not places or not any(found):
            found += [e for e in self.terms if e.type.kind == x.type.kind and e.op != "if"][:24]
            found += [construct(x.type, name) for name, fields in x.type.constructors if not fields]
            if x.type.kind == "sort" and not any(e and _fits(e, x.type) for e in found):
                found.append(fresh(x.name, x.type))
        return [e for e in dict.fromkeys(found) if e and _fits(e, x.type)]

    def _is_tolerance(self, x: Expr, parts: list[Expr]) -> bool:
        return x.type.refinement == "positive" or lt(0, x) in parts or le(x, 0) in parts

    def _small(self) -> Expr:
        """A positive number well below every gap in sight that is not 0: whatever an ε is meant to be, this will do."""
        if "small" not in self.numbers:
            small = self.numbers["small"] = self._auxiliary("η", POSITIVE)
            roots = list(unrolling.open_subterms(*self.problem._roots))
            reals = [x for x in self.variables if x.type.kind == "real"]
            comparisons = [e for e in roots if e.op in ("eq", "lt", "le") and {"real"} <= {a.type.kind for a in e.args}]
            gaps = [e.args[0] - e.args[1] for e in comparisons if e.free.isdisjoint(self.problem._auxiliary)]
            gaps = [ONE, *reals[:8], *reals[8:][-16:], *(gap for gap in gaps[:12] if gap.type.is_real)]
            bounds = [implies(ne(gap, 0), le(8 * small, build("abs", gap))) for gap in gaps]
            if self._multiplies():
                weight = sum((build("abs", x) for x in reals[:6]), start=ONE)
                bounds += [implies(lt(0, x), le(8 * small * weight, x)) for x in reals[:8]]
            for bound in bounds:
                self.problem.add(bound, Reason(f"take {small} > 0 so small that", bound), False)
        return self.numbers["small"]

    def _large(self) -> Expr:
        """A natural number beyond every threshold in sight."""
        if "large" not in self.numbers:
            large = self.numbers["large"] = self._auxiliary("M", NAT)
            numbers = [x for x in variables(*self.problem.ground, *self.problem.quantified()) if x.type.is_real]
            bounds = [lt(1, large), *(lt(x + 1, large) for x in numbers if x is not large)]
            if any(e.op == "div" and constant(e.args[1]) is None for e in self._parts()):
                bounds += [implies(lt(0, x), lt(8, large * x)) for x in numbers if x.type.kind == "real"][:12]
            for bound in bounds:
                self.problem.add(bound, Reason(f"take {large} so large that", bound), False)
        return self.numbers["large"]

    def _auxiliary(self, name: str, type: Type) -> Expr:
        number = fresh(name, type)
        self.problem._auxiliary.add(number)
        return number

    def _parts(self) -> Iterator[Expr]:
        return subterms(*self.problem._roots, *(universal.body for universal in self.problem.universals))

    def _multiplies(self) -> bool:
        return any(e.op in ("mul", "pow") and e.type.is_real and degree(e) > 1 for e in self._parts())
