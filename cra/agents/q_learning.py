"""Watkins's Q(λ), from a replay buffer of whole episodes."""

import functools
from collections.abc import Mapping
from typing import ClassVar, NamedTuple

import chex
import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jax import Array, lax
from jax.typing import ArrayLike

from cra import rollout
from cra.agents.acting import behavior
from cra.agents.base import Learner
from cra.core import Metrics, Policy, Task, Trajectory, setting
from cra.core.records import goes_on
from cra.credit.advantages import discounted_sums, endings
from cra.models import MLP, Moments, adam, distributions
from cra.models.actor import Actor, ActorParams
from cra.models.counts import Counts
from cra.models.history import Recall
from cra.models.units import Units, convert_episodes
from cra.rollout import buffer, streams

# The visits per episode at which the bonus has halved.
_FAMILIAR = 1 / 16


def watkins_returns(
    values: Array, episode: Trajectory, discount: ArrayLike, q_lambda: ArrayLike
) -> Array:
    """G_t = Q_t + δ_t + γλ 1[a_{t+1} is greedy] (G_{t+1} − Q_{t+1}), as [T].

    Q_t is the value of the action taken, and δ_t = r_t + γ max_a Q(x_{t+1}, a) − Q_t.
    `values` is [T + 1, A], with those of the last observation.
    """
    chex.assert_shape(values, (len(episode.reward) + 1, None))
    best, taken = values.max(axis=1), _taken(values[:-1], episode.action)
    ended = endings(episode.terminated, ~goes_on(episode.alive), discount)
    errors = episode.reward + discount * jnp.where(ended, 0, best[1:]) - taken
    greedy = jnp.roll(taken == best[:-1], -1)
    return taken + discounted_sums(
        jnp.where(episode.alive, errors, 0), discount * q_lambda * greedy
    )


class Dueling(MLP):
    """One output is added to the others, so that a rare action's value follows the state's."""

    def __call__(self, x: Array) -> Array:
        output = super().__call__(x)
        return output[..., :1] + output[..., 1:]


class QWeights(NamedTuple):
    actor: ActorParams
    inputs: Moments
    units: Units
    progress: Array


class QState(NamedTuple):
    weights: QWeights
    target: ActorParams
    optimizer: optax.OptState
    buffer: Trajectory  # in the task's units
    counts: Counts


