"""Each command and its Python call in a fresh process, on budgets that leave little to train.

The figures are of runs that find their programs in the compile cache. A command that does not
is run again, and its first run is given apart.
"""

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from experiments.speed import fresh, growth, small_suite
from experiments.speed.growth import TIMES, USUAL, Cost

# Quick to compile.
_ENV, _AGENT, _FIXED = "key_to_door", "reinforce", {"env.length": 10, "agent.depth": 1}
_BUDGET = {"agent.env_steps": 1600}
_SEEDS, _SETTINGS = 8, 2
# As the command sets JAX up, so that the call runs the same programs.
_WITH_JAX = "from cra.cli import devices; devices.configure_jax(); "


class Size(NamedTuple):
    """How many times the usual."""

    seeds: int = 1
    settings: int = 1

    def out(self, command: str) -> str:
        return f"{command}-{self.seeds}-{self.settings}"

    @property
    def sweep(self) -> str:
        return self.out("train")


class Command(NamedTuple):
    lines: Callable[[Size], tuple[str, str]]  # the command's arguments, and the Python call
    sizes: tuple[str, ...] = ("seeds", "settings")
    reads_sweep: bool = False


def _train(size: Size) -> tuple[str, str]:
    settings, seeds = _swept("learning_rate", size) | _BUDGET, _SEEDS * size.seeds
    return (
        f"train {_flags(settings)} --seeds={seeds} --out={size.sweep}",
        f"{_WITH_JAX}cra.train({_ENV!r}, {_AGENT!r}, {settings}, seeds={seeds})",
    )


def _tune(size: Size) -> tuple[str, str]:
    # On as many seeds as `_train`, the trials are a program that it has compiled.
    settings, seeds = _swept("learning_rate", size) | _BUDGET, _SEEDS * size.seeds
    return (
        f"tune {_flags(settings)} --seeds={seeds} --tuning_seeds={seeds} --out={size.out('tune')}",
        f"{_WITH_JAX}cra.tune({_ENV!r}, {_AGENT!r}, {settings}, seeds={seeds}, "
        f"tuning_seeds={seeds})",
    )


def _compare(size: Size) -> tuple[str, str]:
    return (
        f"compare {size.sweep} --out={size.out('compare')}",
        f"cra.compare([{size.sweep!r}]).write('compared')",
    )


def _report(size: Size) -> tuple[str, str]:
    return (
        f"report {size.sweep}",
        f"results = cra.load_results({size.sweep!r}); cra.report.table(results); "
        "cra.report.learning_curves(results).savefig('curves.png')",
    )


def _audit(size: Size) -> tuple[str, str]:
    settings = _swept("discount", size, 1)
    return (
        f"audit {_flags(settings)} --out={size.out('audit')}",
        f"{_WITH_JAX}import jax; from cra.audit import agents; "
        f"sweep = cra.plan({_ENV!r}, {_AGENT!r}, {settings}, seeds=1); "
        "fit = agents.fresh_weights(sweep, jax.random.key(0), 200); "
        "agents.audit_sweep(sweep, fit, agents.measure.EPISODES.default, {})",
    )


def _bench(size: Size) -> tuple[str, str]:
    suite = f"{small_suite.__name__}:{'usual' if size.settings == 1 else 'grown'}"
    return (
        f"bench {suite} --agent={_AGENT} --agent.depth=1 --seeds={size.seeds} "
        f"--out={size.out('bench')}",
        f"{_WITH_JAX}cra.bench.run({suite!r}, {_AGENT!r}, {{'agent.depth': 1}}, "
        f"seeds={size.seeds})",
    )


def _list(size: Size) -> tuple[str, str]:
    return "list", "import cra.agents.registry, cra.envs.registry"


def _check(size: Size) -> tuple[str, str]:
    return "check pendulum", f"{_WITH_JAX}cra.audit.check_task(cra.envs.Pendulum())"


COMMANDS = {
    "list": Command(_list, ()),
    "train": Command(_train),
    "tune": Command(_tune),
    "compare": Command(_compare, reads_sweep=True),
    "report": Command(_report, reads_sweep=True),
    "audit": Command(_audit, ("settings",)),
    "bench": Command(_bench),
    "check": Command(_check, ()),
}


def rows(name: str, folder: Path, grow: bool) -> list[dict[str, Any]]:
    """Without `grow`, only the command at its usual size."""
    command = COMMANDS[name]
    costs: dict[str, list[Cost]] = {"command": [], "Python": []}
    for grown in (USUAL, *command.sizes) if grow else (USUAL,):
        size = Size() if grown == USUAL else Size(**{grown: TIMES})
        if command.reads_sweep and not (folder / size.sweep).exists():
            fresh.command(_train(size)[0], folder)
        line, call = command.lines(size)
        compiled = fresh.cached(folder)
        first = used = fresh.command(line, folder)
        if grow and fresh.cached(folder) != compiled:
            shutil.rmtree(folder / size.out(name), ignore_errors=True)  # or it would only resume
            used = fresh.command(line, folder)
        costs["command"].append(_cost(grown, used, first))
        if grow:
            costs["Python"].append(
                _cost(grown, fresh.measure(["-c", f"import cra; {call}"], folder))
            )
    return [row for by, x in costs.items() for row in growth.rows({"name": name, "by": by}, x)]


def _cost(grown: str, used: fresh.Usage, first: fresh.Usage | None = None) -> Cost:
    shown = {"first s": first.seconds, "first MB": first.resident_bytes / 1e6} if first else {}
    shown |= {"s": used.seconds, "core-s": used.core_seconds}
    return Cost(grown, 1 if grown == USUAL else TIMES, used.seconds, used.resident_bytes, shown)


def _swept(field: str, size: Size, usual: int = _SETTINGS) -> dict[str, Any]:
    values = np.geomspace(0.9, 0.001, usual * size.settings).round(5)
    return _FIXED | {f"agent.{field}": values.tolist()}


def _flags(settings: dict[str, Any]) -> str:
    given = {"env": _ENV, "agent": _AGENT} | settings
    return " ".join(f"--{name}={','.join(map(str, np.ravel(x)))}" for name, x in given.items())
