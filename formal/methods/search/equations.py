"""Moves a point until it meets the equations among the assumptions, exactly."""

import math
from collections.abc import Callable, Iterator
from fractions import Fraction
from itertools import product
from random import Random

from flint import fmpq_mat, fmpq_poly

from formal.language.build import build, eq
from formal.language.substitution import substitute
from formal.language.tree import PI, Expr, Type, num, subterms
from formal.methods.search.coordinates import assembled, coordinates
from formal.methods.search.definitions import isolate, stripped
from formal.methods.search.problem import Candidate, Problem, Table
from formal.methods.search.sampling import checked, defined_value
from formal.values import Data, Matrix, Set, Undefined, Unknown, Value, compiled, literal
from formal.values.compiler import Scope, unwrapped
from formal.values.jets import Jet, split
from formal.values.literals import fraction
from formal.values.numbers import RATIONAL, Extended, imaginary_part, new_tag, real_part
from formal.values.objects import keys

_MAX_DEGREE = 60


class Ratio(Extended):
    """A rational function of one unknown, with rational coefficients."""

    __slots__ = ("above", "below")

    def __init__(self, tag: int, above: fmpq_poly, below: fmpq_poly) -> None:
        if max(above.degree(), below.degree()) > _MAX_DEGREE:
            raise Unknown("a degree that is too high")
        common = above.gcd(below)
        self.tag, self.above, self.below = tag, above // common, below // common

    def _constant(self, c: Value) -> "Ratio":
        if type(c) not in RATIONAL:
            raise Unknown("an irrational coefficient")
        return Ratio(self.tag, fmpq_poly([c]), fmpq_poly([1]))

    def plus(self, other: "Ratio") -> "Ratio":
        return Ratio(self.tag, self.above * other.below + other.above * self.below, self.below * other.below)

    def times(self, other: "Ratio") -> "Ratio":
        return Ratio(self.tag, self.above * other.above, self.below * other.below)

    def shifted(self, constant: Value) -> "Ratio":
        return self.plus(self._constant(constant))

    def scaled(self, constant: Value) -> "Ratio":
        return self.times(self._constant(constant))

    def reciprocal(self) -> "Ratio":
        if self.above.is_zero():
            raise Undefined
        return Ratio(self.tag, self.below, self.above)

    def sign(self) -> int:
        raise Unknown("the sign of an unknown")

    def floor(self) -> Value:
        return self.sign()

    def apply(self, name: str) -> Value:
        return self.sign()


def _square_root(x: Fraction) -> Expr:
    below = math.isqrt(x.denominator)
    return build("sqrt", x.numerator) / below if 1 < below**2 == x.denominator else build("sqrt", x)


def roots(f: Callable[[Value], Value]) -> list[Expr]:
    """The real zeros of a rational function that are rational or simple radicals, the rational ones first."""
    y = f(Ratio(new_tag(), fmpq_poly([0, 1]), fmpq_poly([1])))
    y = (
        next((entry for entry in y.entries if isinstance(entry, Ratio) and entry.above.degree() > 0), 0)
        if isinstance(y, Matrix)
        else y
    )
    found = []
    for factor, _ in sorted(y.above.factor()[1], key=lambda pair: pair[0].degree()) if isinstance(y, Ratio) else ():
        *c, degree = *(fraction(a / factor.leading_coefficient()) for a in factor.coeffs()), factor.degree()
        if degree == 1:
            found.append(num(-c[0]))
        elif degree == 2 and c[1] ** 2 > 4 * c[0]:
            centre, root = num(-c[1] / 2), _square_root(c[1] ** 2 / 4 - c[0])
            found += [centre + root, centre - root] if c[1] else [root, -root]
        elif not any(c[1:-1]) and (c[0] < 0 or degree % 2):
            root = num(abs(c[0])) ** num(Fraction(1, degree))
            found += [root, -root] if degree % 2 == 0 else [root if c[0] < 0 else -root]
    return found


def equations_of(problem: Problem) -> list[Expr]:
    """The numerical equations that definitions leave open. One under `forall` stands for a few of its cases."""
    found = []
    for part in problem.assumptions:
        bound, guard, law = stripped(part)
        if law.op != "eq" or not (law.args[0].type.is_number or law.args[0].type.is_array) or guard.args:
            continue
        if not bound:
            found += [] if any(problem.definitions.get(x) is y for x, y in (law.args, law.args[::-1])) else [law]
        elif all(x.type.is_number for x in bound) and len(bound) < 3:
            cases = product((1, 2, 3, 4)[: 6 - 2 * len(bound)], repeat=len(bound))
            found += [substitute(law, dict(zip(bound, map(num, case), strict=True))) for case in cases]
    return [eq(e.args[0] ** 2, e.args[1] ** 2) if any(unwrapped(x).op == "norm" for x in e.args) else e for e in found]


