"""How results are labelled, and which of them were asked for. Needs no JAX."""

import json
import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import xarray as xr

from cra.core import files
from cra.sweep.datasets import read_dataset

REFERENCE = "reference_"


def swept_in(settings: Mapping[str, Any]) -> dict[str, list[Any]]:
    return {n: x for n, x in settings.items() if isinstance(x, list) and n != "seeds"}


def dimension_names(swept: Iterable[str]) -> dict[str, str]:
    """A swept field's dimension is its bare name, unless that is taken."""
    bare = {name: name.rpartition(".")[2] for name in swept}
    taken = [*bare.values(), "seed", "step"]
    return {name: name if taken.count(bare[name]) > 1 else bare[name] for name in bare}


def load_results(out: str | Path) -> xr.Dataset:
    """Every run in a sweep's folder, checked for damage and a newer format."""
    path = files.user_path(out)
    return read_dataset(path / "results.nc").assign_attrs(folder=str(path.absolute()))


def read_asked(folder: Path) -> tuple[xr.Dataset, int]:
    """`asked_for` of a folder's results, and the number of its other finished runs."""
    every = read_dataset(folder / "results.nc")
    asked = asked_for(every)
    return asked, int(every["finished"].sum() - asked["finished"].sum())


def asked_for(results: xr.Dataset) -> xr.Dataset:
    """The runs that the latest call asked for, as a folder of only those would hold them."""
    seeds = json.loads(results.attrs.get("asked_seeds", "null")) or results["seed"].values.tolist()
    settings = json.loads(results.attrs["settings"])
    if "asked_settings" in results.attrs:
        held, settings = swept_in(settings), json.loads(results.attrs["asked_settings"])
        before, asked = dimension_names(held), swept_in(settings)
        for name, values in held.items():
            wanted = settings[name]
            places = [*map(values.index, wanted)] if name in asked else values.index(wanted)
            results = results.isel({before[name]: places}, drop=True)
        names = {before[name]: new for name, new in dimension_names(asked).items()}
        results = results.rename({old: new for old, new in names.items() if old != new})
        results = results.assign_coords(coordinates(asked))
        results = results.sel(step=json.loads(results.attrs["asked_steps"]))
        gone = ("asked_settings", "asked_steps")
        results.attrs = {name: x for name, x in results.attrs.items() if name not in gone}
    return results.sel(seed=seeds).assign_attrs(settings=json.dumps(settings | {"seeds": seeds}))


def coordinates(swept: Mapping[str, list[Any]]) -> dict[str, list[Any]]:
    names = dimension_names(swept)
    return {names[n]: [math.nan if x is None else x for x in values] for n, values in swept.items()}
