"""Points from Z3, which can meet assumptions that no sample would."""

from itertools import islice

from formal.kernel.evidence import Point
from formal.language.build import negate
from formal.language.lowering import conditions, lower
from formal.language.tree import TRUE, conjuncts
from formal.methods.search.proposers import Proposals
from formal.methods.search.workshop import Workshop
from formal.symbolic.smt.models import models as solutions
from formal.symbolic.smt.sequences import is_about_sequences
from formal.values import Undefined, Unknown

_EFFORTS = (100_000, 2_000_000)


def models(shop: Workshop) -> Proposals:
    problem = shop.problem
    facts = [part for e in problem.assumptions for whole in (conditions(e), lower(e)) for part in conjuncts(whole)]
    defined = conditions(problem.goal)
    wishes = [[*conjuncts(defined), negate(lower(problem.goal))], *[[negate(defined)]] * (defined is not TRUE)]
    if shop.evaluated is not None:
        wishes.insert(0, [negate(shop.evaluated)])
    for effort, wish in shop.memory.setdefault("solver", ((effort, wish) for effort in _EFFORTS for wish in wishes)):
        yield None
        for model in islice(solutions([*facts, *wish], problem.variables, effort), 12):
            point = Point(model.values, model.sorts)
            try:
                # Samples cannot tell what a sequence does in the end, and would shrink the point to one that is wrong.
                yield point if model.sorts or is_about_sequences([*facts, *wish]) else problem.candidate(point)
            except (Undefined, Unknown):
                yield point
