"""T-SVG's model: of the change in the observation, and of the reward."""

import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array, lax

from cra.core import (
    InputError,
    Metrics,
    Settings,
    Task,
    Trajectory,
    actions,
    setting,
    shared,
    trees,
)
from cra.core.abilities import KnownReward
from cra.core.mlp import tanh
from cra.credit import Recording
from cra.envs import probes
from cra.memory import scan
from cra.models import MLP, Moments
from cra.models.history import History, Recall
from cra.rollout import EnvStates, buffer
from cra.worlds.base import Model, Replay

_LOSS_NAMES = {"change": "transition_loss", "reward": "reward_loss"}
_ACTIVATIONS: dict[str, Callable[[Array], Array]] = {"tanh": tanh, "silu": jax.nn.silu}
_LEAST_EPISODES = 4


class ObservationSpace(Settings):
    """o_{t+1} = o_t + f(x_t, a_t), where x_t is the observation and the memory's features."""

    dynamics: str = setting(
        "learned",
        "Differentiate a learned model, or the task itself (an oracle).",
        choices=("learned", "true"),
    )
    reward: str = setting(
        "auto",
        "auto takes the task's differentiable reward if it has one, else learns one.",
        choices=("auto", "true", "learned"),
    )
    model_activation: str = setting(
        "tanh", "In its hidden layers.", choices=tuple(_ACTIVATIONS), former="tanh"
    )
    model_width: int = shared(32)
    depth: int = shared(2)

    def learns_reward(self, task: Task) -> bool:
        offered = self.dynamics == "true" or task.offered(KnownReward) is not None
        if self.reward == "true" and not offered:
            raise InputError(
                f"{task.name} has no differentiable reward(observation, action, params), "
                "so reward must be auto or learned"
            )
        return self.reward == "learned" or not offered

    def world(self, history: History) -> "ObservedWorld":
        hidden = (self.model_width,) * self.depth
        learned = self.dynamics == "learned", self.learns_reward(history.task)
        return ObservedWorld(history, hidden, _ACTIVATIONS[self.model_activation], *learned)

    def check(self, task: Task) -> Mapping[str, str]:
        if self.dynamics == "true" and not task.differentiable:
            raise InputError(
                f"{task.name} passes no gradient through its steps, so dynamics must be learned"
            )
        if self.learns_reward(task) or self.dynamics == "learned":
            return {}
        names = [
            f"model_{end}" for end in ("steps", "batch", "width", "activation", "learning_rate")
        ]
        why = "the true dynamics and reward need no model"
        return dict.fromkeys([*names, "buffer_episodes"], why)

    def ablation(self, task: Task) -> Self | None:
        return self.replace(dynamics="true", reward="true") if task.differentiable else None

    def feature_width(self, width: int) -> int:
        return width


class Statistics(NamedTuple):
    observation: Moments
    change: Moments
    reward: Moments


class _State(NamedTuple):
    observation: Array
    recall: Recall  # before that observation
    env_state: Any  # for the true dynamics only


