"""`formal probe`."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from formal.cli.output import json_option, print_json
from formal.cli.rank import FILE
from formal.runtime.errors import InputError
from formal.runtime.files import keep_inputs

LOW_MASS = 0.1
LOG_SECONDS = 10


@contextmanager
def _progress() -> Iterator[Callable[[int, int], object]]:
    """A bar on a terminal, and a line now and then in a log."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    console, last = Console(stderr=True), time.monotonic()

    def log(done: int, total: int) -> None:
        nonlocal last
        if time.monotonic() - last > LOG_SECONDS:
            click.echo(f"{done:,} of {total:,} prompts answered", err=True)
            last = time.monotonic()

    if not console.is_terminal:
        yield log
        return
    with Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=console, transient=True) as bar:
        task = bar.add_task("Asking", total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


@click.command(short_help="Ask a language model for pairwise judgements.")
@click.argument("category")
@click.argument("names", metavar="[ITEM]...", nargs=-1)
@click.option("--items", type=FILE, help="Items from a file: one a line, or a .csv table with a column `name`.")
@click.option("-m", "--model", required=True, help="A causal language model: its hub name, folder or name on a server.")
@click.option("-o", "--output", type=FILE, required=True, help="The CSV file of answers, which `formal rank` reads.")
@click.option("--shares", type=FILE, help="A table of `name` and `share` to score the ranking against.")
@click.option("--templates", type=FILE, help="Your A/B templates, one a line, with {category}, {A} and {B}.")
@click.option("--yes-no-templates", type=FILE, help="Your yes/no templates, likewise.")
@click.option("--no-yes-no", is_flag=True, help="Skip the yes/no questions, which only the lock filter needs.")
@click.option("--one-order", is_flag=True, help="Ask each pair only in the order listed, as the paper does.")
@click.option("--chat", is_flag=True, help="Wrap each prompt in a local model's chat template.")
@click.option("--device", default="cpu", show_default=True, help="Where PyTorch runs a local model.")
@click.option("--endpoint", metavar="URL", help="Ask an OpenAI-compatible server: its …/v1, or its …/v1/completions.")
@click.option("--key-variable", default="FORMAL_API_KEY", show_default=True, help="The variable that holds its key.")
@click.option("--top-logprobs", type=click.IntRange(2), default=20, show_default=True, help="Tokens that it lists.")
@click.option("--jobs", type=click.IntRange(1, 64), default=4, show_default=True, help="Requests to it at a time.")
@json_option
def command(
    category: str,
    names: tuple[str, ...],
    items: Path | None,
    model: str,
    output: Path,
    shares: Path | None,
    templates: Path | None,
    yes_no_templates: Path | None,
    no_yes_no: bool,
    one_order: bool,
    chat: bool,
    device: str,
    endpoint: str | None,
    key_variable: str,
    top_logprobs: int,
    jobs: int,
    as_json: bool,
) -> None:
    """Ask a language model which of each two items is the more typical of CATEGORY.

    Every pair is asked in both orders. Answers are kept in OUTPUT.journal, so the same command resumes a run.

    \b
    Example:
      formal probe bird robin penguin ostrich -m EleutherAI/pythia-160m -o birds.csv
    """
    from formal.render.ranking import print_ranking
    from formal.similarity import templates as wording
    from formal.similarity.endpoint import Endpoint
    from formal.similarity.language_model import LanguageModel
    from formal.similarity.probing import probe, read_items
    from formal.similarity.ranking import rank
    from formal.similarity.reading import aligned_shares, read_shares

    keep_inputs([output], [items, shares, templates, yes_no_templates])
    listed = [*names, *(read_items(items) if items else [])]
    if len(listed) < 2:
        raise InputError("a probe needs at least two items", "List them after the category, or give --items FILE.")
    if shares:
        aligned_shares(read_shares(shares), listed)  # a misspelt name should not wait until all is asked
    choices = wording.read_templates(templates, wording.CHOICE) if templates else wording.CHOICE_TEMPLATES
    checks = wording.read_templates(yes_no_templates, wording.YES_NO) if yes_no_templates else wording.YES_NO_TEMPLATES
    judge = (
        LanguageModel(model, chat=chat, device=device)
        if endpoint is None
        else Endpoint(endpoint, model, key_variable=key_variable, top=top_logprobs, jobs=jobs)
    )
    with _progress() as progress:
        result = probe(
            category,
            listed,
            judge,
            output=output,
            templates=choices,
            yes_no_templates=() if no_yes_no else checks,
            both_orders=not one_order,
            progress=progress,
        )
    total, mass = len(result.answers), result.answer_mass
    click.echo(f"{total:,} answers are in {output} ({total - result.asked:,} from the journal).", err=True)
    ranking = rank(output, shares=shares)
    if as_json:
        print_json(ranking.to_json() | {"prompts": total, "asked": result.asked, "answer_mass": mass})
        return
    print_ranking(ranking)
    warning = ": it is hardly answering the question" if mass < LOW_MASS else ""
    click.echo(f"The model gives {mass:.1%} of its probability to the answers A and B{warning}.")
