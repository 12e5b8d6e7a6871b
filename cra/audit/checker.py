"""Finding the usual faults in a gymnax task before they spoil a result."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from gymnax.environments import spaces
from jax import Array, lax

from cra.core import InputError, Task, trees
from cra.core.task import flatten

_EPISODES, _STEPS, _LONGEST = 8, 16, 2000


def check_task(env: Any, params: Any = None, *, differentiable: bool | None = None) -> None:
    """Raise an `InputError` that names each fault found in a gymnax environment.

    Gradients are checked if `differentiable`, by default whenever actions are continuous.
    """
    task = Task(env, env.default_params if params is None else params)
    if differentiable is None:
        differentiable = isinstance(task.action_space, spaces.Box)
    stages = [[_purity, _shapes], [_batching, _resets, _known_reward]]
    stages[1] += [_gradients] * differentiable
    for checks in stages:  # The second stage cannot run with the first's faults.
        faults = [fault for check in checks for fault in _faults(check, task)]
        if faults:
            raise InputError(f"{task.name} fails: " + "; ".join(dict.fromkeys(faults)))


def _faults(check: Callable[[Task], Iterator[str]], task: Task) -> list[str]:
    try:
        return list(check(task))
    except (jax.errors.JAXTypeError, jax.errors.JAXIndexError) as error:
        return [f"it does not run under jit and vmap ({str(error).splitlines()[0]})"]


def _purity(task: Task) -> Iterator[str]:
    """Outside jit, where Python's side effects happen at every call."""
    key, env = jax.random.key(0), task.env
    first = env.reset_env(key, task.params)
    steps = [
        env.step_env(key, first[1], task.action_space.sample(key), task.params)[:4] for _ in "ab"
    ]
    if not _close(first, env.reset_env(key, task.params)):
        yield "state survives a reset: the same key gives another start after a step"
    elif not _close(*steps):
        yield "a step depends on something besides its key, state and action"


def _shapes(task: Task) -> Iterator[str]:
    key, env = jax.random.key(0), task.env
    first, start = jax.eval_shape(lambda: env.reset_env(key, task.params))
    action = task.action_space.sample(key)
    later, state, reward, ended, _ = jax.eval_shape(
        lambda state: env.step_env(key, state, action, task.params), start
    )
    for name, before, after in ("observation", first, later), ("state", start, state):
        if jax.tree.structure(before) != jax.tree.structure(after):  # type: ignore[operator]
            yield f"the {name} has another structure after a step than after a reset"
            continue
        for (path, a), b in zip(
            jax.tree.leaves_with_path(before), jax.tree.leaves(after), strict=True
        ):
            if (a.shape, a.dtype) != (b.shape, b.dtype):
                yield (
                    f"{name}{jax.tree_util.keystr(path)} is {a.dtype}{list(a.shape)} after a "
                    f"reset but {b.dtype}{list(b.shape)} after a step"
                )
    space = env.observation_space(task.params)
    if isinstance(space, spaces.Box) and np.shape(first) != np.empty(space.shape).shape:
        yield f"the observation has shape {np.shape(first)}, but its space says {space.shape}"
    if reward.shape or ended.shape:
        yield f"the reward and the end must be scalars, not {reward.shape} and {ended.shape}"


def _episode(task: Task, key: Array) -> Any:
    """The first steps of a random episode: (key, state, observation, action), outcome, alive."""

    def step(carry: Any, key: Array) -> Any:
        observation, state, alive = carry
        step_key, action_key = jax.random.split(key)
        action = task.action_space.sample(action_key)
        outcome = task.step(step_key, state, action)
        going = alive & ~outcome.terminated & ~outcome.truncated
        record = (step_key, state, observation, action), outcome, alive
        return (outcome.observation, outcome.state, going), record

    keys = jax.random.split(key, _STEPS + 1)
    return lax.scan(step, (*task.reset(keys[0]), jnp.array(True)), keys[1:])[1]


def _visited(task: Task) -> Any:
    """The inputs and outcomes of many real steps."""
    keys = jax.random.split(jax.random.key(1), _EPISODES)
    inputs, outcomes, alive = jax.jit(jax.vmap(functools.partial(_episode, task)))(keys)
    return trees.take((inputs, outcomes), np.asarray(alive))


def _batching(task: Task) -> Iterator[str]:
    inputs, outcomes = _visited(task)
    if not trees.all_finite(outcomes):
        yield "a step gives NaN or infinity"
        return
    key, state, _, action = trees.take(inputs, -1)
    if not _close(task.step(key, state, action), trees.take(outcomes, -1)):
        yield "a step gives other values under jit and vmap than without"


