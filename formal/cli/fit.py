"""`formal fit`."""

from pathlib import Path
from typing import Any

import click

from formal.cli.field_options import FILE, given, training_options
from formal.cli.output import json_option, print_json


@click.command(short_help="Train a field model.")
@click.argument("data", type=FILE)
@click.option("-o", "--output", type=FILE, required=True, help="The file for the model, such as model.npz.")
@training_options
@click.option("--plain", is_flag=True, help="Fit the baseline: no fields, and as many parameters.")
@json_option
def command(data: Path, output: Path, as_json: bool, **options: Any) -> None:
    """Train a field model for similarity or classification, over a frozen encoder or a lexicon.

    DATA is a table with the column `sentence`, or `sentence_a` and `sentence_b`, and the column `score` or `label`.
    If a run is killed, the same command goes on from its last epoch.

    \b
    Example:
      formal fit pairs.csv --validation trial.csv -o model.npz
    """
    from formal.fields.fitting import fit
    from formal.fields.training import Epoch

    def report(epoch: Epoch) -> None:
        click.echo(f"epoch {epoch.number}: loss {epoch.loss:.4f}, validation {epoch.validation:.4f}", err=True)

    model = fit(data, output, report=report, **given(options))
    measure, size = "accuracy" if model.labels else "Spearman correlation", model.architecture.size
    if as_json:
        print_json({"output": str(output), "parameters": size, "measure": measure} | model.record)
    else:
        chosen = f"epoch {model.record['epoch']}, validation {measure} {model.record['validation']:.3f}"
        click.echo(f"{output}: {size:,} parameters, {chosen}")
