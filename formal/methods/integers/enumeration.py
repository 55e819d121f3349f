"""Finitely many cases: bounds from intervals and from the prover, and values that divisibility leaves."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import product
from math import lcm, prod

from flint import fmpq, fmpq_mat, fmpq_poly

from formal.kernel.certificates.cofactors import Polynomial, Ring, TooLarge, atoms_of
from formal.kernel.certificates.intervals import Range
from formal.kernel.certificates.primitives import number
from formal.kernel.certificates.radicals import is_homogeneous
from formal.kernel.evidence import Proof, Prove, Step
from formal.kernel.goal import Goal
from formal.language.build import between, build, eq, le, multiply_all
from formal.language.substitution import substitute
from formal.language.tree import FALSE, INT, NAT, TRUE, Expr, fresh, num, subterms, variables
from formal.methods.argument import Argument
from formal.methods.integers import polynomials
from formal.methods.integers.constraints import (
    Scope,
    bounded_universals,
    constraints_of,
    division,
    impossible,
    is_integral,
    opened,
    survivors,
)
from formal.methods.integers.floors import by_remainders
from formal.methods.integers.ranges import by_type, verdict
from formal.symbolic.algebra.forms import Stuck
from formal.symbolic.algebra.scalars import Scalars
from formal.symbolic.algebra.spelling import spell
from formal.values.folding import folded

_MAX_VALUES = 1_200_000
_FEW = 12  # values that are not worth narrowing down
_AT_ONCE = 1500  # points that cost as much to try as it does to put one value in and think again
_MAX_BRANCHES = 2500
_GUESSES = (40, 3000)
_REACH = 3000  # of what is said of all integers


class Unbounded(Exception):
    pass


def _turned(ends: Range, side: int) -> Range:
    return ends if side == 1 else (ends[1], ends[0])


def _shaved(x: Expr, side: int, constraints: list[Expr], box: dict[Expr, Range]) -> Range:
    """The range of `x`, less a piece at its top (`side` 1) or bottom (-1) on which some constraint is false."""
    near, far = _turned(box[x], side)

    def is_false_past(end: int) -> bool:
        piece = {**box, x: _turned((fmpq(side * (end + 1)), far), side)}
        return any(verdict(e, piece) is False for e in constraints)

    kept = side * int(near) - 1 if near is not None else -(2**40)
    cut = side * int(far) - 1 if far is not None else max(kept, 0) + 2**40
    if kept > cut or not is_false_past(cut):
        return box[x]
    step = 1
    while cut - kept > 1 + abs(cut) // 16 * (near is not None and cut - side * near > 200):
        middle = min(max(kept, -step) + step, (kept + cut) // 2) if cut > 0 else (kept + cut) // 2
        kept, cut, step = (kept, middle, step) if is_false_past(middle) else (middle, cut, 3 * step)
    return _turned((near, fmpq(side * cut)), side)


def _width(ends: Range) -> int | None:
    return None if ends[0] is None or ends[1] is None else max(int(ends[1] - ends[0]) + 1, 0)


def narrowed(constraints: list[Expr], box: dict[Expr, Range]) -> dict[Expr, Range]:
    box = {x: box.get(x) or by_type(x) for x in variables(*constraints) if x.type.kind == "int"}
    for _ in range(3):
        before = box.copy()
        for x in box:
            own = [e for e in constraints if x in e.free]
            for side in (1, -1):
                if (width := _width(box[x])) is None or width > _FEW:
                    box[x] = _shaved(x, side, own, box)
        if box == before or len(box) == 1:
            break
    return box


def _factored(e: Expr) -> Iterator[Expr]:
    """A comparison in which factorials cancel, with the least of them as a factor, so that intervals see it grow."""
    if e.op in ("eq", "lt", "le") and sum(term.op == "factorial" for term in subterms(e)) > 1 and e.body.type.is_real:
        with suppress(Stuck, TooLarge):
            gap = spell(Scalars((), lambda *_: False).normal(e.args[0] - e.args[1]))
            ring = Ring(atoms_of(gap))
            p, below = ring.fraction(gap)
            constant = p(*[0] * p.context().nvars())
            scale, factors = (p - constant).factor()
            parts = [number(scale), *(polynomials.spelt(ring, factor) ** int(k) for factor, k in factors)]
            yield from [build(e.op, multiply_all(parts), number(-constant))] * below.is_one()


def _zero(e: Expr) -> Expr | None:
    """Something that is 0 where the constraint holds, for some value of a new integer."""
    if found := division(e):
        return found[0] - found[1] * fresh("q", INT)
    if e.op != "eq" or not all(side.type.is_real for side in e.args):
        return None
    left, right = e.args
    return left.args[0] - left.args[1] * fresh("q", INT) - right if left.op == "mod" else left - right


def _by_divisors(p: Polynomial, place: int) -> set[int] | None:
    """The values of an atom x at the whole zeros of p = A(x) · (…) + B(x): A divides B, hence a constant."""
    parts = polynomials.by_monomials(p, place)
    rest = parts.pop((0,) * p.context().nvars(), None)
    if rest is None or not parts:
        return None if rest is None else set(polynomials.integer_roots(rest))
    common = next(iter(parts.values()))
    for part in parts.values():
        common = common.gcd(part)
    # It is primitive, so by Gauss's lemma what it leaves of each part is whole.
    common = fmpq_poly(common.numer()) / common.numer().content()
    bound = polynomials.common_bound(common, rest) if common.degree() > 0 else None
    divisors = bound and polynomials.divisors(bound)
    return {root for d in divisors for root in polynomials.integer_roots(common - d)} if divisors else None


def _centre(p: Polynomial, places: list[int]) -> list[fmpq]:
    """Where the asymptotes of a hyperbola cross; else the origin."""
    point = [fmpq(0)] * p.context().nvars()
    hessian = fmpq_mat([[p.derivative(i).derivative(j)(*point) for j in places] for i in places])
    if p.total_degree() == 2 and hessian.det():
        centre = hessian.solve(fmpq_mat([[-p.derivative(i)(*point)] for i in places]))
        point[places[0]], point[places[1]] = centre.entries()
    return point


def _by_factors(p: Polynomial, place: int) -> set[int] | None:
    """The same for p = A(x, y) · B(x, y) - c: A is a divisor of c."""
    present = [k for k, degree in enumerate(p.degrees()) if degree > 0]
    if len(present) != 2 or place not in present:
        return None
    if is_homogeneous(p) and all(factor.total_degree() > 1 for factor, _ in p.factor()[1]):
        return {0}  # the ratio of the two atoms would be a rational root
    constant = p(*_centre(p, present))
    p, constant = p * constant.q, constant.p
    factors = (p - constant).factor()[1]
    divisors = polynomials.divisors(int(constant)) if len(factors) > 1 else None
    if not divisors or len(divisors) > 600:
        return None
    a = polynomials.cleared(factors[0][0] / factors[0][0].leading_coefficient())
    found: set[int] = set()
    for d in divisors:
        eliminant = polynomials.univariate(p.resultant(a - d, sum(present) - place), place)
        if not eliminant or a.degrees()[sum(present) - place] < 1:
            return None
        found.update(polynomials.integer_roots(eliminant))
    return found


def _exponents(e: Expr) -> Iterator[tuple[Expr, set[int], Expr]]:
    """If b^n divides a number that is not 0, then b^n is at most that number."""
    a, d = division(e) or (e, e)
    if a.value and d.op == "pow" and (d.args[0].value or 0) >= 2 and by_type(d.body)[0] is not None:
        yield d.body, set(range(int(a.data).bit_length() + 1)), e


def _solved(constraints: list[Expr]) -> Iterator[tuple[Expr, set[int], Expr]]:
    """Variables, the few values that they can have, and the constraint that says so."""
    for e in constraints:
        if e.op == "or" and all(p.op == "eq" and p.args[0] is e.args[0].args[0] and p.body.op == "num" for p in e.args):
            yield e.args[0].args[0], {int(part.body.data) for part in e.args}, e
        elif e.op == "in" and e.body.op == "set" and all(member.op == "num" for member in e.body.args):
            yield e.args[0], {int(member.data) for member in e.body.args}, e
        yield from _exponents(e)
        if (zero := _zero(e)) is None:
            continue
        ring = Ring(atoms_of(zero))
        try:
            p = polynomials.cleared(ring.numerator(zero))
        except TooLarge:
            continue
        for place, x in enumerate(ring.atoms) if all(atom.type.kind == "int" for atom in ring.atoms) else ():
            if x.op == "var" and x in e.free and p.degrees()[place] > 0:
                values = _by_divisors(p, place)
                if values is not None or (values := _by_factors(p, place)) is not None:
                    yield x, values, e


def _is_inside(value: int, ends: Range) -> bool:
    return (ends[0] is None or ends[0] <= value) and (ends[1] is None or value <= ends[1])


def _count(domain: Sequence[int]) -> int:
    return domain.stop - domain.start if isinstance(domain, range) else len(domain)


class Enumeration:
    """Goes through the solutions of constraints. `is_impossible` is asked about what is left where that fails.

    Without it, a generous bound is taken for granted wherever one is needed, and the solutions are a guess.
    """

    def __init__(self, is_impossible: Callable[[list[Expr]], bool] | None = None) -> None:
        self.is_impossible = is_impossible or (lambda _: True)
        self.guesses = _GUESSES if is_impossible else _GUESSES[-1:]
        self.steps: list[Step] = []

    def solutions(self, constraints: list[Expr], box: dict[Expr, Range], depth: int = 0) -> Iterator[Scope]:
        """Among them is each true solution, as far as it concerns integers. Raises `Unbounded`."""
        constraints = [part for e in constraints for part in opened(folded(e))]
        if FALSE in constraints:
            return
        box = narrowed([*constraints, *(version for e in constraints for version in _factored(e))], box)
        domains = self._domains(constraints, box, not depth)
        if not depth and not any(_count(domain) <= _MAX_BRANCHES for domain in domains.values()):
            box = narrowed(constraints, self._guessed(constraints, box))
            self.steps = []
            domains = self._domains(constraints, box, True)
        usable = [bounded_universals(e, _REACH) for e in constraints if e.free <= domains.keys()]
        for x, values in domains.items() if len(box) > 1 else ():
            if _count(values) <= _MAX_BRANCHES and (own := [e for e in usable if e.free == {x}]):
                domains[x] = [scope[x] for scope in survivors(own, {x: values})]
                usable = [e for e in usable if e not in own]
        domains = dict(sorted(domains.items(), key=lambda pair: _count(pair[1])))
        counts = list(map(_count, domains.values()))
        is_whole = all(e.free <= domains.keys() for e in constraints)
        if is_whole and (prod(counts[1:]) <= _AT_ONCE or counts[0] > _MAX_BRANCHES):
            if prod(counts) > _MAX_VALUES:
                raise Unbounded
            # The longest loop goes outside, where what it alone decides is worked out once.
            yield from survivors(usable, dict(reversed(domains.items())))
        elif domains and counts[0] <= _MAX_VALUES:
            x, values = next(iter(domains.items()))
            for scope in survivors([e for e in usable if e.free <= {x}], {x: values}):
                rest = [substitute(e, {x: num(scope[x])}) for e in constraints]
                yield from (scope | other for other in self.solutions(rest, box, depth + 1))
        elif not (depth and self.is_impossible(constraints)):
            raise Unbounded

    def _domains(self, constraints: list[Expr], box: dict[Expr, Range], tell: bool) -> dict[Expr, Sequence[int]]:
        domains: dict[Expr, Sequence[int]] = {}
        steps = {}
        for x, (low, high) in box.items():
            if low is not None and high is not None:
                domains[x] = range(int(low), max(int(high) + 1, int(low)))
                steps[x] = Step("by their sizes, a counterexample would have", between(int(low), x, int(high)))
        for x, values, e in _solved(constraints):
            inside = sorted(value for value in values if x in box and _is_inside(value, box[x]))
            if x in box and (x not in domains or len(inside) < _count(domains[x])):
                domains[x] = inside
                shown = build("in", x, build("set", *inside)) if 0 < len(inside) <= 24 else None
                steps[x] = Step(f"as {e}, divisibility leaves {len(inside)} values of {x}", shown)
        self.steps += steps.values() if tell else ()
        return domains

    def _guessed(self, constraints: list[Expr], box: dict[Expr, Range]) -> dict[Expr, Range]:
        """Bounds that intervals miss because terms cancel."""
        largest = max((abs(int(e.data)) for e in subterms(*constraints) if e.op == "num"), default=0)
        for x in box:
            for side in (1, -1):
                for guess in (*self.guesses, *[3 * largest] * (_GUESSES[-1] < 3 * largest < _MAX_VALUES)):
                    beyond = le(guess, x) if side == 1 else le(x, -guess)
                    near, far = _turned(box[x], side)
                    if far is None and self.is_impossible([*constraints, beyond]):
                        box[x] = _turned((near, fmpq(side * guess)), side)
        return box


def _step(floor: Expr, x: Expr) -> int | None:
    """A k such that the floor, of a rising linear function of x, changes only where k x is whole."""
    ring = Ring([x, *atoms_of(floor.body)])
    with suppress(TooLarge):
        above, below = ring.fraction(floor.body)
        slope = polynomials.cleared(above).derivative(0)
        is_whole = all(atom.type.kind == "int" and x not in atom.free for atom in ring.atoms[1:])
        if is_whole and below.is_one() and slope.is_constant() and slope.leading_coefficient() > 0:
            return int(slope.leading_coefficient())
    return None


def without_reals(constraints: list[Expr]) -> tuple[list[Expr], dict[Expr, Expr]]:
    """A real x that occurs only under floors may as well be m / k, for the whole number m = floor(k x)."""
    values = {}
    for x in (x for x in variables(*constraints) if x.type.kind == "real"):
        floors = [e for e in subterms(*constraints) if e.op == "floor" and x in e.free]
        steps = [k for floor in floors if (k := _step(floor, x))]
        if floors and len(steps) == len(floors) and not any(_is_outside(x, e) for e in constraints):
            values[x] = fresh("m", NAT if x.type.refinement else INT) / lcm(*steps)
    return [substitute(e, values) for e in constraints], values


def _is_outside(x: Expr, e: Expr) -> bool:
    return e is x or (x in e.free and e.op != "floor" and any(_is_outside(x, arg) for arg in e.args))


def _solved_for_reals(constraints: list[Expr], argument: Argument) -> list[Expr]:
    """With each real variable gone that an equation gives in terms of the rest."""
    for x in (x for x in variables(*constraints) if x.type.kind == "real"):
        for zero in (e.args[0] - e.args[1] for e in constraints if e.op == "eq" and e.body.type.is_real):
            ring = Ring([x, *atoms_of(zero)])
            with suppress(TooLarge):
                p = ring.numerator(zero)
                slope = p.derivative(0)
                if (
                    slope
                    and slope.is_constant()
                    and all(atom.type.kind == "int" and x not in atom.free for atom in ring.atoms[1:])
                ):
                    value = polynomials.spelt(ring, ring.context.gen(0) - p / slope.leading_coefficient())
                    argument.step("put in", eq(x, value))
                    constraints = [substitute(e, {x: value}) for e in constraints]
                    break
    return constraints


def _cancelled(constraints: list[Expr]) -> Iterator[Expr]:
    """The equations, divided by what other constraints say is not 0."""
    denied = [e.body for e in constraints if e.op == "not" and e.body.op == "eq" and e.body.body.type.is_real]
    for e, other in product([e for e in constraints if e.op == "eq" and e.body.type.is_real], denied):
        ring = Ring(atoms_of(*e.args, *other.args))
        with suppress(TooLarge):
            p, q = (ring.numerator(it.args[0] - it.args[1]) for it in (e, other))
            yield from [eq(polynomials.spelt(ring, p / q), 0)] if p and not q.is_constant() and not p % q else ()


def by_enumeration(goal: Goal, prove: Prove) -> Proof | None:
    argument = Argument(goal, prove)
    constraints, reals = without_reals(_solved_for_reals(constraints_of(goal), argument))
    constraints += list(_cancelled(constraints))
    for x, value in reals.items():
        argument.step("only floors matter, so for a whole number m we may take", eq(x, value))

    def is_impossible(formulas: list[Expr]) -> bool:
        theorem = prove.quickly(impossible(formulas))
        argument.conditions.update(dict.fromkeys([theorem] if theorem else ()))
        return theorem is not None

    if (cases := by_remainders(constraints)) and all(map(is_impossible, cases[1])):
        argument.step(f"for each remainder on division by {cases[0]}, the floors are polynomials", goal.statement)
        return argument.proof("enumeration")
    integral = [e for e in constraints if is_integral(e) and e is not TRUE]
    for chosen in (integral, constraints)[: 1 + (integral != constraints)]:
        enumeration = Enumeration(is_impossible)
        try:
            if next(enumeration.solutions(chosen, {}), None) is None:
                argument.steps += enumeration.steps
                argument.step("check each of the cases that are left", goal.statement)
                return argument.proof("enumeration")
        except Unbounded:
            continue
    return None
