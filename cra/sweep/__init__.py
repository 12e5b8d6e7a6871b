"""Grids of runs: compiled, sharded, stored and resumed. Knows no particular agent."""

from cra.sweep.grid import Sweep
from cra.sweep.job import run

__all__ = ["Sweep", "run"]
