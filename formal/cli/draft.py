"""`formal draft`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from formal.cli.output import json_option, print_json
from formal.runtime.errors import InputError, Place

if TYPE_CHECKING:
    from formal.language.latex.drafts import Draft, Equation


@click.command(short_help="Draft the comments that check a LaTeX manuscript.")
@click.argument("path", type=click.Path(path_type=Path, readable=False), metavar="FILE.tex")
@json_option
def command(path: Path, as_json: bool) -> None:
    """List the equations of a LaTeX manuscript, and draft the `% formal:` comments that would check them.

    Types come from the text where it states them, as in $x \\in \\mathbb{R}^n$; the rest are marked as guesses.
    The manuscript is not changed.

    \b
    Example:
      formal draft examples/manuscripts/ridge.tex
    """
    from formal.language.latex.drafts import draft
    from formal.render.document import printable

    if path.suffix.lower() != ".tex":
        raise InputError("this is not a LaTeX file", "Name the manuscript's main `.tex` file.", Place(str(path)))
    found = draft(path)
    for error in found.errors:
        click.echo("warning: " + "\n".join(map(printable, str(error).split("\n"))), err=True)
    if not found.equations:
        raise InputError("no displayed equations found", "Name the manuscript's main file.", Place(str(path)))
    if as_json:
        print_json({"declarations": found.lines(), "equations": list(map(_record, found.equations))})
    else:
        click.echo("\n".join(map(printable, _lines(found))))


def _record(equation: "Equation") -> dict[str, object]:
    error = equation.error and {"cause": equation.error.cause, "remedy": equation.error.remedy}
    where = {"file": equation.place.file, "line": equation.place.line, "label": equation.label}
    return where | {"comments": equation.comments, "read_as": equation.readings, "error": error}


def _lines(found: "Draft") -> list[str]:
    lines = ["Check these declarations, and put them before the first equation:", ""]
    lines += [f"  % formal: {line}" for line in found.lines()]
    for it in found.equations:
        lines += ["", f"{it.place.file}:{it.place.line}  {it.label or it.latex}".rstrip()]
        lines += [f"  % formal: {comment}" for comment in it.comments]
        lines += [f"    reads as  {reading}" for reading in it.readings]
        lines += [f"    not read: {it.error.cause}. {it.error.remedy}"] if it.error else []
    read = sum(not it.error for it in found.equations)
    return [*lines, "", f"{read} of {len(found.equations)} equations can be read under these declarations."]
