"""The real and imaginary parts of a complex expression, as real expressions."""

from formal.language.build import build, eq, ite, lt
from formal.language.substitution import transform
from formal.language.tree import EULER, HALF, ONE, PI, ZERO, Expr
from formal.symbolic.folding import minus, negative, plus, product, quotient
from formal.symbolic.series import Stuck

Pair = tuple[Expr, Expr]


def times(z: Pair, w: Pair) -> Pair:
    return minus(product(z[0], w[0]), product(z[1], w[1])), plus(product(z[0], w[1]), product(z[1], w[0]))


def over(z: Pair, w: Pair) -> Pair:
    if w[1] is ZERO:
        return quotient(z[0], w[0]), quotient(z[1], w[0])
    size = plus(product(w[0], w[0]), product(w[1], w[1]))
    real, imaginary = times(z, (w[0], negative(w[1])))
    return quotient(real, size), quotient(imaginary, size)


def exponential(z: Pair) -> Pair:
    size = ONE if z[0] is ZERO else build("exp", z[0])
    return product(size, build("cos", z[1])), product(size, build("sin", z[1]))


def parts_of(e: Expr, branches: bool = False) -> Pair:
    """Both parts are defined wherever `e` is. They may be defined in more places, where a factor of 0 was dropped.

    With `branches`, logarithms and powers are written out too, by cases on where their arguments lie.
    """
    op, args = e.op, e.args
    if e.type.is_real:
        return e, ZERO
    if op == "imaginary":
        return ZERO, ONE
    if op in ("var", "apply"):
        return build("re", e), build("im", e)
    if op == "if":
        then, otherwise = parts_of(args[1], branches), parts_of(args[2], branches)
        return ite(args[0], then[0], otherwise[0]), ite(args[0], then[1], otherwise[1])
    if op == "pow" and args[0] is EULER:
        return exponential(parts_of(args[1], branches))
    if branches and (op in ("log", "sqrt") or (op == "pow" and (args[1].value is None or args[1].value % 1))):
        return _principal(e)
    if op not in ("complex", "neg", "conj", "add", "sub", "mul", "div", "exp", "pow"):
        raise Stuck
    z, w = parts_of(args[0], branches), parts_of(args[-1], branches)
    if op in ("complex", "neg", "conj"):
        return negative(z[0]) if op == "neg" else z[0], z[1] if op == "complex" else negative(z[1])
    if op in ("add", "sub"):
        combine = plus if op == "add" else minus
        return combine(z[0], w[0]), combine(z[1], w[1])
    if op != "pow":
        return exponential(z) if op == "exp" else times(z, w) if op == "mul" else over(z, w)
    k = args[1].value
    if k is None and args[1].type.kind == "int" and args[0].op == "exp":
        return exponential(times(parts_of(args[0].body, branches), w))
    if k is None and args[1].type.kind == "int" and z[0].op == "cos" and z[1] is build("sin", z[0].body):
        return exponential((ZERO, product(args[1], z[0].body)))  # de Moivre's formula
    if k is None or k.denominator > 1 or abs(k) > 8:
        raise Stuck
    result = ONE, ZERO
    for _ in range(abs(int(k))):
        result = times(result, z)
    return result if k >= 0 else over((ONE, ZERO), result)


def _principal(e: Expr) -> Pair:
    x, y = parts_of(e.args[0], True)
    off_axis = build("sign", y) * PI / 2 - build("atan", x / y)
    value = build("log", x**2 + y**2) / 2, ite(lt(0, x), build("atan", y / x), ite(eq(y, 0), PI, off_axis))
    if e.op != "log":
        value = exponential(times(value, parts_of(e.args[1] if e.op == "pow" else HALF, True)))
    nonzero = lt(0, x**2 + y**2)
    return ite(nonzero, value[0], build("re", e)), ite(nonzero, value[1], build("im", e))


def in_real_terms(e: Expr) -> Expr:
    """`e` with real formulas for the sizes, parts and equations of complex numbers in it."""

    def real(node: Expr) -> Expr:
        if node.op not in ("abs", "re", "im", "eq") or all(arg.type.kind != "complex" for arg in node.args):
            return node
        x, y = parts_of(minus(*node.args) if node.op == "eq" else node.args[0], True)
        both = build("and", build("eq", x, 0), build("eq", y, 0))
        return {"re": x, "im": y, "eq": both}.get(node.op) or build("sqrt", x**2 + y**2)

    return transform(e, real)


def has_complex_parts(e: Expr) -> bool:
    return not e.ops.isdisjoint(("imaginary", "complex")) or any(x.type.kind == "complex" for x in e.free)
