"""Core expressions as SMT-LIB. Text is several times faster to make than Z3's Python objects, and is cached."""

from collections.abc import Callable, Hashable, Iterable
from functools import lru_cache

from formal.language.build import all_of, build, eq, implies, ite, le, lt
from formal.language.definedness import definedness, unguarded
from formal.language.lowering import reduced
from formal.language.substitution import canonical
from formal.language.tree import HALF, INT, REAL, TRUE, ZERO, Expr, Type, num, subterms
from formal.symbolic.smt import elementary
from formal.symbolic.smt.numbers import constant, is_polynomial, parts
from formal.symbolic.smt.text import Piece, call, constructor, declare, form, group, number, sort, symbol
from formal.symbolic.unrolling import is_call, may_call

_LONG = 600  # a longer text gets a name, so that shared subterms stay shared
_MAX_FACTS = 400


def _is_bound(variable: Expr) -> bool:
    # Quantifiers are made `canonical` first, and no other variable is named so.
    return variable.name.startswith("#")


@lru_cache(maxsize=32768)
def formula(e: Expr, asserted: bool | None = True) -> Piece:
    """A formula, given whether it is to be true or false where it stands, or None if it may be either."""
    if "forall" not in e.ops and "exists" not in e.ops:
        return term(e)
    op, args, opposite = e.op, e.args, None if asserted is None else not asserted
    if op in ("forall", "exists"):
        return _quantified(e if _is_bound(e.bound[0]) else canonical(e), asserted)
    if op == "not":
        return call("not", formula(args[0], opposite))
    if op in ("and", "or"):
        return call(op, *(formula(arg, asserted) for arg in args))
    if op == "implies":
        return call("=>", formula(args[0], opposite), formula(args[1], asserted))
    if op == "iff" and asserted is not None:
        return formula(all_of(implies(*args), implies(*args[::-1])), asserted)
    return term(e)


def _quantified(e: Expr, asserted: bool | None) -> Piece:
    bound, body = [e.bound[0]], e.body
    while body.op == e.op:
        bound, body = [*bound, *body.bound], body.body
    if len(set(bound)) < len(bound) or any(not x.type.free.isdisjoint(bound) for n in subterms(e) for x in n.bound):
        return _by_pattern(e)  # a shape changes with the variable, and a sort cannot
    guard = formula(all_of(*map(elementary.belongs, bound)), None)
    # Where the total reading finds a witness, ours may not; the converse holds, so an asserted `exists` needs no care.
    inner = formula(all_of(definedness(body), body) if e.op == "exists" and not asserted else body, asserted)

    def is_local(atom: Expr) -> bool:
        return not atom.free.isdisjoint(bound)

    # These facts are true, so they may stand wherever they help.
    facts = known(guard.atoms + inner.atoms, lambda atom: is_local(atom) and atom not in bound)
    if facts:
        inner = call("and" if asserted else "=>", call("and", *map(formula, facts)), inner)
    whole = call(e.op, _binders(bound), call("=>" if e.op == "forall" else "and", guard, inner))
    return whole._replace(atoms=tuple(atom for atom in whole.atoms if not is_local(atom)))


def _components(variable: Expr) -> list[tuple[Piece, Type]]:
    """A complex variable is two real ones, as the best methods for real numbers know no pairs."""
    if variable.type.kind == "complex":
        return [(symbol((part, variable), (), REAL), REAL) for part in ("re", "im")]
    return [(symbol(variable, (), variable.type), variable.type)]


def _binders(variables: Iterable[Expr]) -> Piece:
    return group(call(name, sort(type)) for variable in variables for name, type in _components(variable))


def known(atoms: Iterable[Expr], wanted: Callable[[Expr], bool] = lambda _: True) -> list[Expr]:
    """The elementary facts about these atoms, and about the atoms of those facts."""
    queue, facts = dict.fromkeys(atoms), dict[Expr, None]()
    order = list(queue)
    for atom in order:
        for fact in elementary.facts(atom) if wanted(atom) and len(facts) < _MAX_FACTS else ():
            facts[fact] = None
            new = [other for other in formula(fact).atoms if other not in queue]
            queue.update(dict.fromkeys(new))
            order += new
    return list(facts)


