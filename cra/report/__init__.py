"""Statistics, tables and plots of results."""

from cra.report.statistics import Estimate, estimate, interquartile_mean, rate
from cra.report.summary import final, summarize

__all__ = ["Estimate", "estimate", "final", "interquartile_mean", "rate", "summarize"]
