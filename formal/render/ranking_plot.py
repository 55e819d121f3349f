"""A picture of a ranking: strengths with their intervals, and the win matrix."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from formal.render.ranking import printable
from formal.runtime.errors import InputError, Place
from formal.runtime.extras import extra
from formal.runtime.files import replacing
from formal.similarity.results import Ranking

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

FORMATS = (".png", ".svg", ".pdf")
MAX_NAMED, MAX_NUMBERED = 50, 14


def check_plot(path: Path) -> None:
    """Fails now if the picture could not be drawn later."""
    if path.suffix.lower() not in FORMATS:
        raise InputError("the name of a plot must end in .png, .svg or .pdf", "Rename it.", Place(str(path)))
    with extra("plot"):
        import matplotlib  # noqa: F401


def save_plot(ranking: Ranking, path: Path) -> None:
    check_plot(path)
    with replacing(path) as draft:
        ranking_figure(ranking).savefig(draft, dpi=150)


def ranking_figure(ranking: Ranking) -> "Figure":
    with extra("plot"):
        from matplotlib.figure import Figure

    n = len(ranking.items)
    names = [printable(item.name) for item in ranking.items]
    height = max(4.6, 2 + 0.2 * n) if n <= MAX_NAMED else 6
    margin = 0.07 * max(map(len, names)) if n <= MAX_NAMED else 0
    figure = Figure(figsize=(6 + height + margin, height + 0.7 * margin), layout="constrained")
    strengths, wins = figure.subplots(1, 2, sharey=True, width_ratios=(5, height))
    _strengths(strengths, ranking)
    _wins(wins, ranking)
    if n <= MAX_NAMED:
        strengths.set_yticks(range(1, n + 1), names, parse_math=False)
        wins.set_xticks(range(1, n + 1), names, parse_math=False, rotation=45, ha="right", rotation_mode="anchor")
    else:
        strengths.set_ylabel("rank")
        wins.set_xlabel("rank")
    return figure


def _strengths(axes: "Axes", ranking: Ranking) -> None:
    items = ranking.items
    rows, size = range(1, len(items) + 1), 6 if len(items) <= MAX_NAMED else 1.5
    low, high = [item.low for item in items], [item.high for item in items]
    axes.hlines(rows, low, high, color="#8fb4d9", linewidth=size / 2, label=f"{100 * ranking.level:g}% interval")
    axes.plot([item.strength for item in items], rows, "o", color="#1f4e79", markersize=size, label="strength")
    if ranking.calibration:
        axes.plot(np.array([item.share for item in items]), rows, "x", color="#c55a11", markersize=size, label="share")
    if items[0].strength > 100 * items[-1].strength > 0:
        axes.set_xscale("log")
    else:
        axes.set_xlim(left=0)
    axes.set_title("Strengths")
    axes.grid(axis="x", color="0.9")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.08), ncols=3, frameon=False)


def _wins(axes: "Axes", ranking: Ranking) -> None:
    index = {name: position for position, name in enumerate(ranking.data.names)}
    order = [index[item.name] for item in ranking.items]
    rates, edge = ranking.data.win_rates()[np.ix_(order, order)], len(order) + 0.5
    axes.set_facecolor("0.8")
    image = axes.imshow(
        rates, cmap="RdBu", vmin=0, vmax=1, aspect="auto", interpolation="nearest", extent=(0.5, edge, edge, 0.5)
    )
    if len(order) <= MAX_NUMBERED:
        for i, j in np.argwhere(~np.isnan(rates)):
            colour = "white" if abs(rates[i, j] - 0.5) > 0.3 else "black"
            axes.text(j + 1, i + 1, f"{100 * rates[i, j]:.0f}", ha="center", va="center", fontsize=8, color=colour)
    axes.set_title("How often the row beats the column (grey: never met)")
    axes.figure.colorbar(image, ax=axes, format=lambda rate, _: f"{rate:.0%}")
