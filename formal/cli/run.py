"""`formal run`."""

import sys
from pathlib import Path

import click

from formal.cli.assignments import assignments, size_option
from formal.cli.output import json_option, print_json


@click.command("run")
@click.argument("spec", type=Path)
@click.option(
    "--values",
    type=Path,
    metavar="FILE",
    help="Inputs and parameters by name: .yaml, .json or .npz. The rest are random.",
)
@click.option("--algebra", metavar="NAME", help="ordinary, max-plus or log-sum-exp.")
@click.option(
    "--block", "blocks", multiple=True, metavar="ROLE=FUNCTION", callback=assignments, help="As in activation=gelu."
)
@size_option
@click.option(
    "--seed", type=click.IntRange(min=0), default=0, show_default=True, help="For the values that are not given."
)
@json_option
def command(
    spec: Path,
    values: Path | None,
    algebra: str | None,
    blocks: dict[str, str],
    sizes: dict[str, int],
    seed: int,
    as_json: bool,
) -> None:
    """Evaluate a spec on values and properties.

    \b
    Example:
      formal run examples/architectures/attention_head.yaml --algebra max-plus

    A faulty spec is evaluated too, and the exit status is then 1.
    """
    from formal.render.systems_terminal import run_to_json, show_run
    from formal.systems.specs.running import run

    result = run(spec, values, blocks | ({"algebra": algebra} if algebra else {}), sizes=sizes, seed=seed)
    if as_json:
        print_json(run_to_json(result))
    else:
        show_run(result)
    sys.exit(result.coordination.exit_status)