@dataclasses.dataclass(frozen=True)
class ObservedWorld:
    """The state is the observation and the memory, which the model's losses train."""

    history: History
    hidden: tuple[int, ...]
    activation: Callable[[Array], Array]
    learns_change: bool
    learns_reward: bool

    @property
    def task(self) -> Task:
        return self.history.task

    @property
    def is_oracle(self) -> bool:
        return not self.learns_change

    @property
    def skips(self) -> bool:
        return False

    @property
    def networks(self) -> dict[str, MLP]:
        sizes = {
            "change": self.task.observation_size * self.learns_change,
            "reward": int(self.learns_reward),
        }
        return {
            name: MLP(self.hidden, size, self.activation) for name, size in sizes.items() if size
        }

    def check(self) -> None:
        if self.history.is_learned and not self.networks:
            raise InputError(
                "a learned memory is trained with the model, and the true dynamics and reward "
                "need none: choose a fixed memory, or set reward=learned"
            )
        inherited = (
            self.learns_change and not self.learns_reward and self.task.outdates(KnownReward)
        )
        if inherited and not probes.reward_agrees(self.task.env):
            raise InputError(
                f"{self.task.name} inherits a reward method that is not what its step pays: "
                "override it, or set agent.reward=learned"
            )

    def init(self, key: Array) -> tuple[Any, Statistics]:
        history = self.history
        size = history.feature_size + history.observation_size * (not history.is_stateless)
        blank = jnp.zeros(size + history.action_size)
        params: dict[str, Any] = {
            name: network.init(jax.random.fold_in(key, number), blank)
            for number, (name, network) in enumerate(self.networks.items())
        }
        params["memory"] = history.memory.init(jax.random.fold_in(key, 2), history.input_size)
        sizes = history.observation_size, self.task.observation_size, 1
        return params, Statistics(*map(Moments.empty, sizes))

    def features(self, model: Model, recall: Recall, observation: Array) -> tuple[Array, Recall]:
        seen, memory = self._standardize(model, observation), self.history.at(model.progress)
        x = self.history.input(recall, seen)
        state, features = memory.step(model.params["memory"], recall.state, x)
        return self._join(seen, features), recall._replace(state=state)

    def accumulate(self, model: Model, episodes: Trajectory) -> Statistics:
        old, new = model.statistics, _targets(episodes)
        seen = model.units.encode(self.task, episodes.observation[:, :-1])
        return Statistics(
            old.observation.add(seen, episodes.alive),
            old.change.add(new["change"], episodes.alive),
            old.reward.add(new["reward"], episodes.alive),
        )

    def sample(
        self, episodes: Trajectory, size: Array, key: Array, shape: tuple[int, int]
    ) -> Trajectory:
        """Single steps, or whole episodes if a step's features need those before it."""
        if self.history.is_markov:
            return buffer.sample_steps(episodes, size, key, shape)
        count = max(_LEAST_EPISODES, shape[1] // self.task.horizon)
        return buffer.sample_episodes(episodes, size, key, (shape[0], count))

    def loss(self, model: Model, batch: Trajectory, key: Array) -> tuple[Array, Metrics]:
        """The squared error (4.2.6), in standard deviations of each target."""

        def features(episode: Trajectory) -> Array:
            seen = self._standardize(model, episode.observation)
            xs = self.history.inputs(episode._replace(observation=seen))[:-1]
            memory = self.history.at(model.progress)
            return self._join(seen[:-1], scan(memory, xs, params=model.params["memory"])[1])

        losses, inputs = {}, jax.vmap(features)(batch)
        for name in self.networks:
            predict = jax.vmap(jax.vmap(functools.partial(self._predict, model, name)))
            scale = getattr(model.statistics, name).scale
            error = (predict(inputs, batch.action) - _targets(batch)[name]) / scale
            total = (error**2).mean(axis=-1).sum(where=batch.alive)
            losses[_LOSS_NAMES[name]] = total / (2 * jnp.maximum(batch.alive.sum(), 1))
        return sum(losses.values(), jnp.zeros(())), losses

    def replay(self, acted: Model, fitted: Model, episode: Trajectory, env: EnvStates) -> Replay:
        task, units, history = self.task, acted.units, self.history

        def features(state: _State) -> Array:
            return self.features(acted, state.recall, state.observation)[0]

        def step(state: _State, action: Array, key: Array | None) -> tuple[_State, Array]:
            seen, recall = self.features(acted, state.recall, state.observation)
            if key is None:
                change = self._predict(fitted, "change", seen, action)
                observation, env_state = state.observation + change, None
            else:
                outcome = task.with_gradients().step(key, state.env_state, action)
                observation, env_state = units.convert(outcome.observation), outcome.state
            if self.learns_reward:
                reward = self._predict(fitted, "reward", seen, action)[0]
            elif key is None:
                shown = units.restore(state.observation)
                reward = units.reward(task.env.reward(shown, action, task.params))
            else:
                reward = units.reward(outcome.reward)
            recall = history.rewarded(history.acted(recall, action), reward)
            return _State(observation, recall, env_state), reward

        def remember(recall: Recall, now: tuple[Array, Array, Array]) -> tuple[Recall, Recall]:
            _, recall = self.features(acted, recall, now[0])
            recall = history.rewarded(history.acted(recall, now[1]), now[2])
            return recall, recall

        recorded = episode.observation[:-1], episode.action, episode.reward
        recalls = trees.prepend(history.start(), lax.scan(remember, history.start(), recorded)[1])
        env_states, keys = (None, None) if self.learns_change else env[:2]
        states = _State(episode.observation, recalls, env_states)
        return Replay(features, step, Recording(states, episode.alive, keys))

    def attention(self, model: Model, episode: Trajectory) -> None:
        return None

    def _standardize(self, model: Model, observation: Array) -> Array:
        return model.statistics.observation.standardize(model.units.encode(self.task, observation))

    def _join(self, seen: Array, features: Array) -> Array:
        """The present stays in view, whatever a memory makes of it."""
        return features if self.history.is_stateless else jnp.concatenate([seen, features], -1)

    def _predict(self, model: Model, name: str, features: Array, action: Array) -> Array:
        inputs = jnp.concatenate([features, actions.to_unit(self.task.action_space, action)])
        output = self.networks[name].run(model.params[name], inputs)
        return getattr(model.statistics, name).restore(output)


def _targets(episodes: Trajectory) -> dict[str, Array]:
    return {"change": jnp.diff(episodes.observation, axis=1), "reward": episodes.reward[..., None]}
