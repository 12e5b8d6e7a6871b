"""The latent model of section 4.3.2: an encoder, a decoder, a transition and a reward."""

import dataclasses
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jax import Array, lax

from cra.core import Metrics, Trajectory
from cra.core.mlp import MLP
from cra.models.encoder import Encoder

LatentParams = dict[str, Any]  # by network


def robust_loss(predicted: Array, target: Array, delta: Array | float) -> Array:
    """Huber's loss over its δ, so that a large error counts as its size."""
    return optax.huber_loss(predicted, target, delta=delta) / delta


def previous_actions(episode: Trajectory) -> Array:
    """The action before each observation, with zeros before the first."""
    return jnp.pad(episode.action, ((1, 0), (0, 0)))


@dataclasses.dataclass(frozen=True)
class LatentModel:
    """Pure functions of `params`, for one episode whose actions are flat vectors."""

    encoder: Encoder
    observation_size: int
    action_size: int
    size: int
    width: int
    skips: bool = False  # whether the transition also reads the attended latent states

    @property
    def _heads(self) -> dict[str, tuple[MLP, int]]:
        """Each network, and the size of its input."""
        size, width, acted = self.size, self.width, self.size + self.action_size
        return {
            "decoder": (MLP((width,), self.observation_size, nn.silu), size),
            "reward": (MLP((width, width), 1, nn.silu), acted),
            "transition": (MLP((2 * width,), size, nn.silu), acted + size * self.skips),
        }

    def init(self, key: Array) -> LatentParams:
        encoder_key, *keys = jax.random.split(key, 4)
        params = {
            name: network.init(key, jnp.zeros(inputs))
            for key, (name, (network, inputs)) in zip(keys, self._heads.items(), strict=True)
        }
        return {"encoder": self.encoder.init(encoder_key), **params}

    def encode(self, params: LatentParams, episode: Trajectory) -> tuple[Array, Array | None]:
        """The latent states [T + 1, size], and the attention [T + 1, T + 1] if any."""
        return self.encoder.sequence(params["encoder"], episode)

    def reward(self, params: LatentParams, latent: Array, action: Array) -> Array:
        return jnp.sinh(self._apply(params, "reward", latent, action)[..., 0])

    def transition(
        self, params: LatentParams, latent: Array, action: Array, recalled: Array | None = None
    ) -> Array:
        """f(h, a), or with skips f(h, h_m, a), where h_m is `recalled`.

        Without skips, `recalled` may be the attended actions, for their derivative.
        """
        if recalled is not None and not self.skips:
            # The encoder adds the attended actions to the state, so this part is exact.
            share = self.encoder.action_map(params["encoder"])
            return self.transition(params, latent, action) + recalled @ share
        extra = () if recalled is None else (recalled,)
        return self._apply(params, "transition", latent, action, *extra)

    def losses(self, params: LatentParams, episode: Trajectory, huber: Array | float) -> Metrics:
        """The terms of (4.3.7), each a mean over the episode's steps.

        The reward's and the transition's are `robust_loss`, with δ = `huber`. Under a
        squared loss, errors on steps that pay nothing can pass for credit. Rewards are
        compared after arcsinh, so that large ones do not crowd out small ones.
        """
        latents, attention = self.encode(params, episode)
        now, fixed = latents[:-1], lax.stop_gradient(latents)
        recalled = None
        if self.skips and attention is not None:
            recalled = lax.stop_gradient(attention[1:]) @ fixed
        reached = self.transition(params, fixed[:-1], episode.action, recalled)
        decoded = self._apply(params, "decoder", now)
        reward = self._apply(params, "reward", now, episode.action)[..., 0]
        errors = {
            "reward_loss": robust_loss(reward, jnp.arcsinh(episode.reward), huber),
            "decoder_loss": optax.l2_loss(decoded, episode.observation[:-1]).sum(-1),
            "transition_loss": robust_loss(reached, fixed[1:], huber).sum(-1),
        }
        if attention is not None:
            # No action affects the first slot, so weight left there carries no credit.
            errors["recalled_share"] = attention[:-1, 1:].sum(axis=-1)
        return {name: error.mean(where=episode.alive) for name, error in errors.items()}

    def _apply(self, params: LatentParams, name: str, *inputs: Array) -> Array:
        return self._heads[name][0].run(params[name], jnp.concatenate(inputs, axis=-1))
