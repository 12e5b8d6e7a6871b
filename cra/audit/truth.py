"""An agent's own estimator, and the true gradient that it is meant to estimate.

The truth is the gradient of the expected undiscounted return, in the actor's parameters.
Everything here is an oracle: it reads the task's own dynamics.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from cra import rollout, tabular
from cra.audit import measure, sampled
from cra.audit.auditable import Auditable, Weights, auditable
from cra.audit.measure import Estimator, Sample
from cra.audit.subject import Draw, Subject
from cra.core import Agent, InputError, Task, actions
from cra.envs.abilities import Tabular
from cra.rollout import Behavior
from cra.rollout.behavior import Memory, Params

# The share of its norm that a pathwise gradient may miss, and still be the truth.
MAX_MISSED = 0.05
_NEGLIGIBLE, _SURE, _LEAST_EPISODES = 0.005, 0.995, 1024


class Truth(NamedTuple):
    """The true gradient, and how it was found."""

    kind: str  # exact, pathwise, score_function or finite_difference
    gradient: Estimator | Any
    sample: Sample
    pathwise: Sample | None = None  # what slopes through the true dynamics see of it


class Table(NamedTuple):
    mdp: tabular.MDP
    logits: Callable[[Any], Array]  # from the actor to [state, A]


def agent_estimator(task: Task, agent: Agent, weights: Weights) -> Estimator:
    """The gradient that the agent would take from one episode, before any bonus or clip."""
    return _estimator(own_gradient, task, auditable(agent), weights)


def own_gradient(task: Task, agent: Auditable, weights: Weights, key: Array) -> Any:
    return agent.gradient(task, weights, key)


def true_gradient(task: Task, agent: Agent, weights: Weights) -> Estimator | Any:
    """g = ∇ E Σ_t r_t in `weights.actor`, or else an estimator of it.

    It is exact for a policy without memory on a tabular task. The estimator is the pathwise
    gradient if that passes its checks at these weights, and otherwise the score function.
    """
    return find(task, agent, weights, jax.random.key(0)).gradient


def has_slopes(task: Task) -> bool:
    return task.differentiable and actions.is_continuous(task.action_space)


def table(task: Task, behavior: Behavior[Params, Memory]) -> Table | None:
    """The task and the policy over a finite set of states, if they have that form."""
    env = task.offered(Tabular)
    if env is None or behavior.repeat > 1 or jax.tree.leaves(behavior.initial_memory):
        return None
    try:
        mdp, observations = env.tabular(task.params)
    except InputError:  # Too large.
        return None
    output = jax.vmap(behavior.output, (None, 0, None))
    return Table(mdp, lambda actor: output(actor, observations, behavior.initial_memory)[0])


def find(
    task: Task, agent: Agent, weights: Weights, key: Array, episodes: int = _LEAST_EPISODES
) -> Truth:
    return find_for(Subject.of(task, agent), weights, key, episodes)


def find_for(
    subject: Subject, weights: Weights, key: Array, episodes: int = _LEAST_EPISODES
) -> Truth:
    """The best truth that holds for this policy. A pathwise one plays the agent's episodes.

    A pathwise gradient is blind to a jump or an ending that the policy can move. It is
    used only if what it misses is shown to be small, and the score function agrees with it.
    """
    task, agent = subject.parts
    behavior = auditable(agent).behavior(task, weights)
    if finite := table(task, behavior):
        gradient = _exact(finite, weights.actor)
        return Truth("exact", gradient, Sample.exact(gradient))

    def run(draw: Draw) -> Sample:
        # A few episodes may well meet no jump, which would pass for smoothness.
        enough = max(episodes, _LEAST_EPISODES)
        return subject.run(measure.sampler, draw, weights, jax.random.fold_in(key, 1), enough)

    kind = "finite_difference" if sampled.is_smoothed(behavior, weights.actor) else "score_function"
    score = Truth(kind, _estimator(_score_function, task, agent, weights), run(_score_function))
    if not has_slopes(task):
        return score
    pathwise = subject.run(measure.sampler, _pathwise, weights, key, episodes)
    missed = run(_missed)
    # The first check is the sharper. The second explores further, so it meets rarer jumps.
    if (
        measure.size(missed, pathwise).high <= MAX_MISSED
        and measure.size(missed, pathwise, _SURE).low <= _NEGLIGIBLE
        and measure.distance(score.sample, pathwise, pathwise, _SURE).low <= MAX_MISSED
    ):
        return Truth("pathwise", _estimator(_pathwise, task, agent, weights), pathwise, pathwise)
    return score._replace(pathwise=pathwise)


def _estimator(draw: Draw, task: Task, agent: Agent, weights: Weights) -> Estimator:
    return lambda actor, key: draw(task, agent, weights._replace(actor=actor), key)


def _pathwise(task: Task, agent: Auditable, weights: Weights, key: Array) -> Any:
    behavior = agent.behavior(task, weights)

    def total(actor: object) -> Array:
        return rollout.collect(task.with_gradients(), behavior, actor, key, 1).episode.reward.sum()

    return jax.grad(total)(weights.actor)


def _score_function(task: Task, agent: Auditable, weights: Weights, key: Array) -> Any:
    return sampled.score_function(task, agent.behavior(task, weights), weights.actor, key)


def _missed(task: Task, agent: Auditable, weights: Weights, key: Array) -> Any:
    return sampled.missed_by_pathwise(task, agent.behavior(task, weights), weights.actor, key)


@jax.default_matmul_precision("highest")
def _exact(finite: Table, actor: object) -> Any:
    logits, pull_back = jax.vjp(finite.logits, actor)
    slope = tabular.policy_gradient(finite.mdp, np.asarray(jax.nn.softmax(logits)), 0)
    return pull_back(jnp.asarray(slope, logits.dtype))[0]
