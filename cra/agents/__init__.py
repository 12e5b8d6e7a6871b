"""Agents: dataclasses of settings that follow `cra.core.Agent`."""

from cra.agents.tsvg import TSVG

__all__ = ["TSVG"]
