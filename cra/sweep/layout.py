"""Splitting runs into batches that fit the devices."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import jax
import psutil
from jax.extend.core import Jaxpr, jaxprs_in_params

from cra.core import InputError
from cra.sweep.program import Run

# A CPU core gains nothing from a wider batch than this holds.
_CPU_BYTES = 2**30


class Batch(NamedTuple):
    """Runs that are trained together. The layout decides rounding, so it is stored."""

    settings: list[int]
    seeds: list[int]
    size: int  # the runs, and copies of the last one that fill the devices evenly
    devices: int

    def padded(self) -> tuple[list[int], list[int]]:
        extra = self.size - len(self.seeds)
        return (self.settings + self.settings[-1:] * extra, self.seeds + self.seeds[-1:] * extra)


def split(run: Run, pending: Sequence[tuple[int, int]]) -> list[Batch]:
    """Share (setting, seed) pairs among as few batches as fit, all of one size."""
    devices = jax.device_count()
    if jax.process_count() == 1:
        devices = min(devices, len(pending))
    batches = math.ceil(len(pending) / (devices * runs_per_device(run)))
    size = devices * math.ceil(len(pending) / (devices * batches))
    parts = (pending[start : start + size] for start in range(0, len(pending), size))
    return [
        Batch([pair[0] for pair in part], [pair[1] for pair in part], size, devices)
        for part in parts
    ]


def runs_per_device(run: Run) -> int:
    """A safe guess from shapes alone: room for every array of an update at once."""
    jaxpr = run.traced_update.jaxpr.jaxpr
    state, arrays = sum(map(_bytes, jaxpr.invars)), list(_array_bytes(jaxpr))
    device = jax.local_devices()[0]
    if device.platform == "cpu":
        memory = psutil.virtual_memory().total
        share = min(_CPU_BYTES, memory // (2 * jax.local_device_count()))
    else:
        memory = share = device.memory_stats()["bytes_limit"]
    least = state + max(arrays, default=0)
    if least > memory:
        raise InputError(
            f"one run needs at least {least / 1e9:.3g} GB, and a device has "
            f"{memory / 1e9:.3g} GB: use a smaller network, buffer, batch or horizon"
        )
    return max(1, share // (state + sum(arrays)))


def _array_bytes(jaxpr: Jaxpr) -> Iterator[int]:
    for equation in jaxpr.eqns:
        yield from map(_bytes, equation.outvars)
        for inner in jaxprs_in_params(equation.params):
            yield from _array_bytes(inner)


def _bytes(variable: Any) -> int:
    return variable.aval.size * variable.aval.dtype.itemsize
