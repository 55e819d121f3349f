"""Reading a property of a function back from its defining formula, whether `lowering` or an author spelt it out.

Each reader guesses the function, and then checks that the definition at that function is the formula.
"""

from collections.abc import Iterator
from itertools import permutations
from typing import NamedTuple

from formal.language.build import all_of, between, build, entry, le, lt
from formal.language.substitution import canonical, rename, substitute
from formal.language.tree import ONE, POSITIVE, TWO, ZERO, Expr, conjuncts, fresh, variables
from formal.methods.logic.matching import Match, Matcher

_CONVEX_SETS = ("", "positive", "nonneg", "symmetric", "spd", "psd", "diagonal", "simplex")


class Function(NamedTuple):
    """`body` as a function of `x`, a variable that occurs nowhere else. Its type is the domain."""

    x: Expr
    body: Expr

    def at(self, point: Expr) -> Expr:
        return substitute(self.body, {self.x: point})

    def gradient(self, point: Expr) -> Expr:
        z = fresh("z", self.x.type.base)
        if z.type.is_array:
            return build("grad", point, self.at(z), bound=(z,))
        return build("diff", point, ONE, self.at(z), bound=(z,))

    def same_as(self, other: "Function") -> bool:
        return self.x.type == other.x.type and same(self.at(other.x), other.body)

    @property
    def is_global(self) -> bool:
        """Whether its domain is the whole line or space."""
        return not self.x.type.refinement


def same(a: Expr, b: Expr) -> bool:
    return canonical(a) is canonical(b)


def length(v: Expr) -> Expr:
    return build("norm" if v.type.is_array else "abs", v)


def inner(u: Expr, v: Expr) -> Expr:
    if not u.type.is_array:
        return u * v
    return entry(u.T * v) if u.type.is_vector else build("tr", u.T * v)


def is_point(x: Expr) -> bool:
    return x.type.kind in ("real", "array") and x.type.refinement in _CONVEX_SETS


def function_of(body: Expr, x: Expr) -> Function | None:
    if not is_point(x) or "sg" in body.ops or body.type.kind not in ("int", "real", "array"):
        return None
    z = fresh(x.name, x.type)
    return Function(z, substitute(body, {x: z}))


def opened(e: Expr, op: str = "forall") -> tuple[list[Expr], Expr]:
    """The variables of the quantifiers in front, which are fresh, and the rest."""
    bound: list[Expr] = []
    while e.op == op:
        e = rename(e)
        bound, e = [*bound, *e.bound], e.body
    return bound, e


def _pairs(e: Expr) -> Iterator[tuple[Expr, Expr]]:
    return ((x, y) for x, y in permutations(filter(is_point, variables(e)), 2) if x.type == y.type)


class Chord(NamedTuple):
    """f(t x + (1 - t) y) <= t f(x) + (1 - t) f(y) - modulus / 2 * t (1 - t) |x - y|^2."""

    f: Function
    modulus: Expr
    x: Expr
    y: Expr
    t: Expr


def _modulus(sag: Expr, x: Expr, y: Expr, t: Expr) -> Expr | None:
    half = sag
    for factor in (length(x - y) ** 2, 1 - t, t):
        if half.op != "mul" or half.args[1] is not factor:
            return None
        half = half.args[0]
    return half.args[0] if half.op == "div" and half.args[1] is TWO else 2 * half


def chord(e: Expr) -> Chord | None:
    if e.op != "le":
        return None
    value, line = e.args
    line, sag = line.args if line.op == "sub" else (line, None)
    if line.op != "add" or any(part.op != "mul" for part in line.args):
        return None
    (t, at_x), (rest, at_y) = (part.args for part in line.args)
    for x, y in _pairs(value) if rest is 1 - t else ():
        f, modulus = function_of(at_x, x), _modulus(sag, x, y, t) if sag else ZERO
        if f and modulus and same(f.at(y), at_y) and same(f.at(t * x + (1 - t) * y), value):
            return Chord(f, modulus, x, y, t)
    return None


