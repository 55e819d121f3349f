"""Sums of squares, with products of the constraints as multipliers (the Positivstellensatz)."""

from collections.abc import Iterator, Sequence
from itertools import combinations, combinations_with_replacement
from math import comb, prod

from formal.kernel.certificates.constants import Undecided
from formal.kernel.certificates.primitives import margin, number
from formal.kernel.certificates.radicals import Polynomial, is_homogeneous, is_radical
from formal.kernel.certificates.squares import Square, SumOfSquares
from formal.kernel.evidence import Proof, Prove
from formal.kernel.goal import Goal
from formal.language.build import build, eq, lt
from formal.language.substitution import transform
from formal.language.tree import Expr, fresh
from formal.methods.argument import Argument
from formal.methods.polynomial.problems import Constraint, Problem, expression, is_algebraic
from formal.methods.real_goals import PIECEWISE, real_argument
from formal.methods.search import plausible
from formal.symbolic import folding

_MOST_VARIABLES, _MOST_BLOCKS, _LARGEST_BASIS, _MOST_SHOWN = 16, 70, 130, 12


def by_squares(goal: Goal, prove: Prove) -> Proof | None:
    argument = real_argument(goal, prove)
    statement = argument.goal.statement
    if statement.op not in ("lt", "le") or not statement.ops.isdisjoint(PIECEWISE) or not is_algebraic(statement):
        return None
    if len(statement.free) < 2 or len(argument.goal.variables) > _MOST_VARIABLES or not plausible(argument.goal):
        return None
    try:
        certificate = _certificate(_polynomial(Problem.of(argument.goal), argument))
    except Undecided:
        return None
    if certificate is None:
        return None
    argument.certificates.append(certificate)
    if len(certificate.squares) <= _MOST_SHOWN and not certificate.power:
        argument.step("no term on the right is negative", _identity(certificate))
    rule = (
        f"the difference of the sides is a sum of {len(certificate.squares)} squares, times products of the assumptions"
    )
    argument.step(rule + ", once multiplied by a positive polynomial" * certificate.power, certificate.statement)
    return argument.proof("sums of squares")


def _identity(certificate: SumOfSquares) -> Expr:
    def gap(e: Expr) -> Expr:
        return folding.minus(*e.args[::-1])

    terms = [
        folding.product_of(
            [number(weight), *(gap(certificate.inequalities[k]) for k in places), folding.power(base, 2)]
        )
        for weight, places, base in certificate.squares
    ]
    terms += [folding.product(m, gap(e)) for m, e in zip(certificate.multiples, certificate.equations, strict=True)]
    return eq(gap(certificate.statement), folding.total(terms))


def _polynomial(problem: Problem, argument: Argument) -> Problem:
    """A problem without radicals and denominators that implies this one. Each radical becomes a variable."""
    roots: dict[tuple[Expr, int], Expr] = {}

    def named(e: Expr) -> Expr:
        if not is_radical(e):
            return e
        k = e.args[1].data
        return folding.power(roots.setdefault((e.args[0], k.denominator), fresh("r")), k.numerator)

    f = transform(margin(problem.statement), named)
    constraints = [Constraint(op, transform(term, named)) for op, term in problem.constraints]
    for (radicand, order), r in roots.items():
        argument.step("write", eq(r, radicand ** (folding.quotient(1, order))))
        constraints += [Constraint("le", r), Constraint("eq", r**order - radicand)]
    problem = Problem(build(problem.statement.op, 0, f), tuple(constraints))
    signs = Argument(problem.goal, argument.prove)

    def cleared(op: str, term: Expr) -> Constraint:
        parts = problem.quotient(term)
        if parts is None:
            raise Undecided
        above, below = parts
        constant, factors = below.factor() if op != "eq" else (1, [])
        for factor, count in factors:
            above *= 1 if count % 2 == 0 or signs.holds(lt(0, expression(factor, problem.variables))) else factor
        return Constraint(op, expression(above * constant, problem.variables))

    result = Problem(cleared(problem.statement.op, f).formula, tuple(cleared(*c) for c in problem.constraints))
    argument.conditions.update(signs.conditions)
    return result


def _monomials(gens: Sequence[Polynomial], degrees: Sequence[int]) -> list[Polynomial]:
    """Highest first, so that completing the squares leaves a constant for the last."""
    if sum(comb(len(gens) + d - 1, d) for d in degrees) > 20 * _LARGEST_BASIS:
        raise Undecided
    return [
        prod(part, start=gens[0] ** 0) for d in reversed(degrees) for part in combinations_with_replacement(gens, d)
    ]


def _certificate(problem: Problem) -> SumOfSquares | None:
    from formal.methods.polynomial.gram import Block, decompose

    names, f = problem.variables, problem.polynomial(Constraint("le", margin(problem.statement)))
    pairs = [(c, p) for c in problem.constraints if (p := problem.polynomial(c)) and not p.is_constant()]
    inequalities, equations = ([(c, p) for c, p in pairs if (c.op == "eq") == wanted] for wanted in (False, True))
    if not f or not names:
        return None
    gens = f.context().gens()
    for power, degree, most in _attempts(int(f.total_degree()), bool(pairs)):
        target = f * (1 + sum(x * x for x in gens)) ** power
        graded = not power and all(map(is_homogeneous, [f, *(p for _, p in pairs)]))

        def monomials(room: int, step: int, graded: bool = graded) -> list[Polynomial]:
            degrees = [d for d in range(room // step + 1) if not graded or step * d == room]
            return _monomials(gens, degrees)

        degree = int(f.total_degree()) if graded else degree
        keys = [key for size in range(most + 1) for key in combinations(range(len(inequalities)), size)]
        products = [(key, prod((inequalities[k][1] for k in key), start=gens[0] ** 0)) for key in keys]
        blocks = [Block(key, g, monomials(degree - int(g.total_degree()), 2)) for key, g in products]
        if all(len(p) == 1 for _, p in inequalities) and not equations:
            blocks = [
                block._replace(basis=[m for m in block.basis if _fits(block.factor * m * m, target)])
                for block in blocks
            ]
        blocks = [block for block in blocks if block.basis]
        if len(blocks) > _MOST_BLOCKS or any(len(block.basis) > _LARGEST_BASIS for block in blocks):
            continue
        free = [(k, m) for k, (_, h) in enumerate(equations) for m in monomials(degree - int(h.total_degree()), 1)]
        found = decompose(target, blocks, [m * equations[k][1] for k, m in free])
        if found is None:
            continue
        multiples = [
            sum((-c * m for c, (j, m) in zip(found.multiples, free, strict=True) if j == k), f * 0)
            for k in range(len(equations))
        ]
        certificate = SumOfSquares(
            problem.statement,
            tuple(c.formula for c, _ in inequalities),
            tuple(c.formula for c, _ in equations),
            tuple(Square(weight, key, expression(base, names)) for weight, key, base in found.squares),
            tuple(expression(m, names) for m in multiples),
            power,
        )
        if certificate.check():
            return certificate
    return None


def _attempts(degree: int, constrained: bool) -> Iterator[tuple[int, int, int]]:
    """The power of the multiplier, the degree of the identity, and the most constraints in one product."""
    even = degree + degree % 2
    yield 0, even, min(degree, 3)
    if constrained:
        yield from ((0, even, 1), (0, even + 2, 2), (0, even + 2, 1))
    yield 1, even + 2, 1


def _fits(monomial: Polynomial, target: Polynomial) -> bool:
    """Whether a monomial lies in the box around the Newton polytope of the target, as those of its squares must."""
    return all(d <= most for d, most in zip(monomial.degrees(), target.degrees(), strict=True))
