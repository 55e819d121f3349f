"""What is known of the terms that Z3 does not interpret.

Each fact is true in the total reading that the package describes, also where its terms are undefined: it carries its
guard, unless the default value 0 meets it too.
"""

from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from functools import lru_cache
from math import factorial

from formal.language.build import (
    all_of,
    any_of,
    apply,
    between,
    build,
    empty_set,
    entry,
    eq,
    forall,
    function_type,
    implies,
    ite,
    le,
    lt,
    multiply_all,
    ne,
)
from formal.language.definedness import definedness, has, scope, type_facts
from formal.language.substitution import instantiate, rename, substitute
from formal.language.tree import BOOL, FALSE, ITSELF, ONE, PI, TRUE, ZERO, Expr, Operand, Type, fresh, num, var
from formal.symbolic.smt.numbers import constant, is_polynomial

Facts = Iterable[Expr]
SENSITIVE = frozenset(("defined", "exists", "given", "escape"))


def iff(left: Expr, right: Expr) -> Expr:
    return build("iff", left, right)


def _has_strays(type: Type) -> bool:
    """Whether the sort of this type has values that the type lacks: infinite sets, or fields outside their types."""
    fields = (part for _, fields in type.constructors for _, part in fields if part != ITSELF)
    return type.kind == "set" or any(part.refinement or _has_strays(part) for part in fields)


def _genuine(e: Expr) -> Expr:
    """That a set is finite, or that the fields of a data value have their types."""
    return apply(var("is genuine", function_type(e.type.base, BOOL)), e) if _has_strays(e.type) else TRUE


def goes_without_saying(fact: Expr) -> bool:
    """Whether a fact only repeats the type of a variable, or ties Z3's sorts to our types."""
    if fact.op in ("le", "lt") and fact.args[0].op == "num" and fact.args[1].op == "var":
        return True
    return any(variable.name == "is genuine" for variable in fact.free)


def belongs(e: Expr, type: Type | None = None) -> Expr:
    """That a value of the right sort is a value of the type, by default its own."""
    type = type or e.type
    if type.kind == "set":
        x = fresh("x", type.parts[0].base)
        return all_of(_genuine(e), forall([x], implies(build("in", x, e), belongs(x, type.parts[0]))))
    if type.kind == "data":
        return _genuine(e)
    if not type.refinement:
        return TRUE
    x = fresh("x", type)
    return substitute(type_facts(x), {x: e})


def may_stand_in(e: Expr, *terms: Expr) -> Expr:
    """When terms may be put for variables of `e`, parts of which may ask whether they are defined."""
    return TRUE if e.ops.isdisjoint(SENSITIVE) else all_of(*map(definedness, terms))


def _typed(e: Expr) -> Iterator[Expr]:
    if e.op == "select":
        yield implies(all_of(_genuine(e.args[0]), build("is", e.args[0], data=e.data[0])), belongs(e))
    elif e.op == "construct":
        yield implies(all_of(*map(belongs, e.args, (part for _, part in e.type.fields(e.data)))), _genuine(e))
    elif e.op in ("var", "apply"):
        yield belongs(e)
    elif e.type.kind == "set":
        yield _genuine(e)


def entry_anywhere(a: Expr, i: Expr, j: Expr) -> Expr | None:
    """An entry by the entries of the operands, where that also holds out of range, with every entry 0."""
    if a.op in ("add", "sub", "neg"):
        return build(a.op, *(entry(arg, i, j) for arg in a.args))
    if a.op == "scale":
        return a.args[0] * entry(a.args[1], i, j)
    if a.op == "transpose":
        return entry(a.args[0], j, i)
    if a.op == "if":
        return ite(a.args[0], entry(a.args[1], i, j), entry(a.args[2], i, j))
    if a.op == "table" and i.op == j.op == "num" and 1 <= i.data <= a.data[0] and 1 <= j.data <= a.data[1]:
        return a.args[int((i.data - 1) * a.data[1] + j.data - 1)]
    return ZERO if a.op == "zeros" else None


