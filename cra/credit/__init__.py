"""Rollouts, replays and the rules that assign credit over time."""

from cra.credit.advantages import discounted_sums, generalized_advantages
from cra.credit.replay import Recording, Skips, replay
from cra.credit.rollout import evaluate, rollout
from cra.credit.truncation import pin, truncated_return
from cra.credit.window import windowed_return

__all__ = [
    "Recording",
    "Skips",
    "discounted_sums",
    "evaluate",
    "generalized_advantages",
    "pin",
    "replay",
    "rollout",
    "truncated_return",
    "windowed_return",
]
