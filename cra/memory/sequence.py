"""The protocol of a memory, and running one over a whole sequence."""

from typing import Any, Protocol

import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from cra.core import trees


class Memory(Protocol):
    def start(self, size: int) -> Any:
        """The state before an episode's first observation, a vector of this size."""

    def step(self, state: Any, observation: Array) -> Any:
        """The state with one more observation in it."""

    def read(self, state: Any) -> Array:
        """The features that an agent sees, as a vector."""


def scan(
    memory: Memory, observations: ArrayLike, starts: ArrayLike | None = None, state: Any = None
) -> tuple[Any, Array]:
    """The last state, and the features at each of `observations` [T, size].

    `starts` [T] is true at the first observation of each episode, which wipes the
    memory. `state` continues an earlier call.
    """
    observations = jnp.asarray(observations, float)
    blank = memory.start(observations.shape[-1])

    def step(state: Any, now: tuple[Array, Array | None]) -> tuple[Any, Array]:
        observation, wipe = now
        if wipe is not None:
            state = trees.select(wipe, blank, state)
        state = memory.step(state, observation)
        return state, memory.read(state)

    wipes = None if starts is None else jnp.asarray(starts, bool)
    return lax.scan(step, blank if state is None else state, (observations, wipes))
