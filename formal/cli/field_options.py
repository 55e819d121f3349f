"""The options that `infer`, `fit` and `evaluate` share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., Any])
FILE = click.Path(dir_okay=False, path_type=Path)


def _all(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def _numbers(_context: click.Context, _option: click.Parameter, text: str | None) -> tuple[float, ...]:
    try:
        return tuple(map(float, text.split(","))) if text else ()
    except ValueError:
        raise click.BadParameter("write numbers between commas, such as 1,1,-0.5") from None


def given(options: dict[str, Any]) -> dict[str, Any]:
    """Without the options that were left out, so that each default is stated once, in the library."""
    return {name: value for name, value in options.items() if value is not None}


_COMPLEX = "complete (default), window:5, top:4, or subsets by word or position: 'sun sea; 2 3 4'."

source_options = _all(
    click.option("--model", metavar="NAME", help="An encoder's hub name or folder (default Xenova/all-MiniLM-L6-v2)."),
    click.option("--lexicon", metavar="FILE", help="A CSV table, word2vec or GloVe text, or summer-day."),
    click.option("--order", type=int, metavar="P", help="The size of the largest interaction (default 3)."),
    click.option("--complex", metavar="RULE", help=_COMPLEX),
)

field_options = _all(
    source_options,
    click.option("--fitted", type=FILE, help="A model from `formal fit`."),
    click.option("--beta", type=float, metavar="B", help="The pull to the origin (default 0.1 / variance)."),
    click.option("--variance", metavar="V", help="Of every field: a number, or auto (default; 1 for a lexicon)."),
    click.option("--coefficients", callback=_numbers, metavar="LIST", help="λ for each order (default 1,1,1)."),
)

training_options = _all(
    click.option("--validation", type=FILE, help="Examples that choose the epoch (default: a tenth of the rows)."),
    click.option("--task", type=click.Choice(["similarity", "classification"]), help="Default: by the columns."),
    click.option("--target", metavar="COLUMN", help="The column to learn (default: score or label)."),
    source_options,
    click.option("--covariance", type=click.Choice(["isotropic", "diagonal", "full"]), help="Default: diagonal."),
    click.option("--dimension", type=int, help="Of the semantic space (default 128)."),
    click.option("--hidden", type=int, help="The width of each hidden layer (default 16)."),
    click.option("--epochs", type=int, help="Default 6."),
    click.option("--batch", type=int, help="Rows in a step (default 128)."),
    click.option("--learning-rate", type=float, help="At the start; it falls to 0 (default 0.002)."),
    click.option("--alpha", type=float, help="Weight against degenerate covariances (default 0.01)."),
    click.option("--rho", type=float, help="Weight for sparse interactions (default 0.01)."),
    click.option("--zeta", type=float, help="Weight against flat minima (default 0.01)."),
    click.option("--steps", type=int, help="Unroll this many steps of the descent (default: the implicit minimiser)."),
    click.option("--seed", type=int, help="Default 0."),
)
