"""Functions with names, such as `\\log` and `\\operatorname{tr}`, and how far their arguments reach."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from formal.language import functions, operators
from formal.language.build import build
from formal.language.latex import dots, names, ranges, scripts
from formal.language.latex.atoms import Atom, only, split, written
from formal.language.latex.symbols import THIN
from formal.language.scope import closed
from formal.language.tree import INT, ONE, Expr, fresh, num

if TYPE_CHECKING:
    from formal.language.latex.parser import Parser

_RECIPROCALS = {"cot": "tan", "sec": "cos", "csc": "sin", "coth": "tanh", "sech": "cosh", "csch": "sinh"}
_INVERSES = {name: "a" + name for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")}
_NAMES = {name.lower(): functions.ALIASES.get(name, name) for name in functions.NAMES}
_NAMES |= {name: name for name in _RECIPROCALS} | {"lse": "logsumexp", "sigm": "sigmoid", "logistic": "sigmoid"}
_NAMES |= {f"{arc}{name}h": f"a{name}h" for arc in ("ar", "arc") for name in ("sin", "cos", "tan")}
_NAMES |= {"stopgrad": "sg", "stop_gradient": "sg", "stopgradient": "sg", "clamp": "clip", "rk": "rank"}
_OF_SQUARES = ("tr", "det", "inv", "expm", "sqrtm")
_OF_LISTS = ("diag", "max", "min", "softmax", "logsumexp")
_UNREAD = {
    **dict.fromkeys(("argmin", "argmax"), r"It is read as one side of an equation, as in `a = \arg\min_x f(x)`."),
    **dict.fromkeys(("sup", "inf", "limsup", "liminf"), "State a bound that holds for all values."),
    **dict.fromkeys(("const", "constant"), "Write the constant out, or compare derivatives."),
    "Pr": r"Write it as an expectation, `\mathbb{E}_{x \sim p}[\mathbb{1}[x > 0]]`.",
}


def is_known(word: str) -> bool:
    return word.lower() in _NAMES


def is_hidden_by_a_value(p: Parser, name: str, atom: Atom) -> bool:
    """Whether an operator such as `\\max` has the name of something that is declared, and is no function."""
    meaning = p.scope.names[name]
    return is_known(atom.text) and isinstance(meaning, Expr) and meaning.type.kind != "function"


def function(p: Parser, atom: Atom) -> Expr | None:
    if atom.kind == "word" and atom.text in _UNREAD:
        raise atom.error(f"`{atom.text}` cannot be checked here", _UNREAD[atom.text])
    is_function = atom.kind == "word" or (atom.text == "Gamma" and p.fence == "(")
    name = _NAMES.get(atom.text.lower()) if is_function and not atom.accents else None
    if name is None:
        return None
    if name in ("max", "min") and atom.sub and only(atom.sub) != "\\odot":
        return ranges.big_operator(p, atom)
    args, fence = _arguments(p, atom, name)
    sup = atom.sup
    if sup and all(it.sign == "\\prime" for it in sup) and functions.SCALAR.get(name) == len(args) == 1:
        t = fresh("t")
        e = names.derivative_at(build("fun", _value(p, atom, name, [t]), bound=(t,)), args[0], "diff", num(len(sup)))
        return scripts.scripted(p, e, fence) if fence else e
    if [it.text for it in sup] == ["-", "1"] and name != "diag":
        if name not in _INVERSES:
            raise atom.error(f"`{written(atom)}` may be an inverse or a reciprocal", "Write it another way.")
        name, sup = _INVERSES[name], ()
    e = scripts.raised(p, _value(p, atom, name, args), sup)
    return scripts.scripted(p, e, fence) if fence else e


def _arguments(p: Parser, atom: Atom, name: str) -> tuple[list[Expr], Atom | None]:
    """The arguments, and the bracket whose scripts are for the result."""
    fence = p.next
    if fence and fence.fence in scripts.BRACKETS and not _is_inside(p, name, fence):
        return _listed(p, name, p.take()), fence
    first = p.next
    e = p.signed()
    # `\log 2\pi` and `\sin 2x` have one usual reading. Otherwise the argument is the next factor.
    has_coefficient = first is not None and first.kind == "number" and first.is_plain and first is p.last
    what = f"it is not clear where the argument of `{atom.text}` ends"
    if _adjoins(p) and not has_coefficient and not (p.last.fence or (first and first.font == "operator")):
        has_coefficient = p.reading.fork(atom, what, "Put brackets around the argument.")
    while has_coefficient and _adjoins(p):
        e = p.multiply(e, p.factor())
    if _is_coefficient(p, e) and p.reading.fork(atom, what, "Put brackets around the argument."):
        return [p.product(p.factors(first=e))], None
    if p.sign == "/" and not p.last.fence and p.reading.fork(p.row[p.at], f"`/` may be inside `{atom.text}`"):
        p.take()
        e = p.divide(e, p.factor())
    return [e], None


def _listed(p: Parser, name: str, fence: Atom) -> list[Expr]:
    """The arguments in a bracket. Those of `\\max(x_1, \\dots, x_n)` are one vector."""
    parts = split(fence.body, (",",))
    if name not in _OF_LISTS or len(parts) < 3 or only(parts[-2]) != "\\dots":
        return names.arguments(p, fence)
    before = [p.value(part) for part in parts[:-2]]
    run = dots.run(parts[-2][0], before, p.value(parts[-1]), len(before))
    if run.shown < len(before):
        raise p.misplaced(parts[-2][0])
    return [run.joined("vector")]


def _is_coefficient(p: Parser, e: Expr) -> bool:
    """Whether `e` may be only the start of the argument, as in `\\log \\frac{1}{N} \\sum` or `\\log 2(a + b)`."""
    if p.last.fence or p.next is None or not e.type.is_number:
        return False
    is_constant = all(x.type.kind == "int" for x in e.free)
    if p.sign in ("\\sum", "\\prod", "\\int"):
        return is_constant or p.last.text == "\\frac"
    return is_constant and p.next.gap < THIN and (bool(p.fence) or p.next.kind == "command")


def _adjoins(p: Parser) -> bool:
    """Whether a plain symbol follows, with no space set before it."""
    atom = p.next
    if atom is None or atom.kind != "letter" or atom.gap >= THIN or atom.font in ("operator", "bb"):
        return False
    found = names.resolve(p, atom)
    meaning = p.scope.names[found[0]] if found else None
    if not found and atom.text == "e" and atom.sup:
        return False
    return not (isinstance(meaning, Expr) and meaning.type.kind == "function" and not atom.sub)


def _is_inside(p: Parser, name: str, fence: Atom) -> bool:
    """Whether the scripts of a bracket belong to the argument, as they may in `\\log (1 + x)^2`."""
    if name == "det" or len(split(fence.body, (",",))) > 1 or not (fence.sup or fence.sub):
        return False
    if name == "log" and fence.sup and not fence.sub and len(fence.body) == 1 and fence.body[0].is_name:
        return False
    if name == "log" and fence.sup and only(fence.sup) not in ("T", "\\top"):
        return p.reading.fork(fence, "the power may be of the logarithm, or of its argument")
    is_inverse = [it.text for it in fence.sup] == ["-", "1"]
    return name == "tr" and is_inverse and p.reading.fork(fence, "the inverse may be of the trace, or of the matrix")


def _value(p: Parser, atom: Atom, name: str, args: list[Expr]) -> Expr:
    if name in functions.SCALAR or name in _OF_SQUARES or name in _RECIPROCALS:
        args = p.reading.alike(*map(p.quantity, args))
    if name in _OF_SQUARES and args[0].type.is_array:
        p.reading.agree([args[0].rows], [args[0].columns])
    args = [p.reading.known(arg) for arg in args]
    if only(atom.sub) == "\\odot" and functions.SCALAR.get(name) == len(args):
        return functions.scalar_function(name, *args)
    if name == "log" and atom.sub:
        return functions.builtin("log", [*args, p.value(atom.sub)])
    if name in _RECIPROCALS and not atom.sub:
        if name == "cot":
            return p.divide(functions.builtin("cos", args), functions.builtin("sin", args))
        return p.divide(ONE, functions.builtin(_RECIPROCALS[name], args))
    if name == "diag" and not atom.sub:
        return _diagonal(p, atom, args)
    if name in ("exp", "log", "sqrt") and args[0].type.is_square:
        whole = {"exp": "expm", "sqrt": "sqrtm"}.get(name)
        remedy = rf"Write `\{name}_\odot(A)` for each entry" + rf", or `\operatorname{{{whole}}}(A)`" * bool(whole)
        raise atom.error(f"`{name}` has two readings for the square matrix `{operators.brief(args[0])}`", remedy + ".")
    e = functions.builtin(name, args)
    if atom.sub and not (name == "softmax" and e.type.is_vector):
        raise atom.error(f"the subscript of `{written(replace(atom, sup=()))}` has no one reading", "Leave it out.")
    return scripts.subscripted(p, e, atom.sub)


def _diagonal(p: Parser, atom: Atom, args: list[Expr]) -> Expr:
    a = operators.literal([[operators.real(arg)] for arg in args]) if len(args) > 1 else args[0]
    if not a.type.is_square:
        return functions.builtin("diag", [a])
    i = fresh("i", INT)
    entries = closed(build("vector_of", ONE, a.rows, build("entry", a, i, i), bound=(i,)))
    remedy = "Define it with `def`, as `vector(i in 1..n, A[i, i])` or the `diag` of that."
    is_matrix = p.reading.fork(atom, "the diagonal of a matrix may be a vector or a matrix", remedy)
    return functions.builtin("diag", [entries]) if is_matrix else entries
