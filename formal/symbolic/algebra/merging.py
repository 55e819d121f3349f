"""A form that is linear in sums over one range, as one sum."""

from collections.abc import Iterator
from typing import NamedTuple

from formal.language.build import between
from formal.language.substitution import substitute
from formal.language.tree import INT, ONE, Expr, fresh
from formal.symbolic.algebra.forms import ONE_FORM, Atom, Form, term, total
from formal.symbolic.algebra.sums import Sums


class Merged(NamedTuple):
    """The sum of `body` for `i` from 1 to `high`."""

    i: Expr
    high: Expr
    body: Form


def summand(algebra: Sums, atom: Atom, i: Expr, high: Expr, choice: int = 0) -> Form | None:
    """What a `sum` atom adds up along one of its indices that runs to `high`."""
    ranges, body = algebra.opened(atom)
    fitting = [j for j, bound in ranges if bound is high]
    if not fitting:
        return None
    j = fitting[min(choice, len(fitting) - 1)]
    others = tuple((k, substitute(bound, {j: i})) for k, bound in ranges if k is not j)
    with algebra.within(*(between(1, k, bound) for k, bound in others)):
        body = total(algebra.moved(monomial, {j: i}) * c for monomial, c in body)
    return algebra.over(body, others)


def merged(algebra: Sums, form: Form) -> Iterator[Merged]:
    """Ways to write `form` as one sum. Terms outside every sum are shared out evenly, or by weights that sum to 1."""
    sums = [atom for atom in form.atoms if atom.kind == "sum"]
    highs = dict.fromkeys(high for atom in sums for _, high in atom.data.ranges if high.free <= atom.expr.free)
    for high in highs:
        for choice in range(max(sum(bound is high for _, bound in atom.data.ranges) for atom in sums)):
            i = fresh("i", INT)
            with algebra.within(between(1, i, high)):
                bodies = list(_bodies(algebra, form, i, high, choice))
            yield from (Merged(i, high, body) for body in bodies)


def _bodies(algebra: Sums, form: Form, i: Expr, high: Expr, choice: int) -> Iterator[Form]:
    inside, outside = [], []
    for monomial, c in form:
        for atom, k in sorted(monomial, key=lambda power: -power[0].expr.depth):
            body = summand(algebra, atom, i, high, choice) if atom.kind == "sum" and k >= 1 else None
            if body is not None:
                inside.append(body * term(c, {**dict(monomial), atom: k - 1}))
                break
        else:
            outside.append(Form({monomial: c}))
    if not inside or not outside:
        yield from [total(inside)] if inside else []
        return
    weights = [algebra.inverse(algebra.normal(high))] if algebra.ordered(ONE, high) else []
    for atom in [it for it in algebra.atoms.values() if it.kind == "sum" and len(it.data.ranges) == 1]:
        whole = algebra.value(atom)
        divides = any(other is atom and k < 0 for monomial, _ in form for other, k in monomial)
        if (whole.constant or (divides and algebra.evident(atom) == 1)) and (share := summand(algebra, atom, i, high)):
            weights.insert(0, share * (algebra.inverse(whole) if whole != ONE_FORM else ONE_FORM))
    yield from (total(inside) + total(outside) * weight for weight in weights)
