"""The tree in LaTeX, as a paper would print it, with brackets wherever there would be two readings.

It needs `amsmath` and `amssymb`, and nothing else. A circled sign acts entry by entry.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from formal.language.latex_names import COUNTERS, latex_name
from formal.language.printer import Names, display_names, is_chain, names_inside, rows_of, show
from formal.language.tree import ONE, Expr, Type, subterms

BINDER, IFF, IMPLIES, OR, AND, NOT, COMPARISON, MODULO, SUM, SIGNED, CIRCLED, PRODUCT, POWER, CALL, ATOM = range(15)

RELATIONS = {
    "eq": "=",
    "ne": r"\ne",
    "lt": "<",
    "le": r"\le",
    "gt": ">",
    "ge": r"\ge",
    "approx": r"\approx",
    "in": r"\in",
    "subset": r"\subseteq",
    "divides": r"\mid",
}
# The sign, its level, and the levels that its two sides need.
_INFIX = {
    **{op: (sign, COMPARISON, MODULO, MODULO) for op, sign in RELATIONS.items()},
    "iff": (r"\iff", IFF, OR, OR),
    "implies": (r"\implies", IMPLIES, OR, OR),
    "add": ("+", SUM, SUM, CIRCLED),
    "sub": ("-", SUM, SUM, CIRCLED),
    "mod": (r"\bmod", MODULO, POWER, POWER),
    "union": (r"\cup", SUM, PRODUCT, PRODUCT),
    "inter": (r"\cap", SUM, PRODUCT, PRODUCT),
    "minus": (r"\setminus", SUM, PRODUCT, PRODUCT),
    "kron": (r"\otimes", CIRCLED, POWER, POWER),
}
_ENTRYWISE = {
    "add": (r"\oplus", SUM, SUM, CIRCLED),
    "sub": (r"\ominus", SUM, SUM, CIRCLED),
    "mul": (r"\odot", CIRCLED, POWER, POWER),
    "div": (r"\oslash", CIRCLED, POWER, POWER),
}
_CONSTANTS = {"pi": r"\pi", "e": r"\mathrm{e}", "imaginary": r"\mathrm{i}"}
_CONSTANTS |= {word: rf"\mathrm{{{word}}}" for word in ("true", "false")}
_FENCES = {
    **dict.fromkeys(("abs", "card"), (r"\lvert ", r"\rvert")),
    **dict.fromkeys(("norm", "norm_1", "norm_inf", "spectral"), (r"\lVert ", r"\rVert")),
    "floor": (r"\lfloor ", r"\rfloor"),
    "ceil": (r"\lceil ", r"\rceil"),
    "dot": (r"\langle ", r"\rangle"),
    "set": (r"\{", r"\}"),
}
_NORMS = {"norm_1": "_{1}", "norm_inf": r"_{\infty}", "spectral": "_{2}"}
_POWERED = ("sin", "cos", "tan", "sinh", "cosh", "tanh")  # their squares are written sin²(x)
_COMMANDS = {
    **{op: "\\" + op for op in (*_POWERED, "exp", "log", "det", "min", "max", "gcd")},
    "asin": r"\arcsin",
    "acos": r"\arccos",
    "atan": r"\arctan",
    "gamma": r"\Gamma",
    "normal": r"\mathcal{N}",
    "greatest": r"\max",
    "least": r"\min",
}
_WORDS = {
    "re": "Re",
    "im": "Im",
    "total": "sum",
    "softmax_rows": "softmax",
    "logsumexp_rows": "logsumexp",
    "categorical": "Categorical",
    "bernoulli": "Bernoulli",
    "uniform": "Uniform",
    "log_base": "log",
}
_BIG = {
    **dict.fromkeys(("sum", "series", "sum_in", "sum_subsets"), r"\sum"),
    **dict.fromkeys(("prod", "infinite_prod", "prod_in", "prod_subsets"), r"\prod"),
    "max_over": r"\max",
    "min_over": r"\min",
    "limit": r"\lim",
    "escape": r"\operatorname{escape}",
}
_NUMBERS = {
    "real": r"\mathbb{R}",
    "positive": r"\mathbb{R}_{>0}",
    "nonneg": r"\mathbb{R}_{\ge 0}",
    "int": r"\mathbb{Z}",
    "nat": r"\mathbb{N}",
    "dim": r"\mathbb{N}_{>0}",
    "complex": r"\mathbb{C}",
    "bool": r"\mathbb{B}",
}
_TALL = re.compile(r"\\(frac|sum|prod|int|binom|begin|left|lim)(?![a-z])|\\(max|min)_")


class Printed(NamedTuple):
    text: str
    level: int = ATOM
    is_open: bool = False  # a factor that followed would be taken in, as by a sum


def latex(e: Expr) -> str:
    return _printer(e).text(e)


def latex_declaration(variables: Sequence[Expr]) -> str:
    """Variables of one type, with that type."""
    return _printer(*variables).declared(variables)


def latex_definition(definition: Expr) -> str:
    """A `def` with what it stands for, and the types of its parameters."""
    printer, body = _printer(definition), definition.body
    if body.op == "rec":
        body = body.args[body.data]
    if body.op != "fun":
        return f"{printer.text(definition)} := {printer.text(body, NOT)}"
    inner = printer.inside(body)
    head = inner.applied(definition, body.bound).text
    return rf"{head} := {inner.text(body.body, NOT)} \quad \text{{for }} {inner.parameters(body.bound)}"


def _printer(*roots: Expr) -> "_Printer":
    written = frozenset(term.name for term in subterms(*roots) if term.op in ("var", "def"))
    names = {variable: name for root in roots for variable, name in display_names(root).items()}
    terms = [term for term in subterms(*roots) if term.op in ("var", "def")]
    indexed = frozenset(term.name for term in terms if term.type.kind in ("array", "function"))
    free = frozenset(x.name for root in roots for x in root.free) | {term.name for term in terms if term.op == "def"}
    return _Printer(names, written, indexed, free)


def _fenced(text: str, left: str = "(", right: str = ")") -> str:
    return rf"\left{left}{text}\right{right}" if _TALL.search(text) else f"{left}{text}{right}"


@dataclass(frozen=True)
class _Printer:
    names: Names
    written: frozenset[str]  # the names in the whole formula, which a subscript must not be mistaken for
    indexed: frozenset[str] = frozenset()  # those of them that can take a subscript
    free: frozenset[str] = frozenset()  # those of them that are declared
    is_small: bool = False  # in a script, where a fraction takes a slash

    def inside(self, binder: Expr) -> "_Printer":
        return replace(self, names=names_inside(binder, self.names))

    def at(self, e: Expr, level: int = BINDER, closed: bool = False) -> Printed:
        printed = self.binder(e) if e.bound else self.plain(e)
        return (
            printed if printed.level >= level and not (closed and printed.is_open) else Printed(_fenced(printed.text))
        )

    def text(self, e: Expr, level: int = BINDER, closed: bool = False) -> str:
        return self.at(e, level, closed).text

    def small(self, e: Expr, level: int = MODULO) -> str:
        return replace(self, is_small=True).text(e, level)

    def listed(self, args: Sequence[Expr]) -> str:
        return ", ".join(self.text(arg, IFF if len(args) > 1 and arg.op != "fun" else BINDER) for arg in args)

    def name(self, e: Expr) -> str:
        name = self.names.get(e, e.name).partition("#")[0]
        twin = re.sub(r"(?<=[^\d_])(?=\d+$)", "_", name)
        is_taken = twin != name and (twin in self.written or name.rstrip("0123456789") in self.indexed)
        return latex_name(name, e.type.kind == "function", is_taken)

    def plain(self, e: Expr) -> Printed:
        op, args = e.op, e.args
        if op in ("var", "def"):
            return Printed(self.name(e))
        if op in ("num", "decimal", "inf") or op in _CONSTANTS:
            return self.number(e)
        if op == "integer" or (op == "entry" and args[0].type.sizes == args[1:] == (ONE, ONE)):
            return self.at(args[0])
        if op in _INFIX or op == "each":
            return self.infix(args, *_INFIX[e.data or op])
        if op in ("mul", "matmul", "scale"):
            return self.product(*args)
        if op == "div":
            return self.fraction(*args)
        if op == "neg":
            inner = self.at(args[0], POWER)
            return Printed("-" + inner.text, SIGNED, inner.is_open)
        if op in ("pow", "matpow", "transpose", "inv", "factorial"):
            return self.power(e)
        if op in ("and", "or", "not", "is_psd", "is_spd", "if"):
            return self.logic(e)
        if op in ("entry", "slice"):
            return self.entry(e)
        if op == "map":
            return self.entrywise(e)
        return self.applied(args[0], args[1:]) if op == "apply" else self.notation(e) or self.call(e)

    def number(self, e: Expr) -> Printed:
        if e.op == "inf":
            return Printed(r"\infty") if e.data > 0 else Printed(r"-\infty", SIGNED)
        if e.op == "decimal":
            digits, _, exponent = e.name.lower().partition("e")
            return Printed(rf"{digits} \times 10^{{{exponent}}}", PRODUCT, True) if exponent else Printed(digits)
        if e.op != "num":
            return Printed(r"\mathrm{\pi}" if e.op == "pi" and "pi" in self.written else _CONSTANTS[e.op])
        sign, (above, _, below) = "-" * (e.data < 0), show(e).lstrip("-").partition("/")
        if below and self.is_small:
            return Printed(f"{sign}{above}/{below}", SIGNED if sign else PRODUCT, True)
        text = rf"\frac{{{above}}}{{{below}}}" if below else above
        return Printed(sign + text, SIGNED if sign else POWER if below else ATOM)

    def infix(self, args: Sequence[Expr], sign: str, level: int, left: int, right: int) -> Printed:
        last = self.at(args[1], right)
        return Printed(f"{self.text(args[0], left, closed=level == CIRCLED)} {sign} {last.text}", level, last.is_open)

    def product(self, left: Expr, right: Expr) -> Printed:
        first, last = self.at(left, SIGNED, closed=True), self.at(right, POWER)
        if first.level == CIRCLED:
            first = Printed(_fenced(first.text))
        is_mixed_number = first.text[-1].isdigit() and re.match(r"\\frac\{\d", last.text)
        has_words = re.search(r"\\math(it|rm)\{\w\w+\}$", first.text) or last.text.startswith((r"\mathit", r"\text"))
        is_differential = first.text.split()[-1] == "d"
        needs_dot = last.text[0] in "0123456789." or is_mixed_number or is_differential
        between = r" \cdot " if needs_dot else r" \, " if has_words else " "
        return Printed(first.text + between + last.text, min(first.level, PRODUCT), last.is_open)

    def fraction(self, above: Expr, below: Expr) -> Printed:
        if not self.is_small:
            return Printed(rf"\frac{{{self.text(above)}}}{{{self.text(below)}}}", POWER)
        first = self.at(above, SIGNED if above.op in ("neg", "num") else PRODUCT, closed=True)
        return Printed(f"{first.text}/{self.text(below, POWER, closed=True)}", min(first.level, PRODUCT), True)

    def power(self, e: Expr) -> Printed:
        base = e.args[0]
        if e.op == "factorial":
            return Printed(self.text(base, ATOM) + "!", POWER)
        exponent = {"transpose": r"\top", "inv": "-1"}.get(e.op) or self.small(e.args[1])
        if base.op in _POWERED and exponent.isdigit():
            return Printed(rf"\{base.op}^{{{exponent}}}{_fenced(self.text(base.body))}", POWER)
        if e.op == "matpow" and exponent in ("-1", "T"):
            exponent = f"({exponent})"
        text = self.text(base, ATOM)
        if base.op in ("entry", "slice") and exponent in ("-1", r"\top") and not base.args[0].type.is_vector:
            text = _fenced(text)  # else it might be an entry of the inverse or the transpose
        return Printed(f"{text}^{{{exponent}}}", POWER)

    def logic(self, e: Expr) -> Printed:
        op, args = e.op, e.args
        if op == "not":
            return Printed(r"\neg " + self.text(args[0], POWER), NOT)
        if op in ("is_psd", "is_spd"):
            return Printed(self.text(args[0], SUM) + (r" \succeq 0" if op == "is_psd" else r" \succ 0"), COMPARISON)
        if op == "if":
            rows = []
            while e.op == "if":
                rows.append(rf"{self.text(e.args[1], IFF)} & \text{{if }} {self.text(e.args[0], IFF)}")
                e = e.args[2]
            cases = r" \\ ".join([*rows, rf"{self.text(e, IFF)} & \text{{otherwise}}"])
            return Printed(rf"\begin{{cases}} {cases} \end{{cases}}", POWER, True)
        if op == "and" and is_chain(e):
            links = "".join(f" {RELATIONS[link.op]} {self.text(link.args[1], MODULO)}" for link in args)
            return Printed(self.text(args[0].args[0], MODULO) + links, COMPARISON)
        sign = r" \;\land\; " if op == "and" else r" \;\lor\; "
        return Printed(sign.join(self.text(arg, NOT) for arg in args), AND if op == "and" else OR)

    def subscripted(self, head: Expr, indices: Sequence[str]) -> Printed | None:
        """`head` with a subscript, unless it has one already or that would spell another name."""
        spelt = "".join(indices).replace("\\", "")
        if head.op not in ("var", "def") or "_{" in self.name(head):
            return None
        if not self.written.isdisjoint((head.name + spelt, f"{head.name}_{spelt}")):
            return None
        return Printed(f"{self.name(head)}_{{{','.join(indices)}}}")

    def entry(self, e: Expr) -> Printed:
        array = e.args[0]
        ends = [(i, i) for i in e.args[1:]] if e.op == "entry" else [e.args[1:3], e.args[3:5]]
        indices = [self.index(first, last, n) for (first, last), n in zip(ends, array.type.sizes, strict=True)]
        indices = indices[:1] if array.type.is_vector and indices[1] == "1" else indices
        plain = None if any(i.op == "integer" for i in e.args[1:]) else self.subscripted(array, indices)
        return plain or Printed(f"{_fenced(self.text(array), '[', ']')}_{{{','.join(indices)}}}")

    def index(self, first: Expr, last: Expr, size: Expr) -> str:
        if first is last:
            return self.small(first)
        return ":" if (first, last) == (ONE, size) else f"{self.small(first)}:{self.small(last)}"

    def applied(self, function: Expr, args: Sequence[Expr]) -> Printed:
        """A family, which is a one-letter function of integers, takes subscripts."""
        is_family = (
            all(part.kind == "int" for part in function.type.parts[:-1]) and function.type.parts[-1].kind != "bool"
        )
        head = self.text(function, ATOM)
        is_short = all(arg.depth <= 3 and arg.ops.isdisjoint(("mul", "integer")) for arg in args)
        if is_family and is_short and not head.startswith(r"\operatorname"):
            member = self.subscripted(function, [self.small(arg) for arg in args])
            if member and not any("_" in self.small(arg) for arg in args):
                return member
        return Printed(head + _fenced(self.listed(args)))

    def entrywise(self, e: Expr) -> Printed:
        op, args = e.data, e.args
        if op in ("add", "sub") and args[0].type.is_array == args[1].type.is_array:
            return self.infix(args, _INFIX[op][0] + r"_{\odot}", *_INFIX[op][1:])
        if op in _ENTRYWISE:
            return self.infix(args, *_ENTRYWISE[op])
        if op == "pow":
            return Printed(rf"{self.text(args[0], ATOM)}^{{\odot {self.small(args[1], POWER)}}}", POWER)
        if op == "apply":
            return Printed(rf"{{{self.text(args[0], ATOM)}}}_{{\odot}}{_fenced(self.listed(args[1:]))}", CALL)
        mark = r"_{\odot}" if e.type.is_square and op in ("exp", "log", "sqrt") else ""
        return Printed(_command(op) + mark + _fenced(self.listed(args)), CALL)

    def notation(self, e: Expr) -> Printed | None:
        """The operations that have signs of their own."""
        op, args = e.op, e.args
        if op == "set" and not args:
            return Printed(r"\emptyset")
        if op in _FENCES:
            kind = "_{F}" if op == "norm" and not args[0].type.is_vector else _NORMS.get(op, "")
            return Printed(_fenced(self.listed(args) + " " * (op != "set"), *_FENCES[op]) + kind)
        if op == "sqrt" or (op == "conj" and e.type.kind == "complex" and self.is_plainly_conjugate(args[0])):
            return Printed(rf"\{'sqrt' if op == 'sqrt' else 'overline'}{{{self.text(args[0])}}}", CALL)
        if op == "binomial":
            return Printed(rf"\binom{{{self.text(args[0])}}}{{{self.text(args[1])}}}")
        if op == "log_base":
            return Printed(rf"\log_{{{self.small(args[1])}}}{_fenced(self.text(args[0]))}", CALL)
        if op == "kl":
            return Printed(r"\operatorname{KL}" + _fenced(r" \parallel ".join(map(self.text, args))), CALL)
        if op in ("zeros", "ones") or (op == "eye" and "I" not in self.written):
            sign = {"eye": "I", "zeros": r"\mathbf{0}", "ones": r"\mathbf{1}"}[op]
            return Printed(f"{sign}_{{{self.shape(args)}}}")
        if op in ("table", "above", "beside"):
            rows = r" \\ ".join(" & ".join(map(self.text, row)) for row in rows_of(e))
            return Printed(rf"\begin{{bmatrix}} {rows} \end{{bmatrix}}".replace(r"\\ [", r"\\ {}["))
        return None

    def is_plainly_conjugate(self, e: Expr) -> bool:
        """Whether a bar over `e` cannot be taken for part of a name."""
        return e.op in ("add", "sub", "mul", "div") or (e.op == "var" and not any("bar" in it for it in self.written))

    def call(self, e: Expr) -> Printed:
        head = r"\operatorname{gamma}" if e.op == "gamma" and "Gamma" in self.written else _command(e.op)
        if e.op in ("construct", "is", "select"):
            word = (
                e.args[0].type.fields(e.data[0])[e.data[1]][0] if e.op == "select" else "is_" * (e.op == "is") + e.name
            )
            head = latex_name(word, bool(e.args))
        return Printed(head + _fenced(self.listed(e.args)), CALL) if e.args else Printed(head)

    def shape(self, sizes: Sequence[Expr]) -> str:
        if len(sizes) == 1 or sizes[1] is ONE:
            return self.small(sizes[0])
        return r" \times ".join(self.small(n, PRODUCT) for n in sizes)

    def type(self, type: Type) -> str:
        word = type.refinement or type.kind
        if type.is_array:
            if word == "array":
                return rf"\mathbb{{R}}^{{{self.shape(type.sizes)}}}"
            n, cones = self.small(type.sizes[0]), {"symmetric": "", "psd": "_{+}", "spd": "_{++}"}
            return rf"\mathbb{{S}}^{{{n}}}{cones[word]}" if word in cones else rf"\operatorname{{{word}}}({n})"
        parts = [_fenced(self.type(part)) if part.kind == "function" else self.type(part) for part in type.parts]
        if word == "function":
            return r" \times ".join(parts[:-1]) + rf" \to {parts[-1]}"
        if parts:
            return rf"\operatorname{{{'set' if word == 'set' else 'distribution'}}}({parts[0]})"
        return _NUMBERS.get(word) or latex_name(type.name or word)

    def declared(self, variables: Sequence[Expr]) -> str:
        type = variables[0].type
        sign = r"\colon" if type.kind == "function" else r"\in"
        return f"{', '.join(map(self.name, variables))} {sign} {self.type(type)}"

    def parameters(self, variables: Sequence[Expr]) -> str:
        groups: list[list[Expr]] = []
        for variable in variables:
            if not groups or groups[-1][0].type != variable.type:
                groups.append([])
            groups[-1].append(variable)
        return r",\; ".join(map(self.declared, groups))

    def binder(self, e: Expr) -> Printed:
        op = e.op
        if op == "rec":
            return Printed(self.inside(e).name(e.bound[e.data]))
        if op in ("diff", "grad", "jacobian", "hessian"):
            return self.derivative(e)
        if op in ("forall", "exists"):
            return self.quantifier(e)
        inner = self.inside(e)
        x, ends = inner.name(e.bound[0]), [self.small(arg) for arg in e.args[:-1]]
        if op == "fun":
            return Printed(rf"({inner.parameters(e.bound)}) \mapsto {inner.text(e.body)}", BINDER, True)
        if op in ("expect", "variance"):
            sign = r"\mathbb{E}" if op == "expect" else r"\operatorname{Var}"
            return Printed(rf"{sign}_{{{x} \sim {ends[0]}}}{_fenced(inner.text(e.body), '[', ']')}", CALL)
        if op in ("array", "vector_of", "matrix_of"):
            if op == "array":
                is_vector = e.args[1] is ONE and e.bound[1] not in e.body.free
                ends = ["1", ends[0], "1", ends[1]][: 2 if is_vector else 4]
            spans = zip(ends[::2], map(inner.name, e.bound), ends[1::2], strict=False)
            ranges = r",\, ".join(r" \le ".join(span) for span in spans)
            return Printed(f"{_fenced(inner.text(e.body), '[', ']')}_{{{ranges}}}", CALL)
        # The body of a product or an extremum is one factor, so that no other can be taken for part of it.
        body = inner.text(e.body, PRODUCT if _BIG.get(op) in (None, r"\sum", r"\lim") else POWER)
        if op in ("integral", "space_integral"):
            over = f"_{{{ends[0]}}}^{{{ends[1]}}}" if ends else f"_{{{self.type(e.bound[0].type)}}}"
            return Printed(rf"\int{over} {body} \, \mathrm{{d}}{x}", POWER, True)
        text = f"{_BIG[op]}{self.domain(e, x, ends)} {body}"
        # A later term that has a declared variable of the same name must not look like part of the body.
        is_shadowing = inner.names[e.bound[0]] in self.free or inner.names[e.bound[0]] in self.names.values()
        return Printed(_fenced(text)) if is_shadowing else Printed(text, POWER, True)

    def domain(self, e: Expr, x: str, ends: Sequence[str]) -> str:
        if e.op in ("limit", "escape"):
            target = f"{self.small(e.args[0], ATOM)}^{{{' +-'[e.data]}}}" if e.data else ends[0]
            is_doubtful = x in COUNTERS or x.lstrip("\\") in self.free or "integer" in e.ops
            sequence = r"\mathbb{N} \ni " if e.bound[0].type.kind == "int" else r"\mathbb{R} \ni " * is_doubtful
            return rf"_{{{sequence}{x} \to {target}}}"
        if len(ends) == 1:
            return f"_{{{x} {RELATIONS['in' if e.op.endswith('_in') else 'subset']} {ends[0]}}}"
        return (
            rf"_{{{ends[0]} \le {x} \le {ends[1]}}}" if e.op.endswith("_over") else f"_{{{x}={ends[0]}}}^{{{ends[1]}}}"
        )

    def quantifier(self, e: Expr) -> Printed:
        op, inner, variables = e.op, self, list[Expr]()
        while e.op == op and not any(x in variables for x in e.bound):
            inner = inner.inside(e)
            variables += e.bound
            e = e.body
        return Printed(rf"\{op} {inner.parameters(variables)}.\; {inner.text(e)}", BINDER, True)

    def derivative(self, e: Expr) -> Printed:
        point, (bound,) = e.args[0], e.bound
        at_variable = point.op == "var" and (point is bound or point not in e.body.free)
        inner = (
            replace(self, names={**self.names, bound: self.names.get(point, point.name)})
            if at_variable
            else self.inside(e)
        )
        x = inner.name(bound)
        if e.op == "diff":
            d = (
                r"\partial "
                if any(y is not bound and y.type.kind in ("real", "array") for y in e.body.free)
                else r"\mathrm{d}"
            )
            order = "" if e.args[1] is ONE else f"^{{{self.small(e.args[1])}}}"
            sign = rf"\frac{{{d.strip()}{order}}}{{{d}{x}{order}}}"
        else:
            sign = {"grad": r"\nabla", "hessian": r"\nabla^{2}", "jacobian": r"\operatorname{J}"}[e.op] + f"_{{{x}}}"
        text = f"{sign} {inner.text(e.body, POWER)}"
        if at_variable:
            return Printed(text, POWER, True)
        return Printed(rf"\left. {text} \right|_{{{x} = {self.small(point)}}}", CALL)


def _command(op: str) -> str:
    return _COMMANDS.get(op) or latex_name(_WORDS.get(op, op), is_function=True)
