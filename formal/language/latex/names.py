"""From a symbol on the page to a declared name, and the arguments that its scripts and brackets give it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import permutations
from typing import TYPE_CHECKING

from formal.language import functions, operators
from formal.language.build import build
from formal.language.latex.atoms import Atom, Row, only, split, walk, written
from formal.language.latex.symbols import LETTERS, TIGHT
from formal.language.latex_names import letter_name
from formal.language.scope import Scope
from formal.language.tree import Expr, var
from formal.runtime.errors import InputError, did_you_mean

if TYPE_CHECKING:
    from formal.language.latex.parser import Parser

_MARKS = {"*": "star", "\\prime": "prime", "+": "plus", "-": "minus", "\\infty": "inf", "\\dagger": "dagger"}
_MARKS |= {"\\perp": "perp", "\\parallel": "parallel", ",": "", "\\mid": "given"}
_VARIANTS = {"var" + name: name for name in ("epsilon", "phi", "theta", "rho", "sigma", "kappa")} | {"ell": "l"}
_VARIANTS |= {"epsilon": "varepsilon", "phi": "varphi"}
_SEPARATORS = (",", ";", "\\mid", "\\parallel")
_OF_VECTORS = frozenset(("vec", "underline"))  # accents that may be only a font
LABELS = ("(", "[")  # the brackets of `x^{(i)}` and `W^{[l]}`
_RENAME = "Rename one of them."
_MAX_SUBSCRIPT = 24  # atoms that may be part of a name


def _words(row: Row) -> list[str] | None:
    """The words that a script adds to a name, if it can be part of one."""
    found: list[str] = []
    for atom in row:
        inner = _words(atom.body if atom.fence in LABELS else atom.sub + atom.sup)
        if inner is None or (atom.args and atom.fence not in LABELS) or (atom.sign and atom.sign not in _MARKS):
            return None
        own = [] if atom.args else [_MARKS.get(atom.sign, atom.text).replace(" ", "_").replace("-", "_")]
        found += [word for word in (*own, *atom.accents, *inner) if word]
    return found


def spelling(atom: Atom) -> Iterator[str]:
    """The names that a symbol with all its scripts may have, the usual one first."""
    sub, sup = _words(atom.sub), _words(atom.sup)
    if sub is not None and sup is not None:
        groups = ["_".join(atom.accents), ("" if all(len(it) == 1 for it in sub) else "_").join(sub), "_".join(sup)]
        for order in permutations(filter(None, groups)):
            yield "_".join((atom.text, *order))


@lru_cache(maxsize=4096)
def _key(name: str) -> tuple[str, str]:
    """A name's stem and its suffixes, with Greek letters spelt out."""
    stem, _, rest = "".join(letter_name(character) or character for character in name).partition("_")
    return stem, rest.replace("_", "")


def _declared(scope: Scope, atom: Atom, is_compact: bool = False) -> str | None:
    """The declared name of this symbol. With `is_compact`, `x_1` may also be `x1`."""
    spellings = list(spelling(atom))
    found = [name for name in spellings if name in scope.names]
    if not found and spellings:
        keys = set(map(_key, spellings))
        if is_compact:
            joined = {"".join(key) for key in keys}.difference(LETTERS.values())
            found = [name for name in scope.names if "".join(_key(name)) in joined]
        else:
            found = [name for name in scope.names if _key(name) in keys]
    if len(set(found)) > 1:
        raise atom.error(f"`{written(atom)}` may be `{found[0]}` or `{found[1]}`", _RENAME)
    return found[0] if found else None


def is_spelt(atom: Atom, name: str) -> bool:
    """Whether this symbol, with all its scripts, may be read as `name`."""
    stems = (atom, replace(atom, text=_VARIANTS.get(atom.text, atom.text)))
    return any("".join(_key(it)) == "".join(_key(name)) for stem in stems for it in spelling(stem))


