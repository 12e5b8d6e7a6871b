import gymnax
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnax.environments.classic_control.pendulum import EnvState
from scipy import optimize

from cra.envs import Cancer, CancerParams, Pendulum, PendulumParams
from cra.envs.cancer import CancerState
from cra.envs.pendulum import PendulumState

KEY = jax.random.key(0)


def test_pendulum_agrees_with_gymnax():
    theirs, their_params = gymnax.make("Pendulum-v1")
    angle, speed, torque = np.random.default_rng(0).uniform(-1, 1, (3, 500))
    cases = 3.14 * angle, 8 * speed, 3 * torque[:, None]  # past both limits

    @jax.vmap
    def both(angle, speed, torque):
        a = Pendulum().step(KEY, PendulumState(angle, speed, 0), torque)
        state = EnvState(theta=angle, theta_dot=speed, last_u=0.0, time=0)
        b = theirs.step(KEY, state, torque, their_params)
        return jnp.append(a[0], a[2]), jnp.append(b[0], b[2])

    np.testing.assert_allclose(*both(*cases), atol=1e-5)


def test_pendulum_passes_gradients_through_step():
    def speed(torque):
        return Pendulum().step(KEY, PendulumState(1.0, 0.5, 0), torque)[0][2]

    assert jax.grad(speed)(0.3) == pytest.approx(0.15)


def test_pendulum_starts_are_uniform():
    _, states = jax.vmap(Pendulum().reset)(jax.random.split(KEY, 4000))
    for values, limit in (states.angle, np.pi), (states.speed, 1):
        quartiles = np.quantile(values / limit, [0, 0.25, 0.5, 0.75, 1])
        np.testing.assert_allclose(quartiles, [-1, -0.5, 0, 0.5, 1], atol=0.05)


@pytest.mark.parametrize(
    ("env", "state"),
    [
        (Pendulum(), PendulumState(jnp.pi, 0.0, 0)),
        (Pendulum(), PendulumState(-2.0, 3.0, 0)),
        (Cancer(), CancerState(0.0, 0)),
        (Cancer(), CancerState(0.6, 0)),
    ],
)
def test_reward_of_the_observation_is_the_steps_and_gradients_are_finite(env, state):
    params, action = env.default_params, jnp.array([0.7])
    observation = env.get_obs(state, params)
    reward, slope = jax.value_and_grad(env.reward)(observation, action, params)
    assert reward == pytest.approx(float(env.step(KEY, state, action)[2]), rel=1e-5)

    def next_observation(x):
        return env.step(KEY, type(state)(x, *state[1:]), action)[0]

    assert np.isfinite(slope).all()
    assert np.isfinite(jax.jacrev(next_observation)(state[0])).all()


def cancer_return(doses):
    x, total = 0.975, 0.0
    for u in doses:
        total -= 3 * x**2 + u**2
        x += (0.3 * x * np.log(1 / x) - 0.45 * u * x) / 20
    return total


def test_cancer_follows_its_equations_and_shows_its_clock():
    env, params = Cancer(), CancerParams(clock=True, horizon=10)
    doses = np.random.default_rng(0).uniform(0, 2, 9)
    _, state = env.reset(KEY, params)
    total = 0.0
    for dose in doses:
        observation, state, reward, *_ = env.step(KEY, state, dose, params)
        total += reward
    assert total == pytest.approx(cancer_return(doses), rel=1e-5)
    assert observation[1] == pytest.approx(0.9)
    assert env.step(KEY, state, 0.0, params)[4]  # truncated at the tenth step


@pytest.mark.parametrize("horizon", [30, 100, 600])
def test_cancer_references_match_a_direct_optimisation(horizon):
    knots = np.linspace(0, horizon - 1, 30)  # The best dose changes smoothly.
    best = optimize.minimize(
        lambda u: -cancer_return(np.interp(range(horizon), knots, u)),
        np.ones(30),
        bounds=[(0, 2)] * 30,
    )
    expected = {"optimum": -best.fun, "doing_nothing": cancer_return(np.zeros(horizon))}
    found = Cancer().references(CancerParams(horizon=horizon))
    assert found == pytest.approx(expected, rel=2e-4)


def test_one_step_of_pendulum_has_the_closed_form_references():
    expected = -(np.pi**2 + 0.1) / 3
    found = Pendulum().references(PendulumParams(horizon=1))
    assert list(found.values()) == pytest.approx([expected] * 2, abs=1e-3)


def test_pendulum_optimum_is_the_known_one():
    assert Pendulum().references(PendulumParams())["optimum"] == pytest.approx(-138, abs=0.5)
