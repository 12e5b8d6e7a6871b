"""Reading one finished run's weights."""

from typing import Any

import jax

from cra.core import Agent, InputError, Task
from cra.sweep import migration, snapshot
from cra.sweep.folder import Folder
from cra.sweep.plan import Plan


def read_weights(
    folder: Folder, plan: Plan, setting: int, seed: int, task: Task, agent: Agent
) -> Any:
    if (setting, seed) not in plan.places:
        seeds = sorted(run[1] for run in plan.places if run[0] == setting)
        raise InputError(f"{folder.path} has no seed {seed!r} of this setting: choose from {seeds}")
    batch_number, row = plan.places[setting, seed]
    saved = folder.read_batch(plan, batch_number)
    if saved is None or not saved.header["finished"]:
        raise InputError(f"this run of {folder.path} has not finished: resume the sweep")
    if saved.log["diverged"][row].any():
        raise InputError(f"seed {seed} diverged with this setting, so it has no policy")

    @jax.jit
    def fresh() -> dict[str, Any]:
        return {snapshot.WEIGHTS: agent.init(task, jax.random.key(0)).weights}

    arrays = {name: array[row] for name, array in saved.carry.items()}
    if migration.is_due(saved.header, agent):
        arrays = migration.from_format_1(task, agent, fresh(), arrays)
    weights = snapshot.from_arrays(fresh.eval_shape(), arrays)
    return jax.device_put(weights[snapshot.WEIGHTS])
