"""How each tabular estimator grows with the episodes, the horizon and the states."""

import functools
import time
import tracemalloc
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import numpy as np

from cra import tabular
from cra.memory import Window
from cra.tabular.estimators import Conditional
from experiments.speed import growth, timing
from experiments.speed.growth import TIMES, USUAL, Cost

_ACTIONS = _SYMBOLS = 2
_LINEAR, _SQUARE = TIMES, TIMES**2


class Size(NamedTuple):
    episodes: int = 500
    horizon: int = 10
    states: int = 20


class Stage(NamedTuple):
    """`job(size)` makes the inputs, and returns the call to time."""

    job: Callable[[Size], Callable[[], Any]]
    implied: dict[str, int]  # for each size that it depends on


def _stages_of(estimator: Any, listed: bool = False, returns: int = 1) -> dict[str, Stage]:
    """An estimator that needs every episode `listed` is exponential, so it is only fitted.

    `returns` is the growth of its distinct values with the horizon.
    """

    def fit(size: Size) -> Callable[[], Any]:
        return functools.partial(estimator.fit, _query(size), _episodes(size))

    def estimate(size: Size) -> Callable[[], Any]:
        prepared = fit(size)() if listed else estimator.prepare(_query(size))
        inputs = jax.device_put((_episodes(size), prepared))
        compiled = jax.jit(jax.vmap(estimator, (0, None))).lower(*inputs).compile()
        return functools.partial(compiled, *inputs)

    # Dynamic programming goes through the dense transitions at each step.
    exact = {"horizon": _LINEAR * returns, "states": _SQUARE}
    sampled = {"episodes": _LINEAR, "horizon": _LINEAR, "states": 1}
    stages = {"estimate": Stage(estimate, sampled)}
    if isinstance(estimator, Conditional):
        stages["fit"] = Stage(fit, sampled | {"states": _LINEAR})
    if not listed:
        stages["prepare"] = Stage(lambda size: lambda: estimator.prepare(_query(size)), exact)
        stages["moments"] = Stage(lambda size: lambda: estimator.moments(_query(size)), exact)
    return stages


def _fitted_to_trajectories(
    fit: Callable[[Any, Size], Any], implied: int, fewer: int = 1
) -> dict[str, Stage]:
    def job(size: Size) -> Callable[[], Any]:
        data = tabular.sample_trajectories(_hmm(size), size.episodes // fewer, size.horizon, 0)
        return lambda: fit(data, size)(data.history)

    return {"fit": Stage(job, {"episodes": implied, "horizon": _LINEAR, "states": 1})}


def _best(find: Callable[[Any, Size], Any], **implied: int) -> dict[str, Stage]:
    return {"exact": Stage(lambda size: functools.partial(find, _hmm(size), size), implied)}


def _named() -> dict[str, dict[str, Stage]]:
    """The estimators that `cra.tabular` exports, each under one name."""
    exported = {name: getattr(tabular, name) for name in tabular.__all__}
    found = {
        x: n
        for n, x in exported.items()
        if hasattr(x, "prepare") and type(x).__module__.startswith("cra.")
    }
    return {
        name: _stages_of(x, returns=_LINEAR if x is tabular.return_conditioned else 1)
        for x, name in found.items()
    }


ESTIMATORS = _named() | {
    "step_conditional": _stages_of(tabular.step_conditional(lambda t, state, action: action)),
    "conditional": _stages_of(tabular.conditional(lambda x: x.state[-1]), listed=True),
    "extended_conditional": _stages_of(tabular.extended_conditional(lambda x: x.state), True),
    "fit_window": _fitted_to_trajectories(
        lambda data, size: tabular.fit_window(data, size.horizon), _LINEAR
    ),
    # It has a constraint for each pair of traces, so it gets fewer.
    "fit_trace": _fitted_to_trajectories(
        lambda data, _: tabular.fit_trace(data, 0.8, 1), _SQUARE, fewer=25
    ),
    # It solves for a weight for each feature of the window.
    "best_linear": _best(
        lambda hmm, size: tabular.best_linear(hmm, Window(window=size.horizon)),
        horizon=TIMES**3,
        states=_SQUARE,
    ),
    # The histories are exponential in the window, so that stays.
    "best_window_error": _best(
        lambda hmm, size: tabular.best_window_error(hmm, size.horizon), states=_SQUARE
    ),
}


def rows(name: str, grow: bool) -> list[dict[str, Any]]:
    return [
        row
        for label, stage in ESTIMATORS[name].items()
        for row in growth.rows({"name": name, "stage": label}, _costs(stage, grow))
    ]


def _costs(stage: Stage, grow: bool) -> Iterator[Cost]:
    for grown, implied in ({USUAL: 1} | (stage.implied if grow else {})).items():
        size = Size(*(x * (TIMES if n == grown else 1) for n, x in Size()._asdict().items()))
        call = stage.job(size)

        def advance(count: int, call: Callable[[], Any] = call) -> None:
            for _ in range(count):
                jax.block_until_ready(call())

        started = time.perf_counter()
        advance(1)
        first, found = time.perf_counter() - started, timing.repeat(advance, 1)
        shown = {
            "first call ms": 1e3 * first,
            "ms": 1e3 * found.seconds,
            "core-ms": 1e3 * found.core_seconds,
        }
        yield Cost(grown, implied, found.core_seconds, _peak_bytes(call), shown)


def _peak_bytes(call: Any) -> int:
    """XLA's figure for a compiled program, and otherwise the most that NumPy and Python held."""
    if isinstance(getattr(call, "func", None), jax.stages.Compiled):
        return timing.held_bytes(call.func)
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@functools.cache
def _mdp(horizon: int, states: int) -> tabular.MDP:
    """Its rewards are whole numbers, so its distinct returns grow only as the horizon does."""
    rng, shape = np.random.default_rng(0), (states, _ACTIONS)
    return tabular.MDP(rng.dirichlet(np.ones(states), shape), rng.integers(3, size=shape), horizon)


def _query(size: Size) -> tabular.Query:
    policy = np.full((size.states, _ACTIONS), 1 / _ACTIONS)
    return tabular.Query(_mdp(size.horizon, size.states), policy, 0)


@functools.cache
def _episodes(size: Size) -> tabular.Episode:
    query = _query(size)
    sample = functools.partial(tabular.sample_episode, query.mdp, query.policy, query.state)
    keys = jax.random.split(jax.random.key(0), size.episodes)
    return jax.device_get(jax.jit(jax.vmap(sample))(keys))


def _hmm(size: Size) -> tabular.HMM:
    rng, states = np.random.default_rng(0), size.states
    transition, emission = (rng.dirichlet(np.ones(n), states) for n in (states, _SYMBOLS))
    return tabular.HMM(transition, emission, rng.normal(size=states), discount=0.9)
