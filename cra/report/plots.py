"""Drawing curves over seeds. Uses no pyplot, so it leaves the user's backend alone."""

import contextlib
import io
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter

from cra.core import files
from cra.report import summary
from cra.report.statistics import Estimate, Statistic, estimate, interquartile_mean

_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # Labels hold users' text.
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.alpha": 0.25,
    "legend.fontsize": "small",
    "legend.framealpha": 0.6,
}
_MOST_LABELS = 20


@contextlib.contextmanager
def figure(path: Path, rows: int = 1, columns: int = 1) -> Iterator[Any]:
    """Yield a [rows, columns] array of axes, then save them as a PNG file."""
    with mpl.rc_context(_STYLE):
        size = (6.4, 4.2) if rows == columns == 1 else (4.6 * columns, 3.4 * rows)
        canvas = Figure(figsize=size, layout="constrained")
        yield canvas.subplots(rows, columns, squeeze=False)
        for axes in canvas.axes:
            if 0 < len(axes.get_legend_handles_labels()[0]) <= _MOST_LABELS:
                axes.legend()
        content = io.BytesIO()
        canvas.savefig(content, format="png", dpi=100)
    files.write_whole(path, content.getvalue())


def log_scale(axes: Axes, which: str = "y") -> None:
    """The usual log ticks are written as mathematics, which our labels are not."""
    axes.set(**{f"{which}scale": "log"})
    axis = axes.yaxis if which == "y" else axes.xaxis
    axis.set_major_formatter(lambda value, _: f"{value:g}")
    axis.set_minor_formatter(LogFormatter())


def band(axes: Axes, x: Any, estimates: Sequence[Estimate], label: str, **style: Any) -> None:
    """A line through estimates, with their intervals shaded."""
    value, low, high = np.array(estimates, float).reshape(-1, 3).T
    if len(value) == 1:
        style.setdefault("marker", "o")
    (line,) = axes.plot(x, value, label=label, **style)
    axes.fill_between(x, low, high, color=line.get_color(), alpha=0.2, linewidth=0)


def lines(axes: Axes, rows: Sequence[Mapping[str, Any]], by: str, x: str, y: str) -> None:
    """A `band` of the column `y` against `x`, for each value of the column `by`."""
    for name in dict.fromkeys(row[by] for row in rows):
        own = [row for row in rows if row[by] == name]
        band(axes, [row[x] for row in own], [row[y] for row in own], name, marker="o")
    axes.set(xlabel=x, ylabel=y)


def curve(
    axes: Axes,
    values: xr.DataArray,
    label: str,
    statistic: Statistic = interquartile_mean,
    **style: Any,
) -> None:
    """One setting's [seed, step] values against environment steps."""
    logged = values.dropna("step", how="all").transpose("step", "seed")
    estimates = [estimate(row, statistic, resamples=1000) for row in logged.values]
    band(axes, logged["step"].values, estimates, label, **style)
    axes.set(xlabel="environment steps", ylabel=str(values.name))
    axes.ticklabel_format(axis="x", scilimits=(0, 4))


def curves(axes: Axes, results: xr.Dataset, name: str) -> None:
    """A curve of one variable for each setting."""
    for setting, runs in summary.each_setting(results):
        curve(axes, runs[name], label(setting) or name)


def label(setting: Mapping[str, Any]) -> str:
    return ", ".join(f"{field}={value}" for field, value in setting.items())


def levels(axes: Axes, named: Mapping[str, float]) -> None:
    """Reference scores, as horizontal lines."""
    for number, (name, value) in enumerate(named.items()):
        dashes = ("--", ":", "-.", (0, (1, 4)))[number % 4]
        label = name.replace("_", " ")
        axes.axhline(value, color="0.3", linestyle=dashes, linewidth=1, label=label)
