"""The report on one sweep: a table, a CSV file and figures."""

import math
from pathlib import Path
from typing import Any

import xarray as xr
from rich.console import Group
from rich.text import Text

from cra.core import variables
from cra.report import canvas, figures, intervals, summary, tables
from cra.report.statistics import Estimate

_MOST_ROWS = 50


def describe(results: xr.Dataset) -> Group:
    """The final scores, for a `rich` console."""
    rows = summary.summarize(results)
    unfinished = sum(row["unfinished"] for row in rows)
    hidden = {name for name, value in rows[0].items() if isinstance(value, Estimate)}
    hidden -= {*variables.HEADLINES, *(name for name in hidden if name.endswith("_return"))}
    hidden.add("train_return")
    hidden |= {name + summary.WORST for name in summary.curve_names(results)[1:]}
    hidden |= {"seeds"} if unfinished else {"seeds", "unfinished"}
    listed = rows[:_MOST_ROWS]
    if len(rows) > _MOST_ROWS and summary.curve_names(results):
        listed = [rows[number] for number in summary.ranking(results)[:_MOST_ROWS]]
    shown = [{name: row[name] for name in row if name not in hidden} for row in listed]
    notes = [f"Interquartile means over seeds {intervals.LEGEND}, and the worst seed."]
    if len(rows) > _MOST_ROWS:
        notes.append(
            f"These are the best {_MOST_ROWS} of {len(rows)} settings. summary.csv has all."
        )
    if any(row["diverged"] for row in rows):
        notes.append(
            "A diverged seed counts as infinitely bad, and so does a setting that loses "
            "more than a quarter."
        )
    if unfinished:
        notes.append(
            f"This sweep is unfinished: {unfinished} of {results['finished'].size} runs "
            "have not ended. The plots show them so far, and the table leaves them out."
        )
    heading = f"{summary.title(results)}, {results.sizes['seed']} seeds"
    return Group(tables.table(shown, heading), *map(Text, notes))


def write(results: xr.Dataset, out: Path, episode: xr.Dataset | None = None) -> list[Path]:
    """Write summary.csv and the plots that apply into `out`. Returns their paths."""
    written = [out / "summary.csv"]
    names = summary.curve_names(results)
    rows = summary.summarize(results)
    tables.write_csv(written[0], [row | _blanks(row, names) for row in rows])
    if names:
        written += canvas.save(figures.learning_curves(results), out / "learning_curves")
    if "grad_norm" in names:
        written += canvas.save(
            figures.learning_curves(results, "grad_norm"), out / "gradient_norms"
        )
    if names and len(rows) > 1:
        written += canvas.save(figures.final_scores(results), out / "final_scores")
    if episode is not None:
        written += canvas.save(figures.episode(episode), out / "episode")
    return written


def _blanks(row: dict[str, Any], names: list[str]) -> dict[str, Any]:
    """Empty cells for scores lost to divergence, which spreadsheets and pandas sort last."""
    blanks: dict[str, Any] = {n: Estimate(math.nan) for n in names if math.isinf(row[n].value)}
    worst = [name + summary.WORST for name in names]
    return blanks | {name: math.nan for name in worst if math.isinf(row.get(name, 0))}
