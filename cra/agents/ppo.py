"""Proximal policy optimisation's update."""

import functools
from collections.abc import Mapping
from typing import ClassVar

import jax
import jax.numpy as jnp
import optax
from jax import Array, lax

from cra.agents.base import spans
from cra.agents.policy_gradient import PolicyGradient, PolicyState, PolicyWeights, Samples, Trained
from cra.core import InputError, Metrics, Task, Trajectory, setting, trees
from cra.models import adam, distributions
from cra.rollout import streams, train_regret

_STEPS_PER_SPAN = 51_200
_MOST_PACKED = 2**14  # Past it, too few random bits would be left.


def shuffles(key: Array, count: int, size: int) -> Array:
    """Random orders of `range(size)`, as [count, size]."""
    bits, low = jax.random.bits(key, (count, size)), (1 << (size - 1).bit_length()) - 1
    if size > _MOST_PACKED:
        return bits.argsort()
    # With its place in a number's low bits, one sort does, at a quarter of argsort's cost.
    packed = (bits | low) - low + jnp.arange(size, dtype=bits.dtype)
    return (jnp.sort(packed, stable=False) & low).astype(int)


class ClippedUpdate(PolicyGradient):
    """Several passes of minibatches over each update's steps, with clipped probability ratios.

    It ascends the mean of min(ρ Â, clip(ρ, 1 ± clip) Â), with ρ = π / π_old. If every action is
    credited, that is averaged over them under π_old. From Schulman et al., "Proximal Policy
    Optimization Algorithms".
    """

    default_episodes: ClassVar[int] = 4000
    output_scale: ClassVar[float] = 0.0

    learning_rate: float = 1e-3
    max_grad_norm: float = 0.5
    eval_episodes: int = 128
    discount: float = 0.99
    entropy: float = 0.01
    envs: int = setting(16, "Environments run side by side.", static=True, at_least=1)
    rollout: int | None = setting(
        128,
        "Steps of each per update; auto is a whole episode.",
        static=True,
        optional=True,
        at_least=1,
    )
    epochs: int = setting(2, "Passes over an update's steps.", static=True, at_least=1)
    minibatches: int = setting(8, "Gradient steps in a pass.", static=True, at_least=1)
    clip: float = setting(0.2, "How far a probability ratio may pay off.", above=0)
    barrier: float = setting(
        0.003, "Weight of a log barrier, which keeps every action in play.", at_least=0
    )
    exploration_floor: float = setting(
        0.0,
        "Each of A discrete actions is pushed back up once its chance is below this, over A.",
        at_least=0,
        at_most=1,
    )

    def default_steps(self, task: Task) -> int:
        whole = self.credit.needs_whole_episodes * super().default_steps(task)
        return max(_STEPS_PER_SPAN * spans(task), whole, 25 * self.steps_per_update(task))

    def steps_per_update(self, task: Task) -> int:
        whole = self.credit.needs_whole_episodes or self.rollout is None
        return self.envs * (task.horizon if whole else self.rollout or 0)

    def check(self, task: Task) -> Mapping[str, str]:
        whole = self.credit.needs_whole_episodes
        idle = {"rollout": "this credit rule takes whole episodes"} if whole else {}
        if not isinstance(distributions.for_task(task), distributions.Categorical):
            idle["exploration_floor"] = "the actions are continuous"
        return {**super().check(task), **idle}

    def check_parts(self, task: Task) -> None:
        super().check_parts(task)
        steps, learned = self.steps_per_update(task), self.history(task).is_learned
        name, count = ("envs", self.envs) if learned else ("envs × rollout", steps)
        if count % self.minibatches or steps < 2 * self.minibatches:
            raise InputError(
                f"minibatches is {self.minibatches}, but must divide {name} = {count} "
                "and leave two steps in each"
            )

    def init(self, task: Task, key: Array) -> PolicyState:
        state = super().init(task, key)
        if self.credit.needs_whole_episodes:
            return state
        memory = self.behavior(task, state.weights).player(state.weights.actor).initial_memory
        keys = jax.random.split(jax.random.fold_in(key, 3), self.envs)
        return state._replace(
            runners=jax.vmap(functools.partial(streams.begin, task, memory))(keys)
        )

    def update(
        self, task: Task, state: PolicyState, key: Array, index: Array
    ) -> tuple[PolicyState, Metrics]:
        collect_key, learn_key = jax.random.split(key)
        if state.runners is None:
            runners, (batch, earned) = None, self.play(task, state.weights, collect_key, self.envs)
        else:
            runners, batch, earned = self.follow(task, state.weights, state.runners, collect_key)
        state, metrics = self.learn(task, state, batch, learn_key, index)
        return state._replace(runners=runners), metrics | earned

    def follow(
        self, task: Task, weights: PolicyWeights, runners: streams.RunnerState, key: Array
    ) -> tuple[streams.RunnerState, Trajectory, Metrics]:
        """Go on for `rollout` steps in every environment. Also gives what was earned."""
        behavior, (noise_key, task_key) = self.behavior(task, weights), jax.random.split(key)
        noise = behavior.distribution.noise(noise_key, (self.envs, self.rollout or task.horizon))
        follow = jax.vmap(functools.partial(streams.follow, task, behavior.player(weights.actor)))
        after, (played, steps, env) = follow(runners, noise, jax.random.split(task_key, self.envs))
        earned = streams.train_return(runners, played, after) | train_regret(played, env)
        return after, self.with_decisions(task, weights, played, steps, noise), earned

    def optimize(
        self, task: Task, state: PolicyState, samples: Samples, key: Array, rate: Array
    ) -> tuple[PolicyState, Metrics]:
        weights = state.weights
        if samples.credits_all:
            # Only differences between actions count. Their sizes then stand in for Â's spread.
            chances = jnp.exp(samples.log_policy)
            centred = samples.advantage - (chances * samples.advantage).sum(-1, keepdims=True)
            samples, sizes = samples._replace(advantage=centred), (chances * abs(centred)).sum(-1)
            spread, counted = jnp.stack([sizes, -sizes]), jnp.stack([samples.counted] * 2)
        else:
            spread, counted = samples.advantage, samples.counted
        if self.standardize:
            weights = weights._replace(advantages=weights.advantages.track(spread, counted))
        if samples.memory is None:  # Then the steps need not stay in sequence.
            samples = jax.tree.map(lambda x: x.reshape(-1, 1, *x.shape[2:]), samples)

        def descend(
            carry: tuple[Trained, optax.OptState], chosen: Array
        ) -> tuple[tuple[Trained, optax.OptState], Metrics]:
            def loss(params: Trained) -> tuple[Array, Metrics]:
                moved = self.with_trained(weights, params)
                return self.loss(task, moved, trees.take(samples, chosen))

            gradient, metrics = jax.grad(loss, has_aux=True)(carry[0])
            params, optimizer, norm = adam.step(*carry, gradient, rate, self.max_grad_norm)
            return (params, optimizer), {"grad_norm": norm, **metrics}

        orders = shuffles(key, self.epochs, len(samples.counted))
        (params, optimizer), metrics = lax.scan(
            descend,
            (self.trained(weights), state.optimizer),
            orders.reshape(self.epochs * self.minibatches, -1),
        )
        state = state._replace(weights=self.with_trained(weights, params), optimizer=optimizer)
        return state, jax.tree.map(jnp.mean, metrics)

    def loss(self, task: Task, weights: PolicyWeights, samples: Samples) -> tuple[Array, Metrics]:
        choice, log_std = distributions.for_task(task), weights.actor.log_std

        def mean(values: Array) -> Array:
            if values.ndim == 3:
                values = (jnp.exp(samples.log_policy) * values).sum(axis=-1)
            return samples.mean(values)

        output, rule_loss, metrics = self.replay(task, weights, samples)
        log_ratio = self.log_policy(task, weights.actor, output, samples) - samples.log_policy
        ratio = jnp.exp(log_ratio)
        advantage = samples.advantage - mean(samples.advantage)
        # Scaled by its own spread, a minibatch that holds no reward would be all noise.
        variance = weights.advantages.variance[0] if self.standardize else mean(advantage**2)
        advantage /= jnp.sqrt(variance) + 1e-8
        gain = mean(
            jnp.minimum(ratio * advantage, ratio.clip(1 - self.clip, 1 + self.clip) * advantage)
        )
        metrics |= {
            "policy_entropy": mean(choice.entropy(log_std, output, samples.noise)),
            "policy_change": mean(ratio - 1 - log_ratio),  # estimates the KL divergence
        }
        gain += self.entropy * metrics["policy_entropy"]
        gain += self.barrier * mean(choice.barrier(log_std, output))
        off = isinstance(self.exploration_floor, float) and not self.exploration_floor
        if isinstance(choice, distributions.Categorical) and not off:
            least = self.exploration_floor / choice.outputs
            shortfall = jnp.minimum(distributions.log_softmax(output) - jnp.log(least + 1e-30), 0)
            # At the floor, this outweighs the advantages' pull on a logit threefold.
            stake = 1 + (jnp.ptp(advantage, axis=-1) if samples.credits_all else 0)
            gain += 3 * least * mean(stake * shortfall.sum(axis=-1))
        return rule_loss - gain, metrics
