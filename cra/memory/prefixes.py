"""Every prefix of a sequence under an associative operation."""

from collections.abc import Callable
from typing import TypeVar

from jax import lax

from cra.core import trees

T = TypeVar("T")


def prefixes(chain: Callable[[T, T], T], terms: T) -> T:
    """`lax.associative_scan`, but step by step on a CPU.

    A CPU gains nothing from the log T levels, and each of them is more code to compile.
    """

    def in_turn(terms: T) -> T:
        def step(earlier: T, later: T) -> tuple[T, T]:
            return (chained := chain(earlier, later)), chained

        first = trees.take(terms, 0)
        rest = lax.scan(step, first, trees.take(terms, slice(1, None)))[1]
        return trees.prepend(first, rest)

    return lax.platform_dependent(
        terms, cpu=in_turn, default=lambda terms: lax.associative_scan(chain, terms)
    )
