"""A question, prepared for trying many points; and the candidates that are tried."""

import operator
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from enum import Enum
from functools import cached_property
from typing import NamedTuple

from formal.kernel.evidence import Point
from formal.kernel.goal import Question
from formal.kernel.witness import opened
from formal.language.build import all_of, build, construct, convert, empty_set, eq, ite
from formal.language.substitution import substitute, substitute_type, transform
from formal.language.tree import NAT, ONE, ZERO, Expr, Type, conjuncts, num, subterms, var
from formal.methods.search.definitions import definitions
from formal.values import Data, Run, Set, Undefined, Unknown, Value, compiled, literal
from formal.values.compiler import Scope, unwrapped
from formal.values.objects import keys
from formal.values.outcomes import TooLong

BITS = 256
_ARITHMETIC = {"add": operator.add, "sub": operator.sub, "mul": operator.mul, "div": operator.truediv}


class Table:
    """A function whose values are chosen when they are first asked for."""

    def __init__(
        self, choose: Callable[[], Value], cells: dict[Hashable, tuple[tuple[Value, ...], Value]] | None = None
    ):
        self.choose, self.cells = choose, cells or {}

    def __call__(self, *args: Value) -> Value:
        at = keys(args)
        if at is None:
            raise Unknown("a table at a point that is not exact")
        if at not in self.cells:
            self.cells[at] = args, self.choose()
        return self.cells[at][1]


class Candidate(NamedTuple):
    """The elements of a sort are the integers from 0; `values` lists them under its name if they are finitely many."""

    values: Scope
    written: dict[Expr, Expr]  # for what no literal can say, a formula, which may use the other variables
    plan: int = 0  # seeds the choices by which equations are solved


class Status(Enum):
    OUTSIDE = "an assumption fails"
    HOLDS = "the goal holds"
    FALSE = "refuted"
    UNDEFINED = "undefined"
    UNKNOWN = "the evaluator cannot tell"
    TOO_LONG = "it would take more steps"


class Trial(NamedTuple):
    status: Status
    is_guess: bool = False
    is_inside: bool = False  # the assumptions certainly hold


class Problem:
    def __init__(self, question: Question) -> None:
        self.question = question
        asked = opened(question)
        self.variables, self.goal = asked.variables, asked.statement
        self.assumptions = [unwrapped(part) for whole in asked.assumptions for part in conjuncts(unwrapped(whole))]
        self.definitions = definitions(self.variables, self.assumptions)
        self.ops = self.goal.ops.union(*(part.ops for part in self.assumptions))
        self.steps = 1500  # for one evaluation
        self._checks = [compiled(part) for part in sorted(self.assumptions, key=lambda part: "forall" in part.ops)]
        # A function that assumptions define need not be total, nor keep to its type.
        self._may_stray = any(x.type.kind == "function" for x in self.definitions)
        self._goal = compiled(self.goal)

    @cached_property
    def terms(self) -> list[Expr]:
        return list(subterms(self.goal, *self.assumptions))

    @cached_property
    def sizes(self) -> list[Expr]:
        """The variables on which the shape of an array depends."""
        found = frozenset().union(*(e.type.free for e in (*self.variables, *self.terms) if not e.type.is_number))
        return [x for x in self.variables if x in found]

    @cached_property
    def sorts(self) -> list[str]:
        types = [x.type for x in (*self.variables, *(x for e in self.terms for x in e.bound))]
        if "construct" in self.ops:
            types += [e.type for e in self.terms if e.op == "construct"]
        return sorted({part.name for type in types for part in _parts(type) if part.kind == "sort"})

    @cached_property
    def order(self) -> list[Expr]:
        """The variables, each after those that its type or its definition mentions."""
        done: dict[Expr, None] = {}

        def visit(x: Expr) -> None:
            needs = x.type.free | (self.definitions[x].free if x in self.definitions else frozenset())
            for other in self.variables if needs else ():
                if other in needs and other not in done:
                    visit(other)
            done[x] = None

        for x in (*self.sizes, *self.variables):
            visit(x)
        return list(done)

    def run(self) -> Run:
        return Run(BITS, self.steps, lenient=True)

    def value(self, e: Expr, scope: Scope) -> Value:
        return self.run().do(compiled(e), scope)

    def test(self, candidate: Candidate) -> Trial:
        run = self.run()
        return run.do(self._test, run, candidate.values)

    def _test(self, run: Run, scope: Scope) -> Trial:
        run.guessed = self._may_stray
        for check in self._checks:
            try:
                if not check(scope):
                    return Trial(Status.OUTSIDE)
            except Undefined:
                return Trial(Status.OUTSIDE)
            except TooLong:
                return Trial(Status.TOO_LONG)
            except Unknown:
                run.guessed = True
        is_inside = not run.guessed
        try:
            status = Status.HOLDS if self._goal(scope) else Status.FALSE
        except Undefined:
            status = Status.UNDEFINED
        except Unknown as error:
            status = Status.TOO_LONG if isinstance(error, TooLong) else Status.UNKNOWN
        return Trial(status, run.guessed, is_inside)

    def point(self, candidate: Candidate) -> Point:
        """The candidate in the claim language. Raises `Unknown` if it cannot be written."""
        scope, sorts = candidate.values, {name: self.sort(name, candidate.values.get(name)) for name in self.sorts}
        done: dict[Expr, Expr] = {}

        def written(x: Expr) -> Expr:
            if x not in done:
                try:
                    sizes = {n: written(n) for n in x.type.free}
                    done[x] = _write(scope[x], x.type, lambda type: substitute_type(type, sizes, sorts))
                except Unknown:
                    formula = candidate.written.get(x) or self.definitions.get(x)
                    if formula is None:
                        raise
                    done[x] = transform(
                        substitute(formula, {other: written(other) for other in formula.free}, sorts), _tidied
                    )
            return done[x]

        return Point({x.name: written(x) for x in self.variables}, sorts)

    def sort(self, name: str, elements: list[Value] | None) -> Type:
        if elements is None:
            return NAT
        stem, taken = name.lower(), {e.name for e in (*self.variables, *self.terms) if isinstance(e.data, str)}
        while any(f"{stem}{k + 1}" in taken for k in elements) or any(
            other != name and other.lower() == stem for other in self.sorts
        ):
            stem += f"_{self.sorts.index(name) + 1}_"
        return Type("data", name=name, constructors=tuple((f"{stem}{k + 1}", ()) for k in elements))

    def candidate(self, point: Point) -> Candidate:
        """The converse of `point`, for points without sorts."""
        written = {x: point.values[x.name] for x in self.variables}
        scope = {x: self.value(e, {}) for x, e in written.items()}
        return Candidate(scope, {x: e for x, e in written.items() if keys([scope[x]]) is None})


