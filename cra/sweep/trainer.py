"""Driving one batch from its start, or from a snapshot, to its end."""

import time
from collections.abc import Iterator

import jax
import numpy as np

from cra.sweep import assembly, hosts, snapshot
from cra.sweep.program import Identity, Program
from cra.sweep.snapshot import Snapshot

# Calls of about this length keep the devices busy, and Ctrl-C and the progress bar alive.
_CALL_SECONDS = 1.0


class Trainer:
    def __init__(
        self, program: Program, identities: Identity, schedule: list[int], saved: Snapshot | None
    ) -> None:
        self._program, self._schedule = program, schedule
        self._identities = program.place(identities)
        source = {**assembly.provenance(), "devices": program.devices}
        if saved is None:
            self._updates, self._log, self._sources = 0, {}, [source]
            self._carry = program.init(self._identities)
        else:
            self._updates, self._log = saved.header["updates"], dict(saved.log)
            earlier = saved.header["provenance"]
            self._sources = earlier if source in earlier else [*earlier, source]
            template = program.init.eval_shape(self._identities)
            # A metric that an earlier version did not log counts from here.
            blank = {f"totals/{n}": np.zeros(x.shape, x.dtype) for n, x in template.totals.items()}
            self._carry = program.place(snapshot.from_arrays(template, {**blank, **saved.carry}))

    @property
    def finished(self) -> bool:
        return self._updates == self._schedule[-1]

    def train(self) -> Iterator[int]:
        """Train to the end. Yields the updates made so far whenever saving is possible."""
        per_call = 1
        for previous, point in zip([0, *self._schedule], self._schedule, strict=False):
            while self._updates < point:
                count = min(per_call, point - self._updates)
                seconds = self._advance(count)
                if count == per_call:
                    fitting = min(count * _CALL_SECONDS / seconds, 4 * count)
                    per_call = hosts.on_leader(max, int(fitting), 1)
                if self._updates == point:
                    self._measure(point - previous)
                yield self._updates

    def latest(self) -> dict[str, np.ndarray]:
        """Each variable [runs] if this is a log point, and otherwise nothing."""
        logged = self._log if self._updates in self._schedule else {}
        return {name: values[:, -1] for name, values in logged.items()}

    def snapshot(self) -> Snapshot:
        carry = snapshot.to_arrays(self._carry)
        header = {"updates": self._updates, "finished": self.finished, "provenance": self._sources}
        kept = snapshot.weights_only(carry) if self.finished else carry
        return Snapshot(header, dict(self._log), hosts.gather(kept))

    def _advance(self, count: int) -> float:
        started = time.perf_counter()
        span = np.int32(self._updates), np.int32(self._updates + count)
        self._carry = self._program.advance(self._identities, self._carry, *span)
        jax.block_until_ready(self._carry)
        self._updates += count
        return time.perf_counter() - started

    def _measure(self, updates: int) -> None:
        point = self._schedule.index(self._updates)
        self._carry, log = self._program.measure(self._identities, self._carry, np.int32(updates))
        for name, values in hosts.gather(log).items():
            if name not in self._log:  # Also one that an earlier version did not log.
                self._log[name] = np.full((len(values), point), np.nan).astype(values.dtype)
            self._log[name] = np.column_stack([self._log[name], values])
