"""Tasks by name."""

import dataclasses
from collections.abc import Callable
from typing import Any

import gymnax

from cra.core import InputError, Task, names
from cra.envs.cancer import Cancer
from cra.envs.pendulum import Pendulum

ENVS: dict[str, Callable[[], Any]] = {"pendulum": Pendulum, "cancer": Cancer}


def make_task(name: str) -> Task:
    """One of ours, a gymnax id or `package.module:Name`, with its default parameters."""
    theirs = {
        env_id: lambda env_id=env_id: gymnax.make(env_id)[0]
        for env_id in gymnax.registered_envs
    }
    env = names.create("task", name, ENVS | theirs)
    if not dataclasses.is_dataclass(getattr(env, "default_params", None)):
        raise InputError(f"{name!r} is not a gymnax environment with default_params")
    return Task(env, env.default_params)
