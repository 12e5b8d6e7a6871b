"""Suites of a few episodes, to time what `cra bench` does around the training."""

from cra.bench import Experiment, Suite
from cra.envs.chains import MemoryChain
from experiments.speed.growth import TIMES

_SETTINGS = 2


def usual(settings: int = _SETTINGS) -> Suite:
    most = TIMES * _SETTINGS
    group = {"length": list(range(1, settings + 1)), "limit": most, "width": 1}
    recall = Experiment(MemoryChain, "length", [group], 160, lambda regret: 1 - regret.mean() / 2)
    return Suite("small", {"recall": recall})


def grown() -> Suite:
    return usual(TIMES * _SETTINGS)
