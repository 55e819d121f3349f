"""Interpretations, decisions and evaluations of field models, for the terminal."""

from collections.abc import Iterable, Sequence
from math import exp, floor, isfinite, log
from typing import TYPE_CHECKING

import numpy as np
from rich.console import Console
from rich.table import Table
from rich.text import Text

from formal.fields.arrays import Array
from formal.fields.results import Interaction, Interpretation
from formal.fields.spectrum import log_rho3

if TYPE_CHECKING:
    from formal.fields.evaluation import Evaluation
    from formal.fields.explanation import Decision

ADVICE = {
    "collapsed": "β has pulled the state out of every field. Lower --beta, or widen the fields with --variance auto.",
    "unconverged": "The solver did not reach a minimum, so this state is no reading.",
}


def _plain(text: str) -> str:
    return "".join(letter if letter.isprintable() else "�" for letter in text)


def _words(tokens: Iterable[str]) -> str:
    return _plain(" ".join(tokens))


def _from_log(value: float) -> str:
    """Prints exp(value), which may be far outside the range of a float."""
    if not isfinite(value):
        return "0"
    if abs(value) < 600:
        return f"{exp(value):.4g}"
    power = floor(value / log(10))
    return f"{10 ** (value / log(10) - power):.4g}e{power:+d}" if abs(value) < 1e9 else f"exp({value:.4g})"


def _vector(x: Array) -> str:
    return "(" + ", ".join([f"{value:.4g}" for value in x[: 6 if len(x) <= 6 else 3]] + ["…"] * (len(x) > 6)) + ")"


def _shares(tokens: Sequence[str], weights: Array, most: int = 8) -> str:
    total = np.abs(weights).sum()
    heaviest = np.argsort(-np.abs(weights), kind="stable")[:most]
    named = [f"{_plain(tokens[i])} {weights[i] / total:.0%}" for i in heaviest if abs(weights[i]) > total / 200]
    return ", ".join(named + ["…"] * (len(tokens) > len(named) == most)) or "no word"


def _table(console: Console, header: Sequence[str], rows: Iterable[Sequence[str]], left: Sequence[int] = (0,)) -> None:
    table = Table(box=None, pad_edge=False)
    for column, name in enumerate(header):
        table.add_column(Text(name), justify="left" if column in left else "right", overflow="fold")
    for row in rows:
        table.add_row(*map(Text, row))
    console.print()
    console.print(table)


def _console() -> Console:
    console = Console(highlight=False, markup=False, emoji=False, soft_wrap=False)
    if not console.is_terminal:
        console.width = 160
    return console


def _selection(result: Interpretation) -> str:
    complex = result.landscape.complex
    return f"{complex.rule}, order {complex.order}, {len(complex):,} subsets, density {complex.density:.3g}"


def one_line(number: int, result: Interpretation) -> str:
    tensest = max(result.interactions, key=lambda one: one.tension, default=None)
    parts = [str(number), result.status, f"energy {result.energy:.4g}"]
    parts += ["R " + " ".join(map(_from_log, result.log_spectrum)), _selection(result)]
    parts += [f"readings {len(result.readings)}"] if result.readings is not None else []
    return "\t".join([*parts, *([f"tensest: {_words(tensest.tokens)} ({tensest.tension:.4g})"] if tensest else [])])


