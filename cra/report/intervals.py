"""95% intervals in closed form, for sorted scores [..., seeds]."""

import functools

import numpy as np
from scipy import special

# With fewer, a failure that strikes one seed in four is missed over a tenth of the time.
FEWEST_SEEDS = 8
LEGEND = f"[95% intervals, given {FEWEST_SEEDS} seeds or more]"
_TAIL = 0.025
_NORMAL = special.ndtri(1 - _TAIL)
Bounds = tuple[np.ndarray, np.ndarray]


def for_interquartile_mean(ordered: np.ndarray) -> Bounds:
    """The mean, over the quantiles from 1/4 to 3/4, of each quantile's own bounds.

    Those are order statistics, which hold for any distribution. An interval from the
    trimmed scores' variance would overlook the failed seeds that the trimming drops.
    """
    weights = _rank_weights(ordered.shape[-1])
    ranks = np.flatnonzero(weights)  # Elsewhere, a lost seed would make 0 × ∞.
    low, high = ordered[..., ranks], ordered[..., -1 - ranks]
    # Clipped, so that rounding does not move a bound off equal scores.
    return (
        np.clip(low @ weights[ranks], low[..., 0], low[..., -1]),
        np.clip(high @ weights[ranks], high[..., -1], high[..., 0]),
    )


@functools.cache
def _rank_weights(count: int) -> np.ndarray:
    """The share of the middle quantiles whose lower bound is the score of each rank."""
    ranks = np.arange(2, count + 1)
    # The score of rank k bounds each quantile from this one up. The least bounds the rest.
    starts = special.betaincinv(ranks, count + 1 - ranks, 1 - _TAIL)
    return 2 * np.diff(np.clip([0, *starts, 1], 0.25, 0.75))


def for_mean(ordered: np.ndarray, limits: tuple[float, float] | None = None) -> Bounds:
    """Each end is a normal bound, after adding one bad score on its side.

    That score stands for the tail that few seeds miss. It is the limit of the possible
    scores if there is one, and otherwise lies beyond them by their range × √(8 / seeds).
    """
    least, most = ordered[..., :1], ordered[..., -1:]
    if limits is None:
        spread = np.where(most > least, most - least, np.nan)  # Equal scores give no scale.
        margin = spread * np.sqrt(FEWEST_SEEDS / ordered.shape[-1])
        unseen = least - margin, most + margin
    else:
        unseen = np.full_like(least, limits[0]), np.full_like(most, limits[1])
    reach = _NORMAL / np.sqrt(ordered.shape[-1])
    below, above = (np.concatenate([ordered, score], axis=-1) for score in unseen)
    return (
        np.maximum(below.mean(axis=-1) - reach * below.std(axis=-1), unseen[0][..., 0]),
        np.minimum(above.mean(axis=-1) + reach * above.std(axis=-1), unseen[1][..., 0]),
    )


def for_share(share: float, trials: int) -> tuple[float, float]:
    """Wilson's interval. Unlike scipy's, it takes a share that is no whole count."""
    pull = _NORMAL**2 / trials
    reach = np.sqrt(pull * share * (1 - share) + pull**2 / 4)
    low, high = np.clip((share + pull / 2 + np.array([-reach, reach])) / (1 + pull), 0, 1).round(12)
    return float(low), float(high)
