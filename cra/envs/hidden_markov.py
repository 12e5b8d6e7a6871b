"""Tasks with nothing to control, only a value to estimate from noisy observations."""

import functools
from typing import Any, Generic, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from gymnax.environments import spaces
from gymnax.environments.environment import Environment
from jax import Array

from cra.core import Settings, setting
from cra.core.task import MAX_HORIZON
from cra.envs.base import Transition
from cra.tabular import HMM

_POSITIONS, _CENTRE, _REACH, _BINS = 1001, 500, 100, 11

Params = TypeVar("Params")


class Endless(Settings):
    @property
    def max_steps_in_episode(self) -> int:
        return MAX_HORIZON


class ChainState(NamedTuple):
    hidden: Array
    symbol: Array
    time: Array


class HiddenMarkov(Environment, Generic[Params]):
    """Any `HMM` as a task: subclass this and define `hmm`."""

    one_hot = True

    def hmm(self, params: Params) -> HMM:
        raise NotImplementedError

    @property
    def default_params(self) -> Endless:
        return Endless()

    def start(self, params: Params) -> np.ndarray:
        """The distribution of an episode's first state."""
        hmm = self.hmm(params)
        if not hmm.ends.any():
            return hmm.stationary
        return hmm.beginnings / hmm.beginnings.sum()

    def move(self, key: Array, hidden: Array, params: Params) -> Array:
        return _draw(key, jnp.asarray(self.hmm(params).transition.cumsum(axis=1))[hidden])

    def true_value(self, state: ChainState, params: Params) -> Array:
        """For scoring an agent, never for training it."""
        return jnp.asarray(self.hmm(params).values)[state.hidden]

    def reset_env(self, key: Array, params: Params) -> tuple[Array, ChainState]:
        start_key, emit_key = jax.random.split(key)
        hidden = _draw(start_key, jnp.asarray(self.start(params).cumsum()))
        return self._arrive(emit_key, hidden, jnp.int32(0), params)

    def step_env(self, key: Array, state: ChainState, action: Array, params: Params) -> Transition:
        hmm, (move_key, emit_key) = self.hmm(params), jax.random.split(key)
        hidden = self.move(move_key, state.hidden, params)
        reward = jnp.asarray(hmm.reward)[state.hidden, hidden]
        ended = jnp.asarray(hmm.ends)[state.hidden]
        return (*self._arrive(emit_key, hidden, state.time + 1, params), reward, ended, {})

    def get_obs(self, state: ChainState, params: Params, key: Array | None = None) -> Array:
        return jax.nn.one_hot(state.symbol, self.hmm(params).symbols)

    @property
    def num_actions(self) -> int:
        return 1

    def action_space(self, params: Params) -> spaces.Discrete:
        return spaces.Discrete(1)

    def observation_space(self, params: Params) -> spaces.Box:
        return spaces.Box(0.0, 1.0, (self.hmm(params).symbols,))

    def references(self, params: Params) -> dict[str, float]:
        hmm = self.hmm(params)
        return {"predicting_zero": float(hmm.stationary @ hmm.values**2)}

    def _arrive(
        self, key: Array, hidden: Array, time: Array, params: Params
    ) -> tuple[Array, ChainState]:
        symbol = _draw(key, jnp.asarray(self.hmm(params).emission.cumsum(axis=1))[hidden])
        state = ChainState(hidden, symbol, time)
        return self.get_obs(state, params), state


def _draw(key: Array, cumulative: Array) -> Array:
    level = jax.random.uniform(key) * cumulative[-1]
    return jnp.searchsorted(cumulative, level, side="right", method="compare_all")


class RandomWalk(HiddenMarkov[Endless]):
    """Estimate the value of a walk over 1,001 positions, seen through 11 noisy bins.

    Two further states are the centre just after leaving on the left or on the right.
    """

    def hmm(self, params: Endless | None = None) -> HMM:
        return _walk()

    def start(self, params: Endless) -> np.ndarray:
        return np.eye(1, _POSITIONS + 2, _CENTRE)[0]

    def move(self, key: Array, hidden: Array, params: Endless) -> Array:
        # The same draw as from the matrix, without reading a row of it.
        return _landing(hidden, jax.random.randint(key, (), -_REACH, _REACH + 1, jnp.int32), jnp)

    def memory_span(self, params: Endless) -> int:
        return 5  # λ = 0.8, near which a trace's error is least


def _position(hidden: Any, xp: Any) -> Any:
    return xp.where(hidden < _POSITIONS, hidden, _CENTRE)


def _landing(hidden: Any, jump: Any, xp: Any) -> Any:
    target = _position(hidden, xp) + jump
    return xp.where(target < 0, _POSITIONS, xp.where(target < _POSITIONS, target, _POSITIONS + 1))


@functools.cache
def _walk() -> HMM:
    states, jumps = np.arange(_POSITIONS + 2), np.arange(-_REACH, _REACH + 1)
    transition, reward = np.zeros((2, len(states), len(states)))
    landings = _landing(states[:, None], jumps, np)
    np.add.at(transition, (states[:, None], landings), 1 / len(jumps))
    reward[:, _POSITIONS:] = -1, 1
    bins = np.eye(_BINS)[_BINS * _position(states, np) // _POSITIONS]
    return HMM(transition, (bins + 1 / _BINS) / 2, reward, discount=0.99)


class TheoremTMazeParams(Endless):
    length: int = setting(
        8, "Observations from the cue to the junction.", static=True, at_least=2, at_most=1000
    )


class TheoremTMaze(HiddenMarkov[TheoremTMazeParams]):
    """Estimate the value of a walk down a T-maze, as in the theorem on traces.

    The symbols are two cues, the corridor, and two junctions. Leaving the junction pays
    1 if it matches the cue, else −1.
    """

    @property
    def default_params(self) -> TheoremTMazeParams:
        return TheoremTMazeParams()

    def hmm(self, params: TheoremTMazeParams) -> HMM:
        return _tmaze(params.length)

    def memory_span(self, params: TheoremTMazeParams) -> int:
        return params.length


@functools.cache
def _tmaze(length: int) -> HMM:
    # The last two places are the two junctions.
    cue, place = np.indices((2, length + 1)).reshape(2, -1)
    side, ends = place - (length - 1), place >= length - 1
    onward = (cue[:, None] == cue) & (place[:, None] + 1 == np.minimum(place, length - 1))
    links = np.where(ends[:, None], place == 0, onward)
    symbols = np.select([place == 0, ends], [cue, 3 + side], 2)
    reward = ends * np.where(side == cue, 1, -1)
    return HMM(links / links.sum(axis=1, keepdims=True), np.eye(5)[symbols], reward, 1.0, ends)
