"""The plainest credit: the return that followed."""

from collections.abc import Mapping
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from cra.core import Metrics, Task, Trajectory, setting, shared
from cra.credit.advantages import discounted_sums
from cra.credit.base import CreditRule, helper_rate
from cra.models import MLP, Moments, adam


class Baseline(NamedTuple):
    params: optax.Params
    optimizer: optax.OptState
    returns: Moments


class MonteCarlo(CreditRule[Baseline]):
    """Â_t = Σ_{k≥t} γ^{k−t} r_k − b(x_t, t), as [T]: REINFORCE's credit.

    The baseline b is a network of the features and the time, fitted to those returns.
    """

    baseline: bool = setting(True, "Subtract a learned value of the features and the time.")
    helper_learning_rate: float = helper_rate()
    discount: float = shared(1.0)
    width: int = shared(32)
    depth: int = shared(2)

    def check(self, task: Task) -> Mapping[str, str]:
        return {} if self.baseline else {"helper_learning_rate": "there is no baseline"}

    def init(self, key: Array, task: Task, feature_size: int) -> Baseline:
        params = self._network.init(key, jnp.zeros(feature_size + 1)) if self.baseline else ()
        return Baseline(params, adam.init(params), Moments.empty(1))

    def observe(self, state: Baseline, batch: Trajectory) -> Baseline:
        returns = discounted_sums(batch.reward.T, self.discount).T
        return state._replace(returns=state.returns.add(returns[..., None], batch.alive))

    def advantages(self, state: Baseline, episode: Trajectory) -> Array:
        returns = discounted_sums(episode.reward, self.discount)
        if not self.baseline:
            return returns
        time = jnp.arange(len(returns)) / len(returns)
        seen = jnp.column_stack([episode.decisions.features, 2 * time - 1])
        return returns - state.returns.restore(self._network.run(state.params, seen))[:, 0]

    def fit(self, state: Baseline, batch: Trajectory, key: Array) -> tuple[Baseline, Metrics]:
        def loss(params: optax.Params) -> Array:
            errors = jax.vmap(self.advantages, (None, 0))(state._replace(params=params), batch)
            errors = jnp.where(batch.alive & self.baseline, errors, 0)
            return ((errors / state.returns.scale) ** 2).mean() / 2

        error, gradient = jax.value_and_grad(loss)(state.params)
        params, optimizer, _ = adam.step(*state[:2], gradient, self.helper_learning_rate)
        return Baseline(params, optimizer, state.returns), {"helper_loss": error}

    @property
    def _network(self) -> MLP:
        return MLP((self.width,) * self.depth, 1, output_scale=0.01)
