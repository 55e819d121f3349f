"""`formal code`."""

from pathlib import Path

import click

from formal.cli.output import json_option, print_json


@click.command(short_help="Write a formula as a NumPy function.")
@click.argument("formula", metavar="FILE.claims:NAME")
@click.option("-o", "--output", type=click.Path(path_type=Path, dir_okay=False), help="Write to this file.")
@json_option
def command(formula: str, output: Path | None, as_json: bool) -> None:
    """Write a `def`, or the closed form that a claim derives, as a NumPy function.

    \b
    Example:
      formal code examples/compare/layers.claims:attention -o attention.py
    """
    from formal.conformance.code import to_numpy
    from formal.runtime.files import keep_inputs, observing, write_text

    inputs: list[Path] = []
    with observing(inputs.append):
        source = to_numpy(formula)
    keep_inputs([output], inputs)
    if output:
        write_text(output, source)
    if as_json:
        print_json({"code": source})
    elif not output:
        click.echo(source.encode(), nl=False)  # Python reads its source as UTF-8, whatever the pipe's encoding
