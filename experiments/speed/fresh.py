"""The time and memory of a fresh Python process, on Linux."""

import os
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import matplotlib

CHECKOUT = Path(__file__).parents[2]
_CACHE = "cache"
# A process's peak memory starts from its parent's, so a small one stands in between.
_LAUNCHER = """
import resource, subprocess, sys
code = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss)
sys.exit(code)
"""


class Usage(NamedTuple):
    seconds: float
    core_seconds: float
    resident_bytes: int


def measure(arguments: Sequence[str], folder: Path, checkout: Path = CHECKOUT) -> Usage:
    """Run `python ARGUMENTS` in `folder`, which also holds its caches, with JAX as cra sets it."""
    variables = {k: v for k, v in os.environ.items() if not k.startswith(("JAX_", "XLA_"))}
    variables |= {
        "PYTHONPATH": str(checkout),
        "XDG_CACHE_HOME": str(folder / _CACHE),
        "MPLCONFIGDIR": matplotlib.get_cachedir(),  # or it would list the fonts again
    }
    started = time.perf_counter()
    child = subprocess.run(
        [sys.executable, "-S", "-c", _LAUNCHER, sys.executable, *arguments],
        env=variables,
        cwd=folder,
        capture_output=True,
        text=True,
    )
    seconds = time.perf_counter() - started
    if child.returncode:
        raise RuntimeError(f"python {' '.join(arguments)} failed:\n{child.stderr[-2000:]}")
    core_seconds, kilobytes = child.stdout.split()
    return Usage(seconds, float(core_seconds), 1024 * int(kilobytes))


def cached(folder: Path) -> set[Path]:
    """What the processes in `folder` have compiled so far."""
    return set((folder / _CACHE).rglob("*-cache"))


def command(line: str, folder: Path, checkout: Path = CHECKOUT) -> Usage:
    """`measure`, of `cra LINE`."""
    return measure(["-m", "cra", *line.split()], folder, checkout)
