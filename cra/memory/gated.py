"""A trace that learns what to keep."""

from typing import NamedTuple, Self

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax.typing import VariableDict
from jax import Array, lax

from cra.core import setting
from cra.core.mlp import MLP
from cra.memory.learned import Learned
from cra.memory.prefixes import prefixes

# The log of no weight at all. −inf would give NaN gradients.
_NOTHING = -1e30
_HEADROOM = 30.0


class Average(NamedTuple):
    log_weight: Array  # [heads, 1]: log Σ w
    mean: Array  # [heads, values]


class GatedTrace(Learned[VariableDict, Average]):
    """For each head, m_t = Σ_{s≤t} w(x_s) v(x_s) / Σ_{s≤t} w(x_s), with w = exp(score).

    One network gives the scores and the values v. A score starts from the log of its input's
    mean square, so that inputs far from the usual, which is 0, are kept at first. The features
    are x_t and each m_t. Nothing fades, and on an accelerator a sequence takes log T
    sequential steps.
    """

    heads: int = setting(2, "Weighted averages side by side.", static=True, at_least=1)
    usual: tuple[Array, Array] | None = None  # a mean and a scale

    def calibrated(self, mean: Array, scale: Array) -> Self:
        return self.replace(usual=(mean, scale))

    def init(self, key: Array, input_size: int) -> VariableDict:
        return self._network.init(key, jnp.zeros(input_size))

    def initial_state(self, input_size: int) -> Average:
        return Average(jnp.full((self.heads, 1), _NOTHING), jnp.zeros((self.heads, self._values)))

    def step(self, params: VariableDict, state: Average, x: Array) -> tuple[Average, Array]:
        state = _merge(state, self._alone(params, x))
        return state, jnp.concatenate([x, state.mean.ravel()])

    def unroll(
        self, params: VariableDict, state: Average, xs: Array, resets: Array
    ) -> tuple[Average, Array]:
        def chain(
            earlier: tuple[Average, Array], later: tuple[Average, Array]
        ) -> tuple[Average, Array]:
            kept = earlier[0]._replace(log_weight=jnp.where(later[1], _NOTHING, earlier[0][0]))
            return _merge(kept, later[0]), earlier[1] | later[1]

        since = prefixes(chain, (self._alone(params, xs), resets[:, None, None]))
        states, _ = chain((state, jnp.array(False)), since)
        features = jnp.concatenate([xs, states.mean.reshape(len(xs), -1)], axis=1)
        return Average(states.log_weight[-1], states.mean[-1]), features

    def features_at(self, params: VariableDict, xs: Array, times: Array) -> Array:
        log_weight, values = self._alone(params, xs)
        # Centred and floored, so that neither a sum of weights nor its slope leaves 32 bits.
        top = lax.stop_gradient(log_weight.max(axis=0))
        weight = jnp.exp(jnp.maximum(log_weight - top + _HEADROOM, -_HEADROOM))
        terms = jnp.concatenate([weight, weight * values], axis=-1)
        sums = jnp.tensordot((jnp.arange(len(xs)) <= times[:, None]).astype(float), terms, 1)
        return jnp.hstack([xs[times], (sums[..., 1:] / sums[..., :1]).reshape(len(times), -1)])

    @property
    def _values(self) -> int:
        return -(-self.units // (2 * self.heads))

    @property
    def _network(self) -> MLP:
        return MLP((self.units,), self.heads * (1 + self._values), nn.silu, output_scale=1.0)

    def _alone(self, params: VariableDict, x: Array) -> Average:
        """The average of each of the inputs [..., size] by itself."""
        output = self._network.run(params, x).reshape(*x.shape[:-1], self.heads, -1)
        if self.usual is not None:
            x = (x[..., : len(self.usual[0])] - self.usual[0]) / self.usual[1]
        prior = jnp.log((x**2).mean(axis=-1) + 1e-3)[..., None, None]
        return Average(output[..., :1] + prior, output[..., 1:])


def _merge(one: Average, other: Average) -> Average:
    share = jax.nn.sigmoid(other.log_weight - one.log_weight)
    mean = (1 - share) * one.mean + share * other.mean
    return Average(jnp.logaddexp(one.log_weight, other.log_weight), mean)
