"""A task's own units, measured from its first steps, so that no agent depends on them."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from cra.core import Task, Trajectory, observations, trees

# Odd, so that the median is a value that was seen.
_MEDIAN_OF = 63


class Ruler(NamedTuple):
    """For each entry, its usual value and the usual size of a departure from that.

    The origin is the first batch's median. The scale is the root mean square of the
    departures, in the first batch that has any. So one-hots and sparse signals keep
    their form, and a shift or a positive factor changes nothing. Once measured, both
    stay fixed, and what was learned keeps its meaning.
    """

    origin: Array  # [size]
    scale: Array  # [size]; 0 until the entry has varied

    def departure(self, values: Array) -> Array:
        gap = values - self.origin
        rounding = 4 * jnp.finfo(gap.dtype).eps * abs(self.origin)
        return jnp.where(abs(gap) > rounding, gap, 0)

    def measure(self, values: Array, valid: Array, first: Array) -> "Ruler":
        """Fill in what is unknown from the rows of `values` [N, size] that are `valid` [N]."""
        ranks = (jnp.arange(_MEDIAN_OF) + 0.5) / _MEDIAN_OF * valid.sum()
        spread = values[jnp.searchsorted(valid.cumsum(), ranks, method="compare_all")]
        origin = jnp.where(first, jnp.sort(spread, axis=0)[_MEDIAN_OF // 2], self.origin)
        gaps = jnp.where(valid[:, None], abs(Ruler(origin, self.scale).departure(values)), 0)
        # Over the largest, the squares neither overflow nor vanish.
        largest = gaps.max(axis=0)
        squares = ((gaps / jnp.where(largest > 0, largest, 1)) ** 2).sum(axis=0)
        scale = largest * jnp.sqrt(squares / jnp.maximum((gaps > 0).sum(axis=0), 1))
        return Ruler(origin, jnp.where(self.scale > 0, self.scale, scale))

    def read(self, values: Array) -> Array:
        """Values in these units. An entry that varies for the first time gives ±1."""
        measured = (values - self.origin) / self.unit
        return jnp.where(self.scale > 0, measured, jnp.sign(self.departure(values)))

    @property
    def unit(self) -> Array:
        return jnp.where(self.scale > 0, self.scale, 1)


class Measured(NamedTuple):
    """Converts observations and rewards to numbers of order 1."""

    known: Array  # false until the first `measure`
    observations: Ruler
    rewards: Ruler
    # The length of every episode so far, or 0 before any has ended. Streams negate a cut-off.
    length: Array

    @classmethod
    def unknown(cls, task: Task) -> "Measured":
        seen, paid = (Ruler(*jnp.zeros((2, size))) for size in (task.observation_size, 1))
        return cls(jnp.array(False), seen, paid, jnp.int32(0))

    def measure(
        self, task: Task, observation: Array, reward: Array, valid: Array, lengths: Array
    ) -> "Measured":
        """Take in steps: `observation` [..., size], and the others [...].

        `lengths` holds one for each episode that ended, like `self.length`, and otherwise zeros.
        """
        valid, first, lengths = valid.ravel(), ~self.known, lengths.ravel()
        seen = self.observations.measure(observation.reshape(len(valid), -1), valid, first)
        exempt = jnp.array([task.one_hot or n in task.symbols for n in range(len(seen.scale))])
        seen = Ruler(jnp.where(exempt, 0, seen.origin), jnp.where(exempt, 1, seen.scale))
        length = jnp.where(self.length == 0, lengths[abs(lengths).argmax()], self.length)
        paid = self.rewards.measure(reward.reshape(-1, 1), valid, first)
        # Where episodes differ in length, a constant reward pays for lasting, so it must stay.
        varies = ((lengths != 0) & (lengths != length)).any()
        kept = Ruler(0 * paid.origin, jnp.where(paid.scale > 0, paid.scale, abs(paid.origin)))
        paid = trees.select(varies, kept, paid)
        return Measured(jnp.array(True), seen, paid, length)

    def convert(self, observation: Array) -> Array:
        """An observation in these units, or zeros before they are known."""
        return jnp.where(self.known, self.observations.read(observation), 0)

    def remembered(self, reward: Array) -> Array:
        """A reward as a memory takes it, which may be before its unit is known."""
        return jnp.where(self.known, self.rewards.read(reward)[0], 0)

    def restore(self, converted: Array) -> Array:
        return self.observations.origin + self.observations.scale * converted

    def encode(self, task: Task, converted: Array) -> Array:
        return observations.encode(task.symbols, converted)

    def reward(self, reward: Array) -> Array:
        return (reward - self.rewards.origin[0]) / self.reward_unit

    @property
    def reward_unit(self) -> Array:
        return self.rewards.unit[0]


class AsGiven(NamedTuple):
    """Leaves observations and rewards as they are."""

    @property
    def known(self) -> bool:
        return True

    def measure(
        self, task: Task, observation: Array, reward: Array, valid: Array, lengths: Array
    ) -> "AsGiven":
        return self

    def convert(self, observation: Array) -> Array:
        return observation

    def restore(self, converted: Array) -> Array:
        return converted

    def encode(self, task: Task, converted: Array) -> Array:
        return converted

    def remembered(self, reward: Array) -> Array:
        return reward

    def reward(self, reward: Array) -> Array:
        return reward

    @property
    def reward_unit(self) -> float:
        return 1.0


Units = Measured | AsGiven


def observe(task: Task, units: Units, observation: Array) -> Array:
    """What a network takes in: observations [..., size] converted, with symbols as one-hots."""
    return units.encode(task, units.convert(observation))


def measure_episodes(task: Task, units: Units, episodes: Trajectory) -> Units:
    """`units.measure` for whole episodes [episode, T, ...]."""
    lengths = episodes.alive.sum(axis=1)
    return units.measure(
        task, episodes.observation[:, :-1], episodes.reward, episodes.alive, lengths
    )


def convert_episodes(units: Units, episodes: Trajectory) -> Trajectory:
    reward = jnp.where(episodes.alive, units.reward(episodes.reward), 0)
    return episodes._replace(observation=units.convert(episodes.observation), reward=reward)
