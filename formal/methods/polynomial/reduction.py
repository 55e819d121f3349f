"""From an algebraic inequality to ones about positive variables under strict constraints, which certificates settle."""

from collections.abc import Callable, Iterator
from fractions import Fraction
from math import lcm
from typing import NamedTuple

from formal.kernel.certificates.cells import Cells
from formal.kernel.certificates.primitives import number, primitive
from formal.kernel.certificates.radicals import is_homogeneous, is_radical, plainly_positive
from formal.kernel.evidence import Proof, Prove, Step
from formal.language.build import all_of, eq, lt, ne
from formal.language.definedness import definedness, evident_sign
from formal.language.substitution import replace
from formal.language.tree import ONE, Expr, fresh, subterms
from formal.methods.argument import Argument
from formal.methods.polynomial.problems import Constraint, Problem, by_degree, expression, has_interior, is_radial
from formal.methods.real_goals import cases, nested, outermost_piece
from formal.symbolic import folding

_MOST_SIGNS = 4  # of variables that may be negative


class Chart(NamedTuple):
    """A problem in positive variables with strict constraints, on all of the orthant or on a radial surface in it."""

    problem: Problem
    steps: tuple[Step, ...] = ()
    surface: Expr | None = None


# Shows a problem with positive variables and strict inequalities as constraints: its statement is true wherever it is
# defined, and it is defined on a dense set, so that continuity carries it to the boundary.
Finish = Callable[[Problem], Proof | None]


class Reduction:
    def __init__(self, prove: Prove, finish: Finish) -> None:
        self.prove, self.finish = prove, finish

    def solve(self, problem: Problem) -> Proof | None:
        problem = self.pruned(problem)
        argument = Argument(problem.goal, self.prove)
        return argument.proof(method_of(argument)) if self.reduce(problem, argument) else None

    def case(self, problem: Problem, argument: Argument, step: Step) -> bool:
        argument.steps.append(step)
        if argument.uses(self.prove.quickly(problem.goal.assuming(definedness(problem.statement)))):
            return True
        return nested(argument, problem.goal, self.solve(problem))

    def pruned(self, problem: Problem) -> Problem:
        """Without the inequalities that follow from the other constraints, such as most that keep radicals defined."""
        for constraint in reversed(problem.constraints):
            needed = problem.is_sign(constraint) or (problem.is_bound(constraint) and not problem.in_orthant)
            if constraint.op != "eq" and not needed:
                rest, p = problem.where(without=[constraint]), problem.polynomial(constraint)
                plain = p is not None and plainly_positive(p) and problem.in_orthant
                plain = plain and (constraint.op == "le" or all(map(problem.is_positive, constraint.term.free)))
                if plain or self.prove.quickly(rest.goal.showing(constraint.formula)):
                    problem = rest
        return problem

    def reduce(self, problem: Problem, argument: Argument) -> bool:
        piece = outermost_piece(problem.statement)
        if piece is not None and (problem.is_strict or not problem.statement.ops.isdisjoint(("if", "sign"))):
            return all(self.piece(problem, argument, piece, test, value) for test, value in cases(piece))
        if rescaled := _with_rational_constraint(problem):
            return self.case(rescaled[0], argument, Step("scale all variables by", rescaled[1]))
        equations = [c for c in problem.constraints if c.op == "eq"]
        weak = [c for c in problem.constraints if c.op == "le"]
        others = [c for c in (*equations, *weak) if not problem.is_sign(c)]
        if len(others) == 1 and is_radial(problem, others[0]) and not (problem.is_strict and weak):
            if self.opened(problem, argument):
                return True
            return (
                others[0].op == "eq"
                and not _scale(problem, others[0])
                and self.eliminated(problem, argument, others[0])
            )
        for equation in equations:
            if parts := _factored(problem, equation):
                return self.by_cases(problem, argument, equation, parts)
        if equations and any(_solved(problem, equation) for equation in equations):
            return self.eliminated(problem, argument, next(e for e in equations if _solved(problem, e)))
        free = [x for x in problem.variables if problem.bounds(x) == (None, None)]
        if free:
            halves = [Constraint("le", free[0]), Constraint("lt", -free[0])]
            return len(free) <= _MOST_SIGNS and all(
                self.case(problem.where(half), argument, Step("case", half.formula)) for half in halves
            )
        shifts = {x: value for x in problem.variables if (value := _shift(problem, x)) is not None}
        if shifts:
            step = Step("substitute, so that no variable is negative", all_of(*(eq(*pair) for pair in shifts.items())))
            return self.case(problem.substituted(shifts), argument, step)
        if equations:
            return len(equations) == 1 and _included(argument, self.solve(problem.where(without=equations)))
        linear = [p for p in map(problem.polynomial, weak) if p is not None and p.total_degree() == 1]
        # A convex set that has an interior is the closure of its interior.
        if not weak or (not problem.is_strict and len(linear) == len(weak) and has_interior(linear)):
            return self.opened(problem, argument)
        chosen = max(weak, key=lambda c: c.term.depth)
        return self.by_cases(problem, argument, chosen, [Constraint("lt", chosen.term), Constraint("eq", chosen.term)])

    def by_cases(self, problem: Problem, argument: Argument, whole: Constraint, parts: list[Constraint]) -> bool:
        """One of the parts holds wherever the whole does."""
        return all(self.case(problem.where(c, without=[whole]), argument, Step("case", c.formula)) for c in parts)

    def piece(self, problem: Problem, argument: Argument, piece: Expr, test: Expr, value: Expr) -> bool:
        goal = problem.goal.showing(replace(problem.statement, {piece: value})).assuming(test)
        return self.case(Problem.of(goal), argument, Step("case", test))

    def eliminated(self, problem: Problem, argument: Argument, equation: Constraint) -> bool:
        for x, above, below in _solved(problem, equation):
            if not below.free or argument.holds(ne(below, 0)):
                value = folding.quotient(above, below)
                rest = problem.where(*([Constraint("lt", below**2)] if below.free else []), without=[equation])
                return self.case(rest.substituted({x: value}), argument, Step("the constraint gives", eq(x, value)))
        return False

    def opened(self, problem: Problem, argument: Argument) -> bool:
        """Proves the problem where its inequalities are strict. The caller knows those points to be dense among all."""
        weak = [c for c in problem.constraints if c.op == "le"]
        if weak:
            argument.step("by continuity it is enough to take", all_of(*(lt(0, c.term) for c in weak)))
        signs = [c for c in problem.constraints if problem.is_sign(c)]
        strict = [
            *(Constraint("lt", c.term) for c in weak if c not in signs),
            *(Constraint("lt", x) for x in problem.variables),
        ]
        return _included(argument, self.finish(problem.where(*strict, without=[*weak, *signs])))


