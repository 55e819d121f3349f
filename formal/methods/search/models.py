"""Models of sorts: small finite ones by backtracking, and the natural numbers with simple functions."""

from collections.abc import Callable, Hashable, Iterator
from itertools import product

from formal.language.tree import Expr, Type
from formal.methods.search.problem import Candidate, Problem, Table
from formal.methods.search.workshop import Workshop
from formal.values import Undefined, Unknown, Value, compiled
from formal.values.compiler import Scope
from formal.values.objects import keys
from formal.values.rules.quantifiers import elements

Cells = dict[Hashable, tuple[tuple[Value, ...], Value]]
_NODES = 4000  # for one choice of sizes


class _Unfilled(Unknown):
    pass


class _Backtracking:
    """Fills in tables a cell at a time. A `forall` is found false as soon as the cells so far make one case false."""

    def __init__(self, problem: Problem, scope: Scope, tables: dict[Expr, list[Value]]) -> None:
        self.problem, self.scope, self.choices = problem, scope, tables
        self.cells: dict[Expr, Cells] = {x: {} for x in tables}
        self.wanted: list[tuple[Expr, tuple[Value, ...]]] = []
        self.nodes = 0
        self.demands = [(compiled(problem.goal), False), *((compiled(part), True) for part in problem.assumptions)]

    def _reader(self, x: Expr) -> Callable[..., Value]:
        cells = self.cells[x]

        def read(*args: Value) -> Value:
            at = keys(args)
            if at is None:
                raise Unknown("a table at a point that is not exact")
            if at not in cells:
                self.wanted.append((x, args))
                raise _Unfilled
            return cells[at][1]

        return read

    def _is_possible(self, scope: Scope) -> bool:
        for code, truth in self.demands:
            try:
                if code(scope) != truth:
                    return False
            except Undefined:
                return not truth
            except Unknown:
                continue
        return True

    def solutions(self) -> Iterator[Candidate | None]:
        self.nodes, self.wanted = self.nodes + 1, []
        if self.nodes > _NODES or not self.problem.run().do(
            self._is_possible, self.scope | {x: self._reader(x) for x in self.cells}
        ):
            yield None
        elif not self.wanted:
            tables = {x: Table(lambda x=x: self.choices[x][0], cells.copy()) for x, cells in self.cells.items()}  # type: ignore[misc]
            yield Candidate(self.scope | tables, {})
        else:
            x, args = self.wanted[0]
            for value in self.choices[x]:
                self.cells[x][keys(args)] = args, value
                yield from self.solutions()
            del self.cells[x][keys(args)]


def _choices(type: Type, scope: Scope) -> list[Value] | None:
    try:
        return elements(type, scope) if type.kind != "function" else None
    except Unknown:
        return None


def small(shop: Workshop) -> Iterator[Candidate | None]:
    problem = shop.problem
    for size in shop.memory.setdefault("small", iter((1, 2, 3, 4, 3, 4, 5))):
        sorts: Scope = {name: list(range(size)) for name in problem.sorts}
        functions = [x for x in problem.variables if x.type.kind == "function" and x not in problem.definitions]
        tables = {x: shop.rng.sample(ys, len(ys)) for x in functions if (ys := _choices(x.type.parts[-1], sorts))}
        named = [x for x in problem.variables if x.type.kind == "sort" and x not in problem.definitions]
        # Elements have no names, so each variable need only be one of those before it, or the next.
        for values in product(*(range(min(size, k + 1)) for k in range(len(named)))):
            drawn = shop.draw("small", size, sorts | dict(zip(named, values, strict=True)))
            if drawn is not None:
                scope = {x: value for x, value in drawn.values.items() if x not in tables}
                for found in _Backtracking(problem, scope, tables).solutions():
                    yield found and shop.settled(found._replace(written=drawn.written))


def infinite(shop: Workshop) -> Iterator[Candidate | None]:
    for _ in range(400):
        yield shop.draw("small", 2, dict.fromkeys(shop.problem.sorts))
