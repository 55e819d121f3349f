"""A claim put to SymPy, as someone who knows it would.

Types and sign assumptions become assumptions on symbols, and equations are solved and substituted. An identity holds if
`doit` and `simplify` give 0, and fails if the difference is not 0 at a point that meets the assumptions. An inequality
goes to the assumption system, then to `solveset` if it has one variable, and then to such points too. Arrays are
`MatrixSymbol`s for a proof, and explicit at dimension 2 for a counterexample.
"""

import random
from contextlib import suppress

import sympy
from peer_claims import Inexpressible, in_entries, peer

from formal.language.definedness import type_facts
from formal.language.tree import conjuncts, variables
from formal.symbolic.sympy_bridge import Untranslatable, to_sympy

_POINTS = 60
_MATRICES = {
    "add": lambda a, b: a + b,
    "sub": lambda a, b: a - b,
    "neg": lambda a: -a,
    "div": lambda a, b: a / b,
    **dict.fromkeys(("mul", "scale", "matmul"), lambda a, b: a * b),
    **dict.fromkeys(("pow", "matpow"), lambda a, b: a**b),
    "transpose": sympy.transpose,
    "inv": sympy.Inverse,
    "det": sympy.Determinant,
    "tr": sympy.Trace,
    "eye": sympy.Identity,
    "zeros": sympy.ZeroMatrix,
    "ones": sympy.OneMatrix,
    "kron": sympy.KroneckerProduct,
    "exp": sympy.exp,
    "log": sympy.log,
    "sqrt": sympy.sqrt,
    "diag": sympy.DiagMatrix,
    "norm": lambda a: sympy.sqrt(sympy.Trace(a.T * a)),
    "entry": lambda a, i, j: sympy.Trace(a) if a.shape == (1, 1) else a[i - 1, j - 1],
}


def _matrix(e):
    if e.op == "var" and e.type.is_array:
        return sympy.MatrixSymbol(e.name, *map(to_sympy, e.type.sizes))
    if e.op == "grad":
        x = _matrix(e.bound[0])
        return _matrix(e.body).diff(x).subs(x, _matrix(e.args[0]))
    if e.op in _MATRICES:
        return _MATRICES[e.op](*map(_matrix, e.args))
    if e.args:
        raise Inexpressible
    return to_sympy(e)


def _is_matrix_identity(statement):
    if statement.op != "eq":
        return False
    difference = _matrix(statement.args[0]) - _matrix(statement.args[1])
    symmetric = [
        _matrix(x) for x in variables(statement) if x.type.refinement in ("symmetric", "spd", "psd", "diagonal")
    ]
    difference = sympy.simplify(difference.doit().expand().subs({a.T: a for a in symmetric}).doit())
    return difference == 0 or bool(getattr(difference, "is_ZeroMatrix", False))


def _translated(problem):
    symbols = {}
    try:
        statements = [to_sympy(part, symbols) for part in conjuncts(problem.statement)]
        typed = [type_facts(x) for x in variables(problem.statement) if x.type.is_number]
        facts = [to_sympy(fact, symbols) for fact in (*problem.facts, *typed) if fact.op != "defined"]
    except Untranslatable:
        raise Inexpressible from None
    if any(ours.op != "var" for ours in symbols.values()):  # the bridge put a name in place of a term
        raise Inexpressible
    return statements, facts


def _simplified(statements, facts):
    """With what the facts say of single symbols moved into the symbols, or substituted for them."""
    for k in range(len(facts)):
        fact, values = facts[k], {}
        if isinstance(fact, sympy.Lt | sympy.Le) and fact.lhs.is_number and fact.lhs >= 0 and fact.rhs.is_Symbol:
            sign = "positive" if isinstance(fact, sympy.Lt) or fact.lhs > 0 else "nonnegative"
            values = {fact.rhs: sympy.Symbol(fact.rhs.name, **{**fact.rhs.assumptions0, sign: True})}
        elif isinstance(fact, sympy.Eq):
            with suppress(NotImplementedError):
                solutions = (
                    sympy.solve(fact, x, dict=True) for x in sorted(fact.free_symbols, key=str) if not x.is_integer
                )
                values = next((found[0] for found in solutions if len(found) == 1), {})
            facts = facts + [
                value > 0 if x.is_positive else value >= 0 for x, value in values.items() if x.is_nonnegative
            ]
        statements, facts = ([it.subs(values) for it in side] for side in (statements, facts))
    return statements, [fact for fact in facts if fact is not sympy.true]


def _holds(statement, facts):
    """True, False or None."""
    if isinstance(statement, sympy.Rel):
        gap = sympy.simplify((statement.rhs - statement.lhs).doit() if statement.lhs != statement.rhs else 0)
        statement = statement.func(0, gap)
    else:
        statement = sympy.simplify(statement)
    if statement is sympy.true or (statement is sympy.false and not facts):
        return bool(statement)
    if _has_counterexample(statement, facts):
        return False
    free = statement.free_symbols.union(*(fact.free_symbols for fact in facts))
    if len(free) == 1 and isinstance(statement, sympy.Lt | sympy.Le):
        (x,) = free
        domain = sympy.Interval(0, sympy.oo, bool(x.is_positive)) if x.is_nonnegative else sympy.Reals
        for relation in (*facts, ~statement):
            domain = domain & sympy.solveset(relation, x, sympy.Reals)
        return domain.is_empty if domain.is_empty or not x.is_integer else None
    return sympy.ask(statement, sympy.And(*facts)) or None


def _has_counterexample(statement, facts):
    draw = random.Random(0)
    free = sorted(statement.free_symbols.union(*(fact.free_symbols for fact in facts)), key=str)
    for _ in range(_POINTS if free else 1):
        point = {}
        for x in free:
            value = sympy.Rational(draw.randint(1, 12), 1 if x.is_integer else draw.choice((1, 3, 7, 11)))
            point[x] = value if x.is_nonnegative or draw.random() < 0.7 else -value
        with suppress(TypeError, ValueError, ZeroDivisionError):
            if all(fact.subs(point).doit() is sympy.true for fact in facts) and _fails(statement, point):
                return True
    return False


def _fails(statement, point):
    if not isinstance(statement, sympy.Eq):
        return statement.subs(point).doit() is sympy.false
    return bool(abs((statement.lhs - statement.rhs).subs(point).doit().evalf(30)) > 1e-20)


@peer
def answer(problem, seconds):
    if problem.has_arrays:
        with suppress(Exception):  # SymPy raises errors of many kinds on matrix expressions; then the entries are tried
            if all(map(_is_matrix_identity, conjuncts(problem.statement))):
                return "proved"
        statements, facts = _simplified(*_translated(in_entries(problem)))
        return "false" if any(_has_counterexample(it, facts) for it in statements) else "unknown"
    statements, facts = _simplified(*_translated(problem))
    answers = [_holds(statement, facts) for statement in statements]
    return "false" if False in answers else "proved" if all(answers) else "unknown"
