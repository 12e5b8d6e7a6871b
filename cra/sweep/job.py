"""Running a sweep into a folder, and taking it up again from there."""

import contextlib
import dataclasses
import io
import json
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import jax
import xarray as xr

from cra.core import InputError, files
from cra.sweep import assembly, definition, growth, hosts, layout, results, stored
from cra.sweep.checked import Sweep
from cra.sweep.folder import Folder
from cra.sweep.grid import Grid
from cra.sweep.layout import Batch
from cra.sweep.plan import Plan, Stage
from cra.sweep.program import Program, Run
from cra.sweep.references import References
from cra.sweep.snapshot import Snapshot
from cra.sweep.trainer import Trainer
from cra.sweep.watching import Callback, LogPoint

SAVE_SECONDS = 30.0
Progress = Callable[[int, int], None]


def run(
    sweep: Sweep,
    out: str | Path,
    progress: Progress | None = None,
    save_seconds: float = SAVE_SECONDS,
    callbacks: Sequence[Callback] = (),
) -> xr.Dataset:
    """Train whatever `out` still lacks of the sweep, and return the sweep's results.

    Other runs in `out` are neither trained nor returned. `progress` is called with the
    environment steps made, and those to make in all. Each callback gets each `LogPoint`.
    """
    with contextlib.ExitStack() as stack:
        folder = Folder(files.user_path(out))
        references = stack.enter_context(contextlib.closing(References()))
        job = _Job(sweep, folder, references, save_seconds)
        plan, finished = hosts.on_leader(job.claim, stack)
        job.follow(Plan.from_dict(json.loads(plan)))
        if jax.process_index() == 0:
            references.begin(job.grids)
        costs = {number: job.cost(number) for number in job.plan.needed()}
        left = sorted(costs.keys() - set(finished))
        total = sum(costs.values())
        earlier = total - sum(costs[number] for number in left)
        for number in left:
            for made in job.train(number, callbacks):
                if progress is not None:
                    progress(earlier + made, total)
            earlier += costs[number]
        if not left and jax.process_index() == 0:
            print(f"Nothing was trained: {folder.path} already holds these runs.", file=sys.stderr)
        published = io.BytesIO(hosts.on_leader(job.publish))
        return results.asked_for(xr.load_dataset(published, engine="h5netcdf"))


class _Stage:
    """One of the grids that a folder was asked for, with a `Run` for each of its programs."""

    def __init__(self, grid: Grid) -> None:
        self.grid = grid
        self.groups = [(Run(grid, grid.settings[group[0]]), set(group)) for group in grid.groups()]

    def batches(self, pending: Sequence[tuple[int, int]]) -> Iterator[Batch]:
        for run, group in self.groups:
            if own := [pair for pair in pending if pair[0] in group]:
                yield from layout.split(run, own)


