"""Files and text to claims."""

import re
from collections import ChainMap, deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from pathlib import Path

from formal.language import operations
from formal.language.claims import Claim
from formal.language.declarations import Context, declare, line_of, notation, recurrence
from formal.language.layout import Block, Statement, blocks, keyword, statements
from formal.language.markdown import claims_in
from formal.language.syntax import Source, parse
from formal.language.tree import REAL, Expr, allow_deep_trees, conjuncts, subterms, var
from formal.runtime.errors import InputError, Place, did_you_mean
from formal.runtime.files import read_text as text_of

MAX_USES = 100

_DECLARATIONS = ("let", "assume", "def", "sort", "data", "recurrence", "layout", "read")
_IN_CLAIM = (*_DECLARATIONS, "have", "show", "derive", "expect", "covers")
_AT_FILE_LEVEL = (*_DECLARATIONS, "use", "claim", "textbook")
_VERDICTS = ("proved", "refuted", "undefined", "vacuous")
_HEADER = re.compile(r'\s*(claim|textbook)\s+([\w-]+)\s*(?:["“](.*)["”])?\s*:\s*')
_USE = re.compile(r'\s*use\s+(?:"([^"\0]+)"|([\w-]+))\s*')


def bundled() -> Path:
    """The folder of bundled proofs: inside the package once installed, and beside it in a clone."""
    package = Path(__file__).parent.parent
    return package / "proofs" if (package / "proofs").is_dir() else package.parent / "proofs"


@dataclass
class Document:
    """A file that is being read, or that has been."""

    folder: Path
    context: Context = field(default_factory=Context)
    claims: list[Claim] = field(default_factory=list)
    citable: dict[str, Claim] = field(default_factory=dict)  # its own claims, and those of the files that it uses
    used: dict[Path, "Document | None"] = field(default_factory=dict)  # shared by all; None while one is being read


def read_path(path: Path) -> list[Claim]:
    """The claims of a file. A fault in one claim is that claim's `error`; a fault outside the claims is raised."""
    return _read_file(path, {}).claims


def read_text(text: str, name: str = "<text>") -> list[Claim]:
    text = re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))
    return read_blocks(blocks(text, name), Document(Path())).claims


def read_expression(text: str, name: str = "claim") -> Claim:
    """A formula, or statements parted by `;`, in which undeclared names are real variables."""
    allow_deep_trees()
    context, place = Context().for_claim(), Place("<expression>", 1)
    taken: dict[str, Expr] = {}

    def undeclared(name: str) -> Expr:
        if name not in taken:
            context.scope.names[name] = taken[name] = var(name, REAL)
            context.variables.append(taken[name])
        return taken[name]

    context.scope.undeclared = undeclared
    parts = [part.strip() for part in re.split(r"[;\n](?![^$]*\$(?:[^$]*\$[^$]*\$)*[^$]*$)", text) if part.strip()]
    sources = [Source(place.file, 1, (part,)) for part in parts]
    body = [it if keyword(it) in _IN_CLAIM else it._replace(lines=("show " + it.lines[0],)) for it in sources]
    claim = _claim(Claim(name, place), body, context)
    notes = (f"{', '.join(taken)} {'is' if len(taken) == 1 else 'are'} taken to be real",) if taken else ()
    return _with_citations([replace(claim, notes=(*notes, *claim.notes))], {})[0]


def _read_file(path: Path, used: dict[Path, Document | None]) -> Document:
    used[path.resolve()] = None
    document, suffix = Document(path.parent, used=used), path.suffix.lower()
    if suffix == ".tex":
        read_blocks(_manuscript(path, document), document)
    else:
        read_blocks(blocks(claims_in(text_of(path)) if suffix == ".md" else text_of(path), str(path)), document)
    used[path.resolve()] = document
    return document


def _manuscript(path: Path, document: Document) -> Iterator[Block]:
    """A fault in the LaTeX, or in a `def`, is listed among the claims, and stops only those that it touches."""
    from formal.language.latex import claims
    from formal.language.latex.manuscript import Manuscript

    manuscript, context = Manuscript(path), document.context
    context.scope.notation = context.scope.notation._replace(macros=manuscript.macros)
    faults: list[InputError] = []
    for block in claims.blocks(manuscript):
        if isinstance(block, InputError):
            faults.append(block)
        elif keyword(block.head) != "def":
            yield block
        else:
            try:
                _file_level(block, context)
            except InputError as error:
                if not claims.set_aside(block.head, context):
                    raise
                faults.append(error.at(block.head.place()))
    # A file without claims may be any LaTeX at all.
    for fault in faults if document.claims or context.scope.names else ():
        place = fault.place or Place(str(path))
        document.claims.append(Claim(f"{Path(place.file).stem}_line_{place.line}", place, error=fault))


