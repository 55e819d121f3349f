"""Z3's models as values of the claim language. They are proposals: whoever takes one must evaluate the claim there."""

from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from functools import reduce
from itertools import islice, product
from typing import Any, NamedTuple

import z3

from formal.language.build import all_of, any_of, apply, build, construct, convert, empty_set, eq, ite, le, lt, negate
from formal.language.definedness import type_facts
from formal.language.sizes import at_least
from formal.language.substitution import substitute, substitute_type
from formal.language.tree import FALSE, IMAGINARY, TRUE, Expr, Type, fresh, num, subterms, var, variables
from formal.runtime.errors import InputError
from formal.symbolic import unrolling
from formal.symbolic.smt import sequences
from formal.symbolic.smt.instances import Problem
from formal.symbolic.smt.polynomial import is_nonlinear
from formal.symbolic.smt.solver import check
from formal.symbolic.smt.translate import term

_LARGEST_SORT = 5
_LARGEST_TABLE = 256


class Model(NamedTuple):
    values: dict[str, Expr]  # by name, and without free variables
    sorts: dict[str, Type]  # each a data type of constants


class _Unwritable(Exception):
    """A value that the language cannot write, or that is not an ordinary one."""


def models(formulas: Sequence[Expr], wanted: Sequence[Expr] = (), effort: int = 400_000) -> Iterator[Model]:
    """Points where core formulas may all be true, smallest first, with values for their variables and `wanted`.

    Sorts get a few elements, and folds a few steps, since Z3 can then see all there is to them.
    """
    if sequences.is_about_sequences(formulas):
        yield from _of_sequences(formulas, wanted, effort)
    yield from _small(formulas, wanted, effort)


def _of_sequences(formulas: Sequence[Expr], wanted: Sequence[Expr], effort: int) -> Iterator[Model]:
    for span, decays in product(((0, 1), (-1, 1)), (False, True)):
        sketch, templates = sequences.sketch(formulas, decays, *span)
        others = [x for x in variables(*formulas, *wanted) if all(x is not template.sequence for template in templates)]
        unknowns = [x for template in templates for x in template[1:]]
        for values, sorts in islice(_small(sketch, [*others, *unknowns], 4 * effort), 1):
            functions = {template.sequence.name: template.function(values) for template in templates}
            yield Model({x.name: values[x.name] for x in others} | functions, sorts)


def _small(formulas: Sequence[Expr], wanted: Sequence[Expr], effort: int) -> Iterator[Model]:
    every = variables(*formulas, *wanted)
    names = sorted({name for e in subterms(*formulas, *every) for x in (e, *e.bound) for name in _sorts_in(x.type)})
    ends = [unrolling.index(e) for e in subterms(*formulas)] + [n for x in every for n in _sizes_in(x.type)]
    counters = [x for x in every if x.type.kind == "int" and any(n and x in n.free for n in ends)]
    shapes = product(range(1, _LARGEST_SORT + 1) if names else [0], *(_first_values(x) for x in counters[:5]))
    for count, *lengths in islice(sorted(shapes, key=lambda shape: (max(shape), sum(shape))), 48):
        sorts = {name: _enumeration(name, count, {x.name for x in every}) for name in names}
        values = dict(zip(counters, map(num, lengths), strict=False))
        try:
            yield from _solved(formulas, every, values, sorts, effort)
        except (_Unwritable, InputError):
            continue


def _first_values(x: Expr) -> range:
    return range(int(at_least(x, 1)), 5)


def _sorts_in(type: Type) -> Iterator[str]:
    yield from [type.name] * (type.kind == "sort")
    for part in (*type.parts, *(part for _, fields in type.constructors for _, part in fields)):
        yield from _sorts_in(part)


def _sizes_in(type: Type) -> Iterator[Expr]:
    yield from type.sizes
    for part in type.parts:
        yield from _sizes_in(part)


def _enumeration(name: str, count: int, taken: set[str]) -> Type:
    stem = name.lower()
    while any(f"{stem}{k + 1}" in taken for k in range(count)):
        stem += "_"
    return Type("data", name=name, constructors=tuple((f"{stem}{k + 1}", ()) for k in range(count)))


