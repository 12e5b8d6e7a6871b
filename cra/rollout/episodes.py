"""Acting in a task for one whole episode."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from cra.core import Metrics, Policy, Task, Trajectory, trees
from cra.core.records import WEIGHT, goes_on
from cra.rollout.behavior import Behavior, Memory, Params, Player, Record, Step


class EnvStates(NamedTuple):
    """The task's own side of a trajectory. Only an oracle or a scorer may read it."""

    state: Any  # [T + 1, ...]
    key: Array  # [T]
    scores: Metrics | None = None  # [T] each


class Played(NamedTuple):
    episode: Trajectory  # in the task's units
    steps: Step
    env: EnvStates
    noise: Array  # [T, A]


def collect(
    task: Task, behavior: Behavior[Params, Memory], params: Params, key: Array, episodes: int
) -> Played:
    """Play some episodes side by side. Each field is [episodes, T, ...]."""
    noise, keys = draws(task, behavior, key, episodes)
    play = functools.partial(episode, task, behavior.player(params))
    return Played(*jax.vmap(play)(noise, keys), noise)


def train_return(episodes: Trajectory) -> Metrics:
    """The mean return of whole episodes [episode, T], as a metric."""
    return {
        "train_return": episodes.reward.sum(axis=1).mean(),
        "train_return" + WEIGHT: jnp.ones(()),
    }


def train_regret(steps: Trajectory, env: EnvStates) -> Metrics:
    """For a task that scores `regret`: its sum over steps [..., T], and the episodes that ended.

    An agent's `update` must give these metrics for `cra bench` to score it.
    """
    if not env.scores or "regret" not in env.scores:
        return {}
    return {
        "regret_per_update": jnp.sum(env.scores["regret"], dtype=float, where=steps.alive),
        "episodes_per_update": (steps.terminated | steps.truncated).sum(dtype=float),
    }


def draws(
    task: Task, behavior: Behavior[Params, Memory], key: Array, episodes: int
) -> tuple[Array, Array]:
    """The policy's noise [episodes, T, A] and the task's keys [episodes] that `collect` uses."""
    noise_key, task_key = jax.random.split(key)
    noise = behavior.distribution.noise(noise_key, (episodes, task.horizon))
    return noise, jax.random.split(task_key, episodes)


def episode(
    task: Task, player: Player[Memory, Record], noise: Array, key: Array, steps: int | None = None
) -> tuple[Trajectory, Record, EnvStates]:
    """Play one episode under `noise` [T, ...], where T is the task's horizon, or fewer `steps`.

    After an early end the state stands still, so that the padding stays finite, and no
    gradient passes through the steps there.
    """
    reset_key, step_key = jax.random.split(key)
    keys = jax.random.split(step_key, steps or task.horizon)

    def step(carry: Any, now: tuple[Array, Array]) -> tuple[Any, Any]:
        (observation, state), memory, alive = carry
        action, memory, record = player.act(observation, memory, now[0])
        outcome = task.step(now[1], *trees.detach(~alive, (state, action)))
        reached = trees.select(alive, outcome[:2], (observation, state))
        reward = jnp.where(alive, outcome.reward, 0)
        memory, record = player.after(memory, record, reached[0], reward)
        going = alive & ~outcome.terminated & ~outcome.truncated
        made = action, reward, alive, alive & outcome.terminated
        return (reached, memory, going), (reached, made, record, outcome.scores)

    start = task.reset(reset_key)
    _, (reached, (action, reward, alive, terminated), records, scores) = lax.scan(
        step, (start, player.initial_memory, jnp.array(True)), (noise, keys)
    )
    observation, state = trees.prepend(start, reached)
    truncated = alive & ~goes_on(alive) & ~terminated
    trajectory = Trajectory(observation, action, reward, alive, terminated, truncated)
    return trajectory, records, EnvStates(state, keys, scores)


def rollout(
    task: Task,
    act: Policy | Callable[..., tuple[Array, Any]],
    memory: Any,
    noise: Any,
    key: Array,
    steps: int | None = None,
) -> tuple[Trajectory, EnvStates]:
    """Record an episode of `action, memory = act(observation, memory, noise[t])`.

    A `Policy` starts from its own initial memory. Its `noise` is keys [T], or None.
    """
    call, rewarded = act, None
    if isinstance(act, Policy):
        call, memory, rewarded = act.act, act.initial_memory, act.rewarded
    player = Player(memory, lambda *inputs: (*call(*inputs), None), rewarded)
    trajectory, _, states = episode(task, player, noise, key, steps)
    return trajectory, states
