"""Success against length on key-to-door, for each agent tuned at each length."""

from typing import Any

import numpy as np
import xarray as xr

from cra.cli import binary
from cra.report import estimate, final, plots, summary

LENGTHS = [23, 53, 103]
BATCHES = 2000
GRID = {"agent.learning_rate": [1e-3, 5e-3], "agent.entropy": [0.002, 0.01, 0.05]}
TUNING_SEEDS = [1000, 1001]
AGENTS: dict[str, tuple[str, dict[str, Any]]] = {
    "hindsight_reward": ("hindsight", {}),
    "hindsight_reward_no_threshold": ("hindsight", {"agent.threshold": 0}),
    "hindsight_state": (
        "hindsight",
        {"agent.statistic": "state", "agent.threshold": [0, 0.5]},
    ),
    "hindsight_return": (
        "hindsight",
        {"agent.statistic": "return", "agent.threshold": [0, 0.5]},
    ),
    "reinforce_baseline": ("reinforce", {}),
    "reinforce": ("reinforce", {"agent.baseline": False}),
}


def tuned(
    experiment: binary.Experiment, label: str, length: int
) -> tuple[dict[str, Any], xr.Dataset]:
    """The setting with the most success on the tuning seeds, and its runs on the others."""
    agent, own = AGENTS[label]
    settings = (
        GRID | own | {"env.length": length, "agent.env_steps": BATCHES * 8 * length}
    )
    name = f"key_to_door_{label}_{length}"
    trials = experiment.train(
        f"{name}_tuning", "key_to_door", agent, settings, 1, TUNING_SEEDS
    )
    best, _ = max(
        summary.each_setting(trials),
        key=lambda trial: float(final(trial[1], "success").fillna(0).mean()),
    )
    settings |= {f"agent.{field}": value for field, value in best.items()}
    return best, experiment.train(name, "key_to_door", agent, settings, 4)


def main(experiment: binary.Experiment) -> None:
    rows = []
    lengths = experiment.some(LENGTHS)
    with plots.figure(experiment.path("key_to_door.png")) as ((axes,),):
        for label in experiment.some(list(AGENTS)):
            for length in lengths:
                best, results = tuned(experiment, label, length)
                means = {
                    n: estimate(final(results, n), np.mean)
                    for n in ("success", "eval_return")
                }
                diverged = int(results["diverged"].sum())
                rows.append(
                    {
                        "agent": label,
                        "length": length,
                        "diverged": diverged,
                        **means,
                        **best,
                    }
                )
            success = [row["success"] for row in rows if row["agent"] == label]
            plots.band(axes, lengths, success, label, marker="o")
        axes.set(xlabel="length", ylabel=f"success after {BATCHES} batches")
    experiment.table("key_to_door", rows)


if __name__ == "__main__":
    binary.run(main)