def _solved(
    formulas: Sequence[Expr], every: list[Expr], values: dict[Expr, Expr], sorts: dict[str, Type], effort: int
) -> Iterator[Model]:
    unknowns = {x: values.get(x) or var(x.name, substitute_type(x.type, values, sorts)) for x in every}
    problem = Problem()
    for e in formulas:
        problem.add(unrolling.tidy(substitute(e, values, sorts)))
    for x in unknowns.values():
        problem.add(type_facts(x) if x.type.kind in ("function", "array") else _mention(x))
    for _ in range(2):
        problem.unroll_calls()
        if any(not u.body.ops.isdisjoint(("rec", *unrolling.RANGES)) for u in problem.universals):
            problem.instantiate()
    whole = [*problem.formulas(), *problem.quantified()]
    answer = check(whole, effort, "default" if is_nonlinear(whole) else "smt")
    if answer.status == "sat":
        reader = _Reader(answer.model)
        yield Model({x.name: reader.value(e) for x, e in unknowns.items()}, sorts)


def _mention(x: Expr) -> Expr:
    """A formula that makes the facts of its type known, for a variable that may occur nowhere else."""
    return eq(x, x) if x.op == "var" else TRUE


def _ast(e: Expr) -> Any:
    piece = term(e)
    declarations = "".join(text for _, text in sorted(piece.needs))
    return z3.parse_smt2_string(f"{declarations}(assert (= {piece.text} {piece.text}))")[0].arg(0)


def _members(type: Type) -> list[Expr] | None:
    """All values of a type of a few constants."""
    if type.kind == "data" and not any(fields for _, fields in type.constructors):
        return [construct(type, name) for name, _ in type.constructors]
    return [FALSE, TRUE] if type.kind == "bool" else None


def _folded(op: Callable[[Expr, Expr], Expr]) -> Callable[..., Expr]:
    return lambda *args: reduce(op, args)


_OPERATIONS: dict[int, Callable[..., Expr]] = {
    z3.Z3_OP_TRUE: lambda: TRUE,
    z3.Z3_OP_FALSE: lambda: FALSE,
    z3.Z3_OP_NOT: negate,
    z3.Z3_OP_AND: all_of,
    z3.Z3_OP_OR: any_of,
    z3.Z3_OP_EQ: lambda a, b: build("iff" if a.type.kind == "bool" else "eq", a, b),
    z3.Z3_OP_ITE: ite,
    z3.Z3_OP_LE: le,
    z3.Z3_OP_LT: lt,
    z3.Z3_OP_GE: lambda a, b: le(b, a),
    z3.Z3_OP_GT: lambda a, b: lt(b, a),
    z3.Z3_OP_ADD: _folded(Expr.__add__),
    z3.Z3_OP_SUB: _folded(Expr.__sub__),
    z3.Z3_OP_MUL: _folded(Expr.__mul__),
    z3.Z3_OP_DIV: Expr.__truediv__,
    z3.Z3_OP_UMINUS: Expr.__neg__,
    z3.Z3_OP_MOD: lambda a, b: build("mod", a, b),
    z3.Z3_OP_TO_REAL: lambda a: a,
    z3.Z3_OP_TO_INT: lambda a: build("floor", a),
}


