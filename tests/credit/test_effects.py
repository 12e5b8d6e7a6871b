"""`effects` finds known effects among noise, and nothing in noise alone."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import cra
from cra.core import Decisions, Task, Trajectory
from cra.credit import Effects, events
from cra.credit.trust import Evidence
from cra.envs import RandomUmbrella

STEPS, BATCH = 24, 16
TASK = Task(RandomUmbrella(), RandomUmbrella().default_params.replace(length=STEPS))
TIME = jnp.arange(STEPS)


def episode(key, delayed, immediate, unit):
    """At a flagged step, action 1 adds `delayed` × the cue to a later, flagged reward.

    At any step it adds `immediate` to that step's. All but the flagged reward are noisy.
    """
    keys = jax.random.split(key, 4)
    source, target = jax.random.randint(keys[0], (2,), jnp.array([1, 14]), jnp.array([12, 23]))
    cue = jax.random.rademacher(keys[1], ())
    action = 1 * jax.random.bernoulli(keys[2], 0.7, (STEPS,))
    noise = jax.random.normal(keys[3], (STEPS,))
    reward = jnp.where(target == TIME, delayed * cue * action[source], noise) + immediate * action
    features = jnp.column_stack([source == TIME, target == TIME, cue + 0.0 * TIME])
    output, alive = jnp.tile(jnp.log(jnp.array([0.3, 0.7])), (STEPS, 1)), TIME >= 0
    steps = Decisions(features, features, output, action, output, alive, features, features)
    return Trajectory(features, action, unit * (reward + 3), alive, decisions=steps)


@functools.cache
def learner():
    rule = Effects(effects_width=8)

    @jax.jit
    def learn(*sizes):
        def play(key):
            return jax.vmap(lambda key: episode(key, *sizes))(jax.random.split(key, BATCH))

        def update(state, key):
            batch = play(key)
            state = rule.fit(rule.observe(state, batch), batch, key)[0]
            return state, jax.vmap(rule.advantages, (None, 0))(state, probe)

        first, fixed, rest = jax.random.split(jax.random.key(0), 3)
        probe = play(fixed)
        _, credit = jax.lax.scan(update, rule.init(first, TASK, 3), jax.random.split(rest, 300))
        credit = credit[150:].mean(axis=0)  # over the noise of the fit
        return credit[..., 1] - credit[..., 0], probe.decisions.features

    return learn


@pytest.mark.parametrize(
    ("delayed", "immediate", "unit"), [(1.0, 0.0, 1.0), (1.0, -0.5, 1e-6), (-1.0, 0.5, 1e6)]
)
def test_the_credit_is_the_true_effect_in_any_units(delayed, immediate, unit):
    gap, features = map(np.array, learner()(delayed, immediate, unit))
    error = gap / unit - (delayed * features[..., 0] * features[..., 2] + immediate)
    assert abs(error[features[..., 0] == 1]).mean() < 0.3  # Trust shrinks it by a sixth.
    assert abs(error[features[..., 0] == 0]).mean() < 0.1


def test_noise_alone_gets_no_credit():
    assert abs(learner()(0.0, 0.0, 1.0)[0]).max() < 0.01


def test_trust_is_the_slope_shrunk_by_its_significance():
    # S = 4 · 0.5 = 2, Q = 4 and V = 4 · 0.25, so the slope of 0.5 lies 2 errors from 0.
    evidence = Evidence.empty((2,)).add(jnp.ones((4, 1, 2)), jnp.array([0.5, -0.5]), 1.0)
    np.testing.assert_allclose(evidence.trust(1.0), [0.5 * (1 - 1 / 4), 0])
    np.testing.assert_allclose(evidence.trust(2.0), [0, 0])


def test_a_rare_state_is_an_event_only_where_it_begins():
    features = jnp.array([[0.0, -2, 2, 5, 5, 0, 0, 0]]).T
    found = events.find(features)
    assert found.tolist() == [False] * 8  # It rose to 5 by only 3.
    found = events.find(features.at[2].set(0))
    assert np.flatnonzero(found).tolist() == [3]
    channels = events.channels(found, jnp.arange(8) < 7)
    assert channels.argmax(axis=1)[:7].tolist() == [3, 3, 2, 1, 3, 3, 0]
    assert channels.sum(axis=1).tolist() == [1] * 7 + [0]


def test_the_agent_learns_gymnaxs_umbrella_and_keeps_trying_the_wrong_choice():
    settings = {
        "env.chain_length": 30,
        "agent.env_steps": 30 * 1600,
        "agent.exploration_floor": 0.1,
    }
    results = cra.train("UmbrellaChain-bsuite", "effects", settings, seeds=1, log_points=1)
    policy = cra.load_policy(results.attrs["folder"], seed=0)
    keys = jax.random.split(jax.random.key(0), 2000)
    act = jax.jit(jax.vmap(lambda need, key: policy(need, key=key)[0], (None, 0)))
    for need in 0, 1:
        actions = act(jnp.array([need, 0.0, 1.0]), keys)
        assert 0.02 < (actions != need).mean() < 0.1  # The floor is 0.05.
