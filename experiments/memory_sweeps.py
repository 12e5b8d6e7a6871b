"""The latent agents' sweeps behind Figures 4.9 and 4.10."""

from typing import Any

import xarray as xr

from cra.cli.binary import Experiment

TASKS: dict[str, tuple[str, dict[str, Any]]] = {
    "passive": ("passive_memory", {}),
    "active": ("active_memory", {}),
    "pendulum": ("active_memory", {"env.distractor": "pendulum"}),
}
AGENTS: dict[str, tuple[str, dict[str, Any]]] = {
    "lsavg": ("lsavg", {}),
    "lmsvg": ("lmsvg", {}),
    "lsvg": ("lsvg", {}),
    "lsavg_to_actions": ("lsavg", {"agent.skip_to": "actions"}),
    "lsavg_skips_stopped": ("lsavg", {"agent.skip_gradient": False}),
    "lsvg_untruncated": ("lsvg", {"agent.truncation": 15}),
    "to_actions_skips_stopped": (
        "lsavg",
        {"agent.skip_to": "actions", "agent.skip_gradient": False},
    ),
}
# Tuned for skips to actions on the pendulum. No setting rescued skips to states there.
FEWER_SKIPS = {"agent.attention_cost": 0.005, "agent.output_penalty": 0.05}


def agents_on(task: str) -> list[str]:
    """The passive task has no use for first-phase credit, so it needs no controls."""
    return list(AGENTS)[: {"passive": 3, "active": 6, "pendulum": 7}[task]]


def folder(task: str, agent: str) -> str:
    return f"{agent}_{task}"


def sweep(experiment: Experiment, task: str, agent: str) -> xr.Dataset:
    (env, env_settings), (name, settings) = TASKS[task], AGENTS[agent]
    if task == "pendulum" and "agent.skip_to" in settings:
        settings = settings | FEWER_SKIPS
    if task != "passive" and name != "lsvg":
        # An agent that drifts one way by chance would seem to solve one sign.
        env_settings = env_settings | {"env.target_action": [1, -1]}
    return experiment.train(folder(task, agent), env, name, env_settings | settings, 10)


def pooled(curves: xr.DataArray) -> xr.DataArray:
    """One row for each seed: the mean over the two signs, which share its randomness."""
    return curves.mean("target_action", skipna=False) if "target_action" in curves.dims else curves
