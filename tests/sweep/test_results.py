import json
import re

import jax
import numpy as np
import pytest
import xarray as xr
from support import Walker

import cra
from cra.core import InputError
from cra.sweep import layout
from cra.sweep.program import Program, Run


def train(out, settings=None, **options):
    return cra.train("cancer", "support:Walker", settings, out=out, **options)


def test_results_open_with_xarray_and_are_labelled(tmp_path):
    settings = {"agent.rate": [2, 1], "env.clock": [False, True], "agent.size": 3}
    train(tmp_path, settings, seeds=[5, 3, 4], log_points=4)
    results = xr.load_dataset(tmp_path / "results.nc")
    assert results["eval_return"].dims == ("clock", "rate", "seed", "step")
    assert results["seed"].values.tolist() == [3, 4, 5]
    assert results["step"].values.tolist() == [20, 50, 70, 100]
    # The mean of 1, 2 | 3, 4, 5 | 6, 7 | 8, 9, 10.
    assert results["grad_norm"][0, 0, 0].values.tolist() == [1.5, 4, 6.5, 9]
    # Randomness comes from the seed alone.
    slow = results["eval_return"].sel(rate=1, clock=False)
    np.testing.assert_array_equal(results["eval_return"].sel(rate=2, clock=True), 2 * slow)
    assert len(np.unique(slow.isel(step=-1))) == 3
    stored = json.loads(results.attrs["settings"])
    assert (stored["agent.rate"], stored["agent.size"], stored["env.horizon"]) == ([2, 1], 3, 100)
    assert json.loads(results.attrs["versions"])[0]["jax"] == jax.__version__
    assert results.attrs["format_version"] == 2
    assert jax.devices()[0].device_kind in results.attrs["devices"]


def test_a_diverged_seed_is_flagged_and_touches_no_other(tmp_path):
    results = train(tmp_path, {"agent.unlucky": [0, 0.07]}, seeds=8)
    safe, risky = (results.isel(unlucky=index) for index in (0, 1))
    lost = risky["diverged"].values
    assert 0 < lost.sum() < 8
    assert not safe["diverged"].any()
    np.testing.assert_array_equal(risky["eval_return"][~lost], safe["eval_return"][~lost])
    assert risky["eval_return"][lost, -1].isnull().all()
    assert cra.report.summarize(results)[1]["diverged"] == lost.sum()
    with pytest.raises(InputError, match="diverged"):
        cra.load_policy(tmp_path, int(lost.argmax()), agent=Walker, unlucky=0.07)


def test_settings_that_end_at_different_steps_keep_their_own(tmp_path):
    results = train(tmp_path, {"agent.env_steps": [25, 40]}, seeds=1, log_points=2)
    assert results["step"].values.tolist() == [10, 20, 40]
    assert cra.report.final(results, "grad_norm").values.ravel().tolist() == [2, 3.5]


def test_steps_count_past_32_bits(tmp_path):
    results = train(tmp_path, {"agent.env_steps": 2**31, "agent.stride": 2**30}, seeds=1)
    assert results["step"].values.tolist() == [2**30, 2_147_483_648]


def test_a_name_that_task_and_agent_share_keeps_its_owner(tmp_path):
    results = train(tmp_path, {"env.horizon": [2, 3], "agent.horizon": [4, 5]}, seeds=1)
    assert results["diverged"].dims == ("env.horizon", "agent.horizon", "seed")
    task, agent, _ = cra.load_run(tmp_path, agent=Walker, **{"env.horizon": 3, "agent.horizon": 4})
    assert (task.horizon, agent.horizon) == (3, 4)


def test_an_update_is_not_traced_again_for_other_chunks_or_numbers(tmp_path, monkeypatch):
    calls, update = [], Walker.update
    monkeypatch.setattr(Walker, "update", lambda *a: calls.append(1) or update(*a))
    train(tmp_path, {"agent.rate": [1, 2, 3]}, seeds=3)
    assert len(calls) == 1


