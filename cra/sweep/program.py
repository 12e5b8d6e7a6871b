"""The compiled program of a batch of runs: one run's functions, mapped and sharded."""

import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.extend.core import jaxpr_as_fun
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from cra.core import Agent, Metrics, Task, trees
from cra.core.records import WEIGHT
from cra.sweep import migration
from cra.sweep.grid import Grid, Setting
from cra.sweep.snapshot import Snapshot

_INIT, _TRAIN, _EVALUATE = range(3)
_BY_RUN, _SHARED = PartitionSpec("run"), PartitionSpec()


class Identity(NamedTuple):
    """What sets a run apart from the others in its batch."""

    seed: Any
    numbers: Mapping[str, Any]


class Carry(NamedTuple):
    state: Any
    totals: Metrics  # of the updates' metrics, since the last log point


class Run:
    """The pure functions of one run, for all settings that share `setting`'s shapes."""

    def __init__(self, sweep: Grid, setting: Setting) -> None:
        self._sweep, self._setting = sweep, setting

    def identities(self, settings: Sequence[int], seeds: Sequence[int]) -> Identity:
        numbers = {
            name: np.array([self._sweep.settings[number][name] for number in settings])
            for name in self._sweep.traced
        }
        return Identity(np.array(seeds, np.uint32), numbers)

    @property
    def traced_update(self) -> Any:
        return self.traced_stages[1]

    @functools.cached_property
    def traced_stages(self) -> list[Any]:
        """The start, an update and an evaluation: all that a run computes."""
        one = trees.take(self.identities([0], [0]), 0)
        start = jax.jit(self._init_state).trace(one)
        update = jax.jit(self._update_state).trace(one, start.out_info, jnp.int32(0))
        return [start, update, jax.jit(self._evaluate_state).trace(one, start.out_info)]

    @property
    def logged_names(self) -> list[str]:
        return [*self.traced_update.out_info[1], *self.traced_stages[2].out_info]

    @property
    def schedule(self) -> tuple[list[int], int]:
        return self._sweep.schedule(self._setting)

    def init(self, identity: Identity) -> Carry:
        totals = {name: jnp.zeros(()) for name in self.traced_update.out_info[1]}
        return Carry(self._replay(_INIT, identity), totals)

    def migrated(self, identities: Identity, saved: Snapshot) -> Snapshot:
        """An unfinished batch, in today's form."""
        if not migration.is_due(saved.header, self._sweep.agent):
            return saved

        def one(identity: Identity, arrays: Mapping[str, Array]) -> Mapping[str, Array]:
            task, agent, _ = self._parts(identity, _INIT)
            return migration.from_format_1(task, agent, self.init(identity), arrays)

        carry = jax.device_get(jax.jit(jax.vmap(one))(identities, dict(saved.carry)))
        return dataclasses.replace(saved, carry=carry)

    def advance(self, identity: Identity, carry: Carry, first: Array, end: Array) -> Carry:
        """Make the updates from `first` up to `end`. How they are split changes no bit."""

        def update(index: Array, carry: Carry) -> Carry:
            state, metrics = self._replay(_TRAIN, identity, carry.state, index)
            for name in _weighted(metrics):
                weight = metrics[name + WEIGHT]
                metrics[name] = jnp.where(weight > 0, weight * metrics[name], 0)
            return Carry(state, jax.tree.map(jnp.add, carry.totals, metrics))

        return lax.fori_loop(first, end, update, carry)

    def measure(self, identity: Identity, carry: Carry, updates: Array) -> tuple[Carry, Metrics]:
        """Close a log point that spans `updates` updates."""
        log = {name: total / updates for name, total in carry.totals.items()}
        log |= self._replay(_EVALUATE, identity, carry.state)
        log["diverged"] = ~trees.all_finite((log, carry.state.weights))
        for name in _weighted(carry.totals):  # NaN where nothing was measured.
            log[name] /= log.pop(name + WEIGHT)
        return Carry(carry.state, jax.tree.map(jnp.zeros_like, carry.totals)), log

    def _replay(self, stage: int, *arguments: Any) -> Any:
        """Call a traced stage. Under a mesh, jit would trace the agent's code again."""
        traced = self.traced_stages[stage]
        outputs = jaxpr_as_fun(traced.jaxpr)(*jax.tree.leaves(arguments))
        return jax.tree.unflatten(jax.tree.structure(traced.out_info), outputs)

    def _parts(self, identity: Identity, stream: int) -> tuple[Task, Agent, Array]:
        task, agent = self._sweep.build({**self._setting, **identity.numbers})
        # Under vmap, JAX's other generators draw for the whole batch from its first key.
        key = jax.random.key(identity.seed, impl="threefry2x32")
        return task, agent, jax.random.fold_in(key, stream)

    def _init_state(self, identity: Identity) -> Any:
        task, agent, key = self._parts(identity, _INIT)
        return _strongly_typed(agent.init(task, key))

    def _update_state(self, identity: Identity, state: Any, index: Array) -> Any:
        task, agent, key = self._parts(identity, _TRAIN)
        key = jax.random.fold_in(key, index)
        return _strongly_typed(agent.update(task, state, key, index))

    def _evaluate_state(self, identity: Identity, state: Any) -> Metrics:
        task, agent, key = self._parts(identity, _EVALUATE)
        return agent.evaluate(task, state, key)


