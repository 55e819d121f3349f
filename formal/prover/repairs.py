"""For a line that is false, the nearest one that is true.

Candidates are tried at the counterexample, then at those that earlier candidates met, then by a quick search. One that
is left is decided like any other claim, so a repair is as sound as a verdict.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import combinations

from formal import values
from formal.kernel.goal import Question
from formal.kernel.result import Repair, Result, Witness
from formal.language.build import build, rebuild
from formal.language.claims import Assumption, Claim, Line
from formal.language.lowering import lower
from formal.language.operations import LIMITS
from formal.language.substitution import canonical, transform
from formal.language.tree import TRUE, Expr, fresh, subterms
from formal.methods.search import Search
from formal.prover.decide import decide, goal_of
from formal.prover.schedule import Prover
from formal.prover.slips import Path, Slip, assumptions, at, slips, with_at
from formal.runtime import clock
from formal.runtime.errors import InputError
from formal.values import Run, Undefined, Unknown, Value

_BITS, _STEPS = 96, 30_000
_LEFT_SIDE = 0.45  # the left side says what the line is about, and the right side is where people slip
_DEFINITION = 0.8
_COPIED, _COPIED_BELOW = 0.6, 3
_PAIRED = 60  # the likeliest slips, of which any two are tried together
_MAX_QUOTED = 60
_COMPARISONS = ("eq", "lt", "le", "gt", "ge")

Point = dict[Expr, Value]


@dataclass(frozen=True)
class Candidate:
    cost: float
    statement: Expr
    changes: tuple[Slip, ...] = ()
    within: Expr | None = None  # the definition that is changed, if it is not the line itself
    assumption: Expr | None = None


def repair(result: Result, seconds: float) -> Repair | None:
    """A proved repair of the first line that is refuted, if one is found in about `seconds` of processor time."""
    outcomes = sorted(
        (
            it
            for it in (*result.lines, result.outcome)
            if it.verdict == "refuted" and it.line and it.line.kind != "derive"
        ),
        key=lambda it: it.line.kind == "have" if it.line else True,
    )
    if not outcomes or not (line := outcomes[0].line):
        return None
    steps = tuple(it.line for it in result.lines if it.line and it.line.kind == "have" and it.verdict == "proved")
    claim = replace(result.claim, lines=(*steps, replace(line, kind="show")), expect="proved")
    return clock.within(seconds * 0.9, _Workbench(claim, outcomes[0].witness).search)


@dataclass
class _Workbench:
    claim: Claim
    witness: Witness | None
    points: list[Point] = field(default_factory=list)
    stand_ins: dict[Expr, Expr] = field(default_factory=dict)  # for the sides, whose values the points hold

    @property
    def line(self) -> Line:
        return self.claim.lines[-1]

    def search(self) -> Repair | None:
        self._remember(self.witness)
        seen = {self.line.statement}
        for candidate in self._candidates():
            if candidate.assumption is None and (candidate.statement in seen or _is_trivial(candidate.statement)):
                continue
            seen.add(candidate.statement)
            if self._holds_at_points(candidate) and self._survives(candidate) and self._is_proved(candidate):
                added = (candidate.assumption,) if candidate.assumption else ()
                return Repair(_description(self.line.statement, candidate), candidate.statement, added)
        return None

    def _candidates(self) -> Iterator[Candidate]:
        statement, claim = self.line.statement, self.claim
        if any("`layout " in note for note in claim.notes):
            yield from _other_layouts(statement)
        used = set(subterms(statement))
        xs = [x for x in claim.variables if x in statement.free]
        names = [
            it for it in (*xs, *claim.definitions) if it.type.kind != "function" and (it in used or it.op == "var")
        ]
        own = sorted((_weighed(statement, it) for it in slips(statement, names)), key=lambda it: it.cost)
        found: list[tuple[float, tuple[Slip, ...], Expr]] = [(it.cost, (it,), statement) for it in own]
        copies = ((it, _same_slips(statement, it)) for it in own if it.cost < _COPIED_BELOW and it.path)
        found += [(it.cost + _COPIED, same, statement) for it, same in copies if same[1:] and same[0] == it]
        assumed = set(subterms(*(it.statement for it in claim.assumptions)))
        for definition in (it for it in claim.definitions if it in used and it not in assumed):
            earlier = [it for it in names if definition not in subterms(it)]
            found += [(it.cost + _DEFINITION, (it,), definition) for it in slips(definition.body, earlier)]
        missing = [Candidate(cost, statement, assumption=e) for cost, e in assumptions(xs) if e is not statement]
        pairs = (pair for pair in combinations(own[:_PAIRED], 2) if _are_apart(pair[0].path, pair[1].path))
        found += [(5 + a.cost + b.cost, (a, b), statement) for a, b in pairs]
        missing.sort(key=lambda it: it.cost, reverse=True)
        for cost, changes, whole in sorted(found, key=lambda it: it[0]):
            while missing and missing[-1].cost < cost:
                yield missing.pop()
            with suppress(InputError):
                changed = _changed(statement, whole, changes)
                yield Candidate(cost, changed, changes, None if whole is statement else whole)
        yield from reversed(missing)

    def _remember(self, witness: Witness | None) -> None:
        """Keeps a counterexample, with the values there of the line's two sides."""
        named = dict(witness.values) if witness and not witness.sorts else {}
        if not all(x.name in named for x in self.claim.variables):
            return
        with suppress(Undefined, Unknown):
            point = {x: values.evaluate(named[x.name]) for x in self.claim.variables}
            statement = self.line.statement
            for side in statement.args if statement.op in _COMPARISONS else ():
                with suppress(Undefined, Unknown):
                    if side.type.is_number or side.type.is_array:
                        stand_in = self.stand_ins.setdefault(side, fresh("side", side.type.base))
                        point[stand_in] = self._value(side, point)
            self.points.insert(0, point)

    def _value(self, side: Expr, point: Point) -> Value:
        try:
            return _computed(side, point)
        except Unknown:
            if side.ops.isdisjoint(LIMITS):
                raise
            goal = goal_of(self.claim)
            found = clock.within(0.25 * clock.remaining(), lambda: Prover().closed_form(lower(side), goal))
            if not (found and found.value):
                raise
            return _computed(found.value, point)

    def _holds_at_points(self, candidate: Candidate) -> bool:
        """A point at which the line is false must fail an added assumption, and meet a changed line."""
        statement = candidate.statement
        for k, point in enumerate(self.points):
            e = statement
            if e.op in _COMPARISONS:
                e = rebuild(e, (self.stand_ins[it] if self.stand_ins.get(it) in point else it for it in e.args))
            try:
                if candidate.assumption and not _computed(candidate.assumption, point):
                    continue
                holds = bool(_computed(e, point))
            except Undefined:
                holds = False
            except Unknown:
                continue
            if not holds:
                self.points.insert(0, self.points.pop(k))
                return False
        return True

    def _with(self, candidate: Candidate) -> Claim:
        added = (Assumption(candidate.assumption, self.line.place),) if candidate.assumption else ()
        lines = (*self.claim.lines[:-1], replace(self.line, statement=candidate.statement))
        return replace(self.claim, assumptions=self.claim.assumptions + added, lines=lines)

    def _survives(self, candidate: Candidate) -> bool:
        claim = self._with(candidate)
        search = Search(Question(claim.variables, tuple(it.statement for it in claim.assumptions), candidate.statement))
        clock.within(0.15, search.quick)
        found = search.refuted or search.undefined
        if found:
            self._remember(found.witness)
        return not (found or self._fixes_a_value(candidate.assumption))

    def _fixes_a_value(self, added: Expr | None) -> bool:
        """Whether a bound may leave only its own end, as `p >= 1` does for a probability."""
        if not added or added.op not in ("le", "ge") or added.args[0].type.kind != "real":
            return False
        strict = build(added.op[0] + "t", *added.args)
        search = Search(
            Question(self.claim.variables, (*(it.statement for it in self.claim.assumptions), strict), TRUE)
        )
        clock.within(0.15, search.quick)
        return not search.satisfied

    def _is_proved(self, candidate: Candidate) -> bool:
        result = decide(self._with(candidate), max(0.3, 0.4 * clock.remaining()))
        self._remember(result.outcome.witness)
        # A note on a proved claim says that no point was found to meet its assumptions.
        return result.verdict == "proved" and not result.outcome.notes


