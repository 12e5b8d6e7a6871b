import jax
import jax.numpy as jnp
import numpy as np
import pytest

from cra import credit
from cra.core import InputError, Task
from cra.envs import ActiveMemory, PassiveMemory

KEY = jax.random.key(0)


def make(env, **changes):
    return Task(env, env.default_params.replace(**changes))


def play(task, actions, episodes=1):
    """Episodes of a fixed list of actions."""

    def one(key):
        return credit.rollout(task, lambda o, m, action: (action, m), (), jnp.array(actions), key)

    return jax.vmap(one)(jax.random.split(KEY, episodes))


@pytest.mark.parametrize("delay", [0, 7, 70])
def test_the_phases_of_the_passive_task(delay):
    played, hidden = play(make(PassiveMemory(), delay=delay), [[0.25]] * (delay + 8))
    secret = float(hidden.state.secret[0, 0])
    rows = [[0, 0, 0, 0]] + [[secret, 1, 0, 0]] * 3 + [[0, 0, 1, 0]] * delay + [[0, 0, 0, 1]] * 4
    np.testing.assert_allclose(played.observation[0, :-1], rows)
    expected = [0] * (delay + 4) + [0.5 - (0.25 - secret) ** 2] * 4
    np.testing.assert_allclose(played.reward[0], expected, atol=1e-6)


@pytest.mark.parametrize("target", [1, -1])
def test_a_cue_is_as_noisy_as_its_action_is_wrong(target):
    actions = [[target], [0], [-target]] + [[0]] * 12
    played, hidden = play(make(ActiveMemory(), target_action=target), np.float32(actions), 4000)
    secret = hidden.state.secret[:, :1]
    np.testing.assert_allclose(
        (played.observation[:, 1:4, 0] - secret).std(axis=0), [0, 1, 2], rtol=0.05
    )
    np.testing.assert_allclose([secret.min(), secret.mean(), secret.max()], [-1, 0, 1], atol=0.03)


@pytest.mark.parametrize("distractor", ["dummy", "pendulum", "Reacher-misc"])
def test_the_secret_does_not_leak_after_the_first_phase(distractor):
    task = make(ActiveMemory(), distractor=distractor)

    @jax.jit
    @jax.vmap
    def observations(secret):
        def step(state, key):
            outcome = task.step(key, state, jnp.ones(task.action_space.shape))
            return outcome.state, outcome.observation

        start = task.reset(KEY)[1]._replace(secret=secret)
        return jax.lax.scan(step, start, jax.random.split(KEY, 15))[1]

    a, b = observations(jnp.array([-0.5, 0.5]))
    assert (a != b).any(axis=1).tolist() == [True] * 3 + [False] * 12


def test_the_distractor_runs_only_in_its_phase_and_past_its_own_time_limit():
    played, _ = play(make(PassiveMemory(), distractor="pendulum", delay=120), [[1.0]] * 128)
    (cos, sin, speed), reward = played.observation[0, 4:124, 4:].T, played.reward[0]
    expected = -(np.arctan2(sin, cos) ** 2 + 0.1 * speed**2 + 0.001)
    np.testing.assert_allclose(reward[4:124], expected, atol=1e-4)
    np.testing.assert_allclose(np.diff(speed), 0.75 * sin[:-1] + 0.15, atol=1e-5)
    assert not reward[:4].any()
    assert not played.observation[0, [0, 3, 124], 4:].any()


def test_references():
    expected = {"optimum": 2, "myopic_ceiling": 1.59, "no_memory": 0.67}
    assert make(ActiveMemory()).references() == pytest.approx(expected, abs=0.006)
    assert make(PassiveMemory(), recall=2).references()["myopic_ceiling"] == 1


@pytest.mark.parametrize(
    "change",
    [
        {"remember": 0},
        {"recall": 0},
        {"delay": -1},
        {"target_action": 3},
        {"distractor": "tmaze"},
        {"distractor": "nosuch"},
        {"distractor": "pendulum", "delay": 0},
    ],
)
def test_phases_and_distractors_that_do_not_fit(change):
    with pytest.raises(InputError):
        _ = make(ActiveMemory(), **change).action_space
