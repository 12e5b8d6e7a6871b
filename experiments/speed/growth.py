"""Rows that set a cost at ten times some size beside the usual cost."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

TIMES = 10
USUAL = "usual"


class Cost(NamedTuple):
    grown: str  # the size that is ten times the usual one, or `USUAL`
    implied: float  # the most that the job itself grows by
    seconds: float  # the time to compare
    peak_bytes: int
    shown: Mapping[str, float]


def rows(labels: Mapping[str, str], costs: Iterable[Cost]) -> list[dict[str, Any]]:
    """A row for each cost. The first is the usual one."""
    listed = list(costs)
    return [
        {
            **labels,
            f"{TIMES}x": cost.grown,
            **cost.shown,
            "peak MB": cost.peak_bytes / 1e6,
            "time ratio": cost.seconds / listed[0].seconds,
            "memory ratio": cost.peak_bytes / listed[0].peak_bytes,
            "implied": cost.implied,
        }
        for cost in listed
    ]
