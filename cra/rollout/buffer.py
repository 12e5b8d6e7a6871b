"""A replay buffer of whole episodes: a `Trajectory` with one more axis in front."""

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from cra.core import InputError, Task, Trajectory, trees


def check_capacity(capacity: int, episodes: int) -> None:
    if capacity < episodes:
        raise InputError(
            f"buffer_episodes is {capacity}, but must be at least episodes = {episodes}"
        )


def empty(task: Task, capacity: int) -> Trajectory:
    shape = (capacity, task.horizon)
    return Trajectory(
        observation=jnp.zeros((capacity, task.horizon + 1, task.observation_size)),
        action=jnp.zeros((*shape, *task.action_space.shape)),
        reward=jnp.zeros(shape),
        alive=jnp.zeros(shape, bool),
        terminated=jnp.zeros(shape, bool),
    )


def add(buffer: Trajectory, episodes: Trajectory, index: Array) -> tuple[Trajectory, Array]:
    """Write batch number `index` over the oldest episodes. Also returns how many are held."""
    capacity, batch = len(buffer.reward), len(episodes.reward)
    slots = ((index % capacity) * batch + jnp.arange(batch)) % capacity
    buffer = jax.tree.map(
        lambda old, new: old.at[slots].set(new), buffer, Trajectory(*episodes[:5])
    )
    return buffer, jnp.minimum((jnp.minimum(index, capacity) + 1) * batch, capacity)


def sample_episodes(
    buffer: Trajectory, size: Array, key: Array, shape: tuple[int, ...]
) -> Trajectory:
    return trees.take(buffer, _below(size, key, shape))


def sample_steps(buffer: Trajectory, size: Array, key: Array, shape: tuple[int, ...]) -> Trajectory:
    """Episodes of one step each."""
    return steps(buffer, *places(buffer, size, key, shape)[:2])


def places(
    buffer: Trajectory,
    size: ArrayLike,
    key: Array,
    shape: tuple[int, ...],
    episodes: int | None = None,
) -> tuple[Array, Array, Array]:
    """Steps drawn uniformly: their episodes, times and episodes' lengths.

    With a number of `episodes`, that many recur in turn.
    """
    bits = jax.random.bits(key, (*shape, 2), jnp.uint32)
    # A sum would read the whole buffer at every update.
    lengths = jax.vmap(lambda alive: jnp.searchsorted(~alive, True, method="scan_unrolled"))(
        buffer.alive
    )
    total, pick = jnp.uint32(lengths.sum()), bits[..., 0]
    rows = jnp.where(
        total == jnp.uint32(size) * buffer.alive.shape[1],
        (pick % jnp.uint32(size)).astype(int),
        jnp.searchsorted(
            lengths.cumsum(), (pick % total).astype(int), "right", method="scan_unrolled"
        ),
    )
    if episodes is not None:
        rows = rows[..., jnp.arange(shape[-1]) % episodes]
    return rows, (bits[..., 1] % jnp.uint32(lengths[rows])).astype(int), lengths[rows]


def steps(buffer: Trajectory, rows: Array, times: Array) -> Trajectory:
    """The steps at these places, as episodes of one step each."""
    row, time = rows[..., None], times[..., None]
    taken = jax.tree.map(lambda field: field[row, time], buffer)
    return taken._replace(observation=buffer.observation[row, time + jnp.arange(2)])


def _below(limit: Array, key: Array, shape: tuple[int, ...]) -> Array:
    # `randint` takes three times as long to compile, to avoid a bias of limit / 2^32.
    return (jax.random.bits(key, shape, jnp.uint32) % jnp.uint32(limit)).astype(int)
