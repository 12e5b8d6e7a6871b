"""Returns and advantages along a stream of steps that may span several episodes."""

import chex
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike


def discounted_sums(terms: Array, factors: ArrayLike) -> Array:
    """G_t = terms_t + factors_t · G_{t+1} along the first axis, with nothing after the end."""

    def step(later: Array, now: tuple[Array, Array]) -> tuple[Array, Array]:
        total = now[0] + now[1] * later
        return total, total

    inputs = terms, jnp.broadcast_to(factors, terms.shape)
    return lax.scan(step, jnp.zeros_like(terms[0]), inputs, reverse=True)[1]


def endings(terminated: Array, cut_off: Array, discount: ArrayLike) -> Array:
    """The steps after which no value counts.

    Undiscounted, the objective is the episode's return, and beyond it has no bound.
    """
    return terminated | (cut_off & (discount == 1))


def generalized_advantages(
    reward: Array,
    value: Array,
    next_value: Array,
    terminated: Array,
    truncated: Array,
    discount: ArrayLike,
    gae_lambda: ArrayLike,
) -> Array:
    """Â_t = δ_t + γλ Â_{t+1} within an episode, where δ_t = r_t + γ V′_t − V_t.

    `next_value` is that of the observation reached, before any reset. It counts when
    the time limit cut the episode off, and not when the episode ended.
    """
    chex.assert_equal_shape([reward, value, next_value, terminated, truncated])
    errors = reward + discount * jnp.where(terminated, 0, next_value) - value
    return discounted_sums(errors, jnp.where(terminated | truncated, 0, discount * gae_lambda))
