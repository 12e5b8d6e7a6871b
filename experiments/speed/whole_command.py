"""A whole sweep in a fresh process, to see what more cores and the compile cache give."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import jax


def measure(settings: dict[str, Any], seeds: int, cores: list[int], cache: str) -> dict[str, float]:
    """Seconds in all, in XLA's compiler, and in training."""
    variables = {k: v for k, v in os.environ.items() if not k.startswith("JAX_")}
    pin = f"import os; os.sched_setaffinity(0, {cores})"
    started = time.perf_counter()
    child = subprocess.run(
        [sys.executable, "-c", f"{pin}; import {__name__} as m; m.child({settings!r}, {seeds})"],
        env=variables | {"JAX_COMPILATION_CACHE_DIR": cache},
        cwd=Path(__file__).parents[2],
        stdout=subprocess.PIPE,
        check=True,
    )
    return {"whole": time.perf_counter() - started, **json.loads(child.stdout)}


def child(settings: dict[str, Any], seeds: int) -> None:
    import cra

    compiling: list[float] = []
    stamps: list[tuple[float, float]] = []

    def record(event: str, duration_secs: float, **_: Any) -> None:
        if event.endswith("backend_compile_duration"):
            compiling.append(duration_secs)

    jax.monitoring.register_event_duration_secs_listener(record)
    sweep = cra.plan("pendulum", "tsvg", settings, seeds=seeds)
    with tempfile.TemporaryDirectory() as out:
        cra.sweep.run(
            sweep, out, lambda made, total: stamps.append((made / total, time.perf_counter()))
        )
    # The first tenth holds the compiling, so the rate comes from the rest.
    share, then = next(stamp for stamp in stamps if stamp[0] >= 0.1)
    training = (stamps[-1][1] - then) / (1 - share)
    print(json.dumps({"compiling": sum(compiling), "training": training}))
