"""Functions that equations constrain at every point, tried in a few simple shapes."""

from collections.abc import Iterator
from fractions import Fraction

from formal.kernel.evidence import Point
from formal.kernel.goal import Question
from formal.language.build import add_all, build, convert, eq, ite
from formal.language.tree import INT, REAL, Expr, fresh
from formal.methods.search.definitions import stripped
from formal.methods.search.draws import nearby
from formal.methods.search.problem import Problem, Status, parameters
from formal.methods.search.proposers import Proposals
from formal.methods.search.workshop import Workshop
from formal.values import Unknown
from formal.values.literals import fraction


def _polynomial(f: Expr, degree: int) -> tuple[list[Expr], Expr]:
    """If the degree is negative, the highest power gives way to 1/x."""
    (x,), result = parameters(f.type), f.type.parts[-1]
    coefficients = [fresh("c", INT if result.kind == "int" else REAL) for _ in range(abs(degree) + 1)]
    terms = [c * x**k if k > 1 else c * x if k else c for k, c in enumerate(coefficients)]
    if degree < 0:
        terms[-1] = ite(eq(x, 0), 0, coefficients[-1] / x)
    return coefficients, build("fun", convert(add_all(reversed(terms)), result), bound=(x,))


def polynomials(shop: Workshop) -> Proposals:
    """With their coefficients solved for."""
    problem = shop.problem
    equations = [e for e in problem.assumptions if "forall" in e.ops and "eq" in e.ops]
    functions = [f for f in problem.variables if len(f.type.parts) == 2 and all(part.is_real for part in f.type.parts)]
    functions = [f for f in functions if any(f in e.free for e in equations)]
    functions = [f for f in functions if f not in problem.definitions or problem.definitions[f].op == "rec"]
    for degree in (1, 2, -2, 3) if functions else ():
        found = {f: _polynomial(f, degree) for f in functions}
        variables = (*problem.variables, *(c for coefficients, _ in found.values() for c in coefficients))
        assumptions = (*(eq(f, formula) for f, (_, formula) in found.items()), *problem.assumptions)
        inner = Workshop(Problem(Question(variables, assumptions, problem.goal)))
        inner.problem.steps = problem.steps
        for turn in range(24):
            candidate = inner.draw(("small", "sparse", "plain")[turn % 3], 2)
            try:
                fails = candidate and inner.problem.test(candidate).status in (Status.FALSE, Status.UNDEFINED)
                point = inner.problem.point(candidate) if candidate and fails else None
            except Unknown:
                point = None
            yield point and Point({x.name: point.values[x.name] for x in problem.variables}, point.sorts)


def inverses(problem: Problem) -> Iterator[tuple[Expr, Expr]]:
    """The variables f and g of each `forall x. g(f(x)) = x`."""
    for bound, _, law in map(stripped, problem.assumptions):
        for call, x in (law.args, law.args[::-1]) if law.op == "eq" and len(bound) == 1 else ():
            if x in bound and call.op == "apply" and call.body.op == "apply" and call.body.body is x and x.type.is_real:
                yield call.body.args[0], call.args[0]


def _swapping(f: Expr, images: dict[Fraction, Fraction]) -> Expr:
    (x,) = parameters(f.type)
    body = x
    for a, b in sorted(images.items(), reverse=True):
        body = body if a == b else ite(eq(x, a), b, body)
    return build("fun", body, bound=(x,))


def permutations(shop: Workshop) -> Proposals:
    """For functions that undo each other: a permutation of the numbers where either is given, and its inverse."""
    problem = shop.problem
    for f, g in inverses(problem):
        if not {f, g} <= set(problem.variables) or len(f.type.parts) != 2 or len(g.type.parts) != 2:
            continue
        images: dict[Fraction, Fraction] = {}
        for call, y in (pair for e in problem.assumptions if e.op == "eq" for pair in (e.args, e.args[::-1])):
            if call.op == "apply" and call.args[0] in (f, g) and not call.body.free | y.free:
                a, b = (fraction(nearby(problem.value(e, {}))) for e in (call.body, y))
                images.update({a: b} if call.args[0] is f else {b: a})
        sources, targets = sorted(set(images.values()) - images.keys()), sorted(images.keys() - set(images.values()))
        images.update(zip(sources, targets, strict=False))
        written = {g: _swapping(g, {b: a for a, b in images.items()}), f: _swapping(f, images)}
        for _ in range(12):
            drawn = shop.draw("small", 2, {x: problem.value(e, {}) for x, e in written.items()})
            yield drawn and drawn._replace(written=drawn.written | written)
