"""Divisibility by a term, shown by exhibiting the quotient; common divisors; and fractions in lowest terms."""

from collections.abc import Iterator
from contextlib import suppress

from formal.kernel.certificates.cofactors import Polynomial, Ring, TooLarge, atoms_of, operands
from formal.kernel.evidence import Proof, Prove
from formal.kernel.goal import Goal
from formal.language.build import all_of, any_of, build, eq, le, lt, multiply_all, rebuild
from formal.language.definedness import definedness, evident_sign
from formal.language.lowering import lower
from formal.language.substitution import substitute
from formal.language.tree import INT, NAT, Expr, fresh, num
from formal.methods.argument import Argument
from formal.methods.integers.constraints import division
from formal.methods.integers.ideals import rational_values
from formal.methods.integers.polynomials import spelt


def _is_integer(e: Expr) -> bool:
    is_power = e.op == "pow" and evident_sign(e.args[1]) is not None
    return e.type.kind == "int" or ((is_power or e.op in ("add", "sub", "mul")) and all(map(_is_integer, e.args)))


def _split(e: Expr) -> Expr:
    """With b^(2u + 1) as (b^u)^2 · b, where u is not negative, so that powers become polynomials in few atoms."""
    if e.op != "pow" or e.args[1].op == "num" or not all(map(_is_integer, e.args)):
        return rebuild(e, map(_split, e.args)) if operands(e) else e
    exponent = _split(e.args[1])
    ring = Ring(sorted(atoms_of(exponent), key=str))
    p, below = ring.fraction(exponent)
    is_natural = all(evident_sign(atom) is not None and _is_integer(atom) for atom in ring.atoms)
    if not (is_natural and below.is_one() and all(c.q == 1 and 0 < c <= 30 for c in p.coeffs())):
        return e
    powers = ((spelt(ring, ring.context.from_dict({m: 1})), int(c)) for m, c in p.terms())
    return multiply_all((e.args[0] if u.op == "num" else e.args[0] ** u) ** c for u, c in powers)


def _congruence(e: Expr) -> tuple[Expr, Expr] | None:
    """A number and a divisor of it."""
    if found := division(e):
        return found
    if e.op != "eq" or e.args[0].op != "mod":
        return None
    (a, d), rest = e.args[0].args, e.args[1]
    return a - (rest.args[0] if rest.op == "mod" and rest.args[1] is d else rest), d


def _is_whole(p: Polynomial) -> bool:
    return all(c.q == 1 for c in p.coeffs())


def _eliminated(zeros: list[Polynomial], targets: list[Polynomial], places: range) -> Iterator[list[Polynomial]]:
    """The targets, after each way to solve the equations in turn for an atom whose coefficient is ±1."""
    yield targets
    for place in places if zeros else ():
        slope = zeros[0].derivative(place)
        if slope in (1, -1):
            images = list(slope.context().gens())
            images[place] -= zeros[0] * slope
            rest, new = ([p.compose(*images) for p in ps] for ps in (zeros[1:], targets))
            yield from _eliminated(rest, new, places)
    yield from _eliminated(zeros[1:], targets, places) if zeros else ()


def by_quotient(goal: Goal, prove: Prove) -> Proof | None:
    wanted, argument = _congruence(goal.statement), Argument(goal, prove)
    if wanted is None or not wanted[1].free:
        return None
    given = {fact: (*pair, fresh("q", INT)) for fact in goal.facts if (pair := _congruence(fact))}
    with suppress(TooLarge):
        zeros = [a - d * q for a, d, q in list(given.values())[:4]]
        remainders = [atom for atom in atoms_of(*wanted, *zeros) if atom.op == "mod"]
        zeros += [r - r.args[0] + r.args[1] * fresh("q", INT) for r in remainders[:2]]
        terms = [_split(e) for e in (*wanted, *zeros)]
        ring = Ring(atoms_of(*terms))
        fractions = list(map(ring.fraction, terms))
        if not all(below.is_one() and _is_whole(p) for p, below in fractions):
            return None
        if not all(map(_is_integer, ring.atoms)):
            return None
        polynomials = [p for p, _ in fractions]
        for a, d in _eliminated(polynomials[2:], polynomials[:2], range(len(ring.atoms))):
            if d and not a % d and _is_whole(a / d):
                for value, divisor, q in given.values():
                    argument.step("for some whole number", eq(value, divisor * q))
                argument.step("expanding gives a whole quotient", eq(wanted[0], wanted[1] * spelt(ring, a / d)))
                return argument.proof("divisibility") if _is_reduced(goal.statement, argument) else None
    return None


