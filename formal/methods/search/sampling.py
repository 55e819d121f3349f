"""Whole points for a problem."""

from fractions import Fraction
from functools import cached_property
from random import Random

from flint import fmpq

from formal.language.tree import PI, Expr, Type, num
from formal.methods.search import catalogue
from formal.methods.search.draws import STYLES, Drawer, nearby
from formal.methods.search.problem import Candidate, Problem
from formal.values import Undefined, Unknown, Value, compiled
from formal.values.compiler import Scope, unwrapped
from formal.values.numbers import floor
from formal.values.objects import belongs, is_refined
from formal.values.rules.arithmetic import rational

Bound = tuple[int, Expr]  # 1 for a lower bound, -1 for an upper one

_SIDES = {"lt": -1, "le": -1, "gt": 1, "ge": 1}
_ANGLES = [Fraction(k, 12) for k in (12, 6, -6, -12, 24, 3, 4, 2, 18, 8, 9, -3)]
_TRIGONOMETRIC = ("sin", "cos", "tan", "pi")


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
            left, right = part.args
            for x, bound, direction in ((left, right, side), (right, left, -side)):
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
