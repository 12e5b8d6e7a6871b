import jax
import jax.numpy as jnp
import numpy as np
import pytest

from cra import audit, credit
from cra.agents import LMSVG, PPO, TSVG, Hindsight, Reinforce
from cra.core import InputError, Task
from cra.envs.registry import make_task

KEY = jax.random.key(0)
T, A, GAINS = 6, 0.9, np.linspace(-0.2, -0.1, 6)


def linear_quadratic(truncation):
    """x' = Ax + u, u = gain_t·x, r = −x² − u², from a standard normal start."""

    def value(gains, key):
        def step(x, gain):
            return (A + gain) * x, -(1 + gain**2) * x**2

        return credit.truncated_return(step, jax.random.normal(key), gains, truncation)

    return jax.grad(value)


def closed_form(truncation):
    """E x_t² = Π(A + gain)², and gain t scales all later squares in its chunk."""
    squares = np.cumprod([1, *(A + GAINS[:-1]) ** 2])
    costs = (1 + GAINS**2) * squares
    later = [costs[t + 1 : (t // truncation + 1) * truncation].sum() for t in range(T)]
    return -2 * GAINS * squares - 2 * np.array(later) / (A + GAINS)


@pytest.mark.parametrize("exact", [True, False])
@pytest.mark.parametrize("truncation", [2, T])
def test_the_audit_of_a_linear_quadratic_task_has_its_closed_form(truncation, exact):
    ours, true = closed_form(truncation), closed_form(T)
    truth = true if exact else linear_quadratic(T)
    found = audit.audit(linear_quadratic(truncation), truth, jnp.array(GAINS), KEY, 2**15)
    norm = np.linalg.norm
    # Each episode's gradient is the mean times x₀², whose variance is 2.
    expected = (
        norm(ours - true) / norm(true),
        2 * ours @ ours,
        ours @ true / norm(ours) / norm(true),
        0.5,
    )
    for interval, value in zip(found[:4], expected, strict=True):
        assert interval.value == pytest.approx(value, rel=0.06, abs=0.02)
        assert interval.low - 1e-9 <= interval.value <= interval.high + 1e-9
    assert found.truth_error == pytest.approx(0 if exact else np.sqrt(2 / 2**15), rel=0.4, abs=1e-9)
    assert found.conclusive


def test_noise_is_not_taken_for_bias_and_a_noisy_truth_is_inconclusive():
    def noisy(params, key):
        return params + 4 * jax.random.normal(key, params.shape)

    true = jnp.ones(2000)
    found = audit.audit(noisy, true, true, KEY, 64)  # The mean is off by half the truth.
    assert found.bias.value < 0.1
    assert found.variance.value == pytest.approx(16 * 2000, rel=0.02)
    assert not audit.audit(noisy, noisy, true, KEY, 64).conclusive


def make(name, **changes):
    task = make_task(name)
    return Task(task.env, task.params.replace(**changes))


def audited(task, agent, updates, episodes):
    weights = audit.fitted_to_fresh_policy(task, agent, KEY, updates)
    return weights, audit.audit_agent(task, agent, weights, KEY, episodes)


def test_the_error_is_put_down_to_its_cause():
    task = make("cancer", horizon=12)
    _, bad_model = audited(task, TSVG(truncation=12, noise=0.1), 0, 32)
    assert bad_model["truncation_error"].value < 1e-3 < 0.05 < bad_model["model_error"].value
    agent = TSVG(truncation=3, noise=0.1)
    weights, short = audited(task, agent, 100, 32)
    assert short["model_error"].value < 0.01 < 0.05 < short["truncation_error"].value
    assert short["bias"].value == pytest.approx(short["truncation_error"].value, abs=0.01)

    maps = audit.credit_maps(task, agent, weights, KEY, 4)
    t, k = np.indices((12, 12))
    within = (k >= t) & (k // 3 == t // 3)
    np.testing.assert_array_equal(maps["true_credit"] > 0, k >= t)
    expected = maps["true_credit"] * within
    np.testing.assert_allclose(maps["estimated_credit"], expected, rtol=0.15, atol=1e-6)


def test_reinforce_is_unbiased_against_the_exact_gradient():
    task, agent = make("key_to_door", length=5), Reinforce(width=4)
    weights, found = audited(task, agent, 20, 2**16)
    assert found["truth_error"] < 1e-9
    assert found["bias"].value < 0.05
    maps = audit.credit_maps(task, agent, weights, KEY, 20_000)
    np.testing.assert_allclose(maps["estimated_credit"], maps["true_credit"], atol=0.02)
    # A uniform policy gets the treasure once in 16. The key's logit has slope (3, −1, −1, −1)/4.
    assert maps["true_credit"][0, 4] == pytest.approx(0.2 * 23 / 5 / 16 * np.sqrt(12) / 4, rel=0.05)


def test_gae_is_unbiased_at_one_and_trades_variance_for_bias_below():
    task = make("key_to_door", length=5)
    agent = PPO(memory="none", discount=1.0, gae=1.0, width=4, rollout=16, rescale=False)
    weights, whole = audited(task, agent, 20, 2**16)
    assert whole["truth"] == "exact"
    assert whole["bias"].low == 0 < whole["bias"].high < 0.06
    short = audit.audit_agent(task, agent.replace(gae=0.0), weights, KEY, 2**16)
    assert short["bias"].low > 0.06
    assert short["truncation_error"].value == pytest.approx(short["bias"].value, abs=0.03)
    assert short["variance"].high < whole["variance"].low


def test_a_credit_map_takes_a_rule_that_is_not_linear_in_the_rewards():
    class Jackpot(credit.CreditRule):
        """Credits nothing unless both the apple and the treasure were won."""

        def advantages(self, state, episode):
            return jnp.full(4, episode.reward[1] * episode.reward[3])

    task, agent = make("key_to_door", length=4, layout=1), Reinforce(credit=Jackpot, rescale=False)
    assert task.references()["apples_only"] > 0
    found = audit.credit_maps(task, agent, agent.init(task, KEY).weights, KEY, 1024)
    key = found["estimated_credit"][0]
    assert key[1] == key[3] > 0 == key[0] == key[2]


def test_hindsight_with_an_untrained_classifier_misses_the_treasure():
    _, found = audited(make("key_to_door", length=3), Hindsight(width=4), 5, 4096)
    assert found["model_error"].value > 0.5
    assert found["truncation_error"].value == 0


def test_latent_agents_show_their_attention_beside_their_credit():
    task, agent = make("active_memory"), LMSVG()
    weights = audit.fitted_to_fresh_policy(task, agent, KEY, 0)
    maps = audit.credit_maps(task, agent, weights, KEY, 2, truth_kind="pathwise")
    # The third cue's effect on this fresh policy is too small to square in 32 bits.
    assert (maps["true_credit"][:2, 11:] > 1e-4).all()
    assert not maps["estimated_credit"][:3, 11:].any()
    assert not np.tril(maps["attention"], 1).any()


def test_an_estimator_of_the_wrong_size_is_refused():
    with pytest.raises(InputError, match="has 2 entries, and the truth has 3"):
        audit.audit(lambda params, key: params, np.ones(3), jnp.ones(2), KEY, 32)