class _Job:
    plan: Plan

    def __init__(
        self, sweep: Sweep, folder: Folder, references: References, save_seconds: float
    ) -> None:
        self._folder, self._save_seconds = folder, save_seconds
        self._sweep, self._references = sweep, references
        self._stages: list[_Stage] = []
        self._logs: dict[int, Snapshot] = {}  # by batch, without the carries
        self._programs: dict[tuple[Run, int], Program] = {}
        self._claimed = False
        self._saved_at = self._published_at = time.monotonic()

    @property
    def grids(self) -> list[Grid]:
        return [stage.grid for stage in self._stages]

    def claim(self, stack: contextlib.ExitStack) -> list[Any]:
        """Lock the folder and plan the missing runs, or change nothing.

        Returns the plan as JSON, and the numbers of the finished batches.
        """
        folder = self._folder
        # Refuses before a folder or a lock file is made.
        if new := folder.inspect() is None:
            self._make_plan(None)
        stack.enter_context(folder.lock())
        earlier = folder.inspect()
        if earlier is not None or not new:
            self._make_plan(earlier)
        # A new sweep writes nothing until it has something to save.
        if earlier is not None:
            self._write_plan()
        return [self.plan.to_json(), self._finished()]

    def follow(self, plan: Plan) -> None:
        self.plan = plan
        if not self._stages:  # The leader has made them in planning.
            self._adopt(plan)

    def train(self, number: int, callbacks: Sequence[Callback]) -> Iterator[int]:
        """Finish a batch. Yields the environment steps that it has made so far."""
        batch = self.plan.batches[number]
        stage = self._stages[batch.stage]
        run = next(run for run, group in stage.groups if batch.settings[0] in group)
        schedule, stride = run.schedule
        sent = hosts.on_leader(self._read, number)
        saved = Snapshot(**sent) if sent else None
        identities = run.identities(*batch.padded())
        if saved is not None:
            saved = run.migrated(identities, saved)
        trainer = Trainer(self._program(run, batch), identities, schedule, saved)
        for updates in trainer.train():
            if trainer.finished or hosts.on_leader(self._overdue, self._saved_at):
                hosts.on_leader(self._save, number, trainer.snapshot())
            if callbacks and jax.process_index() == 0 and (latest := trainer.latest()):
                settings = [stage.grid.settings[setting] for setting in batch.settings]
                values = {name: array[: len(settings)] for name, array in latest.items()}
                for callback in callbacks:
                    callback(LogPoint(updates * stride, settings, batch.seeds, values))
            yield updates * stride * len(batch.seeds)

    def publish(self) -> bytes:
        """Write results.nc, and return its content."""
        references = self._references.by_setting(self.grids, self.plan)
        self._folder.write_results(assembly.assemble(self.grids, self.plan, self._logs, references))
        self._published_at = time.monotonic()
        return self._folder.results_path.read_bytes()

    def cost(self, number: int) -> int:
        batch = self.plan.batches[number]
        grid = self._stages[batch.stage].grid
        schedule, stride = grid.schedule(grid.settings[batch.settings[0]])
        return schedule[-1] * stride * len(batch.seeds)

    def _adopt(self, plan: Plan) -> None:
        self._sweep = stored.adopt(self._sweep, plan.added, list(plan.settings))
        self._stages = [_Stage(grid) for grid in growth.grids(self._sweep, plan)]

    def _make_plan(self, earlier: Plan | None) -> None:
        path = self._folder.path
        plan = earlier or Plan(self._sweep.describe(), [], {}, [], [Stage({}, None)], {})
        self._logs = self._folder.read_logs(plan)
        self._sweep, plan = growth.including(path, self._sweep, plan)
        pending = plan.pending(self._finished())
        known = len((earlier or plan).stages)
        if not pending:
            plan = dataclasses.replace(plan, stages=plan.stages[:known])
        self._adopt(plan)
        if pending:
            asked = [stage.values for stage in plan.stages].index(plan.asked_values)
            batches = [b._replace(stage=asked) for b in self._stages[asked].batches(pending)]
            plan = dataclasses.replace(plan, batches=plan.batches + batches)
        # Each stage was held to one before it, so the latest stands for those not in use.
        used = {plan.batches[number].stage for number in plan.needed()} | {known - 1}
        stages = [
            self._checked(stage, self._stages[number]) if number in used else stage
            for number, stage in enumerate(plan.stages)
        ]
        self.plan = dataclasses.replace(plan, stages=stages)

    def _checked(self, recorded: Stage, stage: "_Stage") -> Stage:
        found = definition.of(stage.grid, [run for run, _ in stage.groups])
        logged = (array for saved in self._logs.values() for array in saved.log.values())
        before = recorded.definition or definition.of_format_1(found, logged)
        definition.check_same(self._folder.path, before, found)
        return recorded._replace(definition=found.after(before))

    def _finished(self) -> list[int]:
        return [number for number, saved in self._logs.items() if saved.header["finished"]]

    def _program(self, run: Run, batch: Batch) -> Program:
        # A sweep that moves to other devices goes on with as many as divide its batch.
        fitting = range(1, min(batch.devices, jax.device_count()) + 1)
        count = max(n for n in fitting if batch.size % n == 0)
        if jax.process_count() > 1 and count != jax.device_count():
            raise InputError(
                f"{self._folder.path} was planned for {batch.devices} devices: "
                "resume it on as many, or in one process"
            )
        if (run, count) not in self._programs:
            self._programs = {(run, count): Program(run, jax.devices()[:count])}
        return self._programs[run, count]

    def _overdue(self, since: float) -> bool:
        return time.monotonic() - since >= self._save_seconds

    def _read(self, number: int) -> dict[str, Any] | None:
        saved = self._folder.read_batch(self.plan, number)
        return None if saved is None else vars(saved)

    def _write_plan(self) -> None:
        self._folder.write_plan(self.plan)
        self._claimed = True
        self.publish()

    def _save(self, number: int, snapshot: Snapshot) -> None:
        if not self._claimed:
            self._write_plan()
        self._folder.write_batch(self.plan, number, snapshot)
        self._logs[number] = dataclasses.replace(snapshot, carry={})
        if self._overdue(self._published_at):
            self.publish()
        self._saved_at = time.monotonic()
