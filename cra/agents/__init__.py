"""Agents: dataclasses of settings that follow `cra.core.Agent`."""

from cra.agents.hindsight import Hindsight
from cra.agents.latent import LMSVG, LSAVG, LSVG
from cra.agents.ppo import PPO
from cra.agents.reinforce import Reinforce
from cra.agents.td import TD
from cra.agents.tsvg import SVG, TSVG

__all__ = ["LMSVG", "LSAVG", "LSVG", "PPO", "SVG", "TD", "TSVG", "Hindsight", "Reinforce"]
