"""Rollouts, replays and the rules that assign credit over time."""

from cra.credit.replay import Recording, replay
from cra.credit.rollout import evaluate, rollout
from cra.credit.truncation import pin, truncated_return
from cra.credit.window import windowed_return

__all__ = [
    "Recording",
    "evaluate",
    "pin",
    "replay",
    "rollout",
    "truncated_return",
    "windowed_return",
]
