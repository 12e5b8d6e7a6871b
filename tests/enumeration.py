"""Chapter 3 by brute force, in plain Python. It imports nothing from cra."""

import itertools
import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np


class Path(NamedTuple):
    states: tuple
    actions: tuple
    rewards: tuple
    chance: float


class Problem(NamedTuple):
    transition: np.ndarray
    reward: np.ndarray
    horizon: int
    discount: float
    policy: np.ndarray
    behavior: np.ndarray

    @classmethod
    def random(cls, seed, off_policy=False):
        rng = np.random.default_rng(seed)
        states, actions, horizon = [(3, 2, 4), (2, 3, 3)][seed % 2]
        transition = rng.dirichlet(np.ones(states), (states, actions))
        transition[0, 0] = np.eye(states)[1]  # so that some paths are impossible
        policy, other = rng.dirichlet(3 * np.ones(actions), (2, states))
        reward = rng.integers(-1, 3, (states, actions)) / 10
        discount = [1.0, 0.5, 0.9][seed % 3]
        return cls(transition, reward, horizon, discount, policy, other if off_policy else policy)

    def paths(self, policy):
        """Every possible episode from state 0."""
        count, choices = self.reward.shape
        for later in itertools.product(range(count), repeat=self.horizon - 1):
            for actions in itertools.product(range(choices), repeat=self.horizon):
                pairs = list(zip((0, *later), actions, strict=True))
                chance = math.prod(policy[pair] for pair in pairs)
                chance *= math.prod(
                    self.transition[pair][s] for pair, s in zip(pairs, later, strict=False)
                )
                if chance:
                    rewards = tuple(self.reward[pair] for pair in pairs)
                    yield Path((0, *later), actions, rewards, chance)

    def total(self, path):
        return sum(self.discount**t * r for t, r in enumerate(path.rewards))

    def q(self):
        """Q(0, a) for each a."""
        sums = np.zeros(self.reward.shape[1])
        for path in self.paths(self.policy):
            sums[path.actions[0]] += path.chance * self.total(path)
        return sums / self.policy[0]

    def ratio(self, path, upto=None):
        """The ratio of "each action first, then the policy" to the behaviour."""
        pairs = list(zip(path.states, path.actions, strict=True))[1:upto]
        later = math.prod(self.policy[pair] / self.behavior[pair] for pair in pairs)
        return later * np.eye(self.reward.shape[1])[path.actions[0]] / self.behavior[0]

    def given(self, statistic, quantity):
        """The function path -> E[quantity | statistic(path)]."""
        sums, masses = defaultdict(float), defaultdict(float)
        for path in self.paths(self.behavior):
            sums[statistic(path)] += path.chance * quantity(path)
            masses[statistic(path)] += path.chance
        return lambda path: sums[statistic(path)] / masses[statistic(path)]

    def conditional(self, statistic):
        """Equation 3.1.3."""
        return self.given(statistic, lambda path: self.total(path) * self.ratio(path))

    def extended(self, statistic):
        """Equation 3.1.4, with r(s, a) for the first reward as in 3.2.4."""
        terms = {
            t: self.given(
                lambda path, t=t: statistic(path, t),
                lambda path, t=t: path.rewards[t] * self.ratio(path),
            )
            for t in range(1, self.horizon)
        }
        return lambda path: (
            self.reward[0] + sum(self.discount**t * term(path) for t, term in terms.items())
        )
