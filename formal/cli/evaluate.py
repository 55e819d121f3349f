"""`formal evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from formal.cli.field_options import FILE, field_options, given, training_options
from formal.cli.output import json_option, print_json

if TYPE_CHECKING:
    from formal.fields.evaluation import Evaluation

columns_option = click.option("--columns", metavar="A,B", help="The columns to read, if they have other names.")


@click.group(short_help="Measure a field model, and test the theory's predictions.")
def command() -> None:
    """Measure a field model, and test the predictions of Semantic Field Theory.

    Every figure comes with a 95% bootstrap interval, and beside a baseline that has no fields.

    \b
    Examples:
      formal evaluate score test.csv --fitted model.npz
      formal evaluate residuals metaphors.csv
    """


def _show(evaluation: "Evaluation", as_json: bool) -> None:
    from formal.render.fields import show_evaluation

    if as_json:
        print_json(vars(evaluation) | {"estimates": [estimate._asdict() for estimate in evaluation.estimates]})
    else:
        show_evaluation(evaluation)


@command.command()
@click.argument("data", type=FILE)
@field_options
@click.option("--target", metavar="COLUMN", help="The column to predict (default: score or label).")
@click.option("--beside", type=FILE, multiple=True, help="Another fitted model to compare with. Repeatable.")
@json_option
def score(data: Path, target: str | None, beside: tuple[Path, ...], as_json: bool, **options: Any) -> None:
    """How well a model predicts a table's scores or labels.

    \b
    Example:
      formal evaluate score test.csv --fitted model.npz --beside plain.npz
    """
    from formal.fields import datasets, evaluation, inference
    from formal.fields.model import Fitted

    reader = inference.interpreter(**given(options))
    task = "classification" if isinstance(reader.model, Fitted) and reader.model.labels else "similarity"
    others = {str(path): Fitted.load(path) for path in beside}
    _show(evaluation.score(reader, datasets.read_examples(data, task, target), others), as_json)


@command.command()
@click.argument("training", type=FILE)
@click.argument("test", type=FILE)
@training_options
@json_option
def orders(
    training: Path,
    test: Path,
    validation: Path | None,
    task: str | None,
    target: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Fit each order and a plain head with one budget of parameters (§11.1).

    \b
    Example:
      formal evaluate orders train.csv test.csv --validation trial.csv
    """
    from formal.fields.datasets import read_examples
    from formal.fields.evaluation import order_ablation
    from formal.fields.inference import open_source
    from formal.fields.training import Epoch, Settings

    def report(name: str, epoch: Epoch) -> None:
        click.echo(f"{name}, epoch {epoch.number}: validation {epoch.validation:.4f}", err=True)

    model, lexicon = options.pop("model"), options.pop("lexicon")
    settings, examples = Settings(**given(options)), read_examples(training, task, target)
    held = read_examples(test, examples.task, target)
    trial = read_examples(validation, examples.task, target) if validation else None
    _show(order_ablation(open_source(model, lexicon), examples, held, trial, settings, report), as_json)


def _test(name: str, data: Path, usual: str, columns: str | None, as_json: bool, options: dict[str, Any]) -> None:
    from formal.fields import datasets, evaluation, inference

    names = (columns or usual).split(",") if columns or usual else None
    if names and len(names) != (count := max(2, usual.count(",") + 1)):
        raise click.UsageError(f"--columns takes {count} names, between commas")
    examples = datasets.read_columns(data, names)
    _show(getattr(evaluation, name)(inference.interpreter(**given(options)), examples), as_json)


@command.command()
@click.argument("data", type=FILE)
@columns_option
@field_options
@json_option
def residuals(data: Path, columns: str | None, as_json: bool, **options: Any) -> None:
    """Is ρ₃ higher for figurative sentences than for literal ones (§11.2)?

    DATA has the columns `figurative` and `literal`. Only pairs of equal length count.

    \b
    Example:
      formal evaluate residuals metaphors.csv
    """
    _test("third_order", data, "figurative,literal", columns, as_json, options)


@command.command()
@click.argument("data", type=FILE)
@columns_option
@field_options
@json_option
def overlap(data: Path, columns: str | None, as_json: bool, **options: Any) -> None:
    """Does overlap pick substitutes better than centre distance (§11.3)?

    DATA has the columns `sentence`, `better` and `worse`: a sentence, and the same with one word replaced.

    \b
    Example:
      formal evaluate overlap substitutes.csv --fitted model.npz
    """
    _test("substitution", data, "sentence,better,worse", columns, as_json, options)


@command.command()
@click.argument("data", type=FILE)
@columns_option
@field_options
@json_option
def languages(data: Path, columns: str | None, as_json: bool, **options: Any) -> None:
    """Do the centres of translations align (§11.5)?

    DATA has a column for each of two languages.

    \b
    Example:
      formal evaluate languages words.csv --model sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
    """
    _test("alignment", data, "", columns, as_json, options)
