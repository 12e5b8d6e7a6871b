import itertools
import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

import cra
from cra.core import InputError
from cra.report import improvement, profile, stratified_iqm


def made(env, agent, scores, steps=100, name="eval_return", **fields):
    """Results whose seeds start at 0 and end at `scores`."""
    ends = np.array(scores, float)
    return xr.Dataset(
        {
            name: (("seed", "step"), np.column_stack([np.zeros(len(ends)), ends])),
            "diverged": ("seed", np.isnan(ends)),
            "finished": ("seed", np.ones(len(ends), bool)),
        },
        {"seed": range(len(ends)), "step": [steps // 2, steps]},
        {"settings": json.dumps({"env": env, "agent": agent, **fields})},
    )


def test_aggregates_agree_with_direct_counts():
    ours, theirs = np.random.default_rng(0).integers(5, size=(2, 3, 4)) / 4
    assert stratified_iqm(ours).value == pytest.approx(np.sort(ours, None)[3:9].mean())
    pairs = [
        pair for rows in zip(ours, theirs[:, :3], strict=True) for pair in itertools.product(*rows)
    ]
    wins = np.mean([(x > y) + (x == y) / 2 for x, y in pairs])
    assert improvement(ours, theirs[:, :3]).value == pytest.approx(wins)
    assert [x.value for x in profile([[0, 1], [0.5, 2]], [-1, 0, 0.5, 2])] == [1, 0.75, 0.5, 0]
    assert profile([[1] * 8, [1] * 3 + [0] * 5], 0.5)[0] == pytest.approx(cra.report.rate(11, 16))


LAWS = {
    "normal": lambda u: 0.2 * stats.norm.ppf(u),
    "skewed": lambda u: 0.2 * stats.lognorm(1).ppf(u),
    "some fail": lambda u: 0.1 * u + (u > 0.3),
}


@pytest.mark.parametrize("law", LAWS)
@pytest.mark.parametrize("centres", [[0], [0, 0.3, 0.4], [0, 0.1, 0.2, 1, 2]])
def test_intervals_cover(law, centres, monkeypatch):
    monkeypatch.setattr(cra.report.aggregates, "_RESAMPLES", 500)
    centres, rng = np.array(centres)[:, None], np.random.default_rng(0)
    whole = centres + LAWS[law]((np.arange(4000) + 0.5) / 4000)
    truths = (
        stats.trim_mean(whole, 0.25, None),
        (whole[0][:, None] + 0.25 > whole[0]).mean(),
        (whole > 0.25).mean(),
    )
    covered = []
    for ours, theirs in centres + LAWS[law](rng.random((300, 2, len(centres), 8))):
        found = stratified_iqm(ours), improvement(ours + 0.25, theirs), profile(ours, 0.25)[0]
        covered.append([x.low <= truth <= x.high for x, truth in zip(found, truths, strict=True)])
    assert np.mean(covered, axis=0).min() >= 0.92


def test_scores_are_normalised_by_task_and_a_lost_seed_is_the_worst():
    comparison = cra.compare(
        [
            made("a", "x", [10, 20]).assign(reference_optimum=40.0),
            made("a", "y", [30, np.nan]).assign(reference_optimum=40.0),
            made("b", "x", [1, 2], name="value_error"),
            made("b", "y", [4, 3], name="value_error"),
        ]
    )
    assert comparison.normalised["x"].tolist() == [[0.25, 0.5], [0.75, 0.5]]
    assert comparison.normalised["y"].tolist() == [[0.75, -np.inf], [0, 0.25]]
    assert comparison.aggregates()["iqm"].tolist() == [0.5, 0.125]
    assert comparison.improvement()["probability"].tolist() == [0.75, 0.25]
    assert comparison.table()["worst_seed"].tolist() == [10, -np.inf, 2, 4]
    assert comparison.notes() == []


def test_q_learning_is_evaluated_like_a_greedy_policy():
    own = {"x": {"agent.random_actions": 2}, "y": {"agent.greedy": True}}
    sweeps = [made("a", name, [1], **own[name], **{"agent.eval_episodes": 4}) for name in own]
    assert cra.compare(sweeps).notes() == []


def test_differences_in_treatment_are_shown(tmp_path):
    greedy = {"agent.eval_episodes": 4, "agent.noise": 0.1}
    sampled = {"agent.eval_episodes": 4, "agent.greedy": False}
    comparison = cra.compare(
        [
            made("a", "x", [1], 1000, **greedy),
            made("a", "y", [2], 5000, **sampled),
            made("b", "x", [1]),
        ]
    )
    assert comparison.notes() == [
        "On a, budgets differ. x: 1,000; y: 5,000.",
        "On a, evaluations differ. x: 4 episodes, without noise; y: 4 episodes, sampled actions.",
        "Aggregates leave out b, which some agents lack.",
    ]
    comparison.write(tmp_path)
    assert "budgets differ" in (tmp_path / "comparison.tex").read_text()
    assert pd.read_csv(tmp_path / "comparison.csv")["steps"][:2].tolist() == [1000, 5000]


def test_names_take_the_fields_that_tell_them_apart():
    def agents(*cases):
        sweeps = [
            made(env, "x", [1], **{"agent.rate": r, "agent.memory": m}) for env, r, m in cases
        ]
        return cra.compare(sweeps).agents

    assert agents(("a", 1, "gru"), ("b", 2, "gru")) == ["x"]
    assert agents(("a", 1, "gru"), ("a", 2, "gru")) == ["x (rate=1)", "x (rate=2)"]
    assert agents(("a", 1, "gru"), ("a", 2, "lru")) == ["x (memory=gru)", "x (memory=lru)"]
    with pytest.raises(InputError, match="name them apart"):
        agents(("a", 1, "gru"), ("a", 1, "gru"))
    lengths = [made("a", "x", [1], **{"env.length": n}) for n in (5, 9)]
    assert cra.compare(lengths).tasks == ["a (length=5)", "a (length=9)"]


@pytest.mark.parametrize(
    ("sweeps", "message"),
    [
        ([], "takes a list"),
        ([3], "must be a path"),
        (["nowhere"], "holds no results.nc"),
        ([xr.Dataset()], "results of cra.train"),
        ([made("a", "x", [1]).assign(finished=("seed", [False]))], "unfinished"),
    ],
)
def test_bad_input(sweeps, message):
    with pytest.raises(InputError, match=message):
        cra.compare(sweeps)


@pytest.mark.usefixtures("blank_figures")
def test_train_takes_lists_and_gives_each_pair_its_own_fields(command, tmp_path):
    line = "train --env=cancer,Pendulum-v1 --agent=support:Walker --agent.rate=1,2 --env.clock"
    code, shown, _ = command(f"{line} --seeds=2 --out=study")
    assert code == 0
    table = (tmp_path / "study/comparison.csv").read_text()
    assert table.count("support:Walker (rate=2)") == 3
    assert command("compare study --out=again")[0] == 0
    assert sorted((tmp_path / "again/comparison.csv").read_text().splitlines()) == sorted(
        table.splitlines()
    )
    assert "normalised IQM" in shown
    assert "unknown flag --env.wind" in command(f"{line} --env.wind=1")[2]
    assert "no effect" in command("train --env=tmaze --agent=ppo,reinforce --agent.window=3")[2]


@pytest.mark.usefixtures("blank_figures")
def test_no_stored_run_is_hidden_without_a_word(command):
    line = "train --agent=support:Walker --seeds=1 --log_points=1 --out=out --env=cancer"
    command(f"{line} --agent.rate=1,2")
    command(f"{line} --agent.rate=3")
    assert "out has 2 other runs" in command("compare out")[1]
    assert "holds one task and agent" in command(f"{line},pendulum")[2]
