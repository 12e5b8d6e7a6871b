"""Training and loading by name, as the command does."""

from cra.api.loading import load_policy, load_run, play
from cra.api.training import SEEDS, as_lists, plan, run, scratch, seed_list, train

__all__ = [
    "SEEDS",
    "as_lists",
    "load_policy",
    "load_run",
    "plan",
    "play",
    "run",
    "scratch",
    "seed_list",
    "train",
]
