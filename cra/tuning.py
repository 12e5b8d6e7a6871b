"""Choosing a setting on some seeds, and reporting it on others."""

import dataclasses
import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from cra import api
from cra.api.training import scratch, seed_list
from cra.core import InputError, files, variables
from cra.core.fields import Field
from cra.report import summary
from cra.sweep import Sweep, grid, hosts, results, stored
from cra.sweep.folder import Folder
from cra.sweep.job import SAVE_SECONDS
from cra.sweep.program import Run
from cra.sweep.watching import Callback

TRIALS = Field("trials", int, 32, "Draws from the ranges.", at_least=2, at_most=grid.MAX_RUNS)
TUNING_SEEDS = Field("tuning_seeds", int, 4, "Runs of each setting that is tried.", at_least=1)
FIRST_TUNING_SEED = 1_000_000


class Tuning(NamedTuple):
    best: dict[str, Any]  # every field that was set, with its one value
    results: xr.Dataset  # of that setting, on the seeds to report
    trials: xr.Dataset  # of every setting, on the tuning seeds


def tune(
    env: object,
    agent: object,
    settings: Mapping[str, Any],
    *,
    out: str | Path | None = None,
    seeds: int | Sequence[int] = 8,
    tuning_seeds: int | Sequence[int] = 4,
    trials: int = 32,
    score: str | None = None,
    log_points: int = 20,
    progress: bool = True,
) -> Tuning:
    """Pick the setting with the best mean final score on the tuning seeds, and run it on `seeds`.

    Args:
        settings: As for `train`. A number may also be a `cra.sweep.Range`, or its text.
        out: Gets trials/, best.flags and final/.
        tuning_seeds: The seeds, or how many to take from 1,000,000.
        trials: Draws from the ranges. Each runs with every combination of the lists.
        score: The variable to go by; by default, the one that reports lead with.
    """
    search = plan(env, agent, settings, tuning_seeds, trials, log_points)
    reported = seed_list(api.SEEDS, seeds)
    check(search, reported, score)
    return run(search, reported, out, score, progress=progress)


def plan(
    env: object,
    agent: object,
    settings: Mapping[str, Any],
    tuning_seeds: int | Sequence[int],
    trials: int,
    log_points: int,
) -> Sweep:
    seeds = seed_list(TUNING_SEEDS, tuning_seeds, FIRST_TUNING_SEED)
    return api.plan(
        env, agent, settings, seeds=seeds, log_points=log_points, trials=TRIALS.check(trials)
    )


def run(
    search: Sweep,
    seeds: Sequence[int],
    out: str | Path | None,
    score: str | None = None,
    *,
    callbacks: Sequence[Callback] = (),
    progress: bool = True,
    save_seconds: float = SAVE_SECONDS,
) -> Tuning:
    """`tune`, for a search that is planned. A `score` that `check` would refuse fails later."""
    _check_fair(search, seeds)
    out = scratch() if out is None else files.user_path(out)
    tried = api.run(search, out / "trials", callbacks, progress, save_seconds)
    name = summary.variable(tried, score)
    # The mean, since the interquartile mean of a few seeds would overlook one that failed.
    winner = summary.ranking(tried, name, np.mean)[0]
    setting, runs = summary.setting_at(tried, winner)
    if runs["diverged"].any():
        raise InputError(f"every setting in {out / 'trials'} lost a seed: try others")
    dimensions = results.dimension_names(search.swept)
    chosen = next(
        x for x in search.settings if all(x[n] == setting[d] for n, d in dimensions.items())
    )
    best = _with_effect(search, {name: x for name, x in chosen.items() if name != grid.TRIAL.name})
    final = dataclasses.replace(search, values={name: [x] for name, x in best.items()}, seeds=seeds)
    hosts.on_leader(_record, out, final, best)
    return Tuning(best, api.run(final, out / "final", callbacks, progress, save_seconds), tried)


def check(search: Sweep, seeds: Sequence[int], score: str | None) -> None:
    """Refuse a search before it trains. Checking a score traces a run."""
    _check_fair(search, seeds)
    if score is not None:
        known = Run(search, search.settings[0]).logged_names
        if score not in known or variables.worst(score) is None:
            choices = ", ".join(name for name in known if variables.worst(name) is not None)
            raise InputError(f"score is {score!r}, but must be one of {choices}")


def _check_fair(search: Sweep, seeds: Sequence[int]) -> None:
    for seed in set(grid.check_list(grid.SEED, seeds)) & set(search.seeds):
        raise InputError(f"seed {seed} would be both tuned on and reported")
    for name in (*search.swept, *search.ranges):
        if name.startswith("env."):
            raise InputError(f"{name} changes the task, so tuning would pick the easiest: give one")


def _with_effect(search: Sweep, setting: dict[str, Any]) -> dict[str, Any]:
    """Less the fields of the parts that lost."""
    task, agent = search.build(setting)
    idle, known = agent.check(task), grid.settable(task, agent)
    return {n: x for n, x in setting.items() if n in known and n.removeprefix("agent.") not in idle}


def _record(out: Path, final: Sweep, best: Mapping[str, Any]) -> None:
    """Write best.flags. The report on an earlier winner moves aside."""
    folder, wanted = Folder(out / "final"), final.describe()
    with Folder(out).lock():
        earlier = folder.inspect()
        if earlier and any(
            earlier.settings.get(name, wanted[name]) != wanted[name] for name in wanted
        ):
            names = (out / f"final-{number}" for number in itertools.count(1))
            folder.path.rename(next(path for path in names if not path.exists()))
        flags = {"env": final.task_name, "agent": final.agent_name, **best}
        lines = "".join(stored.flag(name, value) + "\n" for name, value in flags.items())
        files.write_whole(out / "best.flags", lines.encode())
