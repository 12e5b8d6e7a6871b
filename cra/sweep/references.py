"""The tasks' reference scores, worked out beside whatever the sweep does next."""

import collections
import math
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import jax
import numpy as np

from cra.core import Task
from cra.sweep.grid import Grid, Setting
from cra.sweep.plan import Plan

Scores = dict[str, float]


class References:
    """Asks each variant of the task once, in a thread. One may take a second of planning."""

    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(1)
        self._asked: dict[tuple[Any, ...], Future[Scores]] = {}

    def begin(self, grids: Sequence[Grid]) -> list[list[Future[Scores]]]:
        return [[self._ask(grid, setting) for setting in grid.settings] for grid in grids]

    def by_setting(self, grids: Sequence[Grid], plan: Plan) -> dict[str, np.ndarray]:
        """Each score [settings], or NaN where a variant has none. Waits for them all."""
        found: dict[str, Any] = collections.defaultdict(lambda: np.full(plan.size, math.nan))
        for futures, numbers in zip(self.begin(grids), plan.numbers, strict=True):
            for future, number in zip(futures, numbers, strict=True):
                for name, score in future.result().items():
                    found[name][number] = score
        return found

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)

    def _ask(self, grid: Grid, setting: Setting) -> Future[Scores]:
        variant = tuple(item for item in setting.items() if item[0].startswith("env."))
        if variant not in self._asked:
            task = grid.build(setting)[0]
            options = jax.enable_x64.value, jax.default_matmul_precision.value
            self._asked[variant] = self._pool.submit(_scores, task, *options)
        return self._asked[variant]


def _scores(task: Task, x64: bool, precision: str | None) -> Scores:
    # JAX keeps these for each thread.
    with jax.enable_x64(x64), jax.default_matmul_precision(precision):
        return task.references()