def test_a_grid_too_large_for_memory_runs_in_batches(tmp_path, monkeypatch):
    whole = train(tmp_path / "whole", {"agent.rate": [1, 2, 3]}, seeds=3)
    monkeypatch.setattr(layout, "runs_per_device", lambda run: 1)
    parts = train(tmp_path / "parts", {"agent.rate": [1, 2, 3]}, seeds=3)
    assert len(list((tmp_path / "parts/batches").iterdir())) > 1
    xr.testing.assert_allclose(parts, whole)
    action, _ = cra.load_policy(tmp_path / "parts", 2, agent=Walker, rate=3)(np.zeros(1))
    assert action == parts["eval_return"].sel(rate=3, seed=2, step=100).item()


@pytest.mark.parametrize(
    ("wanted", "message"),
    [
        ({}, r"give rate as one of \[1.0, 2.0\]"),
        ({"rate": 3}, "give rate"),
        ({"rate": 1, "size": 9}, "no run has size=9"),
        ({"rate": 1, "seed": 7}, "no seed 7"),
    ],
)
def test_loading_names_the_choices(tmp_path, wanted, message):
    train(tmp_path, {"agent.rate": [1, 2]}, seeds=1)
    with pytest.raises(InputError, match=message):
        cra.load_policy(tmp_path, agent=Walker, **wanted)


def test_a_sweep_can_be_debugged_with_jaxs_options(tmp_path):
    compiled = train(tmp_path / "compiled", seeds=1, log_points=1)
    with jax.disable_jit():
        eager = train(tmp_path / "eager", seeds=1, log_points=1)
    np.testing.assert_allclose(eager["eval_return"], compiled["eval_return"], rtol=1e-5)
    with jax.debug_nans(), pytest.raises(FloatingPointError):
        train(tmp_path / "nans", {"agent.unlucky": 1}, seeds=1)


class Probing(cra.envs.Cancer):
    def references(self, params):
        precise = jax.config.jax_default_matmul_precision == "highest"
        return {"bits": 8 * jax.numpy.zeros(()).itemsize, "precise": precise}


def test_references_are_worked_out_under_the_callers_options(float64):
    with jax.default_matmul_precision("highest"):
        results = cra.train(Probing, Walker, seeds=1, log_points=1)
    assert (results["reference_bits"], results["reference_precise"]) == (64, 1)


class Orthogonal(Walker):
    def init(self, task, key):
        weights = jax.nn.initializers.orthogonal()(key, (90, 64))[0, : self.size]
        return super().init(task, key)._replace(weights=weights)


def test_first_weights_are_factorised_one_run_at_a_time():
    """A batch of them hangs only at times, so this reads the program."""
    sweep = cra.plan("cancer", Orthogonal)
    run = Run(sweep, sweep.settings[0])
    text = Program(run, jax.devices()[:1]).init.lower(run.identities([0] * 4, range(4))).as_text()
    (call,) = (line for line in text.splitlines() if "custom_call @lapack_sgeqrf" in line)
    assert "(tensor<90x64xf32>)" in call


class Hollow(Walker):
    """Has an empty array in its state, as a discrete policy does, and another as a constant."""

    def init(self, task, key):
        return super().init(task, key)._replace(key=np.zeros(0))

    def update(self, task, state, key, index):
        state, metrics = super().update(task, state, key, index)
        weights = state.weights.at[np.zeros(0, int)].add(state.key)
        return state._replace(weights=jax.numpy.append(weights, np.zeros(0))), metrics


def test_no_empty_array_enters_the_sharded_program():
    """One crashes the compiler, but only from JAX 0.11, so this also reads the program."""
    sweep, count = cra.plan("cancer", Hollow), np.int32(1)
    run = Run(sweep, sweep.settings[0])
    program = Program(run, jax.devices())
    identities = program.place(run.identities([0, 0], range(2)))
    text = program.advance.lower(identities, program.init(identities), count, count).as_text()
    (call,) = (line for line in text.splitlines() if "sdy.manual_computation" in line)
    assert "tensor<1x2xf32>" in call
    assert not re.search("[<x]0x", call)
    hollow, plain = (cra.train("cancer", agent, seeds=2) for agent in (Hollow, Walker))
    np.testing.assert_array_equal(hollow["eval_return"], plain["eval_return"])
