import jax
import numpy as np

import cra
from cra.audit import measure
from cra.audit.subject import subjects

KEY = jax.random.key(0)


def test_settings_of_one_shape_share_their_programs_and_keep_their_numbers():
    sweep = cra.plan("cancer", "tsvg", {"agent.noise": [0.1, 0.2], "agent.width": [3, 4]})
    traced, subject = [], subjects(sweep)

    def draw(task, agent, inputs, key):
        traced.append(agent.width)
        return inputs * agent.noise * agent.width

    for setting in sweep.settings:
        wanted = 2 * setting["agent.noise"] * setting["agent.width"]
        found = subject(setting).run(measure.sampler, draw, np.float32(2), KEY, 32)
        np.testing.assert_allclose(found.means, wanted, rtol=1e-6)
    assert traced == [3, 4]
