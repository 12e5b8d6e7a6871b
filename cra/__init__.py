"""Credit assignment and memory in reinforcement learning, in JAX."""

from typing import TYPE_CHECKING

from cra import lazy

if TYPE_CHECKING:
    from cra import (
        agents,
        audit,
        bench,
        core,
        credit,
        envs,
        memory,
        models,
        report,
        rollout,
        starts,
        sweep,
        tabular,
        worlds,
    )
    from cra.api import load_policy, load_run, plan, play, train
    from cra.report import compare
    from cra.sweep.results import load_results
    from cra.tuning import tune

__all__ = [
    "agents",
    "audit",
    "bench",
    "compare",
    "core",
    "credit",
    "envs",
    "load_policy",
    "load_results",
    "load_run",
    "memory",
    "models",
    "plan",
    "play",
    "report",
    "rollout",
    "starts",
    "sweep",
    "tabular",
    "train",
    "tune",
    "worlds",
]
# Importing gymnax starts JAX's backend, after which devices cannot be configured.
__getattr__, __dir__ = lazy.exports(
    __name__,
    {
        "cra.api": ["load_policy", "load_run", "plan", "play", "train"],
        "cra.report": ["compare"],
        "cra.sweep.results": ["load_results"],
        "cra.tuning": ["tune"],
    },
)
