"""A picture of a sentence's energy landscape and order spectrum."""

import warnings
from pathlib import Path
from textwrap import shorten
from typing import Any

import numpy as np

from formal.fields.landscape import Section
from formal.fields.results import Interpretation
from formal.runtime.errors import InputError, Place
from formal.runtime.extras import extra
from formal.runtime.files import replacing

with extra("plot"):
    from matplotlib import rc_context
    from matplotlib.figure import Figure

FORMATS = (".png", ".svg", ".pdf")
POOLED, OTHERS = "#c2410c", "#475569"


def check_picture(path: Path) -> None:
    if path.suffix.lower() not in FORMATS:
        raise InputError(
            "cannot draw a file of this kind", f"End its name with {', '.join(FORMATS)}.", Place(str(path))
        )


def draw(result: Interpretation, section: Section, path: str | Path) -> None:
    check_picture(path := Path(path))
    with rc_context({"text.parse_math": False, "svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        norms = list(result.log_spectra)
        rows = (
            [norms[first : first + 2] for first in range(0, len(norms), 2)] if len(norms) > 2 else [[n] for n in norms]
        )
        columns = len(rows[0])
        figure = Figure(figsize=(7.5 + 3.3 * columns, 6.2), layout="constrained")
        mosaic: Any = [["energy", *row, "."][: columns + 1] for row in rows]
        panels = figure.subplot_mosaic(mosaic, width_ratios=[2.2] + [1] * columns)
        _landscape(panels["energy"], result, section)
        for norm in norms:
            _spectrum(panels[norm], result, norm)
        figure.suptitle(shorten(" ".join(result.tokens), 110, placeholder=" …"))
        with replacing(path) as draft:
            figure.savefig(draft, dpi=130)


def _landscape(axes: Any, result: Interpretation, section: Section) -> None:
    centres, reading, paths = section.centres, section.reading, section.paths
    if len(section.ticks) == 1:
        axes.plot(section.ticks[0], section.energies, color="#2563eb")
        axes.set(xlabel="x", ylabel="energy")
        centres = np.column_stack([centres, np.interp(centres[:, 0], section.ticks[0], section.energies)])
        paths = [np.column_stack(pair) for pair in zip(paths, section.path_energies, strict=True)]
        reading = [reading[0], result.energy]
    else:
        filled = axes.contourf(*section.ticks, section.energies, 20, cmap="Blues_r", alpha=0.6)
        axes.figure.colorbar(filled, ax=axes, label="energy", pad=0.02)
        if len(result.state) > 2:
            axes.set_xlabel(f"a plane through the reading, with {section.kept:.0%} of the words' spread")
    for number, path in enumerate(paths[1:]):
        axes.plot(*path.T, ".-", color=OTHERS, linewidth=0.7, markersize=3, label=None if number else "from each word")
    axes.plot(*paths[0].T, ".-", color=POOLED, linewidth=1.8, label="from the pooled centre")
    axes.plot(*centres.T, "o", color="black", markersize=4)
    axes.plot(
        *reading, "*", color="#facc15", markeredgecolor="black", markersize=15, label=f"reading ({result.status})"
    )
    _label(axes, result.tokens, centres)
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.11), ncols=3, frameon=False)
    axes.set_title("Energy landscape")


def _label(axes: Any, tokens: tuple[str, ...], points: Any) -> None:
    """Words that fall close together are stacked, with a line to each point."""
    spans = np.array([np.ptp(axes.get_xlim()), np.ptp(axes.get_ylim())])
    placed: list[Any] = []
    for index in np.argsort(points[:, 1]):
        place = points[index] + spans * 0.012
        while any((np.abs(place - other) < spans * [0.11, 0.036]).all() for other in placed):
            place = place + spans * [0, 0.01]
        placed.append(place)
        line = {"arrowstyle": "-", "linewidth": 0.4, "relpos": (0, 0.5)}
        axes.annotate(tokens[index][:20], points[index], place, fontsize=9, arrowprops=line)


def _spectrum(axes: Any, result: Interpretation, norm: str) -> None:
    values = result.log_spectra[norm] / np.log(10)
    orders = np.arange(1, len(values) + 1)
    axes.plot(orders, np.where(np.isfinite(values), values, np.nan), "o-", color="#2563eb")
    axes.set(xticks=orders, xlim=(0.6, len(values) + 0.4), xlabel="order k", ylabel="log₁₀ Rₖ")
    axes.set_title(f"Spectrum, {norm.replace('l2', 'L²').replace('_', ' ')} norm")
    axes.grid(alpha=0.3)
