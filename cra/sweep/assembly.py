"""Gathering the batches' logs into the labelled arrays of results.nc."""

import importlib.metadata
import json
import platform
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import numpy as np
import xarray as xr

from cra.sweep.grid import Grid
from cra.sweep.plan import Plan
from cra.sweep.results import REFERENCE, coordinates, dimension_names
from cra.sweep.snapshot import Snapshot

_PACKAGES = "cra jax jaxlib flax optax gymnax numpy"


def provenance() -> dict[str, Any]:
    versions = {name: importlib.metadata.version(name) for name in _PACKAGES.split()}
    return {
        "versions": {"python": platform.python_version(), **versions},
        "device_kind": jax.devices()[0].device_kind,
    }


def over_settings(swept: Mapping[str, list[Any]], array: np.ndarray, **inner: Any) -> xr.DataArray:
    """Label an array whose first axis runs over all combinations, and the rest `inner`."""
    coords = coordinates(swept) | inner
    shape = tuple(map(len, coords.values()))
    return xr.DataArray(array.reshape(shape), coords=coords, dims=list(coords))


def assemble(
    grids: Sequence[Grid],
    plan: Plan,
    snapshots: Mapping[int, Snapshot],
    references: Mapping[str, np.ndarray],
) -> xr.Dataset:
    """Values are NaN where a run has diverged, has not arrived or has no log point.

    `grids` has one for each of the plan's stages, and each of `references` is [settings].
    """
    schedules = [
        grids[b.stage].schedule(grids[b.stage].settings[b.settings[0]]) for b in plan.batches
    ]
    logged_at = [np.array(updates, np.int64) * stride for updates, stride in schedules]
    seeds, steps = np.array(plan.seeds), np.unique(np.concatenate(logged_at))
    swept = plan.swept
    shape = plan.size, len(seeds)
    flags = {name: np.zeros(shape, bool) for name in ("diverged", "finished")}
    curves: dict[str, np.ndarray] = {}
    for number, snapshot in snapshots.items():
        batch, rows = plan.batches[number], np.array(plan.rows(number), int)
        runs = np.array(plan.held(number))[rows], np.searchsorted(seeds, batch.seeds)[rows]
        flags["finished"][runs] = snapshot.header["finished"]
        log = {name: array[rows] for name, array in snapshot.log.items()}
        if not log:
            continue
        lost = np.logical_or.accumulate(log.pop("diverged"), axis=1)
        flags["diverged"][runs] = lost[:, -1]
        points = np.searchsorted(steps, logged_at[number][: lost.shape[1]])
        for name, values in log.items():
            if name not in curves:
                curves[name] = np.full((*shape, len(steps)), np.nan, values.dtype)
            cells = runs[0][:, None], runs[1][:, None], points
            curves[name][cells] = np.where(lost, np.nan, values)
    variables = {
        **{n: over_settings(swept, curves[n], seed=seeds, step=steps) for n in sorted(curves)},
        **{name: over_settings(swept, x, seed=seeds) for name, x in flags.items()},
        **{REFERENCE + name: over_settings(swept, x) for name, x in references.items()},
    }
    attributes = _attributes(plan, snapshots)
    if (asked := plan.grid(plan.asked_values)) != plan.settings:
        own = np.unique(np.concatenate([logged_at[number] for number in plan.needed()]))
        attributes |= {"asked_settings": json.dumps(asked), "asked_steps": json.dumps(own.tolist())}
    return xr.Dataset(variables, {"step": steps, **_draws(grids[0], swept)}, attributes)


def _draws(grid: Grid, swept: Mapping[str, list[Any]]) -> dict[str, tuple[str, list[float]]]:
    names, draws = dimension_names([*swept, *grid.ranges]), map(grid.draws, swept.get("trial", ()))
    columns = zip(*(drawn.values() for drawn in draws), strict=True)
    return {names[n]: ("trial", list(x)) for n, x in zip(grid.ranges, columns, strict=False)}


def _attributes(plan: Plan, snapshots: Mapping[int, Snapshot]) -> dict[str, str]:
    # A resumed sweep may have run in several places.
    versions, devices = [], []
    for number, snapshot in sorted(snapshots.items()):
        batch = plan.batches[number]
        for source in snapshot.header["provenance"]:
            versions.append(json.dumps(source["versions"]))
            devices.append(
                f"{batch.size} runs at once on {source['devices']} x {source['device_kind']}"
            )
    return {
        "settings": json.dumps({**plan.settings, "seeds": plan.seeds}),
        "asked_seeds": json.dumps(sorted(plan.asked)),
        "versions": f"[{', '.join(dict.fromkeys(versions))}]",
        "devices": json.dumps(list(dict.fromkeys(devices))),
    }
