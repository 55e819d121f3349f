"""One question to Z3: can these formulas all be true?"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, islice
from typing import Any, Literal
from weakref import ref

import z3

from formal.language.tree import Expr
from formal.runtime import clock
from formal.symbolic.smt import elementary
from formal.symbolic.smt.text import Piece, form
from formal.symbolic.smt.translate import formula, known

_MAX_PAIRS = 45
Options = Mapping[str, bool | int]


@dataclass(frozen=True)
class Answer:
    status: Literal["sat", "unsat", "unknown"]
    core: tuple[Expr, ...] = ()  # for `unsat`, formulas that conflict
    model: Any = None  # for `sat`, Z3's model


def atoms_of(formulas: Iterable[Expr]) -> list[Expr]:
    """The subterms, outside quantifiers, that Z3 does not fully interpret."""
    return list(dict.fromkeys(atom for e in formulas for atom in formula(e).atoms))


def with_facts(formulas: Iterable[Expr]) -> list[Expr]:
    """The formulas, and then the elementary facts about their terms."""
    formulas = list(formulas)
    atoms = atoms_of(formulas)
    related = [atom for atom in atoms if atom.op in elementary.RELATED and atom.type.is_real]
    relations = filter(None, (elementary.between_atoms(*pair) for pair in combinations(related, 2)))
    pairs = [fact for facts in islice(relations, _MAX_PAIRS) for fact in facts]
    return list(dict.fromkeys([*formulas, *known([*atoms, *atoms_of(pairs)]), *pairs]))


class Session:
    """One solver, to which formulas are added and of which several questions may be asked.

    Each question gets at most `effort` of Z3's units of work, which unlike time give the same answer on any machine.
    `tactic` is "" for Z3's core alone, which starts fastest, "default" for its own choice, or the name of a tactic.
    """

    def __init__(self, effort: int, tactic: str = "", options: Options | None = None) -> None:
        self.solver = (
            z3.Solver() if tactic == "default" else z3.Tactic(tactic).solver() if tactic else z3.SimpleSolver()
        )
        _solvers[:] = [*(pair for pair in _solvers if pair[0]()), (ref(self), self.solver)]
        self.solver.set(rlimit=effort, ctrl_c=False, **(options or {}))  # Z3 would take Ctrl-C for itself
        self.declared: frozenset[tuple[int, str]] = frozenset()
        self.switches: dict[Expr, int] = {}

    def add(self, formulas: Iterable[Expr]) -> None:
        self._read([form("(assert {})", formula(e)) for e in formulas])

    def _read(self, commands: list[Piece]) -> None:
        needs = frozenset().union(*(command.needs for command in commands)) - self.declared
        self.declared |= needs
        self.solver.from_string("".join([*(text for _, text in sorted(needs)), *(part.text for part in commands)]))

    def check(self, assumed: Sequence[Expr] = ()) -> Answer:
        """Whether what was added and the `assumed` formulas can all be true. A core is a part of the latter."""
        new = [e for e in dict.fromkeys(assumed) if e not in self.switches]
        self.switches.update((e, k) for k, e in enumerate(new, len(self.switches)))
        numbers = [self.switches[e] for e in assumed]
        while len(_switches) < len(self.switches):
            _switches.append(z3.Bool(f"a{len(_switches)}"))
        if new:
            self._read([form(_SWITCH.format(self.switches[e]), formula(e)) for e in new])
        solver, switches = self.solver, (z3.Ast * len(numbers))(*(_switches[k].ast for k in numbers))
        try:
            with clock.interrupting(lambda: self.solver.interrupt()):
                result = z3.Z3_solver_check_assumptions(solver.ctx.ref(), solver.solver, len(numbers), switches)
        except z3.Z3Exception:
            result = z3.Z3_L_UNDEF  # it gave up, or the tactic does not apply
        clock.tick()
        if result == z3.Z3_L_FALSE:
            names = set(solver.unsat_core().sexpr().strip("()").split()) if assumed else set()
            return Answer("unsat", tuple(e for e in assumed if f"a{self.switches[e]}" in names))
        return Answer("sat", model=solver.model()) if result == z3.Z3_L_TRUE else Answer("unknown")


_SWITCH = "(declare-const a{0} Bool)(assert (=> a{0} {{}}))"
_switches: list[Any] = []
# Z3 crashes if a solver is freed by another thread, such as the clock's. So each is kept until the next one starts.
_solvers: list[tuple[ref[Session], Any]] = []


def check(formulas: Sequence[Expr], effort: int, tactic: str = "", options: Options | None = None) -> Answer:
    """Whether the formulas can all be true. Only Z3's core tells which of them conflict; a tactic names them all."""
    session = Session(effort, tactic, options)
    if not tactic:
        return session.check(formulas)
    session.add(formulas)
    answer = session.check()
    return Answer("unsat", tuple(formulas)) if answer.status == "unsat" else answer


def is_true(model: Any, variable: Expr) -> bool:
    """The value of a boolean variable in a model."""
    return bool(z3.is_true(model.eval(z3.Bool(formula(variable).text), model_completion=True)))
