"""Settings that most agents share."""

from jax import Array

from cra.core import Settings, Task, setting


class Budgeted(Settings):
    env_steps: int = setting(
        640_000,
        "Training budget in environment steps, rounded down to whole updates.",
        static=True,
        at_least=1,
        at_most=10**13,
    )

    def steps_per_update(self, task: Task) -> int:
        raise NotImplementedError

    def progress(self, task: Task, index: Array) -> Array:
        """The share of the budget that is spent before update number `index`."""
        return index / float(self.env_steps // self.steps_per_update(task))


class Learner(Budgeted):
    """An agent that trains a policy network with Adam."""

    learning_rate: float = setting(1e-2, "Adam's first rate for the policy.", above=0)
    max_grad_norm: float = setting(1.0, "Gradients are clipped to this norm.", above=0)
    width: int = setting(32, "Units in each hidden layer.", static=True, at_least=1)
    depth: int = setting(2, "Hidden layers.", static=True, at_least=1, at_most=100)
    eval_episodes: int = setting(256, "Episodes per evaluation.", static=True, at_least=1)
