import jax
import jax.numpy as jnp
import numpy as np
import pytest
from enumeration import Problem

import cra
from cra import tabular
from cra.core import Decisions, Trajectory
from cra.credit import Hindsight, MonteCarlo, hindsight_credit
from cra.envs.registry import make_task
from cra.models.vocabulary import Vocabulary

KEY = jax.random.key(0)


@pytest.mark.parametrize("seed", [0, 3])
def test_credit_from_exact_hindsight_averages_to_the_policy_gradient(seed):
    problem = Problem.random(seed)
    policy, steps = problem.policy, range(problem.horizon)
    actions = np.eye(policy.shape[1])
    h = {
        (t, k): problem.given(
            lambda x, t=t, k=k: (x.states[t], x.rewards[k]), lambda x, t=t: actions[x.actions[t]]
        )
        for t in steps
        for k in steps
    }
    gradient = np.zeros_like(policy)
    for path in problem.paths(policy):
        posterior = np.array([[h[t, k](path) for k in steps] for t in steps]).transpose(0, 2, 1)
        chances, later = (
            policy[list(path.states)],
            np.triu(np.tile(path.rewards, (len(steps), 1)), 1),
        )
        earned = np.asarray(hindsight_credit(np.log(chances), jnp.log(posterior), later), float)
        earned += actions[list(path.actions)] * np.array(path.rewards)[:, None]
        slopes = earned - chances * earned.sum(axis=1, keepdims=True)
        np.add.at(gradient, list(path.states), path.chance * slopes)
    exact = tabular.policy_gradient(tabular.MDP(*problem[:4]), policy, 0)
    np.testing.assert_allclose(gradient, exact, atol=1e-6)


def credited(rule, **state):
    """What each step's action earns, from a fresh rule and a uniform policy."""
    task, reward = make_task("key_to_door"), jnp.array([1.0, 2.0, 4.0, 0.0])
    decisions = Decisions(jnp.ones((4, 8)), None, jnp.zeros((4, 4)), *[None] * 5)
    episode = Trajectory(None, jnp.zeros(4, int), reward, jnp.arange(4) < 3, decisions=decisions)
    found = jax.jit(lambda: rule.advantages(rule.init(KEY, task, 8)._replace(**state), episode))()
    return found if found.ndim == 1 else found[:, 0] / 4


def test_reinforce_credits_the_discounted_return():
    np.testing.assert_allclose(credited(MonteCarlo(baseline=False, discount=0.5)), [3, 4, 4, 0])


def test_hindsight_that_knows_nothing_credits_only_immediate_and_unlisted_rewards():
    listed = Vocabulary.empty(1).add(jnp.array([0.0, 2.0]))
    found = credited(Hindsight(outcomes=1, discount=0.5), vocabulary=listed)
    np.testing.assert_allclose(found, [1 + 1, 2 + 2, 4, 0], rtol=1e-6)
    np.testing.assert_allclose(credited(Hindsight(statistic="state")), [1, 2, 4, 0], rtol=1e-6)


def evidence_after(rule, updates):
    """On a rare action, from two rewards: one that always comes, and one that it forfeits."""
    task, logits = make_task("key_to_door"), jnp.log(jnp.array([0.985, 0.005, 0.005, 0.005]))

    def episode(key):
        action = jax.random.categorical(key, logits, shape=(3,))
        # Only the first step is a choice.
        steps = jnp.ones((3, 1)), None, jnp.tile(logits, (3, 1)), None, None, jnp.arange(3) == 0
        reward, decisions = jnp.array([0, 9.0, action[0] == 0]), Decisions(*steps, None, None)
        return Trajectory(None, action, reward, jnp.ones(3, bool), decisions=decisions)

    def update(state, key):
        batch = jax.vmap(episode)(jax.random.split(key, 8))
        state, _ = rule.fit(rule.observe(state, batch), batch, key)
        prior, posterior, _ = rule._infer(state, episode(key))
        return state, (posterior - prior[..., None])[0, 1:]

    return jax.lax.scan(update, rule.init(KEY, task, 1), jax.random.split(KEY, updates))[1]


def test_the_luck_of_a_rare_action_does_not_pass_for_evidence():
    rule = Hindsight(outcomes=2)
    plain = rule.replace(control_variate=False, helper_decay=0)
    guarded, unguarded = (jax.jit(lambda r=r: evidence_after(r, 1000))() for r in (rule, plain))
    assert abs(guarded[500:, :, 0]).max() < rule.threshold / 4
    assert guarded[500:, :, 1].max() < -2 * rule.threshold
    assert abs(unguarded[500:, :, 0]).max() > rule.threshold


def test_a_vocabulary_lists_each_value_once_until_it_is_full():
    vocabulary = Vocabulary.empty(2)
    for _ in range(4):
        vocabulary = vocabulary.add(jnp.array([0, 0.3, 0.1 + 0.2, -1, 5]))
    np.testing.assert_allclose(vocabulary.values, [0.3, -1])
    assert vocabulary.counts.tolist() == [8, 3]


@pytest.mark.parametrize(
    ("agent", "settings"),
    [
        ("reinforce", {"agent.baseline": [False, True]}),
        ("hindsight", {"agent.statistic": ["return", "state"]}),
    ],
)
def test_every_rule_finds_the_treasure_without_apples(tmp_path, agent, settings):
    settings |= {"env.length": 3, "agent.env_steps": 20_000}
    results = cra.train("key_to_door", agent, settings, out=tmp_path, seeds=1, log_points=1)
    assert results["success"].min() > 0.9


def test_reward_hindsight_finds_it_among_apples(tmp_path):
    settings = {"env.length": 43, "agent.env_steps": 43 * 8 * 800}
    results = cra.train("key_to_door", "hindsight", settings, out=tmp_path, seeds=2, log_points=1)
    assert results["success"].mean() > 0.9


def test_reinforce_takes_continuous_actions(tmp_path):
    results = cra.train("cancer", "reinforce", {"agent.env_steps": 300_000}, out=tmp_path, seeds=1)
    assert results["eval_return"][0, -1] > results["eval_return"][0, 0] + 5
