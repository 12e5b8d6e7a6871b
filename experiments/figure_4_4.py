"""Figure 4.4: how a myopic and a far-sighted policy treat the tumour."""

import jax
import numpy as np

import cra
from cra.cli import binary
from cra.report import estimate, plots
from experiments import tsvg_sweeps


def episode(experiment: binary.Experiment, truncation: int, seed: int) -> np.ndarray:
    """Density, dose and return so far, at each step of an episode without noise."""
    folder = experiment.out / "tsvg_cancer_truncation"
    task, agent, weights = cra.load_run(folder, seed, truncation=truncation)
    policy = agent.policy(task, weights)
    played, _ = cra.credit.rollout(task, policy, (), None, jax.random.key(0))
    return np.array([played.observation[:-1, 0], played.action[:, 0], played.reward.cumsum()])


def main(experiment: binary.Experiment) -> None:
    results = tsvg_sweeps.sweep(experiment, "cancer", "truncation")
    with plots.figure(experiment.path("figure_4_4.png"), 1, 3) as (row,):
        for truncation in (10, 100):
            diverged = results["diverged"].sel(truncation=truncation)
            seeds = diverged["seed"].values[~diverged.values].tolist()
            series = np.stack([episode(experiment, truncation, s) for s in seeds], -1)
            names = "tumour density", "dose", "return so far"
            for axes, name, values in zip(row, names, series, strict=True):
                estimates = [estimate(over_seeds) for over_seeds in values]
                plots.band(axes, range(len(values)), estimates, f"N={truncation}")
                axes.set(xlabel="step", ylabel=name)


if __name__ == "__main__":
    binary.run(main, seeds=16)
