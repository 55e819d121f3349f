"""The tree as text of the claim language. What the reader made prints to text that reads back as the same tree."""

from collections.abc import Mapping
from itertools import count, pairwise

from formal.language.tree import ONE, Expr, Type, subterms, variables

BINDER, IFF, IMPLIES, OR, AND, NOT, COMPARISON, SUM, PRODUCT, SIGNED, POWER, ATOM = range(12)

RELATIONS = {"eq": "=", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">=", "approx": "~=", "in": "in"}
RELATIONS["subset"] = "subset"
# The symbol, its level, and the levels that its two sides need.
_INFIX = {
    **{op: (f" {symbol} ", COMPARISON, SUM, SUM) for op, symbol in RELATIONS.items()},
    **dict.fromkeys(("mul", "matmul", "scale"), (" * ", PRODUCT, PRODUCT, SIGNED)),
    **dict.fromkeys(("pow", "matpow"), ("^", POWER, ATOM, ATOM)),
    "iff": (" <=> ", IFF, IMPLIES, IMPLIES),
    "implies": (" => ", IMPLIES, OR, IMPLIES),
    "add": (" + ", SUM, SUM, PRODUCT),
    "sub": (" - ", SUM, SUM, PRODUCT),
    "div": (" / ", PRODUCT, PRODUCT, SIGNED),
}
_WORDS = {
    "imaginary": "I",
    "log_base": "log",
    "total": "sum",
    "greatest": "max",
    "least": "min",
    "kl": "KL",
    "softmax_rows": "softmax",
    "logsumexp_rows": "logsumexp",
    "expect": "E",
    "variance": "Var",
    "normal": "Normal",
    "categorical": "Categorical",
    "bernoulli": "Bernoulli",
    "uniform": "Uniform",
    "max_over": "max",
    "min_over": "min",
    "series": "sum",
    "infinite_prod": "prod",
    "vector_of": "vector",
    "sum_in": "sum",
    "prod_in": "prod",
    "sum_subsets": "sum",
    "prod_subsets": "prod",
    "space_integral": "integral",
}
_NORMS = {"norm_1": "1", "norm_inf": "inf", "spectral": "2"}

Names = Mapping[Expr, str]
Printed = tuple[str, int]


def show(e: Expr) -> str:
    return _text(e, display_names(e))


def show_type(type: Type, names: Names | None = None) -> str:
    if type.is_array:
        word = type.refinement or ("vector" if type.is_vector else "matrix")
        return f"{word}({', '.join(_text(n, names or display_names(n)) for n in type.sizes[: 1 + (word == 'matrix')])})"
    parts = [show_type(part, names) for part in type.parts]
    if type.kind == "function":
        several = len(parts) > 2 or type.parts[0].kind == "function"
        return f"({', '.join(parts[:-1])}) -> {parts[-1]}" if several else " -> ".join(parts)
    if parts:
        return f"{'set' if type.kind == 'set' else 'distribution'}({parts[0]})"
    return type.name or type.refinement or type.kind


def _unused(variable: Expr, taken: set[str]) -> str:
    stem = variable.name.partition("#")[0]
    letters = "ijklpqrs" if variable.type.kind == "int" and stem in "ijk" else "tuvw" if not stem else ""
    if variable.type.kind == "function" and not stem:
        letters = "fgh"
    options = (name for name in (stem, *letters) if name)
    numbered = (f"{stem or letters[0]}{k}" for k in count(1))
    return next((name for name in options if name not in taken), None) or next(n for n in numbered if n not in taken)


def display_names(e: Expr) -> dict[Expr, str]:
    """A readable name for each free variable that a method made."""
    taken = {variable.name for variable in e.free}
    names = {}
    for variable in variables(e):
        if "#" in variable.name:
            names[variable] = _unused(variable, taken)
            taken.add(names[variable])
    return names


