"""Opening a sweep's results and its trained runs."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import xarray as xr

from cra.agents.registry import make_agent
from cra.api.episodes import episode
from cra.api.naming import name_of
from cra.core import Agent, InputError, Policy, Task, files, names
from cra.envs.registry import make_task
from cra.sweep import results, stored
from cra.sweep.folder import Folder
from cra.sweep.grid import BUDGET
from cra.sweep.plan import Plan, listed
from cra.sweep.results import swept_in
from cra.sweep.weights import read_weights

# A sweep's folder, or the results that `cra.train` returned.
Source = str | Path | xr.Dataset


def load_policy(
    out: Source, seed: int | None = None, *, trust_code: bool = False, **setting: Any
) -> Policy:
    """The trained policy of one run, such as `load_policy(out, seed=3, truncation=40)`.

    Args:
        out: A sweep's folder, or the results that `train` returned.
        seed: By default, the first of those last asked for.
        trust_code: Import and run each `package.module:Name` that the folder names.
        **setting: A value for each swept field. Without `trust_code`, also each field
            that names code, such as `env="glider:Glider"`, the class or the instance.
    """
    task, agent, weights = load_run(out, seed, trust_code=trust_code, **setting)
    return agent.policy(task, weights)


def load_run(
    out: Source, seed: int | None = None, *, trust_code: bool = False, **setting: Any
) -> tuple[Task, Agent, Any]:
    """Like `load_policy`, but returns the run's task, agent and trained weights."""
    path = _folder_of(out)
    planned = (folder := Folder(path)).read_plan()
    if isinstance(out, xr.Dataset):
        fixed = _selected(out, planned)
    else:
        fixed = planned.grid(planned.asked_values) | {"seeds": planned.asked}
    given, setting = setting, {name: name_of(value) for name, value in setting.items()}
    number, chosen = _choose(planned, fixed, setting)
    if not trust_code:
        for field, name in names.imports(chosen).items():
            if name not in setting.values():
                raise InputError(
                    f"{path} names the code {name!r}: if you trust it, pass "
                    f"{field.rpartition('.')[2]}={name!r} or trust_code=True"
                )
    env, agent = (given.get(name, chosen[name]) for name in ("env", "agent"))
    task, agent = stored.restore(make_task(env), make_agent(agent), chosen)
    seed = min(fixed["seeds"]) if seed is None else seed
    return task, agent, read_weights(folder, planned, number, seed, task, agent)


def play(
    out: Source,
    seed: int | None = None,
    *,
    key: int = 0,
    noisy: bool = False,
    steps: int | None = None,
    trust_code: bool = False,
    **setting: Any,
) -> xr.Dataset:
    """One episode of a trained policy: its `observation`, `action` and `reward` at each `step`.

    Args:
        key: Decides the episode.
        noisy: Act with the noise of training.
        steps: Stop after this many, at the latest.

    The other arguments choose the run, as in `load_policy`.
    """
    task, agent, weights = load_run(out, seed, trust_code=trust_code, **setting)
    return episode(task, agent.policy(task, weights), key, noisy, steps)


def _folder_of(out: Source) -> Path:
    if isinstance(out, xr.Dataset) and "folder" not in out.attrs:
        raise InputError("these results do not say where their policies lie: pass the folder")
    return files.user_path(out.attrs["folder"] if isinstance(out, xr.Dataset) else out)


def _selected(found: xr.Dataset, plan: Plan) -> dict[str, Any]:
    """The settings and seeds of results, which their user may have narrowed."""
    fields = json.loads(found.attrs["settings"])
    del fields["seeds"]
    for name, value in fields.items():
        held = listed(plan.settings.get(name))
        follows = name == BUDGET and None in (value, *held)
        if not follows and any(x not in held for x in listed(value)):
            raise InputError(
                f"{found.attrs['folder']} no longer holds these results, with {name}={value}: "
                "a tuning moves its earlier report to final-N"
            )
    for name, dimension in results.dimension_names(swept_in(fields)).items():
        if dimension in found.coords and found[dimension].size == 1:
            fields[name] = found[dimension].item()
    if "seed" not in found.coords:
        raise InputError("these results have lost their seed: select it without drop=True")
    return fields | {"seeds": found["seed"].values.ravel().tolist()}


def _choose(
    plan: Plan, asked: Mapping[str, Any], wanted: Mapping[str, Any]
) -> tuple[int, dict[str, Any]]:
    """The number of the wanted setting in a stored sweep, and all of its fields.

    A swept field needs no value if only one was `asked` for.
    """
    fields, swept = plan.settings, plan.swept
    dimensions = results.dimension_names(swept)
    for name, value in wanted.items():
        fixed = [fields.get(owner + name) for owner in ("", "env.", "agent.")]
        if name not in dimensions.values() and value not in fixed:
            raise InputError(
                f"no run has {name}={value!r}: the swept fields are "
                f"{', '.join(dimensions.values()) or 'none'}"
            )
    chosen = {name: wanted.get(dimension, asked[name]) for name, dimension in dimensions.items()}
    for name, value in chosen.items():
        if value not in swept[name]:
            raise InputError(f"give {dimensions[name]} as one of {swept[name]}")
    return plan.numbers_of(chosen)[0], fields | chosen
