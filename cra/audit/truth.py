"""An agent's own estimator, and the true gradient that it is meant to estimate.

The truth is the gradient of the expected undiscounted return, in the actor's parameters.
Everything here is an oracle: it reads the task's own dynamics.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from gymnax.environments import spaces
from jax import Array

from cra import tabular
from cra.agents.reinforce import PolicyGradient
from cra.agents.value_gradient import ValueGradient
from cra.audit.measure import Estimator
from cra.core import InputError, Task, trees

Auditable = ValueGradient | PolicyGradient


def check(task: Task, agent: Any) -> None:
    if not isinstance(agent, Auditable):
        raise InputError(
            f"{type(agent).__name__} has no estimator of one episode to audit: choose from "
            "tsvg, svg, lsvg, lmsvg, lsavg, reinforce, hindsight"
        )
    continuous = isinstance(task.action_space, spaces.Box)
    if not (is_tabular(task) or (continuous and task.env.supports_transition_gradients)):
        raise InputError(
            f"{task.name} has no known true gradient: it is neither tabular, like "
            "key_to_door, nor differentiable, like pendulum"
        )
    if is_tabular(task):
        task.env.tabular(task.params)  # Refuses one that is too large.


def is_tabular(task: Task) -> bool:
    return hasattr(task.env, "tabular")


def agent_estimator(task: Task, agent: Auditable, weights: Any) -> Estimator:
    """The gradient that the agent would take from one episode, before any bonus or clip."""

    def estimate(actor: Any, key: Array) -> Any:
        played = trees.take(agent.collect(task, weights, key, 1), 0)

        def value(actor: Any) -> Array:
            moved = weights._replace(actor=actor)
            if isinstance(agent, ValueGradient):
                return agent.replayed_return(task, moved, weights.model, *played)
            output = agent.output(task, actor, played[0].observation[:-1])
            return agent.surrogate(task, moved, played[0], output)[0]

        return jax.grad(value)(actor)

    return estimate


def true_gradient(task: Task, agent: Any, weights: Any) -> Estimator | Any:
    """Exact for a tabular task. Otherwise the full gradient through each real episode."""
    if is_tabular(task):
        mdp, observations = task.env.tabular(task.params)
        logits, pull_back = jax.vjp(
            lambda actor: agent.output(task, actor, observations), weights.actor
        )
        slope = tabular.policy_gradient(mdp, np.asarray(jax.nn.softmax(logits)), 0)
        return pull_back(jnp.asarray(slope, logits.dtype))[0]

    def total(actor: Any, key: Array) -> Array:
        moved = weights._replace(actor=actor)
        return agent.collect(task.with_gradients(), moved, key, 1)[0].reward.sum()

    return jax.grad(total)
