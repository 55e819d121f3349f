"""Between our trees and SymPy's, object by object: no text is ever parsed.

SymPy rewrites as it builds (`x/x` becomes 1) and is sometimes wrong, so what comes back from it is only a proposal.
"""

from collections.abc import Callable
from fractions import Fraction
from functools import reduce
from typing import Any

import sympy

from formal.language import operations
from formal.language.build import all_of, any_of, apply, array_type, build, eq, function_type, implies, ite, le, lt, ne
from formal.language.definedness import has
from formal.language.substitution import instantiate, rename
from formal.language.tree import (
    BOOL,
    COMPLEX,
    DIM,
    EULER,
    FALSE,
    IMAGINARY,
    INF,
    INT,
    MINUS_INF,
    NAT,
    NONNEG,
    ONE,
    PI,
    POSITIVE,
    REAL,
    TRUE,
    Expr,
    Type,
    fresh,
    num,
    var,
)
from formal.runtime.errors import InputError
from formal.symbolic.folding import plus, product_of, quotient

# What each SymPy symbol or function stands for. Share one between `to_sympy` and `from_sympy` for a round trip.
Symbols = dict[Any, Expr]

_CONSTANTS = {
    PI: sympy.pi,
    EULER: sympy.E,
    IMAGINARY: sympy.I,
    INF: sympy.oo,
    MINUS_INF: -sympy.oo,
    TRUE: sympy.true,
    FALSE: sympy.false,
}
_SAME = {
    **{op: getattr(sympy, op) for op in (*sorted(operations.ANALYTIC), "sign", "floor", "re", "im", "factorial")},
    "binomial": sympy.binomial,
    "abs": sympy.Abs,
    "ceil": sympy.ceiling,
    "conj": sympy.conjugate,
    "min": sympy.Min,
    "max": sympy.Max,
    "not": sympy.Not,
    "and": sympy.And,
    "or": sympy.Or,
    "implies": sympy.Implies,
    "iff": sympy.Equivalent,
    "eq": sympy.Eq,
    "lt": sympy.Lt,
    "le": sympy.Le,
}
_TO: dict[str, Callable[..., Any]] = {
    **_SAME,
    **dict.fromkeys(("integer", "complex"), lambda a: a),
    "add": sympy.Add,
    "mul": sympy.Mul,
    "pow": sympy.Pow,
    "sub": lambda a, b: a - b,
    "div": lambda a, b: a / b,
    "neg": lambda a: -a,
    "mod": lambda a, b: sympy.Mod(a, sympy.Abs(b), evaluate=False),
    "if": lambda test, then, otherwise: sympy.Piecewise((then, test), (otherwise, True)),
}
_RANGES = {
    **dict.fromkeys(("sum", "series"), sympy.Sum),
    **dict.fromkeys(("prod", "infinite_prod"), sympy.Product),
    "integral": sympy.Integral,
}
_SIDES = {1: "+", -1: "-", 0: "+-"}


class Untranslatable(InputError):
    def __init__(self, what: object) -> None:
        super().__init__(f"{what} has no counterpart between SymPy and the claim language", "Write it as a claim.")


def _assumptions(e: Expr) -> dict[str, bool]:
    kind = {"int": "integer", "real": "real", "complex": "complex"}.get(e.type.kind)
    sign = "positive" if has(e, "positive") else "nonnegative" if has(e, "nonneg") else None
    return {name: True for name in (kind, sign) if name}


def to_sympy(e: Expr, symbols: Symbols | None = None) -> Any:
    """The core number or formula `e` in SymPy. `symbols` gains what each new symbol stands for.

    A subterm that SymPy cannot express becomes a symbol, or a function of the scalar variables in it.
    """
    symbols = {} if symbols is None else symbols
    done = {ours: theirs for theirs, ours in symbols.items()}

    def visit(node: Expr) -> Any:
        if node not in done:
            done[node] = translate(node)
        return done[node]

    def name(node: Expr, make: Callable[..., Any]) -> Any:
        label = node.name if node.op == "var" else f"term#{len(symbols)}"
        made = make(label, **({"real": True} if node.type.kind == "function" else _assumptions(node)))
        symbols[made] = node
        return made

    def translate(node: Expr) -> Any:
        if node.op == "num":
            return sympy.Rational(node.data.numerator, node.data.denominator)
        if node in _CONSTANTS:
            return _CONSTANTS[node]
        if node.op == "var" and node.type.kind == "function":
            return name(node, sympy.Function)
        if not (node.type.is_number or node.type.kind == "bool"):
            raise Untranslatable(f"a value of type {node.type}")
        if node.op == "var":
            return name(node, sympy.Symbol)
        if all(arg.type.is_number or arg.type.kind == "bool" for arg in node.args):
            if node.op in _TO:
                return _TO[node.op](*map(visit, node.args))
            if node.op in (*_RANGES, "diff", "limit") and "sg" not in node.ops:
                return binder(rename(node))
        scalars = tuple(sorted((v for v in node.free if v.type.is_number), key=lambda v: v.name))
        if node.op == "apply" and node.args[0].op == "var" and all(arg.type.is_number for arg in node.args[1:]):
            return visit(node.args[0])(*map(visit, node.args[1:]))
        if not scalars:
            return name(node, sympy.Symbol)
        return name(build("fun", node, bound=scalars), sympy.Function)(*map(visit, scalars))

    def binder(node: Expr) -> Any:
        x, (*outer, body) = visit(node.bound[0]), map(visit, node.args)
        if node.op == "diff":
            return sympy.Subs(sympy.Derivative(body, (x, outer[1])), x, outer[0])
        if node.op == "limit":
            return sympy.Limit(body, x, outer[0], _SIDES[node.data])
        return _RANGES[node.op](body, (x, *outer))

    return visit(e)


