"""Linear integer inequalities by Fourier–Motzkin elimination: quick, sound, and not complete."""

from functools import lru_cache
from math import gcd

from formal.language.sizes import polynomial
from formal.language.tree import BOOL, Expr, conjuncts

# Coefficients by monomial, the constant under (); it stands for `row >= 0`.
Row = dict[tuple[Expr, ...], int]
_MOST_ROWS = 150
_MOST_CASES = 3


def _difference(high: Expr, low: Expr, slack: int = 0) -> Row:
    row = dict(polynomial(high))
    for monomial, coefficient in (*polynomial(low).items(), ((), slack)):
        row[monomial] = row.get(monomial, 0) - coefficient
    return _tightened(row)


@lru_cache(maxsize=16384)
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


@lru_cache(maxsize=4096)
def _by_type(monomial: tuple[Expr, ...]) -> Row | None:
    kinds = {atom.type.refinement or ("nat" if atom.op in ("card", "mod", "abs", "rank") else "") for atom in monomial}
    return None if not kinds <= {"nat", "dim"} else {monomial: 1} if "nat" in kinds else {monomial: 1, (): -1}


def _tightened(row: Row) -> Row:
    divisor = gcd(*[coefficient for monomial, coefficient in row.items() if monomial]) or 1
    return {monomial: quotient for monomial, coefficient in row.items() if (quotient := coefficient // divisor)}


def _infeasible(rows: list[Row]) -> bool:
    rows = [*rows, *filter(None, map(_by_type, {monomial: None for row in rows for monomial in row if monomial}))]
    while rows and len(rows) < _MOST_ROWS:
        sides: dict[tuple[Expr, ...], tuple[list[Row], list[Row]]] = {}
        for row in rows:
            if len(row) == 1 and row.get((), 0) < 0:
                return True
            for x, coefficient in row.items():
                if x:
                    sides.setdefault(x, ([], []))[coefficient < 0].append(row)
        # An unknown that is bounded on one side only can always be moved far enough to meet its rows.
        slack = {id(row) for lower, upper in sides.values() if not (lower and upper) for row in lower or upper}
        if slack or not sides:
            rows = [row for row in rows if id(row) not in slack] if sides else []
            continue
        x = min(sides, key=lambda x: len(sides[x][0]) * len(sides[x][1]))
        rows = [row for row in rows if x not in row] + [
            _tightened({key: -high[x] * low.get(key, 0) + low[x] * high.get(key, 0) for key in {**low, **high}})
            for low in sides[x][0]
            for high in sides[x][1]
        ]
    return False


@lru_cache(maxsize=32768)
def follows(facts: tuple[Expr, ...], formula: Expr) -> bool:
    """Whether the linear integer facts among `facts` imply a comparison of integers, wherever that is defined."""
    cases = _cases(formula, False)
    return cases is not None and all(_infeasible(system + case) for system in _systems(facts) for case in cases)


def ordered(facts: tuple[Expr, ...], low: Expr, high: Expr) -> bool:
    """Whether they imply `low <= high`."""
    row = _difference(low, high, 1)
    if all(not monomial for monomial in row):
        return row.get((), 0) < 0
    return follows(facts, Expr("le", (low, high), None, (), BOOL))
