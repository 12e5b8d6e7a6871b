"""Forms chosen for speed, against the plain ones."""

import jax
import numpy as np
import pytest
import scipy.special
import scipy.stats

from cra.agents.ppo import shuffles
from cra.core.mlp import tanh
from cra.models.distributions import log_softmax


def test_tanh_and_its_slope_hold_everywhere():
    x = np.float32([*np.linspace(-12, 12, 20001), 0, 1e30, -1e30, np.inf, -np.inf, np.nan])
    value, slope = jax.jit(jax.vmap(jax.value_and_grad(tanh)))(x)
    true = np.tanh(np.float64(x))
    np.testing.assert_allclose(value, true, rtol=0, atol=2e-7)
    np.testing.assert_allclose(slope, 1 - true**2, rtol=0, atol=5e-7)
    assert value[-6] == 0


@pytest.mark.parametrize("actions", [2, 8, 9])
def test_log_softmax(actions):
    logits = np.float32(np.random.default_rng(0).normal(size=(3, actions)) * [[1], [30], [1e4]])
    true = scipy.special.log_softmax(np.float64(logits), axis=-1)
    np.testing.assert_allclose(log_softmax(logits), true, rtol=1e-6, atol=1e-6)
    slope = jax.jit(jax.grad(lambda x: log_softmax(x)[:, 0].sum()))(logits)
    np.testing.assert_allclose(slope, np.eye(actions)[0] - np.exp(true), atol=1e-6)


@pytest.mark.parametrize("size", [1, 6, 2**14, 2**14 + 1])
def test_shuffles_are_permutations(size):
    orders = jax.jit(shuffles, static_argnums=(1, 2))(jax.random.key(0), 2, size)
    np.testing.assert_array_equal(np.sort(orders), [range(size)] * 2)


def test_every_order_is_as_likely():
    orders = jax.jit(shuffles, static_argnums=(1, 2))(jax.random.key(0), 6000, 3)
    counts = np.unique(orders, axis=0, return_counts=True)[1]
    assert len(counts) == 6
    assert scipy.stats.chisquare(counts).pvalue > 0.01
