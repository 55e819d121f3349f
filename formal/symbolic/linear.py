"""Linear integer inequalities by Fourier–Motzkin elimination: quick, sound, and not complete."""

from functools import lru_cache
from math import gcd

from formal.language.sizes import polynomial
from formal.language.tree import Expr, conjuncts

# Coefficients by monomial, the constant under (); it stands for `row >= 0`.
Row = dict[tuple[Expr, ...], int]
_MOST_ROWS = 150
_MOST_CASES = 3


def _difference(high: Expr, low: Expr, slack: int = 0) -> Row:
    row = dict(polynomial(high))
    for monomial, coefficient in (*polynomial(low).items(), ((), slack)):
        row[monomial] = row.get(monomial, 0) - coefficient
    return {monomial: coefficient for monomial, coefficient in row.items() if coefficient}


def _cases(formula: Expr, truth: bool) -> list[list[Row]] | None:
    """A comparison of integers, or its negation, as a choice between systems of rows."""
    if formula.op == "not":
        return _cases(formula.args[0], not truth)
    if formula.op not in ("le", "lt", "eq") or any(side.type.kind != "int" for side in formula.args):
        return None
    a, b = formula.args
    if formula.op == "eq":
        return [[_difference(a, b), _difference(b, a)]] if truth else [[_difference(a, b, 1)], [_difference(b, a, 1)]]
    strict = formula.op == "lt"
    return [[_difference(b, a, strict) if truth else _difference(a, b, not strict)]]


@lru_cache(maxsize=4096)
def _systems(facts: tuple[Expr, ...]) -> list[list[Row]]:
    systems: list[list[Row]] = [[]]
    for cases in (_cases(part, True) for fact in facts for part in conjuncts(fact)):
        if cases and (len(cases) == 1 or len(systems) < 2**_MOST_CASES):
            systems = [system + case for system in systems for case in cases]
    return systems


def _by_type(monomial: tuple[Expr, ...]) -> Row | None:
    kinds = {atom.type.refinement or ("nat" if atom.op in ("card", "mod", "abs", "rank") else "") for atom in monomial}
    return None if not kinds <= {"nat", "dim"} else {monomial: 1} if "nat" in kinds else {monomial: 1, (): -1}


def _tightened(row: Row) -> Row:
    divisor = gcd(*(coefficient for monomial, coefficient in row.items() if monomial)) or 1
    return {monomial: quotient for monomial, coefficient in row.items() if (quotient := coefficient // divisor)}


def _infeasible(rows: list[Row]) -> bool:
    unknowns = list(dict.fromkeys(monomial for row in rows for monomial in row if monomial))
    rows = [*map(_tightened, rows), *filter(None, map(_by_type, unknowns))]
    while len(rows) < _MOST_ROWS:
        if any(len(row) == 1 and row.get((), 0) < 0 for row in rows):
            return True
        if not unknowns:
            break
        x = min(unknowns, key=lambda x: sum(row.get(x, 0) > 0 for row in rows) * sum(row.get(x, 0) < 0 for row in rows))
        unknowns.remove(x)
        lower, upper = [row for row in rows if row.get(x, 0) > 0], [row for row in rows if row.get(x, 0) < 0]
        rows = [row for row in rows if x not in row]
        for low in lower:
            for high in upper:
                combined = {key: -high[x] * low.get(key, 0) + low[x] * high.get(key, 0) for key in (*low, *high)}
                rows.append(_tightened(combined))
    return False


@lru_cache(maxsize=32768)
def follows(facts: tuple[Expr, ...], formula: Expr) -> bool:
    """Whether the linear integer facts among `facts` imply a comparison of integers, wherever that is defined."""
    cases = _cases(formula, False)
    return cases is not None and all(_infeasible(system + case) for system in _systems(facts) for case in cases)
