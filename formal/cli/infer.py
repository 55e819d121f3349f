"""`formal infer`."""

import json
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import click

from formal.cli.field_options import FILE, field_options, given
from formal.cli.output import json_option, print_json
from formal.runtime.errors import InputError, Place
from formal.runtime.files import reading

if TYPE_CHECKING:
    from formal.fields.results import Interpretation

NORMS = ["l2", "empirical", "kernel", "peak"]


@click.command(short_help="Read a sentence by Semantic Field Theory.")
@click.argument("words", nargs=-1, metavar="[SENTENCE]")
@click.option("--input", "file", type=FILE, help="A file with one sentence a line, or - for standard input.")
@field_options
@click.option("--top", type=click.IntRange(0), help="Strongest and tensest interactions of each size (3); 0 for all.")
@click.option("--norm", "norms", multiple=True, type=click.Choice(NORMS), help="Beside l2 (default peak). Repeatable.")
@click.option("--rerun", is_flag=True, help="Add the spectrum of the model run again on each subsequence.")
@click.option("--readings", is_flag=True, help="Search for all minima, with their energy gaps and basins.")
@click.option("--diagnostics", is_flag=True, help="Add readings, curvature, certificates and entropy.")
@click.option("--temperature", type=float, help="Of the Gibbs distribution; implies --diagnostics.")
@click.option("--solver", type=click.Choice(["lbfgs", "fixed"]), help="fixed is the paper's scheme with a safe step.")
@click.option("--explain", is_flag=True, help="Show a fitted model's decision, and what it rests on.")
@click.option("--against", metavar="SENTENCE", help="The second sentence, for a model of pairs; implies --explain.")
@click.option("--plot", type=FILE, help="Draw the landscape and the spectrum to a .png, .svg or .pdf file.")
@click.option("--jobs", type=click.IntRange(1), default=1, help="Processes that share --input (default 1).")
@click.option("--cluster", metavar="ADDRESS", help="A Dask scheduler whose workers share --input.")
@json_option
def command(
    words: tuple[str, ...],
    file: Path | None,
    explain: bool,
    against: str | None,
    plot: Path | None,
    jobs: int,
    cluster: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Find a sentence's stabilised reading, order spectrum and interactions, by Semantic Field Theory.

    \b
    Examples:
      formal infer "helios thalassa zesti"
      formal infer "Time is a thief" --plot thief.png
      formal infer --input sentences.txt --json > readings.json

    Exit status: 2 if any sentence is unusable, 3 if one did not converge.
    """
    options = given(options | {"norms": options["norms"] or None})
    explain = explain or against is not None
    if bool(words) == bool(file):
        raise click.UsageError("give a SENTENCE or --input FILE, and not both")
    if file and (plot or explain):
        raise click.UsageError("--plot, --explain and --against take one SENTENCE, not --input")
    if cluster and not file:
        raise click.UsageError("--cluster needs --input")
    if explain and "fitted" not in options:
        raise click.UsageError("--explain and --against need --fitted")
    if file:
        statuses = _stream(file, jobs, cluster, as_json, options)
    else:
        statuses = _single([" ".join(words), *([] if against is None else [against])], explain, plot, as_json, options)
    sys.exit(2 if statuses["error"] else 3 if statuses["unconverged"] else 0)


def _single(texts: list[str], explain: bool, plot: Path | None, as_json: bool, options: dict[str, Any]) -> Counter[str]:
    from formal.fields import explanation, inference, landscape
    from formal.fields.model import Fitted

    if plot:
        from formal.render import field_plot

        field_plot.check_picture(plot)
    reader, results = inference.for_sentence(texts[0], **options), []
    for result in reader(texts):
        if isinstance(result, InputError):
            raise result
        results.append(result)
    decision = explanation.explain(reader.model, results) if explain and isinstance(reader.model, Fitted) else None
    if as_json:
        document: dict[str, Any] = {"source": reader.source.origin, "sentences": [one.to_json() for one in results]}
        if decision:
            document["decision"] = decision._asdict() | {"contributions": [c._asdict() for c in decision.contributions]}
        print_json(document)
    else:
        from formal.render.fields import show_decision, show_interpretation

        for number, one in enumerate(results):
            click.echo("\n" * number, nl=False)
            show_interpretation(one, reader.source.name, options.get("top", 3))
        if decision:
            show_decision(decision)
    if plot:
        field_plot.draw(results[0], landscape.section(results[0].landscape, results[0].state), plot)
    return Counter(one.status for one in results)


def _json_line(number: int, result: "Interpretation") -> str:
    return json.dumps({"line": number} | result.to_json(), allow_nan=False)


@contextmanager
def _opened(path: Path) -> Iterator[TextIO]:
    """A byte that is not UTF-8 spoils its own line only."""
    standard = str(path) == "-"
    with reading(path):
        file = open(0 if standard else path, encoding="utf-8-sig", errors="surrogateescape", closefd=not standard)  # noqa: SIM115
    with file:
        yield file


def _stream(path: Path, jobs: int, cluster: str | None, as_json: bool, options: dict[str, Any]) -> Counter[str]:
    from rich.console import Console
    from rich.progress import Progress

    from formal.fields.inference import interpreter
    from formal.fields.streaming import ChunkReader, stream
    from formal.render.fields import one_line

    statuses: Counter[str] = Counter()
    errors = Console(stderr=True, highlight=False, markup=False, emoji=False, soft_wrap=True)
    quiet = not errors.is_terminal or sys.stdout.isatty()  # results that scroll by are their own progress
    with _opened(path) as file, Progress(console=errors, disable=quiet, transient=True, redirect_stdout=False) as bar:
        reader = interpreter(**(options if as_json else options | {"top": 1}))
        size = path.stat().st_size if path.is_file() else None
        task = bar.add_task("sentences", total=size)
        opening = f'{{"source": {json.dumps(reader.source.origin)}, "sentences": [\n'
        for lines in stream(ChunkReader(reader, str(path), _json_line if as_json else one_line), file, jobs, cluster):
            before = statuses.total()
            for line in lines:
                if isinstance(line, InputError):
                    errors.print(f"error: {line}")
                else:
                    first = statuses.total() == statuses["error"]
                    sys.stdout.write((opening if first else ",\n") + line.text if as_json else line.text + "\n")
                statuses["error" if isinstance(line, InputError) else line.status] += 1
            sys.stdout.flush()
            bar.update(task, completed=file.buffer.tell() if size else 0, description=f"{statuses.total():,} sentences")
            if not errors.is_terminal and before // 10_000 < statuses.total() // 10_000:
                errors.print(f"{statuses.total():,} sentences so far")
    if not statuses:
        raise InputError("there is no sentence in it", "Write one sentence on each line.", Place(str(path)))
    if as_json:
        click.echo(opening * (statuses.total() == statuses["error"]) + f'\n], "bad_lines": {statuses["error"]}}}')
    errors.print(", ".join(f"{count:,} {status.replace('error', 'unusable')}" for status, count in statuses.items()))
    return statuses
