"""Running means and variances, so that networks need not know a task's units."""

from typing import NamedTuple, Self

import jax.numpy as jnp
from jax import Array


class Moments(NamedTuple):
    count: Array  # type: ignore[assignment]
    mean: Array
    variance: Array

    @classmethod
    def empty(cls, size: int) -> Self:
        """Moments that leave values as they are, until the first `add`."""
        return cls(jnp.zeros(()), jnp.zeros(size), jnp.ones(size))

    def add(self, values: Array, valid: Array) -> "Moments":
        """Take in the rows of `values` [..., size] for which `valid` [...] holds."""
        rows, where = values.reshape(valid.size, -1), valid.reshape(-1, 1)
        count = self.count + valid.sum()
        share = valid.sum() / count
        shift = rows.mean(axis=0, where=where) - self.mean
        variance = (1 - share) * (self.variance + share * shift**2)
        variance += share * rows.var(axis=0, where=where)
        return Moments(count, self.mean + share * shift, variance)

    @property
    def scale(self) -> Array:
        return jnp.sqrt(self.variance + 1e-8)

    def standardize(self, values: Array) -> Array:
        return (values - self.mean) / self.scale

    def restore(self, standardized: Array) -> Array:
        return standardized * self.scale + self.mean
