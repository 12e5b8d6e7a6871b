"""Auditing an agent over a grid of settings."""

import dataclasses
import functools
import json
from collections.abc import Callable, Mapping
from typing import Any

import jax
import numpy as np
import xarray as xr
from jax import Array, lax

from cra.audit import maps, measure, truth
from cra.audit.auditable import Weights, auditable
from cra.audit.measure import Interval, Sample
from cra.audit.subject import Draw, Keyed, Subject, subjects
from cra.core import Agent, Task
from cra.core.protocols import stride
from cra.sweep import Sweep, assembly, footprint
from cra.sweep.grid import Setting


def fitted_to_fresh_policy(task: Task, agent: Any, key: Array, updates: int) -> Weights:
    """Weights whose actor is untrained, and whose model or credit rule has had `updates`.

    An agent that measures the task's units makes at least the one update that does so.
    """
    return Subject.of(task, agent).run(_once, _fitting(updates), (), key, 1)


def fresh_weights(sweep: Sweep, key: Array, updates: int) -> Callable[[Setting], Weights]:
    """`fitted_to_fresh_policy` for a sweep's settings, compiled once for those of one shape."""
    subject, fit = subjects(sweep), _fitting(updates)
    return lambda setting: subject(setting).run(_once, fit, (), key, 1)


def _fitting(asked: int) -> Draw:
    def fit(task: Task, agent: Any, inputs: object, key: Array) -> Weights:
        updates = max(asked, int(getattr(agent, "rescale", False)))
        # An update may hold many policy steps, which an agent that can wait then leaves out.
        waiting = {"wait": 1 - 1e-6} if hasattr(agent, "wait") else {}
        steps = max(updates, 1) * stride(task, agent)
        agent = dataclasses.replace(agent, env_steps=steps, **waiting)

        def update(index: Array, state: Any) -> Any:
            new = agent.update(task, state, jax.random.fold_in(update_key, index), index)[0]
            return new._replace(weights=new.weights._replace(actor=state.weights.actor))

        init_key, update_key = jax.random.split(key)
        return lax.fori_loop(0, updates, update, agent.init(task, init_key)).weights

    return fit


def _once(fit: Keyed[Weights], inputs: object, key: Array, count: int) -> Keyed[Weights]:
    program, remedy = jax.jit(fit), "use a smaller network, buffer, batch or horizon"
    footprint.require(program.trace(inputs, key), "fitting the model or baseline", remedy)
    return program


def audit_agent(
    task: Task, agent: Agent, weights: Weights, key: Array, episodes: int = 4096
) -> dict[str, Any]:
    """An `Audit`'s fields for the agent's estimator, its error by cause, and the truth's kind.

    The parts are vectors' norms over the truth's, so they need not add up. Sampling is
    the standard error of one update's episodes.
    """
    return _audit(Subject.of(task, auditable(agent)), weights, key, episodes)


def _audit(subject: Subject, weights: Weights, key: Array, episodes: int) -> dict[str, Any]:
    task, agent = subject.parts

    def run(draw: Draw) -> Sample:
        return subject.run(measure.sampler, draw, weights, key, episodes)

    ablations, ours = auditable(agent).ablations(task), run(truth.own_gradient)
    kind, _, true, pathwise = truth.find_for(subject, weights, key, episodes)
    # With a perfect model and no cuts, a value gradient is still only the pathwise one.
    best = pathwise if agent.follows_slopes else true
    ideal, jumps = true, Interval(np.nan, np.nan, np.nan)
    if best is not None:
        jumps = measure.distance(best, true, true)
        noise = measure.standard_error(best, true, episodes)
        # On a chaotic task its noise would swamp the split, so jumps then count with the rest.
        ideal = best if kind == "pathwise" or noise.value <= measure.MAX_TRUTH_ERROR else true
    without = {
        cause: ours if variant == agent else run(_without(cause))
        for cause, variant in (ablations or {"truncation": agent}).items()
    }
    # A cause that cannot be removed is blamed for what is left without the other.
    left = next(iter(without.values())), ideal
    parts = {
        f"{cause}_error": (ours, without[cause]) if cause in without else left
        for cause in ("truncation", "model")
    }
    found, batch = measure.compare(ours, true), agent.steps_per_update(task) / task.horizon
    return {
        **found._asdict(),
        "truth": kind,
        "conclusive": found.conclusive,
        **{name: measure.distance(*pair, true) for name, pair in parts.items()},
        "jump_error": jumps,
        "sampling_error": measure.standard_error(ours, true, batch),
    }


@functools.cache
def _without(cause: str) -> Draw:
    return lambda task, agent, *rest: agent.ablations(task)[cause].gradient(task, *rest)


def audit_sweep(
    sweep: Sweep,
    weights_for: Callable[[Setting], Weights],
    episodes: int,
    description: Mapping[str, Any],
) -> xr.Dataset:
    """The content of audit.nc. Every setting is measured with the same keys."""
    key, rows, drawn = jax.random.key(sweep.seeds[0]), [], []
    for setting, subject in zip(sweep.settings, map(subjects(sweep), sweep.settings), strict=True):
        weights = weights_for(setting)
        rows.append(_audit(subject, weights, jax.random.fold_in(key, 3), episodes))
        maps_key, kind = jax.random.fold_in(key, 4), rows[-1]["truth"]
        drawn.append(maps.maps_for(subject, weights, maps_key, truth_kind=kind))
    variables = {}
    for name, first in rows[0].items():
        column = np.array([row[name] for row in rows])
        parts = (name, f"{name}_low", f"{name}_high") if isinstance(first, Interval) else (name,)
        for part, values in zip(parts, column.reshape(len(rows), -1).T, strict=True):
            variables[part] = assembly.over_settings(sweep.swept, values)
    steps = np.arange(max((len(x) for found in drawn for x in found.values()), default=0))
    for name in dict.fromkeys(name for found in drawn for name in found):
        padded = np.full((len(rows), len(steps), len(steps)), np.nan, np.float32)
        for target, found in zip(padded, drawn, strict=True):
            if name in found:
                target[: len(found[name]), : len(found[name])] = found[name]
        variables[name] = assembly.over_settings(
            sweep.swept, padded, action_step=steps, reward_step=steps
        )
    source = assembly.provenance()
    attributes = {
        "settings": json.dumps(description),
        "versions": json.dumps([source["versions"]]),
        "devices": json.dumps([source["device_kind"]]),
    }
    return xr.Dataset(variables, attrs=attributes)
