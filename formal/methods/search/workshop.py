"""What proposers work with."""

from random import Random
from typing import Any

from formal.language.tree import Expr
from formal.methods.search.equations import Solver, equations_of
from formal.methods.search.problem import Candidate, Problem
from formal.methods.search.sampling import Sampler
from formal.values import Undefined, Unknown
from formal.values.compiler import Scope


class Workshop:
    def __init__(self, problem: Problem) -> None:
        self.problem, self.rng = problem, Random(0)
        self.sampler = Sampler(problem, self.rng)
        self.solver = Solver(problem, equations_of(problem))
        # A proposer that the clock interrupts is started anew. It may keep its place here.
        self.memory: dict[str, Any] = {}
        self.evaluated: Expr | None = None  # the goal with closed forms, whose special cases a solver can see

    def settled(self, candidate: Candidate, solver: Solver | None = None) -> Candidate | None:
        """The candidate, moved onto the equations among the assumptions; None if that failed."""
        solver = solver or self.solver
        if not (solver.equations or solver.comprehensions or self.problem.definitions):
            return candidate
        try:
            return self.problem.run().do(solver.settled, candidate)
        except (Undefined, Unknown):
            return None

    def draw(self, style: str, size: int, fixed: Scope | None = None, solver: Solver | None = None) -> Candidate | None:
        """A random point, with the values in `fixed`, that has a fair chance of meeting the assumptions."""
        try:
            return self.settled(self.problem.run().do(self.sampler.draw, style, size, fixed), solver)
        except (Undefined, Unknown):
            return None
