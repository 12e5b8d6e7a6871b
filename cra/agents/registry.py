"""Agents by name, and their tuned defaults for each task."""

import dataclasses
from collections.abc import Callable
from typing import Any

from cra.agents.tsvg import TSVG
from cra.core import Agent, InputError, names

AGENTS: dict[str, Callable[[], Agent]] = {"tsvg": TSVG}

# Where a task needs something other than the agent's own defaults.
TUNED: dict[tuple[str, str], dict[str, Any]] = {
    ("tsvg", "cancer"): {
        "env_steps": 60_000,
        "truncation": 100,
        "episodes": 1,
        "learning_rate": 1e-3,
        "noise": 0.05,
        "buffer_episodes": 64,
        "model_steps": 10,
        "eval_episodes": 1,
    },
}


def make_agent(name: str, task_name: str | None = None) -> Agent:
    """One of ours or `package.module:Name`, with its defaults for the named task."""
    agent: Any = names.create("agent", name, AGENTS)
    if not isinstance(agent, Agent) or not dataclasses.is_dataclass(agent):
        raise InputError(f"{name!r} is not a dataclass that follows cra.core.Agent")
    return dataclasses.replace(agent, **TUNED.get((name, task_name or ""), {}))