def method_of(argument: Argument) -> str:
    kinds = {type(certificate) for certificate in argument.certificates}
    return "cell decomposition" if Cells in kinds else "difference substitution" if kinds else "cases and substitution"


def _included(argument: Argument, proof: Proof | None) -> bool:
    if proof:
        argument.include(proof)
    return proof is not None


def _factored(problem: Problem, equation: Constraint) -> list[Constraint]:
    """An equation for each factor of a reducible one."""
    p = problem.polynomial(equation)
    factors = p.factor()[1] if p else []
    if sum(count for _, count in factors) < 2:
        return []
    return [Constraint("eq", expression(factor, problem.variables)) for factor, _ in factors]


def _solved(problem: Problem, equation: Constraint) -> list[tuple[Expr, Expr, Expr]]:
    """For each variable in which the equation is linear: the numerator and denominator of its value, simplest first."""
    p, names = problem.polynomial(equation), problem.variables
    if not p:
        return []
    linear = sorted(
        (k for k, d in enumerate(p.degrees()) if d == 1), key=lambda k: (p.derivative(k).total_degree(), -k)
    )
    return [(names[k], expression(-p.subs({k: 0}), names), expression(p.derivative(k), names)) for k in linear]


def _with_rational_constraint(problem: Problem) -> tuple[Problem, Expr] | None:
    """Where a form is compared with a positive irrational c, the problem in units that make c equal to 1."""
    for constraint in problem.constraints:
        if constraint.term.op != "sub" or problem.quotient(constraint.term):
            continue
        form, c = sorted(constraint.term.args, key=lambda side: not side.free)
        parts = problem.quotient(form)
        if parts and form.free and not c.free and evident_sign(c) == 1 and parts[1].is_constant():
            if not is_homogeneous(parts[0]) or parts[0].total_degree() < 1:
                continue
            unit = folding.power(c, Fraction(1, int(parts[0].total_degree())))
            kept = [other for other in problem.constraints if problem.is_sign(other)]
            if len(kept) == len(problem.constraints) - 1:
                scaled = problem.where(without=problem.constraints).substituted(
                    {x: unit * x for x in problem.variables}
                )
                term = form - 1 if constraint.term.args[0] is form else 1 - form
                return scaled.where(*kept, Constraint(constraint.op, term)), unit
    return None


