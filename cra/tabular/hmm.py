"""Policy evaluation in a hidden Markov model: exact values, and each memory's best error.

The error of an estimate f is E[(f(history) − v(state))²] in the long run. The return
error is larger by a constant, `return_noise`.
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree
from numpy.typing import ArrayLike

from cra.core import InputError
from cra.core.fields import Field
from cra.tabular import arrays
from cra.tabular.mdp import DISCOUNT

MAX_LINEAR_FEATURES = 1024
MAX_LAGS = 20_000
MAX_HISTORIES = 20_000_000  # histories × states


class HMM:
    """`transition[x, x′]`, `emission[x, y]`, and `reward[x]` or `reward[x, x′]`.

    Where `ends[x]` is true, leaving x ends an episode: the return stops, the memory is
    wiped, and `transition[x]` draws the next episode's first state.
    """

    def __init__(
        self,
        transition: ArrayLike,
        emission: ArrayLike,
        reward: ArrayLike,
        discount: float,
        ends: ArrayLike | None = None,
    ) -> None:
        size = len(arrays.numbers("transition", transition, (None, None)))
        self.transition = arrays.probabilities("transition", transition, (size, size))
        self.emission = arrays.probabilities("emission", emission, (size, None))
        shape = (size,) * (2 if np.asarray(reward, object).ndim == 2 else 1)
        paid = arrays.numbers("reward", reward, shape).reshape(size, -1)
        self.reward = np.broadcast_to(paid, (size, size))
        self.discount: float = DISCOUNT.check(discount)
        self.ends = arrays.numbers("ends", np.zeros(size) if ends is None else ends, (size,)) != 0
        if self.discount == 1 and not self.ends.any():
            raise InputError("discount is 1, but must be below 1 when no state ends an episode")
        self.continuing = self.transition * ~self.ends[:, None]

    @property
    def symbols(self) -> int:
        return self.emission.shape[1]

    @functools.cached_property
    def stationary(self) -> np.ndarray:
        """The share of the time spent in each state."""
        size = len(self.transition)
        system = np.eye(size) - self.transition.T + 1
        if np.linalg.cond(system, 1) > 1e12:
            raise InputError("transition has several closed classes, so no one long run")
        shares = np.linalg.solve(system, np.ones(size))
        return np.where(shares > 1e-14, shares, 0)

    @property
    def beginnings(self) -> np.ndarray:
        """The share of the time at which an episode begins in each state."""
        return (self.stationary * self.ends) @ self.transition

    @functools.cached_property
    def values(self) -> np.ndarray:
        return self._solve(self.reward, self.discount)

    @property
    def return_noise(self) -> float:
        """The return's variance given the state, on average."""
        later = self.discount * ~self.ends[:, None] * self.values
        squares = self._solve(self.reward * (self.reward + 2 * later), self.discount**2)
        return float(self.stationary @ (squares - self.values**2))

    def _solve(self, reward: np.ndarray, discount: float) -> np.ndarray:
        system = np.eye(len(reward)) - discount * self.continuing
        return np.linalg.solve(system, (self.transition * reward).sum(axis=1))


class LinearFit(NamedTuple):
    error: float
    weights: np.ndarray


def best_linear(hmm: HMM, memory: Any) -> LinearFit:
    """The best linear function of a memory that is itself linear: a window or traces."""
    carry, enter = _linear_form(memory, hmm.symbols)
    powers = _fading(carry, enter)
    seen = hmm.stationary[:, None] * hmm.emission
    # E[z; state], where z is the memory now, and before the present observation.
    now = np.zeros((len(seen), len(carry)))
    for _ in range(powers):
        before = hmm.continuing.T @ now @ carry.T
        now = before + seen @ enter.T
    # E[zzᵀ] sums, over lags, the products that each observation formed as it entered.
    alive = [np.ones(len(seen))]
    for _ in range(powers - 1):
        alive.append(hmm.continuing @ alive[-1])
    second = np.zeros_like(carry)
    for survives in reversed(alive):
        cross = enter @ ((hmm.emission.T * survives) @ before)
        second = carry @ second @ carry.T + (enter * (survives @ seen)) @ enter.T + cross + cross.T
    target = hmm.values @ now
    weights = np.linalg.lstsq(second, target, rcond=1e-13)[0]
    return LinearFit(float(hmm.stationary @ hmm.values**2 - weights @ target), weights)


def best_window_error(hmm: HMM, window: int) -> float:
    """The error of the best function of the last `window` observations."""
    Field("window", int, 1, at_least=1).check(window)

    def explained(start: np.ndarray, lengths: range) -> float:
        """Σ P(h) E[v | h]² over histories of these lengths, from the mass `start`."""
        joint, total = start[None], 0.0
        for length in range(1, lengths.stop):
            if joint.size * hmm.symbols > MAX_HISTORIES:
                raise InputError(
                    f"a window of {window} has too many histories to list: "
                    f"the limit is {MAX_HISTORIES} histories × states"
                )
            joint = joint if length == 1 else joint @ hmm.continuing
            joint = (joint[:, None] * hmm.emission.T).reshape(-1, len(start))
            joint = joint[joint.any(axis=1)]
            if length in lengths:
                total += ((joint @ hmm.values) ** 2 / joint.sum(axis=1)).sum()
        return total

    full = explained(hmm.stationary, range(window, window + 1))
    return float(hmm.stationary @ hmm.values**2 - full - explained(hmm.beginnings, range(window)))


def _linear_form(memory: Any, symbols: int) -> tuple[np.ndarray, np.ndarray]:
    """A and B in z′ = Az + By."""
    with jax.enable_x64():
        blank, unravel = ravel_pytree(memory.initial_state(symbols))
        if blank.size > MAX_LINEAR_FEATURES:
            raise InputError(f"the memory has more than {MAX_LINEAR_FEATURES} features")

        def features(state: jax.Array, observation: jax.Array) -> jax.Array:
            return memory.step((), unravel(state[: blank.size]), observation)[1]

        # Without a state of its own, a memory's features stand in for one.
        ones = jnp.ones(symbols)
        probe = jnp.arange(blank.size or symbols, dtype=float)
        stepped, linear = jax.linearize(features, 0 * probe, 0 * ones)
        state = ravel_pytree(memory.step((), unravel(probe[: blank.size]), ones)[0])[0]
        found = features(probe, ones)
        if not (
            (not blank.size or np.array_equal(state, found))
            and np.allclose(found, stepped + linear(probe, ones))
        ):
            raise InputError(f"{type(memory).__name__} is not a linear memory")
        carry, enter = jax.jacfwd(features, (0, 1))(probe, ones)
    return np.asarray(carry), np.asarray(enter)


def _fading(carry: np.ndarray, enter: np.ndarray) -> int:
    """The steps after which an observation has left no mark worth counting."""
    mark = enter
    for lag in range(MAX_LAGS):
        if abs(mark).max() <= 1e-9 * abs(enter).max():
            return lag
        mark = carry @ mark
    raise InputError(f"the memory fades too slowly: the limit is {MAX_LAGS} steps")
