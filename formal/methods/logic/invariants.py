"""Induction on folds with an invariant that is found, not given.

The statement itself is often too weak to be a hypothesis: of a column with one entry in row j, one must say that its
sum is blank before row j. So many guesses are made, and those that fail at the start or in a step are dropped until the
rest hold together (Flanagan and Leino's Houdini). Z3 shows the start and the step of what remains.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations, permutations

from formal.kernel.evidence import Proof, Prove, Step
from formal.kernel.goal import Goal
from formal.language.build import all_of, any_of, build, construct, entry, eq, forall, implies, le, lt, ne, negate, over
from formal.language.sizes import polynomial
from formal.language.substitution import substitute
from formal.language.tree import BOOL, INT, TRUE, Expr, fresh, num, subterms
from formal.methods.logic import smt
from formal.methods.logic.generalisation import is_step_variable, moved, step_variable
from formal.symbolic import unrolling
from formal.symbolic.smt.choices import says_exists
from formal.symbolic.smt.instances import Problem, Reason
from formal.symbolic.smt.solver import Answer, Session, is_true

_EFFORT = 200_000
_MAX_FOLDS, _MAX_GUESSES = 4, 160


def recurrent(goal: Goal) -> dict[Expr, int]:
    """The function variables that some fact relates to themselves at another integer, with that argument's position."""
    found = {}
    for fact in (fact for fact in goal.facts if "forall" in fact.ops):
        calls = [e for e in subterms(fact) if e.op == "apply" and e.args[0].op == "var"]
        for s, t in combinations(calls[:24], 2):
            for k, (a, b) in enumerate(zip(s.args[1:], t.args[1:], strict=False), 1):
                if s.args[0] is t.args[0] and a.type.kind == "int" and a.args + b.args and unrolling.descent(a, b):
                    found[s.args[0]] = k
    return found


def _terms(goal: Goal) -> Iterator[Expr]:
    facts = (fact for fact in goal.facts if "defined" not in fact.ops)
    return unrolling.open_subterms(goal.statement, *facts, definitions=True)


def folds_by_end(goal: Goal) -> dict[Expr, list[Expr]]:
    """The folds of a goal, those of the statement first, by the integer variable that they run up to."""
    sequences, found = recurrent(goal), dict[Expr, list[Expr]]()
    for e in _terms(goal):
        end = e.args[sequences[e.args[0]]] if e.op == "apply" and e.args[0] in sequences else unrolling.index(e)
        if end and end.type.kind == "int":
            for monomial, coefficient in polynomial(end).items():
                if len(monomial) == 1 and coefficient > 0 and monomial[0].op == "var":
                    found.setdefault(monomial[0], []).append(e)
    return found


def _track(fold: Expr, n: Expr, m: Expr) -> Expr:
    """The same fold, stopped at `m`."""
    end = unrolling.index(fold)
    return unrolling.with_index(fold, substitute(end, {n: m})) if end else moved(fold, n, m)


def _constants(track: Expr, terms: list[Expr]) -> list[Expr]:
    type = track.type
    if type.is_real:
        return []
    found = [construct(type, name) for name, fields in type.constructors if not fields]
    others = [e for e in terms if e.type.base == type.base and e.op in ("var", "apply")]
    return [*found, *sorted(others, key=lambda e: e.op != "var")][:5]


def _properties(tracks: list[Expr], terms: list[Expr]) -> Iterator[Expr]:
    for track in tracks:
        if track.type.is_real:
            yield from (le(0, track), lt(0, track), le(track, 0), le(track, 1), le(1, track))
        elif track.type == BOOL:
            yield from (track, negate(track))
        for value in _constants(track, terms):
            yield from (eq(track, value), ne(track, value))
        yield from (build("is", track, data=name) for name, fields in track.type.constructors if fields)
    for s, t in permutations(tracks, 2):
        if s.type.is_real and t.type.is_real:
            yield le(s, t)
        elif s.type.base == t.type.base and tracks.index(s) < tracks.index(t):
            yield eq(s, t)


