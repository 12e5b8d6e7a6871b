"""Ways to carry the past: windows, traces, a recurrent cell and attention."""

from cra.memory import theory
from cra.memory.attention import soft_weights, strictly_past, top_k_weights
from cra.memory.fixed import FullWindow, NoMemory, Trace, Window
from cra.memory.recurrent import GRU
from cra.memory.sequence import Memory, scan
from cra.memory.wrapper import WithMemory

__all__ = [
    "GRU",
    "FullWindow",
    "Memory",
    "NoMemory",
    "Trace",
    "Window",
    "WithMemory",
    "scan",
    "soft_weights",
    "strictly_past",
    "theory",
    "top_k_weights",
]
