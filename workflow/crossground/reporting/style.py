"""The look that all figures share."""

import textwrap
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from crossground.reporting.names import GENERATED
from crossground.reporting.palette import COLOURS, colour
from crossground.store.atomic import atomic
from crossground.store.stamps import stamp

TITLE_SIZE = 11
mpl.rcParams.update(
    {
        "axes.prop_cycle": cycler("color", COLOURS),
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.axisbelow": True,
        "axes.titlesize": 10,
        "font.size": 9,
        "legend.frameon": False,
        "text.parse_math": False,  # a caption may hold dollar signs
    }
)


def new_figure(
    title: str, rows: int, columns: int, size: tuple[float, float], **options: Any
) -> tuple[Figure, Any]:
    """`size` is that of one panel, in inches. The axes come as a rows x columns array."""
    figure = Figure((size[0] * columns, size[1] * rows + 0.8), layout="constrained")
    figure.suptitle(title, fontsize=TITLE_SIZE)
    return figure, figure.subplots(rows, columns, squeeze=False, **options)


def grouped_bars(
    axes: Any,
    groups: Sequence[str],
    series: Mapping[str, Any],
    errors: Mapping[str, Any] | None = None,
    colours: Sequence[int] | None = None,
) -> None:
    width, places = 0.8 / len(series), np.arange(len(groups))
    for number, (name, values) in enumerate(series.items()):
        spread = errors and np.nan_to_num(errors[name])
        centres = places - 0.4 + width * (number + 0.5)
        axes.bar(
            centres,
            values,
            width,
            label=name,
            color=colour(colours[number] if colours else number),
            yerr=spread,
            error_kw={"lw": 0.7},
        )
    axes.set_xticks(places, groups)
    axes.grid(axis="y", alpha=0.3)


def legend_below(figure: Figure, axes: Any) -> None:
    handles, labels = axes.get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=min(len(labels), 7))


def wrapped(text: str, width: int, lines: int) -> str:
    return textwrap.fill(" ".join(text.split()), width, max_lines=lines, placeholder=" ...")


def save_figure(path: str | Path, figure: Figure, generated: bool) -> None:
    if generated:
        figure.suptitle(f"{figure.get_suptitle()}\n{GENERATED}", fontsize=TITLE_SIZE)
    with atomic(path) as scratch, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(scratch, format="png", dpi=130, metadata={"Comment": stamp()})
