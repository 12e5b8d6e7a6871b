"""From a network's output to a continuous action, and back."""

import math
from typing import Any

import jax.numpy as jnp
from jax import Array

# gymnax writes "no bound" as infinity or as the largest float.
_UNBOUNDED = 1e30


def action_size(space: Any) -> int:
    return math.prod(space.shape)


def squash(space: Any, raw: Array) -> Array:
    """Map a flat vector into a Box: by tanh where it has both bounds, else by clipping."""
    bounded, centre, radius = _extent(space)
    raw = raw.reshape(space.shape)
    clipped = jnp.clip(raw, space.low, space.high)
    return jnp.where(bounded, centre + radius * jnp.tanh(raw), clipped)


def log_slope(space: Any, raw: Array) -> Array:
    """log of `squash`'s derivative, for each entry of `raw` [..., size]. Never overflows."""
    bounded, _, radius = (jnp.broadcast_to(x, space.shape).ravel() for x in _extent(space))
    slope = jnp.log(4 * radius) - 2 * jnp.logaddexp(raw, -raw)
    return jnp.where(bounded, slope, 0)


def to_unit(space: Any, action: Array) -> Array:
    """An action as a flat vector, with its bounds at ±1."""
    _, centre, radius = _extent(space)
    return ((action - centre) / radius).ravel()


def from_unit(space: Any, unit: Array) -> Array:
    """The reverse of `to_unit`."""
    _, centre, radius = _extent(space)
    return centre + radius * unit.reshape(space.shape)


def _extent(space: Any) -> tuple[Array, Array, Array]:
    low, high = jnp.asarray(space.low, float), jnp.asarray(space.high, float)
    bounded = (low > -_UNBOUNDED) & (high < _UNBOUNDED)
    low, high = jnp.where(bounded, low, -1), jnp.where(bounded, high, 1)
    return bounded, (low + high) / 2, (high - low) / 2