def names_inside(binder: Expr, names: Names) -> dict[Expr, str]:
    """`names`, and for each variable of `binder` one that hides nothing in its body."""
    inner = dict(names)
    taken = {names.get(variable, variable.name) for variable in binder.body.free.difference(binder.bound)}
    if any("#" in variable.name for variable in binder.bound):
        taken |= {names.get(variable, variable.name) for variable in binder.free}
        taken |= {term.name for term in subterms(binder) if term.op == "def"} if "def" in binder.ops else set()
    for variable in binder.bound:
        inner[variable] = _unused(variable, taken)
        taken.add(inner[variable])
    return inner


def _text(e: Expr, names: Names, level: int = BINDER) -> str:
    text, own = _binder(e, names) if e.bound else _plain(e, names)
    return text if own >= level else f"({text})"


def _list(items: tuple[Expr, ...], names: Names) -> str:
    return ", ".join(_text(item, names) for item in items)


def _number(e: Expr) -> Printed:
    if max(e.data.numerator.bit_length(), e.data.denominator.bit_length()) > 13_000:
        from flint import fmpq  # Python refuses to print integers of more than 4,300 digits

        return str(fmpq(e.data.numerator, e.data.denominator)), PRODUCT
    return str(e.data), PRODUCT if e.data.denominator > 1 else SIGNED if e.data < 0 else ATOM


def is_chain(e: Expr) -> bool:
    links = e.args
    related = all(link.op in RELATIONS for link in links)
    return related and all(left.args[1] is right.args[0] for left, right in pairwise(links))


def _plain(e: Expr, names: Names) -> Printed:
    op, args = e.op, e.args
    if op == "num":
        return _number(e)
    if op in ("var", "def", "decimal"):
        return names.get(e, e.name), ATOM
    if op == "inf":
        return ("inf", ATOM) if e.data > 0 else ("-inf", SIGNED)
    if op == "integer" or (op == "entry" and args[0].type.sizes == args[1:] == (ONE, ONE)):
        return _binder(args[0], names) if args[0].bound else _plain(args[0], names)
    if op in _INFIX or op == "each" or (op == "map" and e.data in _INFIX):
        symbol, level, left, right = _INFIX[e.data if op in ("each", "map") else op]
        symbol = f" .{symbol.strip()} " if op == "map" else symbol
        return _text(args[0], names, left) + symbol + _text(args[1], names, right), level
    if op == "and" and is_chain(e):
        links = "".join(f" {RELATIONS[link.op]} {_text(link.args[1], names, SUM)}" for link in args)
        return _text(args[0].args[0], names, SUM) + links, COMPARISON
    if op in ("and", "or"):
        level = AND if op == "and" else OR
        return f" {op} ".join(_text(arg, names, level + 1) for arg in args), level
    if op == "not":
        return "not " + _text(args[0], names, NOT), NOT
    if op == "neg":
        return "-" + _text(args[0], names, POWER), SIGNED
    if op == "if":
        condition, then = (_text(arg, names, IFF) for arg in args[:2])
        return f"if {condition} then {then} else {_text(args[2], names)}", BINDER
    return _atom(e, names), ATOM


def _atom(e: Expr, names: Names) -> str:
    op, args = e.op, e.args
    if op == "transpose":
        return _text(args[0], names, ATOM) + ".T"
    if op == "apply" or (op == "map" and e.data == "apply"):
        return f"{_text(args[0], names, ATOM)}{'.' * (op == 'map')}({_list(args[1:], names)})"
    if op == "map":
        ambiguous = e.type.is_square and e.data in ("exp", "log", "sqrt")
        return f"{_WORDS.get(e.data, e.data)}{'.' * ambiguous}({_list(args, names)})"
    if op in ("entry", "slice"):
        ends = [(i, i) for i in args[1:]] if op == "entry" else [args[1:3], args[3:5]]
        indices = [_index(pair[0], pair[1], n, names) for pair, n in zip(ends, args[0].type.sizes, strict=True)]
        single = args[0].type.is_vector and indices[1] == "1"
        return f"{_text(args[0], names, ATOM)}[{', '.join(indices[: 2 - single])}]"
    if op in ("table", "above", "beside"):
        return _rows(e, names)
    if op == "set":
        return "{" + _list(args, names) + "}"
    if op in _NORMS:
        return f"norm({_list(args, names)}, {_NORMS[op]})"
    if op in ("zeros", "ones") and args[1] is ONE:
        args = args[:1]
    word = _WORDS.get(op, op)
    if op in ("construct", "is", "select"):
        word = args[0].type.fields(e.data[0])[e.data[1]][0] if op == "select" else "is_" * (op == "is") + e.name
    return f"{word}({_list(args, names)})" if args else word