def inputs_of(path: Path) -> list[Path]:
    """The files that are read as part of a manuscript."""
    from formal.language.latex.manuscript import Manuscript

    manuscript = Manuscript(path)
    with suppress(InputError):
        deque(manuscript.events(), maxlen=0)
    return manuscript.inputs


def read_blocks(found: Iterable[Block], document: Document) -> Document:
    allow_deep_trees()
    names: dict[str, Place] = {name: claim.place for name, claim in document.citable.items()}
    for block in found:
        if block.is_claim:
            claim = _read_claim(block, document.context)
            if claim.name in names:
                cause = f"there is already a claim `{claim.name}`, at {names[claim.name]}"
                claim = Claim(claim.name, claim.place, error=InputError(cause, "Rename one of them.", claim.place))
            names.setdefault(claim.name, claim.place)
            document.claims.append(claim)
        elif keyword(block.head) == "use":
            _use(block.head, document)
            names = {name: claim.place for name, claim in document.citable.items()} | names
        else:
            _file_level(block, document.context)
    document.claims = _with_citations(document.claims, document.citable)
    return document


def _file_level(block: Block, context: Context) -> None:
    if block.action:
        block.action(context)
    else:
        _declaration(block.head, context, _AT_FILE_LEVEL)


def _declaration(source: Source, context: Context, allowed: tuple[str, ...]) -> None:
    word = keyword(source)
    if word not in allowed:
        if word in _IN_CLAIM:
            raise InputError(f"`{word}` stands outside a claim", "Indent it under `claim name:`.", source.place())
        if word in _AT_FILE_LEVEL:
            raise InputError(f"`{word}` stands inside a claim", "Move it out, to the left margin.", source.place())
        remedy = did_you_mean(word.lower(), allowed) or (
            f"Start it with one of {', '.join(allowed)}; indent it deeper if it continues the line above."
        )
        raise InputError("this line is not a statement", remedy, source.place())
    if word in ("layout", "read"):
        notation(source, context)
    elif word != "recurrence":
        declare(parse(source), context)
    elif re.fullmatch(r"\s*recurrence\s*:", source.lines[0]):
        recurrence(statements("\n".join(source.lines[1:]), source.file, source.line + 1), source.place(), context)
    else:
        raise InputError("`recurrence:` stands alone on its line", "Indent its equations below it.", source.place())


def _use(source: Source, document: Document) -> None:
    found, place = _USE.fullmatch(" ".join(source.lines)), source.place()
    if not found:
        raise InputError("`use` needs a file or a theory", 'Write `use "other.claims"` or `use algebra`.', place)
    path = document.folder / found[1] if found[1] else bundled() / "theories" / f"{found[2]}.claims"
    if not path.is_file():
        theories = ", ".join(sorted(theory.stem for theory in bundled().glob("theories/*.claims")))
        remedy = "Give its path from this file's folder." if found[1] else f"The theories are: {theories}."
        raise InputError(f"there is no `{found[1] or found[2]}`", remedy, place)
    if path.resolve() not in document.used and sum(it is None for it in document.used.values()) >= MAX_USES:
        raise InputError(f"files use each other more than {MAX_USES} deep", "Join some of them.", place)
    other = document.used[path.resolve()] if path.resolve() in document.used else _read_file(path, document.used)
    if other is None:
        raise InputError(f"`{path.name}` uses itself", "Move what the files share into one of its own.", place)
    ours, theirs = document.context, other.context
    for name, meaning in theirs.scope.names.maps[0].items():
        if ours.scope.names.maps[0].setdefault(name, meaning) != meaning:
            raise InputError(f"`{name}` is declared both here and in `{path.name}`", "Rename one of them.", place)
    for name, claim in other.citable.items():
        if document.citable.setdefault(name, claim) is not claim:
            raise InputError(f"two files that are used have a claim `{name}`", "Rename one of them.", place)
    ours.scope.names.maps += theirs.scope.names.maps[1:]
    ours.scope.places.update(theirs.scope.places)
    ours.scope.notation = ours.scope.notation._replace(
        macros=ChainMap(ours.scope.notation.macros, theirs.scope.notation.macros)
    )
    ours.scope.columns |= theirs.scope.columns
    ours.variables += [it for it in theirs.variables if it not in ours.variables]
    ours.definitions += [it for it in theirs.definitions if it not in ours.definitions]
    ours.assumptions += [it for it in theirs.assumptions if it not in ours.assumptions]
    ours.obligations += [it for it in theirs.obligations if it not in ours.obligations]


def _read_claim(block: Block, context: Context) -> Claim:
    header, place = _HEADER.fullmatch(block.head.lines[0]), block.head.place()
    if not header:
        name = re.match(r"\s*\w+\s*([\w-]*)", block.head.lines[0])
        remedy = 'Write `claim name:` or `claim name "Title":`, and indent its statements below.'
        error = InputError("this is not how a claim starts", remedy, place)
        return Claim((name and name[1]) or f"line_{place.line}", place, error=error)
    bare = Claim(header[2], place, header[3] or "", is_textbook=header[1] == "textbook")
    return _claim(bare, block.body, context.for_claim())


