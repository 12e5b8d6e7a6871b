"""The estimators of chapter 3: importance sampling, with a statistic plugged in.

Each is used in two steps. `prepare(query)` computes what it needs to know, and then
`estimator(episode, prepared)` is a pure function of one episode, with an entry for
each of the query's targets.
"""

import dataclasses
from collections.abc import Callable
from typing import Any, Protocol

import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array
from numpy.typing import ArrayLike

from cra.core import InputError
from cra.tabular import arrays, recursions, statistics
from cra.tabular.lookup import Index
from cra.tabular.mdp import MDP, Episode
from cra.tabular.query import Query, Ratios
from cra.tabular.statistics import Joint, OfEpisode, OfReturn, OfStep, Statistic


class Estimator(Protocol):
    def prepare(self, query: Query) -> Any: ...

    def __call__(self, episode: Episode, prepared: Any, /) -> Array: ...

    def moments(self, query: Query) -> recursions.Moments: ...


def moments(
    mdp: MDP, policy: ArrayLike, state: int, estimator: Estimator, behavior: ArrayLike | None = None
) -> recursions.Moments:
    """The exact mean and variance of one episode's estimate of Q(state, a), for each a."""
    if not hasattr(estimator, "moments"):
        raise InputError(f"{estimator!r} is not an estimator, such as cra.tabular.crude")
    return estimator.moments(Query(mdp, policy, state, behavior))


@dataclasses.dataclass(frozen=True)
class ImportanceSampling:
    """G·ρ_{0:T} (3.1.1), or per decision Σ γ^t R_t ρ_{0:t}."""

    per_decision: bool

    def prepare(self, query: Query) -> Ratios:
        return query.ratios

    def __call__(self, episode: Episode, ratios: Ratios) -> Array:
        terms, running = ratios.discounts * episode.reward, ratios.running(episode, jnp)
        if self.per_decision:
            return jnp.dot(terms, running, precision="highest")
        return terms.sum() * running[-1]

    def moments(self, query: Query) -> recursions.Moments:
        if not self.per_decision:
            return recursions.weighted_return_moments(query)
        reward, discount = query.mdp.reward[..., None], query.mdp.discount
        return recursions.affine_moments(
            query, lambda t: (query.ratio(t) * reward, query.ratio(t) * discount)
        )


@struct.dataclass
class Weights:
    """A conditional estimator's table of E[ρ | φ], exact or learned."""

    statistic: Statistic = struct.field(pytree_node=False)
    index: Index  # of its L values
    table: Any  # [N, L, K]
    unseen: Any  # [N, 1]: the weight then, which takes φ to say nothing of the actions
    offset: Any  # [K]: r(s, a), where it stands in for the first reward
    discounts: Any  # [T]


