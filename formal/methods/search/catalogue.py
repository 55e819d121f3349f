"""Simple functions, for variables that are differentiated, integrated or constrained at every point."""

from collections.abc import Callable
from random import Random

from formal.language import operations
from formal.language.build import add_all, build, entry, ite, le, lt
from formal.language.definedness import evident_sign
from formal.language.tree import HALF, INT, NAT, ONE, REAL, TWO, ZERO, Expr, Type, num
from formal.methods.search.problem import parameters
from formal.values.compiler import Scope

NEEDS_FORMULA = operations.OPAQUE | {"forall", "exists", "hessian", "variance"}
NEEDS_FORMULA |= {"convex", "continuous", "strongly_convex", "lipschitz_gradient", "minimises"}

Shape = Callable[[Expr, Expr], Expr]  # of the argument, and a small positive integer

_NATURAL: tuple[Shape, ...] = (
    lambda x, c: x,
    lambda x, c: x + c,
    lambda x, c: x + 1,
    lambda x, c: (c + 1) * x,
    lambda x, c: x**2,
    lambda x, c: c,
    lambda x, c: ZERO,
    lambda x, c: build("mod", x, 2),
    lambda x, c: build("floor", x / 2),
    lambda x, c: build("max", x - 1, 0),
    lambda x, c: TWO ** build("abs", x),
)
_WHOLE: tuple[Shape, ...] = (lambda x, c: -x, lambda x, c: x - c, lambda x, c: c - x, lambda x, c: -c)
_SEQUENCES: tuple[Shape, ...] = (
    lambda x, c: ONE / (x**2 + 1),
    lambda x, c: ONE / (build("abs", x) + 1),
    lambda x, c: num(-1) ** x,
    lambda x, c: HALF**x,
    lambda x, c: num(-1) ** x / (build("abs", x) + 1),
)
_REAL: tuple[Shape, ...] = (
    *_NATURAL[:7],
    *_WHOLE,
    lambda x, c: x / 2,
    lambda x, c: x**2 / 2,
    lambda x, c: (x - c) ** 2,
    lambda x, c: -(x**2),
    lambda x, c: x**3,
    lambda x, c: x**4,
    lambda x, c: build("abs", x),
    lambda x, c: build("max", x, 0),
    lambda x, c: build("exp", x),
    lambda x, c: build("exp", -x),
    lambda x, c: build("exp", -(x**2)),
    lambda x, c: build("sin", x),
    lambda x, c: build("cos", x),
    lambda x, c: ONE / (x**2 + 1),
    lambda x, c: (1 + x / (1 + build("abs", x))) / 2,
    lambda x, c: ite(lt(x, 0), 0, 1),
    lambda x, c: ite(build("eq", x, 0), 1, 0),
)
_OF_TWO: tuple[Shape, ...] = (
    lambda x, y: x,
    lambda x, y: y,
    lambda x, y: x + y,
    lambda x, y: x * y,
    lambda x, y: build("max", x, y),
    lambda x, y: build("min", x, y),
    lambda x, y: build("abs", x - y),
    lambda x, y: x + 2 * y,
)


def _as_number(x: Expr, rng: Random) -> Expr:
    if not x.type.is_array:
        return x
    return rng.choice((entry(x), build("total", x), build("dot", x, x), build("dot", x, x), build("norm", x)))


def function(type: Type, scope: Scope, rng: Random) -> Expr | None:
    """A random `fun` of this type, where a sort that `scope` does not list stands for `nat`; None if we have none."""
    if any(part.kind == "sort" and scope.get(part.name) for part in type.parts):
        return None
    type = type._replace(parts=tuple(NAT if part.kind == "sort" else part for part in type.parts))
    xs, result, c = parameters(type), type.parts[-1], num(rng.choice((1, 1, 2, 3)))
    if any(x in type.free for x in xs) or not all(x.type.is_number or x.type.is_array for x in xs):
        return None
    if len(xs) == 1 and xs[0].type.is_vector and result in (REAL, xs[0].type.base) and rng.random() < 0.5:
        # A bowl and its gradient meet most of what is assumed of energies, and often with equality.
        return build("fun", xs[0] if result.is_array else build("dot", xs[0], xs[0]) / 2, bound=xs)
    if result.is_array:
        alike = [x for x in xs if x.type.sizes == result.sizes] or [
            _as_number(xs[0], rng) * build("ones", *result.sizes)
        ]
        x = rng.choice(alike)
        body = rng.choice((x, -x, (c + 1) * x, x + build("ones", *result.sizes), build("map", x, x, data="mul")))
        return None if result.refinement or xs[0].type.kind == "complex" else build("fun", body, bound=xs)
    numbers = [_as_number(x, rng) for x in xs]
    if any(x.type.kind == "complex" for x in numbers):
        return build("fun", rng.choice(_NATURAL[:7])(numbers[0], c), bound=xs) if result.kind == "complex" else None
    if result.kind == "bool":
        left, right = numbers[0], numbers[1] if len(numbers) > 1 else c
        return build(
            "fun", rng.choice((lt(left, right), le(left, right), lt(right, left), build("eq", left, right))), bound=xs
        )
    if not result.is_number:
        return None
    x = rng.choice(_OF_TWO)(numbers[0], add_all(numbers[1:])) if len(numbers) > 1 else numbers[0]
    if result.kind == "int":
        x = x if x.type.base == INT else build("floor", x)
        body = rng.choice(_NATURAL if result.refinement else _NATURAL + _WHOLE)(x, c)
    else:
        body = rng.choice(_REAL[:11] + _SEQUENCES * 2 if x.type.kind == "int" else _REAL)(x, c)
    return build("fun", _refined(body, result), bound=xs)


def _refined(body: Expr, type: Type) -> Expr:
    wanted = {"nat": 0, "nonneg": 0, "dim": 1, "positive": 1}.get(type.refinement)
    known = evident_sign(body)
    if wanted is None or (known is not None and known >= wanted):
        return body
    body = body if known == 0 else build("abs", body)
    return body + 1 if wanted else body
