"""From the paths that a user names to the claims in them."""

import os
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from formal.language import reader
from formal.language.claims import Claim
from formal.runtime.depth import allow_deep_trees
from formal.runtime.errors import InputError, Place, did_you_mean

SUFFIXES = (".claims", ".tex", ".md")


def files_in(paths: Iterable[Path]) -> list[Path]:
    """Each file once. Under a folder, those that may hold claims, but not in hidden folders or installed packages."""
    found: dict[str, Path] = {}
    for path in paths:
        for file in _walk(path) if os.path.isdir(path) else [path]:
            found.setdefault(os.path.realpath(file), file)
    return list(found.values())


def documents_in(paths: Iterable[Path]) -> list[Path]:
    """Like `files_in`, without the parts of a manuscript, which are read where its main file inputs them."""
    files = files_in(paths)
    typeset = [file for file in files if file.suffix.lower() == ".tex"]
    parts = {os.path.realpath(it) for file in typeset if typeset[1:] for it in reader.inputs_of(file)}
    whole = [file for file in files if os.path.realpath(file) not in parts]
    return whole if set(whole) & set(typeset) else files  # unless they all input each other


def _walk(top: Path) -> Iterator[Path]:
    for folder, inner, names in os.walk(top):
        inner[:] = sorted(name for name in inner if not _is_foreign(Path(folder, name)))
        yield from (Path(folder, name) for name in sorted(names) if name.lower().endswith(SUFFIXES) and name[0] != ".")


def _is_foreign(folder: Path) -> bool:
    is_installed = folder.name in ("node_modules", "site-packages") or os.path.exists(folder / "pyvenv.cfg")
    return is_installed or folder.name.startswith(".")


def gather(
    paths: Sequence[Path] = (), expressions: Sequence[str] = (), only: Sequence[str] = (), allow_empty: bool = False
) -> tuple[list[Claim], list[InputError]]:
    """The claims to decide, and why some input gave none. With no paths and no expressions, the bundled proofs."""
    allow_deep_trees()
    claims: list[Claim] = []
    errors: list[InputError] = []
    sources: list[Path | str] = [*documents_in(paths if paths or expressions else [reader.bundled()]), *expressions]
    for source in sources:
        try:
            claims += reader.read_path(source) if isinstance(source, Path) else [reader.read_expression(source)]
        except InputError as error:
            errors.append(error)
    if allow_empty and not claims:
        return [], errors
    try:
        return select(claims, only, Place(", ".join(map(str, paths))) if paths else None), errors
    except InputError as error:
        return [], errors or [error]


def select(claims: list[Claim], only: Sequence[str], place: Place | None = None) -> list[Claim]:
    """Those whose names match a pattern of `only`, if it has any. To find nothing is an error, as a typo would pass."""
    if not claims:
        remedy = (
            "Start one with `claim NAME:`; in LaTeX, with `% formal: claim NAME`; in Markdown, in a `claims` block."
        )
        raise InputError("no claims found", remedy, place)
    names = [claim.name for claim in claims]
    for pattern in only:
        if not any(fnmatchcase(name, pattern) for name in names):
            remedy = did_you_mean(pattern, names) or f"Use `*` for any part of a name, as in `{names[0][:3]}*`."
            raise InputError(f"no claim is named `{pattern}`", remedy, place)
    return [claim for claim in claims if not only or any(fnmatchcase(claim.name, pattern) for pattern in only)]
