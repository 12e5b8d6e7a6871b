"""Settings, records and protocols that every other layer shares."""

from cra.core.errors import InputError
from cra.core.protocols import Agent, Policy
from cra.core.records import Metrics, Trajectory
from cra.core.settings import Settings, setting
from cra.core.task import Task

__all__ = ["Agent", "InputError", "Metrics", "Policy", "Settings", "Task", "Trajectory", "setting"]
