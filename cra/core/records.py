"""Records of experience. Time is the first axis, and T is the task's horizon."""

from typing import NamedTuple

from jax import Array

Metrics = dict[str, Array]


class Trajectory(NamedTuple):
    """One episode, padded to T steps: everything that an agent may learn from."""

    observation: Array  # [T + 1, observation size]
    action: Array  # [T, ...]
    reward: Array  # [T], zero in the padding
    alive: Array  # [T], false in the padding after an early end
