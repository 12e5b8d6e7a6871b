"""Adam with a rate and a clip that may be traced, and so swept."""

from typing import Any

import optax
from jax import Array
from jax.typing import ArrayLike

_ADAM = optax.scale_by_adam()


def init(params: Any) -> optax.OptState:
    return _ADAM.init(params)


def step(
    params: Any,
    state: optax.OptState,
    gradient: Any,
    rate: ArrayLike,
    max_norm: ArrayLike | None = None,
) -> tuple[Any, optax.OptState, Array]:
    """Descend once. Also returns the gradient's norm before clipping."""
    norm = optax.tree.norm(gradient)
    if max_norm is not None:
        gradient = optax.tree.scale(max_norm / norm.clip(min=max_norm), gradient)
    direction, state = _ADAM.update(gradient, state)
    return optax.tree.add_scale(params, -1 * rate, direction), state, norm
