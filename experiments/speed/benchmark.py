"""Speed against eager PyTorch, our plain scan, rejax and the matrix-multiply rate.

Needs the `benchmark` extra and an idle machine. A tiny run leaves out PyTorch.
"""

import itertools
from typing import Any

import jax

import cra
from cra.agents import LSAVG, TSVG
from cra.cli import binary
from cra.core import Task
from experiments.speed import rejax_ppo, timing

SMALL_BATCH = {"width": 64, "model_width": 64, "episodes": 1, "buffer_episodes": 64}


class PlainTSVG(TSVG):
    recompute = False


class PlainLSAVG(LSAVG):
    recompute = False


def useful_flops(task: Task, agent: Any) -> float:
    """Two for each use of a weight. A pass that learns counts three uses, a replay two."""
    weights = jax.eval_shape(lambda: agent.init(task, jax.random.key(0)).weights)
    steps = agent.steps_per_update(task)

    def size(tree: Any) -> int:
        return sum(leaf.size for leaf in jax.tree.leaves(tree))

    if isinstance(agent, cra.agents.PPO):
        return 2 * steps * size(agent.trained(weights)) * (1 + 3 * agent.epochs)
    samples = agent.model_steps * agent.model_batch
    samples *= task.horizon if isinstance(agent, LSAVG) else 1
    return 2 * (
        4 * steps * size(weights.actor) + (2 * steps + 3 * samples) * size(weights.model.params)
    )


def time_torch(agent: Any, updates: int) -> timing.Timing:
    import torch

    from experiments.speed import eager_torch

    torch.set_num_threads(1)  # More only slow such small operations down.
    run = eager_torch.lsavg(agent) if isinstance(agent, LSAVG) else eager_torch.tsvg(agent)
    return timing.repeat(lambda count: list(itertools.islice(run, count)), updates)


def peers(experiment: binary.Experiment, updates: int) -> list[dict[str, Any]]:
    seeds, peak, rows = experiment.seeds, timing.matmul_rate(), []
    cases: list[tuple[str, str, str, dict[str, Any]]] = [
        ("PPO, tmaze", "tmaze", "ppo", {}),
        ("PPO, tmaze, 64x2", "tmaze", "ppo", {"width": 64}),
        ("T-SVG, 64x2, 1 episode", "pendulum", "tsvg", SMALL_BATCH),
        ("T-SVG, defaults", "pendulum", "tsvg", {}),
        ("LSAVG, defaults", "active_memory", "lsavg", {}),
    ]
    for label, env, name, changes in experiment.some(cases):
        agent: Any
        task, agent = cra.plan(env, name).build({f"agent.{k}": v for k, v in changes.items()})
        found = {"cra": (seeds, timing.time_agent(task, agent, seeds, updates))}
        if name == "ppo":
            found["rejax"] = seeds, rejax_ppo.time_rejax(task, agent, seeds, updates)
        else:
            plain = (PlainLSAVG if name == "lsavg" else PlainTSVG)(**vars(agent))
            found["cra, plain scan"] = (seeds, timing.time_agent(task, plain, seeds, updates))
            found["eager PyTorch"] = 1, time_torch(agent, updates)
        ours = seeds / found["cra"][1].core_seconds
        for who, (runs, measured) in found.items():
            flops = runs * useful_flops(task, agent) / measured.seconds
            rows.append(
                {
                    "case": label,
                    "implementation": who,
                    "compile s": measured.compile_seconds,
                    "steps per s": runs * agent.steps_per_update(task) / measured.seconds,
                    "updates per core-s": runs / measured.core_seconds,
                    "cra is faster by": ours * measured.core_seconds / runs,
                    "of matmul rate": f"{flops / peak:.1%}",
                }
            )
    print(f"{jax.device_count()} x {jax.devices()[0].device_kind}: {peak / 1e9:.0f} GFLOP/s")
    return rows


def main(experiment: binary.Experiment) -> None:
    updates = 1 if experiment.tiny else 20
    with timing.without_compile_cache():
        experiment.table("benchmark_peers", peers(experiment, updates))


if __name__ == "__main__":
    binary.run(main, seeds=16)