@lru_cache(maxsize=32768)
def term(e: Expr) -> Piece:
    value = constant(e)
    if value is not None:
        return number(value, e.type.kind == "int")
    piece = _translated(e)
    if len(piece.text) > _LONG:
        bound = sorted(filter(_is_bound, e.free), key=lambda variable: variable.name)
        name = declare(("long", e), lambda name: call("define-fun", name, _binders(bound), sort(e.type), piece))
        piece = call(name, *(part for x in bound for part, _ in _components(x)))._replace(atoms=piece.atoms)
    return _noting(e, piece) if e.type.kind in ("set", "data") else piece


def _noting(e: Expr, piece: Piece) -> Piece:
    return piece if e in piece.atoms else piece._replace(atoms=(*piece.atoms, e))


def term_as(e: Expr, type: Type) -> Piece:
    """`e` in the sort of a type that holds it."""
    if e.type.base == type.base:
        return term(e)
    if type.kind == "real" and e.type.kind == "int":
        return _real(e)
    if type.kind == "complex":
        return call(_pair(type), _real(e), _real(ZERO))
    if e.op == "set":
        return _noting(e, _listed(e.args, type)) if e.args else _listed((), type)
    if type.kind == "set" and e.op in _SETS:
        return call(_SETS[e.op], *(term_as(arg, type) for arg in e.args))
    return call(symbol("cast", [e.type], type), term(e))


def _pair(type: Type, name: str = "cx") -> Piece:
    return sort(type)._replace(text=name)


def _real(e: Expr) -> Piece:
    if e.type.kind == "real":
        return term(e)
    value = constant(e)
    return call("to_real", term(e)) if value is None else number(value, False)


def _translated(e: Expr) -> Piece:
    if e.type.kind == "complex" and parts(e)[0] is not build("re", e):
        return call(_pair(e.type), *map(_real, parts(e)))
    if e.type.kind == "array" and e.op not in ("var", "apply", "if", "select", "sg"):
        return _abstracted(e)
    piece = _RULES[e.op](e) if e.op in _RULES else None
    return piece or _abstracted(e)


def _abstracted(e: Expr) -> Piece:
    """An uninterpreted function of the arguments, so that equal arguments give equal values."""
    if e.bound or e.op in ("defined", "given"):
        return _noting(e, _by_pattern(e))
    args = e.args
    types = [REAL if arg.type.kind == "int" and e.op not in ("entry", "gcd", "factorial") else arg.type for arg in args]
    result = REAL if e.op == "pow" and e.type.is_real else e.type
    piece = call(symbol((e.op, e.data), types, result), *map(term_as, args, types))
    if result.base != e.type.base:  # a whole power of an integer
        piece = call(symbol("whole power", [INT, INT], INT), *map(term, args))
    return _noting(e, piece)


def _by_pattern(e: Expr) -> Piece:
    """A binder, as a function of its largest parts that do not mention its variables.

    Some operations ask whether a part is defined, which its value does not tell: there, the parts are smaller ones.
    """
    e = canonical(e)
    holes: list[Expr] = []
    shapes: dict[tuple[Expr, frozenset[Expr]], int] = {}
    pattern: list[Hashable] = []
    careful = not e.ops.isdisjoint(elementary.SENSITIVE)

    def is_hole(node: Expr, bound: frozenset[Expr]) -> bool:
        if node is e or node.op == "inf" or not node.free.isdisjoint(bound):
            return False
        return not careful or node.op == "rec" or (node.op != "fun" and definedness(node) is TRUE)

    def visit(node: Expr, bound: frozenset[Expr]) -> int:
        if is_hole(node, bound):
            holes.append(node)
            pattern.append(None)
        elif (node, bound) in shapes:
            return shapes[node, bound]
        else:
            inside, first = bound.union(node.bound), 0 if node.op == "rec" else len(node.args) - 1
            args = tuple(visit(arg, inside if k >= first else bound) for k, arg in enumerate(node.args))
            sizes = node.type.free.union(*(x.type.free for x in node.bound)) - inside
            holes.extend(sorted(sizes, key=lambda variable: variable.name))
            pattern.append((node.op, node.data, node.bound, node.type, args))
            shapes[node, bound] = len(pattern)
        return len(pattern)

    visit(e, frozenset())
    return call(symbol(tuple(pattern), [hole.type for hole in holes], e.type), *map(term, holes))


