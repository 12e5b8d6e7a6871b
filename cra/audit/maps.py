"""Credit maps: the effect of each action on each reward, estimated and true.

An action is nudged through the policy network's output at its step. A reward's estimated
credit is what the agent's gradient loses without that reward, all others staying as they
are, so a rule need not be linear in them. For an agent that follows slopes, a map holds the
mean size of the effect in single episodes. For any other, only expectations have slopes, and
it holds the size of the mean effect.
"""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from cra import rollout
from cra.audit import sampled, truth
from cra.audit.auditable import Attentive, Auditable, Mappable, Weights, auditable
from cra.audit.subject import Keyed, Subject
from cra.core import Agent, Task, trees
from cra.sweep import footprint

MAX_HORIZON = 256
# A sampled truth costs far less than the estimate beside it, so it gets more episodes.
_MORE = 16
_EPISODES = 64


def credit_maps(
    task: Task,
    agent: Agent,
    weights: Weights,
    key: Array,
    episodes: int = _EPISODES,
    *,
    truth_kind: str | None = None,
) -> dict[str, np.ndarray]:
    """`estimated_credit`, `true_credit` and perhaps `attention`, as [action step, reward step].

    Empty past `MAX_HORIZON`. Where the truth is not known, `true_credit` gives way to
    `pathwise_credit`, the slopes through the true dynamics, or to `sampled_credit`, the score
    function's. `truth_kind`, an audit's `truth`, saves finding that out again.
    """
    return maps_for(Subject.of(task, agent), weights, key, episodes, truth_kind)


@jax.default_matmul_precision("highest")
def maps_for(
    subject: Subject,
    weights: Weights,
    key: Array,
    episodes: int = _EPISODES,
    truth_kind: str | None = None,
) -> dict[str, np.ndarray]:
    task, agent = subject.parts
    behavior, singly = auditable(agent).behavior(task, weights), _singly(task, agent)
    if task.horizon > MAX_HORIZON or not isinstance(agent, Mappable):
        return {}
    maps = {"estimated_credit": subject.run(_averager, _estimated, weights, key, episodes)}
    if singly:
        kind = truth_kind or truth.find_for(subject, weights, key).kind
        name = "true_credit" if kind == "pathwise" else "pathwise_credit"
        maps[name] = subject.run(_averager, _pathwise, weights, key, episodes)
    else:
        if finite := truth.table(task, behavior):
            maps["true_credit"] = _exact(finite, weights.actor)
        else:
            more = _MORE * episodes
            maps["sampled_credit"] = subject.run(_averager, _sampled, weights, key, more)
        maps = jax.tree.map(_size, maps)
    if isinstance(agent, Attentive):
        attention = subject.run(_averager, _attention, weights, key, episodes)
        if attention is not None:
            # Action t is stored in slot t + 1.
            maps["attention"] = attention[:-1, 1:].T
    return jax.device_get(maps)


def _averager(draw: Keyed[Any], inputs: Any, key: Array, episodes: int) -> Keyed[Any]:
    one = jax.jit(draw)  # so that asking for its shape does not trace it a second time
    if (shape := one.eval_shape(inputs, key)) is None:
        return lambda inputs, key: None

    @jax.jit
    def mean(inputs: Any, key: Array) -> Array:
        zero, keys = jnp.zeros(shape.shape, shape.dtype), jax.random.split(key, episodes)
        return (
            lax.scan(lambda total, key: (total + one(inputs, key), None), zero, keys)[0] / episodes
        )

    remedy = "use a smaller network or horizon"
    footprint.require(mean.trace(inputs, key), "drawing the credit maps", remedy)
    return mean


def _singly(task: Task, agent: Auditable) -> bool:
    """Whether single episodes have slopes."""
    return agent.follows_slopes and truth.has_slopes(task)


def _estimated(task: Task, agent: Any, weights: Weights, key: Array) -> Array:
    all_but_one = ~jnp.eye(task.horizon + 1, task.horizon, dtype=bool)
    found = jax.vmap(functools.partial(agent.output_gradient, task, weights, key))(all_but_one)
    return _size(found[-1] - found[:-1]) if _singly(task, agent) else found[-1] - found[:-1]


def _sampled(task: Task, agent: Auditable, weights: Weights, key: Array) -> Array:
    return sampled.effects(task, agent.behavior(task, weights), weights.actor, key)


def _attention(task: Task, agent: Attentive, weights: Weights, key: Array) -> Array | None:
    return agent.attention(task, weights, key)


def _size(effects: Array) -> Array:
    """From [reward step, action step, output] to [action step, reward step]."""
    return jnp.linalg.norm(effects, axis=-1).T


def _pathwise(task: Task, agent: Auditable, weights: Weights, key: Array) -> Array:
    behavior, actor = agent.behavior(task, weights), weights.actor
    noise, task_key = trees.take(rollout.draws(task, behavior, key, 1), 0)

    def rewards(offsets: Array) -> Array:
        return sampled.offset_episode(task, behavior, actor, offsets, task_key)[0].reward

    return _size(jax.jacrev(rewards)(jnp.exp(behavior.log_std(actor)) * noise))


def _exact(finite: truth.Table, actor: object) -> Array:
    mdp = finite.mdp
    nudges, transition = (
        jnp.zeros((mdp.horizon, mdp.actions)),
        mdp.transition.reshape(-1, mdp.states),
    )
    return _slopes(nudges, finite.logits(actor), transition, mdp.reward)


@jax.jit
@jax.jacrev
def _slopes(nudges: Array, logits: Array, transition: Array, reward: Array) -> Array:
    def step(visits: Array, nudge: Array) -> tuple[Array, Array]:
        taken = visits[:, None] * jax.nn.softmax(logits + nudge)
        return taken.ravel() @ transition, (taken * reward).sum()

    return lax.scan(step, jax.nn.one_hot(0, len(logits)), nudges)[1]
