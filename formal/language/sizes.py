"""Integer polynomials in a normal form, so that sizes which are equal as polynomials are one object."""

from collections import defaultdict
from functools import lru_cache

from formal.language.tree import INT, ZERO, Expr, num

Polynomial = dict[tuple[Expr, ...], int]
_MAX_DEGREE = 8


def _order(atom: Expr) -> str:
    return atom.name if atom.op == "var" else f"~{atom.op} {atom.data} ({','.join(map(_order, atom.args))})"


def _times(left: Polynomial, right: Polynomial) -> Polynomial:
    product: Polynomial = defaultdict(int)
    for m, a in left.items():
        for n, b in right.items():
            product[tuple(sorted(m + n, key=_order))] += a * b
    return product


@lru_cache(maxsize=8192)
def polynomial(e: Expr) -> Polynomial:
    """The coefficient of each product of atoms in the integer `e`. The result is shared: do not change it."""
    terms: Polynomial
    if e.op == "num":
        terms = {(): int(e.data)}
    elif e.op == "def":
        return polynomial(e.body)
    elif e.op in ("add", "sub", "neg"):
        terms = defaultdict(int, polynomial(e.args[0]) if e.op != "neg" else {})
        for monomial, coefficient in polynomial(e.args[-1]).items():
            terms[monomial] += coefficient if e.op == "add" else -coefficient
    elif e.op == "mul":
        terms = _times(polynomial(e.args[0]), polynomial(e.args[1]))
    elif e.op == "pow" and e.args[1].op == "num" and 0 <= e.args[1].data <= _MAX_DEGREE and "pow" not in e.args[0].ops:
        terms = {(): 1}
        for _ in range(int(e.args[1].data)):
            terms = _times(terms, polynomial(e.args[0]))
    else:
        terms = {(e,): 1}
    return {monomial: coefficient for monomial, coefficient in terms.items() if coefficient}


def _node(op: str, *args: Expr) -> Expr:
    return Expr(op, args, None, (), INT)


def size(e: Expr) -> Expr:
    """The normal form of an integer expression. It is equal to `e` wherever that is defined."""
    if not e.args:
        return e
    total = ZERO
    terms = sorted(polynomial(e).items(), key=lambda term: (term[1] < 0, -len(term[0]), [*map(_order, term[0])]))
    for monomial, coefficient in terms:
        scale = coefficient if total is ZERO else abs(coefficient)
        term, *rest = monomial if scale == 1 and monomial else (num(scale), *monomial)
        for factor in rest:
            term = _node("mul", term, factor)
        total = term if total is ZERO else _node("add" if coefficient > 0 else "sub", total, term)
    return total


def least(e: Expr) -> int | None:
    """A lower bound of the integer `e` that follows from the types of its variables alone."""
    total = 0
    for monomial, coefficient in polynomial(e).items():
        kinds = {atom.type.refinement for atom in monomial}
        if monomial and (coefficient < 0 or not kinds <= {"nat", "dim"}):
            return None
        total += 0 if "nat" in kinds else coefficient
    return total


def at_least(e: Expr, bound: int) -> bool:
    lowest = least(e) if e.type.kind == "int" else None
    return lowest is not None and lowest >= bound
