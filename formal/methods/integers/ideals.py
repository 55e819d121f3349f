"""Equations from equations, over the reals and the complex numbers: Buchberger's algorithm, keeping the cofactors."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from fractions import Fraction
from heapq import heappop, heappush
from itertools import islice
from typing import NamedTuple

from flint import fmpq_mat, fmpq_poly

from formal.kernel.certificates.cofactors import Cofactors, Polynomial, Ring, TooLarge, atoms_of, operands
from formal.kernel.certificates.primitives import folded
from formal.kernel.evidence import Proof, Prove, Step
from formal.kernel.goal import Goal
from formal.language.build import add_all, build, eq, le, lt, multiply_all, ne, rebuild
from formal.language.definedness import evident_sign
from formal.language.substitution import instantiate, replace
from formal.language.tree import ONE, ZERO, Expr, fresh, num
from formal.methods.argument import Argument
from formal.methods.integers.constraints import constraints_of
from formal.methods.integers.polynomials import relation, relations, spelt
from formal.methods.real_goals import connected
from formal.values.literals import fraction

_MAX_ATOMS = 16
_MAX_BASIS = 150
_MAX_TERMS = 6000
_MAX_SHOWN = 30


class _Member(NamedTuple):
    """A member of the ideal, and its cofactors."""

    p: Polynomial
    cofactors: list[Polynomial]

    def minus(self, q: Polynomial, other: "_Member") -> "_Member":
        return _Member(self.p - q * other.p, [a - q * b for a, b in zip(self.cofactors, other.cofactors, strict=True)])

    def times(self, q: Polynomial) -> "_Member":
        return _Member(self.p * q, [c * q for c in self.cofactors])


def _reduced(member: _Member, basis: list[_Member]) -> _Member:
    """The remainder. Cofactors are far longer than what they make, so they are worked out only if it is not 0."""
    p, quotients, is_changed = member.p, [member.p * 0] * len(basis), True
    while p and is_changed:
        is_changed = False
        for k, other in enumerate(basis):
            q, p = divmod(p, other.p)
            quotients[k], is_changed = quotients[k] + q, is_changed or bool(q)
    for q, other in zip(quotients, basis, strict=True) if p else ():
        member = member.minus(q, other) if q else member
    return member if p else _Member(p, [])


def _basis(generators: Sequence[Polynomial]) -> Iterator[list[_Member]]:
    """Ever more of a Gröbner basis."""
    context = generators[0].context()
    basis: list[_Member] = []
    leads: list[tuple[int, ...]] = []
    pairs: list[tuple[int, int, int]] = []
    done: set[tuple[int, int]] = set()

    def members() -> Iterator[_Member]:
        for k, p in enumerate(generators):
            yield _Member(p, [context.constant(int(j == k)) for j in range(len(generators))])
        while pairs:
            _, i, j = heappop(pairs)
            top = tuple(map(max, leads[i], leads[j]))
            # Buchberger's two criteria.
            is_useless = not any(map(min, leads[i], leads[j])) or any(
                (i, k) in done and (j, k) in done and all(map(int.__le__, lead, top)) for k, lead in enumerate(leads)
            )
            done.update(((i, j), (j, i)))
            if not is_useless:
                a, b = (context.from_dict({tuple(map(int.__sub__, top, leads[k])): 1}) for k in (i, j))
                yield basis[i].times(a).minus(b, basis[j])

    for member in members():
        member = _reduced(member, basis)
        if len(basis) > _MAX_BASIS or sum(map(len, member.cofactors)) > _MAX_TERMS:
            return
        if member.p:
            lead = tuple(map(int, member.p.monomial(0)))
            for k, other in enumerate(leads):
                heappush(pairs, (sum(map(max, lead, other)), k, len(leads)))
            basis.append(member.times(1 / member.p.leading_coefficient()))
            leads.append(lead)
            yield basis


def _cofactors(zeros: list[Expr], target: Expr) -> Cofactors | None:
    ring = Ring(atoms_of(*zeros, target))
    if len(ring.atoms) > _MAX_ATOMS or not zeros:
        return None
    wanted = ring.numerator(target)
    for basis in _basis([ring.numerator(zero) for zero in zeros]):
        rest, taken = wanted, _Member(wanted * 0, [wanted * 0] * len(zeros))
        quotients: list[tuple[Polynomial, _Member]] = []
        while rest and (other := next((it for it in basis if rest // it.p), None)):
            q, rest = divmod(rest, other.p)
            quotients.append((q, other))
        if not rest:
            for q, other in quotients:
                taken = taken.minus(-q, other)
            used = [(zero, c) for zero, c in zip(zeros, taken.cofactors, strict=True) if c]
            return Cofactors(ring.atoms, tuple(zero for zero, _ in used), tuple(c for _, c in used), target)
    return None


def _angle(op: str, u: Expr) -> Expr:
    """A sine or cosine by the addition theorems."""
    if u.op == "mul" and u.args[0].value in range(2, 7):
        u = u.args[1] + (num(u.args[0].data - 1) * u.args[1] if u.args[0].data > 2 else u.args[1])
    if u.op == "neg":
        return -_angle(op, u.body) if op == "sin" else _angle(op, u.body)
    if u.op not in ("add", "sub"):
        return build(op, u)
    (s, c), (t, d) = ((_angle("sin", v), _angle("cos", v)) for v in (u.args[0], u.body if u.op == "add" else -u.body))
    return s * d + c * t if op == "sin" else c * d - s * t


def _expanded(e: Expr) -> Expr:
    if e.op in ("sin", "cos", "tan"):
        return _angle("sin", e.body) / _angle("cos", e.body) if e.op == "tan" else _angle(e.op, e.body)
    if e.op in ("sum", "prod") and e.args[0].op == e.args[1].op == "num" and e.args[1].data - e.args[0].data < 40:
        terms = (_expanded(instantiate(e, num(k))) for k in range(int(e.args[0].data), int(e.args[1].data) + 1))
        return add_all(terms) if e.op == "sum" else multiply_all(terms)
    return folded(rebuild(e, map(_expanded, e.args))) if e.op == "pow" or operands(e) else e


def _divisors(e: Expr) -> Iterator[Expr]:
    if e.op == "div" or (e.op == "pow" and (e.args[1].value or 0) < 0):
        yield e.args[e.op == "div"]
    for arg in operands(e) or ():
        yield from _divisors(arg)


def _gap(equation: Expr) -> Expr:
    return _expanded(equation.args[0] if equation.args[1].value == 0 else equation.args[0] - equation.args[1])


def _is_numeric(e: Expr) -> bool:
    return e.op == "eq" and e.args[0].type.is_number


def in_ideal(argument: Argument, goal: Goal) -> bool:
    """Shows the goal's equation a combination of its facts, or 1 a combination of what a counterexample meets."""
    constraints = connected(goal.statement, constraints_of(goal)) or constraints_of(goal)
    zeros = [_gap(e) for e in constraints if _is_numeric(e)]
    apart = [_gap(e.body) for e in constraints if e.op == "not" and _is_numeric(e.body)]
    target = _gap(goal.statement) if _is_numeric(goal.statement) else None
    known = relations(*zeros, *apart)
    if not zeros and not known:
        return False
    atoms = set(atoms_of(*zeros))
    nonzero = [*apart, *(d for e in (*zeros, *apart) for d in _divisors(e) if d.op != "num")]
    nonzero += [gap for e in constraints if e.op == "lt" and set(atoms_of(gap := _gap(e))) <= atoms]
    nonzero += [atom for atom in atoms_of(*zeros) if evident_sign(atom) == 1]
    inverses = {e: fresh("t") for e in nonzero}
    with suppress(TooLarge):
        found = target and _cofactors([*zeros, *known], target)
        for few in (apart[-1:], apart, nonzero):
            found = found or _cofactors([*zeros, *known, *(inverses[e] * e - 1 for e in dict.fromkeys(few))], ONE)
        if found:
            _explain(argument, found, {t * e - 1: e for e, t in inverses.items()}, goal.statement)
            return True
    return False


