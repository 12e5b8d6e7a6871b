"""A gymnax environment and its parameters, as agents see them."""

import dataclasses
import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from cra.core.errors import InputError

MAX_HORIZON = 100_000_000
_USUAL_SPAN = 10


class Outcome(NamedTuple):
    """What one step leads to. The observation is the real next one, never a reset's."""

    observation: Array
    state: Any
    reward: Array
    terminated: Array
    truncated: Array
    scores: dict[str, Array]


def flatten(observation: Any) -> Array:
    """Any pytree of arrays as one vector of floats."""
    parts = [jnp.ravel(part) for part in jax.tree.leaves(observation)]
    return jnp.concatenate(parts).astype(float)


@dataclasses.dataclass(frozen=True)
class Task:
    """An environment with flat observations that does not reset by itself.

    An environment may offer more than gymnax asks for:

    - `reward(observation, action, params)`, a differentiable reward for agents to use;
    - `references(params)`, named returns for reports to show beside the results;
    - `memory_span(params)`, the steps from a cue to its use, which sets default memories;
    - `tabular(params)`, itself as an `MDP`, for exact audits;
    - `one_hot = True`, if its observations are;
    - `info["scores"]`, named numbers that evaluation sums over each episode.
    """

    env: Any
    params: Any

    def __post_init__(self) -> None:
        if not 1 <= self.horizon <= MAX_HORIZON:
            raise InputError(
                f"max_steps_in_episode is {self.horizon}, "
                f"but must be at least 1 and at most {MAX_HORIZON}"
            )

    @property
    def name(self) -> str:
        return self.env.name

    @property
    def horizon(self) -> int:
        """The most steps that an episode can have."""
        return int(self.params.max_steps_in_episode)

    @property
    def action_space(self) -> Any:
        return self.env.action_space(self.params)

    @functools.cached_property
    def observation_size(self) -> int:
        return jax.eval_shape(lambda: self.reset(jax.random.key(0))[0]).size

    @property
    def memory_span(self) -> int:
        """How many observations an agent should keep, by the environment's own account."""
        known = hasattr(self.env, "memory_span")
        return self.env.memory_span(self.params) if known else _USUAL_SPAN

    def references(self) -> dict[str, float]:
        """Returns to compare with, such as the optimum, if the environment knows any."""
        known = hasattr(self.env, "references")
        return self.env.references(self.params) if known else {}

    def with_gradients(self) -> "Task":
        """The same task without the `stop_gradient` that gymnax puts in every step."""
        return Task(self.env.with_transition_gradients(), self.params)

    def reset(self, key: Array) -> tuple[Array, Any]:
        observation, state = self.env.reset(key, self.params)
        return flatten(observation), state

    def step(self, key: Array, state: Any, action: Array) -> Outcome:
        return step_without_reset(self.env, key, state, action, self.params)[0]


def step_without_reset(
    env: Any, key: Array, state: Any, action: Array, params: Any
) -> tuple[Outcome, dict[str, Any]]:
    """One step of a gymnax environment or wrapper, and its info."""
    # Importing gymnax starts JAX's backend, which importing `cra.core` must not.
    from gymnax.environments.environment import Environment

    if getattr(type(env), "step", None) is Environment.step:
        # The plain `step` would also draw a new start, at every step.
        observation, state, reward, terminated, info = env.step_env(key, state, action, params)
        truncated = env.is_truncated(state, params)
    else:
        # A wrapper does its work in `step`.
        _, state, reward, terminated, truncated, info = env.step(key, state, action, params)
        observation = info["final_observation"]
    outcome = Outcome(
        flatten(observation),
        state,
        jnp.asarray(reward, float).reshape(()),
        jnp.asarray(terminated, bool).reshape(()),
        jnp.asarray(truncated, bool).reshape(()),
        info.get("scores", {}),
    )
    return outcome, info
