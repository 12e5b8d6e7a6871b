"""Estimates over seeds, with intervals."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

Statistic = Callable[..., Any]


class Estimate(NamedTuple):
    value: float
    low: float = math.nan
    high: float = math.nan

    def __str__(self) -> str:
        if math.isnan(self.value):
            return "-"
        bounds = f" [{number(self.low)}, {number(self.high)}]"
        return number(self.value) + ("" if math.isnan(self.low) else bounds)


def number(value: float) -> str:
    """Four significant digits, or two with an exponent."""
    if math.isnan(value):
        return "-"
    if value == 0 or 1e-3 <= abs(value) < 9999.5:
        return f"{value:.4g}"
    return f"{value:.1e}".replace("e+0", "e").replace("e-0", "e-")


def interquartile_mean(scores: ArrayLike, axis: int = -1) -> np.ndarray:
    """The mean after dropping the lowest and highest quarter, each rounded down."""
    ordered = np.moveaxis(np.sort(scores, axis=axis), axis, 0)
    dropped = len(ordered) // 4
    return ordered[dropped : len(ordered) - dropped].mean(axis=0)


def estimate(
    scores: ArrayLike, statistic: Statistic = interquartile_mean, resamples: int = 4000
) -> Estimate:
    """A statistic of the scores that are not NaN, with a 95% percentile bootstrap.

    One score has no interval.
    """
    known = np.asarray(scores, float).ravel()
    known = known[~np.isnan(known)]
    if len(known) < 2:
        return Estimate(float(known[0]) if len(known) else math.nan)
    low, high = stats.bootstrap(
        (known,),
        statistic,
        n_resamples=resamples,
        batch=max(1, 4_000_000 // len(known)),
        method="percentile",
        rng=np.random.default_rng(0),
    ).confidence_interval
    return Estimate(float(statistic(known)), float(low), float(high))


def rate(successes: int, trials: int) -> Estimate:
    """A share of seeds, with Wilson's 95% interval."""
    low, high = stats.binomtest(successes, trials).proportion_ci(method="wilson")
    return Estimate(successes / trials, float(low), float(high))
