"""What all peers are given: a claim in core operations, and the same in entries, with every dimension set to 2."""

import time
from functools import cache, wraps
from itertools import permutations
from typing import NamedTuple

from formal.language.build import add_all, all_of, build, eq, le, lt, multiply_all, rebuild
from formal.language.definedness import type_facts
from formal.language.lowering import conditions, lower
from formal.language.sizes import size
from formal.language.substitution import instantiate, substitute
from formal.language.tree import ONE, REAL, ZERO, Expr, conjuncts, fresh, num, subterms, var, variables
from formal.prover.lemmas import facts_of, statement_of


class Inexpressible(Exception):
    """The peer has no counterpart of something in the claim."""


class Problem(NamedTuple):
    facts: tuple[Expr, ...]
    defined: Expr
    statement: Expr

    @property
    def has_arrays(self):
        return any(term.type.is_array for term in subterms(*self.facts, self.statement))


def peer(ask):
    """`ask(problem, seconds)` as a function of seconds and a claim, which also says how long the peer took."""

    @wraps(ask)
    def timed(seconds, claim):
        statement = statement_of(claim)
        problem = Problem(facts_of(it.statement for it in claim.assumptions), conditions(statement), lower(statement))
        start = time.perf_counter()
        try:
            verdict = ask(problem, seconds)
        except Inexpressible:
            verdict = "inexpressible"
        return verdict, time.perf_counter() - start

    return timed


def in_entries(problem):
    """A special case without arrays. A counterexample to it refutes the claim; a proof of it shows nothing."""
    free = variables(*problem.facts, problem.statement)
    two = {n: num(2) for term in subterms(*problem.facts, problem.statement) for n in term.type.free}
    typed = [type_facts(x) for x in free if x.type.is_array]
    facts, defined, statement = (
        _scalar(substitute(e, two)) for e in (all_of(*problem.facts, *typed), problem.defined, problem.statement)
    )
    return Problem(tuple(conjuncts(facts)), defined, statement)


def _count(n):
    value = size(n).value if n.type.kind == "int" else None
    if value is None or abs(value) > 64:
        raise Inexpressible
    return int(value)


def _det(rows):
    def sign(order):
        return (-1) ** sum(a > b for k, a in enumerate(order) for b in order[k + 1 :])

    orders = permutations(range(len(rows)))
    return add_all(sign(p) * multiply_all(row[j] for row, j in zip(rows, p, strict=True)) for p in orders)


def _minor(rows, i, j):
    return [row[:j] + row[j + 1 :] for row in rows[:i] + rows[i + 1 :]]


def _flat(e):
    return [x for row in _entries(e) for x in row]


def _partial(e, body, x):
    """The derivative of a scalar by one entry of the variable of `e`, at the point of `e`."""
    moving, at = fresh("t"), dict(zip(_flat(e.bound[0]), _flat(e.args[0]), strict=True))
    return build("diff", at[x], ONE, substitute(body, at | {x: moving}), bound=(moving,))


@cache
def _entries(e):
    m, n = _count(e.rows), _count(e.columns)
    return [[_entry(e, i, j) for j in range(n)] for i in range(m)]


def _entry(e, i, j):
    op, args = e.op, e.args
    if op == "var":
        return var(f"{e.name}_{i}_{j}", REAL)
    if op == "apply" and args[0].op == "var":
        return var(f"{args[0].name}_{'_'.join(str(_count(arg)) for arg in args[1:])}_{i}_{j}", REAL)
    if op in ("eye", "zeros", "ones"):
        return num(op == "ones" or (op == "eye" and i == j))
    if op in ("array", "table"):
        return _scalar(instantiate(e, num(i + 1), num(j + 1)) if op == "array" else args[i * e.data[1] + j])
    if op in ("add", "sub", "neg", "scale", "if", "diff"):
        return build("mul" if op == "scale" else op, *(_part(arg, i, j) for arg in args), bound=e.bound)
    if op == "sum":
        return add_all(_entries(term)[i][j] for term in _terms(e))
    if op == "grad":
        return _partial(e, _scalar(e.body), _entries(e.bound[0])[i][j])
    if op == "jacobian":
        return _partial(e, _flat(e.body)[i], _flat(e.bound[0])[j])
    if op == "matpow" and _count(args[1]):
        base = args[0] if _count(args[1]) > 0 else build("inv", args[0])
        return _entries(multiply_all([base] * abs(_count(args[1]))))[i][j]
    if op not in ("transpose", "matmul", "inv", "diag", "vec", "kron", "above", "beside"):
        raise Inexpressible
    a, *others = map(_entries, args)
    if op == "matmul":
        return add_all(x * row[j] for x, row in zip(a[i], others[0], strict=True))
    if op == "inv":
        return (-1) ** (i + j) * _det(_minor(a, j, i)) / _det(a)
    if op == "kron":
        (p, i), (q, j) = divmod(i, len(others[0])), divmod(j, len(others[0][0]))
        return a[p][q] * others[0][i][j]
    if op in ("above", "beside"):
        blocks = (a, *others)
        return [row for b in blocks for row in b][i][j] if op == "above" else [x for b in blocks for x in b[i]][j]
    return a[j][i] if op == "transpose" else a[i % len(a)][i // len(a)] if op == "vec" else a[i][0] if i == j else ZERO


def _part(e, i, j):
    return _entries(e)[i][j] if e.type.is_array else _scalar(e)


def _terms(e):
    return [instantiate(e, num(k)) for k in range(_count(e.args[0]), _count(e.args[1]) + 1)]


def _is_symmetric_and(rows, relation):
    """By the signs of the principal minors."""
    indices = range(len(rows))
    subsets = [[k for k in indices if mask >> k & 1] for mask in range(1, 2 ** len(rows))]
    minors = (relation(0, _det([[rows[i][j] for j in subset] for i in subset])) for subset in subsets)
    return all_of(*(eq(rows[i][j], rows[j][i]) for i in indices for j in range(i)), *minors)


def _scalar(e):
    op, args = e.op, e.args
    if op == "defined":
        return all_of()  # whether a derivative or an integral exists is left to the peer
    if op in ("sum", "prod") and not (args[0].free or args[1].free):
        return (add_all if op == "sum" else multiply_all)(map(_scalar, _terms(e)))
    if op == "forall" and e.bound[0].type.kind == "int" and "entry" in e.ops:
        return all_of(*(_scalar(instantiate(e, num(k))) for k in range(1, 5)))
    if not any(arg.type.is_array for arg in args):
        return rebuild(e, map(_scalar, args))
    if op == "entry":
        rows, i, j = _entries(args[0]), _count(args[1]), _count(args[2])
        return rows[i - 1][j - 1] if 0 < i <= len(rows) and 0 < j <= len(rows[0]) else ZERO
    if op == "eq":
        return all_of(*map(eq, *map(_flat, args)))
    if op in ("is_psd", "is_spd"):
        return _is_symmetric_and(_entries(args[0]), le if op == "is_psd" else lt)
    if op in ("det", "tr"):
        rows = _entries(args[0])
        return _det(rows) if op == "det" else add_all(row[k] for k, row in enumerate(rows))
    if op == "norm":
        return build("sqrt", add_all(x**2 for x in _flat(args[0])))
    raise Inexpressible