def show_interpretation(result: Interpretation, source: str, top: int = 3) -> None:
    console = _console()
    console.print(_words(result.tokens), style="bold")
    console.print(f"fields   {_plain(source)}, n = {len(result.state)}, β = {result.landscape.beta:.4g}")
    console.print(f"complex  {_selection(result)}")
    status = Text(result.status, "green" if result.status == "converged" else "yellow")
    figures = f" at {_vector(result.state)}, energy {result.energy:.6g}, {result.evaluations} evaluations"
    console.print(Text.assemble("reading  ", status, figures))
    console.print(ADVICE.get(result.status) or f"held by  {_shares(result.tokens, result.weights)}")
    order = result.landscape.complex.order
    _table(
        console,
        ["norm", *(f"R{k}" for k in range(1, order + 1)), *["ρ3"] * (order >= 3)],
        [
            [norm.replace("_", " "), *map(_from_log, [*logs, *[float(log_rho3(logs))] * (order >= 3)])]
            for norm, logs in result.log_spectra.items()
        ],
    )
    _interactions(console, result, top)
    if result.readings is not None:
        rows = [
            [
                _vector(r.state),
                f"{r.energy:.6g}",
                f"{r.gap:.3g}",
                f"{r.basin:.0%}",
                r.status,
                _shares(result.tokens, r.weights, 3),
            ]
            for r in result.readings
        ]
        _table(console, ["readings", "energy", "gap", "basin", "status", "held by"], rows, (0, 4, 5))
    if result.diagnostics:
        found, gibbs = result.diagnostics, result.diagnostics.gibbs
        unique = "the minimum is unique" if found.convexity > 0 else "uniqueness is not certified"
        entropy = f"{gibbs.entropy:.5g} ± {gibbs.standard_error:.2g}" if gibbs.reliable else "not estimated reliably"
        rows = [
            ["gradient norm", f"{found.gradient_norms[0]:.3g} to {found.gradient_norms[-1]:.3g}"],
            ["least curvature", f"{found.flatness:.4g}"],
            ["basin sensitivity", f"{found.sensitivity:.0%} of nearby starts end in another reading"],
            ["β − M", f"{found.convexity:.4g}: {unique}"],
            ["safe step", f"{found.safe_step:.4g}"],
            [
                "entropy",
                f"{entropy} at temperature {gibbs.temperature:.3g} ({gibbs.effective_samples:.0f} effective samples)",
            ],
        ]
        _table(console, ["diagnostics", ""], rows, (0, 1))


def _interactions(console: Console, result: Interpretation, top: int) -> None:
    def row(one: Interaction) -> list[str]:
        strength = "-" * (one.coefficient < 0) + _from_log(one.log_strength)
        compatibility = f"{one.compatibility:.6f}" if one.tension < 12 else _from_log(-one.tension / 2)
        return [_words(one.tokens), strength, f"{one.tension:.6g}", compatibility, _vector(one.focus)]

    columns, complex = ["strength", "tension", "compatibility", "focus"], result.landscape.complex
    if not top or all(len(members) <= top for members in complex.members[1:]):
        if result.interactions:
            _table(console, ["interactions", *columns], map(row, result.interactions), (0, 4))
        return
    sizes = [[one for one in result.interactions if len(one.tokens) == k] for k in range(2, complex.order + 1)]
    for title, key in (("strongest", lambda one: -one.log_strength), ("tensest", lambda one: -one.tension)):
        chosen = [one for size in sizes for one in sorted(size, key=key)[:top]]
        _table(console, [f"{title} of {len(complex) - complex.words:,}", *columns], map(row, chosen), (0, 4))


def show_decision(decision: "Decision", most: int = 8) -> None:
    console = _console()
    console.print()
    value = f"{decision.value:.4g}"
    console.print(
        f"decision {_plain(decision.label)}, probability {value}" if decision.label else f"score    {value}",
        style="bold",
    )
    console.print("with orders up to " + ", ".join(f"{k}: {v:.4g}" for k, v in enumerate(decision.by_order, 1)))
    rows = [[_words(one.tokens), str(one.sentence + 1), f"{one.effect:+.3g}"] for one in decision.contributions[:most]]
    _table(console, ["largest contributions", "sentence", "effect"], rows)


def show_evaluation(evaluation: "Evaluation") -> None:
    console = _console()
    console.print(f"{evaluation.measure}, {evaluation.rows:,} rows", style="bold")
    rows = [[_plain(e.name), f"{e.value:.3f}", f"{e.low:.3f} to {e.high:.3f}"] for e in evaluation.estimates]
    _table(console, ["", "value", "95% interval"], rows)
    if evaluation.notes:
        console.print("\n" + "\n".join(evaluation.notes))
