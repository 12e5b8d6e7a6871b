"""Agents that are one part and nothing else, so that its cost is not lost in a whole update's.

They work on made-up episodes, which turn at each update so that XLA cannot do the work just once.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array, lax

from cra.agents.base import Remembering
from cra.core import Decisions, Metrics, Policy, Task, Trajectory, setting
from cra.core.parts import part
from cra.credit import JointLoss
from cra.credit.base import AnyRule
from cra.credit.registry import RULES
from cra.memory import Indexed
from cra.memory.base import AnyMemory

_EPISODES = 8


class ProbeState(NamedTuple):
    weights: Any
    data: Any  # [episode, ...]


class Probe(Remembering):
    default_episodes = 1000

    learning_rate: float = setting(1e-3, "Of the weights that an agent would train.", above=0)
    width: int = setting(32, "Units in the part's layers.", static=True)
    input_width: int = setting(8, "Entries in the one-hot that the part is given.", static=True)

    def check(self, task: Task) -> Mapping[str, str]:
        return {}

    def steps_per_update(self, task: Task) -> int:
        return _EPISODES * task.horizon

    def work(self, task: Task, weights: Any, data: Any, key: Array) -> tuple[Any, Any]:
        """The next weights, and all else that an agent would use."""
        raise NotImplementedError

    def update(
        self, task: Task, state: ProbeState, key: Array, index: Array
    ) -> tuple[ProbeState, Metrics]:
        weights, used = self.work(task, *state, key)
        turned = jax.tree.map(lambda x: jnp.roll(x, 1, axis=0), state.data)
        return ProbeState(weights, turned), {"used": _square(used)}

    def evaluate(self, task: Task, state: ProbeState, key: Array) -> Metrics:
        return {}

    def policy(self, task: Task, weights: Any) -> Policy:
        raise NotImplementedError

    def _descend(self, params: Any, gradient: Any) -> Any:
        return optax.tree.add_scale(params, -self.learning_rate, gradient)

    def _inputs(self, steps: int) -> Array:
        return jax.nn.one_hot(_drawn(self.input_width, steps), self.input_width)


class MemoryProbe(Probe):
    """Steps through each episode as in acting, and descends through `unroll` as in learning."""

    def init(self, task: Task, key: Array) -> ProbeState:
        params = self._memory(task).init(key, self.input_width)
        return ProbeState(params, self._inputs(task.horizon))

    def work(self, task: Task, weights: Any, data: Array, key: Array) -> tuple[Any, Any]:
        memory = self._memory(task)
        blank, resets = memory.initial_state(self.input_width), jnp.zeros(task.horizon, bool)

        def act(xs: Array) -> Array:
            return lax.scan(lambda state, x: memory.step(weights, state, x), blank, xs)[1]

        def loss(params: Any) -> Array:
            return _square(jax.vmap(lambda xs: memory.unroll(params, blank, xs, resets)[1])(data))

        error, gradient = jax.value_and_grad(loss)(weights)
        return self._descend(weights, gradient), (error, jax.vmap(act)(data))

    def _memory(self, task: Task) -> AnyMemory:
        if isinstance(self.memory, Indexed):
            # Its features are exponential in the window, so the usual one would not fit.
            return self.memory.replace(window=2)
        return self.adapted_memory(task, self.width)


class RuleProbe(Probe):
    """Observes the episodes, credits them and fits to them, as `PolicyGradient` has a rule do."""

    credit: AnyRule = part("monte_carlo", "The rule.", RULES)

    def init(self, task: Task, key: Array) -> ProbeState:
        steps, actions = task.horizon, task.action_space.n
        seen, action = self._inputs(steps + 1), _drawn(actions, steps)
        now, logits = seen[:, :-1], jnp.zeros((*action.shape, actions))
        alive = jnp.ones(action.shape, bool)
        decisions = Decisions(now, seen[:, 1:], logits, action, logits, alive, now, now)
        last = alive & (jnp.arange(steps) == steps - 1)
        batch = Trajectory(seen, action, _drawn(3, steps) / steps, alive, last, ~alive, decisions)
        return ProbeState(self.sharing(self.credit).init(key, task, self.input_width), batch)

    def work(self, task: Task, weights: Any, data: Trajectory, key: Array) -> tuple[Any, Any]:
        rule = self.sharing(self.credit)
        state = rule.observe(weights, data)
        advantage = jax.vmap(rule.advantages, (None, 0))(state, data)
        batch = data._replace(decisions=data.decisions._replace(advantage=advantage))
        fitted, metrics = rule.fit(state, batch, key)
        if isinstance(rule, JointLoss):
            joint, targets = rule, jax.vmap(rule.targets, (None, 0))(state, batch)

            def loss(params: Any) -> Array:
                moved = state._replace(params=params)
                return joint.loss(moved, batch.decisions.features, targets)[0].mean()

            gradient = jax.grad(loss)(state.params)
            fitted = fitted._replace(params=self._descend(state.params, gradient))
        return fitted, (advantage, metrics)


def _drawn(choices: int, steps: int) -> Array:
    return jnp.asarray(np.random.default_rng(choices).integers(choices, size=(_EPISODES, steps)))


def _square(tree: Any) -> Array:
    return jnp.stack([jnp.mean(leaf**2) for leaf in jax.tree.leaves(tree)]).sum()
