"""The T-SVG sweeps behind Figures 4.4 to 4.7 and Tables B.1 and B.2."""

from collections.abc import Iterator

import xarray as xr

from cra.cli.binary import Experiment
from cra.report import plots, summary

TRUNCATIONS = {"pendulum": [5, 10, 20, 40, 60, 100], "cancer": [10, 20, 40, 60, 100]}
DISCOUNTS = [0.9, 0.99]
SYMBOLS = {"truncation": "N", "discount": "γ"}


def sweep(experiment: Experiment, env: str, field: str) -> xr.Dataset:
    """Vary the truncation without discounting, or the discount without truncating."""
    settings = (
        {"agent.truncation": TRUNCATIONS[env]}
        if field == "truncation"
        else {"agent.truncation": 100, "agent.discount": DISCOUNTS}
    )
    return experiment.train(f"tsvg_{env}_{field}", env, "tsvg", settings, log_points=40)


def columns(experiment: Experiment, env: str) -> Iterator[tuple[str, xr.Dataset]]:
    """The runs of each setting in the thesis's table, under a label such as N=20."""
    for field, symbol in SYMBOLS.items():
        for setting, runs in summary.each_setting(sweep(experiment, env, field)):
            yield f"{symbol}={setting[field]}", runs


def draw_grid(experiment: Experiment, name: str, variable: str, *, log: bool) -> None:
    """A variable over training: a column for each task, a row for each way to cut."""
    with plots.figure(experiment.path(name), 2, 2) as grid:
        for row, field in zip(grid, SYMBOLS, strict=True):
            for axes, env in zip(row, TRUNCATIONS, strict=True):
                results = sweep(experiment, env, field)
                plots.curves(axes, results, variable)
                untruncated = sweep(experiment, env, "truncation").sel(truncation=100)
                if field == "discount":
                    plots.curve(
                        axes, untruncated, variable, "discount=1", color=f"C{len(DISCOUNTS)}"
                    )
                if log:
                    plots.log_scale(axes)
                else:
                    plots.levels(axes, summary.references(untruncated))
                axes.set_title(env)
