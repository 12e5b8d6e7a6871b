"""A policy's distribution over actions, given its network's output.

Sampling takes noise that was drawn beforehand; zero noise gives the likeliest action.
"""

import dataclasses
import functools
from typing import Any

import jax
import jax.numpy as jnp
from gymnax.environments import spaces
from jax import Array, lax

from cra.core import InputError, Task, actions

_FEW_ACTIONS = 8


def over_actions(operation: Any, values: Array) -> Array:
    """Reduce [..., A] by a ufunc. On a CPU, a short axis is several times quicker term by term."""
    if values.shape[-1] > _FEW_ACTIONS:
        return operation.reduce(values, axis=-1)
    return functools.reduce(operation, jnp.unstack(values, axis=-1))


@jax.jit
def log_softmax(logits: Array) -> Array:
    """log π [..., A], from logits [..., A]."""
    shifted = logits - over_actions(jnp.maximum, lax.stop_gradient(logits))[..., None]
    return shifted - jnp.log(over_actions(jnp.add, jnp.exp(shifted)))[..., None]


@dataclasses.dataclass(frozen=True)
class Categorical:
    outputs: int

    def init(self) -> Array:
        return jnp.zeros(0)

    def noise(self, key: Array, shape: tuple[int, ...] = ()) -> Array:
        return jax.random.gumbel(key, (*shape, self.outputs))

    def sample(self, log_std: Array, output: Array, noise: Array) -> Array:
        return jnp.argmax(output + noise, axis=-1)

    def action(self, sample: Array) -> Array:
        return sample

    def log_probability(self, log_std: Array, output: Array, sample: Array) -> Array:
        taken = sample[..., None] == jnp.arange(self.outputs)
        return over_actions(jnp.add, jnp.where(taken, log_softmax(output), 0))

    def entropy(self, log_std: Array, output: Array, noise: Array) -> Array:
        logs = log_softmax(output)
        return -over_actions(jnp.add, jnp.exp(logs) * logs)

    def barrier(self, log_std: Array, output: Array) -> Array:
        """The mean log-probability. Unlike the entropy, it still pulls at a rare action."""
        return over_actions(jnp.add, log_softmax(output)) / self.outputs


@dataclasses.dataclass(frozen=True)
class SquashedNormal:
    """A normal sample, squashed into a Box. Its log standard deviations are learned."""

    space: spaces.Box

    @property
    def outputs(self) -> int:
        return actions.action_size(self.space)

    def init(self) -> Array:
        return jnp.zeros(self.outputs)

    def noise(self, key: Array, shape: tuple[int, ...] = ()) -> Array:
        return jax.random.normal(key, (*shape, self.outputs))

    def sample(self, log_std: Array, output: Array, noise: Array) -> Array:
        """The value before squashing: after it, a saturated action has lost its density."""
        return output + jnp.exp(log_std) * noise

    def action(self, sample: Array) -> Array:
        return actions.cast(self.space, actions.squash(self.space, sample))

    def log_probability(self, log_std: Array, output: Array, sample: Array) -> Array:
        normal = jax.scipy.stats.norm.logpdf(sample, output, jnp.exp(log_std))
        return (normal - actions.log_slope(self.space, sample)).sum(axis=-1)

    def entropy(self, log_std: Array, output: Array, noise: Array) -> Array:
        """A one-sample estimate, since there is no closed form."""
        return -self.log_probability(log_std, output, self.sample(log_std, output, noise))

    def barrier(self, log_std: Array, output: Array) -> Array:
        """The mean log-probability of standard normal samples, up to a constant."""
        return -(log_std + (1 + output**2) / (2 * jnp.exp(2 * log_std))).sum(axis=-1)


Distribution = Categorical | SquashedNormal


def for_task(task: Task) -> Distribution:
    space = task.action_space
    if isinstance(space, spaces.Discrete):
        if space.n < 2:
            raise InputError(f"{task.name} has no actions to choose between: use td")
        return Categorical(space.n)
    if isinstance(space, spaces.Box):
        return SquashedNormal(space)
    raise InputError(f"{task.name}'s actions are {space}, but must be Discrete or a Box")


def require_discrete(task: Task, method: str) -> None:
    if not isinstance(for_task(task), Categorical):
        raise InputError(f"{method} needs discrete actions, and {task.name}'s are not")