class Program:
    """A `Run`'s functions over a leading axis of runs, split across `devices`."""

    def __init__(self, run: Run, devices: Sequence[Any]) -> None:
        self.devices = len(devices)
        self._mesh = Mesh(np.array(devices), ("run",))
        self._sharding = NamedSharding(self._mesh, _BY_RUN)
        # Batched LAPACK calls, as in orthogonal weights, can deadlock XLA's threads on a CPU.
        self.init = self._spread(lambda identities: lax.map(run.init, identities), (0,))
        advance, measure = (0, 0, None, None), (0, 0, None)
        self.advance = self._spread(jax.vmap(run.advance, advance), advance, donate_argnums=1)
        self.measure = self._spread(jax.vmap(run.measure, measure), measure, donate_argnums=1)

    def place(self, tree: Any) -> Any:
        """Put host arrays, which every process holds whole, on the devices."""
        # device_put would compare the hosts' copies, and a NaN differs from itself.
        return jax.tree.map(
            lambda x: jax.make_array_from_callback(x.shape, self._sharding, x.__getitem__), tree
        )

    def _spread(
        self, function: Callable[..., Any], axes: tuple[int | None, ...], **options: Any
    ) -> Any:
        # With shard_map no device ever waits for another, even inside a while loop.
        # Its check would reject tasks' scans, whose carries start alike on all devices.
        sharded = jax.shard_map(
            _without_empty_inputs(function),
            mesh=self._mesh,
            in_specs=tuple(_SHARED if axis is None else _BY_RUN for axis in axes),
            out_specs=_BY_RUN,
            check_vma=False,
        )
        return jax.jit(sharded, out_shardings=self._sharding, **options)


def _without_empty_inputs(function: Callable[..., Any]) -> Callable[..., Any]:
    """The same function. JAX 0.11's compiler crashes if an empty array enters a shard_map."""

    @jax.jit  # which keeps the function's constants within
    @functools.wraps(function)
    def inner(*arguments: Any) -> Any:
        return function(*jax.tree.map(lambda x: x if x.size else jnp.zeros_like(x), arguments))

    return inner


def _weighted(metrics: Metrics) -> list[str]:
    return [name for name in metrics if name + WEIGHT in metrics]


def _strongly_typed(tree: Any) -> Any:
    """A weak type that turned strong after one update would compile everything again."""
    return jax.tree.map(lambda x: jnp.asarray(x, jax.typeof(x).dtype), tree)
