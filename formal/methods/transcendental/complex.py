"""Inequalities about complex numbers, reduced to real ones: by majorant series, or by real and imaginary parts."""

from fractions import Fraction
from functools import reduce

from flint import fmpq

from formal.kernel.certificates.constants import Undecided, precisely
from formal.kernel.certificates.expansions import Expander, beside
from formal.kernel.certificates.primitives import number, primitive
from formal.kernel.evidence import Proof, Prove
from formal.kernel.goal import Goal
from formal.language.build import all_of, build, eq, le, lt, rebuild
from formal.language.substitution import replace, transform
from formal.language.tree import IMAGINARY, NONNEG, ONE, PI, ZERO, Expr, fresh, num, subterms
from formal.methods.argument import Argument
from formal.methods.transcendental.line import on_line
from formal.symbolic.folding import minus, negative, plus, power, product, quotient, total

_MOST_TERMS = 5
Parts = tuple[Expr, Expr]


class _Unread(Exception):
    pass


def _of(op: str, u: Expr) -> Expr:
    """A function that is odd, or else is 1 at 0."""
    return build(op, u) if u is not ZERO else ONE if op in ("exp", "cos", "cosh") else ZERO


# For each function f: the function whose Maclaurin coefficients are the moduli of those of f, and their radius.
_MAJORANTS = {
    "exp": ("exp", None),
    **dict.fromkeys(("sin", "sinh"), ("sinh", None)),
    **dict.fromkeys(("cos", "cosh"), ("cosh", None)),
    **dict.fromkeys(("tan", "tanh"), ("tan", PI / 2)),
    **dict.fromkeys(("atan", "atanh"), ("atanh", ONE)),
    **dict.fromkeys(("asin", "asinh"), ("asin", ONE)),
}


def _majorant(e: Expr, z: Expr, r: Expr, needs: list[Expr]) -> tuple[Fraction, Expr]:
    """The value c of `e` at 0, and a series in r whose coefficients bound those of e - c. It converges on `needs`."""
    if e is z or e.op == "num":
        return (Fraction(0), r) if e is z else (e.data, ZERO)
    if e.op == "pow" and e.args[1].op == "num" and e.args[1].data in range(1, 17):
        return _majorant(reduce(Expr.__mul__, [e.args[0]] * int(e.args[1].data)), z, r, needs)
    if not e.args or e.op not in (*_MAJORANTS, "complex", "neg", "add", "sub", "mul", "div", "log"):
        raise _Unread
    parts = [_majorant(arg, z, r, needs) for arg in e.args]
    (a, u), (b, v) = parts[0], parts[-1]
    if e.op in ("complex", "neg"):
        return -a if e.op == "neg" else a, u
    if e.op in ("add", "sub"):
        return a + b if e.op == "add" else a - b, plus(u, v)
    if e.op == "div" and b:
        needs += [] if v is ZERO else [lt(v, abs(b))]
        b, v = 1 / b, minus(quotient(1, minus(abs(b), v)), 1 / abs(b))
    if e.op == "mul" or (e.op == "div" and b):
        return a * b, total([product(abs(a), v), product(abs(b), u), product(u, v)])
    if e.op == "log" and a == 1:
        needs.append(lt(u, 1))
        return Fraction(0), -build("log", 1 - u)
    if e.op not in _MAJORANTS or a:
        raise _Unread
    function, radius = _MAJORANTS[e.op]
    needs += [lt(u, radius)] if radius else []
    start = _of(function, ZERO)
    return start.data, minus(_of(function, u), start)


def _coefficients(e: Expr, x: Expr) -> list[Fraction]:
    """The first Maclaurin coefficients of an analytic function of x."""
    with precisely():
        terms = dict(Expander({x: beside(ZERO, 1)}, fmpq(1, 2**64), _MOST_TERMS + 3).expand(primitive(e)))
    if any(m[2] < _MOST_TERMS and not isinstance(c, int | fmpq) for m, c in terms.items()):
        raise _Unread
    return [number(fmpq(terms.get((0, 0, k, 0), 0))).data for k in range(_MOST_TERMS)]


