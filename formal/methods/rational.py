"""Large rational identities, which FLINT expands far sooner than the normal form does."""

from contextlib import suppress

from formal.kernel.certificates.cofactors import Ring, TooLarge, atoms_of
from formal.kernel.evidence import Proof, Prove, Step
from formal.kernel.goal import Goal


def in_lowest_terms(goal: Goal, prove: Prove) -> Proof | None:
    left, right = goal.statement.args
    with suppress(TooLarge):
        ring = Ring(atoms_of(left, right))
        if ring.fraction(left) == ring.fraction(right):
            return Proof(
                "rational functions", (Step("in lowest terms, the two sides are one quotient", goal.statement),)
            )
    return None
