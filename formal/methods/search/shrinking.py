"""Makes a counterexample plain: small sizes first, then numbers with few digits, positive before negative."""

import math
from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import partial
from itertools import permutations

from flint import fmpq

from formal.language.tree import Expr, Type
from formal.methods.search.coordinates import assembled, coordinates, movable
from formal.methods.search.draws import nearby
from formal.methods.search.equations import lies_in
from formal.methods.search.problem import Candidate, Problem, Table
from formal.values import Data, Matrix, Set, Undefined, Unknown, Value, compiled, matrices
from formal.values.compiler import Scope
from formal.values.literals import fraction
from formal.values.numbers import RATIONAL
from formal.values.rules.arithmetic import rational

# Completes a candidate, and returns it if it is a counterexample as good as the first.
Accept = Callable[[Candidate], Candidate | None]

_SMALL = (*map(Fraction, (0, 1, -1, 2, -2, 3)), Fraction(1, 2))
_IRRATIONAL = 1000.0


def _weight(x: Value) -> float:
    """About the number of digits that a reader must handle; trailing zeros are cheap."""
    if type(x) not in RATIONAL or fmpq(x).height_bits() > 2000:
        return _IRRATIONAL
    if x == 0:
        return 0
    parts = abs(int(fmpq(x).p)), int(fmpq(x).q)
    digits = sum(math.log10(int(str(part).rstrip("0"))) + math.log10(part) / 2 for part in parts)
    return 1 + digits + 0.1 * bool(x < 0) + 0.3 * (parts[1] > 1)


