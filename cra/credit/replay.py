"""Replaying a real episode through a model, to differentiate it."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from cra.core import trees
from cra.credit.truncation import Step, pin, truncated_return


class Recording(NamedTuple):
    """An episode in the terms of the model that replays it."""

    state: Any  # [T + 1, ...]
    alive: Array  # [T]
    context: Any = None  # [T, ...], handed to the model at each step


def replay(
    policy: Callable[[Any, Array], Array],
    model: Callable[[Any, Array, Any], tuple[Any, Array]],
    recording: Recording,
    noise: Array,
    credit: Callable[[Step[Any], Any, Any], Array] = truncated_return,
) -> Array:
    """The return of a recorded episode, as a differentiable function of the policy.

    The states keep their recorded values, so the model's errors do not compound: it
    supplies only the derivatives.

    Args:
        policy: `(state, noise) -> action`, the policy that acted.
        model: `(state, action, context) -> (next_state, reward)`.
        recording: The episode.
        noise: The noise that the policy acted with, at each step.
        credit: `truncated_return` or `windowed_return`, with its settings bound.
    """

    def step(state: Any, now: Any) -> tuple[Any, Array]:
        step_noise, context, alive, reached = now
        predicted, reward = model(state, policy(state, step_noise), context)
        return pin(reached, predicted), jnp.where(alive, reward, 0)

    reached = trees.take(recording.state, slice(1, None))
    inputs = noise, recording.context, recording.alive, reached
    # Recomputing a step's activations is quicker than fetching them from memory.
    return credit(
        jax.checkpoint(step, prevent_cse=False), trees.take(recording.state, 0), inputs
    )
