"""What the policy-gradient updates share: act, ask a credit rule, and ascend."""

from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple, Self

import jax
import jax.numpy as jnp
import optax
from jax import Array

from cra import rollout
from cra.agents import acting, format_1
from cra.agents.base import Learner
from cra.core import Decisions, Metrics, Policy, Task, Trajectory, setting, trees
from cra.core.parts import part
from cra.credit import JointLoss, contract
from cra.credit.base import AnyRule
from cra.credit.registry import RULES
from cra.models import MLP, Moments, adam, distributions
from cra.models.actor import Actor, ActorParams
from cra.models.history import Recall
from cra.models.units import Units, convert_episodes
from cra.rollout import Behavior, streams
from cra.rollout.behavior import Step


class PolicyWeights(NamedTuple):
    actor: ActorParams
    credit: Any  # the rule's state
    inputs: Moments
    advantages: Moments
    units: Units
    progress: Array


class Trained(NamedTuple):
    """What the agent's own optimiser moves."""

    actor: ActorParams
    critic: Any  # a `JointLoss` rule's params


class PolicyState(NamedTuple):
    weights: PolicyWeights
    optimizer: optax.OptState
    runners: streams.RunnerState | None  # if episodes go on from one update to the next


class Samples(NamedTuple):
    """Credited steps, as [sequence, step, ...]."""

    inputs: Array
    resets: Array
    counted: Array  # false in the padding, and where an action was only repeated
    sample: Array
    noise: Array
    log_policy: Array  # when acting: of the sample, or of every action if all are credited
    advantage: Array
    target: Array | None  # a `JointLoss` rule's
    memory: Any  # [sequence, ...]: a learned one's state before the first step

    @property
    def credits_all(self) -> bool:
        return self.advantage.ndim == 3

    def mean(self, values: Array) -> Array:
        return values.sum(where=self.counted) / jnp.maximum(self.counted.sum(), 1)


