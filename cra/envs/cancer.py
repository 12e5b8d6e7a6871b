"""Dose a growing tumour: a task where an action pays off much later."""

import functools
from typing import ClassVar, NamedTuple

import jax.numpy as jnp
import numpy as np
from gymnax.environments import spaces
from jax import Array

from cra.core.settings import setting
from cra.envs import planning
from cra.envs.base import Differentiable, FixedHorizon, Transition

_START = 0.975
_MAX_DOSE = 2.0
_MODEL: dict[str, object] = {
    "learning_rate": 1e-3,
    "buffer_episodes": 64,
    "model_learning_rate": 3e-3,
    "eval_episodes": 1,
}


class CancerParams(FixedHorizon):
    clock: bool = setting(False, "Also observe the share of the episode that is over.")


class CancerState(NamedTuple):
    density: Array
    time: Array


class Cancer(Differentiable):
    """Shrink a tumour with as little of a drug as will do."""

    finite_horizon = True
    tuned: ClassVar = {
        "tsvg": _MODEL
        | {
            "budget": lambda params: 600 * params.horizon,
            "truncation": 100,
            "episodes": 1,
            "noise": 0.05,
        },
        "svg": {"discount": 1.0, "eval_episodes": 1},
    }

    @property
    def default_params(self) -> CancerParams:
        return CancerParams()

    def reset_env(self, key: Array, params: CancerParams) -> tuple[Array, CancerState]:
        state = CancerState(jnp.asarray(_START, float), jnp.int32(0))
        return self.get_obs(state, params), state

    def step_env(
        self, key: Array, state: CancerState, action: Array, params: CancerParams
    ) -> Transition:
        (density,), reward = _dynamics((state.density,), _dose(action))
        state = CancerState(density, state.time + 1)
        return self.get_obs(state, params), state, reward, jnp.array(False), {}

    def get_obs(self, state: CancerState, params: CancerParams, key: Array | None = None) -> Array:
        clock = [state.time / params.horizon] if params.clock else []
        return jnp.stack([state.density, *clock])

    def reward(self, observation: Array, action: Array, params: CancerParams) -> Array:
        return _reward(observation[0], _dose(action))

    def references(self, params: CancerParams) -> dict[str, float]:
        return dict(_references(params.horizon))

    def action_space(self, params: CancerParams) -> spaces.Box:
        return spaces.Box(0.0, _MAX_DOSE, (1,))

    def observation_space(self, params: CancerParams) -> spaces.Box:
        return spaces.Box(0.0, 1.0, (1 + params.clock,))


def _dose(action: Array) -> Array:
    return jnp.clip(jnp.reshape(action, ()), 0.0, _MAX_DOSE)


def _reward(density: Array, dose: Array) -> Array:
    return -(3 * density**2 + dose**2)


def _dynamics(point: planning.Point, dose: Array) -> tuple[planning.Point, Array]:
    (density,) = point
    # The floor keeps x ln(1/x) and its gradient finite at x = 0.
    growth = -0.3 * density * jnp.log(jnp.maximum(density, 1e-30))
    return (density + (growth - 0.45 * dose * density) / 20,), _reward(density, dose)


@functools.cache
def _references(horizon: int) -> dict[str, float]:
    densities, doses = np.linspace(0, 1, 1001), np.linspace(0, _MAX_DOSE, 101)
    return planning.references(_dynamics, (np.array([_START]),), (densities,), doses, horizon)
