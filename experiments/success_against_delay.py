"""Success against delay for every family of agents, each on the task that tests it."""

from typing import Any

import numpy as np

from cra.cli import binary
from cra.report import estimate, final, plots
from experiments import key_to_door, timed_tmazes, tmaze

DELAYS = [7, 70, 200]
UPDATES = 1500
EPISODES = 8
# Attention is quadratic in the delay, so the batches are smaller than the defaults.
LONG: dict[str, Any] = {
    "agent.skip_to": "actions",
    "agent.episodes": EPISODES,
    "agent.model_batch": EPISODES,
    "agent.buffer_episodes": 1024,
}
LATENT = {"lsavg_to_actions": LONG, "skips_stopped": LONG | {"agent.skip_gradient": False}}


def value_gradients(experiment: binary.Experiment) -> list[dict[str, Any]]:
    rows = []
    for label in experiment.some(list(LATENT)):
        for delay in experiment.some(DELAYS):
            settings = {"env.delay": delay, "agent.env_steps": UPDATES * EPISODES * (delay + 8)}
            name = f"{label}_delay_{delay}"
            results = experiment.train(name, "active_memory", "lsavg", settings | LATENT[label], 2)
            recall = estimate(final(results, "recall_return"), np.mean)
            diverged = int(results["diverged"].sum())
            rows.append(
                {"agent": label, "delay": delay, "diverged": diverged, "recall_return": recall}
            )
    return rows


def main(experiment: binary.Experiment) -> None:
    latent = value_gradients(experiment)
    panels = {
        "value gradients, active_memory": (latent, "delay", "recall_return"),
        "policy gradients, key_to_door": (key_to_door.by_length(experiment), "length", "success"),
        "PPO, tmaze": (tmaze.by_length(experiment), "length", "success"),
        "PPO with traces, tmaze_active": (
            timed_tmazes.active_by_length(experiment),
            "length",
            "success",
        ),
    }
    with plots.figure(experiment.path("success_against_delay.png"), 2, 2) as grid:
        for axes, (title, (rows, x, y)) in zip(grid.flat, panels.items(), strict=True):
            plots.lines(axes, rows, "agent", x, y)
            plots.log_scale(axes, "x")
            axes.set_xticks(sorted({row[x] for row in rows}))
            axes.set_xticks([], minor=True)
            axes.set_title(title)
    experiment.table("success_against_delay", latent)


if __name__ == "__main__":
    binary.run(main)
