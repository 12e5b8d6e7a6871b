"""What binaries show in the terminal."""

import sys
from pathlib import Path

import jax
import xarray as xr
from rich import progress
from rich.console import Console, RenderableType
from rich.status import Status
from rich.text import Text

from cra import sweep as sweeps
from cra.sweep.job import SAVE_SECONDS


def show(content: RenderableType) -> None:
    """Print, from the first host only. A file or a pipe has no width to wrap at."""
    if jax.process_index() == 0:
        console = Console(width=None if sys.stdout.isatty() else 10_000)
        console.print(Text(content) if isinstance(content, str) else content)


def working(message: str) -> Status:
    """A spinner, for work whose length is not known."""
    return Console(stderr=True).status(Text(message))


def run_with_progress(
    sweep: sweeps.Sweep, out: Path, save_seconds: float = SAVE_SECONDS
) -> xr.Dataset:
    """Run a sweep under a progress bar. A log file gets a line for each tenth instead."""
    console = Console(stderr=True, quiet=jax.process_index() > 0)
    name = f"{sweep.agent_name} on {sweep.task_name}"
    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        progress.TimeRemainingColumn(),
        console=console,
        transient=True,
        disable=not console.is_terminal,
    )
    job = bar.add_task(f"{name}: compiling", total=None)
    tenths = 0

    def advance(made: int, total: int) -> None:
        nonlocal tenths
        bar.update(job, description=name, completed=made, total=total)
        if not console.is_terminal and 10 * made // total > tenths:
            tenths = 10 * made // total
            console.print(Text(f"{name}: {made / total:.0%}"), soft_wrap=True)

    with bar:
        return sweeps.run(sweep, out, advance, save_seconds)
