"""Memories with nothing to learn: none, windows and traces."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from cra.core import InputError
from cra.core.settings import Field

MAX_FEATURES = 2**24
DECAY = Field("decay", float, 0.0, at_least=0, below=1)
_LENGTH = Field("window", int, 1, at_least=1)


@dataclasses.dataclass(frozen=True)
class NoMemory:
    """The present observation alone."""

    def start(self, size: int) -> Array:
        return jnp.zeros(size)

    def step(self, state: Array, observation: Array) -> Array:
        return jnp.asarray(observation, state.dtype)

    def read(self, state: Array) -> Array:
        return state


@dataclasses.dataclass(frozen=True)
class Window:
    """The last `length` observations side by side, newest first, padded with zeros."""

    length: int

    def __post_init__(self) -> None:
        _LENGTH.check(self.length)

    def start(self, size: int) -> Array:
        if self.entries(size) > MAX_FEATURES:
            raise InputError(
                f"a {type(self).__name__} of {self.length} observations of size {size} "
                f"has more than {MAX_FEATURES} entries: shorten it, or use a trace"
            )
        return jnp.zeros((self.length, size))

    def entries(self, size: int) -> int:
        return self.length * size

    def step(self, state: Array, observation: Array) -> Array:
        return jnp.concatenate([observation[None], state[:-1]])

    def read(self, state: Array) -> Array:
        return state.ravel()


@dataclasses.dataclass(frozen=True)
class FullWindow(Window):
    """A one-hot of the last `length` one-hot observations together: a table's index.

    Histories shorter than the window have entries of their own.
    """

    def entries(self, size: int) -> int:
        if size == 1:
            return self.length
        # Beyond this length any window is too large, and the power is slow.
        return sum(size**age for age in range(1, min(self.length, 64) + 1))

    def index(self, state: Array) -> Array:
        length, size = state.shape
        # Digits from 1 to size, with 0 for "not seen yet": bijective numeration.
        digits = (state.astype(int) * jnp.arange(1, size + 1)).sum(axis=1)
        return (digits * size ** jnp.arange(length)).sum() - 1

    def read(self, state: Array) -> Array:
        return jax.nn.one_hot(self.index(state), self.entries(state.shape[1]))


@dataclasses.dataclass(frozen=True)
class Trace:
    """z ← λz + (1 − λ)y from z = 0, for one λ or several side by side. λ may be traced."""

    decay: ArrayLike | Sequence[ArrayLike]

    def __post_init__(self) -> None:
        decays: Any = self.decay
        if not isinstance(decays, Sequence):
            decays = jnp.ravel(decays) if isinstance(decays, jax.Array) else np.ravel(decays)
        if not len(decays):
            raise InputError("a trace needs at least one decay")
        for decay in decays:
            if not isinstance(decay, jax.core.Tracer):
                DECAY.check(np.asarray(decay).item())
                if np.float32(decay) == 1:
                    raise InputError(f"decay is {decay}, which is 1 in 32 bits")

    @property
    def _column(self) -> Array:
        return jnp.asarray(self.decay, float).reshape(-1, 1)

    def start(self, size: int) -> Array:
        return jnp.zeros((len(self._column), size))

    def step(self, state: Array, observation: Array) -> Array:
        return self._column * state + (1 - self._column) * observation

    def read(self, state: Array) -> Array:
        return state.ravel()
