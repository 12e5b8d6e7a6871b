"""Scores over several tasks, for normalised scores [tasks, seeds] in which higher is better.

From Agarwal et al., "Deep Reinforcement Learning at the Edge of the Statistical Precipice".
Each has a 95% interval from 8 seeds. A diverged seed scores −∞.
"""

import numpy as np
import scipy
from numpy.typing import ArrayLike

from cra.core.bootstrap import expanded_tail
from cra.report.intervals import FEWEST_SEEDS, for_share
from cra.report.statistics import Estimate, interquartile_mean

_RESAMPLES = 4000


def stratified_iqm(scores: ArrayLike) -> Estimate:
    """The interquartile mean of all runs, with a bootstrap that resamples within each task."""
    runs = np.asarray(scores, float)
    (tasks, seeds), value = runs.shape, float(interquartile_mean(runs.ravel()))
    if seeds < FEWEST_SEEDS or not np.isfinite(value):
        return Estimate(value)
    rng, rows = np.random.default_rng(0), np.arange(tasks)[:, None]
    batch = max(1, min(_RESAMPLES, 4_000_000 // runs.size))
    draws = (
        runs[rows, rng.integers(seeds, size=(batch, *runs.shape))]
        for _ in range(0, _RESAMPLES, batch)
    )
    means = np.concatenate([interquartile_mean(drawn.reshape(batch, -1)) for drawn in draws])
    tail = expanded_tail(seeds)
    return Estimate(value, *np.quantile(means, [tail, 1 - tail], method="nearest").tolist())


def improvement(scores: ArrayLike, others: ArrayLike) -> Estimate:
    """P(X > Y) + P(X = Y) / 2 for one run of each, on a task drawn uniformly.

    The interval is Wilson's, for as many trials as there are pairs that share no run. That
    bounds the variance, and unlike a bootstrap it has a width when one agent always wins.
    """
    ours, theirs = np.asarray(scores, float), np.asarray(others, float)
    (tasks, seeds), rivals = ours.shape, theirs.shape[1]
    ranks = scipy.stats.rankdata(np.hstack([ours, theirs]), axis=1)[:, :seeds]
    share = (ranks.mean() - (seeds + 1) / 2) / rivals
    return _wilson(float(share), tasks, min(seeds, rivals))


def profile(scores: ArrayLike, thresholds: ArrayLike) -> list[Estimate]:
    """The share of runs that score above each threshold, with Wilson's interval at each."""
    runs = np.asarray(scores, float)
    return [_wilson(float((runs > level).mean()), *runs.shape) for level in np.ravel(thresholds)]


def _wilson(share: float, tasks: int, seeds: int) -> Estimate:
    return Estimate(share, *for_share(share, tasks * seeds) if seeds >= FEWEST_SEEDS else ())