def _bounds(w: Expr, z: Expr, r: Expr, upper: bool, needs: list[Expr]) -> list[Expr]:
    """Bounds on |w| from the triangle inequality: the first terms of its series as they are, the others majorised."""
    _, majorant = _majorant(w, z, r, needs)
    real = transform(w, lambda e: e.body if e.op == "complex" else r if e is z else e)
    own, theirs = [abs(c) for c in _coefficients(real, r)], _coefficients(majorant, r)
    lead = next((k for k, c in enumerate(own) if c), 0)
    found = []
    for count in range(lead + 1, _MOST_TERMS + 1):
        weights = [own[k] - theirs[k] if upper or k != lead else -own[k] - theirs[k] for k in range(count)]
        bound = total([majorant, *(product(c, power(r, k)) for k, c in enumerate(weights))])
        found.append(bound if upper else negative(bound))
    return list(dict.fromkeys(found))


def by_majorants(goal: Goal, prove: Prove) -> Proof | None:
    """|f(z)| against a function of |z|."""
    statement = goal.statement
    if len(statement.free) != 1 or (z := next(iter(statement.free))).type.kind != "complex":
        return None
    r = fresh("r", NONNEG)
    radial = {build("abs", z): r, eq(z, 0): eq(r, 0)}
    sides = [replace(side, radial) for side in statement.args]
    moduli = [k for k, side in enumerate(sides) if z in side.free]
    if len(moduli) != 1 or sides[place := moduli[0]].op != "abs" or r in sides[place].free:
        return None
    facts = (le(0, r), *(fact for fact in (replace(fact, radial) for fact in goal.facts) if fact.free == {r}))
    needs: list[Expr] = []
    try:
        bounds = _bounds(sides[place].body, z, r, place == 0, needs)
    except (_Unread, Undecided):
        return None
    for bound in bounds:
        real = rebuild(statement, (bound, sides[1]) if place == 0 else (sides[0], bound))
        argument = Argument(Goal(all_of(*needs, real), facts), prove)
        argument.step("write", eq(r, build("abs", z)))
        estimate = le(sides[0], bound) if place == 0 else le(bound, sides[1])
        argument.step("by the triangle inequality on the Maclaurin series", estimate)
        if argument.uses(prove.quickly(argument.goal)) or on_line(argument):
            return argument.proof("majorant series")
    return None


def _times(x: Parts, y: Parts) -> Parts:
    (a, b), (c, d) = x, y
    return minus(product(a, c), product(b, d)), plus(product(a, d), product(b, c))


def _over(x: Parts, y: Parts) -> Parts:
    size = plus(power(y[0], 2), power(y[1], 2))
    a, b = _times(x, (y[0], negative(y[1])))
    return quotient(a, size), quotient(b, size)


# The real and the imaginary part of f(x + iy) are each a function of x times a function of y.
_PARTS = {
    "exp": ("exp", "cos", "exp", "sin"),
    "sin": ("sin", "cosh", "cos", "sinh"),
    "cos": ("cos", "cosh", "sin", "sinh"),
    "sinh": ("sinh", "cos", "cosh", "sin"),
    "cosh": ("cosh", "cos", "sinh", "sin"),
}
# |f(x + iy)|² is the square of a function of x plus that of a function of y.
_MODULI = {"sin": ("sin", "sinh"), "cos": ("cos", "sinh"), "sinh": ("sinh", "sin"), "cosh": ("sinh", "cos")}
_QUOTIENTS = {"tan": ("sin", "cos"), "tanh": ("sinh", "cosh")}


