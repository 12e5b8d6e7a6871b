"""GSVG's model: what an action does next, and what a later reward owes to the memory."""

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from cra.core import (
    InputError,
    Metrics,
    Settings,
    Task,
    Trajectory,
    setting,
    shared,
    trees,
)
from cra.credit import Recording
from cra.credit.truncation import Uncut
from cra.memory import Addressable, Calibrated, scan
from cra.memory.base import AnyMemory
from cra.models import MLP, Moments
from cra.models.history import History, Recall
from cra.models.latent import robust_loss
from cra.rollout import EnvStates, buffer
from cra.worlds.base import Model, Replay

_UNIFORM_SHARE, _OPEN = 0.25, 2.0
# Unbounded, the memory's term would grow to undo a gate that closes.
_MOST_RECALLED = 1.5


class RecallSpace(Settings):
    """o_{t+1} = o_t + f(o_t, a_t), and r_t = sinh(n(o_t, a_t) + g(o_t) · p(o_t, m_t, a_t)).

    m_t is the memory's features, and g a gate in (0, 1). Credit passes through f for a few
    steps, and through m to the actions stored in it from any distance. The observations in m,
    and the policy's own reading of m, count as constants.
    """

    fitted_steps: int = setting(
        24, "Steps of an episode that the model is fitted on.", static=True, at_least=1
    )
    read_cost: float = setting(0.003, "Cost of opening the gate to the memory.", at_least=0)
    surprise: float = setting(
        0.5, "Credit stops at a step whose next observation the model missed by more.", above=0
    )
    huber: float = setting(0.1, "Reward and transition errors past this count linearly.", above=0)
    skip_gradient: bool = setting(True, "False stops credit at the skips, as a control.")
    model_width: int = shared(32)
    depth: int = shared(2)
    wait: float = shared(0.0)

    def world(self, history: History) -> "RecallWorld":
        return RecallWorld(self, history)

    def check(self, task: Task) -> Mapping[str, str]:
        return {}

    def ablation(self, task: Task) -> None:
        return None

    def feature_width(self, width: int) -> int:
        return max(1, width // 2)


class _State(NamedTuple):
    observation: Array
    recall: Uncut  # before that observation


@dataclasses.dataclass(frozen=True)
class RecallWorld:
    settings: RecallSpace
    history: History

    is_oracle, skips = False, True

    def check(self) -> None:
        if not self.history.previous_action:
            raise InputError("credit goes to the actions in the memory: set previous_action")

    def init(self, key: Array) -> tuple[Any, Moments]:
        history, (memory_key, *keys) = self.history, jax.random.split(key, 5)
        params: dict[str, Any] = {
            name: network.init(key, jnp.zeros(size))
            for key, (name, (network, size)) in zip(keys, self._heads.items(), strict=True)
        }
        params["memory"] = history.memory.init(memory_key, history.input_size)
        return params, Moments.empty(history.observation_size)

    def features(self, model: Model, recall: Recall, observation: Array) -> tuple[Array, Recall]:
        remembered, recall = self._remember(model, recall, observation)
        return self.policy_input(model, observation, remembered), recall

    def policy_input(self, model: Model, observation: Array, remembered: Array) -> Array:
        return jnp.concatenate([self._seen(model, observation), lax.stop_gradient(remembered)], -1)

    def accumulate(self, model: Model, episodes: Trajectory) -> Moments:
        return model.statistics.add(self._seen(model, episodes.observation[:, :-1]), episodes.alive)

    def sample(
        self, episodes: Trajectory, size: Array, key: Array, shape: tuple[int, int]
    ) -> Trajectory:
        return buffer.sample_episodes(episodes, size, key, shape)

    def priorities(self, model: Model, episode: Trajectory) -> Array:
        """[T], summing to 1: most for the steps that paid, and among them for the unusual ones."""
        usual = model.statistics.standardize(self._seen(model, episode.observation[:-1]))
        paying = (episode.reward != 0) * ((usual**2).mean(axis=-1) + 1e-3)
        mixed = paying / (paying.sum() + 1e-9) * (1 - _UNIFORM_SHARE)
        mixed += episode.alive / episode.alive.sum() * _UNIFORM_SHARE
        return mixed / mixed.sum()

    def remembered(self, model: Model, episode: Trajectory, times: Array) -> Array:
        """The memory's features [S, F] at some steps [S]."""
        seen = episode._replace(observation=self._seen(model, episode.observation))
        memory, xs = self._memory(model), self.history.inputs(seen)[:-1]
        if isinstance(memory, Addressable):
            return memory.features_at(model.params["memory"], xs, times)
        return scan(memory, xs, params=model.params["memory"])[1][times]

    def step(
        self, model: Model, observation: Array, action: Array, context: tuple[Array, Array]
    ) -> tuple[Array, Array]:
        """The next observation and the reward, given the memory's features and what came next."""
        remembered, reached = context
        if not self.settings.skip_gradient:
            remembered = lax.stop_gradient(remembered)
        change, reward, _ = self._predict(model, observation, action, remembered)
        # At a jump, such as a new phase, the model's slopes are only its errors.
        missed = ((observation + change - reached) ** 2).sum() > self.settings.surprise**2
        return trees.detach(missed, observation + change), jnp.sinh(reward)

    def loss(self, model: Model, batch: Trajectory, key: Array) -> tuple[Array, Metrics]:
        """Huber's losses, on `fitted_steps` of each episode. Rewards are compared after arcsinh."""
        settings = self.settings
        robust = functools.partial(robust_loss, delta=settings.huber)

        def errors(episode: Trajectory, key: Array) -> Metrics:
            times = spread_over(self.priorities(model, episode), settings.fitted_steps, key)
            now, memory = episode.observation[times], self.remembered(model, episode, times)
            predict = jax.vmap(self._predict, (None, 0, 0, 0))
            change, reward, gate = predict(model, now, episode.action[times], memory)
            return {
                "transition_loss": robust(now + change, episode.observation[times + 1]).sum(-1),
                "reward_loss": robust(reward, jnp.arcsinh(episode.reward[times])),
                "recalled_share": gate,
            }

        mean = jax.tree.map(
            jnp.mean, jax.vmap(errors)(batch, jax.random.split(key, len(batch.reward)))
        )
        # The memory must first have found its use, or the gate would close on it.
        cost = settings.read_cost * (model.progress > 0.6 * settings.wait)
        return mean["transition_loss"] + mean["reward_loss"] + cost * mean["recalled_share"], mean

    def replay(self, acted: Model, fitted: Model, episode: Trajectory, env: EnvStates) -> Replay:
        """Every step in turn. The memory is never cut."""

        def step(state: _State, action: Array, now: tuple[Array, Array]) -> tuple[_State, Array]:
            reward, reached = now
            remembered, recall = self._remember(acted, state.recall.value, state.observation)
            observation, predicted = self.step(
                acted, state.observation, action, (remembered, reached)
            )
            recall = self.history.rewarded(self.history.acted(recall, action), reward)
            return _State(observation, Uncut(recall)), jnp.where(reward != 0, predicted, 0)

        def record(recall: Uncut, now: tuple[Array, Array, Array]) -> tuple[Uncut, Uncut]:
            recall = step(_State(now[0], recall), now[1], (now[2], now[0]))[0].recall
            return recall, recall

        start, recorded = (
            Uncut(self.history.start()),
            (episode.observation[:-1], episode.action, episode.reward),
        )
        states = _State(
            episode.observation, trees.prepend(start, lax.scan(record, start, recorded)[1])
        )
        return Replay(
            lambda state: self.features(acted, state.recall.value, state.observation)[0],
            step,
            Recording(states, episode.alive, (episode.reward, episode.observation[1:])),
        )

    def attention(self, model: Model, episode: Trajectory) -> None:
        return None

    @property
    def _heads(self) -> dict[str, tuple[MLP, int]]:
        """Each network, and the size of its input."""
        history, hidden = self.history, (self.settings.model_width,) * self.settings.depth
        acted = history.observation_size + history.action_size
        return {
            "change": (MLP(hidden, history.task.observation_size, jax.nn.silu), acted),
            "now": (MLP(hidden, 1, jax.nn.silu), acted),
            "past": (MLP(hidden, 1, jax.nn.silu), acted + history.feature_size),
            "gate": (MLP((), 1), history.observation_size),
        }

    def _predict(
        self, model: Model, observation: Array, action: Array, remembered: Array
    ) -> tuple[Array, Array, Array]:
        """The change, arcsinh of the reward, and the gate."""

        def run(name: str, *inputs: Array) -> Array:
            return self._heads[name][0].run(model.params[name], jnp.concatenate(inputs))

        seen, action = self._seen(model, observation), action.ravel()
        gate = jax.nn.sigmoid(_OPEN + 4 * run("gate", lax.stop_gradient(seen))[0])
        reward = run("now", seen, action)[0] + gate * _MOST_RECALLED * jnp.tanh(
            run("past", seen, action, remembered)[0] / _MOST_RECALLED
        )
        return run("change", seen, action), reward, gate

    def _seen(self, model: Model, observation: Array) -> Array:
        return model.units.encode(self.history.task, observation)

    def _memory(self, model: Model) -> AnyMemory:
        memory, usual = self.history.at(model.progress), model.statistics
        return (
            memory.calibrated(usual.mean, usual.scale) if isinstance(memory, Calibrated) else memory
        )

    def _remember(self, model: Model, recall: Recall, observation: Array) -> tuple[Array, Recall]:
        x = self.history.input(recall, lax.stop_gradient(self._seen(model, observation)))
        state, features = self._memory(model).step(model.params["memory"], recall.state, x)
        return features, recall._replace(state=state)


def spread_over(chances: Array, count: int, key: Array) -> Array:
    """`count` indices, each drawn with these `chances` [N], and as evenly as that allows."""
    marks, edges = (jnp.arange(count) + jax.random.uniform(key)) / count, jnp.cumsum(chances)
    return jnp.searchsorted(edges, marks * edges[-1], method="compare_all").clip(
        max=len(chances) - 1
    )
