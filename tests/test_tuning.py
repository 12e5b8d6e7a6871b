import json

import numpy as np
import pytest
import xarray as xr
from scipy import stats
from support import Walker, contents

import cra
from cra.core import InputError
from cra.core.fields import Field
from cra.sweep import Range
from cra.sweep.trainer import Trainer

TUNE = "tune --env=cancer --agent=support:Walker --log_points=2 --out=out"


@pytest.mark.parametrize(
    ("span", "kind", "law"),
    [
        (Range(-1, 3), float, stats.uniform(-1, 4)),
        (Range(0.99, 0.999), float, stats.uniform(0.99, 0.009)),
        (Range.parse("1e-6..1e-1/log"), float, stats.loguniform(1e-6, 1e-1)),
        (Range(1, 400), int, stats.randint(1, 401)),
    ],
)
def test_draws_follow_their_law(span, kind, law):
    draws = [span.draw(Field("x", kind, 1), trial) for trial in range(2000)]
    assert stats.kstest(draws, law.cdf).pvalue > 0.01
    assert span.low <= min(draws) < max(draws) <= span.high


def test_the_best_on_tuning_seeds_is_rerun_on_fresh_ones(tmp_path):
    settings = {"agent.rate": Range(0.1, 10, log=True), "agent.unlucky": [0.5, 0]}
    best, results, trials = cra.tune(
        "cancer", Walker, settings, out=tmp_path, trials=6, log_points=2
    )
    assert best == {"agent.rate": trials["rate"].max().item(), "agent.unlucky": 0}
    assert len(contents(tmp_path / "trials/batches")) == 1
    assert not set(trials["seed"].values) & set(results["seed"].values)
    xr.testing.assert_allclose(results, cra.train("cancer", Walker, best, log_points=2))
    slopes = cra.report.final(trials, "eval_return").sel(unlucky=0) / trials["rate"]
    np.testing.assert_allclose(slopes, slopes[:1].values.repeat(6, axis=0), rtol=1e-5)
    assert cra.load_run(trials, agent=Walker, trial=3, unlucky=0)[1].rate == trials["rate"][3]
    assert cra.report.table(trials)["rate"].nunique() == 6


@pytest.mark.usefixtures("blank_figures")
def test_best_flags_train_the_same_runs_and_an_earlier_winner_is_kept(command, tmp_path):
    assert command(f"{TUNE} --agent.rate=1,2 --agent.label=it's#")[0] == 0
    assert (
        "Nothing was trained"
        in command("train --flagfile=out/best.flags --log_points=2 --out=out/final")[2]
    )
    before = contents(tmp_path / "out/final")
    assert "--agent.rate=3.0" in command(f"{TUNE} --agent.rate=1,2,3 --agent.label=it's#")[1]
    assert contents(tmp_path / "out/final-1") == before
    assert json.loads(cra.load_results("out/final").attrs["settings"])["agent.rate"] == 3


@pytest.mark.parametrize(
    "line",
    [
        f"{TUNE} --agent.rate=1..2 --trials=3",
        "train --env=cancer,Pendulum-v1 --agent=support:Walker --out=out",
    ],
)
def test_a_killed_tuning_or_comparison_resumes(command, tmp_path, monkeypatch, line):
    command(line)
    (tmp_path / "out").rename(tmp_path / "straight")
    started, train = [], Trainer.train

    def killed(trainer):
        started.append(trainer)
        for updates in train(trainer):
            yield updates
            if len(started) == 2:
                raise KeyboardInterrupt

    monkeypatch.setattr(Trainer, "train", killed)
    assert command(f"{line} --save_seconds=0")[0] == 130
    assert command(line)[0] == 0
    assert len(started) == 3
    assert contents(tmp_path / "out") == contents(tmp_path / "straight")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("", "nothing to tune"),
        ("--agent.rate=2..1", "must rise"),
        ("--agent.rate=0..1/log", "from above 0"),
        ("--agent.rate=1..2,3", "is no range"),
        ("--agent.size=1..4", "takes a list only"),
        ("--agent.rate=1,2 --trials=5", "no field has a range"),
        ("--agent.rate=1,2 --score=speed", "must be one of grad_norm, eval_return"),
        ("--agent.rate=1,2 --first_seed=999999", "both tuned on and reported"),
        ("--env.horizon=5,6", "changes the task"),
    ],
)
def test_bad_input(command, tmp_path, flags, message):
    code, _, errors = command(f"{TUNE} {flags}")
    assert (code, message in errors) == (2, True), errors
    assert not list(tmp_path.iterdir())


def test_only_tuning_takes_a_range():
    with pytest.raises(InputError, match="only tuning takes"):
        cra.train("cancer", Walker, {"agent.rate": "1..2"})


def test_an_earlier_winners_results_load_no_later_policy_and_a_range_stays_one(tmp_path):
    def tune(rate):
        settings = {"agent.rate": rate, "agent.unlucky": "0..1e-9"}
        return cra.tune("cancer", Walker, settings, out=tmp_path, trials=2, seeds=1, log_points=1)

    first = tune([1, 2])
    tune([1, 2, 3])
    with pytest.raises(InputError, match=r"no longer holds these results, with agent\.rate=2"):
        cra.load_run(first.results, agent=Walker)
    with pytest.raises(InputError, match="holds other results"):
        tune("1..3")
    with pytest.raises(InputError, match="holds other results"):
        cra.tune("cancer", Walker, {"agent.rate": "1..3", "agent.unlucky": [0, 1]}, out=tmp_path)
