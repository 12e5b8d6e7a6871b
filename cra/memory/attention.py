"""The sparse attention of the thesis's Algorithm 3."""

import dataclasses
from typing import NamedTuple, Self

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax.typing import VariableDict
from jax import Array, lax
from jax.typing import ArrayLike

from cra.core import Task, setting, shared
from cra.core.fields import Field
from cra.core.mlp import MLP
from cra.memory.learned import Learned

_USUAL_SLOTS = 128
# A longer sequence is read in blocks of steps, which takes longer to compile.
_AT_ONCE, _BLOCK = 128, 32
_K = Field("k", int, 3, at_least=1)


class AttentionParams(NamedTuple):
    embedding: VariableDict
    key: Array  # [input_size, size]
    value: Array  # [input_size, size]


class Bank(NamedTuple):
    inputs: Array  # [slots, input_size], the oldest first
    size: Array  # how many of the last slots are filled


class Attention(Learned[AttentionParams, Bank]):
    """h_t = e(x_t) + Σ_{s<t} α_{t,s} x_s V, where α_t = `top_k_weights` of e(x_t) Kᵀ x_s.

    e is a network, and the features are h_t, [size]. Time and space are quadratic in the
    horizon. Algorithm 3 of Ma, "Parsimonious Reasoning in Reinforcement Learning for Better
    Credit Assignment".
    """

    k: int = setting(3, "Past steps attended to.", static=True, at_least=1)
    soft_attention: float = setting(
        0.2,
        "Share of the budget before top-k: half of it uniform, then half by softmax.",
        at_least=0,
        below=1,
    )
    slots: int | None = setting(
        None,
        "The furthest step back that can be attended to; auto is the task's horizon.",
        kind=int,
        static=True,
        at_least=1,
    )
    model_width: int = shared(32)
    progress: ArrayLike = dataclasses.field(default=1.0, metadata={"hidden": True})

    def adapted(self, task: Task, size: int) -> Self:
        return super().adapted(task, size).replace(slots=self.slots or task.horizon)

    def at(self, progress: ArrayLike) -> Self:
        return self.replace(progress=progress)

    def init(self, key: Array, input_size: int) -> AttentionParams:
        embedding, shape = (
            self._embedding.init(key, jnp.zeros(input_size)),
            (input_size, self.units),
        )
        return AttentionParams(embedding, jnp.zeros(shape), jnp.eye(*shape))

    def initial_state(self, input_size: int) -> Bank:
        return Bank(jnp.zeros((self._slots, input_size)), jnp.int32(0))

    def step(self, params: AttentionParams, state: Bank, x: Array) -> tuple[Bank, Array]:
        filled = jnp.arange(self._slots) >= self._slots - state.size
        features, _ = self._read(params, x, state.inputs, filled)
        inputs = jnp.concatenate([state.inputs[1:], x[None]])
        return Bank(inputs, jnp.minimum(state.size + 1, self._slots)), features

    def unroll(
        self, params: AttentionParams, state: Bank, xs: Array, resets: Array
    ) -> tuple[Bank, Array]:
        inputs, times = jnp.concatenate([state.inputs, xs]), jnp.arange(len(xs))
        began = lax.cummax(jnp.where(resets, times, -state.size))
        reach = jnp.minimum(times - began, self._slots)
        blocks = 1 if len(xs) <= _AT_ONCE else -(-len(xs) // _BLOCK)
        steps = -(-len(xs) // blocks)
        age = jnp.arange(steps)[:, None] - jnp.arange(-self._slots, steps)
        padded = jnp.pad(inputs, ((0, blocks * steps - len(xs)), (0, 0)))
        reaches = jnp.pad(reach, (0, blocks * steps - len(xs))).reshape(blocks, steps, 1)

        def read(block: tuple[Array | int, Array]) -> Array:
            bank = lax.dynamic_slice_in_dim(padded, block[0] * steps, self._slots + steps)
            return self._read(params, bank[self._slots :], bank, (age > 0) & (age <= block[1]))[0]

        # A block scores only the inputs within its reach, and its scores are not kept.
        features = (
            lax.map(jax.checkpoint(read), (jnp.arange(blocks), reaches))
            if blocks > 1
            else read((0, reaches[0]))
        ).reshape(-1, self.units)[: len(xs)]
        size = jnp.minimum(reach[-1] + 1, self._slots).astype(jnp.int32)
        return Bank(inputs[-self._slots :], size), features

    def attend(self, params: AttentionParams, xs: Array) -> tuple[Array, Array]:
        within = ~jnp.tri(len(xs), k=-self._slots - 1, dtype=bool)
        return self._read(params, xs, xs, strictly_past(len(xs)) & within)

    def value_map(self, params: AttentionParams) -> Array:
        return params.value

    @property
    def _slots(self) -> int:
        return self.slots or _USUAL_SLOTS

    @property
    def _embedding(self) -> MLP:
        return MLP((self.model_width,), self.units, nn.silu, output_scale=1.0)

    def _read(
        self, params: AttentionParams, x: Array, bank: Array, valid: Array
    ) -> tuple[Array, Array]:
        embedded = self._embedding.run(params.embedding, x)
        scores = (embedded @ params.key.T) @ bank.T
        # Top-k from the start would seldom pick the slots that matter, so training works up to it.
        scored, sparse = jnp.array([0.5, 1]) * self.soft_attention <= self.progress
        soft = soft_weights(scores * scored, valid)
        # The softmax lends its gradient alone, so that a slot that was dropped can return.
        top = top_k_weights(scores, valid, self.k) + (soft - lax.stop_gradient(soft))
        weights = jnp.where(sparse, top, soft)
        return embedded + (weights @ bank) @ params.value, weights


def soft_weights(scores: Array, valid: Array) -> Array:
    """A softmax over the valid slots of the last axis; all zeros if none is valid."""
    return jax.nn.softmax(jnp.where(valid, scores, 0), where=valid)


def top_k_weights(scores: Array, valid: Array, k: int) -> Array:
    """Weights ∝ relu(score − the (k+1)-th largest), over the last axis's valid slots.

    At most k are not zero. They sum to 1, unless no slot is valid. Where the formula
    has no answer, because there is no (k+1)-th score or it ties with the largest, the
    chosen slots share the weight by a softmax. Ties go to the earliest slots.
    """
    _K.check(k)
    scores, valid = jnp.broadcast_arrays(scores, valid)
    slots = jnp.arange(scores.shape[-1])

    def choose(_: Array, left: Array) -> Array:
        ranked = jnp.where(left, lax.stop_gradient(scores), -jnp.inf)
        best = ranked == ranked.max(axis=-1, keepdims=True)
        first = jnp.where(best, slots, len(slots)).min(axis=-1, keepdims=True)
        return left & (slots != first)

    left = lax.fori_loop(0, min(k, len(slots)), choose, valid, unroll=min(k, 4))
    chosen, contested = valid & ~left, left.any(axis=-1, keepdims=True)
    threshold = jnp.where(left, scores, -jnp.inf).max(axis=-1, keepdims=True)
    margins = jnp.where(chosen & contested, scores - jnp.where(contested, threshold, 0), 0)
    total = margins.sum(axis=-1, keepdims=True)
    # A smaller total is a tie up to rounding, and its gradient would overflow.
    decided = total > 1e-6
    sparse = margins / jnp.where(decided, total, 1)
    return jnp.where(decided, sparse, soft_weights(scores, chosen))


def strictly_past(steps: int, starts: Array | None = None) -> Array:
    """The mask [steps, steps] that lets each step read its episode's earlier steps.

    `starts` [steps] marks the first step of each episode, if there are several.
    """
    earlier = jnp.tri(steps, k=-1, dtype=bool)
    if starts is None:
        return earlier
    episode = jnp.cumsum(starts)
    return earlier & (episode[:, None] == episode)
