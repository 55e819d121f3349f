"""`formal report`."""

import sys
import time
from pathlib import Path
from typing import Any

import click

from formal.cli.deciding import Screen, deciding_options, settings_from


@click.command(short_help="Write a report that a referee can read.")
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path, readable=False), metavar="[PATH]...")
@click.option("-o", "--output", required=True, type=click.Path(path_type=Path), help="A .html, .md, .tex or .pdf file.")
@click.option("--title", help="The title of the report.")
@click.option("--comments", is_flag=True, help="Include the comment that stands above each claim.")
@deciding_options
@click.option("--causal", is_flag=True, help="For a system: no output may depend on a later token.")
@click.option("--waivers", type=click.Path(path_type=Path), help="For a system: findings that are accepted.")
def command(paths: tuple[Path, ...], output: Path, **options: Any) -> None:
    """Write a report that a referee can read: on claims, or on a .yaml spec or an .onnx model.

    With no path, on the bundled proofs. The exit status is that of `formal verify` or `formal check`.

    \b
    Examples:
      formal report paper.claims -o report.html
      formal report model.onnx --causal -o wiring.pdf
    """
    from formal import reporting
    from formal.prover.batch import decide_all, status_of
    from formal.prover.sources import gather
    from formal.render import formats, terminal

    screen, settings = Screen(), settings_from(options, repair=True)
    formats.check_destination(output)
    files, expressions = [path for path in paths if not reporting.is_system(path)], options["expressions"]
    claims, errors = gather(files, expressions, options["only"]) if files or expressions or not paths else ([], [])
    for error in errors + [claim.error for claim in claims if claim.error]:
        screen.echo(terminal.error_text(error), err=True)
    if errors or (claims and all(claim.error for claim in claims)):
        sys.exit(2)
    claims = reporting.with_cited(claims)
    reporting.check_output(output, claims, paths)
    systems = reporting.checked([*filter(reporting.is_system, paths)], options["causal"], options["waivers"])
    try:
        results = list(decide_all(claims, settings, screen.progress)) if claims else []
    finally:
        screen.clear()
    formats.write(reporting.document(results, systems, options["title"], options["comments"]), output)
    if results:
        screen.echo(terminal.summary(results, time.monotonic() - screen.started))
    for system in systems:
        screen.echo(terminal.plain([f"{system.name}: {system.verdict}"]))
    screen.echo(f"Wrote {output}")
    sys.exit(status_of([result.status for result in results] + [system.exit_status for system in systems]))
