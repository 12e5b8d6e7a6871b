"""The value-gradient agent: act, fit a model, and differentiate through it."""

from collections.abc import Callable, Mapping
from typing import ClassVar, Self

import jax
import jax.numpy as jnp
import optax
from flax.typing import VariableDict
from jax import Array, lax

from cra import rollout
from cra.agents import format_1
from cra.agents.base import Learner
from cra.core import InputError, Metrics, Policy, Task, actions, setting, trees
from cra.core.mlp import tanh
from cra.core.parts import part
from cra.credit.critic import Critic
from cra.models import MLP, adam
from cra.models.distributions import SquashedNormal
from cra.models.history import Recall
from cra.models.units import convert_episodes, measure_episodes
from cra.rollout import Behavior, Played, buffer
from cra.starts import STARTS, Networks, Rates, Starts, ValueState, ValueWeights
from cra.worlds import MODELS, Model, World, WorldModel

# The thesis's "max gradient" is the mean of this many of a run's largest norms.
_LARGEST = 20


class ValueGradient(Learner):
    """Ascends ∇ Σ_t r_t through a `model`, from some `starts`, with the credit cut short."""

    default_episodes: ClassVar[int] = 6400
    follows_slopes: ClassVar[bool] = True
    activation: ClassVar[Callable[[Array], Array]] = staticmethod(tanh)
    recompute: ClassVar[bool] = True

    truncation: int = setting(40, "Steps over which credit flows back.", at_least=1)
    discount: float = setting(1.0, "Factor on the credit at each step back.", at_least=0, at_most=1)
    episodes: int = setting(16, "New episodes per update.", static=True, at_least=1)
    noise: float = setting(0.5, "Scale of the policy's exploration noise.", at_least=0)
    buffer_episodes: int = setting(
        1024, "Episodes kept for fitting the model.", static=True, at_least=1
    )
    model_steps: int = setting(10, "Model steps for each policy step.", static=True, at_least=1)
    model_batch: int = setting(
        64, "Steps per model step, or for a latent model episodes.", static=True, at_least=1
    )
    model_width: int = setting(
        32, "Units in each of the model's hidden layers.", static=True, at_least=1
    )
    model_learning_rate: float = setting(8e-3, "Adam's rate for the model.", above=0)
    critic: bool = setting(False, "Stand a learned value in for the credit that is cut.")
    critic_learning_rate: float = setting(5e-3, "Adam's rate for the critic.", above=0)
    starts: Starts = part("episodes", "Where value gradients start.", STARTS, former="episodes")
    model: WorldModel = part("observed", "The state that is modelled.", MODELS)
    output_penalty: float = setting(
        0.0, "Penalty on the policy's squared output, against saturation.", at_least=0
    )
    wait: float = setting(
        0.0, "Share of the budget in which only the model learns.", at_least=0, below=1
    )
    schedule: str = setting(
        "cosine",
        "cosine takes the policy's rate to 0. late takes it and the model's to a twentieth, "
        "over the second half, and all_late the critic's too.",
        choices=("cosine", "late", "all_late"),
    )

    @property
    def feature_width(self) -> int:
        return self.model.feature_width(self.width)

    def world(self, task: Task) -> World:
        return self.sharing(self.model).world(self.history(task))

    def check(self, task: Task) -> Mapping[str, str]:
        if not actions.is_continuous(task.action_space):
            raise InputError(
                f"{type(self).__name__} needs continuous actions, "
                f"and {task.name}'s are {task.action_space}"
            )
        buffer.check_capacity(self.buffer_episodes, self.episodes)
        idle = {} if self.critic else {"critic_learning_rate": "critic is false"}
        return {**super().check(task), **self.model.check(task), **idle}

    def check_parts(self, task: Task) -> None:
        super().check_parts(task)
        self.world(task).check()
        self.sharing(self.starts).check(self.world(task))

    def steps_per_update(self, task: Task) -> int:
        return self.episodes * task.horizon

    def init(self, task: Task, key: Array) -> ValueState:
        (actor_key, model_key), networks = jax.random.split(key), self.networks(task)
        world = networks.world
        model = Model(*world.init(model_key), self.new_units(task), jnp.zeros(()))
        features, _ = world.features(model, world.history.start(), jnp.zeros(task.observation_size))
        actor, critic = networks.actor.init(actor_key, features), None
        if self.critic:
            critic = networks.critic.init(jax.random.fold_in(key, 2), features)
        state = ValueState(
            ValueWeights(actor, model, critic),
            adam.init(actor),
            adam.init(model.params),
            critic and adam.init(critic.params),
            buffer.empty(task, self.buffer_episodes),
            jnp.zeros(_LARGEST),
        )
        return self.starts.init(networks, state, features, jax.random.fold_in(key, 3))

    def update(
        self, task: Task, state: ValueState, key: Array, index: Array
    ) -> tuple[ValueState, Metrics]:
        (collect_key, learn_key), starts = jax.random.split(key), self.sharing(self.starts)
        progress, model = self.progress(task, index), state.weights.model
        exploring = self.replace(noise=starts.exploration(index, progress))
        played = exploring.collect(task, state.weights, collect_key, self.episodes)
        stored, size = buffer.add(state.buffer, played.episode, index)
        model = model._replace(units=measure_episodes(task, model.units, played.episode))
        state = state._replace(weights=state.weights._replace(model=model), buffer=stored)
        networks, rates = self.networks(task), self._rates(progress)
        state, metrics = starts.improve(networks, state, played, size, learn_key, rates)
        model = state.weights.model._replace(progress=self.progress(task, index + 1))
        largest, _ = lax.top_k(jnp.append(state.largest_norms, metrics["grad_norm"]), _LARGEST)
        state = state._replace(weights=state.weights._replace(model=model), largest_norms=largest)
        return state, metrics | rollout.train_return(played.episode)

    def evaluate(self, task: Task, state: ValueState, key: Array) -> Metrics:
        policy, largest = self.policy(task, state.weights), state.largest_norms
        scores = rollout.evaluate(task, policy, key, self.evaluated(task))
        seen = jnp.maximum((largest > 0).sum(), 1)
        return {**scores, "max_gradient": largest.sum() / seen}

    def policy(self, task: Task, weights: ValueWeights) -> Policy:
        return self.behavior(task, weights).policy(weights.actor)

    def behavior(self, task: Task, weights: ValueWeights) -> Behavior[VariableDict, Recall]:
        world, model = self.world(task), weights.model

        def output(
            actor: VariableDict, observation: Array, recall: Recall
        ) -> tuple[Array, Recall, None]:
            features, recall = world.features(model, recall, model.units.convert(observation))
            return self._actor(task).run(actor, features), recall, None

        def rewarded(recall: Recall, reward: Array) -> Recall:
            return world.history.rewarded(recall, model.units.remembered(reward))

        return Behavior(
            SquashedNormal(task.action_space),
            lambda actor: jnp.log(jnp.asarray(self.noise, float)),
            output,
            world.history.acted,
            rewarded if self.previous_reward else None,
            world.history.start(),
            task.observation_size,
        )

    def collect(self, task: Task, weights: ValueWeights, key: Array, episodes: int) -> Played:
        """Play some episodes, as [episode, T, ...]. Their `noise` is what the outputs got."""
        played = rollout.collect(task, self.behavior(task, weights), weights.actor, key, episodes)
        return played._replace(noise=self.noise * played.noise)

    def replayed_return(
        self,
        task: Task,
        weights: ValueWeights,
        fitted: Model,
        played: Played,
        paid: Array | bool = True,
        key: Array | None = None,
    ) -> Array:
        """The return of one episode from `collect`, differentiable in `weights.actor`.

        Only the steps that are `paid` [T] count. `key` serves starts that draw some of them.
        """
        weights = weights if self.critic else weights._replace(critic=None)
        key = jax.random.fold_in(jax.random.key(0) if key is None else key, 2)
        value = self.sharing(self.starts).value(
            self.networks(task), weights, fitted, played, paid, key
        )
        return weights.model.units.reward_unit * value

    def gradient(self, task: Task, weights: ValueWeights, key: Array) -> VariableDict:
        played = trees.take(self.collect(task, weights, key, 1), 0)

        def value(actor: VariableDict) -> Array:
            return self.replayed_return(
                task, weights._replace(actor=actor), weights.model, played, key=key
            )

        return jax.grad(value)(weights.actor)

    def output_gradient(self, task: Task, weights: ValueWeights, key: Array, paid: Array) -> Array:
        played = trees.take(self.collect(task, weights, key, 1), 0)

        def value(noise: Array) -> Array:
            nudged = played._replace(noise=noise)
            return self.replayed_return(task, weights, weights.model, nudged, paid, key)

        return jax.grad(value)(played.noise)

    def attention(self, task: Task, weights: ValueWeights, key: Array) -> Array | None:
        """[T + 1, T + 1] in the episode that `gradient` plays with this key, if there is any."""
        episode = trees.take(self.collect(task, weights, key, 1).episode, 0)
        converted = convert_episodes(weights.model.units, episode)
        return self.world(task).attention(weights.model, converted)

    def ablations(self, task: Task) -> Mapping[str, Self]:
        if (true := self.model.ablation(task)) is not None:
            return {"model": self.replace(model=true)}
        return {
            "truncation": self.replace(
                truncation=task.horizon, discount=1.0, starts=self.starts.untruncated()
            )
        }

    def from_format_1(self, task: Task, arrays: Mapping[str, Array]) -> dict[str, Array]:
        return format_1.value_gradient(self.history(task), arrays)

    def networks(self, task: Task) -> Networks:
        critic, batches = Critic(self.hidden, task.horizon), (self.model_steps, self.model_batch)
        return Networks(
            task, self.world(task), self._actor(task), critic, batches, self.max_grad_norm
        )

    def _rates(self, progress: Array) -> Rates:
        late = optax.linear_schedule(1.0, 0.05, 1, 1)(2 * progress)
        actor, model, critic = {
            "cosine": (optax.cosine_decay_schedule(1.0, 1)(progress), 1.0, 1.0),
            "late": (late, late, 1.0),
            "all_late": (late, late, late),
        }[self.schedule]
        return Rates(
            self.learning_rate * actor * (progress >= self.wait),
            self.model_learning_rate * model,
            self.critic_learning_rate * critic,
        )

    def _actor(self, task: Task) -> MLP:
        return MLP(self.hidden, actions.action_size(task.action_space), type(self).activation)