def _tidied(e: Expr) -> Expr:
    """Without the zeros, ones and bare arithmetic that putting in values has left."""
    if e.op not in _ARITHMETIC or not e.type.is_real:
        return e
    x, y = e.args
    if x.value is not None and y.value is not None and (y.value or e.op != "div"):
        return num(_ARITHMETIC[e.op](x.value, y.value))
    if e.op == "mul":
        return ZERO if ZERO in e.args else y if x is ONE else x if y is ONE else -y if x.value == -1 else e
    if y is (ONE if e.op == "div" else ZERO):
        return x
    if e.op == "add" and (x is ZERO or (y.value or 0) < 0):
        return y if x is ZERO else x - -y
    return -y if e.op == "sub" and x is ZERO else e


def _parts(type: Type) -> Iterator[Type]:
    yield type
    for part in (*type.parts, *(part for _, fields in type.constructors for _, part in fields)):
        yield from _parts(part)


def _write(x: Value, type: Type, concrete: Callable[[Type], Type]) -> Expr:
    known = concrete(type)
    if type.kind == "sort" and known.kind == "data":
        return construct(known, known.constructors[x][0])
    if isinstance(x, Set) and not type.parts[0].is_number:
        members = [_write(member, type.parts[0], concrete) for member in x.members]
        return build("set", *members) if members else empty_set(known.parts[0])
    if isinstance(x, Data):
        parts = (part for _, part in type.fields(x.constructor))
        return construct(known, x.constructor, *(_write(*pair, concrete) for pair in zip(x.fields, parts, strict=True)))
    if not isinstance(x, Table):
        e = literal(x, known, decimals=True)
        return e.body if e.op == "complex" else e
    xs = parameters(known)
    cells = [
        ([_write(*pair, concrete) for pair in zip(args, type.parts, strict=False)], _write(y, type.parts[-1], concrete))
        for args, y in _in_order(list(x.cells.values()))
    ]
    common = Counter(y for _, y in reversed(cells)).most_common(1)
    body = usual = common[0][0] if common else _write(x.choose(), type.parts[-1], concrete)
    for args, y in reversed(cells):
        if y is not usual:
            body = ite(all_of(*map(eq, xs, args)), y, body)
    return build("fun", convert(body, known.parts[-1]), bound=xs)


def _in_order(cells: list[tuple[tuple[Value, ...], Value]]) -> list[tuple[tuple[Value, ...], Value]]:
    try:
        return sorted(cells, key=lambda cell: cell[0])
    except TypeError:
        return cells


def parameters(function: Type) -> tuple[Expr, ...]:
    """Variables for a `fun` of this type."""
    types = function.parts[:-1]
    names = "kjlm" if all(part.kind == "int" for part in types) else "xyzw"
    return tuple(var(names[k % 4] + "_" * (k // 4), part) for k, part in enumerate(types))
