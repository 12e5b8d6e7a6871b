import gymnax
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnax.wrappers.purerl import GymnaxWrapper

from cra import credit
from cra.core import Policy, Task
from cra.envs import Cancer, CancerParams

KEY = jax.random.key(0)


def constant(action):
    return Policy(lambda observation, memory, key: (jnp.asarray(action), memory))


def test_an_early_end_is_padded_and_counted_once():
    env, params = gymnax.make("CartPole-v1")
    task = Task(env, params.replace(max_steps_in_episode=30))
    episode, _ = credit.rollout(task, constant(1), (), None, KEY)
    length = int(episode.alive.sum())
    assert 5 < length < 15  # pushed one way, the pole soon falls
    np.testing.assert_array_equal(episode.reward, np.arange(30) < length)
    assert (episode.observation[length:] == episode.observation[length]).all()
    assert abs(episode.observation[length, 2]) > params.theta_threshold_radians
    assert 8 < credit.evaluate(task, constant(1), KEY, 64)["eval_return"] < 11


def test_a_wrapper_takes_effect_and_the_last_observation_is_not_a_resets():
    class Doubled(GymnaxWrapper):
        def step(self, *arguments):
            observation, state, reward, *rest = self._env.step(*arguments)
            return observation, state, 2 * reward, *rest

    plain, doubled = (
        credit.rollout(Task(env, CancerParams(horizon=5)), constant([2.0]), (), None, KEY)[0]
        for env in (Cancer(), Doubled(Cancer()))
    )
    np.testing.assert_allclose(doubled.reward, 2 * plain.reward, rtol=1e-6)
    np.testing.assert_allclose(doubled.observation, plain.observation, rtol=1e-6)
    assert (np.diff(plain.observation[:, 0]) < 0).all()


def test_evaluation_gives_the_known_return_of_no_dose():
    scores = credit.evaluate(Task(Cancer(), CancerParams()), constant([0.0]), KEY, 2)
    assert scores["eval_return"] == pytest.approx(-292.23, abs=0.01)
