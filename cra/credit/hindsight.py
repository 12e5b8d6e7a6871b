"""Crediting every action, taken or not, by how likely it is in hindsight."""

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike


def hindsight_credit(
    log_policy: Array, log_hindsight: Array, reward: Array, threshold: ArrayLike = 0.0
) -> Array:
    """c[t, a] = Σ_j (h(a | S_t, φ_j) − π(a | S_t)) · reward[t, j].

    The policy gradient is then Σ_t Σ_a c[t, a] ∇log π(a | S_t).

    Args:
        log_policy: [T, A].
        log_hindsight: [T, A, J], for each of J outcomes.
        reward: [T, J], the discounted reward that came with each outcome after step t.
        threshold: Where |log(h/π)| is smaller, h is taken to be π. An error in h is
            multiplied by all the unrelated reward, so this trades bias for much noise.
    """
    log_ratio = log_hindsight - log_policy[..., None]
    gain = jnp.exp(log_hindsight) - jnp.exp(log_policy)[..., None]
    return (jnp.where(abs(log_ratio) < threshold, 0, gain) * reward[:, None]).sum(axis=-1)


def log_hindsight(log_policy: Array, evidence: Array) -> Array:
    """Bayes's rule: h ∝ π · e^evidence, for evidence [T, A, J]. No evidence leaves π."""
    return jax.nn.log_softmax(log_policy[..., None] + evidence, axis=1)
