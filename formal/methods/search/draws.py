"""Random values that really have their type, in several styles."""

from collections.abc import Callable
from fractions import Fraction
from functools import cached_property
from random import Random

from flint import arb, fmpq

from formal.language.tree import PI, Expr, Type, num
from formal.methods.search import catalogue
from formal.methods.search.problem import Candidate, Problem, Table
from formal.values import Complex, Data, Matrix, Set, Undefined, Unknown, Value, compiled, matrices
from formal.values.compiler import Scope, unwrapped
from formal.values.numbers import RATIONAL, floor
from formal.values.objects import belongs, is_refined
from formal.values.rules.arithmetic import rational

Number = Callable[[], Value]
Bound = tuple[int, Expr]  # 1 for a lower bound, -1 for an upper one

STYLES = ("small", "plain", "special", "equal", "fine", "extreme", "sparse", "unit")
_SIDES = {"lt": -1, "le": -1, "gt": 1, "ge": 1}
_ANGLES = [Fraction(k, 12) for k in (12, 6, -6, -12, 24, 3, 4, 2, 18, 8, 9, -3)]
_TRIGONOMETRIC = ("sin", "cos", "tan", "pi")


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
            return self.within(*(end if end is None else int(floor(end)) for end in (low, high)), is_whole=True)  # type: ignore[misc,call-arg]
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
            a = dense(n, n).rows
            return matrices.tabulate(n, n, lambda i, j: a[min(i, j)][max(i, j)])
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


class Sampler:
    """Draws the variables of a problem that no assumption defines, inside the bounds that assumptions give them."""

    def __init__(self, problem: Problem, rng: Random) -> None:
        self.problem, self.rng = problem, rng
        literals = (Fraction(e.data) for e in problem.terms if e.op in ("num", "decimal"))
        self.drawer = Drawer(rng, [rational(x) for x in dict.fromkeys(literals) if x.numerator.bit_length() < 400][:40])
        self.bounds: dict[Expr, list[Bound]] = {x: [] for x in problem.variables}
        self.refinements: dict[Expr, str] = {}
        premises = [problem.goal.args[0]] if problem.goal.op == "implies" else []
        for part in (*problem.assumptions, *(part for e in premises for part in (e.args if e.op == "and" else [e]))):
            self._read(part)
        self.has_angles = not problem.ops.isdisjoint(_TRIGONOMETRIC)
        self._enriched = False

    def _read(self, part: Expr) -> None:
        side = _SIDES.get(part.data if part.op == "each" else part.op)
        if side:
            for x, bound, direction in ((*part.args, side), (*part.args[::-1], -side)):
                if x in self.bounds and bound.type.is_real:
                    self.bounds[x].append((direction, bound))
                elif x.op == "abs" and x.body in self.bounds and x.body.type.is_real and direction < 0:
                    self.bounds[x.body] += [(-1, bound), (1, -bound)]
        elif part.op in ("is_spd", "is_psd") and part.body in self.bounds and part.body.type.is_square:
            self.refinements[part.body] = part.op[3:]

    def _enrich(self) -> None:
        """Adds the values of the claim's constant subterms, such as 10^9."""
        self._enriched = True
        closed = [e for e in self.problem.terms if e.args and e.type.is_real and not e.free and e.depth < 5]
        for e in closed[:30]:
            try:
                value = nearby(self.problem.value(e, {}))
            except (Undefined, Unknown):
                continue
            if fmpq(value).height_bits() < 400 and value not in self.drawer.constants:
                self.drawer.constants.append(value)

    @cached_property
    def smooth(self) -> set[Expr]:
        """The functions for which a table of values will seldom do."""
        needy = [e for e in self.problem.terms if e.op in catalogue.NEEDS_FORMULA]
        return {f for f in self.problem.variables if f.type.kind == "function" and any(f in e.free for e in needy)}

    def ends(self, x: Expr, scope: Scope) -> tuple[Value, Value]:
        found: dict[int, list[Value]] = {1: [], -1: []}
        for direction, bound in self.bounds[x]:
            if all(other in scope for other in bound.free) and unwrapped(bound).op != "inf":
                found[direction].append(nearby(compiled(bound)(scope)))
        return max(found[1], default=None), min(found[-1], default=None)

    def draw(self, style: str, size: int, fixed: Scope | None = None) -> Candidate:
        """A point whose sizes are at most about `size`. Raises `Undefined` or `Unknown` if this attempt fails."""
        problem, rng, drawer = self.problem, self.rng, self.drawer
        if style == "special" and not self._enriched:
            self._enrich()
        drawer.restyle(rng.choice(STYLES) if style == "mixed" else style)
        candidate = Candidate(dict(fixed or {}), {}, rng.getrandbits(30))
        scope, is_even = candidate.values, rng.random() < 0.4
        for name in problem.sorts:
            scope.setdefault(name, list(range(size if is_even else rng.randint(1, size))))
        for x in problem.order:
            if x in scope:
                continue
            if x in problem.definitions:
                scope[x] = defined_value(problem, x, scope)
            elif x in problem.sizes:
                low, high = self.ends(x, scope)
                least = max(int(x.type.refinement != "nat" or rng.random() < 0.8), floor(low or 0))
                scope[x] = least + (size - 1 if is_even else rng.randrange(size))
                scope[x] = scope[x] if high is None else max(min(scope[x], floor(high)), 1)
            else:
                if style == "mixed":
                    drawer.style = rng.choice(STYLES)
                self.one(x, candidate)
        return candidate

    def one(self, x: Expr, candidate: Candidate) -> None:
        drawer, rng, scope = self.drawer, self.rng, candidate.values
        formula = None
        if x.type.kind == "function" and rng.random() < (0.9 if x in self.smooth else 0.1):
            formula = catalogue.function(x.type, scope, rng)
        elif x.type.kind == "real" and drawer.style == "special" and rng.random() < 0.4:
            ends = [bound for _, bound in self.bounds[x] if not bound.free and bound.op != "num"]
            angle = rng.choice(_ANGLES)
            options = ends + [(PI if angle == 1 else num(angle.numerator) * PI / angle.denominator)] * self.has_angles
            formula = rng.choice(options) if options else None
        if formula is not None:
            scope[x], candidate.written[x] = compiled(formula)(scope), formula
            if x.type.refinement and not belongs(scope[x], x.type):
                raise Undefined
        elif x.type.is_number and self.bounds[x]:
            scope[x] = drawer.number(x.type, *self.ends(x, scope))
            if not belongs(scope[x], x.type):
                raise Undefined
        elif self.bounds[x] and not x.type.refinement:
            ends_ = self.ends(x, scope)
            rows, columns = (compiled(n)(scope) for n in x.type.sizes)
            scope[x] = drawer.array(rows, columns, "", lambda: drawer.within(*ends_))
        else:
            refinement = x.type.refinement if x.type.refinement not in ("", "symmetric") else self.refinements.get(x)
            scope[x] = drawer.value(x.type._replace(refinement=refinement or x.type.refinement), scope)


def defined_value(problem: Problem, x: Expr, scope: Scope) -> Value:
    return checked(compiled(problem.definitions[x])(scope), x.type)


def checked(value: Value, type: Type) -> Value:
    """`value`, as one of `type`; or `Undefined`."""
    if type.kind != "function" and (is_refined(type) or type.kind == "int") and not belongs(value, type):
        raise Undefined
    return floor(value) if type.kind == "int" else value
