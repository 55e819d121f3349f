"""Remainders repeat. If the constraints are periodic in each integer from some point on, few values stand for all."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from math import gcd, lcm, prod
from typing import NamedTuple

from flint import fmpq, fmpz

from formal.kernel.certificates.cofactors import Polynomial, Ring, TooLarge, atoms_of
from formal.kernel.evidence import Proof, Prove, Step
from formal.kernel.goal import Goal
from formal.language.build import all_of, build, eq, le
from formal.language.definedness import member
from formal.language.substitution import instantiate, rename
from formal.language.tree import TRUE, Expr, num, subterms, variables
from formal.methods.integers.constraints import constraints_of, is_integral, survivors
from formal.methods.integers.floors import over_denominator
from formal.methods.integers.polynomials import cleared, common_bound, spelt, univariate
from formal.methods.integers.ranges import Box, by_type, span, verdict
from formal.values.folding import folded

_MAX_POINTS = 120_000
_STARTS = (1, 2, 4, 9, 20, 101, 1001)
_MODULI = (2, 3, 4, 5, 8, 7, 9, 11, 13, 16, 17, 19, 23, 25, 27, 29, 31, 32, 37, 41, 43, 49, 61, 64)
_SMALL_PRIMES = (2, 3, 5, 7)


def _lcm(periods: Iterable[int | None]) -> int | None:
    found = 1
    for period in periods:
        if period is None:
            return None
        found = lcm(found, period)
    return found


def _exactly(e: Expr, x: Expr, box: Box) -> int | None:
    """A period of `e` in `x`: `e` has one value at any two points of the box that differ by a multiple of it in `x`."""
    if x not in e.free:
        return 1
    if e.type.kind == "bool" and verdict(e, box) is not None:
        return 1
    if e.op == "mod" and (m := _modulus(e.args[1], box)):
        return _modulo(e.args[0], m, x, box)
    if (
        e.op == "eq"
        and e.args[0].op == "floor"
        and e.args[0].body is e.args[1]
        and (whole := over_denominator(e.args[1]))
    ):
        return _modulo(*whole, x, box)
    if e.op == "gcd" and (m := _gcd_bound(e)):
        return _lcm(_modulo(arg, m, x, box) for arg in e.args)
    if e.op == "pow" and e.args[0].value == -1:
        return _modulo(e.args[1], 2, x, box)
    if e.op == "var" or "defined" in e.ops or (e.bound and e.op not in ("sum", "prod")):
        return None
    return _lcm(_exactly(arg, x, box) for arg in rename(e).args)


def _modulus(e: Expr, box: Box) -> int | None:
    low, high = (None, None) if e.free else span(e, box)
    return abs(int(low)) if low and low == high and abs(low) < 10**12 else None


def _modulo(e: Expr, m: int, x: Expr, box: Box) -> int | None:
    """The same for the remainder of `e`. An answer also says that `e` is whole."""
    op, args = e.op, e.args
    if x not in e.free and e.type.kind == "int":
        return 1
    if e is x:
        return m
    if op in ("add", "sub", "mul", "neg", "integer"):
        return _lcm(_modulo(arg, m, x, box) for arg in args)
    if op == "if":
        return _lcm([_exactly(args[0], x, box), *(_modulo(arg, m, x, box) for arg in args[1:])])
    if op == "pow":
        return _power(args[0], args[1], m, x, box)
    if op == "factorial" and (span(args[0], box)[0] or 0) >= m:
        return 1
    if op == "floor" and (whole := over_denominator(args[0])) and (period := _modulo(whole[0], m * whole[1], x, box)):
        return period
    if op == "sum" and args[0].op == "num" and x not in e.body.free and verdict(le(args[0] - 1, args[1]), box):
        inner = rename(e)
        (k,) = inner.bound
        # Any m whole periods of the terms add up to a multiple of m.
        period = _modulo(inner.body, m, k, {k: (fmpq(int(args[0].data)), None)})
        return period and _modulo(args[1], period * m, x, box)
    return _exactly(e, x, box) if e.type.kind == "int" else None


def _power(base: Expr, exponent: Expr, m: int, x: Expr, box: Box) -> int | None:
    """By Euler's theorem, powers repeat once the exponent is as large as that of any prime in the modulus."""
    least = span(exponent, box)[0]
    if least is None or least < 0 or exponent.type.kind != "int":
        return None
    if x not in exponent.free:
        return _modulo(base, m, x, box)
    order = int(fmpz(m).euler_phi())
    if base.op == "num" and base.type.kind == "int" and gcd(int(base.data), m) == 1:
        for prime in (int(p) for p, count in fmpz(order).factor() for _ in range(count)):
            order //= prime if pow(int(base.data), order // prime, m) == 1 % m else 1
    elif any(least < count for _, count in fmpz(m).factor()):
        return None
    return _lcm((_modulo(base, m, x, box), _modulo(exponent, order, x, box)))


