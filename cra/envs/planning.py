"""Reference returns of small deterministic tasks, from their known dynamics."""

from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.scipy.ndimage import map_coordinates
from jax.typing import ArrayLike

_SETTLED = 500
Point = Sequence[Array]
Dynamics = Callable[[Point, Array], tuple[Point, Array]]


def idle_return(dynamics: Dynamics, starts: Point, horizon: int) -> Array:
    """The mean return over `starts` of always taking action 0."""

    def step(point: Point, _: None) -> tuple[Point, Array]:
        point, rewards = dynamics(point, jnp.zeros(()))
        return point, rewards.mean()

    return lax.scan(step, starts, length=horizon)[1].sum()


def optimal_return(
    dynamics: Dynamics, starts: Point, axes: Point, actions: Array, horizon: int
) -> Array:
    """The mean optimal return over `starts`, by dynamic programming on a grid.

    `axes` are evenly spaced, and values between grid points are interpolated.
    Past `_SETTLED` steps, each further one is taken to add what the last one did.
    """

    def look_up(values: Array, point: Point) -> Array:
        indices = [
            (x - axis[0]) / (axis[-1] - axis[0]) * (len(axis) - 1)
            for x, axis in zip(point, axes, strict=True)
        ]
        return map_coordinates(values, indices, order=1, mode="nearest")

    grid = jnp.meshgrid(*axes, indexing="ij")
    successors, rewards = jax.vmap(dynamics, (None, 0))(grid, actions)

    def back_up(_: Array | int, values: Array) -> Array:
        return (rewards + look_up(values, successors)).max(axis=0)

    steps = min(horizon, _SETTLED) - 1
    values = lax.fori_loop(0, steps, back_up, jnp.zeros_like(grid[0]))
    gain = look_up(back_up(steps, values) - values, starts).mean()
    return look_up(values, starts).mean() + (horizon - steps) * gain


def references(
    dynamics: Dynamics,
    starts: Sequence[ArrayLike],
    axes: Sequence[ArrayLike],
    actions: ArrayLike,
    horizon: int,
) -> dict[str, float]:
    """The optimum and the return of action 0."""

    @jax.jit  # As one program, which the compile cache keeps.
    def solve(starts: Point, axes: Point, actions: Array) -> tuple[Array, Array]:
        return (
            optimal_return(dynamics, starts, axes, actions, horizon),
            idle_return(dynamics, starts, horizon),
        )

    best, idle = solve(starts, axes, actions)
    return {"optimum": float(best), "doing_nothing": float(idle)}
