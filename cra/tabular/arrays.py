"""Taking in the user's arrays. Errors name the entry at fault."""

import numpy as np
from numpy.typing import ArrayLike

from cra.core import InputError

# Wide enough for rows typed to six digits, or held in 32 bits.
_SUM_TOLERANCE = 1e-5


def numbers(name: str, values: ArrayLike, shape: tuple[int | None, ...]) -> np.ndarray:
    """A finite, read-only float64 copy of this shape, where None fits any length."""
    try:
        array = np.array(values, float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} is not a regular array of numbers: {error}") from None
    fits = array.ndim == len(shape) and all(
        want in (None, got) for want, got in zip(shape, array.shape, strict=True)
    )
    if not fits or not array.size:
        wanted = ", ".join("any" if size is None else str(size) for size in shape)
        raise InputError(f"{name} has shape {array.shape}, but must have shape ({wanted})")
    refuse(name, array, ~np.isfinite(array), "is {}, but must be finite")
    array.flags.writeable = False
    return array


def probabilities(name: str, values: ArrayLike, shape: tuple[int | None, ...]) -> np.ndarray:
    """Like `numbers`, with a distribution along the last axis."""
    array = numbers(name, values, shape)
    refuse(name, array, array < 0, "is {}, but must not be negative")
    sums = array.sum(axis=-1)
    refuse(name, sums, abs(sums - 1) > _SUM_TOLERANCE, "sums to {}, but must sum to 1")
    return numbers(name, array / sums[..., None], shape)


def refuse(name: str, array: np.ndarray, wrong: np.ndarray, complaint: str) -> None:
    """Raise for the first entry that is `wrong`. Its value fills `complaint`'s {}."""
    if np.any(wrong):
        index = tuple(np.argwhere(wrong)[0].tolist())
        entry = f"{name}{list(index)}" if index else name
        raise InputError(f"{entry} {complaint.format(f'{array[index]:g}')}")


def label(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct rows of `values` [N, D], and the number of each row among them.

    Numbers that differ by rounding alone count as one.
    """
    ranks = np.empty(values.shape, int)
    for column, rank, gap in zip(values.T, ranks.T, rounding(values), strict=True):
        order = np.argsort(column)
        rank[order] = np.cumsum(np.diff(column[order], prepend=column.min()) > gap)
    labels = np.zeros(len(values), int)
    for rank in ranks.T:
        combined = labels * (rank.max() + 1) + rank
        _, first, labels = np.unique(combined, return_index=True, return_inverse=True)
    return values[first], labels


def rounding(values: np.ndarray) -> np.ndarray:
    """For each column, the difference that 32-bit arithmetic could explain."""
    whole = (values == np.round(values)).all(axis=0)
    return np.where(whole, 0, 1e-6 * abs(values).max(axis=0))
