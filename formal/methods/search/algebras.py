"""Proposes the finite models of `equational`, for claims about sorts, their operations and their relations."""

from collections.abc import Callable, Iterator

from formal.kernel.evidence import Point
from formal.language.build import build, construct, eq, ite, negate
from formal.language.lowering import conditions, lower
from formal.language.substitution import substitute_type
from formal.language.tree import FALSE, TRUE, Expr, Type, subterms
from formal.methods.equational import affine as affine_models
from formal.methods.equational.clauses import OPERATIONS, Array, Shape, Theory, is_carrier, parts
from formal.methods.equational.finite import Finder, Model, plain_shapes, symmetric_shapes
from formal.methods.search.problem import Problem, parameters
from formal.methods.search.proposers import Proposals
from formal.methods.search.workshop import Workshop


def _theory(problem: Problem) -> Theory | None:
    """What holds at a counterexample, if only finite carriers and total functions are spoken of."""
    written = (*problem.assumptions, negate(problem.goal))
    formulas = [lower(e) for e in written]
    if any(conditions(e) is not TRUE for e in written) or not all(e.ops <= OPERATIONS for e in formulas):
        return None
    types = [x.type for e in subterms(*formulas) for x in e.bound]
    types += [part for x in problem.variables for part in parts(x.type)]
    types += [e.type for e in subterms(*formulas) if e.op != "var"]
    return Theory(formulas, problem.variables) if all(map(is_carrier, types)) else None


def _element(type: Type, k: int) -> Expr:
    return (FALSE, TRUE)[k] if type.kind == "bool" else construct(type, type.constructors[k][0])


def _cases(table: Array, xs: tuple[Expr, ...], result: Type) -> Expr:
    """A table as a test of each argument in turn, with the commonest row last."""
    if not xs:
        return _element(result, int(table))
    rows = [_cases(row, xs[1:], result) for row in table]
    body = usual = max(reversed(rows), key=rows.count)
    for k in reversed(range(len(rows))):
        body = body if rows[k] is usual else ite(eq(xs[0], _element(xs[0].type, k)), rows[k], body)
    return body


def _points(problem: Problem, models: Iterator[Model | None]) -> Proposals:
    for model in models:
        if model is None:
            yield None
            continue
        sorts, values = {name: problem.sort(name, list(range(n))) for name, n in model[0].items()}, {}
        for x in problem.variables:
            type = substitute_type(x.type, {}, sorts)
            xs = parameters(type) if type.kind == "function" else ()
            body = _cases(model[1][x], xs, parts(type)[-1])
            values[x.name] = build("fun", body, bound=xs) if xs else body
        yield Point(values, sorts)


def _solved(shop: Workshop, shapes: Callable[[list[str]], Iterator[tuple[Shape, float]]]) -> Proposals:
    if shapes.__name__ not in shop.memory:
        theory = _theory(shop.problem)
        shop.memory[shapes.__name__] = theory and Finder(theory, shapes(shop.problem.sorts))
    if finder := shop.memory[shapes.__name__]:
        yield from _points(shop.problem, finder.models())


def finite(shop: Workshop) -> Proposals:
    return _solved(shop, plain_shapes)


def symmetric(shop: Workshop) -> Proposals:
    return _solved(shop, symmetric_shapes)


def affine(shop: Workshop) -> Proposals:
    theory = _theory(shop.problem)
    if theory and len(shop.problem.sorts) == 1:
        yield from _points(shop.problem, affine_models.models(theory, shop.problem.sorts[0]))
