"""A memory that is learned."""

import dataclasses
from typing import Any

import flax.linen as nn
import jax.numpy as jnp
from jax import Array


@dataclasses.dataclass(frozen=True)
class GRU:
    """A gated recurrent unit with these `params`, which `GRU.init` draws."""

    width: int
    params: Any

    @staticmethod
    def init(key: Array, width: int, size: int) -> Any:
        return nn.GRUCell(width).init(key, jnp.zeros(width), jnp.zeros(size))

    def start(self, size: int) -> Array:
        return jnp.zeros(self.width)

    def step(self, state: Array, observation: Array) -> Any:
        return nn.GRUCell(self.width).apply(self.params, state, observation)[0]

    def read(self, state: Array) -> Array:
        return state
