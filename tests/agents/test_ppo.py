import jax
import jax.numpy as jnp
import numpy as np
import pytest
import rlax
from gymnax.environments import spaces

import cra
from cra.agents import PPO
from cra.core import Task
from cra.credit import generalized_advantages
from cra.envs import Cancer, CancerParams, PassiveTMaze
from cra.envs.registry import make_task
from cra.models.distributions import SquashedNormal

KEY = jax.random.key(0)


@pytest.mark.parametrize(("terminated", "target"), [(False, 10), (True, 1)])
def test_a_time_limit_bootstraps_and_an_end_does_not(terminated, target):
    """The second step belongs to the next episode, and must not matter."""
    reward, value, next_value = jnp.array([[1.0, 7.0], [5.0, 100.0], [10.0, 3.0]])
    ends = jnp.array([[terminated, False], [not terminated, False]])
    assert generalized_advantages(reward, value, next_value, *ends, 0.9, 0.95)[0] == target - 5


def test_advantages_agree_with_rlax():
    rng = np.random.default_rng(0)
    reward, values, ended = (rng.normal(size=30), rng.normal(size=31), rng.random(30) < 0.2)
    ours = generalized_advantages(
        reward, values[:-1], values[1:], ended, np.zeros(30, bool), 0.9, 0.8
    )
    theirs = rlax.truncated_generalized_advantage_estimation(reward, 0.9 * ~ended, 0.8, values)
    np.testing.assert_allclose(ours, theirs, atol=1e-5)


def test_the_squashed_log_probability_survives_saturation():
    choice, zero = SquashedNormal(spaces.Box(-1, 1, (1,))), jnp.zeros(1)
    assert choice.log_probability(zero, zero, jnp.array([10.0])) == pytest.approx(-32.305, abs=1e-3)


def shaken(agent, task):
    """A state whose networks do not start at zero."""
    state = agent.init(task, KEY)
    params = jax.tree.map(
        lambda x: x + 0.6 * jnp.sin(jnp.arange(x.size) + 1.0).reshape(x.shape),
        agent.trained(state.weights),
    )
    return state._replace(weights=agent.with_trained(state.weights, params))


@pytest.mark.parametrize("memory", ["window", "gru", "lru", "attention"])
def test_learning_sees_what_acting_saw_so_the_first_ratios_are_one(memory):
    task = Task(PassiveTMaze(), PassiveTMaze().default_params.replace(length=4))
    agent = PPO(memory=memory, envs=2, rollout=7, epochs=1, minibatches=1, width=8, rescale=False)
    update, state = (
        jax.jit(lambda s, i: agent.update(task, s, jax.random.key(i), i)),
        shaken(agent, task),
    )
    for index in range(3):  # Rollouts begin in mid-episode, and the statistics move.
        state, metrics = update(state, index)
        assert abs(metrics["policy_change"]) < 1e-7
        assert metrics["policy_entropy"] < 0.99 * np.log(4)


def test_every_cut_off_episode_bootstraps_from_its_own_last_observation():
    class Endless(Cancer):
        finite_horizon = False

    task = Task(Endless(), CancerParams(horizon=3))
    agent = PPO(memory="none", envs=1, rollout=8, gae=0, discount=0.9, width=8, standardize=False)
    agent = agent.replace(rescale=False)
    (weights, _, runners), rule = shaken(agent, task), agent.rule
    batch = jax.jit(lambda: agent.follow(task, weights, runners, KEY)[1])()
    stretch = jax.tree.map(lambda x: x[0], batch)
    x, dose = stretch.observation[:-1, 0], 1 + np.tanh(stretch.decisions.sample.ravel())
    reached = x + (0.3 * x * np.log(1 / x) - 0.45 * dose * x) / 20
    now, later = rule.value(weights.credit, jnp.stack([x, reached])[..., None])
    expected = -(3 * x**2 + dose**2) + 0.9 * later - now
    np.testing.assert_allclose(rule.advantages(weights.credit, stretch), expected, rtol=1e-5)


def test_an_action_repeats_until_the_observation_changes_or_its_time_is_up():
    task = Task(PassiveTMaze(), PassiveTMaze().default_params.replace(length=20))
    agent = PPO(envs=8, rollout=10, repeat=4)
    weights, _, runners = agent.init(task, KEY)
    batch = jax.jit(lambda: agent.follow(task, weights, runners, KEY)[1])()
    decided, actions = batch.decisions.decided, batch.action
    # The cue, then a corridor that always looks the same.
    assert decided.tolist() == [[t in (0, 1, 5, 9) for t in range(10)]] * 8
    changes = np.diff(actions) != 0
    assert changes.any(axis=0).tolist() == decided[0, 1:].tolist()


def test_a_noisy_corridor_leaves_nothing_to_repeat():
    task = make_task("tmaze_passive").configure({"length": 20, "noise": 0.1})
    agent = PPO(repeat=100, rescale=False, width=4)
    batch = jax.jit(lambda: agent.collect(task, agent.init(task, KEY).weights, KEY, 8))()
    assert batch.decisions.decided.all()


def test_a_traces_memory_does_not_grow_with_the_length():
    def size(length, memory):
        task = make_task("tmaze")
        task = Task(task.env, task.params.replace(length=length))
        state = jax.eval_shape(lambda: PPO(memory=memory).init(task, KEY))
        return sum(leaf.size for leaf in jax.tree.leaves(state))

    assert size(8, "trace") == size(4096, "trace")
    assert size(64, "window") > 4 * size(8, "window")


@pytest.mark.parametrize(
    ("env", "settings", "least"),
    [
        ("CartPole-v1", {}, 450),
        ("MemoryChain-bsuite", {"agent.env_steps": 50_000}, 0.9),
        ("tmaze", {"env.length": 8, "agent.env_steps": 400_000}, 0.9),
        ("tmaze_passive", {"env.length": 10, "env.noise": 0.1, "agent.env_steps": 100_000}, 0.9),
        ("cancer", {"agent.learning_rate": 3e-3, "agent.greedy": True}, -165),
    ],
)
def test_ppo_learns(tmp_path, env, settings, least):
    seeds = 3 if env == "tmaze" else 1  # A rare run is late there, and rounding decides which.
    results = cra.train(env, "ppo", settings, out=tmp_path, seeds=seeds, log_points=1)
    assert results["eval_return"].median(skipna=False) > least


def test_td_settles_near_each_memorys_best_error(tmp_path):
    settings = {"agent.decay": [0, 0.8]}
    results = cra.train("random_walk", "td", settings, out=tmp_path, seeds=1, log_points=1)
    none, trace = results["value_error"].values.ravel()
    assert 0.09 < none < 0.13
    assert 0.05 < trace < 0.08


def test_td_finds_the_mazes_values_only_with_a_long_enough_full_window(tmp_path):
    settings = {"env.length": 3, "agent.memory": "full_window", "agent.window": [2, 3]}
    results = cra.train("tmaze_theorem", "td", settings, out=tmp_path, seeds=1, log_points=1)
    np.testing.assert_allclose(results["value_error"].values.ravel(), [1 / 3, 0], atol=0.01)
