"""Pictures of a fitted model, in Matplotlib.

Each function draws on ``ax``, or on a new figure, and returns the axes. They take the models that
``widemargin.explain`` takes.
"""

from widemargin.plot.bars import contributions, importance
from widemargin.plot.grid import search_scores
from widemargin.plot.letters import logo
from widemargin.plot.network_diagram import network
from widemargin.plot.scores import calibration, margins
from widemargin.plot.surface import decision_surface

__all__ = [
    "calibration",
    "contributions",
    "decision_surface",
    "importance",
    "logo",
    "margins",
    "network",
    "search_scores",
]