def _claim(bare: Claim, body: Iterable[Statement], context: Context) -> Claim:
    claim = bare
    try:
        for source in body:
            if callable(source):
                source(context)
                continue
            word, *rest = re.split(r"[\s,]+", " ".join(source.lines).strip())
            if word == "expect":
                if len(rest) != 1 or rest[0] not in _VERDICTS:
                    raise InputError("this is not a verdict", f"Expect one of {', '.join(_VERDICTS)}.", source.place())
                claim = replace(claim, expect=rest[0])
            elif word == "covers":
                claim = replace(claim, ledger=(*claim.ledger, *rest))
            elif keyword(source) in ("have", "show", "derive"):
                context.lines.append(line_of(parse(source), source.place(), context))
            else:
                _declaration(source, context, _IN_CLAIM)
        return _finished(claim, context)
    except InputError as error:
        return replace(bare, error=error.at(bare.place))


def _finished(claim: Claim, context: Context) -> Claim:
    if all(line.kind == "have" for line in context.lines):
        raise InputError(f"the claim `{claim.name}` has no goal", "Add a `show` or `derive` line, indented under it.")
    roots = [it.statement for it in context.assumptions] + [line.statement for line in context.lines]
    terms = set(subterms(*roots))
    _check_derivatives(terms, context)
    free = frozenset().union(*(root.free for root in roots))
    # Inside a derivative, a definition speaks of the moving variable, and is no longer the very node that was declared.
    named = {term.name for term in terms if term.op == "def"}
    return replace(
        claim,
        variables=tuple(variable for variable in context.variables if variable in free),
        definitions=tuple(it for it in context.definitions if it.name in named),
        assumptions=tuple(context.assumptions),
        lines=tuple(context.lines),
        notes=tuple(context.scope.notes),
        obligations=tuple(dict.fromkeys(it for owner, it in context.obligations if owner.name in named)),
        places={term: place for term in terms if (place := context.scope.places.get(term))},
    )


def _check_derivatives(terms: set[Expr], context: Context) -> None:
    """Refuses `assume y = x^2` with `diff(y, x)`, which is 0, and never what was meant."""
    derivatives = [
        it for it in terms if it.op in operations.DERIVATIVES | {"hessian"} and it.bound[0] not in it.body.free
    ]
    equations = [it for assumed in context.assumptions for it in conjuncts(assumed.statement) if it.op == "eq"]
    for derivative in sorted(derivatives, key=str):
        x = derivative.args[0]
        for y, value in (pair for it in equations for pair in (it.args, it.args[::-1])):
            if y.op == "var" and y in derivative.body.free and x in value.free and y not in value.free:
                cause = f"`{y}` is held fixed in this derivative, although it is assumed to depend on `{x}`"
                remedy = f"Write `def {y} = {value}` in place of its `let` and `assume`."
                raise InputError(cause, remedy, context.scope.places.get(derivative))


def _with_citations(claims: list[Claim], citable: dict[str, Claim]) -> list[Claim]:
    """The claims with those that they cite. Each is also added to `citable`."""
    first = {claim.name: claim for claim in reversed(claims) if claim.name not in citable}
    cites: dict[str, dict[str, Place]] = {}
    for name, claim in first.items():
        local = {it.name for it in claim.assumptions} | {line.name for line in claim.lines}
        cites[name] = {cited: line.place for line in claim.lines for cited in line.using if cited not in local}
    errors: dict[str, InputError] = {}
    while True:
        try:
            order = list(TopologicalSorter(cites).static_order())
            break
        except CycleError as error:
            cycle = error.args[1][::-1]
            for name, cited in pairwise(cycle):
                remedy = "Prove one of them without the others."
                errors[name] = InputError(f"claims cite each other: {' → '.join(cycle)}", remedy, cites[name][cited])
                cites[name] = {}
    for name in filter(first.__contains__, order):
        claim = first[name]
        for cited, place in cites[name].items():
            if cited not in citable:
                remedy = did_you_mean(cited, [*first, *citable]) or "Bring its file in with `use`."
                errors[name] = InputError(f"there is no claim `{cited}`", remedy, place)
        if name in errors:
            citable[name] = Claim(name, claim.place, claim.title, error=errors[name])
        else:
            lines = tuple(replace(it, using=tuple(n for n in it.using if n in cites[name])) for it in claim.lines)
            citable[name] = replace(claim, lines=lines, cited={cited: citable[cited] for cited in cites[name]})
    return [citable[claim.name] if first.get(claim.name) is claim else claim for claim in claims]
