"""One row of final scores for each setting of a sweep."""

import itertools
import json
from collections.abc import Iterator
from typing import Any

import numpy as np
import xarray as xr

from cra.report.statistics import estimate
from cra.sweep.results import REFERENCE

# What a table shows, where a sweep has it. The first is plotted as the learning curve.
HEADLINES = ("recall_return", "eval_return", "value_error", "success", "max_gradient")


def each_setting(
    results: xr.Dataset, by: str = "diverged"
) -> Iterator[tuple[dict[str, Any], xr.Dataset]]:
    """Each combination of the swept fields, which `by` spans, and its part of the results."""
    swept = [str(name) for name in results[by].dims if name != "seed"]
    for values in itertools.product(*(results[name].values.tolist() for name in swept)):
        setting = dict(zip(swept, values, strict=True))
        place = {name: results[name].values.tolist().index(setting[name]) for name in swept}
        yield setting, results.isel(place)


def final(results: xr.Dataset, name: str) -> xr.DataArray:
    """Each run's last value of a variable, or NaN if it diverged or is unfinished.

    Unlike `.isel(step=-1)`, this is right when settings end at different steps.
    """
    curves = results[name]
    last = curves.notnull() * xr.DataArray(np.arange(curves.sizes["step"]), dims="step")
    values = curves.isel(step=last.argmax(dim=["step"])["step"], drop=True)
    return values.where(results["finished"] & ~results["diverged"])


def references(results: xr.Dataset) -> dict[str, float]:
    """The task's reference returns, in the results of one setting."""
    return {
        str(name).removeprefix(REFERENCE): float(results[name])
        for name in results.data_vars
        if str(name).startswith(REFERENCE)
    }


def curve_names(results: xr.Dataset) -> list[str]:
    names = [str(name) for name in results.data_vars if "step" in results[name].dims]
    return [*(n for n in HEADLINES if n in names), *(n for n in names if n not in HEADLINES)]


def title(results: xr.Dataset) -> str:
    settings = json.loads(results.attrs["settings"])
    return f"{settings['agent']} on {settings['env']}"


def summarize(results: xr.Dataset) -> list[dict[str, Any]]:
    """For each setting: its fields, counts of seeds, `Estimate`s and reference returns."""
    return [
        {
            **setting,
            "seeds": runs.sizes["seed"],
            "diverged": int(runs["diverged"].sum()),
            "unfinished": int((~runs["finished"]).sum()),
            **{name: estimate(final(runs, name)) for name in curve_names(runs)},
            **references(runs),
        }
        for setting, runs in each_setting(results)
    ]
