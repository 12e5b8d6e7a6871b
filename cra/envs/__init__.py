"""Tasks, as gymnax environments."""

from cra.envs.cancer import Cancer, CancerParams
from cra.envs.pendulum import Pendulum, PendulumParams

__all__ = ["Cancer", "CancerParams", "Pendulum", "PendulumParams"]
