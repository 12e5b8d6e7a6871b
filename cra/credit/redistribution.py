"""RUDDER: moving an episode's return to the steps that made it predictable."""

from typing import NamedTuple, Self

import chex
import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from cra.core import Metrics, Task, Trajectory, setting, shared
from cra.core.records import goes_on
from cra.credit import predictor
from cra.credit.base import CreditRule, helper_rate
from cra.credit.monte_carlo import Baseline, MonteCarlo
from cra.credit.predictor import Predictor
from cra.models import MLP

# The input gates start nearly shut, so that a long episode does not fill the cells with noise.
_GATE_BIAS = -3.0


def redistribute(prediction: Array, total: ArrayLike, alive: Array) -> Array:
    """R_t = g_t − g_{t−1} with g_{−1} = 0, and the last step also gets the error G − g_t.

    So Σ_t R_t = G, whatever the predictions. From Arjona-Medina et al., "RUDDER: Return
    Decomposition for Delayed Rewards".

    Args:
        prediction: [T], g_t: the episode's return as predicted once action t is known.
        total: G, the return that it had.
        alive: [T], false in the padding, where R is 0.
    """
    chex.assert_equal_shape([prediction, alive])
    return jnp.diff(jnp.where(goes_on(alive), prediction, total), prepend=0)


class _Accumulator(nn.Module):
    """g_t from c_t = c_{t−1} + gate_t ⊙ input_t: an LSTM's cells, which here never forget."""

    width: int

    @nn.compact
    def __call__(self, seen: Array, action: Array) -> Array:
        # A feature that goes on showing an action's effect would draw the credit away from it.
        changes = jnp.diff(seen, axis=0, prepend=0)
        step = predictor.with_action(nn.tanh(nn.Dense(self.width)(changes)), action)
        gate, written = jnp.split(nn.Dense(2 * self.width)(step), 2, axis=1)
        cells = jnp.cumsum(nn.sigmoid(gate + _GATE_BIAS) * nn.tanh(written), axis=0)
        return MLP((self.width,), 1, nn.silu, output_scale=0.0)(jnp.arcsinh(cells))[:, 0]


class Decomposition(NamedTuple):
    predictor: Predictor
    baseline: Baseline


class Redistribution(CreditRule[Decomposition]):
    """Â_t = Σ_{k≥0} (γλ)^k R_{t+k} − b(x_t, t), as [T], where R is from `redistribute`.

    A recurrent network predicts the episode's undiscounted return, less the running mean, from
    the features and actions so far. Its loss is the squared error at the last step, plus
    `auxiliary_weight` times the mean over all steps. At γλ = 1 the gradient is unbiased,
    whatever it predicts. From Arjona-Medina et al., "RUDDER: Return Decomposition for Delayed
    Rewards".

    As in the authors' demonstration code, the network takes the features' differences, and its
    cells have no forget or output gate. Unlike there, the input gate sees the present step and
    not the cells, the output has a hidden layer, and one step on each new batch replaces the
    lessons buffer.
    """

    redistribution_lambda: float = setting(
        0.5,
        "λ on later redistributed rewards: 0 trusts the predictions, and 1 does not.",
        at_least=0,
        at_most=1,
    )
    auxiliary_weight: float = setting(
        0.5, "Weight of predicting the return at every step, beside the last.", at_least=0
    )
    predictor_learning_rate: float = predictor.learning_rate()
    helper_learning_rate: float = helper_rate()
    discount: float = shared(1.0)
    width: int = shared(32)
    depth: int = shared(2)

    def untruncated(self) -> Self:
        return self.replace(redistribution_lambda=1.0)

    def init(self, key: Array, task: Task, feature_size: int) -> Decomposition:
        predictor_key, baseline_key = jax.random.split(key)
        return Decomposition(
            Predictor.init(_Accumulator(self.width), predictor_key, task, feature_size),
            self._monte_carlo.init(baseline_key, task, feature_size),
        )

    def observe(self, state: Decomposition, batch: Trajectory) -> Decomposition:
        model = state.predictor.observe(batch.reward.sum(axis=1), batch.alive[:, 0])
        moved = jax.vmap(self._redistributed, (None, 0))(model, batch)
        return Decomposition(model, self._monte_carlo.observe(state.baseline, moved))

    def advantages(self, state: Decomposition, episode: Trajectory) -> Array:
        moved = self._redistributed(state.predictor, episode)
        return self._monte_carlo.advantages(state.baseline, moved)

    def fit(
        self, state: Decomposition, batch: Trajectory, key: Array
    ) -> tuple[Decomposition, Metrics]:
        moved = jax.vmap(self._redistributed, (None, 0))(state.predictor, batch)
        baseline, metrics = self._monte_carlo.fit(state.baseline, moved, key)
        model, errors = state.predictor.fit(self._loss, batch, self.predictor_learning_rate)
        return Decomposition(model, baseline), metrics | errors

    @property
    def _monte_carlo(self) -> MonteCarlo:
        return MonteCarlo(
            helper_learning_rate=self.helper_learning_rate,
            discount=self.discount * self.redistribution_lambda,
            width=self.width,
            depth=self.depth,
        )

    def _predict(self, model: Predictor, episode: Trajectory) -> tuple[Array, Array]:
        """The predictions [T] and the return, both standardised."""
        prediction = _Accumulator(self.width).apply(model.params, *predictor.inputs(episode))
        return jnp.asarray(prediction), model.returns.standardize(episode.reward.sum())[0]

    def _redistributed(self, model: Predictor, episode: Trajectory) -> Trajectory:
        reward = redistribute(*self._predict(model, episode), episode.alive)
        return episode._replace(reward=reward * model.returns.scale)

    def _loss(self, model: Predictor, episode: Trajectory) -> Array:
        prediction, total = self._predict(model, episode)
        errors, last = (prediction - total) ** 2 / 2, episode.alive.sum() - 1
        return errors[last] + self.auxiliary_weight * errors.mean(where=episode.alive)
