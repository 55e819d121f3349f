"""One question to Z3: can these formulas all be true?"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import combinations, islice
from typing import Any, Literal

import z3

from formal.language.tree import Expr
from formal.runtime import clock
from formal.symbolic.smt import elementary
from formal.symbolic.smt.translate import formula, known

_MAX_PAIRS = 45
Options = Mapping[str, bool | int]


@dataclass(frozen=True)
class Answer:
    status: Literal["sat", "unsat", "unknown"]
    core: tuple[Expr, ...] = ()  # for `unsat`, formulas that conflict: the ones needed, if they were tracked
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


def check(
    formulas: list[Expr],
    effort: int,
    *,
    tactic: str = "",
    options: Options | None = None,
    track: bool = False,
) -> Answer:
    """Asks Z3, with at most `effort` of its units of work, which unlike time give the same answer on any machine.

    `tactic` is "" for Z3's core alone, which starts fastest, "default" for its own choice, or the name of a tactic.
    """
    pieces = [formula(e) for e in formulas]
    lines = [text for _, text in sorted(frozenset().union(*(piece.needs for piece in pieces)))]
    if track:
        lines += [f"(declare-const a{k} Bool)(assert (=> a{k} {piece.text}))" for k, piece in enumerate(pieces)]
    else:
        lines += [f"(assert {piece.text})" for piece in pieces]
    solver = z3.Solver() if tactic == "default" else z3.Tactic(tactic).solver() if tactic else z3.SimpleSolver()
    try:
        # Z3 would take Ctrl-C for itself.
        solver.set(rlimit=effort, ctrl_c=False, **(options or {}))
        solver.from_string("".join(lines))
        with clock.interrupting(solver.interrupt):
            result = _check(solver, len(pieces) if track else 0)
    except z3.Z3Exception as error:
        if "(error" in str(error) and "cancel" not in str(error):
            raise
        result = z3.Z3_L_UNDEF  # it gave up, or the tactic does not apply
    clock.tick()
    if result == z3.Z3_L_FALSE:
        return Answer("unsat", _core(solver, formulas) if track else tuple(formulas))
    return Answer("sat", model=solver.model()) if result == z3.Z3_L_TRUE else Answer("unknown")


_switches: list[Any] = []


def _check(solver: Any, tracked: int) -> int:
    while len(_switches) < tracked:
        _switches.append(z3.Bool(f"a{len(_switches)}"))
    assumptions = (z3.Ast * tracked)(*(switch.ast for switch in _switches[:tracked]))
    return int(z3.Z3_solver_check_assumptions(solver.ctx.ref(), solver.solver, tracked, assumptions))


def _core(solver: Any, formulas: list[Expr]) -> tuple[Expr, ...]:
    names = solver.unsat_core().sexpr().strip("()").split()
    return tuple(formulas[k] for k in sorted(int(name[1:]) for name in names if name[1:].isdigit()))
