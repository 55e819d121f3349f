"""Decides whether a proposed point is a counterexample. Nothing else makes a `Confirmed`.

The evaluator judges the claim as the user wrote it. What it cannot compute at the point must be proved there.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from flint import fmpq

from formal import values
from formal.kernel.evidence import Point, Prove, Theorem
from formal.kernel.goal import Goal, Question
from formal.kernel.result import Witness
from formal.language.build import all_of, build, convert, exists, forall, implies, negate
from formal.language.definedness import member
from formal.language.lowering import conditions, lower
from formal.language.recursion import recursive
from formal.language.substitution import instantiate, substitute, substitute_type
from formal.language.tree import FALSE, TRUE, Expr, Type, conjuncts, var
from formal.runtime.errors import InputError, Place
from formal.values import Undefined, Unknown, Value
from formal.values.compiler import unwrapped
from formal.values.folding import folded
from formal.values.objects import belongs
from formal.values.roots import box_around_root
from formal.values.rules.quantifiers import is_total

_COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge", "approx", "each", "in", "subset", "iff", "divides")
_STEPS = 400_000
_BOX = fmpq(1, 10**25)


@dataclass(frozen=True)
class Confirmed:
    verdict: Literal["refuted", "undefined"]
    witness: Witness
    premises: tuple[Theorem, ...] = ()  # what was proved at the point, as it could not be computed


def opened(question: Question) -> Question:
    """The question with the variables of its goal's leading `forall` among its own, for a point to name too."""
    variables, statement = question.variables, unwrapped(question.statement)
    while statement.op == "forall":
        name = statement.bound[0].name.partition("#")[0] or "x"
        while any(name == other.name for other in variables):
            name += "_"
        variables = (*variables, var(name, statement.bound[0].type))
        statement = unwrapped(instantiate(statement, variables[-1]))
    return Question(variables, question.assumptions, statement)


def judge(question: Question, point: Point, prove: Prove | None = None) -> Confirmed | None:
    """None means only that the point was not shown to be a counterexample. Without `prove`, all must be computed."""
    if question.variables and not point.values:
        return _somewhere(question, prove) if prove else None
    asked = opened(question)
    if any(x.name not in point.values for x in asked.variables):
        asked = question
    trial = _Trial(asked.variables, point, prove)
    if not trial.is_well_typed():
        return None
    assumptions = [trial.retyped(part) for whole in question.assumptions for part in conjuncts(whole)]
    goal = trial.retyped(asked.statement)
    if point.near and not trial.encloses(point.near, assumptions):
        return None
    if any(trial.truth(formula) in (False, "undefined") for formula in assumptions) or trial.truth(goal) is True:
        return None
    failure = trial.failure(goal)
    if failure is None or not (trial.are_members() and all(map(trial.holds, assumptions))):
        return None
    verdict, part = failure
    # A `forall` with a false case is false only if no other case makes it undefined.
    whole = trial.retyped(question.statement)
    if verdict == "refuted" and asked.variables != question.variables and not trial.is_defined(whole):
        return None
    witness = Witness(
        tuple((x.name, _shown(trial.retyped(x), point)) for x in asked.variables),
        tuple(point.sorts.items()),
        part,
        trial.sides(part) if verdict == "refuted" else (),
        trial.missing(goal) if verdict == "undefined" else None,
        point.near,
    )
    return Confirmed(verdict, witness, tuple(trial.premises))


def _somewhere(question: Question, prove: Prove) -> Confirmed | None:
    """Where no point can be written, a proof that there is one."""
    formulas = (*question.assumptions, negate(question.statement))
    statement = exists(question.variables, all_of(*(part for e in formulas for part in (conditions(e), lower(e)))))
    theorem = prove(Goal(statement))
    if theorem is None or theorem.goal.statement is not statement or theorem.goal.facts:
        return None
    return Confirmed("refuted", Witness((), part=question.statement), (theorem,))


def satisfies(question: Question, point: Point, prove: Prove | None = None) -> bool:
    """Whether the point certainly meets the types and the assumptions."""
    trial = _Trial(question.variables, point, prove)
    assumptions = (trial.retyped(part) for whole in question.assumptions for part in conjuncts(whole))
    return trial.is_well_typed() and trial.are_members() and all(map(trial.holds, assumptions))


def _shown(x: Expr, point: Point) -> Expr:
    """A value as `assume x = value` can say it: a recursive function calls itself by the name of `x`."""
    value = point.values[x.name]
    if x.name in point.near:
        digits = build("decimal", data=f"{float(abs(value.data)):#.12g}".rstrip("."))
        return digits if value.data >= 0 else -digits
    return substitute(value.body, {value.bound[0]: x}) if value.op == "rec" and len(value.bound) == 1 else value


def _fits(own: Type, wanted: Type) -> bool:
    """Whether the kind and shape are right. `_inside` sees to the rest."""
    if own.is_number and wanted.is_number:
        return own.kind != "complex" or wanted.kind == "complex"
    if own.kind == wanted.kind and own.kind in ("function", "set"):
        return own.parts[:-1] == wanted.parts[:-1] and _fits(own.parts[-1], wanted.parts[-1])
    return own.base == wanted.base


def _inside(e: Expr, type: Type) -> Expr:
    """The core formula that `e` is defined and lies in `type`."""
    if e.op == "fun":
        return forall(e.bound, _inside(e.body, type.parts[-1]))
    if e.op == "rec":
        # Provers take for granted that a recursion ends, which only the reader has shown for the claim's own.
        try:
            owed = [it.statement for it in recursive(e.bound, e.args, Place("<witness>"))[1]]
        except InputError:
            return FALSE
        return all_of(*owed, member(e, type))
    if e.op == "if":
        test = lower(e.args[0])
        branches = implies(test, _inside(e.args[1], type)), implies(negate(test), _inside(e.args[2], type))
        return all_of(conditions(e.args[0]), *branches)
    try:
        return TRUE if belongs(values.evaluate(e), type) else FALSE
    except Undefined:
        return FALSE
    except Unknown:
        return all_of(conditions(e), member(lower(e), type))


