"""The report on one sweep: a table, a CSV file and two plots."""

from pathlib import Path

import xarray as xr
from rich.console import Group
from rich.text import Text

from cra.report import plots, summary, tables
from cra.report.statistics import Estimate


def describe(results: xr.Dataset) -> Group:
    """The final scores, for a `rich` console."""
    rows = summary.summarize(results)
    unfinished = sum(row["unfinished"] for row in rows)
    hidden = {name for name, value in rows[0].items() if isinstance(value, Estimate)}
    hidden -= {*summary.HEADLINES, *(name for name in hidden if name.endswith("_return"))}
    hidden |= {"seeds"} if unfinished else {"seeds", "unfinished"}
    shown = [{name: row[name] for name in row if name not in hidden} for row in rows]
    notes = ["Interquartile means [95% bootstrap intervals] of the seeds that did not diverge."]
    if unfinished:
        notes.append(
            f"This sweep is unfinished: {unfinished} of {results['finished'].size} runs "
            "have not ended. The plots show them so far, and the table leaves them out."
        )
    heading = f"{summary.title(results)}, {results.sizes['seed']} seeds"
    return Group(tables.table(shown, heading), *map(Text, notes))


def write(results: xr.Dataset, out: Path) -> list[Path]:
    """Write summary.csv and the plots that apply into `out`. Returns their paths."""
    written = [out / "summary.csv"]
    tables.write_csv(written[0], summary.summarize(results))
    names = summary.curve_names(results)
    title = summary.title(results) + ("" if results["finished"].all() else " (unfinished)")
    if names:
        written.append(out / "learning_curves.png")
        with plots.figure(written[-1]) as ((axes,),):
            plots.curves(axes, results, names[0])
            known = [summary.references(runs) for _, runs in summary.each_setting(results)]
            # Lines for several variants of a task could not be told apart.
            if all(scores == known[0] for scores in known):
                plots.levels(axes, known[0])
            axes.set_title(title)
    if "grad_norm" in names:
        written.append(out / "gradient_norms.png")
        with plots.figure(written[-1]) as ((axes,),):
            plots.curves(axes, results, "grad_norm")
            if (results["grad_norm"] > 0).any():
                plots.log_scale(axes)
            axes.set(title=title, ylabel="mean gradient norm, before clipping")
    return written