def _explain(argument: Argument, found: Cofactors, inverses: dict[Expr, Expr], statement: Expr) -> None:
    ring = Ring(found.atoms)
    for zero in found.zeros:
        if zero in inverses:
            argument.step("a counterexample would have", ne(inverses[zero], 0))
        argument.step("so there is an inverse" if zero in inverses else "we have", eq(zero, 0))
    size = sum(map(len, found.cofactors))
    if size <= _MAX_SHOWN:
        pairs = zip(found.cofactors, found.zeros, strict=True)
        total = add_all(spelt(ring, c) * spelt(ring, ring.numerator(zero)) for c, zero in pairs)
        argument.step("combine their numerators", eq(spelt(ring, ring.numerator(found.target)), total))
    else:
        argument.step(f"combine their numerators, with polynomial factors of {size} terms in all", eq(found.target, 0))
    argument.step("that is absurd, so" if found.target is ONE else "so", statement)
    argument.certificates.append(found)


def by_ideal(goal: Goal, prove: Prove) -> Proof | None:
    argument = Argument(goal, prove)
    return argument.proof("Gröbner basis") if in_ideal(argument, goal) else None


def by_sines(goal: Goal, prove: Prove) -> Proof | None:
    """Where equations leave a choice of signs, those of the sines and cosines may settle it."""
    argument, formulas = Argument(goal, prove), (goal.statement, *goal.facts)
    statement, *facts = expanded = [
        rebuild(e, map(_expanded, e.args)) if e.op in ("eq", "lt", "le") else e for e in formulas
    ]
    sides = (side for e in expanded if e.op in ("eq", "lt", "le") for side in e.args)
    angles = dict.fromkeys(atom.body for atom in atoms_of(*sides) if atom.op in ("sin", "cos"))
    names = {build(op, u): fresh(op[0]) for u in angles for op in ("sin", "cos") if u.type.is_real}
    if not 0 < len(names) <= 6:
        return None
    for atom in names:
        signs = (lt(0, atom), lt(atom, 0), le(0, atom), le(atom, 0))
        facts += [*islice(filter(argument.holds, signs), 1), eq(relation(atom) or ZERO, 0)]
    argument.step("expand by the addition theorems", statement)
    argument.steps += [Step("write", eq(name, atom)) for atom, name in names.items()]
    rest = Goal(replace(statement, names), tuple(replace(fact, names) for fact in facts))
    return argument.proof("addition theorems") if argument.uses(prove.where_defined(rest)) else None


def rational_values(term: Expr, goal: Goal) -> list[Fraction]:
    """A guess at the rational values that the equations among the facts leave for a term."""
    t = fresh("t")
    zeros = [_gap(e) for e in goal.facts if _is_numeric(e) and "gcd" not in e.ops] + [term - t]
    zeros += [*relations(*zeros), *(fresh("t") * d - 1 for d in dict.fromkeys(d for e in zeros for d in _divisors(e)))]
    ring = Ring([t, *atoms_of(*zeros)])
    with suppress(TooLarge):
        *_, basis = _basis(list(map(ring.numerator, zeros)))
        powers = [_reduced(_Member(ring.numerator(t**k), []), [_Member(it.p, []) for it in basis]).p for k in range(9)]
        monomials = list({monomial for p in powers for monomial in p.monoms()})
        echelon, rank = fmpq_mat([[p[monomial] for p in powers] for monomial in monomials]).rref()
        if 0 < rank < len(powers):
            minimal = fmpq_poly([*(-echelon[k, rank] for k in range(rank)), 1])
            return [fraction(root) for root, _ in minimal.roots()]
    return []
