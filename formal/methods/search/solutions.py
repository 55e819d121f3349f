"""Proposes what `integers` can solve for: sets that a condition defines, whole numbers, and sequences."""

from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from itertools import islice, product

from flint import fmpq_mat, fmpq_poly

from formal.kernel.certificates.cofactors import Ring, TooLarge
from formal.kernel.certificates.primitives import rational
from formal.kernel.evidence import Point
from formal.kernel.goal import Question
from formal.language.build import build, convert, eq, ite, lt, negate
from formal.language.definedness import type_facts
from formal.language.lowering import lower
from formal.language.substitution import replace, substitute, transform
from formal.language.tree import ZERO, Expr, conjuncts, num, subterms
from formal.methods.integers import guesses, polynomials, recurrences, sets
from formal.methods.integers.constraints import opened
from formal.methods.integers.enumeration import Enumeration, Unbounded, without_reals
from formal.methods.search.definitions import isolate
from formal.methods.search.problem import Problem, parameters
from formal.methods.search.proposers import Proposals
from formal.methods.search.templates import inverses
from formal.methods.search.workshop import Workshop
from formal.symbolic.smt.models import models
from formal.values import Unknown
from formal.values.folding import folded

_MAX_PERIOD, _MAX_DEGREE = 12, 3


def _core(problem: Problem, e: Expr) -> Expr:
    """With the definitions put in."""
    for x in reversed(problem.order):
        if x in problem.definitions and problem.definitions[x].op != "rec":
            e = substitute(e, {x: problem.definitions[x]})
    return lower(e)


def _completed(problem: Problem, values: dict[Expr, Expr]) -> Proposals:
    """Points with these values, and with whatever the other variables then need."""
    shop = Workshop(Problem(Question(problem.variables, (*map(eq, values, values.values()),), problem.goal)))
    shop.problem.definitions.update({x: e for x, e in problem.definitions.items() if x not in values})
    with suppress(Unknown):
        if candidate := shop.draw("small", 2):
            point = shop.problem.point(candidate)
            yield Point({**point.values, **{x.name: e for x, e in values.items()}}, point.sorts)


def members(shop: Workshop) -> Proposals:
    problem, values = shop.problem, {}
    for part in problem.assumptions:
        s, x, condition = sets.comprehension(_core(problem, part)) or (None, None, None)
        if not (s and x and condition) or condition.free != {x}:
            continue
        if x.type.kind == "complex":
            yield Point({})
            return
        if x.type.kind == "int":
            found = sets.whole_members(x, condition)
        else:
            roots = guesses.solutions(x, [*opened(condition), *conjuncts(type_facts(x))])
            found = None if roots is None else [root.exact for root in roots if root.exact]
            if roots and found is not None and len(found) < len(roots):
                yield Point({})  # they cannot be written, so the set is shown to exist
                return
        if found is not None:
            values[s] = sets.written(found, x.type)
    yield from _completed(problem, values) if values else ()


def whole_numbers(shop: Workshop) -> Proposals:
    problem = shop.problem
    formulas = [_core(problem, e) for e in (*problem.assumptions, negate(problem.goal))]
    constraints, reals = without_reals([part for e in formulas for part in opened(e)])
    with suppress(Unbounded):
        for scope in islice(Enumeration().solutions(constraints, {}), 4):
            values = {x: num(k) for x, k in scope.items()}
            values |= {x: substitute(e, values) for x, e in reals.items() if e.free <= values.keys()}
            yield from _completed(problem, {x: e for x, e in values.items() if x in problem.variables})


def parameters_of_functions(shop: Workshop) -> Proposals:
    """Z3's models of what is left once the functions that formulas define are put in."""
    problem = shop.problem
    wishes = [*(e for e in problem.assumptions if "forall" not in e.ops), negate(problem.goal)]
    unknowns = [x for x in problem.variables if x not in problem.definitions]
    if any(x.type.kind == "function" for x in problem.definitions) and all(x.type.is_number for x in unknowns):
        for model in islice(models([folded(_core(problem, e)) for e in wishes], unknowns), 3):
            yield from _completed(problem, {x: model.values[x.name] for x in unknowns})