def _variable(e: Expr) -> Piece:
    names = [name for name, _ in _components(e)]
    piece = call(_pair(e.type), *names) if e.type.kind == "complex" else names[0]
    return _noting(e, piece) if e.type.refinement else piece


def function(f: Expr) -> Piece:
    """The symbol of a free function variable."""
    return symbol(("call", f), f.type.parts[:-1], f.type.parts[-1])


def _application(e: Expr) -> Piece | None:
    f, *args = e.args
    if f.type.parts[-1].base != e.type.base:
        return None
    if f.op == "fun" and elementary.may_stand_in(f, *args) is TRUE:
        return term_as(unguarded(reduced(e)), e.type)
    f = unguarded(f) if f.op == "rec" else f  # the same values, wherever the call is defined
    values = map(term_as, args, f.type.parts)
    if f.op == "var" and not _is_bound(f):
        return _noting(e, call(function(f), *values))
    return _noting(e, call(symbol("apply", [f.type, *f.type.parts[:-1]], e.type), term(f), *values))


def _definedness(e: Expr) -> Piece | None:
    """Once its arguments are defined, whether a call is defined depends on their values alone."""
    if not is_call(e.body):
        return None
    rec, *args = e.body.args
    values = map(term_as, map(unguarded, args), rec.type.parts)
    ends = call(symbol("defined", [rec.type, *rec.type.parts[:-1]], e.type), term(rec), *values)
    return _noting(e, call("and", formula(may_call(e.body), None), ends))


def _plain(head: str) -> Callable[[Expr], Piece]:
    return lambda e: call(head, *(term_as(arg, e.type) for arg in e.args))


def _common(left: Type, right: Type) -> Type:
    if left.kind == "set":
        return left._replace(parts=(_common(left.parts[0], right.parts[0]),))
    return right if left.kind == "nothing" or (left.kind, right.kind) in _WIDENINGS else left


_WIDENINGS = {("int", "real"), ("int", "complex"), ("real", "complex")}
_SETS = {"union": "union", "inter": "intersection", "minus": "setminus"}


def _relation(head: str) -> Callable[[Expr], Piece]:
    def rule(e: Expr) -> Piece:
        type = _common(*(arg.type for arg in e.args))
        if type.kind == "complex":
            return term(all_of(*map(eq, *map(parts, e.args))))
        return call(head, *(term_as(arg, type) for arg in e.args))

    return rule


def _power(e: Expr) -> Piece | None:
    x, k = e.args[0], constant(e.args[1])
    if k is None or not is_polynomial(e):
        return None
    if k.denominator > 1 and k.numerator == 1:
        return term(build("sqrt", x)) if k == HALF.data else _abstracted(e if e.args[1].op == "num" else x ** num(k))
    base = term_as(x if k.denominator == 1 else x ** num(k / k.numerator), e.type)
    count = abs(k.numerator)
    power = form(f"(let ((b {{}})) (*{' b' * count}))", base) if count > 1 else base if count else _one(e.type)
    return power if k >= 0 else form("(/ 1.0 {})", power)


def _one(type: Type) -> Piece:
    return term_as(num(1), type)


def _absolute(e: Expr) -> Piece:
    if e.args[0].type.kind == "complex":
        x, y = parts(e.args[0])
        return term(build("sqrt", x**2 + y**2))
    return form("(let ((b {})) (ite (>= b {}) b (- b)))", term(e.args[0]), term_as(ZERO, e.type))


def _extremum(e: Expr) -> Piece:
    order = "<=" if e.op == "min" else ">="
    return form(f"(let ((a {{}}) (b {{}})) (ite ({order} a b) a b))", *(term_as(arg, e.type) for arg in e.args))


