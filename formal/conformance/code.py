"""A formula as the source of a readable NumPy function.

Rows and columns are both arrays with one axis, and indices count from 0. Forms that would overflow or cancel as
written, such as log(1 + exp(x)) and inv(A) * b, get NumPy's own functions.
"""

import keyword
import re
from collections.abc import Callable
from fractions import Fraction
from pathlib import Path

from formal.conformance.formula import Formula, name_of, read_formula
from formal.conformance.spelling import (
    ATOM,
    CALLS,
    HELPERS,
    IMPORTS,
    INFIX,
    NOT,
    OR,
    PRODUCT,
    SIGNED,
    SUM,
    TERNARY,
    Text,
)
from formal.language import operations
from formal.language.sizes import polynomial, size
from formal.language.tree import ONE, Expr, subterms
from formal.runtime.errors import InputError
from formal.values.compiler import unwrapped

_RESERVED = {
    "np",
    "math",
    "scipy",
    "cache",
    "sum",
    "max",
    "min",
    "range",
    "len",
    "abs",
    "int",
    "all",
    "reduce",
    *HELPERS,
}


def to_numpy(formula: str | Path, name: str = "") -> str:
    """The source of a Python module whose last function computes a `def`, or the closed form that a claim derives.

    `formula` is `"FILE.claims:NAME"`, or text in the claim language, whose last `def` is meant if there is no `name`.
    """
    read = read_formula(formula, name)
    try:
        function = _Writer(read).function()
    except InputError as error:
        raise error.at(read.place) from None
    body = "\n\n\n".join((*(text for word, text in HELPERS.items() if _calls(function, word + "(")), function))
    imports = [line for mark, line in IMPORTS.items() if _calls(body, mark)]
    return "\n".join(imports) + "\n\n\n" * bool(imports) + body + "\n"


def _calls(source: str, start: str) -> bool:
    return re.search(r"(?<![\w.])" + re.escape(start), re.sub(r'(?s)""".*?"""', "", source)) is not None


def _is_flat(e: Expr) -> bool:
    return ONE in e.type.sizes


def _operation(e: Expr) -> tuple[str, tuple[Expr, ...]]:
    """What a node does to each entry, and to what."""
    return (e.data if e.op == "map" else "mul" if e.op == "scale" else e.op), e.args


def _inside(e: Expr, op: str) -> tuple[Expr, ...]:
    found, args = _operation(e)
    return args if found == op else ()


def _beside_one(e: Expr, op: str) -> Expr | None:
    """The x of `x OP 1`, or of `1 + x`."""
    args = _inside(e, op)
    return None if not args else args[0] if args[1] is ONE else args[1] if args[0] is ONE and op == "add" else None


