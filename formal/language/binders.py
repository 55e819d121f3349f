"""Typed nodes for the operations that bind a variable, from parts that are already typed."""

from formal.language.build import build
from formal.language.operators import as_array, need, number, real, settled, square, vector
from formal.language.substitution import substitute
from formal.language.tree import INF, MINUS_INF, ONE, Expr, var
from formal.runtime.errors import InputError


def quantity(e: Expr) -> Expr:
    return e if e.type.is_array else number(e)


def _term(word: str, body: Expr) -> Expr:
    return (
        real(body)
        if word in ("max", "min")
        else square(body)
        if word == "prod" and body.type.is_array
        else quantity(body)
    )


def over_range(word: str, x: Expr, low: Expr, high: Expr, body: Expr) -> Expr:
    """`word` is sum, prod, max, min, integral or vector."""
    op = {"max": "max_over", "min": "min_over", "vector": "vector_of"}.get(word, word)
    if word != "integral" and "inf" in (low.op, high.op):
        if word not in ("sum", "prod") or low is INF or high is MINUS_INF:
            raise InputError(f"`{word}` cannot run from {low} to {high}", "Give it finite bounds.")
        op = "series" if word == "sum" else "infinite_prod"
    body = real(body) if word == "vector" else _term(word, body)
    return settled(build(op, real(low), real(high), body, bound=(x,)))


def over_set(word: str, relation: str, x: Expr, members: Expr, body: Expr) -> Expr:
    if word not in ("sum", "prod"):
        raise InputError(f"`{word}` runs over a range, not a set", f"Write `{word}(i in a..b, E)`.")
    need(
        body, word == "sum" or not body.type.is_array, "a number", "A set gives no order in which to multiply matrices."
    )
    return build(f"{word}_{'in' if relation == 'in' else 'subsets'}", members, quantity(body), bound=(x,))


def limit(x: Expr, target: Expr, side: int, body: Expr) -> Expr:
    if x.type.kind == "int" and target is not INF:
        raise InputError("a sequence tends to `inf` alone", "Write `limit(k: nat -> inf, E)`.")
    return build("limit", real(target), quantity(body), data=0 if target.op == "inf" else side, bound=(x,))


def expectation(word: str, x: Expr, law: Expr, body: Expr) -> Expr:
    if word == "E":
        return build("expect", law, quantity(body), bound=(x,))
    return build("variance", law, vector(body) if body.type.is_array else real(body), bound=(x,))


def derivative(word: str, body: Expr, x: Expr, order: Expr = ONE) -> Expr:
    """`word` is diff, grad, jacobian or hessian, and `x` is the variable at whose value it is taken."""
    x = as_array(x) if x.op == "entry" else x
    if x.op != "var":
        remedy = "Name a variable; for one entry of a gradient write `grad(E, x)[i]`."
        raise InputError("a derivative is taken with respect to a variable", remedy)
    need(x, x.type.kind in ("real", "complex", "array"), "a real variable")
    # Inside, the variable moves freely: its refinement holds at the point alone.
    moving = var(x.name, x.type.base)
    body = substitute(quantity(body), {x: moving})
    if not x.type.is_array:
        if word in ("grad", "hessian"):
            number(body)
        return build("diff", x, 2 if word == "hessian" else real(order), body, bound=(moving,))
    need(x, word != "diff", "a scalar variable", "Write `grad(E, x)` for a scalar E, or `jacobian(E, x)` for a vector.")
    if word != "grad":
        vector(x)
    if word == "jacobian":
        body = vector(body)
    else:
        need(body, body.type.is_real, "a real number", "For a vector write `jacobian(E, x)`.")
    return settled(build(word, x, body, bound=(moving,)))