def type_of(symbol: Any) -> Type:
    """The narrowest type that a symbol's assumptions give. One without assumptions is real, as in a claim."""
    if symbol.is_integer:
        return DIM if symbol.is_positive else NAT if symbol.is_nonnegative else INT
    if symbol.is_real:
        return POSITIVE if symbol.is_positive else NONNEG if symbol.is_nonnegative else REAL
    return COMPLEX if symbol.is_complex else REAL


def assumptions_of(symbols: Symbols) -> list[Expr]:
    """What the assumptions of a user's symbols say beyond the types of their variables."""
    found = []
    for symbol, x in symbols.items():
        if not isinstance(symbol, sympy.Symbol) or not x.type.is_number:
            continue
        if symbol.is_prime or symbol.is_composite or symbol.is_irrational or symbol.is_infinite:
            raise Untranslatable(f"what is assumed of {symbol}")
        if symbol.is_nonpositive:
            found.append((lt if symbol.is_negative else le)(x, 0))
        if symbol.is_zero is not None and not (symbol.is_positive or symbol.is_negative):
            found.append((eq if symbol.is_zero else ne)(x, 0))
        if symbol.is_even or symbol.is_odd:
            found.append(eq(build("mod", x, 2), int(bool(symbol.is_odd))))
        if symbol.is_imaginary:
            found.append(eq(build("re", x), 0))
        if symbol.is_integer is False and x.type.is_real:
            found.append(ne(build("floor", x), x))
    return found


def _of(op: str) -> Callable[..., Expr]:
    if op in ("min", "max"):
        return lambda *args: reduce(lambda a, b: build(op, a, b), args)
    return lambda *args: build(op, *args)


def _reciprocal(op: str) -> Callable[[Expr], Expr]:
    return lambda u: 1 / build(op, u)


def _equivalent(first: Expr, *others: Expr) -> Expr:
    return all_of(*(build("iff", first, other) for other in others))


def _modulo(a: Expr, b: Expr) -> Expr:
    whole = a.type.kind == b.type.kind == "int" and (has(b, "positive") or (b.value or 0) > 0)
    return build("mod", a, b) if whole else a - b * build("floor", a / b)


_FROM: dict[Any, Callable[..., Expr]] = {
    **{theirs: _of(op) for op, theirs in _SAME.items()},
    sympy.log: lambda u, *base: build("log", u) / build("log", *base) if base else build("log", u),
    sympy.Add: lambda *terms: reduce(plus, terms),
    sympy.MatAdd: lambda *terms: reduce(Expr.__add__, terms),
    sympy.MatMul: lambda *factors: reduce(Expr.__mul__, factors),
    sympy.MatPow: Expr.__pow__,
    sympy.Inverse: lambda a, *_: build("inv", a),
    sympy.Transpose: _of("transpose"),
    sympy.Trace: _of("tr"),
    sympy.Determinant: _of("det"),
    sympy.Identity: _of("eye"),
    sympy.ZeroMatrix: _of("zeros"),
    sympy.Ne: ne,
    sympy.Gt: lambda a, b: lt(b, a),
    sympy.Ge: lambda a, b: le(b, a),
    sympy.And: all_of,
    sympy.Or: any_of,
    sympy.Implies: implies,
    sympy.Equivalent: _equivalent,
    sympy.Mod: _modulo,
    sympy.sec: _reciprocal("cos"),
    sympy.csc: _reciprocal("sin"),
    sympy.sech: _reciprocal("cosh"),
    sympy.csch: _reciprocal("sinh"),
    sympy.coth: _reciprocal("tanh"),
    sympy.cot: lambda u: build("cos", u) / build("sin", u),
    sympy.erfc: lambda u: 1 - build("erf", u),
    sympy.beta: lambda a, b: build("gamma", a) * build("gamma", b) / build("gamma", a + b),
    sympy.Heaviside: lambda u, middle: ite(lt(u, 0), 0, ite(eq(u, 0), middle, 1)),
}
_OURS = {theirs: ours for ours, theirs in _CONSTANTS.items()}


def from_sympy(s: Any, symbols: Symbols | None = None) -> Expr:
    """A SymPy expression or relation as a core tree. Raises `Untranslatable`, which is an `InputError`.

    A symbol that is not in `symbols` joins it as a new variable of `type_of(symbol)`; see also `assumptions_of`.
    """
    if isinstance(s, bool):
        return TRUE if s else FALSE
    if not isinstance(s, sympy.Basic):
        raise Untranslatable(type(s).__name__)
    return _Reader({} if symbols is None else symbols).read(s)