class _Reader:
    def __init__(self, model: Any) -> None:
        self.model = model
        self.parameters: dict[str, Expr] = {}
        self.types: dict[str, Type] = {}

    def value(self, e: Expr) -> Expr:
        type = e.type
        if e.op == "num":
            return e
        if type.kind == "function":
            return self._function(e)
        if type.is_array:
            rows, columns = (int(n.value or 0) for n in type.sizes)
            if not 0 < rows * columns <= _LARGEST_TABLE:
                raise _Unwritable
            entries = (build("entry", e, i + 1, j + 1) for i in range(rows) for j in range(columns))
            return build("table", *map(self.value, entries), data=(rows, columns))
        if type.kind == "complex":
            return self.value(build("re", e)) + self.value(build("im", e)) * IMAGINARY
        return self._read(self._evaluated(e), type)

    def _evaluated(self, e: Expr, complete: bool = True) -> Any:
        for part in subterms(e):
            self._learn(part.type)
        return self.model.eval(_ast(e), model_completion=complete)

    def _learn(self, type: Type) -> None:
        if type.kind == "data":
            self.types[_ast(fresh("x", type)).sort().name()] = type
        for part in (*type.parts, *(part for _, fields in type.constructors for _, part in fields)):
            self._learn(part)

    def _function(self, f: Expr) -> Expr:
        *domains, result = f.type.parts
        xs = tuple(var(name, part) for name, part in zip("xyzuvw", domains, strict=False))
        rows = [_members(part) for part in domains]
        if len(xs) < len(domains) or any(part.kind in ("array", "function", "complex") for part in f.type.parts):
            raise _Unwritable
        if all(rows) and len(table := list(product(*filter(None, rows)))) <= _LARGEST_TABLE:
            values = [self.value(apply(f, *args)) for args in table]
            body = usual = max(values, key=values.count)
            for args, value in reversed(list(zip(table, values, strict=True))):
                body = body if value is usual else ite(all_of(*map(eq, xs, args)), value, body)
        else:
            holes = [fresh("x", part.base) for part in domains]
            self.parameters = {term(hole).text: x for hole, x in zip(holes, xs, strict=True)}
            self._evaluated(apply(f, *(fresh("x", part.base) for part in domains)))  # gives f a value if it had none
            body = self._read(self._evaluated(apply(f, *holes), complete=False), result)
        return build("fun", convert(body, result), bound=xs)

    def _read(self, node: Any, type: Type | None = None) -> Expr:
        if z3.is_int_value(node):
            return num(node.as_long())
        if z3.is_rational_value(node):
            return num(node.as_fraction())
        if z3.is_algebraic_value(node):
            return _algebraic(node)
        if type and type.kind == "set":
            return self._set(node, type.parts[0])
        if not z3.is_app(node):
            raise _Unwritable
        kind, name = node.decl().kind(), node.decl().name()
        if name in self.parameters:
            return self.parameters[name]
        if kind in _OPERATIONS:
            return _OPERATIONS[kind](*map(self._read, node.children()))
        if kind in (z3.Z3_OP_DT_CONSTRUCTOR, z3.Z3_OP_DT_IS, z3.Z3_OP_DT_ACCESSOR):
            return self._data(node, kind, name if kind != z3.Z3_OP_DT_IS else node.decl().params()[0].name())
        raise _Unwritable

    def _data(self, node: Any, kind: int, name: str) -> Expr:
        owner, _, rest = name.partition("c")
        if owner not in self.types:
            raise _Unwritable
        type, (k, _, position) = self.types[owner], rest.partition("f")
        constructor = type.constructors[int(k)][0]
        if kind == z3.Z3_OP_DT_CONSTRUCTOR:
            parts = (part for _, part in type.fields(constructor))
            return construct(type, constructor, *map(self._read, node.children(), parts))
        if kind == z3.Z3_OP_DT_IS:
            return build("is", self._read(node.arg(0)), data=constructor)
        return build("select", self._read(node.arg(0)), data=(constructor, int(position)))

    def _set(self, node: Any, element: Type) -> Expr:
        """The elements that Z3 names. A set that it means to be infinite comes out wrong, and is then rejected."""
        named, stack = {}, [node]
        while stack:
            part = stack.pop()
            if z3.is_as_array(part):
                stack += [x for row in self.model[z3.get_as_array_func(part)].as_list() for x in _listed(row)]
            elif z3.is_app(part) and part.sort() == node.sort().domain():
                named[part.get_id()] = part
            else:
                stack += part.children()
        candidates = [*named.values(), *map(_ast, _members(element) or ())]
        inside = (x for x in candidates if z3.is_true(self.model.eval(z3.Select(node, x), model_completion=True)))
        elements = dict.fromkeys(self._read(x, element) for x in inside)
        return build("set", *elements) if elements else empty_set(element)


def _listed(row: Any) -> list[Any]:
    return row if isinstance(row, list) else [row]


def _algebraic(node: Any) -> Expr:
    """A root of a quadratic exactly, and any other root roughly."""
    rough = Fraction(node.approx(12).as_fraction())
    coefficients = [c.as_fraction() for c in node.poly()]
    if len(coefficients) != 3:
        return num(rough.limit_denominator(10**6))
    centre = -coefficients[1] / (2 * coefficients[2])
    root = build("sqrt", num(centre**2 - coefficients[0] / coefficients[2]))
    if not centre:
        return root if rough > 0 else -root
    return num(centre) + root if rough > centre else num(centre) - root
