"""The first few distinct non-zero numbers seen, so that each can have features of its own."""

from typing import NamedTuple, Self

import jax.numpy as jnp
from jax import Array, lax


class Vocabulary(NamedTuple):
    values: Array  # 0 marks a free slot
    counts: Array
    total: Array

    @classmethod
    def empty(cls, size: int) -> Self:
        return cls(jnp.zeros(size), jnp.zeros(size), jnp.zeros(()))

    @property
    def frequency(self) -> Array:
        return jnp.maximum(self.counts, 1) / jnp.maximum(self.total, 1)

    def one_hot(self, numbers: Array) -> Array:
        """[..., size]: all zeros for 0 and for a number that is not listed."""
        same = jnp.isclose(numbers[..., None], self.values, rtol=1e-6, atol=0)
        same &= self.values != 0
        return (same & (same.cumsum(axis=-1) == 1)).astype(float)

    def add(self, numbers: Array) -> "Vocabulary":
        """Count these numbers, and list the first new one if a slot is free."""
        numbers = numbers.ravel()
        new = (numbers != 0) & ~self.one_hot(numbers).any(axis=1)
        slot = jnp.arange(len(self.values)) == (self.values != 0).sum()
        values = lax.select(
            slot & new.any(), jnp.full_like(self.values, numbers[new.argmax()]), self.values
        )
        counts = self.counts + self._replace(values=values).one_hot(numbers).sum(axis=0)
        return Vocabulary(values, counts, self.total + len(numbers))
