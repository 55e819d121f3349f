"""`formal verify`."""

import sys
import time
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from formal.cli.deciding import Screen, deciding_options, settings_from
from formal.cli.output import json_option, print_json

if TYPE_CHECKING:
    from formal.kernel.result import Result
    from formal.prover.batch import Settings
    from formal.runtime.workers import Pool

INTERRUPTED = 130
_BRIEF_ABOVE = 20  # claims
_WORKERS_AHEAD = 8


@click.command(short_help="Prove or refute claims, in .claims, .tex and .md files.")
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path, readable=False), metavar="[PATH]...")
@deciding_options
@click.option("--explain", is_flag=True, help="Print the steps of each proof.")
@click.option("-q", "--quiet", is_flag=True, help="Print only the claims that are not as expected.")
@json_option
@click.option("--junit", type=click.Path(path_type=Path, dir_okay=False), help="Also write JUnit XML to this file.")
@click.option("--messages", is_flag=True, help="Print one `file:line:column: message` for each fault, for editors.")
@click.option("--allow-empty", is_flag=True, help="Exit with 0, not 2, if there are no claims.")
@click.option("--watch", is_flag=True, help="Check again whenever a file is saved.")
def command(**options: Any) -> None:
    """Prove or refute the claims in .claims, .tex and .md files or folders; with no path, the bundled proofs.

    \b
    Examples:
      formal verify -e "(x+1)^2 = x^2 + 2x + 1"
      formal verify paper.claims --only "lemma_*" --explain

    Exit status: 0 all as expected, 1 something is false or faulty, 2 unusable input, 3 something is unknown.
    """
    if options["as_json"] and (options["watch"] or options["messages"]):
        raise click.UsageError("--json writes one document and nothing else: leave out --watch and --messages.")
    if options["junit"] and options["junit"].suffix.lower() in (".claims", ".tex", ".md"):
        raise click.UsageError("--junit names the file to write, and would replace this one: try --junit report.xml.")
    if options["watch"] and not options["paths"]:
        raise click.UsageError("--watch needs a file or folder to watch.")
    from formal.prover.batch import pool_for

    settings = settings_from(options, repair=not options["as_json"])
    is_small = settings.cache or (options["expressions"] and not options["paths"])
    with closing(pool_for(settings, ahead=1 if is_small else _WORKERS_AHEAD)) as pool:
        sys.exit((_watch if options["watch"] else _run)(options, settings, pool))


def _watch(options: dict[str, Any], settings: "Settings", pool: "Pool") -> int:
    from formal.integrations.watch import changes

    for _ in changes(options["paths"]):
        click.clear()
        if _run(options, settings, pool) == INTERRUPTED:
            break
        click.echo("Watching for changes. Ctrl-C stops.", err=True)
    return INTERRUPTED


def _run(options: dict[str, Any], settings: "Settings", pool: "Pool") -> int:
    from formal.prover.batch import decide_all, status_of
    from formal.prover.sources import gather
    from formal.render import terminal

    screen = Screen()
    claims, errors = gather(options["paths"], options["expressions"], options["only"], options["allow_empty"])
    for error in errors:
        screen.echo(terminal.error_text(error, options["messages"]), err=True)
    results: list[Result] = []
    try:
        for result in decide_all(claims, settings, screen.progress, pool) if claims else ():
            results.append(result)
            _print(screen, result, options, brief=len(claims) > _BRIEF_ABOVE)
        status = status_of([result.status for result in results] + [2] * len(errors))
    except KeyboardInterrupt:
        screen.echo(f"\nInterrupted: {len(claims) - len(results):,} of {len(claims):,} not finished.", err=True)
        status = INTERRUPTED
    finally:
        screen.clear()
    if options["as_json"]:
        from formal.render.results_json import run_json

        print_json(run_json(results, errors, status, options["explain"]))
    elif len(claims) > 1:
        screen.echo(terminal.summary(results, time.monotonic() - screen.started), err=options["messages"])
    if options["junit"]:
        from formal.integrations.junit import write_junit

        write_junit(options["junit"], results, errors)
    return status


def _print(screen: Screen, result: "Result", options: dict[str, Any], brief: bool) -> None:
    from formal.render import terminal

    if options["messages"]:
        for message in terminal.messages(result):
            screen.echo(message)
        return
    if not options["as_json"] and (result.status or not options["quiet"]):
        screen.echo("\n".join(terminal.result_lines(result, options["explain"], brief, with_error=False)))
    if result.error:
        screen.echo(terminal.error_text(result.error), err=True)
