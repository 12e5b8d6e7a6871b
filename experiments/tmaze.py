"""PPO on the T-mazes: success against length for each memory, and the paper's settings."""

from typing import Any

import numpy as np
import xarray as xr

from cra.cli import binary
from cra.report import estimate, final, plots

STEPS_PER_CELL = 96_000  # which makes the default budget at length 64
LENGTHS = {
    "trace": [8, 16, 32, 64, 256],
    "window": [8, 16],
    "gru": [8, 16],
    "none": [8, 16],
}
# A window of 64 costs fifteen times what traces do, so it gets fewer steps.
SHORT_BUDGET = 1_024_000
PAPER: dict[str, Any] = {
    "agent.decay": 0.985,
    "agent.learning_rate": 3e-4,
    "agent.width": 64,
    "agent.gae": 0.95,
    "agent.barrier": 0,
    "agent.standardize": False,
}


def scores(results: xr.Dataset) -> dict[str, Any]:
    success = final(results, "success")
    return {
        "steps": f"{int(results['step'][-1]) / 1e6:.3g}M",
        "success": estimate(success, np.mean),
        "worst seed": float(success.min()),
        "never finish": int((final(results, "reached_end") < 0.5).sum()),
        "diverged": int(results["diverged"].sum()),
    }


def run(
    experiment: binary.Experiment, label: str, length: int, settings: dict[str, Any]
) -> dict[str, Any]:
    budget = {
        "env.length": length,
        "agent.env_steps": min(STEPS_PER_CELL * length, 20_480_000),
    }
    results = experiment.train(
        f"tmaze_{label}_{length}", "tmaze", "ppo", budget | settings, 4
    )
    return {"agent": label, "length": length, **scores(results)}


def by_length(experiment: binary.Experiment) -> list[dict[str, Any]]:
    return [
        run(experiment, memory, length, {"agent.memory": memory})
        for memory in experiment.some(list(LENGTHS))
        for length in experiment.some(LENGTHS[memory])
    ]


def main(experiment: binary.Experiment) -> None:
    rows = by_length(experiment)
    with plots.figure(experiment.path("tmaze.png")) as ((axes,),):
        plots.lines(axes, rows, "agent", "length", "success")
        plots.levels(axes, {"guessing": 0.5})
        plots.log_scale(axes, "x")
    if not experiment.tiny:
        short = {"agent.env_steps": SHORT_BUDGET}
        rows.append(run(experiment, "paper_settings", 64, PAPER))
        rows.append(run(experiment, "trace_short", 64, short))
        rows.append(
            run(experiment, "window_short", 64, short | {"agent.memory": "window"})
        )
    experiment.table("tmaze", rows)


if __name__ == "__main__":
    binary.run(main)