class _Splitter:
    def __init__(self) -> None:
        self.known: dict[Expr, Parts] = {IMAGINARY: (ZERO, ONE)}

    def real(self, e: Expr) -> Expr:
        """A formula or a real term, without complex numbers."""
        if e.bound or not any(term.type.kind == "complex" for term in subterms(e)):
            return e
        if e.op == "re" and e.body.op == "log":
            return build("log", self.modulus(e.body.body))
        if e.op in ("re", "im"):
            return self.parts(e.body)[e.op == "im"]
        if e.op == "abs":
            return self.modulus(e.body)
        if e.op == "eq" and all(side.type.is_number for side in e.args):
            (a, b), (c, d) = map(self.parts, e.args)
            if ZERO in e.args:
                return eq(self.modulus(e.args[e.args[0] is ZERO]), 0)
            return all_of(eq(a, c), eq(b, d))
        if any(arg.type.kind == "complex" for arg in e.args):
            raise _Unread
        return rebuild(e, map(self.real, e.args))

    def modulus(self, w: Expr) -> Expr:
        if w.type.is_real:
            return build("abs", self.real(w))
        if w.op in ("mul", "div", "neg", "conj", "complex"):
            sizes = list(map(self.modulus, w.args))
            return build(w.op, *sizes) if sizes[1:] else sizes[0]
        if w.op == "pow" and w.args[1].type.is_real:
            return self.modulus(w.args[0]) ** self.real(w.args[1])
        if w.op in ("exp", "sqrt"):
            return build(w.op, self.parts(w.body)[0] if w.op == "exp" else self.modulus(w.body))
        if w.op in _QUOTIENTS:
            above, below = (self.modulus(build(op, w.body)) for op in _QUOTIENTS[w.op])
            return above / below
        x, y = map(_of, _MODULI[w.op], self.parts(w.body)) if w.op in _MODULI else self.parts(w)
        return build("sqrt", plus(power(x, 2), power(y, 2)))

    def parts(self, w: Expr) -> Parts:
        if w not in self.known:
            self.known[w] = (self.real(w), ZERO) if w.type.is_real else self.split(w)
        return self.known[w]

    def split(self, w: Expr) -> Parts:
        if w.op == "var":
            return fresh("x"), fresh("y")
        if w.op == "pow" and w.args[1].op == "num" and w.args[1].data in range(-8, 9):
            k = int(w.args[1].data)
            whole = reduce(_times, [self.parts(w.args[0])] * abs(k), (ONE, ZERO))
            return whole if k >= 0 else _over((ONE, ZERO), whole)
        if w.op in _QUOTIENTS:
            return _over(*(self.parts(build(op, w.body)) for op in _QUOTIENTS[w.op]))
        if w.op not in (*_PARTS, "complex", "neg", "conj", "add", "sub", "mul", "div"):
            raise _Unread
        (a, b), (c, d) = self.parts(w.args[0]), self.parts(w.args[-1])
        if w.op in _PARTS:
            f, g, h, j = _PARTS[w.op]
            return product(_of(f, a), _of(g, b)), product(
                product(num(-1 if w.op == "cos" else 1), _of(h, a)), _of(j, b)
            )
        if w.op in ("mul", "div"):
            return (_times if w.op == "mul" else _over)((a, b), (c, d))
        if w.op in ("add", "sub"):
            return (plus(a, c), plus(b, d)) if w.op == "add" else (minus(a, c), minus(b, d))
        return negative(a) if w.op == "neg" else a, b if w.op == "complex" else negative(b)


def _hyperbolic(e: Expr) -> Expr:
    """Leaves sinh as the only hyperbolic function of each argument, so that what relates them is plain to see."""
    if e.op in ("sinh", "cosh") and e.body.op == "abs":
        inner = _hyperbolic(build(e.op, e.body.body))
        return build("abs", inner) if e.op == "sinh" else inner
    return build("sqrt", 1 + build("sinh", e.body) ** 2) if e.op == "cosh" and e.type.is_real else e


def by_parts(goal: Goal, prove: Prove) -> Proof | None:
    splitter, facts = _Splitter(), []
    try:
        statement = transform(splitter.real(goal.statement), _hyperbolic)
    except _Unread:
        return None
    for fact in goal.facts:
        try:
            facts.append(transform(splitter.real(fact), _hyperbolic))
        except _Unread:
            continue
    real = Goal(statement, tuple(facts))
    if any(term.type.kind == "complex" for term in subterms(statement, *facts)):
        return None
    argument = Argument(real, prove)
    for z, (x, y) in splitter.known.items():
        if z.op == "var" and z.type.kind == "complex":
            argument.step("write", eq(z, x + IMAGINARY * y))
    return argument.proof("real and imaginary parts") if argument.uses(prove.where_defined(real)) else None
