"""What a sweep asks of an agent, and what a trained agent hands back."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, Protocol, runtime_checkable

from jax import Array

from cra.core.records import Metrics
from cra.core.task import Task, flatten


@dataclasses.dataclass(frozen=True, eq=False)  # hashed by identity, for jit
class Policy:
    """A trained way of acting: `action, memory = policy(observation, memory, key)`.

    Leave out `memory` at an episode's first step. Leave out `key` to act without noise.
    """

    act: Callable[[Array, Any, Array | None], tuple[Array, Any]]
    initial_memory: Any = ()

    def __call__(
        self, observation: Any, memory: Any = None, key: Array | None = None
    ) -> tuple[Array, Any]:
        memory = self.initial_memory if memory is None else memory
        return self.act(flatten(observation), memory, key)


@runtime_checkable
class Agent(Protocol):
    """A dataclass of settings whose methods are pure functions for one run."""

    @property
    def env_steps(self) -> int:
        """The training budget, which is rounded down to whole updates."""

    def check(self, task: Task) -> Mapping[str, str]:
        """Raise `InputError` if the task does not fit.

        Returns the fields that have no effect on this run, each with the reason.
        """

    def steps_per_update(self, task: Task) -> int:
        """The environment steps that one update takes from the budget."""

    def init(self, task: Task, key: Array) -> Any:
        """The state before training. Its attribute `weights` is what gets saved."""

    def update(self, task: Task, state: Any, key: Array, index: Array) -> tuple[Any, Metrics]:
        """Make update number `index`, counted from 0. Metrics are scalars."""

    def evaluate(self, task: Task, state: Any, key: Array) -> Metrics:
        """Score the agent as it stands, without changing it."""

    def policy(self, task: Task, weights: Any) -> Policy:
        """How the agent acts with these weights."""
