"""What is audited, held so that settings which differ only in numbers share their programs."""

import dataclasses
from collections.abc import Callable, Hashable, Mapping
from typing import Any, TypeVar

import jax
import numpy as np
from jax import Array

from cra.core import Agent, Task
from cra.sweep.grid import Grid, Setting

T = TypeVar("T")
# `(task, agent, inputs, key) -> arrays`. Programs are kept by function, so it must not be new.
Draw = Callable[..., Any]
Keyed = Callable[[Any, Array], T]
# `(draw, inputs, key, count) -> program`: from `count` draws, for any inputs of that form.
Maker = Callable[[Keyed[Any], Any, Array, int], Keyed[T]]


@dataclasses.dataclass(frozen=True)
class Subject:
    """`build(numbers)` is a task and an agent. The numbers are arguments of the programs."""

    build: Callable[[Mapping[str, Any]], tuple[Task, Agent]]
    numbers: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    programs: dict[Hashable, Keyed[Any]] = dataclasses.field(default_factory=dict)

    @classmethod
    def of(cls, task: Task, agent: Agent) -> "Subject":
        return cls(lambda numbers: (task, agent))

    @property
    def parts(self) -> tuple[Task, Any]:
        return self.build(self.numbers)

    def run(self, make: Maker[T], draw: Draw, inputs: Any, key: Array, count: int) -> T:
        """Run the program that `make` gives for `draw`, which is made only the first time."""
        given, build = (jax.tree.map(np.asarray, dict(self.numbers)), inputs), self.build
        if (name := (make, draw, count)) not in self.programs:
            self.programs[name] = make(
                lambda x, key: draw(*build(x[0]), x[1], key), given, key, count
            )
        return self.programs[name](given, key)


def subjects(sweep: Grid) -> Callable[[Setting], Subject]:
    """Gives each of the sweep's settings its subject. Those of one shape share programs."""
    programs: dict[Hashable, dict[Hashable, Keyed[Any]]] = {}

    def subject(setting: Setting) -> Subject:
        numbers = {name: setting[name] for name in sweep.traced}
        shape = tuple(setting[name] for name in sweep.swept if name not in numbers)
        return Subject(
            lambda x: sweep.build({**setting, **x}), numbers, programs.setdefault(shape, {})
        )

    return subject
