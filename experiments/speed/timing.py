"""Timing updates, with compiling kept apart."""

import contextlib
import math
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.compilation_cache import compilation_cache

from cra.core import Agent, Task
from cra.sweep import Sweep
from cra.sweep.program import Program, Run

_ROUND_SECONDS = 0.25


class Timing(NamedTuple):
    """Seconds are for one update of every seed."""

    seconds: float
    core_seconds: float
    compile_seconds: float = 0.0
    device_bytes: int = 0


@contextlib.contextmanager
def without_compile_cache() -> Iterator[None]:
    def use(enabled: bool) -> None:
        jax.config.update("jax_enable_compilation_cache", enabled)
        compilation_cache.reset_cache()  # JAX reads the option only once otherwise.

    use(False)
    try:
        yield
    finally:
        use(True)


def repeat(advance: Callable[[int], Any], updates: int | None, rounds: int = 3) -> Timing:
    """The median of a few rounds of `advance(updates)`, after one update to warm up.

    With None, a round has enough updates that allocating its memory counts for little.
    """
    started = time.perf_counter()
    advance(1)
    updates = updates or min(math.ceil(_ROUND_SECONDS / (time.perf_counter() - started)), 20)
    times = []
    for _ in range(rounds):
        wall, cpu = time.perf_counter(), time.process_time()
        advance(updates)
        times.append([time.perf_counter() - wall, time.process_time() - cpu])
    seconds, core_seconds = np.median(times, axis=0) / updates
    return Timing(seconds, core_seconds)


def time_program(program: Program, identities: Any, updates: int | None, rounds: int = 3) -> Timing:
    identities = program.place(identities)
    # The start is not timed, so it need only compile quickly.
    init = program.init.lower(identities).compile({"xla_backend_optimization_level": 0})
    carry, made = init(identities), np.int32(0)
    started = time.perf_counter()
    compiled = program.advance.lower(identities, carry, made, made).compile()
    compile_seconds = time.perf_counter() - started

    def advance(count: int) -> None:
        nonlocal carry, made
        carry = jax.block_until_ready(compiled(identities, carry, made, made + count))
        made += count

    held = held_bytes(compiled) * program.devices
    timing = repeat(advance, updates, rounds)
    return timing._replace(compile_seconds=compile_seconds, device_bytes=held)


def held_bytes(compiled: Any) -> int:
    """A compiled program's peak on one device, if its outputs are small or reuse its inputs."""
    memory = compiled.memory_analysis()
    return memory.argument_size_in_bytes + memory.temp_size_in_bytes


def time_agent(task: Task, agent: Agent, seeds: int, updates: int, rounds: int = 3) -> Timing:
    """Time the very program that a sweep would run."""
    run = Run(Sweep("", "", task, agent, {}, range(seeds), 1), {})
    identities = run.identities([0] * seeds, range(seeds))
    return time_program(Program(run, devices_for(seeds)), identities, updates, rounds)


def devices_for(seeds: int) -> list[Any]:
    return jax.devices()[: np.gcd(seeds, jax.device_count())]


def matmul_rate(size: int = 2048) -> float:
    """Floating-point operations per second in one large matrix product."""
    matrix = jnp.ones((size, size))
    timing = repeat(lambda n: [(matrix @ matrix).block_until_ready() for _ in range(n)], 3)
    return 2 * size**3 / timing.seconds