def _stems(p: Parser, atom: Atom) -> Iterator[Atom]:
    """A font is dropped, unless a name such as `x_bf` keeps it; `\\varphi` is `phi`, unless `\\phi` is also there."""
    if atom.font in ("bf", "cal", "bb", "frak"):
        yield replace(atom, accents=(atom.font, *atom.accents))
    yield atom
    if not _OF_VECTORS.isdisjoint(atom.accents):
        yield replace(atom, accents=tuple(it for it in atom.accents if it not in _OF_VECTORS))
    if atom.text in _VARIANTS and _VARIANTS[atom.text] not in p.reading.symbols:
        yield replace(atom, text=_VARIANTS[atom.text])


def _is_label(p: Parser, sup: Row) -> bool:
    """Whether a superscript cannot be an exponent."""
    first = sup[0]
    if first.is_name:
        meaning = p.scope.names.get(first.text)
        return first.text not in ("T", "pi", "e") and not (isinstance(meaning, Expr) and meaning.type.is_number)
    return first.sign in ("*", "\\prime", "\\dagger", "\\perp") or only(sup) in ("+", "-") or first.kind == "prose"


def resolve(p: Parser, atom: Atom) -> tuple[str, Atom] | None:
    """The declared name that takes most of the symbol's scripts, and the symbol with the scripts that are left."""
    cuts = range(min(len(atom.sup), 6), 0, -1)
    labels = [k for k in cuts if _is_label(p, atom.sup) or (k == 1 and atom.sup[0].fence in LABELS)]
    # An exponent is part of a name only if nothing else is declared, as with `sigma2` for σ².
    for is_compact, ends in ((False, [*labels, 0]), (True, [*labels, 0]), (True, [k for k in cuts if k not in labels])):
        for end in ends:
            if found := _with_subscript(p, replace(atom, sup=atom.sup[:end]), is_compact):
                rest = atom.sup[end + (only(atom.sup[end : end + 1]) == "^" and end > 0) :]
                return found[0], replace(atom, sub=found[1], sup=rest, accents=())
    return None


def _with_subscript(p: Parser, atom: Atom, is_compact: bool) -> tuple[str, Row] | None:
    """The name takes all of the subscript, none of it, or, as in `\\mu_{A,i}`, the part before a comma."""
    commas = [k for k, it in enumerate(atom.sub[:_MAX_SUBSCRIPT]) if it.sign == ","]
    found: list[tuple[str, Row]] = []
    for end in dict.fromkeys((len(atom.sub), 0, *commas)):
        rest = atom.sub[end + (end in commas) :]
        options = (_declared(p.scope, stem, is_compact) for stem in _stems(p, replace(atom, sub=atom.sub[:end])))
        if name := next((it for it in options if it and (not rest or _takes_subscript(p, it))), None):
            if not rest and not _has_bound_index(p, atom.sub[:end]):
                return name, ()
            found.append((name, rest))
    if len(found) > 1 and p.reading.fork(atom, f"this may be `{found[0][0]}` or `{found[1][0]}`", _RENAME):
        return found[1]
    return found[0] if found else None


def _has_bound_index(p: Parser, sub: Row) -> bool:
    """Under `\\sum_t`, `x_t` may be a member of the family `x` even if `x_t` is declared."""
    meaning = p.scope.names.get(only(sub))
    is_index = isinstance(meaning, Expr) and meaning.type.kind == "int"
    return is_index and meaning is not p.reading.scope.names.get(only(sub))


def _takes_subscript(p: Parser, name: str) -> bool:
    meaning = p.scope.names[name]
    return isinstance(meaning, Expr) and meaning.type.kind in ("array", "function", "unreadable")


def name_of(p: Parser, row: Row, near: Atom) -> str:
    """The name for a variable that is being bound."""
    name = next(spelling(row[0]), None) if len(row) == 1 and row[0].is_name else None
    if name is None:
        raise (row[0] if row else near).error(f"`{written(*row)}` is not a variable", "Write one symbol here.")
    found = resolve(p, row[0])
    return found[0] if found and found[1].is_plain else name


def undeclared(p: Parser, atom: Atom) -> InputError:
    name = next(spelling(replace(atom, sup=atom.sup if atom.sup and _is_label(p, atom.sup[:1]) else ())), None)
    stem = "_".join((atom.text, *atom.accents))
    remedy = f"Declare it, as in `let {name or stem}: real`"
    if p.fence == "(":
        remedy += f", or define it, as in `def {name or stem}(x: real) = …`"
    elif atom.sub:
        remedy += f"; or declare `{stem}` as a vector, or as a family such as `nat -> real`"
    near = did_you_mean(name or stem, [*p.scope.names, *functions.NAMES]) if len(name or stem) > 2 else ""
    return atom.error(f"`{name or stem}` is not declared", f"{near} {remedy}.".strip())


