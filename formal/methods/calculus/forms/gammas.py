"""A normal form for gamma functions, factorials and binomial coefficients, by shifts, reflection and multiplication."""

from fractions import Fraction
from math import gcd, lcm

from formal.language.build import build, le, lt, rebuild
from formal.language.definedness import definedness
from formal.language.tree import HALF, PI, ZERO, Expr, num
from formal.methods.calculus.context import Context
from formal.methods.calculus.forms.hypergeometric import factorial_of
from formal.methods.calculus.forms.polynomials import atoms, rank, split_constant
from formal.symbolic.folding import minus, negative, plus, power, product, product_of, quotient, span
from formal.symbolic.series import Stuck

GAMMAS = frozenset(("gamma", "factorial", "binomial"))
_LONGEST_SHIFT = 60


def _occurrences(e: Expr) -> list[Expr]:
    """The gamma functions of symbolic arguments that are read whenever `e` is, and so are defined with it."""
    found: list[Expr] = []
    for atom in sorted(atoms(e), key=rank):
        if atom.op in GAMMAS and atom.free:
            found.append(atom)
        elif atom.op in ("sqrt", "pow", "log", "abs", "exp"):
            found += [inner for arg in atom.args for inner in _occurrences(arg)]
    return list(dict.fromkeys(found))


def _with(e: Expr, formulas: dict[Expr, Expr]) -> Expr:
    """Unlike `replace`, this does not make a formula an integer because the factorial that it replaces was one."""
    if e in formulas or e.bound or e.ops.isdisjoint(GAMMAS):
        return formulas.get(e, e)
    return rebuild(e, (_with(arg, formulas) for arg in e.args))


def _argument(call: Expr) -> Expr:
    return call.args[0] if call.op == "gamma" else plus(call.args[0], 1)


def _gamma(u: Expr) -> Expr:
    return build("gamma", u)


def _moved(u: Expr, steps: int) -> Expr:
    """gamma(u + steps) / gamma(u)"""
    if abs(steps) > _LONGEST_SHIFT:
        raise Stuck
    return power(product_of(plus(u, j) for j in span(steps)), 1 if steps >= 0 else -1)


def gamma_normal(e: Expr, context: Context, thorough: bool = False) -> Expr:
    """`e`, simplified, with one gamma function for all whose arguments differ by integers.

    If `thorough`, binomial coefficients are written out too, in as many cases as that takes, and arguments that are
    multiples of each other are made alike.
    """
    e = context.simplify(e)
    if e.ops.isdisjoint(GAMMAS):
        return e
    if thorough:
        e = _with(
            e,
            {call: _binomial(call.args[0], call.args[1], context) for call in _occurrences(e) if call.op == "binomial"},
        )
        e = _multiplied(context.simplify(e), context)
    calls = {call: split_constant(_argument(call)) for call in _occurrences(e) if call.op != "binomial"}
    least: dict[tuple[Expr, Fraction], Fraction] = {}
    for line, offset in calls.values():
        least[line, offset % 1] = min(offset, least.get((line, offset % 1), offset))
    formulas = {}
    for call, (line, offset) in calls.items():
        start = least[line, offset % 1]
        first = _reflected(line, start, least, context) or factorial_of(plus(line, start - 1))
        if not thorough and line.type.kind == "int" and start % 1 == HALF.data and first.op == "gamma":
            first = _by_duplication(plus(line, start - HALF.data), context) or first
        formulas[call] = product(_moved(plus(line, start), int(offset - start)), first)
    return context.simplify(_with(e, formulas))


def _by_duplication(n: Expr, context: Context) -> Expr | None:
    """gamma(n + 1/2), in factorials."""
    if not context.holds(le(0, n)):
        return None
    return factorial_of(2 * n) * build("sqrt", PI) / (num(4) ** n * factorial_of(n))


def _reflected(
    line: Expr, offset: Fraction, least: dict[tuple[Expr, Fraction], Fraction], context: Context
) -> Expr | None:
    mirror = split_constant(negative(line))[0]
    other = least.get((mirror, -offset % 1))
    if other is None or rank(mirror) >= rank(line):
        return None
    u = plus(mirror, other)
    # If the two arguments add up to at most 1, and neither is a pole, then neither is an integer.
    value = _moved(minus(1, u), int(offset + other - 1)) * PI / (build("sin", PI * u) * _gamma(u))
    return value if offset + other <= 1 or context.holds(definedness(value)) else None


def _binomial(n: Expr, k: Expr, context: Context) -> Expr:
    k = context.simplify(k)
    if k.value is None and not context.holds(le(0, k)) and context.sign(k) < 0:
        return ZERO
    if context.simplify(k).value is not None and 0 <= k.data <= _LONGEST_SHIFT:
        return product_of(quotient(minus(n, j), j + 1) for j in range(int(k.data)))
    if n.type.kind == "int" and context.decide(le(0, n)):
        if not context.holds(le(k, n)) and context.sign(minus(n, k)) < 0:
            return ZERO
    elif context.holds(lt(n, 0)):
        return num(-1) ** k * _gamma(k - n) / (_gamma(k + 1) * _gamma(-n))
    value = _gamma(n + 1) / (_gamma(k + 1) * _gamma(n - k + 1))
    return value if context.holds(definedness(value)) else build("binomial", n, k)


def _multiplied(e: Expr, context: Context) -> Expr:
    """Gauss's multiplication formula, until proportional arguments have the same slope up to its sign."""
    lines = {call: split_constant(_argument(call))[0] for call in _occurrences(e) if call.op != "binomial"}
    formulas = {}
    for call, line in lines.items():
        ratios = [
            r
            for other in lines.values()
            if other is not ZERO is not line and (r := context.simplify(other / line).value)
        ]
        m = (
            lcm(*(ratio.denominator for ratio in ratios)) // gcd(*(ratio.numerator for ratio in ratios))
            if ratios
            else 1
        )
        if 1 < m <= 12:
            u = _argument(call)
            parts = product_of(_gamma(context.simplify((u + j) / m)) for j in range(m))
            formulas[call] = num(m) ** (u - HALF) * power(2 * PI, Fraction(1 - m, 2)) * parts
    if formulas:
        context.cites("gauss_multiplication_formula")
    return context.simplify(_with(e, formulas))
