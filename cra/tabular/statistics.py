"""Statistics to condition on, each with the cheapest exact way to its distribution.

A statistic gives a value φ_n, and the part X_n of the return that φ_n's weight
multiplies: for each step (N = T), or once for the whole episode (N = 1).
"""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from cra.core import InputError
from cra.core.task import flatten
from cra.tabular import arrays, recursions
from cra.tabular.mdp import Episode
from cra.tabular.query import Query

MAX_LISTED_STEPS = 4_000_000  # episodes × horizon
MAX_RETURNS = 100_000
MAX_RETURN_WORK = 10**10  # returns × states² × actions × steps
MAX_TABLE = 50_000_000  # terms × values × targets


class Joint(NamedTuple):
    """The distribution of a statistic, and the importance weight that comes with it."""

    values: np.ndarray  # [L, D]
    mass: np.ndarray  # [N, L]: P(φ_n = value)
    weighted: np.ndarray  # [N, L, K]: E[ρ; φ_n = value]
    # The exact moments of Σ_n X_n · weights[n, φ_n], for any weights [N, L, K].
    moments: Callable[[np.ndarray], recursions.Moments]


class Statistic(Protocol):
    @property
    def per_step(self) -> bool: ...

    def read(self, episode: Episode, discounts: Array) -> tuple[Array, Array]:
        """φ as [N, D], and X as [N]."""

    def joint(self, query: Query) -> Joint: ...


@dataclasses.dataclass(frozen=True)
class OfStep:
    """φ_t = function(t, S_t, A_t), with R_t unless told otherwise. Needs no listing."""

    function: Callable[[Array, Array, Array], Any]
    with_reward: bool = True
    per_step = True

    def read(self, episode: Episode, discounts: Array) -> tuple[Array, Array]:
        steps = jnp.arange(len(discounts)), episode.state, episode.action
        values = [jax.vmap(lambda *step: _vector(self.function(*step)))(*steps)]
        values += [episode.reward[:, None]] * self.with_reward
        return jnp.concatenate(values, axis=1), discounts * episode.reward

    def joint(self, query: Query) -> Joint:
        mdp, pairs = query.mdp, query.mdp.reward.shape
        state, action = np.indices(pairs).reshape(2, -1, 1).repeat(mdp.horizon, axis=2)
        values, labels, _ = read_all(self, query, Episode(state, action, mdp.reward[state, action]))
        labels = labels.T.reshape(mdp.horizon, *pairs)
        totals, arrived = new_table(query, mdp.horizon, values), _start(query)
        for t, total in enumerate(totals):
            taken = arrived[:, None] * _flow(query, t)
            np.add.at(total, labels[t], taken)
            arrived = mdp.push(taken)

        def moments(weights: np.ndarray) -> recursions.Moments:
            def terms(t: int) -> tuple[np.ndarray, float]:
                return mdp.reward[..., None] * weights[t, labels[t]], mdp.discount

            return recursions.affine_moments(query, terms)

        return Joint(values, totals[..., 0], totals[..., 1:], moments)


@dataclasses.dataclass(frozen=True)
class OfReturn:
    """φ = G. Lists the distinct returns, which may be far fewer than the episodes."""

    per_step = False

    def read(self, episode: Episode, discounts: Array) -> tuple[Array, Array]:
        total = (discounts * episode.reward).sum(keepdims=True)
        return total[None], total

    def joint(self, query: Query) -> Joint:
        mdp = query.mdp
        returns, arrived = np.zeros(1), _start(query)[:, None]  # [S, returns, 1 + K]
        for t, discount in enumerate(mdp.discounts):
            flow = _flow(query, t)
            state, action, level = np.nonzero(flow[..., :1] * arrived[:, None, :, 0])
            sums = returns[level] + discount * mdp.reward[state, action]
            values, labels = arrays.label(sums[:, None])
            work = len(values) * mdp.transition.size * (mdp.horizon - t)
            if len(values) > MAX_RETURNS or work > MAX_RETURN_WORK:
                raise InputError(
                    f"there are {len(values)} distinct returns by step {t}, past the limits "
                    f"of {MAX_RETURNS} returns and {MAX_RETURN_WORK:.0e} for returns × "
                    "states² × actions × steps: condition step by step, or learn h"
                )
            taken = np.zeros((*mdp.reward.shape, len(values), arrived.shape[-1]))
            np.add.at(taken, (state, action, labels), flow[state, action] * arrived[state, level])
            returns, arrived = values[:, 0], mdp.push(taken)
        totals = arrived.sum(axis=0)

        def moments(weights: np.ndarray) -> recursions.Moments:
            return _moments(totals[:, 0], returns[:, None] * weights[0])

        return Joint(returns[:, None], totals[None, :, 0], totals[None, :, 1:], moments)