class _Reader:
    def __init__(self, symbols: Symbols) -> None:
        self.symbols = symbols

    def read(self, s: Any) -> Expr:
        if s in self.symbols:
            return self.symbols[s]
        if s in _OURS:
            return _OURS[s]
        if s.is_Rational or s.is_Float:
            return num(Fraction(int(s.p), int(s.q)) if s.is_Rational else Fraction(str(s)))
        if isinstance(s, sympy.MatrixSymbol):
            return self.declare(s, s.name, array_type(self.size(s.shape[0]), self.size(s.shape[1])))
        if s.is_Symbol and not s.args:
            return self.declare(s, s.name, type_of(s))
        if isinstance(s, sympy.logic.boolalg.BooleanFunction):
            for arg in s.args:
                if arg.is_Symbol and arg not in self.symbols:
                    self.declare(arg, arg.name, BOOL)
        if s.func in _FROM:
            return _FROM[s.func](*map(self.read, s.args))
        return self.compound(s)

    def declare(self, symbol: Any, name: str, type: Type) -> Expr:
        taken = any(known.data == name for known in self.symbols.values())
        self.symbols[symbol] = fresh(name, type) if taken else var(name, type)
        return self.symbols[symbol]

    def size(self, n: Any) -> Expr:
        return self.declare(n, n.name, DIM) if n.is_Symbol and n not in self.symbols else self.read(n)

    def compound(self, s: Any) -> Expr:
        if s.is_Mul:
            below = [f for f in s.args if f.is_Pow and f.exp.is_Rational and f.exp < 0]
            above = product_of(self.read(f) for f in s.args if f not in below)
            return quotient(above, product_of(self.raised(f.base, -f.exp) for f in below))
        if s.is_Pow:
            return 1 / self.raised(s.base, -s.exp) if s.exp.is_Rational and s.exp < 0 else self.raised(s.base, s.exp)
        if isinstance(s, sympy.Piecewise) and s.args[-1].cond == sympy.true:
            value = self.read(s.args[-1].expr)
            for piece in reversed(s.args[:-1]):
                value = ite(self.read(piece.cond), self.read(piece.expr), value)
            return value
        if isinstance(s, sympy.core.function.AppliedUndef):
            return self.call(s)
        if isinstance(s, sympy.Sum | sympy.Product | sympy.Integral) and all(len(limit) == 3 for limit in s.limits):
            return self.ranges(s, s.limits)
        if isinstance(s, sympy.Derivative) and all(x.is_Symbol for x, _ in s.variable_count):
            return self.derivative(s.expr, s.variable_count)
        if isinstance(s, sympy.Limit):
            x, body = self.binding(s.args[1], s.args[1].is_integer and s.args[2].is_infinite, s.args[0])
            side = 0 if s.args[2].is_infinite else {sign: k for k, sign in _SIDES.items()}[str(s.args[3])]
            return build("limit", self.read(s.args[2]), body, data=side, bound=(x,))
        raise Untranslatable(type(s).__name__)

    def raised(self, base: Any, exponent: Any) -> Expr:
        u, v = self.read(base), self.read(exponent)
        return u if v is ONE else build("sqrt", u) if exponent == sympy.S.Half else u**v

    def call(self, s: Any) -> Expr:
        args = [self.read(arg) for arg in s.args]
        if s.func not in self.symbols:
            self.declare(s.func, s.func.__name__, function_type(*(REAL for _ in args), type_of(s)))
        function = self.symbols[s.func]
        if function.op == "fun":
            return instantiate(function, *args)
        return apply(function, *args)

    def binding(
        self, symbol: Any, whole: bool, body: Any, read: Callable[[Any], Expr] | None = None
    ) -> tuple[Expr, Expr]:
        outer, x = self.symbols.get(symbol), fresh(symbol.name, INT if whole else REAL)
        self.symbols[symbol] = x
        try:
            return x, (read or self.read)(body)
        finally:
            del self.symbols[symbol]
            if outer is not None:
                self.symbols[symbol] = outer

    def ranges(self, s: Any, limits: Any) -> Expr:
        if not limits:
            return self.read(s.function)
        symbol, low, high = limits[-1]
        x, body = self.binding(symbol, not isinstance(s, sympy.Integral), s, lambda s: self.ranges(s, limits[:-1]))
        finite, infinite = {sympy.Sum: ("sum", "series"), sympy.Product: ("prod", "infinite_prod")}.get(
            type(s), ("integral", "integral")
        )
        op = infinite if low.is_infinite or high.is_infinite else finite
        return build(op, self.read(low), self.read(high), body, bound=(x,))

    def derivative(self, s: Any, counts: Any) -> Expr:
        if not counts:
            return self.read(s)
        symbol, order = counts[-1]
        x, body = self.binding(symbol, False, s, lambda s: self.derivative(s, counts[:-1]))
        return build("diff", self.read(symbol), self.read(order), body, bound=(x,))
