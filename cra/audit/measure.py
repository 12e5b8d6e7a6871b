"""How wrong a gradient estimator is, from many episodes."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array, lax
from jax.flatten_util import ravel_pytree

from cra.core import InputError
from cra.core.settings import Field

# `(params, key) -> gradient`, from the one episode that the key decides.
Estimator = Callable[[Any, Array], Any]

BLOCKS = 32
EPISODES = Field(
    "episodes", int, 4096, f"Episodes, a multiple of {BLOCKS}.", at_least=BLOCKS, at_most=10**9
)
# Past this relative error in the truth, a bias or a cosine says little.
MAX_TRUTH_ERROR = 0.25
_AT_ONCE, _RESAMPLES = 128, 2000


class Sample(NamedTuple):
    """Gradients as flat vectors, averaged in blocks of episodes."""

    means: np.ndarray  # [BLOCKS, parameters]
    spreads: np.ndarray  # [BLOCKS]: mean squared distance from the block's mean
    block_size: int

    @classmethod
    def exact(cls, gradient: Any) -> "Sample":
        vector = np.asarray(ravel_pytree(gradient)[0], float)
        return cls(np.tile(vector, (BLOCKS, 1)), np.zeros(BLOCKS), 1)


class Interval(NamedTuple):
    """A value and its 95% percentile bootstrap interval."""

    value: float
    low: float
    high: float


class Audit(NamedTuple):
    bias: Interval  # ‖E ĝ − g‖ / ‖g‖
    variance: Interval  # E ‖ĝ − E ĝ‖², for one episode
    cosine: Interval  # between the mean estimate and g
    signal_to_noise: Interval  # ‖E ĝ‖² / variance
    truth_norm: float
    truth_error: float  # the truth's own standard error, over its norm

    @property
    def conclusive(self) -> bool:
        """Whether the truth is known well enough to judge the bias and the cosine."""
        return self.truth_error <= MAX_TRUTH_ERROR


def audit(
    estimator: Estimator, truth: Estimator | Any, params: Any, key: Array, episodes: int = 4096
) -> Audit:
    """Compare an estimator with the exact gradient, or with an unbiased estimator.

    Both estimators get the same keys, so they can use the same episodes.
    """
    true = sample(truth, params, key, episodes) if callable(truth) else Sample.exact(truth)
    return compare(sample(estimator, params, key, episodes), true)


def sample(estimator: Estimator, params: Any, key: Array, episodes: int) -> Sample:
    """Run an estimator on `episodes` keys, holding only a block's gradients at a time."""
    size = block_size(episodes)

    @jax.jit
    def block(params: Any, key: Array) -> tuple[Array, Array]:
        gradients = lax.map(
            lambda key: ravel_pytree(estimator(params, key))[0],
            jax.random.split(key, size),
            batch_size=min(size, _AT_ONCE),
        )
        return gradients.mean(axis=0), gradients.var(axis=0).sum()

    blocks = [block(params, block_key) for block_key in jax.random.split(key, BLOCKS)]
    means, spreads = (np.array(column, float) for column in zip(*blocks, strict=True))
    return Sample(means, spreads, size)


def block_size(episodes: int) -> int:
    if EPISODES.check(episodes) % BLOCKS:
        raise InputError(f"episodes is {episodes}, but must be a multiple of {BLOCKS}")
    return episodes // BLOCKS


@np.errstate(all="ignore")  # A gradient that overflowed gives NaN, which is the answer.
def compare(estimate: Sample, truth: Sample) -> Audit:
    if estimate.means.shape != truth.means.shape:
        raise InputError(
            f"the estimator has {estimate.means.shape[1]} entries, "
            f"and the truth has {truth.means.shape[1]}"
        )
    ours, true = estimate.means, truth.means
    signal = _squared_mean(ours)
    variance = _weights() @ (estimate.spreads + (ours**2).sum(axis=1)) - signal
    variance = variance.clip(min=0)
    cosine = _product(ours, true) / np.sqrt(_product(ours, ours) * _product(true, true))
    norm = float(np.linalg.norm(true.mean(axis=0)))
    return Audit(
        distance(estimate, truth, truth),
        _interval(variance),
        _interval(cosine.clip(-1, 1)),
        _interval(signal.clip(min=0) / variance),
        norm,
        float(np.sqrt(true.var(axis=0, ddof=1).sum() / BLOCKS) / norm),
    )


@np.errstate(all="ignore")
def distance(one: Sample, other: Sample, truth: Sample) -> Interval:
    """How far apart two estimators' expectations are, over the truth's norm."""
    gap = _squared_mean(one.means - other.means).clip(min=0)
    return _interval(np.sqrt(gap / _product(truth.means, truth.means)))


@functools.cache
def _weights() -> np.ndarray:
    """Each block's share: in the sample itself, then in each bootstrap resample."""
    even = np.full(BLOCKS, 1 / BLOCKS)
    return np.vstack(
        [even, np.random.default_rng(0).multinomial(BLOCKS, even, _RESAMPLES) / BLOCKS]
    )


def _product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.einsum("ri,ij,rj->r", _weights(), left @ right.T, _weights())


def _squared_mean(means: np.ndarray) -> np.ndarray:
    """‖E x‖² from pairs of different blocks, since a block's own square holds its noise."""
    squares = _weights() ** 2
    return (_product(means, means) - squares @ (means**2).sum(axis=1)) / (1 - squares.sum(axis=1))


def _interval(values: np.ndarray) -> Interval:
    low, high = np.quantile(values[1:], [0.025, 0.975], method="nearest")
    return Interval(float(values[0]), float(low), float(high))
