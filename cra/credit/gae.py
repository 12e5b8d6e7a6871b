"""Generalised advantage estimation, with its critic."""

from typing import ClassVar, NamedTuple, Self

import jax.numpy as jnp
from flax.typing import VariableDict
from jax import Array, lax

from cra.core import Metrics, Task, Trajectory, setting, shared
from cra.credit.advantages import endings, generalized_advantages
from cra.credit.base import CreditRule
from cra.models import MLP, Moments


class Values(NamedTuple):
    params: VariableDict
    returns: Moments


class GAE(CreditRule[Values]):
    """Â_t = Σ_{k≥0} (γλ)^k δ_{t+k}, as [T], where δ_t = r_t + γ V(x_{t+1}) − V(x_t).

    The critic V is fitted to V + Â together with the policy. From Schulman et al.,
    "High-Dimensional Continuous Control Using Generalized Advantage Estimation".
    """

    needs_whole_episodes: ClassVar[bool] = False

    gae: float = setting(0.97, "λ of the advantage estimate.", at_least=0, at_most=1)
    value_weight: float = setting(0.5, "Weight of the critic's loss.", at_least=0)
    discount: float = shared(0.99)
    standardize: bool = shared(True)
    width: int = shared(32)
    depth: int = shared(2)

    def untruncated(self) -> Self:
        return self.replace(gae=1.0)

    def init(self, key: Array, task: Task, feature_size: int) -> Values:
        return Values(self._network.init(key, jnp.zeros(feature_size)), Moments.empty(1))

    def value(self, state: Values, features: Array) -> Array:
        """V, from features [..., F]."""
        return self._network.run(state.params, features)[..., 0] * _scale(state)

    def advantages(self, state: Values, episode: Trajectory) -> Array:
        steps = episode.decisions

        def bootstrap(loop: tuple[Array, Array]) -> tuple[Array, Array]:
            left, later = loop
            step = left.argmax()
            reached = self.value(state, steps.next_features[step])
            return left.at[step].set(False), later.at[step].set(reached)

        # Only the last step and cut-offs lead where the trajectory does not go on.
        values, beyond = self.value(state, steps.features), episode.truncated.at[-1].set(True)
        _, later = lax.while_loop(lambda x: x[0].any(), bootstrap, (beyond, jnp.roll(values, -1)))
        return generalized_advantages(
            episode.reward,
            values,
            later,
            endings(episode.terminated, episode.truncated, self.discount),
            episode.truncated,
            self.discount,
            # Credit passes whole through the steps that only repeat an action.
            jnp.where(jnp.roll(steps.decided, -1), self.gae, 1),
        )

    def targets(self, state: Values, episode: Trajectory) -> Array:
        return self.value(state, episode.decisions.features) + episode.decisions.advantage

    def loss(self, state: Values, features: Array, targets: Array) -> tuple[Array, Metrics]:
        errors = ((self.value(state, features) - targets) / _scale(state)) ** 2 / 2
        return self.value_weight * errors, {"value_loss": errors}

    def fit(self, state: Values, batch: Trajectory, key: Array) -> tuple[Values, Metrics]:
        if not self.standardize:
            return state, {}
        counted = batch.alive & batch.decisions.decided
        return state._replace(returns=state.returns.track(self.targets(state, batch), counted)), {}

    @property
    def _network(self) -> MLP:
        # Until the first reward every advantage is then 0, and the policy stays as it is.
        return MLP((self.width,) * self.depth, 1, output_scale=0.0)


def _scale(state: Values) -> Array:
    """The size of the returns, so that the critic's outputs are of order 1."""
    return jnp.sqrt(state.returns.variance + state.returns.mean**2 + 1e-8)[0]