def _computed(e: Expr, point: Point) -> Value:
    """Leniently: balls that overlap count as equal. This only filters."""
    if not e.free <= point.keys():
        raise Unknown("a variable has no value")
    return Run(_BITS, _STEPS, lenient=True).do(values.compiled(e), {x: point[x] for x in e.free})


def _other_layouts(statement: Expr) -> Iterator[Candidate]:
    """LaTeX leaves open which way round a square derivative is, so that comes before any slip."""

    def flipped(op: str, e: Expr) -> Expr:
        return e.T if e.op == op and e.type.is_square else e

    return (Candidate(0, transform(statement, partial(flipped, op))) for op in ("grad", "jacobian"))


def _weighed(statement: Expr, slip: Slip) -> Slip:
    is_left = statement.op in _COMPARISONS and slip.path[:1] == (0,)
    # Much can be changed on the left of an inequality to make it true, and little of it is what was meant.
    return slip._replace(
        cost=slip.cost + _LEFT_SIDE * is_left * (1 if statement.op == "eq" else 4) + 0.01 * len(slip.path)
    )


def _are_apart(a: Path, b: Path) -> bool:
    return a[: len(b)] != b[: len(a)]


def _changed(statement: Expr, whole: Expr, changes: Sequence[Slip]) -> Expr:
    e = whole if whole is statement else whole.body
    for change in changes:
        e = with_at(e, change.path, change.new)
    if whole is statement:
        return e
    definition = build("def", e, data=whole.name)
    return transform(statement, lambda node: definition if node is whole else node)


