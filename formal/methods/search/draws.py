"""Random values that really have their type, in several styles."""

from collections.abc import Callable
from random import Random

from flint import arb, fmpq

from formal.language.tree import Type
from formal.methods.search.problem import Table
from formal.values import Complex, Data, Matrix, Set, Undefined, Unknown, Value, compiled, matrices
from formal.values.compiler import Scope
from formal.values.numbers import RATIONAL, floor

Number = Callable[[], Value]

STYLES = ("small", "plain", "special", "equal", "fine", "extreme", "sparse", "unit")


def nearby(x: Value) -> Value:
    """A rational for a number: itself, or one that agrees to 40 bits."""
    if type(x) in RATIONAL:
        return x
    if type(x) is not arb or not 1e-300 < abs(x) < 1e300:
        return 0
    return fmpq(*float(x).as_integer_ratio())


class Drawer:
    """Draws one value after another. `style` and `size` are set between points."""

    def __init__(self, rng: Random, constants: list[Value] | None = None) -> None:
        self.rng, self.constants = rng, constants or [1]
        self.style, self.shared, self.scale = "small", 1, 1

    def restyle(self, style: str) -> None:
        rng = self.rng
        self.style, self.scale = style, fmpq(10) ** rng.choice((-14, -9, -6, -4, -3, -2, -1, 1, 2, 3, 4, 6, 9))
        self.shared = rng.choice((1, 1, 0, 2, -1, fmpq(1, 2), fmpq(1, 3), fmpq(1, 4), 3, rng.choice(self.constants)))

    def real(self) -> Value:
        style, rng = self.style, self.rng
        u = rng.random()
        if style == "small" or (style == "equal" and u > 0.85):
            return (1, 2, -1, 3, -2, 0, 1, 2)[int(rng.random() * 8)]
        if style == "plain":
            return fmpq(int(u * 15) - 6 or 9, int(rng.random() * 4) + 1)
        if style == "equal":
            return self.shared
        if style == "sparse":
            return (0, 0, 0, 1, 1, -1)[int(u * 6)]
        if style == "unit":
            return fmpq(int(u * 19) + 1, 20)
        if style == "special":
            c = rng.choice(self.constants) if u < 0.6 else rng.choice((0, 1, -1, 2, fmpq(1, 2)))
            return rng.choice(
                (c, c, c, -c, c + 1, c - 1, c * fmpq(1, 2), c * fmpq(-1, 10), 1 / fmpq(c or 1), c + self.scale)
            )
        if style == "fine":
            return fmpq(int(u * 2001) - 1000, rng.choice((100, 300, 1000)))
        size = self.scale if u < 0.5 else fmpq(10) ** rng.randint(-3, 3)
        return size * rng.choice((1, 1, 2, 3, 5, 7, -1, -3)) + (self.shared if u > 0.9 else 0)

    def integer(self) -> int:
        if self.style in ("special", "extreme"):
            return int(floor(self.real()))
        return self.rng.randint(-4, 12) if self.style == "fine" else self.rng.choice((1, 2, 3, 0, 1, 2, -1, 4))

    def within(self, low: Value, high: Value, is_whole: bool = False) -> Value:
        """A number from `low` to `high`, either of which may be None. The ends themselves are drawn too."""
        x = self.integer() if is_whole else self.real()
        u = self.rng.random()
        if self.style in ("special", "extreme") and u < 0.5 and (low, high) != (None, None):
            end, side = (low, 1) if high is None or (low is not None and u < 0.25) else (high, -1)
            step = (
                self.rng.randint(0, 2)
                if is_whole
                else 0
                if self.style == "special"
                else min(self.scale, 1 / self.scale)
            )
            return end + side * step
        if (low is None or low < x) and (high is None or x < high):
            return x
        if low is None or high is None:
            return low + abs(x) if high is None else high - abs(x)
        if is_whole:
            return self.rng.randint(low, max(low, high))
        parts = {"small": 2, "plain": 10, "equal": 2, "sparse": 1}.get(self.style, 1000)
        return low + (high - low) * fmpq(self.rng.randint(0, parts), parts)

    def number(self, type: Type, low: Value = None, high: Value = None) -> Value:
        if type.kind == "complex":
            return Complex(self.real(), self.real())
        least = {"nat": 0, "nonneg": 0, "positive": 0, "dim": 1}.get(type.refinement)
        low = low if least is None else least if low is None else max(low, least)
        if type.kind == "int":
            return self.within(
                None if low is None else floor(low), None if high is None else floor(high), is_whole=True
            )
        x = self.within(low, high)
        return x if x != 0 or type.refinement != "positive" else fmpq(1 if high is None else high) / 2

    def array(self, rows: int, columns: int, refinement: str, number: Number) -> Matrix:
        rng, n = self.rng, rows

        def dense(m: int, k: int) -> Matrix:
            return matrices.tabulate(m, k, lambda i, j: number())

        if refinement == "simplex":
            weights = [abs(number()) for _ in range(n)]
            weights[rng.randrange(n)] += int(not any(weights))
            return matrices.column(weight / fmpq(sum(weights)) for weight in weights)
        if refinement == "diagonal":
            return matrices.diagonal([number() for _ in range(n)])
        if refinement == "symmetric":
            upper = dense(n, n).rows
            return matrices.tabulate(n, n, lambda i, j: upper[min(i, j)][max(i, j)])
        if refinement in ("psd", "spd"):
            factor = dense(n, n if rng.random() < 0.5 else rng.randint(1, n))
            ridge = [abs(number()) or 1 if refinement == "spd" else 0 for _ in range(n)]
            return (factor * factor.T).scaled(int(refinement == "psd" or rng.random() < 0.8)) + matrices.diagonal(ridge)
        if refinement in ("permutation", "orthogonal"):
            order = rng.sample(range(n), n)
            q = matrices.tabulate(n, n, lambda i, j: int(order[i] == j))
            for _ in range(rng.randint(0, 2) if refinement == "orthogonal" else 0):
                v = dense(n, 1)  # a reflection in it
                if square := matrices.dot(v, v):
                    q -= (q * v * v.T).scaled(2 / fmpq(square))
            return q
        a = dense(rows, columns)
        while refinement == "invertible" and matrices.determinant(a) == 0:
            a += matrices.identity(n)
        return a

    def structured(self, rows: int, columns: int, number: Number) -> Matrix:
        """Now and then, an array with more structure than its type asks for."""
        if self.rng.random() < 0.85 or self.style in ("plain", "fine") or rows < 1:
            return self.array(rows, columns, "", number)
        if rows == columns:
            return self.array(
                rows, rows, self.rng.choice(("symmetric", "diagonal", "spd", "psd", "orthogonal")), number
            )
        if columns == 1 and self.rng.random() < 0.4:
            return self.array(rows, 1, "simplex", number)
        n = max(rows, columns)
        return matrices.part(self.array(n, n, "orthogonal", number), 1, rows, 1, columns)

    def value(self, type: Type, scope: Scope, depth: int = 0) -> Value:
        """Raises `Undefined` if the type is empty at these sizes."""
        rng = self.rng
        if type.is_number:
            return self.number(type)
        if type.is_array:
            rows, columns = (compiled(n)(scope) for n in type.sizes)
            if min(rows, columns) < 1:
                raise Undefined
            return (
                self.array(rows, columns, type.refinement, self.real)
                if type.refinement
                else self.structured(rows, columns, self.real)
            )
        if type.kind == "bool":
            return rng.random() < 0.5
        if type.kind == "sort":
            return rng.choice(scope.get(type.name) or (0, 0, 1, 2))
        if type.kind == "set":
            return Set(self.value(type.parts[0], scope, depth + 1) for _ in range(rng.choice((0, 1, 1, 2, 2, 3, 4, 6))))
        if type.kind == "data":
            choices = [(name, type.fields(name)) for name, _ in type.constructors]
            if depth > 3:
                choices = [choice for choice in choices if all(part != type for _, part in choice[1])] or choices
            name, fields = rng.choice(choices)
            return Data(name, tuple(self.value(part, scope, depth + 1) for _, part in fields))
        if type.kind != "function":
            raise Unknown("a variable that stands for a law")
        own = Drawer(rng, self.constants)
        own.style, own.shared, own.scale = self.style, self.shared, self.scale
        return Table(lambda: own.value(type.parts[-1], scope, depth + 1))