def _interpolant(points: list[tuple[int, Fraction]], x: Expr) -> Expr | None:
    rows = [[*(n**k for k in range(_MAX_DEGREE + 1)), rational(y)] for n, y in points]
    reduced, rank = fmpq_mat(rows).rref()
    if rank > _MAX_DEGREE + 1:
        return None
    ring = Ring([x])
    coefficients = fmpq_poly([reduced[k, _MAX_DEGREE + 1] for k in range(_MAX_DEGREE + 1)]).coeffs()
    return polynomials.spelt(ring, ring.context.from_dict({(k,): c for k, c in enumerate(coefficients)}))


def _fitted(unrolling: recurrences.Unrolling, f: Expr, x: Expr, start: int, way: int) -> Expr | None:
    """A polynomial for each remainder of some period, through the values from `start` on, in one direction."""
    for period in range(1, _MAX_PERIOD + 1):
        places = [start + way * k for k in range(period * (_MAX_DEGREE + 3))]
        found = [unrolling.value(build("apply", f, n)) for n in places]
        found = [_settled(value) for value in found]
        if any(value.op != "num" for value in found):
            return None
        rows = [[(n, y.data) for n, y in zip(places, found, strict=True) if n % period == r] for r in range(period)]
        pieces = [convert(piece, f.type.parts[-1]) for row in rows if (piece := _interpolant(row, x))]
        if len(pieces) == period:
            body = pieces[-1]
            for r in reversed(range(period - 1)):
                body = ite(eq(build("mod", x, period), r), pieces[r], body)
            return body
    return None


def _settled(value: Expr) -> Expr:
    """With 0 for the terms that nothing determines."""
    return (
        value
        if value.op == "num"
        else polynomials.simplified(replace(value, dict.fromkeys(recurrences.calls(value), ZERO)))
    )


def _formulas(unrolling: recurrences.Unrolling, f: Expr, cuts: list[int], start: int) -> Iterator[Expr]:
    (x,) = parameters(f.type)
    for cut, shift in product(cuts, (0, 1)):
        below, above = _fitted(unrolling, f, x, cut + shift - 1, -1), _fitted(unrolling, f, x, cut + shift, 1)
        yield from [ite(lt(x, cut + shift), below, above)] if below and above else ()
    yield from filter(None, [_fitted(unrolling, f, x, start, 1)])


def sequences(shop: Workshop) -> Proposals:
    """A recurrence on all the integers cannot be written as a recursion, so a formula is fitted to its values."""
    problem = shop.problem
    facts = [part for e in problem.assumptions for part in conjuncts(lower(e))]
    laws = [law for fact in facts for law in recurrences.laws_of(fact, fact)]
    given = recurrences.given_values(facts)
    cuts = sorted({int(e.data) for law in laws for e in subterms(law.guard) if e.op == "num"})
    for f in (f for f in problem.variables if len(f.type.parts) == 2 and f.type.parts[0].kind == "int"):
        if not any(f in law.equation.free for law in laws):
            continue
        start = min((int(call.body.data) for call in given if call.args[0] is f), default=0)
        unrolling = recurrences.Unrolling(laws, [build("apply", f, start)], given)
        with suppress(TooLarge):
            for body in _formulas(unrolling, f, cuts[:3], start):
                yield from _completed(problem, {f: build("fun", body, bound=parameters(f.type))})


def _odd_root(e: Expr) -> Expr:
    if e.op == "pow" and (k := folded(e.args[1]).value) and k.numerator == 1 < k.denominator and k.denominator % 2:
        return ite(lt(e.args[0], 0), -((-e.args[0]) ** k), e.args[0] ** k)
    return e


def inverse_functions(shop: Workshop) -> Proposals:
    """For two functions that undo each other, of which one is given by a formula."""
    problem = shop.problem
    for f, g in inverses(problem):
        known = problem.definitions.get(f)
        if known and known.op == "fun" and len(known.bound) == 1 and g in problem.variables:
            (y,) = parameters(g.type)
            if body := isolate(known.bound[0], known.body, y):
                yield from _completed(problem, {g: build("fun", transform(body, _odd_root), bound=(y,))})
