"""Substitution that never captures a variable, and what is built on it."""

from collections.abc import Callable, Mapping
from functools import lru_cache

from formal.language.build import build, construct, convert, empty_set, rebuild
from formal.language.sizes import size
from formal.language.tree import Expr, Type, fresh, var

Values = Mapping[Expr, Expr]
Sorts = Mapping[str, Type]


def substitute_type(type: Type, values: Values, sorts: Sorts | None = None) -> Type:
    if type.kind == "sort":
        return (sorts or {}).get(type.name, type)
    if not (type.sizes or type.parts or type.constructors):
        return type
    return type._replace(
        sizes=tuple(size(substitute(n, values)) for n in type.sizes),
        parts=tuple(substitute_type(part, values, sorts) for part in type.parts),
        constructors=tuple(
            (name, tuple((selector, substitute_type(part, values, sorts)) for selector, part in fields))
            for name, fields in type.constructors
        ),
    )


def substitute(e: Expr, values: Values, sorts: Sorts | None = None) -> Expr:
    """`e` with `values` for its free variables, all at once, and with `sorts` for the sorts of those names.

    Sizes in types follow. That each value meets its variable's refinement is the caller's to show.
    """
    done: dict[Expr, Expr] = {}

    def visit(node: Expr) -> Expr:
        if not sorts and node.free.isdisjoint(values):
            return node
        if node not in done:
            done[node] = changed(node)
        return done[node]

    def changed(node: Expr) -> Expr:
        if node.op == "var":
            if node in values:
                return convert(values[node], node.type)
            return var(node.name, substitute_type(node.type, values, sorts))
        if node.op == "construct":
            return construct(substitute_type(node.type, values, sorts), node.data, *map(visit, node.args))
        if node.op == "set" and not node.args:
            return empty_set(substitute_type(node.type.parts[0], values, sorts))
        if not node.bound:
            return rebuild(node, map(visit, node.args))
        inner = {old: new for old, new in values.items() if old in node.free}
        taken = {variable.data for new in inner.values() for variable in new.free}
        bound = []
        for old in node.bound:
            type = substitute_type(old.type, inner, sorts)
            bound.append(fresh(old.name, type) if old.data in taken else var(old.name, type))
            inner.pop(old, None)
            if bound[-1] is not old:
                inner[old] = bound[-1]
        return _rebind(node, tuple(bound), visit, lambda arg: substitute(arg, inner, sorts))

    return visit(e)


def _rebind(e: Expr, bound: tuple[Expr, ...], outside: Callable[[Expr], Expr], inside: Callable[[Expr], Expr]) -> Expr:
    scope = 0 if e.op == "rec" else len(e.args) - 1
    return rebuild(e, (*map(outside, e.args[:scope]), *map(inside, e.args[scope:])), bound)


def rename(binder: Expr, make: Callable[[str, Type], Expr] = fresh) -> Expr:
    """`binder` with other bound variables: by default fresh ones, so that its body can be taken out safely."""
    values: dict[Expr, Expr] = {}
    for old in binder.bound:
        values[old] = make(old.name, substitute_type(old.type, values))
    return _rebind(binder, tuple(values.values()), lambda arg: arg, lambda arg: substitute(arg, values))


def instantiate(binder: Expr, *values: Expr) -> Expr:
    """The body of `binder` at these values of its variables."""
    return substitute(binder.body, dict(zip(binder.bound, values, strict=True)))


def transform(e: Expr, rule: Callable[[Expr], Expr]) -> Expr:
    """`e` with `rule` applied to each node, leaves first. Under a binder, nodes may mention its variable."""
    done: dict[Expr, Expr] = {}

    def visit(node: Expr) -> Expr:
        if node not in done:
            done[node] = rule(rebuild(node, map(visit, node.args)) if node.args else node)
        return done[node]

    return visit(e)


def replace(e: Expr, terms: Values) -> Expr:
    """`e` with other terms in place of whole subterms, except under a binder of one of their variables."""
    done: dict[Expr, Expr] = {}

    def visit(node: Expr) -> Expr:
        if node in terms:
            return convert(terms[node], node.type)
        if node not in done:
            names = {variable.data for variable in node.bound}
            clash = names and any(v.data in names for pair in terms.items() for term in pair for v in term.free)
            safe = rename(node) if clash else node
            args = tuple(map(visit, safe.args))
            done[node] = node if args == safe.args else rebuild(safe, args)
        return done[node]

    return visit(e)


@lru_cache(maxsize=16384)
def _height(e: Expr) -> int:
    return len(e.bound) + max(map(_height, e.args), default=0)


@lru_cache(maxsize=16384)
def canonical(e: Expr) -> Expr:
    """One object for all trees that differ from `e` only in the names of bound variables.

    The names are reused between binders: `rename` a binder before taking its body out.
    """
    if not _height(e):
        return e
    if not e.bound:
        return rebuild(e, map(canonical, e.args))
    e = rename(e)
    e = rebuild(e, map(canonical, e.args))
    taken = {variable.name.partition("#")[2] for variable in e.free}
    names = (f"#{k}" for k in range(_height(e), 10**6) if str(k) not in taken)
    # A recursive function keeps the name by which a reader knows it.
    return rename(e, lambda old, type: var(old.partition("#")[0] * (e.op == "rec") + next(names), type))


def unroll(call: Expr) -> Expr:
    """The call of a recursive function with its definition put in once. They are equal wherever the call is defined."""
    rec = call.args[0]
    functions = {name: build("rec", *rec.args, data=k, bound=rec.bound) for k, name in enumerate(rec.bound)}
    return convert(instantiate(substitute(rec.args[rec.data], functions), *call.args[1:]), call.type)
