"""The formula that a user names: its arguments, its body, and what is assumed of them."""

from dataclasses import dataclass
from pathlib import Path
from textwrap import dedent

from formal.language import reader
from formal.language.build import apply
from formal.language.claims import Assumption, Claim
from formal.language.layout import blocks
from formal.language.tree import Expr, conjuncts, var
from formal.runtime.errors import InputError, Place, did_you_mean
from formal.runtime.files import read_text
from formal.values.compiler import unwrapped

_DERIVE_SECONDS = 10


def name_of(x: Expr) -> str:
    return x.name.partition("#")[0]


@dataclass(frozen=True)
class Formula:
    name: str
    arguments: tuple[Expr, ...]  # the parameters, and then the other variables that shapes and assumptions leave open
    variables: tuple[Expr, ...]  # these, and all others that the body depends on
    body: Expr
    assumptions: tuple[Expr, ...]
    place: Place

    @property
    def heading(self) -> str:
        return f"{self.name}({', '.join(map(name_of, self.arguments))})"


def split_reference(text: str, ending: str) -> tuple[Path, str]:
    """`FILE:NAME`, where the name may be missing. A colon in the path, as after a drive letter, is no separator."""
    file, colon, name = text.rpartition(":")
    if colon and file and name.replace("-", "_").replace(".", "_").isidentifier() and not name.endswith(ending):
        return Path(file), name
    return Path(text), ""


def read_formula(source: str | Path, name: str = "") -> Formula:
    """From `FILE.claims:NAME`, or from text in the claim language. NAME is a `def`, or a claim with a `derive` line."""
    if isinstance(source, str) and ("\n" in source or ("=" in source and " " in source)):
        text, path = source.replace("\r\n", "\n").removeprefix("\ufeff"), None
        text = dedent(text)
    else:
        path, named = split_reference(str(source), ".claims")
        text, name = read_text(path), name or named
    place = Place(str(path or "<text>"))
    document = reader.read_blocks(blocks(text, place.file), reader.Document(path.parent if path else Path()))
    context = document.context
    outer = {e.name: e for e in context.definitions}
    inner = {e.name: (e, claim) for claim in reversed(document.claims) for e in claim.definitions}
    derived = {
        claim.name: claim for claim in document.claims if claim.error or any(it.kind == "derive" for it in claim.lines)
    }
    name = name or next(reversed(outer), "")
    if name in outer:
        return _formula(name, outer[name], tuple(context.variables), tuple(context.assumptions), place)
    if name in inner:
        return _formula(name, inner[name][0], inner[name][1].variables, inner[name][1].assumptions, place)
    if name in derived:
        return _formula(name, _closed_form(derived[name]), derived[name].variables, derived[name].assumptions, place)
    known = list(dict.fromkeys((*outer, *inner, *derived)))
    remedy = did_you_mean(name, known) or (
        f"It has: {', '.join(known)}." if known else "Write one as `def f(x: real) = …`."
    )
    raise InputError(f"there is no `def {name}`" if name else "there is no `def`", remedy, place)


def _closed_form(claim: Claim) -> Expr:
    from formal.prover.decide import decide

    result = decide(claim, _DERIVE_SECONDS)
    if result.error:
        raise result.error
    found = [line.closed_form for line in result.lines if line.closed_form is not None and line.verdict == "proved"]
    if not found:
        raise InputError(
            f"no closed form was proved for `{claim.name}`", "Run `formal verify` on it to see why.", claim.place
        )
    return found[-1]


def _formula(name: str, e: Expr, declared: tuple[Expr, ...], assumed: tuple[Assumption, ...], place: Place) -> Formula:
    function = unwrapped(e)
    if function.op == "fun":
        parameters, body = function.bound, function.body
    elif function.op == "rec":
        parameters = tuple(var(name_of(x), x.type) for x in function.args[function.data].bound)
        parameters = tuple(x if x not in e.free else var(x.name + "_", x.type) for x in parameters)
        body = apply(e, *parameters)
    else:
        parameters, body = (), function
    free = body.free.union(*(x.type.free for x in parameters))
    variables = (*(x for x in declared if x in free and x not in parameters), *parameters)
    parts = (part for it in assumed for part in conjuncts(it.statement))
    assumptions = tuple(part for part in parts if part.free and part.free <= set(variables))
    fixed = {x for part in assumptions if part.op == "eq" for x, y in (part.args, part.args[::-1]) if not y.free}
    fixed |= {
        n for x in variables if x.type.is_array for size in x.type.sizes for n in size.free if len(size.free) == 1
    }
    others = tuple(x for x in variables if x not in parameters and x not in fixed)
    return Formula(name, (*parameters, *others), variables, body, assumptions, place)