def _entry(e: Expr, a: Expr, i: Expr, j: Expr) -> Iterator[Expr]:
    inside = all_of(between(1, i, a.rows), between(1, j, a.columns))
    if a.op == "array":
        yield implies(all_of(may_stand_in(a, i, j), inside), eq(e, instantiate(a, i, j)))
    elif a.op in ("ones", "eye", "diag"):
        value = entry(a.args[0], i) if a.op == "diag" else ONE
        yield implies(inside, eq(e, value if a.op == "ones" else ite(eq(i, j), value, 0)))
    elif a.op == "table" and len(a.args) <= 64:
        for k, value in enumerate(a.args):
            yield implies(all_of(eq(i, k // a.data[1] + 1), eq(j, k % a.data[1] + 1)), eq(e, value))
    elif a.op == "matmul" and a.rows is a.columns is ONE and a.args[0] is a.args[1].T:
        yield implies(inside, eq(e, build("norm", a.args[1]) ** 2))
    elif a.op in ("var", "apply"):
        if has(a, "simplex") or has(a, "permutation"):
            yield between(0, e, 1)
        if has(a, "symmetric") and i is not j:
            yield eq(e, entry(a, j, i))
        if has(a, "diagonal"):
            yield implies(ne(i, j), eq(e, 0))
        if has(a, "psd"):
            yield implies(all_of(inside, eq(i, j)), lt(0, e) if has(a, "spd") else le(0, e))


def _same_sign(value: Expr, x: Expr, origin: Operand = 0) -> Expr:
    return all_of(iff(lt(0, value), lt(origin, x)), iff(lt(value, 0), lt(x, origin)))


def _root(e: Expr, x: Expr, order: int) -> Facts:
    return le(0, e), implies(le(0, x), eq(e**order, x))


def _power(e: Expr, x: Expr, y: Expr) -> Iterator[Expr]:
    k = constant(y)
    if k is not None and k.numerator == 1 and k.denominator > 1 and is_polynomial(e):
        yield from _root(e, x, k.denominator)
        return
    yield implies(lt(0, x), lt(0, e))
    yield implies(all_of(eq(x, 0), lt(0, y)), eq(e, 0))
    yield implies(any_of(eq(y, 0), eq(x, 1)), eq(e, 1))
    yield implies(eq(y, 1), eq(e, x))
    yield implies(lt(1, x), _same_sign(e - 1, y))
    yield implies(all_of(lt(0, x), lt(x, 1)), _same_sign(1 - e, y))
    yield implies(all_of(le(1, x), le(1, y)), le(x, e))
    yield implies(all_of(between(0, x, 1), le(1, y)), le(e, x))
    if y.type.kind == "int":
        even = eq(build("mod", y, 2), 0)
        yield implies(lt(x, 0), all_of(iff(even, lt(0, e)), ne(e, 0)))
        yield implies(eq(x, -1), eq(e, ite(even, 1, -1)))


def _binomial(e: Expr, n: Expr, k: Expr) -> Iterator[Expr]:
    yield from (implies(lt(k, 0), eq(e, 0)), implies(eq(k, 0), eq(e, 1)), implies(eq(k, 1), eq(e, n)))
    if k.value in range(2, 6):
        factors = range(int(k.data))
        yield eq(factorial(len(factors)) * e, multiply_all(n - j for j in factors))
    if n.type.kind == "int":
        yield implies(between(0, k, n), le(1, e))
        if k.value is None:
            yield implies(between(1, k, n), le(k * e, n**k))
        yield implies(all_of(le(0, n), lt(n, k)), eq(e, 0))
        yield implies(all_of(le(0, n), eq(n, k)), eq(e, 1))


def _gcd(e: Expr, a: Expr, b: Expr) -> Iterator[Expr]:
    yield from (le(0, e), iff(eq(e, 0), all_of(eq(a, 0), eq(b, 0))))
    for x, other in ((a, b), (b, a)):
        yield implies(ne(x, 0), all_of(le(e, build("abs", x)), eq(build("mod", x, e), 0)))
        yield implies(eq(x, 0), eq(e, build("abs", other)))


def _circle(x: Expr) -> Expr:
    return eq(build("sin", x) ** 2 + build("cos", x) ** 2, 1)


def _sine(e: Expr, x: Expr) -> Iterator[Expr]:
    yield from (between(-1, e, 1), implies(lt(0, x), lt(e, x)), implies(lt(x, 0), lt(x, e)))
    yield implies(all_of(lt(-PI, x), lt(x, PI)), _same_sign(e, x))
    yield implies(any_of(eq(x, PI), eq(x, -PI)), eq(e, 0))


def _cosine(e: Expr, x: Expr) -> Iterator[Expr]:
    yield from (between(-1, e, 1), implies(eq(x, 0), eq(e, 1)), implies(eq(x, PI), eq(e, -1)))
    yield implies(lt(build("abs", x), 3 * PI / 2), _same_sign(e, PI / 2 - build("abs", x)))


def _determinant(e: Expr, a: Expr) -> Iterator[Expr]:
    yield from (implies(build("is_spd", a), lt(0, e)), implies(build("is_psd", a), le(0, e)))
    if has(a, "orthogonal"):
        yield any_of(eq(e, 1), eq(e, -1))


def _length(e: Expr, a: Expr) -> Facts:
    return le(0, e), iff(eq(e, 0), eq(a, build("zeros", *a.type.sizes)))


def _cardinality(e: Expr, s: Expr) -> Iterator[Expr]:
    yield from (le(0, e), iff(eq(e, 0), eq(s, empty_set(s.type.parts[0]))))
    if s.op == "set" and 0 < len(s.args) <= 16:
        rest = build("set", *s.args[1:]) if s.args[1:] else None
        yield eq(e, build("card", rest) + ite(build("in", s.args[0], rest), 0, 1) if rest else 1)
    elif s.op in ("union", "inter", "minus") and s.args[0].type.base == s.args[1].type.base:
        a, b, both = (build("card", part) for part in (*s.args, build("inter", *s.args)))
        yield all_of(le(e, a), le(e, b)) if s.op == "inter" else eq(e, a + b - both if s.op == "union" else a - both)
        for one, other in (s.args, s.args[::-1]) if s.op == "inter" else ():
            yield iff(eq(e, build("card", one)), build("subset", one, other))


def is_empty(e: Expr) -> Expr:
    """That a finite sum or product has no terms."""
    if len(e.args) == 3:
        return lt(e.args[1], e.args[0])
    return eq(e.args[0], empty_set(e.args[0].type.parts[0])) if e.op.endswith("_in") else FALSE


def some_term(e: Expr, claim: Callable[[Expr], Expr]) -> Expr:
    """That a finite sum, product or extremum has no terms, or one of which `claim` holds."""
    e = rename(e)
    return any_of(is_empty(e), build("exists", all_of(scope(e), claim(e.body)), bound=e.bound))


def _sum(e: Expr, *_: Expr) -> Facts:
    # The least term is such a one.
    least = some_term(e, lambda t: all_of(implies(le(0, t), le(0, e)), implies(lt(0, t), lt(0, e))))
    return implies(is_empty(e), eq(e, 0)), least


def _product(e: Expr, *_: Expr) -> Facts:
    # So is a factor 0, or else the least.
    def claim(t: Expr) -> Expr:
        return all_of(iff(eq(t, 0), eq(e, 0)), implies(lt(0, t), lt(0, e)))

    return implies(is_empty(e), eq(e, 1)), some_term(e, claim)


def _extremum(e: Expr, *_: Expr) -> Facts:
    inner = rename(e)
    bound = le(inner.body, e) if e.op == "max_over" else le(e, inner.body)
    return some_term(e, lambda t: eq(t, e)), forall(inner.bound, implies(scope(inner), bound))


def _decimal(text: str) -> Expr:
    return num(Fraction(text))


def _exponential(e: Expr, x: Expr) -> Iterator[Expr]:
    yield from (lt(0, e), _same_sign(e - 1, x), implies(ne(x, 0), lt(1 + x, e)))
    if x is ONE:
        yield all_of(lt(_decimal("2.718281828"), e), lt(e, _decimal("2.718281829")))
    elif x.op == "log":
        yield implies(lt(0, x.args[0]), eq(e, x.args[0]))


def _logarithm(e: Expr, x: Expr) -> Iterator[Expr]:
    yield implies(lt(0, x), all_of(_same_sign(e, x, 1), implies(ne(x, 1), lt(e, x - 1))))
    if x.op in ("exp", "e"):
        yield eq(e, x.args[0] if x.args else 1)


def _inside_unit(e: Expr, x: Expr) -> Facts:
    return lt(-1, e), lt(e, 1), _same_sign(e, x)


# Each rule takes a real term, and then its arguments.
_RULES: dict[str, Callable[..., Facts]] = {
    "pi": lambda e: [lt(_decimal("3.141592653"), e), lt(e, _decimal("3.141592654"))],
    "sqrt": lambda e, x: _root(e, x, 2),
    "pow": _power,
    "exp": _exponential,
    "log": _logarithm,
    "sin": _sine,
    "cos": _cosine,
    "tan": lambda e, x: [implies(ne(build("cos", x), 0), eq(e * build("cos", x), build("sin", x)))],
    "asin": lambda e, x: [implies(between(-1, x, 1), all_of(between(-PI / 2, e, PI / 2), _same_sign(e, x)))],
    "acos": lambda e, x: [implies(between(-1, x, 1), eq(e, PI / 2 - build("asin", x)))],
    "atan": lambda e, x: [lt(-PI / 2, e), lt(e, PI / 2), _same_sign(e, x)],
    **dict.fromkeys(("sinh", "asinh"), lambda e, x: [_same_sign(e, x)]),
    "cosh": lambda e, x: [le(1, e), iff(eq(e, 1), eq(x, 0))],
    **dict.fromkeys(("tanh", "erf"), _inside_unit),
    "acosh": lambda e, x: [implies(le(1, x), _same_sign(e, x, 1))],
    "atanh": lambda e, x: [implies(all_of(lt(-1, x), lt(x, 1)), _same_sign(e, x))],
    "gamma": lambda e, x: [implies(lt(0, x), lt(0, e))],
    "factorial": lambda e, n: [implies(le(0, n), all_of(le(1, e), le(n, e))), implies(between(0, n, 1), eq(e, 1))],
    "binomial": _binomial,
    "gcd": _gcd,
    "entry": _entry,
    "det": _determinant,
    "tr": lambda e, a: [implies(build("is_psd", a), le(0, e)), implies(build("is_spd", a), lt(0, e))],
    **dict.fromkeys(("norm", "spectral"), _length),
    "rank": lambda e, a: [le(0, e), *(implies(le(1, n), le(e, n)) for n in a.type.sizes)],
    "card": _cardinality,
    **dict.fromkeys(("sum", "sum_in", "sum_subsets"), _sum),
    **dict.fromkeys(("prod", "prod_in", "prod_subsets"), _product),
    **dict.fromkeys(("max_over", "min_over"), _extremum),
}


@lru_cache(maxsize=16384)
def facts(e: Expr) -> tuple[Expr, ...]:
    found = list(_typed(e))
    if e.op == "is_spd":
        found.append(implies(e, build("is_psd", e.args[0])))
    elif e.op in _RULES and e.type.is_real:
        found += _RULES[e.op](e, *e.args)
    return tuple(fact for fact in found if fact is not TRUE)


# Where each function is strictly increasing.
_INCREASING: dict[str, Callable[[Expr], Expr]] = {
    **dict.fromkeys(("exp", "atan", "sinh", "tanh", "asinh", "erf"), lambda _: TRUE),
    "log": lambda x: lt(0, x),
    "cosh": lambda x: le(0, x),
    "acosh": lambda x: le(1, x),
    "asin": lambda x: between(-1, x, 1),
    "atanh": lambda x: all_of(lt(-1, x), lt(x, 1)),
    "sin": lambda x: between(-PI / 2, x, PI / 2),
    "factorial": lambda x: le(1, x),
}


@lru_cache(maxsize=16384)
def between_atoms(s: Expr, t: Expr) -> tuple[Expr, ...]:
    """What relates two real atoms: above all, that a function is monotone."""
    if {s.op, t.op} == {"sin", "cos"}:
        return (_circle(s.args[0]),) if s.args == t.args else ()
    if s.op != t.op or not s.args:
        return ()
    x, y = s.args[0], t.args[0]
    if s.op in _INCREASING:
        return (implies(all_of(*map(_INCREASING[s.op], (x, y))), _same_sign(s - t, x, y)),)
    if s.op == "cos":
        return (implies(all_of(between(0, x, PI), between(0, y, PI)), _same_sign(t - s, x, y)),)
    if s.op == "card" and x.type.base == y.type.base:
        pairs = ((x, y, s, t), (y, x, t, s))
        return tuple(implies(build("subset", a, b), any_of(lt(m, n), eq(a, b))) for a, b, m, n in pairs)
    if s.op != "pow":
        return ()
    p, q = s.args[1], t.args[1]
    return (
        implies(all_of(eq(p, q), lt(0, p), le(0, x), le(0, y)), _same_sign(s - t, x, y)),
        implies(all_of(eq(p, q), lt(p, 0), lt(0, x), lt(0, y)), _same_sign(t - s, x, y)),
        implies(all_of(eq(x, y), lt(1, x)), _same_sign(s - t, p, q)),
        implies(all_of(eq(x, y), lt(0, x), lt(x, 1)), _same_sign(t - s, p, q)),
    )


RELATED = frozenset((*_INCREASING, "cos", "card", "pow"))
