import json
import socket
import subprocess
import sys

import numpy as np
import pytest
import xarray as xr
from support import contents, environment, python

import cra
from cra.sweep.snapshot import Snapshot

TSVG = "train --env=pendulum --agent=tsvg"
WALK = "train --env=cancer --agent=support:Walker"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fly", "unknown command 'fly': choose from list, train"),
        ("list all", "unexpected argument 'all'"),
        ("train --agent=tsvg", "--env is missing: choose from pendulum"),
        ("train --env=pendulim --agent=tsvg", "unknown task 'pendulim': choose from pendulum"),
        ("train --env=cancer --agent=sgv", "unknown agent 'sgv': choose from tsvg"),
        ("train --env=no.such:Env --agent=tsvg", "No module named 'no'"),
        ("train --env=builtins:dict --agent=tsvg", "not a gymnax environment"),
        ("train --env=cancer --agent=builtins:dict", "follows cra.core.Agent"),
        ("train --env=CartPole-v1 --agent=tsvg", "needs continuous actions"),
        ("train --env=Reacher-misc --agent=tsvg --agent.reward=true", "no differentiable reward"),
        ("train --env=Pendulum-v1 --agent=tsvg --env.max_steps_in_episode=0", "at least 1"),
        ("train --env=Pendulum-v1 --agent=tsvg --env.g=inf", "a finite number"),
        (f"{TSVG} --agent.truncaton=3", "unknown flag --agent.truncaton: choose from --agent."),
        (f"{TSVG} --agent.truncation=0", "agent.truncation is 0, but must be a whole number"),
        (f"{TSVG} --agent.truncation=2.5", "a whole number, at least 1"),
        (f"{TSVG} --agent.truncation=20,", "agent.truncation is ''"),
        (f"{TSVG} --agent.truncation=20,20.0", "lists a value twice"),
        (f"{TSVG} --agent.truncation=2 --agent.truncation=3", "given twice"),
        (f"{TSVG} --agent.truncation", "agent.truncation"),
        (f"{TSVG} --agent.learning_rate=1e-3,abc", "is 'abc'"),
        (f"{TSVG} --agent.learning_rate 1e-3 1e-2", "unexpected argument '1e-2'"),
        (f"{TSVG} --agent.discount=nan", "at least 0, at most 1"),
        (f"{TSVG} --agent.cut=slices", "one of chunks, window"),
        (f"{TSVG} --agent.dynamics=true --agent.model_steps=3", "would have no effect"),
        (f"{TSVG} --agent.env_steps=10", "must cover from 1"),
        (f"{TSVG} --agent.buffer_episodes=4", "at least episodes = 16"),
        (f"{TSVG} --agent.width=1000000", "one run needs at least"),
        (f"{TSVG} --env.horizon=1e9", "at most 100000"),
        (f"{TSVG} --seeds=0", "seeds is 0"),
        (f"{TSVG} --seeds=1000000 --agent.truncation=1,2", "past the limits"),
        (f"{TSVG} --out=", "out is empty"),
        (f"{TSVG} --flagfile=absent", "cannot read the flagfile absent"),
        (f"{TSVG} --processes=2", "must be HOST:PORT"),
        ("train --env=active_memory --agent=lsavg --agent.k=0", "agent.k is 0"),
        ("train --env=active_memory --agent=lsavg --env.distractor=tmaze", "continuous actions"),
        ("train --env=tmaze --agent=ppo --agent.decay=1", "at least 0, below 1"),
        ("train --env=tmaze --agent=ppo --agent.decay=auto,0.5", "cannot sweep auto"),
        ("train --env=tmaze --agent=ppo --agent.window=4", "no effect: memory is trace"),
        ("train --env=tmaze --agent=ppo --agent.memory=full_window", "not one-hot"),
        ("train --env=tmaze --agent=ppo --agent.minibatches=7", "must divide"),
        ("train --env=tmaze --agent=td", "needs a task with known values"),
        ("train --env=random_walk --agent=ppo", "use td"),
        (
            "train --env=random_walk --agent=td --agent.memory=full_window --agent.window=9",
            "16777216",
        ),
        ("train --env=cancer --agent=hindsight", "needs discrete actions"),
        ("audit --env=random_walk --agent=td", "no estimator to audit: it lacks behavior"),
        ("audit --env=cancer --agent=tsvg --episodes=100", "multiple of 32"),
        ("audit --env=cancer --agent=tsvg --agent.learning_rate=1", "no effect"),
        ("report", "takes one folder"),
        ("report nowhere", "nowhere holds no results.nc"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(command, tmp_path, line, message):
    code, _, errors = command(line)
    assert code == 2
    assert message in errors
    assert len(errors.splitlines()) == 1
    assert not list(tmp_path.iterdir())


def test_list_and_help(command):
    assert "Swing a pendulum" in command("list")[1]
    assert "--agent.truncation=40\n      Steps over which" in command("train --help")[1]
    assert "--agent.truncation=100" in command("train --env=cancer --agent=tsvg -h")[1]
    assert "--env.g=10.0" in command("train --env=Pendulum-v1 --help")[1]


def test_train_then_report(command, tmp_path):
    code, table, _ = command(f"{WALK} --agent.rate=1,2 --env.clock --seeds 3 --first_seed=7")
    out = tmp_path / "runs/cancer-support_Walker"
    results = xr.load_dataset(out / "results.nc")
    assert code == 0
    assert results["seed"].values.tolist() == [7, 8, 9]
    assert json.loads(results.attrs["settings"])["env.clock"] is True
    assert "-152.8" in table
    before = contents(out)
    (out / "summary.csv").unlink()
    assert command("report runs/cancer-support_Walker")[:2] == (0, table)
    assert contents(out) == before


@pytest.mark.usefixtures("blank_figures")
def test_a_report_holds_the_seeds_last_asked_for(command, tmp_path):
    command(f"{WALK} --seeds=2 --first_seed=100 --out=out")
    table = command(f"{WALK} --seeds=3 --out=out")[1]
    assert table == command(f"{WALK} --seeds=3 --out=fresh")[1].replace("In fresh", "In out")
    report = command("report out")[1]
    assert report.startswith(table)
    assert "2 other runs are stored" in report
    assert (tmp_path / "out/summary.csv").read_text() == (
        tmp_path / "fresh/summary.csv"
    ).read_text()


@pytest.mark.parametrize("first", ["--seeds=2", "# a comment\r\n--seeds=2"])
@pytest.mark.usefixtures("blank_figures")
def test_a_flagfile_as_windows_saves_it_can_be_overridden(command, tmp_path, first):
    lines = f"{first}\r\n\r\n--agent.rate=1, 2  \r\n--agent.size=4\r\n"
    (tmp_path / "flags").write_bytes(lines.encode("utf-8-sig"))
    assert command(f"{WALK} --agent.size=5 --flagfile flags --out=out")[0] == 0
    stored = json.loads(cra.load_results(tmp_path / "out").attrs["settings"])
    assert (stored["seeds"], stored["agent.rate"], stored["agent.size"]) == ([0, 1], [1, 2], 5)


def test_importing_does_no_work():
    script = "import cra, sys; print({'jax', 'absl', 'matplotlib'} & set(sys.modules))"
    assert python("-c", script).stdout == "set()\n"


def test_a_report_and_a_comparison_need_no_jax(command, tmp_path):
    assert command(f"{WALK} --out=walk")[0] == 0
    script = (
        "import sys; from cra.cli.main import main\n"
        "for sys.argv in ['cra', 'report', 'walk'], ['cra', 'compare', 'walk']: main()\n"
        "import cra; cra.report.table(cra.load_results('walk'))\n"
        "sys.exit('jax' in sys.modules)"
    )
    ended = python("-c", script, cwd=tmp_path)
    assert (ended.returncode, ended.stderr) == (0, "")


def test_any_runs_fit_any_devices_and_hosts_and_resume_with_a_nan(tmp_path):
    swept = {"agent.rate": [1, 2], "agent.unlucky": 0.07}
    arguments = [
        "-m",
        "cra",
        *WALK.split(),
        "--agent.rate=1,2",
        "--agent.unlucky=0.07",
        "--seeds=5",
    ]
    alone = cra.train("cancer", "support:Walker", swept, out=tmp_path / "a", seeds=5)
    assert alone["diverged"].any()
    interrupt = (
        "import cra, sys\n"
        "def stop(made, total):\n"
        "    if made > 0.8 * total: sys.exit()\n"
        f"cra.sweep.run(cra.plan('cancer', 'support:Walker', {swept}, seeds=5), '0/out', stop, 0)"
    )
    python("-c", interrupt, cwd=tmp_path, JAX_NUM_CPU_DEVICES="6", JAX_PLATFORMS="cpu")
    assert np.isnan(
        Snapshot.read(tmp_path / "0/out/batches/0000.npz").carry["state/momentum"]
    ).any()
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    cluster = [f"--coordinator={address}", "--processes=2", "--out=out"]
    hosts = []
    for number in range(2):  # Each has a disk of its own, and three devices.
        (tmp_path / str(number)).mkdir(exist_ok=True)
        hosts.append(
            subprocess.Popen(
                [sys.executable, *arguments, *cluster, f"--process_id={number}"],
                cwd=tmp_path / str(number),
                env=environment(JAX_NUM_CPU_DEVICES="3", JAX_PLATFORMS="cpu"),
            )
        )
    try:
        assert [host.wait(timeout=300) for host in hosts] == [0, 0]
    finally:
        for host in hosts:
            host.kill()
    together = cra.load_results(tmp_path / "0/out")
    xr.testing.assert_allclose(together, alone)
    assert "12 runs at once on 6 x cpu" in together.attrs["devices"]
    assert not list((tmp_path / "1").iterdir())


def test_audit_a_fresh_policy_then_a_trained_one(command, tmp_path):
    small = "--env=cancer --agent=tsvg --env.horizon=6"
    line = f"audit {small} --agent.truncation=2,6 --episodes=32 --fit_updates=50 --out=audit"
    code, table, _ = command(line)
    found = xr.load_dataset(tmp_path / "audit/audit.nc")
    assert code == 0
    assert {found[name].dims for name in ("bias", "variance", "cosine")} == {("truncation",)}
    assert found["bias"].sel(truncation=2) > 5 * found["bias"].sel(truncation=6)
    before = contents(tmp_path / "audit")
    assert command("report audit")[:2] == (0, table)
    assert "holds other results" in command(f"{line} --seed=1")[2]
    assert contents(tmp_path / "audit") == before

    command(f"train {small} --agent.env_steps=600 --seeds=1 --out=trained")
    line = "audit --env=cancer --agent=tsvg --policy=trained --episodes=32"
    assert "fixed by the training" in command(f"{line} --agent.width=3")[2]
    assert "no seed 4" in command(f"{line} --seed=4")[2]
    assert command(f"{line} --agent.truncation=2 --out=again")[0] == 0
    trained = xr.load_dataset(tmp_path / "again/audit.nc")
    assert trained.sizes["action_step"] == 6
    assert trained["truth_norm"] < found["truth_norm"][0]

    line += " --agent.truncation=2 --out=again"
    (tmp_path / "trained").rename(tmp_path / "moved")
    assert "Nothing was audited" in command(line.replace("=trained", "=moved"))[2]
    path = tmp_path / "moved/batches/0000.npz"
    saved = Snapshot.read(path)
    halved = {name: (array / 2).astype(array.dtype) for name, array in saved.carry.items()}
    path.write_bytes(Snapshot(saved.header, saved.log, halved).to_bytes())
    (tmp_path / "moved").rename(tmp_path / "trained")
    assert "of other weights" in command(line)[2]


def test_an_audit_runs_no_code_that_only_the_folder_names(command, tmp_path):
    settings = {"env": "passive_memory", "agent": "lsvg", "env.distractor": "absent:Task"}
    stored = {"format_version": 1, "settings": settings, "batches": []}
    (tmp_path / "sweep.json").write_text(json.dumps(stored))
    line = "audit --env=passive_memory --agent=lsvg --policy=."
    assert "add --trust_code" in command(line)[2]
    for consent in ("--trust_code", "--env.distractor=absent:Task"):
        assert "No module named 'absent'" in command(f"{line} {consent}")[2]
