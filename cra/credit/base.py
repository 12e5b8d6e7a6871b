"""The protocol of a credit rule for policy gradients."""

from collections.abc import Mapping
from typing import Any, ClassVar, Generic, Protocol, Self, TypeVar, runtime_checkable

from jax import Array

from cra.core import Metrics, Settings, Task, Trajectory, setting

State = TypeVar("State")


class CreditRule(Settings, Generic[State]):
    """Says how much each action earned. Subclass it, and define `advantages`.

    In each update the agent calls `observe`, then `advantages` for each episode, then `fit`.
    Episodes are in the agent's units, and carry its `decisions`. The state is any pytree of
    arrays: networks, an optimiser, statistics, a replay buffer. It is saved with the policy.
    """

    # False if the rule can also credit a stretch that begins or ends within an episode.
    needs_whole_episodes: ClassVar[bool] = True

    def init(self, key: Array, task: Task, feature_size: int) -> State:
        """The state before training, for `decisions.features` of this size."""
        return ()  # type: ignore[return-value]

    def observe(self, state: State, batch: Trajectory) -> State:
        """Take new episodes [B, T, ...] into running statistics, before they are credited."""
        return state

    def advantages(self, state: State, episode: Trajectory) -> Array:
        """Â for one episode of T steps. What it gives in the padding is ignored.

        [T] credits the actions taken, for the gradient Σ_t Â_t ∇log π(a_t). With discrete
        actions, [T, A] credits every action, for Σ_t Σ_a Â_{t,a} ∇π(a).
        """
        raise NotImplementedError

    def fit(self, state: State, batch: Trajectory, key: Array) -> tuple[State, Metrics]:
        """Learn from the episodes [B, T, ...] that were just credited. Metrics are scalars."""
        return state, {}

    def check(self, task: Task) -> Mapping[str, str]:
        """Raise `InputError` if the task does not fit. Returns the fields without effect."""
        return {}

    def untruncated(self) -> Self:
        """The rule with its credit reaching as far as it can, for an audit to compare with."""
        return self


AnyRule = CreditRule[Any]


@runtime_checkable
class JointLoss(Protocol):
    """A rule with a loss that descends with the policy's, and so also trains a learned memory.

    Its state is a NamedTuple, whose `params` the agent's own optimiser moves.
    """

    def targets(self, state: Any, episode: Trajectory) -> Array:
        """[T, ...], from an episode that has its `decisions.advantage`."""

    def loss(self, state: Any, features: Array, targets: Array) -> tuple[Array, Metrics]:
        """The loss and metrics of each step [...], from features [..., F] and their targets."""


def helper_rate() -> float:
    """The field `helper_learning_rate`, which is one flag for all the rules that have it."""
    return setting(3e-3, "Adam's rate for the baseline or the hindsight classifier.", above=0)