class PolicyGradient(Learner):
    """A memory, a credit rule and a policy network. A subclass supplies the update."""

    follows_slopes: ClassVar[bool] = False
    output_scale: ClassVar[float]  # of the policy's last layer at the start

    discount: float = setting(1.0, "γ.", at_least=0, at_most=1)
    credit: AnyRule = part("monte_carlo", "How actions are credited.", RULES)
    entropy: float = setting(0.003, "Weight of the entropy bonus at each step.", at_least=0)
    standardize: bool = setting(
        True, "Scale inputs, values and PPO's advantages by running statistics.", former=False
    )
    repeat: int = setting(
        1,
        "An action lasts up to this many steps, until the observation changes.",
        static=True,
        at_least=1,
    )
    greedy: bool = setting(False, "Evaluate the likeliest actions, not sampled ones.")

    @property
    def rule(self) -> AnyRule:
        return self.sharing(self.credit)

    def optimize(
        self, task: Task, state: PolicyState, samples: Samples, key: Array, rate: Array
    ) -> tuple[PolicyState, Metrics]:
        """Improve `trained(state.weights)` on one update's samples."""
        raise NotImplementedError

    def check(self, task: Task) -> Mapping[str, str]:
        distributions.for_task(task)
        return {**super().check(task), **self.credit.check(task)}

    def check_parts(self, task: Task) -> None:
        super().check_parts(task)
        history = self.history(task)
        contract.check_shapes(self.rule, task, history.observation_size, history.feature_size)

    def init(self, task: Task, key: Array) -> PolicyState:
        (actor_key, credit_key), history = jax.random.split(key), self.history(task)
        inputs, start = Moments.empty(Actor.input_size(history)), jnp.zeros(())
        weights = PolicyWeights(
            self._actor(task, inputs, start).init(actor_key, jax.random.fold_in(key, 2)),
            self.rule.init(credit_key, task, history.feature_size),
            inputs,
            Moments.empty(1),
            self.new_units(task),
            start,
        )
        return PolicyState(weights, adam.init(self.trained(weights)), None)

    def evaluate(self, task: Task, state: PolicyState, key: Array) -> Metrics:
        policy = self.policy(task, state.weights)
        return rollout.evaluate(task, policy, key, self.evaluated(task), noisy=not self.greedy)

    def policy(self, task: Task, weights: PolicyWeights) -> Policy:
        return self.behavior(task, weights).policy(weights.actor)

    def behavior(self, task: Task, weights: PolicyWeights) -> Behavior[ActorParams, Recall]:
        actor = self._actor(task, weights.inputs, weights.progress)
        return acting.behavior(actor, weights.units, self.repeat)

    def collect(self, task: Task, weights: PolicyWeights, key: Array, episodes: int) -> Trajectory:
        """Whole episodes [episode, T, ...], in the task's units."""
        return self.play(task, weights, key, episodes)[0]

    def play(
        self, task: Task, weights: PolicyWeights, key: Array, episodes: int
    ) -> tuple[Trajectory, Metrics]:
        """`collect`, with what the episodes earned."""
        played = rollout.collect(task, self.behavior(task, weights), weights.actor, key, episodes)
        batch = self.with_decisions(task, weights, played.episode, played.steps, played.noise)
        return batch, rollout.train_return(batch) | rollout.train_regret(batch, played.env)

    def with_decisions(
        self, task: Task, weights: PolicyWeights, played: Trajectory, steps: Step, noise: Array
    ) -> Trajectory:
        """The trajectories, with what these weights saw and did in them."""
        actor = self._actor(task, weights.inputs, weights.progress)
        (features, *inputs), (ahead, *_) = map(actor.completed, (steps.seen, steps.next_seen))
        chosen = steps.output, steps.sample, noise, steps.decided
        return played._replace(decisions=Decisions(features, ahead, *chosen, *inputs))

    def learn(
        self, task: Task, state: PolicyState, batch: Trajectory, key: Array, index: Array
    ) -> tuple[PolicyState, Metrics]:
        """One update from `batch` [sequence, T, ...], which began where `state.runners` stand."""
        old, rule = state.weights, self.rule
        time = jnp.zeros(len(batch.reward), int) if state.runners is None else state.runners.time
        lengths = jax.vmap(streams.lengths)(batch, time)
        units = old.units.measure(
            task, batch.observation[:, :-1], batch.reward, batch.alive, lengths
        )
        batch = _converted(task, units, batch)
        weights = old._replace(credit=rule.observe(old.credit, batch), units=units)
        batch, samples = self._credited(task, weights, batch, state.runners)
        fitted, rule_metrics = rule.fit(weights.credit, batch, jax.random.fold_in(key, 1))
        rate = optax.linear_schedule(self.learning_rate, 0, 1)(self.progress(task, index))
        new, metrics = self.optimize(task, state._replace(weights=weights), samples, key, rate)
        # These statistics move last, so that learning sees what acting saw.
        inputs = weights.inputs
        if self.standardize:
            inputs = inputs.track(batch.decisions.raw_inputs, samples.counted)
        progress = self.progress(task, index + 1)
        weights = new.weights._replace(credit=fitted, inputs=inputs, progress=progress)
        weights = self.with_trained(weights, self.trained(new.weights))
        # Before the units were known, the policy saw nothing to learn from.
        weights, optimizer = trees.select(
            old.units.known, (weights, new.optimizer), (old._replace(units=units), state.optimizer)
        )
        return PolicyState(weights, optimizer, state.runners), metrics | rule_metrics

    def trained(self, weights: PolicyWeights) -> Trained:
        joint = isinstance(self.credit, JointLoss)
        return Trained(weights.actor, weights.credit.params if joint else ())

    def with_trained(self, weights: PolicyWeights, params: Trained) -> PolicyWeights:
        if isinstance(self.credit, JointLoss):
            weights = weights._replace(credit=weights.credit._replace(params=params.critic))
        return weights._replace(actor=params.actor)

    def replay(
        self, task: Task, weights: PolicyWeights, samples: Samples
    ) -> tuple[Array, Array, Metrics]:
        """The policy's outputs on the samples, and the mean of the rule's joint loss."""
        actor, rule = self._actor(task, weights.inputs, weights.progress), self.rule
        output, features = actor.replay(
            weights.actor, samples.inputs, samples.resets, samples.memory
        )
        if samples.target is None or not isinstance(rule, JointLoss):
            return output, jnp.zeros(()), {}
        loss, metrics = jax.tree.map(
            samples.mean, rule.loss(weights.credit, features, samples.target)
        )
        return output, loss, metrics

    def log_policy(self, task: Task, params: ActorParams, output: Array, samples: Samples) -> Array:
        """log π of the samples' actions, or of every action if all are credited."""
        return _log_policy(task, params, output, samples.sample, samples.advantage)

    def surrogate(self, task: Task, params: ActorParams, output: Array, samples: Samples) -> Array:
        """A sum over the samples, whose gradient is Σ Â ∇log π, or Σ Σ_a Â_a ∇π(a)."""
        logs = self.log_policy(task, params, output, samples)
        if samples.credits_all:
            return (jnp.exp(logs) * samples.advantage).sum()
        return (logs * samples.advantage).sum()

    def gradient(self, task: Task, weights: PolicyWeights, key: Array) -> ActorParams:
        _, samples = self._one_episode(task, weights, key, jnp.array(True))

        def value(params: ActorParams) -> Array:
            output = self.replay(task, weights._replace(actor=params), samples)[0]
            return weights.units.reward_unit * self.surrogate(task, params, output, samples)

        return jax.grad(value)(weights.actor)

    def output_gradient(self, task: Task, weights: PolicyWeights, key: Array, paid: Array) -> Array:
        batch, samples = self._one_episode(task, weights, key, paid)
        slope = jax.grad(self.surrogate, 2)(task, weights.actor, batch.decisions.output, samples)
        return weights.units.reward_unit * slope[0]

    def ablations(self, task: Task) -> Mapping[str, Self]:
        return {"truncation": self.replace(discount=1.0, credit=self.credit.untruncated())}

    def from_format_1(self, task: Task, arrays: Mapping[str, Array]) -> dict[str, Array]:
        return format_1.policy_gradient(self.history(task), arrays)

    def _actor(self, task: Task, inputs: Moments, progress: Array) -> Actor:
        choice = distributions.for_task(task)
        network = MLP(self.hidden, choice.outputs, output_scale=self.output_scale)
        moments = inputs if self.standardize else None
        return Actor(self.history(task), choice, network, moments, progress)

    def _one_episode(
        self, task: Task, weights: PolicyWeights, key: Array, paid: Array
    ) -> tuple[Trajectory, Samples]:
        batch = self.collect(task, weights, key, 1)
        batch = _converted(task, weights.units, batch._replace(reward=batch.reward * paid))
        return self._credited(task, weights, batch, None)

    def _credited(
        self,
        task: Task,
        weights: PolicyWeights,
        batch: Trajectory,
        runners: streams.RunnerState | None,
    ) -> tuple[Trajectory, Samples]:
        rule, steps, history = self.rule, batch.decisions, self.history(task)
        counted = batch.alive & steps.decided
        advantage = jax.vmap(rule.advantages, (None, 0))(weights.credit, batch)
        advantage = jnp.where(jnp.expand_dims(counted, range(2, advantage.ndim)), advantage, 0)
        batch = batch._replace(decisions=steps._replace(advantage=advantage))
        target, memory = None, None
        if isinstance(rule, JointLoss):
            target = jax.vmap(rule.targets, (None, 0))(weights.credit, batch)
        if history.is_learned and runners is None:
            memory = jax.vmap(lambda: history.start().state, axis_size=len(counted))()
        elif history.is_learned and runners is not None:
            memory = runners.memory.recall.state
        resets = jax.vmap(streams.resets)(batch)
        log_policy = _log_policy(task, weights.actor, steps.output, steps.sample, advantage)
        acted = steps.inputs, resets, counted, steps.sample, steps.noise, log_policy
        return batch, Samples(*acted, advantage, target, memory)


def _log_policy(
    task: Task, params: ActorParams, output: Array, sample: Array, advantage: Array
) -> Array:
    if advantage.ndim == output.ndim:
        return distributions.log_softmax(output)
    return distributions.for_task(task).log_probability(params.log_std, output, sample)


def _converted(task: Task, units: Units, batch: Trajectory) -> Trajectory:
    batch = convert_episodes(units, batch)
    return batch._replace(observation=units.encode(task, batch.observation))
