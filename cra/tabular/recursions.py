"""Exact means and variances by dynamic programming, backwards in time."""

from collections.abc import Callable
from typing import Any

import numpy as np

from cra.tabular.query import Query

Moments = tuple[np.ndarray, np.ndarray]


def affine_moments(
    query: Query, terms: Callable[[int], tuple[Any, Any]], first: np.ndarray | None = None
) -> Moments:
    """Of X_0, where X_t = c + b·X_{t+1} and `terms(t)` gives c and b as [S, A, K].

    Actions follow the behaviour policy, except that `first` [A, K] may replace it at t = 0.
    """
    mdp = query.mdp
    mean = variance = np.zeros((mdp.states, 1))
    for t in reversed(range(mdp.horizon)):
        constant, factor = terms(t)
        later = mdp.expect(mean)
        spread = mdp.expect(variance + mean**2) - later**2
        taken = query.behavior[..., None] if t or first is None else first
        given = constant + factor * later
        mean = (taken * given).sum(axis=1)
        variance = (taken * (factor**2 * spread + (given - mean[:, None]) ** 2)).sum(axis=1)
    return mean[query.state], variance[query.state].clip(min=0)


def weighted_return_moments(query: Query) -> Moments:
    """Of W·G, the return times the product of all the ratios."""
    mdp, reward = query.mdp, query.mdp.reward[..., None]

    def powers_of_return(power: int) -> list[np.ndarray]:
        """E[W^power G^n] for n = 0, 1, 2."""
        sums = [np.full((mdp.states, 1), start) for start in (1.0, 0.0, 0.0)]
        for t in reversed(range(mdp.horizon)):
            one, g, gg = (mdp.discount**n * mdp.expect(x) for n, x in enumerate(sums))
            weight = query.behavior[..., None] * query.ratio(t) ** power
            given = one, reward * one + g, reward**2 * one + 2 * reward * g + gg
            sums = [(weight * x).sum(axis=1) for x in given]
        return [x[query.state] for x in sums]

    mean, square = powers_of_return(1)[1], powers_of_return(2)[2]
    return mean, (square - mean**2).clip(min=0)
