"""Agents against each other, over several tasks."""

import dataclasses
import functools
import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from rich.console import Group
from rich.text import Text

from cra.core import InputError, files, variables
from cra.report import aggregates, canvas, entries, intervals, latex, plots, summary, tables
from cra.report.entries import Entry, Source
from cra.report.statistics import Estimate, estimate

AGGREGATE = "normalised IQM"
# Budgets are rounded down to whole updates, which is no difference worth a note.
_SAME_BUDGET = 0.98
_MOST_AGENTS, _MOST_TASKS = 16, 24


def compare(
    sweeps: Sequence[Source] | Mapping[str, Source], score: str | None = None
) -> "Comparison":
    """Compare every setting of some finished sweeps.

    Args:
        sweeps: Results or folders, of sweeps or of tunings. A dict's keys name the agents.
        score: The variable to compare. By default, the one that each task's reports lead with.
    """
    return Comparison(entries.gather(sweeps), score)


@dataclasses.dataclass(frozen=True, repr=False)
class Comparison:
    """Final scores by agent and task, and their aggregates over the tasks that all agents share."""

    entries: Sequence[Entry]
    score: str | None = None

    def __post_init__(self) -> None:
        for task, name in self._variables.items():
            if variables.worst(name) is None:
                raise InputError(f"{name} on {task} has no better end, so it cannot be compared")

    def table(self) -> pd.DataFrame:
        """A row for each task and agent: the final score, its budget and its evaluation."""
        return tables.frame(self._rows)

    def aggregates(self) -> pd.DataFrame:
        """Each agent's interquartile mean of normalised scores."""
        return tables.frame([{"agent": a, "iqm": x} for a, x in self._iqm.items()])

    def improvement(self) -> pd.DataFrame:
        """The probability that a run of `agent` beats one of `other`."""
        return tables.frame(self._improvement)

    def profiles(self) -> pd.DataFrame:
        """The share of each agent's runs whose normalised score is above each threshold."""
        return tables.frame(self._profiles)

    def notes(self) -> list[str]:
        """Where the agents were not treated alike."""
        found = []
        for task in self.tasks:
            rows = [row for row in self._rows if row["task"] == task]
            steps = [row["steps"] for row in rows]
            for what, column in (
                ("budgets", "steps"),
                ("evaluations", "evaluation"),
                ("seeds", "seeds"),
            ):
                same = what == "budgets" and min(steps) >= _SAME_BUDGET * max(steps)
                if not same and len({row[column] for row in rows}) > 1:
                    each = (f"{row['agent']}: {_grouped(row[column])}" for row in rows)
                    found.append(f"On {task}, {what} differ. {'; '.join(each)}.")
        if left_out := [task for task in self.tasks if task not in self._shared]:
            found.append(f"Aggregates leave out {', '.join(left_out)}, which some agents lack.")
        for agent, scores in self.normalised.items():
            if any(
                self._cells[task, agent].runs.sizes["seed"] > scores.shape[1]
                for task in self._shared
            ):
                found.append(f"Aggregates take the first {scores.shape[1]} seeds of {agent}.")
        return found

    def latex(self) -> str:
        """The table of agents by tasks, as a tabular that needs no package."""
        best = {task: self._best(task) for task in self.tasks}
        if self._iqm:
            best[AGGREGATE] = max(self._iqm, key=lambda agent: self._iqm[agent].value)
        return latex.tabular(self._wide, best, self.notes())

    def figure(self) -> canvas.Figure:
        """Learning curves with a panel for each task, above the three aggregates."""
        agents, tasks = self.agents[:_MOST_AGENTS], self.tasks[:_MOST_TASKS]
        colours = dict(zip(agents, canvas.palette(len(agents)), strict=True))
        rows, columns = (-(-len(tasks) // 3), 3) if self._shared else canvas.shape(len(tasks))
        with canvas.canvas(rows + bool(self._shared), columns) as (page, grid):
            for axes, task in zip(canvas.panels(grid[:rows], len(tasks)), tasks, strict=True):
                for agent in (agent for agent in agents if (task, agent) in self._cells):
                    runs = self._cells[task, agent].runs
                    plots.curve(axes, runs, self._variables[task], agent, color=colours[agent])
                axes.set_title(task)
            if self._shared:
                self._draw_aggregates(grid[-1], colours)
            if (agents, tasks) != (self.agents, self.tasks):
                page.suptitle(f"The first {len(agents)} agents and {len(tasks)} tasks")
        return page

    def write(self, out: str | Path) -> list[Path]:
        """Write comparison.csv, .tex, .png and .pdf, and the aggregates as CSV files."""
        out = files.user_path(out)
        out.mkdir(parents=True, exist_ok=True)
        totals = [{"task": AGGREGATE, "agent": a, "score": x} for a, x in self._iqm.items()]
        sheets = {
            "comparison.csv": self._rows + totals,
            "improvement.csv": self._improvement,
            "profiles.csv": self._profiles,
        }
        for name, rows in sheets.items():
            tables.write_csv(out / name, rows)
        files.write_whole(out / "comparison.tex", self.latex().encode())
        drawn = canvas.save(self.figure(), out / "comparison")
        return [*(out / name for name in sheets), out / "comparison.tex", *drawn]

    def describe(self) -> Group:
        """The tables and notes, for a `rich` console."""
        legend = f"Final interquartile means over seeds {intervals.LEGEND}."
        first = [row for row in self._improvement if row["agent"] == self.agents[0]]
        beats = [tables.table(first, "Probability of improvement")] if first else []
        hidden = {entry.source: entry.others for entry in self.entries if entry.others}
        unasked = [
            f"{x} has {n} other runs, which were not asked for last." for x, n in hidden.items()
        ]
        return Group(
            tables.table(self._wide), *beats, *map(Text, [legend, *self.notes(), *unasked])
        )

    def _repr_html_(self) -> str:
        return pd.DataFrame(
            [{n: tables.text(x) for n, x in r.items()} for r in self._wide]
        ).to_html(index=False)

    @functools.cached_property
    def tasks(self) -> list[str]:
        return list(dict.fromkeys(entry.task for entry in self.entries))

    @functools.cached_property
    def agents(self) -> list[str]:
        return list(dict.fromkeys(entry.agent for entry in self.entries))

    @functools.cached_property
    def normalised(self) -> dict[str, np.ndarray]:
        """Each agent's final scores [task, seed], from 0 at a task's `worst` to 1 at its `best`."""
        found = {}
        for agent in self.agents if self._shared else ():
            rows = []
            for task in self._shared:
                (worst, best), final = self._bounds[task], self._final(self._cells[task, agent])
                rows.append(
                    np.where(np.isnan(final), -np.inf, (final - worst) / (best - worst or 1))
                )
            found[agent] = np.array([row[: min(map(len, rows))] for row in rows])
        return found

    @functools.cached_property
    def _cells(self) -> dict[tuple[str, str], Entry]:
        return {(entry.task, entry.agent): entry for entry in self.entries}

    @functools.cached_property
    def _shared(self) -> list[str]:
        return [task for task in self.tasks if all((task, a) in self._cells for a in self.agents)]

    @functools.cached_property
    def _variables(self) -> dict[str, str]:
        found: dict[str, str] = {}
        for entry in self.entries:
            found[entry.task] = summary.variable(entry.runs, found.get(entry.task, self.score))
        return found

    @functools.cached_property
    def _bounds(self) -> dict[str, tuple[float, float]]:
        """The worst and best among a task's references and all the scores that were logged."""
        found = {}
        for task, name in self._variables.items():
            own = [entry.runs for entry in self.entries if entry.task == task]
            seen = [runs[name].where(~runs["diverged"]).values.ravel() for runs in own]
            if name == summary.variable(own[0]):
                seen.append(np.array(list(summary.references(own[0]).values())))
            known = np.concatenate(seen)
            ends = float(np.fmin.reduce(known)), float(np.fmax.reduce(known))
            found[task] = ends if variables.worst(name) == -np.inf else ends[::-1]
        return found

    def _final(self, entry: Entry) -> np.ndarray:
        return summary.final(entry.runs, self._variables[entry.task]).values

    @functools.cached_property
    def _rows(self) -> list[dict[str, Any]]:
        rows = []
        for entry in sorted(self.entries, key=lambda entry: self.tasks.index(entry.task)):
            name, final = self._variables[entry.task], self._final(entry)
            worst, best = self._bounds[entry.task]
            filled = np.where(np.isnan(final), variables.worst(name) or 0, final)
            logged = entry.runs["step"].values[entry.runs[name].notnull().any("seed")]
            rows.append(
                {
                    "task": entry.task,
                    "agent": entry.agent,
                    "variable": name,
                    "score": estimate(final, name=name),
                    "worst_seed": float(filled.min() if best >= worst else filled.max()),
                    "seeds": len(final),
                    "diverged": int(entry.runs["diverged"].sum()),
                    "steps": int(logged.max(initial=0)),
                    "evaluation": _evaluation(entry.settings),
                    "normalised_0": worst,
                    "normalised_1": best,
                }
            )
        return rows

    @functools.cached_property
    def _wide(self) -> list[dict[str, Any]]:
        scores = {(row["task"], row["agent"]): row["score"] for row in self._rows}
        return [
            {"agent": agent}
            | {task: scores.get((task, agent), Estimate(np.nan)) for task in self.tasks}
            | ({AGGREGATE: self._iqm[agent]} if self._iqm else {})
            for agent in self.agents
        ]

    def _best(self, task: str) -> str:
        sign = -np.sign(variables.worst(self._variables[task]) or 0)
        rows = (row for row in self._rows if row["task"] == task)
        return max(rows, key=lambda row: sign * row["score"].value)["agent"]

    @functools.cached_property
    def _iqm(self) -> dict[str, Estimate]:
        return {agent: aggregates.stratified_iqm(x) for agent, x in self.normalised.items()}

    @functools.cached_property
    def _improvement(self) -> list[dict[str, Any]]:
        scores = self.normalised
        pairs = itertools.permutations(list(scores)[:_MOST_AGENTS], 2)
        return [
            {"agent": a, "other": b, "probability": aggregates.improvement(scores[a], scores[b])}
            for a, b in pairs
        ]

    @functools.cached_property
    def _profiles(self) -> list[dict[str, Any]]:
        levels = np.linspace(0, 1, 101).round(2).tolist()
        return [
            {"agent": agent, "threshold": level, "share": share}
            for agent, scores in self.normalised.items()
            for level, share in zip(levels, aggregates.profile(scores, levels), strict=True)
        ]

    def _draw_aggregates(self, row: Any, colours: Mapping[str, str]) -> None:
        means, beats, profiles = row
        first = {
            x["other"]: x["probability"] for x in self._improvement if x["agent"] == self.agents[0]
        }
        for place, (agent, colour) in enumerate(colours.items()):
            plots.bars(means, [place], [self._iqm[agent]], "", color=colour, marker="o")
            if agent in first:
                plots.bars(beats, [place], [first[agent]], "", color=colour, marker="o")
            own = [x for x in self._profiles if x["agent"] == agent]
            plots.band(
                profiles, [x["threshold"] for x in own], [x["share"] for x in own], "", color=colour
            )
        for axes in means, beats:
            axes.set(xticks=[], xlim=(-0.7, len(colours) - 0.3))
        beats.axhline(0.5, color="0.3", linewidth=0.8)
        means.set(title="normalised score", ylabel="interquartile mean")
        beats.set(
            title=f"{self.agents[0]} beats the agent", ylabel="probability", ylim=(-0.03, 1.03)
        )
        profiles.set(
            title="performance profile", xlabel="normalised score", ylabel="share of runs above"
        )


def _evaluation(settings: Mapping[str, Any]) -> str:
    count = settings.get("agent.eval_episodes")
    parts = [f"{count or 'auto'} episodes"] if "agent.eval_episodes" in settings else []
    parts += [f"{settings['agent.eval_steps']} steps"] if "agent.eval_steps" in settings else []
    if settings.keys() & {"agent.greedy", "agent.noise", "agent.random_actions"}:
        parts.append("without noise" if settings.get("agent.greedy", True) else "sampled actions")
    return ", ".join(parts)


def _grouped(value: object) -> str:
    return f"{value:,}" if isinstance(value, int) else str(value or "its own")
