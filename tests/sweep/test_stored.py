"""Folders written by released versions must keep opening. Never rewrite these samples."""

import json
import shutil

import jax
import numpy as np
import pytest
from support import ROOT

import cra
from cra.report.sweep import write

STORED = ROOT / "tests/stored/format_1"
EXPECTED = json.loads((STORED / "expected.json").read_text())


@pytest.mark.parametrize("name", EXPECTED)
def test_results_and_policies_open(name, tmp_path):
    expected, results = EXPECTED[name], cra.load_results(STORED / name)
    np.testing.assert_array_equal(results[expected["variable"]].values.ravel(), expected["values"])
    assert write(results, tmp_path)[0].read_text().count("\n") == 2
    policy, memory, actions = jax.jit(cra.load_policy(STORED / name)), None, []
    for observation in expected["observations"]:
        action, memory = policy(np.array(observation), memory)
        actions.append(action)
    np.testing.assert_allclose(actions, expected["actions"], rtol=1e-4, atol=1e-6)


def test_an_unfinished_sweep_resumes(tmp_path):
    out = shutil.copytree(STORED / "unfinished", tmp_path / "out")
    assert not cra.load_results(out)["finished"].any()
    stored = json.loads((out / "sweep.json").read_text())["settings"]
    settings = {name: value for name, value in stored.items() if "." in name}
    del settings["agent.critic_learning_rate"]
    resumed = cra.train("cancer", "tsvg", settings, out=out, seeds=1, log_points=2)
    np.testing.assert_allclose(
        resumed["eval_return"].values.ravel(), EXPECTED["tsvg"]["values"], rtol=1e-4
    )
