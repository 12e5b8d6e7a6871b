"""How wrong a gradient estimator is, from many episodes."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array, lax
from jax.flatten_util import ravel_pytree

from cra.core import InputError
from cra.core.bootstrap import expanded_tail
from cra.core.fields import Field
from cra.sweep import footprint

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
    def exact(cls, gradient: object) -> "Sample":
        vector = np.asarray(ravel_pytree(gradient)[0], float)
        return cls(np.tile(vector, (BLOCKS, 1)), np.zeros(BLOCKS), 1)


class Interval(NamedTuple):
    """A value and its 95% bootstrap interval."""

    value: float
    low: float
    high: float


class Audit(NamedTuple):
    bias: Interval  # ‖E ĝ − g‖ / ‖g‖
    variance: Interval  # E ‖ĝ − E ĝ‖², for one episode
    cosine: Interval  # between E ĝ and g
    signal_to_noise: Interval  # ‖E ĝ‖² / variance
    truth_norm: float
    truth_error: float  # the truth's own standard error, over its norm

    @property
    def conclusive(self) -> bool:
        """Whether the truth is known well enough to judge the bias and the cosine."""
        return self.truth_error <= MAX_TRUTH_ERROR


def audit(
    estimator: Estimator, truth: Estimator | Any, params: object, key: Array, episodes: int = 4096
) -> Audit:
    """Compare an estimator with the exact gradient, or with an unbiased estimator.

    Both estimators get the same keys, so they can use the same episodes.
    """
    true = sample(truth, params, key, episodes) if callable(truth) else Sample.exact(truth)
    return compare(sample(estimator, params, key, episodes), true)


def sample(estimator: Estimator, params: object, key: Array, episodes: int) -> Sample:
    """Run an estimator on `episodes` keys, holding only a block's gradients at a time."""
    return sampler(estimator, params, key, episodes)(params, key)


@jax.default_matmul_precision("highest")  # Rounding must not pass for bias.
def sampler(
    estimator: Estimator, params: object, key: Array, episodes: int
) -> Callable[[Any, Array], Sample]:
    """`sample`, compiled once for all params and keys of the form of these."""
    size = block_size(episodes)

    one = jax.jit(lambda params, key: ravel_pytree(estimator(params, key))[0])
    fitting = footprint.device_memory().bytes // (2 * footprint.bound(one.trace(params, key)))

    @jax.jit
    def block(params: object, key: Array) -> tuple[Array, Array]:
        gradients = lax.map(
            functools.partial(one, params),
            jax.random.split(key, size),
            batch_size=max(1, min(size, _AT_ONCE, fitting)),
        )
        return gradients.mean(axis=0), gradients.var(axis=0).sum()

    @jax.default_matmul_precision("highest")
    def run(params: object, key: Array) -> Sample:
        blocks = [block(params, block_key) for block_key in jax.random.split(key, BLOCKS)]
        means, spreads = (np.array(column, float) for column in zip(*blocks, strict=True))
        return Sample(means, spreads, size)

    remedy = "use fewer episodes, or a smaller network or horizon"
    footprint.require(block.trace(params, key), "the audit", remedy)
    return run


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
    signal, variance = _squared_mean(ours), _variance(estimate)
    cosine = _product(ours, true) / np.sqrt(signal * _squared_mean(true))
    norm = float(np.linalg.norm(true.mean(axis=0)))
    return Audit(
        distance(estimate, truth, truth),
        _interval(variance),
        _interval(np.where(np.isfinite(cosine), cosine.clip(-1, 1), np.nan), within=(-1, 1)),
        _interval(signal / variance),
        norm,
        float(np.sqrt(true.var(axis=0, ddof=1).sum() / BLOCKS) / norm),
    )


@np.errstate(all="ignore")
def distance(one: Sample, other: Sample, truth: Sample, level: float = 0.95) -> Interval:
    """How far apart two estimators' expectations are, over the truth's norm."""
    return size(one._replace(means=one.means - other.means), truth, level)


@np.errstate(all="ignore")
def size(estimate: Sample, truth: Sample, level: float = 0.95) -> Interval:
    """The norm of an estimator's expectation, over the truth's."""
    square = _squared_mean(estimate.means)
    return _interval(np.sqrt(np.where(square == 0, 0, square / _squared_mean(truth.means))), level)


@np.errstate(all="ignore")
def standard_error(estimate: Sample, truth: Sample, episodes: float) -> Interval:
    """Of an estimator's mean in so many episodes, over the truth's norm."""
    return _interval(np.sqrt(_variance(estimate) / episodes / _squared_mean(truth.means)))


@functools.cache
def _weights() -> np.ndarray:
    """Each block's share: in the sample itself, then in each bootstrap resample."""
    even = np.full(BLOCKS, 1 / BLOCKS)
    return np.vstack(
        [even, np.random.default_rng(0).multinomial(BLOCKS, even, _RESAMPLES) / BLOCKS]
    )


def _product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """E x · E y from pairs of different blocks, since a block's own product holds its noise."""
    products, weights = left @ right.T, _weights()
    np.fill_diagonal(products, 0)
    # Not `@`: starting BLAS's threads costs more than so small a product.
    pairs = np.einsum("ri,ij->rj", weights, products) * weights
    return pairs.sum(axis=1) / (1 - (weights**2).sum(axis=1))


def _squared_mean(means: np.ndarray) -> np.ndarray:
    return _product(means, means).clip(min=0)


def _variance(estimate: Sample) -> np.ndarray:
    centred = estimate.means - estimate.means.mean(axis=0)
    squares = _weights() @ (estimate.spreads + (centred**2).sum(axis=1))
    return (squares - _product(centred, centred)).clip(min=0)


def _interval(
    values: np.ndarray, level: float = 0.95, within: tuple[float, float] = (0, np.inf)
) -> Interval:
    """A resample in which the figure is undefined counts against both ends."""
    tail = expanded_tail(BLOCKS, level)
    low, high = (
        np.quantile(np.where(np.isnan(values), end, values)[1:], share, method="nearest")
        for end, share in zip(within, (tail, 1 - tail), strict=True)
    )
    return Interval(float(values[0]), float(low), float(high))
