"""Sorting an episode's rewards by whether something rare happened beside them."""

import jax.numpy as jnp
from jax import Array

from cra.core.records import goes_on

CHANNELS = 4
# In standard deviations. A flag reaches this if it is up in fewer than one step in 13.
_RARE = 3.5


def find(features: Array) -> Array:
    """[T]: whether min(|x_{t,i}|, |x_{t,i} − x_{t−1,i}|) ≥ 3.5 for any i, in standardised [T, F].

    A feature counts where it jumps to a rare value, and not for as long as it stays there.
    """
    jumps = abs(jnp.diff(features, axis=0, prepend=0))
    return (jnp.minimum(abs(features), jumps) >= _RARE).any(axis=1)


def channels(events: Array, alive: Array) -> Array:
    """Each step's channel as a one-hot [T, 4], from flags [T]. The padding has none.

    The first that applies of: the last step, an event, the step into an event, any other.
    """
    last = ~goes_on(alive)
    kinds = jnp.stack([last, events, jnp.append(events[1:], False), alive], axis=1)
    return alive[:, None] & (kinds.argmax(axis=1)[:, None] == jnp.arange(CHANNELS))
