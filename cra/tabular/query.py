"""What is to be estimated, from whose episodes, as a change of measure."""

import functools
from typing import Any

import numpy as np
from flax import struct
from jax import Array
from numpy.typing import ArrayLike

from cra.core import InputError
from cra.tabular import arrays
from cra.tabular.mdp import MDP, Episode


@struct.dataclass
class Ratios:
    """The importance ratio of each step, for each of K targets."""

    first: Any  # [A, K]
    later: Any  # [S, A]
    discounts: Any  # [T]

    def running(self, episode: Episode, xp: Any) -> Array:
        """ρ_0 ρ_1 … ρ_t as [..., T, K], computed by NumPy or jax.numpy."""
        later = xp.asarray(self.later)[episode.state, episode.action]
        later = xp.where(xp.arange(later.shape[-1]) == 0, 1, later)
        first = xp.asarray(self.first)[episode.action[..., :1]]
        return first * xp.cumprod(later, axis=-1)[..., None]


class Query:
    """The value at `state` under `policy`, from episodes of `behavior` that start there.

    By default `behavior` is `policy`. The K targets are Q(state, a) for each action a,
    the value of taking a and then following the policy (3.2.1). With `per_action=False`
    there is one target, V(state).
    """

    def __init__(
        self,
        mdp: MDP,
        policy: ArrayLike,
        state: int,
        behavior: ArrayLike | None = None,
        per_action: bool = True,
    ) -> None:
        self.mdp, self.state, self.per_action = mdp, mdp.check_state(state), per_action
        self.policy = mdp.check_policy(policy)
        self.behavior = self.policy if behavior is None else mdp.check_policy(behavior, "behavior")
        self._behavior_name = "policy" if behavior is None else "behavior"

    @property
    def counterfactual(self) -> bool:
        """Whether only the first action's ratio differs from 1."""
        return self.per_action and np.array_equal(self.policy, self.behavior)

    @property
    def first_actions(self) -> np.ndarray:
        """Each target's distribution over the first action, [K, A]."""
        return np.eye(self.mdp.actions) if self.per_action else self.policy[[self.state]]

    @functools.cached_property
    def ratios(self) -> Ratios:
        self._check_coverage()
        behavior = np.where(self.behavior > 0, self.behavior, np.inf)
        first = self.first_actions.T / behavior[self.state, :, None]
        return Ratios(first, self.policy / behavior, self.mdp.discounts)

    def ratio(self, t: int) -> np.ndarray:
        """Step t's ratios, as [S, A, K]."""
        ratio = self.ratios.first if t == 0 else self.ratios.later[..., None]
        return np.broadcast_to(ratio, (self.mdp.states, *self.ratios.first.shape))

    def hindsight(self, weights: np.ndarray) -> np.ndarray:
        """h(a | s, φ), from the conditional weights h/π."""
        if not self.counterfactual:
            raise InputError("hindsight distributions need on-policy action values")
        return weights * self.policy[self.state]

    def _check_coverage(self) -> None:
        needed = np.zeros(self.policy.shape, bool)
        needed[self.state] = self.first_actions.any(axis=0)
        for _ in range(min(self.mdp.horizon - 1, self.mdp.states + 1)):
            needed |= (self.mdp.push(needed) > 0)[:, None] & (self.policy > 0)
        arrays.refuse(
            self._behavior_name,
            self.behavior,
            needed & (self.behavior == 0),
            "is {}, so no episode covers an action that the estimate needs",
        )