class _Writer:
    def __init__(self, formula: Formula) -> None:
        self.formula, self.names, self.taken = formula, dict[Expr, str](), set(_RESERVED)
        self.lines: list[str] = []
        self.outer = set(formula.variables)
        self.local: set[Expr] = set()

    def name(self, e: Expr, wanted: str = "") -> str:
        if e not in self.names:
            name = (wanted or name_of(e) or "x").replace("-", "_").replace("'", "_")
            name = name if name.isidentifier() else "v_" + "".join(filter(str.isalnum, name))
            while name in self.taken or keyword.iskeyword(name):
                name += "_"
            self.names[e] = name
            self.taken.add(name)
        return self.names[e]

    def function(self) -> str:
        formula = self.formula
        parameters = ", ".join(map(self.name, formula.arguments))
        title = self.name(ONE, formula.name)
        self.lines += [
            f"{self.name(x)} = {self.name(x)}.ravel()"
            for x in formula.arguments
            if x.type.sizes[:1] == (ONE,) and not x.type.is_vector
        ]
        self.lines.append(f"return {self.text(formula.body)}")
        used = [x for x in formula.variables if x in self.names and x not in formula.arguments]
        settings = [f"{self.name(x)} = {self._value(x)}" for x in used]
        types = "; ".join(f"{self.name(x)}: {x.type}" for x in formula.arguments)
        summary = f"{formula.body}".replace("\\", "\\\\").replace('"', '\\"')
        docstring = [f'"""{summary}', "", types, '"""'] if types else [f'"""{summary}"""']
        lines = (f"    {line}".rstrip() for line in (*docstring, *settings, *self.lines))
        return "\n".join((f"def {title}({parameters}):", *lines))

    def _value(self, x: Expr) -> str:
        """Of a variable that is no argument: from an assumption, or from the shape of an argument."""
        for part in self.formula.assumptions:
            if part.op == "eq" and x in part.args and part.free == {x}:
                return self.text(part.args[part.args[0] is x])
        for a in self.formula.arguments:
            for axis, n in enumerate(a.type.sizes):
                terms = polynomial(n)
                if (x,) in terms and terms.keys() <= {(x,), ()}:
                    length = f"len({self.name(a)})" if _is_flat(a) else f"{self.name(a)}.shape[{axis}]"
                    length += f" - {terms[()]}".replace("- -", "+ ") if () in terms else ""
                    return length if terms[x,] == 1 else f"({length}) // {terms[x,]}"
        raise InputError(f"the value of `{x}` does not follow from the arguments", "Make it a parameter.")

    def text(self, e: Expr, level: int = TERNARY) -> str:
        text, own = self._special(e) or (self._binder(e) if e.bound else self._plain(e))
        return text if own >= level else f"({text})"

    def call(self, template: str, *args: Expr) -> Text:
        return template.format(*map(self.text, args), atom=args and self.text(args[0], ATOM)), ATOM

    def matrix(self, e: Expr) -> str:
        """With two axes, whatever its shape."""
        if not _is_flat(e):
            return self.text(e)
        return self.text(e, ATOM) + ("[:, None]" if e.type.is_vector else "[None, :]")

    def _special(self, e: Expr) -> Text | None:
        op, args = _operation(e)
        if op == "log" and e.type.kind != "complex":
            x = args[0]
            if y := _beside_one(x, "add"):
                return (
                    self.call("np.logaddexp(0, {})", *_inside(y, "exp"))
                    if _inside(y, "exp")
                    else self.call("np.log1p({})", y)
                )
            if _inside(x, "sigmoid"):
                return f"-np.logaddexp(0, -{self.text(_inside(x, 'sigmoid')[0], ATOM)})", SIGNED
            if x.op in ("softmax", "softmax_rows") and len(x.args) == 1:
                return self.call("log_softmax({})", x.body)
            if x.op == "entry" and x.args[0].op in ("softmax", "softmax_rows") and len(x.args[0].args) == 1:
                return f"log_softmax({self.text(x.args[0].body)}){self._index(x)}", ATOM
            if x.op == "det" and not _is_flat(x.body):
                return self.call("np.linalg.slogdet({})[1]", x.body)
        if op == "sub" and (y := _beside_one(e, "sub")) and _inside(y, "exp"):
            return self.call("np.expm1({})", *_inside(y, "exp"))
        if op == "entry" and args[0].op == "matmul" and args[0].type.sizes == (ONE, ONE):
            return self._product(*args[0].args)
        return None

    def _product(self, a: Expr, b: Expr) -> Text:
        if a.columns is ONE:
            return self.call("np.outer({}, {})", a, b) if ONE not in (a.rows, b.columns) else self._infix("mul", a, b)
        if a.op == "inv":
            return self.call("np.linalg.solve({}, {})", a.body, b)
        if a.op == "matmul" and a.args[1].op == "inv" and a.args[0].columns is not ONE:
            return (
                f"{self.text(a.args[0], PRODUCT)} @ {self.call('np.linalg.solve({}, {})', a.args[1].body, b)[0]}",
                PRODUCT,
            )
        return self._infix("matmul", a, b)

    def _infix(self, op: str, *args: Expr) -> Text:
        symbol, level, first, others = INFIX[op]
        return symbol.join((self.text(args[0], first), *(self.text(arg, others) for arg in args[1:]))), level

    def _from_zero(self, i: Expr, shift: int = -1) -> str:
        return self.text(size(i + shift))

    def _index(self, e: Expr) -> str:
        a, *indices = e.args
        kept = [indices[not a.type.is_vector]] if _is_flat(a) else indices
        return f"[{', '.join(map(self._from_zero, kept))}]"

    def _slice(self, e: Expr) -> Text:
        a, *ends = e.args
        parts: list[str] = []
        for first, last, n, own in zip(ends[::2], ends[1::2], a.type.sizes, e.type.sizes, strict=True):
            start, stop = "" if first is ONE else self._from_zero(first), "" if size(last) is n else self.text(last)
            is_dropped = own is ONE and (len(parts) == 1 or e.columns is not ONE) and not _is_flat(a)
            parts.append(self._from_zero(first) if is_dropped else f"{start}:{stop}")
        return f"{self.text(a, ATOM)}[{parts[not a.type.is_vector] if _is_flat(a) else ', '.join(parts)}]", ATOM

    def _definition(self, e: Expr) -> Text:
        """A `def` becomes a local name, unless it speaks of a loop's variable or stands under a condition."""
        if e in self.names:
            return self.names[e], ATOM
        inner = unwrapped(e)
        if not e.free <= self.outer or e.free & self.local or (inner.op not in ("fun", "rec") and self._is_guarded(e)):
            return self.text(inner, ATOM), ATOM
        if inner.op == "rec":
            self._recursive(e, inner)
        elif inner.op == "fun":
            self._local_function(self.name(e), inner)
        else:
            value = self.text(inner)
            self.lines.append(f"{self.name(e)} = {value}")
        return self.names[e], ATOM

    def _is_guarded(self, e: Expr) -> bool:
        guards = (it for it in subterms(self.formula.body) if it.op == "if" and e in subterms(*it.args[1:]))
        return not e.ops.isdisjoint(("inv", "entry", "slice", "div", "apply")) and any(guards)

    def _local_function(self, name: str, fun: Expr, decorator: tuple[str, ...] = ()) -> None:
        parameters, body = self._scoped(fun, lambda: self.text(fun.body))
        self.lines += ["", *decorator, f"def {name}({', '.join(parameters)}):", f"    return {body}", ""]

    def _recursive(self, e: Expr, rec: Expr) -> None:
        self.outer.update(rec.bound)
        is_new = rec.bound[0] not in self.names
        self.names[e] = self.name(rec.bound[rec.data], e.name)
        names = [self.name(f) for f in rec.bound]
        for name, fun in zip(names, rec.args if is_new else (), strict=False):
            self._local_function(name, fun, ("@cache",) * all(not x.type.is_array for x in fun.bound))

    def _scoped(self, binder: Expr, write: Callable[[], str]) -> tuple[list[str], str]:
        """The names of the bound variables, which others may reuse afterwards, and what `write` gives."""
        new, local = [x for x in binder.bound if x not in self.names], self.local
        names, self.local = list(map(self.name, binder.bound)), local | set(binder.bound)
        text, self.local = write(), local
        self.taken.difference_update(self.names.pop(x) for x in new)
        return names, text

    def _binder(self, e: Expr) -> Text:
        if e.op not in ("fun", "sum", "prod", "max_over", "min_over", "vector_of", "matrix_of"):
            raise _unwritable(e)
        ranges = [
            f"range({self.text(low)}, {self._from_zero(high, 1)})"
            for low, high in zip(e.args[:-1:2], e.args[1::2], strict=True)
        ]
        names, body = self._scoped(e, lambda: self.text(e.body))
        if e.op == "fun":
            return f"lambda {', '.join(names)}: {body}", TERNARY - 1
        loops = [f"for {name} in {values}" for name, values in zip(names, ranges, strict=True)]
        if e.op == "matrix_of":
            return f"np.array([[{body} {loops[1]}] {loops[0]}], float)" + ".ravel()" * _is_flat(e), ATOM
        terms = f"{body} {loops[0]}"
        if e.type.is_array and e.op == "sum":
            return f"sum(({terms}), np.zeros({self._shape(e)}))", ATOM
        if e.type.is_array and e.op == "prod":
            times, unit = ("multiply", "ones") if _is_flat(e) else ("matmul", "eye")
            return f"reduce(np.{times}, ({terms}), np.{unit}({self.text(e.rows)}))", ATOM
        return {"vector_of": "np.array([{}], float)", "prod": "math.prod({})"}.get(e.op, e.op[:3] + "({})").format(
            terms
        ), ATOM

    def _shape(self, e: Expr) -> str:
        rows, columns = e.type.sizes
        return (
            self.text(rows if columns is ONE else columns)
            if _is_flat(e)
            else f"({self.text(rows)}, {self.text(columns)})"
        )

    def _plain(self, e: Expr) -> Text:
        op, args = _operation(e)
        if op in ("num", "decimal"):
            return _number(e)
        if op in ("var", "def"):
            return (self.name(e), ATOM) if op == "var" else self._definition(e)
        if op in ("sg", "complex") or (op == "transpose" and _is_flat(e)):
            return self.text(e.body, ATOM) if op != "complex" else f"complex({self.text(e.body)})", ATOM
        if op == "neg":
            return "-" + self.text(e.body, SIGNED), SIGNED
        if op == "if":
            return f"{self.text(args[1], OR)} if {self.text(args[0], OR)} else {self.text(args[2])}", TERNARY
        if op == "not":
            return f"not {self.text(e.body, SUM)}", NOT
        if op == "apply":
            function = self.text(args[0], ATOM) if e.op == "apply" else f"np.vectorize({self.text(args[0])}, [float])"
            return f"{function}({', '.join(map(self.text, args[1:]))})", ATOM
        if op == "each":
            return f"np.all({self._infix(e.data, *args)[0]})", ATOM
        if op in ("eq", "ne") and args[0].type.is_array:
            return f"np.{'all' if op == 'eq' else 'any'}({self._infix(op, *args)[0]})", ATOM
        if found := self._of_arrays(e):
            return found
        if op in INFIX:
            return self._infix(op, *args)
        if op not in CALLS:
            raise _unwritable(e)
        text = self.call(CALLS[op], *args)[0]
        return (f"int({text})" if e.type.kind == "int" and op in ("floor", "ceil", "sign") else text), ATOM

    def _of_arrays(self, e: Expr) -> Text | None:
        op, args = e.op, e.args
        if op == "matmul":
            text, level = self._product(*args)
            return (f"np.atleast_1d({text})", ATOM) if e.type.sizes == (ONE, ONE) else (text, level)
        if op in ("entry", "slice"):
            return self._slice(e) if op == "slice" else (self.text(args[0], ATOM) + self._index(e), ATOM)
        if op in ("zeros", "ones") or (op == "eye" and _is_flat(e)):
            return f"np.{op.replace('eye', 'ones')}({self._shape(e)})", ATOM
        if op == "table":
            entries, width = list(map(self.text, args)), len(args) if _is_flat(e) else e.data[1]
            rows = [f"[{', '.join(entries[k : k + width])}]" for k in range(0, len(entries), width)]
            return f"np.array({rows[0] if _is_flat(e) else '[' + ', '.join(rows) + ']'}, float)", ATOM
        if op in ("beside", "above"):
            if _is_flat(e):
                return f"np.concatenate([{', '.join(map(self.text, args))}])", ATOM
            return f"np.{'hstack' if op == 'beside' else 'vstack'}([{', '.join(map(self.matrix, args))}])", ATOM
        if op in ("softmax", "softmax_rows"):
            if op == "softmax_rows" and e.type.is_vector:
                return f"softmax({', '.join(map(self.matrix, args))}).ravel()", ATOM
            return f"softmax({', '.join(map(self.text, args))})", ATOM
        if op in ("inv", "det", "tr", "kron", "expm", "sqrtm", "matpow", "rank", "spectral", "tril", "logsumexp_rows"):
            text = CALLS[op].format(*(self.matrix(arg) if arg.type.is_array else self.text(arg) for arg in args))
            return text + ".ravel()" * (_is_flat(e) and op != "logsumexp_rows"), ATOM
        if op == "dot" and _is_flat(args[0]):
            return self._infix("matmul", *args)
        return None


def _number(e: Expr) -> Text:
    value = Fraction(e.data)
    if e.op == "decimal":
        return repr(float(value)), ATOM
    if value.denominator == 1:
        return str(value), ATOM if value >= 0 else SIGNED
    return f"{value.numerator} / {value.denominator}", PRODUCT


def _unwritable(e: Expr) -> InputError:
    needs_form = e.op in operations.OPAQUE | {"hessian", "variance", "kl", "entropy", "pdf"}
    remedy = "Put it in a claim as `derive …`, and name that claim: its closed form is then written." * needs_form
    return InputError(f"there is no NumPy code for `{e}`", remedy)
