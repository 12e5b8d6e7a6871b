import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support import finite_differences

import cra
from cra import credit
from cra.agents import LMSVG, LSAVG, LSVG
from cra.envs.registry import make_task
from cra.memory import Attention

KEY = jax.random.key(0)
TASK = make_task("active_memory")


def played(agent):
    weights = agent.replace(rescale=False).init(TASK, KEY).weights
    params, encoder = weights.model.params, weights.model.params["encoder"]
    if hasattr(encoder.memory, "key"):
        keys = 0.3 * jax.random.normal(KEY, encoder.memory.key.shape)
        params["encoder"] = encoder._replace(memory=encoder.memory._replace(key=keys))
    weights = weights._replace(model=weights.model._replace(progress=1.0))
    return weights, jax.tree.map(lambda x: x[0], agent.collect(TASK, weights, KEY, 1))


@pytest.mark.parametrize(
    ("agent", "reaches"),
    [
        (LSVG(), False),
        (LMSVG(k=15), False),
        (LSAVG(k=15, skip_gradient=False), False),
        (LSAVG(k=15), True),
        (LSAVG(k=15, skip_to="actions"), True),
        (LMSVG(critic=True), False),
        (LSVG(truncation=15), True),
    ],
)
def test_only_skips_carry_credit_from_recall_past_the_cuts(agent, reaches):
    @jax.jit
    def slopes():
        # The noise of each step moves that step's action.
        return agent.output_gradient(TASK, played(agent)[0], KEY, jnp.arange(15) >= 11)[:, 0]

    assert (slopes()[:3] != 0).tolist() == [reaches] * 3
    assert slopes()[11:].all()


@pytest.mark.parametrize("agent", [LSVG(), LSVG(encoder="trace"), LSAVG(), LSVG(memory="lru")])
def test_the_replay_sees_the_latent_states_that_were_acted_on(agent):
    @jax.jit
    def both():
        weights, (episode, *_) = played(agent)
        world = agent.world(TASK)

        def step(memory, now):
            latent, memory = world.features(weights.model, memory, now[0])
            return world.history.acted(memory, now[1]), latent

        acted = jax.lax.scan(
            step, world.history.start(), (episode.observation[:-1], episode.action)
        )
        return acted[1], world.encode(weights.model, episode)[0][:-1]

    np.testing.assert_allclose(*both(), atol=1e-5)


@pytest.mark.usefixtures("float64")
def test_without_cuts_skips_give_the_gradient_of_a_system_with_delays():
    rng = np.random.default_rng(0)
    weights, pushes = np.tril(rng.normal(size=(5, 6))), rng.normal(size=5)

    def run(pushes):
        states = np.zeros(6)
        for t, push in enumerate(pushes):
            states[t + 1] = np.sin(states[t] + weights[t] @ states + push)
        return states

    def replayed(pushes):
        recording = credit.Recording(jnp.array(states), jnp.ones(5, bool), credit.Skips(weights))
        return credit.replay(
            lambda state, push: push,
            lambda state, push, recalled: (jnp.sin(state + recalled + push), state**2),
            recording,
            pushes,
        )

    states = run(pushes)
    expected = finite_differences(lambda x: (run(x)[:-1] ** 2).sum(), pushes)
    np.testing.assert_allclose(jax.grad(replayed)(pushes), expected, atol=1e-7)


def test_lsavg_passes_the_myopic_ceiling(tmp_path):
    results = cra.train("active_memory", "lsavg", out=tmp_path, seeds=2, log_points=1)
    assert results["eval_return"].mean() > 1.75


def test_a_slot_outside_the_top_k_has_no_weight_but_still_learns():
    memory = Attention(4, k=1, model_width=4)
    params = memory.init(KEY, 4)._replace(key=jax.random.normal(KEY, (4, 4)))

    @jax.jit
    def last_weights(key):
        return memory.attend(params._replace(key=key), jnp.eye(4))[1][3, :3]

    assert sorted(last_weights(params.key).tolist()) == [0, 0, 1]
    assert jax.jit(jax.jacrev(last_weights))(params.key).any(axis=(1, 2)).all()