def convexity(fact: Expr) -> tuple[Function, Expr] | None:
    """A function that is convex on its domain, and its modulus."""
    bound, e = opened(fact)
    found = chord(e.args[1]) if len(bound) == 3 and e.op == "implies" else None
    if not found or set(bound) != {found.x, found.y, found.t} or found.t.type.refinement or found.t.type.kind != "real":
        return None
    is_general = set(conjuncts(e.args[0])) == set(conjuncts(between(0, found.t, 1)))
    return (
        (found.f, found.modulus) if is_general and (found.f.body.free | found.modulus.free).isdisjoint(bound) else None
    )


def gradient_gap(e: Expr) -> tuple[Function, Expr, Expr, Expr] | None:
    """(f, L, x, y) of |grad f(x) - grad f(y)| <= L |x - y|."""
    if e.op != "le" or e.args[0].op not in ("norm", "abs") or e.args[0].body.op != "sub" or e.args[1].op != "mul":
        return None
    first, second = e.args[0].body.args
    if first.op not in ("grad", "diff") or second.op != first.op or first.args[0].type != second.args[0].type:
        return None
    (x, y), constant = (first.args[0], second.args[0]), e.args[1].args[0]
    if x.op != "var" or y.op != "var" or not is_point(x) or "sg" in e.ops or not first.body.type.is_real:
        return None
    z = fresh("x", x.type)
    f = Function(z, substitute(first.body, {first.bound[0]: z}))
    whole = le(length(f.gradient(x) - f.gradient(y)), constant * length(x - y))
    return (f, constant, x, y) if same(whole, e) else None


def smoothness(fact: Expr) -> tuple[Function, Expr] | None:
    """A function with a Lipschitz gradient, and the constant."""
    bound, e = opened(fact)
    found = gradient_gap(e)
    if found and len(bound) == 2 and set(bound) == set(found[2:]):
        return found[:2] if (found[0].body.free | found[1].free).isdisjoint(bound) else None
    return None


def least_at(e: Expr, y: Expr) -> tuple[Function, Expr] | None:
    """(f, p) of f(p) <= f(y)."""
    if e.op != "le" or y in e.args[0].free or not (f := function_of(e.args[1], y)):
        return None
    for match in Matcher([f.x]).terms(f.body, e.args[0], Match({}, {})):
        point = match.values.get(f.x)
        fits = point and (point.type.base == y.type.base or (point.type.is_real and y.type.is_real))
        if point and fits and same(f.at(point), e.args[0]):
            return f, point
    return None


def minimum(fact: Expr) -> tuple[Function, Expr] | None:
    """A function, and a point at which it is no more than anywhere in its domain."""
    bound, e = opened(fact)
    return least_at(e, bound[0]) if len(bound) == 1 else None


def witnessed(e: Expr) -> tuple[list[Expr], Expr, Expr]:
    """The variables of an `exists`; all but the last part of its body, which say that it is defined; and the last."""
    bound, body = opened(e, "exists")
    *others, last = conjuncts(body) or [body]
    return bound, all_of(*others), last


def continuous_at(e: Expr) -> tuple[Function, Expr, Expr] | None:
    """(f, x, epsilon) of: for some delta > 0 and all y, |y - x| < delta implies |f(y) - f(x)| < epsilon."""
    deltas, _, rest = witnessed(e)
    ys, step = opened(rest)
    if len(deltas) != 1 or deltas[0].type != POSITIVE or len(ys) != 1 or step.op != "implies":
        return None
    near, close = step.args
    if any(it.op != "lt" or it.args[0].op not in ("norm", "abs") or it.args[0].body.op != "sub" for it in step.args):
        return None
    (y,), x, epsilon = ys, near.args[0].body.args[1], close.args[1]
    f = function_of(close.args[0].body.args[0], y)
    if not f or x.op != "var" or x.type != y.type or not (f.body.free | x.free | epsilon.free).isdisjoint((y, *deltas)):
        return None
    is_definition = near is lt(length(y - x), deltas[0]) and same(close, lt(length(f.at(y) - f.at(x)), epsilon))
    return (f, x, epsilon) if is_definition else None


def continuity(fact: Expr) -> Function | None:
    bound, e = opened(fact)
    found = continuous_at(e)
    if found and len(bound) == 2 and set(bound) == set(found[1:]) and found[2].type == POSITIVE:
        return found[0] if found[0].body.free.isdisjoint(bound) else None
    return None
