"""The sparse attention of Algorithm 3, as weights over a bank of past steps."""

import jax
import jax.numpy as jnp
from jax import Array, lax

from cra.core.settings import Field

_K = Field("k", int, 3, at_least=1)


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