def _resets(task: Task) -> Iterator[str]:
    """Two different episodes, ended with one key, must be followed by the same start."""

    def next_start(key: Array) -> Any:
        def step(carry: Any) -> Any:
            time, state, _ = carry
            action = task.action_space.sample(jax.random.fold_in(key, time))
            if task.horizon > _LONGEST and hasattr(state, "time"):
                state = _with_time(state, state.time + (time == _STEPS) * task.horizon)
            _, state, _, terminated, truncated, _ = task.env.step(
                shared, state, action, task.params
            )
            return time + 1, state, jnp.logical_or(terminated, truncated)

        shared, start = jax.random.key(2), (0, task.reset(key)[1], jnp.array(False))
        return lax.while_loop(lambda carry: ~carry[2] & (carry[0] < _LONGEST), step, start)[1:]

    states, ended = jax.jit(jax.vmap(next_start))(jax.random.split(jax.random.key(3), _EPISODES))
    if task.horizon <= _LONGEST and not ended.all():
        yield "an episode runs past max_steps_in_episode: does a step advance state.time?"
    for path, leaf in jax.tree.leaves_with_path(trees.take(states, np.asarray(ended))):
        if not _close(leaf[1:], leaf[:-1]):
            yield f"state{jax.tree_util.keystr(path)} survives a reset"


def _with_time(state: Any, time: Array) -> Any:
    def replace(path: Any, leaf: Any) -> Any:
        return time if jax.tree_util.keystr(path) == ".time" else leaf

    return jax.tree.map_with_path(replace, state)


def _known_reward(task: Task) -> Iterator[str]:
    if hasattr(task.env, "reward"):
        (_, _, observation, action), outcomes = _visited(task)
        offered = jax.vmap(task.env.reward, (0, 0, None))(observation, action, task.params)
        if not _close(offered, outcomes.reward):
            yield "reward(observation, action, params) is not what the step pays"


def _gradients(task: Task) -> Iterator[str]:
    inputs, _ = _visited(task)
    smooth = task.with_gradients() if task.env.supports_transition_gradients else task

    def outputs(key: Array, state: Any, action: Array) -> dict[str, Array]:
        outcome = smooth.step(key, state, action)
        floats = [leaf for leaf in jax.tree.leaves(outcome.state) if trees.is_float(leaf)]
        return {
            "observation": outcome.observation,
            "next state": flatten([jnp.zeros(1), floats]),
            "reward": outcome.reward[None],
        }

    def slopes(source: str, key: Array, state: Any, _: Array, action: Array) -> Any:
        def moved(amount: Array) -> dict[str, Array]:
            def shift(leaf: Array) -> Array:
                if not trees.is_float(leaf):
                    return leaf
                return leaf + amount * jax.random.normal(key, leaf.shape, leaf.dtype)

            if source == "action":
                return outputs(key, state, shift(action))
            return outputs(key, jax.tree.map(shift, state), action)

        # Reverse mode, as in training: only it takes NaN from a branch not taken.
        up, down = moved(jnp.array(1e-3)), moved(jnp.array(-1e-3))
        differences = {name: (up[name] - down[name]) / 2e-3 for name in up}
        return jax.jacrev(moved)(jnp.zeros(())), differences, up

    for source in "action", "state":
        found, expected, values = jax.jit(jax.vmap(functools.partial(slopes, source)))(*inputs)
        for name in found:
            # Rounding in 32 bits limits the differences.
            slack = 0.05 * abs(expected[name]) + 3e-4 * (1 + abs(values[name]))
            wrong = abs(found[name] - expected[name]) > slack
            active = (abs(expected[name]) > slack) | (abs(found[name]) > slack)
            # A few points may straddle a kink, such as a clip.
            often = wrong.sum(axis=0) > np.maximum(0.25 * active.sum(axis=0), 2)
            which = f"the gradient of the {name} in the {source}"
            if not np.isfinite(found[name]).all():
                yield f"{which} is NaN or infinite"
            elif often.any() and not found[name][:, often].any():
                yield f"{which} is silently zero"
            elif often.any():
                yield f"{which} disagrees with finite differences"


def _close(one: Any, other: Any) -> bool:
    def plain(leaf: Any) -> np.ndarray:
        is_key = jax.dtypes.issubdtype(jax.typeof(leaf).dtype, jax.dtypes.prng_key)
        return np.asarray(jax.random.key_data(leaf) if is_key else leaf, float)

    pairs = zip(jax.tree.leaves(one), jax.tree.leaves(other), strict=True)
    return all(np.allclose(plain(a), plain(b), 1e-4, 1e-5, equal_nan=True) for a, b in pairs)