class _Trial:
    def __init__(self, variables: tuple[Expr, ...], point: Point, prove: Prove | None) -> None:
        self.sorts, self.prove = point.sorts, prove
        self.given = {self.retyped(x): point.values.get(x.name) for x in variables}
        self.point = {x: value for x, value in self.given.items() if value is not None and not value.free}
        self.balls: dict[Expr, Value] = {}  # for the variables whose values cannot be written
        self.premises: dict[Theorem, None] = {}
        self.culprit: Expr | None = None
        self.known: dict[Expr, tuple[Value, Expr | None]] = {}

    def retyped(self, e: Expr) -> Expr:
        return substitute(e, {}, self.sorts) if self.sorts else e

    def is_well_typed(self) -> bool:
        if len(self.point) < len(self.given):
            return False
        sizes = {x: value for x, value in self.point.items() if x.type.kind == "int" and value.type.is_real}
        if not all(_fits(value.type, substitute_type(x.type, sizes)) for x, value in self.point.items()):
            return False
        self.point = {x: convert(value, x.type) for x, value in self.point.items()}
        return True

    def encloses(self, names: tuple[str, ...], assumptions: list[Expr]) -> bool:
        """Shows that the equations on these variables have a solution in a small box, on all of which we then judge."""
        xs = [x for x, value in self.point.items() if x.name in names and x.type.kind == "real" and value.op == "num"]
        equations = [e for e in assumptions if e.op == "eq" and e.args[0].type.is_real and not e.free.isdisjoint(xs)]
        if not len(names) == len(xs) == len(equations) or any("sg" in e.ops for e in equations):
            return False  # `sg` would hide a part of the Jacobian

        def gaps(at: Sequence[Value]) -> list[Value]:
            point = self.point | dict(zip(xs, at, strict=True))
            return [values.evaluate(e.args[0] - e.args[1], point, (256,)) for e in equations]

        try:
            box = values.Run(256).do(box_around_root, gaps, [values.evaluate(self.point[x]) for x in xs], _BOX)
            self.balls = dict(zip(xs, box, strict=True))
            self.known = dict.fromkeys(equations, (True, None))
            return all(belongs(ball, x.type) for x, ball in self.balls.items())
        except (Undefined, Unknown):
            return False

    def are_members(self) -> bool:
        return all(self.holds(_inside(value, substitute_type(x.type, self.point))) for x, value in self.point.items())

    def truth(self, formula: Expr) -> bool | Literal["undefined"] | None:
        if formula not in self.known:
            try:
                self.known[formula] = bool(values.evaluate(formula, self.point | self.balls, steps=_STEPS)), None
            except Undefined as error:
                self.known[formula] = "undefined", error.term
            except Unknown:
                self.known[formula] = None, None
        outcome, self.culprit = self.known[formula]
        return outcome  # type: ignore[no-any-return]

    def holds(self, formula: Expr) -> bool:
        """Whether the formula is shown to be defined and true at the point."""
        if (truth := self.truth(formula)) is not None or self.prove is None or not formula.free.isdisjoint(self.balls):
            return truth is True
        instance = substitute(formula, self.point)
        statement = folded(all_of(conditions(instance), lower(instance)))
        theorem = self.prove(Goal(statement))
        if theorem is None or theorem.goal.statement is not statement or theorem.goal.facts:
            return False
        self.premises[theorem] = None
        return True

    def is_defined(self, formula: Expr) -> bool:
        return is_total(formula) or self.truth(formula) in (True, False) or self.holds(conditions(formula))

    def failure(self, goal: Expr) -> tuple[Literal["refuted", "undefined"], Expr] | None:
        """How the goal fails, and in which part. Its conjuncts are read from left to right."""
        doubts: list[Expr] = []
        for part in _parts(goal):
            truth, culprit = self.truth(part), self.culprit
            if truth is None:
                doubts.append(part)
            elif truth is False and all(map(self.is_defined, doubts)):
                return "refuted", part
            elif truth == "undefined" and all(map(self.holds, doubts)):
                return "undefined", culprit or part
            elif truth is not True:
                break
        for k, part in enumerate(doubts):
            if self.holds(negate(part)) and all(map(self.is_defined, doubts[:k])):
                return "refuted", part
            if not is_total(part) and self.holds(negate(conditions(part))) and all(map(self.holds, doubts[:k])):
                return "undefined", part
        return None

    def sides(self, part: Expr) -> tuple[str, ...]:
        while part.op == "implies":
            part = unwrapped(part.body)
        if part.op not in _COMPARISONS:
            return ()
        found = values.told_apart(part.args, self.point | self.balls)
        if found or self.prove is None or self.balls:
            return found
        terms = [folded(lower(substitute(side, self.point))) for side in part.args]
        forms = [self.prove.closed_form(term, Goal(TRUE)) for term in terms]
        return values.told_apart(
            tuple((form and form.value) or term for form, term in zip(forms, terms, strict=True)), {}
        )

    def missing(self, goal: Expr) -> Expr | None:
        needs = (part for part in conjuncts(conditions(goal)) if "defined" not in part.ops)
        need = next((part for part in needs if self.truth(part) is False), None)
        return build("ne", *need.body.args) if need and need.op == "not" and need.body.op == "eq" else need


def _parts(formula: Expr) -> list[Expr]:
    formula = unwrapped(formula)
    return [part for arg in formula.args for part in _parts(arg)] if formula.op == "and" else [formula]