class QLearning(Learner):
    """Fits action values to `watkins_returns`, and acts greedily but for a few random actions.

    The values are the greedy policy's, so they put no premium on a step to spare, as a noisy
    policy's do. Replayed rewards gain novelty / (1 + 16 f), where f is the recent visits per
    episode to the observation reached.
    """

    default_episodes: ClassVar[int] = 16_000

    learning_rate: float = 4e-3
    discount: float = setting(0.99, "γ.", at_least=0, at_most=1)
    q_lambda: float = setting(0.9, "λ of the returns.", at_least=0, at_most=1)
    episodes: int = setting(16, "Episodes per update.", static=True, at_least=1)
    buffer_episodes: int = setting(4096, "Episodes kept for replay.", static=True, at_least=1)
    replay_steps: int = setting(8, "Gradient steps per update.", static=True, at_least=1)
    replay_batch: int = setting(8, "Episodes in a gradient step.", static=True, at_least=1)
    target_rate: float = setting(
        0.25, "How far the target network moves to the learned one per update.", above=0, at_most=1
    )
    random_actions: float = setting(
        0.5, "The mean number in a full-length episode: ε times the time limit.", at_least=0
    )
    anneal: float = setting(
        0.01, "The share of the budget over which ε falls from 1.", above=0, at_most=1
    )
    novelty: float = setting(
        0.0, "The bonus for reaching an observation that has not been seen lately.", at_least=0
    )
    resolution: float = setting(
        1.0, "Observations count as one if they round to the same multiples of this.", above=0
    )

    def check(self, task: Task) -> Mapping[str, str]:
        distributions.require_discrete(task, "Q-learning")
        buffer.check_capacity(self.buffer_episodes, self.episodes)
        idle = {} if self.novelty else {"resolution": "novelty is 0"}
        return {**super().check(task), **idle}

    def steps_per_update(self, task: Task) -> int:
        return self.episodes * task.horizon

    def init(self, task: Task, key: Array) -> QState:
        inputs, start = Moments.empty(Actor.input_size(self.history(task))), jnp.zeros(())
        params = self._actor(task, inputs, start).init(*jax.random.split(key))
        weights = QWeights(params, inputs, self.new_units(task), start)
        stored = buffer.empty(task, self.buffer_episodes)
        return QState(weights, params, adam.init(params), stored, Counts.empty())

    def update(self, task: Task, state: QState, key: Array, index: Array) -> tuple[QState, Metrics]:
        noise_key, task_key, replay_key = jax.random.split(key, 3)
        noise = self.exploration(task, noise_key, state.weights.progress)
        player = self._behavior(task, state.weights).player(state.weights.actor)
        play = jax.vmap(functools.partial(rollout.episode, task, player))
        played, steps, env = play(noise, jax.random.split(task_key, self.episodes))
        stored, size = buffer.add(state.buffer, played, index)
        old, lengths = state.weights, jax.vmap(streams.lengths)(played)
        seen = played.observation
        units = old.units.measure(task, seen[:, :-1], played.reward, played.alive, lengths)
        # Before the units were known, the network saw only zeros.
        inputs = old.inputs.add(steps.seen.raw_inputs, played.alive & old.units.known)
        # Counts fade as the buffer does, so that what it has lost is worth another visit.
        counts = state.counts.faded(1 - self.episodes / self.buffer_episodes)
        state = state._replace(
            weights=QWeights(old.actor, inputs, units, self.progress(task, index + 1)),
            buffer=stored,
            counts=counts.add(units.convert(seen[:, 1:]) / self.resolution, played.alive),
        )
        shape = self.replay_steps, self.replay_batch
        replayed = buffer.sample_episodes(stored, size, replay_key, shape)
        rate = optax.linear_schedule(self.learning_rate, 0, 1)(old.progress)
        state, metrics = self._fit(task, state, replayed, rate)
        return state, metrics | rollout.train_return(played) | rollout.train_regret(played, env)

    def exploration(self, task: Task, key: Array, progress: Array) -> Array:
        """ε-greedy noise [episodes, T, A] for the values: infinite where it forces an action."""
        (step_key, action_key), actions = jax.random.split(key), task.action_space.n
        epsilon = jnp.maximum(self.random_actions / task.horizon, 1 - progress / self.anneal)
        random = jax.random.bernoulli(step_key, epsilon, (self.episodes, task.horizon, 1))
        drawn = jax.random.randint(action_key, random.shape, 0, actions)
        return jnp.where(random & (drawn == jnp.arange(actions)), jnp.inf, 0)

    def bonus(self, counts: Counts, observations: Array) -> Array:
        """For reaching observations [..., size], which are in the agent's units."""
        per_episode = counts.of(observations / self.resolution) / self.buffer_episodes
        return self.novelty / (1 + per_episode / _FAMILIAR)

    def evaluate(self, task: Task, state: QState, key: Array) -> Metrics:
        return rollout.evaluate(task, self.policy(task, state.weights), key, self.evaluated(task))

    def policy(self, task: Task, weights: QWeights) -> Policy:
        """Greedy, with or without a key."""
        acting = self._behavior(task, weights).policy(weights.actor)
        return Policy(
            lambda seen, memory, key: acting.act(seen, memory, None),
            acting.initial_memory,
            acting.rewarded,
        )

    def _fit(
        self, task: Task, state: QState, replayed: Trajectory, rate: Array
    ) -> tuple[QState, Metrics]:
        """One gradient step on each row of `replayed` [step, episode, T, ...]."""
        weights = state.weights
        actor = self._actor(task, weights.inputs, weights.progress)
        replayed = convert_episodes(weights.units, replayed)
        replayed = replayed._replace(action=replayed.action.astype(int))

        def prepare(episode: Trajectory) -> tuple[Array, Array]:
            seen = weights.units.encode(task, episode.observation)
            inputs = actor.episode_inputs(episode._replace(observation=seen))
            # The bonus follows today's counts, and stays out of what the memory is given.
            bonus = self.bonus(state.counts, episode.observation[1:])
            episode = episode._replace(reward=episode.reward + bonus)
            values = actor.outputs(state.target, inputs)
            return inputs, watkins_returns(values, episode, self.discount, self.q_lambda)

        def loss(params: ActorParams, inputs: Array, returns: Array, batch: Trajectory) -> Array:
            values = jax.vmap(actor.outputs, (None, 0))(params, inputs[:, :-1])
            return ((_taken(values, batch.action) - returns) ** 2).mean(where=batch.alive)

        def descend(
            carry: tuple[ActorParams, optax.OptState], batch: tuple[Array, Array, Trajectory]
        ) -> tuple[tuple[ActorParams, optax.OptState], Metrics]:
            error, gradient = jax.value_and_grad(loss)(carry[0], *batch)
            params, optimizer, norm = adam.step(*carry, gradient, rate, self.max_grad_norm)
            return (params, optimizer), {"value_loss": error, "grad_norm": norm}

        batches = *jax.vmap(jax.vmap(prepare))(replayed), replayed
        (params, optimizer), metrics = lax.scan(descend, (weights.actor, state.optimizer), batches)
        target = optax.incremental_update(params, state.target, self.target_rate)
        state = QState(weights._replace(actor=params), target, optimizer, *state[3:])
        return state, jax.tree.map(jnp.mean, metrics)

    def _actor(self, task: Task, inputs: Moments, progress: Array) -> Actor:
        choice = distributions.for_task(task)
        network = Dueling(self.hidden, 1 + choice.outputs, nn.relu)
        return Actor(self.history(task), choice, network, inputs, progress)

    def _behavior(self, task: Task, weights: QWeights) -> rollout.Behavior[ActorParams, Recall]:
        return behavior(self._actor(task, weights.inputs, weights.progress), weights.units)


def _taken(values: Array, action: Array) -> Array:
    return values.sum(axis=-1, where=action[..., None] == jnp.arange(values.shape[-1]))
