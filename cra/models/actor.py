"""A policy or a Q-function: a memory, standardising, and a network."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from flax.typing import VariableDict
from jax import Array

from cra.core import Trajectory
from cra.core.mlp import MLP
from cra.memory import scan
from cra.models.distributions import Distribution
from cra.models.history import History, Recall
from cra.models.moments import Moments


class ActorParams(NamedTuple):
    network: VariableDict
    log_std: Array  # empty for discrete actions
    memory: Any


class Seen(NamedTuple):
    features: Array
    inputs: Array  # of the first thing that learns: a learned memory, or else the network
    raw_inputs: Array  # the same, before standardising


@dataclasses.dataclass(frozen=True)
class Actor:
    """Standardising comes after a fixed memory, where it lifts a faint cue, or before a learned."""

    history: History
    distribution: Distribution
    network: MLP
    moments: Moments | None  # of the raw inputs, if they are standardised
    progress: Array

    @staticmethod
    def input_size(history: History) -> int:
        return history.input_size if history.is_learned else history.feature_size

    def init(self, key: Array, memory_key: Array) -> ActorParams:
        return ActorParams(
            self.network.init(key, jnp.zeros(self.history.feature_size)),
            self.distribution.init(),
            self.history.memory.init(memory_key, self.history.input_size),
        )

    def step(
        self, params: ActorParams, observation: Array, recall: Recall
    ) -> tuple[Array, Recall, Seen]:
        """The network's output [A], and the recall with this observation in it."""
        memory, raw = self.history.at(self.progress), self.history.input(recall, observation)
        if self.history.is_learned:
            inputs = self._standardize(raw)
            state, features = memory.step(params.memory, recall.state, inputs)
        else:
            state, raw = memory.step(params.memory, recall.state, raw)
            inputs = features = self._standardize(raw)
        output = self.network.run(params.network, features)
        return output, recall._replace(state=state), Seen(features, inputs, raw)

    def completed(self, seen: Seen) -> Seen:
        """The same record [..., size], made again from its raw inputs where that is cheap.

        A loop over steps then has fewer arrays to write, and to turn from time-major.
        """
        inputs = self._standardize(seen.raw_inputs)
        return Seen(seen.features if self.history.is_learned else inputs, inputs, seen.raw_inputs)

    def replay(
        self, params: ActorParams, inputs: Array, resets: Array, state: Any
    ) -> tuple[Array, Array]:
        """The outputs and features under other params, from recorded `inputs` [B, T, size].

        A learned memory starts each sequence from `state` [B, ...], and again at `resets` [B, T].
        """
        if self.history.is_learned:
            unroll = jax.vmap(self.history.at(self.progress).unroll, (None, 0, 0, 0))
            _, inputs = unroll(params.memory, state, inputs, resets)
        return self.network.run(params.network, inputs), inputs

    def episode_inputs(self, episode: Trajectory) -> Array:
        """The `Seen.inputs` [T + 1, size] that `step` would record along an episode."""
        raw = self.history.inputs(episode)
        if not self.history.is_learned:
            _, raw = scan(self.history.at(self.progress), raw)
        return self._standardize(raw)

    def outputs(self, params: ActorParams, inputs: Array) -> Array:
        """`replay`'s outputs [T, A], for one episode from its start."""
        state = jax.tree.map(lambda x: x[None], self.history.start().state)
        return self.replay(params, inputs[None], jnp.zeros((1, len(inputs)), bool), state)[0][0]

    def _standardize(self, raw: Array) -> Array:
        if self.moments is None:
            return raw
        # The clip bounds a feature that has hardly been seen yet.
        return self.moments.standardize(raw, floor=1e-7).clip(-10, 10)
