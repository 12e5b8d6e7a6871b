"""Encoders b(o_1..t, a_1..t−1) of a history of pairs (observation, previous action)."""

import dataclasses
from typing import Any, Protocol

import flax.linen as nn
import jax.numpy as jnp
from jax import Array, lax

from cra.memory import GRU, Trace, attention, scan
from cra.models.mlp import MLP

UNIFORM, SOFT, SPARSE = range(3)


class Encoder(Protocol):
    def init(self, key: Array) -> Any: ...

    def initial_memory(self) -> Any: ...

    def step(self, params: Any, memory: Any, pair: Array) -> tuple[Array, Any]:
        """The latent state after one more pair, and the memory with that pair in it."""

    def sequence(self, params: Any, pairs: Array) -> tuple[Array, Array | None]:
        """An episode's latent states [T, size], and its attention [T, T] if it has any."""


@dataclasses.dataclass(frozen=True)
class AttentionEncoder:
    """Algorithm 3: an embedding of this pair, plus the earlier pairs that it attends to."""

    pair_size: int
    size: int
    width: int
    steps: int
    k: int
    # Top-k from the start would seldom pick the slots that matter, so training works up to it.
    stage: Array | int = SPARSE

    @property
    def _embedding(self) -> MLP:
        return MLP((self.width,), self.size, nn.silu, output_scale=1.0)

    def init(self, key: Array) -> Any:
        shape = self.pair_size, self.size
        return {
            "embedding": self._embedding.init(key, jnp.zeros(self.pair_size)),
            "key": jnp.zeros(shape),
            "value": jnp.eye(*shape),
        }

    def initial_memory(self) -> Any:
        return jnp.zeros((self.steps, self.pair_size)), jnp.int32(0)

    def step(self, params: Any, memory: Any, pair: Array) -> tuple[Array, Any]:
        bank, time = memory
        latent, _ = self._attend(params, pair, bank, jnp.arange(self.steps) < time)
        return latent, (bank.at[time].set(pair), time + 1)

    def sequence(self, params: Any, pairs: Array) -> tuple[Array, Array]:
        return self._attend(params, pairs, pairs, attention.strictly_past(len(pairs)))

    def _attend(self, params: Any, pair: Array, bank: Array, valid: Array) -> tuple[Array, Array]:
        embedded: Any = self._embedding.apply(params["embedding"], pair)
        scores = (embedded @ params["key"].T) @ bank.T
        soft = attention.soft_weights(scores * (self.stage >= SOFT), valid)
        # The softmax lends its gradient alone, so that a slot that was dropped can return.
        sparse = attention.top_k_weights(scores, valid, self.k) + (soft - lax.stop_gradient(soft))
        weights = jnp.where(self.stage >= SPARSE, sparse, soft)
        return embedded + (weights @ bank) @ params["value"], weights


@dataclasses.dataclass(frozen=True)
class RecurrentEncoder:
    """A GRU, whose state is the latent state."""

    pair_size: int
    size: int

    def init(self, key: Array) -> Any:
        return GRU.init(key, self.size, self.pair_size)

    def initial_memory(self) -> Array:
        return jnp.zeros(self.size)

    def step(self, params: Any, memory: Array, pair: Array) -> tuple[Array, Array]:
        latent = GRU(self.size, params).step(memory, pair)
        return latent, latent

    def sequence(self, params: Any, pairs: Array) -> tuple[Array, None]:
        return scan(GRU(self.size, params), pairs)[1], None


@dataclasses.dataclass(frozen=True)
class TraceEncoder:
    """A network that reads traces of the pairs."""

    pair_size: int
    size: int
    width: int
    trace: Trace

    @property
    def _network(self) -> MLP:
        return MLP((self.width,), self.size, nn.silu, output_scale=1.0)

    def init(self, key: Array) -> Any:
        return self._network.init(key, self.trace.read(self.initial_memory()))

    def initial_memory(self) -> Array:
        return self.trace.start(self.pair_size)

    def step(self, params: Any, memory: Array, pair: Array) -> tuple[Array, Array]:
        memory = self.trace.step(memory, pair)
        return self._embed(params, self.trace.read(memory)), memory

    def sequence(self, params: Any, pairs: Array) -> tuple[Array, None]:
        return self._embed(params, scan(self.trace, pairs)[1]), None

    def _embed(self, params: Any, features: Array) -> Any:
        # Undoes the factor 1 − λ, so that a pair enters every trace at its own size.
        entry = self.trace.read(self.trace.step(self.initial_memory(), jnp.ones(self.pair_size)))
        return self._network.apply(params, features / entry)
