"""`formal compare`."""

import sys

import click

from formal.cli.output import json_option, print_json

_COLOURS = {"proved": "green", "agrees": "green", "unstable": "yellow", "differs": "red", "unknown": "yellow"}


@click.command()
@click.argument("formula", metavar="FILE.claims:DEF")
@click.argument("function", metavar="FILE.py:FUNCTION")
@click.option("--torch", "uses_torch", is_flag=True, help="Pass tensors, and compare gradients too.")
@click.option("--timeout", default=5.0, show_default=True, help="Seconds that one call of the function may take.")
@json_option
def command(formula: str, function: str, uses_torch: bool, timeout: float, as_json: bool) -> None:
    """Check whether a NumPy or torch function computes a formula. This runs the Python file.

    \b
    Example:
      formal compare examples/compare/layers.claims:rms_norm examples/compare/layers.py:rms_norm

    Exit status: 0 proved or agrees, 1 differs or unstable, 2 unusable input, 3 unknown.
    """
    from formal.conformance.calls import load_function
    from formal.conformance.comparison import compare_read
    from formal.conformance.formula import read_formula

    read = read_formula(formula)
    result = compare_read(read, load_function(function), uses_torch, timeout)
    if as_json:
        print_json(result.to_json())
    else:
        click.echo(
            click.style(result.verdict, fg=_COLOURS[result.verdict], bold=True) + repr(result)[len(result.verdict) :]
        )
    sys.exit(result.status)
