"""The tangent line trick: a sum of functions of one variable each, under a constraint of the same kind.

If each f(x) - λ·g(x) is least at the point where all variables are equal, then so is the sum of the f, given the sum of
the g. The functions need not be algebraic, nor convex.
"""

from collections.abc import Iterator
from itertools import pairwise

from flint import fmpq

from formal.kernel.certificates.constants import Undecided, ball, precisely, sign
from formal.kernel.certificates.expansions import value
from formal.kernel.certificates.primitives import READABLE, number
from formal.kernel.certificates.radicals import factors
from formal.kernel.evidence import Proof, Prove
from formal.kernel.goal import Goal
from formal.language.build import all_of, build, le, lt
from formal.language.substitution import substitute
from formal.language.tree import ZERO, Expr, variables
from formal.methods.argument import Argument
from formal.methods.real_goals import nested, real_argument, summands
from formal.methods.transcendental.line import closed_forms, on_line
from formal.symbolic import folding
from formal.symbolic.derivative import derivative

Separated = dict[Expr | None, Expr]  # the part in each variable, and under None the constant
_GRID = [fmpq(0), *(side * fmpq(5, 4) ** k for side in (1, -1) for k in range(-20, 32))]


def by_tangents(goal: Goal, prove: Prove) -> Proof | None:
    start = real_argument(goal, prove)
    statement = start.goal.statement
    if statement.op not in ("lt", "le") or len(statement.free) < 2:
        return None
    f = _separated(folding.minus(*statement.args[::-1]))
    for fact in start.goal.facts if f else ():
        argument = Argument(start.goal, prove)
        g = _constraint(argument, fact) if fact.op in ("eq", "lt", "le") and fact.free == statement.free else None
        with precisely():
            if f and g and set(f) == set(g) and any(_touching(argument, f, g, fact, c) for c in _centres(g)):
                start.include(argument.proof(""))
                return start.proof("tangent lines")
    return None


def _separated(e: Expr) -> Separated | None:
    parts: Separated = {None: ZERO}
    for weight, term in summands(e):
        if len(term.free) > 1 or not term.ops <= READABLE:
            return None
        x = next(iter(term.free), None)
        parts[x] = folding.plus(parts.get(x, ZERO), folding.product(weight, term))
    return parts


def _constraint(argument: Argument, fact: Expr) -> Separated | None:
    """What the fact says is 0, or at least 0; for products, by their logarithms."""
    if direct := _separated(folding.minus(*fact.args[::-1])):
        return direct
    powers = [*factors(fact.args[1]), *factors(fact.args[0], -1)]
    logs = _separated(folding.total(folding.product(k, build("log", factor)) for factor, k in powers))
    return logs if logs and argument.holds(all_of(*(lt(0, factor) for factor, _ in powers))) else None


def _at(parts: Separated, point: Expr) -> Expr:
    return folding.total(substitute(part, {x: point}) if x else part for x, part in parts.items())


def _centres(g: Separated) -> Iterator[Expr]:
    """Closed forms for the common value of the variables at which the constraint is tight."""

    def side(c: fmpq) -> int | None:
        try:
            return sign(ball(value(_at(g, number(c)))))
        except Undecided:
            return None

    grid = sorted(_GRID, reverse=True)
    signs = [(c, s) for c in grid if (s := side(c)) is not None]
    for (high, above), (low, below) in pairwise(signs):
        if above and above != below:
            for _ in range(40):
                middle = (low + high) / 2
                low, high = (low, middle) if side(middle) == above else (middle, high)
            guesses = [*closed_forms(float(low)), ZERO]
            yield from [c for c in guesses if abs(ball(value(c)) - low) < 1e-9][:1]


def _touching(argument: Argument, f: Separated, g: Separated, fact: Expr, centre: Expr) -> bool:
    names = variables(argument.goal.statement)
    slopes = [substitute(derivative(h[names[0]], names[0]), {names[0]: centre}) for h in (f, g)]
    try:
        multiplier = _tidy(folding.quotient(*slopes))
        h = {x: folding.minus(f[x], folding.product(multiplier, g[x])) for x in f}
        is_strict = argument.goal.statement.op == "lt"
        if sign(value(_at(h, centre))) < is_strict or (fact.op != "eq" and sign(value(multiplier)) < 0):
            return False
    except Undecided:
        return False
    parts = []
    for x in names:
        own = [other for other in argument.goal.facts if other.free == {x}]
        # The likely upper bounds of this variable, which it has when the others are 0.
        reach = folding.product(len(names), centre)
        own += [bound for bound in (le(x, reach), le(x**2, folding.product(reach, centre))) if argument.holds(bound)]
        part = Argument(Goal(le(_tidy(substitute(h[x], {x: centre})), h[x]), tuple(own)), argument.prove)
        if not on_line(part, 400):
            return False
        parts.append(part)
    for part in parts:
        nested(argument, part.goal, part.proof("Taylor models"))
    argument.step(f"add these, and {multiplier} times the constraint", argument.goal.statement)
    return True


def _tidy(e: Expr) -> Expr:
    exact = value(e)
    return number(fmpq(exact)) if isinstance(exact, int | fmpq) else e
