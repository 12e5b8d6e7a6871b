"""Swing a pendulum up and hold it: a task whose long gradients explode."""

import functools
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from gymnax.environments import spaces
from jax import Array

from cra.core.settings import setting
from cra.envs import planning
from cra.envs.base import Differentiable, FixedHorizon, Transition

_MAX_SPEED = 8.0
_DT = 0.05


class PendulumParams(FixedHorizon):
    max_torque: float = setting(2.0, "Largest torque in either direction.", above=0)


class PendulumState(NamedTuple):
    angle: Array  # 0 is upright
    speed: Array
    time: Array


class Pendulum(Differentiable):
    """Swing a pendulum up and hold it there.

    The dynamics are Pendulum-v1's: the angle moves with the speed after its limit.
    """

    tuned: ClassVar = {
        "svg": {
            "budget": lambda params: 960 * params.horizon,
            "truncation": 20,
            "discount": 0.99,
            "steps_per_gradient": 16,
            "depth": 2,
            "noise": 0.15,
            "output_penalty": 0.001,
            "learning_rate": 1e-2,
            "buffer_episodes": 512,
        }
    }

    @property
    def default_params(self) -> PendulumParams:
        return PendulumParams()

    def reset_env(self, key: Array, params: PendulumParams) -> tuple[Array, PendulumState]:
        angle, speed = jax.random.uniform(key, (2,), minval=-1, maxval=1)
        state = PendulumState(jnp.pi * angle, speed, jnp.int32(0))
        return self.get_obs(state, params), state

    def step_env(
        self, key: Array, state: PendulumState, action: Array, params: PendulumParams
    ) -> Transition:
        (angle, speed), reward = _dynamics((state.angle, state.speed), _torque(action, params))
        state = PendulumState(angle, speed, state.time + 1)
        return self.get_obs(state, params), state, reward, jnp.array(False), {}

    def get_obs(self, state: PendulumState, params: Any = None, key: Array | None = None) -> Array:
        return jnp.stack([jnp.cos(state.angle), jnp.sin(state.angle), state.speed])

    def reward(self, observation: Array, action: Array, params: PendulumParams) -> Array:
        cos, sin, speed = observation
        return _reward(jnp.arctan2(sin, cos), speed, _torque(action, params))

    def references(self, params: PendulumParams) -> dict[str, float]:
        return dict(_references(params))

    def action_space(self, params: PendulumParams) -> spaces.Box:
        return spaces.Box(-params.max_torque, params.max_torque, (1,))

    def observation_space(self, params: PendulumParams) -> spaces.Box:
        high = jnp.array([1.0, 1.0, _MAX_SPEED])
        return spaces.Box(-high, high, (3,))


def _torque(action: Array, params: PendulumParams) -> Array:
    return jnp.clip(jnp.reshape(action, ()), -params.max_torque, params.max_torque)


def _wrap(angle: Array) -> Array:
    return (angle + jnp.pi) % (2 * jnp.pi) - jnp.pi


def _reward(angle: Array, speed: Array, torque: Array) -> Array:
    return -(angle**2 + 0.1 * speed**2 + 0.001 * torque**2)


def _dynamics(point: planning.Point, torque: Array) -> tuple[planning.Point, Array]:
    angle, speed = point
    reward = _reward(_wrap(angle), speed, torque)
    speed += _DT * (15 * jnp.sin(angle) + 3 * torque)
    speed = jnp.clip(speed, -_MAX_SPEED, _MAX_SPEED)
    return (_wrap(angle + _DT * speed), speed), reward


@functools.cache
def _references(params: PendulumParams) -> dict[str, float]:
    angles = (np.arange(360) + 0.5) / 180 - 1
    speeds = (np.arange(40) + 0.5) / 20 - 1
    starts = tuple(x.ravel() for x in np.meshgrid(np.pi * angles, speeds))
    axes = (np.linspace(-np.pi, np.pi, 361), np.linspace(-_MAX_SPEED, _MAX_SPEED, 321))
    torques = np.linspace(-params.max_torque, params.max_torque, 9)
    return planning.references(_dynamics, starts, axes, torques, params.horizon)
