"""`cra audit` and `cra check`."""

import sys
from collections.abc import Sequence
from typing import Any

import jax

from cra import api
from cra.agents.registry import make_agent
from cra.audit import agents, check_task, measure
from cra.audit.auditable import auditable
from cra.cli import display, flags, reports, selection
from cra.core import InputError, files, names
from cra.core.fields import Field
from cra.core.settings import own_fields
from cra.credit import JointLoss
from cra.envs.registry import make_task
from cra.sweep import Sweep, audits, datasets, digests, folder, results, stored
from cra.sweep.grid import Setting

_OPTIONS = (
    measure.EPISODES,
    Field("seed", int, 0, "Of the policy and of the episodes.", at_least=0),
    Field("policy", str, "", "A sweep's folder to take trained weights from; else fresh."),
    Field("trust_code", bool, False, "Run each package.module:Name that --policy names."),
    Field("fit_updates", int, 200, "For a fresh policy: updates of its model alone.", at_least=0),
)
# These and a credit rule's numbers shape the estimator. Other fields would only matter to training.
_CREDIT = {
    "truncation",
    "discount",
    "cut",
    "dynamics",
    "noise",
    "episodes",
    "skip_gradient",
}
_FITTING = {"helper_learning_rate", "value_weight"}
_UNUSED = {"env_steps", "learning_rate", "eval_episodes", "entropy", "output_penalty", "wait"}


def audit(arguments: Sequence[str]) -> None:
    if flags.wants_help(arguments):
        print("cra audit --env=TASK --agent=AGENT [--FIELD=VALUE,...]\n")
        print(selection.describe(arguments, _OPTIONS))
        return
    (env, agent, settings, out, options), *others = selection.parse(arguments, _OPTIONS, "-audit")
    if others:
        raise InputError("cra audit takes one task and one agent")
    sweep, weights_for = (_trained if options["policy"] else _fresh)(env, agent, settings, options)
    measure.block_size(options["episodes"])
    for setting in sweep.settings:
        auditable(sweep.build(setting)[1])
    del options["trust_code"]
    trained = [weights_for(setting) for setting in sweep.settings] if options["policy"] else []
    weights = digests.of(jax.tree.leaves(trained)) if trained else ""
    inputs, path = audits.inputs(sweep, options, weights), out / "audit.nc"
    with folder.Folder(out).lock():
        if path.exists():
            audits.check_same(out, datasets.read_dataset(path), inputs)
            print(f"Nothing was audited: {out} already holds this audit.", file=sys.stderr)
        else:
            with display.working(f"auditing {agent} on {env}"):
                found = agents.audit_sweep(sweep, weights_for, options["episodes"], inputs.settings)
            datasets.write_dataset(path, found.assign_attrs(inputs.attributes))
        found = datasets.read_dataset(path)
    reports.show_audit(found, out)


def _fresh(
    env: str, agent: str, settings: dict[str, Any], options: dict[str, Any]
) -> tuple[Sweep, Any]:
    sweep = api.plan(env, agent, settings, seeds=[options["seed"]])
    rules = (getattr(sweep.build(setting)[1], "credit", None) for setting in sweep.settings)
    joint = any(isinstance(rule, JointLoss) for rule in rules)  # learns at the policy's rate
    for name in settings:
        if name.removeprefix("agent.") in _UNUSED - ({"learning_rate"} if joint else set()):
            raise InputError(f"{name} would have no effect: an audit trains no policy")
    key = jax.random.key(options["seed"])
    return sweep, agents.fresh_weights(sweep, key, options["fit_updates"])


def _trained(
    env: str, agent: str, settings: dict[str, Any], options: dict[str, Any]
) -> tuple[Sweep, Any]:
    """Fields that the folder swept pick its runs. Others change how those are audited."""
    source = files.user_path(options["policy"], "policy")
    held = folder.Folder(source).read_plan().settings
    if (held["env"], held["agent"]) != (env, agent):
        raise InputError(f"{source} holds {held['agent']} on {held['env']}")
    if options["fit_updates"] != _OPTIONS[-1].default:
        raise InputError("fit_updates would have no effect: a trained policy has its model")
    swept = results.swept_in(held)
    passed = names.imports({"env": env, "agent": agent, **settings}).values()
    for name, code in names.imports(
        held | {n: settings[n] for n in swept if n in settings}
    ).items():
        if code not in passed and not options["trust_code"]:
            raise InputError(
                f"{source} names the code {code!r} in {name}: if you trust it, add --trust_code"
            )
    task, base = stored.restore(make_task(env), make_agent(agent), held)
    rule = own_fields(base.credit) if hasattr(base, "credit") else {}
    shaping = _CREDIT | {name for name in rule if not rule[name].static} - _FITTING
    for name, values in settings.items():
        free = name in swept or name.removeprefix("agent.") in shaping
        if not free and values != [held.get(name)]:
            raise InputError(f"{name} is fixed by the training in {source}")
    if held.get("agent.dynamics") == "true" and "learned" in settings.get("agent.dynamics", []):
        raise InputError(f"agent.dynamics must be true: {source} holds no learned model")
    sweep = Sweep(env, agent, task, base, swept | settings, [options["seed"]], 1)
    dimensions = results.dimension_names(swept)

    def load(setting: Setting) -> Any:
        place = {dimensions[name]: setting[name] for name in swept}
        return api.load_run(source, options["seed"], trust_code=True, **place)[2]

    return sweep, load


def check(arguments: Sequence[str]) -> None:
    if flags.wants_help(arguments):
        print("cra check TASK\n\nCheck a task's shapes, resets and gradients.")
        return
    if len(arguments) != 1:
        raise InputError(f"cra check takes one task, not {list(arguments)}")
    check_task(make_task(arguments[0]).env)
    print(f"{arguments[0]} passes")
