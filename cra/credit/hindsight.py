"""Crediting every action, taken or not, by how likely it is in hindsight."""

from collections.abc import Mapping
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from flax.typing import VariableDict
from jax import Array
from jax.typing import ArrayLike

from cra.core import Metrics, Task, Trajectory, setting, shared
from cra.credit.advantages import discounted_sums
from cra.credit.base import CreditRule, helper_rate
from cra.models import MLP, adam, distributions
from cra.models.vocabulary import Vocabulary


def hindsight_credit(
    log_policy: Array, log_hindsight: Array, reward: Array, threshold: ArrayLike = 0.0
) -> Array:
    """c[t, a] = Σ_j (h(a | S_t, φ_j) − π(a | S_t)) · reward[t, j].

    The policy gradient is then Σ_t Σ_a c[t, a] ∇log π(a | S_t).

    Args:
        log_policy: [T, A].
        log_hindsight: [T, A, J], for each of J outcomes.
        reward: [T, J], the discounted reward that came with each outcome after step t.
        threshold: Where |log(h/π)| is smaller, h is taken to be π. An error in h is
            multiplied by all the unrelated reward, so this trades bias for much noise.
    """
    log_ratio = log_hindsight - log_policy[..., None]
    gain = jnp.exp(log_hindsight) - jnp.exp(log_policy)[..., None]
    return (jnp.where(abs(log_ratio) < threshold, 0, gain) * reward[:, None]).sum(axis=-1)


def log_hindsight(log_policy: Array, evidence: Array) -> Array:
    """Bayes's rule: h ∝ π · e^evidence, for evidence [T, A, J]. No evidence leaves π."""
    return jax.nn.log_softmax(log_policy[..., None] + evidence, axis=1)


class Classifier(NamedTuple):
    params: dict[str, VariableDict]
    optimizer: optax.OptState
    vocabulary: Vocabulary  # of the rewards


class _Outcomes(NamedTuple):
    """The J values of the statistic that follow each step of an episode."""

    code: Array  # [1 or T, J, outcomes]: each value's features
    reward: Array  # [T, J]: the discounted reward that each brought
    weight: Array  # [T, J]: its weight as an example for the classifier
    rest: Array  # [T]: the reward that is credited to the action taken, as in REINFORCE