@lru_cache(maxsize=256)
def _gcd_bound(e: Expr) -> int | None:
    """A number that the gcd always divides, so that only the remainders of its arguments by that number count."""
    for arg in e.args:
        if not arg.free and (m := _modulus(arg, {})):
            return m
    ring = Ring(atoms_of(*e.args))
    if len(ring.atoms) != 1 or ring.atoms[0].type.kind != "int" or not e.ops.isdisjoint(("div", "integer")):
        return None
    try:
        return common_bound(*(univariate(ring.numerator(arg), 0) for arg in e.args))
    except TooLarge:
        return None


class _Cycle(NamedTuple):
    """Values from `start` on, and from `-start` down, repeat with this period. If `start` is 0, all values do."""

    start: int
    period: int

    def joined(self, other: "_Cycle") -> "_Cycle":
        return _Cycle(max(self.start, other.start), lcm(self.period, other.period))

    def domain(self, x: Expr) -> range:
        least = by_type(x)[0]
        if least is None:
            return range(1 - self.start - self.period if self.start else 0, self.start + self.period)
        return range(int(least), max(self.start, int(least)) + self.period)


def _cycle(e: Expr, x: Expr) -> _Cycle | None:
    def beyond(start: int) -> _Cycle | None:
        boxes = [{x: (fmpq(start), None)}, *[{x: (None, fmpq(-start))}] * (by_type(x)[0] is None)]
        period = _lcm(_exactly(e, x, box) for box in boxes)
        return _Cycle(start, period) if period else None

    if period := _exactly(e, x, {}):
        return _Cycle(0, period)
    return beyond(_STARTS[-1]) and next(filter(None, map(beyond, _STARTS)))


def _instances(fact: Expr) -> Iterator[Expr]:
    """What a universal fact, such as that a number is prime, says of the first primes."""
    if fact.op == "forall" and fact.bound[0].type.kind == "int" and "mod" in fact.ops:
        yield from (instantiate(fact, num(p)) for p in _SMALL_PRIMES if member(num(p), fact.bound[0].type) is TRUE)


def _refutation(constraints: list[Expr], most: int) -> dict[Expr, _Cycle] | None:
    """Takes in the constraints that repeat, while there are few points to try, and finds that none meets them."""
    cycles: dict[Expr, _Cycle] = {}
    kept: list[Expr] = []
    repeats = False
    for e in constraints:
        own = {x: cycle for x in variables(e) if (cycle := _cycle(e, x))}
        wider = cycles | {x: cycle.joined(cycles.get(x, cycle)) for x, cycle in own.items()}
        if len(own) == len(e.free) and prod(c.domain(x).stop - c.domain(x).start for x, c in wider.items()) <= most:
            cycles, kept, repeats = wider, [*kept, e], repeats or not e.ops.isdisjoint(("mod", "gcd", "pow"))
    domains = {x: cycle.domain(x) for x, cycle in cycles.items()}
    # A value that stands for others need not share their definedness.
    return cycles if repeats and next(survivors(kept, domains, must_be_defined=False), None) is None else None


def _proof(goal: Goal, cycles: dict[Expr, _Cycle], *before: Step) -> Proof:
    steps = [*before]
    for x, (start, period) in cycles.items():
        rule = f"what is said of {x} repeats with period {period}" + f" from size {start} on" * bool(start)
        domain = cycles[x].domain(x)
        steps.append(Step(f"{rule}, so we may take", all_of(le(domain[0], x), le(x, domain[-1]))))
    return Proof("residues", (*steps, Step("check each of these cases", goal.statement)))


def _polynomial(equation: Expr) -> tuple[Ring, Polynomial] | None:
    """The equation with its denominators cleared, if it is then one between integers."""
    if equation.op != "eq" or not all(side.type.is_real for side in equation.args):
        return None
    ring = Ring(atoms_of(*equation.args))
    with suppress(TooLarge):
        p = cleared(ring.numerator(equation.args[0] - equation.args[1]))
        return (ring, p) if all(atom.type.kind == "int" for atom in ring.atoms) else None
    return None


def by_residues(goal: Goal, prove: Prove) -> Proof | None:
    constraints = [e for e in reversed(constraints_of(goal)) if is_integral(e)]
    constraints += [instance for e in constraints for instance in _instances(e)]
    if (cycles := _refutation(constraints, _MAX_POINTS)) is not None:
        return _proof(goal, cycles)
    equations = [found for e in constraints if e.op == "eq" and e.free and (found := _polynomial(folded(e)))]
    moduli = [m for e in subterms(*constraints) if e.op == "mod" and (m := _modulus(e.args[1], {}))]
    is_linear = all(p.total_degree() < 2 and all(atom.op == "var" for atom in ring.atoms) for ring, p in equations)
    for m in dict.fromkeys((*moduli, *_MODULI * (not is_linear))) if equations else ():
        reduced = (spelt(ring, ring.context.from_dict({k: c.p % m for k, c in p.terms()})) for ring, p in equations)
        congruences = [eq(build("mod", e, m), 0) for e in reduced]
        if (cycles := _refutation([*congruences, *constraints], 5000)) is not None:
            return _proof(goal, cycles, Step("a counterexample would have", all_of(*congruences)))
    return None
