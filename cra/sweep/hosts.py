"""Keeping the processes of a multi-host sweep in step. Only the first touches files."""

import pickle
from collections.abc import Callable
from typing import Any, TypeVar

import jax
import numpy as np
from jax.experimental import multihost_utils

from cra.core import InputError

T = TypeVar("T")


def on_leader(function: Callable[..., T], *args: Any) -> T:
    """Call `function` in the first process, and return or raise the outcome in all."""
    if jax.process_count() == 1:
        return function(*args)
    message = b""
    if jax.process_index() == 0:
        try:
            message = pickle.dumps(function(*args))
        except (InputError, OSError) as error:
            message = pickle.dumps(error)
    size = int(multihost_utils.broadcast_one_to_all(np.uint32(len(message))))
    # Each new length compiles a broadcast, so use few.
    padded = np.frombuffer(message.ljust(1 << size.bit_length(), b"\0"), np.uint8)
    shared = multihost_utils.broadcast_one_to_all(padded)
    outcome = pickle.loads(np.asarray(shared, np.uint8).tobytes())
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def gather(tree: T) -> T:
    """Sharded arrays as whole NumPy arrays, in every process."""
    return multihost_utils.process_allgather(tree, tiled=True)
