"""`formal rank`."""

from pathlib import Path
from typing import Any

import click

from formal.cli.output import json_option, print_json
from formal.runtime.errors import InputError, Place
from formal.runtime.files import keep_inputs, write_text

FILE = click.Path(path_type=Path)


def _thresholds(_context: click.Context, _option: click.Parameter, text: str | None) -> list[float]:
    try:
        return [float(part) for part in text.split(",")] if text else []
    except ValueError:
        raise click.BadParameter("write thresholds as 0.66,0.67,0.68") from None


@click.command()
@click.argument("file", type=FILE)
@click.option("--shares", type=FILE, help="A table of `name` and `share` to score the strengths against.")
@click.option(
    "--position/--no-position",
    default=None,
    help="Fit a liking for the left side [default: where the order is known]. In a matrix the earlier item is left.",
)
@click.option("--paper", is_flag=True, help="The paper's method: 300 steps, no position effect, γ tuned in sample.")
@click.option("--gamma", type=float, help="Fix the exponent that turns strengths into shares [default: held out].")
@click.option("--level", default=0.95, show_default=True, help="The confidence level of the intervals.")
@click.option("--lock", type=float, metavar="T", help="Down-weight pairs with a yes of at least T in both directions.")
@click.option("--sweep", callback=_thresholds, metavar="T,T,…", help="Report what each of these thresholds would do.")
@click.option("--yes", type=FILE, help="A matrix of yes-probabilities, if FILE is not from `formal probe`.")
@click.option("--lock-weight", default=0.01, show_default=True, help="What a locked pair's counts are multiplied by.")
@click.option("--draws", type=int, help="Draws of the permutation test; 0 skips it [default: exact, or 10000].")
@click.option("--seed", type=click.IntRange(0), default=123, show_default=True, help="The seed of those draws.")
@click.option("-o", "--output", type=FILE, help="Also write the ranking to a .csv or .json file.")
@click.option("--plot", type=FILE, help="Draw the strengths and the win matrix in a .png, .svg or .pdf file.")
@json_option
def command(file: Path, output: Path | None, plot: Path | None, as_json: bool, **options: Any) -> None:
    """Rank items from pairwise judgements, by Bradley–Terry.

    FILE is a CSV table: one comparison a row under `left`, `right` and `winner` (or `probability`), a win matrix, or
    the output of `formal probe`.

    \b
    Example:
      formal rank examples/ranking/summaries.csv --plot ranking.png
    """
    import json

    from formal.render.ranking import print_ranking
    from formal.render.ranking_plot import check_plot, save_plot
    from formal.runtime.tables import write_table
    from formal.similarity.ranking import rank

    keep_inputs([output, plot], [file, options["shares"], options["yes"]])
    if output and output.suffix.lower() not in (".csv", ".json"):
        raise InputError("the name of the output must end in .csv or .json", "Rename it.", Place(str(output)))
    if plot:
        check_plot(plot)
    ranking = rank(file, **options)
    if output and output.suffix.lower() == ".json":
        write_text(output, json.dumps(ranking.to_json(), indent=1, allow_nan=False) + "\n")
    elif output:
        write_table(output, ranking.rows())
    if plot:
        save_plot(ranking, plot)
    if as_json:
        print_json(ranking.to_json())
    else:
        print_ranking(ranking)
