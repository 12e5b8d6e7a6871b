"""Time and peak memory of everything, at its usual size and at ten times each size.

`implied` is the most that the job itself grows by, so a larger ratio is a gap. An update is
that of two settings on --seeds seeds each, and its ratio is of processor time. It needs an
idle machine and Linux.

  --only=PART,PART/NAME
      Some of commands, agents, memories, rules and estimators, or single cases, as agents/ppo.
"""

import tempfile
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

from cra.agents.registry import AGENTS
from cra.cli import binary
from cra.core import InputError
from cra.core.fields import Field
from cra.credit.registry import RULES
from cra.memory.registry import MEMORIES
from experiments.speed import commands, estimators, flagged, updates

_ONLY = Field("only", str, "")
# The quickest of each part to compile. A tiny run takes them at the usual size.
_TINY = "commands/list,agents/td,memories/none,rules/gae,estimators/per_decision"
Part = tuple[Collection[str], Callable[[str], list[dict[str, Any]]]]


def parts(experiment: binary.Experiment, folder: Path) -> dict[str, Part]:
    """Each part's cases, and what makes the rows of one."""
    grow = not experiment.tiny

    def updated(case: Callable[[str], updates.Case]) -> Callable[[str], list[dict[str, Any]]]:
        return lambda name: updates.rows(name, case(name), experiment.seeds, grow)

    return {
        "commands": (commands.COMMANDS, lambda name: commands.rows(name, folder, grow)),
        "agents": (AGENTS, updated(updates.agent_case)),
        "memories": (MEMORIES.choices, updated(updates.memory_case)),
        "rules": (RULES.choices, updated(updates.rule_case)),
        "estimators": (estimators.ESTIMATORS, lambda name: estimators.rows(name, grow)),
    }


def main(experiment: binary.Experiment, only: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        every = parts(experiment, Path(folder))
        known = [*every, *(f"{part}/{name}" for part in every for name in every[part][0])]
        chosen = (only or (_TINY if experiment.tiny else ",".join(every))).split(",")
        for unknown in set(chosen) - set(known):
            raise InputError(f"--only has {unknown!r}: choose from {', '.join(known)}")
        for part, (names, rows) in every.items():
            if wanted := [name for name in names if {part, f"{part}/{name}"} & set(chosen)]:
                experiment.table(f"scaling_{part}", [row for name in wanted for row in rows(name)])


if __name__ == "__main__":
    flagged.run(main, _ONLY, seeds=2)
