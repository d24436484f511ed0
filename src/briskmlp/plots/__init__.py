"""Figures, made with matplotlib. Each function draws on `ax`, or a new figure, and returns it."""

from ._boundary import plot_decision_boundary
from ._curves import plot_cross_entropy, plot_history
from ._network import plot_network
from ._reasons import plot_reasons, plot_reasons_summary

__all__ = [
    "plot_cross_entropy",
    "plot_decision_boundary",
    "plot_history",
    "plot_network",
    "plot_reasons",
    "plot_reasons_summary",
]
