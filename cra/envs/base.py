"""What our gymnax environments have in common."""

from typing import Any

import jax.numpy as jnp
from gymnax.environments.environment import Environment
from jax import Array

from cra.core.settings import Settings, setting

Transition = tuple[Array, Any, Array, Array, dict[str, Any]]


class FixedHorizon(Settings):
    horizon: int = setting(100, "Steps in an episode.", static=True, at_least=1, at_most=100_000)

    @property
    def max_steps_in_episode(self) -> int:
        return self.horizon


class Differentiable(Environment):
    """An environment whose steps pass gradients as they are, unlike gymnax's own."""

    _supports_transition_gradients = True
    _transition_gradients_enabled = True

    def is_terminated(self, state: Any, params: Any) -> Array:
        return jnp.array(False)

    @property
    def num_actions(self) -> int:
        return 1
