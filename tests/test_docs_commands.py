"""The docs' shell commands run, at tiny budgets.

Each sweep is checked with the fields that the page gives. It then shrinks as a binary's does with
`--tiny`: to two updates of a shallow network, and the first of the values that each need a program.
An audit takes the first of every list.
"""

import dataclasses
import re
import shlex
import shutil
import sys

import pytest
from support import BINARIES, ROOT, guide_files

import cra
from cra.cli.binary import Experiment

PAGES = {
    page.relative_to(ROOT).as_posix(): page.read_text(encoding="utf-8")
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
}
# A part of the command, and the reason.
LEFT_OUT = {
    "--distributed": "needs a cluster",
    "--coordinator=HOST:PORT": "names no host, and test_command.py trains on two",
    "--flagfile=study.flags": "test_tutorial.py runs it",
    "compare fading=runs/mine": "test_tutorial.py runs it",
}
# Checked up to the start of training. How the command ends, and the reason.
NOT_TRAINED = {
    "playground/CartpoleSwingup --agent=svg --agent.env_steps=100000": (
        "test_experiments.py trains this pair, and its physics takes half a minute to compile"
    ),
    "--agent=reinforce --agent.memory=none,gru,lru,gated,attention": "within results/parts.md's",
    "train --env=CartPole-v1 --agent=ppo": "within guide/comparing.md's",
    "=pendulum --agent=lsavg --seeds=4": "guide/latent-agents.md's, with another distractor",
    "bench bsuite --agent=effects --seeds=3": "guide/benchmarking.md's, with more seeds",
}
TINY = {
    "audit": ["--episodes=32", "--fit_updates=1"],
    "bench": ["--experiments=discounting_chain"],
    "tune": ["--trials=2", "--seeds=1"],
}


def shown(text):
    """What follows `cra` in a page's shell blocks, and in the whole commands of its prose."""
    fence = re.compile(r"^```(.*?)\n(.*?)^```", re.S | re.M)
    for language, block in fence.findall(text):
        if language.partition(" ")[0] in ("sh", "bash", "shell", "console"):
            lines = re.findall(r"(?:^|[ /'])cra (.*)", block.replace("\\\n", ""), re.M)
            yield from (line.partition(" #")[0].strip() for line in lines)
    for span in re.findall(r"`cra\s([^`]*)`", fence.sub("", text)):
        if "--agent=" in span and ("--env=" in span or span.startswith("bench")):
            yield " ".join(span.split())


SHOWN = [(line, page) for page, text in PAGES.items() for line in shown(text)]
COMMANDS = {}
for line, page in dict(SHOWN).items():  # Once, if several pages show it.
    if not any(part in line for part in LEFT_OUT):
        COMMANDS.setdefault(page, []).append(line)


class Planned(Exception):
    pass


def stop(*_, **__):
    raise Planned


@pytest.fixture
def tiny(tmp_path, monkeypatch):
    plan = cra.api.plan

    def shrunk(*arguments, seeds, log_points=1, **options):
        sweep = plan(*arguments, seeds=seeds[:1], log_points=1, **options)
        if sys.argv[1] == "audit":  # It measures one setting after another.
            sweep = dataclasses.replace(sweep, values={n: x[:1] for n, x in sweep.values.items()})
        return Experiment(tmp_path, 1, tiny=True).sized(sweep)

    monkeypatch.setattr(cra.api, "plan", shrunk)
    for page in PAGES:
        for name, source in guide_files(ROOT / page).items():
            (tmp_path / name).write_text(source, encoding="utf-8")


@pytest.mark.parametrize("page", COMMANDS)
def test_the_commands_run(page, command, tiny, monkeypatch, request):
    if page != "README.md":
        request.getfixturevalue("blank_figures")
    for line in COMMANDS[page]:
        name, *words = shlex.split(line)
        flags = {word.partition("=")[0]: word for word in [*words, *TINY.get(name, [])]}
        if "mine=runs/my agent" in words:  # The reader's own sweep.
            shutil.copytree("runs/study/CartPole-v1-ppo", "runs/my agent")
        if line.endswith(tuple(NOT_TRAINED)):
            with monkeypatch.context() as patch, pytest.raises(Planned):
                patch.setattr(cra.sweep, "run", stop)
                pytest.fail(f"cra {line}: {command([name, *flags.values()])}")
        else:
            code, printed, errors = command([name, *flags.values()])
            assert code == 0, f"cra {line}: {errors}"
            assert printed


def test_each_exception_is_for_a_command_that_is_shown():
    assert "README.md" in COMMANDS
    for part in LEFT_OUT:
        assert any(part in line for line, _ in SHOWN), part
    for end in NOT_TRAINED:
        assert any(line.endswith(end) for line, _ in SHOWN), end


def test_the_binaries_that_are_named_exist():
    """test_experiments.py runs them."""
    named = set(re.findall(r"python\s+-m\s+(experiments[\w.]*\w)", "\n".join(PAGES.values())))
    assert named
    assert named <= set(BINARIES)
