"""`formal diff`."""

import sys
from pathlib import Path

import click

from formal.cli.output import json_option, print_json


@click.command("diff")
@click.argument("first", type=Path)
@click.argument("second", type=Path)
@json_option
def command(first: Path, second: Path, as_json: bool) -> None:
    """Tell whether two specs are the same abstract architecture.

    \b
    Example:
      formal diff examples/architectures/encoder.yaml examples/architectures/max_plus.yaml

    Exit status: 0 the same, 1 different, 2 unusable input.
    """
    from formal.systems.specs.comparison import compare_specs

    difference = compare_specs(first, second)
    if as_json:
        print_json(
            {"verdict": "different" if difference else "same", "difference": difference and difference._asdict()}
        )
    elif difference:
        click.echo(f"different: {difference.message}\n  first:  {difference.first}\n  second: {difference.second}")
    else:
        click.echo("the same abstract architecture")
    sys.exit(1 if difference else 0)
