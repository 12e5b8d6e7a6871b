"""How an update of each agent, memory and credit rule grows, in the program that a sweep runs."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

import cra
from cra.agents.presets import Latent
from cra.agents.registry import AGENTS, make_agent
from cra.core import InputError, Task
from cra.core.fields import Field
from cra.core.settings import fields_of, own_fields
from cra.core.task import MAX_HORIZON
from cra.credit.tvt import TVT
from cra.envs.registry import make_task
from cra.memory import Attending
from cra.sweep.program import Program, Run
from experiments.speed import growth, timing
from experiments.speed.growth import TIMES, USUAL, Cost
from experiments.speed.probes import MemoryProbe, RuleProbe

# Each task with the field that makes it longer. An agent runs on the first that it accepts.
_TASKS = {"pendulum": "horizon", "key_to_door": "length", "tmaze_theorem": "length"}
_LATENT_TASKS = {"active_memory": "delay"}
# Two, so that more seeds and more settings are one program, which is compiled once.
_SETTINGS = 2


class Case(NamedTuple):
    agent: Any
    tasks: Mapping[str, str] = _TASKS
    part: Any = None  # whose field is swept, if it has a number


def agent_case(name: str) -> Case:
    return Case(name, _LATENT_TASKS if issubclass(AGENTS[name], Latent) else _TASKS)


def memory_case(name: str) -> Case:
    probe = MemoryProbe(memory=name)  # type: ignore[arg-type]
    return _probed(probe, probe.memory)


def rule_case(name: str) -> Case:
    probe = RuleProbe(credit=name)  # type: ignore[arg-type]
    return _probed(probe, probe.credit)


def rows(name: str, case: Case, seeds: int, grow: bool) -> list[dict[str, Any]]:
    env = next(env for env in case.tasks if _accepts(case.agent, make_task(env)))
    with timing.without_compile_cache():
        return growth.rows({"name": name, "task": env}, _costs(case, env, seeds, grow))


def _probed(probe: Any, part: Any) -> Case:
    return Case(probe, {"key_to_door": _TASKS["key_to_door"]}, part)


def _accepts(agent: Any, task: Task) -> bool:
    try:
        make_agent(agent, task).check(task)
    except InputError:
        return False
    return True


def _costs(case: Case, env: str, seeds: int, grow: bool) -> Iterator[Cost]:
    task = make_task(env)
    agent: Any = make_agent(case.agent, task)
    fields = fields_of(agent)
    own = own_fields(case.part).values() if case.part else ()
    swept = next((x for x in own if x.kind is float and not x.static), fields["learning_rate"])

    def program(task: Task, agent: Any) -> tuple[Run, Program]:
        sweep = cra.plan(task, agent, {f"agent.{swept.name}": _values(swept)})
        run = Run(sweep, sweep.settings[0])
        return run, Program(run, timing.devices_for(_SETTINGS * seeds))

    usual = program(task, agent)
    yield _cost(USUAL, 1, *usual, _SETTINGS, seeds)
    if not grow:
        return
    yield _cost("seeds", TIMES, *usual, _SETTINGS, TIMES * seeds)
    yield _cost("settings", TIMES, *usual, TIMES * _SETTINGS, seeds)
    longer = _longer(task, case.tasks[env])
    steps = agent.steps_per_update(longer) // agent.steps_per_update(task)
    implied = steps * (TIMES if _attends(agent) else 1)
    yield _cost("horizon", implied, *program(longer, agent), _SETTINGS, seeds)
    if wider := {n: TIMES * getattr(agent, n) for n in fields if _is_width(agent, n)}:
        yield _cost("width", TIMES**2, *program(task, agent.replace(**wider)), _SETTINGS, seeds)


def _cost(grown: str, implied: int, run: Run, program: Program, settings: int, seeds: int) -> Cost:
    identities = run.identities(*np.indices((settings, seeds)).reshape(2, -1).tolist())
    found = timing.time_program(program, identities, updates=None)
    shown = {
        "compile s": found.compile_seconds,
        "ms": 1e3 * found.seconds,
        "core-ms": 1e3 * found.core_seconds,
    }
    return Cost(grown, implied, found.core_seconds, found.device_bytes, shown)


def _values(field: Field) -> np.ndarray:
    shares = np.linspace(0.9, 0.5, TIMES * _SETTINGS)
    return (field.at_least or 0) + shares * float(field.default or 1)


def _longer(task: Task, field: str) -> Task:
    steps = task.horizon if task.horizon < MAX_HORIZON else task.memory_span
    return task.configure({field: getattr(task.params, field) + (TIMES - 1) * steps})


def _is_width(agent: Any, name: str) -> bool:
    return name.endswith("width") and name not in agent.unused_fields()


def _attends(agent: Any) -> bool:
    """Whether each step reads all those before it."""
    return isinstance(agent.memory, Attending) or isinstance(getattr(agent, "credit", None), TVT)