class Hindsight(CreditRule[Classifier]):
    """Â_{t,a} = Σ_{k>t} γ^{k−t} (h(a | x_t, φ_k) / π(a | x_t) − 1) r_k, as [T, A].

    h is a classifier of the action taken, given a statistic φ of what followed. The step's own
    reward goes to the action taken. Chapter 3 of Ma, "Parsimonious Reasoning in Reinforcement
    Learning for Better Credit Assignment".

    The classifier's loss is −w log h(a_t) + b (h(a_t) / π(a_t) − 1), where w is an outcome's weight
    and b its mean in the batch's other episodes. The second term has mean 0. It cancels the luck
    of the draw, which would else pass for evidence on the actions that have become rare.
    """

    statistic: str = setting(
        "reward",
        "What the classifier is told of the future.",
        choices=("return", "state", "reward"),
    )
    outcomes: int = setting(
        8,
        "Features of the statistic. For rewards: the distinct values that get hindsight; "
        "any others are credited as in REINFORCE.",
        static=True,
        at_least=1,
    )
    threshold: float = setting(
        0.8, "A hindsight log-ratio smaller than this is taken for noise.", at_least=0
    )
    control_variate: bool = setting(
        True,
        "For rewards: cancel the luck of which actions were drawn from the classifier's loss.",
        former=False,
    )
    helper_learning_rate: float = helper_rate()
    helper_decay: float = setting(
        0.01,
        "After n updates, the classifier's rate is divided by √(1 + n · this).",
        at_least=0,
        former=0.0,
    )
    discount: float = shared(1.0)
    width: int = shared(32)
    depth: int = shared(2)

    def check(self, task: Task) -> Mapping[str, str]:
        distributions.require_discrete(task, "hindsight")
        idle = {"control_variate": f"statistic is {self.statistic}"}
        return {} if self.statistic == "reward" else idle

    def init(self, key: Array, task: Task, feature_size: int) -> Classifier:
        evidence_key, code_key = jax.random.split(key)
        blank, actions = jnp.zeros(feature_size), distributions.for_task(task).outputs
        params: dict[str, VariableDict] = {}
        params["evidence"] = self._evidence(actions).init(evidence_key, blank)
        if self.statistic != "reward":
            statistic = blank if self.statistic == "state" else jnp.zeros(1)
            params["code"] = self._code.init(code_key, statistic)
        return Classifier(params, adam.init(params), Vocabulary.empty(self.outcomes))

    def observe(self, state: Classifier, batch: Trajectory) -> Classifier:
        if self.statistic != "reward":
            return state
        return state._replace(vocabulary=state.vocabulary.add(batch.reward))

    def advantages(self, state: Classifier, episode: Trajectory) -> Array:
        prior, posterior, outcomes = self._infer(state, episode)
        earned = hindsight_credit(prior, posterior, outcomes.reward, self.threshold)
        earned += jax.nn.one_hot(episode.action, prior.shape[1]) * outcomes.rest[:, None]
        return earned / jnp.maximum(jnp.exp(prior), 1e-20)

    def fit(self, state: Classifier, batch: Trajectory, key: Array) -> tuple[Classifier, Metrics]:
        def loss(params: dict[str, VariableDict]) -> Array:
            infer = jax.vmap(self._infer, (None, 0))
            prior, posterior, outcomes = infer(state._replace(params=params), batch)
            taken = jax.nn.one_hot(batch.action, prior.shape[-1], dtype=bool)
            log_policy = prior.sum(axis=2, where=taken)[..., None]
            log_taken = posterior.sum(axis=2, where=taken[..., None])
            errors = -log_taken * outcomes.weight
            if self.control_variate and self.statistic == "reward":
                usual = _mean_of_others(outcomes.weight, batch.alive[..., None])
                errors += usual * jnp.expm1(log_taken - log_policy)
            counted = batch.alive & batch.decisions.decided
            return errors.sum(where=counted[..., None]) / counted.size

        error, gradient = jax.value_and_grad(loss)(state.params)
        # Once π is sure, few examples hold the evidence in place, so its noise must fall too.
        updates = optax.tree.get(state.optimizer, "count")
        rate = self.helper_learning_rate / jnp.sqrt(1 + self.helper_decay * updates)
        params, optimizer, _ = adam.step(*state[:2], gradient, rate)
        return Classifier(params, optimizer, state.vocabulary), {"helper_loss": error}

    @property
    def _code(self) -> MLP:
        return MLP((self.width,), self.outcomes, output_scale=1.0)

    def _evidence(self, actions: int) -> MLP:
        return MLP((self.width,) * self.depth, actions * self.outcomes, output_scale=0.01)

    def _infer(self, state: Classifier, episode: Trajectory) -> tuple[Array, Array, _Outcomes]:
        """log π [T, A], and log h [T, A, J] for each of the outcomes."""
        prior = jax.nn.log_softmax(episode.decisions.output)
        outcomes, network = self._outcomes(state, episode), self._evidence(prior.shape[1])
        found = network.run(state.params["evidence"], episode.decisions.features)
        evidence = jnp.einsum("tae,tje->taj", found.reshape(*prior.shape, -1), outcomes.code)
        return prior, log_hindsight(prior, evidence), outcomes

    def _outcomes(self, state: Classifier, episode: Trajectory) -> _Outcomes:
        reward, steps = episode.reward, len(episode.reward)

        def after(terms: Array) -> Array:
            """Σ_{k≥1} γ^k terms[t + k]."""
            sums = discounted_sums(terms, self.discount)
            return self.discount * jnp.concatenate([sums[1:], jnp.zeros_like(sums[:1])])

        if self.statistic == "return":
            returns = discounted_sums(reward, self.discount)[:, None]
            code = self._code.run(state.params["code"], jnp.arcsinh(returns))[:, None]
            return _Outcomes(code, returns, episode.alive[:, None], jnp.zeros(steps))
        # One classifier serves all delays k, which is unbiased if its examples weigh γ^k.
        if self.statistic == "state":
            later = after(jnp.diag(episode.alive.astype(float)))
            code = self._code.run(state.params["code"], episode.decisions.features)[None]
            return _Outcomes(code, later * reward, later / steps, reward)
        which = state.vocabulary.one_hot(reward)
        later, unlisted = after(which), reward * (1 - which.sum(axis=1))
        # Rare rewards count as much as common ones.
        weight = later / (steps * state.vocabulary.frequency)
        code = jnp.eye(self.outcomes)[None]
        return _Outcomes(code, later * state.vocabulary.values, weight, reward + after(unlisted))


def _mean_of_others(values: Array, valid: Array) -> Array:
    """For each row, the mean of the other valid rows, or 0 if there are none."""
    values, others = values * valid, valid.sum(axis=0) - valid
    return (values.sum(axis=0) - values) / jnp.maximum(others, 1)