@dataclasses.dataclass(frozen=True)
class Conditional:
    """Σ_n X_n · E[ρ | φ_n]: equation 3.1.3 for a whole episode, and 3.1.4 step by step."""

    statistic: Statistic

    def prepare(self, query: Query) -> Weights:
        """The exact weights."""
        return self._exact(query, self.statistic_for(query).joint(query))

    def fit(
        self, query: Query, episodes: Episode, smooth: Callable[[Joint], Any] | None = None
    ) -> Weights:
        """Weights learned from sampled episodes [E, T] alone: by counts, or by `smooth`."""
        episodes = _check_episodes(query, episodes)
        chances = np.full(len(episodes.state), 1 / len(episodes.state))
        joint = statistics.tally(self.statistic_for(query), query, episodes, chances)
        taken = np.eye(query.mdp.actions)[episodes.action[:, 0]]
        first_reward = episodes.reward[:, 0] @ taken / np.maximum(taken.sum(axis=0), 1)
        table = _divide(joint) if smooth is None else np.array(smooth(joint))
        return self._weights(query, joint, table, first_reward)

    def __call__(self, episode: Episode, weights: Weights) -> Array:
        found, terms = weights.statistic.read(episode, jnp.asarray(weights.discounts))
        rows, known = weights.index.find(found)
        chosen = jnp.asarray(weights.table)[jnp.arange(len(terms)), rows]
        chosen = jnp.where(known[:, None], chosen, weights.unseen)
        # A GPU or TPU would otherwise round the factors to three digits.
        return weights.offset + jnp.dot(terms, chosen, precision="highest")

    def moments(self, query: Query) -> recursions.Moments:
        joint = self.statistic_for(query).joint(query)
        weights = self._exact(query, joint)
        mean, variance = joint.moments(weights.table)
        return mean + weights.offset, variance

    def hindsight(self, query: Query) -> tuple[np.ndarray, np.ndarray]:
        """The statistic's values [L, D], and h[n, value, a]: NaN where it cannot occur."""
        joint = self.statistic_for(query).joint(query)
        weights = np.where(joint.mass[..., None] > 0, _divide(joint), np.nan)
        return joint.values, query.hindsight(weights)

    def statistic_for(self, query: Query) -> Statistic:
        # Off-policy, a state no longer makes its reward independent of the ratios.
        if isinstance(self.statistic, OfStep) and not query.counterfactual:
            return dataclasses.replace(self.statistic, with_reward=True)
        return self.statistic

    def _exact(self, query: Query, joint: Joint) -> Weights:
        return self._weights(query, joint, _divide(joint), query.mdp.reward[query.state])

    def _weights(
        self, query: Query, joint: Joint, table: np.ndarray, first_reward: np.ndarray
    ) -> Weights:
        offset, unseen = np.zeros(table.shape[-1]), np.ones((len(table), 1))
        if self.statistic.per_step and query.per_action:
            table[0], unseen[0], offset = 0, 0, first_reward
        index, discounts = Index.of(joint.values), query.mdp.discounts
        return Weights(self.statistic_for(query), index, table, unseen, offset, discounts)


def _divide(joint: Joint) -> np.ndarray:
    mass = joint.mass[..., None]
    return np.divide(joint.weighted, mass, out=np.ones_like(joint.weighted), where=mass > 0)


def _check_episodes(query: Query, episodes: Episode) -> Any:
    mdp = query.mdp
    reward = arrays.numbers("reward", episodes.reward, (None, mdp.horizon))
    indices: list[Any] = []
    for name, count in ("state", mdp.states), ("action", mdp.actions):
        array = arrays.numbers(name, getattr(episodes, name), reward.shape)
        wrong = ~np.isin(array, np.arange(count))
        arrays.refuse(name, array, wrong, f"is {{}}, but must be from 0 to {count - 1}")
        indices.append(array.astype(int))
    first = indices[0][:, :1]
    arrays.refuse("state", first, first != query.state, f"is {{}}, not the start {query.state}")
    return Episode._make([*indices, reward])


def conditional(statistic: Callable[[Episode], Any]) -> Conditional:
    """Condition on any JAX function of the whole episode (3.1.3).

    The return is always part of the condition, which keeps the estimate unbiased.
    """
    return Conditional(OfEpisode(statistic, per_step=False))


def extended_conditional(statistic: Callable[[Episode], Any]) -> Conditional:
    """Condition each reward on its row of `statistic(episode)`, and on itself (3.1.4)."""
    return Conditional(OfEpisode(statistic, per_step=True))


def step_conditional(statistic: Callable[[Array, Array, Array], Any]) -> Conditional:
    """`extended_conditional` for `statistic(t, state, action)`, which is quick at any size."""
    return Conditional(OfStep(statistic))


ordinary = crude = ImportanceSampling(per_decision=False)
per_decision = ImportanceSampling(per_decision=True)
return_conditioned = Conditional(OfReturn())
state_conditioned = Conditional(OfStep(lambda t, state, action: state, with_reward=False))
reward_conditioned = step_conditional(lambda t, state, action: ())