def _same_slips(statement: Expr, slip: Slip) -> tuple[Slip, ...]:
    """The same change at each place on that side of the line, since a slip is often copied."""
    old = at(statement, slip.path)

    def paths(e: Expr, path: Path) -> Iterator[Path]:
        if e is old and e.op != "num":
            yield path
        elif e.op != "def" and not e.bound and e.depth > old.depth:
            yield from (it for k, arg in enumerate(e.args) for it in paths(arg, (*path, k)))

    return tuple(slip._replace(path=path) for path in paths(at(statement, slip.path[:1]), slip.path[:1]))


def _is_trivial(statement: Expr) -> bool:
    """Whether a comparison, or a difference or quotient in it, has one thing on both sides."""
    pairs = (it.args for it in subterms(statement) if it.op in (*_COMPARISONS, "sub", "div", "kl", "iff", "implies"))
    return any(a.op != "num" and canonical(_unfolded(a)) is canonical(_unfolded(b)) for a, b in pairs)


def _unfolded(e: Expr) -> Expr:
    return transform(e, lambda node: node.body if node.op == "def" else node) if "def" in e.ops else e


def _description(statement: Expr, candidate: Candidate) -> str:
    if candidate.assumption:
        return f"holds if `{candidate.assumption}`"
    if not candidate.changes:
        return "only the transpose holds: declare the other `layout` of derivatives"
    whole = candidate.within.body if candidate.within else statement
    is_copied = len({(at(whole, it.path), it.new) for it in candidate.changes}) < len(candidate.changes)
    if is_copied:
        first = candidate.changes[0]
        side = f" on the {('left', 'right')[first.path[0]]}" if statement.op in _COMPARISONS else ""
        return f"holds with `{first.new}` in place of `{at(whole, first.path)}` throughout{side}"
    where = f", in the definition of `{candidate.within.name}`" if candidate.within else ""
    return "holds with " + ", and ".join(_in_place_of(whole, it) for it in candidate.changes) + where


def _in_place_of(whole: Expr, slip: Slip) -> str:
    """Quotes as much around the change as it takes to tell where it is."""
    path, changed = slip.path, with_at(whole, slip.path, slip.new)
    if not path and whole.args == changed.args and whole.op in _COMPARISONS:
        signs = {"eq": "=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
        return f"`{signs[changed.op]}` in place of `{signs[whole.op]}`"
    while path and _count(whole, at(whole, path)) > 1 and len(str(at(whole, path[:-1]))) <= _MAX_QUOTED:
        path = path[:-1]
    return f"`{at(changed, path)}` in place of `{at(whole, path)}`"


def _count(e: Expr, part: Expr) -> int:
    return 1 if e is part else 0 if e.op == "def" else sum(_count(arg, part) for arg in e.args)