def _guesses(goal: Goal, n: Expr, m: Expr, folds: list[Expr], start: int) -> list[Expr]:
    """In the order of how plain they are to a reader."""
    tracks = list(dict.fromkeys(_track(fold, n, m) for fold in folds))[:_MAX_FOLDS]
    stopped = unrolling.outside_definitions(goal.statement, lambda e: _track(e, n, m) if e in folds else e)
    statements = list(dict.fromkeys((moved(goal.statement, n, m), stopped)))
    premises = all_of(*(moved(fact, n, m) for fact in goal.facts if n in fact.free and "defined" not in fact.ops))
    sides = [e for whole in statements for e in unrolling.open_subterms(whole) if e.op in ("eq", "le", "lt", "forall")]
    terms = [e for e in dict.fromkeys(_terms(goal)) if e not in folds]
    properties = [*statements, *(e for e in sides[:8] if m in e.free), *_properties(tracks, terms)]
    inside = frozenset().union(*(e.free for e in tracks))
    others = [x for x in goal.variables if x.type.kind == "int" and x is not n and x in inside | goal.statement.free]
    others.sort(key=lambda x: not any({x, n} <= fact.free for fact in goal.facts))
    fixed = inside.union(
        *(fact.free for fact in goal.facts if n not in fact.free), *(x.type.free for x in goal.variables)
    )
    general = [x for x in goal.variables if x not in fixed and x is not n and x.type.kind != "function"]
    guards = [TRUE, *[le(1, m)] * (start < 1)]
    for j in others[:2]:
        guards += [lt(m, j), le(j, m), le(m, j), lt(j, m)]
    guesses = [build("defined", e) for e in tracks if unrolling.is_call(e)]
    for track in tracks:
        guesses += [any_of(eq(track, a), eq(track, b)) for a, b in combinations(_constants(track, terms)[:3], 2)]
    guesses += [implies(guard, e) for guard in guards for e in properties]
    return list(
        dict.fromkeys(
            (
                *guesses[:_MAX_GUESSES],
                implies(premises, statements[0]),
                forall(general, implies(premises, statements[0])),
            )
        )
    )


class _Sieve:
    """Which guesses follow, at one value of `m`, from a context and from the guesses at earlier values."""

    def __init__(self, goal: Goal, context: list[Expr], guesses: list[Expr], m: Expr, at: Expr, earlier: list[Expr]):
        self.holds = {guess: fresh("holds", BOOL) for guess in guesses}
        self.assumed = {guess: fresh("assumed", BOOL) for guess in guesses}
        problem = Problem()
        for fact, reason in (smt.givens(goal) | dict.fromkeys(context, Reason())).items():
            problem.add(fact, reason, is_root=fact.op != "defined")
        shown = [unrolling.tidy(substitute(guess, {m: at})) for guess in guesses]
        for guess, formula in zip(guesses, shown, strict=True):
            plain = formula.ops.isdisjoint(("forall", "exists"))
            problem.add(build("iff", formula, self.holds[guess]) if plain else implies(formula, self.holds[guess]))
            for value in earlier:
                problem.add(implies(self.assumed[guess], unrolling.tidy(substitute(guess, {m: value}))))
        problem.unroll(e for e in unrolling.open_subterms(*shown) if _steps_at(e, at))
        if not earlier:
            problem.unroll_calls()
        for _ in range(2 + any(says_exists(universal.body) for universal in problem.universals)):
            problem.formulas()
            problem.instantiate()
        self.session = Session(_EFFORT)
        self.session.add(problem.formulas())

    def _fails(self, some: list[Expr], alive: list[Expr]) -> Answer:
        return self.session.check([*(self.assumed[e] for e in alive), any_of(*(negate(self.holds[e]) for e in some))])

    def sift(self, alive: list[Expr]) -> list[Expr]:
        """The largest part of the guesses that follows from itself."""
        while alive:
            answer = self._fails(alive, alive)
            if answer.status == "unsat":
                break
            if answer.status == "sat":
                alive = [guess for guess in alive if is_true(answer.model, self.holds[guess])]
            else:
                kept = [guess for guess in alive if self._fails([guess], alive).status == "unsat"]
                if kept == alive:
                    break
                alive = kept
        return alive

    def support(self, needed: list[Expr], alive: list[Expr]) -> list[Expr]:
        """These guesses, with those that their steps lean on."""
        while (answer := self._fails(needed, needed)).status != "unsat":
            answer = self._fails(needed, alive)
            more = [e for e in alive if e in needed or self.assumed[e] in answer.core]
            if answer.status != "unsat" or more == needed:
                return alive
            needed = more
        return needed


