"""Finding a statistic's value among many, without comparing it with them all."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array

# Rows within `rounding` of each other have keys within 1, and the keys are rounded too.
_NEAR = 1.1
# Up to this many rows, comparing with all is quicker than a search.
_FEW = 16


@struct.dataclass
class Index:
    """Rows in the order of a weighted mean of their columns, so that like rows are neighbours."""

    values: Any  # [L, D], in that order
    rounding: Any  # [D]: a value farther than this from all of them is unseen
    keys: Any  # [L]
    rows: Any  # [L]: where each was before sorting
    span: int = struct.field(pytree_node=False)  # the most rows that are near one key

    @classmethod
    def of(cls, values: np.ndarray) -> "Index":
        # Allows for an episode's sums being made in 32 bits.
        rounding = 2e-5 * abs(values).max(axis=0) + 1e-30
        rows = np.argsort(unsorted := _key(values, rounding))
        keys = unsorted[rows]
        near = np.searchsorted(keys, keys + 2 * _NEAR, "right") - np.arange(len(keys))
        return cls(
            values[rows], rounding, keys, rows, len(keys) if len(keys) <= _FEW else int(near.max())
        )

    def find(self, found: Array) -> tuple[Array, Array]:
        """The nearest row [N] to each of `found` [N, D], and whether it is within rounding."""
        near = jnp.arange(self.span)[None]
        if self.span < len(self.keys):
            first = jnp.searchsorted(self.keys, _key(found, self.rounding) - _NEAR)
            near = near + jnp.minimum(first, len(self.keys) - self.span)[:, None]
        gaps = (abs(found[:, None] - jnp.asarray(self.values)[near]) / self.rounding).max(axis=-1)
        return jnp.asarray(self.rows)[near[:, 0] + gaps.argmin(axis=1)], gaps.min(axis=1) <= 1


def _key(values: Any, rounding: Any) -> Any:
    # Unrelated weights, since whole numbers would collide under related ones.
    weights = np.log(2 + np.pi * np.arange(values.shape[1]))
    return (values / rounding * (weights / weights.sum())).sum(axis=1)