def _shift(problem: Problem, x: Expr) -> Expr | None:
    """x in terms of its distance from one of its bounds, unless it is that already."""
    low, high = problem.bounds(x)
    if low == 0:
        return None
    y = fresh(x.name)
    return folding.minus(number(high), y) if low is None else folding.plus(y, number(low))


def _scale(problem: Problem, constraint: Constraint) -> tuple[Expr, int] | None:
    """For a constraint with two homogeneous parts: t^k and k, where t·x is on its boundary whatever x is."""
    parts = by_degree(problem.polynomial(constraint))
    if len(parts) != 2:
        return None
    low, high = parts if plainly_positive(parts[0]) else (-part for part in parts)
    ratio = folding.quotient(expression(low, problem.variables), expression(-high, problem.variables))
    return ratio, int(high.total_degree() - low.total_degree())


def _homogenised(chart: Chart, constraint: Constraint) -> Chart | None:
    """Each point that meets the constraint is t·x for some positive x, so the constraint can go."""
    problem = chart.problem
    scale = _scale(problem, constraint)
    if scale is None:
        return None
    (ratio, order), signs = scale, [c for c in problem.constraints if problem.is_sign(c)]
    if constraint.op != "eq":
        size, slack = folding.total(problem.variables), fresh("s")
        inside = plainly_positive(by_degree(problem.polynomial(constraint))[0])
        ratio = folding.product(ratio, size / (size + slack) if inside else (size + slack) / size)
        signs.append(Constraint("lt", slack))
    t = folding.power(ratio, Fraction(1, order))
    scaled = problem.where(without=[constraint, *signs]).substituted({x: t * x for x in problem.variables})
    step = Step("remove the constraint by scaling all variables by", t)
    return Chart(scaled.where(*signs), (*chart.steps, step))


def _without_plain_roots(problem: Problem, radial: Constraint | None) -> Chart | None:
    """With a power in place of each variable, so that roots of products of variables vanish."""
    roots = [term for term in subterms(primitive(problem.statement)) if is_radical(term)]
    if radial is not None and (scale := _scale(problem, radial)):
        roots.append(scale[0] ** Fraction(1, scale[1]))
    orders = [
        root.args[1].data.denominator
        for root in roots
        if (parts := problem.quotient(root.args[0])) and len(parts[0]) == len(parts[1]) == 1 and root.free
    ]
    order = lcm(*orders)
    if not 1 < order <= 6:
        return None
    signs = [c for c in problem.constraints if problem.is_sign(c)]
    powers = problem.where(without=signs).substituted({x: x**order for x in problem.variables}).where(*signs)
    return Chart(powers, (Step(f"replace each variable by its power {order}"),))


def _radial(problem: Problem) -> Constraint | None:
    others = [c for c in problem.constraints if not problem.is_sign(c) and is_radial(problem, c)]
    return next((c for c in others if c.op == "eq"), next(iter(others), None))


def charts(problem: Problem) -> Iterator[Chart]:
    """Forms of a problem with positive variables, any one of which implies it."""
    ranges = {x: high for x in problem.variables if (high := problem.bounds(x)[1]) is not None and high > 0}
    if ranges and not any(c.op == "eq" for c in problem.constraints):
        bounds = [c for c in problem.constraints if problem.is_bound(c) and c.term.free <= set(ranges)]
        exact = [c for c in bounds if problem.is_sign(c) or problem.is_upper_bound(c)]
        values = {x: folding.product(number(high), x / (ONE + x)) for x, high in ranges.items()}
        moved = problem.where(without=exact).substituted(values).where(*(Constraint("lt", x) for x in ranges))
        yield Chart(moved, tuple(Step(f"for {x}, which has a bound, substitute", value) for x, value in values.items()))
        return
    radial = _radial(problem)
    powers = _without_plain_roots(problem, radial)
    for chart in (Chart(problem), *([powers] if powers else [])):
        constraint = _radial(chart.problem)
        equations = [c for c in chart.problem.constraints if c.op == "eq"]
        if constraint and equations in ([], [constraint]) and (scaled := _homogenised(chart, constraint)):
            yield scaled
        if not equations:
            yield chart
        elif equations == [constraint]:
            surface = expression(chart.problem.polynomial(equations[0]), chart.problem.variables)
            yield Chart(chart.problem.where(without=equations), chart.steps, surface)
