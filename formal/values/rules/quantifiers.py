"""`forall` and `exists`: over all values where these are finitely many or a guard leaves few, else over a sample."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import islice, product

from flint import fmpq

from formal.language.tree import Expr, Type, conjuncts, subterms
from formal.values import matrices
from formal.values.compiler import Code, Compiler, Scope, rule, unwrapped
from formal.values.numbers import RATIONAL, Complex, floor
from formal.values.objects import Data, Set, belongs, is_refined, keys
from formal.values.outcomes import TooLong, Undefined, Unknown, Value, guess, spend
from formal.values.rules.arithmetic import integers, rational

_NAMES = """
num decimal var pi e imaginary def add sub neg mul abs sign floor ceil re im conj min max gcd divides complex exp
sin cos sinh cosh erf relu clip true false not and or implies iff eq ne lt le gt ge each approx if forall exists
is_psd is_spd scale matmul transpose det tr kron vec diag expm rank norm spectral table beside above dot total mean
greatest least norm_1 norm_inf cumsum cumprod tril logsumexp set in subset union inter minus card is sg fun
"""
_TOTAL = frozenset(_NAMES.split())
_TOTAL_ON_REALS = frozenset({"atan", "tanh", "asinh", "sigmoid", "softplus"})


def _fits(e: Expr, type: Type) -> bool:
    """Whether the form of `e` shows that it lies in `type`."""
    if not is_refined(type) or (e.type == type and e.op != "fun"):
        return True
    if type.refinement not in ("nat", "nonneg"):
        return e.op == "num" and belongs(rational(e.data), type)
    if e.op in ("add", "mul"):
        return all(_fits(arg, type) for arg in e.args)
    return e.type.refinement in ("nat", "dim", "nonneg", "positive") or (e.op == "num" and e.data >= 0)


@lru_cache(maxsize=8192)
def is_total(e: Expr) -> bool:
    """Whether the form of `e` shows that it is defined for all values of its variables."""
    if e.op in ("exists", "defined"):
        return True
    if not all(map(is_total, e.args)):
        return False
    if e.op in ("eq", "ne") and e.args[0].type.kind == "function":
        return e.args[0].type.parts[:-1] == e.args[1].type.parts[:-1]
    if e.op in ("div", "mod"):
        return bool(e.args[1].value)
    if e.op in ("pow", "matpow"):
        return e.args[1].type.kind == "int" and _fits(e.args[1], Type("int", "nat"))
    if e.op == "apply":
        return all(map(_fits, e.args[1:], e.args[0].type.parts))
    if e.op == "construct":
        return all(map(_fits, e.args, (part for _, part in e.type.fields(e.data))))
    if e.op in ("sum", "prod", "sum_in", "prod_in"):
        return not e.type.is_array
    return e.op in _TOTAL or (e.op in _TOTAL_ON_REALS and e.type.is_real)


def elements(type: Type, scope: Scope, inside: tuple[str, ...] = ()) -> list[Value] | None:
    """All the values of a type, if they are finitely many."""
    if type.kind == "bool":
        return [False, True]
    if type.kind == "sort":
        return scope.get(type.name)
    if type.kind == "data" and type.name not in inside:
        values = []
        for name, _ in type.constructors:
            choices = _tuples([part for _, part in type.fields(name)], scope, (*inside, type.name))
            if choices is None:
                return None
            values += [Data(name, fields) for fields in choices]
        return values
    if type.kind == "set" and (members := elements(type.parts[0], scope, inside)) is not None:
        return list(Set(members).subsets())
    if type.kind == "function" and (points := _tuples(type.parts[:-1], scope, inside)) is not None:
        tables = _tuples([type.parts[-1]] * len(points), scope, inside)
        names = list(map(keys, points))
        if tables is not None and None not in names:
            return [lambda *xs, at=dict(zip(names, row, strict=True)): at[keys(xs)] for row in tables]  # noqa: B008
    return None


def _tuples(types: Sequence[Type], scope: Scope, inside: tuple[str, ...]) -> list[tuple[Value, ...]] | None:
    choices, count = [], 1
    for type in types:
        values = elements(type, scope, inside)
        if values is None:
            return None
        count *= len(values)
        spend(count)
        choices.append(values)
    return list(product(*choices))


_SMALL = [0, 1, -1, 2, fmpq(1, 2), -2, 3, fmpq(-1, 3), 4, 5, fmpq(7, 5), -7, 12]


def _samples(type: Type, scope: Scope, compile: Compiler, constants: list[Value], depth: int = 0) -> Iterator[Value]:
    """Some values of a type, and some of the same kind outside it."""
    if type.kind == "sort":
        # With no model at hand, we know of no element.
        yield from (scope[type.name] or range(4)) if type.name in scope else ()
    elif type.is_number:
        near = [x for x in scope.values() if isinstance(x, RATIONAL) and not isinstance(x, bool)] + constants
        yield from dict.fromkeys([*_SMALL, *near, *(x + step for x in near for step in (1, -1))])
        if type.kind == "complex":
            yield from (Complex(0, 1), Complex(-1, 2))
    elif type.is_array:
        m, n = (compile(size)(scope) for size in type.sizes)
        if min(m, n) < 1:
            return
        yield from (x for x in scope.values() if isinstance(x, matrices.Matrix) and x.shape == (m, n))
        for k in range(4):
            yield matrices.tabulate(m, n, lambda i, j, k=k: k * (i == j) if k < 2 else (k * i * i + 3 * j + k) % 5 - 2)  # type: ignore[misc]
    elif type.kind == "set":
        members = [x for x in _samples(type.parts[0], scope, compile, [], depth) if belongs(x, type.parts[0])]
        yield from Set(members[:3]).subsets()
    elif type.kind == "data" and depth < 3:
        for name, _ in type.constructors:
            parts = [part for _, part in type.fields(name)]
            choices = ([x for x in _samples(t, scope, compile, [], depth + 1) if belongs(x, t)][:3] for t in parts)
            yield from (Data(name, fields) for fields in islice(product(*choices), 9))
    elif type.kind == "bool":
        yield from (False, True)


_FLIPPED = {"lt": "gt", "le": "ge", "gt": "lt", "ge": "le", "eq": "eq"}


def _guards(e: Expr) -> Iterator[tuple[str, Expr]]:
    """Conditions `x OP term` outside which the body of `forall` is defined and true, or that of `exists` is not."""
    (x,), body, inner = e.bound, unwrapped(e.body), set(e.bound)
    while body.op == e.op:
        inner.update(body.bound)
        if x in body.bound:
            return
        body = unwrapped(body.body)
    if e.op == "forall" and body.op != "implies":
        return
    for part in conjuncts(body.args[0] if e.op == "forall" else body):
        if part.op in (*_FLIPPED, "in", "subset") and part.args[0] is x and inner.isdisjoint(part.args[1].free):
            yield part.op, part.args[1]
        elif part.op in _FLIPPED and part.args[1] is x and inner.isdisjoint(part.args[0].free):
            yield _FLIPPED[part.op], part.args[0]
        elif e.op == "forall" and not is_total(part):
            return


def _is_complex(type: Type) -> bool:
    return type.kind == "complex" or any(map(_is_complex, type.parts))


def _range(x: Expr, guards: list[tuple[str, Code]], scope: Scope) -> Iterable[Value] | None:
    """All the values of `x` that pass the guards, and perhaps others; None if they are not known to be few."""
    lows = {"nat": [0], "dim": [1]}.get(x.type.refinement, [])
    highs: list[int] = []
    for op, code in guards:
        value = code(scope)
        if op in ("eq", "in", "subset"):
            return [value] if op == "eq" else value.members if op == "in" else value.subsets()
        if x.type.kind == "int":
            (highs if op in ("lt", "le") else lows).append(floor(value))
    return integers(max(lows), min(highs)) if lows and highs else elements(x.type, scope)


@rule("forall exists")
def _quantifier(e: Expr, compile: Compiler) -> Code:
    (x,), body = e.bound, compile(e.body)
    guards = [(op, compile(term)) for op, term in _guards(e) if not _is_complex(term.type)]
    constants = [rational(node.data) for node in subterms(e) if node.op == "num"][:6]
    is_universal, total = e.op == "forall", is_total(e.body)
    needs_check = x.type.kind != "function" and (is_refined(x.type) or x.type.kind == "int")

    def quantify(scope: Scope) -> bool:
        try:
            values = _range(x, guards, scope)
        except (Undefined, Unknown):
            values = None  # a guard that we cannot compute narrows nothing
        is_whole = values is not None
        if values is None:
            values = list(_samples(x.type, scope, compile, constants))
            spend(len(values))
        inner, failed, doubt = scope.copy(), False, None
        for value in values:
            try:
                if needs_check and not belongs(value, x.type):
                    continue
                inner[x] = floor(value) if x.type.kind == "int" else value
                if body(inner) != is_universal:
                    # One false case makes `forall` false only if no other makes it undefined.
                    if total or not is_universal:
                        return not is_universal
                    failed = True
            except Undefined:
                if is_universal:
                    raise
            except TooLong:
                raise
            except Unknown as error:
                doubt = error
        if doubt:
            raise doubt
        if not is_whole and not guess():
            raise Unknown("a quantifier over infinitely many values")
        return is_universal and not failed

    return quantify
