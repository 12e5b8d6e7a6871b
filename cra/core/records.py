"""The one record of experience. Time is the first axis."""

from typing import NamedTuple, cast

import jax.numpy as jnp
from jax import Array

Metrics = dict[str, Array]
# The metric NAME/weight weighs an update's NAME in the log point's mean. At 0 it is left out.
WEIGHT = "/weight"

# A record that is kept for long, as in a replay buffer, leaves out what it does not need.
_ABSENT = cast(Array, None)


class Decisions(NamedTuple):
    """What a policy-gradient agent saw and did at each of T steps."""

    features: Array  # [T, F]: its memory's, which the policy network took
    next_features: Array  # [T, F]: the same for the observation reached, before any reset
    output: Array  # [T, A]: the network's logits, or its mean before squashing
    sample: Array  # [T] or [T, A]: the action before squashing
    noise: Array  # [T, A]: what turned the output into the sample
    decided: Array  # [T]: false where the last action was only repeated
    inputs: Array  # [T, ...]: what the first learned layer or memory took
    raw_inputs: Array  # the same, before standardising
    advantage: Array = _ABSENT  # [T] or [T, A], once the credit rule has given it


class Trajectory(NamedTuple):
    """T steps: one episode padded to the task's horizon, or a stretch of several."""

    observation: Array  # [T + 1, size]; in a stretch, a reset's follows an episode's last step
    action: Array  # [T, ...]
    reward: Array  # [T], zero in the padding
    alive: Array  # [T], false in the padding
    terminated: Array = _ABSENT  # [T]: this step ended its episode, and nothing follows
    truncated: Array = _ABSENT  # [T]: the episode was cut off after this step
    decisions: Decisions = cast(Decisions, None)


def goes_on(alive: Array) -> Array:
    """[T]: whether another step follows, in one padded episode."""
    return jnp.append(alive[1:], False)
