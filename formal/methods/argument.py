"""A notebook in which a method collects its steps and the subgoals that it relies on."""

from formal.kernel.evidence import Certificate, ClosedForm, Proof, Prove, Step, Theorem
from formal.kernel.goal import Goal
from formal.language.tree import TRUE, Expr


class Argument:
    def __init__(self, goal: Goal, prove: Prove) -> None:
        self.goal, self.prove = goal, prove
        self.steps: list[Step | Theorem] = []
        self.conditions: dict[Theorem, None] = {}
        self.certificates: list[Certificate] = []
        self.solvers: list[str] = []
        self.lemmas: list[str] = []
        self.textbook: list[str] = []

    def holds(self, condition: Expr, *where: Expr) -> bool:
        """Whether cheap methods show that a side condition is defined and true, given the facts and `where`."""
        if condition is TRUE:
            return True
        theorem = self.prove.quickly(self.goal.showing(condition).assuming(*where))
        if theorem:
            self.conditions[theorem] = None
        return theorem is not None

    def shows(self, statement: Expr, *where: Expr) -> bool:
        """Whether any method shows that a subgoal is defined and true. Its proof becomes the next step."""
        return self.uses(self.prove(self.goal.showing(statement).assuming(*where)))

    def uses(self, theorem: Theorem | None) -> bool:
        if theorem:
            self.steps.append(theorem)
        return theorem is not None

    def step(self, rule: str, formula: Expr | None = None) -> None:
        self.steps.append(Step(rule, formula))

    def include(self, proof: Proof) -> None:
        """Makes another argument a part of this one."""
        self.steps += proof.steps
        self.conditions.update(dict.fromkeys(proof.conditions))
        self.certificates += proof.certificates
        self.solvers += proof.solvers
        self.lemmas += proof.lemmas
        self.textbook += proof.textbook

    def proof(self, method: str) -> Proof:
        return Proof(
            method,
            tuple(self.steps),
            tuple(self.conditions),
            tuple(self.certificates),
            tuple(self.solvers),
            tuple(self.lemmas),
            tuple(self.textbook),
        )

    def closed_form(self, method: str, value: Expr | None) -> ClosedForm:
        return ClosedForm(value, self.proof(method))
