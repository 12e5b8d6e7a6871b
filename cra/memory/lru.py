"""A linear recurrent unit, which unrolls in parallel."""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array

from cra.core import Task, setting
from cra.core.task import USUAL_SPAN
from cra.memory.learned import Learned
from cra.memory.prefixes import prefixes

_FASTEST_TURN = jnp.pi / 10


class LRUParams(NamedTuple):
    log_rate: Array  # [N]: ν
    log_angle: Array  # [N]: θ
    inputs: Array  # [2, input_size, N]: B's real and imaginary parts


class LRU(Learned[LRUParams, Array]):
    """h_t = λ ⊙ h_{t−1} + √(1 − |λ|²) ⊙ B x_t, with complex λ = exp(−e^ν + i e^θ).

    The features are x_t and the real and imaginary parts of h_t. The recurrence is linear,
    so on an accelerator a sequence takes log T sequential steps. From Orvieto et al.,
    "Resurrecting Recurrent Neural Networks for Long Sequences".
    """

    time_scale: float | None = setting(
        None,
        "The slowest unit's first time scale in steps; auto is 4 times the task's span.",
        kind=float,
        at_least=1,
    )

    def adapted(self, task: Task, size: int) -> Self:
        scale = 4 * task.memory_span if self.time_scale is None else self.time_scale
        return super().adapted(task, size).replace(time_scale=scale)

    def init(self, key: Array, input_size: int) -> LRUParams:
        angle_key, input_key = jax.random.split(key)
        count = (self.units + 1) // 2
        slowest = 4 * USUAL_SPAN if self.time_scale is None else self.time_scale
        log_rate = jnp.linspace(-jnp.log(slowest), 0, count)
        # A slow unit also turns slowly, so that a cue keeps its sign over the delay.
        turn = jax.random.uniform(angle_key, (count,), minval=0.01) * _FASTEST_TURN
        inputs = jax.random.normal(input_key, (2, input_size, count)) / jnp.sqrt(2 * input_size)
        return LRUParams(log_rate, log_rate + jnp.log(4 * turn), inputs)

    def initial_state(self, input_size: int) -> Array:
        # Kept as two real rows, since cuts and checkpoints treat only floats as numbers.
        return jnp.zeros((2, (self.units + 1) // 2))

    def step(self, params: LRUParams, state: Array, x: Array) -> tuple[Array, Array]:
        factor, drive = _terms(params, x)
        state = _times(factor, state) + drive
        return state, jnp.concatenate([x, state.ravel()])

    def unroll(
        self, params: LRUParams, state: Array, xs: Array, resets: Array
    ) -> tuple[Array, Array]:
        def chain(earlier: tuple[Array, Array], later: tuple[Array, Array]) -> tuple[Array, Array]:
            return _times(later[0], earlier[0]), _times(later[0], earlier[1]) + later[1]

        factor, drives = _terms(params, xs)
        factors = jnp.where(resets[:, None, None], 0, factor)
        factors, sums = prefixes(chain, (factors, drives))
        states = _times(factors, state) + sums
        return states[-1], jnp.concatenate([xs, states.reshape(len(xs), -1)], axis=1)


def _terms(params: LRUParams, x: Array) -> tuple[Array, Array]:
    """λ as [2, N], and the input's term as [..., 2, N]."""
    rate, angle = jnp.exp(params.log_rate), jnp.exp(params.log_angle)
    factor = jnp.exp(-rate) * jnp.stack([jnp.cos(angle), jnp.sin(angle)])
    return factor, jnp.sqrt(-jnp.expm1(-2 * rate)) * jnp.einsum("...i,cin->...cn", x, params.inputs)


def _times(a: Array, b: Array) -> Array:
    """The product of complex numbers held as [..., 2, N]."""
    (a0, a1), (b0, b1) = jnp.unstack(a, axis=-2), jnp.unstack(b, axis=-2)
    return jnp.stack([a0 * b0 - a1 * b1, a0 * b1 + a1 * b0], axis=-2)