def run_of_letters(p: Parser, atom: Atom) -> Iterator[tuple[Atom, int]]:
    """The words that start with this letter and are typed without a font, longest first, and how many atoms follow."""
    run = [atom]
    for other in p.row[p.at : p.at + 12]:
        if other.kind != "letter" or other.gap != TIGHT or other.font != atom.font or not run[-1].is_plain:
            break
        run.append(other)
    for n in range(len(run), 1, -1):
        text = "".join(it.text for it in run[:n])
        if text not in LETTERS.values() and not run[n - 1].accents:
            yield replace(atom, kind="word", text=text, sub=run[n - 1].sub, sup=run[n - 1].sup), n - 1


def arguments(p: Parser, fence: Atom) -> list[Expr]:
    return [p.value(part) for part in split(fence.body, _SEPARATORS)]


def parameters(function: Expr) -> list[str]:
    """The names of a definition's parameters."""
    while function.op in ("def", "rec"):
        function = function.body if function.op == "def" else function.args[function.data]
    return [x.name.partition("#")[0] for x in function.bound] if function.op == "fun" else []


def at_usual_arguments(p: Parser, e: Expr) -> Expr:
    """A function that stands where a value must, at the variables that have its parameters' names."""
    if e.type.kind != "function":
        return e
    meanings = [p.scope.names.get(name) for name in parameters(e)]
    args = [operators.settled(it) for it in meanings if isinstance(it, Expr)]
    return operators.call(e, args) if args and len(args) == len(meanings) else e


def call(p: Parser, function: Expr, args: Sequence[Expr]) -> Expr:
    """A function of numbers acts on each entry of an array, and a distribution gives its density."""
    if function.type.kind == "law":
        if len(args) != 1:
            raise InputError("a density takes one argument", "Define the distribution with its parameters.")
        p.reading.agree(function.type.parts[0].sizes, args[0].type.sizes)
        return functions.builtin("pdf", [p.reading.known(function), p.reading.known(args[0])])
    wanted = function.type.parts[:-1]
    if len(args) == len(wanted) + 1 and function.type.parts[-1].kind == "law":
        return call(p, call(p, function, args[1:]), args[:1])  # as in q(z | x)
    if all(part.is_real for part in function.type.parts) and any(arg.type.is_array for arg in args):
        return entrywise(p, function, args)
    for arg, type in zip(args, wanted, strict=False):
        p.reading.agree(arg.type.sizes, type.sizes if type.free <= function.free else ())
    return operators.call(function, [p.reading.known(arg) for arg in args])


def entrywise(p: Parser, function: Expr, args: Sequence[Expr]) -> Expr:
    operators.real(operators.call(function, [var("entry") if arg.type.is_array else arg for arg in args]))
    return operators.entrywise("apply", function, *p.reading.alike(*args), scalar=lambda f, *xs: call(p, f, xs))


def derivative_at(function: Expr, point: Expr, word: str, order: Expr) -> Expr:
    """A derivative of a function of one argument, taken at `point`."""
    from formal.language.latex.derivatives import through

    domain = function.type.parts[0]
    if len(function.type.parts) != 2 or domain.kind not in ("real", "complex", "array"):
        remedy = r"Name the variable, as in `\nabla_x f(x, y)` or `\frac{\partial f(x, y)}{\partial x}`."
        raise InputError(f"`{function}` is not a function of one real, vector or matrix", remedy)
    if point.type.is_array and not domain.is_array:
        t = var("t#", domain.base)
        return operators.entrywise("apply", build("fun", derivative_at(function, t, word, order), bound=(t,)), point)
    name = next(iter(parameters(function)), "x")
    return through(word, lambda x: operators.call(function, [x]), operators.fit(point, domain), name, order)


def letters(row: Row) -> Iterator[Atom]:
    return (atom for atom in walk(row) if atom.is_name)
