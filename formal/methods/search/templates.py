"""Functions that equations constrain at every point: tried as polynomials, with their coefficients solved for."""

from formal.kernel.evidence import Point
from formal.kernel.goal import Question
from formal.language.build import add_all, build, convert, eq
from formal.language.tree import INT, REAL, Expr, fresh
from formal.methods.search.problem import Problem, Status, parameters
from formal.methods.search.proposers import Proposals
from formal.methods.search.workshop import Workshop
from formal.values import Unknown


def _polynomial(f: Expr, degree: int) -> tuple[list[Expr], Expr]:
    (x,), result = parameters(f.type), f.type.parts[-1]
    coefficients = [fresh("c", INT if result.kind == "int" else REAL) for _ in range(degree + 1)]
    terms = [c * x**k if k > 1 else c * x if k else c for k, c in enumerate(coefficients)]
    return coefficients, build("fun", convert(add_all(reversed(terms)), result), bound=(x,))


def polynomials(shop: Workshop) -> Proposals:
    problem = shop.problem
    equations = [e for e in problem.assumptions if "forall" in e.ops and "eq" in e.ops]
    functions = [f for f in problem.variables if len(f.type.parts) == 2 and all(part.is_real for part in f.type.parts)]
    functions = [f for f in functions if any(f in e.free for e in equations)]
    functions = [f for f in functions if f not in problem.definitions or problem.definitions[f].op == "rec"]
    for degree in (1, 2, 3) if functions else ():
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