def simpler(x: Value, is_whole: bool = False) -> list[Value]:
    """Numbers that are plainer than `x`, plainest first."""
    options, weight = set(_SMALL), _weight(x)
    if 1.2 < weight < _IRRATIONAL:
        exact = fraction(x)
        unit = Fraction(10) ** (len(str(abs(exact.numerator))) - len(str(exact.denominator)))
        steps = (Fraction(1), *(unit / Fraction(10) ** k for k in (-1, 0, 1, 2, 3, 4, 5, 7, 10)))
        options |= {rounded(exact / step) * step for step in steps for rounded in (math.floor, math.ceil)}
        options |= {-exact, unit if exact > 0 else -unit, *(exact.limit_denominator(k) for k in (4, 12, 100))}
        options |= {Fraction(exact // 2), exact - 1, exact + 1} if exact.denominator == 1 else set()
    found = (rational(option) for option in options if not is_whole or option.denominator == 1)
    return sorted((option for option in found if _weight(option) < weight), key=_weight)


def _cut(x: Value, type: Type, scope: Scope, first: int) -> Value:
    """`x` for smaller sizes: it loses the rows and columns from `first` on, or else the last."""
    if isinstance(x, Table):
        cells = {at: (args, _cut(y, type.parts[-1], scope, first)) for at, (args, y) in x.cells.items()}
        return Table(lambda: _cut(x.choose(), type.parts[-1], scope, first), cells)
    if not isinstance(x, Matrix):
        return x
    sizes = [compiled(n)(scope) for n in type.sizes]
    if any(new > old for old, new in zip(x.shape, sizes, strict=True)):
        raise Undefined
    rows, columns = (
        [k + (old - new) * (k >= first) for k in range(new)] for old, new in zip(x.shape, sizes, strict=True)
    )
    part = matrices.tabulate(len(rows), len(columns), lambda i, j: x.rows[rows[i]][columns[j]])
    return assembled(part, type, (c for c, _ in coordinates(part, type)))


def _wholesale(x: Value, type: Type) -> Iterator[Value]:
    if isinstance(x, Matrix):
        yield x.scaled(0)
        yield matrices.tabulate(len(x.rows), x.shape[1], lambda i, j: int(i == j))
        yield matrices.tabulate(len(x.rows), x.shape[1], lambda i, j: 1)
        yield from [matrices.column([fmpq(1, len(x.rows))] * len(x.rows))] * (type.refinement == "simplex")
    elif isinstance(x, Set):
        yield from (Set(x.members[:k] + x.members[k + 1 :]) for k in range(len(x.members)))
    elif isinstance(x, Table) and x.cells:
        first = next(iter(x.cells.values()))[1]
        yield from (Table(partial(lambda y: y, y)) for y in (*(0, 1)[: 2 * type.parts[-1].is_number], first))
    elif isinstance(x, Data):
        yield from (Data(name) for name, fields in type.constructors if not fields and x.fields)
        yield from (y for y, (_, part) in zip(x.fields, type.fields(x.constructor), strict=True) if part == type)


class _Shrinker:
    def __init__(self, problem: Problem, candidate: Candidate, accept: Accept) -> None:
        self.problem, self.best, self.accept = problem, candidate, accept

    def weight(self, candidate: Candidate) -> tuple[int, float]:
        scope = candidate.values
        numbers = (c for x in self.problem.variables for c, _ in coordinates(scope[x], x.type))
        return sum(scope[n] for n in self.problem.sizes), sum(map(_weight, numbers))

    def attempt(self, changes: Scope, or_equal: bool = False, plan: int | None = None) -> bool:
        """Variables that were solved for are solved for again."""
        best = self.best
        try:
            new = {x: lies_in(value, x.type) for x, value in changes.items()}
            written = {x: e for x, e in best.written.items() if x not in new and (e.op == "fun" or not e.free)}
            stale = {x: nearby(best.values[x]) for x in best.written if x not in written and x.type.is_real}
            scope = best.values | stale | new
            scope |= {x: compiled(e)(scope) for x, e in written.items()}
            found = self.accept(Candidate(scope, written, best.plan if plan is None else plan))
        except (Undefined, Unknown):
            return False
        if found is None or (not or_equal and self.weight(found) >= self.weight(best)):
            return False
        self.best = found
        return True

    def size(self, n: Expr) -> bool:
        now = self.best.values[n]
        solved = [x for x in self.best.written if x.type.is_array and x not in self.problem.definitions]
        arrays = [x for x in dict.fromkeys((*movable(self.problem, self.best), *solved)) if n in x.type.free]
        for size in sorted({*range(int(n.type.refinement == "dim"), min(now, 8)), *[now // 2, now - 1] * (now > 8)}):
            scope = self.best.values | {n: size}
            for first in range(size + 1) if size == now - 1 < 8 else {0, size}:
                try:
                    if self.attempt({n: size} | {x: _cut(scope[x], x.type, scope, first) for x in arrays}):
                        return True
                except (Undefined, Unknown):
                    continue
        return False

    def coordinate(self, x: Expr, k: int) -> bool:
        value = self.best.values[x]
        pairs = coordinates(value, x.type)
        if k >= len(pairs) or x in self.best.written:
            return False
        numbers = [c for c, _ in pairs]
        for option in simpler(*pairs[k]):
            numbers[k] = option
            try:
                if self.attempt({x: assembled(value, x.type, iter(numbers))}):
                    return True
            except Undefined:
                continue
        return False

    def rationalise(self) -> None:
        xs = [x for x in self.best.written if x.type.is_real]
        for denominator in (2, 10, 100, 10**4) if xs else ():
            near = {x: rational(fraction(nearby(self.best.values[x])).limit_denominator(denominator)) for x in xs}
            if any(self.attempt(near, plan=plan) for plan in range(4)):
                return

    def together(self) -> bool:
        """Moves that change several numbers, for claims that are homogeneous or depend on a sum or a difference."""
        scope = self.best.values
        at = {
            x: fmpq(scope[x]) for x in movable(self.problem, self.best) if x.type.is_real and type(scope[x]) in RATIONAL
        }
        if not 1 < len(at) < 6 or max(map(_weight, at.values())) < 2.5:
            return False
        scaled = [{x: c / unit for x, c in at.items()} for unit in at.values() if unit > 0]
        shifted = [{x: 0, y: at[y] + side * at[x]} for x, y in permutations(at, 2) for side in (1, -1)]
        return any(map(self.attempt, scaled + shifted))

    def run(self) -> Candidate:
        problem = self.problem
        self.rationalise()
        for turn in range(12):
            changed = sum(self.size(n) for n in problem.sizes if n not in problem.definitions)
            for x in movable(problem, self.best) if not turn else ():
                values = _wholesale(self.best.values[x], x.type)
                changed += any(self.attempt({x: y}, or_equal=not x.type.is_array) for y in values)
            for x in movable(problem, self.best):
                changed += sum(self.coordinate(x, k) for k in range(len(coordinates(self.best.values[x], x.type))))
            if not (changed or self.together()):
                break
        return self.best


def shrunk(problem: Problem, candidate: Candidate, accept: Accept) -> Candidate:
    return _Shrinker(problem, candidate, accept).run()