def _index(first: Expr, last: Expr, n: Expr, names: Names) -> str:
    if first is last:
        return _text(first, names, SUM)
    return ":" if (first, last) == (ONE, n) else f"{_text(first, names, SUM)}..{_text(last, names, SUM)}"


def rows_of(e: Expr) -> list[tuple[Expr, ...]]:
    """The numbers of a table, or the blocks of `above` and `beside`, row by row."""
    if e.op == "table":
        width = e.data[1]
        return [e.args[start : start + width] for start in range(0, len(e.args), width)]
    strips = e.args if e.op == "above" else (e,)
    rows = [strip.args if strip.op == "beside" else (strip,) for strip in strips]
    return [tuple(it.args[0] if it.op == "table" and it.data == (1, 1) else it for it in row) for row in rows]


def _rows(e: Expr, names: Names) -> str:
    rows = rows_of(e)
    nested = any(row[0].op in ("table", "above") for row in rows)
    if e.type.is_vector and not nested:
        return f"[{', '.join(_list(row, names) for row in rows)}]"
    return f"[{', '.join(f'[{_list(row, names)}]' for row in rows)}]"


def _binder(e: Expr, names: Names) -> Printed:
    op, args = e.op, e.args
    if op == "rec":
        return _unused(e.bound[e.data], set()), ATOM
    if op in ("diff", "grad", "jacobian", "hessian"):
        return _derivative(e, names), ATOM
    inner = names_inside(e, names)
    xs = [inner[variable] for variable in e.bound]
    typed = ", ".join(f"{inner[variable]}: {show_type(variable.type, inner)}" for variable in e.bound)
    if op in ("forall", "exists"):
        return f"{op} {typed}. {_text(e.body, inner)}", BINDER
    word, ends = _WORDS.get(op, op), [_text(arg, names, SUM) for arg in args[:-1]]
    if op in ("fun", "space_integral"):
        head = typed
    elif op in ("limit", "escape"):
        head = f"{xs[0]}{': nat' * (e.bound[0].type.kind == 'int')} -> {ends[0]}"
        head += ("", " from above", " from below")[e.data]
    elif op in ("expect", "variance"):
        head = f"{xs[0]} ~ {ends[0]}"
    elif len(ends) == 1:
        head = f"{xs[0]} {'in' if op.endswith('_in') else 'subset'} {ends[0]}"
    else:
        if op == "array":
            ends = ["1", ends[0]] if args[1] is ONE and e.bound[1] not in e.body.free else ["1", ends[0], "1", ends[1]]
        word = word if op not in ("array", "matrix_of") else "matrix" if len(ends) > 2 else "vector"
        head = ", ".join(f"{x} in {low}..{high}" for x, low, high in zip(xs, ends[::2], ends[1::2], strict=False))
    return f"{word}({head}, {_text(e.body, inner)})", ATOM


def _derivative(e: Expr, names: Names) -> str:
    point, (x,) = e.args[0], e.bound
    at_variable = point.op == "var" and (point is x or point not in e.body.free)
    inner = {**names, x: names.get(point, point.name)} if at_variable else names_inside(e, names)
    order = f", {_text(e.args[1], names)}" if e.op == "diff" and e.args[1] is not ONE else ""
    text = f"{e.op}({_text(e.body, inner)}, {inner[x]}{order})"
    return text if at_variable else f"fun({inner[x]}: {show_type(x.type, names)}, {text})({_text(point, names)})"
