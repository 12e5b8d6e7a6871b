"""A toy agent that compiles at once, and helpers that several test files share."""

import os
import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree

from cra.core import Policy, Settings, setting

ROOT = Path(__file__).parent.parent
GUIDE = ROOT / "docs/guide"
BINARIES = sorted(
    ".".join(path.relative_to(ROOT).with_suffix("").parts)
    for path in (ROOT / "experiments").rglob("*.py")
    if '__name__ == "__main__"' in path.read_text(encoding="utf-8")
)


class WalkState(NamedTuple):
    weights: jax.Array
    momentum: jax.Array
    key: jax.Array


class Walker(Settings):
    """A random walk with hidden momentum. It overflows on `unlucky` seeds."""

    env_steps: int = setting(100, "Budget.", static=True, at_least=1, at_most=10**13)
    stride: int = setting(10, "Steps per update.", static=True, at_least=1)
    size: int = setting(2, "Weights.", static=True, at_least=1)
    rate: float = setting(1.0, "Step size.")
    horizon: int = setting(1, "Shares its name with a task's field.")
    unlucky: float = setting(0.0, "Chance per update of overflowing.")
    label: str = setting("plain", "Any text.")

    def check(self, task):
        return {}

    def steps_per_update(self, task):
        return self.stride

    def init(self, task, key):
        return WalkState(jnp.zeros(self.size), 0.0, key)

    def update(self, task, state, key, index):
        push, luck = jax.random.uniform(key, (2,))
        momentum = 0.5 * state.momentum + push
        weights = state.weights + self.rate * momentum
        weights = jnp.where(luck < self.unlucky, jnp.inf, weights)
        momentum += 0 * weights[0]  # NaN after an overflow
        return WalkState(weights, momentum, state.key), {"grad_norm": index + 1.0}

    def evaluate(self, task, state, key):
        return {"eval_return": state.weights[0]}

    def policy(self, task, weights):
        return Policy(lambda observation, memory, key: (weights[:1], memory))


def environment(**changes):
    path = os.pathsep.join([str(ROOT), str(ROOT / "tests")])
    return {**os.environ, "PYTHONPATH": path, **changes}


def python(*arguments, cwd=None, **variables):
    return subprocess.run(
        [sys.executable, *map(str, arguments)],
        capture_output=True,
        text=True,
        cwd=cwd,
        env=environment(**variables),
        timeout=600,
    )


def guide_files(page):
    """The files that a page of the docs tells its reader to save."""
    text = page.read_text(encoding="utf-8")
    return dict(re.findall(r"^```\w+ file=(\S+)\n(.*?)^```", text, re.S | re.M))


def contents(folder):
    return {
        path.relative_to(folder): path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file() and path.name != ".lock"
    }


def flat(tree):
    return np.asarray(ravel_pytree(tree)[0])


def finite_differences(function, point, step=1e-6):
    """The gradient of a scalar function of a vector, by central differences."""
    point = np.asarray(point, float)
    return np.array(
        [
            (function(point + shift) - function(point - shift)) / (2 * step)
            for shift in step * np.eye(len(point))
        ]
    )
