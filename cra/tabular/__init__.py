"""Finite MDPs and hidden Markov models, where every estimate can be checked exactly."""

from cra.tabular.backup import TreeBackup, tree_backup
from cra.tabular.estimators import (
    Estimator,
    conditional,
    crude,
    extended_conditional,
    moments,
    ordinary,
    per_decision,
    return_conditioned,
    reward_conditioned,
    state_conditioned,
    step_conditional,
)
from cra.tabular.hmm import HMM, best_linear, best_window_error
from cra.tabular.mdp import (
    MDP,
    Episode,
    action_values,
    policy_gradient,
    sample_episode,
    state_values,
)
from cra.tabular.offline import fit_trace, fit_window, sample_trajectories
from cra.tabular.query import Query

__all__ = [
    "HMM",
    "MDP",
    "Episode",
    "Estimator",
    "Query",
    "TreeBackup",
    "action_values",
    "best_linear",
    "best_window_error",
    "conditional",
    "crude",
    "extended_conditional",
    "fit_trace",
    "fit_window",
    "moments",
    "ordinary",
    "per_decision",
    "policy_gradient",
    "return_conditioned",
    "reward_conditioned",
    "sample_episode",
    "sample_trajectories",
    "state_conditioned",
    "state_values",
    "step_conditional",
    "tree_backup",
]
