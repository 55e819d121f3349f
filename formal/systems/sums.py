"""A user's finite property sum, against the axioms of §5.1.

>>> solve_sum(["a", "b", "c"], {}, never_null=True).table["a", "b"]
'c'
>>> solve_sum(["a", "b"], {("a", "b"): "a"}).conflict
('a ⊕ b = a, as given', 'a ⊕ b is neither a nor b')
"""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

from formal.runtime.errors import InputError
from formal.systems.properties import SumTable

MAX_PROPERTIES = 40


class Solution(NamedTuple):
    table: dict[tuple[str, str], str]  # whole, or empty if there is none
    conflict: tuple[str, ...] = ()  # entries and axioms that cannot all hold


def solve_sum(names: Sequence[str], given: SumTable, never_null: bool = False) -> Solution:
    """Checks the entries `given` and fills in the rest, over `names` and "null".

    The axioms let two properties sum to null, which puts a number under the null property against §4.1. `never_null`
    forbids that; without it, null is still avoided if it can be.
    """
    import z3

    domain = list(dict.fromkeys(["null", *names]))
    if len(domain) > MAX_PROPERTIES + 1 or "keep" in domain:
        raise InputError(
            f"a finite domain has up to {MAX_PROPERTIES} properties, and `keep` is none", "Shorten the list."
        )
    for name in {name for pair, total in given.items() for name in (*pair, total)} - set(domain):
        raise InputError(f"the sum uses `{name}`, which is not among the properties", "Add it to their names.")
    index = {name: number for number, name in enumerate(domain)}
    cells = {(p, q): z3.BitVec(f"{index[p]}+{index[q]}", 8) for p, q in product(domain, repeat=2)}
    facts = {f"{p} ⊕ {q} = {total}, as given": cells[p, q] == index[total] for (p, q), total in given.items()}
    wishes: dict[str, z3.BoolRef] = {}
    solver = z3.SolverFor("QF_BV")
    for (p, q), cell in cells.items():
        solver.add(z3.ULT(cell, len(domain)))
        if p == q or "null" in (p, q):
            total = q if p == "null" else p
            facts[f"{p} ⊕ {q} = {total}, since " + ("⊕ is idempotent" if p == q else "null is neutral")] = (
                cell == index[total]
            )
        else:
            facts[f"{p} ⊕ {q} is neither {p} nor {q}"] = z3.And(cell != index[p], cell != index[q])
            (facts if never_null else wishes)[f"{p} ⊕ {q} is not null"] = cell != 0
            if (p, q) in given:
                wishes.pop(f"{p} ⊕ {q} is not null", None)
    switches = {text: z3.Bool(f"fact{number}") for number, text in enumerate(facts)}
    solver.add(*(z3.Implies(switches[text], fact) for text, fact in facts.items()))
    if all(solver.check(*switches.values(), *more) != z3.sat for more in ([z3.And(*wishes.values())], [])):
        core = {str(switch) for switch in solver.unsat_core()}
        return Solution({}, tuple(text for text, switch in switches.items() if str(switch) in core))
    model = solver.model()
    return Solution({pair: domain[model.eval(cell, True).as_long()] for pair, cell in cells.items()})