@dataclasses.dataclass(frozen=True)
class OfEpisode:
    """φ = function(episode), with the return; or one row per step, with the reward."""

    function: Callable[[Episode], Any]
    per_step: bool

    def read(self, episode: Episode, discounts: Array) -> tuple[Array, Array]:
        values = self.function(episode)
        if not self.per_step:
            total, term = OfReturn().read(episode, discounts)
            return jnp.append(_vector(values), total)[None], term
        if any(jnp.shape(leaf)[:1] != discounts.shape for leaf in jax.tree.leaves(values)):
            raise InputError(f"the statistic must give a row for each of {len(discounts)} steps")
        return jax.vmap(_vector)((values, episode.reward)), discounts * episode.reward

    def joint(self, query: Query) -> Joint:
        episodes, chances = list_episodes(query)
        return tally(self, query, episodes, chances)


def tally(statistic: Statistic, query: Query, episodes: Episode, chances: np.ndarray) -> Joint:
    """The joint distribution over these episodes [E, T], if they have these chances."""
    values, labels, terms = read_all(statistic, query, episodes)
    ratios = np.asarray(query.ratios.running(episodes, np))
    if not isinstance(statistic, OfStep):  # It may depend on later actions.
        ratios = np.broadcast_to(ratios[:, -1:], (*labels.shape, ratios.shape[-1]))
    totals, times = (new_table(query, labels.shape[1], values), np.arange(labels.shape[1]))
    np.add.at(totals, (times, labels), chances[:, None, None] * _beside_one(ratios))

    def moments(weights: np.ndarray) -> recursions.Moments:
        return _moments(chances, np.einsum("en,enk->ek", terms, weights[times, labels]))

    return Joint(values, totals[..., 0], totals[..., 1:], moments)


def read_all(
    statistic: Statistic, query: Query, episodes: Episode
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct values [L, D], and each episode's labels [E, N] and terms [E, N]."""
    with jax.enable_x64():
        wide = episodes._replace(reward=jnp.asarray(episodes.reward, float))
        found, terms = map(np.asarray, _read_each(statistic, wide, query.mdp.discounts))
    values, labels = arrays.label(
        arrays.numbers("the statistic", found, (None,) * 3).reshape(terms.size, -1)
    )
    return values, labels.reshape(terms.shape), terms


def list_episodes(query: Query) -> tuple[Episode, np.ndarray]:
    """Every episode that the behaviour policy can produce, and its probability."""
    mdp, possible = query.mdp, query.behavior > 0
    count = np.eye(mdp.states)[query.state]
    for _ in range(mdp.horizon):
        taken = count[:, None] * possible
        if taken.sum() * mdp.horizon > MAX_LISTED_STEPS:
            raise InputError(
                f"this statistic needs every episode listed, and they have more than "
                f"{MAX_LISTED_STEPS} steps in all: use a statistic of one step, or learn h"
            )
        count = np.tensordot(taken, mdp.transition > 0)
    states, actions = np.array([[query.state]]), np.empty((1, 0), int)
    chances = np.ones(1)
    for t in range(mdp.horizon):
        if t:
            row, reached = np.nonzero((mdp.transition > 0)[states[:, -1], actions[:, -1]])
            chances = chances[row] * mdp.transition[states[row, -1], actions[row, -1], reached]
            states, actions = np.column_stack([states[row], reached]), actions[row]
        row, chosen = np.nonzero(possible[states[:, -1]])
        chances = chances[row] * query.behavior[states[row, -1], chosen]
        states, actions = states[row], np.column_stack([actions[row], chosen])
    listed: Any = states, actions, mdp.reward[states, actions]
    return Episode(*listed), chances


def new_table(query: Query, terms: int, values: np.ndarray) -> np.ndarray:
    shape = terms, len(values), 1 + len(query.first_actions)
    if np.prod(shape) > MAX_TABLE:
        raise InputError(
            f"the statistic takes {len(values)} values over {terms} steps, "
            f"which is past the limit of {MAX_TABLE} weights"
        )
    return np.zeros(shape)


@functools.partial(jax.jit, static_argnums=0)
def _read_each(statistic: Statistic, episodes: Episode, discounts: Any) -> Any:
    return jax.vmap(statistic.read, (0, None))(episodes, discounts)


def _vector(value: Any) -> Array:
    return flatten([jnp.zeros(0), value])


def _beside_one(ratios: np.ndarray) -> np.ndarray:
    """Column 0 carries plain probability, and the others that times each target's ratio."""
    return np.concatenate([np.ones((*ratios.shape[:-1], 1)), ratios], axis=-1)


def _start(query: Query) -> np.ndarray:
    mass = np.zeros((query.mdp.states, 1 + len(query.first_actions)))
    mass[query.state] = 1
    return mass


def _flow(query: Query, t: int) -> np.ndarray:
    return query.behavior[..., None] * _beside_one(query.ratio(t))


def _moments(chances: np.ndarray, estimates: np.ndarray) -> recursions.Moments:
    mean = chances @ estimates
    return mean, chances @ (estimates - mean) ** 2