def _part(e: Expr) -> Piece:
    z, k = e.args[0], e.op == "im"
    if parts(z)[k] is not e:
        return _real(parts(z)[k])
    if z.op == "var":
        return _components(z)[k][0]
    return call(_pair(z.type, "imaginary_part" if k else "real_part"), term(z))


def _rounded(e: Expr) -> Piece | None:
    x = e.args[0]
    if x.type.kind != "real":
        return term(x) if x.type.kind == "int" else None
    return form("(- (to_int (- {})))" if e.op == "ceil" else "(to_int {})", term(x))


def _sign(e: Expr) -> Piece | None:
    x = e.args[0]
    return term(ite(lt(0, x), 1, ite(le(0, x), 0, -1))) if x.type.is_real else None


def _listed(elements: Iterable[Expr], type: Type) -> Piece:
    piece = form("((as const {}) false)", sort(type))
    for element in elements:
        piece = form("(store {} {} true)", piece, term_as(element, type.parts[0]))
    return piece


def _membership(e: Expr) -> Piece | None:
    x, s = e.args
    if s.op == "set":
        return call("or", Piece("false"), *(term(eq(x, element)) for element in s.args))
    if s.op in _SETS:
        left, right = (term(build("in", x, arg)) for arg in s.args)
        return call("or" if s.op == "union" else "and", left, call("not", right) if s.op == "minus" else right)
    if (x.type.kind, s.type.parts[0].kind) == ("real", "int"):
        return term(all_of(eq(build("floor", x), x), build("in", build("floor", x), s)))
    if _common(s.type.parts[0], x.type).base != s.type.parts[0].base:
        return None
    return call("select", term(s), term_as(x, s.type.parts[0]))


def _data(e: Expr) -> Piece:
    type = e.type if e.op == "construct" else e.args[0].type
    if e.op == "construct":
        return call(constructor(type, e.data), *map(term_as, e.args, (part for _, part in type.fields(e.data))))
    if e.op == "is":
        return form("((_ is {}) {})", constructor(type, e.data), term(e.args[0]))
    return _noting(e, form(f"({{}}f{e.data[1]} {{}})", constructor(type, e.data[0]), term(e.args[0])))


def _entry(e: Expr) -> Piece | None:
    value = elementary.entry_anywhere(*e.args)
    return None if value is None else _real(value)


def _connective(head: str) -> Callable[[Expr], Piece]:
    return lambda e: call(head, *(formula(arg, None) for arg in e.args))


_RULES: dict[str, Callable[[Expr], Piece | None]] = {
    "var": _variable,
    "apply": _application,
    "defined": _definedness,
    **dict.fromkeys(("true", "false"), lambda e: Piece(e.op)),
    **{
        op: _connective(head)
        for op, head in {"not": "not", "and": "and", "or": "or", "implies": "=>", "iff": "="}.items()
    },
    **dict.fromkeys(("forall", "exists"), lambda e: formula(e, None)),
    **{op: _relation(head) for op, head in {"eq": "=", "lt": "<", "le": "<=", "subset": "subset"}.items()},
    **{op: _plain(head) for op, head in {"add": "+", "sub": "-", "neg": "-", "mod": "mod", **_SETS}.items()},
    "mul": lambda e: _plain("*")(e) if is_polynomial(e) else None,
    "div": lambda e: _plain("/")(e) if is_polynomial(e) else None,
    "pow": lambda e: _power(e) if e.type.is_real else None,
    "if": lambda e: call("ite", formula(e.args[0], None), *(term_as(arg, e.type) for arg in e.args[1:])),
    **dict.fromkeys(("sg", "conj"), lambda e: term(e.args[0])),
    "abs": _absolute,
    "sign": _sign,
    **dict.fromkeys(("min", "max"), _extremum),
    **dict.fromkeys(("re", "im"), _part),
    **dict.fromkeys(("floor", "ceil", "integer"), _rounded),
    "e": lambda _: term(build("exp", 1)),
    "set": lambda e: _listed(e.args, e.type),
    "in": _membership,
    **dict.fromkeys(("construct", "select", "is"), _data),
    "entry": _entry,
}