def by_induction(goal: Goal, prove: Prove) -> Proof | None:
    """For a divisor that grows with n: the quotient at n + 1 is a polynomial in the one at n."""
    wanted = _congruence(goal.statement)
    if wanted is None or len(wanted[1].free) != 1 or (n := next(iter(wanted[1].free))).type.kind != "int":
        return None
    argument, k = Argument(goal, prove), fresh(n.name, NAT)
    start = next((c for c in (3, 2, 1, 0) if argument.holds(le(c, n))), None)
    if start is None:
        return None
    first, here, then = (substitute(goal.statement, {n: value}) for value in (num(start), k, k + 1))
    step = Goal(then).assuming(le(start, k), here)
    proof = by_quotient(step.assuming(definedness(then)), prove)
    argument.step(f"by induction on {n}, from", first)
    defined = proof and prove(step.showing(definedness(then)))
    if proof and defined and argument.uses(prove(Goal(first))):
        argument.conditions[defined] = None
        argument.step("suppose", here)
        argument.include(proof)
        argument.step("so", then)
        return argument.proof("induction")
    return None


def _is_reduced(statement: Expr, argument: Argument) -> bool:
    """Whether the right side of `mod(a, d) = r` is a remainder itself."""
    if statement.op != "eq" or statement.body.value == 0:
        return True
    d, r = statement.args[0].args[1], statement.body
    return (r.op == "mod" and r.args[1] is d) or argument.shows(all_of(le(0, r), lt(r, d)))


def _divides(d: Expr, a: Expr) -> Expr:
    return lower(build("divides", d, a))


def _common(d: Expr, gcd: Expr) -> list[Expr]:
    return [_divides(d, arg) for arg in gcd.args]


def _by_gcd(goal: Goal) -> Iterator[tuple[str, list[Expr], list[Expr]]]:
    """Rules, each with what it leaves to show, and what may then be supposed."""
    statement = goal.statement
    found = division(statement)
    known = [e for g in atoms_of(*(found or statement.args)) if g.op == "gcd" for e in _common(g, g)]
    if found:
        c, d = found
        if c.op == "gcd":
            yield "a common divisor divides the greatest", _common(d, c), known
        if known and not set(known) <= set(goal.facts):
            yield "a greatest common divisor divides both", [statement], known
        for fact in goal.facts:
            if fact.op == "eq" and fact.args[0].op == "gcd" and fact.args[1].value == 1:
                multiples = [_divides(d, arg * c) for arg in fact.args[0].args]
                yield "by Bézout's identity, it is enough to divide two coprime multiples", multiples, known
    elif statement.op == "eq" and all(side.type.kind == "int" for side in statement.args):
        for g, other in (statement.args, statement.args[::-1]):
            if g.op == "gcd":
                back = _common(g, other) if other.op == "gcd" else [_divides(g, other)]
                mutual = [le(0, other), *_common(other, g), *back]
                yield "two numbers that are not negative and divide each other are equal", mutual, known


def by_common_divisors(goal: Goal, prove: Prove) -> Proof | None:
    for rule, wanted, known in _by_gcd(goal):
        argument = Argument(goal, prove)
        argument.step(rule, goal.statement)
        # Bézout's identity would apply to its own subgoals without end.
        plain = Goal(goal.statement, tuple(fact for fact in goal.facts if "gcd" not in fact.ops)).assuming(*known)
        if all(argument.holds(e) or argument.uses(prove(plain.showing(e))) for e in wanted):
            return argument.proof("divisibility")
    return None


def by_lowest_terms(goal: Goal, prove: Prove) -> Proof | None:
    """If gcd(a, b) = 1 and a / b = p / q in lowest terms, then (a, b) = ±(p, q)."""
    for fact in goal.facts:
        if fact.op != "eq" or fact.args[0].op != "gcd" or fact.args[1].value != 1:
            continue
        a, b = fact.args[0].args
        if a.op != "var" or b.op != "var" or a is b:
            continue
        ratios = rational_values(a / b, goal)
        argument = Argument(goal, prove)
        cases = any_of(*(eq(a * r.denominator, b * r.numerator) for r in ratios))
        others = tuple(other for other in goal.facts if "gcd" not in other.ops)
        if not ratios or not argument.uses(prove(Goal(cases, others))):
            continue
        for p, q in ((sign * r.numerator, sign * r.denominator) for r in ratios for sign in (1, -1)):
            here = all_of(eq(a, p), eq(b, q))
            if not argument.holds(build("not", here)):
                argument.step("in lowest terms, take the case", here)
                statement, *facts = (substitute(e, {a: num(p), b: num(q)}) for e in (goal.statement, *goal.facts))
                if not argument.uses(prove.where_defined(Goal(statement, tuple(facts)))):
                    return None
        return argument.proof("lowest terms")
    return None
