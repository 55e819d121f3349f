"""`formal.report`: from claims, systems or results to one document."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from formal import __version__, api
from formal.kernel.result import Result
from formal.language.claims import Claim
from formal.prover import batch
from formal.render import formats
from formal.render.claims_report import claim_sections
from formal.render.document import Block, Document, Paragraph
from formal.runtime.depth import allow_deep_trees
from formal.runtime.errors import InputError, Place

_SYSTEM_SUFFIXES = (".yaml", ".yml", ".onnx")


def report(
    *inputs: Any,
    output: str | os.PathLike[str],
    title: str | None = None,
    comments: bool = False,
    causal: bool = False,
    only: str | Sequence[str] = (),
    **settings: Any,
) -> Path:
    """Writes a report on claims or systems; with no input, on the bundled proofs.

    An input is whatever `verify` takes or returns, the path of a spec or an ONNX model, or what `check` returns. The
    ending of `output` picks .html, .md, .tex or .pdf. `settings` are those of `verify`.
    """
    allow_deep_trees()
    path, given = Path(output), list(_flattened(inputs))
    systems = [it for it in given if is_system(it)]
    results = [it for it in given if isinstance(it, Result)]
    rest = [it for it in given if not (is_system(it) or isinstance(it, Result))]
    claims = with_cited(api.claims_of(rest, only)) if rest or not given else []
    check_output(path, [*claims, *(result.claim for result in results)])
    if claims:
        settings.setdefault("repair", None)
        results += api.decided(claims, batch.Settings(**settings))
    formats.write(document(results, checked(systems, causal), title, comments), path)
    return path


def _flattened(inputs: Iterable[Any]) -> Iterator[Any]:
    for given in inputs:
        yield from _flattened(given) if isinstance(given, list | tuple | api.Results) else [given]


def is_system(given: Any) -> bool:
    if isinstance(given, str | os.PathLike):
        return str(given).lower().endswith(_SYSTEM_SUFFIXES)
    return type(given).__module__.startswith("formal.systems.")


def checked(systems: Sequence[Any], causal: bool, waivers: Path | None = None) -> list[Any]:
    if not systems:
        return []
    from formal.systems.checking import check
    from formal.systems.findings import Coordination

    return [it if isinstance(it, Coordination) else check(it, causal=causal, waivers=waivers or ()) for it in systems]


def with_cited(claims: Sequence[Claim]) -> list[Claim]:
    """The claims, and then those that they cite from elsewhere, since a reader needs their proofs too."""

    def identity(claim: Claim) -> tuple[str, str]:
        return os.path.realpath(claim.place.file), claim.name

    closed = list(claims)
    seen = set(map(identity, claims)) if any(claim.cited for claim in claims) else set()
    for claim in closed:
        for other in claim.cited.values():
            if not other.is_textbook and identity(other) not in seen:
                seen.add(identity(other))
                closed.append(other)
    return closed


def check_output(path: Path, claims: Iterable[Claim], given: Sequence[Path] = ()) -> None:
    """A report never takes the place of what it is about, nor of somebody's manuscript."""
    formats.check_destination(path)
    if not path.is_file():
        return
    inputs = {*given, *(Path(claim.place.file) for claim in claims)}
    if any(os.path.exists(file) and path.samefile(file) for file in inputs):
        raise InputError("the report would replace its own input", "Name another file.", Place(str(path)))
    if formats.is_manuscript(path):
        remedy = "Name another file, or delete this one first."
        raise InputError("this is a LaTeX document that formal did not write", remedy, Place(str(path)))


def document(results: Sequence[Result], systems: Sequence[Any], title: str | None, comments: bool) -> Document:
    blocks: list[Block] = [Paragraph([f"Checked by formal {__version__}."], is_aside=True)]
    blocks += claim_sections(results, comments) if results else []
    if systems:
        from formal.render.systems_report import system_sections

        blocks += system_sections(systems)
    return Document(title or ("Derivation report" if results else "Architecture report"), blocks)