def lies_in(x: Value, type: Type) -> Value:
    """`x`, if it and all that it is made of lie in their types; else `Undefined`."""
    if isinstance(x, Table):
        for _, y in x.cells.values():
            lies_in(y, type.parts[-1])
    elif isinstance(x, Data):
        for y, (_, part) in zip(x.fields, type.fields(x.constructor), strict=True):
            lies_in(y, part)
    return checked(x, type)


class Solver:
    def __init__(self, problem: Problem, equations: list[Expr]) -> None:
        self.problem, self.equations = problem, equations
        self.unknowns = {e: self._unknowns(e) for e in equations}
        self.gaps = {e: compiled(e.args[0] - e.args[1]) for e in equations}
        self.comprehensions = [found for part in problem.assumptions if (found := _comprehension(part, problem))]
        self._members: dict[object, list[Expr]] = {}

    def _unknowns(self, e: Expr) -> list[Expr]:
        problem, reached = self.problem, set(e.free)
        for x in reversed(problem.order):
            if x in reached and x in problem.definitions:
                reached |= problem.definitions[x].free
        return [
            x for x in problem.variables if x in reached and x not in problem.definitions and x not in problem.sizes
        ]

    def defined(self, scope: Scope) -> Scope:
        for x in self.problem.order if self.problem.definitions else ():
            if x in self.problem.definitions:
                scope[x] = defined_value(self.problem, x, scope)
        return scope

    def settled(self, candidate: Candidate) -> Candidate:
        """A copy in which the definitions hold and, with luck, the equations. May raise `Undefined` or `Unknown`."""
        result = Candidate(self.defined(candidate.values.copy()), candidate.written.copy(), candidate.plan)
        used: set[Expr] = set()
        rng = None
        for e in self.equations:
            if not compiled(e)(result.values):
                rng = rng or Random(candidate.plan)
                unknowns = [x for x in self.unknowns[e] if x not in result.written]
                unused = [x for x in unknowns if x not in used]
                if not unknowns:
                    raise Undefined
                if not unused or rng.random() < 0.2:
                    self._linear(result, rng)
                else:
                    self._one(e, rng.choice(unused), unused, result, rng)
                self.defined(result.values)
            used.update(self.unknowns[e])
        for s, x, condition in self.comprehensions:
            self._collect(s, x, condition, result)
        return result

    def _one(self, e: Expr, x: Expr, all_unused: list[Expr], candidate: Candidate, rng: Random) -> None:
        scope, u, flip = candidate.values, rng.random(), rng.random() < 0.3
        left, right = e.args
        formula = isolate(x, left, right, flip) or isolate(x, right, left, flip)
        if formula is not None and u < 0.7:
            scope[x] = checked(compiled(formula)(scope), x.type)
            if keys([scope[x]]) is None:
                candidate.written[x] = formula
        elif e.args[0].type.is_array and u < 0.9:
            self._linear(candidate, rng, [x])
        elif x.type.is_real and (u < 0.7 or all_unused == [x]):
            self._along(e, {x: lambda t: t}, candidate, rng)
        elif x.type.is_number or rng.random() < 0.5:
            scaled = [y for y in all_unused if y.type.kind != "int"] if x.type.is_number else [x]
            self._along(e, {y: _scaling(scope[y], y.type) for y in scaled}, candidate, rng)
        else:
            self._linear(candidate, rng, [x])

    def _along(self, e: Expr, paths: dict[Expr, Callable[[Value], Value]], candidate: Candidate, rng: Random) -> None:
        """Solves for the one parameter of the paths."""
        scope = candidate.values
        found = roots(lambda t: self.gaps[e](self.defined(scope | {x: path(t) for x, path in paths.items()})))
        if not found:
            raise Undefined
        root = found[0] if rng.random() < 0.7 else rng.choice(found)
        t = compiled(root)({})
        for x, path in paths.items():
            scope[x] = lies_in(path(t), x.type)
            if root.op != "num" and keys([scope[x]]) is None:
                unit = literal(path(1), x.type)
                candidate.written[x] = root if unit.value == 1 else root * unit

    def _linear(self, candidate: Candidate, rng: Random, chosen: list[Expr] | None = None) -> None:
        """One exact step of Newton's method on all equations, which solves them if they are linear in the unknowns."""
        scope, tag = candidate.values, new_tag()
        if chosen is None:
            chosen = [x for x in self.problem.variables if any(x in xs for xs in self.unknowns.values())]
            chosen = [x for x in chosen if x not in candidate.written and x.type.kind != "int"]
            chosen = rng.sample(chosen, len(chosen) if rng.random() < 0.6 else min(len(chosen), len(self.equations)))
        start = [c for x in chosen for c, _ in coordinates(scope[x], x.type)]

        def at(numbers: Iterator[Value]) -> Scope:
            return {x: assembled(scope[x], x.type, numbers) for x in chosen}

        moved = self.defined(scope | at(Jet(tag, c, {k: 1}) for k, c in enumerate(start)))
        parts = [split(y, tag) for e in self.equations for y in _real_entries(self.gaps[e](moved))]
        rows = [[*(slopes.get(k, 0) for k in range(len(start))), -value] for value, slopes in parts]
        if not start or not Matrix(rows).is_exact:
            raise Unknown("equations with irrational coefficients")
        for row in fmpq_mat(rows).rref()[0].tolist():
            k = next((k for k, a in enumerate(row[:-1]) if a != 0), None)
            if k is not None:
                start[k] += row[-1]
        scope.update({x: lies_in(value, x.type) for x, value in at(iter(start)).items()})

    def _collect(self, s: Expr, x: Expr, condition: Expr, candidate: Candidate) -> None:
        """Sets `s` to the values of `x`, among those that we think of, that meet the condition."""
        scope = candidate.values
        others = [other for other in self.problem.variables if other in condition.free]
        at = s, keys(scope[other] for other in others if other not in self.problem.definitions)
        if at[1] is None or at not in self._members:
            self._members[at] = [e for e in self._guesses(x, condition, scope) if self._meets(e, x, condition, scope)]
        distinct = Set()
        members = []
        for e in self._members[at][:200]:
            if compiled(e)({}) not in distinct:
                members.append(e)
                distinct = Set([*distinct.members, compiled(e)({})])
        scope[s] = distinct
        if distinct.keys is None:
            candidate.written[s] = build("set", *members)

    def _meets(self, value: Value, x: Expr, condition: Expr, scope: Scope) -> bool:
        try:
            return bool(self.problem.value(condition, scope | {x: checked(compiled(value)({}), x.type)}))
        except (Undefined, Unknown):
            return False

    def _guesses(self, x: Expr, condition: Expr, scope: Scope) -> Iterator[Expr]:
        terms = list(subterms(condition))
        constants = [int(e.data) for e in self.problem.terms if e.op == "num" and e.data.denominator == 1]
        reach = min(max([100, *map(abs, constants)]), 1000) if x.type.kind == "int" else 30
        near = (c + step for c in constants if abs(c) > reach for step in range(-30, 31))
        yield from map(num, dict.fromkeys((*range(0 if x.type.refinement else -reach, reach + 1), *near)))
        for e in terms if x.type.kind == "real" else ():
            if e.op == "eq" and e.args[0].type.is_real and e.free <= {x, *scope}:
                gap = compiled(e.args[0] - e.args[1])
                try:
                    yield from roots(lambda t, gap=gap: gap(scope | {x: t}))  # type: ignore[misc]
                except (Undefined, Unknown):
                    yield from (num(Fraction(k, 12)) for k in range(-120, 121) if k % 12)
        if x.type.kind == "real" and not condition.ops.isdisjoint(("sin", "cos", "tan")):
            yield from (num(Fraction(k, 12)) * PI for k in range(-48, 49))


def _comprehension(part: Expr, problem: Problem) -> tuple[Expr, Expr, Expr] | None:
    """S, x and P, if `part` is `forall x. x in S <=> P`."""
    if part.op == "forall" and part.body.op == "iff" and part.bound[0].type.is_real:
        for test, condition in (part.body.args, part.body.args[::-1]):
            if (
                test.op == "in"
                and test.args[0] is part.bound[0]
                and test.args[1] in set(problem.variables) - condition.free
            ):
                return test.args[1], part.bound[0], condition
    return None


def _scaling(x: Value, type: Type) -> Callable[[Value], Value]:
    numbers = coordinates(x, type)
    return lambda t: assembled(x, type, (c * t for c, _ in numbers))


def _real_entries(y: Value) -> list[Value]:
    return y.entries if isinstance(y, Matrix) else [real_part(y), imaginary_part(y)]
