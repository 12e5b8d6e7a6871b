"""The `cra` command."""

import atexit
import gc
import pkgutil
import sys

from cra.cli import flags, process
from cra.core.errors import InputError

_USAGE = """\
Credit assignment and memory in reinforcement learning.

  cra list                            the tasks and agents
  cra train --env=TASK --agent=AGENT  train a sweep, or resume it, and report
  cra tune --env=TASK --agent=AGENT   pick the best setting, and report it on fresh seeds
  cra compare FOLDER...               agents by tasks: tables, aggregates and a figure
  cra report FOLDER                   a sweep's table, plots and CSV file
  cra audit --env=TASK --agent=AGENT  an agent's gradient against the true one
  cra bench bsuite --agent=AGENT      an agent's scores beside the published ones
  cra check TASK                      look for faults in a task

Add --help to a command to see its flags."""
_COMMANDS = {
    "list": "listing:list_names",
    "train": "training:train",
    "tune": "training:tune",
    "compare": "reports:compare",
    "report": "reports:report",
    "audit": "audit:audit",
    "bench": "bench:run",
    "check": "audit:check",
}
_WITHOUT_JAX = ("compare", "report")


def main() -> None:
    # Importing and tracing make millions of objects, which would be scanned again and again.
    gc.set_threshold(1_000_000, 50, 100)
    atexit.register(gc.freeze)  # Nor need they be collected on the way out.
    with process.one_line_errors():
        name, *arguments = sys.argv[1:] or ["help"]
        if name == "help" or flags.wants_help([name]):
            print(_USAGE)
            return
        if name not in _COMMANDS:
            raise InputError(f"unknown command {name!r}: choose from {', '.join(_COMMANDS)}")
        arguments = flags.expand(arguments)
        if name not in _WITHOUT_JAX:
            # Imported only now, so that a report need not wait for JAX.
            from cra.cli import devices, hosts

            devices.configure_jax()
            process.find_modules_here()
            if name in ("train", "tune") and not flags.wants_help(arguments):
                arguments = hosts.join(arguments)
        # Imported only now, since gymnax starts JAX's backend.
        pkgutil.resolve_name(f"cra.cli.{_COMMANDS[name]}")(arguments)
