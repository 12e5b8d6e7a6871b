"""The multilayer perceptron behind every learned function."""

from collections.abc import Callable, Sequence
from typing import cast

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax.typing import VariableDict
from jax import Array


@jax.custom_jvp
def tanh(x: Array) -> Array:
    """`jnp.tanh` to an absolute 2e-7, at twice its speed on a CPU. It needs 32 bits or more."""
    grown = jnp.exp(2 * jnp.minimum(x, 20))
    return (grown - 1) / (grown + 1)


tanh.defjvps(lambda change, value, _: change * (1 - value * value))


class MLP(nn.Module):
    hidden: Sequence[int]
    outputs: int
    activation: Callable[[Array], Array] = tanh
    # A small last layer starts a policy mid-range, and a model at "nothing changes".
    output_scale: float = 0.1

    @nn.compact
    def __call__(self, x: Array) -> Array:
        for width in self.hidden:
            x = self.activation(nn.Dense(width)(x))
        small = nn.initializers.variance_scaling(self.output_scale**2, "fan_in", "truncated_normal")
        return nn.Dense(self.outputs, kernel_init=small)(x)

    @nn.nowrap
    def run(self, params: VariableDict, x: Array) -> Array:
        """`apply`, with the type that it returns here: [..., inputs] to [..., outputs]."""
        return cast(Array, self.apply(params, x))