def _steps_at(e: Expr, at: Expr) -> bool:
    end = unrolling.end_of(e.body if e.op == "defined" and unrolling.is_call(e.body) else e)
    return end is not None and (not at.free or not at.free.isdisjoint(end.free))


def _product_as_sum(e: Expr) -> Expr:
    if e.op != "entry" or e.args[0].op != "matmul":
        return e
    (left, right), (i, j) = e.args[0].args, e.args[1:]
    return over("sum", 1, left.columns, lambda k: entry(left, i, k) * entry(right, k, j))


def _start(goal: Goal, n: Expr, prove: Prove) -> int | None:
    return next((start for start in (1, 0) if prove.quickly(goal.showing(le(start, n)))), None)


def by_invariant(goal: Goal, prove: Prove) -> Proof | None:
    if any(map(is_step_variable, goal.variables)):
        return None
    if "rec" in goal.statement.ops:
        goal = replace(goal, statement=unrolling.outside_definitions(goal.statement, _product_as_sum))
    ends = folds_by_end(goal)
    final, found = smt.problem_of(goal), []
    for n in sorted(ends, key=lambda x: (x is not goal.induction, max(fold.depth for fold in ends[x])))[
        :3
    ]:  # inner first
        folds = [fold for fold in ends[n] if not fold.type.is_array]
        start = _start(goal, n, prove) if folds else None
        if start is None:
            continue
        m = step_variable("m", INT)
        alive = _guesses(goal, n, m, folds, start)
        alive = _Sieve(goal, [le(start, n)], alive, m, num(start), []).sift(alive)
        step = _Sieve(goal, [le(start, m), lt(m, n)], alive, m, m + 1, [m])
        alive = step.sift(alive)
        at_end = {substitute(guess, {m: n}): guess for guess in alive}
        found.append((n, m, start, step, alive, at_end))
        for formula in at_end:
            final.add(implies(le(start, n), formula), Reason("by this induction", formula))
        reasons = smt.refute(final, 2, _EFFORT) if alive else None
        if reasons is not None:
            steps = [step for parts in found for step in _told(*parts, {reason.shown for reason in reasons})]
            return Proof("induction", (*steps, *smt.steps_of(reasons, goal.statement)), solvers=("Z3",))
        goal = Goal(goal.statement, (*goal.facts, *at_end))
    return None


def _told(
    n: Expr, m: Expr, start: int, step: _Sieve, alive: list[Expr], at_end: dict[Expr, Expr], used: set[Expr | None]
) -> Iterator[Step]:
    needed = [guess for formula, guess in at_end.items() if formula in used]
    shown = all_of(*(e for e in step.support(needed, alive) if "defined" not in e.ops)) if needed else TRUE
    if shown is not TRUE:
        yield Step(f"by induction on {m} from {start} to {n}, the invariant", shown)
        yield Step(
            f"it holds for {m} = {start}, by the definitions", unrolling.tidy(substitute(shown, {m: num(start)}))
        )
        yield Step("from it, one step of the definitions gives", unrolling.tidy(substitute(shown, {m: m + 1})))
