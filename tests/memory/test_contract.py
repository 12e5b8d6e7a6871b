"""Every memory keeps the contract, and the check finds each way of breaking it."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import cra
from cra import memory
from cra.core import InputError, setting
from cra.memory import Memory, check_memory
from cra.memory.prefixes import prefixes
from cra.memory.registry import MEMORIES

KEY = jax.random.key(0)
SMALL = {"window": {"window": 3}, "full_window": {"window": 2}, "attention": {"slots": 4, "k": 2}}


@pytest.mark.parametrize("name", MEMORIES.choices)
def test_every_memory_keeps_the_contract(name):
    assert check_memory(MEMORIES.create(name).replace(**SMALL.get(name, {}))) is None


class Sum(Memory):
    def initial_state(self, input_size):
        return jnp.zeros(input_size)

    def step(self, params, state, x):
        return state + x, state + x


class Peeking(Sum):
    def unroll(self, params, state, xs, resets):
        state, features = super().unroll(params, state, xs, resets)
        return state, features + xs[-1]


class Clinging(Sum):
    def unroll(self, params, state, xs, resets):
        return state + xs.sum(axis=0), state + xs.cumsum(axis=0)


class Doubling(Sum):
    def unroll(self, params, state, xs, resets):
        return super().unroll(params, state, 2 * xs, resets)


class Stuck(Sum):
    def unroll(self, params, state, xs, resets):
        return state, super().unroll(params, state, xs, resets)[1]


class Steep(Sum):
    def step(self, params, state, x):
        return state, jnp.sqrt(abs(x))


class Growing(Sum):
    def step(self, params, state, x):
        return jnp.append(state, x), x


class Unpaired(Sum):
    def step(self, params, state, x):
        return state + x


class Stepless(Memory):
    initial_state = Sum.initial_state


class Clashing(Sum):
    width: int = setting(3, "Also the agent's.")


@pytest.mark.parametrize(
    ("broken", "message"),
    [
        (Peeking, "Peeking's unroll looks at later inputs"),
        (Clinging, "unroll remembers past a reset"),
        (Doubling, "unroll differs from repeated steps"),
        (Stuck, "unroll ends in another state"),
        (Steep, "step has gradients that are NaN"),
        (Growing, r"step turns the state f32\[3\] into f32\[6\]"),
        (Unpaired, "step must return the state and the features"),
        (Stepless, "step is not defined"),
        (Clashing, "both have a field width"),
    ],
)
def test_a_broken_memory_is_refused_by_its_method(broken, message):
    with pytest.raises(InputError, match=message):
        cra.plan("Pendulum-v1", "ppo", {"agent.memory": f"{__name__}:{broken.__name__}"})


def test_the_lru_is_its_complex_recurrence():
    lru, xs = memory.LRU(6), np.random.default_rng(0).normal(size=(9, 2))
    params = lru.init(KEY, 2)
    factor = np.exp(-np.exp(params.log_rate) + 1j * np.exp(params.log_angle))
    drives = np.sqrt(1 - abs(factor) ** 2) * (xs @ (params.inputs[0] + 1j * params.inputs[1]))
    last = (factor ** np.arange(9)[::-1, None] * drives).sum(axis=0)
    found = jax.jit(lambda: memory.scan(lru, xs, params=params)[1][-1])()
    np.testing.assert_allclose(found, [*xs[-1], *last.real, *last.imag], atol=1e-5)


def test_the_gated_trace_is_a_weighted_mean_in_any_order_and_does_not_fade():
    xs = np.zeros((2000, 2))
    xs[0] = 100
    gated = memory.GatedTrace(4)
    params = jax.tree.map(lambda x: x / 100, gated.init(KEY, 2))
    features = jax.jit(lambda x: memory.scan(gated, x, params=params)[1][:, 2:])
    forwards, backwards = features(xs), features(xs[::-1])
    np.testing.assert_allclose(forwards[-1], backwards[-1], rtol=1e-4)
    np.testing.assert_allclose(forwards[-1], forwards[0], rtol=1e-3)


def test_attention_reads_a_long_sequence_in_blocks_as_it_would_step_by_step():
    attention, xs = memory.Attention(4, slots=40, k=2), jax.random.normal(KEY, (131, 3))
    params = attention.init(KEY, 3)._replace(key=jax.random.normal(KEY, (3, 4)))
    begun = attention.initial_state(3)._replace(inputs=xs[-40:] / 2, size=jnp.int32(9))

    def through(unroll):
        def loss(params):
            state, features = unroll(attention, params, begun, xs, jnp.arange(131) == 70)
            return (features**2).mean(), (state, features)

        return jax.jit(jax.grad(loss, has_aux=True))(params)

    blocks, steps = (jax.tree.leaves(through(x.unroll)) for x in (memory.Attention, Memory))
    for found, wanted in zip(blocks, steps, strict=True):
        np.testing.assert_allclose(found, wanted, rtol=1e-3, atol=1e-4)


def test_prefixes_on_a_cpu_are_an_accelerators():
    terms = np.random.default_rng(0).normal(size=(5, 2, 2))
    found, wanted = (
        jax.jit(scan, static_argnums=0)(jnp.matmul, terms)
        for scan in (prefixes, jax.lax.associative_scan)
    )
    np.testing.assert_allclose(found, wanted, atol=1e-5)
