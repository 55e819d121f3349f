"""A ranking in the terminal."""

from collections.abc import Iterator, Sequence

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from formal.similarity.results import LockFilter, Ranking

MAX_LOCKS = 20
MAX_NAME = 60


def printable(text: str) -> str:
    """A user's text on one line, without the control characters that a terminal would obey."""
    if not text.isprintable():
        text = "".join(character if character.isprintable() else " " for character in text)
    return text if len(text) <= MAX_NAME else text[: MAX_NAME - 1] + "…"


def print_ranking(ranking: Ranking) -> None:
    console = Console(highlight=False, markup=False, emoji=False)

    def table(rows: Sequence[Sequence[str]], names: int) -> None:
        # Laid out here: rich's tables take a third of a second for a thousand rows, and cut numbers to fit.
        header, *body = _aligned(rows, names)
        console.print(Text(header, "bold"), soft_wrap=True)
        console.file.write("".join(line + "\n" for line in body) + "\n")

    table(list(_items(ranking)), names=1)
    if ranking.templates:
        table(list(_templates(ranking)), names=0)
    if ranking.lock and ranking.lock.locks:
        rows = [
            [
                f"{printable(lock.first)}, {printable(lock.second)}",
                *map(_number, (lock.yes, lock.yes_back, lock.surplus)),
            ]
            for lock in ranking.lock.locks[:MAX_LOCKS]
        ]
        table([["locked pair", "yes", "yes, reversed", "surplus"], *rows], names=0)
    if filters := [*ranking.sweep, *([ranking.lock] if ranking.lock and ranking.lock not in ranking.sweep else [])]:
        table(list(_filters(filters)), names=-1)
    for line in _summary(ranking):
        console.print(line, soft_wrap=not console.is_terminal)
    for note in ranking.notes:
        text = "".join(filter(str.isprintable, note))
        console.print(Text.assemble(("note: ", "yellow"), text), soft_wrap=not console.is_terminal)


def _aligned(rows: Sequence[Sequence[str]], names: int) -> Iterator[str]:
    """Columns flush right, but for the column `names`."""
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        yield "  ".join(cell + gaps[at] if at == names else gaps[at] + cell for at, cell in enumerate(row))


def _number(value: float | None, form: str = ".3f") -> str:
    return "–" if value is None else format(value, form)


def _strength(value: float | None) -> str:
    return _number(value, ".4f" if value is None or value >= 0.01 else "#.3g")


def _items(ranking: Ranking) -> Iterator[list[str]]:
    spread = ranking.items[0].template_low is not None
    header = ["rank", "item", "strength", f"{100 * ranking.level:g}% interval"]
    yield header + ["by template"] * spread + ["predicted", "share"] * bool(ranking.calibration)
    for item in ranking.items:
        row = [str(item.rank), printable(item.name), _strength(item.strength)]
        row.append(f"{_strength(item.low)}–{_strength(item.high)}")
        if spread:
            row.append(f"{_strength(item.template_low)}–{_strength(item.template_high)}")
        if ranking.calibration:
            row += [_number(item.predicted, ".2%"), _number(item.share, ".2%")]
        yield row


def _templates(ranking: Ranking) -> Iterator[list[str]]:
    scored = bool(ranking.calibration)
    yield ["template", "left (A)", "ρ with all"] + ["ρ with shares", "MAE"] * scored
    for fit in ranking.templates:
        row = [printable(fit.name), _number(fit.left_share, ".1%"), _number(fit.agreement)]
        yield row + [_number(fit.spearman), _number(fit.mae)] * scored


def _filters(filters: Sequence[LockFilter]) -> Iterator[list[str]]:
    scored = filters[0].mae is not None
    yield ["threshold", "locks"] + ["ρ", "MAE", "gain", "p", "draws"] * scored
    for row in filters:
        test = row.test
        chance = [f"{test.p:.2g}", f"{'all ' * test.exact}{test.draws:,}"] if test else ["–", "–"]
        scores = [_number(row.spearman), _number(row.mae), _number(row.improvement, ".1%"), *chance]
        yield [f"{row.threshold:g}", str(len(row.locks))] + scores * scored


def _summary(ranking: Ranking) -> Iterator[str]:
    data, fit, blind = ranking.data, ranking.calibration, ranking.baseline
    kind = "Probabilities" if data.soft else "Outcomes"
    yield f"{kind} of {data.weight.sum():,.0f} comparisons among {len(data.names):,} items, fitted by {ranking.method}."
    if ranking.lock:
        yield f"Pairs locked at {ranking.lock.threshold:g} and down-weighted above: {len(ranking.lock.locks)}."
    if blind:
        wins = float(data.weight @ (data.score > 0.5) / data.weight.sum())
        yield f"The left item (A) gets {blind.left_share:.1%} of the score, and wins {wins:.1%} of the comparisons."
    if h := ranking.position:
        yield f"Position effect: {h.effect:+.3f} in log-odds ({h.low:+.3f} to {h.high:+.3f}), not in the strengths."
    if fit:
        low, high = fit.gammas.min(), fit.gammas.max()
        gamma = f"{low:.4f}" if low == high else f"{low:.2f} to {high:.2f}"
        chance = "" if fit.spearman_p is None else f" (p = {fit.spearman_p:.2g})"
        yield (
            f"Against the shares: Spearman {_number(fit.spearman)}{chance}, "
            f"MAE {fit.mae:.3f} points (γ {gamma}, {fit.method})."
        )
    if blind:
        order = "ties all items" if blind.spearman is None else f"Spearman {blind.spearman:.3f}"
        scores = "" if blind.mae is None else f"{order}, MAE {blind.mae:.3f}, "
        loss = f"log loss {blind.log_loss:.4f} (the fit: {blind.fitted_log_loss:.4f})"
        yield f"A judge that ignores the items: {scores}{loss}."
